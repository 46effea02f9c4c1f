"""K-MIGS clusters SNPs by their shared information, and a particle swarm then picks a panel from the clusters.

Xing B, Zhou C, Zhang F, Zhang T, Jiang Y (2021). The paper is in Chinese, and we could not confirm its title or its
journal. The formulas are missing from our copy, so those here are ours, rebuilt from its prose.

The clustering is k-means with SNPs as the points. A SNP's distance to a cluster is its Euclidean distance to the
centre, divided by its similarity to the cluster, MIGS. A binary particle swarm then chooses a share of the panel from
each cluster, so that the SNPs outside the panel are predicted as accurately as can be.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from interlocus.selection.window import Window, entropy

# The clustering stops after this many rounds if it has not settled.
_MOST_ROUNDS = 20
# This is added to a similarity, which may be 0, before a distance is divided by it.
_EPSILON = 1e-6
# A cluster is represented by this many members, which leaves two when a SNP's own self is left out.
_REPRESENTATIVES = 3

PARTICLES = 20
ITERATIONS = 40
# With less inertia than this, a settled bit drifts back to even odds.
_INERTIA = 1.0
# A particle is drawn to its own best panel and to the swarm's, each by a random share of this.
_PULL = 2.0
# Velocities are clipped here, where a bit still has one chance in 400 to change.
_FASTEST = 6.0


def k_migs(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Return each SNP's cluster, [snp]. A centre stays in its own cluster, so none is ever empty."""
    representatives = list(rng.choice(window.size, (clusters, 1), replace=False))
    for _ in range(_MOST_ROUNDS):
        centres = [members[0] for members in representatives]
        similarities = np.clip([_similarity(window, members) for members in representatives], 0, None)
        distances = np.sqrt(window.squared_distances[centres]) / (similarities + _EPSILON)  # [cluster, snp]
        labels = distances.argmin(0)
        labels[centres] = range(clusters)

        earlier = representatives
        representatives = [_nearest_the_mean(window, np.flatnonzero(labels == label)) for label in range(clusters)]
        if all(map(np.array_equal, earlier, representatives)):
            break
    return labels


def _similarity(window: Window, representatives: np.ndarray) -> np.ndarray:
    """Return each SNP's similarity to a cluster: mutual information for a cluster of one, and MIGS otherwise."""
    if len(representatives) == 1:
        return window.information_with(representatives[0])
    return migs(window, representatives)


def migs(window: Window, representatives: np.ndarray) -> np.ndarray:
    """Return MIGS(x, S) = 2 I(S; x) / (H(S) + H(x)) for every SNP x, where S is the first two representatives but x.

    A whole cluster would not do as S, since its information about any SNP saturates at a dozen members.
    """
    snps = np.arange(window.size)
    padded = np.append(representatives, [window.no_snp, window.no_snp])
    first_two_others = padded[np.argsort(padded == snps[:, None], axis=1, kind="stable")[:, :2]]
    tables = window.tables(np.column_stack([first_two_others, snps]))
    entropies_apart = entropy(tables.sum(1)) + entropy(tables.sum(2))
    information = entropies_apart - entropy(tables.reshape(len(snps), -1))
    return 2 * information / np.maximum(entropies_apart, 1e-12)


def _nearest_the_mean(window: Window, members: np.ndarray) -> np.ndarray:
    """Return the members nearest their mean, which are those with the least sum of squared distances to the rest."""
    summed_distances = window.squared_distances[np.ix_(members, members)].sum(1)
    return members[np.argsort(summed_distances, kind="stable")[:_REPRESENTATIVES]]


def swarm(
    fitness: Callable[[np.ndarray], float],
    labels: np.ndarray,
    quotas: np.ndarray,
    rng: np.random.Generator,
    seeds: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Return the fittest panel, bool [snp], that any particle held. Each has `quotas[k]` of the SNPs of cluster k.

    A particle is a panel x, with a velocity v for each SNP. With uniform draws r1 and r2, a step is

        v <- inertia v + pull r1 (own best - x) + pull r2 (swarm's best - x)

    A SNP is then in the panel with probability sigmoid(v), and the panel is repaired to its quotas. The particles
    start from the `seeds` in turn, or else at random.
    """
    shape = PARTICLES, len(labels)
    if seeds:
        panels = np.resize(np.array(seeds), shape)
        velocities = np.where(panels, _FASTEST, -_FASTEST)
    else:
        panels = _filled_to_quotas(rng.random(shape), labels, quotas)
        velocities = np.zeros(shape)

    own_best = panels.copy()
    own_best_fitness = np.full(PARTICLES, -np.inf)
    for _ in range(ITERATIONS):
        present_fitness = np.array([fitness(panel) for panel in panels])
        has_improved = present_fitness > own_best_fitness
        own_best[has_improved] = panels[has_improved]
        own_best_fitness[has_improved] = present_fitness[has_improved]
        swarm_best = own_best[own_best_fitness.argmax()]

        to_own_best = _PULL * rng.random(shape) * (own_best.astype(np.int8) - panels)
        to_swarm_best = _PULL * rng.random(shape) * (swarm_best.astype(np.int8) - panels)
        velocities = (_INERTIA * velocities + (to_own_best + to_swarm_best)).clip(-_FASTEST, _FASTEST)
        panels = _filled_to_quotas(special.expit(velocities) - rng.random(shape), labels, quotas)
    return own_best[own_best_fitness.argmax()]


def _filled_to_quotas(margins: np.ndarray, labels: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """Return panels, [particle, snp], that hold of each cluster its quota of the SNPs with the largest margins."""
    panels = np.zeros(margins.shape, bool)
    for label, quota in enumerate(quotas):
        members = np.flatnonzero(labels == label)
        chosen = members[np.argsort(-margins[:, members], axis=1)[:, :quota]]
        np.put_along_axis(panels, chosen, True, axis=1)
    return panels
