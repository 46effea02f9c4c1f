"""Slow, plain twins of the fast code. They share nothing with it."""

import itertools

import numpy as np
from scipy import special, stats


def tables(calls, status, sets):
    """Counts [set, status, cell] from calls [sample, snp], where a negative call is missing."""
    out = np.zeros((len(sets), 2, 3 ** len(sets[0])), np.int64)
    for table, members in zip(out, sets, strict=True):
        chosen = calls[:, members]
        called = (chosen >= 0).all(1)
        cells = np.ravel_multi_index(chosen[called].T, (3,) * len(members))
        table.flat = np.bincount(np.asarray(status)[called] * table.shape[1] + cells, minlength=table.size)
    return out


def all_sets(snps, order):
    return np.array(list(itertools.combinations(range(snps), order)))


def _cubes(counts):
    return counts.reshape(len(counts), 2, *[3] * round(np.log(counts.shape[2]) / np.log(3))).astype(float)


def _observed(cubes):
    axes = range(1, cubes.ndim)
    return np.array([(cubes.sum(tuple(k for k in axes if k != axis)) > 0).sum(1) for axis in axes[1:]])


def _deviance(cubes, fitted):
    return 2 * special.xlogy(cubes, cubes / np.maximum(fitted, 1e-300)).reshape(len(cubes), -1).sum(1)


def joint(counts):
    total = np.maximum(counts.sum((1, 2), keepdims=True), 1)
    return _deviance(counts, counts.sum(1, keepdims=True) * counts.sum(2, keepdims=True) / total), _observed(
        _cubes(counts)
    ).prod(0) - 1


def interaction(counts, settled=1e-3):
    cubes = _cubes(counts)
    fitted, moving = np.ones_like(cubes), np.arange(len(cubes))
    while len(moving):
        new = fitted[moving]
        for axis in (1, *range(cubes.ndim - 1, 1, -1)):
            new = new * cubes[moving].sum(axis, keepdims=True) / np.maximum(new.sum(axis, keepdims=True), 1e-300)
        change = np.abs(new - fitted[moving]).reshape(len(new), -1).sum(1)
        fitted[moving], moving = new, moving[change > settled]
    return np.maximum(_deviance(cubes, fitted), 0), np.maximum(_observed(cubes) - 1, 0).prod(0)


def score(name, counts):
    """More is better; NaN where there is no test."""
    if name in ("interaction", "joint"):
        statistic, df = (interaction if name == "interaction" else joint)(counts)
        return -stats.chi2.logsf(statistic, df)
    if name == "gain":
        cubes = _cubes(counts)
        subsets = [joint(cubes.sum(axis).reshape(len(cubes), 2, -1))[0] for axis in range(2, cubes.ndim)]
        return joint(counts)[0] - np.max(subsets, axis=0)
    if name == "k2":

        def k2(split):
            return (special.gammaln(split + 1).sum(1) - special.gammaln(split.sum(1) + 2)).sum(1)

        return k2(counts) - k2(counts.sum(2, keepdims=True))
    controls, cases = counts[:, 0], counts[:, 1]
    high = cases * controls.sum(1, keepdims=True) > controls * cases.sum(1, keepdims=True)
    return ((cases * high).sum(1) / cases.sum(1) + (controls * ~high).sum(1) / controls.sum(1)) / 2
