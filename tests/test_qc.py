import numpy as np
import pandas as pd
import pytest
from studies import for_plink, random_calls, random_study, spread_out

import interlocus
from interlocus import Study
from interlocus.errors import InputError
from interlocus.io.filtering import filtered
from interlocus.io.genotypes.plink import write_bed
from interlocus.settings.study import Filters
from interlocus.stats.quality import hardy_weinberg_p


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    """Rare alleles, uneven call rates and too few heterozygotes; also as PLINK files."""
    rng = np.random.default_rng(1)
    calls = random_calls(rng, 300, 200, frequencies=(0.02, 0.98))
    calls[(calls == 1) & (rng.random(calls.shape) < rng.random(300) ** 4)] = 2
    calls[rng.random(calls.shape) < np.outer(rng.random(200), rng.random(300)) * 0.3] = -1
    study, prefix = spread_out(calls, rng.random(200) < 0.4), tmp_path_factory.mktemp("qc") / "untidy"
    write_bed(for_plink(study), prefix)
    return study, prefix


@pytest.mark.parametrize(
    "limits",
    [
        {"maf": 0.01, "geno": 0.1, "mind": 0.1},
        {"maf": 0.1, "geno": 0.05, "mind": 0.08, "hwe": 0.001},
        {"maf": 0.25, "geno": 1, "mind": 1, "hwe": 0.05},
    ],
)
def test_filters_keep_what_plink_keeps(plink, untidy, tmp_path, limits):
    study, prefix = untidy
    flags = [word for name, value in limits.items() for word in (f"--{name}", value)]
    plink("--bfile", prefix, *flags, "--make-bed", "--out", tmp_path / "kept")
    kept = filtered(study, Filters(**limits))
    for names, suffix in ((kept.snps["snp"], "bim"), (kept.samples["iid"], "fam")):
        assert names.tolist() == [row.split()[1] for row in (tmp_path / f"kept.{suffix}").read_text().splitlines()]
    assert 0 < sum(kept.origin.dropped_snps.values()) == study.n_snps - kept.n_snps
    assert sum(kept.origin.dropped_samples.values()) == study.n_samples - kept.n_samples


def test_hardy_weinberg_agrees_with_plink(plink, untidy, tmp_path):
    study, prefix = untidy
    plink("--bfile", prefix, "--hardy", "--out", tmp_path / "p")
    expected = pd.read_csv(tmp_path / "p.hwe", sep=r"\s+").query("TEST == 'UNAFF'")["P"]
    np.testing.assert_allclose(hardy_weinberg_p(study.counts[:, 0]), expected, rtol=1e-3)


def test_empty_snps_and_unknown_samples_go_with_their_reason():
    calls = random_calls(np.random.default_rng(0), 4, 40, frequencies=(0.3, 0.7))
    calls[:, 0], calls[:, 1] = -1, 1
    study = Study.from_arrays(calls, [-1, *np.arange(39) % 2], covariates=[1, np.nan, *range(38)])
    origin = filtered(study, Filters()).origin
    assert origin.dropped_snps == {"never called": 1, "monomorphic": 1}
    assert origin.dropped_samples == {"with no status": 1, "with a missing covariate": 1}


@pytest.fixture
def listed(tmp_path):
    def apply(study=None, **lists):
        for name, content in lists.items():
            (tmp_path / name).write_text(content)
        study = study or random_study(4, 40, frequencies=(0.4, 0.6))
        return filtered(study, Filters(**{name: tmp_path / name for name in lists}))

    return apply


def test_lists(listed):
    study = listed(keep="\n".join(map(str, range(1, 31))), remove="3 3\n", extract="snp0 snp1 snp2", exclude="snp1")
    assert study.snps["snp"].tolist() == ["snp0", "snp2"]
    assert study.origin.dropped_samples == {"not in --keep": 10, "in --remove": 1}
    assert len(study.origin.inputs) == 4


@pytest.mark.parametrize("content", ["", "unknown\n"])
def test_a_list_that_matches_nothing(listed, content):
    study = listed(remove=content, exclude=content)
    assert (study.n_samples, study.n_snps) == (40, 4)
    assert [" lists none of the " in remark for remark in study.origin.remarks] == [True, True]
    for option, ours in (("keep", "1 1, 2 2"), ("extract", "snp0, snp1")):
        with pytest.raises(InputError, match=f"`{option}` .* lists none.*{ours}"):
            listed(**{option: content})


def test_a_repeated_name_still_excludes_its_snps(listed):
    calls = random_calls(np.random.default_rng(0), 5, 40, frequencies=(0.4, 0.6))
    study = spread_out(calls, np.arange(40) % 2, snps=["a", "a", "a:b", "b", "b"])
    assert listed(study, exclude="a b:1:80000000").snps["snp"].tolist() == ["a:b", "b:1:100000000"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"maf": 0.6}, "`maf` must"), ({"hwe": float("nan")}, "`hwe` must"), ({"chr": 9}, "`chr` 9 matches no SNP")],
)
def test_bad_filters_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        filtered(random_study(3, 20), Filters(**options))


def test_filters_that_leave_no_study_are_refused():
    with pytest.raises(InputError, match=r"no SNPs are left\. Dropped: 2 monomorphic"):
        filtered(Study.from_arrays(np.zeros((2, 2)), [0, 1]), Filters())
    with pytest.raises(InputError, match="one class"):
        filtered(random_study(3, 20).with_status(np.ones(20)), Filters())


def sparse_panel():
    """Eight families, each of which was typed at only three quarters of the SNPs."""
    rng = np.random.default_rng(0)
    calls = 2 * rng.binomial(1, 0.4, (240, 40))
    calls[np.arange(240)[:, None] // 30 % 4 == np.arange(40) % 4] = -1
    return Study.from_arrays(calls, rng.normal(size=240), chromosomes=1 + np.arange(40) // 4)


def test_the_refusal_of_a_sparse_panel_says_which_limits_keep_it():
    with pytest.raises(InputError, match=r"no samples are left.*mind.{1,2}0\.25.* every sample.*geno.{1,2}0\.25"):
        interlocus.scan(sparse_panel())
    with pytest.raises(InputError, match=r"no SNPs are left.*geno.{1,2}0\.25.? would keep them"):
        interlocus.scan(sparse_panel(), mind=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("command", [interlocus.scan, interlocus.run])
def test_a_sparse_panel_runs_with_those_limits_and_no_warning(command):
    qc = command(sparse_panel(), mind=0.25, geno=0.25).record["qc"]
    assert (qc["samples"], qc["snps"]) == (240, 40)
