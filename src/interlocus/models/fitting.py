"""The steps by which a family builds its null model, a term at a time.

The loci that have a main effect. They are chosen without a look at any interaction.
"""

import copy
import dataclasses
import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from interlocus.data.linkage import Clumps, Nearness, are_linked, by_place, same_locus
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.kinship import Kinship
from interlocus.models.linear import Linear
from interlocus.models.markers import pruned_snps
from interlocus.models.mixed import MixedModel
from interlocus.models.null import NullModel
from interlocus.models.polygenic import residuals_by_region
from interlocus.stats.association import G2
from interlocus.stats.factors import Factors
from interlocus.stats.tails import log_chi2_tail

MOST_CONDITIONING_SNPS = 30  # each adds two terms to every refit; the polygenic term holds any others
_MAJOR_SHARE = 0.05  # of the variance. K spreads a locus over the whole genome, which is far off for one so large
_BEST_SNPS, _WINDOWS = 500, 2000  # the best of all are candidates, and so is the best of each window
_REFITTED, _NEAR_THE_BEST = 3, 0.7  # of the best by score test, in case the exact test ranks them otherwise
_AXIS_LEVEL, _STRATUM_LEVEL = math.log(0.05), math.log(0.01)  # generous: a needless term costs little
_VAGUE = 0.05  # of a marker's samples with no best guess
# Of a cross's animals. Often only a trait's extremes are typed, and their variance would pass for heritability.
_UNTYPED = 0.2
_KINSHIP_R2 = 0.9  # markers this alike add nothing but time
_LEAST_KINSHIP_MARKERS = 50  # fewer are a few loci, and no polygenic background

Null = TypeVar("Null", bound=NullModel)


def with_ancestry(null: Null) -> Null:
    regression, used = null.regression, []
    for index, term in enumerate(null.ancestry.terms()):
        if regression.log_p(term[None]) < (_AXIS_LEVEL if index < len(null.ancestry.scores) else _STRATUM_LEVEL):
            regression = regression.plus(term)
            used.append(index)
    return dataclasses.replace(null, ancestry_terms=used) if used else null


def _exact_tests(null: NullModel, snps: list[int]) -> Iterator[tuple[float, int]]:
    """Of SNPs that are tested in one model. Where only a trait's extremes were typed, the ordinary test runs high."""
    factors = list(map(null.study.factor, snps))
    for factor, added in zip(
        factors, null.for_association(snps[:1]).adding(*(each.terms for each in factors)), strict=True
    ):
        own, df = Factors([factor]), len(factor.terms)
        yield added.robust(df, own) if own.are_uncertain else added.ordinary(df), df


def scores_of(null: NullModel, snps: np.ndarray) -> np.ndarray:
    """The score tests of single SNPs, given in rising order."""
    statistics = np.empty(len(snps))
    for group in null.by_region(snps):
        statistics[np.searchsorted(snps, group)] = null.snp_scores(group)
        if null.study.cross:  # few of its gaps lack a guess, but in a chromosome that was not typed
            for snp in group[null.study.genotypes.counts[group, MISSING] > _VAGUE * null.study.n_samples].tolist():
                statistics[np.searchsorted(snps, snp)] = np.nan_to_num(next(_exact_tests(null, [snp]))[0])
    return statistics


def with_snp_tests(null: Null) -> Null:
    statistics = scores_of(null.given(()), np.arange(null.study.n_snps))
    return null.noting(snp_tests=G2(statistics, null.study.snp_tests.df))


def candidate_snps(null: NullModel) -> np.ndarray:
    """Those that conditioning could lift. The proxies of one strong locus must not fill the list."""
    log_p, ordered = np.nan_to_num(null.snp_tests.log_p).round(6), by_place(null.study)
    windows = np.arange(len(ordered)) * _WINDOWS // len(ordered)
    best = ordered[np.lexsort((log_p[ordered], windows))][np.diff(windows, prepend=-1) > 0]
    return np.setdiff1d(np.union1d(np.argsort(log_p, kind="stable")[:_BEST_SNPS], best), null.conditioning_snps)


def _exact_log_p(null: NullModel, snps: list[int], inflation: float) -> list[float]:
    """Of SNPs that are tested in one model."""
    return [float(log_chi2_tail(statistic / inflation, df)) for statistic, df in _exact_tests(null, snps)]


def _best_of_each_region(null: NullModel, candidates: np.ndarray, log_level: float, inflation: float) -> list[int]:
    """Those that are significant, the best first."""
    found = []
    for snps in null.by_region(candidates):
        scores = null.snp_scores(snps) / inflation
        # The exact statistic of a table is at most twice its score statistic.
        hopeful = log_chi2_tail(2 * scores, null.snp_tests.df[snps]) < log_level
        ranked = np.flatnonzero(hopeful)[np.lexsort((snps[hopeful], -scores[hopeful].round(2)))]
        for region in np.unique(regions := null.ancestry.regions[snps[ranked]]):
            own = ranked[regions == region][:_REFITTED]
            best = snps[own[scores[own] >= _NEAR_THE_BEST * scores[own[0]]]].tolist()
            tests = zip(np.round(_exact_log_p(null, best, inflation), 2).tolist(), best, strict=True)
            found += sorted(test for test in tests if test[0] < log_level)[:1]
    return [snp for _, snp in sorted(found)]


def snp_level(null: NullModel) -> float:
    """The ln P at which one SNP is significant."""
    return math.log(null.settings.alpha / null.study.n_snps)


def _selected(null: Null, log_level: float) -> Null:
    """Forward selection. Unlike FEPI-MB's, its df do not triple with each SNP admitted."""
    candidates = candidate_snps(null)
    inflation = 1 if null.residuals else null.inflation()  # a mixed model has allowed for relatives itself
    while len(null.conditioning_snps) < MOST_CONDITIONING_SNPS:
        best = _best_of_each_region(null, candidates, log_level, inflation)
        if not best:
            break
        for snp in best[: MOST_CONDITIONING_SNPS - len(null.conditioning_snps)]:
            if snp == best[0] or _exact_log_p(null, [snp], inflation)[0] < log_level:
                null = null.given([*null.conditioning_snps, snp])
        candidates = np.setdiff1d(candidates, null.conditioning_snps)
    return null


def with_major_loci(null: Null) -> Null:
    log_level = min(snp_level(null), float(log_chi2_tail(_MAJOR_SHARE * null.study.n_samples, 1)))
    return _selected(null, log_level) if (null.snp_tests.log_p < log_level).any() else null


def with_main_effects(null: Null) -> Null:
    """Major loci were admitted before the mixed model, so they must earn their places again."""
    return _selected(null.given(()) if null.residuals else null, snp_level(null))


def with_kinship(null: Null, threads: int) -> Null:
    """Traits with the same samples share it, and so its eigenvectors."""
    shared = null.study.genotypes.remembered
    if "kinship" not in shared:
        markers = pruned_snps(null.study, _KINSHIP_R2)
        if null.study.cross:
            markers = markers[null.study.genotypes.counts[markers, MISSING] <= _UNTYPED * null.study.n_samples]
        has_enough = len(markers) >= _LEAST_KINSHIP_MARKERS
        # The copy remembers nothing, so no cycle keeps the kinship in memory.
        shared["kinship"] = Kinship(copy.copy(null.study.genotypes), markers, threads) if has_enough else None
    return null.noting(kinship=shared["kinship"])


def fit_mixed_model(null: NullModel) -> MixedModel | None:
    """Given the conditioning SNPs. There is none if what they leave is not heritable."""
    if null.kinship is None:
        return None
    mixed = MixedModel.fit(null.kinship, null.design(), null.response, null.settings.seed)
    return mixed if mixed.is_heritable else None


def with_residuals(null: Null, mixed: MixedModel) -> Null:
    """What the mixed model leaves, for tests of association."""
    regions = null.ancestry.regions

    def terms_without(region: int) -> np.ndarray:
        return np.vstack(null.terms(set(np.flatnonzero(regions == region).tolist()))[1:])

    residuals = residuals_by_region(mixed, regions, null.response, null.covariates, terms_without)
    return null.noting(residuals=residuals)


def heritability_of(null: NullModel, mixed: MixedModel | None) -> float:
    """The share of the variance, given covariates and ancestry, that the loci and the polygenic term explain."""
    whole, given_loci = (Linear(each.design(), null.response) for each in (null.given(()), null))
    if mixed is None:
        return max(1 - given_loci.variance / whole.variance, 0.0)
    (residuals,) = mixed.projected(given_loci.design, given_loci.residuals[None])
    return max(1 - float(residuals @ given_loci.residuals) / given_loci.residual_df / whole.variance, 0.0)


MOST_LOCI = 1000  # their pairs with every other SNP are still a small share of a genome's
_MOST_CLUMPED = 50_000


def significant_snps(null: NullModel, log_level: float) -> list[int]:
    """By their own tests, the best first."""
    log_p = np.nan_to_num(log_chi2_tail(null.snp_tests.statistic / null.inflation(), null.snp_tests.df))
    ranked = np.argsort(log_p.round(6), kind="stable")[:_MOST_CLUMPED]
    return ranked[log_p[ranked] < log_level].tolist()


def _beyond_the_null_model(null: NullModel) -> list[int]:
    """The SNPs that are significant given the conditioning SNPs, but found no room among them."""
    if len(null.conditioning_snps) < MOST_CONDITIONING_SNPS:
        return []
    snps = candidate_snps(null)
    log_p = np.nan_to_num(log_chi2_tail(scores_of(null, snps) / null.inflation(), null.snp_tests.df[snps]))
    ranked = np.argsort(log_p.round(6), kind="stable")
    return snps[ranked[log_p[ranked] < snp_level(null)]].tolist()


def _extended(null: NullModel, loci: list[int], candidates: list[int], are_near: Nearness) -> list[int]:
    """With each candidate that is near no locus before it."""
    clumps, loci = Clumps(null.study, [*loci, *candidates], are_near), list(loci)
    for snp in loci:
        clumps.add_lead((snp,))
    for snp in candidates:
        if len(loci) < MOST_LOCI and clumps.lead_of((snp,)) is None:
            clumps.add_lead((snp,))
            loci.append(snp)
    return loci


def with_main_effect_loci(null: Null) -> Null:
    """One SNP for each locus whose own test passes, or its test given the others.

    A large effect makes SNPs significant far along its chromosome. So an own test counts only for a SNP that is linked
    to no other locus.
    """
    stated = [snp for snp in null.conditions if null.study.snp_tests.log_p[snp] < snp_level(null)]
    loci = _extended(null, [*stated, *null.conditioning_snps], _beyond_the_null_model(null), same_locus)
    return null.noting(main_effect_loci=_extended(null, loci, significant_snps(null, snp_level(null)), are_linked))


def locus_weights(null: NullModel) -> dict[int, float]:
    """In proportion to the size of each main effect: the root of -ln P, which is nearly z. They average 1."""
    loci = list(null.main_effect_loci)
    own_tests = log_chi2_tail(null.snp_tests.statistic[loci], null.snp_tests.df[loci])
    sizes = np.sqrt(-np.fmin(own_tests, snp_level(null))).round(2)
    return dict(zip(loci, (sizes * len(loci) / sizes.sum()).tolist(), strict=True))
