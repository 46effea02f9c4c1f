"""This stage takes each trait of a study through a command's analysis, and joins their results.

Each of several traits is written as it ends, so that a killed command goes on from those that are finished.
"""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import ForeignCheckpoint, InputError, Stopped, some_of
from interlocus.execution.checkpoints import Arrays, Checkpoint, Facts, clearing, tables_as_facts, tables_from_facts
from interlocus.execution.threads import threads_within
from interlocus.execution.workers import BYTES_OF_A_PROCESS, in_processes
from interlocus.pipeline.inputs import check_covariates
from interlocus.pipeline.plan import OneTrait, Plan
from interlocus.progress import Note, collected_notes, notes
from interlocus.result import Result
from interlocus.results.across_traits import discoveries
from interlocus.results.folder import Writer, displace_record, trait_folders
from interlocus.results.jobs import job_of_traits
from interlocus.results.migrations import without_sample_names
from interlocus.results.overview import OVERVIEW_TABLES, TraitRows, overview_tables
from interlocus.results.ownership import TRAIT_FOLDER, FolderLock, our_files
from interlocus.results.provenance import Provenance, samples_table
from interlocus.settings.search import Modelling, Verdicts
from interlocus.settings.shared import Resumable

_COPIES_OF_THE_GENOTYPES = 4  # The analysis of a trait may hold so many.
_TRAITS_FOR_A_PROCESS = 4  # Fewer do not repay the seconds that it takes to start.


@dataclasses.dataclass(frozen=True)
class TraitOutput:
    """The analysis of one trait gives these tables, and perhaps files beside them."""

    tables: dict[str, pd.DataFrame]
    files: dict[str, Writer] = dataclasses.field(default_factory=dict)


AnyPlan = TypeVar("AnyPlan", bound=Plan[Modelling])
AnalyseTrait = Callable[[AnyPlan, OneTrait], TraitOutput]


def require_cases_and_controls(study: Study, what: str) -> None:
    """Refuse a quantitative trait. `what` is the option that cannot take one."""
    for trait in study.traits:
        if not trait.is_binary:
            raise InputError(f"{what} needs cases and controls, but {trait.name} is quantitative.")


def refuse_options_of_no_trait(study: Study, settings: Modelling) -> None:
    """Refuse an option for a kind of trait that the study does not have."""
    are_diseases = [trait.is_binary for trait in study.traits]
    settings.refuse_unused(all(are_diseases), "a case-control trait", "transform")
    if isinstance(settings, Verdicts):
        settings.refuse_unused(not any(are_diseases), "a quantitative trait", "prevalence")


def for_each_trait(
    plan: AnyPlan, analyse: AnalyseTrait[AnyPlan], provenance: Provenance, first_pass: Sequence[TraitRows] = ()
) -> Result:
    """Return the result of the only trait, or else an overview with a part for each trait that could be analysed.

    If all the traits have had a `first_pass`, only those with an interaction get a part.
    """
    study = plan.study
    refuse_options_of_no_trait(study, plan.settings)
    if not study.other_traits:
        return _result_of(plan, analyse, plan.only_trait(provenance))

    names = [trait.name for trait in study.traits]
    folders = dict(zip(names, trait_folders(names), strict=True))
    finished = FinishedTraits.of_plan(plan, list(folders.values()))
    traits = _traits_that_get_a_part(plan, first_pass)
    parts: dict[str, Result] = {}
    failed: dict[str, str] = {}
    work = _PartWork(plan, analyse, provenance, folders, finished)
    for trait, outcome in zip(traits, _each_part(work, traits), strict=True):
        if isinstance(outcome, Result):
            parts[folders[trait.name]] = outcome
        else:
            failed[trait.name] = outcome

    in_full = TraitRows.of_results([(folder, part.contents()) for folder, part in parts.items()], failed)
    tables = _overview(plan, TraitRows.joined([*first_pass, in_full], names), provenance)
    if finished and finished.are_in_out:
        return Result.of(tables, provenance, written_parts={folder: finished.parent / folder for folder in parts})
    return Result.of(tables, provenance, parts=parts)


def _result_of(plan: AnyPlan, analyse: AnalyseTrait[AnyPlan], trait: OneTrait) -> Result:
    output = analyse(plan, trait)
    return Result.of(output.tables, trait.provenance, files=output.files)


def start_trait(plan: Plan[Modelling], trait: Trait, provenance: Provenance, checkpoints: Path | None) -> OneTrait:
    """Return one of several traits, once its covariates are shown to leave something of it to explain."""
    own = plan.one_of_the_traits(trait, provenance, checkpoints)
    check_covariates(own.study)
    return own


@contextlib.contextmanager
def sparing_other_traits(trait: Trait, failed: dict[str, str]) -> Iterator[None]:
    """Note in `failed` a refusal, or a model that this trait makes singular, and go on with the other traits."""
    try:
        yield
    except Stopped:
        raise
    except (ValueError, ArithmeticError) as error:
        failed[trait.name] = error.for_command_line if isinstance(error, InputError) else f"{error!r}."
        notes.warning(f"{trait.name} could not be analysed. {failed[trait.name]}")


def _traits_that_get_a_part(plan: Plan[Modelling], first_pass: Sequence[TraitRows]) -> Sequence[Trait]:
    traits = plan.study.traits
    rows = TraitRows.joined(first_pass, [trait.name for trait in traits])
    if not rows.tables:
        return traits
    with_an_interaction = set(discoveries(rows.corrected(plan.settings)["sets"])["trait"])
    return [trait for trait in traits if trait.name in with_an_interaction]


def processes_for_traits(plan: Plan[Modelling], tasks: int) -> int:
    """Return how many processes can share so many tasks, as far as the threads and the memory allow."""
    workers, genotypes = plan.workers, plan.study.genotypes
    if workers.on_card:  # Processes would fill the card with a copy of the study each, and then take turns.
        return 1
    bytes_of_each = BYTES_OF_A_PROCESS + _COPIES_OF_THE_GENOTYPES * genotypes.nbytes
    return max(min(threads_within(workers.threads, genotypes.spare_bytes, bytes_of_each), tasks), 1)


@dataclasses.dataclass(frozen=True)
class _PartWork:
    """This analyses one of several traits in full, and writes its folder. It can be sent to another process."""

    plan: Plan[Modelling]
    analyse: AnalyseTrait[Any]
    provenance: Provenance
    folders: dict[str, str]  # by the trait's name
    finished: "FinishedTraits | None"

    def outcome(self, trait: Trait) -> Result | str:
        """Return the trait's result, or else why it could not be analysed."""
        failed: dict[str, str] = {}
        with sparing_other_traits(trait, failed):
            return _part_of_trait(
                self.plan, self.analyse, trait, self.provenance, self.folders[trait.name], self.finished
            )
        return failed[trait.name]

    def __call__(self, trait: Trait) -> tuple[Result | str, list[Note]]:
        """Return the outcome with its notes, which another process cannot show."""
        with threadpool_limits(1), collected_notes() as collected:
            return self.outcome(trait), collected


def _each_part(work: _PartWork, traits: Sequence[Trait]) -> Iterator[Result | str]:
    """Yield each trait's outcome. Enough of them go to processes, since threads would wait for the interpreter."""
    workers = work.plan.workers
    processes = 1 if workers.scheduler else processes_for_traits(work.plan, len(traits) // _TRAITS_FOR_A_PROCESS)
    elsewhere = None
    if processes > 1:
        if work.finished:
            displace_record(work.finished.parent)
        own_plan = dataclasses.replace(work.plan, workers=workers.for_one_task(workers.threads // processes))
        elsewhere = in_processes(dataclasses.replace(work, plan=own_plan), traits, processes)
    for number, trait in enumerate(traits, 1):
        notes.info(f"Trait {number} of {len(traits)}: {trait.name}.")
        outcome, its_notes = next(elsewhere) if elsewhere else (work.outcome(trait), [])
        for note in its_notes:
            notes.log(*note)
        yield outcome


def _part_of_trait(
    plan: AnyPlan,
    analyse: AnalyseTrait[AnyPlan],
    trait: Trait,
    provenance: Provenance,
    folder: str,
    finished: "FinishedTraits | None",
) -> Result:
    """Return the result of one of several traits, which a killed command may have finished."""

    def analysed(checkpoints: Path | None) -> Result:
        branch = provenance.branch()
        branch.record.several_traits.one_of_traits = len(plan.study.traits)
        return _result_of(plan, analyse, start_trait(plan, trait, branch, checkpoints))

    if finished is None:
        return analysed(None)
    result = finished.read(folder, plan.study, trait)
    if result is None:
        with clearing(finished.checkpoints / folder):
            result = analysed(finished.checkpoints / folder)
            finished.write(folder, result)
        finished.vouch_for(folder, result)
    if finished.are_in_out:  # Only what the overview needs stays in memory.
        return Result(_for_the_overview(result), result.record, "")
    return result


def _for_the_overview(result: Result) -> dict[str, pd.DataFrame]:
    return {name: result.tables[name] for name in OVERVIEW_TABLES if name in result.tables}


def _overview(plan: Plan[Modelling], rows: TraitRows, provenance: Provenance) -> dict[str, pd.DataFrame]:
    """Return the tables across the traits, and record what their figures need."""
    study = plan.study
    if not rows.tables:
        raise InputError(f"No trait could be analysed. {study.trait.name}: {rows.failed[study.trait.name]}")
    extents = study.snps[study.snps["pos"] > 0].groupby("chr")["pos"].agg(["min", "max"])
    provenance.record.several_traits.failed_traits = rows.failed
    provenance.record.several_traits.chromosomes = extents.reset_index().to_numpy().tolist()
    return overview_tables(study, rows, plan.settings)


class FinishedTraits:
    """Each finished trait has a result folder, and a checkpoint which vouches that this job wrote it.

    On the command line the folders lie in `--out`, and in Python among the checkpoints.
    """

    def __init__(self, checkpoints: str | os.PathLike[str], job: str, folders: Sequence[str]) -> None:
        self.checkpoints = Path(checkpoints)
        self.are_in_out = isinstance(checkpoints, FolderLock)
        self._job = job
        if isinstance(checkpoints, FolderLock):
            self.parent = checkpoints.folder
            self._refuse_other_jobs(folders, force=checkpoints.force)
        else:
            self.parent = self.checkpoints / f"finished-{job}"

    @classmethod
    def of_plan(cls, plan: Plan[Modelling], folders: Sequence[str]) -> "FinishedTraits | None":
        """Return the place for the plan's traits, or None if the command saves no work."""
        settings = plan.settings
        if not isinstance(settings, Resumable) or settings.checkpoint is None:
            return None
        return cls(settings.checkpoint, job_of_traits(plan.study, settings), folders)

    def _checkpoint(self, folder: str) -> Checkpoint:
        return Checkpoint(self.checkpoints / folder, "finished", self._job)

    def _refuse_other_jobs(self, folders: Sequence[str], *, force: bool) -> None:
        """Refuse to replace the traits that another command has finished in the same `--out`."""
        others = [path for folder in folders for path in self._checkpoint(folder).of_other_jobs()]
        if others and not force:
            raise ForeignCheckpoint(
                f"{self.parent} holds traits ({some_of(path.parent.name for path in others)}) from an unfinished "
                "command with other inputs or settings. Repeat that command to finish it, choose another --out, or add "
                "--force to start anew."
            )
        for path in others:
            path.unlink()

    def _checksums(self, folder: str) -> dict[str, str | None]:
        return {name: file.checksum for name, file in our_files(self.parent / folder).items() if file.record}

    def write(self, folder: str, result: Result) -> None:
        """Write a trait's result folder. A failure is the disk's, and so ends the command."""
        displace_record(self.parent)
        result.record[TRAIT_FOLDER] = folder
        try:
            result.write(self.parent / folder, force=True)
        except InputError as error:
            raise Stopped(error.for_command_line) from None

    def vouch_for(self, folder: str, result: Result) -> None:
        """Save the checksums of a written trait, and its unrounded tables, so that the overview keeps its bytes."""
        facts = {"checksums": self._checksums(folder), "tables": tables_as_facts(_for_the_overview(result))}
        self._checkpoint(folder).save(facts)

    def read(self, folder: str, study: Study, trait: Trait) -> Result | None:
        """Return a trait's result, if this job finished it and its files are as they were."""

        def decode(facts: Facts, _: Arrays) -> Result | None:
            if facts["checksums"] != self._checksums(folder):
                return None
            result = Result.read(self.parent / folder)
            result.tables |= tables_from_facts(facts["tables"])
            return result

        result = self._checkpoint(folder).load(decode)
        if result is None:
            return None
        notes.info("It was finished before.")
        if result.record["format_version"] < 4:  # Format 3 names samples in its record instead.
            result.tables["samples"] = samples_table(study.for_trait(trait).origin)
            result.record = without_sample_names(result.record)
            self.write(folder, result)
            self.vouch_for(folder, result)
        return result
