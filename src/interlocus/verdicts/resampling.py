"""Resampling the trait gives family-wise P values. Each resampled study goes through the whole search again.

Permutations give the thresholds of association, and the parametric bootstrap gives that of interaction.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from interlocus.data.linkage import clump
from interlocus.data.sets import Members, set_statistics
from interlocus.data.study import Study
from interlocus.execution.checkpoints import Arrays, Checkpoint, Facts, saving
from interlocus.execution.workers import Workers
from interlocus.models.kinds import kind_of
from interlocus.models.null import NullModel
from interlocus.progress import notes, silenced, tracking
from interlocus.settings.search import Verdicts
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks.linkage import may_tag_one_variant
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT, Correction
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.triage import triage

_MOST_SETS = 2000  # Of a resampled study's best sets, only so many are clumped into leads.
_MOST_FAILURES = 3  # The leads are refitted, best first, until so many in a row are not the best so far.


class RepeatableSearch(Protocol):
    """This says what a search could have chosen, so that a resampled study has the same choice."""

    @property
    def singles(self) -> Sequence[Members]:
        """Return the SNPs that were tested alone."""

    def associated(self, study: Study) -> Sequence[Members]:
        """Return the sets of a permuted study that could be the most associated."""

    def interacting(self, null: NullModel) -> tuple[Sequence[Members], Correction]:
        """Return the sets of a simulated study that could interact most, and the weights of its own main effects."""


class _Minima(NamedTuple):
    """These are one resampled study's least corrected ln P, for each kind of finding."""

    main_effect: float
    joint: float
    interaction: float


def null_minima(
    null: NullModel,
    correction: Correction,
    search: RepeatableSearch,
    settings: Verdicts,
    workers: Workers,
    checkpoint: Checkpoint | None = None,
) -> dict[str, np.ndarray]:
    """Return the least corrected ln P [resampled study] of each kind of finding, going on from any `checkpoint`."""
    saved = checkpoint.load(_saved_minima) if checkpoint else None
    minima = (saved or [])[: settings.permutations]
    if minima:
        notes.info(f"Resuming --permutations, of which {len(minima):,} are done.")

    def save() -> None:
        assert checkpoint
        checkpoint.save({}, {"minima": np.array(minima)})

    left = range(len(minima), settings.permutations)
    if left:
        resampler = _Resampler(null, correction, search, settings, workers.threads)
        with (
            saving(checkpoint.path if checkpoint else None, save, "the resampled studies") as step_done,
            tracking("Resampling", len(left)) as advance,
            silenced(),
        ):
            for row in workers.map(resampler, left):
                minima.append(row)
                advance(1)
                step_done()
    return dict(zip((MAIN_EFFECT, JOINT, INTERACTION), np.array(minima).T, strict=True))


def _saved_minima(_: Facts, arrays: Arrays) -> list[_Minima]:
    return [_Minima(*row) for row in arrays["minima"].tolist()]


class _Resampler:
    """This draws and searches the resampled study of any number. Each has its own seed, so any worker can draw it."""

    def __init__(
        self, null: NullModel, correction: Correction, search: RepeatableSearch, settings: Verdicts, threads: int
    ) -> None:
        self._null = null
        self._correction = correction
        self._search = search
        self._settings = settings
        genotypes = null.study.genotypes
        self._genotypes = genotypes.capped(max(genotypes.memory // threads, 1))  # Each thread searches its own study.

    def __call__(self, number: int) -> _Minima:
        rng = np.random.default_rng([self._null.settings.seed, number, 1])
        shuffled = dataclasses.replace(permuted(self._null.study_for_association, rng), genotypes=self._genotypes)
        simulated = dataclasses.replace(self._null.simulated(rng), genotypes=self._genotypes)
        return _Minima(
            main_effect=self._least_association(shuffled, MAIN_EFFECT, self._search.singles),
            joint=self._least_association(shuffled, JOINT, self._search.associated(shuffled)),
            interaction=self._least_interaction(simulated),
        )

    def _least_association(self, study: Study, kind: str, sets: Sequence[Members]) -> float:
        log_p = set_statistics(study, sets)["log_p_joint"].to_numpy()
        return float(self._correction.corrected_each(kind, log_p, sets).min(initial=math.inf))

    def _least_interaction(self, study: Study) -> float:
        null = self._null
        on_its_scale = dataclasses.replace(null.settings, transform="none")
        refitted = kind_of(study.trait).fit_null(study, null.ancestry, null.relatedness, on_its_scale, null.user_snps)
        sets, weighted = self._search.interacting(refitted)
        return _least_refitted(Analysis(refitted, weighted, self._settings), sets)


def permuted(study: Study, rng: np.random.Generator) -> Study:
    """Return a study with no association at all. Covariates move with the trait, and so keep their bearing on it."""
    order = rng.permutation(study.n_samples)
    covariates = None if study.covariates is None else study.covariates.iloc[order].reset_index(drop=True)
    return dataclasses.replace(study, trait=study.trait.with_values(study.trait.values[order]), covariates=covariates)


def _least_refitted(analysis: Analysis, sets: Sequence[Members]) -> float:
    """Return the least corrected ln P at which one of the sets would interact. Later checks could only raise it."""
    sorted_sets = triage(analysis, sets)
    leads = dict.fromkeys(clump(analysis.study, [*sorted_sets.interacting, *sorted_sets.promising][:_MOST_SETS]))
    least = math.inf
    failures = 0
    for members in leads:
        evidence = Evidence(analysis, members)
        if not evidence.tests or may_tag_one_variant(analysis, members):
            continue
        log_corrected = evidence.tested(INTERACTION).best.log_corrected
        if log_corrected < least:
            least = log_corrected
            failures = 0
        else:
            failures += 1
        if failures == _MOST_FAILURES:
            break
    return least
