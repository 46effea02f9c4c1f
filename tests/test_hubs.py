"""SNPs that interact with the polygenic background."""

import numpy as np
import pytest
import statsmodels.api as sm
from studies import apart, draw_status, random_calls

import interlocus
from interlocus.models.ancestry import find_ancestry
from interlocus.models.fitting import background_parts, find_background
from interlocus.models.kinds import kind_of
from interlocus.models.kinship import Relatedness
from interlocus.report.summary import summary_paragraphs
from interlocus.settings.search import Modelling


def polygenic(seed=0):
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, 100, 3000, frequencies=(0.3, 0.5))
    background = calls[:, 5:] @ rng.normal(size=95)
    return rng, calls, (background - background.mean()) / background.std()


def hubs(result):
    return result.hubs.query("verdict == 'interaction'")["snp"].tolist()


@pytest.mark.parametrize("measured", [True, False])
@pytest.mark.draws
def test_a_snp_that_amplifies_the_background_is_a_hub(measured, tmp_path):
    rng, calls, background = polygenic()
    effects = background * (1 + (0.25 if measured else 0.6) * (calls[:, 2] - calls[:, 2].mean()))
    result = interlocus.run(apart(calls, effects + rng.normal(size=3000) if measured else draw_status(rng, effects)))
    assert hubs(result) == ["snp2"]
    groups = result.hub_effects.query("row == 1")
    assert groups["n"].tolist() == [600] * 5
    assert np.polyfit(groups["score"], groups["beta"], 1)[0] == pytest.approx(result.hubs["beta"][0], rel=0.2)
    result.write(tmp_path)
    assert (tmp_path / "figures" / "hub_1.svg").exists()
    assert hubs(interlocus.load(tmp_path)) == ["snp2"]


def test_the_test_is_that_of_statsmodels_on_the_same_score():
    rng, calls, background = polygenic()
    study = apart(calls, draw_status(rng, background * (1 + 0.6 * (calls[:, 2] - 0.8))))
    null = kind_of(study.trait).fit_null(study, find_ancestry(study), Relatedness(study), Modelling())
    found = find_background(null, background_parts(null))
    score = found.score.without(null.ancestry.regions_of([2]))
    design = found.null.design([2])
    terms = np.vstack([design.combined(np.eye(len(design))), calls[:, 2], score, calls[:, 2] * score / score.std()])
    fit, row = sm.Logit(study.status, terms.T).fit(disp=0), interlocus.run(study).hubs.iloc[0]
    assert [row["beta"], row["se"]] == pytest.approx([fit.params[-1], fit.bse[-1]], rel=1e-3)


def test_a_curve_of_an_additive_trait_makes_no_hub():
    rng, calls, background = polygenic()
    latent = background + calls[:, 2] + rng.normal(0, 0.5, 3000)
    result = interlocus.run(apart(calls, np.exp(latent / 3) - 1), transform="none")
    assert (hubs(result), result.hubs.loc[0, ["snp", "verdict"]].tolist()) == ([], ["snp2", "scale-dependent"])


def test_a_snp_that_changes_the_variance_is_no_hub():
    rng, calls, background = polygenic()
    assert not hubs(
        interlocus.run(apart(calls, background + rng.normal(size=3000) * 1.7 ** calls[:, 2]), transform="none")
    )


def test_one_strong_pair_makes_no_hub():
    rng, calls, background = polygenic()
    trait = 0.7 * background + (calls[:, 50] - 0.8) * (0.8 + 0.7 * (calls[:, 2] - 0.8)) + rng.normal(size=3000)
    result = interlocus.run(apart(calls, trait))
    assert (hubs(result), result.hubs["causes"][0]) == ([], "explained: the one pair snp2 x snp50")


def test_a_strong_pair_among_relatives_makes_no_hubs_of_other_snps(chocolate):
    assert hubs(chocolate) == []
    assert chocolate.hubs["causes"].str.contains("the interactions of other loci").any()


def test_with_no_score_the_report_says_so():
    rng, calls, _ = polygenic()
    result = interlocus.run(apart(calls, calls[:, 3] + rng.normal(size=3000)))
    assert result.hubs.empty
    assert any("no polygenic score to speak of" in each.text for each in summary_paragraphs(result.contents()))
