"""The time and memory of `run` on cohorts like a biobank's, which `cohorts` describes.

python benchmarks/biobank.py [plink] [screen] [centres] [exposure] [traits] [chocolate] [growth] [large]
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from cohorts import write_cohort, write_traits
from speed import DATA, INTERLOCUS, measure

CASES = 0.1


class Benchmarks:
    """Each public method is one benchmark. The cohorts are written to a folder, where they serve again."""

    def __init__(self, folder: Path, rounds: int) -> None:
        self._folder = folder
        self._rounds = rounds

    def _cohort(self, snps: int, samples: int, *, traits: int = 1, centres: int = 20) -> Path:
        prefix = self._folder / f"{snps}x{samples}-{traits}-{centres}"
        if not prefix.with_suffix(".liability").exists():
            write_cohort(prefix, snps, samples, traits=traits, centres=centres)
        return prefix

    def _timed(self, *arguments: object) -> dict[str, float]:
        """Return the seconds of a `run` and of its stages, and its peak in megabytes."""
        out = self._folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        seconds, megabytes = measure(*INTERLOCUS, "run", *arguments, "--threads", 2, "--out", out, "--quiet")
        stages = json.loads((out / "run.json").read_text())["seconds"]
        return {name: value for name, value in stages.items() if name != "total"} | {"run": seconds, "MB": megabytes}

    def _run(self, cohort: Path, cases: float | None, *options: object, traits: int = 1) -> dict[str, float]:
        files = ["--pheno", write_traits(cohort, cases, traits), "--covar", cohort.with_suffix(".covar")]
        return self._timed(cohort.with_suffix(".bed"), *files, *options)

    def _show(self, rounds: list[dict[str, float]]) -> None:
        print(pd.DataFrame(rounds).agg(["median", "min", "max"]).T.round(2).to_string(), flush=True)

    def compile(self) -> None:
        """Let Numba compile the kernels, so that no benchmark waits for it."""
        for cases in (CASES, None):
            self._run(self._cohort(300, 12_000), cases)

    def plink(self) -> None:
        """Set a whole `run` of a disease against PLINK's bare scan."""
        cohort, rounds = self._cohort(5000, 100_000), []
        files = ["--bfile", cohort, "--pheno", write_traits(cohort, CASES), "--out", self._folder / "plink"]
        for _ in range(self._rounds):
            theirs, _ = measure("plink1.9", *files, "--allow-no-sex", "--fast-epistasis", "boost", "--threads", 2)
            ours = self._run(cohort, CASES)
            rounds.append(ours | {"PLINK": theirs, "ratio": ours["run"] / theirs})
        self._show(rounds)

    def screen(self) -> None:
        """Set the screened scan stage against the exact one."""
        cohort = self._cohort(20_000, 100_000)
        for cases in (0.03, None):
            rounds = []
            for _ in range(self._rounds):
                screened, exact = (self._run(cohort, cases, "--screen", screen) for screen in ("auto", "all"))
                rounds.append(screened | {"exact scan": exact["scan"], "ratio": exact["scan"] / screened["scan"]})
            self._show(rounds)

    def centres(self) -> None:
        """Set 200 centres against none, in the same cohort."""
        cohort, rounds = self._cohort(1200, 20_000, centres=200), []
        for _ in range(self._rounds):
            many, none = self._run(cohort, CASES)["run"], self._run(cohort, CASES, "--covar-name", "x0-x11")["run"]
            rounds.append({"200 centres": many, "none": none, "ratio": many / none})
        self._show(rounds)

    def exposure(self) -> None:
        """Set a `run` with an exposure against the same without."""
        cohort = self._cohort(3000, 20_000)
        for cases, name in ((CASES, "x0"), (None, "x1")):
            rounds = []
            for _ in range(self._rounds):
                exposed, plain = self._run(cohort, cases, "--exposure", name)["run"], self._run(cohort, cases)["run"]
                rounds.append({"exposure": exposed, "none": plain, "ratio": exposed / plain})
            self._show(rounds)

    def traits(self) -> None:
        """Set 50 diseases, which each get a folder, against 51, which get a first pass."""
        cohort = self._cohort(1200, 4000, traits=51)
        fifty, more = (self._run(cohort, CASES, "--all-pheno", traits=count)["run"] for count in (50, 51))
        print(f"50 diseases: {fifty:.0f} s; 51: {more:.0f} s; ratio {fifty / more:.2f}", flush=True)

    def chocolate(self) -> None:
        """Set a whole `run` of the mice's coat against its scan stage."""
        mice = [DATA / "mice" / "mice.bed", "--pheno", DATA / "mice" / "coat.pheno", "--pheno-name", "chocolate"]
        rounds = [self._timed(*mice) for _ in range(self._rounds)]
        self._show([each | {"ratio": each["run"] / each["scan"]} for each in rounds])

    def growth(self) -> None:
        """Give each stage's time at 20,000 and at 200,000 samples, and the peak under --memory 400."""
        for cases in (CASES, None):
            small, large = (self._run(self._cohort(1200, size), cases, "--memory", 400) for size in (20_000, 200_000))
            table = pd.DataFrame({"20,000 samples": small, "200,000": large})
            print(table.assign(ratio=table["200,000"] / table["20,000 samples"]).round(2).to_string(), flush=True)

    def large(self) -> None:
        """Time one whole `run` of 100,000 SNPs in 100,000 samples."""
        self._show([self._run(self._cohort(100_000, 100_000), 0.03)])


def main() -> None:
    """Run the benchmarks that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["plink", "screen", "centres", "traits", "chocolate", "growth"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the cohorts here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = Benchmarks(options.folder or Path(scratch), options.rounds)
        benchmarks.compile()
        for name in options.parts:
            print(f"\n{name}", flush=True)
            getattr(benchmarks, name)()


if __name__ == "__main__":
    main()
