"""This module reads tables with a sample in each row, as of GAMETES, MDR, SNPassoc, GAPIT, rrBLUP and PLINK's .raw.

It also reads the columns beside the genotypes: the IDs, the sex and the status.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.data.scratch import SamplePacker
from interlocus.data.snps import snps_as_written
from interlocus.data.study import sample_table
from interlocus.errors import InputError
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.spellings import NOT_A_CALL, Asked, Coding, Numbered, as_count, as_pair, two_letters
from interlocus.io.samples.identities import (
    FAMILY_NAMES,
    ID_NAMES,
    PLINK_SEXES,
    are_distinct_words,
    could_be_row_numbers,
    counts_rows,
    named_samples,
    sexes_in,
)
from interlocus.io.samples.matching import asked_column, family_column
from interlocus.io.samples.traits import STATUS_NAMES, status_column
from interlocus.io.text.columns import Column, find_columns
from interlocus.io.text.rows import Row, Text, column_name, number
from interlocus.kernels.genotypes.planes import MISSING, pack

_NOT_SNPS = {*STATUS_NAMES, *ID_NAMES, *FAMILY_NAMES, "", "sex", "gender", "pat", "mat", "batch", "site", "centre"}
_SNP_NAME = re.compile(r"(rs|snp)_?\d|\w+:\d")
_SAMPLES_IN_A_WORD = 64
_RAW_COLUMNS = ["fid", "iid", "pat", "mat"]
_RAW_NAME = re.compile(r"(.*)_([^_(]+)(?:\(/(.*)\))?")


def _id_column(names: list[str], aside: dict[int, list[str]]) -> int | None:
    """By its heading; or else a first column, after any row numbers, of words that all differ or with no heading."""
    if headed := [k for k, name in enumerate(names) if name in ID_NAMES]:
        return names.index("iid") if "iid" in names else headed[0]
    first = int(not names[0] and could_be_row_numbers(aside[0]))
    if are_distinct_words(aside.get(first, [])):
        return first
    return None if names[0] else 0


def _are_doubtful(ids: Column, columns: list[Column]) -> bool:
    """Row numbers are no IDs. Under a heading they are taken for such, unless another column could be the IDs."""
    if not ids.name:
        return could_be_row_numbers(ids.cells)
    numberings = (each.cells for each in columns if each.name and all(map(str.isdecimal, each.cells)))
    has_rival = any(len(set(cells)) == len(cells) and cells != ids.cells for cells in numberings)
    return column_name(ids.name) != "iid" and counts_rows(ids.cells) and has_rival


def describe_samples(
    table: GenotypeFile, header: list[str], columns: dict[int, Column], asked: Asked, sexes: dict[str, int]
) -> list[int]:
    """Fill the `table` in from these of its columns, by their places. Return those that are left and not asked for."""
    taken = find_columns(table.files[0], header, asked.named, "--pheno-name, --covar-name")
    names, table.other_columns = list(map(column_name, header)), list(columns.values())
    status = status_column(names)
    ids = asked_column(header, asked.id_column)
    family = family_column(header)
    table.status, table.has_asked_column = None if status is None else columns[status], ids is not None
    if ids is None:
        ids = _id_column(names, {k: column.cells for k, column in columns.items() if k not in (status, *taken)})
    if ids is not None:
        table.samples = named_samples(
            columns[ids if family is None else family], columns[ids], has_records=asked.has_records
        )
    table.samples["sex"] = sexes_in(table.other_columns, sexes)
    table.has_ids = ids is not None and (table.has_asked_column or not _are_doubtful(columns[ids], table.other_columns))
    return [k for k in columns if k not in (status, ids, None if ids is None else family, *taken)]


_NOT_SNPS |= {"center", "country", "age", "smoke", "smoker", "smoking"}


def _blocks(rows: Iterator[Row], spellings: Numbered) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """The lines and the numbered cells of one word of samples at a time."""
    while block := [(row.line, spellings.row(row.cells)) for row in itertools.islice(rows, _SAMPLES_IN_A_WORD)]:
        lines, cells = zip(*block, strict=True)
        yield lines, np.array(cells)


def _dosage_columns(values: np.ndarray, names: list[str], fractional: np.ndarray, calls: int) -> np.ndarray:
    """Which `fractional` columns are dosages, to be refused, and not measurements such as a height in metres."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    in_range = fractional & (lowest >= 0) & (highest <= 2)
    if in_range.sum() > calls:
        return in_range
    named_as_snps = np.array([bool(_SNP_NAME.match(name)) for name in names])
    return in_range & ((highest - lowest > 1) | named_as_snps)


def _find_snps(
    block: np.ndarray, texts: list[str], names: list[str], eligible: np.ndarray, codes: Sequence[str]
) -> tuple[np.ndarray, bool]:
    """Which columns are SNPs, and whether they are letters. A column that is mostly like the SNPs is one, mistyped."""
    counts = np.array([as_count(text, codes) for text in texts])
    present = (counts != MISSING)[block]

    def mostly(test: ArrayLike) -> np.ndarray:
        return eligible & (2 * (np.asarray(test)[block] & present).sum(0) >= present.sum(0))

    values = np.array([number(text) for text in texts], float)
    if codes:
        is_whole = np.isin(values, (-1, 0, 1, 2, 3)) & (number(codes[0]) is not None)
        return mostly((counts != NOT_A_CALL) | is_whole), False
    counted = mostly((counts != NOT_A_CALL) | (values == 3))  # the coding 1, 2, 3 must be refused, not set aside
    # A lone letter is a genotype only where bases are common: M and Y are also a sex and a yes.
    has_bases = np.isin(texts, [*"ACGT"])[block][:, eligible].sum() > present[:, eligible].sum() / 4
    letters = mostly([as_pair(two_letters(text) if has_bases else text) not in (None, ("", "")) for text in texts])
    if 2 * (letters & ~counted).sum() > (counted & ~letters).sum():
        return letters, True
    fractional = mostly(~np.isnan(values)) & ~counted
    return counted | _dosage_columns(np.where(present, values[block], np.nan), names, fractional, counted.sum()), False


def _raw_snps(names: list[str]) -> pd.DataFrame:
    """PLINK appends the counted allele to each name, and perhaps the other: rs1_A(/G)."""
    parts = [found.groups("") if (found := _RAW_NAME.fullmatch(name)) else (name, "", "") for name in names]
    plain, alleles, others = zip(*parts, strict=True)
    return snps_as_written(plain, None, None, alleles, others)


def read_sample_rows(text: Text, header: list[str], asked: Asked, memory: int) -> tuple[GenotypeFile, np.ndarray]:
    """Return the table, and each SNP's count of -1. Columns that are asked for or describe the samples stay text."""
    path = text.path
    names = [column_name(name) for name in header]
    ids = asked_column(header, asked.id_column)
    taken = find_columns(path, header, asked.named, "--pheno-name, --covar-name")
    is_raw = names[:4] == _RAW_COLUMNS
    spellings = Numbered()
    blocks = _blocks(text.even_rows(len(header)), spellings)
    first = next(blocks)
    eligible = np.array([name not in _NOT_SNPS and not (is_raw and name.endswith("_het")) for name in names])
    eligible[taken if ids is None else [*taken, ids]] = False
    is_snp, lettered = _find_snps(first[1], [*map(asked.blanked, spellings.texts)], names, eligible, asked.genotypes)
    if not is_snp.any():
        raise InputError(
            f"{path} holds no column of genotypes ({', '.join(asked.genotypes) or '0, 1, 2 or AG'}). Name other codes, "
            f"such as A,H,B, with --genotype-codes. {text.layout}"
        )
    spelt = [spellings.texts[cell] for cell in np.unique(first[1][:, is_snp])]
    coding = Coding(spellings, spelt, asked, lettered=lettered)
    snps = list(itertools.compress(header, is_snp))
    seen = np.zeros((is_snp.sum(), 3), np.int32)
    aside: dict[int, list[str]] = {k: [] for k in np.flatnonzero(~is_snp).tolist()}
    lines: list[int] = []
    packer = SamplePacker(memory)
    minus_ones = np.zeros(len(snps), np.int64)
    for numbers, block in itertools.chain([first], blocks):
        cells = block[:, is_snp]
        calls = coding.calls(cells, seen)
        for row, snp in np.argwhere(calls == NOT_A_CALL)[:1]:
            raise text.fault(numbers[row], f"{snps[snp]} {coding.complaint(spellings.texts[cells[row, snp]])}")
        minus_ones += coding.minus_ones(cells)
        packer.add(pack(calls.T))
        lines += numbers
        for k, texts in aside.items():
            texts += map(spellings.texts.__getitem__, block[:, k].tolist())
    columns = {k: Column(path, header[k], texts, lines) for k, texts in aside.items()}
    sites = _raw_snps(snps) if is_raw else snps_as_written(snps)
    packed = packer.genotypes(len(lines))
    table = GenotypeFile(packed, sites, sample_table(len(lines)), [path], is_plink=is_raw)
    unused = describe_samples(table, header, columns, asked, PLINK_SEXES if is_raw else {})
    table.unused_columns = [header[k] or f"column {k + 1}" for k in unused]
    return coding.finished(table, seen), minus_ones
