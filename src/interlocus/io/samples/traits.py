"""This module reads traits and covariates from columns of text.

It decides which kind a trait is, which value is a case, and which values are codes for a missing one. A coding that
could mean two things is refused.
"""

import collections
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from interlocus.data.trait import BINARY, LEAST_MEASURED_VALUES, NO_STATUS, QUANTITATIVE, Trait
from interlocus.errors import InputError, some_of
from interlocus.io.samples.identities import FAMILY_NAMES, ID_NAMES
from interlocus.io.text.columns import (
    PLINK_MISSING,
    Column,
    column_numbers,
    column_values,
    is_word,
    plain_word,
    value_of,
)
from interlocus.io.text.rows import column_name, could_be_thousands, is_missing, number
from interlocus.progress import Remark
from interlocus.settings.study import Reading

_NINES = [10**digits - 1 for digits in range(2, 16)]
_MOST_CODES = 3  # at either end of the values, as in -1, -3 and -7
_LEAST_VALUES = 10  # that are left to show what is usual
_LEAST_STEPS = 5  # of a scale whose steps may have any length. A shorter one must count in ones, as answers do.
_MOST_NEGATIVE_CODES = 6  # More negative values than this are a part of the scale.
_GAP = 1.5  # in steps of the scale, so that a value is left out
_WIDE_GAP = 3  # A tail of more than `_MOST_CODES` values often leaves out one or two by chance.

STATUS_NAMES = ("class", "status", "phenotype", "pheno", "casecontrol", "case_control", "affection", "case", "disease")
_CODINGS = (  # (control, case)
    ("0", "1"), ("1", "2"), ("0", "2"), ("control", "case"), ("controls", "cases"), ("no", "yes"), ("n", "y"),
    ("false", "true"), ("unaffected", "affected"),
)  # fmt: skip
STATUS_WORDS = {word for coding in _CODINGS for word in coding}
_NEAR_MISSING = 1  # beside a value this near to -9, -9 could be a value too
_PEDIGREE_NAMES = {"sex", "gender", "pat", "mat", "sid", "pgm"}  # pgm is the direction of a cross
_NAME_OF_AN_ID = re.compile(r".*([ _.](?i:id)|[a-z]I[Dd])")  # as mouse_id and MouseID, but not acid


class NotATrait(InputError):
    """A column as a whole is no trait, unlike a trait with a slip in it."""


def missing_codes(reading: Reading) -> list[str]:
    """List the codes that stand for a missing value, beside NA and the like."""
    return [code for code in reading.missing_phenotypes or [PLINK_MISSING] if code.lower() != "none"]


def _negative_codes(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """The few negative numbers of a column, if they are whole and do not continue its scale, as -1 beside ages."""
    is_negative = distinct < 0
    negative = distinct[is_negative]
    scale = distinct[~is_negative]
    if not 0 < len(negative) <= _MOST_NEGATIVE_CODES or (negative % 1).any() or len(scale) < 2:
        return []
    is_contrast = np.array_equal(distinct, -distinct[::-1])  # as -2, -1, 1 and 2 are
    if is_contrast or (len(scale) < _LEAST_STEPS and (np.diff(scale) != 1).any()):
        return []
    gaps_above = np.diff(distinct)[: len(negative)] / np.median(np.diff(scale))
    stands_apart = gaps_above > (_GAP if len(negative) <= _MOST_CODES else _WIDE_GAP)
    recurs = counts[is_negative] > 1
    return negative.tolist() if (stands_apart & recurs).any() else []


def _far_codes(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """Whole numbers but 0 that recur further from the other values than those spread. So is -999 beside weights."""
    is_nines = np.isin(np.abs(distinct), _NINES)
    usual = distinct[~is_nines]
    is_varied = len(usual) >= _LEAST_VALUES + 2 * _MOST_CODES
    if len(usual) < 2:
        return []
    low, high = usual[[_MOST_CODES, -1 - _MOST_CODES] if is_varied else [0, -1]]
    is_far = (distinct < 2 * low - high) | (distinct > 2 * high - low)
    recurs = (counts > 1) & (distinct % 1 == 0) & (distinct != 0)
    return distinct[(is_far & recurs) | (is_nines & (distinct < 0) & (is_far | (usual[0] >= 0)))].tolist()


def require_no_other_code(column: Column, noun: str, values: np.ndarray, reading: Reading) -> None:
    """Refuse a column that seems to hold an undeclared code for missing values. A few would swamp every test."""
    if "none" in map(str.lower, reading.missing_phenotypes):
        return
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    codes = sorted({*_far_codes(distinct, counts), *_negative_codes(distinct, counts)}, key=abs)
    if not codes:
        return
    cell = next(cell for cell in column.cells if number(cell) == codes[0])
    spelt = [f"{code:.0f}" for code in codes]
    question = "If that marks a missing one"
    if codes[1:]:
        question = f"If {', '.join(spelt[:-1])} and {spelt[-1]} mark missing ones"
    all_codes = ",".join(dict.fromkeys([*reading.missing_phenotypes, *spelt]))
    raise column.fault(
        noun,
        cell,
        f"far from its other values. {question}, give --missing-phenotype {all_codes}. If it is a value, give "
        "--missing-phenotype none",
    )


def status_column(names: list[str]) -> int | None:
    """Return the place of the column Class, or else of the one column with a usual name for a status."""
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
    """Return the status, and a sentence that states its coding. In a `plink` file a 0 beside 1 and 2 is missing."""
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


def _require_clear_missing_code(written: Column, noun: str, values: np.ndarray) -> None:
    """Refuse a -9 that the user did not name as a code, if other values lie next to it."""
    code = float(PLINK_MISSING)
    near = values[np.abs(values - code) <= _NEAR_MISSING]
    for cell in written.cells if len(near) else ():
        if number(cell) == code:
            raise written.fault(
                noun,
                cell,
                f"which could be a value, like its {near[0]:g}, or PLINK's code for a missing one. Give "
                f"--missing-phenotype none, or --missing-phenotype {PLINK_MISSING}",
            )


def _holds_words(column: Column) -> bool:
    words = [cell for cell, value in column.spellings.items() if value is None and is_word(cell)]
    return 2 * len(words) > len(column.spellings)


def _read_measurements(column: Column) -> np.ndarray:
    spellings = list(column.spellings)
    if not spellings:
        raise NotATrait(f"{column.path}: the trait {column.name} is missing for every sample. Give one with --pheno.")
    if _holds_words(column):
        word = next(filter(is_word, spellings))
        cause = "and holds words, not measurements. To test one word against the rest, name it with --case"
        raise NotATrait(*column.fault("trait", word, cause).args)
    values = column_numbers(column, "trait")
    if np.nanmin(values) == np.nanmax(values):
        raise NotATrait(*column.fault("trait", spellings[0], "as on every other line, so it is constant").args)
    return values


def _is_numbering(column: Column, values: np.ndarray) -> bool:
    """Whole numbers that are headed as IDs, or that count the rows, as plots do."""
    known = values[~np.isnan(values)]
    counts_rows = len(set(known)) == len(known) and np.ptp(known) < 1.5 * len(known)
    return not (known % 1).any() and bool(counts_rows or _NAME_OF_AN_ID.fullmatch(column.name))


def _remark_on_marks(column: Column, spellings: Collection[str]) -> str:
    """Where every value is like 3,724, either reading gives the same tests, but effects in other units."""
    if not all(map(could_be_thousands, spellings)):
        return ""
    cell = min(spellings)
    return f"In {column.name}, a value such as {cell} has three decimals, and is not in the thousands."


def _read_trait(written: Column, reading: Reading, *, plink: bool) -> tuple[Trait, str]:
    """The trait, and a sentence on its coding, if that needs one."""
    column = written.without(missing_codes(reading))
    spellings = column.spellings
    distinct = {cell.lower() if value is None else value for cell, value in spellings.items()}
    has_case_word = isinstance(reading.case, str) and is_word(reading.case) and value_of(reading.case) in distinct
    is_measured = len(distinct) >= LEAST_MEASURED_VALUES and not (has_case_word and _holds_words(column))
    kind = reading.trait or (QUANTITATIVE if is_measured else BINARY)
    if kind == BINARY:
        status, coding = read_status(column, case=None if reading.case is None else str(reading.case), plink=plink)
        return Trait.of_status(status, column.name), coding
    values = _read_measurements(column)
    if reading.all_pheno and _is_numbering(column, values):
        raise NotATrait(f"{column.path}: {column.name} numbers the samples. If it is a trait, give it in --pheno-name.")
    require_no_other_code(column, "trait", values, reading)
    if not reading.missing_phenotypes:
        _require_clear_missing_code(written, "trait", values)
    return Trait(column.name, QUANTITATIVE, values), _remark_on_marks(column, spellings)


def could_be_traits(columns: Sequence[Column]) -> list[Column]:
    """Return the columns that --all-pheno tries: all but the IDs and the pedigree."""
    others = {*ID_NAMES, *FAMILY_NAMES, *_PEDIGREE_NAMES, ""}
    return [column for column in columns if column_name(column.name) not in others]


def read_traits(columns: Sequence[Column], reading: Reading, *, plink: bool) -> tuple[list[Trait], list[str]]:
    """Return the traits, and remarks on how they were read. Only --all-pheno skips a column, and never for a slip."""
    traits = []
    remarks = list[str]()
    refusals = []
    for column in columns:
        try:
            trait, coding = _read_trait(column, reading, plink=plink)
        except NotATrait as refusal:
            if not reading.all_pheno:
                raise
            refusals.append(refusal.for_command_line)
            # The refusal quotes cells, which may be the IDs of samples, as in a column of mothers.
            remarks.append(Remark(f"Skipped the column {column.name}.", private=f" {refusals[-1]}"))
        else:
            traits.append(trait)
            if coding:
                remarks.append(coding)
    if not traits:
        raise InputError(f"--all-pheno finds no trait among {some_of(each.name for each in columns)}. {refusals[0]}")
    path = columns[0].path
    names = [trait.name for trait in traits]
    if len(set(names)) < len(names):
        raise InputError(f"{path}: several columns are named {max(names, key=names.count)}. Give each its own name.")
    measured = [trait.name for trait in traits if not trait.is_binary]
    if reading.case is not None and measured == names:
        raise InputError(f"{path}: {some_of(measured)} is quantitative, so it has no cases. Leave out --case.")
    if measured:
        noun = "trait" if len(measured) == 1 else "traits"
        marks = " and ".join(["NA", *missing_codes(reading)])
        remarks.append(f"Quantitative {noun} from {path.name} ({some_of(measured, 12)}), with {marks} as missing.")
    return traits, remarks


def _ordinary_values(column: Column, codes: Sequence[str]) -> list[str]:
    """List the codes that are plainly values of this covariate, since the codes were named with a trait in mind.

    Such is -1 in a contrast of -1 and 1. So is a code within a scale of whole numbers, or at the lower end of one that
    runs below zero, unless it is over twice as common as any other value.
    """
    if column.without(codes) is column:
        return []
    counts = collections.Counter(map(column.spellings.get, column.cells))
    others = {value: counts[value] for value in column.without(codes).spellings.values() if value is not None}
    if not others or any(value % 1 for value in others):
        return []
    low, high = min(others), max(others)
    ordinary = []
    for code in codes:
        value = number(code)
        if value is None or not counts[value]:
            continue
        is_in_scale = low < value < high or (low < 0 and value == low - 1)
        if others.keys() == {-value} or (is_in_scale and counts[value] <= 2 * max(others.values())):
            ordinary.append(code)
    return ordinary


def _read_covariate(written: Column, reading: Reading) -> tuple[pd.Series, list[str]]:
    """Return a covariate's values, and remarks on each code for a missing value that it holds."""
    codes = [code for code in missing_codes(reading) if number(code) != 0]  # 0 is an ordinary value of sex, say
    ordinary = _ordinary_values(written, codes)
    codes = [code for code in codes if code not in ordinary and written.without([code]) is not written]
    column = written.without(codes)
    values = column_values(column, "covariate")
    if values.isna().all():
        raise InputError(f"{column.path}: the covariate {column.name} has no values. Choose others with --covar-name.")
    if values.dtype == float:
        require_no_other_code(column, "covariate", values.to_numpy(), reading)
        if codes and not reading.missing_phenotypes:
            _require_clear_missing_code(written, "covariate", values.to_numpy())
    remarks = []
    if ordinary:
        remarks.append(
            f"The covariate {column.name} keeps {' and '.join(ordinary)} among its values, as a part of its scale. "
            "Write NA where it is missing."
        )
    if codes:
        count = column.cells.count("") - written.cells.count("")
        remarks.append(f"The covariate {column.name} is missing in {count:,} samples that have {' or '.join(codes)}.")
    return values.rename(column.name), remarks


def read_covariates(columns: Sequence[Column], reading: Reading) -> tuple[pd.DataFrame, list[str]]:
    """Read columns of numbers or of words, with remarks on the traits' codes in them. A stray word is refused."""
    covariates = []
    remarks = []
    for column in columns:
        values, on_codes = _read_covariate(column, reading)
        covariates.append(values)
        remarks += on_codes
    return pd.concat(covariates, axis=1), remarks


def trait_cells(trait: Trait, *, control: int) -> list[str]:
    """Spell a trait for writing. A case is one more than a `control`, and a measurement keeps every digit."""
    if trait.is_binary:
        return [PLINK_MISSING if status == NO_STATUS else str(control + status) for status in trait.status.tolist()]
    return ["NA" if np.isnan(value) else str(value) for value in trait.values.tolist()]
