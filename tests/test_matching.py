"""The genotypes' own IDs show which column of a file holds the samples, and which row is its header."""

import dataclasses
import random

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from studies import random_study

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.io.filtering import filtered, read_sample_list
from interlocus.io.genotypes.plink import write_bed
from interlocus.progress import in_full
from interlocus.settings.study import Filters

SIZE = 40
NUMBERS, WORDS = [str(k + 1) for k in range(SIZE)], [f"L{k:03}" for k in range(SIZE)]
NAMES = [f"{first}{last}" for first in ("Ka", "Mi", "No", "Ta", "Yu") for last in "rstuvwxy"]
VALUES = [round(50 + 0.37 * k, 2) for k in range(SIZE)]
STUDY = random_study(4, SIZE, frequencies=(0.4, 0.6))


def study_of(ids):
    return dataclasses.replace(STUDY, samples=pd.DataFrame({"fid": ids, "iid": ids}))


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="y.txt"):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return tmp_path / name

    return save


def rows(form, ids=WORDS, values=VALUES):
    """`n` counts the rows, `i` is the ID and `y` the value. The rows come in reverse order."""
    pairs = list(zip(ids, values, strict=True))[::-1]
    return [form.format(n=n, i=iid, y=value, z=n % 3) for n, (iid, value) in enumerate(pairs, 1)]


def trait_file(rng, ids):
    """Lines, the heading of the IDs and of the trait, and each listed sample's value."""
    others = [str(SIZE + 1 + k) if ids is NUMBERS else f"{ids[k]}9" for k in range(rng.choice([0, 0, 5, 30]))]
    listed = rng.sample(ids, rng.choice([SIZE, SIZE, SIZE - 1, 30])) + others
    listed = rng.sample(listed, len(listed)) if rng.random() < 0.7 else sorted(listed, key=lambda i: (len(i), i))
    headings = rng.choice([["a", "b", "c"], ["0", "1", "2"], ["3", "2", "1"], ["2019", "2020", "2021"]])
    columns = {name: [round(rng.gauss(1, 2), 2) for _ in listed] for name in headings}
    trait, heading = rng.choice(headings), rng.choice(["Line", "ID", "Animal", "IID"])
    values = dict(zip(listed, columns[trait], strict=True))
    extras = {"Plot": range(1, len(listed) + 1), "Tag": rng.sample(range(1, len(listed) + 1), len(listed))}
    columns |= {heading: listed} | {name: cells for name, cells in extras.items() if rng.random() < 0.3}
    frame = pd.DataFrame(columns)[rng.sample(list(columns), len(columns))]
    frame.index += rng.randrange(2)
    style = rng.choice([{"index": False}, {"index": False}, {}, {"quoting": 2}, {"index_label": False}])
    titles = rng.choice([[], [], ["Field trial"], ["Trial 7, wave 2", ""], ["# exported", "Yield in 2019 by line"]])
    lines = titles + frame.to_csv(sep=rng.choice("\t,; "), **style).splitlines()
    is_plain = ids is not NUMBERS or (len(columns) == 4 and style == {"index": False})
    return lines, heading, trait, values, is_plain


def test_every_sample_gets_its_own_value_or_the_file_is_refused(saved):
    refused = 0
    for seed in range(300):
        rng = random.Random(seed)
        ids = rng.choice([NUMBERS, NUMBERS, WORDS, NAMES])
        lines, heading, trait, values, is_plain = trait_file(rng, ids)
        options = {"pheno": saved(*lines), "pheno_name": trait}
        try:
            study = interlocus.read(study_of(ids), **options)
        except InputError as error:
            assert not is_plain and "`id_column`" in str(error), (seed, error)
            study, refused = interlocus.read(study_of(ids), **options, id_column=heading), refused + 1
        np.testing.assert_array_equal(study.trait.values, [values.get(iid, np.nan) for iid in ids], f"seed {seed}")
    assert 0 < refused < 100


@pytest.mark.parametrize(
    ("header", "form", "column"),
    [
        ('"","Animal","y"', '"{n}",{i},{y}', "Animal"),
        ("Plot,Line,y", "{n},{i},{y}", "line"),
        ("ID,Line,y", "{n},{i},{y}", "Line"),
        (",y", "{i},{y}", 1),
        ("", "{n} {i} {y}", 2),
    ],
)
def test_where_two_readings_fit_the_user_chooses(saved, header, form, column):
    path, name = saved(header, *rows(form, NUMBERS)), "y" if header else None
    with pytest.raises(InputError, match=r"y\.txt.*`id_column`"):
        interlocus.read(study_of(NUMBERS), pheno=path, pheno_name=name)
    study = interlocus.read(study_of(NUMBERS), pheno=path, pheno_name=name, id_column=column)
    assert study.trait.values.tolist() == VALUES
    assert f"matched 40 samples by the column {column} of y.txt.".lower() in map(str.lower, study.origin.remarks)


@pytest.mark.parametrize("heading", ["", "X"])
def test_row_numbers_never_stand_in_for_ids_that_match_few_samples(saved, heading):
    path = saved(f"{heading},Animal,y", *rows("{n},{i},{y}", [str(31 + k) for k in range(SIZE)]))
    with pytest.raises(InputError, match="could each hold"):
        interlocus.read(study_of(NUMBERS), pheno=path, pheno_name="y")
    with pytest.raises(InputError, match="IDs do not match"):
        interlocus.read(study_of(NUMBERS), pheno=path, pheno_name="y", id_column="Animal")


def test_ids_as_pandas_a_spreadsheet_or_plink_spell_them(saved):
    joined = [f"f_{iid}" for iid in WORDS]
    for ids, lines in (
        (NUMBERS, ["Line,y", *rows("{i}.0,{y}", NUMBERS)]),
        (joined, ['"","FID","IID","y"', *rows("{n},f,{i},{y}")]),
    ):
        assert interlocus.read(study_of(ids), pheno=saved(*lines)).trait.values.tolist() == VALUES
    with pytest.raises(InputError, match="Plot and Line could each"):
        interlocus.read(study_of(NUMBERS), pheno=saved("Plot,Line,y", *rows("{n},00{i},{y}", NUMBERS)))


def test_an_id_column_that_no_file_has_is_refused(saved):
    with pytest.raises(InputError, match="`id_column` is Mouse"):
        interlocus.read(study_of(WORDS), pheno=saved("Line y", *rows("{i} {y}")), id_column="Mouse")


@pytest.mark.parametrize(
    ("above", "below"),
    [
        (["Line\ty"], ["* measured twice"]),
        (["Line\ty"], ["", "Note:\tall in grams", "L = line"]),
        (["<Phenotype>", "taxa\tdata", "Taxa\ty"], []),
        (["ID_1\ty", "0\tP"], []),
        (["Line\ty", "\tkg"], []),
        (["Line\ty", "Units\tkg"], []),
        (["Line y"], []),
        (["Line\ty", "L900\tdead", "check\t51.5", "border\t55"], []),
    ],
)
def test_what_surrounds_a_table_is_left_out(saved, above, below):
    study = interlocus.read(study_of(WORDS), pheno=saved(*above, *rows("{i}\t{y}"), *below))
    assert (study.trait.name, study.trait.values.tolist()) == ("y", VALUES)


def test_a_first_sample_that_was_not_genotyped_is_no_header(saved):
    path = saved("L900 2 1", *rows("{i} {y} {z}"))
    assert interlocus.read(study_of(WORDS), pheno=path, pheno_name="1").trait.values.tolist() == VALUES
    with pytest.raises(InputError, match="line 1: Kanto could be a heading or a sample"):
        interlocus.read(study_of(NAMES), pheno=saved("Kanto 2 1", *rows("{i} {z} {z}", NAMES)), pheno_name="1")


def test_a_value_is_never_a_heading(saved):
    groups = ["subject", "control"] * 20
    path = saved("Patient,group", *rows("{i},{y}", values=groups))
    assert interlocus.read(study_of(WORDS), pheno=path, case="subject").status.tolist() == [1, 0] * 20
    table = saved("Patient,group,a,b", *rows("{i},{y},AG,CC", values=groups))
    assert interlocus.read(table, pheno_name="group", case="subject").status.tolist() == [0, 1] * 20


def test_a_tables_row_numbers_are_not_its_ids(saved):
    pheno = saved("IID y", *rows("{i} {y}", NUMBERS))
    table = saved(",Animal,a,b", *rows("{n},{i},{z},1", NUMBERS), name="g.csv")
    with pytest.raises(InputError, match=r"no column of sample IDs.*`id_column`"):
        interlocus.read(table, pheno=pheno)
    assert interlocus.read(table, pheno=pheno, id_column="Animal").trait.values.tolist() == VALUES[::-1]
    assert interlocus.read(saved(",Line,a,b", *rows("{n},{i},{z},1"))).samples["iid"].tolist() == WORDS[::-1]


@pytest.mark.parametrize("corner", ["probeset_id", "id", ""])
def test_a_header_that_holds_the_samples_has_snps_below_it(saved, corner):
    calls = (f"AX-{k}," + ",".join(map(str, row)) for k, row in enumerate(STUDY.calls()))
    study = interlocus.read(saved(",".join([corner, *WORDS]), *calls, name="g.csv"), pheno=saved(*rows("{i} {y}")))
    assert (study.calls().tolist(), study.trait.values.tolist()) == (STUDY.calls().tolist(), VALUES)


@pytest.mark.parametrize("header", [["ID_1 site", "0 D"], ["<Phenotype>", "taxa factor", "Taxa site"]])
def test_a_file_may_say_that_numbers_are_categories(saved, header):
    study = interlocus.read(study_of(WORDS), covar=saved(*header, *rows("{i} {z}")))
    assert set(study.covariates["site"]) == {"0", "1", "2"}


@pytest.mark.parametrize("option", ["pheno", "covar"])
@pytest.mark.parametrize("codes", [[-999], [-1, -3], [9999]])
def test_a_code_far_from_the_values_must_be_named(saved, option, codes):
    cells = [*codes, *codes, *VALUES][:SIZE]
    options = {option: saved("Line y", *rows("{i} {y}", values=cells))}

    def read(named):
        study = interlocus.read(study_of(WORDS), **options, missing_phenotype=named)
        return np.array(study.trait.values if option == "pheno" else study.covariates["y"])

    for named in (None, codes[1:]):
        with pytest.raises(InputError, match=r"line \d+: .* far from its other values.*`missing_phenotype`"):
            read(named)
    assert np.isnan(read(codes)).sum() == np.isnan(read(",".join(map(str, codes)))).sum() == 2 * len(codes)
    assert read("none").tolist() == cells


def test_zeros_and_long_tails_are_values(saved):
    for cells in ([0, 0, *VALUES[2:]], [int(1.3**k) for k in range(SIZE)], [99, 99, *range(60, 98)]):
        assert interlocus.read(study_of(WORDS), pheno=saved(*rows("{i} {y}", values=cells))).trait.known.all()


def test_tassel_writes_minus_999_for_missing(saved):
    path = saved("<Trait>\ty", *rows("{i}\t{y}", values=[-999, *VALUES[1:]]))
    np.testing.assert_array_equal(interlocus.read(study_of(WORDS), pheno=path).trait.values, [np.nan, *VALUES[1:]])


def test_numberings_are_no_traits(saved):
    path = saved("Line mouse_id Plot acid", *rows("{i} {n}{n}7 {n} {y}"))
    assert [trait.name for trait in interlocus.read(study_of(WORDS), pheno=path, all_pheno=True).traits] == ["acid"]


def test_several_files_of_covariates_are_joined(saved):
    first, second = saved("Line a b", *rows("{i} {y} {z}"), name="1"), saved("b IID c", *rows("{z} {i} {n}"), name="2")
    assert list(interlocus.read(study_of(WORDS), covar=[first, second]).covariates) == ["a", "b", "c"]
    assert list(interlocus.read(study_of(WORDS), covar=[first, second], covar_name="c,a").covariates) == ["c", "a"]
    bare = [saved(*rows("{i} {i} {y}"), name="1"), saved(*rows("{i} {i} {z}"), name="2")]
    assert list(interlocus.read(study_of(WORDS), covar=bare).covariates) == [f"{path}:1" for path in bare]


def test_lists_count_as_their_union_and_stray_entries_are_counted(saved):
    samples = [saved(*WORDS[:10], "L900", "L901", name="a"), saved(*WORDS[5:20], name="b")]
    snps = [saved("snp0", "snp9", name="c"), saved("snp2", name="d")]
    kept = filtered(study_of(WORDS), Filters(keep=samples, extract=snps))
    left = filtered(study_of(WORDS), Filters(remove=samples, exclude=snps))
    assert (kept.samples["iid"].tolist(), left.samples["iid"].tolist()) == (WORDS[:20], WORDS[20:])
    assert (kept.snps["snp"].tolist(), left.snps["snp"].tolist()) == (["snp0", "snp2"], ["snp1", "snp3"])
    assert [in_full(remark).split(": ", 1)[1] for remark in left.origin.remarks] == [
        "2 of its entries match no samples: L900, L901.",
        "1 of its entries match no SNPs: snp9.",
    ]


def test_options_repeat_on_the_command_line(saved, tmp_path):
    write_bed(study_of(WORDS), tmp_path / "s")
    pheno = saved(*rows("{i} {y}", values=[-1, -3, *VALUES[2:]]))
    words = f"scan {tmp_path}/s --pheno {pheno} --missing-phenotype=-1 --missing-phenotype=-3 --out {tmp_path}/o"
    words += f" --remove {saved('L010', name='a')} --remove {saved('L011', name='b')}"
    assert "2 in --remove, 2 with no trait value" in CliRunner().invoke(main, words.split()).stderr


@pytest.mark.parametrize(
    ("lines", "listed"),
    [
        (["Animal,reason", "17,ill", "30,ill"], ["17", "30"]),
        (["reason,Animal", "ill,17", "ill,30"], ["17", "30"]),
        ([",ID", "0,17", "1,30"], ["17", "30"]),
        (['"x"', "17", "30"], ["17", "30"]),
        (["Batch 2", "17", "30"], ["17", "30"]),
        (["17", "30", "Total 2"], ["17", "30"]),
        (["id,Animal", "1,17", "2,30"], None),
        (['"","x"', '"1",17', '"2",30'], None),
        (['"x"', '"1" 17', '"2" 30'], None),
        ([",0", "0,17", "1,30"], None),
        (["Animal,cage", "17,1", "30,2"], None),
    ],
)
def test_a_list_is_never_matched_by_other_numbers(saved, lines, listed):
    samples = study_of(NUMBERS).samples
    if listed:
        assert samples["iid"][read_sample_list(saved(*lines), samples)[0]].tolist() == listed
    else:
        with pytest.raises(InputError, match=r"could each hold.*IID"):
            read_sample_list(saved(*lines), samples)


def test_a_list_keeps_its_families_under_any_headings(saved):
    samples = pd.DataFrame({"fid": [*"aabb"], "iid": [*"1212"]})
    assert read_sample_list(saved("litter pup", "a 1", "b 2"), samples)[0].tolist() == [True, False, False, True]


@pytest.mark.parametrize("header", ["", "litter pup y sex"])
def test_pups_that_are_numbered_within_litters_are_matched_by_both(saved, header):
    samples = pd.DataFrame({"fid": [f"F{k // 4}" for k in range(SIZE)], "iid": [*"1234"] * 10})
    path = saved(header, *rows("{i} {y} {z}", samples["fid"] + " " + samples["iid"])[1:])
    study = interlocus.read(dataclasses.replace(STUDY, samples=samples), pheno=path, pheno_name="y" if header else "1")
    np.testing.assert_array_equal(study.trait.values, [*VALUES[:-1], np.nan])


@pytest.mark.parametrize("separator", ",;\t")
def test_a_separator_at_each_rows_end_moves_no_heading(saved, separator):
    path = saved(*(line.replace(",", separator) for line in ["Line,z,y,n", *rows("{i},{z},{y},{n},")]))
    assert interlocus.read(study_of(WORDS), pheno=path, pheno_name="y").trait.values.tolist() == VALUES


@pytest.mark.parametrize(("heading", "separator"), [("Line", ","), ("Line", ";"), ("ID", "\t")])
def test_a_header_that_lost_its_last_name_is_not_rs(saved, heading, separator):
    body = rows(separator.join(["{i}", "{y}", "{z}"]))
    with pytest.raises(InputError, match="line 1: 2 headings, where line 2 has 3"):
        interlocus.read(study_of(WORDS), pheno=saved(f"{heading}{separator}y", *body), pheno_name="y")
    from_r = saved("y z", *rows("{i} {y} {z}"))
    assert interlocus.read(study_of(WORDS), pheno=from_r, pheno_name="y").trait.values.tolist() == VALUES


def test_other_families_are_shown_with_their_fids(saved):
    with pytest.raises(InputError, match=r"39 of 40 genotyped samples have no row.*The file has 1 40, 1 39"):
        interlocus.read(study_of(NUMBERS), pheno=saved(*rows("1 {i} {y}", NUMBERS)))


def test_a_tables_id_that_counts_its_rows_beside_other_numbers_is_asked_about(saved):
    pheno = saved("Line y", *rows("{i} {y}", NUMBERS))
    table = saved("id,Line,a,b", *rows("{n},{i},{z},1", NUMBERS), name="g.csv")
    with pytest.raises(InputError, match="`id_column`"):
        interlocus.read(table, pheno=pheno)
    assert interlocus.read(table, pheno=pheno, id_column="Line").trait.values.tolist() == VALUES[::-1]
    alone = saved("id,a,b", *rows("{n},{z},1"), name="g.csv")
    assert interlocus.read(alone, pheno=pheno).trait.values.tolist() == VALUES


def test_no_file_is_matched_to_the_row_numbers_of_a_table_without_ids(saved):
    table = saved("Animal,a,b,Class", *(f"{SIZE - k},{k % 3},{k // 14},{k % 2}" for k in range(SIZE)), name="g.csv")
    study = interlocus.read(table)
    for option in ("keep", "remove"):
        with pytest.raises(InputError, match=r"g\.csv has no column of sample IDs.*y\.txt cannot be matched"):
            filtered(study, Filters(**{option: saved("3")}))
    with pytest.raises(InputError, match="no column of sample IDs"):
        interlocus.read(study, pheno=saved(*rows("{i} {y}", NUMBERS)))
    left = filtered(interlocus.read(table, id_column="Animal"), Filters(remove=saved("40")))
    assert left.samples["iid"].tolist() == NUMBERS[-2::-1]


def test_the_numbers_that_pandas_gives_to_columns_are_no_ids(saved):
    table = saved(pd.DataFrame(STUDY.calls()).add_prefix("rs", axis=0).to_csv(), name="g.csv")
    with pytest.raises(InputError, match="line 1: the columns are numbered from 0"):
        interlocus.read(table, pheno=saved("Line y", *rows("{i} {y}", NUMBERS)))
    from_zero = saved("Line y", *rows("{i} {y}", ["0", *NUMBERS[:-1]]))
    assert interlocus.read(table, pheno=from_zero).trait.values.tolist() == VALUES


def biobank(ids):
    return dataclasses.replace(random_study(2, len(ids)), samples=pd.DataFrame({"fid": ids, "iid": ids}))


DENSE, SPARSE = [str(k + 1) for k in range(5 * SIZE)], [str(1000 + 7 * k) for k in range(5 * SIZE)]


@pytest.mark.parametrize(
    ("ids", "header", "form"),
    [
        ([f"L{k:03}" for k in range(5 * SIZE)], "Line y", "{i} {y}"),
        ([f"L{k:03}" for k in range(5 * SIZE)], "", "{i} {i} {y}"),
        (SPARSE, "Animal y", "{i} {y}"),
        (DENSE, "eid y", "{i} {y}"),
        (DENSE, "", "{i} {i} {y}"),
    ],
)
def test_a_trait_of_a_minority_is_read(saved, ids, header, form):
    path = saved(header, *rows(form, [*ids[10::5], ids[0] + "999", ids[1] + "999"]))
    assert interlocus.read(biobank(ids), pheno=path).trait.values[10::5].tolist() == VALUES[:-2]


@pytest.mark.parametrize(
    ("header", "form"), [("Plot Line y", "{n} L{i} {y}"), ("id y", "{n} {y}"), ("height y", "{i} {y}"), ("", "{i} {y}")]
)
def test_numbers_that_any_range_would_match_are_no_minority(saved, header, form):
    path = saved(header, *rows(form, DENSE[::5]))
    with pytest.raises(InputError, match=r"by chance.*`id_column`"):
        interlocus.read(biobank(DENSE), pheno=path)
    name = "y" if header else None
    study = interlocus.read(biobank(DENSE), pheno=path, pheno_name=name, id_column=(header.split() or [1])[0])
    assert study.trait.known.sum() == SIZE


def test_a_minority_beside_many_strangers_needs_a_clear_heading(saved):
    lines = list(rows("{i} {y}", [*SPARSE[:25], *NUMBERS[:15]]))
    with pytest.raises(InputError, match=r"IDs do not match.*15 of its 40 rows are no genotyped.*`id_column` Line"):
        interlocus.read(biobank(SPARSE), pheno=saved("Line y", *lines))
    for header, asked in (("eid y", None), ("Line y", "Line")):
        study = interlocus.read(biobank(SPARSE), pheno=saved(header, *lines), id_column=asked)
        assert study.trait.known.sum() == 25 and "15 of the 40 rows" in " ".join(study.origin.remarks)
    with pytest.raises(InputError, match="IDs do not match"):
        interlocus.read(biobank(SPARSE), pheno=saved("eid y", *rows("{i} {y}", [*SPARSE[:15], *NUMBERS[:25]])))


@pytest.mark.parametrize("heading", ["family", "Family ID"])
@pytest.mark.parametrize("ids", [WORDS, NUMBERS])
@pytest.mark.parametrize("form", ["{i},{z},{y}", "{z},{i},{y}"])
def test_a_family_is_a_covariate(saved, heading, ids, form):
    path = saved(form.format(i="IID", z=heading, y="y"), *rows(form, ids))
    assert list(interlocus.read(study_of(ids), covar=path).covariates) == [heading, "y"]
    study = interlocus.read(study_of(ids), pheno=path)
    assert study.trait.values.tolist() == VALUES
    assert study.origin.remarks[-1].endswith(f"of the columns of y.txt: {heading}.")


def test_a_family_that_holds_the_fids_is_a_covariate_only_by_name(saved):
    samples = pd.DataFrame({"fid": [f"F{(SIZE - k) % 3}" for k in range(SIZE)], "iid": WORDS})
    study, path = dataclasses.replace(STUDY, samples=samples), saved("Line family y", *rows("{i} F{z} {y}"))
    unasked = interlocus.read(study, covar=path)
    assert list(unasked.covariates) == ["y"]
    assert "family (the genotypes' FIDs)" in unasked.origin.remarks[-1]
    assert interlocus.read(study, covar=path, covar_name="family").covariates["family"].nunique() == 3


def rqtl_lines(header="id", form="{i}"):
    blanks = "," * header.count(",")
    calls = [f",{'AHB'[k % 3]},{'AHB'[k // 14]}" for k in range(SIZE)]
    return [f"{header},m1,m2", f"{blanks},1,2", f"{blanks},0.5,0.5", *map(str.__add__, rows(form), calls)]


@pytest.mark.parametrize("is_rqtl", [False, True])
def test_a_family_beside_the_genotypes_is_named_or_used(saved, is_rqtl):
    plain = ["id,family,phenotype,m1,m2", *rows("{i},F{z},{y},{z},1")]
    path = saved(*(rqtl_lines("id,family,y", "{i},F{z},{y}") if is_rqtl else plain))
    assert "Left out 1 columns that are not SNPs: family." in interlocus.read(path).origin.remarks
    study = interlocus.read(path, covar_name="family")
    assert study.covariates["family"].nunique() == 3
    assert not any("Left out" in remark for remark in study.origin.remarks)


@pytest.mark.parametrize("is_rotated", [False, True])
def test_the_traits_of_a_cross_are_read_as_rqtl_writes_them(saved, is_rotated):
    table = [("id", "y"), *zip(WORDS, ["-", *map(str, VALUES[1:])], strict=True)]
    pheno = saved(*map(",".join, zip(*table, strict=True) if is_rotated else table))
    study = interlocus.read(saved(*rqtl_lines(), name="gen.csv"), pheno=pheno)
    np.testing.assert_array_equal(study.trait.values[::-1], [np.nan, *VALUES[1:]])
    with pytest.raises(InputError, match="line 1: .* lies on its side" if is_rotated else "line 2: the trait y is -"):
        interlocus.read(study_of(WORDS), pheno=pheno)


def test_sexes_and_directions_may_have_a_decimal_point(saved):
    path = saved("Line sex pgm y", *(f"{iid} {k % 2}.0 {k // 20}.0 {VALUES[k]}" for k, iid in enumerate(WORDS)))
    samples = interlocus.read(study_of(WORDS), pheno=path, pheno_name="y").samples
    assert (samples["sex"].tolist(), samples["direction"].tolist()) == ([2, 1] * 20, [0] * 20 + [1] * 20)


@pytest.mark.parametrize("option", ["pheno", "covar"])
@pytest.mark.parametrize("least", [0, 1, 9])
def test_negative_codes_near_the_values_must_be_named(saved, option, least):
    path = saved("Line y", *rows("{i} {y}", values=[-1, -1, -3, -3, *list(range(least, least + 12)) * 3]))
    with pytest.raises(InputError, match="-1 and -3 mark missing ones, give `missing_phenotype` -1,-3"):
        interlocus.read(study_of(WORDS), **{option: path})
    interlocus.read(study_of(WORDS), **{option: path}, missing_phenotype="-1,-3")


@pytest.mark.parametrize("scale", [range(-2, 8), range(-10, 90, 10), [-1, 1] * 5, [-3, -1, 1, 3, 1] * 2])
def test_negative_numbers_that_continue_a_scale_are_values(saved, scale):
    path = saved("Line y", *rows("{i} {y}", values=[*scale] * 4))
    assert interlocus.read(study_of(WORDS), covar=path).covariates["y"].tolist() == [*scale] * 4


@pytest.mark.parametrize(
    ("scale", "codes"),
    [([0, 1, 2], [-3]), ([1, 2, 3, 4], [-1, -3]), (range(20, 50), [-1, -2, -3, -7]), (range(12), [-1, -2, -3, -10])],
)
def test_negative_codes_beside_a_short_scale_or_several_of_them_must_be_named(saved, scale, codes):
    path = saved("Line y", *rows("{i} {y}", values=[*codes, *codes, *list(scale) * SIZE][:SIZE]))
    with pytest.raises(InputError, match=f"give `missing_phenotype` {','.join(map(str, codes))}"):
        interlocus.read(study_of(WORDS), covar=path)
    study = interlocus.read(study_of(WORDS), covar=path, missing_phenotype=codes)
    assert study.covariates["y"].isna().sum() == 2 * len(codes)
    assert f"is missing in {2 * len(codes)} samples" in " ".join(study.origin.remarks)


@pytest.mark.parametrize("scale", [[-2, -1, 1, 2], range(-2, 3), [-5, 3, 8, 10], [-7, -5, -4, -1, 0, 1, 2, 4, 5, 6]])
def test_contrasts_and_temperatures_are_not_taken_for_codes(saved, scale):
    cells = ([*scale] * SIZE)[:SIZE]
    path = saved("Line y", *rows("{i} {y}", values=cells))
    assert interlocus.read(study_of(WORDS), covar=path).covariates["y"].tolist() == cells


@pytest.mark.parametrize(
    ("scale", "codes"), [(range(-15, 25), None), (range(-15, 25), "none"), ([-1, 1], "-1,-3"), (range(-3, 4), "-1,-3")]
)
def test_a_code_that_is_plainly_a_covariates_value_stays_with_a_remark(saved, scale, codes):
    cells = ([*scale] * SIZE)[:SIZE]
    path = saved("Line y", *rows("{i} {y}", values=cells))
    study = interlocus.read(study_of(WORDS), covar=path, missing_phenotype=codes)
    assert study.covariates["y"].tolist() == cells
    assert ("The covariate y keeps" in " ".join(study.origin.remarks)) == (codes != "none")


def test_an_unclear_minus_nine_in_a_covariate_is_refused_as_in_a_trait(saved):
    path = saved("Line y", *rows("{i} {y}", values=np.arange(-12, 8, 0.5)))
    with pytest.raises(InputError, match=r"covariate y is -9\.0, which could be a value"):
        interlocus.read(study_of(WORDS), covar=path)
    for code, missing in ((-9, 1), ("none", 0)):
        assert (
            interlocus.read(study_of(WORDS), covar=path, missing_phenotype=code).covariates["y"].isna().sum() == missing
        )


def test_ids_that_plink_joined_to_no_family_match_the_plain_ones(saved):
    header = "\t".join(["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT", *(f"0_{iid}" for iid in WORDS)])
    sites = ("\t".join(map(str, [1, f"rs{k}", 0, k + 1, "A", "G", *row])) for k, row in enumerate(STUDY.calls()))
    study = interlocus.read(saved(header, *sites, name="g.traw"), pheno=saved("IID y", *rows("{i} {y}")))
    assert study.trait.values.tolist() == VALUES


def test_a_bim_is_split_at_spaces_whatever_its_names_hold(tmp_path):
    write_bed(study_of(WORDS), tmp_path / "s")
    names = [f"rs{k};rs{k}0;AX,{k}" for k in range(STUDY.n_snps)]
    (tmp_path / "s.bim").write_text("".join(f"1 {name} 0 {k + 1} A G\n" for k, name in enumerate(names)))
    assert interlocus.read(tmp_path / "s.bed").snps["snp"].tolist() == names
