"""Several traits at a glance, in plain words.

Figures of several traits.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from interlocus.errors import some_of
from interlocus.report.findings import at_usual_fdr, hub_blocks, set_line
from interlocus.report.genome_figures import Genome, draw_pairs
from interlocus.report.methods import correction_rule, error_rate
from interlocus.report.style import BLUE, FIRST, GREY, ORANGE, SQUARE, Chart, Tables, label, nothing
from interlocus.report.text import Item, Paragraph, counted, snp_words, unit_in
from interlocus.results.across_traits import discoveries
from interlocus.results.contents import Contents
from interlocus.results.folder import NO_FOLDER
from interlocus.verdicts.judge import USUAL_FDR

_SHOWN = 10


def _locus(row: dict[str, Any], unit: str) -> Item:
    return Item(f"{snp_words(row, '', unit)}: {row['interactions']} interactions in {row['traits']} traits")


def _sections(sets: pd.DataFrame, unit: str, *, is_across: bool) -> Iterator[Paragraph]:
    if is_across:
        sets = sets.assign(log_p_adjusted=sets["log_p_across_traits"])
    for verdict, noun in (("interaction", "interaction"), ("scale-dependent", "scale-dependent interaction")):
        if len(found := sets[sets["verdict"] == verdict].sort_values("log_p_adjusted", kind="stable")):
            items = [Item(f"{row['trait']}: {set_line(row, unit)}") for row in found[:_SHOWN].to_dict("records")]
            items += [Item(f"and {len(found) - _SHOWN:,} more in sets.tsv")] * (len(found) > _SHOWN)
            yield Paragraph(f"{counted(len(found), noun)} in {counted(found['trait'].nunique(), 'trait')}.", items)


def _at_the_usual_rate(sets: pd.DataFrame, pairs: pd.DataFrame, unit: str) -> Paragraph:
    found = sets[sets["log_q_interaction"] <= math.log(USUAL_FDR)]
    items = [
        Item(
            f"{snp_words(row, 1, unit)} x {snp_words(row, 2, unit)}",
            [f"{row['traits']} traits: {some_of(row['names'].split(', '))}"],
        )
        for row in pairs.query("traits > 1")[:_SHOWN].to_dict("records")
    ]
    return Paragraph(
        f"At a false discovery rate of {USUAL_FDR:.0%} across traits, there are {counted(len(found), 'interaction')} "
        f"in {counted(found['trait'].nunique(), 'trait')}." + " These pairs of loci act on several:" * bool(items),
        items,
    )


def overview_summary(result: Contents) -> Iterator[Paragraph]:
    record, sets, traits = result.record, result.tables["sets"], result.tables["traits"]
    size = f"{counted(record['qc']['snps'], 'SNP')} and {counted(len(traits), 'trait')}"
    if failed := record.get("failed_traits"):
        causes = [Item(f"{name}: {cause}") for name, cause in list(failed.items())[:_SHOWN]]
        causes += [Item(f"and {len(failed) - _SHOWN:,} more in run.json")] * (len(failed) > _SHOWN)
        yield Paragraph(f"{counted(len(failed), 'trait')} could not be analysed.", causes)
    if "verdict" not in sets:
        yield Paragraph(f"Scanned {size}. sets.tsv has the best sets of each trait, and so has the trait's own folder.")
        return
    is_across = "verdict_in_trait" in sets  # results of formats 1 and 2 have each trait's own verdicts here
    folders = int((traits["folder"] != NO_FOLDER).sum())
    if folders == len(traits):
        size += ", each with a folder of its own"
    elif folders:
        size += f", with a folder for the {counted(folders, 'trait')} with an interaction"
    yield Paragraph(
        f"{size}. P values are corrected for {correction_rule(record)}"
        f"{', and across the traits' if is_across else ' within a trait'}, at {error_rate(record)}."
    )
    sections = list(_sections(sets, unit := unit_in(record), is_across=is_across))
    yield from sections or [Paragraph("No interaction was found.")]
    if is_across and (lost := int(((sets["verdict_in_trait"] == "interaction") & (sets["verdict"] == "none")).sum())):
        yield Paragraph(
            f"{counted(lost, 'more set')} would be interactions in a study of their trait alone (verdict_in_trait)."
        )
    yield from at_usual_fdr(sets, record)
    if "locus_pairs" in result.tables and (sets["log_q_interaction"] <= math.log(USUAL_FDR)).any():
        yield _at_the_usual_rate(sets, result.tables["locus_pairs"], unit)
    if "hubs" in result.tables:
        yield from hub_blocks(result.tables["hubs"], unit)
    if len(recurring := result.tables["loci"].query("traits > 1")):
        yield Paragraph(
            f"Loci that interact in several traits: {len(recurring):,}.",
            [_locus(row, unit) for row in recurring[:_SHOWN].to_dict("records")],
        )


_MOST_TRAITS, _MOST_NAMED_LOCI = 60, 8


def _snps_and_ends(sets: pd.DataFrame, record: dict[str, Any]) -> pd.DataFrame:
    """The sets' SNPs, and nameless ones at the ends of the chromosomes, which keep those to scale."""
    members = (sets.filter(regex=rf"^(snp|chr|pos){k}$") for k in (1, 2, 3) if f"snp{k}" in sets)
    snps = pd.concat([each.set_axis(["snp", "chr", "pos"], axis=1) for each in members]).dropna(subset="snp")
    ends = [(f"\n{name}:{end}", name, end) for name, *both in record["chromosomes"] for end in both]
    parts = [snps, *([pd.DataFrame(ends, columns=snps.columns)] if ends else [])]
    return pd.concat(parts).drop_duplicates("snp", ignore_index=True)


def _draw_loci(figure: Figure, sets: pd.DataFrame, loci: pd.DataFrame, snps: pd.DataFrame, traits: list[str]) -> None:
    if sets.empty:
        return nothing(figure, "No interaction was found.")
    axes, genome = figure.subplots(), Genome(snps)
    for row in sets[sets["trait"].isin(traits)].to_dict("records"):
        places, level = (
            sorted(genome.places[row[f"snp{k + 1}"]] for k in range(row["order"])),
            traits.index(row["trait"]),
        )
        span, turn = places[-1] - places[0], np.linspace(0, np.pi, 25)
        height = 0.15 + 0.65 * math.sqrt(span)  # so that arcs from one locus part
        axes.plot(places[0] + span * (1 - np.cos(turn)) / 2, level - height * np.sin(turn), color=GREY, linewidth=0.6)
        axes.plot(places, [level] * len(places), "o", color=BLUE, markersize=4)
    for snp in loci.query("traits > 1")["snp"][:_MOST_NAMED_LOCI]:
        axes.axvline(genome.places[snp], color=ORANGE, linewidth=3, alpha=0.4, zorder=0)
    for start in genome.starts[1:] if len(genome.starts) < 40 else ():
        axes.axvline(start, color="#E6E6E6", linewidth=0.5, zorder=0)
    axes.set_yticks(range(len(traits)), list(map(label, traits)))
    axes.set(xlim=(-0.01, 1.01), ylim=(len(traits) - 0.6, -0.9))
    genome.mark(axes.xaxis, 0.02)


def overview_charts(tables: Tables, record: dict[str, Any]) -> Iterator[Chart]:
    sets, snps = tables["sets"], _snps_and_ends(tables["sets"], record)
    if "loci" in tables:
        has_many = (tables["traits"]["folder"] == NO_FOLDER).any()
        sets = (discoveries(sets) if has_many else sets[sets["verdict"] == "interaction"]).reset_index(drop=True)
        traits = (
            tables["traits"][tables["traits"]["folder"] != NO_FOLDER]
            .nlargest(_MOST_TRAITS, "interactions")
            .sort_index()["trait"]
            .tolist()
        )
        caption = f"Each arc is an interaction{', at a false discovery rate of 5%' * int(has_many)}."
        caption += " Orange marks the loci that recur in most traits."
        draw = partial(_draw_loci, sets=sets, loci=tables["loci"], snps=snps, traits=traits)
        yield Chart(
            "loci",
            "Interactions by trait",
            caption,
            (9, 1 + max(0.3 * len(traits), min(0.6 * len(traits), 3))),
            draw,
            FIRST,
        )
    yield Chart("pairs", "Map of the pairs", "Of all traits.", SQUARE, partial(draw_pairs, sets=sets, snps=snps))
