"""This module reads BGEN, through the bgen package, with an Oxford .sample file. The counted allele is the second.

A .sample file has a header, a row of the columns' types, and then the samples of the BGEN in order.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import logging
import os
import struct
import sys
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from interlocus.data.dosages import HardCalls
from interlocus.data.file_genotypes import FileGenotypes, WatchedFile
from interlocus.data.snps import snps_as_written
from interlocus.data.study import sample_table
from interlocus.errors import InputError, Stopped, import_extra
from interlocus.io.genotypes.contents import MULTIALLELIC, GenotypeFile, ploidy_votes
from interlocus.io.samples.identities import named_samples, sexes_in
from interlocus.io.text.columns import Column, columns_in
from interlocus.io.text.rows import column_name, number, read_text
from interlocus.progress import tracking

_TRAIT_TYPES = {"B", "P"}  # binary and continuous. Covariates have D or C; IDs and the missing share have 0

_HEADER = struct.Struct("<IIII4s")  # where the variants begin, the header's length, variants, samples, magic
_MAGICS = b"bgen", bytes(4)  # the second in old files
_LEAST_TOTAL = 0.9  # of a sample's probabilities. What layout 1 leaves over is the chance of no call
_FIXED_BYTES = {1: 26, 2: 28}  # by layout: the lengths, counts and position before the probabilities of two alleles


def read_oxford_samples(path: Path) -> tuple[pd.DataFrame, list[Column], Column | None]:
    """Return the samples, the columns that could be a trait or a covariate, and the trait if there is just one."""
    text = read_text(path, titled=False)
    header = text.header()
    second, *rows = text.even_rows(len(header))
    types = ["0" if number(cell) == 0 else cell.upper() for cell in second.cells]
    if types[0] != "0":
        raise InputError(
            f"{path} is not an Oxford .sample file: under its header must come a row of types, such as 0 0 0 D B."
        )
    iid = int(len(header) > 1 and types[1] == "0" and column_name(header[1]) != "missing")
    columns = columns_in(path, header, rows)
    typed = [(column, kind) for column, kind in zip(columns, types, strict=True) if column.name and kind != "0"]
    others = [dataclasses.replace(column, is_discrete=kind == "D") for column, kind in typed]
    traits = [column for column, kind in typed if kind in _TRAIT_TYPES]
    return named_samples(columns[0], columns[iid], sexes_in(others)), others, traits[0] if len(traits) == 1 else None


class _Complaints(logging.Handler):
    """The package only logs impossible probabilities. It logs to the root, which would else get a handler for good."""

    def __init__(self) -> None:
        super().__init__()
        self.thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        """Turn the package's warning in this thread into an error."""
        if record.name == "root" and record.thread == self.thread and record.levelno >= logging.WARNING:
            raise ValueError("the probabilities of a sample add up to more than 1")


@contextlib.contextmanager
def _decoding(name: str | Path) -> Iterator[None]:
    complaints = _Complaints()
    logging.root.addHandler(complaints)
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{name} is damaged: a name in it is not UTF-8.") from None
    except (ValueError, IndexError, RuntimeError, OverflowError, MemoryError, zlib.error) as error:
        raise InputError(f"{name} is damaged or cut short: {' '.join(str(error).split()).rstrip('.!')}.") from None
    finally:
        logging.root.removeHandler(complaints)


def _verify_checksum(file: BinaryIO, variant: Any) -> None:
    """The package passes over zlib's, and would give other calls for a damaged byte."""
    if variant.compression == "zlib":
        texts = "".join([variant.varid, variant.rsid, variant.chrom, *variant.alleles]).encode()
        start = file.seek(variant.fileoffset + _FIXED_BYTES[variant.layout] + len(texts))
        zlib.decompress(file.read(variant.next_variant_offset - start))


def _open(path: Path) -> Any:
    return import_extra("bgen", "bgen", "Reading BGEN").BgenReader(os.fspath(path), delay_parsing=True)


def _dosages(variant: Any) -> np.ndarray | None:
    """A haploid call is homozygous, as in a VCF. A variant with a polyploid one has no dosages."""
    ploidy = variant.ploidy
    if ploidy.max() > 2:
        return None
    if variant.layout == 1:
        chances = variant.probabilities
        total = chances.sum(1)
        return (chances[:, 1] + 2 * chances[:, 2]) / np.where(total < _LEAST_TOTAL, np.nan, total)
    if ploidy.min() == 2:
        return variant.alt_dosage
    chances = variant.probabilities
    of_diploids = chances[:, 1]
    if ploidy.max() == 2:
        of_diploids = of_diploids + (chances[:, 3] if variant.is_phased else 2 * chances[:, 2])
    return np.where(ploidy == 2, of_diploids, np.where(ploidy == 1, 2 * chances[:, 1], np.nan))


class _BgenFile:
    """This gives a BGEN's `Dosages`. It steps from variant to variant, which costs little and needs no index."""

    def __init__(self, path: Path, variants: np.ndarray, n_samples: int) -> None:
        self._file = WatchedFile(path)
        self._variants = variants
        self.n_snps = len(variants)
        self.n_samples = n_samples
        self._lock = threading.Lock()
        self._next = 0
        self._reader: Any = None
        self._is_haploid = np.zeros(len(variants), bool)
        self._indexed = functools.cache(functools.partial(_open, self._file.path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _BgenFile, (self._file.path, self._variants, self.n_samples)

    def place(self, snp: int) -> str:
        """Name the file and the variant, for a message."""
        return f"{self._file.name}, variant {self._variants[snp, 0] + 1:,},"

    def has_haploid_calls(self, snp: int) -> bool:
        """Say whether some sample is haploid at a SNP that has been read."""
        return bool(self._is_haploid[snp])

    def _stepped_to(self, number: int) -> Any:
        if self._reader is None or number < self._next:
            self._reader = _open(self._file.path)
            self._next = 0
        skipped = number - self._next
        self._next = number + 1
        return next(itertools.islice(self._reader, skipped, None))

    def in_turn(self, snps: np.ndarray) -> Iterator[np.ndarray | None]:
        """Yield the dosages of each of these rising SNPs."""
        with self._lock, self._file.reading() as path, path.open("rb") as file:
            for snp in snps:
                with _decoding(self.place(snp)):
                    variant = self._stepped_to(int(self._variants[snp, 0]))
                    dosages = _dosages(variant)
                    _verify_checksum(file, variant)
                    self._is_haploid[snp] = variant.ploidy.min() == 1
                yield dosages

    def of(self, snp: int) -> np.ndarray | None:
        """Return one SNP's dosages, through the index."""
        number, offset = self._variants[snp].tolist()
        with self._lock, self._file.reading(), _decoding(self.place(snp)):
            if (variant := self._indexed()[number]).fileoffset != offset:
                raise Stopped(f"{self._file.name}.bgi is the index of another file. Make it again, or remove it.")
            return _dosages(variant)


def _require_header(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is a BGEN from a pipe, but a BGEN is read more than once. Save it as a file.")
    with path.open("rb") as file:
        start, length, _, samples, magic = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if magic not in _MAGICS or not _HEADER.size <= length <= start:
        raise InputError(f"{path} is not a BGEN file: it does not begin with that format's header.")
    if not samples:
        raise InputError(f"{path} has no samples, and so no genotypes.")


def _biallelic_sites(path: Path, reader: Any) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | int]:
    """The SNPs, their numbers and offsets in the file, and the samples' votes on their ploidy.

    A SNP's name is its rsID, or else its variant ID. Ploidy shows only in a decoded variant, so just the 1st, 2nd,
    4th, 8th and so on of each chromosome are asked. The last of them lies far from any pseudoautosomal start.
    """
    seen = collections.Counter[str]()
    votes: np.ndarray | int = 0
    columns: tuple[list[Any], ...] = ([], [], [], [], [], [])
    expected = reader.header.nvariants
    size = path.stat().st_size
    found = 0
    end = 0
    with tracking(f"Reading {path.name}", expected) as advance:
        for found, variant in enumerate(reader, 1):
            alleles = variant.alleles
            if len(alleles) == 2:
                name = variant.varid if variant.rsid in ("", ".") else variant.rsid
                site = (
                    name,
                    sys.intern(variant.chrom),
                    variant.pos,
                    alleles[1],
                    alleles[0],
                    (found - 1, variant.fileoffset),
                )
                for column, value in zip(columns, site, strict=True):
                    column.append(value)
                seen[variant.chrom] += 1
                if seen[variant.chrom].bit_count() == 1 and variant.layout > 1:
                    with _decoding(f"{path}, variant {found:,},"):
                        votes = votes + ploidy_votes(variant.ploidy == 1, variant.ploidy == 2)
            end = variant.next_variant_offset
            advance(1)
    if found != expected or (found and end != size):
        raise InputError(
            f"{path} is damaged or cut short: its header lists {expected:,} variants, and {found:,} of them take "
            f"{end:,} bytes, but it has {size:,}."
        )
    return snps_as_written(*columns[:-1]), np.array(columns[-1], np.int64), votes


def _require_same_samples(path: Path, size: int, names: list[str], sample: Path, samples: pd.DataFrame) -> None:
    """The IDs may differ, since biobanks give each project its own. The same IDs in another order are a mistake."""
    if len(samples) != size:
        raise InputError(f"{path} holds {size:,} samples, but {sample.name} lists {len(samples):,}.")
    for listed in (samples["iid"], samples["fid"] + "_" + samples["iid"]):
        if set(names) == set(listed) and names != listed.tolist():
            raise InputError(f"{sample} lists the samples of {path.name} in another order. It must not be sorted.")


def read_bgen(path: Path, sample: Path | None, memory: int, threshold: float | None) -> GenotypeFile:
    """Read a BGEN's SNPs and samples. Its dosages stay in the file until they are wanted."""
    _require_header(path)
    with _decoding(path), _open(path) as reader:
        size = reader.header.nsamples
        names = reader.samples if reader.header.has_sample_ids else []
        snps, kept, votes = _biallelic_sites(path, reader)
        variants = reader.header.nvariants
    dosages = _BgenFile(path, kept, size)
    contents = GenotypeFile(
        FileGenotypes(HardCalls(dosages, threshold), memory),
        snps,
        pd.DataFrame({"fid": names, "iid": names}) if names else sample_table(size),
        [path],
        has_ids=bool(names or sample),
        skipped_snps={MULTIALLELIC: variants - len(kept)} if variants > len(kept) else {},
        dosages=[(dosages, len(kept), None)],
        ploidy_votes=votes,
    )
    if sample is not None:
        contents.samples, contents.other_columns, contents.status = read_oxford_samples(sample)
        contents.files.append(sample)
        _require_same_samples(path, size, names, sample, contents.samples)
    elif len(repeated := contents.samples["iid"][contents.samples.duplicated()]):
        raise InputError(f"{path} names the sample {repeated.iloc[0]} twice. Give their IDs with --sample.")
    return contents
