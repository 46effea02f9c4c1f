"""The lists of samples for --keep and --remove."""

from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.io.samples.identities import counts_rows, sample_index, shape, shapes_of
from interlocus.io.samples.matching import Index, count_named, family_column, only_reading, pair_name
from interlocus.io.text.rows import EmptyFileError, column_name, read_text, usual_width


def _under_header(path: Path, header: list[str], rows: list[list[str]], index: Index) -> list[list[str]]:
    """Each row's ID, after its FID if it has one."""
    columns, header = list(zip(*rows, strict=True)), [""] * (len(rows[0]) - len(header)) + header
    pairs = [pair_name(row[:2], index) in index for row in rows if row[1] in index]
    if pairs and all(pairs):
        return [row[:2] for row in rows]
    family = family_column(header)
    called = [k for k, name in enumerate(header) if column_name(name) == "id" and not counts_rows(columns[k])]
    fitting = called or [k for k, cells in enumerate(columns) if count_named(cells, index) and k != family]
    ids = only_reading(path, header, columns, fitting or [len(header) - 1], "Head the column of IDs IID.")
    return [[row[ids]] if family is None else [row[family], row[ids]] for row in rows]


def _names(rows: list[list[str]], samples: pd.DataFrame, index: Index) -> list[str]:
    """Two IDs on a line are FID and IID. If no such pair matches, the IID is enough, unless its FID is another's."""
    pairs = [pair_name(row[:2], index) for row in rows]
    has_pairs = any(name in index for name, row in zip(pairs, rows, strict=True) if row[1:])
    shapes, known = shapes_of(samples["iid"]), {*samples["fid"], *samples["iid"]}
    is_one_column = 2 * sum(not any(row[1:]) for row in rows) > len(rows)  # so `Batch 2` is a title

    def name(row: list[str], pair: str) -> str:
        if (whole := " ".join(row)) in index:
            return whole
        if not row[1:] or pair in index or has_pairs:
            return pair
        if shape(row[1]) not in shapes or (row[0] in index and not row[1].isdecimal() and row[1] not in index):
            return row[0]  # an ID, and a remark on it
        is_free = row[0] == row[1] or not (row[0] in known or is_one_column)
        return row[1] if is_free and len(index.get(row[1], ())) == 1 else pair

    return list(map(name, rows, pairs))


def read_sample_list(path: str | Path, samples: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Which samples the file lists, and its entries that are none of them."""
    listed, index = np.zeros(len(samples), bool), sample_index(samples)
    try:
        numbered = list(read_text(path, titled=False).rows)
    except EmptyFileError:
        return listed, []
    rows, width = [row.cells for row in numbered], usual_width(numbered)
    shapes = shapes_of(samples["iid"]) - {"a"}
    are_entries = [bool(row[0]) and any(cell in index or shape(cell) in shapes for cell in row) for row in rows]
    start = int(np.argmax(are_entries))
    header = rows[start - 1] if start else []
    if len(rows) == 1 and width > 2 and set(rows[0]) <= index.keys() and " ".join(rows[0][:2]) not in index:
        rows = [[cell] for cell in rows[0]]  # IDs along one line; two would be FID and IID
    elif header and width > 1 and len(header) in (width, width - 1) and (header[1:] or rows[start][0].isdecimal()):
        rows = _under_header(Path(path), header, [(row + [""] * width)[:width] for row in rows[start:]], index)
    else:
        rows = rows[start:] if shapes else rows
    names = _names(rows, samples, index)
    listed[[sample for name in names for sample in index.get(name, ())]] = True
    return listed, [name for name in dict.fromkeys(names) if name and name not in index]
