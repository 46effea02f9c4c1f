"""This module reads where genes lie: from GTF, GFF3, BED, PLINK's range list, and tables of BioMart, UCSC and MAGMA."""

import itertools
import re
import urllib.parse
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from interlocus.data.chromosomes import chromosome_names
from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_names import NO_NAME, gene_name
from interlocus.io.text.rows import Row, Text, column_name, number, read_text

STRANDS = ("+", "-", ".", "?")
_FIELDS = 9
_PARTS = ("transcript", "mRNA", "exon", "CDS")
_GTF_ATTRIBUTE = re.compile(r'\s*(\w+)\s+(?:"([^"]*)"|([^;\s]*))\s*(?:;|$)')
_GFF3_ATTRIBUTE = re.compile(r"\s*([\w.-]+)=([^;]*)")
# In order of preference. SGD gives the symbol as `gene`, and the systematic name as `Name`.
_NAMES = ("gene_name", "gene_symbol", "gene", "Name", "gene_id", "locus_tag", "ID")
_IDS = ("gene_id", "locus_tag", "ID", "gene_name", "gene", "Name")

_COMMENTS = ("##", "#!", "# ", "track ", "browser ")
_SAMPLED_ROWS = 30  # enough to get past a title, and to tell MAGMA's order of columns from PLINK's
_MOST_CHROMOSOMES = 1000  # a second column of numbers below this holds chromosomes, and not starts
_ROMAN_BELOW_NINE = r"(?i)(chr)?(I{1,3}|IV|VI{0,3})"
# Each in order of preference.
_CHROMOSOME = ("chromosome/scaffold_name", "chromosome_name", "chromosome", "chrom", "chr", "seqnames", "seqid")
_STARTS_FROM_ZERO = ("chromstart", "txstart")  # UCSC's
_START = ("gene_start_(bp)", "start_position", "gene_start", "start", "begin", *_STARTS_FROM_ZERO)
_END = ("gene_end_(bp)", "end_position", "gene_end", "end", "stop", "chromend", "txend")
_NAME = (
    "gene_name", "external_gene_name", "hgnc_symbol", "mgi_symbol", "gene_symbol", "symbol", "name2", "gene", "name",
    "gene_stable_id", "ensembl_gene_id", "gene_id", "geneid",
)  # fmt: skip


class GeneRange(NamedTuple):
    """A gene spans these bases, both ends included."""

    gene: str
    id: str  # the same, if the file gives no other name
    chr: str
    first: int  # counted from 1
    last: int


def is_feature(cells: list[str]) -> bool:
    """Say whether a row is a feature of a GTF or GFF3 file."""
    return len(cells) >= _FIELDS and number(cells[2]) is None and cells[3][:1].isdigit() and cells[6] in STRANDS


def _attributes(field: str) -> dict[str, str]:
    if _GFF3_ATTRIBUTE.match(field):
        return {key: urllib.parse.unquote(value) for key, value in _GFF3_ATTRIBUTE.findall(field)}
    return {key: quoted or bare for key, quoted, bare in _GTF_ATTRIBUTE.findall(field)}


def _range(text: Text, row: Row, attributes: dict[str, str]) -> GeneRange | None:
    name, identity = (next(filter(None, map(attributes.get, keys)), None) for keys in (_NAMES, _IDS))
    first, last = (text.position(row.line, cell) for cell in row.cells[3:5])
    if not 0 <= first <= last:
        raise text.fault(row.line, "the feature ends before it starts.")
    return GeneRange(name, identity or name, row.cells[0], first, last) if name else None


def features(text: Text) -> list[GeneRange]:
    """Return the genes of a GTF or GFF3 file. One with no rows of genes gives the span of each transcript's parts."""
    genes: list[GeneRange | None] = []
    transcripts: dict[tuple[str, ...], GeneRange] = {}
    for row in itertools.dropwhile(lambda row: not is_feature(row.cells), text.rows):
        line, cells = row
        if cells[0].startswith(">"):
            break  # GFF3 may end with its sequences
        if cells[0].startswith("#"):
            continue
        if len(cells) < _FIELDS:
            raise text.fault(line, f"{len(cells)} fields, where GTF and GFF3 have {_FIELDS}, parted by tabs.")
        # The Sequence Ontology's kinds of gene all end so. Ensembl marks the others by their ID.
        if cells[2].endswith("gene") or cells[8].startswith("ID=gene:"):
            genes.append(_range(text, row, _attributes(cells[8]) or {"ID": cells[8].strip(".;")}))  # BRAKER's bare name
        elif not genes and cells[2] in _PARTS:
            attributes = _attributes(cells[8])
            if is_part := cells[2] in ("exon", "CDS") and "Parent" in attributes:  # its own ID names no gene
                attributes |= {"ID": attributes["Parent"].split(",")[0], "Name": ""}
            if part := _range(text, row, attributes):
                key = part.chr, attributes.get("ID") or f"{part.id} {attributes.get('transcript_id')}"
                known = transcripts.get(key, part)
                named = known if is_part else part
                transcripts[key] = named._replace(first=min(known.first, part.first), last=max(known.last, part.last))
    return list(filter(None, genes)) or list(transcripts.values())


def _columns(cells: list[str]) -> list[int] | None:
    """Of a known header: the chromosome, the start, the end, and then each name."""
    header = [column_name(cell) for cell in cells]
    *places, names = (
        [header.index(name) for name in known if name in header] for known in (_CHROMOSOME, _START, _END, _NAME)
    )
    return [*(found[0] for found in places), *names] if all(places) and names else None


def _is_magmas(cells: list[str]) -> bool:
    """An ID, a chromosome, a start and an end."""
    chromosome, start, end = map(number, cells[1:4]) if cells[3:] else (None,) * 3
    return start is not None and end is not None and start <= end and (chromosome or 0) < _MOST_CHROMOSOMES


def _table_rows(text: Text) -> Iterator[GeneRange]:
    head = list(itertools.islice(text.rows, _SAMPLED_ROWS))
    from_zero = ".bed" in map(str.lower, text.path.suffixes)
    if header := next((row for row in head if _columns(row.cells)), None):
        columns = _columns(header.cells) or []
        body = head[head.index(header) + 1 :]
        from_zero |= column_name(header.cells[columns[1]]) in _STARTS_FROM_ZERO
    else:
        body = list(itertools.dropwhile(lambda row: not any(cell[:1].isdigit() for cell in row.cells[1:3]), head))
        columns = [0, 1, 2, 3]
        for line, cells in head[: len(head) - len(body)][-1:] if body else ():
            if len(cells) == len(body[0].cells) > 3 and cells[3] and (cells[4:] or column_name(cells[3]) not in _NAME):
                raise text.fault(line, f"the header is not known: {some_of(cells)}. Use chr, start, end and gene.")
        if body and not from_zero and all(_is_magmas(row.cells) for row in body):
            has_symbol = len(body[0].cells) > 5 and body[0].cells[4] in STRANDS
            columns = [1, 2, 3, 5, 0] if has_symbol else [1, 2, 3, 0]
    for line, cells in itertools.chain(body, text.rows):
        chromosome, start, end, *names = (cells[k] if k < len(cells) else "" for k in columns)
        names = [gene_name(name) for name in names if name not in NO_NAME]
        if header and not names:
            continue  # BioMart lists genes that have no symbol
        if not names or not 0 <= (first := text.position(line, start)) <= (last := text.position(line, end)):
            raise text.fault(line, "a range is a chromosome, a start, an end that is no smaller, and the gene's name.")
        yield GeneRange(names[0], names[-1], chromosome, min(first + from_zero, last), last)


def _as_in_study(spellings: pd.Series, chromosomes: Collection[str]) -> pd.Series:
    """`chr2L` is the study's `2L`. A few genes of yeast need not show that their X is ten, but the study can."""
    names = chromosome_names(spellings)
    ours = {name.lower().removeprefix("chr"): name for name in chromosomes}
    if "10" in ours and spellings.drop_duplicates().str.fullmatch(_ROMAN_BELOW_NINE).any():
        ours["x"] = "10"
    return names.map({name: ours.get(name.lower().removeprefix("chr"), name) for name in names.unique()})


def _joined(ranges: pd.DataFrame) -> pd.DataFrame:
    """A gene's ranges become one where they overlap, as its transcripts do. Its distant copies stay apart."""
    ranges = ranges.sort_values(["chr", "gene", "first"], ignore_index=True)
    reach = ranges.groupby(["chr", "gene"])["last"].cummax()
    is_new = ranges[["chr", "gene"]].ne(ranges[["chr", "gene"]].shift()).any(axis=1) | (ranges["first"] > reach.shift())
    joined = ranges.groupby(is_new.cumsum()).agg(dict.fromkeys(ranges, "first") | {"last": "max"})
    return joined.sort_values(["chr", "first", "gene"], ignore_index=True)


def read_gene_ranges(path: str | Path, chromosomes: Collection[str] = ()) -> pd.DataFrame:
    """Tabulate each `gene`, its `id`, `chr`, and its `first` and `last` base, counted from 1.

    `chromosomes` are the study's, whose spelling is taken.
    """
    text = read_text(path, titled=False, comments=_COMMENTS)
    ranges = features(text) if any(is_feature(row.cells) for row in text.ahead()) else list(_table_rows(text))
    if not ranges:
        raise InputError(
            f"{path} places no gene. It begins {some_of(text.first.cells)}. --genes takes GTF, GFF3, BED, a table from "
            "BioMart or MAGMA, or a chromosome, a start, an end and a name on each line."
        )
    table = pd.DataFrame(ranges)
    return _joined(table.assign(chr=_as_in_study(table["chr"], chromosomes)))
