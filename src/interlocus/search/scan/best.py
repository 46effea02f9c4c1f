"""The best sets so far. The outcome does not depend on the order in which sets are offered, or on repeats.

From the least score that a list still takes to the cut that its screen applies.
"""

import dataclasses
import functools
import itertools
import math
import threading
from collections.abc import Callable

import numpy as np

from interlocus.stats.catalogue import Statistic, TableTest
from interlocus.stats.tails import chi2_cut, f_share_cut

Loci = Callable[[], np.ndarray]  # gives each SNP's locus. It is called only when a list is full

_DECIMALS = 8  # of a score, so that sets with one table tie, whichever way round it was summed
_MOST_BATCHES = 1000  # that wait to be sorted, so that empty ones do not pile up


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
        return max(self.top, self.cap)


class BestSets:
    """Ranked by score, with ties broken by SNP index. Threads may share one."""

    def __init__(self, keep: KeepRule, order: int, floor: float = -math.inf, loci: Loci | None = None) -> None:
        if keep.by_locus and loci is None:
            raise ValueError("A list that is kept by locus needs the SNPs' loci.")
        self.keep = keep
        self.floor = floor  # no set that scores less can be kept
        self._loci = loci if keep.by_locus else None
        self._sets, self._scores = [np.empty((0, order), np.int64)], [np.empty(0)]
        self._unsorted = 0
        # Once the list is full: the score of its last place, and the combinations of loci, sorted, with their best.
        self._crowded: tuple[float, np.ndarray, np.ndarray] | None = None
        self._lock = threading.Lock()

    def offer(self, sets: np.ndarray, scores: np.ndarray) -> None:
        scores = scores.round(_DECIMALS)
        worthy = scores >= self.floor
        if crowded := self._crowded:
            worthy[worthy] = ~self._outdone(sets[worthy], scores[worthy], *crowded)
        with self._lock:
            self._sets.append(sets[worthy])
            self._scores.append(scores[worthy])
            self._unsorted += int(worthy.sum())
            if self._unsorted > len(self._scores[0]) // 4 or len(self._scores) > _MOST_BATCHES:
                self._sort()

    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The sets, int64 [set, order], and their scores, best first."""
        with self._lock:
            self._sort()
            return self._sets[0], self._scores[0]

    @property
    def is_cut(self) -> bool:
        """Whether significant sets filled the list, so that others may have been left out."""
        return int((self.ranked()[1] >= self.keep.significant).sum()) >= self.keep.room

    def _combinations(self, sets: np.ndarray) -> np.ndarray:
        """One number for each set's loci, in any order. The limits on a scan's size keep it within 63 bits."""
        assert self._loci
        loci = self._loci()
        return np.sort(loci[sets], axis=1) @ len(loci) ** np.arange(sets.shape[1])

    def _outdone(
        self, sets: np.ndarray, scores: np.ndarray, last: float, combinations: np.ndarray, bests: np.ndarray
    ) -> np.ndarray:
        """Which sets neither enter the full list nor lead their loci. Dropping them now saves sorting them."""
        own = self._combinations(sets)
        places = np.searchsorted(combinations, own).clip(max=len(combinations) - 1)
        return (scores < last) & (combinations[places] == own) & (scores < bests[places])

    def _sort(self) -> None:
        if not self._unsorted:
            del self._sets[1:], self._scores[1:]
            return
        sets, scores = np.concatenate(self._sets), np.concatenate(self._scores)
        ranks = np.lexsort((*sets.T[::-1], -scores))
        sets, scores = sets[ranks], scores[ranks]
        fresh = np.ones(len(sets), bool)
        fresh[1:] = (sets[1:] != sets[:-1]).any(1)
        sets, scores = sets[fresh], scores[fresh]

        top, room, significant = self.keep.top, self.keep.room, int((scores >= self.keep.significant).sum())
        kept = limiting = np.arange(min(max(top, significant), room, len(scores)))
        if self._loci and significant >= room:
            combinations, leads = np.unique(self._combinations(sets[:significant]), return_index=True)
            self._crowded = scores[room - 1], combinations, scores[leads]
            limiting = np.sort(leads)[:room]
            kept = np.concatenate([kept, limiting[limiting >= room]])
        if len(scores) >= top:
            self.floor = max(self.floor, min(scores[top - 1], self.keep.significant))
        if len(limiting) == room:
            self.floor = max(self.floor, scores[limiting[-1]])
        self._sets, self._scores, self._unsorted = [sets[kept]], [scores[kept]], 0


# Room for float32 in the screen, and for the exact fit, which stops a little above the least deviance.
_RELATIVE_MARGIN, _ABSOLUTE_MARGIN = 2e-3, 0.25


def screen_cut(statistic: Statistic, floor: float, order: int) -> tuple[float, float]:
    """The least statistic that can score `floor`, and how far it may fall for each genotype that a set lacks."""
    if floor == -math.inf:
        return -math.inf, 0.0
    full, fall = floor, 0.0
    if isinstance(statistic, TableTest):
        absent, df = _degrees(statistic.df, order)
        cuts = chi2_cut(-floor, df)
        full, fall = cuts[0], ((cuts[0] - cuts[1:]) / absent[1:]).max()
    return full - _RELATIVE_MARGIN * abs(full) - _ABSOLUTE_MARGIN, fall


@functools.lru_cache(64)
def share_cut(floor: float, most_df: int, samples: int) -> tuple[float, float]:
    """For a quantitative trait: the root of the least share that can score `floor` on 1 df, and its rise for each df.

    The share is that of `f_share_cut`. It is least where no sample is lost, and none goes to a lower-order term.
    """
    df = np.arange(1, most_df + 1)
    roots = np.sqrt(f_share_cut(-floor, df, np.maximum(samples - df, 1))) * (1 - _RELATIVE_MARGIN)
    return roots[0], min((roots[1:] - roots[0]) / (df[1:] - 1), default=0.0)


@functools.cache
def _degrees(df: Callable[[tuple[int, ...]], int], order: int) -> np.ndarray:
    shapes = itertools.combinations_with_replacement((3, 2, 1), order)
    return np.array([(3 * order - sum(shape), df(shape)) for shape in shapes if df(shape)]).T
