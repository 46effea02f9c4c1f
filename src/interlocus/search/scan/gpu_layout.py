"""This module lays a study out on a GPU: first the trait, as slots, and then the SNPs, a block of them at a time.

The tensor cores can only count, 256 slots at a step, and each slot holds one sample. A first group of slots gives a
cell's controls, or all of its samples. The other groups give its cases, or its sum of the trait, rounded to levels.
Each of those holds the samples that have one signed binary digit of their level, and the counters are multiplied
between the groups, by Horner's rule.
"""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from interlocus.data.genotypes import runs, snps_in_a_block
from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import CardFailed
from interlocus.execution.card import compiled
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes.planes import pack_flags
from interlocus.search.scan.tallies import FLOAT32_MARGIN, in_levels

CARD_IS_FULL = "the GPU's memory is full"
# The tensor cores count this many slots at a step.
STEP = 256
# This is the length of the rounding errors in standard deviations, by the size of the sets. Each halving costs a third
# of a slot for each sample, and each doubling lets more sets through to the second kernel.
_ERROR = {2: 1.25, 3: 0.35}
# The second kernel divides each level of the first into this many.
_FINE_LEVELS = 64
# An int32 must hold the sum of the levels, and each fine level.
_LARGEST_SUM = 2**29
_LARGEST_FINE_LEVEL = 2**29
# A tile may run this many SNPs past the end of a block.
_SPARE_SNPS = 64
# At least this many blocks fit on a card, since a launch needs three, and other scans may share the card.
_BLOCKS_ON_A_CARD = 8
# The kernels that lay the study out run in blocks of this many threads.
_CUDA_THREADS = 128
# More threads than this to read the genotypes would only wait for the copies to the card.
_MOST_READERS = 4
# This is the size of `Snp` in `kernels/cuda/shared.cu`, which describes a SNP by itself.
_FLOATS_OF_A_SNP = 16
# One launch of triples has at most this many descriptions of a SNP within a genotype of a first SNP.
_MOST_WITHIN = 1 << 22


class _SlotGroup(NamedTuple):
    """Each of these samples adds `weight` to a cell's second tally."""

    weight: int
    samples: np.ndarray


@dataclasses.dataclass(frozen=True)
class Slots:
    """The slots say which sample the card counts where, and what it counts for. `kernels/cuda/shared.cu` reads them."""

    samples: np.ndarray  # [slot], with -1 for none
    factors: np.ndarray  # [step]: what the counters are multiplied by before that step
    split: int  # the steps before this give a cell's first tally, and the others its second
    shift: int  # the bits of the second tally if one counter holds both, or else 0
    empty: tuple[int, int]  # what the slots with no sample would add to each tally
    totals: tuple[int, int]  # the tallies of the whole study
    values: np.ndarray  # [sample]: the status, or the trait about its mean in units of a level
    counted: int  # so many slots at the start hold each sample once


def slots_of(trait: Trait, order: int) -> Slots:
    """Return the slots for a scan of the sets of `order` SNPs."""
    if trait.is_binary:
        is_case = trait.status == 1
        cases = _SlotGroup(1, np.flatnonzero(is_case))
        return _slots(np.flatnonzero(trait.status == 0), [cases], is_case.astype(float), is_signed=False)
    values = in_levels(trait.values, _ERROR[order], _LARGEST_SUM)
    groups = _signed_digits(np.rint(values).astype(np.int64))
    return _slots(np.arange(len(values)), groups, values, is_signed=True)


def _signed_digits(levels: np.ndarray) -> list[_SlotGroup]:
    """Group the samples by the signed binary digits of their levels, from the greatest weight down to 1.

    No level has two digits side by side, so only a third of the digits are set.
    """
    groups = []
    left = levels
    for place in range(int(np.abs(levels).max()).bit_length() + 1):
        digits = np.where(left % 2, 2 - left % 4, 0)
        groups += [_SlotGroup(sign << place, np.flatnonzero(digits == sign)) for sign in (1, -1)]
        left = (left - digits) // 2
    return [group for group in reversed(groups) if len(group.samples) or group.weight == 1]


def _slots(first_tally: np.ndarray, groups: list[_SlotGroup], values: np.ndarray, *, is_signed: bool) -> Slots:
    """Return the slots in which the samples of `first_tally` give a cell's first tally, and `groups` its second."""
    # Steps go through the card's shared memory two at a time, so each tally needs an even number of them.
    first_slots = _padded(first_tally, 2 * STEP)
    group_slots = [_padded(group.samples, STEP) for group in groups]
    if sum(map(len, group_slots)) % (2 * STEP):
        group_slots[-1] = np.append(group_slots[-1], np.full(STEP, -1))
    all_slots = [first_slots, *group_slots]

    weights = [group.weight for group in groups]
    levels = np.rint(values).astype(np.int64)
    largest_sum = max(int(levels.clip(min=0).sum()), -int(levels.clip(max=0).sum()))
    sign_bits = 1 if is_signed else 0
    shift = max(largest_sum.bit_length() + sign_bits, abs(weights[0]).bit_length())
    if shift + len(first_tally).bit_length() > 32:
        shift = 0

    ends = np.cumsum([len(slots) // STEP for slots in all_slots])
    factors = np.ones(ends[-1], np.int64)
    factors[ends[:-1]] = [before // weight for before, weight in itertools.pairwise([1 << shift, *weights])]
    empty = [int((slots < 0).sum()) for slots in all_slots]
    return Slots(
        samples=np.concatenate(all_slots).astype(np.int32),
        factors=factors.astype(np.int32),
        split=int(ends[0]),
        shift=shift,
        empty=(empty[0], int(np.dot(weights, empty[1:]).astype(np.int32))),  # it may wrap, as the counters do
        totals=(len(first_tally), int(levels.sum())),
        values=values,
        counted=len(first_slots) if is_signed else STEP * len(factors),
    )


def _padded(samples: np.ndarray, multiple: int) -> np.ndarray:
    """Add empty slots up to a multiple, which is never 0."""
    padding = -len(samples) % multiple if len(samples) else multiple
    return np.pad(samples, (0, padding), constant_values=-1)


def _squares_and_error(values: np.ndarray, level: float) -> tuple[float, float]:
    """Return a lower bound on the sum of squares, and an upper bound on the length of the rounding errors."""
    length = np.linalg.norm(values)
    error = np.linalg.norm(values - np.rint(values / level) * level)
    squares = length**2 * (1 - FLOAT32_MARGIN)
    return float(squares), float(error + FLOAT32_MARGIN * length + 1e-6 * np.abs(values).sum())


def _fine_levels(slots: Slots, *, is_binary: bool) -> tuple[np.ndarray, int, float]:
    """Round the trait finely, for the second kernel. Return its bits, what was added to make it positive, and the step.

    The bits are [plane, word]. The first plane marks the slots that hold a sample.
    """
    level = 1.0 if is_binary else 1 / _FINE_LEVELS
    while np.ptp(slots.values) / level > _LARGEST_FINE_LEVEL:
        level *= 2
    levels = np.rint(slots.values / level).astype(np.int64)
    centre = -int(min(levels.min(), 0))
    samples = slots.samples[: slots.counted]
    by_slot = levels[samples] + centre
    planes = [pack_flags(samples >= 0)]
    planes += [pack_flags((by_slot >> bit) & 1 == 1) for bit in range(int(by_slot.max()).bit_length())]
    return np.array(planes), centre, level


def structure(*fields: tuple[str, Any]) -> np.ndarray:
    """Make a C structure from the type and the value of each field. CuPy passes an array of one item by value."""
    layout = np.dtype([(f"f{k}", kind, np.shape(value)) for k, (kind, value) in enumerate(fields)], align=True)
    return np.array([tuple(value for _, value in fields)], layout)


def _snps_in_a_block(cupy: Any, words: int) -> int:
    _, card_bytes = cupy.cuda.Device().mem_info
    bytes_of_a_snp = 16 * words + 4 * _FLOATS_OF_A_SNP
    return max(card_bytes // _BLOCKS_ON_A_CARD // bytes_of_a_snp, 1)


class CardBlock(NamedTuple):
    """A block holds neighbouring positions on the card."""

    pieces: Any  # uint32 [snp, word, 4]: the calls in the slots
    snps: Any  # float32 [snp, field]: what the screens know of each SNP by itself


class CardLayout:
    """This layout keeps the trait on the card, and as many blocks of SNPs as fit. One thread at a time may use it.

    `slots` and `trait` are the structures of those names in `kernels/cuda`.
    """

    def __init__(self, cupy: Any, study: Study, order: int, snps: np.ndarray, threads: int) -> None:
        self._cupy = cupy
        self._genotypes = study.genotypes
        self._order = order
        self._snps = snps
        self._readers = min(threads, _MOST_READERS)
        self._kernels = compiled(cupy, "lay_out", ORDER=2, MEASURED=not study.trait.is_binary, WANTED=0)
        self._held: dict[int, CardBlock] = {}

        slots = slots_of(study.trait, order)
        self.is_packed = slots.shift > 0
        self._words = len(slots.samples) // 64
        self._samples = cupy.asarray(np.ascontiguousarray(slots.samples.reshape(-1, 64).T))
        self._squares = cupy.asarray(np.square(slots.values[slots.samples[: slots.counted]], dtype=np.float32))
        self._factors = cupy.asarray(slots.factors)
        self.slots = structure(
            ("u8", self._factors.data.ptr),
            ("i4", [len(slots.factors), slots.split, slots.shift, *slots.empty]),
            ("f4", [*slots.totals, *_squares_and_error(slots.values, 1)]),
        )

        planes, centre, level = _fine_levels(slots, is_binary=study.trait.is_binary)
        self._planes = cupy.asarray(planes)
        self.trait = structure(
            ("u8", self._planes.data.ptr),
            ("i4", [len(planes) - 1, planes.shape[1], centre]),
            ("f4", [level, *_squares_and_error(slots.values, level)]),
        )

        self.block_size = _snps_in_a_block(cupy, self._words)
        # For triples, every row and every column is described within each of a first SNP's three genotypes.
        descriptions_of_a_first = 3 * 2 * len(snps)
        self.most_firsts = min(max(_MOST_WITHIN // descriptions_of_a_first, 1), len(snps))
        descriptions = self.most_firsts * descriptions_of_a_first if order == 3 else 0
        self._within = cupy.zeros((descriptions + _SPARE_SNPS, _FLOATS_OF_A_SNP), np.float32)

    def box(self, sides: tuple[range, ...]) -> np.ndarray:
        """Put these firsts, rows and columns on the card, and return the structure `Box` that points to them.

        Each side must lie within one block, and there may be at most `most_firsts` firsts.
        """
        numbers = [side.start // self.block_size for side in sides]
        addresses = []
        for side, number in zip(sides, numbers, strict=True):
            offset = side.start % self.block_size
            addresses.append([part.data.ptr + offset * part.strides[0] for part in self._block(number, numbers)])
        ends = [(side.start, side.stop) for side in sides]
        box = structure(("u8", np.transpose(addresses)), ("u8", self._within.data.ptr), ("i4", np.transpose(ends)))
        if self._order == 3:
            firsts, rows, columns = map(len, sides)
            self._launch("describe_within", 3 * firsts * (rows + columns), box, self.slots)
        return box

    def _block(self, number: int, needed: list[int]) -> CardBlock:
        """Return a block. If the card is full, give up others that are not `needed` by the firsts, rows and columns.

        Rows start again from the first block for each run of columns, so the last blocks are those to give up.
        The columns' own neighbours go last, since a run of columns may reach into one.
        """
        while number not in self._held:
            try:
                self._held[number] = self._laid_out(number)
            except MemoryError:
                unneeded = self._held.keys() - set(needed)
                if not unneeded:
                    raise CardFailed(CARD_IS_FULL) from None
                far_from_the_columns = {held for held in unneeded if abs(held - needed[-1]) > 1}
                del self._held[max(far_from_the_columns or unneeded)]
        return self._held[number]

    def _laid_out(self, number: int) -> CardBlock:
        """Read a block's genotypes, put their calls into the slots, and describe each SNP."""
        cupy = self._cupy
        genotypes = self._genotypes
        snps = self._snps[number * self.block_size : (number + 1) * self.block_size]
        size = len(snps) + _SPARE_SNPS
        block = CardBlock(
            pieces=cupy.zeros((size, self._words, 4), np.uint32),
            snps=cupy.zeros((size, _FLOATS_OF_A_SNP), np.float32),
        )

        in_file_order = np.sort(snps)  # a file is slow to read at random
        places = cupy.asarray(np.argsort(snps))
        parts = list(runs(len(snps), snps_in_a_block(genotypes.n_samples, genotypes.memory)))
        read = in_threads(genotypes.block, (in_file_order[part] for part in parts), self._readers, ahead=1)
        for part, planes in zip(parts, read, strict=True):
            arrays = cupy.asarray(planes), self._samples, places[part], block.pieces
            sizes = map(np.int32, (len(planes), 2 * planes.shape[2], self._words))
            self._launch("fill_slots", len(planes) * self._words, *arrays, *sizes)
        self._launch("describe", len(snps), block.pieces, self._squares, block.snps, np.int32(len(snps)), self.slots)
        return block

    def _launch(self, name: str, threads: int, *arguments: Any) -> None:
        self._kernels.get_function(name)((math.ceil(threads / _CUDA_THREADS),), (_CUDA_THREADS,), arguments)
