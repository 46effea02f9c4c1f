"""Covariates from columns of text."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.status import Column
from interlocus.io.text import is_missing, number

_MOST_MIXED_LEVELS = 10
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?")


def _fault(column: Column, cell: str, cause: str) -> InputError:
    line = column.lines[column.cells.index(cell)]
    return InputError(f"{column.path}, line {line}: the covariate {column.name} is {cell}, {cause}.")


def _check_separators(column: Column, present: list[str]) -> None:
    """Beside 950, the cell 1,200 could be 1200 or 1.2."""
    marked = [cell for cell in present if "," in cell or "." in cell]
    grouped = [cell for cell in present if _GROUPED.fullmatch(cell)]
    unclear = [cell for cell in grouped if number(cell) is None]
    if grouped == marked and any(cell.isdigit() and len(cell) > 1 for cell in present):
        unclear = grouped
    if unclear:
        raise _fault(column, unclear[0], "which seems to have a thousands separator. Write numbers without one")
    commas = [cell for cell in marked if "," in cell and number(cell) is not None]
    if commas and any("." in cell and number(cell) is not None for cell in marked):
        raise _fault(column, commas[0], "but has decimal points in other rows")


def _values(column: Column) -> pd.Series:
    numbers = {cell: number(cell) for cell in dict.fromkeys(column.cells)}
    known = {cell: value for cell, value in numbers.items() if not is_missing(cell) and value != -9}
    if not known:
        raise InputError(f"{column.path}: the covariate {column.name} has no values. Choose others with --covar-name.")
    _check_separators(column, list(known))
    words = [cell for cell, value in known.items() if value is None]
    # A few whole numbers beside words are labels, as in 1, 2, other. A word with # is a spreadsheet's error.
    labels = len(known) <= _MOST_MIXED_LEVELS and all(cell.isdigit() or cell in words for cell in known)
    if 2 * len(words) > len(known) or (words and labels and not any(word.startswith("#") for word in words)):
        return pd.Series([cell.lower() if cell in known else None for cell in column.cells], dtype=object)
    for cell, value in known.items():
        if value is None or not np.isfinite(value):
            raise _fault(column, cell, "but holds numbers in other rows. Write NA for an unknown value")
    return pd.Series([known.get(cell, np.nan) for cell in column.cells], dtype=float)


def read_covariates(columns: Sequence[Column]) -> pd.DataFrame:
    """Columns of numbers or of words. NA, -9 and an empty cell are missing; a stray word among numbers is refused."""
    return pd.concat([_values(column).rename(column.name) for column in columns], axis=1)
