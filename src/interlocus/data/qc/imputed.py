"""This module makes calls from dosages, once, and only for the SNPs that are wanted."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.dosages import DosagePart, Imputed, StoredDosages, dosages_from
from interlocus.data.file_genotypes import HAPLOID, POLYPLOID_SITE, QUALITY, UNCERTAIN
from interlocus.data.probabilities import Probabilities, of_calls
from interlocus.data.scratch import packed
from interlocus.data.study import Study

POLYPLOID_CALLS = "with polyploid calls"
R2 = "mach_r2"  # the column of `Study.snps`


class Called(NamedTuple):
    """This holds a study whose dosages have become calls, and marks its polyploid SNPs."""

    study: Study  # with no dosages left to decode, and each SNP's quality
    is_polyploid: np.ndarray


def _with_probabilities(study: Study, source: Imputed) -> Study:
    probabilities = Probabilities.of_all(source, study.n_snps, study.n_samples)
    if study.origin.hard_call_threshold is None:
        return dataclasses.replace(study, uncertain=probabilities)
    return dataclasses.replace(study, spare_dosages=probabilities)


def with_dosages(study: Study, parts: Sequence[DosagePart], threshold: float | None) -> Study:
    """Attach the files' dosages, if they have any. Under a `threshold` for hard calls they serve only to code X."""
    if not parts:
        return study
    study = dataclasses.replace(study, origin=dataclasses.replace(study.origin, hard_call_threshold=threshold))
    return _with_probabilities(study, Imputed(parts))


def dosages_of(study: Study) -> Probabilities | None:
    """Return the dosages of an imputed study. A cross has none, as its calls are what was typed."""
    return None if study.cross else study.uncertain or study.spare_dosages


def with_hard_calls(study: Study, counted: np.ndarray) -> Called:
    """Make calls of any dosages, and record how many are too uncertain at the `counted` SNPs."""
    dosages = study.genotypes
    if dosages.imputation is None:
        return Called(study, np.zeros(study.n_snps, bool))
    genotypes = packed(dosages, "Making hard calls")
    facts = dosages.imputation  # which are known only now that every SNP has been read
    polyploid = facts[:, UNCERTAIN] == POLYPLOID_SITE
    haploid = (*study.origin.haploid_snps, *study.snps["snp"][facts[:, HAPLOID] > 0])
    study = dataclasses.replace(
        study,
        genotypes=genotypes,
        snps=study.snps.assign(**{R2: facts[:, QUALITY]}),
        origin=dataclasses.replace(study.origin, haploid_snps=haploid),
    )
    if study.uncertain:
        remark = "The scan takes the call nearest to each dosage, and refits the dosage."
        return Called(study.with_remarks(remark), polyploid)
    counted = counted & ~polyploid
    uncertain = int(facts[counted, UNCERTAIN].sum())
    calls = int(counted.sum()) * study.n_samples
    study = dataclasses.replace(study, origin=dataclasses.replace(study.origin, uncertain_calls=uncertain))
    remark = (
        f"Dosages were read as hard calls. {uncertain:,} of {calls:,} ({uncertain / max(calls, 1):.1%}) are too "
        "uncertain, and count as missing (--hard-call-threshold)."
    )
    return Called(study.with_remarks(remark), polyploid)


def _with_stored_dosages(study: Study) -> Study:
    """Copy any dosages from their files to a store of the study's own."""
    dosages = dosages_of(study)
    if dosages is None or not isinstance(dosages.source, Imputed):
        return study
    store = StoredDosages(study.n_samples, study.genotypes.memory)
    for snp in range(study.n_snps):
        probabilities = dosages.of(snp)
        store.add(dosages_from(of_calls(study.calls([snp])[0]) if probabilities is None else probabilities))
    return _with_probabilities(study, Imputed([(store, study.n_snps, None)]))


def held_if_small(study: Study) -> Study:
    """Read a small study into memory, so that it no longer needs its files."""
    if not study.genotypes.fits:
        return study
    study, polyploid = with_hard_calls(study, np.ones(study.n_snps, bool))
    study = _with_stored_dosages(dataclasses.replace(study, genotypes=study.genotypes.at_hand()))
    if not polyploid.any():
        return study
    dropped = study.origin.dropped_snps | {
        POLYPLOID_CALLS: study.origin.dropped_snps.get(POLYPLOID_CALLS, 0) + int(polyploid.sum())
    }
    origin = dataclasses.replace(study.origin, dropped_snps=dropped)
    return dataclasses.replace(study.take(snps=~polyploid), origin=origin)
