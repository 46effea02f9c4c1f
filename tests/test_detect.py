"""`detect`, from a study to its tables."""

import json

import numpy as np
import pandas as pd
import pytest
from studies import draw_status, random_calls, random_study, spread_out

import interlocus
from interlocus.cli import main
from interlocus.errors import InputError
from interlocus.settings.search import CORRECTED_METHODS, METHODS

FORMS = [*((method, False) for method in METHODS), *((method, True) for method in CORRECTED_METHODS)]


def first_set(result):
    row = result.sets.iloc[0]
    return [row[f"snp{k + 1}"] for k in range(row["order"])]


def parents_of_status(result):
    return sorted(result.edges.query("target == 'status'")["source"])


def synergistic_study(snps=20, missing=0.0):
    """SNPs 0 and 1 interact, and each has an effect of its own."""
    rng = np.random.default_rng(0)
    calls = random_calls(rng, snps, 2000, frequencies=(0.3, 0.5))
    status = draw_status(rng, 2.5 * ((calls[:, 0] > 0) & (calls[:, 1] > 0)) - 1)
    calls[rng.random(calls.shape) < missing] = -1
    return spread_out(calls, status)


def assert_found(result):
    settings = result.record["settings"]
    if (settings["method"], settings["as_published"]) == ("epi-gtbn", True):
        # BIC gives no support to the arc between a true pair, so the published search may lose it.
        assert len(result.edges)
    else:
        assert first_set(result) == ["snp0", "snp1"]


def test_epi_gtbn_finds_the_pair_of_its_authors_example(shared):
    result = interlocus.detect(shared / "gametes/two_locus.txt", method="epi-gtbn")
    assert parents_of_status(result) == first_set(result) == ["M0P1", "M0P2"]
    assert result.sets.loc[0, "mi"] == pytest.approx(0.237011283, abs=1e-9)
    assert result.sets.loc[0, "verdict"] == "interaction"
    assert "epi-gtbn" in result.sets.loc[0, "found_by"]


def test_epi_gtbn_finds_the_triple_of_its_authors_example(shared):
    result = interlocus.detect(shared / "gametes/three_locus.txt", method="epi-gtbn", order=3)
    assert first_set(result) == ["M0P1", "M0P2", "M0P3"]
    assert result.sets.loc[0, "verdict"] == "interaction"


def test_epi_gtbn_as_published_reports_over_100_arcs_whatever_the_status(shared):
    study, rng = interlocus.read(shared / "gametes/two_locus.txt"), np.random.default_rng(0)
    studies = [study, *(study.with_status(rng.permutation(study.status)) for _ in range(3))]
    real, *shuffled = (interlocus.detect(each, method="epi-gtbn", as_published=True) for each in studies)
    assert len(real.edges) > 100
    assert np.median([len(result.edges) for result in shuffled]) > 100
    assert all((result.sets["verdict"] == "none").mean() > 0.95 for result in shuffled)


@pytest.mark.slow
def test_fepi_mb_finds_the_albino_locus(shared):
    study = interlocus.read(shared / "mice/mice.bed", pheno=shared / "mice/coat.pheno", pheno_name="albino")
    result = interlocus.detect(study, method="fepi-mb", chr="6-8")
    names = study.snps["snp"].tolist()
    assert abs(names.index(result.record["blanket"][0]) - names.index("rs6180537")) <= 1
    assert "main-effect" in set(result.sets["verdict"])


@pytest.mark.parametrize(("method", "as_published"), FORMS)
def test_a_planted_pair_comes_first_with_missing_calls_whatever_the_threads(method, as_published):
    study = synergistic_study(missing=0.03)
    one, two = (
        interlocus.detect(study, method=method, as_published=as_published, alpha=0.25, threads=n) for n in (1, 2)
    )
    assert_found(one)
    assert one.summary == two.summary
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, two.tables[name], check_exact=True)


@pytest.mark.parametrize(("method", "as_published"), FORMS)
@pytest.mark.parametrize(("snps", "order"), [(2, 2), (3, 3)])
def test_tiny_studies_give_a_result_with_or_without_an_effect(method, as_published, snps, order, tmp_path):
    options = {"method": method, "as_published": as_published, "order": order}
    nothing = interlocus.detect(random_study(snps, 60, frequencies=(0.3, 0.5)), **options)
    nothing.write(tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out/sets.tsv", sep="\t")["verdict"]) <= {"none"}
    assert_found(interlocus.detect(synergistic_study(snps), alpha=0.5, **options))


def test_the_seed_steers_the_published_search():
    study = random_study(30, 300)
    scores = [
        interlocus.detect(study, method="epi-gtbn", as_published=True, seed=seed).record["network_bic"]
        for seed in (1, 1, 2)
    ]
    assert scores[0] == scores[1] != scores[2]


def test_epi_gtbn_as_published_refuses_more_sets_than_it_can_rank():
    with pytest.raises(InputError, match="10,586,800 sets"):
        interlocus.detect(random_study(400, 200, frequencies=(0.3, 0.5)), method="epi-gtbn", as_published=True, order=3)


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(InputError, match="epi-gtbn, fepi-mb"):
        interlocus.detect(random_study(5, 50), method="boost")


def test_the_command_line_offers_every_method():
    option = next(option for option in main.commands["detect"].params if option.name == "method")
    assert list(option.type.choices) == list(METHODS)


@pytest.mark.parametrize("method", ["hill-climb", "mdr"])
def test_as_published_is_refused_where_it_would_change_nothing(method):
    with pytest.raises(InputError, match="leave out `as_published`"):
        interlocus.detect("never-read.bed", method=method, as_published=True)


@pytest.mark.parametrize("method", ["fepi-mb", "inter-iambnpc"])
def test_as_published_admits_noise_that_the_corrected_level_keeps_out(method):
    study = random_study(500, 400, frequencies=(0.3, 0.5))
    assert interlocus.detect(study, method=method).record["blanket"] == []
    assert interlocus.detect(study, method=method, as_published=True).record["blanket"]


def test_hill_climb_says_when_it_leaves_snps_out_and_never_scans():
    result = interlocus.detect(synergistic_study(520), method="hill-climb")
    assert result.record["network_snps"] == 500
    assert "only the 500 SNPs" in result.summary
    assert "scan" not in result.record["seconds"]
    assert {"snp0", "snp1", "status"} <= {*result.edges["source"], *result.edges["target"]}


def test_mdr_writes_its_figures_to_the_table_the_record_and_the_summary(shared, tmp_path):
    result = interlocus.detect(shared / "gametes/two_locus.txt", method="mdr")
    result.write(tmp_path / "out")
    row = pd.read_csv(tmp_path / "out/sets.tsv", sep="\t").iloc[0]
    model = json.loads((tmp_path / "out/run.json").read_text())["mdr"]["models"][0]
    assert [row["snp1"], row["snp2"]] == model["snps"] == ["M0P1", "M0P2"]
    assert (row["mdr_consistency"], row["mdr_p"]) == (model["consistency"], model["p"]) == (10, 0.01)
    assert row["mdr_accuracy"] == pytest.approx(model["accuracy"])
    assert "M0P1 x M0P2: chosen in 10 of 10 folds" in result.summary
