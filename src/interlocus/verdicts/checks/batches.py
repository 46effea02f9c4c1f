"""Whether one batch of samples carries a set's evidence.

A bad plate miscalls several SNPs in the same samples, and so makes them interact. But a true effect can be as local:
two loci may segregate in one family alone, or act in one sex. It then shows within the batch, between SNPs that are
independent there. A plate's does not.

The batches of samples that hold more than their share of a set's evidence.

A batch is a category of a covariate, or a run in file order: plates are seldom named, but files mostly follow them.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.models.refit import NO_CONDITIONING, Conditioning, Refit
from interlocus.stats.design_matrix import Design, orthonormal_basis, residualised
from interlocus.verdicts.checks.check import OF_AN_INTERACTION, Check
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import EXPLAINED, NONE, SUSPECT, Claim, Verdict

_SHORTEST_RUN = 8  # a column of a plate
_MOST_BATCHES = 8
_MOST_CATEGORIES = 200  # whole numbers with no more values than this may be codes for plates
_LARGEST_CATEGORY = 0.75  # of the samples; the rest must be enough to judge by
_LEVEL = 0.01  # for all the batches that are tried together


class Batch(NamedTuple):
    words: str
    samples: np.ndarray  # indices


def _categories(study: Study) -> Iterator[tuple[str, tuple[np.ndarray, pd.Index]]]:
    for name, values in () if study.covariates is None else study.covariates.items():
        if not pd.api.types.is_float_dtype(values) or not (values % 1).any():
            codes, levels = values.factorize()
            if 1 < len(levels) <= _MOST_CATEGORIES:
                yield name, (codes, levels)


def _log_tail(sums: np.ndarray, variances: np.ndarray, largest: float) -> np.ndarray:
    """Bennett's bound on ln P of so high a sum of independent values that are at most `largest`."""
    expected = np.maximum(variances, 1e-300) / largest**2
    excess = np.maximum(sums, 0) / largest
    return excess - (expected + excess) * np.log1p(excess / expected)


def _oddest_batch(
    left: np.ndarray, parts: np.ndarray, groups: np.ndarray, categories: Mapping[str, tuple[np.ndarray, pd.Index]]
) -> Batch | None:
    """Among the samples that are `left`, the batch whose parts most exceed those of like samples, if beyond chance."""
    size, parts, groups = len(left), parts[left], groups[left]
    group_sizes = np.maximum(np.bincount(groups), 1)
    # A few samples in a rare cell have huge parts, and would blunt the bound for all.
    parts = np.minimum(parts, np.sort(parts)[-min(_SHORTEST_RUN, size)])
    centred = parts - (np.bincount(groups, parts) / group_sizes)[groups]
    variances, largest = (np.bincount(groups, centred**2) / group_sizes)[groups], centred.max()
    if largest <= 1e-12:
        return None
    best, least = None, math.log(_LEVEL * _SHORTEST_RUN / size)
    sums, spreads = (np.concatenate([[0], np.cumsum(values)]) for values in (centred, variances))
    lengths = np.geomspace(_SHORTEST_RUN, max(size / 2, _SHORTEST_RUN), 3 * size.bit_length())
    for length in np.unique(lengths.astype(int)):
        totals, spread = sums[length:] - sums[:-length], spreads[length:] - spreads[:-length]
        starts = np.flatnonzero(totals * totals > -2 * least * spread)  # the bound is never below the normal one
        if len(starts) and (tails := _log_tail(totals[starts], spread[starts], largest)).min() < least:
            run, least = left[starts[tails.argmin()] :][:length], tails.min()
            best = Batch(f"samples {run[0] + 1:,} to {run[-1] + 1:,} of those analysed, in file order", run)
    for name, (all_codes, levels) in categories.items():
        codes = all_codes[left]
        tails = _log_tail(np.bincount(codes, centred), np.bincount(codes, variances), largest)
        tails[np.bincount(codes) > _LARGEST_CATEGORY * size] = 0
        if tails.min() < least:
            level, least = levels[tails.argmin()], tails.min()
            words = (
                f"the samples with {name} {level:g}" if isinstance(level, float) else f"the samples with {name} {level}"
            )
            best = Batch(words, left[codes == tails.argmin()])
    return best


def odd_batches(study: Study, parts: np.ndarray, groups: np.ndarray) -> list[Batch]:
    """The oddest first. Each sample's part in the evidence is compared with those of its own group."""
    categories, left, batches = dict(_categories(study)), np.arange(study.n_samples), list[Batch]()
    while len(batches) < _MOST_BATCHES and (batch := _oddest_batch(left, parts, groups, categories)):
        batches.append(batch)
        left = np.setdiff1d(left, batch.samples)
    return batches


_LARGE_BATCH = 0.2  # of the samples. Losing more weakens even a true finding below the corrected level
_CORRELATED_Z = 4
_KEPT = 0.6  # of the statistic


def _like_samples(evidence: Evidence) -> np.ndarray:
    """Groups of like trait and ancestry, since files are often sorted by either."""
    null = evidence.analysis.null
    strata = null.ancestry.strata(null.ancestry.regions_of(evidence.members))
    return evidence.analysis.trait_kind.trait_classes(null.response) * (strata.max() + 1) + strata


def _is_kept(claim: Claim, claims: list[Claim], share: float) -> bool:
    """A set with a low threshold can still pass when most of its evidence has gone."""
    return any(each.test is claim.test and each.statistic >= share * claim.statistic for each in claims)


def _holds_without(evidence: Evidence, claim: Claim, batch: np.ndarray) -> bool:
    rest = evidence.factors.known & ~batch
    if not rest.any() or np.ptp(evidence.analysis.null.response[rest]) == 0:
        return False
    claims = evidence.refitted(claim.kind, Conditioning(samples=rest)).claims
    if batch.mean() > _LARGE_BATCH:
        return any(not evidence.shows_nothing(claim.kind, each.log_p) for each in claims)
    unweighted = dataclasses.replace(evidence.analysis.correction, main_effect_pairs=None)
    return (any(map(evidence.passes, claims)) and _is_kept(claim, claims, _KEPT)) or any(
        unweighted.passes(claim.kind, unweighted.corrected(claim.kind, each.log_p, evidence.members)) for each in claims
    )


def _are_correlated_in(evidence: Evidence, batch: np.ndarray) -> bool:
    null, samples = evidence.analysis.null, batch & evidence.factors.known
    ancestry = np.vstack([null.covariates[:1], null.ancestry.terms(null.ancestry.regions_of(evidence.members))])
    doses = residualised(evidence.factors.on(samples).doses(), orthonormal_basis(ancestry[:, samples]))
    doses /= np.maximum(np.linalg.norm(doses, axis=1, keepdims=True), 1e-3)
    return any(
        abs(one @ other) * math.sqrt(samples.sum()) > _CORRELATED_Z for one, other in itertools.combinations(doses, 2)
    )


def _holds_within(evidence: Evidence, claim: Claim, batch: np.ndarray) -> bool:
    claims = evidence.refitted(claim.kind, Conditioning(stratum=batch)).claims
    return _is_kept(claim, claims, _KEPT) and any(not evidence.shows_nothing(claim.kind, each.log_p) for each in claims)


def _parts(evidence: Evidence, verdict: Verdict) -> Iterator[np.ndarray]:
    """Each sample's, in the evidence behind the verdict. For an explained set, that is the one before the refit.

    A plate gives its SNPs main effects too, which may show it better than their interaction does.
    """
    null, test, (refit, additions, _) = evidence.analysis.null, verdict.claim.test, evidence.fitted(verdict.claim.kind)
    plain = Refit(evidence.factors, null.regression_on(Design.of(null.covariates[:1])), NO_CONDITIONING)
    added = [plain.additions([test])[test] if EXPLAINED in verdict.flags else additions[test]]
    if verdict.claim.kind == INTERACTION:
        main_effects = np.vstack([factor.terms for factor in plain.factors.each[: len(evidence.members)]])
        added += plain.regression.plus(null.covariates[1:, plain.used]).adding(main_effects)
    for addition in added:
        parts = np.zeros(null.study.n_samples)
        parts[refit.used] = addition.contributions()
        yield parts


def _carrying_batch(evidence: Evidence, verdict: Verdict) -> str:
    if verdict.name == NONE:
        return ""
    claim, study, groups = verdict.claim, evidence.analysis.study, _like_samples(evidence)
    batches = [each for parts in _parts(evidence, verdict) for each in odd_batches(study, parts, groups)]
    batch = np.zeros(study.n_samples, bool)
    if not batches:
        return ""
    batch[np.concatenate([each.samples for each in batches])] = True
    if _holds_without(evidence, claim, batch):
        return ""
    if not _are_correlated_in(evidence, batch) and (
        EXPLAINED in verdict.flags or _holds_within(evidence, claim, batch)
    ):
        return ""
    others = " (and others)" * bool(batch.sum() > 1.5 * len(batches[0].samples))
    return f"one batch carries the evidence, as a bad plate would: {batches[0].words}{others}"


BATCH = Check(
    "batch",
    "one batch of samples carries the evidence, as a bad plate would",
    _carrying_batch,
    OF_AN_INTERACTION | {JOINT: SUSPECT, MAIN_EFFECT: SUSPECT},
)
