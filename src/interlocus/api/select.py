"""`interlocus select` chooses a panel of SNPs, and `run --select` searches only such a panel."""

import numpy as np

from interlocus.api.command import command, open_workers
from interlocus.data.sets import known_snp_columns
from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.pipeline.inputs import Data, apply_qc, read_study
from interlocus.report.text import counted
from interlocus.result import Result, writing
from interlocus.results.provenance import Provenance
from interlocus.results.record import SelectionFacts, recorded
from interlocus.selection.classifiers import check_classifiers, score_classifiers
from interlocus.selection.panel import LEAST_SAMPLES, Method, select_snps
from interlocus.settings.selection import CLUSTERINGS, CLUSTERS, SelectSettings


def _check_count(option: str, count: int, study: Study) -> None:
    if count > study.n_snps:
        raise InputError(f"{option} is {count:,}, but only {study.n_snps:,} SNPs passed the filters.")


def thinned(study: Study, count: int, seed: int, threads: int, provenance: Provenance) -> Study:
    """Return the study of a panel. Its choice never sees the trait, so the correction counts only the panel's sets."""
    _check_count("--select", count, study)
    with provenance.stage("select"):
        snps = select_snps(study, count, Method(), seed, threads, evaluated=False).snps
    qc = recorded(provenance.record.qc)
    qc.dropped_snps = study.origin.dropped_snps | {"not in the panel of --select": study.n_snps - count}
    qc.snps = count
    return study.take(snps=snps)


@command(SelectSettings)
def select(data: Data, settings: SelectSettings) -> Result:
    """Choose a panel of SNPs that stands for the rest.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `selected` is the panel, and `accuracy` how well it predicts the other SNPs. `evaluate` adds `classifiers`.

    Examples
    --------
    >>> import interlocus, numpy as np
    >>> copies = np.random.default_rng(0).integers(3, size=(100, 3)).repeat(4, axis=1)
    >>> float(interlocus.select(interlocus.Study.from_arrays(copies), count=3).accuracy["accuracy"].iloc[-1])
    1.0

    References
    ----------
    K-MIGS: Xing et al. (2021).
    """
    provenance = Provenance("select", settings)
    threads = open_workers(settings).threads
    is_corrected = not settings.as_published
    method = Method(
        name=settings.method, clusters=settings.clusters or CLUSTERS, seeded=is_corrected, polished=is_corrected
    )
    provenance.settle(clusters=method.clusters if settings.method in CLUSTERINGS else None)
    study = read_study(data, settings, provenance, needs_status=settings.needs_status)
    study = apply_qc(study, settings, provenance, needs_status=settings.needs_status, with_covariates=False)
    _check_study(study, settings)

    with provenance.stage("select"):
        panel = select_snps(study, settings.count, method, settings.seed, threads, evaluated=True)
    assert panel.accuracy is not None
    selected = known_snp_columns(study).iloc[panel.snps].reset_index(drop=True).drop(columns="allele")
    selected.insert(1, "cluster", panel.clusters)
    tables = {"selected": selected, "accuracy": panel.accuracy}
    _, accuracy, baseline = panel.accuracy.iloc[-1]
    provenance.record.selection = SelectionFacts(
        windows=panel.windows, held_out=panel.held_out, accuracy=accuracy, baseline=baseline
    )

    def panel_of(fold: Study) -> np.ndarray:
        return select_snps(fold, settings.count, method, settings.seed, threads, evaluated=False).snps

    if settings.evaluate:
        with provenance.stage("classifiers"):
            tables["classifiers"] = score_classifiers(study, panel_of, settings.seed)
    listed = writing("".join(f"{snp}\n" for snp in selected["snp"]))
    return Result.of(tables, provenance, files={"selected.txt": listed})


def _check_study(study: Study, settings: SelectSettings) -> None:
    """Refuse a study that is too small for the panel, or whose trait cannot serve."""
    _check_count("--count", settings.count, study)
    if settings.needs_status and not study.trait.is_binary:
        option = "--evaluate" if settings.evaluate else f"--method {settings.method}"
        raise InputError(f"{option} needs cases and controls, but the trait {study.trait.name} is quantitative.")
    if study.n_samples < LEAST_SAMPLES:
        raise InputError(
            f"{counted(study.n_samples, 'sample')} are too few to hold any out; {LEAST_SAMPLES} are needed."
        )
    if settings.evaluate:
        check_classifiers(study, settings.count)
