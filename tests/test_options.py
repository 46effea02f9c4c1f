"""An option is never dropped in silence."""

import click
import pytest
from click.testing import CliRunner
from studies import random_study

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.execution.threads import usable_cores
from interlocus.io.genotypes.plink import write_bed


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed(random_study(8, 100), tmp_path / "s")
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.mark.parametrize("name", main.commands)
def test_no_second_value_replaces_the_first(command, name):
    options = [each for each in main.commands[name].params if isinstance(each, click.Option)]
    for flag in (each.opts[0] for each in options if not (each.multiple or each.is_flag)):
        ended = command(f"{name} {flag} 2 {flag}=3")
        assert ended.exit_code == 2 and f"{flag} may be given only once" in ended.stderr


def test_a_flag_may_be_repeated_but_not_contradicted(command):
    assert "--directed/--undirected may be given only once" in command("network t --directed --undirected").stderr
    assert command("scan s --quiet --quiet --chr 1 --chr 1").exit_code == 0


@pytest.mark.parametrize(
    "line",
    [
        "run s --permutations 20 --correction bonferroni",
        "detect s --method mdr --permutations 20 --correction effective",
        "run s --adjust covariates --keep-duplicates",
        "test s --sets s.bim --adjust covariates --keep-duplicates",
        "run s --transform auto",
        "run s --scan pairs --scheduler unused",
        "run s --scan pairs --device gpu",
        "scan s --adjust covariates",
        "scan s --adjust full",
        "scan s --keep-duplicates",
        "scan s --map s.bim",
        "scan s --genotype-codes A,H,B",
    ],
)
def test_an_option_that_would_do_nothing_is_refused(command, line):
    ended, last = command(line), [word for word in line.split() if word.startswith("--")][-1]
    assert ended.exit_code == 1 and f" {last} " in ended.stderr.partition("Error:")[2]


def test_python_refuses_them_too():
    with pytest.raises(InputError, match="`correction` does not apply with `permutations`"):
        interlocus.run(random_study(8, 100), permutations=20, correction="effective")


@pytest.mark.parametrize("option", ["--adjust covariates", "--keep-duplicates"])
def test_a_shard_takes_the_options_of_its_run(command, option):
    assert f"Give {option.split()[0]} to `run --scan`" in command(f"scan s --shard 1/1 {option} --out pairs").stderr
    assert command(f"run s --scan pairs {option}").exit_code == 0


@pytest.mark.parametrize(("allotted", "quota", "cores"), [("3", 64, 3), ("8", 2, 2), ("", 5, 5), ("0", 5, 5)])
def test_slurm_and_a_containers_quota_set_the_threads(monkeypatch, allotted, quota, cores):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", allotted)
    monkeypatch.setattr("joblib.cpu_count", lambda: quota)
    assert usable_cores() == interlocus.scan(random_study(8, 100)).record["settings"]["threads"] == cores
