"""This module has the methods that Xing et al. (2021) compare with K-MIGS, and greedy tagging.

Three are clusterings, in which the points are SNPs and the samples are their coordinates. They return each SNP's
cluster, and take the place of K-MIGS before the swarm. The others rank SNPs, and return the panel in order of choice.
"""

import numpy as np
from scipy import special

from interlocus.errors import import_extra
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.selection.window import Window

# The weighted and the fuzzy clustering take this many rounds.
_ROUNDS = 30
# A coordinate's weight enters the squared distance at this power.
_WEIGHT_POWER = 2
# At the usual fuzziness of 2, all centres merge in so many dimensions.
_FUZZINESS = 1.1
# ReliefF gets at most this many samples, since skrebate's time grows with their square.
_RELIEF_SAMPLES = 400


def k_means(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster the SNPs by scikit-learn's k-means."""
    sklearn = import_extra("sklearn.cluster", "interlocus[evaluate]", "k-means")
    points = _points(window.calls)
    possible_clusters = min(clusters, len(np.unique(points, axis=0)))
    return sklearn.KMeans(possible_clusters, n_init=1, random_state=rng.integers(1 << 31)).fit_predict(points)


def weighted_k_means(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster the SNPs as Huang et al. (2005) do: the less a coordinate varies within clusters, the more it weighs."""
    points = _points(window.calls)
    centres = points[rng.choice(window.size, clusters, replace=False)]
    scale = np.ones(points.shape[1], np.float32)
    for _ in range(_ROUNDS):
        labels = _squared_distances(points * scale, centres * scale).argmin(1)
        centres = _centres(points, np.eye(clusters, dtype=np.float32)[labels])
        squares_within = ((points - centres[labels]) ** 2).sum(0) + 1e-3
        weights = squares_within ** (-1 / (_WEIGHT_POWER - 1))
        scale = (weights / weights.mean()) ** (_WEIGHT_POWER / 2)
    return labels


def fuzzy_c_means(window: Window, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster the SNPs with each partly in every cluster, and then put each in the one that has most of it."""
    points = _points(window.calls)
    centres = points[rng.choice(window.size, clusters, replace=False)]
    for _ in range(_ROUNDS):
        memberships = special.softmax(-np.log(_squared_distances(points, centres)) / (_FUZZINESS - 1), axis=1)
        centres = _centres(points, memberships**_FUZZINESS)
    return memberships.argmax(1)


def _points(calls: np.ndarray) -> np.ndarray:
    """Return float32 [snp, sample]. These methods have no use for a missing call, so it takes the SNP's mean."""
    is_called = calls != MISSING
    means = np.where(is_called, calls, 0).sum(1, keepdims=True) / is_called.sum(1, keepdims=True).clip(1)
    return np.where(is_called, calls, means).astype(np.float32)


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return [snp, cluster], kept above 0."""
    return ((points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)).clip(1e-6)


def _centres(points: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """Return each cluster's mean, [cluster, sample], by the weights `memberships`, [snp, cluster]."""
    return memberships.T @ points / memberships.sum(0)[:, None].clip(1e-30)


def relieff(window: Window, status: np.ndarray, count: int) -> np.ndarray:
    """Choose by skrebate's ReliefF the SNPs that best tell a sample from its nearest ones of the other status."""
    skrebate = import_extra("skrebate", "interlocus[evaluate]", "ReliefF")
    samples = np.concatenate([np.flatnonzero(status == value)[: _RELIEF_SAMPLES // 2] for value in (0, 1)])
    fitted = skrebate.ReliefF(n_neighbors=10).fit(_points(window.calls).round().T[samples], status[samples])
    return np.argsort(-fitted.feature_importances_, kind="stable")[:count]


def mcmr(window: Window, count: int) -> np.ndarray:
    """Choose SNPs one by one, for the most relevance and the least redundancy (MCMR). The greedy form is ours.

    Relevance is the mean mutual information with the unselected SNPs, and redundancy is that with the selected.
    """
    information = np.array([window.information_with(snp) for snp in range(window.size)])
    np.fill_diagonal(information, 0)
    with_all = information.sum(1)
    with_selected = np.zeros(window.size)
    is_left = np.ones(window.size, bool)
    chosen = []
    for n_selected in range(count):
        relevance = (with_all - with_selected) / max(window.size - n_selected - 1, 1)
        redundancy = with_selected / max(n_selected, 1)
        snp = int(np.where(is_left, (relevance - redundancy).round(12), -np.inf).argmax())
        chosen.append(snp)
        is_left[snp] = False
        with_selected += information[snp]
    return np.array(chosen, np.int64)


def greedy_tags(r2: np.ndarray, count: int) -> np.ndarray:
    """Choose tags one by one, each to add the most to the sum of every SNP's best r squared with a tag.

    `r2` is [candidate, snp], and the result indexes the candidates.
    """
    best_r2 = np.zeros(r2.shape[1])
    gains = r2.sum(1)
    chosen = []
    for _ in range(count):
        tag = int(gains.round(9).argmax())
        chosen.append(tag)
        # What this tag adds to a SNP, no other candidate can add any more.
        raised = np.flatnonzero(r2[tag] > best_r2)
        gains -= (np.minimum(r2[:, raised], r2[tag, raised]) - best_r2[raised]).clip(0).sum(1)
        gains[tag] = -np.inf
        best_r2[raised] = r2[tag, raised]
    return np.array(chosen, np.int64)
