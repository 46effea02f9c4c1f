"""This module turns prior knowledge into the probability that two genes are linked, as Gao and Wang (2011) do.

There are two sources of evidence: how alike the genes' Gene Ontology terms are, and how many PubMed papers they share.
Each source's values are binned, and example pairs that are known to be linked or unlinked give each bin a likelihood
ratio. Naive Bayes then joins the sources:

    logit p = logit(base rate) + the sum of the sources' log likelihood ratios

The last two functions work out which gene each name in the examples means.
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

# A paper that lists more genes than this is a screen, and says nothing about any two of them.
MOST_GENES_IN_A_PAPER = 100
# The bins grow in number with the root of the linked examples, up to this many.
_MOST_BINS = 10
# Values are rounded before they are binned, so that equal evidence never falls on both sides of a cut.
_DECIMALS = 9


class GoSimilarity:
    """This evidence is the similarity of two genes' most alike Gene Ontology terms (Schlicker et al. 2006).

    A term held by a share p of the genes in `corpus` has the information I = -ln p. For terms s and t with the common
    ancestor a, the similarity is Lin's times 1 - p:

        2 I(a) / (I(s) + I(t)) * (1 - p(a))

    Without that factor, any two genes that share "protein binding" would be as alike as can be.
    `genes` has each gene's terms, and `parents` each term's parents. `known` marks the genes that have any term.
    """

    def __init__(
        self, genes: Sequence[Collection[str]], corpus: Sequence[Collection[str]], parents: Mapping[str, list[str]]
    ) -> None:
        number_of_term: dict[str, int] = {}

        @functools.cache
        def lineage(term: str) -> frozenset[int]:
            """Return the numbers of the term and its ancestors."""
            own = number_of_term.setdefault(term, len(number_of_term))
            return frozenset([own]).union(*map(lineage, parents.get(term, ())))

        held_in_corpus: list[int] = []
        for terms in corpus:
            held_in_corpus += frozenset().union(*map(lineage, sorted(terms)))
        share = np.bincount(held_in_corpus) / len(corpus)
        information = -np.log(share)
        self._worth_as_ancestor = 2 * information * (1 - share)
        self.known = np.array([len(terms) > 0 for terms in genes])

        # Under each ancestor, a gene's best term is its least informative one, which is written last.
        self._by_gene = []
        for terms in genes:
            least: dict[int, float] = {}
            for term in sorted(terms, key=lambda term: -information[number_of_term[term]]):
                least |= dict.fromkeys(lineage(term), max(information[number_of_term[term]], 1e-12))
            self._by_gene.append((np.fromiter(least, np.int64), np.fromiter(least.values(), float)))

        owners = np.repeat(np.arange(len(genes)), [len(ancestors) for ancestors, _ in self._by_gene])
        ancestors, values = map(np.concatenate, zip(*self._by_gene, strict=True))
        by_term = sparse.csr_array((values, (ancestors, owners)), (len(number_of_term), len(genes)))
        self._by_term = by_term.indptr.astype(np.int64), by_term.indices.astype(np.int64), by_term.data

    def row(self, gene: int) -> np.ndarray:
        """Return this gene's similarity to each gene, [gene]. It is NaN where either has no term."""
        similarity = np.zeros(len(self.known))
        best_similarity(*self._by_gene[gene], *self._by_term, self._worth_as_ancestor, similarity)
        return np.where(self.known & self.known[gene], similarity, np.nan)


class CoCitation:
    """This evidence is -ln of the hypergeometric P of the number of papers that two genes share.

    `genes` has each gene's IDs, and `citations` the columns `gene` and `paper`. `known` marks the genes with a paper.
    """

    def __init__(self, genes: Sequence[Collection[int]], citations: pd.DataFrame) -> None:
        citations = citations.drop_duplicates()
        citations = citations[citations.groupby("paper")["gene"].transform("size") <= MOST_GENES_IN_A_PAPER]
        columns, papers = pd.factorize(citations["paper"])
        owners = pd.DataFrame([(row, gene) for row, ids in enumerate(genes) for gene in ids], columns=["row", "gene"])
        cited = owners.merge(citations.assign(column=columns)).drop_duplicates(["row", "column"])
        places = cited["row"].to_numpy(np.int64), cited["column"].to_numpy(np.int64)
        self._gene_by_paper = sparse.csr_array((np.ones(len(cited), np.int64), places), (len(genes), len(papers)))
        self._paper_by_gene = self._gene_by_paper.T.tocsr()
        self._papers_of_gene = self._gene_by_paper.sum(1)
        self.known = self._papers_of_gene > 0

    def row(self, gene: int) -> np.ndarray:
        """Return this gene's evidence with each gene, [gene]. It is NaN where either has no paper."""
        shared = (self._gene_by_paper[[gene]] @ self._paper_by_gene).toarray()[0]
        all_papers = self._gene_by_paper.shape[1]
        log_p = np.empty(len(self.known))
        log_overlap_tail(all_papers, self._papers_of_gene[gene], self._papers_of_gene, shared, log_p)
        return np.where(self.known & self.known[gene], 0 - log_p, np.nan)  # a plain minus would give -0.0


@dataclasses.dataclass(frozen=True)
class Bins:
    """Bins turn one source's evidence into log likelihood ratios. Bin k is above cuts[k - 1], and up to cuts[k]."""

    cuts: np.ndarray
    log_ratios: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return each value's log likelihood ratio. That of a missing value is 0."""
        bins = np.searchsorted(self.cuts, values.round(_DECIMALS))
        return np.where(np.isnan(values), 0.0, self.log_ratios[bins])


def learn_bins(linked: np.ndarray, unlinked: np.ndarray) -> Bins:
    """Learn the bins from one source's values in linked and in unlinked example pairs.

    The bins hold even shares of the linked pairs, which are the scarce ones. Each bin's count starts from 1.
    """
    linked = linked[~np.isnan(linked)].round(_DECIMALS)
    unlinked = unlinked[~np.isnan(unlinked)].round(_DECIMALS)
    if not len(linked) or not len(unlinked):
        return Bins(np.empty(0), np.zeros(1))
    n_bins = min(max(math.isqrt(len(linked)) // 2, 2), _MOST_BINS)
    cuts = np.unique([0, *np.quantile(linked, np.arange(1, n_bins) / n_bins, method="lower")])
    everything = np.concatenate([linked, unlinked])
    cuts = cuts[(cuts >= everything.min()) & (cuts < everything.max())]

    def log_shares(values: np.ndarray) -> np.ndarray:
        counts = 1 + np.bincount(np.searchsorted(cuts, values), minlength=len(cuts) + 1)
        return np.log(counts / counts.sum())

    return Bins(cuts, log_shares(linked) - log_shares(unlinked))


def link_probability(base_rate: float, bins: Sequence[Bins], values: Sequence[np.ndarray]) -> np.ndarray:
    """Join the sources by naive Bayes. `bins` and `values` have an entry for each source, with a value to a pair."""
    log_ratio = sum(log_ratios_of(evidence) for log_ratios_of, evidence in zip(bins, values, strict=True))
    return special.expit(special.logit(base_rate) + log_ratio)


def find_genes(links: Links, genes: Mapping[str, Iterable[str]], other_names: OtherNames) -> dict[str, int]:
    """Return the index among `genes` that each name in the links means, if it means exactly one.

    A name is matched to the genes' own names if it can be. Otherwise their other names are tried, and then its own.
    """
    in_the_file = {name: {name, *links.other_names.get(name, ())} for name in links.names}
    anywhere = {name: other_names.of(names) for name, names in in_the_file.items()}
    sought = {name.casefold() for names in anywhere.values() for name in names}  # the genes may be a million SNPs
    by_own_name = NameIndex([name] if name.casefold() in sought else [] for name in genes)
    by_any_name = NameIndex([name for name in names if name.casefold() in sought] for names in genes.values())

    places = {}
    for name in links.names:
        attempts = (
            by_own_name.only_named([name]),
            by_any_name.only_named([name]),
            by_any_name.only_named(in_the_file[name]),
            by_any_name.only_named(anywhere[name]),
        )
        matches = [gene for gene in attempts if gene is not None]
        if matches:
            places[name] = matches[0]
    return places


def all_genes(
    wanted: Genes, examples: Sequence[Links], other_names: OtherNames
) -> tuple[list[set[str]], dict[str, int]]:
    """Return the names that each gene goes by, the wanted genes first, and which gene each example's name means."""
    genes = {name: other_names.of(names) for name, names in wanted.items()}
    places: dict[str, int] = {}
    for links in examples:
        places = find_genes(links, genes, other_names) | places
        names_by_place = list(genes.values())
        for name in links.names:
            names = other_names.of({name, *links.other_names.get(name, ())})
            if name in places:
                names_by_place[places[name]].update(names)
            else:
                places[name] = len(genes)
                genes[name] = names
    return list(genes.values()), places
