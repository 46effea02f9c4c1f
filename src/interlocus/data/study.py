"""The data model: packed genotypes, with their SNPs, samples and trait."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.data.covariates import CovariateTerms, covariate_terms
from interlocus.data.genotypes import Genotypes
from interlocus.data.probabilities import Probabilities, of_calls
from interlocus.data.snps import MEGABASES, snp_table
from interlocus.data.trait import Trait, TraitSums, coded, traits_of
from interlocus.errors import InputError, require_choice, some_of
from interlocus.kernels.genotypes import planes as bits
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.stats.factors import Calls, Expected, Factor, Factors, LinkedFactors
from interlocus.stats.tables import CountTables, Outcome, Tables

UNKNOWN_SEX, MALE, FEMALE = range(3)  # as PLINK codes them
UNKNOWN_DIRECTION = 2  # of a cross, beside 0 and 1


class SexChromosome(NamedTuple):
    names: tuple[str, ...]
    single: int  # the sex that has one copy


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where a study came from and what was left out on the way, for `run.json`."""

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
        """With these samples, which `Study.ids_with_reason` gives, both counted and listed as dropped."""
        counts = dict(self.dropped_samples)
        for reason, count in ids["reason"].value_counts(sort=False).items():
            counts[reason] = counts.get(reason, 0) + int(count)
        return dataclasses.replace(self, dropped_samples=counts, dropped_ids=(*self.dropped_ids, ids))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Genotypes at two bits a call, with their traits. Get one from `interlocus.read` or `Study.from_arrays`.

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
        """A study from arrays, such as another library's.

        Parameters
        ----------
        genotypes : array [sample, SNP]
            Allele counts. NaN or a negative value is missing.
        status : array [sample], or table [sample, trait], optional
            1 for a case and 0 for a control. Ten or more distinct numbers are a quantitative trait, in which only NaN
            is missing.
        snps : list of str, optional
            Their names.
        chromosomes : list, optional
            Of each SNP.
        positions : array, optional
            In bases, or 0 where unknown.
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
        per_snp = {"snps": snps, "chromosomes": chromosomes, "positions": positions}
        for expected, unit, given in (
            (count, "SNPs", per_snp),
            (size, "samples", {"status": status, "covariates": covariates, "sex": sex}),
        ):
            for name, values in given.items():
                if values is not None and np.shape(values)[:1] != (expected,):
                    raise InputError(
                        f"`{name}` has shape {np.shape(values)}, but the genotypes have {expected} {unit}."
                    )
        first, *others = traits_of(np.full(size, np.nan) if status is None else status, trait)
        step = max(1, (1 << 22) // size)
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
        return self.trait, *self.other_traits

    @property
    def n_snps(self) -> int:
        return self.genotypes.n_snps

    @property
    def n_samples(self) -> int:
        return self.genotypes.n_samples

    @property
    def status(self) -> np.ndarray:
        """int8 [sample]: 1 for a case, 0 for a control, -1 if unknown."""
        return self.trait.status

    @property
    def n_cases(self) -> int:
        return int((self.status == 1).sum())

    @property
    def n_controls(self) -> int:
        return int((self.status == 0).sum())

    @cached_property
    def covariate_terms(self) -> CovariateTerms:
        return covariate_terms(self.covariates, self.n_samples)

    @cached_property
    def groups(self) -> np.ndarray:
        """The masks of controls and of cases, uint64 [status, word]."""
        return bits.pack_flags(self.status == np.arange(2)[:, None])

    @cached_property
    def counts(self) -> np.ndarray:
        """int64 [snp, status, call]: how many have 0, 1 or 2 copies, and how many are missing."""
        return self.genotypes.count_calls(self.groups)

    @cached_property
    def on_x(self) -> np.ndarray:
        """Which SNPs lie on X, or on Z."""
        return self.snps["chr"].isin(self.sex_chromosome.names if self.sex_chromosome else ()).to_numpy()

    @cached_property
    def chromosomes(self) -> np.ndarray:
        """Each SNP's, numbered in the order of first sight."""
        return self.snps["chr"].factorize()[0]

    def diploid_counts(self, counts: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The `counts` [snp, call] of a mask of `samples`, with those on X taken in the sex that has two copies."""
        if self.sex_chromosome is None:
            return counts
        counts, rows = counts.copy(), np.flatnonzero(self.on_x)
        diploid = samples & (self.samples["sex"].to_numpy() != self.sex_chromosome.single)
        counts[rows] = self.genotypes.take(rows).count_calls(bits.pack_flags(diploid[None]))[:, 0]
        return counts

    @cached_property
    def baseline_counts(self) -> np.ndarray:
        """int64 [snp, call], where Hardy-Weinberg equilibrium is expected: in the controls, or else in everyone."""
        if self.trait.is_binary:
            return self.diploid_counts(self.counts[:, 0], self.status == 0)
        return self.diploid_counts(self.genotypes.counts, np.ones(self.n_samples, bool))

    def calls(self, snps: ArrayLike | slice = slice(None)) -> np.ndarray:
        """uint8 [snp, sample]: 0, 1 or 2 copies of the counted allele, and 3 for missing."""
        return self.genotypes.calls(snps)

    def probabilities(self, snps: Iterable[int]) -> np.ndarray:
        """float32 [snp, copies, sample]: the chance of 0, 1 and 2 copies, and NaN where nothing is known.

        In a cross they come from the flanking markers. A dosage is shared between the two nearest genotypes.
        """
        each = ((snp, self.uncertain.of(snp) if self.uncertain else None) for snp in snps)
        return np.array([of_calls(self.calls([snp])[0]) if own is None else own for snp, own in each])

    def factor(self, snp: int) -> Factor:
        """The SNP as a regression takes it."""
        (calls,) = self.calls([snp])
        if self.uncertain is None or self.uncertain.is_certain(snp):
            return Calls(calls)
        return Expected(self.probabilities([snp])[0], calls)

    def factors(self, snps: Sequence[int]) -> Factors:
        each = list(map(self.factor, snps))
        several_uncertain = sum(isinstance(factor, Expected) for factor in each) > 1
        if not (self.uncertain and several_uncertain) or (joint := self.uncertain.together(snps)) is None:
            return Factors(each)
        return LinkedFactors(map(Expected, self.probabilities(snps), self.calls(snps)), joint)

    def tables(self, sets: ArrayLike) -> np.ndarray:
        """int64 [set, status, cell] for SNP indices [set, order], over the samples called at every SNP of a set."""
        return self.genotypes.tables(sets, self.groups)

    def trait_tables(self, sets: ArrayLike) -> Tables:
        """The trait by genotype, for any statistic of these sets."""
        return CountTables(self.tables(sets)) if self.trait.is_binary else self.trait_sums.tables(sets)

    @cached_property
    def trait_sums(self) -> TraitSums:
        """Of a quantitative trait."""
        return TraitSums(self.genotypes, self.trait.values)

    @cached_property
    def snp_tests(self) -> Outcome:
        """Each SNP's own test, with nothing allowed for."""
        return self.trait_tables(np.arange(self.n_snps)[:, None]).joint_test()

    @cached_property
    def snps_by_association(self) -> np.ndarray:
        """The SNPs by their own P, the least first. Rounding makes copies of a SNP tie, and so keep their order."""
        return np.argsort(np.nan_to_num(self.snp_tests.log_p).round(8), kind="stable")

    def names(self, snps: Iterable[int]) -> list[str]:
        return self.snps["snp"].iloc[list(snps)].tolist()

    def correlations(self, snp: int, others: ArrayLike) -> np.ndarray:
        return self.genotypes.correlations(snp, others)

    def take(self, *, snps: ArrayLike | None = None, samples: ArrayLike | None = None) -> Study:
        """Some SNPs and samples, each chosen by indices, in that order, or by a Boolean mask.

        Examples
        --------
        >>> Study.from_arrays([[0, 1], [2, 0], [1, 1]], [1, 0, 0]).take(snps=[True, False], samples=[2, 0]).calls()
        array([[1, 0]], dtype=uint8)
        """
        rows, people = _indices(snps, self.n_snps, "snps"), _indices(samples, self.n_samples, "samples")
        has_all_samples = np.array_equal(people, np.arange(self.n_samples))
        if has_all_samples and np.array_equal(rows, np.arange(self.n_snps)):
            return self
        table, uncertain = (
            self.snps.iloc[rows].reset_index(drop=True),
            self.uncertain and self.uncertain.take(rows, people),
        )
        spare = self.spare_dosages and self.spare_dosages.take(rows, people)
        if has_all_samples:
            genotypes = self.genotypes.take(rows)
            return dataclasses.replace(self, genotypes=genotypes, snps=table, uncertain=uncertain, spare_dosages=spare)
        if (np.diff(people) > 0).all():
            genotypes = self.genotypes.take(rows, np.isin(np.arange(self.n_samples), people))
        else:
            genotypes = self.genotypes.take(rows).with_sample_order(people)
        return Study(
            genotypes,
            table,
            self.samples.iloc[people].reset_index(drop=True),
            self.trait.with_values(self.trait.values[people]),
            None if self.covariates is None else self.covariates.iloc[people].reset_index(drop=True),
            self.origin,
            tuple(trait.with_values(trait.values[people]) for trait in self.other_traits),
            self.cross,
            uncertain,
            self.sex_chromosome,
            spare,
        )

    def why_absent(self, names: Sequence[str], most: int = 5) -> str:
        """These SNPs in words, each with the filter that dropped it."""
        reasons = dict.fromkeys(names, "not in the genotypes")
        for reason, dropped in self.origin.dropped_names.items():
            reasons |= dict.fromkeys(reasons.keys() & set(dropped.tolist()), reason)
        return some_of((f"{name[:40]} ({reason})" for name, reason in reasons.items()), most, width=200)

    def for_trait(self, trait: Trait | str) -> Study:
        """The study of one of `traits`, or of the one with this name, on the samples that have it. All SNPs stay."""
        if isinstance(trait, str):
            by_name = {each.name: each for each in self.traits}
            require_choice("`trait`", trait, by_name)
            trait = by_name[trait]
        origin, absent = self.origin, not trait.known.all()
        if absent:
            origin = origin.with_dropped(self.ids_with_reason(~trait.known, reason_for_no_value([trait])))
        study = self.with_trait(trait).take(samples=trait.known)
        if absent and self.other_traits:  # traits that were measured together lack the same samples
            known, genotypes = self.genotypes.remembered.get("subset", (None, None))
            if np.array_equal(known, trait.known):
                study = dataclasses.replace(study, genotypes=genotypes)
            self.genotypes.remembered["subset"] = trait.known, study.genotypes
        return dataclasses.replace(study, origin=origin)

    def ids_with_reason(self, samples: np.ndarray, reason: str) -> pd.DataFrame:
        """The `fid` and `iid` of some samples, chosen by indices or by a mask, with the `reason` for dropping them."""
        return self.samples[["fid", "iid"]].iloc[samples].assign(reason=reason).reset_index(drop=True)

    def with_remarks(self, *remarks: str) -> Study:
        origin = dataclasses.replace(self.origin, remarks=(*self.origin.remarks, *remarks))
        return dataclasses.replace(self, origin=origin)

    def with_traits(self, traits: Sequence[Trait]) -> Study:
        return dataclasses.replace(self, trait=traits[0], other_traits=tuple(traits[1:]))

    def with_trait(self, trait: Trait) -> Study:
        return self.with_traits([trait])

    def with_status(self, status: ArrayLike) -> Study:
        return self.with_trait(Trait.of_status(status, self.trait.name))


def reason_for_no_value(traits: Sequence[Trait]) -> str:
    """Why samples that have none of these traits are dropped."""
    return "with no status" if all(trait.is_binary for trait in traits) else "with no trait value"


def _indices(chosen: ArrayLike | None, size: int, name: str) -> np.ndarray:
    if chosen is None:
        return np.arange(size)
    values = np.asarray(chosen)
    try:
        return np.arange(size)[values if values.size else []].ravel()
    except IndexError as error:
        raise InputError(f"`{name}` must be indices below {size:,}, or a mask of that length: {error}.") from None


def sample_table(size: int, sex: ArrayLike | None = None) -> pd.DataFrame:
    """For samples that come without IDs: they are numbered from 1."""
    numbers = [str(number + 1) for number in range(size)]
    codes = coded(np.zeros(size) if sex is None else np.asarray(sex), FEMALE, UNKNOWN_SEX, "sex")
    return pd.DataFrame({"fid": numbers, "iid": numbers, "sex": codes})
