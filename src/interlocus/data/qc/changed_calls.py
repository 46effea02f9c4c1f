"""This module counts the typed calls that QC and the models changed. Every reader's calls pass through here.

It compares the calls that went in with those that came out, and so does not rest on what a model says of itself.
"""

import collections
import dataclasses

import numpy as np

from interlocus.data.genotypes import Genotypes
from interlocus.data.qc.sexes import XCoding
from interlocus.data.study import MALE, Study
from interlocus.kernels.genotypes.planes import pack_flags

BY_A_MODEL = "overruled by a model"


def _count(words: np.ndarray) -> int:
    return int(np.bitwise_count(words).sum())


def _by_cause(
    before: np.ndarray, after: np.ndarray, snps: np.ndarray, samples: np.ndarray, coding: XCoding | None
) -> dict[str, int]:
    """Count the changed calls by their cause, from the planes [snp, 2, word] of some SNPs, in a mask of samples."""
    low, high = before[:, 0], before[:, 1]
    was_typed = ~(low & high) & pack_flags(samples)
    changed = was_typed & ((low ^ after[:, 0]) | (high ^ after[:, 1]))
    if coding is None:
        return {BY_A_MODEL: _count(changed)}
    on_x = pack_flags(coding.hemizygous[snps, None] & np.ones(64, bool))  # all bits or none, for each SNP
    is_doubled = pack_flags(np.isin(coding.heterozygote_means[snps, None], (0, 2)) & np.ones(64, bool))
    heterozygotes = low & ~high & pack_flags(coding.single) & on_x
    is_missing = after[:, 0] & after[:, 1]
    is_homozygous = ~after[:, 0]
    changed &= ~(heterozygotes & is_doubled & is_homozygous)  # From 0 or 1 to 0 or 2, nothing is lost.
    of_single = changed & is_missing & heterozygotes
    of_unknown = changed & is_missing & pack_flags(coding.unknown) & on_x
    name = coding.x.names[0]
    single = "male" if coding.x.single == MALE else "female"
    return {
        f"set to missing, as heterozygous on a {single}'s {name}": _count(of_single),
        f"set to missing, as on the {name} of a sample with no known sex": _count(of_unknown),
        BY_A_MODEL: _count(changed & ~of_single & ~of_unknown),
    }


def with_changes_counted(
    study: Study, typed: Genotypes, coding: XCoding | None, snps: np.ndarray, samples: np.ndarray
) -> Study:
    """Record where the study differs from the `typed` calls, in masks of SNPs and samples. A filled gap is no change.

    Only the SNPs that a model has touched are read: all of a cross, and otherwise those of X.
    """
    if study.genotypes is typed:
        return study
    touched = np.flatnonzero(snps & (study.on_x | bool(study.cross)))
    changes = collections.Counter[str]()
    for run, block in typed.blocks(touched):
        after = study.genotypes.block(touched[run])
        changes += collections.Counter(_by_cause(block.planes, after, touched[run], samples, coding))
    if not changes:
        return study
    causes = "; ".join(f"{count:,} {cause}" for cause, count in changes.items())
    in_all = collections.Counter(study.origin.changed_calls) + changes
    origin = dataclasses.replace(study.origin, changed_calls=dict(in_all))
    return dataclasses.replace(study, origin=origin).with_remarks(f"Typed calls that were changed: {causes}.")
