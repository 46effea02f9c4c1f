"""The speed of `run --among` and of `test`, and how near their estimates come to a refit of each pair.

    python benchmarks/listed_pairs.py [among] [test] [agreement] [--earlier DIR]

`--earlier` is the `src` of another version, whose `test` is timed too. The cohorts are those of `cohorts`.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from cohorts import write_cohort, write_traits
from speed import INTERLOCUS, MICE, measure

import interlocus
from interlocus.stats.quality import allele_frequencies

SNPS, SAMPLES = 3000, 20_000
TRAITS = {"1 case in 21": 1 / 21, "measured": None}


def _files(cohort: Path, cases: float | None) -> list[object]:
    return [cohort.with_suffix(".bed"), "--pheno", write_traits(cohort, cases), "--covar", cohort.with_suffix(".covar")]


def _spread(study: interlocus.Study, count: int) -> list[str]:
    common = np.flatnonzero(np.abs(allele_frequencies(study.genotypes.counts) - 0.5) < 0.45)
    return study.names(common[np.linspace(0, len(common) - 1, count).astype(int)])


def _common_snps(cohort: Path, count: int) -> list[str]:
    return _spread(interlocus.read(cohort.with_suffix(".bed"), pheno=write_traits(cohort, None)), count)


def among(cohort: Path, _: Path | None) -> None:
    """Set every pair of 1,000 SNPs against PLINK's --epistasis, which has no covariates."""
    names, out = cohort.with_suffix(".list"), cohort.with_name("among")
    names.write_text("\n".join(_common_snps(cohort, 1000)))
    for name, cases in TRAITS.items():
        plink = ["--bfile", cohort, "--pheno", write_traits(cohort, cases), "--extract", names, "--allow-no-sex"]
        theirs, _ = measure("plink1.9", *plink, "--epistasis", "--threads", 2, "--out", cohort.with_name("plink"))
        options = ["--among", names, "--threads", 2, "--out", out, "--force", "--quiet"]
        ours, megabytes = measure(*INTERLOCUS, "run", *_files(cohort, cases), *options)
        stages = {
            stage: round(each, 1) for stage, each in json.loads((out / "run.json").read_text())["seconds"].items()
        }
        print(f"{name}: {ours:.0f} s and {megabytes:.0f} MB; PLINK {theirs:.0f} s; {stages}", flush=True)


def test(cohort: Path, earlier: Path | None) -> None:
    """Time `test` of 1,000 pairs that are drawn from 1,000 SNPs."""
    snps, rng, sets = _common_snps(cohort, 1000), np.random.default_rng(0), cohort.with_suffix(".sets")
    sets.write_text("".join(" ".join(rng.choice(snps, 2, replace=False)) + "\n" for _ in range(1000)))
    versions = {"now": INTERLOCUS} | ({"earlier": ["env", f"PYTHONPATH={earlier}", *INTERLOCUS]} if earlier else {})
    for name, cases in TRAITS.items():
        for version, program in versions.items():
            options = ["--sets", sets, "--threads", 2, "--out", cohort.with_name(version), "--force", "--quiet"]
            seconds, _ = measure(*program, "test", *_files(cohort, cases), *options)
            print(f"{name}, {version}: {seconds:.1f} s", flush=True)


def _compare(name: str, study: interlocus.Study, snps: list[str]) -> None:
    pairs = np.array(snps)[np.column_stack(np.triu_indices(len(snps), 1))].tolist()
    with (
        mock.patch("interlocus.verdicts.listed._LEAST_AFFORDED", len(pairs)),
        mock.patch("interlocus.verdicts.judge._APPROXIMATION_ERROR", math.inf),
    ):
        result = interlocus.test_sets(study, sets=pairs)
    both = result.pairs.merge(result.sets, on=["snp1", "snp2"], suffixes=("", "_refit"))
    z, exact = both["beta"] / both["se"], both["beta_refit"] / both["se_refit"]
    errors = (z - exact).abs()
    facts = {
        "median": errors.median(),
        "99%": errors.quantile(0.99),
        "most": errors.max(),
        "slope": (z * exact).sum() / (exact**2).sum(),
        "most share of a z over 2": (errors / exact.abs())[exact.abs() > 2].max(),
    }
    print(f"{name}, {len(both)} pairs: {pd.Series(facts).round(3).to_dict()}", flush=True)


def agreement(cohort: Path, _: Path | None) -> None:
    """Give the difference in z between each estimate and its exact refit, in the cohort and among related mice."""
    for name, cases in TRAITS.items():
        study = interlocus.read(
            cohort.with_suffix(".bed"), pheno=write_traits(cohort, cases), covar=cohort.with_suffix(".covar")
        )
        _compare(name, study, _common_snps(cohort, 20))
    mice = interlocus.read(MICE / "mice.bed", pheno=MICE / "traits.pheno", pheno_name="Obesity.BMI")
    _compare("mice", mice, _spread(mice, 20))


def main() -> None:
    """Run the benchmarks that the command line names."""
    parts = {part.__name__: part for part in (among, test, agreement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--earlier", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_cohort(Path(folder, "cohort"), SNPS, SAMPLES)
        for name in options.parts:
            print(f"\n{name}", flush=True)
            parts[name](Path(folder, "cohort"), options.earlier)


if __name__ == "__main__":
    main()
