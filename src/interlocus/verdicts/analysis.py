"""What every set of one trait is judged against."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from interlocus.data.linkage import Clumps, Places
from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.models.kinds import kind_of
from interlocus.models.null import NullModel
from interlocus.models.trait_kind import TraitKind
from interlocus.settings.search import Verdicts
from interlocus.stats.factors import Factor, Factors
from interlocus.stats.quality import typical_inbreeding
from interlocus.verdicts.correction import Correction


def _none(members: Members) -> Sequence[Factor]:
    return ()


@dataclasses.dataclass(frozen=True, eq=False)
class Analysis:
    null: NullModel
    correction: Correction
    settings: Verdicts
    partners: Callable[[Members], Sequence[Factor]] = _none  # the factors that a set has beside its SNPs

    @property
    def study(self) -> Study:
        return self.null.study

    @property
    def trait_kind(self) -> TraitKind:
        return kind_of(self.study.trait)

    @cached_property
    def places(self) -> Places:
        return Places(self.study)

    @cached_property
    def rough(self) -> "Analysis | None":
        return dataclasses.replace(self, null=self.null.approximation) if self.null.approximation else None

    def factors(self, members: Members) -> Factors:
        own, partners = self.study.factors(members), self.partners(members)
        return Factors([*own.each, *partners]) if partners else own

    def at_main_effect_loci(self, snps: Iterable[int]) -> set[int]:
        """Those of the SNPs that lie at a locus with a main effect."""
        clumps = Clumps(self.study, chosen := set(snps))
        for snp in self.null.main_effect_loci:
            clumps.add_lead((snp,))
        return {snp for snp in chosen if clumps.lead_of((snp,))}

    @cached_property
    def main_effect_score(self) -> np.ndarray:
        """The sum of the conditioning SNPs' effects in each sample, standardised."""
        null = self.null
        score = null.conditioned_on(()).design().residualised(null.regression_on(null.design()).linear_predictor)
        return score / score.std()

    @cached_property
    def least_curve(self) -> float:
        return self.trait_kind.least_curve(self.null, self.main_effect_score)

    @cached_property
    def typical_inbreeding(self) -> tuple[float, float]:
        return typical_inbreeding(self.study.baseline_counts)
