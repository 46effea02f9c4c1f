"""This module measures the signs of bad genotyping. `counts` is int64 [snp, call], with missing calls last."""

import numpy as np

from interlocus.kernels.fits import hardy_weinberg
from interlocus.stats.association import joint_test

_LEAST_FOR_TYPICAL = 10  # SNPs, for their median inbreeding to speak for the study
_MAD_TO_SD = 1.4826  # a normal distribution's standard deviation over its median absolute deviation


def allele_frequencies(counts: np.ndarray) -> np.ndarray:
    """Return each SNP's frequency of the counted allele."""
    return (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * counts[:, :3].sum(1), 1)


def hardy_weinberg_p(counts: np.ndarray) -> np.ndarray:
    """Return each SNP's P in the exact test of Hardy-Weinberg equilibrium, as in PLINK's --hardy."""
    p = np.empty(len(counts))
    hardy_weinberg(np.ascontiguousarray(counts), p)
    return p


def missingness_log_p(counts_by_status: np.ndarray) -> np.ndarray:
    """Test whether calls are missing more often in one status, from counts [snp, status, call].

    The result is each SNP's ln P, or NaN if none of its calls is missing.
    """
    tables = np.zeros((len(counts_by_status), 2, 3), np.int64)
    tables[..., 0], tables[..., 1] = counts_by_status[..., :3].sum(2), counts_by_status[..., 3]
    return joint_test(tables).log_p


def inbreeding(counts: np.ndarray) -> np.ndarray:
    """Return the share of its expected heterozygotes that each SNP lacks, F = 1 - observed / (2 p (1 - p) n)."""
    frequencies = allele_frequencies(counts)
    return 1 - counts[:, 1] / np.maximum(2 * frequencies * (1 - frequencies) * counts[:, :3].sum(1), 1e-9)


def typical_inbreeding(counts: np.ndarray) -> tuple[float, float]:
    """Return the median inbreeding of the SNPs, and its spread among them.

    Inbred lines and crosses are out of equilibrium everywhere, so a SNP must be held against these.
    """
    each = inbreeding(counts)
    if len(each) < _LEAST_FOR_TYPICAL and each.min() < 1:
        return 0.0, 0.0
    median = float(np.median(each))
    return median, _MAD_TO_SD * float(np.median(np.abs(each - median)))
