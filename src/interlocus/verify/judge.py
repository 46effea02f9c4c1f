"""From the sets that methods propose to findings: clump, refit the leads, and clump again."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from interlocus.progress import tracking
from interlocus.threads import in_threads
from interlocus.verify.background import Background
from interlocus.verify.correction import INTERACTION, JOINT, MAIN_EFFECT, Correction
from interlocus.verify.evidence import FLAGS, NONE, Evidence, Finding
from interlocus.verify.linkage import Members, clump
from interlocus.verify.set_table import count_statistics, snp_columns, with_p

Proposals = Mapping[Members, set[str]]  # each set, with the methods that proposed it
_MOST_GIVEN = 10  # better leads in one refit


class Judge:
    def __init__(self, background: Background, correction: Correction, threads: int) -> None:
        self.background, self.correction, self.threads = background, correction, threads
        self.study = background.study

    def each(self, proposals: Proposals) -> list[Finding]:
        """A finding for every set, in the order given."""
        findings = []
        with tracking("Refitting sets", len(proposals)) as advance:
            for finding in in_threads(lambda members: self._evidence(members).finding(), proposals, self.threads):
                finding.found_by = set(proposals[finding.members])
                findings.append(finding)
                advance(1)
        return findings

    def clumped(self, proposals: Proposals, *, unproven: int, always: Sequence[Members] = ()) -> list[Finding]:
        """A finding for each significant locus set, for the `unproven` next best, and for the sets in `always`."""
        interacting, associated, rest = self._ranked(list(proposals))
        findings = self._merged(self._leads(proposals, interacting, []))
        standing = [finding for finding in findings if "explained" not in finding.flags]
        others = self._leads(proposals, associated + rest, standing, {*associated, *always}, unproven)
        findings += self._merged([finding for finding in others if finding.kind != MAIN_EFFECT], standing)
        findings += self._merged([finding for finding in others if finding.kind == MAIN_EFFECT])
        return sorted(findings, key=lambda finding: finding.rank)

    def least_interaction(self, ranked: Sequence[Members]) -> float:
        """The least `log_interaction` of sets of one size that come best first. A refit never lowers a P, so few need one."""
        least = np.inf
        for members, log_p in zip(ranked, count_statistics(self.study, ranked)["log_p_interaction"], strict=True):
            if self.correction.bonferroni(log_p, len(members)) >= least:
                break
            least = min(least, self._evidence(members).finding().log_interaction)
        return least

    def _evidence(self, members: Members) -> Evidence:
        return Evidence(self.background, self.correction, members)

    def _ranked(self, sets: list[Members]) -> tuple[list[Members], list[Members], list[Members]]:
        """The sets that interact before any refit, those that are associated, and the rest; each best first."""
        correction, table = self.correction, count_statistics(self.study, sets)
        groups: tuple[list[tuple[float, Members]], ...] = ([], [], [])
        columns = (table[f"log_p_{test}"].tolist() for test in ("interaction", "joint", "adds"))
        for members, *log_p in zip(sets, *columns, strict=True):
            interaction, joint = (correction.bonferroni(value, len(members)) for value in log_p[:2])
            kind, adds = (JOINT, correction.bonferroni(log_p[2], 1)) if len(members) > 1 else (MAIN_EFFECT, -np.inf)
            if correction.passes(INTERACTION, interaction):
                groups[0].append((round(interaction, 4), members))
            elif correction.passes(kind, joint) and adds <= correction.log_alpha:
                groups[1].append((round(joint, 4), members))
            else:
                groups[2].append((round(min(interaction, max(joint, adds)), 4), members))
        interacting, associated, rest = ([members for _, members in sorted(group)] for group in groups)
        return interacting, associated, rest

    def _leads(
        self,
        proposals: Proposals,
        ranked: list[Members],
        better: list[Finding],
        wanted: set[Members] | None = None,
        spare: int = 0,
    ) -> list[Finding]:
        """Clump the sets, into the `better` findings where they match, and judge the new leads.

        If `wanted` is given, only the clumps that hold such a set are judged, and `spare` others.
        """
        sets = [finding.members for finding in better] + ranked
        clumps: dict[Members, list[Members]] = {}
        for members, lead in zip(ranked, clump(self.study, sets)[len(better) :], strict=True):
            clumps.setdefault(sets[lead], []).append(members)
        old = {finding.members: finding for finding in better}
        new = [lead for lead in clumps if lead not in old]
        unwanted = set([lead for lead in new if wanted is not None and wanted.isdisjoint(clumps[lead])][spare:])
        findings = self.each({lead: proposals[lead] for lead in new if lead not in unwanted})
        for finding in (*better, *findings):
            for members in clumps.get(finding.members, ()):
                finding.absorb(proposals[members], members != finding.members)
        return findings

    def _merged(self, findings: list[Finding], better: Sequence[Finding] = ()) -> list[Finding]:
        """The second clumping: a lead that is not significant beside better leads joins the one most like it."""
        standing, kept = list(better), []
        for finding in sorted(findings, key=lambda finding: (round(finding.log_bonferroni, 3), finding.members)):
            if finding.verdict != NONE and "explained" not in finding.flags:
                rivals = sorted(standing, key=lambda other: -self._likeness(finding.members, other.members))[
                    :_MOST_GIVEN
                ]
                if rivals and not self._evidence(finding.members).holds_given(
                    finding.kind, [rival.members for rival in rivals]
                ):
                    rivals[0].absorb(finding.found_by, finding.clump_size)
                    continue
                standing.append(finding)
            kept.append(finding)
        return kept

    def _likeness(self, members: Members, other: Members) -> float:
        return round(sum((self.study.correlations(snp, other) ** 2).max() for snp in members), 9)

    def table(self, findings: Sequence[Finding]) -> pd.DataFrame:
        """The findings as the rows of `sets.tsv`."""
        sets = [finding.members for finding in findings]
        table = snp_columns(self.study, sets).join(count_statistics(self.study, sets).drop(columns="log_p_adds"))
        table["log_p_conditional"] = [finding.log_p_conditional for finding in findings]
        table["log_p_adjusted"] = [
            self.correction.adjusted(finding.kind, finding.log_bonferroni) for finding in findings
        ]
        table[["odds_ratio", "ci_low", "ci_high"]] = np.array([finding.odds_ratio for finding in findings]).reshape(
            -1, 3
        )
        table["verdict"] = [finding.verdict for finding in findings]
        table["flags"] = [",".join(flag for flag in FLAGS if flag in finding.flags) for finding in findings]
        table["found_by"] = [",".join(sorted(finding.found_by)) for finding in findings]
        table["clump_size"] = [finding.clump_size for finding in findings]
        if self.correction.null_minima:
            table["log_p_bonferroni"] = [min(finding.log_bonferroni, 0.0) for finding in findings]
        return with_p(table)
