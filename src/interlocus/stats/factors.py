"""What a test is made of: things that may act on the trait, and the terms of a regression that they give.

Terms are float64 [term, sample].

The terms of the models that are fitted to a set's cells, as float64 [term, cell]. The last SNP varies fastest.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from interlocus.kernels.genotypes.planes import MISSING

_SCORE_CLASSES = 8  # they keep 95% of the variance of a normal score
_SURE = 0.95  # a genotype's probability


class Factor(Protocol):
    """A value for each sample, such as a SNP's call."""

    @property
    def known(self) -> np.ndarray:
        """Which samples have it."""

    @property
    def terms(self) -> np.ndarray:
        """Its main effect."""

    @property
    def dose(self) -> np.ndarray:
        """The number that a product multiplies."""

    @property
    def classes(self) -> np.ndarray:
        """Each sample's class of like values, numbered from 0."""

    def on(self, samples: np.ndarray) -> Self: ...


@dataclasses.dataclass(frozen=True, eq=False)
class Calls:
    """A SNP's hard calls, as a factor."""

    calls: np.ndarray

    @property
    def known(self) -> np.ndarray:
        return self.calls != MISSING

    @cached_property
    def terms(self) -> np.ndarray:
        """An indicator for each call but the commonest. A missing call is a level of its own, not a guess."""
        counts = np.bincount(self.calls, minlength=4)
        levels = [code for code in np.flatnonzero(counts) if code != counts.argmax()]
        return (self.calls == np.array(levels, np.uint8)[:, None]).astype(float)

    @property
    def dose(self) -> np.ndarray:
        return self.calls.astype(float)

    @property
    def classes(self) -> np.ndarray:
        return self.calls

    def on(self, samples: np.ndarray) -> Calls:
        return Calls(self.calls[samples])


@dataclasses.dataclass(frozen=True, eq=False)
class Expected:
    """A SNP's probabilities [genotype, sample], as a factor (Haley and Knott 1992).

    Its `classes` are the best guesses, or MISSING where there is none.
    """

    probabilities: np.ndarray
    classes: np.ndarray

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[0])

    @property
    def is_sure(self) -> np.ndarray:
        return self.probabilities.max(0) >= _SURE

    @cached_property
    def codings(self) -> np.ndarray:
        """[term, genotype]: the allele count, and with three genotypes the heterozygote."""
        genotypes = np.count_nonzero(np.bincount(self.classes, minlength=MISSING)[:MISSING])
        return np.array([[0.0, 1, 2], [0, 1, 0]])[: max(genotypes - 1, 0)]

    @cached_property
    def terms(self) -> np.ndarray:
        """An unknown sample gets the mean."""
        terms = self.codings @ self.probabilities
        return terms if self.known.all() else np.where(self.known, terms, terms[:, self.known].mean(1, keepdims=True))

    @property
    def dose(self) -> np.ndarray:
        return np.arange(3.0) @ self.probabilities

    def on(self, samples: np.ndarray) -> Expected:
        return Expected(self.probabilities[:, samples], self.classes[samples])


@dataclasses.dataclass(frozen=True, eq=False)
class Continuous:
    """A number of about unit scale for each sample, as a factor."""

    dose: np.ndarray

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.dose)

    @property
    def terms(self) -> np.ndarray:
        return self.dose[None]

    @cached_property
    def classes(self) -> np.ndarray:
        return np.searchsorted(np.quantile(self.dose, np.arange(1, _SCORE_CLASSES) / _SCORE_CLASSES), self.dose)

    def on(self, samples: np.ndarray) -> Continuous:
        return Continuous(self.dose[samples])


def products(terms: Sequence[np.ndarray], subsets: Iterable[Sequence[int]]) -> np.ndarray:
    """For each subset of the factors whose terms these are, the products that some sample has."""
    size = terms[0].shape[1]
    rows = [
        math.prod(chosen, start=np.ones(size))
        for subset in subsets
        for chosen in itertools.product(*(terms[k] for k in subset))
    ]
    return np.array([row for row in rows if row.any()]).reshape(-1, size)


def subsets_of(count: int) -> list[tuple[int, ...]]:
    """Smallest first, and so the whole last."""
    return [subset for size in range(count) for subset in itertools.combinations(range(count), size + 1)]


class Factors:
    """The factors of one set, with the groups of terms that tests are declared in."""

    def __init__(self, factors: Iterable[Factor]) -> None:
        self.each = list(factors)
        self._subsets = subsets_of(len(self.each))

    @classmethod
    def of_calls(cls, calls: np.ndarray) -> Factors:
        return cls(map(Calls, calls))

    @property
    def are_uncertain(self) -> bool:
        return any(isinstance(factor, Expected) for factor in self.each)

    def on(self, samples: np.ndarray) -> Factors:
        return self if samples.all() else Factors(factor.on(samples) for factor in self.each)

    @property
    def known(self) -> np.ndarray:
        return np.all([factor.known for factor in self.each], axis=0)

    @cached_property
    def cells(self) -> np.ndarray:
        """Each sample's combination of classes."""
        return functools.reduce(
            lambda cells, factor: cells * (int(factor.classes.max(initial=0)) + 1) + factor.classes,
            self.each,
            np.zeros(1, int),
        )

    @property
    def groupings(self) -> list[np.ndarray]:
        """Those by which the noise may differ. Where only a trait's extremes were typed, the sure samples are those."""
        sure = [factor.is_sure.astype(int) for factor in self.each if isinstance(factor, Expected)]
        return [*sure, *(factor.classes for factor in self.each), *[self.cells] * (len(self.each) > 1)]

    @property
    def levels(self) -> tuple[int, ...]:
        """How many genotypes each SNP shows. A score counts as two, since it has one term."""
        return tuple(len(factor.terms) + 1 for factor in self.each)

    def cell_means(self, values: np.ndarray) -> np.ndarray:
        """Of values [row, sample], in the cells that hold a sample: [row, cell]."""
        sizes = np.bincount(self.cells)
        return np.array([np.bincount(self.cells, row) for row in values])[:, sizes > 0] / sizes[sizes > 0]

    def _products(self, subsets: Iterable[Sequence[int]]) -> np.ndarray:
        return products([factor.terms for factor in self.each], subsets)

    def all_terms(self) -> np.ndarray:
        return self._products(self._subsets)

    def no_terms(self) -> np.ndarray:
        return self._products([])

    def lower_order(self) -> np.ndarray:
        return self._products(self._subsets[:-1])

    def highest_order(self) -> np.ndarray:
        return self._products(self._subsets[-1:])

    def without_member(self, position: int) -> np.ndarray:
        return self._products(subset for subset in self._subsets if position not in subset)

    def with_member(self, position: int) -> np.ndarray:
        return self._products(subset for subset in self._subsets if position in subset)

    def doses(self) -> np.ndarray:
        """Centred, which leaves the coefficient of their product as it is."""
        doses = np.array([factor.dose for factor in self.each])
        return doses - doses.mean(1, keepdims=True)

    def product(self) -> np.ndarray:
        return self.doses().prod(0)[None]


class LinkedFactors(Factors):
    """Expectations multiply only for independent SNPs. These have `joint` probabilities [genotype, ..., sample]."""

    def __init__(self, factors: Iterable[Expected], joint: np.ndarray) -> None:
        self._expected = list(factors)
        super().__init__(self._expected)
        self._joint, self._copies = joint, np.indices(joint.shape[:-1]).reshape(len(self.each), -1)

    def on(self, samples: np.ndarray) -> Factors:
        return LinkedFactors((factor.on(samples) for factor in self._expected), self._joint[..., samples])

    def _expectation(self, by_cell: np.ndarray) -> np.ndarray:
        return by_cell @ self._joint.reshape(by_cell.shape[1], -1)

    def _products(self, subsets: Iterable[Sequence[int]]) -> np.ndarray:
        by_cell = [factor.codings[:, copies] for factor, copies in zip(self._expected, self._copies, strict=True)]
        return self._expectation(products(by_cell, subsets))

    def product(self) -> np.ndarray:
        means = np.array([factor.dose.mean() for factor in self.each])
        return self._expectation((self._copies - means[:, None]).prod(0)[None])


def _copies(order: int) -> np.ndarray:
    """[cell, SNP]."""
    return np.array(list(itertools.product(range(3), repeat=order)))


@functools.cache
def lower_order_terms(order: int) -> np.ndarray:
    """The constant, and every product of the genotype indicators of fewer than all the SNPs."""
    cells = _copies(order)
    return np.array([((cells == term) | (term == 0)).all(1) for term in cells if not term.all()], float)


@functools.cache
def product_terms() -> np.ndarray:
    """The constant, a pair's allele counts and their product. Centring them leaves the last coefficient as it is."""
    first, second = _copies(2).T - 1.0
    return np.array([np.ones(9), first, second, first * second])
