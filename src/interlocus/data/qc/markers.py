"""This module chooses the markers that tell samples apart: a few hundred common SNPs, packed sample by sample."""

import math
from functools import cached_property

import numpy as np

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING, pack_flags
from interlocus.stats.quality import allele_frequencies

LOW, HIGH, CALLED = range(3)  # the planes of `Markers.bits`
_MOST_MARKERS = 512  # they measure a pair's discordance to within two points
_CANDIDATES = 1024  # twice the markers, so that enough are left without proxies
_FREQUENCY_FLOORS = (0.2, 0.1, 0.05)  # the first that leaves enough. At a rarer SNP nearly everyone matches
_LEAST_CALL_RATE = 0.8  # a marker that is often missing compares few pairs
_REFERENCE_SAMPLES = 2000  # they give a correlation to within 0.02
_PROXY_R2 = 0.8  # the usual bar for one SNP to stand in for another
_LEAST_UNEXPLAINED = 0.5  # of a marker's variance, by the earlier ones: PLINK's usual --indep, with a VIF of 2
_DENSE_R2 = 0.01  # between neighbours, on average: as among a hundred haplotypes
_BASES_IN_A_MORGAN = 1e8  # as in humans, and as maps in centimorgans are stored


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    """Return at most so many of the items, evenly spaced."""
    return items if len(items) <= most else items[np.arange(most) * len(items) // max(most, 1)]


def _common_snps(counts: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Choose the candidates for markers: common and well called SNPs, spread over the genome."""
    frequencies = allele_frequencies(counts)
    minor = np.minimum(frequencies, 1 - frequencies)
    usable = usable & (counts[:, :MISSING].sum(1) >= _LEAST_CALL_RATE * counts.sum(1))
    for floor in _FREQUENCY_FLOORS:
        common = np.flatnonzero(usable & (minor >= floor))
        if len(common) >= _MOST_MARKERS:
            break
    return evenly(common, _CANDIDATES)


def _correlations(calls: np.ndarray) -> np.ndarray:
    """Return the LD [snp, snp] of calls[snp, sample] with no gaps, by one matrix product.

    The sums are of small whole numbers, so every machine gets the same ones.
    """
    copies = calls.astype(np.float32)
    totals = calls.sum(1, dtype=float)
    covariances = calls.shape[1] * (copies @ copies.T).astype(float) - np.outer(totals, totals)
    spreads = np.sqrt(np.maximum(covariances.diagonal(), 1))
    return covariances / np.outer(spreads, spreads)


def _without_proxies(correlations: np.ndarray) -> np.ndarray:
    """Return the SNPs that vary, and are no near copy of an earlier one."""
    kept = correlations.diagonal() > 0
    for snp in range(len(kept)):
        if kept[snp]:
            kept[snp + 1 :] &= correlations[snp, snp + 1 :] ** 2 < _PROXY_R2
    return np.flatnonzero(kept)


def _packed_by_sample(flags: np.ndarray) -> np.ndarray:
    """Pack up to eight rows of flags into one byte for each sample."""
    return (flags.astype(np.uint8) << np.arange(len(flags), dtype=np.uint8)[:, None]).sum(0, dtype=np.uint8)


class Markers:
    """These markers are a fingerprint of each sample. They are chosen from the `usable` SNPs.

    `samples` are indices into the study, and `counts` [snp, call] are among them. `reference` holds some of the
    samples, as positions in `samples`, which stand for all. `shares` [marker, genotype] are the genotypes' frequencies.
    """

    def __init__(self, study: Study, samples: np.ndarray, counts: np.ndarray, usable: np.ndarray) -> None:
        self._study = study
        self._samples = samples
        self.reference = evenly(np.arange(len(samples)), _REFERENCE_SAMPLES)
        candidates = _common_snps(counts, usable)
        commonest = counts[candidates, :MISSING].argmax(1).astype(np.uint8)[:, None]
        in_reference = np.isin(np.arange(study.n_samples), samples[self.reference])
        calls = study.genotypes.take(candidates, in_reference).calls()
        correlations = _correlations(np.where(calls == MISSING, commonest, calls))
        chosen = evenly(_without_proxies(correlations), _MOST_MARKERS)
        self.snps = candidates[chosen]
        self._commonest = commonest[chosen]
        self._correlations = correlations[np.ix_(chosen, chosen)]
        self.shares = counts[self.snps, :MISSING] / counts[self.snps, :MISSING].sum(1, keepdims=True)

    def __len__(self) -> int:
        return len(self.snps)

    @property
    def unrelated_discordance(self) -> float:
        """Return the share of the markers at which two unrelated samples are expected to differ."""
        return float(1 - (self.shares**2).sum(1).mean())

    @cached_property
    def bits(self) -> np.ndarray:
        """Pack the calls as uint64 [sample, plane, word], with a bit for each marker.

        In LOW and HIGH a missing call is the commonest one.
        """
        packed = np.zeros((3, -(-len(self) // 64) * 8, self._study.n_samples), np.uint8)
        for byte, start in enumerate(range(0, len(self), 8)):
            calls = self._study.calls(self.snps[start : start + 8])
            called = calls != MISSING
            calls = np.where(called, calls, self._commonest[start : start + 8])
            packed[:, byte] = [_packed_by_sample(flags) for flags in (calls == 1, calls == 2, called)]
        return np.ascontiguousarray(packed.transpose(2, 0, 1)).view(np.uint64)[self._samples]

    def unpacked(self, words: np.ndarray) -> np.ndarray:
        """Unpack uint64 [..., word] as uint8 [..., marker]."""
        return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, count=len(self), bitorder="little")

    def surprises(self, sample: int) -> np.ndarray:
        """Return, at each marker, minus the log of the chance that another sample has this one's genotype."""
        low, high, called = self.unpacked(self.bits[sample])
        return -np.log(self.shares[np.arange(len(self)), low + 2 * high]) * called

    @cached_property
    def weights(self) -> np.ndarray:
        """Return how much a match at each marker adds to matches at the earlier ones, from 0 to 1.

        It is the square of the share of its variance that they leave unexplained. A few haplotypes explain all but a
        few markers, even where no two of those are much correlated.
        """
        weights = np.zeros(len(self))
        factors = np.zeros_like(self._correlations)
        kept = 0
        for marker in np.random.default_rng(0).permutation(len(self)):  # so that every chromosome has its turn
            left = self._correlations[marker] - factors[:kept, marker] @ factors[:kept]
            if left[marker] > _LEAST_UNEXPLAINED:
                weights[marker], factors[kept] = left[marker] ** 2, left / math.sqrt(left[marker])
                kept += 1
        return weights

    @cached_property
    def chromosome_masks(self) -> np.ndarray:
        """Mark the markers of each chromosome, as uint64 [chromosome, word]."""
        names = self._study.snps["chr"].to_numpy(str)[self.snps]
        return pack_flags(names == np.unique(names[names != UNPLACED])[:, None])

    def _are_of_few_haplotypes(self) -> bool:
        """Say whether most markers follow from a few others, and not merely because there are few genomes."""
        genomes = len(np.unique(self.bits[self.reference], axis=0))
        return bool(np.count_nonzero(self.weights) < min(len(self) / 2, genomes / 8))

    @property
    def chance_that_sibs_match(self) -> float:
        """Return the chance that two sibs match at every marker.

        It is 0 unless the markers are in LD; with no map, they may then all be of one locus. Sibs share both copies of
        a locus a quarter of the time, until a crossover in any of four meioses.
        """
        places = self._study.snps.iloc[self.snps]
        if (places["chr"] == UNPLACED).any() or (places["pos"] <= 0).any():
            return 0.25 if self._are_of_few_haplotypes() else 0.0
        if np.mean(self._correlations.diagonal(1) ** 2) <= _DENSE_R2:
            return 0.0
        positions = places.groupby("chr")["pos"]
        morgans = (positions.max() - positions.min()).to_numpy() / _BASES_IN_A_MORGAN
        return float(np.prod(np.exp(-4 * morgans) / 4))
