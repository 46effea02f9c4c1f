"""Signs of bad genotyping. `counts` is int64 [snp, call], with missing calls last."""

import numpy as np

from interlocus.kernels.fits import hardy_weinberg
from interlocus.stats.association import joint_test


def allele_frequencies(counts: np.ndarray) -> np.ndarray:
    return (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * counts[:, :3].sum(1), 1)


def hardy_weinberg_p(counts: np.ndarray) -> np.ndarray:
    """The exact test, as in PLINK's --hardy."""
    p = np.empty(len(counts))
    hardy_weinberg(np.ascontiguousarray(counts), p)
    return p


def missingness_log_p(counts_by_status: np.ndarray) -> np.ndarray:
    """Whether calls are missing more often in one status, from [snp, status, call]. NaN if none is missing."""
    tables = np.zeros((len(counts_by_status), 2, 3), np.int64)
    tables[..., 0], tables[..., 1] = counts_by_status[..., :3].sum(2), counts_by_status[..., 3]
    return joint_test(tables).log_p
