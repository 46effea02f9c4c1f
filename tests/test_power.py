import pandas as pd
import pytest
from click.testing import CliRunner
from statsmodels.stats.proportion import proportion_confint

import interlocus
from interlocus.cli import main
from interlocus.stats.tails import wilson_interval

SMALL = {"snps": 20, "cases": 400, "controls": 400, "replicates": 4}


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (3, 50), (100, 100)])
def test_intervals_agree_with_statsmodels(successes, trials):
    assert wilson_interval(successes, trials) == pytest.approx(
        proportion_confint(successes, trials, method="wilson"), abs=1e-9
    )


@pytest.mark.slow
def test_power_follows_the_effect_and_the_method():
    result = interlocus.power(
        model="pure", heritability=[0.0001, 0.2], method="run,scan:k2,hill-climb", threads=1, **SMALL
    )
    power = result.power.set_index(["heritability", "method"])
    assert power["power"].tolist() == [0, 0, 0, 1, 1, 0]
    assert power["power_interaction"].tolist() == [0, 0, 0, 1, 0, 0]
    assert (power["power_low"] <= power["power"]).all()


@pytest.mark.slow
def test_power_for_a_measured_trait(tmp_path):
    settings = {"model": "pure", "trait": "quantitative", "snps": 20, "samples": 600, "replicates": 2, "threads": 1}
    result = interlocus.power(heritability=[0.0001, 0.2], polygenic=0.3, method="scan,scan:joint", **settings)
    assert result.power["power_interaction"].tolist() == [0, 0, 1, 0]
    assert result.power["false_findings"][1::2].tolist() == [0, 0]  # the main effects that `scan:joint` finds are true
    result.write(tmp_path)
    assert interlocus.load(tmp_path).power["samples"].tolist() == [600] * 4


def test_the_lax_rule_credits_an_untested_report():
    row = interlocus.power(model="pure", heritability=0.0001, method="epi-gtbn:as-published", threads=1, **SMALL).power
    assert row["power"][0] == 0 < row["power_lax"][0]


@pytest.mark.slow
def test_results_depend_on_neither_threads_nor_the_rest_of_the_grid():
    settings = {"model": "threshold", "method": "scan:joint", **SMALL | {"replicates": 6}}
    alone = interlocus.power(maf=0.3, threads=1, **settings).power
    among = interlocus.power(maf=[0.1, 0.3], threads=2, **settings).power[1:].reset_index(drop=True)
    assert 0 < alone["power"][0] < 1
    pd.testing.assert_frame_equal(*(table.filter(regex="^(?!seconds)") for table in (alone, among)))


def test_the_null_has_only_a_false_finding_rate():
    row = interlocus.power(model="null", method="scan", alpha=0.999, threads=1, **SMALL).power.iloc[0]
    assert pd.isna(row["power"])
    assert row["false_findings"] > 0


def test_the_command_skips_and_names_settings_with_no_model(tmp_path):
    arguments = "power --model pure --maf 0.1 --heritability 0.1,0.4 --method scan --replicates 2 --threads 1 --out"
    outcome = CliRunner().invoke(main, [*arguments.split(), str(tmp_path)])
    assert "Skipped: --heritability 0.4 is out of reach" in outcome.stdout
    assert pd.read_csv(tmp_path / "power.tsv", sep="\t")["heritability"].tolist() == [0.1]


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(interlocus.InputError, match=r"`method` must be one of run, scan, .*not mdr:as-published"):
        interlocus.power(model="null", method="run,mdr:as-published")
