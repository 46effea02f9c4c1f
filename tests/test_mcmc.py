"""The samplers, against the exact posterior over every graph."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pgmpy.structure_score import BDeu
from scipy import special

import interlocus
from interlocus.kernels.networks.draws import alias_table, by_weight
from interlocus.networks.gao_wang_mcmc import Chain, make_proposals, sample_posterior
from interlocus.networks.graphs import closes_cycle, members
from interlocus.networks.prior import Prior
from interlocus.networks.scores import UNKNOWN, DiscreteScore, PosteriorScore

NAMES = list("abcd")


def every_graph(nodes, max_parents=3):
    choices = [
        [mask for mask in range(1 << nodes) if not mask >> child & 1 and mask.bit_count() <= max_parents]
        for child in range(nodes)
    ]
    graphs = itertools.product(*choices)
    return [graph for graph in graphs if not any(closes_cycle(graph, *family) for family in enumerate(graph))]


def exact_edges(family_score, nodes=4, max_parents=3):
    graphs = every_graph(nodes, max_parents)
    scores = {family: family_score(*family) for family in {family for graph in graphs for family in enumerate(graph)}}
    weights = special.softmax([sum(map(scores.get, enumerate(graph))) for graph in graphs])
    return np.einsum("g,gpc->pc", weights, np.array(graphs)[:, None, :] >> np.arange(nodes)[:, None] & 1)


def table_of(samples, seed):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.integers(2, size=(4, samples))
    c = np.where(rng.random(samples) < 0.5, a ^ b if seed % 2 else a | b, c)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": np.where(rng.random(samples) < 0.3, c, d)})


def as_matrix(edges):
    square = edges.pivot(index="source", columns="target", values="probability")
    return square.reindex(index=NAMES, columns=NAMES).fillna(0).to_numpy()


def test_four_variables_have_543_graphs():
    assert len(every_graph(4)) == 543


@pytest.mark.parametrize(
    ("samples", "seed", "prior"), [(60, 0, None), (5000, 1, None), (100, 1, "directed"), (40, 2, "undirected")]
)
def test_the_probabilities_are_the_exact_posteriors(samples, seed, prior):
    table, links = table_of(samples, seed), np.random.default_rng(seed).uniform(0.02, 0.98, (4, 4))
    links = np.maximum(links, links.T) if prior == "undirected" else links
    odds = special.logit(links) - np.log(2) * (prior == "undirected") if prior else np.zeros((4, 4))
    peer = BDeu(table, equivalent_sample_size=1)

    def family_score(child, parents):
        given = list(members(parents))
        return peer.local_score(NAMES[child], tuple(NAMES[k] for k in given)) + odds[given, child].sum()

    listed = [(NAMES[i], NAMES[j], links[i, j]) for i, j in itertools.permutations(range(4), 2)]
    result = interlocus.network(
        table, score="bdeu", prior=prior and pd.DataFrame(listed, columns=["source", "target", "probability"])
    )
    np.testing.assert_allclose(as_matrix(result.edges), exact_edges(family_score), atol=0.02)
    assert result.record["mcmc"]["converged"]


@pytest.mark.parametrize("max_parents", [1, 2, 3])
def test_set_moves_missing_values_and_the_parent_limit_keep_the_posterior(max_parents):
    values, rng = table_of(50, 1).to_numpy(np.uint8).T.copy(), np.random.default_rng(0)
    values[rng.random(values.shape) < 0.05] = UNKNOWN
    pair_odds = np.add.outer([0, 1, -1], [0, 1, -1]) * 0.7
    scores, prior = DiscreteScore(values, "k2"), Prior(4, max_parents, pair_odds=pair_odds)
    posterior = sample_posterior(scores, prior, rng, sets=[(0, 1), (1, 2), (0,), (0, 1, 2)], chains=2)
    exact = exact_edges(PosteriorScore(scores, prior).family, 4, max_parents)
    np.testing.assert_allclose(posterior.edges.mean(0), exact, atol=0.02)


def test_edges_that_are_ruled_out_leave_the_posterior_of_the_other_graphs():
    score = DiscreteScore(table_of(60, 0).to_numpy(np.uint8).T, "bdeu")
    prior = Prior(4, 3, sources=np.array([1, 1, 1, 0], bool), targets=np.array([0, 1, 1, 1], bool))
    sampled = sample_posterior(score, prior, np.random.default_rng(0), chains=2).edges.mean(0)
    exact = exact_edges(lambda *family: score.family(*family) if prior.permits(*family) else -np.inf)
    np.testing.assert_allclose(sampled, exact, atol=0.02)
    assert not sampled[~prior.allowed].any()


def test_the_papers_moves_have_the_right_hastings_ratio():
    scores, links = DiscreteScore(table_of(30, 0).to_numpy(np.uint8).T, "bdeu"), np.triu(np.ones((4, 4)))
    chain = Chain(scores, make_proposals(scores, Prior(4, 3, links=links), as_published=True), 0)
    sampled = chain.sample(100_000, 30).edge_counts() / 100_000
    np.testing.assert_allclose(sampled, exact_edges(scores.family), atol=0.02)


def test_the_reservoir_has_the_papers_copies_and_is_drawn_by_weight():
    scores, links = DiscreteScore(table_of(30, 0).to_numpy(np.uint8).T), np.tile([0, 0.1, 0.31, 1], (4, 1))
    assert make_proposals(scores, Prior(4, 3, links=links), as_published=True).copies[0].tolist() == [0, 1, 4, 10]
    state, table = np.zeros(1, np.uint64), alias_table(np.array([0.0, 1, 4, 10, 0, 5]))
    drawn = np.bincount([by_weight(state, table) for _ in range(40_000)]) / 2000
    assert drawn == pytest.approx([0, 1, 4, 10, 0, 5], rel=0.06)


def test_the_published_sampler_overrates_the_best_graphs():
    table = table_of(60, 0)
    exact = exact_edges(DiscreteScore(table.to_numpy(np.uint8).T, "bdeu").family)
    published = as_matrix(interlocus.network(table, as_published=True).edges)
    exact, published = exact + exact.T, published + published.T
    assert np.corrcoef(exact.ravel(), published.ravel())[0, 1] > 0.9
    assert np.abs(published - 0.5).mean() > np.abs(exact - 0.5).mean() + 0.02


def test_five_parents_stay_acyclic_and_keep_their_scores():
    scores = DiscreteScore(np.random.default_rng(0).integers(2, size=(8, 6), dtype=np.uint8), "k2")
    chain = Chain(scores, make_proposals(scores, Prior(8, 5), sets=[(0, 1, 2), (3, 4, 5)]), 0)
    graphs = list(map(chain.sample(300, 200).graph, range(300)))
    assert max(parents.bit_count() for graph in graphs for parents in graph) == 5
    assert not any(closes_cycle(graph, *family) for graph in graphs for family in enumerate(graph))
    assert chain.log_posterior == pytest.approx(scores.graph(graphs[-1]))


def test_threads_change_nothing_and_chains_that_disagree_say_so():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)) @ rng.normal(size=(3, 30)) + rng.normal(size=(300, 30)) / 2)
    one, two = (interlocus.network(table, method="mcmc", steps=10_000, threads=threads) for threads in (1, 2))
    pd.testing.assert_frame_equal(one.edges, two.edges, check_exact=True)
    assert not one.record["mcmc"]["converged"]
    assert "did not converge" in " ".join(one.summary.split())


@pytest.mark.parametrize("samples", [100, 1000])
def test_noise_gets_next_to_no_edges_and_a_copy_does_not_halve_a_link(samples):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(samples, 30))).add_prefix("v")
    table = table.assign(copy=2 - table["v0"], child=(table["v0"] > 0) ^ (rng.random(samples) < 0.05))
    edges = interlocus.network(table, steps=200_000).edges.query("adjacency > 0.5")
    pairs = set(map(frozenset, edges[["source", "target"]].to_numpy()))
    assert {frozenset(("v0", "copy")), frozenset(("v0", "child"))} <= pairs and len(pairs) <= 6
