"""A study laid out on the card, a block of positions at a time.

A trait as the GPU's kernels take it: which sample each slot holds, and what it counts for.

The tensor cores only count, 256 slots at a step. A first group of slots gives a cell's controls, or all its samples.
The other groups give its cases, or its sum of the trait, rounded to levels. Each of those holds the samples that have
one signed binary digit of their level, and the counters are multiplied between groups, by Horner's rule.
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

STEP = 256
# The length of the rounding errors in standard deviations, by the size of the sets. Each halving costs a third of a
# slot for each sample, and each doubling lets more sets through to the second kernel.
_ERROR = {2: 1.25, 3: 0.35}
_FINE_LEVELS = 64  # of the second kernel in one of the first
_LARGEST_SUM, _LARGEST_FINE_LEVEL = 2**29, 2**29  # so that an int32 holds them
_FLOAT32 = 1e-4  # room for its rounding, as a share of the trait's length

Group = tuple[int, np.ndarray]  # a weight, and the samples


@dataclasses.dataclass(frozen=True)
class Slots:
    """`kernels/cuda/shared.cu` explains the fields that its `Slots` has too."""

    samples: np.ndarray  # by slot, with -1 for none
    factors: np.ndarray
    split: int
    shift: int  # 0 if one counter cannot hold both tallies
    empty: tuple[int, int]
    totals: tuple[int, int]
    values: np.ndarray  # by sample: the status, or the trait about its mean in units of a level
    counted: int  # so many slots at the start hold each sample once


def _signed_digits(levels: np.ndarray) -> list[Group]:
    """From the greatest weight down to 1. No level has two digits side by side, so a third of them are set."""
    groups, left = [], levels
    for place in range(int(np.abs(levels).max()).bit_length() + 1):
        digits = np.where(left % 2, 2 - left % 4, 0)
        groups += [(sign << place, np.flatnonzero(digits == sign)) for sign in (1, -1)]
        left = (left - digits) // 2
    return [(weight, samples) for weight, samples in reversed(groups) if len(samples) or weight == 1]


def _padded(samples: np.ndarray, multiple: int) -> np.ndarray:
    return np.pad(samples, (0, -len(samples) % multiple if len(samples) else multiple), constant_values=-1)


def _slots(first: np.ndarray, groups: list[Group], values: np.ndarray, *, is_signed: bool) -> Slots:
    filled = [_padded(samples, STEP) for _, samples in groups]
    if sum(map(len, filled)) % (2 * STEP):  # steps go through the card's shared memory two at a time
        filled[-1] = np.append(filled[-1], np.full(STEP, -1))
    filled.insert(0, _padded(first, 2 * STEP))
    weights, levels = [weight for weight, _ in groups], np.rint(values).astype(np.int64)
    shift = max(int(levels.clip(min=0).sum()), -int(levels.clip(max=0).sum())).bit_length() + is_signed
    shift = max(shift, abs(weights[0]).bit_length())
    shift *= shift + len(first).bit_length() <= 32
    starts = np.cumsum([len(each) // STEP for each in filled])
    factors = np.ones(starts[-1], np.int64)
    factors[starts[:-1]] = [before // weight for before, weight in itertools.pairwise([1 << shift, *weights])]
    empty = [int((each < 0).sum()) for each in filled]
    return Slots(
        np.concatenate(filled).astype(np.int32),
        factors.astype(np.int32),
        int(starts[0]),
        shift,
        (empty[0], int(np.dot(weights, empty[1:]).astype(np.int32))),  # it may wrap, as the counters do
        (len(first), int(levels.sum())),
        values,
        len(filled[0]) if is_signed else STEP * len(factors),
    )


def slots_of(trait: Trait, order: int) -> Slots:
    if trait.is_binary:
        controls, cases = (np.flatnonzero(trait.status == status) for status in (0, 1))
        return _slots(controls, [(1, cases)], (trait.status == 1).astype(float), is_signed=False)
    values = trait.values - trait.values.mean()
    level = max(_ERROR[order] * values.std() * math.sqrt(12 / len(values)), np.abs(values).sum() / _LARGEST_SUM)
    values = values / (level or 1)
    return _slots(np.arange(len(values)), _signed_digits(np.rint(values).astype(np.int64)), values, is_signed=True)


def squares_and_error(values: np.ndarray, level: float) -> tuple[float, float]:
    """No more than the sum of squares, and no less than the length of the errors of rounding to `level`."""
    length, error = np.linalg.norm(values), np.linalg.norm(values - np.rint(values / level) * level)
    return float(length**2 * (1 - _FLOAT32)), float(error + _FLOAT32 * length + 1e-6 * np.abs(values).sum())


def fine_levels(slots: Slots, *, is_binary: bool) -> tuple[np.ndarray, int, float]:
    """For the second kernel: the `planes`, `centre` and `level` of its `Trait`."""
    level = 1.0 if is_binary else 1 / _FINE_LEVELS
    while np.ptp(slots.values) / level > _LARGEST_FINE_LEVEL:
        level *= 2
    samples, levels = slots.samples[: slots.counted], np.rint(slots.values / level).astype(np.int64)
    centre = -int(min(levels.min(), 0))
    held = levels[samples] + centre
    bits = (held >> bit & 1 == 1 for bit in range(int(held.max()).bit_length()))
    return np.array([pack_flags(flags) for flags in (samples >= 0, *bits)]), centre, level


CARD_IS_FULL = "the GPU's memory is full"
_SPARE = 64  # SNPs past a block's end, into which a tile may run
_BLOCKS_ON_A_CARD = 8  # at least, since a launch needs three, and other scans may share the card
_THREADS = 128
_READERS = 4  # more would only wait for the copies to the card
_FLOATS_OF_A_SNP = 16
_MOST_WITHIN = 1 << 22  # descriptions of a SNP within a genotype of a first SNP, for one launch of triples


def structure(*fields: tuple[str, Any]) -> np.ndarray:
    """A C structure, from the type and the value of each field. CuPy passes an array of one item by value."""
    layout = np.dtype([(f"f{k}", kind, np.shape(value)) for k, (kind, value) in enumerate(fields)], align=True)
    return np.array([tuple(value for _, value in fields)], layout)


def _snps_in_a_block(cupy: Any, words: int) -> int:
    return max(cupy.cuda.Device().mem_info[1] // _BLOCKS_ON_A_CARD // (16 * words + 4 * _FLOATS_OF_A_SNP), 1)


class CardBlock(NamedTuple):
    pieces: Any
    snps: Any


class CardLayout:
    """`slots` and `trait` are the structures of those names in `kernels/cuda`. One thread at a time may use it."""

    def __init__(self, cupy: Any, study: Study, order: int, snps: np.ndarray, threads: int) -> None:
        self._cupy, self._genotypes, self._snps, self._readers = cupy, study.genotypes, snps, min(threads, _READERS)
        self._kernels = compiled(cupy, "lay_out", ORDER=2, MEASURED=not study.trait.is_binary, WANTED=0)
        slots = slots_of(study.trait, order)
        self._words, self.is_packed = len(slots.samples) // 64, slots.shift > 0
        planes, centre, level = fine_levels(slots, is_binary=study.trait.is_binary)
        self._samples = cupy.asarray(np.ascontiguousarray(slots.samples.reshape(-1, 64).T))
        self._squares = cupy.asarray(np.square(slots.values[slots.samples[: slots.counted]], dtype=np.float32))
        self._factors, self._planes = cupy.asarray(slots.factors), cupy.asarray(planes)
        self.slots = structure(
            ("u8", self._factors.data.ptr),
            ("i4", [len(slots.factors), slots.split, slots.shift, *slots.empty]),
            ("f4", [*slots.totals, *squares_and_error(slots.values, 1)]),
        )
        self.trait = structure(
            ("u8", self._planes.data.ptr),
            ("i4", [len(planes) - 1, planes.shape[1], centre]),
            ("f4", [level, *squares_and_error(slots.values, level)]),
        )
        self.block_size = _snps_in_a_block(cupy, self._words)
        beside_a_first = 3 * 2 * len(snps)
        self.most_firsts = min(max(_MOST_WITHIN // beside_a_first, 1), len(snps))
        self._within = cupy.zeros(
            ((order == 3) * self.most_firsts * beside_a_first + _SPARE, _FLOATS_OF_A_SNP), np.float32
        )
        self._order = order
        self._held: dict[int, CardBlock] = {}

    def box(self, sides: tuple[range, ...]) -> np.ndarray:
        """The structure of that name. Each side lies within a block, and there are at most `most_firsts` firsts."""
        numbers = [side.start // self.block_size for side in sides]
        blocks = [self._block(number, numbers) for number in numbers]
        starts = [
            [part.data.ptr + side.start % self.block_size * part.strides[0] for part in block]
            for side, block in zip(sides, blocks, strict=True)
        ]
        ends = [(side.start, side.stop) for side in sides]
        box = structure(("u8", np.transpose(starts)), ("u8", self._within.data.ptr), ("i4", np.transpose(ends)))
        if self._order == 3:
            firsts, rows, columns = map(len, sides)
            self._launch("describe_within", 3 * firsts * (rows + columns), box, self.slots)
        return box

    def _block(self, number: int, needed: list[int]) -> CardBlock:
        """Rows start again from the first block for each run of columns, so the last blocks are those to give up.

        The columns' own neighbours go last, since a run of columns may reach into one.
        """
        while number not in self._held:
            try:
                self._held[number] = self._laid_out(number)
            except MemoryError:
                if not (unneeded := self._held.keys() - set(needed)):
                    raise CardFailed(CARD_IS_FULL) from None
                del self._held[max(unneeded, key=lambda held: (abs(held - needed[-1]) > 1, held))]
        return self._held[number]

    def _laid_out(self, number: int) -> CardBlock:
        cupy, genotypes, words = self._cupy, self._genotypes, self._words
        snps = self._snps[number * self.block_size : (number + 1) * self.block_size]
        size = len(snps) + _SPARE
        block = CardBlock(cupy.zeros((size, words, 4), np.uint32), cupy.zeros((size, _FLOATS_OF_A_SNP), np.float32))
        rows, in_file_order = cupy.asarray(np.argsort(snps)), np.sort(snps)  # a file is slow to read at random
        parts = list(runs(len(snps), snps_in_a_block(genotypes.n_samples, genotypes.memory)))
        read = in_threads(genotypes.block, (in_file_order[part] for part in parts), self._readers, ahead=1)
        for part, planes in zip(parts, read, strict=True):
            arrays = cupy.asarray(planes), self._samples, rows[part], block.pieces
            sizes = map(np.int32, (len(planes), 2 * planes.shape[2], words))
            self._launch("fill_slots", len(planes) * words, *arrays, *sizes)
        self._launch("describe", len(snps), block.pieces, self._squares, block.snps, np.int32(len(snps)), self.slots)
        return block

    def _launch(self, name: str, threads: int, *arguments: Any) -> None:
        self._kernels.get_function(name)((-(-threads // _THREADS),), (_THREADS,), arguments)
