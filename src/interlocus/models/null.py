"""The null model: what a set of SNPs must add to. It is fitted once, before the scan, and every later stage asks it.

    trait ~ covariates + ancestry + conditioning SNPs + a polygenic term

The trait is a measurement on its chosen scale, or a disease's log odds. Major loci are fixed effects, and the polygenic
variance is fitted given them, as in the multi-locus mixed model of Segura et al. (2012). Main effects are tested with
their own region left out of the polygenic term (Yang et al. 2014), so that linkage is never taken for inflation.
"""

from __future__ import annotations

import abc
import copy
import dataclasses
import hashlib
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.models.ancestry import Ancestry
from interlocus.models.inflation import PairInflation, pair_inflation
from interlocus.models.kinship import Kinship
from interlocus.models.linear import Linear
from interlocus.models.mixed import MixedModel
from interlocus.models.polygenic import ByRegion
from interlocus.models.regression import Regression
from interlocus.models.score_tests import score_tests
from interlocus.models.transforms import POWERS
from interlocus.settings.search import Modelling
from interlocus.stats.association import G2
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Calls

_NO_TESTS = G2(np.empty(0), np.empty(0))
_EFFECTS = ("beta", "se", "ci_low", "ci_high")  # the columns that are on the scale of the trait


@dataclasses.dataclass(frozen=True, eq=False)
class NullModel(abc.ABC):
    """Each family has its own, with its kind of regression."""

    study: Study
    settings: Modelling
    scale: str | None  # of a quantitative trait
    response: np.ndarray  # the status, or the trait on that scale
    ancestry: Ancestry
    conditions: Sequence[int] = ()  # the user's SNPs. Like covariates, they stay whatever is tested
    ancestry_terms: Sequence[int] = ()  # those that predict the trait
    conditioning_snps: Sequence[int] = ()  # in the order of admission
    kinship: Kinship | None = None
    heritability: float | None = None  # the share that those SNPs and the polygenic term explain together
    # The polygenic term, in the three forms that tests take it in:
    mixed: MixedModel | None = None  # as the covariance of a measured trait, for interactions
    prediction: np.ndarray | None = None  # as a covariate that was predicted out of fold, for all other interactions
    residuals: ByRegion | None = None  # as what the mixed model leaves, for association
    snp_tests: G2 = _NO_TESTS  # of each SNP, beside no conditioning SNP of its own region
    main_effect_loci: Sequence[int] = ()  # the best SNP of each

    @abc.abstractmethod
    def regression_on(self, design: Design) -> Regression:
        """Of the response, on these terms."""

    @property
    @abc.abstractmethod
    def associated(self) -> Study:
        """The study in which to screen for association."""

    @property
    @abc.abstractmethod
    def scanned(self) -> Study:
        """The study in which to screen for interaction."""

    @abc.abstractmethod
    def statistics(self, sets: Sequence[Sequence[int]]) -> pd.DataFrame:
        """`set_statistics`, with each test from the study that suits it."""

    @abc.abstractmethod
    def simulated(self, rng: np.random.Generator) -> Study:
        """A study with the fitted effects, and no interaction. A quantitative trait is already on its scale."""

    def in_trait_units(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its effects in the units that the user gave. Those on ranks or logarithms have no unit."""
        factor = self.study.trait.unit ** POWERS.get(self.scale or "", 0)
        if factor == 1:
            return table
        return table.assign(**{name: table[name] * factor for name in _EFFECTS if name in table})

    @cached_property
    def source(self) -> str:
        """A digest of all that the model is fitted to, but the genotypes."""
        settings = self.settings
        chosen = repr((settings.adjust, self.scale, settings.seed, settings.alpha))
        source = hashlib.sha256(self.study.trait.values.tobytes() + chosen.encode())
        if self.study.covariates is not None:
            source.update(self.study.covariates.to_csv().encode())
        source.update(np.array(self.conditions, np.int64).tobytes())
        return source.hexdigest()

    @cached_property
    def covariates(self) -> np.ndarray:
        """The constant, the covariates and the user's SNPs."""
        snps = (self.study.factor(snp).terms for snp in self.conditions)
        return np.vstack([self.study.covariate_terms.terms, *snps])

    @cached_property
    def _snp_terms(self) -> dict[int, np.ndarray]:
        """Those of plain calls as Booleans, which are an eighth of the size."""
        factors = {snp: self.study.factor(snp) for snp in self.conditioning_snps}
        return {snp: each.terms > 0 if isinstance(each, Calls) else each.terms for snp, each in factors.items()}

    def terms(self, tested: Collection[int] = ()) -> list[np.ndarray]:
        """The fixed terms for a test of some SNPs, in blocks: without those SNPs, and with ancestry from elsewhere."""
        snps = (terms for snp, terms in self._snp_terms.items() if snp not in tested)
        prediction = () if self.prediction is None else (self.prediction[None],)
        return [self.covariates, *prediction, *snps, self._ancestry_terms(tested)]

    def _ancestry_terms(self, tested: Collection[int]) -> np.ndarray:
        if not self.ancestry_terms:
            return self.covariates[:0]
        return self.ancestry.terms(self.ancestry.regions_of(tested))[list(self.ancestry_terms)]

    @cached_property
    def _whole_design(self) -> Design:
        return Design.of(*self.terms())

    def design(self, tested: Collection[int] = (), without: Collection[int] = ()) -> Design:
        """The same terms, with no copy. The conditioning SNPs in `without` are left out too."""
        kept = self.kept_terms({*tested, *without})
        if not tested or not self.ancestry_terms:
            return self._whole_design.keeping(kept)
        return self._whole_design.keeping(kept[: -len(self.ancestry_terms)]).plus(self._ancestry_terms(tested))

    def kept_terms(self, without: Collection[int]) -> np.ndarray:
        """The rows of the whole design that stay without these conditioning SNPs."""
        leading = len(self.covariates) + (self.prediction is not None)
        kept = [snp not in without for snp, terms in self._snp_terms.items() for _ in range(len(terms))]
        return np.flatnonzero([True] * leading + kept + [True] * len(self.ancestry_terms))

    @cached_property
    def regression(self) -> Regression:
        """The whole model, for score tests. A mixed model's residuals stand for the trait, as in GRAMMAR."""
        if self.mixed is None:
            return self.regression_on(self.design())
        (residuals,) = self.mixed.projected(self.design(), self.design().residualised(self.response[None]))
        return Linear(self.design(), residuals / self.mixed.estimate.shrinkage)

    def for_interaction(self, snps: Collection[int]) -> Regression:
        return self.regression_on(self.design(snps))

    def for_association(self, snps: Collection[int], without: Collection[int] = ()) -> Regression:
        if self.residuals is None:
            return self.regression_on(self.design(snps, without))
        residuals = self.residuals.without(self.ancestry.regions_of(snps))
        return Linear(self.less_prediction.design(snps, without), residuals)

    @cached_property
    def rough(self) -> Self | None:
        """Where the mixed model must be solved anew for each set: one of its residuals, with much the same tests."""
        if self.mixed is None or self.mixed.kinship.is_small:
            return None
        rough = dataclasses.replace(self, mixed=None, response=self.regression.response)
        return rough.noting(_whole_design=self._whole_design, _pair_inflation=self._pair_inflation)

    @property
    def less_prediction(self) -> Self:
        """It is not cached itself: a model that held itself would stay in memory."""
        return self if self.prediction is None else self._less_prediction

    @cached_property
    def _less_prediction(self) -> Self:
        return dataclasses.replace(self, prediction=None)

    def by_region(self, snps: np.ndarray) -> Iterator[np.ndarray]:
        """These SNPs, in groups that are tested in one model."""
        if not self.ancestry_terms and self.residuals is None:
            yield from [snps] if len(snps) else []
            return
        regions = self.ancestry.regions[snps]
        yield from (snps[regions == region] for region in np.unique(regions))

    def snp_scores(self, snps: np.ndarray) -> np.ndarray:
        """The score tests of single SNPs of one group, none of which is a conditioning SNP."""
        regression = self.for_association(snps[:1].tolist())
        return score_tests(self.study.genotypes, snps[:, None], regression).joint.clip(0)

    def given(self, snps: Sequence[int]) -> Self:
        """The same model, with these conditioning SNPs in place of its own."""
        same = list(snps) == list(self.conditioning_snps)
        return self if same else dataclasses.replace(self, conditioning_snps=list(snps))

    def noting(self, **facts: Any) -> Self:
        """With fields that the model's terms do not depend on, and so with all that has been worked out."""
        noted = copy.copy(self)
        vars(noted).update(facts)
        return noted

    @property
    def residual_share(self) -> float:
        """The variance of the scanned trait over that of the whole one."""
        return float(self.scanned.trait.values.var() / self.response.var())

    @cached_property
    def _pair_inflation(self) -> PairInflation:
        return pair_inflation(self.study.genotypes, self.ancestry, self.regression)

    def inflation(self, snps: Collection[int] = ()) -> float:
        """What refitted statistics are divided by. It is measured away from these SNPs."""
        return self._pair_inflation.without(self.ancestry.regions_of(snps))
