"""This module reads GAMETES's model files, and writes its tables of genotypes."""

import re
from pathlib import Path

import numpy as np

from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.io.samples.traits import trait_cells
from interlocus.io.text.files import text_lines

_NUMBER = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
_MOST_LOCI = 6


def _numbers(path: Path, text: str, label: str) -> np.ndarray:
    found = re.findall(rf"(?i){label}:((?:[\s,;\"]*{_NUMBER})*)", text)
    if not found:
        raise InputError(f"{path} is not a GAMETES model file: it has no `{label}:`.")
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} models. Copy the one that you want to a file of its own.")
    return np.array(re.findall(_NUMBER, found[0]), float)


def read_model_file(path: Path) -> tuple[np.ndarray, tuple[float, ...]]:
    """Return a model's penetrances, with an axis for each locus, and its minor allele frequencies."""
    text = "\n".join(text_lines(path))
    frequencies, table = _numbers(path, text, "Minor allele frequencies"), _numbers(path, text, "Table")
    if not 0 < len(frequencies) <= _MOST_LOCI or not ((frequencies > 0) & (frequencies <= 0.5)).all():
        raise InputError(
            f"{path}: a model has 1 to {_MOST_LOCI} minor allele frequencies, each above 0 and at most 0.5 and with a "
            f"decimal point, but these are {frequencies.tolist()}."
        )
    if len(table) != 3 ** len(frequencies):
        raise InputError(
            f"{path}: {len(frequencies)} loci need {3 ** len(frequencies)} penetrances, but there are {len(table)}."
        )
    # GAMETES's own rounding can leave a penetrance a hair outside.
    wrong = table[(table < -1e-9) | (table > 1 + 1e-9)]
    if len(wrong):
        raise InputError(f"{path}: each penetrance must be between 0 and 1, but one is {wrong[0]:g}.")
    if table.max() <= 0 or table.min() >= 1:
        raise InputError(f"{path}: every penetrance is {table[0]:g}, so the model has no cases or no controls.")
    # In GAMETES the first locus runs along a row.
    return table.clip(0, 1).reshape((3,) * len(frequencies), order="F"), tuple(frequencies.tolist())


def write_table(study: Study, path: Path) -> None:
    """Write a table with a sample in each row, and the trait last, as `Class`."""
    spellings = np.array(["0", "1", "2", "NA"], object)
    rows = np.arange(study.n_samples)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("\t".join([*study.snps["snp"], "Class"]) + "\n")
        for word in range(len(study.genotypes.everyone)):
            block = study.take(samples=rows // 64 == word)
            for calls, cell in zip(block.calls().T, trait_cells(block.trait, control=0), strict=True):
                file.write("\t".join([*spellings[calls], cell]) + "\n")
