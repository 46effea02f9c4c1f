"""Under `--min-cell`, a SNP with few carriers is dropped, since all that is said of it would rest on those few."""

import dataclasses

import numpy as np

from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.kernels.genotypes.planes import MISSING, pack_flags


def with_enough_carriers(study: Study, least: int) -> Study:
    """Return the study of the SNPs whose rarer allele has so many carriers, among the samples of every trait."""
    for trait in study.traits:
        groups = [trait.values == 0, trait.values == 1] if trait.is_binary else [trait.known]
        if min(group.sum() for group in groups) < least:
            noun = "cases or controls" if trait.is_binary else "samples"
            raise InputError(f"{trait.name} has fewer {noun} than --min-cell {least}, so nothing of it could be shown.")
    is_rare = np.zeros(study.n_snps, bool)
    for samples in np.unique([trait.known for trait in study.traits], axis=0):
        counts = study.genotypes.count_calls(pack_flags(samples[None]))[:, 0, :MISSING]
        carriers = counts[:, 1] + counts[:, [0, 2]].min(1)
        is_rare |= (carriers > 0) & (carriers < least)
    if is_rare.all():
        raise InputError(f"No SNP has as many carriers as --min-cell {least}.")
    if not is_rare.any():
        return study
    reason = f"with fewer than {least} carriers (--min-cell)"
    origin = dataclasses.replace(
        study.origin,
        dropped_snps=study.origin.dropped_snps | {reason: int(is_rare.sum())},
        dropped_names=study.origin.dropped_names | {reason: study.snps["snp"].to_numpy(object)[is_rare]},
    )
    return dataclasses.replace(study.take(snps=~is_rare), origin=origin)
