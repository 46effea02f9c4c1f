"""What the first cohort left for a replication: its sets, and the rest of its result folder if they lie in one."""

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from interlocus.data.chromosomes import chromosome_names
from interlocus.errors import InputError, some_of
from interlocus.io.snp_lists import ListedSet, ListedSnp, read_sets
from interlocus.results.folder import read_record
from interlocus.results.provenance import Provenance
from interlocus.results.schemas import LARGEST_SET
from interlocus.results.tsv import read_tsv
from interlocus.verdicts.findings import NONE
from interlocus.verdicts.shared_samples import spread_markers

_SEARCHES = ("run", "scan", "merge", "detect")
_DETAILS = list(ListedSnp._fields)


@dataclasses.dataclass(frozen=True)
class Discovery:
    """Of one trait. `known` and `proxies` are as `Matching` takes them."""

    sets: list[ListedSet]
    left_out: int  # rows that are no findings
    known: pd.DataFrame
    proxies: pd.DataFrame
    fingerprint: pd.DataFrame | None


def listed_sets(sets: str | Path | Iterable[Sequence[str]], provenance: Provenance) -> list[ListedSet]:
    if isinstance(sets, str | Path):
        provenance.read(sets)
        return read_sets(sets, LARGEST_SET)
    listed = [ListedSet.of_names((names,) if isinstance(names, str) else names) for names in sets]
    if not listed or not all(0 < len(set(entry.names)) == len(entry.names) <= LARGEST_SET for entry in listed):
        raise InputError(f"`sets` must hold sets of 1 to {LARGEST_SET} different SNP names.")
    return listed


def _of_trait(listed: list[ListedSet], trait: str) -> list[ListedSet]:
    """Without repeats. Of the sets of several traits, only this trait's count."""
    if (traits := list(dict.fromkeys(entry.trait for entry in listed)))[1:]:
        if trait not in traits:
            raise InputError(
                f"--sets has the sets of several traits ({some_of(traits)}), and {trait} is none of them. Give the "
                "sets.tsv in one trait's folder."
            )
        listed = [entry for entry in listed if entry.trait == trait]
    return list({frozenset(entry.names): entry for entry in listed}.values())


def _search_files(folder: Path) -> set[str]:
    """Those of a search's result that are still there."""
    with contextlib.suppress(InputError):
        if (record := read_record(folder)).get("command") in _SEARCHES:
            return {name for name in record["files"] if (folder / name).is_file()}
    return set()


def _folder_of_trait(folder: Path, trait: str | None) -> Path:
    if "traits.tsv" not in _search_files(folder):
        return folder
    return folder / read_tsv(folder / "traits.tsv").set_index("trait")["folder"].get(trait, "")


def _fingerprint(folder: Path, files: set[str]) -> pd.DataFrame | None:
    if "fingerprint.tsv" in files:
        return read_tsv(folder / "fingerprint.tsv")
    if "snps.tsv" not in files:
        return None
    snps = read_tsv(folder / "snps.tsv")  # format 1 has only the frequencies
    return snps.iloc[spread_markers(snps["frequency"].to_numpy())]


def _proxies(clumps: pd.DataFrame, listed: set[str]) -> pd.DataFrame:
    """The SNPs that take a listed one's place in the members of its clump."""
    leads, sides = clumps.drop_duplicates("row").set_index("row"), []
    for k in range(1, LARGEST_SET + 1):
        if f"snp{k}" in clumps:
            side = pd.DataFrame({name: clumps[f"{name}{k}"] for name in ("snp", "chr", "pos", "allele")})
            sides.append(side.assign(r=clumps[f"correlation{k}"], lead=clumps["row"].map(leads[f"snp{k}"])))
    proxies = pd.concat(sides).dropna(subset=["snp", "r"]).drop_duplicates(["lead", "snp"], ignore_index=True)
    return proxies[proxies["lead"].isin(listed) & (proxies["lead"] != proxies["snp"])]


def open_discovery(listed: list[ListedSet], path: str | Path | None, trait: str) -> Discovery:
    """Rows with the verdict `none` are left out, unless they are all that is listed."""
    own, has_findings = _of_trait(listed, trait), any(entry.verdict != NONE for entry in listed)
    sets = [entry for entry in own if entry.verdict != NONE or not has_findings]
    folder = Path() if path is None else _folder_of_trait(Path(path).parent, own[0].trait)
    files = set() if path is None else _search_files(folder)
    fingerprint, proxies = _fingerprint(folder, files), pd.DataFrame({"lead": [], "snp": [], "r": []}, dtype=object)
    if "clumps.tsv" in files:
        proxies = _proxies(read_tsv(folder / "clumps.tsv"), {name for entry in sets for name in entry.names})

    snps = pd.DataFrame([snp for entry in own for snp in entry.snps], columns=_DETAILS, dtype=object)
    # The other chromosomes of the study tell whether an M or an I is a linkage group.
    others = [] if fingerprint is None else fingerprint["chr"].dropna().unique().tolist()
    written = pd.Series([*snps["chr"], *others], dtype=object).dropna().astype(str)
    snps["chr"] = chromosome_names(written).replace("0", None)
    parts = [part.reindex(columns=_DETAILS).astype(object) for part in (snps, fingerprint, proxies) if part is not None]
    known = pd.concat(parts).groupby("snp", sort=False).first()
    known = known.astype({"chr": object, "pos": "Int64", "frequency": float})
    return Discovery(sets, len(own) - len(sets), known, proxies[["lead", "snp", "r"]].astype({"r": float}), fingerprint)
