"""This module declares what every reader of genotypes returns."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.data.crosses.studies import CrossFile
from interlocus.data.dosages import DosagePart
from interlocus.data.genotypes import Genotypes
from interlocus.data.snps import MEGABASES
from interlocus.io.text.columns import Column

MULTIALLELIC = "with more than two alleles"
HAS_HAPLOID_CALLS = "has_haploid_calls"  # a column of a reader's `snps`, until their names are settled


def ploidy_votes(is_haploid: np.ndarray, is_diploid: np.ndarray) -> np.ndarray | int:
    """Give each called sample of one site a vote, as [kind of site, sample]: 1 if it is haploid, and -1 if diploid.

    The first row is for a site that has both ploidies, and the second for one that has haploid calls alone.
    """
    if not is_haploid.any():
        return 0
    votes = np.zeros((2, len(is_haploid)), np.int64)
    votes[0 if is_diploid.any() else 1] = is_haploid.astype(np.int64) - is_diploid
    return votes


def voted_ploidy(votes: np.ndarray) -> np.ndarray:
    """Return each sample's ploidy, or 0 if it is unknown, from the sum of the sites' `ploidy_votes`.

    MT is haploid in both sexes, so sites with no diploid call count only if there are no others, as among men alone.
    """
    of_mixed_sites, of_haploid_sites = votes
    deciding = of_mixed_sites if of_mixed_sites.any() else of_haploid_sites
    return np.select([deciding > 0, deciding < 0], [1, 2], 0)


@dataclasses.dataclass
class GenotypeFile:
    """This holds a file's genotypes, its SNPs as they are written, its samples, and its other columns as text."""

    genotypes: Genotypes
    snps: pd.DataFrame
    samples: pd.DataFrame
    files: list[Path]
    status: Column | None = None
    is_plink: bool = False
    has_ids: bool = True
    has_asked_column: bool = False  # that of --id-column
    other_columns: list[Column] = dataclasses.field(default_factory=list)
    covariate_columns: list[Column] = dataclasses.field(default_factory=list)  # that --all-pheno passes over
    unused_columns: list[str] = dataclasses.field(default_factory=list)  # no SNPs, and not asked for
    design_columns: set[str] = dataclasses.field(default_factory=set)  # that gave a cross its sexes or directions
    skipped_snps: dict[str, int] = dataclasses.field(default_factory=dict)
    changed_calls: dict[str, int] = dataclasses.field(default_factory=dict)  # that could not be read, by the cause
    remarks: list[str] = dataclasses.field(default_factory=list)
    autosomes: int | None = None  # how many the species has, where the file tells
    dosages: list[DosagePart] = dataclasses.field(default_factory=list)
    haploid_snps: tuple[str, ...] = ()  # the names of those with `HAS_HAPLOID_CALLS`
    ploidy_votes: np.ndarray | int = 0  # the sum of the sites' `ploidy_votes`
    partial_samples: pd.DataFrame | None = None  # the `fid` and `iid` of those that a `file` lacks, which are left out
    is_bred: bool = False  # whether the format is one for crosses, whatever the design
    cross: CrossFile | None = None
    map_unit: str = MEGABASES
    genotype_names: tuple[str, ...] = ()
