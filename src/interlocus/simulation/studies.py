"""This module draws a study from a genetic model.

For a disease the status comes first, with controls unaffected, and then the causal genotypes. For a measured trait the
genotypes come first, and the trait is their mean, plus a polygenic part and normal noise. In both, a marker in LD with
each causal locus is planted among the other SNPs.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.genotypes import Genotypes
from interlocus.data.study import Origin, Study, sample_table
from interlocus.data.trait import LEAST_MEASURED_VALUES, QUANTITATIVE, Trait
from interlocus.errors import InputError, require_range
from interlocus.kernels.genotypes.planes import MISSING, pack
from interlocus.simulation.genomes import adjacent_snps, even_map, independent_calls, mosaic_calls
from interlocus.simulation.models import MeansModel, PenetranceModel
from interlocus.stats.quality import allele_frequencies

# This many calls take 25 GB, packed.
MOST_CALLS = 10**11
# Planted loci lie more base pairs apart than the reach of `--close`.
_APART = 10_000_000
# Where there is room they lie this much further apart, so that their proxies are out of that reach too.
_MARGIN = 4_000_000
# Where there is no map, they lie this many SNPs apart.
_SNPS_APART = 20
# A trait is rounded, so that the files hold the very values of the study.
_DECIMALS = 6
# PLINK's files mark a missing trait with this number, so no simulated value may equal it.
_MISSING_CODE = -9


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyPlan:
    """A plan gives the size of a study and the kind of its genomes."""

    snps: int
    cases: int = 0
    controls: int = 0
    samples: int | None = None  # for a measured trait, in place of cases and controls
    polygenic: float = 0.0  # the share of a measured trait's variance that the other SNPs explain
    r2: float = 1.0  # between each causal locus and the marker that is typed in its place
    missing: float = 0.0  # the share of the calls
    min_maf: float = 0.05  # of the independent SNPs
    background: Study | None = None  # real genomes to make mosaics of, in place of independent SNPs

    def __post_init__(self) -> None:
        require_range("--snps", self.snps, 2, self.background.n_snps if self.background else 10**7)
        if self.samples is None:
            require_range("--cases", self.cases, 1)
            require_range("--controls", self.controls, 1)
        else:
            require_range("--samples", self.samples, LEAST_MEASURED_VALUES)
        require_range("--polygenic", self.polygenic, 0, 1)
        require_range("--r2", self.r2, 0, 1)
        require_range("--missing", self.missing, 0, 0.9)
        require_range("--min-maf", self.min_maf, 0, 0.5)
        require_range("--snps times the samples", self.snps * self.size, 1, MOST_CALLS)

    @property
    def size(self) -> int:
        """Count the samples, for either kind of trait."""
        return self.samples or self.cases + self.controls


class _UnplantedGenome(NamedTuple):
    """This is a genome before its markers are planted."""

    snps: pd.DataFrame
    blocks: Iterator[np.ndarray]  # of calls, [snp, sample], which are drawn as they are asked for
    markers: dict[int, np.ndarray]  # the calls that stand for each causal locus, by the SNP that they replace


def draw_study(
    model: PenetranceModel | MeansModel, design: StudyPlan, rng: np.random.Generator
) -> tuple[Study, list[int]]:
    """Return a study, and the SNPs that stand for its causal loci. The samples come in random order."""
    if isinstance(model, PenetranceModel):
        status = (rng.permutation(design.size) < design.cases).astype(np.int8)
        loci = _draw_loci_given_status(model, status, rng)
    else:
        loci = rng.binomial(2, np.array(model.frequencies)[:, None], (len(model.frequencies), design.size))

    markers = [_draw_marker(copies, p, design.r2, rng) for copies, p in zip(loci, model.frequencies, strict=True)]
    if design.background:
        genome = _mosaic_genome(adjacent_snps(design.background, design.snps, rng), model, loci, markers, rng)
    else:
        genome = _independent_genome(design, markers, rng)
    genotypes, scores = _draw_genotypes(genome, design, rng)

    if isinstance(model, PenetranceModel):
        trait = Trait.of_status(status)
    else:
        trait = _draw_measurements(model, loci, scores, design.polygenic, rng)
    study = Study(genotypes, genome.snps, sample_table(design.size), trait, origin=Origin("the simulated study"))
    return study, list(genome.markers)


def _draw_loci_given_status(model: PenetranceModel, status: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the causal loci's minor-allele counts, [locus, sample], by Bayes's rule from each sample's status."""
    cells = np.zeros(len(status), np.int64)
    for value, chance in enumerate((1 - model.penetrance, model.penetrance)):
        weights = (model.shares * chance).ravel()
        has_status = status == value
        cells[has_status] = rng.choice(len(weights), has_status.sum(), p=weights / weights.sum())
    copies_by_cell = np.indices(model.penetrance.shape).reshape(len(model.frequencies), model.penetrance.size)
    return copies_by_cell[:, cells]


def _draw_marker(copies: np.ndarray, frequency: float, r2: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a marker of the locus's own frequency p, whose alleles have the correlation r with the locus's.

    For each allele, P(minor | minor) = p + r (1 - p), and P(minor | major) = p (1 - r).
    """
    r = np.sqrt(r2)
    beside_minor = rng.binomial(copies, frequency + r * (1 - frequency))
    beside_major = rng.binomial(2 - copies, frequency * (1 - r))
    return beside_minor + beside_major


def _independent_genome(design: StudyPlan, markers: list[np.ndarray], rng: np.random.Generator) -> _UnplantedGenome:
    """Put the markers at random places among independent SNPs."""
    snps = even_map(design.snps)
    planted = _choose_far_apart(snps, list(rng.random((len(markers), design.snps))))
    blocks = independent_calls(rng.uniform(design.min_maf, 0.5, design.snps), design.size, rng)
    return _UnplantedGenome(snps, blocks, dict(zip(planted, markers, strict=True)))


def _mosaic_genome(
    background: Study,
    model: PenetranceModel | MeansModel,
    loci: np.ndarray,
    markers: list[np.ndarray],
    rng: np.random.Generator,
) -> _UnplantedGenome:
    """Put each causal locus at a real SNP of about its frequency, whose neighbours are then in LD with it."""
    counts = background.genotypes.counts
    counted_frequencies = allele_frequencies(counts)
    minor_frequencies = np.minimum(counted_frequencies, 1 - counted_frequencies)
    has_all_genotypes = (counts[:, :3] > 0).all(1)
    noise = np.where(has_all_genotypes, rng.random(background.n_snps) / 100, np.inf)
    planted = _choose_far_apart(background.snps, [abs(minor_frequencies - p) + noise for p in model.frequencies])

    donors_calls = {}
    planted_markers = {}
    for snp, copies, marker in zip(planted, loci, markers, strict=True):
        counts_major_allele = counted_frequencies[snp] > 0.5
        donors_calls[snp] = 2 - copies if counts_major_allele else copies
        planted_markers[snp] = 2 - marker if counts_major_allele else marker
    blocks = mosaic_calls(background, loci.shape[1], rng, donors_calls)
    return _UnplantedGenome(background.snps, blocks, planted_markers)


def _choose_far_apart(snps: pd.DataFrame, misfits: list[np.ndarray]) -> list[int]:
    """Choose for each locus the SNP of least misfit, on a chromosome of its own if there is one, and never close.

    `misfits` has an array [snp] for each locus. A misfit is under 1, so each penalty below outweighs it.
    """
    chromosomes = snps["chr"].factorize()[0]
    positions = snps["pos"].to_numpy()
    has_map = (positions > 0).any()
    is_unplaced = has_map & ((positions <= 0) | (snps["chr"] == UNPLACED).to_numpy())
    chosen: list[int] = []
    for misfit in misfits:
        misfit = misfit + np.where(is_unplaced, 2 * len(misfits), 0)
        for snp in chosen:
            if has_map:
                distances = np.where((positions > 0) & (positions[snp] > 0), abs(positions - positions[snp]), 0)
                is_close = distances <= _APART
                is_in_margin = distances < _APART + _MARGIN
            else:
                is_close = abs(np.arange(len(snps)) - snp) < _SNPS_APART
                is_in_margin = is_close
            shares_chromosome = chromosomes == chromosomes[snp]
            misfit[shares_chromosome] += 1
            misfit[shares_chromosome & is_in_margin] += 1
            misfit[shares_chromosome & is_close] = np.inf
        if not np.isfinite(misfit.min()):
            raise InputError(
                f"--snps {len(snps)} leaves no room for {len(misfits)} loci 10 Mb apart, each with all genotypes."
            )
        chosen.append(int(misfit.argmin()))
    return chosen


def _draw_genotypes(
    genome: _UnplantedGenome, design: StudyPlan, rng: np.random.Generator
) -> tuple[Genotypes, np.ndarray]:
    """Draw the calls, with the markers planted and some calls missing. Also return the polygenic scores, [sample]."""
    planes = np.empty((design.snps, 2, math.ceil(design.size / 64)), np.uint64)
    scores = np.zeros(design.size)
    start = 0
    for calls in genome.blocks:
        stop = start + len(calls)
        planted_rows = [snp - start for snp in genome.markers if start <= snp < stop]
        for row in planted_rows:
            calls[row] = genome.markers[start + row]
        if design.polygenic:
            scores += _draw_polygenic_scores(np.delete(calls, planted_rows, axis=0), rng)
        if design.missing:
            calls[rng.random(calls.shape, np.float32) < design.missing] = MISSING
        planes[start:stop] = pack(calls)
        start = stop
    return Genotypes(planes, design.size), scores


def _draw_polygenic_scores(calls: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each standardised SNP a normal effect, and sum those for each sample. A missing call adds nothing."""
    is_called = calls != MISSING
    means = (calls * is_called).sum(1, keepdims=True) / np.maximum(is_called.sum(1, keepdims=True), 1)
    centred = (calls - means) * is_called
    deviations = centred.std(1)
    effects = rng.standard_normal(len(calls)) / np.where(deviations > 0, deviations, np.inf)
    return effects @ centred


def _draw_measurements(
    model: MeansModel, loci: np.ndarray, scores: np.ndarray, polygenic: float, rng: np.random.Generator
) -> Trait:
    """Draw a trait of variance 1, of which the polygenic `scores` are scaled to make up the share `polygenic`."""
    noise = math.sqrt(max(0, 1 - model.heritability - polygenic)) * rng.standard_normal(len(scores))
    values = model.means[tuple(loci)] + noise
    if polygenic:
        if not scores.any():
            raise InputError("--polygenic needs SNPs that vary, beside the planted ones. Raise --snps.")
        values += math.sqrt(polygenic) * scores / scores.std()
    values = values.round(_DECIMALS)
    values[values == _MISSING_CODE] = round(_MISSING_CODE + 10**-_DECIMALS, _DECIMALS)
    return Trait("trait", QUANTITATIVE, values)
