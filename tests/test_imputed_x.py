"""However a file writes an imputed X, it is coded once: for the scan, the refit and the imputation quality."""

import functools
import math
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from writers import VCF_COLUMNS

import interlocus
from interlocus.data.qc.filters import clean
from interlocus.settings.study import Filters

SIZE, AUTOSOMAL, PSEUDOAUTOSOMAL, SNPS = 400, 10, 3, 43
IDS = [f"s{k}" for k in range(SIZE)]
IS_SINGLE = np.arange(SIZE) % 5 < 2
IS_HAPLOID = (np.arange(SNPS) >= AUTOSOMAL + PSEUDOAUTOSOMAL)[:, None] & IS_SINGLE
FORMATS = "".join(
    f'##FORMAT=<ID={name},Number={number},Type={kind},Description="">\n'
    for name, number, kind in (("GT", 1, "String"), ("DS", 1, "Float"), ("HDS", ".", "Float"), ("GP", "G", "Float"))
)


@pytest.fixture(scope="module")
def haplotypes():
    """[snp, sample, 2]: each haplotype's chance of ALT, with NaN where a sample has no second one.

    Odd numbers of thousandths lie on no threshold, and nor do their sums lie halfway between two calls.
    """
    rng = np.random.default_rng(0)
    chances = rng.beta(0.07, 0.11, (SNPS, SIZE, 2))
    chances = np.floor(chances.clip(0, 0.999) * 125) / 125 + 0.003
    chances[IS_HAPLOID, 1] = np.nan
    return chances


def dosages_of(haplotypes):
    return 2 * np.nanmean(haplotypes, axis=2)


@functools.cache
def cell(own, spelling):
    """One sample's entry, from its one or two haplotypes."""
    total, alleles = sum(own), [str(round(each)) for each in own]
    if "doubled" in spelling and len(own) == 1:
        total *= 2
    if "diploid" in spelling and len(own) == 1:
        alleles *= 2
    if "uncertain" in spelling and abs(total - round(total)) > 0.05:
        alleles = ["."] * len(alleles)
    chances = [1 - total, total] if len(own) == 1 else (1 - np.abs(total - np.arange(3))).clip(0)
    values = {"DS": [total], "HDS": own, "GP": chances}
    texts = {name: ",".join(f"{value:.3f}" for value in each) for name, each in values.items()}
    texts["GT"] = "|".join(alleles)
    return ":".join(texts[field] for field in spelling.split()[0].split(":"))


def write_vcf(path, haplotypes, spelling, x="X", snps=range(SNPS)):
    lines = [f"##fileformat=VCFv4.3\n{FORMATS}{VCF_COLUMNS}" + "\t".join(IDS)]
    for snp in snps:
        chromosome = 1 + snp if snp < AUTOSOMAL else x
        site = f"{chromosome}\t{3_000_000 * (snp + 1)}\trs{snp}\tG\tA\t.\t.\t.\t{spelling.split()[0]}"
        samples = [(first,) if math.isnan(second) else (first, second) for first, second in haplotypes[snp].tolist()]
        lines.append("\t".join([site, *(cell(own, spelling) for own in samples)]))
    path.write_text("\n".join([*lines, ""]))
    return path


def write_traits(folder, haplotypes, sexes="MF"):
    dosages = dosages_of(haplotypes)
    trait = (dosages[2] - 0.8) * (dosages[20] - 0.8) + np.random.default_rng(1).normal(size=SIZE)
    table = pd.DataFrame({"IID": IDS, "y": trait.round(3)})
    if sexes:
        table["sex"] = np.where(IS_SINGLE, *sexes)
    table.to_csv(folder / "y.csv", index=False)
    return {"pheno": folder / "y.csv", "pheno_name": "y"}


def minimacs_r2(haplotypes):
    """Over haplotypes. The two of a sample are taken as independent, which is all that DS can tell."""
    copies, totals = (~np.isnan(haplotypes)).sum(2), np.nansum(haplotypes, axis=2)
    frequency = totals.sum(1) / copies.sum(1)
    return ((totals - copies * frequency[:, None]) ** 2).sum(1) / copies.sum(1) / (frequency * (1 - frequency))


def assert_coded(study, haplotypes, single=1):
    study, dosages = clean(study, Filters()), dosages_of(haplotypes)
    assert study.samples["sex"].tolist() == np.where(IS_SINGLE, single, 3 - single).tolist()
    np.testing.assert_array_equal(study.calls(), np.where(IS_HAPLOID, 2 * (dosages > 1), dosages.round()))
    probabilities = study.probabilities(range(SNPS))
    np.testing.assert_allclose([0, 1, 2] @ probabilities, dosages, atol=3e-4)
    assert not probabilities[:, 1][IS_HAPLOID].any()
    np.testing.assert_allclose(study.snps["mach_r2"], minimacs_r2(haplotypes), atol=1e-3)
    in_truth = np.nanvar(haplotypes, axis=(1, 2)) / (
        np.nanmean(haplotypes, (1, 2)) * np.nanmean(1 - haplotypes, (1, 2))
    )
    assert study.snps["mach_r2"].mean() == pytest.approx(in_truth.mean(), abs=0.015)
    assert study.origin.changed_calls == {} and not study.origin.doubted_samples
    again = clean(study, Filters())
    np.testing.assert_array_equal(again.probabilities(range(SNPS)), probabilities)
    assert again.snps.equals(study.snps) and again.origin.remarks == study.origin.remarks


WITH_PLOIDY = ["GT:DS", "GT:DS uncertain", "GT:DS doubled", "GT:HDS", "HDS", "GP", "DS:GP"]
WITHOUT_PLOIDY = ["DS", "DS doubled", "GT:DS doubled diploid"]


@pytest.mark.parametrize("sexes", ["MF", "FM"])
@pytest.mark.parametrize("spelling", WITH_PLOIDY + WITHOUT_PLOIDY)
def test_every_spelling_of_a_vcf_is_coded_alike(tmp_path, haplotypes, spelling, sexes):
    path = write_vcf(tmp_path / "x.vcf", haplotypes, spelling)
    assert_coded(interlocus.read(path, **write_traits(tmp_path, haplotypes, sexes)), haplotypes)


@pytest.mark.parametrize(("x", "single"), [("X", 1), ("23", 1), ("Z", 2)])
@pytest.mark.parametrize("spelling", ["GT:DS uncertain", "HDS", "GP"])
def test_haploid_calls_give_the_sex(tmp_path, haplotypes, spelling, x, single):
    autosomes = write_vcf(tmp_path / "a.vcf", haplotypes, "DS", snps=range(AUTOSOMAL))
    path = write_vcf(tmp_path / "x.vcf", haplotypes, spelling, x, range(AUTOSOMAL, SNPS))
    assert_coded(interlocus.read([autosomes, path], **write_traits(tmp_path, haplotypes, None)), haplotypes, single)


def test_two_haploid_calls_of_gt_alone_give_the_sex_and_leave_a_rare_pseudoautosomal_snp_alone(tmp_path, haplotypes):
    rare = haplotypes.copy()
    rare[AUTOSOMAL] = 0
    rare[AUTOSOMAL, :2, 0] = 1
    path = write_vcf(tmp_path / "x.vcf", rare, "GT", snps=range(AUTOSOMAL + PSEUDOAUTOSOMAL + 2))
    study = clean(interlocus.read(path), Filters(maf=0), needs_status=False)
    assert study.samples["sex"].tolist() == (2 - IS_SINGLE).tolist()
    np.testing.assert_array_equal(study.calls(), dosages_of(rare.round())[: study.n_snps])


def test_a_lone_point_on_an_autosome_is_no_haploid_call(tmp_path, haplotypes):
    path = write_vcf(tmp_path / "a.vcf", haplotypes, "GT:DS uncertain", snps=range(AUTOSOMAL))
    path.write_text(path.read_text().replace(".|.", "."))
    read = [0, 1, 2] @ interlocus.read(path).probabilities(range(AUTOSOMAL))
    np.testing.assert_allclose(read, dosages_of(haplotypes)[:AUTOSOMAL], atol=3e-4)


@pytest.mark.parametrize("threshold", [None, 0.1])
def test_every_spelling_gives_the_same_tables(tmp_path, haplotypes, threshold):
    options = write_traits(tmp_path, haplotypes) | {"hard_call_threshold": threshold, "mind": 1, "geno": 1}
    first, *others = (
        interlocus.run(write_vcf(tmp_path / "x.vcf", haplotypes, spelling), mach_r2_filter=0.5, **options).sets
        for spelling in ("GT:DS", "GT:DS uncertain", "DS", "DS doubled")
    )
    assert first.query("verdict == 'interaction'")[["snp1", "snp2"]].to_numpy().tolist() == [["rs2", "rs20"]]
    for other in others:
        pd.testing.assert_frame_equal(other, first, rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize("spelling", ["GT:DS", "DS"])
def test_a_males_uncertain_calls_are_counted_on_the_scale_of_two_copies(tmp_path, haplotypes, spelling):
    path = write_vcf(tmp_path / "x.vcf", haplotypes, spelling)
    study = interlocus.read(path, hard_call_threshold=0.1, **write_traits(tmp_path, haplotypes))
    study, dosages = clean(study, Filters(mind=1, geno=1)), dosages_of(haplotypes)
    nearest = np.where(IS_HAPLOID, 2 * (dosages > 1), dosages.round())
    is_uncertain = np.abs(dosages - nearest) > 0.1
    np.testing.assert_array_equal(study.calls(), np.where(is_uncertain, 3, nearest))
    assert (study.origin.uncertain_calls, study.uncertain) == (is_uncertain.sum(), None)


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
@pytest.mark.parametrize(
    ("export", "name", "sexes"),
    [
        ("--make-pgen", "p.pgen", "MF"),
        ("--export vcf vcf-dosage=DS", "p.vcf", None),
        ("--export bcf vcf-dosage=DS", "p.bcf", None),
        ("--export vcf vcf-dosage=HDS-force", "p.vcf", None),
        ("--export bgen-1.2 ref-first id-paste=iid", "p.bgen", None),
    ],
)
def test_x_as_plink_2_writes_it(tmp_path, haplotypes, export, name, sexes):
    path = write_vcf(tmp_path / "x.vcf", haplotypes, "GT:DS")
    pd.DataFrame({"#IID": IDS, "SEX": 2 - IS_SINGLE}).to_csv(tmp_path / "x.psam", sep="\t", index=False)
    pseudoautosomal = f"--split-par {3_000_000 * (AUTOSOMAL + PSEUDOAUTOSOMAL) + 1} 2000000000"
    for command in (
        f"--vcf {path} dosage=DS --psam {tmp_path}/x.psam {pseudoautosomal} --make-pgen --out {tmp_path}/split",
        f"--pfile {tmp_path}/split {export} --out {tmp_path}/p",
    ):
        subprocess.run(["plink2", "--threads", "1", "--memory", "640", *command.split()], check=True)
    (tmp_path / "p.sample").unlink(missing_ok=True)
    assert_coded(interlocus.read(tmp_path / name, **write_traits(tmp_path, haplotypes, sexes)), haplotypes)


def study_on_x(calls):
    """Make a study of calls [snp, sample], all of them on X."""
    return interlocus.Study.from_arrays(calls.T, chromosomes=["X"] * len(calls))


@pytest.mark.parametrize("counted", ["ALT", "REF", "minor"])
@pytest.mark.parametrize("males", [0, 0.2, 0.5])
def test_males_at_0_or_1_with_no_sexes_are_noticed_and_females_alone_stay(counted, males):
    rng = np.random.default_rng(0)
    is_haploid = (np.arange(60) >= 6)[:, None] & (rng.random(SIZE) < males)
    calls = rng.binomial(np.where(is_haploid, 1, 2), rng.uniform(0.1, 0.9, (60, 1)))
    is_turned = {"ALT": False, "REF": True, "minor": calls.mean(1, keepdims=True) > 1}[counted]
    study = study_on_x(np.where(is_turned, 2 - calls, calls))
    if males:
        with pytest.raises(interlocus.InputError, match=r"60 on X, as the sexes are not known \(give a column"):
            clean(study, Filters(), needs_status=False)
    else:
        assert set(clean(study, Filters(), needs_status=False).samples["sex"]) == {2}


@pytest.mark.parametrize("signal", [1.2, 1.7, 2.0])
def test_males_at_0_or_1_are_doubled_however_poor_the_imputation(tmp_path, signal):
    rng = np.random.default_rng(0)
    seen = signal * (rng.random((SNPS, SIZE, 2)) < 0.4) + rng.normal(size=(SNPS, SIZE, 2))
    chances = (1 / (1 + 1.5 * np.exp(signal**2 / 2 - signal * seen))).round(3)
    chances[IS_HAPLOID, 1] = np.nan
    study = interlocus.read(write_vcf(tmp_path / "x.vcf", chances, "DS"), **write_traits(tmp_path, chances))
    study = clean(study, Filters(mach_r2_filter=0))
    np.testing.assert_allclose([0, 1, 2] @ study.probabilities(range(SNPS)), dosages_of(chances), atol=3e-4)
    assert study.samples["sex"].tolist() == (2 - IS_SINGLE).tolist()


def test_one_snp_beside_pseudoautosomal_ones_shows_males_at_0_or_1(tmp_path, haplotypes):
    snps = range(AUTOSOMAL + PSEUDOAUTOSOMAL + 1)
    path = write_vcf(tmp_path / "x.vcf", haplotypes, "DS", snps=snps)
    study = clean(interlocus.read(path, **write_traits(tmp_path, haplotypes)), Filters())
    np.testing.assert_allclose([0, 1, 2] @ study.probabilities(snps), dosages_of(haplotypes)[snps], atol=3e-4)


@pytest.mark.parametrize("x", ["X", "23"])
def test_men_alone_keep_their_ploidy(tmp_path, haplotypes, x):
    men = haplotypes.copy()
    men[AUTOSOMAL + PSEUDOAUTOSOMAL :, :, 1] = np.nan
    study = clean(interlocus.read(write_vcf(tmp_path / "x.vcf", men, "GT:DS", x)), Filters(), needs_status=False)
    assert set(study.samples["sex"]) == {1} and "from their ploidy" in " ".join(study.origin.remarks)


def test_probabilities_serve_where_a_call_is_missing(tmp_path, haplotypes):
    path = write_vcf(tmp_path / "x.vcf", haplotypes, "GT:GP uncertain")
    study = clean(interlocus.read(path), Filters(), needs_status=False)
    assert study.samples["sex"].tolist() == (2 - IS_SINGLE).tolist()
    np.testing.assert_allclose([0, 1, 2] @ study.probabilities(range(SNPS)), dosages_of(haplotypes), atol=0.101)


@pytest.mark.parametrize("chances", ["10,3,20", "0.333,0.333,0.333"])
def test_a_missing_call_stays_so_beside_phred_scores_or_flat_probabilities(tmp_path, chances):
    path = tmp_path / "a.vcf"
    record = f"1\t1\trs1\tG\tA\t.\t.\t.\tGT:GP\t./.:{chances}\t0/1"
    path.write_text(f"##fileformat=VCFv4.3\n{FORMATS}{VCF_COLUMNS}a\tb\n{record}\n")
    assert interlocus.read(path).calls().tolist() == [[3, 1]]
