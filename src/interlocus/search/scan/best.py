"""This module keeps the best sets that a scan has seen, and works out what a new set must reach to join them.

The outcome does not depend on the order in which sets are offered, or on repeats. That is why threads, shards and a
resumed scan all give the same lists.
"""

import dataclasses
import functools
import itertools
import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from interlocus.stats.catalogue import Statistic, TableTest
from interlocus.stats.tails import chi2_cut, f_share_cut

# Such a function gives each SNP's locus, [snp]. That takes time, so it is called only when a list is full.
Loci = Callable[[], np.ndarray]

# Scores are rounded, so that sets with the same table tie, whichever way round it was summed.
_DECIMALS = 8
# At most this many batches wait to be sorted, so that empty ones do not pile up.
_MOST_BATCHES = 1000
# A cut is lowered by these margins. They leave room for float32 in the screen, and for the exact fit, which stops a
# little above the least deviance.
_RELATIVE_MARGIN = 2e-3
_ABSOLUTE_MARGIN = 0.25


@dataclasses.dataclass(frozen=True)
class KeepRule:
    """Keep the best `top` sets, and beyond them any that score `significant` or more, up to `cap` in all.

    With `by_locus`, also keep the best significant set of each combination of loci, up to `cap` of those. However many
    proxies a finding has, it then takes no other finding's place.
    """

    top: int
    significant: float = math.inf
    cap: int = 0
    by_locus: bool = False

    @property
    def room(self) -> int:
        """Return the number of sets that fill the list."""
        return max(self.top, self.cap)


class _FullList(NamedTuple):
    """Once a list that is kept by locus is full, a new set must beat its last place or the best set of its own loci."""

    last_score: float
    combinations: np.ndarray  # [combination]: a number for each combination of loci that was seen, rising
    best_scores: np.ndarray  # [combination]


class BestSets:
    """This list holds the best sets of `order` SNPs, by score and then by SNP index. Threads may share one.

    `floor` is the least score that can still be kept. It rises as the list fills.
    """

    def __init__(self, keep: KeepRule, order: int, floor: float = -math.inf, loci: Loci | None = None) -> None:
        if keep.by_locus and loci is None:
            raise ValueError("A list that is kept by locus needs the SNPs' loci.")
        self.keep = keep
        self.floor = floor
        self._loci = loci if keep.by_locus else None
        # The first batch is the ranked list. The others have been offered since it was sorted.
        self._sets = [np.empty((0, order), np.int64)]
        self._scores = [np.empty(0)]
        self._unsorted = 0
        self._full: _FullList | None = None
        self._lock = threading.Lock()

    def offer(self, sets: np.ndarray, scores: np.ndarray) -> None:
        """Take in those of `sets`, [set, member], that belong in the list by their `scores`, [set]."""
        scores = scores.round(_DECIMALS)
        is_taken = scores >= self.floor
        full = self._full  # another thread may replace it
        if full is not None:
            is_taken[is_taken] = ~self._is_outdone(sets[is_taken], scores[is_taken], full)
        with self._lock:
            self._sets.append(sets[is_taken])
            self._scores.append(scores[is_taken])
            self._unsorted += int(is_taken.sum())
            if self._unsorted > len(self._scores[0]) // 4 or len(self._scores) > _MOST_BATCHES:
                self._sort()

    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sets, int64 [set, member], and their scores, [set], best first."""
        with self._lock:
            self._sort()
            return self._sets[0], self._scores[0]

    @property
    def is_cut(self) -> bool:
        """Say whether significant sets filled the list, so that others may have been left out."""
        _, scores = self.ranked()
        return int((scores >= self.keep.significant).sum()) >= self.keep.room

    def _combinations(self, sets: np.ndarray) -> np.ndarray:
        """Return one number for each set's loci, in any order. The limits on a scan's size keep it within 63 bits."""
        assert self._loci
        loci = self._loci()
        place_values = len(loci) ** np.arange(sets.shape[1])
        return np.sort(loci[sets], axis=1) @ place_values

    def _is_outdone(self, sets: np.ndarray, scores: np.ndarray, full: _FullList) -> np.ndarray:
        """Mark the sets that neither enter the full list nor lead their loci. Dropping them now saves sorting them."""
        combinations = self._combinations(sets)
        places = np.searchsorted(full.combinations, combinations).clip(max=len(full.combinations) - 1)
        has_a_better_proxy = (full.combinations[places] == combinations) & (scores < full.best_scores[places])
        return (scores < full.last_score) & has_a_better_proxy

    def _sort(self) -> None:
        """Merge the waiting batches into the ranked list, cut it to the rule, and raise the floor."""
        if not self._unsorted:
            del self._sets[1:], self._scores[1:]
            return
        sets, scores = _ranked_without_repeats(np.concatenate(self._sets), np.concatenate(self._scores))

        rule = self.keep
        n_significant = int((scores >= rule.significant).sum())
        kept = np.arange(min(max(rule.top, n_significant), rule.room, len(scores)))
        rivals = kept  # once these fill the room, a new set must beat the last of them
        if self._loci and n_significant >= rule.room:
            combinations, leads = np.unique(self._combinations(sets[:n_significant]), return_index=True)
            self._full = _FullList(scores[rule.room - 1], combinations, scores[leads])
            rivals = np.sort(leads)[: rule.room]
            kept = np.concatenate([kept, rivals[rivals >= rule.room]])

        if len(scores) >= rule.top:
            self.floor = max(self.floor, min(scores[rule.top - 1], rule.significant))
        if len(rivals) == rule.room:
            self.floor = max(self.floor, scores[rivals[-1]])
        self._sets = [sets[kept]]
        self._scores = [scores[kept]]
        self._unsorted = 0


def _ranked_without_repeats(sets: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranking = np.lexsort((*sets.T[::-1], -scores))
    sets = sets[ranking]
    is_new = np.ones(len(sets), bool)
    is_new[1:] = (sets[1:] != sets[:-1]).any(1)
    return sets[is_new], scores[ranking][is_new]


def disease_cut(statistic: Statistic, floor: float, order: int) -> tuple[float, float]:
    """Return the least statistic that can score `floor`, and how far it falls for each genotype that a set lacks.

    A test's score is -ln P. A set that lacks genotypes has fewer df, and so reaches that P with a smaller statistic.
    The screen lets a set through if its bound is at least `least - fall * absent genotypes`.
    """
    if floor == -math.inf:
        return -math.inf, 0.0
    least = floor
    fall = 0.0
    if isinstance(statistic, TableTest):
        absent, df = _absent_genotypes_and_df(statistic.df, order)
        cuts = chi2_cut(-floor, df)
        least = cuts[0]
        fall = ((least - cuts[1:]) / absent[1:]).max()
    return least - _RELATIVE_MARGIN * abs(least) - _ABSOLUTE_MARGIN, fall


@functools.cache
def _absent_genotypes_and_df(df: Callable[[tuple[int, ...]], int], order: int) -> np.ndarray:
    """Return both, [2, shape], for each shape of table that has a test. The full table comes first."""
    shapes = itertools.combinations_with_replacement((3, 2, 1), order)
    return np.array([(3 * order - sum(shape), df(shape)) for shape in shapes if df(shape)]).T


@functools.lru_cache(64)
def measured_cut(floor: float, most_df: int, samples: int) -> tuple[float, float]:
    """Return the root of the least share of variance that can score `floor` on 1 df, and its rise for each further df.

    The share is that of `f_share_cut`. It is least where no sample is lost, and none goes to a lower-order term.
    """
    df = np.arange(1, most_df + 1)
    roots = np.sqrt(f_share_cut(-floor, df, np.maximum(samples - df, 1))) * (1 - _RELATIVE_MARGIN)
    rises = (roots[1:] - roots[0]) / (df[1:] - 1)
    return roots[0], min(rises, default=0.0)
