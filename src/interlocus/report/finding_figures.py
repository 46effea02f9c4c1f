"""Figures of a study's findings, and of how far its tests can be trusted.

The picture of a hub: its effect, by the polygenic score.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from interlocus.report.genome_figures import draw_manhattan, draw_pair_map, draw_pairs, hub_chart, locus_chart
from interlocus.report.networks import status_graph
from interlocus.report.style import (
    BLUE,
    FIRST,
    GREY,
    LATER,
    NEXT,
    ORANGE,
    SERIES,
    SQUARE,
    WIDE,
    Chart,
    Tables,
    label,
    nothing,
)
from interlocus.report.text import gene_words, unit_in
from interlocus.stats.tails import Z_95
from interlocus.verdicts.findings import INTERACTING


def _draw_effects(figure: Figure, hub: pd.Series, groups: pd.DataFrame, trait: str | None) -> None:
    axes, mean = figure.subplots(), (groups["beta"] * groups["n"]).sum() / groups["n"][groups["beta"].notna()].sum()
    axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    axes.plot(groups["score"], mean + hub["beta"] * groups["score"], color=ORANGE)
    axes.errorbar(groups["score"], groups["beta"], Z_95 * groups["se"], fmt="o", color=BLUE)
    allele = f"each {label(hub['allele'], 6)}" if pd.notna(hub["allele"]) else "each allele"
    axes.set(
        xlabel="Polygenic score, in standard deviations",
        ylabel=f"Effect of {allele} on {label(trait, 20)}" if trait else f"Log odds ratio of {allele}",
    )


def effect_charts(tables: Tables, trait: str | None) -> Iterator[Chart]:
    """`trait` is the name of a measured one."""
    if "hub_effects" not in tables:
        return
    caption = (
        "The SNP's effect in each fifth of the samples by the polygenic score of the other regions, with 95% "
        "intervals. The line is the fitted trend; a SNP that is no hub would have a flat one."
    )
    for rank, (number, groups) in enumerate(tables["hub_effects"].groupby("row")):
        hub = tables["hubs"].iloc[int(number) - 1]
        title = f"{hub['snp']} x the polygenic score: {hub['verdict']}"
        draw = partial(_draw_effects, hub=hub, groups=groups, trait=trait)
        yield Chart(f"hub_{int(number)}", title, caption, (4.4, 3.3), draw, LATER if rank else NEXT)


_MOST_RISKS, _LEAST_RISKS = 12, 4  # sets that get a figure. Past the least, only interactions do


def _copies(row: pd.Series, k: int, lead: str = "Copies") -> str:
    allele, gene = row[f"allele{k}"], gene_words(row, k)
    copies = f"{lead} of {label(allele, 6)} at" if pd.notna(allele) else f"{lead} at"
    return f"{copies} {label(row[f'snp{k}'], 18 if row['order'] == 3 else 32)}" + f"\n{label(gene, 32)}" * bool(gene)


def _axis_label(row: pd.Series, cells: pd.DataFrame, k: int) -> str:
    return label(row[f"snp{k}"], 32) if "genotype1" in cells else _copies(row, k)


def _draw_genotypes(figure: Figure, row: pd.Series, cells: pd.DataFrame, trait: str | None) -> None:
    """The share of cases in each genotype, or the mean of a quantitative `trait`."""
    order, name = row["order"], "mean" if trait else "risk"
    sizes = cells["n"] if trait else cells["cases"] + cells["controls"]
    counts = {"samples": sizes} if trait else {"cases": cells["cases"], "samples": sizes}
    overall = (cells[name] * sizes).sum() / max(sizes[cells[name].notna()].sum(), 1)
    cells = cells[sizes > 0]  # crosses and inbred lines lack a genotype altogether
    firsts, seconds, thirds = (sorted(cells[f"copies{k}"].fillna(0).unique()) for k in (1, 2, 3))
    named = (
        zip(cells[f"copies{k}"], cells.get(f"genotype{k}", cells[f"copies{k}"]), strict=True)
        for k in range(1, order + 1)
    )
    names = {copies: label(name, 8) for each in named for copies, name in each}
    panels = figure.subplots(1, len(thirds), sharey=True, squeeze=False)[0]
    for third, axes in zip(thirds, panels, strict=True):
        shown = cells[cells["copies3"] == third] if order == 3 else cells
        for rank, second in enumerate(seconds):
            (colour, marker), line = SERIES[second], shown[shown["copies2"] == second] if order > 1 else shown
            x = np.searchsorted(firsts, line["copies1"]) + (rank - (len(seconds) - 1) / 2) * 0.1 * len(firsts)
            axes.vlines(x, line[f"{name}_low"], line[f"{name}_high"], color=colour)
            axes.plot(x, line[name], marker, color=colour, linestyle=":", label=names.get(second))
            for place, cell in zip(x, line.index, strict=True):
                text = "\n".join(f"{values[cell]:.0f}" for values in counts.values())
                foot = axes.get_xaxis_transform()
                axes.text(place, 0.01, text, ha="center", va="bottom", fontsize=6 if order == 3 else 7, transform=foot)
        axes.axhline(overall, color=GREY, linewidth=0.6, zorder=0)
        axes.set(
            xticks=range(len(firsts)),
            xticklabels=[names[each] for each in firsts],
            xlim=(-0.5, len(firsts) - 0.5),
            xlabel=_axis_label(row, cells, 1),
        )
        if order == 3:
            copies = _copies(row, 3, "1 copy" if third == 1 else f"{third} copies")
            axes.set_title(f"{names[third]} at {label(row['snp3'], 18)}" if "genotype1" in cells else copies)
    first = panels[0]
    low, high = first.get_ylim() if trait else (-0.02, 1.04)
    first.set(yticks=[tick for tick in first.get_yticks() if low <= tick <= high] if trait else np.linspace(0, 1, 5))
    first.set(
        ylim=(low - 0.11 * len(counts) * (high - low), high),
        ylabel=f"Mean {label(trait)}" if trait else "Share of cases",
    )
    first.text(-0.01, 0.01, "\n".join(counts), ha="right", va="bottom", fontsize=7, transform=first.transAxes)
    if order > 1:
        legend = figure.legend(
            handles=first.get_lines()[:-1], title=_axis_label(row, cells, 2), loc="outside upper center", ncols=3
        )
        legend.get_title().set_multialignment("center")


def _draw_qq(figure: Figure, points: pd.DataFrame, inflation: float | None) -> None:
    if points.empty:
        return nothing(figure, "No pair has an interaction test.")
    axes, top = figure.subplots(), points["expected"].max()
    axes.fill_between(points["expected"], points["low"], points["high"], color="#E6E6E6", linewidth=0)
    axes.plot([0, top], [0, top], color=GREY, linewidth=0.8)
    axes.plot(points["expected"], points["observed"], ".", color=BLUE, markersize=4)
    axes.text(0.05, 0.92, f"λ = {inflation:.2f}", transform=axes.transAxes, fontsize=11)
    axes.set(xlabel="Expected -log10 P", ylabel="Observed -log10 P", xlim=(0, None), ylim=(0, None))


def _draw_ancestry(figure: Figure, bins: pd.DataFrame) -> None:
    if bins.empty:
        return nothing(figure, "No component stands out from noise.")
    axes, flat = figure.subplots(), bins["pc2"].isna().all()
    bins = bins.rename(columns={"n": "samples"})
    step, largest = np.diff(np.unique(bins["pc1"])).min(initial=1), bins.drop(columns=["pc1", "pc2"]).max(axis=None)
    marks = [("controls", BLUE, "o", -1), ("cases", ORANGE, "^", 1)] if "cases" in bins else [("samples", BLUE, "o", 0)]
    for status, colour, marker, side in marks:
        x = bins["pc1"] + 0.2 * side * step
        if flat:
            axes.bar(x, bins[status], 0.4 * step, color=colour, label=status)
        else:
            axes.scatter(
                x, bins["pc2"], 110 * bins[status] / largest, colour, marker=marker, linewidths=0, label=status
            )
    axes.set(xlabel="Component 1", ylabel="Samples" if flat else "Component 2")
    figure.legend(loc="outside upper center", ncols=2)


def pair_charts(tables: Tables, _record: dict[str, Any]) -> Iterator[Chart]:
    if "pair_map" in tables:
        caption = (
            "The pair scan, before any refit: interaction above the diagonal, and joint association below. A cell "
            "of several SNPs shows the best of its middle pair and of those that the scan kept. Marks are findings."
        )
        draw = partial(draw_pair_map, cells=tables["pair_map"], sets=tables["sets"], snps=tables["snps"])
        yield Chart("pairs", "Map of the pairs", caption, (6.4, 5.6), draw)
        return
    caption = "Each listed pair, at the places of its two SNPs. Pairs near the diagonal are often LD."
    yield Chart(
        "pairs", "Map of the pairs", caption, SQUARE, partial(draw_pairs, sets=tables["sets"], snps=tables.get("snps"))
    )


def study_charts(tables: Tables, record: dict[str, Any]) -> Iterator[Chart]:
    trait = record["qc"]["trait"] if "means" in tables else None
    loci: list[Chart] = []
    for rank, (number, cells) in enumerate(list(tables["means" if trait else "risks"].groupby("row"))[:_MOST_RISKS]):
        row = tables["sets"].iloc[int(number) - 1]
        if rank >= _LEAST_RISKS and row["verdict"] not in INTERACTING:
            break
        snps = " x ".join(row[f"snp{k + 1}"] for k in range(row["order"]))
        caption = (
            f"The {'mean' if trait else 'share of cases'} by genotype, with 95% intervals. The grey line is that of "
            "all samples."
        )
        if trait and row["verdict"] in INTERACTING:
            caption += f" The interaction explains {row['variance_explained']:.1%} of the variance."
        size = (9.0, 3.9) if row["order"] == 3 else (4.4, 3.3)
        draw = partial(_draw_genotypes, row=row, cells=cells, trait=trait)
        name, title = f"{'mean' if trait else 'risk'}_{int(number)}", f"{snps}: {row['verdict']}"
        yield Chart(name, title, caption, size, draw, LATER if rank else FIRST)
        loci += [
            chart if rank else chart._replace(place=FIRST)
            for chart in locus_chart(tables, int(number), snps, unit_in(record))
        ]
    yield from loci
    yield from hub_chart(tables, unit_in(record))
    yield from effect_charts(tables, trait)
    draw = partial(
        draw_manhattan,
        snps=tables["snps"],
        level=record["settings"]["alpha"] / len(tables["snps"]),
    )
    yield Chart(
        "manhattan",
        "Single SNPs",
        "Each SNP's own test, as in snps.tsv. The dashed line is significance after correction.",
        WIDE,
        draw,
    )
    yield from pair_charts(tables, record)
    caption = (
        f"{record['qq']['pairs']:,} pairs drawn at random, before any refit, with the band of chance. A λ above 1 "
        f"points to "
        "ancestry, kinship or LD, and one below 1 to sparse tables."
    )
    yield Chart(
        "qq",
        "Interaction tests",
        caption,
        SQUARE,
        partial(_draw_qq, points=tables["qq"], inflation=record["qq"]["lambda"]),
    )
    used = ", ".join(map(str, record["refit"]["components_used"])) or "none"
    caption = f"Samples by ancestry, in bins. The components that predict the trait, and so enter the refits: {used}."
    yield Chart("ancestry", "Ancestry", caption, (4.4, 3.4), partial(_draw_ancestry, bins=tables["ancestry"]))
    yield status_graph(tables["edges"])
