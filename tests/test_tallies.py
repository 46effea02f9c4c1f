"""The counters' tallies are exact, whichever way a row is counted."""

import dataclasses

import numpy as np
import pytest
from studies import measured, random_calls, spread_out

from interlocus.execution.memory import level_2_bytes
from interlocus.execution.workers import Workers
from interlocus.kernels.scan.screens import SCREENS
from interlocus.kernels.vectors import TILE
from interlocus.search.scan import cpu as layout
from interlocus.search.scan import cpu as screening
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.exhaustive import scan_sets
from interlocus.search.scan.order import scan_order
from interlocus.search.scan.ranges import Range, share_of, split


def families(rng, snps, samples, missing=0.0, genotypes=3):
    """Runs of SNPs that differ little, half of which count the other allele."""
    calls = random_calls(rng, snps, samples, frequencies=(0.02, 0.6))
    for snp in range(1, snps):
        copied = rng.random(samples) < (rng.choice([0.9, 0.97, 1]) if snp % 7 > 1 else 0)
        calls[copied, snp] = calls[copied, snp - rng.integers(1, 1 + max(snp % 7 - 1, 1))]
    if genotypes == 2:
        calls[calls == 1] = 2
        calls[:, ::9] //= 2  # as in a backcross, beside inbred lines
    calls = np.where(rng.random(snps) < 0.5, calls, 2 - calls)
    return np.where(rng.random(calls.shape) < missing, -1, calls)


@pytest.mark.parametrize("cache", [1 << 15, 1 << 21])
@pytest.mark.parametrize(
    ("is_binary", "missing", "genotypes"),
    [(True, 0, 3), (True, 0.02, 3), (False, 0, 3), (False, 0.02, 3), (False, 0, 2), (False, 0.02, 2)],
)
def test_every_tally_equals_a_plain_count(is_binary, missing, genotypes, cache, monkeypatch):
    rng, snps, samples = np.random.default_rng(cache), 50, 1900
    calls = families(rng, snps, samples, missing, genotypes)
    values = rng.random(samples) < 0.2 if is_binary else rng.standard_t(3, samples)
    study = (spread_out if is_binary else measured)(calls, values)
    monkeypatch.setattr(layout, "level_2_bytes", lambda: cache)
    order = scan_order(study, 2, None)
    processor, kernel, seen = screening.Processor(study, 2, order), screening.sweep_kernel, []
    assert 10 < (order.parents >= 0).sum() < snps - 10

    def row_by_row(shape, wanted):
        def sweep(*arguments):
            *before, rows = arguments[:6]
            *_, cells, _, _, cursor, _, _, _ = after = arguments[6:]
            for row in range(1, len(rows) + 1):  # the cells are left as the last row had them
                cursor[:] = 0
                kernel(shape, wanted)(*before, rows[:row], *after)
                seen.append(cells[..., :snps].copy())
            return 0

        return sweep

    monkeypatch.setattr(screening, "sweep_kernel", row_by_row)
    cuts = np.tile(np.float32([1e9, 0]), (len(SCREENS), 1))
    list(processor.survivors(Range(range(snps - 1), range(snps), 0), 1, cuts))

    counted = np.column_stack([order.codes[:, 1:genotypes], *[np.full(snps, -1)] * (missing > 0)])
    having = (calls[:, order.snps, None] == counted).astype(np.int64)
    weights = [~values, values] if is_binary else [np.ones(samples), processor._layout.tallies._levels_by_word.ravel()]
    expected = np.einsum("sri,ts,scj->ritjc", having, np.int64([each[:samples] for each in weights]), having)
    np.testing.assert_array_equal(np.reshape(seen, expected[:-1].shape), expected[:-1])


def best_pairs(study):
    return scan_sets(study, 2, {"interaction": KeepRule(200)}, Workers(2)).best["interaction"].ranked()


@pytest.mark.parametrize("is_binary", [True, False])
def test_families_panels_and_few_missing_calls_change_no_result(is_binary, monkeypatch):
    """Families are cut by the ends of ranges, and under the cap only one panel is kept."""
    rng = np.random.default_rng(1)
    calls = families(rng, 2 * TILE + 70, 1200)
    calls[rng.integers(1200, size=9), rng.integers(calls.shape[1], size=9)] = -1
    study = spread_out(calls, rng.random(1200) < 0.5) if is_binary else measured(calls, rng.normal(size=1200))
    assert 9 <= scan_order(study, 2, None).complete_from < 70
    sets = np.transpose(np.triu_indices(study.n_snps, 1))
    scores = np.nan_to_num(-study.trait_tables(sets).interaction_test().log_p).round(8)
    expected = sets[np.argsort(-scores, kind="stable")[:200]]
    np.testing.assert_array_equal(best_pairs(study)[0], expected)
    monkeypatch.setattr(screening, "_PANEL_BYTES", 1)
    capped = dataclasses.replace(study, genotypes=study.genotypes.capped(1 << 16))
    np.testing.assert_array_equal(best_pairs(capped)[0], expected)


def test_samples_of_unknown_status_count_for_nothing():
    rng = np.random.default_rng(2)
    study = spread_out(families(rng, 60, 900, 0.02), rng.integers(-1, 2, 900))
    np.testing.assert_array_equal(best_pairs(study)[0], best_pairs(study.take(samples=study.trait.known))[0])


def test_the_order_depends_on_neither_threads_nor_memory():
    study = spread_out(families(np.random.default_rng(0), 4500, 600, 0.001), np.arange(600) % 2)
    capped = dataclasses.replace(study, genotypes=study.genotypes.capped(1 << 16))
    first, second = scan_order(study, 2, None, 3), scan_order(capped, 2, None)
    assert (first.snps == second.snps).all() and (first.parents < np.arange(4500)).all()


def test_a_shard_of_a_biobank_needs_few_blocks_of_columns():
    share = list(share_of(lambda: split(120_000, 100_000, 2, None, 200), np.ones(120_000), 77, 200))
    assert len({work.lasts.stop for work in share}) <= 2
    assert min(len(work.firsts) for work in share) >= 256


@pytest.mark.parametrize(("sharers", "share"), [("00000000,00000001", 1 << 20), ("00000001,00000001", 1 << 19)])
def test_hyperthreads_share_the_cache(tmp_path, sharers, share):
    for level, size in ((1, "48K"), (2, "1024K"), (3, "32768K")):
        (folder := tmp_path / "cache" / f"index{level}").mkdir(parents=True)
        for name, text in {"level": level, "size": size, "shared_cpu_map": sharers}.items():
            (folder / name).write_text(f"{text}\n")
    assert level_2_bytes(tmp_path) == share
    assert level_2_bytes(tmp_path / "unknown") == 1 << 19
