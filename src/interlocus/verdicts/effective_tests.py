"""Under LD the pairs' tests of interaction count as fewer than they are. This module finds that effective share.

Let S count the tests that pass a level by chance. The chance that any does is exactly

    tests x level x E[1 / S, given that one test drawn at random passes]

(Owen, Maximov and Chertkov 2019). So the share is that mean, and never above 1. It is found by drawing pairs, and then
the normal field of the tests between their neighbours, given that the pair itself passes. Tests further away are not
counted in S, which can only make the correction stricter. The trait plays no part.

A field is one draw, under the null hypothesis, of the correlated z statistics of all the pairs that have a SNP from
each of two neighbourhoods. One neighbourhood gives its rows, and the other its columns.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.data.linkage import by_place
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING

_SEED = 0  # It has its own, so that the threshold depends on the genotypes alone.
_DRAWN_SNPS = 300  # A round has one pair for each of these SNPs.
_FIELDS = 8  # Each pair gets so many normal fields.
_PRECISION = 0.12  # This relative error in the share moves a family-wise 5% by 0.6%.
_MOST_ROUNDS = 6
_WINDOW = 500  # A SNP's neighbours are sought among so many on each side.
_MOST_NEIGHBOURS = 100  # To count fewer than there are only makes the correction stricter.
_LEAST_R2 = 0.4  # A test that is less alike all but never passes along with another.
_MOST_SAMPLES = 2048  # They give r to about 0.02, and far better near 1.


class _Neighbourhood(NamedTuple):
    """This is a SNP and those in LD with it. Each has a term for its allele count, and with three genotypes another."""

    factor: np.ndarray  # [term, term]: the Cholesky factor of the terms' correlations
    starts: np.ndarray  # each SNP's first term
    df: np.ndarray  # each SNP's number of terms

    @classmethod
    def alone(cls, df: int) -> "_Neighbourhood":
        """Make that of a SNP in LD with no other."""
        return cls(np.eye(df), np.zeros(1, int), np.array([df]))


def _terms(calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each SNP's two orthonormal terms [snp, term, sample], and a mask [snp, term] of those that it has."""
    called = calls != MISSING
    terms = np.stack([calls, calls == 1], axis=1) * called[:, None].astype(float)
    terms -= called[:, None] * terms.sum(2, keepdims=True) / np.maximum(called.sum(1), 1)[:, None, None]
    additive, dominance = terms[:, 0], terms[:, 1]
    dominance -= additive * ((dominance * additive).sum(1) / np.maximum((additive**2).sum(1), 1e-9))[:, None]
    sizes = np.linalg.norm(terms, axis=2)
    return terms / np.maximum(sizes, 1e-9)[..., None], sizes > 1e-3


def _neighbourhood(study: Study, ordered: np.ndarray, place: int) -> _Neighbourhood:
    """Return the neighbourhood of the SNP at this place among the ordered SNPs."""
    snp, near = ordered[place], ordered[max(place - _WINDOW, 0) : place + _WINDOW]
    near = near[near != snp]
    r2 = (study.correlations(snp, near) ** 2).round(9)
    closest = np.argsort(-r2, kind="stable")[: min(_MOST_NEIGHBOURS, int((r2 >= _LEAST_R2).sum()))]
    alone = _Neighbourhood.alone(2 if study.genotypes.counts[snp, :MISSING].all() else 1)
    if not len(closest):
        return alone
    step = math.ceil(study.n_samples / _MOST_SAMPLES)
    terms, present = _terms(study.calls([snp, *near[closest]])[:, ::step])
    if not present[0, 0]:
        return alone
    df, stacked = present.sum(1)[present[:, 0]], terms[present]
    factor = np.linalg.cholesky(stacked @ stacked.T + 1e-9 * np.eye(len(stacked)))
    return _Neighbourhood(factor.astype(np.float32), np.cumsum(df) - df, df)


def _passing(shape: tuple[int, ...], level: float, rng: np.random.Generator) -> np.ndarray:
    """Draw standard normals [field, *shape], given that the sum of their squares passes the level."""
    normals = rng.standard_normal((_FIELDS, math.prod(shape)))
    sizes = special.chdtri(normals.shape[1], level * (1 - rng.random(_FIELDS))) / (normals**2).sum(1)
    return (normals * np.sqrt(sizes)[:, None]).reshape(_FIELDS, *shape)


def _passes(
    test: str, rows: _Neighbourhood, columns: _Neighbourhood, level: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw the fields of the tests between two neighbourhoods, given that their first pair passes. Return each S."""
    noise = rng.standard_normal((_FIELDS, len(rows.factor), len(columns.factor)), np.float32)
    row_df, column_df = (1, 1) if test == "product" else (rows.df[0], columns.df[0])
    noise[:, :row_df, :column_df] = _passing((row_df, column_df), level, rng)
    cuts = special.chdtri(np.arange(5), level)  # by df
    if test == "product":
        return ((rows.factor[rows.starts] @ noise @ columns.factor[columns.starts].T) ** 2 > cuts[1]).sum((1, 2))
    squares = (rows.factor @ noise @ columns.factor.T) ** 2
    statistics = np.add.reduceat(np.add.reduceat(squares, rows.starts, axis=1), columns.starts, axis=2)
    return (statistics > cuts[np.outer(rows.df, columns.df)]).sum((1, 2))


def _shares(
    tests: tuple[str, ...],
    drawn: list[_Neighbourhood],
    partners: list[_Neighbourhood],
    step: int,
    level: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Pair each SNP with the partner `step` further on, and return its mean of 1 / S over the fields and the tests."""
    shares = np.ones((len(tests), len(drawn)))
    shifted = partners[step:] + partners[:step]
    for k, (rows, columns) in enumerate(zip(drawn, shifted, strict=True)):
        for row, test in enumerate(tests):
            if test == "product" and rows.df[0] * columns.df[0] == 1:
                shares[row, k] = 0  # With two genotypes each, it is the interaction test again.
            elif len(rows.df) > 1 or len(columns.df) > 1:
                shares[row, k] = (1 / np.maximum(_passes(test, rows, columns, level, rng), 1)).mean()
    return shares.mean(0)


def _drawn(study: Study, ordered: np.ndarray, rng: np.random.Generator) -> list[_Neighbourhood]:
    """Draw neighbourhoods evenly along these SNPs, which leaves less to chance than a plain draw does."""
    places = rng.permutation(((np.arange(_DRAWN_SNPS) + 0.5) * len(ordered) / _DRAWN_SNPS).astype(int)).tolist()
    known = {place: _neighbourhood(study, ordered, place) for place in set(places)}
    return [known[place] for place in places]


def share_along_one_side(study: Study, tests: tuple[str, ...], level: float) -> float:
    """Return the effective share for a few SNPs in no LD with each other, each paired with every SNP of the study."""
    rng = np.random.default_rng(_SEED)
    has_three_genotypes = study.genotypes.counts[:, :MISSING].all(1).any()
    alone = _Neighbourhood.alone(2 if has_three_genotypes else 1)
    return _share(tests, [alone] * _DRAWN_SNPS, _drawn(study, by_place(study), rng), level, rng)


def effective_share(study: Study, tests: tuple[str, ...], level: float, focal: np.ndarray | None = None) -> float:
    """Return the effective share of all pairs' tests, raised by a standard error. `level` is Bonferroni's.

    With `focal`, only the pairs that hold one of those SNPs count. On that side, only they are each other's neighbours.
    """
    rng, ordered = np.random.default_rng(_SEED), by_place(study)
    partners = _drawn(study, ordered, rng)
    drawn = partners if focal is None else _drawn(study, ordered[np.isin(ordered, focal)], rng)
    return _share(tests, drawn, partners, level, rng)


def _share(
    tests: tuple[str, ...],
    drawn: list[_Neighbourhood],
    partners: list[_Neighbourhood],
    level: float,
    rng: np.random.Generator,
) -> float:
    """Estimate the share in rounds, until it is precise enough."""
    # Tests clump more at the looser level that results, so a first, quick estimate sets the level of the second.
    few = slice(_DRAWN_SNPS // 4)
    level = min(level / _shares(tests, drawn[few], partners[few], 1, level, rng).mean(), 0.5)
    sums = np.zeros(len(drawn))  # over the pairs that hold each SNP
    for step in range(1, _MOST_ROUNDS + 1):
        shares = _shares(tests, drawn, partners, step, level, rng)
        sums += shares + np.roll(shares, step)  # Each pair is credited to both of its SNPs.
        share = sums.mean() / 2 / step
        error = sums.std() / step / math.sqrt(len(drawn))
        if error < _PRECISION * share:
            break
    # Three digits are kept, so that the rounding of sums does not move the threshold.
    return min(1.0, float(f"{share + error:.3g}"))
