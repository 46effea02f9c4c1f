"""A table of genotypes may have a row for each record of a sample, with the same genotypes in each."""

import dataclasses

import numpy as np
import pandas as pd

from interlocus.data.genotypes import Genotypes
from interlocus.errors import InputError
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.samples.identities import REPEATS_CURE
from interlocus.io.samples.records import RecordRows
from interlocus.io.text.columns import Column
from interlocus.kernels.genotypes.planes import MISSING, pack

_MOST_CONFLICTS = 0.05  # of the calls. Rows of one name that differ in more are different samples.
_COMPARED_SNPS = 200
_LEAST_CALLS = 100  # Fewer could agree by chance.
_LEAST_REPEATS = 0.1  # of the rows. Fewer are a few samples that were genotyped twice.


def _pooled(genotypes: Genotypes, owners: np.ndarray) -> tuple[Genotypes, np.ndarray]:
    """Return the calls that each sample's rows agree on, and the share of the SNPs at which they conflict."""
    order = np.argsort(owners, kind="stable")
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    blocks, conflicts = [], np.zeros(len(starts))
    for _, block in genotypes.blocks():
        calls = block.calls()[:, order]
        least, most = np.minimum.reduceat(calls, starts, axis=1), np.maximum.reduceat(calls % MISSING, starts, axis=1)
        conflicts += (least < most).sum(0)
        blocks.append(pack(np.where(least < most, MISSING, least).astype(np.uint8)))
    return Genotypes(np.concatenate(blocks), len(starts), genotypes.memory), conflicts / genotypes.n_snps


def _numbered(column: Column) -> np.ndarray:
    return pd.factorize(np.array(column.cells))[0]


def _column_of_lines(table: GenotypeFile, used: list[Column]) -> Column | None:
    """Return a column whose names recur, each time with the same genotypes. Any IDs are then those of the plots."""
    size, compared = len(table.samples), min(table.genotypes.n_snps, _COMPARED_SNPS)
    for column in table.other_columns:
        owners = _numbered(column)
        repeats = size - owners.max() - 1
        if column in used or repeats < max(_LEAST_REPEATS * size, _LEAST_CALLS / compared) or not owners.any():
            continue
        if np.median(_pooled(table.genotypes.take(np.arange(compared)), owners)[1][np.bincount(owners) > 1]) == 0:
            return column
    return None


def refuse_repeated_rows(table: GenotypeFile, used: list[Column]) -> None:
    """Refuse a table that gives each sample several rows. To keep one of each would lose the others' values."""
    if lines := _column_of_lines(table, used):
        owners = _numbered(lines)
        row = int(pd.Series(owners).duplicated().argmax())
        raise InputError(
            f"{lines.path}, line {lines.lines[row]}: {lines.name} {lines.cells[row]} is also on line "
            f"{lines.lines[lines.cells.index(lines.cells[row])]}, with the same genotypes. {REPEATS_CURE}"
        )


def _names_of_rows(table: GenotypeFile) -> pd.DataFrame:
    """Return the table's samples, in which the records of one share their IDs."""
    if table.has_ids and table.samples.duplicated(["fid", "iid"]).any():
        return table.samples
    if lines := _column_of_lines(table, []):
        return table.samples.assign(fid=lines.cells, iid=lines.cells)
    raise InputError(
        f"{table.files[0]} gives no sample several rows. Give the records with --pheno, or name the column of the "
        "samples with --id-column."
    )


def with_a_row_for_each_sample(table: GenotypeFile) -> tuple[GenotypeFile, RecordRows]:
    """Pool the rows of each sample. Return the table of samples, and its columns as records."""
    samples = _names_of_rows(table)
    owners = pd.factorize(samples["fid"] + " " + samples["iid"])[0]
    genotypes, conflicts = _pooled(table.genotypes, owners)
    firsts = np.unique(owners, return_index=True)[1]
    for row in firsts[conflicts > _MOST_CONFLICTS][:1]:
        raise InputError(
            f"{table.files[0]}, line {table.other_columns[0].lines[row]}: the rows of sample "
            f"{samples['iid'].iloc[row]} have different genotypes, so they cannot be its records. Give each its own ID."
        )
    rows = RecordRows([*table.other_columns, *table.covariate_columns], owners, len(firsts))
    pooled = dataclasses.replace(
        table,
        genotypes=genotypes,
        samples=samples.iloc[firsts].reset_index(drop=True),
        has_ids=True,
        status=table.status and rows.by_sample(table.status),
        other_columns=list(map(rows.by_sample, table.other_columns)),
        covariate_columns=list(map(rows.by_sample, table.covariate_columns)),
        cross=table.cross and table.cross.of_samples(firsts),
    )
    return pooled, rows
