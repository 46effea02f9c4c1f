"""This module reads from the calls on X each sample's sex, the SNPs that males have once, and how that copy is written.

"Single" is the sex with one copy and "double" the other, so that the same serves for a bird's Z. The evidence counts
in this order: the ploidy that the file gives, the heterozygotes, and last the recorded sexes.
"""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from interlocus.data.crosses.designs import INBRED_DESIGNS
from interlocus.data.genotypes import Genotypes
from interlocus.data.qc.markers import evenly
from interlocus.data.study import FEMALE, MALE, UNKNOWN_SEX, SexChromosome, Study
from interlocus.kernels.genotypes.planes import MISSING, pack_flags
from interlocus.stats.quality import allele_frequencies, inbreeding

# A column of `Study.samples` until QC, where the file tells: the copies of X, 1 or 2, or else 0.
PLOIDY = "ploidy"

HETEROZYGOTE = 1
_MOST_SNPS = 200  # These hold dozens of a female's heterozygotes, and more would only take time.
_MOST_SAMPLES = 2000  # These show a sex that has a tenth of the study, and more would only take memory.
_SHARES_AT_AN_END = (0.1, 0.2, 0.4)  # A small group may be the only pure one, and a large one shows more.
_LEAST_AT_AN_END = 20  # samples. Fewer have too few homozygotes to miss.
_LEAST_FREQUENCY = 0.05  # At a rarer SNP nearly everyone is homozygous.
_INBRED = 0.8  # With this much inbreeding on the autosomes, neither sex has heterozygotes to tell it by.

# Heterozygotes, as a share of those that two copies would give.
_ONE_COPY = 0.15  # Wrong calls give no more.
_UNCLEAR = 0.4  # A pseudoautosomal region gives no more, and a female seldom has fewer.
_TWO_COPIES = 0.5  # A sample with more is nearer to two copies than to one.
_PSEUDOAUTOSOMAL = 0.35  # At one SNP, in the males. It lies between the wrong calls and a poor draw of two copies.
_ONE_SEX = 0.97  # In a whole study, which then has no room for males.
_LIKE_THE_OTHER_SEX = 0.7  # The males', over the females'. Sexes that were dealt at random would give 1.

_FEWEST = 3  # One or two calls that a single copy cannot have may be errors.
_LEAST_EXPECTED = 3.0  # With fewer heterozygotes to expect, a twentieth of the females have none.
_CERTAIN = 10  # Where so many are expected, chance gives none once in 20,000.
_MOST_UNCLEAR = 0.05  # of the samples may lie between the sexes, as a few are contaminated or inbred.
_ABSENT = 0.005  # A genotype with a smaller share of the calls is there only by error.
_PRESENT = 0.1  # One with a larger share is not.
_LEAST_HOMOZYGOTES = 2  # Where fewer are expected at a SNP, chance often gives none.
_LEAST_HEMIZYGOUS = 2 / 3  # of the SNPs of X lie outside the pseudoautosomal regions.
_STANDARD_ERRORS = 3  # Chance goes so far once in 700.
_MOST_OVERRULED = 0.05  # of the single sex's calls. No array or sequencer makes so many errors.


@dataclasses.dataclass(frozen=True)
class XCoding:
    """This says how X is to be coded. Arrays are over all SNPs, or all samples, of the study that it was made for."""

    x: SexChromosome
    sex: np.ndarray
    hemizygous: np.ndarray  # the SNPs at which the single sex is coded 0 or 2
    # What each SNP's heterozygote stands for in that sex: a homozygote if the file counts the one copy once, MISSING
    # if it is an error, and itself if it stays.
    heterozygote_means: np.ndarray
    doubts: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # masks of samples, by the reason
    remarks: tuple[str, ...] = ()

    @property
    def single(self) -> np.ndarray:
        """Mark the samples of the sex with one copy."""
        return self.sex == self.x.single

    @property
    def unknown(self) -> np.ndarray:
        """Mark the samples whose sex is not known."""
        return self.sex == UNKNOWN_SEX


class NoX(NamedTuple):
    """The chromosome cannot be coded as X. With a remark it is analysed as an autosome, and with none it is dropped."""

    remark: str = ""


class _Ploidy(NamedTuple):
    """This holds what a file says outright of the copies of X."""

    of_samples: np.ndarray  # as in the column `PLOIDY`
    haploid_snps: np.ndarray  # a mask of the SNPs of X at which some sample has one copy


class _Tally(NamedTuple):
    """This counts each sample's calls of a kind that only two copies can give."""

    seen: np.ndarray
    expected: np.ndarray  # with two copies

    @property
    def relative(self) -> np.ndarray:
        """Return each sample's count over what two copies would give."""
        return self.seen / np.maximum(self.expected, 1e-9)

    @property
    def has_two_copies(self) -> np.ndarray:
        """Mark the samples that clearly have two copies."""
        return (self.relative > _TWO_COPIES) & (self.seen >= _FEWEST)

    @property
    def is_unclear(self) -> np.ndarray:
        """Mark the samples that lie between the sexes."""
        return (self.relative > _ONE_COPY) & (self.relative < _UNCLEAR)

    def share_in(self, samples: np.ndarray) -> float:
        """Return the count over what two copies would give, in a mask of samples together."""
        return float(self.seen[samples].sum() / max(self.expected[samples].sum(), 1e-9))


@dataclasses.dataclass(frozen=True)
class _CallsOnX:
    """This holds the calls at the SNPs of X. Its masks of SNPs are over those alone."""

    genotypes: Genotypes
    kept: np.ndarray  # the samples that count towards a frequency
    telling: np.ndarray  # the SNPs that are common and well called
    frequencies: np.ndarray
    inbreeding: float  # on the autosomes
    is_cross: bool

    @property
    def heterozygosity(self) -> np.ndarray:
        """Return each SNP's expected heterozygosity in samples with two copies."""
        return 2 * self.frequencies * (1 - self.frequencies) * (1 - self.inbreeding)

    def counts(self, samples: np.ndarray) -> np.ndarray:
        """Count the calls as [snp, genotype], in those of the samples that are kept."""
        return self.genotypes.count_calls(pack_flags((samples & self.kept)[None]))[:, 0, :MISSING]

    def tally(self, snps: np.ndarray, genotypes: np.ndarray, chances: np.ndarray) -> _Tally:
        """Count one genotype at each of these SNPs, beside its chance in samples with two copies."""
        seen, expected = np.zeros((2, self.genotypes.n_samples))
        for snp in evenly(np.flatnonzero(snps & self.telling), _MOST_SNPS).tolist():
            (calls,) = self.genotypes.calls([snp])
            seen += calls == genotypes[snp]
            expected += chances[snp] * (calls != MISSING)
        return _Tally(seen, expected)

    def heterozygotes(self, snps: np.ndarray) -> _Tally:
        """Count each sample's heterozygotes at a mask of SNPs."""
        return self.tally(snps, np.full(len(snps), HETEROZYGOTE), self.heterozygosity)

    def tells_sex(self, tally: _Tally) -> bool:
        """Say whether the tally parts the sexes.

        It cannot with few SNPs, nor in a cross, where a female may well be homozygous from end to end.
        """
        has_enough_snps = np.median(tally.expected[self.kept]) >= _LEAST_EXPECTED
        return bool(has_enough_snps and tally.is_unclear[self.kept].mean() <= _MOST_UNCLEAR and not self.is_cross)


def _other(sex: np.ndarray | int) -> np.ndarray:
    """Return the other sex. An unknown one stays unknown."""
    return np.where(sex == UNKNOWN_SEX, UNKNOWN_SEX, MALE + FEMALE - sex)


def _word(sex: np.ndarray | int) -> str:
    return "male" if sex == MALE else "female"


def _heterozygous_share(counts: np.ndarray) -> float:
    """Return the share of heterozygotes among counts[snp, genotype]."""
    return float(counts[:, HETEROZYGOTE].sum() / max(counts.sum(), 1))


def _expected_heterozygotes(counts: np.ndarray) -> float:
    frequencies = allele_frequencies(counts)
    return float((2 * frequencies * (1 - frequencies)) @ counts.sum(1))


def _expected_rarer_homozygotes(counts: np.ndarray) -> np.ndarray:
    frequencies = allele_frequencies(counts)
    return np.minimum(frequencies, 1 - frequencies) ** 2 * counts.sum(1)


def _lack_a_homozygote(counts: np.ndarray) -> bool:
    """Say whether counts[snp, genotype] are of samples whose one copy is written 0 or 1, or A or H."""
    if _heterozygous_share(counts) < _PRESENT:
        return False
    expected = _expected_rarer_homozygotes(counts)
    seen = np.minimum(counts[:, 0], counts[:, 2])
    if seen.sum() <= _ABSENT * counts.sum():
        return True
    # Mistaken sexes give a few such homozygotes everywhere, and a pseudoautosomal region many at a few SNPs.
    can_show = expected >= _LEAST_HOMOZYGOTES
    lacking = can_show & (seen < expected / 2)
    if seen.sum() < expected.sum() / 2:
        lacking[:] = True
    elif lacking.sum() <= _LEAST_HEMIZYGOUS * can_show.sum():
        return False
    return bool((expected - seen)[lacking].sum() > _STANDARD_ERRORS * np.sqrt(expected[lacking].sum()))


def _lack_what_the_others_have(of_single: np.ndarray, of_double: np.ndarray) -> bool:
    """Say whether the single sex lacks a homozygote that the other sex has, from the counts [snp, genotype] of each.

    A copy that is written 0 or 2 gives each homozygote more often than two copies do, and a pseudoautosomal SNP gives
    it as often. That holds however poor the imputation is, so all SNPs count, and a few of them are enough.
    """
    shares = of_double[:, [0, 2]] / np.maximum(of_double.sum(1, keepdims=True), 1)
    expected = shares * of_single.sum(1, keepdims=True)
    can_show = expected.min(1) >= _CERTAIN
    lacking = can_show & (of_single[:, [0, 2]] < _ONE_COPY * expected).any(1)
    return bool(lacking.sum() > _PRESENT * can_show.sum())


def _counts_one_copy_once(evidence: _CallsOnX, coding: XCoding) -> bool:
    """Say whether the file writes the single sex as 0 or 1, by the samples whose sex is recorded."""
    of_single = evidence.counts(coding.single)
    of_double = evidence.counts(~coding.single & ~coding.unknown)
    return _lack_a_homozygote(of_single[evidence.telling]) or _lack_what_the_others_have(of_single, of_double)


def _hides_single_copies(evidence: _CallsOnX, samples: np.ndarray) -> bool:
    """Say whether some of these samples have one copy, which is written 0 or 1.

    They have half the others' allele count at every SNP, so they lie at one end of the first principal component, and
    there a homozygote is lacking. The daughters of one sire look the same, so this proves no sample's sex.
    """
    snps = evenly(np.flatnonzero(evidence.telling), _MOST_SNPS)
    compared = evenly(np.flatnonzero(samples), _MOST_SAMPLES)
    if not len(snps) or len(compared) < _LEAST_AT_AN_END:
        return False
    calls = np.array([evidence.genotypes.calls([snp])[0, compared] for snp in snps.tolist()])
    centred = np.where(calls == MISSING, 0, calls - 2 * evidence.frequencies[snps, None])
    _, loadings = np.linalg.eigh(centred @ centred.T)
    in_order = compared[np.argsort(loadings[:, -1] @ centred)]
    for from_an_end, share in itertools.product((in_order, in_order[::-1]), _SHARES_AT_AN_END):
        end = from_an_end[: max(_LEAST_AT_AN_END, int(share * len(compared)))]
        counts = evidence.counts(np.isin(np.arange(len(samples)), end))[snps]
        if _expected_rarer_homozygotes(counts).sum() >= _CERTAIN and _lack_a_homozygote(counts):
            return True
    return False


def _are_exchanged(evidence: _CallsOnX, single: np.ndarray, double: np.ndarray) -> bool:
    """Say whether the sex that should have two copies is the one whose calls look like a single copy's."""
    of_single, of_double = evidence.counts(single)[evidence.telling], evidence.counts(double)[evidence.telling]
    if not of_single.any() or not of_double.any():
        return False
    # Each sex is held against its own frequencies, which differ between the sexes if one copy is written 0 or 1.
    in_single = of_single[:, HETEROZYGOTE].sum() / max(_expected_heterozygotes(of_single), 1)
    in_double = of_double[:, HETEROZYGOTE].sum() / max(_expected_heterozygotes(of_double), 1)
    if _heterozygous_share(of_single) * of_double.sum() < _CERTAIN:
        return False
    # Poor imputation leaves two copies few clear heterozygotes, and fewer than one copy that is written 0 or 1.
    if in_double > _ONE_COPY and _lack_what_the_others_have(evidence.counts(single), evidence.counts(double)):
        return False
    if in_double < _UNCLEAR and in_double < in_single / 2:
        return bool(in_single > _TWO_COPIES * (1 - evidence.inbreeding) or in_double < _ONE_COPY * in_single)
    is_as_heterozygous = _heterozygous_share(of_single) > _LIKE_THE_OTHER_SEX * _heterozygous_share(of_double)
    has_both_homozygotes = np.minimum(of_single[:, 0], of_single[:, 2]).sum() >= _CERTAIN
    lacks_none = has_both_homozygotes and not _lack_a_homozygote(of_single)
    return bool(is_as_heterozygous and lacks_none and _lack_a_homozygote(of_double))


def _are_exchanged_by_ploidy(ploidy: np.ndarray, single: np.ndarray, double: np.ndarray) -> bool:
    """Say whether each recorded sex more often has the other's ploidy than the two together have their own."""
    agreeing = (single & (ploidy == 1)).sum() + (double & (ploidy == 2)).sum()
    return bool(min((double & (ploidy == 1)).sum(), (single & (ploidy == 2)).sum()) > agreeing)


def _by_ploidy(evidence: _CallsOnX, coding: XCoding, ploidy: np.ndarray) -> XCoding:
    """Settle the sexes by the ploidy that the file gives.

    A haploid sample is of the single sex. A diploid one may be too, as some programs write every sample so.
    """
    single = coding.x.single
    sex = coding.sex.copy()
    sex[ploidy == 1] = single
    sex[(ploidy == 2) & coding.unknown] = _other(single)
    sex[(ploidy == 2) & evidence.heterozygotes(coding.hemizygous).has_two_copies] = _other(single)
    return dataclasses.replace(coding, sex=sex, heterozygote_means=np.where(coding.hemizygous, MISSING, HETEROZYGOTE))


def _by_homozygotes(evidence: _CallsOnX, coding: XCoding) -> XCoding:
    """Settle the sexes where the file writes a single copy as 0 or 1.

    The file counts a single copy once, so only a sample with two has the homozygote that the single sex lacks.
    """
    of_single = evidence.counts(coding.single)
    usual = 2 if of_single[:, 2].sum() <= of_single[:, 0].sum() else 0
    absent = np.select([of_single[:, 2] < of_single[:, 0], of_single[:, 0] < of_single[:, 2]], [2, 0], usual)
    # The other sex shows how common that homozygote is. The single sex shows it only at a pseudoautosomal SNP.
    chances = np.zeros(len(absent))
    for counts in (of_single, evidence.counts(~coding.single & ~coding.unknown)):
        frequencies = allele_frequencies(counts)
        chances = np.maximum(chances, np.where(absent == 2, frequencies, 1 - frequencies) ** 2 * counts.any(1))
    seen = np.take_along_axis(of_single, absent[:, None], 1)[:, 0]
    hemizygous = seen < np.maximum(_TWO_COPIES * chances * of_single.sum(1), _FEWEST)
    tally = evidence.tally(hemizygous, absent, chances)
    has_two = (tally.seen >= _FEWEST) & (tally.relative > _ONE_COPY)
    sex = np.where(has_two, _other(coding.x.single), coding.sex)
    remark = (
        f"The file gives the {_word(coding.x.single)}s 0 or 1 copies on {coding.x.names[0]}, which count as 0 or 2."
    )
    means = np.where(hemizygous, absent, HETEROZYGOTE)
    return XCoding(coding.x, sex, hemizygous, means, remarks=(*coding.remarks, remark))


def _snps_without_heterozygotes(evidence: _CallsOnX, coding: XCoding, heterozygotes: _Tally) -> np.ndarray:
    """Mark the SNPs at which the single sex is seldom heterozygous. The others are pseudoautosomal."""
    if evidence.is_cross:  # Its map has no pseudoautosomal markers.
        return coding.hemizygous
    candidates = coding.single if (evidence.kept & coding.single).any() else coding.unknown
    surely_single = candidates & (heterozygotes.relative < _UNCLEAR)
    # With few SNPs, a pseudoautosomal one can make a true male seem to have two copies.
    can_doubt = np.median(heterozygotes.expected[evidence.kept]) >= _LEAST_EXPECTED or not coding.single.any()
    counts = evidence.counts(surely_single if can_doubt else coding.single)
    limit = np.maximum(_PSEUDOAUTOSOMAL * evidence.heterozygosity * counts.sum(1), _FEWEST)
    return counts[:, HETEROZYGOTE] < limit


def _by_heterozygotes(evidence: _CallsOnX, coding: XCoding) -> XCoding | NoX:
    """Settle the sexes where the file writes a single copy as a homozygote, so that only two give heterozygotes."""
    x = coding.x
    kept = evidence.kept
    everywhere = coding.hemizygous
    double = ~coding.single & ~coding.unknown
    at_first = evidence.heterozygotes(everywhere)

    in_double = at_first.share_in(kept & double) if (kept & double).any() else 1.0
    in_single = at_first.share_in(kept & coding.single)
    sexes_are_alike = in_single > max(_LIKE_THE_OTHER_SEX * in_double, _ONE_COPY)
    has_two_kinds = evidence.tells_sex(at_first) and (at_first.relative[kept] < _ONE_COPY).mean() > _PRESENT
    if sexes_are_alike and not has_two_kinds and at_first.seen[kept & coding.single].sum() >= _CERTAIN:
        return NoX(
            f"The {_word(x.single)}s are heterozygous on {x.names[0]} as if they had two copies, so it is analysed as "
            "an autosome, with its calls as they are. Check the sexes, and the chromosome's name."
        )

    shows_no_single_copy = not (has_two_kinds or evidence.is_cross or (kept & coding.single).any())
    if shows_no_single_copy and (kept & coding.unknown).any() and _hides_single_copies(evidence, kept & coding.unknown):
        return NoX()

    hemizygous = _snps_without_heterozygotes(evidence, coding, at_first)
    own = evidence.heterozygotes(hemizygous)
    tells_sex = evidence.tells_sex(own)
    if not tells_sex and coding.unknown[kept].all():
        has_both_sexes = _ONE_COPY / 2 < at_first.share_in(kept) < _ONE_SEX
        if has_both_sexes:
            return NoX()
        remark = (
            f"The sexes are not known, and {x.names[0]} does not show two, so its calls stay as they are. If the "
            "samples are of both sexes, give a column `sex` of M and F in --covar."
        )
        return dataclasses.replace(coding, hemizygous=~everywhere, remarks=(*coding.remarks, remark))

    sex = np.where(own.has_two_copies, _other(x.single), coding.sex)
    doubts = {}
    if tells_sex:
        sex[coding.unknown] = np.where(own.relative[coding.unknown] < _ONE_COPY, x.single, _other(x.single))
        has_one = double & (own.relative < _ONE_COPY) & (own.expected >= _CERTAIN)
        # Among relatives a female may be homozygous from end to end, but then many others are nearly so.
        if (own.is_unclear & double & kept).sum() <= _PRESENT * (has_one & kept).sum():
            sex[has_one] = x.single
        else:
            doubts[f"recorded as {_word(_other(x.single))} and kept so, but with no sign of two copies"] = has_one
    means = np.where(hemizygous, MISSING, HETEROZYGOTE)
    return XCoding(x, sex, hemizygous, means, doubts, coding.remarks)


def _giving_way(evidence: _CallsOnX, coding: XCoding, recorded: np.ndarray, typed: np.ndarray) -> XCoding:
    """Leave the calls as they are, if too many of the single sex's at the `typed` SNPs would count as errors.

    X was then called or imputed like an autosome, so heterozygotes prove no second copy, and only cast doubt on a sex.
    """
    counts = evidence.counts(coding.single)[typed & (coding.heterozygote_means == MISSING)]
    share = _heterozygous_share(counts)
    if share <= _MOST_OVERRULED or counts[:, HETEROZYGOTE].sum() < _CERTAIN:
        return coding
    remark = (
        f"{share:.0%} of the {_word(coding.x.single)}s' calls on {coding.x.names[0]} are heterozygous. That is too "
        "many to be errors, so they stay as they are. Check the sexes, and how the calls were made."
    )
    means = np.full(len(coding.hemizygous), HETEROZYGOTE)
    is_doubted = (recorded == coding.x.single) & ~coding.single
    reason = f"recorded as {_word(coding.x.single)} and kept so, but often heterozygous"
    return dataclasses.replace(
        coding,
        sex=np.where(is_doubted, recorded, coding.sex),
        heterozygote_means=means,
        doubts=coding.doubts | {reason: is_doubted},
        remarks=(*coding.remarks, remark),
    )


def _with_changes_told(coding: XCoding, recorded: np.ndarray, kept: np.ndarray, source: str) -> XCoding:
    """Count the samples whose sex was found or overruled."""
    name = coding.x.names[0]
    single = coding.x.single
    double = _other(coding.x.single)
    remarks = list(coding.remarks)
    if found := (kept & (recorded == UNKNOWN_SEX) & ~coding.unknown).sum():
        remarks.append(f"The sex of {found:,} samples was taken from their {source}.")
    doubts = {
        f"recorded as {_word(single)}, but analysed as {_word(double)}": (recorded == single) & (coding.sex == double),
        f"recorded as {_word(double)}, but analysed as {_word(single)}": (recorded == double) & coding.single,
        **coding.doubts,
    }
    doubts = {f"sex disagrees with the calls on {name} ({reason})": samples for reason, samples in doubts.items()}
    return dataclasses.replace(coding, doubts=doubts, remarks=tuple(remarks))


def _autosomal_inbreeding(counts: np.ndarray) -> float:
    return float(np.median(inbreeding(counts)).clip(0, 1)) if len(counts) else 0.0


def _for_all_snps(coding: XCoding, rows: np.ndarray, n_snps: int) -> XCoding:
    """Widen a coding from the `rows` of X to the whole study, whose other SNPs stay as they are."""
    hemizygous = np.zeros(n_snps, bool)
    hemizygous[rows] = coding.hemizygous
    means = np.full(n_snps, HETEROZYGOTE)
    means[rows] = coding.heterozygote_means
    return dataclasses.replace(coding, sex=coding.sex.astype(np.int8), hemizygous=hemizygous, heterozygote_means=means)


def _written_ploidy(study: Study, rows: np.ndarray) -> _Ploidy | None:
    """Return what the file says of the ploidy at the `rows` of X, or None if it has no haploid call there."""
    of_samples = np.asarray(study.samples.get(PLOIDY, np.zeros(study.n_samples)))
    haploid_snps = study.snps["snp"].iloc[rows].isin(study.origin.haploid_snps).to_numpy()
    return _Ploidy(of_samples, haploid_snps) if haploid_snps.any() and (of_samples == 1).any() else None


def _as_recorded(evidence: _CallsOnX, x: SexChromosome, sex: np.ndarray, ploidy: _Ploidy | None) -> XCoding:
    """Make a coding that changes no call yet. It has the recorded sexes, the right way round."""
    hemizygous = ploidy.haploid_snps if ploidy else np.ones(len(evidence.telling), bool)
    coding = XCoding(x, sex, hemizygous, np.full(len(hemizygous), HETEROZYGOTE))
    double = sex == _other(x.single)
    if ploidy:
        are_exchanged = _are_exchanged_by_ploidy(ploidy.of_samples, coding.single, double)
    else:
        are_exchanged = _are_exchanged(evidence, coding.single, double)
    if not are_exchanged:
        return coding
    remark = f"The codes of the two sexes were exchanged, as the wrong one has two copies of {x.names[0]}."
    return dataclasses.replace(coding, sex=_other(sex), remarks=(remark,))


def _by_best_evidence(evidence: _CallsOnX, recorded: XCoding, ploidy: _Ploidy | None) -> XCoding | NoX:
    """Settle the sexes in the way that suits how the file writes a single copy."""
    if ploidy:
        return _by_ploidy(evidence, recorded, ploidy.of_samples)
    if _counts_one_copy_once(evidence, recorded):
        return _by_homozygotes(evidence, recorded)
    return _by_heterozygotes(evidence, recorded)


def x_coding(
    study: Study,
    x: SexChromosome,
    on_x: np.ndarray,
    counts: np.ndarray,
    reliable: np.ndarray,
    kept: np.ndarray,
    typed: np.ndarray | None = None,
) -> XCoding | NoX:
    """Settle the sexes, and how the SNPs `on_x` are to be coded.

    `counts` [snp, call] are among the `kept` samples. Only the `reliable` SNPs may speak against a recorded sex.
    Where some SNPs have dosages, `typed` marks the others.
    """
    rows = np.flatnonzero(on_x)
    sex = study.samples["sex"].to_numpy()
    frequencies = allele_frequencies(counts)
    common = reliable & (np.minimum(frequencies, 1 - frequencies) >= _LEAST_FREQUENCY)
    inbred = _autosomal_inbreeding(counts[common & ~on_x])
    if inbred > _INBRED or study.cross in INBRED_DESIGNS:
        return XCoding(x, sex, np.zeros(study.n_snps, bool), np.full(study.n_snps, HETEROZYGOTE))
    evidence = _CallsOnX(study.genotypes.take(rows), kept, common[rows], frequencies[rows], inbred, bool(study.cross))

    ploidy = _written_ploidy(study, rows)
    recorded = _as_recorded(evidence, x, sex, ploidy)
    coding = _by_best_evidence(evidence, recorded, ploidy)
    if isinstance(coding, NoX):
        return coding
    coding = _giving_way(evidence, coding, recorded.sex, on_x[rows] if typed is None else typed[rows])
    coding = _with_changes_told(coding, recorded.sex, kept, f"ploidy on {x.names[0]}" if ploidy else x.names[0])
    return _for_all_snps(coding, rows, study.n_snps)
