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
    """Give each called sample of one site a vote: 1 if it is haploid, and -1 if it is diploid.

    Only a site that has both kinds can tell the sexes. So an autosome, MT or a pseudoautosomal SNP gives no vote.
    """
    if is_haploid.any() and is_diploid.any():
        return is_haploid.astype(np.int64) - is_diploid
    return 0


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
    ploidy_votes: np.ndarray | int = 0  # each sample's sum of `ploidy_votes`
    partial_samples: pd.DataFrame | None = None  # the `fid` and `iid` of those that a `file` lacks, which are left out
    cross: CrossFile | None = None
    map_unit: str = MEGABASES
    genotype_names: tuple[str, ...] = ()
