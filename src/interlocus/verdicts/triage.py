"""Triage ranks a search's sets by cheap tests, so that the refits go to those that could become findings.

Nothing here decides a verdict. A disease is scanned with no null model, so under ancestry or LD most of its significant
sets are false. Score tests beside the null model set those aside, and say which others a refit is likely to lift.

A set's own table is its table of genotypes as the scan tested it: of cases and controls, or of a measured trait's
residuals. Its margin is its corrected ln P less the threshold, so a negative margin is significant.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.genotypes import runs
from interlocus.data.linkage import by_place, same_locus
from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.execution.journal import Journal
from interlocus.execution.threads import in_threads, threads_within
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.regression import Regression
from interlocus.models.score_tests import score_tests
from interlocus.progress import tracking
from interlocus.search.scan.order import leads_in_turn
from interlocus.stats.catalogue import INTERACTION_TEST, JOINT_TEST
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT, Correction
from interlocus.verdicts.evidence import NO_EVIDENCE

_MOST_OVER_SCORE_TEST = 2  # A table's G2 is at most twice its Pearson statistic, which is its score test.
_CERTAIN = -1e9  # This ln P passes any threshold. Added to a key, it puts the set before all others.
_SAFELY_SIGNIFICANT = math.log(1000)  # No refit is likely to cost a set so much of its ln P.
_MOST_FAVOUR = math.log(100)  # Among such sets, main effects lift one over another by at most this much ln P.
_CALLS_AT_ONCE = 1 << 26  # in sets x samples. Their score tests take a thread a third of a second.
_LEAST_AT_ONCE, _MOST_AT_ONCE = 256, 8192  # sets
_MOST_PREDICTED = 10_000  # of the sets that are not significant in their tables. A scan keeps about 2,000 by chance.

# These are the rows of an array of ln P [test, set]. The last is the test of the member that adds least to the others.
_OF_INTERACTION, _OF_WHOLE_SET, _OF_WEAKEST_MEMBER = range(3)


class Triage(NamedTuple):
    """These lists hold a search's sets, each the best first.

    Every set is in just one of `interacting`, `explained`, `associated` and `rest`. Those of the last two that have a
    test of interaction are also in `promising`, however poor their P.
    """

    interacting: list[Members]  # Their interaction is significant in their own tables, and may survive the refit.
    explained: list[Members]  # Theirs is significant in their own tables, but plainly not beside the null model.
    promising: list[Members]  # They are ranked by the P of interaction that their refit should give.
    associated: list[Members]  # They do not interact, but may be associated as a whole.
    rest: list[Members]  # They neither interact nor are associated.


def _score_tests(analysis: Analysis, sets: Sequence[Members], regression: Regression) -> np.ndarray:
    """Return the chi-squares [test, set] of the joint, the interaction and the product test, for sets of any sizes."""
    statistics, sizes = np.zeros((3, len(sets))), np.array([len(members) for members in sets])
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        of_one_size = np.array([sets[row] for row in rows.tolist()])
        statistics[:, rows] = score_tests(analysis.study.genotypes, of_one_size, regression)
    return statistics.clip(0)


def _in_own_tables(analysis: Analysis, sets: Sequence[Members]) -> np.ndarray:
    """Return the ln P [test, set] of each set in its own table."""
    table = analysis.null.table_statistics(sets)
    interaction = table[[f"log_p_{name}" for name in analysis.correction.pair_tests]].min(axis=1)
    return np.array([interaction, table["log_p_joint"], table["log_p_adds"]])


def _at_best_beside_null(analysis: Analysis, sets: Sequence[Members]) -> np.ndarray:
    """Return the least ln P [test, set] that a refit could give, from score tests with room to spare.

    The null model holds the conditioning SNPs, so it says nothing against the association of one of their loci.
    """
    null, study = analysis.null, analysis.study
    snps = np.array(sorted({snp for members in sets for snp in members}), np.int64)
    conditioned = {snp for lead in null.conditioning_snps for snp in snps[same_locus(study, lead, snps)].tolist()}
    genotypes_of = dict(zip(snps.tolist(), (study.genotypes.counts[snps, :MISSING] > 0).sum(1).tolist(), strict=True))
    genotypes = [tuple(genotypes_of[snp] for snp in members) for members in sets]
    interaction_df = np.array([INTERACTION_TEST.df(each) for each in genotypes])
    joint_df = np.array([JOINT_TEST.df(each) for each in genotypes])

    joint, interaction, product = (
        _MOST_OVER_SCORE_TEST * _score_tests(analysis, sets, null.regression) / null.inflation()
    )
    log_p = np.empty((3, len(sets)))
    log_p[_OF_INTERACTION] = np.fmin(log_chi2_tail(interaction, interaction_df), log_chi2_tail(product, 1))
    log_p[_OF_WHOLE_SET] = log_chi2_tail(joint, joint_df)
    # No member adds more than the whole set has, and what it adds has at least half of the df.
    log_p[_OF_WEAKEST_MEMBER] = log_chi2_tail(joint, (joint_df + 1) // 2)
    log_p[_OF_WHOLE_SET, [not conditioned.isdisjoint(members) for members in sets]] = _CERTAIN
    log_p[_OF_WEAKEST_MEMBER, [conditioned.issuperset(members) for members in sets]] = _CERTAIN
    return log_p


def _expected_of_refit(analysis: Analysis, sets: Sequence[Members]) -> np.ndarray:
    """Return the ln P [set] that a refit should give each interaction.

    The ratio of the score tests with and without the null model carries over to the table's own test, and their faults
    in rare cells cancel.
    """
    null, table = analysis.null, analysis.null.table_statistics(sets)
    adjusted = _score_tests(analysis, sets, null.regression) / null.inflation()
    unadjusted = _score_tests(analysis, sets, null.unadjusted)
    _, interaction_ratio, product_ratio = (adjusted + 1) / (unadjusted + 1)  # The 1 steadies a ratio of small values.
    interaction = interaction_ratio * table["g2_interaction"]
    product = product_ratio * special.chdtri(1, np.exp(table["log_p_product"].to_numpy()))
    df = table["df_interaction"].to_numpy(float, na_value=0)
    return np.fmin(log_chi2_tail(interaction, df), log_chi2_tail(product, 1))


class _Margins:
    """This tests a list of sets, and gives each its margin: its corrected ln P less the threshold. Under 0 passes."""

    def __init__(self, analysis: Analysis, sets: Sequence[Members], threads: int, journal: Journal) -> None:
        self._analysis = analysis
        self._journal = journal
        self._correction = analysis.correction
        self.sets = sorted(sets)  # Ties then go to the first SNPs.
        self.is_single = np.fromiter(map(len, self.sets), int) == 1
        self._unit_margin = self._margin_of_a_p_of_one(self._correction)
        study = analysis.study
        design = analysis.null.regression.design  # A thread holds a copy of the terms that are no categories.
        bytes_of_a_thread = 16 * study.n_samples * (len(design.shared.terms.numbers) + 2)
        self._threads = threads_within(threads, study.genotypes.spare_bytes, bytes_of_a_thread)

    def _tested(self, tests: Callable[[list[Members]], np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Run the tests on the sets with these indices, a batch to a thread."""
        size = int(np.clip(_CALLS_AT_ONCE // self._analysis.study.n_samples, _LEAST_AT_ONCE, _MOST_AT_ONCE))
        batches = [[self.sets[row] for row in rows[run].tolist()] for run in runs(len(rows), size)]
        outcomes = []
        with tracking("Sorting sets", len(batches)) as advance:
            for outcome in in_threads(tests, batches, self._threads):
                outcomes.append(outcome)
                advance(1)
        return np.hstack(outcomes)

    def in_own_tables(self) -> np.ndarray:
        """Return the ln P [test, set] of each set in its own table."""
        return self._tested(functools.partial(_in_own_tables, self._analysis), np.arange(len(self.sets)))

    def beside_null(self, tests: Callable[[Analysis, Sequence[Members]], np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Run tests that cost a pass over the samples. They are kept in the journal."""

        def recalled(sets: list[Members]) -> np.ndarray:
            key = tests.__name__, hash(tuple(sets))
            return np.array(self._journal.recall(key, lambda: tests(self._analysis, sets)), float)

        return self._tested(recalled, rows)

    def _margin_of_a_p_of_one(self, correction: Correction) -> np.ndarray:
        corrected = correction.corrected_each(INTERACTION, np.zeros(len(self.sets)), self.sets)
        return corrected - correction.threshold(INTERACTION)

    def interaction_margin(self, log_p: np.ndarray) -> np.ndarray:
        """Return each set's margin as an interaction, from its ln P. A set with no test gets infinity."""
        return np.where(np.isnan(log_p), np.inf, log_p + self._unit_margin)

    def association_margin(self, log_p: np.ndarray) -> np.ndarray:
        """Return each set's margin as a joint or a main effect, from its ln P [test, set]."""
        correction = self._correction
        whole = correction.corrected_each(JOINT, log_p[_OF_WHOLE_SET], self.sets)
        weakest = np.where(self.is_single, -np.inf, correction.corrected_for_member(log_p[_OF_WEAKEST_MEMBER]))
        threshold = np.where(self.is_single, correction.threshold(MAIN_EFFECT), correction.threshold(JOINT))
        return np.maximum(whole, weakest) - threshold

    def peaks_first(self, log_p: np.ndarray) -> np.ndarray:
        """Return keys that rank interactions by their margins, but the safely significant mainly by their own P.

        The weights for main effects favour a locus's best single SNP. They must not make it the lead of a clump in
        which a neighbour's interaction is far stronger.
        """
        margin = self.interaction_margin(log_p)
        unweighted = log_p + self._margin_of_a_p_of_one(dataclasses.replace(self._correction, main_effect_pairs=None))
        with_less_favour = np.maximum(margin, unweighted - _MOST_FAVOUR)
        return np.where(margin < -_SAFELY_SIGNIFICANT, _CERTAIN + with_less_favour, margin)

    def ranked(self, chosen: np.ndarray, keys: np.ndarray) -> list[Members]:
        """Return the sets that a mask chooses, the least key first."""
        rows = np.flatnonzero(chosen)
        return [self.sets[row] for row in rows[np.argsort(keys[rows].round(4), kind="stable")].tolist()]


def _set_aside_proxies(margins: _Margins, study: Study, ranked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose which of these rows, the best first, are tested beside the null model. Return a mask, and their groups.

    A group holds the sets of the same loci. Its best is always chosen, and its next best as far as that costs little.
    """
    affordable = _CALLS_AT_ONCE // study.n_samples
    if len(ranked) <= affordable:
        return np.ones(len(ranked), bool), np.arange(len(ranked))
    sets, ordered = [margins.sets[row] for row in ranked.tolist()], by_place(study)
    locus_of = leads_in_turn(study, ordered[np.isin(ordered, list(set().union(*sets)))]).tolist()
    groups, loci = pd.factorize(pd.Series([tuple(sorted(locus_of[snp] for snp in members)) for members in sets]))
    rank_in_group = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    is_chosen = np.zeros(len(ranked), bool)
    is_chosen[np.argsort(rank_in_group, kind="stable")[: max(len(loci), affordable)]] = True
    return is_chosen, groups


def _least_of_each_group(values: np.ndarray, is_chosen: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Spread values[..., chosen set] over all the sets. One that was not chosen gets the least of its group."""
    least = np.full((groups.max() + 1, *values.shape[:-1]), np.inf)
    np.fmin.at(least, groups[is_chosen], values.T)
    spread = least[groups].T
    spread[..., is_chosen] = values
    return spread


def triage(analysis: Analysis, proposed: Sequence[Members], threads: int = 1, journal: Journal | None = None) -> Triage:
    """Sort the proposed sets by what a refit could make of them."""
    if not proposed:
        return Triage([], [], [], [], [])
    null, correction = analysis.null, analysis.correction
    margins = _Margins(analysis, proposed, threads, journal or Journal())
    log_p = margins.in_own_tables()
    margin = margins.interaction_margin(log_p[_OF_INTERACTION])
    interacts = margin < 0
    is_associated = margins.association_margin(log_p) < 0

    # A scan of residuals has allowed for the null model, and a model with no terms has nothing to allow for.
    # `at_best` is the least ln P that a refit could give, and `expected` the one that it should give.
    at_best, expected = log_p.copy(), log_p[_OF_INTERACTION].copy()
    if analysis.trait_kind.scans_plain_counts and len(null.regression.design) > 1:
        ranked = np.argsort(margin.round(4), kind="stable")
        significant, next_best = (
            ranked[(interacts | is_associated)[ranked]],
            ranked[interacts.sum() :][:_MOST_PREDICTED],
        )
        if len(significant):
            is_chosen, groups = _set_aside_proxies(margins, analysis.study, significant)
            of_chosen = margins.beside_null(_at_best_beside_null, significant[is_chosen])
            at_best[:, significant] = _least_of_each_group(of_chosen, is_chosen, groups)
        if len(next_best):
            is_chosen, groups = _set_aside_proxies(margins, analysis.study, next_best)
            chosen = next_best[is_chosen]
            changes = margins.beside_null(_expected_of_refit, chosen) - expected[chosen]
            expected[next_best] += _least_of_each_group(changes, is_chosen, groups)
    is_explained = margins.interaction_margin(at_best[_OF_INTERACTION]) >= 0
    is_associated &= margins.association_margin(at_best) < 0
    expected_margin = margins.interaction_margin(expected)

    # Covariates and a mixed model can also show a main effect that a SNP's own table does not.
    singles = np.flatnonzero(margins.is_single)
    snps = [margins.sets[row][0] for row in singles.tolist()]
    beside_null = null.snp_tests.log_p[snps]
    log_p[_OF_WHOLE_SET, singles] = np.fmin(log_p[_OF_WHOLE_SET, singles], beside_null)
    is_associated[singles] &= beside_null < NO_EVIDENCE  # Under ancestry, most SNPs pass in their own tables.
    is_associated[singles] |= beside_null + math.log(correction.sets[1]) < correction.threshold(MAIN_EFFECT)
    is_associated[singles] |= np.isin(snps, null.conditioning_snps)

    corrected_association = correction.corrected_each(JOINT, log_p[_OF_WHOLE_SET], margins.sets)
    return Triage(
        interacting=margins.ranked(interacts & ~is_explained, margins.peaks_first(log_p[_OF_INTERACTION])),
        explained=margins.ranked(interacts & is_explained, margin),
        promising=margins.ranked(~interacts & np.isfinite(margin), expected_margin),
        associated=margins.ranked(~interacts & is_associated, corrected_association),
        rest=margins.ranked(
            ~interacts & ~is_associated, np.minimum(expected_margin, margins.association_margin(log_p))
        ),
    )
