"""Result folders and their tables."""

import json
import math
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlocus.errors import InputError
from interlocus.result import Result
from interlocus.results.folder import write_folder
from interlocus.results.tsv import format_p


def result(*tables, **record):
    return Result({name: pd.DataFrame({"x": [1]}) for name in tables}, record, "")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@given(st.floats(-1e6, 0))
def test_p_is_written_from_its_logarithm(log_p):
    assert float(Decimal(format_p(log_p)).ln()) == pytest.approx(log_p, abs=1e-5)


def test_cells(tmp_path):
    table = pd.DataFrame({"snp": ["=1+1", "", "-5"], "p": [0, np.nan, 1], "log_p": [-412 * math.log(10), np.nan, 0]})
    Result({"sets": table}, {}, "").write(tmp_path)
    assert (tmp_path / "sets.tsv").read_bytes() == b"snp\tp\n'=1+1\t1.00000e-412\nNA\tNA\n-5\t1\n"


def test_the_record_is_strict_json(tmp_path):
    result("sets", a=np.nan, b=np.array([1, np.inf]), c={np.int64(2): (Path("x"), np.True_)}).write(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    assert record.pop("checksums").keys() == {"sets.tsv", "run.json"}
    assert record == {
        "format_version": 4,
        "a": None,
        "b": [1, None],
        "c": {"2": ["x", True]},
        "summary": "",
        "files": ["sets.tsv"],
    }


def test_force_replaces_the_result_and_nothing_else(tmp_path):
    result("sets", "snps", "edges").write(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    second = result("sets", inputs=[{"path": tmp_path / "snps.tsv"}])
    with pytest.raises(InputError, match="`force`"):
        second.write(tmp_path)
    second.write(tmp_path, force=True)
    assert contents(tmp_path).keys() == {"sets.tsv", "snps.tsv", "run.json", "notes.txt"}


def test_a_failed_write_loses_nothing(tmp_path):
    result("sets").write(tmp_path)
    before = contents(tmp_path)

    def fill_the_disk(path):
        path.write_text("half")
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_folder(tmp_path, {"sets.tsv": fill_the_disk}, {}, force=True)
    assert contents(tmp_path) == before


def test_what_is_in_the_way_is_named_before_anything_is_replaced(tmp_path):
    result("sets").write(tmp_path)
    (tmp_path / "edges.tsv").mkdir()
    with pytest.raises(InputError, match=r"edges\.tsv is a folder"):
        result("sets", "edges").write(tmp_path, force=True)
    with pytest.raises(InputError, match=r"run\.json is a file"):
        result("sets").write(tmp_path / "run.json" / "deeper")
