"""These figures show the findings of a study, and how far its tests can be trusted."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interlocus.report.forests import cohort_charts, draw_forest_on, exposure_charts
from interlocus.report.genome_figures import draw_manhattan, draw_pair_map, draw_pairs, hub_chart, locus_chart
from interlocus.report.genotypes import cell_sizes, odds_ratios_within, pair_sentence
from interlocus.report.network_figures import status_graph
from interlocus.report.style import (
    BESIDE,
    BLUE,
    FIRST,
    GREY,
    LATER,
    NEXT,
    ORANGE,
    SERIES,
    SMALL,
    SQUARE,
    WIDE,
    Chart,
    Tables,
    label,
    nothing,
)
from interlocus.report.text import gene_words, rule_sentence, set_name
from interlocus.results.record import Contents, recorded
from interlocus.stats.tails import Z_95
from interlocus.verdicts.findings import INTERACTING

_MOST_DRAWN = 12  # findings that get a figure
_LEAST_DRAWN = 4  # past these, only interactions do
_MOST_IN_THE_OPENING = 4
# A genotype with fewer samples, and under this share of them, is too rare to join a line or to set the axis.
_RARE, _RARE_SHARE = 10, 0.02
_SIZE_BY_ORDER = {3: (9.0, 3.9), 4: (9.0, 9.5)}  # in inches, of the figures with several panels


def study_charts(result: Contents) -> Iterator[Chart]:
    """Yield the figures of `run`, those of its findings first."""
    tables = result.tables
    record = result.record
    trait = recorded(record.qc).trait_label if "means" in tables else None
    yield from _finding_charts(tables, trait, record.map_unit)
    yield from exposure_charts(result)
    yield from hub_chart(tables, record.map_unit)
    yield from _hub_effect_charts(tables, trait)

    caption = "Each SNP's own test, as in snps.tsv. The dashed line is significance after correction."
    draw = partial(draw_manhattan, snps=tables["snps"], level=record.settings["alpha"] / len(tables["snps"]))
    yield Chart("manhattan", "Single SNPs", caption, WIDE, draw)
    yield from pair_charts(result)

    if "pairs" in tables:
        yield qq_chart(result, "The test of the product in all {:,} listed pairs")
    else:
        yield qq_chart(result, "{:,} pairs drawn at random, before any refit")

    used = ", ".join(map(str, recorded(record.null_model).components_used)) or "none"
    caption = f"Samples by ancestry, in bins. The components that predict the trait, and so enter the refits: {used}."
    yield Chart("ancestry", "Ancestry", caption, (4.4, 3.4), partial(_draw_ancestry, bins=tables["ancestry"]))
    if "edges" in tables:
        yield status_graph(tables["edges"])


def meta_charts(result: Contents) -> Iterator[Chart]:
    """Yield the figures of `meta`."""
    yield from cohort_charts(result)
    yield qq_chart(result, "The joined test of the product in all {:,} pairs")


def qq_chart(result: Contents, which: str) -> Chart:
    """Return the QQ plot. `which` says what its tests are, with a place for their number."""
    qq = recorded(result.record.qq)
    caption = (
        f"{which.format(qq.pairs)}, with the band of chance. A λ above 1 points to ancestry, kinship or LD, and one "
        "below 1 to sparse tables."
    )
    draw = partial(_draw_qq, points=result.tables["qq"], inflation=qq.inflation)
    return Chart("qq", "Interaction tests", caption, SQUARE, draw)


def pair_charts(result: Contents) -> Iterator[Chart]:
    """Yield the map of the pairs: of the whole scan if the result has it, and else of the listed sets."""
    tables = result.tables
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


def _finding_charts(tables: Tables, trait: str | None, unit: str) -> Iterator[Chart]:
    """Yield the trait by genotype for each of the best findings, and then where each lies.

    `trait` is the name of a quantitative trait, and None for a disease.
    """
    loci = []
    by_row = dict(iter(tables["means" if trait else "risks"].groupby("row")))
    by_row |= dict(iter(tables["rules"].groupby("row"))) if "rules" in tables else {}
    for rank, number in enumerate(sorted(by_row)[:_MOST_DRAWN]):
        row = tables["sets"].iloc[int(number) - 1]
        if rank >= _LEAST_DRAWN and row["verdict"] not in INTERACTING:
            break
        snps = set_name(row)
        if sentence := rule_sentence(row):
            what = "mean" if trait else "share of cases"
            caption = (
                f"{sentence[0].upper()}{sentence[1:]}. Each point is the {what} of a group, with its 95% interval. "
                "The grey line is that of all who do not meet the rule."
            )
            size, draw = (4.6, 3.0), partial(_draw_rule, row=row, groups=by_row[number], trait=trait)
        else:
            caption = _genotypes_caption(by_row[number], trait)
            if rank and row["verdict"] in INTERACTING:  # The first has its sentence in the page's opening.
                caption = f"{pair_sentence(row, by_row[number])} {caption}".strip()
            size = _SIZE_BY_ORDER.get(row["order"], (4.4, 3.3))
            draw = partial(_draw_genotypes, row=row, cells=by_row[number], trait=trait)
        if trait and row["verdict"] in INTERACTING:
            caption += f" The interaction explains {row['variance_explained']:.1%} of the variance."
        name = f"{'mean' if trait else 'risk'}_{int(number)}"
        place = LATER
        if row["verdict"] in INTERACTING and rank < _MOST_IN_THE_OPENING:
            place = NEXT if rank else FIRST
        yield Chart(name, f"{snps}: {row['verdict']}", caption, size, draw, place)
        if not trait and row["order"] == 2 and row["verdict"] in INTERACTING and not sentence:
            yield _odds_ratio_chart(row, by_row[number])._replace(place=BESIDE if place == FIRST else LATER)
        loci += [
            chart._replace(place=LATER if rank else place) for chart in locus_chart(tables, int(number), snps, unit)
        ]
    yield from loci


def _is_rare(cells: pd.DataFrame) -> pd.Series:
    sizes = cell_sizes(cells)
    return (sizes > 0) & (sizes < min(_RARE, _RARE_SHARE * sizes.sum()))


def _genotypes_caption(cells: pd.DataFrame, trait: str | None) -> str:
    """Explain the figure of the trait by genotype, with only those of its marks that it has."""
    sentences = [f"The {'mean' if trait else 'share of cases'} by genotype, with 95% intervals."]
    has_value = cells["mean" if trait else "risk"].notna()
    if (has_value | (cell_sizes(cells) == 0)).all():
        sentences.append("The grey line is that of all samples.")
    else:
        sentences.append("A genotype of very few samples is not drawn, to keep their values private.")
        sentences.append("The grey line is that of the others.")
    if (_is_rare(cells) & has_value).any():
        sentences.append("A hollow mark is a rare genotype, drawn at the edge if it lies beyond.")
    return " ".join(sentences)


def _odds_ratio_chart(row: pd.Series, cells: pd.DataFrame) -> Chart:
    caption = "The odds ratio of each copy, with its 95% interval and its samples. It allows for no covariate."
    title = "Each SNP's odds ratio within the other's genotypes"
    draw = partial(_draw_odds_ratios, row=row, cells=cells)
    return Chart(f"odds_{int(cells['row'].iloc[0])}", title, caption, (4.6, 2.5), draw)


def _draw_odds_ratios(figure: Figure, row: pd.Series, cells: pd.DataFrame) -> None:
    for k, axes in enumerate(figure.subplots(2), 1):
        groups = odds_ratios_within(row, cells, k)
        axes.set_visible(groups["beta"].notna().any())
        if axes.get_visible():
            allele = label(row[f"allele{k}"], 6) if pd.notna(row[f"allele{k}"]) else "allele"
            axis_label = f"Each {allele} at {label(row[f'snp{k}'], 16)}, by {label(row[f'snp{3 - k}'], 16)}"
            draw_forest_on(axes, groups, axis_label, as_ratios=True, has_total=False)


def _count_words(count: float, separator: str = "") -> str:
    return "\N{EN DASH}" if np.isnan(count) else f"{count:{separator}.0f}"


def _draw_rule(figure: Figure, row: pd.Series, groups: pd.DataFrame, trait: str | None) -> None:
    """Draw the trait of those who meet a whole rule, and below them of those who fail one condition, or more."""
    axes, column = figure.subplots(), "mean" if trait else "risk"
    sizes = cell_sizes(groups)
    all_but_one = [f"All but {label(row[f'snp{side}'], 22)}" for side in groups["side"].dropna()]
    names = [f"All {row['order']} conditions", *all_but_one, "Fewer"]
    places, colours = np.arange(len(groups)), [ORANGE, *[BLUE] * (len(groups) - 1)]
    axes.axvline(row["outside_rule"], color=GREY, linewidth=0.6, zorder=0)
    axes.hlines(places, groups[f"{column}_low"], groups[f"{column}_high"], colours)
    axes.scatter(groups[column], places, color=colours)
    axes.set(
        yticks=places,
        yticklabels=[f"{name} ({_count_words(size, ',')})" for name, size in zip(names, sizes, strict=True)],
        ylim=(len(groups) - 0.5, -0.5),
        xlabel=f"Mean {label(trait)}" if trait else "Share of cases",
        ylabel="Samples that meet",
    )


def _draw_genotypes(figure: Figure, row: pd.Series, cells: pd.DataFrame, trait: str | None) -> None:
    """Draw the share of cases in each genotype, or the mean of a quantitative `trait`.

    The first SNP runs along the axis, and the second has a line for each genotype. A third has a column of panels for
    each, and a fourth a row.
    """
    order = row["order"]
    column = "mean" if trait else "risk"
    sizes = cell_sizes(cells)
    counts = {"samples": sizes} if trait else {"cases": cells["cases"].astype(float), "samples": sizes}
    overall = (cells[column] * sizes).sum() / max(sizes[cells[column].notna()].sum(), 1)
    cells = cells[sizes != 0]  # crosses and inbred lines lack a genotype altogether
    is_rare = _is_rare(cells)
    usual = cells.loc[~is_rare, [f"{column}_low", column, f"{column}_high"]].to_numpy(float)
    shown = np.append(usual[np.isfinite(usual)], overall)
    span = shown.min(), shown.max()
    copies = cells.reindex(columns=[f"copies{k}" for k in (1, 2, 3, 4)]).fillna(0).to_numpy(int).T
    firsts, seconds, thirds, fourths = map(np.unique, copies)
    names = _genotype_names(cells, order)
    panels = figure.subplots(len(fourths), len(thirds), sharey=True, squeeze=False)
    for (fourth, third), axes in zip(itertools.product(fourths, thirds), panels.flat, strict=True):
        for rank, second in enumerate(seconds):
            colour, marker = SERIES[second]
            line = cells[((second, third, fourth) == copies[1:].T).all(1)]
            x = np.searchsorted(firsts, line["copies1"]) + (rank - (len(seconds) - 1) / 2) * 0.1 * len(firsts)
            rare = is_rare[line.index].to_numpy()
            axes.vlines(x[~rare], line[f"{column}_low"][~rare], line[f"{column}_high"][~rare], color=colour)
            axes.plot(x[rare], line[column][rare].clip(*span), marker, color=colour, fillstyle="none")
            axes.plot(x[~rare], line[column][~rare], marker, color=colour, linestyle=":", label=names.get(second))
            for place, cell in zip(x, line.index, strict=True):
                text = "\n".join(_count_words(values[cell]) for values in counts.values())
                foot = axes.get_xaxis_transform()
                axes.text(place, 0.01, text, ha="center", va="bottom", fontsize=SMALL, transform=foot)
        axes.axhline(overall, color=GREY, linewidth=0.6, zorder=0)
        axes.set(
            xticks=range(len(firsts)),
            xticklabels=[names[each] for each in firsts],
            xlim=(-0.5, len(firsts) - 0.5),
            xlabel=_axis_label(row, cells, 1) if fourth == fourths[-1] else "",
        )
        of_panel = zip(range(3, order + 1), (third, fourth), strict=False)
        axes.set_title("\n".join(_panel_title(row, cells, k, names[own], own) for k, own in of_panel))
    _mark_trait_axis(list(panels[:, 0]), trait, list(counts), span)
    if order > 1:
        lines = panels[0, 0].get_lines()[1::2]
        legend = figure.legend(handles=lines, title=_axis_label(row, cells, 2), loc="outside upper center", ncols=3)
        legend.get_title().set_multialignment("center")


def _panel_title(row: pd.Series, cells: pd.DataFrame, k: int, name: str, copies: int) -> str:
    if "genotype1" in cells:
        return f"{name} at {label(row[f'snp{k}'], 18)}"
    return _copies(row, k, "1 copy" if copies == 1 else f"{copies} copies")


def _genotype_names(cells: pd.DataFrame, order: int) -> dict[int, str]:
    """Return the label of each number of copies: as the file of a cross names it, or else the number."""
    names = {}
    for k in range(1, order + 1):
        copies = cells[f"copies{k}"]
        for count, name in zip(copies, cells.get(f"genotype{k}", copies), strict=True):
            names[count] = label(name, 8)
    return names


def _mark_trait_axis(panels: Sequence[Axes], trait: str | None, counts: list[str], span: tuple[float, float]) -> None:
    """Fit these panels' vertical axis to a span, and leave room at its foot for a line of each of the `counts`."""
    axes, margin = panels[0], 0.05 * (span[1] - span[0]) or 0.05
    low, high = span[0] - margin, span[1] + margin
    ticks = ticker.MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high)
    axes.set(yticks=[tick for tick in ticks if low <= tick <= high])
    axes.set(ylim=(low - 0.11 * len(counts) * (high - low), high))
    for axes in panels:
        axes.set(ylabel=f"Mean {label(trait)}" if trait else "Share of cases")
        axes.text(-0.01, 0.01, "\n".join(counts), ha="right", va="bottom", fontsize=SMALL, transform=axes.transAxes)


def _axis_label(row: pd.Series, cells: pd.DataFrame, k: int) -> str:
    return label(row[f"snp{k}"], 32) if "genotype1" in cells else _copies(row, k)


def _copies(row: pd.Series, k: int, opening: str = "Copies") -> str:
    """Say which allele of a set's k-th SNP is counted, with any gene on a second line."""
    allele = row[f"allele{k}"]
    snp = label(row[f"snp{k}"], 18 if row["order"] > 2 else 32)
    words = f"{opening} of {label(allele, 6)} at {snp}" if pd.notna(allele) else f"{opening} at {snp}"
    gene = gene_words(row, k)
    return f"{words}\n{label(gene, 32)}" if gene else words


def _hub_effect_charts(tables: Tables, trait: str | None) -> Iterator[Chart]:
    """Yield each hub's effect by the polygenic score. `trait` is the name of a quantitative one."""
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


def _draw_effects(figure: Figure, hub: pd.Series, groups: pd.DataFrame, trait: str | None) -> None:
    axes = figure.subplots()
    mean = (groups["beta"] * groups["n"]).sum() / groups["n"][groups["beta"].notna()].sum()
    axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    axes.plot(groups["score"], mean + hub["beta"] * groups["score"], color=ORANGE)
    axes.errorbar(groups["score"], groups["beta"], Z_95 * groups["se"], fmt="o", color=BLUE)
    allele = f"each {label(hub['allele'], 6)}" if pd.notna(hub["allele"]) else "each allele"
    axes.set(
        xlabel="Polygenic score, in standard deviations",
        ylabel=f"Effect of {allele} on {label(trait, 20)}" if trait else f"Log odds ratio of {allele}",
    )


def _draw_qq(figure: Figure, points: pd.DataFrame, inflation: float | None) -> None:
    if points.empty:
        return nothing(figure, "No pair has an interaction test.")
    axes = figure.subplots()
    top = points["expected"].max()
    axes.fill_between(points["expected"], points["low"], points["high"], color="#E6E6E6", linewidth=0)
    axes.plot([0, top], [0, top], color=GREY, linewidth=0.8)
    axes.plot(points["expected"], points["observed"], ".", color=BLUE, markersize=4)
    axes.text(0.05, 0.92, f"λ = {inflation:.2f}", transform=axes.transAxes)
    axes.set(xlabel="Expected -log10 P", ylabel="Observed -log10 P", xlim=(0, None), ylim=(0, None))


def _draw_ancestry(figure: Figure, bins: pd.DataFrame) -> None:
    if bins.empty:
        return nothing(figure, "No component stands out from noise.")
    axes = figure.subplots()
    flat = bins["pc2"].isna().all()
    bins = bins.rename(columns={"n": "samples"})
    step = np.diff(np.unique(bins["pc1"])).min(initial=1)
    largest = bins.drop(columns=["pc1", "pc2"]).max(axis=None)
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
