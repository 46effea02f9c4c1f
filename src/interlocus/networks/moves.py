"""Steepest ascent by adding, dropping and reversing edges."""

from collections.abc import Container, Iterator, Sequence

import numpy as np

from interlocus.networks.graphs import Graph, edges, reversed_edge, toggled, with_parents
from interlocus.stats.scores import FamilyScores

SetMove = tuple[int, int]  # a child, and parents to give it in one step
_LEAST_GAIN = 1e-6  # below this, a gain is rounding between equivalent graphs


def _improvements(
    graph: Graph, scores: FamilyScores, max_parents: int, sets: Sequence[SetMove]
) -> Iterator[Graph | None]:
    """The moves that raise the score, best first; None for one that is not allowed."""
    nodes = len(graph)
    now = np.array([scores.family(child, parents) for child, parents in enumerate(graph)])
    full = np.full(nodes, -np.inf)
    toggles = np.stack(
        [
            scores.additions(child, parents) if parents.bit_count() < max_parents else full
            for child, parents in enumerate(graph)
        ]
    )
    present = edges(graph)
    for parent, child in present:
        toggles[child, parent] = scores.family(child, graph[child] ^ 1 << parent)
    toggles -= now[:, None]
    reversals = [toggles[child, parent] + toggles[parent, child] for parent, child in present]
    families = [(child, new) for child, parents in sets for new in (parents, parents | graph[child])]
    families = [(child, new) for child, new in families if new.bit_count() <= max_parents]
    gains = np.concatenate(
        [toggles.ravel(), reversals, [scores.family(*family) - now[family[0]] for family in families]]
    )
    rising = np.flatnonzero(gains > _LEAST_GAIN)
    for move in rising[np.argsort(-gains[rising].round(6), kind="stable")].tolist():
        if move < toggles.size:
            yield toggled(graph, move % nodes, move // nodes, max_parents)
        elif move < toggles.size + len(present):
            yield reversed_edge(graph, *present[move - toggles.size], max_parents)
        else:
            yield with_parents(graph, *families[move - toggles.size - len(present)], max_parents)


def best_neighbour(
    graph: Graph, scores: FamilyScores, max_parents: int, sets: Sequence[SetMove] = (), tabu: Container[Graph] = ()
) -> Graph | None:
    """The best graph one move away that scores higher and is not tabu, if there is one."""
    return next((new for new in _improvements(graph, scores, max_parents, sets) if new and new not in tabu), None)


def climb(graph: Graph, scores: FamilyScores, max_parents: int, sets: Sequence[SetMove] = ()) -> Graph:
    while better := best_neighbour(graph, scores, max_parents, sets):
        graph = better
    return graph
