"""Nothing of the user's is replaced: no input, and no file that interlocus did not write."""

import itertools
import json
import os
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.results.folder import write_folder

STUDY = "--model pure --heritability 0.3 --snps 12 --cases 150 --controls 150"
# Each command at its fullest, with `{}` for one input, and the file that goes there.
COMMANDS = {
    "run sim/study --threads 1 --exclude {}": "snps",
    "scan {} --shard 1/1 --threads 1": "table/study.txt",
    "merge shard": None,
    "meta first-half second-half": None,
    "detect sim/study --method hill-climb --threads 1 --exclude {}": "snps",
    "test sim/study --threads 1 --sets {}": "shard/sets.tsv",
    "fit sim/study --pheno height --threads 1 --exclude {}": "snps",
    "select sim/study --count 4 --method random --evaluate --threads 1 --exclude {}": "snps",
    "network {} --steps 10000 --threads 1": "table/study.txt",
    "prior --gaf go --known {}": "known",
    "simulate --model null --background {}": "table/study.txt",
    "simulate --model null --format txt --background {}": "table/study.txt",
    "power --model null --method scan --replicates 1 --threads 1 --background {}": "table/study.txt",
}


def command(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("made"))
        command(f"simulate {STUDY} --out sim")
        command(f"simulate {STUDY} --format txt --out table")
        command("scan sim/study --shard 1/1 --threads 1 --out shard")
        samples = Path("sim/study.fam").read_text().splitlines()
        Path("height").write_text(
            "".join("{} {} {}\n".format(*row.split()[:2], k % 17) for k, row in enumerate(samples))
        )
        Path("half").write_text("\n".join(samples[::2]))
        for option, half in (("keep", "first-half"), ("remove", "second-half")):
            command(f"test sim/study --{option} half --sets shard/sets.tsv --threads 1 --out {half}")
        Path("snps").write_text("absent\n")
        Path("go").write_text("".join(f"g{k} GO:000000{k % 2}\n" for k in range(6)))
        Path("known").write_text("g0 g2\ng2 g4\ng1 g3\ng3 g5\n")
    return folder


@pytest.fixture(autouse=True)
def _among_the_files(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "work"))


def assert_refused(line, folder, cause):
    before = contents(folder)
    for force in ("", "--force"):
        ended = command(f"{line} --out {folder} {force}")
        assert ended.exit_code == 1 and cause in ended.stderr and "--force" not in ended.stderr
        assert ended.stderr.count("\n") == 1, "there were notes, so the work had begun"
    assert contents(folder) == before


def test_no_command_is_left_out():
    assert {line.split()[0] for line in COMMANDS} == main.commands.keys()


@pytest.mark.parametrize(("line", "source"), COMMANDS.items())
def test_an_input_with_any_outputs_name_survives(line, source):
    assert command(f"{line.format(source)} --out first").exit_code == 0
    for number, name in enumerate(contents("first")):
        (path := Path(f"out{number}", name)).parent.mkdir(parents=True)
        shutil.copy(source or "snps", path)
        assert_refused(line.format(path), f"out{number}", "is an input" if source else "never replaced")
        assert_refused(line.format(source), f"out{number}", "never replaced")
        if source:
            assert_refused(line.format(f"first/{name}"), "first", "is an input")


@pytest.mark.parametrize("data", ["sim/study", "sim/study.fam", "'sim/*.bed'", "soft/study", "hard/study", "other"])
def test_our_own_files_survive_as_inputs_by_any_name(data):
    for folder, link in (("soft", os.symlink), ("hard", os.link)):
        Path(folder).mkdir()
        for end in ("bed", "bim", "fam"):
            link(Path(f"sim/study.{end}").absolute(), f"{folder}/study.{end}")
    for end in ("bed", "bim"):
        shutil.copy(f"sim/study.{end}", f"other.{end}")
    Path("other.fam").symlink_to("sim/study.fam")
    assert_refused(f"simulate --model null --background {data}", "sim", "is an input")


@pytest.mark.parametrize(
    "line",
    [
        "scan sim/study --threads 1",
        "select sim/study --count 4 --method random --threads 1",
        "simulate --model null --format txt --background sim/study",
        "power --model null --method scan --replicates 1 --threads 1 --background sim/study",
    ],
)
def test_an_input_outlives_the_result_that_it_was_part_of(line):
    study = {name: stored for name, stored in contents("sim").items() if name.startswith("study")}
    assert command(f"{line} --out sim --force").exit_code == 0
    assert study.items() <= contents("sim").items()


def test_force_keeps_the_work_of_another_kind_of_command_which_may_still_replace_it():
    simulated = contents("sim")
    del simulated["run.json"]
    for line in ("select sim/study --count 4", "scan sim/study --shard 1/1", "scan sim/study"):
        assert command(f"{line} --threads 1 --out sim --force").exit_code == 0
    assert simulated.items() <= contents("sim").items()
    assert Path("sim/selected.txt").exists() and not Path("sim/scan.npz").exists()
    assert command(f"simulate {STUDY} --seed 2 --out sim --force").exit_code == 0
    assert contents("sim")["truth.json"] != simulated["truth.json"] and Path("sim/sets.tsv").exists()


def test_a_folder_that_is_read_is_not_written_to():
    assert_refused("merge shard", "./shard/", "a result that this command reads")
    assert_refused("run sim/study --scan shard", "shard", "a result that this command reads")
    for result in (interlocus.merge(["shard"]), interlocus.run("sim/study", scan="shard", threads=1)):
        with pytest.raises(InputError, match="Choose another"):
            result.write("shard", force=True)


def test_names_that_are_not_written_are_not_in_the_way():
    Path("figures").mkdir()
    mine = ["figures/mine.svg", "study.bed", ".unfinished/notes.npz"]
    Path(".unfinished").mkdir()
    for name in mine:
        Path(name).write_text("mine")
    shutil.copytree("table", "sim/study")  # a folder with the name of a PLINK prefix
    assert command("scan sim/study --threads 1 --out sim/study --force").exit_code == 0
    assert command(f"simulate {STUDY} --format txt --out .").exit_code == 0
    assert command("network study.txt --method hill-climb --out . --force").exit_code == 0
    assert [Path(name).read_text() for name in mine] == ["mine"] * 3
    assert Path("study.txt").exists() and Path("truth.json").exists()


def test_python_keeps_an_input_after_a_change_of_directory(monkeypatch):
    result = interlocus.simulate(model="null", background=interlocus.read("sim/study"))
    monkeypatch.chdir("sim")
    with pytest.raises(InputError, match="is an input"):
        result.write(".", force=True)


@pytest.mark.parametrize("record", ["[1]", "{", '{"files": ["sets.tsv"]}', '{"format_version": 1}'])
def test_another_programs_record_survives(record):
    Path("shard/run.json").write_text(record)
    assert_refused("prior --gaf go --known known", "shard", "run.json is not part of an earlier result")


def test_a_changed_file_is_neither_replaced_nor_removed():
    Path("shard/sets.tsv").write_text(edited := Path("shard/sets.tsv").read_text().replace("1", "2"))
    assert_refused("scan sim/study", "shard", "sets.tsv has been changed")
    write_folder(Path("shard"), {}, {"command": "scan", "summary": ""}, force=True)
    assert Path("shard/sets.tsv").read_text() == edited and not Path("shard/scan.npz").exists()
    Path("sim/run.json").write_text(json.dumps(json.loads(Path("sim/run.json").read_text()) | {"note": "mine"}))
    assert_refused(f"simulate {STUDY}", "sim", "run.json has been changed")


def test_links_are_the_users():
    os.link("shard/sets.tsv", "kept.tsv")
    before = Path("kept.tsv").read_bytes()
    assert command("scan sim/study --top 1 --threads 1 --out shard --force").exit_code == 0
    assert Path("kept.tsv").read_bytes() == before
    Path("table/sets.tsv").symlink_to("nowhere")
    assert_refused("scan sim/study", "table", "never replaced")
    Path("table/figures").symlink_to("../sim")
    assert_refused("network sim/study.fam", "table", "figures is a file or a link")


def test_a_record_reaches_no_file_outside_its_folder():
    old = {"format_version": 1, "summary": "", "files": ["../known", str(Path("go").absolute())]}
    Path("old").mkdir()
    Path("old/run.json").write_text(json.dumps(old))
    write_folder(Path("old"), {}, {"summary": ""}, force=True)
    assert Path("known").exists() and Path("go").exists()


def test_a_result_with_no_checksums_is_replaced_unless_it_was_edited_later():
    record = json.loads(Path("shard/run.json").read_text())
    del record["checksums"]
    Path("shard/run.json").write_text(json.dumps(record))
    shutil.copytree("shard", "edited")
    os.utime("edited/sets.tsv", (0, Path("edited/run.json").stat().st_mtime + 60))
    assert_refused("scan sim/study", "edited", "has been changed")
    assert command("scan sim/study --threads 1 --out shard --force").exit_code == 0
    assert contents("shard").keys() == {"sets.tsv", "samples.tsv", "fingerprint.tsv", "run.json"}


def write_tables(folder, value, names, **options):
    files = {name: lambda path: pd.DataFrame({"x": [value]}).to_csv(path) for name in names}
    write_folder(Path(folder), files, {"summary": value}, **options)


def fail_at_rename(patch, number, fault):
    renames, replace = itertools.count(), Path.replace

    def failing(path, target):
        if next(renames) == number:
            raise fault
        return replace(path, target)

    patch.setattr(Path, "replace", failing)


@pytest.mark.parametrize("number", range(4))
def test_a_write_that_was_killed_at_any_rename_is_replaced(number):
    write_tables("whole", "newest", ["a", "figures/b"], force=False)
    write_tables("out", "old", ["a", "figures/b", "c"], force=False)
    for _ in range(2):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
            fail_at_rename(patch, number if Path("out/run.json").exists() else 1, SystemExit)  # no clean-up follows it
            write_tables("out", "new", ["a", "figures/b"], force=True)
    write_tables("out", "newest", ["a", "figures/b"], force=number == 0)
    assert contents("out") == contents("whole")


@pytest.mark.parametrize("number", range(4))
def test_an_interrupt_among_the_renames_leaves_a_whole_result(monkeypatch, number):
    write_tables("whole", "new", ["a", "b"], force=False)
    write_tables("out", "old", ["a", "b", "c"], force=False)
    fail_at_rename(monkeypatch, number, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        write_tables("out", "new", ["a", "b"], force=True)
    assert contents("out") == contents("whole") and not list(Path("out").glob(".writing-*"))
