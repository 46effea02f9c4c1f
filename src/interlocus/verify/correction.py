"""The correction for every set that could have been chosen."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

from interlocus.scanning.ranges import count_sets
from interlocus.verify.weights import PairWeights

INTERACTION, JOINT, MAIN_EFFECT = "interaction", "joint", "main-effect"


@dataclasses.dataclass(frozen=True)
class Correction:
    """Each kind of finding is held to `alpha`, family-wise.

    `factors` are Bonferroni's, by the size of the set. `null_minima` are, by kind, the least ln(Bonferroni P) of each
    resampled study; where given, they turn that P into an empirical one.
    """

    alpha: float
    factors: Mapping[int, int]
    null_minima: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    weights: PairWeights | None = None  # for the interaction test

    @classmethod
    def of_search(cls, alpha: float, snps: int, order: int, weights: PairWeights | None = None) -> "Correction":
        """Pairs and triples share alpha equally."""
        factors = {1: snps} | {size: count_sets(snps, size) * (order - 1) for size in range(2, order + 1)}
        return cls(alpha, factors, weights=weights)

    @property
    def log_alpha(self) -> float:
        return math.log(self.alpha) + 1e-12

    def bonferroni(self, log_p: float, size: int) -> float:
        """Not capped at ln 1, so that it still ranks. A set with no test gets infinity."""
        return math.inf if math.isnan(log_p) else log_p + math.log(self.factors[size])

    def weighted(self, kind: str, log_p: float, members: Sequence[int]) -> float:
        """`bonferroni`, with the set's weight."""
        weight = self.weights(members) if self.weights and kind == INTERACTION else 1
        return self.bonferroni(log_p, len(members)) - math.log(weight)

    def adjusted(self, kind: str, log_bonferroni: float) -> float:
        if kind not in self.null_minima:
            return min(log_bonferroni, 0.0)
        minima = self.null_minima[kind]
        return math.log((1 + int((minima <= log_bonferroni + 1e-9).sum())) / (1 + len(minima)))

    def passes(self, kind: str, log_bonferroni: float) -> bool:
        return math.isfinite(log_bonferroni) and self.adjusted(kind, log_bonferroni) <= self.log_alpha
