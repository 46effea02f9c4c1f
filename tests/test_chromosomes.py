"""Every spelling of a chromosome, and which are left out as no autosomes."""

import shutil
import subprocess

import numpy as np
import pytest
from studies import random_calls
from writers import VCF_HEAD, Files

import interlocus
from interlocus import Study
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.annotation.gene_ranges import read_gene_ranges
from interlocus.io.filtering import filtered
from interlocus.settings.study import Filters


def study_on(chromosomes):
    names = chromosomes.split()
    return Study.from_arrays(np.tile([[0], [1]], len(names)), [0, 1], chromosomes=names, positions=[5] * len(names))


def files_on(folder, chromosomes):
    names = chromosomes.split()
    files = Files(folder, random_calls(np.random.default_rng(0), len(names), 40, frequencies=(0.4, 0.6)), [0, 1] * 20)
    files.sites = [(name, *site[1:]) for name, site in zip(names, files.sites, strict=True)]
    return files


def kept(study, **options):
    return " ".join(filtered(study, Filters(**options), needs_status=False).snps["chr"])


@pytest.mark.parametrize(
    ("chromosomes", "options", "left"),
    [
        ("chr1 chrX Y chrM MT Mito MtDNA chrX_KI270880v1_alt scaffold_9", {}, "1 scaffold_9"),
        ("01 Chr02 chromosome_3 0X 0Y XY 0M", {}, "1 2 3"),
        ("1.0 2.00E+00 NA #N/A 2.1", {}, "1 2 0 0 2.1"),
        ("0 22 23 24 25 26", {}, "0 22"),
        ("1 chr23 MT", {}, "1"),
        ("1 23 Y XY", {}, "1"),
        ("1 23 26 29", {}, "1 23 26 29"),
        ("1 23 X", {}, "1 23"),
        ("1 23 Z", {}, "1 23"),
        ("23 26 MT", {}, "23 26"),
        ("1 23 26 27", {"chr_set": 26}, "1 23 26"),
        ("19 20", {"chr_set": 19}, "19"),
        ("NC_000001.11 NC_000022.10 NC_000023.11 NC_000024.10 NC_012920.1", {}, "1 22"),
        ("NC_000067.7 NC_000085.7 NC_000086.8 NC_005089.1", {}, "1 19"),
        ("NC_001133.9 NC_001142.9 NC_001148.4 NC_001224.1", {}, "1 10 16"),
        ("chrI chrIX chrX chrXVI chrM", {}, "1 9 10 16"),
        ("X XI", {}, "10 11"),
        ("I II III IV V X", {}, "1 2 3 4 5"),
        ("1 2 3 7 10", {"chr": "2-3,chr10"}, "2 3 10"),
        ("I IV IX X", {"chr": "chrIV,10"}, "4 10"),
        ("A1 I M", {}, "A1 I M"),
        ("A B M V W X Y Z MT", {}, "A B M V LGW LGX LGY LGZ"),
        ("A B M X", {"chr": "M,X"}, "M LGX"),
        ("chrA1 chrB4 chrF2 chrX chrY chrM", {}, "chrA1 chrB4 chrF2"),
        ("1 2 B X M", {}, "1 2 B"),
        ("2L 2R U X M", {}, "2L 2R U"),
    ],
)
def test_which_chromosomes_are_autosomes(chromosomes, options, left):
    study = filtered(study_on(chromosomes), Filters(autosome=True, **options))
    assert study.snps["chr"].tolist() == left.split()
    assert sum(study.origin.dropped_snps.values()) == len(chromosomes.split()) - study.n_snps


@pytest.mark.parametrize(
    ("chromosomes", "options", "left"),
    [
        ("1 22 X", {"chr": "1-23"}, "1 22 X"),
        ("1 22 X", {"chr": "1-22"}, "1 22"),
        ("1 22 X XY", {"chr": "23,25"}, "X XY"),
        ("1 22 23 25", {"chr": "X"}, "X"),
        ("1 22 23 25", {"chr": "chrX,XY,1"}, "1 X XY"),
        ("1 19 X", {"chr": "19-20", "chr_set": 19}, "19 X"),
        ("1 19 20", {"chr": "X", "chr_set": 19}, "X"),
        ("1 23 29 X", {"chr": "1-23"}, "1 23"),
        ("1 23 29 X", {"chr": 30, "chr_set": 29}, "X"),
    ],
)
def test_chr_knows_x_by_its_name_and_by_plinks_number(chromosomes, options, left):
    assert kept(study_on(chromosomes), **options) == left


def numbered_study(numbers, *, inbred=False, single_copy=()):
    """Each chromosome has 30 SNPs. Some have one copy in everyone, and a few miscalled SNPs."""
    rng = np.random.default_rng(1)
    chromosomes = np.repeat(list(numbers), 30)
    copies = rng.random((2, 200, len(chromosomes))) < 0.3
    is_single = np.isin(chromosomes, single_copy) & (np.arange(len(chromosomes)) % 10 > 0)
    calls = np.where(inbred | is_single, 2 * copies[0], copies.sum(0))
    return Study.from_arrays(
        calls, [0, 1] * 100, chromosomes=chromosomes.astype(str), positions=range(1, len(calls.T) + 1)
    )


@pytest.mark.parametrize(
    ("study", "options", "last"),
    [
        pytest.param({"numbers": range(1, 27)}, {}, "23 24 25 26", id="sheep"),
        pytest.param({"numbers": range(1, 25)}, {}, "21 22 23 24", id="medaka"),
        pytest.param({"numbers": [26]}, {}, "26", id="one file of a sheep"),
        pytest.param({"numbers": range(1, 27), "inbred": True}, {}, "23 24 25 26", id="cotton"),
        pytest.param({"numbers": range(1, 27)}, {"chr_set": 22}, "19 20 21 22", id="overruled"),
        pytest.param({"numbers": range(1, 27), "single_copy": [23, 24, 26]}, {}, "19 20 21 22", id="men"),
        pytest.param({"numbers": [*range(1, 20), 23, 24], "inbred": True}, {}, "16 17 18 19", id="inbred mice"),
    ],
)
def test_the_genotypes_tell_autosomes_from_plinks_human_codes(study, options, last):
    scanned = interlocus.select(numbered_study(**study), r2=0.8, autosome=True, **options)
    assert " ".join(scanned.selected["chr"].unique()[-4:]) == last


def test_refseq_names_of_other_species_get_a_remark():
    assert "NC_037357.1 are taken for autosomes" in filtered(study_on("NC_037357.1"), Filters()).origin.remarks[0]


@pytest.mark.parametrize(
    ("declared", "chromosomes", "left"),
    [
        ("autosomePairCt=19,X,Y", "1 19 20 21", "1 19"),
        ("autosomePairCt=29,X,Y,M", "1 23 24", "1 23 24"),
        ("haploidAutosomeCt=24", "1 23 24", "1 23 24"),
    ],
)
@pytest.mark.parametrize("form", ["pgen", "vcf"])
def test_a_declared_chromosome_set_is_honoured(tmp_path, form, declared, chromosomes, left):
    files, line = files_on(tmp_path, chromosomes), f"##chrSet=<ID=1,{declared}>\n"
    if form == "vcf":
        path = files.vcf("s.vcf.gz", line)
    else:
        path = files.pgen().with_suffix(".pvar")
        path.write_text(line + path.read_text())
    assert kept(interlocus.read(path)) == left
    assert kept(interlocus.read(path), chr_set=30) == chromosomes


@pytest.mark.parametrize(("declared", "name"), [("X,Y", "Y"), ("X,Y,M", "Y"), ("X,Y,XY,M", "XY")])
def test_xy_is_y_in_a_species_that_is_declared_to_have_no_xy(tmp_path, declared, name):
    path = files_on(tmp_path, "01 XY").vcf("s.vcf.gz", f"##chrSet=<ID=1,autosomePairCt=19,{declared}>\n")
    assert interlocus.read(path).snps["chr"].tolist() == ["1", name]


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
@pytest.mark.parametrize("code", ["26", "0M", "chr26", "chrM"])
def test_mice_as_plink_2_writes_them(tmp_path, code):
    prefix = files_on(tmp_path, "1 19 20 21").bed().with_suffix("")
    options = f"--mouse --output-chr {code} --make-pgen --export bcf --threads 1 --memory 640"
    subprocess.run(["plink2", "--bfile", prefix, "--out", tmp_path / "p", *options.split()], check=True)
    assert kept(interlocus.read(tmp_path / "p.pgen")) == kept(interlocus.read(tmp_path / "p.bcf")) == "1 19"


@pytest.mark.parametrize("form", ["hapmap", "rqtl", "gapit"])
def test_formats_that_do_not_know_plinks_codes_keep_cottons_26_chromosomes(tmp_path, form):
    path = getattr(files_on(tmp_path, "1 23 26"), form)()
    assert kept(interlocus.read(path, map=tmp_path / "GM.txt" if form == "gapit" else None)) == "1 23 26"


def test_x_is_10_beside_ix_in_another_file(tmp_path):
    header, *rows = files_on(tmp_path, "chrIX chrX").vcf().read_text().removeprefix(VCF_HEAD).splitlines()
    for k, row in enumerate(rows):
        (tmp_path / f"part{k}.vcf").write_text(f"{VCF_HEAD}{header}\n{row}\n")
    assert kept(interlocus.read(tmp_path / "part*.vcf")) == "9 10"


SPELLINGS = ["9 10", "IX X", "chrIX chrX", "chr09 chr10", "NC_001141.2 NC_001142.9"]


@pytest.mark.parametrize("of_genes", SPELLINGS)
def test_genes_find_their_snps_in_any_spelling(tmp_path, of_genes):
    (tmp_path / "genes").write_text("{} 1 9 NINE\n{} 1 9 TEN\n".format(*of_genes.split()))
    for of_snps in SPELLINGS:
        found = GeneMap(read_gene_ranges(tmp_path / "genes")).snps_in_genes(study_on(of_snps).snps)
        assert {gene: snps.tolist() for gene, snps in found.items()} == {"NINE": [0], "TEN": [1]}


def test_a_pair_on_the_linkage_groups_i_and_m_is_found_again_in_a_second_cohort(tmp_path):
    def cohort(seed):
        rng = np.random.default_rng(seed)
        calls = rng.binomial(2, 0.5, (400, 6))
        trait = (calls[:, 2] - 1) * (calls[:, 4] - 1) + rng.normal(size=400)
        return Study.from_arrays(calls, trait, chromosomes=["A1", "G", "I", "L", "M", "O"], positions=[5] * 6)

    interlocus.run(cohort(0)).write(tmp_path / "first")
    row = interlocus.test_sets(cohort(1), sets=tmp_path / "first" / "sets.tsv").sets.iloc[0]
    assert (row["chr1"], row["chr2"], row["verdict"]) == ("I", "M", "interaction")
