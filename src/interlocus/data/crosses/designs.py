"""This module names the designs of a cross, and says how often each recombines (Haldane and Waddington 1931)."""

import numpy as np

BACKCROSS = "bc"
F2 = "f2"
HAPLOIDS = "dh"
SELFED = "riself"
SIB_MATED = "risib"
NAMES = {
    BACKCROSS: "a backcross",
    F2: "an F2",
    HAPLOIDS: "a cross of haploids or doubled haploids",
    SELFED: "a cross of selfed inbred lines",
    SIB_MATED: "a cross of sib-mated inbred lines",
}
INBRED_DESIGNS = (SELFED, HAPLOIDS, SIB_MATED)

# Lines differ at two loci with the chance a r / (1 + b r), for the recombination fraction r of one meiosis.
_EXPANSIONS = {SELFED: (2, 2), SIB_MATED: (4, 6)}
_SIB_MATED_X = (8 / 3, 4)
_LEAST_CORRELATION = 0.05  # This is 150 cM in one meiosis, which is as good as unlinked.

# Each generation of selfing halves the heterozygotes: an F2 has 50%, an F3 25%, an F5 6% and an F6 3%.
_LEAST_HETEROZYGOTES_OF_AN_F2 = 0.375
_MOST_HETEROZYGOTES_OF_INBREDS = 0.05
_LEAST_CALLS = 10  # So many calls of a segregating marker are all alike once in 500.
RARE_GENOTYPE = 0.05  # A genotype with a smaller share of the calls may be errors, or a remnant of inbreeding.


def recombinant_share(design: str, centimorgans: np.ndarray, *, on_x: bool = False) -> np.ndarray:
    """Return the share of gametes, or of lines, that are recombinant over each distance, with no interference."""
    a, b = _SIB_MATED_X if on_x and design == SIB_MATED else _EXPANSIONS.get(design, (1, 0))
    fraction = -np.expm1(-centimorgans / 50) / 2
    return a * fraction / (1 + b * fraction)


def distance_of(design: str, correlations: np.ndarray) -> np.ndarray:
    """Return the centimorgans at which two markers' allele counts have each of these correlations."""
    a, b = _EXPANSIONS.get(design, (1, 0))
    share = (1 - np.abs(correlations).clip(_LEAST_CORRELATION, 1)) / 2
    return -50 * np.log1p(-2 * share / (a - b * share))


def heterozygosity(counts: np.ndarray) -> float:
    """Return the share of heterozygotes among the calls, which are counted as [marker, genotype]."""
    return float(counts[:, 1].sum() / max(counts.sum(), 1))


def are_informative(counts: np.ndarray) -> np.ndarray:
    """Mark the markers that may segregate, from counts [marker, genotype]. On an array, the parents share most SNPs."""
    typed = counts.sum(1)
    return (typed - counts.max(1) > RARE_GENOTYPE * typed) | (typed < _LEAST_CALLS)


def with_dominance_undone(counts: np.ndarray) -> np.ndarray:
    """Estimate the counts [marker, genotype] behind dominant markers, whose partial calls stand as heterozygotes.

    The hidden homozygote is taken to be as common as the one that shows.
    """
    shown = counts[:, 0] + counts[:, 2]
    return np.column_stack([shown, np.maximum(counts[:, 1] - shown, 0), shown])


def possible_designs(counts: np.ndarray) -> tuple[str, ...]:
    """Return the designs that could give these calls [marker, genotype] on the autosomes, the likeliest first.

    None can give the calls of an F3 or an F4, whose lines are partly inbred.
    """
    if heterozygosity(counts) < _MOST_HETEROZYGOTES_OF_INBREDS:
        return INBRED_DESIGNS
    if heterozygosity(counts) < _LEAST_HETEROZYGOTES_OF_AN_F2:
        return ()
    rarer_homozygotes = np.minimum(counts[:, 0], counts[:, 2]).sum()
    if rarer_homozygotes > RARE_GENOTYPE * counts.sum():
        return (F2,)
    return (BACKCROSS, HAPLOIDS, SELFED, SIB_MATED)  # Any design with two classes may be written as A and H.
