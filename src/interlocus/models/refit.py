"""The refit tests one set beside the null model, on the samples that have all its genotypes.

For SNPs a and b with genotype terms A and B, the tests of interaction ask what the last terms add in

    trait ~ the null model + A + B + A x E[B] + E[A] x B + E[A] x E[B] + (A x B, or the product a b).

E[B] is what the covariates and ancestry predict of B, and `modifiers` says why its terms are there.

A measured trait is fitted by generalised least squares with robust errors, and a disease by logistic regression. Each
test gives a chi-square, which is NaN if a fit did not converge.
"""

import dataclasses
import itertools
from collections.abc import Collection, Sequence

import numpy as np

from interlocus.data.sets import Members
from interlocus.execution.threads import threads_within
from interlocus.models import modifiers
from interlocus.models.ancestry import memberships_given
from interlocus.models.null import NullModel
from interlocus.models.regression import Addition, Regression
from interlocus.stats.catalogue import PRODUCT_TEST, Test
from interlocus.stats.factors import Factors

_SMALL_PANEL = 500  # Beside more pruned markers, a set's own genotypes add nothing to what is known of ancestry.

_TERMS_OF_A_PAIR = 10
_COPIES_OF_A_TERM = 8  # A refit holds each in its nested models, their residuals and their solutions.
_THREADED_SAMPLES = 10_000  # With fewer, threads mostly wait for the interpreter.


@dataclasses.dataclass(frozen=True, eq=False)
class Conditioning:
    """This says what a set is conditioned on beyond the null model, when a check refits it."""

    terms: Sequence[np.ndarray] = ()  # They join the null model, as those of other sets do.
    samples: np.ndarray | bool = True  # the mask of those that are used
    stratum: np.ndarray | None = None  # the mask of those that get their own mean, and their own lower-order terms


NO_CONDITIONING = Conditioning()


def refit_threads(null: NullModel, threads: int) -> int:
    """Return how many threads repay for refits, within what the memory allows."""
    # A mixed model gives each thread about ten times the work.
    least_samples = _THREADED_SAMPLES // 10 if null.polygenic.covariance else _THREADED_SAMPLES
    if null.study.n_samples < least_samples:
        return 1
    terms = len(null.ancestry.scores) + _TERMS_OF_A_PAIR  # The null model's other terms are shared.
    bytes_of_a_refit = _COPIES_OF_A_TERM * terms * 8 * null.study.n_samples
    return threads_within(threads, null.study.genotypes.spare_bytes, bytes_of_a_refit)


class Refit:
    """A refit holds a set's `factors` and the `regression` that they are added to, on the samples that are `used`."""

    def __init__(self, factors: Factors, regression: Regression, conditioning: Conditioning = NO_CONDITIONING) -> None:
        self.used = factors.known & conditioning.samples
        self.factors = factors.on(self.used)
        self._of_product: Addition | None = None
        self.regression = regression.on(self.used).plus(
            *(each.compress(self.used, axis=-1) for each in conditioning.terms)
        )
        if conditioning.stratum is not None:
            within = conditioning.stratum[self.used]
            self.regression = self.regression.plus(within, within * self.factors.lower_order())

    def additions(self, tests: Sequence[Test]) -> dict[Test, Addition]:
        """Fit what each test's terms add. Tests that are given the same terms share the fit without them."""
        additions: dict[Test, Addition] = {}
        for given, group in itertools.groupby(tests, lambda test: test.given):
            alike = list(group)
            reduced = self.regression.plus(given(self.factors))
            additions |= zip(alike, reduced.adding(*(test.terms(self.factors) for test in alike)), strict=True)
        self._of_product = next((additions[test] for test in tests if test.is_product), self._of_product)
        return additions

    def effect(self) -> tuple[float, float]:
        """Return the coefficient of the product of the two allele counts, and its standard error.

        It stands beside the genotype terms, as in the product's test. Beside the counts alone it would take up the
        dominance of two linked SNPs.
        """
        product = self._of_product or self.additions([PRODUCT_TEST])[PRODUCT_TEST]
        return product.effect(self.factors)


class InteractionRefit(Refit):
    """This is the refit for the tests of interaction, as the equation at the top of this module has it."""

    def __init__(
        self,
        null: NullModel,
        members: Members,
        factors: Factors,
        conditioning: Conditioning = NO_CONDITIONING,
        *,
        with_modifiers: bool = True,
    ) -> None:
        super().__init__(factors, null.interaction_regression(members), conditioning)
        ancestry = null.ancestry.terms_away_from(members)
        if null.ancestry_terms and len(members) > 1 and len(null.ancestry.markers) < _SMALL_PANEL:
            # Where ancestry is uncertain, the set's own genotypes tell of it, and not additively.
            memberships = ancestry[len(null.ancestry.scores) :, self.used]
            genotypes = [factor.classes for factor in self.factors.each]
            self.regression = self.regression.plus(memberships_given(memberships, genotypes))
        if with_modifiers:
            self.regression = modifiers.with_modifiers(
                self.regression,
                self.factors,
                null.study.covariate_terms,
                ancestry,
                self.used,
                has_exposure=null.exposure is not None,
            )


class AssociationRefit(Refit):
    """This is the refit for the test of a set as a whole. Its model lacks the conditioning SNPs `without`."""

    def __init__(
        self, null: NullModel, members: Members, without: Collection[int], conditioning: Conditioning = NO_CONDITIONING
    ) -> None:
        super().__init__(null.study.factors(members), null.association_regression(members, without), conditioning)

    def of_member(self, position: int) -> Addition:
        """Fit what one member of the set adds to the others."""
        others = self.regression.plus(self.factors.without_member(position))
        (added,) = others.adding(self.factors.with_member(position))
        return added
