"""Posterior probabilities of edges by MCMC, after Gao and Wang (2011), BMC Bioinformatics 12:359.

One Markov chain over graphs, with Gao and Wang's reservoir of candidate edges.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from interlocus.execution.threads import in_threads
from interlocus.kernels.networks import chains
from interlocus.kernels.networks.chains import MOST_PARENTS, SampledGraphs, pack
from interlocus.kernels.networks.draws import alias_table
from interlocus.kernels.networks.families import family_space
from interlocus.networks.graphs import Graph
from interlocus.networks.prior import Prior
from interlocus.networks.scores import DECIMALS, DiscreteScore, PosteriorScore
from interlocus.progress import tracking

_COPIES_OF_A_SURE_EDGE = 10  # the paper's
_MOST_CACHE_BITS = 23  # 128 MB of family scores
_PADDING = 16  # words of working memory to spare, so that two chains share no cache line
_STAGES = 60  # of annealing; at 20,000 samples, each is then 12% colder than the last
_SAMPLES_IN_A_STAGE = 32  # the first quarter settles, and the rest give the energy's spread to about 15%
_MELTING_SAMPLES = 20  # the hottest graph sees the data as if there were this many samples
_RUNG_LENGTH = 1.5  # in standard deviations of the energy; about a third of the swaps are then accepted
_LEAST_SPREAD = 1e-3  # so that a chain that never moves still has a ladder


def _reservoir(score: DiscreteScore, prior: Prior, *, as_published: bool) -> np.ndarray:
    """[parent, child]: ceil(10 p) copies of an edge whose link probability is p, and at least 1.

    Unless `as_published`, there are more of the edges that the data favour: nodes / r more of a node's r-th best.
    """
    copies = np.ones((score.nodes, score.nodes))
    if prior.links is not None:
        copies = np.ceil((_COPIES_OF_A_SURE_EDGE * prior.links).round(9)).clip(1)  # 10 * 0.3 must not round up to 4
    if not as_published:
        gains = PosteriorScore(score, prior).pair_gains().round(DECIMALS)
        ranks = 1 + np.argsort(np.argsort(-gains, axis=0, kind="stable"), axis=0)
        copies += score.nodes // np.minimum(ranks, ranks.T)
    return copies * prior.allowed


def make_proposals(
    score: DiscreteScore, prior: Prior, *, sets: Sequence[Sequence[int]] = (), as_published: bool = False
) -> chains.Proposals:
    """What all chains share. `sets` are parents that the last node may gain or lose in one move."""
    nodes = score.nodes
    max_parents = min(prior.max_parents, MOST_PARENTS, nodes - 1)
    copies = _reservoir(score, prior, as_published=as_published)
    families = nodes * sum(math.comb(nodes - 1, size) for size in range(max_parents + 1))
    cache = np.zeros((1 << min(_MOST_CACHE_BITS, (4 * families).bit_length()), 2), np.int64)
    return chains.Proposals(
        copies=copies,
        reservoir=alias_table(copies.ravel()),
        sets=np.unique([0, *map(pack, sets)] if sets else []).astype(np.int64),
        max_parents=max_parents,
        as_published=as_published,
        edge_odds=np.where(prior.allowed, 0.0 if prior.edge_odds is None else prior.edge_odds, -np.inf),
        pair_odds=np.zeros((0, 0)) if prior.pair_odds is None else np.pad(prior.pair_odds.astype(float), (0, 1)),
        cache=cache,
        cached=cache.view(float),
    )


class Chain:
    """A ladder of graphs for parallel tempering, from the hottest to the one that samples the posterior.

    It starts as one empty graph.
    """

    def __init__(self, score: DiscreteScore, proposals: chains.Proposals, seed: int) -> None:
        family_score = np.zeros(_PADDING)
        scratch = chains.Scratch(
            random=np.full(_PADDING, seed, np.uint64),
            space=family_space(score.model, MOST_PARENTS),
            parents=np.zeros(_PADDING, np.int64),
            score=family_score,
            score_bits=family_score.view(np.int64),
            stack=np.zeros(score.nodes + _PADDING, np.int64),
            visits=np.zeros(score.nodes + _PADDING, np.int64),
        )
        self._fixed = score.model, proposals, scratch
        self._hottest = min(0.5, _MELTING_SAMPLES / score.samples)
        self._graphs = np.zeros((1, score.nodes), np.int64)
        self._scores = score.model.alone[None].copy()
        self._betas = np.ones(1)  # inverse temperatures

    @property
    def graph(self) -> Graph:
        return SampledGraphs(self._graphs[-1:]).graph(0)

    @property
    def log_posterior(self) -> float:
        return self._scores[-1].sum()

    @property
    def rungs(self) -> int:
        return len(self._betas)

    def walk(self, steps: int, *, until_accepted: bool = False) -> int:
        """Move the coldest graph alone, and count the steps taken."""
        return chains.walk(*self._fixed, self._graphs[-1], self._scores[-1], 1.0, steps, until_accepted)

    def _temper(self, count: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
        samples, energies = np.empty((count, self._graphs.shape[1]), np.int64), np.empty(count)
        chains.temper(*self._fixed, self._graphs, self._scores, self._betas, steps, samples, energies)
        return samples, energies

    def sample(self, count: int, steps: int) -> SampledGraphs:
        """Each rung takes `steps` between two samples."""
        return SampledGraphs(self._temper(count, steps)[0])

    def sample_accepted(self, steps: int, interval: int) -> tuple[SampledGraphs, np.ndarray]:
        """The graph after the first accepted move that follows each interval, and its log posterior."""
        graphs, log_posteriors = [], []
        while steps > 0:
            steps -= self.walk(interval - 1)
            steps -= self.walk(max(steps, 0), until_accepted=True)
            graphs.append(self._graphs[-1].copy())
            log_posteriors.append(self.log_posterior)
        return SampledGraphs(np.array(graphs)), np.array(log_posteriors)

    def anneal(self, steps: int) -> None:
        """Cool the one graph slowly, and make the ladder on the way: close rungs where the energy varies most."""
        betas, graphs, scores, spreads = np.geomspace(self._hottest, 1, _STAGES), [], [], []
        for beta in betas:
            self._betas[0] = beta
            energies = self._temper(_SAMPLES_IN_A_STAGE, max(1, steps // (_STAGES * _SAMPLES_IN_A_STAGE)))[1]
            spreads.append(energies[_SAMPLES_IN_A_STAGE // 4 :].std() + _LEAST_SPREAD)
            graphs.append(self._graphs[0].copy())
            scores.append(self._scores[0].copy())
        lengths = np.cumsum([0, *(np.diff(betas) * spreads[1:])])
        rungs = np.linspace(0, lengths[-1], 1 + math.ceil(lengths[-1] / _RUNG_LENGTH))
        self._betas = np.interp(rungs, lengths, betas)
        nearest = np.interp(rungs, lengths, range(_STAGES)).round().astype(int)
        self._graphs, self._scores = np.array(graphs)[nearest], np.array(scores)[nearest]


AGREEMENT = 0.02  # the largest standard error of a probability, between chains, at which they count as agreeing
CHAINS = 8  # enough to estimate that error, and to notice a chain that is stuck
STEPS = 48_000_000  # where a chain gives up: about a minute in all, for 100 variables
_BLOCK = 375_000  # steps; STEPS is then 128 blocks, which doubling reaches exactly
_LEAST_BLOCKS = 8  # shorter chains can agree by having left their start alike
_ANNEALING_STEPS_A_NODE = 30_000  # three times that of a search's seed, as this one must also measure the ladder
# The paper's settings. Burn-in and iterations are counted in reservoirs.
PUBLISHED_RUNS, _BURN_IN, _ITERATIONS, _INTERVAL = 20, 50, 80, 1000

# From graphs, and their weights if they have any, to counts of the features of interest.
Tally = Callable[[SampledGraphs, np.ndarray | None], np.ndarray]


def _no_features(_graphs: SampledGraphs, _weights: np.ndarray | None) -> np.ndarray:
    return np.empty(0)


def standard_error(estimates: np.ndarray) -> np.ndarray:
    """Of the mean of the chains' estimates."""
    return estimates.std(0, ddof=1) / math.sqrt(len(estimates))


@dataclasses.dataclass(frozen=True)
class Posterior:
    """Each chain's own estimates: `edges` is [chain, parent, child], and `features` is [chain, feature]."""

    edges: np.ndarray
    features: np.ndarray
    steps: int  # of each chain

    @classmethod
    def of(cls, shares: np.ndarray, nodes: int, steps: int) -> "Posterior":
        """From [chain, the edges and then the features]."""
        return cls(shares[:, : nodes**2].reshape(-1, nodes, nodes), shares[:, nodes**2 :], steps)

    @property
    def largest_error(self) -> float:
        """Of the features or, if there are none, of the edges."""
        return float(standard_error(self.features if self.features.size else self.edges).max())

    @property
    def converged(self) -> bool:
        return self.largest_error <= AGREEMENT


def _counts(graphs: SampledGraphs, tally: Tally, weights: np.ndarray | None = None) -> np.ndarray:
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

    The first quarter of a run is burn-in. `sets` shape the proposals only.
    """
    proposals, nodes = make_proposals(score, prior, sets=sets), score.nodes
    running = [Chain(score, proposals, seed) for seed in rng.integers(1 << 62, size=chains).tolist()]
    block = min(_BLOCK, steps // _LEAST_BLOCKS)
    thinning = max(20, 4 * nodes)  # counting a sample then costs less than the steps that lead to it
    annealing = min(steps // _LEAST_BLOCKS, _ANNEALING_STEPS_A_NODE * nodes)

    def run_block(chain: Chain) -> np.ndarray:
        count = 2 * max(1, block // (2 * thinning * chain.rungs))  # even, as swaps take turns
        return _counts(chain.sample(count, thinning), tally) / count

    with tracking("Sampling networks", steps // block) as advance:
        list(in_threads(lambda chain: chain.anneal(annealing), running, threads))
        ends = [0, 0]  # of each doubling, in blocks; an estimate takes the last two
        latest = np.zeros(1)
        while True:
            ends.append(min(max(2, 2 * ends[-1]), steps // block))
            earlier, latest = latest, np.zeros(1)
            for _ in range(ends[-2], ends[-1]):
                latest = latest + np.array(list(in_threads(run_block, running, threads)))
                advance(1)
            posterior = Posterior.of((earlier + latest) / (ends[-1] - ends[-3]), nodes, ends[-1] * block)
            if ends[-1] >= _LEAST_BLOCKS and (posterior.converged or ends[-1] == steps // block):
                return posterior


def _published_run(chain: Chain, reservoir: int, tally: Tally) -> np.ndarray:
    chain.walk(_BURN_IN * reservoir)
    graphs, log_posteriors = chain.sample_accepted((_ITERATIONS - _BURN_IN) * reservoir, _INTERVAL)
    weights = np.exp(log_posteriors - log_posteriors.max())
    return _counts(graphs, tally, weights) / math.fsum(weights)


def sample_as_published(
    score: DiscreteScore,
    prior: Prior,
    rng: np.random.Generator,
    *,
    tally: Tally = _no_features,
    chains: int = PUBLISHED_RUNS,
    threads: int = 1,
) -> Posterior:
    """The paper's Table 1, with its two biases: only accepted moves are recorded, and weighted by their posterior.

    Link probabilities shape its proposals, and add nothing to the posterior.
    """
    proposals = make_proposals(score, dataclasses.replace(prior, edge_odds=None), as_published=True)
    reservoir = max(int(proposals.copies.sum()), _INTERVAL)  # a smaller one would end before its first sample
    running = [Chain(score, proposals, seed) for seed in rng.integers(1 << 62, size=chains).tolist()]
    rows = []
    with tracking("Sampling networks", chains) as advance:
        for row in in_threads(functools.partial(_published_run, reservoir=reservoir, tally=tally), running, threads):
            rows.append(row)
            advance(1)
    return Posterior.of(np.array(rows), score.nodes, _ITERATIONS * reservoir)
