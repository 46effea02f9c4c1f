"""Traits with several records of a sample, such as a line's plots."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from studies import apart, sibships

import interlocus
from interlocus import InputError
from interlocus.models.kinship import Kinship
from interlocus.models.linear import Linear
from interlocus.models.mixed import MixedModel, VarianceEstimate
from interlocus.stats.design_matrix import Design

LINES = 400
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


def trial(seed=0, snps=20):
    """Return calls and plots. A pair acts in the north alone, a locus in the south, and many lines have few plots."""
    rng = np.random.default_rng(seed)
    calls = 2 * rng.integers(2, size=(LINES, snps))
    line, site, _ = np.indices((LINES, 3, 3)).reshape(3, -1)
    a, b, c = (calls[line][:, [2, 11, 17]] - 1).T
    moisture = rng.normal(size=len(line))
    y = 50 + 4 * site + a * b * (0.2 + 0.6 * (site == 0)) + 0.7 * c * (site == 1) + 0.8 * moisture
    y += 0.5 * rng.normal(size=LINES)[line] + 0.3 * rng.normal(size=(LINES, 3))[line, site] + rng.normal(size=len(y))
    names = np.array(["north", "south", "west"])
    plots = pd.DataFrame({"IID": line + 1, "site": names[site], "moisture": moisture, "y": y})
    return calls, plots[rng.random(len(line)) < rng.choice([0.2, 0.9], LINES)[line]]


def run(calls, plots, folder, **options):
    plots.to_csv(folder / "plots.csv", index=False)
    return interlocus.run(apart(calls, None), pheno=folder / "plots.csv", pheno_name="y", max_order=2, **options)


def by_lme4(formula, plots, terms):
    program = f'd <- read.csv("stdin"); write.csv(coef(summary(lme4::lmer({formula}, d)))[, 1:2])'
    printed = subprocess.run(
        ["Rscript", "-e", program], input=plots.to_csv(), text=True, capture_output=True, check=True
    )
    return pd.read_csv(io.StringIO(printed.stdout), index_col=0).filter(regex=terms, axis=0).to_numpy()


@needs_r
def test_an_unbalanced_trial_has_the_estimates_of_lme4(tmp_path):
    calls, plots = trial()
    result = run(calls, plots, tmp_path, environment="site", covar_name="moisture")
    pair, locus = result.sets.iloc[0], result.exposures.iloc[0]
    assert pair[["snp1", "snp2", "verdict"]].tolist() == ["snp2", "snp11", "interaction"]
    assert result.exposures.query("verdict != 'none'")["snp"].tolist() == ["snp17"] and locus["exposure"] == "site"
    assert result.record["qc"]["records"] == len(plots)

    plots = plots.assign(**dict(zip("abc", calls[plots["IID"] - 1][:, [2, 11, 17]].T, strict=True)))
    random = "moisture + (1 | IID) + (1 | IID:site)"
    ((beta, se),) = by_lme4(f"y ~ site + a * b + c + {random}", plots, "a:b")
    assert pair["beta"] == pytest.approx(beta, abs=se / 4) and pair["se"] == pytest.approx(se, rel=0.06)
    for ours, model, terms in ((result.strata, "a * b + c", "a:b"), (result.exposure_effects, "c", ":c")):
        beta, se = by_lme4(f"y ~ site / ({model}) + {random}", plots, terms).T
        assert ours["level"].tolist() == ["north", "south", "west"] and ours["p_heterogeneity"][0] < 1e-6
        np.testing.assert_allclose(ours["beta"], beta, atol=se.mean() / 2)
        assert ours["se"].mean() == pytest.approx(se.mean(), rel=0.1)  # lme4 gives all sites one variance.


@needs_r
def test_visits_have_the_estimates_of_lme4(tmp_path):
    calls, plots = trial(1)
    plots["y"] -= plots.groupby("site")["y"].transform("mean") - 50
    result = run(calls, plots, tmp_path, repeated=True, covar_name="moisture", adjust="covariates")
    plots = plots.assign(a=calls[plots["IID"] - 1, 2], b=calls[plots["IID"] - 1, 11])
    ((beta, se),) = by_lme4("y ~ a * b + moisture + (1 | IID)", plots, "a:b")
    assert result.sets["beta"][0] == pytest.approx(beta, abs=se / 4) and "exposures" not in result.tables
    assert result.sets["se"][0] == pytest.approx(se, rel=0.06)


@pytest.mark.parametrize("ratio", [0, 0.8])
def test_unequal_noise_beside_a_kinship_is_generalised_least_squares(ratio):
    rng = np.random.default_rng(0)
    calls = sibships(rng, 80, 30, 6)
    kinship = Kinship(apart(calls, None).genotypes, np.arange(80), 1)
    (y, covariate, term), variances, kept = rng.normal(size=(3, 180)), rng.uniform(0.2, 3, 180), rng.random(180) < 0.9
    mixed = MixedModel(kinship, VarianceEstimate(ratio / (1 + ratio), 0, 1)) if ratio else None
    regression = Linear(Design.of(np.array([np.ones(180), covariate])), y, mixed, variances=variances).on(kept)
    (score,), ((information,),) = regression.adding(term[None, kept])[0].scores()

    inverse = np.linalg.inv((np.diag(variances) + ratio * kinship.times(np.eye(180)))[kept][:, kept])
    terms = np.array([np.ones(180), covariate, term])[:, kept]
    assert score / information == pytest.approx(
        np.linalg.solve(terms @ inverse @ terms.T, terms @ inverse @ y[kept])[2], abs=1e-3
    )


def test_the_order_and_the_spelling_of_the_plots_do_not_matter(tmp_path):
    calls, plots = trial(2)
    clean = run(calls, plots, tmp_path, environment="site")
    typed = plots.sample(frac=1, random_state=0)
    typed = typed.assign(year=2020, site=typed["site"].where(typed["IID"] % 2 == 0, typed["site"].str.upper()))
    strangers = typed[:30].assign(IID="check")
    untidy = run(calls, pd.concat([typed, strangers, typed[:5].assign(y=np.nan)]), tmp_path, environment="site,year")
    np.testing.assert_allclose(untidy.sets["log_p"][:3], clean.sets["log_p"][:3], rtol=1e-4)
    np.testing.assert_allclose(np.sort(untidy.strata["beta"]), np.sort(clean.strata["beta"]), rtol=1e-4)


def test_a_trial_of_a_minority_of_the_lines_is_read(tmp_path):
    calls, plots = trial(3)
    plots = plots[plots["IID"] <= 150]
    assert run(calls, plots, tmp_path, environment="site").record["qc"]["samples"] == plots["IID"].nunique()


def test_a_skewed_trait_is_transformed_plot_by_plot(tmp_path):
    calls, plots = trial(4)
    logged = run(calls, plots.assign(y=np.exp(plots["y"] - 50)), tmp_path, environment="site")
    assert logged.record["refit"]["transform"] == "log"
    np.testing.assert_allclose(
        logged.strata["beta"], run(calls, plots, tmp_path, environment="site").strata["beta"], atol=1e-4
    )


@pytest.mark.parametrize("heading", ["IID", "variety"])
def test_rows_of_a_table_of_genotypes_follow_the_same_rule(heading, tmp_path):
    calls, plots = trial(5)
    table = pd.DataFrame(calls[plots["IID"] - 1], plots.index).add_prefix("snp")
    table = plots.assign(IID="L" + plots["IID"].astype(str)).rename(columns={"IID": heading}).join(table)
    table.to_csv(path := tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match=r"is also on line .* or `repeated`"):
        interlocus.run(path, pheno_name="y", covar_name="moisture")
    own = interlocus.run(path, pheno_name="y", covar_name="moisture", environment="site", max_order=2)
    apart_from_it = run(calls, plots, tmp_path, environment="site", covar_name="moisture")
    np.testing.assert_allclose(own.strata["beta"], apart_from_it.strata["beta"], atol=0.01)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({}, {}, "is also on line .* or `repeated`"),
        ({}, {"environment": "place"}, "no column is named place"),
        ({}, {"environment": "moisture"}, "give `repeated`"),
        ({}, {"repeated": True, "exposure": "site"}, "make it the `environment`"),
        ({"y": lambda plots: 1 * (plots["y"] > 54)}, {"repeated": True}, "has cases and controls"),
    ],
)
def test_records_that_cannot_serve_are_refused_with_the_cure(change, options, words, tmp_path):
    calls, plots = trial()
    with pytest.raises(InputError, match=words):
        run(calls, plots.assign(**change), tmp_path, **options)


def test_families_that_respond_to_environments_make_no_locus(tmp_path):
    rng = np.random.default_rng(0)
    family = np.arange(1200) % 20
    parents = 2 * (rng.random((2, 20, 300)) < 0.4)
    calls = np.where(rng.random((1200, 300)) < 0.5, parents[0, family], parents[1, family])
    cells = rng.normal(size=(20, 4))[family] + rng.normal(size=(1200, 4)) + rng.normal(size=(1200, 1))
    line, site = np.indices(cells.shape).reshape(2, -1)
    plots = pd.DataFrame({"IID": line + 1, "site": site, "y": 50 + cells.ravel()})
    assert run(calls, plots, tmp_path, environment="site").exposures["p_adjusted"].min() > 0.05


def test_lines_of_one_environment_each_are_not_said_to_be_tested(tmp_path):
    calls, plots = trial()
    plots = plots[plots["site"] == np.array(["north", "south", "west"])[plots["IID"] % 3]]
    assert "No locus could be tested by site" in run(calls, plots, tmp_path, environment="site").summary
