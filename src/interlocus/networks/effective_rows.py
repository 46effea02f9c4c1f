"""This module estimates how many independent rows a table is worth.

Arrays share batches, strains and conditions, so unlinked genes correlate more than their number of rows allows. Most
pairs are unlinked, and Fisher's z of such a pair has the variance 1 / (rows - 3). So the spread of z over all pairs
says how many rows there are in effect (Efron 2009, Annals of Applied Statistics 3:922). Each pair is taken given the
target's best predictors, since a correlation that the network explains is no fault of the rows.
"""

import dataclasses

import numpy as np
from scipy import special

from interlocus.kernels.networks.regression import TargetCorrelations, partial_correlations
from interlocus.networks.correlations import Regressions

# Before the data are seen, a gene is expected to have about as many parents as curated regulatory networks give it.
EXPECTED_PARENTS = 2
# This many targets fix the spread to within a few percent.
_MOST_TARGETS = 500
# Half of a standard normal's absolute values lie below this.
_MEDIAN_ABSOLUTE_NORMAL = special.ndtri(0.75)
# The replicates of about this many samples are counted.
_PROBES = 200
# Two samples are replicates if their standardised values have a smaller mean squared difference. Unrelated ones have 2.
_REPLICATE_DISTANCE = 0.4

# Among fewer variables than this, the network itself connects most pairs closely.
LEAST_VARIABLES = 20
# With fewer rows than this, chance hides the spread of the partial correlations.
_LEAST_ROWS_TO_EXPLAIN = 30
# A spread is a standard deviation of Fisher's z, beyond that of chance. These bounds for shared factors lie between the
# real arrays of docs/networks.md and its simulated networks that have no such factors.
_WIDE_PLAIN_SPREAD = 0.22  # the median pair then correlates 0.15
_WIDE_PARTIAL_SPREAD = 0.09
_NARROW_PARTIAL_SPREAD = 0.06


@dataclasses.dataclass(frozen=True)
class EffectiveRows:
    """These are a table's rows, counted in four ways."""

    rows: int  # less one for each hidden factor that is modelled
    distinct: float  # with each group of replicates as one
    effective: int  # by partial correlations
    marginal: float  # by plain ones, as if the network explained none of them
    variables: int
    cleared: bool = False  # whether a network and the modelled factors are shown to explain the correlations

    @property
    def confounded(self) -> bool:
        """Say whether factors that move many genes at once, such as growth rate or stress, dominate the table.

        Either pairs stay correlated given the best predictors, or most pairs correlate and the predictors are not
        shown to explain it. Replicates alone cost rows, but make no false links.
        """
        if self.variables < LEAST_VARIABLES or self.cleared:
            return False
        if _spread_beyond_chance(self.effective, self.distinct, EXPECTED_PARENTS) > _WIDE_PARTIAL_SPREAD:
            return True
        spread_left = _spread_beyond_chance(self.effective, self.rows, EXPECTED_PARENTS)
        if self.rows >= _LEAST_ROWS_TO_EXPLAIN and spread_left < _NARROW_PARTIAL_SPREAD:
            return False
        return _spread_beyond_chance(self.marginal, self.distinct, 0) > _WIDE_PLAIN_SPREAD

    @property
    def marginal_share(self) -> float:
        """Return the information in the marginal rows, as a share of that in the effective ones."""
        return min(1.0, (self.marginal - 3) / max(self.effective - 3, 1))


def _spread_beyond_chance(effective: float, rows: float, given: int) -> float:
    """Return the standard deviation of Fisher's z, given so many predictors, that `rows` true rows would not have."""
    variance = 1 / max(effective - 3 - given, 1)
    variance_by_chance = 1 / max(rows - 3 - given, 1)
    return max(variance - variance_by_chance, 0) ** 0.5


def effective_rows(regressions: Regressions, targets: np.ndarray) -> EffectiveRows:
    """Count the rows of a table. `targets` is bool [variable], and marks the variables that are predicted."""
    free_rows = regressions.free_rows
    plain = []
    partial = []
    for column in _thinned(np.flatnonzero(targets[regressions.owners])):
        regression = regressions.of(column)
        as_if_complete = np.sqrt(regression.rows / free_rows)  # a target's gaps are charged to it alone
        plain.append(as_if_complete * partial_correlations(regression, 0))
        partial.append(as_if_complete * partial_correlations(regression, EXPECTED_PARENTS))
    return EffectiveRows(
        rows=free_rows,
        distinct=distinct_rows(regressions.outcomes),
        effective=round(_rows_by_spread(np.concatenate(partial), EXPECTED_PARENTS, free_rows)),
        marginal=_rows_by_spread(np.concatenate(plain), 0, free_rows),
        variables=len(targets),
    )


def rows_by_covariance(covariance: np.ndarray, allowed: np.ndarray, rows: int) -> float:
    """Return the effective rows of a complete table, from its covariance. `allowed` is bool [target, predictor]."""
    scales = covariance.diagonal() ** -0.5
    among = covariance * np.outer(scales, scales)
    no_past = np.zeros(len(covariance))
    partial = []
    for target in _thinned(np.flatnonzero(allowed.any(1))):
        regression = TargetCorrelations(among, among[target], no_past, 0.0, allowed[target].astype(float), rows)
        partial.append(partial_correlations(regression, EXPECTED_PARENTS))
    return _rows_by_spread(np.concatenate(partial), EXPECTED_PARENTS, rows)


def _rows_by_spread(correlations: np.ndarray, given: int, rows: int) -> float:
    """Return 3 + given + 1 / var(z), but no more than `rows`. The variance of Fisher's z is taken from its median."""
    if not len(correlations):
        return rows
    # We go two standard errors below the median, so that rows count in full unless enough pairs show otherwise.
    typical = np.quantile(np.abs(correlations), max(0, 0.5 - len(correlations) ** -0.5))
    spread = np.arctanh(np.clip(typical, 1e-9, 1 - 1e-9)) / _MEDIAN_ABSOLUTE_NORMAL
    return float(min(rows, 3 + given + spread**-2))


def distinct_rows(values: np.ndarray) -> float:
    """Count the samples of standardised `values`, [column, sample], where one with k replicates counts 1 / (k + 1)."""
    values = _thinned(values)
    known = (~np.isnan(values)).astype(float)
    values = np.nan_to_num(values)
    squares = values**2
    probes = slice(None, None, 1 + values.shape[1] // _PROBES)
    # Both are [probe, sample], over the columns that are known in the two.
    squared_distances = squares.T[probes] @ known + known.T[probes] @ squares - 2 * values.T[probes] @ values
    shared_columns = known.T[probes] @ known
    group_sizes = (squared_distances < _REPLICATE_DISTANCE * shared_columns).sum(1)
    return values.shape[1] * float(np.mean(1 / group_sizes.clip(1)))


def _thinned(targets: np.ndarray) -> np.ndarray:
    """Keep evenly spaced entries of the first axis, no more than are needed."""
    return targets[:: 1 + len(targets) // _MOST_TARGETS]
