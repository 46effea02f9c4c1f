"""What a set's own genotypes tell of ancestry, where a small panel leaves it in doubt."""

import numpy as np
from calibration.genomes import populations
from scipy import special, stats
from studies import apart

import interlocus
from interlocus.models import refit
from interlocus.models.ancestry import memberships_given


def test_memberships_are_those_that_the_true_frequencies_give():
    rng, frequencies = np.random.default_rng(0), np.array([[0.1, 0.6], [0.5, 0.2]])  # [population, snp]
    chance = special.expit(rng.normal(0, 3, 20_000))
    calls = rng.binomial(2, frequencies[(rng.random(len(chance)) < chance).astype(int)])
    before = np.array([1 - chance, chance])
    joint = before * stats.binom.pmf(calls, 2, frequencies[:, None]).prod(2)
    assert np.abs(memberships_given(before, calls.T) - joint / joint.sum(0)).mean() < 0.005


def test_markers_of_ancestry_do_not_interact_but_a_true_pair_does(monkeypatch):
    rng = np.random.default_rng(3)
    second = rng.random(3000) < 0.2
    calls = populations(rng, second.astype(int), 40, 0.2)
    pair = rng.binomial(2, 0.5, (3000, 2))
    trait = 3 * second + 0.4 * (pair - 1).prod(1) + rng.normal(size=3000)
    study = apart(np.column_stack([pair[:, 0], calls, pair[:, 1]]), trait, chromosomes=22)

    def interactions():
        return interlocus.run(study).sets.query("verdict == 'interaction'")["snp1"].tolist()

    assert interactions() == ["snp0"]
    monkeypatch.setattr(refit, "_SMALL_PANEL", 0)
    assert len(interactions()) > 1
