"""This module makes the shortlist: the best sets by several criteria, from one scan of each size.

The criteria are the statistics of `stats.catalogue`: the tests of interaction and of the product and, for a disease,
the joint test and the gain. The shortlist seeds the other searches, and all of it goes on to the judge's triage.
"""

import bisect
import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.data.trait import BINARY, QUANTITATIVE
from interlocus.errors import InputError
from interlocus.execution.workers import Workers
from interlocus.progress import notes
from interlocus.search.scan.best import BestSets, KeepRule
from interlocus.search.scan.exhaustive import checkpoint_path, scan_sets
from interlocus.search.scan.informative import Screen
from interlocus.search.scan.ranges import MOST_SETS, SET_NAMES, count_sets, samples_worth_of_work
from interlocus.search.scan.saved import SavedScan, map_digest, study_digest
from interlocus.stats.catalogue import LARGEST_SCANNED, PRODUCT_TEST
from interlocus.stats.tails import chi2_cut

# This many sets are kept though they are not significant, to seed the searches and to choose the SNPs for triples.
SHORTLIST = 1000
# Of no more sets than this, SHORTLIST would be a large share, all to be fitted exactly. A fifth as many are then kept.
_FEW_SETS = 10**6
# A list keeps at most this many significant sets, which bounds the memory of a scan and the time of the verdicts.
MOST_SIGNIFICANT = 200_000
# One strong SNP fills the list by the joint test with its partners, so a longer list would add nothing.
_BEST_JOINT = 100
# The cut for this many products is about that for SHORTLIST sets on 4 df, so it lets few more sets be fitted.
_BEST_PRODUCTS = 20
# A threshold is lowered by this and then rounded, so that every processor writes the same rule.
_ROUNDING = 1e-6
# By the size of the sets, this many sets x samples take a core a few minutes.
_WORK_OF_A_CORE = {BINARY: {3: 1.5e13, 4: 1e13}, QUANTITATIVE: {3: 2.5e12, 4: 2.5e12}}
_CORES_OF_A_CARD = 400  # An H100 scans triples as fast as about twice so many.

_Entry = TypeVar("_Entry")


@dataclasses.dataclass(frozen=True)
class Shortlist:
    """The shortlist has a ranking of sets for each size and criterion, such as (2, "interaction")."""

    ranked: dict[tuple[int, str], list[Members]]  # each is best first
    scanned_snps: Mapping[int, int]  # by the size of the sets, how many SNPs had theirs scanned
    cut: frozenset[tuple[int, str]] = frozenset()  # the rankings that had no room for all their significant sets
    screen: Screen | None = None  # if the pairs were screened on the informative samples

    def best(self, count: int | None = None) -> list[Members]:
        """Return the best set of each ranking, then the second best of each, and so on, without repeats."""
        return list(dict.fromkeys(_in_turn(*self.ranked.values())))[:count]


def _in_turn(*rankings: Iterable[_Entry]) -> Iterator[_Entry]:
    """Yield the first entry of each ranking, then the second of each, and so on."""
    for entries in itertools.zip_longest(*rankings):
        yield from (entry for entry in entries if entry is not None)


def shortlist_rules(
    study: Study, order: int, alpha: float, factor: float, top: int | None = None
) -> dict[str, KeepRule]:
    """Say which sets of `order` SNPs a scan must keep, by each criterion.

    No interaction's P will be multiplied by less than `factor`, so only those with P <= alpha / factor can become
    significant. Beside those, each list keeps its best sets: the usual number of them, or at most `top`.
    """
    if not top:
        top = SHORTLIST if count_sets(study.n_snps, order) > _FEW_SETS else SHORTLIST // 5
    significant = _threshold(math.log(factor / alpha))  # A test's score is -ln P.
    rules = {"interaction": KeepRule(top, significant, MOST_SIGNIFICANT, by_locus=True)}
    if order in PRODUCT_TEST.orders:
        rules["product"] = KeepRule(min(_BEST_PRODUCTS, top), significant, MOST_SIGNIFICANT, by_locus=True)
    if study.trait.is_binary:
        rules["joint"] = KeepRule(min(_BEST_JOINT, top))
        # One strong SNP makes every set that holds it jointly associated. The gain needs each SNP to matter: it is the
        # G2 that the weakest member adds to the others, and is held to the level of one SNP's test.
        df_of_one_more_snp = 2 * 3 ** (order - 1)
        significant_gain = _threshold(float(chi2_cut(math.log(alpha / study.n_snps), df_of_one_more_snp)))
        rules["gain"] = KeepRule(top, significant_gain, 2 * SHORTLIST, by_locus=True)
    return rules


def _threshold(score: float) -> float:
    """Round a score down, so that the last bits of a logarithm cannot change a saved rule."""
    return round(score - _ROUNDING, 6)


def make_shortlist(
    study: Study,
    keep: Mapping[int, Mapping[str, KeepRule]],
    workers: Workers,
    checkpoint: Path | None = None,
    earlier: SavedScan | None = None,
    focal: np.ndarray | None = None,
    screen: Screen | None = None,
) -> Shortlist:
    """Scan the sets of each size in `keep`, which has the rules by size and then by criterion.

    Where all the sets of a size are out of reach, those of the most promising SNPs stand in. The sets of an `earlier`
    scan's size are taken from it. With `focal`, each set holds one of those SNPs. Any `screen` is for the pairs.
    """
    ranked: dict[tuple[int, str], list[Members]] = {}
    cut = set()
    scanned_snps: dict[int, int] = {}
    screens: dict[int, Screen | None] = {}
    for order, rules in sorted(keep.items()):
        snps = np.arange(study.n_snps)
        if earlier and earlier.order == order:
            best, screens[order] = _from_earlier(earlier, study, rules), earlier.screen
        else:
            if order > 2:
                count = _count_to_scan(study, order, workers, checkpoint, focal)
                snps = _promising_snps(study, order, count, Shortlist(ranked, scanned_snps))
            focal_among = None if focal is None else np.flatnonzero(np.isin(snps, focal))
            scan = scan_sets(
                study.take(snps=snps),
                order,
                rules,
                workers,
                focal=focal_among,
                checkpoint=checkpoint,
                screen=screen if order == 2 else None,
            )
            best, screens[order] = scan.best, scan.screen
        scanned_snps[order] = len(snps)
        for criterion, kept in best.items():
            sets, _ = kept.ranked()
            ranked[order, criterion] = list(map(tuple, snps[sets].tolist()))
            if kept.is_cut:
                cut.add((order, criterion))
    return Shortlist(ranked, scanned_snps, frozenset(cut), screens.get(2))


def _cores_of(workers: Workers, order: int) -> int:
    """Return how many cores the scan has, or is as fast as. It is at least two, so that one thread changes nothing."""
    threads = workers.threads_of_each()
    if workers.on_card and order < LARGEST_SCANNED:
        return _CORES_OF_A_CARD * max(len(threads), 1)
    return max(sum(threads), 2)


def snps_within_reach(study: Study, order: int, cores: int = 2, focal_count: int | None = None) -> int:
    """Return the most SNPs whose sets of this size `run` and `detect` scan: all of them, or those with a focal SNP."""
    kind = study.trait.kind
    most_sets = min(
        cores * _WORK_OF_A_CORE[kind][order] / samples_worth_of_work(study.n_samples), MOST_SETS[kind][order]
    )

    def sets_of(snps: int) -> int:
        return count_sets(snps, order, None if focal_count is None else min(focal_count, snps))

    return bisect.bisect(range(1, study.n_snps + 1), most_sets, key=sets_of)


def _count_to_scan(
    study: Study, order: int, workers: Workers, checkpoint: Path | None, focal: np.ndarray | None
) -> int:
    """Return how many SNPs to scan. An unfinished scan keeps its own, so that it can go on with other workers."""
    focal_count = None if focal is None else len(focal)
    path = checkpoint and checkpoint_path(checkpoint, order)
    if not path or not path.exists():
        return snps_within_reach(study, order, _cores_of(workers, order), focal_count)
    with contextlib.suppress(InputError):  # The scan itself says what is wrong with a file.
        if loci := SavedScan.read(path).loci:
            return max(len(loci()), order)
    return snps_within_reach(study, order, focal_count=focal_count)


def _promising_snps(study: Study, order: int, count: int, smaller: Shortlist) -> np.ndarray:
    """Return all the SNPs if `count` allows, or else so many of the best smaller sets' and the best single SNPs."""
    if count >= study.n_snps:
        return np.arange(study.n_snps)
    notes.info(f"All {SET_NAMES[order]} are out of reach: searching those of a shortlist of {count:,} SNPs.")
    promising = _in_turn(itertools.chain(*smaller.best()), study.snps_by_association.tolist())
    return np.sort(list(dict.fromkeys(promising))[:count])


def _from_earlier(earlier: SavedScan, study: Study, rules: Mapping[str, KeepRule]) -> dict[str, BestSets]:
    """Fill the lists from a saved scan, if it was of this study and kept all the sets that the rules ask for."""
    if earlier.study != study_digest(study, None):
        raise InputError(
            "--scan is of other genotypes, status or filters than this run, or was made with --with. "
            "Give `scan --shard` and `run` the same options, --covar too."
        )
    if earlier.has_other_map(map_digest(study)):
        raise InputError(
            "--scan was made with another map: its SNPs have other chromosomes, positions or centimorgans. "
            "Give `run` the map that `scan` had, or scan again."
        )
    best = {}
    for name, rule in rules.items():
        saved = earlier.best[name]
        rule = dataclasses.replace(rule, by_locus=saved.keep.by_locus)
        kept = BestSets(rule, earlier.order, loci=earlier.loci)
        kept.offer(*saved.ranked())
        kept.ranked()  # sorting raises the floor
        if kept.floor < saved.floor and not earlier.caveat:
            raise InputError("--scan kept fewer sets than this run needs. Give `scan` the same --alpha.")
        best[name] = kept
    return best
