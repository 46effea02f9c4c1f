"""Where genotypes that are not in memory come from."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from interlocus.errors import Stopped

UNCERTAIN, QUALITY, HAPLOID = range(3)
POLYPLOID_SITE = -1  # in place of a count of uncertain calls


class Source(Protocol):
    """Any thread may read it, and a file pickles as little more than its path."""

    n_snps: int
    n_samples: int

    @property
    def imputation(self) -> np.ndarray | None:
        """Of dosages, [snp, 3]: the calls that were too UNCERTAIN to make, the QUALITY, and whether any is HAPLOID.

        They are known once the SNP has been read.
        """

    def block(self, snps: np.ndarray, /) -> np.ndarray:
        """New planes, of every sample at these SNPs."""


class WatchedFile:
    """A file that is read long after it was checked, and perhaps on another machine."""

    def __init__(self, path: Path, advice: str = "Leave it in place, where any Dask worker can read it too.") -> None:
        self.name, self.path, self._advice = str(path), path.resolve(), advice
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, int]:
        facts = self.path.stat()
        return facts.st_size, facts.st_mtime_ns

    @contextlib.contextmanager
    def reading(self) -> Iterator[Path]:
        try:
            self._require_unchanged()
            yield self.path
            self._require_unchanged()
        except OSError as error:
            raise Stopped(f"{self.path} cannot be read ({error.strerror or error}). {self._advice}") from None

    def _require_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise Stopped(f"{self.path} has changed while its genotypes were in use. Start again.")

    def rows(self, rows: np.ndarray, row_bytes: int, start: int = 0) -> np.ndarray:
        """uint8 [row, byte], of a file with rows of one length. Neighbours are read together."""
        out = np.empty((len(rows), row_bytes), np.uint8)
        edges = [*np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist(), len(rows)]
        with self.reading() as path, path.open("rb") as file:
            for first, stop in itertools.pairwise(edges):
                file.seek(start + int(rows[first]) * row_bytes, os.SEEK_SET)
                file.readinto(out[first:stop].data)
        return out


class Joined:
    """The SNPs of several sources in turn, for the same samples."""

    def __init__(self, parts: Sequence[Source]) -> None:
        self._parts, self._starts = parts, np.cumsum([0, *(part.n_snps for part in parts)])
        self.n_snps, self.n_samples = int(self._starts[-1]), parts[0].n_samples

    @property
    def imputation(self) -> np.ndarray | None:
        each = [(part.imputation, part.n_snps) for part in self._parts]
        if all(own is None for own, _ in each):
            return None
        of_typed_calls = [0.0, 1.0, 0.0]
        return np.concatenate([np.tile(of_typed_calls, (count, 1)) if own is None else own for own, count in each])

    def block(self, snps: np.ndarray) -> np.ndarray:
        planes = np.empty((len(snps), 2, -(-self.n_samples // 64)), np.uint64)
        owners = np.searchsorted(self._starts, snps, side="right") - 1
        for owner in np.unique(owners):
            planes[owners == owner] = self._parts[owner].block(snps[owners == owner] - self._starts[owner])
        return planes
