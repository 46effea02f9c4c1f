"""One range through the GPU's kernels. It yields batches of survivors, as the CPU's `screening` does."""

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
from interlocus.search.scan.best import screen_cut, share_cut
from interlocus.search.scan.gpu_layout import CARD_IS_FULL, CardLayout, structure
from interlocus.search.scan.order import ScanOrder
from interlocus.search.scan.ranges import Range
from interlocus.stats.catalogue import Statistic, TableTest

ROOM = 1 << 16  # for the survivors of one launch
THREADS = 3  # that take ranges. With more, their cuts would grow stale while they wait for the card
_LAUNCH_WORK = 10**13  # sets x samples: some hundredths of a second, so that the gaps between launches count for little
_WORK_OF_A_THREAD = 2 * 10**12  # a few seconds on a core, which is what opening the card takes
_FEW_SAMPLES = 2000  # with fewer, the screen sets the pace
_CANDIDATES_FOR_A_SURVIVOR = 64
_FIRST_BATCH = 512  # survivors that are fitted before the cuts rise
_MOST_GROWTH = 32  # from one launch to the next
_CONFIRMING = (1024,), (64,)  # blocks and threads, enough to fill a large card
_SURVIVOR = np.dtype([("positions", "i4", 3), ("values", "f4", len(SCREENS)), ("allowances", "f4", len(SCREENS))])
# By the order and the number of planes. These were the quickest on an H100.
WARP_SHAPES = {(2, 2): {"R": 2, "C": 3}, (2, 3): {"R": 1, "C": 3}, (3, 2): {"R": 2, "C": 2}, (3, 3): {"R": 1, "C": 3}}
_CARD = threading.Lock()  # scans that run side by side take turns


def sets_in_a_launch(study: Study) -> int:
    return _LAUNCH_WORK // max(study.n_samples, _FEW_SAMPLES)


@contextlib.contextmanager
def _faults_of_the_card() -> Iterator[None]:
    """Whatever CuPy raises becomes `CardFailed`."""
    try:
        yield
    except (InputError, OSError):  # these are of the genotypes' file, or are in words already
        raise
    except MemoryError:
        raise CardFailed(CARD_IS_FULL) from None
    except Exception as error:  # CuPy's errors for the driver, the runtime and the compiler share no base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CardFailed(f"the GPU failed ({cause})") from error


def is_quicker_on_a_card(study: Study, sets: int, threads: int) -> bool:
    """False if there is no card that can scan, or if other work holds half of its memory."""
    if sets * max(study.n_samples, _FEW_SAMPLES) < threads * _WORK_OF_A_THREAD:
        return False
    try:
        with _faults_of_the_card():
            cupy = open_card()
            cupy.get_default_memory_pool().free_all_blocks()  # what an earlier scan has left
            free, total = cupy.cuda.Device().mem_info
    except InputError:
        return False
    return bool(2 * free >= total)


class Box(NamedTuple):
    """The positions of one launch. Pairs have no first, and their first row stands in for it."""

    firsts: range
    rows: range
    columns: range

    @property
    def size(self) -> int:
        return math.prod(map(len, self))

    def parted(self, size: int) -> list["Box"]:
        """The rest, and then about `size` sets, or a slice that is one SNP thick."""
        name, side = max(self._asdict().items(), key=lambda named: len(named[1]))
        cut = max(len(side) * size // self.size, 1)
        return [self._replace(**{name: part}) for part in (side[cut:], side[:cut])]


def _by_block(positions: range, size: int) -> list[range]:
    ends = [positions.start, *range(positions.start - positions.start % size + size, positions.stop, size)]
    return list(itertools.starmap(range, itertools.pairwise([*ends, positions.stop]))) if positions else []


def _best_first(found: np.ndarray, wanted: int, cuts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches: the screens passed, as bits, and the positions. Once the best are fitted, few others reach the cuts."""
    bits, size = wanted & 1 << np.arange(len(SCREENS)), _FIRST_BATCH
    while len(found):
        merits = np.nan_to_num(found["values"] + cuts[:, 1] * found["allowances"], nan=np.inf)
        passed, is_taken = (merits >= cuts[:, 0]) & (bits > 0), np.zeros(len(found), bool)
        for screen in np.flatnonzero(bits):
            own = np.flatnonzero(passed[:, screen])
            is_taken[own[np.argsort(-merits[own, screen])[:size]]] = True
        if is_taken.any():
            yield passed[is_taken] @ bits, found["positions"][is_taken]
        found, size = found[passed.any(1) & ~is_taken], 2 * size


class Gpu:
    """Screens ranges, from any number of threads. While one fits its survivors, another has the card."""

    def __init__(self, study: Study, order: int, snp_order: ScanOrder, threads: int = 1) -> None:
        self.study, self.snps, self._order = study, snp_order.snps, order
        self._complete_from = snp_order.complete_from
        try:
            self._cupy = open_card()
        except InputError as error:  # it was there when the command began, or else this is a Dask worker
            raise CardFailed(f"the GPU could not be opened ({error.for_command_line.rstrip('.')})") from None
        with _faults_of_the_card():
            self._layout = CardLayout(self._cupy, study, order, self.snps, threads)
            self._counts = self._cupy.zeros(2, np.int32)
            self._candidates = self._cupy.zeros((ROOM * _CANDIDATES_FOR_A_SURVIVOR, 3), np.int32)
            self._survivors = self._cupy.zeros((ROOM, _SURVIVOR.itemsize), np.uint8)
        self._launch_size = ROOM // 4  # it grows as the cuts rise, and shrinks where survivors are many

    def cut(self, statistic: Statistic, floor: float) -> tuple[float, float]:
        if self.study.trait.is_binary:
            return screen_cut(statistic, floor, self._order)
        assert isinstance(statistic, TableTest)
        return share_cut(floor, statistic.df((3,) * self._order), self.study.n_samples)

    def launch(self, box: Box, wanted: int, cuts: np.ndarray) -> tuple[np.ndarray, float]:
        """The survivors, and the share of the room that they or the candidates took. Past 1, some are left out."""
        planes = 2 if box.firsts.start >= self._complete_from else 3
        layout, shape, room = self._layout, WARP_SHAPES[self._order, planes], np.int32(len(self._candidates))
        defined = {"ORDER": self._order, "MEASURED": not self.study.trait.is_binary, "WANTED": wanted}
        sift = compiled(self._cupy, "sift", **defined, **shape, PLANES=planes, PACKED=layout.is_packed)
        confirm = compiled(self._cupy, "confirm", **defined)
        tiles = -(-len(box.rows) // (32 * shape["R"])) * -(-len(box.columns) // (16 * shape["C"]))
        shared = layout.box(box), layout.slots, structure(("f4", cuts)), self._counts, self._candidates, room
        self._counts.fill(0)
        sift.get_function("sift")((tiles, len(box.firsts)), (128,), shared)
        confirm.get_function("confirm")(*_CONFIRMING, (*shared, layout.trait, self._survivors, np.int32(ROOM)))
        candidates, survivors = self._counts.get().tolist()
        return self._survivors[:survivors].get().view(_SURVIVOR).ravel(), max(candidates / room, survivors / ROOM)

    def _boxes(self, work: Range) -> list[Box]:
        def parts(*sides: range) -> list[range]:
            return [part for side in sides for part in _by_block(side, self._layout.block_size)]

        incomplete = max(self._complete_from - work.firsts.start, 0)  # the other sets need only two planes
        firsts, columns = parts(work.firsts[:incomplete], work.firsts[incomplete:]), parts(work.lasts)
        if self._order == 2:
            return [Box(rows[:1], rows, others) for rows, others in itertools.product(firsts, columns)]
        return [
            Box(own[few], rows, others)
            for own in firsts
            for few in runs(len(own), self._layout.most_firsts)
            for rows, others in itertools.product(parts(range(own[few].start + 1, work.lasts.stop - 1)), columns)
        ]

    def _next_launch(self, boxes: list[Box], wanted: int, cuts: np.ndarray) -> np.ndarray:
        """The survivors of a part of the last box. A part with too many is left for smaller launches."""
        size = min(self._launch_size, sets_in_a_launch(self.study))
        while boxes[-1].size > 2 * size:
            boxes += boxes.pop().parted(size)
        found, load = self.launch(box := boxes[-1], wanted, cuts)
        fitting = max(int(box.size / max(4 * load, 1 / _MOST_GROWTH)), ROOM // 4)
        self._launch_size = fitting if load > 0.5 else max(fitting, self._launch_size)
        if load > 1:
            return found[:0]
        boxes.pop()
        return found

    def survivors(self, work: Range, wanted: int, cuts: np.ndarray) -> Generator[np.ndarray]:
        """As `Processor.survivors`."""
        boxes = self._boxes(work)[::-1]
        while boxes:
            with _CARD, _faults_of_the_card():
                found = self._next_launch(boxes, wanted, cuts)
            for passed, positions in _best_first(found, wanted, cuts):
                yield np.column_stack([passed, positions[:, 3 - self._order :]])
