"""The correction for multiple testing counts every set that could have been chosen.

It is Bonferroni's rule with weights. Each test gets a share of alpha, and its P is multiplied by 1 over that share.
Pairs in LD share their tests (`effective_tests`), and pairs with main effects or prior knowledge get more (`weights`).
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from interlocus.data.study import Study
from interlocus.search.scan.ranges import count_sets
from interlocus.stats.catalogue import INTERACTION_TESTS, Test
from interlocus.verdicts.effective_tests import effective_share, share_along_one_side
from interlocus.verdicts.weights import (
    EVEN_SHARE,
    GROUP_SHARE,
    GroupWeight,
    MainEffectPairs,
    PairWeights,
    total_weights,
)

# These are the kinds of finding. Each is held to alpha by itself.
INTERACTION = "interaction"
JOINT = "joint"
MAIN_EFFECT = "main-effect"

# So many loci with main effects are assumed before any trait is seen. Ten times as many would move the effective share
# by a few percent.
_USUAL_LOCI = 100


@dataclasses.dataclass(frozen=True)
class Correction:
    """A correction turns an ln P into a corrected one, which is not capped at 0 so that it still ranks.

    The corrected P is P times its factor, which is 1 over the test's share of alpha. The adjusted P is what the tables
    show: the corrected one capped at 1, or its empirical value under resampling.
    """

    alpha: float  # In a search with --fdr, it is that rate.
    # By size, this is how many sets could have been chosen. Sizes that share alpha are each multiplied by their number.
    sets: Mapping[int, int]
    tests: tuple[Test, ...] = INTERACTION_TESTS  # The tests of interaction of one set share its part of alpha.
    effective_share: float = 1.0  # the effective number of the pairs' tests under LD, over their plain number
    share_with_one: float = 1.0  # the same ratio, among the pairs that hold a locus with a main effect
    # By kind, the least corrected ln P of each resampled study. If they are given, P values are empirical.
    null_minima: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    weights: PairWeights | None = None  # from prior knowledge, for the interaction of pairs
    main_effect_pairs: MainEffectPairs | None = None
    partners: int | None = None  # how many SNPs could join a set, where that is more than are tested alone
    left_by_rules: Mapping[int, float] = dataclasses.field(default_factory=dict)  # by size, of the interactions' alpha

    @classmethod
    def of_search(cls, alpha: float, snps: int, order: int, focal: int | None = None) -> Correction:
        """Count all sets, or those that hold one of so many `focal` SNPs. The sizes share alpha equally."""
        sizes = range(2, order + 1)
        sets = {size: count_sets(snps, size, focal) * len(sizes) for size in sizes}
        return cls(alpha, {1: focal or snps} | sets, partners=snps)

    def allowing_for_ld(self, study: Study, focal: np.ndarray | None = None) -> Correction:
        """Count only the effective tests of pairs' interactions. Larger sets and associations keep the plain count."""
        share = effective_share(study, self.pair_tests, self.alpha / self.count(INTERACTION, 2), focal)
        if share == 1 or focal is not None:
            return dataclasses.replace(self, effective_share=share)
        # Tests clump least at the strictest level, which is that of many loci. So this share serves any trait.
        level = self.alpha * GROUP_SHARE / (len(self.pair_tests) * study.n_snps * min(_USUAL_LOCI, study.n_snps))
        share_with_one = share_along_one_side(study, self.pair_tests, level)
        return dataclasses.replace(self, effective_share=share, share_with_one=share_with_one)

    def with_main_effect_weights(
        self, study: Study, loci: Mapping[int, float], focal: np.ndarray | None = None
    ) -> Correction:
        """Set a share of alpha aside for the pairs of these loci with main effects, whose weights average 1."""
        if not loci:
            return self
        pairs = total_weights(study, loci, focal)
        n_sizes = len(self.sets) - 1  # Pairs and any larger sets share alpha. Single SNPs have their own.
        n_tests = len(self.pair_tests)
        with_one = n_sizes * n_tests * pairs.with_one
        with_two = n_sizes * (n_tests * pairs.with_two - (n_tests - 1) * pairs.with_two_and_one_test)
        groups = MainEffectPairs(
            loci, GroupWeight(with_one * self.share_with_one, with_one), GroupWeight(with_two, with_two)
        )
        return dataclasses.replace(self, main_effect_pairs=groups)

    # The number of tests

    def interaction_tests(self, size: int) -> tuple[Test, ...]:
        """Return the tests of interaction that a set of this size has."""
        return tuple(test for test in self.tests if size in test.orders)

    @property
    def pair_tests(self) -> tuple[str, ...]:
        """These are the names of a pair's tests of interaction."""
        return tuple(test.name for test in self.interaction_tests(2))

    def count(self, kind: str, size: int) -> int:
        """Return how many tests of one kind the sets of a size have in all."""
        if kind != INTERACTION:
            return self.sets[size]
        return self.sets[size] * max(len(self.interaction_tests(size)), 1)

    # What a P is multiplied by

    def _share_among_all_pairs(self, prior_weights: ArrayLike | None, *, effective: bool) -> np.ndarray:
        """Return one test's share of alpha, before any is set aside for main effects.

        LD makes the tests count as fewer, which raises each one's share. Of a prior weight it raises only the part that
        every pair has, `EVEN_SHARE`, since the proxies of a pair with a prior link may have no link.
        """
        eased = 1 / self.effective_share if effective else 1.0
        weight = eased if prior_weights is None else EVEN_SHARE * eased + np.asarray(prior_weights) - EVEN_SHARE
        return np.asarray(weight) / max(self.count(INTERACTION, 2), 1)

    def factor_without_main_effects(self, prior_weight: float | None = None) -> float:
        """Return what a pair's P of interaction would be multiplied by, if no locus had a main effect."""
        return max(1 / float(self._share_among_all_pairs(prior_weight, effective=True)), 1)

    def pair_factors(self, pairs: Sequence[Sequence[int]], *, effective: bool = True) -> np.ndarray:
        """Return what each pair's P of interaction is multiplied by."""
        prior_weights = [self.weights(pair) for pair in pairs] if self.weights else None
        shares = np.broadcast_to(self._share_among_all_pairs(prior_weights, effective=effective), len(pairs))
        groups = self.main_effect_pairs
        if groups:
            members = np.fromiter(itertools.chain.from_iterable(pairs), int).reshape(-1, 2)
            shares = groups.left_for_all * shares + groups.share_of_each(members, effective=effective)
        return np.maximum(1 / shares, 1)

    def corrected_each(
        self, kind: str, log_p: np.ndarray, sets: Sequence[Sequence[int]], *, effective: bool = True
    ) -> np.ndarray:
        """Correct each set's ln P. A set with no test gets infinity."""
        sizes = np.fromiter(map(len, sets), int, len(sets))
        factor_of_size = np.array([1, *(max(self.count(kind, size), 1) for size in sorted(self.sets))], float)
        factors = factor_of_size[sizes]
        pairs = np.flatnonzero(sizes == 2)
        if kind == INTERACTION and len(pairs):
            factors[pairs] = self.pair_factors(list(itertools.compress(sets, sizes == 2)), effective=effective)
        for size, share in self.left_by_rules.items() if kind == INTERACTION else ():
            factors[sizes == size] /= share
        return np.where(np.isnan(log_p), np.inf, log_p + np.log(factors))

    def corrected(self, kind: str, log_p: float, members: Sequence[int], *, effective: bool = True) -> float:
        """Correct one set's ln P, for the effective number of tests or else for the plain one."""
        return float(self.corrected_each(kind, np.array([log_p]), [members], effective=effective)[0])

    def corrected_for_member(self, log_p: ArrayLike) -> np.ndarray:
        """Correct the ln P of what one SNP adds to the others of a joint set. Any SNP could have been that one.

        Resampling says nothing of this test. So it is shifted to pass the resampled threshold just where it would
        pass alpha.
        """
        log_factor = math.log(self.partners or self.sets[1]) + self.threshold(JOINT) - self.log_alpha
        return np.where(np.isnan(log_p), np.inf, np.add(log_p, log_factor))

    # Significance

    @property
    def log_alpha(self) -> float:
        """This is ln alpha, raised a hair so that a P of just alpha passes."""
        return math.log(self.alpha) + 1e-12

    def threshold(self, kind: str) -> float:
        """Return the corrected ln P that a finding must be below."""
        if kind not in self.null_minima:
            return self.log_alpha
        minima = np.sort(self.null_minima[kind])
        # An empirical P is at most alpha if fewer than `rank` of the resampled studies did as well.
        rank = int(self.alpha * (1 + len(minima)) + 1e-9)
        return min(float(minima[rank - 1]), 1e6) - 1e-9  # It stays finite, and a tie does not pass.

    def passes(self, kind: str, log_corrected: float) -> bool:
        """Say whether a corrected ln P is significant, family-wise."""
        return log_corrected < self.threshold(kind)

    def adjusted(self, kind: str, log_corrected: float) -> float:
        """Return the family-wise ln P that the tables show."""
        if kind not in self.null_minima:
            return min(log_corrected, 0.0)
        minima = self.null_minima[kind]
        as_good = int((minima <= log_corrected + 1e-9).sum())
        return math.log((1 + as_good) / (1 + len(minima)))

    def log_expected(self, kind: str, log_corrected: float) -> float:
        """Return the ln of the number of findings as good that chance would give.

        Resampling gives only the chance of any, whose odds bound that number.
        """
        if kind not in self.null_minima:
            return log_corrected
        log_p = self.adjusted(kind, log_corrected)
        if log_p == 0:
            return math.inf
        return log_p - math.log1p(1 / (1 + len(self.null_minima[kind])) - math.exp(log_p))
