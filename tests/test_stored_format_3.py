"""What version 0.3.0 stored must open in every later one, and its saved work must be used.

The archive holds its output, and the simulated studies behind it. These tests know only the commands and the public
API. To show that saved work is used and not redone, they alter the stored file, and look for that in the result.
"""

import contextlib
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from test_stored import command, sets_in

import interlocus

MEASURED = "measured --covar covariates.tsv"
DATA = {"cases": "cases", "measured": f"{MEASURED} --null null"}
PLANTED = {"cases": ["snp5", "snp30"], "measured": ["snp20", "snp60"]}
MANY = "run small --pheno many.tsv --all-pheno --threads 1"
ID_OF_A_DUPLICATE = "plant399"
MARKER = 0.123456  # a value that no fit gives


@pytest.fixture(autouse=True)
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored" / "format-3.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with contextlib.chdir(tmp_path):
        yield


@contextlib.contextmanager
def altering(path):
    with np.load(path) as file:
        arrays = dict(file)
    yield arrays
    np.savez(path, **arrays)


def forget_the_sets(path):
    with altering(path) as arrays:
        for name in [name for name in arrays if name.endswith(("_sets", "_scores"))]:
            arrays[name] = arrays[name][:0]


def mark_the_first_trait(path):
    with altering(path) as arrays:
        facts = json.loads(arrays["facts"].item())
        columns = {name: values for name, _, values in facts["tables"]["traits"]}
        columns["inflation"][0] = MARKER
        arrays["facts"] = np.array(json.dumps(facts).encode())


def first_set(folder):
    return sets_in(folder).filter(regex=r"^snp\d").iloc[0].dropna().tolist()


def same_sets(folder, other):
    return Path(folder, "sets.tsv").read_bytes() == Path(other, "sets.tsv").read_bytes()


@pytest.mark.parametrize(
    "folder", ["run-cases", "run-measured", "shard1-cases", "merged-cases", "merged-measured", "null", "shards-many/1"]
)
def test_a_result_loads_and_is_written_again_whole(folder):
    result, record = interlocus.load(folder), json.loads(Path(folder, "run.json").read_text())
    assert (result.summary, result.record["qc"], record["version"]) == (record["summary"], record["qc"], "0.3.0")
    if result.tables:
        assert result.plot().axes
    result.write("again")
    for name in record["files"]:
        assert Path("again", name).exists()
        if name.endswith((".tsv", ".npz")):
            assert Path("again", name).read_bytes() == Path(folder, name).read_bytes()


def test_its_sets_can_be_tested_and_its_folder_replaced():
    command(f"test {MEASURED} --sets run-measured/sets.tsv --out tested")
    assert sets_in("tested")["direction"][0] == "same"
    command("run cases --out run-cases --force")
    assert first_set("run-cases") == PLANTED["cases"]


@pytest.mark.parametrize("kind", DATA)
def test_shards_merge_and_serve_run(kind):
    command(f"merge shard1-{kind} shard2-{kind} --out joined")
    assert same_sets("joined", f"merged-{kind}")
    assert ID_OF_A_DUPLICATE not in Path("joined/run.json").read_text()
    for folder in ("joined", f"merged-{kind}"):
        command(f"run {DATA[kind]} --scan {folder} --out from-{folder}")
        assert first_set(f"from-{folder}") == PLANTED[kind]
        assert "scan" in sets_in(f"from-{folder}")["found_by"][0]

    forget_the_sets(f"merged-{kind}/scan.npz")
    command(f"run {DATA[kind]} --scan merged-{kind} --out emptied")
    assert len(sets_in("emptied")) < len(sets_in("from-joined"))


@pytest.mark.parametrize("kind", DATA)
def test_its_shard_joins_a_new_one(kind):
    command(f"scan {DATA[kind]} --top 20 --shard 2/2 --out new")
    command(f"merge shard1-{kind} new --out joined")
    names = ["snp1", "snp2"]
    assert sets_in("joined")[names].equals(sets_in(f"merged-{kind}")[names])


def test_its_null_model_is_not_fitted_again():
    with altering("null/null.npz") as arrays:
        arrays["heritability"] = np.array([MARKER])
    result = interlocus.run("measured", covar="covariates.tsv", null="null")
    assert result.record["refit"]["heritability"] == MARKER and result.record["refit"]["polygenic"]
    assert result.sets.loc[0, ["snp1", "snp2"]].tolist() == PLANTED["measured"]


@pytest.mark.parametrize(
    ("line", "folder", "name"),
    [
        ("scan wide --top 20", "unfinished-scan", "pairs"),
        ("run wide", "unfinished-run", "pairs"),
        ("scan cases --order 3 --top 20", "unfinished-triples", "triples"),
    ],
)
def test_a_scan_goes_on(line, folder, name):
    checkpoint = Path("forgetful/.unfinished", f"{name}.npz")
    checkpoint.parent.mkdir(parents=True)
    checkpoint.write_bytes(Path(folder, ".unfinished", checkpoint.name).read_bytes())
    forget_the_sets(checkpoint)

    assert "Resuming" in command(f"{line} --out {folder}").stderr
    command(f"{line} --out fresh")
    command(f"{line} --out forgetful")
    assert same_sets(folder, "fresh") and not same_sets("forgetful", "fresh")
    assert not Path(folder, ".unfinished").exists()


@pytest.mark.parametrize(
    ("line", "folder"), [("run cases", "unfinished-permutations"), ("test cases --sets listed.txt", "unfinished-test")]
)
def test_resampled_studies_are_not_drawn_again(line, folder):
    """Seven of the nine are saved. Made more extreme than the planted pair, they take its P from 1/10 to 8/10."""
    (checkpoint,) = Path(folder, ".unfinished").glob("permutations-*.npz")
    with altering(checkpoint) as arrays:
        arrays["minima"] = np.full_like(arrays["minima"], -1000)
    command(f"{line} --alpha 0.1 --permutations 9 --threads 1 --out {folder}")
    assert sets_in(folder)["p_adjusted"].min() == pytest.approx(0.8)
    assert not checkpoint.exists()


def test_a_finished_trait_is_kept_and_comes_to_name_samples_in_samples_tsv_only():
    height = Path("unfinished-several/height")
    before = interlocus.load(height)
    assert ID_OF_A_DUPLICATE in (height / "run.json").read_text()
    command("run measured --pheno traits.tsv --all-pheno --out unfinished-several")
    after = interlocus.load("unfinished-several")
    assert list(after.parts) == ["height", "weight"]
    assert after.parts["height"].record["seconds"] == before.record["seconds"]
    assert after.parts["height"].sets.equals(before.sets)
    assert after.parts["height"].samples["iid"].tolist() == [ID_OF_A_DUPLICATE]
    assert ID_OF_A_DUPLICATE not in (height / "run.json").read_text()


def test_finished_batches_of_many_traits_are_kept():
    mark_the_first_trait(max(Path("unfinished-many/.unfinished").glob("finished-*.npz")))
    assert "50 are done" in command(f"{MANY} --out unfinished-many").stderr
    traits = interlocus.load("unfinished-many").traits
    assert len(traits) == 52 and MARKER in traits["inflation"].tolist()


def test_shards_of_many_traits_serve():
    mark_the_first_trait("shards-many/2/traits.npz")
    command(f"{MANY} --shards shards-many --out whole")
    traits = interlocus.load("whole").traits
    assert len(traits) == 52 and MARKER in traits["inflation"].tolist()
