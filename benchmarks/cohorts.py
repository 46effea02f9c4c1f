"""This module writes the files of a cohort like a biobank's, for the benchmarks of a whole `run`.

Its genomes are mosaics of real Europeans, and so have real LD. Each trait has four strong loci, a polygenic background,
12 covariates, some centres, and one pair that interacts.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed
from speed import EUROPEANS

_BED_CODES = np.array([3, 2, 0], np.uint8)
_MISSING_CODE = 1
_STRETCH = 2_000_000  # the mean length, in bases, that a mosaic copies from one donor
_CHROMOSOMES = 22
_COVARIATES = 12
_MOST_CAUSAL = 500
# These are shares of the variance of a measured trait, or of a disease's liability.
_OF_A_STRONG_LOCUS, _OF_THE_BACKGROUND, _OF_COVARIATES, _OF_CENTRES = 0.015, 0.2, 0.1, 0.02
_PAIRS_CHI_SQUARE = 400  # of the interaction, if the liability were measured


def _source_snps(snps: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Return real calls [snp, donor] and their map: a run of neighbours for each of 22 chromosomes."""
    with open_bed(EUROPEANS) as bed:
        calls = np.nan_to_num(bed.read().T).astype(np.uint8)
        is_common = np.abs(calls.mean(1) - 1) < 0.98
        calls, positions = calls[is_common], bed.bp_position[is_common].astype(np.int64)
    gaps = np.diff(positions, prepend=0)
    gaps[(gaps <= 0) | (gaps > _STRETCH)] = _STRETCH
    chromosomes = np.arange(snps) * _CHROMOSOMES // snps
    places = np.arange(snps) - np.searchsorted(chromosomes, chromosomes)
    rows = (chromosomes * (len(calls) // _CHROMOSOMES) + places) % len(calls)
    table = pd.DataFrame({"chr": chromosomes + 1, "gap": gaps[rows]})
    return calls[rows], table.assign(pos=table.groupby("chr")["gap"].cumsum())


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / values.std(0)


def write_cohort(
    prefix: Path, snps: int, samples: int, *, traits: int = 1, centres: int = 20, missing: float = 0.002, seed: int = 0
) -> None:
    """Write the genotypes, and the files `.covar` and `.liability`. The samples must be a multiple of four."""
    rng = np.random.default_rng(seed)
    source, table = _source_snps(snps)
    common = np.flatnonzero(np.abs(source.mean(1) - 1) < 0.6)
    first, second, *strong = (int(each[len(each) // 2]) for each in np.array_split(common, 6))
    causal = rng.choice(snps, min(_MOST_CAUSAL, snps // 5), replace=False)
    effects = np.zeros((snps, traits), np.float32)
    effects[causal] = rng.normal(size=(len(causal), traits)) * math.sqrt(_OF_THE_BACKGROUND / len(causal))
    effects[strong] = math.sqrt(_OF_A_STRONG_LOCUS)

    liability, pair = np.zeros((samples, traits)), np.ones(samples)
    donors = np.zeros(samples, np.int64)
    with prefix.with_suffix(".bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for snp, (gap, is_new) in enumerate(zip(table["gap"], table["chr"].diff() != 0, strict=True)):
            redrawn = np.arange(samples) if is_new else rng.integers(samples, size=samples * gap // _STRETCH)
            donors[redrawn] = rng.integers(source.shape[1], size=len(redrawn))
            if effects[snp].any():
                liability += np.outer(_standardised(source[snp][donors]), effects[snp])
            if snp in (first, second):
                pair *= _standardised(source[snp][donors])
            codes = _BED_CODES[source[snp]][donors]
            codes[rng.integers(samples, size=rng.poisson(missing * samples))] = _MISSING_CODE
            file.write((codes[0::4] | codes[1::4] << 2 | codes[2::4] << 4 | codes[3::4] << 6).data)

    covariates = rng.normal(size=(samples, _COVARIATES))
    covariates[:, 0] = covariates[:, 0] > 0
    centre = rng.choice(centres, samples, p=rng.dirichlet(np.full(centres, 5)))
    liability += _standardised(covariates @ rng.normal(size=(_COVARIATES, traits))) * math.sqrt(_OF_COVARIATES)
    liability += rng.normal(size=(centres, traits))[centre] * math.sqrt(_OF_CENTRES)
    liability[:, 0] += pair * math.sqrt(_PAIRS_CHI_SQUARE / samples)
    noise = 1 - 4 * _OF_A_STRONG_LOCUS - _OF_THE_BACKGROUND - _OF_COVARIATES - _OF_CENTRES
    liability += rng.normal(size=(samples, traits)) * math.sqrt(noise)

    names = pd.DataFrame({"FID": [f"s{k}" for k in range(samples)]}).assign(IID=lambda each: each["FID"])
    bim = table.assign(snp=[f"rs{k}" for k in range(snps)], cm=0, a1="A", a2="G")
    bim[["chr", "snp", "cm", "pos", "a1", "a2"]].to_csv(prefix.with_suffix(".bim"), sep=" ", header=False, index=False)
    fam = names.assign(father=0, mother=0, sex=0, status=-9)
    fam.to_csv(prefix.with_suffix(".fam"), sep=" ", header=False, index=False)
    covariate_table = names.join(pd.DataFrame(covariates.round(4)).add_prefix("x"))
    covariate_table["centre"] = [f"centre{k}" for k in centre]
    covariate_table.to_csv(prefix.with_suffix(".covar"), sep=" ", index=False)
    liabilities = names.join(pd.DataFrame(liability.round(4)).add_prefix("trait"))
    liabilities.to_csv(prefix.with_suffix(".liability"), sep=" ", index=False)


def write_traits(prefix: Path, cases: float | None, count: int = 1) -> Path:
    """Write the first liabilities as diseases with this share of cases, or as measurements. Return the file."""
    table = pd.read_csv(prefix.with_suffix(".liability"), sep=" ", index_col=["FID", "IID"]).iloc[:, :count]
    if cases is not None:
        table = 1 + (table > table.quantile(1 - cases)).astype(int)
    path = prefix.with_suffix(f".{count}of{round(100 * (cases or 0))}")
    table.to_csv(path, sep=" ")
    return path
