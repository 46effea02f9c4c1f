"""The statistics of a meta-analysis need only each cohort's estimates, as arrays [cohort, pair] with NaN for none.

Estimates join by inverse variance, with Cochran's Q. Cohorts that share samples have correlated estimates, and the
joined variance allows for that (Lin and Sullivan 2009).
"""

import math
from typing import NamedTuple

import numpy as np

from interlocus.data.linkage import SAME_LOCUS
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.checks.scale import CURVE_LEVEL, MOST_OWN_SHARE


class Joined(NamedTuple):
    """These are the joined estimates [pair]."""

    beta: np.ndarray
    se: np.ndarray
    cohorts: np.ndarray
    log_p_heterogeneity: np.ndarray
    i2: np.ndarray
    overlap: np.ndarray  # the variance, over what it would be if no samples were shared


def inverse_variance(beta: np.ndarray, se: np.ndarray, correlations: np.ndarray) -> Joined:
    """Join estimates whose errors have these `correlations` [cohort, cohort].

    >>> joined = inverse_variance(np.array([[1.0], [3.0]]), np.ones((2, 1)), np.eye(2))
    >>> float(joined.beta[0]), round(float(joined.se[0]), 3), float(joined.i2[0])
    (2.0, 0.707, 0.5)
    """
    is_given = np.isfinite(beta) & (se > 0)
    precisions, beta = np.where(is_given, 1 / np.where(is_given, se, 1), 0), np.where(is_given, beta, 0)
    cohorts = is_given.sum(0)
    total = np.where(cohorts > 0, (precisions**2).sum(0), np.nan)
    mean = (precisions**2 * beta).sum(0) / total
    overlap = (precisions * (correlations @ precisions)).sum(0) / total
    q = (precisions**2 * (beta - mean) ** 2).sum(0)
    i2 = np.where(cohorts > 1, (1 - (cohorts - 1) / np.maximum(q, 1e-300)).clip(0), np.nan)
    return Joined(
        mean, np.sqrt(overlap / total), cohorts, log_chi2_tail(q, cohorts - 1), i2, np.nan_to_num(overlap, nan=1)
    )


def beside_the_curve(beta: np.ndarray, se: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return each pair's chi-square beside a curve that the other pairs show, or NaN where they show none.

    If loci add on one scale and the trait is seen on another, every pair's product has the same multiple of the product
    of its main effects (Tukey 1949). That product is `expected`, and is 0 for a pair that is not to count.
    """
    is_given = np.isfinite(beta * expected) & (se > 0)
    weights, beta, expected = (np.where(is_given, each, 0) for each in (1 / se**2, beta, expected))
    own_information, own_score = weights * expected**2, weights * expected * beta
    information = np.maximum(own_information.sum() - own_information, 1e-300)
    multiples = (own_score.sum() - own_score) / information
    is_shown = log_chi2_tail(multiples**2 * information, 1) < CURVE_LEVEL
    could_be_shown = own_information <= MOST_OWN_SHARE * own_information.sum()
    beside = (beta - multiples * expected) ** 2 / (se**2 + expected**2 / information)
    return np.where(is_shown & could_be_shown, beside, math.nan)


def leads_by_ld(pairs: np.ndarray, r2: np.ndarray) -> np.ndarray:
    """Return the row of each pair's lead, for pairs[pair, 2] that come best first and the SNPs' r2[snp, snp]."""
    is_one_locus = r2 >= SAME_LOCUS
    leads = np.full(len(pairs), -1)
    left = np.arange(len(pairs))
    while len(left):
        (first, second), (ones, others) = is_one_locus[pairs[left[0]]], pairs[left].T
        joins = (first[ones] & second[others]) | (first[others] & second[ones])
        leads[left[joins]] = left[0]
        left = left[~joins]
    return leads
