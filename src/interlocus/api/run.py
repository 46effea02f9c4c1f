"""`interlocus run`."""

import functools
from pathlib import Path

import numpy as np

from interlocus.api.command import command, open_workers, with_device
from interlocus.api.scan import read_saved_scan
from interlocus.api.select import thinned
from interlocus.data.sets import Proposal
from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.execution.workers import Workers
from interlocus.models.ancestry import Ancestry
from interlocus.models.kinds import kind_of
from interlocus.pipeline.brief import brief_tables, distinct_snps
from interlocus.pipeline.findings import finding_tables, hub_tables
from interlocus.pipeline.focus import Focus, open_focus
from interlocus.pipeline.inputs import Data, open_study, without_duplicates
from interlocus.pipeline.many_traits import MANY_TRAITS, SAVED_TRAITS, judged_in_brief, read_shards, write_stack
from interlocus.pipeline.networks import graph_edges
from interlocus.pipeline.overview import Stack
from interlocus.pipeline.resuming import job_of_traits
from interlocus.pipeline.search import (
    ask,
    estimate_ancestry,
    fit_null,
    judge_proposals,
    plan_correction,
    scan_for_shortlist,
    significant_singles,
)
from interlocus.pipeline.traits import check_options, for_each_trait, in_brief
from interlocus.result import Result
from interlocus.results.diagnostics import ancestry_table, genotype_table, pair_map_table, qq_table, snp_table
from interlocus.results.joint_model import model_table
from interlocus.results.provenance import Provenance
from interlocus.search.methods import Question
from interlocus.search.scan.ranges import WHOLE
from interlocus.search.scan.saved import SavedScan
from interlocus.settings.option import paths_in
from interlocus.settings.search import RunSettings
from interlocus.verdicts.correction import Correction
from interlocus.verdicts.shared_samples import fingerprint_table


def _earlier_scan(settings: RunSettings) -> SavedScan | None:
    if settings.scan is None:
        return None
    earlier = read_saved_scan(Path(settings.scan))
    if earlier.shard != WHOLE:
        raise InputError(
            f"--scan {settings.scan} is one shard of {earlier.shard[1]}. Join them with `interlocus merge` first."
        )
    if earlier.order > settings.order:
        raise InputError(f"--scan {settings.scan} is of triples, so add --order 3.")
    return earlier


def _analyse(
    study: Study,
    ancestry: Ancestry,
    settings: RunSettings,
    provenance: Provenance,
    *,
    whole: Study,
    focus: Focus,
    correction: Correction,
    workers: Workers,
    earlier: SavedScan | None,
) -> Result:
    """One trait, from its null model to its tables. `whole` still has any duplicates."""
    null = fit_null(study, ancestry, focus, settings, workers, provenance)
    shortlist = scan_for_shortlist(null, whole, focus, correction, settings, workers, provenance, earlier)

    question = Question(
        study=null.associated,
        order=settings.order,
        alpha=settings.alpha,
        shortlist=shortlist.best(),
        seed=settings.seed,
    )
    blanket, network = ask("fepi-mb", question, provenance), ask("epi-gtbn", question, provenance)
    proposals = [*blanket.proposals, *network.proposals, Proposal("scan", significant_singles(null, settings))]
    analysis, findings = judge_proposals(
        proposals, null, focus, correction, settings, workers, provenance, shortlist=question.shortlist
    )

    qq, qq_facts = qq_table(null.scanned, np.random.default_rng(settings.seed))
    provenance.record.qq = qq_facts
    provenance.record.search.snp_df = int(null.snp_tests.df.max())
    tables = finding_tables(analysis, findings, focus.genes, provenance) | {
        **hub_tables(analysis, findings, focus, workers, provenance),
        "edges": graph_edges(network.edges or []),
        "snps": snp_table(null),
        kind_of(study.trait).genotype_table: genotype_table(study, findings),
        "model": model_table(null, findings, workers.threads),
        "pair_map": pair_map_table(null, question.shortlist),
        "qq": qq,
        "ancestry": ancestry_table(study, null.ancestry.components),
        "fingerprint": fingerprint_table(study),
    }
    return Result.of(tables, provenance)


@command(RunSettings)
def run(data: Data, settings: RunSettings) -> Result:
    """The whole study: QC, the null model, the scan, FEPI-MB, Epi-GTBN and a verdict for each set.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `sets` has the findings, `clumps` the sets that they stand for, `intervals` where each interaction lies, `snps`
        each SNP's own test, `scales` each interaction's P on other scales, `hubs` the SNPs that interact with the
        polygenic background, `model` the joint model of all findings, and `edges` Epi-GTBN's graph.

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
    provenance, workers, earlier = Provenance("run", settings), open_workers(settings), _earlier_scan(settings)
    if earlier and earlier.caveat:
        provenance.record.search.scan_caveat = earlier.caveat
    whole = open_study(
        data,
        settings,
        settings,
        provenance,
        several_traits=earlier is None,
        seeks_duplicates=lambda _: settings.counts_duplicates_once,
        as_in_format_2=bool(earlier and earlier.is_migrated),
    )
    if settings.select is not None:
        whole = thinned(whole, settings.select, settings.seed, workers.threads, provenance)
    study = without_duplicates(whole, provenance)
    focus = open_focus(study, settings, provenance, settings.with_)
    correction = plan_correction(study, focus, settings, provenance)
    if not earlier or earlier.order < settings.order:
        workers = with_device(workers, study, focus.focal_count, settings, provenance)
    analyse = functools.partial(
        _analyse, whole=whole, focus=focus, correction=correction, workers=workers, earlier=earlier
    )
    has_many = len(study.traits) > MANY_TRAITS
    settings.refuse_unused(
        not has_many, f"{MANY_TRAITS} traits or fewer. To divide the pairs, use `scan`", "shard", "shards"
    )
    ancestry = estimate_ancestry(study, settings, workers, provenance)
    if not has_many:
        return for_each_trait(study, ancestry, settings, provenance, analyse)

    check_options(study, settings)
    job, checkpoint = job_of_traits(study, settings), None if settings.checkpoint is None else Path(settings.checkpoint)
    brief = functools.partial(
        brief_tables, distinct=distinct_snps(study, focus.focal), focus=focus, correction=correction
    )
    with provenance.stage("all_traits"):
        judged = (
            read_shards(paths_in(settings.shards), job)
            if settings.shards
            else judged_in_brief(
                study, in_brief(study, ancestry, settings, brief), workers, job, checkpoint, settings.share or WHOLE
            )
        )
    if not settings.share:
        return for_each_trait(study, ancestry, settings, provenance, analyse, judged)
    provenance.record.several_traits.share_of_traits = settings.share
    stack = Stack.joined(judged, [trait.name for trait in study.traits])
    return Result.of(
        {},
        provenance,
        files={SAVED_TRAITS: functools.partial(write_stack, stack, {"job": job, "shard": settings.share})},
    )
