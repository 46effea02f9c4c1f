"""The sums that the tests of many pairs need are matrix products, one for each term of the null model.

Each SNP has three terms: whether it is known, its allele count, and its heterozygosity. A pair's nine terms are their
products. What the covariates and ancestry predict of a SNP is taken off first. The product (A - E[A]) (B - E[B]) is
then free of A x E[B] and E[A] x B, which a refit has as terms of its own.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.genotypes import runs
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.modifiers import Modifiers
from interlocus.models.null import NullModel
from interlocus.stats.design_matrix import orthonormal_basis, residualised
from interlocus.stats.pair_cells import CODINGS

# These are places among a pair's nine terms.
LOWER_ORDER = [0, 1, 2, 3, 6]
INTERACTION = [4, 5, 7, 8]

_SQUARES = list(itertools.combinations_with_replacement(range(3), 2))  # the products of two terms of one SNP
_SQUARE_OF = np.array([[_SQUARES.index((min(i, j), max(i, j))) for j in range(3)] for i in range(3)])
_SAMPLES_AT_ONCE = 2048
_COLLINEAR = 1e-6  # of the samples. A term with a smaller sum of squares is held by those before it.
_SPARSE = 0.7  # If a term of the model is 0 in more of the samples than this leaves, only the others are multiplied.


class SnpTerms(NamedTuple):
    """These are the three terms of one SNP. The last two are orthogonal, and of unit scale or else 0."""

    values: np.ndarray  # float32 [term, sample]
    calls: np.ndarray  # [sample]
    to_codings: np.ndarray  # [coding, 2]: the mixes of the last two terms that are the `CODINGS`
    with_model: np.ndarray  # [term, term of the model]: their weighted sums of products
    predicted_share: float  # of the variance of the allele count, which was taken off


class PairSums(NamedTuple):
    """These are sums over the samples for some pairs. The weights and the residuals are those of the null model."""

    sizes: np.ndarray  # [pair]: the samples that have both SNPs
    scores: np.ndarray  # [pair, term]: of each term times the residuals
    products: np.ndarray  # [pair, term, term]: of two terms times the weights
    with_model: np.ndarray  # [pair, term, term of the model]: of each term times the weights and one of the model's
    by_cell: np.ndarray  # [column, pair, cell]: of each further column of values, in each cell of the calls
    predicted_share: np.ndarray  # [pair]: the larger of the two SNPs'
    to_codings: np.ndarray  # [pair, 4, 4]: the mixes of the interaction's terms that are the products of the `CODINGS`


def _side_by_side(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Lay each SNP's terms [term, sample] out as [sample, term, snp], so that samples are quick to pick."""
    stacked = np.stack(rows, axis=1)
    laid_out = np.empty((stacked.shape[-1], *stacked.shape[:-1]), stacked.dtype)
    for run in runs(len(laid_out), 256):  # A short run stays in the cache while it is turned.
        laid_out[run] = np.moveaxis(stacked[..., run], -1, 0)
    return laid_out


def _grid(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the weighted products of two arrays [sample, term, snp], as [term, snp, term, snp]."""
    sums = (first.reshape(len(weights), -1) * weights[:, None]).T @ second.reshape(len(weights), -1)
    return sums.reshape(*first.shape[1:], *second.shape[1:])


def _squares(terms: np.ndarray) -> np.ndarray:
    return np.stack([terms[:, i] * terms[:, j] for i, j in _SQUARES], axis=1)


class PairSummer:
    """This works out the `PairSums` of any pairs. `columns` [column, sample] are summed by cell."""

    def __init__(self, null: NullModel, residuals: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> None:
        self._null = null
        self._design = null.regression.design
        self._residuals, self._weights, self._columns = (
            values.astype(np.float32) for values in (residuals, weights, columns)
        )
        self._model_terms = [self._weighted_term(mix) for mix in np.eye(len(self._design))]
        size, spare = null.study.n_samples, null.study.genotypes.spare_bytes
        self.terms_of = functools.lru_cache(spare // 4 // (13 * size))(self._terms_of)
        ancestry_bytes = 8 * size * (2 * len(null.ancestry.scores) + 2)
        self._modifiers = functools.lru_cache(max(spare // 8 // ancestry_bytes, 1))(self._modifiers_of)

    def _weighted_term(self, mix: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray]:
        """Return the samples in which a term of the model counts, and its weighted values there."""
        values = self._design.combined(mix) * self._weights
        samples = np.flatnonzero(values) if np.count_nonzero(values) < _SPARSE * len(values) else slice(None)
        return samples, values[samples].astype(np.float32)

    def _modifiers_of(self, region: int) -> Modifiers:
        study = self._null.study
        return Modifiers(study.covariate_terms, self._null.ancestry.terms([region]), np.ones(study.n_samples, bool))

    def _terms_of(self, snp: int) -> SnpTerms:
        study = self._null.study
        codings = CODINGS @ study.probabilities([snp])[0]
        known = ~np.isnan(codings[0])
        codings = np.nan_to_num(codings)
        codings -= known * (codings.sum(1, keepdims=True) / max(known.sum(), 1))
        shown = max(int(np.count_nonzero(study.genotypes.counts[snp, :MISSING])) - 1, 0)
        predicted = self._modifiers(self._null.ancestry.regions[snp]).predicted_genotypes(codings[:shown])
        whole = max(codings[0] @ codings[0], 1e-9)
        if len(predicted):
            codings = residualised(codings, orthonormal_basis(predicted * known))
        predicted_share = 1 - codings[0] @ codings[0] / whole

        values, to_codings = np.zeros((3, len(known)), np.float32), np.zeros((2, 2))
        values[0] = known
        for k in range(shown):  # This is the method of Gram and Schmidt.
            square = codings[k] @ codings[k] / len(known)
            if square > _COLLINEAR / len(known):
                term = codings[k] / math.sqrt(square)
                values[k + 1], to_codings[:, k] = term, codings @ term / len(known)
                codings -= np.outer(to_codings[:, k], term)
        with_model = self._design.inner(values * self._weights)
        return SnpTerms(values, study.calls([snp])[0], to_codings, with_model, predicted_share)

    def _with_model(self, first: np.ndarray, second: np.ndarray, pick: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Return the interaction's sums with each term of the model, as [pair, 4, term of the model]."""
        first, second = np.ascontiguousarray(first[:, 1:]), np.ascontiguousarray(second[:, 1:])
        grids = np.stack([_grid(first[rows], second[rows], values) for rows, values in self._model_terms], axis=-1)
        return grids[:, pick[0], :, pick[1]].reshape(len(pick[0]), 4, -1)

    def of(self, pairs: np.ndarray) -> PairSums:
        """Return the sums of pairs[pair, 2]. The cost is that of every first SNP with every second one."""
        (firsts, in_first), (seconds, in_second) = (np.unique(snps, return_inverse=True) for snps in pairs.T)
        sides = [[self.terms_of(snp) for snp in snps.tolist()] for snps in (firsts, seconds)]
        first, second = (_side_by_side([snp.values for snp in side]) for side in sides)
        calls = [_side_by_side([snp.calls[None] for snp in side]) for side in sides]

        def sums_in(run: slice) -> list[np.ndarray]:
            one, other, ones = first[run], second[run], np.ones(run.stop - run.start, np.float32)
            cells = [(own[run] == np.arange(3, dtype=np.uint8)[:, None]).astype(np.float32) for own in calls]
            return [
                _grid(one[:, :1], other[:, :1], ones),
                _grid(one, other, self._residuals[run]),
                _grid(_squares(one), _squares(other), self._weights[run]),
                *(_grid(cells[0], cells[1], column[run]) for column in self._columns),
            ]

        def added(totals: list[np.ndarray], more: list[np.ndarray]) -> list[np.ndarray]:
            return [np.add(total, part, dtype=float) for total, part in zip(totals, more, strict=True)]

        totals = functools.reduce(added, map(sums_in, runs(len(first), _SAMPLES_AT_ONCE)))
        sizes, scores, squares, *by_cell = (grid[:, in_first, :, in_second].astype(float) for grid in totals)
        products = squares[:, _SQUARE_OF[:, None, :, None], _SQUARE_OF[None, :, None, :]]

        # The sums of a SNP's own terms with the model hardly change without its partner's missing calls.
        with_model = np.empty((len(pairs), 9, len(self._design)), np.float32)
        with_model[:, :3] = np.array([snp.with_model for snp in sides[1]], np.float32)[in_second]
        with_model[:, ::3] = np.array([snp.with_model for snp in sides[0]], np.float32)[in_first]
        with_model[:, INTERACTION] = self._with_model(first, second, (in_first, in_second))
        mixes = [np.array([snp.to_codings for snp in side]) for side in sides]
        shares = [np.array([snp.predicted_share for snp in side]) for side in sides]
        return PairSums(
            sizes=sizes.ravel(),
            scores=scores.reshape(-1, 9),
            products=products.reshape(-1, 9, 9),
            with_model=with_model,
            by_cell=np.reshape(by_cell, (len(self._columns), -1, 9)),
            predicted_share=np.maximum(shares[0][in_first], shares[1][in_second]),
            to_codings=np.einsum("pik,pjl->pijkl", mixes[0][in_first], mixes[1][in_second]).reshape(-1, 4, 4),
        )
