"""This is the interface of a regression, and of the test of terms that are added to it.

`Logistic` and `Linear` implement it. Terms are arrays [term, sample].
"""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors
from interlocus.stats.tails import log_chi2_tail


class Loss(NamedTuple):
    """This is what a regression loses without some of its terms."""

    df: int
    likelihood_ratio: float  # twice its logarithm
    log_p: float


class Addition(Protocol):
    """An addition is what some terms add to a regression. A statistic is NaN if a fit did not converge."""

    def ordinary(self, df: int) -> float:
        """Return the model's usual test, a likelihood ratio or an F test, as a chi-square on `df`."""

    def robust(self, df: int, factors: Factors) -> float:
        """Return a chi-square that also holds where the noise has outliers, or differs between the factors' cells."""

    @property
    def lod(self) -> float:
        """This is the base-10 logarithm of the likelihood ratio."""

    def effect(self, factors: Factors) -> tuple[float, float]:
        """Return the coefficient of a single added term, and its standard error."""

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the added terms' scores [term] in the model without them, and their information [term, term]."""

    def contributions(self) -> np.ndarray:
        """Return each sample's part in the score statistic."""


@dataclasses.dataclass(frozen=True, eq=False)
class Regression(abc.ABC):
    """A regression of a response [sample] on a design is fitted only when something is asked of it."""

    design: Design
    response: np.ndarray

    def on(self, samples: np.ndarray) -> Self:
        """Return the regression in the samples that a mask keeps."""
        if samples.all():
            return self
        return dataclasses.replace(self, design=self.design.on(samples), response=self.response[samples])

    def warmed(self) -> Self:
        """Return the same regression, for many others that follow from it. Their fits start from its own."""
        return self

    def plus(self, *terms: np.ndarray) -> Self:
        """Return the regression with these further terms."""
        if not any(len(block) for block in terms):
            return self
        return dataclasses.replace(self, design=self.design.plus(*terms))

    @abc.abstractmethod
    def plus_random(self, terms: np.ndarray) -> Self:
        """Return the regression with further terms whose coefficients are random, each with the noise's variance."""

    def log_p(self, terms: np.ndarray) -> float:
        """Return the ln P of the ordinary test of what these terms add."""
        (added,) = self.adding(terms)
        return float(log_chi2_tail(added.ordinary(len(terms)), len(terms)))

    @abc.abstractmethod
    def adding(self, *groups: np.ndarray) -> list[Addition]:
        """Fit what each group of terms adds by itself."""

    @abc.abstractmethod
    def without_each(self, groups: Sequence[np.ndarray], threads: int) -> list[Loss]:
        """Leave out each group of the design's rows in turn, and return what is lost."""

    @property
    @abc.abstractmethod
    def fitted(self) -> np.ndarray:
        """This is each sample's expected response."""

    @property
    @abc.abstractmethod
    def linear_predictor(self) -> np.ndarray:
        """This is each sample's fit on the scale on which the terms add."""

    @property
    @abc.abstractmethod
    def scores(self) -> np.ndarray:
        """These are the residuals, scaled so that a term's score in a score test is its inner product with them."""

    @property
    @abc.abstractmethod
    def weights(self) -> np.ndarray:
        """These are the variances of the samples' scores."""

    @property
    @abc.abstractmethod
    def mixes(self) -> np.ndarray:
        """These coefficients [direction, term] combine the terms into rows that are orthonormal under the weights."""
