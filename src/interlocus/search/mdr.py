"""Multifactor dimensionality reduction (Ritchie et al. 2001), scored by balanced accuracy."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.study import Study
from interlocus.data.trait import NO_STATUS
from interlocus.errors import InputError
from interlocus.execution.threads import in_threads
from interlocus.progress import tracking
from interlocus.search.scan.best import BestSets, KeepRule
from interlocus.search.scan.cpu import Processor
from interlocus.search.scan.exhaustive import scan_range
from interlocus.search.scan.order import scan_order
from interlocus.search.scan.ranges import SET_NAMES, count_sets, split
from interlocus.stats.association import balanced_accuracy
from interlocus.stats.catalogue import MDR

FOLDS = 10
_ENOUGH = 10  # permutations that do as well as a model, after which its P is plainly large
_MOST_PERMUTATIONS = 9_999
_MOST_WORK = 2e14  # sets x samples x scans


class MdrModel(NamedTuple):
    """The cross-validated search among the sets of one size."""

    snps: tuple[int, ...]  # the set that won most folds
    consistency: int  # how many folds it won
    accuracy: float  # balanced, of each fold's winner on the samples left out of its search


@dataclasses.dataclass(frozen=True)
class Mdr:
    """A model of each size, the most accurate first, with its P."""

    models: list[MdrModel]
    p_values: list[float]
    permutations: int


def draw_folds(status: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sample's fold. Cases and controls are each dealt out evenly."""
    folds = np.empty(len(status), np.int64)
    folds[np.lexsort((rng.random(len(status)), status))] = np.arange(len(status)) % FOLDS
    return folds


def _winners(training: Study, order: int, earlier: Sequence[Sequence[tuple[int, ...]]]) -> list[tuple[int, ...]]:
    """The most accurate set of each size. `earlier` are other folds' winners by size, which only save time."""
    singles = np.argsort(-balanced_accuracy(training.counts[..., :3]).round(11), kind="stable")
    winners: list[tuple[int, ...]] = [(int(singles[0]),)]
    for size in range(2, order + 1):
        # With a good set to beat from the start, the screen lets few others through.
        best, likely = BestSets(KeepRule(1), size), np.array([np.sort(singles[:size]), *earlier[size - 1]])
        best.offer(likely, MDR.score(training.trait_tables(likely)))
        processor = Processor(training, size, scan_order(training, size, None))
        for work in split(training.n_snps, training.n_samples, size):
            scan_range(processor, work, {"mdr": best})
        winners.append(tuple(best.ranked()[0][0].tolist()))
    return winners


def _predictions(training: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Counts [status, predicted status] of the table `test`. A cell that is tied or empty in training is low-risk."""
    controls, cases = training
    high = cases * controls.sum() > controls * cases.sum()
    return np.column_stack([test @ ~high, test @ high])


def cross_validate(study: Study, order: int, folds: np.ndarray) -> list[MdrModel]:
    """A model for each size from 1 to `order`. Every fold repeats the exhaustive search."""
    winners: list[list[tuple[int, ...]]] = [[] for _ in range(order)]
    predictions = np.zeros((order, 2, 2), np.int64)
    for fold in range(FOLDS):
        training = study.with_status(np.where(folds == fold, NO_STATUS, study.status))
        for k, snps in enumerate(_winners(training, order, winners)):
            winners[k].append(snps)
            trained = training.tables([snps])[0]
            predictions[k] += _predictions(trained, study.tables([snps])[0] - trained)
    accuracies = (predictions.diagonal(axis1=1, axis2=2) / np.maximum(predictions.sum(2), 1)).mean(1)
    return [
        MdrModel(*collections.Counter(sorted(sets)).most_common(1)[0], round(accuracy, 12))
        for sets, accuracy in zip(winners, accuracies.tolist(), strict=True)
    ]


def sequential_p(accuracy: float, nulls: Sequence[float]) -> float:
    """The permutation P, which stays valid when the permutations stop early (Besag and Clifford 1991)."""
    as_good = [count for count, null in enumerate(nulls, 1) if null >= accuracy]
    return _ENOUGH / as_good[_ENOUGH - 1] if len(as_good) >= _ENOUGH else (len(as_good) + 1) / (len(nulls) + 1)


def _check_size(study: Study, order: int, permutations: int) -> None:
    if min(study.n_cases, study.n_controls) < FOLDS:
        raise InputError(
            f"MDR needs a case and a control in each of its {FOLDS} folds, but the cases number {study.n_cases:,} and "
            f"the controls {study.n_controls:,}."
        )
    if permutations > _MOST_PERMUTATIONS:
        raise InputError(
            f"MDR would need {permutations:,} permutations at this --alpha, and the limit is {_MOST_PERMUTATIONS:,}. "
            f"Use an --alpha of at least {5 / (_MOST_PERMUTATIONS + 1):g}."
        )
    scans, count = FOLDS * (permutations + 1), count_sets(study.n_snps, order)
    most = int(_MOST_WORK / scans / max(study.n_samples, 2000))  # with fewer samples, the screen sets the pace
    if count > most:
        raise InputError(
            f"MDR would scan {count:,} {SET_NAMES[order]} up to {scans:,} times, and the limit for {study.n_samples:,} "
            f"samples is {most:,} {SET_NAMES[order]}. Choose fewer SNPs with --extract or --chr, or rank them once "
            "with `interlocus scan --stat mdr`."
        )


def mdr(study: Study, order: int, rng: np.random.Generator, *, alpha: float = 0.05, threads: int = 1) -> Mdr:
    """Each P is against the best model of any size on permuted status. The least possible P is a fifth of `alpha`."""
    permutations = math.ceil(round(5 / alpha, 6)) - 1
    _check_size(study, order, permutations)

    def best_by_chance(own: np.random.Generator) -> float:
        status = own.permutation(study.status)
        return max(
            model.accuracy for model in cross_validate(study.with_status(status), order, draw_folds(status, own))
        )

    nulls: list[float] = []
    with tracking("Cross-validating MDR", permutations + 1) as advance:
        models = sorted(cross_validate(study, order, draw_folds(study.status, rng)), key=lambda model: -model.accuracy)
        advance(1)
        for null in in_threads(best_by_chance, rng.spawn(permutations), threads):
            nulls.append(null)
            advance(1)
            if sum(null >= models[0].accuracy for null in nulls) == _ENOUGH:
                break
    return Mdr(models, [sequential_p(model.accuracy, nulls) for model in models], len(nulls))
