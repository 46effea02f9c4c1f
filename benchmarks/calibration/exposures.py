"""Studies in which a SNP's effect does, or does not, differ by an exposure or by environment."""

import dataclasses
import tempfile
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import linalg, stats
from threadpoolctl import threadpool_limits

import interlocus
from calibration import genomes
from calibration.draw import Draw, Simulated, centred, standardised
from calibration.plain import logistic_deviance, residual_squares
from calibration.real_data import Check

SAMPLES, LINES, SNPS, LOCUS = 2500, 300, 60, 7
FALSE_STUDIES, TRUE_STUDIES = 60, 40


@dataclasses.dataclass
class Exposed:
    """A study has the covariate `e`, or else `plots` with the environment `e`. `true_snps` differ by something."""

    study: Simulated
    plots: pd.DataFrame | None = None
    true_snps: tuple[int, ...] = ()


def _exposed(draw: Draw, calls: np.ndarray, effects: np.ndarray, **covariates: np.ndarray) -> Exposed:
    effects = effects + centred(calls[:, 20:24]) @ np.full(4, 0.25)
    return Exposed(Simulated(calls, draw.trait(centred(effects) - 1), covariates=pd.DataFrame(covariates)))


def unequal_variances(draw: Draw) -> Exposed:
    """A tenth of the samples have three times the spread, or else the spread grows with a skewed number."""
    calls = genomes.independent(draw.rng, SAMPLES, SNPS)
    exposure = draw.setting(1.0 * (draw.rng.random(SAMPLES) < 0.1), draw.rng.gamma(2, 0.5, SAMPLES))
    trait = draw.with_noise(0.3 * exposure + 0.2 * calls[:, LOCUS], 1 + 2 * exposure)
    return Exposed(Simulated(calls, trait, covariates=pd.DataFrame({"e": exposure})))


def heritable_and_curved(draw: Draw) -> Exposed:
    """Four SNPs make a third of the exposure, in which the trait is a parabola or has a threshold."""
    calls = genomes.independent(draw.rng, SAMPLES, SNPS, 0.2)
    exposure = draw.additive(calls[:, 5:9], [0.08] * 4)
    return _exposed(draw, calls, draw.setting(0.6 * exposure**2, 1.5 * np.maximum(exposure - 0.3, 0)), e=exposure)


def follows_ancestry(draw: Draw) -> Exposed:
    """One of two populations is far more exposed, and has its own effects of the exposure and of a SNP."""
    population = 1 * (draw.rng.random(SAMPLES) < 0.4)
    calls = genomes.populations(draw.rng, population, 5 * SNPS, fst=0.1)
    exposure = draw.with_noise(1.5 * population)
    exposure = draw.setting(exposure, 1.0 * (exposure > 0.7))
    effects = population * (0.5 + standardised(exposure) + 0.7 * centred(calls[:, LOCUS]))
    return _exposed(draw, calls, effects, e=exposure)


def follows_a_covariate(draw: Draw) -> Exposed:
    """Men smoke far more, and a SNP acts in men alone."""
    calls = genomes.independent(draw.rng, SAMPLES, SNPS, 0.3)
    is_male = 1.0 * (draw.rng.random(SAMPLES) < 0.5)
    smokes = 1.0 * (draw.rng.random(SAMPLES) < 0.15 + 0.55 * is_male)
    return _exposed(draw, calls, 1.5 * is_male * centred(calls[:, LOCUS]) + 0.4 * smokes, e=smokes, male=is_male)


def differs_by_exposure(draw: Draw) -> Exposed:
    """The exposure is a sex, or an age whose square and product with sex are covariates too."""
    calls = genomes.independent(draw.rng, SAMPLES, SNPS, 0.2)
    sex, age = draw.rng.integers(2, size=SAMPLES), draw.rng.uniform(40, 70, SAMPLES)
    exposure, other = draw.setting((sex, age), (age, sex))
    effects = standardised(exposure) * (0.2 + 0.18 * standardised(calls[:, LOCUS]))
    exposed = _exposed(draw, calls, effects, e=exposure, other=other, square=age**2, product=age * sex)
    return dataclasses.replace(exposed, true_snps=(LOCUS,))


def _trial(draw: Draw, by_environment: float) -> Exposed:
    """Lines lack a third of their plots. Environments differ in spread, and two of them rank the lines alike."""
    rng, snps = draw.rng, genomes.linkage_map(10, 6, 30)
    calls = genomes.inbred_lines(rng, LINES, snps)
    slopes = by_environment * np.array([1, 0, -1, 0])
    cells = np.outer(calls[:, LOCUS] - 1, 0.3 + slopes) + np.array([0, 3, 5, 9]) + rng.normal(size=(LINES, 1))
    cells += rng.normal(size=cells.shape) * [0.2, 0.9, 0.5, 0.5] + np.outer(rng.normal(size=LINES), [0, 0, 0.6, 0.6])
    line, environment = np.repeat(np.indices(cells.shape).reshape(2, -1), draw.setting(1, 3), axis=1)
    values = draw.with_noise(cells[line, environment], np.array([0.5, 1.2, 0.8, 0.8])[environment])
    plots = pd.DataFrame({"IID": line + 1, "e": environment, "y": values + 50})[rng.random(len(line)) < 2 / 3]
    return Exposed(Simulated(calls, np.zeros(LINES), snps), plots, (LOCUS,) if by_environment else ())


def correlated_records(draw: Draw) -> Exposed:
    return _trial(draw, 0)


def families_respond(draw: Draw) -> Exposed:
    """Each of many families of two parents has its own response to each environment."""
    rng, families = draw.rng, draw.setting(20, 40)
    snps, family = genomes.linkage_map(12, draw.setting(10, 25), 8), np.arange(4 * LINES) % families
    parents = 2 * (rng.random((2, families, len(snps))) < 0.4)
    calls = np.where(genomes.inbred_lines(rng, len(family), snps) > 0, parents[0, family], parents[1, family])
    cells = rng.normal(size=(len(family), 1)) + 0.7 * rng.normal(size=(families, 4))[family]
    line, environment = np.indices(cells.shape).reshape(2, -1)
    plots = pd.DataFrame({"IID": line + 1, "e": environment, "y": draw.with_noise(cells.ravel()) + 50})
    return Exposed(Simulated(calls, np.zeros(len(family)), snps), plots)


def differs_by_environment(draw: Draw) -> Exposed:
    return _trial(draw, draw.setting(0.22, 0.16))


def _plain_p(exposed: Exposed, snp: int) -> float:
    """Return the textbook test of the product. For plots, each line has a fixed effect in the means of its cells."""
    simulated = exposed.study
    if exposed.plots is None:
        count, trait = simulated.calls[:, [snp]], simulated.trait * 1.0
        given = np.column_stack([np.ones(len(count)), count, standardised(simulated.covariates.to_numpy(float))])
        terms = count * simulated.covariates[["e"]].to_numpy(float)
    else:
        cells = exposed.plots.groupby(["IID", "e"], as_index=False).mean()
        environments = pd.get_dummies(cells["e"]).to_numpy(float)
        columns = pd.DataFrame(
            np.column_stack([cells["y"], environments, environments * simulated.calls[cells["IID"] - 1, snp, None]])
        )
        within_lines = (columns - columns.groupby(cells["IID"]).transform("mean")).to_numpy()
        trait, (given, terms) = within_lines[:, 0], np.split(within_lines[:, 1:], 2, axis=1)
    null, full = linalg.orth(given), linalg.orth(np.hstack([given, terms]))
    df, residual_df = full.shape[1] - null.shape[1], len(trait) - full.shape[1]
    if not simulated.is_measured:
        return stats.chi2.sf(logistic_deviance(null, trait) - logistic_deviance(full, trait), df)
    residual_df -= 0 if exposed.plots is None else exposed.plots["IID"].nunique()
    left = residual_squares(full, trait)
    return stats.f.sf((residual_squares(null, trait) - left) / df / (left / residual_df), df, residual_df)


def _study(model: Callable[[Draw], Exposed], seed: int, *, measured: bool) -> dict[str, bool]:
    exposed = model(Draw(np.random.default_rng([seed, measured, *model.__name__.encode()]), measured, seed % 2 == 1))
    study = exposed.study.study
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        options = {"exposure": "e"}
        if exposed.plots is not None:
            exposed.plots.to_csv(path := Path(folder, "plots.csv"), index=False)
            options = {"pheno": path, "environment": "e"}
        loci = interlocus.run(study, max_order=2, threads=1, **options).exposures.query("verdict == 'interaction'")
        tried = exposed.true_snps or range(min(study.n_snps, SNPS))
        plain = min(_plain_p(exposed, snp) for snp in tried) < 0.05 / study.n_snps
    if exposed.true_snps:
        return {"found": study.snps["chr"][LOCUS] in set(loci["chr"]), "plain": plain}
    return {"found": len(loci) > 0, "plain": plain}


def _check(model: Callable[[Draw], Exposed], *, measured: bool, is_true: bool) -> Check:
    def check(jobs: int) -> tuple[bool, str]:
        count = TRUE_STUDIES if is_true else FALSE_STUDIES
        tasks = (joblib.delayed(_study)(model, seed, measured=measured) for seed in range(count))
        found, plain = pd.DataFrame(joblib.Parallel(jobs)(tasks)).sum()
        holds = found >= 0.9 * plain if is_true else found <= stats.binom.isf(0.01, count, 0.05)
        return holds, f"{found} of {count}; by the plain test, {plain}"

    return check


_TRAITS = {"measured": True, "case-control": False}
_OF_BOTH_TRAITS = (heritable_and_curved, follows_ancestry, follows_a_covariate, differs_by_exposure)
_TRUE = (differs_by_exposure, differs_by_environment)
CHECKS: dict[str, tuple[str, Check]] = {
    f"exposure/{model.__name__}/{trait}": (
        "90% of the plain test's" if model in _TRUE else "5%",
        _check(model, measured=measured, is_true=model in _TRUE),
    )
    for model in (unequal_variances, *_OF_BOTH_TRAITS, correlated_records, families_respond, differs_by_environment)
    for trait, measured in _TRAITS.items()
    if measured or model in _OF_BOTH_TRAITS
}
