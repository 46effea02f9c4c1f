"""Hubs are SNPs that interact with the polygenic background.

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
from interlocus.execution.journal import Journal
from interlocus.execution.threads import in_threads
from interlocus.models.fitting import Background
from interlocus.models.markers import in_blocks, standardised
from interlocus.models.refit import Conditioning
from interlocus.progress import tracking
from interlocus.settings.search import Verdicts
from interlocus.stats.catalogue import Test
from interlocus.stats.factors import Continuous, Factors
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import CHECKS
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import EXPLAINED, INTERACTING, NONE, Finding, Verdict
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.leads import judge_screened

HUB_TEST = Test(
    name="hub",
    meaning="what the product of a SNP's allele count and the polygenic score adds to the two",
    given=operator.methodcaller("lower_order"),
    terms=operator.methodcaller("product"),
    df=lambda levels: int(min(levels) > 1),
    orders=(1,),
    is_product=True,
)
_MOST_SCREENED = 10_000  # Any further significant SNPs are proxies of these.
_MOST_PAIRS = 3  # So many of a SNP's best pairs are each tried as its whole cause.
_LEFT_BY_A_PAIR = 1 / 3  # A hub that keeps more of its statistic beside a pair has other partners too.
_LEFT_BY_OTHER_PAIRS = 2 / 3  # They are no part of a true hub, so one that keeps more has only fallen short by chance.


def _score_tests(background: Background, snps: np.ndarray) -> np.ndarray:
    """Return the score test of each SNP's product with the polygenic score. The SNPs must be of one region."""
    null, statistics = background.null, np.empty(len(snps))
    score = background.score.without(null.ancestry.regions_of(snps[:1]))
    score = score - np.average(score, weights=null.regression.weights)
    residuals = (score * null.regression.scores).astype(np.float32)
    weights = (score**2 * null.regression.weights).astype(np.float32)
    for block in in_blocks(len(snps), null.study.n_samples):
        counts = standardised(null.study.genotypes, snps[block])
        totals = counts @ residuals
        variances = np.square(counts, out=counts) @ weights
        statistics[block] = totals.astype(float) ** 2 / np.maximum(variances, 1e-30)
    return statistics


def _screen(background: Background, snps: np.ndarray, judge: Judge) -> np.ndarray:
    """Return the ln P of the score tests of these SNPs, which the threads take a region at a time."""
    regions, statistics = background.null.ancestry.regions[snps], np.empty(len(snps))

    def test(region: int) -> None:
        rows = regions == region
        statistics[rows] = judge.journal.recall(("region", region), lambda: _score_tests(background, snps[rows]))

    with tracking("Screening for hubs", len(set(regions))) as advance:
        for _ in in_threads(test, np.unique(regions).tolist(), judge.refit_threads):
            advance(1)
    return log_chi2_tail(statistics, 1)


def _is_lost_beside(evidence: Evidence, pairs: Sequence[Finding], enough: float) -> bool:
    """Say whether a hub is not significant beside these pairs, and has no more than `enough` of a statistic."""
    terms = [pair.factors_in(evidence.analysis.study).all_terms() for pair in pairs]
    beside = evidence.tested_given(INTERACTION, Conditioning(terms))
    return not any(evidence.passes(outcome) or outcome.statistic > enough for outcome in beside.outcomes)


def _pairs_check(findings: Sequence[Finding]) -> Check:
    """Make the check for hubs that the interacting pairs account for.

    A single partner with a main effect is part of the score, but makes no hub. And the score only adds, so where a
    strong pair does not, the score is wrong for whole families, whose other SNPs then pass for hubs.
    """
    pairs = [finding for finding in findings if finding.verdict.name in INTERACTING]

    def find_cause(evidence: Evidence, verdict: Verdict) -> str:
        if verdict.name == NONE:
            return ""
        study, (snp,) = evidence.analysis.study, evidence.members
        own_pairs = [pair for pair in pairs if same_locus(study, snp, pair.members).any()]
        statistic = verdict.significance.statistic
        for pair in own_pairs[:_MOST_PAIRS]:
            if _is_lost_beside(evidence, [pair], _LEFT_BY_A_PAIR * statistic):
                return f"the one {'pair' if len(pair.members) == 2 else 'set'} {' x '.join(study.names(pair.members))}"
        other_pairs = [pair for pair in pairs if pair not in own_pairs][:_MOST_PAIRS]
        if other_pairs and _is_lost_beside(evidence, other_pairs, _LEFT_BY_OTHER_PAIRS * statistic):
            return f"the interactions of other loci, such as {' x '.join(study.names(other_pairs[0].members))}"
        return ""

    return Check(EXPLAINED, "interacting pairs explain it", find_cause, dict.fromkeys(INTERACTING, NONE))


def hub_judge(
    background: Background, count: int, findings: Sequence[Finding], settings: Verdicts, threads: int, journal: Journal
) -> Judge:
    """Return the judge of so many SNPs as hubs, a family that has alpha to itself. `findings` are those of the sets."""
    ancestry = background.null.ancestry

    def with_score_of_other_regions(members: Members) -> Factors:
        score = background.score.without(ancestry.regions_of(members))
        return Factors([background.null.study.factor(members[0]), Continuous(score / score.std())])

    correction = Correction(settings.alpha, {1: count}, (HUB_TEST,))
    family_wise = dataclasses.replace(settings, fdr=None)
    analysis = Analysis(background.null, correction, family_wise, with_score_of_other_regions)
    return Judge(analysis, threads, [*CHECKS, _pairs_check(findings)], journal)


def find_hubs(background: Background, judge: Judge, snps: np.ndarray) -> list[Finding]:
    """Screen these SNPs, and judge the best of each locus."""
    log_p = _screen(background, snps, judge)
    ranked = [(snp,) for snp in snps[np.argsort(log_p.round(3), kind="stable")[:_MOST_SCREENED]].tolist()]
    significant = int((log_p < math.log(judge.analysis.settings.alpha / len(snps))).sum())
    return judge_screened(judge, ranked[:significant], ranked[significant:])
