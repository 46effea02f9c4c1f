"""Case status from the values of one column. A coding that could mean two things is refused."""

import collections
from collections.abc import Collection

import numpy as np

from interlocus.data.trait import NO_STATUS
from interlocus.errors import InputError, some_of
from interlocus.io.text.columns import Column, plain_word
from interlocus.io.text.rows import is_missing, number

STATUS_NAMES = ("class", "status", "phenotype", "pheno", "casecontrol", "case_control", "affection", "case", "disease")
_CODINGS = (  # (control, case)
    ("0", "1"), ("1", "2"), ("0", "2"), ("control", "case"), ("controls", "cases"), ("no", "yes"), ("n", "y"),
    ("false", "true"), ("unaffected", "affected"),
)  # fmt: skip
STATUS_WORDS = {word for coding in _CODINGS for word in coding}


class NotATrait(InputError):
    """A column as a whole is no trait, unlike a trait with a slip in it."""


def status_column(names: list[str]) -> int | None:
    """Class, or else the one column with a usual name for a status."""
    found = [k for k, name in enumerate(names) if name == "class"]
    found = found or [k for k, name in enumerate(names) if name in STATUS_NAMES]
    return found[0] if len(found) == 1 else None


def _plain(cell: str) -> str:
    """One spelling for `1`, `1.0` and `1,0`, and for `Case` and `case`; empty if missing."""
    value = number(cell)
    if is_missing(cell):
        return ""
    return plain_word(cell) if value is None else f"{value:.12g}"


def _listed(values: Collection[str]) -> str:
    return " and ".join(sorted(values)) if len(values) <= 2 else some_of(sorted(values), 12)


def read_status(column: Column, *, case: str | None, plink: bool) -> tuple[np.ndarray, str]:
    """The status, and a sentence that states its coding. In a `plink` file a 0 beside 1 and 2 is missing."""
    spellings = {cell: _plain(cell) for cell in set(column.cells)}
    values = [spellings[cell] for cell in column.cells]
    seen = collections.Counter(filter(None, values))
    where = f"{column.path}: the status ({column.name})"
    zero_is_missing = plink and seen.keys() == {"0", "1", "2"}
    if zero_is_missing:
        del seen["0"]
    if not seen:
        raise NotATrait(f"{where} is missing for every sample. Give one with --pheno.")
    if len(seen) == 1:
        only = next(iter(seen))
        raise NotATrait(
            f"{where} is constant: it has one class only, {only}, from line {column.lines[values.index(only)]} on."
        )
    # Among numbers, a third value is more often a code for unknown than a kind of control.
    is_against_the_rest = case is not None and number(case) is None
    if len(seen) > 2 and not is_against_the_rest:
        rarest = min(seen, key=seen.__getitem__)
        are_numbers = all(number(value) is not None for value in seen)
        cure = "If these are measurements, give --trait quantitative."
        if not are_numbers:
            cure = "To test one word against the rest, name it with --case."
        raise NotATrait(
            f"{where} is not binary: it has {len(seen):,} values ({some_of(sorted(seen))}), such as {rarest} on line "
            f"{column.lines[values.index(rarest)]}. Code it as cases and controls, with NA for unknown. {cure}"
        )
    if case is not None:
        if _plain(case) not in seen:
            raise NotATrait(f"{where} has the values {_listed(seen)}, but --case is {case}.")
        case = _plain(case)
    elif plink and seen.keys() == {"0", "2"}:
        raise NotATrait(
            f"{where} has only 0 and 2. In PLINK's files 0 means missing, which leaves no controls. If the zeros are "
            "controls, give --case 2."
        )
    elif coding := next((pair for pair in _CODINGS if seen.keys() == set(pair)), None):
        case = coding[1]
    else:
        raise NotATrait(f"{where} has the values {_listed(seen)}. Say which is a case with --case.")
    codes = {value: int(value == case) for value in seen}
    status = np.array([codes.get(value, NO_STATUS) for value in values], np.int8)
    unknown = ", 0 unknown" if zero_is_missing else ""
    controls = _listed(seen.keys() - {case}) + (" are controls" if len(seen) > 2 else " a control")
    return status, f"Status from {column.path.name} ({column.name}): {case} is a case, {controls}{unknown}."
