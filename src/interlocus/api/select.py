"""`interlocus select` chooses a panel of SNPs, and `run --select` searches only such a panel."""

from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.api.command import command, open_workers
from interlocus.data.sets import known_snp_columns
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.snp_lists import listed_snps
from interlocus.pipeline.inputs import Data, apply_qc, read_study
from interlocus.report.text import counted
from interlocus.result import Result, writing
from interlocus.results.provenance import Provenance
from interlocus.results.record import SelectionFacts, recorded
from interlocus.selection import tags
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

    `include` may also be a list of names.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `selected` is the panel, and `tags` has each SNP's best tag. With `count`, `accuracy` says how well the panel
        predicts the other SNPs, and `evaluate` adds `classifiers`.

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
    study = read_study(data, settings, provenance, needs_status=settings.needs_status)
    study = apply_qc(study, settings, provenance, needs_status=settings.needs_status, with_covariates=False)
    _check_study(study, settings)
    required = _required_snps(study, settings, provenance)
    if settings.count is not None:
        tables = _panel_of_a_size(study, settings.count, required, settings, threads, provenance)
    else:
        tables = _panel_that_covers(study, recorded(settings.r2), required, threads, provenance)
    listed = writing("".join(f"{snp}\n" for snp in tables["selected"]["snp"]))
    return Result.of(tables, provenance, files={"selected.txt": listed})


def _required_snps(study: Study, settings: SelectSettings, provenance: Provenance) -> np.ndarray:
    """Mark the SNPs of `--include`."""
    if isinstance(settings.include, str | Path):
        provenance.read(settings.include)
        required, absent = listed_snps(settings.include, study.snps)
    else:
        required = study.snps["snp"].isin(settings.include or ()).to_numpy()
        absent = sorted(set(settings.include or ()) - set(study.snps["snp"]))
    if absent:
        raise InputError(
            f"--include names {counted(len(absent), 'SNP')} that the data lack, or that the filters dropped: "
            f"{some_of(absent)}. Take them off the list, or loosen --maf and --geno."
        )
    if settings.count is not None and required.sum() > settings.count:
        raise InputError(f"--include names {required.sum():,} SNPs, which are part of --count {settings.count:,}.")
    return required


def _panel_tables(study: Study, panel: np.ndarray, best: np.ndarray, r2: np.ndarray) -> dict[str, pd.DataFrame]:
    snps = known_snp_columns(study).drop(columns="allele")
    names = snps["snp"].iloc[best].reset_index(drop=True).where(best != tags.NO_TAG)
    return {"selected": snps[panel].reset_index(drop=True), "tags": snps.assign(tag=names, r2=r2)}


def _panel_that_covers(
    study: Study, least_r2: float, required: np.ndarray, threads: int, provenance: Provenance
) -> dict[str, pd.DataFrame]:
    with provenance.stage("select"):
        links = tags.linked_snps(study, least_r2, threads)
        panel = tags.cover(links, required)
    return _panel_tables(study, panel, *tags.best_tags(study, panel, threads, links))


def _panel_of_a_size(
    study: Study, count: int, required: np.ndarray, settings: SelectSettings, threads: int, provenance: Provenance
) -> dict[str, pd.DataFrame]:
    is_corrected = not settings.as_published
    method = Method(
        name=settings.method, clusters=settings.clusters or CLUSTERS, seeded=is_corrected, polished=is_corrected
    )
    provenance.settle(clusters=method.clusters if settings.method in CLUSTERINGS else None)
    with provenance.stage("select"):
        selection = select_snps(study, count, method, settings.seed, threads, evaluated=True, required=required)
    panel = np.isin(np.arange(study.n_snps), selection.snps)
    tables = _panel_tables(study, panel, *tags.best_tags(study, panel, threads))
    tables["selected"].insert(1, "cluster", selection.clusters)
    tables["accuracy"] = recorded(selection.accuracy)
    _, accuracy, baseline = tables["accuracy"].iloc[-1]
    provenance.record.selection = SelectionFacts(
        windows=selection.windows, held_out=selection.held_out, accuracy=accuracy, baseline=baseline
    )

    def panel_of(fold: Study) -> np.ndarray:
        return select_snps(fold, count, method, settings.seed, threads, evaluated=False, required=required).snps

    if settings.evaluate:
        with provenance.stage("classifiers"):
            tables["classifiers"] = score_classifiers(study, panel_of, settings.seed)
    return tables


def _check_study(study: Study, settings: SelectSettings) -> None:
    """Refuse a study that is too small for the panel, or whose trait cannot serve."""
    if settings.count is None:
        return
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
