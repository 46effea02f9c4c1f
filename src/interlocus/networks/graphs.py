"""This module represents directed acyclic graphs.

A set of nodes is a mask: an integer whose bit k is set if node k belongs to it. A graph is a tuple that holds the mask
of each node's parents. So (0, 0, 0b011) has an edge from each of the nodes 0 and 1 to node 2.
"""

import graphlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

Graph = tuple[int, ...]


def mask_of(nodes: Iterable[int]) -> int:
    """Return the mask that holds these nodes."""
    return sum(1 << int(node) for node in set(nodes))


def members(mask: int) -> Iterator[int]:
    """Yield the nodes of a mask, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def empty_graph(nodes: int) -> Graph:
    """Return the graph of so many nodes that has no edges."""
    return (0,) * nodes


def edges(graph: Sequence[int]) -> list[tuple[int, int]]:
    """Return each edge as (parent, child), in the order of the children."""
    return [(parent, child) for child, parents in enumerate(graph) if parents for parent in members(parents)]


def closes_cycle(graph: Sequence[int], child: int, parents: int) -> bool:
    """Say whether `child` is among these parents or their ancestors, so that edges from them would close a cycle."""
    child_bit = 1 << child
    ancestors = parents
    newest = parents
    while newest and not ancestors & child_bit:
        above = 0
        for node in members(newest):
            above |= graph[node]
        newest = above & ~ancestors
        ancestors |= above
    return bool(ancestors & child_bit)


def paths(graph: Graph) -> np.ndarray:
    """Return bool [ancestor, descendant], which says whether a directed path leads from the one to the other."""
    nodes = len(graph)
    parents_of = {child: list(members(parents)) for child, parents in enumerate(graph) if parents}  # mostly few
    ancestors = list(graph)
    for child in graphlib.TopologicalSorter(parents_of).static_order():
        for parent in parents_of.get(child, ()):
            ancestors[child] |= ancestors[parent]

    # Each child's mask of ancestors is unpacked into a row.
    mask_bytes = nodes // 8 + 1
    packed = b"".join(ancestors[child].to_bytes(mask_bytes, "little") for child in parents_of)
    rows = np.frombuffer(packed, np.uint8).reshape(len(parents_of), mask_bytes)
    descends_from = np.zeros((nodes, nodes), bool)
    descends_from[list(parents_of)] = np.unpackbits(rows, axis=1, count=nodes, bitorder="little")
    return descends_from.T
