"""This module holds imputed dosages: the scan's calls from them, their quality, and a store for a streamed file's."""

import bisect
import functools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from interlocus.data.file_genotypes import HAPLOID, POLYPLOID_SITE, QUALITY, UNCERTAIN
from interlocus.data.genotypes import most_held
from interlocus.data.probabilities import Uncertainty
from interlocus.data.scratch import ScratchFile
from interlocus.errors import InputError
from interlocus.kernels.genotypes.alleles import DOSAGE_STEPS, pack_dosages
from interlocus.kernels.genotypes.planes import pack_flags

OUT_OF_RANGE = "a dosage is not between 0 and 2"
_UNKNOWN = np.iinfo(np.uint16).max
_REMEMBERED_BYTES = 1 << 26  # of probabilities. A finding is refitted several times


class Dosages(Protocol):
    """A source of dosages gives one SNP at a time, to any thread."""

    n_snps: int
    n_samples: int

    def in_turn(self, snps: np.ndarray, /) -> Iterator[np.ndarray | None]:
        """Yield float32 [sample] for each of these rising SNPs, from 0 to 2 or NaN; or None for a polyploid SNP."""

    def of(self, snp: int, /) -> np.ndarray | None:
        """Return one SNP's dosages, from anywhere in the file."""

    def place(self, snp: int, /) -> str:
        """Say where the SNP is in the file, for a message."""

    def has_haploid_calls(self, snp: int, /) -> bool:
        """Say whether the file gives some sample a single copy, whose dosage was doubled. Ask once the SNP is read."""


def probabilities_from(dosages: np.ndarray) -> np.ndarray:
    """Share each dosage between its two nearest genotypes, so that it is their expected count: [genotype, sample]."""
    return (1 - np.abs(dosages.clip(0, 2) - np.arange(3, dtype=np.float32)[:, None])).clip(0)


def dosages_from(probabilities: np.ndarray) -> np.ndarray:
    """Return each sample's expected allele count, from probabilities[genotype, sample]."""
    return probabilities[1] + 2 * probabilities[2]


def are_whole(dosages: np.ndarray) -> bool:
    """Say whether these dosages are plain calls."""
    return not (np.abs(dosages - np.rint(dosages)) > 0).any()


def tolerance_in_steps(threshold: float | None) -> int:
    """Return how far a dosage may lie from its call, in DOSAGE_STEPS. With no threshold, each gets the nearest."""
    return int((0.5 if threshold is None else threshold) * DOSAGE_STEPS + 0.5)


def mach_r2(dosages: np.ndarray, is_haploid: np.ndarray | None = None) -> float:
    """Return the dosages' variance over that of true genotypes, 2 p (1 - p) (Li et al. 2010). Plain calls have 1.

    It is counted over haplotypes, as in Minimac: a haploid sample, whose dosage is doubled here, has only one.
    """
    if are_whole(dosages):
        return 1.0
    is_known = ~np.isnan(dosages)
    known = dosages[is_known]
    if is_haploid is None:
        mean = known.mean(dtype=float)
        return float(known.var() / max(mean * (1 - mean / 2), 1e-12))
    copies = np.where(is_haploid[is_known], 1, 2)
    alleles = known * copies / 2
    frequency = alleles.sum() / copies.sum()
    variance = ((alleles - copies * frequency) ** 2).sum() / copies.sum()
    return float(variance / max(frequency * (1 - frequency), 1e-12))


class HardCalls:
    """This `Source` gives the call nearest to each dosage, or a missing one if that is further than any `threshold`."""

    def __init__(self, dosages: Dosages, threshold: float | None) -> None:
        self._dosages = dosages
        self.n_snps = dosages.n_snps
        self.n_samples = dosages.n_samples
        self._steps = tolerance_in_steps(threshold)
        self.imputation = np.zeros((self.n_snps, 3))

    def block(self, snps: np.ndarray) -> np.ndarray:
        """Return the planes of these SNPs, and fill in their rows of `imputation`."""
        planes = np.empty((len(snps), 2, -(-self.n_samples // 64)), np.uint64)
        order = np.argsort(snps)
        for dosages, row in zip(self._dosages.in_turn(snps[order]), order, strict=True):
            facts = self.imputation[snps[row]]
            if dosages is None:
                planes[row], facts[UNCERTAIN] = pack_flags(np.ones(self.n_samples, bool)), POLYPLOID_SITE
                continue
            facts[UNCERTAIN] = pack_dosages(np.ascontiguousarray(dosages, np.float32), self._steps, planes[row])
            if facts[UNCERTAIN] < 0:
                raise InputError(f"{self._dosages.place(snps[row])} is damaged: {OUT_OF_RANGE}.")
            facts[QUALITY] = mach_r2(dosages)
            facts[HAPLOID] = self._dosages.has_haploid_calls(snps[row])
        return planes


class StoredDosages:
    """This keeps the dosages of a file that can only be read from its start: compressed, and on disk if many."""

    def __init__(self, n_samples: int, memory: int) -> None:
        self.n_snps = 0
        self.n_samples = n_samples
        self._most = most_held(memory) // 2
        self._held: list[bytes] = []
        self._ends = [0]
        self._file: ScratchFile | None = None

    def add(self, dosages: np.ndarray) -> None:
        """Store the next SNP's dosages[sample]."""
        steps = np.where(np.isnan(dosages), _UNKNOWN, dosages.clip(0, 2) * DOSAGE_STEPS + 0.5).astype(np.uint16)
        self._held.append(zlib.compress(steps.data, 1))
        self._ends.append(self._ends[-1] + len(self._held[-1]))
        self.n_snps += 1
        if self._ends[-1] > self._most:
            self._file = self._file or ScratchFile()
            self._file.append(b"".join(self._held))
            self._held.clear()

    def of(self, snp: int) -> np.ndarray:
        """Return one SNP's dosages[sample]."""
        packed = self._file.read(self._ends[snp], self._ends[snp + 1]) if self._file else self._held[snp]
        steps = np.frombuffer(zlib.decompress(packed), np.uint16)
        return np.where(steps == _UNKNOWN, np.nan, steps / np.float32(DOSAGE_STEPS))

    def in_turn(self, snps: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the dosages of each of these SNPs."""
        return map(self.of, snps.tolist())

    def place(self, snp: int) -> str:
        """Name the SNP by its number, for a message."""
        return f"SNP {snp + 1:,}"

    def has_haploid_calls(self, snp: int) -> bool:
        """Answer no, as the reader that filled the store has marked such SNPs already."""
        return False


# Of one file: its dosages, if it has any; its number of SNPs; and the order of its samples, if not the study's.
DosagePart = tuple[Dosages | None, int, np.ndarray | None]


class Imputed(Uncertainty):
    """This joins the dosages of several files, one after another."""

    def __init__(self, parts: Sequence[DosagePart]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *(count for _, count, _ in parts)]).tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        return Imputed, (self._parts,)

    def dosages(self, row: int) -> np.ndarray | None:
        """Return one SNP's dosages[sample] in the study's order of samples, or None if its file has none."""
        part = bisect.bisect(self._starts, row) - 1
        source, _, order = self._parts[part]
        if source is None:
            return None
        dosages = source.of(row - self._starts[part])
        return dosages if dosages is None or order is None else dosages[order]

    def _probabilities(self, row: int) -> np.ndarray | None:
        dosages = self.dosages(row)
        if dosages is None:
            return None
        return probabilities_from(dosages)

    @functools.cached_property
    def _remembered(self) -> Any:
        samples = max(source.n_samples for source, *_ in self._parts if source)
        return functools.lru_cache(max(4, _REMEMBERED_BYTES // (12 * samples)))(self._probabilities)

    def probabilities(self, row: int) -> np.ndarray | None:
        """Return the SNP's probabilities [genotype, sample], of which the most recent are kept."""
        return self._remembered(row)
