"""An effect is estimated here in each level of an exposure, with the test that it differs among them."""

import math
from typing import NamedTuple

import numpy as np

from interlocus.models.regression import Regression
from interlocus.stats.factors import Factors
from interlocus.stats.tails import log_chi2_tail


class LevelEffects(NamedTuple):
    """These are the estimates [level] of one effect. A level in which it cannot be estimated has NaN."""

    n: np.ndarray
    beta: np.ndarray
    se: np.ndarray
    chi_square: float  # that they differ
    df: int

    @property
    def log_p(self) -> float:
        """This is the ln P that the effects differ."""
        return float(log_chi2_tail(self.chi_square, self.df))

    def inflated(self, inflation: float) -> "LevelEffects":
        """Return the estimates with their variances multiplied."""
        return self._replace(se=self.se * math.sqrt(inflation), chi_square=self.chi_square / inflation)


def effects_by_level(
    regression: Regression, given: np.ndarray, term: np.ndarray, in_level: np.ndarray, factors: Factors
) -> LevelEffects:
    """Give each level [level, sample] its own mean, its own effects of the `given` terms, and its own slope of `term`.

    The noise may differ among the cells of the `factors`.
    """
    own_terms = (in_level[:, None] * np.vstack([np.ones(len(term)), given])).reshape(-1, len(term))
    beside = regression.plus(own_terms[own_terms.any(1)])
    slopes = in_level * term
    shown = [level for level, slope in enumerate(slopes) if len(beside.design.new_directions(slope[None]))]
    estimates = np.full((len(in_level), 2), np.nan)
    for level in shown:
        (added,) = beside.plus(slopes[[other for other in shown if other != level]]).adding(slopes[[level]])
        estimates[level] = added.effect(factors)
    df = max(len(shown) - 1, 0)
    chi_square = beside.plus(term).adding(slopes[shown[1:]])[0].robust(df, factors) if df else math.nan
    return LevelEffects(in_level.sum(1), estimates[:, 0], estimates[:, 1], chi_square, df)
