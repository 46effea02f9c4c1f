"""The rows of a range, and the lists of samples that each needs. `kernels.scan.sweep` and `lists` have the formats."""

import functools
import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from interlocus.kernels.genotypes.planes import MISSING
from interlocus.kernels.scan import lists as fields
from interlocus.kernels.scan import sweep
from interlocus.kernels.scan.programs import TOTALS, WIDEST
from interlocus.kernels.scan.sweep import Shape

_SECONDS = 32  # of triples, whose rows meet a tile while it is in the cache


class Rows(NamedTuple):
    rows: np.ndarray
    lists: np.ndarray
    first_lists: np.ndarray  # of each row, and then the end


def _single_cells(shape: Shape) -> list[tuple[int, ...]]:
    """A SNP has a list for each rank above 0."""
    return [(rank, rank) for rank in [*range(1, shape.n_genotypes), *[MISSING] * shape.has_missing]]


def _double_cells(shape: Shape) -> list[tuple[int, ...]]:
    """Two SNPs need no list with a rank 0 if the pairs' tables are at hand, as they are for cases and controls."""
    if shape.is_binary:
        return list(itertools.product(range(1, shape.planes + 1), repeat=2))
    called = itertools.product(range(shape.n_genotypes), repeat=2)
    return [*called, *[(fields.UNCALLED, 0)] * shape.has_missing][1:]


def _lists(firsts: np.ndarray, seconds: np.ndarray, cells: list[tuple[int, ...]]) -> np.ndarray:
    """[row, cell, field]. Each row's tallies begin the cells."""
    lists = np.full((len(firsts), len(cells), fields.LIST_FIELDS), -1)
    lists[..., fields.FIRST], lists[..., fields.SECOND] = firsts[:, None], seconds[:, None]
    lists[..., [fields.FIRST_RANK, fields.SECOND_RANK]] = cells
    lists[..., fields.PLACE] = 2 * np.arange(len(cells))
    return lists


def pair_rows(shape: Shape, parents: np.ndarray) -> Rows:
    """A row for each SNP. `parents` index the rows, or are negative."""
    snps, cells = np.arange(len(parents)), _single_cells(shape)
    lists, called, children = _lists(snps, snps, cells), np.arange(shape.n_genotypes - 1), parents >= 0
    lists[children, : len(called), fields.PARENT] = parents[children, None] * len(cells) + called
    if shape.is_binary:  # two roots at a time share the samples of rank 1 at both: a saving of about an eighth
        roots = snps[~children]
        couples = roots[: len(roots) // 2 * 2].reshape(-1, 2)
        lists[couples, 0, fields.PARTNER] = couples[:, ::-1] * len(cells)
    rows = np.zeros((len(snps), sweep.ROW_FIELDS), np.int64)
    rows[:, sweep.FIRST], rows[:, sweep.SECOND], rows[:, sweep.FIRST_LIST] = snps, snps, snps * len(cells)
    return Rows(rows, lists.reshape(-1, fields.LIST_FIELDS), np.arange(len(snps) + 1) * len(cells))


def triple_rows(shape: Shape, firsts: range, seconds: range) -> Iterator[Rows]:
    """Blocks of rows, which index the firsts and then the seconds."""
    for start in range(0, len(seconds), _SECONDS):
        lead = min(seconds[start] - firsts.start, len(firsts))
        yield _triple_block(shape, len(firsts), len(firsts) + start, min(_SECONDS, len(seconds) - start), lead)


@functools.lru_cache(32)
def _triple_block(shape: Shape, n_firsts: int, start: int, n_seconds: int, lead: int) -> Rows:
    """The seconds are numbered from `start`. The earliest follows `lead` firsts, and each next one more."""
    seconds, firsts = np.nonzero(lead + np.arange(n_seconds)[:, None] > np.arange(n_firsts))
    rows = np.zeros((len(firsts), sweep.ROW_FIELDS), np.int64)
    rows[:, sweep.FIRST], rows[:, sweep.SECOND] = firsts, start + seconds
    lists = _lists(firsts, start + seconds, _double_cells(shape))
    if shape.is_binary:
        return _with_pair_tables(shape, rows, lists, n_firsts)
    rows[:, sweep.FIRST_LIST] = np.arange(len(rows)) * lists.shape[1]
    return Rows(rows, lists.reshape(-1, fields.LIST_FIELDS), np.arange(len(rows) + 1) * lists.shape[1])


def _with_pair_tables(shape: Shape, rows: np.ndarray, lists: np.ndarray, n_firsts: int) -> Rows:
    """Each first leaves its tables in a place of its own. The seconds take turns in one, just before their rows."""
    per_row, per_snp = lists.shape[1], shape.planes

    def place_of(snps: np.ndarray) -> np.ndarray:
        return 2 * (per_row + per_snp * np.minimum(snps, n_firsts))

    snps = np.unique(rows[:, [sweep.FIRST, sweep.SECOND]])
    rows[:, [sweep.FIRST_AT, sweep.SECOND_AT]] = place_of(rows[:, [sweep.FIRST, sweep.SECOND]])
    singles, single_lists = np.repeat(snps[:, None], sweep.ROW_FIELDS, axis=1), _lists(snps, snps, _single_cells(shape))
    single_lists[..., fields.PLACE] += place_of(snps)[:, None]

    rows = np.concatenate([singles, rows])
    lists = np.concatenate([each.reshape(-1, fields.LIST_FIELDS) for each in (single_lists, lists)])
    by_second = np.argsort(rows[:, sweep.SECOND], kind="stable")
    rows, is_single = rows[by_second], by_second < len(snps)
    first_lists = np.concatenate([[0], np.where(is_single, per_snp, per_row).cumsum()])
    rows[:, sweep.FIRST_LIST] = np.where(is_single, -1, first_lists[:-1])
    return Rows(rows, lists[np.argsort(lists[:, fields.SECOND], kind="stable")], first_lists)


def with_totals(lists: np.ndarray, totals: np.ndarray, segments: int, *, is_binary: bool) -> tuple[np.ndarray, int]:
    """The lists, with running totals where they need them, and the digits of working space in all."""
    parents, numbers = lists[:, fields.PARENT], np.arange(len(lists))
    is_kept = (parents >= 0) | (segments > 1)
    if not is_kept.any():
        return lists, TOTALS
    is_kept[parents[parents >= 0]] = True
    digits = np.frexp(totals)[1].clip(max=WIDEST) * is_kept[:, None]
    # A segment has one status as a rule, and what it needs is fetched quicker if it lies together.
    order: Literal["C", "F"] = "F" if is_binary and segments > 1 else "C"
    starts = digits.ravel(order).cumsum().reshape(digits.shape, order=order) - digits
    if segments == 1:  # one family's space then serves the next, and stays in the cache
        earliest_needed = np.minimum.accumulate(np.where(parents >= 0, parents, numbers)[::-1])[::-1]
        starts -= np.maximum.accumulate(np.where(earliest_needed == numbers, starts[:, 0], 0))[:, None]
    lists = lists.copy()
    lists[:, fields.TOTAL : fields.TOTAL + 2] = np.where(is_kept[:, None], TOTALS + starts, -1)
    lists[:, fields.TOTAL_DIGITS : fields.TOTAL_DIGITS + 2] = digits
    return lists, TOTALS + int((starts + digits).max())
