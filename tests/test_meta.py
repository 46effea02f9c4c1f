"""A meta-analysis, beside the pooled analysis and metafor."""

import dataclasses
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from consortium import LISTED, PAIR, disguised, population, with_snps, z_of
from studies import apart, random_calls

import interlocus
from interlocus import InputError
from interlocus.cli import main


def joined(folder, cohorts, among=LISTED, **options):
    """The first cohort's `listed.tsv` is the list of the others."""
    for number, cohort in enumerate(cohorts):
        interlocus.run(cohort, among=folder / "0/listed.tsv" if number else among, **options).write(
            folder / str(number)
        )
    return interlocus.meta([folder / str(number) for number in range(len(cohorts))])


def parts(study, *ends):
    return [study.take(samples=samples) for samples in np.split(np.arange(study.n_samples), ends)]


@pytest.fixture(scope="module", params=["measured", "disease"])
def split(request, tmp_path_factory):
    """One cohort in three unequal parts: as it is, disguised, and on another build without a SNP."""
    study, folder = population(request.param, 9000), tmp_path_factory.mktemp("split")
    first, second, third = parts(study, 4000, 7000)
    third = with_snps(third, pos=third.snps["pos"] + 50_000).take(snps=third.snps["snp"] != "snp12")
    return interlocus.run(study, among=LISTED), joined(folder, [first, disguised(second), third]), folder


def test_a_split_cohort_gives_the_pooled_analysis(split):
    pooled, meta, _ = split
    both = meta.pairs.merge(pooled.pairs, on=["snp1", "snp2", "allele1", "allele2"], suffixes=("", "_pooled"))
    assert len(both) == 105 and (both["cohorts"] == np.where((both == "snp12").any(axis=1), 2, 3)).all()
    both = both.query("cohorts == 3")
    assert (both["n"] == both["n_pooled"]).all()
    # Each part conditions on the loci that it can see, so chance results differ a little from the pooled ones.
    pooled_z = both["beta_pooled"] / both["se_pooled"]
    assert np.corrcoef(z_of(both), pooled_z)[0, 1] > 0.98
    assert np.polyfit(pooled_z, z_of(both), 1)[0] == pytest.approx(1, abs=0.05)
    assert np.corrcoef(both["log_p_interaction"], both["log_p_interaction_pooled"])[0, 1] > 0.98
    row = meta.sets.iloc[0]
    assert row[["snp1", "snp2", "verdict", "directions"]].tolist() == [*PAIR, "interaction", "+++"]
    assert z_of(meta.sets)[0] == pytest.approx(z_of(pooled.sets)[0], rel=0.05)
    assert not meta.record["meta"]["overlaps"] and not meta.record["meta"]["standardised"]
    for words in ("matched by place", "another genome build", "lacks snp12", "counts the other allele of 6 SNPs"):
        assert words in meta.summary


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_joined_estimates_and_their_heterogeneity_are_those_of_metafor(split):
    _, meta, _ = split
    program = """
        d <- read.csv("stdin")
        rows <- lapply(split(d, d$row), function(own) metafor::rma(own$beta, sei=own$se, method="EE"))
        write.csv(t(sapply(rows, function(fit) c(fit$beta, fit$se, fit$pval, fit$QEp, fit$I2 / 100))), row.names=FALSE)
    """
    effects = meta.cohort_effects.query("row <= 20").to_csv(index=False)
    printed = subprocess.run(["Rscript", "-e", program], input=effects, text=True, capture_output=True, check=True)
    ours = meta.sets.loc[:19, ["beta", "se", "p_product", "p_heterogeneity", "i2"]]
    np.testing.assert_allclose(ours, pd.read_csv(io.StringIO(printed.stdout)), rtol=1e-6)


@pytest.mark.draws
def test_the_command_draws_a_forest_and_its_findings_can_be_tested(split, tmp_path):
    _, meta, folder = split
    ended = CliRunner().invoke(main, f"meta {folder}/0 {folder}/1 {folder}/2 --out {tmp_path}", catch_exceptions=False)
    assert ended.stdout.strip() == meta.summary
    assert "All (" in (tmp_path / "figures/forest_1.svg").read_text()
    assert interlocus.load(tmp_path).sets["directions"].equals(meta.sets["directions"])
    kind = "disease" if "odds_ratio" in meta.sets else "measured"
    assert interlocus.test_sets(population(kind, seed=5), sets=tmp_path / "sets.tsv").sets["outcome"][0] == "replicated"


def test_a_table_that_no_product_shows_is_joined_across_flipped_alleles(tmp_path):
    rng = np.random.default_rng(0)
    study = population("measured", effect=0, missing=0, frequencies=(0.45, 0.55))
    first, second = study.calls([8, 40])
    values = 0.35 * (first - 1.0) * ((second == 1) - 0.5) + rng.normal(size=6000)
    one, other = parts(study.with_trait(study.trait.with_values(values)), 3000)
    row = joined(tmp_path, [one, disguised(other)]).sets.iloc[0]
    assert row[["snp1", "snp2", "test", "verdict"]].tolist() == [*PAIR, "interaction", "interaction"]
    assert row["log_p"] < 1.5 * interlocus.load(tmp_path / "0").sets["log_p"][0]


def test_results_of_test_are_joined_and_an_ambiguous_strand_is_dropped(tmp_path):
    first, second = parts(population("measured", frequencies=(0.47, 0.53)), 3000)
    is_ambiguous = first.snps["snp"] == "snp4"
    first = with_snps(first, other_allele=np.where(is_ambiguous, "T", "G"))
    is_turned = second.snps.index % 2 == 1  # No one strand serves for all.
    second = with_snps(
        second, allele=np.where(is_turned, "T", "A"), other_allele=np.select([is_ambiguous, is_turned], ["T", "C"], "G")
    )
    for name, cohort in (("a", first), ("b", second)):
        interlocus.test_sets(cohort, sets=[PAIR, ["snp4", "snp40"], ["snp4", "snp8", "snp40"]]).write(tmp_path / name)
    meta = interlocus.meta([tmp_path / "a", tmp_path / "b"])
    assert meta.sets["cohorts"].tolist() == [2, 1]
    assert "cannot be aligned: snp4" in meta.summary and "not joined: 1 set" in meta.summary


@pytest.mark.parametrize("with_new_ids", [False, True])
def test_shared_samples_are_noticed_and_allowed_for(tmp_path, with_new_ids):
    study = population("measured", 3000, effect=0)
    first, second = study.take(samples=np.arange(2000)), study.take(samples=np.arange(1000, 3000))
    if with_new_ids:
        second = dataclasses.replace(second, samples=second.samples.assign(iid="new" + second.samples["iid"]))
    meta = joined(tmp_path, [first, second], LISTED if with_new_ids else PAIR, adjust="covariates")
    assert meta.record["meta"]["overlaps"][0]["correlation"] == pytest.approx(0.5, abs=0.15)
    assert meta.sets["se"][0] == pytest.approx(meta.cohort_effects["se"][:2].mean() * 0.75**0.5, rel=0.06)
    assert "share samples" in meta.summary


def test_traits_in_other_units_are_joined_in_standard_deviations(tmp_path):
    first, second = parts(population("measured"), 3000)
    alike = joined(tmp_path / "alike", [first, second])
    meta = joined(tmp_path / "unlike", [first, second.with_trait(second.trait.with_values(100 * second.trait.values))])
    assert "different scales" in meta.summary and "different scales" not in alike.summary
    np.testing.assert_allclose(z_of(meta.pairs), z_of(alike.pairs), atol=0.05)


def test_a_doubt_of_one_cohort_stays_with_the_pair(tmp_path):
    first, second = parts(population("measured"), 3000)
    interlocus.run(first, among=LISTED).write(tmp_path / "a")
    interlocus.run(second, among=LISTED).write(tmp_path / "b")
    pairs = pd.read_csv(tmp_path / "b/pairs.tsv.gz", sep="\t", keep_default_na=False)
    pairs.loc[(pairs[["snp1", "snp2"]] == PAIR).all(axis=1), "flags"] = "ld"
    pairs.to_csv(tmp_path / "b/pairs.tsv.gz", sep="\t", index=False)
    row = interlocus.meta([tmp_path / "a", tmp_path / "b"]).sets.iloc[0]
    assert row[["snp1", "verdict", "causes"]].tolist() == ["snp8", "suspect", "ld: raised by b"]


@pytest.mark.slow
def test_a_curve_that_no_cohort_shows_alone_makes_no_interaction(tmp_path):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 12, 12_000, frequencies=(0.3, 0.5))
    latent = (calls - calls.mean(0)) @ np.linspace(0.2, 0.5, 12)
    study = apart(calls, latent + 0.17 * latent**2 + rng.normal(size=12_000))
    cohorts = parts(study, *range(1000, 12_000, 1000))
    verdicts = joined(tmp_path, cohorts, study.snps["snp"].tolist(), transform="none", adjust="covariates").sets[
        "verdict"
    ]
    assert set(verdicts) == {"scale-dependent", "none"}


def test_what_cannot_be_joined_is_refused(tmp_path):
    measured, other = parts(population("measured"), 3000)
    folders = {
        "measured": interlocus.run(measured, among=LISTED),
        "disease": interlocus.run(population("disease", 1000), among=PAIR),
        "reversed": interlocus.run(other.with_trait(other.trait.with_values(-other.trait.values)), among=LISTED),
        "elsewhere": interlocus.run(other, among=["snp1", "snp9"]),
        "scan": interlocus.scan(other, top=1),
    }
    for name, result in folders.items():
        result.write(tmp_path / name)
    shutil.copytree(tmp_path / "measured", tmp_path / "copy")
    causes = {
        "measured": "given twice",
        "copy": "the same estimates",
        "disease": "no unit in common",
        "reversed": "are opposed",
        "elsewhere": "No pair is in two",
        "scan": "no estimates of listed pairs",
        "absent": "no finished result",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            interlocus.meta([tmp_path / "measured", tmp_path / name])
    with pytest.raises(InputError, match="two or more"):
        interlocus.meta(tmp_path / "measured")
    (tmp_path / "elsewhere/pairs.tsv.gz").write_bytes((tmp_path / "measured/pairs.tsv.gz").read_bytes()[:900])
    with pytest.raises(InputError, match="not as interlocus wrote it"):
        interlocus.meta([tmp_path / "measured", tmp_path / "elsewhere"])
