"""This module holds the terms of a regression, as rows over samples.

In a biobank the null model's terms are large. So all refits share them: a refit only names the rows and
the samples that it keeps, and holds its own few terms beside them.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg

from interlocus.caching import cached_property
from interlocus.stats.categories import Category, Indicators

Terms = np.ndarray | Category  # A block of terms is an array [term, sample], or a category's indicators.

_COLLINEAR = 1e-9  # of a term's own sum of squares: what rounding leaves of one that the others span
_VALUES_AT_ONCE = 1 << 16  # of the terms, so that they stay in the processor's cache
_LEAST_SAMPLES_AT_ONCE = 2048
_VALUES_COPIED = 1 << 21


def orthonormalising(products: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """Return [direction, term]: the mixes of terms with these sums of products that are orthonormal.

    This is Cholesky's method with pivoting. A direction is dropped if it is tiny beside `sizes`, which are by default
    the terms' own sums of squares.
    """
    sizes = products.diagonal() if sizes is None else sizes
    scales = (sizes > 0) / np.sqrt(np.maximum(sizes, 1e-300))
    scaled = products * scales * scales[:, None]
    if not (scaled.diagonal() > _COLLINEAR).any():  # LAPACK would take the first pivot, however small.
        return np.zeros((0, len(products)))
    factor, pivots, rank, _ = linalg.lapack.dpstrf(scaled, _COLLINEAR, lower=True)
    inverse, _ = linalg.lapack.dtrtri(factor[:rank, :rank], lower=True)
    mixes = np.zeros((rank, len(products)))
    mixes[:, pivots[:rank] - 1] = np.tril(inverse)
    return mixes * scales


def orthonormal_basis(terms: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """Return orthonormal rows that span terms[term, sample]. `sizes` is as in `orthonormalising`."""
    return orthonormalising(terms @ terms.T, sizes) @ terms


def rank_of(products: np.ndarray) -> int:
    """Return the rank of the terms whose sums of products are products[term, term]."""
    return len(orthonormalising(products))


def residualised(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the residuals of values[..., sample] from a regression on the orthonormal rows of `basis`."""
    fitted = np.dot(values @ basis.T, basis)
    return np.subtract(values, fitted, out=fitted)


def spread_over(samples: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Spread values[..., kept sample] over all samples, with 0 for those that the mask `samples` leaves out."""
    spread = np.zeros((*values.shape[:-1], len(samples)))
    for row, own in zip(np.atleast_2d(spread), np.atleast_2d(values), strict=True):
        row[samples] = own  # NumPy is several times quicker with one row at a time.
    return spread


def _is_large(values: np.ndarray) -> bool:
    """Say whether these values [row, sample] are so many that their working copies should be made in parts."""
    return values.ndim == 2 and len(values) > 8 and values.size > _VALUES_COPIED


def _in_eights(values: np.ndarray) -> list[np.ndarray]:
    return [values[start : start + 8] for start in range(0, len(values), 8)]


def _weighted_products(blocks: Sequence[np.ndarray], indicators: Indicators, weights: np.ndarray) -> np.ndarray:
    """Return X' diag(weights) X, for the terms of the blocks [term, sample] followed by the indicators."""
    count = sum(map(len, blocks))
    of_numbers, mixed = np.zeros((count, count)), np.zeros((count, indicators.n_terms))
    length = max(_VALUES_AT_ONCE // max(count, 1), _LEAST_SAMPLES_AT_ONCE)
    for start in range(0, len(weights), length):
        run = slice(start, start + length)
        numbers = np.vstack([block[:, run] for block in blocks])
        weighted = numbers * weights[run]
        of_numbers += weighted @ numbers.T
        mixed += indicators.of_samples(run).inner(weighted)
    return np.block([[of_numbers, mixed], [mixed.T, indicators.products(weights)]])


@dataclasses.dataclass(frozen=True, eq=False)
class SharedTerms:
    """These are the terms of all samples that refits share. They count through the `numbers`, and then the others."""

    numbers: np.ndarray  # [term, sample]
    indicators: Indicators

    def __len__(self) -> int:
        return len(self.numbers) + self.indicators.n_terms

    @cached_property
    def products(self) -> np.ndarray:
        """These are the terms' sums of products [term, term]."""
        return _weighted_products([self.numbers], self.indicators, np.ones(self.numbers.shape[1]))


@dataclasses.dataclass(frozen=True, eq=False)
class _Shared:
    """This picks some rows and samples of the shared terms."""

    terms: SharedTerms
    rows: np.ndarray
    samples: np.ndarray | None = None

    def in_all_samples(self, values: np.ndarray) -> np.ndarray:
        """Return values[..., sample] with a 0 for each sample that is left out."""
        return np.ascontiguousarray(values, float) if self.samples is None else spread_over(self.samples, values)

    def inner(self, values: np.ndarray) -> np.ndarray:
        """Return [..., row]: each row's sum of products with values[..., sample]."""
        if _is_large(values):
            return np.vstack([self.inner(rows) for rows in _in_eights(values)])
        values = self.in_all_samples(values)
        sums = np.concatenate([values @ self.terms.numbers.T, self.terms.indicators.inner(values)], axis=-1)
        return sums[..., self.rows]

    def combined(self, coefficients: np.ndarray) -> np.ndarray:
        """Return [..., sample]: the sum of the rows, times coefficients[..., row]."""
        count = len(self.terms.numbers)
        of_all_rows = np.zeros((*coefficients.shape[:-1], len(self.terms)))
        of_all_rows[..., self.rows] = coefficients
        values = np.dot(of_all_rows[..., :count], self.terms.numbers)
        self.terms.indicators.add_combined(of_all_rows[..., count:], values)
        return values if self.samples is None else values.compress(self.samples, axis=-1)

    @cached_property
    def products(self) -> np.ndarray:
        """These are the sums of products [row, row]. Samples that are left out cost only their own."""
        terms, products = self.terms, self.terms.products
        if self.samples is not None:
            absent = np.flatnonzero(~self.samples)
            of_absent = [terms.numbers[:, absent]], terms.indicators.of_samples(absent), np.ones(len(absent))
            products = products - _weighted_products(*of_absent)
        return products[self.rows][:, self.rows]

    @cached_property
    def mixes(self) -> np.ndarray:
        """The mixes [direction, row] of the rows are orthonormal."""
        return orthonormalising(self.products, self.terms.products.diagonal()[self.rows])

    def residualised(self, values: np.ndarray) -> np.ndarray:
        """Return the residuals of values[..., sample] from a regression on the rows."""
        if not _is_large(values):
            return values - self.combined(self.inner(values) @ self.mixes.T @ self.mixes)
        residuals = np.empty(values.shape)
        for own, rows in zip(_in_eights(residuals), _in_eights(values), strict=True):
            own[:] = self.residualised(rows)
        return residuals


@dataclasses.dataclass(frozen=True, eq=False)
class Design:
    """A design matrix holds the `shared` terms first, and then its `own` [term, sample].

    Terms should be of about unit scale.
    """

    shared: _Shared
    own: np.ndarray

    @classmethod
    def of(cls, *blocks: Terms) -> Design:
        """Make a design from blocks of terms, all of them shared."""
        size = len(blocks[0].codes) if isinstance(blocks[0], Category) else blocks[0].shape[1]
        numbers = np.vstack([np.empty((0, size)), *(block for block in blocks if not isinstance(block, Category))])
        indicators = Indicators.of([block for block in blocks if isinstance(block, Category)], size)
        is_indicator = np.repeat([isinstance(block, Category) for block in blocks], list(map(len, blocks)))
        rows = is_indicator.argsort(kind="stable").argsort()
        return cls(_Shared(SharedTerms(numbers, indicators), rows), numbers[:0])

    def __len__(self) -> int:
        return len(self.shared.rows) + len(self.own)

    @property
    def samples(self) -> np.ndarray | None:
        """This mask marks the samples that are kept. It is None if all are."""
        return self.shared.samples

    @property
    def rows_with_own_first(self) -> np.ndarray:
        """This is each term's place in a list of the own terms, followed by all the shared ones."""
        return np.concatenate([len(self.own) + self.shared.rows, np.arange(len(self.own))])

    def keeping(self, rows: np.ndarray) -> Design:
        """Return the design with only these rows of the shared terms."""
        if len(rows) == len(self.shared.rows):
            return self
        return Design(dataclasses.replace(self.shared, rows=self.shared.rows[rows]), self.own)

    def on(self, samples: np.ndarray) -> Design:
        """Return the design for the samples that a mask keeps. It must have all its samples still."""
        assert self.samples is None
        if samples.all():
            return self
        return Design(dataclasses.replace(self.shared, samples=samples), self.own.compress(samples, axis=1))

    def in_run(self, run: slice) -> Design:
        """Return the design for a run of samples, without a copy. It must have all its samples still."""
        assert self.samples is None
        terms = SharedTerms(self.shared.terms.numbers[:, run], self.shared.terms.indicators.of_samples(run))
        return Design(_Shared(terms, self.shared.rows), self.own[:, run])

    def plus(self, *terms: np.ndarray) -> Design:
        """Return the design with further blocks [term, sample], reusing the directions that are already known."""
        larger = Design(self.shared, np.vstack([self.own, *terms]))
        if len(self.own) and "_own_directions" in vars(self):
            added = self.new_directions(larger.own[len(self.own) :])
            vars(larger)["_own_directions"] = np.vstack([self._own_directions, added])
        return larger

    def inner(self, values: np.ndarray) -> np.ndarray:
        """Return [..., term]: each term's sum of products with values[..., sample]."""
        return np.concatenate([self.shared.inner(values), values @ self.own.T], axis=-1)

    def combined(self, coefficients: np.ndarray) -> np.ndarray:
        """Return [..., sample]: the sum of the terms, times coefficients[..., term]."""
        values = self.shared.combined(coefficients[..., : len(self.shared.rows)])
        if len(self.own):
            values += np.dot(coefficients[..., len(self.shared.rows) :], self.own)
        return values

    def products(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return X' diag(weights) X as [term, term], for a weight for each sample."""
        shared = self.shared
        if weights is None:
            of_own = self.inner(self.own)
            return np.block([[shared.products, of_own[:, : len(shared.rows)].T], [of_own]])
        blocks = [shared.in_all_samples(self.own), shared.terms.numbers]
        products = _weighted_products(blocks, shared.terms.indicators, shared.in_all_samples(weights))
        return products[self.rows_with_own_first][:, self.rows_with_own_first]

    # Least squares

    @cached_property
    def _own_directions(self) -> np.ndarray:
        """These orthonormal rows span what the own terms add to the shared ones."""
        if not len(self.own):
            return self.own
        return orthonormal_basis(self.shared.residualised(self.own), (self.own**2).sum(1))

    @property
    def rank(self) -> int:
        """Return the number of terms that are not collinear."""
        return len(self.shared.mixes) + len(self._own_directions)

    def orthonormal(self) -> np.ndarray:
        """Return orthonormal rows that span the terms. They take as much memory as a copy."""
        of_shared = self.shared.combined(self.shared.mixes)
        return np.vstack([of_shared, self._own_directions]) if len(self.own) else of_shared

    def residualised(self, values: np.ndarray) -> np.ndarray:
        """Return the residuals of values[..., sample] from least squares on the terms."""
        left = self.shared.residualised(values)
        return residualised(left, self._own_directions) if len(self.own) else left

    def weighted_projection(self, weights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function that gives the residuals of weighted least squares, times the weights."""
        mixes = orthonormalising(self.products(weights))
        return lambda values: weights * (values - self.combined(self.inner(weights * values) @ mixes.T @ mixes))

    def new_directions(self, terms: np.ndarray) -> np.ndarray:
        """Return orthonormal rows that span what terms[term, sample] add to the design."""
        return orthonormal_basis(self.residualised(terms), np.einsum("ts,ts->t", terms, terms, dtype=float))

    def orthonormal_mixes(self) -> np.ndarray:
        """Return [direction, term]: the coefficients that combine the terms into orthonormal rows."""
        return orthonormalising(self.products()) if len(self.own) else self.shared.mixes

    def coordinates(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the terms and values[sample] along the axes of the terms' span, where a regression is a small one."""
        mixes = self.orthonormal_mixes()
        return self.products() @ mixes.T, mixes @ self.inner(values)
