"""The codes for a missing trait or covariate, beside NA and the like."""

import numpy as np

from interlocus.io.text.columns import PLINK_MISSING, Column
from interlocus.io.text.rows import number
from interlocus.settings.study import Reading

_NINES = [10**digits - 1 for digits in range(2, 16)]
_MOST_CODES = 3  # at either end of the values, as in -1, -3 and -7
_LEAST_VALUES = 10  # that are left to show what is usual
_LEAST_STEPS = 5  # of a scale; fewer values may be a contrast, as -1 and 1 are


def missing_codes(reading: Reading) -> list[str]:
    return [code for code in reading.missing_phenotypes or [PLINK_MISSING] if code.lower() != "none"]


def _negative_codes(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """The few negative numbers of a column, if they are whole and do not continue its scale, as -1 beside ages."""
    is_negative = distinct < 0
    negative, scale = distinct[is_negative], distinct[~is_negative]
    if not 0 < len(negative) <= _MOST_CODES or (negative % 1).any() or len(scale) < _LEAST_STEPS:
        return []
    gaps_above = np.diff(distinct)[: len(negative)]
    stands_apart = gaps_above > 1.5 * np.median(np.diff(scale))
    recurs = counts[is_negative] > 1
    return negative.tolist() if (stands_apart & recurs).any() else []


def _far_codes(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """Whole numbers but 0 that recur further from the other values than those spread. So is -999 beside weights."""
    is_nines = np.isin(np.abs(distinct), _NINES)
    is_varied = len(usual := distinct[~is_nines]) >= _LEAST_VALUES + 2 * _MOST_CODES
    if len(usual) < 2:
        return []
    low, high = usual[[_MOST_CODES, -1 - _MOST_CODES] if is_varied else [0, -1]]
    is_far = (distinct < 2 * low - high) | (distinct > 2 * high - low)
    recurs = (counts > 1) & (distinct % 1 == 0) & (distinct != 0)
    return distinct[(is_far & recurs) | (is_nines & (distinct < 0) & (is_far | (usual[0] >= 0)))].tolist()


def require_no_other_code(column: Column, noun: str, values: np.ndarray, reading: Reading) -> None:
    """A few such values would swamp every test."""
    if "none" in map(str.lower, reading.missing_phenotypes):
        return
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    codes = sorted({*_far_codes(distinct, counts), *_negative_codes(distinct, counts)}, key=abs)
    if not codes:
        return
    cell = next(cell for cell in column.cells if number(cell) == codes[0])
    spelt = [f"{code:.0f}" for code in codes]
    question = f"If {' and '.join(spelt)} mark missing ones" if codes[1:] else "If that marks a missing one"
    raise column.fault(
        noun,
        cell,
        f"far from its other values. {question}, give --missing-phenotype {','.join(spelt)}. If it is a value, give "
        "--missing-phenotype none",
    )
