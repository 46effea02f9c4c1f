"""Markers are the SNPs that stand for the whole genome when ancestry and kinship are estimated.

They are common, pruned of LD, and used as standardised allele counts. The genome is also divided into a few dozen
regions, so that what is estimated from the markers can leave out the loci under test.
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

_LEAST_FREQUENCY = 0.05  # A rarer allele, once standardised, turns its few samples into outliers.
_MOST_MARKERS = 20_000  # More add little to ancestry, and cost time in proportion.
_MOST_CONSIDERED = 3 * _MOST_MARKERS  # Pruning a human array keeps about a third.
_WINDOW = 256  # Each new SNP is compared with so many that were kept before it.
_PRUNING_SAMPLES = 2048  # They give r to about 0.02.
_BLOCK_CALLS = 1 << 22  # This is 16 MB as floats.
_HELD_BYTES = 1 << 28  # of packed calls. More are read again for each product.

_REGIONS = 32  # To leave two out then costs about a sixteenth of the markers.
_LARGE_SHARE = 1 / 3  # Too little would be left without a chromosome that has more of the markers.
_TIGHT_R2 = 0.5  # A cut between SNPs in more LD would leave a proxy of the tested locus in the other region.
_NEIGHBOURS = 5  # on each side of a cut
_LONGEST_RUN = 16  # The markers are pruned, so LD does not reach across more of them.


def call_values(genotypes: Genotypes, snps: np.ndarray, worth: np.ndarray, samples: slice = slice(None)) -> np.ndarray:
    """Return float32 [snp, sample], from the `worth` [snp, call] of each call. `samples` must begin at a whole word."""
    first, stop, _ = samples.indices(genotypes.n_samples)
    values = np.empty((len(snps), stop - first), np.float32)
    planes = np.ascontiguousarray(genotypes.block(snps)[:, :, first // 64 : math.ceil(stop / 64)])
    look_up_calls(planes, np.ascontiguousarray(worth, np.float32), values)
    return values


def _standard_worth(genotypes: Genotypes, snps: np.ndarray) -> np.ndarray:
    """Return the standardised allele count [snp, call] of each call."""
    counts = genotypes.counts[snps]
    centred = np.arange(4) - 2 * allele_frequencies(counts)[:, None]
    centred[:, MISSING] = 0
    variances = (counts * centred**2).sum(1, keepdims=True) / genotypes.n_samples
    return (centred / np.sqrt(np.maximum(variances, 1e-12))).astype(np.float32)


def standardised(genotypes: Genotypes, snps: np.ndarray, samples: slice = slice(None)) -> np.ndarray:
    """Return allele counts [snp, sample] of mean 0 and variance 1. A missing call is 0, and adds to no product."""
    return call_values(genotypes, snps, _standard_worth(genotypes, snps), samples)


class StandardCounts:
    """This is the matrix Z [marker, sample] of `standardised`, as something to multiply by. Its calls stay packed.

    Each sum is taken in one order, whatever the threads and the memory.
    """

    def __init__(self, genotypes: Genotypes, markers: np.ndarray, threads: int = 1) -> None:
        self._genotypes = genotypes
        self._markers = markers
        self._worth = _standard_worth(genotypes, markers)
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
            planes = self._read(block) if self._held is None else self._held
            count = length(block)
            shares = runs(count, unit * math.ceil(count / unit / self._threads))
            list(in_threads(functools.partial(work, planes, block), shares, self._threads))

    def by_marker(self, vectors: np.ndarray) -> np.ndarray:
        """Return Z times vectors [column, sample], as [marker, column]."""
        single = np.ascontiguousarray(vectors, np.float32)
        sums = np.zeros((len(self._markers) + TILE[0], len(vectors)), np.float32)

        def add(planes: np.ndarray, block: slice, share: slice) -> None:
            first = block.start + share.start
            add_by_snp(planes[share], self._worth[first:], single, sums[first:], np.zeros(TILE, np.float32))

        self._in_shares(add, lambda block: block.stop - block.start, TILE[0])
        return sums[: len(self._markers)]

    def by_sample(self, effects: np.ndarray) -> np.ndarray:
        """Return Z' times effects [marker, column], as [column, sample]."""
        padded = np.zeros((len(effects) + TILE[0], effects.shape[1]), np.float32)
        padded[: len(effects)] = effects
        sums = np.zeros((effects.shape[1], self._genotypes.n_samples), np.float32)

        def add(planes: np.ndarray, block: slice, share: slice) -> None:
            samples, tile = (share.start, share.stop), np.zeros(TILE, np.float32)
            add_by_sample(planes, self._worth[block], padded[block.start :], samples, sums, tile)

        self._in_shares(add, lambda _: self._genotypes.n_samples, TILE[1])
        return sums


def in_blocks(count: int, samples: int) -> Iterator[slice]:
    """Divide so many SNPs into runs that are short enough to hold as floats."""
    step = max(16, _BLOCK_CALLS // samples)
    return (slice(start, start + step) for start in range(0, count, step))


def spread(snps: np.ndarray, most: int) -> np.ndarray:
    """Return at most so many of the SNPs, evenly spaced from the first to the last."""
    return snps if len(snps) <= most else snps[np.linspace(0, len(snps) - 1, most).astype(np.int64)]


def pruned_snps(study: Study, most_r2: float) -> np.ndarray:
    """Return common autosomal SNPs in order of place, each in less LD than this with those that were kept before it.

    The correlations of a whole window are one matrix product, in a few samples and with missing calls at the mean.
    """
    ordered = by_place(study)
    autosomal = ordered[~study.on_x[ordered]]
    frequencies = allele_frequencies(study.genotypes.counts)[autosomal]
    is_common = np.minimum(frequencies, 1 - frequencies).round(12) >= _LEAST_FREQUENCY
    common = spread(autosomal[is_common], _MOST_CONSIDERED)
    sampled = np.arange(study.n_samples) % math.ceil(study.n_samples / _PRUNING_SAMPLES) == 0
    kept, recent = [np.empty(0, np.int64)], np.empty((0, sampled.sum()), np.float32)
    for run in runs(len(common), _WINDOW):
        snps = common[run]
        in_sampled = study.genotypes.take(snps, sampled).in_memory()
        block = standardised(in_sampled, np.arange(len(snps))) / np.float32(sampled.sum() ** 0.5)
        is_kept = ((block @ recent.T) ** 2 < most_r2).all(1)
        are_linked = (block @ block.T) ** 2 >= most_r2
        for k in range(len(snps)):
            if is_kept[k]:
                is_kept[k + 1 :] &= ~are_linked[k, k + 1 :]
        kept.append(snps[is_kept])
        recent = np.vstack([recent, block[is_kept]])[-_WINDOW:]
    return spread(np.concatenate(kept), _MOST_MARKERS)


def _is_spanned(study: Study, ordered: np.ndarray, cut: int) -> bool:
    """Say whether tight LD reaches across this place in the ordered SNPs."""
    before, after = ordered[max(cut - _NEIGHBOURS, 0) : cut], ordered[cut : cut + _NEIGHBOURS]
    return any((study.correlations(snp, after) ** 2 >= _TIGHT_R2).any() for snp in before[::-1])


def find_regions(study: Study, markers: np.ndarray) -> np.ndarray:
    """Return each SNP's region, numbered from 0 in order of place. Regions hold about equally many `markers`.

    A region is a chromosome, or several small ones. Only a chromosome that is much of the study is split, as is a study
    with no map, and then not within a run of tight LD.
    """
    ordered = by_place(study)
    markers_before = np.concatenate([[0], np.cumsum(np.isin(ordered, markers))])  # at each place
    markers_in_a_region = max(1, len(markers) / _REGIONS)
    chromosome_starts = np.flatnonzero(np.diff(study.chromosomes[ordered])) + 1
    cuts = [0]
    for start, stop in itertools.pairwise([0, *chromosome_starts, len(ordered)]):
        if markers_before[start] - markers_before[cuts[-1]] >= markers_in_a_region:
            cuts.append(start)
        is_large = markers_before[stop] - markers_before[start] > _LARGE_SHARE * len(markers)
        while is_large:
            earliest = int(np.searchsorted(markers_before, markers_before[cuts[-1]] + markers_in_a_region))
            if earliest >= stop:
                break
            latest = min(int(np.searchsorted(markers_before, markers_before[earliest] + _LONGEST_RUN)), stop)
            cut = next((place for place in range(earliest, latest) if not _is_spanned(study, ordered, place)), latest)
            if cut == stop:
                break
            cuts.append(cut)
    regions = np.empty(study.n_snps, np.int64)
    regions[ordered] = np.searchsorted(cuts, np.arange(study.n_snps), side="right") - 1
    return regions
