"""This module reads VCF and BCF, through cyvcf2. The counted allele is ALT.

`RecordReader` takes an imputed record's dosages from whichever field holds them, and each sample's ploidy.
"""

import collections
import contextlib
import functools
import itertools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import chromosome_names
from interlocus.data.dosages import OUT_OF_RANGE, HardCalls, StoredDosages
from interlocus.data.file_genotypes import FileGenotypes
from interlocus.data.genotypes import Genotypes, snps_in_a_block
from interlocus.data.qc.imputed import POLYPLOID_CALLS
from interlocus.data.scratch import Packer
from interlocus.data.snps import snps_as_written
from interlocus.errors import InputError, import_extra
from interlocus.io.genotypes.contents import HAS_HAPLOID_CALLS, MULTIALLELIC, GenotypeFile, ploidy_votes
from interlocus.io.genotypes.plink import declared_autosomes, with_declared_y
from interlocus.io.text.files import ZIP_START, first_bytes, is_workbook, unpacked
from interlocus.kernels.genotypes.alleles import DOSAGE_ROUNDING, PACKED, POLYPLOID, UNLISTED_ALLELE, pack_site
from interlocus.kernels.genotypes.planes import MISSING, unpack
from interlocus.progress import tracking

FIELDS = "DS", "HDS", "GP"
_FLAT = 0.34  # Three probabilities of a third say nothing of a sample.
_NO_ALLELE = -1  # in cyvcf2's calls, for a point
_NO_MORE = -2  # in cyvcf2's calls, after a sample's last allele

_CHUNK = 4096  # the most sites that go to the packer at once
_RECORDS_IN_A_REPORT = 256  # of progress
_LEADING_PHASE = re.compile(rb"\t[|/][\d.]")
_NUMERIC_FIELD = re.compile(rb"##FORMAT=<ID=(\w+),[^>]*?Type=(Integer|Float)")
_NOT_OF_TYPE = {b"Integer": re.compile(rb"\d\.|[^-+\d.,]"), b"Float": re.compile(rb"(?i)[^-+\d.,einfa]|^na$")}
_CONTIG = re.compile(rb"[\w!#$%&*+./:;<=>?@^|~-]+")  # as the VCF specification allows
_BGZF_START, _BGZF_END = bytes.fromhex("1f8b0804"), bytes.fromhex("424302001b0003000000000000000000")


class BadDosages(Exception):
    """A record's dosages cannot be read, for the cause that is given."""


def dosage_fields(reader: Any) -> list[str]:
    """List the fields of dosages that the header declares as numbers."""
    lines = [line for line in reader.header_iter() if line.type == "FORMAT"]
    return [line["ID"] for line in lines if line["ID"] in FIELDS and line["Type"] in ("Float", "Integer")]


def _numbers(variant: Any, field: str, most: int) -> np.ndarray:
    """float32 [sample, most], with NaN where a sample has fewer values."""
    values = variant.format(field)
    if values is None or values.shape[1] > most:
        raise BadDosages(f"{field} has more values than two alleles allow")
    if values.dtype.kind == "i":
        values = np.where(values < -(1 << 30), np.nan, values).astype(np.float32)
    return np.pad(values, ((0, 0), (0, most - values.shape[1])), constant_values=np.nan)


class SampleValues(NamedTuple):
    """This holds what a record says of each sample, beside its call."""

    dosages: np.ndarray | None  # float32, from 0 to 2 whatever the ploidy
    is_haploid: np.ndarray | None = None  # None if no sample is
    is_diploid: np.ndarray | None = None  # A sample with no data, or with DS alone, is neither.


def _with_ploidy(dosages: np.ndarray | None, is_haploid: np.ndarray, is_called: np.ndarray) -> SampleValues:
    is_haploid = is_haploid & is_called
    return SampleValues(dosages, is_haploid, is_called & ~is_haploid) if is_haploid.any() else SampleValues(dosages)


def _from_haplotypes(haplotypes: np.ndarray) -> SampleValues:
    first, second = haplotypes.T
    is_haploid = np.isnan(second)
    return _with_ploidy(first + np.where(is_haploid, first, second), is_haploid, ~np.isnan(first))


def _from_probabilities(chances: np.ndarray) -> SampleValues:
    totals = np.nansum(chances, axis=1)
    if (np.abs(totals[totals != 0] - 1) > 0.1).any():
        raise BadDosages("GP must hold probabilities that add up to 1, as there is no GT or DS")
    is_haploid = np.isnan(chances[:, 2])
    dosages = np.where(is_haploid, 2 * chances[:, 1], chances[:, 1] + 2 * chances[:, 2])
    return _with_ploidy(dosages / np.where(totals > 0, totals, np.nan), is_haploid, totals > 0)


def _has_one_allele(calls: np.ndarray) -> np.ndarray:
    return np.ones(len(calls), bool) if calls.shape[1] == 2 else calls[:, 1] == _NO_MORE


def _gaps_from_probabilities(variant: Any, calls: np.ndarray) -> SampleValues | None:
    """Give dosages from GP to the samples that have no GT, as PLINK 2 writes the uncertain ones.

    Return None if GP fills no gap, or holds no probabilities: variant callers write it on the Phred scale.
    """
    is_gap = (calls[:, :-1] == _NO_ALLELE).any(1)
    if not is_gap.any():
        return None
    try:
        chances = _numbers(variant, "GP", 3)
        dosages = _from_probabilities(chances).dosages
    except BadDosages:
        return None
    is_filled = is_gap & (chances > _FLAT).any(1)
    if dosages is None or not is_filled.any():
        return None
    is_haploid = np.where(is_filled, np.isnan(chances[:, 2]), _has_one_allele(calls))
    return _with_ploidy(np.where(is_filled, dosages, np.nan), is_haploid, is_filled | ~is_gap)


@functools.cache
def _is_x_or_z(chromosome: str) -> bool:
    return chromosome_names(pd.Series([chromosome]))[0] in ("X", "Z")


class RecordReader:
    """This reads the dosages and the ploidy of a file's records in turn. `declared` are its `dosage_fields`."""

    def __init__(self, declared: Collection[str]) -> None:
        self._declared = set(declared)
        self._with_haploid_calls: set[str] = set()  # chromosomes, so far
        self._haploids_run_to_two = False

    def read(self, variant: Any, calls: np.ndarray | None) -> SampleValues:
        """Read one record. `calls` are cyvcf2's, if the record has GT."""
        fields = self._declared & {*variant.FORMAT} if self._declared and variant.ALT else set()
        if "DS" in fields:
            dosages = _numbers(variant, "DS", 1)[:, 0]
            if calls is not None:
                return self._beside_calls(variant.CHROM, calls, dosages)
            if "HDS" not in fields and "GP" not in fields:
                return SampleValues(dosages)
            # With no GT, a haploid sample shows by the last value that it lacks in another field.
            values = _numbers(variant, "HDS", 2) if "HDS" in fields else _numbers(variant, "GP", 3)
            is_called = ~np.isnan(values[:, 0])
            lacks_last = np.isnan(values[:, -1])
            return _with_ploidy(np.where(is_called & lacks_last, _doubled(dosages), dosages), lacks_last, is_called)
        if "HDS" in fields:
            return _from_haplotypes(_numbers(variant, "HDS", 2))
        if calls is not None:
            with_gaps_filled = _gaps_from_probabilities(variant, calls) if "GP" in fields else None
            return with_gaps_filled or self._beside_calls(variant.CHROM, calls, None)
        return _from_probabilities(_numbers(variant, "GP", 3)) if "GP" in fields else SampleValues(None)

    def _beside_calls(self, chromosome: str, calls: np.ndarray, dosages: np.ndarray | None) -> SampleValues:
        """The number of alleles in GT is the ploidy, and so the scale of DS."""
        has_one_allele = _has_one_allele(calls)
        if not has_one_allele.any():
            return SampleValues(dosages)
        is_called = calls[:, 0] >= 0
        if (has_one_allele & is_called).any():
            self._with_haploid_calls.add(chromosome)
        if dosages is None:
            return _with_ploidy(None, has_one_allele, is_called)
        # PLINK 2 writes an uncertain male as `.:0.93`, but on an autosome some programs mean `./.` by a lone point.
        if chromosome in self._with_haploid_calls or _is_x_or_z(chromosome):
            is_called |= ~np.isnan(dosages)
        # Some programs give a haploid sample's DS from 0 to 2, which shows in the carriers.
        of_carriers = dosages[has_one_allele & (calls[:, 0] == 1) & ~np.isnan(dosages)]
        if len(of_carriers):
            self._haploids_run_to_two = of_carriers.mean() > 1 + DOSAGE_ROUNDING
        if not self._haploids_run_to_two:
            dosages = np.where(has_one_allele & is_called, _doubled(dosages), dosages)
        return _with_ploidy(dosages, has_one_allele, is_called)


def _doubled(dosages: np.ndarray) -> np.ndarray:
    """Rounding may leave a haploid dosage just over 1. One that is over 2 stays, to be refused."""
    return np.minimum(2 * dosages, np.maximum(dosages, 2))


def with_calls_for_gaps(dosages: np.ndarray | None, planes: np.ndarray | None, samples: int) -> np.ndarray:
    """Give a sample with no dosage its GT, as PLINK 2 does."""
    dosages = np.full(samples, np.nan, np.float32) if dosages is None else dosages
    if planes is None or not np.isnan(dosages).any():
        return dosages
    (calls,) = unpack(planes[None], samples)
    return np.where(np.isnan(dosages) & (calls != MISSING), calls, dosages)


def is_vcf(path: Path) -> bool:
    """Say whether a file is a VCF or a BCF, by its name or by its first bytes."""
    named = path.name.lower().removesuffix(".gz").removesuffix(".bgz").endswith((".vcf", ".bcf"))
    if not path.is_file() or is_workbook(path):
        return False
    return named or first_bytes(path).startswith((b"##fileformat=VCF", b"#CHROM\tPOS\t", b"BCF\2"))


def _check_end(path: Path) -> None:
    """htslib only warns of a bgzip file that stops between two blocks."""
    with path.open("rb") as file:
        head = file.read(16)
        if head.startswith(ZIP_START):
            raise InputError(f"{path} is a VCF in a zip archive. Unzip it first.")
        file.seek(max(path.stat().st_size - len(_BGZF_END), 0))
        if head.startswith(_BGZF_START) and head[12:14] == b"BC" and file.read() != _BGZF_END:
            raise InputError(f"{path} is cut short: it lacks the block that ends every bgzip file.")


def _fault(path: Path, record: int, cause: str) -> InputError:
    if first_bytes(path).startswith(b"BCF"):
        return InputError(f"{path}, record {record}: {cause}.")
    with unpacked(path) as file:
        header = sum(1 for _ in itertools.takewhile(lambda line: line.startswith(b"#"), file))
    return InputError(f"{path}, line {header + record}: {cause}.")


def _why_unreadable(path: Path, record: int) -> str:
    with unpacked(path) as file:
        header = list(itertools.takewhile(lambda line: line.startswith(b"##"), file))
        types = dict(_NUMERIC_FIELD.findall(b"".join(header)))
        records = (line for line in file if line.strip() and not line.startswith(b"#"))
        line = next(itertools.islice(records, record - 1, None), b"")
    fields, *samples = (cell.split(b":") for cell in line.rstrip().split(b"\t")[8:] or [b""])
    for field, value in (pair for values in samples for pair in zip(fields, values, strict=False)):
        if field in types and _NOT_OF_TYPE[types[field]].search(value):
            name = field.decode()
            kind = types[field].decode()
            return (
                f"{name} is {value.decode(errors='replace')}, but its ##FORMAT line says Type={kind}. Correct that line"
            )
    if _LEADING_PHASE.search(line) and not first_bytes(path).startswith(b"BCF"):
        return (
            "a call begins with a phase mark, as in |0|1. VCF 4.4 allows that, but the installed cyvcf2 cannot read "
            "it. Remove the leading marks, or write the file as VCF 4.3"
        )
    return "the record is damaged or cut short, or lacks a valid call for each sample"


class _UndeclaredContig(Exception):
    """cyvcf2 overlooks any fault in the first record of such a contig, and then crashes on what was half parsed."""


def _contigs(path: Path) -> set[str]:
    with unpacked(path) as file:
        names = {line[: line.find(b"\t")] for line in file if not line.startswith(b"#")}
    return {name.decode("ascii") for name in names if _CONTIG.fullmatch(name)}


def _opened(path: Path, file: BinaryIO, contigs: Collection[str], *, lazy: bool) -> tuple[Any, list[str], set[str]]:
    """The reader, its samples, and the contigs that it knows, which include these."""
    cyvcf2 = import_extra("cyvcf2", "cyvcf2", "Reading VCF or BCF")
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    try:
        reader = cyvcf2.VCF(file.fileno(), lazy=lazy)
        names = reader.samples
        for contig in contigs:
            reader.add_to_header(f"##contig=<ID={contig}>")
        declared = {line["ID"] for line in reader.header_iter() if line.type == "CONTIG"}
    except Exception:  # cyvcf2 raises nothing narrower
        raise InputError(
            f"{path}: the VCF header cannot be read. It must be plain UTF-8, begin with ##fileformat=VCF, and end in a "
            "tab-separated #CHROM line that names each sample once."
        ) from None
    if not names:
        raise InputError(f"{path} has no samples, and so no genotypes.")
    return reader, names, declared


def _calls(variant: Any) -> np.ndarray | None:
    try:
        genotype = variant.genotype
    except Exception:  # there is no GT; asking FORMAT would crash a lazy reader
        return None
    return None if genotype is None else genotype.array()


class _Site(NamedTuple):
    """This holds a record's name, place and alleles."""

    name: str
    chromosome: str
    position: int
    reference: str
    alternates: list[str]


def _sites(path: Path, reader: Any, declared: set[str]) -> Iterator[tuple[_Site, np.ndarray | None, SampleValues]]:
    """Each record's name, place and alleles, with any calls and dosages unless it has more than two alleles."""
    done = 0
    records = RecordReader(dosage_fields(reader))
    try:
        for variant in reader:
            if not variant.CHROM:
                continue  # a blank line
            if variant.CHROM not in declared:
                break
            site = _Site(variant.ID or ".", variant.CHROM, variant.POS, variant.REF, variant.ALT)
            if len(site.alternates) > 1:
                yield site, None, SampleValues(None)
            else:
                calls = _calls(variant)
                yield site, calls, records.read(variant, calls)
            done += 1
        else:
            return
    except BadDosages as error:
        raise _fault(path, done + 1, str(error)) from None
    except Exception:
        raise _fault(path, done + 1, _why_unreadable(path, done + 1)) from None
    raise _UndeclaredContig(done + 1)


class _GatheredSnps:
    """This gathers the SNPs of a file, one record at a time."""

    def __init__(self, path: Path, samples: list[str], memory: int, *, is_imputed: bool) -> None:
        self._path = path
        self._samples = samples
        self._memory = memory
        self._is_imputed = is_imputed
        self._columns: tuple[list[Any], ...] = ([], [], [], [], [])
        self._skipped = collections.Counter[str]()
        self._packer = Packer(memory)
        rows = min(_CHUNK, snps_in_a_block(len(samples), memory))
        self._planes = np.empty((rows, 2, -(-len(samples) // 64)), np.uint64)
        self._filled = 0  # the rows of the planes that the packer does not have yet
        self._store = StoredDosages(len(samples), memory)
        self._has_dosages = False
        self._has_haploid_calls: list[bool] = []
        self._votes: np.ndarray | int = 0

    def _pack_calls(self, record: int, site: _Site, calls: np.ndarray) -> str:
        """Put the calls in the next row of the planes. Return the reason to skip the record, if there is one."""
        outcome = pack_site(calls, len(site.alternates), self._planes, self._filled)
        if (outcome == UNLISTED_ALLELE and site.alternates) or len(calls) != len(self._samples):
            raise _fault(self._path, record, "a call names an allele that ALT does not list")
        if outcome == PACKED:
            return ""
        return POLYPLOID_CALLS if outcome == POLYPLOID else "with carriers but no ALT"

    def _store_dosages(self, record: int, dosages: np.ndarray | None, planes: np.ndarray | None) -> None:
        if dosages is not None and (np.abs(dosages - 1) > 1 + DOSAGE_ROUNDING).any():
            raise _fault(self._path, record, OUT_OF_RANGE)
        self._has_dosages |= dosages is not None
        self._store.add(with_calls_for_gaps(dosages, planes, len(self._samples)))

    def add(self, record: int, site: _Site, calls: np.ndarray | None, values: SampleValues) -> None:
        """Keep one record, or count it as skipped."""
        if calls is None and values.dosages is None:
            self._skipped[MULTIALLELIC if len(site.alternates) > 1 else "with no GT field"] += 1
            return
        reason = "" if calls is None else self._pack_calls(record, site, calls)
        if reason:
            self._skipped[reason] += 1
            return
        if self._is_imputed:
            self._store_dosages(record, values.dosages, None if calls is None else self._planes[self._filled])
        cells = site.name, site.chromosome, site.position, "".join(site.alternates), site.reference
        for column, cell in zip(self._columns, cells, strict=True):
            column.append(cell)
        self._has_haploid_calls.append(values.is_haploid is not None)
        if values.is_haploid is not None and values.is_diploid is not None:
            self._votes = self._votes + ploidy_votes(values.is_haploid, values.is_diploid)
        self._filled += 1
        if self._filled == len(self._planes):
            self._packer.add(self._planes.copy())
            self._filled = 0

    def finished(self, threshold: float | None) -> GenotypeFile:
        """Return all that was kept. `threshold` is that for hard calls."""
        self._packer.add(self._planes[: self._filled])
        snps = with_declared_y(snps_as_written(*self._columns), self._path)
        if any(self._has_haploid_calls):
            snps[HAS_HAPLOID_CALLS] = self._has_haploid_calls
        genotypes: Genotypes
        if self._has_dosages:
            genotypes = FileGenotypes(HardCalls(self._store, threshold), self._memory)
        else:
            genotypes = self._packer.genotypes(len(self._samples))
        return GenotypeFile(
            genotypes,
            snps,
            pd.DataFrame({"fid": self._samples, "iid": self._samples}),
            [self._path],
            skipped_snps=dict(self._skipped),
            autosomes=declared_autosomes(self._path),
            dosages=[(self._store, self._store.n_snps, None)] if self._has_dosages else [],
            ploidy_votes=self._votes,
        )


def _read(path: Path, contigs: Collection[str], memory: int, threshold: float | None) -> GenotypeFile:
    with path.open("rb") as file:
        is_imputed = bool(dosage_fields(_opened(path, file, (), lazy=True)[0]))
    with path.open("rb") as file, tracking(f"Reading {path.name}", path.stat().st_size) as advance:
        reader, samples, declared = _opened(path, file, contigs, lazy=not is_imputed)
        contents = _GatheredSnps(path, samples, memory, is_imputed=is_imputed)
        reported = 0
        for record, (site, calls, values) in enumerate(_sites(path, reader, declared), 1):
            contents.add(record, site, calls, values)
            if record % _RECORDS_IN_A_REPORT == 0:
                position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
                advance(position - reported)
                reported = position
    return contents.finished(threshold)


def read_vcf(path: Path, memory: int, threshold: float | None) -> GenotypeFile:
    """Read a VCF or a BCF. One that does not declare its contigs is read again, once they have been gathered."""
    _check_end(path)
    with contextlib.suppress(_UndeclaredContig):
        return _read(path, (), memory, threshold)
    try:
        return _read(path, _contigs(path), memory, threshold)
    except _UndeclaredContig as error:
        raise _fault(path, error.args[0], "the chromosome's name is not one that VCF allows") from None
