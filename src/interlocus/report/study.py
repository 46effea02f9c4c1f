"""Figures of a study's findings, and of how far its tests can be trusted."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from interlocus.report.genome import draw_manhattan, draw_pairs
from interlocus.report.graphs import status_graph
from interlocus.report.style import BLUE, GREY, ORANGE, SERIES, SQUARE, WIDE, Chart, Tables, label, nothing

_MOST_RISKS = 12


def _copies(row: pd.Series, k: int) -> str:
    allele = row[f"allele{k}"]
    return f"{label(row[f'snp{k}'], 22)}: copies" + (f" of {label(allele, 6)}" if pd.notna(allele) else "")


def _draw_risks(figure: Figure, row: pd.Series, cells: pd.DataFrame) -> None:
    order, overall = row["order"], cells["cases"].sum() / cells[["cases", "controls"]].sum(axis=None)
    panels = figure.subplots(1, 3 if order == 3 else 1, sharey=True, squeeze=False)[0]
    for panel, axes in enumerate(panels):
        shown = cells[cells["copies3"] == panel] if order == 3 else cells
        for second, (colour, marker) in enumerate(SERIES[: 3 if order > 1 else 1]):
            line = shown[shown["copies2"] == second] if order > 1 else shown
            x, risk = line["copies1"].to_numpy(float) + 0.28 * (second - 1) * (order > 1), line["risk"].to_numpy()
            axes.vlines(x, line["risk_low"], line["risk_high"], color=colour)
            axes.plot(x, risk, marker, color=colour, linestyle=":", label=str(second) if not panel else None)
            for place, cell in zip(x, line.itertuples(), strict=True):
                counts = f"{cell.cases:.0f}\n{cell.cases + cell.controls:.0f}"
                axes.text(place, -0.06, counts, ha="center", va="top", fontsize=7)
        axes.axhline(overall, color=GREY, linewidth=0.6, zorder=0)
        axes.set(
            xticks=range(3), yticks=np.linspace(0, 1, 5), xlim=(-0.5, 2.5), ylim=(-0.22, 1.04), xlabel=_copies(row, 1)
        )
        axes.set_title(f"{_copies(row, 3)}: {panel}" if order == 3 else "")
    panels[0].set_ylabel("Share of cases")
    if order > 1:
        figure.legend(title=_copies(row, 2), loc="outside upper center", ncols=3)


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
    step, largest = np.diff(np.unique(bins["pc1"])).min(initial=1), bins[["cases", "controls"]].max(axis=None)
    for status, colour, marker, side in (("controls", BLUE, "o", -1), ("cases", ORANGE, "^", 1)):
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
    caption = "Each listed pair, at the places of its two SNPs. Pairs near the diagonal are often LD."
    yield Chart(
        "pairs", "Map of the pairs", caption, SQUARE, partial(draw_pairs, sets=tables["sets"], snps=tables.get("snps"))
    )


def study_charts(tables: Tables, record: dict[str, Any]) -> Iterator[Chart]:
    for number, cells in list(tables["risks"].groupby("row"))[:_MOST_RISKS]:
        row = tables["sets"].iloc[int(number) - 1]
        title = " x ".join(row[f"snp{k + 1}"] for k in range(row["order"])) + f": {row['verdict']}"
        caption = "The share of cases by genotype, with 95% intervals. Below each are its cases and its samples."
        size = (9.0 if row["order"] == 3 else 4.4, 3.3)
        yield Chart(f"risk_{int(number)}", title, caption, size, partial(_draw_risks, row=row, cells=cells))
    draw = partial(draw_manhattan, snps=tables["snps"], alpha=record["settings"]["alpha"])
    yield Chart(
        "manhattan", "Single SNPs", "Each SNP's own test. The dashed line is significance after correction.", WIDE, draw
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
    caption = f"Samples by ancestry, in bins. The components that predict status, and so enter the refits: {used}."
    yield Chart("ancestry", "Ancestry", caption, (4.4, 3.4), partial(_draw_ancestry, bins=tables["ancestry"]))
    yield status_graph(tables["edges"])
