"""Scan every set of a study, for the best by one or more criteria."""

from collections.abc import Mapping

import numpy as np

from interlocus.progress import tracking
from interlocus.scanning.best import Best, Keep
from interlocus.scanning.criteria import CRITERIA
from interlocus.scanning.layout import Layout
from interlocus.scanning.ranges import SET_NAMES, Range, check_size, count_sets, split
from interlocus.scanning.screening import surviving_pairs, surviving_triples
from interlocus.study import Study
from interlocus.threads import in_threads


def scan_range(layout: Layout, work: Range, order: int, best: Mapping[str, Best]) -> None:
    """Offer `best` every set of the range that could enter it."""
    cuts = np.zeros((len(CRITERIA), 2), np.float32)

    def raise_cuts() -> None:
        for name, kept in best.items():
            cuts[CRITERIA[name].screen] = CRITERIA[name].cut(kept.floor, order)

    raise_cuts()
    survivors = surviving_pairs if order == 2 else surviving_triples
    for batch in survivors(layout, work, sum(1 << CRITERIA[name].screen for name in best), cuts):
        sets = np.sort(layout.snps[batch[:, 1:]], axis=1)
        tables = layout.study.tables(sets)
        for name, kept in best.items():
            if (passed := batch[:, 0] >> CRITERIA[name].screen & 1 == 1).any():
                kept.offer(sets[passed], CRITERIA[name].score(tables[passed]))
        raise_cuts()


def best_sets(
    study: Study, order: int, keep: Mapping[str, Keep], *, holding: np.ndarray | None = None, threads: int = 1
) -> dict[str, np.ndarray]:
    """For each criterion in `keep`, its best sets as SNP indices [set, order], best first.

    With `holding`, only the sets that hold one of those SNPs are scanned.
    """
    leading = None if holding is None else len(holding)
    check_size(study.n_snps, order, leading)
    best = {name: Best(rule, order) for name, rule in keep.items()}
    layout = Layout(study, holding, threads)

    def scan(work: Range) -> int:
        scan_range(layout, work, order, best)
        return work.size

    with tracking(f"Scanning {SET_NAMES[order]}", count_sets(study.n_snps, order, leading)) as advance:
        for size in in_threads(scan, split(study.n_snps, study.n_samples, order, leading), threads):
            advance(size)
    return {name: kept.ranked()[0] for name, kept in best.items()}
