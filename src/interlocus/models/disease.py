"""A disease is scanned by its counts of cases and controls, and refitted by logistic regression.

Its usual scales are each fitted to the set's own table. No free curve is tried, and no odds are clipped at 0, since
either would also explain away "both genes are needed".
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize

from interlocus.data.sets import Members, set_statistics
from interlocus.data.study import Study
from interlocus.models import fitting, main_effects
from interlocus.models.ancestry import Ancestry
from interlocus.models.inflation import snp_inflation
from interlocus.models.kinship import Relatedness
from interlocus.models.linear import Linear
from interlocus.models.logistic import Logistic
from interlocus.models.null import NullModel
from interlocus.models.polygenic import PolygenicTerm
from interlocus.models.refit import Refit
from interlocus.models.regression import Addition, Regression
from interlocus.models.score_tests import score_tests
from interlocus.models.trait_kind import Scale, TraitKind
from interlocus.settings.search import Modelling
from interlocus.stats.association import G2, fit_without_association, fit_without_interaction
from interlocus.stats.catalogue import JOINT_TEST, TableTest, Test
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors, lower_order_terms
from interlocus.stats.links import Link, deviance_on, liability_link, log_risk_link, power_link
from interlocus.stats.quality import missingness_log_p
from interlocus.stats.rules import RULE_TEST
from interlocus.stats.sparse import bartlett_factor, log_sparse_tail, sparse_cells
from interlocus.stats.tails import Z_95, log_chi2_tail, wilson_interval

_LEAST_INFORMATION_LEFT = 0.1  # The strongest real risk factors leave about half.
_INFLATION_BY_RELATIVES = 1.02  # From this inflation on, a study is worth a mixed model, which is slow in a biobank.
_SEPARATED_COUNT = 0.05  # A cell that expects fewer cases, or fewer controls, has next to none.
_SEPARATED_SHARE = 0.05  # With this share of the samples in such cells, they are no mere corner of the table.
_MISSINGNESS_LEVEL = 1e-4  # This is the usual filter of a GWAS.
_MOST_TERMS_FOR_A_SAMPLE = 0.5  # With more terms for each informative sample, the allowance for them means little.
_MOST_RISK_SNPS = 500  # If more independent SNPs together part cases from controls, the two are of different origins.
_LEAST_PREVALENCE = 1e-4  # The scales of any rarer disease are all but the same.
_MOST_PREVALENCE = 0.5  # With more, the controls would be the disease.


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class StatusAmongRelatives(Linear):
    """This tests association with a disease beside a polygenic term. Its response is what a linear mixed model leaves.

    A linear test of a status is far off for a large effect or a rare genotype, but it shows what relatives account for.
    So the statistic is that of logistic regression, times the share of the linear test that the mixed model keeps.
    """

    status: np.ndarray

    def on(self, samples: np.ndarray) -> Self:
        return dataclasses.replace(super().on(samples), status=self.status[samples])

    def adding(self, *groups: np.ndarray) -> list[Addition]:
        logistic = Logistic(self.design, self.status).adding(*groups)
        linear = Linear(self.design, self.status).adding(*groups)
        mixed = super().adding(*groups)
        return [_AdditionAmongRelatives(*each) for each in zip(logistic, linear, mixed, strict=True)]


@dataclasses.dataclass(frozen=True)
class _AdditionAmongRelatives:
    """This holds what the same terms add in each of the three regressions."""

    logistic: Addition
    linear: Addition
    mixed: Addition

    def ordinary(self, df: int) -> float:
        # Where the linear test is near 0 so is the logistic one, and the df then keep their ratio at about 1.
        return self.mixed.ordinary(df) * (self.logistic.ordinary(df) + df) / (self.linear.ordinary(df) + df)

    def robust(self, df: int, factors: Factors) -> float:
        return self.ordinary(df)

    @property
    def lod(self) -> float:
        return self.logistic.lod

    def effect(self, factors: Factors) -> tuple[float, float]:
        return self.logistic.effect(factors)

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        return self.logistic.scores()

    def contributions(self) -> np.ndarray:
        return self.mixed.contributions()


class LogisticNull(NullModel):
    """This is the null model of a disease. Its scan counts the cases and controls as they are."""

    def regression_on(self, design: Design) -> Regression:
        return Logistic(design, self.response)

    def _from_the_whole_fit(self, tested: Collection[int], without: Collection[int]) -> Regression:
        """Start from the null model's own fit and take over its information, so that a refit costs only new terms."""
        whole = self.regression
        assert isinstance(whole, Logistic)
        kept = self.kept_terms({*tested, *without})
        information = whole.information[np.ix_(kept, kept)]
        start = np.linalg.solve(information, whole.information[kept] @ whole.fit.coefficients)
        return Logistic(self.design(tested, without), self.response, start, information)

    def interaction_regression(self, tested: Collection[int]) -> Regression:
        return self._from_the_whole_fit(tested, ())

    def association_regression(self, tested: Collection[int], without: Collection[int] = ()) -> Regression:
        if self.polygenic.residuals is None:
            return self._from_the_whole_fit(tested, without)
        linear = super().association_regression(tested, without)
        return StatusAmongRelatives(linear.design, linear.response, status=self.response)

    @property
    def study_for_association(self) -> Study:
        return self.study

    @property
    def study_for_interaction(self) -> Study:
        return self.study

    def table_statistics(self, sets: Sequence[Sequence[int]]) -> pd.DataFrame:
        return set_statistics(self.study, sets)

    def simulated(self, rng: np.random.Generator) -> Study:
        while True:
            drawn = self.study.with_status(rng.random(self.study.n_samples) < self.regression.fitted)
            if drawn.n_cases and drawn.n_controls:
                return drawn


def _with_ancestry(null: NullModel) -> NullModel:
    """Add the axes of ancestry. In a panel of risk SNPs, the risk itself correlates the SNPs and would pass for one."""
    is_panel = len(null.ancestry.markers) < _MOST_RISK_SNPS
    if is_panel and not null.ancestry.shows_within(null.study.status):
        null = dataclasses.replace(null, ancestry=null.ancestry.without_axes())
    return fitting.with_ancestry(null)


def _with_snp_tests(null: NullModel) -> NullModel:
    """Give the model each SNP's own test.

    A score test is too hopeful for a rare genotype among few cases. So it is scaled by how far the table's G2 falls
    short of the table's own score test, which is Pearson's.
    """
    study, of_tables = null.study, null.study.snp_tests
    has_only_a_constant = len(null.conditioned_on(()).design()) == 1 and null.polygenic.residuals is None
    if has_only_a_constant:
        return dataclasses.replace(null, snp_tests=G2(of_tables.statistic, of_tables.df))
    pearson = score_tests(study.genotypes, np.arange(study.n_snps)[:, None], null.unadjusted, null.threads).joint
    shortfall = np.minimum((of_tables.statistic + 1) / (pearson + 1), 1)
    statistics = main_effects.each_snp_alone(null).statistic * shortfall
    return dataclasses.replace(null, snp_tests=G2(statistics, of_tables.df))


def _with_polygenic_term(null: NullModel) -> NullModel:
    """Add a polygenic term, if the tests of unlinked SNPs show relatives or structure that ancestry has left."""
    has_structure = len(null.ancestry.scores) > 0 and snp_inflation(null.snp_tests.log_p) > 1
    if null.inflation() < _INFLATION_BY_RELATIVES and not has_structure:
        return null
    mixed = fitting.fit_mixed_model(null)
    if mixed is None:
        return null
    score = fitting.polygenic_parts(null, mixed.estimate.ratio).sum(0)
    polygenic = PolygenicTerm(
        residuals=fitting.leaving_one_region_out(null, mixed),
        score=score / score.std(),
        heritability=fitting.heritability_of(null, mixed),
    )
    return _with_snp_tests(dataclasses.replace(null, polygenic=polygenic))


def _expected_counts(study: Study, members: Members, *, with_main_effects: bool) -> np.ndarray:
    """Return the set's table [status, cell] as it is expected with no interaction, or with no association at all."""
    fit = fit_without_interaction if with_main_effects else fit_without_association
    return fit(study.tables([members]))[0]


class _TableOnScales:
    """This fits one set's table of cases and controls on any scale."""

    def __init__(self, refit: Refit, tests: Sequence[Test]) -> None:
        factors, status = refit.factors, refit.regression.response
        sizes = np.bincount(factors.cells)
        self._counts = factors.cell_means(np.array([1 - status, status])) * sizes[sizes > 0]
        self._additive = factors.cell_means(np.vstack([np.ones(len(status)), tests[0].given(factors)]))
        self._with_test = {
            test: np.vstack([self._additive, *factors.cell_means(test.terms(factors))]) for test in tests
        }
        self._on_log_odds = {
            test: deviance_on(power_link(0), self._counts, terms) for test, terms in self._with_test.items()
        }

    def on(self, name: str, link: Link, parameter: float = math.nan) -> Scale:
        """Set the additive model against the best fit with an interaction, on this scale or on the log odds."""
        additive = deviance_on(link, self._counts, self._additive)
        statistics = {}
        for test, terms in self._with_test.items():
            with_interaction = min(deviance_on(link, self._counts, terms), self._on_log_odds[test])
            statistics[test] = max(additive - with_interaction, 0)
        return Scale(name, parameter, statistics)

    def most_additive(self, link_of: Callable[[float], Link], bounds: tuple[float, float], precision: float) -> float:
        """Return the parameter of the link at which the additive model fits best."""

        def deviance(parameter: float) -> float:
            return deviance_on(link_of(parameter), self._counts, self._additive)

        return optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": precision}).x

    def in_population(self, name: str, link_of: Callable[[float], Link], prevalence: float | None) -> Scale:
        """Fit a scale that depends on the prevalence. If that is not known, take the one that fits best.

        A study takes all the cases that it can. So a disease is never commoner in the population than in the study.
        """
        if prevalence is None:
            most = np.clip(self._counts[1].sum() / self._counts.sum(), 2 * _LEAST_PREVALENCE, _MOST_PREVALENCE)
            bounds = math.log(_LEAST_PREVALENCE), math.log(most)
            prevalence = math.exp(self.most_additive(lambda log: link_of(math.exp(log)), bounds, 0.05))
        return self.on(name, link_of(prevalence), prevalence)


class Disease(TraitKind):
    """This is the kind of a trait with cases and controls."""

    scans_plain_counts = True
    refit_columns = ("log_p_additive", "log_p_conditional", "lod", "beta", "se", "odds_ratio", "ci_low", "ci_high")
    genotype_table = "risks"
    genotype_columns = (["cases", "controls"], "risk")

    def is_determined_by(self, design: Design, values: np.ndarray) -> bool:
        return bool(Logistic(design, values).weights.mean() < _LEAST_INFORMATION_LEFT * values.var())

    def covariates_only(
        self,
        study: Study,
        ancestry: Ancestry,
        relatedness: Relatedness,
        settings: Modelling,
        user_snps: Sequence[int] = (),
    ) -> NullModel:
        return LogisticNull(study, settings, None, study.trait.values, ancestry, relatedness, user_snps)

    def fitting_steps(self, settings: Modelling) -> Sequence[Callable[[NullModel], NullModel]]:
        if settings.adjust == "covariates":
            return [_with_snp_tests]
        return [
            _with_ancestry,
            _with_snp_tests,
            main_effects.with_major_loci,
            _with_polygenic_term,
            main_effects.with_main_effects,
        ]

    def log_tail(self, null: NullModel, members: Members, test: Test, statistic: float, df: int) -> float:
        # A likelihood ratio runs high by about the number of other terms for each informative sample.
        terms = len(null.regression.design) - 1
        # A sample's weight is at most 1/4, so this is the size of a balanced study that is worth as much.
        informative_samples = 4 * null.regression.weights.sum()
        statistic *= 1 - min(terms / informative_samples, _MOST_TERMS_FOR_A_SAMPLE)
        if not isinstance(test, TableTest) or test is RULE_TEST:  # Neither has a term for each cell.
            return float(log_chi2_tail(statistic, df))
        # Relatives make a cell worth fewer samples than it holds.
        expected = _expected_counts(null.study, members, with_main_effects=test is not JOINT_TEST)
        expected = expected / null.inflation(members)
        cells = Factors.of_calls(np.indices((3,) * len(members), np.uint8).reshape(len(members), -1))
        given = np.vstack([np.ones(3 ** len(members)), test.given(cells)])
        for_tiny_cells = log_sparse_tail(statistic, df, expected)
        for_small_cells = log_chi2_tail(statistic / bartlett_factor(expected, given, test.terms(cells), df), df)
        return max(for_tiny_cells, float(for_small_cells))

    def effect_columns(self, beta: Any, se: Any) -> dict[str, Any]:
        ratio, low, high = np.exp([beta, beta - Z_95 * se, beta + Z_95 * se])
        return {"odds_ratio": ratio, "ci_low": low, "ci_high": high}

    def scales(self, null: NullModel, refit: Refit, tests: Sequence[Test], prevalence: float | None) -> list[Scale]:
        table = _TableOnScales(refit, tests)
        power = table.most_additive(power_link, (0, 1), 0.005)
        return [
            table.on("log odds", power_link(0)),
            table.on("odds", power_link(1)),
            table.on("power of the odds", power_link(power), power),
            table.in_population("liability", liability_link, prevalence),
            table.in_population("log risk", log_risk_link, prevalence),
        ]

    def scales_of_the_set_alone(self, refit: Refit, tests: Sequence[Test]) -> list[Scale]:
        """The odds of two subtypes add, each with its own locus, while the loci that act on both still multiply."""
        table = _TableOnScales(refit, tests)
        return [table.on("log odds", power_link(0)), table.on("odds", power_link(1))]

    def groups(self, study: Study) -> dict[str, np.ndarray]:
        return {"cases": study.status == 1, "controls": study.status == 0}

    def trait_classes(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int64)

    def summary_of_cell(self, values: np.ndarray) -> tuple[float, ...]:
        cases, size = int(values.sum()), len(values)
        if not size:
            return 0, 0, math.nan, math.nan, math.nan
        return cases, size - cases, cases / size, *wilson_interval(cases, size)

    def is_sparse(self, study: Study, members: Members) -> bool:
        return bool(sparse_cells(_expected_counts(study, members, with_main_effects=len(members) > 1)).any())

    def is_separated(self, study: Study, members: Members) -> bool:
        expected = _expected_counts(study, members, with_main_effects=True)
        lacks_a_status = expected.min(0) < _SEPARATED_COUNT
        return bool(expected[:, lacks_a_status].sum() > _SEPARATED_SHARE * expected.sum())

    def is_missing_unevenly(self, study: Study, members: Members) -> bool:
        return bool((missingness_log_p(study.counts[list(members)]) < math.log(_MISSINGNESS_LEVEL)).any())

    def log_p_additive(self, study: Study, members: Members, df: int) -> float:
        deviance = deviance_on(power_link(1), study.tables([members])[0], lower_order_terms(len(members)))
        return float(log_chi2_tail(deviance, df))
