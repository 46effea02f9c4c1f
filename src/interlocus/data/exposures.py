"""An exposure is a covariate by which effects may differ. It is a number, or has a few levels."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.study import FEMALE, MALE, Study
from interlocus.errors import InputError, some_of
from interlocus.stats.factors import Continuous, Factor, Levels

SEX = "sex"
_MOST_LEVELS = 50
_MOST_CODES = 25
_STRATA = 3  # of a number


class CodedExposure(NamedTuple):
    """This is an exposure as a regression takes it."""

    name: str
    factor: Factor
    unit: float  # of the factor's term, in the exposure's own units. It is NaN if there are several terms.
    curve: np.ndarray  # These terms [term, sample] let the trait follow any smooth curve in a number.
    strata: np.ndarray  # [sample]: the number of its level or, for a number, of its third
    labels: list[str]  # of the strata
    looks_like_codes: bool = False  # whether a number has only a few whole values


def covariate_named(study: Study, name: str) -> str | None:
    """Return the covariate of this name. Letter case matters only where it tells two apart."""
    names = [] if study.covariates is None else list(study.covariates)
    return next((each for each in names if each == name), None) or next(
        (each for each in names if each.lower() == name.lower()), None
    )


def with_exposures(study: Study, names: Sequence[str]) -> Study:
    """Make sure that each exposure is a covariate. The samples' recorded sex becomes one if it is asked for."""
    records = study.trait.records
    for name in names:
        if covariate_named(study, name):
            continue
        if name.lower() == SEX and study.samples["sex"].any():
            sexes = study.samples["sex"].map({MALE: "male", FEMALE: "female"}).astype(object)
            covariates = pd.DataFrame(index=sexes.index) if study.covariates is None else study.covariates
            study = dataclasses.replace(study, covariates=covariates.assign(**{name: sexes}))
        elif records and records.covariates is not None and name.lower() in records.covariates.columns.str.lower():
            raise InputError(
                f"--exposure {name} varies among a sample's records. If it has a few levels, make it the --environment."
            )
        else:
            known = "there are none" if study.covariates is None else f"they are {some_of(study.covariates, 12)}"
            raise InputError(f"--exposure {name} is not among the covariates: {known}. Give it in --covar.")
    return study


def _thirds(numbers: np.ndarray) -> np.ndarray:
    """Cut a number into about equal strata. Each of up to three values is one, and equal values stay together."""
    distinct, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    if len(distinct) <= _STRATA:
        return codes
    middles = (np.cumsum(counts) - counts / 2) / len(numbers)
    return np.unique((middles * _STRATA).astype(int), return_inverse=True)[1][codes]


def _labels_of(numbers: np.ndarray, strata: np.ndarray) -> list[str]:
    """Name the strata of a number. Its extremes are left open, since each is one sample's value."""
    starts = [f"{numbers[strata == stratum].min():.4g}" for stratum in range(strata.max() + 1)]
    if len(np.unique(numbers)) == len(starts):
        return starts
    between = [f"{start} to under {end}" for start, end in itertools.pairwise(starts[1:])]
    return [f"under {starts[1]}", *between, f"{starts[-1]} or more"]


def coded_exposure(study: Study, asked: str) -> CodedExposure:
    """Code one exposure in the samples of a trait. With two levels, its effect is of the second against the first."""
    name = covariate_named(study, asked)
    assert name is not None and study.covariates is not None
    values = study.covariates[name]
    if values.nunique() < 2:
        raise InputError(f"--exposure {name} is the same in every sample that has {study.trait.name}.")
    no_curve = np.empty((0, study.n_samples))
    if not pd.api.types.is_numeric_dtype(values):
        codes, levels = values.astype(str).factorize(sort=True)
        if len(levels) > _MOST_LEVELS:
            raise InputError(f"--exposure takes up to {_MOST_LEVELS} levels, and {name} has {len(levels):,}.")
        return CodedExposure(name, Levels(codes), 1 if len(levels) == 2 else np.nan, no_curve, codes, list(levels))

    numbers = values.to_numpy(float)
    strata = _thirds(numbers)
    labels = _labels_of(numbers, strata)
    if values.nunique() == 2:
        return CodedExposure(name, Levels(strata), float(np.ptp(numbers)), no_curve, strata, labels)
    factor = Continuous((numbers - numbers.mean()) / numbers.std())
    curve = np.vstack([factor.dose**2, factor.dose**3, Levels(factor.classes).terms])
    looks_like_codes = values.nunique() <= _MOST_CODES and not (numbers % 1).any()
    return CodedExposure(name, factor, float(numbers.std()), curve, strata, labels, looks_like_codes)
