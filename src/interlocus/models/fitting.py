"""These steps add ancestry and the polygenic term to a null model, and find the polygenic score that hubs need.

A polygenic score is learnt out of fold. One that had seen a sample's own trait would hold that sample's noise, and a
SNP that changes the variance would then seem to interact with it.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from interlocus.models.linear import Linear
from interlocus.models.main_effects import Null
from interlocus.models.mixed import MixedModel
from interlocus.models.null import NullModel
from interlocus.models.polygenic import ByRegion, predicted_out_of_fold, residuals_by_region
from interlocus.stats.design_matrix import Design

# An axis of ancestry, or a stratum, enters the model below these ln P. They are loose, since a needless term costs
# little and a missing one gives false pairs.
_AXIS_LEVEL = math.log(0.05)
_STRATUM_LEVEL = math.log(0.01)

_USUAL_RATIO = 0.3  # of genetic to residual variance, where none was fitted. A prediction depends little on it.
_SCORE_LEVEL = math.log(0.01)  # A polygenic score with a larger ln P would only add noise.
_LEAST_BACKGROUND = 0.01  # of the residual variance, beyond the two largest regions. Those make pairs, and not hubs.


class Background(NamedTuple):
    """The genetic background is what the main effects of the whole genome predict of each sample."""

    null: NullModel  # It has the polygenic score as a covariate, in place of any mixed model.
    score: ByRegion  # of variance 1


def with_ancestry(null: Null) -> Null:
    """Add, one at a time, each term of ancestry that predicts the trait."""
    regression, used = null.regression, []
    for index, term in enumerate(null.ancestry.terms()):
        is_axis = index < len(null.ancestry.scores)
        if regression.log_p(term[None]) < (_AXIS_LEVEL if is_axis else _STRATUM_LEVEL):
            regression = regression.plus(term)
            used.append(index)
    return dataclasses.replace(null, ancestry_terms=used) if used else null


def fit_mixed_model(null: NullModel) -> MixedModel | None:
    """Fit the polygenic variance given the model's terms. Return None if what they leave is not heritable."""
    kinship = null.relatedness.kinship
    if kinship is None or not Linear(null.design(), null.response).residuals.any():  # A Mendelian locus leaves none.
        return None
    mixed = MixedModel.fit(kinship, null.design(), null.response, null.settings.seed)
    return mixed if mixed.is_heritable else None


def leaving_one_region_out(null: NullModel, mixed: MixedModel) -> ByRegion:
    """Return what the mixed model leaves of the trait, with each region in turn left out of the model."""
    regions = null.ancestry.regions

    def design_without(region: int) -> Design:
        return null.design(set(np.flatnonzero(regions == region).tolist()))

    return residuals_by_region(mixed, regions, null.response, design_without)


def noise_variance(null: NullModel, mixed: MixedModel | None) -> float:
    """Return the variance that the model's terms and any mixed model leave."""
    given_loci = Linear(null.design(), null.response)
    if mixed is None:
        return given_loci.variance
    (projected,) = mixed.projected(given_loci.design, given_loci.residuals[None])
    return float(projected @ given_loci.residuals) / given_loci.residual_df


def heritability_of(null: NullModel, mixed: MixedModel | None) -> float:
    """Return the share of the variance, given covariates and ancestry, that the loci and any mixed model explain."""
    whole = Linear(null.conditioned_on(()).design(), null.response)
    return max(1 - noise_variance(null, mixed) / whole.variance, 0.0)


def polygenic_parts(null: NullModel, ratio: float) -> np.ndarray:
    """Return each region's part [region, sample] in the prediction of the trait, beyond the model's fixed terms."""
    kinship = null.relatedness.kinship
    assert kinship is not None
    fixed = Linear(null.without_score.design(), null.response)
    parts = predicted_out_of_fold(kinship, ratio, null.ancestry.regions, fixed.residuals, null.settings.seed)
    return fixed.design.residualised(parts)


def _without_polygenic_term(null: NullModel) -> NullModel:
    return dataclasses.replace(null, polygenic=dataclasses.replace(null.polygenic.without_covariance(), score=None))


def background_parts(null: NullModel) -> np.ndarray:
    """Return the `polygenic_parts` of a model whose polygenic term is left out. They are 0 if it has no kinship."""
    if null.relatedness.kinship is None:
        return np.zeros((null.ancestry.regions.max() + 1, null.study.n_samples))
    covariance = null.polygenic.covariance
    return polygenic_parts(_without_polygenic_term(null), covariance.estimate.ratio if covariance else _USUAL_RATIO)


def _with_polygenic_score(null: NullModel, parts: np.ndarray) -> tuple[NullModel, np.ndarray]:
    """Return the model with a score in place of any mixed model, and the score's parts. They are 0 if it is no use."""
    null = _without_polygenic_term(null)
    if parts.any():
        parts = parts / max(parts.sum(0).std(), 1e-300)
        score = parts.sum(0)
        # `regression.scores` are its scaled residuals, so this asks that the score predict in the right direction.
        if score @ null.regression.scores > 0 and null.regression.log_p(score[None]) < _SCORE_LEVEL:
            return dataclasses.replace(null, polygenic=dataclasses.replace(null.polygenic, score=score)), parts
    return null, np.zeros_like(parts)


def find_background(null: NullModel, polygenic: np.ndarray) -> Background | None:
    """Sum the conditioning SNPs and the `polygenic` parts, each by its fitted effect. Return None if that is slight."""
    null, parts = _with_polygenic_score(null, polygenic)
    design, regression = null.design(), null.regression
    coefficients = np.linalg.lstsq(design.products(), design.inner(regression.linear_predictor), 1e-9)[0]
    start = null.leading_terms
    parts *= coefficients[start - 1]  # The score is the last of the leading terms.
    for snp in null.conditioning_snps:
        terms = null.study.factor(snp).terms
        effects = coefficients[start : start + len(terms)] @ terms
        parts[null.ancestry.regions[snp]] += effects - effects.mean()
        start += len(terms)
    lesser_regions = np.argsort(parts.var(1), kind="stable")[:-2]
    if parts[lesser_regions].sum(0).var() * regression.weights.mean() < _LEAST_BACKGROUND:
        return None
    parts /= parts.sum(0).std()
    return Background(null, ByRegion(parts.sum(0), parts.astype(np.float32)))
