"""A measured trait is analysed on its own scale, on a power down to the logarithm, or as rank-normal scores."""

import numpy as np
from scipy import special

from interlocus.data.records import LineEffects
from interlocus.data.trait import Trait
from interlocus.errors import InputError
from interlocus.stats.design_matrix import Design

POWERS = {"none": 1.0, "power 3/4": 0.75, "square root": 0.5, "fourth root": 0.25, "log": 0.0}
RANK = "rank"

# Each is a skew and an excess kurtosis.
_NEAR_NORMAL = (0.5, 2.0)  # The robust errors bear so much at no cost.
_FAR_FROM_NORMAL = (2.0, 6.0)  # These are those of an exponential distribution.


def rank_normal(values: np.ndarray) -> np.ndarray:
    """Return the normal quantile of each value's rank. Ties share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return special.ndtri((np.cumsum(counts) - counts / 2)[places] / len(values))


def transformed(values: np.ndarray, scale: str) -> np.ndarray:
    """Return the values on a scale. If some are 0, a logarithm first adds half of the least positive value to all."""
    if scale == RANK:
        return rank_normal(values)
    if scale == "log":
        return np.log(values if values.min() > 0 else values + values[values > 0].min() / 2)
    return values ** POWERS[scale]


def lines_on_scale(trait: Trait, scale: str) -> LineEffects | None:
    """Fit a trait's records on a scale, if it has any. Ranks would else be mostly those of the environments."""
    records = trait.records
    if records is None:
        return None
    values = records.adjusted(records.values) if scale == RANK else records.values
    return records.line_effects(len(trait.values), transformed(values, scale))


def on_scale(trait: Trait, scale: str) -> np.ndarray:
    """Return each sample's value on a scale."""
    lines = lines_on_scale(trait, scale)
    return lines.values if lines else transformed(trait.values, scale)


def powers_for(values: np.ndarray) -> list[str]:
    """Return the names of the powers that these values allow."""
    return list(POWERS) if values.min() >= 0 else ["none"]


def _shape(residuals: np.ndarray) -> tuple[float, float]:
    """Return the size of the skew, and the excess kurtosis."""
    z = residuals / max(residuals.std(), 1e-300)
    return abs(float((z**3).mean())), float((z**4).mean() - 3)


def choose_scale(trait: Trait, covariates: Design, wanted: str) -> str:
    """Return the name of the scale to analyse the trait on, for the `wanted` value of --transform.

    `auto` leaves a trait alone if it is near normal. Any other takes its best power, or its ranks if that is far off.
    """
    values = trait.records.values if trait.records else trait.values
    if wanted == "log" and values.min() < 0:
        least = values.min() * trait.unit
        raise InputError(f"--transform log needs a trait that is never negative, but {trait.name} has {least:g}.")
    if wanted != "auto":
        return wanted
    shapes = {scale: _shape(covariates.residualised(on_scale(trait, scale))) for scale in powers_for(values)}
    # In a small study, two standard errors of each may be more than the limits.
    limits = np.maximum(_NEAR_NORMAL, 2 * np.sqrt(np.array([6, 24]) / len(trait.values)))
    departures = {scale: (shape / limits).max() for scale, shape in shapes.items()}
    best = "none" if departures["none"] <= 1 else min(departures, key=lambda scale: departures[scale])
    # Ranks cost power where major loci shape the trait, and the refits bear moderate skew. So they are a last resort.
    return RANK if np.greater(shapes[best], _FAR_FROM_NORMAL).any() else best
