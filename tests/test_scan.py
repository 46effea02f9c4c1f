import math
import os
import pickle
import re
import subprocess
import sys

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import draw_status, for_plink, random_calls, random_study, spread_out

import interlocus
from interlocus.execution.workers import Workers
from interlocus.io.genotypes.plink import write_bed
from interlocus.kernels.scan.screens import PRODUCT_SCREEN, SCREENS
from interlocus.kernels.scan.sweep import Shape, sweep_kernel
from interlocus.kernels.vectors import LANES
from interlocus.search.scan import ranges
from interlocus.search.scan.best import BestSets, KeepRule
from interlocus.search.scan.cpu import Processor
from interlocus.search.scan.exhaustive import scan_range, scan_sets
from interlocus.search.scan.order import scan_order
from interlocus.stats.catalogue import STATISTICS

EVERY_CRITERION = tuple(STATISTICS)


def processor_of(study, order=2):
    return Processor(study, order, scan_order(study, order, None))


def best_sets(study, order, keep, focal=None):
    return {
        name: kept.ranked()[0] for name, kept in scan_sets(study, order, keep, Workers(2), focal=focal).best.items()
    }


def assert_best(calls, status, order, top, criteria=EVERY_CRITERION, focal=None):
    """The scan's sets are those of a naive scan, in its order but for ties."""
    criteria = [name for name in criteria if order in STATISTICS[name].orders]
    rules = dict.fromkeys(criteria, KeepRule(top))
    found = best_sets(spread_out(calls, status), order, rules, focal=focal)
    sets = naive.all_sets(calls.shape[1], order)
    sets = sets if focal is None else sets[np.isin(sets, focal).any(1)]
    counts = naive.tables(calls, status, sets)
    rows = {members: row for row, members in enumerate(map(tuple, sets.tolist()))}
    for name in criteria:
        scores = naive.score(name, counts)
        expected = -np.sort(-scores[~np.isnan(scores)])[:top]
        picked = [rows[members] for members in map(tuple, found[name].tolist())]
        assert len(set(picked)) == len(picked)
        np.testing.assert_allclose(scores[picked], expected, atol=1e-6, err_msg=name)


def linked_study(rng, snps, samples, missing):
    """Runs of LD under strong main effects: the margins then fit the odds badly, and the screen has to refit."""
    calls = random_calls(rng, snps, samples)
    for snp in range(1, snps):
        copied = rng.random(samples) < (0.9 if snp % 12 else 0)
        calls[copied, snp] = calls[copied, snp - 1]
    status = draw_status(rng, 1.2 * (calls[:, 5] - calls[:, 5].mean()) - (calls[:, 20] - calls[:, 20].mean()))
    calls[rng.random(calls.shape) < missing] = -1
    return calls, status


@pytest.mark.parametrize(
    ("order", "snps", "samples", "missing", "case_share"),
    [
        (2, 301, 150, 0, 0.5),
        (2, 515, 333, 0.05, 0.15),
        (2, 130, 4032, 0, 0.15),
        (2, 131, 12_000, 0, 0.5),
        (2, 101, 12_001, 0.02, 0.15),
        (3, 50, 150, 0, 0.5),
        (3, 45, 1001, 0.05, 0.15),
        (3, 35, 9000, 0, 0.15),
        (3, 34, 8200, 0.01, 0.5),
    ],
)
def test_best_sets_equal_a_naive_scan(order, snps, samples, missing, case_share):
    rng = np.random.default_rng(snps)
    assert_best(random_calls(rng, snps, samples, missing=missing), rng.random(samples) < case_share, order, 60)


@pytest.mark.parametrize(
    ("name", "order", "snps", "missing"),
    [
        (name, *size)
        for size in [(2, 200, 0), (2, 200, 0.03), (3, 48, 0)]
        for name in EVERY_CRITERION
        if size[0] in STATISTICS[name].orders
    ],
)
def test_each_screen_alone_loses_nothing_under_ld_and_main_effects(name, order, snps, missing):
    assert_best(*linked_study(np.random.default_rng(3), snps, 700, missing), order, 150, [name])


@pytest.mark.parametrize("missing", [0, 0.03])
def test_rare_alleles_with_fewer_degrees_of_freedom_are_kept(missing):
    rng = np.random.default_rng(5)
    calls = random_calls(rng, 260, 200, missing=missing, frequencies=(0.002, 0.15))
    for name in ("interaction", "joint", "product"):
        assert_best(calls, rng.random(200) < 0.3, 2, 100, [name])


@pytest.mark.parametrize(("samples", "effect"), [(150, 30), (3000, 3), (3000, 30), (12_000, 3)])
def test_the_product_screen_loses_nothing_beside_recessive_and_separating_loci(samples, effect):
    rng = np.random.default_rng(samples + effect)
    calls = random_calls(rng, 90, samples, frequencies=(0.02, 0.6))
    calls[:, :30] = np.where(rng.random((samples, 30)) < np.linspace(0, 0.2, 30), calls[:, :30], calls[:, [40]])
    calls[:, 80:] = 2 * (calls[:, 80:] > 0)
    status = draw_status(rng, effect * ((calls[:, 40] == 2) - 0.5) + 0.5 * calls[:, 85])
    assert_best(calls, status, 2, 40, ["product"])
    processor, sets = processor_of(spread_out(calls, status)), naive.all_sets(90, 2)
    statistics = processor.study.trait_tables(processor.snps[sets]).product_test().statistic
    for cut in (1, 4, 12):
        cuts = np.tile(np.float32([cut - 0.25, 0]), (len(SCREENS), 1))
        work = ranges.Range(range(90), range(90), 0)
        passed = {tuple(line[1:]) for batch in processor.survivors(work, 1 << PRODUCT_SCREEN, cuts) for line in batch}
        assert passed >= set(map(tuple, sets[statistics >= cut]))
    assert len(passed) < (statistics >= cut).sum() + len(sets) / 5


def test_the_product_test_is_refused_for_triples():
    with pytest.raises(interlocus.InputError, match="pairs only"):
        interlocus.scan("never-read.bed", stat="product", order=3)


def test_counters_hold_a_whole_segment():
    """Half the SNPs are missing in nearly all samples, so lists and counts are as long as they can be."""
    rng = np.random.default_rng(1)
    calls = random_calls(rng, 120, 8064)
    calls[100:-100, :60] = -1
    assert_best(calls, np.arange(8064) > 8000, 2, 30)


@pytest.mark.parametrize(("order", "snps"), [(2, 700), (3, 270)])
def test_only_sets_with_a_listed_snp(order, snps):
    rng = np.random.default_rng(2)
    assert_best(
        random_calls(rng, snps, 130),
        rng.random(130) < 0.5,
        order,
        40,
        ["joint"],
        focal=np.array([7, 100, 269])[: 7 - 2 * order],
    )


@given(st.integers(2, 3), st.integers(3, 24), st.integers(8, 200), st.sampled_from([0, 0.1]), st.integers(0, 10**6))
def test_any_small_study(order, snps, samples, missing, seed):
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, snps, samples, missing=missing, frequencies=(0, 1))
    calls[:2] = np.maximum(calls[:2], 0)
    assert_best(calls, np.arange(samples) % 3 == 0, order, 5)


def test_triples_across_tiles_equal_an_unscreened_scan():
    study = random_study(530, 64, frequencies=(0.3, 0.7))
    processor, sets = processor_of(study, 3), []
    work = ranges.Range(range(248, 256), range(248, 530), 0)
    for first in work.firsts:
        sets += [(first, second, third) for second, third in naive.all_sets(530, 2) if second > first]
    sets = np.sort(processor.snps[sets], axis=1)
    screened, plain = BestSets(KeepRule(50), 3), BestSets(KeepRule(50), 3)
    scan_range(processor, work, {"joint": screened})
    plain.offer(sets, STATISTICS["joint"].score(study.trait_tables(sets)))
    np.testing.assert_array_equal(screened.ranked()[0], plain.ranked()[0])


@given(st.integers(3, 80_000), st.sampled_from([100, 5000]), st.integers(2, 3), st.booleans())
def test_ranges_add_up_to_every_set(snps, samples, order, listed):
    snps = snps if order == 2 else 3 + snps // 12
    leading = 1 + snps // 7 if listed else None
    assert sum(work.size for work in ranges.split(snps, samples, order, leading)) == ranges.count_sets(
        snps, order, leading
    )


def test_ranges_merge_in_any_order_and_with_repeats():
    study = random_study(800, 100)
    processor, parts = processor_of(study), []
    for work in ranges.split(800, 100, 2):
        part = BestSets(KeepRule(25), 2)
        scan_range(processor, work, {"interaction": part})
        parts.append(part.ranked())
    merged = BestSets(KeepRule(25), 2)
    for part in [*reversed(parts), parts[0]]:
        merged.offer(*part)
    assert len(parts) > 2
    np.testing.assert_array_equal(merged.ranked()[0], best_sets(study, 2, {"interaction": KeepRule(25)})["interaction"])


@pytest.mark.parametrize(("significant", "cap", "size"), [(math.inf, 0, 3), (89.5, 50, 10), (10, 50, 50)])
def test_significant_sets_are_kept_up_to_the_cap(significant, cap, size):
    best = BestSets(KeepRule(3, significant, cap), 2)
    for score in np.random.default_rng(0).permutation(100):
        best.offer(np.array([[score, 100]]), np.array([float(score)]))
    assert best.ranked()[1].tolist() == list(range(99, 99 - size, -1))


def test_ties_go_to_the_first_snps():
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 300, 400, frequencies=(0.4, 0.5))
    calls[:, 200], calls[:, 3] = calls[:, 10], 2 - calls[:, 10]
    status = draw_status(rng, 2.0 * ((calls[:, 10] + calls[:, 50]) % 2) - 1)
    sets = best_sets(spread_out(calls, status), 2, {"interaction": KeepRule(2)})["interaction"]
    assert sets.tolist() == [[3, 50], [10, 50]]


@pytest.mark.parametrize(
    ("samples", "missing", "case_share"),
    [(150, 0, 0.5), (150, 0.03, 0.15), (1999, 0.02, 0.5), (12_000, 0, 0.15), (12_000, 0.01, 0.5)],
)
def test_every_pair_agrees_with_plink(plink, tmp_path, samples, missing, case_share):
    study = random_study(131, samples, seed=samples, missing=missing, case_share=case_share)
    write_bed(for_plink(study), tmp_path / "study")
    plink("--bfile", tmp_path / "study", "--fast-epistasis", "boost", "--epi1", 1, "--out", tmp_path / "plink")
    theirs = pd.read_csv(tmp_path / "plink.epi.cc", sep=r"\s+")
    ours = interlocus.scan(tmp_path / "study", top=10_000, maf=0, geno=1, mind=1).sets
    both = theirs.merge(ours, left_on=["SNP1", "SNP2"], right_on=["snp1", "snp2"])
    assert len(both) == len(theirs) == len(ours) > 8000
    np.testing.assert_allclose(both["g2_interaction"], both["STAT"], atol=1e-3)
    assert (both["df_interaction"] == both["DF"]).all()


def test_threads_give_the_same_bytes(tmp_path):
    study = random_study(1500, 300, missing=0.01)
    for threads in (1, 2, 5):
        interlocus.scan(study, threads=threads).write(tmp_path / str(threads))
    assert len({(tmp_path / name / "sets.tsv").read_bytes() for name in "125"}) == 1


def test_triples_of_a_genome_are_refused_at_once():
    study = random_study(30_000, 64, frequencies=(0.3, 0.5))
    with pytest.raises(interlocus.InputError, match=r"4,499,550,010,000 triples.*`with_`"):
        interlocus.scan(study, order=3)


@pytest.mark.slow
def test_a_second_run_compiles_nothing(tmp_path):
    write_bed(random_study(40, 200), tmp_path / "study")
    command = [sys.executable, "-m", "interlocus", "run", tmp_path / "study", "--out", tmp_path / "out", "--force"]
    for _ in range(2):
        log = subprocess.run(
            command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, capture_output=True, text=True, check=True
        )
    assert "data loaded" in log.stdout
    assert "data saved" not in log.stdout


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the features are x86's")
@pytest.mark.slow
def test_512_bit_tiles_give_the_same_bytes(tmp_path):
    """Only the layout that this processor does not use is compiled anew.

    AVX-512 is named and then switched off, so the wide layout is chosen yet runs on any x86 processor.
    """
    write_bed(study := random_study(700, 4500, missing=0.01), tmp_path / "study")
    trait = study.samples[["fid", "iid"]].assign(y=np.random.default_rng(0).normal(100, 10, 4500).round(3))
    trait.to_csv(tmp_path / "study.y", sep=" ", header=False, index=False)
    program = (
        "import sys, interlocus.kernels.vectors as v; assert v.LANES == int(sys.argv[1]); import interlocus;"
        "interlocus.scan(sys.argv[2]).write(sys.argv[3] + '/counts');"
        "interlocus.scan(sys.argv[2], pheno=sys.argv[2] + '.y', adjust='covariates').write(sys.argv[3] + '/sums')"
    )
    lanes, features = (8, "+sse2") if LANES == 16 else (16, "+avx512f,+avx512bw,-avx512f")
    subprocess.run(
        [sys.executable, "-c", program, str(lanes), tmp_path / "study", tmp_path / "other"],
        env=os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features},
        check=True,
    )
    interlocus.scan(tmp_path / "study").write(tmp_path / "own/counts")
    interlocus.scan(tmp_path / "study", pheno=tmp_path / "study.y", adjust="covariates").write(tmp_path / "own/sums")
    for name in ("counts/sets.tsv", "sums/sets.tsv"):
        assert (tmp_path / "own" / name).read_bytes() == (tmp_path / "other" / name).read_bytes()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the features are x86's")
def test_the_kernel_compiles_for_avx_512(tmp_path):
    """Intel's processors prefer 256-bit vectors, which must not split ours."""
    interlocus.scan(random_study(40, 200, missing=0.01))
    program = (
        "import pickle, sys; from interlocus.kernels.scan.sweep import *;"
        "made = sweep_kernel(Shape(True, 2, 3, True), 1);"
        "made.compile(types := pickle.load(sys.stdin.buffer)); print(made.inspect_asm(types))"
    )
    target = {"NUMBA_CPU_NAME": "icelake-server", "NUMBA_CPU_FEATURES": "+avx512f,+avx512bw"}
    assembly = subprocess.check_output(
        [sys.executable, "-c", program],
        input=pickle.dumps(sweep_kernel(Shape(True, 2, 3, True), 1).signatures[0]),
        env=os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)},
    )
    assert re.search(rb"vpternlogd\s+\$150, .*zmm", assembly)
