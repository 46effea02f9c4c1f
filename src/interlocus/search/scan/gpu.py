"""This module screens a range of sets on a GPU. `Gpu` answers the same questions as the processor does in `cpu`.

A launch has two kernels. `sift` counts the table of every set in a box of positions, and keeps the candidates that a
rough bound cannot rule out. `confirm` bounds those more closely. The processor then fits the survivors exactly.
"""

import contextlib
import itertools
import math
import threading
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from interlocus.data.genotypes import runs
from interlocus.data.study import Study
from interlocus.errors import CardFailed, InputError
from interlocus.execution.card import compiled, open_card
from interlocus.kernels.scan.screens import SCREENS
from interlocus.search.scan.best import disease_cut, measured_cut
from interlocus.search.scan.gpu_layout import CARD_IS_FULL, CardLayout, structure
from interlocus.search.scan.order import ScanOrder
from interlocus.search.scan.ranges import Range, samples_worth_of_work
from interlocus.stats.catalogue import Statistic, TableTest

# This many threads take ranges. With more, their cuts would grow stale while they wait for the card.
THREADS = 3
# One launch has room for this many survivors, and for so many candidates to each.
ROOM = 1 << 16
_CANDIDATES_FOR_A_SURVIVOR = 64
# In sets x samples, this takes some hundredths of a second, so that the gaps between launches count for little.
_LAUNCH_WORK = 10**13
# In sets x samples, this takes a core a few seconds, which is what opening the card takes.
_WORK_OF_A_THREAD = 2 * 10**12
# This many survivors of each screen are fitted before the cuts first rise.
_FIRST_BATCH = 512
# A launch is at most this many times as large as the last.
_MOST_GROWTH = 32
# These blocks and threads of `confirm` are enough to fill a large card.
_CONFIRMING = (1024,), (64,)
# These shapes of a warp's work in `sift`, by the order and the number of planes, were the quickest on an H100.
WARP_SHAPES = {
    (2, 2): {"R": 2, "C": 3},
    (2, 3): {"R": 1, "C": 3},
    (3, 2): {"R": 2, "C": 2},
    (3, 3): {"R": 1, "C": 3},
}
# `confirm` writes this record for each survivor. `kernels/cuda/shared.cu` explains values and allowances.
_SURVIVOR = np.dtype([("positions", "i4", 3), ("values", "f4", len(SCREENS)), ("allowances", "f4", len(SCREENS))])
# Scans that run side by side take turns on the card.
_CARD = threading.Lock()


def is_quicker_on_a_card(study: Study, sets: int, threads: int) -> bool:
    """Say whether a scan is large enough for a card, and there is one with half of its memory free."""
    if sets * samples_worth_of_work(study.n_samples) < threads * _WORK_OF_A_THREAD:
        return False
    try:
        with _faults_of_the_card():
            cupy = open_card()
            cupy.get_default_memory_pool().free_all_blocks()  # what an earlier scan has left
            free, total = cupy.cuda.Device().mem_info
    except InputError:
        return False
    return bool(2 * free >= total)


def sets_in_a_launch(study: Study) -> int:
    """Return the number of sets that a launch should take, once few of them survive."""
    return _LAUNCH_WORK // samples_worth_of_work(study.n_samples)


@contextlib.contextmanager
def _faults_of_the_card() -> Iterator[None]:
    """Turn whatever CuPy raises into `CardFailed`."""
    try:
        yield
    except (InputError, OSError):  # these are of the genotypes' file, or are in words already
        raise
    except MemoryError:
        raise CardFailed(CARD_IS_FULL) from None
    except Exception as error:  # CuPy's errors for the driver, the runtime and the compiler share no base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CardFailed(f"the GPU failed ({cause})") from error


class Box(NamedTuple):
    """A box holds the positions of one launch. Pairs have no first, and their first row stands in for it."""

    firsts: range
    rows: range
    columns: range

    @property
    def size(self) -> int:
        """Return the number of combinations of its positions."""
        return len(self.firsts) * len(self.rows) * len(self.columns)

    def parted(self, size: int) -> list["Box"]:
        """Cut about `size` sets, and at least one SNP, off the longest side. Return the rest, and then that part."""
        name = max(self._fields, key=lambda field: len(getattr(self, field)))
        side = getattr(self, name)
        cut = max(len(side) * size // self.size, 1)
        return [self._replace(**{name: side[cut:]}), self._replace(**{name: side[:cut]})]


class Gpu:
    """The GPU screens ranges, for any number of threads. While one thread fits its survivors, another has the card."""

    def __init__(self, study: Study, order: int, snp_order: ScanOrder, threads: int = 1) -> None:
        self.study = study
        self.snps = snp_order.snps
        self._order = order
        self._complete_from = snp_order.complete_from
        self._launch_size = ROOM // 4  # it grows as the cuts rise, and shrinks where survivors are many
        try:
            self._cupy = open_card()
        except InputError as error:  # it was there when the command began, or else this is a Dask worker
            raise CardFailed(f"the GPU could not be opened ({error.for_command_line.rstrip('.')})") from None
        with _faults_of_the_card():
            self._layout = CardLayout(self._cupy, study, order, self.snps, threads)
            self._counts = self._cupy.zeros(2, np.int32)  # of the candidates and of the survivors
            self._candidates = self._cupy.zeros((ROOM * _CANDIDATES_FOR_A_SURVIVOR, 3), np.int32)
            self._survivors = self._cupy.zeros((ROOM, _SURVIVOR.itemsize), np.uint8)

    def cut(self, statistic: Statistic, floor: float) -> tuple[float, float]:
        """Return the cut of the screen that lets through every set that can score `floor`."""
        if self.study.trait.is_binary:
            return disease_cut(statistic, floor, self._order)
        assert isinstance(statistic, TableTest)
        return measured_cut(floor, statistic.df((3,) * self._order), self.study.n_samples)

    def survivors(self, work: Range, wanted: int, cuts: np.ndarray) -> Generator[np.ndarray]:
        """Yield the sets of the range that a wanted screen cannot rule out, as `Processor.survivors` does."""
        boxes = self._boxes(work)[::-1]
        while boxes:
            with _CARD, _faults_of_the_card():
                found = self._next_launch(boxes, wanted, cuts)
            for passed, positions in _best_first(found, wanted, cuts):
                yield np.column_stack([passed, positions[:, 3 - self._order :]])

    def _boxes(self, work: Range) -> list[Box]:
        """Cover the range with boxes whose sides each lie within one block of the layout."""
        block_size = self._layout.block_size
        n_incomplete = max(self._complete_from - work.firsts.start, 0)  # the other sets need only two planes
        first_runs = _by_block(work.firsts[:n_incomplete], block_size)
        first_runs += _by_block(work.firsts[n_incomplete:], block_size)
        column_runs = _by_block(work.lasts, block_size)
        if self._order == 2:
            return [Box(rows[:1], rows, columns) for rows, columns in itertools.product(first_runs, column_runs)]

        boxes = []
        for run in first_runs:
            for part in runs(len(run), self._layout.most_firsts):
                firsts = run[part]
                row_runs = _by_block(range(firsts.start + 1, work.lasts.stop - 1), block_size)
                boxes += [Box(firsts, rows, columns) for rows, columns in itertools.product(row_runs, column_runs)]
        return boxes

    def _next_launch(self, boxes: list[Box], wanted: int, cuts: np.ndarray) -> np.ndarray:
        """Take a part of the last box off the list, and return its survivors.

        A part with more survivors than there is room for stays on the list, for smaller launches.
        """
        size = min(self._launch_size, sets_in_a_launch(self.study))
        while boxes[-1].size > 2 * size:
            boxes += boxes.pop().parted(size)
        box = boxes[-1]
        found, load = self.launch(box, wanted, cuts)

        # The next launch aims to fill a quarter of the room. It shrinks only if this one took more than half.
        fitting_size = max(int(box.size / max(4 * load, 1 / _MOST_GROWTH)), ROOM // 4)
        if load > 0.5 or fitting_size > self._launch_size:
            self._launch_size = fitting_size
        if load > 1:
            return found[:0]
        boxes.pop()
        return found

    def launch(self, box: Box, wanted: int, cuts: np.ndarray) -> tuple[np.ndarray, float]:
        """Screen one box. Return its survivors, and the share of the room that they or the candidates took.

        If that share is above 1, some survivors are left out.
        """
        layout = self._layout
        planes = 2 if box.firsts.start >= self._complete_from else 3
        shape = WARP_SHAPES[self._order, planes]
        defined = {"ORDER": self._order, "MEASURED": not self.study.trait.is_binary, "WANTED": wanted}
        sift = compiled(self._cupy, "sift", **defined, **shape, PLANES=planes, PACKED=layout.is_packed)
        confirm = compiled(self._cupy, "confirm", **defined)

        tiles = math.ceil(len(box.rows) / (32 * shape["R"])) * math.ceil(len(box.columns) / (16 * shape["C"]))
        room = np.int32(len(self._candidates))
        shared = layout.box(box), layout.slots, structure(("f4", cuts)), self._counts, self._candidates, room
        self._counts.fill(0)
        sift.get_function("sift")((tiles, len(box.firsts)), (128,), shared)
        confirm.get_function("confirm")(*_CONFIRMING, (*shared, layout.trait, self._survivors, np.int32(ROOM)))

        n_candidates, n_survivors = self._counts.get().tolist()
        found = self._survivors[:n_survivors].get().view(_SURVIVOR).ravel()
        return found, max(n_candidates / room, n_survivors / ROOM)


def _by_block(positions: range, block_size: int) -> list[range]:
    """Cut a run of positions at each multiple of the block's size."""
    if not positions:
        return []
    next_block = positions.start - positions.start % block_size + block_size
    bounds = [positions.start, *range(next_block, positions.stop, block_size), positions.stop]
    return [range(start, stop) for start, stop in itertools.pairwise(bounds)]


def _best_first(found: np.ndarray, wanted: int, cuts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the survivors in growing batches: the screens that each passed, as bits, and its positions.

    The best come first. Once the caller has fitted those and raised `cuts`, few of the others still reach them.
    """
    wanted_bits = wanted & (1 << np.arange(len(SCREENS)))
    batch_size = _FIRST_BATCH
    while len(found):
        merits = np.nan_to_num(found["values"] + cuts[:, 1] * found["allowances"], nan=np.inf)  # [set, screen]
        passed = (merits >= cuts[:, 0]) & (wanted_bits > 0)
        is_taken = np.zeros(len(found), bool)
        for screen in np.flatnonzero(wanted_bits):
            passing = np.flatnonzero(passed[:, screen])
            is_taken[passing[np.argsort(-merits[passing, screen])[:batch_size]]] = True
        if is_taken.any():
            yield passed[is_taken] @ wanted_bits, found["positions"][is_taken]
        found = found[passed.any(1) & ~is_taken]
        batch_size *= 2
