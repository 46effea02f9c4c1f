"""Each study's outcome is saved as it ends, so that a killed calibration goes on from the finished ones."""

import dataclasses
import hashlib
import json
from pathlib import Path

import interlocus
from calibration import outcome
from calibration.outcome import Outcome


def folder_for_this_code(parent: Path) -> Path:
    """Name a folder for the source of the package and of the studies, so that no outcome outlives a change."""
    digest = hashlib.sha256()
    for package in (Path(interlocus.__file__).parent, Path(__file__).parent):
        for file in sorted(package.rglob("*.py")):
            digest.update(file.read_bytes())
    return parent / digest.hexdigest()[:16]


def saved_or_new(folder: Path | None, name: str, seed: int) -> Outcome:
    """Return a study's saved outcome, or run the study. One that was skipped or raised an error is not saved."""
    if folder is None:
        return outcome.one_study(name, seed)
    path = folder / name / f"{seed}.json"
    if path.exists():
        return Outcome(**json.loads(path.read_text()))
    found = outcome.one_study(name, seed)
    if not found.skipped and not found.error:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        unfinished.write_text(json.dumps(dataclasses.asdict(found), default=lambda number: number.item()))
        unfinished.replace(path)
    return found
