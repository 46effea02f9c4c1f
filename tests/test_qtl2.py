"""R/qtl2's data sets get R/qtl2's checks, and other files of crosses are read as their programs write them."""

import numpy as np
import pandas as pd
import pytest
from test_crosses import as_csv, as_qtl2, cross

import interlocus
from interlocus import InputError
from interlocus.io.filtering import filtered
from interlocus.settings.study import Filters


def remarks(study):
    return " ".join(study.origin.remarks)


def rewrite(path, change):
    change(pd.read_csv(path, index_col=0, dtype=str, keep_default_na=False)).to_csv(path)


@pytest.mark.parametrize("changes", [{"pmap": None}, {"pmap": ""}, {"alleles": "A"}, {"alleles": []}])
def test_empty_and_short_entries_change_nothing(tmp_path, changes):
    plain = interlocus.read(as_qtl2(tmp_path, *cross("f2")))
    np.testing.assert_array_equal(interlocus.read(as_qtl2(tmp_path, *cross("f2"), **changes)).calls(), plain.calls())


@pytest.mark.parametrize(
    "sex", [{"covar": "sex"}, {"covar": "sex", "0": "F", "1": "Male"}, {"covar": "sex", "0": 0, "1": 1}]
)
def test_sexes_are_coded_as_in_rqtl2(tmp_path, sex):
    letters, samples = cross("f2")
    study = interlocus.read(as_qtl2(tmp_path, letters, samples, sex=sex))
    assert study.samples["sex"].tolist() == (2 - samples["sex"]).tolist()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"design": "f17"}, "no `crosstype` f17"),
        ({"sex": {"covar": "age"}}, "not among the codes under `sex`"),
        ({"cross_info": {"covar": "age"}}, "not among the codes under `cross_info`"),
        ({"genotypes": ["A", "H", "B"]}, "`genotypes` must give a value"),
        ({"geno": {"a": "geno.csv"}}, "`geno` must be a word"),
    ],
)
def test_what_rqtl2_refuses_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        interlocus.read(as_qtl2(tmp_path, *cross("f2"), **changes))


def test_inbred_lines_have_the_codes_1_and_2_and_a_few_others_are_missing(tmp_path):
    letters, samples = cross("riself")
    with pytest.raises(InputError, match=f"{(letters == 'B').sum():,} calls have the code 3 .B., which riself"):
        interlocus.read(as_qtl2(tmp_path, letters, samples, "riself"))
    letters[::12] = "H"
    study = interlocus.read(as_qtl2(tmp_path, letters, samples, "riself", genotypes={"A": 1, "B": 2}))
    assert f"{(letters == 'H').sum():,} calls count as missing" in remarks(study)
    assert list(study.origin.changed_calls.values()) == [(letters == "H").sum()]
    np.testing.assert_array_equal(study.calls().T, np.select([letters == "A", letters == "B"], [0, 2], 3))


@pytest.mark.parametrize("kind", ["do", "risib8", "magic19", "genail4", "ail"])
def test_sets_of_more_founders_or_generations_are_populations(tmp_path, kind):
    letters, samples = cross("f2", missing=0)
    control = as_qtl2(tmp_path, letters, samples, kind, alleles=[*"ABCDEFGH"], cross_info={"covar": "age"})
    study = interlocus.read(control)
    assert study.cross is None and ("founders" in remarks(study)) == (kind != "ail")
    np.testing.assert_array_equal(study.calls([0])[0], np.searchsorted([*"ABH"], letters[:, 0]).choose([0, 2, 1]))
    assert interlocus.scan(control, top=1).record["qc"]["samples"] == len(letters)


def test_a_physical_map_is_in_megabases_or_plainly_in_bases(tmp_path):
    control = as_qtl2(tmp_path, *cross("f2"), pmap="pmap.csv")
    positions = interlocus.read(control).snps["pos"]
    rewrite(tmp_path / "pmap.csv", lambda table: table.assign(pos=positions.to_numpy()))
    assert interlocus.read(control).snps["pos"].equals(positions)
    rewrite(tmp_path / "pmap.csv", lambda table: table.assign(pos=positions.to_numpy() // 1000))
    with pytest.raises(InputError, match="in megabases"):
        interlocus.read(control)


@pytest.mark.parametrize(
    ("file", "many", "few"),
    [("pheno", "IDs do not match", "2 IDs of pheno.csv match no"), ("gmap", "names none of", "no row for 2 of 24")],
)
def test_names_that_match_nothing_are_counted_or_refused(tmp_path, file, many, few):
    control = as_qtl2(tmp_path, *cross("f2"))
    rewrite(tmp_path / f"{file}.csv", lambda table: table.rename(index={name: f"{name}!" for name in table.index[:2]}))
    assert few in remarks(interlocus.read(control))
    rewrite(tmp_path / f"{file}.csv", lambda table: table.rename(index=str.upper))
    with pytest.raises(InputError, match=many):
        interlocus.read(control)


def test_two_groups_on_x_keep_their_calls(tmp_path):
    letters, samples = cross("riself")
    control = as_qtl2(tmp_path, letters, samples, "riself", genotypes={"A": 1, "B": 2}, x_chr=["3", "X"])
    chances = interlocus.read(control).probabilities(range(24))
    assert (chances[:, 0].T[letters == "A"] == 1).all() and (chances[:, 2].T[letters == "B"] == 1).all()


def test_five_codes_name_the_partial_calls_too(tmp_path):
    letters, samples = cross("f2")
    plain = interlocus.read(as_csv(tmp_path / "letters.csv", letters, samples))
    numbers = np.vectorize(dict(zip("AHBDC-", "12345-", strict=True)).get)(letters)
    coded = interlocus.read(as_csv(tmp_path / "numbers.csv", numbers, samples), genotype_codes="1,2,3,4,5")
    np.testing.assert_array_equal(coded.probabilities(range(24)), plain.probabilities(range(24)))


def test_a_partial_call_is_no_typed_call_but_stands_as_a_heterozygote_in_a_population(tmp_path):
    path = as_csv(tmp_path / "c.csv", *cross("f2"))
    assert not interlocus.scan(path, top=1).record["qc"].get("changed_calls")
    population = interlocus.read(interlocus.read(path), cross="none")
    np.testing.assert_array_equal(population.calls(), interlocus.read(path, cross="none").calls())
    assert (population.calls([2]) == 1).any()


def test_positions_in_bases_and_lettered_groups_with_no_positions(tmp_path):
    header, groups, places, *rows = as_csv(tmp_path / "c.csv", *cross("riself")).read_text().splitlines()
    bases = [3_000_000 + int(2e6 * float(place)) for place in places.split(",")[1:]]
    (tmp_path / "c.csv").write_text("\n".join([header, groups, ",".join(map(str, ["", *bases])), *rows]))
    assert interlocus.read(tmp_path / "c.csv").snps["pos"].tolist() == bases
    (tmp_path / "c.csv").write_text("\n".join([header, groups.translate(str.maketrans("123X", "ABEF")), *rows]))
    study = interlocus.read(tmp_path / "c.csv")
    assert (study.snps["chr"].unique().tolist(), study.n_samples) == ([*"ABEF"], len(rows))


@pytest.mark.parametrize("heading", ["Mb", "Position (Mb)"])
def test_a_column_of_megabases_gives_the_positions(tmp_path, heading):
    rows = [f"Chr\tLocus\tcM\t{heading}\ta\tb\tc", "1\tm1\t0\t3.25\tB\tD\tU", "1\tm2\t5.5\t14.5\tD\tD\tB"]
    (tmp_path / "x.geno").write_text("\n".join(["@type:riset", *rows]))
    study = interlocus.read(tmp_path / "x.geno", genotype_codes="B,H,D", missing_genotype="U")
    assert study.snps[["snp", "pos", "cm"]].to_numpy().tolist() == [["m1", 3_250_000, 0], ["m2", 14_500_000, 5.5]]
    assert (study.n_samples, study.origin.map_unit) == (3, "Mb")


@pytest.mark.parametrize("header", ["", "SNP\tA1\tA2\ta\tb\tc\td\te\n"])
def test_dosages_in_a_table_are_refused_as_such(tmp_path, header):
    rows = "".join(f"rs{k}\tA\tG\t0.940\t1.920\t0.090\t2.000\t1.040\n" for k in range(4))
    (tmp_path / "s.dosage").write_text(header + rows)
    with pytest.raises(InputError, match="Dosages in a table are not read"):
        interlocus.read(tmp_path / "s.dosage")


def test_the_control_file_names_the_separator(tmp_path):
    plain = interlocus.read(as_qtl2(tmp_path, *cross("f2")))
    control = as_qtl2(tmp_path, *cross("f2"), sep="|")
    for path in tmp_path.glob("*.csv"):
        path.write_text(path.read_text().replace(",", "|"))
    np.testing.assert_array_equal(interlocus.read(control).calls(), plain.calls())


def test_a_marker_in_two_files_is_read_from_the_first(tmp_path):
    letters, samples = cross("f2")
    plain = interlocus.read(as_qtl2(tmp_path, letters, samples))
    pd.read_csv(tmp_path / "geno.csv", index_col=0)[["m0"]].assign(m0="A").to_csv(tmp_path / "more.csv")
    study = interlocus.read(as_qtl2(tmp_path, letters, samples, geno=["geno.csv", "more.csv"]))
    np.testing.assert_array_equal(study.calls(), plain.calls())
    assert f"differ from it in {(letters[:, 0] != 'A').sum()} calls" in remarks(study)


@pytest.mark.parametrize("kind", ["ail", "do", "risib8", "bc2"])
def test_any_file_of_a_cross_keeps_its_animals_unless_it_is_called_a_population(tmp_path, kind):
    letters, samples = cross("bc", missing=0.15)
    if kind == "bc2":
        letters[::2] = np.where(letters[::2] == "-", "-", "A")
        path = as_csv(tmp_path / "c.csv", letters, samples)
    else:
        path = as_qtl2(tmp_path, letters, samples, kind)
    assert filtered(interlocus.read(path), Filters()).n_samples == len(letters)
    assert filtered(interlocus.read(path, cross="none"), Filters(geno=1)).n_samples < len(letters) / 2


def test_rqtls_sexes_may_be_1_and_2(tmp_path):
    letters, samples = cross("f2")
    samples["sex"] = 2 - samples["sex"]
    study = interlocus.read(as_csv(tmp_path / "c.csv", letters, samples))
    assert study.samples["sex"].tolist() == samples["sex"].tolist()


def test_the_ids_of_a_csvsr_may_stand_in_any_row(tmp_path):
    letters, samples = cross("f2")
    samples["id"] = [f"a{k}" for k in range(len(samples))]
    samples[::-1].T.to_csv(tmp_path / "phe.csv", header=False)
    genotypes = as_csv(tmp_path / "gen.csv", letters, samples[["id"]], rotated=True)
    study = interlocus.read(genotypes, pheno=tmp_path / "phe.csv", pheno_name="y")
    assert study.trait.values.tolist() == samples["y"].tolist()
