"""One range through the CPU kernels."""

from collections.abc import Iterator

import numpy as np

from interlocus.kernels.counters import PLAN_FIELDS, STEP, counter_space
from interlocus.kernels.pairs import pair_kernel
from interlocus.kernels.tiles import list_couples
from interlocus.kernels.vectors import TILE, aligned_zeros
from interlocus.scan.layout import Layout
from interlocus.scan.ranges import Range

_BATCH = 4096


def surviving_pairs(layout: Layout, work: Range, wanted: int, cuts: np.ndarray) -> Iterator[np.ndarray]:
    """Batches of the pairs, as positions, that the wanted screens cannot rule out. `cuts` may rise between batches."""
    depth, study, count = layout.depth, layout.study, len(work.firsts)
    rows = np.minimum(np.arange(count + count % 2), count - 1) + work.firsts.start
    plan = np.empty((layout.segments * len(rows) * (2 * depth + 1), PLAN_FIELDS), np.int64)
    listed = np.empty(int(layout.counts[rows, :, 1:].sum()) + (len(plan) + 2) * STEP, np.uint16)
    masks = np.empty((3, layout.span), np.uint64)
    list_couples(study.planes, layout.snps[rows], layout.codes[rows], study.groups, depth, masks, listed, plan)

    counts = aligned_zeros((len(rows) if layout.segments > 1 else 2) * 2 * depth * depth * TILE, np.float32)
    space, found = counter_space(depth), np.empty((_BATCH, 2), np.int64)
    cursor = np.array([work.lasts.start // TILE, 0])
    while cursor[0] * TILE < work.lasts.stop:
        filled = pair_kernel(depth, wanted)(
            layout.tiles, layout.margins, listed, plan, work.firsts.start, count, work.lasts.stop, cursor, space, counts,
            cuts, found,
        )  # fmt: skip
        yield found[:filled]
