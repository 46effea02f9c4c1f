"""This module reads and writes result folders.

Files are written aside and renamed into place. `run.json` comes last, and marks a finished result.
"""

import contextlib
import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from interlocus.errors import InputError
from interlocus.results.migrations import migrated
from interlocus.results.ownership import (
    DISPLACED_RECORD,
    RECORD,
    STAGING,
    file_checksum,
    finished_traits_files,
    our_files,
    record_checksum,
    staging_folders,
)

Writer = Callable[[Path], object]

FORMAT_VERSION = 4
_SEARCHES = {
    "run",
    "scan",
    "merge",
    "detect",
    "test",
    "meta",
}  # Their results have one layout, so each replaces the others'.

NO_FOLDER = "-"  # stands in `traits.tsv` for a trait that has no folder. No trait's name comes to it.
# A trait's folder may not have a name that the overview or the checkpoints use.
_OF_THE_OVERVIEW = (
    "figures",
    "run.json",
    "report.html",
    "sets.tsv",
    "samples.tsv",
    "traits.tsv",
    "loci.tsv",
    "hubs.tsv",
    "exposures.tsv",
    "locus_pairs.tsv",
)
_OF_THE_CHECKPOINTS = ("lock",)  # Each trait has a folder among those too.
_LONGEST = 60  # characters, which in any script stay within a file name's 255 bytes


def _is_among(path: Path, inputs: Iterable[Path]) -> bool:
    """Say whether a path is one of the inputs, by any spelling and through links of either kind."""
    for other in inputs:
        with contextlib.suppress(OSError):
            if path.samefile(other):
                return True
    return False


def _check_place(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which files of these names could not be made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"--out {folder}: {nearest} is a file, not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"--out {folder}: {nearest} cannot be written to.")
    for name in names:
        if (folder / name).is_dir():
            raise InputError(f"--out {folder}: {name} is a folder, so that file cannot be written.")
        for inner in Path(name).parents[:-1]:
            if (folder / inner).is_symlink() or (folder / inner).is_file():
                raise InputError(f"--out {folder}: {inner} is a file or a link, where the result needs a folder.")


def _expanded(folder: Path, names: Collection[str]) -> list[str]:
    """Return the names, with each pattern replaced by the files that match it and are not hidden."""
    plain = [name for name in names if "*" not in name]
    patterns = [name for name in names if "*" in name]
    matching = [path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)]
    return plain + [name for name in matching if not name.startswith(".")]


def check_folder(folder: Path, names: Collection[str], inputs: Collection[Path], *, force: bool) -> None:
    """Fail now if these files could not be written later, or only at the cost of one of the user's.

    A name may hold a `*`. `inputs` are the files and the result folders that the command reads.
    """
    names = [*_expanded(folder, names), RECORD]
    _check_place(folder, names)
    if _is_among(folder, inputs):
        raise InputError(f"--out {folder} holds a result that this command reads. Choose another --out.")
    present = [name for name in names if os.path.lexists(folder / name)]
    ours = our_files(folder) | finished_traits_files(folder)
    for name in present:
        if _is_among(folder / name, inputs):
            raise InputError(
                f"{folder / name} is an input, and the result has a file of that name. Choose another --out."
            )
    for name in present:
        if name not in ours or not ours[name].checksum:
            cause = "has been changed since interlocus wrote it" if name in ours else "is not part of an earlier result"
            raise InputError(f"{folder / name} {cause}, so it is never replaced. Move it, or choose another --out.")
    if RECORD in present and not force:
        raise InputError(
            f"{folder} already holds results ({', '.join(present)}). Choose another --out, or add --force."
        )


def read_record(folder: Path) -> dict[str, Any]:
    """Return the `run.json` of a finished result, with any facts that an earlier format lacks."""
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} holds no finished result: it has no {RECORD}.")
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{folder / RECORD} is damaged, or is not from interlocus.") from None
    if newer:
        raise InputError(f"{folder} is from a newer interlocus. Upgrade to read it.")
    record.pop("checksums", None)  # they describe the folder, not the result
    return migrated(record)


def _inputs(record: dict[str, Any], folder: Path) -> list[Path]:
    """Return what a result was made from. A path leads nowhere after a change of directory, so the bytes then tell."""
    scanned = record.get("settings", {}).get("scan")  # a whole result folder
    paths = [Path(scanned)] if scanned else []
    for entry in record.get("inputs", ()):
        path = Path(entry["path"])
        namesake = folder / path.name
        if not path.exists() and namesake.is_file() and file_checksum(namesake) == entry.get("sha256"):
            path = namesake
        paths.append(path)
    return paths


def _replaces(new: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Say whether one result outdates another. A search leaves a simulated study, a panel or a network alone."""
    commands = {record["command"] for record in (new, earlier) if "command" in record}
    return len(commands) < 2 or commands <= _SEARCHES


def _left_over(
    folder: Path, names: Collection[str], record: dict[str, Any], inputs: Collection[Path], *, force: bool
) -> tuple[list[Path], dict[str, str]]:
    """Sort our unchanged files that the new result lacks: those that it outdates, and the checksums of the rest."""
    ours = our_files(folder)
    if force:
        ours |= finished_traits_files(folder)
    outdated = []
    kept = {}
    for name, file in ours.items():
        if file.checksum and name != RECORD and name not in names:
            if file.record and _replaces(record, file.record) and not _is_among(folder / name, inputs):
                outdated.append(folder / name)
            else:
                kept[name] = file.checksum
    return outdated, kept


def write_record(
    record: dict[str, Any], names: Collection[str], path: Path, kept: Mapping[str, str] | None = None
) -> None:
    """Write `run.json`, once the files of these `names` lie beside it. `kept` has an earlier result's checksums."""
    record = _plain({"format_version": FORMAT_VERSION, **record, "files": list(names)})
    own = {name: file_checksum(path.parent / name) for name in names}
    record["checksums"] = {**(kept or {}), **own, RECORD: record_checksum(record)}
    path.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def _prepare(staging: Path, files: Mapping[str, Writer]) -> None:
    for name, write in files.items():
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        write(staging / name)


def _move_in(staging: Path, folder: Path, names: Iterable[str], outdated: Iterable[Path]) -> None:
    """Rename a result into place. Until the last rename `staging` has both records, so this can be called again."""
    if (staging / RECORD).exists() and (folder / RECORD).exists():
        (folder / RECORD).replace(staging / DISPLACED_RECORD)
    for path in outdated:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # the folder of a trait that is gone, once it is empty
            for inner in path.relative_to(folder).parents[:-1]:
                (folder / inner).rmdir()
    for name in (*names, RECORD):
        if (staging / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
    shutil.rmtree(staging, ignore_errors=True)


def displace_record(folder: Path) -> None:
    """Mark a result as unfinished, before it is replaced piece by piece. Its files stay ours."""
    if (folder / RECORD).exists():
        (folder / RECORD).replace(Path(tempfile.mkdtemp(prefix=STAGING, dir=folder)) / DISPLACED_RECORD)


def write_folder(folder: Path, files: Mapping[str, Writer], record: dict[str, Any], *, force: bool) -> None:
    """Write a result, whole or not at all. Each writer makes the file at the path that it is given."""
    inputs = _inputs(record, folder)
    check_folder(folder, files, inputs, force=force)
    folder.mkdir(parents=True, exist_ok=True)
    abandoned = staging_folders(folder)
    staging = Path(tempfile.mkdtemp(prefix=STAGING, dir=folder))
    try:
        _prepare(staging, files)
        check_folder(folder, files, inputs, force=force)  # writing can take minutes
        outdated, kept = _left_over(folder, files, record, inputs, force=force)
        write_record(record, files, staging / RECORD, kept)
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    try:
        _move_in(staging, folder, files, outdated)
    except KeyboardInterrupt:
        _move_in(staging, folder, files, outdated)  # a few renames more leave a whole result
        raise
    for path in abandoned:
        if not any(file.resolve().is_relative_to(path.resolve()) for file in inputs):
            shutil.rmtree(path, ignore_errors=True)


def _plain(value: Any) -> Any:
    """Return a value as strict JSON, which has no NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def trait_folders(names: Iterable[str]) -> list[str]:
    """Return a folder's name for each trait: safe as a path and a link, also on a disk that ignores letter case."""
    folders = []
    taken = {*_OF_THE_OVERVIEW, *_OF_THE_CHECKPOINTS}
    for name in names:
        stem = re.sub(r"[^\w.-]", "_", name)[:_LONGEST].strip(".-") or "trait"
        folder = stem
        copies = 1
        while folder.casefold() in taken:
            copies += 1
            folder = f"{stem}_{copies}"
        folders.append(folder)
        taken.add(folder.casefold())
    return folders
