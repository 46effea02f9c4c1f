"""These kernels hold genotypes as SNP-major bit planes, and count on them by AND and popcount.

`planes` is uint64 [snp, 2, word]. A sample's two bits are (0, 0), (1, 0) and (0, 1) for 0, 1 and 2 copies of the
counted allele, and (1, 1) for a missing call. Bits past the last sample are 0. `groups` is uint64 [group, word], a mask
of samples for each group, which is usually controls and then cases.
"""

import numpy as np

from interlocus.kernels.jit import kernel, lean_kernel
from interlocus.kernels.regression import sum_by_level
from interlocus.kernels.vectors import lowest_bit, popcount

MISSING = 3
_ONE = np.uint64(1)
_CACHED_VALUES = 1 << 15  # all sets take these in turn, while they lie in the cache
RECENT = 16  # leads that a SNP is compared with. Few loci are interleaved along a chromosome


def pack_flags(flags: np.ndarray) -> np.ndarray:
    """Pack Booleans [..., sample] as uint64 [..., word]."""
    packed = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def pack(calls: np.ndarray) -> np.ndarray:
    """Make planes from uint8 [snp, sample], coded 0, 1, 2 and MISSING."""
    return np.stack([pack_flags(calls & 1), pack_flags(calls & 2)], axis=1)


def unpack(planes: np.ndarray, samples: int) -> np.ndarray:
    """Return the calls uint8 [snp, sample] that planes hold."""
    bits = np.unpackbits(np.ascontiguousarray(planes).view(np.uint8), axis=-1, count=samples, bitorder="little")
    return bits[:, 0] + 2 * bits[:, 1]


def flip(planes: np.ndarray, snps: np.ndarray, everyone: np.ndarray) -> None:
    """Count the other allele of these SNPs. The high bit turns wherever the low one is 0."""
    planes[snps, 1] ^= ~planes[snps, 0] & everyone


@kernel
def having(low: np.uint64, high: np.uint64, code: int) -> np.uint64:
    """Return the samples of one word whose call is `code`."""
    return (low if code & 1 else ~low) & (high if code & 2 else ~high)


@kernel
def _even_bits(word: np.uint64) -> np.uint64:
    word &= np.uint64(0x5555555555555555)
    word = (word | word >> np.uint64(1)) & np.uint64(0x3333333333333333)
    word = (word | word >> np.uint64(2)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    word = (word | word >> np.uint64(4)) & np.uint64(0x00FF00FF00FF00FF)
    word = (word | word >> np.uint64(8)) & np.uint64(0x0000FFFF0000FFFF)
    return (word | word >> np.uint64(16)) & np.uint64(0xFFFFFFFF)


@kernel
def split_bed_words(words: np.ndarray, everyone: np.ndarray, planes: np.ndarray) -> None:
    """Fill planes from uint64 [snp, 2 * word] of PLINK's codes: 0 two copies, 1 missing, 2 one copy, 3 none."""
    for snp in range(len(planes)):
        for w in range(len(everyone)):
            first, second = words[snp, 2 * w], words[snp, 2 * w + 1]
            even = _even_bits(first) | _even_bits(second) << np.uint64(32)
            odd = _even_bits(first >> _ONE) | _even_bits(second >> _ONE) << np.uint64(32)
            planes[snp, 0, w], planes[snp, 1, w] = (even ^ odd) & everyone[w], ~odd & everyone[w]


@kernel
def _moves(kept: np.ndarray) -> np.ndarray:
    """[step, word]: the bits that go down by 2 ** step places, to gather the kept ones (Hacker's Delight, 7-4)."""
    moves = np.empty((6, len(kept)), np.uint64)
    for w in range(len(kept)):
        mask, gaps = kept[w], ~kept[w] << _ONE
        for step in range(6):
            odd = gaps
            for doubling in range(6):
                odd ^= odd << np.uint64(1 << doubling)
            moves[step, w] = odd & mask
            mask, gaps = mask ^ moves[step, w] | moves[step, w] >> np.uint64(1 << step), gaps & ~odd
    return moves


@kernel
def take_samples(planes: np.ndarray, snps: np.ndarray, kept: np.ndarray, out: np.ndarray) -> None:
    """Fill the planes `out` with the given SNPs, for the samples in the mask `kept`."""
    moves, gathered = _moves(kept), np.empty(len(kept), np.uint64)
    sizes = np.empty(len(kept), np.int64)
    for w in range(len(kept)):
        sizes[w] = popcount(kept[w])
    for row in range(len(snps)):
        for plane in range(2):
            source, target = planes[snps[row], plane], out[row, plane]
            for w in range(len(kept)):
                word = source[w] & kept[w]
                for step in range(6):
                    moved = word & moves[step, w]
                    word = word ^ moved | moved >> np.uint64(1 << step)
                gathered[w] = word
            at, filled, pending = 0, 0, np.uint64(0)
            for w in range(len(kept)):
                pending |= gathered[w] << np.uint64(filled)
                if filled + sizes[w] >= 64:
                    target[at], pending = pending, gathered[w] >> _ONE >> np.uint64(63 - filled)
                    at += 1
                filled = (filled + sizes[w]) & 63
            if filled:
                target[at] = pending


@kernel
def reorder_samples(planes: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    """Fill the planes `out` with the samples at the indices `order`."""
    for snp in range(len(planes)):
        for w in range(out.shape[2]):
            low = high = np.uint64(0)
            for bit in range(min(64, len(order) - 64 * w)):
                sample = np.uint64(order[np.uint64(64 * w + bit)])
                word, place = sample >> np.uint64(6), sample & np.uint64(63)
                low |= (planes[snp, 0, word] >> place & _ONE) << np.uint64(bit)
                high |= (planes[snp, 1, word] >> place & _ONE) << np.uint64(bit)
            out[snp, 0, w], out[snp, 1, w] = low, high


@kernel
def count_calls(planes: np.ndarray, groups: np.ndarray, counts: np.ndarray) -> None:
    """Fill counts[snp, group, code], missing calls included."""
    for snp in range(len(planes)):
        for group in range(len(groups)):
            size = low = high = both = 0
            for w in range(groups.shape[1]):
                x, y = planes[snp, 0, w] & groups[group, w], planes[snp, 1, w] & groups[group, w]
                size += popcount(groups[group, w])
                low += popcount(x)
                high += popcount(y)
                both += popcount(x & y)
            counts[snp, group, 0], counts[snp, group, 1] = size - low - high + both, low - both
            counts[snp, group, 2], counts[snp, group, MISSING] = high - both, both


@kernel
def count_missing_by_sample(planes: np.ndarray, snps: np.ndarray, counts: np.ndarray) -> None:
    """Add each sample's missing calls at the given SNPs to `counts`."""
    for snp in snps:
        for w in range(planes.shape[2]):
            word = planes[snp, 0, w] & planes[snp, 1, w]
            while word:
                counts[64 * w + lowest_bit(word)] += 1
                word &= word - _ONE


@kernel
def count_tables(planes: np.ndarray, sets: np.ndarray, groups: np.ndarray, tables: np.ndarray) -> None:
    """Fill tables[set, group, cell] over the samples called at every SNP of a set. The last SNP varies fastest."""
    order, words = sets.shape[1], groups.shape[1]
    masks = np.empty((tables.shape[2] // 3, words), np.uint64)
    for row in range(len(sets)):
        for group in range(len(groups)):
            for w in range(words):
                masks[0, w] = groups[group, w]
            cells = 1
            for k in range(order - 1):
                snp = sets[row, k]
                for cell in range(cells - 1, -1, -1):
                    for code in range(2, -1, -1):
                        for w in range(words):
                            masks[3 * cell + code, w] = masks[cell, w] & having(
                                planes[snp, 0, w], planes[snp, 1, w], code
                            )
                cells *= 3
            snp = sets[row, order - 1]
            for cell in range(cells):
                none = one = two = 0
                for w in range(words):
                    low, high, mask = planes[snp, 0, w], planes[snp, 1, w], masks[cell, w]
                    none += popcount(mask & ~(low | high))
                    one += popcount(mask & low & ~high)
                    two += popcount(mask & high & ~low)
                tables[row, group, 3 * cell], tables[row, group, 3 * cell + 1] = none, one
                tables[row, group, 3 * cell + 2] = two


@kernel
def sum_by_cell(
    planes: np.ndarray, sets: np.ndarray, everyone: np.ndarray, values: np.ndarray, codes: np.ndarray,
    sums: np.ndarray, by_level: np.ndarray,
) -> None:  # fmt: skip
    """Add values[sample, :] to sums[set, cell - 1, :]. The first cell, of no copies at all, is left out.

    A sample's first value is also added to by_level[set, cell - 1, level], at each of its codes[sample, category].
    """
    span = max(1, _CACHED_VALUES // (64 * values.shape[1]))
    members, first_values = np.empty(64 * span, np.uint64), values[:, 0].copy()
    for first in range(0, len(everyone), span):
        for row in range(len(sets)):
            for cell in range(1, sums.shape[1] + 1):
                size = 0
                for w in range(first, min(first + span, len(everyone))):
                    word, rest = everyone[w], cell
                    for k in range(sets.shape[1] - 1, -1, -1):
                        word &= having(planes[sets[row, k], 0, w], planes[sets[row, k], 1, w], rest % 3)
                        rest //= 3
                    while word:
                        members[size] = 64 * w + lowest_bit(word)
                        word &= word - _ONE
                        size += 1
                _add_rows(values, members[:size], sums[row, cell - 1])
                sum_by_level(codes, members[:size], first_values, by_level[row, cell - 1])


@lean_kernel
def _add_rows(values: np.ndarray, rows: np.ndarray, total: np.ndarray) -> None:
    """Four at a time, since a row is too short to repay a loop of its own."""
    fours = len(rows) - len(rows) % 4
    for at in range(0, fours, 4):
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        for k in range(len(total)):
            total[k] += (values[a, k] + values[b, k]) + (values[c, k] + values[d, k])
    for at in range(fours, len(rows)):
        for k in range(len(total)):
            total[k] += values[rows[at], k]


# Linkage disequilibrium


@kernel
def correlation(planes: np.ndarray, snp: int, other: int, group: np.ndarray, stride: int) -> float:
    """Return the correlation of two SNPs' allele counts, over the group's called samples in every `stride`-th word."""
    n = x1 = x2 = y1 = y2 = xy = 0
    for w in range(0, len(group), stride):
        a1, a2, b1, b2 = planes[snp, 0, w], planes[snp, 1, w], planes[other, 0, w], planes[other, 1, w]
        called = group[w] & ~(a1 & a2) & ~(b1 & b2)
        a1, a2, b1, b2 = a1 & called, a2 & called, b1 & called, b2 & called
        n += popcount(called)
        x1, x2, y1, y2 = x1 + popcount(a1), x2 + popcount(a2), y1 + popcount(b1), y2 + popcount(b2)
        xy += popcount(a1 & b1) + 2 * popcount(a1 & b2 | a2 & b1) + 4 * popcount(a2 & b2)
    x, y = x1 + 2 * x2, y1 + 2 * y2
    spread = float(n * (x1 + 4 * x2) - x * x) * float(n * (y1 + 4 * y2) - y * y)
    return (n * xy - x * y) / np.sqrt(spread) if spread > 0 else 0.0


@kernel
def correlate(planes: np.ndarray, pairs: np.ndarray, group: np.ndarray, r: np.ndarray) -> None:
    """Fill `r` with the correlation within each of pairs[pair, 2]."""
    for k in range(len(pairs)):
        r[k] = correlation(planes, pairs[k, 0], pairs[k, 1], group, 1)


@kernel
def follow_leads(
    planes: np.ndarray, held: int, everyone: np.ndarray, strides: np.ndarray, least_r2: float, leads: np.ndarray
) -> np.ndarray:
    """Take the SNPs in turn, and set leads[snp] to a recent lead that it is in LD with, or else to itself.

    The first `held` are the recent leads that the last call returned. Of a SNP, only every strides[snp]-th word of
    samples need be read. This calls `correlation` itself, and not through `correlate`, because each answer decides
    which pair is compared next.
    """
    recent = np.arange(RECENT)
    for snp in range(held, len(planes)):
        place = 0
        while place < held:
            stride = min(strides[snp], strides[recent[place]])
            if correlation(planes, snp, recent[place], everyone, stride) ** 2 >= least_r2:
                break
            place += 1
        leads[snp] = recent[place] if place < held else snp
        held = min(max(held, place + 1), RECENT)
        for k in range(min(place, RECENT - 1), 0, -1):  # the lead that was last followed comes first
            recent[k] = recent[k - 1]
        recent[0] = leads[snp]
    return recent[:held]
