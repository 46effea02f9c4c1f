"""A cohort is the result of `run --among` or of `test`, as a meta-analysis reads it. It holds no genotypes."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.text.files import existing
from interlocus.progress import notes
from interlocus.results.folder import read_record
from interlocus.results.provenance import Provenance
from interlocus.results.record import NullModelFacts, QcFacts, Record, from_json, recorded
from interlocus.results.tsv import file_of, read_tsv

_TABLES = ("pairs", "listed", "fingerprint")


@dataclasses.dataclass(frozen=True, eq=False)
class Cohort:
    """These are the tables and the facts of one cohort's folder."""

    name: str
    pairs: pd.DataFrame
    listed: pd.DataFrame
    fingerprint: pd.DataFrame
    qc: QcFacts
    null_model: NullModelFacts
    larger_sets: int  # of three or more SNPs, which `test` judged


def _names(folders: Sequence[Path]) -> list[str]:
    """Name each cohort by its folder or, if those names repeat, by the nearest parent in which they all differ."""
    upwards = [folder.absolute().parts[::-1] for folder in folders]
    differing = (list(names) for names in zip(*upwards, strict=False) if len(set(names)) == len(names))
    return next(differing, [str(folder) for folder in folders])


def _read(folder: Path, name: str, provenance: Provenance) -> Cohort:
    stored = read_record(folder)
    if "traits.tsv" in stored["files"]:
        raise InputError(f"{folder} has several traits. Give the folder of one trait in it, for each cohort.")
    if stored["command"] not in ("run", "test") or file_of("pairs") not in stored["files"]:
        raise InputError(
            f"{folder} has no estimates of listed pairs. Make them with `run --among`, or with `test` of some pairs."
        )
    paths = [existing(folder / file_of(table)) for table in _TABLES]
    provenance.read(*paths)
    pairs, listed, fingerprint = map(read_tsv, paths)
    if not pairs[["snp1", "snp2"]].isin(set(listed["snp"])).all(axis=None):
        raise InputError(f"{paths[0]} has SNPs that {paths[1].name} lacks. They must be of one result.")
    record, sets = from_json(Record, stored), folder / file_of("sets")
    larger_sets = int((read_tsv(sets)["order"] > 2).sum()) if sets.is_file() else 0
    return Cohort(name, pairs, listed, fingerprint, recorded(record.qc), recorded(record.null_model), larger_sets)


def read_cohorts(folders: Sequence[Path], provenance: Provenance) -> list[Cohort]:
    """Read two or more different result folders, which must be of one kind of trait."""
    if len(folders) < 2:
        raise InputError("A meta-analysis needs the result folders of two or more cohorts.")
    resolved = [folder.resolve() for folder in folders]
    for number, folder in enumerate(folders):
        if resolved[number] in resolved[:number]:
            raise InputError(f"{folder} is given twice. Each cohort may count only once.")
    cohorts = [_read(folder, name, provenance) for folder, name in zip(folders, _names(folders), strict=True)]
    for one, other in itertools.combinations(cohorts, 2):
        if one.pairs.equals(other.pairs):
            raise InputError(f"{one.name} and {other.name} hold the same estimates. Each cohort may count only once.")
    traits = list(dict.fromkeys(cohort.qc.trait for cohort in cohorts if cohort.qc.trait))
    if len({name.lower() for name in traits}) > 1:
        notes.info(f"The cohorts' traits are named {some_of(traits, 10)}. They are joined as one trait.")
    by_kind = {cohort.qc.cases is None: cohort.name for cohort in cohorts}
    if len(by_kind) > 1:
        raise InputError(
            f"{by_kind[False]} has cases and controls, and {by_kind[True]} a quantitative trait. Their effects have no "
            "unit in common, so join each kind by itself."
        )
    return cohorts
