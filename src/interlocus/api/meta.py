"""`interlocus meta` joins the cohorts of a consortium, without their genotypes."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from interlocus.api.command import command
from interlocus.pipeline.cohorts import align, refusal_of_no_shared_pair
from interlocus.pipeline.meta import MetaAnalysis
from interlocus.result import Result
from interlocus.results.cohorts import read_cohorts
from interlocus.results.diagnostics import qq_points
from interlocus.results.provenance import Provenance
from interlocus.results.record import MetaFacts, OverlapFacts
from interlocus.settings.option import paths_in
from interlocus.settings.search import MetaSettings


@command(MetaSettings)
def meta(cohorts: Sequence[str | Path], settings: MetaSettings) -> Result:
    """Join the results of `run(among=...)` or of `test_sets` in several cohorts, on both tests of each pair.

    Parameters
    ----------
    cohorts : list of paths
        Each cohort's result folder. The alleles that are counted are those of the first that has a SNP.

    Returns
    -------
    Result
        `sets` has the best pairs with their verdicts, `cohort_effects` each cohort's estimate of those, and `pairs`
        every pair's joined estimate.

    Examples
    --------
    >>> import interlocus, tempfile
    >>> made = interlocus.simulate(model="pure")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for half in (0, 1):
    ...         cohort = made.study.take(samples=range(half, made.study.n_samples, 2))
    ...         interlocus.test_sets(cohort, sets=[made.truth["snps"]]).write(f"{folder}/{half}")
    ...     interlocus.meta([f"{folder}/0", f"{folder}/1"]).sets.loc[0, ["verdict", "cohorts"]].tolist()
    ['interaction', np.int64(2)]

    References
    ----------
    Cochran (1954), Biometrics 10:101. Lin and Sullivan (2009), Am J Hum Genet 85:862.
    """
    provenance = Provenance("meta", settings)
    record, folders = provenance.record, paths_in(cohorts)
    provenance.settle(data=folders)
    with provenance.stage("read"):
        read = read_cohorts(folders, provenance)
    with provenance.stage("matching"):
        consortium = align(read)

    with provenance.stage("verdicts"):
        analysis = MetaAnalysis(consortium)
        if not (analysis.joined.cohorts > 1).any():
            raise refusal_of_no_shared_pair(read)
        pairs = analysis.pairs_table()
        sets = analysis.sets_table(pairs, settings)
    tables = {
        "sets": sets.reset_index(drop=True),
        "cohort_effects": analysis.cohort_effects_table(sets.index.to_numpy()),
    }
    tables["qq"], record.qq = qq_points(pairs["log_p"].to_numpy(), 1)

    record.correction.tests = analysis.tests
    overlaps = [
        OverlapFacts(cohorts=[read[first].name, read[second].name], correlation=float(r))
        for first, second in itertools.combinations(range(len(read)), 2)
        if (r := consortium.correlations[first, second])
    ]
    record.meta = MetaFacts(
        cohorts=[cohort.facts for cohort in consortium.cohorts],
        standardised=consortium.standardised,
        overlaps=overlaps,
        pairs_of_one_cohort=int((analysis.joined.cohorts == 1).sum()),
        map_unit=read[0].qc.map_unit,
    )
    return Result.of(tables | {"pairs": pairs}, provenance)
