"""`interlocus run` takes a study from its files to its result, by one path for one trait or thousands.

    files -> Study -> QC -> null model -> searches -> refits and checks -> Result

`run` does what the traits share, and `analyse_trait` does the rest for each. Every step is a stage of `pipeline`.
"""

import numpy as np

from interlocus.api.command import command, open_workers, with_device
from interlocus.api.select import thinned
from interlocus.data.study import Study
from interlocus.pipeline import many_traits
from interlocus.pipeline.exposures import (
    against_exposures,
    exposure_tables,
    exposures_table,
    hub_tables,
    without_echoes,
)
from interlocus.pipeline.focus import open_focus
from interlocus.pipeline.inputs import Data, apply_qc, read_study, without_duplicates
from interlocus.pipeline.judging import judge_proposals
from interlocus.pipeline.null_model import estimate_ancestry, fit_null
from interlocus.pipeline.pairs import analyse_among
from interlocus.pipeline.plan import OneTrait, SearchPlan, plan_correction
from interlocus.pipeline.searches import open_grower, run_method, scan_for_shortlist, single_snps
from interlocus.pipeline.tables import finding_tables, graph_edges, scan_tables, study_tables, verdict_table
from interlocus.pipeline.traits import TraitOutput, for_each_trait
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.results.saved_scans import EarlierScan
from interlocus.search.methods import Question
from interlocus.settings.search import RunSettings
from interlocus.verdicts.findings import NONE
from interlocus.verdicts.leads import NEXT_BEST
from interlocus.verdicts.shared_samples import fingerprint_table

_METHODS = ("fepi-mb", "epi-gtbn")


@command(RunSettings)
def run(data: Data, settings: RunSettings) -> Result:
    """Analyse a whole study: QC, the null model, the scan, FEPI-MB, Epi-GTBN and a verdict for each set.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `sets` has the findings, `clumps` the sets that they stand for, `intervals` where each interaction lies, `snps`
        each SNP's own test, `scales` each interaction's P on other scales, `hubs` the SNPs that interact with the
        polygenic background, `model` the joint model of all findings, and `edges` Epi-GTBN's graph. With
        `among`, `pairs` has every pair's estimate, and `listed` their SNPs. With an `exposure` or an `environment`,
        `exposures` has the loci whose effects differ by it, and `strata` each interaction in each of its levels.

    Examples
    --------
    >>> import interlocus
    >>> made = interlocus.simulate(model="pure")
    >>> first = interlocus.run(made.study).sets.iloc[0]
    >>> first["verdict"], {first["snp1"], first["snp2"]} == set(made.truth["snps"])
    ('interaction', True)

    References
    ----------
    Wan et al. (2010), Am J Hum Genet 87:325. Han, Chen and Talebizadeh (2011), BMC Bioinformatics 12(Suppl 12):S3.
    Guo et al. (2019), BMC Bioinformatics 20:444.
    """
    workers = open_workers(settings)
    earlier_scan = EarlierScan.named_in(settings)
    if earlier_scan:
        settings = earlier_scan.with_implied_options(settings, reads_files=not isinstance(data, Study))
    provenance = Provenance("run", settings)

    # files -> Study -> QC
    study = read_study(data, settings, provenance, several_traits=earlier_scan is None)
    with_duplicates = apply_qc(study, settings, provenance, seeks_duplicates=settings.counts_duplicates_once)
    if settings.select is not None:
        with_duplicates = thinned(with_duplicates, settings.select, settings.seed, workers.threads, provenance)
    study = without_duplicates(with_duplicates, provenance)
    many_traits.refuse_shards_of_few_traits(study, settings)

    # What the traits share
    focus = open_focus(study, settings, provenance)
    correction = plan_correction(study, focus, settings, provenance)
    if focus.among is None and (earlier_scan is None or earlier_scan.scan.order < settings.order):
        workers = with_device(workers, study, focus.focal_count, settings, provenance)
    plan = SearchPlan(
        settings=settings,
        study=study,
        with_duplicates=with_duplicates,
        focus=focus,
        correction=correction,
        ancestry=estimate_ancestry(study, settings, workers, provenance),
        workers=workers,
        earlier_scan=earlier_scan,
    )

    if focus.among is not None:
        return for_each_trait(plan, analyse_among, provenance)

    # Each trait. Of many, a first pass finds those that earn a folder, and a shard of a job array ends with it.
    first_pass = many_traits.first_pass(plan, analyse_trait, provenance) if many_traits.has_many_traits(study) else []
    if settings.share:
        return many_traits.shard_result(plan, first_pass, provenance)
    return for_each_trait(plan, analyse_trait, provenance, first_pass)


def analyse_trait(plan: SearchPlan[RunSettings], trait: OneTrait) -> TraitOutput:
    """Take one trait from its null model to its tables.

    A first pass over many traits needs only the verdicts. So it skips the published methods and the figures' tables.
    """
    settings = plan.settings

    # The null model
    null = fit_null(plan, trait)

    # The searches
    shortlist = scan_for_shortlist(plan, trait, null)
    answers = {}
    if not plan.is_first_pass:
        question = Question(
            study=null.study_for_association,
            order=settings.order,
            alpha=settings.alpha,
            shortlist=shortlist,
            grower=open_grower(plan, trait, null),
            seed=settings.seed,
        )
        answers = {method: run_method(method, question, trait) for method in _METHODS}
        del question  # Its grower holds a copy of the genotypes.
    proposals = [proposal for answer in answers.values() for proposal in answer.proposals]
    proposals.append(single_snps(null, settings))
    grown = [proposal for answer in answers.values() for proposal in answer.grown]

    # The refits and checks
    next_best = 1 if plan.is_first_pass else NEXT_BEST  # the rows for the best sets that are no findings
    analysis, findings = judge_proposals(plan, trait, null, proposals, shortlist, next_best, grown)

    # The effects that differ among the samples
    snps = np.arange(trait.study.n_snps) if plan.focus.focal is None else plan.focus.focal
    hubs = hub_tables(plan, trait, analysis, findings, snps)
    exposures = against_exposures(plan, trait, analysis, findings, snps)
    findings = without_echoes(analysis, findings, exposures)

    # The tables
    if plan.is_first_pass:
        of_snps = {"hubs": hubs["hubs"]} | ({"exposures": exposures_table(exposures)} if exposures else {})
        found = {name: table[table["verdict"] != NONE] for name, table in of_snps.items()}
        return TraitOutput({"sets": verdict_table(analysis, findings, plan.focus.genes), **found})
    tables = finding_tables(plan, trait, analysis, findings) | hubs | exposure_tables(trait, null, findings, exposures)
    tables["edges"] = graph_edges(answers["epi-gtbn"].edges or [])
    tables |= study_tables(plan, trait, null, findings) | scan_tables(plan, trait, null, shortlist)
    tables["fingerprint"] = fingerprint_table(trait.study)
    return TraitOutput(tables)
