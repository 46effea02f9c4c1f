"""These kernels make the lists of samples that a program tallies against a tile. Each list has two tallies.

`lists` is int64 [list, field]:

- FIRST, FIRST_RANK, SECOND, SECOND_RANK: its samples have these ranks at these SNPs, which may be one and the same.
- PARENT: an earlier list with nearly the same samples, or -1. Only the differences from it are counted.
- PARTNER: a list with which it counts their common samples once, or -1.
- PLACE: of its first tally in the cells.
- TOTAL, for each tally: the counter that keeps it from segment to segment, and for its children; or -1 for none.
- TOTAL_DIGITS, for each tally.

SNPs in LD have nearly the same lists. So `find_parents` joins them in families, in which each SNP but the root is
counted from its parent, by their differences.
"""

import numpy as np

from interlocus.kernels.genotypes.planes import having
from interlocus.kernels.jit import kernel, lean_kernel
from interlocus.kernels.scan.programs import ADD, CLEAR, READ, ZERO, write_line
from interlocus.kernels.vectors import popcount

FIRST, FIRST_RANK, SECOND, SECOND_RANK, PARENT, PARTNER, PLACE, TOTAL = range(8)
TOTAL_DIGITS = TOTAL + 2
LIST_FIELDS = TOTAL + 4
UNCALLED = -1  # as FIRST_RANK: the samples that lack a call at either SNP
NEIGHBOURS = 64  # on each side, among which a parent is sought


@lean_kernel
def fill_mask(planes: np.ndarray, lists: np.ndarray, each: int, first_word: int, mask: np.ndarray) -> None:
    """Fill `mask` with a list's samples, from `first_word` on."""
    x, y, x_rank, y_rank = lists[each, FIRST], lists[each, SECOND], lists[each, FIRST_RANK], lists[each, SECOND_RANK]
    if x_rank == UNCALLED:
        for w in range(len(mask)):
            at = np.uint64(first_word + w)
            mask[w] = planes[x, 0, at] & planes[x, 1, at] | planes[y, 0, at] & planes[y, 1, at]
    else:
        for w in range(len(mask)):
            at = np.uint64(first_word + w)
            at_x = having(planes[x, 0, at], planes[x, 1, at], x_rank)
            mask[w] = at_x & having(planes[y, 0, at], planes[y, 1, at], y_rank)


@lean_kernel
def count_members(
    planes: np.ndarray, lists: np.ndarray, groups: np.ndarray, mask: np.ndarray, members: np.ndarray
) -> None:
    """Fill members[list, group]. `mask` is working memory."""
    for each in range(len(lists)):
        fill_mask(planes, lists, each, 0, mask)
        for group in range(len(groups)):
            size = 0
            for w in range(len(mask)):
                size += popcount(mask[w] & groups[group, w])
            members[each, group] = size


@lean_kernel
def clear_totals(lists: np.ndarray, each: int, program: np.ndarray, cursor: np.ndarray) -> None:
    """Write the lines of a program that set a list's totals to zero."""
    for tally in range(2):
        total, digits = lists[each, TOTAL + tally], lists[each, TOTAL_DIGITS + tally]
        write_line(program, cursor, CLEAR, ZERO, total, digits, 0, 0)


@lean_kernel
def read_totals(lists: np.ndarray, each: int, program: np.ndarray, cursor: np.ndarray) -> None:
    """Write the lines that read a list's totals. They follow the last segment, when the parent's are whole too."""
    parent = lists[each, PARENT]
    for tally in range(2):
        total, digits = lists[each, TOTAL + tally], lists[each, TOTAL_DIGITS + tally]
        if parent >= 0:
            inherited, inherited_digits = lists[parent, TOTAL + tally], lists[parent, TOTAL_DIGITS + tally]
            write_line(program, cursor, ADD, inherited, total, inherited_digits, digits, 1)
        write_line(program, cursor, READ, total, lists[each, PLACE] + tally, digits, 0, 0)


@kernel
def find_parents(
    planes: np.ndarray, everyone: np.ndarray, non_modal: np.ndarray, worthwhile: np.ndarray, parents: np.ndarray,
    differences: np.ndarray, is_flipped: np.ndarray,
) -> None:  # fmt: skip
    """Find for each SNP the rarer neighbour that differs from it in the fewest samples, if in under `worthwhile`.

    The neighbour may count the other allele. `planes` may be of some of the samples, and `parents` starts as -1.
    """
    for snp in range(len(planes)):
        least = worthwhile[snp]
        for other in range(max(0, snp - NEIGHBOURS), min(len(planes), snp + NEIGHBOURS + 1)):
            if non_modal[other] > non_modal[snp] or (non_modal[other] == non_modal[snp] and other >= snp):
                continue
            same_allele = other_allele = 0
            for w in range(len(everyone)):
                low, high = planes[snp, 0, w] ^ planes[other, 0, w], planes[snp, 1, w] ^ planes[other, 1, w]
                same_allele += popcount(low | high)
                other_allele += popcount(low | high ^ ~planes[other, 0, w] & everyone[w])
            if min(same_allele, other_allele) < least:
                least = min(same_allele, other_allele)
                parents[snp], differences[snp], is_flipped[snp] = other, least, other_allele < same_allele
