import bed_reader
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import random_calls, random_study, spread_out

import interlocus
from interlocus.errors import InputError
from interlocus.io.genotypes.plink import write_bed


def oracle(path):
    with bed_reader.open_bed(path) as file:
        return np.nan_to_num(file.read(), nan=3).T


@pytest.fixture
def prefix(tmp_path):
    write_bed(random_study(5, 11, missing=0.1), tmp_path / "study.v1")
    return tmp_path / "study.v1"


def edit(prefix, suffix, change):
    path = prefix.with_name(prefix.name + suffix)
    path.write_text("\n".join(change(path.read_text().splitlines())))


@given(st.integers(1, 70), st.integers(2, 200), st.sampled_from(["SNP-major", "individual-major"]))
def test_reading_and_writing_agree_with_bed_reader(tmp_path, snps, samples, major):
    calls = random_calls(np.random.default_rng(snps), snps, samples, missing=0.1)
    values, expected = np.where(calls < 0, np.nan, calls), calls.T % 4
    by_snp = major == "SNP-major"
    with bed_reader.create_bed(tmp_path / "a.bed", samples, snps, major="SNP" if by_snp else "individual") as file:
        for vector in values.T if by_snp else values:
            file.write(np.ascontiguousarray(vector))
    np.testing.assert_array_equal(interlocus.read(tmp_path / "a.bed").calls(), expected)
    write_bed(spread_out(calls, None), tmp_path / "b")
    np.testing.assert_array_equal(oracle(tmp_path / "b.bed"), expected)


@pytest.mark.parametrize("name", ["small", "some_missing"])
def test_public_files(shared, name):
    path = shared / "formats" / "bed" / f"{name}.bed"
    np.testing.assert_array_equal(interlocus.read(path).calls(), oracle(path))


@pytest.mark.parametrize("suffix", ["", ".bed", ".bim", ".fam"])
def test_any_of_the_files_or_the_prefix_names_the_set(prefix, suffix):
    assert interlocus.read(f"{prefix}{suffix}").n_snps == 5


def test_extra_columns_spaces_a_header_and_sex_0(prefix):
    before = interlocus.read(prefix)
    edit(prefix, ".fam", lambda rows: ["FID IID PAT MAT SEX PHENO X Y", *(f"{row} 7 x" for row in rows)])
    edit(prefix, ".bim", lambda rows: [row.replace("\t", "  ") for row in rows])
    after = interlocus.read(prefix)
    assert after.snps.equals(before.snps) and after.samples.equals(before.samples)
    assert after.status.tolist() == before.status.tolist() and after.n_cases + after.n_controls == 11


def test_an_empty_allele_does_not_move_the_position(prefix):
    before = interlocus.read(prefix).snps["pos"].tolist()
    edit(prefix, ".bim", lambda rows: [row[:-1] for row in rows])
    assert interlocus.read(prefix).snps["pos"].tolist() == before


def test_names_chromosomes_and_positions(prefix):
    bim = ["chr1 . 0 5 G A", "1.0 rs1 0 1e+05 A C", "1 rs1 0 1e+05 A T", "scaffold_7 a 0 -1 A C", "38 a 0 0 A C"]
    edit(prefix, ".bim", lambda _: bim)
    snps = interlocus.read(prefix).snps
    assert snps["snp"].tolist() == ["1:5:A:G", "rs1:1:100000:A:C", "rs1:1:100000:A:T", "a", "a#2"]
    assert snps["chr"].tolist() == ["1", "1", "1", "scaffold_7", "38"]
    assert snps["pos"].tolist() == [5, 100_000, 100_000, -1, 0]


@pytest.mark.parametrize(
    ("suffix", "change", "cause"),
    [
        (".bim", lambda rows: rows[1:], "has 18 bytes.*4 SNPs.*need 15"),
        (".fam", lambda rows: rows[3:], "has 18 bytes.*8 samples.*need 13"),
        (".fam", lambda rows: rows[1:], "more than the 10 samples.*row lost"),
        (".fam", lambda rows: [*rows[:-1], rows[0]], "line 11: sample 1 is also on line 1"),
        (".fam", lambda rows: [*rows[:-1], "11\t11\t0"], "line 11: 3 values"),
        (".bim", lambda rows: [*rows[:-1], "1\tx\t0\t1,234\tA\tC"], "line 5: the position is 1,234"),
    ],
)
def test_damaged_text_files_are_refused(prefix, suffix, change, cause):
    edit(prefix, suffix, change)
    with pytest.raises(InputError, match=cause):
        interlocus.read(prefix)


@pytest.mark.parametrize(("size", "cause"), [(17, "has 17 bytes.*need 18"), (0, "not a PLINK")])
def test_a_cut_bed_is_refused(prefix, size, cause):
    path = prefix.with_name("study.v1.bed")
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=cause):
        interlocus.read(prefix)


def test_a_bim_may_lack_its_centimorgans(prefix):
    before = interlocus.read(prefix).snps
    edit(prefix, ".bim", lambda rows: [" ".join(np.delete(row.split(), 2)) for row in rows])
    assert interlocus.read(prefix).snps.equals(before)


def test_a_fam_with_only_0_and_2_has_no_controls(prefix):
    edit(prefix, ".fam", lambda rows: [row[:-1] + row[-1].replace("1", "0") for row in rows])
    with pytest.raises(InputError, match="0 means missing"):
        interlocus.scan(prefix)


def test_an_absent_file_is_named(prefix):
    prefix.with_name("study.v1.fam").unlink()
    with pytest.raises(InputError, match=r"study\.v1\.fam: no such file"):
        interlocus.read(prefix)
