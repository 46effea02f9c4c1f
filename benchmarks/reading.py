"""Reading a VCF beside a bare cyvcf2 loop, and the memory that reading takes.

python benchmarks/reading.py [--snps 100000] [--samples 2000]
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
from pathlib import Path

from speed import measure

BARE = "import sys, cyvcf2\nfor variant in cyvcf2.VCF(sys.argv[1]): variant.genotype.array()"
OURS = "import sys, interlocus; interlocus.read(sys.argv[1])"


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


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snps", type=int, default=100_000)
    parser.add_argument("--samples", type=int, default=2000, help="a multiple of 4")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with multiprocessing.get_context("spawn").Pool(1) as pool:  # so that this process stays small
            pool.apply(write_files, (folder, options.snps, options.samples))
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


if __name__ == "__main__":
    main()
