"""Logistic regression that stays finite under separation and with collinear columns."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

# A ridge this light moves an ordinary deviance by under 0.001, yet it bounds every coefficient.
RIDGE = 1e-4
_MOST_STEPS, _MOST_HALVINGS, _SETTLED = 100, 30, 1e-7


class Fit(NamedTuple):
    coefficients: np.ndarray
    deviance: float  # NaN if the fit did not converge
    information: np.ndarray
    risks: np.ndarray


def fit_logistic(design: np.ndarray, status: np.ndarray, start: np.ndarray | None = None) -> Fit:
    """Newton's method on design[term, sample], whose terms should be of about unit scale.

    `start` may be shorter than the design: it holds the leading coefficients.
    """
    coefficients = np.zeros(len(design))
    if start is not None:
        coefficients[: len(start)] = start
    signs = 1.0 - 2.0 * status

    def evaluate(trial: np.ndarray) -> tuple[np.ndarray, float]:
        linear = trial @ design
        losses = np.maximum(signs * linear, 0) + np.log1p(
            np.exp(-np.abs(linear))
        )  # several times faster than logaddexp
        return linear, 2 * float(losses.sum()) + RIDGE * float(trial @ trial)

    linear, cost = evaluate(coefficients)
    for _ in range(_MOST_STEPS):
        risks = special.expit(linear)
        weighted = design * np.sqrt(risks * (1 - risks))
        information = weighted @ weighted.T
        information.flat[:: len(design) + 1] += RIDGE
        gradient = design @ (status - risks) - RIDGE * coefficients
        _, step, failed = linalg.lapack.dposv(information, gradient)
        if failed:
            break
        if step @ gradient < _SETTLED:
            return Fit(coefficients, cost - RIDGE * float(coefficients @ coefficients), information, risks)
        for _ in range(_MOST_HALVINGS):
            linear, trial_cost = evaluate(coefficients + step)
            if trial_cost <= cost:
                break
            step /= 2
        else:
            break
        coefficients, cost = coefficients + step, trial_cost
    return Fit(coefficients, np.nan, information, risks)
