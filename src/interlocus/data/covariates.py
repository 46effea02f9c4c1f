"""This module turns covariates into the named terms of a regression."""

import dataclasses
from functools import cached_property

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.stats.categories import Category
from interlocus.stats.design_matrix import Design, Terms, rank_of

_MOST_LEVELS = 200  # more words than this are IDs, not categories

Categories = dict[str, tuple[np.ndarray, pd.Index]]  # by covariate: each sample's code, and the codes' values


@dataclasses.dataclass(frozen=True, eq=False)
class CovariateTerms:
    """The first of the `blocks` is the constant. Each of the others is the covariate that `used` names in that place.

    The covariates with a single term are orthogonal to each other, and of unit scale.
    """

    blocks: list[Terms]
    used: list[str]
    dropped: dict[str, str]  # why some covariates give no term

    @cached_property
    def design(self) -> Design:
        """This design has all the terms."""
        return Design.of(*self.blocks)


def coded(name: str, values: pd.Series) -> Terms:
    """Code a covariate: numbers or two words as one standardised term, and more words as a category."""
    if not pd.api.types.is_numeric_dtype(values):
        codes, levels = values.astype(str).factorize(sort=True)
        if len(levels) > min(_MOST_LEVELS, len(values) // 2):
            raise InputError(
                f"The covariate {name} has {len(levels):,} different words in {len(values):,} samples, "
                "like a column of IDs. Choose the covariates with --covar-name."
            )
        return Category.of(codes) if len(levels) > 2 else coded(name, pd.Series(codes))
    numbers = values.to_numpy(float)
    if not np.isfinite(numbers).all():
        raise InputError(f"The covariate {name} has a value that is not finite.")
    numbers = numbers / (np.abs(numbers).max() or 1)
    return ((numbers - numbers.mean()) / (numbers.std() or 1))[None]


def _not_collinear(blocks: list[Terms]) -> list[bool]:
    """Say of each block whether it adds anything to those before it."""
    products = Design.of(*blocks).products()
    ranks = [rank_of(products[:stop, :stop]) for stop in np.cumsum(list(map(len, blocks)))]
    return (np.diff(np.maximum.accumulate([0, *ranks])) > 0).tolist()


def covariate_terms(covariates: pd.DataFrame | None, samples: int) -> CovariateTerms:
    """Code each covariate, and keep those that add something to the earlier ones."""
    constant = np.ones((1, samples))
    if covariates is None:
        return CovariateTerms([constant], [], {})
    varying = [(str(name), coded(name, values)) for name, values in covariates.items() if values.nunique() > 1]
    _, *are_kept = _not_collinear([constant, *(block for _, block in varying)])
    kept = [each for each, is_kept in zip(varying, are_kept, strict=True) if is_kept]

    blocks: list[Terms] = [constant]
    earlier_numbers = [constant[0]]
    for _, block in kept:
        if not isinstance(block, Category):
            for earlier in earlier_numbers:  # This is the method of Gram and Schmidt.
                block -= earlier * (earlier @ block[0]) / samples
            block /= block.std()
            earlier_numbers.append(block[0])
        blocks.append(block)
    reasons = dict.fromkeys(covariates, "constant") | dict.fromkeys(dict(varying), "collinear with the others")
    used = [name for name, _ in kept]
    return CovariateTerms(blocks, used, {name: reason for name, reason in reasons.items() if name not in used})


def possible_batches(covariates: pd.DataFrame | None) -> Categories:
    """Return the covariates that could name batches: words, or few whole numbers, as the codes of plates are."""
    categories = {}
    for name, values in () if covariates is None else covariates.items():
        if pd.api.types.is_float_dtype(values) and (values % 1).any():
            continue
        codes, levels = values.factorize()
        if 1 < len(levels) <= _MOST_LEVELS:
            categories[name] = codes, levels
    return categories
