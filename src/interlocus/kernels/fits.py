"""These kernels fit models to small tables of genotypes, and test them exactly.

Count tables are int64 [set, status, cell], with 3 ** order cells. The `design` of a regression on the cells is float64
[term, cell].
"""

import math

import numpy as np

from interlocus.kernels.jit import kernel

_SETTLED = 1e-3  # BOOST's and PLINK's rule: the summed change in the fitted counts over one sweep
_MOST_SWEEPS = 100_000  # with empty cells the fit only creeps to its limit, and this still ends it
# Of a term that the others determine, rounding leaves a far smaller squared length than this. Of any other term, with
# whole samples as weights, a far greater one is left.
_COLLINEAR = 1e-12
_NEWTON_SETTLED = 1e-11  # the fall in deviance that is still to come. Scores are compared to 8 decimals
_NO_FALL = 1e-9  # less is what the first fit left undone. Near 0, P goes with its root, and would show it
_MOST_STEPS = 100  # under separation a step cuts what is to come by e, so about 40 are needed
_LONGEST_STEP = 8.0  # in log odds: further than this, Newton's quadratic says little
_MOST_HALVINGS = 30  # a step is then a billionth of itself, and only rounding keeps it from gaining


@kernel
def joint_deviances(tables: np.ndarray, deviances: np.ndarray) -> None:
    """Fill each table's G2 of independence."""
    for row in range(len(tables)):
        controls = cases = half = 0.0
        for cell in range(tables.shape[2]):
            controls, cases = controls + tables[row, 0, cell], cases + tables[row, 1, cell]
        for status, group in enumerate((controls, cases)):
            for cell in range(tables.shape[2]):
                count, size = tables[row, status, cell], tables[row, 0, cell] + tables[row, 1, cell]
                if count:
                    half += count * math.log(count * (controls + cases) / (group * size))
        deviances[row] = max(2 * half, 0.0)


@kernel
def fit_interactions(tables: np.ndarray, expected: np.ndarray) -> None:
    """Fill `expected` with the fit of the model with all lower-order terms, by iterative proportional fitting."""
    cells = tables.shape[2]
    before = np.empty((2, cells))
    for row in range(len(tables)):
        fitted = expected[row]
        for cell in range(cells):
            fitted[0, cell] = fitted[1, cell] = before[0, cell] = before[1, cell] = 1.0
        for _ in range(_MOST_SWEEPS):
            for cell in range(cells):
                scale = (tables[row, 0, cell] + tables[row, 1, cell]) / max(fitted[0, cell] + fitted[1, cell], 1e-300)
                fitted[0, cell] *= scale
                fitted[1, cell] *= scale
            stride = 1
            while stride < cells:
                for status in range(2):
                    for block in range(0, cells, 3 * stride):
                        for a in range(block, block + stride):
                            b, c = a + stride, a + 2 * stride
                            seen = tables[row, status, a] + tables[row, status, b] + tables[row, status, c]
                            scale = seen / max(fitted[status, a] + fitted[status, b] + fitted[status, c], 1e-300)
                            fitted[status, a] *= scale
                            fitted[status, b] *= scale
                            fitted[status, c] *= scale
                stride *= 3
            change = 0.0
            for status in range(2):
                for cell in range(cells):
                    change += abs(fitted[status, cell] - before[status, cell])
                    before[status, cell] = fitted[status, cell]
            if change <= _SETTLED:
                break


@kernel
def hardy_weinberg(counts: np.ndarray, p: np.ndarray) -> None:
    """Fill `p` with the exact two-sided test of counts[snp, genotype] (Wigginton, Cutler and Abecasis 2005)."""
    for snp in range(len(counts)):
        size, seen = counts[snp, 0] + counts[snp, 1] + counts[snp, 2], counts[snp, 1]
        rare = 2 * min(counts[snp, 0], counts[snp, 2]) + seen
        mode = rare * (2 * size - rare) // max(2 * size, 1)
        mode += (mode ^ rare) & 1
        log_seen = _log_weight(seen, rare, size) - _log_weight(mode, rare, size)
        limit = math.exp(log_seen) * (1 + 1e-7)  # the margin keeps ties, which rounding would split
        everything, tail = 1.0, 1.0 if limit >= 1 else 0.0
        for step in range(-2, 3, 4):
            weight, mixed = 1.0, mode
            while 0 <= mixed + step <= rare and weight > 1e-17 * min(limit, 1.0) and weight > 1e-300:
                fewer, more = (rare - mixed) // 2, size - (rare + mixed) // 2
                if step > 0:
                    weight *= 4.0 * fewer * more / ((mixed + 2.0) * (mixed + 1.0))
                else:
                    weight *= mixed * (mixed - 1.0) / (4.0 * (fewer + 1) * (more + 1))
                mixed += step
                everything += weight
                tail += weight if weight <= limit else 0.0
        p[snp] = max(min(tail / everything, 1.0), 1e-300)


@kernel
def _log_weight(mixed: int, rare: int, size: int) -> float:
    fewer, more = (rare - mixed) // 2, size - (rare + mixed) // 2
    return mixed * math.log(2.0) - math.lgamma(mixed + 1.0) - math.lgamma(fewer + 1.0) - math.lgamma(more + 1.0)


@kernel
def _project(
    design: np.ndarray, weights: np.ndarray, sums: np.ndarray, basis: np.ndarray, fitted: np.ndarray
) -> tuple[int, float, float]:
    """Fill `fitted` with the weighted least-squares fit to sums / weights, by modified Gram-Schmidt.

    Returns the rank, and the last term's coefficient and weight: 0 if it is collinear. `basis` is working memory.
    """
    terms, cells = design.shape
    for cell in range(cells):
        fitted[cell] = 0.0
        for term in range(terms):
            basis[term, cell] = design[term, cell]
    rank, coefficient, length = 0, 0.0, 0.0
    for term in range(terms):
        length = inner = 0.0
        for cell in range(cells):
            length += weights[cell] * basis[term, cell] ** 2
            inner += basis[term, cell] * (sums[cell] - weights[cell] * fitted[cell])
        if length < _COLLINEAR:
            coefficient = length = 0.0
            continue
        rank, coefficient = rank + 1, inner / length
        for cell in range(cells):
            fitted[cell] += coefficient * basis[term, cell]
        for later in range(term + 1, terms):
            shared = 0.0
            for cell in range(cells):
                shared += weights[cell] * basis[term, cell] * basis[later, cell]
            shared /= length
            for cell in range(cells):
                basis[later, cell] -= shared * basis[term, cell]
    return rank, coefficient, length


@kernel
def fit_linear(
    design: np.ndarray, sizes: np.ndarray, sums: np.ndarray, fitted: np.ndarray, ranks: np.ndarray, last: np.ndarray
) -> None:
    """From sizes and sums [set, cell], fill the fitted means, the ranks, and last[set]: a coefficient and a weight."""
    basis, weights = np.empty(design.shape), np.empty(design.shape[1])
    for row in range(len(sizes)):
        for cell in range(len(weights)):
            weights[cell] = sizes[row, cell]
        ranks[row], last[row, 0], last[row, 1] = _project(design, weights, sums[row], basis, fitted[row])


@kernel
def _logistic_loss(table: np.ndarray, log_odds: np.ndarray, weights: np.ndarray, excess: np.ndarray) -> float:
    """-2 ln likelihood. Also fills each cell's variance, and its cases less those expected."""
    loss = 0.0
    for cell in range(len(log_odds)):
        likelier = 1 if log_odds[cell] > 0 else 0
        size, odds = table[0, cell] + table[1, cell], math.exp(-abs(log_odds[cell]))
        rarer = odds / (1 + odds)
        loss += size * math.log1p(odds) + table[1 - likelier, cell] * abs(log_odds[cell])
        weights[cell] = size * rarer * (1 - rarer)
        excess[cell] = (table[1 - likelier, cell] - size * rarer) * (1 - 2 * likelier)
    return 2 * loss


@kernel
def _fit_logistic(
    design: np.ndarray, table: np.ndarray, log_odds: np.ndarray, basis: np.ndarray, space: np.ndarray
) -> float:
    """Improve `log_odds` by Newton's method, and return the least -2 ln likelihood, which is always finite.

    This is apart from `stats.newton`, because it fits millions of nine-cell tables with no call into Python.
    """
    weights, excess, step = space[0], space[1], space[2]
    loss = _logistic_loss(table, log_odds, weights, excess)
    for _ in range(_MOST_STEPS):
        _project(design, weights, excess, basis, step)
        to_come = longest = 0.0
        for cell in range(len(step)):
            to_come += step[cell] * excess[cell]
            if weights[cell] > _NEWTON_SETTLED:
                longest = max(longest, abs(step[cell]))
        if to_come < _NEWTON_SETTLED:
            break
        share = move = min(1.0, _LONGEST_STEP / longest)
        for _ in range(_MOST_HALVINGS):
            for cell in range(len(step)):
                log_odds[cell] += move * step[cell]
            new_loss = _logistic_loss(table, log_odds, weights, excess)
            if new_loss <= loss * (1 + 1e-14):  # so close to the least, rounding may raise it
                break
            share /= 2
            move = -share
        else:
            break
        loss = new_loss
    return loss


@kernel
def likelihood_ratios(design: np.ndarray, tables: np.ndarray, statistics: np.ndarray, df: np.ndarray) -> None:
    """Fill the likelihood-ratio test of the design's last term, for tables[set, status, cell]."""
    cells = design.shape[1]
    basis, space, log_odds = np.empty(design.shape), np.zeros((3, cells)), np.empty(cells)
    for row in range(len(tables)):
        controls = cases = 0
        for cell in range(cells):
            controls, cases = controls + tables[row, 0, cell], cases + tables[row, 1, cell]
            space[0, cell] = tables[row, 0, cell] + tables[row, 1, cell]
        df[row] = _project(design, space[0], space[1], basis, space[2])[2] > 0
        statistics[row] = 0.0
        if df[row] and controls and cases:
            for cell in range(cells):
                log_odds[cell] = math.log(cases / controls)
            without = _fit_logistic(design[:-1], tables[row], log_odds, basis, space)
            fall = without - _fit_logistic(design, tables[row], log_odds, basis, space)
            statistics[row] = fall if fall > _NO_FALL else 0.0
