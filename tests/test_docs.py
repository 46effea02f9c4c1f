"""The commands of the walk-through and the tutorial, and the help."""

import html
import inspect
import json
import math
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import reference
from click.testing import CliRunner

import interlocus
from interlocus.cli import main

ROOT = Path(__file__).parents[1]


def follow(page, *, with_notes=False):
    """Run a page's commands and its Python, and return what the commands print. CI runs `make` itself."""
    printed = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(block, {})
        for program, line in re.findall(r"(?m)^(interlocus|awk|plink2) (.*)", block.replace("\\\n", "")):
            if program != "interlocus":
                subprocess.run(f"{program} {line}", shell=True, check=True, capture_output=True)
                continue
            outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
            assert outcome.exit_code == 0, outcome.output
            printed.append(outcome.output if with_notes else outcome.stdout)
    return printed


@pytest.mark.parametrize(("page", "interactions"), [("docs/tutorial.md", 4), ("tests/stored/tutorial-0.1.0.md", 2)])
def test_the_tutorial(tmp_path, monkeypatch, page, interactions):
    monkeypatch.chdir(tmp_path)
    printed = follow(page)
    assert sum("\n1 interaction:" in text for text in printed) == interactions
    assert sum("\n1 of 1 listed interaction replicated." in text for text in printed) == 1
    assert len(interlocus.load("triples").sets) == 10


@pytest.mark.draws
@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_the_page_of_a_consortium_leads_to_a_forest_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert follow("docs/consortium.md")[-1].startswith("1 interaction:")
    found = interlocus.load("joined").sets.iloc[0]
    assert {found["snp1"], found["snp2"]} == set(json.loads(Path("people/truth.json").read_text())["snps"])
    assert "cohort3 (3,000)" in Path("joined/figures/forest_1.svg").read_text()


@pytest.mark.draws
def test_the_page_of_trials_finds_e2_and_loci_that_differ(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(shared)
    soy, _, asthma = follow("docs/trials.md")
    best = interlocus.load("results/soy").sets.query("verdict == 'main-effect'").sort_values("log_p").iloc[0]
    assert best["snp1"].startswith("Gm10_44")
    assert re.search(r"\d+ loci have an effect that differs by environ", soy)
    assert "No locus has an effect that differs by smoke" in asthma


def commands_of(text):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "")
    return [shlex.split(line) for line in blocks.splitlines()]


def assert_shown(shown, printed):
    """The page leaves out what `...` marks. A number may differ by 5%, or a small P by 5% of its logarithm."""
    number = r"(?<![\w.-])(\d(?:[\d,]*\d)?(?:\.\d+)?(?:e-\d+)?)(?!\w)"

    def size(text):
        value = float(text.replace(",", ""))
        return math.log(value) if "e" in text else value

    for part in re.split(r"\.\.\.|(?<=\.)\n", shown):
        pieces = re.split(number, " ".join(part.split()))
        pattern = number.join(map(re.escape, pieces[::2]))
        found = [list(map(size, match.groups())) for match in re.finditer(pattern, " ".join(printed.split()))]
        assert pytest.approx(list(map(size, pieces[1::2])), rel=0.05) in found, (part, found)


@pytest.mark.draws
@pytest.mark.parametrize("page", ["docs/network-guide.md", "docs/crosses.md"])
def test_a_guide_shows_what_its_commands_print(page, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(shared)
    printed = follow(page, with_notes=True)
    for shown in re.findall(r"```text\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        assert_shown(shown, "\n".join(printed))


@pytest.mark.draws
def test_the_walk_through(shared, chocolate, tmp_path, monkeypatch, capsys):
    """The public data stand in for what the recipes make, and the session's run of the mice for the page's."""
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(shared)
    page, readme = ((ROOT / name).read_text(encoding="utf-8") for name in ("docs/walk-through.md", "README.md"))
    commands = commands_of(page)
    assert commands_of(readme)[-3:] == commands[:3]
    assert all((ROOT / word).is_file() for command in commands for word in command if word.startswith("recipes/"))
    mice, yeast = (command[1:] for command in commands if command[0] == "interlocus")
    assert " ".join(mice[:-2]) == "run data/mice/mice.bed --pheno data/mice/coat.pheno --pheno-name chocolate"

    outcome = CliRunner().invoke(main, yeast, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    assert re.search(r"\n1 interaction:.*\n.*chr 2,.* x .*chr 4,", chocolate.summary)
    assert re.search(r"\n1 interaction:.*\n(  .*\n)+.*MATALPHA1.*\n.*GPA1", outcome.stdout)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    printed = [*chocolate.record["qc"]["remarks"], chocolate.summary, outcome.output, capsys.readouterr().out]
    for shown in re.findall(r"```text\n(.*?)```", page, re.DOTALL):
        assert_shown(shown, "\n".join(printed))
    report = html.unescape(Path(yeast[-1], "report.html").read_text(encoding="utf-8"))
    assert_shown(" ".join(re.findall(r"(?m)^> (.*)", page)), report)


def test_a_first_study_needs_under_5000_words():
    pages = "README.md", "docs/walk-through.md", "docs/verdicts.md"
    assert sum(len((ROOT / page).read_text(encoding="utf-8").split()) for page in pages) < 5000


@pytest.mark.parametrize("command", main.commands)
def test_each_command_has_an_example_and_a_function(command):
    assert f"Example:\n    interlocus {command} " in CliRunner().invoke(main, [command, "--help"]).stdout
    assert callable(getattr(interlocus, "test_sets" if command == "test" else command))


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_reference_pages_are_those_of_the_code(page):
    assert (ROOT / "docs" / page).read_text(encoding="utf-8") == reference.PAGES[page](), "run docs/reference.py"


@pytest.mark.parametrize("name", [name for name in interlocus.__all__ if name.islower()])
def test_each_function_documents_every_parameter(name):
    function = getattr(interlocus, name)
    text = inspect.getdoc(function)
    assert re.findall(r"(?m)^(\w+) : ", text) == list(inspect.signature(function).parameters)
    assert "\nReturns\n" in text and "\nExamples\n" in text


def test_every_link_of_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    page.name,
                    anchor,
                )


def test_help_loads_no_heavy_library():
    program = "import sys, interlocus.cli; assert not {'numpy', 'pandas', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_version_is_cited_and_the_shell_completes():
    assert f"version: {interlocus.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert interlocus.__version__ in CliRunner().invoke(main, ["--version"]).stdout
    words = {"_INTERLOCUS_COMPLETE": "bash_complete", "COMP_WORDS": "interlocus scan --sta", "COMP_CWORD": "2"}
    assert CliRunner().invoke(main, env=words, prog_name="interlocus").stdout == "plain,--stat\n"
