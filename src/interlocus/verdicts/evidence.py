"""The tests of one set. The scan only screened it: its P comes from the refit."""

import math
from typing import NamedTuple

import numpy as np

from interlocus.data.linkage import same_locus
from interlocus.data.sets import Members
from interlocus.models.refit import NO_CONDITIONING, AssociationRefit, Conditioning, InteractionRefit, Refit
from interlocus.models.regression import Addition
from interlocus.stats.catalogue import JOINT_TEST, TableTest, Test
from interlocus.stats.tables import Outcome
from interlocus.stats.tails import chi2_cut, log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT
from interlocus.verdicts.findings import Claim, OnScale

NO_EVIDENCE = math.log(0.001)  # an uncorrected P above this, for a set that a search chose, shows nothing
_HOPELESS = math.log(20)  # a corrected P so large is no finding at any usual false discovery rate


class Fitted(NamedTuple):
    """A refit, with the claim of each test. The best is first."""

    refit: Refit
    additions: dict[Test, Addition]
    claims: list[Claim]


def _best_first(claims: list[Claim]) -> list[Claim]:
    return sorted(claims, key=lambda claim: round(claim.log_corrected, 6))


class Evidence:
    """`tests` are those of interaction that the set has, with their df."""

    def __init__(self, analysis: Analysis, members: Members) -> None:
        self.analysis, self.members = analysis, members
        self.factors = analysis.factors(members)
        self._levels = self.factors.on(self.factors.known).levels
        self.tests = self._tests_of(self._levels)
        self.association_kind = JOINT if len(members) > 1 else MAIN_EFFECT
        self.scales: list[OnScale] = []  # left here by the check of scales, for `scales.tsv`
        self._fitted: dict[str, Fitted] = {}

    def _tests_of(self, levels: tuple[int, ...]) -> dict[Test, int]:
        """With two genotypes at each SNP, every test is the first one again."""
        tests = [(test, test.df(levels)) for test in self.analysis.correction.interaction_tests(len(self.members))]
        return {test: df for test, df in tests[: 1 if tests and tests[0][1] == 1 else None] if df}

    def _claim(self, kind: str, test: Test, statistic: float, df: int) -> Claim:
        """The family's own tail can only raise P, so it is worked out only where it could matter."""
        analysis, correction, log_p = self.analysis, self.analysis.correction, float(log_chi2_tail(statistic, df))
        if correction.corrected(kind, log_p, self.members) < max(_HOPELESS, correction.bar(kind)):
            log_p = analysis.trait_kind.log_tail(analysis.null, self.members, test, statistic, df)
        corrected = (correction.corrected(kind, log_p, self.members, effective=each) for each in (True, False))
        return Claim(kind, test, statistic, df, log_p, *corrected)

    def passes(self, claim: Claim) -> bool:
        return self.analysis.correction.passes(claim.kind, claim.log_corrected)

    def shows_nothing(self, kind: str, log_p: float) -> bool:
        """Listed or weighted sets can be significant at a P above NO_EVIDENCE."""
        correction = self.analysis.correction
        return not log_p <= NO_EVIDENCE and not correction.passes(kind, correction.corrected(kind, log_p, self.members))

    # The screen

    def _of_table(self, kind: str, test: Test, outcome: Outcome) -> Claim:
        df, log_p = int(outcome.df[0]), float(outcome.log_p[0])
        return self._claim(kind, test, float(chi2_cut(log_p, df)) if df else math.nan, df)

    def at_first_sight(self, kind: str) -> Claim | None:
        """The best test in the set's own table, as the scan saw it."""
        null = self.analysis.null
        tables = (null.study_for_interaction if kind == INTERACTION else null.study_for_association).trait_tables(
            [self.members]
        )
        tests = self.tests if kind == INTERACTION else [JOINT_TEST]
        claims = [self._of_table(kind, test, test.exact(tables)) for test in tests if isinstance(test, TableTest)]
        return _best_first(claims)[0] if claims else None

    # The refit

    def stand_ins(self) -> list[list[int]]:
        """For each member, the conditioning SNPs of its locus. One in LD with two members belongs to the closer."""
        study, stand_ins = self.analysis.study, {snp: list[int]() for snp in self.members}
        for snp in self.analysis.null.conditioning_snps:
            if same_locus(study, snp, self.members).any():
                stand_ins[self.members[np.abs(study.correlations(snp, self.members)).round(9).argmax()]].append(snp)
        return list(stand_ins.values())

    def refitted(self, kind: str, conditions: Conditioning) -> Fitted:
        """There are no claims if the samples that are left allow no test."""
        null, members = self.analysis.null, self.members
        refit: Refit
        if kind == INTERACTION:
            refit = InteractionRefit(null, members, self.factors, conditions)
            tests = self._tests_of(refit.factors.levels)
        else:
            refit = AssociationRefit(null, members, [snp for own in self.stand_ins() for snp in own], conditions)
            tests = {JOINT_TEST: df} if (df := JOINT_TEST.df(refit.factors.levels)) else {}
        additions, inflation = refit.additions(list(tests)), null.inflation(members)
        claims = [
            self._claim(kind, test, additions[test].robust(df, refit.factors) / inflation, df)
            for test, df in tests.items()
        ]
        return Fitted(refit, additions, _best_first(claims))

    def fitted(self, kind: str) -> Fitted:
        if kind not in self._fitted:
            self._fitted[kind] = self.refitted(kind, NO_CONDITIONING)
        return self._fitted[kind]

    # Association

    def _log_p_of_member(self, position: int, *, refitted: bool) -> float:
        null = self.analysis.null
        outcome = null.study_for_association.trait_tables([self.members]).addition_test(position)
        if not refitted or not (df := int(outcome.df[0])):
            return float(outcome.log_p[0])
        refit = AssociationRefit(null, self.members, self.stand_ins()[position])
        statistic = refit.of_member(position).robust(df, refit.factors)
        return float(log_chi2_tail(statistic / null.inflation(self.members), df))

    def if_each_adds(self, claim: Claim, *, refitted: bool) -> Claim:
        """The claim of association, with the P of the member that adds least to the others if that is worse."""
        if len(self.members) == 1:
            return claim
        log_p = [self._log_p_of_member(position, refitted=refitted) for position in range(len(self.members))]
        worst = float(self.analysis.correction.of_addition(log_p).max())
        return claim._replace(
            log_corrected=max(claim.log_corrected, worst), log_bonferroni=max(claim.log_bonferroni, worst)
        )

    def association(self) -> Claim:
        """A set whose table leaves it no hope is not refitted."""
        first = self.at_first_sight(kind := self.association_kind)
        assert first is not None
        first = self.if_each_adds(first, refitted=False)
        if not first.df or (kind == JOINT and not self.passes(first) and first.log_corrected > _HOPELESS):
            return first
        (whole,) = self.fitted(kind).claims
        return self.if_each_adds(whole, refitted=self.passes(whole) or whole.log_corrected <= _HOPELESS)
