"""This module shares work among the workers of a Dask scheduler."""

import collections
import contextlib
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from interlocus.errors import Stopped, import_extra
from interlocus.execution.memory import limit_worker
from interlocus.progress import notes
from interlocus.version import __version__

_TIMEOUT_SECONDS = 10
_PATIENCE_SECONDS = 30  # with no worker left: time enough for Dask to start one anew
_POLL_SECONDS = 2.0
_jobs: dict[str, Callable[[Any], Any]] = {}  # on a worker


def _install(name: str, version: str, work: Callable[[Any], Any] | None) -> None:
    if version != __version__:
        raise Stopped(f"A Dask worker has interlocus {__version__}, and this command is {version}.")
    if work:
        _jobs[name] = work
    else:
        _jobs.pop(name, None)


def _carry_out(name: str, task: Any) -> Any:
    if name not in _jobs:
        raise Stopped("A Dask worker could not take the genotypes. Its log has the cause.")
    return _jobs[name](task)


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    """Connect to the scheduler at this address, or stop the command if none answers."""
    distributed = import_extra("distributed", "interlocus[cluster]", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Stopped(f"--scheduler {address}: no Dask scheduler answers there ({error}).") from None
    with client:
        yield client


def _outcome(client: Any, address: str, future: Any) -> Any:
    """Wait for a task's result. Dask itself would wait for ever, and in silence, once the last worker has gone."""
    deadline = None
    timeout = _POLL_SECONDS
    while True:
        try:
            future.exception(_POLL_SECONDS)  # only waits
            return future.result(timeout)  # which may be lost with its worker
        except TimeoutError:
            if future.status == "error":
                return future.result()
        if client.nthreads():
            if future.done():
                timeout *= 2  # a large result must have time to arrive
            deadline = None
        elif deadline is None:
            notes.warning(f"No Dask worker is left at {address}. Waiting {_PATIENCE_SECONDS} s for one to join.")
            deadline = time.monotonic() + _PATIENCE_SECONDS
        elif time.monotonic() > deadline:
            raise Stopped(
                f"--scheduler {address}: no worker is left. Their logs say why; if it was memory, lower --memory. "
                "Start some again, and repeat the command to go on from what was saved."
            )


def on_cluster(address: str, work: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
    """Map `work` over the tasks, in order. It goes once to each worker with all that it holds, also to a late one."""
    with connected(address) as client:
        import distributed

        class Job(distributed.WorkerPlugin):
            def setup(self, worker: Any) -> None:
                _install(name, version, work)
                limit_worker(worker.memory_manager.memory_limit)

            def teardown(self, worker: Any) -> None:
                _install(name, version, None)

        name = f"interlocus-{uuid.uuid4().hex}"
        version = __version__
        waiting: collections.deque[Any] = collections.deque()
        try:
            if not client.nthreads():
                notes.warning(f"Waiting for a worker to join {address}.")
                client.wait_for_workers(1)
            client.register_plugin(Job(), name)
            for number, task in enumerate(tasks):
                if number % 32 == 0:
                    ahead = 4 * sum(client.nthreads().values())
                waiting.append(client.submit(_carry_out, name, task, key=f"{name}-{number}", priority=-number))
                while len(waiting) > max(ahead, 4):
                    yield _outcome(client, address, waiting.popleft())
            while waiting:
                yield _outcome(client, address, waiting.popleft())
        except (OSError, distributed.CancelledError, distributed.KilledWorker, ModuleNotFoundError) as error:
            raise Stopped(f"--scheduler {address}: the cluster could not finish the work ({error}).") from None
        finally:
            waiting.clear()
            with contextlib.suppress(Exception):  # the scheduler may be gone
                client.unregister_worker_plugin(name)
