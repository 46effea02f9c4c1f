"""The data model: packed genotypes, with their SNPs, samples and status."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.errors import InputError
from interlocus.kernels import planes as bits
from interlocus.kernels.planes import MISSING

NO_STATUS = -1
UNPLACED = "0"  # PLINK's chromosome for a SNP with no known place


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where a study came from and what was left out on the way, for `run.json`."""

    name: str = "the genotypes"
    inputs: tuple[dict[str, Any], ...] = ()
    dropped_samples: dict[str, int] = dataclasses.field(default_factory=dict)
    dropped_snps: dict[str, int] = dataclasses.field(default_factory=dict)
    remarks: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Genotypes at two bits a call. Get one from `interlocus.read` or `Study.from_arrays`.

    planes: uint64 [snp, 2, word], as `kernels.planes` describes.
    snps: `snp`, `chr`, `pos` (0 if unknown), the counted `allele` and the `other_allele` (empty if unknown).
    samples: `fid` and `iid`.
    status: int8 [sample]; 1 for a case, 0 for a control, -1 if unknown.
    covariates: a row for each sample, of numbers or words.
    """

    planes: np.ndarray
    snps: pd.DataFrame
    samples: pd.DataFrame
    status: np.ndarray
    covariates: pd.DataFrame | None = None
    origin: Origin = dataclasses.field(default_factory=Origin)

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
    ) -> Study:
        """A study from allele counts [sample, SNP] and status (1 case, 0 control). NaN or a negative value is missing.

        >>> Study.from_arrays([[0, 1], [2, -1], [1, 1]], [1, 0, 0])
        Study(2 SNPs, 3 samples, 1 cases, 2 controls)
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
            (size, "samples", {"status": status, "covariates": covariates}),
        ):
            for name, values in given.items():
                if values is not None and np.shape(values)[:1] != (expected,):
                    raise InputError(
                        f"`{name}` has shape {np.shape(values)}, but the genotypes have {expected} {unit}."
                    )
        step = max(1, (1 << 22) // size)
        chunks = (_coded(calls[:, at : at + step].T, 2, MISSING, "genotypes") for at in range(0, count, step))
        return cls(
            np.concatenate([bits.pack(chunk) for chunk in chunks]),
            snp_table(snps, chromosomes, positions),
            sample_table(size),
            np.full(size, NO_STATUS, np.int8) if status is None else _coded(np.ravel(status), 1, NO_STATUS, "status"),
            None if covariates is None else pd.DataFrame(covariates).reset_index(drop=True).rename(columns=str),
        )

    def __repr__(self) -> str:
        sizes = {"SNPs": self.n_snps, "samples": self.n_samples, "cases": self.n_cases, "controls": self.n_controls}
        return f"Study({', '.join(f'{size:,} {unit}' for unit, size in sizes.items())})"

    @property
    def n_snps(self) -> int:
        return len(self.planes)

    @property
    def n_samples(self) -> int:
        return len(self.status)

    @property
    def n_cases(self) -> int:
        return int((self.status == 1).sum())

    @property
    def n_controls(self) -> int:
        return int((self.status == 0).sum())

    @cached_property
    def everyone(self) -> np.ndarray:
        """The mask of all samples, uint64 [word]."""
        return bits.pack_flags(np.ones(self.n_samples, bool))

    @cached_property
    def groups(self) -> np.ndarray:
        """The masks of controls and of cases, uint64 [status, word]."""
        return bits.pack_flags(self.status == np.arange(2)[:, None])

    @cached_property
    def counts(self) -> np.ndarray:
        """int64 [snp, status, call]: how many have 0, 1 or 2 copies, and how many are missing."""
        return self.count_calls(self.groups)

    def count_calls(self, groups: np.ndarray) -> np.ndarray:
        counts = np.empty((self.n_snps, len(groups), 4), np.int64)
        bits.count_calls(self.planes, groups, counts)
        return counts

    def calls(self, snps: ArrayLike | slice = slice(None)) -> np.ndarray:
        """uint8 [snp, sample]: 0, 1 or 2 copies of the counted allele, and 3 for missing."""
        return bits.unpack(self.planes[snps if isinstance(snps, slice) else np.asarray(snps, np.int64)], self.n_samples)

    def tables(self, sets: ArrayLike) -> np.ndarray:
        """int64 [set, status, cell] for SNP indices [set, order], over the samples called at every SNP of a set."""
        members = np.ascontiguousarray(sets, np.int64)
        tables = np.empty((len(members), 2, 3 ** members.shape[1]), np.int64)
        bits.count_tables(self.planes, members, self.groups, tables)
        return tables

    def correlations(self, snp: int, others: ArrayLike) -> np.ndarray:
        """The correlation of allele counts between one SNP and others, over the samples called at both."""
        indices = np.ascontiguousarray(others, np.int64)
        r = np.empty(len(indices))
        bits.correlate(self.planes, int(snp), indices, self.everyone, r)
        return r

    def take(self, *, snps: ArrayLike | None = None, samples: np.ndarray | None = None) -> Study:
        """The SNPs at the given indices, for the samples that a Boolean mask keeps."""
        rows = np.arange(self.n_snps) if snps is None else np.ascontiguousarray(snps, np.int64)
        table = self.snps.iloc[rows].reset_index(drop=True)
        if samples is None or samples.all():
            whole = np.array_equal(rows, np.arange(self.n_snps))
            return self if whole else dataclasses.replace(self, planes=self.planes[rows], snps=table)
        planes = np.zeros((len(rows), 2, -(-int(samples.sum()) // 64)), np.uint64)
        bits.take_samples(self.planes, rows, bits.pack_flags(samples), planes)
        covariates = None if self.covariates is None else self.covariates[samples].reset_index(drop=True)
        return Study(
            planes, table, self.samples[samples].reset_index(drop=True), self.status[samples], covariates, self.origin
        )

    def with_status(self, status: np.ndarray) -> Study:
        return dataclasses.replace(self, status=status.astype(np.int8))


def _coded(values: np.ndarray, largest: int, missing: int, name: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers: {error}.") from None
    absent = ~(numbers >= 0)
    wrong = ~absent & ((numbers > largest) | (numbers != np.floor(numbers)))
    if wrong.any():
        raise InputError(f"`{name}` must hold whole numbers from 0 to {largest}, or NaN; found {numbers[wrong][0]:g}.")
    return np.where(absent, missing, numbers).astype(np.int8, order="C")


def chromosome_names(spellings: pd.Series) -> pd.Series:
    """One spelling for `chr1`, `1` and a spreadsheet's `1.0`."""
    spelt = re.compile(r"(?i)(?:chr)?(?:(\d+)(?:\.0)?|([XYMWZ]+T?))")
    matches = {name: spelt.fullmatch(name) for name in spellings.unique()}
    return spellings.map({name: found[1] or found[2] if found else name or UNPLACED for name, found in matches.items()})


def snp_table(
    names: Sequence[str], chromosomes: Any = None, positions: Any = None, alleles: Any = "", other_alleles: Any = ""
) -> pd.DataFrame:
    """The `snps` of a study. SNPs named `.` or alike are told apart by place and alleles, or else by number."""
    table = pd.DataFrame({"snp": [str(name) for name in names]})
    table["chr"] = UNPLACED if chromosomes is None else [str(chromosome) for chromosome in chromosomes]
    table["chr"] = chromosome_names(table["chr"])
    table["pos"] = 0 if positions is None else np.asarray(positions, np.int64)
    table["allele"], table["other_allele"] = alleles, other_alleles
    unclear = table["snp"].isin([".", ""]) | table["snp"].duplicated(keep=False)
    if not unclear.any():
        return table
    table.loc[unclear, "snp"] = [_full_name(*row) for row in table[unclear].itertuples(index=False)]
    while (repeat := table.groupby("snp", sort=False).cumcount()).any():
        table.loc[repeat > 0, "snp"] += "#" + (repeat[repeat > 0] + 1).astype(str)
    return table


def snps_named(snps: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Which SNPs have one of these names, now or before `snp_table` told them apart."""
    wanted, found = set(names), np.array(snps["snp"].isin(names))
    renamed = np.flatnonzero(snps["snp"].str.contains("[:#]"))
    for row, (name, *place) in zip(renamed, snps.iloc[renamed].itertuples(index=False), strict=True):
        found[row] |= re.sub(r"#\d+$", "", name).removesuffix(":" + _full_name(".", *place)) in wanted
    return found


def _full_name(name: str, chromosome: str, position: int, *alleles: str) -> str:
    place = [chromosome, str(position), *sorted(filter(None, alleles))] if position > 0 else []
    return ":".join(place if name in (".", "") else [name, *place]) or "."


def sample_table(size: int) -> pd.DataFrame:
    """For samples that come without IDs: they are numbered from 1."""
    numbers = [str(number + 1) for number in range(size)]
    return pd.DataFrame({"fid": numbers, "iid": numbers})
