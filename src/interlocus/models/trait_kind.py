"""What differs between a disease and a measured trait."""

import abc
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.models.ancestry import Ancestry
from interlocus.models.fitting import with_main_effect_loci
from interlocus.models.null import NullModel
from interlocus.models.refit import Refit
from interlocus.settings.search import Modelling
from interlocus.stats.catalogue import Test


class Scale(NamedTuple):
    """A set's interaction on one usual scale of the trait."""

    name: str
    parameter: float  # a power or a prevalence, or NaN
    statistics: Mapping[Test, float]  # chi-squares
    signal: float = 1.0  # the set's whole association, which is less on a noisier scale


class TraitKind(abc.ABC):
    scans_plain_counts: bool  # or else the residuals of the null model
    refit_columns: tuple[str, ...]  # those of `sets.tsv` that come from a refit
    genotype_table: str  # the name of the table that `by_genotype` fills
    genotype_columns: tuple[list[str], str]  # its counts, and its estimate

    # The null model and the refit

    @abc.abstractmethod
    def is_settled_by(self, terms: np.ndarray, values: np.ndarray) -> bool:
        """Whether the terms leave next to nothing of the trait."""

    def fit_null(
        self, study: Study, ancestry: Ancestry, settings: Modelling, threads: int = 1, conditions: Sequence[int] = ()
    ) -> NullModel:
        return with_main_effect_loci(self._with_terms(self.bare_null(study, ancestry, settings, conditions), threads))

    @abc.abstractmethod
    def bare_null(self, study: Study, ancestry: Ancestry, settings: Modelling, conditions: Sequence[int]) -> NullModel:
        """With the covariates alone."""

    @abc.abstractmethod
    def _with_terms(self, null: NullModel, threads: int) -> NullModel: ...

    @abc.abstractmethod
    def log_tail(self, null: NullModel, members: Members, test: Test, statistic: float, df: int) -> float:
        """ln P of a refit's chi-square, with any allowance for a small study or rare genotypes."""

    @abc.abstractmethod
    def effect(self, beta: float, se: float) -> dict[str, float]:
        """The columns that give a coefficient in the family's own way, with its 95% interval."""

    @abc.abstractmethod
    def least_curve(self, null: NullModel, score: np.ndarray) -> float:
        """The chi-square of the square of `score`, on the usual scale on which the trait is straightest in it."""

    @abc.abstractmethod
    def scales(self, null: NullModel, refit: Refit, tests: Sequence[Test], prevalence: float | None) -> list[Scale]:
        """First the scale that the trait is analysed on."""

    # Tables

    @abc.abstractmethod
    def groups(self, study: Study) -> dict[str, np.ndarray]:
        """Masks of the samples whose genotypes are compared apart, by the name of the column that counts them."""

    @abc.abstractmethod
    def like_traits(self, values: np.ndarray) -> np.ndarray:
        """Each sample's group of those with about the same trait, numbered from 0."""

    @abc.abstractmethod
    def by_cell(self, values: np.ndarray) -> tuple[float, ...]:
        """The `genotype_columns` of the samples with these values, and the ends of the estimate's 95% interval."""

    @abc.abstractmethod
    def is_sparse(self, study: Study, members: Members) -> bool: ...

    def is_separated(self, study: Study, members: Members) -> bool:
        """Whether many samples have genotypes that decide the trait."""
        return False

    def is_missing_unevenly(self, study: Study, members: Members) -> bool:
        return False

    def log_p_additive(self, study: Study, members: Members, df: int) -> float:
        """The test of odds that add."""
        return math.nan
