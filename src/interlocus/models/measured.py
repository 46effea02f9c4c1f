"""A measured trait is scanned by its sums in each genotype, and refitted in a linear mixed model.

Its usual scales are its powers from 1 down to the logarithm, its ranks, and an ordinal probit. A trait with two modes
that no locus explains is also tried as the tails of a normal one. No free curve and no negative power is tried, since
either would also explain away "both genes are needed".
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.sets import Members, set_statistics
from interlocus.data.study import Study
from interlocus.models import fitting, main_effects
from interlocus.models.ancestry import Ancestry
from interlocus.models.kinship import Relatedness
from interlocus.models.linear import Linear
from interlocus.models.mixed import MixedModel
from interlocus.models.null import NullModel
from interlocus.models.polygenic import PolygenicTerm
from interlocus.models.refit import Refit
from interlocus.models.regression import Regression
from interlocus.models.trait_kind import Scale, TraitKind
from interlocus.models.transforms import POWERS, RANK, choose_scale, on_scale, powers_for, transformed
from interlocus.settings.search import Modelling
from interlocus.stats.catalogue import Test
from interlocus.stats.design_matrix import Design
from interlocus.stats.ordinal import fit_probit, fit_tilted, quantile_classes
from interlocus.stats.tails import Z_95, FTest, log_chi2_tail

LEAST_IN_A_BIN = 5  # What is told of fewer people could be traced to one of them.
_LEAST_VARIANCE_LEFT = 1e-3  # A copy of the trait that is rounded to two digits leaves about this share.
_LEAST_BEYOND_RECORDS = 0.05  # of a usual error, so that no sample can get all the weight
_FEW_SAMPLES = 5  # The mean of a cell with fewer cannot be told from outliers.
_TRAIT_CLASSES = 8  # They keep 95% of the variance of a normal trait.
_OTHER_POWERS = [power for power in np.arange(1, 16) / 16 if power not in POWERS.values()]
_KURTOSIS_OF_TWO_MODES = 2  # A normal trait has less once its middle quarter is left out.


class LinearNull(NullModel):
    """This is the null model of a measured trait. Its scan sums the residuals."""

    def regression_on(self, design: Design) -> Regression:
        return Linear(design, self.response)

    def interaction_regression(self, tested: Collection[int]) -> Regression:
        return Linear(self.design(tested), self.response, self.polygenic.covariance, variances=self._noise_variances)

    @cached_property
    def _noise_variances(self) -> np.ndarray | None:
        """A sample with few records has more noise. These are the variances over their mean, if they differ."""
        if self.lines is None or np.ptp(self.lines.errors) < 1e-6 * self.lines.errors.mean():
            return None
        errors = self.lines.errors
        beyond_records = fitting.noise_variance(self, self.polygenic.covariance) - errors.mean()
        variances = errors + max(beyond_records, _LEAST_BEYOND_RECORDS * np.median(errors))
        return variances / variances.mean()

    @cached_property
    def study_for_association(self) -> Study:
        """Its trait is what the covariates leave."""
        residuals = self.covariate_design.residualised(self.response)
        return self.study.with_trait(self.study.trait.with_values(residuals))

    @property
    def study_for_interaction(self) -> Study:
        return self.study_of_residuals

    def table_statistics(self, sets: Sequence[Sequence[int]]) -> pd.DataFrame:
        table = set_statistics(self.study_for_interaction, sets, self.study_for_association)
        table["variance_explained"] *= self.residual_share
        return table

    def simulated(self, rng: np.random.Generator) -> Study:
        covariance = self.polygenic.covariance
        residuals = self.study_for_interaction.trait.values * (covariance.estimate.shrinkage if covariance else 1)
        values = self.response - residuals + rng.permutation(residuals)
        return self.study.with_trait(self.study.trait.with_values(values))

    @property
    def heritability(self) -> float | None:
        """If no polygenic variance was found, this is the share that the loci explain by themselves."""
        if self.polygenic.heritability is not None:
            return self.polygenic.heritability
        if self.settings.adjust == "covariates" or self.relatedness.kinship is None:
            return None
        return fitting.heritability_of(self, None)

    @property
    def unit_of_effects(self) -> float:
        """Effects on ranks or on logarithms have no unit."""
        return self.study.trait.unit ** POWERS.get(self.scale or "", 0)


def _with_snp_tests(null: NullModel) -> NullModel:
    return dataclasses.replace(null, snp_tests=main_effects.each_snp_alone(null))


def _with_covariance(null: NullModel, mixed: MixedModel) -> NullModel:
    """Let interactions be tested under the mixed model, and scanned on what it leaves of the trait."""
    design = null.design()
    (left,) = mixed.projected(design, design.residualised(null.response[None]))
    polygenic = dataclasses.replace(
        null.polygenic,
        covariance=mixed,
        adjusted_trait=left / mixed.estimate.shrinkage,
        heritability=fitting.heritability_of(null, mixed),
    )
    return dataclasses.replace(null, polygenic=polygenic)


def _with_polygenic_term(null: NullModel) -> NullModel:
    """Fit the polygenic variance given the major loci, and test each SNP beside it."""
    mixed = fitting.fit_mixed_model(null)
    if mixed is None:
        return null
    polygenic = PolygenicTerm(residuals=fitting.leaving_one_region_out(null, mixed), covariance=mixed)
    return _with_snp_tests(dataclasses.replace(null, polygenic=polygenic))


def _with_lesser_loci(null: NullModel) -> NullModel:
    """Condition on the loci that the polygenic term lets be seen, and fit its variance again given those."""
    major_loci, mixed = set(null.conditioning_snps), null.polygenic.covariance
    if mixed:
        null = dataclasses.replace(null, polygenic=null.polygenic.without_covariance())
    null = main_effects.with_main_effects(null)
    if set(null.conditioning_snps) != major_loci:
        mixed = fitting.fit_mixed_model(null)
    return _with_covariance(null, mixed) if mixed else null


def _without_gross_outliers(values: np.ndarray) -> np.ndarray:
    """Clip the trait. Gross outliers would hide an interaction on the raw scale, which is not to remove it."""
    low, high = np.quantile(values, [0.01, 0.99])
    return values.clip(2 * low - high, 2 * high - low) if high > low else values


class _SetOnScales:
    """This tests one set on any scale of the trait. Its terms are orthonormal rows over the samples of the refit."""

    def __init__(self, refit: Refit, tests: Sequence[Test]) -> None:
        self._used = refit.used
        self._null = refit.regression.design
        self._main_effects = self._null.new_directions(tests[0].given(refit.factors))
        self._additive = self._null.plus(self._main_effects)
        self._tested = {test: self._additive.new_directions(test.terms(refit.factors)) for test in tests}
        self._nominal_df = {test: test.df(refit.factors.levels) for test in tests}

    def by_least_squares(self, name: str, values: np.ndarray, parameter: float = math.nan) -> Scale:
        """Give the set its F tests, for these values of the trait."""
        left = self._null.residualised(values[self._used])
        total = float(left @ left) + 1e-300
        of_main_effects = float(((self._main_effects @ left) ** 2).sum())
        added = {test: float(((terms @ left) ** 2).sum()) for test, terms in self._tested.items()}
        statistics = {}
        for test, terms in self._tested.items():
            residual = max(total - of_main_effects - added[test], 1e-14 * total)
            residual_df = len(left) - self._additive.rank - len(terms)
            f_test = FTest.of_sums(added[test], residual, len(terms), residual_df)
            statistics[test] = f_test.as_chi_square(self._nominal_df[test])
        unexplained = max(1 - (of_main_effects + max(added.values())) / total, 1e-14)
        return Scale(name, parameter, statistics, -len(left) * math.log(unexplained))

    def _by_likelihood(self, name: str, deviance: Callable[[Design], float]) -> Scale:
        unit = math.sqrt(self._main_effects.shape[1])  # It brings orthonormal terms to a scale of 1.
        additive = self._null.plus(unit * self._main_effects)
        without_set, with_main_effects = deviance(self._null), deviance(additive)
        statistics = {
            test: max(with_main_effects - deviance(additive.plus(unit * terms)), 0)
            for test, terms in self._tested.items()
        }
        return Scale(name, math.nan, statistics, without_set - with_main_effects + max(statistics.values()))

    def _has_unexplained_modes(self, values: np.ndarray) -> bool:
        """A major locus also gives a trait two modes. Cumulants add, so its part of the fourth is taken off."""
        fitted = values - self._additive.residualised(values)
        whole, explained = (np.mean((each - each.mean()) ** 4) - 3 * each.var() ** 2 for each in (values, fitted))
        return bool(3 + (whole - min(explained, 0)) / values.var() ** 2 < _KURTOSIS_OF_TWO_MODES)

    def in_classes(self, all_values: np.ndarray) -> Iterator[Scale]:
        """Test the set in the models that ask only for the trait's quantile classes."""
        values = all_values[self._used]
        classes = quantile_classes(values)
        fits: list[np.ndarray] = []

        def probit(design: Design) -> float:
            # The null model is fitted first and then the additive one, from which each test's fit starts.
            deviance, parameters = fit_probit(design, classes, fits[:2][-1] if fits else None)
            fits.append(parameters)
            return deviance

        yield self._by_likelihood("ordinal probit", probit)
        if self._has_unexplained_modes(values):
            yield self._by_likelihood("selected tails", lambda design: fit_tilted(design, classes, values))


class MeasuredTrait(TraitKind):
    """This is the kind of a trait with a number for each sample."""

    scans_plain_counts = False
    refit_columns = ("log_p_conditional", "lod", "beta", "se", "ci_low", "ci_high")
    genotype_table = "means"
    genotype_columns = (["n"], "mean")

    def is_determined_by(self, design: Design, values: np.ndarray) -> bool:
        return bool(design.residualised(values).var() < _LEAST_VARIANCE_LEFT * values.var())

    def covariates_only(
        self,
        study: Study,
        ancestry: Ancestry,
        relatedness: Relatedness,
        settings: Modelling,
        user_snps: Sequence[int] = (),
    ) -> LinearNull:
        scale = choose_scale(study.trait, study.covariate_terms.design, settings.transform)
        response = on_scale(study.trait, scale)
        return LinearNull(study, settings, scale, response, ancestry, relatedness, user_snps)

    def fitting_steps(self, settings: Modelling) -> Sequence[Callable[[NullModel], NullModel]]:
        if settings.adjust == "covariates":
            return [_with_snp_tests]
        return [
            fitting.with_ancestry,
            _with_snp_tests,
            main_effects.with_major_loci,
            _with_polygenic_term,
            _with_lesser_loci,
        ]

    def log_tail(self, null: NullModel, members: Members, test: Test, statistic: float, df: int) -> float:
        return float(log_chi2_tail(statistic, df))

    def effect_columns(self, beta: Any, se: Any) -> dict[str, Any]:
        return {"ci_low": beta - Z_95 * se, "ci_high": beta + Z_95 * se}

    def scales(self, null: NullModel, refit: Refit, tests: Sequence[Test], prevalence: float | None) -> list[Scale]:
        values, tested = _without_gross_outliers(null.study.trait.values), _SetOnScales(refit, tests)
        own_scale_first = sorted([*powers_for(values), RANK], key=lambda name: name != null.scale)
        scales = [
            tested.by_least_squares("original" if name == "none" else name, transformed(values, name))
            for name in own_scale_first
        ]
        if values.min() >= 0:
            between = (tested.by_least_squares("power", values**power, power) for power in _OTHER_POWERS)
            scales.append(min(between, key=lambda scale: sum(scale.statistics.values())))
        return [*scales, *tested.in_classes(values)]

    def groups(self, study: Study) -> dict[str, np.ndarray]:
        return {"n": study.trait.known}

    def trait_classes(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.quantile(values, np.arange(1, _TRAIT_CLASSES) / _TRAIT_CLASSES), values)

    def summary_of_cell(self, values: np.ndarray) -> tuple[float, ...]:
        size = len(values)
        if size < LEAST_IN_A_BIN:
            return size, math.nan, math.nan, math.nan
        mean = values.mean()
        margin = special.stdtrit(size - 1, 0.975) * values.std(ddof=1) / math.sqrt(size)
        return size, mean, mean - margin, mean + margin

    def is_sparse(self, study: Study, members: Members) -> bool:
        sizes = study.trait_tables([members]).sizes
        return bool(((sizes > 0) & (sizes < _FEW_SAMPLES)).any())
