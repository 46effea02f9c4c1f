"""Result tables are written as tab-separated text, and read again, by the column types of `schemas`."""

import collections
import csv
import gzip
import io
import math
import zlib
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.text.columns import guarded, unguarded
from interlocus.io.text.rows import logarithm
from interlocus.results.schemas import LIST, NAME, NUMBER, TEXT, WHOLE, Field, P, columns_of

_LEAST_LOG_P = -700  # a little below this, a float loses digits and then underflows
_COMPRESSED = ("pairs",)
_ROWS_AT_ONCE = 50_000  # whose text is held in memory together


def file_of(table: str) -> str:
    """Return the name of a table's file."""
    return f"{table}.tsv.gz" if table in _COMPRESSED else f"{table}.tsv"


def table_in(path: Path) -> str | None:
    """Return the name of the table that a file holds, if it holds one."""
    table = path.name.removesuffix(".gz").removesuffix(".tsv")
    return table if file_of(table) == path.name else None


def _opened(path: Path) -> TextIO:
    if path.suffix != ".gz":
        return path.open("w", encoding="utf-8", newline="")
    # With no time in it, the same table gives the same bytes. A higher level gains a tenth, in five times as long.
    return io.TextIOWrapper(gzip.GzipFile(path, "wb", compresslevel=1, mtime=0), encoding="utf-8", newline="")


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. A column `p` is written from `log_p`, which is itself left out."""
    names = [name for name in table if not (name.startswith("log_") and name.removeprefix("log_") in table)]
    schema = columns_of(table_in(path) or "")
    with _opened(path) as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(names)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = table[start : start + _ROWS_AT_ONCE]
            columns = [_cells(name, rows, schema.get(name)) for name in names]
            writer.writerows(zip(*columns, strict=True))


def _cells(name: str, table: pd.DataFrame, column: Field | None) -> list[str]:
    if f"log_{name}" in table:
        return [format_p(log_p) for log_p in table[f"log_{name}"].tolist()]
    style = column.style if column else ".6g"
    if table[name].dtype == float:  # One format for the whole column is several times quicker.
        return (f"%{style}\t" * len(table) % tuple(table[name].tolist())).replace("nan", "NA").split("\t")[:-1]
    codes, values = table[name].factorize()
    cells = [format(each, style) if isinstance(each, float) else guarded(str(each)) or "NA" for each in values.tolist()]
    return np.array([*cells, "NA"], object)[codes].tolist()


def format_p(log_p: float, digits: int = 6) -> str:
    """Write a P value from its natural logarithm, however small it is.

    >>> format_p(-947.5, 2)
    '3.2e-412'
    """
    if math.isnan(log_p):
        return "NA"
    if log_p > _LEAST_LOG_P:
        return f"{math.exp(log_p):.{digits}g}"
    exponent, fraction = divmod(log_p / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.{digits - 1}e}".split("e")  # 9.99 may round to 1.0e+01
    return f"{mantissa}e{int(exponent) + int(carry)}"


def read_tsv(path: Path) -> pd.DataFrame:
    """Read a table that `write_tsv` wrote, with each `log_p` beside its P again. A user's own column stays text."""
    columns: dict[str, pd.Series] = {}
    kinds = {name: column.kind for name, column in columns_of(table_in(path) or "").items()}
    numbers = [name for name, kind in kinds.items() if kind in (WHOLE, NUMBER)]
    types = collections.defaultdict[str, type](lambda: str, dict.fromkeys(numbers, float))
    try:
        table = pd.read_csv(
            path,
            sep="\t",
            dtype=types,
            keep_default_na=False,
            na_values=dict.fromkeys(numbers, "NA"),
        )
        for name, cells in table.items():
            kind = kinds.get(name, TEXT)
            if kind == P:
                log_p = pd.Series(
                    [math.nan if cell == "NA" else logarithm(cell) for cell in cells.tolist()], dtype=float
                )
                columns |= {name: np.exp(log_p), f"log_{name}": log_p}
            elif name in numbers:
                columns[name] = cells.astype("Int64") if kind == WHOLE else cells
            else:
                absent, (codes, words) = {LIST: "", NAME: "NA"}.get(kind), cells.factorize()
                texts = pd.Series([absent if word == "NA" else unguarded(word) for word in words], dtype=str)
                columns[name] = texts.take(codes).reset_index(drop=True)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is not as interlocus wrote it: {error}.") from None
    return pd.DataFrame(columns)
