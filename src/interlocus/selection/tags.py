"""A tag covers the SNPs that are in high LD with it. This finds each SNP's best tag, and the fewest that cover all.

Pairs are sought along each chromosome, by a matrix product in some of the samples. The r squared that decides is then
taken in all the samples that are called at both.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse
from scipy.sparse import csgraph

from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.markers import spread, standardised
from interlocus.progress import tracking

NO_TAG = -1
# A SNP's tag is sought among at least this many candidates on each side of it.
REACH = 3000
_BLOCK = 512  # SNPs, whose correlations are taken at once
_SCREENED_SAMPLES = 4096
# A pair is measured if the screen gives it this share of the r squared that is asked for.
_PASSES_THE_SCREEN = 0.7
# An r squared that misses the threshold only by rounding meets it.
_ROUNDING = 1e-9
# The exact search of a group of linked SNPs is left out beyond this many links, and stops after so many branches.
_MOST_LINKS = 200_000
_MOST_BRANCHES = 200


class _Screen:
    """This gives rough values of r squared between neighbours."""

    def __init__(self, study: Study) -> None:
        self._study = study.take(samples=spread(np.arange(study.n_samples), _SCREENED_SAMPLES))
        self._called = 1 - self._study.genotypes.counts[:, MISSING] / self._study.n_samples

    def blocks(self, is_candidate: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each run of neighbouring SNPs, with the candidates that are within its reach."""
        for _, snps in self._study.snps.groupby("chr", sort=False):
            in_order = snps["pos"].sort_values(kind="stable").index.to_numpy()
            places = np.flatnonzero(is_candidate[in_order])
            for start in range(0, len(in_order) if len(places) else 0, _BLOCK):
                first, last = np.searchsorted(places, [start, start + _BLOCK])
                yield in_order[start : start + _BLOCK], in_order[places[max(first - REACH, 0) : last + REACH]]

    def r2(self, snps: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the r squared [snp, other]. Missing calls shrink a product, which is made up for."""
        genotypes = self._study.genotypes
        products = standardised(genotypes, snps) @ standardised(genotypes, others).T / genotypes.n_samples
        called, others_called = (self._called[each].clip(1e-9).astype(np.float32) for each in (snps, others))
        return np.square(products) / called[:, None] / others_called


def _exact_r2(study: Study, snps: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.nan_to_num(study.genotypes.pair_correlations(np.column_stack([snps, others]))) ** 2


def linked_snps(study: Study, least_r2: float, threads: int) -> sparse.csr_array:
    """Return the r squared [snp, snp] of the pairs that reach `least_r2`. Each SNP has 1 with itself."""
    screen = _Screen(study)

    def links_of(block: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        snps, others = block[0], block[1][block[1] > block[0].min()]
        rows, columns = np.nonzero(
            (screen.r2(snps, others) >= _PASSES_THE_SCREEN * least_r2) & (snps[:, None] < others)
        )
        r2 = _exact_r2(study, snps[rows], others[columns])
        is_linked = r2 >= least_r2 - _ROUNDING
        return r2[is_linked], snps[rows[is_linked]], others[columns[is_linked]]

    blocks, found = list(screen.blocks(np.ones(study.n_snps, bool))), []
    with tracking("Measuring LD", len(blocks)) as advance:
        for links in in_threads(links_of, blocks, threads):
            found.append(links)
            advance(1)
    r2, earlier, later = map(np.concatenate, zip(*found, strict=True))
    once = sparse.coo_array((r2, (earlier, later)), shape=(study.n_snps, study.n_snps))
    return sparse.csr_array(once + once.T + sparse.eye_array(study.n_snps))


def _greedy_cover(covers: sparse.csr_array) -> np.ndarray:
    """Take the tag [tag, snp] that covers the most uncovered SNPs, until none is left (Carlson et al. 2004)."""
    chosen, uncovered = np.zeros(covers.shape[0], bool), np.ones(covers.shape[1])
    while uncovered.any():
        tag = int((covers @ uncovered).argmax())
        chosen[tag] = True
        uncovered[covers.indices[covers.indptr[tag] : covers.indptr[tag + 1]]] = 0
    return chosen


def _fewest_tags(covers: sparse.csr_array) -> np.ndarray:
    """Return the tags that cover one group of SNPs, by integer programming where a greedy choice could be beaten."""
    greedy = _greedy_cover(covers)
    if greedy.sum() <= 2 or covers.nnz > _MOST_LINKS:
        return greedy
    each_is_covered, ones = optimize.LinearConstraint(covers.T, lb=1), np.ones(len(greedy))
    best = optimize.milp(
        ones, constraints=each_is_covered, integrality=ones, bounds=(0, 1), options={"node_limit": _MOST_BRANCHES}
    )
    return greedy if best.x is None or round(best.fun) >= greedy.sum() else best.x > 0.5


def cover(links: sparse.csr_array, required: np.ndarray) -> np.ndarray:
    """Return a panel, bool [snp], that holds the `required` SNPs and has a tag that is linked to every other."""
    covers = (links > 0).astype(float)
    is_uncovered = covers @ required == 0
    _, groups = csgraph.connected_components(covers, directed=False)
    sizes = np.bincount(groups)
    panel = required | (sizes[groups] == 1)
    in_order = np.argsort(groups, kind="stable")
    by_group = covers[in_order][:, in_order]
    for stop, size in zip(np.cumsum(sizes)[sizes > 1], sizes[sizes > 1], strict=True):
        run = slice(stop - size, stop)
        snps = in_order[run]
        panel[snps] |= _fewest_tags(by_group[run, run][:, is_uncovered[snps]])
    return panel


def best_tags(
    study: Study, panel: np.ndarray, threads: int, links: sparse.csr_array | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each SNP's best tag in the panel, and their r squared. A chromosome with no tag has `NO_TAG`.

    If the `links` that the panel covers are given, the tags are taken from those.
    """
    tags = np.full(study.n_snps, NO_TAG)
    if links is not None:
        tags = np.flatnonzero(panel)[np.ravel(links[:, panel].argmax(1))]
    else:
        screen = _Screen(study)
        blocks = list(screen.blocks(panel))
        nearest = in_threads(lambda block: block[1][screen.r2(*block).argmax(1)], blocks, threads)
        for (snps, _), found in zip(blocks, nearest, strict=True):
            tags[snps] = found
    tags[panel] = np.flatnonzero(panel)
    r2 = np.where(panel, 1, _exact_r2(study, np.arange(study.n_snps), tags.clip(0)))
    return tags, np.where(tags == NO_TAG, np.nan, r2)
