"""The best sets so far. The outcome does not depend on the order in which sets are offered, or on repeats."""

import dataclasses
import math
import threading

import numpy as np


@dataclasses.dataclass(frozen=True)
class Keep:
    """Keep the best `top` sets, and beyond them any that score `significant` or more, up to `cap` in all."""

    top: int
    significant: float = math.inf
    cap: int = 0


class Best:
    """Ranked by score, with ties broken by SNP index. Threads may share one."""

    def __init__(self, keep: Keep, order: int, floor: float = -math.inf) -> None:
        self.keep = keep
        self.floor = floor  # no set that scores less can be kept
        self._sets, self._scores = [np.empty((0, order), np.int64)], [np.empty(0)]
        self._unsorted = 0
        self._lock = threading.Lock()

    def offer(self, sets: np.ndarray, scores: np.ndarray) -> None:
        scores = scores.round(8)  # so that sets with one table tie, whichever way round it was summed
        worthy = scores >= self.floor
        with self._lock:
            self._sets.append(sets[worthy])
            self._scores.append(scores[worthy])
            self._unsorted += int(worthy.sum())
            if self._unsorted > len(self._scores[0]) // 4 or len(self._scores) > 1000:
                self._sort()

    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The sets, int64 [set, order], and their scores, best first."""
        with self._lock:
            self._sort()
            return self._sets[0], self._scores[0]

    def _sort(self) -> None:
        sets, scores = np.concatenate(self._sets), np.concatenate(self._scores)
        ranks = np.lexsort((*sets.T[::-1], -scores))
        sets, scores = sets[ranks], scores[ranks]
        fresh = np.ones(len(sets), bool)
        fresh[1:] = (sets[1:] != sets[:-1]).any(1)
        sets, scores = sets[fresh], scores[fresh]
        top, significant, cap = self.keep.top, self.keep.significant, max(self.keep.top, self.keep.cap)
        if len(scores) >= top:
            capped = scores[cap - 1] if len(scores) >= cap else -math.inf
            self.floor = max(min(scores[top - 1], significant), capped, self.floor)
        size = min(max(top, int((scores >= significant).sum())), cap)
        self._sets, self._scores, self._unsorted = [sets[:size]], [scores[:size]], 0
