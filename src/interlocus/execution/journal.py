"""A journal keeps the outcome of each step of a stage, so that a killed command does not repeat the finished ones.

The stage is run again from its start. But each step that it has taken before is only looked up, by a key that names the
step and all that it was given. So the steps may come in any order, and from any number of threads.
"""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from typing import Any

from interlocus.execution.checkpoints import Checkpoint, saving
from interlocus.progress import notes


def _as_json(value: Any) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


class Journal:
    """This holds the outcomes of steps as JSON. One that is made with no arguments saves nothing."""

    def __init__(self, outcomes: dict[str, str] | None = None, step_done: Callable[[], None] = lambda: None) -> None:
        self._outcomes = {} if outcomes is None else outcomes
        self._step_done = step_done
        self._lock = threading.Lock()

    def recall(self, key: Any, work: Callable[[], Any]) -> Any:
        """Return the outcome of a step, which is done only if it is new. Tuples and arrays come back as lists."""
        name = _as_json(key)
        if name not in self._outcomes:
            self._outcomes[name] = _as_json(work())
            with self._lock:
                self._step_done()
        return json.loads(self._outcomes[name])


@contextlib.contextmanager
def open_journal(checkpoint: Checkpoint | None) -> Iterator[Journal]:
    """Yield the journal of a stage, with any steps that are saved. It is saved every few seconds."""
    if checkpoint is None:
        yield Journal()
        return
    outcomes = checkpoint.load(lambda facts, _: dict(facts["outcomes"])) or {}
    if outcomes:
        notes.info(f"Resuming the stage {checkpoint.stage}, of which {len(outcomes):,} steps are done.")
    one_at_a_time = threading.Lock()  # After an interrupt, a thread may still be saving.

    def save() -> None:
        with one_at_a_time:
            checkpoint.save({"outcomes": outcomes.copy()})

    with saving(checkpoint.path, save, f"the stage {checkpoint.stage}") as step_done:
        yield Journal(outcomes, step_done)
