"""The result folder of `scan --shard` or of `merge` holds a saved scan, from which `run --scan` goes on.

A scan serves a study that has the digest which the scan saved. An earlier version may have read the same files into
other calls, and then no digest can match. But a saved scan is only a short list, of which every set is tested again.
So there is one more rule, for every earlier format: such a scan also serves, with a caveat, if its record shows the
same input files and options, and its SNPs are those of the study.
"""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.io.text.files import existing
from interlocus.results.folder import read_record
from interlocus.results.ownership import RECORD, file_checksum
from interlocus.results.record import Record
from interlocus.results.tsv import read_tsv
from interlocus.search.scan.ranges import WHOLE
from interlocus.search.scan.saved import SCAN_FORMAT, SavedScan, study_digest
from interlocus.settings.option import paths_in
from interlocus.settings.search import RunSettings
from interlocus.settings.study import NO_CROSS, StudySettings

SAVED_SCAN = "scan.npz"

_HARD_CALL_THRESHOLD_OF_FORMAT_2 = 0.1
# These options choose the samples, the SNPs, the trait and the sets that a scan keeps.
_OPTIONS_OF_ANY_SCAN = (*(name for name in StudySettings.declared() if name != "memory"), "alpha", "with_")
# A measured trait is scanned as the residuals of its null model, which these options shape.
_OPTIONS_OF_THE_NULL_MODEL = ("adjust", "transform", "keep_duplicates", "condition", "seed")
_CAVEAT_OF_OTHER_CALLS = (
    "The scan is from an earlier version, which read the same files into other calls. The sets that it kept are "
    "tested again on today's calls. Scan again, or a pair may be missed."
)


def read_saved_scan(folder: Path) -> SavedScan:
    """Read the saved scan of a result folder."""
    if SAVED_SCAN not in read_record(folder)["files"]:
        raise InputError(f"{folder} is not the result of `scan --shard` or of `merge`.")
    return SavedScan.read(existing(folder / SAVED_SCAN))


@dataclasses.dataclass(frozen=True)
class EarlierScan:
    """This is the whole scan that `run --scan` names, with the folder that it lies in."""

    folder: Path
    scan: SavedScan

    @classmethod
    def named_in(cls, settings: RunSettings) -> "EarlierScan | None":
        """Open the scan of `--scan`, if that option is given."""
        if settings.scan is None:
            return None
        scan = read_saved_scan(Path(settings.scan))
        if scan.shard != WHOLE:
            raise InputError(
                f"--scan {settings.scan} is one shard of {scan.shard[1]}. Join them with `interlocus merge` first."
            )
        if scan.order > settings.order:
            raise InputError(f"--scan {settings.scan} is of triples, so add --order 3.")
        if scan.screen and settings.screen == "all":
            raise InputError(
                f"--scan {settings.scan} was screened. Leave out --screen all, or scan again without auto."
            )
        return cls(Path(settings.scan), scan)

    def with_implied_options(self, settings: RunSettings, *, reads_files: bool) -> RunSettings:
        """Return the settings with the options that give today's reader the scan's SNPs."""
        implied = self._implied_options()
        if settings.hard_call_threshold is not None or not reads_files:
            implied.pop("hard_call_threshold", None)
        return dataclasses.replace(settings, **implied) if implied else settings

    def _implied_options(self) -> dict[str, Any]:
        """Return the options that the scan's version implied. Up to format 2 it took hard calls on the autosomes."""
        if self.scan.first_format > 2:
            return {}
        implied: dict[str, Any] = {"autosome": True, "cross": NO_CROSS}
        record = read_record(self.folder)
        if record["qc"].get("uncertain_calls") is not None:
            implied["hard_call_threshold"] = _HARD_CALL_THRESHOLD_OF_FORMAT_2
        return implied

    def matched_to(self, study: Study, run: Record) -> SavedScan:
        """Return the scan, for the `study` that this `run` would otherwise scan. The shortlist checks its digest."""
        if self.scan.first_format == SCAN_FORMAT:
            return self.scan
        digest = study_digest(study, None)
        if digest == self.scan.study:
            return self.scan
        if not (self._is_of_the_same_inputs(study, run) and self._has_the_snps_of(study)):
            raise InputError(
                "--scan is of other genotypes, status or filters than this run, or was made with --with. Give `scan "
                "--shard` and `run` the same options, --covar too. It is from an earlier version, which may have read "
                "the same files otherwise: then it serves only beside its shards' folders, and if the same SNPs pass "
                "the filters. Or else scan again."
            )
        caveat = f"{self.scan.caveat} {_CAVEAT_OF_OTHER_CALLS}".lstrip()
        return dataclasses.replace(self.scan, study=digest, caveat=caveat)

    def _is_of_the_same_inputs(self, study: Study, run: Record) -> bool:
        """Say whether the scan's record shows the study's files, read and filtered with the run's options."""
        scanned = _record_of_a_shard(self.folder)
        if scanned is None or _was_given_a_study(scanned["settings"]) or _was_given_a_study(run.settings):
            return False
        checksums = {entry["sha256"] for entry in study.origin.inputs}
        if None in checksums or not checksums <= {entry["sha256"] for entry in scanned["inputs"]}:
            return False  # A pipe has no checksum.
        names = list(_OPTIONS_OF_ANY_SCAN)
        if not study.trait.is_binary:
            names += _OPTIONS_OF_THE_NULL_MODEL
        given = {name: value for name, value in scanned["settings"].items() if value is not None}
        options_then = _by_content(names, self._implied_options() | given, scanned["inputs"])
        return options_then == _by_content(names, run.settings, run.inputs)

    def _has_the_snps_of(self, study: Study) -> bool:
        """Say whether the scan numbers its SNPs as the study does. Only its `sets.tsv` has their names."""
        record = read_record(self.folder)
        if record["qc"]["snps"] != study.n_snps:
            return False
        sets, _ = self.scan.best[record["settings"]["stat"]].ranked()
        table = read_tsv(existing(self.folder / "sets.tsv"))
        return all(
            table[f"snp{side}"].tolist() == study.names(snps[: len(table)]) for side, snps in enumerate(sets.T, 1)
        )


def _record_of_a_shard(folder: Path) -> dict[str, Any] | None:
    """Return a record that lists the scanned files. That of a `merge` lists only its shards, so one must be found."""
    record = read_record(folder)
    if record["command"] != "merge":
        return record
    for entry in record["inputs"]:
        for path in (Path(entry["path"]), folder.parent / entry["path"]):
            is_there = path.is_file() and (path.parent / RECORD).is_file()
            if is_there and path.parent.resolve() != folder.resolve() and file_checksum(path) == entry["sha256"]:
                return _record_of_a_shard(path.parent)
    return None


def _was_given_a_study(settings: Mapping[str, Any]) -> bool:
    """Say whether the data was a `Study`, which may have been changed in any way since its files were read."""
    return str(settings["data"]).startswith("Study(")


def _by_content(names: Iterable[str], settings: Mapping[str, Any], inputs: Iterable[Mapping[str, Any]]) -> str:
    """Return these options of a record as text, with each file's checksum in place of its path."""
    checksums = {Path(entry["path"]): entry["sha256"] for entry in inputs}
    options = RunSettings.declared()
    values = {}
    for name in names:
        value = settings.get(name.rstrip("_"), options[name].default)
        if options[name].is_input:
            value = [checksums.get(path, path) for path in paths_in(value)]
        values[name] = value
    return json.dumps(values, default=str)
