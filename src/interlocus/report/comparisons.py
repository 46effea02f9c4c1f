"""Figures of panels, of power and of priors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from interlocus.report.style import BLUE, GREY, ORANGE, SERIES, WIDE, Chart, Tables, label

_MOST_SETTINGS = 48


def _draw_accuracy(figure: Figure, table: pd.DataFrame) -> None:
    axes = figure.subplots()
    axes.plot(table["snps"], table["accuracy"], "o-", color=BLUE, label="Predicted from the panel")
    axes.plot(table["snps"], table["baseline"], "s--", color=ORANGE, label="The commonest genotype")
    axes.set(xlabel="SNPs of the panel, most useful first", ylabel="Held-out accuracy")
    axes.legend()


def _draw_classifiers(figure: Figure, table: pd.DataFrame) -> None:
    axes, places = figure.subplots(), np.arange(len(table))
    for k, score in enumerate(("accuracy", "balanced_accuracy", "f1")):
        bars = axes.bar(places + 0.27 * (k - 1), table[score], 0.25, color=SERIES[k][0], label=score.replace("_", " "))
        axes.bar_label(bars, fmt="%.2f", fontsize=8)
    axes.set(xticks=places, xticklabels=table["classifier"], ylim=(0, 1.08))
    figure.legend(loc="outside upper right", ncols=3)


def panel_charts(tables: Tables, _record: dict[str, Any]) -> Iterator[Chart]:
    caption = "How well the other SNPs are predicted, in samples that had no say in the choice."
    yield Chart("accuracy", "Accuracy by panel size", caption, WIDE, partial(_draw_accuracy, table=tables["accuracy"]))
    if "classifiers" in tables:
        draw = partial(_draw_classifiers, table=tables["classifiers"])
        yield Chart(
            "classifiers", "Predicting status", "Cross-validated, with a panel chosen inside each fold.", WIDE, draw
        )


def _draw_power(figure: Figure, table: pd.DataFrame, settings: pd.Series, alpha: float) -> None:
    (rows, names), methods = settings.factorize(), table["method"].unique()
    panels = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    for axes, rate in zip(panels, ("power", "false_findings"), strict=True):
        for k, method in enumerate(methods):
            own, (colour, marker) = (table["method"] == method).to_numpy(), SERIES[k % len(SERIES)]
            y = rows[own] + 0.7 * ((k + 0.5) / len(methods) - 0.5)
            axes.hlines(y, table[f"{rate}_low"][own], table[f"{rate}_high"][own], color=colour, linewidth=1)
            axes.plot(
                table[rate][own], y, marker, color=colour, markersize=5, label=method if rate == "power" else None
            )
    panels[0].set(xlabel="Power", xlim=(-0.02, 1.02), ylim=(len(names) - 0.5, -0.5))
    panels[0].set_yticks(range(len(names)), [label(name, 50) for name in names])
    panels[1].set(xlabel="Studies with a false finding", xlim=(-0.01, None))
    panels[1].axvline(alpha, color=GREY, linestyle="--", linewidth=0.8)
    figure.legend(loc="outside upper center", ncols=4)


def power_charts(tables: Tables, record: dict[str, Any]) -> Iterator[Chart]:
    table = tables["power"]
    varied = [name for name in table.loc[:, :"replicates"].columns[2:] if table[name].nunique() > 1]
    settings = (
        table[varied].apply(lambda row: ", ".join(f"{name} {row[name]:g}" for name in varied), axis=1)
        if varied
        else table["model"]
    )
    shown = settings.factorize()[0] < _MOST_SETTINGS
    draw = partial(_draw_power, table=table[shown], settings=settings[shown], alpha=record["settings"]["alpha"])
    caption = "The planted set first and significant, with 95% intervals." + " The table has the other settings." * (
        not shown.all()
    )
    yield Chart(
        "power", "Power by setting", caption, (9, 1.4 + 0.13 * shown.sum() + 0.15 * settings[shown].nunique()), draw
    )


def prior_charts(tables: Tables, _record: dict[str, Any]) -> Iterator[Chart]:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.hist(tables["prior"]["probability"], 40, color=BLUE)
        axes.set(xlabel="Link probability", ylabel="Pairs")

    yield Chart("prior", "Link probabilities", "Of the listed pairs.", WIDE, draw)
