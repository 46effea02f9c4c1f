"""The polygenic term is what the rest of the genome says of each sample's trait. Any regions can be left out of it."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Self

import numpy as np

from interlocus.data.genotypes import runs
from interlocus.models.kinship import Kinship
from interlocus.models.mixed import MixedModel
from interlocus.stats.design_matrix import Design

_MOST_VALUES_SOLVED = 1 << 22  # at once, since the solver holds about ten arrays of that size
_LEAST_COLUMNS_SOLVED = 8  # at once, since each step reads all the markers however few columns there are
_FOLDS = 10  # Each fold then learns from nine tenths of the samples.
_PREDICTION_TOLERANCE = 0.02  # A prediction need be good, but not exact.


@dataclasses.dataclass(frozen=True, eq=False)
class ByRegion:
    """This is a value for each sample, to which the regions of the genome add."""

    whole: np.ndarray  # [sample]
    parts: np.ndarray  # [region, sample]: what the value loses when that region is left out

    def without(self, regions: Collection[int]) -> np.ndarray:
        """Return each sample's value with these regions left out."""
        return self.whole - self.parts[sorted(regions)].sum(0)


@dataclasses.dataclass(frozen=True, eq=False)
class PolygenicTerm:
    """This is the polygenic term of a null model, as each test needs it. Any part of it may be absent.

    A test of association takes the `residuals` of the mixed model, with the tested SNP's region left out. A test of
    interaction takes the `covariance` of a measured trait. Logistic regression has no covariance, so a disease takes
    the `score` as a covariate instead, and so does a test of hubs.
    """

    residuals: ByRegion | None = None
    covariance: MixedModel | None = None
    adjusted_trait: np.ndarray | None = None  # [sample]: what the `covariance` leaves of the trait, for the scan
    score: np.ndarray | None = None  # [sample]: the prediction from the other samples
    heritability: float | None = None

    @property
    def serves_interactions(self) -> bool:
        """This says whether the refit of an interaction allows for the polygenic term."""
        return self.covariance is not None or self.score is not None

    def without_covariance(self) -> Self:
        """Return the term for a model that is fitted by ordinary least squares."""
        return dataclasses.replace(self, covariance=None, adjusted_trait=None)


NO_POLYGENIC_TERM = PolygenicTerm()


def residuals_by_region(
    mixed: MixedModel, regions: np.ndarray, values: np.ndarray, design_without: Callable[[int], Design]
) -> ByRegion:
    """Return the mixed model's residuals P y in the trait's units, with each region in turn left out of the kinship.

    `regions` has each SNP's. The fixed terms are those that `design_without` gives for the region that is left out. The
    number after the last region stands for leaving out none.
    """
    models = regions.max() + 2  # There is one without each region, and a last one with them all.
    uses_marker = np.arange(models)[:, None] != regions[mixed.kinship.markers]  # [model, marker]
    residuals: list[np.ndarray] = []
    for run in runs(models, max(_LEAST_COLUMNS_SOLVED, _MOST_VALUES_SOLVED // len(values))):
        designs = list(map(design_without, range(run.start, run.stop)))

        def project(columns: np.ndarray, designs: list[Design] = designs) -> np.ndarray:
            return np.array(list(map(Design.residualised, designs, columns)))

        copies = np.tile(values, (len(designs), 1))
        residuals.extend(mixed.kinship.solve(mixed.estimate.ratio, copies, project, uses_marker[run]).residuals)
    whole = residuals.pop() / mixed.estimate.shrinkage
    return ByRegion(whole, np.array([whole - each / mixed.estimate.shrinkage for each in residuals], np.float32))


def predicted_out_of_fold(
    kinship: Kinship, ratio: float, regions: np.ndarray, residuals: np.ndarray, seed: int
) -> np.ndarray:
    """Return each region's part [region, sample] in the best linear prediction, learnt without the sample's trait."""
    size = len(residuals)
    folds = np.random.default_rng(seed).permutation(size) % _FOLDS
    is_training = folds != np.arange(_FOLDS)[:, None]  # [fold, sample]
    copies = np.tile(residuals, (_FOLDS, 1))
    _, effects = kinship.solve(ratio, copies, lambda columns: columns * is_training, None, _PREDICTION_TOLERANCE)
    marker_regions = regions[kinship.markers]
    parts = np.zeros((regions.max() + 1, size), np.float32)
    for region in np.unique(marker_regions):
        parts[region] = kinship.part(marker_regions == region, effects)[folds, np.arange(size)]
    return parts
