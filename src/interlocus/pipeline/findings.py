"""The tables that say what was found, and where."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.execution.workers import Workers
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.models.background import find_background
from interlocus.pipeline.focus import Focus
from interlocus.results.findings import clump_table, hub_effects_table, hubs_table, scales_table, sets_table
from interlocus.results.intervals import interval_tables
from interlocus.results.provenance import Provenance
from interlocus.stats.quality import allele_frequencies
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.findings import Finding
from interlocus.verdicts.hubs import find_hubs

_GENE_COLUMNS = {"gene": "gene", "id": "id", "chr": "chr", "first": "start", "last": "end"}


def described(sets: pd.DataFrame, study: Study, genes: GeneMap | None) -> pd.DataFrame:
    """With each SNP's nearest gene, and with what a second cohort needs to tell its strand."""
    sides, names = [k for k in (1, 2, 3) if f"snp{k}" in sets], pd.Index(study.snps["snp"])
    other_alleles = study.snps["other_allele"].where(study.snps["other_allele"] != "")
    known = {"other_allele": other_alleles, "frequency": pd.Series(allele_frequencies(study.genotypes.counts))}
    columns = {
        f"{name}{k}": values.reindex(names.get_indexer(sets[f"snp{k}"])).set_axis(sets.index)
        for name, values in known.items()
        for k in sides
    }
    if genes:
        nearest = {k: genes.nearest(sets[f"chr{k}"], sets[f"pos{k}"]) for k in sides}
        columns |= {f"gene{k}": nearest[k]["gene"] for k in sides}
        columns |= {f"gene_distance{k}": nearest[k]["distance"] for k in sides}
    return sets.assign(**columns)


def _with_genes(intervals: pd.DataFrame, genes: GeneMap) -> dict[str, pd.DataFrame]:
    inside = [
        genes.ranges[:0] if pd.isna(side.start) else genes.between(side.chr, side.start, side.end, side.pos)
        for side in intervals.itertuples()
    ]
    keys = intervals[["row", "side"]].loc[intervals.index.repeat(list(map(len, inside)))].reset_index(drop=True)
    ranges = pd.concat([genes.ranges[:0], *inside], ignore_index=True)[list(_GENE_COLUMNS)]
    return {
        "intervals": intervals.assign(genes=[",".join(each["gene"].unique()) for each in inside]),
        "interval_genes": keys.join(ranges.rename(columns=_GENE_COLUMNS)),
    }


def described_sets(analysis: Analysis, findings: Sequence[Finding], genes: GeneMap | None) -> pd.DataFrame:
    main_effects = analysis.at_main_effect_loci(snp for finding in findings for snp in finding.members)
    sets = analysis.null.in_trait_units(sets_table(analysis, findings, main_effects))
    return described(sets, analysis.study, genes)


def finding_tables(
    analysis: Analysis,
    findings: Sequence[Finding],
    genes: GeneMap | None,
    provenance: Provenance,
    *,
    clumped: bool = True,
) -> dict[str, pd.DataFrame]:
    null = analysis.null
    with provenance.stage("intervals"):
        tables = {"sets": described_sets(analysis, findings, genes)}
        tables |= {"clumps": clump_table(null, findings)} if clumped else {}
        tables["scales"] = scales_table(analysis, findings)
        tables["intervals"], tables["profiles"] = interval_tables(null, findings)
    return tables | (_with_genes(tables["intervals"], genes) if genes else {})


def hub_tables(
    analysis: Analysis, findings: Sequence[Finding], focus: Focus, workers: Workers, provenance: Provenance
) -> dict[str, pd.DataFrame]:
    """They have no rows where the study has no score to speak of."""
    hubs, study, null = list[Finding](), analysis.study, analysis.null
    snps = np.arange(study.n_snps) if focus.focal is None else focus.focal
    with provenance.stage("hubs"):
        background = find_background(null, workers.threads) if analysis.settings.adjust == "full" else None
        if background:
            analysis, hubs = find_hubs(background, snps, findings, analysis.settings, workers.threads)
        table = null.in_trait_units(hubs_table(analysis, hubs))
        tables = {"hubs": table, "hub_effects": null.in_trait_units(hub_effects_table(analysis, hubs))}
    if focus.genes:
        nearest = focus.genes.nearest(table["chr"], table["pos"])
        tables["hubs"] = table.assign(gene=nearest["gene"], gene_distance=nearest["distance"])
    provenance.record.correction.hub_tests = len(snps) if background else 0
    return tables
