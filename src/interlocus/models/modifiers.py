"""One SNP's effect may differ by sex, by population or by family. Those are its modifiers.

That passes for an interaction of A with B so far as the modifiers predict B (Keller 2014). So a refit also has the
terms A x E[B], E[A] x B and E[A] x E[B], in which E[B] is what the covariates and ancestry predict of B.

Among families, ancestry predicts half of each SNP, and fixed terms would take three quarters of a true pair's evidence.
There a SNP's slopes along ancestry are random effects instead, whose variance says how much its effect really differs.
It is fitted without the pair. Beside the pair it could be 0, since four terms can mimic any slopes of five families.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.data.covariates import CovariateTerms
from interlocus.models.regression import Regression
from interlocus.stats.design_matrix import orthonormal_basis, orthonormalising
from interlocus.stats.factors import Factors, products, subsets_of

_PREDICTS_GENOTYPE = 0.01  # A correlation with a larger P is too weak to carry another SNP's effect over to the pair.
CHEAP_SHARE = 0.05  # If ancestry predicts less of each SNP, fixed slopes cost too little to be worth further fits.
_LEADING_AXES = (1, 3)  # So many of the first axes of ancestry part the main populations.
_SLOPES_DIFFER = 0.05  # From this P, slopes differ by more than was expected.


class ModifierTerms(NamedTuple):
    """These terms stand for every product of a SNP with a modifier, in a few rows however many modifiers there are."""

    slopes: list[np.ndarray]  # for each SNP, its terms times the prediction of each other SNP
    others: np.ndarray  # the products of two predictions, and in a larger set those of several SNPs with one prediction


class Modifiers:
    """These are the covariates and any terms of ancestry [term, sample], in the samples that a mask keeps."""

    def __init__(self, covariates: CovariateTerms, ancestry: np.ndarray, samples: np.ndarray) -> None:
        self.design = covariates.design.plus(ancestry).on(samples)
        sizes = [*map(len, covariates.blocks), *[1] * len(ancestry)]
        self._owners = np.repeat(np.arange(len(sizes)), sizes)  # of each term. The first is the constant.
        products = self.design.products()
        self._is_covariate = self._owners < len(covariates.blocks)
        self._means = products[0] / products[0, 0]
        self._centred_products = products - np.outer(products[0], self._means)
        self._squares = products.diagonal()

    def _orthonormalising(self, terms: np.ndarray) -> np.ndarray:
        """Return the mixes [direction, term] that make the terms of this mask orthonormal, once they are centred."""
        return orthonormalising(self._centred_products[terms][:, terms], self._squares[terms])

    def _that_predict(self, with_genotype: np.ndarray) -> np.ndarray:
        """Mark the terms of the modifiers that predict a genotype, given their sums [direction, term] of products.

        A category has one test for all its levels.
        """
        explained = np.square(with_genotype).sum(0) / np.maximum(self._centred_products.diagonal(), 1e-9)
        explained, df = np.bincount(self._owners, explained), np.bincount(self._owners)
        for category in np.flatnonzero(df > 1):
            levels = self._owners == category
            explained[category] = np.square(with_genotype[:, levels] @ self._orthonormalising(levels).T).sum()
        predicts = self._squares[0] * explained > special.chdtri(df * len(with_genotype), _PREDICTS_GENOTYPE)
        return predicts[self._owners] & (self._owners > 0)

    def predicted_genotypes(self, terms: np.ndarray, *, by_covariates: bool = True) -> np.ndarray:
        """Return E[B]: the directions, of unit scale, in which they predict a SNP's terms. Most SNPs have none."""
        size = terms.shape[1]
        with_genotype = self.design.inner(orthonormal_basis(terms - terms.mean(1, keepdims=True)))
        chosen = self._that_predict(with_genotype) & (by_covariates | ~self._is_covariate)
        mixes = self._orthonormalising(chosen)
        if not len(mixes):
            return np.empty((0, size))
        directions, correlations, _ = np.linalg.svd(mixes @ with_genotype[:, chosen].T, full_matrices=False)
        is_kept = size * correlations**2 > special.chdtri(len(mixes), _PREDICTS_GENOTYPE)
        is_kept[0] = True
        coefficients = np.zeros((is_kept.sum(), len(chosen)))
        coefficients[:, chosen] = directions[:, is_kept].T @ mixes * math.sqrt(size)
        coefficients[:, 0] = -coefficients @ self._means
        return self.design.combined(coefficients)


def modifier_terms(
    genotypes: Sequence[np.ndarray], modifiers: Modifiers, *, has_exposure: bool = False
) -> ModifierTerms:
    """Return the terms of a set's refit, from each SNP's terms [term, sample].

    If the set `has_exposure`, the last terms are a covariate's own. Only ancestry may then predict them.
    """
    count = len(genotypes)
    # In this list, SNP k has the place k, and its prediction the place count + k.
    terms = [*genotypes, *map(modifiers.predicted_genotypes, genotypes[:-1])]
    terms.append(modifiers.predicted_genotypes(genotypes[-1], by_covariates=not has_exposure))
    slopes = [products(terms, [(snp, count + other) for other in range(count) if other != snp]) for snp in range(count)]
    one_replaced = [
        tuple(count + k if k == replaced else k for k in subset)
        for subset in subsets_of(count)
        if len(subset) > 2
        for replaced in subset
    ]
    both_replaced = list(itertools.combinations(range(count, 2 * count), 2))
    return ModifierTerms(slopes, products(terms, one_replaced + both_replaced))


def _mean_square_of_slopes(
    regression: Regression, dose: np.ndarray, axes: np.ndarray, leading_axes: Sequence[np.ndarray]
) -> float:
    """Return the mean chi-square of a SNP's slopes along ancestry, which is 1 if its effect is the same everywhere.

    An effect that differs between populations does so along the first axes alone, and the mean of all would dilute
    that. So the mean of the leading axes is taken where it stands out from the mean of all.
    """

    def mean_along(chosen: np.ndarray) -> float:
        (added,) = regression.adding(dose * chosen * math.sqrt(len(dose)))
        # A fit that failed is full of doubt.
        return float(np.nan_to_num(added.ordinary(len(chosen)) / len(chosen), nan=len(dose)))

    def stands_out(mean_square: float, df: int, expected: float) -> bool:
        return bool(df * mean_square > expected * special.chdtri(df, _SLOPES_DIFFER))

    of_all = mean_along(axes)
    if not stands_out(of_all, len(axes), 1):
        return of_all
    of_leading = [(mean_along(chosen), len(chosen)) for chosen in leading_axes if len(chosen)]
    return max((mean_square for mean_square, df in of_leading if stands_out(mean_square, df, of_all)), default=of_all)


def with_modifiers(
    regression: Regression,
    factors: Factors,
    covariates: CovariateTerms,
    ancestry: np.ndarray,
    used: np.ndarray,
    *,
    has_exposure: bool,
) -> Regression:
    """Let the effect of each of a set's factors differ by the covariates and by ancestry [term, sample].

    The regression and the factors are of the samples that are `used`.
    """
    if not covariates.used and not len(ancestry):
        return regression
    genotypes = factors.multiplied_terms
    terms = modifier_terms(genotypes, Modifiers(covariates, ancestry, used), has_exposure=has_exposure)
    if not len(ancestry):
        return regression.plus(*terms.slopes, terms.others)
    of_covariates, doses = Modifiers(covariates, ancestry[:0], used), factors.doses()
    axes = of_covariates.design.new_directions(ancestry.compress(used, axis=1))
    if (((doses @ axes.T) ** 2).sum(1) <= CHEAP_SHARE * (doses**2).sum(1)).all():
        return regression.plus(*terms.slopes, terms.others)

    fixed = regression.plus(*modifier_terms(genotypes, of_covariates, has_exposure=has_exposure).slopes, terms.others)
    with_main_effects = fixed.plus(factors.lower_order())
    leading_axes = [
        of_covariates.design.new_directions(ancestry[:count].compress(used, axis=1))
        for count in _LEADING_AXES
        if count < len(axes)
    ]
    random = []
    for slopes, dose in zip(terms.slopes, doses, strict=True):
        mean_square = _mean_square_of_slopes(with_main_effects, dose, axes, leading_axes)
        if mean_square > 1:
            random.append(with_main_effects.design.new_directions(slopes) * math.sqrt(mean_square - 1))
    return fixed.plus_random(np.vstack(random)) if random else fixed
