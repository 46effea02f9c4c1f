"""This check finds an interaction that is only a matter of the trait's scale.

If loci add on one scale and the trait is seen on another, every pair of them seems to interact (Tukey 1949). So the
other loci decide. The trait is fitted as a curve in the sum of all main effects, beside the set's own terms, so that
only the other pairs shape the curve. If they show one, the set must hold beside it. If they could show one and do not,
the scale is right.

A trait with too few loci cannot show a curve. Its set is tried on the usual named scales instead.
"""

import math
from typing import NamedTuple

import numpy as np

from interlocus.models.refit import Conditioning, Refit
from interlocus.models.regression import Regression
from interlocus.models.trait_kind import Scale
from interlocus.stats.design_matrix import spread_over
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import (
    EXPLAINED,
    NONE,
    SCALE_DEPENDENT,
    SUSPECT,
    OnScale,
    Scales,
    Significance,
    Verdict,
)

CURVE = "curve of the other loci"  # This names its row in `scales.tsv`.
_POWERS = (2, 3)  # A cubic can level off at both ends, as a floor and a ceiling do.
_FURTHER_POWERS = (4, 5)  # A biobank can show that a curve is no cubic, and then shows the cubic's error in some pairs.
CURVE_LEVEL = math.log(0.01)  # A curve that could lift one pair over the threshold shows far more clearly than this.
# The set's product must be at most this share of the curve. The other pairs then have three times its evidence for any
# curve that could have made it, and would show that.
MOST_OWN_SHARE = 0.25
_LEAST_OTHER_LOCI = 3  # With fewer, one more true interaction would pass for a curve, or hide one.
# A polynomial only approximates a curve, and in a biobank its error is significant. So a set must keep this share of
# its statistic, which is to have at least twice the effect that the curve gives it.
LEAST_KEPT = 0.25
_MOST_LEFT = 0.5  # of the interaction's share in the set's signal. A scale that leaves more has only lost power.
# If the other loci show that the scale is right, a set needs only this P on another scale to be rid of it.
_BESIDE_STRAIGHT_LOCI = math.log(0.01)
_PREVALENCES = (0.2, 0.1, 0.05, 0.02, 0.01, 0.001)  # A user is told the first at which the set would interact.


class Curve(NamedTuple):
    """This is the curve of a trait in the sum of its main effects, as the loci beside one set show it."""

    terms: np.ndarray  # [power, sample]
    is_shown: bool
    could_be_shown: bool


def _additive_score(evidence: Evidence) -> np.ndarray:
    """Return the sum of all main effects, with a variance of 1, in the samples of the set's refit.

    It holds the conditioning SNPs, any polygenic score and the set's own SNPs, and any exposure that the set is tested
    against. It holds no other covariate and no ancestry.
    """
    null, members = evidence.analysis.null, evidence.members
    refit = Refit(evidence.factors, null.interaction_regression(members))
    fitted = refit.regression.plus(*(factor.terms for factor in refit.factors.each)).linear_predictor
    not_genetic = null.other_covariates.plus(null.ancestry_away_from(members)).on(refit.used)
    score = not_genetic.residualised(fitted)
    return score / max(score.std(), 1e-300)


def curve_of_other_loci(evidence: Evidence) -> Curve | None:
    """Fit the curve beside the set's own terms. Return None if the trait has too few other loci to show one."""
    null = evidence.analysis.null
    other_loci = len(null.conditioning_snps) - len(evidence.own_conditioning_snps())
    if other_loci < _LEAST_OTHER_LOCI and null.polygenic.score is None:
        return None
    refit, widest_test = evidence.tested(INTERACTION).refit, next(iter(evidence.tests))
    score = _additive_score(evidence)
    terms, further = (np.array([score**power for power in powers]) for powers in (_POWERS, _FURTHER_POWERS))
    additive = refit.regression.plus(refit.factors.lower_order())
    with_the_set = additive.plus(widest_test.terms(refit.factors))

    def add_to(regression: Regression, powers: np.ndarray) -> bool:
        (added,) = regression.adding(powers)
        statistic = added.ordinary(len(powers)) / null.inflation(evidence.members)
        return bool(log_chi2_tail(statistic, len(powers)) < CURVE_LEVEL)

    is_shown = add_to(with_the_set, terms)
    if is_shown and add_to(with_the_set.plus(terms), further):
        terms = np.vstack([terms, further])

    own_terms = additive.design.new_directions(widest_test.terms(refit.factors))
    square = additive.design.new_directions(terms[:1])
    own_share = float(((own_terms @ square.T) ** 2).sum())
    return Curve(spread_over(refit.used, terms), is_shown, own_share <= MOST_OWN_SHARE)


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


def _on_named_scales(evidence: Evidence, prevalence: float | None, *, other_loci_decide: bool = False) -> list[OnScale]:
    """Test the set on the named scales. If the other loci decide, only those are tried that they could not show."""
    analysis, tested = evidence.analysis, evidence.tested(INTERACTION)
    outcomes = [tested.best, *filter(evidence.passes, tested.outcomes[1:])]
    tests = [each.test for each in outcomes]
    if not other_loci_decide:
        scales = analysis.trait_kind.scales(analysis.null, tested.refit, tests, prevalence)
        return [_on_scale(scale, scales[0], outcomes, evidence) for scale in scales]
    scales = analysis.trait_kind.scales_of_the_set_alone(tested.refit, tests)
    rows = [_on_scale(scale, scales[0], outcomes, evidence) for scale in scales]
    return [row._replace(is_additive=row.is_additive and row.log_p > _BESIDE_STRAIGHT_LOCI) for row in rows]


def _prevalence_that_clears(evidence: Evidence, below: float) -> float | None:
    """Return the largest round prevalence under this one at which no named scale makes the set additive."""
    for prevalence in _PREVALENCES:
        if prevalence < below and not any(scale.is_additive for scale in _on_named_scales(evidence, prevalence)):
            return prevalence
    return None


def _additive_named_scale(evidence: Evidence) -> str:
    """Name a scale on which the set is additive, if there is one."""
    additive = [scale for scale in evidence.scales.rows if scale.is_additive]
    if not additive:
        return ""
    # A scale with a parameter was fitted to look additive, so one without says more.
    fixed = [scale for scale in additive if math.isnan(scale.parameter)]
    best = max(fixed or additive, key=lambda scale: scale.log_p)
    where = f"where P is {math.exp(best.log_p):.2g}"
    if fixed:
        return f"additive on the {best.scale} scale, {where}"
    if "power" in best.scale:
        return f"additive on the {best.scale} scale (power {best.parameter:.2g}), {where}"
    cause = f"additive on the {best.scale} scale (prevalence {best.parameter:.2g}), {where}"
    clearing = None if evidence.analysis.settings.prevalence else _prevalence_that_clears(evidence, best.parameter)
    return f"{cause}, but an interaction with --prevalence {clearing:g}" if clearing else cause


def _why_on_the_curve(evidence: Evidence, own: Significance, curve: Curve) -> str:
    """Refit the set beside the curve, and say why it depends on the scale if the curve is real and accounts for it."""
    tested = evidence.tested_given(INTERACTION, Conditioning([curve.terms]))
    beside, cause = tested.best, ""
    keeps_enough = any(
        each.test is own.test and each.statistic >= LEAST_KEPT * own.statistic for each in tested.outcomes
    )
    if curve.is_shown and not keeps_enough:
        cause = "mostly explained by"
    elif curve.is_shown and not evidence.passes(beside) and beside.log_p > own.log_p:
        cause = "not significant beside"
    rows = [*evidence.scales.rows, OnScale(CURVE, math.nan, beside.log_p, is_additive=bool(cause))]
    evidence.scales = Scales(rows, beside if curve.is_shown and keeps_enough else None)
    if not cause:
        return ""
    return f"{cause} the curve that the other loci follow, where P is {math.exp(beside.log_p):.2g}"


def _why_scale_dependent(evidence: Evidence, verdict: Verdict) -> str:
    """Let the other loci decide the scale if they can, and otherwise try the named scales. A suspect needs neither."""
    if verdict.name in (NONE, SUSPECT) or verdict.significance.kind != INTERACTION or EXPLAINED in verdict.flags:
        return ""
    curve = curve_of_other_loci(evidence)
    other_loci_decide = curve is not None and curve.could_be_shown
    prevalence = evidence.analysis.settings.prevalence
    evidence.scales = Scales(_on_named_scales(evidence, prevalence, other_loci_decide=other_loci_decide))
    cause = _additive_named_scale(evidence)
    if cause or curve is None:
        return cause
    return _why_on_the_curve(evidence, verdict.significance, curve)


SCALE = Check("scale", "additive on another scale of the trait", _why_scale_dependent, {INTERACTION: SCALE_DEPENDENT})
