"""Result tables as tab-separated text."""

import csv
import math
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.text.columns import guarded, unguarded
from interlocus.results.schemas import LIST, NAME, NUMBER, TEXT, WHOLE, Field, P, columns_of


def format_p(log_p: float, digits: int = 6) -> str:
    """A P value from its natural logarithm, however small.

    >>> format_p(-947.5, 2)
    '3.2e-412'
    """
    if math.isnan(log_p):
        return "NA"
    if log_p > -700:
        return f"{math.exp(log_p):.{digits}g}"
    exponent, fraction = divmod(log_p / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry)}"


def _cells(name: str, table: pd.DataFrame, column: Field | None) -> list[str]:
    if f"log_{name}" in table:
        return [format_p(log_p) for log_p in table[f"log_{name}"].tolist()]
    style = column.style if column else ".6g"
    return [
        "NA" if absent or value == "" else format(value, style) if isinstance(value, float) else guarded(str(value))
        for value, absent in zip(table[name].tolist(), table[name].isna().tolist(), strict=True)
    ]


def _log_p(cell: str) -> float:
    mantissa, _, exponent = cell.partition("e")
    if cell == "NA" or not float(mantissa):
        return math.nan if cell == "NA" else -math.inf
    return math.log(float(mantissa)) + int(exponent or 0) * math.log(10)


def read_tsv(path: Path) -> pd.DataFrame:
    """A table as `write_tsv` wrote it, with each `log_p` beside its P again. A column that a user added stays text."""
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


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """A column `p` is written from `log_p`, which is itself left out."""
    names = [name for name in table if not (name.startswith("log_") and name[4:] in table)]
    schema = columns_of(path.stem)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(names)
        for start in range(0, len(table), 50_000):
            writer.writerows(
                zip(*(_cells(name, table[start : start + 50_000], schema.get(name)) for name in names), strict=True)
            )
