"""Some pairs get a larger share of alpha than others: those with main effects, and those with prior knowledge.

Main effects (Kooperberg and LeBlanc 2008). A quarter of alpha goes to the pairs of two loci with main effects, a
quarter to the pairs that hold at least one, and the rest to all pairs. Within its quarter a locus weighs as much as its
main effect is large, since a large effect has more to be modified. With no interaction, the test of one is independent
of the tests of main effects. So the family-wise error holds, though the trait chose the loci and their weights. A locus
is its best SNP alone: a proxy gets no share, and joins its clump.

Prior knowledge (Genovese, Roeder and Wasserman 2006). Half of alpha is shared evenly among all pairs, and half among
the pairs of linked genes, in proportion to the link's probability. These weights average at most 1 and never see the
trait, so the family-wise error holds however wrong the links are.
"""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.stats.catalogue import INTERACTION_TEST, PRODUCT_TEST

GROUP_SHARE = 0.25  # All pairs then keep half, which costs a pair with no main effects a fifth of its power.
EVEN_SHARE = 0.5  # A pair that no link supports then has at worst twice the P that it would have with no prior.
# The scan's threshold allows for prior weights up to this, which lets about 1,000 more pairs through by chance. Heavier
# pairs are tested apart, by `PairWeights.heavy_pairs`.
SCANNED_WEIGHT = 20_000
_PAIRS_AT_ONCE = 100_000


class GroupWeight(NamedTuple):
    """This is the summed weight of all the tests in a group of pairs."""

    effective: float  # as they count under LD
    plain: float

    def share_for_unit_weight(self, *, effective: bool) -> float:
        """Return the share of alpha that a test of weight 1 gets in this group."""
        total = self.effective if effective else self.plain
        return GROUP_SHARE / total if total else GROUP_SHARE


@dataclasses.dataclass(frozen=True)
class MainEffectPairs:
    """These are the two groups of pairs that get a share of alpha for their main effects."""

    loci: Mapping[int, float]  # the weight of each locus, by its best SNP
    with_one: GroupWeight  # of the pairs that hold at least one locus, each weighed by the sum of its SNPs' weights
    with_two: GroupWeight  # of the pairs of two loci, each weighed by the product

    @property
    def left_for_all(self) -> float:
        """All pairs share this part of alpha. A group with no pairs takes none."""
        groups = [group for group in (self.with_one, self.with_two) if group.plain > 0]
        return 1 - GROUP_SHARE * len(groups)

    @cached_property
    def _weights(self) -> np.ndarray:
        """This is each SNP's weight. The last is a 0, which stands for -1 and for all the SNPs beyond."""
        weights = np.zeros(max(self.loci) + 2)
        weights[list(self.loci)] = list(self.loci.values())
        return weights

    def share_of_each(self, pairs: ArrayLike, *, effective: bool) -> np.ndarray:
        """Return the share of alpha that one test of each pair gets from the groups, beside its share as one of all."""
        weights = self._weights[np.minimum(pairs, len(self._weights) - 1)]  # [pair, member]
        with_one = weights.sum(-1) * self.with_one.share_for_unit_weight(effective=effective)
        with_two = weights.prod(-1) * self.with_two.share_for_unit_weight(effective=effective)
        return with_one + with_two


class PairTotals(NamedTuple):
    """These are the summed weights of the pairs that hold one locus with a main effect, and two."""

    with_one: float
    with_two: float
    with_two_and_one_test: float  # Each SNP of these shows just two genotypes, so their tests are all the same one.


def total_weights(study: Study, loci: Mapping[int, float], focal: np.ndarray | None) -> PairTotals:
    """Sum the weights of the pairs of these loci. With `focal` SNPs, only the pairs that hold one of those count."""
    snps, weights = np.array(list(loci)), np.array(list(loci.values()))
    is_focal = np.ones(len(snps), bool) if focal is None else np.isin(snps, focal)
    partners = np.where(is_focal, study.n_snps - 1, 0 if focal is None else len(focal))
    products = np.triu(np.outer(weights, weights) * (is_focal[:, None] | is_focal), 1)
    has_two_genotypes = ~study.genotypes.counts[snps, :MISSING].all(1)
    with_one_test = products[np.ix_(has_two_genotypes, has_two_genotypes)]
    return PairTotals(float(weights @ partners), float(products.sum()), float(with_one_test.sum()))


class PairWeights:
    """This gives each pair of SNPs its weight from the links between their genes.

    `genes` holds each gene's SNPs. `links` has a `source` and a `target`, which index it, and a `probability`.
    """

    def __init__(self, genes: Sequence[np.ndarray], links: pd.DataFrame, snps: int) -> None:
        ends = np.sort(links[["source", "target"]].to_numpy(), axis=1)
        probabilities = links["probability"].groupby([ends[:, 0], ends[:, 1]]).max()
        sizes = np.array([len(members) for members in genes], float)
        pairs = sizes[probabilities.index.get_level_values(0)] * sizes[probabilities.index.get_level_values(1)]
        total = float((probabilities * pairs).sum())
        self._weights = EVEN_SHARE + (1 - EVEN_SHARE) * math.comb(snps, 2) * probabilities / max(total, 1e-300)
        self._weight_of_link = self._weights.to_dict()
        self._genes = genes
        self._genes_at = collections.defaultdict(list)
        for gene in np.unique(ends).tolist():
            for snp in genes[gene].tolist():
                self._genes_at[snp].append(gene)
        self.largest = float(self._weights.max())
        self.supported = int(np.sum(pairs * (probabilities > 0)))  # the number of pairs of SNPs that have a link

    def __call__(self, members: Sequence[int]) -> float:
        """Return a pair's weight, which is that of its best link. Any other set has 1."""
        if len(members) != 2:
            return 1.0
        links = itertools.product(*(self._genes_at.get(snp, ()) for snp in members))
        return max((self._weight_of_link.get((min(link), max(link)), EVEN_SHARE) for link in links), default=EVEN_SHARE)

    def _beyond_the_scan(self) -> Iterator[tuple[np.ndarray, float]]:
        """Yield batches of pairs [pair, 2] whose weight is more than the scan allows for, each with that weight."""
        for (first, second), weight in self._weights[self._weights > SCANNED_WEIGHT].items():
            rows, columns = self._genes[first], self._genes[second]
            for part in np.array_split(rows, math.ceil(len(rows) * len(columns) / _PAIRS_AT_ONCE)):
                pairs = np.sort(np.stack(np.meshgrid(part, columns), axis=-1).reshape(-1, 2), axis=1)
                yield pairs[pairs[:, 0] != pairs[:, 1]], weight

    def heavy_pairs(self, study: Study, log_level: float) -> list[tuple[int, ...]]:
        """Test the pairs that weigh too much for the scan's cut, and return those whose weighted P passes the level."""
        found = []
        for pairs, weight in self._beyond_the_scan():
            tables = study.trait_tables(pairs)
            log_p = np.fmin(INTERACTION_TEST.exact(tables).log_p, PRODUCT_TEST.exact(tables).log_p)
            found += pairs[log_p - math.log(weight) <= log_level].tolist()
        return [tuple(pair) for pair in found]
