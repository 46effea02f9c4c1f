"""K-MIGS (Xing et al. 2021): k-means over SNPs, with distances shortened by shared information.

The binary particle swarm that picks a share of the panel from each cluster.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from interlocus.selection.window import Window, entropy

_ROUNDS, _EPSILON = 20, 1e-6


def migs(window: Window, representatives: np.ndarray) -> np.ndarray:
    """2 I(S; x) / (H(S) + H(x)) for every SNP x, where S is the first two representatives other than x.

    A whole cluster would not do as S: its information about any SNP saturates at a dozen members.
    """
    snps, padded = np.arange(window.size), np.append(representatives, [window.size] * 2)
    usable = np.argsort(padded == snps[:, None], axis=1, kind="stable")[:, :2]
    tables = window.tables(np.column_stack([padded[usable], snps]))
    apart = entropy(tables.sum(1)) + entropy(tables.sum(2))
    return 2 * (apart - entropy(tables.reshape(len(snps), -1))) / np.maximum(apart, 1e-12)


def _nearest_the_mean(window: Window, members: np.ndarray) -> np.ndarray:
    """The least sum of squared distances to the members is the least distance to their mean."""
    return members[np.argsort(window.squared_distances[np.ix_(members, members)].sum(1), kind="stable")[:3]]


def k_migs(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Each SNP's cluster. A centre stays in its own, so none is ever empty."""
    representatives = list(rng.choice(window.size, (clusters, 1), replace=False))
    for _ in range(_ROUNDS):
        centres = [members[0] for members in representatives]
        similarity = [
            migs(window, members) if len(members) > 1 else window.information_with(members[0])
            for members in representatives
        ]
        labels = (np.sqrt(window.squared_distances[centres]) / (np.clip(similarity, 0, None) + _EPSILON)).argmin(0)
        labels[centres] = range(clusters)
        earlier = representatives
        representatives = [_nearest_the_mean(window, np.flatnonzero(labels == label)) for label in range(clusters)]
        if all(map(np.array_equal, earlier, representatives)):
            break
    return labels


PARTICLES, ITERATIONS = 20, 40
_INERTIA, _PULL, _FASTEST = 1.0, 2.0, 6.0  # with less inertia a settled bit drifts back to even odds


def repaired(margins: np.ndarray, labels: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """Panels [particle, snp] that hold, of each cluster, its quota of the SNPs with the largest margins."""
    panels = np.zeros(margins.shape, bool)
    for label, quota in enumerate(quotas):
        members = np.flatnonzero(labels == label)
        np.put_along_axis(panels, members[np.argsort(-margins[:, members], axis=1)[:, :quota]], True, axis=1)
    return panels


def swarm(
    fitness: Callable[[np.ndarray], float],
    labels: np.ndarray,
    quotas: np.ndarray,
    rng: np.random.Generator,
    seeds: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """The best panel that any particle held. Particles start from the `seeds` in turn, or else at random."""
    shape = PARTICLES, len(labels)
    if seeds:
        positions = np.resize(np.array(seeds), shape)
        velocities = np.where(positions, _FASTEST, -_FASTEST)
    else:
        positions, velocities = repaired(rng.random(shape), labels, quotas), np.zeros(shape)
    own_best, own_fitness = positions.copy(), np.full(PARTICLES, -np.inf)
    for _ in range(ITERATIONS):
        now = np.array([fitness(panel) for panel in positions])
        own_best[now > own_fitness], own_fitness = positions[now > own_fitness], np.maximum(now, own_fitness)
        pulls = (best.astype(np.int8) - positions for best in (own_best, own_best[own_fitness.argmax()]))
        velocities = (_INERTIA * velocities + sum(_PULL * rng.random(shape) * pull for pull in pulls)).clip(
            -_FASTEST, _FASTEST
        )
        positions = repaired(special.expit(velocities) - rng.random(shape), labels, quotas)
    return own_best[own_fitness.argmax()]
