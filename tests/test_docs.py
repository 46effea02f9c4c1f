"""The commands of the guides, what those print, and the help."""

import contextlib
import inspect
import io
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


def follow(page):
    """Run a page's commands and its Python, and return what each prints. The public data stand in for the recipes."""
    printed = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text_of(page), re.DOTALL):
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(block, {})
            printed.append(output.getvalue())
        for program, line in re.findall(r"(?m)^(interlocus|awk|plink2) (.*)", block.replace("\\\n", "")):
            if program != "interlocus":
                subprocess.run(f"{program} {line}", shell=True, check=True, capture_output=True)
                continue
            outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
            assert outcome.exit_code == 0, outcome.output
            printed.append(outcome.output)
    assert_page_shows(page, printed)
    return printed


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def assert_page_shows(page, printed):
    for shown in re.findall(r"```text\n(.*?)```", text_of(page), re.DOTALL):
        assert_shown(shown, "\n".join(printed))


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


@pytest.mark.parametrize(
    ("page", "interactions"),
    [("docs/tutorial.md", 4), pytest.param("tests/stored/tutorial-0.1.0.md", 2, marks=pytest.mark.slow)],
)
def test_the_case_control_guide(tmp_path, monkeypatch, page, interactions):
    monkeypatch.chdir(tmp_path)
    printed = follow(page)
    assert sum("\n1 interaction:" in text for text in printed) == interactions
    assert sum("\n1 of 1 listed interaction replicated." in text for text in printed) == 1
    assert len(interlocus.load("triples").sets) == 10


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_the_biobank_guide_leads_to_the_planted_pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("docs/biobank-guide.md")
    for folder in ("joined", "genome"):
        found = interlocus.load(folder).sets.iloc[0]
        assert {found["snp1"], found["snp2"]} == set(json.loads(Path("people/truth.json").read_text())["snps"])
    labels = interlocus.load("joined").plot("forest_1").axes[0].get_yticklabels()
    assert "cohort3 (3,000)" in [label.get_text() for label in labels]


@pytest.mark.parametrize(
    "page", ["cross-guide", pytest.param("network-guide", marks=pytest.mark.slow), "genes", "trials"]
)
def test_a_page_shows_what_its_commands_print(page, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(shared)
    assert "```text" in text_of(f"docs/{page}.md")
    follow(f"docs/{page}.md")


def test_the_first_study(chocolate, tmp_path, monkeypatch, capsys):
    """The run of the mice that other tests share stands in for the page's."""
    page = text_of("docs/walk-through.md")
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]
    assert commands in text_of("README.md")
    assert "run data/mice/mice.bed --pheno data/mice/coat.pheno --pheno-name chocolate --out" in commands
    monkeypatch.chdir(tmp_path)
    chocolate.write("results/chocolate")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    printed = [*chocolate.record["qc"]["remarks"], chocolate.summary, capsys.readouterr().out]
    assert_page_shows("docs/walk-through.md", printed)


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
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]:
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
