"""Quality control: PLINK's filters, in PLINK's order, with every drop counted."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import (
    PSEUDOAUTOSOMAL,
    by_name,
    listed_chromosomes,
    named_as_no_autosome,
    plink_codes,
    unknown_accessions,
)
from interlocus.data.crosses.studies import with_best_guesses
from interlocus.data.duplicates import find_duplicates
from interlocus.data.imputed import POLYPLOID_CALLS, R2, with_hard_calls
from interlocus.data.markers import evenly
from interlocus.data.sex_linkage import find_sex_chromosomes
from interlocus.data.study import FEMALE, MALE, SexChromosome, Study, reason_for_no_value
from interlocus.data.x_chromosome import with_sex_as_covariate, with_x_coded
from interlocus.errors import InputError, some_of
from interlocus.kernels.genotypes.planes import MISSING, pack_flags
from interlocus.settings.study import USUAL_R2, Filters
from interlocus.stats.quality import allele_frequencies, hardy_weinberg_p

_MOST_SPARE_SNPS = 10_000  # even of imputed SNPs, which are mostly rare, these hold enough common ones
_ROUNDING = 1e-12  # 1 - 0.99 is not quite 0.01, and a SNP exactly at --maf stays


class Listed(NamedTuple):
    """What one of --keep, --remove, --extract and --exclude leaves out."""

    unit: str  # samples or SNPs
    reason: str
    left_out: np.ndarray


class _Sieve:
    """What is left of the samples or the SNPs, and why the others went."""

    def __init__(self, names: pd.Series, unit: str, source: str, dropped: dict[str, int]) -> None:
        self.names, self.kept, self.dropped = names.to_numpy(object), np.ones(len(names), bool), dict(dropped)
        self.unit, self._source, self.dropped_names = unit, source, dict[str, np.ndarray]()

    def drop(self, reason: str, which: np.ndarray) -> None:
        if count := int((which & self.kept).sum()):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.dropped_names[reason] = self.names[which & self.kept]
            self.kept &= ~which
        if not self.kept.any():
            raise InputError(f"{self._source}: no {self.unit} are left. Dropped: {describe_drops(self.dropped)}.")


def describe_drops(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())


def _unwanted_chromosomes(chromosomes: pd.Series, autosomes: int | None, *, with_x: bool) -> dict[str, np.ndarray]:
    """Masks of SNPs, by the reason for dropping them."""
    if with_x:
        named = by_name(chromosomes, autosomes)
        return {"on Y, W or MT": named_as_no_autosome(named) & ~named.isin(["X", "Z", *PSEUDOAUTOSOMAL]).to_numpy()}
    found = {"on X, Y or MT": named_as_no_autosome(chromosomes)}
    if codes := plink_codes(chromosomes, autosomes):
        reason = f"on chromosomes {codes[0]} to {codes[-1]}, PLINK's numbers for X, Y and MT (see --chr-set)"
        found[reason] = chromosomes.isin([str(code) for code in codes]).to_numpy()
    return found


def _sex_chromosomes(
    study: Study, counts: np.ndarray, usable: np.ndarray, chr_set: int | None
) -> tuple[dict[str, str], list[str]]:
    """Whether each is X or Z, by its name or else by its genotypes; and a remark on each of the second kind."""
    chromosomes, remarks = study.snps["chr"], []
    found = {name: name for name in ("X", "Z") if (chromosomes == name).any()}
    for chromosome, name, who in find_sex_chromosomes(study, counts, usable & ~chromosomes.isin(found).to_numpy()):
        if chr_set and chromosome.isdecimal() and int(chromosome) <= chr_set:
            remarks.append(f"Chromosome {chromosome} looks like {name}, but --chr-set makes it an autosome.")
            continue
        found[chromosome] = name
        remarks.append(
            f"Chromosome {chromosome} is taken for {name}: {who} lack heterozygotes there, but have them elsewhere."
        )
    return found, remarks


def _with_x(study: Study, found: dict[str, str], counts: np.ndarray, snps: _Sieve, samples: np.ndarray) -> Study:
    """And with the best guesses of a cross."""
    x = SexChromosome(tuple(found), MALE if "X" in found.values() else FEMALE)
    guessed = with_best_guesses(study) if study.cross else study
    study = dataclasses.replace(study, origin=guessed.origin)
    if not (on_it := study.snps["chr"].isin(found).to_numpy() & snps.kept).any():
        return guessed
    if coded := with_x_coded(study, guessed.genotypes, x, counts, snps.kept, samples):
        return coded
    snps.drop(f"on {x.names[0]}, as the sexes are not known (give a column `sex` of M and F in --covar)", on_it)
    return guessed


def _drop_poor_snps(study: Study, snps: _Sieve, counts: np.ndarray, controls: np.ndarray, filters: Filters) -> None:
    """`counts` are [snp, call] in all samples, and then in the `controls`."""
    everyone = counts[:, 0]
    snps.drop("monomorphic", (everyone[:, :MISSING] > 0).sum(1) < 2)
    if filters.hwe:
        in_equilibrium = hardy_weinberg_p(study.diploid_counts(counts[:, 1], controls)) >= filters.hwe
        snps.drop(f"with a Hardy-Weinberg P under {filters.hwe:g} (--hwe)", ~in_equilibrium)
    frequencies = allele_frequencies(everyone)
    rare = np.minimum(frequencies, 1 - frequencies) < filters.maf - _ROUNDING
    snps.drop(f"with a minor allele frequency under {filters.maf:g} (--maf)", rare)


def _drop_poorly_imputed(study: Study, snps: _Sieve, filters: Filters) -> None:
    filters.refuse_unused(R2 not in study.snps, f"{study.origin.name}, which holds no dosages", "mach_r2_filter")
    if R2 in study.snps:
        least = USUAL_R2 * bool(study.uncertain) if filters.mach_r2_filter is None else filters.mach_r2_filter
        snps.drop(f"with an imputation r2 under {least:g} (--mach-r2-filter)", study.snps[R2].to_numpy() < least)


def _expected_in_equilibrium(study: Study) -> np.ndarray:
    """All but the cases. Several traits share their SNPs, so then it is everyone."""
    has_cases = study.trait.is_binary and not study.other_traits
    return study.status != 1 if has_cases else np.ones(study.n_samples, bool)


def _with_varying_traits(study: Study) -> Study:
    """A trait may have lost its cases, or its spread, with the samples that went."""
    name, varying = study.origin.name, [trait for trait in study.traits if trait.varies]
    if len(varying) == len(study.traits):
        return study
    if not study.other_traits and study.trait.is_binary:
        raise InputError(f"{name}: one class only is left ({study.n_cases:,} cases, {study.n_controls:,} controls).")
    constant = some_of((trait.name for trait in study.traits if not trait.varies), 12)
    if not varying:
        raise InputError(f"{name}: the trait is constant in the {study.n_samples:,} samples left ({constant}).")
    study = study.with_remarks(f"Skipped the traits that are constant in the samples left: {constant}.")
    return study.with_traits(varying) if varying[1:] else study.for_trait(varying[0])


def clean(
    study: Study,
    filters: Filters,
    lists: Sequence[Listed] = (),
    *,
    needs_status: bool = True,
    seeks_duplicates: bool = False,
) -> Study:
    """The samples and SNPs that pass. Frequencies and call rates are those among the samples that pass.

    Duplicates are only noted in the origin: a plain count keeps them, and `counted_once` leaves them out.
    """
    origin, most = study.origin, filters.most_missing(in_a_cross=bool(study.cross))
    samples = _Sieve(pd.Series(range(study.n_samples)), "samples", origin.name, origin.dropped_samples)
    snps = _Sieve(study.snps["snp"], "SNPs", origin.name, origin.dropped_snps)
    for listed in lists:
        (samples if listed.unit == "samples" else snps).drop(listed.reason, listed.left_out)
    if filters.chr is not None:
        snps.drop("not in --chr", ~listed_chromosomes(filters.chr, study.snps["chr"]))
    autosomes = filters.chr_set or origin.autosomes
    for reason, which in _unwanted_chromosomes(study.snps["chr"], autosomes, with_x=not filters.autosome).items():
        snps.drop(reason, which)
    if needs_status:
        samples.drop(reason_for_no_value(study.traits), ~np.any([trait.known for trait in study.traits], axis=0))
    if study.covariates is not None:
        samples.drop("with a missing covariate", study.covariates.isna().any(axis=1).to_numpy())

    # SNPs that the user left out serve to find duplicates too: a whole genome tells what a few genes of it cannot.
    study = dataclasses.replace(study, snps=study.snps.assign(chr=by_name(study.snps["chr"], autosomes)))
    read, spare = snps.kept.copy(), ~snps.kept & ~named_as_no_autosome(study.snps["chr"])
    read[evenly(np.flatnonzero(spare), _MOST_SPARE_SNPS * seeks_duplicates)] = True
    accessions = unknown_accessions(study.snps["chr"])
    study, polyploid = with_hard_calls(study.take(snps=read), snps.kept[read])
    snps.kept, snps.names = snps.kept[read], snps.names[read]
    snps.drop(POLYPLOID_CALLS, polyploid)
    _drop_poorly_imputed(study, snps, filters)

    def count_calls() -> np.ndarray:
        groups = [samples.kept, samples.kept & _expected_in_equilibrium(study)]
        return study.genotypes.count_calls(pack_flags(np.stack(groups)))

    counts = count_calls()
    sex_linked, remarks = _sex_chromosomes(study, counts[:, 0], snps.kept, filters.chr_set)
    for chromosome, name in sex_linked.items() if filters.autosome else ():
        snps.drop(
            f"on chromosome {chromosome}, which is {name} by its genotypes",
            (study.snps["chr"] == chromosome).to_numpy(),
        )
    snps.drop("never called", counts[:, 0, :MISSING].sum(1) == 0)  # first, or a few such SNPs cost every sample
    missing = study.genotypes.missing_by_sample(np.flatnonzero(snps.kept & (counts[:, 0, MISSING] > 0)))
    poorly_called = missing / snps.kept.sum() > most["mind"]
    if poorly_called.any():
        samples.drop(f"missing over {most['mind']:.4g} of their calls (--mind)", poorly_called)
        counts = count_calls()
    duplicates = origin.duplicates
    if seeks_duplicates:
        kept, autosomal = np.flatnonzero(samples.kept), ~study.snps["chr"].isin(sex_linked).to_numpy()
        groups = find_duplicates(study, kept[np.argsort(missing[kept], kind="stable")], counts[:, 0], autosomal)
        duplicates = tuple(np.searchsorted(kept, group) for group in groups)
    poorly_called = counts[:, 0, MISSING] / samples.kept.sum() > most["geno"]
    snps.drop(f"missing in over {most['geno']:.4g} of samples (--geno)", poorly_called)

    study = study.with_remarks(*remarks)
    study = _with_x(study, sex_linked, counts[:, 0], snps, samples.kept)
    if study.cross or study.sex_chromosome:
        counts = count_calls()
    _drop_poor_snps(study, snps, counts, samples.kept & _expected_in_equilibrium(study), filters)

    if filters.chr is None and accessions and not sex_linked:
        study = study.with_remarks(
            f"{some_of(accessions, 3)} are taken for autosomes. Leave out any sex chromosome with --chr."
        )
    origin = dataclasses.replace(study.origin, dropped_samples=samples.dropped, dropped_snps=snps.dropped)
    origin = dataclasses.replace(origin, duplicates=duplicates, dropped_names=snps.dropped_names)
    dropped_ids = [study.ids_with_reason(rows.astype(int), reason) for reason, rows in samples.dropped_names.items()]
    origin = dataclasses.replace(origin, dropped_ids=(*origin.dropped_ids, *dropped_ids))
    study = study.take(snps=snps.kept, samples=samples.kept)
    study = dataclasses.replace(study, genotypes=study.genotypes.at_hand(), origin=origin)
    study.genotypes.counts = counts[snps.kept, 0]
    study = with_sex_as_covariate(study) if study.on_x.any() else dataclasses.replace(study, sex_chromosome=None)
    return _with_varying_traits(study) if needs_status else study
