"""Weights for the pairs of main-effect loci."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import apart, draw_status, random_calls, random_study, row_of

import interlocus
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.weights import PairWeights

SOME = st.lists(st.integers(0, 11), unique=True, max_size=12)


@given(SOME, SOME, st.sampled_from([2, 3]), st.booleans())
def test_the_levels_of_all_tests_add_up_to_alpha(loci, focal, order, with_prior):
    study, listed = random_study(12, 300, frequencies=(0.4, 0.6)), np.array(sorted(focal)) if focal else None
    weights = {snp: (1 + snp) / 6 for snp in loci}
    correction = Correction.of_search(0.05, 12, order, len(focal) or None).with_main_effect_weights(
        study, weights, listed
    )
    if with_prior and not focal:
        links = pd.DataFrame({"source": [0, 3], "target": [5, 4], "probability": [0.9, 0.2]})
        correction = dataclasses.replace(correction, weights=PairWeights(np.arange(12)[:, None], links, 12))
    total = 0
    for size in range(2, order + 1):
        sets = [each for each in itertools.combinations(range(12), size) if not focal or set(each) & set(focal)]
        log_factors = correction.corrected_each(INTERACTION, np.zeros(len(sets)), sets)
        total += len(correction.interaction_tests(size)) * np.exp(-log_factors).sum()
    assert total == pytest.approx(1)


def with_main_effects(measured, size, seed=0):
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, 200, 3000, frequencies=(0.3, 0.5))
    centred = calls - calls.mean(0)
    effects = 0.5 * centred[:, [10, 60, 110]].sum(1) + size * centred[:, 10] * centred[:, 110]
    return apart(calls, effects / 2 + rng.normal(size=3000) if measured else draw_status(rng, effects))


@pytest.mark.parametrize(("measured", "size"), [(True, 0.28), (False, 0.4)])
def test_a_weak_pair_of_main_effect_loci_needs_the_weights(measured, size):
    study = with_main_effects(measured, size)
    row = row_of(interlocus.run(study), 10, 110)
    assert (row["verdict"] in ("interaction", "scale-dependent"), row["main_effects"]) == (True, 2)
    assert row_of(interlocus.run(study, weights="equal"), 10, 110)["verdict"] == "joint"


@pytest.mark.parametrize("measured", [True, False])
@pytest.mark.slow
def test_shards_give_the_table_of_a_whole_run(measured, tmp_path):
    study = with_main_effects(measured, 0.3)
    for k in (1, 2):
        interlocus.scan(study, shard=(k, 2)).write(tmp_path / str(k))
    interlocus.merge([tmp_path / "1", tmp_path / "2"]).write(tmp_path / "merged")
    pd.testing.assert_frame_equal(interlocus.run(study, scan=tmp_path / "merged").sets, interlocus.run(study).sets)


def test_with_no_main_effect_all_pairs_keep_all_of_alpha():
    study = random_study(40, 500)
    pd.testing.assert_frame_equal(interlocus.run(study).sets, interlocus.run(study, weights="equal").sets)


def test_more_loci_count_than_the_null_model_holds_and_few_of_their_pairs_are_listed():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 45, 4000, frequencies=(0.3, 0.5))
    result = interlocus.run(apart(calls, calls[:, :40].sum(1) + rng.normal(size=4000)))
    assert (len(result.record["refit"]["main_effect_snps"]), result.record["weighted_loci"]) == (30, 40)
    counts = result.sets["verdict"].value_counts()
    assert (counts["main-effect"], counts["joint"] <= 4) == (40, True)
