"""Inflation is how far the tests of random SNPs still exceed chance given the null model, as they do among relatives.

Refitted statistics are divided by that of pairs, as in genomic control.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.data.genotypes import Genotypes, runs
from interlocus.models.ancestry import Ancestry
from interlocus.models.markers import spread, standardised
from interlocus.models.regression import Regression

_MOST_SNPS = 400  # They give 80,000 pairs, and so the inflation to 0.005.
_LEAST_SNPS = 128  # A biobank takes fewer, to save time and memory.
_MOST_CALLS = 1 << 24  # of those SNPs
_MOST_SAMPLES = 4096  # at once, which is a whole number of words
_LEAST_TESTS = 20  # From fewer, the estimate would be uncertain by a third.
_LEEWAY = 2  # Relatives may also have the larger residuals.

# These describe |z| for a standard normal z, which passes the last once in 2,000.
_MEAN_SIZE = math.sqrt(2 / math.pi)
_MEDIAN_SIZE = 0.6745
_LARGEST_SIZE = 3.5

# An inflation from n tests has these relative standard errors over the root of n, by their mean size or their median.
_ERROR_OF_MEAN = 1.51
_ERROR_OF_MEDIAN = 2.33


def _is_clear(inflation: float, tests: int, error: float) -> bool:
    """Say whether the inflation is three standard errors above 1. Left-over LD makes those about two true ones."""
    return inflation > 1 + 3 * error / math.sqrt(tests)


@dataclasses.dataclass(frozen=True, eq=False)
class PairInflation:
    """This holds sums over the pairs of some pruned SNPs, each as [region of one SNP, region of the other]."""

    sizes: np.ndarray  # of the product test's |z|
    linkage: np.ndarray  # of n r squared
    tests: np.ndarray  # of 1

    def without(self, regions: Collection[int] = ()) -> float:
        """Return the inflation away from these regions, since a true interaction would raise the tests near it.

        Many small true interactions raise all tests. But relatives also correlate unlinked SNPs, by as much as they
        could inflate the tests if their traits were equal. So that correlation bounds what is put down to them.
        """
        is_kept = ~np.isin(np.arange(len(self.tests)), list(regions))
        kept = np.ix_(is_kept, is_kept)
        tests = int(self.tests[kept].sum())
        if tests < _LEAST_TESTS:
            return 1.0
        inflation = float(self.sizes[kept].sum() / tests / _MEAN_SIZE) ** 2
        if not _is_clear(inflation, tests, _ERROR_OF_MEAN):
            return 1.0
        most_by_relatives = 1 + _LEEWAY * max(float(self.linkage[kept].sum()) / tests - 1, 0)
        # An estimate that is too low costs far more than one that is too high, so it is raised by a standard error.
        return min(inflation * (1 + _ERROR_OF_MEAN / math.sqrt(tests)), most_by_relatives)


class _PairSums(NamedTuple):
    """These are sums over the samples, of allele counts from which the model's terms have been taken."""

    scores: np.ndarray  # [snp, snp]: of the product test
    variances: np.ndarray  # [snp, snp]: of those scores
    products: np.ndarray  # [snp, snp]: of the counts themselves
    squares: np.ndarray  # [snp]: of the counts, with the model's weights


def _pair_sums(genotypes: Genotypes, snps: np.ndarray, regression: Regression) -> _PairSums:
    scale = regression.weights.mean()  # Single floats need values of about unit size.
    residuals = (regression.scores / math.sqrt(scale)).astype(np.float32)
    weights = (regression.weights / scale).astype(np.float32)
    design, mixes = regression.design, regression.mixes
    stretches = list(runs(genotypes.n_samples, _MOST_SAMPLES))
    with_terms = sum(
        design.in_run(run).inner(standardised(genotypes, snps, run) * regression.weights[run]) for run in stretches
    )
    coefficients = with_terms @ mixes.T @ mixes

    def over(run: slice) -> _PairSums:
        counts = standardised(genotypes, snps, run)
        counts -= design.in_run(run).combined(coefficients)
        scores, products = (counts * residuals[run]) @ counts.T, counts @ counts.T
        squares = np.square(counts, out=counts)
        weighted_squares = squares @ weights[run]
        squares *= residuals[run]
        return _PairSums(scores, squares @ squares.T, products, weighted_squares)

    return functools.reduce(lambda sums, more: _PairSums(*map(np.add, sums, more)), map(over, stretches))


def pair_inflation(genotypes: Genotypes, ancestry: Ancestry, regression: Regression) -> PairInflation:
    """Give all pairs of a few hundred markers the score test of their product, beside the regression."""
    snps = spread(ancestry.markers, int(np.clip(_MOST_CALLS // genotypes.n_samples, _LEAST_SNPS, _MOST_SNPS)))
    sums, regions = _pair_sums(genotypes, snps, regression), ancestry.regions[snps]
    varies = sums.squares > 0.01 * genotypes.n_samples  # A SNP that is in the model does not.
    is_tested = (regions[:, None] < regions) & varies[:, None] & varies

    sizes = np.abs(sums.scores) / np.sqrt(np.maximum(sums.variances, 1e-12))
    typical_size = np.median(sizes[is_tested]) / _MEDIAN_SIZE if is_tested.any() else 1
    sizes = np.minimum(sizes, _LARGEST_SIZE * max(1, typical_size))  # A few true interactions are no inflation.
    squares = sums.products.diagonal()
    linkage = genotypes.n_samples * sums.products**2 / np.maximum(np.outer(squares, squares), 1e-12)
    in_region = (regions == np.arange(ancestry.regions.max() + 1)[:, None]).astype(float)
    return PairInflation(*(in_region @ (values * is_tested) @ in_region.T for values in (sizes, linkage, 1)))


def snp_inflation(log_p: np.ndarray) -> float:
    """Return the inflation of single SNPs. It may call for a mixed model, but corrects nothing: loci raise it."""
    log_p = log_p[~np.isnan(log_p)]
    if len(log_p) < _LEAST_TESTS:
        return 1.0
    inflation = float(special.chdtri(1, math.exp(max(np.median(log_p), -600))) / special.chdtri(1, 0.5))
    return inflation if _is_clear(inflation, len(log_p), _ERROR_OF_MEDIAN) else 1.0
