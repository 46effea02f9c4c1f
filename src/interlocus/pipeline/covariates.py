"""Covariates that would leave nothing for a SNP to explain."""

import numpy as np

from interlocus.data.covariates import coded
from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import InputError, some_of
from interlocus.families import family_of

_SAMPLES_FOR_A_TERM = 3  # with fewer, even random terms may separate cases from controls


def _settle(terms: np.ndarray, trait: Trait) -> bool:
    return family_of(trait).is_settled_by(terms[:, trait.known], trait.values[trait.known])


def check_covariates(study: Study) -> tuple[list[str], dict[str, str]]:
    """Those that are used, and why others are not. Any that all but settle a trait are refused, by name."""
    if study.covariates is None:
        return [], {}
    terms, used = study.covariate_terms.terms, study.covariate_terms.used
    for trait in study.traits:
        if trait.known.any() and _settle(terms, trait):
            alone = [
                name for name in used if _settle(np.vstack([terms[0], coded(name, study.covariates[name])]), trait)
            ]
            samples = int(trait.known.sum())
            if not alone and samples < _SAMPLES_FOR_A_TERM * len(terms):
                raise InputError(
                    f"{trait.name} has too few samples ({samples:,}) for {study.covariates.shape[1]:,} covariates, "
                    "which would fit any trait. Choose fewer with --covar-name."
                )
            who = f"The covariate {alone[0]}" if alone else f"The mix of the covariates {some_of(used, 12)}"
            what = "separates cases from controls, like the status" if trait.is_binary else f"holds {trait.name}"
            raise InputError(f"{who} {what} itself, so no SNP could add to it. Choose others with --covar-name.")
    return used, study.covariate_terms.dropped
