"""Accidents around a command: another map, killed processes, a faulty standard output, and unusual names and units."""

import dataclasses
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from studies import apart, random_calls

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.execution import checkpoints
from interlocus.execution.workers import in_kept_processes, in_processes
from interlocus.report.style import label
from interlocus.search.scan import ranges


@pytest.fixture(scope="module")
def study():
    """A polygenic trait with a pair, and a genetic map."""
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 60, 400, frequencies=(0.3, 0.5))
    centred = calls - calls.mean(0)
    trait = centred @ rng.normal(0, 0.2, 60) + 1.5 * centred[:, 5] * centred[:, 40] + rng.normal(size=400)
    study = apart(calls, trait)
    return dataclasses.replace(study, snps=study.snps.assign(cm=20.0 * np.arange(60)))


def with_other_map(study, column):
    other = {"chr": study.snps["chr"].replace("2", "1"), "pos": study.snps["pos"] // 100, "cm": study.snps["cm"] / 2}
    return dataclasses.replace(study, snps=study.snps.assign(**{column: other[column]}))


@pytest.fixture(scope="module")
def saved(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    interlocus.fit(study).write(folder / "null")
    for shard in (1, 2):
        interlocus.scan(study, shard=(shard, 2), null=folder / "null").write(folder / str(shard))
    interlocus.merge([folder / "1", folder / "2"]).write(folder / "scan")
    return folder


@pytest.mark.parametrize("column", ["chr", "pos", "cm"])
def test_work_that_was_saved_with_another_map_is_refused(study, saved, tmp_path, column):
    other = with_other_map(study, column)
    for option in ("null", "scan"):
        with pytest.raises(InputError, match=f"`{option}` .*made with another map"):
            interlocus.run(other, **{option: saved / option})
    interlocus.scan(other, shard=(2, 2)).write(tmp_path)
    with pytest.raises(InputError, match="scanned with another map"):
        interlocus.merge([saved / "1", tmp_path])


def test_a_checkpoint_of_another_map_is_refused(study, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_SECONDS", 0)
    monkeypatch.setattr(ranges, "range_shape", lambda *_: (4, 16))
    interlocus.scan(study, checkpoint=tmp_path)
    with pytest.raises(InputError, match="unfinished scan of other inputs"):
        interlocus.scan(with_other_map(study, "pos"), checkpoint=tmp_path)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has kill -9")
@pytest.mark.parametrize(
    "call", ["in_processes(time.sleep, [0, 60, 60], 2)", "in_kept_processes(time.sleep, [(0,), (60,), (60,)], 2)"]
)
def test_workers_end_with_a_command_that_is_killed(call):
    program = f"""
import time
from interlocus.execution.workers import in_kept_processes, in_processes
for _ in {call}:
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    deadline = time.monotonic() + 30
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    survivors = list(filter(is_running, children))
    for child in survivors:
        child.kill()
    assert len(children) >= 2 and not survivors


def test_a_killed_worker_gives_one_line(capfd):
    with pytest.raises(InputError, match=r"^A worker process was killed.*it resumes.*\.$"):
        list(in_processes(lambda _: psutil.Process().kill(), range(4), 2))
    with pytest.raises(InputError, match=r"^A worker process was killed.*\.$"):
        list(in_kept_processes(lambda: psutil.Process().kill(), [()] * 4, 2))
    assert not capfd.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("fault", ["closed", "full", "unread"])
def test_a_faulty_standard_output_gives_one_line_and_the_result(tmp_path, fault):
    line = f'"$0" -m interlocus simulate --model null --snps 5 --quiet --out "$1" {">&-" if fault == "closed" else ""}'
    if fault == "full":
        output = os.open("/dev/full", os.O_WRONLY)
    else:
        unread, output = os.pipe()
        os.close(unread)
    words = ["sh", "-c", line, sys.executable, tmp_path]
    outcome = subprocess.run(words, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
    os.close(output)
    (message,) = outcome.stderr.splitlines()
    assert outcome.returncode == 1 and "Standard output" in message and str(tmp_path) in message
    assert interlocus.load(tmp_path).summary


def test_a_terminal_that_lacks_the_letters_of_a_name_still_gets_the_summary(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (60, 3)), columns=["標識", "b", "c"])
    table.assign(Class=[0, 1] * 30).to_csv(tmp_path / "study.csv", index=False)
    words = ["scan", str(tmp_path / "study.csv"), "--out", str(tmp_path / "out")]
    outcome = CliRunner(charset="cp1252").invoke(main, words, catch_exceptions=False)
    assert "標識".encode("cp1252", "backslashreplace") in outcome.stdout_bytes


@pytest.mark.draws
def test_chinese_and_japanese_names_are_text_in_the_figures_and_raise_no_warning(study, tmp_path):
    named = dataclasses.replace(study, snps=study.snps.assign(snp=[f"マーカー{k}" for k in range(60)]))
    result = interlocus.run(named.with_trait(dataclasses.replace(study.trait, name="株高")))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result.write(tmp_path)
    figure = (tmp_path / "figures/mean_1.svg").read_text(encoding="utf-8")
    assert "マーカー5" in figure and "株高" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert label("株高" * 9, 8) == "株高株…"


@pytest.mark.parametrize(("factor", "is_skewed"), [(1e200, False), (1e-200, False), (1e200, True), (1e11, False)])
@pytest.mark.slow
def test_a_trait_in_extreme_units_gives_the_same_result(study, factor, is_skewed):
    values = (study.trait.values - study.trait.values.min()) ** 2.5 if is_skewed else study.trait.values
    plain, scaled = (study.with_trait(study.trait.with_values(values * each)) for each in (1, factor))
    for command in (interlocus.run, interlocus.scan):
        expected, found = command(plain), command(scaled)
        power = {"none": 1, "square root": 0.5}[expected.record["refit"]["transform"]]
        assert (power < 1) == is_skewed
        for name, table in expected.tables.items():
            units = dict.fromkeys(["beta", "se", "ci_low", "ci_high"], factor**power)
            units |= dict.fromkeys(["mean", "mean_low", "mean_high"], factor)
            own = found.tables[name]
            own = own.assign(**{column: own[column] / unit for column, unit in units.items() if column in own})
            pd.testing.assert_frame_equal(own, table, rtol=1e-4, atol=1e-6)
