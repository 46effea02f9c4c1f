"""The regression network, against exact enumeration and against networks that are known."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from gene_networks import as_list, auprc, open_set, ours, part_of, shuffled, simulate
from scipy import special, stats

import interlocus
from interlocus import InputError
from interlocus.networks.correlations import Regressions, complete, logged_if_skewed
from interlocus.networks.regression import parent_probabilities
from interlocus.networks.variables import Transitions, make_variables


def five_variables(seed, rows):
    rng = np.random.default_rng(seed)
    effects = np.triu(rng.uniform(-1, 1, (5, 5)) * (rng.random((5, 5)) < 0.5), 1) * min(1, 6 / rows**0.5)
    return pd.DataFrame(rng.normal(size=(rows, 5)) @ np.linalg.inv(np.eye(5) - effects), columns=list("abcde"))


def log_bayes_factor(target, parents, rows):
    fit = sm.OLS(target, np.column_stack([np.ones(len(target)), parents])).fit()
    return (rows - 1 - parents.shape[1]) / 2 * np.log1p(rows) - (rows - 1) / 2 * np.log1p(rows * (1 - fit.rsquared))


def exact_parents(target, candidates, rows, odds=1.0, most=5):
    sets = np.array(
        [held for held in itertools.product([False, True], repeat=candidates.shape[1]) if sum(held) <= most]
    )
    logs = [log_bayes_factor(target, candidates[:, held], rows) + held.sum() * np.log(odds) for held in sets]
    return special.softmax(logs) @ sets


def square(edges, column, names):
    matrix = edges.pivot(index="source", columns="target", values=column)
    return matrix.reindex(index=names, columns=names).fillna(0).to_numpy()


def likely(result):
    return set(map(frozenset, result.edges.query("adjacency > 0.5")[["source", "target"]].to_numpy()))


def time_courses():
    """a drives b one step later, and c is on its own."""
    rng, rows = np.random.default_rng(0), []
    for replicate in "wxyz":
        a, b, c = rng.normal(size=3)
        for time in range(0, 250, 10):
            rows.append((replicate, time, a, b, c))
            a, b, c = np.array([0.5 * a, 0.5 * b + a, 0.9 * c]) + rng.normal(size=3)
    return pd.DataFrame(rows, columns=["replicate", "time", "a", "b", "c"])


def test_the_twins_bayes_factor_is_the_g_priors_integral():
    values = five_variables(0, 12).to_numpy()
    centred = values - values.mean(0)
    contrasts = np.linalg.svd(np.ones((1, 12)))[2][1:]  # these take the mean out
    target, parents = contrasts @ centred[:, 0], contrasts @ centred[:, 1:3]
    shape = np.eye(11) + 12 * parents @ np.linalg.pinv(parents)
    full, empty = (stats.multivariate_t(shape=each, df=1e-8).logpdf(target) for each in (shape, np.eye(11)))
    assert log_bayes_factor(values[:, 0], values[:, 1:3], 12) == pytest.approx(full - empty, abs=1e-5)


@pytest.mark.parametrize(("seed", "rows", "most"), [(0, 20, 5), (1, 60, 5), (2, 500, 2), (3, 5000, 5), (4, 40, 1)])
def test_five_variables_have_the_probabilities_of_exact_enumeration(seed, rows, most):
    table = five_variables(seed, rows)
    result, values, exact = interlocus.network(table, max_parents=most), table.to_numpy(), np.zeros((5, 5))
    for target, others in enumerate(~np.eye(5, dtype=bool)):
        alone = special.expit([log_bayes_factor(values[:, target], one[:, None], rows) for one in values.T[others]])
        averaged = exact_parents(values[:, target], values[:, others], result.record["rows"]["effective"], most=most)
        exact[others, target] = np.minimum(averaged, alone.clip(0.1))
    np.testing.assert_allclose(square(result.edges, "adjacency", list(table)), np.maximum(exact, exact.T), atol=0.02)
    assert result.record["mcmc"]["converged"]


@pytest.mark.parametrize("lagged", [False, True])
def test_near_copies_and_the_targets_own_past_keep_the_exact_posterior(lagged):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(81, 1)) + 0.1 * rng.normal(size=(81, 8))
    values[:, 0] += rng.normal(size=81) + np.roll(values[:, 1], 1)
    steps = Transitions(np.arange(80), np.arange(1, 81)) if lagged else None
    regressions = Regressions(make_variables(pd.DataFrame(values), ""), np.ones(8, bool), steps)
    sampled = parent_probabilities(regressions.of(0, 0.3)._replace(rows=50), 3, 0, 8, 100_000)[0]
    target, candidates = values[:, 0], values[:, 1:]
    if lagged:
        past = sm.add_constant(values[:-1, 0])
        target, candidates = sm.OLS(target[1:], past).fit().resid, sm.OLS(candidates[:-1], past).fit().resid
    np.testing.assert_allclose(sampled, [0, *exact_parents(target, candidates, 50, 0.3, 3)], atol=0.02)


def test_gaps_are_filled_as_the_true_distribution_would_fill_them():
    rng, covariance = np.random.default_rng(0), 0.7 ** np.abs(np.subtract.outer(range(4), range(4)))
    values = rng.multivariate_normal(np.zeros(4), covariance, 20_000)
    values[rng.random(values.shape) < 0.2] = np.nan
    filled, variances = complete(values.T)
    for row, gap in enumerate(np.isnan(values[:50])):
        slopes = np.linalg.solve(covariance[~gap][:, ~gap], covariance[~gap])
        np.testing.assert_allclose(filled[:, row], values[row, ~gap] @ slopes, atol=0.05)
        np.testing.assert_allclose(variances[:, row], np.diag(covariance - covariance[:, ~gap] @ slopes), atol=0.03)


def test_a_target_is_regressed_on_the_rows_where_it_is_known():
    table = five_variables(1, 100)
    table.loc[::3, "a"] = np.nan
    regression = Regressions(make_variables(table, ""), np.arange(5) > 0).of(0)
    exact = table.dropna().corr().to_numpy()
    assert regression.rows == 66
    np.testing.assert_allclose(np.vstack([regression.with_target, regression.among]), exact[:, 1:], atol=1e-9)


@pytest.mark.parametrize("gaps", ["scattered", "two platforms"])
def test_gaps_make_no_links_among_genes_that_correlate_closely(gaps):
    rng = np.random.default_rng(0)
    chain = pd.DataFrame(rng.normal(size=(300, 1)) + 0.2 * rng.normal(size=(300, 12)).cumsum(1))
    missing = rng.random(chain.shape) < 0.1
    if gaps == "two platforms":
        missing[:] = False
        missing[:150, 0] = missing[150:, 11] = True
    result = interlocus.network(chain.mask(missing))
    assert likely(result) == {frozenset([str(gene), str(gene + 1)]) for gene in range(11)}
    assert result.record["mcmc"]["converged"]


@pytest.mark.parametrize("copies", [1, 4])
def test_repeated_samples_count_once(copies):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.repeat(rng.normal(size=(60, 40)), copies, 0) + 0.05 * rng.normal(size=(60 * copies, 40)))
    result = interlocus.network(table)
    assert 55 <= result.record["rows"]["effective"] <= 75
    assert len(likely(result)) <= 5  # of 780 pairs


def test_a_small_strong_network_keeps_its_rows_and_its_parents_are_not_linked():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=list("abcd"))
    result = interlocus.network(table.eval("c = c + 2 * a + 2 * b").eval("d = d + c"))
    assert likely(result) == set(map(frozenset, ["ac", "bc", "cd"]))


def test_variables_that_are_mostly_missing_earn_no_links():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 30))).add_prefix("g").eval("g1 = g1 + g0")
    table.iloc[:, 20:] = table.iloc[:, 20:].mask(rng.random((500, 10)) < 0.97)
    edges = interlocus.network(table).edges.query("adjacency > 0.9")
    assert {*edges["source"], *edges["target"]} == {"g0", "g1"}


def test_noise_never_lifts_a_likely_parent_to_certainty():
    values = np.random.default_rng(0).normal(size=(60, 6))
    values[:, 0] += 0.55 * values[:, 1]
    regression = Regressions(make_variables(pd.DataFrame(values), ""), np.ones(6, bool)).of(0)
    assert 0.98 < exact_parents(values[:, 0], values[:, 1:], 60)[0] < 0.9999
    assert max(parent_probabilities(regression, 5, seed, 2, 10_000)[0][1] for seed in range(100)) < 1


def test_copies_of_a_variable_give_probabilities():
    edges = interlocus.network(five_variables(0, 50).eval("f = a").eval("g = b + c")).edges
    assert edges[["probability", "adjacency"]].stack().between(0, 1).all()
    assert edges.query("source == 'a' and target == 'f'")["adjacency"].item() > 0.99


def test_counts_are_logged_and_symmetric_values_are_not():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(2 + 1.5 * rng.normal(size=300))).astype(float)
    np.testing.assert_allclose(logged_if_skewed(counts), np.log(counts + 0.5))
    assert logged_if_skewed(10 + rng.normal(size=300)) is None
    assert logged_if_skewed(counts - 1) is None


@pytest.mark.parametrize(
    "method", ["regression", "mcmc", "mcmc-published", "genetic-tabu", "genetic-tabu-published", "hill-climb"]
)
def test_roots_and_regulators_hold_in_a_mixed_table(method):
    rng = np.random.default_rng(0)
    snp, tissue = rng.binomial(2, 0.4, 400), rng.choice(["liver", "lung", "skin"], 400)
    tf = 2 * snp + rng.normal(size=400)
    gene = tf + 3 * (tissue == "lung") + rng.normal(size=400)
    table = pd.DataFrame({"gene": gene, "tf": tf, "tissue": tissue, "snp": snp})
    options = {"method": method.removesuffix("-published"), "as_published": method.endswith("published")}
    edges = interlocus.network(table, roots=["snp", "Tissue"], regulators=["snp", "tissue", "tf"], **options).edges
    assert set(edges["target"]) <= {"gene", "tf"}
    assert "gene" not in set(edges["source"])
    found = set(map(tuple, edges.query("probability > 0.5")[["source", "target"]].to_numpy()))
    assert ("snp", "tf") in found
    if method == "regression":  # cut in three, tf no longer screens the gene from the SNP
        assert found == {("snp", "tf"), ("tf", "gene"), ("tissue", "gene")}


def test_a_time_series_shows_direction_in_any_order_of_rows():
    table = time_courses()
    result = interlocus.network(table, time="time", series="replicate")
    assert result.edges.query("probability > 0.5")[["source", "target"]].to_numpy().tolist() == [["a", "b"]]
    assert result.record["rows"]["all"] == 96
    mixed = interlocus.network(table.sample(frac=1, random_state=0), time="Time", series="replicate")
    pd.testing.assert_frame_equal(mixed.edges, result.edges, atol=0.02)


def test_the_series_may_be_a_column_of_ids_in_a_file_with_row_names(tmp_path):
    table = time_courses().rename(columns={"replicate": "subject"})
    table.add_prefix("array", axis=0).to_csv(tmp_path / "t.csv")
    saved, given = (interlocus.network(each, time="time", series="subject") for each in (tmp_path / "t.csv", table))
    pd.testing.assert_frame_equal(saved.edges, given.edges)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, {"time": "time"}, "two samples have time 0. Name the column .* with `series`"),
        ({}, {"time": "hour"}, "no column is named hour"),
        ({}, {"series": "replicate"}, "does not apply with no `time`"),
        ({}, {"time": "time", "method": "mcmc"}, "`time` does not apply"),
        ({}, {"method": "regression", "score": "bic"}, "`score` does not apply"),
        ({"time": "early"}, {"time": "time"}, "must hold numbers"),
        ({"time": np.nan}, {"time": "time"}, "is missing for sample 1"),
        ({"replicate": range(100)}, {"time": "time", "series": "replicate"}, "needs 6 samples that follow"),
        ({}, {"regulators": ["x"]}, "names none of the variables"),
        ({}, {"roots": list("abc")}, "No edge is possible"),
    ],
)
def test_bad_settings_are_refused(change, options, cause):
    with pytest.raises(InputError, match=cause):
        interlocus.network(time_courses().assign(**change), **options)


@pytest.mark.parametrize("name", ["time", "Time (min)", "timepoint", "day", "Replicate", "bio_rep"])
def test_a_time_or_a_replicate_is_never_a_gene(name):
    table = five_variables(0, 40).rename(columns={"a": "TIMELESS", "b": "Rep", "c": "REP1"})
    result = interlocus.network(table.assign(**{name: np.arange(40) % 20}))
    assert result.record["variables"] == list(table)
    assert f"replicate: {name}." in " ".join(result.summary.split())


@pytest.mark.parametrize("name", ["t", "hpi", "hours_post_infection", "Sampling time", "timestamp"])
def test_an_ambiguous_name_is_a_time_only_if_its_values_are_planned(name):
    table, counts = five_variables(0, 40), np.random.default_rng(0).poisson(3, 40)
    assert name not in make_variables(table.assign(**{name: [0, 24, 0.5, 6] * 10}), "").names
    assert name in make_variables(table.assign(**{name: counts}), "").names


def test_the_default_follows_the_table_and_the_options():
    table = five_variables(0, 40)
    cases = [(table, {}), (table > 0, {}), (table, {"score": "bdeu"}), (table, {"as_published": True})]
    methods = [interlocus.network(frame, **options).record["settings"]["method"] for frame, options in cases]
    assert methods == ["regression", "mcmc", "mcmc", "mcmc"]


def test_threads_change_nothing():
    one, two = (interlocus.network(simulate(0, genes=15).table, threads=threads).edges for threads in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_a_weight_of_one_is_bayess_rule_and_a_directed_prior_gives_direction():
    prior = pd.DataFrame({"source": ["a", "b"], "target": ["b", "a"], "probability": [0.8, 0.1]})
    edges = interlocus.network(five_variables(0, 30), prior=prior, prior_weight=1).edges.set_index(["source", "target"])
    forth, back = edges.loc["a", "b"], edges.loc["b", "a"]
    assert [forth["prior_probability"], back["prior_probability"]] == [0.8, 0.1]
    data = 0.99 * (forth["data_probability"] + back["data_probability"])
    assert special.logit(forth["adjacency"]) == pytest.approx(special.logit(data) + special.logit(0.8))
    assert forth["probability"] / back["probability"] == pytest.approx(36)
    assert forth["probability"] + back["probability"] == pytest.approx(forth["adjacency"])


@pytest.mark.parametrize("settings", [{"rows": 40}, {"rows": 60, "saturating": True}, {"copies": 5}])
@pytest.mark.slow
def test_a_right_prior_helps_and_a_wrong_one_costs_little(settings):
    known = simulate(11, **settings)
    data, both, wrong = (auprc(ours(known, prior), known.truth) for prior in (None, known.prior, shuffled(known.prior)))
    assert both > max(data, auprc(known.prior, known.truth)) + 0.03
    assert wrong > data - 0.03


@pytest.mark.parametrize(("genes", "rows"), [(25, 200), (40, 20), (40, 60)])
def test_data_that_show_only_shared_factors_never_overrule_a_prior(genes, rows):
    known, rng = simulate(3, genes=genes, rows=rows), np.random.default_rng(0)
    factors = rng.normal(size=(rows, 8)) / np.arange(1, 9) @ rng.normal(size=(8, genes))
    table = pd.DataFrame(factors + 0.2 * rng.normal(size=factors.shape), columns=known.table.columns)
    result = interlocus.network(table, prior=as_list(known.prior))
    assert result.record["prior"]["weight"] == 1
    assert result.record["prior"]["data_weight"] <= 0.25
    assert "cannot judge a prior" in " ".join(result.summary.split())


def test_a_measured_hub_is_no_hidden_factor():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 1)) + rng.normal(size=(60, 25)) * (np.arange(25) > 0))
    assert not interlocus.network(table).record["rows"]["confounded"]


def test_the_summary_says_how_far_the_two_agree():
    known = simulate(0, genes=40)
    right, wrong = (
        interlocus.network(known.table, prior=as_list(each)) for each in (known.prior, shuffled(known.prior))
    )
    assert "prior agree well" in right.summary
    assert "prior do not agree" in wrong.summary
    assert 0 == wrong.record["prior"]["weight"] < 0.8 < right.record["prior"]["weight"]
    assert right.plot("prior").axes[0].get_xlabel() == "Probability in the prior"


def test_the_sampler_of_discrete_networks_counts_effective_rows():
    table = pd.DataFrame(np.repeat(np.random.default_rng(0).normal(size=(30, 40)), 10, 0))
    result = interlocus.network(table, method="mcmc", steps=100_000)
    assert result.record["rows"]["effective"] < 60
    assert len(likely(result)) < len(interlocus.network(table, method="hill-climb").edges) / 2


@pytest.mark.parametrize(
    ("name", "rows", "gain"),
    [("dream4_2", None, 0.07), ("bsubtilis", None, 0.03), ("yeast", None, -0.01), ("yeast", 30, -0.02)],
)
@pytest.mark.slow
def test_data_and_prior_together_on_known_networks(shared, name, rows, gain):
    known = part_of(open_set(name), rows)
    edges, genes = interlocus.network(known.table, prior=as_list(known.prior)).edges, list(known.table)
    data = square(edges, "data_probability", genes)
    alone = max(auprc(pd.DataFrame(data + data.T), known.truth), auprc(known.prior, known.truth))
    assert auprc(pd.DataFrame(square(edges, "adjacency", genes)), known.truth) >= alone + gain
