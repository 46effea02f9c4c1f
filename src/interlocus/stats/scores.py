"""Scores of Bayesian networks: BIC, K2 and BDeu. A graph's score is the sum over its families."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from interlocus.kernels import families

SCORES = {"bic": families.BIC, "k2": families.K2, "bdeu": families.BDEU}


def members(mask: int) -> Iterator[int]:
    """The nodes of a set that is held as the bits of an integer."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class FamilyScores:
    """Cached scores on uint8 [variable, sample]. States count from 0, and 255 is missing. Parents are bit masks."""

    def __init__(self, values: np.ndarray, score: str = "bic", *, ess: float = 1.0) -> None:
        self.values = np.ascontiguousarray(values, np.uint8)
        self.nodes = len(values)
        known = [row[row != families.UNKNOWN] for row in self.values]
        self.levels = np.array([int(row.max(initial=0)) + 1 for row in known])
        self.kind = SCORES[score]
        self.parameter = math.log(values.shape[1]) if score == "bic" else float(ess)
        margins = (np.bincount(row, minlength=levels)[None] for row, levels in zip(known, self.levels, strict=True))
        self._alone = [families.score_counts(margin, 1.0, self.kind, self.parameter) for margin in margins]
        self.family = functools.lru_cache(1 << 20)(self._family)
        self.additions = functools.lru_cache((1 << 24) // self.nodes)(self._additions)

    def _with_each(self, child: int, parents: int, candidates: np.ndarray) -> np.ndarray:
        gains, given = np.empty(len(candidates)), np.fromiter(members(parents), np.int64)
        families.score_additions(self.values, self.levels, child, given, candidates, self.kind, self.parameter, gains)
        return self._alone[child] + gains

    def _family(self, child: int, parents: int) -> float:
        return float(self._with_each(child, parents, np.array([-1]))[0])

    def _additions(self, child: int, parents: int) -> np.ndarray:
        """The family's score with each node as one more parent; -inf for the nodes that are in it."""
        outside = np.delete(np.arange(self.nodes), list(members(parents | 1 << child)))
        scores = np.full(self.nodes, -np.inf)
        scores[outside] = self._with_each(child, parents, outside)
        return scores

    def graph(self, parents: Sequence[int]) -> float:
        return math.fsum(map(self.family, range(self.nodes), parents))
