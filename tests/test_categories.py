"""Categories that are held as levels, beside their indicators written out, and beside statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from studies import apart, draw_status, random_calls, row_of

import interlocus
from interlocus.data.covariates import covariate_terms
from interlocus.models.modifiers import Modifiers
from interlocus.stats.categories import Category, Indicators
from interlocus.stats.design_matrix import Design
from interlocus.stats.logistic import fit_logistic


def written_out(categories):
    return np.vstack([each.codes == np.arange(1, each.levels)[:, None] for each in categories]).astype(float)


@pytest.mark.parametrize("seed", range(8))
def test_indicators_multiply_as_their_plain_array_does(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([65, 700, 20_001])
    categories = [Category.of(rng.integers(levels, size=size)) for levels in rng.choice([1, 2, 3, 4, 30, 200], 7)]
    indicators, plain = Indicators.of(categories, size), written_out(categories)
    values, weights = rng.normal(size=(11, size)), rng.random(size)
    coefficients = rng.normal(size=(11, len(plain)))
    np.testing.assert_allclose(indicators.inner(values), values @ plain.T, atol=1e-9)
    np.testing.assert_allclose(indicators.products(weights), plain * weights @ plain.T, atol=1e-9)
    expected = values + coefficients @ plain
    indicators.add_combined(coefficients, values)
    np.testing.assert_allclose(values, expected, atol=1e-9)


@pytest.mark.parametrize("size", [511, 3000])
def test_a_logistic_fit_with_categories_and_missing_samples_agrees_with_statsmodels(size):
    rng = np.random.default_rng(size)
    numbers, own = np.vstack([np.ones(size), rng.normal(size=(2, size))]), rng.normal(size=(2, size))
    categories = [Category.of(rng.integers(levels, size=size)) for levels in (3, 3, 12)]
    plain, kept = np.vstack([numbers, written_out(categories), own]), rng.random(size) < 0.9
    status = draw_status(rng, rng.normal(0, 0.4, len(plain)) @ plain)[kept] * 1.0
    fit = fit_logistic(Design.of(numbers, *categories).plus(own).on(kept), status)
    oracle = sm.Logit(status, plain[:, kept].T).fit(disp=0)
    assert fit.deviance == pytest.approx(-2 * oracle.llf, abs=1e-3)
    np.testing.assert_allclose(fit.coefficients, oracle.params, atol=5e-3)


def test_a_category_has_one_test_of_whether_it_predicts_a_snp():
    """With a test for each of 200 levels, some would pass for nearly every SNP."""
    rng = np.random.default_rng(0)
    centre = rng.integers(200, size=6000)
    covariates = covariate_terms(pd.DataFrame({"centre": [f"c{k}" for k in centre]}), 6000)
    modifiers = Modifiers(covariates, np.empty((0, 6000)), np.ones(6000, bool))

    def is_predicted(frequencies):
        return len(modifiers.predicted_genotypes(rng.binomial(2, frequencies[centre])[None] * 1.0)) > 0

    assert sum(is_predicted(np.full(200, 0.3)) for _ in range(100)) <= 4
    assert is_predicted(rng.uniform(0.2, 0.4, 200))


def test_a_centre_gives_the_same_refit_as_words_and_as_indicators():
    rng = np.random.default_rng(1)
    calls, centre = random_calls(rng, 30, 3000, missing=0.01, frequencies=(0.3, 0.7)), rng.integers(25, size=3000)
    status = draw_status(rng, rng.normal(size=25)[centre] + 0.6 * (calls[:, 3] - 1) * (calls[:, 20] - 1))
    words = pd.DataFrame({"centre": [f"c{k}" for k in centre]})
    rows = [
        row_of(interlocus.test_sets(apart(calls, status, covariates=each), sets=[["snp3", "snp20"]]), 3, 20)
        for each in (words, pd.get_dummies(words, drop_first=True, dtype=float))
    ]
    assert rows[0]["verdict"] == "interaction"
    assert rows[0]["beta"] == pytest.approx(rows[1]["beta"], rel=0.02)
    assert rows[0]["log_p"] == pytest.approx(rows[1]["log_p"], rel=0.03)
