"""A table of variables for a network: expression levels, or anything discrete."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.networks.totals import labelled_totals, last_is_sum
from interlocus.io.samples.identities import FAMILY_NAMES, ID_NAMES, are_distinct_words, counts_rows
from interlocus.io.samples.names import find_column
from interlocus.io.text.columns import Column, column_values, columns_in
from interlocus.io.text.formulas import unguarded
from interlocus.io.text.rows import Row, Text, column_name, is_fraction, number, read_text

IGNORED, _IDS, _TOTALS = "in --ignore", "that hold IDs", "that hold totals or averages"
_GENE_HEADING = re.compile(
    r"((ensembl|entrez|hgnc|mgi)_?)?(genes?|symbol|probe(_?set)?|transcript|orf|locus_tag)(_?(id|name|symbol)s?)?"
    r"|(ensembl|entrez|tracking|feature)_?id|id_ref"
)
_NO_HEADING = re.compile(r"|unnamed:_0|___1|row_?names")  # and what pandas and R call such a column when they read it
# Beside the samples in a table of genes, as featureCounts and RSEM write it.
_ANNOTATION = re.compile(r"chr(om(osome)?)?|start|end|stop|strand|(effective_|gene_)?length|width")
_SAMPLE_NAME = re.compile(r"(s|sample|subject|patient|cell|mouse|gsm|srr|err)[ _.-]?\d+", re.IGNORECASE)


class VariableTable(NamedTuple):
    name: str
    values: pd.DataFrame  # [sample, variable]
    along: str  # whether the variables lay in `rows` or in `columns`
    dropped: dict[str, list[str]]  # the rows and columns that were left out, by reason


def require_at_most(most: int, variables: int, source: object, along: str) -> None:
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
    samples, words_describe = [], 2 * sum(wordy) < len(others)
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
    first, labels, others = column_name(columns[0].name), columns[0].cells, [column.name for column in columns[1:]]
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
    """`along` is `rows`, `columns`, or None to go by the first column.

    `design` names the times and the series. They are kept, even under a heading that usually holds IDs.
    """
    text = read_text(path, least_width=2, formats="A table of variables has one header, and then rows as wide as it.")
    header = text.header()
    rows, total_rows = _without_totals(list(text.even_rows(len(header))))
    if not rows:
        raise InputError(f"{path} has a header and no rows.")
    if all(number(name) is not None for name in header) and not all(name.isdigit() for name in header):
        raise text.fault(text.first.line, "the first row must name the columns, but it holds numbers.")
    ignored, totals = [find_column(text.path, header, name, "--ignore") for name in ignore], labelled_totals(header)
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
    if (along := along or _orientation(kept, needed)) == "rows":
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
