"""How samples differ all over the genome: principal components, heterozygosity and call rate.

Each such axis is a sum over SNPs, so any regions can be left out of it. The trait plays no part.

Soft clusters of samples along the axes of ancestry.

Risk is seldom linear in a component: a second population may be all cases. Each sample's chance of belonging to each
cluster of a Gaussian mixture supplies the curve.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.data.genotypes import Genotypes
from interlocus.data.linkage import SAME_LOCUS
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.markers import StandardCounts, call_values, find_regions, in_blocks, pruned_snps, standardised

_SPARE = 2  # d axes part d + 1 populations, and one more cluster serves a cline or the admixed
_ROUNDS = 20  # the fit need not settle, since any smooth basis serves


class Strata(NamedTuple):
    centres: np.ndarray  # [stratum, axis]
    variances: np.ndarray  # [axis], within a stratum
    log_shares: np.ndarray

    def memberships(self, scores: np.ndarray, blur: np.ndarray | float = 1.0) -> np.ndarray:
        """[stratum, sample], from scores[axis, sample] whose variances are `blur` times the usual."""
        pull = self.centres / (self.variances * blur)
        return special.softmax(pull @ scores + (self.log_shares - (pull * self.centres).sum(1) / 2)[:, None], axis=0)


def fit_strata(scores: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> Strata:
    """`noise` is each axis's variance from the chance of genotypes alone. No stratum is tighter than that."""
    axes, size = scores.shape
    centres, distances = [], np.ones(size)
    for _ in range(axes + _SPARE):  # k-means++
        centres.append(scores[:, rng.choice(size, p=distances / distances.sum())])
        nearest = ((scores - centres[-1][:, None]) ** 2 / noise[:, None]).sum(0) + 1e-9
        distances = np.minimum(distances, nearest) if centres[1:] else nearest
    strata = Strata(np.array(centres), noise, np.zeros(len(centres)))
    for _ in range(_ROUNDS):
        memberships = strata.memberships(scores)
        sizes = memberships.sum(1) + 1e-9
        means = memberships @ scores.T / sizes[:, None]
        within = (scores**2).mean(1) - sizes @ means**2 / size
        strata = Strata(means, np.maximum(within, noise), np.log(sizes / size))
    return strata


def memberships_given(memberships: np.ndarray, genotypes: Sequence[np.ndarray]) -> np.ndarray:
    """By Bayes's rule, given further SNPs. Their genotypes' frequencies in each stratum are fitted by EM."""
    updated = memberships
    for _ in range(_ROUNDS):
        joint = memberships.copy()
        for classes in genotypes:
            counts = np.array([np.bincount(classes, weights) for weights in updated]) + 0.5
            joint *= (counts / counts.sum(1, keepdims=True))[:, classes]
        updated = joint / joint.sum(0)
    return updated


COMPONENTS = 10  # as in most association studies
QUALITIES = {"heterozygosity": 1, "call rate": MISSING}  # the share of a sample's calls that have this code
_LEAST_MARKERS, _LEAST_REGIONS = 8, 3  # below these, ancestry cannot be told from LD
_SPARE_DIRECTIONS, _PASSES = 10, 6  # of the randomised PCA (Halko, Martinsson and Tropp 2011)
_EDGE_MARGIN = 1.04  # the largest eigenvalue of noise passes its limit by a few percent
_ONE_LOCUS_SHARE, _ONE_LOCUS_SPAN = 0.7, 1 / 8  # so much of an axis, in so few of the regions, is LD
_LEAST_KEPT = 0.2  # an axis with less left than this is noise, and is not scaled up further
_HELD_BYTES = 1 << 28  # of regions' sums that are remembered


@dataclasses.dataclass(frozen=True, eq=False)
class _Axes:
    """The `qualities`, and before them a sum of standardised counts for each column of loadings[marker, component]."""

    genotypes: Genotypes
    markers: np.ndarray
    regions: np.ndarray  # of each marker
    loadings: np.ndarray
    qualities: tuple[str, ...]
    _held: dict[int, np.ndarray] = dataclasses.field(default_factory=dict, init=False)

    def of_region(self, region: int) -> np.ndarray:
        """What one region adds to each axis, [axis, sample]."""
        if region in self._held:
            return self._held[region]
        genotypes, rows, components = self.genotypes, np.flatnonzero(self.regions == region), self.loadings.shape[1]
        sums = np.zeros((components + len(self.qualities), genotypes.n_samples))
        for block in in_blocks(len(rows), genotypes.n_samples):
            snps = self.markers[rows[block]]
            sums[:components] += self.loadings[rows[block]].T @ standardised(genotypes, snps)
            for axis, name in enumerate(self.qualities, components):
                worth = (np.arange(4) == QUALITIES[name]) - genotypes.counts[snps, QUALITIES[name], None] / sums.shape[
                    1
                ]
                sums[axis] += call_values(genotypes, snps, worth).sum(0)
        if (len(self._held) + 1) * sums.nbytes <= min(_HELD_BYTES, genotypes.spare_bytes // 4):
            self._held[region] = sums
        return sums


@dataclasses.dataclass(frozen=True, eq=False)
class Ancestry:
    markers: np.ndarray  # pruned SNPs, in order of place
    regions: np.ndarray  # of each SNP of the study
    scores: np.ndarray  # [axis, sample], each of variance 1
    set_aside: int = 0  # components that stood out, but came from LD
    _axes: _Axes | None = None
    _scales: np.ndarray | None = None  # [axis]: the standard deviation of its sum
    _shares: np.ndarray | None = None  # [region, axis]
    _strata: Strata | None = None
    _samples: np.ndarray | slice = dataclasses.field(default_factory=lambda: slice(None))

    @property
    def qualities(self) -> tuple[str, ...]:
        return self._axes.qualities if self._axes else ()

    @property
    def components(self) -> np.ndarray:
        return self.scores[: len(self.scores) - len(self.qualities), self._samples]

    def regions_of(self, snps: Collection[int]) -> frozenset[int]:
        return frozenset(self.regions[list(snps)].tolist())

    def terms(self, without: Collection[int] = ()) -> np.ndarray:
        """[term, sample]: the components, the qualities and then the strata, estimated away from these regions."""
        if self._axes is None or self._scales is None or self._shares is None or self._strata is None:
            return self.scores[:, self._samples]
        regions = sorted(without)
        kept = np.maximum(1 - self._shares[regions].sum(0), _LEAST_KEPT)
        left_out = sum(map(self._axes.of_region, regions), np.zeros(1)) / self._scales[:, None]
        scores = (self.scores - left_out)[:, self._samples] / kept[:, None]
        return np.vstack([scores, self._strata.memberships(scores, 1 / kept)])

    def terms_away_from(self, snps: Collection[int]) -> np.ndarray:
        """Return the terms as they are estimated without the regions of these SNPs."""
        return self.terms(self.regions_of(snps))

    def strata(self, without: Collection[int] = ()) -> np.ndarray:
        """Each sample's likeliest, numbered from 0."""
        memberships = (terms := self.terms(without))[len(self.scores) :]
        return memberships.argmax(0) if len(memberships) else np.zeros(terms.shape[1], int)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that `from_arrays` needs beside the genotypes."""
        arrays = {
            "markers": self.markers,
            "regions": self.regions,
            "scores": self.scores,
            "set_aside": np.array(self.set_aside),
        }
        if self._axes is None or self._scales is None or self._shares is None or self._strata is None:
            return arrays
        axes = {"loadings": self._axes.loadings, "qualities": np.array(self.qualities, str)}
        return arrays | axes | {"scales": self._scales, "shares": self._shares} | self._strata._asdict()

    @classmethod
    def from_arrays(cls, genotypes: Genotypes, saved: Mapping[str, np.ndarray]) -> Ancestry:
        markers, regions = saved["markers"], saved["regions"]
        ancestry = cls(markers, regions, saved["scores"], int(saved["set_aside"]))
        if "loadings" not in saved:
            return ancestry
        axes = _Axes(genotypes, markers, regions[markers], saved["loadings"], tuple(saved["qualities"].tolist()))
        strata = Strata(*map(saved.__getitem__, Strata._fields))
        return dataclasses.replace(
            ancestry, _axes=axes, _scales=saved["scales"], _shares=saved["shares"], _strata=strata
        )

    def of_samples(self, samples: np.ndarray) -> Ancestry:
        """For a trait that only some samples have."""
        return dataclasses.replace(self, _samples=samples)


def no_ancestry(study: Study) -> Ancestry:
    return Ancestry(np.empty(0, np.int64), np.zeros(study.n_snps, np.int64), np.empty((0, study.n_samples)))


def _leading_components(
    genotypes: Genotypes, markers: np.ndarray, rng: np.random.Generator, threads: int
) -> np.ndarray:
    """The loadings [marker, component] of those that stand out from independent SNPs in unrelated samples."""
    size, counts = genotypes.n_samples, StandardCounts(genotypes, markers, threads)
    basis = rng.standard_normal((size, min(COMPONENTS + _SPARE_DIRECTIONS, size, len(markers)))).astype(np.float32)
    for _ in range(_PASSES):
        basis = np.linalg.qr(counts.by_sample(counts.by_marker(basis.T)).T)[0]
    projected = counts.by_marker(basis.T)
    loadings, singular_values, _ = np.linalg.svd(projected.astype(float), full_matrices=False)
    standing_out = singular_values**2 > _EDGE_MARGIN * (np.sqrt(len(markers)) + np.sqrt(size)) ** 2
    return loadings[:, standing_out].astype(np.float32)


def _spread_over_regions(axes: _Axes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The axes' sums; each region's share of them; and the part of their variance that is local to regions."""
    regions = range(axes.regions.max() + 2)  # the last may hold no marker
    sums = sum(map(axes.of_region, regions), np.zeros(1))
    total = np.maximum((sums**2).sum(1), 1e-12)
    moments = np.array([[(part * sums).sum(1), (part**2).sum(1)] for part in map(axes.of_region, regions)]) / total
    shares, squared_shares = moments[:, 0], (moments[:, 0] ** 2).sum(0)
    return sums, shares, np.maximum(moments[:, 1].sum(0) - squared_shares, 1e-9) / np.maximum(1 - squared_shares, 1e-9)


def _is_ancestry(loadings: np.ndarray, variances: np.ndarray, noise: np.ndarray, samples: int) -> np.ndarray:
    """Whether a component still stands out once LD is allowed for. In a cross, the others are mixes of chromosomes."""
    markers, redundancy = len(loadings), np.maximum(noise * variances, 1)
    edge = redundancy * (1 + np.sqrt(markers / redundancy / samples)) ** 2
    effective_markers = 1 / (loadings.astype(float) ** 4).sum(0)
    return (variances > _EDGE_MARGIN * edge) & (effective_markers >= max(3, markers / 100))


def find_ancestry(study: Study, rng: np.random.Generator, threads: int = 1) -> Ancestry:
    """The axes that stand out from noise, and that regions far apart agree on."""
    markers, size = pruned_snps(study, SAME_LOCUS), study.n_samples
    regions = find_regions(study, markers)
    # A cross of two parents has no ancestry, and its gaps may follow the trait.
    if study.cross or len(markers) < _LEAST_MARKERS or len(set(regions[markers])) < _LEAST_REGIONS:
        return Ancestry(markers, regions, np.empty((0, size)))
    loadings = _leading_components(study.genotypes, markers, rng, threads)
    found = loadings.shape[1]
    candidates = _Axes(study.genotypes, markers, regions[markers], loadings, tuple(QUALITIES))
    sums, shares, noise = _spread_over_regions(candidates)

    span = max(1, int(_ONE_LOCUS_SPAN * len(shares)))
    broad = np.lib.stride_tricks.sliding_window_view(shares, span, axis=0).sum(2).max(0) < _ONE_LOCUS_SHARE
    is_component = broad[:found] & _is_ancestry(loadings, sums[:found].var(1), noise[:found], size)
    # A variance is known to sqrt(2 / n). Five such errors, and a tenth for LD across regions, is beyond chance.
    is_quality = broad[found:] & sums[found:].any(1) & (1 / noise[found:] > 1.1 + 5 * np.sqrt(2 / size))
    components = np.flatnonzero(is_component)[:COMPONENTS]
    kept, set_aside = [*components, *(found + np.flatnonzero(is_quality))], int((~is_component).sum())
    if not kept:
        return Ancestry(markers, regions, np.empty((0, size)), set_aside)
    qualities = tuple(name for name, stands_out in zip(QUALITIES, is_quality, strict=True) if stands_out)
    axes = _Axes(study.genotypes, markers, regions[markers], loadings[:, components], qualities)
    scales = sums[kept].std(1)
    scores = sums[kept] / scales[:, None]
    return Ancestry(
        markers, regions, scores, set_aside, axes, scales, shares[:, kept], fit_strata(scores, noise[kept], rng)
    )
