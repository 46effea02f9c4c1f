"""Thousands of traits as one job. Each is judged in brief, a batch at a time, in processes, on Dask or in shards."""

import contextlib
import dataclasses
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import InputError, some_of
from interlocus.execution.threads import threads_within
from interlocus.execution.workers import BYTES_OF_A_PROCESS, Workers, in_processes
from interlocus.pipeline.overview import Stack
from interlocus.progress import notes, silenced, tracking
from interlocus.results.exact import as_lists, from_lists
from interlocus.results.folder import read_record
from interlocus.search.scan.saved import write_arrays

MANY_TRAITS = 50  # with more, only those with an interaction get a folder
SAVED_TRAITS, SAVED_FORMAT = "traits.npz", 1
_BATCH = 25  # traits. A kill loses no more than one batch of each worker
_COPIES_OF_THE_GENOTYPES = 4  # that the analysis of a trait may hold

InBrief = Callable[[Sequence[Trait], Workers], Stack]


def write_stack(stack: Stack, facts: dict[str, Any], path: Path) -> None:
    content = {"format": SAVED_FORMAT, **facts, "tables": as_lists(stack.tables), "failed": stack.failed}
    write_arrays(path, {"facts": np.array(json.dumps(content).encode())})


def _read_stack(path: Path) -> tuple[Stack, dict[str, Any]] | None:
    with contextlib.suppress(
        FileNotFoundError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile
    ):
        facts = json.loads(np.load(io.BytesIO(path.read_bytes()))["facts"].item())
        if facts["format"] == SAVED_FORMAT:
            return Stack(from_lists(facts.pop("tables")), facts["failed"]), facts
    return None


def read_shards(folders: Sequence[Path], job: str) -> list[Stack]:
    """A folder may be a shard's, or hold them all."""
    found = [each for folder in folders for each in sorted(folder.glob(f"*/{SAVED_TRAITS}")) or [folder / SAVED_TRAITS]]
    shards: dict[tuple[int, int], Stack] = {}
    for path in found:
        if SAVED_TRAITS not in read_record(path.parent)["files"] or not (saved := _read_stack(path)):
            raise InputError(f"{path.parent} is not the result of `run --shard`, or is damaged.")
        if saved[1]["job"] != job:
            raise InputError(f"{path.parent} is of other inputs or settings, or of another version, than this run.")
        shards[tuple(saved[1]["shard"])] = saved[0]
    counts = {count for _, count in shards}
    if absent := [f"{k}/{count}" for count in counts for k in range(1, count + 1) if (k, count) not in shards]:
        raise InputError(f"These shards are absent: {some_of(absent, 20)}.")
    return list(shards.values())


@dataclasses.dataclass(frozen=True)
class _BatchWork:
    """What a worker does with its traits."""

    in_brief: InBrief
    workers: Workers

    def __call__(self, traits: Sequence[Trait]) -> Stack:
        with threadpool_limits(1), silenced():
            return self.in_brief(traits, self.workers)


def _shared_out(study: Study, in_brief: InBrief, batches: list[Sequence[Trait]], workers: Workers) -> Iterator[Stack]:
    if workers.scheduler:
        return workers.map(_BatchWork(in_brief, workers.for_one_task()), batches)
    each = BYTES_OF_A_PROCESS + _COPIES_OF_THE_GENOTYPES * study.genotypes.nbytes
    processes = min(threads_within(workers.threads, study.genotypes.spare_bytes, each), len(batches))
    if workers.on_card:  # processes would fill the card with a copy of the study each, and then take turns
        processes = 1
    work = _BatchWork(in_brief, workers.for_one_task(max(workers.threads // max(processes, 1), 1)))
    return in_processes(work, batches, processes) if processes > 1 else map(work, batches)


def judged_in_brief(
    study: Study,
    in_brief: InBrief,
    workers: Workers,
    job: str,
    checkpoint: Path | None,
    share: tuple[int, int] = (1, 1),
) -> list[Stack]:
    """The K-th of N shares. Traits that lack the same samples go together, since they share their kinship."""
    traits = sorted(study.traits, key=lambda trait: trait.known.tobytes())
    first, stop = (len(traits) * k // share[1] for k in (share[0] - 1, share[0]))
    batches = {start: traits[start : min(start + _BATCH, stop)] for start in range(first, stop, _BATCH)}
    paths = {
        start: checkpoint / f"finished-{job}{start:06x}{len(own):02x}.npz"
        for start, own in batches.items()
        if checkpoint
    }
    stacks = {start: saved[0] for start, path in paths.items() if (saved := _read_stack(path))}
    if stacks:
        notes.info(f"Resuming the traits, of which {sum(len(batches[start]) for start in stacks):,} are done.")
    left = [start for start in batches if start not in stacks]
    with tracking("Analysing traits", len(left)) as advance:
        finished = _shared_out(study, in_brief, [batches[start] for start in left], workers)
        for start in batches:
            if start not in stacks:
                stacks[start] = next(finished)
                advance(1)
            if checkpoint:  # saved again, a batch is this command's to clear
                checkpoint.mkdir(parents=True, exist_ok=True)
                write_stack(stacks[start], {}, paths[start])
        list(finished)
    return list(stacks.values())
