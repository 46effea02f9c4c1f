"""Graphs, moves and the genetic tabu search, against twins that work on adjacency matrices."""

import itertools

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import draw_status, random_calls, spread_out

from interlocus.data.trait import QUANTITATIVE, Trait
from interlocus.networks import graphs
from interlocus.networks import local_search as moves
from interlocus.networks.genetic_tabu import TabuSettings, _Breeder, exchange_columns, genetic_tabu, selection_odds
from interlocus.networks.local_search import best_neighbour, climb
from interlocus.networks.prior import Prior
from interlocus.networks.scores import DiscreteScore, PosteriorScore
from interlocus.search.epi_gtbn import _published_seed_sets, epi_gtbn, epi_gtbn_as_published, hill_climb
from interlocus.search.snp_networks import STATUS, SnpNodes

NODES = 6
ANY_GRAPH = Prior(NODES, NODES)
nodes = st.integers(0, NODES - 1)
seeds = st.integers(0, 10**6)


def matrix(graph):
    """[parent, child]"""
    return np.array([[parents >> node & 1 for parents in graph] for node in range(len(graph))])


def graph_of(adjacency):
    return tuple(int(column @ 2 ** np.arange(len(adjacency))) for column in adjacency.T)


def is_acyclic(adjacency):
    return not np.linalg.matrix_power(adjacency, len(adjacency)).any()


def random_graph(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(NODES)
    return graph_of(np.triu(rng.random((NODES, NODES)) < rng.random(), 1)[order][:, order])


dags = seeds.map(random_graph)


def neighbours(graph, max_parents=NODES):
    for parent, child in itertools.permutations(range(len(graph)), 2):
        toggled, turned = matrix(graph), matrix(graph)
        toggled[parent, child] ^= 1
        turned[[parent, child], [child, parent]] = turned[[child, parent], [parent, child]]
        for new in (toggled, turned):
            if is_acyclic(new) and new.sum(0).max() <= max_parents and graph_of(new) != graph:
                yield graph_of(new)


def scores_of_a_random_network(seed, count=NODES, samples=500, max_parents=NODES):
    rng = np.random.default_rng(seed)
    values = np.zeros((count, samples), np.int64)
    for child in range(count):
        cells = (rng.random(child) < 0.6) * 2 ** np.arange(child) @ values[:child]
        values[child] = rng.random(samples) < rng.uniform(0.05, 0.95, 2**child)[cells]
    return PosteriorScore(DiscreteScore(rng.permutation(values)), Prior(count, max_parents))


@given(dags, nodes, st.integers(0, 2**NODES - 1), st.integers(1, NODES))
def test_a_family_is_refused_just_if_it_closes_a_cycle_or_is_too_large(graph, child, parents, most):
    changed = (*graph[:child], parents, *graph[child + 1 :])
    allowed = is_acyclic(matrix(changed)) and parents.bit_count() <= most
    assert moves.with_parents(graph, child, parents, Prior(NODES, most)) == (changed if allowed else None)


@given(dags)
def test_paths_are_the_powers_of_the_adjacency_matrix(graph):
    walks = sum(np.linalg.matrix_power(matrix(graph), steps) for steps in range(1, NODES))
    np.testing.assert_array_equal(graphs.paths(graph), walks > 0)


def test_paths_run_along_a_long_chain():
    np.testing.assert_array_equal(graphs.paths((0, *(1 << node for node in range(79)))), np.triu(np.ones((80, 80)), 1))


@given(dags)
def test_the_moves_reach_every_acyclic_neighbour_and_no_other(graph):
    toggles = {moves.toggled(graph, *edge, ANY_GRAPH) for edge in itertools.product(range(NODES), repeat=2)}
    reversals = {moves.reversed_edge(graph, *edge, ANY_GRAPH) for edge in graphs.edges(graph)}
    assert (toggles | reversals) - {None} == set(neighbours(graph))
    assert moves.random_neighbour(graph, ANY_GRAPH, np.random.default_rng(0)) in toggles | reversals


@given(dags, dags, st.lists(st.tuples(nodes, nodes), max_size=2))
def test_crossover_swaps_row_by_row_and_skips_what_closes_a_cycle(first, second, columns):
    one, other = matrix(first), matrix(second)
    for (left, right), row in itertools.product(columns, range(NODES)):
        new_one, new_other = one.copy(), other.copy()
        new_one[row, left], new_other[row, right] = other[row, right], one[row, left]
        if is_acyclic(new_one) and is_acyclic(new_other):
            one, other = new_one, new_other
    assert exchange_columns(first, second, columns, ANY_GRAPH) == (graph_of(one), graph_of(other))


@given(dags, dags, st.booleans())
def test_crossover_gives_no_child_that_is_tabu_and_the_list_forgets_the_oldest(first, second, as_published):
    settings = TabuSettings(tabu_length=6, as_published=as_published)
    search = _Breeder(scores_of_a_random_network(0), (), settings, np.random.default_rng(0))
    for _ in range(10):
        before = list(search.tabu)
        children = search.cross(first, second)
        if set(children).isdisjoint(before) and children != (first, second):
            assert list(search.tabu) == [*before, *children][-6:]
        else:
            assert children == (first, second)


@given(dags, seeds)
def test_mutation_takes_the_best_improving_move_that_is_not_tabu(graph, seed):
    most = max(2, *map(int.bit_count, graph))
    scores = scores_of_a_random_network(seed, max_parents=most)
    better = {new for new in neighbours(graph, most) if scores.graph(new) > scores.graph(graph) + 1e-6}
    search = _Breeder(scores, (), TabuSettings(), np.random.default_rng(0))
    taken = [search.mutate(graph) for _ in range(len(better) + 1)]
    assert taken.pop() == graph
    assert set(taken) == better
    assert list(map(scores.graph, taken)) == pytest.approx(sorted(map(scores.graph, better), reverse=True), abs=1e-5)


@given(st.lists(st.integers(-(10**6), -1), min_size=1, max_size=50))
def test_roulette_favours_the_best_where_the_papers_favours_the_worst(values):
    fitness = np.sort(np.array(values, float))
    ours, published = (selection_odds(fitness, as_published=form) for form in (False, True))
    assert ours.sum() == pytest.approx(1)
    assert (ours > 0).all()
    np.testing.assert_array_equal(np.sign(np.diff(ours)), np.sign(np.diff(fitness)))
    np.testing.assert_allclose(published, fitness / fitness.sum())


@pytest.mark.parametrize("seed", range(5))
def test_climbing_ends_where_no_neighbour_is_better(seed):
    scores = scores_of_a_random_network(seed, max_parents=2)
    top = climb((0,) * NODES, scores)
    assert is_acyclic(matrix(top))
    assert matrix(top).sum(0).max() <= 2
    assert max(map(scores.graph, neighbours(top, 2))) <= scores.graph(top) + 1e-6


def test_the_search_reaches_the_best_of_all_graphs_on_four_variables():
    every = [
        graph for graph in itertools.product(range(16), repeat=4) if not any(g >> k & 1 for k, g in enumerate(graph))
    ]
    every = [graph for graph in every if is_acyclic(matrix(graph))]
    assert len(every) == 543
    shortfalls = []
    for seed in range(40):
        scores = scores_of_a_random_network(seed, 4)
        found = genetic_tabu(scores, [(0,) * 4], TabuSettings(), np.random.default_rng(seed))
        shortfalls.append(max(map(scores.graph, every)) - scores.graph(found))
    assert shortfalls == pytest.approx([0] * 40, abs=1e-6)


def pure_pair_study(missing=0.0):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 30, 1500, frequencies=(0.5, 0.5))
    status = draw_status(rng, (calls[:, 4] + calls[:, 9]) % 2 * 2 - 1.0)
    calls[rng.random(calls.shape) < missing] = -1
    return spread_out(calls, status), calls


def test_only_a_move_of_the_whole_set_climbs_to_pure_epistasis():
    scores = SnpNodes(pure_pair_study()[0], [4, 9]).score
    assert best_neighbour((0, 0, 0), scores) is None
    assert best_neighbour((0, 0, 0), scores, [(2, 0b11)]) == (0, 0, 0b11)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_epi_gtbn_keeps_the_true_set_of_a_shortlist_and_no_other(missing):
    network = epi_gtbn(pure_pair_study(missing)[0], [(1, 2), (4, 7), (4, 9), (20,)], np.random.default_rng(0))
    assert (network.edges, network.families) == ([(4, STATUS), (9, STATUS)], [(4, 9)])


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_quantitative_trait_is_only_ever_a_child(missing):
    study, calls = pure_pair_study(missing)
    noise = np.random.default_rng(1).normal(size=len(calls))
    pure = study.with_trait(Trait("y", QUANTITATIVE, (calls[:, 4] + calls[:, 9]) % 2 + noise))
    network = epi_gtbn(pure, [(1, 2), (4, 7), (4, 9), (20,)], np.random.default_rng(0))
    assert (network.edges, network.families) == ([(4, STATUS), (9, STATUS)], [(4, 9)])
    marginal = study.with_trait(Trait("y", QUANTITATIVE, calls[:, 14] + calls[:, 21] + noise))
    assert hill_climb(marginal, 5).edges == [(14, STATUS), (21, STATUS)]


def test_the_read_out_holds_the_parents_of_status_and_each_child_with_its_other_parents():
    network = SnpNodes(pure_pair_study()[0], [3, 5, 8, 11, 12]).read_out((0, 0, 0b101000, 0, 0b1, 0b11))
    assert network.families == [(3, 5), (8, 11)]
    assert set(network.edges) == {(3, STATUS), (5, STATUS), (STATUS, 8), (11, 8), (3, 12)}


def test_a_genotype_that_nobody_has_costs_no_parameters():
    rng = np.random.default_rng(0)
    calls, status = rng.integers(2, size=(200, 1)), rng.integers(2, size=200)
    scores = SnpNodes(spread_out(2 * calls, status), [0]).score
    assert scores.family(1, 1) == pytest.approx(DiscreteScore(np.vstack([calls.T, status])).family(1, 1))


def test_the_published_seeds_are_the_best_pairs_and_the_first_of_each_snp_left_out():
    rng = np.random.default_rng(0)
    calls, status = random_calls(rng, 80, 300, frequencies=(0.2, 0.5)), rng.integers(2, size=300)
    pairs = naive.all_sets(80, 2)
    ranked = list(map(tuple, pairs[np.argsort(-naive.joint(naive.tables(calls, status, pairs))[0])].tolist()))
    expected = ranked[:100]
    for pair in ranked[100:]:
        if not set(pair) <= set(itertools.chain(*expected)):
            expected.append(pair)
    assert len(expected) > 100
    assert _published_seed_sets(spread_out(calls, status), 2) == expected


def test_a_snp_that_is_in_most_published_seeds_does_not_drown_the_score():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 60, 500, frequencies=(0.3, 0.5))
    study = spread_out(calls, draw_status(rng, 2 * calls[:, -1] - 1.5))
    network, _ = epi_gtbn_as_published(study, 2, rng)
    assert len(network.edges) > 60
    assert network.score > 2 * SnpNodes(study, range(60)).score.graph((0,) * 61)


@pytest.mark.parametrize("seed", range(3))
def test_hill_climb_scores_as_a_naive_steepest_ascent(seed):
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, 5, 2000, frequencies=(0.3, 0.5))
    calls[:, 3] = np.where(rng.random(2000) < 0.5, calls[:, 0], calls[:, 3])
    study = spread_out(calls, draw_status(rng, calls[:, 1] * calls[:, 0] - 0.6))
    scores, graph = SnpNodes(study, range(5)).score, (0,) * 6
    while scores.graph(best := max(neighbours(graph), key=lambda new: (round(scores.graph(new), 6), new))) > (
        scores.graph(graph) + 1e-6
    ):
        graph = best
    assert any(graph)
    assert hill_climb(study).score == pytest.approx(scores.graph(graph))


def test_hill_climb_cannot_reach_pure_epistasis():
    assert hill_climb(pure_pair_study()[0]).edges == []


def test_hill_climb_keeps_to_the_best_single_snps():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 10, 2000, frequencies=(0.3, 0.5))
    calls[:, 1] = calls[:, 0]
    study = spread_out(calls, draw_status(rng, calls[:, 4] + calls[:, 8] - 1.6))
    assert {0, 1} <= set(itertools.chain(*hill_climb(study).edges))
    assert set(itertools.chain(*hill_climb(study, 2).edges)) == {4, 8, STATUS}
