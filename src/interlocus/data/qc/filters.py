"""This module applies PLINK's filters, in PLINK's order, and counts every sample and SNP that it drops."""

import dataclasses
import math
from collections.abc import Collection, Sequence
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
from interlocus.data.crosses.studies import with_gaps_filled
from interlocus.data.qc.changed_calls import with_changes_counted
from interlocus.data.qc.duplicates import find_duplicates
from interlocus.data.qc.imputed import POLYPLOID_CALLS, R2, with_hard_calls
from interlocus.data.qc.markers import evenly
from interlocus.data.qc.sex_linkage import find_sex_chromosomes
from interlocus.data.qc.sexes import PLOIDY, XCoding
from interlocus.data.qc.x_chromosome import settle_x, with_sex_as_covariate, with_x_coded, with_x_dosages_coded
from interlocus.data.study import FEMALE, MALE, SexChromosome, Study, reason_for_no_value
from interlocus.errors import InputError, some_of
from interlocus.kernels.genotypes.planes import MISSING, pack_flags
from interlocus.settings.study import USUAL_R2, Filters
from interlocus.stats.quality import allele_frequencies, hardy_weinberg_p

_MOST_SPARE_SNPS = 10_000  # even of imputed SNPs, which are mostly rare, these hold enough common ones
_LIMITS_TO_OFFER = 20  # for --mind and --geno, which so come in steps of 0.05
_ROUNDING = 1e-12  # 1 - 0.99 is not quite 0.01, and a SNP exactly at --maf stays


class Listed(NamedTuple):
    """This marks what one of --keep, --remove, --extract and --exclude leaves out."""

    unit: str  # samples or SNPs
    reason: str
    left_out: np.ndarray


class _Sieve:
    """A sieve holds what is left of the samples or the SNPs, and why the others went."""

    def __init__(self, names: pd.Series, unit: str, source: str, dropped: dict[str, int]) -> None:
        self.names = names.to_numpy(object)
        self.kept = np.ones(len(names), bool)
        self.dropped = dict(dropped)
        self.unit = unit
        self._source = source
        self.dropped_names = dict[str, np.ndarray]()

    def drop(self, reason: str, which: np.ndarray, cure: str = "") -> None:
        """Drop those that a mask marks. If nothing is left, the refusal ends with the `cure`."""
        if count := int((which & self.kept).sum()):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.dropped_names[reason] = self.names[which & self.kept]
            self.kept &= ~which
        if not self.kept.any():
            refusal = f"{self._source}: no {self.unit} are left. Dropped: {describe_drops(self.dropped)}."
            raise InputError(f"{refusal} {cure}".strip())


def describe_drops(dropped: dict[str, int]) -> str:
    """Put the counts of dropped samples or SNPs into words, each with its reason."""
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())


def _unwanted_chromosomes(chromosomes: pd.Series, autosomes: int | None, *, with_x: bool) -> dict[str, np.ndarray]:
    """Return masks of the SNPs on chromosomes that are not analysed, by the reason for dropping them."""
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
    """Say which chromosomes are X or Z, by name or else by genotypes, with a remark on each of the second kind."""
    chromosomes = study.snps["chr"]
    remarks = []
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


def _drop_listed(lists: Sequence[Listed], samples: _Sieve, snps: _Sieve) -> None:
    for listed in lists:
        sieve = samples if listed.unit == "samples" else snps
        sieve.drop(listed.reason, listed.left_out)


def _drop_unwanted_snps(study: Study, snps: _Sieve, filters: Filters, autosomes: int | None) -> None:
    if filters.chr is not None:
        snps.drop("not in --chr", ~listed_chromosomes(filters.chr, study.snps["chr"], autosomes))
    for reason, which in _unwanted_chromosomes(study.snps["chr"], autosomes, with_x=not filters.autosome).items():
        snps.drop(reason, which)


def _drop_samples_without_values(study: Study, samples: _Sieve, *, needs_status: bool) -> None:
    if needs_status:
        samples.drop(reason_for_no_value(study.traits), ~np.any([trait.known for trait in study.traits], axis=0))
    if study.covariates is not None:
        samples.drop("with a missing covariate", study.covariates.isna().any(axis=1).to_numpy())


def _with_wanted_calls(study: Study, snps: _Sieve, *, seeks_duplicates: bool) -> Study:
    """Narrow the study, and the sieve with it, to the SNPs that have to be read. Any dosages become calls.

    SNPs that the user left out serve to find duplicates too: a whole genome tells what a few genes of it cannot.
    """
    read = snps.kept.copy()
    if seeks_duplicates:
        spare = ~snps.kept & ~named_as_no_autosome(study.snps["chr"])
        read[evenly(np.flatnonzero(spare), _MOST_SPARE_SNPS)] = True
    study, polyploid = with_hard_calls(study.take(snps=read), snps.kept[read])
    snps.kept, snps.names = snps.kept[read], snps.names[read]
    snps.drop(POLYPLOID_CALLS, polyploid)
    return study


def _count_calls(study: Study, samples: np.ndarray) -> np.ndarray:
    """Count the calls as [snp, group, call], in a mask of samples and then in the controls among them."""
    groups = [samples, samples & _expected_in_equilibrium(study)]
    return study.genotypes.count_calls(pack_flags(np.stack(groups)))


def _settle_x(
    study: Study, found: dict[str, str], counts: np.ndarray, snps: _Sieve, samples: np.ndarray, filters: Filters
) -> tuple[Study, XCoding | None]:
    """Say how the sex chromosomes that were `found` are to be coded, or else drop them. X is never coded twice."""
    if filters.autosome:
        for chromosome, name in found.items():
            on_it = (study.snps["chr"] == chromosome).to_numpy()
            snps.drop(f"on chromosome {chromosome}, which is {name} by its genotypes", on_it)
    on_x = study.snps["chr"].isin(found).to_numpy() & snps.kept
    if study.sex_chromosome or not on_x.any():
        return study, None
    x = SexChromosome(tuple(found), MALE if "X" in found.values() else FEMALE)
    coding = settle_x(study, x, counts, snps.kept, samples)
    if isinstance(coding, XCoding):
        return study, coding
    if coding.remark:
        return study.with_remarks(coding.remark), None
    snps.drop(f"on {x.names[0]}, as the sexes are not known (give a column `sex` of M and F in --covar)", on_x)
    return study, None


def _limit_above(shares: np.ndarray) -> float:
    """Return a round value of --mind or --geno that all these shares of missing calls pass."""
    return math.ceil(shares.max() * _LIMITS_TO_OFFER) / _LIMITS_TO_OFFER


def _cure_for_gaps(by_sample: np.ndarray, by_snp: np.ndarray, most_by_snp: float) -> str:
    """Suggest values of --mind and --geno, from each sample's and each SNP's share of missing calls."""
    cure = (
        f"{by_sample.mean():.0%} of the calls are missing. --mind {_limit_above(by_sample):g} would keep every sample"
    )
    if (by_snp <= most_by_snp).all():
        return f"{cure}."
    return (
        f"{cure}, and --geno {_limit_above(by_snp):g} every SNP, where --geno {most_by_snp:.4g} keeps "
        f"{(by_snp <= most_by_snp).sum():,} of {len(by_snp):,}."
    )


def _drop_poorly_called_samples(
    study: Study, samples: _Sieve, snps: np.ndarray, counts: np.ndarray, most: dict[str, float]
) -> tuple[Study, np.ndarray]:
    """Apply --mind, at a mask of SNPs with their `counts` [snp, call]. Also return each sample's missing calls."""
    missing = study.genotypes.missing_by_sample(np.flatnonzero(snps & (counts[:, MISSING] > 0)))
    shares = missing / snps.sum()
    before = samples.kept.sum()
    cure = _cure_for_gaps(shares[samples.kept], counts[snps, MISSING] / before, most["geno"])
    samples.drop(f"missing over {most['mind']:.4g} of their calls (--mind)", shares > most["mind"], cure)
    if 2 * samples.kept.sum() < before:
        study = study.with_remarks(f"Most samples are dropped, since {cure}")
    return study, missing


def _drop_poorly_called_snps(snps: _Sieve, counts: np.ndarray, most: float) -> None:
    shares = counts[:, MISSING] / counts.sum(1)
    cure = f"--geno {_limit_above(shares[snps.kept]):g} would keep them."
    snps.drop(f"missing in over {most:.4g} of samples (--geno)", shares > most, cure)


def _with_duplicates_noted(
    study: Study, samples: np.ndarray, missing: np.ndarray, counts: np.ndarray, sex_linked: Collection[str]
) -> Study:
    """Note the groups of duplicates in the origin, as indices into the `samples` that stay."""
    kept = np.flatnonzero(samples)
    autosomal = ~study.snps["chr"].isin(sex_linked).to_numpy()
    best_called_first = kept[np.argsort(missing[kept], kind="stable")]
    groups = find_duplicates(study, best_called_first, counts, autosomal)
    duplicates = tuple(np.searchsorted(kept, group) for group in groups)
    return dataclasses.replace(study, origin=dataclasses.replace(study.origin, duplicates=duplicates))


def _drop_by_call_rates(
    study: Study,
    samples: _Sieve,
    snps: _Sieve,
    counts: np.ndarray,
    most: dict[str, float],
    sex_linked: Collection[str],
    *,
    seeks_duplicates: bool,
) -> tuple[Study, np.ndarray]:
    """Apply --mind and then --geno to the typed calls, and return the `counts` among the samples that stay.

    Duplicates are sought here, since the best called of each group is the one to keep.
    """
    # SNPs with no call go first, or a few of them would cost every sample.
    snps.drop("never called", counts[:, 0, :MISSING].sum(1) == 0)
    samples_before = samples.kept.sum()
    study, missing = _drop_poorly_called_samples(study, samples, snps.kept, counts[:, 0], most)
    if samples.kept.sum() < samples_before:
        counts = _count_calls(study, samples.kept)
    if seeks_duplicates:
        study = _with_duplicates_noted(study, samples.kept, missing, counts[:, 0], sex_linked)
    _drop_poorly_called_snps(snps, counts[:, 0], most["geno"])
    return study, counts


def _with_calls_modelled(study: Study, coding: XCoding | None, snps: np.ndarray, samples: np.ndarray) -> Study:
    """Code X, and fill a cross's gaps. Only here may a model touch the calls, and whatever it changes is counted."""
    typed = study.genotypes
    if coding:
        study = with_x_coded(study, coding, samples)
    study = with_gaps_filled(study)
    return with_changes_counted(study, typed, coding, snps, samples)


def _drop_poor_snps(study: Study, snps: _Sieve, counts: np.ndarray, controls: np.ndarray, filters: Filters) -> None:
    """Drop monomorphic SNPs, and apply --hwe and --maf. `counts` [snp, group, call] are of all, then of `controls`."""
    everyone = counts[:, 0]
    snps.drop("monomorphic", (everyone[:, :MISSING] > 0).sum(1) < 2)
    if filters.hwe:
        in_equilibrium = hardy_weinberg_p(study.diploid_counts(counts[:, 1], controls)) >= filters.hwe
        snps.drop(f"with a Hardy-Weinberg P under {filters.hwe:g} (--hwe)", ~in_equilibrium)
    frequencies = allele_frequencies(everyone)
    rare = np.minimum(frequencies, 1 - frequencies) < filters.maf - _ROUNDING
    snps.drop(f"with a minor allele frequency under {filters.maf:g} (--maf)", rare)


def _well_imputed(study: Study) -> np.ndarray:
    """Mark the SNPs whose calls can show a sex chromosome. Those of a poorly imputed one are all alike."""
    return study.snps[R2].to_numpy() >= USUAL_R2 if R2 in study.snps else np.ones(study.n_snps, bool)


def _drop_poorly_imputed(study: Study, snps: _Sieve, filters: Filters) -> None:
    filters.refuse_unused(R2 not in study.snps, f"{study.origin.name}, which holds no dosages", "mach_r2_filter")
    if R2 in study.snps:
        least = filters.mach_r2_filter
        if least is None:
            least = USUAL_R2 if study.uncertain else 0.0
        snps.drop(f"with an imputation r2 under {least:g} (--mach-r2-filter)", study.snps[R2].to_numpy() < least)


def _expected_in_equilibrium(study: Study) -> np.ndarray:
    """Mark all samples but the cases. Several traits share their SNPs, so then everyone is marked."""
    has_cases = study.trait.is_binary and not study.other_traits
    return study.status != 1 if has_cases else np.ones(study.n_samples, bool)


def _with_varying_traits(study: Study) -> Study:
    """Leave out any trait that has lost its cases, or its spread, with the samples that went."""
    name = study.origin.name
    varying = [trait for trait in study.traits if trait.varies]
    if len(varying) == len(study.traits):
        return study
    if not study.other_traits and study.trait.is_binary:
        raise InputError(f"{name}: one class only is left ({study.n_cases:,} cases, {study.n_controls:,} controls).")
    constant = some_of((trait.name for trait in study.traits if not trait.varies), 12)
    if not varying:
        raise InputError(f"{name}: the trait is constant in the {study.n_samples:,} samples left ({constant}).")
    study = study.with_remarks(f"Skipped the traits that are constant in the samples left: {constant}.")
    return study.with_traits(varying) if len(varying) > 1 else study.for_trait(varying[0])


def _what_is_left(study: Study, snps: _Sieve, samples: _Sieve, counts: np.ndarray) -> Study:
    """Take what both sieves kept, with the drops in its origin, and without what served only to code X."""
    dropped_ids = [study.ids_with_reason(rows.astype(int), reason) for reason, rows in samples.dropped_names.items()]
    origin = dataclasses.replace(
        study.origin,
        dropped_samples=samples.dropped,
        dropped_ids=(*study.origin.dropped_ids, *dropped_ids),
        dropped_snps=snps.dropped,
        dropped_names=snps.dropped_names,
        haploid_snps=(),
        remarks=tuple(dict.fromkeys(study.origin.remarks)),  # A second pass through QC repeats some.
    )
    study = study.take(snps=snps.kept, samples=samples.kept)
    study = dataclasses.replace(
        study,
        genotypes=study.genotypes.at_hand(),
        samples=study.samples.drop(columns=PLOIDY, errors="ignore"),
        origin=origin,
        spare_dosages=None,
    )
    study.genotypes.counts = counts[snps.kept]
    return study


def clean(
    study: Study,
    filters: Filters,
    lists: Sequence[Listed] = (),
    *,
    needs_status: bool = True,
    seeks_duplicates: bool = False,
) -> Study:
    """Return the study of the samples and SNPs that pass. Frequencies and call rates are among the samples that pass.

    Duplicates are only noted in the origin: a plain count keeps them, and `counted_once` leaves them out.
    """
    origin = study.origin
    most = filters.most_missing(in_a_cross=study.origin.is_bred)
    samples = _Sieve(pd.Series(range(study.n_samples)), "samples", origin.name, origin.dropped_samples)
    snps = _Sieve(study.snps["snp"], "SNPs", origin.name, origin.dropped_snps)
    autosomes = filters.chr_set or origin.autosomes

    # What the user left out is never read.
    _drop_listed(lists, samples, snps)
    _drop_unwanted_snps(study, snps, filters, autosomes)
    _drop_samples_without_values(study, samples, needs_status=needs_status)
    study = dataclasses.replace(study, snps=study.snps.assign(chr=by_name(study.snps["chr"], autosomes)))
    accessions = unknown_accessions(study.snps["chr"])
    study = _with_wanted_calls(study, snps, seeks_duplicates=seeks_duplicates)
    counts = _count_calls(study, samples.kept)

    # The sexes come first, as the quality of a dosage on X depends on how many copies it stands for.
    sex_linked, remarks = _sex_chromosomes(study, counts[:, 0], snps.kept & _well_imputed(study), filters.chr_set)
    study = study.with_remarks(*remarks)
    study, coding = _settle_x(study, sex_linked, counts[:, 0], snps, samples.kept, filters)
    if coding and R2 in study.snps:
        study = with_x_dosages_coded(study, coding)
        counts = _count_calls(study, samples.kept)
    _drop_poorly_imputed(study, snps, filters)

    study, counts = _drop_by_call_rates(
        study, samples, snps, counts, most, sex_linked, seeks_duplicates=seeks_duplicates
    )

    typed = study.genotypes
    study = _with_calls_modelled(study, coding, snps.kept, samples.kept)
    if study.genotypes is not typed:
        counts = _count_calls(study, samples.kept)

    _drop_poor_snps(study, snps, counts, samples.kept & _expected_in_equilibrium(study), filters)
    if filters.chr is None and accessions and not sex_linked:
        study = study.with_remarks(
            f"{some_of(accessions, 3)} are taken for autosomes. Leave out any sex chromosome with --chr."
        )
    study = _what_is_left(study, snps, samples, counts[:, 0])
    study = with_sex_as_covariate(study) if study.on_x.any() else dataclasses.replace(study, sex_chromosome=None)
    return _with_varying_traits(study) if needs_status else study
