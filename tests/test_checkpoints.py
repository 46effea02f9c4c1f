"""The store of checkpoints keeps its rules for any stage, and a job's digest outlives new options."""

import dataclasses
import logging

import numpy as np
import pandas as pd
import pytest
from studies import random_study

from interlocus.errors import Stopped
from interlocus.execution.checkpoints import Checkpoint, clearing, job_digest, saving
from interlocus.models.ancestry import no_ancestry
from interlocus.models.kinds import kind_of
from interlocus.models.kinship import Relatedness
from interlocus.results.jobs import job_of_permutations, job_of_traits
from interlocus.settings.option import input_file, option
from interlocus.settings.search import DetectSettings, ReplicationSettings, RunSettings, ScanSettings
from interlocus.verdicts.correction import Correction


def rows_of(facts, arrays):
    return facts["note"], arrays["rows"].tolist()


@pytest.fixture
def checkpoint(tmp_path):
    checkpoint = Checkpoint(tmp_path / "saved", "new_stage", job_digest("a job"))
    checkpoint.save({"note": "half"}, {"rows": np.arange(3)})
    return checkpoint


def test_only_the_same_job_finds_its_work(checkpoint):
    other = dataclasses.replace(checkpoint, job=job_digest("another job"))
    assert checkpoint.load(rows_of) == ("half", [0, 1, 2])
    assert other.load(rows_of) is None and other.of_other_jobs() == [checkpoint.path]


@pytest.mark.parametrize("damage", ["empty", "cut short", "text", "no rows"])
def test_damaged_work_is_done_again_with_a_note(checkpoint, caplog, damage):
    whole = checkpoint.path.read_bytes()
    checkpoint.path.write_bytes({"empty": b"", "cut short": whole[:-40]}.get(damage, b"text"))
    if damage == "no rows":
        checkpoint.save({"note": "half"})
    with caplog.at_level(logging.INFO, "interlocus"):
        assert checkpoint.load(rows_of) is None
    assert "is damaged" in caplog.text


def test_an_older_format_is_read_and_a_newer_one_refused(checkpoint):
    newer = dataclasses.replace(checkpoint, format=2)
    assert newer.load(lambda facts, _: facts["format"]) == 1
    newer.save({})
    with pytest.raises(Stopped, match="newer interlocus"):
        checkpoint.load(rows_of)


def test_success_clears_only_what_was_saved_or_loaded(checkpoint):
    other = dataclasses.replace(checkpoint, job=job_digest("another job"))
    other.save({})
    with clearing(checkpoint.folder):
        checkpoint.load(rows_of)
    assert list(checkpoint.folder.iterdir()) == [other.path]


@pytest.mark.parametrize(("fault", "steps"), [(KeyboardInterrupt, 1), (Stopped, 1), (KeyboardInterrupt, 0)])
def test_a_stage_that_stops_saves_the_steps_that_it_did(tmp_path, fault, steps):
    path = tmp_path / "saved"
    with pytest.raises(fault), saving(path, path.touch, "the steps") as step_done:
        for _ in range(steps):
            step_done()
        raise fault("stopped")
    assert path.exists() == bool(steps)


@pytest.mark.parametrize(
    ("settings", "needed"),
    [
        (RunSettings, {}),
        (ScanSettings, {}),
        (DetectSettings, {"method": "mdr"}),
        (ReplicationSettings, {"sets": [["snp0", "snp1"]]}),
    ],
)
def test_a_later_option_changes_a_digest_only_when_it_is_used(tmp_path, settings, needed):
    added = [("later", str, option("", "auto")), ("later_file", object, input_file(""))]
    later = dataclasses.make_dataclass(settings.__name__, added, bases=(settings,), frozen=True, kw_only=True)
    study = random_study(5, 100)
    null = kind_of(study.trait).covariates_only(study, no_ancestry(study), Relatedness(study), settings(**needed))
    (tmp_path / "among").write_text("snp0\n")

    def digests(chosen):
        return job_of_traits(study, chosen), job_of_permutations(null, Correction.of_search(0.05, 5, 2), [], chosen)

    before = digests(settings(**needed))
    assert digests(later(**needed)) == digests(later(**needed, later="auto", threads=3)) == before
    for used in ({"later": "all"}, {"later_file": tmp_path / "among"}, {"later_file": pd.DataFrame({"snp": ["snp0"]})}):
        assert set(digests(later(**needed, **used))).isdisjoint(before)
