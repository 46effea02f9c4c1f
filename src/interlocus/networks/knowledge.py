"""The naive Bayes join: logit p = logit(base rate) + each source's log likelihood ratio.

Evidence that two genes are linked. Each source gives one gene's row of values, with NaN where it has none.

Which gene each name in the example pairs means, and all that each gene is called.
"""

import dataclasses
import functools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse, special

from interlocus.io.annotation.gene_names import Genes, NameIndex, OtherNames
from interlocus.io.annotation.links import Links
from interlocus.kernels.evidence import best_similarity, log_overlap_tail

_MOST_BINS = 10


@dataclasses.dataclass(frozen=True)
class Bins:
    """A value above cuts[k - 1], and up to cuts[k], adds log_ratios[k]. A missing one adds 0."""

    cuts: np.ndarray
    log_ratios: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), 0.0, self.log_ratios[np.searchsorted(self.cuts, values.round(9))])


def learn_bins(linked: np.ndarray, unlinked: np.ndarray) -> Bins:
    """The bins hold even shares of the linked pairs, which are the scarce ones. Each count starts from 1."""
    linked, unlinked = (values[~np.isnan(values)].round(9) for values in (linked, unlinked))
    if not (len(linked) and len(unlinked)):
        return Bins(np.empty(0), np.zeros(1))
    count = min(max(math.isqrt(len(linked)) // 2, 2), _MOST_BINS)
    cuts = np.unique([0, *np.quantile(linked, np.arange(1, count) / count, method="lower")])
    everything = np.concatenate([linked, unlinked])
    cuts = cuts[(cuts >= everything.min()) & (cuts < everything.max())]
    shares = [1 + np.bincount(np.searchsorted(cuts, values), minlength=len(cuts) + 1) for values in (linked, unlinked)]
    return Bins(cuts, np.log(shares[0] / shares[0].sum()) - np.log(shares[1] / shares[1].sum()))


def link_probability(base_rate: float, bins: Sequence[Bins], values: Sequence[np.ndarray]) -> np.ndarray:
    return special.expit(special.logit(base_rate) + sum(ratio(row) for ratio, row in zip(bins, values, strict=True)))


MOST_GENES_IN_A_PAPER = 100  # a screen that lists thousands of genes says nothing about any two


class GoSimilarity:
    """Lin's similarity of the best two terms, times 1 - p of their common ancestor (Schlicker et al. 2006).

    Without that factor, any two genes that share "protein binding" would be as alike as can be.
    """

    def __init__(
        self, genes: Sequence[Collection[str]], corpus: Sequence[Collection[str]], parents: Mapping[str, list[str]]
    ) -> None:
        index: dict[str, int] = {}

        @functools.cache
        def lineage(term: str) -> frozenset[int]:
            """The term and its ancestors."""
            return frozenset([index.setdefault(term, len(index))]).union(*map(lineage, parents.get(term, ())))

        held = [term for terms in corpus for term in frozenset().union(*map(lineage, sorted(terms)))]
        share = np.bincount(held) / len(corpus)
        information = -np.log(share)
        self._worth = 2 * information * (1 - share)
        # Under each ancestor, a gene's best term is its least informative one.
        self._rows = []
        for terms in genes:
            least: dict[int, float] = {}
            for term in sorted(terms, key=lambda term: -information[index[term]]):
                least |= dict.fromkeys(lineage(term), max(information[index[term]], 1e-12))
            self._rows.append((np.fromiter(least, np.int64), np.fromiter(least.values(), float)))
        self.known = np.array([len(terms) > 0 for terms in genes])
        owners = np.repeat(np.arange(len(genes)), [len(terms) for terms, _ in self._rows])
        terms_held, values = map(np.concatenate, zip(*self._rows, strict=True))
        by_term = sparse.csr_array((values, (terms_held, owners)), (len(index), len(genes)))
        self._by_term = by_term.indptr.astype(np.int64), by_term.indices.astype(np.int64), by_term.data

    def row(self, gene: int) -> np.ndarray:
        best = np.zeros(len(self.known))
        best_similarity(*self._rows[gene], *self._by_term, self._worth, best)
        return np.where(self.known & self.known[gene], best, np.nan)


class CoCitation:
    """-ln of the hypergeometric P of the number of papers that two genes share."""

    def __init__(self, genes: Sequence[Collection[int]], citations: pd.DataFrame) -> None:
        citations = citations.drop_duplicates()
        citations = citations[citations.groupby("paper")["gene"].transform("size") <= MOST_GENES_IN_A_PAPER]
        columns, papers = pd.factorize(citations["paper"])
        owners = pd.DataFrame([(row, gene) for row, ids in enumerate(genes) for gene in ids], columns=["row", "gene"])
        cited = owners.merge(citations.assign(column=columns)).drop_duplicates(["row", "column"])
        places = cited["row"].to_numpy(np.int64), cited["column"].to_numpy(np.int64)
        self._papers = sparse.csr_array((np.ones(len(cited), np.int64), places), (len(genes), len(papers)))
        self._genes, self._counts = self._papers.T.tocsr(), self._papers.sum(1)
        self.known = self._counts > 0

    def row(self, gene: int) -> np.ndarray:
        shared, log_p = (self._papers[[gene]] @ self._genes).toarray()[0], np.empty(len(self.known))
        log_overlap_tail(self._papers.shape[1], self._counts[gene], self._counts, shared, log_p)
        return np.where(self.known & self.known[gene], 0 - log_p, np.nan)


def find_genes(links: Links, genes: Mapping[str, Iterable[str]], other_names: OtherNames) -> dict[str, int]:
    """Where the names of the links stand among the genes: by the name itself if it can be, else by other names."""
    in_the_file = {name: {name, *links.other_names.get(name, ())} for name in links.names}
    anywhere = {name: other_names.of(names) for name, names in in_the_file.items()}
    sought = {name.casefold() for names in anywhere.values() for name in names}  # the genes may be a million SNPs
    by_name = NameIndex([name] if name.casefold() in sought else [] for name in genes)
    by_any_name = NameIndex([name for name in names if name.casefold() in sought] for names in genes.values())
    places = {}
    for name in links.names:
        attempts = [
            by_name.only_named([name]),
            *map(by_any_name.only_named, ([name], in_the_file[name], anywhere[name])),
        ]
        if (place := next((gene for gene in attempts if gene is not None), None)) is not None:
            places[name] = place
    return places


def all_genes(
    wanted: Genes, examples: Sequence[Links], other_names: OtherNames
) -> tuple[list[set[str]], dict[str, int]]:
    """The names that each gene goes by, the wanted genes first; and which gene each name in the examples means."""
    genes = {name: other_names.of(names) for name, names in wanted.items()}
    places: dict[str, int] = {}
    for links in examples:
        places = find_genes(links, genes, other_names) | places
        known_by = list(genes.values())
        for name in links.names:
            names = other_names.of({name, *links.other_names.get(name, ())})
            if name in places:
                known_by[places[name]].update(names)
            else:
                places[name], genes[name] = len(genes), names
    return list(genes.values()), places
