"""These kernels run Markov chains over directed acyclic graphs.

A graph is int64 [node]. Each entry packs that node's parents, as node + 1 in BITS bits each, the lowest node lowest. No
module outside the kernels knows this form: `pack` writes it, and `SampledGraphs` reads it.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from interlocus.kernels.jit import lean_kernel
from interlocus.kernels.networks.draws import below, by_weight, scrambled, uniform
from interlocus.kernels.networks.families import ScoredData, score_family
from interlocus.kernels.vectors import signed

BITS = 10  # for each parent
MOST_PARENTS = 5  # so a family and its child fit one 64-bit key
FIELD = (1 << BITS) - 1
MOST_NODES = 1000  # a round number that fits a field
_REFUSED = -1  # in place of a family, where a move cannot be made
# A draw from 0 to 1 picks the move; these end each move's range. Any shares give the same posterior. Most go to moves
# from the reservoir, which are the cheapest, and most of the rest to the reversals that leave a local optimum.
_TOGGLE = 0.35
_REPLACE = 0.6
_REVERSE_AND_SWAP = 0.7
_REVERSE_AND_DEAL = 0.88
_REVERSE = 0.97
_HOPELESS = -40  # a log ratio this low is below the least random number, so none is drawn


def pack(parents: Iterable[int]) -> int:
    """Pack a node's parents into one integer."""
    return sum(node + 1 << slot * BITS for slot, node in enumerate(sorted(parents)))


class SampledGraphs:
    """This counts edges and families in the graphs [sample, node] that a chain has sampled."""

    def __init__(self, graphs: np.ndarray) -> None:
        self.count, self.nodes = graphs.shape
        # [sample, node, slot], with -1 in an empty slot
        self._parents = (graphs[..., None] >> BITS * np.arange(MOST_PARENTS) & FIELD) - 1

    def graph(self, sample: int) -> tuple[int, ...]:
        """Return each node's parents in one sampled graph, as the bits of an integer."""
        return tuple(sum(1 << parent for parent in slots if parent >= 0) for slots in self._parents[sample].tolist())

    def edge_counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return [parent, child]: how many of the graphs hold the edge, or the sum of their weights."""
        sample, child, slot = np.nonzero(self._parents >= 0)
        cells = self._parents[sample, child, slot] * self.nodes + child
        counts = np.bincount(cells, None if weights is None else weights[sample], self.nodes**2)
        return counts.reshape(self.nodes, self.nodes)

    def families_with(self, node: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the families that hold a node, as child or parent.

        Return the sample that each is from, and their members as bool [node, family].
        """
        holds = (self._parents == node).any(2)
        holds[:, node] = True
        sample, child = np.nonzero(holds)
        inside = np.zeros((self.nodes + 1, len(sample)), bool)  # an empty slot's -1 lands in the spare last row
        inside[np.column_stack([child, self._parents[sample, child]]).T, np.arange(len(sample))] = True
        return sample, inside[:-1]


class Proposals(NamedTuple):
    """All chains share these moves, priors and cached scores."""

    copies: np.ndarray  # [parent, child]: the edge's weight in the reservoir
    reservoir: np.ndarray  # its alias table
    sets: np.ndarray  # packed parents that the last node may gain or lose in one move; none, or 0 and others
    max_parents: int
    as_published: bool  # only the paper's moves: add, delete and reverse
    edge_odds: np.ndarray  # [parent, child]: what the edge adds to the log prior; -inf if it is ruled out
    pair_odds: np.ndarray  # [node, node]: what the two add by being in one family with the last node; or empty
    cache: np.ndarray  # int64 [slot, (key ^ score, score)]: an entry that another thread half wrote matches no key
    cached: np.ndarray  # the same memory as float64


class Scratch(NamedTuple):
    """Each chain has this working memory to itself."""

    random: np.ndarray
    space: np.ndarray
    parents: np.ndarray  # int64 [MOST_PARENTS]
    score: np.ndarray  # float64 [1]
    score_bits: np.ndarray  # the same memory as int64
    stack: np.ndarray  # int64 [node + 1]
    visits: np.ndarray  # int64 [node + 1]: the search that last saw each node, and the number of searches


@lean_kernel
def _size(family: int) -> int:
    size = 0
    for slot in range(MOST_PARENTS):
        size += family >> slot * BITS > 0
    return size


@lean_kernel
def _holds(family: int, node: int) -> bool:
    found = False
    for slot in range(MOST_PARENTS):
        found |= family >> slot * BITS & FIELD == node + 1
    return found


@lean_kernel
def _toggled(family: int, node: int) -> int:
    """Remove the node from the family if it is there, and else add it. A full family has room for one too many."""
    shift = 0
    while 0 < family >> shift & FIELD <= node:
        shift += BITS
    lower, upper = family & (1 << shift) - 1, family >> shift
    return lower | (upper >> BITS if upper & FIELD == node + 1 else upper << BITS | node + 1) << shift


@lean_kernel
def _score_anew(model: ScoredData, proposals: Proposals, scratch: Scratch, child: int, family: int) -> float:
    """Return a family's score plus its log prior, without looking in the cache."""
    for slot in range(MOST_PARENTS):
        scratch.parents[slot] = (family >> slot * BITS & FIELD) - 1
    parents, last = scratch.parents[: _size(family)], len(proposals.pair_odds) - 1
    score, holds_last = score_family(model, child, parents, scratch.space), child == last
    for parent in parents:
        score += proposals.edge_odds[parent, child]
        holds_last |= parent == last
    for k in range(len(parents) if holds_last else 0):
        score += proposals.pair_odds[parents[k], child]
        for other in range(k):
            score += proposals.pair_odds[parents[k], parents[other]]
    return score


@lean_kernel
def _is_own_ancestor(graph: np.ndarray, node: int, stack: np.ndarray, visits: np.ndarray) -> bool:
    visits[-1] += 1
    stack[0], height, search = node, 1, visits[-1]
    while height:
        height -= 1
        family = graph[stack[height]]
        while family:
            parent, family = (family & FIELD) - 1, family >> BITS
            if parent == node:
                return True
            if visits[parent] != search:
                visits[parent], stack[height] = search, parent
                height += 1
    return False


@lean_kernel
def _dealt(first: int, second: int, max_parents: int, random: np.ndarray) -> tuple[int, int]:
    """Each parent of either family goes to the first, to the second or to both."""
    new_first = new_second = 0
    while first or second:
        node = min(first & FIELD or FIELD + 1, second & FIELD or FIELD + 1)
        first, second = first >> BITS * (first & FIELD == node), second >> BITS * (second & FIELD == node)
        lot = below(random, 3)
        new_first = _toggled(new_first, node - 1) if lot != 0 else new_first
        new_second = _toggled(new_second, node - 1) if lot != 1 else new_second
        if (new_first | new_second) >> max_parents * BITS:
            return _REFUSED, _REFUSED
    return new_first, new_second


@lean_kernel
def _with_set(family: int, sets: np.ndarray, random: np.ndarray) -> int:
    """Exchange one listed set for another, or toggle each member of one."""
    chosen = sets[below(random, len(sets))]
    if uniform(random) < 0.5:
        for listed in sets:
            if listed == family:
                return chosen
        return _REFUSED
    given = family
    for adding in (False, True):  # dropping first, so that the family never overflows on the way
        rest = chosen
        while rest:
            if _holds(given, (rest & FIELD) - 1) != adding and not family >> MOST_PARENTS * BITS:
                family = _toggled(family, (rest & FIELD) - 1)
            rest >>= BITS
    return family


@lean_kernel
def walk(
    model: ScoredData, proposals: Proposals, scratch: Scratch, graph: np.ndarray, scores: np.ndarray, beta: float,
    steps: int, until_accepted: bool,
) -> int:  # fmt: skip
    """Take Metropolis-Hastings steps, and count them. `scores` are the families' own.

    The target is the posterior to the power `beta`, less (1 - beta) ln(nodes) an edge, which keeps hot graphs sparse.
    """
    nodes = len(graph)
    random = scratch.random
    copies = proposals.copies
    cache, cached = proposals.cache, proposals.cached
    edge_cost = (1 - beta) * math.log(nodes)
    too_many = proposals.max_parents * BITS

    def score_of(child: int, family: int) -> float:
        key = (family << BITS | child) + 1
        slot = scrambled(np.uint64(key)) & np.uint64(len(cache) - 1)
        scratch.score[0] = cached[slot, 1]
        if cache[slot, 0] ^ scratch.score_bits[0] != key:
            scratch.score[0] = _score_anew(model, proposals, scratch, child, family)
            cache[slot, 0], cache[slot, 1] = key ^ scratch.score_bits[0], scratch.score_bits[0]
        return scratch.score[0]

    for step in range(steps):
        # A move changes the family of `child`, and that of `other` if there is one.
        lot, other, other_family, hastings = 0.0 if proposals.as_published else uniform(random), -1, 0, 1.0
        if lot < _REPLACE:
            edge = np.uint32(by_weight(random, proposals.reservoir))
            parent, child = signed(edge // np.uint32(nodes)), signed(edge % np.uint32(nodes))
            family = graph[child]
            if lot >= _TOGGLE:  # the drawn edge replaces one
                if not family or _holds(family, parent):
                    continue
                replaced = (family >> below(random, _size(family)) * BITS & FIELD) - 1
                family, hastings = _toggled(family, replaced), copies[replaced, child] / copies[parent, child]
            elif _holds(graph[parent], child):
                other, other_family = parent, _toggled(graph[parent], child)
                hastings = copies[child, parent] / copies[parent, child]
            family = _toggled(family, parent)
        elif lot < _REVERSE or not len(proposals.sets):  # an edge turns, and other parents may change sides
            other = below(random, nodes)
            child = (graph[other] >> below(random, proposals.max_parents) * BITS & FIELD) - 1
            if child < 0:
                continue
            family, other_family = graph[child], _toggled(graph[other], child)
            if lot < _REVERSE_AND_SWAP:
                family, other_family = other_family, family
            elif lot < _REVERSE_AND_DEAL:
                family, other_family = _dealt(family, other_family, proposals.max_parents, random)
            family = _REFUSED if family < 0 else _toggled(family, other)
        else:
            child, family = nodes - 1, _with_set(graph[nodes - 1], proposals.sets, random)
        if family >> too_many:
            continue

        score, other_score = score_of(child, family), 0.0
        gain, added = score - scores[child], _size(family) - _size(graph[child])
        if other >= 0:
            other_score = score_of(other, other_family)
            gain, added = gain + other_score - scores[other], added + _size(other_family) - _size(graph[other])
        log_ratio = beta * gain - edge_cost * added
        if log_ratio < _HOPELESS or uniform(random) >= hastings * math.exp(log_ratio):
            continue
        before, other_before = graph[child], graph[other]
        graph[other] = other_family if other >= 0 else other_before
        graph[child] = family
        if _is_own_ancestor(graph, child, scratch.stack, scratch.visits) or (
            other >= 0 and _is_own_ancestor(graph, other, scratch.stack, scratch.visits)
        ):
            graph[other], graph[child] = other_before, before
            continue
        scores[child] = score
        if other >= 0:
            scores[other] = other_score
        if until_accepted:
            return step + 1
    return steps


@lean_kernel
def energy(graph: np.ndarray, scores: np.ndarray) -> float:
    """Return what `beta` multiplies in the target of `walk`."""
    total, edges = 0.0, 0
    for node in range(len(graph)):
        total, edges = total + scores[node], edges + _size(graph[node])
    return total + edges * math.log(len(graph))


@lean_kernel
def temper(
    model: ScoredData, proposals: Proposals, scratch: Scratch, graphs: np.ndarray, scores: np.ndarray,
    betas: np.ndarray,
    steps: int, samples: np.ndarray, energies: np.ndarray,
) -> None:  # fmt: skip
    """Run parallel tempering: each graph walks, then even or odd neighbours may swap. The last graph is sampled."""
    for sweep in range(len(samples)):
        for rung in range(len(betas)):
            walk(model, proposals, scratch, graphs[rung], scores[rung], betas[rung], steps, False)
        for hot in range(sweep % 2, len(betas) - 1, 2):
            lead = energy(graphs[hot], scores[hot]) - energy(graphs[hot + 1], scores[hot + 1])
            if uniform(scratch.random) < math.exp(min(0.0, lead * (betas[hot + 1] - betas[hot]))):
                for node in range(graphs.shape[1]):
                    graphs[hot, node], graphs[hot + 1, node] = graphs[hot + 1, node], graphs[hot, node]
                    scores[hot, node], scores[hot + 1, node] = scores[hot + 1, node], scores[hot, node]
        energies[sweep] = energy(graphs[-1], scores[-1])
        for node in range(graphs.shape[1]):
            samples[sweep, node] = graphs[-1, node]
