"""This is the one reader of delimited text. Every cell stays text, and every row keeps its line number for messages."""

import csv
import dataclasses
import itertools
import math
import re
import statistics
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from interlocus.errors import InputError, some_of
from interlocus.io.text.files import is_workbook, text_lines, workbook_rows
from interlocus.progress import Advance

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", ".", "?"})
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", " ": "spaces"}
ANY_SEPARATOR = "".join(_SEPARATORS)
WHITESPACE = "\t "
_SAMPLED_LINES = 30  # enough for a table to outnumber the titles above it
_SAMPLED_CHARACTERS = 2000  # of each: a row of genotypes may have millions
_LARGEST_POSITION = 1e15  # a double holds every whole number up to here
_TOTAL = re.compile(r"(?i)((.+ |sub|grand_)?totals?|sum|mean|average|avg|median|st\.? ?dev)[: ]*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class EmptyFileError(InputError):
    """The file has no rows, which is no fault in a list of things to leave out."""


class Row(NamedTuple):
    """A row holds the cells of one line, with that line's number."""

    line: int
    cells: list[str]


@dataclasses.dataclass
class Text:
    """This holds the rows of a file, from the first that belongs to its table. `rows` can be read once."""

    path: Path
    rows: Iterator[Row]
    first: Row
    separator: str
    layout: str  # for a file that is not understood: how it was split, and what would be read
    unit: str = "line"  # what the numbers of its rows count
    lines: Iterator[tuple[int, str]] | None = None  # to read in place of `rows`; not of a workbook or a titled file

    def fault(self, line: int, cause: str) -> InputError:
        """Make an error that names the file and the line."""
        return InputError(f"{self.path}, {self.unit} {line}: {cause}")

    def position(self, line: int, cell: str) -> int:
        """Read a cell as a position in bases, or refuse it."""
        value = None if could_be_thousands(cell) else number(cell)
        if value is None or not (value.is_integer() and abs(value) < _LARGEST_POSITION):
            raise self.fault(line, f"the position is {cell}, not a whole number without separators.")
        return int(value)

    def header(self) -> list[str]:
        """Take the next row, without any empty cells at its end."""
        self.first = next(self.rows)
        return self.first.cells[: filled_width([self.first])]

    def ahead(self, count: int | None = _SAMPLED_LINES) -> list[Row]:
        """Look at the next rows, or at all with None, without taking them."""
        rows = list(itertools.islice(self.rows, count))
        self.rows = itertools.chain(rows, self.rows)
        return rows

    def peek(self, skipped: int = 0) -> list[str]:
        """Return the cells of the next row, or of a later one, without taking it. Past the end there are none."""
        return next((row.cells for row in self.ahead(skipped + 1)[skipped:]), [])

    def even_rows(self, width: int) -> Iterator[Row]:
        """Yield the rows, and refuse one that does not have `width` cells."""
        if not self.peek():
            raise InputError(f"{self.path} has a header and no rows.")
        for count, row in enumerate(self.rows):
            if len(row.cells) < width or any(row.cells[width:]):
                cause = f"{len(row.cells):,} values, where line {self.first.line} has {width:,}."
                raise self.fault(row.line, f"{cause} {self.layout}" if count < _SAMPLED_LINES else cause)
            del row.cells[width:]
            yield row


def split_loosely(path: Path, number: int, line: str, separator: str) -> list[str]:
    """Split a line into cells, which may still have spaces around them."""
    if '"' not in line:
        return line.split() if separator == " " else line.split(separator)
    if separator == " ":
        line = line.strip().replace("\t", " ")
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError(f"{path}, line {number}: a quote is opened, and not closed.") from None


def split_line(path: Path, number: int, line: str, separator: str) -> list[str]:
    """Split a line into cells, without the spaces around them."""
    cells = split_loosely(path, number, line, separator)
    may_have_spaces = '"' in line or (separator != " " and " " in line)
    return [cell.strip() for cell in cells] if may_have_spaces else cells


def _has_plinks_spacing(lines: list[str]) -> bool:
    """Say whether the lines mix tabs and spaces as PLINK's formats allow, in which any whitespace parts two columns.

    Every line then has equally many words, but not equally many tabs. No CSV dialect can describe that.
    """
    word_counts = {len(line.split()) for line in lines}
    tab_counts = {line.count("\t") for line in lines}
    return len(word_counts) == 1 and len(tab_counts) > 1


def _as_sample(line: str) -> str:
    """Shorten a line, and leave only the spaces that could part columns: one of a run, and none beside tabs or `;`."""
    line = line[:_SAMPLED_CHARACTERS].strip(" ")
    return re.sub(" +", "" if "\t" in line or ";" in line else " ", line)


def _separator(lines: list[str], allowed: str) -> str:
    """Ask CleverCSV which of the `allowed` marks parts the columns. A lone column is split at the last of them."""
    if " " in allowed and _has_plinks_spacing(lines):
        return " "
    sample = "\n".join(map(_as_sample, lines))
    marks = [mark for mark in allowed if mark in sample]
    if len(marks) < 2:  # There is nothing to ask, and the import would take a fifth of a second.
        return marks[0] if marks else allowed[-1]
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else marks[0]


def usual_width(rows: list[Row]) -> int:
    """Return the width of most rows, and on a tie that of the later ones, as titles come first."""
    return statistics.mode(len(row.cells) for row in reversed(rows))


def filled_width(rows: Iterable[Row]) -> int:
    """Return the width without the empty columns that a spreadsheet, or a separator at each line's end, adds."""
    width = 1
    for _, cells in rows:
        if any(cells[width:]):
            width = max(k + 1 for k, cell in enumerate(cells) if cell)
    return width


def _titles(rows: list[Row], header_words: Collection[str]) -> int:
    """Count the rows above the table: all before a known header, or else comments and lone cells."""
    width = usual_width(rows)
    table = {k: cells for k, (_, cells) in enumerate(rows) if not is_comment(cells) and (width == 1 or any(cells[1:]))}
    for count, cells in table.items():
        if len(cells) == width <= 2 * sum(number(cell) is not None for cell in cells):
            break  # the data have begun
        if len(cells) == width and any(column_name(cell) in header_words for cell in cells):
            below = (pair for row in rows[count + 1 :] for pair in zip(cells, row.cells, strict=False))
            if not any(upper and upper == lower for upper, lower in below):  # or the word is a value, as `subject` is
                return count
    return min(table, default=0)


def is_comment(cells: list[str]) -> bool:
    """Say whether a row is a comment, and not a header such as `#IID`."""
    return cells[0] == "#" or cells[0].startswith(("##", "# "))


def read_text(
    path: str | Path,
    *,
    titled: bool = True,
    header_words: Collection[str] = (),
    comments: tuple[str, ...] = (),
    separators: str = ANY_SEPARATOR,
    formats: str = "",
    advance: Advance | None = None,
) -> Text:
    """Split a file at tabs, semicolons, commas or spaces, whichever it uses; or take the cells of a workbook.

    Blank rows are skipped, and lines that begin with one of `comments`. If `titled`, so are the lines above the table,
    whose header may hold `header_words`. `formats` says what the caller reads, for a file that is none of it.
    A format that allows only some `separators`, or another one, names them.
    """
    path = Path(path)
    unsplit = None
    if is_workbook(path):
        separator = "\t"
        rows: Iterator[Row] = itertools.starmap(Row, workbook_rows(path))
    else:
        numbered = (each for each in enumerate(text_lines(path, advance), 1) if not each[1].startswith(comments))
        lines = ((number, line) for number, line in numbered if line.strip(' \t\x1a,;"'))
        opening = list(itertools.islice(lines, _SAMPLED_LINES))
        separator = _separator([line for _, line in opening], separators)
        rows = (Row(k, split_line(path, k, line, separator)) for k, line in itertools.chain(opening, lines))
        unsplit = None if titled else itertools.chain(opening, lines)
    head = list(itertools.islice(rows, _SAMPLED_LINES))
    if not head:
        raise EmptyFileError(f"{path} is empty.")
    split = "; ".join(f"line {line}: {some_of(cells, 3)}" for line, cells in head[:3])
    layout = f"Split at {_SEPARATORS.get(separator, separator)}, the file begins with {split}. {formats}".strip()
    if titled:
        head = head[_titles(head, header_words) :]
        name_row_names(head)
    return Text(path, itertools.chain(head, rows), head[0], separator, layout, lines=unsplit)


def name_row_names(rows: list[Row]) -> None:
    """Give the header an empty first cell where R has written none over its row names.

    Row names are all different, unlike the values under a header that lost a name.
    """
    header, *body = (row.cells for row in rows)
    one_more = all(len(cells) == len(header) + 1 for cells in body) and any(cells[-1] for cells in body)
    if one_more and len({cells[0] for cells in body}) == len(body):
        header.insert(0, "")


def column_name(cell: str) -> str:
    """Return one spelling for `#IID` and `iid`, and for `Sample ID` and `sample_id`."""
    return cell.lower().lstrip("#").replace(" ", "_").replace(".", "_")


def is_fraction(cell: str) -> bool:
    """Say whether a cell is a number that is not whole."""
    return (number(cell) or 0) % 1 > 0


def is_missing(cell: str) -> bool:
    """Say whether a cell is empty, or a word such as NA."""
    return cell.lower() in MISSING_WORDS


def is_total(label: str) -> bool:
    """Say whether this is the label of a row or a column that a spreadsheet adds."""
    return bool(_TOTAL.fullmatch(label))


def could_be_thousands(cell: str) -> bool:
    """Say whether a cell's mark could part thousands, as in 1,005 and 1.005."""
    return bool(_THOUSANDS.fullmatch(cell))


def logarithm(cell: str) -> float:
    """Return the natural logarithm of a number that is not negative, even if it is too small for a float.

    >>> round(logarithm("3.2e-412"), 1)
    -947.5
    """
    mantissa, _, exponent = cell.lower().replace(",", ".").replace("\N{MINUS SIGN}", "-").partition("e")
    if float(mantissa) == 0:
        return -math.inf
    return math.log(float(mantissa)) + int(exponent or 0) * math.log(10)


def number(cell: str) -> float | None:
    """Return a cell's value, or None for a word. A decimal comma counts as a point, and a typeset minus as a hyphen."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if "_" not in cell else None
    except ValueError:
        return None
