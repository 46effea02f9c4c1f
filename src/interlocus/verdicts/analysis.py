"""An analysis holds all that the sets of one trait are judged against."""

import dataclasses
from collections.abc import Callable, Iterable
from functools import cached_property

from interlocus.data.linkage import Clumps, Places
from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.models.kinds import kind_of
from interlocus.models.null import NullModel
from interlocus.models.polygenic import NO_POLYGENIC_TERM
from interlocus.models.trait_kind import TraitKind
from interlocus.settings.search import Verdicts
from interlocus.stats.factors import Factors
from interlocus.stats.quality import typical_inbreeding
from interlocus.verdicts.correction import Correction


@dataclasses.dataclass(frozen=True, eq=False)
class Analysis:
    """An analysis is a null model, a correction for multiple testing, and the user's settings.

    `factors_of` gives a set's factors where they are not just its SNPs: a hub has the polygenic score too, and a grown
    set has its rule.
    """

    null: NullModel
    correction: Correction
    settings: Verdicts
    factors_of: Callable[[Members], Factors] | None = None

    @property
    def study(self) -> Study:
        """This is the study that the null model was fitted to."""
        return self.null.study

    @property
    def trait_kind(self) -> TraitKind:
        """This supplies what differs between a disease and a measured trait."""
        return kind_of(self.study.trait)

    @cached_property
    def places(self) -> Places:
        """This tells how far apart two SNPs lie."""
        return Places(self.study)

    @cached_property
    def approximation(self) -> "Analysis | None":
        """This is the same analysis with the null model's quicker approximation, if it has one."""
        null = self.null.approximation
        return dataclasses.replace(self, null=null) if null else None

    @cached_property
    def simpler_models(self) -> tuple[NullModel, NullModel, NullModel]:
        """These are the null model up to its covariates, up to its ancestry, and up to its conditioning SNPs."""
        with_loci = self.null
        if with_loci.polygenic.serves_interactions or with_loci.polygenic.residuals:
            with_loci = dataclasses.replace(with_loci, polygenic=NO_POLYGENIC_TERM)
        with_ancestry = with_loci.conditioned_on(())
        return dataclasses.replace(with_ancestry, ancestry_terms=()), with_ancestry, with_loci

    def factors(self, members: Members) -> Factors:
        """Return what a refit of this set multiplies: its SNPs, unless `factors_of` says otherwise."""
        return (self.factors_of or self.study.factors)(members)

    def at_main_effect_loci(self, snps: Iterable[int]) -> set[int]:
        """Return those of the SNPs that lie at a locus with a main effect."""
        asked = set(snps)
        clumps = Clumps(self.study, asked)
        for snp in self.null.main_effect_loci:
            clumps.add_lead((snp,))
        return {snp for snp in asked if clumps.lead_of((snp,))}

    @cached_property
    def typical_inbreeding(self) -> tuple[float, float]:
        """These are the median of the SNPs' departures from Hardy-Weinberg equilibrium, and their spread."""
        return typical_inbreeding(self.study.baseline_counts)
