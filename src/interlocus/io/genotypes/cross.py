"""This module reads R/qtl's csv: traits and then markers, under a row of chromosomes and perhaps one of centimorgans.

Its csvr is the same table on its side.
"""

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import highest_number
from interlocus.data.crosses.hmm import NOT_FIRST, NOT_LAST
from interlocus.data.crosses.studies import CrossFile
from interlocus.data.genotypes import Genotypes
from interlocus.data.snps import CENTIMORGANS, snps_as_written, with_centimorgans
from interlocus.data.study import sample_table
from interlocus.errors import InputError, some_of
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.maps import are_bases, centimorgans, position
from interlocus.io.genotypes.sample_rows import describe_samples
from interlocus.io.genotypes.spellings import NOT_A_CALL, Asked, Numbered, as_count, as_pair, is_no_call
from interlocus.io.samples.identities import RQTL_SEXES, directions_in
from interlocus.io.samples.traits import could_be_traits
from interlocus.io.text.columns import columns_in
from interlocus.io.text.rows import Row, Text, is_missing, number
from interlocus.kernels.genotypes.planes import MISSING, pack

_STANDARD = ("A", "H", "B")
_PARTIAL = ("D", "C")  # These say "not B" and "not A", and follow the three genotypes in R/qtl's list of codes.
_CHROMOSOME = re.compile(r"(?i)\D*\d.*|(chr)?[IVX]+")
_CALL = re.compile(r"[A-Za-z]{1,2}")


def _blanks(cells: list[str]) -> int:
    """How many empty cells a row begins with."""
    return next((k for k, cell in enumerate(cells) if cell), len(cells))


def _are_linkage_groups(labels: list[str], calls: list[str]) -> bool:
    """Say whether a row is of groups named by letters: each stands in one run, and some are no genotype's code."""
    runs = [label for label, _ in itertools.groupby(labels)]
    is_grouped = len(runs) == len(set(runs)) and len(labels) >= 2 * len(runs)
    strangers = set(runs) - {*calls, *_STANDARD, *_PARTIAL}
    return is_grouped and any(label.isalpha() and not is_no_call(label) for label in strangers)


def is_cross(header: list[str], text: Text) -> bool:
    """Say whether a table has R/qtl's layout.

    Its second row is blank under the traits. Unlike a sample that lacks some calls, that row is unlike the third.
    """
    second = text.peek()
    third = text.peek(1)
    traits = _blanks(second)
    pairs = [(cell, lower) for cell, lower in zip(second[: len(header)], third, strict=False) if cell]
    if not traits or not pairs or any(all(as_pair(cell) or [""]) for cell, _ in pairs):
        return False
    chromosomes = {cell for cell, _ in pairs}
    below = [lower for _, lower in pairs if not is_no_call(lower)]
    unlike_counts = [cell for cell in below if as_count(cell) == NOT_A_CALL]
    if _blanks(third) == traits and all(number(cell) is not None for cell in below):
        # The third row has positions. If they are all 0 they could be calls, but not above a row of letters.
        calls = [cell for cell in text.peek(2)[traits:] if not is_no_call(cell)]
        are_letters = 2 * sum(map(str.isalpha, calls)) > len(calls)
        return len(below) > 1 and (2 * len(unlike_counts) >= len(below) or are_letters)
    letters = [cell for cell in unlike_counts if number(cell) is None and cell not in chromosomes]
    if _are_linkage_groups([cell for cell, _ in pairs], below):
        return 2 * len(unlike_counts) > len(below)
    like_chromosomes = [cell for cell, _ in pairs if _CHROMOSOME.fullmatch(cell)]
    return 2 * len(letters) > len(below) and 2 * len(like_chromosomes) > len(pairs)


def refuse_disordered_cross(text: Text, header: list[str]) -> None:
    """Refuse a table that is no cross as it stands, but has chromosomes over most columns and letters below."""
    second = text.peek()
    fourth = text.peek(2)
    is_marker = [
        bool(_CHROMOSOME.fullmatch(cell)) and as_count(call) > 2 and (is_no_call(call) or bool(_CALL.fullmatch(call)))
        for cell, call in zip(second[: len(header)], fourth, strict=False)
    ]
    letters = sum(not is_no_call(call) for call in itertools.compress(fourth, is_marker))
    if all(second[: len(header)]) or 2 * letters <= sum(map(bool, second)):
        return
    strays = [name for name, cell, marker in zip(header, second, is_marker, strict=False) if cell and not marker]
    strays += [name for name, cell in zip(header, second, strict=False) if not cell][_blanks(second) :]
    if strays:
        raise InputError(
            f"{text.path} is like R/qtl's layout, but for {some_of(strays)}. All columns but the markers must come "
            "first, and be blank in the rows of chromosomes and positions."
        )


def _is_partial(cell: str) -> bool:
    return cell.lower().startswith("not ")


def _usual_codes(spellings: Collection[str]) -> tuple[str, ...] | None:
    """The codes of the three genotypes, where the spellings allow only one reading."""
    spelt = {cell for cell in spellings if not (is_no_call(cell) or _is_partial(cell))}
    if len(spelt) < len(_STANDARD):  # where a genotype is absent, N may be a parent's initial
        spelt |= {cell for cell in spellings if "N" in cell.upper() and cell.isalpha() and not is_missing(cell)}
    capitals = {cell.upper() for cell in spelt}
    # Without both A and B, a C or D is more likely a parent's initial, as in B, H, D.
    if capitals <= {*_STANDARD} or {"A", "B"} <= capitals <= {*_STANDARD, "C", "D"}:
        return _STANDARD
    if all(len(cell) == 2 and cell.isalpha() for cell in spelt):
        for letters in (sorted({*"".join(capitals)}), sorted({*"".join(spelt)})):  # AA, AB, BB; or AA, Aa, aa
            if len(letters) == 2:
                return 2 * letters[0], "".join(letters), 2 * letters[1]
    values = set(map(number, spelt))
    return ("0", "1", "2") if {0, 2} <= values <= {0, 1, 2} and not any(number(s) == -1 for s in spellings) else None


def _call(cell: str, codes: Sequence[str]) -> int:
    """Read one cell. The `codes` are those of the three genotypes, and perhaps then of the two partial calls."""
    call = as_count(cell, codes[:3])
    if call < MISSING:
        return call
    own_codes = _PARTIAL if tuple(codes) == _STANDARD else codes[3:]
    for partial_codes in filter(None, (own_codes, (f"not {codes[2]}", f"not {codes[0]}"))):
        which = as_count(cell, partial_codes)
        if which < MISSING:
            return (NOT_LAST, NOT_FIRST)[which]
    return call


def cross_file(path: Path, calls: np.ndarray, snps: pd.DataFrame, names: Sequence[str], memory: int) -> GenotypeFile:
    """Make a file's contents from calls[marker, sample]. Only a dominant marker's partial calls stay as plain ones."""
    is_partial = calls > NOT_A_CALL
    plain = calls.copy()
    for marker in np.flatnonzero(is_partial.any(1)):
        is_dominant = set(np.unique(calls[marker])) - {MISSING} in ({0, NOT_FIRST}, {2, NOT_LAST})
        plain[marker, is_partial[marker]] = 1 if is_dominant else MISSING
    size = calls.shape[1]
    table = GenotypeFile(Genotypes(pack(plain), size, memory), snps, sample_table(size), [path], is_bred=True)
    table.remarks, table.genotype_names = [f"Genotypes {', '.join(names)} are 0, 1 and 2 copies."], tuple(names)
    table.autosomes, table.cross = highest_number(snps["chr"]), CrossFile(partial=calls if is_partial.any() else None)
    return table


def turned(text: Text, header: list[str]) -> list[str]:
    """Make the rows those of a csv, and return its header."""
    rows = [header, *(row.cells for row in text.even_rows(len(header)))]
    header, *body = map(list, zip(*rows, strict=True))
    text.rows, text.unit = itertools.starmap(Row, enumerate(body, 2)), "column"
    return header


def _chromosomes(text: Text, header: list[str], row: Row) -> list[str]:
    """Return each marker's chromosome, from the row under the header."""
    traits = _blanks(row.cells)
    unplaced = [name for name, cell in zip(header[traits:], row.cells[traits:], strict=True) if not cell]
    if unplaced:
        cause = f"{unplaced[0]} has no chromosome. In R/qtl's layout each marker has one, and the traits come first."
        raise text.fault(row.line, cause)
    return row.cells[traits:]


def _codes(path: Path, spellings: list[str], given: Asked) -> Sequence[str]:
    """Return the genotypes' codes as the user gave them, or else as the spellings show them."""
    codes = given.genotypes or _usual_codes(spellings)
    if not codes:
        raise InputError(
            f"{path} has the genotypes {some_of(spellings, 8)}. Name the first homozygote, the heterozygote and "
            "the second homozygote, as in --genotype-codes A,H,B, and then any two for partial calls. For a cross "
            "of four founders or more, give each marker's two alleles, in PLINK's files or in R/qtl2's."
        )
    return codes


def _read_samples(
    text: Text, body: Iterable[Row], markers: list[str], given: Asked
) -> tuple[list[Row], np.ndarray, Sequence[str]]:
    """Return the samples' rows of traits, their calls [sample, marker], and the codes of the genotypes."""
    rows = []
    numbered = []
    spellings = Numbered()
    for line, cells in body:
        traits = cells[: -len(markers)]
        rows.append(Row(line, ["" if cell == "-" else cell for cell in traits]))  # R/qtl's missing value
        numbered.append(spellings.row(cells[-len(markers) :]))
    if not rows:
        raise InputError(f"{text.path} has a header and no rows.")
    texts = list(map(given.blanked, spellings.texts))
    codes = _codes(text.path, texts, given)
    call_of_spelling = np.array([_call(cell, codes) for cell in texts], np.uint8)
    calls = np.array([call_of_spelling[cells] for cells in numbered])
    for row, marker in np.argwhere(calls == NOT_A_CALL)[:1]:
        cell = texts[numbered[row][marker]]
        raise text.fault(rows[row].line, f"{markers[marker]} is {cell}, but a genotype is {', '.join(codes)} or -.")
    return rows, calls, codes


def _add_traits(table: GenotypeFile, names: list[str], rows: list[Row], given: Asked) -> None:
    """Give the table the IDs, sexes, directions and traits of the columns before the markers."""
    columns = dict(enumerate(columns_in(table.files[0], names, rows)))
    others = describe_samples(table, names, columns, given._replace(named=[]), RQTL_SEXES)
    for name, values in directions_in(columns.values()).items():
        table.samples[name] = values
    candidates = could_be_traits([columns[k] for k in others])
    table.status = table.status or (candidates[0] if len(candidates) == 1 else None)


def read_cross(text: Text, header: list[str], given: Asked, memory: int) -> GenotypeFile:
    """Read a cross. The second parent's allele is counted, so a backcross has 0 and 1, and inbred lines 0 and 2."""
    body = text.even_rows(len(header))
    chromosomes = _chromosomes(text, header, next(body))
    traits = len(header) - len(chromosomes)
    third = next(body)
    positions = None
    if _blanks(third.cells) >= traits and any(number(cell) is not None for cell in third.cells):
        unit = "pos" if are_bases(filter(None, map(number, third.cells[traits:]))) else "cm"
        positions = [position(text, third.line, cell, unit) for cell in third.cells[traits:]]
    else:
        body = itertools.chain([third], body)
    rows, calls, codes = _read_samples(text, body, header[traits:], given)

    alleles = (codes[2][0], codes[0][0]) if codes[0].isalpha() and codes[0][0] != codes[2][0] else ("", "")
    snps = snps_as_written(header[traits:], chromosomes, positions, *alleles)
    table = cross_file(text.path, calls.T, snps, codes[:3], memory)
    if positions and unit == "pos":
        table.remarks.append("The positions are taken for bases, as they are too large for centimorgans.")
    elif positions:
        table.snps = with_centimorgans(snps, centimorgans(third.cells[traits:]))
        table.map_unit = CENTIMORGANS
    _add_traits(table, header[:traits], rows, given)
    return table
