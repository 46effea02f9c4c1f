"""A panel for a whole study, window by window, and its accuracy on samples that had no say in it."""

import dataclasses

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.progress import tracking
from interlocus.selection.comparators import greedy_tags
from interlocus.selection.methods import Method, choose
from interlocus.selection.window import Window, oriented, share_out, split_into_windows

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
