"""A disease is regressed on the log odds, and terms are tested by the likelihood ratio."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import linalg, special

from interlocus.caching import cached_property
from interlocus.execution.threads import in_threads
from interlocus.models.regression import Addition, Loss, Regression
from interlocus.stats.design_matrix import rank_of
from interlocus.stats.factors import Factors
from interlocus.stats.logistic import RIDGE, LogisticFit, error_of_last, fit_logistic, information
from interlocus.stats.tails import log_chi2_tail

# A log odds ratio with a larger standard error is not reported. Its term separates cases from controls, and only the
# fit's ridge penalty keeps it finite.
SEPARATED_ERROR = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Logistic(Regression):
    """This is a logistic regression. A fit is much quicker if it can start from a like model's."""

    start: np.ndarray | None = None  # a guess at the leading coefficients
    curvature: np.ndarray | None = None  # a guess at their information

    @cached_property
    def fit(self) -> LogisticFit:
        """This is the fit by maximum likelihood."""
        start = self.start
        if start is None:  # The first term is the constant.
            start = special.logit([(self.response.sum() + 0.5) / (len(self.response) + 1)])
        return fit_logistic(self.design, self.response, start, self.curvature)

    @cached_property
    def information(self) -> np.ndarray:
        """This is Fisher's information [term, term] at the fit."""
        return information(self.design, self.fitted)

    def warmed(self) -> Self:
        return dataclasses.replace(self, start=self.fit.coefficients, curvature=self.information)

    def on(self, samples: np.ndarray) -> Self:
        if samples.all() or self.curvature is None:
            return super().on(samples)
        return dataclasses.replace(super().on(samples), curvature=self.curvature * samples.mean())

    def plus_random(self, terms: np.ndarray) -> Self:
        """The fit's ridge is a normal prior on every coefficient, so a term is made random by scaling it down."""
        return self.plus(terms * math.sqrt(RIDGE / self.weights.mean()))

    @property
    def fitted(self) -> np.ndarray:
        return self.fit.risks

    @property
    def linear_predictor(self) -> np.ndarray:
        return self.design.combined(self.fit.coefficients)

    @cached_property
    def scores(self) -> np.ndarray:
        return self.response - self.fitted

    @cached_property
    def weights(self) -> np.ndarray:
        return self.fitted * (1 - self.fitted)

    @cached_property
    def mixes(self) -> np.ndarray:
        inverse, _ = linalg.lapack.dtrtri(np.linalg.cholesky(self.information), lower=True)
        return inverse

    def adding(self, *groups: np.ndarray) -> list[Addition]:
        return [_LogisticAddition(self, terms) for terms in groups]

    def without_each(self, groups: Sequence[np.ndarray], threads: int) -> list[Loss]:
        products = self.design.products()
        whole, curvature = self.fit, self.information
        rank = rank_of(products)

        def without(rows: np.ndarray) -> Loss:
            kept = np.delete(np.arange(len(products)), rows)
            among = np.ix_(kept, kept)
            start = np.zeros(len(products))
            start[kept] = np.linalg.solve(curvature[among], curvature[kept] @ whole.coefficients)
            reduced = fit_logistic(self.design, self.response, start, curvature, rows)
            ratio = max(reduced.deviance - whole.deviance, 0)
            df = len(rows) if rank == len(products) else rank - rank_of(products[among])
            return Loss(df, ratio, float(log_chi2_tail(ratio, df)))

        return list(in_threads(without, groups, threads))


class _LogisticAddition:
    """This is the likelihood-ratio test of some added terms."""

    def __init__(self, reduced: Logistic, terms: np.ndarray) -> None:
        self._reduced, self._terms = reduced, terms
        design = reduced.design.plus(terms)
        self._fit = fit_logistic(design, reduced.response, reduced.fit.coefficients, reduced.fit.curvature)

    def ordinary(self, df: int) -> float:
        return float(np.maximum(self._reduced.fit.penalised_deviance - self._fit.penalised_deviance, 0))

    def robust(self, df: int, factors: Factors) -> float:
        """Return the ordinary test, since a status has no outliers and its variance follows from its mean."""
        return self.ordinary(df)

    @property
    def lod(self) -> float:
        return self.ordinary(len(self._terms)) / (2 * math.log(10))

    def effect(self, factors: Factors) -> tuple[float, float]:
        design = self._reduced.design.plus(self._terms)
        error = error_of_last(design, self._fit)
        if math.isnan(self._fit.deviance) or error > SEPARATED_ERROR:
            return math.nan, math.nan
        return float(self._fit.coefficients[-1]), error

    def _left_by_the_model(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what the model without the terms leaves of them, and the information of that."""
        reduced, weights = self._reduced, self._reduced.weights
        fitted = np.linalg.solve(reduced.fit.curvature, reduced.design.inner(self._terms * weights).T).T
        left = self._terms - reduced.design.combined(fitted)
        return left, (left * weights) @ left.T

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        left, variances = self._left_by_the_model()
        return left @ self._reduced.scores, variances

    def contributions(self) -> np.ndarray:
        (left, variances), scores = self._left_by_the_model(), self._reduced.scores
        return np.linalg.solve(variances + RIDGE * np.eye(len(left)), left @ scores) @ left * scores
