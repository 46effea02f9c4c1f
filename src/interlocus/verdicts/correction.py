"""The correction for every set that could have been chosen."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from interlocus.data.study import Study
from interlocus.search.scan.ranges import count_sets
from interlocus.stats.catalogue import INTERACTION_TESTS, Test
from interlocus.verdicts.effective_tests import effective_share, share_along_one_side
from interlocus.verdicts.weights import EVEN_SHARE, SHARE, MainEffectPairs, PairWeights, Total, total_weights

INTERACTION, JOINT, MAIN_EFFECT = "interaction", "joint", "main-effect"  # the kinds of finding
_USUAL_LOCI = 100  # with main effects. Ten times as many would move the share by a few percent


@dataclasses.dataclass(frozen=True)
class Correction:
    """Each kind of finding is held to `alpha`, family-wise. A corrected ln P is not capped at 0, so it still ranks.

    `sets` counts those that could have been chosen, by size. `null_minima` are, by kind, the least corrected ln P of
    each resampled study; where given, they turn that P into an empirical one.
    """

    alpha: float
    sets: Mapping[int, int]
    tests: tuple[Test, ...] = INTERACTION_TESTS  # of interaction. Those of one set share alpha
    effective_share: float = 1.0  # of the pairs' tests, that count under LD
    share_with_one: float = 1.0  # the same of the pairs that hold one of a few loci
    null_minima: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    weights: PairWeights | None = None  # from prior knowledge, for the interaction of pairs
    main_effect_pairs: MainEffectPairs | None = None
    partners: int | None = None  # how many SNPs could join a set, where that is more than are tested alone

    @classmethod
    def of_search(cls, alpha: float, snps: int, order: int, focal: int | None = None) -> Correction:
        """Of all sets, or of those that hold one of so many `focal` SNPs. Pairs and triples share alpha equally."""
        sets = {size: count_sets(snps, size, focal) * (order - 1) for size in range(2, order + 1)}
        return cls(alpha, {1: focal or snps} | sets, partners=snps)

    def allowing_for_ld(self, study: Study, focal: np.ndarray | None = None) -> Correction:
        """For the interaction of pairs. Triples and associations keep Bonferroni's rule."""
        share = effective_share(study, self.pair_tests, self.alpha / self.count(INTERACTION, 2), focal)
        if share == 1 or focal is not None:
            return dataclasses.replace(self, effective_share=share)
        # Tests clump least at the strictest level, which is that of many loci. So this share serves any trait.
        level = self.alpha * SHARE / (len(self.pair_tests) * study.n_snps * min(_USUAL_LOCI, study.n_snps))
        return dataclasses.replace(
            self, effective_share=share, share_with_one=share_along_one_side(study, self.pair_tests, level)
        )

    def weighing(self, study: Study, loci: Mapping[int, float], focal: np.ndarray | None = None) -> Correction:
        """With a share of alpha for the pairs of these main-effect loci, whose weights average 1."""
        if not loci:
            return self
        with_one, with_two, of_one_df = total_weights(study, loci, focal)
        sizes, tests = len(self.sets) - 1, len(self.pair_tests)
        one, two = sizes * tests * with_one, sizes * (tests * with_two - (tests - 1) * of_one_df)
        groups = MainEffectPairs(loci, Total(one * self.share_with_one, one), Total(two, two))
        return dataclasses.replace(self, main_effect_pairs=groups)

    @property
    def log_alpha(self) -> float:
        return math.log(self.alpha) + 1e-12

    def interaction_tests(self, size: int) -> tuple[Test, ...]:
        return tuple(test for test in self.tests if size in test.orders)

    @property
    def pair_tests(self) -> tuple[str, ...]:
        return tuple(test.name for test in self.interaction_tests(2))

    def count(self, kind: str, size: int) -> int:
        """How many tests there are of the sets of a size."""
        return self.sets[size] * (max(len(self.interaction_tests(size)), 1) if kind == INTERACTION else 1)

    def _share_among_all(self, weights: ArrayLike | None, *, effective: bool) -> np.ndarray:
        """LD eases only the even part of a prior weight, as linked pairs may have none."""
        eased = 1 / self.effective_share if effective else 1.0
        weight = eased if weights is None else EVEN_SHARE * eased + np.asarray(weights) - EVEN_SHARE
        return np.asarray(weight) / max(self.count(INTERACTION, 2), 1)

    def plain_factor(self, weight: float | None = None) -> float:
        """What the interaction P of a pair with this prior weight would be multiplied by, with no main effects."""
        return max(1 / float(self._share_among_all(weight, effective=True)), 1)

    def pair_factors(self, pairs: Sequence[Sequence[int]], *, effective: bool = True) -> np.ndarray:
        """What the interaction P of each is multiplied by."""
        weights = list(map(self.weights, pairs)) if self.weights else None
        shares = np.broadcast_to(self._share_among_all(weights, effective=effective), len(pairs))
        if groups := self.main_effect_pairs:
            shares = groups.left_for_all * shares + groups.share_of_each(pairs, effective=effective)
        return np.maximum(1 / shares, 1)

    def all_corrected(
        self, kind: str, log_p: np.ndarray, sets: Sequence[Sequence[int]], *, effective: bool = True
    ) -> np.ndarray:
        """A set with no test gets infinity."""
        sizes = np.array(list(map(len, sets)), int)
        factors = np.array([1, *(max(self.count(kind, size), 1) for size in sorted(self.sets))], float)[sizes]
        if kind == INTERACTION and len(rows := np.flatnonzero(sizes == 2)):
            factors[rows] = self.pair_factors([sets[row] for row in rows.tolist()], effective=effective)
        return np.where(np.isnan(log_p), np.inf, log_p + np.log(factors))

    def corrected(self, kind: str, log_p: float, members: Sequence[int], *, effective: bool = True) -> float:
        return float(self.all_corrected(kind, np.array([log_p]), [members], effective=effective)[0])

    def of_addition(self, log_p: ArrayLike) -> np.ndarray:
        """For what one SNP adds to the others of a joint set. Any SNP could have been that one.

        Resampling says nothing of this test, so it is moved to pass the resampled bar just where it would pass alpha.
        """
        log_factor = math.log(self.partners or self.sets[1]) + self.bar(JOINT) - self.log_alpha
        return np.where(np.isnan(log_p), np.inf, np.add(log_p, log_factor))

    def bar(self, kind: str) -> float:
        """The corrected ln P that a finding must be below."""
        if kind not in self.null_minima:
            return self.log_alpha
        minima = np.sort(self.null_minima[kind])
        return min(float(minima[int(self.alpha * (1 + len(minima)) + 1e-9) - 1]), 1e6) - 1e-9

    def passes(self, kind: str, log_corrected: float) -> bool:
        return log_corrected < self.bar(kind)

    def adjusted(self, kind: str, log_corrected: float) -> float:
        if kind not in self.null_minima:
            return min(log_corrected, 0.0)
        minima = self.null_minima[kind]
        return math.log((1 + int((minima <= log_corrected + 1e-9).sum())) / (1 + len(minima)))

    def log_expected(self, kind: str, log_corrected: float) -> float:
        """Of the number of findings as good that chance would give. Resampling bounds it by the odds of any."""
        if kind not in self.null_minima:
            return log_corrected
        log_p = self.adjusted(kind, log_corrected)
        return log_p - math.log1p(1 / (1 + len(self.null_minima[kind])) - math.exp(log_p)) if log_p else math.inf
