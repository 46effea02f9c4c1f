"""A replication or a meta-analysis must find the first cohort's SNPs in a second one, and count the same alleles there.

A SNP is sought by its name, then by its place and alleles, and then through a proxy. Its sign is 1 if the second cohort
counts the same allele, -1 if it counts the other, and 0 if that is not known.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import chromosome_names
from interlocus.data.linkage import SAME_LOCUS
from interlocus.data.sets import known_snp_columns
from interlocus.data.study import Study
from interlocus.io.snp_lists import ListedSnp
from interlocus.stats.quality import allele_frequencies

ABSENT = -1  # This is the match of a SNP that the second cohort lacks.
_SAME_PLACE = 100  # bases, since an indel can be written at either end of a repeat
_BETWEEN_BUILDS = 10_000_000  # A SNP may move so many bases from one genome build to another.
_UNALIGNED_WORTH = 0.8  # of a proxy's r squared, since one that can tell the direction is worth a little power

_OTHER_STRAND = {"A": "T", "T": "A", "C": "G", "G": "C"}
_CLEARLY_MINOR = 0.4  # This is the usual limit for telling an A/T or C/G SNP's strand by its frequency.
_MOST_MINORS_DIFFERING = 0.02  # If more of the other SNPs differ in their minor allele, so do the cohorts' ancestries.
_FEWEST_ON_ONE_STRAND = 10  # So many SNPs on random strands agree in only one cohort of 500.
_CLEAR_LD = 0.5  # A correlation of this size keeps its sign from one cohort to another.
_PARTNERS = 10  # So many of a SNP's closest proxies vote on its strand.


NO_PROXIES = pd.DataFrame({"lead": [], "snp": [], "r": []}).astype({"lead": object, "snp": object})


class Panel(NamedTuple):
    """These are the second cohort's SNPs, with the fields of `ListedSnp`. A finished result has no LD to give."""

    snps: pd.DataFrame
    correlations: Callable[[int, np.ndarray], np.ndarray] | None = None

    @classmethod
    def of(cls, study: Study) -> "Panel":
        """Describe all of a study's SNPs."""
        return cls(described_snps(study), study.correlations)


def described_snps(study: Study) -> pd.DataFrame:
    """Tabulate all that another cohort needs to find each SNP, and to tell its strand."""
    other_alleles = study.snps["other_allele"].where(study.snps["other_allele"] != "")
    frequencies = allele_frequencies(study.genotypes.counts)
    return known_snp_columns(study).assign(other_allele=other_alleles, frequency=frequencies)


def known_snps(listed: Sequence[ListedSnp], *tables: pd.DataFrame | None) -> pd.DataFrame:
    """Join all that a list and some tables say of the first cohort's SNPs, by name. Earlier sources come first."""
    snps = pd.DataFrame(listed, columns=list(ListedSnp._fields), dtype=object)
    parts = [table for table in tables if table is not None]
    # Some spellings of a chromosome are clear only beside the others.
    others = [name for table in parts if "chr" in table for name in table["chr"].dropna().unique()]
    written = pd.Series([*snps["chr"], *others], dtype=object).dropna().astype(str)
    snps["chr"] = chromosome_names(written).replace("0", None)
    known = pd.concat(part.reindex(columns=list(ListedSnp._fields)).astype(object) for part in (snps, *parts))
    return known.groupby("snp", sort=False).first().astype({"chr": object, "pos": "Int64", "frequency": float})


class AlleleMatch(NamedTuple):
    """This is one way in which two cohorts' alleles fit."""

    strand: int  # 1 for the same, -1 for the other, and 0 for alleles that have none
    sign: int


def allele_matches(theirs: Sequence[Any], ours: Sequence[Any]) -> list[AlleleMatch]:
    """Return the ways in which two cohorts' counted and other alleles fit. A/T and C/G SNPs fit in two ways."""
    counted, other = ("" if pd.isna(allele) else allele.upper() for allele in theirs)
    ours = ["" if pd.isna(allele) else allele.upper() for allele in ours]
    if not counted:
        return [] if any(ours) else [AlleleMatch(0, 1)]
    spellings = {0: (counted, other)}
    if {counted, other or counted, *ours} <= _OTHER_STRAND.keys():
        spellings = {1: (counted, other), -1: (_OTHER_STRAND[counted], _OTHER_STRAND.get(other, ""))}
    return [
        AlleleMatch(strand, sign)
        for strand, (first, second) in spellings.items()
        for sign, (our_first, our_second) in ((1, ours), (-1, ours[::-1]))
        if first == our_first and (second == our_second or not second or not our_second)
    ]


def _by_frequency(panel: Panel, known: pd.DataFrame, plain: pd.Series) -> pd.Series:
    """Return the sign under which each minor allele is the same, if that rule holds where the `plain` signs tell."""
    theirs = known["frequency"] - 0.5
    ours = panel.snps["frequency"].to_numpy()[known["match"]] - 0.5
    signs = np.sign(theirs * ours).where(np.minimum(theirs.abs(), np.abs(ours)) > 0.5 - _CLEARLY_MINOR, 0)
    agreement = signs * plain
    if (agreement < 0).sum() > _MOST_MINORS_DIFFERING * (agreement != 0).sum():
        return pd.Series(0, signs.index)
    return signs


def _by_linkage(panel: Panel, snp: int, partners: pd.DataFrame) -> int:
    """Return the sign that a SNP's partners agree on. Each has a `sign`, and its `r` in the first cohort."""
    partners = partners[partners["r"].abs() >= _CLEAR_LD].sort_values("r", key=abs, kind="stable")[-_PARTNERS:]
    assert panel.correlations
    ours = panel.correlations(snp, partners["match"].to_numpy())
    votes = set(np.sign(ours * partners["r"] * partners["sign"])[np.abs(ours) >= _CLEAR_LD])
    return int(votes.pop()) if len(votes) == 1 else 0


def allele_signs(panel: Panel, known: pd.DataFrame, proxies: pd.DataFrame) -> pd.Series:
    """Return the sign of each of the first cohort's SNPs, which are indexed by name and have a `match` in the panel.

    An A/T or C/G SNP is settled by its LD with `proxies`, else by its frequency, else by the strand of all the others.
    """
    ours = panel.snps[["allele", "other_allele"]].iloc[known["match"]].to_numpy().tolist()
    fits = dict(zip(known.index, map(allele_matches, known[["allele", "other_allele"]].to_numpy(), ours), strict=True))
    plain = pd.Series({name: fit[0].sign if len(fit) == 1 else 0 for name, fit in fits.items()}, dtype=int)
    signs, by_frequency = plain.to_dict(), _by_frequency(panel, known, plain)
    partners = proxies.join(known[["match"]].assign(sign=plain)[plain != 0], on="snp", how="inner")
    partners_of = dict(list(partners.groupby("lead")))
    ambiguous = [name for name, fit in fits.items() if len(fit) == 2]
    for name in ambiguous:
        linked = _by_linkage(panel, known.at[name, "match"], partners_of[name]) if name in partners_of else 0
        signs[name] = linked or int(by_frequency[name])
    strands = [each.strand for name, fit in fits.items() for each in fit if each.sign == signs[name] and each.strand]
    if len(strands) >= _FEWEST_ON_ONE_STRAND and len(set(strands)) == 1:
        for name in ambiguous:
            signs[name] = next((each.sign for each in fits[name] if each.strand == strands[0]), 0)
    return pd.Series(signs, dtype=int)


def with_other_alleles(study: Study, flips: Sequence[int]) -> Study:
    """Return the study as it is when it counts the other allele of these SNPs."""
    if not flips:
        return study
    snps = study.snps.copy()
    snps.loc[flips, ["allele", "other_allele"]] = snps.loc[flips, ["other_allele", "allele"]].to_numpy()
    uncertain = study.uncertain and study.uncertain.flipped(flips)
    return dataclasses.replace(study, genotypes=study.genotypes.flipped(flips), snps=snps, uncertain=uncertain)


class Counterpart(NamedTuple):
    """This is the SNP that is tested in place of a listed one, with the sign of its alleles."""

    listed: str
    snp: int
    sign: int
    proxy_r2: float = np.nan


def _by_name(panel: Panel, known: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return each SNP's namesake, a mask of those that lie elsewhere, and whether the genome builds differ."""
    namesakes = pd.Index(panel.snps["snp"]).get_indexer(known.index)
    ours = panel.snps.reindex(namesakes).set_axis(known.index)
    apart = (ours["chr"].notna() & known["chr"].notna() & (ours["chr"] != known["chr"])).to_numpy()
    shifts = (ours["pos"] - known["pos"]).abs().to_numpy(float, na_value=np.nan)
    near = shifts[~apart & (shifts <= _BETWEEN_BUILDS)]
    is_other_build = bool(2 * (near > _SAME_PLACE).sum() > len(near))
    return namesakes, apart | (shifts > (_BETWEEN_BUILDS if is_other_build else _SAME_PLACE)), is_other_build


def _by_place(panel: Panel, sought: pd.DataFrame, taken: np.ndarray) -> pd.Series:
    """Match SNPs where just one of each cohort fits a place. Alleles that one cohort does not give are no objection."""
    ours = panel.snps.drop(index=taken).dropna(subset=["chr", "pos"]).reset_index(names="match")
    pairs = sought.dropna(subset=["chr", "pos"]).reset_index(names="name")
    pairs = pairs.merge(ours, on=["chr", "pos"], suffixes=("", "_here"))
    alleles = pairs[["allele", "other_allele", "allele_here", "other_allele_here"]].to_numpy().tolist()
    pairs = pairs.loc[[pd.isna(row[0]) or pd.isna(row[2]) or bool(allele_matches(row[:2], row[2:])) for row in alleles]]
    is_only = ~pairs["name"].duplicated(keep=False) & ~pairs["match"].duplicated(keep=False)
    return pairs[is_only].set_index("name")["match"]


class Matching:
    """A matching finds the first cohort's SNPs in a panel.

    `known` has all that is known of those SNPs, by name. `proxies` has a `lead`, a `snp` and their `r`.
    `snps` is `known` with each SNP's `match` in the panel, and the `sign` of its alleles.
    """

    def __init__(self, panel: Panel, known: pd.DataFrame, proxies: pd.DataFrame) -> None:
        namesakes, elsewhere, self.is_other_build = _by_name(panel, known)
        match = pd.Series(np.where(elsewhere, ABSENT, namesakes), known.index)
        by_name = match != ABSENT
        if not self.is_other_build:
            match.update(_by_place(panel, known[~by_name], match[by_name].to_numpy()))
        snps = known.assign(match=match, is_elsewhere=elsewhere, is_renamed=~by_name & (match != ABSENT))
        found = snps[match != ABSENT]
        self.snps = snps.assign(sign=allele_signs(panel, found, proxies).reindex(known.index, fill_value=0))
        usable = proxies[(proxies["r"] ** 2 >= SAME_LOCUS) & proxies["snp"].isin(found.index)]
        self._proxies = usable.join(self.snps[["match", "sign"]], on="snp")

    def _counterpart(self, name: str, taken: set[int]) -> Counterpart | None:
        snp = int(self.snps.at[name, "match"])
        if snp != ABSENT:
            return Counterpart(name, snp, int(self.snps.at[name, "sign"]))
        proxies = self._proxies[(self._proxies["lead"] == name) & ~self._proxies["match"].isin(taken)]
        if proxies.empty:
            return None
        best = proxies.iloc[np.argmax(proxies["r"] ** 2 * np.where(proxies["sign"] != 0, 1, _UNALIGNED_WORTH))]
        return Counterpart(name, int(best["match"]), int(best["sign"] * np.sign(best["r"])), float(best["r"] ** 2))

    def counterparts(self, names: Sequence[str]) -> list[Counterpart] | None:
        """Return the SNPs to test for a listed set, in the study's order, or None if one has no counterpart.

        The first cohort alone chooses a proxy, so that choice is no further search.
        """
        taken = {self.snps.at[name, "match"] for name in names}
        found = []
        for name in names:
            counterpart = self._counterpart(name, taken)
            if counterpart is None:
                return None
            taken.add(counterpart.snp)
            found.append(counterpart)
        return sorted(found, key=lambda counterpart: counterpart.snp)
