import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from studies import random_study

import interlocus
from interlocus.cli import main

COLUMNS = (
    "snp1 snp2 chr1 chr2 pos1 pos2 allele1 allele2 order n mi g2_joint df_joint p_joint g2_interaction df_interaction "
    "p_interaction p_product p_additive p_conditional lod beta se odds_ratio ci_low ci_high test p p_adjusted "
    "p_bonferroni q q_interaction verdict flags causes main_effects found_by clump_size other_allele1 other_allele2 "
    "frequency1 frequency2"
)


def is_agouti_and_brown(row):
    return (
        (row["chr1"], row["chr2"]) == ("2", "4") and abs(row["pos1"] - 82.8e6) < 1e6 and abs(row["pos2"] - 49.1e6) < 1e6
    )


def test_the_command_writes_the_same_bytes_on_any_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("interlocus.models.refit._THREADED_SAMPLES", 0)
    made = interlocus.simulate(model="threshold", snps=600, maf=0.3, missing=0.01)
    made.write(tmp_path)
    for threads in "12":
        outcome = CliRunner().invoke(
            main, ["run", str(tmp_path / "study"), "--threads", threads, "--out", str(tmp_path / threads)]
        )
        assert all(name in outcome.stdout for name in made.truth["snps"])
    for name in ("sets.tsv", "snps.tsv", "edges.tsv"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()
    assert pd.read_csv(tmp_path / "1" / "sets.tsv", sep="\t").columns.tolist() == COLUMNS.split()
    record = json.loads((tmp_path / "1" / "run.json").read_text())
    assert (record["tests"], record["seed"], record["seconds"]["scan"] > 0) == (179_700, 1, True)


@pytest.mark.parametrize(("snps", "samples", "order"), [(2, 6, 2), (3, 20, 3), (60, 12, 2), (100, 500, 2)])
def test_nothing_associated_is_an_ordinary_result(snps, samples, order):
    result = interlocus.run(random_study(snps, samples, seed=1, frequencies=(0.3, 0.7)), order=order)
    assert set(result.sets["verdict"]) == {"none"}
    assert "No interaction was found" in result.summary
    assert np.isfinite(result.sets["log_p_adjusted"]).all()


def test_three_loci_come_first(shared):
    first = interlocus.run(shared / "gametes" / "three_locus.txt", order=3).sets.iloc[0]
    assert first[["snp1", "snp2", "snp3", "verdict"]].tolist() == ["M0P1", "M0P2", "M0P3", "interaction"]


def test_chocolate_mice_have_one_interaction(chocolate):
    sets = chocolate.sets
    assert is_agouti_and_brown(sets.iloc[0])
    assert sets["verdict"].tolist().count("interaction") == 1
