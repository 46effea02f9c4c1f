"""Tail probabilities, held as natural logarithms so that none underflows.

The false discovery rate over independent findings (Benjamini and Hochberg 1995).

A corrected P that is not capped at 1 is the number of chance findings that are expected at that level. Over the number
that were found there, it estimates the share that is false. Here all three are held as logarithms.

Intervals for a share.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_LEAST_FLOAT = 1e-300
_FAR = 1e-280  # below this, SciPy's tails near the floats' end and lose digits
_LEAST_LOG = -600.0  # of a P that SciPy is asked to invert
_TERMS = 40  # of a continued fraction, which needs few so far out


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> np.ndarray:
    """ln P(chi-square >= statistic). With df 0 there is no test, and the result is NaN.

    >>> float(log_chi2_tail(2000.0, 2))
    -1000.0
    """
    x, shape = np.broadcast_arrays(np.asarray(statistic, float) / 2, np.asarray(df, float) / 2)
    p = _upper_gamma(shape, x)
    log_p = np.array(np.log(np.maximum(p, _LEAST_FLOAT)))
    far = p < _FAR
    if far.any():
        x, shape = x[far], shape[far]
        fraction = np.zeros_like(x)
        for k in range(_TERMS, 0, -1):  # Legendre's continued fraction
            fraction = k * (shape - k) / (x + 2 * k + 1 - shape + fraction)
        log_p[far] = shape * np.log(x) - x - special.gammaln(shape) - np.log(x + 1 - shape + fraction)
    return log_p


def _upper_gamma(shape: np.ndarray, x: np.ndarray) -> np.ndarray:
    """On 1 df, SciPy's general function is a hundred times slower than the normal tail."""
    if (shape == 0.5).all() and not (x < 0).any():
        return special.erfc(np.sqrt(x))
    return special.gammaincc(np.where(shape > 0, shape, np.nan), x)


def log_f_tail(statistic: ArrayLike, df: ArrayLike, residual_df: ArrayLike) -> np.ndarray:
    """ln P(F >= statistic). With either df 0 there is no test, and the result is NaN.

    >>> round(float(log_f_tail(1000.0, 2, 2000)), 3)
    -693.147
    """
    f, added, left = np.broadcast_arrays(*(np.asarray(each, float) for each in (statistic, df, residual_df)))
    p = special.fdtrc(np.where((added > 0) & (left > 0), added, np.nan), left, f)
    log_p = np.array(np.log(np.maximum(p, _LEAST_FLOAT)))
    far = p < _FAR
    if far.any():
        a, b, ratio = left[far] / 2, added[far] / 2, f[far] * added[far] / left[far]
        x, fraction = 1 / (1 + ratio), np.zeros_like(ratio)
        for k in range(_TERMS, 0, -1):  # the continued fraction of the incomplete beta function (DLMF 8.17.22)
            fraction = k * (b - k) * x / ((a + 2 * k - 1) * (a + 2 * k)) / (1 + fraction)
            fraction = -(a + k - 1) * (a + b + k - 1) * x / ((a + 2 * k - 2) * (a + 2 * k - 1)) / (1 + fraction)
        leading = b * np.log(ratio) - (a + b) * np.log1p(ratio) - np.log(a) - special.betaln(a, b)
        log_p[far] = leading - np.log1p(fraction)
    return log_p


def chi2_cut(log_p: float, df: ArrayLike) -> np.ndarray:
    """The statistic whose tail is `log_p`, or a little less."""
    degrees = np.asarray(df, float)
    # Past the floats' range the tail falls at a rate of about a half, and never faster than 1 / 1.998.
    return special.chdtri(degrees, np.exp(min(max(log_p, _LEAST_LOG), 0.0))) + 1.998 * max(_LEAST_LOG - log_p, 0.0)


def f_share_cut(log_p: float, df: ArrayLike, residual_df: ArrayLike) -> np.ndarray:
    """The share A / (A + R) of the added and the residual sums of squares whose tail is `log_p`, or a little less."""
    a, b = np.asarray(residual_df, float) / 2, np.asarray(df, float) / 2
    rest = special.betaincinv(a, b, np.exp(min(max(log_p, _LEAST_LOG), 0.0)))
    # Past the floats' range the tail falls as rest ** a does. On 1 df it falls faster, by under the root of the share.
    rest *= np.exp(np.minimum(log_p - _LEAST_LOG - np.log1p(-rest * (rest < 1)) / 2, 0.0) / a)
    return np.maximum(1 - rest - np.finfo(float).eps, 0.0)


def log_q(log_expected: ArrayLike, of_findings: ArrayLike) -> np.ndarray:
    """The least rate at which each would be a finding, beside the independent findings of these ln P.

    >>> np.exp(log_q(np.log([0.01, 0.09, 0.12, 2.0]), np.log([0.01, 0.09, 0.12]))).round(3)
    array([0.01, 0.04, 0.04, 0.5 ])
    """
    own, found = np.asarray(log_expected, float), np.sort(np.asarray(of_findings, float))
    rates = np.append(found - np.log1p(np.arange(len(found))), 0.0)
    better = np.searchsorted(found, own)
    return np.minimum(np.minimum.accumulate(rates[::-1])[::-1][better], own - np.log1p(better))


Z_95 = 1.959963984540054


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% score interval, which holds its level at shares near 0 and 1."""
    centre = (successes + Z_95**2 / 2) / (trials + Z_95**2)
    half = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4) / (trials + Z_95**2)
    return round(centre - half, 12) + 0.0, round(centre + half, 12)
