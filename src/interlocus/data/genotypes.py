"""This module holds genotypes at two bits a call, and does the counting that every stage asks of them."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from interlocus.execution.memory import cap_here, memory_cap
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes import planes as bits

Snps = ArrayLike | slice
_BLOCK_BYTES = 1 << 23  # large enough for a disk's full speed, and small enough to be counted while in the cache
_BLOCKS_IN_CAP = 64  # each thread may hold a few
_MOST_HELD = 1 << 29  # a larger study gains little from being held, and would be slow to send to Dask


def snp_bytes(samples: int) -> int:
    """Return the bytes that one SNP takes: two planes of 64-bit words."""
    return 16 * -(-samples // 64)


def runs(count: int, step: int) -> Iterator[slice]:
    """Cut range(count) into slices of `step`."""
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def snps_in_a_block(samples: int, memory: int) -> int:
    """Return how many SNPs to read at a time, under a cap of `memory` bytes."""
    return max(1, min(_BLOCK_BYTES, memory // _BLOCKS_IN_CAP) // max(snp_bytes(samples), 1))


def most_held(memory: int) -> int:
    """Return the bytes of genotypes that are simply kept in memory under a cap. A trait with fewer samples takes a
    copy.
    """
    return min(memory // 5, _MOST_HELD)


class Genotypes:
    """These genotypes are in memory. `FileGenotypes` answers the same questions from a file.

    `planes` is uint64 [snp, 2, word], as `kernels.genotypes.planes` describes. Wherever a method takes `groups`, they
    are packed masks of samples, uint64 [group, word]. `memory` is the cap in bytes, which everything made from these
    genotypes inherits. No answer depends on it.
    """

    def __init__(self, planes: np.ndarray, n_samples: int, memory: int | None = None) -> None:
        self._planes = planes
        self.n_snps = len(planes)
        self.n_samples = n_samples
        self.memory = memory or memory_cap()

    @property
    def planes(self) -> np.ndarray:
        """Return the bit planes of all SNPs, uint64 [snp, 2, word]."""
        return self._planes

    @property
    def nbytes(self) -> int:
        """Return the bytes of all the planes."""
        return self.n_snps * snp_bytes(self.n_samples)

    @property
    def fits(self) -> bool:
        """Say whether the genotypes are few enough to keep in memory."""
        return self.nbytes <= most_held(self.memory)

    @property
    def imputation(self) -> np.ndarray | None:
        """Return what `Source.imputation` tells of a file of dosages. Plain calls have None."""
        return None

    @property
    def spare_bytes(self) -> int:
        """Return what one stage, such as the scan, may hold of its own, in all its threads together."""
        return cap_here(self.memory) // 2

    @cached_property
    def everyone(self) -> np.ndarray:
        """Return the packed mask of all samples, uint64 [word]."""
        return bits.pack_flags(np.ones(self.n_samples, bool))

    @cached_property
    def counts(self) -> np.ndarray:
        """Count the samples with 0, 1 or 2 copies and those with a missing call, as int64 [snp, call]."""
        return self.count_calls(self.everyone[None])[:, 0]

    def block(self, snps: Snps) -> np.ndarray:
        """Return the planes of some SNPs. They must not be written to."""
        return self._planes[as_index(snps)]

    def blocks(self, snps: ArrayLike | None = None) -> Iterator[tuple[slice, Genotypes]]:
        """Yield all SNPs, or these, a few megabytes at a time: their slice, and their genotypes in memory."""
        chosen = None if snps is None else np.asarray(snps, np.int64)
        count = self.n_snps if chosen is None else len(chosen)
        for run in runs(count, snps_in_a_block(self.n_samples, self.memory)):
            yield run, self.in_memory(run if chosen is None else chosen[run])

    def blocks_of_sets(self, sets: ArrayLike) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray | slice]]:
        """Yield sets[set, order] in runs whose genotypes fit in memory, which here is a single run.

        Each run comes as its slice of `sets`, the planes that it needs, its sets as indices into those planes, and the
        SNPs that the planes are of.
        """
        yield slice(None), self._planes, np.ascontiguousarray(sets, np.int64), slice(None)

    def in_memory(self, snps: Snps = slice(None)) -> Genotypes:
        """Read some SNPs into memory, whatever the cap."""
        return self._with_counts_in(Genotypes(self.block(snps), self.n_samples, self.memory), snps)

    def _with_counts_in(self, taken: Genotypes, snps: Snps) -> Genotypes:
        """Hand any counts that are already known to the genotypes that were `taken` from these."""
        taken.everyone = self.everyone
        if "counts" in vars(self):
            taken.counts = self.counts[as_index(snps)]
        return taken

    def at_hand(self) -> Genotypes:
        """Return the same genotypes, in memory if they fit."""
        return self

    def capped(self, memory: int) -> Self:
        """Return the same genotypes under another cap of memory."""
        capped = copy.copy(self)
        capped.memory = memory
        return capped

    def calls(self, snps: Snps = slice(None)) -> np.ndarray:
        """Return uint8 [snp, sample]: 0, 1 or 2 copies of the counted allele, and 3 for missing."""
        return bits.unpack(self.block(snps), self.n_samples)

    def count_calls(self, groups: np.ndarray) -> np.ndarray:
        """Count each call in each group of samples, as int64 [snp, group, call]."""
        counts = np.empty((self.n_snps, len(groups), 4), np.int64)
        for run, block in self.blocks():
            bits.count_calls(block.planes, groups, counts[run])
        return counts

    def missing_by_sample(self, snps: np.ndarray) -> np.ndarray:
        """Count each sample's missing calls at these SNPs, as int64 [sample]."""
        missing = np.zeros(self.n_samples, np.int64)
        for _, planes, members, _ in self.blocks_of_sets(snps[:, None]):
            bits.count_missing_by_sample(planes, members.ravel(), missing)
        return missing

    def tables(self, sets: ArrayLike, groups: np.ndarray) -> np.ndarray:
        """Count the genotypes of sets[set, order] in each group, as int64 [set, group, cell].

        A set's table holds the samples that are called at all its SNPs.
        """
        sets = np.asarray(sets, np.int64)
        tables = np.empty((len(sets), len(groups), 3 ** sets.shape[1]), np.int64)
        for run, planes, members, _ in self.blocks_of_sets(sets):
            bits.count_tables(planes, members, groups, tables[run])
        return tables

    def pair_correlations(self, pairs: np.ndarray) -> np.ndarray:
        """Return the LD within each of pairs[pair, 2]: the correlation of the two SNPs' allele counts.

        It is taken over the samples called at both, and is 0 where either SNP does not vary. `data.linkage` says which
        measures of LD do not come from here, and why.
        """
        r = np.empty(len(pairs))
        for run, planes, members, _ in self.blocks_of_sets(pairs):
            bits.correlate(planes, members, self.everyone, r[run])
        return r

    def correlations(self, snp: int, others: ArrayLike) -> np.ndarray:
        """Return the `pair_correlations` of one SNP with each of the others."""
        pairs = np.full((np.size(others), 2), snp, np.int64)
        pairs[:, 1] = others
        return self.pair_correlations(pairs)

    def take(self, snps: np.ndarray, samples: np.ndarray | None = None) -> Genotypes:
        """Return the SNPs at these indices, for the samples that a Boolean mask keeps."""
        if samples is None:
            return self.in_memory(snps)
        size = int(samples.sum())
        planes = np.empty((len(snps), 2, -(-size // 64)), np.uint64)
        bits.take_samples(self._planes, snps, bits.pack_flags(samples), planes)
        return Genotypes(planes, size, self.memory)

    def of_samples(self, samples: np.ndarray, threads: int) -> Genotypes:
        """Return all the SNPs for the samples that a mask keeps, to be held beside these within the same cap."""
        size, kept = int(samples.sum()), bits.pack_flags(samples)
        if self.n_snps * snp_bytes(size) > self.spare_bytes // 2:
            return self.take(np.arange(self.n_snps), samples)
        planes = np.empty((self.n_snps, 2, -(-size // 64)), np.uint64)

        def fill(run: slice) -> None:
            bits.take_samples(self.block(run), np.arange(run.stop - run.start), kept, planes[run])

        list(in_threads(fill, runs(self.n_snps, snps_in_a_block(self.n_samples, self.memory)), threads))
        return Genotypes(planes, size, self.spare_bytes)

    def with_sample_order(self, order: np.ndarray) -> Genotypes:
        """Return the samples at these indices, which may repeat."""
        planes = np.empty((self.n_snps, 2, -(-len(order) // 64)), np.uint64)
        bits.reorder_samples(self._planes, np.arange(self.n_samples)[order], planes)
        return Genotypes(planes, len(order), self.memory)

    def flipped(self, snps: ArrayLike) -> Genotypes:
        """Return the genotypes with the other allele of these SNPs counted."""
        planes = self._planes.copy()
        bits.flip(planes, np.asarray(snps, np.int64), self.everyone)
        return Genotypes(planes, self.n_samples, self.memory)


def as_index(snps: Snps) -> np.ndarray | slice:
    """Make a slice or a list of SNPs fit to index an array."""
    return snps if isinstance(snps, slice) else np.asarray(snps, np.int64)
