"""A meta-analysis of unequal cohorts, whose ancestries differ both within and between them."""

import tempfile
from collections.abc import Callable

import joblib
import numpy as np
import pandas as pd
from scipy import special, stats
from threadpoolctl import threadpool_limits

import interlocus
from calibration import genomes
from calibration.draw import Simulated
from calibration.real_data import Check

SIZES = (5000, 1500, 600)
CASES = (1 / 21, 0.2, 0.5)  # A biobank is joined with two studies of cases and controls.
SNPS, LISTED, PAIR = 150, range(0, 150, 12), (12, 96)
STUDIES = 100


def _cohort(rng: np.random.Generator, calls: np.ndarray, effects: np.ndarray, cases: float | None) -> interlocus.Study:
    age = rng.normal(size=len(calls))
    effects = effects - effects.mean() + 0.3 * age
    if cases:
        trait = rng.random(len(calls)) < special.expit(special.logit(cases) + effects)
    else:
        trait = effects / 2 + rng.normal(size=len(calls))
    return Simulated(calls, trait, covariates=pd.DataFrame({"age": age})).study


def _study(seed: int, product: float, *, measured: bool) -> dict[str, float]:
    """Each cohort holds two populations of its own, in which the trait differs. Every listed SNP has a main effect."""
    rng = np.random.default_rng([seed, measured, *b"consortium"])
    cohort = np.repeat(np.arange(len(SIZES)), SIZES)
    is_minority = rng.random(len(cohort)) < 0.3
    calls = genomes.populations(rng, 2 * cohort + is_minority, SNPS, fst=0.05)
    calls[:, PAIR] = rng.binomial(2, rng.uniform(0.25, 0.5, (2 * len(SIZES), 2))[2 * cohort + is_minority])
    effects = calls[:, LISTED] @ rng.normal(0, 0.12, len(LISTED)) + 0.5 * is_minority
    effects += product * (calls[:, PAIR] - 0.75).prod(1)
    calls = np.where(rng.random(calls.shape) < 0.01, -1, calls)

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for k, cases in enumerate(CASES):
            study = _cohort(rng, calls[cohort == k], effects[cohort == k], None if measured else cases)
            result = interlocus.run(study, among=study.names(LISTED), threads=1)
            result.record["command"] = "test"  # So it is written with no report, which would take most of the time.
            result.write(f"{folder}/{k}")
        result = interlocus.meta([f"{folder}/{k}" for k in range(len(SIZES))])
    is_truth = (result.sets[["snp1", "snp2"]] == study.names(PAIR)).all(axis=1)
    is_found, truth = result.sets["verdict"] == "interaction", result.sets[is_truth].iloc[0]
    return {
        "false": (is_found & ~(is_truth & bool(product))).any(),
        "found": (is_found & is_truth).any(),
        "covered": abs(truth["beta"] - product / (2 if measured else 1)) <= 1.96 * truth["se"],
        "significant": truth["p_adjusted"] <= 0.05,
        "product": (result.pairs["p"] < 0.01).mean(),
        "table": (result.pairs["p_interaction"] < 0.01).mean(),
        "overlaps": bool(result.record["meta"]["overlaps"]),
    }


def _studies(jobs: int, product: float, *, measured: bool) -> pd.DataFrame:
    tasks = (joblib.delayed(_study)(seed, product, measured=measured) for seed in range(STUDIES))
    return pd.DataFrame(joblib.Parallel(jobs)(tasks))


def false_findings(*, measured: bool) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        studies = _studies(jobs, 0, measured=measured)
        product, table = studies[["product", "table"]].mean()
        holds = studies["false"].sum() <= stats.binom.isf(0.01, STUDIES, 0.05) and max(product, table) < 0.0125
        return holds, (
            f"{studies['false'].sum()} of {STUDIES} with a false pair; P under 0.01 in {product:.2%} and {table:.2%} "
            f"of the two tests; shared samples claimed in {studies['overlaps'].sum()}"
        )

    return check


def true_pair(*, measured: bool) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        counts = _studies(jobs, 0.25 if measured else 0.4, measured=measured).sum().astype(int)
        holds = counts["found"] >= 0.9 * counts["significant"] and counts["covered"] >= stats.binom.ppf(
            0.01, STUDIES, 0.95
        )
        return holds, (
            f"{counts['found']} found, of {counts['significant']} that were significant; the interval covered the true "
            f"effect in {counts['covered']} of {STUDIES}"
        )

    return check


_KINDS: dict[str, tuple[str, Callable[..., Check]]] = {
    "false": ("5%; 1%", false_findings),
    "true": ("90%; 95%", true_pair),
}
CHECKS: dict[str, tuple[str, Check]] = {
    f"meta/{name}/{trait}": (target, check(measured=trait == "measured"))
    for name, (target, check) in _KINDS.items()
    for trait in ("measured", "case-control")
}
