"""The score of a node given its parents, from a bit plane for each state of each variable."""

import math
from typing import NamedTuple

import numpy as np

from interlocus.kernels.jit import inner_kernel, kernel, lean_kernel
from interlocus.kernels.vectors import popcount, signed

BIC, K2, BDEU, QNML = range(4)
MOST_STATES = 255  # a state is one byte, whose last value means missing


class ScoredData(NamedTuple):
    """The data and the kind of score."""

    planes: np.ndarray  # uint64 [state of a variable, word]; a missing value is in no plane
    starts: np.ndarray  # [variable + 1]: its first plane
    kind: int
    parameter: float  # ln(samples) for BIC and qNML, and the equivalent sample size for BDeu
    weight: float  # what one sample counts for
    terms: np.ndarray  # float64 [cells, count]: the terms of the score so far worked out, and 0 for the others
    alone: np.ndarray  # [variable]: its score with no parents


def family_space(model: ScoredData, parents: int) -> np.ndarray:
    """Working memory for `score_family`: three rows for each depth, of words, their places, and (words, state)."""
    return np.zeros((parents + 2, 3, max(model.planes.shape[1], MOST_STATES)), np.uint64)


@inner_kernel
def _term(
    kind: int, parameter: float, weight: float, terms: np.ndarray, cells: float, states: int, count: int
) -> float:
    """The term of `count` samples in `states` cells of a table that has `cells` groups of that many."""
    is_likelihood = kind in (BIC, QNML)
    row = 0 if is_likelihood else states if kind == K2 else int(min(cells, len(terms)))
    remembered = row < len(terms) and count < terms.shape[1]
    if remembered and terms[row, count]:
        return terms[row, count]
    prior = parameter / cells if kind == BDEU else float(states)
    size = count * weight
    term = size * math.log(size) if is_likelihood else math.lgamma(size + prior) - math.lgamma(prior)
    if remembered:
        terms[row, count] = term
    return term


@inner_kernel
def _regret(samples: float, cells: float) -> float:
    """How much a table of so many cells can overfit, in log likelihood (Szpankowski and Weinberger 2012)."""
    ratio = cells / samples
    root = 0.5 + 0.5 * math.sqrt(1 + 4 / ratio)
    return samples * (math.log(ratio) + (ratio + 2) * math.log(root) - 1 / root) - 0.5 * math.log(root + 2 / ratio)


@inner_kernel
def _penalty(kind: int, log_samples: float, configurations: float, states: int) -> float:
    """What a family pays for its parameters. That of qNML is from Silander et al. (2018)."""
    if kind == QNML:
        samples = math.exp(log_samples)
        return _regret(samples, configurations * states) - _regret(samples, configurations)
    return 0.5 * log_samples * (states - 1) * configurations if kind == BIC else 0.0


@lean_kernel
def _score_data(model: ScoredData, child: int, parents: np.ndarray, space: np.ndarray) -> tuple[float, float]:
    """The scores with and without the parents, both of the samples known at the whole family.

    The parents' states are walked depth first, keeping only the words that still hold a sample. So the work is bounded
    by the samples, however many configurations there are.
    """
    planes, starts, kind, parameter, terms = model.planes, model.starts, model.kind, model.parameter, model.terms
    weight = model.weight
    first, states, deepest = starts[child], starts[child + 1] - starts[child], len(parents)
    configurations = 1.0
    for parent in parents:
        configurations *= starts[parent + 1] - starts[parent]
    for w in range(planes.shape[1]):
        space[0, 0, w], space[0, 1, w] = ~np.uint64(0), w
    for state in range(states):
        space[-1, 0, state] = 0
    space[0, 2, 0], space[0, 2, 1] = planes.shape[1], 0
    score, depth = 0.0, 0
    while depth >= 0:
        words, turn = space[depth, 2, 0], signed(space[depth, 2, 1])
        if depth == deepest:
            size = 0
            for state in range(states):
                count = 0
                for w in range(words):
                    count += popcount(space[depth, 0, w] & planes[np.uint64(first + state), space[depth, 1, w]])
                if count:
                    size += count
                    space[-1, 0, state] += np.uint64(count)
                    score += _term(kind, parameter, weight, terms, configurations * states, 1, count)
            if size:
                score -= _term(kind, parameter, weight, terms, configurations, states, size)
            depth -= 1
        elif starts[parents[depth]] + turn == starts[parents[depth] + 1]:
            depth -= 1
        else:
            space[depth, 2, 1] = turn + 1
            row, kept = np.uint64(starts[parents[depth]] + turn), np.uint64(0)
            for w in range(words):
                place = space[depth, 1, w]
                word = space[depth, 0, w] & planes[row, place]
                space[depth + 1, 0, kept], space[depth + 1, 1, kept] = word, place
                kept += np.uint64(word != 0)
            if kept:
                depth += 1
                space[depth, 2, 0], space[depth, 2, 1] = kept, 0
    without, size = 0.0, 0
    for state in range(states):
        count = signed(space[-1, 0, state])
        if count:
            size += count
            without += _term(kind, parameter, weight, terms, float(states), 1, count)
    if size:
        without -= _term(kind, parameter, weight, terms, 1.0, states, size)
    return score - _penalty(kind, parameter, configurations, states), without - _penalty(kind, parameter, 1.0, states)


@lean_kernel
def score_family(model: ScoredData, child: int, parents: np.ndarray, space: np.ndarray) -> float:
    """What parents gain is taken on the samples that they leave, so missing values favour none."""
    with_parents, without = _score_data(model, child, parents, space)
    return model.alone[child] + (with_parents - without)


@kernel
def score_orphans(model: ScoredData, space: np.ndarray) -> None:
    """Fill `model.alone`."""
    for child in range(len(model.alone)):
        model.alone[child] = _score_data(model, child, np.empty(0, np.int64), space)[0]


@kernel
def score_additions(model: ScoredData, child: int, parents: np.ndarray, space: np.ndarray, scores: np.ndarray) -> None:
    """Fill scores[node] with the score of `parents` and that node, where it is not yet in the family."""
    more = np.append(parents, 0)
    for node in range(len(scores)):
        more[-1] = node
        inside = node == child
        for parent in parents:
            inside |= node == parent
        if not inside:
            scores[node] = score_family(model, child, more, space)
