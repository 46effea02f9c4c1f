"""The genetic tabu search of Epi-GTBN breeds a population of graphs, over any variables, for a high score.

Guo Y, Zhong Z, Yang C, et al. (2019). Epi-GTBN: an approach of epistasis mining based on genetic Tabu algorithm and
Bayesian network. BMC Bioinformatics 20:444.

Each generation is drawn from the last by a roulette wheel. Two graphs cross over by exchanging some nodes' parents
(Algorithm 1), and a graph mutates by taking its best move (Algorithm 2). Neither may give a graph that is on the tabu
list of recent offspring. `search.epi_gtbn` applies this to SNPs and a trait.
"""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from interlocus.networks.graphs import Graph, members
from interlocus.networks.local_search import SetMove, best_neighbour, random_neighbour, tabu_search, toggled
from interlocus.networks.prior import Prior
from interlocus.networks.scores import LEAST_GAIN, PosteriorScore

# The authors' program starts from this many of the best pairs.
PUBLISHED_SEEDS = 100
# The paper draws a crossover again without end while a child is tabu, which hangs once the population has converged.
_MOST_DRAWS = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class TabuSettings:
    """These settings govern the search. The default numbers are the paper's."""

    population: int = 50
    crossover: float = 0.7  # the chance that two graphs cross over
    mutation: float = 0.002  # the chance that a graph mutates
    tabu_length: int = 30
    generations: int = 60  # at most
    patience: int = 3  # the search stops after this many generations without a better graph
    as_published: bool = False


def published_seeds(ranked_sets: np.ndarray) -> np.ndarray:
    """Choose as the authors' program does: the best sets, and the best set of each node that those leave out.

    `ranked_sets` is [set, member], best first, and so is the result.
    """
    n_sets, size = ranked_sets.shape
    _, first_appearances = np.unique(ranked_sets, return_index=True)
    return ranked_sets[np.union1d(np.arange(min(PUBLISHED_SEEDS, n_sets)), first_appearances // size)]


def genetic_tabu(
    score: PosteriorScore,
    seeds: Sequence[Graph],
    settings: TabuSettings,
    rng: np.random.Generator,
    sets: Sequence[SetMove] = (),
) -> Graph:
    """Return the best graph found. The population is the seeds, filled up by a random walk from the last of them.

    A mutation may be one of the set moves in `sets`. Unless `as_published`, we add two things: the best graph always
    survives and mutates, and a tabu search from it ends the search.
    """
    population = list(seeds[: settings.population])
    while len(population) < settings.population:
        population.append(random_neighbour(population[-1], score.prior, rng))

    breeder = _Breeder(score, sets, settings, rng)
    best = population[0]
    best_fitness = -np.inf
    generations_without_gain = 0
    for generation in range(settings.generations + 1):
        fitness = np.array([score.graph(graph) for graph in population])
        if fitness.max() > best_fitness + LEAST_GAIN:
            best = population[fitness.argmax()]
            best_fitness = fitness.max()
            generations_without_gain = 0
        else:
            generations_without_gain += 1
        if generations_without_gain >= settings.patience or generation == settings.generations:
            break
        population = breeder.next_generation(population, fitness)
        if not settings.as_published:
            population[0] = breeder.mutate(best)

    if settings.as_published:
        return best
    return tabu_search(best, score, settings.tabu_length, sets)


class _Breeder:
    """The breeder selects, crosses and mutates graphs, and keeps the tabu list of their recent offspring."""

    def __init__(
        self, score: PosteriorScore, sets: Sequence[SetMove], settings: TabuSettings, rng: np.random.Generator
    ) -> None:
        self.score = score
        self.sets = sets
        self.settings = settings
        self.rng = rng
        self.tabu: collections.deque[Graph] = collections.deque(maxlen=settings.tabu_length)

    def next_generation(self, population: list[Graph], fitness: np.ndarray) -> list[Graph]:
        """Draw as many graphs by the roulette wheel, cross them two by two, and mutate a few."""
        odds = selection_odds(fitness, as_published=self.settings.as_published)
        chosen = [population[k] for k in self.rng.choice(len(population), len(population), p=odds)]
        for k in range(0, len(chosen) - 1, 2):
            if self.rng.random() < self.settings.crossover:
                chosen[k : k + 2] = self.cross(chosen[k], chosen[k + 1])
        for k, graph in enumerate(chosen):
            if self.rng.random() < self.settings.mutation:
                chosen[k] = self.mutate(graph)
        return chosen

    def cross(self, first: Graph, second: Graph) -> tuple[Graph, Graph]:
        """Return two children that are not tabu, or else the two graphs themselves (the paper's Algorithm 1)."""
        differing = [node for node in range(len(first)) if first[node] != second[node]]
        has_a_choice = self.settings.as_published or len(differing) > 1
        draws = _MOST_DRAWS if has_a_choice else 1
        for _ in range(draws):
            children = exchange_columns(first, second, self._draw_columns(len(first), differing), self.score.prior)
            if not any(child in self.tabu for child in children):
                self.tabu.extend(children)
                return children
        return first, second

    def _draw_columns(self, nodes: int, differing: list[int]) -> list[tuple[int, int]]:
        """Draw up to two exchanges, each of a node of the first graph with a node of the second."""
        if self.settings.as_published:
            of_the_first = self.rng.choice(nodes, 2, replace=False).tolist()
            of_the_second = self.rng.choice(nodes, 2, replace=False).tolist()
            return list(zip(of_the_first, of_the_second, strict=True))
        # A parent set is only good for its own node, and swapping equal ones changes nothing.
        return [(node, node) for node in self.rng.permutation(differing)[:2].tolist()]

    def mutate(self, graph: Graph) -> Graph:
        """Take the best move that gains and whose graph is not tabu, if there is one (the paper's Algorithm 2)."""
        better = best_neighbour(graph, self.score, self.sets, self.tabu)
        if better is None:
            return graph
        self.tabu.append(better)
        return better


def selection_odds(fitness: np.ndarray, *, as_published: bool) -> np.ndarray:
    """Return each graph's share of the roulette wheel.

    The paper's is its score over the sum of all scores. Scores are negative, so that favours the worst graph. We shift
    them first, so that the worst has a small positive weight.
    """
    if as_published:
        return fitness / fitness.sum()
    weights = fitness - fitness.min() + (np.ptp(fitness) or 1) / len(fitness)
    return weights / weights.sum()


def exchange_columns(
    first: Graph, second: Graph, columns: Sequence[tuple[int, int]], prior: Prior
) -> tuple[Graph, Graph]:
    """Swap a node's parents in one graph with a node's in the other, for each pair of nodes in `columns`.

    These are columns of the paper's adjacency matrices. The parents go one by one, and any that would close a cycle
    in either graph stays where it is.
    """
    for in_first, in_second in columns:
        for parent in members(first[in_first] ^ second[in_second]):
            new_first = toggled(first, parent, in_first, prior)
            new_second = toggled(second, parent, in_second, prior)
            if new_first is not None and new_second is not None:
                first = new_first
                second = new_second
    return first, second
