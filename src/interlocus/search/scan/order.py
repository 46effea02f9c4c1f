"""This module arranges the SNPs for a scan: in the order that is cheapest to count, and into loci.

A set costs one step for each sample that its first SNP lists. A SNP lists its non-modal samples, which are those
outside its commonest genotype. Or it has a parent, a rarer neighbour in LD, and lists only the samples in which the two
differ. A SNP with no parent is a root, and with its descendants it makes an LD group. `scan_order` keeps each group
together, and puts the cheapest first.

`locus_labels` gives each SNP a rough locus, so that a list of the best sets can tell a new finding from one more proxy.

Neither looks at the trait's values, so shards and checkpoints agree on both.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from interlocus.data.genotypes import Genotypes, runs, snp_bytes, snps_in_a_block
from interlocus.data.linkage import by_place, least_r2_of_a_locus
from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes.planes import MISSING, RECENT, follow_leads
from interlocus.kernels.scan.lists import find_parents
from interlocus.stats.catalogue import LARGEST_SCANNED

# A set's screen costs about as much as counting this many samples.
_SCREEN_STEPS = 800
# This many words, which are 1,024 samples, tell a good parent well enough.
_COMPARED_WORDS = 16
# An LD group lies within one stretch of the file. A stretch takes about so many bytes, within these numbers of SNPs.
_STRETCH_BYTES = 1 << 25
_LEAST_STRETCH_SNPS = 256
_MOST_STRETCH_SNPS = 4096
# A parent is worth having if the differences, plus a fixed cost in steps, are under a share of the SNP's own list.
# Differences take twice the lists, and forgo the saving of partners. A list costs more with a measured trait.
_STEPS_OF_A_PARENT = 100
_DISEASE_SHARE = 0.75
_MEASURED_SHARE = 0.45
# If under this share of the SNPs have missing calls, setting them apart saves more than the broken order costs.
_FEW_INCOMPLETE = 0.25

# This many words, of 64 samples each, tell an r squared of 0.2 from 0.
_LOCUS_WORDS = 8
# A rare SNP is read in enough words to hold about this many non-modal samples.
_LEAST_NON_MODAL = 64
# Each further sort gives a copy that differs in a few samples another chance to lie beside its like.
_SORTS = 3
# A thread takes this many SNPs. A locus at the end of them may be cut in two, which costs a list only one place.
_SNPS_IN_A_TURN = 16_384


@dataclasses.dataclass(frozen=True, eq=False)
class ScanOrder:
    """This is the order in which a scan takes the SNPs. A SNP's place in it is its position."""

    snps: np.ndarray  # [position]: the SNP's index in the study
    codes: np.ndarray  # [position, rank]: the genotype of that rank, commonest first. An LD group ranks as its root
    parents: np.ndarray  # [position]: the parent's position, or -1
    steps: np.ndarray  # [position]: how many samples a SNP of its LD group lists, on average
    complete_from: int  # the position from which on no call is missing
    n_genotypes: int  # the most that a SNP has: crosses and inbred lines have two

    @classmethod
    def as_given(cls, snps: np.ndarray) -> "ScanOrder":
        """Return the order of SNPs that serve only as columns, so that their ranks can be their allele counts."""
        codes = np.broadcast_to(np.arange(3, dtype=np.int8), (len(snps), 3))
        return cls(snps, codes, np.full(len(snps), -1), np.zeros(len(snps), np.int64), len(snps), 3)

    @property
    def costs(self) -> np.ndarray:
        """Return about what a set costs if it begins at each position, [position]."""
        return self.steps + _SCREEN_STEPS


class _Parentage(NamedTuple):
    """Each array is [snp]."""

    parents: np.ndarray  # the parent's index, or the SNP's own if it is a root
    steps: np.ndarray  # how many samples the SNP lists
    is_flipped: np.ndarray  # whether its parent counts the other allele


def scan_order(study: Study, order: int, leading: np.ndarray | None, threads: int = 1) -> ScanOrder:
    """Order the SNPs for a scan of the sets of `order` SNPs. The SNPs of `leading`, if it is given, come first."""
    has_hidden_status = study.trait.is_binary and not study.trait.known.all()  # MDR hides a fold's status
    counts = study.counts.sum(1) if has_hidden_status else study.genotypes.counts  # [snp, call]
    non_modal = study.n_samples - counts[:, :MISSING].max(1)
    is_incomplete = counts[:, MISSING] > 0
    n_genotypes = 3 if study.trait.is_binary or counts[:, :MISSING].all(1).any() else 2

    every_snp = np.arange(study.n_snps)
    if order == 2 and leading is None:
        parentage = _find_parents(study, non_modal, threads)
    else:
        parentage = _Parentage(every_snp, non_modal, np.zeros(study.n_snps, bool))
    roots, is_flipped = _roots(parentage)
    codes = _ranked_genotypes(counts, roots, is_flipped, n_genotypes)

    group_steps = (np.bincount(roots, parentage.steps)[roots] // np.bincount(roots)[roots]).astype(np.int64)
    is_set_apart = np.bincount(roots, is_incomplete)[roots] > 0
    if is_set_apart.mean() >= _FEW_INCOMPLETE:
        is_set_apart[:] = False
    is_leading = np.ones(study.n_snps, bool) if leading is None else np.isin(every_snp, leading)
    # The last key decides first. Within a group a parent is rarer than its children, and so comes before them.
    # A set of four costs a step for each sample that its last SNP lists, so there the cheapest come last.
    by_cost = -group_steps if order == LARGEST_SCANNED else group_steps
    snps = np.lexsort((non_modal, roots, by_cost, ~is_set_apart, ~is_leading))

    positions = np.empty_like(snps)
    positions[snps] = every_snp
    parent_positions = np.where(parentage.parents == every_snp, -1, positions[parentage.parents])
    return ScanOrder(
        snps=snps,
        codes=codes[snps].astype(np.int8),
        parents=parent_positions[snps],
        steps=group_steps[snps],
        complete_from=int(positions[is_incomplete].max(initial=-1)) + 1,
        n_genotypes=n_genotypes,
    )


def _find_parents(study: Study, non_modal: np.ndarray, threads: int) -> _Parentage:
    """Find each SNP's parent, a stretch of the file at a time."""
    share = _DISEASE_SHARE if study.trait.is_binary else _MEASURED_SHARE
    stretch_snps = int(np.clip(_STRETCH_BYTES // snp_bytes(study.n_samples), _LEAST_STRETCH_SNPS, _MOST_STRETCH_SNPS))
    readers = max(1, min(threads, study.genotypes.spare_bytes // (4 * _STRETCH_BYTES)))
    within = functools.partial(_parents_within, genotypes=study.genotypes, non_modal=non_modal, share=share)
    by_stretch = in_threads(within, runs(study.n_snps, stretch_snps), readers)
    return _Parentage(*(np.concatenate(arrays) for arrays in zip(*by_stretch, strict=True)))


def _parents_within(stretch: slice, genotypes: Genotypes, non_modal: np.ndarray, share: float) -> _Parentage:
    """Find the parents within one stretch, by comparing evenly spaced words of the samples."""
    compared = slice(None, None, math.ceil(len(genotypes.everyone) / _COMPARED_WORDS))
    planes = np.ascontiguousarray(genotypes.block(stretch)[..., compared])
    everyone = np.ascontiguousarray(genotypes.everyone[compared])
    samples_for_each_compared = genotypes.n_samples / np.unpackbits(everyone.view(np.uint8)).sum()

    own_steps = non_modal[stretch]
    worthwhile = ((share * own_steps - _STEPS_OF_A_PARENT) / samples_for_each_compared).astype(np.int64)
    parents = np.full(len(own_steps), -1)
    differences = np.zeros(len(own_steps), np.int64)
    is_flipped = np.zeros(len(own_steps), bool)
    find_parents(planes, everyone, own_steps, worthwhile, parents, differences, is_flipped)

    is_root = parents < 0
    steps_from_parent = (differences * samples_for_each_compared).astype(np.int64) + _STEPS_OF_A_PARENT
    return _Parentage(
        parents=stretch.start + np.where(is_root, np.arange(len(own_steps)), parents),
        steps=np.where(is_root, own_steps, steps_from_parent),
        is_flipped=is_flipped,
    )


def _roots(parentage: _Parentage) -> tuple[np.ndarray, np.ndarray]:
    """Return each SNP's root, and whether that counts the other allele."""
    ancestors = parentage.parents
    is_flipped = parentage.is_flipped
    while (ancestors[ancestors] != ancestors).any():
        is_flipped = is_flipped ^ is_flipped[ancestors]
        ancestors = ancestors[ancestors]
    return ancestors, is_flipped


def _ranked_genotypes(counts: np.ndarray, roots: np.ndarray, is_flipped: np.ndarray, n_genotypes: int) -> np.ndarray:
    """Return the genotype of each rank, [snp, rank]. A SNP ranks its genotypes as its root does, where it can."""
    own = np.argsort(-counts[:, :MISSING], axis=1, kind="stable")
    inherited = np.where(is_flipped[:, None], 2 - own[roots], own[roots])
    if n_genotypes == 3:
        return inherited
    # Where only two genotypes are counted, a SNP cannot take ranks that leave out one of its own.
    loses_none = counts[np.arange(len(counts)), inherited[:, 2]] == 0
    return np.where(loses_none[:, None], inherited, own)


def locus_labels(study: Study, threads: int = 1) -> np.ndarray:
    """Return each SNP's locus, int32 [snp], counted from 0. A locus is a lead SNP and those in LD with it.

    SNPs are first joined along the map. The leads are then sorted by their genotypes and joined again, which brings
    together the copies that lie far apart, or have no place.
    """
    lead_of_snp = leads_in_turn(study, by_place(study), threads)

    first_leads = np.flatnonzero(lead_of_snp == np.arange(study.n_snps))
    words = np.arange(_LOCUS_WORDS * _SORTS) % len(study.genotypes.everyone)
    all_keys = _modal_samples(study.genotypes, first_leads, words)
    for sort in range(_SORTS):
        leads = np.flatnonzero(lead_of_snp == np.arange(study.n_snps))
        keys = all_keys[sort::_SORTS, np.searchsorted(first_leads, leads)]
        by_genotypes = leads[np.lexsort(keys[::-1])]
        lead_of_snp = leads_in_turn(study, by_genotypes, threads)[lead_of_snp]
    _, labels = np.unique(lead_of_snp, return_inverse=True)
    return labels.astype(np.int32)


def leads_in_turn(study: Study, snps: np.ndarray, threads: int = 1) -> np.ndarray:
    """Take these SNPs in turn, and let each follow a recent lead that it is in LD with, or else become a lead.

    Return the lead of every SNP of the study, [snp]. One that is not among `snps` is its own.
    """
    leads = np.arange(study.n_snps)
    turns = [snps[run] for run in runs(len(snps), _SNPS_IN_A_TURN)]
    list(in_threads(functools.partial(_follow_leads, study, leads), turns, threads if len(turns) > 1 else 1))
    return leads


def _follow_leads(study: Study, leads: np.ndarray, snps: np.ndarray) -> None:
    """Fill in the `leads` of one thread's SNPs, which follow none but each other."""
    genotypes = study.genotypes
    longest_stride = max(len(genotypes.everyone) // _LOCUS_WORDS, 1)  # in words
    least_r2 = least_r2_of_a_locus(study.n_samples)

    recent_leads = snps[:0]
    for run in runs(len(snps), max(snps_in_a_block(study.n_samples, genotypes.memory), RECENT)):
        read = np.concatenate([recent_leads, snps[run]])
        followed = np.arange(len(read))
        called = genotypes.counts[read, :MISSING]
        strides = np.clip((called.sum(1) - called.max(1)) // _LEAST_NON_MODAL, 1, longest_stride)
        planes = genotypes.block(read)
        still_recent = follow_leads(planes, len(recent_leads), genotypes.everyone, strides, least_r2, followed)
        del planes  # so that only one block is held while the next is read
        recent_leads = read[still_recent]
        leads[read] = read[followed]


def _modal_samples(genotypes: Genotypes, snps: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return bits, [word, snp], for the samples with the SNP's commonest genotype, whichever allele is counted."""
    planes = np.concatenate([block.planes[:, :, words] for _, block in genotypes.blocks(snps)])
    low, high = planes.transpose(1, 2, 0)
    modal = genotypes.counts[snps, :MISSING].argmax(1)
    return np.where(modal & 1, low, ~low) & np.where(modal & 2, high, ~high) & genotypes.everyone[words, None]
