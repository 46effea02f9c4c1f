"""This is the hidden Markov model of one chromosome (Lander and Green 1987), as in R/qtl's `calc.genoprob`.

Its states are the three genotypes of an F2, or the two that any other design has at a locus.
"""

import numpy as np

from interlocus.kernels.genotypes.planes import MISSING

# A partial call only rules out one homozygote.
NOT_FIRST = MISSING + 2
NOT_LAST = MISSING + 3
ERROR_RATE = 1e-4  # R/qtl's


def _emissions(states: int) -> np.ndarray:
    """Return the chances [state, observation]. The first observations are the states themselves."""
    chances = np.ones((states, NOT_LAST + 1))
    chances[:, :states] = np.where(np.eye(states), 1 - ERROR_RATE, ERROR_RATE / (states - 1))
    if states == 3:
        chances[:, NOT_FIRST:] = 1 - ERROR_RATE / 2
        chances[0, NOT_FIRST] = chances[2, NOT_LAST] = ERROR_RATE
    return chances


def _transitions(states: int, shares: np.ndarray) -> np.ndarray:
    """Return the chances [interval, from, to], for each interval's share r of recombinants. An F2 has two gametes."""
    r = shares
    s = 1 - shares
    if states == 2:
        return np.array([[s, r], [r, s]]).transpose(2, 0, 1)
    of_two_gametes = [[s * s, 2 * r * s, r * r], [r * s, s * s + r * r, r * s], [r * r, 2 * r * s, s * s]]
    return np.array(of_two_gametes).transpose(2, 0, 1)


def posterior(observed: np.ndarray, shares: np.ndarray, states: int) -> np.ndarray:
    """Return each state's probability as float32 [locus, state, sample], by the forward-backward algorithm.

    `observed` is [locus, sample], and `shares` holds each interval's share of recombinants.
    """
    emissions = _emissions(states)
    steps = _transitions(states, shares.clip(1e-12))
    chances = np.empty((len(observed), states, observed.shape[1]), np.float32)
    forward = np.array([0.25, 0.5, 0.25] if states == 3 else [0.5, 0.5])[:, None]
    for locus, calls in enumerate(observed):
        forward = (steps[locus - 1].T @ forward if locus else forward) * emissions[:, calls]
        chances[locus] = forward = forward / forward.sum(0)
    backward = np.ones(chances.shape[1:])
    for locus in range(len(observed) - 2, -1, -1):
        backward = steps[locus] @ (backward * emissions[:, observed[locus + 1]])
        backward /= backward.sum(0)
        both = chances[locus] * backward
        chances[locus] = both / both.sum(0)
    return chances


def onward(observed: np.ndarray, shares: np.ndarray, states: int, first: int, second: int) -> np.ndarray:
    """Return the chance of each state at a later locus given that at the first, as [first, second, sample]."""
    emissions = _emissions(states)
    steps = _transitions(states, shares.clip(1e-12))
    backward = np.ones((1, states, observed.shape[1]))  # [state at the second, state here, sample]
    for locus in range(len(observed) - 1, first, -1):
        if locus == second:
            backward = backward * np.eye(states)[..., None]
        backward = steps[locus - 1] @ (backward * emissions[:, observed[locus]])
        backward /= backward.sum((0, 1))
    return (backward / backward.sum(0)).transpose(1, 0, 2)
