"""This module reads a trait file, or a table of genotypes, that has a row for each record of a sample."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.data.records import Records
from interlocus.data.trait import QUANTITATIVE, Trait
from interlocus.errors import InputError, some_of
from interlocus.io.samples.traits import read_covariates, read_traits
from interlocus.io.text.columns import Column, find_columns, plain_word
from interlocus.io.text.rows import is_missing, number
from interlocus.settings.option import listed
from interlocus.settings.study import Reading

_MOST_ENVIRONMENTS = 400


@dataclasses.dataclass(frozen=True)
class RecordRows:
    """These are a file's columns with a cell for each record, and the sample that each record is of."""

    columns: list[Column]
    samples: np.ndarray
    n_samples: int

    def by_sample(self, column: Column) -> Column:
        """Return each sample's first cell that is not missing."""
        cells, lines = [""] * self.n_samples, [0] * self.n_samples
        for sample, cell, line in zip(self.samples.tolist(), column.cells, column.lines, strict=True):
            if is_missing(cells[sample]):
                cells[sample], lines[sample] = cell, line
        return dataclasses.replace(column, cells=cells, lines=lines)

    def named(self, names: Sequence[str], option: str) -> list[Column]:
        """Return the columns that an option names."""
        places = find_columns(self.columns[0].path, [column.name for column in self.columns], names, option)
        return [self.columns[place] for place in places]

    def of(self, column: Column) -> Column | None:
        """Return the records of a column that was read by sample, if it is one of this file's."""
        named = (each for each in self.columns if column.name in (each.name, f"{each.path}:{each.name}"))
        return next((each for each in named if each.path == column.path), None)

    def varies(self, column: Column) -> bool:
        """Say whether two records of one sample have different values, in a column that was read by sample."""
        own = self.of(column)
        return own is not None and pd.Series(own.cells).map(_labels(own)).groupby(self.samples).nunique().max() > 1


def _labels(column: Column) -> dict[str, str | None]:
    """Give each cell one spelling, as it is first written. `2013` is `2013.0`, and `Ames` is `ames`."""
    firsts: dict[float | str, str] = {}
    labels: dict[str, str | None] = {}
    for cell in dict.fromkeys(column.cells):
        value = number(cell)
        labels[cell] = (
            None if is_missing(cell) else firsts.setdefault(plain_word(cell) if value is None else value, cell)
        )
    return labels


def _environments(columns: Sequence[Column], count: int) -> pd.Categorical:
    """Join the columns of --environment. With none, all records share one."""
    if not columns:
        return pd.Categorical([""] * count)
    first, *others = (pd.Series(column.cells).map(_labels(column)).astype(object) for column in columns)
    environments = pd.Categorical(first.str.cat(others, sep=" ") if others else first)
    names, found = " and ".join(column.name for column in columns), len(environments.categories)
    if found > _MOST_ENVIRONMENTS or 2 * found > count:
        raise InputError(
            f"{columns[0].path}: {names} has {found:,} values in {count:,} records. --environment takes up to "
            f"{_MOST_ENVIRONMENTS}, each with several records. For records with no environment, give --repeated."
        )
    return environments


def read_records(
    rows: RecordRows, traits: Sequence[Column], covariates: Sequence[Column], reading: Reading
) -> tuple[list[Trait], list[str]]:
    """Return each trait as its samples' effects, with its records, and remarks. `covariates` are the records' own."""
    traits, covariates = ([rows.of(column) or column for column in each] for each in (traits, covariates))
    environment = rows.named(listed(reading.environment), "--environment")
    read, remarks = read_traits(traits, reading, plink=False)
    diseases = [trait.name for trait in read if trait.is_binary]
    if diseases and (not reading.all_pheno or len(diseases) == len(read)):
        raise InputError(
            f"Records are for a quantitative trait, but {some_of(diseases)} has cases and controls. Give each sample "
            "one row, or for a score give --trait quantitative."
        )
    if diseases:
        remarks.append(f"Skipped {some_of(diseases)}, as records are for quantitative traits.")
    environments = _environments(environment, len(rows.samples))
    table, on_codes = read_covariates(covariates, reading) if covariates else (None, [])
    is_complete = (environments.codes >= 0) & (True if table is None else table.notna().all(axis=1).to_numpy())
    name = " x ".join(column.name for column in environment) or None

    found = []
    for trait in (each for each in read if not each.is_binary):
        kept = np.flatnonzero(is_complete & trait.known)
        if not len(kept):
            raise InputError(f"{traits[0].path}: no record of {trait.name} has its environment and every covariate.")
        own_table = None if table is None else table.iloc[kept].reset_index(drop=True)
        own_environments = environments[kept].remove_unused_categories()
        records = Records(rows.samples[kept], trait.values[kept], own_environments, own_table, name)
        found.append(Trait(trait.name, QUANTITATIVE, records.line_effects(rows.n_samples).values, records=records))
    if table is not None:
        remarks.append(f"Covariates of the records: {some_of(table, 12)}.")
    if not is_complete.all():
        remarks.append(f"Left out {(~is_complete).sum():,} records that lack their environment or a covariate.")
    return found, [*remarks, *on_codes]
