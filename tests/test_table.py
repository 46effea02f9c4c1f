"""Genotype tables."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import random_calls, random_study

import interlocus
from interlocus.errors import InputError
from interlocus.io.genotypes.plink import write_bed

A, B, STATUS = [0, 1, 2, 1], [2, 0, 1, 1], [1, 0, 0, 1]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return interlocus.read(tmp_path / name, **options)

    return read


def table(header, row):
    rows = (row.format(a=A[k], b=B[k], y=STATUS[k], k=k, word=["control", "case"][STATUS[k]]) for k in range(4))
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("a\tb\tClass", "{a}\t{b}\t{y}"),
        ("CLASS a b", "{y} {a} {b}"),
        ("a,b,case", "{a}.0,{b}.0,{word}"),
        ("My study, second wave\na,b,class,", "{a},{b},{y},"),
        ("My study of asthma\na b status", "{a} {b} {word}"),
        ('"a" "b" "Class"', '"{k}" {a} {b} {y}'),
        (",a,b,Class", "{k},{a},{b},{y}"),
        ("a;b;Class;Sample ID", "{a};{b};{y};mouse {k}"),
        ("ID\tsex\tage\tcountry\ta\tb\tdisease\tClass", "s{k}\t{y}\t4{k}\tNew Zealand\t{a}\t{b}\t{y}\t{y}"),
    ],
)
def test_layouts(read, header, row):
    study = read(table(header, row))
    assert (study.snps["snp"].tolist(), study.calls().tolist(), study.status.tolist()) == (["a", "b"], [A, B], STATUS)


@pytest.mark.parametrize(
    "spellings",
    [
        "GG AG AA NN",
        "G/G G/A A/A 0/0",
        "gg Ag aa --",
        "AA Aa aa NA",
        "0/0 0|1 1/1 ./1",
        "2/2 1/2 1/1 0/0",
        "AT/AT A/AT A/A ?",
    ],
)
def test_spellings(read, spellings):
    calls = [0, 0, 1, 2, 3, 0]
    cells = [spellings.split()[call] for call in calls]
    by_sample = read("a,Class\n" + "".join(f"{cell},{k % 2}\n" for k, cell in enumerate(cells)))
    by_snp = read(f"VarSam,0,1,0,1,0,1\na,{','.join(cells)}\n")
    assert by_sample.calls().tolist() == by_snp.calls().tolist() == [calls]


def test_among_letters_counts_are_no_snps_and_a_third_allele_is_counted(read):
    study = read("a b c treated Class\nAG CC TT 0 1\nGG CT TC 1 0\nGG CC TG 1 0\n")
    assert study.snps[["snp", "allele", "other_allele"]].to_numpy().tolist() == [["a", "A", "G"], ["b", "T", "C"]]
    assert study.origin.dropped_snps == {"with more than two alleles": 1}
    assert "treated" in study.origin.remarks[0]


@pytest.mark.parametrize(
    "content",
    [
        "VarSam,1,0,0,1\na,0,1,2,1\nb,2,0,1,1\n",
        ",case,control,control,case\na,0,1,2,1\nb,2,0,1,1\n",
        "ID Chr Pos 1 0 0 1\na chr1 5 0 1 2 1\nb chr2 7 2 0 1 1\n",
        "SNP w x y z\na 0 1 2 1\nb 2 0 1 1\nClass 1 0 0 1\n",
        "a 0 1 2 1\nb 2 0 1 1\nClass 1 0 0 1\n",
        "Class 1 0 0 1\na 0 1 2 1\nb 2 0 1 1\n",
    ],
)
def test_snps_in_rows(read, content):
    study = read(content)
    assert (study.snps["snp"].tolist(), study.calls().tolist(), study.status.tolist()) == (["a", "b"], [A, B], STATUS)


def test_other_columns_are_used_or_reported(read):
    study = read(table("y sex age smoke a b", "{y} 1 4{k} {y} {a} {b}"), pheno_name="y", covar_name="age,smoke")
    assert (study.n_snps, study.status.tolist(), study.covariates["age"].tolist()) == (2, STATUS, [40, 41, 42, 43])
    assert "Left out 1 columns that are not SNPs: sex." in study.origin.remarks


@pytest.mark.parametrize("header", ["y a b", "status disease b"])
def test_a_status_column_is_never_guessed(tmp_path, header):
    (tmp_path / "t").write_text(table(header, "{y} {y} {b}"))
    with pytest.raises(InputError, match="no single column with the trait"):
        interlocus.scan(tmp_path / "t")


@pytest.mark.parametrize(("mean", "spread"), [(1.75, 0.08), (0.9, 0.03), (0.01, 0.03), (2.5, 0.6), (170, 9)])
def test_a_measurement_is_set_aside_whatever_its_range(read, mean, spread):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(random_calls(rng, 3, 100)).add_prefix("rs").assign(x=rng.normal(mean, spread, 100).round(2))
    study = read(frame.to_csv(index=False))
    assert (study.n_snps, study.origin.remarks) == (3, ("Left out 1 columns that are not SNPs: x.",))


def test_a_first_column_of_distinct_words_holds_the_ids(read):
    assert read(table("Accession a b", "Col-{k} {a} {b}")).samples["iid"].tolist() == [f"Col-{k}" for k in range(4)]


def test_a_table_without_ids_is_never_matched_by_order(read, tmp_path):
    (tmp_path / "p").write_text("1 1\n2 2\n3 1\n4 2\n")
    with pytest.raises(InputError, match="no column of sample IDs"):
        read(table("a b", "{a} {b}"), pheno=tmp_path / "p")


@given(st.integers(1, 5), st.integers(4, 200), st.sampled_from(["NA", "", "-1", "-9", "?"]))
def test_round_trip(read, snps, samples, missing):
    calls = random_calls(np.random.default_rng(samples), snps, samples, missing=0.2)
    frame = pd.DataFrame(np.where(calls < 0, np.nan, calls)).add_prefix("N").assign(Class=np.arange(samples) % 2)
    study = read(
        gzip.compress(frame.to_csv(index=False, na_rep=missing).encode()),
        "table.csv.gz",
        genotype_codes="0,1,2" if missing == "-1" else None,
    )
    np.testing.assert_array_equal(study.calls(), calls.T % 4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a b Class\n0 1 1\n1 3 0\n", "line 3: b is 3"),
        ("a b Class\n0 3 1\n1 3 0\n", "line 2: b is 3"),
        ("a b Class\n0.4 1 1\n1.9 2 0\n", "line 2: a is 0.4"),
        ("rs1 b Class\n0.02 1 1\n0.11 2 0\n", "line 2: rs1 is 0.02"),
        ("a b c Class\n0.2 0.3 1 1\n0.4 0.1 2 0\n", "line 2: a is 0.2"),
        ("a b Class\n" + "0 1 1\n" * 70 + "0 x 1\n", "line 72: b is x"),
        ("a b Class\n0 1 1\n1 2 0\n2 1", "line 4: 2 values"),
        ("a Class\n0 1 1\n1 2 0\n1 1 0\n", "line 2: 3 values"),
        ("ID a Class\ns1 0 1\ns1 1 0\n", "line 3: sample s1 is also on line 2"),
        ("a b Class\n", "no rows"),
        ("0 1 1\n1 2 0\n", "line 1: the first row must name"),
        ("0 1 case\n1 2 control\n", "line 1: the first row must name"),
        ("AG GG 1\nAA GT 0\n", "line 1: the first row must name"),
        ("a b Class\nAG A/G 1\nGG G/G 0\nGX G/G 0\n", "line 4: a is GX"),
        ("VarSam,0,1,1\nN0,0,1,2\nN1,2,3,0\n", "line 3: column 3 is 3"),
        ("ID Chr Pos 1 1 0\nrs1 chr1 x 0 1 2\n", "line 2: the position is x"),
        ("SNP s1 s1\nrs1 0 1\nrs2 1 2\n", "sample s1 is also"),
        ("1 1 0 0\n0 1 2 1\n2 0 1 1\n", "line 1: the first row must name"),
    ],
)
def test_unclear_tables_are_refused(read, content, cause):
    with pytest.raises(InputError, match=rf"table\.txt.*{cause}"):
        read(content)


def test_plinks_additive_export(plink, tmp_path):
    study = random_study(6, 30, missing=0.05)
    write_bed(study.with_status(np.where(np.arange(30) == 0, -1, study.status)), tmp_path / "s")
    plink("--bfile", tmp_path / "s", "--keep-allele-order", "--recode", "A", "--out", tmp_path / "s")
    found = interlocus.read(tmp_path / "s.raw")
    np.testing.assert_array_equal(found.calls(), study.calls())
    assert found.status.tolist() == [-1, *study.status[1:]]


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        (table("ID,a,b,Class\n,-,copies,kg", "s{k},{a},{b},{y}"), "line 2"),
        (table("a,b,Class\n-,-,-", "{a},{b},{y}"), "line 2"),
        (table("ID,a,b,Class", "s{k},{a},{b},{y}") + "Total,4,4,2\nMean:,1,1,\n", "line 7"),
        ("SNP,1,0,0,1\nUnits,-,-,-,-\na,0,1,2,1\nb,2,0,1,1\nSum,2,1,3,2\n", "line 5"),
        ("id,y,a,b\n,mg,,\n,,1,2\nk,1,A,B\nl,0,H,A\nm,0,B,H\nn,1,H,H\nTotal,2,,\n", "line 8"),
    ],
)
def test_rows_of_units_and_totals_are_left_out(read, content, remark):
    study = read(content)
    assert (study.calls().tolist(), study.status.tolist()) == ([A, B], STATUS)
    assert any(f"Left out {remark}" in each for each in study.origin.remarks)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ID_1\n0\nsample_001\nsample_002\n", "Oxford .sample"),
        ("ID_1 ID_2 missing sex\n0 0 0 D\na a 0 1\nb b 0 2\n", "Oxford .sample"),
        ("s1,s2,Pos,Chr,SNP\n0,1,500,1,m1\n2,1,900,1,m2\n", "must come before the genotypes"),
        ("a,b,id,y\n1,2,,\n0,5.5,,\nA,H,k,1\nB,H,l,0\n", "R/qtl's layout, but for id, y"),
        ("id,a,b,c,note\n,1,2,2,ok\n,0,5.5,7,ok\nk,A,H,B,ok\nl,B,H,-,ok\n", "R/qtl's layout, but for note"),
    ],
)
def test_files_that_only_resemble_a_table_are_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_public_tables(shared):
    path = shared / "gametes" / "missing_calls.tsv.gz"
    expected = pd.read_csv(path, sep="\t").drop(columns="Class").fillna(3)
    np.testing.assert_array_equal(interlocus.read(path).calls().T, expected)


@pytest.mark.parametrize("by_snp", [False, True])
@pytest.mark.parametrize(
    ("spellings", "code"),
    [
        ("G AG A N", None),
        ("G R A -", None),
        ("G:G A:G A:A -:-", None),
        ("0 1 2 9", 9),
        ("0.0 1.0 2.0 5.0", "5"),
        ("GG AG AA Undetermined", "undetermined"),
        ("A/A A/- -/- NA", "NA"),
    ],
)
def test_other_spellings_and_a_code_for_missing_calls(read, spellings, code, by_snp):
    calls = [0, 0, 1, 2, 3, 0]
    cells = [spellings.split()[call] for call in calls]
    by_sample = "a,Class\n" + "".join(f"{cell},{k % 2}\n" for k, cell in enumerate(cells))
    content = f"VarSam,0,1,0,1,0,1\na,{','.join(cells)}\n" if by_snp else by_sample
    assert read(content, missing_genotype=code).calls().tolist() == [calls]
    if code is not None:
        with pytest.raises(InputError, match="`missing_genotype`"):
            read(content)


def test_a_yes_beside_pairs_of_alleles_is_no_genotype(read):
    assert read("a b treated Class\nAG CC Y 1\nGG CT N 0\nGG CC Y 0\n").snps["snp"].tolist() == ["a", "b"]


@pytest.mark.parametrize("header", ["CHR SNP A1 A2", "chr marker major minor"])
def test_columns_of_alleles_are_no_samples(read, header):
    study = read(f"{header} w x y z\n1 a A G 0 1 2 1\n2 b CT C 2 0 1 1\n")
    assert (study.samples["iid"].tolist(), study.calls().tolist()) == ([*"wxyz"], [A, B])


@pytest.mark.parametrize(
    "content",
    [
        "[Header]\nVersion\t2\nContent\t\tchip\n[Data]\n\tw\tx\ty\tz\nm1\tAG\tAG\tGG\tAA\n",
        "*,*,*,P1,P1,P1,P1\nAllele,Call,Rep,w,x,y,z\nm1,1,0.9,0,1,2,1\n",
        "w,x\nred,green\nblue,red\n",
    ],
)
def test_a_layout_that_is_not_read_is_described(read, content):
    with pytest.raises(InputError, match=r"Split at (tabs|commas), the file begins with line 1: .*VCF, BCF"):
        read(content)
