"""The error that users see."""

import importlib
import keyword
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from types import ModuleType

_OPTION = re.compile(r"`[^`]*`|(?<![^\s(])--([a-z][a-z0-9-]*)")  # a whole command in backticks stays as it is


def _as_keyword(found: re.Match[str]) -> str:
    if not found[1]:
        return found[0]
    name = found[1].replace("-", "_")
    return f"`{name}_`" if keyword.iskeyword(name) else f"`{name}`"


def as_keywords(text: str) -> str:
    """The text with each option spelt as in Python."""
    return _OPTION.sub(_as_keyword, text)


class InputError(ValueError):
    """A fault in a file or a setting. The command prints its message alone, with no traceback.

    A message is written with the command line's options. In Python it shows their keywords.

    Examples
    --------
    >>> print(InputError("--pheno-name needs --pheno."))
    `pheno_name` needs `pheno`.
    """

    @property
    def for_command_line(self) -> str:
        return self.args[0]

    def __str__(self) -> str:
        return as_keywords(super().__str__())


class Stopped(InputError):
    """A fault of the disk, the cluster or the card. It ends a command of several traits, as no trait is to blame."""


class CardFailed(Stopped):
    """The GPU is full, or has failed. `cause` says which, as a clause."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    @property
    def for_command_line(self) -> str:
        return f"The scan stopped, as {self.cause}. Try again later, or use --device cpu."

    def __str__(self) -> str:
        return as_keywords(self.for_command_line)


class ForeignCheckpoint(Stopped):
    """An unfinished scan that is damaged, or of other inputs or settings, is in the way."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


def some_of(values: Iterable[object], most: int = 5, width: int = 40) -> str:
    """The first few values, for a message."""
    names = [str(value)[:width] for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def import_extra(module: str, requirement: str, need: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f'{need} needs {error.name or module}: pip install "{requirement}"') from None


def require_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(str, choices))}, not {value}.")


def require_range(option: str, value: float, low: float, high: float = float("inf")) -> None:
    if not low <= value <= high:
        allowed = f"at least {low:,}" if high == float("inf") else f"between {low:,} and {high:,}"
        raise InputError(f"{option} must be {allowed}, not {value}.")
