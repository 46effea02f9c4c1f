"""Quantitative traits, from the command to the page."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from studies import random_calls, spread_out

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.io.genotypes.plink import write_bed


def drawn(seed=0, snps=120, samples=1500, **options):
    """snp5 and snp90 interact, on a polygenic background."""
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, snps, samples, frequencies=(0.25, 0.5), **options)
    centred = np.where(calls < 0, 0, calls - calls.clip(0).mean(0))
    background = centred @ rng.normal(size=snps) / np.sqrt(snps / 2)
    return rng, calls, 0.7 * centred[:, 5] * centred[:, 90] + background + rng.normal(size=samples)


def interactions(result):
    return result.sets.query("verdict == 'interaction'")[["snp1", "snp2"]].to_numpy().tolist()


def invoke(*arguments):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome


def test_a_pair_is_found_with_its_effect_and_its_means(tmp_path):
    _, calls, values = drawn()
    result = interlocus.run(spread_out(calls, values))
    assert interactions(result) == [["snp5", "snp90"]]
    first, refit = result.sets.iloc[0], result.record["refit"]
    every_main_effect = np.column_stack([calls[:, 5] * calls[:, 90], np.ones(len(calls)), calls])
    assert first["beta"] == pytest.approx(np.linalg.lstsq(every_main_effect, values)[0][0], abs=first["se"])
    assert first["variance_explained"] == pytest.approx(0.05, abs=0.02)
    assert refit["heritability"] == pytest.approx(0.45, abs=0.12)
    expected = pd.Series(values).groupby([calls[:, 5], calls[:, 90]]).mean()
    np.testing.assert_allclose(result.means.query("row == 1")["mean"], expected)
    result.write(tmp_path)
    assert "SNP heritability" in (tmp_path / "report.html").read_text()
    assert interlocus.load(tmp_path).plot().axes[0].get_ylabel() == "Mean trait"


def test_the_units_of_a_trait_change_no_p():
    _, calls, values = drawn(snps=100)
    plain, scaled = (interlocus.run(spread_out(calls, each)).sets[:5] for each in (values, 1e-7 * values - 5))
    np.testing.assert_allclose(plain["log_p_adjusted"], scaled["log_p_adjusted"], atol=0.02)


def test_with_covariates_alone_the_tests_are_those_of_statsmodels():
    _, calls, values = drawn(missing=0.02)
    frame = pd.DataFrame({"y": values, "a": calls[:, 5], "b": calls[:, 90]}).query("a >= 0 and b >= 0")
    options = {"adjust": "covariates", "transform": "none", "mind": 1}
    row = interlocus.test_sets(spread_out(calls, values), sets=[["snp5", "snp90"]], **options).sets.iloc[0]
    full, additive, product = (
        smf.ols(f"y ~ {terms}", frame).fit() for terms in ("C(a) * C(b)", "C(a) + C(b)", "a * b")
    )
    assert row[["f_joint", "f_interaction"]].tolist() == pytest.approx([full.fvalue, full.compare_f_test(additive)[0]])
    assert row["p_product"] == pytest.approx(product.pvalues["a:b"])
    assert row["beta"] == pytest.approx(smf.ols("y ~ C(a) + C(b) + a:b", frame).fit().params["a:b"])


def test_the_exponential_of_an_additive_trait_is_a_matter_of_scale():
    rng, calls, _ = drawn(snps=100)
    study = spread_out(calls, np.exp(0.6 * calls[:, 5] + 0.6 * calls[:, 90] + rng.normal(size=1500) / 3))
    chosen, raw = interlocus.run(study), interlocus.run(study, transform="none")
    assert (chosen.record["refit"]["transform"], interactions(chosen), interactions(raw)) == ("log", [], [])
    assert raw.sets.loc[0, ["snp1", "snp2", "verdict", "flags"]].tolist() == [
        "snp5",
        "snp90",
        "scale-dependent",
        "scale",
    ]


def test_gross_outliers_hide_no_true_pair():
    _, calls, values = drawn(1)
    values[:4] = 1e4
    assert interactions(interlocus.run(spread_out(calls, values))) == [["snp5", "snp90"]]


@pytest.mark.parametrize("method", ["fepi-mb", "epi-gtbn"])
def test_the_methods_find_it_too(method):
    rng, calls, _ = drawn(snps=100)
    values = (calls[:, 5] - calls[:, 5].mean()) * (calls[:, 90] - calls[:, 90].mean()) + rng.normal(size=1500)
    first = interlocus.detect(spread_out(calls, values), method=method).sets.iloc[0]
    assert first[["snp1", "snp2", "verdict"]].tolist() == ["snp5", "snp90", "interaction"]
    assert method in first["found_by"]


@pytest.mark.slow
def test_a_triple_and_resampling():
    rng, calls, _ = drawn(snps=91, samples=1000)
    calls = calls[:, :16]
    values = 1.5 * (calls[:, :3] - calls[:, :3].mean(0)).prod(1) + rng.normal(size=1000)
    first = interlocus.run(spread_out(calls, values), order=3, permutations=19).sets.iloc[0]
    assert first[["snp1", "snp2", "snp3", "verdict"]].tolist() == ["snp0", "snp1", "snp2", "interaction"]
    assert first["p_adjusted"] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        ("detect", {"method": "mdr"}, "mdr needs cases and controls"),
        ("detect", {"method": "mcmc"}, "mcmc needs cases and controls"),
        ("scan", {"stat": "k2"}, "k2 needs cases and controls"),
        ("run", {"transform": "log"}, "never negative"),
    ],
)
def test_what_cannot_be_done_says_so(function, options, cause):
    _, calls, values = drawn(samples=100)
    with pytest.raises(InputError, match=cause):
        getattr(interlocus, function)(spread_out(calls, values), **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Three traits: two with the pair, one of them binary; and noise with an awkward name and gaps."""
    folder, (rng, calls, values) = tmp_path_factory.mktemp("measured"), drawn(snps=300, missing=0.005)
    write_bed(spread_out(calls, None), folder / "study")
    noise = np.where(np.arange(1500) % 7, rng.normal(size=1500), np.nan)
    sick = (calls[:, 5] > 0) != (calls[:, 90] > 0) ^ (rng.random(1500) < 0.3)
    table = pd.DataFrame({"IID": np.arange(1, 1501), "height": values, "sick": sick * 1, "../<b>": noise})
    table.to_csv(folder / "traits.csv", index=False)
    return folder / "study", "--pheno", folder / "traits.csv"


def test_threads_and_shards_give_the_same_bytes(files, tmp_path):
    data = *files, "--pheno-name", "height"
    for k in "12":
        invoke("run", *data, "--threads", k, "--out", tmp_path / f"run{k}")
        invoke("scan", *data, "--shard", f"{k}/2", "--out", tmp_path / f"shard{k}")
    invoke("merge", tmp_path / "shard1", tmp_path / "shard2", "--out", tmp_path / "merged")
    invoke("run", *data, "--scan", tmp_path / "merged", "--out", tmp_path / "run3")
    invoke("scan", *data, "--out", tmp_path / "whole")
    assert len({(tmp_path / f"run{k}" / "sets.tsv").read_bytes() for k in "123"}) == 1
    assert (tmp_path / "merged/sets.tsv").read_bytes() == (tmp_path / "whole/sets.tsv").read_bytes()
    other = CliRunner().invoke(
        main,
        list(map(str, ["run", *data, "--transform", "rank", "--scan", tmp_path / "merged", "--out", tmp_path / "x"])),
    )
    assert "the same options" in other.stderr


def test_several_traits_each_get_a_folder_beside_an_overview(files, tmp_path):
    out = tmp_path / "all"
    summary = invoke("run", *files, "--all-pheno", "--out", out).stdout
    assert "2 interactions in 2 traits" in summary
    result = interlocus.load(out)
    assert result.traits[["folder", "n"]].to_numpy().tolist() == [["height", 1500], ["sick", 1500], ["__b_", 1285]]
    assert result.loci.query("traits > 1")[["snp", "traits"]].to_numpy().tolist() == [["snp5", 2], ["snp90", 2]]
    found = result.sets.query("verdict == 'interaction'")
    np.testing.assert_allclose(found["log_p_across_traits"], found["log_p_adjusted"] + np.log(3), atol=1e-4)
    page = (out / "report.html").read_text()
    assert 'href="./height/report.html"' in page
    assert "<b>" not in page

    invoke("run", *files, "--pheno-name", "height", "--out", tmp_path / "one")
    assert (out / "height/sets.tsv").read_bytes() == (tmp_path / "one/sets.tsv").read_bytes()
    invoke("test", *files, "--pheno-name", "height,sick", "--sets", out / "sets.tsv", "--out", tmp_path / "tested")
    assert interlocus.load(tmp_path / "tested").parts["height"].sets["direction"][0] == "same"
    invoke("scan", *files, "--pheno-name", "height,sick", "--top", 3, "--out", out, "--force")
    assert sorted(path.name for path in out.iterdir() if path.is_dir()) == ["figures", "height", "sick"]


def test_a_file_of_the_user_in_a_trait_s_folder_is_kept(files, tmp_path):
    (tmp_path / "height").mkdir()
    (tmp_path / "height/sets.tsv").write_text("mine")
    for options in (["--all-pheno"], ["--pheno-name", "height,sick"]):
        outcome = CliRunner().invoke(main, list(map(str, ["run", *files, *options, "--out", tmp_path, "--force"])))
        assert "never replaced" in outcome.stderr
    assert (tmp_path / "height/sets.tsv").read_text() == "mine"


def test_aop_and_mam_interact_in_arabidopsis(shared):
    folder = shared / "arabidopsis"
    sets = interlocus.run(folder / "lines", pheno=folder / "metabolites.pheno", pheno_name="X3.Butenyl").sets
    first = sets.iloc[0]
    assert first[["chr1", "chr2", "verdict"]].tolist() == ["4", "5", "interaction"]
    aop = sets.query("verdict == 'main-effect'").iloc[0]
    assert aop["chr1"] == "4" and aop["pos1"] < 12e6 and abs(first["pos1"] - aop["pos1"]) < 5e6  # the next marker
    assert first["snp2"] == "GH.117C"
