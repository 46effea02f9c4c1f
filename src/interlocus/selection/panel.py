"""This module chooses a panel for a whole study, window by window, and scores it on samples that had no say in it."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.progress import tracking
from interlocus.selection.comparators import fuzzy_c_means, greedy_tags, k_means, mcmr, relieff, weighted_k_means
from interlocus.selection.k_migs import k_migs, swarm
from interlocus.selection.window import Window, oriented, share_out, split_into_windows
from interlocus.settings.selection import CLUSTERS

CLUSTERINGS: dict[str, Callable[[Window, int, np.random.Generator], np.ndarray]] = {
    "k-migs": k_migs,
    "k-means": k_means,
    "weighted-k-means": weighted_k_means,
    "fuzzy-c-means": fuzzy_c_means,
}

# This share of the samples is held out to score the panel. Of the fewest samples allowed, that is two.
HELD_OUT = 0.2
LEAST_SAMPLES = 10
# More samples than this add time, and hardly move a correlation.
MOST_SAMPLES = 4096
# The accuracy is given for these parts of the panel.
_PARTS_OF_THE_PANEL = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)

# The swarm starts from this many annealed panels.
_SEEDS = 3
# Annealing cools from one heat to the other, in units of one SNP's accuracy, and tries so many swaps for each SNP.
_SEEDING_HEATS = (0.1, 0.01)
_SEEDING_SWAPS = 70
_POLISHING_HEATS = (0.03, 0.003)
_POLISHING_SWAPS = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    """A method is a way to choose a panel. Of the three steps that may follow a clustering, the paper has the swarm."""

    name: str = "k-migs"
    clusters: int = CLUSTERS
    seeded: bool = True  # whether the swarm starts from annealed greedy tags
    swarmed: bool = True
    polished: bool = True  # whether the swarm's panel is annealed once more


@dataclasses.dataclass(frozen=True)
class Selection:
    """This is the panel of a whole study."""

    snps: np.ndarray  # in the study's order
    clusters: np.ndarray  # of each of those, counted from 1 across the windows
    accuracy: pd.DataFrame | None  # held out, for growing parts of the panel, beside that of the commonest genotype
    windows: int
    held_out: int  # samples


class _WindowPanel(NamedTuple):
    snps: np.ndarray  # as the study's indices
    clusters: np.ndarray  # of each of those, with numbers that no other window has
    accuracy_sums: np.ndarray | None


def select_snps(
    study: Study,
    count: int,
    method: Method,
    seed: int,
    threads: int,
    *,
    evaluated: bool,
    required: np.ndarray | None = None,
) -> Selection:
    """Choose `count` SNPs, which the windows share in proportion to their sizes. Bool `required` marks some of them.

    If `evaluated`, a first panel is chosen without the held-out samples, and scored on them. The final panel uses all.
    """
    windows = split_into_windows(study)
    is_required = np.zeros(study.n_snps, bool) if required is None else required
    sizes, fixed = np.transpose([(len(window), is_required[window].sum()) for window in windows])
    counts = fixed + share_out(count - int(fixed.sum()), sizes - fixed)
    n_held_out = min(round(HELD_OUT * study.n_samples), MOST_SAMPLES) if evaluated else 0
    samples = np.random.default_rng(seed).permutation(study.n_samples)[: n_held_out + MOST_SAMPLES]
    status = study.trait.values[samples]

    def select_in_window(number: int) -> _WindowPanel:
        rng = np.random.default_rng([seed, number])
        calls = oriented(np.array([study.calls([snp])[0, samples] for snp in windows[number]]))
        first_panel = None
        accuracy_sums = None
        if evaluated:
            training = Window(calls[:, n_held_out:])
            first_panel, _ = choose(training, counts[number], method, status[n_held_out:], rng)
            first_panel = _with_required(training, first_panel, is_required[windows[number]])
            accuracy_sums = _accuracy_sums(training, first_panel, calls[:, :n_held_out])
            del training  # so that only one window's tables are held
        window = Window(calls)
        panel, labels = choose(window, counts[number], method, status, rng, first_panel)
        panel = _with_required(window, panel, is_required[windows[number]])
        return _WindowPanel(windows[number][panel], number * study.n_snps + labels[panel], accuracy_sums)

    panels = []
    with tracking("Selecting SNPs", len(windows)) as advance:
        for window_panel in in_threads(select_in_window, range(len(windows)), threads):
            panels.append(window_panel)
            advance(1)

    snps = np.concatenate([panel.snps for panel in panels])
    clusters = np.concatenate([panel.clusters for panel in panels])
    in_order = np.argsort(snps)
    cluster_numbers, _ = pd.factorize(clusters[in_order])
    sums = [panel.accuracy_sums for panel in panels if panel.accuracy_sums is not None]
    accuracy = _accuracy_table(np.sum(sums, axis=0)) if evaluated else None
    return Selection(snps[in_order], 1 + cluster_numbers, accuracy, len(windows), n_held_out)


def choose(
    window: Window,
    count: int,
    method: Method,
    status: np.ndarray,
    rng: np.random.Generator,
    earlier: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose `count` SNPs of one window. Return the panel, bool [snp], and each SNP's cluster.

    A method that polishes goes on from an `earlier` panel, if there is one.
    """
    labels = np.zeros(window.size, np.int64)
    if count == 0:
        return np.zeros(window.size, bool), labels
    if method.name in CLUSTERINGS:
        labels = CLUSTERINGS[method.name](window, min(method.clusters, count), rng)
    if count == window.size:
        return np.ones(window.size, bool), labels
    if method.name not in CLUSTERINGS:
        return _panel_of(_ranked_by(method.name, window, count, status, rng), window), labels

    if not method.polished:
        return _from_clusters(window, labels, count, method, rng), labels
    start = _from_clusters(window, labels, count, method, rng) if earlier is None else earlier
    return window.annealed(start, _POLISHING_HEATS, _POLISHING_SWAPS, rng), labels


def _with_required(window: Window, panel: np.ndarray, required: np.ndarray) -> np.ndarray:
    """Put the required SNPs into a panel, each in the place of the tag that then adds least to the SNPs' best r2."""
    size, panel = panel.sum(), panel | required
    while panel.sum() > size:
        tags = np.flatnonzero(panel)
        r2 = window.r2[tags]
        second, best = np.partition(r2, -2, axis=0)[-2:]
        losses = np.bincount(r2.argmax(0), best - second, len(tags))
        panel[tags[np.where(required[tags], np.inf, losses).argmin()]] = False
    return panel


def _ranked_by(name: str, window: Window, count: int, status: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the SNPs that a method with no clusters chooses."""
    if name == "relieff":
        return relieff(window, status, count)
    if name == "mcmr":
        return mcmr(window, count)
    if name == "greedy":
        return greedy_tags(window.r2, count)
    if name == "random":
        return rng.choice(window.size, count, replace=False)
    raise ValueError(f"There is no method named {name}.")


def _from_clusters(
    window: Window, labels: np.ndarray, count: int, method: Method, rng: np.random.Generator
) -> np.ndarray:
    """Give each cluster its quota of the panel, and let the swarm fill those."""
    sizes = np.bincount(labels)
    seeds = []
    if method.seeded:
        tags = _panel_of(greedy_tags(window.r2, count), window)
        if not window.has_ld:
            return tags  # a longer search would only fit noise
        seeds = [window.annealed(tags, _SEEDING_HEATS, _SEEDING_SWAPS, rng) for _ in range(_SEEDS)]
        seeds.sort(key=window.fitness, reverse=True)
        quotas = np.bincount(labels[seeds[0]], minlength=len(sizes))
    else:
        one_each = np.minimum(sizes, 1)
        quotas = one_each + share_out(count - int(one_each.sum()), sizes - one_each)
    return swarm(window.fitness, labels, quotas, rng, seeds) if method.swarmed else seeds[0]


def _panel_of(snps: np.ndarray, window: Window) -> np.ndarray:
    return np.isin(np.arange(window.size), snps)


def _accuracy_sums(window: Window, panel: np.ndarray, new_calls: np.ndarray) -> np.ndarray:
    """Score growing parts of the panel, best tags first, on the calls of new samples.

    Each part has a row: its size, the SNPs scored, their summed accuracy, and that of guessing the commonest genotype.
    """
    ranked = np.flatnonzero(panel)[greedy_tags(window.r2[panel], int(panel.sum()))]
    baselines = window.accuracies(np.zeros_like(panel), new_calls)
    rows = []
    for share in _PARTS_OF_THE_PANEL:
        part = _panel_of(ranked[: round(share * len(ranked))], window)
        accuracies = window.accuracies(part, new_calls)
        rows.append((part.sum(), np.isfinite(accuracies).sum(), np.nansum(accuracies), np.nansum(baselines[~part])))
    return np.array(rows)


def _accuracy_table(sums: np.ndarray) -> pd.DataFrame:
    """Turn the windows' total `_accuracy_sums` into mean accuracies."""
    totals = pd.DataFrame(sums, columns=["snps", "scored", "accuracy", "baseline"])
    means = totals[["accuracy", "baseline"]].div(totals["scored"], axis=0)
    return totals[["snps"]].astype(int).join(means).drop_duplicates("snps", ignore_index=True)
