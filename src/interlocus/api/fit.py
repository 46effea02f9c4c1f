"""`interlocus fit` runs the stages of `run` as far as the null model, and saves that."""

import functools

from interlocus.api.command import command, open_workers
from interlocus.pipeline.focus import Focus, conditions_of
from interlocus.pipeline.inputs import Data, apply_qc, read_study, without_duplicates
from interlocus.pipeline.null_model import (
    SAVED_NULL,
    estimate_ancestry,
    fit_null,
    require_one_measured_trait,
    write_null,
)
from interlocus.pipeline.plan import Plan
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.settings.search import FitSettings


@command(FitSettings)
def fit(data: Data, settings: FitSettings) -> Result:
    """Fit the null model of a quantitative trait once, for all the shards of a scan and for the `run` after them.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        Its only table is `samples`. Once written, the folder serves as the `null` of `scan` and `run`.

    Examples
    --------
    >>> import interlocus, tempfile
    >>> study = interlocus.simulate(model="pure", trait="quantitative").study
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     interlocus.fit(study).write(folder)
    ...     len(interlocus.scan(study, null=folder, shard=(1, 2), top=5).sets)
    5
    """
    provenance = Provenance("fit", settings)
    workers = open_workers(settings)
    study = read_study(data, settings, provenance)
    with_duplicates = apply_qc(study, settings, provenance, seeks_duplicates=settings.counts_duplicates_once)
    study = without_duplicates(with_duplicates, provenance)
    require_one_measured_trait(study, "`fit`")
    plan = Plan(
        settings=settings,
        study=study,
        with_duplicates=with_duplicates,
        focus=Focus(conditions=conditions_of(study, settings.condition, provenance)),
        ancestry=estimate_ancestry(study, settings, workers, provenance),
        workers=workers,
    )
    null = fit_null(plan, plan.only_trait(provenance))
    return Result.of({}, provenance, files={SAVED_NULL: functools.partial(write_null, null)})
