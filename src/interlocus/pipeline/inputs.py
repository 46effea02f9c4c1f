"""These first stages read the user's files, or take a `Study`, and give the study that passes QC."""

import dataclasses
from pathlib import Path

import pandas as pd

from interlocus.data.covariates import coded
from interlocus.data.exposures import with_exposures
from interlocus.data.qc.carriers import with_enough_carriers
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
from interlocus.io.text.columns import find_columns
from interlocus.models.kinds import kind_of
from interlocus.progress import in_full, notes
from interlocus.report.text import counted
from interlocus.results.provenance import Provenance
from interlocus.results.record import QcFacts, recorded
from interlocus.settings.search import Verdicts, exposures_of
from interlocus.settings.shared import Distributed
from interlocus.settings.study import Filters, Reading, ReadingCovariates
from interlocus.stats.design_matrix import Design

Data = Study | Paths

_SAMPLES_FOR_A_TERM = 3  # With fewer, even random terms may separate cases from controls.
_OPTIONS_OF_GENOTYPE_FILES = ("map", "genotype_codes", "missing_genotype", "sample", "hard_call_threshold")


def read_study(
    data: Data, reading: Reading, provenance: Provenance, *, needs_status: bool = True, several_traits: bool = False
) -> Study:
    """Return the study as the files hold it. It may have `several_traits` only if the command can take them."""
    with provenance.stage("read"):
        study = with_exposures(study_of(data, reading, needs_status=needs_status), exposures_of(reading))
    provenance.settle(data=repr(data) if isinstance(data, Study) else data)
    if study.other_traits and needs_status and not several_traits:
        names = some_of((trait.name for trait in study.traits), 12)
        raise InputError(f"This command takes one trait at a time. Choose it with --pheno-name: {names}.")
    return study


def study_of(data: Data, settings: Reading, *, needs_status: bool) -> Study:
    """Read the genotype files, or take the user's `Study`, and attach any files of traits and covariates."""
    declared = ReadingCovariates.declared()
    reading = ReadingCovariates(**{name: value for name, value in vars(settings).items() if name in declared})
    exposures = exposures_of(settings)
    if not isinstance(data, Study):
        return load(data, reading, exposures, needs_status=needs_status)
    reading.refuse_unused(True, "a Study as the data", *_OPTIONS_OF_GENOTYPE_FILES)
    study = data
    if reading.memory is not None:
        study = dataclasses.replace(study, genotypes=study.genotypes.capped(memory_cap(reading.memory)))
    if data.other_traits and reading.trait_names and reading.pheno is None:
        names = [trait.name for trait in data.traits]
        chosen = find_columns(Path("The Study"), names, reading.trait_names, "--pheno-name")
        study = study.with_traits([data.traits[index] for index in chosen])
    _refuse_options_without_their_file(data, reading)
    return attach(study, reading, exposures)


def _refuse_options_without_their_file(study: Study, reading: ReadingCovariates) -> None:
    """Refuse an option about a file that is not given. A `Study` has its traits and covariates coded already."""
    file_of_option = {
        "case": "pheno",
        "trait": "pheno",
        "environment": "pheno",
        "repeated": "pheno",
        "covar_name": "pheno" if reading.has_records else "covar",
        "missing_phenotype": "covar" if reading.covar else "pheno",
    }
    if not study.other_traits:
        file_of_option["pheno_name"] = "pheno"
    for option, file in file_of_option.items():
        if reading.is_given(option) and getattr(reading, file) is None:
            raise InputError(f"`{option}` needs `{file}` when the data is a Study.")


def apply_qc(
    raw: Study,
    filters: Filters,
    provenance: Provenance,
    *,
    needs_status: bool = True,
    with_covariates: bool = True,
    seeks_duplicates: bool = False,
) -> Study:
    """Filter the samples and the SNPs, check the covariates, and say what was dropped.

    Duplicates are only sought here. They stay until `without_duplicates`.
    """
    with provenance.stage("qc"):
        if not with_covariates:
            raw = dataclasses.replace(raw, covariates=None)
        study = filtered(raw, filters, needs_status=needs_status, seeks_duplicates=seeks_duplicates)
        if not with_covariates:  # QC may have added the sex.
            study = dataclasses.replace(study, covariates=None)
        study = study.with_traits([trait.of_moderate_size() for trait in study.traits])
        if isinstance(filters, Verdicts) and filters.min_cell:
            study = with_enough_carriers(study, filters.min_cell)
        if isinstance(filters, Distributed) and filters.scheduler:
            study = dataclasses.replace(study, genotypes=sendable(study.genotypes))
    if study.other_traits:  # Each trait is checked in its turn, so that one cannot cost the others.
        covariates, unused = check_covariates(study.with_status([NO_STATUS] * study.n_samples))
    else:
        covariates, unused = check_covariates(study)

    most_missing = filters.most_missing(in_a_cross=study.origin.is_bred)
    provenance.settle(geno=most_missing["geno"], mind=most_missing["mind"])
    provenance.read(*study.origin.inputs)
    provenance.record.qc = _qc_facts(raw, study, covariates, unused)
    provenance.note_samples(study)
    _tell_the_user(study, covariates, unused)
    return study


def without_duplicates(study: Study, provenance: Provenance) -> Study:
    """Return the study in which samples that QC found to be one genome count once."""
    once = counted_once(study)
    if once is not study:
        provenance.note_samples(once)
        notes.info(f"Dropped {counted(study.n_samples - once.n_samples, 'sample')}. {in_full(once.origin.remarks[-1])}")
        qc, terms = recorded(provenance.record.qc), once.covariate_terms
        for name in terms.dropped.keys() - qc.dropped_covariates.keys():
            notes.info(f"Dropped the covariate {name}: without the duplicates it is {terms.dropped[name]}.")
        qc.covariates, qc.dropped_covariates = terms.used, terms.dropped
    return once


def check_covariates(study: Study) -> tuple[list[str], dict[str, str]]:
    """Return the covariates that are used, and why each other is not. Refuse any that all but fix a trait."""
    if study.covariates is None:
        return [], {}
    for trait in study.traits:
        if trait.known.any() and _determine(study.covariate_terms.design, trait):
            raise _refusal_of_covariates(study, trait)
    return study.covariate_terms.used, study.covariate_terms.dropped


def _determine(design: Design, trait: Trait) -> bool:
    """Say whether these terms leave next to nothing of the trait for a SNP to explain."""
    return kind_of(trait).is_determined_by(design.on(trait.known), trait.values[trait.known])


def _refusal_of_covariates(study: Study, trait: Trait) -> InputError:
    """Return the error that names the cause: one covariate, too few samples, or a mix of the covariates."""
    assert study.covariates is not None
    terms, used = study.covariate_terms.design, study.covariate_terms.used
    constant = study.covariate_terms.blocks[0]
    alone = [name for name in used if _determine(Design.of(constant, coded(name, study.covariates[name])), trait)]
    samples = int(trait.known.sum())
    if not alone and samples < _SAMPLES_FOR_A_TERM * len(terms):
        return InputError(
            f"{trait.name} has too few samples ({samples:,}) for {study.covariates.shape[1]:,} covariates, "
            "which would fit any trait. Choose fewer with --covar-name."
        )
    who = f"The covariate {alone[0]}" if alone else f"The mix of the covariates {some_of(used, 12)}"
    what = "separates cases from controls, like the status" if trait.is_binary else f"holds {trait.name}"
    return InputError(f"{who} {what} itself, so no SNP could add to it. Choose others with --covar-name.")


def _qc_facts(raw: Study, study: Study, covariates: list[str], unused: dict[str, str]) -> QcFacts:
    """Describe what QC kept of the `raw` study. `Provenance.note_samples` adds the samples and the trait."""
    in_some_files_only = raw.origin.partial_samples
    return QcFacts(
        samples_read=raw.n_samples + (0 if in_some_files_only is None else len(in_some_files_only)),
        snps_read=raw.n_snps + sum(raw.origin.dropped_snps.values()),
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


def _categories_of_one_status(study: Study, categories: pd.Series) -> list[str]:
    """Return the categories whose samples all have one status, and so tell nothing once the covariate is fitted."""
    if len(study.traits) > 1 or not study.trait.is_binary:
        return []
    statuses = pd.Series(study.status).groupby(categories.to_numpy()).nunique()
    return [str(category) for category in statuses.index[statuses == 1]]


def _tell_the_user(study: Study, covariates: list[str], unused: dict[str, str]) -> None:
    for remark in study.origin.remarks:
        notes.info(in_full(remark))
    for unit, dropped in (("samples", study.origin.dropped_samples), ("SNPs", study.origin.dropped_snps)):
        if dropped:
            notes.info(f"Dropped {unit}: {describe_drops(dropped)}.")
    if study.covariates is not None and covariates:
        levels = {name: values.nunique() for name, values in study.covariates.select_dtypes(exclude="number").items()}
        described = (f"{name} ({levels[name]} categories)" if name in levels else name for name in covariates)
        notes.info(f"Covariates: {', '.join(described)}.")
        for name in levels:
            if name in covariates and (alike := _categories_of_one_status(study, study.covariates[name])):
                notes.info(f"These categories of {name} hold only cases or only controls: {some_of(alike)}.")
    for name, reason in unused.items():
        notes.info(f"Dropped the covariate {name}: it is {reason}.")
