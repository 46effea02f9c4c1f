"""This module turns covariates into the named terms of a regression."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError

_MOST_LEVELS = 200  # more words than this are IDs, not categories
_COLLINEAR = 1e-5  # of a term's standard deviation. If the earlier terms leave less, it is only rounding


class CovariateTerms(NamedTuple):
    """The `terms` [term, sample] are orthogonal and of unit scale.

    The first is constant, and `names` gives the covariate of each of the others.
    """

    terms: np.ndarray
    names: list[str]
    dropped: dict[str, str]  # why some covariates give no term

    @property
    def used(self) -> list[str]:
        """List the covariates that give a term, each once."""
        return list(dict.fromkeys(self.names))


def coded(name: str, values: pd.Series) -> np.ndarray:
    """Code a covariate as [term, sample]: a number standardised, or an indicator for each category but the first."""
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(float)
        if not np.isfinite(numbers).all():
            raise InputError(f"The covariate {name} has a value that is not finite.")
        numbers = numbers / (np.abs(numbers).max() or 1)
        return ((numbers - numbers.mean()) / (numbers.std() or 1))[None]
    codes, levels = values.astype(str).factorize(sort=True)
    if len(levels) > min(_MOST_LEVELS, len(values) // 2):
        raise InputError(
            f"The covariate {name} has {len(levels):,} different words in {len(values):,} samples, "
            "like a column of IDs. Choose the covariates with --covar-name."
        )
    return (codes == np.arange(1, len(levels))[:, None]).astype(float)


def covariate_terms(covariates: pd.DataFrame | None, samples: int) -> CovariateTerms:
    """Code each covariate, and keep what each of its terms adds to the earlier ones, by Gram-Schmidt."""
    terms = [np.ones(samples)]
    names: list[str] = []
    dropped: dict[str, str] = {}
    if covariates is None:
        return CovariateTerms(np.array(terms), names, dropped)
    for name, values in covariates.items():
        if values.nunique() < 2:
            if name not in names:
                dropped[name] = "constant"
            continue
        for column in coded(name, values):
            term = (column - column.mean()) / column.std()
            for earlier in terms:
                term = term - earlier * (earlier @ term) / samples
            if term.std() > _COLLINEAR:
                terms.append(term / term.std())
                names.append(name)
        if name not in names:
            dropped[name] = "collinear with the others"
    return CovariateTerms(np.array(terms), names, dropped)
