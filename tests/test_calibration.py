"""The calibration's own arithmetic. The rates that it measures belong to `make calibrate`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from calibration import genomes, public_data, runner
from calibration.catalogue import KINDS
from calibration.draw import Draw, Simulated, centred
from calibration.outcome import Outcome, one_study
from calibration.plain import plain_p
from calibration.studies import power_grid
from calibration.tally import Tally, missed
from scipy import special, stats
from statsmodels.genmod.families import Binomial

import interlocus


@pytest.mark.parametrize("measured", [True, False])
def test_the_plain_test_is_that_of_statsmodels(measured):
    draw = Draw(rng := np.random.default_rng(0), measured)
    calls = np.where(rng.random((600, 2)) < 0.02, -1, rng.binomial(2, 0.4, (600, 2)))
    covariates = pd.DataFrame({"age": rng.normal(50, 10, 600), "site": rng.choice(list("abc"), 600)})
    trait = draw.trait(0.5 * centred(calls).prod(1) + (covariates["age"].to_numpy() - 50) / 10)
    table = covariates.assign(a=calls[:, 0], b=calls[:, 1], y=trait * 1.0).query("a >= 0 and b >= 0")
    model = smf.ols if measured else smf.logit
    null, full = (model(f"y ~ age + site + C(a) {sign} C(b)", table).fit() for sign in "+*")
    expected = full.compare_f_test(null)[1] if measured else stats.chi2.sf(2 * (full.llf - null.llf), 4)
    assert plain_p(Simulated(calls, trait, covariates=covariates), [0, 1]) == pytest.approx(expected, rel=1e-6, abs=0)


def test_effects_are_scaled_to_the_non_centrality():
    pair = np.random.default_rng(0).binomial(2, 0.3, (2000, 2))
    pattern = centred((pair > 0).all(1).astype(float))
    table = pd.DataFrame(pair, columns=["a", "b"]).assign(
        level=power_grid.measured_effect(pair, pattern, 40) * pattern,
        risk=special.expit(power_grid.log_odds_effect(pair, pattern, 40) * pattern),
    )
    assert smf.ols("level ~ C(a) + C(b)", table).fit().ssr == pytest.approx(40)
    assert smf.glm("risk ~ C(a) + C(b)", table, family=Binomial()).fit().deviance == pytest.approx(40, rel=1e-3)


def test_gametes_recombine_by_haldanes_rule():
    origins = genomes.founder_origins(np.random.default_rng(0), 40_000, genomes.linkage_map(2, 2, spacing=30))
    haldane = (1 - np.exp(-0.6)) / 2
    assert (np.diff(origins) != 0).mean(0) == pytest.approx([haldane, 0.5, haldane], abs=0.01)


@pytest.mark.parametrize("model", power_grid.PATTERNS)
def test_the_grid_plants_its_effect_at_the_pair_that_it_names(model):
    simulated = KINDS[f"grid/f2/measured/{model}"].simulate(0)
    assert plain_p(simulated, simulated.loci) < 1e-3


def test_a_seed_rebuilds_its_study():
    first, again, other = (KINDS["grid/f2/measured/both"].simulate(seed).trait for seed in (3, 3, 4))
    assert (first == again).all() and (first != other).all()


def answer_with(monkeypatch, *rows):
    sets = pd.DataFrame(rows, columns=["snp1", "snp2", "verdict"])
    result = interlocus.Result({"sets": sets}, {"tests": 4950, "effective_tests": 9900}, "")
    monkeypatch.setattr(interlocus, "run", lambda *_, **__: result, raising=False)


@pytest.mark.parametrize(
    ("row", "found", "scale_dependent"),
    [
        (("snp65", "snp16", "interaction"), True, False),
        (("snp17", "snp65", "interaction"), True, False),  # the next marker
        (("snp16", "snp17", "interaction"), False, False),
        (("snp16", "snp90", "interaction"), False, False),
        (("snp16", "snp65", "scale-dependent"), False, True),
        (("snp16", "snp65", "suspect"), False, False),
        (("snp16", None, "main-effect"), False, False),
    ],
)
def test_only_the_pair_or_its_proxy_counts_as_found(monkeypatch, row, found, scale_dependent):
    answer_with(monkeypatch, row)
    outcome = one_study("true/fifteen_to_one_f2", 0)
    assert (outcome.found, outcome.scale_dependent, outcome.plain) == (found, scale_dependent, True)


def tally(name, found, studies=100, **others):
    return Tally(name, KINDS[name], [Outcome(seed, seed < found, **others) for seed in range(studies)])


def test_each_target_is_missed_by_one_study():
    clean = tally("false/score", 0, studies=1000)
    assert [missed([clean, tally("false/censored", count)]) for count in (13, 14)] == [[], ["false/censored"]]
    assert [bool(missed([clean, tally("false/top_recruited", count, 40)])) for count in (4, 5)] == [False, True]
    assert [missed([tally("false/score", count, 200)]) for count in (11, 12)] == [[], ["the pooled false rate"]]
    assert [bool(missed([tally("true/strong_covariate", count, plain=True)])) for count in (85, 84)] == [False, True]
    assert [bool(missed([tally("size/snp_by_covariate", count)])) for count in (89, 88)] == [False, True]


def test_the_grid_is_judged_by_design_and_only_inbred_lines_count_scale_dependent():
    both = tally("grid/f2/measured/both", 100, plain=True)
    for count, expected in ((60, []), (59, ["grid/f2/measured"])):
        assert missed([both, tally("grid/f2/measured/either", count, plain=True)]) == expected
    tallies = [tally(f"grid/{name}/measured/both", 0, plain=True, scale_dependent=True) for name in ("inbred", "f2")]
    assert missed(tallies) == ["grid/f2/measured"]


ONE_STUDY = ["--jobs", "1", "--studies", "1", "--verbose", "--only"]


@pytest.mark.parametrize(("verdict", "status"), [("suspect", 0), ("scale-dependent", 0), ("interaction", 1)])
def test_a_false_interaction_fails_the_command(monkeypatch, capsys, verdict, status):
    answer_with(monkeypatch, ("snp8", "snp33", verdict))
    assert runner.main([*ONE_STUDY, "false/detection_limit"]) == status
    assert ("seed 0:" in capsys.readouterr().out) == (verdict == "interaction")


def test_a_calibration_goes_on_from_its_saved_studies(monkeypatch, capsys, tmp_path):
    command = ["--saved", str(tmp_path), *ONE_STUDY, "false/detection_limit"]
    answer_with(monkeypatch, ("snp8", "snp33", "suspect"))
    assert runner.main(command) == 0
    monkeypatch.setattr(interlocus, "run", lambda *_, **__: 1 / 0, raising=False)
    assert runner.main(command) == 0
    assert runner.main([*command, "--seed", "1"]) == 1
    assert [path.name for path in tmp_path.rglob("*.json")] == ["0.json"]


def test_an_error_in_a_study_fails_the_command(monkeypatch, capsys):
    monkeypatch.setattr(interlocus, "run", lambda *_, **__: 1 / 0, raising=False)
    assert runner.main([*ONE_STUDY, "false/detection_limit"]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().out


def test_absent_data_are_skipped_with_a_reason(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(public_data.REAL, "mice", tmp_path / "mice.bed")
    assert runner.main([*ONE_STUDY, "grid/mice80/measured/either"]) == 0
    assert "mice.bed is not in " in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["true/candidate_genes/case-control", "false/tagged_eqtl/scan", "size/snp_by_covariate"]
)
def test_the_results_of_interlocus_can_be_read(name):
    outcome = one_study(name, 0)
    assert outcome.error == "" and outcome.details
