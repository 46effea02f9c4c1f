"""Tables of allele counts with a sample in each row, as GAMETES and MDR write them."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.columns import Column
from interlocus.io.genotypes import Genotypes
from interlocus.io.sample_files import FAMILY_NAMES, ID_NAMES, find_column, require_distinct
from interlocus.io.text import Row, Text, column_name, is_missing, number, read_text
from interlocus.io.unread import refusal
from interlocus.kernels.planes import MISSING, pack
from interlocus.study import sample_table, snp_table

STATUS_NAMES = ("class", "status", "phenotype", "pheno", "casecontrol", "case_control", "affection", "case", "disease")
_NOT_SNPS = {*STATUS_NAMES, *ID_NAMES, *FAMILY_NAMES, "", "sex", "gender", "pat", "mat", "batch"}
_ROW_LABELS = {"snp", "snp_id", "rsid", "marker", "chr", "chrom"}
_LETTERS = re.compile(r"[ACGT][/|_ ]?[ACGT]|A[/|]?B|B[/|]?B|[01][/|][01]")
_NOT_A_CALL = 4


class _Calls(dict[str, int]):
    """The code of each spelling, worked out when it is first seen."""

    def __missing__(self, cell: str) -> int:
        value = number(cell)
        missing = is_missing(cell) or value in (-1, -9)
        self[cell] = MISSING if missing else int(value or 0) if value in (0, 1, 2) else _NOT_A_CALL
        return self[cell]


def _header(text: Text) -> list[str]:
    header = next(text.rows).cells
    while len(header) > 1 and not header[-1]:
        header.pop()
    if header[0] == "#CHROM" or header[0].startswith("##fileformat=VCF"):
        raise refusal(text.path, ".vcf")
    if 2 * sum(name in ("0", "1", "2") for name in header) > len(header) or column_name(header[0]) in _ROW_LABELS:
        raise text.fault(
            text.first.line,
            "the first row must name the SNPs and the status column (Class). "
            "If each row is a SNP, transpose the table, so that each is a sample.",
        )
    return header


def _describes_samples(cells: Sequence[str]) -> bool:
    """Whether a column is mostly words or numbers past 3, such as a country or an age, and so no mistyped SNP."""
    present = [cell for cell in cells if not is_missing(cell) and cell not in ("-1", "-9")]
    values = [number(cell) for cell in present if not _LETTERS.fullmatch(cell)]
    return 2 * sum(value is None or not 0 <= value <= 3 for value in values) > len(present)


def _status_column(names: list[str]) -> int | None:
    """Class, or else the one column with a usual name for a status."""
    found = [k for k, name in enumerate(names) if name == "class"]
    found = found or [k for k, name in enumerate(names) if name in STATUS_NAMES]
    return found[0] if len(found) == 1 else None


def _id_columns(names: list[str]) -> list[int]:
    """FID if there is one, then IID. An unnamed first column holds the row names of R or pandas."""
    found = [k for k, name in enumerate(names) if name == "iid"]
    found += [k for k, name in enumerate(names) if name in ID_NAMES] + ([] if names[0] else [0])
    return [k for k, name in enumerate(names) if name in FAMILY_NAMES][:1] + found[:1] if found else []


def _calls(block: list[Row], codes: _Calls) -> np.ndarray:
    """uint8 [sample, column]."""
    return np.array([np.frombuffer(bytes(map(codes.__getitem__, row.cells)), np.uint8) for row in block])


def read_table(path: Path, named: Sequence[str]) -> Genotypes:
    """The `named` columns and those that describe the samples are kept as text; all others must be calls."""
    text = read_text(path, least_width=2, header_words={*STATUS_NAMES, *ID_NAMES} - {"case"})
    header = _header(text)
    names = [column_name(name) for name in header]
    status, ids = _status_column(names), _id_columns(names)
    asked = [find_column(path, header, name, "--pheno-name, --covar-name") for name in named]
    codes, rows = _Calls(), text.even_rows(len(header))
    block = list(itertools.islice(rows, 64))  # one word of samples
    if not block:
        raise InputError(f"{path} has a header and no rows.")
    is_snp = np.array([name not in _NOT_SNPS for name in names])
    is_snp[asked] = False
    for k in np.flatnonzero(is_snp & (_calls(block, codes) == _NOT_A_CALL).any(0)).tolist():
        is_snp[k] = not _describes_samples([row.cells[k] for row in block])
    if not is_snp.any():
        raise InputError(f"{path} holds no column of genotypes (0, 1, 2 or NA). Its columns are {some_of(header)}.")
    aside: dict[int, list[str]] = {k: [] for k in np.flatnonzero(~is_snp).tolist()}
    lines, blocks = [], []
    while block:
        calls = _calls(block, codes)
        for row, column in np.argwhere((calls == _NOT_A_CALL) & is_snp)[:1]:
            cell = block[row].cells[column]
            advice = " Recode each genotype as the count of one allele." if _LETTERS.fullmatch(cell) else ""
            raise text.fault(block[row].line, f"{header[column]} is {cell}, but a genotype is 0, 1, 2 or NA.{advice}")
        blocks.append(pack(calls[:, is_snp].T))
        lines += [row.line for row in block]
        for k, cells in aside.items():
            cells += [row.cells[k] for row in block]
        block = list(itertools.islice(rows, 64))
    samples = pd.DataFrame({"fid": aside[ids[0]], "iid": aside[ids[-1]]}) if ids else sample_table(len(lines))
    require_distinct(path, samples, lines)
    columns = {k: Column(path, header[k], cells, lines) for k, cells in aside.items()}
    unused = [header[k] or f"column {k + 1}" for k in aside if k not in (status, *ids, *asked)]
    return Genotypes(
        np.concatenate(blocks, axis=2),
        snp_table(list(itertools.compress(header, is_snp))),
        samples,
        [path],
        None if status is None else columns[status],
        is_plink=names[:4] == ["fid", "iid", "pat", "mat"],  # from --recode A
        has_ids=bool(ids),
        other_columns=list(columns.values()),
        remarks=[f"Left out {len(unused):,} columns that are not SNPs: {some_of(unused, 12)}."] if unused else [],
    )
