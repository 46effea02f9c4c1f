"""A measured trait is regressed by generalised least squares.

With fixed terms X and noise of covariance s^2 V, let

    P = V^-1 - V^-1 X (X' V^-1 X)^-1 X' V^-1.

Terms T then add the sum of squares A = y' P T (T' P T)^-1 T' P y to a total of y' P y, and

    F = (A / df) / ((y' P y - A) / (n - rank X - df)).

With V = I, P takes the residuals of ordinary least squares. Random terms R add R R' to V, which takes
P R (I + R' P R)^-1 R' P from P.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from interlocus.caching import cached_property
from interlocus.models.mixed import MixedModel
from interlocus.models.regression import Addition, Loss, Regression
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors
from interlocus.stats.robust import Robust, robust_test
from interlocus.stats.tails import FTest

_ROUNDING = 1e-14  # of the sum of squares. A residual is never taken as less, so a perfect fit has a finite F


@dataclasses.dataclass(frozen=True, eq=False)
class Linear(Regression):
    """This regression tests added terms under the covariance of `mixed` and of any `random` terms [term, sample].

    The noise may have other `variances` [sample] than 1. All else is by ordinary least squares.
    """

    mixed: MixedModel | None = None
    random: np.ndarray | None = None
    variances: np.ndarray | None = None

    def on(self, samples: np.ndarray) -> Self:
        kept = super().on(samples)
        return kept if self.variances is None else dataclasses.replace(kept, variances=self.variances[samples])

    def plus_random(self, terms: np.ndarray) -> Self:
        return dataclasses.replace(self, random=terms) if len(terms) else self

    @cached_property
    def residuals(self) -> np.ndarray:
        """This is what the design leaves of each sample's response. Mere rounding follows the genotypes, so it is 0."""
        residuals = self.design.residualised(self.response)
        return residuals if residuals.var() > _ROUNDING * self.response.var() else np.zeros(len(residuals))

    @property
    def residual_df(self) -> int:
        """This is the number of samples, less the rank of the design."""
        return len(self.response) - self.design.rank

    @cached_property
    def variance(self) -> float:
        """This is the estimate of the noise's variance."""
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

    @cached_property
    def mixes(self) -> np.ndarray:
        return self.design.orthonormal_mixes() * math.sqrt(self.variance)

    def _projected(self, columns: np.ndarray) -> np.ndarray:
        """Return P times columns [column, sample], from which the design has been taken already."""
        random = columns[:0] if self.random is None else self.design.residualised(self.random)
        if not len(random):
            if self.mixed:
                return self.mixed.projected(self.design, columns, self.variances)
            return columns if self.variances is None else self.design.weighted_projection(1 / self.variances)(columns)
        projected = dataclasses.replace(self, random=None)._projected(np.vstack([random, columns]))
        of_random, of_columns = np.split(projected, [len(random)])
        coefficients = np.linalg.solve(np.eye(len(random)) + of_random @ random.T, of_random @ columns.T)
        return of_columns - coefficients.T @ of_random

    def adding(self, *groups: np.ndarray) -> list[Addition]:
        directions = list(map(self.design.new_directions, groups))
        columns = self._projected(np.vstack([self.residuals, *directions]))
        residuals = columns[0]
        projected = np.split(columns[1:], np.cumsum([len(each) for each in directions])[:-1]) if groups else []
        return [_LinearAddition(self, residuals, *each) for each in zip(groups, directions, projected, strict=True)]

    def without_each(self, groups: Sequence[np.ndarray], threads: int) -> list[Loss]:
        """Leave out each group in turn. The fits are small, as they use coordinates in the design's span."""
        design, response = self.design.coordinates(self.response)
        residual = max(float(self.residuals @ self.residuals), _ROUNDING * self.response.var() * len(self.response))
        losses = []
        for rows in groups:
            reduced = Linear(Design.of(np.delete(design, rows, axis=0)), response)
            df, lost = reduced.residual_df, float(reduced.residuals @ reduced.residuals)
            log_p = FTest.of_sums(lost, residual, df, self.residual_df).log_p
            losses.append(Loss(df, len(self.response) * math.log1p(lost / residual), float(log_p)))
        return losses


class _LinearAddition:
    """This is the F test of some added terms.

    `residuals` are P y. `directions` are orthonormal rows that span what the `terms` add, and `projected` are P times
    those. The test's scores are contrasts of the trait, which are standard normal if the terms add nothing.
    """

    def __init__(
        self, reduced: Linear, residuals: np.ndarray, terms: np.ndarray, directions: np.ndarray, projected: np.ndarray
    ) -> None:
        self._residuals = residuals
        self._terms = terms
        self._spreads = 1.0 if reduced.variances is None else np.sqrt(reduced.variances)
        self._df = len(directions)
        self._residual_df = reduced.residual_df - self._df
        self._is_testable = self._df > 0 and self._residual_df > 0
        self._contrasts = np.linalg.inv(np.linalg.cholesky(directions @ projected.T)) @ projected
        scores = self._contrasts @ reduced.residuals
        total = float(residuals @ reduced.residuals)
        left = max(total - scores @ scores, _ROUNDING * total, 1e-300)
        self._noise = math.sqrt(left / max(self._residual_df, 1))  # its standard deviation
        self._scores = scores / self._noise

    def _robust(self, factors: Factors) -> Robust:
        contrasts = self._contrasts * self._spreads
        values, vectors = np.linalg.eigh(contrasts @ contrasts.T)
        nearest_orthonormal = (vectors / np.sqrt(values)) @ vectors.T @ contrasts
        return robust_test(self._scores, nearest_orthonormal, self._residuals * self._spreads, factors)

    def ordinary(self, df: int) -> float:
        if not self._is_testable:
            return math.nan
        return FTest(self._scores @ self._scores / self._df, self._df, self._residual_df).as_chi_square(df)

    def robust(self, df: int, factors: Factors) -> float:
        if not self._is_testable:
            return math.nan
        robust = self._robust(factors)
        # The robust statistic may lower the ordinary one, but never raises it.
        statistic = min(robust.statistic, self._scores @ self._scores)
        return FTest(statistic / self._df, self._df, min(robust.variance_df, self._residual_df)).as_chi_square(df)

    @property
    def lod(self) -> float:
        return len(self._residuals) / 2 * math.log10(1 + self._scores @ self._scores / max(self._residual_df, 1))

    def effect(self, factors: Factors) -> tuple[float, float]:
        if not self._is_testable:
            return math.nan, math.nan
        ordinary_error = self._noise / float(self._contrasts[0] @ self._terms[0])  # It has the contrast's sign.
        widening = math.sqrt(max(self._robust(factors).variance_ratio, 1))
        return ordinary_error * float(self._scores[0]), abs(ordinary_error) * widening

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        along = self._contrasts @ self._terms.T / self._noise
        return self._scores @ along, along.T @ along

    def contributions(self) -> np.ndarray:
        return self._scores @ self._contrasts * self._residuals * self._spreads**2 / self._noise
