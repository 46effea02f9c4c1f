"""`interlocus scan` runs the exhaustive scan alone, whole or as one shard of a job array."""

import dataclasses
import math

import numpy as np
import pandas as pd

from interlocus.api.command import command, open_workers, with_device
from interlocus.data.sets import set_statistics, snp_columns, with_p
from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.models.ancestry import no_ancestry
from interlocus.models.kinds import kind_of
from interlocus.models.null import NullModel
from interlocus.pipeline.focus import open_focus
from interlocus.pipeline.inputs import Data, apply_qc, read_study, without_duplicates
from interlocus.pipeline.null_model import estimate_ancestry, fit_null
from interlocus.pipeline.plan import OneTrait, Plan
from interlocus.pipeline.tables import annotated
from interlocus.pipeline.traits import TraitOutput, for_each_trait, require_cases_and_controls
from interlocus.progress import notes
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.results.saved_scans import SAVED_SCAN
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.exhaustive import scan_sets
from interlocus.search.scan.informative import choose_screen
from interlocus.search.scan.ranges import WHOLE, count_sets
from interlocus.search.scan.shortlist import shortlist_rules
from interlocus.settings.option import flag
from interlocus.settings.search import ScanSettings
from interlocus.stats.catalogue import LARGEST_SCANNED, STATISTICS, Ranking, corrected_test
from interlocus.verdicts.robust_scan import robust_log_p
from interlocus.verdicts.shared_samples import fingerprint_table
from interlocus.verdicts.weights import SCANNED_WEIGHT

_OPTIONS_OF_A_MODEL = ("condition", "adjust", "keep_duplicates")


@command(ScanSettings)
def scan(data: Data, settings: ScanSettings) -> Result:
    """Test every set of two, three or four SNPs, and keep the best. Nothing is clumped or refitted.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `sets` has the best `top` sets by `stat`.

    Examples
    --------
    >>> import interlocus
    >>> made = interlocus.simulate(model="pure")
    >>> set(interlocus.scan(made.study, top=3).sets.loc[0, ["snp1", "snp2"]]) == set(made.truth["snps"])
    True

    References
    ----------
    Wan et al. (2010), Am J Hum Genet 87:325.
    """
    provenance = Provenance("scan", settings)
    workers = open_workers(settings)
    study = read_study(data, settings, provenance, several_traits=settings.share is None)
    seeks_duplicates = settings.counts_duplicates_once and not _only_counts(study)
    with_duplicates = apply_qc(study, settings, provenance, seeks_duplicates=seeks_duplicates)
    study = without_duplicates(with_duplicates, provenance)
    if isinstance(STATISTICS[settings.stat], Ranking):
        require_cases_and_controls(study, f"--stat {settings.stat}")
    if _only_counts(study):
        _check_options_of_a_count(settings)

    focus = open_focus(study, settings, provenance)
    _, shards = settings.share or WHOLE
    if settings.order < LARGEST_SCANNED:
        workers = with_device(workers, study, focus.focal_count, settings, provenance, shards)
    ancestry = no_ancestry(study) if _only_counts(study) else estimate_ancestry(study, settings, workers, provenance)
    plan = Plan(
        settings=settings, study=study, with_duplicates=with_duplicates, focus=focus, ancestry=ancestry, workers=workers
    )
    return for_each_trait(plan, _analyse_trait, provenance)


def _only_counts(study: Study) -> bool:
    """Say whether all the traits are diseases, whose scan is a plain count with no null model."""
    return all(kind_of(trait).scans_plain_counts for trait in study.traits)


def _check_options_of_a_count(settings: ScanSettings) -> None:
    """Refuse the options of a null model. A shard takes them, so that it can be given the same options as `run`."""
    reason = "a case-control `scan`, which only counts"
    if settings.covar or settings.covar_name:
        if not settings.share:
            raise InputError("A case-control `scan` fits no covariates. Use `run`, or `test` on its sets.")
        notes.info("Covariates only choose the samples here. `run --scan` fits them.")
    settings.refuse_unused(True, reason, "null")
    settings.refuse_unused(not settings.share, reason, *_OPTIONS_OF_A_MODEL)
    for_run = [flag(name) for name in _OPTIONS_OF_A_MODEL if settings.is_given(name)]
    if for_run:
        notes.info(f"A case-control shard only counts. Give {' and '.join(for_run)} to `run --scan`.")


def _analyse_trait(plan: Plan[ScanSettings], trait: OneTrait) -> TraitOutput:
    """Scan one trait. A disease is a plain count, and a measured trait is scanned given its null model, as in `run`."""
    settings = plan.settings
    focus = plan.focus
    provenance = trait.provenance
    if _only_counts(trait.study):
        null = None
        study = plan.study_to_count(trait)  # Duplicates were sought only for any measured traits beside it.
        provenance.note_samples(study)
    else:
        null = fit_null(plan, trait)
        study = null.study_for_interaction

    tests = count_sets(study.n_snps, settings.order, focus.focal_count)
    keep = {settings.stat: KeepRule(settings.top)}
    if settings.share and tests and focus.focal is None:
        keep = _rules_that_serve_run(study, settings)
    with provenance.stage("scan"):
        saved = scan_sets(
            study,
            settings.order,
            keep,
            plan.workers,
            focal=focus.focal,
            shard=settings.share,
            checkpoint=trait.checkpoints,
            screen=choose_screen(study, tests, settings.alpha, settings.adjust) if settings.screen == "auto" else None,
        )
    provenance.settle(shard=settings.share)
    provenance.record.correction.tests = tests
    provenance.record.search.screened_samples = saved.screen and saved.screen.samples

    sets, _ = saved.best[settings.stat].ranked()
    table = _table_of_sets(plan, trait, study, null, sets[: settings.top], tests)
    tables = {"sets": annotated(with_p(table), study, focus.genes), "fingerprint": fingerprint_table(study)}
    return TraitOutput(tables, {SAVED_SCAN: saved.write} if settings.share else {})


def _rules_that_serve_run(study: Study, settings: ScanSettings) -> dict[str, KeepRule]:
    """Return what a shard keeps: its own best sets, and all that `run --scan` will need."""
    order = settings.order
    largest_weight = SCANNED_WEIGHT if order == 2 else 1
    keep = shortlist_rules(study, order, settings.alpha, count_sets(study.n_snps, order) * (order - 1) / largest_weight)
    rule = keep.get(settings.stat, KeepRule(settings.top))
    return keep | {settings.stat: dataclasses.replace(rule, top=max(settings.top, rule.top))}


def _table_of_sets(
    plan: Plan[ScanSettings], trait: OneTrait, study: Study, null: NullModel | None, sets: np.ndarray, tests: int
) -> pd.DataFrame:
    """Return the statistics of the `sets` [set, member] in the scanned `study`, with Bonferroni's P for all `tests`."""
    settings = plan.settings
    test = corrected_test(settings.stat)
    table = snp_columns(study, sets.tolist()).join(set_statistics(study, sets.tolist()).drop(columns="log_p_adds"))
    table["log_p_adjusted"] = np.minimum(table[f"log_p_{test.name}"] + math.log(tests), 0)
    if null:
        table["variance_explained"] *= null.residual_share
        table = null.in_trait_units(table)
    if null and not settings.is_plain:  # Robust errors can only raise a P, so only those below 1 need them.
        rows = np.flatnonzero(table["log_p_adjusted"] < 0)
        with trait.provenance.stage("robust_errors"):
            robust = robust_log_p(null, test, list(map(tuple, sets[rows])), plan.workers.threads)
        table.loc[rows, "log_p_adjusted"] = np.clip(robust + math.log(tests), table["log_p_adjusted"][rows], 0)
    statistic = STATISTICS[settings.stat]
    if isinstance(statistic, Ranking):
        table[statistic.name] = statistic.exact(study.trait_tables(sets))
    return table
