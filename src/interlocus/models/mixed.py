"""The linear mixed model gives each sample a polygenic effect g, whose covariance is the kinship K:

    y = X b + g + e,    g ~ N(0, ratio s^2 K),    e ~ N(0, s^2 I).

The trait's covariance is then s^2 V, for V = I + ratio K. A refit needs only products with the matrix

    P = V^-1 - V^-1 X (X' V^-1 X)^-1 X' V^-1,

which is what P means in this module. A small study gets them from K's eigenvectors, and a large one from conjugate
gradients, with the same answers.

The ratio is fitted once, in the null model, as in EMMAX (Kang et al. 2010). REML takes the one that minimises

    (n - p) ln y'Py + ln |V| + ln |X'V^-1 X|,    for p orthonormal fixed terms X.

A small study has the exact value (Kang et al. 2008). A large one has stochastic Lanczos quadrature (Border and Becker
2019). A Lanczos run from a vector v gives nodes and weights with v' f(K) v = sum(weights f(nodes)), for every smooth f
at once. One run from the trait gives the quadratic form, and runs from random signs give the determinants.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from interlocus.data.genotypes import runs
from interlocus.models.kinship import Kinship
from interlocus.stats.design_matrix import Design, residualised, spread_over

HERITABLE = 2.7  # This is the 5% point of twice the ln likelihood ratio, for a variance that cannot be negative.
_MOST_HERITABILITY = 0.95  # V must stay invertible when there are fewer markers than samples.
_TOLERANCE = 1e-3  # of conjugate gradients. It is also about the error of a z statistic.
_VALUES_AT_ONCE = 1 << 20  # The solver holds about ten arrays of this size.
_LEAST_COLUMNS_AT_ONCE = 8  # Each step reads all the markers, however few columns there are.
# So many vectors of random signs estimate the determinants. The error that they add is the heritability's own standard
# error over the root of their number.
_PROBES = 16
_STEPS_IN_A_ROUND = 6
_MOST_STEPS = 180
_SETTLED_HERITABILITY = 0.002  # A round must change it less than this, which is far under its standard error.
_SETTLED_LIKELIHOOD_RATIO = 0.5  # Early estimates can rest at a bound, so the likelihood must have settled too.


class VarianceEstimate(NamedTuple):
    """This is the fit of the polygenic variance."""

    heritability: float
    likelihood_ratio: float  # twice its logarithm, against no heritability
    # This is the trace of P over n - p: the share that P y keeps of an effect that K knows nothing of. So P y over the
    # shrinkage has such effects in the trait's units.
    shrinkage: float

    @property
    def ratio(self) -> float:
        """This is the genetic variance over the residual one."""
        return self.heritability / (1 - self.heritability)


def _best_estimate(deviance: Callable[[float], float], shrinkage: Callable[[float], float]) -> VarianceEstimate:
    """Minimise the deviance. Both it and the shrinkage are functions of the ratio."""
    best = optimize.minimize_scalar(
        lambda share: deviance(share / (1 - share)), bounds=(0, _MOST_HERITABILITY), options={"xatol": 1e-4}
    )
    gain = deviance(0) - best.fun
    if gain <= 0:
        return VarianceEstimate(0.0, 0.0, 1.0)
    return VarianceEstimate(float(best.x), float(gain), shrinkage(best.x / (1 - best.x)))


def exact_reml(kinship: Kinship, fixed: np.ndarray, values: np.ndarray) -> VarianceEstimate:
    """Fit the polygenic variance from the kinship's eigenvectors. The `fixed` terms must be orthonormal."""
    eigenvalues, vectors = kinship.spectrum
    left = residualised(values, fixed)
    dimensions = len(values) - len(fixed)
    rotated = np.vstack([fixed, left / max(np.linalg.norm(left), 1e-300)]) @ vectors.T

    def products(ratio: float, power: int) -> np.ndarray:
        """Return [X y]' V^-power [X y]."""
        return np.eye(len(rotated)) + (rotated * ((1 + ratio * eigenvalues) ** -power - 1)) @ rotated.T

    def deviance(ratio: float) -> float:
        *of_fixed, of_trait = 2 * np.log(np.linalg.cholesky(products(ratio, 1)).diagonal())
        return float(dimensions * of_trait + np.log1p(ratio * eigenvalues).sum() + sum(of_fixed))

    def shrinkage(ratio: float) -> float:
        of_fixed = np.linalg.solve(products(ratio, 1)[:-1, :-1], products(ratio, 2)[:-1, :-1]).trace()
        return float(len(values) + (1 / (1 + ratio * eigenvalues) - 1).sum() - of_fixed) / dimensions

    return _best_estimate(deviance, shrinkage)


def _by_quadrature(diagonals: np.ndarray, off_diagonals: np.ndarray, dimensions: int, trace: float) -> VarianceEstimate:
    """Fit from the Lanczos runs' tridiagonal matrices, given as [step, run]. The first run is the trait's.

    The probes' error in the kinship's mean eigenvalue is known from its `trace`, and is taken off. For a small
    variance that is nearly all of their error, so the seed does not decide whether a trait is heritable.
    """
    spectra = [
        linalg.eigh_tridiagonal(main, side[:-1]) for main, side in zip(diagonals.T, off_diagonals.T, strict=True)
    ]
    nodes = np.array([values for values, _ in spectra]).clip(0)
    weights = np.array([vectors[0] ** 2 for _, vectors in spectra])

    probed, probe_weights = nodes[1:].ravel(), weights[1:].ravel() / (len(nodes) - 1)
    probed_mean = probe_weights @ probed
    slope_weights = probe_weights * (probed - probed_mean) / max(probe_weights @ (probed - probed_mean) ** 2, 1e-300)
    probe_weights = probe_weights + (trace / dimensions - probed_mean) * slope_weights

    def deviance(ratio: float) -> float:
        log_determinant = probe_weights @ np.log1p(ratio * probed)
        return dimensions * float(np.log((weights[0] / (1 + ratio * nodes[0])).sum()) + log_determinant)

    def shrinkage(ratio: float) -> float:
        return float(probe_weights @ (1 / (1 + ratio * probed)))

    return _best_estimate(deviance, shrinkage)


def stochastic_reml(kinship: Kinship, fixed: Design, values: np.ndarray, rng: np.random.Generator) -> VarianceEstimate:
    """Fit the polygenic variance from products with the kinship alone, by Lanczos runs that all step together."""
    current = fixed.residualised(np.vstack([values, rng.choice([-1.0, 1.0], (_PROBES, len(values)))]))
    current /= np.maximum(np.linalg.norm(current, axis=1, keepdims=True), 1e-300)
    earlier = np.zeros(current.shape)
    diagonals, off_diagonals = [], [np.zeros(len(current))]
    estimate = VarianceEstimate(np.inf, 0.0, 1.0)
    trace = kinship.trace_beside(fixed)
    for step in range(1, _MOST_STEPS + 1):
        image = fixed.residualised(kinship.times(current)) - off_diagonals[-1][:, None] * earlier
        diagonals.append((image * current).sum(1))
        image -= diagonals[-1][:, None] * current
        off_diagonals.append(np.linalg.norm(image, axis=1))
        earlier, current = current, image / np.maximum(off_diagonals[-1], 1e-12)[:, None]
        if step % _STEPS_IN_A_ROUND:
            continue
        last = estimate
        estimate = _by_quadrature(np.array(diagonals), np.array(off_diagonals[1:]), len(values) - fixed.rank, trace)
        if (
            abs(estimate.heritability - last.heritability) < _SETTLED_HERITABILITY
            and abs(estimate.likelihood_ratio - last.likelihood_ratio) < _SETTLED_LIKELIHOOD_RATIO
        ):
            break
    return estimate


@dataclasses.dataclass(frozen=True, eq=False)
class MixedModel:
    """A mixed model is a kinship with its fitted variance."""

    kinship: Kinship
    estimate: VarianceEstimate

    @classmethod
    def fit(cls, kinship: Kinship, fixed: Design, values: np.ndarray, seed: int) -> "MixedModel":
        """Fit the polygenic variance of a trait, given the fixed terms."""
        if kinship.is_small:
            return cls(kinship, exact_reml(kinship, fixed.orthonormal(), values))
        return cls(kinship, stochastic_reml(kinship, fixed, values, np.random.default_rng(seed)))

    @property
    def is_heritable(self) -> bool:
        """This says whether the polygenic variance is significant."""
        return self.estimate.likelihood_ratio >= HERITABLE

    def projected(self, fixed: Design, columns: np.ndarray, variances: np.ndarray | None = None) -> np.ndarray:
        """Return P times columns [column, sample], among the samples that the design keeps.

        Any `variances` [sample] of the noise take the place of I.
        """
        without_kinship = fixed.residualised if variances is None else fixed.weighted_projection(1 / variances)
        samples = np.ones(columns.shape[1], bool) if fixed.samples is None else fixed.samples

        # The kinship is of all the samples, so those that the design leaves out get a 0.
        def widened(values: np.ndarray) -> np.ndarray:
            return values if fixed.samples is None else spread_over(samples, values)

        def narrowed(values: np.ndarray) -> np.ndarray:
            return values if fixed.samples is None else values.compress(samples, axis=1)

        def project(values: np.ndarray) -> np.ndarray:
            return widened(without_kinship(narrowed(values)))

        if self.kinship.is_small and variances is None:
            return narrowed(self._by_eigenvectors(widened(fixed.orthonormal()), widened(columns), samples))
        solved = np.empty(columns.shape)
        for run in runs(len(columns), max(_VALUES_AT_ONCE // len(samples), _LEAST_COLUMNS_AT_ONCE)):
            solution = self.kinship.solve(self.estimate.ratio, widened(columns[run]), project, None, _TOLERANCE)
            solved[run] = narrowed(solution.residuals)
        return solved

    def _by_eigenvectors(self, fixed: np.ndarray, columns: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Use V^-1 x = x + U' D U x, for the eigenvectors U. To leave samples out changes D by a Schur complement."""
        eigenvalues, vectors = self.kinship.spectrum
        count = len(fixed)
        diagonal = 1 / (1 + self.estimate.ratio * eigenvalues) - 1
        rotated = np.vstack([fixed, columns]) @ vectors.T
        changes = rotated * diagonal
        if not samples.all():
            absent = vectors[:, ~samples].T
            among_absent = np.eye(len(absent)) + (absent * diagonal) @ absent.T
            changes -= np.linalg.solve(among_absent, absent @ changes.T).T @ absent * diagonal
        products = np.hstack([np.eye(count), fixed @ columns.T]) + rotated[:count] @ changes.T  # X' V^-1 [X columns]
        coefficients = np.linalg.solve(products[:, :count], products[:, count:]).T
        return columns - coefficients @ fixed + (changes[count:] - coefficients @ changes[:count]) @ vectors
