"""Main effects are found here: each SNP's own test, the conditioning SNPs, and the loci that they stand for.

The conditioning SNPs are those that forward selection admits to the null model as fixed effects. A region is a
chromosome, several small ones, or part of a large one (`markers.find_regions`). Ancestry and the polygenic term leave
out the region of a tested SNP. Nothing here looks at any interaction.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from interlocus.data.linkage import Clumps, Nearness, are_linked, by_place, same_locus
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.score_tests import score_tests
from interlocus.stats.association import G2
from interlocus.stats.factors import Factors
from interlocus.stats.tails import log_chi2_tail

if TYPE_CHECKING:
    from interlocus.models.null import NullModel

Null = TypeVar("Null", bound="NullModel")

MOST_CONDITIONING_SNPS = 30  # Each adds two terms to every refit. The polygenic term holds any others.
MOST_LOCI = 1000  # Their pairs with every other SNP are still a small share of a genome's pairs.
_MAJOR_SHARE = 0.05  # of the variance. A kinship spreads a locus over the genome, which is far off for one so large.
_BEST_SNPS = 500  # So many of the best SNPs are candidates for conditioning.
# The genome is cut into so many windows, and the best SNP of each is a candidate too. Otherwise the proxies of one
# strong locus would fill the list.
_WINDOWS = 2000
_MOST_REFITTED = 3  # of a region's best by the score test, since the exact test may rank them otherwise
_NEAR_THE_BEST = 0.7  # A SNP with less of the best score statistic is not worth that exact test.
_MOST_UNGUESSED = 0.05  # A marker of a cross with a larger share of missing calls is tested on its probabilities.
_MOST_CLUMPED = 50_000  # Significant SNPs beyond these are proxies of the same loci.


def snp_level(null: NullModel) -> float:
    """Return the ln P at which one SNP is significant, by Bonferroni's rule."""
    return math.log(null.settings.alpha / null.study.n_snps)


# Tests of single SNPs


def groups_with_one_model(null: NullModel, snps: np.ndarray) -> Iterator[np.ndarray]:
    """Divide SNPs into the groups that share a model. Ancestry and the polygenic term leave out a SNP's region."""
    if null.ancestry_terms or null.polygenic.residuals is not None:
        regions = null.ancestry.regions[snps]
        yield from (snps[regions == region] for region in np.unique(regions))
    elif len(snps):
        yield snps


def _score_statistics(null: NullModel, snps: np.ndarray) -> np.ndarray:
    """Return the score tests of the SNPs of one such group, none of which is a conditioning SNP."""
    regression = null.association_regression(snps[:1].tolist())
    return score_tests(null.study.genotypes, snps[:, None], regression, null.threads).joint.clip(0)


def _exact_tests(null: NullModel, snps: list[int]) -> list[tuple[float, int]]:
    """Return the chi-square and the df of each SNP of one such group, from a fit of its own."""
    factors = [null.study.factor(snp) for snp in snps]
    additions = null.association_regression(snps[:1]).adding(*(factor.terms for factor in factors))
    tests = []
    for factor, added in zip(factors, additions, strict=True):
        alone, df = Factors([factor]), len(factor.terms)
        # Where only a trait's extremes were typed, the ordinary test runs high.
        statistic = added.robust(df, alone) if alone.are_uncertain else added.ordinary(df)
        tests.append((statistic, df))
    return tests


def _exact_log_p(null: NullModel, snps: list[int], inflation: float) -> list[float]:
    return [float(log_chi2_tail(statistic / inflation, df)) for statistic, df in _exact_tests(null, snps)]


def _snp_statistics(null: NullModel, snps: np.ndarray) -> np.ndarray:
    """Return the chi-square of each of these SNPs beside the model. The SNPs must be in rising order."""
    study, statistics = null.study, np.empty(len(snps))
    for group in groups_with_one_model(null, snps):
        statistics[np.searchsorted(snps, group)] = _score_statistics(null, group)
        if not study.cross:
            continue
        has_many_gaps = study.genotypes.counts[group, MISSING] > _MOST_UNGUESSED * study.n_samples
        for snp in group[has_many_gaps].tolist():
            ((statistic, _),) = _exact_tests(null, [snp])
            statistics[np.searchsorted(snps, snp)] = np.nan_to_num(statistic)
    return statistics


def each_snp_alone(null: NullModel) -> G2:
    """Test every SNP for association, beside all of the model but its conditioning SNPs."""
    statistics = _snp_statistics(null.conditioned_on(()), np.arange(null.study.n_snps))
    return G2(statistics, null.study.snp_tests.df)


def _significant_in_order(snps: np.ndarray, log_p: np.ndarray, log_level: float) -> list[int]:
    """Return the SNPs under the level, the best first. Rounding lets copies of a SNP tie, and keep their order."""
    log_p = np.nan_to_num(log_p)
    ranked = np.argsort(log_p.round(6), kind="stable")[:_MOST_CLUMPED]
    return snps[ranked[log_p[ranked] < log_level]].tolist()


def significant_snps(null: NullModel, log_level: float) -> list[int]:
    """Return the SNPs whose own tests pass this ln P, the best first."""
    log_p = log_chi2_tail(null.snp_tests.statistic / null.inflation(), null.snp_tests.df)
    return _significant_in_order(np.arange(null.study.n_snps), log_p, log_level)


# The conditioning SNPs


def _candidates(null: NullModel) -> np.ndarray:
    """Return the SNPs that could become significant once others are conditioned on, in rising order."""
    log_p, ordered = np.nan_to_num(null.snp_tests.log_p).round(6), by_place(null.study)
    windows = np.arange(len(ordered)) * _WINDOWS // len(ordered)
    best_first_in_each_window = ordered[np.lexsort((log_p[ordered], windows))]
    best_of_each_window = best_first_in_each_window[np.diff(windows, prepend=-1) > 0]
    best_of_all = np.argsort(log_p, kind="stable")[:_BEST_SNPS]
    return np.setdiff1d(np.union1d(best_of_all, best_of_each_window), null.conditioning_snps)


def _best_of_each_region(null: NullModel, candidates: np.ndarray, log_level: float, inflation: float) -> list[int]:
    """Return each region's best SNP if it is significant beside the model, the best of all first."""
    found = []
    for snps in groups_with_one_model(null, candidates):
        scores = _score_statistics(null, snps) / inflation
        # The exact statistic of a table is at most twice its score statistic.
        could_pass = log_chi2_tail(2 * scores, null.snp_tests.df[snps]) < log_level
        ranked = np.flatnonzero(could_pass)[np.lexsort((snps[could_pass], -scores[could_pass].round(2)))]
        regions = null.ancestry.regions[snps[ranked]]
        for region in np.unique(regions):
            leading = ranked[regions == region][:_MOST_REFITTED]
            refitted = snps[leading[scores[leading] >= _NEAR_THE_BEST * scores[leading[0]]]].tolist()
            log_p = np.round(_exact_log_p(null, refitted, inflation), 2).tolist()
            passing = [(own, snp) for own, snp in zip(log_p, refitted, strict=True) if own < log_level]
            if passing:
                found.append(min(passing))
    return [snp for _, snp in sorted(found)]


def _forward_selection(null: Null, log_level: float) -> Null:
    """Admit SNPs for as long as one is significant beside those before it. Each adds its own terms and no products."""
    candidates = _candidates(null)
    inflation = 1 if null.polygenic.residuals else null.inflation()  # A mixed model has allowed for relatives itself.
    while len(null.conditioning_snps) < MOST_CONDITIONING_SNPS:
        best = _best_of_each_region(null, candidates, log_level, inflation)
        if not best:
            break
        room = MOST_CONDITIONING_SNPS - len(null.conditioning_snps)
        for snp in best[:room]:
            # The first was tested beside this very model. Each other must also pass beside those just admitted.
            if snp == best[0] or _exact_log_p(null, [snp], inflation)[0] < log_level:
                null = null.conditioned_on([*null.conditioning_snps, snp])
        candidates = np.setdiff1d(candidates, null.conditioning_snps)
    return null


def with_major_loci(null: Null) -> Null:
    """Condition on the loci that are too large for a polygenic term to hold."""
    # A SNP that explains a share of the variance has a chi-square of about that share times the number of samples.
    log_level = min(snp_level(null), float(log_chi2_tail(_MAJOR_SHARE * null.study.n_samples, 1)))
    if not (null.snp_tests.log_p < log_level).any():
        return null
    return _forward_selection(null, log_level)


def with_main_effects(null: Null) -> Null:
    """Condition on all significant loci. Beside a new polygenic term, the major ones must earn their places again."""
    if null.polygenic.residuals:
        null = null.conditioned_on(())
    return _forward_selection(null, snp_level(null))


# The loci


def _left_for_want_of_room(null: NullModel) -> list[int]:
    """Return the SNPs that are significant given the conditioning SNPs, but found no room among them."""
    if len(null.conditioning_snps) < MOST_CONDITIONING_SNPS:
        return []
    snps = _candidates(null)
    log_p = log_chi2_tail(_snp_statistics(null, snps) / null.inflation(), null.snp_tests.df[snps])
    return _significant_in_order(snps, log_p, snp_level(null))


def _with_new_loci(null: NullModel, loci: list[int], candidates: list[int], are_near: Nearness) -> list[int]:
    """Extend the loci by each candidate that is near none before it."""
    clumps, loci = Clumps(null.study, [*loci, *candidates], are_near), list(loci)
    for snp in loci:
        clumps.add_lead((snp,))
    for snp in candidates:
        if len(loci) < MOST_LOCI and clumps.lead_of((snp,)) is None:
            clumps.add_lead((snp,))
            loci.append(snp)
    return loci


def find_main_effect_loci(null: NullModel) -> list[int]:
    """Return one SNP for each locus that is significant by itself, or given the others.

    A large effect makes SNPs significant far along its chromosome. So a SNP's own test counts only if the SNP is
    linked to no other locus.
    """
    of_the_user = [snp for snp in null.user_snps if null.study.snp_tests.log_p[snp] < snp_level(null)]
    loci = _with_new_loci(null, [*of_the_user, *null.conditioning_snps], _left_for_want_of_room(null), same_locus)
    return _with_new_loci(null, loci, significant_snps(null, snp_level(null)), are_linked)


def locus_weights(null: NullModel) -> dict[int, float]:
    """Weigh each locus by the size of its main effect: the root of -ln P, which is nearly z. The weights average 1."""
    loci = null.main_effect_loci
    log_p = log_chi2_tail(null.snp_tests.statistic[loci], null.snp_tests.df[loci])
    sizes = np.sqrt(-np.fmin(log_p, snp_level(null))).round(2)
    return dict(zip(loci, (sizes * len(loci) / sizes.sum()).tolist(), strict=True))
