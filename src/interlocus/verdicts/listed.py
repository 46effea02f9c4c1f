"""Sets that were listed beforehand are judged here, and each listed interaction gets the outcome of its replication.

In a long list, only the pairs that are near significance get a refit. The others keep their estimates, and are
associated as far as their two SNPs are.
"""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from interlocus.data.sets import Members
from interlocus.execution.journal import Journal
from interlocus.models.pair_estimates import PairEstimates
from interlocus.stats.catalogue import INTERACTION_TEST, JOINT_TEST, PRODUCT_TEST
from interlocus.stats.tails import chi2_cut, log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import CHECKS
from interlocus.verdicts.checks.batches import BATCH
from interlocus.verdicts.checks.linkage import CLOSE, LD, close_and_linked
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT, Correction
from interlocus.verdicts.evidence import CORRELATED, Evidence
from interlocus.verdicts.findings import NONE, SUSPECT, Finding, Verdict
from interlocus.verdicts.judge import Judge

# The best pairs of a list get refits of so many samples in all, whatever their P, and never fewer than the least.
_AFFORDED_SAMPLES = 1 << 18
_LEAST_AFFORDED = 12
_ESTIMATE_ERROR = math.log(10)  # An estimate's ln P is seldom further than this from the refit's.
_CHECKS_OF_A_TABLE = [check for check in CHECKS if not check.demotes]


@dataclasses.dataclass(frozen=True)
class ListCorrection(Correction):
    """A set that is listed as one kind of finding is corrected, for that kind, only for the others of that kind.

    To be a finding of another kind it is corrected for all the `sets`. A set that is listed as no kind counts for each.
    """

    counts: Mapping[str, int] = dataclasses.field(default_factory=dict)  # of the sets of several SNPs, by kind
    kinds: Mapping[Members, str] = dataclasses.field(default_factory=dict)

    def count_for(self, kind: str, members: Sequence[int]) -> int:
        """Return how many sets this one is corrected for, as a finding of this kind."""
        is_own_kind = len(members) > 1 and self.kinds.get(tuple(members), kind) == kind
        return self.counts[kind] if is_own_kind else self.sets[len(members)]

    def corrected_each(
        self, kind: str, log_p: np.ndarray, sets: Sequence[Sequence[int]], *, effective: bool = True
    ) -> np.ndarray:
        """Correct each set's ln P. A set with no test gets infinity."""
        shares = [self.count_for(kind, members) / self.sets[len(members)] for members in sets]
        return super().corrected_each(kind, log_p, sets, effective=effective) + np.log(shares)


class ListJudge(Judge):
    """This judges every listed set, and clumps none. It has the `estimates` of the listed pairs[pair, 2]."""

    def __init__(
        self, analysis: Analysis, threads: int, journal: Journal, pairs: np.ndarray, estimates: PairEstimates
    ) -> None:
        super().__init__(analysis, threads, journal=journal)
        self._estimates = estimates
        r2 = analysis.study.genotypes.pair_correlations(pairs) ** 2
        self._is_close, self._is_linked = close_and_linked(analysis, pairs, np.minimum(r2, estimates.adjusted_r2))
        sets = list(map(tuple, pairs.tolist()))
        self._row_of = {sets[row]: row for row in self._far_from_significant(sets, r2).tolist()}
        self._main_effect = functools.cache(self._judge_main_effect)

    def _far_from_significant(self, sets: Sequence[Members], r2: np.ndarray) -> np.ndarray:
        """Return the rows of the pairs that need no refit. Those of correlated SNPs always do."""
        analysis, estimates = self.analysis, self._estimates
        log_p = estimates.least_log_p
        corrected = analysis.correction.corrected_each(INTERACTION, log_p - _ESTIMATE_ERROR, sets)
        ranked = np.argsort(corrected.round(4), kind="stable")
        expected = np.array([analysis.correction.log_expected(INTERACTION, each) for each in corrected[ranked]])
        may_pass = np.flatnonzero(
            expected <= np.log(max(self.fdr, analysis.correction.alpha) * (1 + np.arange(len(sets))))
        )
        afforded = max(_AFFORDED_SAMPLES // analysis.study.n_samples, _LEAST_AFFORDED)
        far = ranked[max(afforded, min(may_pass.max(initial=-1) + 1, (expected < 0).sum() + afforded)) :]
        is_correlated = np.minimum(r2, estimates.adjusted_r2)[far] * analysis.study.n_samples > CORRELATED
        return far[~is_correlated & np.isfinite(log_p[far])]

    def _with_table_flags(self, evidence: Evidence, verdict: Verdict) -> Verdict:
        for check in _CHECKS_OF_A_TABLE:
            verdict = check.applied(evidence, verdict)
        return verdict

    def _interaction_chi_square(self, evidence: Evidence) -> tuple[float, int]:
        log_p, df = self._estimates.log_p_interaction[self._row_of[evidence.members]], evidence.tests[INTERACTION_TEST]
        return float(chi2_cut(np.nan_to_num(log_p), df)), df

    def _judge_interaction(self, fdr_threshold: float, finding: Finding) -> Finding:
        row, analysis = self._row_of.get(finding.members), self.analysis
        evidence = None if row is None else Evidence(analysis, finding.members)
        if evidence is None or INTERACTION_TEST not in evidence.tests:
            return super()._judge_interaction(fdr_threshold, finding)
        statistic, df = self._interaction_chi_square(evidence)
        outcomes = [evidence.significance(INTERACTION, INTERACTION_TEST, statistic, df)]
        if PRODUCT_TEST in evidence.tests:
            of_product = float(chi2_cut(np.nan_to_num(self._estimates.log_p[row]), 1))
            outcomes.append(evidence.significance(INTERACTION, PRODUCT_TEST, of_product, 1))
        flags = {check.flag: "" for check, mask in ((CLOSE, self._is_close), (LD, self._is_linked)) if mask[row]}
        verdict = Verdict(NONE, min(outcomes, key=lambda outcome: outcome.log_corrected), flags)

        beta, se = float(self._estimates.beta[row]), float(self._estimates.se[row])
        statistic *= analysis.null.inflation(finding.members)
        columns = {
            "lod": statistic / (2 * math.log(10)),
            "log_p_conditional": float(log_chi2_tail(statistic, df)),
            "log_p_additive": analysis.trait_kind.log_p_additive(analysis.study, finding.members, df),
            "beta": beta,
            "se": se,
            **analysis.trait_kind.effect_columns(beta, se),
        }
        return Finding(finding.members, self._with_table_flags(evidence, verdict), columns)

    def _judge_main_effect(self, snp: int) -> Verdict:
        evidence = Evidence(self.analysis, (snp,))
        return BATCH.applied(evidence, Verdict(MAIN_EFFECT, evidence.tested(MAIN_EFFECT).best))

    def _from_main_effects(self, evidence: Evidence) -> Verdict:
        """Return the verdict of a pair of uncorrelated SNPs, whose chi-squares add to that of their interaction."""
        verdicts = [self._main_effect(snp) for snp in evidence.members]
        statistics, df = np.transpose([(each.significance.statistic, each.significance.df) for each in verdicts])
        of_interaction, interaction_df = self._interaction_chi_square(evidence)
        joint = evidence.significance(
            JOINT, JOINT_TEST, statistics.sum() + of_interaction, int(df.sum()) + interaction_df
        )
        joint = evidence.limited_by_members(joint, log_chi2_tail(statistics + of_interaction, df + interaction_df))
        if not evidence.passes(joint):
            return Verdict(NONE, joint)
        doubts = {flag: cause for verdict in verdicts for flag, cause in verdict.flags.items()}
        return Verdict(SUSPECT if doubts else JOINT, joint, doubts)

    def _judge_association(self, finding: Finding) -> Finding:
        if finding.members not in self._row_of or finding.verdict.name != NONE or not finding.significance.df:
            return super()._judge_association(finding)
        evidence = Evidence(self.analysis, finding.members)
        verdict = Verdict(NONE, evidence.association_in_table())
        if evidence.is_within_reach(verdict.significance):
            verdict = self._from_main_effects(evidence)
        if verdict.name != NONE or verdict.significance.log_corrected < finding.significance.log_corrected:
            verdict = Verdict(verdict.name, verdict.significance, {**finding.verdict.flags, **verdict.flags})
            finding.verdict = verdict if verdict.name == NONE else self._with_table_flags(evidence, verdict)
        return finding


# The outcome of a replication

REPLICATED, NOT_REPLICATED, UNDERPOWERED = "replicated", "not replicated", "too little power"
_ENOUGH_POWER = 0.8
_WINNERS_CURSE = 1  # standard error, by which the effect of a set that a search chose is taken to be too large


def replication_power(log_p: float, df: int, information_ratio: float, log_level: float) -> float:
    """Return the chance that a test passes the level, if the first cohort gave it this ln P.

    This cohort has `information_ratio` times the first one's information.

    >>> round(replication_power(math.log(1e-10), 1, 0.25, math.log(0.025)), 2)
    0.67
    """
    size = max(math.sqrt(max(float(chi2_cut(log_p, df)) - df, 0)) - _WINNERS_CURSE, 0)
    return float(1 - special.chndtr(chi2_cut(log_level, df), df, min(size**2 * information_ratio, 1e4)))


def outcome_of(*, interacts: bool, is_reversed: bool, power: float) -> str:
    """Say whether a listed interaction replicated. An effect that is clearly the other way has not."""
    if interacts and not is_reversed:
        return REPLICATED
    return NOT_REPLICATED if is_reversed or power >= _ENOUGH_POWER else UNDERPOWERED
