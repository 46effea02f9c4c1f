"""An interaction that a usual change of scale removes."""

import math

import numpy as np

from interlocus.models.refit import NO_CONDITIONING, Conditioning, Refit
from interlocus.models.trait_kind import Scale
from interlocus.stats.design_matrix import Design
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import EXPLAINED, NONE, SCALE_DEPENDENT, Claim, OnScale, Verdict

_MOST_LEFT = 0.5  # of the interaction's share in the set's signal. A scale that leaves more has only lost power
_LEAST_FROM_OTHERS = 0.5  # of the score's variance. A set that is most of the score would explain itself by its curve
_CLEAR_CURVE = 30  # a chi-square of 1 df


def _on(scale: Scale, own: Scale, claims: list[Claim], evidence: Evidence) -> OnScale:
    """The scales are fitted more simply than the refit. So each gives the share that it leaves of the refit's test."""
    power, log_p, shrinks = min(scale.signal / max(own.signal, 1e-9), 1), [], []
    for claim in claims:
        statistic = claim.statistic * scale.statistics[claim.test] / max(own.statistics[claim.test], 1e-9)
        log_p.append(float(log_chi2_tail(statistic, claim.df)))
        shrinks.append(statistic - claim.df < _MOST_LEFT * power * (claim.statistic - claim.df))
    return OnScale(
        scale.name, scale.parameter, min(log_p), all(shrinks) and evidence.shows_nothing(INTERACTION, min(log_p))
    )


def _other_loci_follow_a_curve(evidence: Evidence) -> bool:
    null = evidence.analysis.null
    if len(null.conditioning_snps) <= len(evidence.members):
        return False
    plain = Refit(evidence.factors, null.regression_on(null.design(evidence.members)), NO_CONDITIONING)
    own = plain.factors.lower_order()
    others = Design.of(np.ones((1, own.shape[1])), own).residualised(evidence.analysis.main_effect_score[plain.used])
    if others.var() < _LEAST_FROM_OTHERS:
        return False
    return plain.regression.plus(own).adding(others[None] ** 2)[0].ordinary(1) > _CLEAR_CURVE


def _curve_of_all_loci(evidence: Evidence, verdict: Verdict) -> str:
    """A slight bend of a polygenic trait lifts every pair of main effects a little (Tukey 1949).

    In a biobank, chance then carries a few of them over the threshold, and their chance part stays on any scale. A
    curve that no usual scale straightens is no artefact of the measurement, and its pairs do interact.
    """
    if verdict.name != INTERACTION or len(evidence.members) < 2 or not _other_loci_follow_a_curve(evidence):
        return ""
    if evidence.analysis.least_curve > _CLEAR_CURVE:
        return ""
    score = evidence.analysis.main_effect_score
    claims = evidence.refitted(INTERACTION, Conditioning([score**2, score**3])).claims
    if not claims or evidence.passes(claims[0]) or not claims[0].log_p > verdict.claim.log_p:
        return ""
    return f"not significant beside the curve that all main effects follow, where P is {math.exp(claims[0].log_p):.2g}"


def _additive_scale(evidence: Evidence, verdict: Verdict) -> str:
    if verdict.name == NONE or verdict.claim.kind != INTERACTION or EXPLAINED in verdict.flags:
        return ""
    analysis, (refit, _, (best, *others)) = evidence.analysis, evidence.fitted(INTERACTION)
    claims = [best, *filter(evidence.passes, others)]
    scales = analysis.trait_kind.scales(
        analysis.null, refit, [each.test for each in claims], analysis.settings.prevalence
    )
    evidence.scales = [_on(scale, scales[0], claims, evidence) for scale in scales]
    if not (additive := [each for each in evidence.scales if each.is_additive]):
        return _curve_of_all_loci(evidence, verdict)
    # A scale with a parameter was fitted to look additive, so one without says more.
    name, parameter, log_p, _ = min(additive, key=lambda each: (not math.isnan(each.parameter), -each.log_p))
    at = "" if math.isnan(parameter) else f" ({'power' if 'power' in name else 'prevalence'} {parameter:.2g})"
    return f"additive on the {name} scale{at}, where P is {math.exp(log_p):.2g}"


SCALE = Check("scale", "additive on another usual scale of the trait", _additive_scale, {INTERACTION: SCALE_DEPENDENT})
