"""The clusterings that the paper compares with K-MIGS. The points are SNPs, and the samples their coordinates.

Panels that are built one SNP at a time. Each function returns the SNPs in the order of choice.
"""

import numpy as np
from scipy import special

from interlocus.errors import import_extra
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.selection.window import Window

_ROUNDS = 30
_WEIGHT_POWER, _FUZZINESS = 2, 1.1  # at the usual fuzziness of 2, all centres merge in so many dimensions


def points_of(calls: np.ndarray) -> np.ndarray:
    """These methods have no use for a missing call, so it takes the SNP's mean."""
    called = calls != MISSING
    means = (calls * called).sum(1, keepdims=True) / called.sum(1, keepdims=True).clip(1)
    return np.where(called, calls, means).astype(np.float32)


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)).clip(1e-6)


def _means(points: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    return memberships.T @ points / memberships.sum(0)[:, None].clip(1e-30)


def k_means(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    sklearn = import_extra("sklearn.cluster", "interlocus[evaluate]", "k-means")
    points = points_of(window.calls)
    distinct = min(clusters, len(np.unique(points, axis=0)))
    return sklearn.KMeans(distinct, n_init=1, random_state=rng.integers(1 << 31)).fit_predict(points)


def weighted_k_means(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Huang et al. (2005): a coordinate weighs the more, the less it varies within clusters."""
    points = points_of(window.calls)
    centres, scale = points[rng.choice(window.size, clusters, replace=False)], np.ones(points.shape[1], np.float32)
    for _ in range(_ROUNDS):
        labels = _squared_distances(points * scale, centres * scale).argmin(1)
        centres = _means(points, np.eye(clusters, dtype=np.float32)[labels])
        weights = (((points - centres[labels]) ** 2).sum(0) + 1e-3) ** (-1 / (_WEIGHT_POWER - 1))
        scale = (weights / weights.mean()) ** (_WEIGHT_POWER / 2)
    return labels


def fuzzy_c_means(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    points = points_of(window.calls)
    centres = points[rng.choice(window.size, clusters, replace=False)]
    for _ in range(_ROUNDS):
        memberships = special.softmax(-np.log(_squared_distances(points, centres)) / (_FUZZINESS - 1), axis=1)
        centres = _means(points, memberships**_FUZZINESS)
    return memberships.argmax(1)


def greedy_tags(r2: np.ndarray, count: int) -> np.ndarray:
    """Each tag adds the most to the sum, over all SNPs, of the best r squared with a tag. `r2` is [candidate, snp]."""
    covered, gains, chosen = np.zeros(r2.shape[1]), r2.sum(1), []
    for _ in range(count):
        chosen.append(tag := int(gains.round(9).argmax()))
        raised = np.flatnonzero(r2[tag] > covered)
        gains -= (np.minimum(r2[:, raised], r2[tag, raised]) - covered[raised]).clip(0).sum(1)
        covered[raised], gains[tag] = r2[tag, raised], -np.inf
    return np.array(chosen, np.int64)


def mcmr(information: np.ndarray, count: int) -> np.ndarray:
    """The most mean mutual information with the unselected SNPs, less that with the selected."""
    information, left = information - np.diag(information.diagonal()), np.ones(len(information), bool)
    everyone, selected, chosen = information.sum(1), np.zeros(len(information)), []
    for size in range(count):
        merit = (everyone - selected) / max(len(left) - size - 1, 1) - selected / max(size, 1)
        chosen.append(snp := int(np.where(left, merit.round(12), -np.inf).argmax()))
        left[snp], selected = False, selected + information[snp]
    return np.array(chosen, np.int64)
