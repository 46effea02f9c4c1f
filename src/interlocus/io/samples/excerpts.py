"""This module keeps only part of a file of samples in memory. Of a biobank's many columns, a run wants only a few."""

import contextlib
import dataclasses
import itertools
import operator
import re
from collections.abc import Sequence
from typing import TypeVar

from interlocus.errors import InputError
from interlocus.io.samples.identities import DIRECTION_NAME, FAMILY_NAMES, ID_NAMES, SEX_NAMES
from interlocus.io.text.columns import find_columns, parted
from interlocus.io.text.rows import (
    Row,
    Text,
    column_name,
    filled_width,
    is_fraction,
    split_line,
    split_loosely,
    usual_width,
)

Cell = TypeVar("Cell")

_HEAD_ROWS = 200  # are kept whole, to show the header and what each column holds
_HEADER_ROWS = 30  # the header is among the first so many rows that are as wide as the table
_NARROW = 12  # columns; a file of no more is kept whole
_FIRST_COLUMNS = 3  # are always kept, as they may be row numbers, FID and IID
_LAST_COLUMNS = 2  # are always kept, so that a row that is one cell short is still seen to be so
_LIKELY_IDS = 5  # other columns that are kept because they look like IDs
_KNOWN_HEADINGS = {*ID_NAMES, *FAMILY_NAMES, *SEX_NAMES, DIRECTION_NAME}
_NUMBERS = re.compile(r"(\d+)(?:-(\d+))?")


@dataclasses.dataclass
class Excerpt:
    """An excerpt holds every row of a file, with its cells at `places` and then all from the place `tail` on."""

    text: Text
    rows: list[Row]
    head: dict[int, list[str]] = dataclasses.field(default_factory=dict)  # the first rows, whole, by line
    places: list[int] = dataclasses.field(default_factory=list)
    tail: int = 0
    short_rows: dict[int, int] = dataclasses.field(default_factory=dict)  # the widths of those that have no tail
    digests: dict[int, int] = dataclasses.field(default_factory=dict)  # by line, to compare two rows in full

    @property
    def omitted(self) -> int:
        """Count the columns that were not kept."""
        return self.tail - len(self.places)

    def width_of(self, row: Row) -> int:
        """Count the cells that the row has in the file."""
        return self.short_rows.get(row.line, len(row.cells) + self.omitted)

    def narrowed(self, cells: list[str]) -> list[str]:
        """Return the cells of a whole row that are kept."""
        return [cells[k] for k in self.places if k < len(cells)] + cells[self.tail :]

    def widened(self, kept: Sequence[Cell], filler: Cell) -> list[Cell]:
        """Put each kept cell or column at its place in the file, and `filler` at the other places."""
        at_place = dict(zip(self.places, kept, strict=False))
        return [*(at_place.get(k, filler) for k in range(self.tail)), *kept[len(self.places) :]]

    def whole(self, row: Row) -> list[str]:
        """Return all the cells of one of the first rows. A later row has empty ones where a column was not kept."""
        return self.head.get(row.line) or self.widened(row.cells, "")


def _headed_places(text: Text, header: list[str], wanted: Sequence[str]) -> set[int]:
    """The columns that are needed, if this row is the header."""
    places = {k for k, name in enumerate(header) if column_name(name) in _KNOWN_HEADINGS}
    for name in (name for names in wanted for name in parted(names, header)):
        # The name may be another file's. If it is no file's, that is said once the headers are known.
        with contextlib.suppress(InputError):
            places.update(find_columns(text.path, header, [name], ""))
    return places


def _numbered_places(columns: list[tuple[str, ...]], wanted: Sequence[str]) -> set[int]:
    """The columns that are needed, if there is no header. The numbering passes over IDs and empty columns."""
    empty = {k for k, cells in enumerate(columns) if not any(cells)}
    places: set[int] = set()
    for name in (name for names in wanted for name in names.split(",")):
        if numbers := _NUMBERS.fullmatch(name.strip()):
            first, last = sorted([int(numbers[1]), int(numbers[2] or numbers[1])])
            stop = min(last + _FIRST_COLUMNS + len(empty), len(columns))
            places.update(empty, range(max(first - 1, 0), stop))
    return places


def _likely_ids(columns: list[tuple[str, ...]]) -> list[int]:
    """The columns with the most different cells, if those mostly differ and are no fractions."""
    variety = {k: len(set(cells)) for k, cells in enumerate(columns)}
    likely = [k for k, cells in enumerate(columns) if 2 * variety[k] > len(cells) and not any(map(is_fraction, cells))]
    return sorted(likely, key=variety.__getitem__, reverse=True)[:_LIKELY_IDS]


def _needed_places(text: Text, head: list[Row], wanted: Sequence[str], id_column: str | int | None) -> set[int]:
    """The header is not known before the genotypes' IDs are, so each row that could be it has its say."""
    width = usual_width(head)
    even = [row.cells for row in head if len(row.cells) == width]
    columns = list(zip(*even, strict=True))
    places = {*range(_FIRST_COLUMNS), *_likely_ids(columns), *_numbered_places(columns, wanted)}
    filled = filled_width(row for row in head if len(row.cells) == width)
    headers = [row.cells for row in head if len(row.cells) >= filled - 1][:_HEADER_ROWS]
    for header in headers:
        headed = _headed_places(text, header, wanted)
        if id_column is not None:
            headed.update(k for k, name in enumerate(header) if column_name(name) == column_name(str(id_column)))
        shift = int(len(header) == filled - 1)  # R writes no heading over its row names
        places.update(k + shift for k in headed)
    if str(id_column).isdecimal():
        places.add(max(int(str(id_column)) - 1, 0))
    return places


class _Cutter:
    """This takes the kept cells out of a line. Making a string of every cell would take most of the time."""

    def __init__(self, excerpt: Excerpt, width: int) -> None:
        self._excerpt = excerpt
        self._separator = excerpt.text.separator
        marks = b' \t"' if self._separator == " " else f'{self._separator}"'.encode()
        self._all_but_marks = bytes(set(range(256)) - set(marks))
        self._separators = self._separator.encode() * (width - 1)
        self._plain_marks = self._separators  # those of the last plain line, which the next most likely shares

        # The line is split from both ends, and the longest stretch of unwanted columns is left in one piece.
        kept = [*excerpt.places, *range(excerpt.tail, width)]
        before, after = max(itertools.pairwise(kept), key=lambda pair: pair[1] - pair[0])
        self._from_left = before + 1
        self._from_right = width - after
        self._pick = operator.itemgetter(*(k if k <= before else k - width for k in kept))

    def _is_plain(self, line: str) -> bool:
        """Whether the line is as wide as the table, and each of its separators parts two cells."""
        if self._separator == " " and ("  " in line or line.startswith(" ") or line.endswith(" ")):
            return False
        marks = line.encode().translate(None, self._all_but_marks)
        if marks != self._plain_marks and marks.replace(b'""', b"") != self._separators:
            return False
        self._plain_marks = marks
        return True

    def row(self, number: int, line: str) -> Row:
        """Return the kept cells of one line."""
        text = self._excerpt.text
        if self._is_plain(line):
            cells = line.split(self._separator, self._from_left)
            cells += cells.pop().rsplit(self._separator, self._from_right)
            return Row(number, split_line(text.path, number, self._separator.join(self._pick(cells)), self._separator))
        cells = split_loosely(text.path, number, line, self._separator)
        if len(cells) < self._excerpt.tail:
            self._excerpt.short_rows[number] = len(cells)
        return Row(number, [cell.strip() for cell in self._excerpt.narrowed(cells)])


def read_excerpt(text: Text, wanted: Sequence[str] | None = None, id_column: str | int | None = None) -> Excerpt:
    """Read a file once, and keep the columns that `wanted` names and those that may describe the samples.

    The names are as --pheno-name takes them. With None, every column is kept.
    """
    if wanted is None or text.lines is None:
        return Excerpt(text, list(text.rows))
    opening = list(itertools.islice(text.lines, _HEAD_ROWS))
    head = [Row(number, split_line(text.path, number, line, text.separator)) for number, line in opening]
    width = usual_width(head)
    filled = filled_width(row for row in head if len(row.cells) == width)
    if filled <= _NARROW or len(head) < _HEAD_ROWS:
        rest = (Row(number, split_line(text.path, number, line, text.separator)) for number, line in text.lines)
        return Excerpt(text, [*head, *rest])

    tail = filled - _LAST_COLUMNS
    places = sorted(k for k in _needed_places(text, head, wanted, id_column) if k < tail)
    excerpt = Excerpt(text, [], dict(head), places, tail)
    cutter = _Cutter(excerpt, width)
    for number, line in itertools.chain(opening, text.lines):
        excerpt.rows.append(cutter.row(number, line))
        _, _, after_row_name = line.lstrip(" ").rstrip(text.separator).partition(text.separator)
        excerpt.digests[number] = hash(after_row_name)
    return excerpt
