"""Result tables as tab-separated text."""

import csv
import math
from pathlib import Path

import pandas as pd

from interlocus.io.text import number

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_DIGITS = {"mi": ".9f"}


def guarded(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{text}" if len(text) > 1 and text.startswith(_FORMULA_STARTS) and number(text) is None else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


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


def _cells(name: str, table: pd.DataFrame) -> list[str]:
    if f"log_{name}" in table:
        return [format_p(log_p) for log_p in table[f"log_{name}"].tolist()]
    style = ".6f" if name.startswith("g2_") else _DIGITS.get(name, ".6g")
    return [
        "NA" if absent or value == "" else format(value, style) if isinstance(value, float) else guarded(str(value))
        for value, absent in zip(table[name].tolist(), table[name].isna().tolist(), strict=True)
    ]


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """A column `p` is written from `log_p`, which is itself left out."""
    names = [name for name in table if not (name.startswith("log_") and name[4:] in table)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(names)
        for start in range(0, len(table), 50_000):
            writer.writerows(zip(*(_cells(name, table[start : start + 50_000]) for name in names), strict=True))
