"""Multifactor dimensionality reduction (MDR) finds the set of SNPs whose genotypes best tell cases from controls.

Ritchie MD, et al. (2001). Multifactor-dimensionality reduction reveals high-order interactions among
estrogen-metabolism genes in sporadic breast cancer. American Journal of Human Genetics 69:138-147.

A combination of genotypes is high-risk if it holds a greater share of the cases than of the controls. Each fold of a
cross-validation scans every set for the best balanced accuracy of that rule, and tries the winner on the samples that
it left out. The P comes from repeating all of this on permuted status.
"""

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.data.trait import NO_STATUS
from interlocus.errors import InputError
from interlocus.execution.threads import in_threads
from interlocus.progress import tracking
from interlocus.search.scan.best import BestSets, KeepRule
from interlocus.search.scan.cpu import Processor
from interlocus.search.scan.exhaustive import scan_range
from interlocus.search.scan.order import scan_order
from interlocus.search.scan.ranges import SET_NAMES, count_sets, samples_worth_of_work, split
from interlocus.stats.association import balanced_accuracy
from interlocus.stats.catalogue import MDR

# The paper cross-validates ten-fold.
FOLDS = 10
# Once this many permutations have done as well as a model, its P is plainly large, and they stop.
_ENOUGH_AS_GOOD = 10
# The permutations are so many that the least possible P is alpha over this.
_P_VALUES_UP_TO_ALPHA = 5
_MOST_PERMUTATIONS = 9_999
# This bounds sets x samples x scans. At 2,000 samples it allows the pairs of about 14,000 SNPs.
_MOST_WORK = 2e14


class MdrModel(NamedTuple):
    """A model is the outcome of the cross-validated search among the sets of one size."""

    snps: Members  # the set that won most folds
    consistency: int  # how many folds it won
    accuracy: float  # the balanced accuracy of each fold's winner, on the samples left out of its search


@dataclasses.dataclass(frozen=True)
class MdrResult:
    """MDR gives a model of each size, the most accurate first, with its P and the number of permutations behind it."""

    models: list[MdrModel]
    p_values: list[float]
    permutations: int


def mdr(study: Study, order: int, rng: np.random.Generator, *, alpha: float = 0.05, threads: int = 1) -> MdrResult:
    """Find the best set of each size from 1 to `order`, and test it by permutation.

    Each P is against the best model of any size on permuted status. The least possible P is a fifth of `alpha`.
    """
    permutations = math.ceil(round(_P_VALUES_UP_TO_ALPHA / alpha, 6)) - 1
    _check_size(study, order, permutations)

    def best_accuracy_by_chance(own_rng: np.random.Generator) -> float:
        status = own_rng.permutation(study.status)
        models = cross_validate(study.with_status(status), order, draw_folds(status, own_rng))
        return max(model.accuracy for model in models)

    null_accuracies: list[float] = []
    with tracking("Cross-validating MDR", permutations + 1) as advance:
        models = cross_validate(study, order, draw_folds(study.status, rng))
        models.sort(key=lambda model: -model.accuracy)
        advance(1)
        for accuracy in in_threads(best_accuracy_by_chance, rng.spawn(permutations), threads):
            null_accuracies.append(accuracy)
            advance(1)
            if sum(null >= models[0].accuracy for null in null_accuracies) == _ENOUGH_AS_GOOD:
                break
    p_values = [sequential_p(model.accuracy, null_accuracies) for model in models]
    return MdrResult(models, p_values, len(null_accuracies))


def _check_size(study: Study, order: int, permutations: int) -> None:
    """Refuse a study that is too small for the folds, or too large to scan so many times."""
    if min(study.n_cases, study.n_controls) < FOLDS:
        raise InputError(
            f"MDR needs a case and a control in each of its {FOLDS} folds, but the cases number {study.n_cases:,} and "
            f"the controls {study.n_controls:,}."
        )
    if permutations > _MOST_PERMUTATIONS:
        raise InputError(
            f"MDR would need {permutations:,} permutations at this --alpha, and the limit is {_MOST_PERMUTATIONS:,}. "
            f"Use an --alpha of at least {_P_VALUES_UP_TO_ALPHA / (_MOST_PERMUTATIONS + 1):g}."
        )
    scans = FOLDS * (permutations + 1)
    sets = count_sets(study.n_snps, order)
    most_sets = int(_MOST_WORK / scans / samples_worth_of_work(study.n_samples))
    if sets > most_sets:
        raise InputError(
            f"MDR would scan {sets:,} {SET_NAMES[order]} up to {scans:,} times, and the limit for {study.n_samples:,} "
            f"samples is {most_sets:,} {SET_NAMES[order]}. Choose fewer SNPs with --extract or --chr, or rank them "
            "once with `interlocus scan --stat mdr`."
        )


def draw_folds(status: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each sample's fold, [sample]. The cases are dealt out evenly, and so are the controls."""
    shuffled_within_status = np.lexsort((rng.random(len(status)), status))
    folds = np.empty(len(status), np.int64)
    folds[shuffled_within_status] = np.arange(len(status)) % FOLDS
    return folds


def cross_validate(study: Study, order: int, folds: np.ndarray) -> list[MdrModel]:
    """Return a model of each size from 1 to `order`. Every fold repeats the exhaustive search without its samples."""
    sizes = range(1, order + 1)
    winners: dict[int, list[Members]] = {size: [] for size in sizes}
    confusions = {size: np.zeros((2, 2), np.int64) for size in sizes}
    for fold in range(FOLDS):
        training = study.with_status(np.where(folds == fold, NO_STATUS, study.status))
        snps_by_accuracy = np.argsort(-balanced_accuracy(training.counts[..., :3]).round(11), kind="stable")
        for size in sizes:
            winner = _most_accurate_set(training, snps_by_accuracy[:size], winners[size])
            winners[size].append(winner)
            training_table = training.tables([winner])[0]
            held_out_table = study.tables([winner])[0] - training_table
            confusions[size] += _confusion_matrix(training_table, held_out_table)
    return [_model_of(winners[size], confusions[size]) for size in sizes]


def _most_accurate_set(training: Study, best_snps: np.ndarray, earlier_winners: Sequence[Members]) -> Members:
    """Return the most accurate of all the sets that are as large as `best_snps`, the most accurate single SNPs.

    Those SNPs and the other folds' winners only save time: with a good set to beat, the screen lets few others through.
    """
    size = len(best_snps)
    if size == 1:
        return (int(best_snps[0]),)
    best = BestSets(KeepRule(1), size)
    likely_sets = np.array([np.sort(best_snps), *earlier_winners])
    best.offer(likely_sets, MDR.score(training.trait_tables(likely_sets)))
    processor = Processor(training, size, scan_order(training, size, None))
    for work in split(training.n_snps, training.n_samples, size):
        scan_range(processor, work, {"mdr": best})
    sets, _ = best.ranked()
    return tuple(sets[0].tolist())


def _confusion_matrix(training_table: np.ndarray, held_out_table: np.ndarray) -> np.ndarray:
    """Count the held-out samples by [status, predicted status]. Both tables are [status, cell].

    A cell that is tied or empty in training is low-risk.
    """
    controls, cases = training_table
    is_high_risk = cases * controls.sum() > controls * cases.sum()
    return np.column_stack([held_out_table @ ~is_high_risk, held_out_table @ is_high_risk])


def _model_of(winners: Sequence[Members], confusion: np.ndarray) -> MdrModel:
    """Sum up the folds of one size. Of the sets that won equally often, the first in SNP order is the model."""
    snps, folds_won = collections.Counter(sorted(winners)).most_common(1)[0]
    specificity_and_sensitivity = confusion.diagonal() / np.maximum(confusion.sum(1), 1)
    return MdrModel(snps, folds_won, round(float(specificity_and_sensitivity.mean()), 12))


def sequential_p(accuracy: float, null_accuracies: Sequence[float]) -> float:
    """Return the permutation P, in a form that stays valid when the permutations stop early (Besag and Clifford 1991).

    If the h-th permutation to do as well was number L, then P = h / L. If only g < h of all n did, (g + 1) / (n + 1).
    """
    as_good = [number for number, null in enumerate(null_accuracies, 1) if null >= accuracy]
    if len(as_good) >= _ENOUGH_AS_GOOD:
        return _ENOUGH_AS_GOOD / as_good[_ENOUGH_AS_GOOD - 1]
    return (len(as_good) + 1) / (len(null_accuracies) + 1)
