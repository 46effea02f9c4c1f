"""Only `samples.tsv` and the terminal name a sample, so that a result can be sent to another group."""

import contextlib
import dataclasses
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from studies import random_calls

import interlocus
from interlocus import Study
from interlocus.cli import main
from interlocus.io.genotypes.plink import write_bed
from interlocus.pipeline import traits as several_traits

MARK = "Zq"  # every ID begins so
SIZE, SNPS, SNPS_ON_X = 200, 130, 30
REMOVED, NO_TRAIT, NO_COVARIATE, POORLY_CALLED, TWIN, COPY, WRONG_SEX, NO_WEIGHT = range(0, 16, 2)
DATA = "study --pheno traits.tsv --covar covariates.tsv --remove removed.txt --remove others.txt"
HEIGHT = f"{DATA} --pheno-name height"


def iid(sample):
    return f"{MARK}iid{sample:03}"


def fid(sample):
    return f"{MARK}fid{sample:03}"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A study with a sample for each way of being dropped or doubted, and files that name samples it lacks."""
    folder, rng = tmp_path_factory.mktemp("named"), np.random.default_rng(0)
    calls, is_male = random_calls(rng, SNPS, SIZE, frequencies=(0.3, 0.5)), np.arange(SIZE) % 2 == 1
    calls[is_male, -SNPS_ON_X:] = 2 * rng.binomial(1, 0.4, (is_male.sum(), SNPS_ON_X))
    calls[POORLY_CALLED, ::2], calls[COPY] = -1, calls[TWIN]
    is_male[WRONG_SEX] = True
    chromosomes = [*(1 + np.arange(SNPS - SNPS_ON_X) // 5), *["X"] * SNPS_ON_X]
    places = {"chromosomes": chromosomes, "positions": 10_000_000 * np.arange(1, SNPS + 1)}
    study = Study.from_arrays(calls, rng.random(SIZE) < 0.5, sex=np.where(is_male, 1, 2), **places)
    ids = pd.DataFrame({"FID": map(fid, range(SIZE + 3)), "IID": map(iid, range(SIZE + 3))})
    samples = study.samples.assign(fid=ids["FID"], iid=ids["IID"])
    write_bed(dataclasses.replace(study, samples=samples), folder / "study")

    traits = ids.assign(height=rng.normal(size=len(ids)), weight=rng.normal(size=len(ids)))
    traits["donor"] = ids["IID"][::-1].to_numpy()  # --all-pheno skips it, and says what it holds
    traits.loc[NO_TRAIT, ["height", "weight"]] = traits.loc[NO_WEIGHT, "weight"] = np.nan
    traits.to_csv(folder / "traits.tsv", sep="\t", index=False, na_rep="NA")
    covariates = ids.assign(age=rng.normal(size=len(ids))).drop(index=NO_COVARIATE)
    covariates.to_csv(folder / "covariates.tsv", sep="\t", index=False)
    (folder / "removed.txt").write_text(f"{fid(REMOVED)} {iid(REMOVED)}\n{fid(900)} {iid(900)}\n")
    (folder / "others.txt").write_text(f"{fid(901)} {iid(901)}\n")
    (folder / "listed.txt").write_text("snp1 snp50\n")
    return folder


@pytest.fixture(autouse=True)
def among_the_inputs(inputs):
    with contextlib.chdir(inputs):
        yield


def command(line, out, exit_code=0):
    outcome = CliRunner().invoke(main, [*shlex.split(line), "--out", str(out)], catch_exceptions=False)
    assert outcome.exit_code == exit_code, outcome.output
    return outcome


def files_that_name_a_sample(folder):
    """NumPy stores text at four bytes a character."""
    marks = [f"{MARK}{kind}".encode(encoding) for kind in ("iid", "fid") for encoding in ("utf-8", "utf-32-le")]
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix() for path in files if any(mark in path.read_bytes() for mark in marks)}


def test_samples_tsv_lists_all_that_were_dropped_or_doubted(tmp_path):
    outcome = command(f"run {HEIGHT}", tmp_path)
    assert files_that_name_a_sample(tmp_path) == {"samples.tsv"} and MARK not in outcome.stdout
    for sample in (COPY, WRONG_SEX, 900):
        assert iid(sample) in outcome.stderr

    result = interlocus.load(tmp_path)
    dropped = result.samples.query("action == 'dropped'")
    expected = [REMOVED, NO_TRAIT, NO_COVARIATE, POORLY_CALLED, COPY]
    assert dropped[["fid", "iid"]].to_numpy().tolist() == [[fid(sample), iid(sample)] for sample in expected]
    assert dropped["reason"].value_counts().to_dict() == result.record["qc"]["dropped_samples"]
    assert dropped.dropna()[["iid", "twin_fid", "twin_iid"]].to_numpy().tolist() == [[iid(COPY), fid(TWIN), iid(TWIN)]]
    assert result.samples.query("action == 'doubted'")["iid"].tolist() == [iid(WRONG_SEX)]


@pytest.mark.parametrize(
    "line",
    [
        f"scan {HEIGHT}",
        f"fit {HEIGHT}",
        f"detect {HEIGHT} --method fepi-mb",
        f"test {HEIGHT} --sets listed.txt",
        "select study --remove removed.txt --count 120 --chr 1-20,X",
        "simulate --model null --background study --cases 20 --controls 20",
    ],
    ids=lambda line: line.split()[0],
)
def test_no_command_names_a_sample_elsewhere(tmp_path, line):
    command(line, tmp_path)
    assert files_that_name_a_sample(tmp_path) == {"samples.tsv"}


def test_merged_shards_list_their_samples(tmp_path):
    for shard in (1, 2):
        command(f"scan {HEIGHT} --shard {shard}/2", tmp_path / str(shard))
    command(f"merge {tmp_path / '1'} {tmp_path / '2'}", tmp_path / "merged")
    assert files_that_name_a_sample(tmp_path) == {"1/samples.tsv", "2/samples.tsv", "merged/samples.tsv"}
    assert (tmp_path / "merged/samples.tsv").read_bytes() == (tmp_path / "1/samples.tsv").read_bytes()


def test_each_of_several_traits_lists_its_own_and_checkpoints_name_none(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    line = f"test {DATA} --all-pheno --sets listed.txt"
    with monkeypatch.context() as patch:
        patch.setattr(several_traits, "overview_tables", interrupt)
        command(line, tmp_path, exit_code=1)
    assert list(tmp_path.glob(".unfinished/*/*.npz"))
    assert files_that_name_a_sample(tmp_path) == {"height/samples.tsv", "weight/samples.tsv"}

    assert re.search(f"Skipped the column donor.*{MARK}", command(line, tmp_path).stderr)
    assert files_that_name_a_sample(tmp_path) == {"samples.tsv", "height/samples.tsv", "weight/samples.tsv"}
    parts = interlocus.load(tmp_path).parts
    assert set(parts["weight"].samples["iid"]) - set(parts["height"].samples["iid"]) == {iid(NO_WEIGHT)}


def test_a_folder_serves_without_samples_tsv(tmp_path):
    command(f"scan {HEIGHT} --top 3", tmp_path / "sent")
    (tmp_path / "sent/samples.tsv").unlink()
    assert list(interlocus.load(tmp_path / "sent").tables) == ["sets", "fingerprint"]
    command(f"test {HEIGHT} --sets {tmp_path / 'sent/sets.tsv'}", tmp_path / "tested")
    assert files_that_name_a_sample(tmp_path) == {"tested/samples.tsv"}
