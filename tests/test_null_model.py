"""The parts of the null model, each beside a dense twin or statsmodels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import backcross, draw_status, random_calls, spread_out

import interlocus
from interlocus import InputError, Study
from interlocus.data.trait import QUANTITATIVE, Trait
from interlocus.models.ancestry import find_ancestry
from interlocus.models.markers import find_regions, pruned_snps, standardised
from interlocus.models.transforms import choose_scale, rank_normal
from interlocus.stats.design_matrix import Design


def two_populations(rng, snps, samples):
    population = rng.integers(2, size=samples)
    return rng.binomial(2, rng.beta(4, 6, (2, snps))[population]), population


def test_standardised_counts_equal_plain_ones():
    calls = random_calls(np.random.default_rng(0), 7, 131, missing=0.1)
    centred = np.nan_to_num((known := np.where(calls < 0, np.nan, calls)) - np.nanmean(known, axis=0))
    found = standardised(Study.from_arrays(calls).genotypes, np.arange(7))
    np.testing.assert_allclose(found.T, centred / centred.std(0), atol=1e-5)


def test_ancestry_equals_a_full_decomposition_with_any_region_left_out():
    calls, population = two_populations(np.random.default_rng(0), 400, 500)
    study = spread_out(calls, population)
    ancestry = find_ancestry(study)
    (component,), counts = ancestry.components, standardised(study.genotypes, ancestry.markers)
    loadings, _, exact = np.linalg.svd(counts, full_matrices=False)
    assert abs(np.corrcoef(component, exact[0])[0, 1]) > 0.9999
    assert abs(np.corrcoef(component, population)[0, 1]) > 0.98
    away = ~np.isin(ancestry.regions[ancestry.markers], [2, 9])
    assert abs(np.corrcoef(ancestry.terms([2, 9])[0], loadings[away, 0] @ counts[away])[0, 1]) > 0.99999


def test_the_chromosomes_of_a_cross_are_regions_and_no_ancestry():
    calls, places = backcross(np.random.default_rng(0), 250)
    ancestry = find_ancestry(Study.from_arrays(calls, **places))
    assert ancestry.set_aside > 0 == len(ancestry.components)
    np.testing.assert_array_equal(ancestry.regions, places["chromosomes"] - 1)


def test_with_no_map_a_run_of_tight_ld_is_one_region():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 60, 1000, frequencies=(0.3, 0.5))
    for snp in range(11, 35):
        calls[:, snp] = np.where(rng.random(1000) < 0.9, calls[:, snp - 1], calls[:, snp])
    study = Study.from_arrays(calls)
    regions = find_regions(study, pruned_snps(study, 0.2))
    assert len(set(regions[10:35])) == 1 < 10 < len(set(regions))


def test_a_locus_of_a_backcross_is_a_main_effect():
    rng = np.random.default_rng(1)
    calls, places = backcross(rng, 250)
    found = interlocus.run(Study.from_arrays(calls, draw_status(rng, 1.6 * calls[:, 5] - 0.8), **places)).sets
    assert found.query("verdict == 'main-effect'")["chr1"].tolist() == ["1"]


@pytest.mark.parametrize(
    ("shape", "scale"),
    [
        (lambda z: z + 3, "none"),
        (lambda z: np.sign(z) * 3 + z, "none"),
        (np.exp, "log"),
        (lambda z: (z + 4) ** 4, "fourth root"),
        (lambda z: np.exp(z) - 1, "rank"),
        (lambda z: np.where(z > 3, 500, z), "rank"),
    ],
)
def test_the_scale_that_auto_takes(shape, scale):
    trait = Trait("y", QUANTITATIVE, shape(np.random.default_rng(0).normal(size=3000)))
    assert choose_scale(trait, Design.of(np.ones((1, 3000))), "auto") == scale


def test_rank_normal_scores_agree_with_scipy():
    values = np.random.default_rng(0).integers(30, size=200).astype(float)
    np.testing.assert_allclose(rank_normal(values), stats.norm.ppf((stats.rankdata(values) - 0.5) / 200))


def test_a_covariate_that_separates_cases_from_controls_is_refused_by_name():
    rng = np.random.default_rng(0)
    status = rng.random(600) < 0.5
    plates = np.where(status, rng.choice(["a", "b"], 600), rng.choice(["c", "d"], 600))
    covariates = pd.DataFrame({"age": rng.normal(size=600), "plate": plates})
    with pytest.raises(InputError, match="The covariate plate separates cases from controls"):
        interlocus.run(spread_out(random_calls(rng, 10, 600), status, covariates=covariates))
