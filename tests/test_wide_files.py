"""Of a wide file of traits, only the IDs and the wanted columns are kept. It reads as if all of them were."""

import dataclasses
import gzip
import os
import random
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from studies import random_study

import interlocus
from interlocus import InputError
from interlocus.io.samples import excerpts

SIZE, WIDTH = 260, 40
IDS = [f"S{k:04}" for k in range(SIZE)]
VALUES = [round(50 + 0.37 * k, 2) for k in range(SIZE)]
STUDY = random_study(4, SIZE)


def study_of(ids=IDS):
    return dataclasses.replace(STUDY, samples=pd.DataFrame({"fid": ids, "iid": ids}))


def frame_of(ids=IDS, width=WIDTH):
    """The trait is c20."""
    values = np.random.default_rng(0).normal(50, 10, (len(ids), width)).round(2)
    frame = pd.DataFrame(values).add_prefix("c").assign(c20=VALUES * (len(ids) // SIZE))
    frame.insert(0, "Line", ids)
    return frame


def outcome(study, **options):
    try:
        read = interlocus.read(study, **options)
    except InputError as error:
        return str(error)
    covariates = None if read.covariates is None else read.covariates.to_csv()
    return read.trait.values.tobytes(), covariates, read.samples.to_csv(), read.origin.remarks


def untidy_file(rng, ids):
    """Its lines, and the options that choose its columns."""
    frame = frame_of(ids).sample(frac=1, random_state=rng.randrange(99))
    frame["c7"] = rng.choices(["north", "a, b", 'six "', "x y", ""], k=SIZE)
    frame["c9"] = rng.sample(range(10**6), SIZE)
    extras = {"Plot": range(1, SIZE + 1), "sex": rng.choices("MF", k=SIZE), "empty": ""}
    frame = frame.assign(**{name: cells for name, cells in extras.items() if rng.random() < 0.3})
    if rng.random() < 0.5:
        frame = frame[rng.sample(list(frame), frame.shape[1])]
    style = rng.choice([{"index": False}, {"index": False, "quoting": 1}, {}, {"quoting": 2}, {"index_label": False}])
    separator = rng.choice("\t,; ")
    lines = frame.replace("", "NA" if separator == " " else "").to_csv(sep=separator, **style).splitlines()
    row = rng.randrange(1, SIZE)
    cells = lines[row].split(separator)
    damaged = [cells[:-1], cells[:9], [*cells, "1"], [*cells, ""], [*cells[:30], "99.5", *cells[31:]]]
    lines += rng.choice([[], [], ["* measured twice"], [lines[row]], [separator.join(rng.choice(damaged))]])
    lines = rng.choice([[], ["Field trial"], ["# exported", "Yield by line"]]) + lines
    return lines, {
        "pheno_name": rng.choice(["c20", "C20", "c20", "absent"]),
        "covar_name": rng.choice(["c30", "c3,c7"]),
    }


@pytest.mark.slow
def test_a_wide_file_gives_what_it_would_if_every_column_were_kept(tmp_path, monkeypatch):
    path, refused = tmp_path / "wide.txt", 0
    for seed in range(120):
        rng = random.Random(seed)
        ids = rng.choice([IDS, IDS, [str(k + 1) for k in range(SIZE)]])
        lines, options = untidy_file(rng, ids)
        path.write_text("\n".join(lines))
        narrowed = outcome(study_of(ids), pheno=path, covar=path, **options)
        with monkeypatch.context() as patch:
            patch.setattr(excerpts, "_NARROW", 10**6)
            assert narrowed == outcome(study_of(ids), pheno=path, covar=path, **options), seed
        refused += isinstance(narrowed, str)
    assert 20 < refused < 90


@pytest.mark.parametrize("form", ["plain", "quoted", "spaces", "gzip", "pipe"])
@pytest.mark.slow
def test_unwanted_columns_take_no_memory(tmp_path, monkeypatch, form):
    monkeypatch.setattr("interlocus.io.text.files._BLOCK", 1 << 16)
    ids = [f"S{k:04}" for k in range(20 * SIZE)]
    text = frame_of(ids, 200).to_csv(index=False, sep=" " if form == "spaces" else ",", quoting=int(form == "quoted"))
    path, content = tmp_path / "wide", gzip.compress(text.encode(), 1) if form == "gzip" else text.encode()
    if form == "pipe":
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=(content,), daemon=True).start()
    else:
        path.write_bytes(content)
    tracemalloc.start()
    try:
        study = interlocus.read(study_of(), pheno=path, pheno_name="c20", covar=path, covar_name="c100-c102")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (study.trait.values.tolist(), list(study.covariates)) == (VALUES, ["c100", "c101", "c102"])
    assert peak < 20 * len(ids) * 200  # a string for each cell takes over 50 bytes
    assert study.origin.remarks[-1].endswith("c10, c11 and 184 more.")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda cells: cells[:9], "line 251: 9 values, where line 2 has 41"),
        (lambda cells: [*cells[:5], '"1,2"', *cells[7:]], "line 251: 40 values, where line 2 has 41"),
        (lambda cells: [*cells[:21], "dead", *cells[22:]], "line 251: the trait c20 is dead"),
        (lambda cells: ["S0000", *cells[1:21], "50.0", *cells[22:]], "line 251: sample S0000 is also on line 2"),
    ],
)
def test_a_fault_far_down_is_given_with_its_line(tmp_path, change, cause):
    lines = frame_of().to_csv(index=False).splitlines()
    lines[250] = ",".join(change(lines[250].split(",")))
    (tmp_path / "wide").write_text("\n".join(lines))
    assert cause in outcome(study_of(), pheno=tmp_path / "wide", pheno_name="c20")


def test_columns_with_no_header_are_chosen_by_number(tmp_path):
    frame = frame_of().assign(c4="", c5="")
    frame.insert(0, "FID", IDS)
    frame.to_csv(tmp_path / "wide", index=False, header=False)
    assert interlocus.read(study_of(), pheno=tmp_path / "wide", pheno_name="19").trait.values.tolist() == VALUES


def test_covariates_come_from_two_wide_files(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]
    frame_of().to_csv(paths[0], index=False)
    frame_of().assign(c20=VALUES[::-1]).rename(columns={"c30": "age"}).to_csv(paths[1], index=False)
    study = interlocus.read(study_of(), covar=paths, covar_name=f"age,c10,{paths[1]}:c20")
    assert study.covariates.iloc[:, 2].tolist() == VALUES[::-1]
