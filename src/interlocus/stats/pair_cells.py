"""These statistics of very many pairs at once need only sums over the nine cells of each pair's table.

Sums are arrays [pair, cell], in which the second SNP varies fastest. The four terms of an interaction are the products
of each SNP's `CODINGS`, and the first of them is the product of the allele counts.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.stats import robust
from interlocus.stats.factors import lower_order_terms
from interlocus.stats.logistic import RIDGE
from interlocus.stats.sparse import excess_of_cells

# These are the allele count less 1, and the heterozygote. To count the other allele only turns the sign of the first.
CODINGS = np.array([[-1.0, 0, 1], [0, 1, 0]])
INTERACTION_TERMS = np.kron(CODINGS, CODINGS)  # [term, cell]
_MAIN_EFFECTS = lower_order_terms(2)
_WITH_PRODUCT = np.vstack([_MAIN_EFFECTS, INTERACTION_TERMS[:1]])
_GROUPINGS = (np.arange(9) // 3, np.arange(9) % 3, np.arange(9))  # of the cells: by each SNP, and by both

_NO_INFORMATION = 1e-5  # of a term's own. Less is what rounding leaves of a direction with an empty cell.
_TINY = 1e-9
_MOST_STEPS = 30
_LONGEST_STEP = 2  # in the log odds of any cell, so that Newton's method cannot overshoot
_SETTLED = 1e-6  # the gain in deviance of a last step


class Scores(NamedTuple):
    """These are the scores U [pair, term] of an interaction, and their information V [pair, term, term]."""

    values: np.ndarray
    information: np.ndarray

    def chi_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's U' V^-1 U, and its degrees of freedom."""
        variances = np.einsum("ptt->pt", self.information)
        is_shown = variances > _TINY * variances.max(1, keepdims=True, initial=0)
        scales = is_shown / np.sqrt(np.where(is_shown, variances, 1))
        sizes, directions = np.linalg.eigh(self.information * scales[:, None] * scales[..., None])
        along = np.einsum("pt,ptd->pd", self.values * scales, directions)
        is_tested = sizes > _NO_INFORMATION
        return (is_tested * along**2 / np.maximum(sizes, _NO_INFORMATION)).sum(1), is_tested.sum(1)

    @property
    def product_information(self) -> np.ndarray:
        """This is the information of the product of the allele counts. It is never 0."""
        return np.maximum(self.information[:, 0, 0], _TINY)

    @property
    def product_z(self) -> np.ndarray:
        """This is the score test of that product."""
        return self.values[:, 0] / np.sqrt(self.product_information)


def _information(terms: np.ndarray, weights: np.ndarray, ridge: float) -> np.ndarray:
    """Return [pair, term, term] for terms [term, cell] and the cells' weights."""
    squares = (terms[:, None] * terms).reshape(-1, terms.shape[1])
    return (weights @ squares.T).reshape(-1, len(terms), len(terms)) + ridge * np.eye(len(terms))


def _beyond_main_effects(weights: np.ndarray) -> np.ndarray:
    """Return what the main effects leave of the interaction's terms, as [pair, term, cell]."""
    with_terms = (weights[:, None] * _MAIN_EFFECTS) @ INTERACTION_TERMS.T
    coefficients = np.linalg.solve(_information(_MAIN_EFFECTS, weights, _TINY), with_terms)
    return INTERACTION_TERMS - coefficients.transpose(0, 2, 1) @ _MAIN_EFFECTS


def _scores(terms: np.ndarray, residuals: np.ndarray, variances: np.ndarray) -> Scores:
    """Return the scores of terms [pair, term, cell], from each cell's sum of residuals and its variance."""
    return Scores(np.einsum("ptc,pc->pt", terms, residuals), (terms * variances[:, None]) @ terms.transpose(0, 2, 1))


def linear_scores(residuals: np.ndarray, weights: np.ndarray) -> Scores:
    """Return the scores of the interaction, if the main effects are fitted by least squares."""
    return _scores(_beyond_main_effects(weights), residuals, weights)


# A disease


class LikelihoodRatios(NamedTuple):
    """This is what logistic regression makes of each pair's table."""

    scores: Scores  # at the fitted main effects
    product_z: np.ndarray  # the signed root of the product's likelihood ratio
    product_error: np.ndarray  # its estimate over that z
    interaction: np.ndarray  # the likelihood ratio of all four terms


class BinomialCells:
    """Each cell's samples have unequal risks under the null model. One binomial with the same skew stands for them.

    The arguments are the cells' sums of y - p, of p (1 - p), and of p (1 - p) (1 - 2 p), for the risks p.
    """

    def __init__(self, residuals: np.ndarray, variances: np.ndarray, skews: np.ndarray) -> None:
        risks = ((1 - skews / np.maximum(variances, _TINY)) / 2).clip(1e-6, 1 - 1e-6)
        self._sizes = variances / (risks * (1 - risks))
        self._cases = (self._sizes * risks + residuals).clip(0, self._sizes)
        self._offsets = special.logit(risks)

    def _fit(self, terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Improve the coefficients [pair, term] in place, by Newton's method. Return the cells' risks."""
        rows = np.arange(len(coefficients))
        for _ in range(_MOST_STEPS):
            risks = special.expit(self._offsets[rows] + coefficients[rows] @ terms)
            gradient = (self._cases[rows] - self._sizes[rows] * risks) @ terms.T - RIDGE * coefficients[rows]
            information = _information(terms, self._sizes[rows] * risks * (1 - risks), RIDGE)
            steps = np.linalg.solve(information, gradient[..., None])[..., 0]
            longest = np.abs(steps @ terms).max(1, keepdims=True)
            coefficients[rows] += steps / np.maximum(longest / _LONGEST_STEP, 1)
            rows = rows[(steps * gradient).sum(1) > _SETTLED]
            if not len(rows):
                break
        return special.expit(self._offsets + coefficients @ terms).clip(1e-15, 1 - 1e-15)

    def _deviance(self, risks: np.ndarray) -> np.ndarray:
        of_cases = special.rel_entr(self._cases, self._sizes * risks)
        return 2 * (of_cases + special.rel_entr(self._sizes - self._cases, self._sizes * (1 - risks))).sum(1)

    def _mean_excess(self, risks: np.ndarray, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far small cells raise the mean likelihood ratio of the product, and of all four terms."""
        variances = self._sizes * risks * (1 - risks)
        solved = np.linalg.inv(_information(_MAIN_EFFECTS, variances, _TINY)) @ _MAIN_EFFECTS
        without = (variances * (solved * _MAIN_EFFECTS).sum(1)).clip(0, 1)  # These are the cells' leverages.
        of_product = variances * left[:, 0] ** 2
        with_product = without + of_product / np.maximum(of_product.sum(1, keepdims=True), _TINY)
        excess = excess_of_cells(variances, self._sizes)
        return ((with_product**2 - without**2) * excess).sum(1), ((1 - without**2) * excess).sum(1)

    def likelihood_ratios(self) -> LikelihoodRatios:
        """Fit the main effects, and then the product. The ratios have Bartlett's correction."""
        coefficients = np.zeros((len(self._sizes), len(_WITH_PRODUCT)))
        additive = self._fit(_MAIN_EFFECTS, coefficients[:, :-1])
        variances = self._sizes * additive * (1 - additive)
        left = _beyond_main_effects(variances)
        scores = _scores(left, self._cases - self._sizes * additive, variances)
        of_all = self._deviance(additive)
        of_product = np.maximum(of_all - self._deviance(self._fit(_WITH_PRODUCT, coefficients)), 0)

        excess_of_product, excess_of_all = self._mean_excess(additive, left)
        z = np.sign(coefficients[:, -1]) * np.sqrt(of_product / (1 + excess_of_product))
        is_near_zero = np.abs(z) < 0.1  # There the ratio below is mere rounding, and the score test is as good.
        error = np.where(is_near_zero, scores.product_information**-0.5, coefficients[:, -1] / np.where(z, z, 1))
        return LikelihoodRatios(scores, z, error, of_all / (1 + excess_of_all / len(INTERACTION_TERMS)))


# A measured trait


def cell_variances(sizes: np.ndarray, sums: np.ndarray, squares: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return the noise's variance in each cell over that in all, as `stats.robust` estimates it from the samples.

    The arguments are the cells' sums of 1, of the residuals, of their squares, and of their absolute values.
    """
    about_own_mean = (squares - sums**2 / np.maximum(sizes, 1)) * sizes / np.maximum(sizes - 1, 1)
    noise = np.where(sizes < robust.LEAST_FOR_A_MEAN, squares, about_own_mean).clip(0)
    total = np.maximum(sizes.sum(1, keepdims=True), 1)
    noise *= total / np.maximum(noise.sum(1, keepdims=True), _TINY)
    variances = np.ones(sizes.shape)
    for groups in _GROUPINGS:
        in_group = (groups[:, None] == np.unique(groups)).astype(float)  # [cell, group]
        group_sizes, scaled = sizes @ in_group, spreads / np.sqrt(variances)
        mean = scaled.sum(1, keepdims=True) / total
        between = (((scaled - mean * sizes) @ in_group) ** 2 / np.maximum(group_sizes, 1)).sum(1, keepdims=True)
        within = (squares / variances).sum(1, keepdims=True) / total - mean**2
        limits = special.chdtri(np.arange(9).clip(1), robust.UNEQUAL)  # by the df of Levene's test
        are_unequal = between > limits[(group_sizes > 0).sum(1, keepdims=True) - 1] * within
        weight = np.where(are_unequal, robust.WEIGHT_IF_UNEQUAL, robust.WEIGHT_IF_EQUAL)
        variances *= (((noise / variances) @ in_group + weight) / (group_sizes + weight))[:, groups]
    return variances


def plain_and_robust(sizes: np.ndarray, sums: np.ndarray, variances: np.ndarray) -> tuple[Scores, Scores]:
    """Return the scores of a measured trait with one variance for all cells, and with each cell's own."""
    left = _beyond_main_effects(sizes)
    return _scores(left, sums, sizes), _scores(left, sums, sizes * variances)
