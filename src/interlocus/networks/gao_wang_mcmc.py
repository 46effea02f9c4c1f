"""Gao and Wang's sampler gives each edge of a Bayesian network a posterior probability, guided by prior knowledge.

Gao S, Wang X (2011). Quantitative utilization of prior biological knowledge in the Bayesian network modeling of gene
expression data. BMC Bioinformatics 12:359.

A Markov chain walks over graphs by adding, dropping and reversing edges. It draws each candidate edge from a reservoir
that holds more copies of the edges that knowledge makes likely (see `knowledge`). An edge's probability is the share of
the sampled graphs that have it.

`sample_as_published` is the paper's Table 1. `sample_posterior` is our form: it takes the plain mean over all steps,
lets knowledge also enter the structure prior, and tempers several chains until they agree.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.execution.threads import in_threads
from interlocus.kernels.networks import chains as kernels
from interlocus.kernels.networks.chains import MOST_PARENTS, Proposals, SampledGraphs, pack
from interlocus.kernels.networks.draws import alias_table
from interlocus.kernels.networks.families import family_space
from interlocus.networks.graphs import Graph
from interlocus.networks.prior import Prior
from interlocus.networks.scores import DECIMALS, DiscreteScore, PosteriorScore
from interlocus.progress import tracking

# These are the paper's settings. Its burn-in and its iterations are counted in multiples of the reservoir's size.
PUBLISHED_RUNS = 20
_PUBLISHED_BURN_IN = 50
_PUBLISHED_ITERATIONS = 80
_PUBLISHED_INTERVAL = 1000
_COPIES_OF_A_SURE_EDGE = 10
# A run keeps the graphs that have at least this share of its weight.
_LEAST_WEIGHT = 0.001

# Chains agree if no probability has a larger standard error between them than this.
AGREEMENT = 0.02
# This many chains are enough to estimate that error, and to notice one that is stuck.
CHAINS = 8
# A chain gives up after this many steps. More gave no better graphs of 50 to 220 variables.
STEPS = 12_000_000
# Chains run in blocks of this many steps. STEPS is then 32 blocks, which doubling reaches exactly.
_BLOCK = 375_000
# Chains that disagree are stopped if doubling them changes no more than this share of the likely links.
_SETTLED = 0.01
# Chains of fewer blocks than this can agree only because they have left their start alike.
_LEAST_BLOCKS = 8

# This is three times the annealing of a search's seed, as this one must also measure the ladder of temperatures.
_ANNEALING_STEPS_A_NODE = 30_000
# Annealing has this many stages. At 20,000 samples, each is then 12% colder than the last.
_STAGES = 60
# The first quarter of a stage's graphs settle, and the rest give the spread of the energy to about 15%.
_GRAPHS_IN_A_STAGE = 32
# The hottest graph sees the data as if there were this many samples.
_MELTING_SAMPLES = 20
# Rungs lie this many standard deviations of the energy apart. About a third of the swaps are then accepted.
_RUNG_LENGTH = 1.5
# This is added to each spread, so that a chain that never moves still has a ladder.
_LEAST_SPREAD = 1e-3

# A cache with this many bits of address holds 128 MB of family scores.
_MOST_CACHE_BITS = 23
# A chain's working arrays have this many words to spare, so that two chains share no cache line.
_PADDING = 16

# A tally takes graphs, and their weights if they have any, and counts how often each feature of interest occurs.
Tally = Callable[[SampledGraphs, np.ndarray | None], np.ndarray]


def make_proposals(
    score: DiscreteScore, prior: Prior, *, sets: Sequence[Sequence[int]] = (), as_published: bool = False
) -> Proposals:
    """Return what all chains share: the reservoir, the prior and a cache of scores.

    `sets` are sets of parents that the last node may gain or lose in one move.
    """
    nodes = score.nodes
    max_parents = min(prior.max_parents, MOST_PARENTS, nodes - 1)
    copies = _reservoir(score, prior, as_published=as_published)
    families = nodes * sum(math.comb(nodes - 1, size) for size in range(max_parents + 1))
    cache_bits = min(_MOST_CACHE_BITS, (4 * families).bit_length())
    cache = np.zeros((1 << cache_bits, 2), np.int64)
    packed_sets = [0, *map(pack, sets)] if sets else []
    edge_odds = 0.0 if prior.edge_odds is None else prior.edge_odds
    return Proposals(
        copies=copies,
        reservoir=alias_table(copies.ravel()),
        sets=np.unique(packed_sets).astype(np.int64),
        max_parents=max_parents,
        as_published=as_published,
        edge_odds=np.where(prior.allowed, edge_odds, -np.inf),
        pair_odds=np.zeros((0, 0)) if prior.pair_odds is None else np.pad(prior.pair_odds.astype(float), (0, 1)),
        cache=cache,
        cached=cache.view(float),
    )


def _reservoir(score: DiscreteScore, prior: Prior, *, as_published: bool) -> np.ndarray:
    """Return the copies of each edge, [parent, child]: ceil(10 p) for a link probability p, and at least 1.

    Unless `as_published`, the edges that the data favour get more: nodes / r more, if it is a node's r-th best.
    """
    copies = np.ones((score.nodes, score.nodes))
    if prior.links is not None:
        copies = np.ceil((_COPIES_OF_A_SURE_EDGE * prior.links).round(9)).clip(1)  # 10 * 0.3 must not round up to 4
    if not as_published:
        gains = PosteriorScore(score, prior).pair_gains().round(DECIMALS)
        ranks = 1 + np.argsort(np.argsort(-gains, axis=0, kind="stable"), axis=0)
        copies += score.nodes // np.minimum(ranks, ranks.T)
    return copies * prior.allowed


class Chain:
    """A chain is a ladder of graphs for parallel tempering, from the hottest to the one that samples the posterior.

    A rung of inverse temperature beta samples the posterior to the power beta, and neighbouring rungs swap graphs.
    A new chain has one rung, with the empty graph. `anneal` builds the ladder.
    """

    def __init__(self, score: DiscreteScore, proposals: Proposals, seed: int) -> None:
        family_score = np.zeros(_PADDING)
        scratch = kernels.Scratch(
            random=np.full(_PADDING, seed, np.uint64),
            space=family_space(score.model, MOST_PARENTS),
            parents=np.zeros(_PADDING, np.int64),
            score=family_score,
            score_bits=family_score.view(np.int64),
            stack=np.zeros(score.nodes + _PADDING, np.int64),
            visits=np.zeros(score.nodes + _PADDING, np.int64),
        )
        self._fixed_arguments = score.model, proposals, scratch
        self._hottest_beta = min(0.5, _MELTING_SAMPLES / score.samples)
        self._betas = np.ones(1)  # [rung]
        self._graphs = np.zeros((1, score.nodes), np.int64)  # [rung, node]: its parents, packed
        self._scores = score.model.alone[None].copy()  # [rung, node]: its family's score

    @property
    def graph(self) -> Graph:
        """Return the graph of the coldest rung."""
        return SampledGraphs(self._graphs[-1:]).graph(0)

    @property
    def log_posterior(self) -> float:
        """Return the log posterior of that graph, up to a constant."""
        return self._scores[-1].sum()

    @property
    def rungs(self) -> int:
        """Return the number of temperatures."""
        return len(self._betas)

    def walk(self, steps: int, *, until_accepted: bool = False) -> int:
        """Move the coldest graph alone, and count the steps taken."""
        return kernels.walk(*self._fixed_arguments, self._graphs[-1], self._scores[-1], 1.0, steps, until_accepted)

    def sample(self, count: int, steps: int) -> SampledGraphs:
        """Sample so many graphs from the coldest rung. Each rung takes `steps` between two samples."""
        graphs, _ = self._temper(count, steps)
        return SampledGraphs(graphs)

    def sample_accepted(self, steps: int, interval: int) -> tuple[SampledGraphs, np.ndarray]:
        """Return the graph after the first accepted move that follows each interval, and its log posterior."""
        graphs = []
        log_posteriors = []
        while steps > 0:
            steps -= self.walk(interval - 1)
            steps -= self.walk(max(steps, 0), until_accepted=True)
            graphs.append(self._graphs[-1].copy())
            log_posteriors.append(self.log_posterior)
        return SampledGraphs(np.array(graphs)), np.array(log_posteriors)

    def anneal(self, steps: int) -> None:
        """Cool the one graph slowly, and make the ladder on the way, with close rungs where the energy varies most."""
        betas = np.geomspace(self._hottest_beta, 1, _STAGES)
        steps_a_graph = max(1, steps // (_STAGES * _GRAPHS_IN_A_STAGE))
        graphs = []
        scores = []
        spreads = []
        for beta in betas:
            self._betas[0] = beta
            _, energies = self._temper(_GRAPHS_IN_A_STAGE, steps_a_graph)
            spreads.append(energies[_GRAPHS_IN_A_STAGE // 4 :].std() + _LEAST_SPREAD)
            graphs.append(self._graphs[0].copy())
            scores.append(self._scores[0].copy())

        # The distance between two stages is their difference in beta times the energy's standard deviation.
        distances = np.cumsum([0, *(np.diff(betas) * spreads[1:])])
        rungs = np.linspace(0, distances[-1], 1 + math.ceil(distances[-1] / _RUNG_LENGTH))
        nearest_stages = np.interp(rungs, distances, range(_STAGES)).round().astype(int)
        self._betas = np.interp(rungs, distances, betas)
        self._graphs = np.array(graphs)[nearest_stages]
        self._scores = np.array(scores)[nearest_stages]

    def _temper(self, count: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Move every rung, and return the coldest one's graphs, [sample, node], and energies, [sample]."""
        graphs = np.empty((count, self._graphs.shape[1]), np.int64)
        energies = np.empty(count)
        kernels.temper(*self._fixed_arguments, self._graphs, self._scores, self._betas, steps, graphs, energies)
        return graphs, energies


def start_chains(score: DiscreteScore, proposals: Proposals, count: int, rng: np.random.Generator) -> list[Chain]:
    """Return so many new chains, each with random numbers of its own."""
    return [Chain(score, proposals, seed) for seed in rng.integers(1 << 62, size=count).tolist()]


def standard_error(estimates: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean of the chains' estimates, whose first axis is the chain."""
    return estimates.std(0, ddof=1) / math.sqrt(len(estimates))


class WeightedGraph(NamedTuple):
    """This is one of the graphs that a run of the published sampler drew. Both numbers count from 1."""

    run: int
    number: int  # among the run's samples
    weight: float  # its share of the run's posterior
    graph: Graph


@dataclasses.dataclass(frozen=True)
class Posterior:
    """The posterior holds each chain's own estimates of the probabilities, so that the chains can be compared."""

    edges: np.ndarray  # [chain, parent, child]
    features: np.ndarray  # [chain, feature], of the features that a `Tally` counted
    steps: int  # of each chain
    graphs: Sequence[WeightedGraph] = ()

    @classmethod
    def of(cls, shares: np.ndarray, nodes: int, steps: int) -> "Posterior":
        """Split `shares`, in which each chain's row has its edges and then its features."""
        return cls(shares[:, : nodes**2].reshape(-1, nodes, nodes), shares[:, nodes**2 :], steps)

    @property
    def largest_error(self) -> float:
        """Return the largest standard error of a feature's probability, or of an edge's if there are no features."""
        estimates = self.features if self.features.size else self.edges
        return float(standard_error(estimates).max())

    @property
    def converged(self) -> bool:
        """Say whether the chains agree."""
        return self.largest_error <= AGREEMENT

    def has_the_links_of(self, earlier: "Posterior") -> bool:
        """Say whether nearly the same pairs are more likely linked than not. Features are never taken to be settled."""
        now, before = (each.edges.mean(0) + each.edges.mean(0).T > 0.5 for each in (self, earlier))
        return not self.features.size and bool((now != before).sum() <= _SETTLED * now.sum())


def _no_features(_graphs: SampledGraphs, _weights: np.ndarray | None) -> np.ndarray:
    return np.empty(0)


def _count_edges_and_features(graphs: SampledGraphs, tally: Tally, weights: np.ndarray | None = None) -> np.ndarray:
    return np.concatenate([graphs.edge_counts(weights).ravel(), tally(graphs, weights)])


def sample_posterior(
    score: DiscreteScore,
    prior: Prior,
    rng: np.random.Generator,
    *,
    sets: Sequence[Sequence[int]] = (),
    tally: Tally = _no_features,
    chains: int = CHAINS,
    steps: int = STEPS,
    threads: int = 1,
) -> Posterior:
    """Run tempered chains, each from its own annealing, and double their length until they agree or reach `steps`.

    Chains that each keep to some directions of their own may never agree, so they also stop once the links have
    settled. An estimate rests on the last two doublings, so the first quarter of a run is burn-in. `sets` shape the
    proposals only, and leave the posterior as it is.
    """
    running = start_chains(score, make_proposals(score, prior, sets=sets), chains, rng)
    block_steps = min(_BLOCK, steps // _LEAST_BLOCKS)
    most_blocks = steps // block_steps
    thinning = max(20, 4 * score.nodes)  # counting a graph then costs less than the steps that lead to it
    annealing_steps = min(steps // _LEAST_BLOCKS, _ANNEALING_STEPS_A_NODE * score.nodes)

    def shares_in_a_block(chain: Chain) -> np.ndarray:
        count = 2 * max(1, block_steps // (2 * thinning * chain.rungs))  # even, as the swaps take turns
        return _count_edges_and_features(chain.sample(count, thinning), tally) / count

    with tracking("Sampling networks, at most", most_blocks) as advance:
        list(in_threads(lambda chain: chain.anneal(annealing_steps), running, threads))
        blocks_done = 0
        earlier_blocks = 0
        earlier_sum = np.zeros(1)
        earlier = None
        while True:
            blocks = min(max(2, blocks_done), most_blocks - blocks_done)
            latest_sum = np.zeros(1)
            for _ in range(blocks):
                latest_sum = latest_sum + np.array(list(in_threads(shares_in_a_block, running, threads)))
                advance(1)
            blocks_done += blocks

            shares = (earlier_sum + latest_sum) / (earlier_blocks + blocks)
            posterior = Posterior.of(shares, score.nodes, blocks_done * block_steps)
            is_settled = posterior.converged or (earlier is not None and posterior.has_the_links_of(earlier))
            if blocks_done >= _LEAST_BLOCKS and (is_settled or blocks_done == most_blocks):
                return posterior
            earlier = posterior if blocks_done >= _LEAST_BLOCKS else None
            earlier_blocks = blocks
            earlier_sum = latest_sum


def sample_as_published(
    score: DiscreteScore,
    prior: Prior,
    rng: np.random.Generator,
    *,
    tally: Tally = _no_features,
    chains: int = PUBLISHED_RUNS,
    threads: int = 1,
) -> Posterior:
    """Run the paper's Table 1, with its two biases: it records only accepted moves, and weights by their posterior.

    Link probabilities shape its proposals, and add nothing to the posterior.
    """
    proposals = make_proposals(score, dataclasses.replace(prior, edge_odds=None), as_published=True)
    reservoir = max(int(proposals.copies.sum()), _PUBLISHED_INTERVAL)  # a smaller one would end before its first sample
    running = start_chains(score, proposals, chains, rng)
    shares = []
    kept = []
    with tracking("Sampling networks", chains) as advance:
        runs = in_threads(functools.partial(_published_run, reservoir=reservoir), running, threads)
        for run, (graphs, weights) in enumerate(runs, 1):
            shares.append(_count_edges_and_features(graphs, tally, weights))
            for place in np.flatnonzero(weights >= _LEAST_WEIGHT).tolist():
                kept.append(WeightedGraph(run, place + 1, weights[place], graphs.graph(place)))
            advance(1)
    posterior = Posterior.of(np.array(shares), score.nodes, _PUBLISHED_ITERATIONS * reservoir)
    return dataclasses.replace(posterior, graphs=kept)


def _published_run(chain: Chain, reservoir: int) -> tuple[SampledGraphs, np.ndarray]:
    """Return one run's graphs, and their weights, which sum to 1. `reservoir` is its number of copies."""
    chain.walk(_PUBLISHED_BURN_IN * reservoir)
    steps = (_PUBLISHED_ITERATIONS - _PUBLISHED_BURN_IN) * reservoir
    graphs, log_posteriors = chain.sample_accepted(steps, _PUBLISHED_INTERVAL)
    return graphs, special.softmax(log_posteriors)
