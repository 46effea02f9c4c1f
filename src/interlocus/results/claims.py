"""A command's hold on its result folder while it runs: a lock, and a place for checkpoints."""

import contextlib
import dataclasses
import errno
import re
from collections.abc import Iterator
from pathlib import Path

from interlocus.errors import InputError
from interlocus.progress import notes

UNFINISHED = ".unfinished"
_CHECKPOINT = re.compile(r"(pairs|triples|permutations|(permutations|finished)-[0-9a-f]+)\.(npz|partial)")
# What `flock` answers on disks that lack it: NFS with no lock service, Lustre, and others. 524 is Linux's ENOTSUPP.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, 524)


@dataclasses.dataclass(frozen=True)
class FolderLock:
    """A result folder that this command holds. As a path, it is the place for checkpoints."""

    folder: Path
    force: bool

    def __fspath__(self) -> str:
        return str(self.folder / UNFINISHED)


def _checkpoints(scratch: Path) -> dict[Path, tuple[int, int]]:
    """With those that a kill left half written. Each has a stamp that changes whenever it is saved."""
    states = {path: path.stat() for path in scratch.rglob("*") if _CHECKPOINT.fullmatch(path.name)}
    return {path: (state.st_ino, state.st_mtime_ns) for path, state in states.items()}


@contextlib.contextmanager
def clearing(scratch: Path, *, others_too: bool = False) -> Iterator[None]:
    """On success, drop the checkpoints of this work. It saves again each that it goes on from, unlike another's."""
    others = {} if others_too else _checkpoints(scratch)
    yield
    for path, stamp in _checkpoints(scratch).items():
        if others.get(path) != stamp or path.suffix == ".partial":
            path.unlink()


def _remove_if_empty(*folders: Path) -> None:
    for path in folders:
        with contextlib.suppress(OSError):
            path.rmdir()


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


@contextlib.contextmanager
def claimed(folder: Path, *, force: bool = False) -> Iterator[FolderLock]:
    """Keep other runs out of the folder. Success clears this command's checkpoints, and with `force` all others."""
    new = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
    (scratch := folder / UNFINISHED).mkdir(parents=True, exist_ok=True)
    try:
        with _locked(scratch / "lock", folder):
            try:
                with clearing(scratch, others_too=force):
                    yield FolderLock(folder, force)
                if _checkpoints(scratch):
                    notes.info(f"{scratch} keeps another command's work. Repeat that with --force to finish it.")
            finally:
                _remove_if_empty(*scratch.glob("*/"))  # only under the lock: the run that holds it may need them
    finally:
        _remove_if_empty(scratch, *new)
