"""A search proposes very many sets, most of them proxies of each other. Here they become a few findings.

Two sets are in one clump if each SNP of one is in LD with its own SNP of the other, and the best of a clump is its
lead. Only leads are refitted, and only those that could matter. The sets are gone through twice: for interaction, and
then those that are left for association. A set is explained if the refit takes away much of its significance.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.linkage import Clumps
from interlocus.data.sets import Members, Proposal, proposers
from interlocus.data.study import Study
from interlocus.models.main_effects import snp_level
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks.linkage import are_surely_close
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.findings import Finding
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.triage import Triage, triage

NEXT_BEST = 20  # So many leads get a row though they are not significant, so that a user sees what came closest.
_AT_A_TIME = 10  # Leads that the scan did not find significant are refitted in such batches, until a whole one fails.
_MOST_EXPLAINED_SETS = 30_000  # Under ancestry there can be millions, and the rest are only counted.
_MOST_EXPLAINED_LEADS = 50  # These show the cause well enough, and each costs several refits.
_NEARLY_SIGNIFICANT = math.log(1000)  # A SNP with a P under 1,000 times Bonferroni's level counts as a main effect.
# In a biobank, the LD around strong loci makes hundreds of sets significant that can be no interaction. So the leads of
# each such kind get refits of only so many samples in all, though never fewer than the least number.
_AFFORDED_SAMPLES = 1 << 21
_LEAST_AFFORDED = 12
_MOST_SETS_OF_MAIN_EFFECTS = 3  # Any two main effects are associated jointly, so more such rows would say nothing.


class SearchFindings(NamedTuple):
    """These are the findings of a search, with the counts of the significant sets that got no row."""

    findings: list[Finding]
    explained_unlisted: int  # sets that the null model or LD explains so plainly that no finding stands for them
    joint_unlisted: int  # leads that are only main effects side by side


class _Clumping:
    """This keeps each lead with the sets that have joined it."""

    def __init__(self, study: Study, sets: Iterable[Members], leads: Iterable[Members] = ()) -> None:
        self.joined: dict[Members, list[Members]] = {lead: [] for lead in leads}
        self._clumps = Clumps(study, itertools.chain(*sets, *self.joined))
        for lead in self.joined:
            self._clumps.add_lead(lead)

    def new_leads(
        self, ranked: Iterable[Members], most: float = math.inf, always: Collection[Members] = ()
    ) -> Iterator[Members]:
        """Let each set in turn join a lead, or else become one and be yielded.

        Once `most` sets have become leads, only those in `always` still can. The others join a lead or are skipped.
        """
        count = 0
        for members in ranked:
            if members in self.joined:
                continue
            lead = self._clumps.lead_of(members)
            if lead:
                self.joined[lead].append(members)
                continue
            if members not in always:
                count += 1
                if count > most:
                    continue
            self._clumps.add_lead(members)
            self.joined[members] = []
            yield members

    def hand_over(self, findings: Iterable[Finding], methods: Mapping[Members, set[str]]) -> None:
        """Give each finding the sets of its clump, and the names of the methods that proposed any of them."""
        for finding in findings:
            sets = self.joined[finding.members]
            found_by = set().union(*(methods[members] for members in (finding.members, *sets)))
            finding.absorb(found_by, sets)


def afforded_refits(analysis: Analysis) -> int:
    """Return how many sets get a refit, of a kind that is seldom more than an echo of main effects."""
    return max(_AFFORDED_SAMPLES // analysis.study.n_samples, _LEAST_AFFORDED)


class _FewClose:
    """This lets only the first few leads through whose SNPs lie close together, and any `always`."""

    def __init__(self, analysis: Analysis, always: Collection[Members]) -> None:
        self._analysis = analysis
        self._always = always
        self._room = afforded_refits(analysis)

    def __call__(self, leads: Iterable[Members]) -> Iterator[Members]:
        for lead in leads:
            if lead not in self._always and are_surely_close(self._analysis, lead):
                self._room -= 1
                if self._room < 0:
                    continue
            yield lead


def _judge_until_they_fail(judge: Judge, leads: Iterator[Members], findings: list[Finding]) -> list[Finding]:
    """Refit leads down the list, until a whole batch fails. A refit can be more significant than the scan's test."""
    further: list[Finding] = []
    threshold = judge.fdr_threshold(findings)
    while batch := judge.judge_interactions(list(itertools.islice(leads, _AT_A_TIME)), threshold):
        further += batch
        threshold = judge.fdr_threshold([*findings, *further])
        if all(judge.fails(finding, threshold) for finding in batch):
            break
    return further


def judge_screened(
    judge: Judge,
    significant: Sequence[Members],
    others: Sequence[Members],
    methods: Mapping[Members, set[str]] | None = None,
) -> list[Finding]:
    """Clump and judge sets that the caller has ranked, the best first, in place of the triage.

    Every lead among `significant` is refitted, and those among `others` until a whole batch fails. Each refitted lead
    gets a finding, whatever its verdict, unless it merges with a better one. No set is tested for association. With
    the `methods` that proposed each set, a finding also gets its clump.
    """
    clumping = _Clumping(judge.analysis.study, [*significant, *others])
    few_close = _FewClose(judge.analysis, ())
    findings = judge.judge_interactions(list(few_close(clumping.new_leads(significant))))
    findings += _judge_until_they_fail(judge, few_close(clumping.new_leads(others)), findings)
    if methods:
        clumping.hand_over(findings, methods)
    return sorted(judge.settle(findings, INTERACTION), key=lambda finding: finding.rank)


class _InteractionPass(NamedTuple):
    """This is the outcome of judging a search's sets for interaction, before any is judged for association."""

    findings: list[Finding]  # They are significant, are explained, or may pass at the false discovery rate.
    failed: dict[Members, Finding]  # These leads need no second refit, should they get a row later.
    fdr_threshold: float
    explained_unlisted: int


def _seek_interactions(
    judge: Judge, ranked: Triage, methods: Mapping[Members, set[str]], reported: Collection[Members]
) -> _InteractionPass:
    """Judge the leads of the sets that interact in their own tables, and then the next best for as long as any pass."""
    clumping = _Clumping(judge.analysis.study, methods)
    few_close = _FewClose(judge.analysis, reported)
    leads = list(few_close(clumping.new_leads(ranked.interacting)))
    most_explained = min(_MOST_EXPLAINED_LEADS, afforded_refits(judge.analysis))
    leads += few_close(clumping.new_leads(ranked.explained[:_MOST_EXPLAINED_SETS], most_explained, reported))
    findings = judge.judge_interactions(leads, judge.loosest_fdr_threshold(len(leads)))
    listed = sum(1 + len(clumping.joined[lead]) for lead in leads)
    explained_unlisted = len(ranked.interacting) + len(ranked.explained) - listed

    further = _judge_until_they_fail(judge, few_close(clumping.new_leads(ranked.promising)), findings)
    threshold = judge.fdr_threshold([*findings, *further])
    failed = {each.members: each for each in further if judge.fails(each, threshold)}
    findings += [each for each in further if each.members not in failed]
    clumping.hand_over(findings, methods)
    return _InteractionPass(findings, failed, threshold, explained_unlisted)


def _only_main_effects(analysis: Analysis, leads: Sequence[Members]) -> list[Members]:
    """Return the leads of several SNPs in which each SNP has a main effect, or nearly has one."""
    own_log_p = np.fmin(analysis.study.snp_tests.log_p, analysis.null.snp_tests.log_p)
    main_effects = set(np.flatnonzero(own_log_p < snp_level(analysis.null) + _NEARLY_SIGNIFICANT).tolist())
    main_effects |= analysis.at_main_effect_loci(itertools.chain(*leads))
    return [lead for lead in leads if len(lead) > 1 and main_effects.issuperset(lead)]


def _beyond_the_afforded(analysis: Analysis, leads: Sequence[Members]) -> list[Members]:
    """Return the lesser of the leads that only echo main effects: SNPs that are linked to a locus, and close sets."""
    at_loci = analysis.at_main_effect_loci(itertools.chain(*leads))
    linked = [lead for lead in leads if len(lead) == 1 and lead[0] not in at_loci]
    close = [lead for lead in leads if are_surely_close(analysis, lead)]
    return [*linked[afforded_refits(analysis) :], *close[afforded_refits(analysis) :]]


def judge_search(
    judge: Judge, proposals: Sequence[Proposal], *, as_reported: bool, next_best: int = NEXT_BEST
) -> SearchFindings:
    """Return a finding for each significant clump of sets, for the `next_best`, and for each that a method reports.

    Few of the sets that are only main effects side by side get a row, unless a method's are wanted `as_reported`.
    """
    methods = proposers(proposals)  # Its keys are all the proposed sets, and its values the names of their methods.
    reported = {members for proposal in proposals if proposal.reports for members in proposal.sets}
    ranked = triage(judge.analysis, list(methods), judge.threads, judge.journal)
    first = _seek_interactions(judge, ranked, methods, reported)

    # The other sets are clumped anew, since the best of a clump for association is seldom the best for interaction.
    in_a_finding = {members for finding in first.findings for members in (finding.members, *finding.clump)}
    unexplained = [finding for finding in first.findings if not finding.is_explained]
    clumping = _Clumping(judge.analysis.study, methods, [finding.members for finding in unexplained])
    leads = list(clumping.new_leads(members for members in ranked.associated if members not in in_a_finding))
    left_out = set(_only_main_effects(judge.analysis, leads)[_MOST_SETS_OF_MAIN_EFFECTS:])
    left_out.update(_beyond_the_afforded(judge.analysis, [lead for lead in leads if lead not in left_out]))
    if as_reported:
        left_out -= reported
    leads = [lead for lead in leads if lead not in left_out]
    rest = (members for members in ranked.rest if members not in in_a_finding)
    leads += clumping.new_leads(rest, next_best, reported)

    # Every row has its test of interaction, so these leads are refitted for that too.
    refitted = judge.judge_interactions([lead for lead in leads if lead not in first.failed], first.fdr_threshold)
    finding_of = first.failed | {finding.members: finding for finding in refitted}
    others = [finding_of[lead] for lead in leads]
    clumping.hand_over([*unexplained, *others], methods)

    findings = judge.settle([*first.findings, *others], INTERACTION)
    joint_unlisted = sum(len(lead) > 1 for lead in left_out)
    return SearchFindings(judge.finish(findings, merging=True), first.explained_unlisted, joint_unlisted)
