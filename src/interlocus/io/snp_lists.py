"""This module reads lists of SNPs, and of sets of SNPs."""

import itertools
import math
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from interlocus.data.snps import snps_named
from interlocus.errors import InputError
from interlocus.io.text.columns import unguarded
from interlocus.io.text.rows import (
    EmptyFileError,
    Text,
    filled_width,
    is_total,
    logarithm,
    name_row_names,
    number,
    read_text,
)

_COLUMNS = {"", "chr1", "pos1", "allele1", "order", "p", "stat", "p_interaction", "p_adjusted", "odds_ratio", "verdict"}
_PLACE = re.compile(r"(\w+):([1-9]\d{0,11})(?:[:_]([ACGT]+)[:_/]([ACGT]+))?")
_COPIES = re.compile("0|2|0 or 1|1 or 2")
_ADDED_PLACE = re.compile(r"(:\w+:\d+(:[^:#]+){0,2})?(#\d+)?$")  # that tells SNPs of one name apart


class ListedSnp(NamedTuple):
    """A list names this SNP, with whatever it says of it in the first cohort."""

    snp: str
    chr: str | None = None
    pos: int | None = None
    allele: str | None = None
    other_allele: str | None = None
    frequency: float | None = None

    @classmethod
    def named(cls, name: str) -> Self:
        """Make one from a name alone. A name such as `4:998628:A:T` is a place too."""
        place = _PLACE.fullmatch(name)
        return cls(name, place[1], int(place[2]), place[3], place[4]) if place else cls(name)


class FirstEvidence(NamedTuple):
    """The first cohort's test of a set had this ln P, and its effect this standard error, as far as the list says."""

    log_p: float | None = None
    df: int = 1
    se: float | None = None
    samples: float | None = None


class ListedSet(NamedTuple):
    """A list gives this set to test, with what the first cohort found if the file says so."""

    snps: tuple[ListedSnp, ...]
    effect: float | None = None  # of the product term: its log odds ratio, or its coefficient
    trait: str | None = None
    verdict: str | None = None  # of a search
    copies: tuple[str, ...] = ()  # those of each SNP's allele that meet its rule, such as "1 or 2"
    kind: str | None = None  # of finding that its test was for: "interaction" or "joint"
    evidence: FirstEvidence = FirstEvidence()
    is_hub: bool = False
    exposure: str | None = None  # by which a single SNP's effect differed

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        """Make a set from its SNPs' names alone."""
        return cls(tuple(ListedSnp.named(str(name)) for name in names))

    @property
    def names(self) -> tuple[str, ...]:
        """Return the names of the set's SNPs."""
        return tuple(each.snp for each in self.snps)


def read_snp_list(path: str | Path, known: Collection[str] = ()) -> list[str]:
    """Return every name in the file, as PLINK's --extract takes them."""
    try:
        text = read_text(path, titled=False)
    except EmptyFileError:
        return []
    return names_in(text, known)


def names_in(text: Text, known: Collection[str] = ()) -> list[str]:
    """Return every name in the rest of a text, each once."""
    return list(dict.fromkeys(name for row in text.rows for name in _names(text, row.cells, known)))


def listed_snps(path: str | Path, snps: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Mark the SNPs that the file lists, and return its names that are none of them."""
    names = read_snp_list(path, set(snps["snp"]))
    listed = snps_named(snps, names)
    found = snps["snp"][listed]
    known = {*found, *(_ADDED_PLACE.sub("", name) for name in found)}
    return listed, [name for name in names if name not in known]


def _names(text: Text, cells: list[str], known: Collection[str] = ()) -> list[str]:
    """Commas part names, but for a `known` one such as `1:5[b37]A,G`. So do semicolons, in a file that has them."""
    words = text.separator.join(cells).split()
    marks = "[,;]" if text.separator == ";" else ","
    return [unguarded(name) for word in words for name in ([word] if word in known else re.split(marks, word)) if name]


def _is_header(cells: set[str]) -> bool:
    return ("snp1" in cells and bool(_COLUMNS & cells)) or {"snp", "verdict"} <= cells


def read_sets(path: str | Path, largest: int) -> list[ListedSet]:
    """Read one of our tables of findings, PLINK's `.epi.cc`, or a file with the names of a set on each line."""
    text = read_text(path, titled=False)
    # A plain list may well name a SNP snp1, so a header has to have another of the usual columns too, or R's blank.
    names = ([cell.lower() for cell in row.cells[: filled_width([row])]] for row in text.ahead())
    at = next((k for k, cells in enumerate(names) if _is_header(set(cells))), None)
    sets, header = [], []
    if at is not None:
        text.rows = itertools.islice(text.rows, at, None)
        name_row_names(text.ahead())
        header = [cell.lower() for cell in text.header()]
    are_single = bool(header) and "snp1" not in header
    if are_single:
        header = [f"{name}1" if name in ListedSnp._fields else name for name in header]
    for row in text.even_rows(len(header)) if header and text.peek() else text.rows:
        if is_total(row.cells[0]):
            continue
        if header:
            listed = _from_columns(text, row.line, dict(zip(header, row.cells, strict=True)))
            if "exposure" in header:  # Its `beta` is no main effect.
                listed = listed._replace(effect=None, exposure=row.cells[header.index("exposure")])
            elif are_single:
                listed = listed._replace(is_hub=True, kind="interaction")
        else:
            listed = ListedSet.of_names(_names(text, row.cells))
        if not 0 < len(listed.snps) <= largest:
            raise text.fault(row.line, f"a set of {len(listed.snps)} SNPs. Sets of 1 to {largest} can be tested.")
        if len(set(listed.names)) < len(listed.snps):
            raise text.fault(row.line, "the set names one SNP twice.")
        sets.append(listed)
    if not sets:
        raise InputError(f"{text.path} lists no sets.")
    return sets


def _from_columns(text: Text, line: int, cells: dict[str, str]) -> ListedSet:
    row = {name: unguarded(cell) for name, cell in cells.items() if cell not in ("NA", "")}

    def snp(k: int) -> ListedSnp:
        position = text.position(line, row[f"pos{k}"]) if f"pos{k}" in row else None
        alleles = (row.get(f"allele{k}"), row.get(f"other_allele{k}"))
        frequency = row.get(f"frequency{k}", "")
        if not position and alleles == (None, None):
            return ListedSnp.named(row[f"snp{k}"])
        return ListedSnp(row[f"snp{k}"], row.get(f"chr{k}"), position or None, *alleles, number(frequency))

    ratio, beta = (number(row.get(name, "")) for name in ("odds_ratio", "beta"))
    effect = None
    if ratio and ratio > 0:
        effect = math.log(ratio)
    elif beta is not None and not math.isnan(beta):
        effect = beta
    verdict = "" if "direction" in cells else row.get("verdict", "")  # what one replication missed, another may find
    snps = tuple(snp(k) for k in range(1, 10) if f"snp{k}" in row)
    copies = tuple(words.strip() for words in row["rule_copies"].split(";")) if "rule_copies" in row else ()
    if copies and (len(copies) != len(snps) or not all(map(_COPIES.fullmatch, copies))):
        raise text.fault(line, "rule_copies must give 0, 2, `0 or 1` or `1 or 2` for each SNP, between semicolons.")
    trait = cells.get("trait") and unguarded(cells["trait"])
    kind = None
    if verdict and len(snps) > 1:
        kind = "joint" if "joint" in (verdict.lower(), row.get("test", "").lower()) else "interaction"
    return ListedSet(snps, effect, trait, verdict.lower() or None, copies, kind, _first_evidence(row))


def _first_evidence(row: dict[str, str]) -> FirstEvidence:
    """Read what a row of our own tables says of its test. Before format 4, only the widest test has its P there."""
    is_widest = row.get("test") == "interaction" or "p" not in row
    cell = row.get("p", row.get("p_conditional", ""))
    p, df, se, samples = map(number, (cell, *(row.get(name, "") for name in ("df_interaction", "se", "n"))))
    log_p = max(logarithm(cell), -1e4) if p is not None and 0 <= p <= 1 else None
    return FirstEvidence(log_p, int(df) if is_widest and df and 1 <= df < 100 else 1, se, samples)
