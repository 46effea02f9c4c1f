"""Loci and pairs whose effects differ by an exposure."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from studies import apart, draw_status, random_calls

import interlocus
from interlocus import InputError
from interlocus.cli import main

SIZE = 2000


def people(seed=0, snps=30):
    rng = np.random.default_rng(seed)
    covariates = {
        "sex": rng.choice(["female", "male"], SIZE),
        "age": rng.uniform(40, 70, SIZE),
        "site": rng.choice(["a", "b", "c"], SIZE),
    }
    return rng, random_calls(rng, snps, SIZE, frequencies=(0.3, 0.5)), pd.DataFrame(covariates)


def trait_of(rng, effects, kind):
    return effects / 2 + rng.normal(size=SIZE) if kind == "measured" else draw_status(rng, effects - effects.mean()) * 1


def fitted(formula, frame, kind):
    return smf.ols(formula, frame).fit() if kind == "measured" else smf.logit(formula, frame).fit(disp=0)


def found(result):
    return result.exposures.query("verdict == 'interaction'")[["exposure", "snp"]].to_numpy().tolist()


@pytest.mark.parametrize("kind", ["measured", "disease"])
def test_estimates_are_those_of_statsmodels(kind):
    rng, calls, table = people()
    modifiers = np.array([table["sex"] == "male", (table["age"] - 55) / 15, table["site"] == "c"]).T
    trait = trait_of(rng, 1.1 * ((calls[:, [3, 12, 21]] - 0.8) * (modifiers - modifiers.mean(0))).sum(1), kind)
    study = apart(calls, trait, covariates=table)
    result = interlocus.run(study, exposure="sex,AGE,site", adjust="covariates", max_order=2)
    frame = table.assign(y=trait, a=calls[:, 3], b=calls[:, 12], c=calls[:, 21])
    rows = result.exposures.drop_duplicates("exposure").set_index("exposure")
    assert rows["snp"].to_dict() == {"sex": "snp3", "age": "snp12", "site": "snp21"}
    assert (rows["verdict"] == "interaction").all()
    by_sex = fitted("y ~ sex + age + site + C(a) + I(a * (sex == 'male'))", frame, kind)
    by_age = fitted("y ~ sex + age + site + C(b) + I(b * age)", frame, kind)
    for name, fit in (("sex", by_sex), ("age", by_age)):
        assert rows["beta"][name] == pytest.approx(fit.params.iloc[-1], rel=0.02)
        assert rows["se"][name] == pytest.approx(fit.bse.iloc[-1], rel=0.05)
    sites = "y ~ sex + age + site + C(c) + I(c * (site == 'b')) + I(c * (site == 'c'))"
    ratio = fitted(sites, frame, kind).llf - fitted("y ~ sex + age + site + C(c)", frame, kind).llf
    assert rows["log_p"]["site"] == pytest.approx(-ratio, rel=0.05) and np.isnan(rows["beta"]["site"])

    effects = result.exposure_effects.query("exposure == 'sex'")
    in_each = fitted("y ~ sex + age + site + a:sex", frame, kind)
    assert effects["level"].tolist() == ["female", "male"] and effects["n"].sum() == SIZE
    np.testing.assert_allclose(effects["beta"], in_each.params.iloc[-2:], atol=0.02)


@pytest.mark.draws
@pytest.mark.parametrize("kind", ["measured", "disease"])
def test_a_pair_is_shown_in_each_stratum(kind, tmp_path):
    rng, calls, table = people(1)
    table["sex"] = table["sex"].replace("male", "=<b>male")
    trait = trait_of(rng, 2 * (calls[:, 2] - 0.8) * (calls[:, 20] - 0.8) * (table["sex"] != "female").to_numpy(), kind)
    result = interlocus.run(apart(calls, trait, covariates=table), exposure=["sex", "age"], max_order=2)
    assert result.sets.loc[0, ["snp1", "snp2", "verdict"]].tolist() == ["snp2", "snp20", "interaction"]
    by_sex, by_age = (result.strata.query(f"row == 1 and exposure == '{name}'") for name in ("sex", "age"))
    assert (
        by_sex["p_heterogeneity"].iloc[0] < 1e-8 < 0.001 < by_age["p_heterogeneity"].iloc[0]
        and by_age["n"].between(660, 675).all()
    )
    frame = table.assign(y=trait, a=calls[:, 2], b=calls[:, 20])
    fit = fitted("y ~ age + site + sex * (C(a) + C(b)) + I(a * b):sex", frame, kind)
    np.testing.assert_allclose(by_sex["beta"], fit.params.iloc[-2:], atol=0.03)
    np.testing.assert_allclose(by_sex["se"], fit.bse.iloc[-2:], rtol=0.08)

    result.write(tmp_path)
    assert interlocus.load(tmp_path).strata["level"].equals(result.strata["level"])
    assert "\t'=<b>male\t" in (tmp_path / "strata.tsv").read_text()
    assert "&lt;b&gt;male" in (tmp_path / "figures/strata_1.svg").read_text()
    assert "<b>male" not in (tmp_path / "report.html").read_text()


def test_a_locus_of_one_sex_is_a_finding_and_replicates(tmp_path):
    studies = []
    for seed in (2, 3):
        rng, calls, _ = people(seed)
        is_male = np.arange(SIZE) < SIZE / 2  # The file is sorted by sex.
        trait = 0.8 * calls[:, 7] * is_male + rng.normal(size=SIZE)
        studies.append(apart(calls, trait, sex=2 - is_male))
    result = interlocus.run(studies[0], exposure="sex")
    assert found(result) == [["sex", "snp7"]] and "suspect" not in set(result.sets["verdict"])
    assert "1 locus has an effect that differs by sex" in result.summary
    result.write(tmp_path)
    assert found(interlocus.test_sets(studies[1], sets=tmp_path / "exposures.tsv", exposure="sex")) == found(result)
    with pytest.raises(InputError, match="Name that with `exposure`"):
        interlocus.test_sets(studies[1], sets=tmp_path / "exposures.tsv")


def test_an_effect_that_differs_by_another_covariate_is_no_finding_of_the_exposure():
    rng, calls, table = people(4)
    is_male = (table["sex"] == "male").to_numpy()
    table["smokes"] = 1 * (rng.random(SIZE) < 0.15 + 0.6 * is_male)
    study = apart(calls, calls[:, 7] * is_male + rng.normal(size=SIZE), covariates=table)
    result = interlocus.run(study, exposure="smokes,sex", max_order=2)
    assert found(result) == [["sex", "snp7"]] and "other covariates" in result.exposures["causes"][0]


@pytest.mark.parametrize("values", [(0, 1, 2), (0, 0, 0, 0, 0, 0, 0, 0, 5, 20, 21, 40)])
def test_a_number_with_few_values_or_many_ties_serves(values):
    rng, calls, _ = people(5, snps=10)
    dose = rng.choice(values, SIZE)
    status = draw_status(rng, 0.7 * (calls[:, 4] - 0.8) * (dose - dose.mean()) / dose.std())
    result = interlocus.run(apart(calls, status, covariates=pd.DataFrame({"dose": dose})), exposure="dose")
    assert found(result) == [["dose", "snp4"]] and result.exposure_effects["n"].sum() == SIZE


def test_the_command_takes_an_exposure_that_no_option_lists_for_several_traits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, calls, table = people(6, snps=10)
    table = table.assign(IID=[f"p{k}" for k in range(SIZE)], u=rng.normal(size=SIZE))
    table["v"] = calls[:, 4] * (table["site"] == "a") + rng.normal(size=SIZE)
    table.to_csv("people.csv", index=False)
    pd.DataFrame(calls).add_prefix("rs").set_index(table["IID"]).to_csv("calls.csv")
    line = "run calls.csv --pheno people.csv --pheno-name u,v --exposure site --min-cell 5 --threads 1 --out out"
    ended = CliRunner().invoke(main, line, catch_exceptions=False)
    assert "1 locus has an effect that differs by site.\n  v: rs4" in ended.stdout
    assert interlocus.load("out").record["qc"]["covariates"] == ["site"]


@pytest.mark.parametrize(
    ("name", "words"), [("height", "they are sex, age, site, same"), ("same", "is the same in every")]
)
def test_an_exposure_that_cannot_serve_is_refused(name, words):
    rng, calls, table = people(snps=5)
    with pytest.raises(InputError, match=words):
        interlocus.run(apart(calls, rng.normal(size=SIZE), covariates=table.assign(same=1)), exposure=name)
