"""The screen on the informative samples, beside the scan that counts everyone."""

import dataclasses
import math

import numpy as np
import pytest
from click.testing import CliRunner
from studies import apart, draw_status, linked_calls, random_study

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.io.genotypes.plink import write_bed
from interlocus.search.scan import exhaustive, informative
from interlocus.search.scan.informative import choose_screen

SNPS, SAMPLES = 120, 12_000
PLANTED = {frozenset({"snp5", "snp70"}), frozenset({"snp30", "snp110"})}


@pytest.fixture(autouse=True)
def _small_studies_are_screened(monkeypatch):
    monkeypatch.setattr(informative, "_LEAST_WORK", 0)


def cohort(kind):
    rng = np.random.default_rng(4)
    calls = linked_calls(rng, SNPS, SAMPLES, run=6, frequency=0.35)
    centred = calls - 0.7
    signal = centred[:, 5] * centred[:, 70] - centred[:, 30] * centred[:, 110]
    if kind == "disease":
        trait = draw_status(rng, -3.2 + 0.8 * signal + 0.3 * centred[:, 50])
    else:
        trait = 0.14 * signal + 0.2 * centred[:, 50] + rng.normal(size=SAMPLES)
    return apart(np.where(rng.random(calls.shape) < 0.005, -1, calls), trait)


def interactions(result):
    return result.sets.query("verdict == 'interaction'").drop(columns=["found_by", "clump_size"])


@pytest.mark.parametrize("kind", ["disease", "measured"])
def test_a_screened_run_has_the_findings_of_an_exact_one_with_any_threads(kind):
    study = cohort(kind)
    exact = interlocus.run(study, screen="all", max_order=2)
    one, two = (interlocus.run(study, threads=threads, max_order=2) for threads in (1, 2))
    assert "screened_samples" not in exact.record
    assert 0.1 * SAMPLES <= one.record["screened_samples"] <= 0.5 * SAMPLES
    assert set(map(frozenset, interactions(one)[["snp1", "snp2"]].to_numpy())) == PLANTED
    assert interactions(one).equals(interactions(exact))
    assert one.sets.equals(two.sets)


@pytest.mark.parametrize("kind", ["disease", "measured"])
@pytest.mark.slow
def test_screened_shards_give_the_bytes_of_one_screened_run(kind, tmp_path):
    study = cohort(kind)
    for shard in (1, 2):
        interlocus.scan(study, shard=(shard, 2), screen="auto").write(tmp_path / str(shard))
    interlocus.merge([tmp_path / "1", tmp_path / "2"]).write(tmp_path / "pairs")
    later, whole = interlocus.run(study, scan=tmp_path / "pairs", max_order=2), interlocus.run(study, max_order=2)
    assert later.record["screened_samples"] == whole.record["screened_samples"]
    assert later.sets.equals(whole.sets)

    interlocus.scan(study, shard=(2, 2)).write(tmp_path / "exact")
    with pytest.raises(InputError, match="exact"):
        interlocus.merge([tmp_path / "1", tmp_path / "exact"])
    with pytest.raises(InputError, match="screen"):
        interlocus.run(study, scan=tmp_path / "pairs", screen="all")


def test_an_interrupted_screen_goes_on_to_the_same_bytes(tmp_path, monkeypatch):
    study = random_study(1400, 10_000, case_share=0.03)
    write_bed(dataclasses.replace(study, snps=study.snps.assign(pos=study.snps["pos"] // 1000)), tmp_path / "s")
    ranges, scan_range = [], exhaustive.scan_range

    def interrupted(*arguments):
        ranges.append(arguments[1])
        if len(ranges) == 3:
            raise KeyboardInterrupt
        scan_range(*arguments)

    def shard(out):
        return CliRunner().invoke(main, f"scan {tmp_path / 's'} --shard 1/1 --screen auto --threads 1 --out {out}")

    monkeypatch.setattr(exhaustive, "scan_range", interrupted)
    assert shard(tmp_path / "a").exit_code == 1
    assert "Resuming" in shard(tmp_path / "a").stderr
    shard(tmp_path / "b")
    assert (tmp_path / "a/sets.tsv").read_bytes() == (tmp_path / "b/sets.tsv").read_bytes()


def test_only_a_shard_for_a_run_may_be_screened():
    with pytest.raises(InputError, match="screen"):
        interlocus.scan(random_study(10, 100), screen="auto")


def test_the_screen_keeps_the_rarer_status_and_is_not_used_where_it_would_gain_little():
    pairs = math.comb(100_000, 2)
    for share in (0.03, 0.97):
        study = random_study(3, 20_000, case_share=share)
        screened = choose_screen(study, pairs, 0.05).of(study)
        assert min(screened.n_cases, screened.n_controls) == 600
    assert choose_screen(random_study(3, 20_000, case_share=0.3), pairs, 0.05) is None
    assert choose_screen(random_study(3, 5000, case_share=0.03), pairs, 0.05) is None
