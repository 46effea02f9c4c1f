"""Scores of a node given its parents, on `values`: uint8 [variable, sample], with UNKNOWN for a missing value."""

import math

import numpy as np

from interlocus.kernels.jit import kernel

BIC, K2, BDEU = range(3)
UNKNOWN = 255


@kernel
def score_counts(counts: np.ndarray, configurations: float, kind: int, parameter: float) -> float:
    """The score of counts[parent configuration, state]. Configurations that no sample has may be left out.

    `parameter` is ln(samples) for BIC, and the equivalent sample size for BDeu.
    """
    states = counts.shape[1]
    prior = parameter / (configurations * states) if kind == BDEU else 1.0
    score = -0.5 * parameter * configurations * (states - 1) if kind == BIC else 0.0
    for row in range(len(counts)):
        size = 0
        for state in range(states):
            count = counts[row, state]
            size += count
            if count:
                score += count * math.log(count) if kind == BIC else math.lgamma(count + prior) - math.lgamma(prior)
        if size:
            score -= (
                size * math.log(size)
                if kind == BIC
                else math.lgamma(size + states * prior) - math.lgamma(states * prior)
            )
    return score


@kernel
def score_additions(
    values: np.ndarray, levels: np.ndarray, child: int, parents: np.ndarray, candidates: np.ndarray, kind: int,
    parameter: float, gains: np.ndarray,
) -> None:  # fmt: skip
    """Fill `gains` with the score of `parents` and each candidate (none, if negative), less that of no parents.

    Both scores are of the samples known at the whole family, so that missing values favour no parent.
    """
    samples, states = values.shape[1], levels[child]
    cells = np.empty(samples, np.int64)
    for sample in range(samples):
        cells[sample] = -1 if values[child, sample] == UNKNOWN else 0
    seen, configurations = 1, 1.0
    for parent in parents:
        # Only the configurations that occur are numbered, so the table never outgrows the samples.
        numbers = np.full(seen * levels[parent], -1, np.int64)
        seen, configurations = 0, configurations * levels[parent]
        for sample in range(samples):
            if cells[sample] < 0 or values[parent, sample] == UNKNOWN:
                cells[sample] = -1
                continue
            key = cells[sample] * levels[parent] + values[parent, sample]
            if numbers[key] < 0:
                numbers[key] = seen
                seen += 1
            cells[sample] = numbers[key]
    for sample in range(samples):
        cells[sample] = seen * states if cells[sample] < 0 else cells[sample] * states + values[child, sample]

    for k in range(len(candidates)):
        candidate = candidates[k]
        width = 1 if candidate < 0 else levels[candidate]
        tally = np.zeros((width + 1, seen * states + 1), np.int64)  # the last row and column take the unknown
        for sample in range(samples):
            tally[
                np.uint64(0 if candidate < 0 else min(values[candidate, sample], width)), np.uint64(cells[sample])
            ] += 1
        counts, margin = np.zeros((width * seen, states), np.int64), np.zeros((1, states), np.int64)
        for level in range(width):
            for cell in range(seen * states):
                counts[level * seen + cell // states, cell % states] = tally[level, cell]
                margin[0, cell % states] += tally[level, cell]
        gains[k] = score_counts(counts, configurations * width, kind, parameter) - score_counts(
            margin, 1.0, kind, parameter
        )
