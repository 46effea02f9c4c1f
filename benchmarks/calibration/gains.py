"""What weights, the false discovery rate and hubs gain, and what the screen loses."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

import interlocus
from calibration import genomes
from calibration.catalogue import KINDS
from calibration.draw import Draw, Simulated, centred, standardised
from calibration.real_data import Check
from calibration.studies.polygenic import background

Trial = Callable[[Draw], Any]
SAMPLES, SNPS = 4000, 200
MAIN_EFFECTS = list(range(0, 200, 10))
PAIRS_OF_MAIN_EFFECTS = [(snp, snp + 100) for snp in MAIN_EFFECTS[:10]]
PURE_PAIRS = [(snp + 5, snp + 105) for snp in MAIN_EFFECTS[:10]]
WEAK_Z = 3.8  # equal weights then find about 15%
WEAK_STUDIES = 480  # The share of pure pairs that is kept then has a standard error under 2%.


def _one(trial: Trial, seed: int, measured: bool) -> Any:
    with threadpool_limits(1):
        return trial(Draw(np.random.default_rng([seed, *trial.__name__.encode()]), measured))


def _repeated(trial: Trial, studies: int, jobs: int, *, measured: bool = True) -> np.ndarray:
    return np.array(joblib.Parallel(jobs)(joblib.delayed(_one)(trial, seed, measured) for seed in range(studies)))


def _found(simulated: Simulated, sets: pd.DataFrame, verdicts: tuple[str, ...] = ("interaction",)) -> set[tuple]:
    rows = sets.query("verdict in @verdicts").filter(regex=r"^snp\d$")
    return {tuple(simulated.columns(names.dropna()).tolist()) for _, names in rows.iterrows()}


def _planted(draw: Draw, pairs: list[tuple[int, int]], z: float) -> Simulated:
    """20 main effects, and products of this expected z."""
    calls = genomes.independent(draw.rng, SAMPLES, SNPS, 0.2)
    scores, unit = standardised(calls), 2 / math.sqrt(SAMPLES)  # of log odds, for a z of 1
    products = sum(draw.rng.choice([-1, 1]) * scores[:, pair].prod(1) for pair in pairs)
    return Simulated(calls, draw.trait(unit * (7 * scores[:, MAIN_EFFECTS].sum(1) + z * products)))


def _weak_pairs(draw: Draw) -> list[int]:
    simulated = _planted(draw, PAIRS_OF_MAIN_EFFECTS + PURE_PAIRS, WEAK_Z * (1.03 if draw.measured else 1.16))
    found = [
        _found(simulated, interlocus.run(simulated.study, weights=weights, threads=1).sets)
        for weights in ("main-effects", "equal")
    ]
    return [len(each.intersection(pairs)) for pairs in (PAIRS_OF_MAIN_EFFECTS, PURE_PAIRS) for each in found]


def weights(measured: bool) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        found = _repeated(_weak_pairs, WEAK_STUDIES, jobs, measured=measured)
        main, main_if_equal, pure, pure_if_equal = found.sum(0)
        planted = WEAK_STUDIES * len(PURE_PAIRS)
        return main >= 2 * main_if_equal and pure >= 0.75 * pure_if_equal, (
            f"of {planted:,} each, {main} pairs of main-effect loci and {pure} pure pairs; with equal weights, "
            f"{main_if_equal} and {pure_if_equal}"
        )

    return check


def _count_and_false_share(simulated: Simulated) -> list[float]:
    found = _found(simulated, interlocus.run(simulated.study, fdr=0.05, threads=1).sets)
    return [len(found), len(found.difference(PAIRS_OF_MAIN_EFFECTS + PURE_PAIRS)) / max(len(found), 1)]


def _discoveries(draw: Draw) -> list[float]:
    return _count_and_false_share(_planted(draw, PAIRS_OF_MAIN_EFFECTS + PURE_PAIRS, 4.5))


def _discoveries_under_a_curve(draw: Draw) -> list[float]:
    """20 loci add to a growth that levels off, and ten pairs also interact."""
    calls = genomes.independent(draw.rng, SAMPLES, SNPS, 0.2)
    scores = standardised(calls)
    vigour = standardised(scores[:, MAIN_EFFECTS] @ draw.rng.laplace(size=len(MAIN_EFFECTS)))
    products = sum(draw.rng.choice([-1, 1]) * scores[:, pair].prod(1) for pair in PURE_PAIRS)
    growth = standardised(special.expit(1.5 * vigour + 1)) + 0.065 * products
    return _count_and_false_share(Simulated(calls, draw.with_noise(growth, 0.7)))


def false_discovery_rate(measured: bool, trial: Trial = _discoveries) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        counts, shares = _repeated(trial, 30, jobs, measured=measured).T
        rate, error = shares.mean(), shares.std(ddof=1) / math.sqrt(len(shares))
        return (
            rate - 2 * error <= 0.05,
            f"{rate:.1%} false (standard error {error:.1%}), of {counts.sum():.0f} in 30 studies",
        )

    return check


def _hub(draw: Draw) -> bool:
    """The background is half of a measured trait, and the hub multiplies it at a non-centrality of 40."""
    calls = genomes.independent(draw.rng, SAMPLES, SNPS, 0.2)
    genetic = background(draw, calls[:, 1:])
    product = standardised(calls[:, 0]) * genetic
    risks = special.expit(2 * genetic)
    information = SAMPLES / 4 if draw.measured else (risks * (1 - risks) * product**2).sum()
    simulated = Simulated(calls, draw.trait(2 * genetic + math.sqrt(40 / information) * product))
    hubs = interlocus.run(simulated.study, threads=1).hubs.query("verdict == 'interaction'")
    return 0 in simulated.columns(hubs["snp"])


def hubs(measured: bool) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        found = _repeated(_hub, 30, jobs, measured=measured)
        return found.mean() >= 0.7, f"{found.sum()} of 30"

    return check


def _modifier_of_a_major_allele(draw: Draw) -> list[bool]:
    """As HLA-B27 x ERAP1: a 4% allele of odds ratio 50, and a partner of 1.4 in its carriers. 0.5% are cases."""
    people = draw.rng.binomial(2, [0.04, 0.3], (1_000_000, 2))
    log_odds = (people[:, 0] > 0) * (math.log(50) + math.log(1.4) * centred(people[:, 1]))
    is_case = draw.rng.random(len(people)) < special.expit(log_odds - 6.85)
    calls = genomes.independent(draw.rng, 11_000, 300)
    calls[:, [20, 200]] = np.vstack([people[is_case][:3000], people[~is_case][:8000]])
    simulated = Simulated(calls, np.arange(11_000) < 3000)
    known, unknown = (interlocus.run(simulated.study, prevalence=each, threads=1).sets for each in (0.005, None))
    return [
        (20, 200) in _found(simulated, known),
        (20, 200) in _found(simulated, unknown, ("interaction", "scale-dependent")),
    ]


def major_allele(jobs: int) -> tuple[bool, str]:
    known, unknown = _repeated(_modifier_of_a_major_allele, 20, jobs, measured=False).sum(0)
    return min(
        known, unknown
    ) > 10, f"{known} of 20 with the prevalence; without it, {unknown} at least scale-dependent"


def _screened(draw: Draw) -> list[int]:
    """Weak pairs, in related mice or beside a strong covariate. `test` refits them all, whatever the scan saw."""
    covariates = None
    if draw.measured:
        relatives = KINDS["false/relatives/measured"].model(draw)
        calls, snps, effects = relatives.calls, relatives.snps, 2 * (relatives.trait - relatives.trait.mean())
    else:
        calls, snps = genomes.independent(draw.rng, SAMPLES, 1000, 0.2), None
        covariates = pd.DataFrame({"age": draw.rng.normal(size=SAMPLES)})
        effects = 2 * covariates["age"].to_numpy()
    pairs = np.sort(draw.rng.permutation(calls.shape[1])[:20].reshape(-1, 2))
    products = standardised(calls)[:, pairs].prod(2).sum(1) * (0.42 if draw.measured else 0.24)
    simulated = Simulated(calls, draw.trait(effects + products), snps, covariates)
    names = [simulated.study.names(pair) for pair in pairs]
    searched = interlocus.run(simulated.study, weights="equal", threads=1)
    listed = interlocus.test_sets(simulated.study, sets=names, threads=1).sets.query("test != 'joint'")
    passing = listed[listed["p_adjusted"] / (2 * len(pairs)) * searched.record["effective_tests"] <= 0.05]
    judged = searched.sets.index[searched.sets["p_adjusted"] <= 0.05] + 1
    kept = {
        frozenset(pair) for pair in searched.clumps[searched.clumps["row"].isin(judged)][["snp1", "snp2"]].to_numpy()
    }
    return [len(passing), sum(frozenset(pair) not in kept for pair in passing[["snp1", "snp2"]].to_numpy())]


def screen(measured: bool) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        passing, lost = _repeated(_screened, 10, jobs, measured=measured).sum(0)
        return lost <= 0.05 * passing, f"{lost} lost, of {passing} planted pairs that the refit passes"

    return check


def _with_two_seeds(draw: Draw) -> list[float]:
    """Return whether the pair of some full sibs changes its verdict with the seed, and how far its log10 P moves."""
    simulated = KINDS["true/full_sibs/measured"].model(draw)
    pair = simulated.study.names(simulated.loci)
    first, second = (
        interlocus.test_sets(simulated.study, sets=[pair], seed=seed, threads=1).sets.iloc[0] for seed in (1, 2)
    )
    return [first["verdict"] != second["verdict"], abs(math.log10(first["p"] / second["p"]))]


def seeds(measured: bool) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        changed, moves = _repeated(_with_two_seeds, 20, jobs, measured=measured).T
        found = f"{changed.sum():.0f} of 20 verdicts changed; log10 P moved by at most {moves.max():.2f}"
        return moves.max() <= 0.5, found

    return check


_OF_EITHER_TRAIT = {
    "weights": ("twice as many; three quarters as many", weights),
    "fdr": ("5%", false_discovery_rate),
    "hubs": ("70%", hubs),
    "seeds": ("at most 0.5", seeds),
    "screen": ("at most 5% lost", screen),
}
CHECKS: dict[str, tuple[str, Check]] = {
    f"gains/{name}/{trait}": (target, check(trait == "measured"))
    for (name, (target, check)), trait in itertools.product(_OF_EITHER_TRAIT.items(), ("measured", "case-control"))
} | {
    "gains/fdr/under_a_curve": ("5%", false_discovery_rate(True, _discoveries_under_a_curve)),
    "gains/major_allele": ("most of them", major_allele),
}
