"""Any long stage can save its work here, so that a killed command goes on from it.

Saved work is one `.npz` file, which holds some facts as JSON and any number of arrays. These rules always hold:

- A file is written aside and then renamed, so it is whole or absent.
- A file states its format. One of a newer format is refused, and the stage's own `decode` takes any older one.
- A checkpoint is named for its stage and for its job, which is a digest of all that the work depends on. So another
  job's work is never found, and never replaced.
- A damaged checkpoint gets a note, and its work is done again. A damaged file that the user named is refused.
- A command that succeeds clears the checkpoints that it saved or loaded, and leaves those of other commands.

A stage of one step uses `done_once`, and one of many like steps a `journal`. Any other uses `saving`.

Only the exhaustive scan cannot name its file for its job, since it hashes the genotypes while it runs. It keeps its
job among its facts, and refuses to start where it would replace a file that is not its own.
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import json
import os
import re
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from interlocus.errors import InputError, Stopped
from interlocus.progress import notes

if TYPE_CHECKING:  # The command line imports this module, and `--help` must not wait for these.
    import numpy as np
    import pandas as pd

Facts = dict[str, Any]
Arrays = dict[str, "np.ndarray"]
Work = TypeVar("Work")

SAVE_SECONDS = 3.0  # A kill loses no more work than this, unless saving is slow.
_WORK_PER_SAVE = 20  # Saving takes at most a twentieth of the time.
_DIGEST_LENGTH = 16  # hexadecimal digits
_PARTIAL = ".partial"  # ends the name of a file that is being written
_CHECKPOINT_NAME = re.compile(r"(pairs|triples|permutations|[a-z_]+-[0-9a-f]{16,})\.(npz|partial)")
_SIGNS_OF_DAMAGE = (ValueError, LookupError, EOFError, NotImplementedError, zipfile.BadZipFile)


class DamagedFile(InputError):
    """A file of saved work cannot be read."""


def write_saved(path: Path, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray] | None = None) -> None:
    """Write saved work, whose `facts` include its `format`. The file is replaced whole or not at all."""
    import numpy as np

    partial = path.with_suffix(_PARTIAL)
    try:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, facts=np.array(json.dumps(facts).encode()), **(arrays or {}))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_saved(path: Path, newest_format: int, decode: Callable[[Facts, Arrays], Work], cure: str = "") -> Work:
    """Return what `decode` makes of a file's facts and arrays. If the file is damaged, the error ends with `cure`."""
    import numpy as np

    content = io.BytesIO(path.read_bytes())  # From here on, no fault is the disk's.
    try:
        with np.load(content) as stored:
            arrays = dict(stored)
        facts = _take_facts(arrays)
        if facts["format"] <= newest_format:
            return decode(facts, arrays)
    except _SIGNS_OF_DAMAGE:
        raise DamagedFile(f"{path} is damaged. {cure}".rstrip()) from None
    raise Stopped(f"{path} is from a newer interlocus. Upgrade to read it.")


def _take_facts(arrays: Arrays) -> Facts:
    """Take the facts out of a file's arrays. A file that states no format has the first."""
    if "facts" in arrays:
        facts = json.loads(arrays.pop("facts").item())
    else:  # A null model of format 1 has each fact as an array of one value.
        facts = {name: array.item() for name, array in arrays.items() if array.ndim == 0}
    return {"format": 1} | facts


def job_digest(*parts: Any) -> str:
    """Return a digest of all that some work depends on. Give plain values, as an object's class counts too."""
    import joblib

    return joblib.hash(list(parts), "sha1")[:_DIGEST_LENGTH]


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """This is the place where one stage of one job saves its work."""

    folder: Path
    stage: str  # in small letters
    job: str  # from `job_digest`
    format: int = 1  # Raise it when the stage comes to save something else.

    @property
    def path(self) -> Path:
        """Return the path of the file."""
        return self.folder / f"{self.stage}-{self.job}.npz"

    def save(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray] | None = None) -> None:
        """Save the work, in place of any that was saved before."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_saved(self.path, {"format": self.format, **facts}, arrays)

    def load(self, decode: Callable[[Facts, Arrays], Work]) -> Work | None:
        """Return what `decode` makes of the saved work, or None if it is absent or damaged."""

        def decode_and_adopt(facts: Facts, arrays: Arrays) -> Work:
            write_saved(self.path, facts, arrays)  # Once it is saved again, it is this command's to clear.
            return decode(facts, arrays)

        if not self.path.exists():
            return None
        try:
            return read_saved(self.path, self.format, decode_and_adopt, "Its work is done again.")
        except DamagedFile as damage:
            notes.info(damage.for_command_line)
            return None

    def of_other_jobs(self) -> list[Path]:
        """Return the files that other jobs have left here for the same stage."""
        return [path for path in self.folder.glob(f"{self.stage}-*.npz") if path != self.path]


@contextlib.contextmanager
def saving(
    path: Path | None, save: Callable[[], None], what: str, is_ready: Callable[[], bool] = lambda: True
) -> Iterator[Callable[[], None]]:
    """Yield a function for the stage to call after each step. With no `path`, nothing is saved.

    `save` writes the work so far to `path`. It is called every few seconds once it `is_ready`, and when the stage is
    interrupted or fails. At the end it brings the file up to date, if the stage took long enough to have one.
    """
    if path is None:
        yield lambda: None
        return
    has_work = path.exists()
    due = time.monotonic() + SAVE_SECONDS

    def step_done() -> None:
        nonlocal has_work, due
        has_work = True
        began = time.monotonic()
        if began >= due and is_ready():
            save()
            ended = time.monotonic()
            due = ended + max(SAVE_SECONDS, _WORK_PER_SAVE * (ended - began))

    try:
        yield step_done
    except KeyboardInterrupt:
        if has_work:
            save()
            notes.warning(f"Saved {what} so far. The same command goes on from there.")
        raise
    except Exception:
        if has_work:
            with contextlib.suppress(OSError):  # The first fault is the one to report.
                save()
        raise
    if path.exists():
        save()


def done_once(checkpoint: Checkpoint | None, work: Callable[[], Arrays]) -> Arrays:
    """Return the arrays that some work gives. They are saved if it took long, and it is skipped if they were."""
    saved = checkpoint.load(lambda _, arrays: arrays) if checkpoint else None
    if saved is not None:
        assert checkpoint
        notes.info(f"The stage {checkpoint.stage} was finished before.")
        return saved
    began = time.monotonic()
    arrays = work()
    if checkpoint and time.monotonic() - began >= SAVE_SECONDS:
        checkpoint.save({}, arrays)
    return arrays


def checkpoints_in(folder: Path) -> dict[Path, tuple[int, int]]:
    """Return the checkpoints under a folder, also half-written ones. Each has a stamp that changes when it is saved."""
    states = {path: path.stat() for path in folder.rglob("*") if _CHECKPOINT_NAME.fullmatch(path.name)}
    return {path: (state.st_ino, state.st_mtime_ns) for path, state in states.items()}


@contextlib.contextmanager
def clearing(folder: Path, *, others_too: bool = False) -> Iterator[None]:
    """If the work succeeds, delete the checkpoints that it saved or loaded under this folder."""
    stamps_before = {} if others_too else checkpoints_in(folder)
    yield
    for path, stamp in checkpoints_in(folder).items():
        if stamps_before.get(path) != stamp or path.suffix == _PARTIAL:
            path.unlink()


def tables_as_facts(tables: Mapping[str, pd.DataFrame]) -> Facts:
    """Return tables as JSON, with every digit and type. A result's own files are rounded, and so cannot serve."""
    return {name: [_column_as_facts(table[column]) for column in table] for name, table in tables.items()}


def _column_as_facts(column: pd.Series) -> tuple[Any, str, list[Any]]:
    return column.name, str(column.dtype), column.astype(object).where(column.notna(), None).tolist()


def tables_from_facts(facts: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Return the tables that `tables_as_facts` was given."""
    import pandas as pd

    return {
        name: pd.DataFrame({column: pd.Series(values, dtype=kind) for column, kind, values in columns})
        for name, columns in facts.items()
    }
