"""This stage estimates listed pairs all at once, for `run --among` and for `test`, and writes what `meta` joins."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from interlocus.data.sets import Members
from interlocus.execution.checkpoints import saving
from interlocus.execution.threads import in_threads
from interlocus.models.null import NullModel
from interlocus.models.pair_estimates import PairEstimates, Refitted, open_estimator, refitted, tiles
from interlocus.models.refit import refit_threads
from interlocus.pipeline.exposures import against_exposures, exposure_tables
from interlocus.pipeline.null_model import fit_null
from interlocus.pipeline.plan import OneTrait, Plan, SearchPlan
from interlocus.pipeline.tables import Tables, finding_tables, study_tables
from interlocus.pipeline.traits import TraitOutput
from interlocus.progress import notes, tracking
from interlocus.results.diagnostics import qq_points
from interlocus.results.pairs import listed_table, pairs_table
from interlocus.results.small_counts import without_small_pairs
from interlocus.search.scan.shortlist import MOST_SIGNIFICANT
from interlocus.settings.search import RunSettings, Verdicts
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.findings import Finding
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.leads import judge_screened
from interlocus.verdicts.shared_samples import fingerprint_table

_REFITTED_SAMPLES = 1 << 22  # of all the pairs that get a refit in place of a cautious estimate
_LEAST_REFITTED = 50
_NEXT_BEST = 2000  # of the pairs that are not significant. They are refitted in turn, until a whole batch fails.


def estimate_pairs(plan: Plan[Verdicts], trait: OneTrait, null: NullModel, pairs: np.ndarray) -> PairEstimates:
    """Return the estimates of pairs[pair, 2]. The best of those that would be too cautious come from refits."""
    estimates = _by_matrix_products(plan, trait, null, pairs)
    rows = np.flatnonzero((estimates.is_cautious > 0) & np.isfinite(estimates.log_p))
    rows = rows[np.argsort(estimates.least_log_p[rows].round(4), kind="stable")]
    rows = rows[: max(_REFITTED_SAMPLES // null.study.n_samples, _LEAST_REFITTED)].tolist()
    if not rows:
        return estimates
    with trait.saved_stage("refits") as journal, tracking("Refitting pairs", len(rows)) as advance:

        def recalled(row: int) -> list[Any]:
            pair = tuple(pairs[row].tolist())
            return journal.recall(pair, lambda: refitted(null, pair))

        for row, values in zip(
            rows, in_threads(recalled, rows, refit_threads(null, plan.workers.threads)), strict=True
        ):
            if all(np.isfinite(value).all() for value in values):
                for name, value in zip(Refitted._fields, values, strict=True):
                    getattr(estimates, name)[row] = value
            advance(1)
    return estimates


def _by_matrix_products(plan: Plan[Verdicts], trait: OneTrait, null: NullModel, pairs: np.ndarray) -> PairEstimates:
    """Return every pair's estimate, going on from any that are saved."""
    estimates, done = PairEstimates.empty(len(pairs)), 0
    if not len(pairs):
        return estimates
    groups, checkpoint = tiles(pairs, null.study.n_samples), trait.checkpoint("estimates")
    saved = checkpoint and checkpoint.load(lambda facts, arrays: (PairEstimates(**arrays), facts["done"]))
    if saved:
        estimates, done = saved
        notes.info(f"Resuming the stage estimates, of which {done / len(groups):.0%} is done.")

    def save() -> None:
        assert checkpoint
        checkpoint.save({"done": done}, estimates._asdict())

    left = groups[done:]
    with (
        trait.provenance.stage("estimates"),
        tracking("Estimating pairs", sum(map(len, left))) as advance,
        saving(checkpoint.path if checkpoint else None, save, "the estimates") as step_done,
    ):
        for rows, found in zip(
            left, open_estimator(null, pairs).each_of(pairs, left, plan.workers.threads), strict=True
        ):
            for whole, part in zip(estimates, found, strict=True):
                whole[rows] = part
            done += 1
            advance(len(rows))
            step_done()
    return estimates


def tables_for_meta(
    plan: Plan[Verdicts],
    trait: OneTrait,
    analysis: Analysis,
    pairs: np.ndarray,
    estimates: PairEstimates,
    findings: Sequence[Finding],
) -> Tables:
    """Return the `pairs`, the `listed` SNPs that they are made of, and a `fingerprint` that holds those SNPs."""
    snps = np.unique(pairs)
    with trait.provenance.stage("tables"):
        table = pairs_table(analysis, pairs, estimates, findings)
        if least := plan.settings.min_cell:
            table = without_small_pairs(table, trait.study, pairs, least)
        return {
            "pairs": table,
            "listed": listed_table(analysis.null, snps, plan.workers.threads),
            "fingerprint": fingerprint_table(trait.study, snps),
        }


def _judge_the_best(judge: Judge, pairs: np.ndarray, estimates: PairEstimates) -> list[Finding]:
    """Refit and check the leads of the pairs that are significant, or nearly so."""
    log_p = estimates.least_log_p
    correction = judge.analysis.correction
    level = correction.threshold(INTERACTION) - math.log(correction.factor_without_main_effects())
    significant = min(int((log_p < level).sum()), MOST_SIGNIFICANT)
    best = np.argsort(log_p.round(4), kind="stable")[: significant + _NEXT_BEST]
    ranked: list[Members] = list(map(tuple, pairs[best[~np.isnan(log_p[best])]].tolist()))
    return judge_screened(judge, ranked[:significant], ranked[significant:], {pair: {"among"} for pair in ranked})


def analyse_among(plan: SearchPlan[RunSettings], trait: OneTrait) -> TraitOutput:
    """Take one trait of `run --among` from its null model to its tables. The estimates take the searches' place."""
    snps = plan.focus.among
    assert snps is not None
    pairs = snps[np.column_stack(np.triu_indices(len(snps), 1))]
    null = fit_null(plan, trait)
    estimates = estimate_pairs(plan, trait, null, pairs)

    analysis = Analysis(null, plan.correction, plan.settings)
    with trait.saved_stage("verdicts") as journal:
        findings = _judge_the_best(Judge(analysis, plan.workers.threads, journal=journal), pairs, estimates)
    exposures = against_exposures(plan, trait, analysis, findings, snps)

    tables = finding_tables(plan, trait, analysis, findings) | study_tables(plan, trait, null, findings)
    tables |= exposure_tables(trait, null, findings, exposures)
    tables["qq"], trait.provenance.record.qq = qq_points(estimates.log_p, 1)
    return TraitOutput(tables | tables_for_meta(plan, trait, analysis, pairs, estimates, findings))
