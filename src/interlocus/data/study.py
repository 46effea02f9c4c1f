"""A study joins packed genotypes with their SNPs, samples, traits and covariates."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.data.covariates import Categories, CovariateTerms, covariate_terms, possible_batches
from interlocus.data.genotypes import Genotypes
from interlocus.data.probabilities import Probabilities, of_calls
from interlocus.data.snps import MEGABASES, snp_table
from interlocus.data.trait import Trait, TraitSums, coded, traits_of
from interlocus.errors import InputError, require_choice, some_of
from interlocus.kernels.genotypes import planes as bits
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.stats.categories import Category
from interlocus.stats.design_matrix import Terms
from interlocus.stats.factors import Calls, Expected, Factor, Factors, LinkedFactors
from interlocus.stats.tables import CountTables, Outcome, Tables

UNKNOWN_SEX, MALE, FEMALE = range(3)  # as PLINK codes them
UNKNOWN_DIRECTION = 2  # of a cross, beside 0 and 1
_CALLS_AT_ONCE = 1 << 22  # of a user's array, which are copied as floats to be checked


class SexChromosome(NamedTuple):
    """This says which chromosome names are X, or Z, and which sex has a single copy."""

    names: tuple[str, ...]
    single: int  # the sex that has one copy


@dataclasses.dataclass(frozen=True)
class Origin:
    """This records where a study came from and what was left out on the way, for `run.json`."""

    name: str = "the genotypes"
    inputs: tuple[dict[str, Any], ...] = ()
    dropped_samples: dict[str, int] = dataclasses.field(default_factory=dict)
    dropped_snps: dict[str, int] = dataclasses.field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    autosomes: int | None = None  # how many the species has, where the file tells
    uncertain_calls: int | None = None  # of dosages, that were set to missing
    hard_call_threshold: float | None = None  # beyond which they were
    haploid_snps: tuple[str, ...] = ()  # the names of those at which the file gives some sample a single copy
    changed_calls: dict[str, int] = dataclasses.field(default_factory=dict)  # typed ones, by the cause
    partial_samples: pd.DataFrame | None = None  # the `fid` and `iid` of those that a genotype `file` lacks
    duplicates: tuple[np.ndarray, ...] = ()  # groups of samples that are one genome, the best called first
    dropped_names: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # of SNPs, by the reason
    map_unit: str = MEGABASES  # with a genetic map alone, a million positions are a centimorgan
    is_bred: bool = False  # whether it was read as a cross, even if its calls then fitted no design
    genotype_names: tuple[str, ...] = ()  # of 0, 1 and 2 copies, where the file has some
    lacks: str = ""  # what its file lacks, if that names no samples, so that no other file can be matched to them
    # For `samples.tsv`: tables of the samples that `dropped_samples` counts, as `Study.ids_with_reason` makes them.
    dropped_ids: tuple[pd.DataFrame, ...] = ()
    # For `samples.tsv`: the (fid, iid) of the samples that are doubted, by the reason in words.
    doubted_samples: dict[str, tuple[tuple[str, str], ...]] = dataclasses.field(default_factory=dict)

    def with_dropped(self, ids: pd.DataFrame) -> Origin:
        """Count and list these samples as dropped. `Study.ids_with_reason` makes their table."""
        counts = dict(self.dropped_samples)
        for reason, count in ids["reason"].value_counts(sort=False).items():
            counts[reason] = counts.get(reason, 0) + int(count)
        return dataclasses.replace(self, dropped_samples=counts, dropped_ids=(*self.dropped_ids, ids))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A study holds genotypes at two bits a call, with their traits. `interlocus.read` and `from_arrays` make one.

    `snps` has `snp`, `chr`, `pos` (0 if unknown), the counted `allele`, the `other_allele` (empty if unknown) and, with
    a genetic map, `cm`. `samples` has `fid`, `iid` and `sex` (1 male, 2 female, 0 unknown), and `covariates` a row for
    each sample. `trait` is the first of `traits`; statistics are of that one, so take each in turn with `for_trait`.
    `cross` is the design of a cross of two parents.
    """

    genotypes: Genotypes
    snps: pd.DataFrame
    samples: pd.DataFrame
    trait: Trait
    covariates: pd.DataFrame | None = None
    origin: Origin = dataclasses.field(default_factory=Origin)
    other_traits: tuple[Trait, ...] = ()
    cross: str | None = None
    uncertain: Probabilities | None = None  # of a cross or of dosages
    sex_chromosome: SexChromosome | None = None  # once QC has coded it
    spare_dosages: Probabilities | None = None  # where only their hard calls are analysed, until QC has coded X

    @classmethod
    def from_arrays(
        cls,
        genotypes: ArrayLike,
        status: ArrayLike | None = None,
        *,
        snps: Sequence[str] | None = None,
        chromosomes: Sequence[str | int] | None = None,
        positions: ArrayLike | None = None,
        covariates: pd.DataFrame | ArrayLike | None = None,
        trait: str | None = None,
        sex: ArrayLike | None = None,
    ) -> Study:
        """Make a study from arrays, such as another library's.

        Parameters
        ----------
        genotypes : array [sample, SNP]
            Allele counts. NaN or a negative value is missing.
        status : array [sample], or table [sample, trait], optional
            1 for a case and 0 for a control. Ten or more distinct numbers are a quantitative trait, in which only NaN
            is missing.
        snps : list of str, optional
            The name of each SNP.
        chromosomes : list, optional
            The chromosome of each SNP.
        positions : array, optional
            The position of each SNP in bases, or 0 where unknown.
        covariates : table [sample, covariate], optional
            Numbers or words.
        trait : {'binary', 'quantitative'}, optional
            Says outright which kind `status` is.
        sex : array [sample], optional
            1 for a male, 2 for a female, and 0 or NaN if unknown. It helps to tell a sex chromosome that has a number.

        Returns
        -------
        Study

        Examples
        --------
        >>> Study.from_arrays([[0, 1], [2, -1], [1, 1]], [1, 0, 0])
        Study(2 SNPs, 3 samples, 1 cases, 2 controls)
        >>> Study.from_arrays([[0, 1], [2, -1], [1, 1]], [1.5, -0.2, 0], trait="quantitative")
        Study(2 SNPs, 3 samples, a quantitative trait)
        """
        calls = np.asarray(genotypes)
        if calls.ndim != 2 or not calls.size:
            raise InputError(f"The genotypes must be a matrix of samples by SNPs, not of shape {calls.shape}.")
        size, count = calls.shape
        if snps is None:
            snps = list(genotypes.columns) if isinstance(genotypes, pd.DataFrame) else [f"snp{k}" for k in range(count)]
        _require_lengths(count, "SNPs", snps=snps, chromosomes=chromosomes, positions=positions)
        _require_lengths(size, "samples", status=status, covariates=covariates, sex=sex)
        first, *others = traits_of(np.full(size, np.nan) if status is None else status, trait)
        step = max(1, _CALLS_AT_ONCE // size)
        chunks = (coded(calls[:, at : at + step].T, 2, MISSING, "genotypes") for at in range(0, count, step))
        return cls(
            Genotypes(np.concatenate([bits.pack(chunk) for chunk in chunks]), size),
            snp_table(snps, chromosomes, positions),
            sample_table(size, sex),
            first,
            None if covariates is None else pd.DataFrame(covariates).reset_index(drop=True).rename(columns=str),
            other_traits=tuple(others),
        )

    def __repr__(self) -> str:
        if self.other_traits:
            traits = f"{len(self.traits):,} traits"
        elif self.trait.is_binary:
            traits = f"{self.n_cases:,} cases, {self.n_controls:,} controls"
        else:
            traits = "a quantitative trait"
        return f"Study({self.n_snps:,} SNPs, {self.n_samples:,} samples, {traits})"

    @property
    def traits(self) -> tuple[Trait, ...]:
        """Return all the traits, with `trait` first."""
        return self.trait, *self.other_traits

    @property
    def n_snps(self) -> int:
        """Return the number of SNPs."""
        return self.genotypes.n_snps

    @property
    def n_samples(self) -> int:
        """Return the number of samples."""
        return self.genotypes.n_samples

    @property
    def status(self) -> np.ndarray:
        """Return int8 [sample]: 1 for a case, 0 for a control, and -1 if unknown."""
        return self.trait.status

    @property
    def n_cases(self) -> int:
        """Return the number of cases."""
        return int((self.status == 1).sum())

    @property
    def n_controls(self) -> int:
        """Return the number of controls."""
        return int((self.status == 0).sum())

    @cached_property
    def covariate_terms(self) -> CovariateTerms:
        """Return the covariates as the terms of a regression, after a constant."""
        return covariate_terms(self.covariates, self.n_samples)

    @cached_property
    def possible_batches(self) -> Categories:
        """Return the covariates that could name batches of samples."""
        return possible_batches(self.covariates)

    @cached_property
    def groups(self) -> np.ndarray:
        """Return the packed masks of the controls and of the cases, uint64 [status, word]."""
        return bits.pack_flags(self.status == np.arange(2)[:, None])

    @cached_property
    def counts(self) -> np.ndarray:
        """Count the samples with 0, 1 or 2 copies and those with a missing call, as int64 [snp, status, call]."""
        return self.genotypes.count_calls(self.groups)

    @cached_property
    def on_x(self) -> np.ndarray:
        """Mark the SNPs that lie on X, or on Z."""
        return self.snps["chr"].isin(self.sex_chromosome.names if self.sex_chromosome else ()).to_numpy()

    @cached_property
    def chromosomes(self) -> np.ndarray:
        """Return each SNP's chromosome as a number, counted from 0 in the order of first sight."""
        return self.snps["chr"].factorize()[0]

    def diploid_counts(self, counts: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Recount the rows on X of counts[snp, call] in the sex that has two copies.

        `samples` is the mask of those among whom the counts were taken.
        """
        if self.sex_chromosome is None:
            return counts
        counts = counts.copy()
        rows = np.flatnonzero(self.on_x)
        diploid = samples & (self.samples["sex"].to_numpy() != self.sex_chromosome.single)
        counts[rows] = self.genotypes.take(rows).count_calls(bits.pack_flags(diploid[None]))[:, 0]
        return counts

    @cached_property
    def baseline_counts(self) -> np.ndarray:
        """Count the calls where Hardy-Weinberg equilibrium is expected: in the controls, or else in everyone.

        The result is int64 [snp, call].
        """
        if self.trait.is_binary:
            return self.diploid_counts(self.counts[:, 0], self.status == 0)
        return self.diploid_counts(self.genotypes.counts, np.ones(self.n_samples, bool))

    def calls(self, snps: ArrayLike | slice = slice(None)) -> np.ndarray:
        """Return uint8 [snp, sample]: 0, 1 or 2 copies of the counted allele, and 3 for missing."""
        return self.genotypes.calls(snps)

    def probabilities(self, snps: Iterable[int]) -> np.ndarray:
        """Return the chance of 0, 1 and 2 copies as float32 [snp, copies, sample], and NaN where nothing is known.

        In a cross they come from the flanking markers. A dosage is shared between the two nearest genotypes.
        """
        chances = []
        for snp in snps:
            own = self.uncertain.of(snp) if self.uncertain else None
            if own is None:
                own = of_calls(self.calls([snp])[0])
            chances.append(own)
        return np.array(chances)

    def factor(self, snp: int) -> Factor:
        """Return the SNP as a regression takes it: its calls, or its probabilities if any call is uncertain."""
        (calls,) = self.calls([snp])
        if self.uncertain is None or self.uncertain.is_certain(snp):
            return Calls(calls)
        return Expected(self.probabilities([snp])[0], calls)

    def main_effect(self, snp: int) -> Terms:
        """Return the terms of the SNP's `factor`. Those of plain calls are a category, which takes little room."""
        factor = self.factor(snp)
        return Category.of(factor.calls) if isinstance(factor, Calls) else factor.terms

    def factors(self, snps: Sequence[int]) -> Factors:
        """Return a set of SNPs as a regression takes it. Uncertain SNPs that are linked get joint probabilities."""
        each = [self.factor(snp) for snp in snps]
        n_uncertain = sum(isinstance(factor, Expected) for factor in each)
        if self.uncertain is None or n_uncertain < 2:
            return Factors(each)
        joint = self.uncertain.together(snps)
        if joint is None:
            return Factors(each)
        return LinkedFactors(map(Expected, self.probabilities(snps), self.calls(snps)), joint)

    def tables(self, sets: ArrayLike) -> np.ndarray:
        """Count the genotypes of sets[set, order] by status, as int64 [set, status, cell].

        A set's table holds the samples that are called at all its SNPs.
        """
        return self.genotypes.tables(sets, self.groups)

    def trait_tables(self, sets: ArrayLike) -> Tables:
        """Tabulate the trait by the genotypes of sets[set, order], for any statistic of them."""
        return CountTables(self.tables(sets)) if self.trait.is_binary else self.trait_sums.tables(sets)

    @cached_property
    def trait_sums(self) -> TraitSums:
        """Return what sums a measured trait by genotype."""
        return TraitSums(self.genotypes, self.trait.values)

    @cached_property
    def snp_tests(self) -> Outcome:
        """Test each SNP on its own, with nothing allowed for."""
        return self.trait_tables(np.arange(self.n_snps)[:, None]).joint_test()

    @cached_property
    def snps_by_association(self) -> np.ndarray:
        """Order the SNPs by their own P, the least first. Rounding makes copies of a SNP tie and keep their order."""
        return np.argsort(np.nan_to_num(self.snp_tests.log_p).round(8), kind="stable")

    def names(self, snps: Iterable[int]) -> list[str]:
        """Return the names of the SNPs at these indices."""
        return self.snps["snp"].iloc[list(snps)].tolist()

    def correlations(self, snp: int, others: ArrayLike) -> np.ndarray:
        """Return the LD of one SNP with each of the others, as the correlation r of their allele counts."""
        return self.genotypes.correlations(snp, others)

    def take(self, *, snps: ArrayLike | None = None, samples: ArrayLike | None = None) -> Study:
        """Keep some SNPs and samples, each chosen by indices, in that order, or by a Boolean mask.

        Examples
        --------
        >>> Study.from_arrays([[0, 1], [2, 0], [1, 1]], [1, 0, 0]).take(snps=[True, False], samples=[2, 0]).calls()
        array([[1, 0]], dtype=uint8)
        """
        rows = _indices(snps, self.n_snps, "snps")
        people = _indices(samples, self.n_samples, "samples")
        has_all_samples = np.array_equal(people, np.arange(self.n_samples))
        if has_all_samples and np.array_equal(rows, np.arange(self.n_snps)):
            return self
        table = self.snps.iloc[rows].reset_index(drop=True)
        uncertain = self.uncertain and self.uncertain.take(rows, people)
        spare = self.spare_dosages and self.spare_dosages.take(rows, people)
        if has_all_samples:
            genotypes = self.genotypes.take(rows)
            return dataclasses.replace(self, genotypes=genotypes, snps=table, uncertain=uncertain, spare_dosages=spare)
        if (np.diff(people) > 0).all():
            genotypes = self.genotypes.take(rows, np.isin(np.arange(self.n_samples), people))
        else:
            genotypes = self.genotypes.take(rows).with_sample_order(people)
        return dataclasses.replace(
            self,
            genotypes=genotypes,
            snps=table,
            samples=self.samples.iloc[people].reset_index(drop=True),
            trait=self.trait.of_samples(people),
            other_traits=tuple(trait.of_samples(people) for trait in self.other_traits),
            covariates=None if self.covariates is None else self.covariates.iloc[people].reset_index(drop=True),
            uncertain=uncertain,
            spare_dosages=spare,
        )

    def why_absent(self, names: Sequence[str], most: int = 5) -> str:
        """Name these SNPs for a message, each with the filter that dropped it."""
        reasons = dict.fromkeys(names, "not in the genotypes")
        for reason, dropped in self.origin.dropped_names.items():
            reasons |= dict.fromkeys(reasons.keys() & set(dropped.tolist()), reason)
        return some_of((f"{name[:40]} ({reason})" for name, reason in reasons.items()), most, width=200)

    def for_trait(self, trait: Trait | str) -> Study:
        """Return the study of one trait, given as such or by name, on the samples that have it. All SNPs stay."""
        if isinstance(trait, str):
            by_name = {each.name: each for each in self.traits}
            require_choice("`trait`", trait, by_name)
            trait = by_name[trait]
        origin = self.origin
        if not trait.known.all():
            origin = origin.with_dropped(self.ids_with_reason(~trait.known, reason_for_no_value([trait])))
        study = self.with_trait(trait).take(samples=trait.known)
        return dataclasses.replace(study, origin=origin)

    def ids_with_reason(self, samples: np.ndarray, reason: str) -> pd.DataFrame:
        """Tabulate the `fid` and `iid` of some samples, by indices or a mask, with the `reason` for dropping them."""
        return self.samples[["fid", "iid"]].iloc[samples].assign(reason=reason).reset_index(drop=True)

    def with_remarks(self, *remarks: str) -> Study:
        """Return the study with these sentences added to what the user will be told."""
        origin = dataclasses.replace(self.origin, remarks=(*self.origin.remarks, *remarks))
        return dataclasses.replace(self, origin=origin)

    def with_traits(self, traits: Sequence[Trait]) -> Study:
        """Return the study with these traits in place of its own."""
        return dataclasses.replace(self, trait=traits[0], other_traits=tuple(traits[1:]))

    def with_trait(self, trait: Trait) -> Study:
        """Return the study with this trait alone."""
        return self.with_traits([trait])

    def with_status(self, status: ArrayLike) -> Study:
        """Return the study with this status alone: 1 for a case, 0 for a control, and -1 if unknown."""
        return self.with_trait(Trait.of_status(status, self.trait.name))


def reason_for_no_value(traits: Sequence[Trait]) -> str:
    """Say why samples that have none of these traits are dropped."""
    return "with no status" if all(trait.is_binary for trait in traits) else "with no trait value"


def _require_lengths(expected: int, unit: str, **given: Any) -> None:
    """Refuse any of these arguments that is given, and does not have an entry for each SNP or sample."""
    for name, values in given.items():
        if values is not None and np.shape(values)[:1] != (expected,):
            raise InputError(f"`{name}` has shape {np.shape(values)}, but the genotypes have {expected} {unit}.")


def _indices(chosen: ArrayLike | None, size: int, name: str) -> np.ndarray:
    """Turn indices or a mask into indices below `size`. None stands for all."""
    if chosen is None:
        return np.arange(size)
    values = np.asarray(chosen)
    try:
        return np.arange(size)[values if values.size else []].ravel()
    except IndexError as error:
        raise InputError(f"`{name}` must be indices below {size:,}, or a mask of that length: {error}.") from None


def sample_table(size: int, sex: ArrayLike | None = None) -> pd.DataFrame:
    """Make the table of samples that come without IDs, which are numbered from 1."""
    numbers = [str(number + 1) for number in range(size)]
    codes = coded(np.zeros(size) if sex is None else np.asarray(sex), FEMALE, UNKNOWN_SEX, "sex")
    return pd.DataFrame({"fid": numbers, "iid": numbers, "sex": codes})
