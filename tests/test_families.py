"""Effects that differ by family are random slopes, and nothing in the null model hangs on the seed."""

import numpy as np
import pytest
from calibration.catalogue import KINDS
from scipy import optimize
from studies import draw_status, sibships

import interlocus
from interlocus import Study
from interlocus.models.ancestry import fit_strata
from interlocus.models.kinship import Kinship
from interlocus.models.linear import Linear
from interlocus.models.logistic import Logistic
from interlocus.models.markers import standardised
from interlocus.models.mixed import exact_reml, stochastic_reml
from interlocus.stats.design_matrix import Design


def correlated_terms():
    """The fixed terms, two random ones, and one to test."""
    rng = np.random.default_rng(0)
    random = rng.normal(size=(2, 300)) / 8
    return rng, np.vstack([np.ones(300), rng.normal(size=300)]), random, 8 * random[:1] + rng.normal(size=300)


def test_random_terms_are_a_covariance_of_generalised_least_squares():
    rng, fixed, random, tested = correlated_terms()
    trait = 0.2 * tested[0] + rng.normal(size=300)
    whitening = np.linalg.inv(np.linalg.cholesky(np.eye(300) + random.T @ random))
    (expected,) = Linear(Design.of(fixed @ whitening.T), whitening @ trait).adding(tested @ whitening.T)
    (found,) = Linear(Design.of(fixed), trait).plus_random(random).adding(tested)
    assert found.ordinary(1) == pytest.approx(expected.ordinary(1))


def test_random_terms_of_a_disease_are_a_penalty_on_its_likelihood():
    rng, fixed, random, tested = correlated_terms()
    status = draw_status(rng, 0.5 * tested[0]) * 1.0
    regression = Logistic(Design.of(fixed), status)

    def least_cost(terms):
        def cost(coefficients):
            log_odds, penalty = coefficients @ terms, regression.weights.mean() * (coefficients[:2] ** 2).sum()
            return 2 * (np.logaddexp(0, log_odds) - status * log_odds).sum() + penalty

        return optimize.minimize(cost, np.zeros(len(terms))).fun

    expected = least_cost(np.vstack([random, fixed])) - least_cost(np.vstack([random, fixed, tested]))
    (found,) = regression.plus_random(random).adding(tested)
    assert found.ordinary(1) == pytest.approx(expected, abs=0.01)


def test_full_sibs_keep_most_of_a_pair_s_evidence():
    simulated = KINDS["true/full_sibs/measured"].simulate(0)
    row = interlocus.test_sets(simulated.study, sets=[simulated.study.names(simulated.loci)]).sets.iloc[0]
    assert row["log_p"] < 0.7 * row["log_p_product"] < -10


def test_a_pair_that_mimics_the_slopes_of_five_families_is_explained():
    study = KINDS["false/snp_by_family/measured"].simulate(3).study
    row = interlocus.test_sets(study, sets=[["snp178", "snp247"]]).sets.iloc[0]
    assert row["p_interaction"] < 1e-12 and row["p_conditional"] > 0.01


@pytest.mark.usefixtures("shared")
def test_a_slope_along_the_first_of_many_axes_is_not_diluted_by_the_others():
    """The second SNP acts in only one of two populations, and the first tells them apart."""
    study = KINDS["false/snp_by_real_ancestry/case-control"].simulate(31).study
    row = interlocus.test_sets(study, sets=[["rs2579785", "rs921581"]]).sets.iloc[0]
    assert row["p_product"] < 1e-20 and row["p"] > 1e-5


def test_the_strata_do_not_depend_on_the_order_of_the_samples_or_the_signs_of_the_axes():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 8))[:, rng.integers(8, size=500)] + rng.normal(size=(3, 500)) / 5
    order, noise = rng.permutation(500), np.full(3, 0.04)
    first = fit_strata(scores, noise).memberships(scores)[:, order]
    second = fit_strata(-scores[:, order], noise).memberships(-scores[:, order])
    assert np.sort(first, axis=0) == pytest.approx(np.sort(second, axis=0), abs=1e-6)


def test_the_likelihood_ratio_of_a_small_heritability_hardly_moves_with_the_seed():
    rng = np.random.default_rng(1)
    genotypes = Study.from_arrays(sibships(rng, 400, 500, 2)).genotypes
    trait = rng.normal(size=400) @ standardised(genotypes, np.arange(400)) / 90 + rng.normal(size=1000)
    kinship, fixed = Kinship(genotypes, np.arange(400), 1), Design.of(np.ones((1, 1000)), rng.normal(size=(3, 1000)))
    exact = exact_reml(kinship, fixed.orthonormal(), trait).likelihood_ratio
    by_seed = [
        stochastic_reml(kinship, fixed, trait, np.random.default_rng(seed)).likelihood_ratio for seed in range(5)
    ]
    assert 1 < exact < 10 and by_seed == pytest.approx([exact] * 5, abs=0.1)
