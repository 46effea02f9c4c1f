"""This module packs genotypes that are dear to decode, once: in memory if they fit, and else in a scratch file."""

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
        """Write at the end of the file."""
        with self._writing(), self._path.open("ab") as file:
            file.write(content)

    @functools.cached_property
    def finished(self) -> WatchedFile:
        """Return the file for reading. Nothing may be added after this."""
        return WatchedFile(self._path, "Set TMPDIR to a folder that any Dask worker can read too.")

    def read(self, start: int, stop: int) -> bytes:
        """Return the bytes from `start` up to `stop`."""
        return self.finished.rows(np.zeros(1, int), stop - start, start).tobytes()


class _ScratchPlanes:
    """This `Source` reads planes that were written just as they lie in memory."""

    imputation = None

    def __init__(self, file: ScratchFile, n_snps: int, n_samples: int) -> None:
        self._file = file
        self._rows = file.finished
        self.n_snps = n_snps
        self.n_samples = n_samples

    def block(self, snps: np.ndarray) -> np.ndarray:
        """Read the planes of these SNPs."""
        return self._rows.rows(snps, snp_bytes(self.n_samples)).view(np.uint64).reshape(len(snps), 2, -1)


class Packer:
    """This gathers planes, some SNPs at a time, and spills them to a scratch file if they are many."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._bytes = 0
        self._held: list[np.ndarray] = []
        self._file: ScratchFile | None = None

    def add(self, planes: np.ndarray) -> None:
        """Add the planes [snp, 2, word] of the next SNPs."""
        self._held.append(planes)
        self._bytes += planes.nbytes
        if self._bytes > most_held(self._memory):
            self._file = self._file or ScratchFile()
            for held in self._held:
                self._file.append(np.ascontiguousarray(held).data)
            self._held.clear()

    def genotypes(self, n_samples: int) -> Genotypes:
        """Return all that was added."""
        if self._file is None:
            none = np.empty((0, 2, -(-n_samples // 64)), np.uint64)
            return Genotypes(np.concatenate([none, *self._held]), n_samples, self._memory)
        return FileGenotypes(_ScratchPlanes(self._file, self._bytes // snp_bytes(n_samples), n_samples), self._memory)


class SamplePacker:
    """This gathers the planes of a file that has a row for each sample, 64 samples at a time."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._words = Packer(memory)

    def add(self, planes: np.ndarray) -> None:
        """Add the planes [snp, 2, 1] of every SNP, for the next 64 samples."""
        self._words.add(planes)

    def genotypes(self, n_samples: int) -> Genotypes:
        """Return all that was added, rearranged SNP by SNP."""
        by_word = self._words.genotypes(64)
        self._words = Packer(self._memory)
        packer = Packer(self._memory)
        words = -(-n_samples // 64)
        n_snps = by_word.n_snps // words
        for run in runs(n_snps, snps_in_a_block(n_samples, self._memory)):
            rows = n_snps * np.arange(words)[:, None] + np.arange(run.start, run.stop)
            packer.add(np.ascontiguousarray(by_word.block(rows.ravel()).reshape(words, -1, 2).transpose(1, 2, 0)))
        del by_word
        return packer.genotypes(n_samples)


def packed(genotypes: Genotypes, description: str) -> Genotypes:
    """Decode the genotypes once, showing progress under this description."""
    packer = Packer(genotypes.memory)
    with tracking(description, genotypes.n_snps) as advance:
        for _, block in genotypes.blocks():
            packer.add(block.planes)
            advance(block.n_snps)
    return packer.genotypes(genotypes.n_samples)


def sendable(genotypes: Genotypes) -> Genotypes:
    """Put genotypes that are too many to send to Dask's workers in a file, for each worker to read its own blocks."""
    if genotypes.fits or isinstance(genotypes, FileGenotypes):
        return genotypes
    on_file = packed(genotypes, "Writing a scratch file")
    on_file.counts = genotypes.counts
    return on_file
