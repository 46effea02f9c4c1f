"""This module puts a file of traits or covariates in the samples' order. Rows are matched by ID, never by order."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.samples.excerpts import Excerpt, read_excerpt
from interlocus.io.samples.identities import FAMILY_NAMES, REPEATS_CURE, sample_index
from interlocus.io.samples.matching import (
    Index,
    Layout,
    OtherIds,
    asked_column,
    find_layout,
    is_clearly_headed,
    is_enough,
    lies_on_its_side,
    mismatch,
    pair_names,
    require_clear_minority,
)
from interlocus.io.samples.records import RecordRows
from interlocus.io.text.columns import Column
from interlocus.io.text.rows import Row, Text, column_name

_TASSEL_MISSING = "-999"
_RQTL_MISSING = "-"
_TYPES = {"0", "D", "C", "P", "B", "taxa", "data", "covariate", "factor"}  # in a row of Oxford's or of TASSEL's


def without_none(column: Column) -> Column:
    """Take NONE as missing, as PLINK 2 writes it. In other files that is a category, as of smoking."""
    return dataclasses.replace(column, cells=["NA" if cell == "NONE" else cell for cell in column.cells])


@dataclasses.dataclass(frozen=True)
class SampleFile:
    """This holds a file's value columns, in the order of the genotyped samples. One that was not kept has no cells."""

    path: Path
    columns: list[Column]
    remarks: list[str]
    is_plink: bool  # rows begin with FID and IID, or the header with #IID
    has_asked_column: bool  # that of --id-column
    families: list[Column]  # a column such as `family` that holds the FIDs; it is a value only if it is asked for
    records: RecordRows | None = None  # where a sample has several rows. `columns` then has its first values.


def _turned(excerpt: Excerpt) -> Excerpt:
    """A row for each column, as R/qtl's csvsr has a sample in each column."""
    text = dataclasses.replace(excerpt.text, rows=iter(excerpt.rows))
    columns = zip(*(row.cells for row in text.even_rows(len(text.first.cells))), strict=True)
    rows = [Row(number, list(cells)) for number, cells in enumerate(columns, 1)]
    return Excerpt(dataclasses.replace(text, unit="column"), rows)


def _upright(excerpt: Excerpt, index: Index, *, is_rqtl: bool) -> Excerpt:
    """Only R/qtl writes a sample in each column. In another file, the numbers of weeks could pass for samples."""
    first = excerpt.text.first
    ids = next((row for row in excerpt.rows if column_name(row.cells[0]) == "id"), None) if is_rqtl else None
    if ids and not excerpt.omitted:  # R/qtl leaves the row of IDs wherever it stood among the phenotypes.
        ids_first = dataclasses.replace(excerpt, rows=[ids, *(row for row in excerpt.rows if row is not ids)])
        if lies_on_its_side(ids_first, index):
            return _turned(ids_first)
    if not lies_on_its_side(excerpt, index):
        return excerpt
    if all(map(str.isdecimal, first.cells[1:])):
        return excerpt
    cause = "the samples stand in this row, so the file lies on its side. Give each sample a row."
    raise excerpt.text.fault(first.line, cause)


def _value_places(layout: Layout) -> list[int]:
    """All columns but the IDs, the row names of R or pandas, and those with neither a heading nor a value."""
    header, columns = layout.header, layout.columns
    places = []
    for k, cells in enumerate(columns):
        is_id = k == layout.family or cells == columns[layout.ids]
        is_row_names = k == 0 and not header[0] and any(header)
        is_empty = bool(cells) and not header[k] and not any(cells)
        if not (is_id or is_row_names or is_empty):
            places.append(k)
    return places


def _matched_rows(
    excerpt: Excerpt, layout: Layout, index: Index, samples: pd.DataFrame, asked: str | int | None, *, has_records: bool
) -> tuple[dict[int, int], list[str]]:
    """Return the sample of each row that is used, and a remark if many rows of a small file match none.

    FID and IID must both match, unless no row matches that way.
    """
    text, lines = excerpt.text, layout.lines
    names = iids = layout.columns[layout.ids]
    if layout.family is not None:
        pairs = pair_names(layout.columns[layout.family], iids, index)
        names = iids if index.keys().isdisjoint(pairs) else pairs
    values = [layout.columns[k] for k in _value_places(layout) if layout.columns[k]]

    def differ(row: int, other: int) -> bool:
        differ_elsewhere = excerpt.digests.get(lines[row]) != excerpt.digests.get(lines[other])
        return differ_elsewhere or any(cells[row] != cells[other] for cells in values)

    rows: dict[int, int] = {}  # each sample's first
    owners: dict[int, int] = {}
    for row, found in enumerate(map(index.get, names)):
        if not found:
            continue
        if len(found) > 1:
            cause = f"as the genotypes repeat the ID {names[row]}. Give FID and IID."
            raise InputError(f"{text.path} cannot be matched, {cause}")
        earlier = rows.setdefault(found[0], row)
        if earlier == row or has_records:
            owners[row] = found[0]
        elif differ(row, earlier):
            cause = f"sample {iids[row]} is also on {text.unit} {lines[earlier]}, with different values."
            raise text.fault(lines[row], f"{cause} {REPEATS_CURE}")
    strangers = [name for name in names if name not in index]
    listed = len(rows) + len(set(strangers) if has_records else strangers)
    if is_enough(len(rows), listed, len(samples)):
        return owners, []
    refusal = mismatch(text, [names], samples, index)
    if 2 * len(rows) < listed:
        raise refusal
    if not is_clearly_headed(layout, asked):
        column = layout.header[layout.ids] or layout.ids + 1
        raise OtherIds(f"{refusal.for_command_line} If the IDs are right as they are, give --id-column {column}.")
    return owners, [f"{listed - len(rows):,} of the {listed:,} rows of {text.path.name} are no genotyped sample."]


def match_excerpt(
    excerpt: Excerpt,
    samples: pd.DataFrame,
    index: Index,
    asked: str | int | None,
    *,
    is_rqtl: bool = False,
    has_records: bool = False,
) -> SampleFile:
    """Match a file's rows to the samples. With no header, the value columns are named 1, 2, ...

    `asked` is the column of --id-column, and `is_rqtl` says that the genotypes are R/qtl's. A file that
    `has_records` may have several rows for a sample.
    """
    excerpt = _upright(excerpt, index, is_rqtl=is_rqtl)
    layout = find_layout(excerpt, samples, index, asked, has_records=has_records)
    text = excerpt.text
    path = excerpt.text.path
    size = len(samples)
    header = layout.header
    columns = layout.columns
    ids = layout.ids
    family = layout.family
    owners, on_other_rows = _matched_rows(excerpt, layout, index, samples, asked, has_records=has_records)
    matched = {sample: row for row, sample in owners.items()}
    if 2 * len(matched) < size:
        require_clear_minority(path, layout, index, asked)
    places = _value_places(layout)
    if not places:
        raise InputError(f"{path} has the samples' IDs, but no values. {text.layout}")

    has_header = any(header)
    is_plink2 = any(name.upper().startswith(("#FID", "#IID")) for name in header)
    types = next((cells for cells in layout.above if {*cells} <= _TYPES), [""] * len(header))
    codes = []
    if text.first.cells[0].startswith("<"):
        codes = [_TASSEL_MISSING]
    elif is_rqtl:
        codes = [_RQTL_MISSING]
    # A sample with no row gets one past the last, which is empty.
    order = list(owners) if has_records else [matched.get(sample, len(layout.lines)) for sample in range(size)]
    lines = list(map([*layout.lines, 0].__getitem__, order))

    def column_at(k: int, name: str) -> Column:
        cells = list(map([*columns[k], ""].__getitem__, order)) if columns[k] else []
        column = Column(path, name, cells, lines, is_discrete=types[k] in ("D", "factor"))
        return without_none(column) if is_plink2 else column.without(codes)

    values = [column_at(k, header[k] if has_header else str(count)) for count, k in enumerate(places, 1)]
    families = []
    if family is not None and column_name(header[family]) in FAMILY_NAMES:
        families.append(column_at(family, header[family]))
    records = None
    if has_records:
        records = RecordRows([*values, *families], np.array(list(owners.values()), np.int64), size)
        values, families = list(map(records.by_sample, values)), list(map(records.by_sample, families))
    of_samples = f"{len(owners):,} records of " if has_records else ""
    remarks = [f"Matched {of_samples}{len(matched):,} samples by the column {header[ids] or ids + 1} of {path.name}."]
    if len(matched) < size:
        remarks.append(f"{size - len(matched):,} genotyped samples have no row in {path.name}.")
    remarks += on_other_rows
    has_fids = family is not None or _has_pairs_in_one_column(columns[ids], samples)
    has_asked_column = asked_column(header, asked) is not None
    return SampleFile(path, values, remarks, has_fids or is_plink2, has_asked_column, families, records)


def _has_pairs_in_one_column(ids: Sequence[str], samples: pd.DataFrame) -> bool:
    """A space may part FID and IID in a file that is otherwise parted by tabs."""
    spaced = [name for name in ids if " " in name]
    return bool(spaced) and bool((samples["fid"] + " " + samples["iid"]).isin(spaced).any())


def read_sample_file(text: Text, samples: pd.DataFrame, asked: str | int | None) -> SampleFile:
    """Read every column of a file, matched to the samples. `asked` is the column of --id-column."""
    return match_excerpt(read_excerpt(text), samples, sample_index(samples), asked)
