"""VCF and BCF, through cyvcf2. The counted allele is ALT."""

import collections
import contextlib
import itertools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from interlocus.data.dosages import OUT_OF_RANGE, HardCalls, StoredDosages
from interlocus.data.file_genotypes import FileGenotypes
from interlocus.data.genotypes import snps_in_a_block
from interlocus.data.imputed import POLYPLOID_CALLS
from interlocus.data.scratch import Packer
from interlocus.data.snps import snps_as_written
from interlocus.errors import InputError, import_extra
from interlocus.io.genotypes.contents import HAS_HAPLOID_CALLS, MULTIALLELIC, GenotypeFile, ploidy_votes
from interlocus.io.genotypes.plink_text import declared_autosomes, with_declared_y
from interlocus.io.genotypes.vcf_dosages import BadDosages, Record, RecordReader, dosage_fields, with_calls_for_gaps
from interlocus.io.text.files import ZIP_START, first_bytes, unpacked
from interlocus.io.text.workbook import is_workbook
from interlocus.kernels.genotypes.alleles import DOSAGE_ROUNDING, PACKED, POLYPLOID, UNLISTED_ALLELE, pack_site
from interlocus.progress import tracking

_CHUNK = 4096  # the most sites that are packed between two reports of progress
_LEADING_PHASE = re.compile(rb"\t[|/][\d.]")
_NUMERIC_FIELD = re.compile(rb"##FORMAT=<ID=(\w+),[^>]*?Type=(Integer|Float)")
_NOT_OF_TYPE = {b"Integer": re.compile(rb"\d\.|[^-+\d.,]"), b"Float": re.compile(rb"(?i)[^-+\d.,einfa]|^na$")}
_CONTIG = re.compile(rb"[\w!#$%&*+./:;<=>?@^|~-]+")  # as the VCF specification allows
_BGZF_START, _BGZF_END = bytes.fromhex("1f8b0804"), bytes.fromhex("424302001b0003000000000000000000")


def is_vcf(path: Path) -> bool:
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
            name, kind = field.decode(), types[field].decode()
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


def _sites(
    path: Path, reader: Any, declared: set[str]
) -> Iterator[tuple[tuple[str, str, int, str, list[str]], np.ndarray | None, Record]]:
    """Each record's name, place and alleles, with any calls and dosages unless it has more than two alleles."""
    done, records = 0, RecordReader(dosage_fields(reader))
    try:
        for variant in reader:
            if not variant.CHROM:
                continue  # a blank line
            if variant.CHROM not in declared:
                break
            site = variant.ID or ".", variant.CHROM, variant.POS, variant.REF, variant.ALT
            calls = _calls(variant) if len(site[4]) < 2 else None
            yield site, calls, records.read(variant, calls) if len(site[4]) < 2 else Record(None)
            done += 1
        else:
            return
    except BadDosages as error:
        raise _fault(path, done + 1, str(error)) from None
    except Exception:
        raise _fault(path, done + 1, _why_unreadable(path, done + 1)) from None
    raise _UndeclaredContig(done + 1)


def _read(path: Path, contigs: Collection[str], memory: int, threshold: float | None) -> GenotypeFile:
    columns: tuple[list[Any], ...] = ([], [], [], [], [])
    packer, skipped, position, has_dosages = Packer(memory), collections.Counter[str](), 0, False
    has_haploid_calls: list[bool] = []
    votes: np.ndarray | int = 0
    with path.open("rb") as file:
        is_imputed = bool(dosage_fields(_opened(path, file, (), lazy=True)[0]))
    with path.open("rb") as file, tracking(f"Reading {path.name}", path.stat().st_size) as advance:
        reader, names, declared = _opened(path, file, contigs, lazy=not is_imputed)
        shape = min(_CHUNK, snps_in_a_block(len(names), memory)), 2, -(-len(names) // 64)
        planes, filled, store = np.empty(shape, np.uint64), 0, StoredDosages(len(names), memory)
        for record, (site, calls, (dosages, is_haploid, is_diploid)) in enumerate(_sites(path, reader, declared), 1):
            name, chromosome, place, reference, alternates = site
            if calls is None and dosages is None:
                skipped[MULTIALLELIC if len(alternates) > 1 else "with no GT field"] += 1
                continue
            outcome = PACKED if calls is None else pack_site(calls, len(alternates), planes, filled)
            if (outcome == UNLISTED_ALLELE and alternates) or (calls is not None and len(calls) != len(names)):
                raise _fault(path, record, "a call names an allele that ALT does not list")
            if outcome != PACKED:
                skipped[POLYPLOID_CALLS if outcome == POLYPLOID else "with carriers but no ALT"] += 1
                continue
            if dosages is not None and (np.abs(dosages - 1) > 1 + DOSAGE_ROUNDING).any():
                raise _fault(path, record, OUT_OF_RANGE)
            if is_imputed:
                has_dosages |= dosages is not None
                store.add(with_calls_for_gaps(dosages, None if calls is None else planes[filled], len(names)))
            for column, value in zip(columns, (name, chromosome, place, "".join(alternates), reference), strict=True):
                column.append(value)
            has_haploid_calls.append(is_haploid is not None)
            if is_haploid is not None and is_diploid is not None:
                votes = votes + ploidy_votes(is_haploid, is_diploid)
            if (filled := filled + 1) == len(planes):
                packer.add(planes.copy())
                filled, earlier, position = 0, position, os.lseek(file.fileno(), 0, os.SEEK_CUR)
                advance(position - earlier)
    packer.add(planes[:filled])
    snps = with_declared_y(snps_as_written(*columns), path)
    if any(has_haploid_calls):
        snps[HAS_HAPLOID_CALLS] = has_haploid_calls
    return GenotypeFile(
        FileGenotypes(HardCalls(store, threshold), memory) if has_dosages else packer.genotypes(len(names)),
        snps,
        pd.DataFrame({"fid": names, "iid": names}),
        [path],
        skipped_snps=dict(skipped),
        autosomes=declared_autosomes(path),
        dosages=[(store, store.n_snps, None)] * has_dosages,
        ploidy_votes=votes,
    )


def read_vcf(path: Path, memory: int, threshold: float | None) -> GenotypeFile:
    _check_end(path)
    with contextlib.suppress(_UndeclaredContig):
        return _read(path, (), memory, threshold)
    try:
        return _read(path, _contigs(path), memory, threshold)
    except _UndeclaredContig as error:
        raise _fault(path, error.args[0], "the chromosome's name is not one that VCF allows") from None
