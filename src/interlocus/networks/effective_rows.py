"""How many independent rows a table is worth.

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

EXPECTED_PARENTS = 2  # of a gene, before the data are seen: about what curated regulatory networks have
_MOST_TARGETS = 500  # these fix the spread to within a few percent
_MEDIAN_OF_NORMAL = special.ndtri(0.75)  # of its absolute value
_PROBES = 200  # the samples whose replicates are counted
_REPLICATE_DISTANCE = 0.4  # the mean squared difference of standardised values, which is 2 for unrelated samples

# The bounds for shared factors lie between the real arrays of docs/networks.md and its simulated networks that have no
# such factors. Spreads are standard deviations of Fisher's z, beyond those of chance.
LEAST_VARIABLES = 20  # among fewer, the network itself connects most pairs closely
_WIDE_PLAIN_SPREAD = 0.22  # the median pair correlates 0.15
_WIDE_PARTIAL_SPREAD, _NARROW_PARTIAL_SPREAD = 0.09, 0.06
_LEAST_ROWS_TO_EXPLAIN = 30  # with fewer, chance hides the spread of the partial correlations


def _spread_beyond_chance(effective: float, rows: float, given: int) -> float:
    variance, by_chance = (1 / max(count - 3 - given, 1) for count in (effective, rows))
    return max(variance - by_chance, 0) ** 0.5


@dataclasses.dataclass(frozen=True)
class EffectiveRows:
    rows: int  # less one for each hidden factor that is modelled
    distinct: float  # with each group of replicates as one
    effective: int  # by partial correlations
    marginal: float  # by plain ones, as if the network explained none of them
    variables: int
    cleared: bool = False  # whether a network and the modelled factors are shown to explain the correlations

    @property
    def confounded(self) -> bool:
        """Whether factors that move many genes at once, such as growth rate or stress, dominate the table.

        Either pairs stay correlated given the best predictors, or most pairs correlate and the predictors are not
        shown to explain it. Replicates alone cost rows, but make no false links.
        """
        if self.variables < LEAST_VARIABLES or self.cleared:
            return False
        if _spread_beyond_chance(self.effective, self.distinct, EXPECTED_PARENTS) > _WIDE_PARTIAL_SPREAD:
            return True
        left = _spread_beyond_chance(self.effective, self.rows, EXPECTED_PARENTS)
        explained = self.rows >= _LEAST_ROWS_TO_EXPLAIN and left < _NARROW_PARTIAL_SPREAD
        return not explained and _spread_beyond_chance(self.marginal, self.distinct, 0) > _WIDE_PLAIN_SPREAD

    @property
    def marginal_share(self) -> float:
        """The information in the marginal rows, as a share of that in the effective ones."""
        return min(1.0, (self.marginal - 3) / max(self.effective - 3, 1))


def _rows_by_spread(correlations: np.ndarray, given: int, rows: int) -> float:
    if not len(correlations):
        return rows
    # Two standard errors below the median, so that rows count in full unless enough pairs show otherwise.
    typical = np.quantile(np.abs(correlations), max(0, 0.5 - len(correlations) ** -0.5))
    spread = np.arctanh(np.clip(typical, 1e-9, 1 - 1e-9)) / _MEDIAN_OF_NORMAL
    return float(min(rows, 3 + given + spread**-2))


def rows_by_covariance(covariance: np.ndarray, allowed: np.ndarray, rows: int) -> float:
    """The effective rows of a complete table. `allowed` is bool [target, predictor]."""
    scales, no_past = covariance.diagonal() ** -0.5, np.zeros(len(covariance))
    among, targets = covariance * np.outer(scales, scales), np.flatnonzero(allowed.any(1))
    partial = [
        partial_correlations(
            TargetCorrelations(among, among[target], no_past, 0.0, 1.0 * allowed[target], rows), EXPECTED_PARENTS
        )
        for target in targets[:: 1 + len(targets) // _MOST_TARGETS]
    ]
    return _rows_by_spread(np.concatenate(partial), EXPECTED_PARENTS, rows)


def distinct_rows(values: np.ndarray) -> float:
    """`values` are standardised, [column, sample]. A sample that has k replicates counts as 1 / (k + 1)."""
    values = values[:: 1 + len(values) // _MOST_TARGETS]
    known, values = 1.0 * ~np.isnan(values), np.nan_to_num(values)
    probes = slice(None, None, 1 + values.shape[1] // _PROBES)
    squares = values**2
    distances = squares.T[probes] @ known + known.T[probes] @ squares - 2 * values.T[probes] @ values
    replicates = (distances < _REPLICATE_DISTANCE * (known.T[probes] @ known)).sum(1)
    return values.shape[1] * float(np.mean(1 / replicates.clip(1)))


def effective_rows(regressions: Regressions, targets: np.ndarray) -> EffectiveRows:
    """`targets` is bool [variable]."""
    columns = np.flatnonzero(targets[regressions.owners])
    plain, partial, free = [], [], regressions.free_rows
    for column in columns[:: 1 + len(columns) // _MOST_TARGETS]:
        regression = regressions.of(column)
        as_if_complete = np.sqrt(regression.rows / free)  # a target's gaps are charged to it alone
        plain.append(as_if_complete * partial_correlations(regression, 0))
        partial.append(as_if_complete * partial_correlations(regression, EXPECTED_PARENTS))
    return EffectiveRows(
        rows=free,
        distinct=distinct_rows(regressions.outcomes),
        effective=round(_rows_by_spread(np.concatenate(partial), EXPECTED_PARENTS, free)),
        marginal=_rows_by_spread(np.concatenate(plain), 0, free),
        variables=len(targets),
    )
