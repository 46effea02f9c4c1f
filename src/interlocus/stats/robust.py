"""This test of a linear model holds under unequal variances and outliers, and still grows with a large effect.

A test's scores are s = C y, for contrasts C [df, sample]. The F test takes every sample's noise to be normal, with one
variance. Here instead:

1. Noise is measured about each cell's own mean, so that the effect under test is no part of it.
2. Its variance v may differ with each factor's class, and then by cell. Where the spreads clearly differ (Levene 1960)
   each group keeps its own, at a cost in degrees of freedom (Satterthwaite 1946). Otherwise they are drawn towards
   each other. The statistic is Q = s' (C diag(v) C')^-1 s. A test may rest on one noisy family, which no cell shows,
   so v first follows the samples' weight in the test, if it clearly does.
3. The tail of Q is that of the observed noise, by a saddlepoint approximation (Robinson, Ronchetti and Young 2003), if
   that is heavier than the normal. So a few outliers in a rare cell count for no more than their chance of being there.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from interlocus.stats.factors import Factors

LEAST_FOR_A_MEAN = 5  # samples. In a smaller cell an effect cannot be told from outliers, so it counts as noise
UNEQUAL = 0.01  # the P at which spreads clearly differ
# Beside a group's own variance, the common one counts as so many samples.
WEIGHT_IF_EQUAL = 50  # so that a small group's chance spread hardly shows
WEIGHT_IF_UNEQUAL = 2  # so that a group keeps its own, and a lone sample still has one
_TILTS = np.linspace(-12, 12, 96)  # in standard deviations. None is 0
_MOST_VALUES = 512  # that stand for the noise. The outer quarters of them are its extremes themselves


class Robust(NamedTuple):
    """This is the outcome of `robust_test`."""

    statistic: float  # a chi-square, if the variances were known
    variance_df: float  # how well they are known
    variance_ratio: float  # of the scores in their observed direction, over what equal variances would give


def _within_cells(residuals: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return the residuals about their cell's own mean, scaled up for the degree of freedom that it takes."""
    sizes = np.bincount(cells)
    means = np.bincount(cells, residuals) / np.maximum(sizes, 1)
    own_sizes = sizes[cells]
    centred = (residuals - means[cells]) * np.sqrt(own_sizes / np.maximum(own_sizes - 1, 1))
    return np.where(own_sizes < LEAST_FOR_A_MEAN, residuals, centred)


def _spreads_differ(noise: np.ndarray, groups: np.ndarray) -> bool:
    """Say whether the noise's absolute size clearly differs between the groups, by Levene's test."""
    sizes = np.bincount(groups)
    spreads = np.abs(noise) - np.abs(noise).mean()
    between = (np.bincount(groups, spreads) ** 2 / np.maximum(sizes, 1)).sum()
    df = np.count_nonzero(sizes) - 1
    return bool(df and between > special.chdtri(df, UNEQUAL) * spreads.var())


def _variances(noise: np.ndarray, groupings: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return each sample's variance, for noise of variance 1, and the groupings in which it clearly differs."""
    variances = np.ones(len(noise))
    unequal = []
    for groups in groupings:
        scaled = noise / np.sqrt(variances)
        weight = WEIGHT_IF_EQUAL
        if _spreads_differ(scaled, groups):
            unequal.append(groups)
            weight = WEIGHT_IF_UNEQUAL
        variances *= ((np.bincount(groups, scaled**2) + weight) / (np.bincount(groups) + weight))[groups]
    return variances, unequal


def _by_weight(contrasts: np.ndarray) -> np.ndarray:
    """Put the samples in classes by their weight in the test. Each class has e times the weight of the last."""
    weights = (contrasts**2).sum(0)
    return np.log(np.maximum(weights / weights.mean(), 0.5) / 0.3).astype(int)


def _variance_df(shares: np.ndarray, unequal: list[np.ndarray]) -> float:
    """Return Satterthwaite's degrees of freedom, from each sample's share of the scores' variance."""
    uncertainties = [
        (np.bincount(groups, shares) ** 2 / (np.bincount(groups) + WEIGHT_IF_UNEQUAL - 1)).sum() for groups in unequal
    ]
    return 1 / max(uncertainties) if uncertainties else np.inf


def _cumulants(noise: np.ndarray) -> np.ndarray:
    """Return K(t) / t^2 at _TILTS, for K(t) = ln mean(exp(t noise)). It is smooth, and a half for normal noise."""
    values = np.sort((noise - noise.mean()) / noise.std())
    sizes = np.ones(len(noise))
    if len(values) > _MOST_VALUES:
        ends = _MOST_VALUES // 4
        middle = np.searchsorted(values, np.linspace(values[ends], values[-ends], 2 * ends))
        starts = np.unique(np.concatenate([np.arange(ends), middle, np.arange(len(values) - ends, len(values))]))
        sizes = np.add.reduceat(sizes, starts)
        values = np.add.reduceat(values, starts) / sizes
    exponents = np.outer(_TILTS, values)
    largest = exponents.max(1)
    return (largest + np.log(np.exp(exponents - largest[:, None]) @ sizes / len(noise))) / _TILTS**2


def _saddlepoint(statistic: float, weights: np.ndarray, noise: np.ndarray) -> float:
    """Return 2 max(t Q - sum K(t w)), for the weights w that make Q of the noise. For normal noise it is Q itself."""
    cumulants = _cumulants(noise)

    def bound(tilt: float) -> float:
        return 2 * (tilt * statistic - tilt**2 * float(weights**2 @ np.interp(tilt * weights, _TILTS, cumulants)))

    if bound(1) >= statistic:
        return statistic
    best = optimize.minimize_scalar(lambda tilt: -bound(tilt), bounds=(0, 2), options={"xatol": 0.01})
    return min(-best.fun, statistic)


def robust_test(scores: np.ndarray, contrasts: np.ndarray, residuals: np.ndarray, factors: Factors) -> Robust:
    """Test the `scores` [df], which are standard normal if variances are equal.

    `contrasts` [df, sample] are orthonormal rows, and `residuals` [sample] are those of the model without the tested
    terms.
    """
    noise = _within_cells(residuals, factors.noise_cells)
    ordinary = float(scores @ scores)
    if ordinary < 1e-9 or noise @ noise < 1e-12 * (residuals @ residuals):  # no evidence, or no noise
        return Robust(ordinary, np.inf, 1.0)
    noise = noise / np.sqrt(np.mean(noise**2))
    classes = _by_weight(contrasts)
    # With dosages, part of an effect lies within the cells, and most where the weight is.
    without_effect = _within_cells(residuals - contrasts @ residuals @ contrasts, factors.noise_cells)
    groupings = factors.groupings
    if _spreads_differ(without_effect, classes):
        groupings = [classes, *groupings]
    variances, unequal = _variances(noise, groupings)
    direction = np.linalg.solve((contrasts * variances) @ contrasts.T, scores)
    statistic = float(direction @ scores)
    weights = direction @ contrasts * np.sqrt(variances)
    return Robust(
        _saddlepoint(statistic, weights, noise / np.sqrt(variances)),
        _variance_df(weights**2 / statistic, unequal),
        ordinary / statistic,
    )
