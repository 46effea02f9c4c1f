"""The one reader of delimited text. Every cell stays text, and every row keeps its line number for messages."""

import csv
import dataclasses
import gzip
import io
import itertools
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from interlocus.errors import InputError

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "?"})
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLED_LINES = 30


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclasses.dataclass
class Text:
    """The rows of a file, from the first that belongs to its table. `rows` can be read once."""

    path: Path
    rows: Iterator[Row]
    first: Row
    separator: str

    def fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def even_rows(self, width: int) -> Iterator[Row]:
        """The rows, each checked to have `width` cells."""
        for row in self.rows:
            if len(row.cells) < width or any(row.cells[width:]):
                raise self.fault(row.line, f"{len(row.cells):,} values, where line {self.first.line} has {width:,}.")
            del row.cells[width:]
            yield row


def existing(path: str | Path) -> Path:
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    return path


def decoded(path: Path) -> str:
    raw = existing(path).read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        try:
            raw = gzip.decompress(raw)
        except (EOFError, OSError, zlib.error) as error:
            raise InputError(f"{path}: the gzip file is damaged or cut short ({error}).") from None
    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(match)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        if '"' not in line:
            return line.split()
        line = line.strip().replace("\t", " ")
    if '"' in line:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    cells = line.rstrip("\n").split(separator)
    return [cell.strip() for cell in cells] if " " in line or "\xa0" in line else cells


def _layout(lines: list[str], least_width: int) -> tuple[str, int]:
    """The separator that splits the most lines evenly, and the table's width. Titles above it do not count."""

    def fit(separator: str) -> tuple[int, int]:
        widths = [len(_split(line, separator)) for line in lines]
        width = max(reversed(widths), key=widths.count)
        return (widths.count(width), width) if width >= max(2, least_width) else (0, width)

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    # Names hold spaces far more often than other separators, so spaces have to fit clearly better.
    separator = max(fits, key=lambda mark: fits[mark][0] - (2.5 if mark == " " and fits[mark][0] > 3 else 0))
    return (separator if fits[separator][0] else " "), fits[separator if fits[separator][0] else " "][1]


def read_text(path: str | Path, *, least_width: int = 1, titled: bool = True) -> Text:
    """Split a file at tabs, semicolons, commas or spaces, whichever it uses.

    Blank rows are skipped. If `titled`, so are leading lines that are comments or fill little of the table's width.
    """
    path = Path(path)
    numbered = enumerate(io.StringIO(decoded(path), newline=None), 1)
    lines = ((number, line) for number, line in numbered if line.strip(' \t\n\x1a,;"'))
    opening = list(itertools.islice(lines, _SAMPLED_LINES))
    if not opening:
        raise InputError(f"{path} is empty.")

    def split_rows(source: Iterator[tuple[int, str]], separator: str) -> Iterator[Row]:
        for number, line in source:
            yield Row(number, _split(line, separator))

    try:
        separator, width = _layout([line for _, line in opening], least_width)
    except csv.Error as error:
        raise InputError(f"{path}: a quote is not closed ({error}).") from None
    rows = split_rows(itertools.chain(opening, lines), separator)
    first = next(rows)
    if titled:
        for _ in opening[1:]:
            filled = sum(map(bool, first.cells))
            comment = first.cells[0].startswith("##") or first.cells[0] == "#" or first.cells[0].startswith("# ")
            if not comment and (filled > 1 or width == 1):
                break
            first = next(rows)
    return Text(path, itertools.chain([first], rows), first, separator)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_WORDS


def number(cell: str) -> float | None:
    """The cell's value, or None for a word. A decimal comma counts as a point."""
    try:
        return float(cell.replace(",", ".")) if "_" not in cell else None
    except ValueError:
        return None
