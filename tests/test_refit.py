import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from studies import draw_status, random_calls, spread_out

import interlocus
from interlocus.models.logistic import Logistic
from interlocus.models.score_tests import score_tests
from interlocus.stats import logistic
from interlocus.stats.association import fit_without_interaction, interaction_test
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import lower_order_terms
from interlocus.stats.sparse import bartlett_factor, log_sparse_tail


def confounded(seed=0, samples=3000, missing=0.0):
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, 8, samples, frequencies=(0.35, 0.65))
    covariates = pd.DataFrame({"age": rng.normal(5e7, 1e7, samples), "site": rng.choice(["a", "b", "c"], samples)})
    log_odds = (
        covariates["age"] / 2e7
        + (covariates["site"] == "b")
        + 0.8 * calls[:, 7]
        + 0.4 * (calls[:, 0] - 1) * (calls[:, 1] - 1)
    )
    status = draw_status(rng, (log_odds - log_odds.mean()).to_numpy())
    calls[:, :3][rng.random((samples, 3)) < missing] = -1
    frame = covariates.assign(
        age=covariates["age"] / 1e7, y=status.astype(int), **{f"g{k}": calls[:, k] for k in range(8)}
    )
    return spread_out(calls, status, covariates=covariates), frame


def glm(frame, terms):
    return smf.glm(f"y ~ age + site + C(g7) + {terms}", frame, family=sm.families.Binomial()).fit()


@pytest.mark.parametrize("missing", [0, 0.05])
def test_refits_agree_with_statsmodels(missing):
    study, frame = confounded(missing=missing)
    result = interlocus.test_sets(study, sets=[["snp0", "snp1"], ["snp0", "snp1", "snp2"]], mind=1)
    assert result.record["refit"]["main_effect_snps"] == ["snp7"]
    pair, triple = (result.sets[result.sets["order"] == order].iloc[0] for order in (2, 3))

    frame = frame.query("g0 >= 0 and g1 >= 0")
    g2 = glm(frame, "C(g0) + C(g1)").deviance - glm(frame, "C(g0) * C(g1)").deviance
    assert pair["log_p_conditional"] == pytest.approx(stats.chi2.logsf(g2, 4), abs=1e-3)
    product = glm(frame, "C(g0) + C(g1) + g0:g1")
    expected = np.exp([product.params["g0:g1"], *product.conf_int().loc["g0:g1"]])
    np.testing.assert_allclose(pair[["odds_ratio", "ci_low", "ci_high"]].astype(float), expected, rtol=1e-4)

    frame = frame.query("g2 >= 0")
    g2 = glm(frame, "(C(g0) + C(g1) + C(g2)) ** 2").deviance - glm(frame, "C(g0) * C(g1) * C(g2)").deviance
    assert triple["log_p_conditional"] == pytest.approx(stats.chi2.logsf(g2, 8), abs=1e-3)


def test_score_tests_agree_with_statsmodels():
    study, frame = confounded()
    design = np.vstack([np.ones(len(frame)), frame["age"] - 5])
    joint, interaction, product = score_tests(
        study.genotypes, np.array([[0, 1]]), Logistic(Design.of(design), study.trait.values)
    )
    null = sm.GLM(frame["y"], design.T, family=sm.families.Binomial()).fit()
    terms = smf.glm("y ~ C(g0) * C(g1)", frame).exog[:, 1:]
    extras = terms, terms[:, :4], np.column_stack([terms[:, :4], frame["g0"] * frame["g1"]])
    whole, mains, with_product = (null.score_test(exog_extra=extra)[0].item() for extra in extras)
    assert [*joint, *interaction, *product] == pytest.approx([whole, whole - mains, with_product - mains], rel=1e-3)


def test_separation_gives_a_finite_p_and_no_odds_ratio():
    calls = random_calls(np.random.default_rng(0), 10, 600, frequencies=(0.3, 0.5))
    first = interlocus.run(spread_out(calls, (calls[:, 2] > 0) != (calls[:, 5] > 0))).sets.iloc[0]
    assert first[["snp1", "snp2", "verdict"]].tolist() == ["snp2", "snp5", "interaction"]
    assert np.isnan(first[["odds_ratio", "ci_low", "ci_high"]].astype(float)).all()
    assert first["log_p_conditional"] == pytest.approx(first["log_p_interaction"], rel=1e-3)


def test_a_fit_that_does_not_converge_gives_no_finding(monkeypatch):
    study, _ = confounded()
    assert (interlocus.run(study).sets["verdict"] == "interaction").sum() == 1
    monkeypatch.setattr(logistic, "_SETTLED", -1)
    monkeypatch.setattr(logistic, "_MOST_STEPS", 3)
    assert set(interlocus.run(study).sets["verdict"]) <= {"suspect", "none"}


def test_the_sparse_tail_holds_where_the_chi_square_does_not():
    """The twin is a simulation of the null, in a table whose four small cells each expect four cases."""
    sizes = np.array([20_000, 2000, 2000, 2000, 100, 100, 2000, 100, 100])
    cases = np.random.default_rng(0).binomial(sizes, 0.04, (200_000, 9))
    g2 = interaction_test(np.stack([sizes - cases, cases], axis=1)).statistic
    expected = np.array([0.96 * sizes, 0.04 * sizes])
    for cut in (12, 17):
        simulated = (g2 >= cut).mean()
        assert simulated > 1.2 * stats.chi2.sf(cut, 4)
        assert 0.85 * simulated < np.exp(log_sparse_tail(cut, 4, expected)) < 1.6 * simulated


@pytest.mark.parametrize("share", [0.5, 0.3])
def test_the_bartlett_factor_is_the_mean_of_simulated_tables(share):
    sizes = np.array([27, 44, 18, 44, 72, 30, 18, 30, 12])
    cases = np.random.default_rng(0).binomial(sizes, share, (50_000, 9))
    excess = interaction_test(np.stack([sizes - cases, cases], axis=1)).statistic.mean() / 4 - 1
    factor = bartlett_factor(np.outer([1 - share, share], sizes), lower_order_terms(2), np.eye(9), 4)
    assert excess > 0.03
    assert factor - 1 == pytest.approx(excess, rel=0.4)


def test_the_sparse_tail_leaves_full_tables_alone_and_never_underflows():
    full = fit_without_interaction(np.full((1, 2, 9), 50))[0]
    assert log_sparse_tail(30, 4, full) == pytest.approx(stats.chi2.logsf(30, 4))
    full[:, 8] = 2
    assert -2600 < log_sparse_tail(5000, 4, full) < -2400
