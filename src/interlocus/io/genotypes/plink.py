"""This module reads and writes PLINK 1's files, and reads the .psam of PLINK 2.

The tables of samples and SNPs come first: .fam, .psam, .bim and .map. Then comes the binary .bed, and last the text
genotypes, .ped and .tped, in which the minor allele is counted.
"""

import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interlocus.data.file_genotypes import FileGenotypes, WatchedFile
from interlocus.data.genotypes import Genotypes, runs
from interlocus.data.scratch import Packer, SamplePacker
from interlocus.data.snps import IDENTITY, snps_as_written, with_centimorgans
from interlocus.data.study import Study
from interlocus.data.trait import FAM_TRAIT
from interlocus.errors import InputError
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.spellings import Numbered, allele_calls, with_minor_alleles
from interlocus.io.samples.files import without_none
from interlocus.io.samples.identities import named_samples, sexes_in
from interlocus.io.samples.traits import trait_cells
from interlocus.io.text.columns import Column, columns_in
from interlocus.io.text.files import first_bytes
from interlocus.io.text.rows import WHITESPACE, Row, Text, column_name, read_text
from interlocus.kernels.genotypes import planes as bits
from interlocus.kernels.genotypes.planes import pack
from interlocus.progress import Advance, tracking

_FAM = "FID, IID, father, mother, sex, status"
_BIM = "chromosome, name, centimorgans, position, allele 1, allele 2"
_CHROMOSOME_SET = re.compile(rb"##chrSet=<[^>\n]*(?:autosomePairCt|haploidAutosomeCt)=(\d+)")
_SET_WITHOUT_XY = re.compile(rb"##chrSet=<[^>\n]*,X,Y(?:,M)?>")
_HEADER_BYTES = 1 << 20  # PLINK writes ##chrSet near the top, before the long list of contigs

_MAGIC = b"\x6c\x1b"
_CHUNK_BYTES = 1 << 23  # large enough for a disk's full speed, and small beside the genotypes
_BED_CODE = np.array([3, 2, 0, 1], np.uint8)  # of 0, 1 and 2 copies of the first allele, and of a missing call
_UNKNOWN = ("", "0", "N", ".", "?", "NA", "-9")


def declared_autosomes(path: Path) -> int | None:
    """Return the count in the ##chrSet line that PLINK 2 gives a .pvar, VCF or BCF of another species than ours."""
    found = _CHROMOSOME_SET.search(first_bytes(path, _HEADER_BYTES))
    return int(found[1]) if found else None


def with_declared_y(snps: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Rename XY to Y where the ##chrSet line has a Y and no XY. PLINK 2.00a3 writes it so with `--output-chr 0M`."""
    if (snps["chr"] == "XY").any() and _SET_WITHOUT_XY.search(first_bytes(path, _HEADER_BYTES)):
        return snps.assign(chr=snps["chr"].replace("XY", "Y"))
    return snps


def _plink_text(path: Path, advance: Advance | None = None) -> Text:
    """Split one of PLINK's own files at tabs or spaces alone. A name may hold commas and semicolons."""
    return read_text(path, titled=False, separators=WHITESPACE, advance=advance)


def _wide_rows(text: Text, columns: str) -> Iterator[Row]:
    width = len(columns.split(", "))
    for row in text.rows:
        if len(row.cells) < width:
            raise text.fault(row.line, f"{len(row.cells)} values, but a {text.path.suffix} row has {width}: {columns}.")
        yield row


def fam_columns(path: Path, rows: list[Row]) -> tuple[pd.DataFrame, Column]:
    """Return the samples and their status, from rows with the six columns of a .fam."""
    fids, iids, _, _, sexes, statuses = columns_in(path, ["FID", "IID", "PAT", "MAT", "sex", FAM_TRAIT], rows)
    return named_samples(fids, iids, sexes_in([sexes])), without_none(statuses)


def read_fam(path: Path) -> tuple[pd.DataFrame, Column]:
    """Return the samples of a .fam, and their status. Any header is passed over."""
    rows = list(_wide_rows(_plink_text(path), _FAM))
    has_header = column_name(rows[0].cells[1]) == "iid"
    return fam_columns(path, rows[1:] if has_header else rows)


def read_psam(path: Path) -> tuple[pd.DataFrame, list[Column]]:
    """Return the samples of a .psam, and the columns that could be a status or a covariate."""
    text = _plink_text(path)
    text.rows = itertools.dropwhile(lambda row: row.cells[0].startswith("##"), text.rows)
    names = [column_name(cell) for cell in text.peek()]
    if "iid" not in names[:2]:
        samples, status = read_fam(path)
        return samples, [status]
    header = [cell.lstrip("#") for cell in text.header()]
    columns = columns_in(path, header, list(text.even_rows(len(header))))
    others = [without_none(each) for each in columns if each.name.lower() not in ("fid", "iid", "sid", "pat", "mat")]
    return named_samples(columns[0], columns[names.index("iid")], sexes_in(others)), others


def _with_both_maps(sites: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    genetic, *columns = zip(*sites, strict=True)
    return with_centimorgans(snps_as_written(*columns), pd.to_numeric(genetic, errors="coerce"))


def read_bim(path: Path) -> pd.DataFrame:
    """Read the SNPs of a .bim. The centimorgans may be left out, as PLINK 2 allows."""
    text = _plink_text(path)
    width = len(text.first.cells)
    if width >= 5 and width != 6 and not any(text.first.cells[5:]):
        rows: Iterator[Row] = (Row(line, [*cells[:2], "0", *cells[2:]]) for line, cells in text.even_rows(5))
    else:
        rows = _wide_rows(text, _BIM)
    return _with_both_maps(
        (cells[2], cells[1], sys.intern(cells[0]), text.position(line, cells[3]), *cells[4:6]) for line, cells in rows
    )


def read_map(path: Path) -> pd.DataFrame:
    """Read the SNPs of a .map. The centimorgans may be left out."""
    text = _plink_text(path)
    width = len(text.first.cells)
    if width not in (3, 4):
        raise InputError(f"{path} has {width} columns, but a .map has chromosome, name, centimorgans and position.")
    return _with_both_maps(
        (cells[2] if width == 4 else "0", cells[1], cells[0], text.position(line, cells[-1]))
        for line, cells in text.even_rows(width)
    )


class _BedFile:
    """This reads rows of `n_samples` calls. In the old layout a row is a sample, and the two counts change places."""

    imputation = None

    def __init__(self, path: Path, rows: int, calls: int, what: str) -> None:
        self._file = WatchedFile(path)
        self._what = what
        self.n_snps = rows
        self.n_samples = calls
        self._everyone = bits.pack_flags(np.ones(calls, bool))

    def block(self, snps: np.ndarray) -> np.ndarray:
        """Read the planes of these rows."""
        calls = self.n_samples
        words = len(self._everyone)
        rows = self._file.rows(snps, -(-calls // 4), len(_MAGIC) + 1)
        if calls % 4 and (rows[:, -1] >> 2 * (calls % 4)).any():
            raise InputError(
                f"{self._file.name} holds calls for more than the {calls:,} {self._what}. Was a row lost from that "
                "file?"
            )
        padded = np.empty((len(snps), 16 * words), np.uint8)
        planes = np.empty((len(snps), 2, words), np.uint64)
        padded[:, : rows.shape[1]] = rows
        bits.split_bed_words(padded.view(np.uint64), self._everyone, planes)
        return planes


def _turned(by_sample: _BedFile, memory: int) -> Genotypes:
    packer = SamplePacker(memory)
    for run in runs(by_sample.n_snps, 64):
        packer.add(bits.pack(bits.unpack(by_sample.block(np.arange(run.start, run.stop)), by_sample.n_samples).T))
    return packer.genotypes(by_sample.n_snps)


def read_bed(path: Path, bim: Path, fam: Path, memory: int) -> GenotypeFile:
    """Read a .bed with its .bim and .fam. The counted allele is the .bim's first, as in PLINK."""
    with path.open("rb") as file:
        head = file.read(3)
    if head not in (_MAGIC + b"\0", _MAGIC + b"\1"):
        raise InputError(f"{path} is not a PLINK .bed file: it does not begin with that format's three bytes.")
    snps = read_bim(bim)
    samples, status = read_fam(fam)
    by_snp = head[2] == 1
    rows, calls = (len(snps), len(samples)) if by_snp else (len(samples), len(snps))
    size = path.stat().st_size
    expected = 3 + rows * -(-calls // 4)
    if size != expected:
        raise InputError(
            f"{path} has {size:,} bytes, but {len(snps):,} SNPs ({bim.name}) and {len(samples):,} samples ({fam.name}) "
            f"need {expected:,}. One of the three files is cut short, or is from another data set."
        )
    source = _BedFile(path, rows, calls, f"samples of {fam.name}" if by_snp else f"SNPs of {bim.name}")
    genotypes = FileGenotypes(source, memory) if by_snp else _turned(source, memory)
    return GenotypeFile(genotypes, snps, samples, [path, bim, fam], status, is_plink=True)


def write_bed_calls(study: Study, path: Path) -> None:
    """Write the study's calls as a .bed."""
    step = max(1, _CHUNK_BYTES // study.n_samples)
    with path.open("wb") as file:
        file.write(_MAGIC + b"\1")
        for start in range(0, study.n_snps, step):
            codes = np.pad(_BED_CODE[study.calls(slice(start, start + step))], ((0, 0), (0, -study.n_samples % 4)))
            file.write((codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes())


def write_bim(study: Study, path: Path) -> None:
    """Write the study's SNPs as a .bim, with A and B for alleles that are not known."""
    bim = (
        f"{chromosome}\t{name}\t0\t{position}\t{allele or 'A'}\t{other or 'B'}\n"
        for name, chromosome, position, allele, other in study.snps[IDENTITY].itertuples(index=False)
    )
    path.write_text("".join(bim), encoding="utf-8")


def write_fam(study: Study, path: Path) -> None:
    """Write the study's samples and trait as a .fam."""
    cells = trait_cells(study.trait, control=1)
    people = study.samples.reindex(columns=["fid", "iid", "sex"], fill_value=0).assign(cell=cells).to_numpy()
    fam = (f"{fid}\t{iid}\t0\t0\t{sex}\t{cell}\n" for fid, iid, sex, cell in people)
    path.write_text("".join(fam), encoding="utf-8")


def write_bed(study: Study, prefix: Path) -> None:
    """Write the study as a .bed, a .bim and a .fam."""
    for suffix, write in ((".bed", write_bed_calls), (".bim", write_bim), (".fam", write_fam)):
        write(study, Path(f"{prefix}{suffix}"))


def _blocks(
    text: Text, leading: int, calls: int, why: str, alleles: Numbered
) -> Iterator[tuple[list[Row], np.ndarray]]:
    """For 64 rows at a time: their leading cells, and their numbered alleles [row, call, 2]."""

    def split(line: int, cells: list[str]) -> tuple[Row, np.ndarray]:
        words = cells[leading:]
        if len(words) != 2 * calls:  # a call may be one cell: A G, or AG
            words = " ".join(words).split()
            words = list("".join(words)) if len(words) == calls and {*map(len, words)} == {2} else words
        if len(words) != 2 * calls:
            raise text.fault(line, f"{len(words):,} alleles after {leading} columns, but {why} need {2 * calls:,}.")
        return Row(line, cells[:leading]), alleles.row(words).reshape(calls, 2)

    while block := [split(*row) for row in itertools.islice(text.rows, 64)]:
        yield [row for row, _ in block], np.array([pairs for _, pairs in block])


def read_ped(path: Path, map_path: Path, memory: int) -> GenotypeFile:
    """Read a .ped, which has a sample in each row, with its .map."""
    snps = read_map(map_path)
    alleles = Numbered(_UNKNOWN)
    rows = []
    packer = SamplePacker(memory)
    seen = np.zeros((len(snps), 3), np.int32)
    why = f"the {len(snps):,} SNPs of {map_path.name}"
    with tracking(f"Reading {path.name}", path.stat().st_size) as advance:
        text = _plink_text(path, advance)
        text.rows = (row for row in text.rows if not row.cells[0].startswith("#"))
        for block, pairs in _blocks(text, 6, len(snps), why, alleles):
            rows += block
            packer.add(pack(allele_calls(pairs, seen).T))
    if not rows:
        raise text.fault(text.first.line, "there are only comments.")
    samples, status = fam_columns(path, rows)
    genotypes = GenotypeFile(packer.genotypes(len(samples)), snps, samples, [path, map_path], status, is_plink=True)
    return with_minor_alleles(genotypes, seen, alleles.texts)


def read_tped(path: Path, tfam: Path, memory: int) -> GenotypeFile:
    """Read a .tped, which has a SNP in each row, with its .tfam."""
    samples, status = read_fam(tfam)
    alleles = Numbered(_UNKNOWN)
    rows = []
    packer = Packer(memory)
    seen = []
    with tracking(f"Reading {path.name}", path.stat().st_size) as advance:
        text = _plink_text(path, advance)
        for block, pairs in _blocks(text, 4, len(samples), f"the {len(samples):,} samples of {tfam.name}", alleles):
            rows += [(cells[1], cells[0], text.position(line, cells[3])) for line, cells in block]
            seen.append(np.zeros((len(block), 3), np.int32))
            packer.add(pack(allele_calls(pairs.transpose(1, 0, 2), seen[-1]).T))
    snps = snps_as_written(*zip(*rows, strict=True))
    genotypes = GenotypeFile(packer.genotypes(len(samples)), snps, samples, [path, tfam], status, is_plink=True)
    return with_minor_alleles(genotypes, np.concatenate(seen), alleles.texts)
