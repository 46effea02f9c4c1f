"""Scan every set of a study, for the best by one or more criteria."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np

from interlocus.data.study import Study
from interlocus.errors import CardFailed, ForeignCheckpoint
from interlocus.execution.threads import aside, in_threads
from interlocus.execution.workers import Workers
from interlocus.kernels.scan.screens import SCREENS
from interlocus.progress import notes, tracking
from interlocus.search.scan import gpu
from interlocus.search.scan.best import BestSets, KeepRule
from interlocus.search.scan.cpu import Processor
from interlocus.search.scan.order import ScanOrder, locus_labels, scan_order
from interlocus.search.scan.ranges import SET_NAMES, WHOLE, Range, check_size, count_sets, joined, share_of, split
from interlocus.search.scan.saved import DamagedScan, SavedScan
from interlocus.stats.catalogue import STATISTICS

SAVE_SECONDS = 3.0  # the most work that a kill loses, unless saving is slow
_WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


def _check_trait(study: Study, order: int, keep: Mapping[str, KeepRule]) -> None:
    for name in keep:  # a statistic that the trait lacks says so now, before the long work
        STATISTICS[name].score(study.trait_tables(np.empty((0, order), np.int64)))


def scan_range(device: Processor | gpu.Gpu, work: Range, best: Mapping[str, BestSets]) -> None:
    """Offer `best` every set of the range that could enter it."""
    cuts = np.zeros((len(SCREENS), 2), np.float32)

    def raise_cuts() -> None:
        for name, kept in best.items():
            cuts[SCREENS.index(name)] = device.cut(STATISTICS[name], kept.floor)

    raise_cuts()
    wanted = sum(1 << SCREENS.index(name) for name in best)
    with contextlib.closing(device.survivors(work, wanted, cuts)) as batches:  # an error must free its room at once
        for batch in batches:
            sets = np.sort(device.snps[batch[:, 1:]], axis=1)
            tables = device.study.trait_tables(sets)
            for name, kept in best.items():
                if (passed := batch[:, 0] >> SCREENS.index(name) & 1 == 1).any():
                    kept.offer(sets[passed], STATISTICS[name].score(tables[passed]))
            raise_cuts()


class RangeScanner:
    """Scans one range at a time. It can be sent to another process, which then lays the study out for itself."""

    def __init__(
        self, study: Study, order: int, keep: Mapping[str, KeepRule], snp_order: ScanOrder, workers: Workers
    ) -> None:
        self._arguments = study, order, keep, snp_order, workers
        self._lock = threading.Lock()
        self._device: Processor | gpu.Gpu | None = None
        self.loci = functools.cache(functools.partial(locus_labels, study))

    def __reduce__(self) -> tuple[Any, ...]:
        return RangeScanner, self._arguments

    def _opened(self) -> Processor | gpu.Gpu:
        study, order, _, snp_order, workers = self._arguments
        with self._lock:
            if self._device is None and workers.on_card:
                self._device = gpu.Gpu(study, order, snp_order, workers.threads)
            elif self._device is None:
                self._device = Processor(study, order, snp_order)
            return self._device

    def close(self) -> None:
        """Let go of the device. The next range chooses one anew."""
        with self._lock:
            self._device = None

    def scan(self, work: Range, best: Mapping[str, BestSets]) -> None:
        scan_range(self._opened(), work, best)

    def __call__(self, task: tuple[Range, dict[str, float]]) -> tuple[Range, dict[str, tuple[np.ndarray, np.ndarray]]]:
        """A range, and its own best sets above the floors that the whole scan has reached."""
        (work, floors), (_, order, keep, *_) = task, self._arguments
        best = {name: BestSets(rule, order, floors[name], self.loci) for name, rule in keep.items()}
        self.scan(work, best)
        return work, {name: kept.ranked() for name, kept in best.items()}


def study_digest(study: Study, focal: np.ndarray | None, given_up: threading.Event | None = None) -> str:
    digest = hashlib.sha256()
    for _, block in study.genotypes.blocks():
        if given_up and given_up.is_set():
            return ""
        digest.update(np.ascontiguousarray(block.planes).data)
    trait = study.trait
    digest.update(study.status.tobytes() if trait.is_binary else trait.source.encode() or trait.values.tobytes())
    digest.update("\n".join(study.snps["snp"].tolist()).encode())
    digest.update(b"all" if focal is None else focal.astype(np.int64).tobytes())
    return digest.hexdigest()


def map_digest(study: Study) -> str:
    """Of the SNPs' chromosomes, positions and centimorgans, on which loci and the null model depend."""
    digest = hashlib.sha256("\n".join(study.snps["chr"].tolist()).encode())
    digest.update(study.snps["pos"].to_numpy(np.int64).tobytes())
    if "cm" in study.snps:
        # Those that were estimated may differ in their last bits between processors.
        digest.update(study.snps["cm"].to_csv(index=False, float_format="%.4f", lineterminator="\n").encode())
    return digest.hexdigest()


def _taken_over(fresh: SavedScan, saved: SavedScan, study: Study) -> SavedScan:
    """An earlier version kept less room below the threshold, and scored other residuals of a measured trait."""
    for name, kept in saved.best.items():
        if len(sets := kept.ranked()[0]):
            fresh.best[name].offer(sets, STATISTICS[name].score(study.trait_tables(sets)))
    notes.info("The unfinished scan is from an earlier version. What it has kept so far is taken as it is.")
    return dataclasses.replace(fresh, done=saved.done)


def _resumed(fresh: SavedScan, path: Path, study: Study) -> SavedScan:
    try:
        saved = SavedScan.read(path)
    except DamagedScan:
        raise ForeignCheckpoint(f"{path} is damaged. Add --force to discard it and start anew.", path) from None
    same_sets = (saved.study, saved.order, saved.shard) == (fresh.study, fresh.order, fresh.shard)
    if same_sets and not saved.done:
        return fresh
    tops = [{name: rule.top for name, rule in each.rules.items()} for each in (saved, fresh)]
    if same_sets and saved.is_migrated and tops[0] == tops[1]:
        return _taken_over(fresh, saved, study)
    if not same_sets or saved.rules != fresh.rules or saved.has_other_map(fresh.map):
        raise ForeignCheckpoint(
            f"{path.parent} holds an unfinished scan of other inputs or settings. Repeat that command to finish it, "
            "choose another --out, or add --force to start anew."
            + " It is from an earlier version, so see the changelog for --autosome and the like."
            * saved.is_migrated,
            path,
        )
    return dataclasses.replace(saved, map=fresh.map)


@contextlib.contextmanager
def _saving(state: SavedScan, digest: Future[str], path: Path | None) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each range. It saves now and then; so does an interrupt, and the end."""
    due = time.monotonic() + SAVE_SECONDS

    def save_if_due() -> None:
        nonlocal due
        if path and digest.done() and (began := time.monotonic()) >= due:
            state.study = digest.result()
            state.write(path)
            due = time.monotonic() + max(SAVE_SECONDS, _WORK_PER_SAVE * (time.monotonic() - began))

    try:
        yield save_if_due
    except KeyboardInterrupt:
        if path and state.done:
            state.study = digest.result()
            state.write(path)
            notes.warning("The scan so far is saved. The same command goes on from there.")
        raise
    if path and path.exists():
        state.write(path)


def _scanned(
    scanner: RangeScanner, ranges: Iterator[Range], best: Mapping[str, BestSets], workers: Workers
) -> Iterator[Range]:
    """The ranges, in order, once their sets are in `best`."""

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
    """As `_scanned`. With a fallback, the processor scans the ranges that a failed card has not finished."""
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
    study: Study, leading: int | None, snp_order: ScanOrder, state: SavedScan
) -> tuple[Iterator[Range], int]:
    """Those of the shard that are not done yet, and the number of their sets."""
    order, is_whole = state.order, state.shard == WHOLE
    every = functools.partial(split, study.n_snps, study.n_samples, order, leading, state.shard[1])
    ranges = every if is_whole else functools.partial(share_of, every, snp_order.costs, *state.shard)
    total = count_sets(study.n_snps, order, leading) if is_whole else sum(work.size for work in ranges())
    left = ranges()
    if before := sum(work.size for work in itertools.islice(left, state.done)):
        notes.info(f"Resuming the scan of {SET_NAMES[order]}, of which {before / total:.0%} is done.")
    return left, total - before


def scan_sets(
    study: Study,
    order: int,
    keep: Mapping[str, KeepRule],
    workers: Workers,
    *,
    focal: np.ndarray | None = None,
    shard: tuple[int, int] | None = None,
    checkpoint: Path | None = None,
) -> SavedScan:
    """The best sets by each criterion in `keep`. A scan goes on from what it finds in the folder `checkpoint`.

    With `focal`, only the sets that hold one of those SNPs are scanned. `shard` is K and N, for the K-th of N shares.
    """
    leading = None if focal is None else len(focal)
    check_size(study.n_snps, order, leading, (shard or WHOLE)[1], study.trait.kind)
    _check_trait(study, order, keep)
    # A core can take longer to hash the study than a card to scan it, so nothing waits for that until it must.
    with aside(functools.partial(study_digest, study, focal) if checkpoint or shard else lambda _: "") as digest:
        snp_order = scan_order(study, order, focal, workers.threads)
        scanner = RangeScanner(study, order, keep, snp_order, workers)
        state = SavedScan.start("", order, shard or WHOLE, keep, scanner.loci)
        if checkpoint or shard:
            state.map = map_digest(study)
        path = checkpoint and checkpoint / f"{SET_NAMES[order]}.npz"
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        if path and path.exists():
            state = _resumed(dataclasses.replace(state, study=digest.result()), path, study)
        left, count = _ranges_left(study, leading, snp_order, state)
        with tracking(f"Scanning {SET_NAMES[order]}", count) as advance, _saving(state, digest, path) as save_if_due:
            for work in _scanned_on_any_device(scanner, study, left, state.best, workers):
                state.done += work.parts
                advance(work.size)
                save_if_due()
        if shard:
            state.study = digest.result()
    return state
