"""How the scan scales: with samples, with SNPs, over Dask, and to a whole genome.

python benchmarks/scale.py [growth] [dask] [genome] [--scale 1]
"""

import argparse
import json
import tempfile
from pathlib import Path

from dask_cluster import local_cluster
from speed import INTERLOCUS, measure


def simulated(folder, snps, samples):
    study = folder / f"{snps}x{samples}"
    sizes = f"--snps {snps} --cases {samples // 2} --controls {samples // 2}"
    measure(*INTERLOCUS, "simulate", "--model", "pure", *sizes.split(), "--out", study, "--force", "--quiet")
    return study


def timed(command, study, *options):
    """The scan stage's seconds, the whole command's, and its peak megabytes."""
    whole = measure(*INTERLOCUS, command, study / "study", *options, "--out", study / "out", "--force", "--quiet")
    return json.loads((study / "out" / "run.json").read_text())["seconds"]["scan"], *whole


def growth(folder, scale):
    def seconds(snps, samples):
        study = simulated(folder, round(snps * scale), samples)
        return min(timed("scan", study, "--threads", 2)[0] for _ in range(2))

    print(f"40,000 samples over 4,000, at 20,000 SNPs: {seconds(20_000, 40_000) / seconds(20_000, 4000):.1f}x")
    print(f"80,000 SNPs over 8,000, at 4,000 samples: {seconds(80_000, 4000) / seconds(8000, 4000):.0f}x")


def dask(folder, scale):
    study = simulated(folder, round(80_000 * scale), 4000)
    with local_cluster(folder) as (address, _):
        timed("scan", simulated(folder, 2000, 4000), "--scheduler", address)  # the workers import the package
        shared = timed("scan", study, "--scheduler", address)[0]
    sets, alone = (study / "out" / "sets.tsv").read_bytes(), timed("scan", study, "--threads", 2)[0]
    same = sets == (study / "out" / "sets.tsv").read_bytes()
    print(f"Two Dask workers reach {alone / shared:.0%} of two threads' rate. The same bytes: {same}")


def genome(folder, scale):
    study = simulated(folder, round(500_000 * scale), 4000)
    scan, seconds, megabytes = timed("run", study, "--threads", 2)
    header, first = (line.split("\t") for line in (study / "out" / "sets.tsv").read_text().splitlines()[:2])
    found = set(first[:2]) == set(json.loads((study / "truth.json").read_text())["snps"])
    print(
        f"run on {study.name}: {seconds:.0f} s, of which the scan {scan:.0f} s; {megabytes:.0f} MB. "
        f"The report has {(study / 'out' / 'report.html').stat().st_size / 1e6:.1f} MB. "
        f"The planted pair is first: {found}, as {first[header.index('verdict')]}"
    )


EXPERIMENTS = {function.__name__: function for function in (growth, dask, genome)}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=EXPERIMENTS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of SNPs")
    options = parser.parse_args(arguments)
    for name in options.experiments:
        with tempfile.TemporaryDirectory() as scratch:
            EXPERIMENTS[name](Path(scratch), options.scale)


if __name__ == "__main__":
    main()
