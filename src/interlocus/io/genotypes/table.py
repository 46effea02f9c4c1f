"""This module works out which layout a table of genotypes has, and hands it to that layout's reader.

On the way it passes over the rows of units and totals that people add, and decides whether a -1 is a missing call among
counts, or a homozygote in the coding -1, 0, 1.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.cross import is_cross, read_cross, refuse_disordered_cross, turned
from interlocus.io.genotypes.maps import HEADINGS
from interlocus.io.genotypes.sample_rows import read_sample_rows
from interlocus.io.genotypes.snp_rows import has_snp_rows, is_broken_hapmap, read_snp_rows
from interlocus.io.genotypes.spellings import NO_DOSAGES, Asked, is_call, is_no_call
from interlocus.io.samples.identities import ID_NAMES
from interlocus.io.samples.traits import STATUS_NAMES, STATUS_WORDS
from interlocus.io.text.rows import Row, Text, column_name, is_missing, is_total, number, read_text
from interlocus.progress import tracking

_UNITS = {"unit", "units"}

CENTRED = ("-1", "0", "1")
_MOST_STRAYS = 0.1  # a 2 in so few of the columns may be a slip, or a trait, in a centred table
_MOST_HETEROZYGOTES = 0.25  # beside either homozygote, in inbred lines; as a count, 0 would be the commonest value
_LEAST_SNPS = 11  # below this, Fisher's z is no guide to a rank correlation
_LEAST_CORRELATION = 0.5  # far more than a call rate owes to an allele's frequency
_LEAST_Z = 4  # by chance, once in 30,000 tables
_HEADER_WORDS = {*STATUS_NAMES, *ID_NAMES, "rs#"} - {"case"}  # `case` is a value of the status too
_SAMPLED_CELLS = 1000  # A row of genotypes may have millions.
_FORMATS = (
    "Genotypes are read from PLINK's files, VCF, BCF, BGEN, HapMap, R/qtl's and R/qtl2's files, or a table that has "
    "one header and then a sample or a SNP in each row."
)


def _is_data(cell: str, codes: Sequence[str]) -> bool:
    return is_call(cell, codes) or number(cell) is not None or cell.lower() in STATUS_WORDS


def skip_units(text: Text, codes: Sequence[str], remarks: list[str]) -> None:
    """Pass over the next row if it names no sample or SNP, and holds only words and dashes."""
    cells = text.peek()
    if not cells or not (is_no_call(cells[0]) or column_name(cells[0]) in _UNITS):
        return
    if not all(map(is_missing, cells)) and not any(_is_data(cell, codes) for cell in set(cells)):
        remarks.append(f"Left out line {next(text.rows).line} of {text.path.name}, a row of units.")


def skip_totals(text: Text, remarks: list[str]) -> None:
    """Pass over any rows of totals. `remarks` grows as the rows are read."""

    def others(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            if is_total(row.cells[0]):
                remarks.append(f"Left out line {row.line} of {text.path.name}, a row of totals ({row.cells[0]}).")
            else:
                yield row

    text.rows = others(text.rows)


def _follows_frequency(minus_ones: np.ndarray, zeros: np.ndarray, ones: np.ndarray) -> bool:
    """If -1 is a homozygote, it is common where the heterozygote 0 is common beside 1. A missing call is not."""
    called = zeros + ones > 0
    ranks = pd.DataFrame({"minus_ones": minus_ones[called], "zeros": zeros[called] / (zeros + ones)[called]}).rank()
    correlation = ranks.corr().to_numpy()[0, 1]
    fisher_bound = np.tanh(_LEAST_Z / np.sqrt(max(len(ranks) - 3, 1)))
    return len(ranks) >= _LEAST_SNPS and bool(correlation > max(_LEAST_CORRELATION, fisher_bound))


def is_centred(table: GenotypeFile, minus_ones: np.ndarray) -> bool:
    """Say whether a table is coded -1, 0, 1. It was read with -1 as missing, and `minus_ones` counts those by SNP.

    With no 2 anywhere, the table might also hold haploid calls or rare alleles, so it is refused unless it shows which.
    """
    if not minus_ones.any():
        return False
    zeros, ones, twos, missing = table.genotypes.counts.T
    if np.count_nonzero(twos) > _MOST_STRAYS * np.count_nonzero(minus_ones):
        return False
    has_other_missing_code = (missing > minus_ones).any()
    is_inbred = zeros.sum() < _MOST_HETEROZYGOTES * min(ones.sum(), minus_ones.sum())
    if has_other_missing_code or is_inbred or _follows_frequency(minus_ones, zeros, ones):
        return True
    if twos.any():
        return False
    raise InputError(
        f"{table.files[0]} has genotypes of -1 and none of 2, so -1 may be a homozygote or a missing call. Give "
        "--genotype-codes -1,0,1 for the first, or --genotype-codes 0,1,2 for the second."
    )


def _refuse_other_formats(text: Text, header: list[str]) -> None:
    if header[0].startswith("##fileformat=VCF") or header[:4] == ["#CHROM", "POS", "ID", "REF"]:
        if not text.path.is_file():
            raise InputError(f"{text.path} is a VCF from a pipe, but a VCF is read more than once. Save it as a file.")
        raise InputError(f"{text.path} is like a VCF, but that is tab-separated UTF-8 that begins with ##fileformat.")
    if column_name(header[0]) == "id_1" or (text.path.suffix == ".sample" and text.peek()[:1] == ["0"]):
        raise InputError(
            f"{text.path} is an Oxford .sample file, which lists samples and holds no genotypes. Give its .bgen."
        )
    if is_broken_hapmap(header):
        cause = "a HapMap file begins with eleven columns: rs#, alleles, chrom, pos, strand and so on, up to QCcode."
        raise text.fault(text.first.line, cause)


def _are_dosages(cells: list[str]) -> bool:
    """Say whether a row is mostly numbers from 0 to 2, of which some are fractions."""
    values = [value for value in map(number, cells[:_SAMPLED_CELLS]) if value is not None and 0 <= value <= 2]
    return 2 * len(values) > len(cells[:_SAMPLED_CELLS]) and any(value % 1 for value in values)


def _require_names(text: Text, header: list[str], codes: Sequence[str]) -> None:
    if 2 * sum(is_call(name, codes) for name in header) > len(header):
        raise text.fault(
            text.first.line,
            "the first row must name the SNPs and the status column (Class). If each row is a SNP, begin each "
            "with its name, and the row of statuses with Class.",
        )
    if 2 * len(set(header)) < len(header):
        raise text.fault(text.first.line, f"the columns have no names of their own. {text.layout}")
    if {"chr", "pos"} <= {HEADINGS.get(column_name(name)) for name in header}:
        cause = "if each row is a SNP, its name, chromosome and position must come before the genotypes."
        raise text.fault(text.first.line, cause)


def read_table(path: Path, asked: Asked, memory: int) -> GenotypeFile:
    """Read a table of genotypes in any of its layouts."""
    with tracking(f"Reading {path.name}", path.stat().st_size) as advance:
        text = read_text(path, header_words=_HEADER_WORDS, formats=_FORMATS, advance=advance)
        header = text.header()
        _refuse_other_formats(text, header)
        if header[0] and header[1:2] == [""] and header[3:]:  # a trait, with no chromosome: R/qtl's rotated layout
            header = turned(text, text.first.cells[: len(text.peek()) or None])
        if _are_dosages(header) and _are_dosages(text.peek()):
            raise InputError(f"{path} holds dosages. {NO_DOSAGES}")
        left_out: list[str] = []
        skip_totals(text, left_out)
        if not is_cross(header, text):
            skip_units(text, asked.genotypes, left_out)
        if is_cross(header, text):
            table = read_cross(text, header, asked, memory)
            minus_ones = None
        elif len(asked.genotypes) > 3:
            raise InputError(f"--genotype-codes takes partial calls only in R/qtl's layout. Give three for {path}.")
        elif has_snp_rows(header, text.peek(), asked.known_ids):
            table, minus_ones = read_snp_rows(text, header, asked, memory)
        else:
            refuse_disordered_cross(text, header)
            _require_names(text, header, asked.genotypes)
            table, minus_ones = read_sample_rows(text, header, asked, memory)
    table.remarks += left_out
    if minus_ones is None or not is_centred(table, minus_ones):
        return table
    if not path.is_file():
        raise InputError(f"{path} is coded -1, 0, 1, and a pipe cannot be read again. Give --genotype-codes -1,0,1.")
    table = read_table(path, asked._replace(genotypes=CENTRED), memory)
    table.remarks.append("Genotypes -1, 0, 1 are 0, 1 and 2 copies. If -1 is missing, give --genotype-codes 0,1,2.")
    return table
