"""Hubs: SNPs that interact with the polygenic background.

A SNP with many weak partners is in no significant pair. But its effect then changes with the sum of theirs, which the
polygenic score of the other regions estimates. So each SNP is multiplied by that score (after Jannink 2007).
"""

import dataclasses
import math
import operator
from collections.abc import Sequence

import numpy as np

from interlocus.data.linkage import same_locus
from interlocus.data.sets import Members
from interlocus.models.fitting import Background
from interlocus.models.markers import in_blocks, standardised
from interlocus.models.refit import Conditioning
from interlocus.settings.search import Verdicts
from interlocus.stats.catalogue import Test
from interlocus.stats.factors import Continuous
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import CHECKS
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.checks.scale import SCALE
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import EXPLAINED, INTERACTING, NONE, SCALE_DEPENDENT, Finding, Verdict
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.leads import judge_screened

HUB_TEST = Test(
    name="hub",
    meaning="what the product of a SNP's allele count and the polygenic score adds to the two",
    given=operator.methodcaller("lower_order"),
    terms=operator.methodcaller("product"),
    df=lambda levels: int(min(levels) > 1),
    orders=(1,),
)
_MOST_SCREENED = 10_000  # the rest are proxies of these
_MOST_PAIRS = 3  # of a SNP's best, that are tried as its whole cause
_LEFT_BY_A_PAIR = 1 / 3  # of the statistic


def _screened(background: Background, snps: np.ndarray) -> np.ndarray:
    """The ln P of each SNP's score test."""
    null, statistics = background.null, np.empty(len(snps))
    scores, weights = null.regression.scores, null.regression.weights
    for region in np.unique(regions := null.ancestry.regions[snps]):
        score, rows = background.score.without([region]), np.flatnonzero(regions == region)
        score = score - np.average(score, weights=weights)
        for block in in_blocks(len(rows), null.study.n_samples):
            counts = standardised(null.study.genotypes, snps[rows[block]])
            totals = counts @ (score * scores).astype(np.float32)
            variances = np.square(counts, out=counts) @ (weights * score**2).astype(np.float32)
            statistics[rows[block]] = totals.astype(float) ** 2 / np.maximum(variances, 1e-30)
    return log_chi2_tail(statistics, 1)


def _curve_check(background: Background) -> Check:
    """A trait that is any curve of an additive one makes a hub of each SNP with a main effect."""
    whole = background.score.whole

    def finds(evidence: Evidence, verdict: Verdict) -> str:
        if verdict.name == NONE:
            return ""
        (claim,) = evidence.refitted(INTERACTION, Conditioning(terms=[whole**2, whole**3])).claims
        holds = evidence.passes(claim) or claim.statistic >= verdict.claim.statistic
        return "" if holds else f"not significant beside a cubic in the score, where P is {math.exp(claim.log_p):.2g}"

    return Check(SCALE.flag, SCALE.meaning, finds, {INTERACTION: SCALE_DEPENDENT})


def _pairs_check(findings: Sequence[Finding]) -> Check:
    """One strong partner with a main effect is part of the score, but makes no hub."""
    pairs = [each.members for each in findings if each.verdict.name in INTERACTING]

    def finds(evidence: Evidence, verdict: Verdict) -> str:
        study, (snp,) = evidence.analysis.study, evidence.members
        own = [pair for pair in pairs if same_locus(study, snp, pair).any()] if verdict.name != NONE else []
        for pair in own[:_MOST_PAIRS]:
            claims = evidence.refitted(INTERACTION, Conditioning([study.factors(pair).all_terms()])).claims
            if not any(
                evidence.passes(each) or each.statistic > _LEFT_BY_A_PAIR * verdict.claim.statistic for each in claims
            ):
                return f"the one pair {' x '.join(study.names(pair))}"
        return ""

    return Check(EXPLAINED, "one of its pairs explains it", finds, dict.fromkeys(INTERACTING, NONE))


def find_hubs(
    background: Background, snps: np.ndarray, findings: Sequence[Finding], settings: Verdicts, threads: int
) -> tuple[Analysis, list[Finding]]:
    """Among these SNPs, as a family of their own at `alpha`. `findings` are the sets' own."""
    ancestry = background.null.ancestry

    def score_for(members: Members) -> list[Continuous]:
        score = background.score.without(ancestry.regions_of(members))
        return [Continuous(score / score.std())]

    correction = Correction(settings.alpha, {1: len(snps)}, (HUB_TEST,))
    analysis = Analysis(background.null, correction, dataclasses.replace(settings, fdr=None), score_for)
    log_p = _screened(background, snps)
    ranked = [(snp,) for snp in snps[np.argsort(log_p.round(3), kind="stable")[:_MOST_SCREENED]].tolist()]
    count = int((log_p < math.log(settings.alpha / len(snps))).sum())
    judge = Judge(analysis, threads, [*CHECKS, _curve_check(background), _pairs_check(findings)])
    return analysis, judge_screened(judge, ranked[:count], ranked[count:])
