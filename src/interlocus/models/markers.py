"""The SNPs that stand for the genome when ancestry and kinship are estimated, as standardised allele counts.

The genome in a few dozen regions, so that what is estimated from it can leave out the loci under test.

A region is a chromosome, or several small ones. Only a chromosome that is much of the study is split, or a study with
no map, and then not within a run of tight LD.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from interlocus.data.genotypes import Genotypes, runs, snp_bytes
from interlocus.data.linkage import by_place
from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.kernels.genotypes.values import TILE, add_by_sample, add_by_snp, look_up_calls
from interlocus.stats.quality import allele_frequencies

_LEAST_FREQUENCY = 0.05  # a rare allele, once standardised, turns its few samples into outliers
_MOST_MARKERS = 20_000  # more add little to ancestry, and cost time in proportion
_MOST_CONSIDERED = 3 * _MOST_MARKERS  # pruning a human array keeps about a third
_WINDOW = 256  # kept SNPs that each new one is compared with
_PRUNING_SAMPLES = 2048  # they give r to about 0.02
_BLOCK_CALLS = 1 << 22  # 16 MB as floats
_HELD_BYTES = 1 << 28  # of packed calls. More are read again for each product


def call_values(genotypes: Genotypes, snps: np.ndarray, worth: np.ndarray, samples: slice = slice(None)) -> np.ndarray:
    """float32 [snp, sample], from what each call is worth: [snp, call]. `samples` must begin at a whole word."""
    first, stop, _ = samples.indices(genotypes.n_samples)
    values = np.empty((len(snps), stop - first), np.float32)
    planes = np.ascontiguousarray(genotypes.block(snps)[:, :, first // 64 : -(-stop // 64)])
    look_up_calls(planes, np.ascontiguousarray(worth, np.float32), values)
    return values


def _standard_worth(genotypes: Genotypes, snps: np.ndarray) -> np.ndarray:
    counts = genotypes.counts[snps]
    centred = np.arange(4) - 2 * allele_frequencies(counts)[:, None]
    centred[:, MISSING] = 0
    variances = (counts * centred**2).sum(1, keepdims=True) / genotypes.n_samples
    return (centred / np.sqrt(np.maximum(variances, 1e-12))).astype(np.float32)


def standardised(genotypes: Genotypes, snps: np.ndarray, samples: slice = slice(None)) -> np.ndarray:
    """float32 [snp, sample] of mean 0 and variance 1. A missing call is 0, so it adds nothing to any product."""
    return call_values(genotypes, snps, _standard_worth(genotypes, snps), samples)


class StandardCounts:
    """The matrix Z [marker, sample] of `standardised`, as something to multiply by. Its calls stay packed.

    Each sum is taken in one order, whatever the threads and the memory.
    """

    def __init__(self, genotypes: Genotypes, markers: np.ndarray, threads: int = 1) -> None:
        self._genotypes, self._markers, self._worth = genotypes, markers, _standard_worth(genotypes, markers)
        self._threads = threads if len(markers) * genotypes.n_samples > _BLOCK_CALLS else 1
        fitting = min(_HELD_BYTES, genotypes.spare_bytes // 2) // snp_bytes(genotypes.n_samples)
        self._blocks = list(runs(len(markers), TILE[0] * max(fitting // TILE[0], 1)))
        self._held = self._read(self._blocks[0]) if len(self._blocks) == 1 else None

    def _read(self, block: slice) -> np.ndarray:
        return np.ascontiguousarray(self._genotypes.block(self._markers[block]))

    def _in_shares(
        self, work: Callable[[np.ndarray, slice, slice], None], length: Callable[[slice], int], unit: int
    ) -> None:
        """For each block of markers, each thread works on a range of whole tiles."""
        for block in self._blocks:
            planes, count = self._read(block) if self._held is None else self._held, length(block)
            shares = runs(count, unit * math.ceil(count / unit / self._threads))
            list(in_threads(functools.partial(work, planes, block), shares, self._threads))

    def by_marker(self, vectors: np.ndarray) -> np.ndarray:
        """[marker, column]: Z times vectors[column, sample]."""
        single = np.ascontiguousarray(vectors, np.float32)
        sums = np.zeros((len(self._markers) + TILE[0], len(vectors)), np.float32)

        def add(planes: np.ndarray, block: slice, share: slice) -> None:
            first = block.start + share.start
            add_by_snp(planes[share], self._worth[first:], single, sums[first:], np.zeros(TILE, np.float32))

        self._in_shares(add, lambda block: block.stop - block.start, TILE[0])
        return sums[: len(self._markers)]

    def by_sample(self, effects: np.ndarray) -> np.ndarray:
        """[column, sample]: Z' times effects[marker, column]."""
        padded = np.zeros((len(effects) + TILE[0], effects.shape[1]), np.float32)
        padded[: len(effects)] = effects
        sums = np.zeros((effects.shape[1], self._genotypes.n_samples), np.float32)

        def add(planes: np.ndarray, block: slice, share: slice) -> None:
            samples, tile = (share.start, share.stop), np.zeros(TILE, np.float32)
            add_by_sample(planes, self._worth[block], padded[block.start :], samples, sums, tile)

        self._in_shares(add, lambda _: self._genotypes.n_samples, TILE[1])
        return sums


def in_blocks(count: int, samples: int) -> Iterator[slice]:
    """Runs of SNPs that are few enough to hold as floats."""
    step = max(16, _BLOCK_CALLS // samples)
    return (slice(start, start + step) for start in range(0, count, step))


def spread(snps: np.ndarray, most: int) -> np.ndarray:
    return snps if len(snps) <= most else snps[np.linspace(0, len(snps) - 1, most).astype(np.int64)]


def pruned_snps(study: Study, most_r2: float) -> np.ndarray:
    """Common autosomal SNPs, in order of place, each in less LD than this with those kept before it."""
    frequencies, ordered = allele_frequencies(study.genotypes.counts), by_place(study)
    ordered = ordered[~study.on_x[ordered]]
    common = spread(
        ordered[np.minimum(frequencies, 1 - frequencies)[ordered].round(12) >= _LEAST_FREQUENCY], _MOST_CONSIDERED
    )
    sampled = np.arange(study.n_samples) % -(-study.n_samples // _PRUNING_SAMPLES) == 0
    kept, recent = [np.empty(0, np.int64)], np.empty((0, sampled.sum()), np.float32)
    for start in range(0, len(common), _WINDOW):
        snps = common[start : start + _WINDOW]
        few = study.genotypes.take(snps, sampled).in_memory()
        block = standardised(few, np.arange(len(snps))) / np.float32(sampled.sum() ** 0.5)
        free, linked = ((block @ recent.T) ** 2 < most_r2).all(1), (block @ block.T) ** 2 >= most_r2
        for k in range(len(snps)):
            if free[k]:
                free[k + 1 :] &= ~linked[k, k + 1 :]
        kept.append(snps[free])
        recent = np.vstack([recent, block[free]])[-_WINDOW:]
    return spread(np.concatenate(kept), _MOST_MARKERS)


_REGIONS = 32  # about; leaving two out then costs a sixteenth of the markers
_LARGE_SHARE = 1 / 3
_TIGHT_R2, _NEIGHBOURS = 0.5, 5
_LONGEST_RUN = 16  # markers. They are pruned, so LD does not reach across more


def _is_spanned(study: Study, ordered: np.ndarray, cut: int) -> bool:
    after = ordered[cut : cut + _NEIGHBOURS]
    before = ordered[max(cut - _NEIGHBOURS, 0) : cut]
    return any((study.correlations(snp, after) ** 2 >= _TIGHT_R2).any() for snp in before[::-1])


def find_regions(study: Study, markers: np.ndarray) -> np.ndarray:
    """Each SNP's region, numbered from 0 in order of place. Regions hold about equally many `markers`."""
    ordered = by_place(study)
    held = np.concatenate([[0], np.cumsum(np.isin(ordered, markers))])  # markers before each place
    target = max(1, len(markers) / _REGIONS)
    chromosomes = study.chromosomes[ordered]
    cuts = [0]
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(chromosomes)) + 1), len(ordered)]):
        if held[start] - held[cuts[-1]] >= target:
            cuts.append(start)
        is_large = held[stop] - held[start] > _LARGE_SHARE * len(markers)
        while is_large and (cut := int(np.searchsorted(held, held[cuts[-1]] + target))) < stop:
            last = min(int(np.searchsorted(held, held[cut] + _LONGEST_RUN)), stop)
            cut = next((place for place in range(cut, last) if not _is_spanned(study, ordered, place)), last)
            if cut == stop:
                break
            cuts.append(cut)
    regions = np.empty(study.n_snps, np.int64)
    regions[ordered] = np.searchsorted(cuts, np.arange(study.n_snps), side="right") - 1
    return regions
