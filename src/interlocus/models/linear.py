"""Linear regression by generalised least squares.

With fixed terms X and noise of covariance s^2 V, let

    P = V^-1 - V^-1 X (X' V^-1 X)^-1 X' V^-1.

Terms T then add the sum of squares A = y' P T (T' P T)^-1 T' P y to a total of y' P y, and

    F = (A / df) / ((y' P y - A) / (n - rank X - df)).

With V = I, P takes the residuals of ordinary least squares.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from interlocus.models.mixed import MixedModel
from interlocus.models.regression import Addition, Loss, Regression
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors
from interlocus.stats.robust import Robust, robust_test
from interlocus.stats.tails import chi2_cut, log_f_tail

_ROUNDING = 1e-14  # of the sum of squares. A residual is never taken as less, so a perfect fit has a finite F


@dataclasses.dataclass(frozen=True, eq=False)
class Linear(Regression):
    """Added terms are tested under the covariance of `mixed`. All else is by ordinary least squares."""

    mixed: MixedModel | None = None

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.design.residualised(self.response)

    @property
    def residual_df(self) -> int:
        return len(self.response) - self.design.rank

    @cached_property
    def variance(self) -> float:
        return max(self.residuals @ self.residuals / max(self.residual_df, 1), 1e-300)

    @property
    def fitted(self) -> np.ndarray:
        return self.response - self.residuals

    @property
    def linear_predictor(self) -> np.ndarray:
        return self.fitted

    @property
    def scores(self) -> np.ndarray:
        return self.residuals / self.variance

    @property
    def weights(self) -> np.ndarray:
        return np.full(len(self.response), 1 / self.variance)

    @property
    def basis(self) -> np.ndarray:
        basis = self.design.orthonormal()
        basis *= math.sqrt(self.variance)
        return basis

    def adding(self, *groups: np.ndarray) -> list[Addition]:
        directions = list(map(self.design.new_directions, groups))
        columns = np.vstack([self.residuals, *directions])
        if self.mixed is not None:
            columns = self.mixed.projected(self.design, columns)
        (residuals,), *projected = np.split(columns, np.cumsum([1, *map(len, directions)])[:-1])
        return [_LinearAddition(self, residuals, *each) for each in zip(groups, directions, projected, strict=True)]

    def without_each(self, groups: Sequence[np.ndarray], threads: int) -> list[Loss]:
        """The design's own span holds all that changes, so each fit is a small one."""
        design, response = self.design.coordinates(self.response)
        residual = max(float(self.residuals @ self.residuals), _ROUNDING * self.response.var() * len(self.response))
        losses = []
        for rows in groups:
            reduced = Linear(Design.of(np.delete(design, rows, axis=0)), response)
            df, lost = reduced.residual_df, float(reduced.residuals @ reduced.residuals) / residual
            log_p = log_f_tail(lost / max(df, 1) * self.residual_df, df, self.residual_df)
            losses.append(Loss(df, len(self.response) * math.log1p(lost), float(log_p)))
        return losses


def as_chi_square(f: float, df: int, residual_df: float, nominal_df: int) -> float:
    """The chi-square on `nominal_df` that has the P of an F. Empty cells lower the df of F, which is exact there."""
    return float(chi2_cut(float(log_f_tail(f, df, residual_df)), nominal_df))


class _LinearAddition:
    """`residuals` are P y, and `projected` are P times the `directions` that the `terms` add."""

    def __init__(
        self, reduced: Linear, residuals: np.ndarray, terms: np.ndarray, directions: np.ndarray, projected: np.ndarray
    ) -> None:
        self._residuals, self._terms = residuals, terms
        self._df, self._residual_df = len(directions), reduced.residual_df - len(directions)
        self._is_testable = self._df > 0 and self._residual_df > 0
        self._contrasts = np.linalg.inv(np.linalg.cholesky(directions @ projected.T)) @ projected
        scores, total = self._contrasts @ reduced.residuals, float(residuals @ reduced.residuals)
        self._noise = math.sqrt(max(total - scores @ scores, _ROUNDING * total, 1e-300) / max(self._residual_df, 1))
        self._scores = scores / self._noise

    def _robust(self, factors: Factors) -> Robust:
        values, vectors = np.linalg.eigh(self._contrasts @ self._contrasts.T)
        nearest_orthonormal = (vectors / np.sqrt(values)) @ vectors.T @ self._contrasts
        return robust_test(self._scores, nearest_orthonormal, self._residuals, factors)

    def ordinary(self, df: int) -> float:
        if not self._is_testable:
            return math.nan
        return as_chi_square(self._scores @ self._scores / self._df, self._df, self._residual_df, df)

    def robust(self, df: int, factors: Factors) -> float:
        if not self._is_testable:
            return math.nan
        statistic, variance_df, _ = self._robust(factors)
        statistic = min(statistic, self._scores @ self._scores)
        return as_chi_square(statistic / self._df, self._df, min(variance_df, self._residual_df), df)

    @property
    def lod(self) -> float:
        return len(self._residuals) / 2 * math.log10(1 + self._scores @ self._scores / max(self._residual_df, 1))

    def effect(self, factors: Factors) -> tuple[float, float]:
        if not self._is_testable:
            return math.nan, math.nan
        unit = self._noise / float(self._contrasts[0] @ self._terms[0])
        return unit * float(self._scores[0]), abs(unit) * math.sqrt(max(self._robust(factors).variance_ratio, 1))

    def contributions(self) -> np.ndarray:
        return self._scores @ self._contrasts * self._residuals / self._noise
