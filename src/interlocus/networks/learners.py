"""This module has the ways to learn a Bayesian network from a score and a prior, by their names in `--method`."""

import dataclasses
from collections.abc import Callable

import numpy as np

from interlocus.execution.threads import in_threads
from interlocus.networks.gao_wang_mcmc import (
    Chain,
    Posterior,
    make_proposals,
    sample_as_published,
    sample_posterior,
    start_chains,
)
from interlocus.networks.genetic_tabu import TabuSettings, genetic_tabu, published_seeds
from interlocus.networks.graphs import Graph, empty_graph
from interlocus.networks.local_search import climb, with_link
from interlocus.networks.prior import Prior
from interlocus.networks.scores import DECIMALS, DiscreteScore, NetworkScore, PosteriorScore
from interlocus.progress import tracking

# By default a node has at most this many parents. With three states each, they split the samples 81 ways.
MAX_PARENTS = 4
# The seeds are a third of the population, which leaves room for their neighbours.
_SEEDS = 16
# This is enough for the search to reach the best graph of the ALARM network, in any order of its columns.
_ANNEALING_STEPS_A_NODE = 10_000


@dataclasses.dataclass(frozen=True)
class BestGraph:
    """A search ends with one graph and its score, which includes the log prior."""

    graph: Graph
    score: float

    @classmethod
    def of(cls, graph: Graph, score: NetworkScore) -> "BestGraph":
        """Score a graph."""
        return cls(graph, score.graph(graph))


# A learner takes a score, a prior and a random generator, and then `threads` and its own settings as keywords.
Learner = Callable[..., BestGraph | Posterior]


def hill_climbing(score: NetworkScore, prior: Prior, rng: np.random.Generator, *, threads: int = 1) -> BestGraph:
    """Climb from the empty graph by single edges."""
    posterior = PosteriorScore(score, prior)
    return BestGraph.of(climb(empty_graph(score.nodes), posterior), posterior)


def seeded_genetic_tabu(score: DiscreteScore, prior: Prior, rng: np.random.Generator, *, threads: int = 1) -> BestGraph:
    """Run the genetic tabu search from seeds that are each annealed on their own.

    The seeds must differ, since crossover can only join the parts that the population holds.
    """
    proposals = make_proposals(score, dataclasses.replace(prior, links=None))

    def annealed(chain: Chain) -> Graph:
        chain.anneal(_ANNEALING_STEPS_A_NODE * score.nodes)
        return chain.graph

    seeds = []
    with tracking("Seeding the population", _SEEDS) as advance:
        for graph in in_threads(annealed, start_chains(score, proposals, _SEEDS, rng), threads):
            seeds.append(graph)
            advance(1)
    posterior = PosteriorScore(score, prior)
    return BestGraph.of(genetic_tabu(posterior, seeds, TabuSettings(), rng), posterior)


def published_genetic_tabu(
    score: NetworkScore, prior: Prior, rng: np.random.Generator, *, threads: int = 1
) -> BestGraph:
    """Run the genetic tabu search as published, from one graph that joins the best pairs and each node's best pair."""
    posterior = PosteriorScore(score, prior)
    pairs = np.argwhere(np.triu(prior.allowed | prior.allowed.T))
    gains = posterior.pair_gains().round(DECIMALS)[pairs[:, 0], pairs[:, 1]]
    ranked_pairs = pairs[np.argsort(-gains, kind="stable")]
    seed = empty_graph(score.nodes)
    for parent, child in published_seeds(ranked_pairs).tolist():
        seed = with_link(seed, parent, child, prior)
    return BestGraph.of(genetic_tabu(posterior, [seed], TabuSettings(as_published=True), rng), posterior)


LEARNERS: dict[str, Learner] = {
    "mcmc": sample_posterior,
    "genetic-tabu": seeded_genetic_tabu,
    "hill-climb": hill_climbing,
}
PUBLISHED_LEARNERS: dict[str, Learner] = {
    "mcmc": sample_as_published,
    "genetic-tabu": published_genetic_tabu,
}
