"""This module finds samples that are one genome, genotyped or listed more than once, and counts each genome once.

Candidates are samples that agree on a random band of markers, so the cost is linear in the samples. Equal genotypes
alone prove nothing: a copy must also be far nearer than anyone else, and match beyond chance.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from interlocus.data.qc.markers import CALLED, HIGH, LOW, Markers
from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import InputError, some_of
from interlocus.kernels.genotypes.planes import pack_flags
from interlocus.progress import Remark

_FALSE_PAIRS = 0.01  # expected in a study, at most
_LEAST_MARKERS = 12  # fewer cannot give a match beyond chance
_MOST_SIBS_MATCHING = 0.015  # in up to three genes, or on one short chromosome, sibs cannot be told from copies
_BANDS = 64  # a pair that agrees on one band in ten is then missed once in 800 times
_MOST_DISCORDANCE = 0.2  # of unrelated samples'. Sibs have about 0.6, and two copies with 3% of errors each about 0.1
_NEAR_MISS = 0.3  # pairs up to here show whether the copies stand apart
_LARGEST_NOISY_GROUP = 10  # more samples that nearly match are a population with little variation
_CLEAN_DISCORDANCE = 0.005  # a larger group, such as a control on every plate, must agree as well as this
_NEIGHBOUR = 10  # the tenth nearest other sample shows how alike a sample's own population is
_NEARER = 3  # times, than that neighbour
_SPARE_MISMATCHES = 2  # among few markers, even no mismatch at all is not much nearer than a handful
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)  # odd constants that spread a key's bits
_PAIRS_AT_ONCE = 1 << 16

DUPLICATES = "as duplicates (see --keep-duplicates)"
_MOST_UNLIKE = 0.05  # of the rows of a table. More such groups are its design, and no accident.
_MANY_COPIES = 50  # so many true copies would agree in the trait by 7 standard errors
_AGREEING_Z = 3  # standard errors, which chance passes once in 700


def _compare(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks [..., word] of the markers where two samples are both called, and where they differ."""
    shared = first[..., CALLED, :] & second[..., CALLED, :]
    return shared, shared & ((first[..., LOW, :] ^ second[..., LOW, :]) | (first[..., HIGH, :] ^ second[..., HIGH, :]))


def _count(masks: np.ndarray) -> np.ndarray:
    return np.bitwise_count(masks).sum(-1, dtype=np.int64)


def _discordance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the share of their common calls at which samples differ, or 1 if they have none in common."""
    shared, differing = map(_count, _compare(first, second))
    return np.where(shared > 0, differing / np.maximum(shared, 1), 1)


def _candidate_pairs(markers: Markers) -> Iterator[np.ndarray]:
    """Yield, for each band, the samples [2, pair] that agree on it. Of many, each is paired with the next only."""
    rng = np.random.default_rng(0)
    size = len(markers.bits)
    # At this width, one sample in ten has a match by chance.
    width = math.ceil(math.log(10 * size) / -math.log1p(-markers.unrelated_discordance))
    words = max(1, len(markers) // 64)
    planes = np.ascontiguousarray(markers.bits[:, [LOW, HIGH], :words].transpose(2, 1, 0))
    in_word = min(64, len(markers))
    index_bits = np.uint64(size.bit_length())
    for band in range(_BANDS):
        mask = pack_flags(rng.permutation(in_word) < min(width, 2 * in_word // 3))
        low, high = planes[band % words] & mask
        keys = (low ^ low >> np.uint64(32)) * _MIXERS[0] + (high ^ high >> np.uint64(32)) * _MIXERS[1]
        # Each key ends in its sample's index, as sorting values is much faster than `argsort`.
        ordered = np.sort(keys >> index_bits << index_bits | np.arange(size, dtype=np.uint64))
        bands = ordered >> index_bits
        at = np.flatnonzero(bands[1:] == bands[:-1])
        yield (ordered ^ bands << index_bits)[[at, at + 1]].astype(np.int64)


def _near_pairs(markers: Markers) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples [2, pair] that match or nearly do, and each pair's discordance over unrelated samples'."""
    bits = markers.bits
    unrelated = markers.unrelated_discordance
    found, shares = [], []
    seen = np.full(len(bits), -1)  # each sample's last partner, since a copy turns up in most bands
    for pairs in _candidate_pairs(markers):
        fresh = pairs[:, seen[pairs[0]] != pairs[1]]
        seen[fresh[0]] = fresh[1]
        for some in np.array_split(fresh, 1 + fresh.shape[1] // _PAIRS_AT_ONCE, axis=1):
            share = _discordance(bits[some[0]], bits[some[1]]) / unrelated
            found.append(some[:, share <= _NEAR_MISS])
            shares.append(share[share <= _NEAR_MISS])
    return np.concatenate(found, axis=1), np.concatenate(shares)


def _groups(markers: Markers) -> tuple[list[np.ndarray], int]:
    """Group the samples that a chain of matches joins, and count the pairs that only just miss being joined."""
    pairs, shares = _near_pairs(markers)
    size = len(markers.bits)
    links = pairs[:, shares <= _MOST_DISCORDANCE]
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(size, size))
    labels = connected_components(graph, directed=False)[1].astype(np.int64)
    lower, higher = np.sort(labels[pairs], axis=0)
    near_misses = len(np.unique((lower * size + higher)[lower != higher]))
    grouped = np.flatnonzero(np.bincount(labels)[labels] > 1)
    grouped = grouped[np.argsort(labels[grouped], kind="stable")]
    if not len(grouped):
        return [], near_misses
    return np.split(grouped, np.flatnonzero(np.diff(labels[grouped])) + 1), near_misses


def _evidence_of_markers(markers: Markers, surprises: np.ndarray, shared: np.ndarray, differing: np.ndarray) -> float:
    """Return minus the log of the chance of so good a match, with the mismatches at any of the markers."""
    counted = (markers.unpacked(shared) > 0) & (markers.weights > 0)
    weights = markers.weights[counted]
    matches = markers.unpacked(differing)[counted] == 0
    if not matches.any():
        return 0.0
    placings = math.log(math.comb(len(matches), int(matches.sum())))
    return float((weights * surprises[counted]) @ matches - weights.mean() * placings)


def _evidence_of_chromosomes(markers: Markers, differing_from_others: np.ndarray) -> float:
    """Return minus the log of the chance of a perfect match, from how many others match on each chromosome.

    This serves in a small cross.
    """
    matching = np.array([(~(differing_from_others & mask).any(1)).sum() for mask in markers.chromosome_masks])
    return float(-np.log((1 + matching) / (1 + len(differing_from_others))).sum())


def _copies(markers: Markers, group: np.ndarray) -> list[int]:
    """List the samples of the group that are copies of its first."""
    bits = markers.bits
    kept, *members = group
    needed = math.log(math.comb(len(bits), 2) / _FALSE_PAIRS)
    surprises = markers.surprises(kept)
    discordances = _discordance(bits[kept], bits[members])
    if surprises.sum() < needed or (len(group) > _LARGEST_NOISY_GROUP and discordances.mean() > _CLEAN_DISCORDANCE):
        return []
    others = bits[np.setdiff1d(markers.reference, group, assume_unique=True)]
    if not len(others):
        return []
    neighbour = np.sort(_discordance(bits[kept], others))[:_NEIGHBOUR][-1]
    limit = min(
        _MOST_DISCORDANCE * markers.unrelated_discordance, neighbour / _NEARER - _SPARE_MISMATCHES / len(markers)
    )

    def is_beyond_chance(member: int) -> bool:
        shared, differing = _compare(bits[kept], bits[member])
        if _evidence_of_markers(markers, surprises, shared, differing) >= needed:
            return True
        return (
            not differing.any()
            and _evidence_of_chromosomes(markers, _compare(bits[member], others)[1] & shared) >= needed
        )

    near = [member for member, discordance in zip(members, discordances, strict=True) if discordance <= limit]
    return list(filter(is_beyond_chance, near))


def find_duplicates(study: Study, samples: np.ndarray, counts: np.ndarray, usable: np.ndarray) -> list[np.ndarray]:
    """Find the groups of samples that are one genome, each in the order of `samples`, which are indices.

    `counts` [snp, call] are among those samples, and `usable` is a mask of SNPs. Traits play no part.
    """
    markers = Markers(study, samples, counts, usable)
    if len(markers) < _LEAST_MARKERS or markers.chance_that_sibs_match > _MOST_SIBS_MATCHING:
        return []
    groups, near_misses = _groups(markers)
    found = []
    for group in groups:
        copies = _copies(markers, group)
        if copies:
            found.append(samples[[group[0], *copies]])
    # Where near misses abound, the matches are only the nearest of many relatives, as on one chromosome of a pedigree.
    failures = near_misses + len(groups) - len(found)
    return found if sum(len(group) - 1 for group in found) > failures else []


def _pooled(trait: Trait, groups: Sequence[np.ndarray]) -> Trait:
    """Give the first of each group the mean of its measurements. A status is only filled in, where it is unknown."""
    members = np.concatenate(groups)
    firsts = np.repeat([group[0] for group in groups], list(map(len, groups)))
    if trait.records:
        owners = np.arange(len(trait.values))
        owners[members] = firsts
        return trait.with_records(trait.records.pooled(owners))
    by_group = pd.Series(trait.values[members]).groupby(firsts)
    pooled = by_group.first() if trait.is_binary else by_group.mean()
    values = trait.values.copy()
    values[pooled.index] = pooled
    return trait.with_values(values)


def _with_copies_pooled(study: Study, groups: Sequence[np.ndarray]) -> Study:
    """Pool the values of copies with the same covariates, as those of the one that stays must fit them."""
    alike = list(groups)
    if study.covariates is not None:
        covariates = study.covariates.to_numpy(object)
        alike = [group for group in groups if (covariates[group] == covariates[group[0]]).all()]
    are_measured = not any(trait.is_binary for trait in study.traits)
    if study.origin.lacks and are_measured and len(groups) - len(alike) > _MOST_UNLIKE * study.n_samples:
        raise InputError(
            f"{study.origin.name} repeats {len(groups):,} genomes, in rows that differ in a covariate. If those are "
            "plots or visits, add a column IID that names their sample, and give --environment NAME or --repeated."
        )
    ids = study.samples["iid"].to_numpy()
    examples = some_of((f"{ids[group[0]]} = {ids[group[1]]}" for group in groups), 3)
    sentences = ["The best called of each group stays."]
    if alike and not all(trait.is_binary for trait in study.traits):
        sentences.append("It gets the mean of the group's measurements.")
        if unlike := len(groups) - len(alike):
            sentences.append(f"Groups that differ in a covariate, of which there are {unlike:,}, are not averaged.")
    statuses = np.array([trait.values for trait in study.traits if trait.is_binary]).reshape(-1, study.n_samples)
    mixed = sum(((statuses[:, group] == 0).any(1) & (statuses[:, group] == 1).any(1)).any() for group in groups)
    if mixed:
        sentences.append(f"Check the IDs, as {mixed:,} of the groups hold both a case and a control.")
    traits = [_pooled(trait, alike) for trait in study.traits] if alike else study.traits
    opening = "Samples that are the same genome count once"
    remark = Remark(opening, private=f" ({examples})", ending=". " + " ".join(sentences))
    return study.with_traits(traits).with_remarks(remark)


def _are_alike_by_chance(study: Study) -> bool:
    """Say whether the supposed copies are only common haplotypes: many, and with traits that do not agree at all.

    Such samples inflate no test either.
    """
    firsts, copies = np.array([(group[0], copy) for group in study.origin.duplicates for copy in group[1:]]).T
    if len(copies) < _MANY_COPIES:
        return False
    for trait in study.traits:
        both = trait.known[firsts] & trait.known[copies]
        first, copy = (trait.values[rows[both]] for rows in (firsts, copies))
        if both.sum() < _MANY_COPIES or min(np.ptp(first), np.ptp(copy)) == 0:
            return False
        if np.corrcoef(first, copy)[0, 1] * math.sqrt(both.sum()) > _AGREEING_Z:
            return False
    return True


def counted_once(study: Study) -> Study:
    """Keep one sample of each group of duplicates that QC found. All SNPs stay."""
    groups = study.origin.duplicates
    if not groups or _are_alike_by_chance(study):
        return study
    copies = np.concatenate([group[1:] for group in groups])
    once = _with_copies_pooled(study, groups).take(samples=~np.isin(np.arange(study.n_samples), copies))
    twins = study.samples.iloc[[group[0] for group in groups for _ in group[1:]]]
    dropped = study.ids_with_reason(copies, DUPLICATES)
    dropped = dropped.assign(twin_fid=twins["fid"].to_numpy(), twin_iid=twins["iid"].to_numpy())
    origin = dataclasses.replace(once.origin.with_dropped(dropped), duplicates=())
    return dataclasses.replace(once, origin=origin)
