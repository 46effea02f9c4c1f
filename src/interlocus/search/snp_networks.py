"""This module makes some of a study's SNPs, and its trait, the nodes of a Bayesian network.

A family is a node with its parents. SNPs act on the trait together if they share a family with it: as its parents, or
as one of its children with that child's other parents. `SnpNodes` reads those families out of one best network, for
Epi-GTBN and hill climbing. `set_posterior` counts them over the networks that Gao and Wang's sampler visits.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.kernels.networks.chains import SampledGraphs
from interlocus.networks.gao_wang_mcmc import CHAINS, STEPS, Posterior, sample_as_published, sample_posterior
from interlocus.networks.graphs import Graph, edges, mask_of, members
from interlocus.networks.prior import Prior
from interlocus.networks.scores import UNKNOWN, DiscreteScore, NetworkScore, PosteriorScore, TraitScore

# This stands for the trait, in place of a SNP's index.
STATUS = -1
# A sampled family may have enough parents for a triple, the largest set that is judged.
_MAX_SAMPLED_PARENTS = 3
# Only the sets' probabilities must agree between chains, and not every edge's. So fewer and shorter chains will do.
_CHAINS = CHAINS // 2
_STEPS = STEPS // 2
# From this r squared on, another node may stand for a SNP of a set. Proxies would otherwise split its probability.
_PROXY_R2 = 0.5


@dataclasses.dataclass(frozen=True)
class SnpNetwork:
    """This is a learnt network, in terms of the study's SNP indices."""

    edges: list[tuple[int, int]]  # (parent, child), either of which may be STATUS
    families: list[Members]  # the SNPs of each family that holds the trait
    score: float  # the BIC


class SnpNodes:
    """This numbers the given SNPs as nodes from 0, with the trait last, and scores graphs over them by BIC.

    A disease may be a parent or a child, but a measured trait only a child. With no `max_parents` there is no limit.
    """

    def __init__(self, study: Study, snps: Iterable[int], max_parents: int | None = None) -> None:
        self.snps = sorted(set(snps))
        self.trait = len(self.snps)
        self._node_of_snp = {snp: node for node, snp in enumerate(self.snps)}
        score: NetworkScore
        if study.trait.is_binary:
            score = DiscreteScore(_states_with_status(study, self.snps))
            may_be_parent = None
        else:
            score = TraitScore(_genotype_states(study, self.snps), study.trait.values)
            may_be_parent = np.arange(score.nodes) != self.trait
        prior = Prior(score.nodes, max_parents or len(self.snps), sources=may_be_parent)
        self.score = PosteriorScore(score, prior)

    def mask(self, snps: Iterable[int]) -> int:
        """Return the mask of these SNPs' nodes."""
        return mask_of(self._node_of_snp[snp] for snp in snps)

    def read_out(self, graph: Graph) -> SnpNetwork:
        """Translate a graph over the nodes back to the study's SNPs."""
        snp_of_node = [*self.snps, STATUS]
        trait_bit = 1 << self.trait
        families = [graph[self.trait]]
        for child, parents in enumerate(graph):
            if parents & trait_bit:
                families.append((parents & ~trait_bit) | (1 << child))
        return SnpNetwork(
            edges=[(snp_of_node[parent], snp_of_node[child]) for parent, child in edges(graph)],
            families=[tuple(snp_of_node[node] for node in members(family)) for family in families if family],
            score=self.score.graph(graph),
        )


def _genotype_states(study: Study, snps: list[int]) -> np.ndarray:
    """Return uint8 [snp, sample], numbered without gaps, so that a genotype that nobody has costs no parameters."""
    calls = study.calls(snps)
    calls_with_a_trait = calls[:, study.trait.known]
    is_observed = np.column_stack([(calls_with_a_trait == call).any(1) for call in range(MISSING + 1)])
    state_of_call = np.cumsum(is_observed, axis=1) - 1
    state_of_call[:, MISSING] = UNKNOWN
    return np.take_along_axis(state_of_call.astype(np.uint8), calls, axis=1)


def _states_with_status(study: Study, snps: list[int]) -> np.ndarray:
    """Return uint8 [node, sample]: the SNPs' states, and then the status."""
    status = np.where(study.trait.known, study.status.astype(np.uint8), UNKNOWN)
    return np.vstack([_genotype_states(study, snps), status])


def set_posterior(
    study: Study,
    sets: Sequence[Members],
    rng: np.random.Generator,
    *,
    weight: Callable[[Sequence[int]], float] | None,
    as_published: bool,
    threads: int,
) -> tuple[list[int], Posterior]:
    """Estimate the probability that each set shares a family with status, by sampling networks of the sets' SNPs.

    `weight` is prior knowledge: a family that holds status and a pair of SNPs has its prior multiplied by the pair's
    weight. Return the SNPs that are the nodes before status, and the posterior, whose features are the sets.
    """
    snps = sorted(set(itertools.chain(*sets)))
    pair_odds = None
    if weight:
        pair_odds = np.log([[weight((first, second)) for second in snps] for first in snps])
    score = DiscreteScore(_states_with_status(study, snps), "bdeu")
    prior = Prior(score.nodes, _MAX_SAMPLED_PARENTS, pair_odds=pair_odds)

    proxies = {snp: np.flatnonzero(study.correlations(snp, snps) ** 2 >= _PROXY_R2) for snp in snps}
    sets_of_loci = [[proxies[snp] for snp in snp_set] for snp_set in sets]
    tally = functools.partial(_count_shared_families, sets_of_loci)
    if as_published:
        return snps, sample_as_published(score, prior, rng, tally=tally, threads=threads)

    sets_of_nodes = [np.searchsorted(snps, snp_set).tolist() for snp_set in sets]
    return snps, sample_posterior(
        score, prior, rng, sets=sets_of_nodes, tally=tally, chains=_CHAINS, steps=_STEPS, threads=threads
    )


def _count_shared_families(
    sets: list[list[np.ndarray]], graphs: SampledGraphs, weights: np.ndarray | None
) -> np.ndarray:
    """Count, for each set, the graphs in which one family holds both it and status, the last node.

    Each member of a set is given as its locus: the nodes that may stand for it.
    """
    graph_of_family, is_in_family = graphs.families_with(graphs.nodes - 1)  # [family], and [node, family]
    counts = []
    for loci in sets:
        has_every_locus = np.all([is_in_family[nodes].any(0) for nodes in loci], axis=0)
        # One node may be a proxy of two members, but cannot stand for both.
        has_enough_nodes = is_in_family[np.unique(np.concatenate(loci))].sum(0) >= len(loci)
        holding = np.unique(graph_of_family[has_every_locus & has_enough_nodes])
        counts.append(len(holding) if weights is None else sum(weights[holding]))
    return np.array(counts)
