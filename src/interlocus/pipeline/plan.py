"""A plan holds what the traits of one command share. Each later stage takes the plan and one trait."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.execution.checkpoints import Checkpoint
from interlocus.execution.journal import Journal, open_journal
from interlocus.execution.workers import Workers
from interlocus.models.ancestry import Ancestry
from interlocus.models.kinship import Relatedness
from interlocus.pipeline.focus import Focus, pair_weights
from interlocus.results.jobs import job_of_stages
from interlocus.results.provenance import Provenance
from interlocus.results.saved_scans import EarlierScan
from interlocus.search.scan.ranges import check_size, count_sets
from interlocus.settings.search import Modelling, SearchSettings
from interlocus.settings.shared import Resumable
from interlocus.stats.rules import SMALLEST_RULE
from interlocus.verdicts.correction import Correction

ModelOptions = TypeVar("ModelOptions", bound=Modelling, covariant=True)
SearchOptions = TypeVar("SearchOptions", bound=SearchSettings, covariant=True)


@dataclasses.dataclass(frozen=True, eq=False)
class OneTrait:
    """This is one trait, on the samples that have it, with the places where its stages leave their work."""

    study: Study
    ancestry: Ancestry
    relatedness: Relatedness
    provenance: Provenance
    checkpoints: Path | None  # the folder in which its stages save their work, if they do
    job: Callable[[], str]  # gives the digest under which they do, which takes a pass over the genotypes

    def checkpoint(self, stage: str) -> Checkpoint | None:
        """Return the place where a stage saves its work, if the command saves any."""
        return Checkpoint(self.checkpoints, stage, self.job()) if self.checkpoints else None

    @contextlib.contextmanager
    def saved_stage(self, name: str, part: int | None = None) -> Iterator[Journal]:
        """Time a stage, and yield the journal of its steps, or of those of one `part`."""
        saved_as = name if part is None else f"{name}{part}"
        with self.provenance.stage(name), open_journal(self.checkpoint(saved_as)) as journal:
            yield journal


def checkpoint_folder(settings: Modelling) -> Path | None:
    """Return the folder in which a command with these settings saves its work, if it has one."""
    if isinstance(settings, Resumable) and settings.checkpoint is not None:
        return Path(settings.checkpoint)
    return None


class _SampleGroup(NamedTuple):
    known: np.ndarray  # bool [sample]: who has the trait
    study: Study
    relatedness: Relatedness


class SharedSamples:
    """Traits that have the same samples share one copy of their genotypes, and one kinship.

    Traits that were measured together lack the same samples, and come one after another. So only two groups are kept:
    all the samples, and the latest subset.
    """

    def __init__(self) -> None:
        self._groups: dict[bool, _SampleGroup] = {}  # by whether the group has all the samples

    def __reduce__(self) -> tuple[Any, ...]:
        """Send another process an empty one. It works out its own kinship, which is too large to send."""
        return SharedSamples, ()

    def for_trait(self, study: Study, trait: Trait, threads: int) -> tuple[Study, Relatedness]:
        """Return the study of one of the traits, and the relatedness of its samples."""
        own = study.for_trait(trait)
        has_all_samples = bool(trait.known.all())
        group = self._groups.get(has_all_samples)
        if group is None or not np.array_equal(group.known, trait.known):
            group = _SampleGroup(trait.known, own, Relatedness(own, threads))
            self._groups[has_all_samples] = group
        return dataclasses.replace(own, genotypes=group.study.genotypes), group.relatedness


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Plan(Generic[ModelOptions]):
    """This is all that a command has settled before it looks at any one trait."""

    settings: ModelOptions
    study: Study  # after QC, with all its traits
    with_duplicates: Study  # the same, before samples that are one genome were counted once
    focus: Focus
    ancestry: Ancestry
    workers: Workers
    shared_samples: SharedSamples = dataclasses.field(default_factory=SharedSamples)

    @property
    def checkpoints(self) -> Path | None:
        """Return the folder in which the command saves its work, if it has one."""
        return checkpoint_folder(self.settings)

    @cached_property
    def job(self) -> str:
        """This is the digest under which the stages save their work."""
        return job_of_stages(self.study, self.settings)

    def only_trait(self, provenance: Provenance) -> OneTrait:
        """Return the trait of a study that has just one."""
        relatedness = Relatedness(self.study, self.workers.threads)
        return OneTrait(self.study, self.ancestry, relatedness, provenance, self.checkpoints, lambda: self.job)

    def one_of_the_traits(self, trait: Trait, provenance: Provenance, checkpoints: Path | None) -> OneTrait:
        """Return one of several traits, and record its samples."""
        study, relatedness = self.shared_samples.for_trait(self.study, trait, self.workers.threads)
        provenance.note_samples(study)
        return OneTrait(
            study, self.ancestry.of_samples(trait.known), relatedness, provenance, checkpoints, lambda: self.job
        )

    def study_to_count(self, trait: OneTrait) -> Study:
        """Return the study that a case-control scan counts.

        It keeps any duplicate samples, as `scan --shard` does, so that a scan in shards gives the same shortlist.
        """
        if self.with_duplicates is self.study:
            return trait.study
        return self.with_duplicates.for_trait(trait.study.trait.name)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SearchPlan(Plan[SearchOptions]):
    """The plan of a search also has the correction for all the sets that could be found."""

    correction: Correction
    earlier_scan: EarlierScan | None = None
    is_first_pass: bool = False  # over many traits, which gives only each one's verdicts

    @property
    def grows(self) -> bool:
        """Say whether sets are grown beyond those that are scanned, and so take their share of alpha."""
        return self.settings.grows and self.study.n_snps >= SMALLEST_RULE

    @cached_property
    def distinct_snps(self) -> np.ndarray:
        """Return the first of each group of SNPs on a chromosome that have equal calls, and any focal SNPs.

        In a small cross, most markers repeat another.
        """
        firsts: dict[tuple[int, bytes], int] = {}
        for run, block in self.study.genotypes.blocks():
            for snp, planes in enumerate(block.planes, run.start):
                calls = hashlib.blake2b(planes.tobytes(), digest_size=16).digest()
                firsts.setdefault((self.study.chromosomes[snp], calls), snp)
        focal = np.empty(0) if self.focus.focal is None else self.focus.focal
        return np.union1d(list(firsts.values()), focal).astype(np.int64)


def plan_correction(study: Study, focus: Focus, settings: SearchSettings, provenance: Provenance) -> Correction:
    """Return the correction for every set that the search could choose. It depends on no trait."""
    if focus.among is not None:
        study = study.take(snps=focus.among)
    check_size(study.n_snps, 2, focus.focal_count)
    check_size(min(study.n_snps, settings.order), settings.order)
    facts = provenance.record.correction
    facts.tests = sum(count_sets(study.n_snps, size, focus.focal_count) for size in range(2, settings.order + 1))
    correction = Correction.of_search(settings.level, study.n_snps, settings.order, focus.focal_count)
    if settings.correction == "effective" and not settings.permutations:
        with provenance.stage("effective_tests"):
            correction = correction.allowing_for_ld(study, focus.focal)
        facts.effective_tests = round(correction.factor_without_main_effects())
    facts.pair_tests = correction.pair_tests
    return dataclasses.replace(correction, weights=pair_weights(settings, study, focus.genes, provenance))
