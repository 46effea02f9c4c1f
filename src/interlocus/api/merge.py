"""`interlocus merge`."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from interlocus.api.scan import SAVED_SCAN, read_saved_scan
from interlocus.errors import InputError, some_of
from interlocus.io.text.files import existing
from interlocus.result import Result
from interlocus.results.folder import read_record
from interlocus.results.migrations import without_sample_names
from interlocus.results.provenance import SAMPLES, Provenance
from interlocus.results.record import Record, from_json
from interlocus.results.tsv import read_tsv
from interlocus.search.scan.ranges import WHOLE
from interlocus.search.scan.saved import SavedScan
from interlocus.settings.option import Settings

FINGERPRINT = "fingerprint.tsv"


def _in_order(folders: Sequence[Path]) -> list[tuple[Path, SavedScan]]:
    shards: dict[int, tuple[Path, SavedScan]] = {}
    for folder in folders:
        saved = read_saved_scan(folder)
        first_folder, first = next(iter(shards.values()), (folder, saved))
        if saved.caveat != first.caveat:
            older = folder if saved.caveat else first_folder
            raise InputError(f"{older} is from an earlier version of interlocus than other shards. Scan it again.")
        if (saved.job, saved.shard[1]) != (first.job, first.shard[1]):
            cause = "another study" if saved.study != first.study else "a scan with other settings"
            raise InputError(f"{folder} is from {cause} than {first_folder}.")
        for other_folder, other in shards.values():
            if other.has_other_map(saved.map):
                raise InputError(f"{folder} was scanned with another map than {other_folder}.")
        if saved.shard[0] in shards:
            raise InputError(f"{folder} and {shards[saved.shard[0]][0]} are both shard {saved.shard[0]}.")
        shards[saved.shard[0]] = folder, saved
    if absent := [f"{k}/{first.shard[1]}" for k in range(1, first.shard[1] + 1) if k not in shards]:
        raise InputError(f"These shards are absent: {some_of(absent, 20)}.")
    return [shards[k] for k in sorted(shards)]


def merge(shards: Sequence[str | Path]) -> Result:
    """Join the result folders of `scan(shard=...)` into the result of the whole scan.

    Parameters
    ----------
    shards : list of paths
        The folder of every shard, in any order.

    Returns
    -------
    Result
        `sets` is as one process would give it. Once written, the folder serves as the `scan` of `run`.

    Examples
    --------
    >>> import interlocus, tempfile
    >>> study = interlocus.simulate(model="pure").study
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for k in (1, 2):
    ...         interlocus.scan(study, shard=(k, 2), top=5).write(f"{folder}/{k}")
    ...     len(interlocus.merge([f"{folder}/1", f"{folder}/2"]).sets)
    5
    """
    if isinstance(shards, str | Path) or not shards:
        raise InputError("`shards` must list the shards' result folders.")
    provenance = Provenance("merge", Settings())
    ordered = _in_order(list(dict.fromkeys(map(Path, shards))))
    records = [read_record(folder) for folder, _ in ordered]
    settings = records[0]["settings"]
    merged, stat, tables = ordered[0][1].emptied(WHOLE), settings["stat"], []
    for (folder, saved), own in zip(ordered, records, strict=True):
        merged.map = merged.map or saved.map  # a shard of format 3 has none
        if any(own["settings"][name] != settings[name] for name in ("stat", "top")):
            raise InputError(f"{folder} is from a scan with another --stat or --top than {ordered[0][0]}.")
        provenance.read(folder / SAVED_SCAN)
        for name, kept in saved.best.items():
            merged.best[name].offer(*kept.ranked())
        sets, table = saved.best[stat].ranked()[0][: settings["top"]], read_tsv(folder / "sets.tsv")
        if len(table) != len(sets):
            raise InputError(f"{folder / 'sets.tsv'} has {len(table):,} rows, but its scan kept {len(sets):,}.")
        tables += [table.set_axis(pd.MultiIndex.from_arrays(sets.T))] if len(sets) else []
    best = merged.best[stat].ranked()[0][: settings["top"]]
    table = pd.concat(tables).loc[list(map(tuple, best.tolist()))].reset_index(drop=True) if tables else table
    provenance.settle(
        shards=list(shards), order=settings["order"], stat=stat, top=settings["top"], alpha=settings["alpha"]
    )
    first = from_json(Record, without_sample_names(records[0]))
    provenance.record.qc = first.qc
    provenance.record.null_model = first.null_model
    provenance.record.correction.tests = first.correction.tests
    provenance.record.search.scan_seconds = math.fsum(own["seconds"]["scan"] for own in records)
    joined = {"sets": table}
    if FINGERPRINT in records[0]["files"]:  # format 1 has none
        joined["fingerprint"] = read_tsv(existing(ordered[0][0] / FINGERPRINT))
    if SAMPLES in records[0]["files"] and (ordered[0][0] / SAMPLES).exists():  # every shard has the same
        joined["samples"] = read_tsv(ordered[0][0] / SAMPLES)
    return Result.of(joined, provenance, files={SAVED_SCAN: merged.write})
