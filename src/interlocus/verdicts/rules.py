"""Sets of three to five SNPs are judged here by their rules.

A rule must add to its SNPs' main effects. Each member must be needed too, so that a true pair collects no bystander,
and smaller interactions must not fit better. A rule then gets the same checks as a pair, and stands for its subsets.

If a disease has next to no cases outside a rule, very large main effects fit it almost as well on the log odds. Such a
rule is `joint`, provided that it alone fits better than they do.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from interlocus.data.sets import Members, Proposal, proposers
from interlocus.data.study import Study
from interlocus.execution.journal import Journal
from interlocus.execution.threads import in_threads
from interlocus.models.refit import Conditioning, Refit
from interlocus.stats.catalogue import LARGEST_SCANNED
from interlocus.stats.rules import RULE_TEST, RuleFactors, best_rules, member_statistics
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import CHECKS
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.correction import INTERACTION, JOINT
from interlocus.verdicts.evidence import CORRELATED, Evidence
from interlocus.verdicts.findings import EXPLAINED, INTERACTING, NONE, SUSPECT, Finding, Significance, Verdict
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.leads import afforded_refits, judge_screened
from interlocus.verdicts.rule_correction import RuleCorrection

_ROOM = 1.5  # A refit's chi-square can be so many times that of the set's own table.


def _smaller_interactions(evidence: Evidence, verdict: Verdict) -> str:
    """Name the smaller interactions that explain a rule, if any do."""
    factors, correction, study = evidence.factors, evidence.analysis.correction, evidence.analysis.study
    assert isinstance(factors, RuleFactors) and isinstance(correction, RuleCorrection)
    if verdict.name not in INTERACTING:
        return ""

    def beside(terms: np.ndarray) -> Significance:
        return evidence.tested_given(INTERACTION, Conditioning([terms])).best

    for position, snp in enumerate(evidence.members):
        if not correction.is_needed(snp, beside(factors.rule_without(position)).log_p):
            return f"the rule without {study.names([snp])[0]}"

    # Two pairs that share a SNP make each of the three needed. But they fit better, by Akaike's criterion.
    tested, smaller_rules = evidence.tested(INTERACTION), factors.smaller_rules()
    with_whole_pairs = np.vstack([smaller_rules, factors.whole_pairs()], dtype=np.float32)  # They are many.
    additive, of_rule = tested.refit.regression.plus(tested.refit.factors.lower_order()), tested.additions[RULE_TEST]
    for smaller in (smaller_rules, with_whole_pairs):
        directions = additive.design.new_directions(smaller[:, tested.refit.used]) * math.sqrt(study.n_samples)
        (of_smaller,) = additive.adding(directions)
        if of_smaller.ordinary(len(directions)) - of_rule.ordinary(1) >= 2 * (len(directions) - 1):
            log_p = beside(with_whole_pairs).log_p
            is_needed = all(correction.is_needed(snp, log_p) for snp in evidence.members)
            return "" if is_needed else "smaller interactions among its SNPs"
    return ""


_SMALLER = Check(EXPLAINED, "smaller interactions explain it", _smaller_interactions, dict.fromkeys(INTERACTING, NONE))


class RuleJudge:
    """This judges sets by their best rules, beside the same null model and settings as an `analysis` of pairs."""

    def __init__(self, analysis: Analysis, correction: RuleCorrection, threads: int, journal: Journal) -> None:
        self._pairs = analysis
        self._correction = correction
        self._conditions = functools.cache(self._choose_conditions)
        self._journal = journal
        settings = dataclasses.replace(analysis.settings, fdr=None)
        self._judge = Judge(
            Analysis(analysis.null, correction, settings, self._factors), threads, [_SMALLER, *CHECKS], journal
        )

    def _best_conditions(self, members: Members, study: Study) -> Sequence[int]:
        listed = self._correction.listed_rules.get(members)
        return listed or best_rules(study.trait_tables([members])).conditions[0].tolist()

    def _sufficient_conditions(self, members: Members) -> Sequence[int] | None:
        """Return the best rule of a disease's own table, if the risks clearly show it and it is all that is needed.

        By Akaike's criterion it must fit better alone than its SNPs' main effects do, also with its smaller rules.
        """
        study = self._pairs.study
        if not study.trait.is_binary or not self._hopeful([members], study):
            return None
        factors = RuleFactors(study.factors(members).each, self._best_conditions(members, study))
        own_snps = Evidence(self._pairs, members).own_conditioning_snps()
        refit = Refit(factors, self._pairs.null.association_regression(members, own_snps))
        main_effects = refit.factors.lower_order()

        def merit(terms: np.ndarray) -> float:
            (added,) = refit.regression.adding(terms)
            return added.ordinary(len(terms)) - 2 * len(terms)

        of_rule = merit(refit.factors.product())
        with_smaller_rules = np.vstack([main_effects, factors.smaller_rules()[:, refit.used]])
        is_best = all(of_rule > merit(terms) for terms in (main_effects, with_smaller_rules))
        return factors.conditions if is_best else None

    def _sufficient(self, members: Members) -> Sequence[int] | None:
        """Return the `_sufficient_conditions`, which are worked out only once."""
        return self._journal.recall(("sufficient", members), lambda: self._sufficient_conditions(members))

    def _choose_conditions(self, members: Members) -> Sequence[int]:
        """Choose on what the null model leaves, unless its main effects could have absorbed the rule."""
        return self._sufficient(members) or self._best_conditions(members, self._pairs.null.study_of_residuals)

    def _factors(self, members: Members) -> RuleFactors:
        return RuleFactors(self._pairs.study.factors(members).each, self._conditions(members))

    def _with_rules(self, findings: list[Finding]) -> list[Finding]:
        for finding in findings:
            finding.conditions = self._conditions(finding.members)
        return findings

    def _hopeful(self, sets: Sequence[Members], study: Study) -> list[Members]:
        """Return the sets whose tables in this study leave them a chance in the refit, the best first."""
        correction, log_corrected = self._correction, {}
        for _, group in itertools.groupby(sorted(sets, key=len), len):
            alike = list(group)
            tables = study.trait_tables(alike)
            best = best_rules(tables)
            at_best = correction.corrected_each(INTERACTION, log_chi2_tail(_ROOM * best.statistic, best.df), alike)
            rows = np.flatnonzero(at_best < correction.log_alpha)
            of_members = log_chi2_tail(_ROOM * member_statistics(tables[rows], best.conditions[rows]), 1)
            for row, log_p in zip(rows.tolist(), of_members.tolist(), strict=True):
                if all(map(correction.is_needed, alike[row], log_p)):
                    log_corrected[alike[row]] = round(at_best[row], 4)
        return sorted(log_corrected, key=lambda members: (log_corrected[members], members))

    def _finished(self, rules: Sequence[Finding], *, merging: bool) -> list[Finding]:
        """Test for association those rules that do not interact, but that suffice for a disease."""
        standing, failed = [], []
        for rule in rules:
            if rule.verdict.name != NONE or (not rule.is_explained and self._sufficient(rule.members)):
                standing.append(rule)
            else:
                failed.append(rule)
        return self._with_rules(self._judge.finish(standing, merging=merging) + failed)

    def in_place_of(self, findings: Sequence[Finding], listed: Sequence[Members]) -> list[Finding]:
        """Judge the rules of some listed sets. Each replaces its set's finding if it is significant, and no worse.

        A rule that was itself listed is always shown. A set of five has no other test of interaction, so its rule is
        shown unless its table is a finding.
        """
        by_set = {finding.members: finding for finding in findings}
        rules = self._judge.settle(self._judge.judge_interactions(listed), INTERACTION, merging=False)
        for rule in self._finished(rules, merging=False):
            of_table = by_set[rule.members]
            is_only_test = len(rule.members) > LARGEST_SCANNED and of_table.verdict.name == NONE
            is_better = rule.verdict.name != NONE and rule.rank < of_table.rank
            says_more = rule.verdict.name == of_table.verdict.name == JOINT
            is_asked_for = rule.members in self._correction.listed_rules
            if rule.significance.df and (is_asked_for or is_only_test or is_better or says_more):
                by_set[rule.members] = rule
        return sorted(by_set.values(), key=lambda finding: finding.rank)

    def _significant_rules(self, methods: Mapping[Members, set[str]]) -> list[Finding]:
        """Judge the grown sets that have a chance. `methods` names those that proposed each."""
        study, sets = self._pairs.study, list(methods)
        judged = judge_screened(self._judge, [], self._hopeful(sets, self._pairs.null.study_of_residuals), methods)
        if study.trait.is_binary:
            seen = {members for rule in judged for members in (rule.members, *rule.clump)}
            by_risk = self._hopeful([members for members in sets if members not in seen], study)
            del by_risk[afforded_refits(self._pairs) :]  # Strong loci side by side give the risks a chance too.
            conditions = in_threads(self._sufficient, by_risk, self._judge.refit_threads)
            judged += judge_screened(self._judge, list(itertools.compress(by_risk, list(conditions))), [], methods)
        finished = self._finished(judged, merging=True)
        return [rule for rule in finished if rule.verdict.name != NONE and not rule.is_explained]

    def among(self, findings: Sequence[Finding], proposals: Sequence[Proposal]) -> list[Finding]:
        """Add the significant rules of the grown sets to the other findings, in the place of their own subsets."""
        rules = self._significant_rules(proposers(proposals))
        kept = [*rules, *findings]
        for rule in sorted(rules, key=lambda rule: (-len(rule.members), rule.rank)):
            if rule.verdict.name != SUSPECT and any(rule is each for each in kept):
                kept = self._standing_for_subsets(rule, kept)
        # A scanned set that holds beside its own rule is more than that rule.
        scanned = {each.members for each in kept if each.conditions is None and each.verdict.name in INTERACTING}
        kept = [each for each in kept if each.conditions is None or each.members not in scanned]
        return sorted(kept, key=lambda finding: finding.rank)

    def _lies_within(self, finding: Finding, rule: Finding) -> bool:
        """Say whether each SNP of another set, which is no larger, is correlated with one of the rule's."""
        study = self._pairs.study
        if finding is rule or not 1 < len(finding.members) <= len(rule.members):
            return False
        return all(
            (study.correlations(snp, rule.members) ** 2 * study.n_samples > CORRELATED).any() for snp in finding.members
        )

    def _standing_for_subsets(self, rule: Finding, findings: Sequence[Finding]) -> list[Finding]:
        """Return the findings without those that the rule absorbs. A main effect keeps its row, as beside a pair."""
        rules, kept = [each for each in findings if each.conditions is not None], []
        for finding in findings:
            is_no_better = finding.is_explained or finding.rank[0] >= rule.rank[0]
            if is_no_better and self._lies_within(finding, rule) and not self._holds_beside(finding, rules):
                rule.absorb(set(), [each for each in (finding.members, *finding.clump) if each != rule.members])
            else:
                kept.append(finding)
        return kept

    def _holds_beside(self, finding: Finding, rules: Sequence[Finding]) -> bool:
        """Refit a set beside all the rules that it lies within, since each could leave some of the others' effect.

        A rule gives its SNPs main effects, so a pair of them must pass without the weights for those.
        """
        if finding.verdict.name == NONE:
            return False
        unweighted = dataclasses.replace(self._pairs.correction, main_effect_pairs=None)
        of_tables = dataclasses.replace(self._pairs, correction=unweighted)
        evidence = Evidence(of_tables if finding.conditions is None else self._judge.analysis, finding.members)
        terms = [self._factors(rule.members).all_terms() for rule in rules if self._lies_within(finding, rule)]
        return any(map(evidence.passes, evidence.tested_given(finding.significance.kind, Conditioning(terms)).outcomes))
