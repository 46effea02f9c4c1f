"""Logistic regression that stays finite under separation and with collinear columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from interlocus.stats.design_matrix import Design

# A ridge this light moves an ordinary deviance by under 0.001, yet it bounds every coefficient.
RIDGE = 1e-4
_MOST_STEPS, _MOST_HALVINGS = 100, 30
_SETTLED = 1e-4  # the gain in deviance of a last step, which is taken on trust
_KEPT_IF_FASTER = 0.2  # the information is kept while each step leaves this share of the gain to come


class LogisticFit(NamedTuple):
    coefficients: np.ndarray
    deviance: float  # NaN if the fit did not converge
    risks: np.ndarray
    curvature: np.ndarray  # about the information: the last that was worked out


def information(design: Design, risks: np.ndarray) -> np.ndarray:
    return design.products(risks * (1 - risks)) + RIDGE * np.eye(len(design))


def fit_logistic(
    design: Design,
    status: np.ndarray,
    start: np.ndarray | None = None,
    curvature: np.ndarray | None = None,
    left_out: ArrayLike = (),
) -> LogisticFit:
    """Newton's method.

    `start` may be shorter than the design: it holds the leading coefficients, and `curvature` their information. That
    costs the square of the terms, so it is worked out anew only when steps with the old one gain too little.
    The terms that are `left_out` keep a coefficient of 0.
    """
    coefficients = np.zeros(len(design))
    if start is not None:
        coefficients[: len(start)] = start

    def evaluate(trial: np.ndarray) -> tuple[np.ndarray, float]:
        linear = design.combined(trial)
        odds = np.exp(-np.abs(linear))  # of the less likely status. This is several times faster than logaddexp
        loss = np.log1p(odds).sum() + np.maximum(linear, 0).sum() - linear @ status
        return np.where(linear > 0, 1, odds) / (1 + odds), 2 * float(loss) + RIDGE * float(trial @ trial)

    def solved(matrix: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, int]:
        return linalg.lapack.dposv(matrix * np.outer(is_free, is_free) + np.diag(~is_free), gradient * is_free)[1:]

    is_free = np.ones(len(design), bool)
    is_free[np.asarray(left_out, int)] = False
    risks, cost = evaluate(coefficients)
    matrix, expected = _extended(curvature, design, risks), np.inf
    for _ in range(_MOST_STEPS):
        gradient = design.inner(status - risks) - RIDGE * coefficients
        step, failed = solved(matrix, gradient)
        if failed or step @ gradient > _KEPT_IF_FASTER * expected:
            step, failed = solved(matrix := information(design, risks), gradient)
        if failed:
            break
        if (expected := step @ gradient) < _SETTLED:
            return LogisticFit(
                coefficients + step, cost - expected - RIDGE * float(coefficients @ coefficients), risks, matrix
            )
        for _ in range(_MOST_HALVINGS):
            trial_risks, trial_cost = evaluate(coefficients + step)
            if trial_cost <= cost:
                break
            step /= 2
        else:
            break
        coefficients, risks, cost = coefficients + step, trial_risks, trial_cost
    return LogisticFit(coefficients, np.nan, risks, matrix)


def _extended(curvature: np.ndarray | None, design: Design, risks: np.ndarray) -> np.ndarray:
    """With rows and columns for the terms that it lacks, which are the last of the design's own."""
    if curvature is None:
        return information(design, risks)
    known, matrix = len(curvature), RIDGE * np.eye(len(design))
    matrix[known:] += design.inner(design.own[known - len(design.shared.rows) :] * (risks * (1 - risks)))
    matrix[:known] = np.hstack([curvature, matrix[known:, :known].T])
    return matrix
