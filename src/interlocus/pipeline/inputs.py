"""From a path or a `Study`, and the options that commands share, to a study that has passed QC.

Covariates that would leave nothing for a SNP to explain.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from interlocus.data.covariates import coded
from interlocus.data.qc.duplicates import counted_once
from interlocus.data.qc.filters import describe_drops
from interlocus.data.scratch import sendable
from interlocus.data.snps import MEGABASES
from interlocus.data.study import Study
from interlocus.data.trait import NO_STATUS, Trait
from interlocus.errors import InputError, some_of
from interlocus.execution.memory import memory_cap
from interlocus.io.filtering import filtered
from interlocus.io.genotypes.formats import Paths
from interlocus.io.loading import attach, load
from interlocus.io.samples.names import find_columns
from interlocus.models.kinds import kind_of
from interlocus.progress import in_full, notes
from interlocus.report.text import counted
from interlocus.results.provenance import Provenance
from interlocus.results.record import QcFacts
from interlocus.settings.shared import Distributed
from interlocus.settings.study import NO_CROSS, Filters, Reading, ReadingCovariates

_SAMPLES_FOR_A_TERM = 3  # with fewer, even random terms may separate cases from controls


def _settle(terms: np.ndarray, trait: Trait) -> bool:
    return kind_of(trait).is_settled_by(terms[:, trait.known], trait.values[trait.known])


def check_covariates(study: Study) -> tuple[list[str], dict[str, str]]:
    """Those that are used, and why others are not. Any that all but settle a trait are refused, by name."""
    if study.covariates is None:
        return [], {}
    terms, used = study.covariate_terms.terms, study.covariate_terms.used
    for trait in study.traits:
        if trait.known.any() and _settle(terms, trait):
            alone = [
                name for name in used if _settle(np.vstack([terms[0], coded(name, study.covariates[name])]), trait)
            ]
            samples = int(trait.known.sum())
            if not alone and samples < _SAMPLES_FOR_A_TERM * len(terms):
                raise InputError(
                    f"{trait.name} has too few samples ({samples:,}) for {study.covariates.shape[1]:,} covariates, "
                    "which would fit any trait. Choose fewer with --covar-name."
                )
            who = f"The covariate {alone[0]}" if alone else f"The mix of the covariates {some_of(used, 12)}"
            what = "separates cases from controls, like the status" if trait.is_binary else f"holds {trait.name}"
            raise InputError(f"{who} {what} itself, so no SNP could add to it. Choose others with --covar-name.")
    return used, study.covariate_terms.dropped


Data = Study | Paths
_READING = ReadingCovariates.declared()


def read_study(data: Data, reading: Reading, *, needs_status: bool) -> Study:
    reading = ReadingCovariates(**{name: value for name, value in vars(reading).items() if name in _READING})
    if not isinstance(data, Study):
        return load(data, reading, needs_status=needs_status)
    of_files = "map", "genotype_codes", "missing_genotype", "sample", "hard_call_threshold"
    reading.refuse_unused(True, "a Study as the data", *of_files)
    if reading.memory is not None:
        data = dataclasses.replace(data, genotypes=data.genotypes.capped(memory_cap(reading.memory)))
    needs = dict.fromkeys(("case", "trait"), "pheno") | {"covar_name": "covar"}
    needs["missing_phenotype"] = "covar" if reading.covar else "pheno"
    if not data.other_traits:
        needs["pheno_name"] = "pheno"
    elif reading.trait_names and reading.pheno is None:
        names = [trait.name for trait in data.traits]
        chosen = find_columns(Path("The Study"), names, reading.trait_names, "--pheno-name")
        data = data.with_traits([data.traits[index] for index in chosen])
    for option, file in needs.items():
        if getattr(reading, option) is not None and getattr(reading, file) is None:
            raise InputError(f"`{option}` needs `{file}` when the data is a Study.")
    return attach(data, reading)


def _tell_of(study: Study, covariates: list[str], unused: dict[str, str]) -> None:
    for remark in study.origin.remarks:
        notes.info(in_full(remark))
    for unit, dropped in (("samples", study.origin.dropped_samples), ("SNPs", study.origin.dropped_snps)):
        if dropped:
            notes.info(f"Dropped {unit}: {describe_drops(dropped)}.")
    if study.covariates is not None and covariates:
        levels = {name: values.nunique() for name, values in study.covariates.select_dtypes(exclude="number").items()}
        described = (f"{name} ({levels[name]} categories)" if name in levels else name for name in covariates)
        notes.info(f"Covariates: {', '.join(described)}.")
    for name, reason in unused.items():
        notes.info(f"Dropped the covariate {name}: it is {reason}.")


def open_study(
    data: Data,
    reading: Reading,
    filters: Filters,
    provenance: Provenance,
    *,
    needs_status: bool = True,
    with_covariates: bool = True,
    several_traits: bool = False,
    seeks_duplicates: Callable[[Study], bool] = lambda _: False,
    as_in_format_2: bool = False,
) -> Study:
    """Read and filter, and say what was dropped. With several traits, `qc` has their names and no one trait's facts.

    A scan of format 2 or earlier was of hard calls on the autosomes, so the study for it is read `as_in_format_2`.
    """
    with provenance.stage("read"):
        reading = dataclasses.replace(reading, cross=NO_CROSS) if as_in_format_2 else reading
        whole = read_study(data, reading, needs_status=needs_status)
        if as_in_format_2 and whole.uncertain and not isinstance(data, Study):
            whole = read_study(data, dataclasses.replace(reading, hard_call_threshold=0.1), needs_status=needs_status)
    if as_in_format_2:
        filters = dataclasses.replace(filters, autosome=True)
        provenance.settle(autosome=True)
    if whole.other_traits and needs_status and not several_traits:
        names = some_of((trait.name for trait in whole.traits), 12)
        raise InputError(f"This command takes one trait at a time. Choose it with --pheno-name: {names}.")
    with provenance.stage("qc"):
        whole = whole if with_covariates else dataclasses.replace(whole, covariates=None)
        study = filtered(whole, filters, needs_status=needs_status, seeks_duplicates=seeks_duplicates(whole))
        study = study if with_covariates else dataclasses.replace(study, covariates=None)
        study = study.with_traits([trait.of_moderate_size() for trait in study.traits])
        if isinstance(reading, Distributed) and reading.scheduler:
            study = dataclasses.replace(study, genotypes=sendable(study.genotypes))
    # Each of several traits is checked in its turn, so that one cannot cost the others.
    covariates, unused = check_covariates(
        study.with_status([NO_STATUS] * study.n_samples) if study.other_traits else study
    )
    most_missing = filters.most_missing(in_a_cross=study.origin.is_bred)
    provenance.settle(data=repr(data) if isinstance(data, Study) else data)
    provenance.settle(geno=most_missing["geno"], mind=most_missing["mind"])
    provenance.read(*study.origin.inputs)
    partial = whole.origin.partial_samples
    provenance.record.qc = QcFacts(
        samples_read=whole.n_samples + (0 if partial is None else len(partial)),
        snps_read=whole.n_snps + sum(whole.origin.dropped_snps.values()),
        traits=[trait.name for trait in study.traits] if study.other_traits else None,
        snps=study.n_snps,
        dropped_snps=study.origin.dropped_snps,
        uncertain_calls=study.origin.uncertain_calls,
        changed_calls=study.origin.changed_calls,
        cross=study.cross or None,
        dosages=True if study.uncertain and not study.cross else None,
        sex_chromosome=study.sex_chromosome.names[0] if study.sex_chromosome else None,
        map_unit=None if study.origin.map_unit == MEGABASES else study.origin.map_unit,
        covariates=covariates,
        dropped_covariates=unused,
    )
    provenance.note_samples(study)
    _tell_of(study, covariates, unused)
    return study


def without_duplicates(study: Study, provenance: Provenance) -> Study:
    """Any that `open_study` found count once from here on."""
    if (once := counted_once(study)) is not study:
        provenance.note_samples(once)
        notes.info(f"Dropped {counted(study.n_samples - once.n_samples, 'sample')}. {in_full(once.origin.remarks[-1])}")
    return once
