"""All that is fitted in a null model can be saved as arrays. The rest of it follows from the study and the settings."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from interlocus.models.mixed import MixedModel, VarianceEstimate
from interlocus.models.null import NullModel
from interlocus.models.polygenic import ByRegion, PolygenicTerm
from interlocus.stats.association import G2


def fitted_arrays(null: NullModel) -> dict[str, np.ndarray]:
    """Return what has been fitted so far. `with_fitted_arrays` takes it back."""
    polygenic = null.polygenic
    arrays = {
        "ancestry_terms": np.array(null.ancestry_terms, np.int64),
        "conditioning_snps": np.array(null.conditioning_snps, np.int64),
        "heritability": np.array([] if polygenic.heritability is None else [polygenic.heritability]),
        "snp_tests": null.snp_tests.statistic,
    }
    if not len(null.ancestry.scores):
        arrays["without_axes"] = np.array([True])
    if polygenic.covariance:
        arrays["estimate"] = np.array(polygenic.covariance.estimate)
    if polygenic.adjusted_trait is not None:
        arrays["screened"] = polygenic.adjusted_trait
    if polygenic.residuals:
        arrays |= {"residuals": polygenic.residuals.whole, "residual_parts": polygenic.residuals.parts}
    if polygenic.score is not None:
        arrays["score"] = polygenic.score
    return arrays


def with_fitted_arrays(null: NullModel, saved: Mapping[str, np.ndarray]) -> NullModel:
    """Return a model of the covariates alone with the terms that an earlier command fitted."""
    polygenic = PolygenicTerm(
        residuals=ByRegion(saved["residuals"], saved["residual_parts"]) if "residuals" in saved else None,
        score=saved.get("score"),
        heritability=float(saved["heritability"][0]) if len(saved["heritability"]) else None,
    )
    if "estimate" in saved and null.relatedness.kinship:
        covariance = MixedModel(null.relatedness.kinship, VarianceEstimate(*saved["estimate"].tolist()))
        polygenic = dataclasses.replace(polygenic, covariance=covariance, adjusted_trait=saved.get("screened"))
    return dataclasses.replace(
        null,
        ancestry=null.ancestry.without_axes() if "without_axes" in saved else null.ancestry,
        ancestry_terms=saved["ancestry_terms"].tolist(),
        conditioning_snps=saved["conditioning_snps"].tolist(),
        polygenic=polygenic,
        snp_tests=G2(saved["snp_tests"], null.study.snp_tests.df) if len(saved["snp_tests"]) else null.snp_tests,
    )
