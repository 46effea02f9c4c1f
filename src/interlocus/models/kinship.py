"""The kinship is the genomic relationship matrix K = Z'Z / markers, for standardised allele counts Z [marker, sample].

K is never formed in a large study: a product with it costs only in step with the samples. A small study has its
eigenvectors. Sets of vectors are arrays [column, sample].
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg

from interlocus.data.genotypes import Genotypes, runs
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.markers import StandardCounts, in_blocks, pruned_snps, standardised
from interlocus.stats.design_matrix import Design

_MOST_R2 = 0.9  # Markers that are more alike add nothing but time.
_LEAST_MARKERS = 50  # Fewer are a few loci, and no polygenic background.
# In a cross, often only a trait's extremes are typed at a marker, and their variance would pass for heritability.
_MOST_UNTYPED = 0.2

_TOLERANCE = 1e-4  # of conjugate gradients, which is far below the sampling error of any test
_MOST_STEPS = 400
_TERMS_AT_ONCE = 16  # as floats for every sample
_LEAST_EIGENVALUE = 1e-5  # of the largest. Below it lies the rounding of single floats.

# Within these limits the eigenvectors take seconds, and 120 MB.
_MOST_SAMPLES_IF_SMALL = 6000
_MOST_RANK_IF_SMALL = 2500
_MOST_CALLS_IF_SMALL = 1 << 25


class Kinship:
    """This is the kinship of some markers, as something to multiply by and to solve with."""

    def __init__(self, genotypes: Genotypes, markers: np.ndarray, threads: int) -> None:
        self.markers = markers
        self._genotypes = genotypes
        self._counts = StandardCounts(genotypes, markers, threads)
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

    def effects(self, vectors: np.ndarray) -> np.ndarray:
        """Return Z vectors / markers, as [marker, column]. For solutions of the mixed model these are SNP effects."""
        return self._counts.by_marker(vectors) / len(self.markers)

    def trace_beside(self, fixed: Design) -> float:
        """Return the trace of K without the fixed terms. Each marker that varies has a variance of 1."""
        varies = (self._genotypes.counts[self.markers, :MISSING] > 0).sum(1) > 1
        mixes = fixed.orthonormal_mixes()
        bases = (fixed.combined(mixes[run]) for run in runs(len(mixes), _TERMS_AT_ONCE))
        explained = sum(np.square(self._counts.by_marker(basis), dtype=float).sum() for basis in bases)
        return float(varies.sum() * self._genotypes.n_samples - explained) / len(self.markers)

    def part(self, chosen: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return what the markers that a mask chooses add to K vectors, given the `effects` of all."""
        return StandardCounts(self._genotypes, self.markers[chosen]).by_sample(effects[chosen])

    def times(self, vectors: np.ndarray, used: np.ndarray | None = None) -> np.ndarray:
        """Return K vectors. A mask `used` [column, marker] leaves some markers out of some columns' K."""
        effects = self.effects(vectors)
        if used is not None:
            effects = effects * used.T
        return self._counts.by_sample(effects).astype(float)

    def solve(
        self,
        ratio: float,
        values: np.ndarray,
        project: Callable[[np.ndarray], np.ndarray],
        used: np.ndarray | None = None,
        tolerance: float = _TOLERANCE,
    ) -> np.ndarray:
        """Return V^-1 values for V = I + ratio K, by conjugate gradients, within the space that `project` gives.

        `ratio` is the genetic variance over the residual one. If `project` takes out the fixed terms, this multiplies
        the values by the matrix P of `linear`. `used` is as in `times`.
        """
        solution = np.zeros(values.shape)
        residual = project(values)
        direction = residual.copy()
        squares = (residual**2).sum(1, keepdims=True)
        small_enough = tolerance**2 * squares
        for _ in range(_MOST_STEPS):
            if (squares <= small_enough).all():
                break
            image = ratio * project(self.times(direction, used)) + direction
            step = squares / np.maximum((direction * image).sum(1, keepdims=True), 1e-300)
            solution = solution + step * direction
            residual = residual - step * image
            earlier_squares, squares = squares, (residual**2).sum(1, keepdims=True)
            direction = residual + squares / np.maximum(earlier_squares, 1e-300) * direction
        return solution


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
