"""Hubs are SNPs that interact with the polygenic background.

A SNP with many weak partners is in no significant pair. But its effect then changes with the sum of theirs, which the
polygenic score of the other regions estimates. So each SNP is multiplied by that score (after Jannink 2007).
The score is thus an exposure.
"""

from interlocus.data.sets import Members
from interlocus.models.fitting import Background
from interlocus.stats.factors import Continuous
from interlocus.verdicts.exposures import Exposure


def as_exposure(background: Background) -> Exposure:
    """Return the polygenic score as an exposure, in standard deviations and without the tested SNP's region."""

    def score_of_other_regions(members: Members) -> Continuous:
        score = background.score.without(background.null.ancestry.regions_of(members))
        return Continuous(score / score.std())

    return Exposure(background.null, score_of_other_regions)
