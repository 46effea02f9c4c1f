"""The sets worth a closer look: the best pairs and triples by several criteria, from one pass over each."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Mapping

import numpy as np

from interlocus.scanning.best import Keep
from interlocus.scanning.exhaustive import best_sets
from interlocus.stats.association import joint_test
from interlocus.study import Study

_TRIPLE_WORK = 3e13  # triples x samples: a few minutes on two cores


@dataclasses.dataclass(frozen=True)
class Shortlist:
    ranked: dict[tuple[int, str], list[tuple[int, ...]]]  # by order and criterion, best first
    triple_snps: int  # how many SNPs had their triples scanned

    def best(self, count: int | None = None) -> list[tuple[int, ...]]:
        """The best sets of every ranking, in turn, without repeats."""
        in_turn = itertools.chain(*itertools.zip_longest(*self.ranked.values()))
        return list(dict.fromkeys(filter(None, in_turn)))[:count]


def snps_within_reach(study: Study) -> int:
    """The most SNPs whose triples `run` and `detect` scan. With few samples, the screen sets the pace."""
    triples = _TRIPLE_WORK / max(study.n_samples, 2000)
    return bisect.bisect(range(1, study.n_snps + 1), triples, key=lambda snps: math.comb(snps, 3))


def _promising_snps(study: Study, pairs: Shortlist, count: int) -> np.ndarray:
    """The SNPs of the best pairs, and the best single SNPs, in turn."""
    singles = np.argsort(np.nan_to_num(joint_test(study.counts[..., :3]).log_p).round(8), kind="stable").tolist()
    in_turn = itertools.chain(*itertools.zip_longest(itertools.chain(*pairs.best()), singles))
    return np.sort([snp for snp in dict.fromkeys(in_turn) if snp is not None][:count])


def make_shortlist(study: Study, keep: Mapping[int, Mapping[str, Keep]], threads: int) -> Shortlist:
    """`keep` is by order, then by criterion. Where all triples are out of reach, promising SNPs stand in."""
    ranked: dict[tuple[int, str], list[tuple[int, ...]]] = {}
    snps = np.arange(study.n_snps)
    for order, rules in sorted(keep.items()):
        if order == 3 and (count := snps_within_reach(study)) < study.n_snps:
            snps = _promising_snps(study, Shortlist(ranked, 0), count)
        for name, sets in best_sets(study.take(snps=snps), order, rules, threads=threads).items():
            ranked[order, name] = list(map(tuple, snps[sets].tolist()))
    return Shortlist(ranked, len(snps) if 3 in keep else 0)
