"""This module reads a network's table of variables and lists of their names, and writes the network as GraphML.

The variables are expression levels, or anything discrete. Rows and columns of totals, which a spreadsheet adds, are
left out.
"""

import collections
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.samples.identities import FAMILY_NAMES, ID_NAMES, are_distinct_words, counts_rows
from interlocus.io.text.columns import Column, column_values, columns_in, find_column, unguarded
from interlocus.io.text.rows import Row, Text, column_name, is_fraction, is_total, number, read_text

_NO_GENE = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")  # reads, in HTSeq's and STAR's counts
_AFTER_A_TOTAL = re.compile(r"min|max|sd|se|sem|std|var|count|n", re.IGNORECASE)  # on their own, these may be genes
# With fewer rows or columns, a last row could be the sum of the others by chance.
_LEAST_ROWS, _LEAST_COLUMNS = 5, 2

LEAST_PROBABILITY = 0.05  # a sampler visits nearly every edge once, which would draw as a tangle
IGNORED = "in --ignore"
_IDS = "that hold IDs"
_TOTALS = "that hold totals or averages"
_GENE_HEADING = re.compile(
    r"((ensembl|entrez|hgnc|mgi)_?)?(genes?|symbol|probe(_?set)?|transcript|orf|locus_tag)(_?(id|name|symbol)s?)?"
    r"|(ensembl|entrez|tracking|feature)_?id|id_ref"
)
_NO_HEADING = re.compile(r"|unnamed:_0|___1|row_?names")  # and what pandas and R call such a column when they read it
# Beside the samples in a table of genes, as featureCounts and RSEM write it.
_ANNOTATION = re.compile(r"chr(om(osome)?)?|start|end|stop|strand|(effective_|gene_)?length|width")
_SAMPLE_NAME = re.compile(r"(s|sample|subject|patient|cell|mouse|gsm|srr|err)[ _.-]?\d+", re.IGNORECASE)


def labelled_totals(labels: Sequence[str]) -> list[int]:
    """Return the places of labels such as Total and Mean. Where most labels recur, one that does is a value.

    >>> labelled_totals(["MAX", "TP53", "Mean", "Max"]), labelled_totals(["low", "average"] * 2)
    ([2, 3], [])
    """
    counts = collections.Counter(labels)
    places = list[int]()
    for place, label in enumerate(labels):
        word = label.rstrip(": ")
        follows_one = places[-1:] == [place - 1]
        is_value = counts[label] > 1 and len(counts) <= len(labels) / 2
        if not is_value and (
            is_total(word) or _NO_GENE.fullmatch(word) or (follows_one and _AFTER_A_TOTAL.fullmatch(word))
        ):
            places.append(place)
    return places


def last_is_sum(rows: Sequence[Sequence[str]]) -> bool:
    """Say whether each number in the last row is the sum of those above it."""
    if len(rows) <= _LEAST_ROWS:
        return False
    summed = 0
    for *above, last in zip(*rows, strict=True):
        total = number(last)
        if total is None or not np.isfinite(total):
            continue
        values = np.nan_to_num([number(cell) or 0 for cell in above])
        rounding = 0.1 * np.abs(values).mean()  # a tenth of one sample covers it, and is far less than sums vary
        if abs(values.sum() - total) > rounding:
            return False
        summed += int(np.count_nonzero(values) > 1)
    return summed >= _LEAST_COLUMNS


class VariableTable(NamedTuple):
    """This holds the variables of a network, and says how they were read."""

    name: str
    values: pd.DataFrame  # [sample, variable]
    along: str  # whether the variables lay in `rows` or in `columns`
    dropped: dict[str, list[str]]  # the rows and columns that were left out, by reason


def require_at_most(most: int, variables: int, source: object, along: str) -> None:
    """Refuse a table with too many variables."""
    if variables > most:
        raise InputError(
            f"{source} has {variables:,} variables in its {along}, and the limit is {most:,}. Choose the genes of "
            "interest first, or say with --variables which way they lie. Only --method regression with --regulators "
            "takes a whole transcriptome."
        )


def _from_rows(text: Text, columns: list[Column], drops: list[str]) -> list[Column]:
    """The first column names the variables. Others may describe them: by words, a place or an ID."""
    names, *others = columns
    wordy = [all(number(cell) is None for cell in column.cells) for column in others]
    samples = []
    words_describe = 2 * sum(wordy) < len(others)
    for column, is_wordy in zip(others, wordy, strict=True):
        heading = column_name(column.name)
        if (is_wordy and words_describe) or _ANNOTATION.fullmatch(heading) or _GENE_HEADING.fullmatch(heading):
            drops.append(column.name)
        else:
            samples.append(column.cells)
    if "" in names.cells:
        raise text.fault(names.lines[names.cells.index("")], "the variable has no name.")
    rows = zip(names.cells, names.lines, *samples, strict=True)
    return [Column(text.path, name, cells, [line] * len(cells)) for name, line, *cells in rows]


def _without_totals(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """The other rows, and the names of the rows of totals."""
    labels = [next(filter(None, row.cells), "") for row in rows]
    if totals := set(labelled_totals(labels)):
        return [row for k, row in enumerate(rows) if k not in totals], [labels[k] for k in sorted(totals)]
    if last_is_sum([row.cells for row in rows]):
        return rows[:-1], [f"line {rows[-1].line}"]
    return rows, []


def _names_genes(column: Column) -> bool:
    """A gene's name may be a whole number, but fractions are the values of a variable that is called `gene`."""
    return bool(_GENE_HEADING.fullmatch(column_name(column.name))) and not any(map(is_fraction, column.cells))


def _has_no_heading(column: Column) -> bool:
    return bool(_NO_HEADING.fullmatch(column_name(column.name)))


def _orientation(columns: list[Column], design: set[str]) -> str:
    """Which way the variables lie."""
    first = column_name(columns[0].name)
    labels = columns[0].cells
    others = [column.name for column in columns[1:]]
    if _names_genes(columns[0]):
        return "rows"
    are_names = are_distinct_words(labels) or (first == "id" and all(map(_SAMPLE_NAME.fullmatch, others)))
    could_be_genes = _has_no_heading(columns[0]) or (are_names and first not in ID_NAMES - {"id"})
    if not could_be_genes or counts_rows(labels) or design.intersection(map(column_name, others)):
        return "columns"
    if all(map(_SAMPLE_NAME.fullmatch, labels)) and not any(map(_SAMPLE_NAME.fullmatch, others)):
        return "columns"
    raise InputError(
        f"{columns[0].path}: the first column does not say whether it names variables or samples. Add --variables "
        f"rows if the variables are {some_of(labels, 3)}, or --variables columns if they are {some_of(others, 3)}."
    )


def read_variables(
    path: str | Path, along: str | None, ignore: Sequence[str], most: int, *, design: Sequence[str] = ()
) -> VariableTable:
    """Read a table of variables. `along` is `rows`, `columns`, or None to go by the first column.

    `design` names the times and the series. They are kept, even under a heading that usually holds IDs.
    """
    text = read_text(path, formats="A table of variables has one header, and then rows as wide as it.")
    header = text.header()
    rows, total_rows = _without_totals(list(text.even_rows(len(header))))
    if not rows:
        raise InputError(f"{path} has a header and no rows.")
    if all(number(name) is not None for name in header) and not all(name.isdigit() for name in header):
        raise text.fault(text.first.line, "the first row must name the columns, but it holds numbers.")
    ignored = [find_column(text.path, header, name, "--ignore") for name in ignore]
    totals = labelled_totals(header)
    kept = [column for k, column in enumerate(columns_in(text.path, header, rows)) if k not in (*ignored, *totals)]
    if not kept:
        raise InputError(f"{path}: --ignore leaves no columns.")
    dropped: dict[str, list[str]] = {
        IGNORED: [header[k] for k in ignored],
        _IDS: [],
        _TOTALS: total_rows + [header[k] for k in totals if k not in ignored],
    }
    needed = set(map(column_name, design))

    if kept[1:] and _has_no_heading(kept[0]) and along != "columns" and _names_genes(kept[1]):
        kept = kept[1:]  # R's row numbers, before the genes' names
    later = (column for column in kept[1:] if _names_genes(column) and are_distinct_words(column.cells))
    genes = None if _names_genes(kept[0]) else next(later, None)
    if genes and along is None:
        raise InputError(
            f"{path}: the column {genes.name} names a gene in each row. Add --variables rows if those are the "
            "variables, or --variables columns if each row is a sample."
        )
    if genes and along == "rows" and any(map(is_fraction, kept[0].cells)):
        kept = [genes, *(column for column in kept if column is not genes)]
    along = along or _orientation(kept, needed)
    if along == "rows":
        columns = _from_rows(text, kept, dropped[_IDS])
    else:
        are_ids = [column_name(column.name) in (ID_NAMES | FAMILY_NAMES) - needed for column in kept]
        are_ids[0] |= kept[0].name == header[0] and _has_no_heading(kept[0])
        dropped[_IDS] += [column.name or "the first column" for column in itertools.compress(kept, are_ids)]
        columns = [column for column, is_id in zip(kept, are_ids, strict=True) if not is_id]
    require_at_most(most, len(columns), path, along)
    table = pd.DataFrame({k: column_values(column, "variable") for k, column in enumerate(columns)})
    names = [unguarded(column.name) for column in columns]
    return VariableTable(str(path), table.set_axis(names, axis=1), along, dropped)


def read_names(path: str | Path, known: Collection[str]) -> list[str]:
    """Read the names on one line, or one on each line, or those of the column that has the most `known` ones."""
    rows = [row.cells for row in read_text(path, titled=False).rows if not row.cells[0].startswith("#")]
    whole_lines = [" ".join(filter(None, cells)) for cells in rows]  # a name may hold spaces
    readings = [*itertools.zip_longest(*rows, fillvalue=""), whole_lines, *(rows if len(rows) == 1 else [])]
    folded = {name.casefold() for name in known}
    lists = [list(dict.fromkeys(unguarded(cell) for cell in reading if cell)) for reading in readings]
    return max(lists, key=lambda names: sum(name.casefold() in folded for name in names), default=[])


def write_graphml(nodes: Sequence[str], edges: pd.DataFrame, facts: Mapping[str, object], path: Path) -> None:
    """Write the likelier edges of a network as GraphML, for networkx and Cytoscape."""
    import networkx as nx

    graph = nx.DiGraph(**facts)
    graph.add_nodes_from((name, {"name": name}) for name in nodes)
    for edge in edges[edges["probability"] >= LEAST_PROBABILITY].to_dict("records"):
        graph.add_edge(edge.pop("source"), edge.pop("target"), **edge)
    nx.write_graphml(graph, path, named_key_ids=True)
