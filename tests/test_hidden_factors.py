"""Hidden factors in networks from continuous data, against outside oracles and simulated truth."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from gene_networks import adjacencies, auprc, learn, open_set, ours, shuffled, simulate, simulate_courses
from scipy import stats
from sklearn.decomposition import FactorAnalysis

import interlocus
from interlocus import InputError
from interlocus.kernels.networks.regression import EMPTY
from interlocus.kernels.networks.selection import improve_order, select_parents
from interlocus.networks.correlations import HiddenFactors, Regressions
from interlocus.networks.hidden_factors import FactorModel, find_factors
from interlocus.networks.variables import Transitions, make_variables


def regressions_of(table, transitions=None):
    return Regressions(make_variables(table, ""), np.ones(table.shape[1], bool), transitions)


def said(result):
    return " ".join(result.summary.split())


def naive_family(covariance, price, child, offered):
    """Forward selection: the cost, and the parents."""

    def cost(parents):
        slopes = np.linalg.solve(covariance[np.ix_(parents, parents)], covariance[parents, child])
        return np.log(covariance[child, child] - slopes @ covariance[parents, child]) + price * len(parents)

    parents = []
    while (best := min([parents, *([*parents, j] for j in offered if j not in parents)], key=cost)) != parents:
        parents = best
    return cost(parents), parents


def test_parents_are_those_of_naive_selection_in_an_order_that_no_move_improves():
    covariance, allowed = simulate(1, genes=5).table.corr().to_numpy().copy(), ~np.eye(5, dtype=bool)
    prices, ranks, parents = np.full(5, 0.02), np.arange(5)[::-1].copy(), np.empty((5, 8), int)

    def families(ranks):
        return [naive_family(covariance, 0.02, j, np.flatnonzero(np.less(ranks, ranks[j]))) for j in range(5)]

    def cost(ranks):
        return sum(cost for cost, _ in families(ranks))

    def best_move():
        places = itertools.product(range(5), ranks.min() - 0.5 + np.arange(np.ptp(ranks) + 2))
        return min(cost(np.where(np.arange(5) == column, place, ranks)) for column, place in places)

    assert cost(ranks) > best_move() + 0.01
    while improve_order(covariance, prices, allowed, np.arange(6) * 4, np.flatnonzero(allowed) % 5, ranks, parents[0]):
        pass
    assert cost(ranks) == pytest.approx(best_move())
    select_parents(covariance, prices, allowed, ranks, parents)
    assert [list(row[row != EMPTY]) for row in parents] == [held for _, held in families(ranks)]


def test_with_no_network_the_model_is_scikit_learns_factor_analysis():
    rng = np.random.default_rng(0)
    values = stats.zscore(rng.normal(size=(400, 2)) @ rng.normal(size=(2, 12)) + 1.5 * rng.normal(size=(400, 12)))
    model = FactorModel(np.corrcoef(values.T), np.zeros((12, 12), bool), np.ones(12, bool))
    fit = model.fit(0.1 * rng.normal(size=(12, 2)), 400)
    for _ in range(100):
        fit = model.step(fit.covariances, fit.network)
    oracle = FactorAnalysis(2, tol=1e-6, svd_method="lapack").fit(values)
    common = oracle.components_.T @ oracle.components_
    np.testing.assert_allclose(fit.covariances @ fit.covariances.T, common, atol=0.005)
    assert -(fit.misfit + 12 * np.log(2 * np.pi * np.e)) / 2 == pytest.approx(oracle.score(values), abs=0.03)


def test_the_misfit_is_the_normal_likelihood_of_the_network_and_factors():
    values = stats.zscore(simulate(0, genes=10, factors=1).table.to_numpy())
    model = FactorModel(np.corrcoef(values.T), ~np.eye(10, dtype=bool), np.ones(10, bool))
    start = model.fit(0.5 * model.covariance[:, :1], 300)
    fit = model.step(start.covariances, start.network)
    paths, signals = np.linalg.inv(fit.less_parents.toarray()), fit.less_parents @ start.covariances
    implied = paths @ (np.eye(10) + signals @ signals.T) @ paths.T
    assert fit.network.children.sum() > 5
    exact = np.linalg.slogdet(implied)[1] + np.linalg.solve(implied, model.covariance).trace()
    assert fit.misfit + 10 == pytest.approx(exact)


@pytest.mark.parametrize("lagged", [False, True])
def test_known_factors_give_the_correlations_of_least_squares_residuals(lagged):
    table = simulate(0, genes=7, rows=60, factors=2).table
    hidden, table = stats.zscore(table.iloc[:, 5:].to_numpy()), table.iloc[:, :5].copy()
    steps = Transitions(np.arange(59), np.arange(1, 60)) if lagged else None
    if lagged:
        hidden[0] = 0
        columns, design = np.column_stack([table["g0"][1:], table[:-1]]), np.hstack([hidden[1:], hidden[:-1]])
    else:
        columns, design = np.column_stack([table["g0"], table]), hidden
    design = np.column_stack([design, np.ones(len(design))])
    exact = np.corrcoef((columns - design @ np.linalg.lstsq(design, columns)[0]).T)
    regression = regressions_of(table, steps).given(HiddenFactors(hidden[lagged:].T, np.zeros((2, 2)))).of(0)
    np.testing.assert_allclose(np.vstack([regression.with_target, regression.among]), exact[:, 1:], atol=1e-9)
    assert regression.past_with_target == pytest.approx(exact[0, 1] * lagged)
    assert regression.rows == len(design) - design.shape[1] + 1


def test_taking_out_an_estimated_factor_makes_no_negative_correlations():
    rng = np.random.default_rng(0)
    regressions = regressions_of(pd.DataFrame(rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 20))))
    among = regressions.given(find_factors(regressions).factors).of(0).among
    assert abs(among[np.triu_indices(20, 1)].mean()) < 0.005  # less a principal component, it is -1 / 19


@pytest.mark.parametrize("settings", [{"factors": 1}, {"factors": 5}, {"factors": 3, "missing": 0.1}], ids=str)
def test_factors_are_cleared_and_a_wrong_prior_is_found_out(settings):
    known, clean = simulate(7, **settings), simulate(7, **settings | {"factors": 0})
    result = learn(known, shuffled(known.prior))
    assert result.record["factors"]["count"] == settings["factors"]
    assert result.record["factors"]["cleared"] and result.record["prior"]["weight"] == 0
    assert auprc(adjacencies(result, known), known.truth) > 0.85 * auprc(ours(clean, factors=0), clean.truth)
    assert "found and allowed for" in said(result)


@pytest.mark.parametrize(
    "settings", [{}, {"copies": 5}, {"hubs": 1, "rows": 50}, {"hubs": 3}, {"hubs": 1, "error": 0.3}], ids=str
)
def test_hubs_and_replicates_are_no_factors(settings):
    assert find_factors(regressions_of(simulate(7, **settings).table)).factors.number == 0


def test_a_hub_is_a_factor_once_it_is_not_measured():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 1)) + rng.normal(size=(100, 30)) * (np.arange(30) > 0))
    assert [find_factors(regressions_of(part)).factors.number for part in (table, table.iloc[:, 1:])] == [0, 1]


def test_a_hub_keeps_its_targets_beside_factors():
    def overlap(factors):
        known = simulate(7, hubs=1, factors=factors, regulators=15)
        result = learn(known, regulators=list(known.truth.index))
        found, true = adjacencies(result, known).loc["g0"] > 0.5, known.truth.loc["g0"] > 0
        assert result.record["factors"]["count"] == factors
        return (found & true).sum() / (found | true).sum()

    assert overlap(2) > 0.85 * overlap(0) > 0.5


def test_factors_are_cleared_from_a_time_series():
    known, clean = simulate_courses(7, factors=2), simulate_courses(7)
    assert auprc(ours(known), known.truth) > 0.85 * auprc(ours(clean), clean.truth)


def test_the_number_may_be_fixed(tmp_path):
    known = simulate(7, genes=21, factors=1)
    none, two = (learn(known, factors=count) for count in (0, 2))
    assert none.record["factors"] == {"sought": False, "count": 0}
    assert "No hidden factor was allowed for, as was asked" in said(none)
    assert "2 hidden factors, with" in said(two)
    two.write(tmp_path / "out")
    assert json.loads((tmp_path / "out/run.json").read_text())["factors"]["count"] == 2
    assert "too small to seek" in said(interlocus.network(known.table.iloc[:, :5]))


def test_copies_words_and_empty_columns_do_no_harm():
    table, rng = simulate(7, genes=24, factors=1, strength=1).table, np.random.default_rng(0)
    rare = np.where(np.arange(300) < 3, rng.normal(size=300), np.nan)
    result = interlocus.network(table.assign(copy=table["g3"], tissue=rng.choice(list("abc"), 300), rare=rare))
    assert result.record["factors"]["count"] == 1
    assert result.edges["adjacency"].between(0, 1).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"factors": 4}, "table of this size"),
        ({"factors": -1}, "factors"),
        ({"factors": 1, "method": "mcmc"}, "`factors` does not apply"),
        ({"factors": 0, "score": "bic"}, "`score` does not apply with `factors`"),
    ],
)
def test_bad_numbers_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        interlocus.network(simulate(0, genes=9).table, **options)


def test_on_the_yeast_arrays_the_result_is_the_priors_alone(shared):
    known = open_set("yeast")
    result = learn(known, known.prior, steps=10_000, chains=2)
    assert said(result).startswith("The result is the prior's alone")
    assert auprc(adjacencies(result, known), known.truth) == pytest.approx(auprc(known.prior, known.truth), abs=0.002)


def test_a_good_prior_is_weighed_fully_in_a_time_series(shared):
    known = open_set("dream4_time_3")
    result = learn(known, known.prior, steps=10_000, chains=2)
    assert result.record["prior"]["weight"] > 0.9
    assert auprc(adjacencies(result, known), known.truth) >= 0.42
