"""This module says what in a result folder is ours: the folder while a command runs, and the files that we wrote.

A command holds its folder by a lock, and keeps its checkpoints there. It may replace only a file that interlocus wrote
and that nobody has changed since.
"""

import contextlib
import dataclasses
import errno
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from interlocus.errors import InputError
from interlocus.execution.checkpoints import checkpoints_in, clearing
from interlocus.progress import notes

RECORD = "run.json"
UNFINISHED = ".unfinished"  # the folder of the lock and the checkpoints
STAGING = ".writing-"  # begins the name of the folder in which a write prepares its files
DISPLACED_RECORD = "displaced.json"  # in such a folder, the record of the result that is being replaced
TRAIT_FOLDER = "trait_folder"  # in the record of one of several traits, the name of its folder

# A result of version 0.1.0 has no checksums, so an edit shows only as a file that is younger than its record. Copying
# a folder can make it younger too, but by less than this.
_COPYING_SECONDS = 10
# `flock` answers so on disks that lack it: NFS with no lock service, Lustre, and others. 524 is Linux's ENOTSUPP.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, 524)


@dataclasses.dataclass(frozen=True)
class FolderLock:
    """This is a result folder that a command holds. Used as a path, it is the place for the command's checkpoints."""

    folder: Path
    force: bool

    def __fspath__(self) -> str:
        return str(self.folder / UNFINISHED)


@contextlib.contextmanager
def claimed(folder: Path, *, force: bool = False) -> Iterator[FolderLock]:
    """Keep other runs out of the folder. Success clears this command's checkpoints, and with `force` all others."""
    new_folders = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
    unfinished = folder / UNFINISHED
    unfinished.mkdir(parents=True, exist_ok=True)
    try:
        with _locked(unfinished / "lock", folder):
            try:
                with clearing(unfinished, others_too=force):
                    yield FolderLock(folder, force)
                if checkpoints_in(unfinished):
                    notes.info(f"{unfinished} keeps another command's work. Repeat that with --force to finish it.")
            finally:
                _remove_if_empty(*unfinished.glob("*/"))  # only under the lock, as the run that holds it may need them
    finally:
        _remove_if_empty(unfinished, *new_folders)


@contextlib.contextmanager
def _locked(path: Path, folder: Path) -> Iterator[None]:
    import filelock

    # A lock that is only a file would outlive a killed job, and shut out the job itself when it is requeued.
    lock = filelock.FileLock(path, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        notes.info(f"The disk of {folder} has no file locks, so a second run in that folder would not be refused.")
    try:
        yield
    finally:
        lock.release()
        with contextlib.suppress(OSError):
            path.unlink()


def _remove_if_empty(*folders: Path) -> None:
    for path in folders:
        with contextlib.suppress(OSError):
            path.rmdir()


def file_checksum(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_checksum(record: dict[str, Any]) -> str:
    """Return the record's entry among its own `checksums`, which covers its other keys."""
    others = {key: value for key, value in record.items() if key != "checksums"}
    return hashlib.sha256(json.dumps(others, sort_keys=True).encode()).hexdigest()


def staging_folders(folder: Path) -> list[Path]:
    """Return the folders that killed writes have left. `tempfile` ends each name with eight random characters."""
    return [path for path in folder.glob(STAGING + "?" * 8) if path.is_dir() and not path.is_symlink()]


class OurFile(NamedTuple):
    """This is a file that a record of the folder lists."""

    checksum: str | None  # None if it has been changed, or is gone
    record: dict[str, Any] | None  # of its result, or None if a later result has only kept it


def our_files(folder: Path) -> dict[str, OurFile]:
    """Return the files that the folder's records list, by name."""
    ours: dict[str, OurFile] = {}
    for path, record in _records(folder):
        of_the_result = set(filter(_is_inside, record["files"]))
        if path == folder / RECORD:
            of_the_result.add(RECORD)
        kept = set(filter(_is_inside, record.get("checksums", ()))) - {RECORD}
        for name in sorted(of_the_result | kept):
            if name not in ours or not ours[name].checksum:
                checksum = _checksum_if_unchanged(folder, name, path, record)
                ours[name] = OurFile(checksum, record if name in of_the_result else None)
    return ours


def finished_traits_files(folder: Path) -> dict[str, OurFile]:
    """Return the files of the traits' folders, which are written before the record that lists them all.

    A folder that has been copied under another name is the user's.
    """
    ours: dict[str, OurFile] = {}
    for inner in folder.glob("*/"):
        if not inner.is_symlink() and any(record.get(TRAIT_FOLDER) == inner.name for _, record in _records(inner)):
            ours |= {f"{inner.name}/{name}": file for name, file in our_files(inner).items() if file.checksum}
    return ours


def _records(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield each record with its path. A write that was killed among its renames leaves those of two results."""
    aside = [staging / name for staging in staging_folders(folder) for name in (RECORD, DISPLACED_RECORD)]
    for path in (folder / RECORD, *aside):
        record = _our_record(path)
        if record:
            yield path, record


def _our_record(path: Path) -> dict[str, Any] | None:
    """Return the record in a file, or None if the file is absent or is not one of ours."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads(path.read_text(encoding="utf-8"))
        if isinstance(record["format_version"], int) and isinstance(record["files"], list) and "summary" in record:
            return record
    return None


def _is_inside(name: object) -> bool:
    """Say whether a listed name is a path that stays within the folder."""
    return isinstance(name, str) and not PurePath(name).anchor and ".." not in PurePath(name).parts


def _checksum_if_unchanged(folder: Path, name: str, record_path: Path, record: dict[str, Any]) -> str | None:
    path = folder / name
    with contextlib.suppress(OSError):
        if path.is_file() and not path.is_symlink():
            checksum = record_checksum(record) if name == RECORD else file_checksum(path)
            if "checksums" in record:
                return checksum if record["checksums"].get(name) == checksum else None
            if path.stat().st_mtime <= record_path.stat().st_mtime + _COPYING_SECONDS:
                return checksum
    return None
