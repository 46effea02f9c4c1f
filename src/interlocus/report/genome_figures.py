"""These figures place SNPs, pairs and loci on the genome, for one trait or for several."""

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
    FIRST,
    GREY,
    NEXT,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    SMALL,
    SQUARE,
    Chart,
    Tables,
    label,
    nothing,
    text_width,
)
from interlocus.report.text import gene_words, interval_words
from interlocus.results.across_traits import discoveries
from interlocus.results.folder import NO_FOLDER
from interlocus.results.record import Contents, recorded

_LEAST_TOP = 6  # of a scale of colours, so that noise stays pale
_MARKS = {
    "none": (GREY, ".", 4),
    "suspect": (ORANGE, "x", 5),
    "joint": (BLUE, "s", 6),
    "scale-dependent": (PURPLE, "D", 6),
    "interaction": (RED, "*", 13),
}
_LD_MARKS = (  # from this r squared up
    (0.0, GREY, ".", "r² < 0.2"),
    (0.2, SKY, "v", "0.2 to 0.5"),
    (0.5, BLUE, "s", "0.5 to 0.8"),
    (0.8, ORANGE, "o", "over 0.8"),
)
_FLANKING_SNPS = 40  # that are shown on each side of an interval, if they lie near enough
_LANES = 4  # of genes
_LETTERS_ACROSS = 130  # of genes' names, that fit across a figure
_NAMED_GENES = 40  # in a caption
_MOST_LOCI = 24  # whose labels fit round a circle
_ROOM_FOR_LABELS = 2.3  # radii
_MOST_TRAITS = 60  # rows of the overview
_MOST_RECURRING_LOCI = 8  # that the overview marks
_MOST_RULED = 39  # chromosomes, between which lines are drawn


class Genome:
    """A genome places each SNP from 0 to 1, with the chromosomes end to end. Without positions, they are even."""

    def __init__(self, snps: pd.DataFrame) -> None:
        chromosomes = snps["chr"].fillna("")
        if snps["pos"].notna().mean() > 0.5:
            within = snps["pos"].fillna(0).clip(0).astype(float)
        else:
            within = snps.groupby(chromosomes).cumcount().astype(float)
        within -= within.groupby(chromosomes).transform("min")
        order = sorted(chromosomes.unique(), key=lambda name: re.sub(r"^\d+", lambda digits: digits[0].zfill(9), name))
        lengths = within.groupby(chromosomes).max()[order] + 1
        lengths += lengths.mean() / 20
        self.widths = lengths / lengths.sum()
        self.starts = self.widths.cumsum() - self.widths
        self.places = (within / lengths.sum() + chromosomes.map(self.starts)).set_axis(snps["snp"])
        self.odd = chromosomes.isin(order[1::2]).to_numpy()

    @property
    def borders(self) -> list[float]:
        """Return the places between chromosomes, unless there are too many to draw."""
        return list(self.starts[1:]) if len(self.starts) <= _MOST_RULED else []

    def mark(self, axis: Axis, gap: float) -> None:
        """Name the chromosomes along an axis, leaving out any name within `gap` of the one before."""
        ticks: dict[float, str] = {}
        for name, middle in (self.starts + self.widths / 2).items():
            if name and middle - max(ticks, default=-1) > gap * max(1, min(len(name), 8) / 2):
                ticks[middle] = label(name, 8)
        axis.set_ticks(list(ticks), list(ticks.values()))
        axis.set_label_text("Chromosome" if ticks else "SNPs in order")


def _member_places(sets: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the `snp`, `chr` and `pos` of the sets' first SNPs, then of their second, and so on."""
    return [
        sets.filter(regex=rf"^(snp|chr|pos){k}$").set_axis(["snp", "chr", "pos"], axis=1)
        for k in (1, 2, 3)
        if f"snp{k}" in sets
    ]


def draw_manhattan(figure: Figure, snps: pd.DataFrame, level: float) -> None:
    """Draw each SNP's own P along the genome, with a line at the P of `level`."""
    axes = figure.subplots()
    genome = Genome(snps)
    x = genome.places.to_numpy()
    y = -snps["log_p"].fillna(0).to_numpy() / math.log(10)
    bar = -math.log10(level)
    # Points that would be drawn over one another are drawn once.
    apart = ~pd.Series((x * 1500).round() * 1000 + (y / max(y.max(), bar) * 400).round()).duplicated().to_numpy()
    for shown, colour in ((apart & ~genome.odd, BLUE), (apart & genome.odd, SKY)):
        axes.plot(x[shown], y[shown], ".", color=colour, markersize=3 if len(x) > 500 else 6, rasterized=len(x) > 3000)
    axes.axhline(bar, color=RED, linestyle="--", linewidth=0.8)
    if y.max() > bar:
        best = int(np.argmax(y))
        right = x[best] > 0.8
        name = label(snps["snp"].iat[best])
        offset = (-6 if right else 6, -3)
        axes.annotate(name, (x[best], y[best]), offset, textcoords="offset points", ha="right" if right else "left")
    axes.set(xlim=(-0.01, 1.01), ylim=(0, None), ylabel="-log10 P")
    genome.mark(axes.xaxis, 0.02)


def draw_pairs(figure: Figure, sets: pd.DataFrame, snps: pd.DataFrame | None, genome: Genome | None = None) -> None:
    """Mark each pair at the places of its two SNPs. A larger set shows as all its pairs."""
    members = _member_places(sets)
    if not genome and not (sets["order"] > 1).any():
        return nothing(figure, "No pair is listed.")
    if snps is None:
        snps = pd.concat(members).dropna(subset="snp").drop_duplicates("snp", ignore_index=True)
    genome = genome or Genome(snps)
    axes = figure.subplots()
    places = np.sort([each["snp"].map(genome.places).astype(float) for each in members], axis=0)
    for verdict, (colour, marker, size) in _MARKS.items():
        chosen = places[:, (sets.get("verdict", "none") == verdict) & (sets["order"] > 1)]
        if chosen.size:
            x, y = (chosen[ends].ravel() for ends in np.triu_indices(len(members), 1))
            axes.plot(x, y, marker, color=colour, markersize=size, label=verdict if "verdict" in sets else "listed")
    for start in genome.borders:
        axes.axvline(start, color="#E6E6E6", linewidth=0.5, zorder=0)
        axes.axhline(start, color="#E6E6E6", linewidth=0.5, zorder=0)
    axes.plot([0, 1], [0, 1], color="#CCCCCC", linewidth=0.5, zorder=0)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect=1)
    genome.mark(axes.xaxis, 0.055)
    genome.mark(axes.yaxis, 0.04)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=5, reverse=True, handletextpad=0.1, columnspacing=0.8)


def draw_pair_map(figure: Figure, cells: pd.DataFrame, sets: pd.DataFrame, snps: pd.DataFrame) -> None:
    """Shade the pair scan behind the findings: interaction above the diagonal, and joint association below."""
    if cells.empty:
        return nothing(figure, "There is no pair.")
    genome = Genome(snps)
    draw_pairs(figure, sets[sets["verdict"] != "none"], snps, genome)
    axes = figure.axes[0]
    places = np.sort([cells[f"snp{k}"].map(genome.places) for k in (1, 2)], axis=0)
    starts = np.unique(places)
    low, high = np.searchsorted(starts, places)
    for name, rows, columns, colours, side in (
        ("interaction", high, low, "Blues", 1),
        ("joint", low, high, "Greys", 0),
    ):
        grid = np.full((len(starts), len(starts)), np.nan)
        np.fmax.at(grid, (rows, columns), cells[name].to_numpy(float, na_value=np.nan))
        edges = np.append(starts, 1)
        top = max(np.nanmax(grid, initial=0), _LEAST_TOP)
        mesh = axes.pcolormesh(edges, edges, grid, cmap=colours, vmin=0, vmax=top, rasterized=True, zorder=-1)
        bar = axes.inset_axes((1.03, 0.52 * side + 0.02, 0.03, 0.44))
        figure.colorbar(mesh, cax=bar, label=f"-log10 P, {name}")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))


def locus_chart(tables: Tables, row: int, title: str, unit: str) -> Iterator[Chart]:
    """Yield the figure of where a row of `sets` lies, if it has a profile."""
    if "profiles" not in tables or not (tables["profiles"]["row"] == row).any():
        return
    sides = _of_row(tables["intervals"], row)
    profiles = _of_row(tables["profiles"], row)
    genes = _of_row(tables["interval_genes"], row) if "interval_genes" in tables else None
    caption = "Each SNP in turn takes the place of the finding's, while the rest of the set stays. The intervals: "
    caption += "; ".join(interval_words(sides, row, _NAMED_GENES, unit)) + "."
    draw = partial(_draw_locus, sides=sides.dropna(subset="start"), profiles=profiles, genes=genes, unit=unit)
    yield Chart(f"locus_{row}", f"Where it lies: {title}", caption, (9, 2.8 if genes is None else 3.6), draw)


def _of_row(table: pd.DataFrame, row: int) -> pd.DataFrame:
    return table[table["row"] == row]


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


def _bounds(side: Any, positions: np.ndarray) -> tuple[float, float]:
    """Return the range to draw: the interval, with one to three times as much on each side."""
    width = side.end - side.start
    low = min([side.start - width, *positions[positions < side.start][-_FLANKING_SNPS:]])
    high = max([side.end + width, *positions[positions > side.end][:_FLANKING_SNPS]])
    low, high = max(low, side.start - 3 * width), min(high, side.end + 3 * width)
    low, high = max(low, min(positions[0], side.start)), min(high, max(positions[-1], side.end))
    margin = max(high - low, 1000) / 40
    return low - margin, high + margin


def _draw_profile(axes: Axes, side: Any, profile: pd.DataFrame, bounds: tuple[float, float]) -> None:
    profile = profile[profile["pos"].between(*bounds)].dropna(subset="log_p")
    x = profile["pos"].to_numpy(float) / 1e6
    y = -profile["log_p"].to_numpy() / math.log(10)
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
    """Draw the genes in their order, for as long as their names have room."""
    letter = (bounds[1] - bounds[0]) / letters
    lanes: list[list[tuple[float, float]]] = [[] for _ in range(_LANES)]
    for gene in genes.itertuples():
        name = label(gene.gene, 15)
        (start, end) = np.clip([gene.start, gene.end], *bounds)
        half = (text_width(name) + 1) * letter / 2
        middle = np.clip((start + end) / 2, bounds[0] + half, bounds[1] - half)
        left = min(start, middle - half)
        right = max(end, middle + half)
        lane = next((k for k, taken in enumerate(lanes) if all(right < a or left > b for a, b in taken)), None)
        if lane is not None:
            lanes[lane].append((left, right))
            axes.plot([start / 1e6, end / 1e6], [lane, lane], color="#333333", linewidth=2.5, solid_capstyle="butt")
            axes.text(middle / 1e6, lane + 0.2, name, ha="center", va="top", fontsize=SMALL, style="italic")
    axes.axvspan(side.start / 1e6, side.end / 1e6, color="#E3EFF7", zorder=0)
    axes.set(ylim=(_LANES, -0.4), yticks=[])
    axes.spines["left"].set_visible(False)
    drawn = sum(map(len, lanes))
    if drawn < len(genes):
        axes.set_ylabel(f"{drawn} of {len(genes)}\ngenes", fontsize=SMALL)


def hub_chart(tables: Tables, unit: str) -> Iterator[Chart]:
    """Yield the figure of the loci as a network, if there are several interactions."""
    sides = tables.get("intervals")
    if sides is None or sides["row"].nunique() < 2:
        return
    counts = sides.groupby("locus", sort=False)["row"].nunique().sort_values(ascending=False, kind="stable")
    loci = counts[:_MOST_LOCI]
    caption = (
        "Each line is an interaction, wider for more evidence, and dashed for a larger set. A locus shows how many it "
        "has, and is orange from three."
    )
    if len(loci) < len(counts):
        caption += f" Only the {len(loci)} busiest of {len(counts):,} loci are drawn."
    size = (5.6, 3.8) if len(loci) <= 10 else (9, 6)
    draw = partial(_draw_hubs, sets=tables["sets"], sides=sides, loci=loci, unit=unit)
    yield Chart("hubs", "The loci that interact", caption, size, draw, NEXT)


def _draw_hubs(figure: Figure, sets: pd.DataFrame, sides: pd.DataFrame, loci: pd.Series, unit: str) -> None:
    """Draw the loci round a circle. `loci` counts the interactions of those that are drawn."""
    axes = figure.subplots()
    firsts = sides.drop_duplicates("locus").set_index("locus").loc[loci.index]
    in_order = firsts.assign(padded=firsts["chr"].fillna("").str.zfill(9)).sort_values(["padded", "pos"])
    angles = pd.Series(2 * np.pi * np.arange(len(loci)) / len(loci), in_order.index)
    x = np.sin(angles)
    y = np.cos(angles)
    evidence = -sets["log_p_adjusted"].to_numpy()
    for row, ends in sides.groupby("row")["locus"]:
        width = 0.7 + 4 * evidence[row - 1] / evidence[sides["row"] - 1].max()
        style = "-" if len(ends) == 2 else "--"
        for pair in map(list, itertools.combinations(ends[ends.isin(loci.index)], 2)):
            axes.plot(x[pair], y[pair], style, color=SKY, linewidth=width, zorder=1)
    for name, side in firsts.iterrows():
        size = 12 + 14 * loci[name] / max(loci.max(), 3)
        gene = gene_words(sets.iloc[side["row"] - 1], side["side"])
        axes.plot(x[name], y[name], "o", color=ORANGE if loci[name] > 2 else "#D9D9D9", markersize=size)
        axes.text(x[name], y[name], str(loci[name]), ha="center", va="center")
        place = (
            label(name, 20) if pd.isna(side["pos"]) else f"chr {label(side['chr'], 8)}: {side['pos'] / 1e6:.2f} {unit}"
        )
        if gene:
            place += f"\n{label(gene, 24)}"
        axes.annotate(
            place,
            (x[name], y[name]),
            (size / 2 + 3) * np.array([x[name], y[name]]),
            textcoords="offset points",
            ha=_alignment(x[name], 0.1, "left", "right"),
            va=_alignment(y[name], 0.5, "bottom", "top"),
            fontsize=SMALL,
        )
    axes.set(xlim=(-_ROOM_FOR_LABELS, _ROOM_FOR_LABELS), ylim=(-1.5, 1.5), aspect=1)
    axes.set_axis_off()


def _alignment(offset: float, near: float, if_positive: str, if_negative: str) -> str:
    """Return the alignment that keeps a label on the outer side of its place on a circle."""
    if abs(offset) < near:
        return "center"
    return if_positive if offset > 0 else if_negative


def overview_charts(result: Contents) -> Iterator[Chart]:
    """Yield the figures of several traits."""
    sets = result.tables["sets"]
    snps = _snps_and_ends(sets, recorded(result.record.several_traits.chromosomes))
    if "loci" in result.tables:
        has_folder = result.tables["traits"]["folder"] != NO_FOLDER
        if has_folder.all():
            sets = sets[sets["verdict"] == "interaction"]
            caption = "Each arc is an interaction."
        else:
            sets = discoveries(sets)
            caption = "Each arc is an interaction, at a false discovery rate of 5%."
        if (result.tables["loci"]["traits"] > 1).any():
            caption += " Orange marks the loci that recur in most traits."
        sets = sets.reset_index(drop=True)
        busiest = result.tables["traits"][has_folder].nlargest(_MOST_TRAITS, "interactions")
        traits = busiest.sort_index()["trait"].tolist()
        height = 1 + max(0.3 * len(traits), min(0.6 * len(traits), 3))
        draw = partial(_draw_loci, sets=sets, loci=result.tables["loci"], snps=snps, traits=traits)
        yield Chart("loci", "Interactions by trait", caption, (9, height), draw, FIRST)
    yield Chart("pairs", "Map of the pairs", "Of all traits.", SQUARE, partial(draw_pairs, sets=sets, snps=snps))


def _snps_and_ends(sets: pd.DataFrame, chromosomes: list[list[Any]]) -> pd.DataFrame:
    """Return the sets' SNPs, and nameless ones at the ends of the chromosomes, which keep those to scale."""
    snps = pd.concat(_member_places(sets)).dropna(subset="snp")
    ends = [(f"\n{name}:{end}", name, end) for name, *both in chromosomes for end in both]
    if ends:
        snps = pd.concat([snps, pd.DataFrame(ends, columns=snps.columns)])
    return snps.drop_duplicates("snp", ignore_index=True)


def _draw_loci(figure: Figure, sets: pd.DataFrame, loci: pd.DataFrame, snps: pd.DataFrame, traits: list[str]) -> None:
    """Draw a row for each trait, with an arc for each of its interactions."""
    if sets.empty:
        return nothing(figure, "No interaction was found.")
    axes = figure.subplots()
    genome = Genome(snps)
    for row in sets[sets["trait"].isin(traits)].to_dict("records"):
        places = sorted(genome.places[row[f"snp{k + 1}"]] for k in range(row["order"]))
        level = traits.index(row["trait"])
        span = places[-1] - places[0]
        turn = np.linspace(0, np.pi, 25)
        height = 0.15 + 0.65 * math.sqrt(span)  # so that arcs from one locus part
        axes.plot(places[0] + span * (1 - np.cos(turn)) / 2, level - height * np.sin(turn), color=GREY, linewidth=0.6)
        axes.plot(places, [level] * len(places), "o", color=BLUE, markersize=4)
    for snp in loci.query("traits > 1")["snp"][:_MOST_RECURRING_LOCI]:
        axes.axvline(genome.places[snp], color=ORANGE, linewidth=3, alpha=0.4, zorder=0)
    for start in genome.borders:
        axes.axvline(start, color="#E6E6E6", linewidth=0.5, zorder=0)
    axes.set_yticks(range(len(traits)), list(map(label, traits)))
    axes.set(xlim=(-0.01, 1.01), ylim=(len(traits) - 0.6, -0.9))
    genome.mark(axes.xaxis, 0.02)
