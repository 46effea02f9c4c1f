"""`interlocus merge` joins the shards of a scan."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.text.files import existing
from interlocus.result import Result
from interlocus.results.folder import read_record
from interlocus.results.migrations import without_sample_names
from interlocus.results.provenance import SAMPLES, Provenance
from interlocus.results.record import Record, from_json
from interlocus.results.saved_scans import SAVED_SCAN, read_saved_scan
from interlocus.results.tsv import read_tsv
from interlocus.search.scan.ranges import WHOLE
from interlocus.search.scan.saved import SavedScan
from interlocus.settings.option import Settings

FINGERPRINT = "fingerprint.tsv"


class _Shard(NamedTuple):
    folder: Path
    scan: SavedScan
    record: dict[str, Any]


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
    ordered = _open_shards(list(dict.fromkeys(map(Path, shards))))
    first = ordered[0]
    merged = first.scan.emptied(WHOLE)
    for shard in ordered:
        provenance.read(shard.folder / SAVED_SCAN)
        merged.add_shard(shard.scan)

    settings = first.record["settings"]
    provenance.settle(
        shards=list(shards),
        order=settings["order"],
        stat=settings["stat"],
        top=settings["top"],
        alpha=settings["alpha"],
    )
    shared = from_json(Record, without_sample_names(first.record))
    provenance.record.qc = shared.qc
    provenance.record.null_model = shared.null_model
    provenance.record.correction.tests = shared.correction.tests
    provenance.record.search.screened_samples = shared.search.screened_samples
    provenance.record.search.scan_seconds = math.fsum(shard.record["seconds"]["scan"] for shard in ordered)

    tables = {"sets": _best_rows(ordered, merged, settings["stat"], settings["top"])}
    if FINGERPRINT in first.record["files"]:  # Format 1 has none.
        tables["fingerprint"] = read_tsv(existing(first.folder / FINGERPRINT))
    if SAMPLES in first.record["files"] and (first.folder / SAMPLES).exists():  # Every shard has the same.
        tables["samples"] = read_tsv(first.folder / SAMPLES)
    return Result.of(tables, provenance, files={SAVED_SCAN: merged.write})


def _open_shards(folders: Sequence[Path]) -> list[_Shard]:
    """Return the shards in their order. They must be all those of one scan, each once."""
    shards: dict[int, _Shard] = {}
    like = None  # Each shard must be like this one: the first that knows its map, or until then the latest.
    for folder in folders:
        shard = _Shard(folder, read_saved_scan(folder), read_record(folder))
        if like is not None:
            _require_the_same_scan(shard, like)
        if like is None or not like.scan.map:
            like = shard
        number, count = shard.scan.shard
        if number in shards:
            raise InputError(f"{folder} and {shards[number].folder} are both shard {number}.")
        shards[number] = shard
    absent = [f"{k}/{count}" for k in range(1, count + 1) if k not in shards]
    if absent:
        raise InputError(f"These shards are absent: {some_of(absent, 20)}.")
    return [shards[k] for k in sorted(shards)]


def _require_the_same_scan(shard: _Shard, other: _Shard) -> None:
    if shard.scan.caveat != other.scan.caveat:
        older = shard.folder if shard.scan.caveat else other.folder
        raise InputError(f"{older} is from an earlier version of interlocus than other shards. Scan it again.")
    if shard.scan.study != other.scan.study:
        raise InputError(f"{shard.folder} is from another study than {other.folder}.")
    if shard.scan.job != other.scan.job or shard.scan.shard[1] != other.scan.shard[1]:
        raise InputError(f"{shard.folder} is from a scan with other settings than {other.folder}.")
    if shard.scan.has_other_map(other.scan.map):
        raise InputError(f"{shard.folder} was scanned with another map than {other.folder}.")
    if any(shard.record["settings"][name] != other.record["settings"][name] for name in ("stat", "top")):
        raise InputError(f"{shard.folder} is from a scan with another --stat or --top than {other.folder}.")


def _best_rows(shards: Sequence[_Shard], merged: SavedScan, stat: str, top: int) -> pd.DataFrame:
    """Return the rows of the shards' `sets.tsv` that are the best of the whole scan, in its order."""

    def best_sets(scan: SavedScan) -> np.ndarray:
        sets, _ = scan.best[stat].ranked()
        return sets[:top]

    tables = []
    for shard in shards:
        sets = best_sets(shard.scan)
        table = read_tsv(shard.folder / "sets.tsv")
        if len(table) != len(sets):
            raise InputError(f"{shard.folder / 'sets.tsv'} has {len(table):,} rows, but its scan kept {len(sets):,}.")
        if len(sets):
            tables.append(table.set_axis(pd.MultiIndex.from_arrays(sets.T)))
    if not tables:
        return table
    return pd.concat(tables).loc[list(map(tuple, best_sets(merged).tolist()))].reset_index(drop=True)
