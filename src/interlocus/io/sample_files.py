"""Files with a row for each sample: phenotypes, covariates and lists of IDs. Rows are matched by ID, never by order."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.status import Column
from interlocus.io.text import Row, is_missing, number, read_text

ID_NAMES = frozenset({"iid", "id", "sample", "sample_id", "sampleid", "sample id", "subject", "individual", "eid", ""})


def find_column(path: Path, names: Sequence[str], wanted: str, option: str) -> int:
    """Where a name stands in a header. Letter case matters only where it tells two columns apart."""
    matches = [k for k, name in enumerate(names) if name == wanted]
    matches = matches or [k for k, name in enumerate(names) if name.lower() == wanted.lower()]
    if len(matches) != 1:
        cause = "several columns are" if matches else "no column is"
        raise InputError(f"{path}: {cause} named {wanted} ({option}). Its columns are {some_of(names, 12)}.")
    return matches[0]


@dataclasses.dataclass(frozen=True)
class SampleFile:
    """The value columns of a file, with its row for each genotyped sample (None where it has none)."""

    path: Path
    names: list[str]
    rows: list[Row | None]
    is_plink: bool  # rows begin with FID and IID

    def column(self, index: int) -> Column:
        cells = [row.cells[index] if row else "" for row in self.rows]
        return Column(self.path, self.names[index], cells, [row.line if row else 0 for row in self.rows])


def _keys(samples: pd.DataFrame, id_columns: int) -> list[tuple[str, ...]]:
    return list(samples[["fid", "iid"][-id_columns:]].itertuples(index=False, name=None))


def _id_columns(rows: list[Row], samples: pd.DataFrame) -> tuple[int, int]:
    """How many leading columns are IDs, and how many of those to match on. FIDs count only if both sides have them."""
    header = [cell.lower().lstrip("#") for cell in rows[0].cells]
    matches = {}
    for columns, used in ((2, 2), (1, 1), (2, 1)):
        known = set(_keys(samples, used))
        matches[columns, used] = len(known & {tuple(row.cells[columns - used : columns]) for row in rows})
    if header[1:2] == ["iid"] or header[0] == "fid":
        del matches[1, 1]
    elif header[0] in ID_NAMES or len(header) == 1:
        return 1, 1
    if samples["iid"].duplicated().any():
        return 2, 2
    return max(matches, key=matches.__getitem__)


def _match(path: Path, rows: list[Row], samples: pd.DataFrame, columns: int, used: int) -> list[Row | None]:
    keys = _keys(samples, used)
    if len(set(keys)) < len(keys):
        repeated = some_of(samples["iid"][samples["iid"].duplicated()])
        raise InputError(f"{path} cannot be matched, as the genotypes repeat the IDs {repeated}. Give FID and IID.")
    by_key: dict[tuple[str, ...], Row] = {}
    for row in rows:
        earlier = by_key.setdefault(tuple(row.cells[columns - used : columns]), row)
        if earlier.cells != row.cells:
            raise InputError(
                f"{path}, line {row.line}: sample {row.cells[columns - 1]} is also on line {earlier.line}, "
                "with different values."
            )
    return [by_key.get(key) for key in keys]


def _mismatch(path: Path, rows: list[Row], unmatched: pd.DataFrame, columns: int, size: int) -> InputError:
    ours = some_of((" ".join(key) for key in _keys(unmatched, columns)), 3)
    theirs = some_of((" ".join(row.cells[:columns]) for row in rows), 3)
    return InputError(
        f"{path}: the IDs do not match. {len(unmatched):,} of {size:,} genotyped samples have no row, such as {ours}. "
        f"The file has {theirs}."
    )


def read_sample_file(path: str | Path, samples: pd.DataFrame) -> SampleFile:
    """Read FID, IID and values, or one ID and values. The header is optional; without one the columns are 1, 2, ..."""
    text = read_text(path, least_width=2)
    header, *rows = text.rows
    width = len(header.cells)
    while width > 1 and not header.cells[width - 1] and not any(any(row.cells[width - 1 :]) for row in rows):
        width -= 1
    if rows and all(len(row.cells) == width + 1 and row.cells[-1] for row in rows[:5]):
        header.cells.insert(0, "")  # R writes no name over its row names
        width += 1
    text.rows = iter([header, *rows])
    rows = list(text.even_rows(width))
    columns, used = _id_columns(rows, samples)
    if width <= columns:
        raise InputError(f"{text.path} has no column of values after its {columns} of IDs.")
    is_sample = tuple(header.cells[columns - used : columns]) in set(_keys(samples, used))
    is_data = is_sample or (
        header.cells[columns - 1].lower().lstrip("#") not in ID_NAMES
        and all(number(cell) is not None or is_missing(cell) for cell in header.cells[columns:])
    )
    names = [str(k + 1) for k in range(width - columns)] if is_data else header.cells[columns:]
    rows = rows if is_data else rows[1:]
    matched = _match(text.path, rows, samples, columns, used)
    absent = np.array([row is None for row in matched])
    if 2 * absent.sum() > len(samples):
        raise _mismatch(text.path, rows, samples[absent], columns, len(samples))
    return SampleFile(text.path, names, [row and Row(row.line, row.cells[columns:]) for row in matched], columns == 2)


def read_sample_list(path: str | Path, samples: pd.DataFrame) -> np.ndarray:
    """Which samples a --keep or --remove file lists, by FID and IID or by one ID."""
    rows = list(read_text(path, titled=False).rows)
    columns, used = _id_columns(rows, samples)
    listed = {tuple(row.cells[columns - used : columns]) for row in rows}
    return np.array([key in listed for key in _keys(samples, used)])
