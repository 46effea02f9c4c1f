"""Figures along the genome.

Figures of where the interactions lie: the evidence along each locus, and the loci as a network.
"""

import itertools
import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from interlocus.report.style import (
    BLUE,
    GREY,
    NEXT,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    Chart,
    Tables,
    label,
    nothing,
    text_width,
)
from interlocus.report.text import gene_words, interval_words

_LEAST_TOP = 6  # of a scale of colours, so that noise stays pale
_MARKS = {
    "none": (GREY, ".", 4),
    "suspect": (ORANGE, "x", 5),
    "joint": (BLUE, "s", 6),
    "scale-dependent": (PURPLE, "D", 6),
    "interaction": (RED, "*", 13),
}


class Genome:
    """Each SNP's place from 0 to 1, with the chromosomes end to end. Without positions, SNPs are evenly spaced."""

    def __init__(self, snps: pd.DataFrame) -> None:
        self.placed = bool(snps["pos"].notna().mean() > 0.5)
        chromosomes = snps["chr"].fillna("")
        within = (snps["pos"].fillna(0).clip(0) if self.placed else snps.groupby(chromosomes).cumcount()).astype(float)
        within -= within.groupby(chromosomes).transform("min")
        order = sorted(chromosomes.unique(), key=lambda name: re.sub(r"^\d+", lambda digits: digits[0].zfill(9), name))
        lengths = within.groupby(chromosomes).max()[order] + 1
        lengths += lengths.mean() / 20
        self.widths = lengths / lengths.sum()
        self.starts = self.widths.cumsum() - self.widths
        self.places = (within / lengths.sum() + chromosomes.map(self.starts)).set_axis(snps["snp"])
        self.odd = chromosomes.isin(order[1::2]).to_numpy()

    def mark(self, axis: Axis, gap: float) -> None:
        ticks: dict[float, str] = {}
        for name, middle in (self.starts + self.widths / 2).items():
            if name and middle - max(ticks, default=-1) > gap * max(1, min(len(name), 8) / 2):
                ticks[middle] = label(name, 8)
        axis.set_ticks(list(ticks), list(ticks.values()))
        axis.set_label_text("Chromosome" if ticks else "SNPs in order")


def draw_manhattan(figure: Figure, snps: pd.DataFrame, level: float) -> None:
    axes, genome = figure.subplots(), Genome(snps)
    x, y = genome.places.to_numpy(), -snps["log_p"].fillna(0).to_numpy() / math.log(10)
    bar = -math.log10(level)
    # Points that would be drawn over one another are drawn once.
    apart = ~pd.Series((x * 1500).round() * 1000 + (y / max(y.max(), bar) * 400).round()).duplicated().to_numpy()
    for shown, colour in ((apart & ~genome.odd, BLUE), (apart & genome.odd, SKY)):
        axes.plot(x[shown], y[shown], ".", color=colour, markersize=3 if len(x) > 500 else 6, rasterized=len(x) > 3000)
    axes.axhline(bar, color=RED, linestyle="--", linewidth=0.8)
    if y.max() > bar:
        right = x[best := int(np.argmax(y))] > 0.8
        name, offset = label(snps["snp"].iat[best]), (-6 if right else 6, -3)
        axes.annotate(name, (x[best], y[best]), offset, textcoords="offset points", ha="right" if right else "left")
    axes.set(xlim=(-0.01, 1.01), ylim=(0, None), ylabel="-log10 P")
    genome.mark(axes.xaxis, 0.02)


def draw_pairs(figure: Figure, sets: pd.DataFrame, snps: pd.DataFrame | None, genome: Genome | None = None) -> None:
    """A triple shows as its three pairs."""
    members = [
        sets.filter(regex=rf"^(snp|chr|pos){k}$").set_axis(["snp", "chr", "pos"], axis=1)
        for k in (1, 2, 3)
        if f"snp{k}" in sets
    ]
    if not genome and not (sets["order"] > 1).any():
        return nothing(figure, "No pair is listed.")
    genome = genome or Genome(
        pd.concat(members).dropna(subset="snp").drop_duplicates("snp", ignore_index=True) if snps is None else snps
    )
    axes, places = (
        figure.subplots(),
        np.sort([each["snp"].map(genome.places).astype(float) for each in members], axis=0),
    )
    for verdict, (colour, marker, size) in _MARKS.items():
        chosen = places[:, (sets.get("verdict", "none") == verdict) & (sets["order"] > 1)]
        if chosen.size:
            x, y = (chosen[ends].ravel() for ends in np.triu_indices(len(members), 1))
            axes.plot(x, y, marker, color=colour, markersize=size, label=verdict if "verdict" in sets else "listed")
    for start in genome.starts[1:] if len(genome.starts) < 40 else ():
        axes.axvline(start, color="#E6E6E6", linewidth=0.5, zorder=0)
        axes.axhline(start, color="#E6E6E6", linewidth=0.5, zorder=0)
    axes.plot([0, 1], [0, 1], color="#CCCCCC", linewidth=0.5, zorder=0)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect=1)
    genome.mark(axes.xaxis, 0.055)
    genome.mark(axes.yaxis, 0.04)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=5, reverse=True, handletextpad=0.1, columnspacing=0.8)


def draw_pair_map(figure: Figure, cells: pd.DataFrame, sets: pd.DataFrame, snps: pd.DataFrame) -> None:
    if cells.empty:
        return nothing(figure, "There is no pair.")
    genome = Genome(snps)
    draw_pairs(figure, sets[sets["verdict"] != "none"], snps, genome)
    axes, places = figure.axes[0], np.sort([cells[f"snp{k}"].map(genome.places) for k in (1, 2)], axis=0)
    starts = np.unique(places)
    low, high = np.searchsorted(starts, places)
    for name, rows, columns, colours, side in (
        ("interaction", high, low, "Blues", 1),
        ("joint", low, high, "Greys", 0),
    ):
        grid = np.full((len(starts), len(starts)), np.nan)
        np.fmax.at(grid, (rows, columns), cells[name].to_numpy(float, na_value=np.nan))
        edges, top = np.append(starts, 1), max(np.nanmax(grid, initial=0), _LEAST_TOP)
        mesh = axes.pcolormesh(edges, edges, grid, cmap=colours, vmin=0, vmax=top, rasterized=True, zorder=-1)
        bar = axes.inset_axes((1.03, 0.52 * side + 0.02, 0.03, 0.44))
        figure.colorbar(mesh, cax=bar, label=f"-log10 P, {name}")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))


_LD_MARKS = (  # from this r squared up
    (0.0, GREY, ".", "r² < 0.2"),
    (0.2, SKY, "v", "0.2 to 0.5"),
    (0.5, BLUE, "s", "0.5 to 0.8"),
    (0.8, ORANGE, "o", "over 0.8"),
)
_FLANKING_SNPS = 40  # that are shown on each side of an interval, if they lie near enough
_LANES, _LETTERS_ACROSS = 4, 130  # of genes, and how many of their letters fit across a figure
_NAMED_GENES = 40  # in a caption
_MOST_LOCI = 24  # whose labels fit round a circle
_ROOM_FOR_LABELS = 2.3  # radii


def _draw_profile(axes: Axes, side: Any, profile: pd.DataFrame, bounds: tuple[float, float]) -> None:
    profile = profile[profile["pos"].between(*bounds)].dropna(subset="log_p")
    x, y = profile["pos"].to_numpy(float) / 1e6, -profile["log_p"].to_numpy() / math.log(10)
    bins = np.digitize(profile["r2"], [least for least, *_ in _LD_MARKS]) - 1
    for k, (_, colour, marker, name) in enumerate(_LD_MARKS):
        shown = bins == k
        axes.plot(x[shown], y[shown], marker, color=colour, markersize=3.5, label=name, rasterized=len(x) > 300)
    is_lead = (profile["snp"] == side.snp).to_numpy()
    axes.plot(x[is_lead], y[is_lead], "D", color=RED, markeredgecolor="black", markersize=6, label="the finding's SNP")
    axes.axvspan(side.start / 1e6, side.end / 1e6, color="#E3EFF7", zorder=0, label="interval")
    axes.axvspan(side.core_start / 1e6, side.core_end / 1e6, color="#C2DCEE", zorder=0, label="its core")
    axes.set(ylim=(0, 1.08 * y.max(initial=1)), title=label(side.snp, 40))


def _draw_genes(axes: Axes, side: Any, genes: pd.DataFrame, bounds: tuple[float, float], letters: float) -> None:
    """In their order, for as long as their names have room."""
    letter = (bounds[1] - bounds[0]) / letters
    lanes: list[list[tuple[float, float]]] = [[] for _ in range(_LANES)]
    for gene in genes.itertuples():
        name, (start, end) = label(gene.gene, 15), np.clip([gene.start, gene.end], *bounds)
        half = (text_width(name) + 1) * letter / 2
        middle = np.clip((start + end) / 2, bounds[0] + half, bounds[1] - half)
        left, right = min(start, middle - half), max(end, middle + half)
        lane = next((k for k, taken in enumerate(lanes) if all(right < a or left > b for a, b in taken)), None)
        if lane is not None:
            lanes[lane].append((left, right))
            axes.plot([start / 1e6, end / 1e6], [lane, lane], color="#333333", linewidth=2.5, solid_capstyle="butt")
            axes.text(middle / 1e6, lane + 0.2, name, ha="center", va="top", fontsize=7, style="italic")
    axes.axvspan(side.start / 1e6, side.end / 1e6, color="#E3EFF7", zorder=0)
    axes.set(ylim=(_LANES, -0.4), yticks=[])
    axes.spines["left"].set_visible(False)
    if (drawn := sum(map(len, lanes))) < len(genes):
        axes.set_ylabel(f"{drawn} of {len(genes)}\ngenes", fontsize=8)


def _bounds(side: Any, positions: np.ndarray) -> tuple[float, float]:
    """The interval, with one to three times as much on each side."""
    width = side.end - side.start
    low = min([side.start - width, *positions[positions < side.start][-_FLANKING_SNPS:]])
    high = max([side.end + width, *positions[positions > side.end][:_FLANKING_SNPS]])
    low, high = max(low, side.start - 3 * width), min(high, side.end + 3 * width)
    low, high = max(low, min(positions[0], side.start)), min(high, max(positions[-1], side.end))
    margin = max(high - low, 1000) / 40
    return low - margin, high + margin


def _draw_locus(
    figure: Figure, sides: pd.DataFrame, profiles: pd.DataFrame, genes: pd.DataFrame | None, unit: str
) -> None:
    heights = [3] if genes is None else [3, 1.5]
    panels = figure.subplots(len(heights), len(sides), sharex="col", squeeze=False, height_ratios=heights)
    for column, side in zip(panels.T, sides.itertuples(), strict=True):
        profile = profiles[profiles["side"] == side.side]
        bounds = _bounds(side, profile["pos"].to_numpy(float))
        _draw_profile(column[0], side, profile, bounds)
        if genes is not None:
            _draw_genes(column[1], side, genes[genes["side"] == side.side], bounds, _LETTERS_ACROSS / len(sides))
        column[-1].set(xlim=np.divide(bounds, 1e6), xlabel=f"Chromosome {label(side.chr, 16)}, {unit}")
        column[-1].ticklabel_format(axis="x", useOffset=False)
        column[-1].locator_params(axis="x", nbins=5)
    panels[0, 0].set_ylabel("-log10 P of the interaction")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=7)


def locus_chart(tables: Tables, row: int, title: str, unit: str) -> Iterator[Chart]:
    """Of a row of `sets`, if it has a profile."""
    if "profiles" not in tables or not (tables["profiles"]["row"] == row).any():
        return
    sides, profiles, genes = (
        tables[name][tables[name]["row"] == row] if name in tables else None
        for name in ("intervals", "profiles", "interval_genes")
    )
    assert sides is not None
    caption = "Each SNP in turn takes the place of the finding's, while its partner stays. The intervals: "
    caption += "; ".join(interval_words(sides, row, _NAMED_GENES, unit)) + "."
    draw = partial(_draw_locus, sides=sides.dropna(subset="start"), profiles=profiles, genes=genes, unit=unit)
    yield Chart(f"locus_{row}", f"Where it lies: {title}", caption, (9, 2.8 if genes is None else 3.6), draw)


def _draw_hubs(figure: Figure, sets: pd.DataFrame, sides: pd.DataFrame, loci: pd.Series, unit: str) -> None:
    """`loci` counts the interactions of those that are drawn."""
    axes, firsts = figure.subplots(), sides.drop_duplicates("locus").set_index("locus").loc[loci.index]
    in_order = firsts.assign(padded=firsts["chr"].fillna("").str.zfill(9)).sort_values(["padded", "pos"])
    angles = pd.Series(2 * np.pi * np.arange(len(loci)) / len(loci), in_order.index)
    x, y = np.sin(angles), np.cos(angles)
    evidence = -sets["log_p_adjusted"].to_numpy()
    for row, ends in sides.groupby("row")["locus"]:
        width, style = 0.7 + 4 * evidence[row - 1] / evidence[sides["row"] - 1].max(), "-" if len(ends) == 2 else "--"
        for pair in map(list, itertools.combinations(ends[ends.isin(loci.index)], 2)):
            axes.plot(x[pair], y[pair], style, color=SKY, linewidth=width, zorder=1)
    for name, side in firsts.iterrows():
        size, gene = 12 + 14 * loci[name] / max(loci.max(), 3), gene_words(sets.iloc[side["row"] - 1], side["side"])
        axes.plot(x[name], y[name], "o", color=ORANGE if loci[name] > 2 else "#D9D9D9", markersize=size)
        axes.text(x[name], y[name], str(loci[name]), ha="center", va="center")
        place = (
            label(name, 20) if pd.isna(side["pos"]) else f"chr {label(side['chr'], 8)}: {side['pos'] / 1e6:.2f} {unit}"
        )
        axes.annotate(
            place + f"\n{label(gene, 24)}" * bool(gene),
            (x[name], y[name]),
            (size / 2 + 3) * np.array([x[name], y[name]]),
            textcoords="offset points",
            ha="center" if abs(x[name]) < 0.1 else "left" if x[name] > 0 else "right",
            va="center" if abs(y[name]) < 0.5 else "bottom" if y[name] > 0 else "top",
            fontsize=8,
        )
    axes.set(xlim=(-_ROOM_FOR_LABELS, _ROOM_FOR_LABELS), ylim=(-1.5, 1.5), aspect=1)
    axes.set_axis_off()


def hub_chart(tables: Tables, unit: str) -> Iterator[Chart]:
    """If there are several interactions."""
    if (sides := tables.get("intervals")) is None or sides["row"].nunique() < 2:
        return
    counts = sides.groupby("locus", sort=False)["row"].nunique().sort_values(ascending=False, kind="stable")
    loci = counts[:_MOST_LOCI]
    caption = (
        "Each line is an interaction, wider for more evidence, and dashed for a triple. A locus shows how many it has, "
        "and is orange from three."
    ) + f" Only the {len(loci)} busiest of {len(counts):,} loci are drawn." * (len(loci) < len(counts))
    size = (5.6, 3.8) if len(loci) <= 10 else (9, 6)
    draw = partial(_draw_hubs, sets=tables["sets"], sides=sides, loci=loci, unit=unit)
    yield Chart("hubs", "The loci that interact", caption, size, draw, NEXT)
