"""A panel for a whole study, window by window, and its accuracy on samples that had no say in it.

The ways to choose a panel from one window.
"""

import dataclasses
from collections.abc import Callable
import numpy as np
from interlocus.errors import import_extra
from interlocus.selection.comparators import fuzzy_c_means, greedy_tags, k_means, mcmr, points_of, weighted_k_means
from interlocus.selection.k_migs import k_migs, swarm
from interlocus.selection.window import Window, share_out
from interlocus.settings.selection import CLUSTERS
import pandas as pd
from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.progress import tracking
from interlocus.selection.comparators import greedy_tags
from interlocus.selection.window import Window, oriented, share_out, split_into_windows


CLUSTERINGS: dict[str, Callable[[Window, int, np.random.Generator], np.ndarray]] = {
    "k-migs": k_migs,
    "k-means": k_means,
    "weighted-k-means": weighted_k_means,
    "fuzzy-c-means": fuzzy_c_means,
}
RELIEF_SAMPLES = 400  # skrebate's time grows with their square
# Heats are in units of one SNP's accuracy, and swaps are for each SNP of the window.
_SEEDS, _SEEDING, _POLISHING = 3, ((0.1, 0.01), 70), ((0.03, 0.003), 100)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    """`seeded`, `swarmed` and `polished` are the steps after a clustering. The paper has only the swarm."""

    name: str = "k-migs"
    clusters: int = CLUSTERS
    seeded: bool = True
    swarmed: bool = True
    polished: bool = True


def _panel_of(snps: np.ndarray, size: int) -> np.ndarray:
    return np.isin(np.arange(size), snps)


def _relieff(window: Window, status: np.ndarray, count: int) -> np.ndarray:
    skrebate = import_extra("skrebate", "interlocus[evaluate]", "ReliefF")
    samples = np.concatenate([np.flatnonzero(status == value)[: RELIEF_SAMPLES // 2] for value in (0, 1)])
    fitted = skrebate.ReliefF(n_neighbors=10).fit(points_of(window.calls).round().T[samples], status[samples])
    return np.argsort(-fitted.feature_importances_, kind="stable")[:count]


def _from_clusters(
    window: Window, labels: np.ndarray, count: int, method: Method, rng: np.random.Generator
) -> np.ndarray:
    sizes, seeds = np.bincount(labels), []
    if method.seeded:
        tags = _panel_of(greedy_tags(window.r2, count), window.size)
        if not window.has_ld:
            return tags  # a longer search would only fit noise
        seeds = sorted((window.annealed(tags, *_SEEDING, rng) for _ in range(_SEEDS)), key=window.fitness, reverse=True)
        quotas = np.bincount(labels[seeds[0]], minlength=len(sizes))
    else:
        quotas = (sizes > 0) + share_out(count - int((sizes > 0).sum()), (sizes - 1).clip(0))
    return swarm(window.fitness, labels, quotas, rng, seeds) if method.swarmed else seeds[0]


def choose(
    window: Window,
    count: int,
    method: Method,
    status: np.ndarray,
    rng: np.random.Generator,
    earlier: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The panel, and each SNP's cluster. A method that polishes goes on from an `earlier` panel, if there is one."""
    labels = np.zeros(window.size, np.int64)
    if method.name in CLUSTERINGS and count:
        labels = CLUSTERINGS[method.name](window, min(method.clusters, count), rng)
    if count in (0, window.size):
        return np.full(window.size, count > 0), labels
    if method.name in CLUSTERINGS:
        panel = (
            earlier if method.polished and earlier is not None else _from_clusters(window, labels, count, method, rng)
        )
        return window.annealed(panel, *_POLISHING, rng) if method.polished else panel, labels
    ways: dict[str, Callable[[], np.ndarray]] = {
        "relieff": lambda: _relieff(window, status, count),
        "mcmr": lambda: mcmr(np.array(list(map(window.information_with, range(window.size)))), count),
        "greedy": lambda: greedy_tags(window.r2, count),
        "random": lambda: rng.choice(window.size, count, replace=False),
    }
    return _panel_of(ways[method.name](), window.size), labels


HELD_OUT, LEAST_SAMPLES = 0.2, 10
MOST_SAMPLES = 4096  # more add time, and hardly move a correlation
_SHARES = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)


@dataclasses.dataclass(frozen=True)
class Selection:
    snps: np.ndarray  # in input order
    clusters: np.ndarray  # of each, counted from 1 across the windows
    accuracy: pd.DataFrame | None  # held out, for growing parts of the panel, beside the commonest genotype's
    windows: int
    held_out: int


def _accuracy_sums(window: Window, panel: np.ndarray, new_calls: np.ndarray) -> np.ndarray:
    """[part of the panel, (its size, SNPs scored, their summed accuracy, and that of the commonest genotype)]."""
    ranked = np.flatnonzero(panel)[greedy_tags(window.r2[panel], int(panel.sum()))]
    commonest, rows = window.accuracies(np.zeros_like(panel), new_calls), []
    for share in _SHARES:
        part = np.isin(np.arange(window.size), ranked[: round(share * len(ranked))])
        accuracies = window.accuracies(part, new_calls)
        rows.append((part.sum(), np.isfinite(accuracies).sum(), np.nansum(accuracies), np.nansum(commonest[~part])))
    return np.array(rows)


def select_snps(study: Study, count: int, method: Method, seed: int, threads: int, *, evaluated: bool) -> Selection:
    """If `evaluated`, a first panel is chosen without the held-out samples, and scored on them."""
    windows, samples = split_into_windows(study), np.random.default_rng(seed).permutation(study.n_samples)
    held = min(round(HELD_OUT * study.n_samples), MOST_SAMPLES) if evaluated else 0
    counts, samples = share_out(count, np.array(list(map(len, windows)))), samples[: held + MOST_SAMPLES]

    def select_window(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng, status, panel, sums = np.random.default_rng([seed, number]), study.trait.values[samples], None, np.zeros(1)
        calls = oriented(np.array([study.calls([snp])[0, samples] for snp in windows[number]]))
        if evaluated:
            training = Window(calls[:, held:])
            panel = choose(training, counts[number], method, status[held:], rng)[0]
            sums = _accuracy_sums(training, panel, calls[:, :held])
            del training
        panel, labels = choose(Window(calls), counts[number], method, status, rng, panel)
        return windows[number][panel], number * study.n_snps + labels[panel], sums

    outcomes = []
    with tracking("Selecting SNPs", len(windows)) as advance:
        for outcome in in_threads(select_window, range(len(windows)), threads):
            outcomes.append(outcome)
            advance(1)
    chosen, labels, sums = zip(*outcomes, strict=True)
    snps, accuracy = np.concatenate(chosen), None
    if evaluated:
        totals = pd.DataFrame(np.sum(sums, axis=0), columns=["snps", "scored", "accuracy", "baseline"])
        accuracy = totals[["snps"]].astype(int).join(totals[["accuracy", "baseline"]].div(totals["scored"], axis=0))
        accuracy = accuracy.drop_duplicates("snps", ignore_index=True)
    clusters = 1 + pd.factorize(np.concatenate(labels)[np.argsort(snps)])[0]
    return Selection(np.sort(snps), clusters, accuracy, len(windows), held)
