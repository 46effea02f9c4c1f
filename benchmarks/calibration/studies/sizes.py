"""Intervals: of a product effect of 0.2, where an estimate that is not adjusted is biased, and of a pair's place."""

import numpy as np
import pandas as pd

from calibration import genomes
from calibration.draw import Draw, Simulated, centred, standardised
from calibration.kind import kind

BETA, PAIR = 0.2, [15, 64]


def distant_populations(draw: Draw) -> Simulated:
    """Both loci differ in frequency between two populations, as the trait does."""
    population = draw.rng.integers(2, size=3000)
    calls = genomes.populations(draw.rng, population, 100, fst=0.2)
    calls[:, PAIR] = draw.rng.binomial(2, np.array([[0.1, 0.15], [0.8, 0.85]])[population])
    trait = draw.with_noise(0.5 * population + BETA * centred(calls[:, PAIR]).prod(1))
    return Simulated(calls, trait, loci=PAIR, beta=BETA)


def snp_by_covariate(draw: Draw) -> Simulated:
    """One SNP of the pair raises a covariate, on which the other's effect depends too."""
    calls = genomes.independent(draw.rng, 4000, 100)
    calls[:, PAIR] = draw.rng.binomial(2, 0.4, (4000, 2))
    first, second = centred(calls[:, PAIR]).T
    exposure = draw.with_noise(0.5 * first)
    trait = draw.with_noise(0.3 * exposure + 0.32 * exposure * second + BETA * first * second)
    return Simulated(calls, trait, covariates=pd.DataFrame({"exposure": exposure}), loci=PAIR, beta=BETA)


def place_in_real_ld(draw: Draw) -> Simulated:
    """A clear pair, with 2% of calls missing. Both SNPs must lie within `intervals.tsv`."""
    source, calls, (*pair, _) = genomes.with_ld_of_europeans(draw.rng, 2000)
    trait = draw.with_noise(0.25 * standardised(calls[:, pair]).prod(1))
    return Simulated(np.where(draw.rng.random(calls.shape) < 0.02, -1, calls), trait, source.snps, loci=pair)


def linked_dominant_loci(draw: Draw) -> Simulated:
    """Two loci of an F2, 40 cM apart, are each dominant, and their product has an effect of 0.5."""
    snps, pair = genomes.linkage_map(5, 9, spacing=10), [2, 6]
    calls = genomes.f2(draw.rng, 500, snps)
    trait = draw.with_noise(2 * (calls[:, pair] > 0).sum(1) + 0.5 * calls[:, pair].prod(1))
    return Simulated(calls, trait, snps, loci=pair, beta=0.5)


KINDS = [
    kind("size", model) for model in (distant_populations, snp_by_covariate, place_in_real_ld, linked_dominant_loci)
]
