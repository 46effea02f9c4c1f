"""What the searches ask of a score. A new score defines `family`, and every search can use it.

The scores of discrete Bayesian networks: BIC, K2 and BDeu.

BIC over discrete variables and one continuous trait: a conditional Gaussian network.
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

DECIMALS = 6  # scores that agree this far are equal: equivalent graphs differ only by rounding
LEAST_GAIN = 10.0**-DECIMALS
_CACHED_FAMILIES = 1 << 14
_CACHED_SET_MOVES = 64


class NetworkScore(abc.ABC):
    """A decomposable score, on the scale of a log likelihood: a graph's is the sum over its families."""

    nodes: int

    @abc.abstractmethod
    def family(self, child: int, parents: int) -> float:
        """The score of one node given a set of parents."""

    def additions(self, child: int, parents: int) -> np.ndarray:
        """[node]: the family's score with that node as one more parent; -inf for the nodes that are in it."""
        scores, family = np.full(self.nodes, -np.inf), parents | 1 << child
        for node in range(self.nodes):
            if not family >> node & 1:
                scores[node] = self.family(child, parents | 1 << node)
        return scores

    def pair_gains(self) -> np.ndarray:
        """[parent, child]: what the edge adds to the empty graph."""
        return np.column_stack([self.additions(child, 0) - self.family(child, 0) for child in range(self.nodes)])

    def graph(self, graph: Graph) -> float:
        return math.fsum(map(self.family, range(self.nodes), graph))


class PosteriorScore(NetworkScore):
    """A score plus the log prior, which is what a search maximises."""

    def __init__(self, score: NetworkScore, prior: Prior) -> None:
        self.score, self.prior, self.nodes = score, prior, score.nodes
        # A move changes one or two families, so a search asks for the others again and again.
        self._cached_family = functools.lru_cache(_CACHED_FAMILIES)(self._family)
        self.toggle_gains = functools.lru_cache(4 * self.nodes)(self._toggle_gains)
        self.set_gains = functools.lru_cache(_CACHED_SET_MOVES)(self._set_gains)

    def family(self, child: int, parents: int) -> float:
        return self._cached_family(child, parents)

    def graph(self, graph: Graph) -> float:
        return math.fsum(map(self._cached_family, range(self.nodes), graph))

    def _toggle_gains(self, child: int, parents: int) -> np.ndarray:
        """[node]: what is gained by adding it as a parent, or by dropping it if it is one."""
        scores = np.full(self.nodes, -np.inf)
        if parents.bit_count() < self.prior.max_parents:
            scores[:] = self.additions(child, parents)
        for parent in members(parents):
            scores[parent] = self.family(child, parents ^ 1 << parent)
        return np.where(self.prior.allowed[:, child], scores - self.family(child, parents), -np.inf)

    def _set_gains(
        self, sets: tuple[tuple[int, int], ...], present: tuple[int, ...]
    ) -> tuple[list[tuple[int, int]], np.ndarray]:
        """The families that give a child a set, in place of its `present` parents or beside them; and their gains."""
        moves = [
            (child, new, old)
            for (child, parents), old in zip(sets, present, strict=True)
            for new in (parents, parents | old)
            if self.prior.permits(child, new)
        ]
        gains = [self.family(child, new) - self.family(child, old) for child, new, old in moves]
        return [(child, new) for child, new, _ in moves], np.array(gains)

    def _family(self, child: int, parents: int) -> float:
        total = self.score.family(child, parents)
        for term in self.prior.log_terms(child, parents):
            total += term
        return float(total)

    def additions(self, child: int, parents: int) -> np.ndarray:
        if self.prior.pair_odds is not None and parents:  # the one term that is no sum over edges
            return super().additions(child, parents)
        scores = self.score.additions(child, parents)
        if self.prior.edge_odds is None:
            return scores
        return scores + sum(self.prior.log_terms(child, parents)) + self.prior.edge_odds[:, child]


SCORES = {"bdeu": families.BDEU, "bic": families.BIC, "k2": families.K2}
UNKNOWN = families.MOST_STATES
# Terms are remembered for tables of up to 512 cells and counts below 2,048: 8 MB, which covers most that are asked for.
_REMEMBERED_CELLS, _REMEMBERED_COUNTS = 512, 2048
_CACHED_TABLES, _CACHED_ADDITIONS = 1 << 20, 1 << 24  # each cache then holds 100 to 200 MB at most


class DiscreteScore(NetworkScore):
    """On uint8 [variable, sample], whose states count from 0 or are UNKNOWN.

    `ess` is BDeu's equivalent sample size, and `weight` is what one sample counts for.
    """

    def __init__(self, values: np.ndarray, kind: str = "bic", *, ess: float = 1.0, weight: float = 1.0) -> None:
        self.nodes, self.samples = len(values), values.shape[1] * weight
        levels = [int(row[row != UNKNOWN].max(initial=0)) + 1 for row in values]
        planes = [pack_flags(row == np.arange(count)[:, None]) for row, count in zip(values, levels, strict=True)]
        self.model = families.ScoredData(
            planes=np.vstack(planes),
            starts=np.cumsum([0, *levels]),
            kind=SCORES[kind],
            parameter=math.log(self.samples) if kind == "bic" else float(ess),
            weight=float(weight),
            terms=np.zeros((_REMEMBERED_CELLS, min(values.shape[1] + 1, _REMEMBERED_COUNTS))),
            alone=np.zeros(self.nodes),
        )
        self._space = functools.cache(functools.partial(families.family_space, self.model))
        families.score_orphans(self.model, self._space(0))
        self._cached_family = functools.lru_cache(_CACHED_TABLES)(self._family)
        self._cached_additions = functools.lru_cache(_CACHED_ADDITIONS // self.nodes)(self._additions)

    def family(self, child: int, parents: int) -> float:
        return self._cached_family(child, parents)

    def additions(self, child: int, parents: int) -> np.ndarray:
        return self._cached_additions(child, parents)

    def _family(self, child: int, parents: int) -> float:
        given = np.fromiter(members(parents), np.int64)
        return families.score_family(self.model, child, given, self._space(len(given)))

    def _additions(self, child: int, parents: int) -> np.ndarray:
        given, scores = np.fromiter(members(parents), np.int64), np.full(self.nodes, -np.inf)
        families.score_additions(self.model, child, given, self._space(len(given) + 1), scores)
        return scores


_MOST_DIGITS = 6  # parents whose states number a cell as they are. With more, most numbers would be unused
_SAMPLES_A_MEAN = 2  # with fewer, the means fit nearly every sample, and the likelihood has no bound
_LEAST_RESIDUAL = 1e-12  # as a share of the variance; what is left below this is rounding


def gain_in_bic(parents: np.ndarray, trait: np.ndarray) -> float:
    """What a mean for each observed combination of `parents`, uint8 [parent, sample], gains over one mean.

    Both likelihoods are of the samples known at the whole family, so missing values earn nothing.
    """
    known = (parents != UNKNOWN).all(0)
    values, parents = (trait, parents) if known.all() else (trait[known], parents[:, known])
    cells = np.zeros(len(values), np.int64)
    for count, states in enumerate(parents, 1):
        cells = cells * (int(states.max(initial=0)) + 1) + states
        cells = cells if count < _MOST_DIGITS else pd.factorize(cells)[0]
    is_seen = (sizes := np.bincount(cells)) > 0
    sizes = sizes[is_seen]
    # Even a parent that splits nothing costs a parameter, or a search would add it for free.
    penalty = 0.5 * max(len(sizes) - 1, len(parents)) * math.log(len(trait))
    if len(values) <= _SAMPLES_A_MEAN * len(sizes) or np.ptp(values) == 0:
        return -penalty
    values = values - values.mean()
    explained = (np.bincount(cells, values)[is_seen] ** 2 / sizes).sum() / (values @ values)
    return -0.5 * len(values) * math.log(max(1 - explained, _LEAST_RESIDUAL)) - penalty


class TraitScore(NetworkScore):
    """The trait is the last node, after the rows of `values`. It has no children: such a family scores -inf."""

    def __init__(self, values: np.ndarray, trait: np.ndarray) -> None:
        known = ~np.isnan(trait)
        self.nodes, self._trait_node = len(values) + 1, len(values)
        self._values, self._trait = values[:, known], trait[known]
        self._discrete = DiscreteScore(values, "bic")
        size, variance = len(self._trait), self._trait.var() or 1.0
        self._alone = -0.5 * size * (math.log(2 * math.pi * variance) + 1) - 0.5 * math.log(size)
        self._trait_family = functools.cache(self._score_trait)

    def _score_trait(self, parents: int) -> float:
        return self._alone + gain_in_bic(self._values[list(members(parents))], self._trait)

    def family(self, child: int, parents: int) -> float:
        if child == self._trait_node:
            return self._trait_family(parents)
        return -math.inf if parents >> self._trait_node else self._discrete.family(child, parents)

    def additions(self, child: int, parents: int) -> np.ndarray:
        if child == self._trait_node or parents >> self._trait_node:
            return super().additions(child, parents)
        return np.append(self._discrete.additions(child, parents), -np.inf)
