"""The commands of the README and the tutorial, and the help."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import interlocus
from interlocus.cli import main

ROOT = Path(__file__).parents[1]


def follow(page):
    """Run a page's commands and its Python, and return what the commands print. CI runs `make` itself."""
    printed = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(block, {})
        for program, line in re.findall(r"(?m)^(interlocus|awk) (.*)", block):
            if program == "awk":
                subprocess.run(f"awk {line}", shell=True, check=True)
                continue
            outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
            assert outcome.exit_code == 0, outcome.output
            printed.append(outcome.stdout)
    return printed


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = follow("docs/tutorial.md")
    assert sum("\n1 interaction:" in text for text in printed) == 3
    assert len(interlocus.load("triples").sets) == 10


def test_the_readme(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in (shared / "mice").iterdir():
        Path(path.name).symlink_to(path)
    assert "\n1 interaction:" in follow("README.md")[0]


@pytest.mark.parametrize("command", main.commands)
def test_each_command_has_an_example_and_a_function(command):
    assert f"Example:\n    interlocus {command} " in CliRunner().invoke(main, [command, "--help"]).stdout
    assert callable(getattr(interlocus, "test_sets" if command == "test" else command))


def test_the_version_is_cited_and_the_shell_completes():
    assert f"version: {interlocus.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert interlocus.__version__ in CliRunner().invoke(main, ["--version"]).stdout
    words = {"_INTERLOCUS_COMPLETE": "bash_complete", "COMP_WORDS": "interlocus scan --sta", "COMP_CWORD": "2"}
    assert CliRunner().invoke(main, env=words, prog_name="interlocus").stdout == "plain,--stat\n"
