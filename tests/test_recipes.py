"""The recipe of the guides, on files that R saves as their publishers did."""

import shutil
import subprocess

import guides
import numpy as np
import pandas as pd
import pytest

import interlocus


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guides.PUBLISHED.mkdir()


def run_r(program):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    subprocess.run(["Rscript", "-e", program], check=True, capture_output=True)


def test_a_cross_is_written_as_rqtl_writes_it(tmp_path):
    run_r("""library(qtl); set.seed(1)
        trout <- sim.cross(sim.map(c(50, 80), 8, include.x = FALSE), n.ind = 60, type = "bc", missing.prob = 0.1)
        class(trout)[1] <- "dh"; attr(trout, "alleles") <- c("C", "O")
        save(trout, file = "published/trout.RData"); write.cross(trout, "csv", "by_r")""")
    guides.trout(tmp_path)
    ours, theirs = (interlocus.read(path) for path in ("crosses/trout.csv", "by_r.csv"))
    assert np.array_equal(ours.genotypes.calls(), theirs.genotypes.calls())
    pd.testing.assert_frame_equal(ours.snps, theirs.snps)
    assert ours.trait.values == pytest.approx(theirs.trait.values)


def test_the_mice_count_the_allele_in_each_markers_name(tmp_path):
    run_r("""mice.X <- matrix(c(0, 1, 2, 2, 2, 1), 3, dimnames = list(c("a", "b", "c"), c("rs1_G", "CEL-4_7_A")))
        mice.map <- data.frame(chr = c("1", "4"), snp_id = colnames(mice.X), mbp = c(0, 4.5), alleles = "A;G")
        mice.pheno <- data.frame(SUBJECT.NAME = rownames(mice.X), GENDER = c("M", "F", "F"),
            CoatColour = c("black", "chocolate", "black"), stringsAsFactors = TRUE)
        save(mice.X, mice.map, mice.pheno, file = "published/mice.RData")""")
    guides.mice(tmp_path)
    study = interlocus.read("mice/mice.bed", pheno="mice/coat.pheno", pheno_name="chocolate")
    assert study.genotypes.calls().tolist() == [[0, 1, 2], [2, 2, 1]]
    assert study.status.tolist() == [0, 1, 0]
    assert (tmp_path / "mice/mice.bim").read_text() == "1\trs1\t0.0\t1\tG\tA\n4\tCEL-4_7\t4.5\t4500001\tA\tG\n"


def test_a_failed_download_says_what_to_do_and_leaves_no_copy(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError("no network")

    monkeypatch.setattr(guides.urllib.request, "urlretrieve", refuse)
    with pytest.raises(SystemExit, match=r"no network\. Save it as published/mice\.RData"):
        guides.mice(tmp_path)
    assert not (guides.PUBLISHED / "mice.RData").exists()
