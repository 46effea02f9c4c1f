"""Gibbs sampling of the parents of one continuous target, under Zellner's g prior with g = rows.

A chain has a fixed number of slots, each empty or holding a parent. A step draws one slot anew from all candidates at
once, so one of two near copies gives way to the other in a single step.
"""

import math
from typing import NamedTuple

import numpy as np

from interlocus.kernels.jit import kernel, lean_kernel, summing_kernel
from interlocus.kernels.networks.draws import scrambled, uniform
from interlocus.kernels.vectors import signed

EMPTY = -1
_COLLINEAR = 1e-6  # a candidate with less of its variance left is a copy of the parents
_REMEMBERED, _WAYS = 128, 4  # sets of parents. Their weights then stay in the processor's cache.
_BLOCK = 32  # candidates, which a draw can pass over at once
_LEAST_LOG_WEIGHT = -200.0  # against the best candidate; products then stay clear of slow subnormal numbers


class TargetCorrelations(NamedTuple):
    """Correlations. In a time series the target's own past is in every model; otherwise its entries are 0."""

    among: np.ndarray  # [candidate, candidate]
    with_target: np.ndarray  # [candidate]
    with_past: np.ndarray  # [candidate]
    past_with_target: float
    odds: np.ndarray  # [candidate]: the prior odds of being a parent; 0 if it is ruled out
    rows: int


@lean_kernel
def _partial_out(
    regression: TargetCorrelations, slots: np.ndarray, factor: np.ndarray, left: np.ndarray, shared: np.ndarray
) -> float:
    """Regress everything on the parents in `slots`, by a Cholesky `factor`, and return the target's residual variance.

    `left` gets each candidate's residual variance, and `shared` its residual covariance with the target.
    """
    among, with_target, with_past, past_with_target, _, _ = regression
    for j in range(len(left)):
        factor[0, j] = with_past[j]
        left[j] = 1 - with_past[j] ** 2
        shared[j] = with_target[j] - past_with_target * with_past[j]
    residual, depth = 1 - past_with_target**2, 1
    for parent in slots:
        if parent == EMPTY or left[parent] < _COLLINEAR:
            continue
        row, scale = factor[depth], 1 / math.sqrt(left[parent])
        effect = shared[parent] * scale
        for j in range(len(left)):
            row[j] = among[parent, j] * scale
        for above in range(depth):
            loading, earlier = factor[above, parent] * scale, factor[above]
            for j in range(len(left)):
                row[j] -= loading * earlier[j]
        for j in range(len(left)):
            left[j] -= row[j] ** 2
            shared[j] -= row[j] * effect
        residual, depth = residual - effect**2, depth + 1
    return max(residual, 0.0)


@lean_kernel
def _raise_to(bases: np.ndarray, power: int, powers: np.ndarray) -> None:
    """Multiply `powers` by bases ** power. Squaring runs in vectors, and is several times faster than `pow`."""
    while True:
        if power & 1:
            for j in range(len(bases)):
                powers[j] *= bases[j]
        power >>= 1
        if not power:
            return
        for j in range(len(bases)):
            bases[j] *= bases[j]


@lean_kernel
def _least(values: np.ndarray, at_most: float) -> float:
    """Positive floats are ordered as their bits are, and the least integer is found in vectors."""
    least = np.float64(at_most).view(np.int64)
    for j in range(len(values)):
        least = min(least, np.float64(values[j]).view(np.int64))
    return np.int64(least).view(np.float64)


@lean_kernel
def _weigh(
    regression: TargetCorrelations, residual: float, left: np.ndarray, shared: np.ndarray, weights: np.ndarray
) -> float:
    """Fill `weights` with each candidate's odds of joining the parents, and return those of none, on the same scale.

    A model's marginal likelihood is (1 + g)^(-parents / 2) (1 + g (1 - R^2))^(-(rows - 1) / 2) (Liang et al. 2008).
    """
    rows, odds = regression.rows, regression.odds
    scale = rows / (1 - regression.past_with_target**2)
    misfits, misfit_of_none = shared, 1 + scale * residual
    for j in range(len(left)):
        usable = (left[j] >= _COLLINEAR) & (odds[j] > 0)
        explained = min(shared[j] ** 2 / left[j], residual)
        weights[j] = odds[j] if usable else 0.0
        misfits[j] = 1 + scale * (residual - explained) if usable else misfit_of_none
    best = _least(misfits, misfit_of_none)
    least = math.exp(_LEAST_LOG_WEIGHT / rows)
    for j in range(len(left)):
        misfits[j] = max(math.sqrt(best / misfits[j]), least)
    _raise_to(misfits, rows - 1, weights)
    return math.sqrt(1 + rows) * (best / misfit_of_none) ** ((rows - 1) / 2)


@lean_kernel
def _count_empty(slots: np.ndarray) -> int:
    count = 0
    for parent in slots:
        count += parent == EMPTY
    return count


@summing_kernel
def _sum_blocks(weights: np.ndarray, blocks: np.ndarray) -> float:
    """Fill `blocks` with the sums of `_BLOCK` weights each, and return their total."""
    for block in range(len(blocks)):
        own, total = weights[block * _BLOCK : (block + 1) * _BLOCK], 0.0
        for j in range(len(own)):
            total += own[j]
        blocks[block] = total
    return blocks.sum()


@lean_kernel
def _drawn(weights: np.ndarray, blocks: np.ndarray, lot: float) -> int:
    """The candidate in whose weight the lot falls, or EMPTY if it falls past them all."""
    block = 0
    while block < len(blocks) and lot >= blocks[block]:
        lot -= blocks[block]
        block += 1
    for j in range(block * _BLOCK, len(weights)):
        lot -= weights[j]
        if lot < 0:
            return j
    return EMPTY


@lean_kernel
def _key_of(slots: np.ndarray) -> np.uint64:
    """A number for a set of parents, whatever their order. Two sets share one with a chance of 2^-64."""
    key = np.uint64(0)
    for parent in slots:
        key += scrambled(np.uint64(parent + 2))
    return key


@lean_kernel
def _entry_for(key: np.uint64, keys: np.ndarray, last_uses: np.ndarray) -> int:
    """The entry that has this key or, of the few that may hold it, the one that has gone unused for longest."""
    first = oldest = signed(key % np.uint64(_REMEMBERED // _WAYS)) * _WAYS
    for entry in range(first, first + _WAYS):
        if keys[entry] == key:
            return entry
        if last_uses[entry] < last_uses[oldest]:
            oldest = entry
    return oldest


@lean_kernel
def _pay_out(owed: np.ndarray, entry: int, weights: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts` the probabilities of the draws that were made from one remembered entry."""
    share = owed[entry]
    for j in range(len(counts) if share else 0):
        counts[j] += weights[j] * share
    owed[entry] = 0


@kernel
def sweep(
    regression: TargetCorrelations, chains: np.ndarray, random: np.ndarray, sweeps: int, exits: np.ndarray
) -> np.ndarray:
    """Draw every slot of `chains` [chain, slot] `sweeps` times. Return how often each candidate is a parent in each.

    That is summed from the probabilities of the draws, not from their outcomes, which is far more precise. `exits`
    [candidate] gains, in the same way, how often each gave up its slot. Chains come back to the same parents again and
    again, so the weights beside each set of them are remembered.
    """
    candidates = len(regression.odds)
    factor, left, shared = np.empty((chains.shape[1], candidates)), np.empty(candidates), np.empty(candidates)
    weights, blocks = np.empty((_REMEMBERED, candidates)), np.empty((_REMEMBERED, -(-candidates // _BLOCK)))
    keys, totals, owed = np.zeros(_REMEMBERED, np.uint64), np.empty(_REMEMBERED), np.zeros(_REMEMBERED)
    last_uses, counts, clock = np.zeros(_REMEMBERED, np.int64), np.zeros((len(chains), candidates)), 0
    for chain in range(len(chains)):
        slots = chains[chain]
        for step in range(sweeps * len(slots)):
            slot = step % len(slots)
            holder, slots[slot] = slots[slot], EMPTY
            key = _key_of(slots)
            entry = _entry_for(key, keys, last_uses)
            if keys[entry] != key:
                _pay_out(owed, entry, weights[entry], counts[chain])
                residual = _partial_out(regression, slots, factor, left, shared)
                # A new parent could stand in any empty slot, so its weight is shared among them.
                none = _weigh(regression, residual, left, shared, weights[entry]) * _count_empty(slots)
                keys[entry], totals[entry] = key, none + _sum_blocks(weights[entry], blocks[entry])
            clock += 1
            last_uses[entry] = clock
            owed[entry] += 1 / totals[entry]
            if holder != EMPTY:
                exits[holder] += 1 - weights[entry, holder] / totals[entry]
            slots[slot] = _drawn(weights[entry], blocks[entry], uniform(random) * totals[entry])
        for entry in range(_REMEMBERED):
            _pay_out(owed, entry, weights[entry], counts[chain])
    return counts


@kernel
def partial_correlations(regression: TargetCorrelations, given: int) -> np.ndarray:
    """Those of the other candidates with the target, given its best few predictors by forward selection."""
    candidates = len(regression.odds)
    slots, factor = np.full(given, EMPTY), np.empty((given + 1, candidates))
    left, shared, correlations = np.empty(candidates), np.empty(candidates), np.empty(candidates)
    for chosen in range(given + 1):
        residual, found, strongest = _partial_out(regression, slots, factor, left, shared), 0, 0.0
        for j in range(candidates):
            if left[j] >= _COLLINEAR and residual >= _COLLINEAR and regression.odds[j] > 0:
                correlations[found] = shared[j] / math.sqrt(left[j] * residual)
                if chosen < given and abs(correlations[found]) > strongest:
                    slots[chosen], strongest = j, abs(correlations[found])
                found += 1
    return correlations[:found]
