"""Every pair of listed SNPs, beside the refit of each, statsmodels, and the GWAS results that may list them."""

import dataclasses
import gzip

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from consortium import LISTED, PAIR, population, with_snps, z_of
from scipy import stats
from studies import apart, draw_status, for_plink, linked_calls, on_chromosomes, random_calls, random_study, sibships

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.data.dosages import Imputed, StoredDosages
from interlocus.data.probabilities import Probabilities
from interlocus.execution import checkpoints
from interlocus.io.genotypes.plink import write_bed
from interlocus.models import pair_estimates
from interlocus.results.pairs import scores_in
from interlocus.stats.pair_cells import INTERACTION_TERMS
from interlocus.verdicts import listed


def beside_refits(study, monkeypatch, **options):
    """Each pair's estimate, and with the suffix `_refit` its row of `sets` when every pair is refitted."""
    monkeypatch.setattr(listed, "_LEAST_AFFORDED", 1000)
    pairs = interlocus.run(study, among=LISTED[:9], **options).pairs
    refits = interlocus.test_sets(study, sets=pairs[["snp1", "snp2"]].to_numpy().tolist(), **options).sets
    return pairs.merge(refits, on=["snp1", "snp2"], suffixes=("", "_refit"))


def imputed(study, rng):
    dosages = (study.calls() + rng.normal(0, 0.25, (study.n_snps, study.n_samples))).clip(0, 2)
    stored = StoredDosages(study.n_samples, 1 << 30)
    for row in dosages:
        stored.add(row)
    uncertain = Probabilities.of_all(Imputed([(stored, study.n_snps, None)]), study.n_snps, study.n_samples)
    best_guesses = interlocus.Study.from_arrays(dosages.round().T).genotypes
    return dataclasses.replace(study, genotypes=best_guesses, uncertain=uncertain)


@pytest.mark.parametrize("with_dosages", [False, True])
@pytest.mark.parametrize(("kind", "bound"), [("measured", 0.04), ("disease", 0.08)])
def test_each_estimate_agrees_with_its_refit(kind, bound, with_dosages, monkeypatch):
    study = population(kind, missing=0 if with_dosages else 0.02)
    both = beside_refits(imputed(study, np.random.default_rng(0)) if with_dosages else study, monkeypatch)
    assert (both["n"] == both["n_refit"]).all()
    np.testing.assert_allclose(z_of(both), both["beta_refit"] / both["se_refit"], atol=bound, rtol=0.01)
    np.testing.assert_allclose(both["se"], both["se_refit"], rtol=0.02)
    np.testing.assert_allclose(both["log_p_interaction"], both["log_p_conditional"], atol=0.35, rtol=0.05)


@pytest.mark.parametrize("kind", ["measured", "disease"])
@pytest.mark.slow
def test_among_a_few_families_the_estimates_are_refits(kind, monkeypatch):
    rng = np.random.default_rng(0)
    calls = sibships(rng, 200, 8, 120)
    values = calls @ rng.normal(0, 0.1, 200) + rng.normal(size=960)
    both = beside_refits(apart(calls, values if kind == "measured" else values > np.median(values)), monkeypatch)
    np.testing.assert_allclose(both[["beta", "se"]], both[["beta_refit", "se_refit"]], rtol=0.01, atol=1e-3)
    statistics, df = scores_in(both).chi_squares()
    whole = df == 4
    np.testing.assert_allclose(stats.chi2.logsf(statistics[whole], 4), both["log_p_interaction"][whole], atol=0.01)


def test_the_estimate_and_the_scores_are_those_of_statsmodels():
    study = population("measured", 3000, missing=0, frequencies=(0.3, 0.7))
    row = interlocus.run(study, among=PAIR, adjust="covariates", transform="none").pairs
    first, second = study.calls([8, 40])
    main_effects = [np.ones(3000), *(calls == k for calls in (first, second) for k in (1, 2))]
    given = np.column_stack([*main_effects, pd.get_dummies(study.covariates, drop_first=True)]).astype(float)
    terms = INTERACTION_TERMS[:, 3 * first + second].T
    product, whole = (sm.OLS(study.trait.values, np.column_stack([given, each])).fit() for each in (terms[:, 0], terms))
    assert [row["beta"][0], row["se"][0]] == pytest.approx([product.params[-1], product.bse[-1]], rel=0.02)
    (scores,), (information,) = scores_in(row)
    np.testing.assert_allclose(np.linalg.inv(information), whole.cov_params()[-4:, -4:], rtol=0.02, atol=1e-5)
    np.testing.assert_allclose(np.linalg.solve(information, scores), whole.params[-4:], rtol=0.04, atol=2e-3)


def test_main_effects_that_the_null_model_lacks_make_no_interaction_in_a_rare_disease():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 8, 40_000, frequencies=(0.2, 0.5))
    status = draw_status(rng, -3.6 + (calls - calls.mean(0)) @ np.full(8, 0.5))
    row = interlocus.run(apart(calls, status), among=["snp0", "snp1"], adjust="covariates").pairs.iloc[0]
    terms = np.column_stack([np.ones(40_000), calls[:, :2] == 1, calls[:, :2] == 2, calls[:, 0] * calls[:, 1]])
    fit = sm.Logit(status, terms.astype(float)).fit(disp=0)
    assert row["beta"] == pytest.approx(fit.params[-1], abs=0.02 * fit.bse[-1])


@pytest.mark.parametrize("trait", ["one case in 21", "unequal variances", "effects that differ by a covariate"])
def test_p_values_are_uniform_with_no_interaction(trait):
    rng = np.random.default_rng(1)
    group = rng.integers(2, size=8000)
    calls = rng.binomial(2, rng.uniform(0.1, 0.4, (2, 70))[group * trait.startswith("effects")])
    centred = calls - calls.mean(0)
    values = {
        "one case in 21": draw_status(rng, -3.1 + centred @ rng.normal(0, 0.08, 70)),
        "unequal variances": rng.normal(size=8000) * np.exp(centred[:, :20].sum(1) * 0.1),
        "effects that differ by a covariate": group * (centred @ rng.normal(0, 0.15, 70)) + rng.normal(size=8000),
    }[trait]
    study = apart(calls, values, covariates=pd.DataFrame({"group": group}))
    p = interlocus.run(study, among=study.snps["snp"].tolist(), adjust="covariates").pairs["p"]
    assert len(p) == 2415
    assert abs((p < 0.5).mean() - 0.5) < 0.04 and 0.03 < (p < 0.05).mean() < 0.066 and p.min() > 1e-5


@pytest.mark.draws
@pytest.mark.parametrize("kind", ["measured", "disease"])
def test_the_pair_is_found_and_the_folder_opens_again(kind, tmp_path):
    result = interlocus.run(population(kind), among=[*LISTED, "rs1"])
    assert result.sets.loc[0, ["snp1", "snp2", "verdict"]].tolist() == [*PAIR, "interaction"]
    assert set(result.sets[["snp1", "snp2"]].stack()) <= set(LISTED)
    assert (len(result.pairs), result.record["tests"], result.record["absent_snps"]) == (105, 105, ["rs1"])
    assert "the 105 pairs of 15 listed SNPs" in " ".join(result.summary.split())
    result.write(tmp_path)
    pd.testing.assert_frame_equal(interlocus.load(tmp_path).pairs, result.pairs, check_dtype=False, rtol=1e-2)
    assert "FEPI-MB" not in (tmp_path / "report.html").read_text()


def test_close_pairs_and_snps_of_two_genotypes_or_of_equal_calls_have_their_rows():
    rng = np.random.default_rng(0)
    calls = linked_calls(rng, 40, 1500)
    calls[:, 1], calls[:, 25] = calls[:, 0], calls[:, 25] > 0
    pairs = interlocus.run(on_chromosomes(calls, rng.normal(size=1500)), among=["snp0", "snp1", "snp2", "snp25"]).pairs
    pairs = pairs.set_index(["snp1", "snp2"])
    assert pairs["flags"].tolist() == ["close,ld", "close,ld", "", "close,ld", "", ""]
    assert np.isnan(pairs["p"]).tolist() == [True, *[False] * 5]
    assert scores_in(pairs).chi_squares()[1][[0, 2]].tolist() == [0, 2]


def test_threads_tiles_and_an_interruption_change_no_byte(tmp_path, monkeypatch):
    write_bed(for_plink(population("disease", 1500)), tmp_path / "s")
    (tmp_path / "list").write_text("\n".join(LISTED))
    monkeypatch.setattr(pair_estimates, "_MOST_SIDE", 4)
    monkeypatch.setattr(checkpoints, "SAVE_SECONDS", 0)
    done, estimate = [], pair_estimates.PairEstimator.of

    def interrupted(estimator, pairs):
        done.append(pairs)
        if len(done) == 4:
            raise KeyboardInterrupt
        return estimate(estimator, pairs)

    def run(out, threads):
        return CliRunner().invoke(main, f"run {tmp_path}/s --among {tmp_path}/list --threads {threads} --out {out}")

    monkeypatch.setattr(pair_estimates.PairEstimator, "of", interrupted)
    assert run(tmp_path / "a", 1).exit_code == 1
    assert "Resuming the stage estimates" in run(tmp_path / "a", 2).stderr and len(done) == 11
    run(tmp_path / "b", 1)
    assert (tmp_path / "a/pairs.tsv.gz").read_bytes() == (tmp_path / "b/pairs.tsv.gz").read_bytes()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"among": ["snp1"]}, "only one SNP"),
        ({"among": ["snp1", "snp2"], "order": 3}, "`order` does not apply"),
        ({"among": ["snp1", "snp2"], "with_": ["snp1"]}, "does not apply with `among`"),
        ({"among": ["snp1", "snp2"], "max_p": 0.1}, "no GWAS result"),
        ({"max_p": 0.1}, "`max_p` does not apply"),
    ],
)
def test_what_cannot_be_done_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        interlocus.run(random_study(5, 100), **options)


# GWAS results


@pytest.fixture(scope="module")
def gwas():
    """A study with three loci in LD, and its GWAS. The best SNP of each is snp5, snp30 and snp50."""
    rng = np.random.default_rng(0)
    calls = linked_calls(rng, 80, 3000)
    trait = calls[:, [5, 30, 50]] @ [2.5, 0.9, 0.7] + rng.normal(size=3000)
    study = with_snps(on_chromosomes(calls, trait), allele="A", other_allele="G")
    z = np.array([stats.pearsonr(snp, trait).statistic for snp in calls.T]) * 3000**0.5
    return study, study.snps.assign(log10p=-(np.log(2) + stats.norm.logsf(np.abs(z))) / np.log(10))


def written(table):
    exponents = np.ceil(table["log10p"])
    return [f"{10 ** (e - x):.3f}e-{e:.0f}" for e, x in zip(exponents, table["log10p"], strict=True)]


FORMATS = {
    "PLINK 2": lambda t: pd.concat(
        pd.DataFrame(
            {"#CHROM": t["chr"], "POS": t["pos"], "ID": t["snp"], "REF": "G", "ALT": "A", "TEST": test, "P": p}
        )
        for test, p in (("ADD", written(t)), ("age", 1e-50))
    ).sort_index(kind="stable"),
    "regenie": lambda t: pd.DataFrame(
        {
            "CHROM": t["chr"],
            "GENPOS": t["pos"],
            "ID": "x" + t["snp"],
            "ALLELE0": "C",
            "ALLELE1": "T",
            "LOG10P": t["log10p"],
        }
    ),
    "SAIGE": lambda t: pd.DataFrame(
        {"CHR": "chr" + t["chr"], "POS": t["pos"], "MarkerID": t["snp"], "p.value": written(t), "p.value.NA": 1e-99}
    ),
    "GWAS Catalog": lambda t: pd.DataFrame(
        {"chromosome": t["chr"], "base_pair_location": t["pos"], "p_value": written(t), "rsid": "NA"}
    ),
    "another build": lambda t: pd.DataFrame({"CHR": t["chr"], "SNP": t["snp"], "BP": t["pos"] + 7000, "P": written(t)}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_gwas_result_gives_its_independent_loci(gwas, name, tmp_path):
    study, table = gwas
    with gzip.open(tmp_path / "gwas.gz", "wt") as file:
        file.write("## a comment\n" * (name == "regenie"))
        FORMATS[name](table).to_csv(file, sep=" " if name == "regenie" else "\t", index=False)
    result = interlocus.run(study, among=tmp_path / "gwas.gz", adjust="covariates")
    assert result.listed["snp"].tolist() == ["snp5", "snp30", "snp50"]
    narrowed = interlocus.scan(study, with_=tmp_path / "gwas.gz", max_p=1e-100, adjust="covariates")
    assert narrowed.record["held"]["snps"] == 1


def test_a_gwas_result_with_no_hit_or_a_bad_p_is_refused_and_an_absent_locus_is_named(gwas, tmp_path):
    def among(text):
        (tmp_path / "gwas").write_text("CHR SNP BP P\n" + text)
        return interlocus.run(gwas[0], among=tmp_path / "gwas", adjust="covariates")

    with pytest.raises(InputError, match="none of its 1 SNP has a P under"):
        among("1 snp5 6000 0.01\n")
    with pytest.raises(InputError, match="line 3: 12 is not a P value"):
        among("1 snp5 6000 NA\n1 snp6 7000 12\n")
    result = among("1 snp5 6000 0\n1 rs1 6500 1e-9\n2 snp30 11000 1e-9\n9 rs2 100 1e-20\n9 rs3 200 1e-10\n")
    assert result.record["absent_snps"] == ["rs2"]
