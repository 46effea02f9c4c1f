"""The evidence of one set is the outcome of its tests. The scan only screened it, and its P comes from the refit."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from interlocus.data.linkage import same_locus
from interlocus.data.sets import Members
from interlocus.models.refit import NO_CONDITIONING, AssociationRefit, Conditioning, InteractionRefit, Refit
from interlocus.models.regression import Addition
from interlocus.stats.catalogue import JOINT_TEST, TableTest, Test
from interlocus.stats.rules import RULE_TEST
from interlocus.stats.tails import chi2_cut, log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT
from interlocus.verdicts.findings import Scales, Significance

NO_EVIDENCE = math.log(0.001)  # For a set that a search chose, an uncorrected P above 0.001 shows nothing.
# This is a chi-square, n times r squared. A SNP that is less correlated with another cannot owe its evidence to it.
CORRELATED = 10
_FAR_FROM_SIGNIFICANT = math.log(20)  # A larger corrected ln P is no finding at any usual false discovery rate.


class Tested(NamedTuple):
    """This is a refit with the outcome of each test. It has no outcomes if its samples allow no test."""

    refit: Refit
    additions: dict[Test, Addition]
    outcomes: list[Significance]  # the most significant first

    @property
    def best(self) -> Significance:
        """This is the most significant of the tests."""
        return self.outcomes[0]


def _best_first(outcomes: list[Significance]) -> list[Significance]:
    return sorted(outcomes, key=lambda outcome: round(outcome.log_corrected, 6))


class Evidence:
    """This runs the tests of one set, for the judge and for its checks. Each plain refit is made only once.

    `tests` are the tests of interaction that the set has, with their df. A `kind` is INTERACTION, or else the set's
    `association_kind`.
    """

    def __init__(self, analysis: Analysis, members: Members) -> None:
        self.analysis = analysis
        self.members = members
        self.factors = analysis.factors(members)
        self.tests = self._tests_for(self.factors.on(self.factors.known).levels)
        self.association_kind = JOINT if len(members) > 1 else MAIN_EFFECT
        self.scales = Scales()  # The check of scales leaves its outcome here, for the set's finding.
        self._tested: dict[str, Tested] = {}

    def _tests_for(self, genotypes: tuple[int, ...]) -> dict[Test, int]:
        """Return the tests of interaction for SNPs that show so many genotypes, each with its df."""
        tests = self.analysis.correction.interaction_tests(len(self.members))
        if tests and tests[0].df(genotypes) == 1:
            tests = tests[:1]  # With two genotypes at each SNP, every other test is the first one again.
        return {test: test.df(genotypes) for test in tests if test.df(genotypes)}

    def significance(self, kind: str, test: Test, statistic: float, df: int) -> Significance:
        """Turn a chi-square into a P value, and correct that."""
        analysis, correction = self.analysis, self.analysis.correction
        log_p = float(log_chi2_tail(statistic, df))
        # The allowance for rare genotypes is slow, and can only raise P. So it is made only where it could matter.
        if correction.corrected(kind, log_p, self.members) < max(_FAR_FROM_SIGNIFICANT, correction.threshold(kind)):
            log_p = analysis.trait_kind.log_tail(analysis.null, self.members, test, statistic, df)
        log_corrected = correction.corrected(kind, log_p, self.members)
        log_bonferroni = correction.corrected(kind, log_p, self.members, effective=False)
        return Significance(kind, test, statistic, df, log_p, log_corrected, log_bonferroni)

    def passes(self, outcome: Significance) -> bool:
        """Say whether a test is significant, family-wise."""
        return self.analysis.correction.passes(outcome.kind, outcome.log_corrected)

    def shows_nothing(self, kind: str, log_p: float) -> bool:
        """Say whether a P is no evidence at all. A listed or weighted set can be significant above `NO_EVIDENCE`."""
        if log_p <= NO_EVIDENCE:
            return False
        correction = self.analysis.correction
        return not correction.passes(kind, correction.corrected(kind, log_p, self.members))

    # Before the refit

    def in_own_table(self, kind: str) -> Significance | None:
        """Return the best test in the set's own table of genotypes, as the scan saw it."""
        null = self.analysis.null
        if kind == INTERACTION:
            study, tests = null.study_for_interaction, list(self.tests)
        else:
            study, tests = null.study_for_association, [JOINT_TEST]
        tables, outcomes = study.trait_tables([self.members]), []
        for test in tests:
            if isinstance(test, TableTest) and test is not RULE_TEST:  # A table's best rule may be another one.
                exact = test.exact(tables)
                df = int(exact.df[0])
                statistic = float(chi2_cut(float(exact.log_p[0]), df)) if df else math.nan
                outcomes.append(self.significance(kind, test, statistic, df))
        return _best_first(outcomes)[0] if outcomes else None

    # The refit

    def conditioning_snps_of_each(self) -> list[list[int]]:
        """Return the conditioning SNPs at each member's locus. One in LD with two members belongs to the closer."""
        study = self.analysis.study
        of_each: list[list[int]] = [[] for _ in self.members]
        for snp in self.analysis.null.conditioning_snps:
            if same_locus(study, snp, self.members).any():
                closest = np.abs(study.correlations(snp, self.members)).round(9).argmax()
                of_each[closest].append(snp)
        return of_each

    def own_conditioning_snps(self) -> list[int]:
        """Return the conditioning SNPs at the set's loci. They would hide its association, so that test omits them.

        Linked conditioning SNPs can each explain the other, so that their locus would vanish. The first that was
        admitted therefore stands for the locus, and as a single SNP it is tested without the later ones.
        """
        own = [snp for snps in self.conditioning_snps_of_each() for snp in snps]
        if not own or len(self.members) > 1:
            return own
        study, admitted = self.analysis.study, list(self.analysis.null.conditioning_snps)
        later = np.array([snp for snp in admitted[admitted.index(own[0]) :] if snp not in own], np.int64)
        later = later[study.chromosomes[later] == study.chromosomes[own[0]]]
        return own + later[study.correlations(own[0], later) ** 2 * study.n_samples > CORRELATED].tolist()

    def has(self, kind: str, other: Members) -> bool:
        """Say whether the refit for this kind of test has all the terms of another set already."""
        if kind == INTERACTION or len(other) > 1:
            return False
        is_left_out = other[0] in (*self.members, *self.own_conditioning_snps())
        return other[0] in self.analysis.null.conditioning_snps and not is_left_out

    def tested_given(self, kind: str, conditioning: Conditioning) -> Tested:
        """Refit the set beside the null model and this conditioning, and run its tests of one kind."""
        null, members = self.analysis.null, self.members
        refit: Refit
        if kind == INTERACTION:
            refit = InteractionRefit(null, members, self.factors, conditioning)
            tests = self._tests_for(refit.factors.levels)
        else:
            refit = AssociationRefit(null, members, self.own_conditioning_snps(), conditioning)
            joint_df = JOINT_TEST.df(refit.factors.levels)
            tests = {JOINT_TEST: joint_df} if joint_df else {}
        additions, inflation = refit.additions(list(tests)), null.inflation(members)
        outcomes = [
            self.significance(kind, test, additions[test].robust(df, refit.factors) / inflation, df)
            for test, df in tests.items()
        ]
        return Tested(refit, additions, _best_first(outcomes))

    def tested(self, kind: str) -> Tested:
        """Return the set's tests of one kind beside the null model alone. Its verdict rests on these."""
        if kind not in self._tested:
            self._tested[kind] = self.tested_given(kind, NO_CONDITIONING)
        return self._tested[kind]

    # Association

    def _log_p_of_member(self, position: int, *, refitted: bool) -> float:
        """Test what one member adds to the others, in the set's table or by a refit."""
        null = self.analysis.null
        in_table = null.study_for_association.trait_tables([self.members]).addition_test(position)
        df = int(in_table.df[0])
        if not refitted or not df:
            return float(in_table.log_p[0])
        refit = AssociationRefit(null, self.members, self.conditioning_snps_of_each()[position])
        statistic = refit.of_member(position).robust(df, refit.factors)
        return float(log_chi2_tail(statistic / null.inflation(self.members), df))

    def limited_by_weakest_member(self, joint: Significance, *, refitted: bool) -> Significance:
        """Give a joint test the P of the member that adds least to the others, if that is worse.

        Otherwise one strong SNP would make a finding of itself with any bystander.
        """
        if len(self.members) == 1:
            return joint
        positions = range(len(self.members))
        return self.limited_by_members(joint, [self._log_p_of_member(k, refitted=refitted) for k in positions])

    def limited_by_members(self, joint: Significance, log_p: ArrayLike) -> Significance:
        """Give a joint test the worst of these ln P, which are of what each member adds, if that is worse."""
        weakest = float(self.analysis.correction.corrected_for_member(log_p).max())
        return joint._replace(
            log_corrected=max(joint.log_corrected, weakest), log_bonferroni=max(joint.log_bonferroni, weakest)
        )

    def is_within_reach(self, outcome: Significance) -> bool:
        """Say whether a test is near enough to significance that a refit could matter."""
        return self.passes(outcome) or outcome.log_corrected <= _FAR_FROM_SIGNIFICANT

    def association_in_table(self) -> Significance:
        """Test the set as a whole, in its own table."""
        in_table = self.in_own_table(self.association_kind)
        assert in_table is not None
        return self.limited_by_weakest_member(in_table, refitted=False)

    def association(self) -> Significance:
        """Test the set as a whole. A set whose own table is far from significant is not refitted."""
        kind, in_table = self.association_kind, self.association_in_table()
        if not in_table.df or (kind == JOINT and not self.is_within_reach(in_table)):
            return in_table
        joint = self.tested(kind).best
        return self.limited_by_weakest_member(joint, refitted=self.is_within_reach(joint))
