"""The blanket methods, against twins that follow the papers line by line."""

import itertools
import math

import naive
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from studies import draw_status, measured, random_calls, random_study, spread_out

from interlocus.search.fepi_mb import LARGEST_BLANKET, PUBLISHED_LEVEL, dependence, fepi_mb, inter_iambnpc

SNPS = 25


def g2_and_p(calls, status, new, given):
    """The sum of the tests within each cell of the given SNPs."""
    table = naive.tables(calls, status, [[*given, *new]]).reshape(2, 3 ** len(given), -1)
    g2 = naive.joint(table.swapaxes(0, 1))[0].sum()
    return round(g2, 7), stats.chi2.sf(g2, (3 ** len(new) - 1) * 3 ** len(given))


def naive_fepi_mb(calls, status, level, shortlist=()):
    def p(new, given):
        return g2_and_p(calls, status, new, given)[1]

    blanket, candidates, waiting = [], list(range(SNPS)), list(shortlist)
    while True:
        candidates = [snp for snp in candidates if p([snp], blanket) < level]
        if candidates:
            blanket.append(max(candidates, key=lambda snp: g2_and_p(calls, status, [snp], blanket)[0]))
            candidates.remove(blanket[-1])
        else:
            outside = {pair: [snp for snp in pair if snp not in blanket] for pair in waiting}
            corrected = {pair: p(new, blanket) * math.comb(SNPS, 2) for pair, new in outside.items() if new}
            if min(corrected.values(), default=math.inf) >= level * SNPS:
                return blanket
            pair = min(corrected, key=corrected.get)
            waiting.remove(pair)
            blanket += outside[pair]
        for member in list(blanket):
            if p([member], [other for other in blanket if other != member]) >= level:
                blanket.remove(member)


def naive_inter_iambnpc(calls, status, level):
    history = [[]]
    while set(history[-1]) not in map(set, history[:-1]):
        blanket = list(history[-1])
        tests = {snp: g2_and_p(calls, status, [snp], blanket) for snp in range(SNPS) if snp not in blanket}
        best = max(tests, key=lambda snp: tests[snp][0])
        if tests[best][1] < level:
            blanket.append(best)
            for member in list(blanket):
                subsets = itertools.product([False, True], repeat=len(blanket))
                given = [list(itertools.compress(blanket, chosen)) for chosen in subsets]
                if max(g2_and_p(calls, status, [member], each)[1] for each in given if member not in each) >= level:
                    blanket.remove(member)
        history.append(blanket)
    return history[-1]


def mixed_effects(seed, missing):
    """Main effects of SNPs 1 and 2, and a pure pair, 3 and 4. SNP 0 follows the sum of 1 and 2, and 5 copies 1."""
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, SNPS, 1500, frequencies=(0.5, 0.5))
    calls[:, 0] = np.digitize(calls[:, 1] + calls[:, 2], [2, 3])
    calls[:, 5] = calls[:, 1]
    effects = rng.uniform(0.2, 1.2) * (calls[:, 1] + calls[:, 2] - 2.0) + 1.6 * ((calls[:, 3] + calls[:, 4]) % 2 - 0.5)
    status = draw_status(rng, effects).astype(int)
    calls[rng.random(calls.shape) < missing] = -1
    return calls, status


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("missing", [0, 0.05])
def test_fepi_mb_equals_its_twin_in_both_forms(seed, missing):
    calls, status = mixed_effects(seed, missing)
    study, shortlist = spread_out(calls, status), [(7, 8), (1, 9), (3, 4), (1, 2)]
    for level in (PUBLISHED_LEVEL, 0.2):
        assert fepi_mb(study, level=level) == naive_fepi_mb(calls, status, level)
    level = 0.05 / SNPS
    assert fepi_mb(study, level=level, shortlist=shortlist) == naive_fepi_mb(calls, status, level, shortlist)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("level", [0.05 / SNPS, 0.2])
def test_inter_iambnpc_equals_its_twin(seed, level):
    calls, status = mixed_effects(seed, 0.05 * (seed % 2))
    assert inter_iambnpc(spread_out(calls, status), level=level) == naive_inter_iambnpc(calls, status, level)


def test_inter_iambnpc_ends_when_backward_drops_what_forward_admits():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 2, 3000, frequencies=(0.5, 0.5))
    status = draw_status(rng, (calls[:, 0] - 1.0) * calls[:, 1]).astype(int)
    assert g2_and_p(calls, status, [1], [0])[1] < 0.001 < g2_and_p(calls, status, [1], [])[1]
    assert inter_iambnpc(spread_out(calls, status), level=0.001) == [0]


def test_a_pure_pair_enters_only_from_the_shortlist():
    study = spread_out(*mixed_effects(0, 0))
    assert {3, 4}.isdisjoint(fepi_mb(study, level=0.05 / SNPS))
    assert {3, 4} <= set(fepi_mb(study, level=0.05 / SNPS, shortlist=[(3, 4)]))


@pytest.mark.parametrize("method", [fepi_mb, inter_iambnpc])
def test_backward_drops_a_proxy_that_entered_first_and_ties_go_to_the_first_column(method):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 4, 20_000, frequencies=(0.5, 0.5))
    calls[:, 0], calls[:, 3] = np.digitize(calls[:, 1] + calls[:, 2], [2, 3]), 2 - calls[:, 1]
    status = draw_status(rng, calls[:, 1] + calls[:, 2] - 2.0).astype(int)
    assert max(range(4), key=lambda snp: g2_and_p(calls, status, [snp], [])[0]) == 0
    assert sorted(method(spread_out(calls, status), level=0.001)) == [1, 2]


def test_the_corrected_level_keeps_null_blankets_empty_where_the_published_one_does_not():
    nulls = [random_study(300, 1000, seed=seed, frequencies=(0.2, 0.5)) for seed in range(40)]
    assert sum(bool(fepi_mb(study, level=0.05 / 300)) for study in nulls) <= 5
    assert sum(bool(fepi_mb(study, level=PUBLISHED_LEVEL)) for study in nulls) >= 35


@pytest.mark.parametrize("method", [fepi_mb, inter_iambnpc])
def test_the_blanket_stops_growing_at_its_limit(method):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 9, 200_000, frequencies=(0.5, 0.5))
    study = spread_out(calls, draw_status(rng, calls.sum(1) - 9.0))
    assert len(method(study, level=0.01)) == LARGEST_BLANKET


@pytest.mark.parametrize("missing", [0, 0.05])
def test_a_quantitative_trait_has_the_linear_models_test(missing):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, SNPS, 1500, frequencies=(0.5, 0.5))
    calls[:, 0], calls[:, 5] = np.digitize(calls[:, 1] + calls[:, 2], [2, 3]), calls[:, 1]
    values = calls[:, 1] + calls[:, 2] + (calls[:, 3] + calls[:, 4]) % 2 + rng.normal(size=1500)
    calls[rng.random(calls.shape) < missing * (np.arange(SNPS) > 5)] = -1
    study, level = measured(calls, values), 0.05 / SNPS
    assert sorted(inter_iambnpc(study, level=level)) == sorted(fepi_mb(study, level=level)) == [1, 2]
    assert sorted(fepi_mb(study, level=level, shortlist=[(7, 8), (3, 4)])) == [1, 2, 3, 4]

    table = pd.DataFrame(calls[:, [0, 1, 9]], columns=["a", "b", "c"]).assign(y=values).query("c >= 0")
    cells = (table.groupby(names).ngroup() for names in (["a", "b", "c"], ["a", "b"]))
    larger, smaller = (sm.OLS(table["y"], pd.get_dummies(cell, dtype=float)).fit() for cell in cells)
    test = dependence(study, np.array([[9]]), [0, 1])
    assert (test.statistic[0], np.exp(test.log_p[0]), test.df[0]) == pytest.approx(larger.compare_f_test(smaller))
