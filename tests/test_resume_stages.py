"""A run that is stopped in any stage goes on there, and gives the same bytes."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from studies import apart, for_plink, sibships

from interlocus.cli import main
from interlocus.execution import checkpoints
from interlocus.execution.checkpoints import Checkpoint
from interlocus.execution.journal import open_journal
from interlocus.io.genotypes.plink import write_bed

STAGES = {"ancestry", "null_model", "fepi_mb", "epi_gtbn", "verdicts", "rules", "background", "hubs"}


def run(folder, trait, out, threads=1):
    line = f"run {folder}/s --pheno {folder}/y --pheno-name {trait} --covar {folder}/c --threads {threads} --out {out}"
    return CliRunner().invoke(main, line)


def tables(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.tsv")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sibs with a polygenic trait and a disease, each with a pair that interacts."""
    folder, rng = tmp_path_factory.mktemp("stages"), np.random.default_rng(0)
    calls, age = sibships(rng, 80, 150, 6), rng.normal(size=900)
    pair = (calls[:, 5] - calls[:, 5].mean()) * (calls[:, 60] - calls[:, 60].mean())
    values = calls @ rng.normal(0, 0.15, 80) + 0.7 * calls[:, 30] + 1.2 * pair + 0.4 * age + rng.normal(size=900)
    write_bed(for_plink(apart(calls, values > 0)), folder / "s")
    ids = {"FID": range(1, 901), "IID": range(1, 901)}
    traits = {"measured": values.round(4), "disease": 1 + (values > np.median(values))}
    pd.DataFrame(ids | traits).to_csv(folder / "y", index=False)
    pd.DataFrame(ids | {"age": age.round(3)}).to_csv(folder / "c", index=False)
    return folder


@pytest.mark.parametrize("trait", ["measured", "disease"])
def test_a_run_that_is_stopped_in_each_stage_in_turn_gives_the_same_bytes(folder, trait, tmp_path, monkeypatch):
    assert run(folder, trait, tmp_path / "whole").exit_code == 0
    stopped, save = [], Checkpoint.save

    def saved_and_stopped(checkpoint, *arguments):
        save(checkpoint, *arguments)
        if checkpoint.stage not in stopped:
            stopped.append(checkpoint.stage)
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SAVE_SECONDS", 0)
    monkeypatch.setattr(Checkpoint, "save", saved_and_stopped)
    for threads in itertools.islice(itertools.cycle([1, 2]), len(STAGES) + 1):
        ended = run(folder, trait, tmp_path / "out", threads)
        if ended.exit_code == 0:
            break
    assert set(stopped) == STAGES - ({"rules"} if trait == "measured" else set())  # None of its rules needs a refit.
    assert all(f"stage {stage}" in ended.stderr for stage in stopped)
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")
    assert not (tmp_path / "out/.unfinished").exists()


@pytest.mark.slow
def test_a_run_that_is_killed_among_its_refits_repeats_none_that_were_saved(folder, tmp_path):
    program = (
        "import os, sys, interlocus.cli as cli, interlocus.execution.checkpoints as c, interlocus.verdicts.judge as j;"
        "c.SAVE_SECONDS = c._WORK_PER_SAVE = 0; j.Judge.finish = lambda *_, **__: os._exit(9); cli.main(sys.argv[1:])"
    )
    options = f"--pheno {folder}/y --pheno-name disease --covar {folder}/c --out {tmp_path}/out"
    assert subprocess.run([sys.executable, "-c", program, "run", folder / "s", *options.split()]).returncode == 9
    assert "Resuming the stage verdicts" in run(folder, "disease", tmp_path / "out").stderr
    run(folder, "disease", tmp_path / "whole")
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")


def test_a_journal_does_each_step_once_and_serves_only_its_own_job(tmp_path):
    done = []

    def stage(job, steps):
        with open_journal(Checkpoint(tmp_path, "stage", job)) as journal:
            for step in steps:
                if step is None:
                    raise KeyboardInterrupt
                outcome = journal.recall(step, lambda step=step: done.append(step) or np.array([step / 3, np.nan]))
                np.testing.assert_array_equal(outcome, [step / 3, np.nan])

    with pytest.raises(KeyboardInterrupt):
        stage("a" * 16, [1, 2, None])
    stage("a" * 16, [2, 1, 3])
    stage("b" * 16, [1])
    assert done == [1, 2, 3, 1]
