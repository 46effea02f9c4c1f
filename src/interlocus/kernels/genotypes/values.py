"""These kernels multiply by genotypes without unpacking them whole.

Packed calls become numbers through worth[snp, call], a table of what each of a SNP's four calls is worth. The products
never hold more of those numbers than fit the nearest cache.
"""

import numpy as np

from interlocus.kernels.jit import inner_kernel, kernel, summing_kernel

TILE = 8, 512  # SNPs and samples
_SNPS, _SAMPLES = TILE


@inner_kernel
def _look_up(planes: np.ndarray, worth: np.ndarray, snp: int, first_word: int, values: np.ndarray, row: int) -> None:
    """Fill a row of whole half-words, as far as the planes go."""
    none, one, two, missing = worth[snp, 0], worth[snp, 1], worth[snp, 2], worth[snp, 3]
    for half in range(min(values.shape[1] // 32, 2 * (planes.shape[2] - first_word))):
        word, shift, start = first_word + half // 2, np.uint64(32 * (half % 2)), np.uint64(32 * half)
        low, high = np.uint32(planes[snp, 0, word] >> shift), np.uint32(planes[snp, 1, word] >> shift)
        for bit in range(32):
            mask = np.uint32(1 << bit)
            odd, large = np.uint32(low & mask) != 0, np.uint32(high & mask) != 0
            values[row, start + np.uint64(bit)] = (missing if odd else two) if large else (one if odd else none)


@kernel
def look_up_calls(planes: np.ndarray, worth: np.ndarray, values: np.ndarray) -> None:
    """Fill values[snp, sample]."""
    for snp in range(len(planes)):
        _look_up(planes, worth, snp, 0, values, snp)
        for sample in range(values.shape[1] // 32 * 32, values.shape[1]):
            word, bit = sample // 64, np.uint64(sample % 64)
            low, high = planes[snp, 0, word] >> bit & np.uint64(1), planes[snp, 1, word] >> bit & np.uint64(1)
            values[snp, sample] = worth[snp, low + high + high]


@summing_kernel
def add_by_snp(planes: np.ndarray, worth: np.ndarray, vectors: np.ndarray, sums: np.ndarray, tile: np.ndarray) -> None:
    """Add values @ vectors.T to sums[snp, column]. The sums have room for a whole last tile."""
    for start in range(0, vectors.shape[1], _SAMPLES):
        for first in range(0, len(planes), _SNPS):
            for row in range(min(_SNPS, len(planes) - first)):
                _look_up(planes, worth, first + row, start // 64, tile, row)
            for column in range(len(vectors)):
                own = vectors[column, start : start + _SAMPLES]
                a = b = c = d = e = f = g = h = np.float32(0)
                for k in range(len(own)):
                    x = own[k]
                    a, b, c, d = a + x * tile[0, k], b + x * tile[1, k], c + x * tile[2, k], d + x * tile[3, k]
                    e, f, g, h = e + x * tile[4, k], f + x * tile[5, k], g + x * tile[6, k], h + x * tile[7, k]
                for row, total in enumerate((a, b, c, d, e, f, g, h)):
                    sums[first + row, column] += total


@summing_kernel
def add_by_sample(
    planes: np.ndarray,
    worth: np.ndarray,
    effects: np.ndarray,
    samples: tuple[int, int],
    sums: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Add effects.T @ values to sums[column, sample], in a range of whole tiles.

    The effects are padded with 0 to the end of the last tile.
    """
    for start in range(samples[0], samples[1], _SAMPLES):
        for first in range(0, len(planes), _SNPS):
            for row in range(min(_SNPS, len(planes) - first)):
                _look_up(planes, worth, first + row, start // 64, tile, row)
            for column in range(len(sums)):
                own, of_tile = sums[column, start : start + _SAMPLES], effects[first : first + _SNPS, column]
                a, b, c, d = of_tile[0], of_tile[1], of_tile[2], of_tile[3]
                e, f, g, h = of_tile[4], of_tile[5], of_tile[6], of_tile[7]
                for k in range(len(own)):
                    own[k] += (a * tile[0, k] + b * tile[1, k] + c * tile[2, k] + d * tile[3, k]) + (
                        e * tile[4, k] + f * tile[5, k] + g * tile[6, k] + h * tile[7, k]
                    )
