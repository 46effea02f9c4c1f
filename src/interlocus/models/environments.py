"""An effect differs by environment if it predicts the contrasts among one line's records. The model is

    value of line i in environment e = (terms of line i) x (their effects in e) + line i + noise.

It is fitted by generalised least squares, with a random effect for each line. A line's records are not independent
samples, so errors and tests take the lines as their units (Liang and Zeger 1986). They hold however the variances
differ among the environments, and however those are correlated.
"""

import math

import numpy as np
from scipy import linalg

from interlocus.data.records import LineEffects
from interlocus.models.strata import LevelEffects
from interlocus.stats.design_matrix import orthonormal_basis, orthonormalising, residualised
from interlocus.stats.tails import FTest

_FEW_LINES = 30  # With fewer in an environment, their own residuals may well understate its error.
_LEAST_OF_LINES = 0.05  # of the variance that the terms leave of the lines' values


class _Fit:
    """This fits terms [term, line] with an effect in each environment. The last is the one under test."""

    def __init__(self, lines: LineEffects, terms: np.ndarray) -> None:
        self._values, self._weights, self._terms = lines.in_environments, lines.weights, terms
        left = residualised(lines.values, orthonormal_basis(terms)).var()
        of_lines = max(left - lines.errors.mean(), _LEAST_OF_LINES * left, 1e-300)
        self._shares = 1 / (self._weights.sum(1, keepdims=True) + 1 / of_lines)

        shared = self._by_term(self._weights * np.sqrt(self._shares))
        size, count = self._weights.shape[1], len(terms)
        own = linalg.block_diag(*((terms * weights) @ terms.T for weights in self._weights.T))
        by_term_first = np.arange(size * count).reshape(size, count).T.ravel()
        products = own[by_term_first][:, by_term_first] - shared.T @ shared
        mixes = orthonormalising(products[:-size, :-size])
        self._inverse = mixes.T @ mixes
        self._held_by_others = self._inverse @ products[:-size, -size:]
        self.information = products[-size:, -size:] - products[-size:, :-size] @ self._held_by_others
        self.is_shown = self.information.diagonal() > 1e-6 * own.diagonal()[count - 1 :: count]

    def _by_term(self, values: np.ndarray) -> np.ndarray:
        """Multiply values [line, environment] by each term, as [line, term x environment]."""
        return (self._terms.T[..., None] * values[:, None]).reshape(len(values), -1)

    def _weighted(self, residuals: np.ndarray) -> np.ndarray:
        """Multiply each line's residuals by the inverse of their covariance."""
        weighted = self._weights * residuals
        return weighted - self._weights * self._shares * weighted.sum(1, keepdims=True)

    def scores(self, effects: np.ndarray) -> np.ndarray:
        """Return each line's scores [line, environment], where the tested term has these effects [environment]."""
        size = len(effects)
        left = self._values - np.outer(self._terms[-1], effects)
        coefficients = self._inverse @ (self._terms[:-1] @ self._weighted(left)).ravel()
        by_term = self._by_term(self._weighted(left - self._terms[:-1].T @ coefficients.reshape(-1, size)))
        return by_term[:, -size:] - by_term[:, :-size] @ self._held_by_others


def effects_by_environment(lines: LineEffects, given: np.ndarray, term: np.ndarray) -> LevelEffects:
    """Estimate the effect of a term [line] in each environment, beside the `given` terms [term, line]."""
    others = orthonormal_basis(np.vstack([np.ones(len(term)), given])) * math.sqrt(len(term))
    fit = _Fit(lines, np.vstack([others, term]))
    shown, sizes = fit.is_shown, np.count_nonzero(lines.weights, axis=0)
    information = fit.information * shown * shown[:, None]
    mixes = orthonormalising(information)
    inverse, totals = mixes.T @ mixes, fit.scores(np.zeros(len(shown))).sum(0) * shown
    beta = inverse @ totals
    free_lines = max(len(term) - len(others) - 1, 1)
    variances = np.square(fit.scores(beta) @ inverse).sum(0) * len(term) / free_lines
    variances = np.where(sizes < _FEW_LINES, np.maximum(variances, inverse.diagonal()), variances)
    estimates = np.where(shown, [beta, np.sqrt(variances)], np.nan)
    if shown.sum() < 2:
        return LevelEffects(sizes, estimates[0], estimates[1], math.nan, 0)

    scores = fit.scores(np.full(len(shown), totals.sum() / information.sum())) * shown
    contrasts = scores - np.outer(scores.sum(1), information.sum(0) / information.sum())
    directions = orthonormal_basis(contrasts.T[shown][1:])
    explained, df = float(np.square(directions.sum(1)).sum()), len(directions)
    test = FTest.of_sums(explained, max(len(term) - explained, 1e-9), df, max(free_lines - df, 0))
    return LevelEffects(sizes, estimates[0], estimates[1], test.as_chi_square(df) if df else math.nan, df)
