"""How many significant pairs does the screen of `run` lose?

    PYTHONPATH=benchmarks python benchmarks/screen.py --pairs 2000

Each trial draws two stretches of real European SNPs, in two populations whose frequencies and traits differ. One pair
of them interacts, with an effect that is raised until the whole study just passes the threshold. The trial counts as
lost if the screen would not pass that pair on. In a fifth of the trials the two SNPs are neighbours, and so in LD.
"""

import argparse
import functools
import math
from collections.abc import Iterator

import numpy as np
from bed_reader import open_bed
from speed import EUROPEANS

from interlocus import Study
from interlocus.search.scan.informative import choose_screen
from interlocus.stats.catalogue import STATISTICS
from interlocus.stats.categories import Category
from interlocus.stats.design_matrix import Design

TRAITS = {"0.5% cases": 0.005, "3% cases": 0.03, "8% cases": 0.08, "measured": None}
SCANS = (20_000, 500_000)  # SNPs, whose pairs set the threshold
ALPHA = 0.05
NEAR = 5  # A pair is near the threshold if its ln P is within so much of it.
TESTS = ("interaction", "product")
MODELS = (
    lambda a, b: a * b,
    lambda a, b: (a > 0) & (b > 0),
    lambda a, b: (a == 2) & (b == 2),
    lambda a, b: (a == 2) & (b > 0),
    lambda a, b: (a == 1) ^ (b == 1),
)
_LARGEST_EFFECT = 12  # in log odds or standard deviations
_MOST_TRIES = 6  # to bring one pair near the threshold
PAIR = np.array([[0, 1]])


def minor_allele_counts() -> np.ndarray:
    """Return real calls [snp, donor], for SNPs whose rarer allele has a frequency of 1% or more."""
    with open_bed(EUROPEANS) as bed:
        calls = np.nan_to_num(bed.read().T).astype(np.int8)
    calls = np.where(calls.mean(1, keepdims=True) > 1, 2 - calls, calls)
    return calls[calls.mean(1) >= 0.02]


def draw_pair(source: np.ndarray, population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return calls [2, sample]. The second population comes from a tenth of the donors, and so has drifted."""

    def donors() -> np.ndarray:
        founders = rng.choice(source.shape[1], source.shape[1] // 10)
        return np.where(population, rng.choice(founders, len(population)), rng.choice(source.shape[1], len(population)))

    first = rng.integers(len(source) - 20)
    if rng.random() < 0.2:
        return source[[first, first + rng.integers(1, 20)]][:, donors()]
    return np.array([source[first][donors()], source[rng.integers(len(source))][donors()]])


def trials(cases: float | None, samples: int, threshold: float, seed: int) -> Iterator[Study]:
    """Yield studies of one pair, whose -ln P is just above the threshold."""
    rng, source = np.random.default_rng(seed), minor_allele_counts()
    population = rng.random(samples) < 0.3
    while True:
        calls = draw_pair(source, population, rng)
        model = MODELS[rng.integers(len(MODELS))](*calls) * 1.0
        if np.count_nonzero(model) < 5:
            continue
        model = (model - model.mean()) * rng.choice([-1, 1])
        base = 0.3 * (population - 0.3) + 0.05 * rng.normal(size=2) @ (calls - calls.mean(1, keepdims=True))
        noise = rng.logistic(size=samples) if cases else rng.normal(size=samples)
        study = Study.from_arrays(np.where(rng.random(calls.shape) < 0.005, -1, calls).T, noise)
        # The first guess is the size that a normal approximation asks for.
        null = Design.of(np.array([np.ones(samples), population]), *map(Category.of, calls))
        unexplained = null.residualised(model)
        size = math.sqrt(2.3 * threshold / max(unexplained @ unexplained * (cases or 1), 1e-9))
        for _ in range(_MOST_TRIES):
            size = min(size, _LARGEST_EFFECT)
            liability = base + size * model + noise
            if cases:
                study = study.with_status(liability > math.log(1 / cases - 1))
            else:  # The scan has the residuals of the null model, which holds the ancestry and the main effects.
                study = study.with_trait(study.trait.with_values(null.residualised(liability)))
            score = max(np.nan_to_num(STATISTICS[name].score(study.trait_tables(PAIR))[0]) for name in TESTS)
            if threshold <= score < threshold + NEAR:
                yield study
                break
            size *= ((threshold + NEAR / 2) / max(score, 2)) ** 0.4


def is_lost(study: Study, pairs: int) -> bool:
    """Say whether the screen of a scan of so many pairs would miss this study's pair."""
    screen = choose_screen(study, pairs, ALPHA)
    assert screen, "Only studies that are screened are counted."
    tables = screen.of(study).trait_tables(PAIR)
    return all(np.isnan(screen.scores(name, study, PAIR, STATISTICS[name].score(tables))[0]) for name in TESTS)


def main() -> None:
    """Print the pairs that are lost, for each trait and size of scan."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=2000)
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name, cases in TRAITS.items():
        for snps in SCANS:
            pairs = math.comb(snps, 2)
            studies = trials(cases, options.samples, math.log(pairs / ALPHA), options.seed)
            screened = filter(functools.partial(choose_screen, pairs=pairs, alpha=ALPHA), studies)
            lost = sum(is_lost(next(screened), pairs) for _ in range(options.pairs))
            print(f"{name}, {snps:,} SNPs: {lost} of {options.pairs:,} lost", flush=True)


if __name__ == "__main__":
    main()
