"""Phenotypes, covariates and lists of samples, matched by ID."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from studies import random_study

from interlocus import Study
from interlocus.errors import InputError
from interlocus.io.filtering import read_sample_list
from interlocus.io.loading import attach
from interlocus.pipeline.inputs import check_covariates
from interlocus.settings.study import ReadingCovariates

IDS = ["007", "7", "NA", "a_b_c", "s5", "s6"]
STATUS = [0, 1, 1, 0, 0, 1]


def people(iids=IDS, fids=None):
    return pd.DataFrame({"fid": fids or [f"f{k}" for k in range(len(iids))], "iid": iids})


@pytest.fixture
def attached(tmp_path):
    def read(option, content, samples=None, **options):
        (tmp_path / "side.txt").write_text(content)
        study = dataclasses.replace(random_study(2, 6), samples=people() if samples is None else samples)
        return attach(study, ReadingCovariates(**{option: tmp_path / "side.txt"}, **options))

    return read


def lines(header, row, iids=IDS):
    """The rows come in reverse order."""
    rows = [row.format(f=f"f{k}", i=iid, y=STATUS[k] + 1, n=6 - k) for k, iid in enumerate(iids)]
    return "\n".join([header, *reversed(rows), ""])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{f} {i} {y}"),
        ("", "{i}\t{y}"),
        ("", "{i} {i} {y}"),
        ("", "0 {i} {y}"),
        ("", "{f} {i}\t{y}"),
        ("FID IID\tsick", "{f} {i}\t{y}"),
        ("#FID\tIID\tsick", "{f}\t{i}\t{y}"),
        ("FID IID sick\nf9 extra 1", "{f} {i} {y}"),
        ("Sample ID,sick,", "{i},{y},"),
        ("ID,sick\n,mean\n,total", "{i},{y}"),
        ("mouse;sick", "{i};{y}"),
        ("sick,IID,FID", "{y},{i},{f}"),
        (",sick", "{i},{y}"),
    ],
)
def test_phenotypes_are_matched_by_id(attached, header, row):
    name = "sick" if header else None
    assert attached("pheno", lines(header, row), pheno_name=name).status.tolist() == STATUS


@pytest.mark.parametrize(
    ("header", "row"), [('"FID" "IID" "sick"', '"{n}" "{f}" "{i}" {y}'), (",id,sick", "{n},{i},{y}")]
)
def test_row_numbers_from_r_or_pandas_are_not_taken_for_numeric_ids(attached, header, row):
    iids = list("123456")
    assert attached("pheno", lines(header, row, iids), people(iids)).status.tolist() == STATUS


def test_ids_with_spaces(attached):
    iids = [f"mouse {k}" for k in range(6)]
    assert attached("pheno", lines("Sample ID\tsick", "{i}\t{y}", iids), people(iids)).status.tolist() == STATUS


def test_families_tell_repeated_iids_apart(attached):
    iids = list("121212")
    assert attached("pheno", lines("", "{f} {i} {y}", iids), people(iids)).status.tolist() == STATUS
    with pytest.raises(InputError, match="Give FID and IID"):
        attached("pheno", "ID sick\n1 1\n2 2\n", people(iids))


def test_samples_with_no_row_are_counted(attached):
    study = attached("pheno", "007 1\n7 2\nNA 2\ns5 1\ns5 1\n")
    assert study.status.tolist() == [0, 1, 1, -1, 0, -1]
    assert "2 genotyped samples have no row in side.txt." in study.origin.remarks


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("Line sick\n007 1\n7 2\nx1 1\n", None, "4 of 6.*such as NA.*The file has 007, 7, x1"),
        (lines("", "{i} {y}") + "s5 2\n", None, "line 8: sample s5 is also on line 3"),
        (lines("ID a b", "{i} {y} {y}"), None, "`pheno_name`: a, b"),
        (lines("ID a b", "{i} {y} {y}"), "c", "no column is named c.*a, b"),
        (lines("FID IID a", "{f} {i} {y}") + "f9 s9", None, "line 8: 2 values"),
        ("FID IID sick\n", None, "no rows"),
    ],
)
def test_unclear_phenotype_files_are_refused(attached, content, name, cause):
    with pytest.raises(InputError, match=rf"side\.txt.*{cause}"):
        attached("pheno", content, pheno_name=name)


def covariate_file(cells):
    return "ID;x\n" + "".join(f"{iid};{cell}\n" for iid, cell in zip(IDS, cells.split("|"), strict=True))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,5|2|-9|NA||1e3", [1.5, 2, None, None, None, 1000]),
        ("0.125|1.250|12|3|4|5", [0.125, 1.25, 12, 3, 4, 5]),
        ("None|light|Heavy|heavy|NA|none", ["none", "light", "heavy", "heavy", None, "none"]),
        ("1|2|other|1|2|3", ["1", "2", "other", "1", "2", "3"]),
    ],
)
def test_covariate_values(attached, cells, values):
    column = attached("covar", covariate_file(cells)).covariates["x"]
    assert [None if pd.isna(value) else value for value in column] == values


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("1.5|about 3|2.5|1|2|3", "about 3"),
        ("1|#DIV/0!|2|1|2|1", "#DIV/0!"),
        ("1|inf|2|1|2|1", "inf"),
        ("950|1,200|2,400|800|70|1,000", "thousands"),
        ("950|1.200|2.400|800|70|1.000", "thousands"),
        ("950|1 200|2 400|3 800|7 000|1 000", "thousands"),
        ("1.5|2,5|1|2|3|4", "decimal points"),
    ],
)
def test_unclear_covariates_are_refused(attached, cells, cause):
    with pytest.raises(InputError, match=rf"side\.txt, line 3: the covariate x.*{cause}"):
        attached("covar", covariate_file(cells))


def test_an_empty_covariate_is_named(attached):
    with pytest.raises(InputError, match="the covariate x has no values"):
        attached("covar", covariate_file("NA|||||"))


def test_covariates_are_chosen_by_name_or_range(attached):
    content = lines("ID age PC1 PC2 PC3 bmi", "{i} {n} {n} {n} {n} {n}")
    assert list(attached("covar", content, covar_name=["PC1-PC3", "AGE", "PC2"]).covariates) == [
        "PC1",
        "PC2",
        "PC3",
        "age",
    ]


def test_covariates_are_coded_scaled_or_dropped():
    rng = np.random.default_rng(0)
    age = rng.normal(size=60)
    table = pd.DataFrame({"age": age * 1e200, "months": age * 12 + 3, "one": 1.0, "site": list("abc") * 20})
    table["is_a"], table["weight"] = table["site"] == "a", age + rng.normal(size=60)
    kept = dataclasses.replace(random_study(2, 60), covariates=table).covariate_terms
    assert (kept.used, kept.design.rank) == (["age", "site", "weight"], 5)
    assert kept.dropped == {"one": "constant"} | dict.fromkeys(["months", "is_a"], "collinear with the others")
    numbers = kept.design.shared.terms.numbers
    np.testing.assert_allclose(numbers @ numbers.T / 60, np.eye(3), atol=1e-9)


@pytest.mark.parametrize(("values", "cause"), [(IDS, "like a column of IDs"), (STATUS, "the status itself")])
def test_ids_or_the_status_are_no_covariates(values, cause):
    with pytest.raises(InputError, match=cause):
        check_covariates(Study.from_arrays(np.ones((6, 1)), STATUS, covariates=pd.DataFrame({"x": values})))


@pytest.mark.parametrize(
    "content",
    [
        "f0 007\nf4 s5\n",
        "007\ns5\nabsent\n",
        "f0 007 0 0 1 2\nf4 s5 0 0 1 2\n",
        "Failed\nf0 007\nf4 s5\n",
        "reason,IID\nsex check,007\nrelated,s5\n",
        "f0 007\nf4 s5\nother_family s6\n",
    ],
)
def test_sample_lists(tmp_path, content):
    (tmp_path / "list").write_text(content)
    assert np.flatnonzero(read_sample_list(tmp_path / "list", people())[0]).tolist() == [0, 4]


@pytest.mark.parametrize("families", [True, False])
@pytest.mark.parametrize(
    ("content", "listed"),
    [
        ("7 300", ""),
        ("7,300\n8,301\n", ""),
        ("7 999\n", ""),
        ("7 300 0 0 1 2\n", ""),
        ("7\n300\n", "7 300"),
        ("7,8,300", "7 8 300"),
        ("7 0.98\n300 0.97\n", "7 300"),
        ("ID visit\n7 8\n", "7"),
        ("0 300\n", "300"),
        ("300 300\n", "300"),
    ],
)
def test_two_ids_on_a_line_are_fid_and_iid(tmp_path, content, listed, families):
    iids = ["7", "8", "300", "301"]
    (tmp_path / "list").write_text(content)
    samples = people(iids, None if families else iids)
    assert samples["iid"][read_sample_list(tmp_path / "list", samples)[0]].tolist() == listed.split()


@pytest.mark.parametrize("header", ["#FID IID", "#IID"])
def test_plink_2s_files_have_its_missing_values(attached, header):
    ids = [f"f{k} {iid}" if "FID" in header else iid for k, iid in enumerate(IDS)]
    rows = map("{} {} {}".format, ids, "012121", ["NONE", "none", "a", "a", "b", "b"])
    content = "\n".join([f"{header} sick site", *rows])
    assert attached("pheno", content, pheno_name="sick").status.tolist() == [-1, 0, 1, 0, 1, 0]
    assert attached("covar", content).covariates["site"].isna().tolist() == [True] + [False] * 5


def test_none_is_a_category_in_other_files(attached):
    assert attached("covar", covariate_file("NONE|NONE|a|a|b|b")).covariates["x"].notna().all()


@pytest.mark.parametrize(
    "content",
    ["sick\n1\n0\n1\n0\n1\n1\n", "1\n0\n1\n0\n1\n1\n", "sick bmi\n" + "".join(f"{k % 2} 2{k}.5\n" for k in range(6))],
)
@pytest.mark.parametrize("iids", [IDS, list("123456")])
def test_a_file_with_no_ids_is_called_so(attached, content, iids):
    with pytest.raises(InputError, match="has no column of sample IDs"):
        attached("pheno", content, people(iids))


def test_a_list_of_ids_with_spaces(tmp_path):
    (tmp_path / "list").write_text("mouse 1\nmouse 2\n")
    assert read_sample_list(tmp_path / "list", people(["mouse 0", "mouse 1", "mouse 2"]))[0].tolist() == [0, 1, 1]


def test_a_range_may_join_names_that_hold_hyphens(attached):
    content = lines("eid 31-0.0 22009-0.1 22009-0.2 22009-0.3", "{i} {n} {n} {n} {n}")
    study = attached("covar", content, covar_name="22009-0.1-22009-0.3")
    assert list(study.covariates) == ["22009-0.1", "22009-0.2", "22009-0.3"]
    assert study.origin.remarks[-1] == "Not used as a trait or a covariate, of the columns of side.txt: 31-0.0."


def test_spaces_of_any_kind_make_no_new_category(attached):
    cells = "a field|a\N{NO-BREAK SPACE}field|a  field|a\N{NARROW NO-BREAK SPACE}field|wood|wood\N{NO-BREAK SPACE}"
    assert set(attached("covar", covariate_file(cells)).covariates["x"]) == {"a field", "wood"}


def test_a_full_stop_or_wide_letters_make_no_new_category(attached):
    content = covariate_file("male|Male.|\N{FULLWIDTH LATIN SMALL LETTER M}ale|female|female.|female")
    study = attached("covar", content.replace(";x", ";sex"))
    assert set(study.covariates["sex"]) == {"male", "female"}
    assert study.samples["sex"].tolist() == [1, 1, 1, 2, 2, 2]


def test_a_file_that_begins_like_a_bitmap_is_text(attached):
    assert attached("pheno", lines("BMI,sample", "{y},{i}")).status.tolist() == STATUS


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("count", [11, 12, 30])
def test_as_many_covariates_as_samples_are_too_many(is_binary, count):
    rng = np.random.default_rng(1)
    trait = np.arange(12) % 2 if is_binary else rng.normal(size=12)
    covariates = pd.DataFrame(rng.normal(size=(12, count))).add_prefix("c")
    with pytest.raises(InputError, match=rf"too few samples \(12\) for {count} covariates"):
        check_covariates(Study.from_arrays(np.ones((12, 1)), trait, covariates=covariates))
