"""The scan's speed and memory beside PLINK 1.9's, in one run on one machine.

python benchmarks/speed.py [real-ld] [pairs] [one-missing] [missing] [samples] [few-cases] [triples] [mice]
    [quadruples] [quantitative] [quantitative-ld]
"""

import argparse
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from data_folder import DATA

INTERLOCUS = [sys.executable, "-m", "interlocus"]
MICE, EUROPEANS = DATA / "mice", DATA / "eur_1000g" / "EUR_subset.bed"
MOSAICS, PLAIN = "--cases 10000 --controls 10000 --missing 0.005 --background", "--adjust covariates --transform none"
STUDIES = {  # our SNPs, PLINK's SNPs, options of `simulate`, options of `scan`
    "real-ld": (16_000, 2500, MOSAICS, ""),
    "pairs": (50_000, 5000, "--cases 2000 --controls 2000", ""),
    "one-missing": (50_000, 5000, "--cases 2000 --controls 2000", ""),
    "missing": (50_000, 4000, "--cases 2000 --controls 2000 --missing 0.01", ""),
    "few-cases": (30_000, 5000, "--cases 200 --controls 3800", ""),
    "samples": (15_000, 2000, "--cases 20000 --controls 20000", ""),
    "triples": (1500, 5000, "--cases 2000 --controls 2000", "--order 3 --stat joint"),
    "quadruples": (300, 5000, "--cases 2000 --controls 2000", "--order 4"),
    "quantitative": (50_000, 2000, "--cases 2000 --controls 2000", PLAIN),
    "quantitative-ld": (16_000, 1000, MOSAICS, PLAIN),
}


def measure(*command):
    """Seconds and peak megabytes. This process stays small, since a child's peak starts from its parent's."""
    began = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def write_measured_trait(folder):
    """Normal noise for the samples of a simulated study."""
    rng, samples = random.Random(1), (line.split() for line in (folder / "study.fam").read_text().splitlines())
    rows = "".join(f"{fid} {iid} {rng.gauss(100, 10):.4f}\n" for fid, iid, *_ in samples)
    (folder / "trait.txt").write_text("FID IID trait\n" + rows)
    return ["--pheno", folder / "trait.txt"]


def write_background(folder, snps):
    """The first SNPs of the Europeans, as they lie on their chromosomes."""
    folder.mkdir()
    lines, families = (EUROPEANS.with_suffix(suffix).read_text().splitlines(True) for suffix in (".bim", ".fam"))
    (folder / "real.bim").write_text("".join(lines[:snps]))
    (folder / "real.fam").write_text("".join(families))
    (folder / "real.bed").write_bytes(EUROPEANS.read_bytes()[: 3 + snps * -(-len(families) // 4)])
    return folder / "real.bed"


def lose_one_call(bed):
    with bed.open("r+b") as file:
        file.seek(bed.stat().st_size // 2)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte & ~0b11 | 0b01]))


def prepare(name, folder, scale):
    """The options that name the data for us and for PLINK, and the pairs that PLINK will test."""
    if name == "mice":
        shared = ["--pheno", MICE / "coat.pheno", "--pheno-name", "chocolate", "--chr", "1-19"]
        autosomal = sum(not line.startswith("X") for line in (MICE / "mice.bim").read_text().splitlines())
        return [MICE / "mice.bed", *shared], ["--bfile", MICE / "mice", *shared], math.comb(autosomal, 2)
    *sizes, design, scan = STUDIES[name]
    ours, theirs = (round(size * scale) for size in sizes)
    for side, snps in (("ours", ours), ("theirs", theirs)):
        size = [write_background(folder / f"{side}-real", snps)] if design == MOSAICS else ["--snps", snps]
        measure(*INTERLOCUS, "simulate", "--model", "pure", *design.split(), *size, "--out", folder / side, "--quiet")
        if name == "one-missing":
            lose_one_call(folder / side / "study.bed")
    traits = {side: write_measured_trait(folder / side) if scan == PLAIN else [] for side in ("ours", "theirs")}
    return (
        [folder / "ours" / "study.bed", *traits["ours"], *scan.split()],
        ["--bfile", folder / "theirs" / "study", *traits["theirs"]],
        math.comb(len((folder / "theirs" / "study.bim").read_text().splitlines()), 2),
    )


def compare(name, threads, repeats, scale):
    """The two programs take turns, so that both meet the same load on the machine. Figures are medians."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, theirs, plink_pairs = prepare(name, folder, scale)
        scan = [*INTERLOCUS, "scan", *ours, "--threads", threads, "--out", folder / "out", "--quiet"]
        test = ["--epistasis"] if name.startswith("quantitative") else ["--fast-epistasis", "boost"]
        plink = [shutil.which("plink1.9") or "plink", *theirs, *test, "--allow-no-sex"]
        measure(*scan)  # compiles
        rounds = []
        for _ in range(repeats):
            plink_rate = plink_pairs / measure(*plink, "--threads", threads, "--out", folder / "plink")[0]
            shutil.rmtree(folder / "out")  # A long scan leaves a checkpoint, which the next would resume.
            seconds, megabytes = measure(*scan)
            record = json.loads((folder / "out" / "run.json").read_text())
            rate = record["tests"] / record["seconds"]["scan"]
            rounds.append(
                (plink_rate, rate, rate / plink_rate, record["tests"] / seconds / plink_rate, seconds, megabytes)
            )
    plink_rate, rate, stage, whole, seconds, megabytes = map(statistics.median, zip(*rounds, strict=True))
    ratios = [ratio for _, _, ratio, *_ in rounds]
    return (
        f"| {name} | {record['qc']['snps']:,} x {record['qc']['samples']:,} | {plink_rate / 1e6:.2f} | "
        f"{rate / 1e6:.1f} | {stage:.3g}x ({min(ratios):.3g} to {max(ratios):.3g}) | {whole:.3g}x "
        f"| {seconds:.1f} | {megabytes:.0f} |"
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["pairs"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of SNPs")
    options = parser.parse_args(arguments)
    print("| Study | SNPs x samples | PLINK, M/s | Scan, M/s | Scan stage | Whole command | Seconds | Peak MB |")
    print("|---|---|---|---|---|---|---|---|")
    for name in options.studies:
        print(compare(name, options.threads, options.repeats, options.scale), flush=True)
    print(f"\n--help: {statistics.median(measure(*INTERLOCUS, '--help')[0] for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
