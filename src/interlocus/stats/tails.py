"""Tail probabilities, held as natural logarithms so that none underflows."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> np.ndarray:
    """ln P(chi-square >= statistic). With df 0 there is no test, and the result is NaN.

    >>> float(log_chi2_tail(2000.0, 2))
    -1000.0
    """
    x, shape = np.broadcast_arrays(np.asarray(statistic, float) / 2, np.asarray(df, float) / 2)
    p = special.gammaincc(np.where(shape > 0, shape, np.nan), x)
    log_p = np.array(np.log(np.maximum(p, 1e-300)))
    far = p < 1e-280
    if far.any():
        x, shape = x[far], shape[far]
        fraction = np.zeros_like(x)
        for k in range(40, 0, -1):  # Legendre's continued fraction, which needs few terms this far out
            fraction = k * (shape - k) / (x + 2 * k + 1 - shape + fraction)
        log_p[far] = shape * np.log(x) - x - special.gammaln(shape) - np.log(x + 1 - shape + fraction)
    return log_p


def chi2_cut(log_p: float, df: ArrayLike) -> np.ndarray:
    """The statistic whose tail is `log_p`, or a little less."""
    degrees = np.asarray(df, float)
    floor = -600.0
    # Past the floats' range the tail falls at a rate of about a half, and never faster than this.
    return special.chdtri(degrees, np.exp(min(max(log_p, floor), 0.0))) + 1.998 * max(floor - log_p, 0.0)
