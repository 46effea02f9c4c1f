"""`interlocus scan`."""

import dataclasses
import functools
import math
from pathlib import Path

import numpy as np

from interlocus.api.command import command, open_workers, with_device
from interlocus.data.sets import set_statistics, snp_columns, with_p
from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.execution.workers import Workers
from interlocus.io.text.files import existing
from interlocus.models.ancestry import Ancestry, no_ancestry
from interlocus.models.kinds import kind_of
from interlocus.pipeline.findings import described
from interlocus.pipeline.focus import Focus, open_focus
from interlocus.pipeline.inputs import Data, open_study, without_duplicates
from interlocus.pipeline.search import estimate_ancestry, fit_null
from interlocus.pipeline.traits import for_each_trait, require_cases_and_controls
from interlocus.progress import notes
from interlocus.result import Result
from interlocus.results.folder import read_record
from interlocus.results.provenance import Provenance
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.exhaustive import scan_sets
from interlocus.search.scan.ranges import WHOLE, count_sets
from interlocus.search.scan.saved import SavedScan
from interlocus.search.scan.shortlist import shortlist_rules
from interlocus.settings.option import flag
from interlocus.settings.search import ScanSettings
from interlocus.stats.catalogue import STATISTICS, Ranking, corrected_test
from interlocus.verdicts.robust_scan import robust_log_p
from interlocus.verdicts.shared_samples import fingerprint_table
from interlocus.verdicts.weights import SCANNED_WEIGHT

SAVED_SCAN = "scan.npz"


def read_saved_scan(folder: Path) -> SavedScan:
    if SAVED_SCAN not in read_record(folder)["files"]:
        raise InputError(f"{folder} is not the result of `scan --shard` or of `merge`.")
    return SavedScan.read(existing(folder / SAVED_SCAN))


def _rules(study: Study, settings: ScanSettings, *, serves_run: bool) -> dict[str, KeepRule]:
    """A shard also keeps what `run --scan` will need."""
    if not serves_run:
        return {settings.stat: KeepRule(settings.top)}
    order = settings.order
    factor = count_sets(study.n_snps, order) * (order - 1) / (SCANNED_WEIGHT if order == 2 else 1)
    keep = shortlist_rules(study, order, settings.alpha, factor)
    rule = keep.get(settings.stat, KeepRule(settings.top))
    return keep | {settings.stat: dataclasses.replace(rule, top=max(settings.top, rule.top))}


def _only_counts(study: Study) -> bool:
    return all(kind_of(trait).scans_plain_counts for trait in study.traits)


def _analyse(
    study: Study,
    ancestry: Ancestry,
    settings: ScanSettings,
    provenance: Provenance,
    *,
    whole: Study,
    focus: Focus,
    workers: Workers,
) -> Result:
    """A case-control scan is a plain count. A quantitative trait is scanned given the null model, as in `run`."""
    if _only_counts(study) and whole.origin.duplicates:  # which were sought only for the measured traits beside it
        study = whole.for_trait(study.trait.name)
        provenance.note_samples(study)
    null = None if _only_counts(study) else fit_null(study, ancestry, focus, settings, workers, provenance)
    study, share, focal = null.scanned if null else study, settings.share, focus.focal
    tests = count_sets(study.n_snps, settings.order, focus.focal_count)
    keep = _rules(study, settings, serves_run=bool(share and tests and focal is None))
    checkpoint = None if settings.checkpoint is None else Path(settings.checkpoint)
    with provenance.stage("scan"):
        saved = scan_sets(study, settings.order, keep, workers, focal=focal, shard=share, checkpoint=checkpoint)

    statistic, sets = STATISTICS[settings.stat], saved.best[settings.stat].ranked()[0][: settings.top]
    table = snp_columns(study, sets.tolist()).join(set_statistics(study, sets.tolist()).drop(columns="log_p_adds"))
    table["log_p_adjusted"] = np.minimum(table[f"log_p_{corrected_test(settings.stat).name}"] + math.log(tests), 0)
    if null:
        table["variance_explained"] *= null.residual_share
        table = null.in_trait_units(table)
    if null and not settings.is_plain:
        rows = np.flatnonzero(table["log_p_adjusted"] < 0)
        with provenance.stage("robust_errors"):
            robust = robust_log_p(null, corrected_test(settings.stat), list(map(tuple, sets[rows])), workers.threads)
        table.loc[rows, "log_p_adjusted"] = np.clip(robust + math.log(tests), table["log_p_adjusted"][rows], 0)
    if isinstance(statistic, Ranking):
        table[statistic.name] = statistic.exact(study.trait_tables(sets))
    provenance.settle(shard=share)
    provenance.record.correction.tests = tests
    tables = {"sets": described(with_p(table), study, focus.genes), "fingerprint": fingerprint_table(study)}
    return Result.of(tables, provenance, files={SAVED_SCAN: saved.write} if share else {})


@command(ScanSettings)
def scan(data: Data, settings: ScanSettings) -> Result:
    """Test every pair or triple, and keep the best. Nothing is clumped or refitted.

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
    provenance, workers = Provenance("scan", settings), open_workers(settings)
    whole = open_study(
        data,
        settings,
        settings,
        provenance,
        several_traits=settings.share is None,
        seeks_duplicates=lambda study: settings.counts_duplicates_once and not _only_counts(study),
    )
    study = without_duplicates(whole, provenance)
    require_cases_and_controls(study, f"--stat {settings.stat}", needed=isinstance(STATISTICS[settings.stat], Ranking))
    only_counts = _only_counts(study)
    if only_counts and (settings.covar or settings.covar_name):
        if not settings.share:
            raise InputError("A case-control `scan` fits no covariates. Use `run`, or `test` on its sets.")
        notes.info("Covariates only choose the samples here. `run --scan` fits them.")
    of_a_model = "condition", "adjust", "keep_duplicates"
    settings.refuse_unused(only_counts, "a case-control `scan`, which only counts", "null")
    settings.refuse_unused(only_counts and not settings.share, "a case-control `scan`, which only counts", *of_a_model)
    if only_counts and (for_run := [flag(name) for name in of_a_model if settings.is_given(name)]):
        notes.info(f"A case-control shard only counts. Give {' and '.join(for_run)} to `run --scan`.")
    focus = open_focus(study, settings, provenance, settings.with_)
    workers = with_device(workers, study, focus.focal_count, settings, provenance, (settings.share or WHOLE)[1])
    ancestry = no_ancestry(study) if only_counts else estimate_ancestry(study, settings, workers, provenance)
    return for_each_trait(
        study, ancestry, settings, provenance, functools.partial(_analyse, whole=whole, focus=focus, workers=workers)
    )
