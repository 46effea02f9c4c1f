"""This module shares work among threads, which is worthwhile because the kernels release the GIL."""

import collections
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    """Count the cores that this process may use: the least of its affinity, its container's quota and Slurm's."""
    import joblib

    allotted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(joblib.cpu_count(), int(allotted) if allotted.isdecimal() and int(allotted) else sys.maxsize)


def threads_within(threads: int, spare_bytes: int, bytes_each: int) -> int:
    """Return as many of the threads as the memory allows, and at least one."""
    return max(1, min(threads, spare_bytes // max(bytes_each, 1)))


def in_threads(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], threads: int, ahead: int = 8
) -> Iterator[Outcome]:
    """Map `work` over the tasks, in order.

    Each thread is only `ahead` by a few tasks, so there may be billions, and an interrupt tells soon.
    """
    if threads == 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(threads)
    waiting: collections.deque[Future[Outcome]] = collections.deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(work, task))
            if len(waiting) > ahead * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def aside(work: Callable[[threading.Event], Outcome]) -> Iterator[Future[Outcome]]:
    """Do the work in a thread of its own. It must end soon after its event is set, as nobody then waits for it."""
    given_up = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work, given_up)
        finally:
            given_up.set()
