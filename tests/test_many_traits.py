"""Past a number of traits each gets a first pass, and only those with an interaction get a folder."""

import pickle

import numpy as np
import pandas as pd
import pytest
from studies import apart, random_calls

import interlocus
from interlocus import InputError
from interlocus.models import kinship
from interlocus.pipeline import many_traits
from interlocus.pipeline.plan import SharedSamples
from interlocus.results.across_traits import log_q_across_traits
from interlocus.stats.catalogue import TESTS

SHOWN = ["snp1", "snp2", "verdict", "log_p_adjusted", "log_p_conditional", "beta", "se"]


@pytest.fixture(scope="module", autouse=True)
def few_are_many():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(many_traits, "MANY_TRAITS", 5)
        patch.setattr(many_traits, "_BATCH", 3)
        yield


@pytest.fixture(scope="module")
def study():
    """Each marker is there twice. Two traits have one pair, two have two main effects, and two lack some samples."""
    rng = np.random.default_rng(0)
    calls, traits = random_calls(rng, 10, 300, frequencies=(0.3, 0.5)).repeat(2, 1), rng.normal(size=(300, 8))
    centred = calls - calls.mean(0)
    traits[:, [1, 6]] += 1.3 * centred[:, [2]] * centred[:, [14]]
    traits[:, [3, 0]] += centred[:, [8]] + centred[:, [18]]
    traits[:20, [3, 6]] = np.nan
    return apart(calls, pd.DataFrame(traits, columns=[*"abcdefgh"]), chromosomes=10)


@pytest.fixture(scope="module")
def whole(study):
    return interlocus.run(study, threads=1)


def test_the_top_tables_hold_every_trait_and_only_interactions_get_a_folder(whole, tmp_path):
    assert whole.traits["trait"].tolist() == whole.sets["trait"].unique().tolist() == [*"abcdefgh"]
    assert whole.locus_pairs[["snp1", "snp2", "traits"]].to_numpy().tolist() == [["snp2", "snp14", 2]]
    assert "the findings are 2 interactions in 2 traits" in " ".join(whole.summary.split())
    whole.write(tmp_path)
    assert list(interlocus.load(tmp_path).parts) == ["b", "g"]


def test_a_traits_p_values_are_those_that_it_has_alone(study, whole):
    for name in "dg":
        alone = interlocus.run(study.for_trait(name), threads=1).sets
        own = whole.sets.query("trait == @name").assign(verdict=lambda sets: sets["verdict_in_trait"])
        pd.testing.assert_frame_equal(own[SHOWN][:1].reset_index(drop=True), alone[SHOWN][:1], check_dtype=False)


@pytest.mark.slow
def test_processes_and_shards_give_the_same_tables(study, whole, tmp_path):
    interlocus.run(study, shard=(1, 2), threads=2).write(tmp_path / "1")
    with pytest.raises(InputError, match="absent: 2/2"):
        interlocus.run(study, shards=tmp_path)
    interlocus.run(study, shard=(2, 2), threads=1).write(tmp_path / "2")
    pd.testing.assert_frame_equal(interlocus.run(study, shards=tmp_path).sets, whole.sets)
    with pytest.raises(InputError, match="other inputs or settings"):
        interlocus.run(study, shards=tmp_path, alpha=0.01)


def test_a_test_that_is_sent_to_a_worker_is_the_one_declared_there():
    assert all(pickle.loads(pickle.dumps(test)) is test for test in TESTS)


def test_finished_batches_are_not_done_again(study, tmp_path, monkeypatch):
    options = {"shard": (1, 4), "threads": 1, "checkpoint": tmp_path / "saved"}
    interlocus.run(study, **options).write(tmp_path / "first")
    monkeypatch.setattr(many_traits._BatchWork, "__call__", lambda *_: 1 / 0)
    interlocus.run(study, **options).write(tmp_path / "again")
    first, again = (np.load(tmp_path / name / "traits.npz")["facts"] for name in ("first", "again"))
    assert first == again


def test_traits_with_the_same_samples_share_one_kinship(study, monkeypatch):
    sizes, pruned_snps = [], kinship.pruned_snps
    monkeypatch.setattr(kinship, "pruned_snps", lambda own, r2: sizes.append(own.n_samples) or pruned_snps(own, r2))
    interlocus.run(study, threads=1)
    assert sorted(sizes) == [280, 300]


@pytest.fixture(scope="module")
def heritable():
    """Three polygenic traits, with enough SNPs for a kinship. Two lack the same samples."""
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 80, 300, frequencies=(0.3, 0.5))
    traits = calls @ rng.normal(0, 0.2, (80, 3)) + rng.normal(size=(300, 3))
    traits[:20, 1:] = np.nan
    return apart(calls, pd.DataFrame(traits, columns=[*"abc"]))


def test_they_share_their_genotypes_and_no_kinship_is_sent_to_a_worker(heritable):
    shared = SharedSamples()
    empty = pickle.dumps(shared)
    (second, relatedness), (third, again) = (shared.for_trait(heritable, trait, 1) for trait in heritable.traits[1:])
    assert second.genotypes is third.genotypes and relatedness is again and third.trait.name == "c"
    assert relatedness.kinship.spectrum
    assert pickle.dumps(shared) == empty and "kinship" not in vars(pickle.loads(pickle.dumps(relatedness)))


@pytest.mark.parametrize("count", [1, 3])
def test_a_run_leaves_nothing_large_in_the_callers_study(heritable, count):
    study = pickle.loads(pickle.dumps(heritable.with_traits(heritable.traits[:count])))
    parts = (study, study.genotypes, *study.traits)
    before = [set(vars(part)) for part in parts]
    result = interlocus.run(study, threads=1)
    assert result.parts.get("a", result).record["refit"]["polygenic"]
    gained = [
        value for part, had in zip(parts, before, strict=True) for key, value in vars(part).items() if key not in had
    ]
    four_counts_of_each_snp = 4 * 8 * study.n_snps
    assert all(isinstance(value, np.ndarray) and value.nbytes <= four_counts_of_each_snp for value in gained)


def test_the_rate_across_traits_equals_a_plain_search():
    rng = np.random.default_rng(0)
    table, log_q = pd.DataFrame({"trait": rng.integers(30, size=200)}), pd.Series(-rng.exponential(3, 200))
    counts = pd.Series(rng.random(200) < 0.4)
    best = sorted(log_q[counts].groupby(table["trait"]).min())
    naive = [
        min(0, own + np.log(40), *(max(own, bar) + np.log(40 / count) for count, bar in enumerate(best, 1)))
        for own in log_q
    ]
    np.testing.assert_allclose(log_q_across_traits(table, log_q, counts, 40), naive)
