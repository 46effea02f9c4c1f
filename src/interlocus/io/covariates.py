"""Covariates from columns of text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.status import Column
from interlocus.io.text import is_missing, number


def _values(column: Column) -> pd.Series:
    numbers = {cell: number(cell) for cell in set(column.cells)}
    present = [cell for cell in column.cells if not is_missing(cell) and numbers[cell] != -9]
    words = [cell for cell in present if numbers[cell] is None]
    if 2 * len(words) > len(present) or (words and len(set(present)) <= 10):
        known = set(present)
        return pd.Series([cell.lower() if cell in known else None for cell in column.cells], dtype=object)
    if wrong := words or [cell for cell in present if not np.isfinite(numbers[cell] or 0)]:
        line = column.lines[column.cells.index(wrong[0])]
        raise InputError(
            f"{column.path}, line {line}: the covariate {column.name} holds numbers, but here it is {wrong[0]}."
        )
    if any("." in cell for cell in present) and (mixed := [cell for cell in present if "," in cell]):
        line = column.lines[column.cells.index(mixed[0])]
        raise InputError(
            f"{column.path}, line {line}: the covariate {column.name} has decimal points, but here it is {mixed[0]}."
        )
    return pd.Series([np.nan if numbers[cell] in (None, -9) else numbers[cell] for cell in column.cells], dtype=float)


def read_covariates(columns: Sequence[Column]) -> pd.DataFrame:
    """Columns of numbers or of words. NA, -9 and an empty cell are missing; a stray word among numbers is refused."""
    return pd.concat([_values(column).rename(column.name) for column in columns], axis=1)
