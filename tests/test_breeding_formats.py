"""What plant, animal and cross studies bring: HapMap, GAPIT, tables of -1, 0 and 1, and R/qtl."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import random_calls
from writers import Files

import interlocus
from interlocus import InputError
from interlocus.cli import main

HAPMAP = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode a b c d e\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table.txt").write_text(content)
        return interlocus.read(tmp_path / "table.txt", **options)

    return read


@pytest.fixture
def files(tmp_path):
    return Files(
        tmp_path, random_calls(np.random.default_rng(0), 6, 80, missing=0.02, frequencies=(0.2, 0.4)), np.arange(80) % 2
    )


@pytest.mark.parametrize("form", ["hapmap", "one_letter_hapmap", "gapit", "centred", "rqtl"])
def test_the_map_is_that_of_the_bed(files, form):
    path = getattr(files, form)()
    study = interlocus.read(path, map=path.with_name("GM.txt") if path.name == "GD.txt" else None)
    columns = ["snp", "chr", "pos"]
    pd.testing.assert_frame_equal(study.snps[columns], interlocus.read(files.bed()).snps[columns])
    assert study.samples["iid"].tolist() == files.ids


@pytest.mark.parametrize(
    ("alleles", "cells"),
    [
        *((f"{a}/{b}", f"{a} {a} {both} {b} N") for a, b, both in ["AGR", "CTY", "CGS", "ATW", "GTK", "ACM"]),
        ("A/G", "a A r G -"),
        ("A/G", "AA AA GA GG --"),
        ("+/-", "+ + 0 - N"),
        ("+/-", "++ ++ +- -- NN"),
        ("A/-", "AA AA A- -- NN"),
    ],
)
def test_hapmap_letters(read, alleles, cells):
    assert read(f"{HAPMAP}m {alleles} 1 5 + {'NA ' * 6}{cells}\n").calls().tolist() == [[0, 0, 1, 2, 3]]


def test_hapmap_skips_a_third_allele_and_refuses_a_stray_letter(read):
    rows = HAPMAP + "".join(
        f"m{k} A/G 1 5 + {'NA ' * 6}{cells}\n" for k, cells in enumerate(["A G G A A", "A R Y A A"])
    )
    assert read(rows).origin.dropped_snps == {"with more than two alleles": 1}
    with pytest.raises(InputError, match="line 3: column 14 is Q"):
        read(rows.replace("Y", "Q"))


def test_a_map_may_be_plinks_or_in_centimorgans_or_lack_a_few_snps(files):
    path, expected = files.gapit(), interlocus.read(files.bed()).snps["pos"].tolist()
    for name in (files.ped().with_suffix(".map"), files.folder / "s.bim"):
        assert interlocus.read(path, map=name).snps["pos"].tolist() == expected
    (files.folder / "cm.csv").write_text("marker;chr;cM\nrs0;1;0\nrs1;1;2,5\nrs2;2;7\nrs3;2;8\nrs4;NA;NA\nother;3;1\n")
    study = interlocus.read(path, map=files.folder / "cm.csv")
    assert study.snps["pos"].tolist() == [1, 2_500_000, 7_000_000, 8_000_000, 0, 0]
    assert "no row for 1 of 6 SNPs: rs5" in study.origin.remarks[-1]
    assert study.origin.inputs[-1]["path"].endswith("cm.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("rs0 1 5\nrs1 1 6\n", "header names the columns"),
        ("SNP Chromosome Position\nm0 1 5\n", "no row for 6 of 6"),
        ("SNP Chromosome Position\nrs0 1 5\nrs0 2 5\n", "two places for rs0"),
        ("SNP Chromosome Position\nrs0 1 5.5\n", "line 2: the position is 5.5"),
    ],
)
def test_an_unclear_map_is_refused(files, content, cause):
    (files.folder / "map.txt").write_text(content)
    with pytest.raises(InputError, match=cause):
        interlocus.read(files.gapit(), map=files.folder / "map.txt")


def test_options_for_tables_are_refused_elsewhere(files):
    table = files.gapit()
    for path, options, cause in (
        (files.bed(), {"map": files.folder / "GM.txt"}, "places its SNPs itself"),
        (files.bed(), {"genotype_codes": "A,H,B"}, "is for tables"),
        (interlocus.read(table), {"genotype_codes": [-1, 0, 1]}, "does not apply with a Study"),
        (table, {"genotype_codes": "A,B"}, "three different codes"),
        ([table, files.folder / "GM.txt"], {}, "give it with `map`"),
    ):
        with pytest.raises(InputError, match=cause):
            interlocus.read(path, **options)


def test_gapits_files_on_the_command_line(files):
    (files.folder / "Y.txt").write_text(files.pheno.read_text().replace("IID", "Taxa"))
    options = f"--map {files.folder}/GM.txt --pheno {files.folder}/Y.txt --genotype-codes -1,0,1 --out {files.folder}/o"
    assert "15 pairs" in CliRunner().invoke(main, ["scan", str(files.centred()), *options.split()]).stdout


def as_text(values, *, by_snp=False):
    frame = pd.DataFrame(values).add_prefix("m").add_prefix("s", axis=0)
    return frame.T.to_csv(index_label="marker") if by_snp else frame.to_csv()


@settings(max_examples=16)
@given(st.integers(0, 1000), st.sampled_from([0, 0.5, 0.95, 1]), st.booleans())
def test_minus_one_is_a_homozygote_where_the_table_shows_it(read, seed, inbreeding, by_snp):
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, 150, 150, frequencies=(0.05, 0.95))
    calls = np.where(
        (calls == 1) & (rng.random(calls.shape) < inbreeding), 2 * rng.integers(2, size=calls.shape), calls
    )
    study = read(as_text(calls - 1, by_snp=by_snp))
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert "-1, 0, 1" in study.origin.remarks[-1]


@settings(max_examples=16)
@given(st.integers(0, 1000), st.sampled_from([0.01, 0.1, 0.3]), st.sampled_from([3, 12, 100]))
def test_haploid_calls_with_minus_one_for_missing_are_never_misread(read, seed, missing, snps):
    rng = np.random.default_rng(seed)
    calls = np.where(rng.random((200, snps)) < missing, -1, rng.random((200, snps)) < rng.uniform(0.1, 0.9, snps))
    with pytest.raises(InputError, match=r"homozygote or a missing call.*`genotype_codes`"):
        read(as_text(calls))
    np.testing.assert_array_equal(read(as_text(calls), genotype_codes="0,1,2").calls(), calls.T % 4)


def test_a_stray_2_does_not_turn_homozygotes_into_missing_calls(read):
    values = random_calls(np.random.default_rng(0), 100, 100, frequencies=(0.1, 0.9)) - 1
    values[70, 3] = 2
    with pytest.raises(InputError, match="line 72: m3 is 2, but a genotype is -1, 0, 1"):
        read(as_text(values))


@pytest.mark.parametrize("by_snp", [False, True])
@pytest.mark.parametrize("codes", ["A,H,B", "1,2,3", "0,2,1", "0,0.5,1", "NN,NS,SS"])
def test_any_three_codes_can_be_named(read, codes, by_snp):
    calls = random_calls(np.random.default_rng(0), 3, 30, missing=0.1)
    content = as_text(np.array([*codes.split(","), "-"])[calls], by_snp=by_snp)
    np.testing.assert_array_equal(read(content, genotype_codes=codes).calls(), calls.T % 4)


def cross(cells, positions=",,,0,2.5\n"):
    """The second marker has the first one's calls, so that the file is a table."""
    rows = (
        f"{k % 2},{'-' if k == 0 else 20 + k},{'fm'[k % 2]},{cell},{cell}\n" for k, cell in enumerate(cells.split("|"))
    )
    return f"ill,weight,sex,m1,m2\n,,,1,X\n{positions}{''.join(rows)}"


@pytest.mark.parametrize("positions", [",,,0,2.5\n", ""])
@pytest.mark.parametrize(
    ("cells", "calls"),
    [
        ("A|H|B|-|NA", "01233"),
        ("a|h|b|", "0123"),
        ("A|H|H|A", "0110"),  # a backcross
        ("H|B|B|H", "1221"),
        ("A|B|B|A", "0220"),  # inbred lines
        ("AA|AB|BA|BB", "0112"),
        ("BB|CB|CC|not CC|not BB", "01233"),
        ("AA|Aa|aa", "012"),
        ("A|H|B|C|D", "01233"),
        ("AA|not AA|not AA|-", "0113"),  # a dominant marker
    ],
)
def test_cross_codes(read, cells, calls, positions):
    options = {"genotype_codes": "AA,AB,BB"} if "not AA" in cells else {}
    study = read(cross(cells, positions), **options)
    assert study.calls().tolist() == [list(map(int, calls))] * 2
    assert study.snps["chr"].tolist() == ["1", "X"]
    assert study.snps["pos"].tolist() == ([1, 2_500_000] if positions else [0, 0])
    assert not positions or study.snps["cm"].tolist() == [0, 2.5]


def test_dominant_markers_keep_their_two_classes(read):
    study = read("y,a,b,c\n,1,1,2\n0,A,A,B\n1,H,C,D\n0,B,C,B\n1,C,A,D\n")
    assert study.calls().tolist() == [[0, 1, 2, 3], [0, 1, 1, 0], [2, 1, 2, 1]]


@pytest.mark.parametrize(("cells", "codes"), [("B|H|D", "B,H,D"), ("1|2|3", "1,2,3"), ("A|H|C", "A,H,C")])
def test_cross_codes_that_could_mean_two_things_must_be_named(read, cells, codes):
    with pytest.raises(InputError, match="`genotype_codes` A,H,B"):
        read(cross(cells))
    assert read(cross(cells), genotype_codes=codes).calls()[0].tolist() == [0, 1, 2]


def test_a_cross_has_its_own_traits(read):
    study = read(cross("A|H|B"), pheno_name="ill", covar_name="weight,sex")
    assert study.status.tolist() == [0, 1, 0]
    assert study.covariates.fillna(-1).to_numpy().tolist() == [[-1, "f"], [21, "m"], [22, "f"]]


@pytest.mark.parametrize("rest", ["0,1,2", "AG,GG,AA"])
def test_a_table_whose_first_rows_lack_a_call_is_no_cross(read, rest):
    assert read(f"a,b,c,d,Class\n,{rest},1\n,{rest},0\n{rest.split(',')[0]},{rest},1\n").n_samples == 3


def test_a_first_sample_with_no_calls_is_no_row_of_chromosomes(read):
    assert read("a,b,Class\n,,case\n0,1,control\n2,1,case\n").n_samples == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ill,a,b,note\n,1,1,\n,3,8,\n0,A,H,x\n", "line 2: note has no chromosome"),
        (HAPMAP.replace("strand ", "") + "m A/G 1 5 " + "NA " * 6 + "A A R G G\n", "eleven columns"),
    ],
)
def test_other_layouts_are_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_parent_may_be_called_n(read):
    assert read(cross("B|H|N|-"), genotype_codes="B,H,N").calls()[0].tolist() == [0, 1, 2, 3]
    assert read(cross("BB|BN|NN|-")).calls()[0].tolist() == read(cross("A|H|B|N")).calls()[0].tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match="`genotype_codes`"):
        read(cross("B|H|N"))


@pytest.mark.parametrize("step", [10, 10.3])
def test_centimorgans_are_never_taken_for_bases(files, step):
    def positions(heading):
        rows = "".join(f"rs{k},1,{step * (k + 1):g}\n" for k in range(6))
        (files.folder / "map.csv").write_text(f"marker,chr,{heading}\n{rows}")
        return interlocus.read(files.gapit(), map=files.folder / "map.csv").snps["pos"]

    with pytest.raises(InputError, match="head their column cM"):
        positions("pos")
    assert positions("cM")[0] == round(step * 1e6)
    assert step % 1 or positions("bp")[0] == step


@pytest.mark.parametrize(
    ("cells", "sexes"), [("f|M|-", [2, 1, 0]), ("0|1|-", [2, 1, 0]), ("Female|male|x", [2, 1, 0]), ("1|2|1", [1, 2, 1])]
)
def test_a_cross_keeps_its_sexes(read, cells, sexes):
    rows = "".join(f"{k % 2},{sex},{'AHB'[k]},H\n" for k, sex in enumerate(cells.split("|")))
    assert read(f"y,Sex,m1,m2\n,,1,2\n{rows}").samples["sex"].tolist() == sexes


def test_a_cross_has_its_ids_where_any_table_has_them(read):
    study = read("Mouse,ill,m1,m2\n,,1,2\nk,0,A,H\nl,1,H,B\nm,0,B,A\n")
    assert (study.samples["iid"].tolist(), study.status.tolist()) == ([*"klm"], [0, 1, 0])
