"""Reading a VCF beside a bare cyvcf2 loop, and one trait of a wide file beside a narrow one: time and memory.

python benchmarks/reading.py [genotypes] [traits] [samples] [--snps 100000] [--samples 2000] [--rows 20000]
"""

import argparse
import gzip
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import measure

BARE = "import sys, cyvcf2\nfor variant in cyvcf2.VCF(sys.argv[1]): variant.genotype.array()"
OURS = "import sys, interlocus; interlocus.read(sys.argv[1])"
READ_STAGE = """
import sys, time
from interlocus import read
import clevercsv  # so that no import is timed
genotypes, pheno, *covar = sys.argv[1:]
options = {"covar": covar[0], "covar_name": "c1-c4"} if covar else {}
began = time.perf_counter()
read(genotypes, pheno=pheno, pheno_name="trait", **options)
print(time.perf_counter() - began)
"""
# Each form of a file: its separator, how a number is written, and how its one column of words is written.
FORMS = {
    "commas": (",", "{}", "north"),
    "tabs": ("\t", "{}", "north"),
    "spaces": (" ", "{}", "north"),
    "aligned": (" ", "{:>8}", "north"),
    "quoted": (",", '"{}"', '"north"'),
    "a quoted comma": (",", "{}", '"north, upper"'),
    "gzip": ("\t", "{}", "north"),
}


def write_files(folder, snps, samples):
    """A VCF, and a .bed with ten times its SNPs."""
    import numpy as np

    rng, names = np.random.default_rng(0), [f"s{k}" for k in range(samples)]
    spellings = np.array([b"\t0/0", b"\t0/1", b"\t1/1"])
    calls = [spellings[rng.binomial(2, p, samples)].tobytes() for p in rng.uniform(0.05, 0.5, 1000)]
    with (folder / "study.vcf").open("wb") as file:
        file.write(b'##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n')
        file.write("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names]).encode() + b"\n")
        file.writelines(b"1\t%d\trs%d\tG\tA\t.\t.\t.\tGT%s\n" % (k + 1, k, calls[k % 1000]) for k in range(snps))
    (folder / "study.bed").write_bytes(b"\x6c\x1b\x01" + rng.bytes(snps * samples // 4) * 10)
    (folder / "study.bim").write_text("".join(f"1\trs{k}\t0\t{k + 1}\tA\tG\n" for k in range(10 * snps)))
    (folder / "study.fam").write_text("".join(f"{name} {name} 0 0 0 {k % 2 + 1}\n" for k, name in enumerate(names)))


def write_study(folder, samples):
    """A small .bed, so that the time goes to the files of samples."""
    import numpy as np

    rng, snps = np.random.default_rng(0), 100
    pairs_of_bits = rng.choice(np.array([0, 2, 3], np.uint8), (snps * samples // 4, 4))
    packed = (pairs_of_bits << np.array([0, 2, 4, 6], np.uint8)).sum(1, dtype=np.uint8)
    (folder / "small.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    (folder / "small.bim").write_text("".join(f"1\trs{k}\t0\t{k + 1}000000\tA\tG\n" for k in range(snps)))
    (folder / "small.fam").write_text("".join(f"{1_000_000 + 7 * k} " * 2 + "0 0 0 -9\n" for k in range(samples)))


def write_traits(path, form, samples, columns):
    """The trait stands in the middle, where it is the most work to reach."""
    import numpy as np

    rng, (separator, spelling, word) = np.random.default_rng(1), FORMS[form]
    numbers = np.array([spelling.format(f"{value:.3f}") for value in rng.normal(50, 10, 10_000)], object)
    names = [f"c{k + 1}" for k in range(columns - 2)]
    names[len(names) // 2 if columns > 20 else -1] = "trait"
    with gzip.open(path, "wt", compresslevel=1) if form == "gzip" else path.open("w") as file:
        file.write(separator.join(map(spelling.format, ["eid", *names, "site"])) + "\n")
        for k in range(samples):
            cells = numbers[rng.integers(len(numbers), size=len(names))]
            file.write(separator.join([spelling.format(1_000_000 + 7 * k), *cells, word]) + "\n")


def aside(write, *arguments):
    """In another process, so that this one stays small."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(write, arguments)


def read_stage(*paths):
    """The seconds of `interlocus.read` alone."""
    return float(subprocess.run([sys.executable, "-c", READ_STAGE, *paths], capture_output=True, check=True).stdout)


def time_genotypes(folder, options):
    aside(write_files, folder, options.snps, options.samples)
    print("| File | Seconds | Over a bare cyvcf2 loop | Packed MB | Peak MB |\n|---|---|---|---|---|")
    for path, snps in ((folder / "study.vcf", options.snps), (folder / "study.bed", 10 * options.snps)):
        measure(sys.executable, "-c", OURS, path)  # compiles
        rounds = []
        for _ in range(options.repeats):
            seconds, megabytes = measure(sys.executable, "-c", OURS, path)
            bare = measure(sys.executable, "-c", BARE, path)[0] if path.suffix == ".vcf" else float("inf")
            rounds.append((seconds, seconds / bare, megabytes))
        seconds, ratio, megabytes = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"| {path.suffix}, {snps:,} x {options.samples:,} | {seconds:.1f} | {f'{ratio:.2f}x' if ratio else ''} "
            f"| {snps * options.samples / 4 / 2**20:.0f} | {megabytes:.0f} |"
        )


def time_traits(folder, options):
    """Each cell gives the figure for a file of 3 columns, and then for the wide one."""
    aside(write_study, folder, options.rows)
    study = folder / "small.bed"
    scan = [sys.executable, "-c", "from interlocus.cli import main; main()", "scan", study, "--quiet", "--force"]
    scan += ["--out", folder / "out", "--pheno-name", "trait", "--pheno"]
    print(f"| {options.rows:,} x {options.columns:,} | `scan`, s | Reading, s | Peak MB of `scan` | Of reading |")
    print("|---|---|---|---|---|")
    for count, form in enumerate(options.forms):
        figures = []
        for columns in (3, options.columns):
            path = folder / "traits.txt"
            aside(write_traits, path, form, options.rows, columns)
            if not count and not figures:
                measure(*scan, path)  # compiles
            rounds = []
            for _ in range(options.repeats):
                seconds, megabytes = measure(*scan, path)
                _, read_megabytes = measure(sys.executable, "-c", READ_STAGE, study, path)
                rounds.append((seconds, read_stage(study, path), megabytes, read_megabytes))
            figures.append(list(map(statistics.median, zip(*rounds, strict=True))))
        pairs = list(zip(*figures, strict=True))
        times = [f"{narrow:.2f}, {wide:.2f} ({wide / narrow:.1f}x)" for narrow, wide in pairs[:2]]
        peaks = [f"{narrow:.0f}, {wide:.0f} ({wide - narrow:+.0f})" for narrow, wide in pairs[2:]]
        print("|", " | ".join([form, *times, *peaks]), "|", flush=True)


def time_samples(folder, options):
    samples, pheno, covar = 5 * options.rows, folder / "pheno.txt", folder / "covar.txt"
    aside(write_study, folder, samples)
    aside(write_traits, pheno, "tabs", samples, 3)
    aside(write_traits, covar, "tabs", samples, 7)
    seconds = statistics.median(read_stage(folder / "small.bed", pheno, covar) for _ in range(options.repeats))
    print(f"A .fam, a trait and four covariates of {samples:,} samples are read in {seconds:.1f} s.")


def main(arguments=None):
    parts = {"genotypes": time_genotypes, "traits": time_traits, "samples": time_samples}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--snps", type=int, default=100_000)
    parser.add_argument("--samples", type=int, default=2000, help="a multiple of 4")
    parser.add_argument("--rows", type=int, default=20_000, help="of the file of traits; a multiple of 4")
    parser.add_argument("--columns", type=int, default=500, help="of the wide file of traits")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS), help="of the file of traits")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    for part in options.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch), options)


if __name__ == "__main__":
    main()
