"""`interlocus detect`."""

import dataclasses
import functools

import numpy as np
import pandas as pd

from interlocus.api.command import command, open_workers, with_device
from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.execution.workers import Workers
from interlocus.models.ancestry import Ancestry
from interlocus.pipeline.findings import finding_tables
from interlocus.pipeline.focus import Focus, open_focus
from interlocus.pipeline.inputs import Data, open_study, without_duplicates
from interlocus.pipeline.networks import chain_facts, graph_edges, sampled_edges
from interlocus.pipeline.search import (
    ask,
    estimate_ancestry,
    fit_null,
    judge_proposals,
    plan_correction,
    scan_for_shortlist,
)
from interlocus.pipeline.traits import for_each_trait, require_cases_and_controls
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.search.methods import Question, node_names
from interlocus.search.snp_networks import STATUS, set_posterior
from interlocus.settings.search import DetectSettings
from interlocus.verdicts.correction import Correction
from interlocus.verdicts.findings import Finding
from interlocus.verdicts.shared_samples import fingerprint_table
from interlocus.verdicts.weights import PairWeights

_CASE_CONTROL_ONLY = ("mdr", "mcmc")
_JUDGE_THE_SHORTLIST = ("epi-gtbn", "mcmc")  # a network's score is no test: a weak true set stays out of the best graph
_SAMPLED_SETS = 150  # their SNPs are about as many nodes as the chains can mix over in seconds


def _sample_networks(
    question: Question, findings: list[Finding], weights: PairWeights | None, provenance: Provenance
) -> tuple[dict[Members, float], pd.DataFrame]:
    """The posterior of the best findings, and the edges. Among proxies in LD it would be shared out to nothing."""
    leads = [finding.members for finding in sorted(findings, key=lambda finding: finding.is_explained)]
    sets, rng = leads[:_SAMPLED_SETS], np.random.default_rng(question.seed)
    with provenance.stage("mcmc"):
        snps, posterior = set_posterior(
            question.study, sets, rng, weight=weights, as_published=question.as_published, threads=question.threads
        )
    provenance.record.mcmc = chain_facts(posterior)
    edges = sampled_edges(node_names(question.study, [*snps, STATUS]), posterior)
    return dict(zip(sets, posterior.features.mean(0), strict=True)), edges


def _analyse(
    study: Study,
    ancestry: Ancestry,
    settings: DetectSettings,
    provenance: Provenance,
    *,
    whole: Study,
    focus: Focus,
    correction: Correction,
    workers: Workers,
) -> Result:
    null = fit_null(study, ancestry, focus, settings, workers, provenance)
    shortlist = (
        scan_for_shortlist(null, whole, focus, correction, settings, workers, provenance).best()
        if settings.scans
        else []
    )
    question = Question(
        study=null.associated,
        order=settings.order,
        alpha=settings.alpha,
        shortlist=shortlist,
        as_published=settings.as_published,
        seed=settings.seed,
        threads=workers.threads,
    )
    answer = ask(settings.method, question, provenance)
    judged = shortlist if settings.method in _JUDGE_THE_SHORTLIST else None
    analysis, findings = judge_proposals(
        answer.proposals, null, focus, correction, settings, workers, provenance, shortlist=judged
    )

    columns, edges = answer.columns, None if answer.edges is None else graph_edges(answer.edges)
    if settings.method == "mcmc":
        posterior, edges = _sample_networks(question, findings, correction.weights, provenance)
        columns = {"posterior": posterior}
        findings = [
            dataclasses.replace(each, found_by=each.found_by | {"mcmc"})
            if posterior.get(each.members, 0) > 0.5
            else each
            for each in findings
        ]
    tables = finding_tables(analysis, findings, focus.genes, provenance) | {"fingerprint": fingerprint_table(study)}
    for name, values in columns.items():
        tables["sets"][name] = np.array([values.get(finding.members, np.nan) for finding in findings], float)
    return Result.of(tables | ({} if edges is None else {"edges": edges}), provenance)


@command(DetectSettings)
def detect(data: Data, settings: DetectSettings) -> Result:
    """Run one published method, and judge the sets that it proposes as `run` would.

    `as_published` changes the method, and never the verdicts.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `sets` has the findings. A network method also gives `edges`.

    Examples
    --------
    >>> import interlocus
    >>> interlocus.detect(interlocus.simulate(model="pure").study, method="fepi-mb").sets["verdict"][0]
    'interaction'

    References
    ----------
    Epi-GTBN: Guo et al. (2019), BMC Bioinformatics 20:444. FEPI-MB: Han, Chen and Talebizadeh (2011), BMC
    Bioinformatics 12(Suppl 12):S3. MCMC: Gao and Wang (2011), BMC Bioinformatics 12:359.
    """
    provenance, workers = Provenance("detect", settings), open_workers(settings)
    whole = open_study(
        data,
        settings,
        settings,
        provenance,
        several_traits=True,
        seeks_duplicates=lambda _: settings.counts_duplicates_once,
    )
    study = without_duplicates(whole, provenance)
    require_cases_and_controls(study, f"--method {settings.method}", needed=settings.method in _CASE_CONTROL_ONLY)
    focus = open_focus(study, settings, provenance)
    correction = plan_correction(study, focus, settings, provenance)
    if settings.scans:
        workers = with_device(workers, study, focus.focal_count, settings, provenance)
    analyse = functools.partial(_analyse, whole=whole, focus=focus, correction=correction, workers=workers)
    return for_each_trait(study, estimate_ancestry(study, settings, workers, provenance), settings, provenance, analyse)
