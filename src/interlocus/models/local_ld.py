"""The LD between neighbouring markers gives a rough inverse of Z Z' + ridge I, for standardised counts Z.

It is the preconditioner of the mixed model. Without it, the steps of conjugate gradients grow with the samples. The
markers are cut into blocks, and each block is taken to depend on the others only through the one before it.
"""

import math

import numpy as np

from interlocus.data.genotypes import Genotypes, runs
from interlocus.execution.threads import in_threads
from interlocus.models.markers import standardised

_BLOCK = 256  # markers
_RUN = 4096  # samples at once, which is a whole number of words
_MOST_RUNS = 16  # Their samples give the inverse to about a tenth.


def neighbouring_products(genotypes: Genotypes, markers: np.ndarray, threads: int) -> np.ndarray:
    """Estimate Z Z' between each block and both the one before it and itself, as [block, marker, 2 x marker].

    The first block has zeros in place of one before it, and the last is filled up with zeros.
    """
    all_runs = list(runs(genotypes.n_samples, _RUN))
    sampled = all_runs[:: math.ceil(len(all_runs) / _MOST_RUNS)]
    scale = genotypes.n_samples / sum(run.stop - run.start for run in sampled)

    def of_block(block: slice) -> np.ndarray:
        before = min(block.start, _BLOCK)
        window = genotypes.in_memory(markers[block.start - before : block.stop])
        products = np.zeros((_BLOCK, 2 * _BLOCK))
        for run in sampled:
            counts = standardised(window, np.arange(window.n_snps), run)
            products[: len(counts) - before, _BLOCK - before :][:, : len(counts)] += counts[before:] @ counts.T
        return products * scale

    return np.array(list(in_threads(of_block, runs(len(markers), _BLOCK), threads)))


class RoughInverse:
    """This multiplies by the rough inverse, given the `neighbouring_products`."""

    def __init__(self, products: np.ndarray, ridge: float) -> None:
        with_earlier, own = products[..., :_BLOCK], products[..., _BLOCK:] + ridge * np.eye(_BLOCK)
        # Each block is regressed on the one before it. The first has slopes of 0, whatever is rolled into that place.
        slopes = np.linalg.solve(np.roll(own, 1, axis=0), with_earlier.transpose(0, 2, 1))
        self._slopes = slopes.transpose(0, 2, 1).astype(np.float32)
        self._precisions = np.linalg.inv(own - with_earlier @ slopes).astype(np.float32)

    def times(self, values: np.ndarray) -> np.ndarray:
        """Return the inverse times values[marker, column]."""
        blocks = np.pad(values.astype(np.float32), ((0, -len(values) % _BLOCK), (0, 0)))
        blocks = blocks.reshape(len(self._slopes), _BLOCK, -1)
        solved = self._precisions @ (blocks - self._slopes @ np.roll(blocks, 1, axis=0))
        solved -= np.roll(self._slopes.transpose(0, 2, 1) @ solved, -1, axis=0)
        return solved.reshape(-1, values.shape[1])[: len(values)].astype(float)
