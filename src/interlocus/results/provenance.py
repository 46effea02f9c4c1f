"""The contents of `run.json` and `samples.tsv`.

`samples.tsv`, the only file of a result that names a sample. A folder can be sent to another group without it.
"""

import contextlib
import copy
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from interlocus.data.study import Origin
from interlocus.execution.memory import release_freed_memory
from interlocus.execution.threads import usable_cores
from interlocus.io.text.files import file_identity
from interlocus.results.schemas import columns_of
from interlocus.settings.option import Settings
from interlocus.version import __version__

SAMPLES = "samples.tsv"


def samples_table(origin: Origin) -> pd.DataFrame:
    """A row for each sample that was dropped, in the order of the filters, and then for each doubt about a sample."""
    parts = [dropped.assign(action="dropped") for dropped in origin.dropped_ids]
    for reason, ids in origin.doubted_samples.items():
        doubted = pd.DataFrame(list(ids), columns=["fid", "iid"])
        parts.append(doubted.assign(action="doubted", reason=reason))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    table = table.reindex(columns=list(columns_of("samples")))
    return pd.DataFrame({name: pd.Series(cells.tolist(), dtype=str) for name, cells in table.items()})


_LONG_STAGE = 1  # second. A shorter one leaves little memory behind


def _described(value: Any) -> Any:
    """A table or a study is named, never stored: it could hold what is private."""
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, os.PathLike):
        return Path(value)
    if value is None or isinstance(value, str | int | float) or hasattr(value, "dtype"):
        return value
    return f"a {type(value).__name__}"


class Provenance:
    """A command's settings, inputs, facts and times. Stages write to it, and never learn anything from it."""

    def __init__(self, command: str, settings: Settings) -> None:
        self._command = command
        self._settings = {name.rstrip("_"): _described(getattr(settings, name)) for name in settings.declared()}
        self._settings["threads"] = self._settings.get("threads", 1) or usable_cores()
        if self._settings.get("device") == "auto":
            self._settings["device"] = "cpu"
        self._inputs: list[dict[str, Any]] = []
        self._facts: dict[str, Any] = {}
        self._origin: Origin | None = None
        self._seconds: dict[str, float] = {}
        self._began = time.perf_counter()

    def branch(self) -> "Provenance":
        """For one of several traits: all that is noted so far, to be added to apart."""
        branch = copy.copy(self)  # the origin may be large, and is never changed
        branch._settings, branch._inputs, branch._facts = copy.deepcopy((self._settings, self._inputs, self._facts))
        branch._seconds, branch._began = {}, time.perf_counter()
        return branch

    def settle(self, **settings: Any) -> None:
        """What settings came to, where that depended on the data."""
        self._settings |= settings

    def read(self, *inputs: str | Path | dict[str, Any]) -> None:
        """Files that were read, or their identities."""
        self._inputs += [each if isinstance(each, dict) else file_identity(each) for each in inputs]

    def note(self, **facts: Any) -> None:
        """A dictionary is added to any earlier one of that name."""
        for name, fact in facts.items():
            self._facts[name] = self._facts.get(name, {}) | fact if isinstance(fact, dict) else fact

    def note_samples(self, origin: Origin) -> None:
        """Which were dropped or doubted so far, and the remarks. The record gets no names, which `tables` has."""
        self._origin = origin
        remarks = tuple(str(remark) for remark in origin.remarks)  # without their private parts
        self.note(qc={"dropped_samples": origin.dropped_samples, "remarks": remarks})

    def tables(self) -> dict[str, pd.DataFrame]:
        """`samples`, if the command has read any."""
        return {} if self._origin is None else {"samples": samples_table(self._origin)}

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage."""
        began = time.perf_counter()
        yield
        self._seconds[name] = self._seconds.get(name, 0) + (seconds := time.perf_counter() - began)
        if seconds > _LONG_STAGE:
            release_freed_memory()

    def record(self) -> dict[str, Any]:
        seconds = {**self._seconds, "total": time.perf_counter() - self._began}
        return {
            "version": __version__,
            "command": self._command,
            "settings": self._settings,
            "seed": self._settings.get("seed"),
            "inputs": self._inputs,
            **self._facts,
            "seconds": {name: round(value, 4) for name, value in seconds.items()},
        }
