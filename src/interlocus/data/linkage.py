"""This module says which SNPs stand for one locus, which sets stand for one finding, and how far apart SNPs lie.

LD is the correlation of allele counts, and comes from `Genotypes.pair_correlations`. These stay apart from it:

- `kernels.genotypes.planes.follow_leads` calls the same kernel directly, as each answer decides its next pair.
- `selection.window` has every pair's table already, and its r squared must tie exactly where two fractions are equal.
- `data.qc.markers` and `models.markers` fill the missing calls, so that all pairs are one matrix product.
- `verdicts.checks.linkage` wants the correlation that is left beyond ancestry, within cases and within controls.
"""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.sets import Members
from interlocus.data.study import Study

SAME_LOCUS = 0.2  # r squared, as in most clumping and pruning
_BEYOND_CHANCE = 30  # n r squared, a chi-square that one unlinked SNP in 20 million reaches
_HIGHEST_BAR = 0.9  # r squared. However few the samples, near copies of a SNP still count as its locus

# A rule such as `same_locus`, which marks the others that go with a SNP.
Nearness = Callable[[Study, int, np.ndarray], np.ndarray]


def least_r2_of_a_locus(samples: int) -> float:
    """Return the r squared from which two SNPs count as one locus.

    Among few samples a chance correlation can be large, so the bar rises.
    """
    return min(max(SAME_LOCUS, _BEYOND_CHANCE / samples), _HIGHEST_BAR)


def same_locus(study: Study, snp: int, others: Sequence[int] | np.ndarray) -> np.ndarray:
    """Mark the others that are in enough LD with the SNP to count as its locus."""
    return study.correlations(snp, others) ** 2 >= least_r2_of_a_locus(study.n_samples)


def are_linked(study: Study, snp: int, others: Sequence[int] | np.ndarray) -> np.ndarray:
    """Mark the others that are correlated with the SNP beyond chance, however weakly."""
    return study.correlations(snp, others) ** 2 >= min(_BEYOND_CHANCE / study.n_samples, _HIGHEST_BAR)


def by_place(study: Study) -> np.ndarray:
    """Order the SNPs along each chromosome in turn. Those with no position keep their order."""
    return np.lexsort((study.snps["pos"], study.chromosomes))


class Clumps:
    """This groups sets of the given SNPs around their leads, as PLINK's --clump groups single SNPs.

    A set belongs to the first lead whose SNPs pair off with its own, locus by locus.
    """

    def __init__(self, study: Study, snps: Iterable[int], are_near: Nearness = same_locus) -> None:
        self._study = study
        self._snps = np.array(sorted(set(snps)), np.int64)
        self._are_near = are_near
        self._chromosomes = study.chromosomes
        self._neighbours: dict[int, set[int]] = {}  # for each SNP of a lead, the SNPs of its locus
        self._leads_near: dict[int, set[int]] = collections.defaultdict(set)  # for each SNP, the leads at its locus
        self._leads: list[Members] = []

    def add_lead(self, members: Members) -> None:
        """Start a new clump, with this set as its lead."""
        for anchor in members:
            if anchor not in self._neighbours:
                near = self._snps[self._chromosomes[self._snps] == self._chromosomes[anchor]]
                self._neighbours[anchor] = {anchor, *near[self._are_near(self._study, anchor, near)].tolist()}
            for snp in self._neighbours[anchor]:
                self._leads_near[snp].add(len(self._leads))
        self._leads.append(members)

    def lead_of(self, members: Members) -> Members | None:
        """Return the lead of the first clump that this set belongs to, if there is one."""
        near_every_member = set.intersection(*(self._leads_near[snp] for snp in members))
        for index in sorted(near_every_member):
            lead = self._leads[index]
            if len(lead) != len(members):
                continue
            for arranged in itertools.permutations(members):
                if all(snp in self._neighbours[anchor] for snp, anchor in zip(arranged, lead, strict=True)):
                    return lead
        return None


def clump(study: Study, ranked: Sequence[Members]) -> list[Members]:
    """Return the lead of each of these sets, which come best first. A lead is the best set of its loci."""
    clumps = Clumps(study, itertools.chain(*ranked))
    leads = []
    for members in ranked:
        lead = clumps.lead_of(members)
        if lead is None:
            lead = members
            clumps.add_lead(lead)
        leads.append(lead)
    return leads


class Places:
    """This tells how far apart SNPs lie, even where the map has gaps."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._chromosomes = study.snps["chr"].to_numpy()
        self._positions = study.snps["pos"].to_numpy()
        self._has_chromosome = self._chromosomes != UNPLACED
        self._is_placed = self._has_chromosome & (self._positions > 0)
        # Programs that need a map give all SNPs of a study with none the chromosome 1.
        self._has_several_chromosomes = len(set(self._chromosomes[self._has_chromosome])) > 1

    def _chromosome(self, snp: int) -> str | None:
        """Return the SNP's own chromosome or, failing that, the one of its best partner in LD."""
        if self._has_chromosome[snp]:
            return self._chromosomes[snp]
        others = np.flatnonzero(self._has_chromosome)
        partners = others[same_locus(self._study, snp, others)]
        if not len(partners):
            return None
        return self._chromosomes[partners[np.abs(self._study.correlations(snp, partners)).argmax()]]

    def share_a_chromosome(self, pair: Members) -> bool:
        """Say whether both SNPs are known to lie on one chromosome."""
        first, second = map(self._chromosome, pair)
        return first is not None and first == second

    def distance(self, pair: Members) -> float:
        """Return the bases between two SNPs: infinity between chromosomes, and NaN where it is not known."""
        first, second = map(self._chromosome, pair)
        if None not in (first, second) and first != second:
            return math.inf
        return float(np.ptp(self._positions[list(pair)])) if self._is_placed[list(pair)].all() else math.nan

    def distances(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the `distance` within each of pairs[pair, 2], and whether the two `share_a_chromosome`."""
        snps, places = np.unique(pairs, return_inverse=True)
        codes, _ = pd.factorize(np.array([self._chromosome(snp) for snp in snps.tolist()], object))
        first, second = codes[places.reshape(-1, 2)].T
        bases = np.where(self._is_placed[pairs].all(1), np.ptp(self._positions[pairs], axis=1), np.nan)
        are_known = (first >= 0) & (second >= 0)
        return np.where(are_known & (first != second), np.inf, bases), are_known & (first == second)

    def around(self, snp: int, bases: float) -> np.ndarray:
        """Return the SNPs within this distance of one that has a place, the nearest first."""
        distances = np.abs(self._positions - self._positions[snp])
        near = np.flatnonzero(self._is_placed & (self._chromosomes == self._chromosomes[snp]) & (distances <= bases))
        return near[np.argsort(distances[near], kind="stable")]

    def has_map_for(self, share_a_chromosome: np.ndarray | bool) -> np.ndarray:
        """Say whether the study tells anything of where two SNPs could lie, given whether they share a chromosome."""
        return (self._is_placed.mean() >= 0.5) | (self._has_several_chromosomes & share_a_chromosome)
