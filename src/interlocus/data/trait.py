"""A trait is what a study sets out to explain. This module holds it, checks a user's, and sums it by genotype."""

from __future__ import annotations

import dataclasses
import math
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.data.genotypes import Genotypes
from interlocus.data.records import Records
from interlocus.errors import InputError, require_choice
from interlocus.kernels.genotypes import sums as summing
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.settings.study import BINARY as BINARY
from interlocus.settings.study import QUANTITATIVE as QUANTITATIVE
from interlocus.stats.sum_tables import SumTables

NO_STATUS = -1
FAM_TRAIT = "column 6"  # A .fam has no header. Saved scans are matched by the trait's name, so this one must stay.
LEAST_MEASURED_VALUES = 10  # distinct ones. Fewer could be a status with a slip in it, so the user must say
# Beyond 2 to this power, or below its inverse, the scan's sums of squares may not fit in single precision.
_LARGEST_EXPONENT = 40

_SUM_BITS = 62  # of an int64, less its sign and a bit for rounding


@dataclasses.dataclass(frozen=True, eq=False)
class Trait:
    """A trait has a value for each sample: float64 [sample], with NaN where it is unknown.

    A binary trait has 1 for a case and 0 for a control.

    Values that were computed, such as residuals, may differ in their last bits between processors. Their `source` names
    what they were computed from, and stands for them when checkpoints and shards are matched.

    The values count in `unit`s of those that the user gave. It is 1 unless they were enormous or tiny.

    A trait with several `records` of a sample has each sample's effect as its value.
    """

    name: str
    kind: str
    values: np.ndarray
    source: str = ""
    unit: float = 1.0
    records: Records | None = None

    @classmethod
    def of_status(cls, status: ArrayLike, name: str = "status") -> Trait:
        """Make a binary trait from 1 for a case, 0 for a control and NO_STATUS."""
        codes = np.asarray(status, float)
        return cls(name, BINARY, np.where(codes == NO_STATUS, np.nan, codes))

    @property
    def is_binary(self) -> bool:
        """Say whether the trait is case-control status."""
        return self.kind == BINARY

    @property
    def known(self) -> np.ndarray:
        """Mark the samples that have a value."""
        return ~np.isnan(self.values)

    @property
    def varies(self) -> bool:
        """Say whether any two known values differ."""
        values = self.values[self.known]
        return bool((values != values[:1]).any())

    @cached_property
    def status(self) -> np.ndarray:
        """Return int8 [sample]: 1, 0 or NO_STATUS. Only a binary trait has a status."""
        if not self.is_binary:
            raise TypeError(f"{self.name} is quantitative, so it has no cases and controls.")
        return np.nan_to_num(self.values, nan=NO_STATUS).astype(np.int8)

    def with_values(self, values: ArrayLike) -> Trait:
        """Return the same trait with other values, to which no records belong."""
        return dataclasses.replace(self, values=np.asarray(values, float), records=None)

    def with_records(self, records: Records) -> Trait:
        """Return the trait of the same samples that these records give."""
        return dataclasses.replace(self, values=records.line_effects(len(self.values)).values, records=records)

    def of_samples(self, chosen: np.ndarray) -> Trait:
        """Return the trait of the samples at these indices."""
        records = self.records and self.records.of_samples(chosen, len(self.values))
        return dataclasses.replace(self, values=self.values[chosen], records=records)

    def of_moderate_size(self) -> Trait:
        """Bring enormous or tiny values near 1. The new `unit` is a power of 2, so no digit is lost."""
        largest = np.abs(self.values[self.known]).max(initial=0)
        exponent = math.frexp(largest)[1] - 1
        if abs(exponent) <= _LARGEST_EXPONENT:
            return self
        unit = math.ldexp(1, exponent)
        records = self.records and dataclasses.replace(self.records, values=self.records.values / unit)
        return dataclasses.replace(self, values=self.values / unit, unit=self.unit * unit, records=records)


class TraitSums:
    """This sums a measured trait by genotype, with the same bits on every processor.

    The values are held about their median, as whole multiples of a unit so small that their sum just fits an int64.
    """

    def __init__(self, genotypes: Genotypes, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            raise ValueError("Samples with no value of the trait must be left out before it is summed.")
        self._genotypes = genotypes
        self.centre = float(np.median(values))
        deviations = np.pad(values - self.centre, (0, -len(values) % 64)).reshape(-1, 64)
        self._unit = 2.0 ** (math.frexp(math.fsum(np.abs(deviations).flat))[1] - _SUM_BITS)
        self._values = np.rint(deviations / self._unit).astype(np.int64)
        self._squares = deviations**2
        self._all_squares = math.fsum(self._squares.flat)
        self._snp_sums = np.zeros((genotypes.n_snps, 4), np.int64)
        self._is_summed = np.zeros(genotypes.n_snps, bool)

    def _by_snp(self, snps: np.ndarray | slice) -> np.ndarray:
        """Return the sums int64 [snp, call]. Each SNP is summed when it is first wanted, so a shard reads no others."""
        genotypes = self._genotypes
        if not self._is_summed[snps].all():
            new = np.unique(np.arange(genotypes.n_snps)[snps][~self._is_summed[snps]])
            for run, block in genotypes.blocks(new):
                sums = np.zeros((block.n_snps, 4), np.int64)
                summing.sum_snps(block.planes, block.counts, genotypes.everyone, self._values, sums)
                self._snp_sums[new[run]] = sums
            self._is_summed[new] = True
        return self._snp_sums[snps]

    @cached_property
    def _is_complete(self) -> bool:
        return not self._genotypes.counts[:, MISSING].any()

    def tables(self, sets: ArrayLike) -> SumTables:
        """Sum the trait by the genotypes of sets[set, order], over the samples called at every SNP of a set."""
        genotypes = self._genotypes
        everyone = genotypes.everyone
        sets = np.asarray(sets, np.int64)
        count, order = sets.shape
        sizes, sums = np.zeros((2, count, 3**order), np.int64)
        squares = np.full(count, self._all_squares)
        if order == 1:
            sizes[:] = genotypes.counts[sets[:, 0], :MISSING]
            sums[:] = self._by_snp(sets[:, 0])[:, :MISSING]
        if order > 1 or not self._is_complete:
            for run, planes, members, snps in genotypes.blocks_of_sets(sets):
                if order == 2:
                    margins = genotypes.counts[snps], self._by_snp(snps)
                    summing.sum_pairs(planes, members, *margins, everyone, self._values, sizes[run], sums[run])
                elif order > 2:
                    summing.sum_sets(planes, members, everyone, self._values, sizes[run], sums[run])
                if not self._is_complete:
                    summing.sum_squares(planes, members, self._squares, self._all_squares, squares[run])
        return SumTables(sizes, sums * self._unit, squares, self.centre)


def coded(values: np.ndarray, largest: int, missing: int, name: str) -> np.ndarray:
    """Check that a user's values are whole numbers from 0 to `largest`, and return them as int8.

    NaN and negative values become `missing`. `name` is the argument's, for a message.
    """
    try:
        numbers = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers: {error}.") from None
    absent = ~(numbers >= 0)
    wrong = ~absent & ((numbers > largest) | (numbers != np.floor(numbers)))
    if wrong.any():
        raise InputError(f"`{name}` must hold whole numbers from 0 to {largest}, or NaN; found {numbers[wrong][0]:g}.")
    return np.where(absent, missing, numbers).astype(np.int8, order="C")


def _trait(values: pd.Series, kind: str | None, name: str | None) -> Trait:
    """Make a trait of a user's column. With no `kind`, the number of distinct values decides."""
    try:
        numbers = values.to_numpy(float, copy=True, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"`status` must hold numbers: {error}.") from None
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if kind == QUANTITATIVE or (kind is None and len(distinct) >= LEAST_MEASURED_VALUES):
        infinite = np.flatnonzero(np.isinf(numbers))
        if len(infinite):
            raise InputError(f"`status` is infinite at index {infinite[0]}. Write NaN for an unknown value.")
        return Trait(name or "trait", QUANTITATIVE, numbers)
    try:
        return Trait.of_status(coded(numbers, 1, NO_STATUS, "status"), name or "status")
    except InputError as error:
        raise InputError(f'{error} If these are measurements, give `trait="quantitative"`.') from None


def traits_of(values: ArrayLike, kind: str | None) -> list[Trait]:
    """Make traits of a user's array. A Series or a table's columns name them, or else several are numbered."""
    if kind is not None:
        require_choice("`trait`", kind, (BINARY, QUANTITATIVE))
    table = pd.DataFrame(values if isinstance(values, pd.Series | pd.DataFrame) else np.asarray(values))
    if table.columns.has_duplicates or table.columns.empty:
        raise InputError("`status` needs a column for each trait, each with a name of its own.")
    is_unnamed = table.columns.tolist() == [0]
    return [_trait(column, kind, None if is_unnamed else str(name)) for name, column in table.items()]
