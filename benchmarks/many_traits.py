"""The time and memory of a `run` of thousands of traits. `biobank.py` times those of one.

python benchmarks/many_traits.py [eqtl] [shuffled]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from speed import DATA, INTERLOCUS


def _with_all_processes(*command):
    """Seconds, and the most megabytes that the command and its workers held together."""
    began, process, peak = time.perf_counter(), subprocess.Popen(list(map(str, command))), 0
    while process.poll() is None:
        time.sleep(1)
        try:
            family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        except psutil.Error:
            continue
    if process.returncode:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - began, peak / 2**20


def eqtl(folder, out, *, shuffled=False):
    """Shuffled, every tenth trait is taken."""
    traits = DATA / "yeast_eqtl" / "expression.tsv.gz"
    if shuffled:
        table = pd.read_csv(traits, sep="\t")
        values = table.select_dtypes(float).iloc[np.random.default_rng(0).permutation(len(table)), ::10]
        table = table.select_dtypes(exclude=float).join(values.reset_index(drop=True))
        table.to_csv(traits := folder / "shuffled.tsv", sep="\t", index=False)
    options = ["--pheno", traits, "--all-pheno", "--threads", 2, "--out", out or folder / "eqtl", "--force", "--quiet"]
    seconds, megabytes = _with_all_processes(*INTERLOCUS, "run", DATA / "yeast_eqtl" / "cross.bed", *options)
    print(f"{seconds / 60:.1f} minutes, {megabytes:.0f} MB", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["eqtl", "shuffled"])
    parser.add_argument("--out", type=Path, help="keep the result of the expression study here")
    options = parser.parse_args(arguments)
    parts = {
        "eqtl": lambda folder: eqtl(folder, options.out),
        "shuffled": lambda folder: eqtl(folder, None, shuffled=True),
    }
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            print(f"\n{name}")
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
