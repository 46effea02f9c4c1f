"""What a search keeps: one finding's proxies crowd out no other, in one process or in shards, of either format."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import all_sets
from studies import draw_status, random_calls, spread_out

from interlocus import Study
from interlocus.errors import ForeignCheckpoint
from interlocus.execution.workers import Workers
from interlocus.search.scan import shortlist
from interlocus.search.scan.best import BestSets, KeepRule
from interlocus.search.scan.exhaustive import scan_sets
from interlocus.search.scan.order import locus_labels
from interlocus.search.scan.ranges import WHOLE
from interlocus.search.scan.saved import SavedScan, study_digest
from interlocus.search.scan.shortlist import make_shortlist, shortlist_rules


def naive_list(sets, scores, loci, keep):
    ranked = sorted(zip(-scores, map(tuple, sets.tolist()), strict=True))
    significant = [entry for entry in ranked if -entry[0] >= keep.significant]
    leads = {}
    for entry in significant:
        leads.setdefault(tuple(sorted(loci[list(entry[1])])), entry)
    kept = {*ranked[: keep.top], *significant[: keep.room], *list(leads.values())[: keep.room]}
    return [list(members) for _, members in sorted(kept)]


@given(st.integers(2, 3), st.integers(1, 12), st.integers(0, 40), st.integers(0, 30), st.integers(0, 10**6))
def test_a_list_by_locus_equals_its_twin_in_any_order_and_from_parts(order, top, significant, cap, seed):
    rng = np.random.default_rng(seed)
    sets, loci, keep = all_sets(14, order), rng.integers(0, 6, 14), KeepRule(top, significant, cap, by_locus=True)
    scores = rng.integers(0, 15, len(sets)) + 2.0 * loci[sets].sum(1)
    whole, merged, *parts = (BestSets(keep, order, loci=lambda: loci) for _ in range(5))
    for number, batch in enumerate(np.array_split(rng.permutation(len(sets)), 30)):
        whole.offer(sets[batch], scores[batch])
        parts[number % 3].offer(sets[batch], scores[batch])
    for part in [*parts, parts[0]]:
        merged.offer(*part.ranked())
    assert whole.ranked()[0].tolist() == merged.ranked()[0].tolist() == naive_list(sets, scores, loci, keep)
    assert whole.is_cut == merged.is_cut == ((scores >= significant).sum() >= keep.room)


@pytest.mark.parametrize("samples", [200, 5000])
def test_copies_share_a_locus_wherever_they_lie_and_other_snps_do_not(samples):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 600, samples, frequencies=(0.05, 0.5))
    copies = rng.permutation(600)[:200]
    calls[:, copies] = np.where(rng.random((samples, 200)) < 0.02, calls[:, copies], calls[:, copies[:1]])
    calls[:, copies[::2]] = 2 - calls[:, copies[::2]]
    loci = locus_labels(Study.from_arrays(calls))
    assert len(set(loci[copies])) <= 3
    assert len(set(np.delete(loci, copies))) >= 398


@pytest.fixture(scope="module")
def crowd():
    """SNPs 0 to 59 are copies, as are 60 to 119, and these loci interact strongly. So do 130 and 150, less."""
    rng = np.random.default_rng(1)
    calls = random_calls(rng, 160, 2000, frequencies=(0.4, 0.5))
    calls[:, :60], calls[:, 60:120] = calls[:, [0]], calls[:, [60]]
    centred = calls - calls.mean(0)
    return spread_out(calls, draw_status(rng, 1.5 * centred[:, 0] * centred[:, 60] + centred[:, 130] * centred[:, 150]))


@pytest.fixture
def rules(crowd, monkeypatch):
    monkeypatch.setattr(shortlist, "MOST_SIGNIFICANT", 500)
    return shortlist_rules(crowd, 2, 0.05, math.comb(160, 2))


def test_a_crowd_takes_no_other_pairs_place(crowd, rules, tmp_path):
    found = make_shortlist(crowd, {2: rules}, Workers())
    assert found.cut == {(2, "interaction"), (2, "product"), (2, "gain")}
    for key in found.cut:
        assert found.ranked[key][-1] == (130, 150)
    assert make_shortlist(crowd, {2: rules}, Workers(3)) == found

    for k in range(1, 4):
        scan_sets(crowd, 2, rules, Workers(), shard=(k, 3)).write(tmp_path / f"{k}.npz")
    shards = [SavedScan.read(path) for path in tmp_path.iterdir()]
    merged = shards[0].emptied(WHOLE)
    for shard in shards:
        for name, kept in shard.best.items():
            merged.best[name].offer(*kept.ranked())
    merged.write(tmp_path / "merged.npz")
    assert make_shortlist(crowd, {2: rules}, Workers(), earlier=SavedScan.read(tmp_path / "merged.npz")) == found


def test_a_checkpoint_that_kept_too_little_is_scanned_anew_only_if_it_has_done_nothing(crowd, rules, tmp_path):
    unfinished = SavedScan.start(study_digest(crowd, None), 2, WHOLE, {"interaction": KeepRule(5)})
    dataclasses.replace(unfinished, done=1).write(tmp_path / "pairs.npz")
    with pytest.raises(ForeignCheckpoint):
        make_shortlist(crowd, {2: rules}, Workers(), tmp_path)
    unfinished.write(tmp_path / "pairs.npz")
    assert make_shortlist(crowd, {2: rules}, Workers(), tmp_path) == make_shortlist(crowd, {2: rules}, Workers())
