"""Family-wise P values by resampling the trait. Each resampled study goes through the whole search again.

The resampled studies that are done, on disk, so that a killed command goes on from them.
"""

import contextlib
import dataclasses
import json
import math
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from interlocus.data.linkage import clump
from interlocus.data.sets import Members, set_statistics
from interlocus.data.study import Study
from interlocus.execution.workers import Workers
from interlocus.models.kinds import kind_of
from interlocus.models.null import NullModel
from interlocus.progress import notes, silenced, tracking
from interlocus.search.scan.saved import write_arrays
from interlocus.settings.search import Verdicts
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks.linkage import may_tag_one_variant
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT, Correction
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.triage import triage

SAVE_SECONDS = 3.0
Row = tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class SavedMinima:
    """`job` is a digest of all that the rows depend on. Each study has its own seed, so their number is no part."""

    path: Path
    job: str

    def read(self) -> list[Row]:
        if not self.path.exists():
            return []
        with contextlib.suppress(ValueError, KeyError, EOFError, zipfile.BadZipFile), self.path.open("rb") as file:
            arrays = np.load(file)
            if json.loads(str(arrays["facts"]))["job"] == self.job:
                return list(map(tuple, arrays["minima"].tolist()))
        notes.info(f"{self.path} is damaged, or of other inputs or settings. Resampling anew.")
        return []

    def write(self, rows: list[Row]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_arrays(self.path, {"facts": np.array(json.dumps({"job": self.job})), "minima": np.array(rows)})


@contextlib.contextmanager
def saving(rows: list[Row], saved: SavedMinima | None) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each new row. It saves now and then; so does the end, however that comes."""
    due = time.monotonic() + SAVE_SECONDS

    def save_if_due() -> None:
        nonlocal due
        if saved and time.monotonic() >= due:
            saved.write(rows)
            due = time.monotonic() + SAVE_SECONDS

    try:
        yield save_if_due
    except KeyboardInterrupt:
        if saved and rows:
            notes.warning("The resampled studies so far are saved. The same command goes on from there.")
        raise
    finally:
        if saved and rows:
            saved.write(rows)


_MOST_SETS, _IN_A_ROW = (
    2000,
    3,
)  # sets that are clumped; and leads that must fail to be the best before the search stops


class Choice(NamedTuple):
    """What a search could have chosen, so that a resampled study has the same choice."""

    singles: Sequence[Members]
    associated: Callable[[Study], Sequence[Members]]
    interacting: Callable[[NullModel], tuple[Sequence[Members], Correction]]  # with that study's own weights


def permuted(study: Study, rng: np.random.Generator) -> Study:
    """No association at all. Covariates move with the trait, and so keep their bearing on it."""
    order = rng.permutation(study.n_samples)
    covariates = None if study.covariates is None else study.covariates.iloc[order].reset_index(drop=True)
    return dataclasses.replace(study, trait=study.trait.with_values(study.trait.values[order]), covariates=covariates)


def _least_interaction(analysis: Analysis, sets: Sequence[Members]) -> float:
    """The least corrected ln P at which one of the sets would interact. Later checks could only raise it."""
    tiers, least, failures = triage(analysis, sets), math.inf, 0
    for members in dict.fromkeys(clump(analysis.study, [*tiers.interacting, *tiers.promising][:_MOST_SETS])):
        evidence = Evidence(analysis, members)
        if evidence.tests and not may_tag_one_variant(analysis, members):
            own = evidence.tested(INTERACTION).best.log_corrected
            least, failures = (own, 0) if own < least else (least, failures + 1)
            if failures == _IN_A_ROW:
                break
    return least


def null_minima(
    null: NullModel,
    correction: Correction,
    choice: Choice,
    settings: Verdicts,
    workers: Workers,
    saved: SavedMinima | None = None,
) -> dict[str, np.ndarray]:
    """Each resampled study's least corrected ln P, by kind of finding.

    Permutations give the kinds of association, and the parametric bootstrap gives interaction.
    """

    genotypes = null.study.genotypes
    shared = genotypes.capped(max(genotypes.memory // workers.threads, 1))  # each thread searches a study of its own

    def least_joint(study: Study, kind: str, sets: Sequence[Members]) -> float:
        log_p = set_statistics(study, sets)["log_p_joint"].to_numpy()
        return float(correction.corrected_each(kind, log_p, sets).min(initial=math.inf))

    def least_interaction(study: Study) -> float:
        on_its_scale = dataclasses.replace(null.settings, transform="none")
        refitted = kind_of(study.trait).fit_null(study, null.ancestry, null.relatedness, on_its_scale, null.user_snps)
        sets, weighted = choice.interacting(refitted)
        return _least_interaction(Analysis(refitted, weighted, settings), sets)

    def replicate(number: int) -> tuple[float, float, float]:
        rng = np.random.default_rng([null.settings.seed, number, 1])
        shuffled = dataclasses.replace(permuted(null.study_for_association, rng), genotypes=shared)
        simulated = dataclasses.replace(null.simulated(rng), genotypes=shared)
        return (
            least_joint(shuffled, MAIN_EFFECT, choice.singles),
            least_joint(shuffled, JOINT, choice.associated(shuffled)),
            least_interaction(simulated),
        )

    minima = saved.read()[: settings.permutations] if saved else []
    if minima:
        notes.info(f"Resuming --permutations, of which {len(minima):,} are done.")
    left = range(len(minima), settings.permutations)
    with saving(minima, saved) as save_if_due, tracking("Resampling", len(left)) as advance, silenced():
        for row in workers.map(replicate, left) if left else ():
            minima.append(row)
            advance(1)
            save_if_due()
    return dict(zip((MAIN_EFFECT, JOINT, INTERACTION), np.array(minima).T, strict=True))
