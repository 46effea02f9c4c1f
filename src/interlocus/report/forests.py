"""A forest plot shows one effect in each of several groups of samples, such as the cohorts of a meta-analysis."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interlocus.report.style import BLUE, FIRST, GREY, LATER, NEXT, ORANGE, SMALL, Chart, label
from interlocus.report.text import decimals_for, set_name
from interlocus.results.record import Contents, recorded
from interlocus.results.tsv import format_p
from interlocus.stats.tails import Z_95
from interlocus.verdicts.findings import NONE

_MOST_DRAWN = 24
_WIDEST = 4  # times the median interval. A wider one runs off the axis, so that it does not squeeze the others.
_RATIO_STEPS = (1.01, 1.02, 1.05, 1.1, 1.25, 1.5, 2, 4, 10, 100, 1e4)  # from one tick to the next
_MOST_STEPS = 4


def forest_size(rows: int) -> tuple[float, float]:
    """Return the inches of a forest plot with so many rows."""
    return 4.6, 0.8 + 0.24 * rows


def draw_forest(figure: Figure, groups: pd.DataFrame, axis_label: str, *, as_ratios: bool, has_total: bool) -> None:
    """Fill a figure with one forest plot."""
    draw_forest_on(figure.subplots(), groups, axis_label, as_ratios=as_ratios, has_total=has_total)


def draw_forest_on(axes: Axes, groups: pd.DataFrame, axis_label: str, *, as_ratios: bool, has_total: bool) -> None:
    """Draw the `beta` and `se` of each group, which has a `name` and an `n`. The last may be their total."""
    places = np.arange(len(groups))
    beta, margins = groups["beta"].to_numpy(), Z_95 * groups["se"].to_numpy()
    is_usual = margins <= _WIDEST * np.nanmedian(margins)
    ends = np.concatenate([[0], (beta - margins)[is_usual], (beta + margins)[is_usual]])
    limits = np.array([ends.min(), ends.max()]) + 0.06 * np.ptp(ends) * np.array([-1, 1])
    shown = np.exp if as_ratios else np.asarray
    estimates, lows, highs = (
        shown(each.clip(-50, 50) if as_ratios else each) for each in (beta, beta - margins, beta + margins)
    )

    own = slice(len(groups) - has_total)
    axes.axvline(1 if as_ratios else 0, color=GREY, linewidth=0.6, zorder=0)
    axes.hlines(places[own], lows[own], highs[own], color=BLUE)
    weights = margins[own] ** -2
    axes.scatter(estimates[own], places[own], 12 + 48 * weights / np.nanmax(weights), color=BLUE, marker="s")
    for limit, runs_off, marker in zip(
        limits, (beta - margins < limits[0], beta + margins > limits[1]), "<>", strict=True
    ):
        axes.plot(
            np.full(runs_off.sum(), shown(limit)), places[runs_off], marker, color=BLUE, clip_on=False, in_layout=False
        )
    if has_total:
        corners = [lows[-1], estimates[-1], highs[-1], estimates[-1]]
        axes.fill(corners, places[-1] + np.array([0, -0.3, 0, 0.3]), color=ORANGE)
    if as_ratios:
        axes.set_xscale("log")
        _mark_ratios(axes, limits)
    names = [f"{label(name, 18)} ({size:,})" for name, size in zip(groups["name"], groups["n"], strict=True)]
    axes.set(xlim=shown(limits), ylim=(len(groups) - 0.4, -0.6), yticks=places, yticklabels=names, xlabel=axis_label)
    numbers = axes.twinx()
    numbers.set_ylim(axes.get_ylim())
    style = ".3g" if as_ratios else f"z,.{decimals_for(np.nanmedian(margins))}f"
    texts = [
        "no estimate" if np.isnan(estimate) else f"{estimate:{style}} ({low:{style}} to {high:{style}})"
        for estimate, low, high in zip(estimates, lows, highs, strict=True)
    ]
    numbers.set_yticks(places, texts, fontsize=SMALL)
    for side in (axes, numbers):
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right", "top"]].set_visible(False)


def _mark_ratios(axes: Axes, log_limits: np.ndarray) -> None:
    """Put a tick at 1, and others at the powers of the least step that leaves room for their labels."""
    roomy = (step for step in _RATIO_STEPS if np.ptp(log_limits) < _MOST_STEPS * math.log(step))
    step = next(roomy, _RATIO_STEPS[-1])
    lowest, highest = log_limits / math.log(step)
    ticks = [step**power for power in range(math.ceil(lowest), math.floor(highest) + 1)]
    axes.set_xticks(ticks, [f"{tick:,.0f}" if 100 < tick < 1e5 else f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()


def product_label(row: pd.Series, *, is_disease: bool) -> str:
    """Say what a set's `beta` is, for an axis."""
    if row["order"] > 2:
        return f"{'Odds ratio' if is_disease else 'Effect'} of meeting the rule"
    alleles = [label(row[f"allele{k}"], 6) for k in (1, 2) if pd.notna(row[f"allele{k}"])]
    of_what = (
        f"copies of {alleles[0]} x copies of {alleles[1]}" if len(alleles) == 2 else "the product of allele counts"
    )
    return f"{'Odds ratio' if is_disease else 'Effect'} of {of_what}"


def _level_charts(result: Contents, effects: str, findings: str) -> Iterator[Chart]:
    """Yield a forest plot of each finding in each exposure's levels, from the two tables of these names."""
    is_disease = "odds_ratio" in result.tables["sets"]
    estimated = result.tables[effects].dropna(subset="beta").rename(columns={"level": "name"})
    for number, ((row_number, exposure), levels) in enumerate(estimated.groupby(["row", "exposure"], sort=False), 1):
        row = result.tables[findings].iloc[int(row_number) - 1]
        if "snp" in row:
            allele = label(row["allele"], 6) if pd.notna(row["allele"]) else "allele"
            trait = label(recorded(result.record.qc).trait_label, 20)
            title = row["snp"]
            axis_label = f"Odds ratio of each {allele}" if is_disease else f"Effect of each {allele} on {trait}"
        else:
            title = set_name(row)
            axis_label = product_label(row, is_disease=is_disease)
        caption = f"The estimate in each level of {exposure}, with its 95% interval and its samples."
        if pd.notna(log_p := levels["log_p_heterogeneity"].iloc[0]):
            caption += f" The P of heterogeneity is {format_p(log_p, 2)}."
        draw = partial(draw_forest, groups=levels, axis_label=axis_label, as_ratios=is_disease, has_total=False)
        name = f"{'exposure' if 'snp' in row else 'strata'}_{number}"
        yield Chart(
            name, f"{title}, by {exposure}", caption, forest_size(len(levels)), draw, LATER if number > 1 else NEXT
        )


def exposure_charts(result: Contents) -> Iterator[Chart]:
    """Yield the forest plots of the interactions by each exposure, and of the loci whose effects differ by one."""
    if "strata" in result.tables:
        yield from itertools.islice(_level_charts(result, "strata", "sets"), _MOST_DRAWN // 2)
        yield from itertools.islice(_level_charts(result, "exposure_effects", "exposures"), _MOST_DRAWN // 2)


def cohort_charts(result: Contents) -> Iterator[Chart]:
    """Yield a forest plot of each finding of a meta-analysis, or else of the best pair."""
    sets, effects = result.tables["sets"], result.tables["cohort_effects"]
    is_disease, is_standardised = "odds_ratio" in sets, recorded(result.record.meta).standardised
    found = sets[sets["verdict"] != NONE]
    for rank, (index, row) in enumerate(
        (found if len(found) else sets[:1]).dropna(subset="beta")[:_MOST_DRAWN].iterrows()
    ):
        own = effects[effects["row"] == index + 1].rename(columns={"cohort": "name"})
        total = {"name": "All", "n": own["n"].sum(), "beta": row["beta"], "se": row["se"]}
        groups = pd.DataFrame([*own.to_dict("records"), total])
        caption = "Each cohort's estimate with its 95% interval and its samples. The diamond joins them."
        if row["cohorts"] > 1:
            caption += (
                f" The P of heterogeneity is {format_p(row['log_p_heterogeneity'], 2)}, and I² is {row['i2']:.0%}."
            )
        axis_label = product_label(row, is_disease=is_disease) + (", in SD" if is_standardised else "")
        draw = partial(draw_forest, groups=groups, axis_label=axis_label, as_ratios=is_disease, has_total=True)
        title = f"{row['snp1']} x {row['snp2']}: {'not significant' if row['verdict'] == NONE else row['verdict']}"
        yield Chart(f"forest_{index + 1}", title, caption, forest_size(len(groups)), draw, LATER if rank else FIRST)
