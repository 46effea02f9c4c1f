"""This module finds a file's header, and its column of samples, by the genotypes' own IDs."""

import itertools
import operator
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.samples.excerpts import Excerpt
from interlocus.io.samples.identities import (
    FAMILY_NAMES,
    ID_NAMES,
    REPEATS_CURE,
    could_be_row_numbers,
    shape,
    shapes_of,
)
from interlocus.io.text.rows import (
    Row,
    Text,
    column_name,
    filled_width,
    is_comment,
    is_fraction,
    is_missing,
    number,
    usual_width,
)

Cells = Sequence[str]
Index = dict[str, tuple[int, ...]]  # the samples that each name stands for
_COMPARED = 200  # rows and columns: enough to show what a table holds
_MOST_TITLES = 30  # the header is among so many rows
_MOST_ROWS = 0.75  # the share of a file's rows that must match, if it holds under half of the samples
_LEAST_NUMBERS = 10  # fewer numbers could all be IDs by chance, however sparse the IDs are
_LEAST_ALONG = 4  # samples in one row; fewer may be a row number, an FID and an IID
_CURE = "Say which does with --id-column, by its heading or else by its number."


class OtherIds(InputError):
    """A file does not name the genotyped samples."""


class Layout(NamedTuple):
    """This says where a file has its header, its IDs and its values."""

    header: list[str]  # empty cells, if there is none
    lines: list[int]  # of the rows under the header
    columns: list[Cells]  # of those rows; one that was not kept has no cells
    ids: int
    family: int | None  # the column of the FIDs
    above: list[list[str]]  # all that stands over the first sample


def require_ids(study: Study, paths: Iterable[Path]) -> None:
    """Refuse to match these files to samples that have no IDs.

    Such samples are numbered by their rows, and another file's numbers would match those by chance.
    """
    path = next(iter(paths), None)
    if path is not None and study.origin.lacks:
        raise OtherIds(f"{study.origin.name} has no {study.origin.lacks}, so {path} cannot be matched to it.")


def pair_name(pair: Cells, index: Index) -> str:
    """Join an FID and an IID as the index spells them. PLINK joins them with an underscore in a VCF."""
    joined = "_".join(pair)
    return joined if joined in index else " ".join(pair)


def pair_names(fids: Cells, iids: Cells, index: Index) -> list[str]:
    """Return the `pair_name` of every row."""
    if index.keys().isdisjoint(map("_".join, zip(fids, iids, strict=True))):
        return list(map(" ".join, zip(fids, iids, strict=True)))
    return [pair_name(pair, index) for pair in zip(fids, iids, strict=True)]


def count_named(names: Cells, index: Index) -> int:
    """Count the different samples that these names stand for."""
    found = filter(None, map(index.get, names))
    return len(set(itertools.chain.from_iterable(found)))


def is_enough(matched: int, rows: int, samples: int) -> bool:
    """Say whether a column names half of the genotyped samples, or else most of its own rows are such samples."""
    return 2 * matched >= samples or matched >= _MOST_ROWS * rows > 0


def columns_of(rows: Sequence[Row]) -> list[Cells]:
    """Turn rows that are equally wide into columns."""
    cells = [row.cells for row in rows]
    return [tuple(map(operator.itemgetter(k), cells)) for k in range(len(cells[0]))] if cells else []


def mismatch(text: Text, columns: Sequence[Cells], samples: pd.DataFrame, index: Index) -> InputError:
    """Tell a file with no IDs from one with other IDs, whose cells mostly differ and are no fractions."""
    like_ids = [cells for cells in columns if 2 * len(set(cells)) > len(cells) + 1 and not any(map(is_fraction, cells))]
    if not like_ids:
        return OtherIds(
            f"{text.path} has no column of sample IDs, and rows are never matched by order. Add one, with the IDs of "
            f"the genotypes: {some_of(samples['iid'], 3)}. {REPEATS_CURE} {text.layout}"
        )
    theirs = max(like_ids, key=lambda cells: count_named(cells, index))
    absent = samples["iid"].drop(samples.index[[sample for name in theirs for sample in index.get(name, ())]])
    strangers = sum(name not in index for name in theirs)
    return OtherIds(
        f"{text.path}: the IDs do not match. {len(absent):,} of {len(samples):,} genotyped samples have no row, such "
        f"as {some_of(absent, 3)}. The file has {some_of(theirs, 3)}, and {strangers:,} of its {len(theirs):,} rows "
        f"are no genotyped sample. {text.layout}"
    )


def _is_strange(cell: str, below: set[str]) -> bool:
    """A new word, or a whole number that is unlike the column's, as a year is."""
    values = [value for value in map(number, below) if value is not None]
    value = number(cell)
    if value is None or not values:
        return cell not in below
    are_whole = 2 * sum(each % 1 == 0 for each in values) > len(values)
    return value % 1 == 0 and not (are_whole and min(values) <= value <= max(values))


def _header(text: Text, above: list[Row], body: list[Row], ids: int) -> Row | None:
    """The nearest row `above` the first sample that is least like the `body`. Others are titles, units or samples."""
    columns = list(map(set, columns_of(body[:_COMPARED])))
    shapes = shapes_of(row.cells[ids] for row in body)

    def rank(row: Row) -> int:
        name = row.cells[ids]
        values = {k: cell for k, cell in enumerate(row.cells[:_COMPARED]) if k != ids and not is_missing(cell)}
        strange = [cell for k, cell in values.items() if _is_strange(cell, columns[k])]
        could_head = number(name) is None and not (shape(name) in shapes and "0" in shape(name))
        could_be_units = name.lower() in ("unit", "units") or "-" in row.cells or (not name and text.separator != " ")
        if could_head and not could_be_units and len(strange) == len(values) > 0:
            return 3 if strange[1:] or number(strange[0]) is None else 2  # one round number may well be a value
        if any(number(cell) is None for cell in strange) and (could_head or len(strange) == len(values)):
            return 2
        # Only its ID can show that a row of likely numbers, such as the weeks 0, 1 and 2, is no sample.
        are_labels = shape(name) not in shapes or (len(values) > 1 and all(map(str.isdecimal, values.values())))
        return could_head and are_labels and len({*values.values()}) == len(values) > 0

    best = max(reversed(above[:_MOST_TITLES]), key=rank, default=None)
    if best is None or not rank(best):
        return None
    if rank(best) == 1 and shape(best.cells[ids]) in shapes:
        raise text.fault(best.line, f"{best.cells[ids]} could be a heading or a sample. Head the columns with words.")
    return best


def family_column(header: Cells) -> int | None:
    """Return the place of the column that is headed as FIDs, if any is."""
    return next((k for k, name in enumerate(header) if column_name(name) in FAMILY_NAMES), None)


def asked_column(header: Cells, asked: str | int | None) -> int | None:
    """Return the place of the column that was asked for. A number counts only for a column with no heading."""
    numbers = {str(k + 1): k for k, name in enumerate(header) if not name}
    named = numbers | {column_name(name): k for k, name in enumerate(header) if name}
    return None if asked is None else named.get(column_name(str(asked)))


def only_reading(path: Path, header: Cells, columns: Sequence[Cells], fitting: list[int], cure: str) -> int:
    """Choose the IDs among the `fitting` columns, or refuse if that is unclear. PLINK's heading IID settles it."""
    iid = asked_column(header, "IID")
    if iid is not None:
        return iid
    if not header[fitting[0]] and fitting[1:] and column_name(header[fitting[1]]) in ID_NAMES:
        fitting = fitting[1:]  # row numbers, before a column that is called the ID
    labels = [header[k] or f"column {k + 1}" for k in fitting]
    if len({columns[k] for k in fitting}) > 1:
        raise InputError(f"{path}: {' and '.join(labels[:3])} could each hold the samples' IDs. {cure}")
    if any(header) and not header[fitting[-1]] and could_be_row_numbers(columns[fitting[-1]]):
        raise InputError(f"{path}: {labels[-1]} may hold row numbers, and no other column holds the IDs. {cure}")
    return fitting[-1]


def _counts(columns: list[Cells], index: Index, places: Collection[int]) -> tuple[list[int], list[int]]:
    """How many samples the columns at these places name in any way, and how many as the IID after an FID."""
    counts, paired = [0] * len(columns), [0] * len(columns)
    for k in places:
        if k in (1, 2):  # row numbers may come first
            paired[k] = count_named(pair_names(columns[k - 1], columns[k], index), index)
        counts[k] = max(count_named(columns[k], index), paired[k])
    return counts, paired


def _could_be_ids(cells: Cells, index: Index) -> bool:
    """Whole numbers that all differ, and of which some are IDs, whatever their leading zeros."""
    are_numbers = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return are_numbers and any(cell in index or cell.lstrip("0") in index for cell in cells)


def _holds_fids(families: Cells, iids: Cells, index: Index) -> bool:
    """Whether most of the rows that match by their IID also match with this as their FID."""
    paired = sum(name in index for name in pair_names(families, iids, index))
    return paired > 0 and 2 * paired > sum(name in index for name in iids)


def _id_columns(
    path: Path, header: Cells, columns: list[Cells], naming: list[int], index: Index, size: int, asked: str | int | None
) -> tuple[int, int | None]:
    """Those of the IID and of any FID. Only the columns at the places `naming` name any sample."""
    (counts, paired), family = _counts(columns, index, naming), family_column(header)
    # A column that names half of the samples has no rival in one that only most of the file's rows speak for.
    least = size / 2 if 2 * max(counts) >= size else _MOST_ROWS * len(columns[0])
    needs_pairs = max(map(len, index.values())) > 1  # IIDs repeat between families
    has_pairs = len(columns) > 1 and paired[1] >= least and (needs_pairs or paired[1] == counts[1])
    has_pairs = has_pairs and bool(header[0] or not any(header))
    family = 0 if family is None and has_pairs else family
    fitting = [k for k, count in enumerate(counts) if count >= least and k != family] or [counts.index(max(counts))]
    if could_be_row_numbers(columns[fitting[0]]):  # they match by chance, and the true IDs may match fewer samples
        fitting = [
            k for k, cells in enumerate(columns) if k in fitting or (k != family and _could_be_ids(cells, index))
        ]
    ids = asked_column(header, asked)
    if ids is None:
        is_plinks = has_pairs and (needs_pairs or not any(header))
        ids = 1 if is_plinks else only_reading(path, header, columns, fitting, _CURE)
    if not columns[ids]:
        raise InputError(f"{path}: the heading of column {ids + 1} stands too far down. Take out the rows above it.")
    if ids == 1 and not any(header):
        return ids, 0
    # Only PLINK's heading says outright that a column is part of the IDs. A `family` may be a covariate.
    for k in (asked_column(header, "FID"), family, 0 if has_pairs else None):
        if k is None or k == ids or not columns[k]:
            continue
        if column_name(header[k]) == "fid" or _holds_fids(columns[k], columns[ids], index):
            return ids, k
    return ids, None


def _could_match_by_chance(cells: Cells, index: Index) -> bool:
    """Whether the cells are numbers, in a range where most whole numbers are IDs. Any count or weight would match."""
    matched = [value for value in (number(cell) for cell in set(cells) if cell in index) if value is not None]
    if 2 * len(matched) <= count_named(cells, index):
        return False
    low, high = min(matched), max(matched)
    ids_in_range = sum(name.isdecimal() and low <= int(name) <= high for name in index)
    return len(matched) < _LEAST_NUMBERS or 2 * ids_in_range > high - low + 1


def is_clearly_headed(layout: Layout, asked: str | int | None) -> bool:
    """Say whether --id-column or a heading shows the column of IDs to be one. `id` may also stand over row numbers."""
    if layout.ids in (asked_column(layout.header, asked), asked_column(layout.header, "IID")):
        return True
    return column_name(layout.header[layout.ids]) in ID_NAMES and not could_be_row_numbers(layout.columns[layout.ids])


def require_clear_minority(path: Path, layout: Layout, index: Index, asked: str | int | None) -> None:
    """Refuse a file of under half of the samples, if it has only numbers that happen to be IDs."""
    heading, cells = layout.header[layout.ids], layout.columns[layout.ids]
    if layout.family is not None and _holds_fids(layout.columns[layout.family], cells, index):
        return
    if not is_clearly_headed(layout, asked) and _could_match_by_chance(cells, index):
        column = heading or layout.ids + 1
        raise OtherIds(
            f"{path} has a row for under half of the genotyped samples, and the numbers in its column {column} could "
            f"match their IDs by chance. If they are the IDs, give --id-column {column}."
        )


def lies_on_its_side(excerpt: Excerpt, index: Index) -> bool:
    """Say whether the first row names the samples, and the first column holds other words, such as traits."""
    first = excerpt.whole(excerpt.rows[0])
    along = count_named(first[1:], index)
    if along < _LEAST_ALONG or 2 * along < len(first):
        return False
    labels = [row.cells[0] for row in excerpt.rows[1:]]
    return 2 * len(set(labels)) > len(labels) and all(number(label) is None and label not in index for label in labels)


def _even_rows(rows: list[Row], index: Index) -> tuple[int, list[Row]]:
    """The width of the table, and the rows that have it, without any empty cells beyond it."""
    names = index.keys()
    width = usual_width([row for row in rows if not names.isdisjoint(row.cells)] or rows)
    width = filled_width(row for row in rows if len(row.cells) == width)
    even = []
    for row in rows:
        if len(row.cells) == width:
            even.append(row)
        elif len(row.cells) > width and not any(row.cells[width:]):
            even.append(Row(row.line, row.cells[:width]))
    return width, even


def _names_a_sample(cells: Cells, ids: int, index: Index) -> bool:
    """Say whether a row has a sample's ID at the place `ids`, alone or after its FID."""
    return any(pair_name(cells[start : ids + 1], index) in index for start in (ids, max(ids - 1, 0)))


def _first_sample_line(table: list[Row], ids: int, index: Index) -> int:
    """Return the line above which the header is sought.

    A number in a title may be an ID by chance, so a header counts below the first such row too.
    """
    starts = list(itertools.islice((row for row in table if _names_a_sample(row.cells, ids, index)), 2))
    return starts[-1 if starts[0].cells[ids].isdecimal() else 0].line


def _rows_above(excerpt: Excerpt, first: int, width: int, even: Collection[int]) -> dict[int, list[str]]:
    """Return the whole rows above the line `first` that could head the table, by line. `even` are the table's lines."""
    above: dict[int, list[str]] = {}
    for row in itertools.takewhile(lambda row: row.line < first, excerpt.rows):
        if len(above) > _MOST_TITLES:
            break
        if is_comment(row.cells):
            continue
        if row.line in even:
            above[row.line] = excerpt.whole(row)[: width + excerpt.omitted]
        elif len(row.cells) == width - 1:
            above[row.line] = ["", *excerpt.whole(row)]  # R writes no heading over its row names
    return above


def _header_line(excerpt: Excerpt, above: dict[int, list[str]], body: list[Row], ids: int, index: Index) -> int:
    """Return the line of the header among the rows `above` the samples, or 0 if there is none."""
    titles = [Row(line, excerpt.narrowed(cells)) for line, cells in above.items()]
    titles = [row for row in titles if not _names_a_sample(row.cells, ids, index)]
    header = _header(excerpt.text, titles, body, ids)
    return header.line if header else 0


def _uneven_sample(uneven: Iterable[Row], ids: int, names: Cells, index: Index) -> Row | None:
    """Return the first of these rows that is a sample's, or has an ID like the `names` of the others."""
    shapes = shapes_of(names) - {"a", ""}
    for row in uneven:
        if _names_a_sample(row.cells, ids, index) or not shapes.isdisjoint(map(shape, row.cells[ids : ids + 1])):
            return row
    return None


def find_layout(
    excerpt: Excerpt, samples: pd.DataFrame, index: Index, asked: str | int | None, *, has_records: bool = False
) -> Layout:
    """Find a file's header and IDs. A row of another width is a title or a footnote, unless it is like a sample's."""
    text = excerpt.text
    width, table = _even_rows(excerpt.rows, index)
    even = {row.line for row in table}
    columns = columns_of(table)
    counts, _ = _counts(columns, index, range(width))
    ids = counts.index(max(counts))  # for now: any column that holds the samples shows where they begin
    listed = len(set(columns[ids])) if has_records and max(counts) else len(table)
    # The rows are not yet told from the header, so this refuses only what is far from enough.
    if 2 * max(counts) < min(len(samples), listed):
        if not table[1:]:
            raise InputError(f"{text.path} has a header and no rows.")
        raise mismatch(text, [cells[1:] for cells in columns], samples, index)

    first = _first_sample_line(table, ids, index)
    above = _rows_above(excerpt, first, width, even)
    top = _header_line(excerpt, above, [row for row in table if row.line >= first], ids, index)
    header = above.get(top, [""] * (width + excerpt.omitted))
    skipped = sum(row.line <= top for row in table)
    columns = [cells[skipped:] for cells in columns]
    uneven = (row for row in excerpt.rows if row.line > top and row.line not in even)
    if row := _uneven_sample(uneven, ids, columns[ids], index):
        raise text.fault(row.line, f"{excerpt.width_of(row):,} values, where line {first} has {len(header):,}.")

    columns = excerpt.widened(columns, ())
    naming = [k for k, count in enumerate(excerpt.widened(counts, 0)) if count]
    ids, family = _id_columns(text.path, header, columns, naming, index, len(samples), asked)
    # R parts its row names by spaces or tabs, and a heading such as ID belongs over the samples.
    if top and top not in even and ids == 0 and (text.separator in ",;" or column_name(header[1]) in ID_NAMES):
        cause = f"{len(header) - 1:,} headings, where line {first} has {len(header):,} values. Head every column."
        raise text.fault(top, cause)
    return Layout(header, [row.line for row in table[skipped:]], columns, ids, family, list(above.values()))
