"""This module reads PLINK 2's files through pgenlib: a .pgen, with .pvar and .psam. The counted allele is ALT."""

import contextlib
import os
import struct
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interlocus.data.dosages import HardCalls
from interlocus.data.file_genotypes import FileGenotypes, WatchedFile
from interlocus.data.genotypes import runs
from interlocus.data.snps import snps_as_written
from interlocus.errors import InputError, import_extra
from interlocus.io.genotypes.contents import MULTIALLELIC, GenotypeFile
from interlocus.io.genotypes.plink import declared_autosomes, read_bim, read_psam, with_declared_y
from interlocus.kernels.genotypes.planes import pack

_CALLS = 1 << 22  # in a chunk, at a byte each
_HEADER = struct.Struct("<2sBII")  # magic, storage mode, variants, samples
_MAGIC, _BED_MODE = b"\x6c\x1b", 1  # in the mode of a .bed, the counts are absent
_FIXED_MODE, _STANDARD_MODES = 2, (0x10, 0x11)  # the modes between them have dosages of a fixed width
_VARIANTS_IN_A_BLOCK = 1 << 16
_DOSAGE_BITS = 0b0110_0000


def _pgenlib() -> Any:
    return import_extra("pgenlib", "pgenlib", "Reading a .pgen")


@contextlib.contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged or cut short: {' '.join(str(error).split())}") from None


def _check_sizes(path: Path, pvar: Path, variants: int, psam: Path, samples: int) -> None:
    """pgenlib checks them too, but does not say which file differs."""
    with path.open("rb") as file:
        magic, mode, *held = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if magic == _MAGIC and mode > _BED_MODE and held != [variants, samples]:
        raise InputError(
            f"{path} holds {held[0]:,} variants and {held[1]:,} samples, but {pvar.name} has {variants:,} and "
            f"{psam.name} has {samples:,}."
        )


def _biallelic_sites(sites: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """The SNPs of a PvarReader, and their indices."""
    kept = np.array([k for k in range(sites.get_variant_ct()) if sites.get_allele_ct(k) == 2], np.uint32)
    snps = snps_as_written(
        [sites.get_variant_id(k).decode() for k in kept],
        [sites.get_variant_chrom(k).decode() for k in kept],
        [sites.get_variant_pos(k) for k in kept],
        alleles=[sites.get_allele_code(k, 1).decode() for k in kept],
        other_alleles=[sites.get_allele_code(k, 0).decode() for k in kept],
    )
    return snps, kept


def _holds_dosages(path: Path) -> bool:
    """From the type of each record, as the format's specification lays them out. pgenlib does not tell."""
    with path.open("rb") as file:
        _, mode, variants, _ = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        if mode not in _STANDARD_MODES:
            return mode > _FIXED_MODE
        layout = file.read(1)[0]
        if layout & 0b1100 != 0b0100:  # types of under a byte have no room for the bits of dosages
            return False
        file.seek(8 * -(-variants // _VARIANTS_IN_A_BLOCK), os.SEEK_CUR)
        for run in runs(variants, _VARIANTS_IN_A_BLOCK):
            size = run.stop - run.start
            if (np.frombuffer(file.read(size), np.uint8) & _DOSAGE_BITS).any():
                return True
            lengths = (layout & 3) + 1
            allele_counts = layout >> 4 & 3
            flags = layout >> 6 == 3
            file.seek(size * (lengths + allele_counts) + flags * -(-size // 8), os.SEEK_CUR)
    return False


class _PgenFile:
    """This gives a .pgen's calls and its dosages.

    `shape` is the file's samples and variants. `offsets` of alleles let pgenlib step over sites with many.
    """

    imputation = None

    def __init__(self, path: Path, shape: tuple[int, int], offsets: np.ndarray | None, kept: np.ndarray) -> None:
        self._file = WatchedFile(path)
        self._shape = shape
        self._offsets = offsets
        self._kept = kept
        self.n_snps = len(kept)
        self.n_samples = shape[0]
        self._lock = threading.Lock()
        self._reader: Any = None
        self._open()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_reader": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _open(self) -> Any:
        if self._reader is None:
            with _reading(self._file.name):
                self._reader = _pgenlib().PgenReader(
                    os.fsencode(self._file.path), *self._shape, allele_idx_offsets=self._offsets
                )
        return self._reader

    def block(self, snps: np.ndarray) -> np.ndarray:
        """Read the planes of these SNPs' hard calls."""
        planes = np.empty((len(snps), 2, -(-self.n_samples // 64)), np.uint64)
        with self._lock, self._file.reading(), _reading(self._file.name):
            for run in runs(len(snps), max(1, _CALLS // self.n_samples)):
                calls = np.empty((len(snps[run]), self.n_samples), np.int8)
                self._open().read_list(self._kept[snps[run]], calls)
                planes[run] = pack(calls)  # a missing call is -9, whose two low bits are set
        return planes

    def of(self, snp: int) -> np.ndarray:
        """Read one SNP's dosages."""
        dosages = np.empty(self.n_samples, np.float32)
        with self._lock, self._file.reading(), _reading(self._file.name):
            self._open().read_dosages(self._kept[snp], dosages)
        return np.where(dosages < 0, np.nan, dosages)

    def in_turn(self, snps: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the dosages of each of these SNPs."""
        return map(self.of, snps.tolist())

    def place(self, snp: int) -> str:
        """Name the file and the variant, for a message."""
        return f"{self._file.name}, variant {self._kept[snp] + 1:,},"

    def has_haploid_calls(self, snp: int) -> bool:
        """Answer no: the format holds every dosage from 0 to 2, and leaves the ploidy to the sexes of the .psam."""
        return False


def read_pgen(path: Path, pvar: Path, psam: Path, memory: int, threshold: float | None) -> GenotypeFile:
    """Read a set of PLINK 2's files. A .bim may stand for the .pvar, and a .fam for the .psam."""
    samples, columns = read_psam(psam)
    if pvar.suffix == ".bim":
        snps = read_bim(pvar)
        kept = np.arange(len(snps), dtype=np.uint32)
        variants = len(snps)
    else:
        with _reading(pvar):
            sites = _pgenlib().PvarReader(os.fsencode(pvar))
            snps, kept = _biallelic_sites(sites)
            variants = sites.get_variant_ct()
    _check_sizes(path, pvar, variants, psam, len(samples))
    offsets = sites.get_allele_idx_offsets() if variants > len(kept) else None
    source = _PgenFile(path, (len(samples), variants), offsets, kept)
    is_imputed = _holds_dosages(path)
    phenotypes = [column for column in columns if column.name.lower() != "sex"]
    return GenotypeFile(
        FileGenotypes(HardCalls(source, threshold) if is_imputed else source, memory),
        with_declared_y(snps, pvar),
        samples,
        [path, pvar, psam],
        status=phenotypes[0] if len(phenotypes) == 1 else None,
        is_plink=True,
        other_columns=columns,
        skipped_snps={MULTIALLELIC: variants - len(kept)} if variants > len(kept) else {},
        autosomes=declared_autosomes(pvar),
        dosages=[(source, len(kept), None)] if is_imputed else [],
    )
