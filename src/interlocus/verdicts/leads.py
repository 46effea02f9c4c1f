"""From the many sets that a search proposes to its findings: clump them, and judge the leads that could matter."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.linkage import Clumps
from interlocus.data.sets import Members, Proposal, proposers
from interlocus.data.study import Study
from interlocus.models.main_effects import snp_level
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.findings import NONE, Finding
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.triage import sort_into_tiers

UNPROVEN = 20  # locus sets that are reported though they are not significant
_AT_A_TIME = 10  # leads that are refitted beyond those that the screen passes, until so many in a row fail
_MOST_CLUMPED, _MOST_EXPLAINED = 30_000, 50  # of the plainly explained: sets that are clumped, and leads that get a row
_NEARLY = math.log(1000)  # a SNP whose own P is so near the level owes little of it to a partner
_MOST_OF_MAIN_EFFECTS = 3  # joint sets. Any two main effects make one, so more would say nothing


class Search(NamedTuple):
    findings: list[Finding]
    explained_unlisted: int  # significant sets that were so plainly explained that no finding stands for them
    joint_unlisted: int  # locus sets that are only main effects side by side


class _Clumping:
    """Each lead, with the sets that have joined it."""

    def __init__(self, study: Study, sets: Iterable[Members], leads: Iterable[Members] = ()) -> None:
        self.joined: dict[Members, list[Members]] = {lead: [] for lead in leads}
        self._clumps = Clumps(study, itertools.chain(*sets, *self.joined))
        for lead in self.joined:
            self._clumps.add_lead(lead)

    def leads(
        self, ranked: Iterable[Members], may_lead: Callable[[Members], bool] = lambda _: True
    ) -> Iterator[Members]:
        """Each set joins a lead or, if it may, becomes one."""
        for members in ranked:
            if members in self.joined:
                continue
            if lead := self._clumps.lead_of(members):
                self.joined[lead].append(members)
            elif may_lead(members):
                self._clumps.add_lead(members)
                self.joined[members] = []
                yield members


def _at_most(count: int, always: Collection[Members]) -> Callable[[Members], bool]:
    others = itertools.count()
    return lambda members: members in always or next(others) < count


def _down_the_list(judge: Judge, leads: Iterator[Members], findings: list[Finding]) -> list[Finding]:
    """A refit can be better than its screen, by an amount that each study must show."""
    further, bar = list[Finding](), judge.fdr_bar(findings)
    while batch := judge.as_interactions(list(itertools.islice(leads, _AT_A_TIME)), bar):
        further += batch
        bar = judge.fdr_bar([*findings, *further])
        if all(each.verdict.name == NONE and judge.log_expected(each.claim) > bar for each in batch):
            break
    return further


def judge_screened(judge: Judge, significant: Sequence[Members], others: Sequence[Members]) -> list[Finding]:
    """The interactions among sets that a screen of their own has ranked, and the next best."""
    clumping = _Clumping(judge.analysis.study, [*significant, *others])
    findings = judge.as_interactions(list(clumping.leads(significant)))
    findings += _down_the_list(judge, clumping.leads(others), findings)
    return sorted(judge.settled(findings, INTERACTION), key=lambda finding: finding.rank)


def _absorb(findings: Iterable[Finding], clumping: _Clumping, methods: Mapping[Members, set[str]]) -> None:
    for finding in findings:
        sets = clumping.joined[finding.members]
        finding.absorb(set().union(*(methods[members] for members in (finding.members, *sets))), sets)


def judge_search(judge: Judge, proposals: Sequence[Proposal], *, as_reported: bool, unproven: int = UNPROVEN) -> Search:
    """A finding for each significant locus set, for the next best, and for each set that a method reports.

    Few of the joint sets that are only main effects side by side get a row, unless they are wanted `as_reported`.
    """
    methods, study = proposers(proposals), judge.analysis.study
    always = {members for proposal in proposals if proposal.reports for members in proposal.sets}
    tiers = sort_into_tiers(judge.analysis, list(methods), judge.threads)

    clumping = _Clumping(study, methods)
    explained = clumping.leads(tiers.explained[:_MOST_CLUMPED], _at_most(_MOST_EXPLAINED, always))
    findings = judge.as_interactions(
        leads := [*clumping.leads(tiers.interacting), *explained], judge.bar_among(len(leads))
    )
    unlisted = len(tiers.interacting) + len(tiers.explained) - sum(1 + len(sets) for sets in clumping.joined.values())
    further = _down_the_list(judge, clumping.leads(tiers.promising), findings)
    bar = judge.fdr_bar([*findings, *further])
    refitted = {
        each.members: each for each in further if each.verdict.name == NONE and judge.log_expected(each.claim) > bar
    }
    findings += [each for each in further if each.members not in refitted]
    _absorb(findings, clumping, methods)

    # The other sets are clumped anew, since the best of a locus set for association is seldom that for interaction.
    placed = {members for each in findings for members in (each.members, *each.clump)}
    standing = [each for each in findings if not each.is_explained]
    clumping = _Clumping(study, methods, (each.members for each in standing))
    associated, rest = (
        [members for members in tier if members not in placed] for tier in (tiers.associated, tiers.rest)
    )
    leads = list(clumping.leads(associated))
    main_effects = judge.analysis.at_main_effect_loci(itertools.chain(*leads))
    own_log_p = np.fmin(study.snp_tests.log_p, judge.analysis.null.snp_tests.log_p)
    main_effects |= set(np.flatnonzero(own_log_p < snp_level(judge.analysis.null) + _NEARLY).tolist())
    side_by_side = [lead for lead in leads if len(lead) > 1 and all(snp in main_effects for snp in lead)]
    left_out = {lead for lead in side_by_side[_MOST_OF_MAIN_EFFECTS:] if not (as_reported and lead in always)}
    leads = [lead for lead in leads if lead not in left_out] + list(clumping.leads(rest, _at_most(unproven, always)))
    refitted |= {
        each.members: each for each in judge.as_interactions([lead for lead in leads if lead not in refitted], bar)
    }
    others = [refitted[lead] for lead in leads]
    _absorb([*standing, *others], clumping, methods)
    findings = judge.settled([*findings, *others], INTERACTION)
    return Search(judge.with_associations(findings, merging=True), unlisted, len(left_out))
