"""This module scores how well a Bayesian network fits the data.

A graph's score is the sum over its families, each of which is a node with its parents. A new kind of score needs only
to define `family`, and every search can then use it.

- `DiscreteScore` is BIC, K2, BDeu or qNML, for discrete variables.
- `TraitScore` is BIC for discrete variables and one measured trait: a conditional Gaussian network.
- `PosteriorScore` adds the log prior to either, and is what a search maximises.
"""

import abc
import functools
import math

import numpy as np
import pandas as pd

from interlocus.kernels.genotypes.planes import pack_flags
from interlocus.kernels.networks import families
from interlocus.networks.graphs import Graph, members
from interlocus.networks.prior import Prior

SCORES = {"bdeu": families.BDEU, "bic": families.BIC, "k2": families.K2, "qnml": families.QNML}
# This is the state of a missing value.
UNKNOWN = families.MOST_STATES
# Scores that agree to this many decimals are equal: those of equivalent graphs differ only by rounding.
DECIMALS = 6
LEAST_GAIN = 10.0**-DECIMALS

# Parents up to this many number a cell by their states as digits. With more, most of the numbers would be unused.
_MOST_DIGITS = 6
# With no more samples than this to a mean, the means fit nearly every sample, and the likelihood has no bound.
_SAMPLES_A_MEAN = 2
# What is left of a trait's variance below this share is rounding.
_LEAST_RESIDUAL = 1e-12

# A score's terms are remembered for tables and counts up to these sizes. That is 8 MB, and covers most requests.
_REMEMBERED_CELLS = 512
_REMEMBERED_COUNTS = 2048
# Each of these two caches of a discrete score holds 100 to 200 MB at most.
_CACHED_TABLES = 1 << 20
_CACHED_ADDITIONS = 1 << 24
# A move changes one or two families, so a search asks for the others again and again.
_CACHED_FAMILIES = 1 << 14
_CACHED_SET_MOVES = 64


class NetworkScore(abc.ABC):
    """A score is on the scale of a log likelihood, and is a sum over families. Parents are given as masks."""

    nodes: int

    @abc.abstractmethod
    def family(self, child: int, parents: int) -> float:
        """Return the score of one node, given a set of parents."""

    def additions(self, child: int, parents: int) -> np.ndarray:
        """Return the family's score with each node as one more parent, [node]. It is -inf for the family's own."""
        family = parents | (1 << child)
        scores = np.full(self.nodes, -np.inf)
        for node in range(self.nodes):
            if not family & (1 << node):
                scores[node] = self.family(child, parents | (1 << node))
        return scores

    def pair_gains(self) -> np.ndarray:
        """Return what each edge adds to the empty graph, [parent, child]."""
        return np.column_stack([self.additions(child, 0) - self.family(child, 0) for child in range(self.nodes)])

    def graph(self, graph: Graph) -> float:
        """Return the score of a whole graph."""
        return math.fsum(map(self.family, range(self.nodes), graph))


class DiscreteScore(NetworkScore):
    """This scores discrete variables. `values` is uint8 [variable, sample], with states from 0 up, or UNKNOWN.

    `kind` is one of `SCORES`. `ess` is BDeu's equivalent sample size, and `weight` is what one sample counts for.
    """

    def __init__(self, values: np.ndarray, kind: str = "bic", *, ess: float = 1.0, weight: float = 1.0) -> None:
        self.nodes = len(values)
        self.samples = values.shape[1] * weight
        n_states = [int(row[row != UNKNOWN].max(initial=0)) + 1 for row in values]
        planes = [pack_flags(row == np.arange(count)[:, None]) for row, count in zip(values, n_states, strict=True)]
        self.model = families.ScoredData(
            planes=np.vstack(planes),
            starts=np.cumsum([0, *n_states]),
            kind=SCORES[kind],
            parameter=math.log(self.samples) if kind in ("bic", "qnml") else float(ess),
            weight=float(weight),
            terms=np.zeros((_REMEMBERED_CELLS, min(values.shape[1] + 1, _REMEMBERED_COUNTS))),
            alone=np.zeros(self.nodes),
        )
        self._working_space = functools.cache(functools.partial(families.family_space, self.model))
        families.score_orphans(self.model, self._working_space(0))
        self._cached_family = functools.lru_cache(_CACHED_TABLES)(self._family)
        self._cached_additions = functools.lru_cache(_CACHED_ADDITIONS // self.nodes)(self._additions)

    def family(self, child: int, parents: int) -> float:
        """Return the score of one node, given a set of parents."""
        return self._cached_family(child, parents)

    def additions(self, child: int, parents: int) -> np.ndarray:
        """Return the family's score with each node as one more parent, from one call of a kernel."""
        return self._cached_additions(child, parents)

    def _family(self, child: int, parents: int) -> float:
        given = np.fromiter(members(parents), np.int64)
        return families.score_family(self.model, child, given, self._working_space(len(given)))

    def _additions(self, child: int, parents: int) -> np.ndarray:
        given = np.fromiter(members(parents), np.int64)
        scores = np.full(self.nodes, -np.inf)
        families.score_additions(self.model, child, given, self._working_space(len(given) + 1), scores)
        return scores


class TraitScore(NetworkScore):
    """This scores discrete variables and a measured trait by BIC. The trait is the node after the rows of `values`.

    The trait is normal, with a mean for each combination of its parents' states. It can have no children.
    """

    def __init__(self, values: np.ndarray, trait: np.ndarray) -> None:
        self.nodes = len(values) + 1
        self._trait_node = len(values)
        self._discrete = DiscreteScore(values, "bic")
        is_measured = ~np.isnan(trait)
        self._values = values[:, is_measured]
        self._trait = trait[is_measured]
        samples = len(self._trait)
        variance = self._trait.var() or 1.0
        self._without_parents = -0.5 * samples * (math.log(2 * math.pi * variance) + 1) - 0.5 * math.log(samples)
        self._trait_family = functools.cache(self._score_trait)

    def family(self, child: int, parents: int) -> float:
        """Return the score of one node, given a set of parents. It is -inf if the trait is among those."""
        if child == self._trait_node:
            return self._trait_family(parents)
        if parents & (1 << self._trait_node):
            return -math.inf
        return self._discrete.family(child, parents)

    def additions(self, child: int, parents: int) -> np.ndarray:
        """Return the family's score with each node as one more parent, [node]."""
        if child == self._trait_node or parents & (1 << self._trait_node):
            return super().additions(child, parents)
        return np.append(self._discrete.additions(child, parents), -np.inf)

    def _score_trait(self, parents: int) -> float:
        return self._without_parents + _gain_in_bic(self._values[list(members(parents))], self._trait)


def _gain_in_bic(parents: np.ndarray, trait: np.ndarray) -> float:
    """Return what a mean for each observed combination of `parents`, uint8 [parent, sample], gains over one mean.

        gain = -(n / 2) ln(1 - R^2) - (means - 1) ln(all samples) / 2

    Both likelihoods are of the n samples that are known at the whole family, so missing values earn nothing.
    """
    values = trait
    is_known = (parents != UNKNOWN).all(0)
    if not is_known.all():
        values = trait[is_known]
        parents = parents[:, is_known]
    cells = np.zeros(len(values), np.int64)
    for count, states in enumerate(parents, 1):
        cells = cells * (int(states.max(initial=0)) + 1) + states
        if count >= _MOST_DIGITS:
            cells, _ = pd.factorize(cells)
    sizes = np.bincount(cells)
    is_seen = sizes > 0
    sizes = sizes[is_seen]

    # Even a parent that splits nothing costs a parameter, or a search would add it for free.
    penalty = 0.5 * max(len(sizes) - 1, len(parents)) * math.log(len(trait))
    if len(values) <= _SAMPLES_A_MEAN * len(sizes) or np.ptp(values) == 0:
        return -penalty
    centred = values - values.mean()
    r_squared = (np.bincount(cells, centred)[is_seen] ** 2 / sizes).sum() / (centred @ centred)
    return -0.5 * len(values) * math.log(max(1 - r_squared, _LEAST_RESIDUAL)) - penalty


class PosteriorScore(NetworkScore):
    """This is a score plus the log prior. `toggle_gains` and `set_gains` give a search the gains of its moves."""

    def __init__(self, score: NetworkScore, prior: Prior) -> None:
        self.score = score
        self.prior = prior
        self.nodes = score.nodes
        self._cached_family = functools.lru_cache(_CACHED_FAMILIES)(self._family)
        self.toggle_gains = functools.lru_cache(4 * self.nodes)(self._toggle_gains)
        self.set_gains = functools.lru_cache(_CACHED_SET_MOVES)(self._set_gains)

    def family(self, child: int, parents: int) -> float:
        """Return the score of one node given a set of parents, plus what that family adds to the log prior."""
        return self._cached_family(child, parents)

    def graph(self, graph: Graph) -> float:
        """Return the log posterior of a whole graph, up to a constant."""
        return math.fsum(map(self._cached_family, range(self.nodes), graph))

    def additions(self, child: int, parents: int) -> np.ndarray:
        """Return the family's score and log prior with each node as one more parent, [node]."""
        if self.prior.pair_odds is not None and parents:  # the one term that is no sum over edges
            return super().additions(child, parents)
        scores = self.score.additions(child, parents)
        if self.prior.edge_odds is None:
            return scores
        return scores + sum(self.prior.log_terms(child, parents)) + self.prior.edge_odds[:, child]

    def _family(self, child: int, parents: int) -> float:
        total = self.score.family(child, parents)
        for term in self.prior.log_terms(child, parents):
            total += term
        return float(total)

    def _toggle_gains(self, child: int, parents: int) -> np.ndarray:
        """Return what the child gains by taking each node as a parent, or by dropping it if it is one, [node]."""
        scores = np.full(self.nodes, -np.inf)
        if parents.bit_count() < self.prior.max_parents:
            scores[:] = self.additions(child, parents)
        for parent in members(parents):
            scores[parent] = self.family(child, parents & ~(1 << parent))
        return np.where(self.prior.allowed[:, child], scores - self.family(child, parents), -np.inf)

    def _set_gains(
        self, set_moves: tuple[tuple[int, int], ...], present_parents: tuple[int, ...]
    ) -> tuple[list[tuple[int, int]], np.ndarray]:
        """Return the families, as (child, parents), to which the set moves can lead, and the gain of each.

        A move gives its child a set, either in place of the parents that it has at present, or beside them.
        """
        new_families = []
        gains = []
        for (child, offered), present in zip(set_moves, present_parents, strict=True):
            for parents in (offered, offered | present):
                if self.prior.permits(child, parents):
                    new_families.append((child, parents))
                    gains.append(self.family(child, parents) - self.family(child, present))
        return new_families, np.array(gains)
