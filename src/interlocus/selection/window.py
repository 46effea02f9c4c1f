"""One window of SNPs, with all that is known of its pairs. Nothing here depends on which allele is counted."""

from functools import cached_property

import numpy as np
from scipy import special

from interlocus.data.study import Study
from interlocus.kernels import panels
from interlocus.kernels.genotypes.planes import MISSING, count_tables, pack, pack_flags

LARGEST = 1200  # SNPs


def split_into_windows(study: Study) -> list[np.ndarray]:
    """Runs of neighbours along each chromosome. Short chromosomes share a window."""
    windows = [np.empty(0, np.int64)]
    for _, snps in study.snps.groupby("chr", sort=False):
        in_order = snps["pos"].sort_values(kind="stable").index.to_numpy()
        for run in np.array_split(in_order, -(-len(in_order) // LARGEST)):
            if len(windows[-1]) + len(run) <= LARGEST:
                windows[-1] = np.concatenate([windows[-1], run])
            else:
                windows.append(run)
    return windows


def share_out(count: int, sizes: np.ndarray) -> np.ndarray:
    """Whole shares in proportion to the sizes, none above its size."""
    return np.diff((np.cumsum([0, *sizes]) * count + sizes.sum() // 2) // max(sizes.sum(), 1))


def oriented(calls: np.ndarray) -> np.ndarray:
    """Counts of the minor allele; where the two are level, of the one that the first homozygote lacks."""
    homozygous = (calls == 2).astype(np.int8) - (calls == 0)
    lead = 2 * homozygous.sum(1) + homozygous[np.arange(len(calls)), (homozygous != 0).argmax(1)]
    return np.where((lead > 0)[:, None] & (calls != MISSING), 2 - calls, calls)


def entropy(counts: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    return special.entr(counts / np.maximum(counts.sum(-1, keepdims=True), 1)).sum(-1)


class Window:
    """`calls` is uint8 [snp, sample], and a panel is bool [snp]."""

    def __init__(self, calls: np.ndarray) -> None:
        self.calls, self.size = calls, len(calls)
        with_blank = np.vstack([calls, np.zeros_like(calls[:1])])
        self._planes, self._bits = pack(with_blank), pack_flags(with_blank[:, None] == np.arange(3)[:, None])
        self._pairs = np.empty((self.size, self.size, 3, 3), np.uint16)
        panels.count_pairs(self._bits, self._pairs)

    def _sums(self, weights: np.ndarray) -> np.ndarray:
        return (
            self._pairs.reshape(self.size, self.size, 9) @ np.broadcast_to(weights, (3, 3)).astype(np.float32).ravel()
        )

    @cached_property
    def r2(self) -> np.ndarray:
        copies = np.arange(3)[:, None]
        n, x, xx, xy = (self._sums(w).astype(float) for w in (np.ones(1), copies, copies**2, copies * copies.T))
        spread = n * xx - x * x
        return (n * xy - x * x.T) ** 2 / np.maximum(spread * spread.T, 1)

    @property
    def has_ld(self) -> bool:
        """Whether any two SNPs are more correlated than chance would make them."""
        return bool(np.triu(self.r2, 1).max() > min(40 / self.calls.shape[1], 0.5))

    @cached_property
    def squared_distances(self) -> np.ndarray:
        """The mean over samples, for the nearer of a SNP's two codings."""
        x, y = np.indices((3, 3))
        return np.minimum(self._sums((x - y) ** 2), self._sums((x + y - 2) ** 2)) / self._sums(np.ones(1)).clip(1)

    def information_with(self, snp: int) -> np.ndarray:
        """Each SNP's mutual information with this one."""
        tables = self._pairs[snp]
        return entropy(tables.sum(1)) + entropy(tables.sum(2)) - entropy(tables.reshape(-1, 9))

    def tables(self, sets: np.ndarray, samples: np.ndarray | None = None) -> np.ndarray:
        """int64 [set, cell of the other SNPs, genotype of the last]. The index `size` stands for no SNP."""
        planes = self._planes if samples is None else pack(np.vstack([samples, np.zeros_like(samples[:1])]))
        everyone = pack_flags(np.ones((1, (self.calls if samples is None else samples).shape[1]), bool))
        tables = np.empty((len(sets), 1, 3 ** sets.shape[1]), np.int64)
        count_tables(planes, np.ascontiguousarray(sets, np.int64), everyone, tables)
        return tables.reshape(len(sets), 3 ** (sets.shape[1] - 1), 3)

    @cached_property
    def _near(self) -> panels.Neighbours:
        order = np.argsort(2 * np.eye(self.size) - self.r2, axis=1, kind="stable").astype(np.int16)
        ranks = np.empty_like(order)
        np.put_along_axis(ranks, order, np.arange(self.size, dtype=np.int16), axis=1)
        np.fill_diagonal(ranks, self.size)
        order[:, -1] = self.size
        values = np.zeros((self.size, panels.REMEMBERED, panels.REMEMBERED), np.float32)
        return panels.Neighbours(self._bits, order, np.ascontiguousarray(ranks.T), values)

    def fitness(self, panel: np.ndarray) -> float:
        """The reconstruction accuracy on these samples."""
        total = panels.assess(self._near, panel, np.empty((2, self.size), np.int16), np.empty(self.size))
        return total / max(int((~panel).sum()), 1)

    def annealed(
        self, panel: np.ndarray, heats: tuple[float, float], swaps: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The best panel of a walk that tries `swaps` for each SNP, as it cools from one heat to the other."""
        panel = panel.copy()
        panels.anneal_panel(
            self._near, panel, *heats, swaps * self.size, rng.integers(1 << 62, size=1, dtype=np.uint64)
        )
        return panel

    def accuracies(self, panel: np.ndarray, new_calls: np.ndarray) -> np.ndarray:
        """For each SNP outside the panel, the share of its new calls that the vote predicts; NaN if it has none.

        Where a predictor is missing, or nobody had that combination, the vote is for the commonest genotype.
        """
        others = np.flatnonzero(~panel)
        likeness = np.column_stack([self.r2[np.ix_(others, panel)], np.full((len(others), 2), -1)])
        predictors = np.append(np.flatnonzero(panel), [self.size] * 2)[np.argsort(-likeness, kind="stable")[:, :2]]
        sets = np.column_stack([predictors, others])
        seen, new = self.tables(sets), self.tables(sets, new_calls)
        overall, all_new = self.tables(others[:, None]), self.tables(others[:, None], new_calls)
        votes = (seen + overall / (1 + overall.sum(2, keepdims=True))).argmax(2, keepdims=True)
        unpredicted = np.take_along_axis(all_new - new.sum(1, keepdims=True), overall.argmax(2, keepdims=True), 2)
        right, called = np.take_along_axis(new, votes, 2).sum((1, 2)) + unpredicted[:, 0, 0], all_new.sum((1, 2))
        return np.divide(right, called, out=np.full(len(others), np.nan), where=called > 0)
