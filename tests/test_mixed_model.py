"""The mixed model, by eigenvectors and by conjugate gradients, beside one that inverts its matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from studies import apart, backcross, linked_calls, row_of, sibships

import interlocus
from interlocus import Study
from interlocus.models import kinship as kinship_module
from interlocus.models.ancestry import no_ancestry
from interlocus.models.kinds import kind_of
from interlocus.models.kinship import Kinship, Relatedness
from interlocus.models.markers import StandardCounts, standardised
from interlocus.models.mixed import MixedModel
from interlocus.models.polygenic import predicted_out_of_fold, residuals_by_region
from interlocus.models.refit import InteractionRefit
from interlocus.settings.search import Modelling
from interlocus.stats.catalogue import INTERACTION_TESTS
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors


@pytest.fixture(params=["dense", "iterative"])
def solver(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(kinship_module, "_MOST_SAMPLES_IF_SMALL", 0)
    return request.param


def related(snps):
    """400 sibs with a polygenic trait: their genotypes, standardised counts, fixed terms and values."""
    rng = np.random.default_rng(2)
    genotypes = Study.from_arrays(sibships(rng, snps, 50, 8)).genotypes
    counts, fixed = (
        standardised(genotypes, np.arange(snps)).astype(float),
        np.vstack([np.ones(400), rng.normal(size=400)]),
    )
    return genotypes, counts, fixed, rng.normal(size=snps) @ counts / snps**0.5 + rng.normal(size=400) + 2 * fixed[1]


def projection(kinship, ratio, fixed):
    inverse = np.linalg.inv(np.eye(len(kinship)) + ratio * kinship)
    return inverse - inverse @ fixed.T @ np.linalg.solve(fixed @ inverse @ fixed.T, fixed @ inverse)


def reml_deviance(kinship, heritability, fixed, values):
    variance = np.eye(len(values)) + heritability / (1 - heritability) * kinship
    determinants = np.linalg.slogdet(variance)[1] + np.linalg.slogdet(fixed @ np.linalg.solve(variance, fixed.T))[1]
    quadratic = values @ projection(kinship, heritability / (1 - heritability), fixed) @ values
    return (len(values) - len(fixed)) * np.log(quadratic) + determinants


@pytest.mark.parametrize("snps", [120, 500])
def test_the_fit_and_its_products_agree_with_inverted_matrices(solver, snps):
    genotypes, counts, fixed, values = related(snps)
    dense, exact = counts.T @ counts / snps, solver == "dense"
    mixed = MixedModel.fit(Kinship(genotypes, np.arange(snps), 2), Design.of(fixed), values, 0)
    best = optimize.minimize_scalar(lambda h2: reml_deviance(dense, h2, fixed, values), bounds=(0, 0.95))
    assert mixed.estimate.heritability == pytest.approx(best.x, abs=1e-3 if exact else 0.04)
    ratio, trace = mixed.estimate.ratio, projection(dense, mixed.estimate.ratio, fixed).trace()
    assert mixed.estimate.shrinkage == pytest.approx(trace / 398, rel=1e-5 if exact else 0.03)

    for kept in (np.ones(400, bool), np.arange(400) % 7 > 0):
        found = mixed.projected(Design.of(fixed) if kept.all() else Design.of(fixed).on(kept), values[None, kept])
        expected = projection(dense[np.ix_(kept, kept)], ratio, fixed[:, kept]) @ values[kept]
        np.testing.assert_allclose(found[0], expected, atol=1e-5 if exact else 5e-3)


def test_a_region_is_left_out_of_the_kinship_with_its_fixed_terms():
    genotypes, counts, fixed, values = related(500)
    mixed, regions = (
        MixedModel.fit(Kinship(genotypes, np.arange(500), 1), Design.of(fixed), values, 0),
        np.arange(500) // 100,
    )
    residuals = residuals_by_region(mixed, regions, values, lambda k: Design.of(fixed, counts[[310]][: int(k != 3)]))
    for without, terms in (([], counts[[310]]), ([1], counts[[310]]), ([3], counts[:0])):
        rest = counts[~np.isin(regions, without)]
        expected = projection(rest.T @ rest / 500, mixed.estimate.ratio, np.vstack([fixed, terms])) @ values
        np.testing.assert_allclose(residuals.without(without) * mixed.estimate.shrinkage, expected, atol=2e-3)


@pytest.mark.parametrize("missing", [0, 0.04])
def test_the_refit_is_generalised_least_squares(solver, missing):
    rng = np.random.default_rng(3)
    calls, age = sibships(rng, 200, 60, 8), rng.normal(size=480)
    values = (
        calls @ rng.normal(0, 0.1, 200)
        + 1.5 * calls[:, 50]
        + 0.5 * calls[:, 5] * calls[:, 150]
        + age
        + rng.normal(size=480)
    )
    calls[:, [5, 150]] = np.where(rng.random((480, 2)) < missing, -1, calls[:, [5, 150]])
    study = apart(calls, values, covariates=pd.DataFrame({"age": age}))
    null = kind_of(study.trait).fit_null(study, no_ancestry(study), Relatedness(study), Modelling(transform="none"))
    assert 50 in null.conditioning_snps
    refit = InteractionRefit(null, (5, 150), Factors.of_calls(study.calls([5, 150])), with_modifiers=False)
    additions = refit.additions(INTERACTION_TESTS)

    kept, counts = (
        (calls[:, [5, 150]] >= 0).all(1),
        standardised(study.genotypes, null.relatedness.kinship.markers).astype(float),
    )
    variance = (
        np.eye(kept.sum())
        + null.polygenic.covariance.estimate.ratio * (counts.T @ counts / len(counts))[np.ix_(kept, kept)]
    )
    whiten, first, second = np.linalg.inv(np.linalg.cholesky(variance)), calls[kept, 5], calls[kept, 150]
    mains = [calls[kept, snp] == copies for snp in {5, 150, *null.conditioning_snps} for copies in (1, 2)]
    reduced = [np.ones(kept.sum()), age[kept], *mains]

    def fit(terms):
        coefficients, _, rank, _ = np.linalg.lstsq(design := whiten @ np.array(terms, float).T, whiten @ values[kept])
        return ((whiten @ values[kept] - design @ coefficients) ** 2).sum(), rank, coefficients[-1]

    cells = [(first == i) & (second == j) for i in (1, 2) for j in (1, 2)]
    for addition, terms in zip(additions.values(), (cells, [first * second]), strict=True):
        (before, lesser_rank, _), (after, rank, beta) = fit(reduced), fit([*reduced, *terms])
        f = (before - after) / (rank - lesser_rank) / (after / (kept.sum() - rank))
        expected = stats.f.logsf(f, rank - lesser_rank, kept.sum() - rank)
        found = stats.chi2.logsf(addition.ordinary(len(terms)), len(terms))
        assert found == pytest.approx(expected, rel=1e-5 if solver == "dense" else 2e-3)
    assert addition.effect(refit.factors)[0] == pytest.approx(beta, rel=2e-3)


def test_a_major_locus_is_no_part_of_the_polygenic_variance(solver):
    """Two loci nearly decide the trait of a small cross. Fitted before them, h2 would hold both and hide the pair."""
    rng = np.random.default_rng(0)
    calls, places = backcross(rng, 100)
    values = 3 * calls[:, 5] + 2 * calls[:, 5] * calls[:, 77] + rng.normal(0, 0.3, 100)
    result = interlocus.run(Study.from_arrays(calls, values, **places), transform="none")
    assert set(result.record["refit"]["main_effect_snps"]) >= {"snp5", "snp77"}
    assert row_of(result, 5, 77)["p_conditional"] < 1e-20


def test_the_prediction_never_sees_a_sample_s_own_trait():
    genotypes, _, fixed, values = related(500)
    kinship, heritable = Kinship(genotypes, np.arange(500), 1), values - 2 * fixed[1]
    raised = heritable + 10 * (np.arange(400) == 7)
    before, after = (predicted_out_of_fold(kinship, 1, np.zeros(500, int), each, 0)[0] for each in (heritable, raised))
    assert np.corrcoef(before, heritable)[0, 1] > 0.3
    assert abs(after[7] - before[7]) < 0.02 < 0.5 < np.abs(after - before).max()


def test_linkage_in_a_polygenic_cross_is_not_taken_for_inflation():
    rng = np.random.default_rng(1)
    calls, places = backcross(rng, 1000)
    values = calls @ rng.normal(0, 0.15, 144) + 1.0 * calls[:, 30] + rng.normal(size=1000)
    result = interlocus.run(Study.from_arrays(calls, values, **places))
    assert result.record["refit"]["inflation"] < 1.1
    assert result.snps["p_adjusted"][30] < 1e-10
    assert "3" in result.sets.query("verdict == 'main-effect'")["chr1"].tolist()


@pytest.mark.parametrize(("snps", "samples"), [(1, 7), (8, 512), (21, 33), (45, 1111)])
def test_products_with_packed_calls_are_those_with_the_counts_whatever_the_threads_and_memory(
    snps, samples, monkeypatch
):
    monkeypatch.setattr("interlocus.models.markers._BLOCK_CALLS", 0)
    rng = np.random.default_rng(snps)
    calls = rng.choice([0, 1, 2, -1], (samples, snps + 3), p=[0.4, 0.3, 0.25, 0.05])
    calls[:2] = [[0], [2]]
    genotypes, markers = interlocus.Study.from_arrays(calls, np.arange(samples) % 2).genotypes, np.arange(snps) + 2
    counts = np.where(calls < 0, np.nan, calls).T[markers]
    counts = np.nan_to_num(counts - np.nanmean(counts, 1, keepdims=True))
    counts /= counts.std(1, keepdims=True)
    np.testing.assert_allclose(standardised(genotypes, markers), counts, atol=1e-5)
    vectors, effects = rng.normal(size=(3, samples)), rng.normal(size=(snps, 3))
    whole = StandardCounts(genotypes, markers)
    np.testing.assert_allclose(whole.by_marker(vectors), counts @ vectors.T, atol=1e-3)
    np.testing.assert_allclose(whole.by_sample(effects), effects.T @ counts, atol=1e-3)
    for other in (StandardCounts(genotypes, markers, 3), StandardCounts(genotypes.capped(1), markers, 2)):
        np.testing.assert_array_equal(other.by_marker(vectors), whole.by_marker(vectors))
        np.testing.assert_array_equal(other.by_sample(effects), whole.by_sample(effects))


def test_under_ld_and_among_relatives_the_solver_takes_few_steps_and_is_right(monkeypatch):
    rng = np.random.default_rng(5)
    parents = linked_calls(rng, 700, 3000, run=50)
    calls = np.where(np.repeat(rng.random((3000, 14)) < 0.5, 50, axis=1), parents[np.arange(3000) // 10], parents)
    genotypes = Study.from_arrays(calls).genotypes
    counts = standardised(genotypes, np.arange(700)).astype(float)
    values, steps, by_sample = rng.normal(size=(2, 3000)), [], StandardCounts.by_sample
    monkeypatch.setattr(StandardCounts, "by_sample", lambda *given: steps.append(1) or by_sample(*given))
    residuals, effects = Kinship(genotypes, np.arange(700), 1).solve(1.0, values, lambda columns: columns)
    expected = np.linalg.solve(counts @ counts.T + 700 * np.eye(700), counts @ values.T)
    np.testing.assert_allclose(effects, expected, atol=1e-4)
    np.testing.assert_allclose(residuals, values - expected.T @ counts, atol=2e-3)
    assert len(steps) < 15
