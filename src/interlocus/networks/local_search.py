"""This module searches for a good graph by small moves: adding, dropping or reversing an edge.

A caller may also offer set moves, each of which gives a node several parents in one step. The functions that make one
change return None if it would close a cycle, or if the prior rules it out.
"""

import collections
from collections.abc import Container, Iterator, Sequence

import numpy as np

from interlocus.networks.graphs import Graph, closes_cycle, edges, paths
from interlocus.networks.prior import Prior
from interlocus.networks.scores import DECIMALS, LEAST_GAIN, PosteriorScore

# A set move is a child, and the mask of the parents to give it.
SetMove = tuple[int, int]

_ADD = 0
_DROP = 1
_REVERSE = 2
_KINDS_OF_MOVE = 3
# A third of the random moves drop an edge, which is always allowed. So this many all fail once in 3,000 times.
_MOST_DRAWS = 20


def with_parents(graph: Graph, child: int, parents: int, prior: Prior) -> Graph | None:
    """Give the child these parents, in place of its own."""
    if not prior.permits(child, parents) or closes_cycle(graph, child, parents & ~graph[child]):
        return None
    return (*graph[:child], parents, *graph[child + 1 :])


def toggled(graph: Graph, parent: int, child: int, prior: Prior) -> Graph | None:
    """Drop the edge if it is there, and add it if not."""
    return with_parents(graph, child, graph[child] ^ (1 << parent), prior)


def reversed_edge(graph: Graph, parent: int, child: int, prior: Prior) -> Graph | None:
    """Turn an edge of the graph round."""
    dropped = toggled(graph, parent, child, prior)
    if dropped is None:
        return None
    return toggled(dropped, child, parent, prior)


def with_link(graph: Graph, parent: int, child: int, prior: Prior) -> Graph:
    """Add the edge if that is allowed, or else its reverse. If neither is, return the graph unchanged."""
    return toggled(graph, parent, child, prior) or toggled(graph, child, parent, prior) or graph


def random_neighbour(graph: Graph, prior: Prior, rng: np.random.Generator) -> Graph:
    """Add, drop or reverse one edge at random. Return the same graph if a few draws find no allowed move."""
    present = edges(graph)
    for _ in range(_MOST_DRAWS):
        move = rng.integers(_KINDS_OF_MOVE) if present else _ADD
        if move == _ADD:
            parent, child = rng.integers(len(graph), size=2).tolist()
        else:
            parent, child = present[rng.integers(len(present))]
        change = reversed_edge if move == _REVERSE else toggled
        neighbour = change(graph, parent, child, prior)
        if neighbour is not None:
            return neighbour
    return graph


def best_neighbour(
    graph: Graph,
    score: PosteriorScore,
    sets: Sequence[SetMove] = (),
    tabu: Container[Graph] = (),
    least_gain: float = LEAST_GAIN,
) -> Graph | None:
    """Return the best graph one move away that gains more than `least_gain` and is not tabu, if there is one."""
    for neighbour in _ranked_neighbours(graph, score, sets, least_gain):
        if neighbour is not None and neighbour not in tabu:
            return neighbour
    return None


def _ranked_neighbours(
    graph: Graph, score: PosteriorScore, sets: Sequence[SetMove], least_gain: float
) -> Iterator[Graph | None]:
    """Yield the outcome of each move that gains more than `least_gain`, best first, or None if it is not allowed."""
    nodes = len(graph)
    present = edges(graph)
    toggle_gains = np.array([score.toggle_gains(child, parents) for child, parents in enumerate(graph)])
    reversal_gains = [toggle_gains[child, parent] + toggle_gains[parent, child] for parent, child in present]
    toggle_gains[paths(graph)] = -np.inf  # in a dense graph most of the best additions would close a cycle
    families, set_gains = score.set_gains(tuple(sets), tuple(graph[child] for child, _ in sets))

    gains = np.concatenate([toggle_gains.ravel(), reversal_gains, set_gains]).round(DECIMALS)
    first_reversal = toggle_gains.size
    first_set_move = first_reversal + len(present)
    while True:
        move = int(gains.argmax())  # callers want the first few, so a sort would be wasted
        if not gains[move] > least_gain:
            return
        gains[move] = -np.inf
        if move < first_reversal:
            child, parent = divmod(move, nodes)
            yield toggled(graph, parent, child, score.prior)
        elif move < first_set_move:
            parent, child = present[move - first_reversal]
            yield reversed_edge(graph, parent, child, score.prior)
        else:
            child, parents = families[move - first_set_move]
            yield with_parents(graph, child, parents, score.prior)


def climb(graph: Graph, score: PosteriorScore, sets: Sequence[SetMove] = ()) -> Graph:
    """Take the best move again and again, until none raises the score."""
    while True:
        better = best_neighbour(graph, score, sets)
        if better is None:
            return graph
        graph = better


def tabu_search(graph: Graph, score: PosteriorScore, length: int, sets: Sequence[SetMove] = ()) -> Graph:
    """Climb, and then go on by the best move, even downhill, that avoids the last `length` graphs.

    This crosses the equivalent graphs among which a climb stops. It ends after `length` steps with no new best graph.
    """
    graph = climb(graph, score, sets)
    best = graph
    best_score = score.graph(best)
    tabu = collections.deque([graph], length)
    steps_without_gain = 0
    while steps_without_gain < length:
        neighbour = best_neighbour(graph, score, sets, tabu, least_gain=-np.inf)
        if neighbour is None:
            break
        graph = neighbour
        tabu.append(graph)
        steps_without_gain += 1
        reached = score.graph(graph)
        if reached > best_score + LEAST_GAIN:
            best = graph
            best_score = reached
            steps_without_gain = 0
    return best
