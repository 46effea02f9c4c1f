"""Tests of a set of SNPs against status. `tables` is always int64 [set, status, cell], with 3 ** order cells."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, xlogy

from interlocus.kernels.fits import fit_interactions, joint_deviances, likelihood_ratios
from interlocus.stats.factors import product_terms
from interlocus.stats.tails import log_chi2_tail


class G2(NamedTuple):
    """Likelihood-ratio tests, one for each set."""

    statistic: np.ndarray
    df: np.ndarray

    @property
    def log_p(self) -> np.ndarray:
        return log_chi2_tail(self.statistic, self.df)


def order_of(tables: np.ndarray) -> int:
    return round(math.log(tables.shape[-1], 3))


def without_snp(tables: np.ndarray, position: int) -> np.ndarray:
    """The tables of the sets less one member, on the same samples."""
    cells = tables.shape[-1] // 3
    split = tables.reshape(len(tables), 2, 3**position, 3, cells // 3**position)
    return np.einsum("tsbga->tsba", split).reshape(
        len(tables), 2, cells
    )  # far quicker than `sum` over so short an axis


def observed_genotypes(tables: np.ndarray) -> np.ndarray:
    """How many genotypes each SNP shows, as [set, order]."""
    cells, sizes = tables.shape[-1], tables.sum(1)
    margins = (sizes.reshape(len(tables), 3**k, 3, cells // 3 ** (k + 1)).sum((1, 3)) for k in range(order_of(tables)))
    return np.stack([(margin > 0).sum(1) for margin in margins], axis=1)


def _joint_g2(tables: np.ndarray) -> np.ndarray:
    deviances = np.empty(len(tables))
    joint_deviances(np.ascontiguousarray(tables, float), deviances)
    return deviances


def mutual_information(tables: np.ndarray) -> np.ndarray:
    """I(status; set) in nats."""
    return _joint_g2(tables) / np.maximum(2 * tables.sum((1, 2)), 1)


def joint_test(tables: np.ndarray) -> G2:
    """Association of the set as a whole."""
    return G2(_joint_g2(tables), np.maximum(observed_genotypes(tables).prod(1) - 1, 0))


def fit_without_interaction(tables: np.ndarray) -> np.ndarray:
    """Expected counts under the model with all lower-order terms."""
    fitted = np.empty(tables.shape)
    fit_interactions(np.ascontiguousarray(tables), fitted)
    return fitted


def interaction_test(tables: np.ndarray) -> G2:
    """What the set adds to all its lower-order terms (BOOST; Wan et al. 2010).

    Empty cells do not lower df: that makes the test liberal.
    """
    deviance = 2 * xlogy(tables, tables / np.maximum(fit_without_interaction(tables), 1e-300)).sum((1, 2))
    df = np.maximum(observed_genotypes(tables) - 1, 0).prod(1)
    return G2(np.where(df > 0, np.maximum(deviance, 0), 0.0), df)


def product_test(tables: np.ndarray) -> G2:
    """What the product of a pair's allele counts adds to the logistic model of the two counts."""
    statistics, df = np.empty(len(tables)), np.empty(len(tables), np.int64)
    likelihood_ratios(product_terms(), np.ascontiguousarray(tables), statistics, df)
    return G2(statistics, df)


def addition_test(tables: np.ndarray, position: int) -> G2:
    """What one member adds to the others."""
    observed = observed_genotypes(tables)
    df = np.maximum(observed[:, position] - 1, 0) * np.delete(observed, position, axis=1).prod(1)
    return G2(np.maximum(_joint_g2(tables) - _joint_g2(without_snp(tables, position)), 0), df)


def gain(tables: np.ndarray) -> np.ndarray:
    """The joint G2 less that of the best subset."""
    subsets = [_joint_g2(without_snp(tables, position)) for position in range(order_of(tables))]
    return np.maximum(_joint_g2(tables) - np.max(subsets, axis=0), 0)


def k2_log_bayes_factor(tables: np.ndarray) -> np.ndarray:
    """K2 of status given the set, less that of status alone on the same samples, so that missing calls earn nothing."""
    return betaln(tables[:, 0] + 1, tables[:, 1] + 1).sum(1) - betaln(*(tables.sum(2).T + 1))


def balanced_accuracy(tables: np.ndarray) -> np.ndarray:
    """MDR's score: that of calling a cell high-risk if it holds a greater share of the cases than of the controls."""
    return (tables / np.maximum(tables.sum(2, keepdims=True), 1)).max(1).sum(1) / 2


def conditional_g2(tables: np.ndarray, given: int) -> np.ndarray:
    """What the other members add to the first `given`."""
    return np.maximum(
        _joint_g2(tables) - _joint_g2(tables.reshape(len(tables), 2, 3**given, tables.shape[2] // 3**given).sum(3)), 0
    )


def fit_without_association(tables: np.ndarray) -> np.ndarray:
    """Expected counts if status is independent of the set."""
    return (
        tables.sum(2, keepdims=True) * tables.sum(1, keepdims=True) / np.maximum(tables.sum((1, 2), keepdims=True), 1)
    )
