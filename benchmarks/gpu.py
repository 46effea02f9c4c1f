"""The scan on a card, beside the card's own limit and the cores of its host, in one run.

python benchmarks/gpu.py [pairs] [missing] [quantitative] [quantitative-missing] [samples] [triples]
    [triples-missing] [quantitative-triples]
"""

import argparse
import filecmp
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np
from speed import INTERLOCUS, PLAIN, measure, write_measured_trait

import interlocus
from interlocus.execution.card import kernel_file
from interlocus.execution.threads import usable_cores
from interlocus.kernels.scan.screens import SCREENS
from interlocus.search.scan.gpu import Box, Gpu
from interlocus.search.scan.gpu_layout import STEP, slots_of
from interlocus.search.scan.order import scan_order
from interlocus.stats.catalogue import INTERACTION_TEST


class Design(NamedTuple):
    snps: int
    host_snps: int  # fewer, or the host would take minutes
    samples: int = 5000
    missing: float = 0
    is_measured: bool = False
    order: int = 2


DESIGNS = {
    "pairs": Design(500_000, 120_000),
    "missing": Design(500_000, 100_000, missing=0.01),
    "quantitative": Design(500_000, 80_000, is_measured=True),
    "quantitative-missing": Design(500_000, 60_000, missing=0.01, is_measured=True),
    "samples": Design(100_000, 25_000, samples=100_000),
    "triples": Design(6000, 2000, order=3),
    "triples-missing": Design(6000, 1500, missing=0.01, order=3),
    "quantitative-triples": Design(6000, 1200, is_measured=True, order=3),
}
LOOPS = 8192
# The operands stay where they are, so nothing but the tensor cores sets the pace.
WARP_LIMIT = """
extern "C" __global__ void limit(int* out, const uint2* bits) {
    int sums[16][4] = {};
    uint2 a = bits[threadIdx.x], b = bits[128 + threadIdx.x], c = bits[256 + threadIdx.x];
    for (int k = 0; k < 16; k++) sums[k][0] = k;
    for (int loop = 0; loop < LOOPS; loop++)
        #pragma unroll
        for (int k = 0; k < 16; k++) and_popcount(sums[k], a, b, c);
    for (int k = 0; k < 64; k++) out[threadIdx.x] += sums[k / 4][k % 4];
}"""


def seconds(work: Callable[[], Any]) -> float:
    """The median of five, after one to warm up."""
    times = []
    for _ in range(6):
        began = time.perf_counter()
        work()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def card_limit() -> float:
    """One-bit products a second, with the instruction that the scan uses."""
    kernel = cupy.RawKernel(f"#define LOOPS {LOOPS}\n{kernel_file('instructions')}{WARP_LIMIT}", "limit")
    blocks = 24 * cupy.cuda.Device().attributes["MultiProcessorCount"]
    arguments = cupy.zeros(128, np.int32), cupy.random.default_rng(0).integers(0, 256, 4096).astype(np.uint8)
    return blocks * 4 * LOOPS * 16 * (16 * 8 * STEP) / seconds(lambda: kernel((blocks,), (128,), arguments))


def write_study(folder: Path, design: Design) -> list[Any]:
    """Unlinked SNPs with frequencies from 0.05 to 0.5, drawn on the card. Returns the options that scan them."""
    folder.mkdir()
    rng, step = cupy.random.default_rng(1), 2 * 10**8 // design.samples
    with (folder / "study.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for start in range(0, design.snps, step):
            shape = min(step, design.snps - start), design.samples
            frequencies = 0.05 + 0.45 * rng.random((shape[0], 1), dtype=np.float32)
            copies = sum((rng.random(shape, dtype=np.float32) < frequencies).astype(np.uint8) for _ in range(2))
            codes = cupy.array([3, 2, 0], np.uint8)[copies]
            codes[rng.random(shape, dtype=np.float32) < design.missing] = 1
            (codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).get().tofile(bed)
    cupy.get_default_memory_pool().free_all_blocks()
    snps = (f"{1 + 22 * k // design.snps} snp{k} 0 {1000 * (k + 1)} A C\n" for k in range(design.snps))
    (folder / "study.bim").write_text("".join(snps))
    (folder / "study.fam").write_text("".join(f"{k} {k} 0 0 1 {1 + k % 2}\n" for k in range(1, design.samples + 1)))
    trait = [*write_measured_trait(folder), *PLAIN.split()] if design.is_measured else []
    return [folder / "study.bed", *trait, "--order", design.order]


def scan(options: list[Any], device: str, out: Path) -> tuple[float, float, float]:
    """Sets x samples a second, and the seconds of the scan stage and of the whole command."""
    whole, _ = measure(*INTERLOCUS, "scan", *options, "--device", device, "--out", out, "--force", "--quiet")
    record = json.loads((out / "run.json").read_text())
    stage = record["seconds"]["scan"]
    return record["tests"] * record["qc"]["samples"] / stage, stage, whole


def kernel_rate(folder: Path, design: Design) -> tuple[float, float]:
    """Sets x samples a second in one launch, at the cut for a P of 1e-8, and the one-bit products for each."""
    study = interlocus.read(folder / "study.bed", pheno=folder / "trait.txt" if design.is_measured else None)
    card, cuts = Gpu(study, design.order, scan_order(study, design.order, None)), np.zeros((len(SCREENS), 2), "f4")
    cuts[0], half = card.cut(INTERACTION_TEST, 18.4), study.n_snps // 2
    firsts = range(1 if design.order == 2 else half // 8)
    box = Box(firsts, range(firsts.stop, half), range(half, study.n_snps))
    counted = (9 if design.missing else 4) * 3 ** (design.order - 2)
    slots = len(slots_of(study.trait, design.order).samples) / study.n_samples
    return box.size * study.n_samples / seconds(lambda: card.launch(box, 1, cuts)), counted * slots


def compare(name: str, repeats: int, limit: float) -> str:
    """The smaller study is scanned on both devices, which also compiles the kernels."""
    design = DESIGNS[name]
    with tempfile.TemporaryDirectory() as scratch:
        small, large, on_host, on_card = (Path(scratch, part) for part in ("small", "large", "cpu", "gpu"))
        options = write_study(small, design._replace(snps=design.host_snps))
        scan([*options, "--chr", 1], "cpu", on_host)
        host, _ = scan(options, "cpu", on_host)[0], scan(options, "gpu", on_card)
        is_same = filecmp.cmp(on_host / "sets.tsv", on_card / "sets.tsv", shallow=False)
        kernel, products = kernel_rate(small, design)
        options = write_study(large, design)
        rate, stage, whole = np.median([scan(options, "gpu", on_card) for _ in range(repeats)], axis=0)
    return (
        f"| {name} | {design.snps:,} x {design.samples:,} | {kernel:.2g} | {kernel * products / limit:.0%} "
        f"| {rate:.2g} | {stage:.2f} | {whole:.1f} | {host:.2g} | {rate / host:.0f}x | {'yes' if is_same else 'NO'} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(DESIGNS))
    parser.add_argument("--repeats", type=int, default=3)
    options, limit = parser.parse_args(), card_limit()
    card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{card}: {limit:.3g} one-bit products a second. The host has {usable_cores()} cores.\n")
    columns = "Kernels", "Of the limit", "Scan stage", "Its seconds", "Whole command", "Host", "Ratio", "Same bytes"
    print(f"| Study | SNPs x samples | {' | '.join(columns)} |\n{'|---' * 10}|")
    for name in options.studies:
        print(compare(name, options.repeats, limit), flush=True)


if __name__ == "__main__":
    main()
