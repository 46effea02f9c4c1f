"""A share of alpha for the pairs of loci that have main effects (Kooperberg and LeBlanc 2008).

A quarter goes to the pairs of two such loci, a quarter to the pairs that hold at least one, and the rest to all pairs.
Within its quarter, a locus weighs as much as its main effect is large, since a large effect has more to be modified.
With no interaction, the test of one is independent of the tests of main effects. So the family-wise error holds, though
the trait chose the loci and their weights. A locus is its best SNP alone: a proxy gets no share, and joins its clump.

Weights for Bonferroni's rule, from links between genes (Genovese, Roeder and Wasserman 2006).

Half of alpha is shared evenly among all pairs, and half among the linked ones in proportion to their probability. The
weights average at most 1 and never see the trait, so the family-wise error holds however wrong the links are.
"""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.stats.catalogue import INTERACTION_TEST, PRODUCT_TEST

SHARE = 0.25  # of each group. All pairs then keep half, which costs a pair with no main effects a fifth of its power


class Total(NamedTuple):
    """The weight of all the tests of a group: as they count under LD, and one by one."""

    effective: float
    all: float


@dataclasses.dataclass(frozen=True)
class MainEffectPairs:
    loci: Mapping[int, float]  # the weight of each
    with_one: Total
    with_two: Total

    @property
    def left_for_all(self) -> float:
        return 1 - SHARE * sum(group.all > 0 for group in (self.with_one, self.with_two))

    def share_of_each(self, pairs: ArrayLike, *, effective: bool) -> np.ndarray:
        """Of alpha, for one test of each pair. It is beside the pair's share as one of all."""
        weights = np.vectorize(lambda snp: self.loci.get(snp, 0.0), otypes=[float])(pairs)
        one, two = (SHARE / (group[not effective] or 1) for group in (self.with_one, self.with_two))
        return weights.sum(-1) * one + weights.prod(-1) * two


def total_weights(study: Study, loci: Mapping[int, float], focal: np.ndarray | None) -> tuple[float, float, float]:
    """Of the pairs with a locus; of those with two; and of those of these whose SNPs each show just two genotypes.

    With `focal` SNPs, only the pairs that hold one of them count.
    """
    snps, weights = np.array(list(loci)), np.array(list(loci.values()))
    is_focal = np.ones(len(snps), bool) if focal is None else np.isin(snps, focal)
    partners = np.where(is_focal, study.n_snps - 1, 0 if focal is None else len(focal))
    products = np.triu(np.outer(weights, weights) * (is_focal[:, None] | is_focal), 1)
    has_two = ~study.genotypes.counts[snps, :MISSING].all(1)
    return float(weights @ partners), float(products.sum()), float(products[np.ix_(has_two, has_two)].sum())


EVEN_SHARE = 0.5
SCANNED_WEIGHT = 20_000  # the scan lowers its bar this far, which lets about 1,000 more pairs through by chance
_BATCH = 100_000


class PairWeights:
    """`genes` holds each gene's SNPs. `links` has `source` and `target`, which index it, and `probability`."""

    def __init__(self, genes: Sequence[np.ndarray], links: pd.DataFrame, snps: int) -> None:
        ends = np.sort(links[["source", "target"]].to_numpy(), axis=1)
        probabilities = links["probability"].groupby([ends[:, 0], ends[:, 1]]).max()
        sizes = np.array([len(members) for members in genes], float)
        pairs = math.prod(sizes[probabilities.index.get_level_values(end)] for end in (0, 1))
        total = float((probabilities * pairs).sum())
        self._weights = EVEN_SHARE + (1 - EVEN_SHARE) * math.comb(snps, 2) * probabilities / max(total, 1e-300)
        self._by_link, self._genes = self._weights.to_dict(), genes
        self._genes_at = collections.defaultdict(list)
        for gene in np.unique(ends).tolist():
            for snp in genes[gene].tolist():
                self._genes_at[snp].append(gene)
        self.largest, self.supported = float(self._weights.max()), int(np.sum(pairs * (probabilities > 0)))

    def __call__(self, members: Sequence[int]) -> float:
        """A pair's weight is that of its best link. Other sets have 1."""
        if len(members) != 2:
            return 1.0
        links = itertools.product(*(self._genes_at.get(snp, ()) for snp in members))
        return max((self._by_link.get((min(link), max(link)), EVEN_SHARE) for link in links), default=EVEN_SHARE)

    def _heaviest(self) -> Iterator[tuple[np.ndarray, float]]:
        for (first, second), weight in self._weights[self._weights > SCANNED_WEIGHT].items():
            rows, columns = self._genes[first], self._genes[second]
            for part in np.array_split(rows, -(-len(rows) * len(columns) // _BATCH)):
                pairs = np.sort(np.stack(np.meshgrid(part, columns), axis=-1).reshape(-1, 2), axis=1)
                yield pairs[pairs[:, 0] != pairs[:, 1]], weight

    def heavy_pairs(self, study: Study, log_level: float) -> list[tuple[int, ...]]:
        """Of the pairs too heavy for the scan's bar, those whose P over their weight is below the level."""
        found = []
        for pairs, weight in self._heaviest():
            tables = study.trait_tables(pairs)
            log_p = np.fmin(INTERACTION_TEST.exact(tables).log_p, PRODUCT_TEST.exact(tables).log_p)
            found += pairs[log_p - math.log(weight) <= log_level].tolist()
        return list(map(tuple, found))
