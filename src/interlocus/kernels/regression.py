"""These kernels multiply by the terms of categories, and evaluate a logistic model in one pass over the samples.

A category, such as a centre or a SNP's call, has an indicator for each level but one. Those are never written out.
`codes` [sample, category] has each sample's level in each category, and the levels are numbered through all of them.
`terms_at` [level, slot] lists the terms that are 1 at each level, and fills its other slots with -1.
"""

import math

import numpy as np

from interlocus.kernels.jit import inner_kernel, kernel, lean_kernel, summing_kernel
from interlocus.kernels.vectors import add_eight

RUN = 512  # samples, whose values stay in the nearest cache
_FURTHEST = 40.0  # log odds. Beyond them a risk differs from 0 or 1 by less than the rounding of 1.
_SQUARINGS = 8
_TAYLOR = tuple(1 / math.factorial(power) for power in range(10))


@inner_kernel
def _to_levels(terms_at: np.ndarray, by_term: np.ndarray, by_level: np.ndarray) -> None:
    """Give each level the sum of the coefficients of its terms."""
    for level in range(len(terms_at)):
        total = 0.0
        for term in terms_at[level]:
            if term >= 0:
                total += by_term[term]
        by_level[level] = total


@inner_kernel
def _to_terms(terms_at: np.ndarray, by_level: np.ndarray, by_term: np.ndarray) -> None:
    """Add the sum at each level to each of its terms, and set it back to 0."""
    for level in range(len(terms_at)):
        total = by_level[level]
        if total != 0:
            by_level[level] = 0
            for term in terms_at[level]:
                if term >= 0:
                    by_term[term] += total


@inner_kernel
def _add_levels(codes: np.ndarray, by_level: np.ndarray, values: np.ndarray) -> None:
    for sample in range(len(values)):
        total = values[sample]
        for category in range(codes.shape[1]):
            total += by_level[codes[sample, category]]
        values[sample] = total


@inner_kernel
def sum_by_level(codes: np.ndarray, samples: np.ndarray, values: np.ndarray, by_level: np.ndarray) -> None:
    """Add the values of some samples to the sums of their levels."""
    for sample in samples:
        value = values[sample]
        for category in range(codes.shape[1]):
            by_level[codes[sample, category]] += value


@kernel
def add_combinations(codes: np.ndarray, terms_at: np.ndarray, coefficients: np.ndarray, values: np.ndarray) -> None:
    """Add the terms, times coefficients[column, term], to values[column, sample]."""
    by_level = np.empty(len(terms_at))
    for column in range(len(values)):
        _to_levels(terms_at, coefficients[column], by_level)
        _add_levels(codes, by_level, values[column])


@lean_kernel
def sum_eight_by_level(codes: np.ndarray, values: np.ndarray, run: np.ndarray, by_level: np.ndarray) -> None:
    """Add up to eight rows of values[column, sample] to by_level[level, 8]. `run` is working space, [sample, 8]."""
    for start in range(0, len(codes), len(run)):
        own_codes = codes[start : start + len(run)]
        for column in range(len(values)):
            own = values[column, start : start + len(run)]
            for sample in range(len(own)):
                run[sample, column] = own[sample]
        for sample in range(len(own_codes)):
            for category in range(codes.shape[1]):
                add_eight(by_level, own_codes[sample, category], run, sample)


@kernel
def move_to_terms(terms_at: np.ndarray, by_level: np.ndarray, sums: np.ndarray) -> None:
    """Empty by_level[column, level] into sums[column, term]."""
    for column in range(len(sums)):
        _to_terms(terms_at, by_level[column], sums[column])


@kernel
def add_half_products(
    codes: np.ndarray, terms_at: np.ndarray, first_levels: np.ndarray, weights: np.ndarray, half: np.ndarray
) -> None:
    """Add to half[term, term], so that it and its transpose sum to the terms' weighted sums of products.

    `first_levels` [category + 1] says where each category's levels begin.
    """
    table = np.zeros((np.diff(first_levels).max(), len(terms_at)))
    by_term = np.zeros(len(half))
    for category in range(codes.shape[1]):
        first, stop = first_levels[category], first_levels[category + 1]
        for sample in range(len(codes)):
            own, weight = codes[sample, category], weights[sample]
            row = np.uint64(own - first)
            table[row, own] += weight / 2
            for later in range(np.uint64(category + 1), np.uint64(codes.shape[1])):
                table[row, codes[sample, later]] += weight
        for level in range(first, stop):
            _to_terms(terms_at[first:], table[level - first, first:], by_term)
            for term in terms_at[level]:
                if term >= 0:
                    for other in range(len(half)):
                        half[term, other] += by_term[other]
            by_term[:] = 0


@summing_kernel
def _add_multiples(terms: np.ndarray, start: int, coefficients: np.ndarray, values: np.ndarray) -> None:
    for term in range(len(terms)):
        own, coefficient = terms[term, start : start + len(values)], coefficients[term]
        for sample in range(len(values)):
            values[sample] += coefficient * own[sample]


@summing_kernel
def _add_dot_products(terms: np.ndarray, start: int, values: np.ndarray, sums: np.ndarray) -> None:
    for term in range(len(terms)):
        own, total = terms[term, start : start + len(values)], 0.0
        for sample in range(len(values)):
            total += own[sample] * values[sample]
        sums[term] += total


@summing_kernel
def _to_residuals(values: np.ndarray, status: np.ndarray, risks: np.ndarray) -> float:
    """Turn a run's log odds into its residuals, and fill its risks. Return minus its log likelihood.

    The library's exp and log take one value at a time. So exp(x) is the 256th power of a series in x / 256, which is
    right to 13 digits, and the run takes one logarithm, of a product that cannot pass 2^RUN.
    """
    loss, product = 0.0, 1.0
    for sample in range(len(values)):
        log_odds = values[sample]
        size = abs(log_odds)
        small = (size if size < _FURTHEST else _FURTHEST) * (-1 / 2**_SQUARINGS)
        odds = 0.0  # of the less likely status
        for power in range(len(_TAYLOR) - 1, -1, -1):
            odds = odds * small + _TAYLOR[power]
        for _ in range(_SQUARINGS):
            odds *= odds
        product *= 1 + odds
        loss += (size + log_odds) / 2 - log_odds * status[sample]
        risk = (1.0 if log_odds > 0 else odds) / (1 + odds)
        risks[sample] = risk
        values[sample] = status[sample] - risk
    return loss + math.log(product)


@lean_kernel
def evaluate_logistic(
    numbers: np.ndarray, codes: np.ndarray, terms_at: np.ndarray, is_kept: np.ndarray, own: np.ndarray,
    status: np.ndarray, coefficients: np.ndarray, risks: np.ndarray, gradient: np.ndarray,
    by_level: np.ndarray, runs: np.ndarray, places: np.ndarray,
) -> float:  # fmt: skip
    """Fill the risks, add the log likelihood's gradient, and return the deviance. Each term is read only once.

    The terms are the `numbers` [term, sample], those of the categories, and then the `own` [term, kept sample]. The
    status and the risks are of the samples that the mask keeps. The last three are zeroed working space: [2, level],
    [2, RUN] and uint32 [RUN].
    """
    first_own = len(coefficients) - len(own)
    _to_levels(terms_at, coefficients[len(numbers) :], by_level[0])
    loss, done = 0.0, 0
    for start in range(0, len(is_kept), RUN):
        size = min(RUN, len(is_kept) - start)
        of_all, own_codes = runs[0, :size], codes[start : start + size]
        of_all[:] = 0
        _add_multiples(numbers, start, coefficients, of_all)
        _add_levels(own_codes, by_level[0], of_all)
        kept = np.uint64(0)
        for sample in range(size):
            places[kept], runs[1, kept] = sample, of_all[sample]
            kept += np.uint64(is_kept[start + sample])
        of_kept = runs[1, :kept]
        _add_multiples(own, done, coefficients[first_own:], of_kept)

        loss += _to_residuals(of_kept, status[done:], risks[done:])

        _add_dot_products(own, done, of_kept, gradient[first_own:])
        of_all[:] = 0
        for sample in range(len(of_kept)):
            of_all[places[sample]] = of_kept[sample]
        _add_dot_products(numbers, start, of_all, gradient)
        sum_by_level(own_codes, places[:kept], of_all, by_level[1])
        done += len(of_kept)
    _to_terms(terms_at, by_level[1], gradient[len(numbers) :])
    return 2 * loss
