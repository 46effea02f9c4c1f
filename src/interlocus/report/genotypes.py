"""This module reads a pair's table of the trait by genotype, for a sentence and for odds ratios."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from interlocus.report.text import decimals_for, percentage
from interlocus.stats.tails import Z_95

_NEWTON_STEPS = 25
_WIDEST_ERROR = 5  # of a log odds ratio. With more, one genotype has all the cases, and there is no estimate.
_LEAST_COMPARED = 10  # samples of a genotype that a sentence quotes


def cell_sizes(cells: pd.DataFrame) -> pd.Series:
    """Return the samples in each cell, or NaN where `--min-cell` hides them."""
    return cells.filter(["n", "cases", "controls"]).astype(float).sum(axis=1, skipna=False)


def genotype_words(row: Mapping[str, Any], cell: pd.Series, k: int) -> str:
    """Name a cell's genotype at the k-th SNP: as the file of a cross does, or else by its copies of the allele."""
    if f"genotype{k}" in cell:
        return cell[f"genotype{k}"]
    copies = int(cell[f"copies{k}"])
    words = "1 copy" if copies == 1 else f"{copies} copies"
    return f"{words} of {row[f'allele{k}']}" if pd.notna(row[f"allele{k}"]) else words


def _with_estimates(cells: pd.DataFrame) -> pd.DataFrame:
    """Give each cell that is large enough its `value` on the scale of the test, and that value's `variance`."""
    cells = cells[cell_sizes(cells) >= _LEAST_COMPARED]
    if "mean" in cells:
        variances = ((cells["mean_high"] - cells["mean_low"]) / 2 / Z_95) ** 2
        pooled = np.average(variances * cells["n"], weights=cells["n"]) if len(cells) else 0
        return cells.assign(value=cells["mean"], variance=pooled / cells["n"])
    cases, controls = (cells[column].astype(float) + 0.5 for column in ("cases", "controls"))
    return cells.assign(value=np.log(cases / controls), variance=1 / cases + 1 / controls)


def _clearest_contrast(cells: pd.DataFrame) -> list[pd.Series]:
    """Return the four cells, of two genotypes at each SNP, that are furthest from adding. There may be none."""
    at = {(cell["copies1"], cell["copies2"]): cell for _, cell in _with_estimates(cells).iterrows()}
    best, best_z = [], 0.0
    for firsts, seconds in itertools.product(itertools.combinations(range(3), 2), repeat=2):
        corners = [at[first, second] for second in seconds for first in firsts if (first, second) in at]
        if len(corners) == 4:
            contrast = np.dot([1, -1, -1, 1], [cell["value"] for cell in corners])
            z = abs(contrast) / math.sqrt(sum(cell["variance"] for cell in corners) + 1e-300)
            if z > best_z:
                best, best_z = corners, z
    return best


def pair_sentence(row: Mapping[str, Any], cells: pd.DataFrame) -> str:
    """Say how the first SNP's effect depends on the second, in plain figures. It is empty if they cannot show it."""
    corners = _clearest_contrast(cells) if row["order"] == 2 else []
    if not corners:
        return ""
    if "mean" in cells:
        decimals = decimals_for(np.ptp([cell["mean"] for cell in corners]))
        subject, values = "the mean", [f"{cell['mean']:z,.{decimals}f}" for cell in corners]
    else:
        subject, values = "the share of cases", [percentage(cell["risk"]) for cell in corners]
    low, high = (genotype_words(row, cell, 1) for cell in corners[:2])
    one, other = (genotype_words(row, cell, 2) for cell in corners[::2])
    return (
        f"From {low} to {high} at {row['snp1']}, {subject} goes from {values[0]} to {values[1]} with {one} at "
        f"{row['snp2']}, but from {values[2]} to {values[3]} with {other}."
    )


def _log_odds_ratio(copies: np.ndarray, cases: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """Return the log odds ratio of each copy, by logistic regression, and its standard error."""
    if len(copies) < 2 or not 0 < cases.sum() < sizes.sum():
        return math.nan, math.nan
    terms = np.array([np.ones(len(copies)), copies - np.average(copies, weights=sizes)])
    effects = np.array([special.logit(cases.sum() / sizes.sum()), 0])
    for _ in range(_NEWTON_STEPS):
        risks = special.expit(effects @ terms)
        covariance = np.linalg.inv((terms * sizes * risks * (1 - risks)) @ terms.T + 1e-9 * np.eye(2))
        effects += (covariance @ terms @ (cases - sizes * risks)).clip(-2, 2)
    error = math.sqrt(covariance[1, 1])
    return (effects[1], error) if error < _WIDEST_ERROR else (math.nan, math.nan)


def odds_ratios_within(row: Mapping[str, Any], cells: pd.DataFrame, k: int) -> pd.DataFrame:
    """Return the log odds ratio of a pair's k-th SNP within each genotype of the other, as a forest plot takes it."""
    other, rows = 3 - k, []
    for _, own in cells[cell_sizes(cells) > 0].groupby(f"copies{other}"):
        sizes = cell_sizes(own).to_numpy()
        beta, se = _log_odds_ratio(own[f"copies{k}"].to_numpy(float), own["cases"].to_numpy(float), sizes)
        rows.append((genotype_words(row, own.iloc[0], other), int(sizes.sum()), beta, se))
    return pd.DataFrame(rows, columns=["name", "n", "beta", "se"])
