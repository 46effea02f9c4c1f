"""This module fits a logistic regression that stays finite under separation and with collinear columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from interlocus.kernels.regression import RUN, evaluate_logistic
from interlocus.stats.design_matrix import Design
from interlocus.stats.newton import Step, minimise

# A ridge this light moves an ordinary deviance by under 0.001, yet it bounds every coefficient.
RIDGE = 1e-4
_MOST_STEPS = 100  # after which a fit counts as failed
_MOST_HALVINGS = 30  # a step is then a billionth of itself
_SETTLED = 1e-4  # the gain in deviance of a last step, which is taken on trust
_MOST_RISE = 1.5  # The information is kept until a step promises so many times the gain of the last,
_MOST_SECANTS = 6  # or until it has been corrected so often
_TERMS_AT_ONCE = 16  # of which a weighted copy is held
_NEARLY_LEAST = 1e-3  # A correction of under this share is itself right to far more digits than are shown.


class LogisticFit(NamedTuple):
    """A fit holds its coefficients [term], its deviance, and the risks [sample] that it predicts."""

    coefficients: np.ndarray
    deviance: float  # NaN if the fit did not converge
    risks: np.ndarray
    curvature: np.ndarray  # about the information: the last that was worked out

    @property
    def penalised_deviance(self) -> float:
        """This is what the fit minimised. It differs much from the deviance only if some terms are random."""
        return self.deviance + RIDGE * float(self.coefficients @ self.coefficients)


def information(design: Design, risks: np.ndarray) -> np.ndarray:
    """Return the information [term, term] at these risks, X' diag(p (1 - p)) X, with the ridge added."""
    return design.products(risks * (1 - risks)) + RIDGE * np.eye(len(design))


def error_of_last(design: Design, fit: LogisticFit) -> float:
    """Return the standard error of the last coefficient.

    Its information is what the other terms leave of that term. The fit's curvature nearly gives their coefficients, and
    one more pass over the samples shows how nearly. Only if that is too far off is all the information worked out.
    """
    inverse = np.linalg.inv(fit.curvature)
    mix = inverse[-1] / inverse[-1, -1]
    gradient = design.inner(design.combined(mix) * fit.risks * (1 - fit.risks)) + RIDGE * mix
    at_most = gradient @ mix
    excess = gradient @ inverse @ gradient - (gradient @ inverse[-1]) ** 2 / inverse[-1, -1]
    if excess < _NEARLY_LEAST * at_most:
        return float(at_most - excess) ** -0.5
    return float(np.linalg.inv(information(design, fit.risks))[-1, -1]) ** 0.5


class _Evaluation(NamedTuple):
    """This is a model at some coefficients."""

    risks: np.ndarray  # [sample]
    gradient: np.ndarray  # [term], of the penalised log likelihood


class _Likelihood:
    """This evaluates one logistic model for Newton's method, and keeps its information from step to step."""

    def __init__(self, design: Design, status: np.ndarray, curvature: np.ndarray | None, left_out: ArrayLike) -> None:
        self._design = design
        self._status = np.ascontiguousarray(status, float)
        self._free = np.delete(np.arange(len(design)), np.asarray(left_out, int))
        self._given_curvature = curvature
        self._last: tuple[np.ndarray, np.ndarray] | None = None  # the free coefficients, and their gradient
        self._last_gain = np.inf
        self._secants: list[tuple[np.ndarray, np.ndarray]] = []  # each step, and the fall in the gradient over it
        self._factor: np.ndarray | None = None  # Cholesky's, of the curvature in the free coefficients
        self.curvature = np.empty((0, 0))  # until the first step

        # The kernel takes all the shared terms, so those that the design leaves out get a coefficient of 0.
        terms, own = design.shared.terms, np.ascontiguousarray(design.own)
        is_kept = np.ones(len(status), bool) if design.samples is None else design.samples
        self._terms = terms.numbers, terms.indicators.codes, terms.indicators.terms_at, is_kept, own
        self._places = np.concatenate([design.shared.rows, len(terms) + np.arange(len(own))])
        self._n_terms = len(terms) + len(own)
        self._working_space = (
            np.zeros((2, len(terms.indicators.terms_at))),
            np.zeros((2, RUN)),
            np.zeros(RUN, np.uint32),
        )

    def evaluate(self, coefficients: np.ndarray) -> tuple[float, _Evaluation]:
        """Return the deviance plus the ridge's penalty, with the risks and the gradient."""
        of_all_terms, gradient = np.zeros((2, self._n_terms))
        of_all_terms[self._places] = coefficients
        risks = np.empty(len(self._status))
        deviance = evaluate_logistic(*self._terms, self._status, of_all_terms, risks, gradient, *self._working_space)
        penalty = RIDGE * float(coefficients @ coefficients)
        return deviance + penalty, _Evaluation(risks, gradient[self._places] - RIDGE * coefficients)

    def propose(self, coefficients: np.ndarray, at: _Evaluation) -> Step | None:
        """Step with the old information, as the steps so far correct it. If that gains too little, work it out anew."""
        here = coefficients[self._free], at.gradient[self._free]
        if self._last is None:
            self._take(_extended(self._given_curvature, self._design, at.risks))
        else:
            self._secants.append((here[0] - self._last[0], self._last[1] - here[1]))
        step = self._solve(at.gradient)
        if step is None or step.gain > _MOST_RISE * self._last_gain or len(self._secants) == _MOST_SECANTS:
            self._take(information(self._design, at.risks))
            step = self._solve(at.gradient)
        if step is not None:
            self._last, self._last_gain = here, step.gain
        return step

    def _take(self, curvature: np.ndarray) -> None:
        self.curvature = curvature
        is_whole = len(self._free) == len(curvature)
        factor, failed = linalg.lapack.dpotrf(curvature if is_whole else curvature[self._free][:, self._free])
        self._factor = None if failed else factor
        self._secants.clear()

    def _solve(self, gradient: np.ndarray) -> Step | None:
        """Return the step in the free coefficients, or None if the information is not positive definite.

        The secants correct the information by the two loops of limited-memory BFGS (Nocedal 1980).
        """
        if self._factor is None:
            return None
        direction, shares = gradient[self._free], []
        for moved, fall in reversed(self._secants):
            shares.append(moved @ direction / (moved @ fall))
            direction -= shares[-1] * fall
        direction, _ = linalg.lapack.dpotrs(self._factor, direction)
        for (moved, fall), share in zip(self._secants, reversed(shares), strict=True):
            direction += (share - fall @ direction / (moved @ fall)) * moved
        change = np.zeros(len(gradient))
        change[self._free] = direction
        return Step(change, change @ gradient)


def fit_logistic(
    design: Design,
    status: np.ndarray,
    start: np.ndarray | None = None,
    curvature: np.ndarray | None = None,
    left_out: ArrayLike = (),
) -> LogisticFit:
    """Fit the log odds of status[sample] as a sum of the design's terms.

    `start` may be shorter than the design: it holds the leading coefficients, and `curvature` their information. That
    costs the square of the terms, so it is worked out anew only when steps with the old one gain too little.
    The terms that are `left_out` keep a coefficient of 0.
    """
    coefficients = np.zeros(len(design))
    if start is not None:
        coefficients[: len(start)] = start
    model = _Likelihood(design, status, curvature, left_out)
    coefficients, cost, (risks, _), last_step = minimise(
        coefficients,
        model.evaluate,
        model.propose,
        settled=_SETTLED,
        most_steps=_MOST_STEPS,
        most_halvings=_MOST_HALVINGS,
    )
    if last_step is None:
        return LogisticFit(coefficients, np.nan, risks, model.curvature)
    deviance = cost - last_step.gain - RIDGE * float(coefficients @ coefficients)
    return LogisticFit(coefficients + last_step.change, deviance, risks, model.curvature)


def _extended(curvature: np.ndarray | None, design: Design, risks: np.ndarray) -> np.ndarray:
    """Give `curvature` rows and columns for the terms that it lacks, which are the last of the design's own."""
    if curvature is None:
        return information(design, risks)
    known = len(curvature)
    matrix = RIDGE * np.eye(len(design))
    weights, new_terms = risks * (1 - risks), design.own[known - len(design.shared.rows) :]
    for start in range(0, len(new_terms), _TERMS_AT_ONCE):
        matrix[known + start :][:_TERMS_AT_ONCE] += design.inner(new_terms[start:][:_TERMS_AT_ONCE] * weights)
    matrix[:known] = np.hstack([curvature, matrix[known:, :known].T])
    return matrix
