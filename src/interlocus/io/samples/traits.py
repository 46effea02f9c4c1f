"""Traits from columns of text: which columns, which kind each is, and the values of a measured one."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from interlocus.data.trait import BINARY, LEAST_MEASURED_VALUES, NO_STATUS, QUANTITATIVE, Trait
from interlocus.errors import InputError, some_of
from interlocus.io.samples.identities import FAMILY_NAMES, ID_NAMES
from interlocus.io.samples.missing import missing_codes, require_no_other_code
from interlocus.io.samples.status import NotATrait, read_status
from interlocus.io.text.columns import PLINK_MISSING, Column, column_numbers, is_word, value_of
from interlocus.io.text.rows import column_name, could_be_thousands, number
from interlocus.progress import Remark
from interlocus.settings.study import Reading

_NEAR_MISSING = 1  # beside a value this near to -9, -9 could be a value too
_PEDIGREE_NAMES = {"sex", "gender", "pat", "mat", "sid", "pgm"}  # pgm is the direction of a cross
_NAME_OF_AN_ID = re.compile(r".*([ _.](?i:id)|[a-z]I[Dd])")  # as mouse_id and MouseID, but not acid


def _require_clear_missing_code(written: Column, values: np.ndarray) -> None:
    code = float(PLINK_MISSING)
    near = values[np.abs(values - code) <= _NEAR_MISSING]
    for cell in written.cells if len(near) else ():
        if number(cell) == code:
            raise written.fault(
                "trait",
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
        _require_clear_missing_code(written, values)
    return Trait(column.name, QUANTITATIVE, values), _remark_on_marks(column, spellings)


def could_be_traits(columns: Sequence[Column]) -> list[Column]:
    """For --all-pheno: all but the IDs and the pedigree."""
    others = {*ID_NAMES, *FAMILY_NAMES, *_PEDIGREE_NAMES, ""}
    return [column for column in columns if column_name(column.name) not in others]


def read_traits(columns: Sequence[Column], reading: Reading, *, plink: bool) -> tuple[list[Trait], list[str]]:
    """The traits, and remarks on how they were read. Only --all-pheno skips a column, and never for a slip in it."""
    traits, remarks, refusals = [], list[str](), []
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
            remarks += [coding] if coding else []
    if not traits:
        raise InputError(f"--all-pheno finds no trait among {some_of(each.name for each in columns)}. {refusals[0]}")
    path, names = columns[0].path, [trait.name for trait in traits]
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


def trait_cells(trait: Trait, *, control: int) -> list[str]:
    """For writing. A case is one more than a `control`, and a measurement keeps every digit."""
    if trait.is_binary:
        return [PLINK_MISSING if status == NO_STATUS else str(control + status) for status in trait.status.tolist()]
    return ["NA" if np.isnan(value) else str(value) for value in trait.values.tolist()]
