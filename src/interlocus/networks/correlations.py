"""This module prepares the regression of each variable on the others, as the correlations that it needs.

Words become indicators, skewed numbers their logarithms, and every column is standardised. Missing values of the
predictors are filled in from the other variables of their sample. We do not take each correlation on a pair's own rows,
since such correlations contradict one another: among genes that correlate closely, a few percent of gaps then let some
set of parents seem to fit perfectly.
"""

import copy
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from interlocus.kernels.networks.regression import TargetCorrelations
from interlocus.networks.variables import Transitions, Variables

# Fisher's z of a correlation given two parents needs this many rows.
LEAST_ROWS = 6
# By the usual rule of thumb, a skewness above this is high.
_HIGHLY_SKEWED = 1.0
# Four times as many rounds of EM gained little, even with 60% of the values missing.
_ROUNDS = 8
# Each column adds this many imagined rows of independent variables, which keep a wide table from fitting its own gaps.
_PRIOR_ROWS = 0.1
# Scattered gaps leave nearly every column more than this share of the median column's known rows.
_USUALLY_KNOWN = 0.8
# A standardised column with a smaller variance than this varies only by rounding.
_CONSTANT = 1e-9
# A target that its own past predicted exactly would have no variance left to explain.
_ALMOST_ONE = 1 - 1e-6


def logged_if_skewed(values: np.ndarray) -> np.ndarray | None:
    """Return the logarithms of counts or intensities whose few largest values would decide every correlation.

    Return None for values that are negative anywhere, are not highly skewed, or are made no better.
    """
    lowest = np.nanmin(values)
    if lowest < 0:
        return None
    skewness = _skewness(values)
    if skewness <= _HIGHLY_SKEWED:
        return None
    if lowest == 0:
        values = values + values[values > 0].min() / 2
    logs = np.log(values)
    return logs if abs(_skewness(logs)) < skewness else None


def _skewness(values: np.ndarray) -> float:
    centred = values[~np.isnan(values)] - np.nanmean(values)
    return np.mean(centred**3) / np.mean(centred**2) ** 1.5


def _indicators(words: pd.Series) -> np.ndarray:
    """Return an indicator for each word, [word, sample]. Of two words, one says all."""
    states, levels = pd.factorize(words)
    shown = np.arange(len(levels) if len(levels) > 2 else 1)
    return np.where(states < 0, np.nan, states == shown[:, None])


def _unit_length(values: np.ndarray) -> np.ndarray:
    """Centre the values, and scale them to length 1. If they do not vary, they all become 0."""
    variance = values.var()
    if variance <= _CONSTANT:
        return 0 * values
    return (values - values.mean()) / np.sqrt(len(values) * variance)


class Completed(NamedTuple):
    """This table has its gaps filled in. Both arrays are [column, sample]."""

    values: np.ndarray
    variances: np.ndarray  # of a filled-in value, and 0 where the value is known


def complete(values: np.ndarray) -> Completed:
    """Fill in the gaps of standardised `values`, [column, sample], by the EM algorithm for a multivariate normal."""
    columns, samples = values.shape
    gaps = np.isnan(values)
    filled = np.nan_to_num(values)
    variances = gaps.astype(float)
    if not gaps.any():
        return Completed(filled, variances)

    groups = _samples_by_their_gaps(gaps)
    prior_rows = _PRIOR_ROWS * columns
    unseen_products = np.diag(variances.sum(1))  # what the gaps would add to the sums of products
    for _ in range(_ROUNDS):
        centred = filled - filled.mean(1, keepdims=True)
        covariance = (centred @ centred.T + unseen_products + prior_rows * np.eye(columns)) / (samples + prior_rows)
        precision = np.linalg.inv(covariance)
        slopes = precision @ centred
        unseen_products = np.zeros((columns, columns))
        for missing_columns, group in groups:
            block = np.ix_(missing_columns, missing_columns)
            cells = np.ix_(missing_columns, group)
            conditional_covariance = np.linalg.inv(precision[block])
            filled[cells] -= conditional_covariance @ slopes[cells]
            variances[cells] = conditional_covariance.diagonal()[:, None]
            unseen_products[block] += len(group) * conditional_covariance
    return Completed(filled, variances)


def _samples_by_their_gaps(gaps: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each pattern of gaps as its missing columns, and the samples that have it."""
    patterns, pattern_of_sample = np.unique(gaps.T, axis=0, return_inverse=True)
    pattern_of_sample = pattern_of_sample.ravel()
    groups = np.split(np.argsort(pattern_of_sample, kind="stable"), np.bincount(pattern_of_sample).cumsum()[:-1])
    return [(np.flatnonzero(pattern), group) for pattern, group in zip(patterns, groups, strict=True) if pattern.any()]


class HiddenFactors(NamedTuple):
    """Hidden factors, such as growth rate or a batch, move many variables at once. Each has variance 1."""

    values: np.ndarray  # [factor, row]: their posterior means
    doubt: np.ndarray  # [factor, factor]: their posterior covariance, in any row

    @property
    def number(self) -> int:
        """Count the factors."""
        return len(self.values)

    def basis(self, kept: np.ndarray) -> np.ndarray:
        """Return [factor, row], whose product with a column of length 1 on the `kept` rows is their correlations there.

        The posterior covariance counts as part of the factors' variance. Without it, taking out what was estimated
        from the columns would make them correlate negatively.
        """
        means = self.values @ kept / kept.sum()
        centred = (self.values - means[:, None]) * kept
        products = centred @ centred.T + kept.sum() * self.doubt
        return np.linalg.solve(np.linalg.cholesky(products), centred)


class _PredictorCorrelations(NamedTuple):
    """These describe the predictors on some of the rows, given the hidden factors."""

    among: np.ndarray  # [column, column]: their correlations
    scales: np.ndarray  # [column]: to length 1; or 0, for a column that is constant there or hardly ever known
    basis: np.ndarray  # [factor, row]
    loadings: np.ndarray  # [column, factor]: the columns' products with the basis


class _Predictors:
    """The predictors are standardised numbers, [column, sample], with their gaps filled in."""

    def __init__(self, values: np.ndarray, factors: HiddenFactors) -> None:
        self.values, self._variances = complete(values)
        self._products = self.values @ self.values.T
        self.allow_for(factors)

    def allow_for(self, factors: HiddenFactors) -> None:
        """Take these factors out of all correlations from now on."""
        self._factors = factors
        self._on_all_samples = self._correlate(np.ones(self.values.shape[1], bool))

    def on(self, kept: np.ndarray) -> _PredictorCorrelations:
        """Return the correlations on the samples that bool `kept` marks."""
        return self._on_all_samples if kept.all() else self._correlate(kept)

    def _correlate(self, kept: np.ndarray) -> _PredictorCorrelations:
        # The products over all samples lose the other samples, the means, and the factors.
        basis = self._factors.basis(kept)
        loadings = self.values @ basis.T
        taken_out = np.column_stack([self.values[:, ~kept], self.values @ kept / np.sqrt(kept.sum()), loadings])
        products = self._products - taken_out @ taken_out.T

        # A column with unusually many gaps gets noise, so that it earns no more than its known values can show.
        n_known = ((self._variances == 0) & kept).sum(1).clip(1)
        inflation = np.maximum(1, _USUALLY_KNOWN * np.median(n_known) / n_known)
        squares = (products.diagonal() + self._variances @ kept) * inflation
        is_usable = (n_known >= LEAST_ROWS) & (squares > _CONSTANT * kept.sum())
        scales = np.where(is_usable, squares, np.inf) ** -0.5
        among = products * np.outer(scales, scales)
        np.fill_diagonal(among, 1)
        return _PredictorCorrelations(among, scales, basis, loadings)


class Regressions:
    """This gives the regression of any column on those of the `sources`, in the same sample or in the one before it.

    A variable of numbers is one column, and a variable of words has a column for each word. A row is a sample, or in
    a time series a transition.

    Attributes
    ----------
    owners
        [column]: the variable that each column belongs to.
    candidates
        The columns that may predict, which are those of the sources.
    outcomes, before
        [column, row]: the standardised values that are predicted, and those that predict.
    in_every_sample
        [variable, sample]: the standardised values of each variable's first column.
    logged
        The names of the variables whose logarithms were taken.
    """

    def __init__(self, variables: Variables, sources: np.ndarray, transitions: Transitions | None = None) -> None:
        continuous = set(variables.continuous)
        self.logged: list[str] = []
        blocks = []
        for name, column in variables.columns.items():
            block = _indicators(column) if column.dtype == object else column.to_numpy()[None]
            logs = logged_if_skewed(block) if name in continuous else None
            if logs is not None:
                block = logs
                self.logged.append(name)
            blocks.append(block)
        self.owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        self.candidates = np.flatnonzero(sources[self.owners])

        values = np.vstack(blocks)
        values = (values - np.nanmean(values, 1, keepdims=True)) / np.nanstd(values, 1, keepdims=True)
        self.in_every_sample = values[np.searchsorted(self.owners, range(len(blocks)))]
        self._transitions = transitions
        self.lagged = transitions is not None
        self.before = values[:, transitions.before] if transitions else values
        self.outcomes = values[:, transitions.after] if transitions else values
        self.rows = self.outcomes.shape[1]
        self.factors = HiddenFactors(np.zeros((0, self.rows)), np.zeros((0, 0)))
        self._predictors = _Predictors(self.before[self.candidates], self.factors)

    @property
    def free_rows(self) -> int:
        """Count the rows, less one for each hidden factor."""
        return max(self.rows - self.factors.number, LEAST_ROWS)

    def given(self, factors: HiddenFactors) -> Self:
        """Return the same regressions, with these factors in every one.

        In a time series the predictors have had factors of their own, which are those of the step before.
        """
        if self._transitions:
            values = np.vstack([factors.values, self._transitions.earlier(factors.values)])
            factors = HiddenFactors(values, np.kron(np.eye(2), factors.doubt))
        regressions = copy.copy(self)
        regressions.factors = factors
        regressions._predictors = copy.copy(self._predictors)
        regressions._predictors.allow_for(factors)
        return regressions

    def share_of_factors(self) -> float:
        """Return the share of an outcome's variance that the hidden factors explain, on average."""
        outcomes = np.nan_to_num(self.outcomes)
        known_share = (~np.isnan(self.outcomes)).mean(1).clip(1 / self.rows)
        loadings = outcomes @ self.factors.basis(np.ones(self.rows, bool)).T
        explained = (loadings**2).sum(1) / known_share
        return float(explained.sum() / np.vdot(outcomes, outcomes))

    def of(self, target: int, odds: float = 1.0) -> TargetCorrelations:
        """Return the correlations for one target column, on the rows where it and its own past are known.

        `odds` are each candidate's prior odds of being a parent. A target with too few rows can have none.
        """
        kept = ~np.isnan(self.outcomes[target] + self.before[target])
        outcome = np.zeros(self.rows)
        past = np.zeros(self.rows)
        if kept.sum() < LEAST_ROWS:
            kept = np.ones(self.rows, bool)
        else:
            outcome[kept] = _unit_length(self.outcomes[target, kept])
            if self.lagged:
                past[kept] = _unit_length(self.before[target, kept])

        # Each correlation is partial, given the factors.
        among, scales, basis, loadings = self._predictors.on(kept)
        outcome_and_past = np.column_stack([outcome, past])
        on_factors = basis @ outcome_and_past
        lengths_left = np.sqrt((1 - (on_factors**2).sum(0)).clip(_CONSTANT))
        products = self._predictors.values @ outcome_and_past - loadings @ on_factors
        with_target, with_past = (products / lengths_left).T * scales
        past_with_target = (past @ outcome - on_factors[:, 0] @ on_factors[:, 1]) / lengths_left.prod()

        may_predict = (self.owners[self.candidates] != self.owners[target]) & (scales > 0) & outcome.any()
        return TargetCorrelations(
            among=among,
            with_target=with_target.clip(-1, 1),
            with_past=with_past.clip(-1, 1),
            past_with_target=float(np.clip(past_with_target, -_ALMOST_ONE, _ALMOST_ONE)),
            odds=np.where(may_predict, float(odds), 0.0),
            rows=max(int(kept.sum()) - self.factors.number, LEAST_ROWS),
        )
