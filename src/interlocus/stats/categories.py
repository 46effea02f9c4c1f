"""A category, such as a centre or a SNP's call, enters a regression as indicators that are never written out.

A product with them costs one step for each sample, however many levels there are. Categories with few levels are
joined into one, so that three SNPs cost a single step too.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from interlocus.kernels.regression import add_combinations, add_half_products, move_to_terms, sum_eight_by_level
from interlocus.kernels.vectors import aligned_zeros

_RUN = 64  # samples, whose eight values are laid side by side
_MOST_JOINED_LEVELS = 64  # A table of two joined categories then stays in the processor's cache.


@dataclasses.dataclass(frozen=True, eq=False)
class Category:
    """A category gives each sample one of its levels, which count from 0. Each level but the first has a term."""

    codes: np.ndarray  # [sample]
    levels: int

    @classmethod
    def of(cls, codes: np.ndarray) -> Self:
        """Number the levels that occur. The commonest comes first, and the others keep their order."""
        sizes = np.bincount(codes)
        occurring = [sizes.argmax(), *(code for code in np.flatnonzero(sizes) if code != sizes.argmax())]
        renumbered = np.zeros(len(sizes), np.uint16)
        renumbered[occurring] = np.arange(len(occurring))
        return cls(renumbered.take(codes), len(occurring))

    def __len__(self) -> int:
        return self.levels - 1


class Indicators(NamedTuple):
    """These are the terms of several categories, one after another, in the form that `kernels.regression` describes."""

    codes: np.ndarray  # uint16 [sample, joined category]
    terms_at: np.ndarray  # [level, slot]
    first_levels: np.ndarray  # [joined category + 1]
    n_terms: int

    @classmethod
    def of(cls, categories: Sequence[Category], samples: int) -> "Indicators":
        """Join neighbouring categories, as far as the samples repay the larger tables."""
        most_levels = min(_MOST_JOINED_LEVELS, math.sqrt(samples) / 2)
        groups: list[list[Category]] = []
        for category in categories:
            if groups and math.prod(each.levels for each in groups[-1]) * category.levels <= most_levels:
                groups[-1].append(category)
            elif len(category):
                groups.append([category])

        first_levels = np.cumsum([0, *(math.prod(each.levels for each in group) for group in groups)])
        codes = np.empty((samples, len(groups)), np.uint16)
        terms_at = np.full((first_levels[-1], max(map(len, groups), default=0)), -1, np.int32)
        n_terms = 0
        for number, (group, (first, stop)) in enumerate(zip(groups, itertools.pairwise(first_levels), strict=True)):
            own_levels = np.indices([each.levels for each in group]).reshape(len(group), -1)
            joined = np.zeros(samples, np.uint16)
            for slot, category in enumerate(group):
                joined = joined * category.levels + category.codes
                terms_at[first:stop, slot] = np.where(own_levels[slot] > 0, n_terms + own_levels[slot] - 1, -1)
                n_terms += len(category)
            codes[:, number] = first + joined
        return cls(codes, terms_at, first_levels, n_terms)

    def of_samples(self, samples: np.ndarray | slice) -> "Indicators":
        """Return the terms of some samples."""
        return self._replace(codes=self.codes[samples])

    def inner(self, values: np.ndarray) -> np.ndarray:
        """Return [..., term]: each term's sum of values[..., sample]."""
        if not self.n_terms:
            return np.zeros((*values.shape[:-1], 0))
        columns = np.atleast_2d(values)
        by_level = np.empty((len(columns), len(self.terms_at)))
        for start in range(0, len(columns), 8):
            own = columns[start : start + 8]
            space = aligned_zeros((_RUN + len(self.terms_at), 8), float)
            sum_eight_by_level(self.codes, own, space[:_RUN], space[_RUN:])
            by_level[start : start + 8] = space[_RUN:, : len(own)].T
        return self.of_levels(by_level).reshape(*values.shape[:-1], self.n_terms)

    def of_levels(self, by_level: np.ndarray) -> np.ndarray:
        """Return the sums [column, term], given those at each level [column, level], which are used up."""
        sums = np.zeros((len(by_level), self.n_terms))
        move_to_terms(self.terms_at, by_level, sums)
        return sums

    def add_combined(self, coefficients: np.ndarray, values: np.ndarray) -> None:
        """Add the terms, times coefficients[..., term], to values[..., sample]."""
        if self.n_terms:
            add_combinations(self.codes, self.terms_at, np.atleast_2d(coefficients.copy()), np.atleast_2d(values))

    def products(self, weights: np.ndarray) -> np.ndarray:
        """Return [term, term]: the sum of the weights of the samples in which both terms are 1."""
        half = np.zeros((self.n_terms, self.n_terms))
        if self.n_terms:
            add_half_products(self.codes, self.terms_at, self.first_levels, weights, half)
        return half + half.T
