"""The units of work. They depend on a study's size alone, not on the processor or the number of threads."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from interlocus.data.trait import BINARY, QUANTITATIVE
from interlocus.errors import InputError

SET_NAMES = {2: "pairs", 3: "triples"}
WHOLE = (1, 1)  # as a shard
# Of one shard: the pairs of about 10 million SNPs, and the triples that take two cores some hours.
MOST_SETS = {
    BINARY: {2: 50 * 10**12, 3: 2 * 10**12},  # triples of about 23,000 SNPs
    QUANTITATIVE: {2: 50 * 10**12, 3: 4 * 10**11},  # of about 13,000
}
_RANGES_IN_A_SHARD = 64  # at least, so that the shares come out even
_LEAST_COLUMNS = 1024


class Range(NamedTuple):
    """The sets, as rising positions in the layout, whose first member is in `firsts` and whose last is in `lasts`."""

    firsts: range
    lasts: range
    size: int
    parts: int = 1  # the ranges of `split` that it stands for


def count_sets(snps: int, order: int, leading: int | None = None) -> int:
    """The number of sets, or of those that hold one of the first `leading` SNPs."""
    return math.comb(snps, order) - (0 if leading is None else math.comb(snps - leading, order))


def check_size(snps: int, order: int, leading: int | None = None, shards: int = 1, kind: str = BINARY) -> None:
    count, most = count_sets(snps, order, leading), MOST_SETS[kind][order]
    if not count:
        raise InputError(
            f"{SET_NAMES[order].capitalize()} need at least {order} SNPs, but only {snps} passed the filters."
        )
    if count > most * shards:
        shortlist = ", or use `interlocus run --order 3`, which searches the triples of a shortlist" * (order == 3)
        raise InputError(
            f"{snps:,} SNPs make {count:,} {SET_NAMES[order]} to scan, and the limit is {most:,} "
            "for each --shard. Scan fewer SNPs with --extract or --chr, or only the sets that hold a few SNPs with "
            f"--with{shortlist}."
        )


def _size(firsts: range, lasts: range, order: int) -> int:
    def below(stop: int) -> int:
        return math.comb(max(stop - firsts.start, 0), order) - math.comb(max(stop - firsts.stop, 0), order)

    return below(lasts.stop) - below(lasts.start)


def range_shape(snps: int, samples: int, order: int, leading: int | None = None, shards: int = 1) -> tuple[int, int]:
    """The most firsts and lasts in a range. Checkpoints count ranges, so other numbers would need a new SCAN_FORMAT."""
    if order == 2:
        # Many rows repay bringing a tile into the cache, but leave fewer ranges, and their lists grow with the samples.
        rows = 256 * min(1 + snps // 8192, 4 if samples <= 4096 else 2 if samples <= 1 << 19 else 1)
        # Many columns repay listing the rows' samples, but their tiles have to be held.
        columns = 1 << 15 if samples <= 1 << 15 else 1 << 14 if samples <= 1 << 16 else 1 << 13
    else:
        rows, columns = 16, 1 << 11  # so that each second SNP's pair tables serve 16 rows
    firsts = snps if leading is None else leading

    def are_too_few() -> bool:
        return -(-firsts // rows) * -(-snps // columns) < 2 * _RANGES_IN_A_SHARD * shards

    while shards > 1 and rows > 1 and are_too_few():
        is_wide = columns > max(4 * rows, _LEAST_COLUMNS)
        rows, columns = (rows, columns // 2) if is_wide else (rows // 2, columns)
    return rows, columns


def split(snps: int, samples: int, order: int, leading: int | None = None, shards: int = 1) -> Iterator[Range]:
    """Ranges that hold each set once, and enough of them to share out evenly. They come a block of lasts at a time."""
    rows, columns = range_shape(snps, samples, order, leading, shards)
    for last in range(0, snps, columns):
        stop = min(last + columns, snps if leading is None else leading)
        for first in range(0, stop, rows):
            firsts, lasts = range(first, min(first + rows, stop)), range(max(last, first), min(last + columns, snps))
            if size := _size(firsts, lasts, order):
                yield Range(firsts, lasts, size)


def share_of(ranges: Callable[[], Iterable[Range]], costs: np.ndarray, shard: int, shards: int) -> Iterator[Range]:
    """The ranges of one shard, counted from 1. They follow each other, so that a shard reads few blocks of lasts."""

    def cost(work: Range) -> int:
        return work.size * int(costs[work.firsts[len(work.firsts) // 2]])

    whole, before = sum(map(cost, ranges())), 0
    for work in ranges():
        if (2 * before + cost(work)) * shards // (2 * whole) == shard - 1:
            yield work
        before += cost(work)


def joined(ranges: Iterable[Range], most: int) -> Iterator[Range]:
    """Neighbours with the same block of lasts as one range, of up to `most` sets."""
    held = None
    for work in ranges:
        follows = held and (held.firsts.stop, held.lasts.stop) == (work.firsts.start, work.lasts.stop)
        if held and follows and held.size + work.size <= most:
            held = Range(range(held.firsts.start, work.firsts.stop), held.lasts, held.size + work.size, held.parts + 1)
            continue
        if held:
            yield held
        held = work
    if held:
        yield held


def nth_pairs(numbers: np.ndarray) -> np.ndarray:
    """[pair, 2], counting (0, 1), (0, 2), (1, 2), (0, 3) and so on."""
    second = ((1 + np.sqrt(1 + 8 * numbers)) // 2).astype(np.int64)
    return np.column_stack([numbers - second * (second - 1) // 2, second])


def samples_worth_of_work(samples: int) -> int:
    return max(samples, 2000)
