"""The ways to learn a Bayesian network from a score and a prior."""

import dataclasses
from collections.abc import Callable

import numpy as np

from interlocus.execution.threads import in_threads
from interlocus.networks.genetic_tabu import PUBLISHED_SEEDS, TabuSettings, genetic_tabu
from interlocus.networks.graphs import Graph, empty_graph
from interlocus.networks.local_search import climb, with_link
from interlocus.networks.gao_wang_mcmc import Chain, Posterior, make_proposals, sample_as_published, sample_posterior
from interlocus.networks.prior import Prior
from interlocus.networks.scores import DECIMALS, DiscreteScore, NetworkScore, PosteriorScore
from interlocus.progress import tracking

MAX_PARENTS = 3  # by default: three states each then split the samples 27 ways
_SEEDS = 16  # a third of the population, which leaves room for their neighbours
_ANNEALING_STEPS_A_NODE = 10_000  # enough for the search to reach ALARM's best graph in any column order


@dataclasses.dataclass(frozen=True)
class BestGraph:
    graph: Graph
    score: float  # with the log prior

    @classmethod
    def of(cls, graph: Graph, score: NetworkScore) -> "BestGraph":
        return cls(graph, score.graph(graph))


# It is called with a score, a prior and a random generator, and with `threads` and its own settings as keywords.
Learner = Callable[..., BestGraph | Posterior]


def hill_climbing(score: NetworkScore, prior: Prior, rng: np.random.Generator, *, threads: int = 1) -> BestGraph:
    """Single edges, from the empty graph."""
    posterior = PosteriorScore(score, prior)
    return BestGraph.of(climb(empty_graph(score.nodes), posterior), posterior)


def seeded_genetic_tabu(score: DiscreteScore, prior: Prior, rng: np.random.Generator, *, threads: int = 1) -> BestGraph:
    """Crossover can only join the parts that the population holds, so each seed is annealed on its own."""
    proposals = make_proposals(score, dataclasses.replace(prior, links=None))

    def annealed(seed: int) -> Graph:
        chain = Chain(score, proposals, seed)
        chain.anneal(_ANNEALING_STEPS_A_NODE * score.nodes)
        return chain.graph

    seeds = []
    with tracking("Seeding the population", _SEEDS) as advance:
        for graph in in_threads(annealed, rng.integers(1 << 62, size=_SEEDS).tolist(), threads):
            seeds.append(graph)
            advance(1)
    posterior = PosteriorScore(score, prior)
    return BestGraph.of(genetic_tabu(posterior, seeds, TabuSettings(), rng), posterior)


def published_genetic_tabu(
    score: NetworkScore, prior: Prior, rng: np.random.Generator, *, threads: int = 1
) -> BestGraph:
    """From one graph that joins the best pairs, and the best pair of each node."""
    posterior = PosteriorScore(score, prior)
    pairs = np.argwhere(np.triu(prior.allowed | prior.allowed.T))
    gains = posterior.pair_gains().round(DECIMALS)[tuple(pairs.T)]
    ranked = pairs[np.argsort(-gains, kind="stable")]
    best_of_each_node = np.unique(ranked, return_index=True)[1] // 2
    chosen = np.union1d(np.arange(min(PUBLISHED_SEEDS, len(ranked))), best_of_each_node)
    graph = empty_graph(score.nodes)
    for parent, child in ranked[chosen].tolist():
        graph = with_link(graph, parent, child, prior)
    return BestGraph.of(genetic_tabu(posterior, [graph], TabuSettings(as_published=True), rng), posterior)


LEARNERS: dict[str, Learner] = {
    "mcmc": sample_posterior,
    "genetic-tabu": seeded_genetic_tabu,
    "hill-climb": hill_climbing,
}
PUBLISHED_LEARNERS: dict[str, Learner] = {"mcmc": sample_as_published, "genetic-tabu": published_genetic_tabu}
