"""Genotypes that are dear to decode, packed once: in memory if they fit, and else in a scratch file."""

import contextlib
import functools
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from interlocus.data.file_genotypes import FileGenotypes, WatchedFile
from interlocus.data.genotypes import Genotypes, most_held, runs, snp_bytes, snps_in_a_block
from interlocus.errors import Stopped
from interlocus.progress import tracking


class ScratchFile:
    """The file goes when this object does; a copy on a Dask worker only reads it."""

    def __init__(self) -> None:
        with self._writing():
            descriptor, name = tempfile.mkstemp(".scratch", "interlocus-")
        os.close(descriptor)
        self._path = Path(name)
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Stopped(
                f"The genotypes need a scratch file, which {tempfile.gettempdir()} cannot take ({error.strerror}). "
                "Set TMPDIR to a folder with more room."
            ) from None

    def append(self, content: bytes | memoryview) -> None:
        with self._writing(), self._path.open("ab") as file:
            file.write(content)

    @functools.cached_property
    def finished(self) -> WatchedFile:
        """Nothing may be added after this."""
        return WatchedFile(self._path, "Set TMPDIR to a folder that any Dask worker can read too.")

    def read(self, start: int, stop: int) -> bytes:
        return self.finished.rows(np.zeros(1, int), stop - start, start).tobytes()


class _ScratchPlanes:
    """Planes as they are in memory."""

    imputation = None

    def __init__(self, file: ScratchFile, n_snps: int, n_samples: int) -> None:
        self._file, self._rows, self.n_snps, self.n_samples = file, file.finished, n_snps, n_samples

    def block(self, snps: np.ndarray) -> np.ndarray:
        return self._rows.rows(snps, snp_bytes(self.n_samples)).view(np.uint64).reshape(len(snps), 2, -1)


class Packer:
    """Gathers planes, some SNPs at a time."""

    def __init__(self, memory: int) -> None:
        self._memory, self._bytes = memory, 0
        self._held: list[np.ndarray] = []
        self._file: ScratchFile | None = None

    def add(self, planes: np.ndarray) -> None:
        self._held.append(planes)
        self._bytes += planes.nbytes
        if self._bytes > most_held(self._memory):
            self._file = self._file or ScratchFile()
            for held in self._held:
                self._file.append(np.ascontiguousarray(held).data)
            self._held.clear()

    def genotypes(self, n_samples: int) -> Genotypes:
        if self._file is None:
            none = np.empty((0, 2, -(-n_samples // 64)), np.uint64)
            return Genotypes(np.concatenate([none, *self._held]), n_samples, self._memory)
        return FileGenotypes(_ScratchPlanes(self._file, self._bytes // snp_bytes(n_samples), n_samples), self._memory)


class SamplePacker:
    """Gathers planes [snp, 2, 1] of every SNP, 64 samples at a time."""

    def __init__(self, memory: int) -> None:
        self._memory, self._words = memory, Packer(memory)

    def add(self, planes: np.ndarray) -> None:
        self._words.add(planes)

    def genotypes(self, n_samples: int) -> Genotypes:
        by_word, self._words = self._words.genotypes(64), Packer(self._memory)
        packer, words = Packer(self._memory), -(-n_samples // 64)
        n_snps = by_word.n_snps // words
        for run in runs(n_snps, snps_in_a_block(n_samples, self._memory)):
            rows = n_snps * np.arange(words)[:, None] + np.arange(run.start, run.stop)
            packer.add(np.ascontiguousarray(by_word.block(rows.ravel()).reshape(words, -1, 2).transpose(1, 2, 0)))
        del by_word
        return packer.genotypes(n_samples)


def packed(genotypes: Genotypes, description: str) -> Genotypes:
    packer = Packer(genotypes.memory)
    with tracking(description, genotypes.n_snps) as advance:
        for _, block in genotypes.blocks():
            packer.add(block.planes)
            advance(block.n_snps)
    return packer.genotypes(genotypes.n_samples)


def sendable(genotypes: Genotypes) -> Genotypes:
    """Genotypes that are too many to send to Dask's workers go to a file, for each to read its own blocks."""
    if genotypes.fits or isinstance(genotypes, FileGenotypes):
        return genotypes
    on_file = packed(genotypes, "Writing a scratch file")
    on_file.counts = genotypes.counts
    return on_file
