"""Cohorts for the tests of `--among` and `meta`."""

import dataclasses

import numpy as np
import pandas as pd
from studies import apart, draw_status, random_calls

from interlocus.verdicts.matching import with_other_alleles

LISTED = [f"snp{k}" for k in range(0, 60, 4)]
PAIR = ["snp8", "snp40"]


def population(kind, samples=6000, *, seed=0, effect=1.0, missing=0.01, frequencies=(0.15, 0.45)):
    """The listed SNPs have main effects, and `PAIR` interacts. The alleles are A and G."""
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, 60, samples, frequencies=frequencies)
    centred, age, centre = calls - calls.mean(0), rng.normal(size=samples), rng.integers(4, size=samples)
    signal = centred[:, ::4] @ np.linspace(0.04, 0.16, 15) + 0.2 * effect * centred[:, 8] * centred[:, 40]
    signal += 0.3 * age + 0.1 * centre
    trait = signal + rng.normal(size=samples) if kind == "measured" else draw_status(rng, 2 * signal - 1.2)
    covariates = pd.DataFrame({"age": age, "centre": [f"c{k}" for k in centre]})
    study = apart(np.where(rng.random(calls.shape) < missing, -1, calls), trait, covariates=covariates)
    return with_snps(study, allele="A", other_allele="G", pos=study.snps["pos"] % 60_000_000 + 1000)


def with_snps(study, **columns):
    return dataclasses.replace(study, snps=study.snps.assign(**columns))


def disguised(study):
    """The same cohort with names of places, the other strand, every third allele flipped, and its SNPs in reverse."""
    study = with_other_alleles(study, [8, *range(0, study.n_snps, 3)])
    snps = study.snps
    other_strand = {name: snps[name].map(dict(zip("ACGT", "TGCA", strict=True))) for name in ("allele", "other_allele")}
    study = with_snps(study, snp=snps["chr"] + ":" + snps["pos"].astype(str), **other_strand)
    return study.take(snps=np.arange(study.n_snps)[::-1])


def z_of(pairs):
    return (pairs["beta"] / pairs["se"]).to_numpy()
