"""A disease: counts of cases and controls, and logistic regression.

The usual scales of a disease. Each is fitted to the set's table of cases and controls.

No free curve is tried, and no odds are clipped at 0: either would also remove "both genes are needed".
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd
from scipy import optimize

from interlocus.data.sets import Members, set_statistics
from interlocus.data.study import Study
from interlocus.models import fitting
from interlocus.models.ancestry import Ancestry
from interlocus.models.background import polygenic_parts
from interlocus.models.inflation import snp_inflation
from interlocus.models.logistic import Logistic
from interlocus.models.null import NullModel
from interlocus.models.refit import Refit
from interlocus.models.regression import Regression
from interlocus.models.score_tests import score_tests
from interlocus.models.trait_kind import Scale, TraitKind
from interlocus.settings.search import Modelling
from interlocus.stats import association
from interlocus.stats.association import G2
from interlocus.stats.catalogue import JOINT_TEST, TableTest, Test
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors, lower_order_terms
from interlocus.stats.links import Link, deviance_on, liability_link, log_risk_link, power_link
from interlocus.stats.quality import missingness_log_p
from interlocus.stats.sparse import bartlett_factor, log_sparse_tail, sparse_cells
from interlocus.stats.tails import Z_95, log_chi2_tail, wilson_interval

_LOG_PREVALENCES = math.log(1e-4), math.log(0.5)


def disease_scales(refit: Refit, tests: Sequence[Test], prevalence: float | None) -> list[Scale]:
    """With no `prevalence`, the liability and the risk each take the one that fits best."""
    factors, status = refit.factors, refit.regression.response
    sizes = np.bincount(factors.cells)
    counts = factors.cell_means(np.array([1 - status, status])) * sizes[sizes > 0]
    given = factors.cell_means(np.vstack([np.ones(len(status)), tests[0].given(factors)]))
    with_test = {test: np.vstack([given, *factors.cell_means(test.terms(factors))]) for test in tests}
    logistic = {test: deviance_on(power_link(0), counts, terms) for test, terms in with_test.items()}

    def on(name: str, link: Link, parameter: float = math.nan) -> Scale:
        """An additive model must fit as well as the interaction does, on this scale or on the log odds."""
        additive = deviance_on(link, counts, given)
        best_fits = {test: min(deviance_on(link, counts, terms), logistic[test]) for test, terms in with_test.items()}
        return Scale(name, parameter, {test: max(additive - deviance, 0) for test, deviance in best_fits.items()})

    def best(link_of: Callable[[float], Link], bounds: tuple[float, float], precision: float) -> float:
        return optimize.minimize_scalar(
            lambda value: deviance_on(link_of(value), counts, given), bounds=bounds, options={"xatol": precision}
        ).x

    def in_population(name: str, link_of: Callable[[float], Link]) -> Scale:
        share = prevalence or math.exp(best(lambda log: link_of(math.exp(log)), _LOG_PREVALENCES, 0.05))
        return on(name, link_of(share), share)

    power = best(power_link, (0, 1), 0.005)
    return [
        on("log odds", power_link(0)),
        on("odds", power_link(1)),
        on("power of the odds", power_link(power), power),
        in_population("liability", liability_link),
        in_population("log risk", log_risk_link),
    ]


_LEAST_INFORMATION_LEFT = 0.1  # the strongest real risk factors leave about half
_RELATIVES = 1.02  # the inflation from which a case-control study is worth a mixed model
_SEPARATED_COUNT, _SEPARATED_SHARE = 0.05, 0.05  # cells that expect next to none of a status, with so many samples
_MISSINGNESS_LEVEL = 1e-4  # the usual filter of a GWAS
_MOST_LENIENCY = 0.5  # with more terms than this for each informative sample, the rule for it means little


class LogisticNull(NullModel):
    def regression_on(self, design: Design) -> Regression:
        return Logistic(design, self.response)

    def for_interaction(self, snps: Collection[int]) -> Regression:
        return self._started(snps, ())

    def for_association(self, snps: Collection[int], without: Collection[int] = ()) -> Regression:
        return self._started(snps, without) if self.residuals is None else super().for_association(snps, without)

    def _started(self, tested: Collection[int], without: Collection[int]) -> Regression:
        """The fit starts from the null model's, and takes over its information. So it costs only its own terms."""
        whole, kept = self.regression, self.kept_terms({*tested, *without})
        assert isinstance(whole, Logistic)
        curvature = whole.information[np.ix_(kept, kept)]
        start = np.linalg.solve(curvature, whole.information[kept] @ whole.fit.coefficients)
        return Logistic(self.design(tested, without), self.response, start, curvature)

    @property
    def associated(self) -> Study:
        return self.study

    @property
    def scanned(self) -> Study:
        return self.study

    def statistics(self, sets: Sequence[Sequence[int]]) -> pd.DataFrame:
        return set_statistics(self.study, sets)

    def simulated(self, rng: np.random.Generator) -> Study:
        while True:
            drawn = self.study.with_status(rng.random(self.study.n_samples) < self.regression.fitted)
            if drawn.n_cases and drawn.n_controls:
                return drawn


def _with_snp_tests(null: NullModel) -> NullModel:
    """A score test is too hopeful for a rare genotype among few cases, so it is scaled as the table's G2 shows."""
    study, plain = null.study, null.study.snp_tests
    if len(null.given(()).design()) == 1 and null.residuals is None:
        return null.noting(snp_tests=G2(plain.statistic, plain.df))
    constant = Logistic(Design.of(np.ones((1, study.n_samples))), null.response)
    pearson = score_tests(study.genotypes, np.arange(study.n_snps)[:, None], constant).joint
    statistics = fitting.with_snp_tests(null).snp_tests.statistic * np.minimum((plain.statistic + 1) / (pearson + 1), 1)
    return null.noting(snp_tests=G2(statistics, plain.df))


def _with_relatives(null: NullModel, threads: int) -> NullModel:
    """A mixed model is fitted only where the tests of unlinked SNPs show a need, since it is slow in a biobank."""
    has_structure = len(null.ancestry.scores) and snp_inflation(null.snp_tests.log_p) > 1
    if null.inflation() < _RELATIVES and not has_structure:
        return null
    if (mixed := fitting.fit_mixed_model(null := fitting.with_kinship(null, threads))) is None:
        return null
    heritability, prediction = fitting.heritability_of(null, mixed), polygenic_parts(null, mixed.estimate.ratio).sum(0)
    null = fitting.with_residuals(null, mixed)
    return _with_snp_tests(
        dataclasses.replace(null, heritability=heritability, prediction=prediction / prediction.std())
    )


def _expected(study: Study, members: Members, *, interaction: bool) -> np.ndarray:
    fit = association.fit_without_interaction if interaction else association.fit_without_association
    return fit(study.tables([members]))[0]


class Disease(TraitKind):
    scans_plain_counts = True
    refit_columns = ("log_p_additive", "log_p_conditional", "lod", "beta", "se", "odds_ratio", "ci_low", "ci_high")
    genotype_table, genotype_columns = "risks", (["cases", "controls"], "risk")

    def is_settled_by(self, terms: np.ndarray, values: np.ndarray) -> bool:
        return bool(Logistic(Design.of(terms), values).weights.mean() < _LEAST_INFORMATION_LEFT * values.var())

    def bare_null(self, study: Study, ancestry: Ancestry, settings: Modelling, conditions: Sequence[int]) -> NullModel:
        return LogisticNull(study, settings, None, study.trait.values, ancestry, conditions)

    def _with_terms(self, null: NullModel, threads: int) -> NullModel:
        if null.settings.adjust == "covariates":
            return _with_snp_tests(null)
        null = fitting.with_major_loci(_with_snp_tests(fitting.with_ancestry(null)))
        return fitting.with_main_effects(_with_relatives(null, threads))

    def log_tail(self, null: NullModel, members: Members, test: Test, statistic: float, df: int) -> float:
        """A likelihood ratio runs high by about the number of other terms for each informative sample."""
        terms, informative = len(null.regression.design) - 1, 4 * null.regression.weights.sum()
        statistic *= 1 - min(terms / informative, _MOST_LENIENCY)
        if not isinstance(test, TableTest):
            return float(log_chi2_tail(statistic, df))
        # Relatives make a cell worth fewer samples than it holds.
        expected = _expected(null.study, members, interaction=test is not JOINT_TEST) / null.inflation(members)
        cells = Factors.of_calls(np.indices((3,) * len(members), np.uint8).reshape(len(members), -1))
        given = np.vstack([np.ones(3 ** len(members)), test.given(cells)])
        # The first allows for a few very small cells, and the second for many that are rather small.
        corrected = statistic / bartlett_factor(expected, given, test.terms(cells), df)
        return max(log_sparse_tail(statistic, df, expected), float(log_chi2_tail(corrected, df)))

    def effect(self, beta: float, se: float) -> dict[str, float]:
        ratio, low, high = np.exp([beta, beta - Z_95 * se, beta + Z_95 * se])
        return {"odds_ratio": ratio, "ci_low": low, "ci_high": high}

    def least_curve(self, null: NullModel, score: np.ndarray) -> float:
        """The log odds are only a convention, and the other scales of a risk bend them either way by any amount."""
        return 0.0

    def scales(self, null: NullModel, refit: Refit, tests: Sequence[Test], prevalence: float | None) -> list[Scale]:
        return disease_scales(refit, tests, prevalence)

    def groups(self, study: Study) -> dict[str, np.ndarray]:
        return {"cases": study.status == 1, "controls": study.status == 0}

    def like_traits(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int64)

    def by_cell(self, values: np.ndarray) -> tuple[float, ...]:
        cases, size = int(values.sum()), len(values)
        return cases, size - cases, *((cases / size, *wilson_interval(cases, size)) if size else (math.nan,) * 3)

    def is_sparse(self, study: Study, members: Members) -> bool:
        return bool(sparse_cells(_expected(study, members, interaction=len(members) > 1)).any())

    def is_separated(self, study: Study, members: Members) -> bool:
        expected = _expected(study, members, interaction=True)
        return bool(expected[:, expected.min(0) < _SEPARATED_COUNT].sum() > _SEPARATED_SHARE * expected.sum())

    def is_missing_unevenly(self, study: Study, members: Members) -> bool:
        return bool((missingness_log_p(study.counts[list(members)]) < math.log(_MISSINGNESS_LEVEL)).any())

    def log_p_additive(self, study: Study, members: Members, df: int) -> float:
        deviance = deviance_on(power_link(1), study.tables([members])[0], lower_order_terms(len(members)))
        return float(log_chi2_tail(deviance, df))
