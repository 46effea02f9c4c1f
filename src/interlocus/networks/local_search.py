"""Local search by adding, dropping and reversing edges.

Single changes to a graph. Each gives None if it would close a cycle, or if the prior rules it out.
"""

import collections
from collections.abc import Container, Iterator, Sequence

import numpy as np

from interlocus.networks.graphs import Graph, closes_cycle, edges, paths
from interlocus.networks.prior import Prior
from interlocus.networks.scores import DECIMALS, LEAST_GAIN, PosteriorScore

_ADD, _DROP, _REVERSE = range(3)
_MOST_DRAWS = 20  # a third of the draws drop an edge, which is always allowed, so all 20 fail once in 3,000


def with_parents(graph: Graph, child: int, parents: int, prior: Prior) -> Graph | None:
    if not prior.permits(child, parents) or closes_cycle(graph, child, parents & ~graph[child]):
        return None
    return (*graph[:child], parents, *graph[child + 1 :])


def toggled(graph: Graph, parent: int, child: int, prior: Prior) -> Graph | None:
    """Drop the edge if it is there, and add it if not."""
    return with_parents(graph, child, graph[child] ^ 1 << parent, prior)


def reversed_edge(graph: Graph, parent: int, child: int, prior: Prior) -> Graph | None:
    dropped = toggled(graph, parent, child, prior)
    return dropped and toggled(dropped, child, parent, prior)


def with_link(graph: Graph, parent: int, child: int, prior: Prior) -> Graph:
    """With the edge if it can be added, or else with its reverse, or else unchanged."""
    return toggled(graph, parent, child, prior) or toggled(graph, child, parent, prior) or graph


def random_neighbour(graph: Graph, prior: Prior, rng: np.random.Generator) -> Graph:
    """One random add, drop or reverse; the same graph if a few draws find none."""
    present = edges(graph)
    for _ in range(_MOST_DRAWS):
        move = rng.integers(3) if present else _ADD
        if move == _ADD:
            parent, child = rng.integers(len(graph), size=2).tolist()
        else:
            parent, child = present[rng.integers(len(present))]
        if neighbour := (reversed_edge if move == _REVERSE else toggled)(graph, parent, child, prior):
            return neighbour
    return graph


SetMove = tuple[int, int]  # a child, and parents to give it in one step


def _ranked_moves(
    graph: Graph, score: PosteriorScore, sets: Sequence[SetMove], least_gain: float
) -> Iterator[Graph | None]:
    """The moves that gain more than `least_gain`, best first; None for one that is not allowed."""
    nodes, prior, present = len(graph), score.prior, edges(graph)
    toggles = np.array(list(map(score.toggle_gains, range(nodes), graph)))  # [child, parent]
    reversals = [toggles[child, parent] + toggles[parent, child] for parent, child in present]
    toggles[paths(graph)] = -np.inf  # in a dense graph most of the best additions would close a cycle
    families, set_gains = score.set_gains(tuple(sets), tuple(graph[child] for child, _ in sets))
    gains = np.concatenate([toggles.ravel(), reversals, set_gains]).round(DECIMALS)
    while gains[move := int(gains.argmax())] > least_gain:  # callers want the first few, so a sort would be wasted
        gains[move] = -np.inf
        if move < toggles.size:
            yield toggled(graph, move % nodes, move // nodes, prior)
        elif move < toggles.size + len(present):
            yield reversed_edge(graph, *present[move - toggles.size], prior)
        else:
            yield with_parents(graph, *families[move - toggles.size - len(present)], prior)


def _first_allowed(moves: Iterator[Graph | None], tabu: Container[Graph]) -> Graph | None:
    return next((new for new in moves if new and new not in tabu), None)


def best_neighbour(
    graph: Graph, score: PosteriorScore, sets: Sequence[SetMove] = (), tabu: Container[Graph] = ()
) -> Graph | None:
    """The best graph one move away that scores higher and is not tabu, if there is one."""
    return _first_allowed(_ranked_moves(graph, score, sets, LEAST_GAIN), tabu)


def climb(graph: Graph, score: PosteriorScore, sets: Sequence[SetMove] = ()) -> Graph:
    while better := best_neighbour(graph, score, sets):
        graph = better
    return graph


def tabu_search(graph: Graph, score: PosteriorScore, length: int, sets: Sequence[SetMove] = ()) -> Graph:
    """Climb, then go on by the best move, even downhill, that avoids the last `length` graphs.

    It ends after `length` steps with no new best. It crosses the equivalent graphs among which a climb stops.
    """
    best = graph = climb(graph, score, sets)
    best_score, stalled, tabu = score.graph(best), 0, collections.deque([graph], length)
    while stalled < length and (step := _first_allowed(_ranked_moves(graph, score, sets, -np.inf), tabu)):
        graph, stalled = step, stalled + 1
        tabu.append(graph)
        if (reached := score.graph(graph)) > best_score + LEAST_GAIN:
            best, best_score, stalled = graph, reached, 0
    return best
