"""This module tells from the genotypes whether the chromosomes 23 to 26 are PLINK's human X, Y, XY and MT.

Sheep, zebrafish, cotton and many other species have autosomes with those numbers, and a `.bim` does not name its
species.
"""

import dataclasses

import numpy as np

from interlocus.data.chromosomes import HUMAN_AUTOSOMES, PLINK_CODES, highest_number, plink_codes
from interlocus.data.qc.markers import evenly
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.stats.quality import allele_frequencies, inbreeding

_MOST_SNPS = 200  # that are read for each question
_FEWEST_SNPS = 5  # An array's Y and MT have a few SNPs that are miscalled as heterozygous.
_LEAST_CARRIERS = 5  # With fewer, a SNP says little about its heterozygotes.
_LEAST_FREQUENCY = 0.05
_LEAST_CALL_RATE = 0.7  # Y is missing in the females.
_INBRED = 0.7  # People are far less inbred. One copy gives 1, and an X in both sexes about a half.


def _inbreeding_on(study: Study, on_chromosomes: np.ndarray) -> float:
    """Return the median inbreeding of the common, well called SNPs that a mask marks, or NaN if they are too few."""
    snps = evenly(np.flatnonzero(on_chromosomes), _MOST_SNPS)
    if len(snps) < _FEWEST_SNPS:
        return np.nan
    counts = study.genotypes.take(snps).counts
    called, frequencies = counts[:, :MISSING].sum(1), allele_frequencies(counts)
    minor = np.minimum(frequencies, 1 - frequencies)
    is_common = (minor >= _LEAST_FREQUENCY) & (minor * called >= _LEAST_CARRIERS)
    telling = counts[is_common & (called >= _LEAST_CALL_RATE * study.n_samples)]
    return float(np.median(inbreeding(telling))) if len(telling) >= _FEWEST_SNPS else np.nan


def _why_not_human(study: Study) -> str:
    """Say what rules out the human meaning of the numbers, if anything does."""
    chromosomes = study.snps["chr"]
    codes = [str(code) for code in plink_codes(chromosomes, None)]
    if not chromosomes.isin(codes).any():
        return ""
    for code, name in zip(codes, PLINK_CODES, strict=True):
        if name in ("Y", "MT") and _inbreeding_on(study, (chromosomes == code).to_numpy()) < _INBRED:
            return f"Chromosome {code} has heterozygotes, so it is no {name}"
    # PLINK gives the X of inbred mice the number 23 too, but they have no chromosome 22.
    has_no_gap = (chromosomes == str(HUMAN_AUTOSOMES)).any()
    if has_no_gap and _inbreeding_on(study, ~chromosomes.isin(codes).to_numpy()) >= _INBRED:
        return "The samples are inbred lines or haploids"
    return ""


def with_autosomes_counted(study: Study) -> Study:
    """Take every numbered chromosome for an autosome, if the genotypes are not human.

    QC still knows a numbered X or Z by its genotypes.
    """
    if study.origin.autosomes or not (reason := _why_not_human(study)):
        return study
    origin = dataclasses.replace(study.origin, autosomes=highest_number(study.snps["chr"]))
    remark = f"{reason}. Without --chr-set, the numbers from 23 on are therefore not PLINK's human X, Y, XY and MT."
    return dataclasses.replace(study, origin=origin).with_remarks(remark)
