"""Each of several traits is written as it ends, and no trait or second command costs the others."""

import contextlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from studies import random_study

import interlocus
from interlocus.cli import main
from interlocus.errors import Stopped
from interlocus.io.genotypes.plink import write_bed
from interlocus.pipeline import traits

SIZE = 200
OPTIONS = "s --pheno y --all-pheno --threads 1"
SCAN, TEST = f"scan {OPTIONS}", f"test {OPTIONS} --sets sets"


def command(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


def write_columns(name, size=SIZE, **columns):
    pd.DataFrame({"FID": range(1, size + 1), "IID": range(1, size + 1), **columns}).to_csv(name, index=False)


def tables(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.tsv")}


def hidden(folder):
    return list(Path(folder).rglob(".*"))


@pytest.fixture(autouse=True)
def values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed(random_study(12, SIZE, frequencies=(0.3, 0.7)), Path("s"))
    a, b, c = np.random.default_rng(0).normal(10, 1, (3, SIZE)).round(3)
    write_columns("y", **(columns := {"a": a, "b": 1 + (b > 10), "c": c}))
    Path("sets").write_text("snp0 snp5\nsnp1 snp2 snp3\n")
    return columns


@contextlib.contextmanager
def watching(**before):
    """The traits that are analysed. Before a trait that is named here, its fault is raised or its function called."""
    analysed, check = [], traits.check_covariates

    def watched(study):
        if isinstance(action := before.pop(study.trait.name, None), BaseException):
            raise action
        if action:
            action()
        analysed.append(study.trait.name)
        return check(study)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(traits, "check_covariates", watched)
        yield analysed


def interrupt(line):
    with watching(c=KeyboardInterrupt()):
        assert command(line).exit_code == 1


@pytest.mark.parametrize("line", [SCAN, TEST, f"run {OPTIONS}"])
def test_finished_traits_can_be_read_and_are_not_done_again(line):
    command(f"{line} --out whole")
    interrupt(f"{line} --out out")
    assert interlocus.load("out/b").record["qc"]["trait"] == "b" and not Path("out/run.json").exists()
    with watching() as analysed:
        assert command(f"{line} --out out --memory 100").exit_code == 0
    assert (analysed, tables("out"), hidden("out")) == (["c"], tables("whole"), [])
    assert list(interlocus.load("out").parts) == ["a", "b", "c"]


@pytest.mark.slow
def test_a_kill_among_the_renames_is_resumed_with_no_force():
    program = (
        "import os, sys, pathlib, interlocus.cli as cli; replace = pathlib.Path.replace;"
        "pathlib.Path.replace = lambda old, new: os.kill(os.getpid(), 9) if str(new) == sys.argv[1] else "
        "replace(old, new); cli.main(sys.argv[2:])"
    )
    for fatal in ("out/b/run.json", "out/run.json"):
        killed = subprocess.run([sys.executable, "-c", program, fatal, *SCAN.split(), "--out", "out"])
        assert killed.returncode == -signal.SIGKILL
    with watching() as analysed:
        assert command(f"{SCAN} --out out").exit_code == 0
    command(f"{SCAN} --out whole")
    assert (analysed, tables("out"), hidden("out")) == ([], tables("whole"), [])


@pytest.mark.parametrize("change", ["option", "command", "trait", "list"])
def test_traits_of_other_inputs_are_neither_mixed_in_nor_lost(values, change):
    interrupt(f"{TEST} --out out")
    line, before = {"option": f"{TEST} --alpha 0.01", "command": SCAN}.get(change, TEST), tables("out")
    if change == "trait":
        write_columns("y", **values | {"a": values["c"]})
    if change == "list":
        Path("sets").write_text("snp0 snp6\n")
    assert "holds traits (a, b) from an unfinished command" in command(f"{line} --out out").stderr
    assert tables("out") == before
    for folder in ("out", "whole"):
        assert command(f"{line} --out {folder} --force").exit_code == 0
    assert (tables("out"), hidden("out")) == (tables("whole"), [])


def test_a_trait_that_was_deleted_or_whose_checkpoint_is_damaged_is_done_again():
    interrupt(f"{SCAN} --out out")
    shutil.rmtree("out/a")
    next(Path("out/.unfinished/b").iterdir()).write_text("damaged")
    with watching() as analysed:
        assert command(f"{SCAN} --out out").exit_code == 0
    assert analysed == ["a", "b", "c"]


def test_an_earlier_result_that_is_half_replaced_is_not_taken_for_a_finished_one():
    command(f"{SCAN} --top 3 --out out")
    interrupt(f"{TEST} --out out --force")
    assert not Path("out/run.json").exists()
    assert command(f"{TEST} --out out").exit_code == 0
    shutil.copytree("out/a", "out/a-kept")
    assert command("scan s --out out --force").exit_code == 0
    left = {path.name for path in Path("out").iterdir()}
    assert left == {"a-kept", "sets.tsv", "samples.tsv", "fingerprint.tsv", "run.json"}


def test_another_command_leaves_the_finished_traits():
    interrupt(f"{SCAN} --out out")
    assert "keeps another command's work" in command("test s --sets sets --out out").stderr
    with watching() as analysed:
        assert command(f"{SCAN} --out out --force").exit_code == 0
    assert analysed == ["c"]


def test_a_second_run_is_refused_and_the_first_goes_on():
    def second():
        (in_use := Path("out/.unfinished/b")).mkdir()
        assert "Another run is writing" in command(f"{SCAN} --out out").stderr
        assert in_use.exists()

    with watching(b=second) as analysed:
        assert command(f"{SCAN} --out out").exit_code == 0
    assert analysed == ["a", "b", "c"]


def test_python_goes_on_from_its_checkpoint():
    options = {"pheno": "y", "all_pheno": True, "sets": [["snp0", "snp5"]]}
    with watching(c=KeyboardInterrupt()), pytest.raises(KeyboardInterrupt):
        interlocus.test_sets("s", checkpoint="saved", **options)
    with watching() as analysed:
        resumed = interlocus.test_sets("s", checkpoint="saved", **options)
    whole = interlocus.test_sets("s", **options)
    pd.testing.assert_frame_equal(resumed.sets, whole.sets, check_exact=True)
    resumed.write("resumed"), whole.write("whole")
    assert (analysed, tables("resumed")) == (["c"], tables("whole"))


@pytest.mark.parametrize("fault", ["few samples", "a covariate", "negative"])
def test_a_trait_that_cannot_be_analysed_is_named_and_the_others_are_written(values, fault):
    age = np.random.default_rng(1).normal(50, 5, SIZE)
    write_columns("covariates", cage=[f"cage{k % 60}" for k in range(SIZE)], age=age)
    bad = {"few samples": np.where(np.arange(SIZE) < 85, values["c"], np.nan), "a covariate": age}
    write_columns("y", bad=bad.get(fault, -values["c"] / 2), a=values["a"])
    ended = command(f"{TEST} --covar covariates --transform log --out out")
    assert ended.exit_code == 0 and "1 trait could not be analysed" in ended.stdout and "bad: " in ended.stdout
    result = interlocus.load("out")
    assert (list(result.parts), list(result.record["failed_traits"])) == (["a"], ["bad"])


def test_a_fault_of_the_cluster_or_of_every_trait_fails_the_command():
    with watching(b=Stopped("No worker is left.")):
        assert "Error: No worker is left" in command(f"{SCAN} --out out").stderr
    with watching(**dict.fromkeys("abc", np.linalg.LinAlgError("Singular matrix"))):
        assert "Error: No trait could be analysed" in command(f"{SCAN} --out other").stderr


def test_a_case_control_scan_keeps_its_duplicates_beside_a_measured_trait():
    write_bed(random_study(300, SIZE, frequencies=(0.3, 0.7)).take(samples=np.arange(220) % SIZE), Path("s"))
    Path("s.fam").write_text("".join(f"{k} {k} 0 0 0 -9\n" for k in range(1, 221)))
    write_columns("y", 220, a=np.random.default_rng(0).normal(size=220), b=1 + np.arange(220) % 2)
    both, alone = interlocus.scan("s", pheno="y", all_pheno=True), interlocus.scan("s", pheno="y", pheno_name="b")
    pd.testing.assert_frame_equal(both.parts["b"].sets, alone.sets)
    assert [part.record["qc"]["samples"] for part in both.parts.values()] == [200, 220]


@pytest.mark.slow
def test_traits_that_processes_share_give_the_bytes_and_the_notes_of_one_process(values, monkeypatch):
    write_columns("y", **values, d=values["a"] ** 3)
    alone = command(f"{TEST} --out alone")
    monkeypatch.setattr(traits, "_TRAITS_FOR_A_PROCESS", 1)
    shared = command(f"{TEST.replace('--threads 1', '--threads 2')} --out shared")
    assert tables("shared") == tables("alone") and not hidden("shared")
    assert shared.stderr.replace("shared", "alone") == alone.stderr
