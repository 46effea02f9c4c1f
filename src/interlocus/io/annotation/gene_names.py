"""This module says which gene a name means, and of which species.

All of a command's files about genes are read for one `Species`. Tables such as NCBI's gene_info and STRING's
protein.info give a gene's other names. Letter case matters only where it tells two genes apart, as it does for the
fly's dl and Dl.
"""

import collections
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from interlocus.errors import InputError, some_of
from interlocus.io.text.columns import find_column, unguarded
from interlocus.io.text.rows import Text, column_name, read_text
from interlocus.progress import notes

# Databases file these under the species or under a strain: two yeasts, E. coli K-12 and rice.
_ALIKE = ({4932, 559292}, {4896, 284812}, {83333, 511145, 316407}, {4530, 39947})
# Related species share most symbols, and a better studied one may have more of the user's genes than their own has.
_CLEAR_LEAD = 10


_Row = TypeVar("_Row", bound=tuple[int | None, list[str], *tuple[object, ...]])  # a taxon, names, and the rest

# Spelt exactly, since `na` and `nan` are genes.
NO_NAME = frozenset({"", "-", ".", "?", "NA", "N/A", "#N/A", "NaN", "NULL"})
_WHOLE_NUMBER = re.compile(r"(\d+)\.0")
_GENE_ID_COLUMNS = ("geneid", "gene_id", "entrez", "entrez_id", "entrezid", "entrezgene_id", "ncbi_gene_id")
_STRING_COLUMNS = ("string_protein_id", "protein_external_id", "string_id")
# In the order in which they serve as the name to write.
NAME_COLUMNS = (
    "node", "name", "symbol", "gene_symbol", "hgnc_symbol", "preferred_name", "gene", "genes", "gene_name", "orf",
    "locustag", *_GENE_ID_COLUMNS, "ensembl", "ensembl_gene_id", "gene_stable_id", "uniprot", *_STRING_COLUMNS,
)  # fmt: skip
TAXON_COLUMNS = ("tax_id", "taxid", "taxon", "taxon_id")
_ENSEMBL = re.compile(r"\bEnsembl:([^|]+)")  # among gene_info's dbXrefs
_STRING_ID = re.compile(r"(\d+)\.(\S+)")  # the species, and its own name for the protein
OTHER_NAMES_ADVICE = (
    "If the files name genes differently, give STRING's protein.info or NCBI's gene_info as --gene-info."
)
Genes = dict[str, set[str]]  # each name, with all that it goes by


def _with_strains(taxa: Iterable[int]) -> set[int]:
    taxa = set(taxa)
    return taxa.union(*(alike for alike in _ALIKE if alike & taxa))


def taxon_of(path: str | Path, line: int, cell: str) -> int:
    """Read NCBI's number for a species, from `9606` or a GAF's `taxon:9606|taxon:11676`, whose second is a partner."""
    digits = cell.partition("|")[0].rpartition(":")[2].removesuffix(".0")
    if not digits.isdecimal():
        raise InputError(f"{path}, line {line}: the species is {cell or 'empty'}, not a taxonomy ID such as 9606.")
    return int(digits)


class Species:
    """This is the species that files are read for: the taxonomy IDs that are `asked`, or else the first file's."""

    def __init__(self, asked: int | str | None = None) -> None:
        ids = [] if asked is None else [part.strip() for part in str(asked).split(",")]
        if not all(map(str.isdecimal, ids)):
            raise InputError(f"--species must be an NCBI taxonomy ID, such as 9606 for humans, not {asked}.")
        self.taxa = _with_strains(map(int, ids))
        self._origin = f"--species is {asked}"

    def settle(self, path: str | Path, genes: Iterable[tuple[int, Iterable[str]]], wanted: Collection[str]) -> None:
        """Take the file's only species, or else the one that plainly has the `wanted` names.

        `genes` gives a taxon and names for each row. It is not read if the species is known.
        """
        if self.taxa:
            return
        folded = {name.casefold() for name in wanted}
        found = collections.defaultdict(set)
        for taxon, names in genes:
            found[taxon].update(folded.intersection(map(str.casefold, names)))
        if not found:
            return
        best, *others = sorted(found, key=lambda taxon: -len(found[taxon]))
        rivals = [taxon for taxon in others if taxon not in _with_strains([best])]
        if rivals and len(found[best]) <= _CLEAR_LEAD * len(found[rivals[0]]):
            raise InputError(
                f"{path} holds several species ({some_of([best, *rivals])}), and the genes' names do not tell which "
                "is meant. Give its taxonomy ID as --species."
            )
        self.taxa = _with_strains([best])
        self._origin = f"{path} is read for the species {best}"

    def account(self, path: str | Path, rows: collections.Counter[int]) -> None:
        """Refuse a file that has no row of the species, and tell how many rows of others were left out."""
        others = sum(count for taxon, count in rows.items() if taxon not in self.taxa)
        if others and others == rows.total():
            raise InputError(
                f"{self._origin}, but {path} holds only {some_of(taxon for taxon, _ in rows.most_common())}. Give "
                "files of one species. If these are its strains, list all the IDs in --species, with commas."
            )
        if others:
            kept = some_of(sorted(self.taxa & rows.keys()))
            notes.info(f"{path}: read the species {kept}, and left out {others:,} rows of others.")

    def own_rows(self, path: str | Path, read: Callable[[], Iterable[_Row]], wanted: Collection[str]) -> Iterator[_Row]:
        """Yield the rows of this species, or of none. A file of all species is too large to hold, and is reread."""
        counts = collections.Counter[int]()
        for row in read():
            taxon = row[0]
            if taxon is not None:
                if not self.taxa:
                    if not Path(path).is_file():
                        raise InputError(f"{path} is a pipe, so it cannot be searched for the species. Add --species.")
                    self.settle(path, ((each, names) for each, names, *_ in read() if each is not None), wanted)
                counts[taxon] += 1
            if taxon is None or taxon in self.taxa:
                yield row
        self.account(path, counts)


def gene_name(cell: str) -> str:
    """Return the name in a cell. pandas writes the GeneID 207 as 207.0, if its column has a gap."""
    found = _WHOLE_NUMBER.fullmatch(cell)
    return found[1] if found else unguarded(cell)


class NameIndex:
    """This finds genes by name. `genes` gives the names of each, and a gene is known by its place there."""

    def __init__(self, genes: Iterable[Iterable[str]]) -> None:
        self._exact: dict[str, set[int]] = collections.defaultdict(set)
        self._spellings: dict[str, set[str]] = collections.defaultdict(set)
        for gene, names in enumerate(genes):
            for name in names:
                if name not in NO_NAME:
                    self._exact[name].add(gene)
                    self._spellings[name.casefold()].add(name)

    def all_named(self, name: str) -> set[int]:
        """Return the genes with this name, or else with it in another letter case if that is unambiguous."""
        if name in self._exact:
            return self._exact[name]
        found = [self._exact[spelling] for spelling in self._spellings.get(name.casefold(), ())]
        return found[0] if found and all(genes == found[0] for genes in found) else set()

    def only_named(self, names: Iterable[str]) -> int | None:
        """Return the gene that these names mean, unless they mean none or several."""
        found = set().union(*map(self.all_named, names))
        return found.pop() if len(found) == 1 else None


def split_string_id(name: str) -> tuple[int, str] | None:
    """Split STRING's ID into its species and its protein, or return None for another kind of name."""
    found = _STRING_ID.fullmatch(name)
    return (int(found[1]), found[2]) if found else None


def unknown_columns(text: Text) -> InputError:
    """Make the error for a table in which no column is known to hold the genes' names."""
    cause = f"no column is known to hold the genes' names: {some_of(text.first.cells)}."
    return text.fault(text.first.line, f"{cause} Head them `symbol`, `GeneID`, `ensembl` or `uniprot`.")


def _rows(path: Path, name_column: str | None, least: int) -> Iterator[tuple[int | None, list[str], str]]:
    """The species, the names to look a gene up by, and the one to write. A list of one column needs no header."""
    text = read_text(path, header_words=NAME_COLUMNS)
    header = [column_name(cell) for cell in text.first.cells]
    asked = [] if name_column is None else [find_column(path, text.first.cells, name_column, "--name-column")]
    columns = list(dict.fromkeys(asked + [header.index(name) for name in NAME_COLUMNS if name in header]))
    if not columns and any(header[1:]):
        raise unknown_columns(text)
    if max(len(columns), 1) < least:
        raise InputError(
            f"{path} gives genes no other names. --gene-info takes NCBI's gene_info, STRING's protein.info, or a "
            "table with columns such as `symbol` and `GeneID`."
        )
    header = [column_name(cell) for cell in next(text.rows).cells] if columns else [""]
    taxon_at = next((header.index(name) for name in TAXON_COLUMNS if name in header), None)
    string_at = next((header.index(name) for name in _STRING_COLUMNS if name in header), None)
    # A number is taken for a GeneID, which one in a column such as `node` is not.
    numbered = [k for k in columns if header[k] in (*_GENE_ID_COLUMNS, "gene")] if columns[1:] else columns or [0]
    for line, cells in text.even_rows(len(header)):
        named = {k: gene_name(cells[k]) for k in columns or [0]}
        names = [name for k, name in named.items() if k in numbered or not name.isdecimal()]
        taxon = None if taxon_at is None else taxon_of(text.path, line, cells[taxon_at])
        if string_at is not None and (parts := split_string_id(cells[string_at])):
            taxon = parts[0]
            names.append(parts[1])
        if "dbxrefs" in header:
            names += _ENSEMBL.findall(cells[header.index("dbxrefs")])
        yield taxon, names, next(iter(named.values()))


def read_gene_names(
    path: str | Path, name_column: str | None, species: Species, wanted: Collection[str] = (), least: int = 1
) -> Genes:
    """Map each gene's name to all that it goes by. A name on several rows stands for all those genes.

    `wanted` are names that show which species is meant.
    """
    genes: Genes = {}
    for _, names, name in species.own_rows(path, lambda: _rows(Path(path), name_column, least), wanted):
        if name not in NO_NAME:
            genes.setdefault(name, set()).update(set(names) - NO_NAME)
    return genes


class OtherNames:
    """This knows what the files of `--gene-info` call each gene. `wanted` names show which species is meant."""

    def __init__(self, paths: Iterable[str | Path], species: Species, wanted: Collection[str]) -> None:
        tables = (list(read_gene_names(path, None, species, wanted, least=2).values()) for path in paths)
        self._tables = [(genes, NameIndex(genes)) for genes in tables]

    def of(self, names: Iterable[str]) -> set[str]:
        """Return these names and their others. One file may lead to the next, as from STRING to NCBI by a symbol."""
        names = set(names)
        for genes, index in self._tables * len(self._tables):
            found = {index.only_named([name]) for name in names}
            names = names.union(*(genes[gene] for gene in found if gene is not None))
        return names
