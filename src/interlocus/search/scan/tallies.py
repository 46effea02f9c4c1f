"""This module says what the processor's scan sums in each cell of a genotype table, for each kind of trait.

A cell has two tallies. For a disease they are its controls and its cases. For a measured trait they are its number of
samples and their sum of the trait, which is rounded to whole levels for this purpose.

`StatusTallies` and `SumTallies` answer the same four questions: what the screens need to know of each SNP (`margins`),
what a set must reach (`cut`), what each list of samples sums to (`totals`), and how the counters go through those
lists (`plan`). Both sort the samples, so that a segment of them holds one status, or few levels.
"""

import math
from typing import NamedTuple

import numpy as np

from interlocus.data.genotypes import Genotypes
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING, pack_flags
from interlocus.kernels.genotypes.sums import sum_snps, sum_squares
from interlocus.kernels.scan import screens, status_plans, sum_plans, sum_screens
from interlocus.kernels.scan.counters import STEP
from interlocus.kernels.scan.lists import PARENT, count_members
from interlocus.kernels.scan.programs import LINE_FIELDS
from interlocus.kernels.vectors import FIELD, TILE, aligned_zeros
from interlocus.search.scan.best import disease_cut, measured_cut
from interlocus.stats.catalogue import Statistic, TableTest

# This is the length of the vector of rounding errors, in standard deviations of the trait, by the size of the sets.
# Finer levels cost more to sum, and coarser ones leave more sets for the exact test, which for a triple is dearer.
_ERROR = {2: 0.75, 3: 0.6}
# The levels sum to no more than this, so that an int32 holds any cell's sum.
_LARGEST_SUM = 2**30
# The screens round to float32. This leaves room for that, as a share of the trait's length.
FLOAT32_MARGIN = 1e-4
# In one segment a list takes at most this many lines of a program, beside those for its levels.
_OTHER_LINES = 16


class CountingPlan(NamedTuple):
    """A plan tells the counters which samples to add, and when to read their tallies."""

    listed: np.ndarray  # the samples of all the lists, each numbered within its segment
    program: np.ndarray  # [line, field], as `kernels.scan.programs` defines it
    first_lines: np.ndarray  # [segment, row + 1]: where each row's lines begin


class StatusTallies:
    """These tallies count the controls and the cases of a disease.

    The tiles have so many `segments` of `span` words, each of 64 samples. `samples` is the order of the samples there.
    """

    dtype = np.float32
    trait = np.zeros(0, np.float32)  # the screens need nothing of a disease beside the margins

    def __init__(self, study: Study, order: int, segments: int, span: int) -> None:
        self._order = order
        self._segments = segments
        self._span = span
        self._counts = study.counts
        self._controls = study.n_controls
        self.samples = np.lexsort((study.status, ~study.trait.known))  # MDR hides a fold's status, which comes last
        status = np.pad(study.status[self.samples], (0, 64 * segments * span - study.n_samples), constant_values=-1)
        self._groups = pack_flags(status == np.arange(2)[:, None])

    def margins(self, snps: np.ndarray, _genotypes: Genotypes, codes: np.ndarray) -> np.ndarray:
        """Return each SNP's counts and odds, [tile, field, SNP]. `codes` is [snp, rank]: each rank's genotype."""
        by_call = self._counts[snps]
        sizes = by_call[0].sum(1)
        spare = -len(codes) % TILE
        counts = np.zeros((len(codes) + spare, 2, 4))  # [snp, status, rank], with the missing calls last
        counts[:, :, 0] = sizes  # the last tile is filled up with SNPs that do not vary
        counts[: len(codes)] = by_call
        counts[: len(codes), :, :MISSING] = np.take_along_axis(by_call, codes[:, None, :], axis=2)
        odds = _relative_odds(counts)
        copies = np.pad(codes, ((0, spare), (0, 0)), "edge")

        fields = np.empty((len(counts), screens.FIELDS), np.float32)
        fields[:, screens.COUNTS : screens.COUNTS + 8] = counts.reshape(-1, 8)
        fields[:, screens.ODDS : screens.ODDS + 3] = odds
        fields[:, screens.INVERSE_ODDS : screens.INVERSE_ODDS + 3] = 1 / odds
        fields[:, screens.ALLELIC_ODDS : screens.ALLELIC_ODDS + 3] = _allelic_odds(counts, copies)
        fields[:, screens.COPIES : screens.COPIES + 3] = copies - 1
        fields[:, screens.OVERALL] = sizes[1] / sizes[0]
        fields[:, screens.ABSENT] = (counts[:, :, :MISSING].sum(1) == 0).sum(1)
        return _in_tiles(fields)

    def cut(self, statistic: Statistic, floor: float) -> tuple[float, float]:
        """Return the cut of the screen that lets through every set that can score `floor`."""
        return disease_cut(statistic, floor, self._order)

    def totals(self, planes: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each list's own tallies, [list, tally]: as the counters hold them, and as the screens take them."""
        totals = _count_members(planes, lists, self._groups)
        return totals, totals.astype(self.dtype)

    def plan(self, planes: np.ndarray, lists: np.ndarray, first_lists: np.ndarray, totals: np.ndarray) -> CountingPlan:
        """Return the plan by which the counters tally these lists."""
        entries = int(_most_listed(lists, totals.sum(1)).sum())
        lines = len(lists) * self._segments * _OTHER_LINES
        plan = _empty_plan(entries, lines, self._segments, len(first_lists) - 1)
        working_space = np.empty((2, self._span), np.uint64), np.zeros(2, np.int64)
        status_plans.plan_statuses(planes, lists, first_lists, self._groups, self._controls, *working_space, *plan)
        return plan


def _relative_odds(counts: np.ndarray) -> np.ndarray:
    """Return each genotype's odds over the study's, [snp, genotype], from counts [snp, status, call].

    Each genotype gets one more sample, split as the study is, which keeps its odds away from 0 and infinity.
    """
    control_share, case_share = counts[0].sum(1) / counts[0].sum()
    odds = (counts[:, 1, :MISSING] + case_share) / (counts[:, 0, :MISSING] + control_share)
    return odds / (case_share / control_share)


def _allelic_odds(counts: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Return the relative odds on a weighted line through their logarithms, against `copies`, [snp, genotype]."""
    called = counts[:, :, :MISSING] + 0.5  # so that an absent genotype has little weight, and a line is always fitted
    weights = called.prod(1) / called.sum(1)
    weights /= weights.sum(1, keepdims=True)
    log_odds = np.log(_relative_odds(counts))
    centred = copies - (weights * copies).sum(1, keepdims=True)
    means = (weights * log_odds).sum(1, keepdims=True)
    slopes = (weights * centred * log_odds).sum(1, keepdims=True) / (weights * centred**2).sum(1, keepdims=True)
    return np.exp(means + slopes * centred)


class SumTallies:
    """These tallies count the samples, and sum a measured trait that is rounded to levels.

    The tiles have so many `segments` of `span` words. `samples` is the order there, from the greatest level down.
    `levels` has each sample's, in the study's own order.
    `trait` tells the screens the trait's sum of squares, and the length of its rounding errors.
    """

    dtype = np.int32

    def __init__(self, study: Study, order: int, n_genotypes: int, segments: int, span: int) -> None:
        self._table_shape = (n_genotypes,) * order
        self._segments = segments
        self._span = span

        values = in_levels(study.trait.values, _ERROR[order], _LARGEST_SUM)
        self.levels = levels = np.rint(values).astype(np.int64)
        length = np.linalg.norm(values)
        error = np.linalg.norm(values - levels)
        self.trait = np.array([length**2 * (1 - FLOAT32_MARGIN), error + FLOAT32_MARGIN * length], np.float32)
        self._levels_by_word = _by_word(levels)
        self._squares_by_word = _by_word(values**2)

        self.samples = np.argsort(-levels, kind="stable")
        self._centre = -int(min(levels.min(), 0))
        self._levels = levels[self.samples] + self._centre  # counters hold no negative numbers
        self._most_runs = np.count_nonzero(np.diff(self._levels)) + segments  # of samples with one level

        # The first group is everyone, and each other holds the samples whose level has one binary digit set.
        self._bits = np.arange(int(self._levels[0]).bit_length())
        has_bit = (self._levels >> self._bits[:, None]) & 1 == 1
        flags = np.vstack([np.ones(len(levels), bool), has_bit])
        self._groups = pack_flags(np.pad(flags, ((0, 0), (0, 64 * segments * span - len(levels)))))

    def margins(self, _snps: np.ndarray, genotypes: Genotypes, codes: np.ndarray) -> np.ndarray:
        """Return each SNP's counts and sums, [tile, field, SNP]. `codes` is [snp, rank]: each rank's genotype."""
        n_snps = genotypes.n_snps
        sums = np.zeros((n_snps, 4), np.int64)
        sum_snps(genotypes.planes, genotypes.counts, genotypes.everyone, self._levels_by_word, sums)
        all_squares = self._squares_by_word.sum()
        called_squares = np.empty(n_snps)
        each_alone = np.arange(n_snps).reshape(-1, 1)
        sum_squares(genotypes.planes, each_alone, self._squares_by_word, all_squares, called_squares)

        padded = np.zeros((n_snps + -n_snps % TILE, sum_screens.SUM_FIELDS), np.int32)
        fields = padded[:n_snps]
        fields[:, sum_screens.COUNTS : sum_screens.COUNTS + 3] = np.take_along_axis(genotypes.counts, codes, axis=1)
        fields[:, sum_screens.SUMS : sum_screens.SUMS + 3] = np.take_along_axis(sums, codes, axis=1)
        fields[:, sum_screens.COPIES : sum_screens.COPIES + 3] = codes - codes[:, :1]
        fields[:, sum_screens.LOST] = (all_squares - called_squares).astype(np.float32).view(np.int32)
        return _in_tiles(padded)

    def cut(self, statistic: Statistic, floor: float) -> tuple[float, float]:
        """Return the cut of the screen that lets through every set that can score `floor`."""
        assert isinstance(statistic, TableTest)
        return measured_cut(floor, statistic.df(self._table_shape), len(self.samples))

    def totals(self, planes: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each list's own tallies, [list, tally]: as the counters hold them, and as the screens take them."""
        members = _count_members(planes, lists, self._groups)
        sizes = members[:, 0]
        sums = members[:, 1:] @ (1 << self._bits)
        centred_sums = sums - sizes * self._centre
        return np.column_stack([sizes, sums]), np.column_stack([sizes, centred_sums]).astype(self.dtype)

    def plan(self, planes: np.ndarray, lists: np.ndarray, first_lists: np.ndarray, totals: np.ndarray) -> CountingPlan:
        """Return the plan by which the counters tally these lists."""
        # Digits are split only where that costs less than a group for each run, which bounds the groups and the passes.
        sizes = _most_listed(lists, totals[:, 0])
        groups = np.minimum(sizes, np.where(lists[:, PARENT] >= 0, 2, 1) * self._most_runs)
        entries = sizes + np.minimum(sum_plans.MOST_LOW_DIGITS * sizes, 2 * sum_plans.GROUP_COST * groups)
        lines = 2 * int(groups.sum()) + len(lists) * self._segments * _OTHER_LINES
        plan = _empty_plan(int(entries.sum()), lines, self._segments, len(first_lists) - 1)

        segment_samples = 64 * self._span
        levels = np.pad(self._levels, (0, segment_samples))
        working_space = (
            np.empty((2, self._span), np.uint64),
            np.empty(segment_samples, np.uint16),
            np.empty((sum_plans.RUN_FIELDS, segment_samples + 1), np.int64),
            np.zeros(2, np.int64),
        )
        sum_plans.plan_sums(planes, lists, first_lists, levels, self._centre, *working_space, *plan)
        return plan


def in_levels(values: np.ndarray, error: float, largest_sum: int) -> np.ndarray:
    """Centre a trait, and rescale it so that rounding to whole numbers errs by a length of `error` of its SDs.

    Rounding n values to a step h gives errors of length h sqrt(n / 12). The step is made coarser if the absolute
    values would otherwise sum to more than `largest_sum`. Whole numbers that need no coarser step stay as they are.
    """
    centred = values - values.mean()
    step = max(error * centred.std() * math.sqrt(12 / len(centred)), np.abs(centred).sum() / largest_sum)
    is_in_levels = step <= 1 and not (centred % 1).any()
    return centred if is_in_levels else centred / (step or 1)


def _by_word(values: np.ndarray) -> np.ndarray:
    """Lay the samples' values out as [word, 64], beside the bits of the genotypes."""
    return np.pad(values, (0, -len(values) % 64)).reshape(-1, 64)


def _in_tiles(fields: np.ndarray) -> np.ndarray:
    """Turn [snp, field] into [tile, field, SNP of the tile]."""
    margins = aligned_zeros((len(fields) // TILE, fields.shape[1], FIELD), fields.dtype)
    margins[..., :TILE] = fields.reshape(len(margins), TILE, -1).transpose(0, 2, 1)
    return margins


def _count_members(planes: np.ndarray, lists: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Count the samples that each list has in each group, [list, group]."""
    members = np.empty((len(lists), len(groups)), np.int64)
    count_members(planes, lists, groups, np.empty(planes.shape[2], np.uint64), members)
    return members


def _most_listed(lists: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Bound the samples that each list names. Its differences from a parent are at most the samples of both."""
    parents = lists[:, PARENT]
    return sizes + np.where(parents >= 0, sizes[parents], 0)


def _empty_plan(entries: int, lines: int, segments: int, rows: int) -> CountingPlan:
    """Make room for the most that a plan can need. What is not used is never touched, and so takes no memory."""
    return CountingPlan(
        listed=np.empty(entries + (lines // 2 + 2) * STEP + 64, np.uint16),  # a word may be listed past the end
        program=np.empty((lines, LINE_FIELDS), np.uint32),
        first_lines=np.empty((segments, rows + 1), np.int64),
    )
