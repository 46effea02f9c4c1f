"""This check finds an interaction that a usual change of scale removes, as a logarithm removes a product."""

import math

import numpy as np

from interlocus.models.refit import Conditioning, Refit
from interlocus.models.trait_kind import Scale
from interlocus.stats.design_matrix import Design
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import EXPLAINED, NONE, SCALE_DEPENDENT, OnScale, Significance, Verdict

_MOST_LEFT = 0.5  # of the interaction's share in the set's signal. A scale that leaves more has only lost power.
_LEAST_FROM_OTHERS = 0.5  # of the score's variance. A set that is most of the score would explain itself by its curve.
_CLEAR_CURVE = 30  # This chi-square of 1 df is significant even in a genome.


def _on_scale(scale: Scale, own_scale: Scale, outcomes: list[Significance], evidence: Evidence) -> OnScale:
    """Carry a scale's tests over to the refit, and say whether they leave the set additive.

    The scales are fitted more simply than the refit. So each gives only the share that it leaves of the refit's test.
    """
    power_kept = min(scale.signal / max(own_scale.signal, 1e-9), 1)
    log_p, has_shrunk = [], []
    for outcome in outcomes:
        statistic = outcome.statistic * scale.statistics[outcome.test] / max(own_scale.statistics[outcome.test], 1e-9)
        log_p.append(float(log_chi2_tail(statistic, outcome.df)))
        has_shrunk.append(statistic - outcome.df < _MOST_LEFT * power_kept * (outcome.statistic - outcome.df))
    is_additive = all(has_shrunk) and evidence.shows_nothing(INTERACTION, min(log_p))
    return OnScale(scale.name, scale.parameter, min(log_p), is_additive)


def _other_loci_follow_a_curve(evidence: Evidence) -> bool:
    """Say whether the trait clearly curves in the sum of the other loci's main effects."""
    null = evidence.analysis.null
    if len(null.conditioning_snps) <= len(evidence.members):
        return False
    refit = Refit(evidence.factors, null.regression_on(null.design(evidence.members)))
    own_terms = refit.factors.lower_order()
    own_model = Design.of(np.ones((1, own_terms.shape[1])), own_terms)
    others = own_model.residualised(evidence.analysis.main_effect_score[refit.used])
    if others.var() < _LEAST_FROM_OTHERS:
        return False
    (curve,) = refit.regression.plus(own_terms).adding(others[None] ** 2)
    return curve.ordinary(1) > _CLEAR_CURVE


def _curve_of_all_loci(evidence: Evidence, verdict: Verdict) -> str:
    """Look for a slight bend of a polygenic trait, which lifts every pair of main effects a little (Tukey 1949).

    In a biobank, chance then carries a few of them over the threshold, and their chance part stays on any scale. A
    curve that no usual scale straightens is no artefact of the measurement, and its pairs do interact.
    """
    if verdict.name != INTERACTION or len(evidence.members) < 2 or not _other_loci_follow_a_curve(evidence):
        return ""
    if evidence.analysis.least_curve > _CLEAR_CURVE:
        return ""
    score = evidence.analysis.main_effect_score
    beside = evidence.tested_given(INTERACTION, Conditioning([score**2, score**3]))
    if not beside.outcomes or evidence.passes(beside.best) or not beside.best.log_p > verdict.significance.log_p:
        return ""
    p = math.exp(beside.best.log_p)
    return f"not significant beside the curve that all main effects follow, where P is {p:.2g}"


def _in_words(scale: OnScale) -> str:
    parameter = ""
    if not math.isnan(scale.parameter):
        parameter = f" ({'power' if 'power' in scale.scale else 'prevalence'} {scale.parameter:.2g})"
    return f"additive on the {scale.scale} scale{parameter}, where P is {math.exp(scale.log_p):.2g}"


def _additive_scale(evidence: Evidence, verdict: Verdict) -> str:
    """Test the set on each usual scale, and name one on which it is additive."""
    if verdict.name == NONE or verdict.significance.kind != INTERACTION or EXPLAINED in verdict.flags:
        return ""
    analysis, tested = evidence.analysis, evidence.tested(INTERACTION)
    outcomes = [tested.best, *filter(evidence.passes, tested.outcomes[1:])]
    tests = [outcome.test for outcome in outcomes]
    scales = analysis.trait_kind.scales(analysis.null, tested.refit, tests, analysis.settings.prevalence)
    evidence.scales = [_on_scale(scale, scales[0], outcomes, evidence) for scale in scales]
    additive = [scale for scale in evidence.scales if scale.is_additive]
    if not additive:
        return _curve_of_all_loci(evidence, verdict)
    # A scale with a parameter was fitted to look additive, so one without says more.
    fixed = [scale for scale in additive if math.isnan(scale.parameter)]
    return _in_words(max(fixed or additive, key=lambda scale: scale.log_p))


SCALE = Check("scale", "additive on another usual scale of the trait", _additive_scale, {INTERACTION: SCALE_DEPENDENT})
