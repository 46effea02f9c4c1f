"""Which sets a scan must keep for the judge, and the small scans of the pairs that have a lower threshold."""

import math
from collections.abc import Mapping

import numpy as np

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.execution.workers import Workers
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.exhaustive import scan_sets
from interlocus.search.scan.shortlist import shortlist_rules
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.weights import SCANNED_WEIGHT

Rules = dict[int, dict[str, KeepRule]]  # what the scan keeps, by the size of the set and by statistic
# A refit can be this much more significant than its screen, through covariates, a mixed model or dropped duplicates.
# The false discovery rate reaches past alpha too. By chance, about 50 more sets are kept.
ROOM = 1000
_NO_LOCUS = -1


def search_rules(study: Study, correction: Correction, order: int, alpha: float, room: float = ROOM) -> Rules:
    """For all sets alike. They ask for no more than a shard keeps, unless a finding itself could be lost."""
    weight = min(correction.weights.largest, SCANNED_WEIGHT) if correction.weights else None
    factor = correction.plain_factor(weight)
    factors = {2: max(factor / room, min(factor, correction.sets[2] / SCANNED_WEIGHT))}
    factors |= {size: correction.count(INTERACTION, size) for size in range(3, order + 1)}
    return {size: shortlist_rules(study, size, alpha, factors[size]) for size in factors}


def _interacting(
    study: Study, rules: Mapping[str, KeepRule], names: tuple[str, ...], workers: Workers, focal: np.ndarray | None
) -> list[list[int]]:
    """The lists of other rules are made too, since the scan has its kernel for those compiled."""
    best = scan_sets(study, 2, rules, workers, focal=focal).best
    return [pair for name in names for pair in best[name].ranked()[0].tolist()]


def weighted_pairs(study: Study, correction: Correction, workers: Workers, room: float = ROOM) -> list[Members]:
    """Those that prior knowledge or main effects could make significant at a P that the whole scan passes over."""
    pairs, names = list[Members](), correction.pair_tests
    if correction.weights:
        # The even part of a weight, which LD eases, is under the scan's bar; so it at most doubles what is needed here.
        log_level = math.log(correction.alpha * room / (correction.count(INTERACTION, 2) / 2))
        pairs += correction.weights.heavy_pairs(study, log_level)
    if groups := correction.main_effect_pairs:
        loci, heaviest = np.sort([*groups.loci]), sorted(groups.loci, key=groups.loci.__getitem__)[-2:]
        with_one, with_two = (
            shortlist_rules(study, 2, correction.alpha, float(factor) / room, top=1)
            for factor in correction.pair_factors([(heaviest[-1], _NO_LOCUS), (heaviest[-1], heaviest[0])])
        )
        pairs += map(tuple, _interacting(study, with_one, names, workers, loci))
        if len(loci) > 1:
            among = _interacting(study.take(snps=loci), with_two, names, workers, None)
            pairs += [tuple(loci[pair].tolist()) for pair in among]
    return list(dict.fromkeys(pairs))
