"""Tables of allele counts with a sample in each row, as GAMETES and MDR write them."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.genotypes import Genotypes
from interlocus.io.sample_files import ID_NAMES, find_column
from interlocus.io.status import Column
from interlocus.io.text import is_missing, number, read_text
from interlocus.kernels.planes import MISSING, pack
from interlocus.study import sample_table, snp_table

STATUS_NAMES = ("class", "status", "phenotype", "pheno", "casecontrol", "case_control", "affection", "case", "disease")
_NOT_A_CALL = 4


class _Calls(dict[str, int]):
    """The code of each spelling, worked out when it is first seen."""

    def __missing__(self, cell: str) -> int:
        value = number(cell)
        missing = is_missing(cell) or value in (-1, -9)
        self[cell] = MISSING if missing else int(value or 0) if value in (0, 1, 2) else _NOT_A_CALL
        return self[cell]


def read_table(path: Path, named: Sequence[str]) -> Genotypes:
    """The `named` columns, a status column and ID columns are kept as text; all others must be calls."""
    text = read_text(path, least_width=2)
    header = next(text.rows).cells
    while not header[-1]:
        header.pop()
    if all(number(name) is not None for name in header):
        raise text.fault(
            text.first.line, "the first row must name the SNPs and the status column (Class), but holds numbers."
        )
    lowered = [name.lower().lstrip("#") for name in header]
    status = next((lowered.index(name) for name in STATUS_NAMES if name in lowered), None)
    ids = [k for k, name in enumerate(lowered[:2]) if name in ID_NAMES or name == "fid"]
    asked = [find_column(path, header, name, "--pheno-name, --covar-name") for name in named]
    aside: dict[int, list[str]] = {k: [] for k in [*ids, *asked, *([] if status is None else [status])]}
    is_snp = ~np.isin(np.arange(len(header)), list(aside))
    codes, lines, blocks = _Calls(), [], []
    rows = text.even_rows(len(header))
    while block := list(itertools.islice(rows, 64)):  # one word of samples
        calls = np.array([np.frombuffer(bytes(map(codes.__getitem__, row.cells)), np.uint8) for row in block])
        for row, column in np.argwhere((calls == _NOT_A_CALL) & is_snp)[:1]:
            cause = f"{header[column]} is {block[row].cells[column]}, but a genotype is 0, 1, 2 or NA."
            raise text.fault(block[row].line, cause)
        blocks.append(pack(calls[:, is_snp].T))
        lines += [row.line for row in block]
        for k, cells in aside.items():
            cells += [row.cells[k] for row in block]
    if not blocks or not is_snp.any():
        raise InputError(f"{path} holds no genotypes.")
    columns = {k: Column(path, header[k], cells, lines) for k, cells in aside.items()}
    return Genotypes(
        np.concatenate(blocks, axis=2),
        snp_table(list(itertools.compress(header, is_snp))),
        pd.DataFrame({"fid": aside[ids[0]], "iid": aside[ids[-1]]}) if ids else sample_table(len(lines)),
        [path],
        None if status is None else columns[status],
        has_ids=bool(ids),
        other_columns=list(columns.values()),
    )
