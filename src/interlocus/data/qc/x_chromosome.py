"""This module codes X, or a bird's Z, in the sex with one copy, in calls and in dosages, and adds sex as a covariate.

Males count 0 or 2, as in PLINK 2. Sex is all but a function of the genotypes on X, so any effect that differs by sex
would pass for an interaction with it. So would the direction of a cross (Broman et al. 2006).
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from interlocus.data.dosages import are_whole, dosages_from, mach_r2, probabilities_from, tolerance_in_steps
from interlocus.data.file_genotypes import FileGenotypes, Joined
from interlocus.data.genotypes import Genotypes
from interlocus.data.probabilities import Probabilities, Uncertainty
from interlocus.data.qc.imputed import R2, dosages_of
from interlocus.data.qc.sexes import HETEROZYGOTE, NoX, XCoding, x_coding
from interlocus.data.scratch import Packer
from interlocus.data.study import FEMALE, MALE, UNKNOWN_DIRECTION, UNKNOWN_SEX, SexChromosome, Study
from interlocus.errors import some_of
from interlocus.kernels.genotypes.alleles import pack_dosages
from interlocus.kernels.genotypes.planes import MISSING, pack, pack_flags
from interlocus.progress import Remark

# A male's dosage is near 1 only where it is as likely to be 0 as 2, which is rare unless the imputation is poor.
_NEAR_ONE = 0.1
_LEAST_R2_TO_TELL_SEX = 0.5  # Below it, so many dosages lie near their mean that males seem heterozygous.


class _CodedCalls:
    """This `Source` applies the coding to calls. It works on the bit planes, as a biobank's X is large."""

    imputation = None

    def __init__(self, genotypes: Genotypes, coding: XCoding) -> None:
        self._genotypes = genotypes
        self._hemizygous = coding.hemizygous
        self._means = coding.heterozygote_means
        self._single = pack_flags(coding.single)
        self._unknown = pack_flags(coding.unknown)
        self.n_snps = genotypes.n_snps
        self.n_samples = genotypes.n_samples

    def block(self, snps: np.ndarray) -> np.ndarray:
        """Return the coded planes of these SNPs."""
        planes = np.array(self._genotypes.block(snps))
        for row in np.flatnonzero(self._hemizygous[snps]):
            low, high = planes[row]  # the two bits of each call
            heterozygotes = low & ~high & self._single
            meaning = self._means[snps[row]]
            if meaning in (0, 2):
                low &= ~heterozygotes
            if meaning in (2, MISSING):
                high |= heterozygotes
            planes[row] |= self._unknown
        return planes


class _CodedDosages(Uncertainty):
    """This applies the coding to dosages. The scan's calls, the refit and the quality all come from here."""

    def __init__(self, as_read: Probabilities, coding: XCoding) -> None:
        self._as_read = as_read
        self._coding = coding

    def dosages(self, row: int) -> np.ndarray | None:
        """Return the SNP's dosages, which run from 0 to 2 in both sexes."""
        probabilities = self._as_read.of(row)
        if probabilities is None:
            return None
        dosages = dosages_from(probabilities)
        single = self._coding.single
        meaning = self._coding.heterozygote_means[row]
        if meaning in (0, 2):  # The homozygote at the other end of the scale stays where it is.
            dosages[single] = (2 * dosages[single] - (2 - meaning)).clip(0, 2)
        return dosages

    def probabilities(self, row: int) -> np.ndarray | None:
        """Return the SNP's probabilities [genotype, sample], in which a single copy is 0 or 2."""
        if not self._coding.hemizygous[row]:
            return self._as_read.of(row)
        dosages = self.dosages(row)
        if dosages is None:
            return None
        probabilities = probabilities_from(dosages)
        single = self._coding.single
        if self._coding.heterozygote_means[row] != HETEROZYGOTE:
            chance = dosages[single] / 2
            probabilities[:, single] = 1 - chance, 0 * chance, chance
            if are_whole(dosages):  # These are typed calls, and a heterozygote among them is an error.
                probabilities[:, single & (dosages == 1)] = np.nan
        probabilities[:, self._coding.unknown] = np.nan
        return probabilities


def _with_calls_made_anew(genotypes: Genotypes, snps: np.ndarray, make: Callable[[int], np.ndarray]) -> Genotypes:
    """Replace each of these SNPs by the planes [1, 2, word] that `make` gives for it."""
    packer = Packer(genotypes.memory)
    for snp in snps.tolist():
        packer.add(make(snp))
    rows = np.arange(genotypes.n_snps)
    rows[snps] = genotypes.n_snps + np.arange(len(snps))
    return FileGenotypes(Joined([genotypes, packer.genotypes(genotypes.n_samples)]), genotypes.memory, rows)


def _with_clear_heterozygotes(study: Study, dosages: Probabilities, snps: np.ndarray) -> Study:
    """Make calls that can tell the sexes. The nearest call cannot, as an uncertain male's is a heterozygote."""

    def make(snp: int) -> np.ndarray:
        probabilities = dosages.of(snp)
        if probabilities is None:
            return study.genotypes.block([snp])
        own = dosages_from(probabilities)
        calls = np.select([own < 1 - _NEAR_ONE, own <= 1 + _NEAR_ONE, own > 1], [0, HETEROZYGOTE, 2], MISSING)
        return pack(calls.astype(np.uint8)[None])

    return dataclasses.replace(study, genotypes=_with_calls_made_anew(study.genotypes, snps, make))


def settle_x(study: Study, x: SexChromosome, counts: np.ndarray, usable: np.ndarray, kept: np.ndarray) -> XCoding | NoX:
    """Say how X is to be coded. `counts` [snp, call] are among the `kept` samples, and `usable` is a mask of SNPs."""
    on_x = study.snps["chr"].isin(x.names).to_numpy() & usable
    dosages = dosages_of(study)
    if dosages is None:
        return x_coding(study, x, on_x, counts, usable, kept)
    quality = study.snps[R2].to_numpy()
    with_clear_calls = _with_clear_heterozygotes(study, dosages, np.flatnonzero(on_x))
    reliable = usable & (quality >= _LEAST_R2_TO_TELL_SEX)
    return x_coding(with_clear_calls, x, on_x, counts, reliable, kept, typed=quality == 1)


def with_x_dosages_coded(study: Study, coding: XCoding) -> Study:
    """Code any dosages on X, and make their calls and their imputation quality again from what comes out."""
    as_read = dosages_of(study)
    if as_read is None or not coding.hemizygous.any():
        return study
    coded = _CodedDosages(as_read, coding)
    quality = study.snps[R2].to_numpy().copy()
    threshold = study.origin.hard_call_threshold
    single = coding.single
    known = ~coding.unknown

    def make(snp: int) -> np.ndarray:
        planes = np.array(study.genotypes.block([snp]))
        dosages = coded.dosages(snp)
        if dosages is None or are_whole(dosages):
            return planes  # `with_x_coded` deals with typed calls.
        quality[snp] = mach_r2(dosages[known], single[known])
        nearest = np.where(dosages > 1, 2, 0)
        if threshold is not None:
            nearest = np.where(np.abs(dosages - nearest) <= threshold, nearest, np.nan)
        dosages = np.where(single & ~np.isnan(dosages), nearest, dosages).astype(np.float32)
        pack_dosages(dosages, tolerance_in_steps(threshold), planes[0])
        return planes

    snps = np.flatnonzero(coding.heterozygote_means != HETEROZYGOTE)
    before = study.genotypes
    after = _with_calls_made_anew(study.genotypes, snps, make)
    study = dataclasses.replace(study, genotypes=after, snps=study.snps.assign(**{R2: quality}))
    if threshold is None:
        return dataclasses.replace(study, uncertain=Probabilities.of_all(coded, study.n_snps, study.n_samples))
    more = int(after.take(snps).counts[:, MISSING].sum() - before.take(snps).counts[:, MISSING].sum())
    if not more:
        return study
    origin = dataclasses.replace(study.origin, uncertain_calls=(study.origin.uncertain_calls or 0) + more)
    remark = f"{more:,} more calls are too uncertain on {coding.x.names[0]}, where a single copy must be near 0 or 2."
    return dataclasses.replace(study, origin=origin).with_remarks(remark)


def _with_doubts(study: Study, doubts: dict[str, np.ndarray], kept: np.ndarray) -> Study:
    """Count the doubted samples in a remark, and keep their IDs apart from it."""
    doubted = dict(study.origin.doubted_samples)
    for reason, samples in doubts.items():
        if ids := tuple(study.samples.loc[samples & kept, ["fid", "iid"]].itertuples(index=False, name=None)):
            doubted[reason] = ids
            opening = f"Samples whose {reason}: {len(ids):,}"
            examples = some_of((iid for _, iid in ids), 10)
            remark = Remark(opening, private=f" ({examples})", ending=". Check them, or give --remove.")
            study = study.with_remarks(remark)
    return dataclasses.replace(study, origin=dataclasses.replace(study.origin, doubted_samples=doubted))


def with_x_coded(study: Study, coding: XCoding, kept: np.ndarray) -> Study:
    """Apply the sexes as they were settled, code the calls on X, and remark on all that concerns `kept` samples."""
    study = dataclasses.replace(study, sex_chromosome=coding.x, samples=study.samples.assign(sex=coding.sex))
    study = _with_doubts(study.with_remarks(*coding.remarks), coding.doubts, kept)
    if not coding.hemizygous.any():
        return study
    if unknown := (kept & coding.unknown).sum():
        study = study.with_remarks(
            f"{unknown:,} samples have no known sex, so their calls on {coding.x.names[0]} count as missing. "
            "Give their sexes, or --remove them."
        )
    genotypes = FileGenotypes(_CodedCalls(study.genotypes, coding), study.genotypes.memory)
    return dataclasses.replace(study, genotypes=genotypes)


def with_sex_as_covariate(study: Study) -> Study:
    """Add sex as a covariate, and the direction of a cross in its females, unless the user has given them."""
    sex = study.samples["sex"]
    covariates = study.covariates
    covariates = pd.DataFrame(index=sex.index) if covariates is None else covariates
    direction = study.samples.get("direction", 0)
    wanted = {
        "sex": sex.map({UNKNOWN_SEX: "unknown", MALE: "male", FEMALE: "female"}).astype(object),
        "direction": ((sex == FEMALE) & (direction == 1)).astype(float),
        "unknown direction": ((sex == FEMALE) & (direction == UNKNOWN_DIRECTION)).astype(float),
    }
    for name, values in wanted.items():
        codes = values.factorize()[0]
        if codes.any() and not any(np.array_equal(own.factorize()[0], codes) for _, own in covariates.items()):
            covariates = covariates.assign(**{f"{name} (for X)" if name in covariates else name: values})
    return study if covariates.columns.empty else dataclasses.replace(study, covariates=covariates)
