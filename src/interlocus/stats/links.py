"""This module fits a case-control table with no interaction, on a scale other than the log odds.

The scales are the powers of the odds, from 0 (they multiply) to 1 (they add), a normal liability, and the log of
the risk.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from interlocus.stats.newton import Step, minimise

# From a linear predictor to the log odds, with its first two derivatives. NaN where it gives no odds.
Link = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]

_PSEUDO_COUNT = 0.01  # keeps the best fit off odds of 0, where Newton's method would stall
_MOST_STEPS = 100  # after which the fit is taken as it stands
_MOST_HALVINGS = 40  # a step is then a trillionth of itself
_SETTLED = 1e-5  # a gain in deviance that is too small to matter to a test


def power_link(power: float) -> Link:
    """Return Box and Cox's link, (odds^power - 1) / power, for the odds relative to the whole table's."""

    def link(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        base = np.where(power * linear > -1, 1 + power * linear, np.nan)
        log_odds = np.log(base) / power if power else linear
        return log_odds, 1 / base, -power / base**2

    return link


def liability_link(prevalence: float) -> Link:
    """Return the probit link in a population of this prevalence. Sampling more cases multiplies all odds alike."""

    def link(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        z = linear + special.ndtri(prevalence)
        log_density = -(z**2) / 2 - math.log(2 * math.pi) / 2
        below = special.log_ndtr(z)
        above = special.log_ndtr(-z)
        rise, fall = np.exp(log_density - below), np.exp(log_density - above)
        return below - above - special.logit(prevalence), rise + fall, (rise + fall) * (fall - rise - z)

    return link


def log_risk_link(prevalence: float) -> Link:
    """Return the link under which risks multiply, in a population of this prevalence."""

    def link(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log_risk = linear + math.log(prevalence)
        spared = -np.expm1(np.where(log_risk < 0, log_risk, np.nan))
        return log_risk - np.log(spared) - special.logit(prevalence), 1 / spared, (1 - spared) / spared**2

    return link


def deviance_on(link: Link, counts: np.ndarray, terms: np.ndarray) -> float:
    """Return the least deviance of counts[status, cell] for a linear predictor in terms[term, cell]."""
    occupied = counts.sum(0) > 0
    controls, cases = counts[:, occupied] + _PSEUDO_COUNT
    terms = terms[:, occupied]
    sizes = controls + cases
    overall_log_odds = math.log(cases.sum() / controls.sum())
    saturated = float((special.xlogy(cases, cases / sizes) + special.xlogy(controls, controls / sizes)).sum())

    def evaluate(linear: np.ndarray) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
        """Return the deviance, and the gradient and curvature of the log likelihood in each cell's predictor."""
        log_odds, slope, bend = link(linear)
        if np.isnan(log_odds).any():
            return math.inf, (slope, bend)
        log_odds = log_odds + overall_log_odds
        risks = special.expit(log_odds)
        excess = cases - sizes * risks
        information = sizes * risks * (1 - risks) * slope**2
        deviance = 2 * (saturated - float(cases @ log_odds - sizes @ np.logaddexp(0, log_odds)))
        # The likelihood need not be concave, so its curvature is kept above a tenth of the expected.
        return deviance, (excess * slope, np.maximum(information - excess * bend, information / 10))

    def propose(linear: np.ndarray, derivatives: tuple[np.ndarray, np.ndarray]) -> Step:
        """Take the step within the span of the terms, by weighted least squares."""
        gradient, curvature = derivatives
        root = np.sqrt(curvature) + 1e-12
        change = np.linalg.lstsq((terms * root).T, gradient / root)[0] @ terms
        return Step(change, change @ gradient)

    start = np.zeros(len(sizes))
    fit = minimise(start, evaluate, propose, settled=_SETTLED, most_steps=_MOST_STEPS, most_halvings=_MOST_HALVINGS)
    return max(fit.cost, 0.0)
