"""A regulator's own mRNA says little of its activity, which its known targets show better.

    a target's expression = the sum of its known regulators' activities, each with a sign + noise

Least squares solves that for the activities in each sample, which is network component analysis (Liao et al. 2003).
Each gene is then regressed on the activities, as it otherwise is on the regulators' expression. A gene never helps to
estimate an activity that it is tested against, so its known links are held out, and show what the evidence is worth.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from interlocus.execution.threads import in_threads
from interlocus.kernels.networks.regression import TargetCorrelations
from interlocus.networks.gao_wang_mcmc import CHAINS
from interlocus.networks.regression import MAX_PARENTS, STEPS, base_rate, parent_probabilities
from interlocus.progress import tracking

_FOLDS = 10
# This is added to each regulator's count of targets. Two with the same targets then share them.
_RIDGE = 0.01
# Known targets vote for their regulators, by this power of 1 over their distance, which is 1 - r.
_POWER_OF_NEARNESS = 4
_LEAST_DISTANCE = 0.01
# A regulon's leading component is found in this many rounds. Only its signs are used.
_POWER_ROUNDS = 10


class RegulonEvidence(NamedTuple):
    """This is what other genes' known links say of each edge. Each array is [regulator, variable]."""

    probabilities: np.ndarray  # that the regulator's activity is needed to predict the variable
    errors: np.ndarray  # their Monte Carlo standard errors
    votes: np.ndarray  # the regulator's share of the known targets that most resemble the variable
    sizes: np.ndarray  # how many known targets it has


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Centre each row and scale it to length 1. A missing value, or a row that does not vary, becomes 0."""
    is_known = ~np.isnan(values)
    means = np.nansum(values, 1, keepdims=True) / is_known.sum(1, keepdims=True).clip(1)
    centred = np.where(is_known, values - means, 0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)


def _signs(targets: np.ndarray) -> np.ndarray:
    """Say which of a regulator's targets [target, sample] move with most of the others, and which against them."""
    loadings = targets @ targets.sum(0)
    for _ in range(_POWER_ROUNDS):
        loadings = targets @ (loadings @ targets) / np.abs(loadings).sum().clip(1e-9)
    signs = np.where(loadings < 0, -1, 1)
    return signs if signs.sum() >= 0 else -signs


def estimate_activities(expression: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the activities [regulator, sample], as `unit_rows`. A high one means that most targets are high.

    `expression` is `unit_rows` [variable, sample], and `known` is bool [regulator, variable].
    """
    links = sparse.csr_array(known, dtype=float)
    for start, stop in zip(links.indptr[:-1], links.indptr[1:], strict=True):
        links.data[start:stop] = _signs(expression[links.indices[start:stop]])
    products = (links @ links.T).toarray() + _RIDGE * np.eye(len(known))
    return unit_rows(linalg.solve(products, links @ expression, assume_a="pos"))


class _Regulons:
    """These are the known links of some of the targets, against which any other variable can be tested."""

    def __init__(self, expression: np.ndarray, known: np.ndarray, rows: int) -> None:
        self.sizes = known.sum(1)
        self._rows = rows
        self._activities = estimate_activities(expression, known)
        self._among = self._activities @ self._activities.T
        np.fill_diagonal(self._among, 1)
        is_target = known.any(0)
        self._targets = expression[is_target]
        self._links = sparse.csr_array(known[:, is_target], dtype=float)

    def regression(self, values: np.ndarray, allowed: np.ndarray) -> TargetCorrelations:
        """Return the regression of one variable on the activities of the `allowed` regulators."""
        rate = base_rate(len(allowed))
        return TargetCorrelations(
            among=self._among,
            with_target=(self._activities @ values).clip(-1, 1),
            with_past=np.zeros(len(allowed)),
            past_with_target=0.0,
            odds=np.where(allowed & (self.sizes > 0), rate / (1 - rate), 0.0),
            rows=self._rows,
        )

    def votes(self, values: np.ndarray) -> np.ndarray:
        """Return each regulator's share of the known targets, where those that are like this variable count most."""
        weights = (1 - self._targets @ values).clip(_LEAST_DISTANCE) ** -_POWER_OF_NEARNESS
        return self._links @ weights / weights.sum()


def held_out_evidence(
    expression: np.ndarray, known: np.ndarray, allowed: np.ndarray, rng: np.random.Generator, *, rows: int, threads: int
) -> RegulonEvidence:
    """Test each variable against the activities that the known links of other targets give.

    `known` and `allowed` are bool [regulator, variable]. The table counts as so many independent `rows`.
    """
    evidence = RegulonEvidence(*(np.zeros(known.shape, np.float32) for _ in RegulonEvidence._fields))
    seeds = rng.integers(1 << 62, size=len(expression)).tolist()
    targets = rng.permutation(np.flatnonzero(known.any(0)))
    others = np.flatnonzero(allowed.any(0) & ~known.any(0))

    def test(regulons: _Regulons, variable: int) -> None:
        regression = regulons.regression(expression[variable], allowed[:, variable])
        found = parent_probabilities(regression, MAX_PARENTS, seeds[variable], CHAINS, STEPS)
        evidence.probabilities[:, variable] = found.probabilities
        evidence.errors[:, variable] = found.errors
        evidence.votes[:, variable] = regulons.votes(expression[variable])
        evidence.sizes[:, variable] = regulons.sizes

    with tracking("Regressing on activities", len(targets) + len(others)) as advance:
        for fold in [*np.array_split(targets, _FOLDS), others]:
            regulons = _Regulons(expression, known & ~np.isin(np.arange(len(expression)), fold), rows)
            for _ in in_threads(functools.partial(test, regulons), fold.tolist(), threads):
                advance(1)
    return evidence
