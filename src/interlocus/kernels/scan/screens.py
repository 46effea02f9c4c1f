"""The screens: which of LANES sets could still reach a cut. None can rule out a set that does.

A joint screen comes first. Each then has a quick form, and a close form for the vectors that the quick one leaves.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence

from interlocus.kernels.scan.bounds import (
    ANY,
    Cell,
    Odds,
    absent_genotypes,
    complete,
    k2_bound,
    loose_bound,
    loose_share,
    margin_odds,
    mdr_accuracy,
    product_reaches,
    reaches,
    reaches_after_refits,
    tight_bound,
    total,
)
from interlocus.kernels.vectors import FIELD, LANES, Emitter, Pointer, Value, Variable

# The screens, as bits of `wanted`.
# cuts[screen] is the least statistic of interest, and its fall for each absent genotype.
SCREENS = ("interaction", "joint", "gain", "k2", "mdr", "product")
INTERACTION_SCREEN, JOINT_SCREEN, GAIN_SCREEN, K2_SCREEN, MDR_SCREEN, PRODUCT_SCREEN = range(len(SCREENS))

# `margins` is float32 [tile, field, FIELD]. Counts are [status, rank]; odds are by rank, and relative to OVERALL.
# ALLELIC_ODDS are those of a fit to the allele count, and COPIES are that count less 1.
COUNTS, ODDS, INVERSE_ODDS, OVERALL, ABSENT, ALLELIC_ODDS, COPIES, FIELDS = 0, 8, 11, 14, 15, 16, 19, 22


class Sets:
    """Row SNPs with LANES columns. `counted(status, cell)` gives the counts that involve two or more of them."""

    def __init__(
        self,
        depth: int,
        rows: Sequence[Pointer],
        columns: Pointer,
        counted: Callable[[int, Cell], Value],
        cuts: Pointer,
    ) -> None:
        self._rows, self._columns, self._cuts, self.order = rows, columns, cuts, len(rows) + 1

        def known(status: int, cell: Cell) -> Value | None:
            axes = [axis for axis, rank in enumerate(cell) if rank != ANY]
            if len(axes) == 1:
                return self._margin(axes[0], COUNTS + 4 * status + cell[axes[0]])
            return None if 0 in cell else counted(status, cell)

        self.table = complete(known, self.order, depth)
        self._absent = (
            absent_genotypes(self.table) if depth == 3 else total(self._margin(k, ABSENT) for k in range(self.order))
        )

    def _margin(self, axis: int, field: int) -> Value:
        return self._rows[axis].broadcast(field * FIELD) if axis < len(self._rows) else self._columns[field * FIELD]

    def _odds(self, axes: int, cells: Iterable[Cell], field: int = ODDS) -> Odds:
        """From the main effects of the first `axes` SNPs, each by its own margin."""
        overall = self._margin(0, OVERALL)
        return {
            cell: math.prod((self._margin(k, field + cell[k]) for k in range(axes)), start=overall) for cell in cells
        }

    def _cut(self, screen: int) -> Value:
        return self._cuts.broadcast(2 * screen) - self._cuts.broadcast(2 * screen + 1) * self._absent

    def _bound(self, screen: int, *, sharp: bool) -> Value:
        if screen == MDR_SCREEN:
            return mdr_accuracy(self.table) * 1000  # the scale of its score in `stats.catalogue`
        if screen == PRODUCT_SCREEN:
            return tight_bound(self.table, self._odds(2, self.table, ALLELIC_ODDS), sharp=sharp)
        odds = self._odds({INTERACTION_SCREEN: self.order, GAIN_SCREEN: self.order - 1}.get(screen, 0), self.table)
        deviance = tight_bound(self.table, odds, sharp=sharp)
        return k2_bound(self.table, deviance) if screen == K2_SCREEN else deviance

    def jointly(self, screens: Iterable[int]) -> Value:
        """The cheapest screen. The joint G2 is no less than that of any test within it, so it serves them all."""
        rows = self._odds(0, itertools.product(range(3), repeat=self.order - 1))
        bound = loose_bound(self.table, rows, None, None) * loose_share(self._margin(0, OVERALL))
        return reaches(bound, functools.reduce(Value.at_most, map(self._cut, screens)))

    def quickly(self, screen: int) -> Value:
        if screen == JOINT_SCREEN:
            return self.jointly([JOINT_SCREEN])
        if self.order > 2 or screen in (
            K2_SCREEN,
            MDR_SCREEN,
            PRODUCT_SCREEN,
        ):  # with many degrees of freedom the loose bound rules out little
            return reaches(self._bound(screen, sharp=False), self._cut(screen))
        rows = self._odds(1, itertools.product(range(3)))
        if screen == GAIN_SCREEN:
            return reaches(loose_bound(self.table, rows, None, None), self._cut(screen))
        odds, inverses = ([self._margin(1, field + rank) for rank in range(3)] for field in (ODDS, INVERSE_ODDS))
        return reaches(loose_bound(self.table, rows, odds, inverses), self._cut(screen))

    def closely(self, emit: Emitter, screen: int) -> Value:
        table, cut = self.table, self._cut(screen)
        if screen == INTERACTION_SCREEN:
            return reaches_after_refits(emit, table, self._odds(self.order, table), cut)
        if screen == PRODUCT_SCREEN:
            xs, ys = ([self._margin(axis, COPIES + rank) for rank in range(3)] for axis in range(2))
            return product_reaches(emit, table, xs, ys, self._odds(2, table, ALLELIC_ODDS), cut)
        if screen == GAIN_SCREEN:
            return functools.reduce(
                operator.and_, (reaches(tight_bound(table, margin_odds(table, k)), cut) for k in range(self.order))
            )
        return reaches(self._bound(screen, sharp=True), cut)


def screen_tile(
    emit: Emitter, wanted: int, sets_at: Callable[[Value], Sets], first_vector: Value, passed: Pointer
) -> Value:
    """Screen a tile's vectors of columns, and return a bit for each vector with a survivor.

    The surviving lanes are left in passed[screen, vector], which must be zero beforehand.
    """
    screens = [screen for screen in range(wanted.bit_length()) if wanted >> screen & 1]
    flagged = [Variable(emit.integer(0)) for _ in screens]
    vectors = emit.loop(first_vector, 32)
    if screens != [JOINT_SCREEN] and {K2_SCREEN, MDR_SCREEN}.isdisjoint(screens):
        hopeful = Variable(emit.integer(0))
        with vectors as vector:
            hopeful.value |= sets_at(vector * LANES).jointly(screens).at_most(1) << vector
        vectors = emit.each_bit(hopeful.value)
    with vectors as vector:
        sets = sets_at(vector * LANES)
        for screen, flags in zip(screens, flagged, strict=True):
            flags.value |= sets.quickly(screen).at_most(1) << vector
    surviving = Variable(emit.integer(0))
    for screen, flags in zip(screens, flagged, strict=True):
        with emit.each_bit(flags.value) as vector:
            lanes = sets_at(vector * LANES).closely(emit, screen)
            passed.put(vector + 32 * screen, lanes)
            surviving.value |= lanes.at_most(1) << vector
    return surviving.value
