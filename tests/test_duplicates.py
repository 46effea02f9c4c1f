"""Samples that are one genome count once, and no others are lost."""

import itertools

import numpy as np
import pandas as pd
import pytest
from studies import random_calls, spread_out

import interlocus
from interlocus import Study
from interlocus.data.qc.duplicates import DUPLICATES, counted_once, find_duplicates
from interlocus.data.qc.filters import clean
from interlocus.settings.study import Filters

COMMON = {"frequencies": (0.05, 0.5)}


def groups(study):
    everyone, all_snps = np.arange(study.n_samples), np.ones(study.n_snps, bool)
    return sorted(group.tolist() for group in find_duplicates(study, everyone, study.genotypes.counts, all_snps))


def once(study, **filters):
    return counted_once(clean(study, Filters(**filters), seeks_duplicates=True))


def discordance(first, second):
    return (first != second)[(first >= 0) & (second >= 0)].mean()


def regenotyped(calls, rng, errors, missing):
    wrong = rng.random(calls.shape) < errors
    calls = np.where(wrong, (calls + rng.integers(1, 3, calls.shape)) % 3, calls)
    return np.where(rng.random(calls.shape) < missing, -1, calls)


@pytest.mark.parametrize(("seed", "errors", "missing"), [(0, 0, 0), (1, 0.01, 0.01), (2, 0.025, 0.08)])
def test_bands_find_what_comparing_all_pairs_finds(seed, errors, missing):
    rng = np.random.default_rng(seed)
    genomes = random_calls(rng, 700, 180, **COMMON)
    calls = regenotyped(rng.permutation(np.vstack([genomes, genomes[:20]])), rng, errors, missing)
    naive = [[a, b] for a, b in itertools.combinations(range(200), 2) if discordance(calls[a], calls[b]) < 0.2]
    assert groups(spread_out(calls, None)) == naive and len(naive) == 20


@pytest.mark.parametrize(("genomes", "copies", "snps"), [(200, 5, 48), (100, 10, 50), (150, 20, 300)])
def test_genomes_that_are_all_there_many_times(genomes, copies, snps):
    calls = np.repeat(random_calls(np.random.default_rng(0), snps, genomes, **COMMON), copies, axis=0)
    assert groups(spread_out(calls, None)) == np.arange(len(calls)).reshape(genomes, copies).tolist()


def few_snps(rng):
    return random_calls(rng, 16, 3000, **COMMON)


def rare_variants(rng):
    return random_calls(rng, 100, 2000, frequencies=(0.01, 0.06))


def two_genes(rng):
    pools = rng.random((2, 20, 25)) < 0.3
    return np.hstack([pool[rng.integers(20, size=(2, 2000))].sum(0) for pool in pools])


def uniform_minority(rng):
    calls = random_calls(rng, 100, 1000, **COMMON)
    calls[:50] = rng.binomial(2, rng.choice([0.01, 0.99], 100), (50, 100))
    return calls


def sibs(rng, snps=600, crossovers=0.5):
    """Families of ten. `crossovers` is the chance of one between neighbouring SNPs."""
    parents = np.repeat(rng.random((2, 2, 60, snps)) < 0.3, 10, axis=2)
    sources = rng.integers(2, size=(2, 600, 1)) + (rng.random((2, 600, snps)) < crossovers).cumsum(2)
    return np.where(sources % 2, *parents).sum(0)


def sibs_on_one_chromosome(rng):
    return sibs(rng, crossovers=1 / 600)


@pytest.mark.parametrize("draw", [few_snps, rare_variants, two_genes, uniform_minority, sibs, sibs_on_one_chromosome])
@pytest.mark.parametrize("seed", range(2))
def test_samples_that_are_only_alike_are_no_duplicates(draw, seed):
    assert groups(Study.from_arrays(draw(np.random.default_rng(seed)))) == []


def test_sibs_that_share_a_whole_region_are_no_duplicates():
    rng = np.random.default_rng(0)
    calls = np.repeat(sibs(rng, 200, crossovers=0), 2, axis=1)
    calls[:, ::2] = np.where(rng.random(200) < 0.5, calls[:, ::2], calls[:, ::2].clip(0, 1))
    assert groups(Study.from_arrays(calls, chromosomes=[6] * 400, positions=1 + 5000 * np.arange(400))) == []


def test_crosses_lose_only_lines_that_are_listed_again(shared):
    assert groups(interlocus.read(shared / "yeast_cross/cross.bed")) == []
    lines = interlocus.read(shared / "arabidopsis/lines.bed")
    assert groups(lines) == []
    assert groups(lines.take(samples=[*range(162), *range(10)])) == [[k, 162 + k] for k in range(10)]


def test_related_mice_lose_only_those_that_match_across_the_genome(shared):
    mice = interlocus.read(shared / "mice/mice.bed")
    calls, found = mice.calls().T, groups(mice)
    assert found and all(discordance(calls[first], calls[second]) < 0.02 for first, second in found)
    assert groups(mice.take(snps=mice.snps["chr"] == "1")) == []


@pytest.fixture
def calls():
    """Samples 0, 1 and 2 are one genome, of which 0 lacks a call. So are 3 and 4."""
    genomes = random_calls(np.random.default_rng(0), 200, 300, frequencies=(0.2, 0.5))
    calls = genomes[[0, 0, 0, 1, 1, *range(2, 300)]]
    calls[0, 5] = -1
    return calls


def test_the_best_called_stays_with_the_mean_of_its_group(calls):
    values = np.array([1, 2, 6, 10, 20, *range(298)], float)
    kept = once(spread_out(calls, values))
    assert (kept.samples["iid"][:3].tolist(), kept.trait.values[:3].tolist()) == (["2", "4", "6"], [3, 15, 0])
    assert kept.origin.dropped_samples == {DUPLICATES: 3} and "mean" in kept.origin.remarks[-1]
    sites = pd.DataFrame({"site": ["a", "a", "a", "a", *["b"] * 299]})
    assert once(spread_out(calls, values, covariates=sites)).trait.values[:2].tolist() == [3, 10]


def test_a_status_is_never_averaged(calls):
    traits = pd.DataFrame({"ill": [1, 0, 1, np.nan, 1, *np.arange(298) % 2], "weight": np.arange(303)})
    kept = once(spread_out(calls, traits))
    assert (kept.status[:2].tolist(), kept.traits[1].values[:2].tolist()) == ([0, 1], [1, 3.5])
    assert "1 of the groups hold both a case and a control" in kept.origin.remarks[-1]


def test_snps_that_are_left_out_still_tell(calls):
    study = Study.from_arrays(calls, np.arange(303) % 2, chromosomes=[1] * 3 + [2] * 197)
    assert once(study, chr=1).n_samples == 300


@pytest.mark.parametrize(("haplotypes", "snps"), [(60, 300), (100, 150), (300, 1000)])
def test_common_haplotypes_of_a_diverse_region_are_no_duplicates(haplotypes, snps):
    rng = np.random.default_rng(0)
    calls = (rng.random((haplotypes, snps)) < 0.3)[rng.integers(haplotypes, size=(2, 2000))].sum(0)
    assert once(Study.from_arrays(calls, np.arange(2000) < 1000)).n_samples == 2000


def test_verdicts_count_them_once_and_a_plain_scan_serves_them(tmp_path):
    study = interlocus.simulate(model="pure", snps=200, cases=300, controls=300).study
    rows = [*range(600), *range(60)]
    twice = Study.from_arrays(study.calls().T[rows], study.status[rows])
    assert interlocus.scan(twice).sets["n"][0] == interlocus.run(twice, keep_duplicates=True).sets["n"][0] == 660
    interlocus.scan(twice, shard="1/1").write(tmp_path)
    whole, later = interlocus.run(twice), interlocus.run(twice, scan=tmp_path)
    pd.testing.assert_frame_equal(whole.sets, later.sets)
    assert (whole.sets["n"][0], whole.record["qc"]["dropped_samples"]) == (600, {DUPLICATES: 60})
