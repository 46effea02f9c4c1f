"""The units of work. They depend on a study's size alone, not on the processor or the number of threads."""

import math
from collections.abc import Iterator
from typing import NamedTuple

_ROWS, _COLUMNS = 256, 1 << 16


class Range(NamedTuple):
    """The sets, as rising positions in the layout, whose first member is in `firsts` and whose last is in `lasts`."""

    firsts: range
    lasts: range
    size: int


def count_sets(snps: int, order: int, leading: int | None = None) -> int:
    """The number of sets, or of those that hold one of the first `leading` SNPs."""
    return math.comb(snps, order) - (0 if leading is None else math.comb(snps - leading, order))


def _size(firsts: range, lasts: range, order: int) -> int:
    def below(stop: int) -> int:
        return math.comb(max(stop - firsts.start, 0), order) - math.comb(max(stop - firsts.stop, 0), order)

    return below(lasts.stop) - below(lasts.start)


def split(snps: int, order: int, leading: int | None = None) -> Iterator[Range]:
    """Ranges that hold each set once."""
    stop = snps if leading is None else leading
    for first in range(0, stop, _ROWS):
        firsts = range(first, min(first + _ROWS, stop))
        for last in range(first - first % _COLUMNS, snps, _COLUMNS):
            lasts = range(max(last, first), min(last + _COLUMNS, snps))
            if size := _size(firsts, lasts, order):
                yield Range(firsts, lasts, size)
