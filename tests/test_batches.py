"""Evidence that one batch of samples carries."""

import numpy as np
import pandas as pd
import pytest
from studies import draw_status, random_calls, spread_out

import interlocus
from interlocus.models.logistic import Logistic
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors
from interlocus.verdicts.checks.batches import odd_batches


def with_a_bad_plate(start=0):
    rng = np.random.default_rng(0)
    calls, bad = random_calls(rng, 30, 2000), (np.arange(2000) >= start) & (np.arange(2000) < start + 96)
    calls[:, [3, 17]] = np.maximum(rng.binomial(2, 0.1, (2000, 2)), bad[:, None])
    return rng, calls, bad | (rng.random(2000) < 0.5), bad


def in_odd_batches(study, pair):
    factors = Factors.of_calls(study.calls(pair))
    reduced = Logistic(Design.of(np.vstack([np.ones(study.n_samples), factors.lower_order()])), study.trait.values)
    batches = odd_batches(study, reduced.adding(factors.highest_order())[0].contributions(), study.status)
    return np.isin(np.arange(study.n_samples), np.concatenate([[], *(batch.samples for batch in batches)]))


def row_of_the_pair(study):
    return interlocus.run(study).sets.query("snp1 == 'snp3' and snp2 == 'snp17'").iloc[0]


@pytest.mark.parametrize("start", [0, 777, 1904])
def test_a_run_in_file_order_is_found_and_flagged(start):
    _, calls, status, bad = with_a_bad_plate(start)
    study = spread_out(calls, status)
    found = in_odd_batches(study, (3, 17))
    assert (found & bad).sum() > 0.8 * max(found.sum(), 96)
    row = row_of_the_pair(study)
    assert (row["verdict"], "batch" in row["flags"]) == ("suspect", True)


@pytest.mark.parametrize("spelling", [str, float])
def test_in_a_shuffled_file_a_category_of_a_covariate_is_a_batch(spelling):
    rng, calls, status, _ = with_a_bad_plate()
    order, plates = rng.permutation(2000), np.arange(2000) // 192  # the named batch also holds good samples
    covariates = pd.DataFrame({"plate": plates[order].astype(spelling)})
    row = row_of_the_pair(spread_out(calls[order], status[order], covariates=covariates))
    assert (row["verdict"], "batch" in row["flags"]) == ("suspect", True)


def test_a_true_pair_outlives_a_bad_plate():
    rng, calls, _, bad = with_a_bad_plate()
    status = bad | draw_status(rng, 4 * (calls[:, 3] - 0.2) * (calls[:, 17] - 0.2))
    assert row_of_the_pair(spread_out(calls, status))["verdict"] == "interaction"


@pytest.mark.parametrize("named", [False, True])
def test_a_pair_that_acts_in_one_group_alone_is_no_bad_plate(named):
    """The file is sorted by the group, or names it."""
    rng, group = np.random.default_rng(0), np.arange(2000) < 500
    calls = random_calls(rng, 30, 2000, frequencies=(0.4, 0.5))
    trait = 1.3 * group * (calls[:, 3] - 0.9) * (calls[:, 17] - 0.9) + rng.normal(size=2000)
    order = rng.permutation(2000) if named else np.arange(2000)
    study = spread_out(
        calls[order], trait[order], covariates=pd.DataFrame({"sex": group[order] * 1}) if named else None
    )
    assert row_of_the_pair(study)["verdict"] == "interaction"
