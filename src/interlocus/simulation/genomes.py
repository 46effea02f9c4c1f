"""This module draws the genotypes around the causal loci: independent SNPs, or mosaics of real genomes.

Both kinds come as blocks of calls, uint8 [snp, sample], in the order of the SNPs.
"""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from interlocus.data.snps import snp_table
from interlocus.data.study import Study

# The map of independent SNPs is about as large as that of the human autosomes.
_CHROMOSOMES = 22
_CHROMOSOME_LENGTH = 130_000_000
# A block of independent SNPs has about this many calls.
_CALLS_AT_A_TIME = 1 << 21
# A mosaic copies this many base pairs from one donor, on average.
_MEAN_STRETCH = 2_000_000
# It has a chance to change donor after each block of this many SNPs. Where the SNPs have no positions, it is fixed.
_BLOCK = 20
_SWITCH_WITHOUT_POSITIONS = 0.05


def even_map(snps: int) -> pd.DataFrame:
    """Return a table of so many SNPs, spread evenly over 22 chromosomes of 130 Mb."""
    places = np.arange(snps) * _CHROMOSOMES / snps
    chromosomes = 1 + places.astype(np.int64)
    positions = 1 + (places % 1 * _CHROMOSOME_LENGTH).astype(np.int64)
    return snp_table([f"snp{k + 1}" for k in range(snps)], chromosomes.tolist(), positions, "A", "G")


def independent_calls(frequencies: np.ndarray, samples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the calls of unlinked SNPs in Hardy-Weinberg equilibrium, whose allele frequencies are given."""
    snps_at_a_time = max(1, _CALLS_AT_A_TIME // samples)
    for start in range(0, len(frequencies), snps_at_a_time):
        p = frequencies[start : start + snps_at_a_time, None].astype(np.float32)
        draws = rng.random((len(p), samples), np.float32)
        has_a_copy = draws < p * (2 - p)
        has_two_copies = draws < p * p
        yield has_a_copy.view(np.uint8) + has_two_copies.view(np.uint8)


def adjacent_snps(background: Study, snps: int, rng: np.random.Generator) -> Study:
    """Keep so many SNPs of a real study: one run of neighbours from each chromosome, in proportion to its SNPs."""
    chromosomes = list(background.snps.groupby("chr", sort=False).indices.values())
    counts = np.diff(np.cumsum([0, *map(len, chromosomes)]) * snps // background.n_snps)
    starts = rng.integers([len(rows) - count + 1 for rows, count in zip(chromosomes, counts, strict=True)])
    runs = [rows[start : start + count] for rows, start, count in zip(chromosomes, starts, counts, strict=True)]
    return background.take(snps=np.concatenate(runs))


def mosaic_calls(
    background: Study, samples: int, rng: np.random.Generator, required: Mapping[int, np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield the calls of samples that each copy stretches of genotypes from random donors in `background`.

    That keeps local LD, and loses all the rest. At a SNP in `required`, each sample's donor has the call that is given
    there for that sample.
    """
    chromosomes = background.snps["chr"].factorize()[0]
    positions = background.snps["pos"].to_numpy()
    bounds = [0, *(np.flatnonzero(np.diff(chromosomes)) + 1), background.n_snps]
    for start, stop in itertools.pairwise(bounds):
        stretches = _draw_stretches(positions[start:stop], samples, rng)
        block_of_locus = {snp: (snp - start) // _BLOCK for snp in sorted(required) if start <= snp < stop}
        for block in list(block_of_locus.values())[1:]:
            stretches[block:] += 1  # two loci never share a donor

        donors = rng.integers(background.n_samples, size=(stretches.max() + 1, samples), dtype=np.int32)
        for snp, block in block_of_locus.items():
            donors_calls = background.calls([snp])[0]
            for copies in range(3):
                takers = np.flatnonzero(required[snp] == copies)
                fitting_donors = np.flatnonzero(donors_calls == copies)
                donors[stretches[block, takers], takers] = rng.choice(fitting_donors, len(takers))

        for first, stretch in zip(range(start, stop, _BLOCK), stretches, strict=True):
            calls = background.calls(slice(first, min(first + _BLOCK, stop)))
            yield calls[:, donors[stretch, np.arange(samples)]]


def _draw_stretches(positions: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Draw where each sample changes donor along one chromosome. Return the number of its stretch, [block, sample]."""
    gaps = np.abs(np.diff(positions[::_BLOCK], prepend=0))
    chances = -np.expm1(-gaps / _MEAN_STRETCH) if positions.any() else np.full(len(gaps), _SWITCH_WITHOUT_POSITIONS)
    switches = rng.random((len(gaps), samples), np.float32) < chances[:, None]
    return np.cumsum(switches, axis=0, dtype=np.int32)
