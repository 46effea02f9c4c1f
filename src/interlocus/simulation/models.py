"""This module makes genetic models: a penetrance, or a mean, for each genotype of a few causal loci.

The loci are unlinked and in Hardy-Weinberg equilibrium. There are two families of models.

- Those of FEPI-MB's paper (Han, Chen and Talebizadeh 2011) have the odds a (1 + t)^e, where the exponent e depends on
  the minor-allele counts.
- In pure epistasis, as in GAMETES (Urbanowicz et al. 2012), no locus and no pair of three loci has any effect alone.
  Such a table is the prevalence plus deviations whose mean along every axis is 0. Heritability grows with their square.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from interlocus.errors import InputError

# The paper fixes t for its model of three loci.
_THREE_LOCUS_T = 7
# For the other models, ln(1 + t) is sought up to this, in steps of 1.
_LARGEST_LOG_STEP = 12
# This many random pure tables are tried before an extreme one is scaled down.
_RANDOM_TRIES = 200
# The extreme tables are climbed to from this many random starts.
_CLIMBS = 60


class OutOfReach(InputError):
    """No pure model has so high a heritability."""


def genotype_shares(frequencies: Sequence[float]) -> np.ndarray:
    """Return the population's share of each genotype, with an axis for each locus."""
    loci = (np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2]) for p in frequencies)
    return functools.reduce(np.multiply.outer, loci, np.ones(()))


@dataclasses.dataclass(frozen=True)
class PenetranceModel:
    """This is a model of a disease."""

    penetrance: np.ndarray  # has an axis for each locus, indexed by the number of minor alleles
    frequencies: tuple[float, ...]  # of each locus's minor allele

    @property
    def shares(self) -> np.ndarray:
        """Return the population's share of each genotype."""
        return genotype_shares(self.frequencies)

    @property
    def prevalence(self) -> float:
        """Return the share of the population that is affected."""
        return float((self.shares * self.penetrance).sum())

    @property
    def heritability(self) -> float:
        """Return the broad-sense heritability on the observed scale, as GAMETES defines it."""
        prevalence = self.prevalence
        return float((self.shares * (self.penetrance - prevalence) ** 2).sum() / (prevalence * (1 - prevalence)))

    @property
    def marginal_effect(self) -> float:
        """Return lambda: the odds ratio of one minor allele at the first locus against none, less 1."""
        with_none = np.average(self.penetrance[0], weights=self.shares[0])
        with_one = np.average(self.penetrance[1], weights=self.shares[1])
        return float(with_one * (1 - with_none) / max(with_none * (1 - with_one), 1e-300) - 1)


@dataclasses.dataclass(frozen=True)
class MeansModel:
    """This is a model of a measured trait with mean 0 and variance 1."""

    means: np.ndarray  # is laid out like a penetrance
    frequencies: tuple[float, ...]

    @classmethod
    def scaled(cls, table: np.ndarray, frequencies: tuple[float, ...], heritability: float) -> "MeansModel":
        """Return the model with this heritability whose means follow the pattern of a table, which must not be flat."""
        centred = table - (genotype_shares(frequencies) * table).sum()
        return cls(centred * math.sqrt(heritability / cls(centred, frequencies).heritability), frequencies)

    @property
    def shares(self) -> np.ndarray:
        """Return the population's share of each genotype."""
        return genotype_shares(self.frequencies)

    @property
    def heritability(self) -> float:
        """Return the broad-sense heritability, which is the variance of the means."""
        return float((self.shares * self.means**2).sum())


# These models have no causal locus.
NULL = PenetranceModel(np.array(0.5), ())
NULL_MEANS = MeansModel(np.array(0.0), ())


class OddsPattern(NamedTuple):
    """This is one of the models of FEPI-MB's paper, before a and t are solved for."""

    exponent: Callable[..., np.ndarray]  # of the minor-allele counts
    published_lambda: float | None  # the model of three loci has none

    @property
    def exponents(self) -> np.ndarray:
        """Return the exponent of each genotype, with an axis for each locus."""
        loci = 3 if self.published_lambda is None else 2
        return self.exponent(*np.indices((3,) * loci))


ODDS_MODELS = {
    "multiplicative": OddsPattern(lambda i, j: i + j, 0.3),
    "synergistic": OddsPattern(lambda i, j: i * j, 0.3),
    "threshold": OddsPattern(lambda i, j: i * j > 0, 0.6),
    "three-locus": OddsPattern(lambda i, j, k: i + j + k == 3, None),
}


def odds_model(name: str, frequency: float, effect: float | None, prevalence: float) -> PenetranceModel:
    """Solve a and t for the prevalence and for lambda, `effect`. The model of three loci has t = 7, and no lambda."""
    pattern = ODDS_MODELS[name]
    exponents = pattern.exponents
    frequencies = (frequency,) * exponents.ndim

    def with_step(log_step: float) -> PenetranceModel:
        """Return the model with ln(1 + t) = `log_step`, and the a that gives the prevalence."""

        def with_base(log_base: float) -> PenetranceModel:
            return PenetranceModel(special.expit(log_base + log_step * exponents), frequencies)

        return with_base(optimize.brentq(lambda log_a: with_base(log_a).prevalence - prevalence, -100, 40, xtol=1e-13))

    if pattern.published_lambda is None:
        return with_step(math.log(1 + _THREE_LOCUS_T))
    wanted = pattern.published_lambda if effect is None else effect

    # Lambda need not keep rising with t, so we take the first crossing.
    steps = np.arange(_LARGEST_LOG_STEP + 1.0)
    for high in steps[1:]:
        if with_step(high).marginal_effect >= wanted:
            log_step = optimize.brentq(lambda step: with_step(step).marginal_effect - wanted, -1e-6, high, xtol=1e-13)
            return with_step(log_step)
    most = max(with_step(step).marginal_effect for step in steps)
    raise InputError(
        f"--lambda {wanted:g} is out of reach: the {name} model gives {most:.3g} at most at --maf {frequency:g}."
    )


def named_means(name: str, frequency: float, heritability: float) -> MeansModel:
    """Return a measured trait whose means follow a named model's log odds, so `multiplicative` is additive here too."""
    exponents = ODDS_MODELS[name].exponents
    return MeansModel.scaled(exponents, (frequency,) * exponents.ndim, heritability)


def pure_means(loci: int, frequency: float, heritability: float, rng: np.random.Generator) -> MeansModel:
    """Draw a pure model of a measured trait. Means have no bounds, so any heritability is in reach."""
    deviations = _pure_basis(loci, frequency) @ rng.standard_normal(2**loci)
    return MeansModel.scaled(deviations.reshape((3,) * loci), (frequency,) * loci, heritability)


def pure_model(
    loci: int, frequency: float, heritability: float, prevalence: float | None, rng: np.random.Generator
) -> PenetranceModel:
    """Draw a pure model of a disease: a table of at least this heritability, with its deviations scaled down to it."""
    model = _heritable_enough(loci, frequency, heritability, prevalence, rng)
    shrinkage = min(1.0, math.sqrt(heritability / model.heritability))
    return PenetranceModel(model.prevalence + shrinkage * (model.penetrance - model.prevalence), model.frequencies)


def _heritable_enough(
    loci: int, frequency: float, heritability: float, prevalence: float | None, rng: np.random.Generator
) -> PenetranceModel:
    """Draw a pure table that reaches the heritability. Where random tables fall short, draw an extreme one."""
    basis = _pure_basis(loci, frequency)
    for _ in range(_RANDOM_TRIES):
        model = _stretched(basis @ rng.standard_normal(2**loci), (frequency,) * loci, prevalence)
        if model.heritability >= heritability:
            return model

    extremes = _extreme_models(loci, frequency, prevalence)
    enough = [model for model in extremes if model.heritability >= heritability * (1 - 1e-9)]
    if not enough:
        and_prevalence = f" and --prevalence {prevalence:g}" if prevalence else ""
        most = max(model.heritability for model in extremes)
        raise OutOfReach(
            f"--heritability {heritability:g} is out of reach: a pure model of {loci} loci at --maf {frequency:g}"
            f"{and_prevalence} gives about {most:.3g} at most."
        )
    return enough[rng.integers(len(enough))]


def _pure_basis(loci: int, frequency: float) -> np.ndarray:
    """Return a basis, [cell, 2^loci], of the deviations that have no effect of lower order."""
    of_one_locus = (np.eye(3) - genotype_shares([frequency]))[:, 1:]
    return functools.reduce(np.kron, [of_one_locus] * loci)


def _stretched(deviations: np.ndarray, frequencies: tuple[float, ...], prevalence: float | None) -> PenetranceModel:
    """Stretch the deviations until a penetrance reaches 0 or 1. A free prevalence is the best one below a half."""
    if prevalence is None:
        if deviations.max() < -deviations.min():
            deviations = -deviations
        prevalence = -deviations.min() / np.ptp(deviations)
    scale = min(prevalence / -deviations.min(), (1 - prevalence) / deviations.max())
    penetrance = np.clip(prevalence + scale * deviations, 0, 1)
    return PenetranceModel(penetrance.reshape((3,) * len(frequencies)), frequencies)


@functools.cache
def _extreme_models(loci: int, frequency: float, prevalence: float | None) -> list[PenetranceModel]:
    """Return pure tables at local maxima of heritability. The seed is fixed, so the reach is too."""
    rng = np.random.default_rng(0)
    basis = _pure_basis(loci, frequency)
    return [_climb_heritability(basis, (frequency,) * loci, prevalence, rng) for _ in range(_CLIMBS)]


def _climb_heritability(
    basis: np.ndarray, frequencies: tuple[float, ...], prevalence: float | None, rng: np.random.Generator
) -> PenetranceModel:
    """Climb from a random direction. Each step is a linear program for the table furthest along the present slope."""
    shares = genotype_shares(frequencies).ravel()
    slope = rng.standard_normal(len(basis))
    level = prevalence or rng.uniform(0.05, 0.5)
    best = None
    while True:
        room_up_and_down = np.repeat([1 - level, level], len(basis))
        corner = optimize.linprog(-slope @ basis, np.vstack([basis, -basis]), room_up_and_down, bounds=(None, None)).x
        model = _stretched(basis @ corner, frequencies, prevalence)
        if best is not None and model.heritability < best.heritability * (1 + 1e-6):
            return best
        best = model
        level = model.prevalence
        slope = shares * (model.penetrance.ravel() - level)
        slope /= np.abs(slope).max()
