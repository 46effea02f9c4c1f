"""What the screens know of each SNP by itself, [tile, field, FIELD]."""

import numpy as np

from interlocus.data.genotypes import Genotypes
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.kernels.genotypes.sums import sum_snps, sum_squares
from interlocus.kernels.scan import screens, sum_screens
from interlocus.kernels.vectors import FIELD, TILE, aligned_zeros


def relative_odds(counts: np.ndarray) -> np.ndarray:
    """Each genotype's odds over the study's, from counts[snp, status, call], kept away from 0 and infinity."""
    controls, cases = counts[0].sum(1) / counts[0].sum()
    return (counts[:, 1, :MISSING] + cases) / (counts[:, 0, :MISSING] + controls) / (cases / controls)


def allelic_odds(counts: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """`relative_odds`, from a weighted line through their logarithms against copies[snp, genotype]."""
    called = counts[:, :, :MISSING] + 0.5  # so that an absent genotype has little weight, and a line is always fitted
    weights = called.prod(1) / called.sum(1)
    weights /= weights.sum(1, keepdims=True)
    logs, centred = np.log(relative_odds(counts)), copies - (weights * copies).sum(1, keepdims=True)
    slopes = (weights * centred * logs).sum(1, keepdims=True) / (weights * centred**2).sum(1, keepdims=True)
    return np.exp((weights * logs).sum(1, keepdims=True) + slopes * centred)


def _in_tiles(fields: np.ndarray) -> np.ndarray:
    margins = aligned_zeros((len(fields) // TILE, fields.shape[1], FIELD), fields.dtype)
    margins[..., :TILE] = fields.reshape(len(margins), TILE, -1).transpose(0, 2, 1)
    return margins


def status_margins(by_call: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """From counts[snp, status, call] and codes[snp, rank]."""
    sizes, spare = by_call[0].sum(1), -len(codes) % TILE
    counts = np.zeros((len(codes) + spare, 2, 4))
    counts[:, :, 0] = sizes  # the last tile is filled up with SNPs that do not vary
    counts[: len(codes)] = by_call
    counts[: len(codes), :, :MISSING] = np.take_along_axis(by_call, codes[:, None, :], axis=2)
    odds, copies = relative_odds(counts), np.pad(codes, ((0, spare), (0, 0)), "edge")
    fields = np.empty((len(counts), screens.FIELDS), np.float32)
    fields[:, screens.COUNTS : screens.COUNTS + 8] = counts.reshape(-1, 8)
    fields[:, screens.ODDS : screens.ODDS + 3] = odds
    fields[:, screens.INVERSE_ODDS : screens.INVERSE_ODDS + 3] = 1 / odds
    fields[:, screens.ALLELIC_ODDS : screens.ALLELIC_ODDS + 3] = allelic_odds(counts, copies)
    fields[:, screens.COPIES : screens.COPIES + 3] = copies - 1
    fields[:, screens.OVERALL] = sizes[1] / sizes[0]
    fields[:, screens.ABSENT] = (counts[:, :, :MISSING].sum(1) == 0).sum(1)
    return _in_tiles(fields)


def sum_margins(genotypes: Genotypes, codes: np.ndarray, levels: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """From the trait's levels and its squares, both [word, 64]."""
    count = genotypes.n_snps
    sums, called_squares = np.zeros((count, 4), np.int64), np.empty(count)
    sum_snps(genotypes.planes, genotypes.counts, genotypes.everyone, levels, sums)
    sum_squares(genotypes.planes, np.arange(count).reshape(-1, 1), squares, squares.sum(), called_squares)
    fields = np.zeros((count + -count % TILE, sum_screens.SUM_FIELDS), np.int32)
    for field, by_rank in (
        (sum_screens.COUNTS, np.take_along_axis(genotypes.counts, codes, axis=1)),
        (sum_screens.SUMS, np.take_along_axis(sums, codes, axis=1)),
        (sum_screens.COPIES, codes - codes[:, :1]),
    ):
        fields[:count, field : field + 3] = by_rank
    fields[:count, sum_screens.LOST] = (squares.sum() - called_squares).astype(np.float32).view(np.int32)
    return _in_tiles(fields)
