"""The judge gives each set its verdict, first by itself and then beside the other findings.

1. `judge_interactions` refits each set, and runs the checks on it.
2. `settle` merges each finding that a better one accounts for, works out q, and applies any false discovery rate.
3. `finish` asks of each set that does not interact whether it is associated as a whole, and settles those too.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from interlocus.data.sets import Members
from interlocus.execution.journal import Journal
from interlocus.execution.threads import in_threads
from interlocus.models.refit import Conditioning, refit_threads
from interlocus.progress import tracking
from interlocus.stats.catalogue import INTERACTION_TEST, JOINT_TEST
from interlocus.stats.rules import RULE_TEST
from interlocus.stats.tails import log_chi2_tail, log_q
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import CHECKS, DISQUALIFYING
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.checks.linkage import are_surely_close
from interlocus.verdicts.checks.scale import SCALE
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT
from interlocus.verdicts.evidence import CORRELATED, Evidence
from interlocus.verdicts.explanation import explain
from interlocus.verdicts.findings import EXPLAINED, NONE, SCALE_DEPENDENT, SUSPECT, Finding, Significance, Verdict

USUAL_FDR = 0.05  # Sets are checked down to it even when verdicts are family-wise, so that their q can be trusted.
# The approximate refit may be off by this much ln P: a fifth of a chi-square at the threshold, among close relatives.
_APPROXIMATION_ERROR = math.log(30)
_MOST_GIVEN = 10  # So many better findings enter one refit. Each brings up to eight terms.
_LEAST_GIVEN = 3  # In a biobank fewer do, the most correlated, since their terms fill the memory.
_SAMPLES_OF_ALL_GIVEN = 1 << 19
_NO_TEST = Significance(INTERACTION, JOINT_TEST, math.nan, 0, math.nan, math.inf, math.inf)


def _refit_columns(evidence: Evidence) -> dict[str, float]:
    """Return the columns of `sets.tsv` that come from a set's refit for interaction."""
    analysis, tested = evidence.analysis, evidence.tested(INTERACTION)
    widest_test = next(iter(evidence.tests))  # It has the most df: for SNPs, it is the full test of interaction.
    widest = next(outcome for outcome in tested.outcomes if outcome.test is widest_test)
    inflation = analysis.null.inflation(evidence.members)
    columns = {
        "lod": tested.additions[widest_test].lod,
        "log_p_conditional": float(log_chi2_tail(widest.statistic * inflation, widest.df)),
    }
    if len(evidence.factors.each) == 2 or widest_test is RULE_TEST:
        beta, se = tested.refit.effect()
        se *= math.sqrt(inflation)
        columns |= {"beta": beta, "se": se, **analysis.trait_kind.effect_columns(beta, se)}
    if widest_test is INTERACTION_TEST:
        columns["log_p_additive"] = analysis.trait_kind.log_p_additive(analysis.study, evidence.members, widest.df)
    return columns


def _but_for_the_curve(finding: Finding) -> Verdict:
    """Return the verdict that a finding would have, if it held beside the curve of the other loci."""
    if finding.verdict.name == SCALE_DEPENDENT and finding.beside_curve:
        return finding.verdict.without(SCALE.flag, INTERACTION)
    return finding.verdict


def _weakest_test(finding: Finding) -> Significance:
    """Return the finding's own test, or that beside the curve if it is less significant."""
    if finding.beside_curve is None or finding.beside_curve.kind != finding.significance.kind:
        return finding.significance
    return max(finding.significance, finding.beside_curve, key=lambda outcome: outcome.log_corrected)


class Judge:
    """A judge applies one analysis and one list of checks to any sets. Its `journal` must serve no other."""

    def __init__(
        self, analysis: Analysis, threads: int, checks: Sequence[Check] = CHECKS, journal: Journal | None = None
    ) -> None:
        self.journal = journal or Journal()
        self.analysis = analysis
        self.threads = threads
        self.fdr = analysis.settings.fdr or USUAL_FDR
        self._checks = checks
        self.refit_threads = refit_threads(analysis.null, threads)

    # One set by itself

    def _is_worth_exact_refit(self, members: Members) -> bool:
        """Say whether a set could be more than a suspect. If not, a large study's approximate refit is enough."""
        return not are_surely_close(self.analysis, members)

    def _evidence_for(self, finding: Finding) -> Evidence:
        """Return the evidence for a further test of the finding's own kind."""
        approximation = self.analysis.approximation
        if (
            approximation
            and finding.significance.kind == INTERACTION
            and not self._is_worth_exact_refit(finding.members)
        ):
            return Evidence(approximation, finding.members)
        return Evidence(self.analysis, finding.members)

    def _checked(self, evidence: Evidence, verdict: Verdict) -> Verdict:
        for check in self._checks:
            verdict = check.applied(evidence, verdict)
        return verdict

    def _judge_interaction(self, fdr_threshold: float, finding: Finding) -> Finding:
        """Refit one set for interaction, and check it."""
        approximation, members = self.analysis.approximation, finding.members
        evidence = Evidence(approximation or self.analysis, members)
        if not evidence.tests:
            return finding
        best = evidence.tested(INTERACTION).best
        is_near = self.log_expected(best) <= fdr_threshold + _APPROXIMATION_ERROR
        if approximation and is_near and self._is_worth_exact_refit(members):
            evidence = Evidence(self.analysis, members)
            best = evidence.tested(INTERACTION).best

        if evidence.passes(best):
            verdict = Verdict(INTERACTION, best)
        elif explanation := explain(evidence, INTERACTION):
            verdict = Verdict(SUSPECT, explanation.before, {EXPLAINED: explanation.cause})
        else:
            verdict = Verdict(NONE, best)
        verdict = self._checked(evidence, verdict)
        return Finding(members, verdict, _refit_columns(evidence), *evidence.scales)

    def _judge_association(self, finding: Finding) -> Finding:
        """Test a set that does not interact for association. If it fails again, its row shows the better test."""
        if finding.verdict.name != NONE:
            return finding
        evidence = Evidence(self.analysis, finding.members)
        association = evidence.association()
        if evidence.passes(association):
            verdict = Verdict(association.kind, association)
        elif explanation := explain(evidence, association.kind):
            verdict = Verdict(NONE, association, {EXPLAINED: explanation.cause})
        else:
            verdict = Verdict(NONE, association)

        interaction_is_better = finding.significance.log_corrected <= association.log_corrected
        if verdict.name == NONE and evidence.tests and interaction_is_better:
            finding.verdict = Verdict(NONE, finding.significance, {**finding.verdict.flags, **verdict.flags})
        else:
            finding.verdict = self._checked(evidence, verdict)
        return finding

    def _check_as_significant(self, finding: Finding) -> Finding:
        """Give a set the verdict and the checks of a finding, since it may be one at the false discovery rate."""
        evidence = self._evidence_for(finding)
        finding.verdict = self._checked(evidence, Verdict(finding.significance.kind, finding.significance))
        finding.scales, finding.beside_curve = evidence.scales
        return finding

    def _for_each(self, step: str, work: Callable[[Finding], Finding], findings: Sequence[Finding]) -> None:
        """Let each finding take over what the work makes of it. `step` names that work in the journal."""

        def recalled(finding: Finding) -> None:
            key = step, finding.members, finding.verdict.name, finding.significance.kind
            finding.take_facts(self.journal.recall(key, lambda: work(finding).as_facts()))

        with tracking("Refitting sets", len(findings)) as advance:
            for _ in in_threads(recalled, findings, self.refit_threads):
                advance(1)

    def judge_interactions(self, sets: Sequence[Members], fdr_threshold: float = math.inf) -> list[Finding]:
        """Judge each set by itself. In a large study, one far above the threshold keeps its approximate refit."""
        findings = [Finding(members, Verdict(NONE, _NO_TEST)) for members in sets]
        work = functools.partial(self._judge_interaction, fdr_threshold)
        self._for_each(f"interaction below {fdr_threshold}", work, findings)
        return findings

    # The false discovery rate

    def log_expected(self, outcome: Significance) -> float:
        """Return the ln of the number of findings as good as this that chance would give."""
        return self.analysis.correction.log_expected(outcome.kind, outcome.log_corrected)

    def loosest_fdr_threshold(self, count: int) -> float:
        """Return the most that `fdr_threshold` could be for so many findings."""
        return math.log(self.fdr * max(count, 1))

    def fdr_threshold(self, findings: Iterable[Finding]) -> float:
        """Return the largest `log_expected` that would pass, if all these findings were independent and sound."""
        log_expected = np.array([self.log_expected(each.significance) for each in findings if not each.is_explained])
        passing = log_expected[log_q(log_expected, log_expected) <= math.log(self.fdr)]
        return passing.max(initial=math.log(self.fdr))

    def fails(self, finding: Finding, fdr_threshold: float) -> bool:
        """Say whether a set is no finding, either family-wise or at the false discovery rate."""
        return finding.verdict.name == NONE and self.log_expected(finding.significance) > fdr_threshold

    # Findings beside each other

    def _correlated_with(self, finding: Finding, others: Sequence[Finding]) -> list[Finding]:
        """Return the others whose SNPs are correlated with the finding's, the most correlated first."""
        if not others:
            return []
        study = self.analysis.study
        snps = [snp for other in others for snp in other.members]
        starts = np.cumsum([0, *(len(other.members) for other in others[:-1])])
        r2 = np.zeros(len(others))  # the sum, over the finding's SNPs, of each one's best r squared with the other's
        for snp in finding.members:
            r2 += np.maximum.reduceat(study.correlations(snp, snps) ** 2, starts)
        ranked = np.argsort(-r2.round(9), kind="stable")
        return [others[k] for k in ranked if r2[k] * study.n_samples > CORRELATED]

    def _tests_beside(self, finding: Finding, better: Sequence[Finding]) -> list[Significance]:
        """Refit a finding beside better ones, and return its tests, the best first."""
        room = min(max(_SAMPLES_OF_ALL_GIVEN // self.analysis.study.n_samples, _LEAST_GIVEN), _MOST_GIVEN)
        kind, given = finding.significance.kind, [each.members for each in better[:room]]

        def refitted() -> list[list[Any]]:
            evidence = self._evidence_for(finding)
            new = [members for members in given if not evidence.has(kind, members)]
            terms = [self.analysis.factors(members).all_terms().astype(np.float32) for members in new]
            tested = evidence.tested_given(kind, Conditioning(terms))
            return [outcome.as_facts() for outcome in tested.outcomes]

        return list(map(Significance.from_facts, self.journal.recall((kind, finding.members, given), refitted)))

    def _refit_ahead(self, findings: Sequence[Finding], standing: Sequence[Finding]) -> None:
        """Put the refits of the next findings in the journal. One is in vain only if they are correlated themselves."""

        def refit(finding: Finding) -> None:
            if correlated := self._correlated_with(finding, standing):
                self._tests_beside(finding, correlated)

        if len(findings) > 1:
            list(in_threads(refit, findings, self.refit_threads))

    def _holds_beside(self, finding: Finding, better: Sequence[Finding], fdr_threshold: float) -> bool:
        """Say whether a finding holds beside better ones. If only at the false discovery rate, it takes that P."""
        outcomes = self._tests_beside(finding, better)
        if any(self.analysis.correction.passes(each.kind, each.log_corrected) for each in outcomes):
            return True
        if not outcomes or self.log_expected(outcomes[0]) > fdr_threshold:
            return False
        worse = max(finding.significance, outcomes[0], key=lambda outcome: outcome.log_corrected)
        finding.verdict = Verdict(finding.verdict.name, worse, finding.verdict.flags)
        return True

    def _merged(self, findings: Sequence[Finding], better: Sequence[Finding], fdr_threshold: float) -> list[Finding]:
        """Clump a second time: a finding that does not hold beside better ones joins the one that is most like it."""
        ranked = sorted(findings, key=lambda finding: finding.strength)
        significant = [each for each in ranked if each.verdict.name != NONE and not each.is_explained]
        standing, absorbed = list(better), set()
        ahead = 4 * self.refit_threads - 3
        for number, finding in enumerate(significant):
            if number % ahead == 0:
                self._refit_ahead(significant[number : number + ahead], standing)
            correlated = self._correlated_with(finding, standing)
            if correlated and not self._holds_beside(finding, correlated, fdr_threshold):
                correlated[0].absorb(finding.found_by, [finding.members, *finding.clump])
                absorbed.add(id(finding))
            else:
                standing.append(finding)
        return [finding for finding in ranked if id(finding) not in absorbed]

    def _apply_q_values(self, findings: Sequence[Finding], kind: str) -> None:
        """Give each finding its q among those that no check demoted, and the verdict that it then has.

        Under a curve a set is ranked by its test beside that curve. So the false discovery rate can restore a set that
        fell short of the family-wise threshold there. A set that it does not restore, or that is additive on a named
        scale, is ranked by its own test among all that interact on the trait's scale.
        """
        verdicts = [_but_for_the_curve(finding) for finding in findings]
        log_expected = np.array([self.log_expected(_weakest_test(finding)) for finding in findings])
        are_sound = np.array([verdict.name == kind for verdict in verdicts], bool)
        q_values = log_q(log_expected, log_expected[are_sound]).tolist()
        of_own_tests = np.array([self.log_expected(finding.significance) for finding in findings])
        on_this_scale = np.array([finding.verdict.name in (kind, SCALE_DEPENDENT) for finding in findings], bool)
        q_on_this_scale = log_q(of_own_tests, of_own_tests[on_this_scale]).tolist()
        most_log_q = -math.inf if self.analysis.settings.fdr is None else math.log(self.fdr)
        for finding, verdict, own_log_q, scale_log_q in zip(findings, verdicts, q_values, q_on_this_scale, strict=True):
            is_scale_dependent = finding.verdict.name == SCALE_DEPENDENT
            finding.log_q = scale_log_q if is_scale_dependent else own_log_q
            if kind == INTERACTION and finding.significance.df and verdict.flags.keys().isdisjoint(DISQUALIFYING):
                finding.log_q_interaction = own_log_q
            is_significant = self.analysis.correction.passes(kind, finding.significance.log_corrected)
            if own_log_q <= most_log_q:
                finding.verdict, finding.log_q = verdict, own_log_q
            elif not is_significant and finding.log_q > most_log_q:
                finding.verdict = finding.verdict.renamed(NONE)

    def settle(
        self, findings: Sequence[Finding], kind: str, *, merging: bool = True, better: Sequence[Finding] = ()
    ) -> list[Finding]:
        """Return the findings of one kind with their q and their final verdicts.

        If `merging`, each must hold beside the better ones among them, and beside those of `better`.
        """
        threshold = self.fdr_threshold(findings)
        may_pass_fdr = [
            each
            for each in findings
            if each.verdict.name == NONE and not each.is_explained and self.log_expected(each.significance) <= threshold
        ]
        self._for_each("checks", self._check_as_significant, may_pass_fdr)
        findings = self._merged(findings, better, threshold) if merging else list(findings)
        self._apply_q_values(findings, kind)
        return findings

    def finish(self, findings: Sequence[Finding], *, merging: bool) -> list[Finding]:
        """Test the sets that do not interact for association, and return all the findings in their final order."""
        self._for_each("association", self._judge_association, findings)
        interactions, joint, single = (
            [each for each in findings if each.significance.kind == kind] for kind in (INTERACTION, JOINT, MAIN_EFFECT)
        )
        standing = [each for each in interactions if each.verdict.name != NONE and not each.is_explained]
        joint = self.settle(joint, JOINT, merging=merging, better=standing)
        single = self.settle(single, MAIN_EFFECT, merging=merging)
        return sorted([*interactions, *joint, *single], key=lambda finding: finding.rank)

    def listed(self, sets: Sequence[Members]) -> list[Finding]:
        """Return a finding for each of the sets that a user listed. None is clumped with another."""
        interactions = self.settle(self.judge_interactions(sets), INTERACTION, merging=False)
        return self.finish(interactions, merging=False)
