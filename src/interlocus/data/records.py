"""A trait may have several records for each sample, such as a line's plots or a person's visits. The model is

    record = environment + the record's own covariates + line + line x environment + noise.

The first two are fitted by REML with a random effect for each line. A line's value is then the weighted mean of what
they leave of its records. It is not shrunk, so effects keep their size. Few records give it a large error.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

from interlocus.data.covariates import covariate_terms
from interlocus.stats.categories import Category
from interlocus.stats.design_matrix import Design

_BITS_KEPT = 20  # of a line's value, below the records' standard deviation
_LOG_RATIOS = (-9, 9)  # the bounds on the ln of the lines' variance over that of the noise


class LineEffects(NamedTuple):
    """These are the lines' values, and their values in each environment. A line with no record has NaN."""

    values: np.ndarray  # [line]
    errors: np.ndarray  # [line]: the variance that its records' noise gives its value
    in_environments: np.ndarray  # [line, environment], beside that environment's mean; 0 where it has no record
    weights: np.ndarray  # [line, environment]: 1 over the variance of that about the line's true value, or else 0


def _adjusted(values: np.ndarray, design: Design, lines: np.ndarray) -> np.ndarray:
    """Take the design's effects off the records, as generalised least squares gives them with a random line."""
    sizes, mixes, left = np.bincount(lines), design.orthonormal_mixes(), design.residualised(values)
    of_terms = np.array([np.bincount(lines, design.combined(mix)) for mix in mixes])  # [term, line]
    of_values = np.bincount(lines, left)

    def fit(log_ratio: float) -> tuple[float, np.ndarray]:
        """Return the deviance of REML, and what the orthonormal terms' effects gain over those of least squares."""
        shares = 1 / (sizes + math.exp(-log_ratio))
        information, scores = np.eye(len(mixes)) - (of_terms * shares) @ of_terms.T, -of_terms @ (shares * of_values)
        effects = np.linalg.solve(information, scores)
        squares = max(left @ left - shares @ of_values**2 - scores @ effects, 1e-300)
        determinants = np.log1p(sizes * math.exp(log_ratio)).sum() + np.linalg.slogdet(information)[1]
        return (len(values) - len(mixes)) * math.log(squares) + determinants, effects

    best = optimize.minimize_scalar(lambda log_ratio: fit(log_ratio)[0], bounds=_LOG_RATIOS, options={"xatol": 1e-3})
    left = left - design.combined(fit(best.x)[1] @ mixes)
    return left - left.mean() + values.mean()


def _cell_variances(means: np.ndarray, sizes: np.ndarray, within_cells: float) -> np.ndarray:
    """Return the variance of each mean [line, environment] about its line's true value, by the method of moments.

    `within_cells` is the variance among a line's records in one environment, or NaN if no line has two there.
    """
    is_present = sizes > 0
    counts = is_present.sum(1, keepdims=True)
    about_line = (means - means.sum(1, keepdims=True) / np.maximum(counts, 1)) * is_present
    df = is_present.sum() - np.count_nonzero(counts)
    of_noise = np.nan_to_num(within_cells) / np.maximum(sizes, 1)
    by_environment = max((about_line**2).sum() / df - of_noise[is_present].mean(), 0) if df else 0
    return by_environment + of_noise


@dataclasses.dataclass(frozen=True, eq=False)
class Records:
    """These are the complete records of one trait. `environment` names the option's columns, if there are any."""

    samples: np.ndarray  # [record]: whose it is
    values: np.ndarray  # [record]
    environments: pd.Categorical  # [record]
    covariates: pd.DataFrame | None  # those that vary among a sample's records
    environment: str | None

    def of_samples(self, chosen: np.ndarray, count: int) -> Records:
        """Keep the records of the samples at these indices, of so many. They are numbered in that order."""
        places = np.full(count, -1)
        places[chosen] = np.arange(len(chosen))
        kept = np.flatnonzero(places[self.samples] >= 0)
        covariates = None if self.covariates is None else self.covariates.iloc[kept].reset_index(drop=True)
        environments = self.environments[kept].remove_unused_categories()
        return Records(places[self.samples[kept]], self.values[kept], environments, covariates, self.environment)

    def pooled(self, owners: np.ndarray) -> Records:
        """Give each sample's records to its entry in `owners` [sample]."""
        return dataclasses.replace(self, samples=owners[self.samples])

    def adjusted(self, values: np.ndarray) -> np.ndarray:
        """Take the environments and the records' own covariates off some values [record]."""
        environments = Category.of(self.environments.codes.astype(np.int64))
        design = Design.of(*covariate_terms(self.covariates, len(values)).blocks, environments)
        return _adjusted(values, design, np.unique(self.samples, return_inverse=True)[1])

    def line_effects(self, count: int, values: np.ndarray | None = None) -> LineEffects:
        """Fit the model for so many samples, to the records or to their `values` on another scale."""
        values, codes = self.values if values is None else values, self.environments.codes.astype(np.int64)
        adjusted = self.adjusted(values)

        shape = count, len(self.environments.categories)
        cells = self.samples * shape[1] + codes
        sizes = np.bincount(cells, minlength=math.prod(shape))
        means = np.bincount(cells, adjusted, len(sizes)) / np.maximum(sizes, 1)
        df = len(values) - np.count_nonzero(sizes)
        within_cells = ((adjusted - means[cells]) ** 2).sum() / df if df else math.nan
        sizes, means = sizes.reshape(shape), means.reshape(shape)

        variances = np.maximum(_cell_variances(means, sizes, within_cells), 1e-9 * values.var() + 1e-300)
        weights = (sizes > 0) / variances
        totals = np.where(sizes.any(1), weights.sum(1), np.nan)
        # Rounding gives the same values on every processor, which shards and checkpoints ask for.
        unit = math.ldexp(1, math.frexp(values.std())[1] - _BITS_KEPT)
        return LineEffects(np.rint((weights * means).sum(1) / totals / unit) * unit, 1 / totals, means, weights)
