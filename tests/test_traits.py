"""Measured traits, and several traits at once: reading them, and QC."""

import numpy as np
import pandas as pd
import pytest
from studies import random_calls, random_study, spread_out

import interlocus
from interlocus import Study
from interlocus.errors import InputError
from interlocus.io.filtering import filtered
from interlocus.io.genotypes.plink import write_bed
from interlocus.pipeline.inputs import apply_qc, read_study
from interlocus.results.provenance import Provenance
from interlocus.results.record import to_json
from interlocus.settings.study import Filters, StudySettings
from interlocus.stats.quality import hardy_weinberg_p

SIZE = 40
VALUES = [round(0.25 * k - 3, 2) for k in range(SIZE)]  # 0 is among them
STATUS = [k % 2 for k in range(SIZE)]


@pytest.fixture
def files(tmp_path):
    """A .bed set, and a function that writes a file of these columns for it and returns its path."""
    write_bed(random_study(5, SIZE, frequencies=(0.3, 0.7)), tmp_path / "s")

    def write(name="y.txt", **columns):
        ids = [str(k + 1) for k in range(SIZE)]
        pd.DataFrame({"FID": ids, "IID": ids, **columns}).to_csv(tmp_path / name, sep="\t", index=False)
        return tmp_path / name

    return tmp_path / "s.bed", write


def opened(data, several_traits=False, **options):
    settings = StudySettings(**options)
    provenance = Provenance("run", settings)
    study = apply_qc(read_study(data, settings, provenance, several_traits=several_traits), settings, provenance)
    return study, to_json(provenance.record.qc)


def ending(*cells):
    return [*VALUES[: SIZE - len(cells)], *cells]


def test_a_measured_trait_from_a_pheno_file_a_fam_or_a_table(files, tmp_path):
    bed, write = files
    cells, expected = ending("NA", "-9", "-9.0"), ending(np.nan, np.nan, np.nan)
    studies = [interlocus.read(bed, pheno=write(weight=cells))]
    studies.append(interlocus.read(bed, pheno=write(weight=[str(cell).replace(".", ",") for cell in cells])))
    studies.append(interlocus.read(bed, pheno=write(y=[str(cell).replace("-", "\N{MINUS SIGN}") for cell in cells])))
    studies.append(interlocus.read(write(a=STATUS, b=[2] * SIZE, Class=cells)))
    studies.append(interlocus.read(write(a=STATUS, weight=cells, b=[2] * SIZE), pheno_name="weight"))
    (tmp_path / "s.fam").write_text("".join(f"{k} {k} 0 0 0 {cell}\n" for k, cell in enumerate(cells)))
    for study in (*studies, interlocus.read(bed)):
        assert study.trait.kind == "quantitative"
        np.testing.assert_array_equal(study.trait.values, expected)


def test_a_title_in_a_fam_never_moves_the_trait_to_other_samples(tmp_path):
    write_bed(random_study(3, 30), tmp_path / "s")  # the .bed has room for two more
    (tmp_path / "s.fam").write_text("Weights\t\t\t\t\t\n" + (tmp_path / "s.fam").read_text())
    with pytest.raises(InputError, match=r"line 1: .*no title"):
        interlocus.read(tmp_path / "s.bed")


def test_values_that_could_be_thousands_get_a_remark(files):
    bed, write = files
    study = interlocus.read(bed, pheno=write(y=[f"3,{700 + k}" for k in range(SIZE)]))
    assert study.trait.values[0] == 3.7 and "3,700 has three decimals" in study.origin.remarks[0]


def test_the_gametes_file_reads_as_it_is(shared):
    path = shared / "gametes/continuous_trait.tsv.gz"
    study, table = interlocus.read(path), pd.read_csv(path, sep="\t")
    np.testing.assert_array_equal(study.trait.values, table.pop("Class"))
    np.testing.assert_array_equal(study.calls().T, table)


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (ending("high"), {}, "line 41: the trait y is high, but holds numbers"),
        (ending("<0.5"), {"all_pheno": True}, "line 41: the trait y is <0.5"),
        (ending("-Inf"), {}, "line 41: .* not finite"),
        ([1.5] * SIZE, {}, "constant.*line 2"),
        ([1.5] * SIZE, {"trait": "quantitative"}, "line 2: .*constant"),
        ([k % 9 for k in range(SIZE)], {}, "9 values.*`trait` quantitative"),
        ([f"{90 * k:,}" for k in range(SIZE)], {}, "line 14: .*1,080.*thousands"),
        (ending("1,5"), {}, "line 41: .*decimal points"),
        (ending(-8.5, -9), {}, "line 41: .*-9.*like its -8.5.*`missing_phenotype`"),
        (VALUES, {"case": 1}, "quantitative.*`case`"),
        (VALUES, {"trait": "binary"}, "not binary"),
        (["a", "b", "c", "d"] * 10, {"all_pheno": True}, "finds no trait"),
    ],
)
def test_unclear_measurements_are_refused(files, cells, options, cause):
    bed, write = files
    with pytest.raises(InputError, match=cause):
        interlocus.read(bed, pheno=write(y=cells), **options)


@pytest.mark.parametrize(
    ("code", "last"),
    [("none", [-8.5, -9, 99]), (-9, [-8.5, np.nan, 99]), ("99.0", [-8.5, -9, np.nan])],
)
def test_the_missing_code(files, code, last):
    bed, write = files
    study = interlocus.read(bed, pheno=write(y=ending(-8.5, -9, 99)), missing_phenotype=code)
    np.testing.assert_array_equal(study.trait.values, ending(*last))


def test_the_missing_code_reaches_covariates_unless_it_is_zero(files):
    bed, write = files
    path = write(y=ending("nd"), age=["ND", *range(1, SIZE)], sex=STATUS)
    study = interlocus.read(bed, pheno=path, pheno_name="y", covar=path, missing_phenotype="nd")
    assert study.covariates.isna().sum().to_dict() == {"age": 1, "sex": 0}
    study = interlocus.read(bed, pheno=write(y=VALUES), covar=write("c", sex=STATUS), missing_phenotype=0)
    assert (study.trait.known.sum(), study.covariates["sex"].tolist()) == (SIZE - 1, STATUS)


def test_a_score_of_few_values_keeps_its_zeros(files):
    bed, write = files
    scores = [k % 3 for k in range(SIZE)]
    assert interlocus.read(bed, pheno=write(y=scores), trait="quantitative").trait.values.tolist() == scores


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ("ill,a", ["ill", "a"]),
        ("weight, kg", ["weight, kg"]),
        ("a,weight, kg,A", ["a", "weight, kg"]),
        (["weight, kg", "ill"], ["weight, kg", "ill"]),
    ],
)
def test_names_with_and_without_commas(files, asked, names):
    bed, write = files
    columns = {"a": VALUES, "weight, kg": VALUES[::-1], "ill": STATUS}
    for study in (
        interlocus.read(bed, pheno=write(**columns), pheno_name=asked),
        interlocus.read(write(**columns, rs1=STATUS), pheno_name=asked),
    ):
        assert {trait.name: trait.values.tolist() for trait in study.traits} == {name: columns[name] for name in names}


def test_all_pheno_skips_what_is_no_trait(files):
    bed, write = files
    others = {"same": [1] * SIZE, "site": [f"{k}F" for k in range(SIZE)], "score": [1, 2, 3, 4] * 10}
    path = write(a=VALUES, **others, sex=STATUS, ill=STATUS, age=np.arange(SIZE) ** 2)
    study = interlocus.read(bed, pheno=path, all_pheno=True, covar=path, covar_name="age")
    assert [(trait.name, trait.kind) for trait in study.traits] == [("a", "quantitative"), ("ill", "binary")]
    assert [remark.split()[3][:-1] for remark in study.origin.remarks if remark.startswith("Skipped")] == [*others]
    with pytest.raises(InputError, match=r"both the traits and the covariates.*`covar_name`"):
        interlocus.read(bed, pheno=path, all_pheno=True, covar=path)


def test_covariates_never_hold_the_trait(files):
    bed, write = files
    path = write(y=VALUES, age=[k % 7 for k in range(SIZE)])
    assert opened(bed, pheno=path, pheno_name="y", covar=path)[1]["covariates"] == ["age"]
    with pytest.raises(InputError, match="holds y itself"):
        opened(bed, pheno=path, pheno_name="y", covar=write("c", copy=np.round(VALUES, 1)))


def test_several_traits_share_their_qc(files):
    bed, write = files
    path = write(a=["NA", "NA", *VALUES[2:]], ill=["NA", *STATUS[1:-3], "NA", "NA", "NA"])
    with pytest.raises(InputError, match=r"one trait at a time.*a, ill"):
        opened(bed, pheno=path, all_pheno=True)
    study, qc = opened(bed, several_traits=True, pheno=path, all_pheno=True)
    assert (repr(study), qc["traits"], "cases" in qc) == ("Study(5 SNPs, 39 samples, 2 traits)", ["a", "ill"], False)
    assert [trait.values[0] for trait in study.take(samples=[5, 2]).traits] == [VALUES[6], STATUS[6]]
    measured, binary = map(study.for_trait, study.traits)
    provenance = Provenance("run", StudySettings())
    provenance.note_samples(measured)
    own = provenance.record.qc
    assert (own.trait, own.trait_kind, own.samples, own.cases, own.controls) == ("a", "quantitative", 38, None, None)
    assert own.dropped_samples == {"with no trait value": 2}
    assert (binary.traits, binary.status.tolist()) == ((binary.trait,), STATUS[1:-3])
    assert binary.origin.dropped_samples == {"with no trait value": 1, "with no status": 3}
    np.testing.assert_array_equal(binary.calls(), study.calls()[:, :-3])
    assert opened(study, pheno_name="ill")[1]["cases"] == binary.n_cases == 18


def test_a_trait_that_is_constant_after_qc(files, tmp_path):
    bed, write = files
    (tmp_path / "out").write_text("1 1\n")
    options = {"pheno": write(a=ending("NA"), rare=[1] + [0] * (SIZE - 1)), "remove": tmp_path / "out"}
    study, _ = opened(bed, several_traits=True, all_pheno=True, **options)
    assert (study.traits, study.n_samples) == ((study.trait,), SIZE - 2) and "rare" in study.origin.remarks[-1]
    with pytest.raises(InputError, match="constant in the 39 samples"):
        opened(bed, pheno_name="rare", trait="quantitative", **options)


def test_measurements_from_arrays():
    calls = random_calls(np.random.default_rng(0), 3, SIZE)
    study = Study.from_arrays(calls, pd.Series(ending(-9, None), name="weight"))
    np.testing.assert_array_equal(study.trait.values, ending(-9, np.nan))
    assert (study.trait.name, repr(study)) == ("weight", "Study(3 SNPs, 40 samples, a quantitative trait)")
    both = Study.from_arrays(calls, pd.DataFrame({"a": VALUES, "ill": [-9, *STATUS[1:]]}))
    assert both.for_trait("ill").status.tolist() == STATUS[1:]
    assert Study.from_arrays(calls, [-1, 0, 1, 1] * 10, trait="quantitative").trait.values[0] == -1
    for values, cause in ((ending(np.inf), "infinite at index 39"), ([0, 1, 2, 3] * 10, 'trait="quantitative"')):
        with pytest.raises(InputError, match=cause):
            Study.from_arrays(calls, values)


def test_hardy_weinberg_is_tested_in_everyone():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 60, 200, frequencies=(0.2, 0.8))
    study = spread_out(calls, np.arange(200) % 2, trait="quantitative")
    everyone = np.array([np.bincount(column, minlength=4) for column in calls.T])
    np.testing.assert_array_equal(study.baseline_counts, everyone)
    expected = study.snps["snp"][hardy_weinberg_p(everyone) >= 0.3]
    assert filtered(study, Filters(hwe=0.3)).snps["snp"].tolist() == expected.tolist()


def test_select_needs_no_cases_but_for_classifiers():
    calls = random_calls(np.random.default_rng(0), 12, SIZE, frequencies=(0.3, 0.7))
    study = spread_out(calls, VALUES)
    panels = [interlocus.select(each, count=3, method="greedy").selected for each in (study, spread_out(calls, None))]
    pd.testing.assert_frame_equal(*panels)
    for options in ({"evaluate": True}, {"method": "relieff"}):
        with pytest.raises(InputError, match="needs cases and controls"):
            interlocus.select(study, count=3, **options)
