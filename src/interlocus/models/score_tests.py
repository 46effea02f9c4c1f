"""Score tests of sets beside a regression need no fit of their own, so they can sift very many sets."""

from typing import NamedTuple

import numpy as np

from interlocus.data.genotypes import Genotypes, runs
from interlocus.kernels.genotypes.planes import sum_by_cell
from interlocus.models.regression import Regression

_SETS_AT_ONCE = 2048


class ScoreTests(NamedTuple):
    """These are the chi-squares [set] of each test. Only pairs have a product."""

    joint: np.ndarray
    interaction: np.ndarray
    product: np.ndarray


def _statistics(terms: np.ndarray, scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return U' V^-1 U for terms [term, cell], from the scores U [set, cell] and variances V [set, cell, cell]."""
    scores, variances = scores @ terms.T, terms @ variances @ terms.T
    ridge = 1e-3 + 1e-6 * variances.max((1, 2), keepdims=True)  # It lets empty cells add nothing.
    steadied = variances + np.eye(len(terms)) * ridge
    return (scores * np.linalg.solve(steadied, scores[..., None])[..., 0]).sum(1)


def _by_sample(regression: Regression) -> np.ndarray:
    """Return each sample's score, its weight and its weighted basis, as [sample, value]."""
    scale = np.sqrt(regression.weights.mean())  # This frees the ridge of the trait's units.
    weights, basis = regression.weights / scale**2, regression.basis
    values = np.empty((len(weights), 2 + len(basis)))
    values[:, 0] = regression.scores / scale
    values[:, 1] = weights
    np.multiply(basis.T, scale, out=values[:, 2:])
    values[:, 2:] *= weights[:, None]
    return values


def score_tests(genotypes: Genotypes, sets: np.ndarray, regression: Regression) -> ScoreTests:
    """Test each of the sets [set, member] beside the regression, from sums over the cells of its table."""
    order, values = sets.shape[1], _by_sample(regression)
    cells = np.indices((3,) * order).reshape(order, -1).T[1:]  # [cell, member]. The constant holds the first cell.
    # A cell in which some member has 0 copies stands for a lower-order term: that of the other members' genotypes.
    is_in_term = ((cells[:, None] == cells) | (cells[:, None] == 0)).all(2)
    lower_order = is_in_term[(cells == 0).any(1)].astype(float)
    tests = ScoreTests(*np.zeros((3, len(sets))))
    for rows in runs(len(sets), _SETS_AT_ONCE):
        sums = np.zeros((len(sets[rows]), len(cells), values.shape[1]))
        for run, planes, members, _ in genotypes.blocks_of_sets(sets[rows]):
            sum_by_cell(planes, members, genotypes.everyone, values, sums[run])
        scores, weights, in_model = sums[..., 0], sums[..., 1], sums[..., 2:]
        variances = weights[..., None] * np.eye(len(cells)) - in_model @ in_model.transpose(0, 2, 1)
        tests.joint[rows] = _statistics(np.eye(len(cells)), scores, variances)
        if order > 1:
            of_lower_order = _statistics(lower_order, scores, variances)
            tests.interaction[rows] = tests.joint[rows] - of_lower_order
        if order == 2:
            with_product = np.vstack([lower_order, cells.prod(1)])
            tests.product[rows] = _statistics(with_product, scores, variances) - of_lower_order
    return tests
