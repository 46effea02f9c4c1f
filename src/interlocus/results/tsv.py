"""Result tables are written as tab-separated text, and read again, by the column types of `schemas`."""

import csv
import math
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.text.columns import guarded, unguarded
from interlocus.results.schemas import LIST, NAME, NUMBER, TEXT, WHOLE, Field, P, columns_of

_LEAST_LOG_P = -700  # a little below this, a float loses digits and then underflows
_ROWS_AT_ONCE = 50_000  # whose text is held in memory together


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. A column `p` is written from `log_p`, which is itself left out."""
    names = [name for name in table if not (name.startswith("log_") and name.removeprefix("log_") in table)]
    schema = columns_of(path.stem)
    with path.open("w", encoding="utf-8", newline="") as file:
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
    cells = []
    for value, is_absent in zip(table[name].tolist(), table[name].isna().tolist(), strict=True):
        if is_absent or value == "":
            cells.append("NA")
        elif isinstance(value, float):
            cells.append(format(value, style))
        else:
            cells.append(guarded(str(value)))
    return cells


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
    schema = columns_of(path.stem)
    try:
        for name, cells in pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False).items():
            kind = schema[name].kind if name in schema else TEXT
            if kind == P:
                log_p = cells.map(_log_p).astype(float)
                columns |= {name: np.exp(log_p), f"log_{name}": log_p}
            elif kind in (WHOLE, NUMBER):
                values = cells.replace("NA", "nan").astype(float)
                columns[name] = values.astype("Int64") if kind == WHOLE else values
            else:
                absent = {LIST: "", NAME: "NA"}.get(kind)
                columns[name] = pd.Series([absent if cell == "NA" else unguarded(cell) for cell in cells], dtype=str)
    except ValueError as error:
        raise InputError(f"{path} is not as interlocus wrote it: {error}.") from None
    return pd.DataFrame(columns)


def _log_p(cell: str) -> float:
    """Return the natural logarithm of a written P value, which may be too small for a float."""
    if cell == "NA":
        return math.nan
    mantissa, _, exponent = cell.partition("e")
    if float(mantissa) == 0:
        return -math.inf
    return math.log(float(mantissa)) + int(exponent or 0) * math.log(10)
