"""What version 0.2.0 stored must open in every later one. The archive holds its output, and the studies behind it."""

import contextlib
import json
import tarfile
from pathlib import Path

import pytest
from test_stored import command, sets_in

import interlocus

KINDS = ("cases", "measured")
FOLDERS = (
    *(f"{name}-{kind}" for name in ("run", "scan", "shard1", "merged") for kind in KINDS),
    *("run-several", "detect", "test"),
)


@pytest.fixture(autouse=True)
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored" / "format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with contextlib.chdir(tmp_path):
        yield


def files_in(folder):
    return {path.relative_to(folder): path for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_result_loads_plots_and_is_written_again_whole(folder):
    result = interlocus.load(folder)
    assert result.plot().axes
    result.write("again")
    again = files_in("again")
    for name, path in files_in(folder).items():
        assert name in again
        if path.suffix in (".tsv", ".npz"):
            assert again[name].read_bytes() == path.read_bytes()
    assert interlocus.load("again").summary == json.loads(Path(folder, "run.json").read_text())["summary"]


@pytest.mark.parametrize("kind", KINDS)
def test_shards_merge_and_serve_run(kind):
    command(f"merge shard1-{kind} shard2-{kind} --out joined")
    assert Path("joined/sets.tsv").read_bytes() == Path(f"scan-{kind}/sets.tsv").read_bytes()
    for folder in ("joined", f"merged-{kind}"):
        command(f"run {kind}/study --scan {folder} --out from-{folder}")
        first = sets_in(f"from-{folder}").iloc[0]
        assert [first["snp1"], first["snp2"]] == json.loads(Path(kind, "truth.json").read_text())["snps"]


@pytest.mark.parametrize("line", ["scan wide/study --top 20", "run wide/study"])
def test_a_checkpoint_goes_on(line):
    folder = f"unfinished-{line.split()[0]}"
    assert "Resuming" in command(f"{line} --out {folder}").stderr
    command(f"{line} --out fresh")
    assert Path(folder, "sets.tsv").read_bytes() == Path("fresh/sets.tsv").read_bytes()


def test_its_sets_can_be_tested_and_its_folder_of_several_traits_replaced():
    command("test cases/study --sets run-cases/sets.tsv --out tested")
    assert sets_in("tested")["direction"][0] == "same"
    command("scan measured/study --pheno traits.tsv --all-pheno --out run-several --force")
    assert {name.name for name in files_in("run-several/tall")} == {
        "sets.tsv",
        "samples.tsv",
        "fingerprint.tsv",
        "run.json",
    }
