import dataclasses

import follow_up
import numpy as np
import pandas as pd
import pytest
from studies import draw_status, linked_calls, on_chromosomes, random_calls, random_study, spread_out

import interlocus
from interlocus.verdicts.matching import with_other_alleles

STATISTICS = ["n", "mi", "g2_joint", "g2_interaction", "log_p_interaction", "log_p_conditional", "odds_ratio", "ci_low"]


def cohort(seed, *, sign=1, alleles="AG", swapped=()):
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, 30, 1500, frequencies=(0.3, 0.5))
    status = draw_status(rng, sign * (calls[:, 4] - 0.8) * (calls[:, 20] - 0.8))
    flipped = np.isin(np.arange(30), swapped)
    study = spread_out(np.where(flipped, 2 - calls, calls), status)
    snps = study.snps.assign(allele=np.where(flipped, *alleles[::-1]), other_allele=np.where(flipped, *alleles))
    return dataclasses.replace(study, snps=snps)


@pytest.fixture(scope="module")
def discovery(tmp_path_factory):
    result, folder = interlocus.run(cohort(0)), tmp_path_factory.mktemp("discovery")
    result.write(folder)
    return result.sets, folder / "sets.tsv"


def assert_same_statistics(first, second):
    both = first.merge(second, on=["snp1", "snp2"])
    assert len(both) == len(first)
    for name in STATISTICS:
        np.testing.assert_allclose(both[f"{name}_x"], both[f"{name}_y"], rtol=1e-4, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("alleles", ["AG", "TC", "ag"])
def test_swapped_alleles_and_the_other_strand_give_the_same_statistics(discovery, alleles):
    sets, path = discovery
    again = interlocus.test_sets(cohort(0, alleles=alleles, swapped=range(0, 30, 4)), sets=path).sets
    assert_same_statistics(sets.query("verdict != 'none'"), again)
    assert set(again.query("order == 2")["direction"]) == {"same"}


@pytest.mark.parametrize(("sign", "direction"), [(1, "same"), (-1, "opposite")])
def test_the_direction_is_compared(discovery, sign, direction):
    result = interlocus.test_sets(cohort(1, sign=sign, swapped=[4]), sets=discovery[1])
    assert result.sets.loc[0, ["snp1", "verdict", "direction"]].tolist() == ["snp4", "interaction", direction]
    assert f"{direction} direction" in result.summary


def test_alleles_that_cannot_be_aligned_give_no_direction(discovery):
    result = interlocus.test_sets(cohort(1, alleles="ID"), sets=discovery[1])
    assert set(result.sets["direction"]) == {"unknown"}
    assert "snp4" in result.record["unaligned_snps"]


def test_absent_snps_are_listed_and_only_listed_sets_are_counted(tmp_path):
    (tmp_path / "sets").write_text("snp20 snp4\nsnp4 snp20\nsnp7 rs999\nsnp9\n")
    result = interlocus.test_sets(cohort(1), sets=tmp_path / "sets", adjust="covariates")
    assert (result.record["tests"], result.record["absent_snps"], len(result.sets)) == (3, ["rs999"], 2)
    assert "rs999" in result.summary
    alone = interlocus.test_sets(cohort(1), sets=[["snp4", "snp20"]], adjust="covariates").sets.iloc[0]
    assert result.sets["log_p_adjusted"][0] == pytest.approx(alone["log_p_adjusted"] + np.log(2))  # the pairs
    assert 2 < alone["p_adjusted"] / alone["p_product"] < 3  # two tests, and the refit's allowance for small cells


def test_no_testable_set_is_an_error():
    with pytest.raises(interlocus.InputError, match=r"were dropped: rs1 \(not in the genotypes\), rs2"):
        interlocus.test_sets(cohort(1), sets=[["rs1", "rs2"]])


@pytest.mark.slow
def test_hapmap_gives_its_main_effect_and_repeats_with_swapped_alleles(shared, plink, tmp_path):
    prefix = shared / "hapmap_chr10" / "for_exercise"
    result = interlocus.run(prefix)
    assert result.sets.query("verdict != 'none'")[["snp1", "verdict"]].to_numpy().tolist() == [
        ["rs870041", "main-effect"]
    ]
    result.write(tmp_path / "run")
    plink("--bfile", prefix, "--a1-allele", f"{prefix}.bim", 6, 2, "--make-bed", "--out", tmp_path / "swapped")
    every_row = result.sets.drop(columns="verdict")
    every_row.to_csv(tmp_path / "run" / "all.tsv", sep="\t", index=False)
    again = interlocus.test_sets(tmp_path / "swapped", sets=tmp_path / "run" / "all.tsv")
    assert len(again.record["flipped_snps"]) == pd.concat([result.sets["snp1"], result.sets["snp2"]]).nunique()
    assert_same_statistics(result.sets, again.sets)


def test_only_findings_are_tested_unless_there_are_none(discovery, tmp_path):
    sets, path = discovery
    result = interlocus.test_sets(cohort(1), sets=path)
    assert result.record["tests"] == len(result.sets) == (sets["verdict"] != "none").sum() < len(sets)
    sets.query("verdict == 'none'")[:3].to_csv(tmp_path / "sets", index=False)
    assert "holds no finding" in interlocus.test_sets(cohort(1), sets=tmp_path / "sets").summary


def with_snps(study, **columns):
    return dataclasses.replace(study, snps=study.snps.assign(**columns))


def test_a_name_that_lies_elsewhere_is_refused_but_another_build_is_not(discovery):
    study, path = cohort(1), discovery[1]
    is_lead = study.snps["snp"] == "snp4"
    for moved in ({"chr": np.where(is_lead, "2", "1")}, {"pos": study.snps["pos"] + 5000 * is_lead}):
        with pytest.raises(interlocus.InputError, match="lie elsewhere in this cohort: snp4"):
            interlocus.test_sets(with_snps(study, **moved), sets=path)
    lifted = interlocus.test_sets(with_snps(study, pos=study.snps["pos"] + 900_000), sets=path)
    assert lifted.sets["direction"][0] == "same" and "different genome builds" in lifted.summary
    exchanged = interlocus.test_sets(with_snps(study, snp=study.snps["snp"].to_numpy()[::-1]), sets=path)
    assert exchanged.sets.loc[0, ["listed1", "snp1", "verdict"]].tolist() == ["snp4", "snp25", "interaction"]


def test_a_place_matches_only_with_its_alleles(discovery):
    renamed = with_snps(cohort(1), snp=[f"rs{k}" for k in range(30)])
    assert interlocus.test_sets(renamed, sets=[["chr1:100000000", "1:420000000:C:T"]]).sets["snp2"][0] == "rs20"
    with pytest.raises(interlocus.InputError, match="absent or were dropped: snp4"):
        interlocus.test_sets(with_snps(renamed, other_allele="C"), sets=discovery[1])


def linked_cohort(seed, frequency, run):
    """snp5, which is A/T, interacts with snp25."""
    rng = np.random.default_rng(seed)
    calls = linked_calls(rng, 40, 1200, run=run, frequency=frequency)
    scores = (calls - calls.mean(0)) / calls.std(0)
    study = on_chromosomes(calls, 0.4 * scores[:, 5] * scores[:, 25] + rng.normal(size=1200))
    return with_snps(study, allele="A", other_allele=np.where(np.arange(40) == 5, "T", "G"))


def on_other_strand(study, snps):
    table, names = study.snps.copy(), ["allele", "other_allele"]
    table.loc[snps, names] = table.loc[snps, names].replace(dict(zip("ACGT", "TGCA", strict=True)))
    return dataclasses.replace(study, snps=table)


@pytest.mark.parametrize(
    ("frequency", "run", "flipped", "direction"),
    [
        (0.25, 1, [5], "same"),  # by frequency
        (0.5, 20, [5], "same"),  # by LD
        (0.5, 1, range(40), "same"),  # by the strand of the others
        (0.5, 1, [], "same"),
        (0.5, 1, range(1, 40, 2), "unknown"),
    ],
)
def test_the_strand_of_an_ambiguous_snp(tmp_path, frequency, run, flipped, direction):
    interlocus.detect(linked_cohort(0, frequency, run), method="epi-gtbn").write(tmp_path)
    second = on_other_strand(linked_cohort(1, frequency, run), list(flipped))
    result = interlocus.test_sets(second, sets=tmp_path / "sets.tsv")
    assert result.sets.loc[0, ["snp1", "direction"]].tolist() == ["snp5", direction]
    assert ("direction is unknown for snp5" in result.summary) == (direction == "unknown")


def test_frequency_tells_no_strand_between_ancestries(tmp_path):
    interlocus.scan(linked_cohort(0, 0.25, 1), top=1).write(tmp_path)
    second = on_other_strand(linked_cohort(1, np.tile([0.25, 0.75], 20), 1), list(range(0, 40, 3)))
    assert interlocus.test_sets(second, sets=tmp_path / "sets.tsv").sets["direction"][0] == "unknown"


@pytest.mark.parametrize("proxies_count_the_other_allele", [False, True])
def test_a_pair_replicates_renamed_on_the_other_strand_and_without_a_lead(tmp_path, proxies_count_the_other_allele):
    first, second = (linked_cohort(seed, 0.5, 20) for seed in (0, 1))
    if proxies_count_the_other_allele:
        first = with_other_alleles(first, [24, 26])
    interlocus.run(first).write(tmp_path)
    result = interlocus.test_sets(follow_up.disguised(second, "snp25"), sets=tmp_path / "sets.tsv")
    row = result.sets.iloc[0]
    assert row[["snp1", "listed2", "verdict", "direction"]].tolist() == ["1:6000", "snp25", "interaction", "same"]
    assert row["snp2"] in ("2:5000", "2:7000") and 0.8 < row["proxy_r2_2"] < 0.95
    assert "a proxy for snp25" in result.summary and not result.record["same_samples"]


def test_each_trait_is_replicated_from_its_own_folder(tmp_path):
    first, second = (linked_cohort(seed, 0.5, 20) for seed in (0, 1))
    noise = dataclasses.replace(first.trait, name="noise", values=np.random.default_rng(0).normal(size=1200))
    interlocus.run(first.with_traits([first.trait, noise])).write(tmp_path)
    second = follow_up.disguised(second.with_traits([second.trait, noise]), "snp25")
    (result := interlocus.test_sets(second, sets=tmp_path / "sets.tsv")).write(tmp_path / "again")
    assert result.parts["trait"].sets["direction"][0] == "same"
    assert result.parts["noise"].sets.empty


def merged(study, folder):
    for k in (1, 2):
        interlocus.scan(study, shard=(k, 2), top=5).write(folder / str(k))
    return interlocus.merge([folder / "1", folder / "2"])


SEARCHES = {
    "merge": merged,
    "scan --with": lambda study, _: interlocus.scan(study, with_=["snp3"], top=5),
    "run --prior": lambda study, _: interlocus.run(
        study, prior=pd.DataFrame({"source": ["snp1"], "target": ["snp2"], "probability": [0.5]})
    ),
}


@pytest.mark.parametrize("search", SEARCHES)
def test_shared_samples_are_noticed_and_no_id_is_stored(tmp_path, search):
    study = random_study(100, 2000, frequencies=(0.2, 0.8))
    study.samples["iid"] = [f"patient{k}" for k in range(2000)]
    SEARCHES[search](study.take(samples=np.arange(1000)), tmp_path).write(tmp_path / "found")
    assert not any(b"patient" in path.read_bytes() for path in tmp_path.rglob("*.*"))

    def shared(second):
        result = interlocus.test_sets(second, sets=tmp_path / "found" / "sets.tsv", adjust="covariates")
        assert ("no replication" in result.summary) == result.record["same_samples"]
        return result.record["shared_samples"]

    same, part, other = (study.take(samples=np.arange(start, start + 1000)) for start in (0, 700, 1000))
    assert shared(same) == pytest.approx(1000, rel=0.01)
    assert shared(dataclasses.replace(same, samples=other.samples)) == pytest.approx(1000, rel=0.01)
    assert shared(with_snps(part, snp=[f"rs{k}" for k in range(100)])) == pytest.approx(300, abs=100)
    assert shared(other) == shared(dataclasses.replace(other, samples=same.samples)) == 0


def test_sibs_in_two_cohorts_are_not_shared_samples(tmp_path):
    rng = np.random.default_rng(0)
    parents = rng.random((2, 2, 600, 400)) < 0.4
    first, second = (
        spread_out(np.where(rng.random((2, 600, 400)) < 0.5, *parents).sum(0), rng.random(600) < 0.5) for _ in "12"
    )
    renamed = dataclasses.replace(second, samples="sib" + second.samples[["fid", "iid"]])
    interlocus.scan(first, top=1).write(tmp_path)
    assert not interlocus.test_sets(renamed, sets=tmp_path / "sets.tsv", adjust="covariates").record["same_samples"]


def test_a_small_cohort_stores_no_sums():
    assert set(interlocus.scan(random_study(20, 99), top=1).fingerprint["sums"]) == {""}
