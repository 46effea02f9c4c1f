"""PLINK's tables of samples and of SNPs: .fam, .psam, .bim and .map."""

import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from interlocus.data.snps import snps_as_written, with_centimorgans
from interlocus.errors import InputError
from interlocus.io.samples.files import without_none
from interlocus.io.samples.identities import named_samples, sexes_in
from interlocus.io.text.columns import Column, columns_in
from interlocus.io.text.files import first_bytes
from interlocus.io.text.rows import Row, Text, column_name, read_text

_FAM = "FID, IID, father, mother, sex, status"
_BIM = "chromosome, name, centimorgans, position, allele 1, allele 2"
_CHROMOSOME_SET = re.compile(rb"##chrSet=<[^>\n]*(?:autosomePairCt|haploidAutosomeCt)=(\d+)")
_SET_WITHOUT_XY = re.compile(rb"##chrSet=<[^>\n]*,X,Y(?:,M)?>")
_HEADER_BYTES = 1 << 20  # PLINK writes ##chrSet near the top, before the long list of contigs


def declared_autosomes(path: Path) -> int | None:
    """The count in the ##chrSet line that PLINK 2 gives a .pvar, VCF or BCF of another species than ours."""
    return int(found[1]) if (found := _CHROMOSOME_SET.search(first_bytes(path, _HEADER_BYTES))) else None


def with_declared_y(snps: pd.DataFrame, path: Path) -> pd.DataFrame:
    """With `--output-chr 0M`, PLINK 2.00a3 writes Y as XY. So XY is Y where the ##chrSet line has a Y and no XY."""
    if (snps["chr"] == "XY").any() and _SET_WITHOUT_XY.search(first_bytes(path, _HEADER_BYTES)):
        return snps.assign(chr=snps["chr"].replace("XY", "Y"))
    return snps


def _wide_rows(text: Text, columns: str) -> Iterator[Row]:
    width = len(columns.split(", "))
    for row in text.rows:
        if len(row.cells) < width:
            raise text.fault(row.line, f"{len(row.cells)} values, but a {text.path.suffix} row has {width}: {columns}.")
        yield row


def fam_columns(path: Path, rows: list[Row]) -> tuple[pd.DataFrame, Column]:
    """The samples and their status."""
    fids, iids, _, _, sexes, statuses = columns_in(path, ["FID", "IID", "PAT", "MAT", "sex", "column 6"], rows)
    return named_samples(fids, iids, sexes_in([sexes])), without_none(statuses)


def read_fam(path: Path) -> tuple[pd.DataFrame, Column]:
    rows = list(_wide_rows(read_text(path, least_width=6, titled=False), _FAM))
    return fam_columns(path, rows[column_name(rows[0].cells[1]) == "iid" :])


def read_psam(path: Path) -> tuple[pd.DataFrame, list[Column]]:
    """The samples, and the columns that could be a status or a covariate."""
    text = read_text(path, titled=False)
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
    """The centimorgans may be left out, as PLINK 2 allows."""
    text = read_text(path, least_width=5, titled=False)
    if (width := len(text.first.cells)) >= 5 and width != 6 and not any(text.first.cells[5:]):
        rows: Iterator[Row] = (Row(line, [*cells[:2], "0", *cells[2:]]) for line, cells in text.even_rows(5))
    else:
        rows = _wide_rows(text, _BIM)
    return _with_both_maps(
        (cells[2], cells[1], sys.intern(cells[0]), text.position(line, cells[3]), *cells[4:6]) for line, cells in rows
    )


def read_map(path: Path) -> pd.DataFrame:
    """The centimorgans may be left out."""
    text = read_text(path, least_width=3, titled=False)
    if (width := len(text.first.cells)) not in (3, 4):
        raise InputError(f"{path} has {width} columns, but a .map has chromosome, name, centimorgans and position.")
    return _with_both_maps(
        (cells[2] if width == 4 else "0", cells[1], cells[0], text.position(line, cells[-1]))
        for line, cells in text.even_rows(width)
    )
