"""This module treats a study as a cross: it settles the design, attaches the model, and guesses each gap.

Where the calls contradict a design or a map, the calls are trusted, and a remark says so.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from interlocus.data.chromosomes import x_chromosomes
from interlocus.data.crosses import designs, genetic_map
from interlocus.data.crosses.designs import F2, INBRED_DESIGNS, NAMES, RARE_GENOTYPE
from interlocus.data.crosses.genetic_map import Linkage
from interlocus.data.crosses.model import Chromosome, CrossModel
from interlocus.data.genotypes import Genotypes
from interlocus.data.probabilities import Probabilities
from interlocus.data.study import FEMALE, UNKNOWN_DIRECTION, Study
from interlocus.errors import InputError, some_of
from interlocus.kernels.genotypes import planes as bits
from interlocus.kernels.genotypes.planes import MISSING

LIKELY = 0.6  # A guess needs this probability. An untyped chromosome stays at a half, and gets none.
_COMMONEST = 0.7  # In a cross no genotype has over half of the calls, unless segregation is distorted.
_LINKED = 3  # Between unlinked markers, n times r squared is 1 on average.


class CrossFile(NamedTuple):
    """This holds what a file of a cross says beside its calls. Its alleles are those of the parents."""

    design: str | None = None
    partial: np.ndarray | None = None  # all calls, if some only rule out a genotype

    def of_samples(self, chosen: np.ndarray) -> "CrossFile":
        """Keep the samples at these indices."""
        return self if self.partial is None else self._replace(partial=self.partial[:, chosen])


class _OrderedMarkers(NamedTuple):
    """This holds the markers of a cross in order, and marks those that can speak of its design and its map."""

    chromosomes: list[np.ndarray]
    is_informative: np.ndarray
    is_dominant: np.ndarray

    @property
    def informative(self) -> list[np.ndarray]:
        """Return each chromosome's informative markers, or its first marker if it has none."""
        found = [rows[self.is_informative[rows]] for rows in self.chromosomes]
        return [own if len(own) else rows[:1] for own, rows in zip(found, self.chromosomes, strict=True)]


def _markers_of(study: Study, file: CrossFile | None) -> _OrderedMarkers:
    is_informative = designs.are_informative(study.genotypes.counts[:, :MISSING])
    is_dominant = np.zeros(study.n_snps, bool)
    if file and file.partial is not None:
        is_dominant = (file.partial > MISSING).any(1) & ~(file.partial == 1).any(1)
    return _OrderedMarkers(genetic_map.markers_in_order(study), is_informative, is_dominant)


def _telling_counts(study: Study, markers: _OrderedMarkers) -> np.ndarray:
    """Count the calls [marker, genotype] of the markers that show the design best.

    Those are informative, on the autosomes, and not dominant. Each demand holds as far as it leaves any marker.
    """
    on_x = x_chromosomes(study.snps["chr"], study.origin.autosomes)
    telling = np.ones(study.n_snps, bool)
    for wanted in (markers.is_informative, ~on_x, ~markers.is_dominant):
        if (telling & wanted).any():
            telling &= wanted
    counts = study.genotypes.counts[telling, :MISSING]
    return designs.with_dominance_undone(counts) if markers.is_dominant[telling].all() else counts


def _is_like_a_cross(counts: np.ndarray, neighbours: Linkage) -> bool:
    """Say whether both parents' alleles are common, and neighbouring markers are linked."""
    commonest = np.median(counts.max(1) / np.maximum(counts.sum(1), 1))
    are_linked = neighbours.samples @ neighbours.correlations**2 > _LINKED * len(neighbours.samples)
    return bool(commonest < _COMMONEST and are_linked)


def _inbred_design(study: Study, chromosomes: list[np.ndarray], neighbours: Linkage) -> str:
    """Choose the kind of inbred lines whose share of recombinants fits the map best."""
    if "cm" not in study.snps:
        return INBRED_DESIGNS[0]
    lengths = np.concatenate([np.diff(genetic_map.given_map(study, markers)) for markers in chromosomes])

    def misfit(design: str) -> float:
        expected = 1 - 2 * designs.recombinant_share(design, lengths)
        # Squares would let a few misplaced markers decide.
        return float(neighbours.samples @ np.abs(np.abs(neighbours.correlations) - expected))

    return min(INBRED_DESIGNS, key=misfit)


def _at_all_markers(rows: np.ndarray, informative: np.ndarray, centimorgans: np.ndarray) -> np.ndarray:
    """Place a chromosome's other markers evenly between the `informative` ones, whose centimorgans are given."""
    return np.interp(np.arange(len(rows)), np.flatnonzero(np.isin(rows, informative)), centimorgans)


def _settle_maps(study: Study, design: str, markers: _OrderedMarkers) -> tuple[list[np.ndarray], str]:
    """Return each chromosome's centimorgans, with a remark on any that had to be estimated."""
    informative = markers.informative
    if "cm" not in study.snps:
        remark = "The map has no centimorgans, so they were estimated from the recombinants."
        estimated = genetic_map.estimated_maps(study, design, informative)
        return list(map(_at_all_markers, markers.chromosomes, informative, estimated)), remark
    maps, contradicted = [], []
    for rows, own in zip(markers.chromosomes, informative, strict=True):
        # Dominant markers are weakly correlated with their neighbours however close those are.
        if genetic_map.is_contradicted(study, design, own[~markers.is_dominant[own]]):
            maps.append(_at_all_markers(rows, own, *genetic_map.estimated_maps(study, design, [own])))
            contradicted.append(study.snps["chr"].iloc[rows[0]])
        else:
            maps.append(genetic_map.given_map(study, rows))
    if not contradicted:
        return maps, ""
    return maps, (
        f"The recombinants contradict the genetic map of chromosome {some_of(contradicted, 12)}, so gaps there are "
        "filled by distances that were estimated from the calls. Check the map's unit, and the order of its markers."
    )


def _x_groups(study: Study) -> np.ndarray:
    """Give a number to each sex, and to the females of each direction of the cross."""
    sex = study.samples["sex"].to_numpy()
    direction = np.asarray(study.samples.get("direction", 0))
    return np.where(sex == FEMALE, FEMALE + direction, sex)


def as_cross(study: Study, asked: str | None, file: CrossFile | None = None) -> Study:
    """Model the study with the design that is `asked` for, or that its `file` names, or else that its calls show."""
    markers = _markers_of(study, file)
    informative = markers.informative
    named = asked or (file.design if file else None)
    counts = _telling_counts(study, markers)
    neighbours = genetic_map.joined([genetic_map.linkage_along(study, rows) for rows in informative])
    if not named and not _is_like_a_cross(counts, neighbours):
        return study.with_remarks("The calls are unlike a cross of two parents, so gaps are not filled (--cross).")
    study = dataclasses.replace(study, origin=dataclasses.replace(study.origin, is_bred=True))

    possible = designs.possible_designs(counts)
    heterozygous = f"{designs.heterozygosity(counts):.0%} of its calls are heterozygous"
    if not possible:
        return study.with_remarks(
            f"The cross is analysed as a population, and its gaps are not filled: {heterozygous}, as in an F3 to an "
            "F5. That is too few for an F2 or a backcross, and too many for inbred lines."
        )
    if named and named not in possible:
        raise InputError(
            f"{study.origin.name} is not {NAMES[named]}: {heterozygous}, as in {NAMES[possible[0]]}. Give --cross "
            f"{possible[0]}, or --cross none."
        )
    if named:
        return _with_model(study, named, markers, file)
    design = _inbred_design(study, informative, neighbours) if possible == INBRED_DESIGNS else possible[0]
    study = study.with_remarks(f"By its calls, this is {NAMES[design]}. If it is not, say so with --cross.")
    return _with_model(study, design, markers, file)


def _with_model(study: Study, design: str, markers: _OrderedMarkers, file: CrossFile | None) -> Study:
    """Attach the model of the gaps. A cross's own file counts one parent's alleles, and other files may not."""
    on_x = x_chromosomes(study.snps["chr"], study.origin.autosomes)
    maps, remark = _settle_maps(study, design, markers)
    if remark:
        study = study.with_remarks(remark)
    chromosomes = []
    for rows, informative, centimorgans in zip(markers.chromosomes, markers.informative, maps, strict=True):
        is_reversed = np.zeros(len(rows), bool)
        if not file:
            is_reversed[np.isin(rows, informative)] = genetic_map.reversed_markers(study, informative)
        chromosomes.append(Chromosome(rows, centimorgans, is_reversed, markers.is_informative[rows], on_x[rows[0]]))
    model = CrossModel(design, study.genotypes, file.partial if file else None, chromosomes, _x_groups(study))
    uncertain = Probabilities.of_all(model, study.n_snps, study.n_samples)
    study = dataclasses.replace(study, cross=design, uncertain=uncertain)
    if model.partial is None:
        return study
    # In a population a dominant call stands as a heterozygote. Here it is a gap, which the model narrows down.
    typed = Genotypes(bits.pack(np.minimum(model.partial, MISSING)), study.n_samples, study.genotypes.memory)
    return dataclasses.replace(study, genotypes=typed)


def as_population(study: Study) -> Study:
    """Undo `as_cross`, so that nothing is taken from the flanking markers."""
    study = dataclasses.replace(study, origin=dataclasses.replace(study.origin, is_bred=False))
    if not study.uncertain or not isinstance(study.uncertain.source, CrossModel):
        return study
    as_read = study.uncertain.source.genotypes.take(study.uncertain.rows).with_sample_order(study.uncertain.samples)
    return dataclasses.replace(study, genotypes=as_read, cross=None, uncertain=None)


def _as_coded(study: Study, model: CrossModel, chromosome: Chromosome) -> Chromosome:
    """Tell a chromosome whether QC took it for X, and if so give it the study's markers with their coded calls."""
    assert study.uncertain
    snp_of_row = np.full(model.genotypes.n_snps, -1)
    snp_of_row[study.uncertain.rows] = np.arange(study.n_snps)
    snps = snp_of_row[chromosome.rows]
    loci = np.flatnonzero(snps >= 0)
    if not study.on_x[snps[loci]].any():
        return chromosome._replace(is_x=False)
    as_read = model.calls_of(chromosome, loci)
    coded = np.full_like(as_read, MISSING)
    coded[:, study.uncertain.samples] = study.calls(snps[loci])
    calls = np.where(as_read > MISSING, as_read, coded)
    rows, centimorgans, is_reversed, is_informative, *_ = chromosome
    return Chromosome(rows[loci], centimorgans[loci], is_reversed[loci], is_informative[loci], True, calls)


def _with_directions(study: Study, of_x: list[Chromosome]) -> Study:
    """Tell the direction of the cross from each F2 female's X, if the females are of both.

    She has her paternal grandmother's X, so she can be homozygous for that parent's alleles alone.
    """
    assert study.uncertain
    is_female = study.samples["sex"].to_numpy() == FEMALE
    first, second = np.zeros((2, study.n_samples), int)
    for chromosome in of_x:
        assert chromosome.coded_calls is not None
        calls = chromosome.coded_calls[chromosome.is_informative][:, study.uncertain.samples]
        of_first_parent = np.where(chromosome.is_reversed[chromosome.is_informative], 2, 0)[:, None]
        first += (calls == of_first_parent).sum(0) * is_female
        second += (calls == 2 - of_first_parent).sum(0) * is_female
    if min((first > second).sum(), (second > first).sum()) <= RARE_GENOTYPE * is_female.sum():
        return study
    direction = np.select([first > second, second > first], [0, 1], UNKNOWN_DIRECTION)
    study = dataclasses.replace(study, samples=study.samples.assign(direction=direction))
    return study.with_remarks("The cross was made in both directions, so each female's was taken from her X.")


def _with_model_of_x(study: Study) -> Study:
    """Bring the model up to date with what QC has settled: which chromosome is X, its coding, and the sexes."""
    assert study.uncertain and isinstance(study.uncertain.source, CrossModel)
    model = study.uncertain.source
    if not study.on_x.any() and not any(chromosome.is_x for chromosome in model.chromosomes):
        return study
    chromosomes = [_as_coded(study, model, chromosome) for chromosome in model.chromosomes]
    if study.cross == F2 and not np.any(study.samples.get("direction", 0)):
        study = _with_directions(study, [chromosome for chromosome in chromosomes if chromosome.is_x])
    assert study.uncertain
    x_groups = model.x_groups.copy()
    x_groups[study.uncertain.samples] = _x_groups(study)
    model = dataclasses.replace(model, chromosomes=chromosomes, x_groups=x_groups)
    return dataclasses.replace(study, uncertain=dataclasses.replace(study.uncertain, source=model))


def with_gaps_filled(study: Study) -> Study:
    """Give each gap of a cross its likeliest genotype for the scan, if the flanking markers tell enough.

    X must have been coded. Any study but a cross comes back as it is.
    """
    if not study.cross:
        return study
    study = _with_model_of_x(study)
    assert study.uncertain
    planes = np.array(study.genotypes.planes)
    # The model keeps only a few chromosomes in memory, so they are taken one at a time.
    for snp in np.argsort(study.chromosomes, kind="stable").tolist():
        if not study.uncertain.is_certain(snp):
            (chances,) = study.probabilities([snp])
            guesses = np.where(chances.max(0) >= LIKELY, chances.argmax(0), MISSING).astype(np.uint8)
            planes[snp] = bits.pack(guesses[None])
    guessed = Genotypes(planes, study.n_samples, study.genotypes.memory)
    gaps = study.genotypes.counts[:, MISSING].sum()
    left = guessed.counts[:, MISSING].sum()
    study = dataclasses.replace(study, genotypes=guessed)
    if not gaps:
        return study
    return study.with_remarks(
        f"{gaps:,} calls are missing. Refits use each genotype's probability, from the markers on either side. The "
        f"scan takes the likeliest for {max(gaps - left, 0):,} of them."
    )
