"""Which earlier work a command may go on from."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.io.text.files import file_identity
from interlocus.models.null import NullModel
from interlocus.search.scan.exhaustive import study_digest
from interlocus.settings.option import Settings
from interlocus.settings.search import Verdicts
from interlocus.settings.shared import Resumable
from interlocus.settings.study import StudySettings
from interlocus.verdicts.correction import Correction
from interlocus.verdicts.resampling import SavedMinima

# The earliest version whose finished traits and resampled studies still hold. Raise it when their numbers change.
_SERVES_SINCE = "0.3.0"
_WITHOUT_BEARING = {"threads", "scheduler", "device", "memory", "checkpoint", "shard", "shards", "null"}


def _content(value: Any) -> Any:
    """Of an input, whatever its path. A pipe or an iterator cannot be read twice, so it is like no other."""
    if isinstance(value, str | Path):
        path = Path(value)
        return (file_identity(path)["sha256"] or uuid.uuid4()) if path.exists() else str(value)
    if isinstance(value, list | tuple):
        return [_content(each) for each in value]
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    return value if value is None else list(map(str, value)) if hasattr(value, "__len__") else uuid.uuid4()


def job_of_traits(study: Study, settings: Settings) -> str:
    """A digest of all that the results of several traits depend on. The study stands for the files it was read from."""
    chosen = {
        name: _content(getattr(settings, name)) if option.is_input else getattr(settings, name)
        for name, option in settings.declared().items()
        if name not in _WITHOUT_BEARING and not (option.is_input and name in StudySettings.declared())
    }
    tables = [table.to_csv() for table in (study.snps, study.samples, study.covariates) if table is not None]
    traits = [(trait.name, trait.kind, trait.values.tobytes()) for trait in study.traits]
    origin = [each["sha256"] for each in study.origin.inputs], study.origin.dropped_samples
    described = repr([_SERVES_SINCE, type(settings).__name__, chosen, origin, tables, study_digest(study, None)])
    return joblib.hash([described, traits], "sha1")[:16]


def saved_minima(
    null: NullModel, correction: Correction, listed: Sequence[Members], settings: Verdicts
) -> SavedMinima | None:
    """Where `--permutations` saves its work. `listed` are the sets to test, or the SNPs of `--with`."""
    if not isinstance(settings, Resumable) or settings.checkpoint is None:
        return None
    chosen = {}
    for name, option in settings.declared().items():
        value = getattr(settings, name)
        if option.is_input:  # files count by what they hold
            chosen[name] = (
                file_identity(value)["sha256"] if isinstance(value, str | Path) and Path(value).is_file() else ""
            )
        elif name not in {*_WITHOUT_BEARING, "permutations"}:
            chosen[name] = repr(value)
    study = null.study
    tables = [table.to_csv() for table in (study.snps, study.covariates) if table is not None]
    rule = correction.sets, correction.pair_tests, correction.weights, list(null.conditions)
    job = joblib.hash([_SERVES_SINCE, study_digest(study, None), tables, chosen, rule, list(listed)], "sha1")
    return SavedMinima(Path(settings.checkpoint) / f"permutations-{job[:16]}.npz", job)
