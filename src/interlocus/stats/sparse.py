"""This module corrects the tail of G2 in a sparse table, where the chi-square distribution can be too hopeful."""

import functools

import numpy as np
from scipy import special

from interlocus.stats.design_matrix import orthonormal_basis
from interlocus.stats.tails import log_chi2_tail

_FEW = 5  # expected cases or controls: the usual limit for trusting a chi-square
_BINS = 4096  # into which the range of the deviance is cut, to add up the cells by convolution


def sparse_cells(expected: np.ndarray) -> np.ndarray:
    """Mark the cells of expected[..., status, cell] that hold samples, yet expect few of one status."""
    return (expected.min(-2) < _FEW) & (expected.sum(-2) > 0.5)


def _tilted_deviances(size: int, share: float, width: float) -> np.ndarray:
    """Return the chance of each bin of a binomial cell's deviance D, times exp(D / 2) against underflow."""
    count = np.arange(min(size, 2 * _FEW + int(width * _BINS)) + 1)
    entropy = special.xlogy(count, count / size) + special.xlogy(size - count, 1 - count / size)
    deviance = 2 * (entropy - count * np.log(share) - (size - count) * np.log1p(-share))
    tilted = np.exp(entropy - np.log(size + 1) - special.betaln(count + 1, size - count + 1))
    bins = np.rint(np.maximum(deviance, 0) / width).astype(np.int64)
    return np.bincount(bins[bins < _BINS], tilted[bins < _BINS], _BINS)


def _convolved(chances: np.ndarray, of_cell: np.ndarray) -> np.ndarray:
    """Add one cell's deviance to a distribution. It takes few values, so only those bins are visited."""
    both = np.zeros(_BINS)
    for shift in np.flatnonzero(of_cell).tolist():
        both[shift:] += of_cell[shift] * chances[: _BINS - shift]
    return both


def log_sparse_tail(statistic: float, df: int, expected: np.ndarray) -> float:
    """Return ln P(G2 >= statistic) for the null fit expected[status, cell]. It is never below the chi-square's.

    A small cell hardly moves the fit, so it adds its own deviance to G2. Each such cell therefore takes the place of
    one degree of freedom, with its exact binomial distribution.
    """
    approximate = float(log_chi2_tail(statistic, df))
    rarer, sizes = expected.min(0), expected.sum(0)
    is_small = sparse_cells(expected) & (rarer > 1e-9)
    smallest_first = np.argsort(rarer, kind="stable")
    cells = [cell for cell in smallest_first if is_small[cell]][:df]
    if not cells or not statistic > 0:
        return approximate
    width = (statistic + 40) / _BINS
    each = (_tilted_deviances(round(sizes[cell]), rarer[cell] / sizes[cell], width) for cell in cells)
    tilted = functools.reduce(_convolved, each)
    bins = np.flatnonzero(tilted)
    short = statistic - bins * width
    if df > len(cells):
        rest = log_chi2_tail(np.maximum(short, 0), df - len(cells))
    else:
        rest = np.where(short <= width * df / 2, 0.0, -np.inf)
    exact = float(special.logsumexp(np.log(tilted[bins]) - bins * width / 2 + rest))
    return min(0.0, max(approximate, exact))


def excess_of_cells(variances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return what each cell adds to a model's mean deviance, for each unit of its squared leverage.

    A cell of variance v = n p (1 - p) and leverage h adds about h^2 (1 - p (1 - p)) / 6v, as in Cordeiro (1983) for
    even odds or a leverage of 1. The true excess peaks near v = 1, and then fades.
    """
    shares = variances / np.maximum(sizes, 1e-9)
    return (1 - shares) / (6 * np.maximum(variances, 1)) * np.minimum(2 * variances, 1) ** 2


def bartlett_factor(expected: np.ndarray, given: np.ndarray, tested: np.ndarray, df: int) -> float:
    """Return the mean of a likelihood ratio over its df, for terms [term, cell] and the fit expected[status, cell]."""
    sizes = np.maximum(expected.sum(0), 1e-9)
    variances = expected.prod(0) / sizes
    excess = excess_of_cells(variances, sizes)
    without, whole = (
        (orthonormal_basis(terms * np.sqrt(variances)) ** 2).sum(0) for terms in (given, np.vstack([given, tested]))
    )
    return 1 + float((whole**2 - without**2) @ excess) / df
