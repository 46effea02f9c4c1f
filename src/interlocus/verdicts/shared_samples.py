"""Sums over all samples at a few hundred SNPs tell whether a second cohort shares samples with the first.

Each sample gets random signs from a hash of its ID, and the signed genotypes are added up. Two cohorts' sums correlate
only through samples that have the same ID and the same genome, whatever their ancestry or kinship. Samples with new
IDs are noticed only if they are most of both cohorts: the allele frequencies then agree better than sampling allows.
"""

import hashlib
import math

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.sets import known_snp_columns
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING, pack_flags
from interlocus.stats.quality import allele_frequencies

_MARKERS = 500  # They show a few percent of shared samples, and keep the table small.
_COMMON = 0.1  # A rarer SNP tells little, and could point to its few carriers.
# Within these two limits, the sums together hold at most 1% of the variance of anyone's genotype.
_MOST_SUMS = 16
_SAMPLES_A_SUM = 100
_FALSE_ALARM = 1e-4  # A warning of shared samples voids a replication, so it must be sure.
_SIBS_PARTED = 0.5  # This is the variance of a difference in frequency, if each sample has a sib in the other cohort.
_FEWEST_INDEPENDENT = 3  # Fewer markers can have equal frequencies by luck.


def spread_markers(frequencies: np.ndarray) -> np.ndarray:
    """Choose evenly spaced SNPs, and common ones if there are enough."""
    common = np.flatnonzero(np.minimum(frequencies, 1 - frequencies) >= _COMMON)
    pool = common if len(common) >= _MARKERS else np.arange(len(frequencies))
    return pool[np.unique(np.linspace(0, len(pool) - 1, _MARKERS).astype(int))]


def _deviations(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far 0, 1 and 2 copies lie from each SNP's mean, as [snp, call], and each SNP's sum of squares."""
    deviations = np.arange(3) - 2 * allele_frequencies(counts)[:, None]
    return deviations, np.maximum((counts[:, :MISSING] * deviations**2).sum(1), 1e-9)


def _signed_sums(study: Study, snps: np.ndarray, count: int) -> np.ndarray:
    """Add up the genotypes with the signs that the samples' IDs give. The sums [snp, sum] have a variance of 1."""
    hashes = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in study.samples["iid"])
    is_added = np.unpackbits(np.frombuffer(hashes, np.uint8).reshape(-1, 8), axis=1, count=_MOST_SUMS).T > 0
    genotypes = study.genotypes.take(snps)
    deviations, squares = _deviations(genotypes.counts)
    added = genotypes.count_calls(pack_flags(np.ascontiguousarray(is_added)))[:, :count, :MISSING]
    return 2 * (added * deviations[:, None]).sum(2) / np.sqrt(squares)[:, None]  # as all deviations add up to 0


def _markers_of_a_consortium(study: Study, frequencies: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Choose SNPs that other cohorts are likely to choose too: listed ones, and then those with the least hash."""
    positions = study.snps["pos"].to_numpy()
    hashes = pd.util.hash_array(positions if positions.all() else study.snps["snp"].to_numpy(object))
    is_rare = np.minimum(frequencies, 1 - frequencies) < _COMMON
    return np.sort(np.lexsort((hashes, ~np.isin(np.arange(study.n_snps), listed), is_rare))[:_MARKERS])


def fingerprint_table(study: Study, listed: np.ndarray | None = None) -> pd.DataFrame:
    """Return `fingerprint.tsv`, by which a replication, or a meta-analysis of `listed` SNPs, notices its samples."""
    counts = study.genotypes.counts
    frequencies = allele_frequencies(counts)
    snps = spread_markers(frequencies) if listed is None else _markers_of_a_consortium(study, frequencies, listed)
    sums = _signed_sums(study, snps, min(study.n_samples // _SAMPLES_A_SUM, _MOST_SUMS))
    table = known_snp_columns(study).iloc[snps]
    return table.assign(
        other_allele=study.snps["other_allele"].iloc[snps].where(lambda allele: allele != ""),
        frequency=frequencies[snps],
        n=counts[snps, :MISSING].sum(1),
        # A leading minus would make a formula in a spreadsheet.
        sums=[",".join(map(str, row)) for row in np.rint(10 * sums + 100).clip(0).astype(int).tolist()],
    ).reset_index(drop=True)


def _independent(study: Study, snps: np.ndarray) -> float:
    """Return how many unlinked SNPs these are worth, by Satterthwaite's rule."""
    genotypes, count = study.genotypes.take(snps), len(snps)
    squares = sum((genotypes.correlations(snp, np.arange(count)) ** 2).sum() for snp in range(count))
    return count**2 / max(squares - count * (count - 1) / study.n_samples, count)


def _stored_sums(markers: pd.DataFrame) -> np.ndarray:
    return markers["sums"].str.split(",", expand=True).to_numpy(float) - 100


def clear_correlation(one: np.ndarray, other: np.ndarray, independent: float) -> float:
    """Return the correlation of values that have a mean of 0 and are worth so many independent ones, or 0 if unsure."""
    r = float((one * other).sum() / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-9))
    df = independent - 1
    if df < 1:
        return 0
    t = r * math.sqrt(df / max(1 - r**2, 1e-12))
    return r if special.stdtr(df, -t) < _FALSE_ALARM else 0


def _by_sums(study: Study, markers: pd.DataFrame, independent: float) -> float:
    """Estimate from the sums how many samples are shared, over the geometric mean of the cohorts' sizes."""
    if "sums" not in markers or not markers["sums"].all():
        return 0
    snps = markers["match"].to_numpy()
    theirs = _stored_sums(markers)
    # A wrong guess at an allele only weakens the correlation.
    guesses = np.sign((markers["frequency"] - 0.5) * (allele_frequencies(study.genotypes.counts[snps]) - 0.5))
    signs = np.where(markers["sign"] != 0, markers["sign"], guesses)[:, None]
    ours = _signed_sums(study, snps, theirs.shape[1]) * signs
    return clear_correlation(theirs, ours, independent * theirs.shape[1])


def correlation_of_fingerprints(first: pd.DataFrame, second: pd.DataFrame, signs: np.ndarray) -> float:
    """Estimate the same share from two stored fingerprints, whose rows are the same markers with these signs.

    Different sums correlate only by chance, so how much they do shows how many unlinked markers these are worth.
    """
    if first.empty or not (first["sums"].all() and second["sums"].all()):
        return 0
    one, other = _stored_sums(first), _stored_sums(second) * signs[:, None]
    count = min(one.shape[1], other.shape[1])
    if count < _FEWEST_INDEPENDENT:
        return 0
    one, other = one[:, :count], other[:, :count]
    units = [sums / np.maximum(np.linalg.norm(sums, axis=0), 1e-9) for sums in (one, other)]
    chance = np.mean([(each.T @ each)[np.triu_indices(count, 1)] ** 2 for each in units])
    return clear_correlation(one, other, min(1 / max(chance, 1e-9), len(one)) * count)


def _by_frequencies(study: Study, markers: pd.DataFrame, independent: float) -> float:
    """Estimate from the frequencies how many samples are shared, over the arithmetic mean of the cohorts' sizes."""
    aligned = markers[markers["sign"] != 0]
    df = min(independent, len(aligned))
    if df < _FEWEST_INDEPENDENT:
        return 0
    counts = study.genotypes.counts[aligned["match"].to_numpy()]
    called = np.maximum(counts[:, :MISSING].sum(1), 1)
    differences = 2 * ((allele_frequencies(counts) - 0.5) * aligned["sign"] - (aligned["frequency"] - 0.5))
    variances = _deviations(counts)[1] / called * (1 / called + 1 / aligned["n"].to_numpy(float))
    spread = float((differences**2 / variances).mean())
    return 1 - spread if special.chdtr(df, df * spread / _SIBS_PARTED) < _FALSE_ALARM else 0


def shared_samples(study: Study, markers: pd.DataFrame) -> int:
    """Return about how many samples the two cohorts share, or 0 if no more seem shared than by chance.

    `markers` is the first cohort's fingerprint, with each SNP's `match` in the study and the `sign` of its alleles.
    """
    markers = markers[markers["match"] >= 0]
    if markers.empty:
        return 0
    independent = _independent(study, markers["match"].to_numpy())
    sizes = int(markers["n"].max()), study.n_samples
    by_sums = _by_sums(study, markers, independent) * math.sqrt(math.prod(sizes))
    by_frequencies = _by_frequencies(study, markers, independent) * sum(sizes) / 2
    return min(round(max(by_sums, by_frequencies)), *sizes)
