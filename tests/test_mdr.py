"""MDR, against a twin that tries every set in every fold."""

import contextlib

import naive
import numpy as np
import pytest
from studies import draw_status, random_calls, random_study, spread_out

from interlocus.errors import InputError
from interlocus.progress import showing
from interlocus.search.mdr import FOLDS, cross_validate, draw_folds, mdr, sequential_p


def naive_model(calls, status, size, folds):
    sets, winners, predicted = naive.all_sets(calls.shape[1], size), [], np.full(len(status), -1)
    for fold in range(FOLDS):
        tables = naive.tables(calls[folds != fold], status[folds != fold], sets)
        best = np.argmax(naive.score("mdr", tables).round(11))
        winners.append(tuple(sets[best].tolist()))
        controls, cases = tables[best]
        for sample in np.flatnonzero((folds == fold) & (calls[:, sets[best]] >= 0).all(1)):
            cell = np.ravel_multi_index(calls[sample, sets[best]], (3,) * size)
            predicted[sample] = cases[cell] / cases.sum() > controls[cell] / controls.sum()
    snps = max(sorted(winners), key=winners.count)
    accuracy = np.mean([np.mean(predicted[(status == k) & (predicted >= 0)] == k) for k in (0, 1)])
    return snps, winners.count(snps), pytest.approx(accuracy)


@pytest.mark.parametrize(("samples", "missing", "case_share"), [(333, 0, 0.5), (500, 0.05, 0.15), (40, 0.02, 0.5)])
def test_cross_validation_equals_its_twin(samples, missing, case_share):
    rng = np.random.default_rng(samples)
    calls = random_calls(rng, 13, samples, missing=missing)
    status = (rng.permutation(samples) < case_share * samples).astype(int)
    folds = draw_folds(status, rng)
    expected = [naive_model(calls, status, size, folds) for size in (1, 2, 3)]
    assert cross_validate(spread_out(calls, status), 3, folds) == expected


def test_folds_share_out_cases_and_controls_evenly():
    status = (np.arange(207) < 33).astype(int)
    folds = draw_folds(status, np.random.default_rng(0))
    for group in (folds, folds[status == 0], folds[status == 1]):
        assert np.ptp(np.bincount(group, minlength=FOLDS)) == 1
    assert (folds != draw_folds(status, np.random.default_rng(1))).any()


@pytest.mark.parametrize("snps", [(2, 7), (1, 4, 6)])
def test_a_pure_set_wins_every_fold_with_the_accuracy_of_its_model(snps):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 10, 2000, frequencies=(0.5, 0.5))
    study = spread_out(calls, draw_status(rng, np.log(3) * (-1.0) ** calls[:, snps].sum(1)))
    found = mdr(study, len(snps), rng, alpha=0.25)
    assert found.models[0] == (snps, FOLDS, pytest.approx(0.75, abs=0.03))
    assert (found.p_values[0], found.permutations) == (1 / 20, 19)


@pytest.mark.slow
def test_without_an_effect_accuracy_is_a_half_and_permuting_stops_early():
    runs = [mdr(random_study(8, 200, seed=seed), 2, np.random.default_rng(seed), alpha=0.1) for seed in range(12)]
    assert np.mean([model.accuracy for run in runs for model in run.models]) == pytest.approx(0.5, abs=0.04)
    assert 0.25 < np.mean([run.p_values[0] for run in runs]) < 0.8
    assert all(run.permutations < 49 for run in runs if run.p_values[0] > 0.21)


def test_stopping_early_does_not_depend_on_the_threads():
    one, two = (mdr(random_study(8, 200), 2, np.random.default_rng(0), threads=threads) for threads in (1, 2))
    assert one == two
    assert one.permutations < 99


def test_the_sequential_p_is_valid():
    draws = np.random.default_rng(0).random((4000, 100)).tolist()
    p = np.array([sequential_p(first, rest) for first, *rest in draws])
    for level in (0.01, 0.05, 0.1, 0.2, 0.5):
        assert (p <= level).mean() == pytest.approx(level, abs=3 * np.sqrt(level / 4000))


def test_progress_counts_each_search():
    steps = []

    @contextlib.contextmanager
    def display(_description, _total):
        yield steps.append

    with showing(display):
        found = mdr(random_study(5, 100), 2, np.random.default_rng(0))
    assert sum(steps) == found.permutations + 1


@pytest.mark.parametrize(
    ("snps", "samples", "order", "alpha", "message"),
    [
        (900, 40, 3, 0.05, "121,095,300 triples up to 1,000 times.*`extract`"),
        (5, 18, 2, 0.05, "cases number 9"),
        (5, 40, 2, 1e-8, "`alpha` of at least 0.0005"),
    ],
)
def test_what_is_out_of_reach_is_refused(snps, samples, order, alpha, message):
    with pytest.raises(InputError, match=message):
        mdr(random_study(snps, samples), order, np.random.default_rng(0), alpha=alpha)
