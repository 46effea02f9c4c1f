"""Variables as numbers to regress on, and their correlations.

Missing values, filled in from the other variables of their sample.

Correlations that are each taken on a pair's own rows contradict one another. Among genes that correlate closely, a few
percent of gaps then let some set of parents seem to fit perfectly.
"""

import copy
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from interlocus.kernels.networks.regression import TargetCorrelations
from interlocus.networks.variables import Transitions, Variables

_ROUNDS = 8  # four times as many gained little, even with 60% missing
_PRIOR_ROWS = 0.1  # of independent variables, for each column: these keep a wide table from fitting its own gaps


class Completed(NamedTuple):
    """[column, sample]."""

    values: np.ndarray
    variances: np.ndarray  # 0 where the value is known


def complete(values: np.ndarray) -> Completed:
    """By the EM algorithm for a multivariate normal. `values` are standardised, [column, sample]."""
    gaps, (columns, samples) = np.isnan(values), values.shape
    filled, variances = np.nan_to_num(values), gaps.astype(float)
    if not gaps.any():
        return Completed(filled, variances)
    patterns, pattern_of = np.unique(gaps.T, axis=0, return_inverse=True)
    members = np.split(np.argsort(pattern_of.ravel(), kind="stable"), np.bincount(pattern_of.ravel()).cumsum()[:-1])
    groups = [(np.flatnonzero(gap), rows) for gap, rows in zip(patterns, members, strict=True) if gap.any()]
    prior_rows, unseen = _PRIOR_ROWS * columns, np.diag(variances.sum(1))
    for _ in range(_ROUNDS):
        centred = filled - filled.mean(1, keepdims=True)
        covariance = (centred @ centred.T + unseen + prior_rows * np.eye(columns)) / (samples + prior_rows)
        precision, unseen = np.linalg.inv(covariance), np.zeros((columns, columns))
        slopes = precision @ centred
        for missing, rows in groups:
            block, cells = np.ix_(missing, missing), np.ix_(missing, rows)
            conditional = np.linalg.inv(precision[block])
            filled[cells] -= conditional @ slopes[cells]
            variances[cells] = conditional.diagonal()[:, None]
            unseen[block] += len(rows) * conditional
    return Completed(filled, variances)


_HIGHLY_SKEWED = 1.0  # the usual rule of thumb
LEAST_ROWS = 6  # Fisher's z of a correlation given two parents needs this many
_USUALLY_KNOWN = 0.8  # of the median column's known rows; scattered gaps leave nearly every column more than this
_CONSTANT = 1e-9  # a standardised column with a smaller variance varies only by rounding
_ALMOST_ONE = 1 - 1e-6  # a target that its own past predicts exactly would have no variance left to explain


def _skewness(values: np.ndarray) -> float:
    centred = values[~np.isnan(values)] - np.nanmean(values)
    return np.mean(centred**3) / np.mean(centred**2) ** 1.5


def logged_if_skewed(values: np.ndarray) -> np.ndarray | None:
    """The logarithms of counts or intensities whose few largest values would otherwise decide every correlation."""
    lowest = np.nanmin(values)
    if lowest < 0 or (skewness := _skewness(values)) <= _HIGHLY_SKEWED:
        return None
    logs = np.log(values if lowest > 0 else values + values[values > 0].min() / 2)
    return logs if abs(_skewness(logs)) < skewness else None


def _indicators(words: pd.Series) -> np.ndarray:
    """[word, sample]. Of two words, one says all."""
    states, levels = pd.factorize(words)
    shown = np.arange(len(levels) if len(levels) > 2 else 1)
    return np.where(states < 0, np.nan, states == shown[:, None])


def _unit(values: np.ndarray) -> np.ndarray:
    """Centred, and of length 1; or all 0, if they do not vary."""
    variance = values.var()
    return (values - values.mean()) / np.sqrt(len(values) * variance) if variance > _CONSTANT else 0 * values


class HiddenFactors(NamedTuple):
    """Hidden factors, each of variance 1."""

    values: np.ndarray  # [factor, row]: posterior means
    doubt: np.ndarray  # [factor, factor]: the posterior covariance, in any row

    @property
    def number(self) -> int:
        return len(self.values)

    def basis(self, kept: np.ndarray) -> np.ndarray:
        """[factor, row]. Its product with a column of length 1 on the `kept` rows gives their correlations there.

        The doubt counts as part of the factors' variance. Without it, taking out what was estimated from the columns
        would make them correlate negatively.
        """
        centred = (self.values - (self.values @ kept / kept.sum())[:, None]) * kept
        return np.linalg.solve(np.linalg.cholesky(centred @ centred.T + kept.sum() * self.doubt), centred)


class _Correlated(NamedTuple):
    """The predictors on some of the rows, given the factors."""

    among: np.ndarray
    scales: np.ndarray  # to length 1; or 0, for a column that is constant there or hardly ever known
    basis: np.ndarray  # of the factors
    loadings: np.ndarray  # [column, factor]: the columns' products with the basis


class _Predictors:
    """Standardised numbers [column, sample], with their gaps filled in, to be correlated on any of the samples."""

    def __init__(self, values: np.ndarray, factors: HiddenFactors) -> None:
        self.values, self._variances = complete(values)
        self._products = self.values @ self.values.T
        self.allow_for(factors)

    def allow_for(self, factors: HiddenFactors) -> None:
        self._factors = factors
        self._on_all = self._correlate(np.ones(self.values.shape[1], bool))

    def _correlate(self, kept: np.ndarray) -> _Correlated:
        basis = self._factors.basis(kept)
        loadings = self.values @ basis.T
        taken_out = np.column_stack([self.values[:, ~kept], self.values @ kept / np.sqrt(kept.sum()), loadings])
        products = self._products - taken_out @ taken_out.T
        # A column with unusually many gaps gets noise, so that it earns no more than its known values can show.
        known = ((self._variances == 0) & kept).sum(1).clip(1)
        inflation = np.maximum(1, _USUALLY_KNOWN * np.median(known) / known)
        squares = (products.diagonal() + self._variances @ kept) * inflation
        scales = np.where((known >= LEAST_ROWS) & (squares > _CONSTANT * kept.sum()), squares, np.inf) ** -0.5
        among = products * np.outer(scales, scales)
        np.fill_diagonal(among, 1)
        return _Correlated(among, scales, basis, loadings)

    def on(self, kept: np.ndarray) -> _Correlated:
        """On the samples that bool `kept` marks."""
        return self._on_all if kept.all() else self._correlate(kept)


class Regressions:
    """The regression of any column on those of the `sources`: in the same sample, or in the one before it in time.

    A variable of numbers is one column, and one of words has a column for each. `owners` has each column's variable,
    and `outcomes` [column, sample] the standardised values that are predicted. `before` has those that predict.
    """

    def __init__(self, variables: Variables, sources: np.ndarray, transitions: Transitions | None = None) -> None:
        blocks, continuous = [], set(variables.continuous)
        self.logged: list[str] = []
        for name, column in variables.columns.items():
            block = _indicators(column) if column.dtype == object else column.to_numpy()[None]
            if name in continuous and (logs := logged_if_skewed(block)) is not None:
                block = logs
                self.logged.append(name)
            blocks.append(block)
        self.owners = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
        self.candidates = np.flatnonzero(sources[self.owners])
        values = np.vstack(blocks)
        values = (values - np.nanmean(values, 1, keepdims=True)) / np.nanstd(values, 1, keepdims=True)
        self.lagged, self._transitions = transitions is not None, transitions
        self.before = values[:, transitions.before] if transitions else values
        self.outcomes = values[:, transitions.after] if transitions else values
        self.rows = self.outcomes.shape[1]
        self.factors = HiddenFactors(np.zeros((0, self.rows)), np.zeros((0, 0)))
        self._predictors = _Predictors(self.before[self.candidates], self.factors)

    @property
    def free_rows(self) -> int:
        return max(self.rows - self.factors.number, LEAST_ROWS)

    def given(self, factors: HiddenFactors) -> Self:
        """The same regressions, with these factors in every one.

        In a time series the predictors have had factors of their own, which are those of the step before.
        """
        if self._transitions:
            values = np.vstack([factors.values, self._transitions.earlier(factors.values)])
            factors = HiddenFactors(values, np.kron(np.eye(2), factors.doubt))
        given = copy.copy(self)
        given.factors, given._predictors = factors, copy.copy(self._predictors)
        given._predictors.allow_for(factors)
        return given

    def share_of_factors(self) -> float:
        """Of an outcome's variance, on average."""
        outcomes, known = np.nan_to_num(self.outcomes), (~np.isnan(self.outcomes)).mean(1).clip(1 / self.rows)
        explained = ((outcomes @ self.factors.basis(np.ones(self.rows, bool)).T) ** 2).sum(1) / known
        return float(explained.sum() / np.vdot(outcomes, outcomes))

    def of(self, target: int, odds: float = 1.0) -> TargetCorrelations:
        """On the rows where the target is known, and its past too. `odds` are each candidate's prior odds."""
        kept = ~np.isnan(self.outcomes[target] + self.before[target])
        rows, outcome, past = int(kept.sum()), np.zeros(self.rows), np.zeros(self.rows)
        if rows < LEAST_ROWS:
            kept, rows, odds = np.ones(self.rows, bool), self.rows, 0.0
        else:
            outcome[kept], past[kept] = (
                _unit(self.outcomes[target, kept]),
                self.lagged * _unit(self.before[target, kept]),
            )
        among, scales, basis, loadings = self._predictors.on(kept)
        pair = np.column_stack([outcome, past])
        shares = basis @ pair
        lengths = np.sqrt((1 - (shares**2).sum(0)).clip(_CONSTANT))
        with_target, with_past = ((self._predictors.values @ pair - loadings @ shares) / lengths).T * scales
        past_with_target = (past @ outcome - shares[:, 0] @ shares[:, 1]) / lengths.prod()
        return TargetCorrelations(
            among=among,
            with_target=with_target.clip(-1, 1),
            with_past=with_past.clip(-1, 1),
            past_with_target=float(np.clip(past_with_target, -_ALMOST_ONE, _ALMOST_ONE)),
            odds=odds * (self.owners[self.candidates] != self.owners[target]) * (scales > 0) * outcome.any(),
            rows=max(rows - self.factors.number, LEAST_ROWS),
        )
