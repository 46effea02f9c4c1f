"""This stage refits and checks the sets that were proposed, and gives each its verdict.

First it settles the trait's own thresholds, by resampling if that is asked for, and by weights for main effects.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from interlocus.data.sets import Members, Proposal
from interlocus.data.study import Study
from interlocus.execution.checkpoints import Checkpoint
from interlocus.execution.journal import Journal
from interlocus.execution.workers import Workers
from interlocus.models.main_effects import locus_weights
from interlocus.models.null import NullModel
from interlocus.models.pair_estimates import PairEstimates
from interlocus.pipeline.focus import Focus
from interlocus.pipeline.plan import OneTrait, Plan, SearchPlan
from interlocus.pipeline.searches import search_rules, weighted_pairs
from interlocus.results.jobs import job_of_permutations
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.shortlist import make_shortlist
from interlocus.settings.search import SearchSettings, Verdicts
from interlocus.stats.rules import RULE_TEST
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.findings import Finding
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.leads import NEXT_BEST, judge_search
from interlocus.verdicts.listed import ListCorrection, ListJudge
from interlocus.verdicts.resampling import RepeatableSearch, null_minima
from interlocus.verdicts.rule_correction import RULE_SHARE, correction_of_list, correction_of_search
from interlocus.verdicts.rules import RuleJudge

# A resampled study's least corrected P is all but never this many times alpha, so no weighted pair beyond it is sought.
_RESAMPLED_ROOM = 200


def judge_proposals(
    plan: SearchPlan[SearchSettings],
    trait: OneTrait,
    null: NullModel,
    proposals: Sequence[Proposal],
    shortlist: Sequence[Members] | None,
    next_best: int = NEXT_BEST,
    grown: Sequence[Proposal] = (),
) -> tuple[Analysis, list[Finding]]:
    """Judge the methods' proposals and the scan's `shortlist`. Without one, the proposals are judged as they are.

    The `grown` sets are judged by their rules.

    Return what the sets were judged against, and the findings. The `next_best` other sets get a row too.
    """
    focus = plan.focus
    provenance = trait.provenance
    singles = focus.keeping([(snp,) for snp in range(null.study.n_snps)])
    focal_singles = singles if focus.focal_count else []

    search = _WholeSearch(singles, plan.correction, focus, plan.settings, plan.workers.for_one_task())
    correction = resampled(plan, trait, null, plan.correction, search, focal_singles)
    with provenance.stage("weights"):
        correction = _weighted_by_main_effects(correction, null, focus, plan.settings)
        scanned = list(focal_singles)
        if shortlist is not None:
            weighted = weighted_pairs(null.study_for_interaction, correction, Workers(plan.workers.threads))
            scanned = [*shortlist, *weighted, *focal_singles]

    proposals = [*proposals, Proposal("scan", scanned)]
    proposals = [dataclasses.replace(proposal, sets=focus.keeping(proposal.sets)) for proposal in proposals]
    if plan.grows:
        correction = _leaving_a_share_to_rules(correction, correction.sets)
    analysis = Analysis(null, correction, plan.settings)
    with trait.saved_stage("verdicts") as journal:
        judge = Judge(analysis, plan.workers.threads, journal=journal)
        judged = judge_search(judge, proposals, as_reported=shortlist is None, next_best=next_best)
    findings = judged.findings
    if grown:
        with trait.saved_stage("rules") as journal:
            findings = _with_grown_sets(plan, analysis, findings, grown, journal)
        provenance.record.search.grown_to = min(plan.settings.max_order, null.study.n_snps)

    provenance.record.search.explained_unlisted = judged.explained_unlisted
    provenance.record.search.joint_unlisted = judged.joint_unlisted
    main_effect_pairs = correction.main_effect_pairs
    provenance.record.correction.weighted_loci = len(main_effect_pairs.loci) if main_effect_pairs else 0
    return analysis, findings


def _leaving_a_share_to_rules(correction: Correction, sizes: Iterable[int]) -> Correction:
    return dataclasses.replace(correction, left_by_rules=dict.fromkeys(sizes, 1 - RULE_SHARE))


def _with_grown_sets(
    plan: SearchPlan[SearchSettings],
    analysis: Analysis,
    findings: Sequence[Finding],
    grown: Sequence[Proposal],
    journal: Journal,
) -> list[Finding]:
    settings, is_weighted = plan.settings, plan.settings.weights == "main-effects"
    correction = correction_of_search(
        analysis.null, settings.level, settings.max_order, plan.focus.focal_count, by_main_effects=is_weighted
    )
    return RuleJudge(analysis, correction, plan.workers.threads, journal).among(findings, grown)


def judge_listed_sets(
    plan: Plan[Verdicts],
    trait: OneTrait,
    null: NullModel,
    sets: Sequence[Members],
    rules: Mapping[Members, Sequence[int]],
    listed: ListCorrection,
    pairs: np.ndarray,
    estimates: PairEstimates,
) -> tuple[Analysis, list[Finding]]:
    """Judge sets that were chosen beforehand. Return what they were judged against, and a finding for each.

    A set that is listed with the conditions of its rule is judged by those. Any other of three or more is judged by its
    table and by its best rule, and gets the better verdict. The `estimates` are of the `pairs` among the sets.
    """
    singles = [members for members in sets if len(members) == 1]
    larger = [members for members in sets if len(members) > 1]
    correction = resampled(plan, trait, null, listed, _ListedSearch(singles, larger, listed), sets)
    with_rules = [] if plan.settings.permutations else [members for members in sets if len(members) in RULE_TEST.orders]
    if with_rules:
        correction = _leaving_a_share_to_rules(correction, RULE_TEST.orders)
    analysis = Analysis(null, correction, plan.settings)
    with trait.saved_stage("verdicts") as journal:
        findings = ListJudge(analysis, plan.workers.threads, journal, pairs, estimates).listed(sets)
    if with_rules:
        with trait.saved_stage("rules") as journal:
            count = max(listed.count_for(INTERACTION, members) for members in with_rules)
            of_rules = correction_of_list(null, correction.alpha, count, rules)
            findings = RuleJudge(analysis, of_rules, plan.workers.threads, journal).in_place_of(findings, with_rules)
    for finding in findings:
        finding.found_by = {"listed"}
    return analysis, findings


def resampled(
    plan: Plan[Verdicts],
    trait: OneTrait,
    null: NullModel,
    correction: Correction,
    search: RepeatableSearch,
    listed: Sequence[Members],
) -> Correction:
    """Return the correction with the thresholds of `--permutations`, or unchanged without that option.

    `listed` are the sets that the user named.
    """
    if not plan.settings.permutations:
        return correction
    with trait.provenance.stage("resampling"):
        checkpoint = None
        if trait.checkpoints:
            job = job_of_permutations(null, correction, listed, plan.settings)
            checkpoint = Checkpoint(trait.checkpoints, "permutations", job)
        minima = null_minima(null, correction, search, plan.settings, plan.workers, checkpoint)
    return dataclasses.replace(correction, null_minima=minima)


def _weighted_by_main_effects(
    correction: Correction, null: NullModel, focus: Focus, settings: SearchSettings
) -> Correction:
    loci = locus_weights(null) if settings.weights == "main-effects" else {}
    return correction.with_main_effect_weights(null.study, loci, focus.focal)


@dataclasses.dataclass(frozen=True)
class _WholeSearch:
    """This repeats the scan of `run` or `detect` in a resampled study. It is sent to Dask, so it holds no study."""

    singles: Sequence[Members]
    correction: Correction
    focus: Focus
    settings: SearchSettings
    workers: Workers

    def associated(self, study: Study) -> Sequence[Members]:
        keep = {size: {"joint": KeepRule(1)} for size in range(2, self.settings.order + 1)}
        return make_shortlist(study, keep, self.workers, focal=self.focus.focal).best()

    def interacting(self, null: NullModel) -> tuple[Sequence[Members], Correction]:
        study = null.study_for_interaction
        weighted = _weighted_by_main_effects(self.correction, null, self.focus, self.settings)
        keep = {}
        for size, rules in search_rules(study, self.correction, self.settings, room=1).items():
            keep[size] = {test.name: rules[test.name] for test in self.correction.interaction_tests(size)}
        best = make_shortlist(study, keep, self.workers, focal=self.focus.focal).best()
        sets = {*best, *weighted_pairs(study, weighted, self.workers, _RESAMPLED_ROOM)}
        return self.focus.keeping(sets), weighted


@dataclasses.dataclass(frozen=True)
class _ListedSearch:
    """In `test`, every resampled study has the same sets to choose from."""

    singles: Sequence[Members]
    larger: Sequence[Members]
    correction: Correction

    def associated(self, study: Study) -> Sequence[Members]:
        return self.larger

    def interacting(self, null: NullModel) -> tuple[Sequence[Members], Correction]:
        return self.larger, self.correction
