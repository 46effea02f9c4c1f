"""These figures compare the sizes of a panel of SNPs, and the power of methods."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from interlocus.report.style import BLUE, GREY, ORANGE, SERIES, SMALL, WIDE, Chart, label
from interlocus.results.record import Contents

_MOST_SETTINGS = 48  # rows of the figure of power


def panel_charts(result: Contents) -> Iterator[Chart]:
    """Yield the figures of `select`."""
    if "accuracy" in result.tables:
        caption = "How well the other SNPs are predicted, in samples that had no say in the choice."
        draw = partial(_draw_accuracy, table=result.tables["accuracy"])
        yield Chart("accuracy", "Accuracy by panel size", caption, WIDE, draw)
    if "tags" in result.tables:
        caption = "The share of all SNPs that are in the panel, or have a tag there at this r² or more."
        yield Chart("coverage", "Coverage", caption, WIDE, partial(_draw_coverage, table=result.tables["tags"]))
    if "classifiers" in result.tables:
        caption = "Cross-validated, with a panel chosen inside each fold."
        draw = partial(_draw_classifiers, table=result.tables["classifiers"])
        yield Chart("classifiers", "Predicting status", caption, WIDE, draw)


def _draw_coverage(figure: Figure, table: pd.DataFrame) -> None:
    axes, levels = figure.subplots(), np.linspace(0, 1, 101)
    r2 = np.sort(table["r2"].fillna(0))
    axes.plot(levels, 100 * (1 - np.searchsorted(r2, levels - 1e-6) / len(r2)), color=BLUE)
    axes.set(xlabel="r² with the best tag", ylabel="SNPs covered, %", xlim=(0, 1), ylim=(0, 103))


def _draw_accuracy(figure: Figure, table: pd.DataFrame) -> None:
    axes = figure.subplots()
    axes.plot(table["snps"], table["accuracy"], "o-", color=BLUE, label="Predicted from the panel")
    axes.plot(table["snps"], table["baseline"], "s--", color=ORANGE, label="The commonest genotype")
    axes.set(xlabel="SNPs of the panel, most useful first", ylabel="Held-out accuracy")
    axes.legend()


def _draw_classifiers(figure: Figure, table: pd.DataFrame) -> None:
    axes = figure.subplots()
    places = np.arange(len(table))
    for k, score in enumerate(("accuracy", "balanced_accuracy", "f1")):
        bars = axes.bar(places + 0.27 * (k - 1), table[score], 0.25, color=SERIES[k][0], label=score.replace("_", " "))
        axes.bar_label(bars, fmt="%.2f", fontsize=SMALL)
    axes.set(xticks=places, xticklabels=table["classifier"], ylim=(0, 1.08))
    figure.legend(loc="outside upper right", ncols=3)


def power_charts(result: Contents) -> Iterator[Chart]:
    """Yield the figure of `power`."""
    table = result.tables["power"]
    varied = [name for name in table.loc[:, :"replicates"].columns[2:] if table[name].nunique() > 1]
    if varied:
        settings = table[varied].apply(lambda row: ", ".join(f"{name} {row[name]:g}" for name in varied), axis=1)
    else:
        settings = table["model"]
    shown = settings.factorize()[0] < _MOST_SETTINGS
    caption = "The planted set first and significant, with 95% intervals."
    if not shown.all():
        caption += " The table has the other settings."
    height = 1.4 + 0.13 * shown.sum() + 0.15 * settings[shown].nunique()
    draw = partial(_draw_power, table=table[shown], settings=settings[shown], alpha=result.record.settings["alpha"])
    yield Chart("power", "Power by setting", caption, (9, height), draw)


def _draw_power(figure: Figure, table: pd.DataFrame, settings: pd.Series, alpha: float) -> None:
    rows, names = settings.factorize()
    methods = table["method"].unique()
    panels = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    for axes, rate in zip(panels, ("power", "false_findings"), strict=True):
        for k, method in enumerate(methods):
            own = (table["method"] == method).to_numpy()
            colour, marker = SERIES[k % len(SERIES)]
            y = rows[own] + 0.7 * ((k + 0.5) / len(methods) - 0.5)
            axes.hlines(y, table[f"{rate}_low"][own], table[f"{rate}_high"][own], color=colour, linewidth=1)
            name = method if rate == "power" else None
            axes.plot(table[rate][own], y, marker, color=colour, markersize=5, label=name)
    panels[0].set(xlabel="Power", xlim=(-0.02, 1.02), ylim=(len(names) - 0.5, -0.5))
    panels[0].set_yticks(range(len(names)), [label(name, 50) for name in names])
    panels[1].set(xlabel="Studies with a false finding", xlim=(-0.01, None))
    panels[1].axvline(alpha, color=GREY, linestyle="--", linewidth=0.8)
    figure.legend(loc="outside upper center", ncols=4)
