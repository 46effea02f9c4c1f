"""The refit: one set beside the null model, on the samples that have all its factors.

For SNPs a and b with genotype terms A and B, the interaction tests ask what the last terms add in

    trait ~ the null model + A + B + A x E[B] + E[A] x B + E[A] x E[B] + (A x B, or the product a b),

where E[B] is what covariates and ancestry predict of B (after Keller 2014). A measured trait is fitted by generalised
least squares with robust errors, and a disease by logistic regression. Each test gives a chi-square, which is NaN if a
fit did not converge.

Effects that differ by covariate or ancestry, and so could pass for an interaction.
"""

import dataclasses
import itertools
import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy import special

from interlocus.data.sets import Members
from interlocus.execution.threads import threads_within
from interlocus.models.ancestry import memberships_given
from interlocus.models.null import NullModel
from interlocus.models.regression import Addition, Regression
from interlocus.stats.catalogue import Test
from interlocus.stats.design_matrix import orthonormal_basis
from interlocus.stats.factors import Factors, products, subsets_of

_PREDICTS_GENOTYPE = 0.01  # P. A weaker correlation with a SNP cannot carry another SNP's effect over to the pair


def _expected_genotypes(terms: np.ndarray, modifiers: np.ndarray) -> np.ndarray:
    """The directions, of unit scale, in which the modifiers predict a SNP's genotype terms. Mostly there are none."""
    size = terms.shape[1]
    genotype = orthonormal_basis(terms - terms.mean(1, keepdims=True))
    centred = modifiers - modifiers.mean(1, keepdims=True)
    chi_squares = size * ((centred @ genotype.T) ** 2).sum(1) / np.maximum((centred**2).sum(1), 1e-9)
    basis = orthonormal_basis(centred[chi_squares > special.chdtri(max(len(genotype), 1), _PREDICTS_GENOTYPE)])
    if not len(basis) or not len(genotype):
        return np.empty((0, size))
    directions, correlations, _ = np.linalg.svd(basis @ genotype.T, full_matrices=False)
    kept = size * correlations**2 > special.chdtri(len(basis), _PREDICTS_GENOTYPE)
    kept[0] = True
    return directions[:, kept].T @ basis * math.sqrt(size)


def modifier_terms(factors: Sequence[np.ndarray], modifiers: np.ndarray) -> np.ndarray:
    """SNP x covariate and SNP x ancestry terms (Keller 2014), in a few columns however many modifiers there are.

    One SNP's effect may differ with a modifier. That passes for an interaction only so far as the modifier predicts
    another SNP of the set. So each SNP is replaced in turn by that prediction.
    """
    expected = [_expected_genotypes(terms, modifiers) for terms in factors]
    count, subsets = len(factors), [subset for subset in subsets_of(len(factors)) if len(subset) > 1]
    one_replaced = [tuple(k + count * (k == replaced) for k in subset) for subset in subsets for replaced in subset]
    both_replaced = list(itertools.combinations(range(count, 2 * count), 2))
    return products([*factors, *expected], one_replaced + both_replaced)


_OWN_TERMS, _COPIES = 10, 8  # of a pair; and their nested models, residuals and solutions
_THREADED_SAMPLES = 10_000  # with fewer, threads mostly wait for the interpreter. A mixed model gives them more work


def refit_threads(null: NullModel, threads: int) -> int:
    """As many as repay, and as the memory allows. The conditioning SNPs' terms are shared."""
    if null.study.n_samples < (_THREADED_SAMPLES // 10 if null.mixed else _THREADED_SAMPLES):
        return 1
    terms = len(null.covariates) + len(null.ancestry.scores) + _OWN_TERMS
    return threads_within(threads, null.study.genotypes.spare_bytes, _COPIES * terms * 8 * null.study.n_samples)


@dataclasses.dataclass(frozen=True, eq=False)
class Conditions:
    """How a set may be refitted again."""

    terms: Sequence[np.ndarray] = ()  # that join the null model, such as those of other sets
    samples: np.ndarray | bool = True  # those that are used
    stratum: np.ndarray | None = None  # samples that get their own mean, and their own lower-order terms


AS_IT_IS = Conditions()

_SMALL_PANEL = 500  # pruned markers. Beside more, a set adds nothing to what is known of ancestry


class Refit:
    """`factors` and `regression` are on the samples that are `used`."""

    def __init__(self, factors: Factors, regression: Regression, conditions: Conditions) -> None:
        self.used = factors.known & conditions.samples
        self.factors, self.regression = factors.on(self.used), regression.plus(*conditions.terms).on(self.used)
        if conditions.stratum is not None:
            within = conditions.stratum[self.used]
            self.regression = self.regression.plus(within, within * self.factors.lower_order())

    def additions(self, tests: Sequence[Test]) -> dict[Test, Addition]:
        additions: dict[Test, Addition] = {}
        for given, group in itertools.groupby(tests, lambda test: test.given):
            alike = list(group)
            added = self.regression.plus(given(self.factors)).adding(*(test.terms(self.factors) for test in alike))
            additions |= zip(alike, added, strict=True)
        return additions

    def effect(self) -> tuple[float, float]:
        """The coefficient of the product of two factors, and its standard error.

        It stands beside the allele counts themselves, as in PLINK. Rare homozygotes then cannot make it infinite.
        """
        (product,) = self.regression.plus(self.factors.doses()).adding(self.factors.product())
        return product.effect(self.factors)


class InteractionRefit(Refit):
    def __init__(
        self,
        null: NullModel,
        members: Members,
        factors: Factors,
        conditions: Conditions = AS_IT_IS,
        *,
        with_modifiers: bool = True,
    ) -> None:
        super().__init__(factors, null.for_interaction(members), conditions)
        ancestry = null.ancestry.terms(null.ancestry.regions_of(members))
        if null.ancestry_terms and len(members) > 1 and len(null.ancestry.markers) < _SMALL_PANEL:
            # Where ancestry is uncertain, the set's own genotypes tell of it, and not additively.
            memberships = ancestry[len(null.ancestry.scores) :, self.used]
            genotypes = [factor.classes for factor in self.factors.each]
            self.regression = self.regression.plus(memberships_given(memberships, genotypes))
        modifiers = np.vstack([null.study.covariate_terms.terms[1:], ancestry])[:, self.used]
        if with_modifiers and len(modifiers):
            terms = [factor.terms for factor in self.factors.each]
            self.regression = self.regression.plus(modifier_terms(terms, modifiers))


class AssociationRefit(Refit):
    """The null model lacks the conditioning SNPs `without`."""

    def __init__(
        self, null: NullModel, members: Members, without: Collection[int], conditions: Conditions = AS_IT_IS
    ) -> None:
        factors = null.study.factors(members)
        super().__init__(factors, null.for_association(members, without), conditions)

    def of_member(self, position: int) -> Addition:
        """What one member adds to the others."""
        return self.regression.plus(self.factors.without_member(position)).adding(self.factors.with_member(position))[0]
