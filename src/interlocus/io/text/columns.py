"""This module finds a table's columns by name, and reads each as numbers or as words, but never as a mixture."""

import contextlib
import dataclasses
import functools
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.text.rows import MISSING_WORDS, Row, number

PLINK_MISSING = "-9"
_MOST_MIXED_LEVELS = 10  # with more values than this, numbers are measurements and not labels
_TENS = re.compile(r"[-+]?\d{2,}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclasses.dataclass(frozen=True)
class Column:
    """This holds one column of a file as text, with the line of each cell."""

    path: Path
    name: str
    cells: list[str]
    lines: list[int]
    is_discrete: bool = False  # the file says that its numbers are categories

    @functools.cached_property
    def spellings(self) -> dict[str, float | None]:
        """Map each different cell to its number, or to None for a word. Missing values are left out."""
        cells = [cell for cell in dict.fromkeys(self.cells) if cell.lower() not in MISSING_WORDS]
        if "_" not in "".join(cells):
            with contextlib.suppress(ValueError):  # plain numbers, as most columns hold, are read at once
                return dict(zip(cells, map(float, cells), strict=True))
        return {cell: number(cell) for cell in cells}

    def fault(self, noun: str, cell: str, cause: str) -> InputError:
        """Make an error that names the first line with this cell."""
        line = self.lines[self.cells.index(cell)]
        return InputError(f"{self.path}, line {line}: the {noun} {self.name} is {cell}, {cause}.")

    def without(self, codes: Collection[str]) -> "Column":
        """Return the column with an empty cell wherever one of these numbers or words stands, however it is spelt."""
        if not codes:
            return self
        values = set(map(value_of, codes))
        if values.isdisjoint(self.spellings.values()) and None not in self.spellings.values():
            return self
        marks = {cell for cell, value in self.spellings.items() if (cell.lower() if value is None else value) in values}
        if not marks:
            return self
        return dataclasses.replace(self, cells=["" if cell in marks else cell for cell in self.cells])


def columns_in(path: Path, header: Sequence[str], rows: Sequence[Row]) -> list[Column]:
    """Make a column of the rows for each name in the header."""
    lines = [row.line for row in rows]
    return [Column(path, name, [row.cells[k] for row in rows], lines) for k, name in enumerate(header)]


def plain_word(cell: str) -> str:
    """Return one spelling for a category, whatever its letter case, its spaces, a full stop, or wide letters."""
    words = unicodedata.normalize("NFKC", cell).lower().split()
    return " ".join(words).removesuffix(".")


def value_of(cell: str) -> float | str:
    """Return one value for -9 and -9.0, and for ND and nd."""
    value = number(cell)
    return cell.lower() if value is None else value


def is_word(cell: str) -> bool:
    """Say whether a cell is no number, even with thousands separators."""
    return number(cell) is None and not _GROUPED.fullmatch(cell)


def _known_values(column: Column, noun: str) -> dict[str, float | None]:
    """Return the value of each spelling. Beside 950, the cell 1,200 could be 1200 or 1.2, so it is refused."""
    present = column.spellings
    marked = [cell for cell in present if "," in cell or "." in cell]
    grouped = list(filter(_GROUPED.fullmatch, present))
    unclear = [cell for cell in grouped if present[cell] is None]
    if grouped == marked and any(_TENS.fullmatch(cell) for cell in present):
        unclear = grouped
    if unclear:
        raise column.fault(noun, unclear[0], "which seems to have a thousands separator. Write numbers without one")
    commas = [cell for cell in marked if "," in cell and number(cell) is not None]
    if commas and any("." in cell and number(cell) is not None for cell in marked):
        raise column.fault(noun, commas[0], "but has decimal points in other rows")
    return present


def _word(cell: str) -> str:
    """Letter case does not matter, but in the genotypes AA, Aa and aa."""
    if len(cell) == 2 and cell[0].lower() == cell[1].lower():
        return cell
    return plain_word(cell)


def column_numbers(column: Column, noun: str) -> np.ndarray:
    """Read a column as floats, with NaN where a cell is missing. `noun` says what it is, for a message."""
    known = _known_values(column, noun)
    for cell, value in known.items():
        if value is None or not math.isfinite(value):
            cause = "but holds numbers in other rows" if value is None else "which is not finite"
            raise column.fault(noun, cell, f"{cause}. Write NA for an unknown value")
    return np.array(list(map(known.get, column.cells)), float)


def column_values(column: Column, noun: str) -> pd.Series:
    """Read a column as floats, or else as words, with no value where a cell is missing."""
    known = _known_values(column, noun)
    words = [cell for cell, value in known.items() if value is None]
    # A few whole numbers beside words are labels, as in 1, 2, other. A word with # is a spreadsheet's error.
    labels = len(known) <= _MOST_MIXED_LEVELS and all(cell.isdigit() or cell in words for cell in known)
    are_labels = words and labels and not any(word.startswith("#") for word in words)
    if column.is_discrete or 2 * len(words) > len(known) or are_labels:
        return pd.Series(list(map({cell: _word(cell) for cell in known}.get, column.cells)), dtype=object)
    return pd.Series(column_numbers(column, noun))


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if len(text) > 1 and text.startswith(_FORMULA_STARTS) and number(text) is None else text


def unguarded(text: str) -> str:
    """Take off the apostrophe that `guarded` adds."""
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def find_column(path: Path, names: Sequence[str], wanted: str, option: str) -> int:
    """Return where a name stands in a header. Letter case matters only where it tells two columns apart."""
    matches = [k for k, name in enumerate(names) if name == wanted]
    matches = matches or [k for k, name in enumerate(names) if name.lower() == wanted.lower()]
    if len(matches) != 1:
        cause = "several columns are" if matches else "no column is"
        raise InputError(f"{path}: {cause} named {wanted} ({option}). Its columns are {some_of(names, 12)}.")
    return matches[0]


def parted(text: str, names: Sequence[str]) -> list[str]:
    """Split a list of names at its commas. A comma stays where a column's name holds it."""
    known = {name.lower() for name in names}
    parts = text.split(",")
    found = []
    while parts:
        joined = (count for count in range(len(parts), 1, -1) if ",".join(parts[:count]).strip().lower() in known)
        count = next(joined, 1)
        found.append(",".join(parts[:count]).strip())
        del parts[:count]
    return [name for name in found if name]


def _ends(name: str, names: Sequence[str]) -> tuple[str, str]:
    """The first and last column of a range, or else the name twice. A column's own name may hold hyphens."""
    known = {each.lower() for each in names if each}
    if name.lower() not in known:
        for hyphen in re.finditer("-", name):
            first, last = name[: hyphen.start()], name[hyphen.end() :]
            if first.lower() in known and last.lower() in known:
                return first, last
    return name, name


def find_columns(path: Path, names: Sequence[str], asked: Sequence[str], option: str) -> list[int]:
    """Return where these stand in a header, each once. Each is a name, several with commas, or a range: PC1-PC10."""
    indices: list[int] = []
    for name in (name for text in asked for name in parted(text, names)):
        start, stop = sorted(find_column(path, names, end, option) for end in _ends(name, names))
        indices += range(start, stop + 1)
    return list(dict.fromkeys(indices))
