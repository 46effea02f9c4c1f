"""Count and screen every pair of a block of row SNPs and a run of tiles."""

import functools
from collections.abc import Callable

import numpy as np

from interlocus.kernels.bounds import (
    ANY,
    Cell,
    Table,
    absent_genotypes,
    complete,
    loose_bound,
    reaches,
    reaches_after_refits,
    tight_bound,
)
from interlocus.kernels.counters import count_lists
from interlocus.kernels.jit import kernel
from interlocus.kernels.vectors import LANES, TILE, Emitter, Pointer, Value, Variable, emitted, lowest_bit

# The screens, as bits of `wanted`. cuts[screen] is (the least G2 of interest, its fall for each absent genotype).
INTERACTION, JOINT, GAIN = range(3)

# `margins` is float32 [tile, field, TILE]. Counts are [status, role] and odds are by role, relative to OVERALL.
COUNTS, ODDS, INVERSE_ODDS, OVERALL, ABSENT, FIELDS = 0, 8, 11, 14, 15, 16


class _Pairs:
    """One row SNP with LANES columns."""

    def __init__(self, depth: int, counts: Pointer, row: Pointer, columns: Pointer, cuts: Pointer) -> None:
        def known(status: int, cell: Cell) -> Value | None:
            row_role, role = cell
            if row_role == ANY:
                return columns[(COUNTS + 4 * status + role) * TILE]
            if row_role == 0 or role == 0:
                return None
            if role == ANY:
                return row.broadcast((COUNTS + 4 * status + row_role) * TILE)
            return counts[((status * depth + row_role - 1) * depth + role - 1) * TILE]

        self.table: Table = complete(known, 2, depth)
        self.overall = row.broadcast(OVERALL * TILE)
        self.row_odds = {(role,): row.broadcast((ODDS + role) * TILE) * self.overall for role in range(3)}
        self.column_odds = [columns[(ODDS + role) * TILE] for role in range(3)]
        self.inverse_column_odds = [columns[(INVERSE_ODDS + role) * TILE] for role in range(3)]
        self._cuts = cuts
        self._absent = row.broadcast(ABSENT * TILE) + columns[ABSENT * TILE] if depth == 2 else absent_genotypes(self.table)

    def cut(self, screen: int) -> Value:
        return self._cuts.broadcast(2 * screen) - self._cuts.broadcast(2 * screen + 1) * self._absent

    def loosely(self, screen: int) -> Value:
        if screen == INTERACTION:
            bound = loose_bound(self.table, self.row_odds, self.column_odds, self.inverse_column_odds)
        else:
            odds = self.row_odds if screen == GAIN else dict.fromkeys(self.row_odds, self.overall)
            bound = loose_bound(self.table, odds, None, None)
        return reaches(bound, self.cut(screen))

    def tightly(self, emit: Emitter, screen: int) -> Value:
        table, cut = self.table, self.cut(screen)
        if screen == INTERACTION:
            return reaches_after_refits(emit, table, {(a, b): self.row_odds[a,] * self.column_odds[b] for a, b in table}, cut)
        if screen == JOINT:
            return reaches(tight_bound(table, dict.fromkeys(table, self.overall)), cut)
        given_row = tight_bound(table, {(a, b): self.row_odds[a,] for a, b in table})
        given_column = tight_bound(table, {(a, b): self.column_odds[b] * self.overall for a, b in table})
        return reaches(given_row, cut) & reaches(given_column, cut)


def _screens(wanted: int) -> list[int]:
    return [screen for screen in range(wanted.bit_length()) if wanted >> screen & 1]


@emitted
def _screen_tile(
    emit: Emitter, depth: int, wanted: int, counts: Pointer, counts_at: Value, margins: Pointer, row_at: Value,
    tile_at: Value, cuts: Pointer,
) -> Value:  # fmt: skip
    """A bit for each of the tile's 32 vectors in which some pair passes a loose screen."""
    flagged = Variable(emit.integer(0))
    with emit.loop(0, 32) as vector:
        at = vector * LANES
        pairs = _Pairs(depth, counts + (counts_at + at), margins + row_at, margins + (tile_at + at), cuts)
        for screen in _screens(wanted):
            flagged.value |= pairs.loosely(screen).at_most(1) << vector
    return flagged.value


@emitted
def _screen_vector(
    emit: Emitter, depth: int, wanted: int, counts: Pointer, counts_at: Value, margins: Pointer, row_at: Value,
    columns_at: Value, cuts: Pointer,
) -> Value:  # fmt: skip
    """A bit for each lane that passes a tight screen."""
    pairs = _Pairs(depth, counts + counts_at, margins + row_at, margins + columns_at, cuts)
    passed = emit.integer(0)
    for screen in _screens(wanted):
        passed |= pairs.tightly(emit, screen)
    return passed


@functools.cache
def pair_kernel(depth: int, wanted: int) -> Callable[..., int]:
    """The kernel for tiles of `depth` planes (3 with missing calls) and the wanted screens."""
    row_size, lines = 2 * depth * depth * TILE, 2 * (2 * depth + 1)

    @kernel
    def screen_pairs(
        tiles: np.ndarray, margins: np.ndarray, listed: np.ndarray, plan: np.ndarray, first_row: int, rows: int,
        stop_column: int, cursor: np.ndarray, space: np.ndarray, counts: np.ndarray, cuts: np.ndarray, found: np.ndarray,
    ) -> int:  # fmt: skip
        """Go on from `cursor` (tile, couple of rows) until the range ends or `found` is nearly full; count `found`."""
        segments, couples = tiles.shape[1], (rows + 1) // 2
        segment_size = tiles.shape[2] * depth * LANES
        filled = 0
        while cursor[0] * TILE < stop_column:
            tile, resumed = cursor[0], cursor[1]
            for segment in range(segments - 1 if resumed else 0, segments):
                for couple in range(resumed, couples):
                    if filled + 2 * TILE > len(found):
                        cursor[1] = couple
                        return filled
                    line = (segment * couples + couple) * lines
                    at = 2 * couple * row_size if segments > 1 else 0
                    tile_at = (tile * segments + segment) * segment_size
                    count_lists(depth, tiles, tile_at, listed, plan, line, line + lines, space, counts, at, segment)
                    if segment < segments - 1:
                        continue
                    for row in range(first_row + 2 * couple, first_row + min(rows, 2 * couple + 2)):
                        row_at, columns_at = row // TILE * FIELDS * TILE + row % TILE, tile * FIELDS * TILE
                        flagged = _screen_tile(depth, wanted, counts, at, margins, row_at, columns_at, cuts)
                        while flagged:
                            offset = lowest_bit(np.uint64(flagged)) * LANES
                            flagged &= flagged - 1
                            passed = _screen_vector(
                                depth, wanted, counts, at + offset, margins, row_at, columns_at + offset, cuts
                            )
                            while passed:
                                column = tile * TILE + offset + lowest_bit(np.uint64(passed))
                                passed &= passed - 1
                                if row < column < stop_column:
                                    found[filled, 0], found[filled, 1] = row, column
                                    filled += 1
                        at += row_size
            cursor[0], cursor[1] = tile + 1, 0
            if filled + 2 * TILE > len(found):
                break
        return filled

    return screen_pairs
