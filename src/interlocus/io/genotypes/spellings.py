"""This module reads genotypes that are text: counts, or pairs of alleles.

Each spelling is worked out once, and a cell is then its spelling's number.
"""

import dataclasses
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from interlocus.errors import InputError
from interlocus.io.genotypes.contents import MULTIALLELIC, GenotypeFile
from interlocus.io.text.columns import value_of
from interlocus.io.text.rows import is_fraction, is_missing, number
from interlocus.kernels.genotypes.alleles import count_alleles
from interlocus.kernels.genotypes.planes import MISSING

NOT_A_CALL = MISSING + 1
NO_DOSAGES = "Dosages in a table are not read: give them in a VCF, a BGEN or a .pgen, which PLINK 2 can write."
_NO_CALL = re.compile(r"(?i)([-.N?])[/|_: ]?\1|00|0[ :]0|-|N")
_PAIR = re.compile(r"(?i)([ACGTBID])[_ ]?([ACGTBID])|([ACGT]+|[BID12-])[/|:]([ACGT]+|[BID12-])")
_HALF_CALL = re.compile(r"(?i)[ACGT01][/|: ]?[.N]|[.N][/|: ]?[ACGT01]|[ACGT][/|: ]?0|0[/|: ]?[ACGT]")
_INDICES = re.compile(r"([01])[/|]([01])")
_DELETED = re.compile(r"-[/|:]-")
_IUPAC = {
    "A": "AA", "C": "CC", "G": "GG", "T": "TT", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC",
}  # fmt: skip


class Asked(NamedTuple):
    """This holds what the user says of a table."""

    genotypes: Sequence[str]  # the spellings of 0, 1 and 2 copies, or none
    missing: str | None
    named: Sequence[str]  # the columns of traits and covariates
    id_column: str | int | None
    known_ids: Collection[str]  # among them are those of the files of traits and covariates
    has_records: bool = False  # whether a sample may have several rows

    def blanked(self, cell: str) -> str:
        """Return the cell, or an empty one if it is the user's code for a missing call."""
        return "" if self.missing is not None and value_of(cell) == value_of(self.missing) else cell


class Numbered(dict[str, int]):
    """This numbers each text in the order of first sight."""

    def __init__(self, unknown: Sequence[str] = ()) -> None:
        """Give all the `unknown` spellings of an allele the number 0."""
        super().__init__(dict.fromkeys(unknown, 0))
        self.texts = list(unknown[:1])

    def __missing__(self, text: str) -> int:
        self[text] = len(self.texts)
        self.texts.append(text)
        return self[text]

    def row(self, cells: Sequence[str]) -> np.ndarray:
        """Return the number of each cell, as int32."""
        return np.fromiter(map(self.__getitem__, cells), np.int32, len(cells))


def is_no_call(cell: str) -> bool:
    """Say whether a cell is one of the usual spellings of a missing call, or of half of one."""
    return is_missing(cell) or number(cell) in (-1, -9) or bool(_NO_CALL.fullmatch(cell) or _HALF_CALL.fullmatch(cell))


def _place_among(cell: str, codes: Sequence[str]) -> int | None:
    """Letter case matters only where it tells codes apart. 1.0 is 1, and BA is AB."""
    spellings = [cell, cell[::-1]] if len(cell) == 2 and cell.isalpha() else [cell]
    for plain in (str, str.upper, number):
        for copies, code in enumerate(codes):
            if plain(code) is not None and plain(code) in map(plain, spellings):
                return copies
    return None


def as_count(cell: str, codes: Sequence[str] = ()) -> int:
    """Read a cell as 0, 1, 2, MISSING or NOT_A_CALL. `codes` spell 0, 1 and 2 copies, if those numbers do not."""
    if codes:
        copies = _place_among(cell, codes)
        if copies is not None:
            return copies
        return MISSING if is_no_call(cell) else NOT_A_CALL
    if indices := _INDICES.fullmatch(cell):
        return int(indices[1]) + int(indices[2])
    if is_no_call(cell):
        return MISSING
    value = number(cell)
    return int(value) if value is not None and value in (0, 1, 2) else NOT_A_CALL


def as_pair(cell: str) -> tuple[str, ...] | None:
    """Read a cell as two alleles, both empty for a missing call. Return None for what is no genotype."""
    if is_no_call(cell) or cell in ("0", "0/0"):
        return "", ""
    found = _PAIR.fullmatch(cell)
    return tuple(filter(None, found.groups())) if found else None


def two_letters(cell: str) -> str:
    """Spell IUPAC's R as AG, and A as AA. Any other cell stays as it is."""
    return _IUPAC.get(cell.upper(), cell)


def is_call(cell: str, codes: Sequence[str] = ()) -> bool:
    """Say whether a cell is a genotype that is not missing."""
    return as_count(cell, codes) < MISSING or all(as_pair(cell) or [""])


class Coding:
    """This turns the cells of one table into calls. `cells` are a sample of its genotypes.

    `lettered` cells are pairs of alleles, or IUPAC's letters for them. Others are counts, or the `asked` codes.
    """

    def __init__(self, spellings: Numbered, cells: Iterable[str], asked: Asked, *, lettered: bool) -> None:
        pairs = [pair for pair in map(as_pair, map(two_letters, cells)) if pair]
        # Letter case tells alleles apart only in the notation AA, Aa, aa.
        self._folds = any(first.upper() != second.upper() for first, second in pairs)
        self._spellings = spellings
        self._given = asked
        self._codes = np.empty((0, 2), np.int32)  # for each spelling its two alleles, or its count twice; else -1
        self._minus_ones: list[int] = []  # the spellings of -1
        self.lettered = lettered
        self.alleles = Numbered([""])

    def complaint(self, cell: str) -> str:
        """Say what is wrong with a cell that is no call."""
        if 0 < (number(cell) or 0) < 2 and is_fraction(cell):
            return f"is {cell}, but a genotype is a whole number. {NO_DOSAGES}"
        spelt = "two alleles (AG, A/G)" if self.lettered else ", ".join(self._given.genotypes or "012")
        return (
            f"is {cell}, but a genotype is {spelt} or NA. Name a code for missing calls with --missing-genotype, and "
            "other genotypes with --genotype-codes."
        )

    def _code(self, written: str) -> list[int]:
        cell = self._given.blanked(written)
        if not self.lettered:
            if number(cell) == -1 and not self._given.genotypes:
                self._minus_ones.append(self._spellings[cell])
            count = as_count(cell, self._given.genotypes)
            return [-1, -1] if count == NOT_A_CALL else [count, count]
        is_deleted = self._given.missing is not None and _DELETED.fullmatch(cell)
        pair = ("-", "-") if is_deleted else as_pair(two_letters(cell))
        return [self.alleles[allele.upper() if self._folds else allele] for allele in pair] if pair else [-1, -1]

    def finished(self, table: GenotypeFile, seen: np.ndarray) -> GenotypeFile:
        """Settle the table's alleles, once all its cells are read."""
        both = next(filter(_DELETED.fullmatch, self._spellings), None)
        if both and "-" in self.alleles and self._given.missing is None:
            raise InputError(
                f"{table.files[0]} has deletions, as in A/-, so {both} could be a genotype or a missing call. Give "
                f"--missing-genotype NA for the first, or --missing-genotype={both} for the second."
            )
        return with_minor_alleles(table, seen, self.alleles.texts) if self.lettered else table

    def minus_ones(self, cells: np.ndarray) -> np.ndarray:
        """Count, for each SNP, how often `calls` took a -1 in these cells for a missing call without being told to."""
        return np.isin(cells, self._minus_ones).sum(0)

    def calls(self, cells: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Turn numbered cells into uint8 [sample, snp], with NOT_A_CALL. `seen` is that of `count_alleles`."""
        if new := self._spellings.texts[len(self._codes) :]:
            self._codes = np.vstack([self._codes, np.array(list(map(self._code, new)), np.int32)])
        firsts = self._codes[:, 0][cells]
        calls = allele_calls(self._codes.clip(0)[cells], seen) if self.lettered else firsts.astype(np.uint8)
        calls[firsts < 0] = NOT_A_CALL
        return calls


def allele_calls(pairs: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Count each SNP's second allele in pairs[sample, snp, 2]. `seen` is that of `count_alleles`."""
    calls = np.empty(pairs.shape[:2], np.uint8)
    count_alleles(np.ascontiguousarray(pairs), seen, calls)
    return calls


def with_minor_alleles(genotypes: GenotypeFile, seen: np.ndarray, alleles: Sequence[str]) -> GenotypeFile:
    """Name the alleles and count the minor one, as PLINK does. A SNP with a third allele is skipped."""
    calls = genotypes.genotypes
    first, second = np.array(alleles, object)[seen[:, :2].T]  # the planes count the second
    lead = calls.counts[:, 2] - calls.counts[:, 0]
    second_is_major = (lead > 0) | (lead == 0) & (second > first)
    calls = calls.flipped(np.flatnonzero(second_is_major))
    snps = genotypes.snps.assign(
        allele=np.where(second_is_major, first, second), other_allele=np.where(second_is_major, second, first)
    )
    kept = seen[:, 2] == 0
    if kept.all():
        return dataclasses.replace(genotypes, genotypes=calls, snps=snps)
    calls = calls.take(np.flatnonzero(kept))
    skipped = {MULTIALLELIC: int((~kept).sum())}
    return dataclasses.replace(genotypes, genotypes=calls, snps=snps[kept].reset_index(drop=True), skipped_snps=skipped)
