import gc
import shutil
import subprocess

import pytest
from data_folder import DATA
from hypothesis import HealthCheck, settings

import interlocus
from interlocus.report.style import Chart

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # by default, walking the objects of the libraries and of Numba takes a tenth of the time

# With --forbid-skips, as in CI, a test may skip only for a reason that begins so. No program or package is among them.
ALLOWED_SKIPS = (
    "the public data sets are not in",
    "needs a real GPU",  # and CuPy, which is of no use without one
    "too many kernels and sets for the emulator",  # these two run on a real GPU
    "one whole run is enough for the emulator",
    "the features are x86's",
)


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="fail a test that skips for a missing program")


def _failed_if_skipped(report, config):
    if report.skipped and config.getoption("--forbid-skips") and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        if not reason.removeprefix("Skipped: ").startswith(ALLOWED_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"{reason}. Install it in .ci/run or pyproject.toml, or see ALLOWED_SKIPS in conftest.py."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A whole module may skip as it is imported."""
    return _failed_if_skipped((yield), collector.config)


def pytest_collection_modifyitems(items):
    """Side by side, the tests of the slowest fixture go to one worker."""
    items.sort(key=lambda item: "chocolate" not in getattr(item, "fixturenames", ()))


@pytest.fixture(autouse=True)
def _blank_figures(request, monkeypatch):
    """Drawing is most of a small command's time. So only the tests that are marked `draws` do it."""
    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr(Chart, "svg", lambda _: '<svg xmlns="http://www.w3.org/2000/svg"></svg>')


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets."""
    folder = DATA
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def chocolate(shared):
    """The whole run on the mice's coat colour, which is too slow to repeat. Do not change it."""
    return interlocus.run(shared / "mice/mice.bed", pheno=shared / "mice/coat.pheno", pheno_name="chocolate")


@pytest.fixture(scope="session")
def plink():
    """Runs PLINK 1.9 with the given arguments."""
    program = shutil.which("plink1.9")
    if not program:
        pytest.skip("plink1.9 is not installed")
    return lambda *arguments: subprocess.run(
        [program, "--allow-no-sex", *map(str, arguments)], check=True, capture_output=True
    )
