"""This is the interface behind which a disease and a measured trait differ."""

import abc
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.models.ancestry import Ancestry
from interlocus.models.kinship import Relatedness
from interlocus.models.null import NullModel
from interlocus.models.refit import Refit
from interlocus.settings.search import Modelling
from interlocus.stats.catalogue import Test
from interlocus.stats.design_matrix import Design


class Scale(NamedTuple):
    """This is a set's interaction on one usual scale of the trait."""

    name: str
    parameter: float  # a power or a prevalence, or NaN
    statistics: Mapping[Test, float]  # the chi-square of each test
    signal: float = 1.0  # the set's whole association, which is less on a noisier scale


class TraitKind(abc.ABC):
    """A kind of trait supplies its null model, the tails of its tests, its scales and its tables."""

    scans_plain_counts: bool  # If it does not, it scans the residuals of the null model.
    refit_columns: tuple[str, ...]  # those of `sets.tsv` that come from a refit
    genotype_table: str  # the name of the table that `summary_of_cell` fills
    genotype_columns: tuple[list[str], str]  # that table's counts, and its estimate

    # The null model

    @abc.abstractmethod
    def is_determined_by(self, design: Design, values: np.ndarray) -> bool:
        """Say whether these terms leave next to nothing of the trait for a SNP to explain."""

    @abc.abstractmethod
    def covariates_only(
        self,
        study: Study,
        ancestry: Ancestry,
        relatedness: Relatedness,
        settings: Modelling,
        user_snps: Sequence[int] = (),
    ) -> NullModel:
        """Return the null model before anything is fitted, which has the covariates and the user's SNPs."""

    @abc.abstractmethod
    def fitting_steps(self, settings: Modelling) -> Sequence[Callable[[NullModel], NullModel]]:
        """Return the steps that add ancestry, the conditioning SNPs and the polygenic term, where the data ask."""

    def fit_null(
        self,
        study: Study,
        ancestry: Ancestry,
        relatedness: Relatedness,
        settings: Modelling,
        user_snps: Sequence[int] = (),
    ) -> NullModel:
        """Fit the null model of the study's trait."""
        null = self.covariates_only(study, ancestry, relatedness, settings, user_snps)
        for step in self.fitting_steps(settings):
            null = step(null)
        return null

    # The refit

    @abc.abstractmethod
    def log_tail(self, null: NullModel, members: Members, test: Test, statistic: float, df: int) -> float:
        """Return the ln P of a refit's chi-square, with any allowance for a small study or for rare genotypes."""

    @abc.abstractmethod
    def effect_columns(self, beta: Any, se: Any) -> dict[str, Any]:
        """Return the columns that give one coefficient, or an array, in this kind's own way, with 95% intervals."""

    @abc.abstractmethod
    def scales(self, null: NullModel, refit: Refit, tests: Sequence[Test], prevalence: float | None) -> list[Scale]:
        """Test the set on each usual scale. The scale that the trait is analysed on comes first."""

    def scales_of_the_set_alone(self, refit: Refit, tests: Sequence[Test]) -> list[Scale]:
        """Return the trait's own scale, and those on which a set may add though no other loci do. It may be empty."""
        return []

    # The tables of genotypes

    @abc.abstractmethod
    def groups(self, study: Study) -> dict[str, np.ndarray]:
        """Return masks of the samples whose genotypes are counted apart, by the name of the column that counts them."""

    @abc.abstractmethod
    def trait_classes(self, values: np.ndarray) -> np.ndarray:
        """Put the samples into classes of about the same trait, which are numbered from 0."""

    @abc.abstractmethod
    def summary_of_cell(self, values: np.ndarray) -> tuple[float, ...]:
        """Return the `genotype_columns` of the samples with these values, and the ends of the 95% interval."""

    @abc.abstractmethod
    def is_sparse(self, study: Study, members: Members) -> bool:
        """Say whether some combinations of the set's genotypes are rare."""

    def is_separated(self, study: Study, members: Members) -> bool:
        """Say whether many samples have genotypes that decide the trait. Only a disease can be so."""
        return False

    def is_missing_unevenly(self, study: Study, members: Members) -> bool:
        """Say whether calls are missing at different rates in cases and in controls."""
        return False

    def log_p_additive(self, study: Study, members: Members, df: int) -> float:
        """Return the ln P of the model in which the odds add. A measured trait has none."""
        return math.nan
