"""The null model is what a set of SNPs must add to. It is fitted once, before the scan, and every later stage uses it.

    trait ~ covariates + ancestry + conditioning SNPs + a polygenic term

The trait is a measurement on its chosen scale, or a disease's log odds. The conditioning SNPs are the loci with main
effects. They are fixed effects, and the polygenic variance is fitted given them, as in the multi-locus mixed model of
Segura et al. (2012). A main effect is tested with its own region left out of the polygenic term (Yang et al. 2014), so
that linkage is never taken for inflation.
"""

from __future__ import annotations

import abc
import dataclasses
import hashlib
import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from interlocus.data.covariates import covariate_terms
from interlocus.data.records import LineEffects
from interlocus.data.study import Study
from interlocus.data.trait import QUANTITATIVE
from interlocus.models.ancestry import Ancestry
from interlocus.models.inflation import PairInflation, pair_inflation
from interlocus.models.kinship import Relatedness
from interlocus.models.linear import Linear
from interlocus.models.main_effects import find_main_effect_loci
from interlocus.models.polygenic import NO_POLYGENIC_TERM, PolygenicTerm
from interlocus.models.regression import Regression
from interlocus.models.transforms import lines_on_scale
from interlocus.settings.search import Modelling
from interlocus.stats.association import G2
from interlocus.stats.design_matrix import Design, Terms

_NO_TESTS = G2(np.empty(0), np.empty(0))
_EFFECT_COLUMNS = ("beta", "se", "ci_low", "ci_high")


class ExposureTerms(NamedTuple):
    """A model beside which SNPs are tested against a covariate has these further terms [term, sample] of it."""

    name: str
    terms: np.ndarray
    inflation: PairInflation  # of the model without them


@dataclasses.dataclass(frozen=True, eq=False)
class NullModel(abc.ABC):
    """A null model is a plain value: its fields say all that it is, and each cached property follows from them.

    To add or remove a term, make another with `dataclasses.replace`. Each kind of trait has its own subclass, which
    supplies the regression.
    """

    study: Study
    settings: Modelling
    scale: str | None  # the transform of a measured trait
    response: np.ndarray  # [sample]: the status, or the trait on that scale
    ancestry: Ancestry
    relatedness: Relatedness
    user_snps: Sequence[int] = ()  # those of --condition, which stay in every model as covariates do
    ancestry_terms: Sequence[int] = ()  # the rows of `ancestry.terms()` that predict the trait
    conditioning_snps: Sequence[int] = ()  # the SNPs with main effects, in the order of their admission
    polygenic: PolygenicTerm = NO_POLYGENIC_TERM
    snp_tests: G2 = _NO_TESTS  # each SNP's own test of association, with no conditioning SNP in the model
    exposure: ExposureTerms | None = None

    # What each kind of trait supplies

    @abc.abstractmethod
    def regression_on(self, design: Design) -> Regression:
        """Return the regression of the response on these terms."""

    @abc.abstractmethod
    def interaction_regression(self, tested: Collection[int]) -> Regression:
        """Return the regression beside which these SNPs are tested for interaction."""

    @property
    @abc.abstractmethod
    def study_for_association(self) -> Study:
        """This is the study whose tables of genotypes are screened for association."""

    @property
    @abc.abstractmethod
    def study_for_interaction(self) -> Study:
        """This is the study whose tables of genotypes are screened for interaction."""

    @abc.abstractmethod
    def table_statistics(self, sets: Sequence[Sequence[int]]) -> pd.DataFrame:
        """Return `set_statistics` for these sets, with each test taken from the study that suits it."""

    @abc.abstractmethod
    def simulated(self, rng: np.random.Generator) -> Study:
        """Draw a study with the fitted effects and no interaction. A measured trait is already on its scale."""

    @property
    def heritability(self) -> float | None:
        """This is the share of the variance that the loci and the polygenic term explain, if it was estimated."""
        return self.polygenic.heritability

    @property
    def unit_of_effects(self) -> float:
        """An effect in the model, times this, is in the units that the user gave."""
        return 1.0

    @property
    def threads(self) -> int:
        """So many threads work on the model."""
        return self.relatedness.threads

    # The terms

    @cached_property
    def covariates(self) -> list[Terms]:
        """These blocks of terms are the constant, the covariates, the user's SNPs and any exposure's terms."""
        of_exposure = [self.exposure.terms] if self.exposure else []
        return [*self.study.covariate_terms.blocks, *map(self.study.main_effect, self.user_snps), *of_exposure]

    @cached_property
    def _terms_of_snp(self) -> dict[int, Terms]:
        return {snp: self.study.main_effect(snp) for snp in self.conditioning_snps}

    @cached_property
    def covariate_design(self) -> Design:
        """This design has the `covariates` alone."""
        return Design.of(*self.covariates) if self.user_snps or self.exposure else self.study.covariate_terms.design

    @cached_property
    def other_covariates(self) -> Design:
        """This design has the `covariates`, but for any exposure."""
        if self.exposure is None:
            return self.covariate_design
        assert self.study.covariates is not None
        others = covariate_terms(self.study.covariates.drop(columns=self.exposure.name), self.study.n_samples)
        return Design.of(*others.blocks, *map(self.study.main_effect, self.user_snps))

    @cached_property
    def lines(self) -> LineEffects | None:
        """These are the samples' effects on the model's scale, if the trait has records."""
        return lines_on_scale(self.study.trait, self.scale or "none")

    def ancestry_away_from(self, tested: Collection[int]) -> np.ndarray:
        """Return the model's terms of ancestry [term, sample], as they are estimated without these SNPs' regions."""
        if not self.ancestry_terms:
            return np.empty((0, self.study.n_samples))
        return self.ancestry.terms_away_from(tested)[list(self.ancestry_terms)]

    def terms(self, tested: Collection[int] = ()) -> list[Terms]:
        """Return the fixed terms for a test of some SNPs, in blocks.

        The tested SNPs are left out, and ancestry is estimated away from their regions.
        """
        blocks = list(self.covariates)
        if self.polygenic.score is not None:
            blocks.append(self.polygenic.score[None])
        blocks += [terms for snp, terms in self._terms_of_snp.items() if snp not in tested]
        return [*blocks, self.ancestry_away_from(tested)]

    @cached_property
    def _whole_design(self) -> Design:
        return Design.of(*self.terms())

    @property
    def leading_terms(self) -> int:
        """So many terms come before those of the conditioning SNPs: the covariates, and any polygenic score."""
        return len(self.covariate_design) + (0 if self.polygenic.score is None else 1)

    def kept_terms(self, without: Collection[int]) -> np.ndarray:
        """Return the rows of the whole design that stay when these conditioning SNPs are left out."""
        is_kept = [True] * self.leading_terms
        for snp, terms in self._terms_of_snp.items():
            is_kept += [snp not in without] * len(terms)
        return np.flatnonzero(is_kept + [True] * len(self.ancestry_terms))

    def design(self, tested: Collection[int] = (), without: Collection[int] = ()) -> Design:
        """Return `terms(tested)` as a design that copies nothing. The conditioning SNPs `without` are left out too."""
        kept = self.kept_terms({*tested, *without})
        if not tested or not self.ancestry_terms:
            return self._whole_design.keeping(kept)
        before_ancestry = self._whole_design.keeping(kept[: -len(self.ancestry_terms)])
        return before_ancestry.plus(self.ancestry_away_from(tested))

    # Other models that follow from this one

    def conditioned_on(self, snps: Sequence[int]) -> Self:
        """Return the model with these conditioning SNPs in place of its own."""
        if list(snps) == list(self.conditioning_snps):
            return self
        return dataclasses.replace(self, conditioning_snps=list(snps))

    def for_exposure(self, name: str, terms: np.ndarray) -> Self:
        """Return the model beside which SNPs are tested against this covariate, with further terms of it."""
        added = self.covariate_design.new_directions(terms) * math.sqrt(self.study.n_samples)
        return dataclasses.replace(self, exposure=ExposureTerms(name, added, self._pair_inflation))

    @property
    def without_score(self) -> Self:
        """This is the model without the polygenic score among its terms."""
        # A model that cached itself would never leave the memory.
        return self if self.polygenic.score is None else self._without_score

    @cached_property
    def _without_score(self) -> Self:
        return dataclasses.replace(self, polygenic=dataclasses.replace(self.polygenic, score=None))

    @cached_property
    def approximation(self) -> Self | None:
        """This is a quicker model with much the same tests, for a large study whose mixed model is solved for each set.

        It is an ordinary regression of what the mixed model leaves of the trait, as in GRAMMAR. A small study has none.
        """
        covariance = self.polygenic.covariance
        if covariance is None or covariance.kinship.is_small:
            return None
        polygenic = self.polygenic.without_covariance()
        return dataclasses.replace(self, polygenic=polygenic, response=self.regression.response)

    # The fits

    @cached_property
    def regression(self) -> Regression:
        """This is the fit of the whole model, for score tests. What a mixed model leaves stands for the trait."""
        if self.polygenic.adjusted_trait is None:
            return self.regression_on(self.design())
        return Linear(self.design(), self.polygenic.adjusted_trait)

    @cached_property
    def unadjusted(self) -> Regression:
        """This regression has a constant, and no other term."""
        return self.regression_on(Design.of(self.covariates[0])).warmed()

    @cached_property
    def on_covariates(self) -> Regression:
        """This regression has the `covariates`, and no other term."""
        return self.regression_on(self.covariate_design).warmed()

    @cached_property
    def study_of_residuals(self) -> Study:
        """Its trait is what the whole model leaves, as a measurement."""
        residuals = self.regression.response - self.regression.fitted
        source = "" if self.study.trait.is_binary else self.digest  # No scan of a disease's residuals is ever saved.
        trait = dataclasses.replace(self.study.trait.with_values(residuals), kind=QUANTITATIVE, source=source)
        return self.study.with_trait(trait)

    def association_regression(self, tested: Collection[int], without: Collection[int] = ()) -> Regression:
        """Return the regression beside which these SNPs are tested for association.

        The polygenic term lacks their regions, and the model lacks the conditioning SNPs `without`.
        """
        if self.polygenic.residuals is None:
            return self.regression_on(self.design(tested, without))
        residuals = self.polygenic.residuals.without(self.ancestry.regions_of(tested))
        return Linear(self.without_score.design(tested, without), residuals)

    @cached_property
    def main_effect_loci(self) -> list[int]:
        """This list has the best SNP of each locus with a main effect, also of those that are not conditioned on."""
        return find_main_effect_loci(self)

    @cached_property
    def _pair_inflation(self) -> PairInflation:
        if self.exposure:
            return self.exposure.inflation
        return pair_inflation(self.study.genotypes, self.ancestry, self.regression)

    def inflation(self, tested: Collection[int] = ()) -> float:
        """Return what a refitted statistic is divided by. It is measured away from the tested SNPs."""
        return self._pair_inflation.without(self.ancestry.regions_of(tested))

    # For the tables and the checkpoints

    @property
    def residual_share(self) -> float:
        """This is the variance of the trait that is scanned for interaction, over that of the whole trait."""
        return float(self.study_for_interaction.trait.values.var() / self.response.var())

    def in_trait_units(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with its effects in the units that the user gave."""
        if self.unit_of_effects == 1:
            return table
        return table.assign(**{name: table[name] * self.unit_of_effects for name in _EFFECT_COLUMNS if name in table})

    @cached_property
    def digest(self) -> str:
        """This digest covers all that the model is fitted to, but for the genotypes."""
        settings = self.settings
        chosen = repr((settings.adjust, self.scale, settings.seed, settings.alpha))
        digest = hashlib.sha256(self.study.trait.values.tobytes() + chosen.encode())
        if self.study.covariates is not None:
            digest.update(self.study.covariates.to_csv().encode())
        digest.update(np.array(self.user_snps, np.int64).tobytes())
        return digest.hexdigest()
