"""Result folders. Files are written aside and renamed into place; `run.json` comes last and marks a finished result."""

import contextlib
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from interlocus.errors import InputError

FORMAT_VERSION = 1
RECORD = "run.json"


def check_folder(folder: Path, names: Iterable[str], *, force: bool) -> None:
    """Fail now if these files could not be written later."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"--out {folder}: {nearest} is a file, not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"--out {folder}: {nearest} cannot be written to.")
    present = [name for name in (*names, RECORD) if (folder / name).exists()]
    for name in present:
        if (folder / name).is_dir():
            raise InputError(f"--out {folder}: {name} is a folder, so that file cannot be written.")
    if present and not force:
        raise InputError(
            f"{folder} already holds results ({', '.join(present)}). Choose another --out, or add --force."
        )


def _outdated(folder: Path, record: dict[str, Any]) -> list[Path]:
    """The files of the result that is being replaced, but for any that the new one was made from."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        names = json.loads((folder / RECORD).read_text(encoding="utf-8"))["files"]
        inputs = {Path(entry["path"]).resolve() for entry in record.get("inputs", ())}
        return [path for path in folder.iterdir() if path.name in names and path.resolve() not in inputs]
    return []


def write_folder(
    folder: Path, names: list[str], write: Callable[[Path], None], record: dict[str, Any], *, force: bool
) -> None:
    """`write` makes the files `names` in the folder that it is given. Other files in `folder` are left alone."""
    check_folder(folder, names, force=force)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as name:
        staging = Path(name)
        write(staging)
        text = json.dumps(_plain({"format_version": FORMAT_VERSION, **record, "files": names}), indent=2)
        (staging / RECORD).write_text(text + "\n", encoding="utf-8")
        for path in [folder / RECORD, *_outdated(folder, record)]:
            path.unlink(missing_ok=True)
        for file in (*names, RECORD):
            (staging / file).replace(folder / file)


def _plain(value: Any) -> Any:
    """Strict JSON, which has no NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
