"""This module says what explains a set that was significant in its own table, and is not after the refit.

To be no longer significant is not to be explained: much of the evidence must go. The null model's terms are then put in
one after another, and the cause is the step that takes the most.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from interlocus.errors import some_of
from interlocus.models.null import NullModel
from interlocus.models.refit import AssociationRefit, InteractionRefit, Refit
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import Significance

_MOST_LEFT = 2 / 3  # of -ln P. Chance and a small sample's corrections seldom take more of a true finding.


class Explanation(NamedTuple):
    """An explanation has the test as it was before the refit, and in words what took its evidence."""

    before: Significance
    cause: str


def _growing_models(evidence: Evidence) -> Iterator[tuple[str, NullModel]]:
    """Yield the null model as it grows from the covariates, with words for what each stage adds."""
    null, study = evidence.analysis.null, evidence.analysis.study
    with_covariates, with_ancestry, with_loci = evidence.analysis.simpler_models
    covariates = [*study.covariate_terms.used, *study.names(null.user_snps)]
    if covariates:
        yield f"the covariates ({some_of(covariates)})", with_covariates
    if null.ancestry_terms:
        yield "ancestry or the quality of the samples", with_ancestry
    others = [snp for snp in null.conditioning_snps if snp not in evidence.members]
    if others:
        r2 = np.max([study.correlations(snp, others) ** 2 for snp in evidence.members], axis=0).round(9)
        (closest,) = study.names([others[r2.argmax()]])
        yield f"the main effects of other SNPs, most like {closest}", with_loci
    if null.polygenic.covariance or null.polygenic.residuals:
        yield "relatives, or the rest of the genome", null


def _steps(evidence: Evidence, before: Significance) -> Iterator[tuple[str, float]]:
    """Yield each step from the set's own table to its refit, in words and with the chi-square that it leaves."""
    analysis, members, test = evidence.analysis, evidence.members, before.test
    tested = evidence.tested(before.kind)
    df = next(outcome.df for outcome in tested.outcomes if outcome.test is test)
    models = list(_growing_models(evidence))
    if before.kind == INTERACTION and not analysis.trait_kind.scans_plain_counts:
        models = models[-1:]  # A scan of residuals has allowed for the earlier ones.
    if models and analysis.trait_kind.scans_plain_counts:
        # The first of the models would be blamed for any difference between the scan's test and the refit's.
        unadjusted = Refit(evidence.factors, analysis.null.unadjusted).additions([test])[test]
        yield "the refit's test, which is more exact than the scan's", unadjusted.ordinary(df)
    for words, null in models:
        if before.kind == INTERACTION:
            additions = InteractionRefit(null, members, evidence.factors, with_modifiers=False).additions([test])
        elif null is analysis.null:
            additions = tested.additions
        else:
            additions = AssociationRefit(null, members, evidence.own_conditioning_snps()).additions([test])
        yield words, additions[test].ordinary(df)

    ordinary = tested.additions[test].ordinary(df)
    if evidence.factors.are_uncertain and not models:
        yield "the best guesses for uncertain genotypes", ordinary
    if models or len(analysis.null.ancestry.scores):
        covariates = analysis.study.covariate_terms.used
        which = f" ({some_of(covariates)})" if covariates else ""
        yield f"an effect of one SNP that differs by ancestry or a covariate{which}", ordinary
    robust = tested.additions[test].robust(df, tested.refit.factors)
    yield "unequal variances or outliers", robust
    inflation = analysis.null.inflation(members)
    yield f"relatives, who inflate the tests of unlinked pairs by {inflation:.2f}", robust / inflation


def explain(evidence: Evidence, kind: str) -> Explanation | None:
    """Say what took the set's evidence of one kind. Return None if it had none, or has kept much of it."""
    before = evidence.in_own_table(kind)
    if before is None or not evidence.passes(before):
        return None
    if kind != INTERACTION and not evidence.passes(evidence.limited_by_weakest_member(before, refitted=False)):
        return None
    after = evidence.tested(kind).best
    has_lost_much = after.log_p > _MOST_LEFT * before.log_p
    if not has_lost_much or evidence.passes(after):
        return None
    causes, statistics = zip(*_steps(evidence, before), strict=True)
    lowest_so_far = np.fmin.accumulate([before.statistic, *statistics])
    largest_fall = int(np.diff(lowest_so_far).round(6).argmin())
    return Explanation(before, causes[largest_fall])
