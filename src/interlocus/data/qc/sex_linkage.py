"""This module knows a sex chromosome by its genotypes: one sex has a single copy, and so no heterozygotes there.

Samples can lack heterozygotes along an autosome too, and each cause has its own sign:

- inbreeding, which shows on the other chromosomes as well;
- chance, as in a cross, which leaves the heterozygotes at their Hardy-Weinberg share in the study as a whole;
- a family or breed that is fixed for the chromosome, whose members then have the same haplotype;
- a few SNPs that differ between populations, where no more samples lack heterozygotes than each SNP alone foretells.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.qc.markers import evenly
from interlocus.data.study import FEMALE, MALE, Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.stats.quality import allele_frequencies

_MOST_SAMPLES = 1000  # that are read, since every pair of them is compared
_MOST_SNPS = 100  # that are read of each chromosome
_MOST_CHROMOSOMES = 100  # smaller scaffolds tell little
_LEAST_FREQUENCY = 0.05  # at a rarer SNP nearly everyone is homozygous
_END = 0.2  # of a chromosome's SNPs, at either end, may be pseudoautosomal. Cattle's arrays have up to 15%
_LEAST_CALLS_ELSEWHERE = 10  # to give a sample's usual heterozygosity
_MOST_SNPS_ELSEWHERE = 1000  # that are read to find relatives and inbreeding
_LEAST_HETEROZYGOSITY = 0.1  # elsewhere. Under it lie haploids and inbred lines, errors included
_ERRORS = 0.15  # of the heterozygosity elsewhere: about 5% of the calls
_FEWEST = 10  # samples, of a sex or with no heterozygotes
_STANDARD_ERRORS = 5  # chance goes so far once in three million
_OF_THE_OTHER_SEX = 0.35  # its heterozygosity. Imputation as a diploid, and mistaken sexes, can leave males a fifth
_LARGE_SHARE = 0.15  # of the samples must lack heterozygotes, where the sexes are not recorded
_NEARLY_ALL = 0.9  # if more lack them, too few heterozygotes are left to deal out at random
_SPARE_INBREEDING = 0.05  # one autosome's may exceed the others' by this
_MOST_INBREEDING = 0.4  # selfing makes the chromosomes differ by more
_RARE = 0.03  # a rare haplotype's share of the samples with no heterozygotes
_FEWEST_RARE = 3  # samples that must have such a haplotype
_DISCORD_IN_A_SEX = 0.3  # X has 2 among brothers, and a breed that is fixed has only its errors


class SexLinked(NamedTuple):
    """The genotypes show this chromosome to be a sex chromosome."""

    chromosome: str
    name: str  # X, or Z if the females have the single copy
    who: str  # lacks heterozygotes there


def _common_snps(study: Study, counts: np.ndarray, usable: np.ndarray) -> dict[str, np.ndarray]:
    """Choose some common SNPs of each chromosome, away from its ends."""
    frequencies = allele_frequencies(counts)
    common = study.snps[usable & (np.minimum(frequencies, 1 - frequencies) >= _LEAST_FREQUENCY)]
    groups = common.sort_values("pos", kind="stable").groupby("chr", sort=False).groups
    chosen = {}
    for name in sorted(groups, key=lambda name: -len(groups[name]))[:_MOST_CHROMOSOMES]:
        snps = np.asarray(groups[name])
        end = int(_END * len(snps))
        chosen[name] = np.sort(evenly(snps[end : len(snps) - end], _MOST_SNPS))
    return chosen


@dataclasses.dataclass(frozen=True)
class _Contrast:
    """This sets one chromosome beside the others, in the samples that can tell. Calls are [snp, sample]."""

    here: np.ndarray
    others: list[np.ndarray]  # of all samples, and joined only if need be
    telling: np.ndarray
    own: np.ndarray  # each sample's heterozygosity here
    usual: np.ndarray  # and elsewhere
    sex: np.ndarray

    @property
    def elsewhere(self) -> np.ndarray:
        """Return the calls at some SNPs of the other chromosomes."""
        return evenly(np.concatenate(self.others), _MOST_SNPS_ELSEWHERE)[:, self.telling]


def _expected_heterozygosity(calls: np.ndarray) -> float:
    called = calls != MISSING
    alleles = 2 * called.sum(1)
    copies = (calls * called).sum(1, dtype=np.int64)
    return float((copies * (alleles - copies) / np.maximum(alleles - 1, 1)).sum() / called.sum())


def _inbreeding(calls: np.ndarray) -> float:
    """Return Wright's F, which includes that of breeds and families."""
    return max(0.0, 1 - (calls == 1).sum() / (calls != MISSING).sum() / _expected_heterozygosity(calls))


def _is_above_zero(*terms: np.ndarray) -> bool:
    """Say whether the sum of the terms' means is above zero, beyond chance."""
    error = math.sqrt(sum(each.var(ddof=1) / len(each) for each in terms))
    return bool(sum(each.mean() for each in terms) > _STANDARD_ERRORS * error)


def _discord(here: np.ndarray, elsewhere: np.ndarray) -> float:
    """Measure how often nearest relatives are opposite homozygotes, relative to the heterozygosity elsewhere.

    It is at most 0 in diploids of one population, who are both heterozygous at least twice as often.
    """
    called = (elsewhere != MISSING).astype(np.float32)
    copies = called * elsewhere  # whole numbers, so that every machine gets the same sums
    squares = (copies**2).T @ called
    distances = (squares + squares.T - 2 * copies.T @ copies + 1) / (called.T @ called + 1)
    np.fill_diagonal(distances, np.inf)
    theirs = here[:, distances.argmin(1)]
    opposite = _are_opposite(here, theirs).sum()
    both = ((here == 1) & (theirs == 1)).sum()
    discord = (4 * opposite - 2 * both) / max(((here != MISSING) & (theirs != MISSING)).sum(), 1)
    return float(discord / ((elsewhere == 1).sum() / called.sum()))


def _are_opposite(calls: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ((calls == 0) & (others == 2)) | ((calls == 2) & (others == 0))


def _have_rare_haplotypes(calls: np.ndarray, tolerance: float) -> bool:
    """Say whether some of these samples, which lack heterozygotes, have a rare haplotype.

    X has recombinants, which are all but never homozygous on an autosome.
    """
    none, two = (calls == 0).astype(np.float32), (calls == 2).astype(np.float32)
    alike = none.T @ two + two.T @ none <= tolerance * len(calls)
    rare = alike.sum(1) <= max(1, _RARE * len(alike))
    return bool(rare.sum() >= max(_FEWEST_RARE, _RARE * len(alike)))


def _by_sex(contrast: _Contrast) -> tuple[str, str] | None:
    """Return X or Z, and who has one copy, if a recorded sex lacks heterozygotes here.

    Each sample is set against its own heterozygosity elsewhere. A large X can lower that, so it is not enough.
    """
    relative = contrast.own / contrast.usual
    sex = contrast.sex
    for name, who, single, double in (("X", "the males", MALE, FEMALE), ("Z", "the females", FEMALE, MALE)):
        own, others = relative[sex == single], relative[sex == double]
        if (
            own.mean() < _OF_THE_OTHER_SEX * others.mean()
            and _is_above_zero(others, -own)
            and _is_above_zero(contrast.own[sex == double], -contrast.own[sex == single])
            and _discord(contrast.here[:, sex == single], contrast.elsewhere[:, sex == single]) > _DISCORD_IN_A_SEX
        ):
            return name, who
    return None


def _exceed_chance(contrast: _Contrast, clean: np.ndarray) -> bool:
    """Say whether more samples lack heterozygotes than if each SNP's were dealt out at random."""
    dealt = np.random.default_rng(0).permuted(contrast.here, axis=1)
    by_chance = (dealt == 1).sum(0) <= _ERRORS * contrast.usual * (dealt != MISSING).sum(0)
    return clean.mean() > _NEARLY_ALL or _is_above_zero(1.0 * clean, -1.0 * by_chance)


def _by_share(contrast: _Contrast) -> tuple[str, str] | None:
    """Return X or Z, and who has one copy, if many samples lack heterozygotes here for no other cause."""
    here = contrast.here
    clean = contrast.own <= _ERRORS * contrast.usual
    if clean.sum() < max(_FEWEST, _LARGE_SHARE * len(clean)) or not _exceed_chance(contrast, clean):
        return None
    inbreeding = _inbreeding(evenly(np.concatenate(contrast.others), _MOST_SNPS_ELSEWHERE))
    if (
        inbreeding < _MOST_INBREEDING
        and _is_above_zero((1 - inbreeding - _SPARE_INBREEDING) * _expected_heterozygosity(here) - contrast.own)
        and _have_rare_haplotypes(here[:, clean], _ERRORS * contrast.usual.mean())
        and _discord(here, contrast.elsewhere) > 0
    ):
        name = "Z" if (contrast.sex[clean] == FEMALE).mean() > 0.5 else "X"
        return name, f"{clean.mean():.0%} of the samples"
    return None


def _contrasts(calls: dict[str, np.ndarray], sex: np.ndarray) -> Iterator[tuple[str, _Contrast]]:
    """Set each chromosome in turn beside all the others."""
    counts = {name: np.stack([(each == 1).sum(0), (each != MISSING).sum(0)]) for name, each in calls.items()}
    total = np.sum(list(counts.values()), axis=0)
    for name, (heterozygous, called) in counts.items():
        heterozygous_elsewhere, called_elsewhere = total - counts[name]
        usual = heterozygous_elsewhere / np.maximum(called_elsewhere, 1)
        telling = (usual >= _LEAST_HETEROZYGOSITY) & (called_elsewhere >= _LEAST_CALLS_ELSEWHERE)
        telling &= 2 * called > len(calls[name])
        own = heterozygous[telling] / called[telling]
        others = [calls[each] for each in calls if each != name]
        yield name, _Contrast(calls[name][:, telling], others, telling, own, usual[telling], sex[telling])


def find_sex_chromosomes(study: Study, counts: np.ndarray, usable: np.ndarray) -> list[SexLinked]:
    """Find the chromosomes that behave as X or Z, from the `usable` SNPs and their `counts` [snp, call]."""
    snps = _common_snps(study, counts, usable)
    if len(snps) < 2:
        return []
    samples = np.isin(np.arange(study.n_samples), evenly(np.arange(study.n_samples), _MOST_SAMPLES))
    calls = {name: study.genotypes.take(rows, samples).calls() for name, rows in snps.items()}
    sex = np.asarray(study.samples.get("sex", np.zeros(study.n_samples)))[samples]
    found = []
    for name, contrast in _contrasts(calls, sex):
        has_both_sexes = min((contrast.sex == each).sum() for each in (MALE, FEMALE)) >= _FEWEST
        if name == UNPLACED:
            continue
        evidence = _by_sex(contrast) if has_both_sexes else _by_share(contrast)
        if evidence:
            found.append(SexLinked(name, *evidence))
    return found
