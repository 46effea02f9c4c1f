"""This module tests sets of SNPs against case-control status, from their tables of counts.

`tables` is always int64 [set, status, cell], with a cell for each of the 3 ** order combinations of genotypes. The
tests are likelihood ratios, G2 = 2 sum(observed ln(observed / expected)).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, xlogy

from interlocus.kernels.fits import fit_interactions, joint_deviances, likelihood_ratios
from interlocus.stats.factors import product_terms
from interlocus.stats.tails import log_chi2_tail


class G2(NamedTuple):
    """This holds a chi-square and its df for each set. It is a likelihood ratio, or a score test in a null model."""

    statistic: np.ndarray
    df: np.ndarray

    @property
    def log_p(self) -> np.ndarray:
        """Return ln P by the chi-square distribution, which is NaN where df is 0."""
        return log_chi2_tail(self.statistic, self.df)


def order_of(tables: np.ndarray) -> int:
    """Return the number of SNPs in each set."""
    return round(math.log(tables.shape[-1], 3))


def without_snp(tables: np.ndarray, position: int) -> np.ndarray:
    """Return the tables of the sets without the member at `position`, on the same samples."""
    cells = tables.shape[-1] // 3
    split = tables.reshape(len(tables), 2, 3**position, 3, cells // 3**position)
    summed = np.einsum("tsbga->tsba", split)  # far quicker than `sum` over so short an axis
    return summed.reshape(len(tables), 2, cells)


def observed_genotypes(tables: np.ndarray) -> np.ndarray:
    """Count the genotypes that each SNP shows, as [set, order]."""
    cells = tables.shape[-1]
    sizes = tables.sum(1)
    margins = (sizes.reshape(len(tables), 3**k, 3, cells // 3 ** (k + 1)).sum((1, 3)) for k in range(order_of(tables)))
    return np.stack([(margin > 0).sum(1) for margin in margins], axis=1)


def _joint_g2(tables: np.ndarray) -> np.ndarray:
    """Return each set's G2 against independence of status and genotypes."""
    deviances = np.empty(len(tables))
    joint_deviances(np.ascontiguousarray(tables, float), deviances)
    return deviances


def mutual_information(tables: np.ndarray) -> np.ndarray:
    """Return the mutual information of status and each set, in nats."""
    return _joint_g2(tables) / np.maximum(2 * tables.sum((1, 2)), 1)


def joint_test(tables: np.ndarray) -> G2:
    """Test each set as a whole for association with status."""
    return G2(_joint_g2(tables), np.maximum(observed_genotypes(tables).prod(1) - 1, 0))


def fit_without_interaction(tables: np.ndarray) -> np.ndarray:
    """Return the counts [set, status, cell] that the model with all lower-order terms expects."""
    fitted = np.empty(tables.shape)
    fit_interactions(np.ascontiguousarray(tables), fitted)
    return fitted


def interaction_test(tables: np.ndarray) -> G2:
    """Test what each set adds to all its lower-order terms (BOOST; Wan et al. 2010).

    Empty cells do not lower df: that makes the test liberal.
    """
    deviance = 2 * xlogy(tables, tables / np.maximum(fit_without_interaction(tables), 1e-300)).sum((1, 2))
    df = np.maximum(observed_genotypes(tables) - 1, 0).prod(1)
    return G2(np.where(df > 0, np.maximum(deviance, 0), 0.0), df)


def product_test(tables: np.ndarray) -> G2:
    """Test what the product of a pair's allele counts adds to the logistic model of the two counts."""
    statistics = np.empty(len(tables))
    df = np.empty(len(tables), np.int64)
    likelihood_ratios(product_terms(), np.ascontiguousarray(tables), statistics, df)
    return G2(statistics, df)


def addition_test(tables: np.ndarray, position: int) -> G2:
    """Test what the member at `position` adds to the others."""
    observed = observed_genotypes(tables)
    df = np.maximum(observed[:, position] - 1, 0) * np.delete(observed, position, axis=1).prod(1)
    return G2(np.maximum(_joint_g2(tables) - _joint_g2(without_snp(tables, position)), 0), df)


def gain(tables: np.ndarray) -> np.ndarray:
    """Return each set's joint G2 less that of its best subset."""
    subsets = [_joint_g2(without_snp(tables, position)) for position in range(order_of(tables))]
    return np.maximum(_joint_g2(tables) - np.max(subsets, axis=0), 0)


def k2_log_bayes_factor(tables: np.ndarray) -> np.ndarray:
    """Return the K2 score of status given each set, less that of status alone.

    Both are taken on the same samples, so that missing calls earn nothing.
    """
    return betaln(tables[:, 0] + 1, tables[:, 1] + 1).sum(1) - betaln(*(tables.sum(2).T + 1))


def balanced_accuracy(tables: np.ndarray) -> np.ndarray:
    """Return MDR's score, which calls a cell high-risk if it holds a greater share of cases than of controls."""
    return (tables / np.maximum(tables.sum(2, keepdims=True), 1)).max(1).sum(1) / 2


def conditional_g2(tables: np.ndarray, given: int) -> np.ndarray:
    """Return the G2 that the other members add to the first `given`."""
    of_given = tables.reshape(len(tables), 2, 3**given, tables.shape[2] // 3**given).sum(3)
    return np.maximum(_joint_g2(tables) - _joint_g2(of_given), 0)


def fit_without_association(tables: np.ndarray) -> np.ndarray:
    """Return the counts [set, status, cell] that are expected if status is independent of the set."""
    by_status = tables.sum(2, keepdims=True)
    by_cell = tables.sum(1, keepdims=True)
    return by_status * by_cell / np.maximum(tables.sum((1, 2), keepdims=True), 1)
