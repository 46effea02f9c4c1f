"""The kinship is the genomic relationship matrix K = Z'Z / markers, for standardised allele counts Z [marker, sample].

K is never formed in a large study: a product with it costs only in step with the samples. A small study has its
eigenvectors. Sets of vectors are arrays [column, sample].
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from interlocus.data.genotypes import Genotypes, runs
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.local_ld import RoughInverse, neighbouring_products
from interlocus.models.markers import StandardCounts, in_blocks, pruned_snps, standardised
from interlocus.stats.design_matrix import Design

_MOST_R2 = 0.9  # Markers that are more alike add nothing but time.
_LEAST_MARKERS = 50  # Fewer are a few loci, and no polygenic background.
# In a cross, often only a trait's extremes are typed at a marker, and their variance would pass for heritability.
_MOST_UNTYPED = 0.2

_TOLERANCE = 1e-4  # of conjugate gradients, which is far below the sampling error of any test
_MOST_STEPS = 400
_FASTEST_FALL = 0.1  # of the gain in one step, that the next is trusted to repeat
_TERMS_AT_ONCE = 16  # as floats for every sample
_LEAST_EIGENVALUE = 1e-5  # of the largest. Below it lies the rounding of single floats.

# Within these limits the eigenvectors take seconds, and 120 MB.
_MOST_SAMPLES_IF_SMALL = 6000
_MOST_RANK_IF_SMALL = 2500
_MOST_CALLS_IF_SMALL = 1 << 25


class Solution(NamedTuple):
    """This is a solution of the mixed model."""

    residuals: np.ndarray  # [column, sample]
    effects: np.ndarray  # [marker, column]


class Kinship:
    """This is the kinship of some markers, as something to multiply by and to solve with."""

    def __init__(self, genotypes: Genotypes, markers: np.ndarray, threads: int) -> None:
        self.markers = markers
        self._genotypes = genotypes
        self._threads = threads
        self._counts = StandardCounts(genotypes, markers, threads)
        self._latest_inverse: tuple[float, RoughInverse] | None = None
        self.is_small = (
            genotypes.n_samples <= _MOST_SAMPLES_IF_SMALL
            and min(len(markers), genotypes.n_samples) <= _MOST_RANK_IF_SMALL
            and len(markers) * genotypes.n_samples <= _MOST_CALLS_IF_SMALL
        )

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """These are the eigenvalues above 0 and their vectors. They come from Z'Z or ZZ', whichever is smaller."""
        markers, samples = len(self.markers), self._genotypes.n_samples
        if markers >= samples:
            parts = (standardised(self._genotypes, self.markers[block]) for block in in_blocks(markers, samples))
            matrix = sum((part.T @ part).astype(float) for part in parts)
        else:
            counts = standardised(self._genotypes, self.markers)
            matrix = (counts @ counts.T).astype(float)
        values, vectors = linalg.eigh(matrix / markers, driver="evd", overwrite_a=True)
        kept = values > _LEAST_EIGENVALUE * values[-1]
        values, vectors = values[kept], np.ascontiguousarray(vectors.T[kept])
        if markers < samples:
            vectors = (vectors / np.sqrt(markers * values)[:, None]) @ counts  # These are now the vectors of Z'Z.
        return values, vectors

    def trace_beside(self, fixed: Design) -> float:
        """Return the trace of K without the fixed terms. Each marker that varies has a variance of 1."""
        varies = (self._genotypes.counts[self.markers, :MISSING] > 0).sum(1) > 1
        mixes = fixed.orthonormal_mixes()
        bases = (fixed.combined(mixes[run]) for run in runs(len(mixes), _TERMS_AT_ONCE))
        explained = sum(np.square(self._counts.by_marker(basis), dtype=float).sum() for basis in bases)
        return float(varies.sum() * self._genotypes.n_samples - explained) / len(self.markers)

    def part(self, chosen: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return what the markers that a mask chooses add to a prediction, given the `effects` of all."""
        return StandardCounts(self._genotypes, self.markers[chosen]).by_sample(effects[chosen])

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Return K vectors."""
        return self._counts.by_sample(self._counts.by_marker(vectors) / len(self.markers)).astype(float)

    @cached_property
    def _neighbouring_products(self) -> np.ndarray:
        return neighbouring_products(self._genotypes, self.markers, self._threads)

    def _rough_inverse(self, ridge: float) -> RoughInverse:
        """All the refits ask for the same one, so the latest is kept."""
        latest = self._latest_inverse
        if latest is None or latest[0] != ridge:
            latest = self._latest_inverse = ridge, RoughInverse(self._neighbouring_products, ridge)
        return latest[1]

    def solve(
        self,
        ratio: float,
        values: np.ndarray,
        project: Callable[[np.ndarray], np.ndarray],
        used: np.ndarray | None = None,
        tolerance: float = _TOLERANCE,
    ) -> Solution:
        """Solve V x = values for V = I + ratio K, within the space that `project` gives.

        `ratio` is the genetic variance over the residual one. If `project` takes out the fixed terms, x is the values
        times the matrix P of `linear`. A mask `used` [column, marker] leaves some markers out of some columns' K.

        That x is what a ridge regression on the markers leaves of the values. Conjugate gradients fit it, until the
        error in x is about `tolerance` times their length.
        """
        left, effects = project(values).astype(float), np.zeros((len(self.markers), len(values)))
        if ratio == 0:
            return Solution(left, effects)
        ridge, is_used = len(self.markers) / ratio, True if used is None else used.T
        inverse, small_enough = self._rough_inverse(ridge), tolerance**2 * (left**2).sum(1)
        direction, squares = np.zeros(effects.shape), np.zeros(len(values))
        for _ in range(_MOST_STEPS):
            gradient = self._counts.by_marker(left) * is_used - ridge * effects
            descent = inverse.times(gradient) * is_used
            earlier_squares, squares = squares, (gradient * descent).sum(0)
            fall = squares / np.where(earlier_squares > 0, earlier_squares, np.maximum(squares, 1e-300))
            direction = descent + fall * direction
            moved = self._counts.by_sample(direction).astype(float)
            fitted = project(moved)
            curvature = np.einsum("cs,cs->c", moved, fitted) + ridge * (direction**2).sum(0)
            step = (gradient * direction).sum(0) / np.maximum(curvature, 1e-300)
            effects += step * direction
            fitted *= step[:, None]
            left -= fitted
            # The error after a step is about what the next would gain, and the gains fall by a steady factor.
            if (fall.clip(_FASTEST_FALL, 1) * squares <= small_enough).all():
                break
        return Solution(left, effects)


class Relatedness:
    """This holds the kinship of a study's samples, which is worked out only if a model asks for it.

    The trait plays no part. So traits that have the same samples should share one, and with it the eigenvectors.
    """

    def __init__(self, study: Study, threads: int = 1) -> None:
        self._study = study
        self.threads = threads

    def __reduce__(self) -> tuple[type, tuple[Study, int]]:
        """Send another process only the study. It works out the kinship again, if it needs one."""
        return Relatedness, (self._study, self.threads)

    @cached_property
    def kinship(self) -> Kinship | None:
        """This is the kinship of the pruned SNPs, or None if they are too few."""
        study = self._study
        markers = pruned_snps(study, _MOST_R2)
        if study.cross:
            markers = markers[study.genotypes.counts[markers, MISSING] <= _MOST_UNTYPED * study.n_samples]
        if len(markers) < _LEAST_MARKERS:
            return None
        return Kinship(study.genotypes, markers, self.threads)
