"""The order in which a scan takes the SNPs. It depends on the genotypes alone, so shards and checkpoints agree on it.

A set costs a step for each sample that its first SNP lists. A SNP lists its non-modal samples, those outside its
commonest genotype, or else only those in which it differs from a neighbour in LD. The cheapest SNPs come first.

A rough locus for each SNP, so that a list can tell a new finding from one more proxy. It never sees the trait.
"""

import dataclasses
import functools

import numpy as np

from interlocus.data.genotypes import Genotypes, runs, snp_bytes, snps_in_a_block
from interlocus.data.linkage import SAME_LOCUS
from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes.planes import MISSING, RECENT, follow_leads
from interlocus.kernels.scan.lists import find_parents

_SCREEN_STEPS = 800  # the screen costs about as much as counting so many samples
_COMPARED_WORDS = 16  # 1,024 samples tell a good parent well enough
_STRETCH_BYTES, _STRETCH_SNPS = 1 << 25, (256, 4096)  # a family lies within one stretch of the file
# Differences take twice the lists, and forgo the saving of partners. A list costs more with a quantitative trait.
_BINARY_SHARE, _QUANTITATIVE_SHARE, _FAMILY_STEPS = 0.75, 0.45, 100
_FEW_INCOMPLETE = 0.25  # of the SNPs. Up to that share, setting them apart saves more than the broken order costs


@dataclasses.dataclass(frozen=True, eq=False)
class ScanOrder:
    """Each array is by position."""

    snps: np.ndarray
    codes: np.ndarray  # [position, rank]: the genotype. A family has those of its root
    parents: np.ndarray  # as positions, or -1
    steps: np.ndarray  # the samples that it lists
    complete_from: int  # the position from which on no call is missing
    n_genotypes: int  # the most that a SNP has: crosses and inbred lines have two

    @property
    def costs(self) -> np.ndarray:
        """About what a set that begins at each position costs."""
        return self.steps + _SCREEN_STEPS


def _parents_within(
    stretch: slice, genotypes: Genotypes, non_modal: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each SNP's parent or itself, the samples that it then lists, and whether the parent counts the other allele."""
    words = slice(None, None, -(-len(genotypes.everyone) // _COMPARED_WORDS))
    planes, everyone = (
        np.ascontiguousarray(each[..., words]) for each in (genotypes.block(stretch), genotypes.everyone)
    )
    own, scale = non_modal[stretch], genotypes.n_samples / np.unpackbits(everyone.view(np.uint8)).sum()
    parents, differences, is_flipped = np.full(len(own), -1), np.zeros(len(own), np.int64), np.zeros(len(own), bool)
    worthwhile = ((share * own - _FAMILY_STEPS) / scale).astype(np.int64)
    find_parents(planes, everyone, own, worthwhile, parents, differences, is_flipped)
    is_root = parents < 0
    steps = np.where(is_root, own, (differences * scale).astype(np.int64) + _FAMILY_STEPS)
    return stretch.start + np.where(is_root, np.arange(len(own)), parents), steps, is_flipped


def _find_parents(study: Study, non_modal: np.ndarray, threads: int) -> list[np.ndarray]:
    share = _BINARY_SHARE if study.trait.is_binary else _QUANTITATIVE_SHARE
    stretches = runs(study.n_snps, int(np.clip(_STRETCH_BYTES // snp_bytes(study.n_samples), *_STRETCH_SNPS)))
    within = functools.partial(_parents_within, genotypes=study.genotypes, non_modal=non_modal, share=share)
    readers = max(1, min(threads, study.genotypes.spare_bytes // (4 * _STRETCH_BYTES)))
    return [np.concatenate(parts) for parts in zip(*in_threads(within, stretches, readers), strict=True)]


def _roots(parents: np.ndarray, is_flipped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each SNP's root, and whether that counts the other allele."""
    while (parents[parents] != parents).any():
        parents, is_flipped = parents[parents], is_flipped ^ is_flipped[parents]
    return parents, is_flipped


def scan_order(study: Study, order: int, leading: np.ndarray | None, threads: int = 1) -> ScanOrder:
    """For sets of `order` SNPs. The SNPs of `leading`, if given, come first."""
    has_hidden = study.trait.is_binary and not study.trait.known.all()  # MDR hides a fold's status
    counts, numbers = study.counts.sum(1) if has_hidden else study.genotypes.counts, np.arange(study.n_snps)
    non_modal, is_incomplete = study.n_samples - counts[:, :MISSING].max(1), counts[:, MISSING] > 0
    codes = np.argsort(-counts[:, :MISSING], axis=1, kind="stable")
    n_genotypes = 3 if study.trait.is_binary or counts[:, :MISSING].all(1).any() else 2
    parents, steps, is_flipped = numbers, non_modal, np.zeros(study.n_snps, bool)
    if order == 2 and leading is None:
        parents, steps, is_flipped = _find_parents(study, non_modal, threads)
    roots, is_flipped = _roots(parents, is_flipped)
    inherited = np.where(is_flipped[:, None], 2 - codes[roots], codes[roots])
    # Where only two genotypes are counted, a SNP cannot take ranks that leave out one of its own.
    is_served = (n_genotypes == 3) | (counts[numbers, inherited[:, 2]] == 0)
    codes = np.where(is_served[:, None], inherited, codes)

    family_steps = (np.bincount(roots, steps)[roots] // np.bincount(roots)[roots]).astype(np.int64)
    is_apart = np.bincount(roots, is_incomplete)[roots] > 0
    is_apart &= is_apart.mean() < _FEW_INCOMPLETE
    is_late = np.zeros(study.n_snps, bool) if leading is None else ~np.isin(numbers, leading)
    families = ((2 * is_late + ~is_apart) * (family_steps.max() + 1) + family_steps) * study.n_snps + roots
    snps = np.lexsort((non_modal, families))  # a parent is rarer, and so comes before
    positions = np.empty_like(snps)
    positions[snps] = numbers
    return ScanOrder(
        snps,
        codes[snps].astype(np.int8),
        np.where(parents == numbers, -1, positions[parents])[snps],
        family_steps[snps],
        int(positions[is_incomplete].max(initial=-1)) + 1,
        n_genotypes,
    )


_CHANCE = 30  # n r2 of unlinked SNPs is chi-square on 1 df, and so all but never reaches this
_WORDS = 8  # of 64 samples, which tell an r2 of 0.2 from 0
_LEAST_MINOR = 64  # a rare SNP is read in enough words to hold about so many samples outside its commonest genotype
_SORTS = 3  # each gives a copy that differs in a few samples another chance to lie beside its like


def locus_labels(study: Study) -> np.ndarray:
    """int32 [snp], counted from 0.

    SNPs are first joined in order of place. The leads are then sorted by their genotypes, which brings together the
    copies that lie far apart, or have no place.
    """
    genotypes, words = study.genotypes, len(study.genotypes.everyone)
    called = genotypes.counts[:, :MISSING]
    strides = np.clip((called.sum(1) - called.max(1)) // _LEAST_MINOR, 1, max(words // _WORDS, 1))
    least_r2 = min(max(SAME_LOCUS, _CHANCE / study.n_samples), 0.9)
    labels = np.arange(study.n_snps)

    def join(snps: np.ndarray) -> None:
        leads, recent = np.arange(study.n_snps), snps[:0]
        for run in runs(len(snps), max(snps_in_a_block(study.n_samples, genotypes.memory), RECENT)):
            read = np.concatenate([recent, snps[run]])
            followed = np.arange(len(read))
            recent = read[
                follow_leads(genotypes.block(read), len(recent), genotypes.everyone, strides[read], least_r2, followed)
            ]
            leads[read] = read[followed]
        labels[:] = leads[labels]

    join(np.lexsort((study.snps["pos"].to_numpy(), study.snps["chr"].factorize()[0])))
    first_leads = np.unique(labels)
    keys = _commonest(genotypes, first_leads, np.arange(_WORDS * _SORTS) % words)
    for sort in range(_SORTS):
        leads = np.unique(labels)
        join(leads[np.lexsort(keys[sort::_SORTS, np.searchsorted(first_leads, leads)][::-1])])
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


def _commonest(genotypes: Genotypes, snps: np.ndarray, words: np.ndarray) -> np.ndarray:
    """[word, snp]: which samples have the SNP's commonest genotype. That is the same whichever allele is counted."""
    low, high = np.concatenate([block.planes[:, :, words] for _, block in genotypes.blocks(snps)]).transpose(1, 2, 0)
    codes = genotypes.counts[snps, :MISSING].argmax(1)
    return np.where(codes & 1, low, ~low) & np.where(codes & 2, high, ~high) & genotypes.everyone[words, None]
