"""The sets worth a closer look: the best pairs and triples by several criteria, from one pass over each."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from interlocus.data.study import Study
from interlocus.data.trait import BINARY, QUANTITATIVE
from interlocus.errors import InputError
from interlocus.execution.workers import Workers
from interlocus.progress import notes
from interlocus.search.scan.best import BestSets, KeepRule
from interlocus.search.scan.exhaustive import map_digest, scan_sets, study_digest
from interlocus.search.scan.ranges import count_sets
from interlocus.search.scan.saved import SavedScan
from interlocus.stats.catalogue import PRODUCT_TEST
from interlocus.stats.tails import chi2_cut

SHORTLIST = 1000  # sets that are kept though not significant, to seed the methods and to choose SNPs for triples
MOST_SIGNIFICANT = 200_000  # bounds the memory of a scan, and the time of the verdicts
_BEST_JOINT = 100  # one strong SNP fills this list with its partners, so a longer one adds nothing
_BEST_PRODUCTS = 20  # this list's cut is then about that of SHORTLIST on 4 df, so it lets few more sets be fitted
_FEW_SETS = 10**6  # of so few, SHORTLIST would be a large share, all to be fitted exactly
_ROUNDING = 1e-6  # a bar is lowered by this and rounded, so that every processor writes the same rule
_TRIPLE_WORK = {BINARY: 3e13, QUANTITATIVE: 5e12}  # triples x samples: a few minutes on two cores
_FEW_SAMPLES = 2000  # with fewer, the screen sets the pace


@dataclasses.dataclass(frozen=True)
class Shortlist:
    ranked: dict[tuple[int, str], list[tuple[int, ...]]]  # by order and criterion, best first
    triple_snps: int  # how many SNPs had their triples scanned
    cut: frozenset[tuple[int, str]] = frozenset()  # the rankings that had no room for all their significant sets

    def best(self, count: int | None = None) -> list[tuple[int, ...]]:
        """The best sets of every ranking, in turn, without repeats."""
        in_turn = itertools.chain(*itertools.zip_longest(*self.ranked.values()))
        return list(dict.fromkeys(filter(None, in_turn)))[:count]


def snps_within_reach(study: Study, focal_count: int | None = None) -> int:
    """The most SNPs whose triples `run` and `detect` scan: all, or those that hold one of so many focal SNPs."""
    triples = _TRIPLE_WORK[study.trait.kind] / max(study.n_samples, _FEW_SAMPLES)
    return bisect.bisect(
        range(1, study.n_snps + 1),
        triples,
        key=lambda snps: count_sets(snps, 3, focal_count and min(focal_count, snps)),
    )


def _promising_snps(study: Study, pairs: Shortlist, count: int) -> np.ndarray:
    """The SNPs of the best pairs, and the best single SNPs, in turn."""
    singles = study.snps_by_association.tolist()
    in_turn = itertools.chain(*itertools.zip_longest(itertools.chain(*pairs.best()), singles))
    return np.sort([snp for snp in dict.fromkeys(in_turn) if snp is not None][:count])


def shortlist_rules(
    study: Study, order: int, alpha: float, factor: float, top: int | None = None
) -> dict[str, KeepRule]:
    """What a search keeps of the sets of one size. No interaction P will be multiplied by less than `factor`.

    Beside the significant sets, each list keeps its best: the usual number of them, or at most `top`.
    """
    top = top or (SHORTLIST if count_sets(study.n_snps, order) > _FEW_SETS else SHORTLIST // 5)
    significant = round(math.log(factor / alpha) - _ROUNDING, 6)
    rules = {"interaction": KeepRule(top, significant, MOST_SIGNIFICANT, by_locus=True)}
    if order in PRODUCT_TEST.orders:
        rules["product"] = KeepRule(min(_BEST_PRODUCTS, top), significant, MOST_SIGNIFICANT, by_locus=True)
    if study.trait.is_binary:
        # One strong SNP makes every pair that holds it jointly associated. Gain needs both SNPs to matter.
        each_adds = float(chi2_cut(math.log(alpha / study.n_snps), 2 * 3 ** (order - 1)))
        rules["joint"] = KeepRule(min(_BEST_JOINT, top))
        rules["gain"] = KeepRule(top, round(each_adds - _ROUNDING, 6), 2 * SHORTLIST, by_locus=True)
    return rules


def _from_earlier(earlier: SavedScan, study: Study, rules: Mapping[str, KeepRule]) -> dict[str, BestSets]:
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
        kept = best[name] = BestSets(rule, earlier.order, loci=earlier.loci)
        kept.offer(*saved.ranked())
        kept.ranked()
        if kept.floor < saved.floor and not earlier.caveat:
            raise InputError("--scan kept fewer sets than this run needs. Give `scan` the same --alpha.")
    return best


def make_shortlist(
    study: Study,
    keep: Mapping[int, Mapping[str, KeepRule]],
    workers: Workers,
    checkpoint: Path | None = None,
    earlier: SavedScan | None = None,
    focal: np.ndarray | None = None,
) -> Shortlist:
    """`keep` is by order, then by criterion. Where all triples are out of reach, promising SNPs stand in.

    The sets of an `earlier` scan's size are taken from it. With `focal`, each set holds one of those SNPs.
    """
    ranked: dict[tuple[int, str], list[tuple[int, ...]]] = {}
    snps, cut, focal_count = np.arange(study.n_snps), set(), None if focal is None else len(focal)
    for order, rules in sorted(keep.items()):
        if earlier and earlier.order == order:
            best = _from_earlier(earlier, study, rules)
        else:
            if order == 3 and (count := snps_within_reach(study, focal_count)) < study.n_snps:
                notes.info(f"All triples are out of reach: searching those of a shortlist of {count:,} SNPs.")
                snps = _promising_snps(study, Shortlist(ranked, 0), count)
            among = None if focal is None else np.flatnonzero(np.isin(snps, focal))
            best = scan_sets(study.take(snps=snps), order, rules, workers, focal=among, checkpoint=checkpoint).best
        for name, kept in best.items():
            ranked[order, name] = list(map(tuple, snps[kept.ranked()[0]].tolist()))
        cut |= {(order, name) for name, kept in best.items() if kept.is_cut}
    return Shortlist(ranked, len(snps) if 3 in keep else 0, frozenset(cut))
