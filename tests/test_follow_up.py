"""`--with` and `--condition`."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm
from studies import draw_status, linked_calls, on_chromosomes, random_calls, random_study

import interlocus
from interlocus import InputError
from interlocus.verdicts.effective_tests import effective_share


def members(sets):
    return [set(row.dropna()) for _, row in sets.filter(regex=r"^snp\d$").iterrows()]


@pytest.fixture
def genes(tmp_path):
    (tmp_path / "genes").write_text("1 2500 5500 GENE\n2 1 9 EMPTY\n")
    return tmp_path / "genes"


def test_one_gene_finds_a_pair_that_the_whole_scan_misses(genes):
    rng = np.random.default_rng(1)
    calls = random_calls(rng, 600, 1000, frequencies=(0.4, 0.5))
    effects = 0.21 * (calls[:, 3] - 0.9) * (calls[:, 50] - 0.9) + calls[:, 90]
    study = on_chromosomes(calls, effects + rng.normal(size=1000))
    assert "interaction" not in set(interlocus.run(study).sets["verdict"])
    result = interlocus.run(study, genes=genes, with_=["gene", "EMPTY", "rs9"], correction="bonferroni")
    first, tests = result.sets.iloc[0], math.comb(600, 2) - math.comb(597, 2)
    assert first[["snp1", "snp2", "verdict", "gene1"]].tolist() == ["snp3", "snp50", "interaction", "GENE"]
    assert first["p_adjusted"] >= 2 * tests * first["p_product"] * 0.999 and result.record["tests"] == tests
    assert all(each & {"snp2", "snp3", "snp4"} for each in members(result.sets) + members(result.clumps))
    assert "no SNP in the study: rs9 (not in the genotypes), EMPTY" in " ".join(result.summary.split())


def test_a_listed_snp_is_corrected_for_the_list_alone():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 100, 1000, frequencies=(0.4, 0.5))
    study = on_chromosomes(calls, draw_status(rng, 0.3 * (calls[:, 7] - 1)))
    row = interlocus.run(study, with_=["snp7", "snp8"]).sets.iloc[0]
    alone = interlocus.test_sets(study, sets=[["snp7"]]).sets.iloc[0]
    assert (row["snp1"], row["verdict"]) == ("snp7", "main-effect")
    assert row["p_adjusted"] == pytest.approx(2 * alone["p_adjusted"])


@pytest.mark.parametrize("options", [{"order": 3}, {"permutations": 19}])
def test_triples_and_resampling_keep_to_the_list(options):
    result = interlocus.run(random_study(12, 300), with_=["snp5"], **options)
    assert all("snp5" in each for each in members(result.sets))
    assert result.record["tests"] == 11 + 55 * ("order" in options)


def test_only_listed_snps_count_as_neighbours_on_their_side():
    study = random_study(40, 1000, frequencies=(0.3, 0.5)).take(snps=np.repeat(np.arange(40), 5))
    shares = [effective_share(study, ("interaction",), 1e-5, np.arange(count)) for count in (1, 5)]
    assert shares == pytest.approx([1 / 5, 1 / 25], rel=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"with_": ["GENE"]}, "nothing to search.*For genes, add `genes`"),
        ({"with_": ["EMPTY"], "genes": True}, "hold no SNP .see `gene_border`"),
        ({"with_": []}, "lists no SNPs"),
        ({"with_": ["snp1"], "prior": "links"}, "`prior` does not apply"),
        ({"with_": ["snp1"], "select": 5}, "`select` does not apply"),
        ({"condition": ["snp1", "rs9"]}, "absent or were dropped by a filter: rs9"),
        ({"condition": [f"snp{k}" for k in range(101)]}, "up to 100"),
    ],
)
def test_what_cannot_be_followed_up_is_refused(genes, options, cause):
    study = on_chromosomes(linked_calls(np.random.default_rng(0), 120, 100), np.arange(100) % 2)
    with pytest.raises(InputError, match=cause):
        interlocus.run(study, **options | ({"genes": genes} if "genes" in options else {}))


@pytest.mark.parametrize("is_binary", [True, False])
def test_a_condition_removes_its_locus_and_leaves_its_interaction(is_binary):
    rng = np.random.default_rng(0)
    calls = linked_calls(rng, 60, 1500) - 1
    effects = calls[:, 10] + 0.8 * calls[:, 10] * calls[:, 30] + 0.6 * calls[:, 50]
    study = on_chromosomes(calls + 1, draw_status(rng, effects) if is_binary else effects + 2 * rng.normal(size=1500))
    result = interlocus.run(study, condition=["snp10"], correction="bonferroni")
    assert result.sets.query("verdict == 'main-effect'")["chr1"].tolist() == ["3"]
    assert result.sets.loc[0, ["chr1", "chr2", "verdict"]].tolist() == ["1", "2", "interaction"]
    assert result.snps["p_adjusted"][:20].min() > 0.05 > result.snps["p_plain"][:20].min() * 1e10
    assert "the genotypes of snp10" in " ".join(result.summary.split())


def test_a_conditioned_refit_is_that_of_a_linear_model():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(linked_calls(rng, 40, 800)[:, [0, 2, 30]], columns=list("abc"))
    data["y"] = 2 * (data["b"] == 1) + 0.1 * data["a"] * data["c"] + rng.normal(size=800)
    study = interlocus.Study.from_arrays(data[["a", "b", "c"]], data["y"])
    options = {"adjust": "covariates", "transform": "none", "condition": ["b"]}
    row = interlocus.test_sets(study, sets=[["a", "c"]], **options).sets.iloc[0]
    fits = [smf.ols(f"y ~ C(b) + C(a) {joined} C(c)", data).fit() for joined in "+*"]
    assert 1 - 1e-6 < row["p_conditional"] / anova_lm(*fits)["Pr(>F)"][1] < 1.5  # the worse of F and a sandwich test


def test_shards_serve_only_a_run_with_their_conditions(tmp_path):
    rng = np.random.default_rng(0)
    study = on_chromosomes(linked_calls(rng, 40, 300), rng.normal(size=300))
    interlocus.scan(study, shard="1/1", condition=["snp3"]).write(tmp_path)
    assert len(interlocus.run(study, scan=tmp_path, condition=["snp3"]).sets)
    with pytest.raises(InputError, match="same options"):
        interlocus.run(study, scan=tmp_path)
