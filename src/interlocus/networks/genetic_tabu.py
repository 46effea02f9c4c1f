"""The genetic tabu search of Guo et al. (2019), BMC Bioinformatics 20:444, over graphs of any variables."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from interlocus.networks.graphs import Graph, members
from interlocus.networks.local_search import SetMove, best_neighbour, random_neighbour, tabu_search, toggled
from interlocus.networks.prior import Prior
from interlocus.networks.scores import LEAST_GAIN, PosteriorScore

PUBLISHED_SEEDS = 100  # the authors' program starts from this many of the best pairs
_MOST_DRAWS = 10  # the paper redraws without end, which hangs once the population has converged


@dataclasses.dataclass(frozen=True, kw_only=True)
class TabuSettings:
    """The defaults are the paper's."""

    population: int = 50
    crossover: float = 0.7
    mutation: float = 0.002
    tabu_length: int = 30
    generations: int = 60
    patience: int = 3
    as_published: bool = False


def exchange_columns(
    first: Graph, second: Graph, columns: Sequence[tuple[int, int]], prior: Prior
) -> tuple[Graph, Graph]:
    """Swap a node's parents in one graph with a node's in the other, one by one, skipping any that closes a cycle."""
    for left, right in columns:
        for row in members(first[left] ^ second[right]):
            new_first, new_second = toggled(first, row, left, prior), toggled(second, row, right, prior)
            if new_first and new_second:
                first, second = new_first, new_second
    return first, second


def selection_odds(fitness: np.ndarray, *, as_published: bool) -> np.ndarray:
    """The roulette wheel. Scores are negative, so the paper's share of their sum favours the worst: we shift them."""
    weights = fitness if as_published else fitness - fitness.min() + (np.ptp(fitness) or 1) / len(fitness)
    return weights / weights.sum()


class _GeneticSearch:
    def __init__(
        self, score: PosteriorScore, sets: Sequence[SetMove], settings: TabuSettings, rng: np.random.Generator
    ) -> None:
        self.score, self.sets, self.settings, self.rng = score, sets, settings, rng
        self.tabu: collections.deque[Graph] = collections.deque(maxlen=settings.tabu_length)

    def _columns(self, nodes: int, differing: list[int]) -> list[tuple[int, int]]:
        if self.settings.as_published:
            left, right = (self.rng.choice(nodes, 2, replace=False).tolist() for _ in range(2))
            return list(zip(left, right, strict=True))
        # A parent set is only good for its own node, and swapping equal ones changes nothing.
        return [(node, node) for node in self.rng.permutation(differing)[:2].tolist()]

    def cross(self, first: Graph, second: Graph) -> tuple[Graph, Graph]:
        """Algorithm 1."""
        differing = [node for node in range(len(first)) if first[node] != second[node]]
        has_a_choice = self.settings.as_published or len(differing) > 1
        for _ in range(_MOST_DRAWS if has_a_choice else 1):
            children = exchange_columns(first, second, self._columns(len(first), differing), self.score.prior)
            if not any(child in self.tabu for child in children):
                self.tabu.extend(children)
                return children
        return first, second

    def mutate(self, graph: Graph) -> Graph:
        """Algorithm 2."""
        better = best_neighbour(graph, self.score, self.sets, self.tabu)
        if better:
            self.tabu.append(better)
        return better or graph

    def breed(self, population: list[Graph], fitness: np.ndarray) -> list[Graph]:
        odds = selection_odds(fitness, as_published=self.settings.as_published)
        chosen = [population[k] for k in self.rng.choice(len(population), len(population), p=odds)]
        for k in range(0, len(chosen) - 1, 2):
            if self.rng.random() < self.settings.crossover:
                chosen[k : k + 2] = self.cross(chosen[k], chosen[k + 1])
        return [self.mutate(graph) if self.rng.random() < self.settings.mutation else graph for graph in chosen]


def genetic_tabu(
    score: PosteriorScore,
    seeds: Sequence[Graph],
    settings: TabuSettings,
    rng: np.random.Generator,
    sets: Sequence[SetMove] = (),
) -> Graph:
    """The best graph found. The population is the seeds, filled up by a random walk from the last of them.

    Unless `as_published`, the best individual always survives and mutates, and a tabu search from it ends the search.
    """
    search = _GeneticSearch(score, sets, settings, rng)
    population = list(seeds[: settings.population])
    while len(population) < settings.population:
        population.append(random_neighbour(population[-1], score.prior, rng))
    best, best_fitness, stalled = population[0], -np.inf, 0
    for generation in range(settings.generations + 1):
        fitness = np.array([score.graph(graph) for graph in population])
        stalled += 1
        if fitness.max() > best_fitness + LEAST_GAIN:
            best, best_fitness, stalled = population[fitness.argmax()], fitness.max(), 0
        if stalled >= settings.patience or generation == settings.generations:
            break
        population = search.breed(population, fitness)
        if not settings.as_published:
            population[0] = search.mutate(best)
    return best if settings.as_published else tabu_search(best, score, settings.tabu_length, sets)


def published_seeds(ranked: np.ndarray) -> np.ndarray:
    first = np.unique(ranked, return_index=True)[1] // ranked.shape[1]
    return ranked[np.union1d(np.arange(min(PUBLISHED_SEEDS, len(ranked))), first)]
