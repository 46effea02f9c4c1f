"""This module holds genotypes that are not known for certain: a cross's gaps, and imputed dosages.

The scan screens on a study's calls, which are then best guesses. A refit asks here, for its own few SNPs.
"""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence

import numpy as np


class Uncertainty(abc.ABC):
    """This gives the genotype probabilities of the SNPs and samples as they were read, before any were dropped."""

    @abc.abstractmethod
    def probabilities(self, row: int) -> np.ndarray | None:
        """Return float32 [genotype, sample], with NaN where nothing is known; or None for plain calls."""

    def is_certain(self, row: int) -> bool:
        """Say whether the SNP's calls tell all that is known of it."""
        chances = self.probabilities(row)
        return chances is None or not ((chances > 0) & (chances < 1)).any()

    def together(self, rows: Sequence[int]) -> np.ndarray | None:
        """Return the joint probabilities [genotype, genotype, ..., sample], or None if each SNP's simply multiply."""
        return None

    def between(self, row: int) -> np.ndarray:
        """Return [locus, genotype, sample] for loci all along the SNP's chromosome. Only a cross knows them."""
        raise NotImplementedError

    def gaps(self, rows: np.ndarray) -> np.ndarray:
        """Mark where a cross was not typed, as bool [marker, sample]."""
        raise NotImplementedError


def of_calls(calls: np.ndarray) -> np.ndarray:
    """Turn one SNP's calls into probabilities [genotype, sample], with NaN for a missing call."""
    return np.where(calls > 2, np.nan, calls == np.arange(3)[:, None]).astype(np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Probabilities:
    """These are a study's genotype probabilities: some `rows` of a source, for some of its `samples`.

    `flips` marks the SNPs that count the other allele.
    """

    source: Uncertainty
    rows: np.ndarray
    samples: np.ndarray
    flips: np.ndarray

    @classmethod
    def of_all(cls, source: Uncertainty, snps: int, samples: int) -> Probabilities:
        """Take every SNP and sample of a source."""
        return cls(source, np.arange(snps), np.arange(samples), np.zeros(snps, bool))

    def take(self, snps: np.ndarray, samples: np.ndarray) -> Probabilities:
        """Keep the SNPs and samples at these indices."""
        return Probabilities(self.source, self.rows[snps], self.samples[samples], self.flips[snps])

    def flipped(self, snps: Sequence[int]) -> Probabilities:
        """Count the other allele of these SNPs."""
        return dataclasses.replace(self, flips=self.flips ^ np.isin(np.arange(len(self.rows)), snps))

    def is_certain(self, snp: int) -> bool:
        """Say whether the SNP's calls tell all that is known of it."""
        return self.source.is_certain(int(self.rows[snp]))

    def _here(self, values: np.ndarray | None, snps: Sequence[int]) -> np.ndarray | None:
        """Narrow the source's values[genotype, ..., sample] to the study's samples, and turn them to its alleles."""
        flipped = tuple(np.flatnonzero(self.flips[list(snps)]).tolist())
        return None if values is None else np.flip(values[..., self.samples], flipped)

    def of(self, snp: int) -> np.ndarray | None:
        """Return one SNP's probabilities [genotype, sample], or None for plain calls."""
        return self._here(self.source.probabilities(int(self.rows[snp])), [snp])

    def together(self, snps: Sequence[int]) -> np.ndarray | None:
        """Return the joint probabilities [genotype, ..., sample] of linked SNPs, or None if each SNP's multiply."""
        return self._here(self.source.together(self.rows[list(snps)].tolist()), snps)

    def gaps(self, snps: np.ndarray) -> np.ndarray:
        """Mark where a cross was not typed, as bool [marker, sample]."""
        return self.source.gaps(self.rows[snps])[:, self.samples]

    def between(self, snp: int) -> np.ndarray:
        """Return [locus, genotype, sample] for loci all along the SNP's chromosome in a cross."""
        return self.source.between(int(self.rows[snp]))[..., self.samples]
