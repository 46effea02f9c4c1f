"""The ways to choose a panel from one window."""

import dataclasses
from collections.abc import Callable

import numpy as np

from interlocus.errors import import_extra
from interlocus.selection.comparators import fuzzy_c_means, greedy_tags, k_means, mcmr, points_of, weighted_k_means
from interlocus.selection.kmigs import k_migs, swarm
from interlocus.selection.window import Window, share_out
from interlocus.settings.selection import CLUSTERS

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
