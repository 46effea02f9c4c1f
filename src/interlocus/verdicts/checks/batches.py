"""This check asks whether one batch of samples carries a set's evidence.

A batch is a category of a covariate, or a run of samples in file order: plates are seldom named, but files mostly
follow them. A bad plate miscalls several SNPs in the same samples, and so makes them interact. But a true effect can be
as local, since two loci may segregate in one family alone, or act in one sex. It then shows within the batch, between
SNPs that are independent there. A plate's does not.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from interlocus.data.covariates import Categories
from interlocus.data.study import Study
from interlocus.models.refit import Conditioning, Refit
from interlocus.stats.design_matrix import orthonormal_basis, residualised
from interlocus.verdicts.checks.check import INTERACTION_TO_SUSPECT, Check
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import EXPLAINED, NONE, SUSPECT, Significance, Verdict

_SHORTEST_RUN = 8  # This is one column of a plate.
_MOST_BATCHES = 8  # Evidence that is spread over more is no longer local.
_LARGEST_CATEGORY = 0.75  # of the samples, since the rest must be enough to judge by
_LEVEL = 0.01  # This is the chance that any of the batches that are tried stands out in a sound study.
_LARGE_BATCH = 0.2  # To lose a larger share of the samples weakens even a true finding below the corrected level.
_CORRELATED_Z = 4  # SNPs that a plate has miscalled are correlated within it, far beyond chance.
_KEPT_SHARE = 0.6  # of the statistic. A set with a low threshold can still pass when most of its evidence has gone.


class Batch(NamedTuple):
    """A batch is some samples, with words that tell a user which."""

    words: str
    samples: np.ndarray  # their indices


# Finding the batches


def _log_tail(sums: np.ndarray, variances: np.ndarray, largest: float) -> np.ndarray:
    """Return Bennett's bound on the ln P of so high a sum of independent values that are each at most `largest`."""
    expected = np.maximum(variances, 1e-300) / largest**2
    excess = np.maximum(sums, 0) / largest
    return excess - (expected + excess) * np.log1p(excess / expected)


def _oddest_run(excess: np.ndarray, variances: np.ndarray, log_level: float) -> tuple[float, slice] | None:
    """Return the ln P and the place of the run of samples with the most surprising sum, if it is under the level."""
    size, largest, oddest = len(excess), excess.max(), None
    sums, spreads = (np.concatenate([[0], np.cumsum(values)]) for values in (excess, variances))
    lengths = np.geomspace(_SHORTEST_RUN, max(size / 2, _SHORTEST_RUN), 3 * size.bit_length())
    for length in np.unique(lengths.astype(int)):
        totals, spread = sums[length:] - sums[:-length], spreads[length:] - spreads[:-length]
        starts = np.flatnonzero(totals * totals > -2 * log_level * spread)  # The bound is never below the normal tail.
        tails = _log_tail(totals[starts], spread[starts], largest)
        if len(starts) and tails.min() < log_level:
            log_level, start = tails.min(), starts[tails.argmin()]
            oddest = log_level, slice(start, start + length)
    return oddest


def _oddest_batch(samples: np.ndarray, parts: np.ndarray, groups: np.ndarray, categories: Categories) -> Batch | None:
    """Return the batch among these samples whose parts most exceed those of like samples, if that is beyond chance."""
    size, parts, groups = len(samples), parts[samples], groups[samples]
    # A few samples in a rare cell have huge parts, and would blunt the bound for all.
    parts = np.minimum(parts, np.sort(parts)[-min(_SHORTEST_RUN, size)])
    group_sizes = np.maximum(np.bincount(groups), 1)
    excess = parts - (np.bincount(groups, parts) / group_sizes)[groups]
    variances = (np.bincount(groups, excess**2) / group_sizes)[groups]
    if excess.max() <= 1e-12:
        return None

    oddest, least_log_p = None, math.log(_LEVEL * _SHORTEST_RUN / size)
    if run := _oddest_run(excess, variances, least_log_p):
        least_log_p, place = run
        first, last = samples[place][[0, -1]] + 1
        oddest = Batch(f"samples {first:,} to {last:,} of those analysed, in file order", samples[place])
    for name, (all_codes, levels) in categories.items():
        codes = all_codes[samples]
        tails = _log_tail(np.bincount(codes, excess), np.bincount(codes, variances), excess.max())
        tails[np.bincount(codes) > _LARGEST_CATEGORY * size] = 0
        if tails.min() < least_log_p:
            least_log_p, level = tails.min(), levels[tails.argmin()]
            value = f"{level:g}" if isinstance(level, float) else level
            oddest = Batch(f"the samples with {name} {value}", samples[codes == tails.argmin()])
    return oddest


def odd_batches(study: Study, parts: np.ndarray, groups: np.ndarray) -> list[Batch]:
    """Return the batches that hold more than their share of the evidence, the oddest first.

    `parts` has each sample's part in the evidence, which is compared with those of the others in its own of `groups`.
    """
    categories, samples = study.possible_batches, np.arange(study.n_samples)
    batches: list[Batch] = []
    while len(batches) < _MOST_BATCHES:
        batch = _oddest_batch(samples, parts, groups, categories)
        if batch is None:
            break
        batches.append(batch)
        samples = np.setdiff1d(samples, batch.samples)
    return batches


def _like_samples(evidence: Evidence) -> np.ndarray:
    """Group the samples by their trait, their ancestry and any exposure, since files are often sorted by those."""
    null = evidence.analysis.null
    strata = null.ancestry.strata(null.ancestry.regions_of(evidence.members))
    if null.exposure:
        strata = evidence.factors.each[-1].classes * (strata.max() + 1) + strata
    return evidence.analysis.trait_kind.trait_classes(null.response) * (strata.max() + 1) + strata


def _parts_in_evidence(evidence: Evidence, verdict: Verdict) -> Iterator[np.ndarray]:
    """Yield each sample's part in the evidence behind the verdict. For an explained set, that is before the refit.

    A plate gives its SNPs main effects too, which may show it better than their interaction does. So they follow.
    """
    null, test = evidence.analysis.null, verdict.significance.test
    tested = evidence.tested(verdict.significance.kind)
    unadjusted = Refit(evidence.factors, null.unadjusted)
    additions = [unadjusted.additions([test])[test] if EXPLAINED in verdict.flags else tested.additions[test]]
    if verdict.significance.kind == INTERACTION:
        main_effects = np.vstack([snp.terms for snp in unadjusted.factors.each[: len(evidence.members)]])
        additions += null.on_covariates.on(unadjusted.used).adding(main_effects)
    for addition in additions:
        parts = np.zeros(null.study.n_samples)
        parts[tested.refit.used] = addition.contributions()
        yield parts


# Judging them


def _keeps_most(whole: Significance, outcomes: list[Significance]) -> bool:
    return any(each.test is whole.test and each.statistic >= _KEPT_SHARE * whole.statistic for each in outcomes)


def _shows_something(evidence: Evidence, outcomes: list[Significance]) -> bool:
    return any(not evidence.shows_nothing(outcome.kind, outcome.log_p) for outcome in outcomes)


def _holds_without(evidence: Evidence, whole: Significance, batch: np.ndarray) -> bool:
    """Say whether the set holds in the samples outside the batch."""
    rest = evidence.factors.known & ~batch
    if not rest.any() or np.ptp(evidence.analysis.null.response[rest]) == 0:
        return False
    outcomes = evidence.tested_given(whole.kind, Conditioning(samples=rest)).outcomes
    if batch.mean() > _LARGE_BATCH:
        return _shows_something(evidence, outcomes)
    if any(map(evidence.passes, outcomes)) and _keeps_most(whole, outcomes):
        return True
    # A plate makes main effects too, so a set that has lost much must pass without their weights.
    unweighted = dataclasses.replace(evidence.analysis.correction, main_effect_pairs=None)
    corrected = [unweighted.corrected(whole.kind, outcome.log_p, evidence.members) for outcome in outcomes]
    return any(unweighted.passes(whole.kind, log_corrected) for log_corrected in corrected)


def _are_correlated_in(evidence: Evidence, batch: np.ndarray) -> bool:
    """Say whether any two of the set's SNPs are correlated within the batch, beyond ancestry."""
    null, samples = evidence.analysis.null, batch & evidence.factors.known
    ancestry = np.vstack([np.ones(len(samples)), null.ancestry.terms_away_from(evidence.members)])
    doses = residualised(evidence.factors.on(samples).doses(), orthonormal_basis(ancestry[:, samples]))
    doses /= np.maximum(np.linalg.norm(doses, axis=1, keepdims=True), 1e-3)
    correlations = [one @ other for one, other in itertools.combinations(doses, 2)]
    return any(abs(r) * math.sqrt(samples.sum()) > _CORRELATED_Z for r in correlations)


def _holds_within(evidence: Evidence, whole: Significance, batch: np.ndarray) -> bool:
    """Say whether the set holds once the batch has its own mean and its own main effects."""
    outcomes = evidence.tested_given(whole.kind, Conditioning(stratum=batch)).outcomes
    return _keeps_most(whole, outcomes) and _shows_something(evidence, outcomes)


def _carrying_batch(evidence: Evidence, verdict: Verdict) -> str:
    """Name the batch that carries the evidence, unless the set holds without it or is a true effect within it."""
    if verdict.name == NONE:
        return ""
    study, groups = evidence.analysis.study, _like_samples(evidence)
    batches = [batch for parts in _parts_in_evidence(evidence, verdict) for batch in odd_batches(study, parts, groups)]
    if not batches:
        return ""
    in_any = np.zeros(study.n_samples, bool)
    in_any[np.concatenate([batch.samples for batch in batches])] = True
    if _holds_without(evidence, verdict.significance, in_any):
        return ""
    are_independent = not _are_correlated_in(evidence, in_any)
    if are_independent and (EXPLAINED in verdict.flags or _holds_within(evidence, verdict.significance, in_any)):
        return ""
    others = " (and others)" if in_any.sum() > 1.5 * len(batches[0].samples) else ""
    return f"one batch carries the evidence, as a bad plate would: {batches[0].words}{others}"


BATCH = Check(
    "batch",
    "one batch of samples carries the evidence, as a bad plate would",
    _carrying_batch,
    INTERACTION_TO_SUSPECT | {JOINT: SUSPECT, MAIN_EFFECT: SUSPECT},
)
