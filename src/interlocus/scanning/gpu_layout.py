"""A study laid out on the card, a block of positions at a time."""

from typing import Any, NamedTuple

import numpy as np

from interlocus.data.genotypes import runs, snps_in_a_block
from interlocus.data.study import Study
from interlocus.errors import CardFailed
from interlocus.execution.card import compiled
from interlocus.execution.threads import in_threads
from interlocus.scanning.slots import fine_levels, slots_of, squares_and_error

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


class Block(NamedTuple):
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
        self._held: dict[int, Block] = {}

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

    def _block(self, number: int, needed: list[int]) -> Block:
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

    def _laid_out(self, number: int) -> Block:
        cupy, genotypes, words = self._cupy, self._genotypes, self._words
        snps = self._snps[number * self.block_size : (number + 1) * self.block_size]
        size = len(snps) + _SPARE
        block = Block(cupy.zeros((size, words, 4), np.uint32), cupy.zeros((size, _FLOATS_OF_A_SNP), np.float32))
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
