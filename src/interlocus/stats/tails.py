"""This module turns test statistics into P values, false discovery rates and intervals.

Every P is held as its natural logarithm, so that none underflows.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

Z_95 = 1.959963984540054  # the normal quantile that leaves 2.5% in each tail
_LEAST_FLOAT = 1e-300  # keeps a logarithm finite until the far tail replaces it
_FAR = 1e-280  # below this, SciPy's tails near the floats' end and lose digits
_LEAST_LOG = -600.0  # of a P that SciPy is asked to invert
_TERMS = 40  # of a continued fraction, which needs few so far out


class FTest(NamedTuple):
    """An F test compares two nested linear models. The fields are numbers, or arrays with one entry for each test.

        F = (added sum of squares / df) / (residual sum of squares / residual_df)

    >>> round(float(FTest(1000.0, 2, 2000).log_p), 3)
    -693.147
    """

    statistic: Any
    df: Any  # the rank that the larger model adds
    residual_df: Any  # the samples, less the rank of the larger model

    @classmethod
    def of_sums(cls, added: Any, residual: Any, df: Any, residual_df: Any) -> "FTest":
        """Make the test from the sum of squares that the larger model adds, and the sum that it leaves."""
        return cls(added / np.maximum(df, 1) / residual * residual_df, df, residual_df)

    @property
    def log_p(self) -> np.ndarray:
        """Return ln P, which is NaN where either df is 0."""
        return log_f_tail(self.statistic, self.df, self.residual_df)

    def as_chi_square(self, nominal_df: int) -> float:
        """Return the chi-square on `nominal_df` that has the P of this single test.

        Empty cells can lower the test's own df below `nominal_df`, and F is exact there too.
        """
        return float(chi2_cut(float(self.log_p), nominal_df))


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> np.ndarray:
    """Return ln P(chi-square >= statistic). With df 0 there is no test, and the result is NaN.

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
    """Return the regularised upper gamma function. On 1 df the normal tail is a hundred times quicker."""
    if (shape == 0.5).all() and not (x < 0).any():
        return special.erfc(np.sqrt(x))
    return special.gammaincc(np.where(shape > 0, shape, np.nan), x)


def log_f_tail(statistic: ArrayLike, df: ArrayLike, residual_df: ArrayLike) -> np.ndarray:
    """Return ln P(F >= statistic). With either df 0 there is no test, and the result is NaN.

    >>> round(float(log_f_tail(1000.0, 2, 2000)), 3)
    -693.147
    """
    f, added, left = np.broadcast_arrays(*(np.asarray(each, float) for each in (statistic, df, residual_df)))
    p = special.fdtrc(np.where((added > 0) & (left > 0), added, np.nan), left, f)
    log_p = np.array(np.log(np.maximum(p, _LEAST_FLOAT)))
    far = p < _FAR
    if far.any():
        a, b = left[far] / 2, added[far] / 2
        ratio = f[far] * added[far] / left[far]
        x = 1 / (1 + ratio)
        fraction = np.zeros_like(ratio)
        for k in range(_TERMS, 0, -1):  # the continued fraction of the incomplete beta function (DLMF 8.17.22)
            fraction = k * (b - k) * x / ((a + 2 * k - 1) * (a + 2 * k)) / (1 + fraction)
            fraction = -(a + k - 1) * (a + b + k - 1) * x / ((a + 2 * k - 2) * (a + 2 * k - 1)) / (1 + fraction)
        leading = b * np.log(ratio) - (a + b) * np.log1p(ratio) - np.log(a) - special.betaln(a, b)
        log_p[far] = leading - np.log1p(fraction)
    return log_p


def chi2_cut(log_p: float, df: ArrayLike) -> np.ndarray:
    """Return the chi-square whose tail is `log_p`, or a little less."""
    degrees = np.asarray(df, float)
    # Past the floats' range the tail falls at a rate of about a half, and never faster than 1 / 1.998.
    return special.chdtri(degrees, np.exp(min(max(log_p, _LEAST_LOG), 0.0))) + 1.998 * max(_LEAST_LOG - log_p, 0.0)


def f_share_cut(log_p: float, df: ArrayLike, residual_df: ArrayLike) -> np.ndarray:
    """Return the share A / (A + R) whose tail is `log_p`, or a little less.

    A is the added sum of squares of an F test, and R the residual one.
    """
    a, b = np.asarray(residual_df, float) / 2, np.asarray(df, float) / 2
    rest = special.betaincinv(a, b, np.exp(min(max(log_p, _LEAST_LOG), 0.0)))
    # Past the floats' range the tail falls as rest ** a does. On 1 df it falls faster, by under the root of the share.
    rest *= np.exp(np.minimum(log_p - _LEAST_LOG - np.log1p(-np.where(rest < 1, rest, 0.0)) / 2, 0.0) / a)
    return np.maximum(1 - rest - np.finfo(float).eps, 0.0)


def log_q(log_expected: ArrayLike, of_findings: ArrayLike) -> np.ndarray:
    """Return ln q, the least false discovery rate at which each test would be a finding (Benjamini and Hochberg 1995).

    A corrected P that is not capped at 1 is the number of chance findings that are expected at that level. Over the
    number that were found there, it estimates the share that is false. `log_expected` holds the logarithm of that P for
    the tests in question, and `of_findings` holds it for the independent findings.

    >>> np.exp(log_q(np.log([0.01, 0.09, 0.12, 2.0]), np.log([0.01, 0.09, 0.12]))).round(3)
    array([0.01, 0.04, 0.04, 0.5 ])
    """
    own = np.asarray(log_expected, float)
    found = np.sort(np.asarray(of_findings, float))
    rates = np.append(found - np.log1p(np.arange(len(found))), 0.0)
    better = np.searchsorted(found, own)
    least_further_down = np.minimum.accumulate(rates[::-1])[::-1]
    return np.minimum(least_further_down[better], own - np.log1p(better))


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return Wilson's 95% score interval for a share, which holds its level near 0 and 1."""
    centre = (successes + Z_95**2 / 2) / (trials + Z_95**2)
    half = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4) / (trials + Z_95**2)
    return round(centre - half, 12) + 0.0, round(centre + half, 12)
