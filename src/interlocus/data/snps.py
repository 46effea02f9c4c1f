"""This module makes the table of a study's SNPs, and gives each SNP a name of its own."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import UNPLACED, chromosome_names

IDENTITY = ["snp", "chr", "pos", "allele", "other_allele"]
# A million positions are one of these units.
MEGABASES = "Mb"
CENTIMORGANS = "cM"


def snps_as_written(
    names: Sequence[str], chromosomes: Any = None, positions: Any = None, alleles: Any = "", other_alleles: Any = ""
) -> pd.DataFrame:
    """Tabulate SNPs in a file's own spelling, since some spellings are clear only beside the other files."""
    table = pd.DataFrame({"snp": [str(name) for name in names]}, dtype=str)
    table["chr"] = UNPLACED if chromosomes is None else [str(chromosome) for chromosome in chromosomes]
    table["pos"] = 0 if positions is None else np.asarray(positions, np.int64)
    table["allele"], table["other_allele"] = alleles, other_alleles
    return table


def with_centimorgans(snps: pd.DataFrame, centimorgans: Any) -> pd.DataFrame:
    """Add the column `cm`, unless it is 0 throughout, as PLINK writes it where there is no genetic map."""
    values = np.asarray(centimorgans, float)
    return snps.assign(cm=values) if np.nan_to_num(values).any() else snps


def snp_table(
    names: Sequence[str], chromosomes: Any = None, positions: Any = None, alleles: Any = "", other_alleles: Any = ""
) -> pd.DataFrame:
    """Make the `snps` of a study."""
    return with_clear_names(snps_as_written(names, chromosomes, positions, alleles, other_alleles))


def with_clear_names(written: pd.DataFrame) -> pd.DataFrame:
    """Give chromosomes their usual names, and tell apart SNPs named `.` or alike, by place and alleles or by number."""
    table = written.assign(chr=chromosome_names(written["chr"]))
    unclear = table["snp"].isin([".", ""]) | table["snp"].duplicated(keep=False)
    if not unclear.any():
        return table
    table.loc[unclear, "snp"] = [_full_name(*row) for row in table.loc[unclear, IDENTITY].itertuples(index=False)]
    while table["snp"].duplicated().any():
        repeat = table.groupby("snp", sort=False).cumcount()
        table.loc[repeat > 0, "snp"] += "#" + (repeat[repeat > 0] + 1).astype(str)
    return table


def snps_named(snps: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Mark the SNPs that have one of these names, now or before `snp_table` told them apart."""
    wanted = set(names)
    found = np.array(snps["snp"].isin(names))
    renamed = np.flatnonzero(snps["snp"].str.contains("[:#]"))
    for row, (name, *place) in zip(renamed, snps[IDENTITY].iloc[renamed].itertuples(index=False), strict=True):
        found[row] |= re.sub(r"#\d+$", "", name).removesuffix(":" + _full_name(".", *place)) in wanted
    return found


def _full_name(name: str, chromosome: str, position: int, *alleles: str) -> str:
    """Join a SNP's name, if it has one, with its place and alleles."""
    place = [chromosome, str(position), *sorted(filter(None, alleles))] if position > 0 else []
    return ":".join(place if name in (".", "") else [name, *place]) or "."
