import itertools

import numpy as np
import pandas as pd
import pytest
from studies import draw_status, random_calls, random_study, spread_out

import interlocus
from interlocus import InputError, Study
from interlocus.data.linkage import clump
from interlocus.results.diagnostics import ancestry_table


def pairs(result, verdict):
    return result.sets.query("verdict == @verdict")[["snp1", "snp2"]].to_numpy().tolist()


def crossed(calls, first, second):
    """An effect of the two SNPs together, and of neither alone."""
    return (calls[:, first] - calls[:, first].mean()) * (calls[:, second] - calls[:, second].mean())


def proxy(rng, calls, share):
    return np.where(rng.random(len(calls)) < share, calls, rng.permutation(calls))


def common_calls(seed, snps=60, samples=2000):
    rng = np.random.default_rng(seed)
    return rng, random_calls(rng, snps, samples, frequencies=(0.3, 0.5))


def two_populations(rng, snps, samples):
    population = rng.integers(2, size=samples)
    return rng.binomial(2, rng.beta(4, 6, (2, snps))[population]), population


def test_copies_and_proxies_join_one_finding():
    rng, calls = common_calls(0)
    calls[:, 11], calls[:, 12], calls[:, 41] = (
        calls[:, 10],
        proxy(rng, calls[:, 10], 0.8),
        proxy(rng, calls[:, 40], 0.8),
    )
    result = interlocus.run(spread_out(calls, draw_status(rng, 1.5 * crossed(calls, 10, 40))))
    assert pairs(result, "interaction") == [["snp10", "snp40"]]
    assert result.sets["clump_size"][0] == 6
    assert np.isfinite(result.sets["log_p_joint"]).all()


def test_a_weak_proxy_joins_in_the_second_clumping():
    rng, calls = common_calls(1, samples=8000)
    calls[:, 12] = proxy(rng, calls[:, 10], 0.35)
    result = interlocus.run(spread_out(calls, draw_status(rng, 1.5 * crossed(calls, 10, 40))))
    assert [pair for pair in pairs(result, "interaction") if "snp40" in pair] == [["snp10", "snp40"]]
    assert result.sets["clump_size"][0] == 2


def test_two_true_pairs_that_share_a_snp_both_stand():
    rng, calls = common_calls(2)
    result = interlocus.run(spread_out(calls, draw_status(rng, crossed(calls, 1, 20) + crossed(calls, 1, 30))))
    assert sorted(pairs(result, "interaction")) == [["snp1", "snp20"], ["snp1", "snp30"]]


def test_clumps_equal_a_plain_greedy_search():
    rng, calls = common_calls(3, snps=24, samples=500)
    for snp in range(1, 24):
        calls[:, snp] = proxy(rng, calls[:, snp - 1], 0.75)
    linked = np.corrcoef(calls.T) ** 2 >= 0.2
    sets = [*itertools.combinations(range(24), 2), *itertools.combinations(range(0, 24, 2), 3), *zip(range(24))]
    sets, expected = [sets[k] for k in rng.permutation(len(sets))], []
    for index, members in enumerate(sets):
        leads = [lead for lead in dict.fromkeys(expected) if len(sets[lead]) == len(members)]
        orders = list(itertools.permutations(members))
        expected.append(
            next((lead for lead in leads if any(linked[sets[lead], order].all() for order in orders)), index)
        )
    assert clump(spread_out(calls, np.arange(500) % 2), sets) == [sets[lead] for lead in expected]


@pytest.mark.parametrize(
    ("chromosomes", "positions", "options", "verdict", "flags"),
    [
        ([1, 1, 2], [1, 9_900_000, 1], {}, "suspect", "close"),
        ([1, 1, 2], [1, 9_900_000, 1], {"close": 1}, "interaction", ""),
        ([1, 1, 2], [1, 10_100_000, 1], {}, "interaction", ""),
        ([1, 1, 2], [50_000_000, 0, 1], {}, "suspect", "close,unplaced"),
        ([1, 1, 2], [50_000_000, -9, 1], {}, "suspect", "close,unplaced"),
        ([1, 1, 2], [0, 0, 0], {}, "suspect", "close,unplaced"),
        ([1, 2, 2], [1, 0, 1], {}, "interaction", ""),
        ([1, 0, 2], [1, 0, 1], {}, "interaction", ""),  # its partner in LD places it
        ([1, 0, 1], [1, 0, 50_000_000], {}, "suspect", "close,unplaced"),
        ([1, 1, 1], [0, 0, 0], {}, "interaction", "unplaced"),
        (None, None, {}, "interaction", "unplaced"),
    ],
)
def test_an_unknown_place_is_never_far_unless_there_is_no_map(chromosomes, positions, options, verdict, flags):
    rng, calls = common_calls(4, snps=3)
    calls[:, 2] = proxy(rng, calls[:, 1], 0.6)
    study = Study.from_arrays(
        calls, draw_status(rng, crossed(calls, 0, 1)), chromosomes=chromosomes, positions=positions
    )
    first = interlocus.test_sets(study, sets=[["snp0", "snp1"]], **options).sets.iloc[0]
    assert (first["verdict"], first["flags"]) == (verdict, flags)


def test_an_untyped_variant_on_a_distant_haplotype_is_suspect():
    """The variant lies on the haplotype that has the minor allele at both SNPs, which are in LD 20 Mb apart."""
    rng, calls = common_calls(5, samples=6000)
    haplotypes = rng.choice(4, (6000, 2), p=[0.45, 0.15, 0.15, 0.25])
    calls[:, 3], calls[:, 4] = (haplotypes & 1).sum(1), (haplotypes >> 1).sum(1)
    result = interlocus.run(spread_out(calls, draw_status(rng, 1.5 * (haplotypes == 3).sum(1) - 1)))
    assert (pairs(result, "interaction"), pairs(result, "suspect")) == ([], [["snp3", "snp4"]])
    assert "ld" in result.sets["flags"][0]
    assert "1 suspect: significant at first sight, but not to be published." in result.summary


def test_a_covariate_explains_a_pair_away():
    rng, calls = common_calls(6)
    exposure = crossed(calls, 5, 25) + rng.normal(0, 0.5, 2000)
    status = draw_status(rng, 1.5 * exposure)
    assert pairs(interlocus.run(spread_out(calls, status)), "interaction") == [["snp5", "snp25"]]
    result = interlocus.run(spread_out(calls, status, covariates=pd.DataFrame({"exposure": exposure})))
    assert result.sets.loc[0, ["snp1", "verdict", "flags"]].tolist() == ["snp5", "suspect", "explained"]
    assert result.sets["causes"][0] == "explained: the covariates (exposure)"


def test_two_main_effects_are_joint_and_their_proxies_add_nothing():
    rng, calls = common_calls(7, samples=4000)
    calls[:, 6], calls[:, 7] = proxy(rng, calls[:, 5], 0.7), proxy(rng, calls[:, 5], 0.4)
    result = interlocus.run(spread_out(calls, draw_status(rng, 1.2 * calls[:, 5] + 0.6 * calls[:, 30] - 1.5)))
    assert (pairs(result, "interaction"), pairs(result, "joint")) == ([], [["snp5", "snp30"]])
    assert [names[0] for names in pairs(result, "main-effect")] == ["snp5", "snp30"]


def test_a_strong_locus_does_not_crowd_out_a_weak_pair():
    rng, calls = common_calls(8, snps=400, samples=3000)
    for snp in range(1, 120):
        calls[:, snp] = proxy(rng, calls[:, 0], 0.8)
    status = draw_status(rng, 2 * (calls[:, 0] - 0.8) + 0.9 * crossed(calls, 200, 300))
    assert pairs(interlocus.run(spread_out(calls, status)), "interaction") == [["snp200", "snp300"]]


def test_a_strong_pair_with_any_third_snp_is_no_triple():
    rng, calls = common_calls(9, snps=40)
    found = interlocus.run(spread_out(calls, draw_status(rng, 2.5 * crossed(calls, 3, 17))), order=3).sets.query(
        "verdict != 'none'"
    )
    assert found["order"].tolist() == [2]


def test_triples_out_of_reach_are_shortlisted_and_corrected_for_all(monkeypatch):
    monkeypatch.setattr("interlocus.search.scan.shortlist._WORK_OF_A_CORE", {"binary": {3: 1000 * 4060}})
    made = interlocus.simulate(model="three-locus", snps=150, maf=0.3)
    result = interlocus.run(made.study, order=3)
    triple = result.sets.query("order == 3").iloc[0]
    assert set(triple[["snp1", "snp2", "snp3"]]) == set(made.truth["snps"])
    assert triple["log_p_adjusted"] >= triple["log_p_interaction"] + np.log(551_300)
    assert "551,300 triples are out of reach, so those of a shortlist of 30 SNPs" in result.summary.replace("\n", " ")


def test_ancestry_explains_false_pairs_but_not_the_true_one():
    rng = np.random.default_rng(1)
    calls, population = two_populations(rng, 300, 2000)
    calls[:, [50, 250]] = rng.binomial(2, 0.4, (2000, 2))
    result = interlocus.run(spread_out(calls, draw_status(rng, 3 * population - 2 + 1.2 * crossed(calls, 50, 250))))
    assert pairs(result, "interaction") == [["snp50", "snp250"]]
    assert result.sets.query("verdict == 'suspect'")["causes"].str.startswith("explained: ancestry").tolist()[0]
    assert not pairs(result, "main-effect")


def test_a_component_that_is_one_locus_is_set_aside():
    """Its SNPs are each too weakly correlated to be pruned."""
    rng, calls = common_calls(10, snps=600)
    for snp in range(101, 160):
        calls[:, snp] = proxy(rng, calls[:, 100], 0.35)
    status = draw_status(rng, 0.7 * calls[:, 100] + crossed(calls, 100, 400))
    result = interlocus.run(
        Study.from_arrays(calls, status, chromosomes=[1] * 600, positions=1 + 100_000 * np.arange(600))
    )
    assert (result.record["refit"]["components_from_one_locus"], result.record["refit"]["components_used"]) == (1, [])
    assert pairs(result, "interaction") == [["snp100", "snp400"]]


def test_bad_genotyping_is_flagged():
    rng, calls = common_calls(11, snps=10)
    calls[:, 0] = np.where(rng.random(2000) < 0.6, calls[:, 0], 2 * (rng.random(2000) < 0.4))
    status = draw_status(rng, crossed(calls, 0, 1))
    calls[status & (rng.random(2000) < 0.1), 1] = -1
    assert interlocus.run(spread_out(calls, status), mind=1).sets["flags"][0] == "missingness,hwe"


def test_inbred_lines_are_not_flagged_for_it():
    rng, calls = common_calls(13, snps=40, samples=800)
    calls = np.where(rng.random(calls.shape) < 0.02, 1, 2 * (calls > 0))
    sets = interlocus.run(spread_out(calls, draw_status(rng, crossed(calls, 0, 1)))).sets
    assert sets["verdict"][0] == "interaction"
    assert not sets["flags"].str.contains("hwe").any()


def test_ancestry_and_inflation_reach_the_single_snps():
    rng = np.random.default_rng(2)
    calls, population = two_populations(rng, 300, 1000)
    result = interlocus.run(spread_out(calls, draw_status(rng, 2 * population - 1)))
    assert result.snps["p_plain"].median() < 0.02 < 0.4 < result.snps["p"].median()

    repeated = spread_out(common_calls(14, 28, 200)[1].repeat(5, 0), (np.arange(200) % 2).repeat(5))
    result = interlocus.run(repeated, keep_duplicates=True)
    assert result.record["refit"]["inflation"] == pytest.approx(5, rel=0.2)
    assert result.snps["p_adjusted"].min() > 0.05
    assert not result.sets["verdict"].isin(["joint", "main-effect"]).any()


@pytest.mark.parametrize("dimensions", [1, 2])
def test_no_bin_of_ancestry_holds_fewer_than_five(dimensions):
    bins = ancestry_table(random_study(2, 300), np.random.default_rng(0).standard_t(2, (dimensions, 300)))
    sizes = bins["cases"] + bins["controls"]
    assert (sizes.min() >= 5, sizes.sum(), len(bins) > 2) == (True, 300, True)


def test_many_covariates_cost_a_small_study_little():
    rng, calls = common_calls(15, snps=10, samples=400)
    status, covariates = draw_status(rng, 1.5 * crossed(calls, 0, 1)), pd.DataFrame(rng.normal(size=(400, 25)))
    first = interlocus.run(spread_out(calls, status, covariates=covariates)).sets.iloc[0]
    assert first["verdict"] == "interaction"
    assert first["log_p_conditional"] == pytest.approx(first["log_p_interaction"], rel=0.25)


def test_resampling_corrects_for_ld_and_repeats_exactly():
    rng, calls = common_calls(12, snps=8, samples=600)
    calls = np.repeat(calls, 6, axis=1)
    study = spread_out(calls, draw_status(rng, 1.5 * crossed(calls, 0, 30) + 0.8 * calls[:, 42] - 0.6))
    one, two = (interlocus.run(study, permutations=19, threads=threads).sets for threads in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    found = one.query("verdict in ('interaction', 'main-effect')")
    assert found["snp1"].tolist() == ["snp0", "snp42"]
    assert found["p_adjusted"].tolist() == pytest.approx([1 / 20] * 2)
    assert one.query("verdict == 'none' and p_bonferroni == 1")["p_adjusted"].min() < 1  # six copies count as one


def test_too_few_permutations_are_refused():
    with pytest.raises(InputError, match="`permutations` must be at least 19"):
        interlocus.run(random_study(5, 100), permutations=10)


def test_a_long_haplotype_is_close_as_far_as_the_study_s_ld_reaches():
    """The two SNPs are 40 Mb apart and uncorrelated, but their neighbours are in LD."""
    rng, calls = common_calls(16, snps=30)
    calls[:, 3] = proxy(rng, calls[:, 1], 0.5)
    positions = [10**6, 2 * 10**6, 41 * 10**6, 42 * 10**6, *range(1, 27)]
    places = {"chromosomes": [1] * 4 + list(range(2, 28)), "positions": positions}
    study = Study.from_arrays(calls, draw_status(rng, crossed(calls, 0, 2)), **places)
    first = interlocus.run(study).sets.iloc[0]
    assert (first["verdict"], first["causes"]) == (
        "suspect",
        "close: 40 Mb apart, but this study's LD reaches that far",
    )
    assert pairs(interlocus.run(study, close=10), "interaction") == [["snp0", "snp2"]]


def test_a_strong_covariate_adds_power():
    rng, calls = common_calls(17, snps=200, samples=4000)
    age = rng.normal(size=4000)
    study = spread_out(
        calls, draw_status(rng, 3 * age + 0.7 * crossed(calls, 5, 150)), covariates=pd.DataFrame({"age": age})
    )
    first = (result := interlocus.run(study)).sets.iloc[0]
    assert pairs(result, "interaction") == [["snp5", "snp150"]]
    assert min(first["p_interaction"], first["p_product"]) * result.record["effective_tests"] > 0.05


def test_beta_is_the_refit_s_where_populations_differ():
    rng = np.random.default_rng(0)
    calls, population = two_populations(rng, 200, 4000)
    calls[:, [20, 120]] = rng.binomial(2, np.where(population, 0.8, 0.2)[:, None], (4000, 2))
    trait = population + 0.4 * calls[:, 20] * calls[:, 120] + rng.normal(size=4000)
    row = interlocus.test_sets(spread_out(calls, trait), sets=[["snp20", "snp120"]], transform="none").sets.iloc[0]
    assert 0.25 < row["ci_low"] < 0.4 < row["ci_high"] < 0.55
