"""Regulators' activities, and the weights that known links give."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn.metrics import average_precision_score

import interlocus
from interlocus.errors import InputError
from interlocus.networks import activities, known_links

REGULATORS, TARGETS, SAMPLES = 10, 120, 80
NAMES = [f"tf{k}" for k in range(REGULATORS)]


def regulons(seed=0, own=0.0):
    """Return a table, the activities and the links. A third of the targets are repressed."""
    rng = np.random.default_rng(seed)
    active, owners = rng.normal(size=(SAMPLES, REGULATORS)), np.arange(TARGETS) % REGULATORS
    targets = active[:, owners] * rng.choice([1, 1, -1], TARGETS) + 0.7 * rng.normal(size=(SAMPLES, TARGETS))
    mrna = own * active + (1 - own) * rng.normal(size=active.shape)
    table = pd.DataFrame(mrna, columns=NAMES).join(pd.DataFrame(targets).add_prefix("g"))
    links = pd.DataFrame({"source": np.array(NAMES)[owners], "target": table.columns[REGULATORS:], "probability": 0.9})
    return table, active, links


def learn(table, prior, **options):
    return interlocus.network(table, regulators=NAMES, prior=prior, directed=True, factors=0, threads=1, **options)


def accuracy(result, links):
    edges = result.edges[result.edges["target"].isin(links["target"])].merge(
        links[["source", "target"]].assign(true=1), how="left"
    )
    return average_precision_score(edges["true"].fillna(0), edges["probability"])


def test_activities_find_the_targets_that_the_prior_lacks(tmp_path):
    table, active, links = regulons()
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.03)
    result = learn(table, links[:60])
    assert accuracy(result, links[60:]) > 0.9 and accuracy(result, links[:60]) > 0.95
    assert "activities of 10 regulators" in " ".join(result.summary.split())
    result.write(tmp_path)
    found = interlocus.load(tmp_path).activities.pivot(index="sample", columns="regulator", values="activity")
    assert (found.corrwith(pd.DataFrame(active, found.index, NAMES)).abs() > 0.85).all()


def test_a_shuffled_prior_gives_no_activities_and_does_no_harm():
    table, _, links = regulons(own=0.8)
    result = learn(table, links[:60].assign(source=np.random.default_rng(0).permutation(links["source"][:60])))
    assert "activities" not in result.tables and accuracy(result, links) > 0.95


def test_activities_are_those_of_least_squares():
    rng = np.random.default_rng(1)
    known = rng.random((4, 60)) < 0.3
    expression = activities.unit_rows(known.T @ rng.normal(size=(4, 30)) + 0.1 * rng.normal(size=(60, 30)))
    naive = activities.unit_rows(np.linalg.pinv(known.T) @ expression)
    np.testing.assert_allclose(activities.estimate_activities(expression, known), naive, atol=0.01)


def test_a_target_has_no_say_in_the_activity_that_it_is_tested_against():
    rng = np.random.default_rng(2)
    expression, known = activities.unit_rows(rng.normal(size=(40, 100))), np.arange(40) % 20 == np.arange(20)[:, None]
    evidence = activities.held_out_evidence(expression, known, np.ones_like(known), rng, rows=100, threads=1)
    assert evidence.probabilities[known].mean() < 0.1


def test_the_weights_are_those_of_logistic_regression_where_all_links_are_known(monkeypatch):
    monkeypatch.setattr(known_links, "_LEAST_COVERAGE", 1)
    rng = np.random.default_rng(3)
    evidence = rng.normal(size=(2, 5000))
    known = rng.random(5000) < special.expit(-3 + [1.5, 0.5] @ evidence)
    fit = known_links.fit_weights(list(evidence), known, np.ones(5000, bool))
    oracle = sm.Logit(known * 1, sm.add_constant(evidence.T)).fit(disp=0)
    np.testing.assert_allclose([fit.offset, *fit.weights], oracle.params, atol=0.01)


@pytest.mark.parametrize("is_the_data_right", [True, False])
def test_known_links_say_which_of_the_prior_and_the_data_is_right(is_the_data_right):
    table, _, links = regulons(own=0.8)
    other = links.assign(source=np.roll(links["source"], 1))
    truth, believed = (links, other) if is_the_data_right else (other, other)
    prior = believed.assign(probability=0.4)
    assert accuracy(learn(table, prior, known=truth[:50]), truth[50:]) > 0.95
    with pytest.raises(InputError, match="`known`"):
        learn(table, prior, known=truth[:5])


def test_data_that_are_of_no_use_leave_a_good_prior_alone():
    table, _, links = regulons(own=0.8)
    noise = pd.DataFrame(np.random.default_rng(5).normal(size=table.shape), columns=table.columns)
    assert accuracy(learn(noise, links[:60]), links[:60]) > 0.9
    other = links.assign(source=np.roll(links["source"], 1))
    assert accuracy(learn(table, other[:25], known=other[60:]), other[:25]) > 0.9


def test_the_regulators_give_a_prior_its_direction():
    table, _, links = regulons()
    assert accuracy(interlocus.network(table, regulators=NAMES, prior=links[:60], threads=1), links[60:]) > 0.9
