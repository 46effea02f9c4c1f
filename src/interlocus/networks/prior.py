"""This module holds what is believed of a network before the data are seen."""

import dataclasses
import itertools
from functools import cached_property

import numpy as np
from scipy import special

from interlocus.networks.graphs import mask_of, members

# Probabilities stay this far from 0 and 1, so that data can overrule any knowledge.
LEAST_DOUBT = 1e-4


@dataclasses.dataclass(frozen=True, eq=False)
class Prior:
    """A structure prior says which graphs are possible, and how likely. With the defaults, all are equally likely.

    Attributes
    ----------
    sources, targets
        bool [node]: the nodes that may be parents, and those that may have them. None means all.
    links
        [parent, child]: link probabilities, which tell a sampler what to propose.
    edge_odds
        [parent, child]: what each edge adds to the log prior.
    pair_odds
        [node, node], without the last node: what two nodes add by being in one family with the last, which is a trait.
    """

    nodes: int
    max_parents: int
    sources: np.ndarray | None = None
    targets: np.ndarray | None = None
    links: np.ndarray | None = None
    edge_odds: np.ndarray | None = None
    pair_odds: np.ndarray | None = None

    @cached_property
    def may_be_source(self) -> np.ndarray:
        """Mark the nodes that may be parents, bool [node]."""
        return np.ones(self.nodes, bool) if self.sources is None else self.sources

    @cached_property
    def may_be_target(self) -> np.ndarray:
        """Mark the nodes that may have parents, bool [node]."""
        return np.ones(self.nodes, bool) if self.targets is None else self.targets

    @cached_property
    def allowed(self) -> np.ndarray:
        """Mark the edges that a graph may have, bool [parent, child]."""
        return np.outer(self.may_be_source, self.may_be_target) & ~np.eye(self.nodes, dtype=bool)

    @cached_property
    def _allowed_parents(self) -> list[int]:
        return [mask_of(np.flatnonzero(column)) for column in self.allowed.T]

    def permits(self, child: int, parents: int) -> bool:
        """Say whether the child may have this mask of parents."""
        forbidden = parents & ~self._allowed_parents[child]
        return not forbidden and parents.bit_count() <= self.max_parents

    def log_terms(self, child: int, parents: int) -> list[float]:
        """Return the terms that a child and its parents add to the log prior."""
        terms = []
        if self.edge_odds is not None:
            terms += [self.edge_odds[parent, child] for parent in members(parents)]
        family = parents | (1 << child)
        last_node = 1 << (self.nodes - 1)
        if self.pair_odds is not None and family & last_node:
            terms += [self.pair_odds[pair] for pair in itertools.combinations(members(family & ~last_node), 2)]
        return terms


@dataclasses.dataclass(frozen=True)
class LinkProbabilities:
    """This knowledge gives some pairs of nodes a probability of being linked."""

    nodes: int
    ends: np.ndarray  # [link, 2]: its source and its target
    probabilities: np.ndarray  # [link]
    directed: bool

    def matrix(self, unlisted: float, sources: np.ndarray) -> np.ndarray:
        """Return the probabilities as [source, node], with a row for each node that bool `sources` marks.

        The pairs that knowledge is silent on get the probability `unlisted`.
        """
        matrix = np.full((sources.sum(), self.nodes), unlisted, float)
        row_of_node = np.cumsum(sources) - 1
        first, second = self.ends.T
        directions = [(first, second)] if self.directed else [(first, second), (second, first)]
        for source, target in directions:
            has_a_row = sources[source]
            matrix[row_of_node[source[has_a_row]], target[has_a_row]] = self.probabilities[has_a_row]
        return matrix


def unlisted_probability(nodes: int, *, directed: bool) -> float:
    """Return the link probability of a pair that knowledge is silent on.

    It gives a node about two neighbours, and never gives an edge better than even odds.
    """
    if directed:
        return min(0.5, 2 / nodes)
    return min(2 / 3, 2 / (nodes - 1))


def edge_odds(links: np.ndarray, weight: float, *, directed: bool) -> np.ndarray:
    """Return what each edge adds to the log prior: weight * ln(p / (1 - p)), for its link probability p.

    Knowledge with no direction shares a pair's odds between its two edges.
    """
    log_odds = special.logit(links.clip(LEAST_DOUBT, 1 - LEAST_DOUBT))
    if not directed:
        log_odds = log_odds - np.log(2)
    return weight * log_odds
