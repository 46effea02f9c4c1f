"""The dosages of an imputed VCF record, from whichever field holds them, and each sample's ploidy."""

import functools
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import chromosome_names
from interlocus.kernels.genotypes.alleles import DOSAGE_ROUNDING
from interlocus.kernels.genotypes.planes import MISSING, unpack

FIELDS = "DS", "HDS", "GP"
_NO_MORE = -2  # in cyvcf2's calls, after a sample's last allele


class BadDosages(Exception):
    """With the cause."""


def dosage_fields(reader: Any) -> list[str]:
    """Those that the header declares as numbers."""
    lines = [line for line in reader.header_iter() if line.type == "FORMAT"]
    return [line["ID"] for line in lines if line["ID"] in FIELDS and line["Type"] in ("Float", "Integer")]


def _numbers(variant: Any, field: str, most: int) -> np.ndarray:
    """float32 [sample, most], with NaN where a sample has fewer values."""
    values = variant.format(field)
    if values is None or values.shape[1] > most:
        raise BadDosages(f"{field} has more values than two alleles allow")
    if values.dtype.kind == "i":
        values = np.where(values < -(1 << 30), np.nan, values).astype(np.float32)
    return np.pad(values, ((0, 0), (0, most - values.shape[1])), constant_values=np.nan)


class Record(NamedTuple):
    """What a record says of each sample, beside its call."""

    dosages: np.ndarray | None  # float32, from 0 to 2 whatever the ploidy
    is_haploid: np.ndarray | None = None  # None if no sample is
    is_diploid: np.ndarray | None = None  # A sample with no data, or with DS alone, is neither.


def _with_ploidy(dosages: np.ndarray | None, is_haploid: np.ndarray, is_called: np.ndarray) -> Record:
    is_haploid = is_haploid & is_called
    return Record(dosages, is_haploid, is_called & ~is_haploid) if is_haploid.any() else Record(dosages)


def _from_haplotypes(haplotypes: np.ndarray) -> Record:
    first, second = haplotypes.T
    is_haploid = np.isnan(second)
    return _with_ploidy(first + np.where(is_haploid, first, second), is_haploid, ~np.isnan(first))


def _from_probabilities(chances: np.ndarray) -> Record:
    totals = np.nansum(chances, axis=1)
    if (np.abs(totals[totals != 0] - 1) > 0.1).any():
        raise BadDosages("GP must hold probabilities that add up to 1, as there is no GT or DS")
    is_haploid = np.isnan(chances[:, 2])
    dosages = np.where(is_haploid, 2 * chances[:, 1], chances[:, 1] + 2 * chances[:, 2])
    return _with_ploidy(dosages / np.where(totals > 0, totals, np.nan), is_haploid, totals > 0)


@functools.cache
def _is_x_or_z(chromosome: str) -> bool:
    return chromosome_names(pd.Series([chromosome]))[0] in ("X", "Z")


class RecordReader:
    """Reads the dosages and the ploidy of a file's records in turn. `declared` are its `dosage_fields`."""

    def __init__(self, declared: Collection[str]) -> None:
        self._declared = set(declared)
        self._with_haploid_calls: set[str] = set()  # chromosomes, so far
        self._haploids_run_to_two = False

    def read(self, variant: Any, calls: np.ndarray | None) -> Record:
        """`calls` are cyvcf2's, if the record has GT.

        GP beside GT is passed over: variant callers write it on the Phred scale.
        """
        fields = self._declared & {*variant.FORMAT} if self._declared and variant.ALT else set()
        if "DS" in fields:
            dosages = _numbers(variant, "DS", 1)[:, 0]
            if calls is not None:
                return self._beside_calls(variant.CHROM, calls, dosages)
            if "HDS" not in fields and "GP" not in fields:
                return Record(dosages)
            # With no GT, a haploid sample shows by the last value that it lacks in another field.
            values = _numbers(variant, "HDS", 2) if "HDS" in fields else _numbers(variant, "GP", 3)
            is_called, lacks_last = ~np.isnan(values[:, 0]), np.isnan(values[:, -1])
            return _with_ploidy(np.where(is_called & lacks_last, _doubled(dosages), dosages), lacks_last, is_called)
        if "HDS" in fields:
            return _from_haplotypes(_numbers(variant, "HDS", 2))
        if calls is not None:
            return self._beside_calls(variant.CHROM, calls, None)
        return _from_probabilities(_numbers(variant, "GP", 3)) if "GP" in fields else Record(None)

    def _beside_calls(self, chromosome: str, calls: np.ndarray, dosages: np.ndarray | None) -> Record:
        """The number of alleles in GT is the ploidy, and so the scale of DS."""
        has_one_allele = np.ones(len(calls), bool) if calls.shape[1] == 2 else calls[:, 1] == _NO_MORE
        if not has_one_allele.any():
            return Record(dosages)
        is_called = calls[:, 0] >= 0
        if (has_one_allele & is_called).any():
            self._with_haploid_calls.add(chromosome)
        if dosages is None:
            return _with_ploidy(None, has_one_allele, is_called)
        # PLINK 2 writes an uncertain male as `.:0.93`, but on an autosome some programs mean `./.` by a lone point.
        if chromosome in self._with_haploid_calls or _is_x_or_z(chromosome):
            is_called |= ~np.isnan(dosages)
        # Some programs give a haploid sample's DS from 0 to 2, which shows in the carriers.
        of_carriers = dosages[has_one_allele & (calls[:, 0] == 1) & ~np.isnan(dosages)]
        if len(of_carriers):
            self._haploids_run_to_two = of_carriers.mean() > 1 + DOSAGE_ROUNDING
        if not self._haploids_run_to_two:
            dosages = np.where(has_one_allele & is_called, _doubled(dosages), dosages)
        return _with_ploidy(dosages, has_one_allele, is_called)


def _doubled(dosages: np.ndarray) -> np.ndarray:
    """Rounding may leave a haploid dosage just over 1. One that is over 2 stays, to be refused."""
    return np.minimum(2 * dosages, np.maximum(dosages, 2))


def with_calls_for_gaps(dosages: np.ndarray | None, planes: np.ndarray | None, samples: int) -> np.ndarray:
    """A sample with no dosage keeps its GT, as in PLINK 2."""
    dosages = np.full(samples, np.nan, np.float32) if dosages is None else dosages
    if planes is None or not np.isnan(dosages).any():
        return dosages
    (calls,) = unpack(planes[None], samples)
    return np.where(np.isnan(dosages) & (calls != MISSING), calls, dosages)
