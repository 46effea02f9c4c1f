"""Network scores, against pgmpy and against published values."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pgmpy import structure_score
from scipy import stats

from interlocus.networks.genetic_tabu import TabuSettings, genetic_tabu
from interlocus.networks.graphs import edges, mask_of, members
from interlocus.networks.prior import Prior
from interlocus.networks.scores import UNKNOWN, DiscreteScore, NetworkScore, PosteriorScore, TraitScore
from interlocus.stats.association import k2_log_bayes_factor

LEARNING_TEST = ["AB", "AD", "CD", "BE", "FE"]


def random_values(samples, levels=(2, 3, 4, 3, 2)):
    rng = np.random.default_rng(0)
    values = np.array([rng.integers(count, size=samples) for count in levels], np.uint8)
    values[0] = np.where(rng.random(samples) < 0.5, values[0], (values[1] + values[2]) % 2)
    return values


def read_network(path, links):
    frame = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    graph = [mask_of(frame.columns.get_loc(link[0]) for link in links if link[1] == name) for name in frame]
    return DiscreteScore(np.array([pd.factorize(frame[name])[0] for name in frame])), tuple(graph)


@pytest.mark.parametrize(
    ("score", "ess", "peer"),
    [
        ("bic", 1, structure_score.BIC),
        ("k2", 1, structure_score.K2),
        ("bdeu", 1, lambda frame: structure_score.BDeu(frame, equivalent_sample_size=1)),
        ("bdeu", 10, lambda frame: structure_score.BDeu(frame, equivalent_sample_size=10)),
    ],
)
@pytest.mark.parametrize("samples", [30, 2000])
def test_family_scores_equal_pgmpy(score, ess, peer, samples):
    values = random_values(samples)
    scores, peer = DiscreteScore(values, score, ess=ess), peer(pd.DataFrame(values.T, columns=list("abcde")))
    for child, parents in [(0, ()), (2, ()), (0, (1,)), (0, (1, 2)), (2, (0, 4)), (4, (0, 1, 2, 3))]:
        expected = peer.local_score("abcde"[child], tuple("abcde"[parent] for parent in parents))
        assert scores.family(child, mask_of(parents)) == pytest.approx(expected)


def exact_regret(samples, cells):
    """Return the log of the multinomial's normalising sum, by the recurrence of Kontkanen and Myllymäki (2007)."""
    counts = np.arange(samples + 1)
    before, now = 1.0, stats.binom.pmf(counts, samples, counts / samples).sum()
    for size in range(2, cells):
        before, now = now, now + samples / (size - 1) * before
    return np.log(now) if cells > 1 else 0.0


@pytest.mark.parametrize("parents", [(1,), (1, 2), (1, 2, 3)])
def test_qnml_is_the_likelihood_less_the_exact_regret(parents):
    frame = pd.DataFrame(random_values(500).T)

    def code_length(columns):
        counts = frame[columns].value_counts()
        return counts @ np.log(counts / 500) - exact_regret(500, frame[columns].nunique().prod())

    expected = code_length([0, *parents]) - code_length(list(parents)) - code_length([0])
    scores = DiscreteScore(frame.to_numpy().T, "qnml")
    assert scores.family(0, mask_of(parents)) - scores.family(0, 0) == pytest.approx(expected, abs=0.2)


def test_the_scans_k2_is_that_of_the_family_less_that_of_the_empty_one():
    values = random_values(300)
    table = np.bincount(9 * values[0] + 3 * values[1] + values[3], minlength=18).reshape(1, 2, 9)
    scores = DiscreteScore(values, "k2")
    assert k2_log_bayes_factor(table)[0] == pytest.approx(scores.family(0, 0b1010) - scores.family(0, 0))


@pytest.mark.parametrize("score", ["bic", "k2", "bdeu", "qnml"])
def test_additions_are_the_families_with_one_more_parent(score):
    values = random_values(200)
    values[np.random.default_rng(1).random(values.shape) < 0.1] = UNKNOWN
    scores = DiscreteScore(values, score)
    expected = [-np.inf if node in (0, 2) else scores.family(0, mask_of([2, node])) for node in range(5)]
    np.testing.assert_allclose(scores.additions(0, 1 << 2), expected)


@pytest.mark.parametrize("kind", ["bic", "k2", "bdeu", "qnml"])
def test_three_copies_of_a_sample_at_a_third_each_score_as_one(kind):
    values = random_values(100)
    thirds, whole = DiscreteScore(np.tile(values, 3), kind, weight=1 / 3), DiscreteScore(values, kind)
    assert thirds.family(0, 0b110) == pytest.approx(whole.family(0, 0b110))


def test_a_parents_gain_is_taken_on_the_samples_known_at_the_family():
    values = random_values(400)
    holed = values.copy()
    holed[0, :50] = holed[1, 30:100] = UNKNOWN
    with_holes, complete = DiscreteScore(holed, "k2"), DiscreteScore(values[:, 100:], "k2")
    assert with_holes.family(0, 0b110) - with_holes.family(0, 0) == pytest.approx(
        complete.family(0, 0b110) - complete.family(0, 0)
    )


def test_a_parent_that_is_mostly_missing_earns_nothing():
    values = random_values(1000)
    values[3, 20:] = UNKNOWN
    scores = DiscreteScore(values)
    assert scores.family(0, 1 << 3) < scores.family(0, 0)


def test_a_family_may_have_more_configurations_than_memory_could_hold():
    values = np.random.default_rng(0).integers(3, size=(31, 100), dtype=np.uint8)
    assert DiscreteScore(values).family(30, (1 << 30) - 1) == pytest.approx(-math.log(100) * 3**30)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_traits_family_has_the_bic_of_a_linear_model(missing):
    values, rng = random_values(300), np.random.default_rng(2)
    trait = 50 + values[1] * values[3] + rng.normal(size=300)
    values[rng.random(values.shape) < missing] = UNKNOWN
    trait[rng.random(300) < missing] = np.nan
    score, known = TraitScore(values, trait), ~np.isnan(trait)
    assert score.family(5, 0) == pytest.approx(-sm.OLS(trait[known], np.ones(known.sum())).fit().bic / 2)
    for parents in ([1], [1, 3], [0, 2, 3]):
        used = known & (values[parents] != UNKNOWN).all(0)
        cells = pd.get_dummies([str(sample) for sample in values[parents].T[used]], dtype=float)
        full, empty = sm.OLS(trait[used], cells).fit(), sm.OLS(trait[used], np.ones(used.sum())).fit()
        gain = full.llf - empty.llf - (cells.shape[1] - 1) / 2 * math.log(known.sum())
        assert score.family(5, mask_of(parents)) - score.family(5, 0) == pytest.approx(gain)
        assert missing or score.family(5, mask_of(parents)) == pytest.approx(-full.bic / 2)


@pytest.mark.parametrize("called", [0, 1, 4, 20])
def test_a_parent_of_the_trait_earns_nothing_by_being_missing(called):
    values = random_values(1000)
    values[2, called:] = UNKNOWN
    score = TraitScore(values, np.random.default_rng(1).normal(size=1000))
    assert -np.inf < score.family(5, 1 << 2) < score.family(5, 0)


@pytest.mark.parametrize("pair_odds", [None, np.add.outer(range(5), range(5))])
def test_additions_to_any_score_with_any_prior_are_its_families(pair_odds):
    rng = np.random.default_rng(0)
    prior = Prior(6, 3, edge_odds=rng.normal(size=(6, 6)), pair_odds=pair_odds)
    score = PosteriorScore(TraitScore(random_values(100), rng.normal(size=100)), prior)
    for child, parents in [(0, 0), (0, 0b110), (5, 0), (5, 0b11), (1, 1 << 5)]:
        np.testing.assert_allclose(score.additions(child, parents), NetworkScore.additions(score, child, parents))


def test_masks_hold_nodes_past_64():
    assert list(members(mask_of(np.array([200, 0, 64])))) == [0, 64, 200]


def test_alarm_has_its_published_bic(shared):
    links = pd.read_csv(shared / "networks/alarm_edges.tsv", sep="\t").to_numpy()
    scores, graph = read_network(shared / "networks/alarm.tsv.gz", links)
    assert scores.graph(graph) == pytest.approx(-218_769.8, abs=0.05)


def test_the_search_finds_the_published_network_of_learning_test(shared):
    scores, truth = read_network(shared / "networks/learning.test.tsv", LEARNING_TEST)
    found = genetic_tabu(PosteriorScore(scores, Prior(6, 4)), [(0,) * 6], TabuSettings(), np.random.default_rng(0))
    assert [scores.graph(truth), scores.graph(found)] == pytest.approx([-24006.734232] * 2, abs=1e-5)
    assert set(map(frozenset, edges(found))) == set(map(frozenset, edges(truth)))
