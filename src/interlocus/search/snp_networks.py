"""A network over some of a study's SNPs and its trait.

Plain hill climbing on BIC, the comparator of Epi-GTBN's paper.

The posterior probability that a set of SNPs acts on status together, by MCMC over networks of SNPs and status.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.kernels.networks.chains import SampledGraphs
from interlocus.networks.graphs import Graph, edges, empty_graph, mask_of, members
from interlocus.networks.local_search import climb
from interlocus.networks.gao_wang_mcmc import CHAINS, STEPS, Posterior, sample_as_published, sample_posterior
from interlocus.networks.prior import Prior
from interlocus.networks.scores import UNKNOWN, DiscreteScore, NetworkScore, PosteriorScore, TraitScore

STATUS = -1  # the trait, in place of a SNP's index


def _network_score(study: Study, states: np.ndarray) -> tuple[NetworkScore, np.ndarray | None]:
    """Return the score of graphs over SNPs with these states and then the trait, and which nodes may be parents.

    Any node may be a parent if the trait is a disease. A measured trait can only be a child.
    """
    if study.trait.is_binary:
        status = np.where(study.trait.known, study.status.astype(np.uint8), UNKNOWN)
        return DiscreteScore(np.vstack([states, status])), None
    return TraitScore(states, study.trait.values), np.arange(len(states) + 1) < len(states)


@dataclasses.dataclass(frozen=True)
class SnpNetwork:
    """`edges` are (parent, child), as SNP indices or STATUS."""

    edges: list[tuple[int, int]]
    families: list[tuple[int, ...]]  # the trait's parents, and each of its children with that child's other parents
    score: float


def genotype_states(study: Study, snps: list[int]) -> np.ndarray:
    """uint8 [snp, sample], numbered without gaps, so that a genotype that nobody has costs no parameters."""
    calls = study.calls(snps)
    with_trait = calls[:, study.trait.known]
    observed = np.column_stack([(with_trait == call).any(1) for call in range(MISSING + 1)])
    states = np.cumsum(observed, axis=1) - 1
    states[:, MISSING] = UNKNOWN
    return np.take_along_axis(states.astype(np.uint8), calls, axis=1)


def states_with_status(study: Study, snps: list[int]) -> np.ndarray:
    status = np.where(study.trait.known, study.status.astype(np.uint8), UNKNOWN)
    return np.vstack([genotype_states(study, snps), status])


class SnpNodes:
    """Numbers the given SNPs from 0, with the trait last, and scores graphs over them by BIC.

    A quantitative trait can only be a child. With no `max_parents` there is no limit.
    """

    def __init__(self, study: Study, snps: Iterable[int], max_parents: int | None = None) -> None:
        self.snps = sorted(set(snps))
        self.trait = len(self.snps)
        self._nodes = {snp: node for node, snp in enumerate(self.snps)}
        score, sources = _network_score(study, genotype_states(study, self.snps))
        self.score = PosteriorScore(score, Prior(score.nodes, max_parents or len(self.snps), sources=sources))

    def mask(self, snps: Iterable[int]) -> int:
        return mask_of(self._nodes[snp] for snp in snps)

    def read_out(self, graph: Graph) -> SnpNetwork:
        names, trait = [*self.snps, STATUS], 1 << self.trait
        children = [parents & ~trait | 1 << child for child, parents in enumerate(graph) if parents & trait]
        return SnpNetwork(
            [(names[parent], names[child]) for parent, child in edges(graph)],
            [tuple(names[node] for node in members(family)) for family in (graph[self.trait], *children) if family],
            self.score.graph(graph),
        )


MOST_SNPS = 500  # each step weighs an edge between every two nodes


def hill_climb(study: Study, most_snps: int = MOST_SNPS) -> SnpNetwork:
    """Climb from the empty graph by single edges, over the trait and the SNPs that are most associated on their own."""
    nodes = SnpNodes(study, study.snps_by_association[:most_snps].tolist())
    return nodes.read_out(climb(empty_graph(nodes.score.nodes), nodes.score))


_MAX_PARENTS = 3  # enough for a triple, the largest set that is judged
_CHAINS, _STEPS = CHAINS // 2, STEPS // 2  # only the sets' probabilities must agree, not every edge's
_PROXY = 0.5  # the r squared from which another node may stand for a SNP


def _share_a_family(graphs: SampledGraphs, weights: np.ndarray | None, sets: list[list[np.ndarray]]) -> np.ndarray:
    """For each set, in how many of the graphs one family holds it and status, the last node.

    Each member of a set is given as the nodes that may stand for it.
    """
    sample, inside = graphs.families_with(graphs.nodes - 1)

    def count(loci: list[np.ndarray]) -> float:
        enough = inside[np.unique(np.concatenate(loci))].sum(0) >= len(loci)
        holding = enough & np.all([inside[nodes].any(0) for nodes in loci], axis=0)
        samples = np.unique(sample[holding])
        return len(samples) if weights is None else sum(weights[samples])

    return np.array([count(loci) for loci in sets])


def set_posterior(
    study: Study,
    sets: Sequence[tuple[int, ...]],
    rng: np.random.Generator,
    *,
    weight: Callable[[Sequence[int]], float] | None,
    as_published: bool,
    threads: int,
) -> tuple[list[int], Posterior]:
    """The SNPs that are nodes, before status; and the posterior, whose features are the sets.

    A family that holds status and a pair of SNPs has its prior multiplied by the pair's `weight`.
    """
    snps = sorted(set(itertools.chain(*sets)))
    pair_odds = None
    if weight:
        pair_odds = np.log([[weight((row, column)) for column in snps] for row in snps])
    score = DiscreteScore(states_with_status(study, snps), "bdeu")
    prior = Prior(score.nodes, _MAX_PARENTS, pair_odds=pair_odds)
    listed = [np.searchsorted(snps, members).tolist() for members in sets]
    loci = [[np.flatnonzero(study.correlations(snp, snps) ** 2 >= _PROXY) for snp in members] for members in sets]

    def tally(graphs: SampledGraphs, weights: np.ndarray | None) -> np.ndarray:
        return _share_a_family(graphs, weights, loci)

    if as_published:
        return snps, sample_as_published(score, prior, rng, tally=tally, threads=threads)
    return snps, sample_posterior(
        score, prior, rng, sets=listed, tally=tally, chains=_CHAINS, steps=_STEPS, threads=threads
    )
