"""Real genotypes, from the public data beside the checkout."""

import functools
from pathlib import Path

import numpy as np
from data_folder import DATA

import interlocus
from interlocus import Study

REAL = {
    "europeans": DATA / "eur_1000g" / "EUR_subset.bed",
    "hapmap": DATA / "hapmap_chr10" / "for_exercise.bed",
    "mice": DATA / "mice" / "mice.bed",
    "yeast": DATA / "yeast_cross" / "cross.bed",
}
MISSING = 3  # in `Study.calls`


class NoData(Exception):
    """A study cannot be made here, and is skipped."""


def present(path: Path) -> Path:
    if not path.exists():
        raise NoData(f"{path.parent.name}/{path.name} is not in {DATA}")
    return path


@functools.cache
def real(path: Path) -> Study:
    """The autosomal SNPs that the default filters keep: called in 90%, with a minor allele of 1% or more."""
    study = interlocus.read(present(path))
    calls = study.calls()
    counts = np.stack([(calls == copies).sum(1) for copies in range(3)], axis=1)
    called = counts.sum(1)
    frequency = counts @ [0, 0.5, 1] / called.clip(1)
    autosomal = study.snps["chr"].isin([str(number) for number in range(23)]).to_numpy()
    common = np.minimum(frequency, 1 - frequency) >= 0.01 - 1e-12
    return study.take(snps=autosomal & common & (called >= 0.9 * study.n_samples))


def allele_counts(study: Study) -> np.ndarray:
    """[sample, snp], with -1 for a missing call."""
    calls = study.calls().T.astype(np.int64)
    return np.where(calls == MISSING, -1, calls)
