"""This module holds a window of neighbouring SNPs, and measures how well a panel reconstructs it.

A SNP outside the panel is predicted by majority vote, from its two most correlated SNPs inside it. The reconstruction
accuracy is the mean share of genotypes that this gets right. Nothing here depends on which allele is counted.
"""

import math
from functools import cached_property

import numpy as np
from scipy import special

from interlocus.data.study import Study
from interlocus.kernels import panels
from interlocus.kernels.genotypes.planes import MISSING, count_tables, pack, pack_flags

# A window has at most this many SNPs, since it holds a table for every pair of them.
LARGEST = 1200
# For unlinked SNPs, n r^2 is chi-square on 1 df. Among all of a window's pairs, chance seldom gives this much.
_BEYOND_CHANCE = 40
# However few the samples, an r squared above this counts as LD.
_PLAIN_LD = 0.5


def split_into_windows(study: Study) -> list[np.ndarray]:
    """Return the SNPs of each window: runs of neighbours along a chromosome. Short chromosomes share a window."""
    windows = [np.empty(0, np.int64)]
    for _, snps in study.snps.groupby("chr", sort=False):
        in_order = snps["pos"].sort_values(kind="stable").index.to_numpy()
        for run in np.array_split(in_order, math.ceil(len(in_order) / LARGEST)):
            if len(windows[-1]) + len(run) <= LARGEST:
                windows[-1] = np.concatenate([windows[-1], run])
            else:
                windows.append(run)
    return windows


def share_out(count: int, sizes: np.ndarray) -> np.ndarray:
    """Divide `count` into whole shares in proportion to the sizes, with none above its size."""
    total = sizes.sum()
    rounded_running_shares = (np.cumsum([0, *sizes]) * count + total // 2) // max(total, 1)
    return np.diff(rounded_running_shares)


def oriented(calls: np.ndarray) -> np.ndarray:
    """Recode `calls`, [snp, sample], to count the minor allele.

    Where the two alleles are level, the one that the first homozygote lacks is counted.
    """
    excess = (calls == 2).astype(np.int8) - (calls == 0)  # 1 or -1 for a homozygote
    total_excess = excess.sum(1)
    first_homozygote = excess[np.arange(len(calls)), (excess != 0).argmax(1)]
    counts_major = np.where(total_excess == 0, first_homozygote > 0, total_excess > 0)
    return np.where(counts_major[:, None] & (calls != MISSING), 2 - calls, calls)


def entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy, in nats, of the counts along the last axis."""
    return special.entr(counts / np.maximum(counts.sum(-1, keepdims=True), 1)).sum(-1)


class Window:
    """A window knows the genotype table of every pair of its SNPs.

    `calls` is uint8 [snp, sample], and a panel is bool [snp]. The index `no_snp` is of a blank SNP that does not vary,
    which stands in where a set has too few members.
    """

    def __init__(self, calls: np.ndarray) -> None:
        self.calls = calls
        self.size = len(calls)
        self.no_snp = self.size
        with_blank = _with_blank_snp(calls)
        self._planes = pack(with_blank)
        self._bits = pack_flags(with_blank[:, None] == np.arange(3)[:, None])  # [snp, genotype, word]
        self._pair_tables = np.empty((self.size, self.size, 3, 3), np.uint16)
        panels.count_pairs(self._bits, self._pair_tables)

    def _pair_sums(self, weights: np.ndarray) -> np.ndarray:
        """Sum `weights`, [genotype, genotype], over the samples that are called at both SNPs of each pair."""
        by_cell = np.broadcast_to(weights, (3, 3)).astype(np.float32).ravel()
        return self._pair_tables.reshape(self.size, self.size, 9) @ by_cell

    @cached_property
    def r2(self) -> np.ndarray:
        """Return the squared correlation of each pair, [snp, snp], from the tables that the window already holds."""
        copies = np.arange(3)[:, None]
        n = self._pair_sums(np.ones(1)).astype(float)
        sums = self._pair_sums(copies).astype(float)
        squares = self._pair_sums(copies**2).astype(float)
        products = self._pair_sums(copies * copies.T).astype(float)
        spreads = n * squares - sums * sums
        return (n * products - sums * sums.T) ** 2 / np.maximum(spreads * spreads.T, 1)

    @property
    def has_ld(self) -> bool:
        """Say whether any two SNPs are more correlated than chance would make them."""
        return bool(np.triu(self.r2, 1).max() > min(_BEYOND_CHANCE / self.calls.shape[1], _PLAIN_LD))

    @cached_property
    def squared_distances(self) -> np.ndarray:
        """Return each pair's mean squared difference, [snp, snp], for the nearer of a SNP's two codings."""
        first, second = np.indices((3, 3))
        as_coded = self._pair_sums((first - second) ** 2)
        with_one_flipped = self._pair_sums((first + second - 2) ** 2)
        return np.minimum(as_coded, with_one_flipped) / self._pair_sums(np.ones(1)).clip(1)

    def information_with(self, snp: int) -> np.ndarray:
        """Return each SNP's mutual information with this one, [snp]."""
        tables = self._pair_tables[snp]
        return entropy(tables.sum(1)) + entropy(tables.sum(2)) - entropy(tables.reshape(-1, 9))

    def tables(self, sets: np.ndarray, new_calls: np.ndarray | None = None) -> np.ndarray:
        """Count the genotypes of `sets`, [set, member], in the window's own samples or in `new_calls`.

        The result is int64 [set, cell of the other members, genotype of the last member].
        """
        if new_calls is None:
            planes = self._planes
            n_samples = self.calls.shape[1]
        else:
            planes = pack(_with_blank_snp(new_calls))
            n_samples = new_calls.shape[1]
        everyone = pack_flags(np.ones((1, n_samples), bool))
        tables = np.empty((len(sets), 1, 3 ** sets.shape[1]), np.int64)
        count_tables(planes, np.ascontiguousarray(sets, np.int64), everyone, tables)
        return tables.reshape(len(sets), 3 ** (sets.shape[1] - 1), 3)

    @cached_property
    def _neighbours(self) -> panels.Neighbours:
        """Rank each SNP's neighbours by r squared, for the kernels. The blank SNP takes the last place, its own."""
        order = np.argsort(2 * np.eye(self.size) - self.r2, axis=1, kind="stable").astype(np.int16)
        ranks = np.empty_like(order)
        np.put_along_axis(ranks, order, np.arange(self.size, dtype=np.int16), axis=1)
        np.fill_diagonal(ranks, self.size)
        order[:, -1] = self.no_snp
        remembered = np.zeros((self.size, panels.REMEMBERED, panels.REMEMBERED), np.float32)
        return panels.Neighbours(self._bits, order, np.ascontiguousarray(ranks.T), remembered)

    def fitness(self, panel: np.ndarray) -> float:
        """Return the panel's reconstruction accuracy in the window's own samples."""
        total = panels.assess(self._neighbours, panel, np.empty((2, self.size), np.int16), np.empty(self.size))
        return total / max(int((~panel).sum()), 1)

    def annealed(
        self, panel: np.ndarray, heats: tuple[float, float], swaps: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the best panel of a walk that tries `swaps` for each SNP, as it cools from one heat to the other."""
        panel = panel.copy()
        random_state = rng.integers(1 << 62, size=1, dtype=np.uint64)
        panels.anneal_panel(self._neighbours, panel, *heats, swaps * self.size, random_state)
        return panel

    def accuracies(self, panel: np.ndarray, new_calls: np.ndarray) -> np.ndarray:
        """Return, for each SNP outside the panel, the share of its new calls that the vote gets right.

        It is NaN for a SNP with no new call. Where a predictor is missing, or nobody in the window had that
        combination, the vote is for the commonest genotype.
        """
        others = np.flatnonzero(~panel)
        candidates = np.append(np.flatnonzero(panel), [self.no_snp, self.no_snp])
        likeness = np.column_stack([self.r2[np.ix_(others, panel)], np.full((len(others), 2), -1)])
        predictors = candidates[np.argsort(-likeness, kind="stable")[:, :2]]
        sets = np.column_stack([predictors, others])

        # The genotypes' overall shares are below 1, so they only break ties.
        overall = self.tables(others[:, None])
        votes = (self.tables(sets) + overall / (1 + overall.sum(2, keepdims=True))).argmax(2, keepdims=True)
        commonest = overall.argmax(2, keepdims=True)

        new_with_predictors = self.tables(sets, new_calls)
        new_overall = self.tables(others[:, None], new_calls)
        new_without_predictors = new_overall - new_with_predictors.sum(1, keepdims=True)
        right = np.take_along_axis(new_with_predictors, votes, 2).sum((1, 2))
        right += np.take_along_axis(new_without_predictors, commonest, 2)[:, 0, 0]
        called = new_overall.sum((1, 2))
        return np.divide(right, called, out=np.full(len(others), np.nan), where=called > 0)


def _with_blank_snp(calls: np.ndarray) -> np.ndarray:
    return np.vstack([calls, np.zeros_like(calls[:1])])
