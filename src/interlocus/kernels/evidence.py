"""The two kinds of evidence that genes are linked."""

import math

import numpy as np

from interlocus.kernels.jit import kernel


@kernel
def best_similarity(
    terms: np.ndarray, own: np.ndarray, starts: np.ndarray, genes: np.ndarray, theirs: np.ndarray, worth: np.ndarray,
    best: np.ndarray,
) -> None:  # fmt: skip
    """Raise best[gene] to worth[term] / (own + theirs), over one gene's terms and the genes listed under each."""
    for k in range(len(terms)):
        for entry in range(starts[terms[k]], starts[terms[k] + 1]):
            best[genes[entry]] = max(best[genes[entry]], worth[terms[k]] / (own[k] + theirs[entry]))


@kernel
def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1.0) - math.lgamma(chosen + 1.0) - math.lgamma(count - chosen + 1.0)


@kernel
def log_overlap_tail(papers: int, own: int, theirs: np.ndarray, shared: np.ndarray, log_p: np.ndarray) -> None:
    """Fill `log_p` with the hypergeometric ln P of sharing so many papers or more."""
    for gene in range(len(shared)):
        other, least = theirs[gene], shared[gene]
        log_p[gene] = 0.0
        if least > 0:
            first = _log_choose(own, least) + _log_choose(papers - own, other - least) - _log_choose(papers, other)
            term = total = 1.0
            for count in range(least, min(own, other)):
                term *= (own - count) * (other - count) / ((count + 1.0) * (papers - own - other + count + 1.0))
                total += term
                if term < 1e-16 * total or total > 1e300:
                    break
            log_p[gene] = 0.0 if total > 1e300 else min(0.0, first + math.log(total))
