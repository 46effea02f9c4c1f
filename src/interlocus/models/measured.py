"""A measured trait: sums by genotype, and a linear mixed model.

The usual scales of a measured trait: its powers from 1 down to the logarithm, its ranks, and an ordinal probit.
A trait with two modes that no locus explains is also tried as the tails of a normal one.

No free curve and no negative power is tried: either would also remove "both genes are needed".
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.sets import Members, set_statistics
from interlocus.data.study import Study
from interlocus.models import fitting
from interlocus.models.ancestry import Ancestry
from interlocus.models.linear import Linear, as_chi_square
from interlocus.models.null import NullModel
from interlocus.models.refit import Refit
from interlocus.models.regression import Regression
from interlocus.models.trait_kind import Scale, TraitKind
from interlocus.models.transforms import POWERS, RANK, choose_scale, powers_for, transformed
from interlocus.settings.search import Modelling
from interlocus.stats.catalogue import Test
from interlocus.stats.design_matrix import Design
from interlocus.stats.ordinal import fit_probit, fit_tilted, quantile_classes
from interlocus.stats.tails import Z_95, log_chi2_tail

_OTHER_POWERS = [power for power in np.arange(1, 16) / 16 if power not in POWERS.values()]
_TWO_MODES = 2  # a kurtosis. A normal trait has less once its middle quarter is left out
_NAMES = {"none": "original"}


def _tamed(values: np.ndarray) -> np.ndarray:
    """Gross outliers would hide an interaction on the raw scale, which is not to remove it."""
    low, high = np.quantile(values, [0.01, 0.99])
    return values.clip(2 * low - high, 2 * high - low) if high > low else values


class _LinearTests:
    """The F tests of one set, for any response."""

    def __init__(self, refit: Refit, tests: Sequence[Test]) -> None:
        factors, self._used = refit.factors, refit.used
        self.null = refit.regression.design
        self.given = self.null.new_directions(tests[0].given(factors))
        reduced = self.null.plus(self.given)
        self.tested = {test: reduced.new_directions(test.terms(factors)) for test in tests}
        self._df = {test: test.df(factors.levels) for test in tests}
        self._residual_df = int(refit.used.sum()) - reduced.rank

    def on(self, name: str, values: np.ndarray, parameter: float = math.nan) -> Scale:
        left = self.null.residualised(values[self._used])
        total, of_given = float(left @ left) + 1e-300, float(((self.given @ left) ** 2).sum())
        added = {test: float(((terms @ left) ** 2).sum()) for test, terms in self.tested.items()}
        statistics = {}
        for test, terms in self.tested.items():
            df, residual_df = len(terms), self._residual_df - len(terms)
            f = added[test] / df / max(total - of_given - added[test], 1e-14 * total) * residual_df
            statistics[test] = as_chi_square(f, df, residual_df, self._df[test])
        unexplained = max(1 - (of_given + max(added.values())) / total, 1e-14)
        return Scale(name, parameter, statistics, -len(left) * math.log(unexplained))


def _in_classes(name: str, deviance: Callable[[Design], float], linear: _LinearTests) -> Scale:
    """For a model of the trait's quantile classes."""
    unit = math.sqrt(linear.given.shape[1])
    without_set, additive = deviance(linear.null), deviance(design := linear.null.plus(unit * linear.given))
    statistics = {test: max(additive - deviance(design.plus(unit * terms)), 0) for test, terms in linear.tested.items()}
    return Scale(name, math.nan, statistics, without_set - additive + max(statistics.values()))


def _has_unexplained_modes(linear: _LinearTests, values: np.ndarray) -> bool:
    """A major locus also gives a trait two modes. Cumulants add, so its part is taken off."""
    fitted = values - linear.null.plus(linear.given).residualised(values)
    whole, explained = (np.mean((each - each.mean()) ** 4) - 3 * each.var() ** 2 for each in (values, fitted))
    return bool(3 + (whole - min(explained, 0)) / values.var() ** 2 < _TWO_MODES)


def _of_classes(linear: _LinearTests, values: np.ndarray) -> Iterator[Scale]:
    classes, starts = quantile_classes(values), dict[int, np.ndarray]()

    def probit(design: Design) -> float:
        """Each fit starts from the last one with fewer terms, and no tested one."""
        deviance, fitted = fit_probit(design, classes, starts.get(max(starts, default=0)))
        if len(starts) < 2:
            starts[len(starts)] = fitted
        return deviance

    yield _in_classes("ordinal probit", probit, linear)
    if _has_unexplained_modes(linear, values):
        yield _in_classes("selected tails", lambda design: fit_tilted(design, classes, values), linear)


def measured_scales(null: NullModel, refit: Refit, tests: Sequence[Test]) -> list[Scale]:
    values, linear = _tamed(null.study.trait.values), _LinearTests(refit, tests)
    names = sorted([*powers_for(values), RANK], key=lambda name: name != null.scale)
    scales = [linear.on(_NAMES.get(name, name), transformed(values, name)) for name in names]
    if values.min() >= 0:
        between = (linear.on("power", values**power, power) for power in _OTHER_POWERS)
        scales.append(min(between, key=lambda scale: sum(scale.statistics.values())))
    return [*scales, *_of_classes(linear, values[refit.used])]


def curves_on_scales(null: NullModel, score: np.ndarray) -> Iterator[float]:
    """The chi-square that the square of `score` adds to the null model, on each scale but the selected tails."""
    values, design = _tamed(null.study.trait.values), null.design()
    square = design.new_directions(score[None] ** 2)
    named = (transformed(values, name) for name in (*powers_for(values), RANK))
    for response in (*named, *(values**power for power in _OTHER_POWERS if values.min() >= 0)):
        left = design.residualised(response)
        yield float(((square @ left) ** 2).sum() / left.var())
    classes = quantile_classes(values)
    deviance, fitted = fit_probit(design, classes, None)
    yield deviance - fit_probit(design.plus(math.sqrt(len(values)) * square), classes, fitted)[0]


LEAST_IN_A_BIN = 5  # people. What is told of fewer could be traced to one of them
_LEAST_VARIANCE_LEFT = 1e-3  # about what a copy of the trait, rounded to two digits, leaves
_FEW_SAMPLES = 5  # in a cell
_TRAIT_GROUPS = 8


class LinearNull(NullModel):
    def regression_on(self, design: Design) -> Regression:
        return Linear(design, self.response)

    def for_interaction(self, snps: Collection[int]) -> Regression:
        return Linear(self.design(snps), self.response, self.mixed)

    @cached_property
    def associated(self) -> Study:
        """The trait is taken given the covariates."""
        residuals = Design.of(self.covariates).residualised(self.response)
        return self.study.with_trait(self.study.trait.with_values(residuals))

    @cached_property
    def scanned(self) -> Study:
        """The trait is taken given the whole model."""
        residuals = self.regression.response - self.regression.fitted
        return self.study.with_trait(dataclasses.replace(self.study.trait, values=residuals, source=self.source))

    def statistics(self, sets: Sequence[Sequence[int]]) -> pd.DataFrame:
        table = set_statistics(self.scanned, sets, self.associated)
        table["variance_explained"] *= self.residual_share
        return table

    def simulated(self, rng: np.random.Generator) -> Study:
        residuals = self.scanned.trait.values * (self.mixed.estimate.shrinkage if self.mixed else 1)
        return self.study.with_trait(
            self.study.trait.with_values(self.response - residuals + rng.permutation(residuals))
        )


def _with_loci_and_polygenic_term(null: NullModel) -> NullModel:
    """The polygenic variance is fitted given the major loci, and again given the lesser ones that it lets be seen."""
    major = fitting.with_major_loci(null)
    mixed = fitting.fit_mixed_model(major)
    null = fitting.with_main_effects(fitting.with_snp_tests(fitting.with_residuals(major, mixed)) if mixed else major)
    if set(null.conditioning_snps) != set(major.conditioning_snps):
        mixed = fitting.fit_mixed_model(null)
    heritability = fitting.heritability_of(null, mixed) if null.kinship else None
    return (dataclasses.replace(null, mixed=mixed) if mixed else null).noting(heritability=heritability)


class MeasuredTrait(TraitKind):
    scans_plain_counts = False
    refit_columns = ("log_p_conditional", "lod", "beta", "se", "ci_low", "ci_high")
    genotype_table, genotype_columns = "means", (["n"], "mean")

    def is_settled_by(self, terms: np.ndarray, values: np.ndarray) -> bool:
        return bool(Design.of(terms).residualised(values).var() < _LEAST_VARIANCE_LEFT * values.var())

    def bare_null(self, study: Study, ancestry: Ancestry, settings: Modelling, conditions: Sequence[int]) -> NullModel:
        scale = choose_scale(study.trait, study.covariate_terms.terms, settings.transform)
        return LinearNull(study, settings, scale, transformed(study.trait.values, scale), ancestry, conditions)

    def _with_terms(self, null: NullModel, threads: int) -> NullModel:
        if null.settings.adjust == "covariates":
            return fitting.with_snp_tests(null)
        null = fitting.with_snp_tests(fitting.with_ancestry(null))
        return _with_loci_and_polygenic_term(fitting.with_kinship(null, threads))

    def log_tail(self, null: NullModel, members: Members, test: Test, statistic: float, df: int) -> float:
        return float(log_chi2_tail(statistic, df))

    def effect(self, beta: float, se: float) -> dict[str, float]:
        return {"ci_low": beta - Z_95 * se, "ci_high": beta + Z_95 * se}

    def least_curve(self, null: NullModel, score: np.ndarray) -> float:
        return min(curves_on_scales(null, score))

    def scales(self, null: NullModel, refit: Refit, tests: Sequence[Test], prevalence: float | None) -> list[Scale]:
        return measured_scales(null, refit, tests)

    def groups(self, study: Study) -> dict[str, np.ndarray]:
        return {"n": study.trait.known}

    def like_traits(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.quantile(values, np.arange(1, _TRAIT_GROUPS) / _TRAIT_GROUPS), values)

    def by_cell(self, values: np.ndarray) -> tuple[float, ...]:
        if (size := len(values)) < LEAST_IN_A_BIN:
            return size, math.nan, math.nan, math.nan
        mean, half = values.mean(), special.stdtrit(size - 1, 0.975) * values.std(ddof=1) / math.sqrt(size)
        return size, mean, mean - half, mean + half

    def is_sparse(self, study: Study, members: Members) -> bool:
        sizes = study.trait_tables([members]).sizes
        return bool(((sizes > 0) & (sizes < _FEW_SAMPLES)).any())
