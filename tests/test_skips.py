"""In CI, no test skips unseen."""

import shutil
import subprocess
import sys
from pathlib import Path

TESTS = """
import pytest

@pytest.mark.skipif(True, reason="plink2 is not installed")
def test_without_a_program():
    pass

def test_without_a_package():
    pytest.importorskip("no_such_package")

def test_without_the_public_data(shared):
    pass
"""


def test_only_the_listed_skips_are_allowed(tmp_path):
    folder = tmp_path / "checkout" / "tests"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("conftest.py"), folder)
    (folder / "data_folder.py").write_text("import pathlib\nDATA = pathlib.Path('absent')")
    (folder / "test_some.py").write_text(TESTS)
    (folder / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_package')")
    words = [sys.executable, "-m", "pytest", "--forbid-skips", "--continue-on-collection-errors"]
    outcome = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert "1 failed, 1 skipped, 2 errors" in outcome.stdout
