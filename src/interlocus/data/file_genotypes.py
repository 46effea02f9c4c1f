"""This module serves genotypes that stay in a file, and are read a block at a time."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from interlocus.data.genotypes import Genotypes, Snps, as_index, runs, snps_in_a_block
from interlocus.errors import Stopped
from interlocus.kernels.genotypes import planes as bits

UNCERTAIN, QUALITY, HAPLOID = range(3)
POLYPLOID_SITE = -1  # in place of a count of uncertain calls


class Source(Protocol):
    """A source reads calls for any thread. One that is a file pickles as little more than its path."""

    n_snps: int
    n_samples: int

    @property
    def imputation(self) -> np.ndarray | None:
        """Dosages give [snp, 3]: the calls that were too UNCERTAIN to make, the QUALITY, and whether any is HAPLOID.

        They are known once the SNP has been read.
        """

    def block(self, snps: np.ndarray, /) -> np.ndarray:
        """Return new planes, of every sample at these SNPs."""


class WatchedFile:
    """This file is read long after it was checked, and perhaps on another machine, so it is watched for changes."""

    def __init__(self, path: Path, advice: str = "Leave it in place, where any Dask worker can read it too.") -> None:
        self.name = str(path)
        self.path = path.resolve()
        self._advice = advice
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, int]:
        facts = self.path.stat()
        return facts.st_size, facts.st_mtime_ns

    @contextlib.contextmanager
    def reading(self) -> Iterator[Path]:
        """Give the path to read, and stop the command if the file has changed or cannot be read."""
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
        """Read uint8 [row, byte] from a file with rows of one length. Neighbours are read together."""
        out = np.empty((len(rows), row_bytes), np.uint8)
        edges = [*np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist(), len(rows)]
        with self.reading() as path, path.open("rb") as file:
            for first, stop in itertools.pairwise(edges):
                file.seek(start + int(rows[first]) * row_bytes, os.SEEK_SET)
                file.readinto(out[first:stop].data)
        return out


class Joined:
    """This `Source` gives the SNPs of several sources in turn, for the same samples."""

    def __init__(self, parts: Sequence[Source]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *(part.n_snps for part in parts)])
        self.n_snps = int(self._starts[-1])
        self.n_samples = parts[0].n_samples

    @property
    def imputation(self) -> np.ndarray | None:
        """Join what the parts tell of their dosages. A part of typed calls counts as certain."""
        each = [(part.imputation, part.n_snps) for part in self._parts]
        if all(own is None for own, _ in each):
            return None
        of_typed_calls = [0.0, 1.0, 0.0]
        return np.concatenate([np.tile(of_typed_calls, (count, 1)) if own is None else own for own, count in each])

    def block(self, snps: np.ndarray) -> np.ndarray:
        """Return the planes of these SNPs, each from its own part."""
        planes = np.empty((len(snps), 2, -(-self.n_samples // 64)), np.uint64)
        owners = np.searchsorted(self._starts, snps, side="right") - 1
        for owner in np.unique(owners):
            planes[owners == owner] = self._parts[owner].block(snps[owners == owner] - self._starts[owner])
        return planes


class FileGenotypes(Genotypes):
    """These genotypes are some `rows` of a source, for its `samples` at some indices.

    `flips` marks the rows that count the other allele.
    """

    def __init__(
        self,
        source: Source,
        memory: int,
        rows: np.ndarray | None = None,
        samples: np.ndarray | None = None,
        flips: np.ndarray | None = None,
    ) -> None:
        self.source = source
        self.memory = memory
        self._samples = samples
        self.rows = np.arange(source.n_snps) if rows is None else rows
        self._flips = np.zeros(len(self.rows), bool) if flips is None else flips
        self.n_snps = len(self.rows)
        self.n_samples = source.n_samples if samples is None else len(samples)

    @property
    def planes(self) -> np.ndarray:
        """Read the planes of all SNPs, whatever the cap."""
        return self.block(slice(None))

    @property
    def imputation(self) -> np.ndarray | None:
        """Return what the source tells of the dosages of these rows, if it has any."""
        facts = self.source.imputation
        return None if facts is None else facts[self.rows]

    @cached_property
    def _mask(self) -> np.ndarray | None:
        """Return the samples as a mask, which is much quicker to apply, if they are in the file's order."""
        if self._samples is None or (np.diff(self._samples) <= 0).any():
            return None
        return bits.pack_flags(np.bincount(self._samples, minlength=self.source.n_samples) > 0)

    def block(self, snps: Snps) -> np.ndarray:
        """Read the planes of some SNPs."""
        rows = self.rows[as_index(snps)]
        step = snps_in_a_block(self.source.n_samples, self.memory)
        if self._samples is None and 0 < len(rows) <= step:
            planes = self.source.block(rows)
        else:
            planes = np.empty((len(rows), 2, len(self.everyone)), np.uint64)
            for run in runs(len(rows), step):
                self._choose_samples(self.source.block(rows[run]), planes[run])
        flips = np.flatnonzero(self._flips[as_index(snps)])
        if len(flips):
            bits.flip(planes, flips, self.everyone)
        return planes

    def _choose_samples(self, planes: np.ndarray, out: np.ndarray) -> None:
        if self._samples is None:
            out[:] = planes
        elif self._mask is None:
            bits.reorder_samples(planes, self._samples, out)
        else:
            bits.take_samples(planes, np.arange(len(planes)), self._mask, out)

    def blocks_of_sets(self, sets: ArrayLike) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray | slice]]:
        """Yield the sets in runs, reading each SNP of a run once."""
        sets = np.asarray(sets, np.int64)
        for run in runs(len(sets), snps_in_a_block(self.n_samples, self.memory)):
            snps, members = np.unique(sets[run], return_inverse=True)
            yield run, self.block(snps), members.reshape(-1, sets.shape[1]), snps

    def at_hand(self) -> Genotypes:
        """Return the same genotypes, in memory if they fit."""
        return self.in_memory() if self.fits else self

    def take(self, snps: np.ndarray, samples: np.ndarray | None = None) -> Genotypes:
        """Choose SNPs by indices and samples by a mask, without reading anything."""
        taken = FileGenotypes(self.source, self.memory, self.rows[snps], self._samples, self._flips[snps])
        if samples is None or samples.all():
            return self._with_counts_in(taken, snps)
        return taken.with_sample_order(np.flatnonzero(samples))

    def with_sample_order(self, order: np.ndarray) -> Genotypes:
        """Choose the samples at these indices, without reading anything."""
        samples = np.arange(self.n_samples) if self._samples is None else self._samples
        return FileGenotypes(self.source, self.memory, self.rows, samples[order], self._flips)

    def flipped(self, snps: ArrayLike) -> Genotypes:
        """Count the other allele of these SNPs, without reading anything."""
        flips = self._flips ^ np.isin(np.arange(self.n_snps), snps)
        return FileGenotypes(self.source, self.memory, self.rows, self._samples, flips)
