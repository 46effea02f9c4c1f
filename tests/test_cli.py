import hashlib
import json
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from studies import random_calls

from interlocus.cli import console, main

NAMES = ["=1+1", "two\twords", "<script>", 'say "a"']


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command beside `study.csv`, whose first two SNPs settle the status."""
    monkeypatch.chdir(tmp_path)
    calls = random_calls(np.random.default_rng(0), 4, 2000, frequencies=(0.5, 0.5))
    table = pd.DataFrame(calls, columns=NAMES).assign(flat=0, Class=(calls[:, 0] + calls[:, 1]) % 2)
    table.to_csv("study.csv", index_label="ID")
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def record(folder="results"):
    return json.loads(Path(folder, "run.json").read_text(), parse_constant=pytest.fail)


def test_findings_go_to_stdout_and_notes_to_stderr(command):
    loud, quiet = command("scan study.csv"), command("scan study.csv --quiet --out other")
    assert (loud.exit_code, quiet.exit_code, quiet.stderr) == (0, 0, "")
    assert "=1+1" in loud.stdout and loud.stdout == quiet.stdout
    assert "1 is a case, 0 a control" in loud.stderr and "Dropped SNPs: 1 monomorphic" in loud.stderr
    assert Path("results/sets.tsv").read_bytes() == Path("other/sets.tsv").read_bytes()


def test_the_record_of_a_run(command):
    command("scan study.csv --maf 0.05 --seed 7")
    found, raw = record(), Path("study.csv").read_bytes()
    assert found["inputs"] == [{"path": "study.csv", "bytes": len(raw), "sha256": hashlib.sha256(raw).hexdigest()}]
    assert (found["command"], found["seed"], found["tests"], found["files"]) == (
        "scan",
        7,
        6,
        ["sets.tsv", "fingerprint.tsv", "samples.tsv"],
    )
    assert (found["settings"]["maf"], found["settings"]["geno"]) == (0.05, 0.1)
    assert found["qc"]["dropped_snps"] == {"monomorphic": 1}
    assert {"read", "qc", "scan", "total"} <= found["seconds"].keys()


def test_results_are_replaced_only_with_force(command):
    command("scan study.csv --top 1")
    refused = command("scan absent.csv")
    assert refused.exit_code == 1 and "--force" in refused.stderr
    assert command("scan absent.csv --force").exit_code == 1 and record()["settings"]["top"] == 1
    assert command("scan study.csv --top 2 --force").exit_code == 0 and record()["settings"]["top"] == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run absent", "absent: no such file"),
        ("run .", "is a folder"),
        ("run study.csv --pheno absent", "absent: no such file"),
        ("run study.csv --pheno-name sick", "no column is named sick"),
        ("run study.csv --case 5", "--case is 5"),
        ("scan study.csv --maf 2", "--maf must be"),
        ("scan study.csv --out study.csv", "is a file"),
    ],
)
def test_a_fault_is_one_message(command, line, cause):
    ended = command(line)
    assert (ended.exit_code, ended.stdout, ended.stderr.count("\n")) == (1, "", 1)
    assert cause in ended.stderr and not Path("results").exists()


def test_odd_names_and_tiny_p_are_written_and_read_back(command):
    command("scan study.csv")
    assert command("test study.csv --sets results/sets.tsv --out again").exit_code == 0
    first, again = (pd.read_csv(f"{folder}/sets.tsv", sep="\t", dtype=str) for folder in ("results", "again"))
    assert first.loc[0, ["snp1", "snp2"]].tolist() == ["'=1+1", "two\twords"]
    assert int(first.loc[0, "p_interaction"].split("e")[1]) < -400
    columns = ["snp1", "snp2", "g2_interaction"]
    assert sorted(again[columns].values.tolist()) == sorted(first[columns].values.tolist())
    assert record("again")["absent_snps"] == []


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs /dev/fd")
def test_a_list_may_come_through_a_pipe(command):
    reading, writing = os.pipe()
    os.write(writing, b"=1+1 <script>\n")
    os.close(writing)
    ended = command(f"test study.csv --sets /dev/fd/{reading}")
    os.close(reading)
    assert ended.exit_code == 0 and record()["inputs"][0]["sha256"] is None


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "interlocus", "run", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--pheno" in done.stdout and "click" in imported
    assert not imported & {"numpy", "pandas", "numba", "scipy"}


def test_compiling_does_not_count_toward_the_time_left(monkeypatch, caplog):
    clock = types.SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(console, "time", clock)
    with caplog.at_level("INFO", console.notes.name), console._lines("Scanning", 10) as advance:
        for now in (100, 103):  # noqa: B007 - the clock reads it
            advance(1)
    assert caplog.messages == ["Scanning: 20%, 0:00:24 left"]
