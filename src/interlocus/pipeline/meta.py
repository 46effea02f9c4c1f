"""This stage of `meta` joins the aligned cohorts' estimates, and gives the best pairs their verdicts."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from interlocus.data.sets import with_p
from interlocus.models.disease import Disease
from interlocus.models.measured import MeasuredTrait
from interlocus.pipeline.cohorts import Consortium
from interlocus.results.findings import CAUSE_SEPARATOR
from interlocus.results.pairs import DOUBTS, flag_words, snp_columns_of_pairs
from interlocus.settings.search import MetaSettings
from interlocus.stats.catalogue import INTERACTION_TEST, PRODUCT_TEST
from interlocus.stats.pair_cells import Scores
from interlocus.stats.tails import log_chi2_tail, log_q
from interlocus.verdicts.checks.scale import LEAST_KEPT, SCALE
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.findings import NONE, SCALE_DEPENDENT, SUSPECT, VERDICTS
from interlocus.verdicts.meta_analysis import beside_the_curve, inverse_variance, leads_by_ld

_ROWS = 1000  # So many of the best pairs get a row of `sets`, even if they are not significant.
_MOST_ROWS = 50_000  # `pairs` has any further significant ones.
_CLUMPED_BELOW = math.log(20)  # A pair with a larger corrected ln P is no finding, and keeps a row of its own.
_TESTS_OF_A_PAIR = 2
_SCALE = DOUBTS.index(SCALE.flag)


class MetaAnalysis:
    """This holds every pair that any cohort has, with each cohort's estimate and the joined ones."""

    def __init__(self, consortium: Consortium) -> None:
        self._snps, self._cohorts = consortium.snps, consortium.cohorts
        keys = [cohort.pairs @ [len(self._snps), 1] for cohort in self._cohorts]
        all_keys = np.unique(np.concatenate(keys))
        self._rows = [np.searchsorted(all_keys, own) for own in keys]  # of each cohort's pairs, among all
        self.pairs = np.column_stack(np.divmod(all_keys, len(self._snps)))
        self._n, self._beta, self._se, r2 = map(self._of_each_cohort, ("n", "beta", "se", "r2"))
        self._r2 = np.fmax.reduce(r2)
        self.joined = inverse_variance(self._beta, self._se, consortium.correlations)

        summed = Scores(np.zeros((len(self.pairs), 4)), np.zeros((len(self.pairs), 4, 4)))
        self._doubts = np.zeros((len(self.pairs), len(DOUBTS)), bool)
        for cohort, rows in zip(self._cohorts, self._rows, strict=True):
            summed.values[rows] += cohort.scores.values
            summed.information[rows] += cohort.scores.information
            self._doubts[rows] |= cohort.doubts
        statistics, self._df = summed.chi_squares()
        self._of_all_terms = statistics / self.joined.overlap
        self._of_product = (self.joined.beta / self.joined.se) ** 2

    def _of_each_cohort(self, column: str) -> np.ndarray:
        """Return a column as [cohort, pair], with NaN where a cohort lacks the pair."""
        values = np.full((len(self._cohorts), len(self.pairs)), np.nan)
        for own, cohort, rows in zip(values, self._cohorts, self._rows, strict=True):
            own[rows] = cohort.table[column].to_numpy(float, na_value=np.nan)
        return values

    @property
    def tests(self) -> int:
        """So many pairs have a test."""
        return int(((self.joined.cohorts > 0) | (self._df > 0)).sum())

    def pairs_table(self) -> pd.DataFrame:
        """Return `pairs`, which has every pair's joined estimate."""
        signs = np.where(np.isnan(self._beta), "?", np.where(self._beta < 0, "-", "+"))
        table = snp_columns_of_pairs(self._snps, self.pairs, ["snp", "allele", "other_allele"]).assign(
            n=np.nansum(self._n, axis=0).astype(int),
            beta=self.joined.beta,
            se=self.joined.se,
            log_p=log_chi2_tail(self._of_product, 1),
            log_p_interaction=log_chi2_tail(self._of_all_terms, self._df),
            r2=self._r2,
            flags=flag_words(self._doubts),
            cohorts=self.joined.cohorts,
            directions=pd.array(np.ascontiguousarray(signs.T).view(f"U{len(signs)}").ravel(), str),
            log_p_heterogeneity=self.joined.log_p_heterogeneity,
            i2=self.joined.i2,
        )
        return with_p(table)

    def _lie_on_a_curve(self, log_level: float) -> np.ndarray:
        """Mark the pairs that a curve of the other pairs accounts for. One cohort alone may be too small to show it."""
        beta, se = (
            np.array([cohort.main_effects[name].reindex(self._snps.index) for cohort in self._cohorts])
            for name in ("beta", "se")
        )
        expected = inverse_variance(beta, se, np.eye(len(beta))).beta[self.pairs].prod(1)
        is_suspect = np.delete(self._doubts, _SCALE, axis=1).any(1)
        of_product = beside_the_curve(self.joined.beta, self.joined.se, np.where(is_suspect, 0, expected))
        of_all_terms = np.maximum(self._of_all_terms - self._of_product, 0) + of_product
        holds = np.zeros(len(self.pairs), bool)
        for beside, own, df in ((of_product, self._of_product, 1), (of_all_terms, self._of_all_terms, self._df)):
            holds |= (log_chi2_tail(beside, df) <= log_level) & (beside >= LEAST_KEPT * own)
        return (of_product < self._of_product) & ~holds

    def _leads(self, ranked: np.ndarray, clumped: int) -> tuple[np.ndarray, np.ndarray]:
        """Clump the first so many of these rows. Return the rows that are left, and how many pairs each stands for."""
        r2 = np.eye(len(self._snps), dtype=np.float32)
        r2[*self.pairs.T] = r2[*self.pairs.T[::-1]] = self._r2
        leads = np.concatenate([leads_by_ld(self.pairs[ranked[:clumped]], r2), np.arange(clumped, len(ranked))])
        kept, sizes = np.unique(leads, return_counts=True)
        return ranked[kept], sizes

    def _causes(self, row: int, *, is_on_curve: bool) -> str:
        raised_by: dict[str, list[str]] = {flag: [] for flag in DOUBTS}
        for cohort, own_row in zip(self._cohorts, self._own_rows[:, row], strict=True):
            for flag in np.compress(cohort.doubts[own_row], DOUBTS) if own_row >= 0 else ():
                raised_by[flag].append(cohort.facts.name.replace(";", ","))
        causes = {flag: f"raised by {', '.join(names)}" for flag, names in raised_by.items() if names}
        if is_on_curve:
            causes[SCALE.flag] = "explained by the curve that the other pairs follow"
        return CAUSE_SEPARATOR.join(f"{flag}: {cause}" for flag, cause in causes.items())

    @cached_property
    def _own_rows(self) -> np.ndarray:
        """This is each pair's row in each cohort, or -1, as [cohort, pair]."""
        own_rows = np.full((len(self._cohorts), len(self.pairs)), -1, np.int32)
        for own, rows in zip(own_rows, self._rows, strict=True):
            own[rows] = np.arange(len(rows))
        return own_rows

    def sets_table(self, pairs: pd.DataFrame, settings: MetaSettings) -> pd.DataFrame:
        """Return `sets`: the best rows of `pairs`, clumped by LD and with their verdicts. Its index is their row."""
        log_p = np.fmin(pairs["log_p"], pairs["log_p_interaction"]).to_numpy()
        log_factor, log_rate = math.log(_TESTS_OF_A_PAIR * self.tests), math.log(settings.fdr or settings.alpha)
        clumped = min(int((log_p + log_factor < _CLUMPED_BELOW).sum()), _MOST_ROWS)
        ranked = np.argsort(log_p.round(6), kind="stable")[: min(max(clumped, _ROWS), self.tests)]
        rows, clump_sizes = self._leads(ranked, clumped)

        corrected, doubts = log_p[rows] + log_factor, self._doubts[rows]
        is_suspect = np.delete(doubts, _SCALE, axis=1).any(1)
        log_qs = log_q(corrected, corrected[~is_suspect])
        is_significant = (log_qs if settings.fdr else corrected) <= log_rate
        level = max(log_rate, corrected[is_significant].max(initial=log_rate)) - log_factor
        is_on_curve = self._lie_on_a_curve(level)[rows] & is_significant & ~is_suspect
        doubts[:, _SCALE] |= is_on_curve
        verdicts = np.select(
            [~is_significant, is_suspect, doubts[:, _SCALE]], [NONE, SUSPECT, SCALE_DEPENDENT], INTERACTION
        )

        own = pairs.iloc[rows].reset_index(drop=True)
        places = [name for name in ("snp", "chr", "pos", "cm", "allele") if name in self._snps]
        kind = MeasuredTrait() if self._cohorts[0].facts.cases is None else Disease()
        table = snp_columns_of_pairs(self._snps, self.pairs[rows], places).assign(
            order=2,
            **own[["n", "beta", "se"]],
            **kind.effect_columns(own["beta"].to_numpy(), own["se"].to_numpy()),
            df_interaction=self._df[rows],
            log_p_interaction=own["log_p_interaction"],
            log_p_product=own["log_p"],
            test=pd.array(np.where(own["log_p"] <= log_p[rows], PRODUCT_TEST.name, INTERACTION_TEST.name), str),
            log_p=log_p[rows],
            log_p_adjusted=np.minimum(corrected, 0),
            log_q=log_qs,
            verdict=pd.array(verdicts, str),
            flags=flag_words(doubts),
            causes=pd.array(
                [self._causes(row, is_on_curve=each) for row, each in zip(rows, is_on_curve, strict=True)], str
            ),
            **own[["cohorts", "directions", "log_p_heterogeneity", "i2"]],
            clump_size=clump_sizes,
            **snp_columns_of_pairs(self._snps, self.pairs[rows], ["other_allele", "frequency"]),
        )
        return with_p(table.set_axis(rows)).sort_values(
            "verdict", key=lambda names: names.map(VERDICTS.index), kind="stable"
        )

    def cohort_effects_table(self, rows: np.ndarray) -> pd.DataFrame:
        """Return each cohort's estimate of each of these pairs, which are the rows of `sets` in turn."""
        names = [cohort.facts.name for cohort in self._cohorts]
        table = pd.DataFrame({"row": np.arange(1, len(rows) + 1).repeat(len(names)), "cohort": names * len(rows)})
        columns = {"n": self._n, "beta": self._beta, "se": self._se}
        table = table.assign(**{name: values[:, rows].T.ravel() for name, values in columns.items()})
        return table.dropna(subset="beta", ignore_index=True).astype({"n": int})
