"""This module reads tables with a SNP in each row, as of HapMap, BEAM, BitEpi, rrBLUP and PLINK's .traw.

HapMap differs from the others by its eleven leading columns, and by its letters.
"""

import itertools
import re
from collections.abc import Collection, Iterator

import numpy as np

from interlocus.data.chromosomes import highest_number
from interlocus.data.scratch import Packer
from interlocus.data.study import sample_table
from interlocus.errors import InputError
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.maps import HEADINGS, placed_snps, require_bases
from interlocus.io.genotypes.spellings import NOT_A_CALL, Asked, Coding, Numbered, as_count, as_pair, two_letters
from interlocus.io.samples.identities import ID_NAMES, named_samples
from interlocus.io.samples.traits import STATUS_NAMES, STATUS_WORDS
from interlocus.io.text.columns import Column
from interlocus.io.text.rows import Row, Text, column_name
from interlocus.kernels.genotypes.planes import pack

_HAPMAP_ROLES = ("name", "", "chr", "pos", "", "", "", "", "", "", "")  # rs#, alleles, chrom, pos, strand, ..., QCcode
_OWN_NAMES = {"assembly#", "protlsid", "assaylsid", "panellsid", "qccode"}
_INDELS = {"+": "II", "-": "DD", "0": "ID"}  # TASSEL's single letters
_INDEL_ALLELES = str.maketrans("+-", "ID")

_ROLES = {**HEADINGS, "varsam": "name", "counted": "allele", **dict.fromkeys(("ref", "alt", "alleles", "strand"), "")}
_ALLELES = re.compile(r"[ACGTID]+(/[ACGT]+)?")
_CELLS = 1 << 20  # in a block: enough to keep NumPy busy, at a few tens of MB of text
_KINDS_OF_CALL = 4  # three genotypes, and missing


def has_hapmap_header(header: list[str]) -> bool:
    """Say whether a header is HapMap's. Programs spell its names in many ways, but keep their order."""
    names = [column_name(cell) for cell in header[: len(_HAPMAP_ROLES)]]
    return (
        len(names) == len(_HAPMAP_ROLES)
        and "allele" in names[1]
        and names[4] == "strand"
        and names[-1].startswith("qc")
    )


def is_broken_hapmap(header: list[str]) -> bool:
    """Say whether a header has names that only HapMap uses, but not HapMap's eleven columns."""
    return not has_hapmap_header(header) and not _OWN_NAMES.isdisjoint(map(column_name, header))


def with_indels_as_letters(cells: list[str]) -> list[str]:
    """Spell a row's insertions and deletions as I and D.

    A dash is a deletion where the row's alleles list one. Elsewhere it is a missing call.
    """
    if "/" not in cells[1] or {"+", "-"}.isdisjoint(cells[1].split("/")):
        return cells
    calls = [_INDELS.get(cell) or cell.translate(_INDEL_ALLELES) for cell in cells[len(_HAPMAP_ROLES) :]]
    return [*cells[: len(_HAPMAP_ROLES)], *calls]


def _are_calls(cells: list[str]) -> bool:
    return all(as_count(cell) != NOT_A_CALL or as_pair(cell) for cell in cells)


def _are_statuses(cells: list[str]) -> bool:
    """As no row of names could be: a few values, one of them more than once."""
    return len(set(cells)) < len(cells) and _are_calls(
        [cell for cell in set(cells) if cell.lower() not in STATUS_WORDS]
    )


def _roles(header: list[str], second: list[str]) -> list[str]:
    """Of the columns before the genotypes. Letters before counts are alleles, whatever their heading."""
    if has_hapmap_header(header):
        return list(_HAPMAP_ROLES)
    has_counts = any(cell in ("0", "1", "2") for cell in second[len(_HAPMAP_ROLES) :] or second[-1:])
    roles: list[str] = []
    for name, cell in zip(map(column_name, header), second or header, strict=False):
        if name not in _ROLES and "name" in roles and not (has_counts and _ALLELES.fullmatch(cell)):
            break
        roles.append(_ROLES.get(name, "" if "name" in roles else "name"))
    return roles


def has_snp_rows(header: list[str], second: list[str], known_ids: Collection[str]) -> bool:
    """Say whether a table has a SNP in each row.

    Its header then holds the samples of the trait file, or statuses; or else its first columns are headed as a SNP's.
    """
    first = column_name(header[0])
    roles = _roles(header, second)
    if not second or (header[0] and first not in _ROLES and _are_calls(header[:1])):
        return False
    if _are_statuses(header[len(roles) :]) or "chr" in roles:
        return True
    if not {*map(column_name, header[1:])}.isdisjoint(STATUS_NAMES):
        return False
    if 2 * sum(name in known_ids for name in {*header}) >= len(header) - len(roles) > 0 and second[0] not in known_ids:
        return True
    return (first in _ROLES and first not in {*ID_NAMES, "name"}) or bool(re.fullmatch(r"rs\d+", second[0]))


def _coding(rows: list[Row], start: int, spellings: Numbered, asked: Asked) -> Coding:
    spelt = {two_letters(asked.blanked(cell)) for cell in {cell for row in rows for cell in row.cells[start:]}}
    lettered = not asked.genotypes and any(as_pair(cell) and as_count(cell) == NOT_A_CALL for cell in spelt)
    return Coding(spellings, spelt, asked, lettered=lettered)


def _snp_rows(text: Text, header: list[str], start: int, statuses: list[Row]) -> Iterator[Row]:
    """`statuses` gets the other rows. If the header is a SNP too, in a table turned on its side, it comes last."""
    is_hapmap = has_hapmap_header(header)
    first = Row(text.first.line, header)
    for line, cells in text.even_rows(len(header)):
        if column_name(cells[0]) in STATUS_NAMES:
            statuses.append(Row(line, cells))
        else:
            yield Row(line, with_indels_as_letters(cells) if is_hapmap else cells)
    if not is_hapmap and _are_statuses(header[start:]):
        if not statuses or column_name(header[0]) in STATUS_NAMES:
            statuses.append(first)
        elif len(set(header[start:])) <= _KINDS_OF_CALL:
            yield first
    if len(statuses) > 1:
        raise text.fault(statuses[0].line, f"this row and line {statuses[1].line} both seem to be the status.")


def read_snp_rows(text: Text, header: list[str], asked: Asked, memory: int) -> tuple[GenotypeFile, np.ndarray]:
    """Return the table, and each SNP's count of -1.

    The first row holds the statuses or the samples' names. A row named Class or the like is the status.
    """
    roles = _roles(header, text.peek())
    is_hapmap = has_hapmap_header(header)
    spellings = Numbered()
    start = len(roles)
    labels = header[start:]
    statuses = list[Row]()
    packer = Packer(memory)
    rows = _snp_rows(text, header, start, statuses)
    coding = None
    leading = []
    seen = []
    minus_ones = []
    while labels and (block := list(itertools.islice(rows, max(2, _CELLS // len(header))))):
        coding = coding or _coding(block, start, spellings, asked)
        seen.append(np.zeros((len(block), 3), np.int32))
        numbered = np.array([spellings.row(row.cells[start:]) for row in block]).T
        calls = coding.calls(numbered, seen[-1]).T
        for row, sample in np.argwhere(calls == NOT_A_CALL)[:1]:
            line, cells = block[row]
            raise text.fault(line, f"column {start + sample + 1} {coding.complaint(cells[start + sample])}")
        packer.add(pack(calls))
        leading += [Row(line, cells[:start]) for line, cells in block]
        minus_ones.append(coding.minus_ones(numbered))
    if coding is None:
        raise InputError(f"{text.path} holds no genotypes. If it is the map of a table, give it with --map.")

    order = np.argsort([row.line for row in leading])
    named = is_hapmap or not _are_statuses(labels)
    if header == ["", *map(str, range(len(labels)))] and str(len(labels)) in asked.known_ids:
        cause = "the columns are numbered from 0, as pandas does. If those are the samples' IDs, head the first SNP."
        raise text.fault(text.first.line, cause)
    ids = Column(text.path, "", labels, [text.first.line] * len(labels))
    samples = named_samples(ids, ids) if named else sample_table(len(labels))
    snps, unit = placed_snps(text, roles, sorted(leading))
    if named and not is_hapmap and "cm" not in roles:
        require_bases(text, roles, snps["pos"])
    table = GenotypeFile(packer.genotypes(len(labels)).take(order), snps, samples, [text.path], map_unit=unit)
    table.has_ids, table.autosomes = named, highest_number(snps["chr"]) if is_hapmap else None
    for line, cells in statuses:
        table.status = Column(text.path, f"line {line}", cells[start:], [line] * len(labels))
    return coding.finished(table, np.concatenate(seen)[order]), np.concatenate(minus_ones)[order]
