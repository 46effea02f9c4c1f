"""One range through the CPU's kernels.

A study laid out for the CPU's kernels, a panel of tiles at a time.
"""

import functools
import threading
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from interlocus.data.genotypes import snp_bytes
from interlocus.data.study import Study
from interlocus.execution.memory import level_2_bytes
from interlocus.execution.threads import usable_cores
from interlocus.kernels.scan import lists as fields
from interlocus.kernels.scan import sweep
from interlocus.kernels.scan.counters import STORED
from interlocus.kernels.scan.screens import SCREENS
from interlocus.kernels.scan.sweep import Shape, sweep_kernel
from interlocus.kernels.scan.tiles import BLOCK_WORDS, fill_tile, read_tile, segment_words
from interlocus.kernels.vectors import FIELD, LANES, TILE, aligned_zeros
from interlocus.search.scan.order import ScanOrder
from interlocus.search.scan.ranges import Range, range_shape
from interlocus.search.scan.rows import Rows, pair_rows, triple_rows, with_totals
from interlocus.search.scan.tallies import StatusTallies, SumTallies


class Panel(NamedTuple):
    tiles: np.ndarray
    margins: np.ndarray


class TileLayout:
    """It holds no genotypes. A panel is read from the study when it is asked for."""

    def __init__(self, study: Study, order: int, snp_order: ScanOrder) -> None:
        self._genotypes, self._order = study.genotypes, snp_order
        words = len(study.genotypes.everyone)
        self._span = segment_words(words, level_2_bytes())
        self.segments = -(-words // self._span)
        self.tallies = (
            StatusTallies(study, order, self.segments, self._span)
            if study.trait.is_binary
            else SumTallies(study, order, snp_order.n_genotypes, self.segments, self._span)
        )
        places = np.argsort(self.tallies.samples)
        zero_row = 64 * self._span  # takes the bits past the last sample, which are 0
        self._rows = np.pad(places + places // zero_row, (0, -len(places) % 64), constant_values=zero_row)

    def panel(self, positions: np.ndarray) -> Panel:
        shape = -(-len(positions) // TILE), self.segments, 64 * self._span + 1, STORED, LANES
        snps, codes = self._order.snps[positions], self._order.codes[positions].astype(np.int64)
        genotypes, tiles = self._genotypes.in_memory(snps), aligned_zeros(shape, np.uint32)
        for number, tile in enumerate(tiles):
            own, block = slice(number * TILE, (number + 1) * TILE), aligned_zeros(BLOCK_WORDS, np.uint32)
            fill_tile(genotypes.planes[own], codes[own], genotypes.everyone, self._rows, block, tile)
        return Panel(tiles, self.tallies.margins(snps, genotypes, codes))

    def ranks(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For SNPs as rows: the planes of their ranks, in the tiles' order of samples, and their margins."""
        tiles, margins = self.panel(positions)
        planes = np.empty((len(positions), STORED, self.segments * self._span), np.uint64)
        for number, tile in enumerate(tiles):
            read_tile(tile, aligned_zeros(BLOCK_WORDS, np.uint32), planes[number * TILE : (number + 1) * TILE])
        return planes, margins


_BATCH = 2048  # survivors that are fitted together: enough to repay a call from Python, and few before the cuts rise
_PANEL_BYTES = 1 << 22  # at least. NumPy asks for huge pages from there on, and reads at random are quicker in those
_GOLDEN_SHARE = 0.618  # its multiples fall evenly, however many are taken
_BYTES_FOR_A_ROW = 10  # times a SNP's: its planes as read, in a tile and as ranks, its lists, and a share of a panel


def _columns(layout: TileLayout, width: int, n_snps: int, number: int) -> Panel:
    return layout.panel(np.arange(number * width, min((number + 1) * width, n_snps)))


def _staggered(origins: range, work: Range) -> list[int]:
    """Ranges that run side by side begin at panels far apart, or each thread would lay out every panel."""
    first = int(work.firsts.start // len(work.firsts) * _GOLDEN_SHARE % 1 * len(origins))
    return [*origins[first:], *origins[:first]]


class Processor:
    """Screens ranges, from any number of threads. It keeps the panels that were used last, as memory allows."""

    def __init__(self, study: Study, order: int, snp_order: ScanOrder) -> None:
        self.study, self.snps, self._set_size, self._order = study, snp_order.snps, order, snp_order
        self._layout = TileLayout(study, order, snp_order)
        self.cut = self._layout.tallies.cut

        size, spare = snp_bytes(study.n_samples), study.genotypes.spare_bytes
        rows, columns = range_shape(study.n_snps, study.n_samples, order)
        self._width = min(columns, TILE << (_PANEL_BYTES // (TILE * size)).bit_length())
        of_a_thread = max(rows, TILE) * size * _BYTES_FOR_A_ROW
        threads = max(1, min(usable_cores(), spare // 2 // of_a_thread))
        self._room = threading.Semaphore(threads)
        # Ranges come a block of columns at a time, so threads are at work in two blocks at most.
        panels = max(1, min(2 * columns, (spare - threads * of_a_thread) // size) // self._width)
        self._panel = functools.lru_cache(panels)(functools.partial(_columns, self._layout, self._width, study.n_snps))

    def _blocks(self, work: Range) -> Iterator[tuple[Shape, np.ndarray, Iterable[Rows]]]:
        """Rows that share a kernel and their SNPs, whose positions are given."""
        cut = min(max(self._order.complete_from, work.firsts.start), work.firsts.stop)
        for firsts, has_missing in ((range(work.firsts.start, cut), True), (range(cut, work.firsts.stop), False)):
            shape = Shape(self.study.trait.is_binary, self._set_size, self._order.n_genotypes, has_missing)
            if firsts and self._set_size == 2:
                yield shape, np.array(firsts), [pair_rows(shape, self._order.parents[firsts] - firsts.start)]
            elif firsts:
                for start in range(firsts.start + 1, work.lasts.stop - 1, TILE - len(firsts)):
                    seconds = range(start, min(start + TILE - len(firsts), work.lasts.stop - 1))
                    yield shape, np.array([*firsts, *seconds]), triple_rows(shape, firsts, seconds)

    def _sweeps(self, work: Range) -> Iterator[tuple[Shape, range, tuple[np.ndarray, ...]]]:
        """For each block of rows: its kernel, its columns, and its arguments from `rows` to `cells`."""
        tallies = self._layout.tallies
        for shape, positions, blocks in self._blocks(work):
            planes, margins = self._layout.ranks(positions)
            for rows, bare_lists, first_lists in blocks:
                counted, totals = tallies.totals(planes, bare_lists)
                lists, digits = with_totals(bare_lists, counted, self._layout.segments, is_binary=shape.is_binary)
                plan = tallies.plan(planes, lists, first_lists, counted)
                space = aligned_zeros((digits, shape.planes, LANES), np.uint32)
                cells = aligned_zeros((lists[:, fields.PLACE].max() + 2, shape.planes, FIELD), tallies.dtype)
                earliest = positions[rows[rows[:, sweep.FIRST_LIST] >= 0, sweep.SECOND].min()]
                columns = range(max(work.lasts.start, earliest + 1), work.lasts.stop)
                yield shape, columns, (rows, positions, margins, *plan, totals, space, cells)

    def survivors(self, work: Range, wanted: int, cuts: np.ndarray) -> Generator[np.ndarray]:
        """Batches of the sets that the wanted screens cannot rule out: the screens passed, as bits, and then positions.

        The caller may raise `cuts` between batches.
        """
        passed, found = np.zeros((len(SCREENS), 32), np.int64), np.empty((_BATCH, 1 + self._set_size), np.int64)
        trait, width, filled = self._layout.tallies.trait, self._width, 0
        with self._room:
            for shape, columns, arguments in self._sweeps(work):
                for origin in _staggered(range(columns.start // width * width, columns.stop, width), work):
                    start, stop = max(origin, columns.start), min(origin + width, columns.stop)
                    panel, cursor = self._panel(origin // width), np.array([(start - origin) // TILE, 0])
                    while origin + cursor[0] * TILE < stop:
                        filled = sweep_kernel(shape, wanted)(
                            *panel, origin, start, stop, *arguments, cuts, trait, cursor, passed, found, filled
                        )
                        if filled + TILE > len(found):
                            yield found[:filled]
                            filled = 0
        yield found[:filled]
