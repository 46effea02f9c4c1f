"""This module turns what may act on a trait, such as SNPs and scores, into the terms of a regression.

A `Factor` is one such thing, and `Factors` are those of one set. Their terms are float64 [term, sample]. The two
functions at the end give the terms of models that are fitted to a set's table instead, as float64 [term, cell], in
which the last SNP varies fastest.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Protocol, Self

import numpy as np

from interlocus.caching import cached_property
from interlocus.kernels.genotypes.planes import MISSING

_SCORE_CLASSES = 8  # they keep 95% of the variance of a normal score
_SURE = 0.95  # a genotype with this probability counts as typed, when samples are grouped by their noise


class Factor(Protocol):
    """A factor has a value for each sample, such as a SNP's call."""

    @property
    def known(self) -> np.ndarray:
        """This mask marks the samples that have a value."""

    @property
    def terms(self) -> np.ndarray:
        """These terms [term, sample] make up its main effect."""

    @property
    def dose(self) -> np.ndarray:
        """This number for each sample is what the product test multiplies."""

    @property
    def classes(self) -> np.ndarray:
        """This gives each sample's class of like values, numbered from 0."""

    def on(self, samples: np.ndarray) -> Self:
        """Return the factor for the samples that a mask keeps."""


@dataclasses.dataclass(frozen=True, eq=False)
class Calls:
    """This `Factor` is a SNP's hard calls, uint8 [sample]."""

    calls: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """This mask marks the samples that were called."""
        return self.calls != MISSING

    @cached_property
    def terms(self) -> np.ndarray:
        """Each call but the commonest gets an indicator. A missing call is a level of its own, not a guess."""
        counts = np.bincount(self.calls, minlength=4)
        levels = [code for code in np.flatnonzero(counts) if code != counts.argmax()]
        return (self.calls == np.array(levels, np.uint8)[:, None]).astype(float)

    @property
    def dose(self) -> np.ndarray:
        """The dose is the allele count."""
        return self.calls.astype(float)

    @property
    def classes(self) -> np.ndarray:
        """Each call is a class."""
        return self.calls

    def on(self, samples: np.ndarray) -> Calls:
        """Return the factor for the samples that a mask keeps."""
        return Calls(self.calls[samples])


@dataclasses.dataclass(frozen=True, eq=False)
class Expected:
    """This `Factor` is a SNP's probabilities [genotype, sample] (Haley and Knott 1992).

    Its `classes` are the best guesses, or MISSING where there is none.
    """

    probabilities: np.ndarray
    classes: np.ndarray

    @cached_property
    def known(self) -> np.ndarray:
        """This mask marks the samples that have probabilities."""
        return ~np.isnan(self.probabilities[0])

    @property
    def is_sure(self) -> np.ndarray:
        """This mask marks the samples whose genotype is all but certain."""
        return self.probabilities.max(0) >= _SURE

    @cached_property
    def codings(self) -> np.ndarray:
        """The codings [term, genotype] are the allele count and, with three genotypes, the heterozygote."""
        genotypes = np.count_nonzero(np.bincount(self.classes, minlength=MISSING)[:MISSING])
        return np.array([[0.0, 1, 2], [0, 1, 0]])[: max(genotypes - 1, 0)]

    @cached_property
    def terms(self) -> np.ndarray:
        """Each term is the expectation of a coding. A sample of which nothing is known gets the mean."""
        terms = self.codings @ self.probabilities
        return terms if self.known.all() else np.where(self.known, terms, terms[:, self.known].mean(1, keepdims=True))

    @property
    def dose(self) -> np.ndarray:
        """The dose is the expected allele count."""
        return np.arange(3.0) @ self.probabilities

    def on(self, samples: np.ndarray) -> Expected:
        """Return the factor for the samples that a mask keeps."""
        return Expected(self.probabilities[:, samples], self.classes[samples])


@dataclasses.dataclass(frozen=True, eq=False)
class Continuous:
    """This `Factor` is a number of about unit scale for each sample, such as a polygenic score."""

    dose: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """This mask marks the samples that have a value."""
        return np.isfinite(self.dose)

    @property
    def terms(self) -> np.ndarray:
        """The number itself is the only term."""
        return self.dose[None]

    @cached_property
    def classes(self) -> np.ndarray:
        """The classes are quantiles of equal size."""
        return np.searchsorted(np.quantile(self.dose, np.arange(1, _SCORE_CLASSES) / _SCORE_CLASSES), self.dose)

    def on(self, samples: np.ndarray) -> Continuous:
        """Return the factor for the samples that a mask keeps."""
        return Continuous(self.dose[samples])


@dataclasses.dataclass(frozen=True, eq=False)
class Levels:
    """This `Factor` is a category such as sex, whose `classes` [sample] are numbered from 0."""

    classes: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """Every sample has a level."""
        return np.ones(len(self.classes), bool)

    @cached_property
    def terms(self) -> np.ndarray:
        """Each level but the first gets an indicator."""
        levels = np.flatnonzero(np.bincount(self.classes))
        return (self.classes == levels[1:, None]).astype(float)

    @property
    def dose(self) -> np.ndarray:
        """The dose is 0 in the first level, and 1 in any other."""
        return self.terms.sum(0)

    def on(self, samples: np.ndarray) -> Levels:
        """Return the factor for the samples that a mask keeps."""
        return Levels(self.classes[samples])


def products(terms: Sequence[np.ndarray], subsets: Iterable[Sequence[int]]) -> np.ndarray:
    """Multiply the terms of each subset of factors, and keep the products that are not 0 in every sample.

    `terms` has an array [term, sample] for each factor, and `subsets` index it.
    """
    size = terms[0].shape[1]
    rows = [
        math.prod(chosen, start=np.ones(size))
        for subset in subsets
        for chosen in itertools.product(*(terms[k] for k in subset))
    ]
    return np.array([row for row in rows if row.any()]).reshape(-1, size)


def subsets_of(count: int) -> list[tuple[int, ...]]:
    """List the non-empty subsets of range(count), the smallest first and so the whole last."""
    return [subset for size in range(count) for subset in itertools.combinations(range(count), size + 1)]


class Factors:
    """This holds the factors of one set, and gives the groups of terms [term, sample] that tests are declared in."""

    def __init__(self, factors: Iterable[Factor]) -> None:
        self.each = list(factors)
        self._subsets = subsets_of(len(self.each))

    @classmethod
    def of_calls(cls, calls: np.ndarray) -> Factors:
        """Make the factors of hard calls[snp, sample]."""
        return cls(map(Calls, calls))

    @property
    def are_uncertain(self) -> bool:
        """Say whether any factor has probabilities in place of calls."""
        return any(isinstance(factor, Expected) for factor in self.each)

    def on(self, samples: np.ndarray) -> Factors:
        """Return the factors for the samples that a mask keeps."""
        return self if samples.all() else Factors(factor.on(samples) for factor in self.each)

    @property
    def known(self) -> np.ndarray:
        """This mask marks the samples that have every factor."""
        return np.all([factor.known for factor in self.each], axis=0)

    @cached_property
    def cells(self) -> np.ndarray:
        """Number each sample's combination of classes. The last factor varies fastest."""
        cells = np.zeros(1, int)
        for factor in self.each:
            n_classes = int(factor.classes.max(initial=0)) + 1
            cells = cells * n_classes + factor.classes
        return cells

    @property
    def noise_cells(self) -> np.ndarray:
        """Number the groups of samples in which the tested terms are constant, so that what varies there is noise."""
        return self.cells

    @property
    def multiplied_terms(self) -> list[np.ndarray]:
        """List the terms of each factor that its interactions multiply."""
        return [factor.terms for factor in self.each]

    @property
    def groupings(self) -> list[np.ndarray]:
        """List the ways to group the samples by which the noise may differ.

        One is whether a genotype is sure: where only a trait's extremes were typed, the sure samples are those.
        """
        groupings = [factor.is_sure.astype(int) for factor in self.each if isinstance(factor, Expected)]
        groupings += [factor.classes for factor in self.each]
        if len(self.each) > 1:
            groupings.append(self.noise_cells)
        return groupings

    @property
    def levels(self) -> tuple[int, ...]:
        """Count the genotypes that each SNP shows. A score counts as two, since it has one term."""
        return tuple(len(factor.terms) + 1 for factor in self.each)

    def cell_means(self, values: np.ndarray) -> np.ndarray:
        """Average values[row, sample] in each cell that holds a sample, as [row, cell]."""
        sizes = np.bincount(self.cells)
        return np.array([np.bincount(self.cells, row) for row in values])[:, sizes > 0] / sizes[sizes > 0]

    def _products(self, subsets: Iterable[Sequence[int]]) -> np.ndarray:
        return products(self.multiplied_terms, subsets)

    def all_terms(self) -> np.ndarray:
        """Return the main effects and every interaction."""
        return self._products(self._subsets)

    def no_terms(self) -> np.ndarray:
        """Return an empty block of terms."""
        return self._products([])

    def lower_order(self) -> np.ndarray:
        """Return every term but the interaction of all the factors. For a pair, these are the two main effects."""
        return self._products(self._subsets[:-1])

    def highest_order(self) -> np.ndarray:
        """Return the interaction of all the factors."""
        return self._products(self._subsets[-1:])

    def without_member(self, position: int) -> np.ndarray:
        """Return the terms that do not involve the factor at `position`."""
        return self._products(subset for subset in self._subsets if position not in subset)

    def with_member(self, position: int) -> np.ndarray:
        """Return the terms that involve the factor at `position`."""
        return self._products(subset for subset in self._subsets if position in subset)

    def doses(self) -> np.ndarray:
        """Return the doses [factor, sample], centred. That leaves the coefficient of their product as it is."""
        doses = np.array([factor.dose for factor in self.each])
        return doses - doses.mean(1, keepdims=True)

    def product(self) -> np.ndarray:
        """Return the product of the centred doses, as one term."""
        return self.doses().prod(0)[None]


class LinkedFactors(Factors):
    """These uncertain SNPs are linked, so their expectations do not multiply.

    Products are taken over their `joint` probabilities [genotype, ..., sample] instead.
    """

    def __init__(self, factors: Iterable[Expected], joint: np.ndarray) -> None:
        self._expected = list(factors)
        super().__init__(self._expected)
        self._joint = joint
        self._copies = np.indices(joint.shape[:-1]).reshape(len(self.each), -1)

    def on(self, samples: np.ndarray) -> Factors:
        """Return the factors for the samples that a mask keeps."""
        return LinkedFactors((factor.on(samples) for factor in self._expected), self._joint[..., samples])

    def _expectation(self, by_cell: np.ndarray) -> np.ndarray:
        return by_cell @ self._joint.reshape(by_cell.shape[1], -1)

    def _products(self, subsets: Iterable[Sequence[int]]) -> np.ndarray:
        by_cell = [factor.codings[:, copies] for factor, copies in zip(self._expected, self._copies, strict=True)]
        return self._expectation(products(by_cell, subsets))

    def product(self) -> np.ndarray:
        """Return the expected product of the centred allele counts, as one term."""
        means = np.array([factor.dose.mean() for factor in self.each])
        return self._expectation((self._copies - means[:, None]).prod(0)[None])


def _copies(order: int) -> np.ndarray:
    """Return [cell, SNP]: the allele counts in each cell of a table."""
    return np.array(list(itertools.product(range(3), repeat=order)))


@functools.cache
def lower_order_terms(order: int) -> np.ndarray:
    """Return the constant, and every product of the genotype indicators of fewer than all the SNPs."""
    cells = _copies(order)
    # A cell's counts also name a term: a 1 or a 2 asks for that genotype of the SNP, and a 0 leaves the SNP out.
    return np.array([((cells == term) | (term == 0)).all(1) for term in cells if not term.all()], float)


@functools.cache
def product_terms() -> np.ndarray:
    """Return the constant, a pair's allele counts and their product. Centring leaves the last coefficient as it is."""
    first, second = _copies(2).T - 1.0
    return np.array([np.ones(9), first, second, first * second])
