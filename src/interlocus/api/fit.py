"""`interlocus fit`."""

import functools

from interlocus.api.command import command, open_workers
from interlocus.pipeline.focus import Focus, conditions_of
from interlocus.pipeline.inputs import Data, open_study, without_duplicates
from interlocus.pipeline.saved_null import SAVED_NULL, require_one_measured_trait, write_null
from interlocus.pipeline.search import estimate_ancestry, fit_null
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
    provenance, workers = Provenance("fit", settings), open_workers(settings)
    whole = open_study(data, settings, settings, provenance, seeks_duplicates=lambda _: settings.counts_duplicates_once)
    require_one_measured_trait(study := without_duplicates(whole, provenance), "`fit`")
    focus = Focus(conditions=conditions_of(study, settings.condition, provenance))
    null = fit_null(
        study, estimate_ancestry(study, settings, workers, provenance), focus, settings, workers, provenance
    )
    return Result.of({}, provenance, files={SAVED_NULL: functools.partial(write_null, null)})
