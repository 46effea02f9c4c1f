"""In `test` a first cohort proposes the sets. This stage reads what it left, and finds its SNPs in this cohort.

It left a list of sets. If that lies in a result folder, the folder also has the SNPs' alleles, their proxies, and a
fingerprint that shows whether the cohorts share samples.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.snp_lists import ListedSet, read_sets
from interlocus.results.folder import read_record
from interlocus.results.outcomes import outcome_and_power
from interlocus.results.provenance import Provenance
from interlocus.results.record import ReplicationFacts
from interlocus.results.tsv import read_tsv
from interlocus.stats.catalogue import LARGEST_SET
from interlocus.stats.rules import COPIES_WORDS, FOR_THE_OTHER_ALLELE, SMALLEST_RULE
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT
from interlocus.verdicts.findings import NONE, SUSPECT, Finding
from interlocus.verdicts.listed import ListCorrection
from interlocus.verdicts.matching import ABSENT, NO_PROXIES, Counterpart, Matching, Panel, known_snps
from interlocus.verdicts.shared_samples import shared_samples, spread_markers

_SEARCHES = ("run", "scan", "merge", "detect")
_SIZES_ALWAYS_COUNTED = 3  # The sizes are part of the digest of saved resampled studies, which must stay the same.


def listed_sets(sets: str | Path | Iterable[Sequence[str]], provenance: Provenance) -> list[ListedSet]:
    """Return the sets of `--sets`, which is a file or, in Python, the names themselves."""
    if isinstance(sets, str | Path):
        provenance.read(sets)
        return read_sets(sets, LARGEST_SET)
    listed = [ListedSet.of_names((names,) if isinstance(names, str) else names) for names in sets]
    if not listed or not all(0 < len(set(entry.names)) == len(entry.names) <= LARGEST_SET for entry in listed):
        raise InputError(f"`sets` must hold sets of 1 to {LARGEST_SET} different SNP names.")
    return listed


@dataclasses.dataclass(frozen=True)
class Discovery:
    """This is what the first cohort left for one trait. `known` and `proxies` are as `Matching` takes them."""

    sets: list[ListedSet]
    left_out: int  # the number of rows that are no findings
    suspects_left_out: int
    known: pd.DataFrame
    proxies: pd.DataFrame
    fingerprint: pd.DataFrame | None

    @property
    def samples(self) -> int | None:
        """The first cohort had about so many samples, if its folder tells."""
        return None if self.fingerprint is None else int(self.fingerprint["n"].max())


def open_discovery(listed: list[ListedSet], path: str | Path | None, trait: str) -> Discovery:
    """Read what lies beside the file at `path`. Suspects count only if it has no findings, and then others."""
    own = _sets_of_trait(listed, trait)
    best = min(map(_standing, listed))
    sets = [entry for entry in own if _standing(entry) == best]
    verdicts_left_out = [entry.verdict for entry in own if _standing(entry) != best]

    fingerprint = None
    proxies = NO_PROXIES
    if path is not None:
        folder = _folder_of_trait(Path(path).parent, own[0].trait)
        files = _files_of_a_search(folder)
        fingerprint = _fingerprint(folder, files)
        if "clumps.tsv" in files and not own[0].is_hub:
            proxies = _proxies(read_tsv(folder / "clumps.tsv"), {name for entry in sets for name in entry.names})
    known = known_snps([snp for entry in own for snp in entry.snps], fingerprint, proxies)
    left_out = verdicts_left_out.count(NONE), verdicts_left_out.count(SUSPECT)
    return Discovery(sets, *left_out, known, proxies[["lead", "snp", "r"]].astype({"r": float}), fingerprint)


def _standing(entry: ListedSet) -> int:
    return {SUSPECT: 1, NONE: 2}.get(entry.verdict or "", 0)


def _sets_of_trait(listed: list[ListedSet], trait: str) -> list[ListedSet]:
    """Return the sets without repeats. If they are of several traits, only this trait's count."""
    traits = list(dict.fromkeys(entry.trait for entry in listed))
    if len(traits) > 1:
        if trait not in traits:
            raise InputError(
                f"--sets has the sets of several traits ({some_of(traits)}), and {trait} is none of them. Give the "
                "sets.tsv in one trait's folder."
            )
        listed = [entry for entry in listed if entry.trait == trait]
    return list({frozenset(entry.names): entry for entry in listed}.values())


def _files_of_a_search(folder: Path) -> set[str]:
    """Return the files of a search's result that are still there. Any other folder has none."""
    with contextlib.suppress(InputError):
        record = read_record(folder)
        if record.get("command") in _SEARCHES:
            return {name for name in record["files"] if (folder / name).is_file()}
    return set()


def _folder_of_trait(folder: Path, trait: str | None) -> Path:
    if "traits.tsv" not in _files_of_a_search(folder):
        return folder
    return folder / read_tsv(folder / "traits.tsv").set_index("trait")["folder"].get(trait, "")


def _fingerprint(folder: Path, files: set[str]) -> pd.DataFrame | None:
    if "fingerprint.tsv" in files:
        return read_tsv(folder / "fingerprint.tsv")
    if "snps.tsv" not in files:
        return None
    snps = read_tsv(folder / "snps.tsv")  # Format 1 has only the frequencies.
    return snps.iloc[spread_markers(snps["frequency"].to_numpy())]


def _proxies(clumps: pd.DataFrame, listed: set[str]) -> pd.DataFrame:
    """Return the SNPs that take a listed one's place in the members of its clump."""
    leads = clumps.drop_duplicates("row").set_index("row")
    sides = []
    for k in range(1, LARGEST_SET + 1):
        if f"snp{k}" in clumps:
            side = pd.DataFrame({name: clumps[f"{name}{k}"] for name in ("snp", "chr", "pos", "allele")})
            sides.append(side.assign(r=clumps[f"correlation{k}"], lead=clumps["row"].map(leads[f"snp{k}"])))
    proxies = pd.concat(sides).dropna(subset=["snp", "r"]).drop_duplicates(["lead", "snp"], ignore_index=True)
    return proxies[proxies["lead"].isin(listed) & (proxies["lead"] != proxies["snp"])]


class _TestableSet(NamedTuple):
    listed: ListedSet
    counterparts: list[Counterpart]  # this cohort's SNP for each listed one

    @property
    def needs_a_proxy(self) -> bool:
        return any(snp.proxy_r2 > 0 for snp in self.counterparts)


class MatchedSets:
    """These are the first cohort's sets as this cohort can test them."""

    def __init__(self, study: Study, discovery: Discovery) -> None:
        matching = Matching(Panel.of(study), discovery.known, discovery.proxies)
        found = []
        for entry in discovery.sets:
            counterparts = matching.counterparts(entry.names)
            if counterparts:
                found.append(_TestableSet(entry, counterparts))
        # If a proxy makes two listed sets one, the set that needs none stays.
        self._testable: dict[Members, _TestableSet] = {}
        for each in sorted(found, key=lambda each: each.needs_a_proxy):
            self._testable.setdefault(tuple(snp.snp for snp in each.counterparts), each)

        self._discovery = discovery
        self._samples = study.n_samples
        self.sets = list(self._testable)
        # At these SNPs, the first cohort counted the other allele.
        self.flips = sorted({snp.snp for each in self._testable.values() for snp in each.counterparts if snp.sign < 0})
        self.rules = {members: rule for members, each in self._testable.items() if (rule := self._rule(each))}
        self.facts = self._described(study, discovery, matching)

    def _counts(self) -> dict[str, int]:
        """Count the listed sets of each kind, also those that this cohort cannot test."""
        larger = [entry.kind for entry in self._discovery.sets if len(entry.snps) > 1]
        counts = {kind: larger.count(kind) + larger.count(None) for kind in (INTERACTION, JOINT)}
        return counts | {MAIN_EFFECT: len(self._discovery.sets) - len(larger)}

    def correction(self, level: float) -> ListCorrection:
        """Return the correction, in which each kind of finding has the level to itself."""
        counts = {kind: max(count, 1) for kind, count in self._counts().items()}
        larger = max(sum(len(entry.snps) > 1 for entry in self._discovery.sets), 1)
        sizes = range(2, max([_SIZES_ALWAYS_COUNTED, *map(len, self.sets)]) + 1)
        kinds = {members: each.listed.kind for members, each in self._testable.items() if each.listed.kind}
        sets = {1: self._counts()[MAIN_EFFECT] or larger} | dict.fromkeys(sizes, larger)
        return ListCorrection(level, sets, partners=counts[JOINT], counts=counts, kinds=kinds)

    def _signs(self, tested: _TestableSet) -> list[int]:
        """Return the sign of each SNP's alleles, once the `flips` are made."""
        return [-snp.sign if snp.snp in self.flips else snp.sign for snp in tested.counterparts]

    def _rule(self, tested: _TestableSet) -> list[int]:
        """Return the conditions of a listed rule at this cohort's SNPs. There are none if an allele is not aligned."""
        signs = self._signs(tested)
        if len(tested.listed.copies) < SMALLEST_RULE or not all(signs):
            return []
        copies = dict(zip(tested.listed.names, tested.listed.copies, strict=True))
        conditions = [COPIES_WORDS.index(copies[snp.listed]) for snp in tested.counterparts]
        return [own if sign > 0 else FOR_THE_OTHER_ALLELE[own] for own, sign in zip(conditions, signs, strict=True)]

    def _described(self, study: Study, discovery: Discovery, matching: Matching) -> ReplicationFacts:
        testable = self._testable.values()
        snps = matching.snps.loc[list(dict.fromkeys(name for entry in discovery.sets for name in entry.names))]
        used = {snp.listed: snp for each in testable for snp in each.counterparts}
        with_effects = {name for each in testable if each.listed.effect for name in each.listed.names}
        unmatched = snps[(snps["match"] == ABSENT) & ~snps.index.isin(list(used))]
        absent = unmatched.index[~unmatched["is_elsewhere"]].tolist()
        shared = 0
        if discovery.fingerprint is not None:
            shared = shared_samples(study, discovery.fingerprint.join(matching.snps[["match", "sign"]], on="snp"))
        return ReplicationFacts(
            rows_left_out=discovery.left_out,
            suspects_left_out=discovery.suspects_left_out,
            kinds=self._counts() if any(entry.kind and not entry.is_hub for entry in discovery.sets) else None,
            lists_no_finding=all(entry.verdict == NONE for entry in discovery.sets) and not discovery.left_out,
            absent_snps=absent,
            absent_words=study.why_absent(absent, 20),
            misplaced_snps=snps.index[snps["is_elsewhere"]].tolist(),
            renamed_snps=snps.index[snps["is_renamed"]].tolist(),
            proxies=[[name, *study.names([snp.snp]), snp.proxy_r2] for name, snp in used.items() if snp.proxy_r2 > 0],
            unaligned_snps=[name for name, snp in used.items() if not snp.sign and name in with_effects],
            other_build=matching.is_other_build,
            shared_samples=shared,
            same_samples=shared > 0,
            flipped_snps=study.names(self.flips),
        )

    def why_none_is_testable(self) -> str:
        """Return the causes in words, for an error."""
        causes = ["no set can be tested."]
        if self.facts.absent_snps:
            causes.append(f"These SNPs are absent or were dropped: {self.facts.absent_words}.")
            if self.facts.other_build:
                causes.append("The cohorts seem to be on different genome builds.")
        if self.facts.misplaced_snps:
            causes.append(
                f"These lie elsewhere in this cohort: {some_of(self.facts.misplaced_snps)}. If they are the same SNPs, "
                "list them without their places."
            )
        return " ".join(causes)

    def with_origins(self, table: pd.DataFrame, findings: Sequence[Finding]) -> pd.DataFrame:
        """Add to the findings' table each SNP's listed name, any proxy's r2, and the direction of the effect."""
        tested = [self._testable[finding.members] for finding in findings]
        names: dict[str, np.ndarray] = {}
        if "snp" in table:
            names["listed"] = np.array([each.listed.names[0] for each in tested], object)
        proxy_r2 = {}
        for side in range(LARGEST_SET):
            if f"snp{side + 1}" in table:
                snps = [each.counterparts[side] if side < len(each.counterparts) else None for each in tested]
                names[f"listed{side + 1}"] = np.array([snp.listed if snp else None for snp in snps], object)
                proxy_r2[f"proxy_r2_{side + 1}"] = np.array([snp.proxy_r2 if snp else None for snp in snps], float)
        directions = [self._direction(each, effect) for each, effect in zip(tested, table["beta"], strict=True)]
        return table.assign(**names, **proxy_r2, direction=directions)

    def with_outcomes(self, table: pd.DataFrame, findings: Sequence[Finding], log_level: float) -> pd.DataFrame:
        """Add whether each listed interaction replicated, at this ln P. On shared samples, none can."""
        sizes = self._samples, self._discovery.samples
        outcomes = [
            outcome_and_power(self._testable[finding.members].listed, finding, row, log_level, *sizes)
            for finding, row in zip(findings, table.to_dict("records"), strict=True)
        ]
        if self.facts.same_samples or not any(outcome for outcome, _ in outcomes):
            return table
        return table.join(pd.DataFrame(outcomes, columns=["outcome", "power"]).astype({"outcome": str}))

    def _direction(self, tested: _TestableSet, effect: float) -> str | None:
        """Compare the sign of the product term, or of the listed rule, with the first cohort's."""
        if not tested.listed.effect or math.isnan(effect):
            return None
        is_rule = len(tested.counterparts) >= SMALLEST_RULE
        sign = int(bool(self._rule(tested))) if is_rule else math.prod(self._signs(tested))
        if not sign:
            return "unknown"
        return "same" if (tested.listed.effect > 0) == (sign * effect > 0) else "opposite"
