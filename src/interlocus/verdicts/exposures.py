"""A SNP's effect may differ by an exposure: sex, smoking, a site, or for a hub the polygenic score. It is beta in

    trait ~ null model + A + f(e) + beta a e,

where A holds the SNP's genotype terms, a is its allele count, and f(e) is a curve in the exposure. The refit adds the
terms by which other covariates, or ancestry, could pass for that product (Keller 2014). A check then asks whether the
SNP's effect differs by another covariate instead.
"""

import dataclasses
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.linkage import same_locus
from interlocus.data.sets import Members
from interlocus.execution.journal import Journal
from interlocus.execution.threads import in_threads
from interlocus.models.markers import in_blocks, standardised
from interlocus.models.null import NullModel
from interlocus.models.refit import Conditioning
from interlocus.progress import tracking
from interlocus.settings.search import Verdicts
from interlocus.stats.catalogue import Test
from interlocus.stats.design_matrix import orthonormal_basis, spread_over
from interlocus.stats.factors import Factor, Factors
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import CHECKS
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import EXPLAINED, INTERACTING, NONE, SUSPECT, Finding, Verdict
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.leads import judge_screened


def _count_times_exposure(factors: Factors) -> np.ndarray:
    terms = factors.each[1].terms
    return factors.doses()[0] * (terms - terms.mean(1, keepdims=True))


EXPOSURE_TEST = Test(
    name="exposure",
    meaning="what the product of a SNP's allele count and an exposure adds to the two",
    given=operator.methodcaller("lower_order"),
    terms=_count_times_exposure,
    df=lambda levels: levels[1] - 1 if levels[0] > 1 else 0,
    orders=(1,),
    is_product=True,
)
MOST_SCREENED = 10_000  # Any further significant SNPs are proxies of these.
_MOST_PAIRS = 3  # So many of a SNP's best pairs are each tried as its whole cause.
_LEFT_BY_A_PAIR = 1 / 3  # A SNP that keeps more of its statistic beside a pair has other partners too.
_LEFT_BY_OTHER_PAIRS = 2 / 3  # They are no part of a true finding, so one that keeps more has fallen short by chance.

_ADDS_TO_THE_EXPOSURE = math.log(0.01)
_LEFT_BY_COVARIATES = 0.5  # of the statistic


class Exposure(NamedTuple):
    """An exposure has a null model that holds its own effect, and a factor, which may leave out a SNP's region."""

    null: NullModel
    factor_for: Callable[[Members], Factor]


def _score_tests(exposure: Exposure, snps: np.ndarray) -> np.ndarray:
    """Return the ln P of the score test of each SNP's product with the exposure. The SNPs must be of one region."""
    null, log_p = exposure.null, np.empty(len(snps))
    terms = np.vstack([np.ones(null.study.n_samples), exposure.factor_for(tuple(snps[:1].tolist())).terms])
    residuals = null.regression.scores / math.sqrt(null.regression.weights.mean())
    variances = residuals**2 if null.scale else null.regression.weights / null.regression.weights.mean()
    both = itertools.combinations_with_replacement(range(len(terms)), 2)
    one, other = np.transpose([(j, k) for j, k in both if (terms[j] * terms[k]).any()])
    by_score, by_variance = (
        (terms * residuals).astype(np.float32),
        (terms[one] * terms[other] * variances).astype(np.float32),
    )
    for block in in_blocks(len(snps), null.study.n_samples):
        counts = standardised(null.study.genotypes, snps[block])
        scores = (counts @ by_score.T).astype(float)
        information = np.zeros((len(scores), len(terms), len(terms)))
        information[:, one, other] = information[:, other, one] = np.square(counts, out=counts) @ by_variance.T
        information += np.eye(len(terms)) * (1e-5 * information[:, :1, :1] + 1e-9)
        whole = (scores * np.linalg.solve(information, scores[..., None])[..., 0]).sum(1)
        log_p[block] = log_chi2_tail((whole - scores[:, 0] ** 2 / information[:, 0, 0]).clip(0), len(terms) - 1)
    return log_p


def _screen(exposure: Exposure, snps: np.ndarray, judge: Judge) -> np.ndarray:
    """Return the ln P of the score tests of these SNPs, which the threads take a region at a time."""
    regions, log_p = exposure.null.ancestry.regions[snps], np.empty(len(snps))

    def test(region: int) -> None:
        rows = regions == region
        log_p[rows] = judge.journal.recall(("region", region), lambda: _score_tests(exposure, snps[rows]))

    with tracking("Screening SNPs", len(set(regions))) as advance:
        for _ in in_threads(test, np.unique(regions).tolist(), judge.refit_threads):
            advance(1)
    return log_p


def _is_lost_beside(evidence: Evidence, pairs: Sequence[Finding], enough: float) -> bool:
    """Say whether a SNP is not significant beside these pairs, and has no more than `enough` of a statistic."""
    terms = [pair.factors_in(evidence.analysis.study).all_terms() for pair in pairs]
    beside = evidence.tested_given(INTERACTION, Conditioning(terms))
    return not any(evidence.passes(outcome) or outcome.statistic > enough for outcome in beside.outcomes)


def _pairs_check(findings: Sequence[Finding]) -> Check:
    """Make the check for SNPs that the interacting pairs account for.

    A single partner may be part of the exposure, as it is of the polygenic score. And the null model only adds, so
    where a strong pair does not, it is wrong for whole families, whose other SNPs then seem to depend on the exposure.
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


def _other_covariate(evidence: Evidence, verdict: Verdict) -> str:
    """Say whether the SNP's effect differs by other covariates instead, which the exposure only follows.

    Those may be other forms of the exposure, such as its square. So they count only if they add to its own product.
    """
    null = evidence.analysis.null
    if verdict.name == NONE or null.exposure is None or len(null.other_covariates) == 1:
        return ""
    refit, exposure = evidence.tested(INTERACTION).refit, evidence.factors.each[1].terms
    predicted = exposure - null.other_covariates.residualised(exposure) - exposure.mean(1, keepdims=True)
    products = refit.factors.doses()[0] * orthonormal_basis(predicted)[:, refit.used] * math.sqrt(len(refit.used))
    whole = refit.regression.plus(refit.factors.lower_order(), EXPOSURE_TEST.terms(refit.factors))
    if not len(products) or not whole.log_p(products) < _ADDS_TO_THE_EXPOSURE:
        return ""
    beside = evidence.tested_given(INTERACTION, Conditioning([spread_over(refit.used, products)]))
    if any(each.statistic > _LEFT_BY_COVARIATES * verdict.significance.statistic for each in beside.outcomes):
        return ""
    if any(map(evidence.passes, beside.outcomes)):
        return ""
    return f"an effect that differs by other covariates, which go with {null.exposure.name}"


_COVARIATES = Check(EXPLAINED, "other covariates explain it", _other_covariate, dict.fromkeys(INTERACTING, SUSPECT))


def exposure_judge(
    exposure: Exposure, count: int, findings: Sequence[Finding], settings: Verdicts, threads: int, journal: Journal
) -> Judge:
    """Return the judge of so many SNPs, a family that has alpha to itself. `findings` are those of the sets."""

    def with_the_exposure(members: Members) -> Factors:
        return Factors([exposure.null.study.factor(members[0]), exposure.factor_for(members)])

    correction = Correction(settings.alpha, {1: count}, (EXPOSURE_TEST,))
    analysis = Analysis(exposure.null, correction, dataclasses.replace(settings, fdr=None), with_the_exposure)
    return Judge(analysis, threads, [*CHECKS, _COVARIATES, _pairs_check(findings)], journal)


def judge_against(exposure: Exposure, judge: Judge, snps: np.ndarray) -> list[Finding]:
    """Screen these SNPs, and judge the best of each locus."""
    log_p = _screen(exposure, snps, judge)
    ranked = [(snp,) for snp in snps[np.argsort(log_p.round(3), kind="stable")[:MOST_SCREENED]].tolist()]
    significant = int((log_p < math.log(judge.analysis.settings.alpha / len(snps))).sum())
    return judge_screened(judge, ranked[:significant], ranked[significant:])
