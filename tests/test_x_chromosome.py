"""X is analysed, with males as 0 or 2 and sex as a covariate."""

import dataclasses

import numpy as np
import pytest

import interlocus
from interlocus import Study
from interlocus.data.genotypes import Genotypes
from interlocus.data.qc import filters as qc
from interlocus.data.qc.filters import clean
from interlocus.kernels.genotypes.planes import pack
from interlocus.settings.study import Filters

SIZE, ON_X = 600, slice(20, 70)


def population(seed=0):
    """Calls, of which the last 50 are on X; and who is male."""
    rng = np.random.default_rng(seed)
    calls, is_male = rng.binomial(2, 0.35, (SIZE, 70)), np.arange(SIZE) % 2 == 0
    calls[is_male, ON_X] = 2 * rng.binomial(1, 0.35, (SIZE // 2, 50))
    return rng, calls, is_male


def study_of(calls, trait, sex=None, x="X", **options):
    chromosomes = [1 + k // 4 for k in range(20)] + [x] * (calls.shape[1] - 20)
    positions = 3_000_000 * np.arange(1, calls.shape[1] + 1)
    return Study.from_arrays(calls, trait, chromosomes=chromosomes, positions=positions, sex=sex, **options)


def cleaned(study, **filters):
    return clean(study, Filters(**filters), needs_status=False)


@pytest.mark.parametrize("x", ["X", "23", "30"])
@pytest.mark.parametrize("has_sexes", [True, False])
def test_an_effect_in_one_sex_is_no_interaction_but_a_pair_with_x_is(x, has_sexes):
    rng, calls, is_male = population()
    trait = 2 * is_male * calls[:, 0] + 0.7 * (calls[:, 9] - 0.7) * (calls[:, 40] - 0.7) + rng.normal(size=SIZE)
    study = study_of(calls, trait, 2 - is_male if has_sexes else None, x)
    result = interlocus.test_sets(study, sets=[("snp9", "snp40"), *(("snp0", f"snp{k}") for k in range(21, 31))])
    assert result.sets.query("verdict == 'interaction'")["snp2"].tolist() == ["snp40"]
    assert result.record["qc"]["covariates"] == ["sex"]
    assert cleaned(study, autosome=True).n_snps == 20


def test_a_males_heterozygote_is_missing_but_in_the_pseudoautosomal_region():
    rng, calls, is_male = population()
    calls[0, 30], calls[:, 20:23] = 1, rng.binomial(2, 0.35, (SIZE, 3))
    expected = calls.T.copy()
    expected[30, 0] = 3
    np.testing.assert_array_equal(cleaned(study_of(calls, None, 2 - is_male)).calls(), expected)


def test_males_that_are_coded_0_and_1_count_0_and_2():
    _, calls, is_male = population()
    halved = calls.copy()
    halved[is_male, ON_X] //= 2
    np.testing.assert_array_equal(cleaned(study_of(halved, None, 2 - is_male)).calls(), calls.T)


def test_a_sex_that_disagrees_is_counted_and_named():
    _, calls, is_male = population()
    sex = 2 - is_male
    sex[[6, 11]], sex[20:24] = (2, 1), 0
    study = cleaned(study_of(calls, None, sex))
    assert study.origin.doubted_samples == {
        "sex disagrees with the calls on X (recorded as male, but analysed as female)": (("12", "12"),),
        "sex disagrees with the calls on X (recorded as female, but analysed as male)": (("7", "7"),),
    }
    assert sum("): 1. Check them" in remark for remark in study.origin.remarks) == 2
    assert study.samples["sex"].tolist() == (2 - is_male).tolist()
    np.testing.assert_array_equal(study.calls(), calls.T)


def test_equilibrium_is_tested_in_females():
    _, calls, is_male = population()
    calls[~is_male, 25] = 1
    study = cleaned(study_of(calls, None, 2 - is_male), hwe=1e-6)
    assert set(study.origin.dropped_names) == {"with a Hardy-Weinberg P under 1e-06 (--hwe)"}
    assert study.why_absent(["snp25", "rs1"]).startswith("snp25 (with a Hardy-Weinberg P")
    assert study.n_snps == 69


def test_x_is_left_out_where_nothing_tells_the_sexes_and_kept_in_one_sex():
    _, calls, is_male = population()
    assert "the sexes are not known" in next(iter(cleaned(study_of(calls[:, :23], None)).origin.dropped_snps))
    males = cleaned(study_of(calls[is_male, :23], None))
    assert (males.n_snps, males.covariates) == (23, None)


def test_the_users_own_covariate_of_sex_is_not_repeated():
    _, calls, is_male = population()
    study = cleaned(study_of(calls, None, 2 - is_male, covariates=1 * is_male))
    assert study.covariates.shape[1] == 1


def test_sexes_that_are_all_the_wrong_way_round_are_exchanged():
    _, calls, is_male = population()
    study = cleaned(study_of(calls, None, 1 + is_male))
    assert study.samples["sex"].tolist() == (2 - is_male).tolist()
    assert "were exchanged" in " ".join(study.origin.remarks)


def remarks_of(study):
    return " ".join(study.origin.remarks)


@pytest.mark.parametrize("males_written", ["0 or 2", "0 or 1"])
@pytest.mark.parametrize("wrong", [3, 30, 150])
def test_females_that_are_recorded_as_males_keep_their_calls(wrong, males_written):
    _, calls, is_male = population()
    sex, written = 2 - is_male, calls.copy()
    sex[np.flatnonzero(~is_male & ((calls[:, ON_X] == 2).sum(1) >= 3))[:wrong]] = 1
    if males_written == "0 or 1":
        written[is_male, ON_X] //= 2
    study = cleaned(study_of(written, None, sex))
    np.testing.assert_array_equal(study.calls()[:, ~is_male], calls.T[:, ~is_male])
    assert study.origin.changed_calls == {}
    if wrong < 150 or males_written == "0 or 2":
        assert study.samples["sex"].tolist() == (2 - is_male).tolist()
        np.testing.assert_array_equal(study.calls(), calls.T)


def test_sexes_that_were_dealt_at_random_are_taken_from_x():
    rng, calls, is_male = population()
    study = cleaned(study_of(calls, None, rng.permutation(2 - is_male)))
    assert (study.samples["sex"] == 2 - is_male).mean() > 0.99
    assert study.origin.changed_calls == {}


def test_males_of_0_and_1_are_doubled_whichever_allele_is_counted_but_not_in_the_pseudoautosomal_region():
    rng, calls, is_male = population()
    calls[:, 20:25] = rng.binomial(2, 0.35, (SIZE, 5))
    written = calls.copy()
    written[is_male, 25:] //= 2
    written[:, ::3], calls[:, ::3] = 2 - written[:, ::3], 2 - calls[:, ::3]
    study = cleaned(study_of(written, None, 2 - is_male))
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert study.origin.changed_calls == {} and "0 or 1 copies on X, which count as 0 or 2" in remarks_of(study)


@pytest.mark.parametrize("snps", [23, 70])
def test_an_x_that_is_diploid_in_both_sexes_is_an_autosome(snps):
    rng, _, is_male = population()
    calls = rng.binomial(2, 0.35, (SIZE, snps))
    study = cleaned(study_of(calls, None, 2 - is_male))
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert not study.on_x.any() and study.samples["sex"].tolist() == (2 - is_male).tolist()
    assert "analysed as an autosome" in remarks_of(study)


def test_too_many_heterozygotes_in_males_are_no_errors():
    rng, calls, is_male = population()
    calls[:, ON_X][is_male[:, None] & (rng.random((SIZE, 50)) < 0.08)] = 1
    calls[0, 20:40] = 1
    study = cleaned(study_of(calls, None, 2 - is_male))
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert "too many to be errors" in remarks_of(study)
    assert study.samples["sex"].tolist() == (2 - is_male).tolist()
    assert ("1", "1") in sum(study.origin.doubted_samples.values(), ())


def test_inbred_lines_keep_their_calls_and_their_sexes():
    rng, _, is_male = population()
    calls = 2 * rng.binomial(1, 0.35, (SIZE, 70))
    calls[rng.random(calls.shape) < 0.02] = 1
    study = cleaned(study_of(calls, None, 2 - is_male))
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert study.samples["sex"].tolist() == (2 - is_male).tolist() and not study.origin.remarks


def test_changed_calls_are_counted_by_cause_and_only_once():
    rng, calls, is_male = population()
    calls, sex = calls[:, :23], 2 - is_male
    sex[[8, 10]], calls[[8, 10], 20:] = 0, 0
    calls[[0, 2], 21], calls[8, 22] = 1, -1
    study = study_of(calls, rng.normal(size=SIZE), sex)
    once = cleaned(study)
    expected = {
        "set to missing, as heterozygous on a male's X": 2,
        "set to missing, as on the X of a sample with no known sex": 5,
    }
    assert once.origin.changed_calls == expected
    assert ((once.calls() != calls.T) & (calls.T >= 0)).sum() == 7
    assert "Typed calls that were changed: 2 set to missing" in remarks_of(once)
    twice = cleaned(once, mind=1)
    np.testing.assert_array_equal(twice.calls(), once.calls())
    assert (twice.origin.changed_calls, twice.origin.remarks) == (expected, once.origin.remarks)
    assert twice.covariates.equals(once.covariates)
    assert interlocus.scan(study, adjust="covariates").record["qc"]["changed_calls"] == expected


def cross_file(path, design, *, males="AB", exchanged=False, size=200):
    """An R/qtl file with three autosomes and X, of eight markers each. Also its calls, with males as 0 or 2."""
    rng = np.random.default_rng(0)

    def gametes():
        return np.hstack([np.cumsum(rng.random((size, 8)) < [0.5, *[0.1] * 7], axis=1) % 2 for _ in range(4)])

    is_male, direction = np.arange(size) % 2 == 0, (np.arange(size) // 2 % 2) * (design == "f2")
    maternal = gametes()
    calls = maternal + gametes() * (design == "f2")
    calls[:, 24:] = np.where(is_male[:, None], 2 * maternal[:, 24:], maternal[:, 24:] + direction[:, None])
    letters = np.array([*"AHB"])[calls]
    letters[is_male, 24:] = np.array([*males])[maternal[is_male, 24:]]
    rows = [
        ["y", "sex", "pgm", *(f"m{k}" for k in range(32))],
        ["", "", "", *np.repeat([*"123X"], 8)],
        ["", "", "", *np.tile(11 * np.arange(8), 4)],
        *np.column_stack([rng.normal(size=size).round(3), 1 * (is_male != exchanged), direction, letters]),
    ]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path, calls, is_male


@pytest.mark.parametrize("exchanged", [False, True])
@pytest.mark.parametrize(("design", "males"), [("f2", "AB"), ("f2", "AH"), ("bc", "AB")])
def test_the_sexes_of_a_cross_are_exchanged_if_x_says_so(tmp_path, design, males, exchanged):
    path, calls, is_male = cross_file(tmp_path / "c.csv", design, males=males, exchanged=exchanged)
    study = cleaned(interlocus.read(path))
    assert study.cross == design and study.samples["sex"].tolist() == (2 - is_male).tolist()
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert ("were exchanged" in remarks_of(study), study.origin.changed_calls) == (exchanged, {})


def test_the_males_of_a_backcross_may_be_a_and_h(tmp_path):
    path, calls, _ = cross_file(tmp_path / "c.csv", "bc", males="AH")
    study = cleaned(interlocus.read(path))
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert study.origin.changed_calls == {} and not study.origin.doubted_samples


def test_a_heterozygous_male_of_a_cross_is_a_female(tmp_path):
    path, calls, is_male = cross_file(tmp_path / "c.csv", "f2")
    study = interlocus.read(path)
    wrong = np.flatnonzero((calls[:, 24:] == 1).sum(1) > 3)[:5]
    sex = 2 - is_male
    sex[wrong] = 1
    study = cleaned(dataclasses.replace(study, samples=study.samples.assign(sex=sex)))
    np.testing.assert_array_equal(study.calls(), calls.T)
    assert study.samples["sex"].tolist() == (2 - is_male).tolist()
    assert [len(ids) for ids in study.origin.doubted_samples.values()] == [5]


def test_a_call_that_the_model_of_a_cross_changed_would_be_counted(tmp_path, monkeypatch):
    def with_three_calls_changed(study):
        calls = study.calls()
        calls[4, :3] = (calls[4, :3] + 1) % 3
        return dataclasses.replace(study, genotypes=Genotypes(pack(calls), study.n_samples))

    monkeypatch.setattr(qc, "with_gaps_filled", with_three_calls_changed)
    study = interlocus.read(cross_file(tmp_path / "c.csv", "f2")[0])
    assert cleaned(study).origin.changed_calls == {"overruled by a model": 3}
