"""The effective number of tests, beside the family-wise error of whole scans of noise."""

import numpy as np
import pytest
from scipy import stats
from studies import random_study

import interlocus
from interlocus import Study
from interlocus.verdicts.effective_tests import effective_share

BOTH = ("interaction", "product")


def linked_calls(rng, samples, chromosomes, markers, copies):
    """Each of `copies` gametes turns between two founders at 2% of the markers."""
    turns = rng.random((copies, samples, chromosomes, markers)) < np.array([0.5] + [0.02] * (markers - 1))
    return (np.cumsum(turns, axis=3) % 2).sum(0).reshape(samples, -1)


def least_p(calls, chromosomes, traits):
    """For each trait, over the pairs on different chromosomes: of the product's score test, and the 4-df one."""
    counts, mixed = calls - calls.mean(0), (calls == 1) - (calls == 1).mean(0)
    mixed = mixed - counts * (mixed * counts).sum(0) / (counts**2).sum(0)
    terms = [each / each.std(0) for each in (counts, mixed) if each.std(0).min() > 1e-6]
    apart, least = chromosomes[:, None] < chromosomes, []
    for trait in traits:
        squares = [((first.T * trait) @ second)[apart] ** 2 / len(trait) for first in terms for second in terms]
        least.append(min(stats.chi2.sf(squares[0].max(), 1), stats.chi2.sf(sum(squares).max(), len(squares))))
    return np.array(least), apart.sum()


@pytest.mark.parametrize("copies", [1, 2])
def test_the_threshold_holds_alpha_and_is_far_from_bonferronis(copies):
    rng, chromosomes = np.random.default_rng(copies), np.repeat(np.arange(1, 6), 30)
    calls = linked_calls(rng, 1000, 5, 30, copies)
    least, pairs = least_p(calls.astype(np.float32), chromosomes, rng.standard_normal((600, 1000), np.float32))
    share = effective_share(Study.from_arrays(calls, chromosomes=chromosomes), BOTH, 0.1 / (2 * pairs))
    assert share < 0.25
    assert 0.05 < (least < 0.1 / (2 * pairs * share)).mean() < 0.125  # 0.1 is known to 0.012 from 600 traits


def test_independent_snps_count_whole_and_copies_once():
    study = random_study(40, 500, frequencies=(0.3, 0.5))
    assert effective_share(study, BOTH, 1e-6) == 1
    assert effective_share(study.take(snps=np.repeat(np.arange(40), 5)), BOTH, 1e-6) == pytest.approx(1 / 25, rel=0.01)


def test_p_adjusted_is_never_above_bonferronis():
    made = interlocus.simulate(model="pure", snps=30)
    study = made.study.take(snps=np.repeat(np.arange(30), 3))
    study = Study.from_arrays(study.calls().T, study.status, chromosomes=study.snps["chr"], positions=study.snps["pos"])
    effective, plain = (interlocus.run(study, correction=name).sets for name in ("effective", "bonferroni"))
    assert (effective["log_p_adjusted"] <= effective["log_p_bonferroni"]).all()
    assert effective["log_p_adjusted"][0] == pytest.approx(plain["log_p_adjusted"][0] - np.log(9), abs=0.05)
    assert effective["log_p_bonferroni"][0] == plain["log_p_adjusted"][0] == plain["log_p_bonferroni"][0]
