"""The columns beside the genotypes, in a table with a sample in each row: IDs, sex and status."""

from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.spellings import Asked
from interlocus.io.samples.identities import (
    ID_NAMES,
    are_distinct_words,
    could_be_row_numbers,
    counts_rows,
    named_samples,
    sexes_in,
)
from interlocus.io.samples.matching import asked_column, family_column
from interlocus.io.samples.names import find_columns
from interlocus.io.samples.status import status_column
from interlocus.io.text.columns import Column
from interlocus.io.text.rows import column_name


def _id_column(names: list[str], aside: dict[int, list[str]]) -> int | None:
    """By its heading; or else a first column, after any row numbers, of words that all differ or with no heading."""
    if headed := [k for k, name in enumerate(names) if name in ID_NAMES]:
        return names.index("iid") if "iid" in names else headed[0]
    first = int(not names[0] and could_be_row_numbers(aside[0]))
    return first if are_distinct_words(aside.get(first, [])) else None if names[0] else 0


def _are_doubtful(ids: Column, columns: list[Column]) -> bool:
    """Row numbers are no IDs. Under a heading they are taken for such, unless another column could be the IDs."""
    if not ids.name:
        return could_be_row_numbers(ids.cells)
    numberings = (each.cells for each in columns if each.name and all(map(str.isdecimal, each.cells)))
    has_rival = any(len(set(cells)) == len(cells) and cells != ids.cells for cells in numberings)
    return column_name(ids.name) != "iid" and counts_rows(ids.cells) and has_rival


def describe_samples(
    table: GenotypeFile, header: list[str], columns: dict[int, Column], asked: Asked, sexes: dict[str, int]
) -> list[int]:
    """Fill the `table` in from these of its columns, by their places. Returns those that are left and not asked for."""
    taken = find_columns(table.files[0], header, asked.named, "--pheno-name, --covar-name")
    names, table.other_columns = list(map(column_name, header)), list(columns.values())
    status, ids, family = status_column(names), asked_column(header, asked.id_column), family_column(header)
    table.status, table.has_asked_column = None if status is None else columns[status], ids is not None
    if ids is None:
        ids = _id_column(names, {k: column.cells for k, column in columns.items() if k not in (status, *taken)})
    if ids is not None:
        table.samples = named_samples(columns[ids if family is None else family], columns[ids])
    table.samples["sex"] = sexes_in(table.other_columns, sexes)
    table.has_ids = ids is not None and (table.has_asked_column or not _are_doubtful(columns[ids], table.other_columns))
    return [k for k in columns if k not in (status, ids, None if ids is None else family, *taken)]
