"""A first sorting of sets, so that refits go to those that could become findings."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.genotypes import runs
from interlocus.data.linkage import same_locus
from interlocus.data.sets import Members
from interlocus.execution.threads import in_threads, threads_within
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.regression import Regression
from interlocus.models.score_tests import score_tests
from interlocus.stats.catalogue import INTERACTION_TEST, JOINT_TEST
from interlocus.stats.design_matrix import Design
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT, Correction

_ALLOWANCE = 2  # a table's G2 is at most twice its Pearson statistic, which is its score test
_CERTAIN = -1e9
_SAFE, _MOST_FAVOUR = math.log(1000), math.log(100)
_SETS_AT_ONCE = 8192
_MOST_RESCORED = 10_000  # of the sets that are not significant at first sight. A shard keeps about 2,000 by chance


class Tiers(NamedTuple):
    """Each is best first. Under ancestry or LD most significant sets are plainly explained by the null model."""

    interacting: list[Members]  # significant in their own tables
    explained: list[Members]  # the same, but not given the null model
    promising: list[Members]  # all others that have a test of interaction, by what their refit should give
    associated: list[Members]
    rest: list[Members]


def least_interaction_p(table: pd.DataFrame, correction: Correction) -> np.ndarray:
    """For each row of `set_statistics`, the least ln P of the tests that can show an interaction."""
    return table[[f"log_p_{name}" for name in correction.pair_tests]].min(axis=1).to_numpy()


def _score_tests(analysis: Analysis, sets: Sequence[Members], regression: Regression) -> np.ndarray:
    """[test, set], as in `ScoreTests`."""
    statistics, sizes = np.zeros((3, len(sets))), np.array(list(map(len, sets)))
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        statistics[:, rows] = score_tests(
            analysis.study.genotypes, np.array([sets[row] for row in rows.tolist()]), regression
        )
    return statistics.clip(0)


def _plain(analysis: Analysis, sets: Sequence[Members]) -> np.ndarray:
    """[3, set]: the ln P, in a set's own table, of its interaction, its association and what each member adds."""
    table = analysis.null.table_statistics(sets)
    return np.array([least_interaction_p(table, analysis.correction), table["log_p_joint"], table["log_p_adds"]])


def _generous(analysis: Analysis, sets: Sequence[Members]) -> np.ndarray:
    """The same given the null model, by score tests with room to spare.

    That model holds the conditioning SNPs, so it says nothing against the association of one of their loci.
    """
    null, study = analysis.null, analysis.study
    snps = np.array(sorted({snp for members in sets for snp in members}), np.int64)
    conditioned = {snp for lead in null.conditioning_snps for snp in snps[same_locus(study, lead, snps)].tolist()}
    joint, interaction, product = _ALLOWANCE * _score_tests(analysis, sets, null.regression) / null.inflation()
    genotypes = dict(zip(snps.tolist(), (study.genotypes.counts[snps, :MISSING] > 0).sum(1).tolist(), strict=True))
    levels = [tuple(map(genotypes.__getitem__, members)) for members in sets]
    df, joint_df = (np.array(list(map(test.df, levels))) for test in (INTERACTION_TEST, JOINT_TEST))
    return np.array(
        [
            np.fmin(log_chi2_tail(interaction, df), log_chi2_tail(product, 1)),
            np.where(list(map(conditioned.isdisjoint, sets)), log_chi2_tail(joint, joint_df), _CERTAIN),
            np.where(list(map(conditioned.issuperset, sets)), _CERTAIN, log_chi2_tail(joint, (joint_df + 1) // 2)),
        ]
    )


def _expected(analysis: Analysis, sets: Sequence[Members]) -> np.ndarray:
    """[1, set]: the ln P that a refit should give the interaction.

    The ratio of the score tests with and without the null model carries over to the table's own test, and their faults
    in rare cells cancel.
    """
    null, table = analysis.null, analysis.null.table_statistics(sets)
    adjusted, plain = (
        _score_tests(analysis, sets, each)
        for each in (null.regression, null.regression_on(Design.of(null.covariates[:1])))
    )
    _, of_interaction, of_product = (adjusted / null.inflation() + 1) / (plain + 1)
    product = special.chdtri(1, np.exp(table["log_p_product"].to_numpy()))
    df = table["df_interaction"].to_numpy(float, na_value=0)
    return np.fmin(log_chi2_tail(of_interaction * table["g2_interaction"], df), log_chi2_tail(of_product * product, 1))[
        None
    ]


def _association(correction: Correction, sets: Sequence[Members], whole: np.ndarray, adds: np.ndarray) -> np.ndarray:
    """The corrected ln P of the worse of the two tests, less the bar."""
    single = np.array([len(members) == 1 for members in sets], bool)
    worse = np.maximum(
        correction.all_corrected(JOINT, whole, sets), np.where(single, -np.inf, correction.of_addition(adds))
    )
    return worse - np.where(single, correction.bar(MAIN_EFFECT), correction.bar(JOINT))


def _peaks_first(correction: Correction, sets: Sequence[Members], log_p: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Among sets that are safely past the bar, a weight counts only so far, so that a much higher peak leads."""
    unweighted = dataclasses.replace(correction, main_effect_pairs=None).all_corrected(INTERACTION, log_p, sets)
    capped = np.maximum(ranks, unweighted - correction.bar(INTERACTION) - _MOST_FAVOUR)
    return np.where(ranks < -_SAFE, _CERTAIN + capped, ranks)


def sort_into_tiers(analysis: Analysis, sets: Sequence[Members], threads: int = 1) -> Tiers:
    null, correction, sets = analysis.null, analysis.correction, sorted(sets)  # so that ties go to the first SNPs

    scored_bytes = 16 * null.study.n_samples * (len(null.regression.design) + 2)
    threads = threads_within(threads, null.study.genotypes.spare_bytes, scored_bytes)

    def of_rows(tests: Callable[[Analysis, Sequence[Members]], np.ndarray], rows: np.ndarray) -> np.ndarray:
        parts = ([sets[row] for row in rows[run].tolist()] for run in runs(len(rows), _SETS_AT_ONCE))
        return np.hstack(list(in_threads(functools.partial(tests, analysis), parts, threads)))

    def interaction(log_p: np.ndarray) -> np.ndarray:
        return correction.all_corrected(INTERACTION, log_p, sets) - correction.bar(INTERACTION)

    if not sets:
        return Tiers([], [], [], [], [])
    log_p = of_rows(_plain, np.arange(len(sets)))
    plain, association = interaction(log_p[0]), _association(correction, sets, *log_p[1:])
    generous, expected = log_p.copy(), log_p[:1].copy()
    # A scan of residuals has allowed for the null model, and a model with no terms has nothing to allow for.
    if analysis.trait_kind.scans_plain_counts and len(null.regression.design) > 1:
        if len(rows := np.flatnonzero((plain < 0) | (association < 0))):
            generous[:, rows] = of_rows(_generous, rows)
        if len(rows := np.argsort(plain.round(4), kind="stable")[(plain < 0).sum() :][:_MOST_RESCORED]):
            expected[:, rows] = of_rows(_expected, rows)
    interacts, is_explained, hope = plain < 0, interaction(generous[0]) >= 0, interaction(expected[0])
    associated = (association < 0) & (_association(correction, sets, *generous[1:]) < 0)
    # Covariates and a mixed model can also show a main effect that the table does not.
    singles = np.flatnonzero([len(members) == 1 for members in sets])
    own_tests = null.snp_tests.log_p[[sets[row][0] for row in singles.tolist()]]
    log_p[1, singles] = np.fmin(log_p[1, singles], own_tests)
    association = _association(correction, sets, *log_p[1:])
    associated[singles] |= own_tests + math.log(correction.sets[1]) < correction.bar(MAIN_EFFECT)
    associated[singles] |= np.isin([sets[row][0] for row in singles.tolist()], null.conditioning_snps)

    def ranked(chosen: np.ndarray, ranks: np.ndarray) -> list[Members]:
        rows = np.flatnonzero(chosen)
        return [sets[row] for row in rows[np.argsort(ranks[rows].round(4), kind="stable")].tolist()]

    return Tiers(
        ranked(interacts & ~is_explained, _peaks_first(correction, sets, log_p[0], plain)),
        ranked(interacts & is_explained, plain),
        ranked(~interacts & np.isfinite(plain), hope),
        ranked(~interacts & associated, correction.all_corrected(JOINT, log_p[1], sets)),
        ranked(~interacts & ~associated, np.minimum(hope, association)),
    )
