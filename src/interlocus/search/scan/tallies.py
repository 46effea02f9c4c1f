"""What the scan tallies in each cell: controls and cases, or the count and the sum of a quantitative trait.

Both kinds sort the samples, so that a segment holds one status, or few levels.

What the screens know of each SNP by itself, [tile, field, FIELD].
"""

import numpy as np
from interlocus.data.genotypes import Genotypes
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.kernels.genotypes.sums import sum_snps, sum_squares
from interlocus.kernels.scan import screens, sum_screens
from interlocus.kernels.vectors import FIELD, TILE, aligned_zeros
import math
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import pack_flags
from interlocus.kernels.scan import status_plans, sum_plans
from interlocus.kernels.scan.counters import STEP
from interlocus.kernels.scan.lists import PARENT, count_members
from interlocus.kernels.scan.programs import LINE_FIELDS
from interlocus.search.scan.best import screen_cut, share_cut
from interlocus.stats.catalogue import Statistic, TableTest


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


# The length of the rounding errors, in standard deviations of the trait, by the size of the sets. Finer levels cost
# more to sum, and coarser ones leave more sets for the exact test, which for a triple is dearer.
_ERROR = {2: 0.75, 3: 0.6}
_LARGEST_SUM = 2**30  # of levels, so that an int32 holds any cell's
_FLOAT32 = 1e-4  # room for its rounding in the screens, as a share of the trait's length
_OTHER_LINES = 16  # the most that a list takes in one segment, beside those for its levels

Plan = tuple[np.ndarray, np.ndarray, np.ndarray]  # the listed samples, the program, and first_lines[segment, row]


def _members(planes: np.ndarray, lists: np.ndarray, groups: np.ndarray) -> np.ndarray:
    members = np.empty((len(lists), len(groups)), np.int64)
    count_members(planes, lists, groups, np.empty(planes.shape[2], np.uint64), members)
    return members


def _most_listed(lists: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return sizes + np.where(lists[:, PARENT] >= 0, sizes[lists[:, PARENT]], 0)


def _room(entries: int, lines: int, segments: int, rows: int) -> Plan:
    """For the most that a plan can need. What is not used is never touched, and so takes no memory."""
    listed = np.empty(entries + (lines // 2 + 2) * STEP + 64, np.uint16)  # a word may be listed past the end
    return listed, np.empty((lines, LINE_FIELDS), np.uint32), np.empty((segments, rows + 1), np.int64)


class StatusTallies:
    """`samples` is their order in the tiles, which have so many segments of `span` words."""

    dtype = np.float32
    trait = np.zeros(0, np.float32)  # the screens need nothing of it beside the margins

    def __init__(self, study: Study, order: int, segments: int, span: int) -> None:
        self._order, self._counts = order, study.counts
        self.samples = np.lexsort((study.status, ~study.trait.known))  # MDR hides a fold's status
        status = np.pad(study.status[self.samples], (0, 64 * segments * span - study.n_samples), constant_values=-1)
        self._groups = pack_flags(status == np.arange(2)[:, None])
        self._controls, self._segments, self._span = study.n_controls, segments, span

    def margins(self, snps: np.ndarray, _genotypes: Genotypes, codes: np.ndarray) -> np.ndarray:
        return status_margins(self._counts[snps], codes)

    def cut(self, statistic: Statistic, floor: float) -> tuple[float, float]:
        return screen_cut(statistic, floor, self._order)

    def totals(self, planes: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each list's own tallies, [list, tally]: as the counters hold them, and as the screens take them."""
        totals = _members(planes, lists, self._groups)
        return totals, totals.astype(self.dtype)

    def plan(self, planes: np.ndarray, lists: np.ndarray, first_lists: np.ndarray, totals: np.ndarray) -> Plan:
        entries, lines = int(_most_listed(lists, totals.sum(1)).sum()), len(lists) * self._segments * _OTHER_LINES
        plan = _room(entries, lines, self._segments, len(first_lists) - 1)
        status_plans.plan_statuses(
            planes, lists, first_lists, self._groups, self._controls,
            np.empty((2, self._span), np.uint64), np.zeros(2, np.int64), *plan,
        )  # fmt: skip
        return plan


class SumTallies:
    """As `StatusTallies`. The trait is rounded to levels, and the samples are in their order, from the greatest."""

    dtype = np.int32

    def __init__(self, study: Study, order: int, n_genotypes: int, segments: int, span: int) -> None:
        self._shape, self._segments, self._span = (n_genotypes,) * order, segments, span
        values = study.trait.values - study.trait.values.mean()
        step = max(_ERROR[order] * values.std() * math.sqrt(12 / len(values)), np.abs(values).sum() / _LARGEST_SUM)
        values = values / (step or 1)
        levels = np.rint(values).astype(np.int64)
        length, error = np.linalg.norm(values), np.linalg.norm(values - levels)
        self.trait = np.array([length**2 * (1 - _FLOAT32), error + _FLOAT32 * length], np.float32)
        self._by_word = [np.pad(each, (0, -len(each) % 64)).reshape(-1, 64) for each in (levels, values**2)]

        self.samples, self._centre = np.argsort(-levels, kind="stable"), -int(min(levels.min(), 0))
        self._levels = levels[self.samples] + self._centre  # counters hold no negative numbers
        self._bits = np.arange(int(self._levels[0]).bit_length())
        flags = np.vstack([np.ones(len(levels), bool), self._levels >> self._bits[:, None] & 1 == 1])
        self._groups = pack_flags(np.pad(flags, ((0, 0), (0, 64 * segments * span - len(levels)))))
        self._most_runs = np.count_nonzero(np.diff(self._levels)) + segments

    def margins(self, _snps: np.ndarray, genotypes: Genotypes, codes: np.ndarray) -> np.ndarray:
        return sum_margins(genotypes, codes, *self._by_word)

    def cut(self, statistic: Statistic, floor: float) -> tuple[float, float]:
        assert isinstance(statistic, TableTest)
        return share_cut(floor, statistic.df(self._shape), len(self.samples))

    def totals(self, planes: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        members = _members(planes, lists, self._groups)
        sizes, sums = members[:, 0], members[:, 1:] @ (1 << self._bits)
        return np.column_stack([sizes, sums]), np.column_stack([sizes, sums - sizes * self._centre]).astype(self.dtype)

    def plan(self, planes: np.ndarray, lists: np.ndarray, first_lists: np.ndarray, totals: np.ndarray) -> Plan:
        # Digits are split only where that costs less than a group for each run, which bounds the groups and the passes.
        sizes = _most_listed(lists, totals[:, 0])
        groups = np.minimum(sizes, np.where(lists[:, PARENT] >= 0, 2, 1) * self._most_runs)
        entries = sizes + np.minimum(sum_plans.MOST_LOW_DIGITS * sizes, 2 * sum_plans.GROUP_COST * groups)
        lines = 2 * int(groups.sum()) + len(lists) * self._segments * _OTHER_LINES
        plan, samples = _room(int(entries.sum()), lines, self._segments, len(first_lists) - 1), 64 * self._span
        sum_plans.plan_sums(
            planes, lists, first_lists, np.pad(self._levels, (0, samples)), self._centre,
            np.empty((2, self._span), np.uint64), np.empty(samples, np.uint16),
            np.empty((sum_plans.RUN_FIELDS, samples + 1), np.int64), np.zeros(2, np.int64), *plan,
        )  # fmt: skip
        return plan
