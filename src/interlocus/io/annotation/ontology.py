"""This module reads what is known of each gene: its terms in the Gene Ontology, and the papers that mention it.

The terms come from a GAF, NCBI's gene2go, or any table of genes and GO IDs. The papers come from NCBI's gene2pubmed.
"""

import collections
import contextlib
import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError, import_extra, some_of
from interlocus.io.annotation.gene_names import (
    NAME_COLUMNS,
    NO_NAME,
    TAXON_COLUMNS,
    NameIndex,
    Species,
    gene_name,
    taxon_of,
    unknown_columns,
)
from interlocus.io.text.files import text_lines, unpacked
from interlocus.io.text.rows import Text, column_name, read_text

_TERM = re.compile(r"GO:\d{7}")
_GAF_COLUMNS = 15
_GENE2GO = ("tax_id", "geneid", "go_id", "evidence", "qualifier", "go_term", "pubmed", "category")
_EVIDENCE_COLUMNS = ("evidence", "evidence_code", "go_evidence_code", "go_term_evidence_code", "go_linkage_type")
_SUPPORTING_COLUMNS = ("with", "with/from", "with_from", "annotation_extension")  # their GO IDs are not the gene's

_CITATION_COLUMNS = {"tax_id": "taxon", "geneid": "gene", "pubmed_id": "paper"}


@dataclasses.dataclass(frozen=True)
class Ontology:
    """This holds the Gene Ontology's terms, and how they descend from one another."""

    parents: dict[str, list[str]]  # of each current term
    current: dict[str, str]  # for every ID, also an alternative or a replaced one


@dataclasses.dataclass(frozen=True)
class Annotations:
    """This holds each gene's GO terms, and finds a gene by its name or a synonym."""

    terms: list[set[str]]  # of each gene
    symbols: list[str]
    by_name: NameIndex
    by_synonym: NameIndex
    skipped: dict[str, int]

    def terms_of(self, names: Collection[str]) -> set[str]:
        """Return the terms of the genes with these names. A synonym counts only if no other gene has it at all."""
        genes: set[int] = set()
        for name in names:
            only = self.by_synonym.only_named([name])
            genes |= self.by_name.all_named(name) or (set() if only is None else {only})
        return set().union(*(self.terms[gene] for gene in genes))


def read_ontology(path: str | Path) -> Ontology:
    """Read an OBO file, following only `is_a` and `part_of`: a gene that regulates a process is no part of it."""
    obonet = import_extra("obonet", "interlocus[knowledge]", "Reading an ontology")
    lines = text_lines(path)
    first = next(lines, "")
    if not first.startswith("format-version"):
        raise InputError(f"{path} is not an OBO file, such as go-basic.obo: it does not begin with `format-version`.")
    try:
        graph = obonet.read_obo(contextlib.nullcontext(itertools.chain([first], lines)), ignore_obsolete=False)
    except InputError:
        raise
    except (ValueError, KeyError) as error:
        raise InputError(f"{path}: the OBO file is damaged or cut short ({str(error).strip()}).") from None
    parents: dict[str, list[str]] = {}
    current: dict[str, str] = {}
    for term, facts in graph.nodes(data=True):
        if facts.get("is_obsolete") != "true":
            links = graph.out_edges(term, keys=True)
            parents[term] = [parent for _, parent, relation in links if relation in ("is_a", "part_of")]
            current |= dict.fromkeys([term, *facts.get("alt_id", ())], term)
    for term, facts in graph.nodes(data=True):
        if term not in parents and (successor := current.get(facts.get("replaced_by", [""])[0])):
            current |= dict.fromkeys([term, *facts.get("alt_id", ())], successor)
    return Ontology(parents, current)


class _Annotation(NamedTuple):
    """One row gives a gene one term."""

    taxon: int | None
    names: list[str]  # the symbol first
    synonyms: list[str]
    qualifier: str
    term: str
    evidence: str


def _is_gaf_comment(line: str) -> bool:
    return line.lstrip('"').startswith("!")  # a spreadsheet quotes one that holds a comma


def _is_gaf_row(cells: list[str]) -> bool:
    return len(cells) >= _GAF_COLUMNS and bool(_TERM.fullmatch(cells[4]))


def _gaf_records(path: str | Path) -> Iterator[_Annotation]:
    for line, text in enumerate(text_lines(path), 1):
        if text.strip() and not _is_gaf_comment(text):
            cells = [cell.strip('" ') for cell in text.split("\t")]
            if not _is_gaf_row(cells):
                raise InputError(
                    f"{path}, line {line}: a GAF row has 15 or 17 columns between tabs, with a GO ID in the fifth."
                )
            taxon = taxon_of(path, line, cells[12])
            yield _Annotation(taxon, [cells[2], cells[1]], cells[10].split("|"), cells[3], cells[4], cells[6])


def _table_header(text: Text) -> list[str]:
    """The names of the columns, of which at least one names the genes."""
    first = text.first.cells
    headed = not any(map(_TERM.search, first))
    header = [column_name(cell) for cell in next(text.rows).cells] if headed else [""] * len(first)
    if set(header) & set(NAME_COLUMNS):
        return header
    row = text.peek()
    has_terms = [bool(_TERM.search(cell.upper())) for cell in row]
    if not headed and has_terms == [name == "go_id" for name in _GENE2GO] and (row[0] + row[1]).isdecimal():
        return list(_GENE2GO)  # one species' rows, taken out with grep
    if has_terms == [True, False]:
        return ["", "gene"]
    if len(header) == 2 or (not headed and has_terms[:2] == [False, True] and all(has_terms[1:])):
        return ["gene", *header[1:]]
    raise unknown_columns(text)


def _table_records(path: str | Path) -> Iterator[_Annotation]:
    text = read_text(path, header_words=NAME_COLUMNS)
    header = _table_header(text)

    def column(*names: str) -> int | None:
        return next((header.index(name) for name in names if name in header), None)

    # Beside another column of genes, `name` is the term's.
    named = [header.index(name) for name in NAME_COLUMNS if name in header and name != "name"] or [header.index("name")]
    taxon = column(*TAXON_COLUMNS)
    qualifier = column("qualifier")
    evidence = column(*_EVIDENCE_COLUMNS)
    with_terms = [k for k, name in enumerate(header) if name not in _SUPPORTING_COLUMNS]
    for line, cells in text.even_rows(len(header)):
        for term in _TERM.findall(" ".join([cells[k] for k in with_terms]).upper()):
            yield _Annotation(
                None if taxon is None else taxon_of(path, line, cells[taxon]),
                [gene_name(cells[k]) for k in named],
                [],
                "" if qualifier is None else cells[qualifier],
                term,
                "" if evidence is None else cells[evidence],
            )


def read_annotations(
    path: str | Path, ontology: Ontology | None, species: Species, wanted: Collection[str] = ()
) -> Annotations:
    """Read the GO annotations of one species. `wanted` are names that show which is meant."""
    first = next(filter(str.strip, text_lines(path)), "")
    records = _gaf_records if _is_gaf_comment(first) or _is_gaf_row(first.split("\t")) else _table_records
    terms: dict[tuple[str, ...], set[str]] = {}
    synonyms = []
    skipped = collections.Counter[str]()
    for record in species.own_rows(path, lambda: records(path), wanted):
        names = tuple(name for name in record.names if name not in NO_NAME)
        if "NOT" in re.split(r"[|\s]", record.qualifier.upper()):
            skipped["negated by NOT"] += 1
        elif record.evidence.upper() == "ND":
            skipped["with no data (ND)"] += 1
        elif ontology and record.term not in ontology.current:
            skipped["to obsolete or unknown terms"] += 1
        elif not names:
            skipped["with no gene"] += 1
        else:
            if names not in terms:
                terms[names] = set()
                synonyms.append(record.synonyms)
            terms[names].add(ontology.current[record.term] if ontology else record.term)
    if not terms:
        raise InputError(f"{path} holds no usable GO annotations.")
    symbols = [names[0] for names in terms]
    return Annotations(list(terms.values()), symbols, NameIndex(terms), NameIndex(synonyms), dict(skipped))


def _citation_columns(path: str | Path) -> list[str] | None:
    """The columns in the order of the header, if the first line is one."""
    first = next(text_lines(path), "")
    cells = [column_name(cell.strip('" ')) for cell in first.split("\t")]
    if sorted(cells) == sorted(_CITATION_COLUMNS):
        return [_CITATION_COLUMNS[cell] for cell in cells]
    is_comment = len(cells) == 1 and first[:1] in ("#", "")  # as is the header of older releases
    if not is_comment and not (len(cells) == len(_CITATION_COLUMNS) and all(map(str.isdecimal, cells))):
        raise ValueError(f"its first line is {some_of(cells)}")
    return None


def _chunks(path: str | Path) -> Iterator[pd.DataFrame]:
    try:
        named = _citation_columns(path)
        with unpacked(path) as file:
            names = named or list(_CITATION_COLUMNS.values())
            yield from pd.read_csv(
                file, sep="\t", comment="#", skiprows=int(bool(named)), names=names, dtype=np.int64, chunksize=1 << 21
            )
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{path} is not NCBI's gene2pubmed, whose rows are a tax_id, a GeneID and a PubMed_ID between tabs: "
            f"{str(error).strip()}."
        ) from None


def _species_of(path: str | Path, genes: Collection[int]) -> Iterator[tuple[int, list[str]]]:
    for chunk in _chunks(path):
        for taxon, gene in chunk.loc[chunk["gene"].isin(genes), ["taxon", "gene"]].drop_duplicates().to_numpy():
            yield int(taxon), [str(gene)]


def read_citations(path: str | Path, genes: Collection[int], species: Species) -> pd.DataFrame:
    """Return the `gene` and `paper` of every row of the species. The file is streamed, twice if that must be found."""
    species.settle(path, _species_of(path, genes), list(map(str, genes)))
    parts = []
    counts = collections.Counter[int]()
    for chunk in _chunks(path) if species.taxa else ():
        counts.update(chunk["taxon"].value_counts().to_dict())
        parts.append(chunk.loc[chunk["taxon"].isin(species.taxa), ["gene", "paper"]])
    species.account(path, counts)
    if not any(part["gene"].isin(genes).any() for part in parts):
        raise InputError(
            f"{path} has none of the genes. It names them by NCBI GeneID: give --genes a GeneID column, or add "
            "NCBI's gene_info as --gene-info."
        )
    return pd.concat(parts)
