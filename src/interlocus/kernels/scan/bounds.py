"""This module emits upper bounds on G2 that need no logarithm, for LANES count tables at a time.

A G2 is the least deviance within a null model, so the deviance of any odds in that model bounds it. In a cell with c
cases, u controls, n = c + u and expected odds o, let d = c - u o. The cell's deviance is then at most

    loose:  2 d^2 / (n o)
    tight:  d^2 / min(n o + d / 2, o (n - d / 2)) * (1 - |d| / (2 n (1 + o)))

The first follows from ln t <= t - 1, and the second from ln t <= (t - 1 / t) / 2 above 1 and 2 (t - 1) / (t + 1) below.

The product test has a closer bound, since its model sees a table only through four sums of its cases: weighted by 1, x,
y and x y. So any pseudo-table with the same sums and cell sizes has the same statistic, and that is at most the pseudo-
table's deviance from any odds c a^x b^y. Each step of Newton's method gives such a pseudo-table, ever closer to the
fit, and so a close bound, even where a SNP's own effect is far from additive.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence

from interlocus.kernels.vectors import BITS, FLOATS, LANES, Emitter, Value, Variable

Cell = tuple[int, ...]
Table = dict[Cell, tuple[Value, Value]]  # controls and cases in each cell
Odds = dict[Cell, Value]
Term = dict[Cell, Value]  # of a regression on the cells

ANY = -1  # in a cell: every sample, whatever its call at that SNP
_SWEEPS = 6  # of refitting. What is left after so many goes to the exact fit
_FLOOR = 0.01  # added to counts that are divided by. Any odds give a bound, so it need only be small
_BITS_OF_ONE = 0x3F800000  # of the float32 1.0
_HEADROOM = 2.0**40  # keeps the reciprocal of an empty cell finite
_STEPS = 6  # of Newton's method. What is left after so many goes to the exact fit
_LONGEST_STEP = 1.5  # which multiplies the odds by 7
# Rounding may move the four sums by so many cases. Times twice any log odds, it is within a cut's margin.
_MISMATCH = 2e-3


def any_lane(mask: Value) -> Value:
    """Say whether the mask has any lane set."""
    return (mask & (1 << LANES) - 1) > 0


def total(values: Iterable[Value]) -> Value:
    """Add up the values."""
    return functools.reduce(operator.add, values)


def complete(known: Callable[[int, Cell], Value | None], order: int, depth: int) -> Table:
    """Complete the table over called samples from the counts that are `known`. Rank 0 is what the others leave."""

    @functools.cache
    def count(status: int, cell: Cell) -> Value:
        given = known(status, cell)
        if given is not None:
            return given
        axis = cell.index(0)
        parts = (count(status, (*cell[:axis], rank, *cell[axis + 1 :])) for rank in (ANY, *range(1, depth + 1)))
        return functools.reduce(operator.sub, parts)

    return {cell: (count(0, cell), count(1, cell)) for cell in itertools.product(range(3), repeat=order)}


def absent_genotypes(table: Table) -> Value:
    """Count the genotypes of the set's SNPs that no sample has. Each lowers the degrees of freedom."""
    order = len(next(iter(table)))
    sizes = (
        total(controls + cases for cell, (controls, cases) in table.items() if cell[axis] == rank)
        for axis, rank in itertools.product(range(order), range(3))
    )
    return 3 * order - total(size.at_most(1) for size in sizes)


def inverse_at_least(count: Value) -> Value:
    """Return 1 / count by subtracting bit patterns: never too low, at most an eighth too high, and finite for 0."""
    return (2 * _BITS_OF_ONE - count.view(BITS)).view(FLOATS)


def loose_bound(table: Table, rows: Odds, columns: list[Value] | None, inverse_columns: list[Value] | None) -> Value:
    """Return the loose bound for odds rows[cell[:-1]] * columns[cell[-1]], with no division by a count.

    Subtracting the bit patterns of two floats gives their quotient, never too low and at most an eighth too high.
    """
    sums = []
    for rank in range(3):
        terms = []
        for row, odds in rows.items():
            controls, cases = table[(*row, rank)]
            excess = cases - controls * (odds * columns[rank] if columns else odds)
            numerator = (1 / _HEADROOM / odds).view(BITS) + _BITS_OF_ONE
            terms.append(excess * (numerator - (cases + controls).view(BITS)).view(FLOATS) * excess)
        sums.append(total(terms) * inverse_columns[rank] if inverse_columns else total(terms))
    return total(sums) * (2 * _HEADROOM)


def loose_share(odds: Value) -> Value:
    """Return the most of its loose bound that the deviance of a cell with these odds can be: 0.71 at even odds.

    The ratio is convex in the cell's share of cases, so it is largest when the rarer status, of chance p, is absent.
    There it is -(1 - p) ln(1 - p) / p, whose series goes on with negative terms.
    """
    rarer = odds.at_most(1) / (odds + 1)
    return 1 - rarer * (rarer * (1 / 6) + 0.5)


def tight_bound(table: Table, odds: Odds, *, sharp: bool = True) -> Value:
    """Return the tight bound. Its last factor, which `sharp` brings in, matters in cells of a few samples."""
    terms = []
    for cell, (controls, cases) in table.items():
        excess, twice = cases - controls * odds[cell], (cases + controls) * 2
        weight = (twice * odds[cell] + excess).at_most((twice - excess) * odds[cell])
        whole = twice * (odds[cell] + 1)
        kept = whole - excess.at_least(0 - excess)
        terms.append(excess * excess * kept / (weight * whole + 1e-30) if sharp else excess * excess / (weight + 1e-30))
    return total(terms) * 2


def _margins(table: Table, axis: int) -> list[list[Cell]]:
    """The cells that make up each cell of the margin that sums over `axis`."""
    margins = dict.fromkeys(cell[:axis] + cell[axis + 1 :] for cell in table)
    return [[(*margin[:axis], rank, *margin[axis:]) for rank in range(3)] for margin in margins]


def _observed(table: Table, cells: Iterable[Cell]) -> tuple[Value, Value]:
    """Controls and cases, kept a little above 0."""
    controls, cases = zip(*(table[cell] for cell in cells), strict=True)
    return total(controls) + _FLOOR, total(cases) + _FLOOR


def margin_odds(table: Table, axis: int) -> Odds:
    """Return the odds if the SNP of `axis` adds nothing to the others."""
    odds: Odds = {}
    for cells in _margins(table, axis):
        controls, cases = _observed(table, cells)
        odds |= dict.fromkeys(cells, cases / controls)
    return odds


def mdr_accuracy(table: Table) -> Value:
    """Return MDR's balanced accuracy, never below the exact one."""
    per_control, per_case = (0.5 / total(counts[status] for counts in table.values()) for status in range(2))
    return total((controls * per_control).at_least(cases * per_case) for controls, cases in table.values())


def k2_bound(table: Table, deviance: Value) -> Value:
    """Return a bound on K2's log Bayes factor, from one on the joint G2.

    With H the entropy of c / n, Stirling's formula gives 2 pi c u / n <= (exp(n H) / C(n, c))^2 <= 8 c u / n. And a
    float's bit pattern is its binary logarithm, at most 0.0861 too low.
    """

    def log2(controls: Value, cases: Value, constant: float) -> Value:
        size = controls + cases
        ratio = (constant * controls * cases / size.at_least(1)).at_least(1) / ((size + 1) * (size + 1))
        return (ratio.view(BITS) - _BITS_OF_ONE).to_floats() * 2.0**-23

    null = log2(
        total(counts[0] for counts in table.values()), total(counts[1] for counts in table.values()), 2 * math.pi
    )
    penalty = total(log2(*counts, 8) for counts in table.values()) + 0.0861 * len(table) - null
    return (deviance + penalty * math.log(2)) * 0.5


def _refit(table: Table, odds: dict[Cell, Variable], axis: int) -> None:
    """One step of proportional fitting, to the margin that sums over `axis`. The odds stay free of interaction."""
    for cells in _margins(table, axis):
        fitted = [(table[cell][0] + table[cell][1]) / (odds[cell].value + 1) for cell in cells]
        fitted_cases = total(controls * odds[cell].value for controls, cell in zip(fitted, cells, strict=True))
        controls, cases = _observed(table, cells)
        factor = cases * (total(fitted) + _FLOOR) / (controls * (fitted_cases + _FLOOR))
        for cell in cells:
            odds[cell].value *= factor


def reaches(bound: Value, cut: Value) -> Value:
    """Return the mask of lanes that cannot be ruled out, which includes any whose bound is not a number."""
    return (~(bound < cut)).mask()


def reaches_after_refits(emit: Emitter, table: Table, odds: Odds, cut: Value) -> Value:
    """Return `reaches` for the interaction, with odds that improve while any lane is left. Data in LD need that."""
    left = Variable(emit.integer(-1))
    current = {cell: Variable(value) for cell, value in odds.items()}
    with emit.loop(0, _SWEEPS) as sweep, emit.when(any_lane(left.value)):
        with emit.when(sweep > 0):
            for axis in range(len(next(iter(table)))):
                _refit(table, current, axis)
        left.value &= reaches(tight_bound(table, {cell: value.value for cell, value in current.items()}), cut)
    return left.value


# The product test


def _inner(first: Term, second: Term) -> Value:
    return total(first[cell] * second[cell] for cell in first)


def _values(odds: dict[Cell, Variable]) -> Odds:
    return {cell: each.value for cell, each in odds.items()}


def _size(value: Value) -> Value:
    return value.at_least(0 - value)


def _newton_step(table: Table, terms: Sequence[Term], odds: Odds) -> tuple[Term, Term]:
    """The step in log odds, and the excess of cases that it leaves: the residuals of a weighted least-squares fit."""
    weights, excess = {}, {}
    for cell, (controls, cases) in table.items():
        control_share = 1 / (odds[cell] + 1)
        weights[cell] = (controls + cases) * odds[cell] * control_share * control_share
        excess[cell] = (cases - controls * odds[cell]) * control_share
    basis: list[tuple[Term, Term, Value]] = []
    for term in terms:
        for earlier, weighted, inverse in basis:
            shared = _inner(term, weighted) * inverse
            term = {cell: value - shared * earlier[cell] for cell, value in term.items()}
        weighted = {cell: value * weights[cell] for cell, value in term.items()}
        basis.append((term, weighted, 1 / (_inner(term, weighted) + 1e-6)))  # a collinear term adds next to nothing
    slopes = [(term, _inner(term, excess) * inverse) for term, _, inverse in basis]
    step = {cell: total(slope * term[cell] for term, slope in slopes) for cell in table}
    return step, {cell: excess[cell] - weights[cell] * step[cell] for cell in table}


def _pseudo_table(table: Table, terms: Sequence[Term], moved: Term) -> Table:
    """The table with `moved` fewer cases in each cell, in the lanes where that is a pseudo-table."""
    shifted = {cell: (controls + moved[cell], cases - moved[cell]) for cell, (controls, cases) in table.items()}
    valid = total(_size(_inner(term, moved)) for term in terms) < _MISMATCH
    for controls, cases in shifted.values():
        valid &= controls.at_most(cases) >= 0
    return {
        cell: (valid.choose(shifted[cell][0], controls), valid.choose(shifted[cell][1], cases))
        for cell, (controls, cases) in table.items()
    }


def _factor(log: Value) -> Value:
    """About exp(log). That of -log is exactly its inverse, so the odds stay of the form c a^x b^y."""
    log = log.at_most(_LONGEST_STEP).at_least(-_LONGEST_STEP)
    return (2 + log) / (2 - log)


def product_reaches(
    emit: Emitter, table: Table, xs: Sequence[Value], ys: Sequence[Value], odds: Odds, cut: Value
) -> Value:
    """Return the mask of lanes that the product test cannot rule out. `xs` and `ys` are each rank's copies less 1."""
    terms: list[Term] = [
        dict.fromkeys(table, cut.like(1)),
        {(i, j): xs[i] for i, j in table},
        {(i, j): ys[j] for i, j in table},
        {(i, j): xs[i] * ys[j] for i, j in table},
    ]
    left = Variable(emit.integer(-1))
    additive, with_product = ({cell: Variable(value) for cell, value in odds.items()} for _ in range(2))
    with emit.loop(0, _STEPS) as number, emit.when(any_lane(left.value)):
        with emit.when(number > 0):
            step, _ = _newton_step(table, terms[:-1], _values(additive))
            per_x, per_y = (step[1, 0] - step[0, 0]) / (xs[1] - xs[0]), (step[0, 1] - step[0, 0]) / (ys[1] - ys[0])
            overall = _factor(step[0, 0] - per_x * xs[0] - per_y * ys[0])
            for i, j in table:
                additive[i, j].value *= overall * _factor(per_x * xs[i]) * _factor(per_y * ys[j])
        step, moved = _newton_step(table, terms, _values(with_product))
        for cell in table:
            with_product[cell].value *= _factor(step[cell])
        left.value &= reaches(tight_bound(_pseudo_table(table, terms, moved), _values(additive)), cut)
    return left.value
