"""This module orders the markers of a cross, and finds their distances as given or as the calls show them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.crosses import designs
from interlocus.data.study import Study

_VOTERS = 5  # So many earlier markers settle a marker's phase, so that one bad marker cannot turn all that follow.
_WEIGHT_OF_THE_AVERAGE = 20  # The average rate of recombination counts as so many samples typed across an interval.

# A map is contradicted only if it is far out. Sound maps differ up to twofold between sexes and between crosses.
_TOLERATED_FACTOR = 2
_FALSE_RECOMBINANTS = 0.03  # Errors in 1% or 2% of the calls give about this share between any two markers.
_BEYOND_CHANCE = 1e-4  # This is the chance that the calls contradict one chromosome of a sound map.


class Linkage(NamedTuple):
    """This says how each marker of a chromosome goes with a later one."""

    correlations: np.ndarray  # of their allele counts
    samples: np.ndarray  # how many were typed at both

    @property
    def recombinants(self) -> np.ndarray:
        """Return the number of recombinants that each correlation implies, n (1 - |r|) / 2."""
        return self.samples * (1 - np.abs(self.correlations)) / 2


def markers_in_order(study: Study) -> list[np.ndarray]:
    """Return each chromosome's markers in order of place. A marker with no place, where others have one, is alone."""
    snps = study.snps
    places = snps["cm"] if "cm" in snps else snps["pos"].where(snps["pos"] > 0)
    is_placed = (snps["chr"] != UNPLACED) & (places.notna() | places.isna().all())
    placed = snps.assign(place=places)[is_placed].sort_values(["place", "pos"], kind="stable")
    chromosomes = [np.asarray(rows) for rows in placed.groupby("chr", sort=False).groups.values()]
    return chromosomes + [np.array([row]) for row in np.flatnonzero(~is_placed)]


def linkage_along(study: Study, markers: np.ndarray, step: int = 1) -> Linkage:
    """Compare each of a chromosome's markers with the one that is `step` markers further on.

    A marker that shows one genotype alone tells nothing, and counts as typed in no sample.
    """
    genotypes = study.genotypes
    pairs = np.column_stack([markers[:-step], markers[step:]])
    correlations = genotypes.pair_correlations(pairs)
    typed_at_both = genotypes.tables(pairs, genotypes.everyone[None]).sum((1, 2))
    return Linkage(correlations, np.where(correlations != 0, typed_at_both, 0))


def joined(linkages: Sequence[Linkage]) -> Linkage:
    """Put the intervals of several chromosomes one after another."""
    correlations = np.concatenate([each.correlations for each in linkages])
    return Linkage(correlations, np.concatenate([each.samples for each in linkages]))


def reversed_markers(study: Study, markers: np.ndarray) -> np.ndarray:
    """Mark the markers that count the other parent's allele than the first one does, as a minor allele may."""
    votes = np.zeros((len(markers), _VOTERS))
    for step in range(1, min(_VOTERS + 1, len(markers))):
        correlations, samples = linkage_along(study, markers, step)
        votes[step:, -step] = correlations * samples
    signs = np.ones(_VOTERS + len(markers))
    for marker, own_votes in enumerate(votes):
        signs[_VOTERS + marker] = -1 if own_votes @ signs[marker : marker + _VOTERS] < 0 else 1
    return signs[_VOTERS:] < 0


def given_map(study: Study, markers: np.ndarray) -> np.ndarray:
    """Return the centimorgans that the user gave these markers."""
    return np.nan_to_num(study.snps["cm"].to_numpy()[markers])


def estimated_maps(study: Study, design: str, chromosomes: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Estimate the centimorgans of each chromosome's markers from the recombinants between neighbours.

    Where few samples are typed at both ends of an interval, its length in the file's own positions counts instead.
    """
    linkages = [linkage_along(study, markers) for markers in chromosomes]
    spans = [np.maximum(np.diff(study.snps["pos"].to_numpy()[markers]), 1) for markers in chromosomes]
    everywhere = joined(linkages)
    total = everywhere.samples @ designs.distance_of(design, everywhere.correlations)
    average_rate = total / max(everywhere.samples @ np.concatenate(spans), 1)
    maps = []
    for (correlations, samples), span in zip(linkages, spans, strict=True):
        seen = samples * designs.distance_of(design, correlations)
        lengths = (seen + _WEIGHT_OF_THE_AVERAGE * average_rate * span) / (samples + _WEIGHT_OF_THE_AVERAGE)
        maps.append(np.cumsum([0.0, *lengths]))
    return maps


def _has_too_many_recombinants(study: Study, design: str, markers: np.ndarray) -> bool:
    """Say whether some two markers lie much further apart than the map has them.

    Markers are compared 1, 2, 4 and more steps apart, since the neighbours of a dense map hardly recombine in any
    unit. A marker that most samples lack was often typed in the recombinants alone, so there the untyped samples count
    as not recombinant.
    """
    centimorgans = given_map(study, markers)
    steps = 2 ** np.arange(int(len(markers) - 1).bit_length())
    for step in steps.tolist():
        longest = _TOLERATED_FACTOR * (centimorgans[step:] - centimorgans[:-step])
        most = designs.recombinant_share(design, longest) + _FALSE_RECOMBINANTS
        linkage = linkage_along(study, markers, step)
        samples = np.where(2 * linkage.samples > study.n_samples, linkage.samples, study.n_samples)
        chances = special.bdtrc(np.floor(linkage.recombinants) - 1, samples, most)
        if chances.min() < _BEYOND_CHANCE / (len(markers) * len(steps)):
            return True
    return False


def _has_too_few_recombinants(study: Study, design: str, markers: np.ndarray) -> bool:
    """Say whether the chromosome as a whole is much shorter than the map has it."""
    neighbours = linkage_along(study, markers)
    shortest = np.diff(given_map(study, markers)) / _TOLERATED_FACTOR
    fewest = neighbours.samples @ designs.recombinant_share(design, shortest)
    return bool(special.pdtr(np.ceil(neighbours.recombinants.sum()), fewest) < _BEYOND_CHANCE)


def is_contradicted(study: Study, design: str, markers: np.ndarray) -> bool:
    """Say whether the calls contradict a chromosome's map, as they do if it is in another unit, flat or shuffled."""
    if len(markers) < 2:
        return False
    return _has_too_many_recombinants(study, design, markers) or _has_too_few_recombinants(study, design, markers)
