"""A command gathers its provenance as it runs: the record for `run.json`, and the table `samples.tsv`.

That table is the only file of a result that names a sample, so a folder can be sent to another group without it.
"""

import contextlib
import copy
import dataclasses
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd

from interlocus.data.study import Origin, Study
from interlocus.execution.memory import release_freed_memory
from interlocus.execution.threads import usable_cores
from interlocus.io.text.files import file_identity
from interlocus.results.record import QcFacts, Record, UsedSettings
from interlocus.results.schemas import columns_of
from interlocus.settings.option import Settings
from interlocus.version import __version__

SAMPLES = "samples.tsv"
_LONG_STAGE = 1  # second. A shorter one leaves little memory behind.


def samples_table(origin: Origin) -> pd.DataFrame:
    """Return a row for each sample that was dropped, in the order of the filters, and then for each doubt."""
    parts = [dropped.assign(action="dropped") for dropped in origin.dropped_ids]
    for reason, ids in origin.doubted_samples.items():
        doubted = pd.DataFrame(list(ids), columns=["fid", "iid"])
        parts.append(doubted.assign(action="doubted", reason=reason))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    table = table.reindex(columns=list(columns_of("samples")))
    return pd.DataFrame({name: pd.Series(cells.tolist(), dtype=str) for name, cells in table.items()})


def _described(value: Any) -> Any:
    """Return a setting for the record. A table or a study is only named, as it could hold what is private."""
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, os.PathLike):
        return Path(value)
    if value is None or isinstance(value, str | int | float) or hasattr(value, "dtype"):
        return value
    return f"a {type(value).__name__}"


class Provenance:
    """This gathers a command's `record`, to which each stage assigns its facts."""

    def __init__(self, command: str, settings: Settings) -> None:
        used = {name.rstrip("_"): _described(getattr(settings, name)) for name in settings.declared()}
        used["threads"] = used.get("threads", 1) or usable_cores()
        if used.get("device") == "auto":
            used["device"] = "cpu"
        self.record = Record(
            version=__version__, command=command, settings=cast(UsedSettings, used), seed=used.get("seed")
        )
        self._origin: Origin | None = None
        self._seconds: dict[str, float] = {}
        self._began = time.perf_counter()

    def branch(self) -> "Provenance":
        """Return a copy of all that is recorded so far, for one of several traits to add to."""
        branch = copy.copy(self)  # the origin may be large, and is never changed
        branch.record = copy.deepcopy(self.record)
        branch._seconds = {}
        branch._began = time.perf_counter()
        return branch

    def settle(self, **settings: Unpack[UsedSettings]) -> None:
        """Record what settings came to, where that depended on the data."""
        self.record.settings.update(settings)

    def read(self, *inputs: str | Path | dict[str, Any]) -> None:
        """Record files that were read, by their paths or their identities."""
        self.record.inputs += [each if isinstance(each, dict) else file_identity(each) for each in inputs]

    def note_samples(self, study: Study) -> None:
        """Record the samples that are left, and the trait if there is only one. Only `tables` gets their names."""
        self._origin = study.origin
        if self.record.qc is None:
            self.record.qc = QcFacts()
        qc = self.record.qc
        qc.samples = study.n_samples
        qc.dropped_samples = study.origin.dropped_samples
        qc.remarks = tuple(str(remark) for remark in study.origin.remarks)  # without their private parts
        if study.other_traits:
            return
        qc.trait = study.trait.name
        qc.trait_kind = study.trait.kind
        if study.trait.is_binary:
            qc.cases = study.n_cases
            qc.controls = study.n_controls
        if records := study.trait.records:
            own_covariates = [] if records.covariates is None else list(records.covariates)
            qc.records = len(records.values)
            qc.record_covariates = [*filter(None, [records.environment]), *own_covariates]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the table `samples`, if the command has read any."""
        return {} if self._origin is None else {"samples": samples_table(self._origin)}

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage."""
        began = time.perf_counter()
        yield
        seconds = time.perf_counter() - began
        self._seconds[name] = self._seconds.get(name, 0) + seconds
        if seconds > _LONG_STAGE:
            release_freed_memory()

    def finished(self) -> Record:
        """Return the record, with the seconds of each stage and of the whole command."""
        seconds = {**self._seconds, "total": time.perf_counter() - self._began}
        return dataclasses.replace(self.record, seconds={name: round(value, 4) for name, value in seconds.items()})
