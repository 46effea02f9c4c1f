"""The false discovery rate, within a trait and across several."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests
from studies import apart, random_calls

import interlocus
from interlocus import InputError
from interlocus.stats.tails import log_q


@given(st.integers(0, 10**6))
def test_q_agrees_with_statsmodels(seed):
    p = np.random.default_rng(seed).random(30) ** 4
    np.testing.assert_allclose(np.exp(log_q(np.log(30 * p), np.log(30 * p))), multipletests(p, method="fdr_bh")[1])


def many_weak_pairs(rng, calls):
    centred = (calls - calls.mean(0)) / calls.std(0)
    return 0.105 * sum(centred[:, k] * centred[:, k + 30] for k in range(14)) + rng.normal(size=len(calls))


def pairs(sets):
    return set(zip(sets["snp1"], sets["snp2"], strict=True))


def test_fdr_gives_the_verdicts_that_q_foretold():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 60, 2000, frequencies=(0.3, 0.5))
    study = apart(calls, many_weak_pairs(rng, calls))
    strict, loose = interlocus.run(study), interlocus.run(study, fdr=0.05)
    before, after = (pairs(each.sets.query("verdict == 'interaction'")) for each in (strict, loose))
    assert before < after == pairs(strict.sets.query("q_interaction <= 0.05"))
    assert f"{len(after - before)} more sets would pass as interacting" in strict.summary
    assert ((loose.sets["q"] <= 0.05) == (loose.sets["verdict"] != "none")).all()
    assert "false discovery rate of 0.05" in " ".join(loose.summary.split())


def test_the_proxies_of_one_pair_buy_no_others():
    rng = np.random.default_rng(1)
    calls = random_calls(rng, 60, 3000, frequencies=(0.3, 0.5))
    calls[:, 1:3], calls[:, 31:33] = (
        np.where(rng.random((3000, 2)) < 0.4, calls[:, [k]], calls[:, k + 1 : k + 3]) for k in (0, 30)
    )
    trait = 1.5 * (calls[:, 0] - 0.8) * (calls[:, 30] - 0.8) + rng.normal(size=3000)
    sets = interlocus.run(apart(calls, trait), fdr=0.05).sets
    assert pairs(sets.query("verdict == 'interaction'")) == {("snp0", "snp30")}
    assert sets["clump_size"][0] > 3


def test_the_top_table_is_corrected_across_traits(tmp_path):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 60, 2000, frequencies=(0.3, 0.5))
    traits = pd.DataFrame(
        {"pairs": many_weak_pairs(rng, calls), **{f"noise{k}": rng.normal(size=2000) for k in range(5)}}
    )
    result = interlocus.run(apart(calls, traits))
    top, own = result.sets.query("trait == 'pairs'").reset_index(), result.parts["pairs"]
    assert top["verdict_in_trait"].tolist() == own.sets["verdict"].tolist()
    assert ((top["verdict"] != "none") == (6 * own.sets["p_adjusted"] <= 0.05)).all()
    assert (top["verdict"] != top["verdict_in_trait"]).any()
    np.testing.assert_allclose(top["q"][:3], 6 * own.sets["q"][:3])  # one trait in six has findings
    assert "this trait's own verdicts" in " ".join(own.summary.split())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fdr": 5}, "above 0 and below 1"),
        ({"prevalence": 0.1}, "a quantitative trait"),
        ({"fdr": 0.01, "permutations": 19}, "at least 99"),
    ],
)
def test_what_cannot_hold_is_refused(options, cause):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=cause):
        interlocus.run(apart(random_calls(rng, 20, 100), rng.normal(size=100)), **options)
