"""Thousands of traits get a first pass, which gives only their verdicts. Those with an interaction then get a folder.

The first pass takes the traits in batches, which are shared among processes, Dask's workers or the shards of a job
array. Each batch is saved as it ends.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import InputError, some_of
from interlocus.execution.checkpoints import Arrays, Checkpoint, Facts, read_saved, write_saved
from interlocus.execution.workers import Workers, in_processes
from interlocus.io.text.files import existing
from interlocus.pipeline.plan import SearchPlan
from interlocus.pipeline.traits import (
    AnalyseTrait,
    processes_for_traits,
    refuse_options_of_no_trait,
    sparing_other_traits,
    start_trait,
)
from interlocus.progress import notes, silenced, tracking
from interlocus.result import Result
from interlocus.results.folder import NO_FOLDER, read_record
from interlocus.results.jobs import job_of_traits
from interlocus.results.overview import TraitRows
from interlocus.results.provenance import Provenance
from interlocus.results.record import Contents
from interlocus.search.scan.ranges import WHOLE
from interlocus.settings.option import paths_in
from interlocus.settings.search import RunSettings

RunPlan = SearchPlan[RunSettings]

MANY_TRAITS = 50  # With more, only those with an interaction get a folder.
SAVED_TRAITS = "traits.npz"
TRAITS_FORMAT = 1
_BATCH = 25  # traits. A kill loses no more than one batch of each worker.


def has_many_traits(study: Study) -> bool:
    """Say whether the traits are too many for each to get a folder."""
    return len(study.traits) > MANY_TRAITS


def refuse_shards_of_few_traits(study: Study, settings: RunSettings) -> None:
    """Refuse `--shard` and `--shards` where there is no first pass for them to divide."""
    reason = f"{MANY_TRAITS} traits or fewer. To divide the pairs, use `scan`"
    settings.refuse_unused(not has_many_traits(study), reason, "shard", "shards")


def first_pass(plan: RunPlan, analyse: AnalyseTrait[RunPlan], provenance: Provenance) -> list[TraitRows]:
    """Return the verdicts of all the traits, or of the share that `--shard` names. `--shards` has them already."""
    settings = plan.settings
    refuse_options_of_no_trait(plan.study, settings)
    job = job_of_traits(plan.study, settings)
    with provenance.stage("all_traits"):
        if settings.shards:
            return _read_shards(paths_in(settings.shards), job)
        return _analyse_batches(plan, analyse, job)


def _batches(study: Study, share: tuple[int, int]) -> dict[int, Sequence[Trait]]:
    """Return the batches of the K-th of N shares, by the number of each one's first trait.

    Traits that lack the same samples go together, since they share their kinship.
    """
    traits = sorted(study.traits, key=lambda trait: trait.known.tobytes())
    number, count = share
    first = len(traits) * (number - 1) // count
    stop = len(traits) * number // count
    return {start: traits[start : min(start + _BATCH, stop)] for start in range(first, stop, _BATCH)}


def _analyse_batches(plan: RunPlan, analyse: AnalyseTrait[RunPlan], job: str) -> list[TraitRows]:
    """Return the rows of each batch, going on from any batches that are saved."""
    batches = _batches(plan.study, plan.settings.share or WHOLE)
    checkpoints = {}
    if plan.checkpoints:
        for start, traits in batches.items():
            batch_job = f"{job}{start:06x}{len(traits):02x}"
            checkpoints[start] = Checkpoint(plan.checkpoints, "finished", batch_job, TRAITS_FORMAT)
    saved = {start: checkpoint.load(TraitRows.from_facts) for start, checkpoint in checkpoints.items()}
    done = {start: rows for start, rows in saved.items() if rows is not None}
    if done:
        notes.info(f"Resuming the traits, of which {sum(len(batches[start]) for start in done):,} are done.")

    left = [start for start in batches if start not in done]
    with tracking("Analysing traits", len(left)) as advance:
        finished = _shared_out(plan, analyse, [batches[start] for start in left])
        for start, rows in zip(left, finished, strict=True):
            done[start] = rows
            if checkpoints:
                checkpoints[start].save(rows.as_facts())
            advance(1)
    return list(done.values())


@dataclasses.dataclass(frozen=True)
class _BatchWork:
    """A worker is sent this once, and then calls it with each of its batches."""

    plan: RunPlan
    analyse: AnalyseTrait[RunPlan]

    @classmethod
    def of_plan(cls, plan: RunPlan, analyse: AnalyseTrait[RunPlan], workers: Workers) -> "_BatchWork":
        """Keep what a worker needs, and no more. Its traits come with each batch, and it saves nothing itself."""
        study = plan.study.with_traits(plan.study.traits[:2])
        settings = dataclasses.replace(plan.settings, checkpoint=None)
        own = dataclasses.replace(
            plan, settings=settings, study=study, with_duplicates=study, workers=workers, is_first_pass=True
        )
        return cls(own, analyse)

    def __call__(self, traits: Sequence[Trait]) -> TraitRows:
        results = []
        failed: dict[str, str] = {}
        with threadpool_limits(1), silenced():
            for trait in traits:
                with sparing_other_traits(trait, failed):
                    provenance = Provenance("run", self.plan.settings)
                    output = self.analyse(self.plan, start_trait(self.plan, trait, provenance, None))
                    results.append((NO_FOLDER, Contents(output.tables, provenance.finished())))
            return TraitRows.of_results(results, failed)


def _shared_out(plan: RunPlan, analyse: AnalyseTrait[RunPlan], batches: list[Sequence[Trait]]) -> Iterator[TraitRows]:
    """Yield the rows of each batch in turn, from Dask's workers or from as many processes as the memory allows."""
    workers = plan.workers
    if workers.scheduler:
        return workers.map(_BatchWork.of_plan(plan, analyse, workers.for_one_task()), batches)
    processes = processes_for_traits(plan, len(batches))
    threads = workers.threads // processes
    work = _BatchWork.of_plan(plan, analyse, workers.for_one_task(threads))
    return in_processes(work, batches, processes) if processes > 1 else map(work, batches)


def shard_result(plan: RunPlan, batches: Sequence[TraitRows], provenance: Provenance) -> Result:
    """Return the result of `run --shard`, which holds only the first pass of its share of the traits."""
    share = plan.settings.share
    provenance.record.several_traits.share_of_traits = share
    rows = TraitRows.joined(batches, [trait.name for trait in plan.study.traits])
    job = job_of_traits(plan.study, plan.settings)
    facts = {"format": TRAITS_FORMAT, "job": job, "shard": share, **rows.as_facts()}
    return Result.of({}, provenance, files={SAVED_TRAITS: functools.partial(write_saved, facts=facts)})


def _read_shards(folders: Sequence[Path], job: str) -> list[TraitRows]:
    """Return the rows of every shard of this job. A folder may be a shard's, or hold them all."""

    def decode(facts: Facts, arrays: Arrays) -> tuple[str, tuple[int, int], TraitRows]:
        return facts["job"], tuple(facts["shard"]), TraitRows.from_facts(facts, arrays)

    shards: dict[tuple[int, int], TraitRows] = {}
    for folder in folders:
        inner_folders = [path.parent for path in sorted(folder.glob(f"*/{SAVED_TRAITS}"))]
        for shard in inner_folders or [folder]:
            if SAVED_TRAITS not in read_record(shard)["files"]:
                raise InputError(f"{shard} is not the result of `run --shard`.")
            path = existing(shard / SAVED_TRAITS)
            its_job, share, rows = read_saved(path, TRAITS_FORMAT, decode, "Run that shard again.")
            if its_job != job:
                raise InputError(f"{shard} is of other inputs or settings, or of another version, than this run.")
            shards[share] = rows
    counts = {count for _, count in shards}
    absent = [f"{k}/{count}" for count in counts for k in range(1, count + 1) if (k, count) not in shards]
    if absent:
        raise InputError(f"These shards are absent: {some_of(absent, 20)}.")
    return list(shards.values())
