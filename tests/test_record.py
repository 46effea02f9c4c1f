"""The typed record and its conversion to and from `run.json`."""

import json
import tarfile
from pathlib import Path

import pytest

from interlocus.results.migrations import migrated
from interlocus.results.record import LearntPriorFacts, QqFacts, Record, from_json, to_json

OF_THE_FOLDER = {"summary", "files", "checksums", "arguments", "trait_folder", "scan_format"}


@pytest.mark.parametrize("version", [1, 2, 3])
def test_no_fact_of_a_stored_record_is_lost(version):
    with tarfile.open(Path(__file__).parent / "stored" / f"format-{version}.tar.xz") as archive:
        stored = [json.load(archive.extractfile(each)) for each in archive if each.name.endswith("/run.json")]
    assert stored
    for record in map(migrated, stored):
        facts = {key: value for key, value in record.items() if key not in OF_THE_FOLDER}
        again = to_json(from_json(Record, record))
        assert {key: again[key] for key in facts} == facts


def test_a_stage_that_did_not_run_leaves_no_key():
    stored = to_json(Record(command="merge", qq=QqFacts(pairs=0, inflation=None)))
    assert stored.keys() == {"version", "command", "settings", "seed", "inputs", "qq", "seconds"}
    assert (stored["seed"], stored["qq"]) == (None, {"pairs": 0, "lambda": None})


def test_the_genes_of_a_learnt_prior_are_not_those_of_a_study():
    record = Record(learnt_prior=LearntPriorFacts(genes=9, linked=3, unlinked=5, base_rate=0.1, bins={}))
    assert to_json(record)["genes"] == 9
    assert from_json(Record, to_json(record)) == record
