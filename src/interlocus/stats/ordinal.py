"""This module fits the cumulative probit (McCullagh 1980): a normal liability, cut into ordered classes.

    P(class <= k) = Phi(threshold_k - x'b)

It asks only the order of the values. So it can undo a floor, a ceiling or a coarse score, which no transform can.
"""

import numpy as np
from scipy import optimize, special

from interlocus.stats.design_matrix import Design
from interlocus.stats.logistic import RIDGE
from interlocus.stats.newton import Step, minimise

_CLASSES = 12  # more add little information, and leave few samples in each
_MOST_STEPS = 50  # after which the fit is taken as it stands
_MOST_HALVINGS = 30  # a step is then a billionth of itself
_SETTLED = 1e-4  # a gain in deviance that is too small to matter to a test
_FAR = 30.0  # stands for an infinite threshold


def quantile_classes(values: np.ndarray) -> np.ndarray:
    """Put each value in a quantile class, numbered from 0 without gaps.

    Tied values stay together, and many of them are a class of their own.
    """
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(values)
    return np.unique((middles * _CLASSES).astype(int), return_inverse=True)[1][places]


def _chances(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return P(low < Z < high) for a standard normal Z, taken in the nearer tail, where it keeps its digits."""
    flip = np.where(low > 0, -1, 1)
    return np.maximum(flip * (special.ndtr(flip * high) - special.ndtr(flip * low)), 1e-300)


def _derivatives(
    design: Design, classes: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient of the log likelihood, and its information. Threshold k is the high bound of class k."""
    fall, rise = np.exp(-np.square([low, high]) / 2) / np.sqrt(2 * np.pi) / _chances(low, high)
    of_low = fall * (fall - low)
    of_high = rise * (rise + high)
    of_both = -rise * fall

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(classes, values)

    beside = np.diag(summed(of_both)[1:-1], 1)
    of_thresholds = np.diag(summed(of_high)[:-1] + summed(of_low)[1:]) + beside + beside.T
    cuts = np.arange(classes.max())[:, None]
    mixed = -design.inner((classes == cuts) * (of_high + of_both) + (classes == cuts + 1) * (of_low + of_both))
    of_terms = design.products(np.maximum(of_low + of_high + 2 * of_both, 0))
    gradient = np.concatenate([summed(rise)[:-1] - summed(fall)[1:], design.inner(fall - rise)])
    return gradient, np.block([[of_thresholds, mixed], [mixed.T, of_terms]])


def fit_probit(design: Design, classes: np.ndarray, start: np.ndarray | None = None) -> tuple[float, np.ndarray]:
    """Fit the cumulative probit. Return its deviance, and its thresholds followed by its coefficients.

    `start` holds the leading parameters. The ridge settles how the thresholds and a constant term share their part.
    """
    cuts = classes.max()
    if not cuts:
        return 0.0, np.zeros(len(design))
    if start is None:
        start = special.ndtri(np.cumsum(np.bincount(classes))[:-1] / len(classes))
    start = np.pad(start, (0, cuts + len(design) - len(start)))

    def evaluate(parameters: np.ndarray) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
        thresholds = np.pad(parameters[:cuts], 1)
        liabilities = design.combined(parameters[cuts:])
        low = np.where(classes > 0, thresholds[classes] - liabilities, -_FAR)
        high = np.where(classes < cuts, thresholds[classes + 1] - liabilities, _FAR)
        return -2 * float(np.log(_chances(low, high)).sum()) + RIDGE * float(parameters @ parameters), (low, high)

    def propose(parameters: np.ndarray, bounds: tuple[np.ndarray, np.ndarray]) -> Step:
        gradient, information = _derivatives(design, classes, *bounds)
        gradient -= RIDGE * parameters
        change = np.linalg.solve(information + RIDGE * np.eye(len(gradient)), gradient)
        return Step(change, change @ gradient)

    fit = minimise(start, evaluate, propose, settled=_SETTLED, most_steps=_MOST_STEPS, most_halvings=_MOST_HALVINGS)
    return fit.cost - RIDGE * float(fit.parameters @ fit.parameters), fit.parameters


def fit_tilted(terms: Design, classes: np.ndarray, values: np.ndarray) -> float:
    """Return the deviance of a normal trait of which only some values were sampled (Rathouz and Gao 2009).

        ln P(class k) = a_k + m_k x'b + constant, for the classes' mean values m.

    A normal trait follows this with the b of its linear model. To type only some of its values changes the a alone.
    """
    sizes = np.bincount(classes)
    size = len(classes)
    design = terms.orthonormal() * size**0.5  # on which the search is quick
    means = (np.bincount(classes, values) / sizes - values.mean()) / values.std()
    observed = np.concatenate([sizes, design @ means[classes]])

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = parameters[: len(sizes), None] + means[:, None] * (parameters[len(sizes) :] @ design)
        totals = special.logsumexp(logits, axis=0)
        chances = np.exp(logits - totals)
        expected = np.concatenate([chances.sum(1), design @ (means @ chances)])
        return (totals.sum() - observed @ parameters) / size, (expected - observed) / size

    start = np.pad(np.log(sizes), (0, len(design)))
    return 2 * size * optimize.minimize(cost, start, jac=True, method="BFGS", options={"gtol": 1e-3 / size**0.5}).fun
