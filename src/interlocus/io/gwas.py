"""This module reads a table with a row for each SNP, such as a GWAS result.

The headings are those of PLINK 1.9 and 2, regenie, SAIGE, the GWAS Catalog's two formats, and our own tables.
"""

import math
from typing import NamedTuple

import pandas as pd

from interlocus.data.chromosomes import chromosome_names
from interlocus.io.snp_lists import ListedSnp
from interlocus.io.text.columns import unguarded
from interlocus.io.text.rows import (
    Text,
    column_name,
    is_comment,
    is_missing,
    is_total,
    logarithm,
    name_row_names,
    number,
)

# Each has its headings, the best first.
_NAME = ("rsid", "hm_rsid", "snp", "id", "markerid", "snpid", "snps", "variant_id", "markername")
_CHROMOSOME = ("chr", "chrom", "chromosome", "chr_id")
_POSITION = ("pos", "bp", "genpos", "base_pair_location", "chr_pos", "position")
_ALLELES = (
    ("alt", "ref"),
    ("allele1", "allele0"),
    ("allele2", "allele1"),
    ("effect_allele", "other_allele"),
    ("allele", "other_allele"),
    ("a1", "a2"),
)
_P = ("p", "p_value", "p-value", "pval", "pvalue", "p_bolt_lmm")
_MINUS_LOG10_P = ("log10p", "log10_p", "neg_log10_p", "neg_log_10_p_value")
_LOG_OF_ZERO = math.log(5e-324)  # A P that was written as 0 is under the least float.


class SnpRows(NamedTuple):
    """The table has the fields of `ListedSnp`. Of a GWAS result it has the significant rows, with their `log_p`."""

    table: pd.DataFrame
    rows_read: int


def _places(header: list[str], headings: tuple[str, ...]) -> list[int]:
    return [header.index(heading) for heading in headings if heading in header]


def _is_header(header: list[str]) -> bool:
    has_place = bool(_places(header, _CHROMOSOME) and _places(header, _POSITION))
    return has_place or bool(_places(header, _NAME) and _places(header, _P + _MINUS_LOG10_P))


def _log_p(text: Text, line: int, cell: str, *, is_logarithm: bool) -> float:
    """Read a cell as ln P, however small that is. A missing one is 0."""
    value = number(cell)
    if is_missing(cell):
        return 0.0
    if value is None or not (is_logarithm or 0 <= value <= 1):
        raise text.fault(line, f"{cell} is not a P value. Write NA where there is none.")
    if is_logarithm:
        return -min(abs(value), 1e9) * math.log(10)
    log_p = math.log(value) if value else logarithm(cell)
    return _LOG_OF_ZERO if log_p == -math.inf else log_p


def _snp(text: Text, line: int, header: list[str], cells: list[str]) -> ListedSnp:
    def first_of(headings: tuple[str, ...]) -> str | None:
        return next((unguarded(cells[k]) for k in _places(header, headings) if not is_missing(cells[k])), None)

    name, chromosome, position = first_of(_NAME), first_of(_CHROMOSOME), first_of(_POSITION)
    if not chromosome or not position or {";", "x"} & set(position):  # The Catalog lists haplotypes and pairs so.
        if name is None:
            raise text.fault(line, "the SNP has neither a name nor a place.")
        return ListedSnp.named(name)
    bases = text.position(line, position)
    alleles = next(([first_of((each,)) for each in both] for both in _ALLELES if set(both) <= set(header)), [None] * 2)
    return ListedSnp(name or f"{chromosome}:{bases}", chromosome, bases or None, alleles[0], alleles[1])


def read_snp_rows(text: Text, log_level: float) -> SnpRows | None:
    """Return a table's SNPs, or those with an ln P under the level if it has any. A plain list gives None, unread.

    A file with a column TEST has rows for its covariates too. Only those of its first test count.
    """
    headers = [list(map(column_name, row.cells)) for row in text.ahead()]
    above = next((k for k, cells in enumerate(headers) if _is_header(cells) and not is_comment(cells)), None)
    if above is None:
        return None
    for _ in range(above):
        next(text.rows)
    name_row_names(text.ahead())
    header = list(map(column_name, text.header()))
    p_column = next(iter(_places(header, _MINUS_LOG10_P + _P)), None)
    is_logarithm = p_column is not None and header[p_column] in _MINUS_LOG10_P
    test_column = header.index("test") if "test" in header else None

    kept, rows_read, first_test = [], 0, None
    for line, cells in text.even_rows(len(header)):
        if test_column is not None and cells[test_column] != (first_test := first_test or cells[test_column]):
            continue
        if cells == text.first.cells[: len(header)] or is_total(cells[0]):  # Joined files repeat their header.
            continue
        rows_read += 1
        log_p = -math.inf if p_column is None else _log_p(text, line, cells[p_column], is_logarithm=is_logarithm)
        if log_p < log_level:
            kept.append((*_snp(text, line, header, cells), log_p))
    table = pd.DataFrame(kept, columns=[*ListedSnp._fields, "log_p"], dtype=object)
    table = table.astype({"pos": "Int64", "frequency": float, "log_p": float})
    table["chr"] = chromosome_names(table["chr"].dropna().astype(str)).replace("0", None).astype(object)
    table = table.sort_values("log_p", kind="stable").drop_duplicates("snp").set_index("snp")
    return SnpRows(table.drop(columns="log_p") if p_column is None else table, rows_read)
