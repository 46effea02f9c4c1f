"""Several traits in one command. They share the reading, the ancestry and the threshold."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import pandas as pd

from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import InputError, Stopped
from interlocus.execution.workers import Workers
from interlocus.models.ancestry import Ancestry
from interlocus.pipeline.finished_traits import OVERVIEW_TABLES, FinishedTraits
from interlocus.pipeline.inputs import check_covariates
from interlocus.pipeline.many_traits import InBrief
from interlocus.pipeline.overview import Stack, overview_tables
from interlocus.pipeline.resuming import job_of_traits
from interlocus.progress import notes
from interlocus.result import Result
from interlocus.results.across_traits import discoveries
from interlocus.results.claims import clearing
from interlocus.results.folder import NO_FOLDER, trait_folders
from interlocus.results.migrations import without_sample_names
from interlocus.results.provenance import Provenance, samples_table
from interlocus.results.record import Contents
from interlocus.settings.search import Modelling, RunSettings, Verdicts
from interlocus.settings.shared import Resumable

Chosen = TypeVar("Chosen", bound=Modelling)
Analysis = Callable[[Study, Ancestry, Chosen, Provenance], Result]
Brief = Callable[[Study, Ancestry, Chosen, Provenance, Workers], dict[str, pd.DataFrame]]


def require_cases_and_controls(study: Study, what: str, *, needed: bool) -> None:
    for trait in study.traits:
        if needed and not trait.is_binary:
            raise InputError(f"{what} needs cases and controls, but {trait.name} is quantitative.")


def _analysed(
    study: Study, ancestry: Ancestry, provenance: Provenance, analyse: Analysis[Chosen], trait: Trait, settings: Chosen
) -> Result:
    own, branch = study.for_trait(trait), provenance.branch()
    check_covariates(own)
    branch.record.several_traits.one_of_traits = len(study.traits)
    branch.note_samples(own)
    return analyse(own, ancestry.of_samples(trait.known), settings, branch)


@contextlib.contextmanager
def _alone(trait: Trait, failed: dict[str, str]) -> Iterator[None]:
    """A refusal, or a model that this trait makes singular, does not cost the other traits."""
    try:
        yield
    except Stopped:
        raise
    except (ValueError, ArithmeticError) as error:
        failed[trait.name] = error.for_command_line if isinstance(error, InputError) else f"{error!r}."
        notes.warning(f"{trait.name} could not be analysed. {failed[trait.name]}")


def _resumed(
    finished: FinishedTraits, folder: str, study: Study, trait: Trait, analyse: Callable[[Any], Result], settings: Any
) -> Result:
    if result := finished.read(folder):
        notes.info("It was finished before.")
        if "samples" not in result.tables:  # format 3 named samples in its record instead
            result.tables["samples"] = samples_table(study.for_trait(trait).origin)
            result.record = without_sample_names(result.record)
            finished.write(folder, result)
            finished.vouch(folder, result)
    else:
        with clearing(checkpoint := finished.checkpoint / folder):
            result = analyse(dataclasses.replace(settings, checkpoint=checkpoint))
            finished.write(folder, result)
        finished.vouch(folder, result)
    # Once a trait is in --out, only what the overview needs stays in memory.
    tables = {name: table for name, table in result.tables.items() if name in OVERVIEW_TABLES}
    return Result(tables, result.record, "") if finished.in_out else result


def _in_brief(
    study: Study,
    ancestry: Ancestry,
    settings: Chosen,
    analyse: Brief[Chosen],
    traits: Sequence[Trait],
    workers: Workers,
) -> Stack:
    results, failed = [], dict[str, str]()
    for trait in traits:
        with _alone(trait, failed):
            own, provenance = study.for_trait(trait), Provenance("run", settings)
            check_covariates(own)
            provenance.note_samples(own)
            tables = analyse(own, ancestry.of_samples(trait.known), settings, provenance, workers)
            results.append((NO_FOLDER, Contents(tables, provenance.finished())))
    return Stack.of_results(results, failed)


def check_options(study: Study, settings: Modelling) -> None:
    settings.refuse_unused(all(trait.is_binary for trait in study.traits), "a case-control trait", "transform")
    if isinstance(settings, Verdicts):
        settings.refuse_unused(not any(trait.is_binary for trait in study.traits), "a quantitative trait", "prevalence")


def in_brief(study: Study, ancestry: Ancestry, settings: RunSettings, analyse: Brief[RunSettings]) -> InBrief:
    """What a worker needs to judge any of the traits, and no more."""
    bare, unsaved = study.with_traits(study.traits[:2]), dataclasses.replace(settings, checkpoint=None)
    return functools.partial(_in_brief, bare, ancestry, unsaved, analyse)


def for_each_trait(
    study: Study,
    ancestry: Ancestry,
    settings: Chosen,
    provenance: Provenance,
    analyse: Analysis[Chosen],
    judged: Sequence[Stack] = (),
) -> Result:
    """The result of the one trait, or else an overview with a part for each that could be analysed.

    If all are `judged` already, only those with an interaction get a part.
    """
    check_options(study, settings)
    if not study.other_traits:
        return analyse(study, ancestry, settings, provenance)
    names = [trait.name for trait in study.traits]
    folders, finished, chosen = dict(zip(names, trait_folders(names), strict=True)), None, study.traits
    if judged and (stack := Stack.joined(judged, names)).tables:
        wanted = set(discoveries(stack.corrected(settings)["sets"])["trait"])
        chosen = tuple(trait for trait in chosen if trait.name in wanted)
    if isinstance(settings, Resumable) and settings.checkpoint is not None:
        finished = FinishedTraits(settings.checkpoint, job_of_traits(study, settings), list(folders.values()))
    parts, failed = dict[str, Result](), dict[str, str]()
    for number, trait in enumerate(chosen, 1):
        notes.info(f"Trait {number} of {len(chosen)}: {trait.name}.")
        own, folder = functools.partial(_analysed, study, ancestry, provenance, analyse, trait), folders[trait.name]
        with _alone(trait, failed):
            parts[folder] = _resumed(finished, folder, study, trait, own, settings) if finished else own(settings)
    contents = [(folder, part.contents()) for folder, part in parts.items()]
    stack = Stack.joined([*judged, Stack.of_results(contents, failed)], names)
    if not stack.tables:
        raise InputError(f"No trait could be analysed. {study.trait.name}: {stack.failed[study.trait.name]}")
    extents = study.snps[study.snps["pos"] > 0].groupby("chr")["pos"].agg(["min", "max"])
    provenance.record.several_traits.failed_traits = stack.failed
    provenance.record.several_traits.chromosomes = extents.reset_index().to_numpy().tolist()
    tables = overview_tables(study, stack, settings)
    if finished and finished.in_out:
        return Result.of(tables, provenance, written_parts={folder: finished.parent / folder for folder in parts})
    return Result.of(tables, provenance, parts=parts)
