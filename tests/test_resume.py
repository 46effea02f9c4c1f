"""Checkpoints, shards and their merging."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from studies import random_study

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.execution import checkpoints
from interlocus.io.genotypes.plink import write_bed
from interlocus.results.ownership import claimed
from interlocus.search.scan import exhaustive, saved
from interlocus.search.scan.order import scan_order
from interlocus.search.scan.ranges import share_of, split


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def sets_in(folder):
    return (folder / "sets.tsv").read_bytes()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Six ranges of pairs, and the folders `whole` and `run` of its uninterrupted results."""
    folder = tmp_path_factory.mktemp("study")
    write_bed(interlocus.simulate(model="pure", snps=1400, cases=150, controls=250, missing=0.01).study, folder / "s")
    assert invoke("scan", folder / "s", "--out", folder / "whole").exit_code == 0
    assert invoke("run", folder / "s", "--out", folder / "run").exit_code == 0
    return folder / "s"


@pytest.fixture
def scanned(monkeypatch):
    """The ranges that are scanned. A fault in `faults[k]` is raised in place of the k-th."""
    ranges, faults, scan_range = [], {}, exhaustive.scan_range

    def counting(layout, work, *rest):
        if fault := faults.pop(len(ranges), None):
            raise fault
        ranges.append(work)
        scan_range(layout, work, *rest)

    monkeypatch.setattr(exhaustive, "scan_range", counting)
    return ranges, faults


@pytest.mark.parametrize(("command", "whole"), [("scan", "whole"), ("run", "run")])
def test_an_interrupted_scan_repeats_no_range(study, scanned, tmp_path, command, whole):
    ranges, faults = scanned
    faults[3] = KeyboardInterrupt
    assert invoke(command, study, "--out", tmp_path, "--threads", 1).exit_code == 1
    assert "Resuming" in invoke(command, study, "--out", tmp_path, "--threads", 2).stderr
    assert len(ranges) == len(set(ranges)) == 6
    assert sets_in(tmp_path) == sets_in(study.parent / whole)
    assert not (tmp_path / ".unfinished").exists()


def test_a_killed_scan_resumes_to_the_same_bytes(study, tmp_path):
    program = (
        "import sys, time, interlocus.search.scan.exhaustive as e, interlocus.cli as cli; scan = e.scan_range;"
        "import interlocus.execution.checkpoints as c; c.SAVE_SECONDS = 0;"
        "e.scan_range = lambda *a: (time.sleep(0.4), scan(*a)); cli.main(sys.argv[1:])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, "scan", study, "--out", tmp_path, "--threads", "1"]
    ) as process:
        while process.poll() is None and not (tmp_path / ".unfinished" / "pairs.npz").exists():
            time.sleep(0.02)
        assert "Another run is writing" in invoke("scan", study, "--out", tmp_path).stderr
        time.sleep(np.random.default_rng(0).random())
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming" in invoke("scan", study, "--out", tmp_path).stderr
    assert sets_in(tmp_path) == sets_in(study.parent / "whole")


@pytest.mark.parametrize(
    "other", [["--top", 5], ["--stat", "joint"], ["--maf", 0.2], ["--case", 1], ["--shard", "1/2"]]
)
def test_a_checkpoint_of_other_inputs_is_kept_and_never_mixed_in(study, scanned, tmp_path, other):
    scanned[1][2] = KeyboardInterrupt
    invoke("scan", study, "--out", tmp_path / "a", "--threads", 1)
    before = (tmp_path / "a/.unfinished/pairs.npz").read_bytes()
    assert "unfinished scan of other inputs" in invoke("scan", study, "--out", tmp_path / "a", *other).stderr
    assert (tmp_path / "a/.unfinished/pairs.npz").read_bytes() == before
    for name in "ab":
        assert invoke("scan", study, "--out", tmp_path / name, "--force", *other).exit_code == 0
    assert sets_in(tmp_path / "a") == sets_in(tmp_path / "b")


def test_another_command_keeps_a_checkpoint(study, scanned, tmp_path):
    scanned[1][3] = KeyboardInterrupt
    invoke("run", study, "--out", tmp_path, "--threads", 1)
    assert invoke("test", study, "--sets", study.parent / "run/sets.tsv", "--out", tmp_path).exit_code == 0
    assert "Resuming" in invoke("run", study, "--out", tmp_path, "--force").stderr
    assert not (tmp_path / ".unfinished").exists()


@pytest.mark.parametrize("name", ["pairs.npz", "triples.npz"])
def test_force_discards_a_damaged_checkpoint(study, tmp_path, name):
    (tmp_path / ".unfinished").mkdir()
    (tmp_path / ".unfinished" / name).write_text("damaged")
    if name == "pairs.npz":
        assert "is damaged. Add --force" in invoke("scan", study, "--out", tmp_path).stderr
    assert invoke("scan", study, "--out", tmp_path, "--force").exit_code == 0
    assert not (tmp_path / ".unfinished").exists()


def test_a_full_disk_is_one_message_and_loses_no_checkpoint(study, tmp_path, monkeypatch):
    saves, fsync = itertools.count(), os.fsync

    def filling(descriptor):
        if next(saves) == 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(checkpoints.os, "fsync", filling)
    monkeypatch.setattr(checkpoints, "SAVE_SECONDS", 0)
    assert "No space left on device" in invoke("scan", study, "--out", tmp_path).stderr
    assert "Resuming" in invoke("scan", study, "--out", tmp_path).stderr
    assert sets_in(tmp_path) == sets_in(study.parent / "whole")


def test_a_failed_command_leaves_no_folder(tmp_path):
    with pytest.raises(InputError), claimed(tmp_path / "a" / "b"):
        raise InputError
    assert not any(tmp_path.iterdir())


def test_merged_shards_give_the_same_scan_and_run(study, tmp_path):
    shards = [tmp_path / str(k) for k in (3, 1, 2)]
    for folder in shards:
        assert invoke("scan", study, "--shard", f"{folder.name}/3", "--out", folder).exit_code == 0
    assert invoke("merge", *shards, "--out", tmp_path / "merged").exit_code == 0
    assert sets_in(tmp_path / "merged") == sets_in(study.parent / "whole")
    assert invoke("run", study, "--scan", tmp_path / "merged", "--out", tmp_path / "run").exit_code == 0
    assert sets_in(tmp_path / "run") == sets_in(study.parent / "run")

    invoke("scan", study, "--shard", "2/3", "--maf", 0.2, "--out", tmp_path / "other")
    for arguments, cause in (
        (["merge", *shards[:2]], "absent: 2/3"),
        (["merge", *shards[:2], tmp_path / "other"], "other is from another study"),
        (["merge", *shards, tmp_path / "lost"], "lost holds no finished result"),
        (["merge", study.parent / "whole"], "not the result of `scan --shard`"),
        (["run", study, "--scan", shards[0]], "one shard of 3"),
        (["run", study, "--scan", tmp_path / "merged", "--maf", 0.2], "other genotypes, status or filters"),
        (["scan", study, "--shard", "0/3"], "K from 1 to N"),
    ):
        assert cause in invoke(*arguments, "--out", tmp_path / "refused").stderr


def test_shards_leave_out_the_samples_that_run_will(study, tmp_path):
    ids = [line.split()[:2] for line in study.with_suffix(".fam").read_text().splitlines()]
    rows = (f"{fid} {iid} {k % 50 or 'NA'}\n" for k, (fid, iid) in enumerate(ids))
    (tmp_path / "ages").write_text("FID IID age\n" + "".join(rows))
    data = study, "--covar", tmp_path / "ages"
    assert "fits no covariates" in invoke("scan", *data, "--out", tmp_path / "scan").stderr
    assert "only choose the samples" in invoke("scan", *data, "--shard", "1/1", "--out", tmp_path / "scan").stderr
    invoke("run", *data, "--scan", tmp_path / "scan", "--out", tmp_path / "later")
    invoke("run", *data, "--out", tmp_path / "whole")
    assert sets_in(tmp_path / "later") == sets_in(tmp_path / "whole")


@pytest.mark.parametrize(("snps", "shards", "options"), [(40, 3, {"order": 3, "stat": "k2"}), (4, 5, {"top": 2000})])
def test_triples_and_empty_shards_merge_too(tmp_path, snps, shards, options):
    study = random_study(snps, 200)
    for k in range(shards):
        interlocus.scan(study, shard=(k + 1, shards), **options).write(tmp_path / str(k))
    interlocus.merge(list(tmp_path.iterdir())).write(tmp_path / "merged")
    interlocus.scan(study, **options).write(tmp_path / "whole")
    assert sets_in(tmp_path / "merged") == sets_in(tmp_path / "whole")


@pytest.mark.parametrize(("snps", "order", "shards"), [(10_000, 2, 7), (2000, 3, 4)])
def test_shards_have_equal_work(snps, order, shards):
    costs = scan_order(random_study(snps, 2000), order, None).costs
    shares = [
        list(share_of(lambda: split(snps, 2000, order, None, shards), costs, k + 1, shards)) for k in range(shards)
    ]
    work = [sum(each.size * costs[each.firsts].mean() for each in share) for share in shares]
    assert max(work) < 1.03 * min(work)


@pytest.mark.parametrize("number", [37, 38, 95, 524])
def test_a_disk_with_no_locks_resumes_a_job_that_was_killed_on_another_host(
    study, scanned, tmp_path, monkeypatch, number
):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    scanned[1][3] = KeyboardInterrupt
    invoke("scan", study, "--out", tmp_path, "--threads", 1)
    (tmp_path / ".unfinished/lock").write_text("4242\nnode17\n")
    (tmp_path / ".unfinished/pairs.partial").write_text("half")
    notes = invoke("scan", study, "--out", tmp_path, "--threads", 1).stderr
    assert "Resuming" in notes and "has no file locks" in notes
    assert sets_in(tmp_path) == sets_in(study.parent / "whole")
    assert not (tmp_path / ".unfinished").exists()


def test_sigterm_saves_the_scan_though_it_comes_twice(study, tmp_path, monkeypatch):
    ranges, scan_range, write = itertools.count(), exhaustive.scan_range, saved.SavedScan.write

    def scanning(*arguments):
        if next(ranges) == 3:
            signal.raise_signal(signal.SIGTERM)
        scan_range(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SAVE_SECONDS", 1000)
        patch.setattr(exhaustive, "scan_range", scanning)
        patch.setattr(saved.SavedScan, "write", lambda *given: (signal.raise_signal(signal.SIGTERM), write(*given)))
        assert invoke("scan", study, "--out", tmp_path, "--threads", 1).exit_code == 143
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert "Resuming" in invoke("scan", study, "--out", tmp_path, "--threads", 1).stderr
    assert sets_in(tmp_path) == sets_in(study.parent / "whole")


def test_sighup_removes_the_scratch_file(tmp_path):
    calls = random_study(2000, 1000).calls().T
    np.savetxt(
        tmp_path / "s.txt", calls, "%d", header=" ".join([*(f"s{k}" for k in range(1999)), "Class"]), comments=""
    )
    program = (
        "import glob, signal, sys, interlocus.pipeline.inputs as i, interlocus.cli as cli;"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        "i.filtered = lambda *_, **__: glob.glob('*.scratch') and signal.raise_signal(signal.SIGHUP);"
        "cli.main('select s.txt --count 9 --memory 1'.split())"
    )
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert ended.returncode == 128 + signal.SIGHUP and [path.name for path in tmp_path.iterdir()] == ["s.txt"]


def test_under_nohup_a_hangup_is_ignored(study, tmp_path, monkeypatch):
    monkeypatch.setattr(exhaustive, "scan_range", lambda *_: signal.raise_signal(signal.SIGHUP))
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert invoke("scan", study, "--out", tmp_path, "--threads", 1).exit_code == 0
    finally:
        signal.signal(signal.SIGHUP, previous)


def test_sigterm_during_a_write_leaves_nothing_half_written(study, tmp_path, monkeypatch):
    monkeypatch.setattr(saved.SavedScan, "write", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert invoke("scan", study, "--shard", "1/6", "--out", tmp_path, "--threads", 1).exit_code == 143
    assert not any(tmp_path.iterdir())
