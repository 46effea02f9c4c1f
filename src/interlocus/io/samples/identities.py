"""This module reads the IDs and the sexes of the samples that a genotype file lists."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.io.text.columns import Column, plain_word
from interlocus.io.text.rows import column_name, number

# For tables of genotypes or of variables, where no other file shows which column holds the samples.
ID_NAMES = frozenset(
    {"iid", "id", "sample", "sample_id", "sampleid", "subject", "subject_id", "individual", "eid", "taxa"}
)
FAMILY_NAMES = frozenset({"fid", "family", "family_id", "famid"})
SEX_NAMES = ("sex", "gender")
DIRECTION_NAME = "pgm"
PLINK_SEXES, RQTL_SEXES = {"1": 1, "2": 2}, {"1": 1, "0": 2}
REPEATS_CURE = "If the rows are a sample's plots or visits, give --environment NAME or --repeated."
_NO_FAMILY = "0_"
_DIGITS_TO_ZERO = str.maketrans("123456789", "000000000")
_SEX_WORDS = {"m": 1, "male": 1, "males": 1, "f": 2, "female": 2, "females": 2}


def named_samples(
    fids: Column, iids: Column, sexes: Sequence[int] | int = 0, *, has_records: bool | None = None
) -> pd.DataFrame:
    """Make the table of samples. Refuse one that is listed twice, as it would count twice in every test.

    In a file that could have a row for each record, `has_records` says whether it does.
    """
    seen: dict[tuple[str, str], int] = {}
    for fid, iid, line in zip(fids.cells, iids.cells, iids.lines, strict=True):
        where = f"{iids.path}, line {line}"
        if not iid:  # a title would move every sample's calls to the next
            raise InputError(f"{where}: the sample's ID is empty. Each must have one, with no title above.")
        if (fid, iid) in seen and not has_records:
            cure = "Each needs an ID of its own." + ("" if has_records is None else f" {REPEATS_CURE}")
            raise InputError(f"{where}: sample {iid} is also on line {seen[fid, iid]}. {cure}")
        seen[fid, iid] = line
    return pd.DataFrame({"fid": fids.cells, "iid": iids.cells, "sex": sexes})


def _codes(column: Column) -> list[str]:
    """The cells in lower case, and whole numbers without decimals. pandas writes 1 as 1.0 in a column with a gap."""
    spellings = {}
    for cell in set(column.cells):
        value = number(cell)
        spellings[cell] = plain_word(cell) if value is None else f"{value:g}"
    return [spellings[cell] for cell in column.cells]


def sexes_in(columns: Sequence[Column], numbers: dict[str, int] = PLINK_SEXES) -> list[int] | int:
    """Read a column headed `sex` as 1 male, 2 female, 0 unknown. Only a format can tell what its `numbers` mean."""
    cells = next((_codes(column) for column in columns if column_name(column.name) in SEX_NAMES), [])
    if numbers and "2" in cells:  # R/qtl's are 0 and 1, so a 2 shows PLINK's coding.
        numbers = PLINK_SEXES
    codes = _SEX_WORDS | numbers
    return [codes.get(cell, 0) for cell in cells] or 0


def with_sexes(study: Study, columns: Sequence[Column]) -> Study:
    """Take the sexes, and R/qtl's directions, from these columns if the genotypes came with no sexes.

    A male is 1 in every usual coding.
    """
    of_sex = [column for column in columns if column_name(column.name) in SEX_NAMES]
    if not of_sex or np.any(study.samples.get("sex", 0)):
        return study
    samples = study.samples.assign(sex=sexes_in(of_sex, RQTL_SEXES)).astype({"sex": "int8"})
    return dataclasses.replace(study, samples=samples.assign(**directions_in(columns)))


def directions_in(columns: Iterable[Column]) -> dict[str, list[int]]:
    """Read the direction of a cross from R/qtl's column `pgm`, if there is one."""
    pgm = next((column for column in columns if column.name.lower() == DIRECTION_NAME), None)
    return {} if pgm is None else {"direction": [int(cell == "1") for cell in _codes(pgm)]}


def sample_index(samples: pd.DataFrame) -> dict[str, tuple[int, ...]]:
    """Map each name to the samples that it stands for: the IID, and the FID and IID with a space between them.

    pandas writes 7 as 7.0 in a column with a gap, so that is a name too. So is the IID in `0_IID`, which is how PLINK
    joins it with no FID in a .traw or a VCF.
    """
    fids, iids = samples["fid"].tolist(), samples["iid"].tolist()
    names = [*iids, *map(" ".join, zip(fids, iids, strict=True))]
    owners = [(sample,) for sample in range(len(iids))] * 2
    for sample, iid in enumerate(iids):
        if iid.isdecimal():
            names.append(f"{iid}.0")
            owners.append(owners[sample])
    if all(iid.startswith(_NO_FAMILY) for iid in iids):
        names += [iid.removeprefix(_NO_FAMILY) for iid in iids]
        owners += owners[: len(iids)]
    index: dict[str, tuple[int, ...]] = dict(zip(names, owners, strict=True))
    if len(index) < len(names):  # some name stands for several samples
        shared = collections.defaultdict(list)
        for name, (sample,) in zip(names, owners, strict=True):
            shared[name].append(sample)
        index = {name: tuple(found) for name, found in shared.items()}
    return index


def shape(name: str) -> str:
    """Return a name's pattern of letters and digits, which is the same for S007 and S300, and for B73 and Mo17."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name))


def shapes_of(names: Iterable[str]) -> set[str]:
    """Return the shapes of these names. Most differ only in their digits, so making those alike first leaves few."""
    alike = "\n".join(names).translate(_DIGITS_TO_ZERO)
    return {shape(name) for name in set(alike.split("\n"))}


def are_distinct_words(cells: Sequence[str]) -> bool:
    """Say whether the cells all differ, and none is a number."""
    return len(set(cells)) == len(cells) > 0 and all(number(cell) is None for cell in cells)


def counts_rows(cells: Sequence[str]) -> bool:
    """Say whether the cells count up from 0 or from 1."""
    return any(all(cell == str(k) for k, cell in enumerate(cells, start)) for start in (0, 1))


def could_be_row_numbers(cells: Sequence[str]) -> bool:
    """Say whether the cells could be row numbers, which R and pandas keep through a sort or a filter.

    Sparser numbers would not match the IDs by chance.
    """
    return all(cell.isdecimal() and cell == str(int(cell)) and int(cell) < 3 * len(cells) for cell in cells)
