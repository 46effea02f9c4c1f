"""Models: a penetrance or a mean for each genotype of a few unlinked loci in Hardy-Weinberg equilibrium.

Pure epistasis, as in GAMETES (Urbanowicz et al. 2012): no locus, and no pair of three loci, has any effect alone.

Such a table is the prevalence plus deviations whose mean along every axis is 0. Heritability grows with their square.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize, special

from interlocus.errors import InputError


def genotype_shares(frequencies: Sequence[float]) -> np.ndarray:
    """The population's share of each genotype, with an axis for each locus."""
    loci = (np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2]) for p in frequencies)
    return functools.reduce(np.multiply.outer, loci, np.ones(()))


@dataclasses.dataclass(frozen=True)
class PenetranceModel:
    """`penetrance` has an axis for each locus, indexed by the number of minor alleles."""

    penetrance: np.ndarray
    frequencies: tuple[float, ...]

    @property
    def shares(self) -> np.ndarray:
        return genotype_shares(self.frequencies)

    @property
    def prevalence(self) -> float:
        return float((self.shares * self.penetrance).sum())

    @property
    def heritability(self) -> float:
        """Broad-sense, on the observed scale, as GAMETES defines it."""
        prevalence = self.prevalence
        return float((self.shares * (self.penetrance - prevalence) ** 2).sum() / (prevalence * (1 - prevalence)))

    @property
    def marginal_effect(self) -> float:
        """Lambda: the odds ratio of one minor allele at the first locus against none, less 1."""
        none, one = (np.average(self.penetrance[copies], weights=self.shares[copies]) for copies in range(2))
        return float(one * (1 - none) / max(none * (1 - one), 1e-300) - 1)


@dataclasses.dataclass(frozen=True)
class MeansModel:
    """Of a quantitative trait with mean 0 and variance 1. `means` is laid out like a penetrance."""

    means: np.ndarray
    frequencies: tuple[float, ...]

    @classmethod
    def scaled(cls, table: np.ndarray, frequencies: tuple[float, ...], heritability: float) -> "MeansModel":
        """Means in the pattern of a table that is not flat."""
        centred = table - (genotype_shares(frequencies) * table).sum()
        return cls(centred * math.sqrt(heritability / cls(centred, frequencies).heritability), frequencies)

    @property
    def shares(self) -> np.ndarray:
        return genotype_shares(self.frequencies)

    @property
    def heritability(self) -> float:
        """Broad-sense: the variance of the means."""
        return float((self.shares * self.means**2).sum())


NULL, NULL_MEANS = PenetranceModel(np.array(0.5), ()), MeansModel(np.array(0.0), ())

# FEPI-MB's models, whose odds are a (1 + t) ** exponent, with the paper's lambda.
ODDS_MODELS: dict[str, tuple[Callable[..., np.ndarray], float | None]] = {
    "multiplicative": (lambda i, j: i + j, 0.3),
    "synergistic": (lambda i, j: i * j, 0.3),
    "threshold": (lambda i, j: i * j > 0, 0.6),
    "three-locus": (lambda i, j, k: i + j + k == 3, None),
}
_THREE_LOCUS_T, _LARGEST_LOG_ODDS = 7, 12.0


def _exponents(name: str) -> np.ndarray:
    exponent, published = ODDS_MODELS[name]
    return exponent(*np.indices((3,) * (3 if published is None else 2)))


def named_means(name: str, frequency: float, heritability: float) -> MeansModel:
    """The means follow the model's log odds, so `multiplicative` is additive here too."""
    exponents = _exponents(name)
    return MeansModel.scaled(exponents, (frequency,) * exponents.ndim, heritability)


def odds_model(name: str, frequency: float, effect: float | None, prevalence: float) -> PenetranceModel:
    """Solve a and t for the prevalence and for lambda, `effect`. The three-locus model has t = 7, and no lambda."""
    exponents, (_, published) = _exponents(name), ODDS_MODELS[name]

    def with_step(log_step: float) -> PenetranceModel:
        def model(log_base: float) -> PenetranceModel:
            return PenetranceModel(special.expit(log_base + log_step * exponents), (frequency,) * exponents.ndim)

        return model(optimize.brentq(lambda log_base: model(log_base).prevalence - prevalence, -100, 40, xtol=1e-13))

    if published is None:
        return with_step(math.log(1 + _THREE_LOCUS_T))
    effect = published if effect is None else effect
    steps = np.linspace(0, _LARGEST_LOG_ODDS, 13)  # lambda need not keep rising with t, so take the first crossing
    high = next((step for step in steps[1:] if with_step(step).marginal_effect >= effect), None)
    if high is None:
        most = max(with_step(step).marginal_effect for step in steps)
        raise InputError(
            f"--lambda {effect:g} is out of reach: the {name} model gives {most:.3g} at most at --maf {frequency:g}."
        )
    return with_step(optimize.brentq(lambda step: with_step(step).marginal_effect - effect, -1e-6, high, xtol=1e-13))


_RANDOM_TRIES, _CLIMBS = 200, 60


class OutOfReach(InputError):
    """No pure model has so high a heritability."""


def _deviation_basis(loci: int, frequency: float) -> np.ndarray:
    """[cell, 2 ** loci]: the deviations with no lower-order effect."""
    one_locus = (np.eye(3) - genotype_shares([frequency]))[:, 1:]
    return functools.reduce(np.kron, [one_locus] * loci)


def _stretched(deviations: np.ndarray, frequencies: tuple[float, ...], prevalence: float | None) -> PenetranceModel:
    """The most heritable table along these deviations. A free prevalence is the best one below a half."""
    if prevalence is None:
        deviations = deviations if deviations.max() >= -deviations.min() else -deviations
        prevalence = -deviations.min() / np.ptp(deviations)
    scale = min(prevalence / -deviations.min(), (1 - prevalence) / deviations.max())
    return PenetranceModel(np.clip(prevalence + scale * deviations, 0, 1).reshape((3,) * len(frequencies)), frequencies)


@functools.cache
def _extreme_models(loci: int, frequency: float, prevalence: float | None) -> list[PenetranceModel]:
    """Local maxima of heritability, by repeated linear programs. The seed is fixed, so the reach is too."""
    rng, basis, frequencies = np.random.default_rng(0), _deviation_basis(loci, frequency), (frequency,) * loci
    shares, models = genotype_shares(frequencies).ravel(), []
    for _ in range(_CLIMBS):
        slope, level, best = rng.standard_normal(len(basis)), prevalence or rng.uniform(0.05, 0.5), None
        while True:
            room = np.repeat([1 - level, level], len(basis))
            corner = optimize.linprog(-slope @ basis, np.vstack([basis, -basis]), room, bounds=(None, None)).x
            model = _stretched(basis @ corner, frequencies, prevalence)
            if best and model.heritability < best.heritability * (1 + 1e-6):
                break
            best, level = model, model.prevalence
            slope = shares * (model.penetrance.ravel() - level)
            slope /= np.abs(slope).max()
        models.append(best)
    return models


def pure_means(loci: int, frequency: float, heritability: float, rng: np.random.Generator) -> MeansModel:
    """A random pure model of a quantitative trait. Means have no bounds, so any heritability is in reach."""
    deviations = _deviation_basis(loci, frequency) @ rng.standard_normal(2**loci)
    return MeansModel.scaled(deviations.reshape((3,) * loci), (frequency,) * loci, heritability)


def pure_model(
    loci: int, frequency: float, heritability: float, prevalence: float | None, rng: np.random.Generator
) -> PenetranceModel:
    """A random pure model. Where random tables fall short of the heritability, an extreme one is scaled down."""
    basis = _deviation_basis(loci, frequency)
    tables = (
        _stretched(basis @ rng.standard_normal(2**loci), (frequency,) * loci, prevalence) for _ in range(_RANDOM_TRIES)
    )
    model = next((table for table in tables if table.heritability >= heritability), None)
    if model is None:
        extremes = _extreme_models(loci, frequency, prevalence)
        enough = [table for table in extremes if table.heritability >= heritability * (1 - 1e-9)]
        if not enough:
            raise OutOfReach(
                f"--heritability {heritability:g} is out of reach: a pure model of {loci} loci at --maf {frequency:g}"
                f"{f' and --prevalence {prevalence:g}' if prevalence else ''} gives about "
                f"{max(table.heritability for table in extremes):.3g} at most."
            )
        model = enough[rng.integers(len(enough))]
    shrink = min(1.0, math.sqrt(heritability / model.heritability))
    return PenetranceModel(model.prevalence + shrink * (model.penetrance - model.prevalence), model.frequencies)
