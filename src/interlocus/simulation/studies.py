"""Draw a study from a model.

Draw a quantitative trait: the mean of a sample's genotype, a polygenic part and normal noise.
"""

import dataclasses
import math
from collections.abc import Iterator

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

_DECIMALS = 6  # so that the files hold the very values of the study
_MISSING_CODE = -9


def draw_cells(model: MeansModel, size: int, rng: np.random.Generator) -> np.ndarray:
    """Minor-allele counts [locus, sample], as in the population."""
    return rng.binomial(2, np.array(model.frequencies)[:, None], (len(model.frequencies), size))


def polygenic_scores(calls: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The sum of normal effects of these SNPs, each standardised. A missing call adds nothing."""
    called = calls != MISSING
    means = (calls * called).sum(1, keepdims=True) / np.maximum(called.sum(1, keepdims=True), 1)
    centred = (calls - means) * called
    spreads = centred.std(1)
    effects = rng.standard_normal(len(calls)) / np.where(spreads > 0, spreads, np.inf)
    return effects @ centred


def draw_measurements(
    model: MeansModel, loci: np.ndarray, scores: np.ndarray, polygenic: float, rng: np.random.Generator
) -> Trait:
    """`scores` are scaled to make up the share `polygenic` of the variance."""
    noise = math.sqrt(max(0, 1 - model.heritability - polygenic)) * rng.standard_normal(len(scores))
    values = model.means[tuple(loci)] + noise
    if polygenic:
        if not scores.any():
            raise InputError("--polygenic needs SNPs that vary, beside the planted ones. Raise --snps.")
        values += math.sqrt(polygenic) * scores / scores.std()
    values = values.round(_DECIMALS)
    values[values == _MISSING_CODE] = round(_MISSING_CODE + 10**-_DECIMALS, _DECIMALS)
    return Trait("trait", QUANTITATIVE, values)


MOST_CALLS = 10**11  # 25 GB, packed
_APART = 10_000_000  # the reach of `--close`
_MARGIN = 4_000_000  # beyond it, so that the two loci's proxies are out of reach too
_SNPS_APART = 20  # where there is no map


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyPlan:
    """`r2` is between each disease locus and the marker that is typed in its place.

    A quantitative trait has `samples` in place of `cases` and `controls`, and may have a `polygenic` share of variance.
    """

    snps: int
    cases: int = 0
    controls: int = 0
    samples: int | None = None
    polygenic: float = 0.0
    r2: float = 1.0
    missing: float = 0.0
    min_maf: float = 0.05  # of the independent SNPs
    background: Study | None = None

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
        return self.samples or self.cases + self.controls


def draw_loci(model: PenetranceModel, status: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Minor-allele counts [locus, sample], given each sample's status."""
    cells = np.zeros(len(status), np.int64)
    for value, chance in enumerate((1 - model.penetrance, model.penetrance)):
        weights = (model.shares * chance).ravel()
        cells[status == value] = rng.choice(len(weights), (status == value).sum(), p=weights / weights.sum())
    return np.indices(model.penetrance.shape).reshape(len(model.frequencies), model.penetrance.size)[:, cells]


def draw_marker(copies: np.ndarray, frequency: float, r2: float, rng: np.random.Generator) -> np.ndarray:
    """A marker of the locus's own frequency, whose alleles correlate with the locus's by the root of r2."""
    r = np.sqrt(r2)
    return rng.binomial(copies, frequency + r * (1 - frequency)) + rng.binomial(2 - copies, frequency * (1 - r))


def _far_apart(snps: pd.DataFrame, misfits: list[np.ndarray]) -> list[int]:
    """For each locus the SNP of least misfit, on a chromosome of its own if there is one, and never `close` to another.

    A misfit is under 1, so each penalty outweighs it.
    """
    chromosomes, positions = snps["chr"].factorize()[0], snps["pos"].to_numpy()
    has_map = (positions > 0).any()
    unplaced = has_map & ((positions <= 0) | (snps["chr"] == UNPLACED).to_numpy())
    chosen: list[int] = []
    for misfit in misfits:
        misfit = misfit + 2 * len(misfits) * unplaced
        for snp in chosen:
            shared = chromosomes == chromosomes[snp]
            if has_map:
                distances = np.where((positions > 0) & (positions[snp] > 0), abs(positions - positions[snp]), 0)
                near, in_margin = distances <= _APART, distances < _APART + _MARGIN
            else:
                near = in_margin = abs(np.arange(len(snps)) - snp) < _SNPS_APART
            misfit = misfit + shared + np.where(shared & near, np.inf, shared & in_margin)
        if not np.isfinite(misfit.min()):
            raise InputError(
                f"--snps {len(snps)} leaves no room for {len(misfits)} loci 10 Mb apart, each with all genotypes."
            )
        chosen.append(int(misfit.argmin()))
    return chosen


def _typed_snps(
    frequencies: tuple[float, ...], loci: np.ndarray, design: StudyPlan, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[int, np.ndarray], Iterator[np.ndarray]]:
    """The SNPs, the calls of the markers that stand for the loci, by their SNP, and blocks of calls to put them in."""
    markers = [draw_marker(copies, p, design.r2, rng) for copies, p in zip(loci, frequencies, strict=True)]
    if design.background:
        background = adjacent_snps(design.background, design.snps, rng)
        snps, counts = background.snps, background.genotypes.counts
        counted = allele_frequencies(counts)
        noise = np.where((counts[:, :3] > 0).all(1), rng.random(design.snps) / 100, np.inf)
        planted = _far_apart(snps, [abs(np.minimum(counted, 1 - counted) - p) + noise for p in frequencies])
        required = dict(zip(planted, loci, strict=True))
        for k in np.flatnonzero(counted[planted] > 0.5):
            required[planted[k]], markers[k] = 2 - loci[k], 2 - markers[k]
        blocks = mosaic_calls(background, design.size, rng, required)
    else:
        snps = even_map(design.snps)
        planted = _far_apart(snps, list(rng.random((len(loci), design.snps))))
        blocks = independent_calls(rng.uniform(design.min_maf, 0.5, design.snps), design.size, rng)
    return snps, dict(zip(planted, markers, strict=True)), blocks


def draw_study(
    model: PenetranceModel | MeansModel, design: StudyPlan, rng: np.random.Generator
) -> tuple[Study, list[int]]:
    """The study, and where its causal loci are. Controls are unaffected, and the samples come in random order."""
    size = design.size
    if isinstance(model, PenetranceModel):
        status = (rng.permutation(size) < design.cases).astype(np.int8)
        loci = draw_loci(model, status, rng)
    else:
        loci = draw_cells(model, size, rng)
    snps, markers, blocks = _typed_snps(model.frequencies, loci, design, rng)

    planes, scores, start = np.empty((design.snps, 2, -(-size // 64)), np.uint64), np.zeros(size), 0
    for calls in blocks:
        here = [snp - start for snp in markers if start <= snp < start + len(calls)]
        for row in here:
            calls[row] = markers[start + row]
        if design.polygenic:
            scores += polygenic_scores(np.delete(calls, here, axis=0), rng)
        if design.missing:
            calls[rng.random(calls.shape, np.float32) < design.missing] = MISSING
        planes[start : start + len(calls)] = pack(calls)
        start += len(calls)
    if isinstance(model, PenetranceModel):
        trait = Trait.of_status(status)
    else:
        trait = draw_measurements(model, loci, scores, design.polygenic, rng)
    study = Study(Genotypes(planes, size), snps, sample_table(size), trait, origin=Origin("the simulated study"))
    return study, list(markers)
