"""Work shared among processes, for many small tasks in which threads would wait for the interpreter."""

import collections
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

from interlocus.errors import Stopped
from interlocus.execution.threads import Outcome, Task

BYTES_OF_A_PROCESS = 1 << 28  # with Numba and pandas
_WATCH_SECONDS = 0.5
_work: list[Callable[[Any], Any]] = []  # in a worker


def _end_with(parent: int) -> None:
    """A command that is killed outright cannot end its workers. Each then gets a new parent, and so notices."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _install(work: Callable[[Any], Any], parent: int) -> None:
    if os.name == "posix":  # on Windows a launcher may stand between the two, and a parent is never replaced
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    _work.append(work)


def _carry_out(task: Any) -> Any:
    return _work[0](task)


def in_processes(work: Callable[[Task], Outcome], tasks: Iterable[Task], processes: int) -> Iterator[Outcome]:
    """Like `map`. `work`, with all that it holds, goes once to each. Unlike Python's, these import no script."""
    from joblib.externals import loky

    pool = loky.ProcessPoolExecutor(processes, initializer=_install, initargs=(work, os.getpid()))
    waiting = collections.deque[Any]()
    try:
        for task in tasks:
            waiting.append(pool.submit(_carry_out, task))
            if len(waiting) > 2 * processes:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except (BrokenExecutor, BrokenPipeError):  # the second, if it dies while it is being sent its work
        raise Stopped(
            "A worker process was killed, most likely for lack of memory. Repeat the command with fewer --threads or a "
            "lower --memory: it resumes from what was saved."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
