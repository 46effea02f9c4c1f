"""This module says how an option is declared, and checks its value."""

import dataclasses
import inspect
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from interlocus.errors import InputError, require_choice, require_range

File = str | Path


@dataclasses.dataclass(frozen=True, kw_only=True)
class Option:
    """An option has a meaning, a default and limits, from which its flag and its keyword are made."""

    meaning: str
    default: Any
    kind: type  # of one value
    metavar: str | None = None
    choices: Sequence[Any] = ()
    low: float = -math.inf
    high: float = math.inf
    if_absent: str | None = None  # in words, what a default of None comes to
    negation: str | None = None  # the flag that says False, for an option that may be True, False or None
    is_input: bool = False  # it names a file or a folder that is read
    is_list: bool = False  # values are parted by commas, and the option may be repeated
    repeats: bool = False  # it may be given for each of several files, whose names could hold commas
    python_only: bool = False

    @property
    def required(self) -> bool:
        """Say whether the option has no default."""
        return self.default is dataclasses.MISSING

    def check(self, name: str, value: Any) -> None:
        """Refuse a value that is not among the choices, or is out of range."""
        if value is not None and self.choices:
            require_choice(flag(name), value, self.choices)
        if value is not None and (self.low, self.high) != (-math.inf, math.inf):
            require_range(flag(name), value, self.low, self.high)


def option(meaning: str, default: Any = None, *, kind: type | None = None, **details: Any) -> Any:
    """Declare a field of a `Settings` class. `details` are those of `Option`."""
    kind = kind or (str if default is None or default is dataclasses.MISSING else type(default))
    declaration = Option(meaning=meaning, default=default, kind=kind, **details)
    return dataclasses.field(default=default, metadata={"option": declaration})


def required(meaning: str, **details: Any) -> Any:
    """Declare an option that has no default."""
    return option(meaning, dataclasses.MISSING, **details)


def input_file(meaning: str, default: Any = None, *, metavar: str = "FILE", **details: Any) -> Any:
    """Declare an option that names a file or a folder to read."""
    return option(meaning, default, kind=Path, metavar=metavar, is_input=True, **details)


def flag(name: str) -> str:
    """Return the command line's spelling of a keyword."""
    return "--" + name.rstrip("_").replace("_", "-")


def listed(value: str | Sequence[str | int] | None) -> list[str]:
    """Return the values of an option that takes a list, or one text with commas."""
    names = value.split(",") if isinstance(value, str) else map(str, value or ())
    return [name.strip() for name in names if name.strip()]


def paths_in(value: File | Sequence[File] | None) -> list[Path]:
    """Return the values of an option that takes one file or several."""
    return [Path(value)] if isinstance(value, str | Path) else [Path(path) for path in value or ()]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Settings are options that are checked once, and never change. A command's inherit the groups that it takes."""

    _typed = frozenset[str]()  # the options that the user spelt out, though perhaps with their default values

    def __post_init__(self) -> None:
        for name, declaration in self.declared().items():
            declaration.check(name, getattr(self, name))

    @classmethod
    def as_typed(cls, given: Mapping[str, Any]) -> Self:
        """Make settings from a user's own options, in which even a default value is refused where it cannot hold."""
        settings = cls(**given)
        typed = frozenset(name for name, value in given.items() if isinstance(value, str))
        object.__setattr__(settings, "_typed", typed)
        settings.__post_init__()
        return settings

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return the class's own options, and then those of each group in turn."""
        options = {field.name: field.metadata["option"] for field in dataclasses.fields(cls)}
        return {name: options[name] for group in cls.__mro__ for name in inspect.get_annotations(group)}

    def is_given(self, name: str) -> bool:
        """Say whether the user spelt the option out, or gave it another value than its default."""
        return name in self._typed or getattr(self, name) != self.declared()[name].default

    def refuse_unused(self, unused: bool, reason: str, *names: str) -> None:
        """Refuse any of these options that is given though `unused`. An option is never accepted and ignored."""
        for name in names:
            if unused and self.is_given(name):
                raise InputError(f"{flag(name)} does not apply with {reason}.")
