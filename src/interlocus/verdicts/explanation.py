"""What explains a set that was significant at first sight.

To be no longer significant is not to be explained: much of the evidence must go. The null model's terms are then put in
one after another, and the cause is the step that takes the most.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from interlocus.errors import some_of
from interlocus.models.null import NullModel
from interlocus.models.polygenic import NO_POLYGENIC_TERM
from interlocus.models.refit import AssociationRefit, InteractionRefit, Refit
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import Claim

_MOST_LEFT = 2 / 3  # of -ln P. Chance and a small sample's corrections seldom take more of a true finding


def _stages(evidence: Evidence) -> Iterator[tuple[str, NullModel]]:
    """The null model as it grows, with words for what each stage adds."""
    null, study = evidence.analysis.null, evidence.analysis.study
    less_relatives = dataclasses.replace(null, polygenic=NO_POLYGENIC_TERM)
    if names := [*study.covariate_terms.used, *study.names(null.user_snps)]:
        yield (
            f"the covariates ({some_of(names)})",
            dataclasses.replace(less_relatives.conditioned_on(()), ancestry_terms=()),
        )
    if null.ancestry_terms:
        yield "ancestry or the quality of the samples", less_relatives.conditioned_on(())
    if others := [snp for snp in null.conditioning_snps if snp not in evidence.members]:
        likeness = np.max([study.correlations(snp, others) ** 2 for snp in evidence.members], axis=0).round(9)
        yield f"the main effects of other SNPs, most like {study.names([others[likeness.argmax()]])[0]}", less_relatives
    if null.polygenic.covariance or null.polygenic.residuals:
        yield "relatives, or the rest of the genome", null


def _steps(evidence: Evidence, first: Claim) -> Iterator[tuple[str, float]]:
    """The statistic after each step."""
    members, test, fitted = evidence.members, first.test, evidence.fitted(first.kind)
    df = next(claim.df for claim in fitted.claims if claim.test is test)
    stages, own = list(_stages(evidence)), [snp for snps in evidence.stand_ins() for snp in snps]
    if first.kind == INTERACTION and not evidence.analysis.trait_kind.scans_plain_counts:
        stages = stages[-1:]  # the scan saw the earlier ones
    for words, null in stages:
        refit: Refit
        if first.kind == INTERACTION:
            refit = InteractionRefit(null, members, evidence.factors, with_modifiers=False)
        else:
            refit = AssociationRefit(null, members, own)
        yield words, refit.additions([test])[test].ordinary(df)
    if evidence.factors.are_uncertain and not stages:
        yield "the best guesses for uncertain genotypes", fitted.additions[test].ordinary(df)
    if stages or len(evidence.analysis.null.ancestry.scores):
        names = evidence.analysis.study.covariate_terms.used
        words = "an effect of one SNP that differs by ancestry or a covariate" + f" ({some_of(names)})" * bool(names)
        yield words, fitted.additions[test].ordinary(df)
    yield "unequal variances or outliers", (robust := fitted.additions[test].robust(df, fitted.refit.factors))
    inflation = evidence.analysis.null.inflation(members)
    yield f"relatives, who inflate the tests of unlinked pairs by {inflation:.2f}", robust / inflation


def explanation(evidence: Evidence, kind: str) -> tuple[Claim, str] | None:
    """The claim at first sight, and its cause; for a set whose refit is not significant."""
    first = evidence.at_first_sight(kind)
    if first is None or not evidence.passes(first):
        return None
    if kind != INTERACTION and not evidence.passes(evidence.if_each_adds(first, refitted=False)):
        return None
    if not (after := evidence.fitted(kind).claims[0]).log_p > _MOST_LEFT * first.log_p or evidence.passes(after):
        return None
    causes, statistics = zip(*_steps(evidence, first), strict=True)
    lows = np.fmin.accumulate([first.statistic, *statistics])
    return first, causes[int(np.diff(lows).round(6).argmin())]
