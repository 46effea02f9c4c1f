"""Ancestry is how samples differ all over the genome. The trait plays no part in it.

Its axes are principal components, and two measures of a sample's quality: its heterozygosity and its call rate. Each
axis is a sum over SNPs, so any regions can be left out of it.

Risk is seldom linear in an axis, since a second population may be all cases. So the samples also get soft clusters, or
strata, from a Gaussian mixture along the axes. Each sample's chance of belonging to each stratum supplies the curve.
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

COMPONENTS = 10  # Most association studies allow for so many.
QUALITIES = {"heterozygosity": 1, "call rate": MISSING}  # Each is the share of a sample's calls that have this code.

# With fewer markers or regions, ancestry cannot be told from LD.
_LEAST_MARKERS = 8
_LEAST_REGIONS = 3

# These are the usual settings of the randomised PCA (Halko, Martinsson and Tropp 2011).
_SPARE_DIRECTIONS = 10
_PASSES = 6
_SEED = 1  # Many families give many axes of one size. A start that followed --seed would choose among them.

_EDGE_MARGIN = 1.04  # The largest eigenvalue of noise passes its limit by a few percent.
_ONE_LOCUS_SHARE = 0.7  # An axis is only LD if so much of it lies within the next constant's share of the regions.
_ONE_LOCUS_SPAN = 1 / 8
_AGREEING_Z = 4  # An axis is fitted to the same samples, so chance gives its halves more than the usual 2.
_LEAST_KEPT = 0.2  # An axis with less left than this is noise, and is not scaled up further.
_HELD_BYTES = 1 << 28  # of the regions' sums that are kept in memory
_SPARE_STRATA = 2  # d axes part d + 1 populations, and one more stratum serves a cline or the admixed.
_ROUNDS = 20  # The mixture need not settle, since any smooth basis serves.


class Strata(NamedTuple):
    """The strata are a Gaussian mixture along the axes of ancestry."""

    centres: np.ndarray  # [stratum, axis]
    variances: np.ndarray  # [axis], within a stratum
    log_shares: np.ndarray  # [stratum]

    def memberships(self, scores: np.ndarray, blur: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the chances [stratum, sample], from scores [axis, sample] with `blur` times the usual variances."""
        pull = self.centres / (self.variances * blur)
        return special.softmax(pull @ scores + (self.log_shares - (pull * self.centres).sum(1) / 2)[:, None], axis=0)


def _first_centres(scores: np.ndarray, count: int) -> np.ndarray:
    """Return centres [stratum, axis] by halving the widest group in turn (Su and Dy 2007), with no random draw."""
    groups = [scores]
    while len(groups) < count:
        widest = groups.pop(int(np.argmax([group.var(1).sum() * group.shape[1] for group in groups])))
        centred = widest - widest.mean(1, keepdims=True)
        is_above = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred > 0
        if is_above.all() or not is_above.any():  # Its samples are all alike.
            groups += [widest, widest]
        else:
            groups += [widest[:, is_above], widest[:, ~is_above]]
    return np.array([group.mean(1) for group in groups])


def fit_strata(scores: np.ndarray, noise: np.ndarray) -> Strata:
    """Fit the mixture by EM. No stratum is tighter than the `noise` that the chance of genotypes gives each axis."""
    axes, size = scores.shape
    deviations = np.sqrt(noise)
    centres = _first_centres(scores / deviations[:, None], axes + _SPARE_STRATA) * deviations
    strata = Strata(centres, noise, np.zeros(len(centres)))
    for _ in range(_ROUNDS):
        memberships = strata.memberships(scores)
        sizes = memberships.sum(1) + 1e-9
        means = memberships @ scores.T / sizes[:, None]
        within = (scores**2).mean(1) - sizes @ means**2 / size
        strata = Strata(means, np.maximum(within, noise), np.log(sizes / size))
    return strata


def memberships_given(memberships: np.ndarray, genotypes: Sequence[np.ndarray]) -> np.ndarray:
    """Update the chances [stratum, sample] by further SNPs, whose frequencies in each stratum are fitted by EM."""
    updated = memberships
    indicators = [(np.arange(classes.max() + 1)[:, None] == classes).astype(float) for classes in genotypes]
    for _ in range(_ROUNDS):
        joint = memberships.copy()
        for has_class in indicators:
            counts = updated @ has_class.T + 0.5
            joint *= counts / counts.sum(1, keepdims=True) @ has_class
        updated = np.divide(joint, joint.sum(0), out=joint)
    return updated


@dataclasses.dataclass(frozen=True, eq=False)
class _AxisSums:
    """This gives the axes as sums over markers: first the components, and then the `qualities`."""

    genotypes: Genotypes
    markers: np.ndarray
    regions: np.ndarray  # of each marker
    loadings: np.ndarray  # [marker, component]
    qualities: tuple[str, ...]
    _held: dict[int, np.ndarray] = dataclasses.field(default_factory=dict, init=False)

    def of_region(self, region: int) -> np.ndarray:
        """Return what one region adds to each axis, as [axis, sample]."""
        if region in self._held:
            return self._held[region]
        genotypes, components = self.genotypes, self.loadings.shape[1]
        rows = np.flatnonzero(self.regions == region)
        sums = np.zeros((components + len(self.qualities), genotypes.n_samples))
        for block in in_blocks(len(rows), genotypes.n_samples):
            snps = self.markers[rows[block]]
            sums[:components] += self.loadings[rows[block]].T @ standardised(genotypes, snps)
            for axis, name in enumerate(self.qualities, components):
                mean = genotypes.counts[snps, QUALITIES[name], None] / genotypes.n_samples
                sums[axis] += call_values(genotypes, snps, (np.arange(4) == QUALITIES[name]) - mean).sum(0)
        if (len(self._held) + 1) * sums.nbytes <= min(_HELD_BYTES, genotypes.spare_bytes // 4):
            self._held[region] = sums
        return sums


class _Structure(NamedTuple):
    """This is what it takes to leave regions out of the axes. A study with no axes has none."""

    sums: _AxisSums
    scales: np.ndarray  # [axis]: the standard deviation of its sum
    shares: np.ndarray  # [region, axis]
    strata: Strata


@dataclasses.dataclass(frozen=True, eq=False)
class Ancestry:
    """This holds a study's axes of ancestry, and the regions of the genome that can be left out of them."""

    markers: np.ndarray  # the pruned SNPs, in order of place
    regions: np.ndarray  # of each SNP of the study
    scores: np.ndarray  # [axis, sample], each of variance 1
    set_aside: int = 0  # how many components stood out, but came from LD
    _structure: _Structure | None = None
    _samples: np.ndarray | slice = dataclasses.field(default_factory=lambda: slice(None))

    @property
    def qualities(self) -> tuple[str, ...]:
        """These are the names of the last axes, which measure the samples' quality."""
        return self._structure.sums.qualities if self._structure else ()

    @property
    def components(self) -> np.ndarray:
        """These are the principal components [component, sample]."""
        return self.scores[: len(self.scores) - len(self.qualities), self._samples]

    def regions_of(self, snps: Collection[int]) -> frozenset[int]:
        """Return the regions in which these SNPs lie."""
        return frozenset(self.regions[list(snps)].tolist())

    def terms(self, without: Collection[int] = ()) -> np.ndarray:
        """Return the components, the qualities and the strata as [term, sample], estimated without these regions."""
        if self._structure is None:
            return self.scores[:, self._samples]
        sums, scales, shares, strata = self._structure
        regions = sorted(without)
        kept = np.maximum(1 - shares[regions].sum(0), _LEAST_KEPT)
        left_out = sum(map(sums.of_region, regions), np.zeros(1)) / scales[:, None]
        scores = (self.scores - left_out)[:, self._samples] / kept[:, None]
        return np.vstack([scores, strata.memberships(scores, 1 / kept)])

    def terms_away_from(self, snps: Collection[int]) -> np.ndarray:
        """Return the terms as they are estimated without the regions of these SNPs."""
        return self.terms(self.regions_of(snps))

    def strata(self, without: Collection[int] = ()) -> np.ndarray:
        """Return the number of each sample's likeliest stratum, estimated without these regions."""
        terms = self.terms(without)
        memberships = terms[len(self.scores) :]
        return memberships.argmax(0) if len(memberships) else np.zeros(terms.shape[1], int)

    def shows_within(self, groups: np.ndarray) -> bool:
        """Say whether the two halves of the genome agree on some axis within these groups of samples, if it has any.

        Populations make them agree within cases or within controls. A risk that many SNPs add to does not.
        """
        if self._structure is None:
            return True
        sums = self._structure.sums
        regions = np.unique(sums.regions)
        halves = [sum(map(sums.of_region, regions[first::2]), np.zeros(1))[:, self._samples] for first in (0, 1)]
        for group in np.unique(groups):
            one, other = (half[:, groups == group] - half[:, groups == group].mean(1, keepdims=True) for half in halves)
            r = (one * other).sum(1) / np.maximum(np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1), 1e-300)
            if (r * np.sqrt(one.shape[1]) > _AGREEING_Z).any():
                return True
        return False

    def without_axes(self) -> Ancestry:
        """Return an ancestry with the same markers and regions, and no axes."""
        return dataclasses.replace(self, scores=self.scores[:0], _structure=None)

    def of_samples(self, samples: np.ndarray) -> Ancestry:
        """Return the ancestry of the samples that a mask keeps, for a trait that only they have."""
        return dataclasses.replace(self, _samples=samples)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all that `from_arrays` needs beside the genotypes."""
        arrays = {
            "markers": self.markers,
            "regions": self.regions,
            "scores": self.scores,
            "set_aside": np.array(self.set_aside),
        }
        if self._structure is None:
            return arrays
        sums, scales, shares, strata = self._structure
        arrays |= {"loadings": sums.loadings, "qualities": np.array(self.qualities, str)}
        return arrays | {"scales": scales, "shares": shares} | strata._asdict()

    @classmethod
    def from_arrays(cls, genotypes: Genotypes, saved: Mapping[str, np.ndarray]) -> Ancestry:
        """Make the ancestry that `arrays` saved."""
        markers, regions, structure = saved["markers"], saved["regions"], None
        if "loadings" in saved:
            qualities = tuple(saved["qualities"].tolist())
            sums = _AxisSums(genotypes, markers, regions[markers], saved["loadings"], qualities)
            strata = Strata(*(saved[name] for name in Strata._fields))
            structure = _Structure(sums, saved["scales"], saved["shares"], strata)
        return cls(markers, regions, saved["scores"], int(saved["set_aside"]), structure)


def no_ancestry(study: Study) -> Ancestry:
    """Return an ancestry with no axes, in which the whole genome is one region."""
    return Ancestry(np.empty(0, np.int64), np.zeros(study.n_snps, np.int64), np.empty((0, study.n_samples)))


def leading_components(genotypes: Genotypes, markers: np.ndarray, threads: int, most: int = COMPONENTS) -> np.ndarray:
    """Return the loadings [marker, component] of the components that stand out from independent SNPs and samples."""
    size, counts = genotypes.n_samples, StandardCounts(genotypes, markers, threads)
    directions = min(most + _SPARE_DIRECTIONS, size, len(markers))
    basis = np.random.default_rng(_SEED).standard_normal((size, directions)).astype(np.float32)
    for _ in range(_PASSES):
        basis = np.linalg.qr(counts.by_sample(counts.by_marker(basis.T)).T)[0]
    loadings, singular_values, _ = np.linalg.svd(counts.by_marker(basis.T).astype(float), full_matrices=False)
    edge_of_noise = (np.sqrt(len(markers)) + np.sqrt(size)) ** 2  # This is the limit of Marchenko and Pastur.
    return loadings[:, singular_values**2 > _EDGE_MARGIN * edge_of_noise].astype(np.float32)


def _spread_over_regions(axes: _AxisSums) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the axes [axis, sample], each region's share of them, and the share of their variance that is local.

    Ancestry shows alike in all regions. What the regions do not agree on is the noise of the genotypes.
    """
    regions = range(axes.regions.max() + 2)  # The last region may hold no marker.
    sums = sum(map(axes.of_region, regions), np.zeros(1))
    total = np.maximum((sums**2).sum(1), 1e-12)
    moments = np.array([[(part * sums).sum(1), (part**2).sum(1)] for part in map(axes.of_region, regions)]) / total
    shares, own_squares = moments[:, 0], moments[:, 1]
    squared_shares = (shares**2).sum(0)
    noise = np.maximum(own_squares.sum(0) - squared_shares, 1e-9) / np.maximum(1 - squared_shares, 1e-9)
    return sums, shares, noise


def _is_ancestry(loadings: np.ndarray, variances: np.ndarray, noise: np.ndarray, samples: int) -> np.ndarray:
    """Say which components still stand out once LD is allowed for. In a cross, the others are mixes of chromosomes."""
    markers = len(loadings)
    redundancy = np.maximum(noise * variances, 1)  # So many markers in LD count as one.
    edge_of_noise = redundancy * (1 + np.sqrt(markers / redundancy / samples)) ** 2
    effective_markers = 1 / (loadings.astype(float) ** 4).sum(0)
    return (variances > _EDGE_MARGIN * edge_of_noise) & (effective_markers >= max(3, markers / 100))


def find_ancestry(study: Study, threads: int = 1) -> Ancestry:
    """Find the axes that stand out from noise, and that regions far apart agree on."""
    markers, size = pruned_snps(study, SAME_LOCUS), study.n_samples
    regions = find_regions(study, markers)
    # A cross of two parents has no ancestry, and its gaps may follow the trait.
    if study.cross or len(markers) < _LEAST_MARKERS or len(set(regions[markers])) < _LEAST_REGIONS:
        return Ancestry(markers, regions, np.empty((0, size)))
    loadings = leading_components(study.genotypes, markers, threads)
    found = loadings.shape[1]
    candidates = _AxisSums(study.genotypes, markers, regions[markers], loadings, tuple(QUALITIES))
    sums, shares, noise = _spread_over_regions(candidates)

    span = max(1, int(_ONE_LOCUS_SPAN * len(shares)))
    is_broad = np.lib.stride_tricks.sliding_window_view(shares, span, axis=0).sum(2).max(0) < _ONE_LOCUS_SHARE
    is_component = is_broad[:found] & _is_ancestry(loadings, sums[:found].var(1), noise[:found], size)
    # A variance is known to sqrt(2 / n). Five such errors, and a tenth for LD across regions, is beyond chance.
    is_quality = is_broad[found:] & sums[found:].any(1) & (1 / noise[found:] > 1.1 + 5 * np.sqrt(2 / size))
    components = np.flatnonzero(is_component)[:COMPONENTS]
    kept = [*components, *(found + np.flatnonzero(is_quality))]
    set_aside = int((~is_component).sum())
    if not kept:
        return Ancestry(markers, regions, np.empty((0, size)), set_aside)

    qualities = tuple(name for name, stands_out in zip(QUALITIES, is_quality, strict=True) if stands_out)
    axes = _AxisSums(study.genotypes, markers, regions[markers], loadings[:, components], qualities)
    scales = sums[kept].std(1)
    scores = sums[kept] / scales[:, None]
    structure = _Structure(axes, scales, shares[:, kept], fit_strata(scores, noise[kept]))
    return Ancestry(markers, regions, scores, set_aside, structure)
