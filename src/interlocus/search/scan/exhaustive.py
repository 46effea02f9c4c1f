"""The exhaustive scan goes through every set of a study, a range at a time, and keeps the best by each statistic."""

import contextlib
import dataclasses
import functools
import itertools
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from interlocus.data.study import Study
from interlocus.errors import CardFailed
from interlocus.execution.checkpoints import saving
from interlocus.execution.threads import aside, in_threads
from interlocus.execution.workers import Workers
from interlocus.kernels.scan.screens import SCREENS
from interlocus.progress import notes, tracking
from interlocus.search.scan import gpu
from interlocus.search.scan.best import BestSets, KeepRule, Loci
from interlocus.search.scan.cpu import Processor
from interlocus.search.scan.informative import Screen
from interlocus.search.scan.order import ScanOrder, locus_labels, scan_order
from interlocus.search.scan.quadruples import QuadrupleScreen
from interlocus.search.scan.ranges import SET_NAMES, WHOLE, Range, check_size, count_sets, joined, share_of, split
from interlocus.search.scan.saved import SavedScan, map_digest, resumed, study_digest
from interlocus.stats.catalogue import LARGEST_SCANNED, STATISTICS

Device = Processor | QuadrupleScreen | gpu.Gpu


def _once(find_loci: Loci) -> Loci:
    """Return a function that finds the loci only once, however many threads ask for them at the same time."""
    cached, lock = functools.cache(find_loci), threading.Lock()

    def loci() -> np.ndarray:
        with lock:
            return cached()

    return loci


def _check_trait(study: Study, order: int, keep: Mapping[str, KeepRule]) -> None:
    """Refuse a statistic that this kind of trait lacks now, before the long work."""
    for name in keep:
        STATISTICS[name].score(study.trait_tables(np.empty((0, order), np.int64)))


def scan_range(
    device: Device, work: Range, best: Mapping[str, BestSets], screened: tuple[Screen, Study] | None = None
) -> None:
    """Offer `best` every set of the range that could enter it.

    A list's floor is the least score that it can still keep, and its cut is that floor in the units of its screen. The
    device yields the sets whose screens reach their cuts, and only these survivors get the exact statistic. If the
    device has only the informative samples, `screened` has their `Screen` and the whole study.
    """
    cuts = np.zeros((len(SCREENS), 2), np.float32)

    def raise_cuts() -> None:
        for name, kept in best.items():
            floor = screened[0].floor(name, kept.floor) if screened else kept.floor
            cuts[SCREENS.index(name)] = device.cut(STATISTICS[name], floor)

    raise_cuts()
    wanted = sum(1 << SCREENS.index(name) for name in best)  # It has a bit for each screen that must run.
    with contextlib.closing(device.survivors(work, wanted, cuts)) as batches:  # an error must free its room at once
        for batch in batches:
            sets = np.sort(device.snps[batch[:, 1:]], axis=1)
            tables = device.study.trait_tables(sets)
            for name, kept in best.items():
                # A row has a bit for each screen that its set passed, and then the set's SNPs in the scan's order.
                passed = ((batch[:, 0] >> SCREENS.index(name)) & 1) == 1
                if passed.any():
                    scores = STATISTICS[name].score(tables[passed])
                    if screened:
                        screen, whole = screened
                        scores = screen.scores(name, whole, sets[passed], scores)
                    kept.offer(sets[passed], scores)
            raise_cuts()


class RangeScanner:
    """This scans one range at a time. It can be sent to another process, which lays the study out for itself."""

    def __init__(
        self,
        study: Study,
        order: int,
        keep: Mapping[str, KeepRule],
        snp_order: ScanOrder,
        sets: int,
        workers: Workers,
        screen: Screen | None = None,
    ) -> None:
        self._study = study
        self._order = order
        self._keep = keep
        self._snp_order = snp_order
        self._sets = sets  # of the whole scan
        self._workers = workers
        self._screen = screen
        self._lock = threading.Lock()
        self._device: Device | None = None
        self._loci = _once(functools.partial(locus_labels, study))

    def __reduce__(self) -> tuple[Any, ...]:
        return RangeScanner, (
            self._study,
            self._order,
            self._keep,
            self._snp_order,
            self._sets,
            self._workers,
            self._screen,
        )

    def _opened(self) -> Device:
        with self._lock:
            if self._device is None:
                self._device = self._new_device(
                    self._screen.of(self._study, self._workers.threads) if self._screen else self._study
                )
            return self._device

    def _new_device(self, study: Study) -> Device:
        if self._workers.on_card:
            return gpu.Gpu(study, self._order, self._snp_order, self._workers.threads)
        if self._order == LARGEST_SCANNED:
            return QuadrupleScreen(study, self._snp_order, self._sets)
        return Processor(study, self._order, self._snp_order)

    def close(self) -> None:
        """Let go of the device. The next range chooses one anew."""
        with self._lock:
            self._device = None

    def scan(self, work: Range, best: Mapping[str, BestSets]) -> None:
        """Offer `best` the sets of a range."""
        scan_range(self._opened(), work, best, self._screen and (self._screen, self._study))

    def __call__(self, task: tuple[Range, dict[str, float]]) -> tuple[Range, dict[str, tuple[np.ndarray, np.ndarray]]]:
        """Return a range with its own best sets, above the floors that the whole scan has reached."""
        work, floors = task
        best = {name: BestSets(rule, self._order, floors[name], self._loci) for name, rule in self._keep.items()}
        self.scan(work, best)
        return work, {name: kept.ranked() for name, kept in best.items()}


def _scanned(
    scanner: RangeScanner, ranges: Iterator[Range], best: Mapping[str, BestSets], workers: Workers
) -> Iterator[Range]:
    """Yield the ranges in their order, each once its sets are in `best`."""

    def scan_here(work: Range) -> Range:
        scanner.scan(work, best)
        return work

    if not workers.scheduler:
        threads = min(workers.threads, gpu.THREADS) if workers.on_card else workers.threads
        yield from in_threads(scan_here, ranges, threads)
        return
    tasks = ((work, {name: kept.floor for name, kept in best.items()}) for work in ranges)
    for work, found in workers.map(scanner, tasks):
        for name, ranked in found.items():
            best[name].offer(*ranked)
        yield work


def _scanned_on_any_device(
    scanner: RangeScanner, study: Study, ranges: Iterator[Range], best: Mapping[str, BestSets], workers: Workers
) -> Iterator[Range]:
    """Yield the scanned ranges. With a fallback, the processor scans those that a failed card has not finished."""
    if workers.on_card:
        for_card, ranges = itertools.tee(ranges)
        try:
            for work in _scanned(scanner, joined(for_card, gpu.sets_in_a_launch(study)), best, workers):
                for _ in range(work.parts):
                    next(ranges)
                yield work
            return
        except CardFailed as failure:
            if workers.fallback is None:
                raise
            workers.fallback.take(failure.cause)
            scanner.close()
    yield from _scanned(scanner, ranges, best, workers)


def _ranges_left(
    study: Study, focal_count: int | None, snp_order: ScanOrder, state: SavedScan
) -> tuple[Iterator[Range], int]:
    """Return the ranges of the shard that are not done yet, and the number of their sets."""
    order = state.order
    is_whole = state.shard == WHOLE
    samples = state.screen.samples if state.screen else study.n_samples
    every = functools.partial(split, study.n_snps, samples, order, focal_count, state.shard[1])
    ranges = every if is_whole else functools.partial(share_of, every, snp_order.costs, *state.shard)
    total = count_sets(study.n_snps, order, focal_count) if is_whole else sum(work.size for work in ranges())
    left = ranges()
    before = sum(work.size for work in itertools.islice(left, state.done))
    if before:
        notes.info(f"Resuming the scan of {SET_NAMES[order]}, of which {before / total:.0%} is done.")
    return left, total - before


def checkpoint_path(folder: Path, order: int) -> Path:
    """Return the file in which a scan of the sets of this size saves its work."""
    return folder / f"{SET_NAMES[order]}.npz"


def scan_sets(
    study: Study,
    order: int,
    keep: Mapping[str, KeepRule],
    workers: Workers,
    *,
    focal: np.ndarray | None = None,
    shard: tuple[int, int] | None = None,
    checkpoint: Path | None = None,
    screen: Screen | None = None,
) -> SavedScan:
    """Return the best sets by each statistic in `keep`, going on from any scan in the folder `checkpoint`.

    With `focal`, only the sets that hold one of those SNPs are scanned. `shard` is K and N, for the K-th of N shares.
    With a `screen`, only the informative samples are counted, unless an exact scan is under way.
    """
    focal_count = None if focal is None else len(focal)
    check_size(study.n_snps, order, focal_count, (shard or WHOLE)[1], study.trait.kind)
    _check_trait(study, order, keep)
    if order == LARGEST_SCANNED:
        workers = dataclasses.replace(workers, device="cpu")  # A card has no kernel for sets of four.
    is_saved = bool(checkpoint or shard)
    path = None if checkpoint is None else checkpoint_path(checkpoint, order)

    def digest_if_saved(given_up: threading.Event) -> str:
        return study_digest(study, focal, given_up) if is_saved else ""

    # A core can take longer to hash the study than a card to scan it, so nothing waits for that until it must.
    with aside(digest_if_saved) as digest:
        snp_order = scan_order(study, order, focal, workers.threads)
        loci = _once(functools.partial(locus_labels, study, workers.threads))
        state = dataclasses.replace(SavedScan.start("", order, shard or WHOLE, keep, loci), screen=screen)
        if is_saved:
            state.map = map_digest(study)
        if path and path.exists():
            state = resumed(dataclasses.replace(state, study=digest.result()), path, study)
        sets = count_sets(study.n_snps, order, focal_count)
        scanner = RangeScanner(study, order, keep, snp_order, sets, workers, state.screen)

        def save() -> None:
            assert path
            state.study = digest.result()
            path.parent.mkdir(parents=True, exist_ok=True)
            state.write(path)

        left, count = _ranges_left(study, focal_count, snp_order, state)
        with (
            tracking(f"Scanning {SET_NAMES[order]}", count) as advance,
            saving(path, save, "the scan", is_ready=digest.done) as step_done,
        ):
            for work in _scanned_on_any_device(scanner, study, left, state.best, workers):
                state.done += work.parts
                advance(work.size)
                step_done()
        if shard:
            state.study = digest.result()
    return state
