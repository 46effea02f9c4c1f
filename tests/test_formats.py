"""Every genotype format gives the same study, and a damaged file gives a message."""

import contextlib
import os
import sys

import numpy as np
import openpyxl
import pandas as pd
import pgenlib
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import random_calls
from writers import FORMATS, VCF_COLUMNS, VCF_HEAD, WITHOUT_STATUS, Files

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.io.genotypes.plink import write_bed


def files_of(folder, snps=12, samples=150, seed=0):
    calls = random_calls(np.random.default_rng(seed), snps, samples, missing=0.03, frequencies=(0.2, 0.8))
    return Files(folder, calls, np.arange(samples) % 2)


def options_for(form, files):
    return {"pheno": files.pheno} if form in WITHOUT_STATUS else {}


def vcf(tmp_path, *rows, samples="a\tb\tc"):
    lines = [
        "\t".join(["chr1", str(5 + k), ".", *row.split()[:2], ".", ".", ".", *row.split()[2:]])
        for k, row in enumerate(rows)
    ]
    (tmp_path / "x.vcf").write_text("\n".join([VCF_HEAD + VCF_COLUMNS + samples, *lines, "", ""]))
    return tmp_path / "x.vcf"


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_statistics(tmp_path, form):
    files = files_of(tmp_path)
    tables = []
    for each in ("bed", form):
        interlocus.scan(getattr(files, each)(), mind=1, **options_for(each, files)).write(tmp_path / "out", force=True)
        tables.append(
            pd.read_csv(tmp_path / "out/sets.tsv", sep="\t", dtype=str).filter(regex="^(?!chr|pos|cm|freq|.*allele)")
        )
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("form", FORMATS)
@settings(max_examples=8)
@given(st.integers(2, 70), st.integers(4, 140))
def test_random_studies_are_read_back(tmp_path, form, snps, samples):
    files = files_of(tmp_path, snps, samples, seed=snps)
    options = options_for(form, files)
    if form in ("beam", "centred"):  # a tiny table cannot show what its -1 means
        options["genotype_codes"] = "0,1,2" if form == "beam" else "-1,0,1"
    study = interlocus.read(getattr(files, form)(), **options)
    counts_g = (study.snps["allele"] == "G") | (study.snps["other_allele"] == "A") & (form != "rqtl")
    calls = study.calls()
    np.testing.assert_array_equal(
        np.where(counts_g.to_numpy()[:, None] & (calls < 3), 2 - calls, calls), files.calls.T % 4
    )
    assert (study.snps["snp"].tolist(), study.status.tolist()) == (files.names, files.status.tolist())


@pytest.mark.parametrize("form", FORMATS)
def test_damaged_copies_never_crash(tmp_path, form):
    files, rng = files_of(tmp_path, 6, 9), np.random.default_rng(0)
    path, refused = getattr(files, form)(), 0
    for part in [entry["path"] for entry in interlocus.read(path).origin.inputs]:
        whole = (part := tmp_path / part).read_bytes()
        for place in rng.integers(len(whole), size=25).tolist():
            lines = whole.splitlines(keepends=True)
            del lines[place % len(lines)]
            for damaged in (whole[:place], b"".join(lines), whole[:place] + rng.bytes(1) + whole[place + 1 :]):
                part.write_bytes(damaged)
                try:
                    interlocus.read(path)
                except InputError:
                    refused += 1
        part.write_bytes(whole)
    assert refused >= 15


@pytest.mark.parametrize("form", ["gzipped_vcf", "bgzipped_vcf", "bcf", "pgen", "xlsx"])
def test_a_packed_file_that_is_cut_short_is_refused(tmp_path, form):
    whole = (path := getattr(files_of(tmp_path, 300), form)()).read_bytes()
    for lost in (1, 28, 200):
        path.write_bytes(whole[:-lost])
        with pytest.raises(InputError, match=r"damaged|cut short"):
            interlocus.read(path)


def test_vcf_calls_and_skipped_sites(tmp_path):
    rows = ["G A GT 0/. 0|. ./1", "G A GT 0 1 .", "G A GT:DP 1:3 0/1:4 1|1", "G A,T GT 0/1 1/2 0/0", "G A DP 1 2 3"]
    study = interlocus.read(vcf(tmp_path, *rows, "G A GT 0/0/1 0/0 1/1", samples="007\tNA\ta_b_c"))
    assert study.calls().tolist() == [[3, 3, 3], [0, 2, 3], [2, 1, 2]]
    assert study.samples["iid"].tolist() == ["007", "NA", "a_b_c"]
    assert study.snps.iloc[0].tolist() == ["1:5:A:G", "1", 5, "A", "G"]
    assert study.origin.dropped_snps == dict.fromkeys(
        ("with more than two alleles", "with no GT field", "with polyploid calls"), 1
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [("G A GT 0/0 0/2 0/0", "ALT does not list"), ("G A GT 0/0 0/1", "damaged"), ("G A GT 0/0 x 0/0", "damaged")],
)
def test_a_bad_vcf_record_is_named_by_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=rf"x\.vcf, line 5: .*{cause}"):
        interlocus.read(vcf(tmp_path, "G A GT 0/0 0/1 1/1", row))


def test_a_vcf_that_plink_wrote_matches_its_phenotypes(tmp_path, plink):
    files = files_of(tmp_path)
    plink("--bfile", files.bed().with_suffix(""), "--recode", "vcf", "--out", tmp_path / "p")
    (tmp_path / "y").write_text("".join(f"s{k} s{k} {k % 2 + 1}\n" for k in range(150)))
    assert interlocus.read(tmp_path / "p.vcf", pheno=tmp_path / "y").status.tolist() == files.status.tolist()


def test_pgen_skips_sites_with_more_alleles_and_checks_its_sizes(tmp_path):
    with pgenlib.PgenWriter(bytes(tmp_path / "m.pgen"), 2, 2, False, allele_ct_limit=3) as writer:
        writer.append_alleles(np.array([0, 2, 1, 2], np.int32), allele_ct=3)
        writer.append_biallelic(np.array([2, -9], np.int8))
    (tmp_path / "m.pvar").write_text("##source=x\n#CHROM\tPOS\tID\tREF\tALT\n1\t5\ta\tG\tA,T\n1\t6\tb\tG\tC\n")
    (tmp_path / "m.psam").write_text("#FID\tIID\tasthma\teczema\nf\tx\t1\t2\nf\ty\t2\t1\n")
    study = interlocus.read(tmp_path / "m", pheno_name="eczema")
    assert (study.calls().tolist(), study.status.tolist()) == ([[2, 3]], [1, 0])
    assert study.origin.dropped_snps == {"with more than two alleles": 1}
    (tmp_path / "m.psam").write_text("#IID\nx\n")
    with pytest.raises(InputError, match=r"2 samples, but .* m\.psam has 1"):
        interlocus.read(tmp_path / "m")


def test_one_file_a_chromosome_in_any_sample_order(tmp_path):
    files = files_of(tmp_path)
    table = pd.read_csv(files.vcf(), sep="\t", skiprows=2)
    for chromosome, rows in table.groupby("#CHROM"):
        rows = rows[[*rows.columns[:9], *rows.columns[9:][:: 1 if chromosome == 1 else -1]]]
        (tmp_path / f"chr{chromosome}.vcf").write_text(VCF_HEAD + rows.to_csv(sep="\t", index=False))
    np.testing.assert_array_equal(interlocus.read(tmp_path / "chr*.vcf").calls(), files.calls.T % 4)
    command = ["scan", *map(str, tmp_path.glob("chr*")), "--pheno", str(files.pheno), "--out", str(tmp_path / "out")]
    assert "66 pairs" in CliRunner().invoke(main, command).stdout
    with pytest.raises(InputError, match="rs0 is in an earlier file"):
        interlocus.read([tmp_path / "chr1.vcf", files.vcf()])
    with pytest.raises(InputError, match="must hold the same samples"):
        interlocus.read([tmp_path / "chr1.vcf", vcf(tmp_path, "G A GT 0/0 0/1 1/1")])


def test_a_phased_pgen_with_more_alleles_at_a_site(tmp_path):
    with pgenlib.PgenWriter(
        bytes(tmp_path / "m.pgen"), 2, 2, False, allele_ct_limit=3, hardcall_phase_present=True
    ) as writer:
        writer.append_alleles(np.array([0, 2, 2, 1], np.int32), all_phased=True, allele_ct=3)
        writer.append_alleles(np.array([1, 0, 1, 1], np.int32), all_phased=True)
    (tmp_path / "m.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n1\t5\ta\tG\tA,T\n1\t6\tb\tG\tC\n")
    (tmp_path / "m.psam").write_text("#IID\tsite\nx\tNONE\ny\tnorth\n")
    study = interlocus.read(tmp_path / "m", covar_name="site")
    assert (study.calls().tolist(), study.covariates["site"].isna().tolist()) == ([[1, 2]], [True, False])


@pytest.mark.parametrize("name", ["b", "b.pgen", "b.bim", "b.fam"])
def test_any_file_names_a_pgen_with_a_bim(tmp_path, name):
    files = files_of(tmp_path)
    files.pgen_with_bim()
    np.testing.assert_array_equal(interlocus.read(tmp_path / name).calls(), files.calls.T % 4)


def test_one_vcf_a_sample_is_called_so(tmp_path):
    first = vcf(tmp_path, "G A GT 0/1", samples="a").rename(tmp_path / "a.vcf")
    with pytest.raises(InputError, match=r"none in common.*bcftools merge"):
        interlocus.read([first, vcf(tmp_path, "G A GT 1/1", samples="b")])


def test_a_leading_phase_mark_is_read_or_named(tmp_path):
    path = vcf(tmp_path, "G A GT 0/0 0/1 1/1", "G A GT 0|0 |0|1 /1/1")
    path.write_text(path.read_text().replace("VCFv4.2", "VCFv4.4"))
    try:
        outcome = str(interlocus.read(path).calls().tolist())  # with a newer htslib
    except InputError as error:
        outcome = str(error)
    assert outcome == "[[0, 1, 2], [0, 1, 2]]" or "line 5: a call begins with a phase mark" in outcome


@pytest.mark.parametrize(
    ("form", "cause"),
    [("vcf", "VCF from a pipe"), ("bcf", "is a pipe"), ("xlsx", "from a pipe"), ("centred", "pipe.*genotype_codes")],
)
@pytest.mark.skipif(sys.platform == "win32", reason="no /dev/fd")
def test_a_pipe_that_cannot_be_read_is_called_so(tmp_path, form, cause):
    reading, writing = os.pipe()
    os.write(writing, getattr(files_of(tmp_path, 6, 20), form)().read_bytes())
    os.close(writing)
    with pytest.raises(InputError, match=cause):
        interlocus.read(f"/dev/fd/{reading}")
    os.close(reading)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_not_read(tmp_path, state):
    files, book = files_of(tmp_path), openpyxl.Workbook()
    for sheet, status in ((book.active, 1 - files.status), (book.create_sheet(), files.status)):
        for row in [("ID", "ill"), *zip(files.ids, status.tolist(), strict=True)]:
            sheet.append(row)
    book.active, book.worksheets[0].sheet_state = 1, state
    book.save(tmp_path / "p.xlsx")
    assert interlocus.read(files.vcf(), pheno=tmp_path / "p.xlsx").status.tolist() == files.status.tolist()


def test_a_missing_library_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    with pytest.raises(InputError, match='pip install "cyvcf2"'):
        interlocus.read(vcf(tmp_path))


def test_phenotypes_come_from_a_workbook_too(tmp_path):
    files = files_of(tmp_path)
    pd.DataFrame({"ID": files.ids, "ill": files.status == 1})[::-1].to_excel(tmp_path / "p.xlsx", index=False)
    assert interlocus.read(files.vcf(), pheno=tmp_path / "p.xlsx").status.tolist() == files.status.tolist()


def test_snps_with_no_position_are_never_close(tmp_path):
    calls = random_calls(np.random.default_rng(0), 2, 500, frequencies=(0.4, 0.5))
    for positions, verdict in (([0, -1], "interaction"), ([5, 6], "suspect")):
        study = interlocus.Study.from_arrays(calls, calls.sum(1) % 2, chromosomes=[1, 1], positions=positions)
        assert interlocus.run(study).sets["verdict"][0] == verdict


@pytest.mark.parametrize("name", ["test.ped", "toy.ped", "GAMETES_Example_Output.tped"])
def test_public_text_files_equal_plinks_reading(shared, plink, tmp_path, name):
    path = shared / "formats" / "ped" / name
    plink("--file" if path.suffix == ".ped" else "--tfile", path.with_suffix(""), "--make-bed", "--out", tmp_path / "p")
    ours, theirs = interlocus.read(path), interlocus.read(tmp_path / "p")
    same = (ours.snps["allele"] == theirs.snps["allele"].replace("0", "")).to_numpy()[:, None]
    np.testing.assert_array_equal(np.where(same | (ours.calls() == 3), ours.calls(), 2 - ours.calls()), theirs.calls())
    assert ours.status.tolist() == theirs.status.tolist()


def naive_vcf_calls(path):
    rows = []
    for cells in (line.split("\t") for line in path.read_text().splitlines() if line and line[0] != "#"):
        if len(cells) > 9 and "," not in cells[4] and cells[8].split(":")[0] == "GT":
            calls = [cell.split(":")[0].replace("|", "/").split("/") for cell in cells[9:]]
            if max(map(len, calls)) <= 2 and not (cells[4] == "." and any("1" in call for call in calls)):
                rows.append([3 if "." in call else int(call[0]) + int(call[-1]) for call in calls])
                if cells[8].startswith("GT:DS") and cells[4] != ".":
                    dosages = [float(cell.split(":")[1]) for cell in cells[9:]]
                    rows[-1] = [int(value + 0.5) for value in dosages]
    return rows


def test_the_specifications_vcf_files_equal_a_naive_reading(shared):
    differing = []
    for path in sorted((shared / "formats" / "vcf").rglob("*.vcf")):
        found = []
        with contextlib.suppress(InputError):
            found = interlocus.read(path).calls().tolist()
        if found != naive_vcf_calls(path):
            differing.append(path)
    assert not differing


def test_asthma_runs_as_it_is_with_covariates(shared):
    qc = interlocus.run(shared / "asthma" / "asthma.tsv", covar_name="country,gender,age,bmi,smoke").record["qc"]
    assert (qc["snps_read"], qc["samples_read"], len(qc["covariates"])) == (51, 1578, 5)


def test_a_field_of_the_wrong_type_is_named(tmp_path):
    path = vcf(tmp_path, "G A GT:GQ 0/0:9 0/1:31.5 1/1:9")
    path.write_text(path.read_text().replace("#CHROM", '##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">\n#CHROM'))
    with pytest.raises(InputError, match=r"line 5: GQ is 31\.5.*Integer"):
        interlocus.read(path)


@pytest.mark.parametrize("form", ["ped", "tped", "raw", "pgen_with_bim", "pgen", "vcf", "hapmap", "gametes"])
def test_each_sample_keeps_its_sex(tmp_path, form):
    files = files_of(tmp_path, samples=6)
    files.fam = [f"s{k} s{k} 0 0 {sex} {1 + k % 2}" for k, sex in enumerate(["1", "2", "0", "-9", "2", "1"])]
    path = getattr(files, form)()
    (tmp_path / "s.psam").write_text("#IID SEX\ns0 M\ns1 2\ns2 NA\ns3 0\ns4 F\ns5 1\n")
    study, expected = interlocus.read(path), [0] * 6 if form in ("vcf", "hapmap", "gametes") else [1, 2, 0, 0, 2, 1]
    write_bed(study, tmp_path / "again")
    for sexes in (study.samples["sex"], interlocus.read(tmp_path / "again.bed").samples["sex"]):
        assert (sexes.tolist(), sexes.dtype) == (expected, np.int8)


@pytest.mark.parametrize("form", ["bed", "pgen", "vcf"])
def test_files_that_differ_in_a_few_samples_are_read_if_those_are_left_out(tmp_path, form):
    files, paths = files_of(tmp_path), []
    for name, snps, lacking in (("first", slice(6), [3]), ("second", slice(6, None), [0, 7])):
        (tmp_path / name).mkdir()
        held = np.delete(np.arange(len(files.ids)), lacking)
        part = Files(tmp_path / name, files.calls[held, snps], files.status[held])
        part.ids, part.fam, part.sites = [files.ids[k] for k in held], [files.fam[k] for k in held], files.sites[snps]
        paths.append(getattr(part, form)())
        if form == "pgen":
            (tmp_path / name / "s.psam").write_text("\n".join(["#IID", *part.ids, ""]))
    (tmp_path / "odd").write_text("s0\ns3\ns7\n")
    (tmp_path / "some").write_text("s0\ns3\n")
    (tmp_path / "common").write_text("\n".join(sorted({*files.ids} - {"s0", "s3", "s7"})))
    options = {"pheno": None if form == "bed" else files.pheno, "mind": 1, "geno": 1}
    expected = interlocus.scan(getattr(files, form)(), remove=tmp_path / "odd", **options)
    for lists in ({"remove": tmp_path / "odd"}, {"keep": tmp_path / "common"}):
        result = interlocus.scan(paths, **options, **lists)
        pd.testing.assert_frame_equal(result.sets, expected.sets)
        qc = result.record["qc"]
        assert (qc["samples_read"], sum(qc["dropped_samples"].values())) == (len(files.ids), 3)
    with pytest.raises(InputError, match=r"3 are not in all of them: .*second.* lacks s0, s7\. List .*remove"):
        interlocus.scan(paths, **options)
    with pytest.raises(InputError, match=r"1 are not in all of them: .* lacks s7\."):
        interlocus.scan(paths, remove=tmp_path / "some", **options)
