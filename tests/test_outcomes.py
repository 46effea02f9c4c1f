"""A replication corrects each kind of finding for its own kind, and says what became of each interaction."""

import itertools

import numpy as np
import pandas as pd
import pytest
from consortium import LISTED, PAIR, population, with_snps
from studies import apart
from test_hubs import polygenic

import interlocus
from interlocus.verdicts import listed
from interlocus.verdicts.matching import with_other_alleles


@pytest.fixture(scope="module", params=["measured", "disease"])
def first(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    interlocus.run(population(request.param, seed=2), max_order=2).write(folder)
    return request.param, folder / "sets.tsv"


@pytest.mark.parametrize(
    ("samples", "effect", "outcome"),
    [(4000, 1, "replicated"), (6000, 0, "not replicated"), (6000, -1, "not replicated"), (300, 0, "too little power")],
)
def test_each_interaction_has_its_outcome(first, samples, effect, outcome):
    kind, path = first
    result = interlocus.test_sets(population(kind, samples, seed=1, effect=effect), sets=path)
    assert result.sets.dropna(subset="outcome")[["snp1", "snp2", "outcome"]].to_numpy().tolist() == [[*PAIR, outcome]]
    assert "1 of 1 listed interaction" in result.summary and "No interaction" not in result.summary
    assert result.pairs[["snp1", "snp2"]].to_numpy().tolist() == [PAIR]


def test_an_interaction_is_corrected_only_for_the_listed_interactions(first):
    kind, path = first
    result = interlocus.test_sets(population(kind, 2500, seed=1), sets=path)
    sets, kinds = result.sets, result.record["kinds"]
    assert kinds["interaction"] == 1 and kinds["main-effect"] > 3
    factors = np.exp(sets["log_p_adjusted"] - sets["log_p"])
    assert factors[sets["outcome"].notna()].tolist() == pytest.approx([2])
    assert factors[sets["verdict"] == "main-effect"].to_numpy() == pytest.approx(kinds["main-effect"])


def test_the_first_cohorts_own_samples_replicate_nothing(first):
    kind, path = first
    assert "outcome" not in interlocus.test_sets(population(kind, seed=2), sets=path).sets


def test_suspects_are_left_out_unless_they_alone_are_listed(tmp_path):
    rows = pd.DataFrame(
        {"snp1": ["snp8", "snp0", "snp1"], "snp2": "snp40", "verdict": ["interaction", "suspect", "none"]}
    )
    for start, tested in ((0, "snp8"), (1, "snp0"), (2, "snp1")):
        rows[start:].to_csv(tmp_path / "sets.tsv", index=False)
        result = interlocus.test_sets(population("measured", 600), sets=tmp_path / "sets.tsv")
        assert result.sets["snp1"].tolist() == [tested]
        assert ("1 listed suspect" in result.summary) == (start == 0)


def test_a_hub_replicates_with_its_allele_flipped(tmp_path):
    def cohort(seed, *, is_flipped):
        _, calls, background = polygenic()
        rng = np.random.default_rng(seed)
        calls[:, 2] = rng.binomial(2, 0.4, 3000)
        trait = background * (1 + 0.25 * (calls[:, 2] - 0.8)) + rng.normal(size=3000)
        study = with_snps(apart(calls, trait), allele="A", other_allele="G")
        return with_other_alleles(study, [2] * is_flipped)

    interlocus.run(cohort(0, is_flipped=False), max_order=2).hubs.to_csv(tmp_path / "hubs.tsv", sep="\t", index=False)
    result = interlocus.test_sets(cohort(1, is_flipped=True), sets=tmp_path / "hubs.tsv")
    assert result.hubs[["snp", "direction", "outcome"]].to_numpy().tolist() == [["snp2", "same", "replicated"]]
    assert result.hubs["p_adjusted"][0] == pytest.approx(result.hubs["p"][0])
    assert "1 of 1 listed hub replicated" in result.summary
    result.write(tmp_path / "again")


@pytest.mark.parametrize("kind", ["measured", "disease"])
@pytest.mark.slow
def test_a_long_list_gets_the_verdicts_that_refits_of_every_pair_give(kind, monkeypatch):
    study, sets = population(kind), list(itertools.combinations(LISTED[2:], 2))
    monkeypatch.setattr(listed, "_AFFORDED_SAMPLES", 0)
    quick = interlocus.test_sets(study, sets=sets).sets
    monkeypatch.setattr(listed, "_LEAST_AFFORDED", len(sets))
    both = quick.merge(interlocus.test_sets(study, sets=sets).sets, on=["snp1", "snp2"], suffixes=("", "_refit"))
    assert (both["beta"] != both["beta_refit"]).sum() > 40 and (both["verdict"] == "joint").sum() > 10
    is_clear = (both["log_p_adjusted_refit"] - np.log(0.05)).abs() > 1.5
    assert (both["verdict"] == both["verdict_refit"])[is_clear].all()
    np.testing.assert_allclose(both["log_p_adjusted"], both["log_p_adjusted_refit"], rtol=0.15, atol=1.5)
