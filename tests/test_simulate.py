import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from studies import random_calls

import interlocus
from interlocus import InputError, Study
from interlocus.cli import main
from interlocus.io.gametes import read_model_file, write_table
from interlocus.io.genotypes.plink import write_bed
from interlocus.simulation.models import MeansModel, PenetranceModel, odds_model, pure_model
from interlocus.simulation.studies import StudyPlan, draw_study
from interlocus.stats.association import joint_test, without_snp

MODEL_FILE = (
    "Attribute names:\tP0\tP1\nMinor allele frequencies:\t{}\t0.4\nK: 0.2\n\n"
    "Table:\n\n0.1,  0.2,  {}\n0.1,  0.2,  0.3\n0.1,  0.2,  0.3\n"
)


def planted_table(made):
    names = made.study.snps["snp"].tolist()
    return made.study.tables([[names.index(name) for name in made.truth["snps"]]])


def population(made):
    """Genotype shares and penetrances, estimated from the cases and controls and the stated prevalence."""
    controls, cases = planted_table(made)[0].reshape(2, *[3] * len(made.truth["snps"]))
    affected = made.truth["prevalence"] * cases / cases.sum()
    shares = affected + (1 - made.truth["prevalence"]) * controls / controls.sum()
    return shares, affected / np.maximum(shares, 1e-12)


def large(**settings):
    return interlocus.simulate(snps=6, cases=200_000, controls=200_000, **settings)


@pytest.mark.parametrize(
    ("name", "step", "base"),
    [
        ("multiplicative", 0.3008, 0.08841),
        ("synergistic", 0.7439, 0.09881),
        ("threshold", 1.8310, 0.09189),
        ("three-locus", 7, 0.08002),
    ],
)
def test_odds_models_solve_to_the_known_values(name, step, base):
    penetrance = odds_model(name, 0.2, None, 0.1).penetrance
    odds = np.unique((penetrance / (1 - penetrance)).round(12))
    assert (odds[0], odds[1] / odds[0] - 1) == pytest.approx((base, step), rel=3e-4)


@pytest.mark.parametrize(("name", "effect"), [("multiplicative", 0.3), ("synergistic", 0.5), ("threshold", 0.6)])
def test_data_have_the_stated_lambda_and_frequency(name, effect):
    shares, penetrance = population(large(model=name, lambda_=effect, maf=0.3))
    marginal = (shares * penetrance).sum(1) / shares.sum(1)
    odds = marginal / (1 - marginal)
    assert odds[1] / odds[0] - 1 == pytest.approx(effect, abs=0.03)
    assert shares.sum(1) @ [0, 0.5, 1] == pytest.approx(0.3, abs=0.003)


@pytest.mark.parametrize(
    ("order", "maf", "heritability"), [(2, 0.1, 0.2), (2, 0.4, 0.025), (3, 0.2, 0.1), (3, 0.4, 0.4)]
)
def test_pure_data_have_the_heritability_and_no_lower_effect(order, maf, heritability):
    made = large(model="pure", order=order, maf=maf, heritability=heritability)
    shares, penetrance = population(made)
    prevalence = made.truth["prevalence"]
    assert (shares * (penetrance - prevalence) ** 2).sum() / prevalence / (1 - prevalence) == pytest.approx(
        heritability, rel=0.04
    )
    assert all(joint_test(without_snp(planted_table(made), k)).log_p[0] > np.log(0.001) for k in range(order))


@given(
    st.integers(2, 3),
    st.sampled_from([0.2, 0.5]),
    st.floats(0.001, 0.08),
    st.sampled_from([None, 0.3]),
    st.integers(0, 99),
)
def test_pure_models_are_exact(order, maf, heritability, prevalence, seed):
    model = pure_model(order, maf, heritability, prevalence, np.random.default_rng(seed))
    assert model.heritability == pytest.approx(heritability)
    assert 0 <= model.penetrance.min() <= model.penetrance.max() <= 1
    for axis in range(order):
        np.testing.assert_allclose(
            np.average(model.penetrance, axis, model.shares), prevalence or model.prevalence, atol=1e-7
        )


def test_the_most_heritable_pure_model_is_found():
    """With a share p of carriers at each locus, the table [[1, 0], [0, p / q]] is pure, and has heritability p / q."""
    most = 0.19 / 0.81
    assert interlocus.simulate(model="pure", maf=0.1, heritability=most).truth["heritability"] == pytest.approx(most)
    with pytest.raises(InputError, match=r"`heritability` 0.24 is out of reach.*0.235"):
        interlocus.simulate(model="pure", maf=0.1, heritability=0.24)


@pytest.mark.parametrize(
    ("model", "pattern"),
    [
        ("multiplicative", [[0, 1, 2], [1, 2, 3], [2, 3, 4]]),
        ("synergistic", [[0, 0, 0], [0, 1, 2], [0, 2, 4]]),
        ("threshold", [[0, 0, 0], [0, 1, 1], [0, 1, 1]]),
        ("file", [[1, 1, 1], [2, 2, 2], [3, 3, 3]]),
        ("pure", None),
    ],
)
def test_measured_data_have_the_models_means_and_heritability(tmp_path, model, pattern):
    (tmp_path / "file").write_text(MODEL_FILE.format(0.3, 0.3))
    options = {"model": tmp_path / "file"} if model == "file" else {"model": model, "maf": 0.3}
    made = interlocus.simulate(trait="quantitative", samples=100_000, snps=4, heritability=0.3, **options)
    names, values = made.study.snps["snp"].tolist(), pd.Series(made.study.trait.values)
    calls = made.study.calls([names.index(name) for name in made.truth["snps"]])
    cells = values.groupby(list(calls))
    np.testing.assert_allclose(cells.mean().unstack(), made.truth["means"], atol=0.1)
    assert (values.mean(), values.var(), cells.transform("mean").var()) == pytest.approx((0, 1, 0.3), abs=0.02)
    if pattern:
        assert np.corrcoef(np.ravel(pattern), np.ravel(made.truth["means"]))[0, 1] == pytest.approx(1)
    else:
        assert all(values.groupby(locus).transform("mean").var() < 2e-4 for locus in calls)


def test_the_polygenic_part_is_additive_and_spares_the_planted_snps():
    made = interlocus.simulate(model="pure", trait="quantitative", samples=50_000, snps=30, polygenic=0.4)
    calls, values = made.study.calls().T, made.study.trait.values
    fit = sm.OLS(values, sm.add_constant(calls.astype(float))).fit()
    assert (fit.rsquared, values.var()) == pytest.approx((0.4, 1), abs=0.03)
    assert abs(fit.tvalues[1:][made.study.snps["snp"].isin(made.truth["snps"])]).max() < 4


@pytest.mark.parametrize("kind", ["bed", "txt"])
def test_measurements_read_back_whole_even_near_the_missing_code(tmp_path, kind):
    model = MeansModel(np.array([-9, -9, -8.5]), (0.5,))  # so large that no noise is left
    study, _ = draw_study(model, StudyPlan(snps=3, samples=40, missing=0.1), np.random.default_rng(0))
    write_bed(study, tmp_path / "study") if kind == "bed" else write_table(study, tmp_path / "study.txt")
    back = interlocus.read(tmp_path / f"study.{kind}", trait="quantitative")
    assert back.trait.known.all() and back.trait.values.tolist() == study.trait.values.tolist()


def test_a_background_keeps_the_means_of_the_minor_alleles():
    calls = random_calls(np.random.default_rng(0), 40, 300, frequencies=(0.6, 0.9))
    background = Study.from_arrays(calls, chromosomes=np.arange(40) // 20 + 1, positions=1 + np.arange(40) * 50_000)
    made = interlocus.simulate(model="threshold", trait="quantitative", samples=20_000, background=background)
    carriers = (made.study.calls(np.flatnonzero(made.study.snps["snp"].isin(made.truth["snps"]))) < 2).all(0)
    assert made.study.trait.values[carriers].mean() == pytest.approx(made.truth["means"][1][1], abs=0.06)


@pytest.mark.parametrize("seed", range(10))
def test_loci_on_one_chromosome_are_placed_and_well_apart(seed):
    positions = np.where(np.arange(80) % 2, 0, 1 + np.arange(80) * 400_000)
    calls = random_calls(np.random.default_rng(0), 80, 200, frequencies=(0.2, 0.4))
    background = Study.from_arrays(calls, chromosomes=[1] * 80, positions=positions)
    made = interlocus.simulate(model="threshold", background=background, cases=20, controls=20, seed=seed)
    places = made.study.snps.set_index("snp").loc[made.truth["snps"], "pos"]
    assert places.min() > 0 and np.ptp(places) >= 14_000_000


def test_markers_have_the_stated_r2(tmp_path):
    """Here status is the locus itself: cases are the carriers, half the population at this frequency."""
    maf = 1 - 0.5**0.5
    (tmp_path / "model").write_text(f"Minor allele frequencies: {maf}\nTable:\n0, 1, 1")
    correlations = []
    for r2 in (1, 0.7):
        made = large(model=tmp_path / "model", r2=r2)
        calls = made.study.calls(np.flatnonzero(made.study.snps["snp"] == made.truth["snps"][0]))[0]
        assert calls.mean() / 2 == pytest.approx(maf, abs=0.003)
        correlations.append(np.corrcoef(calls, made.study.status)[0, 1])
    assert (correlations[1] / correlations[0]) ** 2 == pytest.approx(0.7, abs=0.01)


def test_missing_calls_and_other_frequencies():
    counts = interlocus.simulate(model="null", snps=500, missing=0.05, min_maf=0.3).study.counts.sum(1)
    assert counts[:, 3].sum() / counts.sum() == pytest.approx(0.05, abs=0.002)
    frequencies = counts[:, :3] @ [0, 0.5, 1] / counts[:, :3].sum(1)
    assert 0.26 < frequencies.min() < 0.31 < 0.49 < frequencies.max() < 0.54


def test_a_background_lends_its_ld_and_keeps_the_model():
    rng = np.random.default_rng(0)
    calls = np.repeat(random_calls(rng, 60, 300, frequencies=(0.6, 0.9)), 2, axis=1)
    places = {"chromosomes": np.arange(120) // 40 + 1, "positions": 1 + np.arange(120) * 50_000}
    made = interlocus.simulate(
        model="pure", background=Study.from_arrays(calls, **places), cases=50_000, controls=50_000
    )
    drawn = made.study.calls()
    np.testing.assert_array_equal(drawn[::2], drawn[1::2])
    assert abs(np.corrcoef(drawn[:40], drawn[40:80])[:40, 40:]).mean() < 0.01
    shares, penetrance = population(made)
    np.testing.assert_allclose(penetrance[::-1, ::-1][:2, :2], np.array(made.truth["penetrance"])[:2, :2], atol=0.02)
    assert shares.sum(1) @ [1, 0.5, 0] == pytest.approx(0.2, abs=0.01)


def test_the_first_locus_of_a_model_file_runs_along_a_row(tmp_path):
    (tmp_path / "model").write_bytes(MODEL_FILE.format(0.1, 0.3).replace("\n", "\r\n").encode("utf-16"))
    penetrance, frequencies = read_model_file(tmp_path / "model")
    assert (penetrance[:, 0].tolist(), frequencies) == ([0.1, 0.2, 0.3], (0.1, 0.4))


def test_a_model_file_from_gametes_has_its_stated_figures(shared):
    model = PenetranceModel(*read_model_file(shared / "gametes" / "model_file.txt"))
    assert (model.prevalence, model.heritability) == pytest.approx((0.19170129628470756, 0.1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MODEL_FILE.format(0.6, 0.3), "frequencies, each above 0 and at most 0.5"),
        (MODEL_FILE.format(0.1, 1.3), "between 0 and 1, but one is 1.3"),
        (MODEL_FILE.format(0.1, 0.3)[:-12], "need 9 penetrances"),
        (MODEL_FILE.format(0.1, 0.3).replace(".", ","), "decimal point"),
        (MODEL_FILE.format(0.1, 0.3) * 2, "holds 2 models"),
        ("N0 N1 Class", "not a GAMETES model file"),
    ],
)
def test_bad_model_files_are_refused(tmp_path, text, cause):
    (tmp_path / "model").write_text(text)
    with pytest.raises(InputError, match=cause):
        interlocus.simulate(model=tmp_path / "model")


@pytest.mark.parametrize(
    "arguments",
    [
        "pure --maf 0.6", "pure --heritability 1.5", "pure --order 4", "pure --lambda 0.3",
        "threshold --maf 0.05 --lambda 50", "threshold --r2 2", "null --maf 0.2", "null --snps 1", "null --cases 0",
        "null --missing 1", "threshold --heritability 0.1", "three-locus --prevalence 1",
        "null --samples 100", "pure --polygenic 0.2", "null --trait quantitative --cases 10",
        "pure --trait quantitative --prevalence 0.1", "threshold --trait quantitative --lambda 0.3",
        "null --trait quantitative --heritability 0.1", "pure --trait quantitative --polygenic 0.9",
        "null --trait quantitative --samples 3",
    ],
)  # fmt: skip
def test_an_impossible_setting_is_named(tmp_path, arguments):
    outcome = CliRunner().invoke(main, ["simulate", "--out", str(tmp_path), "--model", *arguments.split()])
    assert outcome.exit_code == 1
    assert arguments.split()[-2] in outcome.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["bed", "txt"])
def test_files_read_back_as_the_study(tmp_path, kind):
    made = interlocus.simulate(model="three-locus", snps=30, cases=70, controls=61, missing=0.02, format=kind, seed=4)
    made.write(tmp_path)
    back = interlocus.read(tmp_path / f"study.{kind}")
    np.testing.assert_array_equal(back.calls(), made.study.calls())
    np.testing.assert_array_equal(back.status, made.study.status)
    assert json.loads((tmp_path / "truth.json").read_text())["snps"] == made.truth["snps"]
    assert made.study.snps.set_index("snp").loc[made.truth["snps"], "chr"].nunique() == 3
