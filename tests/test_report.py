"""The report in a browser, and results in Python."""

import re
import shutil
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from scipy import stats
from statsmodels.stats.proportion import proportion_confint
from studies import on_chromosomes, random_study

import interlocus
from interlocus import Study
from interlocus.report.forests import draw_forest
from interlocus.report.genotypes import odds_ratios_within
from interlocus.results.folder import read_record

pytestmark = pytest.mark.draws
NAMES = ["<script>alert(1)</script>", "$\\frac{$", "=1+1"]
OFFLINE = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split())


@pytest.fixture
def opened(browser, tmp_path):
    """Open a result's report. By the end it must have made no request, logged nothing and raised no dialog."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))

    def open_report(result):
        result.write(tmp_path)
        page.goto((tmp_path / "report.html").as_uri())
        for section in page.locator("details:not([open]) > summary > h2").element_handles():
            section.evaluate("heading => heading.closest('details').open = true")
        return page

    yield open_report
    assert events == [(tmp_path / "report.html").as_uri()]


@pytest.fixture(scope="module")
def odd_study():
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.4, (1500, 12))
    status = rng.random(1500) < 0.15 + 0.3 * (calls[:, :2].sum(1) % 2) + 0.2 * calls[:, 2]
    study = Study.from_arrays(calls, status, snps=[*NAMES, *(f"rs{k}" for k in range(9))])
    study.samples["iid"] = [f"patient{k}" for k in range(1500)]
    return study


def odd_table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(300, 1)) + rng.normal(size=(300, 3)) / 2, columns=NAMES)


def assert_on_first_screen(page, selector):
    box = page.locator(selector).first.bounding_box()
    assert box["height"] > 250 and box["y"] + box["height"] < page.viewport_size["height"] == 720


def test_a_report_opens_with_its_first_finding_and_keeps_genes_as_text(opened, tmp_path_factory):
    rng, genes = np.random.default_rng(0), tmp_path_factory.mktemp("genes") / "genes"
    calls = 2 * rng.integers(2, size=(800, 6))  # as in a cross
    genes.write_text("".join(f"{k + 1}\t1\t5000\t{name}\n" for k, name in enumerate(NAMES)))
    trait = pd.Series((calls[:, 0] - 1) * (calls[:, 1] + calls[:, 2] - 2) / 2 + rng.normal(size=800), name="<b>yield")
    page = opened(interlocus.run(on_chromosomes(calls, trait, run=1), genes=genes))
    assert_on_first_screen(page, "#mean_1 svg")
    assert all(name[:15] in page.locator("#hubs").text_content() for name in NAMES)
    assert page.locator("script").count() == 1 and not page.locator("b").count()
    assert "<b>yield, was measured in 800 samples" in (text := page.inner_text("body"))
    assert "on 1 degree of freedom. Association was tested on 3 for a pair" in text


def test_the_mice_report_sorts_its_table(opened, chocolate, tmp_path):
    page = opened(chocolate)
    assert "1 interaction" in page.inner_text(".lead")
    assert_on_first_screen(page, "#risk_1 svg")
    assert not page.get_by_text("explained: explained by").first.is_visible()
    assert "chocolate, had 501 cases and 1,305 controls" in page.inner_text("body")
    column = 1 + page.locator("#results th").all_inner_texts().index("Joint P")
    for descending in (False, True):
        page.click("th:text('Joint P')")
        values = page.eval_on_selector_all(
            f"#results td:nth-child({column})", "cells => cells.map(c => +c.dataset.value)"
        )
        assert values == sorted(chocolate.sets["log_p_joint"], reverse=descending)
    assert (tmp_path / "report.html").stat().st_size < 3e6


def test_the_summary_of_the_mice_is_short_and_says_what_to_do(chocolate):
    lines = chocolate.summary.splitlines()
    assert len(lines) <= 30 and lines[-1].startswith("Next, ")
    assert re.search(r"from 80% to 1\.\d% with 2 copies of C", " ".join(chocolate.summary.split()))


def test_odds_ratios_within_genotypes_are_those_of_statsmodels():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(np.indices((3, 3)).reshape(2, -1).T, columns=["copies1", "copies2"])
    cells = cells.assign(cases=rng.integers(0, 30, 9), controls=rng.integers(50, 900, 9))
    ours = odds_ratios_within({"allele1": "A", "allele2": "G"}, cells, 1)
    for found, (_, own) in zip(ours.itertuples(), cells.groupby("copies2"), strict=True):
        fit = sm.GLM(own[["cases", "controls"]], sm.add_constant(own["copies1"]), sm.families.Binomial()).fit()
        assert (found.beta, found.se) == pytest.approx((fit.params.iloc[1], fit.bse.iloc[1]), rel=1e-4)


@pytest.mark.parametrize("widest", [0.02, 0.1, 0.4, 1, 3, 8, 20])
def test_a_forest_of_ratios_has_a_tick_at_one_and_keeps_a_group_without_an_estimate(widest):
    groups = pd.DataFrame({"name": list("abc"), "n": 50, "beta": [widest, np.nan, -widest / 5], "se": widest / 10})
    groups.loc[1, "se"] = np.nan
    figure = Figure()
    draw_forest(figure, groups, "", as_ratios=True, has_total=False)
    axes, numbers = figure.axes
    ticks = [tick for tick in axes.get_xticks() if axes.get_xlim()[0] <= tick <= axes.get_xlim()[1]]
    assert 1 in ticks and 2 <= len(ticks) <= 5
    assert numbers.get_yticklabels()[1].get_text() == "no estimate"


def test_a_joint_effect_is_not_written_as_a_product():
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.4, (500, 6))
    result = interlocus.run(on_chromosomes(calls, calls[:, 0] + calls[:, 3] + rng.normal(size=500), run=1))
    assert "snp0 (chr 1:1000) + snp3 (chr 4:1000)" in result.summary


def test_the_trait_of_a_fam_is_called_a_phenotype(opened, tmp_path):
    interlocus.simulate(model="pure", trait="quantitative", snps=30, heritability=0.1).write(tmp_path / "study")
    result = interlocus.run(tmp_path / "study" / "study.bed")
    page = opened(result)
    assert "samples with phenotype" in result.summary and "study: phenotype" in page.title()
    assert "The trait, phenotype, was" in page.content() and "samples with column 6" not in page.content()


def test_a_category_of_one_status_is_named(caplog):
    caplog.set_level("INFO", "interlocus")
    rng = np.random.default_rng(0)
    country = rng.choice(["Spain", "Sweden", "Estonia"], 300)
    status = (country == "Estonia") | (rng.random(300) < 0.4)
    interlocus.run(
        Study.from_arrays(rng.binomial(2, 0.4, (300, 6)), status, covariates=pd.DataFrame({"country": country}))
    )
    assert "These categories of country hold only cases or only controls: Estonia." in caplog.messages


def test_a_network_opens_with_the_links_that_its_prior_lacked(opened):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 6)), columns=list("ABCDEF"))
    table = table.assign(C=table["C"] + table["A"], D=table["D"] + 0.4 * table["B"])
    prior = pd.DataFrame({"source": ["A"], "target": ["C"], "probability": [0.9]})
    page = opened(interlocus.network(table, prior=prior, regulators=["A", "B"], method="regression"))
    new, known = page.locator(".lead li").all_inner_texts()
    assert new.startswith("B -> D") and known.startswith("A -> C") and known.endswith("(known)")


def test_a_study_with_no_finding_has_a_whole_report(opened):
    page = opened(interlocus.run(random_study(30, 300)))
    assert "No interaction was found" in page.inner_text(".lead")
    assert page.locator("figure > svg").count() == 5
    assert "corrected for 435 sets" in page.inner_text("body")


@pytest.mark.parametrize("command", ["run", "network"])
def test_names_stay_text(opened, odd_study, tmp_path, command):
    page = opened(interlocus.run(odd_study) if command == "run" else interlocus.network(odd_table()))
    drawn = " ".join(" ".join(ET.parse(path).getroot().itertext()) for path in (tmp_path / "figures").iterdir())
    assert all(name in page.inner_text("#results") and name[:15] in drawn for name in NAMES)
    assert page.locator("script").count() == 1


def test_the_page_names_no_sample(odd_study, tmp_path, caplog):
    caplog.set_level("INFO", "interlocus")
    (tmp_path / "remove").write_text("nobody\n")
    result = interlocus.run(odd_study, remove=tmp_path / "remove")
    result.write(tmp_path)
    assert "patient" in caplog.text and "patient" not in str(result.record)
    assert "patient" not in (tmp_path / "report.html").read_text()


def test_risks_are_the_counts_of_each_genotype(odd_study):
    cells = interlocus.run(odd_study).risks.query("row == 1").astype(float)
    status = pd.Series(odd_study.status).groupby(list(odd_study.calls([0, 1])))
    np.testing.assert_allclose(cells[["cases", "risk"]].T, [status.sum(), status.mean()])
    np.testing.assert_allclose(
        cells[["risk_low", "risk_high"]].T, proportion_confint(status.sum(), status.size(), method="wilson")
    )


def test_lambda_is_of_all_pairs_and_near_one_under_the_null():
    study = random_study(80, 2000, frequencies=(0.3, 0.7))
    expected = interlocus.scan(study, top=5000).sets["g2_interaction"].median() / stats.chi2.median(4)
    assert interlocus.run(study).record["qq"] == {"pairs": 3160, "lambda": pytest.approx(expected, rel=1e-3)}
    assert expected == pytest.approx(1, abs=0.06)


RESULTS = {
    "run": lambda study: interlocus.run(study, order=3),
    "run of two SNPs": lambda _: interlocus.run(random_study(2, 6, seed=1, frequencies=(0.3, 0.7))),
    "shard": lambda study: interlocus.scan(study, stat="k2", shard="1/1"),
    "detect": lambda study: interlocus.detect(study, method="mdr"),
    "detect of nothing": lambda _: interlocus.detect(random_study(5, 100), method="hill-climb"),
    "test": lambda study: interlocus.test_sets(study, sets=[NAMES[:2], NAMES[2:]]),
    "network": lambda _: interlocus.network(odd_table()),
    "empty network": lambda _: interlocus.network(
        pd.DataFrame({"a": [0, 1] * 50, "b": [0, 0, 1, 1] * 25}), method="hill-climb"
    ),
    "select": lambda study: interlocus.select(study, count=3, evaluate=True),
    "power": lambda _: interlocus.power(model="null", snps=[5, 9], cases=50, replicates=2, threads=1),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_loads_plots_and_writes_again(odd_study, tmp_path, name):
    (result := RESULTS[name](odd_study)).write(tmp_path / "first")
    (loaded := interlocus.load(tmp_path / "first")).write(tmp_path / "again")
    assert loaded.summary == result.summary
    for path in (tmp_path / "first").iterdir():
        if path.suffix not in ("", ".html", ".json"):
            assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes(), path.name
    # The page and the figures are drawn again from rounded tables, so the records differ in their checksums alone.
    assert read_record(tmp_path / "first") == read_record(tmp_path / "again")
    for table, ours in result.tables.items():
        assert list(loaded.tables[table]) == list(ours)
    figure = loaded.plot()
    assert figure.axes or figure.texts
    assert "<table" in (shown := loaded._repr_html_())
    assert "<script>" not in shown
