"""`--permutations` goes on from the resampled studies that a killed command finished."""

import shutil

import pytest
from click.testing import CliRunner

import interlocus
from interlocus.cli import main
from interlocus.execution import checkpoints
from interlocus.io.genotypes.plink import write_bed
from interlocus.verdicts import resampling


@pytest.mark.parametrize("command", ["run", "test"])
def test_no_resampled_study_is_repeated(tmp_path, monkeypatch, command):
    study = interlocus.simulate(model="pure", snps=12, cases=100, controls=100).study
    write_bed(study, tmp_path / "s")
    (tmp_path / "sets").write_text("{} {}\n{} {}\n".format(*study.snps["snp"][:4]))
    drawn, permuted = [], resampling.permuted

    def copying_as_a_kill_would_leave_it(*arguments):
        if len(drawn) == 7 and not (tmp_path / "killed").exists():
            for copy in ("killed", "other"):
                shutil.copytree(tmp_path / "whole", tmp_path / copy)
        drawn.append(None)
        return permuted(*arguments)

    def resampled(folder, *options):
        drawn.clear()
        listed = ["--sets", tmp_path / "sets"] * (command == "test")
        words = [command, tmp_path / "s", *listed, "--alpha", 0.1, "--permutations", 9, "--threads", 1, *options]
        assert CliRunner().invoke(main, [*map(str, words), "--out", str(tmp_path / folder)]).exit_code == 0
        assert (tmp_path / folder / ".unfinished").exists() == (
            folder == "other"
        )  # whose seed is not that of the saved
        return len(drawn), (tmp_path / folder / "sets.tsv").read_bytes()

    monkeypatch.setattr(resampling, "permuted", copying_as_a_kill_would_leave_it)
    monkeypatch.setattr(checkpoints, "SAVE_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_WORK_PER_SAVE", 0)
    count, table = resampled("whole")
    assert count == 9
    assert resampled("killed", "--memory", 50) == (2, table)
    assert resampled("other", "--seed", 2)[0] == 9
