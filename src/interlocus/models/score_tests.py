"""Score tests of sets beside a regression need no fit of their own, so they can sift very many sets."""

import math
from typing import NamedTuple

import numpy as np

from interlocus.data.genotypes import Genotypes, runs
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes.planes import sum_by_cell
from interlocus.models.regression import Regression

_CELLS_AT_ONCE = 1024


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


class _CellSums:
    """This sums the weights, the scores and the weighted terms of a regression over the cells of any sets."""

    def __init__(self, regression: Regression) -> None:
        design = regression.design
        assert design.samples is None
        numbers, self._indicators = design.shared.terms.numbers, design.shared.terms.indicators
        scale = np.sqrt(regression.weights.mean())  # This frees the ridge of the trait's units.
        weights = regression.weights / scale**2
        self._values = np.column_stack([weights, regression.scores / scale, *design.own, *numbers])
        self._values[:, 2:] *= weights[:, None]
        # The sums have the own terms first, and then all the shared ones, also those that the design leaves out.
        self._mixes = np.zeros((len(design.own) + len(design.shared.terms), len(regression.mixes)))
        self._mixes[design.rows_with_own_first] = regression.mixes.T * scale

    def of(self, genotypes: Genotypes, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weights [set, cell], the scores [set, cell], and the cells along the model's directions."""
        shape, indicators = (len(sets), 3 ** sets.shape[1] - 1), self._indicators
        sums, by_level = np.zeros((*shape, self._values.shape[1])), np.zeros((*shape, len(indicators.terms_at)))
        for run, planes, members, _ in genotypes.blocks_of_sets(sets):
            sum_by_cell(planes, members, genotypes.everyone, self._values, indicators.codes, sums[run], by_level[run])
        cells = math.prod(shape)
        of_terms = np.hstack([sums.reshape(cells, -1)[:, 2:], indicators.of_levels(by_level.reshape(cells, -1))])
        return sums[..., 0], sums[..., 1], (of_terms @ self._mixes).reshape(*shape, -1)


def score_tests(genotypes: Genotypes, sets: np.ndarray, regression: Regression, threads: int = 1) -> ScoreTests:
    """Test each of the sets [set, member] beside the regression, from sums over the cells of its table."""
    order, cell_sums = sets.shape[1], _CellSums(regression)
    cells = np.indices((3,) * order).reshape(order, -1).T[1:]  # [cell, member]. The constant holds the first cell.
    # A cell in which some member has 0 copies stands for a lower-order term: that of the other members' genotypes.
    is_in_term = ((cells[:, None] == cells) | (cells[:, None] == 0)).all(2)
    lower_order = is_in_term[(cells == 0).any(1)].astype(float)
    tests = ScoreTests(*np.zeros((3, len(sets))))

    def test(rows: slice) -> None:
        weights, scores, in_model = cell_sums.of(genotypes, sets[rows])
        variances = weights[..., None] * np.eye(len(cells)) - in_model @ in_model.transpose(0, 2, 1)
        tests.joint[rows] = _statistics(np.eye(len(cells)), scores, variances)
        if order > 1:
            of_lower_order = _statistics(lower_order, scores, variances)
            tests.interaction[rows] = tests.joint[rows] - of_lower_order
        if order == 2:
            with_product = np.vstack([lower_order, cells.prod(1)])
            tests.product[rows] = _statistics(with_product, scores, variances) - of_lower_order

    batches = list(runs(len(sets), max(_CELLS_AT_ONCE // len(cells), 1)))
    list(in_threads(test, batches, threads if len(batches) > 1 else 1))
    return tests
