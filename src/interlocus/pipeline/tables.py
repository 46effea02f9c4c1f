"""This stage makes the tables that say what was found in one trait, and where."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.models.kinds import kind_of
from interlocus.models.null import NullModel
from interlocus.networks.gao_wang_mcmc import Posterior, standard_error
from interlocus.networks.graphs import edges
from interlocus.pipeline.plan import OneTrait, Plan
from interlocus.results.diagnostics import ancestry_table, genotype_table, pair_map_table, qq_table, snp_table
from interlocus.results.findings import clump_table, scales_table, sets_table, sound_rows
from interlocus.results.intervals import interval_tables
from interlocus.results.joint_model import model_table
from interlocus.results.record import ChainFacts
from interlocus.results.rules import rules_table
from interlocus.results.small_counts import without_rare_genotypes
from interlocus.settings.search import Modelling, Verdicts
from interlocus.stats.catalogue import LARGEST_SET
from interlocus.stats.quality import allele_frequencies
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.findings import Finding

Tables = dict[str, pd.DataFrame]

_GENE_COLUMNS = {"gene": "gene", "id": "id", "chr": "chr", "first": "start", "last": "end"}


def annotated(sets: pd.DataFrame, study: Study, genes: GeneMap | None) -> pd.DataFrame:
    """Add each SNP's nearest gene, and the other allele and frequency by which a second cohort tells its strand."""
    member_numbers = [k for k in range(1, LARGEST_SET + 1) if f"snp{k}" in sets]
    names = pd.Index(study.snps["snp"])
    by_snp = {
        "other_allele": study.snps["other_allele"].where(study.snps["other_allele"] != ""),
        "frequency": pd.Series(allele_frequencies(study.genotypes.counts)),
    }
    columns = {}
    for name, values in by_snp.items():
        for k in member_numbers:
            columns[f"{name}{k}"] = values.reindex(names.get_indexer(sets[f"snp{k}"])).set_axis(sets.index)
    if genes:
        nearest = {k: genes.nearest(sets[f"chr{k}"], sets[f"pos{k}"]) for k in member_numbers}
        columns |= {f"gene{k}": nearest[k]["gene"] for k in member_numbers}
        columns |= {f"gene_distance{k}": nearest[k]["distance"] for k in member_numbers}
    return sets.assign(**columns)


def verdict_table(analysis: Analysis, findings: Sequence[Finding], genes: GeneMap | None) -> pd.DataFrame:
    """Return `sets`, which has a row for each finding."""
    main_effects = analysis.at_main_effect_loci(snp for finding in findings for snp in finding.members)
    sets = analysis.null.in_trait_units(sets_table(analysis, findings, main_effects))
    return annotated(sets, analysis.study, genes)


def finding_tables(
    plan: Plan[Modelling], trait: OneTrait, analysis: Analysis, findings: Sequence[Finding], *, clumped: bool = True
) -> Tables:
    """Return `sets`, the `clumps` that its rows stand for, and each interaction's other scales and intervals."""
    genes = plan.focus.genes
    with trait.provenance.stage("intervals"):
        tables = {"sets": verdict_table(analysis, findings, genes)}
        if clumped:
            tables["clumps"] = clump_table(analysis.null, findings)
        tables["scales"] = scales_table(analysis, findings)
        if rules := [(row, finding) for row, finding in sound_rows(findings) if finding.conditions is not None]:
            tables["rules"] = rules_table(analysis.study, rules)
        tables["intervals"], tables["profiles"] = interval_tables(analysis.null, findings)
    if genes:
        tables |= _genes_in_intervals(tables["intervals"], genes)
    return tables


def _genes_in_intervals(intervals: pd.DataFrame, genes: GeneMap) -> Tables:
    """Return `intervals` with the names of each one's genes, and `interval_genes` with a row for each of those."""
    no_genes = genes.ranges[:0]
    inside = [
        no_genes if pd.isna(side.start) else genes.between(side.chr, side.start, side.end, side.pos)
        for side in intervals.itertuples()
    ]
    rows = intervals.index.repeat([len(each) for each in inside])
    keys = intervals[["row", "side"]].loc[rows].reset_index(drop=True)
    ranges = pd.concat([no_genes, *inside], ignore_index=True)[list(_GENE_COLUMNS)]
    return {
        "intervals": intervals.assign(genes=[",".join(each["gene"].unique()) for each in inside]),
        "interval_genes": keys.join(ranges.rename(columns=_GENE_COLUMNS)),
    }


def study_tables(plan: Plan[Verdicts], trait: OneTrait, null: NullModel, findings: list[Finding]) -> Tables:
    """Return each SNP's own test, the findings' genotypes and their joint model, and the samples' ancestry."""
    trait.provenance.record.search.snp_df = int(null.snp_tests.df.max())
    with trait.provenance.stage("tables"):
        snps = snp_table(null, plan.workers.threads)
        if least := plan.settings.min_cell:
            snps = without_rare_genotypes(snps, trait.study, least)
        return {
            "snps": snps,
            kind_of(trait.study.trait).genotype_table: genotype_table(trait.study, findings),
            "model": model_table(null, findings, plan.workers.threads),
            "ancestry": ancestry_table(trait.study, null.ancestry.components),
        }


def scan_tables(plan: Plan[Modelling], trait: OneTrait, null: NullModel, shortlist: Sequence[Members]) -> Tables:
    """Return the tables behind the figures of the pair scan."""
    with trait.provenance.stage("tables"):
        qq, trait.provenance.record.qq = qq_table(null.study_for_interaction, np.random.default_rng(plan.settings.seed))
        return {"pair_map": pair_map_table(null, shortlist), "qq": qq}


def graph_edges(edges: Iterable[Sequence[str]]) -> pd.DataFrame:
    """Return `edges` for one graph, given the names of each parent and child."""
    return pd.DataFrame(list(edges), columns=["source", "target"], dtype=str).assign(probability=1.0, adjacency=1.0)


def sampled_edges(names: Sequence[str], posterior: Posterior) -> pd.DataFrame:
    """Return `edges` for a sample of graphs: every edge that was sampled, the likeliest first."""
    probability = posterior.edges.mean(0)
    sources, targets = np.nonzero(probability)
    columns = {
        "probability": probability,
        "adjacency": (probability + probability.T).clip(0, 1),
        "error": standard_error(posterior.edges),
    }
    return ranked_edges(names, sources, targets, {name: values[sources, targets] for name, values in columns.items()})


def weighted_graphs(names: Sequence[str], posterior: Posterior) -> pd.DataFrame:
    """Return `graphs`: the edges of the graphs that each run of the published sampler kept, and each graph's weight."""
    rows = [
        (each.run, each.number, each.weight, names[source], names[target])
        for each in posterior.graphs
        for source, target in edges(each.graph)
    ]
    return pd.DataFrame(rows, columns=["run", "graph", "weight", "source", "target"])


def ranked_edges(
    names: Sequence[str], sources: np.ndarray, targets: np.ndarray, columns: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Return a table of edges, the likeliest first. Each array is [edge], and the two ends are indices of `names`."""
    labels = np.array(names, object)
    table = pd.DataFrame({"source": labels[sources], "target": labels[targets]}, dtype=str).assign(**columns)
    return table.sort_values(["probability", "adjacency"], ascending=False, kind="stable", ignore_index=True)


def chain_facts(posterior: Posterior) -> ChainFacts:
    """Return what the record says of the chains behind `sampled_edges`."""
    return ChainFacts(
        chains=len(posterior.edges),
        steps=posterior.steps,
        largest_error=posterior.largest_error,
        converged=posterior.converged,
    )
