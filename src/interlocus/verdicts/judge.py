"""The verdict of one set, and of several beside each other."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from interlocus.data.sets import Members
from interlocus.execution.threads import in_threads
from interlocus.models.refit import Conditioning, refit_threads
from interlocus.progress import tracking
from interlocus.stats.catalogue import INTERACTION_TEST, JOINT_TEST
from interlocus.stats.tails import log_chi2_tail, log_q
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import CHECKS, DISQUALIFYING
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.explanation import explanation
from interlocus.verdicts.findings import EXPLAINED, NONE, SUSPECT, Claim, Finding, Verdict

Item = TypeVar("Item")
USUAL_FDR = 0.05  # sets are checked down to it even when verdicts are family-wise, so that their q can be trusted
_ROUGH_ROOM = math.log(30)  # a fifth of a chi-square at the threshold, which only close relatives could take
_ALIKE = 10  # n r squared. A lead that is less like another cannot owe its evidence to it
_MOST_GIVEN = 10  # better leads in one refit
_NO_TEST = Claim(INTERACTION, JOINT_TEST, math.nan, 0, math.nan, math.inf, math.inf)


class Judge:
    def __init__(self, analysis: Analysis, threads: int, checks: Sequence[Check] = CHECKS) -> None:
        self.analysis, self._correction, self._checks = analysis, analysis.correction, checks
        self.threads, self._refit_threads = threads, refit_threads(analysis.null, threads)
        self.fdr = analysis.settings.fdr or USUAL_FDR

    # One set

    def _checked(self, evidence: Evidence, verdict: Verdict) -> Verdict:
        for check in self._checks:
            verdict = check.applied(evidence, verdict)
        return verdict

    def _columns(self, evidence: Evidence) -> dict[str, float]:
        family, (refit, additions, claims) = self.analysis.trait_kind, evidence.fitted(INTERACTION)
        whole = next(claim for claim in claims if claim.test is next(iter(evidence.tests)))
        inflation, columns = self.analysis.null.inflation(evidence.members), {}
        if len(refit.factors.each) == 2:
            beta, se = refit.effect()
            columns = {"beta": beta, "se": (se := se * math.sqrt(inflation)), **family.effect_columns(beta, se)}
        if whole.test is INTERACTION_TEST:
            columns["log_p_additive"] = family.log_p_additive(self.analysis.study, evidence.members, whole.df)
        columns["lod"] = additions[whole.test].lod
        return columns | {"log_p_conditional": float(log_chi2_tail(whole.statistic * inflation, whole.df))}

    def _as_interaction(self, bar: float, members: Members) -> Finding:
        evidence = Evidence(self.analysis.rough or self.analysis, members)
        if not evidence.tests:
            return Finding(members, Verdict(NONE, _NO_TEST))
        if self.analysis.rough and self.log_expected(evidence.fitted(INTERACTION).claims[0]) <= bar + _ROUGH_ROOM:
            evidence = Evidence(self.analysis, members)
        claim = evidence.fitted(INTERACTION).claims[0]
        verdict = Verdict(INTERACTION if evidence.passes(claim) else NONE, claim)
        if verdict.name == NONE and (explained := explanation(evidence, INTERACTION)):
            verdict = Verdict(SUSPECT, explained[0], {EXPLAINED: explained[1]})
        return Finding(members, self._checked(evidence, verdict), self._columns(evidence), evidence.scales)

    def _as_association(self, finding: Finding) -> Finding:
        """For a set that does not interact. Its row shows the better of its two claims."""
        if finding.verdict.name != NONE:
            return finding
        evidence = Evidence(self.analysis, finding.members)
        claim = evidence.association()
        verdict = Verdict(claim.kind if evidence.passes(claim) else NONE, claim)
        if verdict.name == NONE and (explained := explanation(evidence, claim.kind)):
            verdict = Verdict(NONE, claim, {EXPLAINED: explained[1]})
        if verdict.name != NONE or not finding.claim.log_corrected <= claim.log_corrected or not evidence.tests:
            finding.verdict = self._checked(evidence, verdict)
        else:
            finding.verdict = Verdict(NONE, finding.claim, {**finding.verdict.flags, **verdict.flags})
        return finding

    def _as_significant(self, finding: Finding) -> Finding:
        """With all the checks of a finding, for a set that may be one at the false discovery rate."""
        evidence = Evidence(self.analysis, finding.members)
        finding.verdict = self._checked(evidence, Verdict(finding.claim.kind, finding.claim))
        finding.scales = evidence.scales or finding.scales
        return finding

    def _each(self, work: Callable[[Item], Finding], items: Sequence[Item]) -> list[Finding]:
        findings = []
        with tracking("Refitting sets", len(items)) as advance:
            for finding in in_threads(work, items, self._refit_threads):
                findings.append(finding)
                advance(1)
        return findings

    def as_interactions(self, sets: Sequence[Members], bar: float = math.inf) -> list[Finding]:
        """In a large study, a set that is far above the `bar` of `fdr_bar` is left with its rough refit."""
        return self._each(functools.partial(self._as_interaction, bar), sets)

    def as_associations(self, findings: Sequence[Finding]) -> list[Finding]:
        return self._each(self._as_association, findings)

    # Several

    def log_expected(self, claim: Claim) -> float:
        return self._correction.log_expected(claim.kind, claim.log_corrected)

    def bar_among(self, count: int) -> float:
        """The most that `fdr_bar` could be, for so many findings."""
        return math.log(self.fdr * max(count, 1))

    def fdr_bar(self, findings: Iterable[Finding]) -> float:
        """The largest ln P that would pass at the false discovery rate, if all these were independent and sound."""
        log_expected = np.array([self.log_expected(each.claim) for each in findings if not each.is_explained])
        return log_expected[log_q(log_expected, log_expected) <= math.log(self.fdr)].max(initial=math.log(self.fdr))

    def _rivals(self, finding: Finding, others: Sequence[Finding]) -> list[Finding]:
        """Those that are like it, the most alike first."""
        if not others:
            return []
        study, snps = self.analysis.study, [snp for other in others for snp in other.members]
        starts = np.cumsum([0, *(len(other.members) for other in others[:-1])])
        likeness = sum(np.maximum.reduceat(study.correlations(snp, snps) ** 2, starts) for snp in finding.members)
        ranked = np.argsort(-np.round(likeness, 9), kind="stable")
        return [others[k] for k in ranked[np.asarray(likeness)[ranked] * study.n_samples > _ALIKE]]

    def _merged(self, findings: Sequence[Finding], better: Sequence[Finding], bar: float) -> list[Finding]:
        """The second clumping: a lead that is not significant beside better leads joins the one most like it."""
        standing, kept = list(better), []
        for finding in sorted(findings, key=lambda finding: finding.strength):
            if finding.verdict.name != NONE and not finding.is_explained:
                if rivals := self._rivals(finding, standing):
                    given = [self.analysis.factors(each.members).all_terms() for each in rivals[:_MOST_GIVEN]]
                    evidence = Evidence(self.analysis, finding.members)
                    claims = evidence.refitted(finding.claim.kind, Conditioning(given)).claims
                    if not any(map(evidence.passes, claims)):
                        if not claims or self.log_expected(claims[0]) > bar:
                            rivals[0].absorb(finding.found_by, [finding.members, *finding.clump])
                            continue
                        worse = max(finding.claim, claims[0], key=lambda claim: claim.log_corrected)
                        finding.verdict = Verdict(finding.verdict.name, worse, finding.verdict.flags)
                standing.append(finding)
            kept.append(finding)
        return kept

    def settled(self, findings: Sequence[Finding], kind: str, better: Sequence[Finding] | None = ()) -> list[Finding]:
        """The findings of one kind, with their q and their final verdicts. With `better` as None, none is merged."""
        bar = self.fdr_bar(findings)
        hopeful = [each for each in findings if each.verdict.name == NONE and not each.is_explained]
        self._each(self._as_significant, [each for each in hopeful if self.log_expected(each.claim) <= bar])
        findings = list(findings) if better is None else self._merged(findings, better, bar)
        log_expected = np.array([self.log_expected(each.claim) for each in findings])
        are_sound = np.array([each.verdict.name == kind for each in findings], bool)
        for finding, own in zip(findings, log_q(log_expected, log_expected[are_sound]).tolist(), strict=True):
            finding.log_q = own
            if kind == INTERACTION and finding.claim.df and finding.verdict.flags.keys().isdisjoint(DISQUALIFYING):
                finding.log_q_interaction = own
            passes_fdr = self.analysis.settings.fdr is not None and own <= math.log(self.fdr)
            if not passes_fdr and not self._correction.passes(kind, finding.claim.log_corrected):
                finding.verdict = finding.verdict.renamed(NONE)
        return findings

    def with_associations(self, findings: Sequence[Finding], *, merging: bool) -> list[Finding]:
        """All findings in their final order, given those whose interactions are settled."""
        findings = self.as_associations(findings)
        of_kind = {
            kind: [each for each in findings if each.claim.kind == kind] for kind in (INTERACTION, JOINT, MAIN_EFFECT)
        }
        standing = [each for each in of_kind[INTERACTION] if each.verdict.name != NONE and not each.is_explained]
        joint = self.settled(of_kind[JOINT], JOINT, standing if merging else None)
        single = self.settled(of_kind[MAIN_EFFECT], MAIN_EFFECT, () if merging else None)
        return sorted([*of_kind[INTERACTION], *joint, *single], key=lambda finding: finding.rank)

    def listed(self, sets: Sequence[Members]) -> list[Finding]:
        """A finding for each set, with no clumping."""
        return self.with_associations(self.settled(self.as_interactions(sets), INTERACTION, None), merging=False)
