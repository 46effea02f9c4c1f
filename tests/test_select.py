import itertools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score
from studies import random_calls, random_study, spread_out

import interlocus
from interlocus import InputError, Study
from interlocus.cli import main
from interlocus.io.genotypes.plink import write_bed
from interlocus.selection import window as windows
from interlocus.selection.comparators import greedy_tags
from interlocus.selection.k_migs import k_migs, migs
from interlocus.selection.window import Window, share_out
from interlocus.settings.selection import METHODS


def blocks(snps=60, samples=200, size=10, missing=0.0):
    """[sample, snp]: noisy copies of one SNP in each block."""
    rng = np.random.default_rng(0)
    calls = random_calls(rng, snps // size, samples, frequencies=(0.3, 0.7)).repeat(size, axis=1)
    calls = np.where(rng.random(calls.shape) < 0.1, rng.integers(3, size=calls.shape), calls)
    return np.where(rng.random(calls.shape) < missing, -1, calls)


def as_calls(genotypes):
    return (genotypes.T % 4).astype(np.uint8)


def naive_accuracy(training, new, panel):
    r2 = pd.DataFrame(np.where(training < 0, np.nan, training)).corr().to_numpy() ** 2
    shares = []
    for snp in np.flatnonzero(~panel):
        predictors = sorted(np.flatnonzero(panel), key=lambda tag: -r2[snp, tag])[:2]
        known, right = training[training[:, snp] >= 0], []
        overall = np.bincount(known[:, snp], minlength=3)
        for row in new[new[:, snp] >= 0]:
            alike = known[(known[:, predictors] == row[predictors]).all(1) & (row[predictors] >= 0).all(), snp]
            votes = np.bincount(alike, minlength=3)
            right.append(row[snp] == max(range(3), key=lambda call: (votes[call], overall[call])))
        shares.append(np.mean(right))
    return shares


@pytest.mark.parametrize("count", [0, 1, 2, 9])
def test_accuracy_and_fitness_equal_a_naive_vote(count):
    panel, holed, whole = np.random.default_rng(0).permutation(30) < count, blocks(30, missing=0.05), blocks(30)
    found = Window(as_calls(holed[:150])).accuracies(panel, as_calls(holed[150:]))
    np.testing.assert_allclose(found, naive_accuracy(holed[:150], holed[150:], panel))
    assert Window(as_calls(whole)).fitness(panel) == pytest.approx(np.mean(naive_accuracy(whole, whole, panel)))


@pytest.mark.parametrize("count", [1, 2, 4, 11])
def test_annealing_finds_the_best_of_all_panels(count):
    window = Window(as_calls(blocks(12, size=4, missing=0.05)))
    best = max(window.fitness(np.isin(range(12), snps)) for snps in itertools.combinations(range(12), count))
    found = window.annealed(np.arange(12) < count, (0.3, 0.01), 500, np.random.default_rng(0))
    assert (found.sum(), window.fitness(found)) == (count, pytest.approx(best))


def test_greedy_tags_equal_a_naive_search():
    r2, chosen = Window(as_calls(blocks())).r2, []
    for _ in range(15):
        chosen.append(
            max(set(range(60)) - set(chosen), key=lambda snp: (r2[[*chosen, snp]].max(0).sum().round(9), -snp))
        )
    assert greedy_tags(r2, 15).tolist() == chosen


def test_migs_is_normalised_mutual_information_and_leaves_the_snp_out():
    calls = blocks()
    found = migs(Window(as_calls(calls)), np.array([0, 1, 20]))
    for snp, (first, second) in ((5, (0, 1)), (30, (0, 1)), (0, (1, 20))):
        assert found[snp] == pytest.approx(
            normalized_mutual_info_score(3 * calls[:, first] + calls[:, second], calls[:, snp])
        )


def test_k_migs_recovers_blocks():
    labels = k_migs(Window(as_calls(blocks(30))), 6, np.random.default_rng(0))
    assert pd.Series(np.arange(30) // 10).groupby(labels).nunique().tolist() == [1] * 6


@given(st.lists(st.integers(1, 50), min_size=1, max_size=9), st.floats(0, 1))
def test_shares_add_up_and_fit(sizes, part):
    shares = share_out(round(part * sum(sizes)), np.array(sizes))
    assert shares.sum() == round(part * sum(sizes))
    assert ((shares >= 0) & (shares <= sizes)).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 13, 60])
def test_exactly_k_snps_come_back_whatever_the_threads_and_alleles(method, count, monkeypatch):
    monkeypatch.setattr(windows, "LARGEST", 25)
    calls, status = blocks(samples=60, missing=0.02), np.arange(60) % 2
    flipped = np.where((np.arange(60) % 3 == 0) & (calls >= 0), 2 - calls, calls)
    first, second = (
        interlocus.select(spread_out(each, status), count=count, method=method, threads=threads)
        for each, threads in ((calls, 1), (flipped, 2))
    )
    assert first.selected["snp"].nunique() == len(first.selected) == count
    assert first.record["windows"] == 3
    pd.testing.assert_frame_equal(first.selected, second.selected)


def test_the_default_tags_each_block_and_the_swarm_beats_chance():
    study = Study.from_arrays(blocks(200, 300))
    default, published, chance = (
        interlocus.select(study, count=20, **options) for options in ({}, {"as_published": True}, {"method": "random"})
    )
    assert (default.selected["snp"].str[3:].astype(int) // 10).nunique() == 20
    assert (
        default.record["accuracy"]
        >= published.record["accuracy"]
        > chance.record["accuracy"]
        > chance.record["baseline"]
    )


def test_independent_snps_are_not_predicted():
    record = interlocus.select(random_study(200, 100), count=40).record
    assert record["accuracy"] < record["baseline"] + 0.01


@pytest.mark.slow
def test_classifiers_find_a_signal_and_score_at_chance_without_one():
    calls = random_calls(np.random.default_rng(0), 150, 200, frequencies=(0.3, 0.5))
    real, noise = (
        interlocus.select(Study.from_arrays(calls, status), count=10, method="relieff", evaluate=True).classifiers
        for status in (calls[:, 0] > 0, np.arange(200) % 2)
    )
    assert real["accuracy"][:2].min() > 0.9
    assert noise["accuracy"].between(0.4, 0.6).all()


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (50, {"count": 0}, "`count` must be at least 1"),
        (50, {"count": 21}, "only 20 SNPs"),
        (50, {"count": 3, "clusters": 4}, "`clusters` must be from 1 to `count`"),
        (6, {"count": 2}, "too few to hold any out"),
        (30, {"count": 2, "evaluate": True}, "needs 20 cases"),
        (50, {"count": 3, "method": "greedy", "clusters": 2}, "does not apply"),
    ],
)
def test_impossible_settings_are_named(samples, options, cause):
    with pytest.raises(InputError, match=cause):
        interlocus.select(random_study(20, samples, frequencies=(0.4, 0.6)), **options)


def test_the_list_works_as_extract_here_and_in_plink(tmp_path, plink):
    write_bed(spread_out(blocks(), None), tmp_path / "study")
    assert (
        CliRunner().invoke(main, ["select", f"{tmp_path}/study", "--count", "7", "--out", str(tmp_path)]).exit_code == 0
    )
    plink(
        "--bfile", tmp_path / "study", "--extract", tmp_path / "selected.txt", "--make-bed", "--out", tmp_path / "few"
    )
    ours = interlocus.select(tmp_path / "study", extract=tmp_path / "selected.txt", count=7).selected["snp"]
    assert interlocus.read(tmp_path / "few").snps["snp"].tolist() == ours.tolist()


def test_run_thins_first_and_corrects_for_the_panel():
    record = interlocus.run(spread_out(blocks(), np.arange(200) % 2), select=6).record
    assert (record["tests"], record["qc"]["dropped_snps"]) == (15, {"not in the panel of --select": 54})
