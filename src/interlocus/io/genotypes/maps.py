"""This module reads where a table's SNPs lie, from GAPIT's map (SNP, Chromosome, Position) or PLINK's .map or .bim."""

import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from interlocus.data.chromosomes import UNPLACED, chromosome_names, highest_number
from interlocus.data.snps import CENTIMORGANS, MEGABASES, snps_as_written, with_centimorgans
from interlocus.errors import InputError, some_of
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.plink import read_bim, read_map
from interlocus.io.text.rows import Row, Text, column_name, is_fraction, is_missing, number, read_text

HEADINGS = {
    **dict.fromkeys(
        ("snp", "snps", "snp_id", "rsid", "rs", "rs#", "rs_", "marker", "locus", "variant", "id", "name"), "name"
    ),
    **dict.fromkeys(("chr", "chrom", "chromosome"), "chr"),
    **dict.fromkeys(("pos", "position", "bp"), "pos"),
    **dict.fromkeys(("cm", "(c)m", "pos_cm", "pos_(cm)", "position_cm", "position_(cm)"), "cm"),
    **dict.fromkeys(("mb", "mbp", "pos_mb", "pos_(mb)", "position_mb", "position_(mb)"), "mb"),
}
_UNITS = ("pos", "mb", "cm")  # Where a table has several, the first of these gives the positions.
MILLION = 1_000_000  # positions in a megabase; and in a centimorgan, as in humans, so that limits keep their sense
_PRINTED = 100  # positions: a ten-thousandth of a centimorgan
_LONGEST_MAP = 1000  # centimorgans of one chromosome
_CURE = "If the positions are centimorgans or megabases, head their column cM or Mb."
_PLINK_MAPS = {".map": read_map, ".bim": read_bim}


def are_bases(positions: Iterable[float]) -> bool:
    """Say whether positions that should be centimorgans or megabases are whole numbers too large for either."""
    values = list(positions)
    return all(value % 1 == 0 for value in values) and max(values, default=0) >= MILLION


def _in_millionths(text: Text, line: int, cell: str, unit: str) -> int:
    """The result is at least 1, since 0 means unknown, and each chromosome's first marker lies at 0 cM."""
    value = number(cell)
    if value is None or not abs(value) < MILLION:
        name = "centimorgans" if unit == "cm" else "megabases"
        raise text.fault(line, f"the position is {cell}, not a number of {name}.")
    return max(1, round(value * MILLION))


def position(text: Text, line: int, cell: str, unit: str) -> int:
    """Read a table's cell in the unit `pos`, `mb` or `cm`. An unplaced marker may have no position."""
    if is_missing(cell):
        return 0
    if unit == "pos" and is_fraction(cell):
        raise text.fault(line, f"the position is {cell}, not a whole number without separators. {_CURE}")
    return text.position(line, cell) if unit == "pos" else _in_millionths(text, line, cell, unit)


def centimorgans(cells: Iterable[str]) -> list[float]:
    """Read cells as centimorgans, with NaN for any that is no number."""
    return [math.nan if value is None else value for value in map(number, cells)]


def unit_of(genotypes: GenotypeFile) -> str:
    """Return the unit of the positions. In PLINK's files too it is cM, if they only repeat those from a marker at 0."""
    if "cm" not in (snps := genotypes.snps):
        return genotypes.map_unit
    placed = snps[snps["pos"] > 0]
    repeats = ((placed["pos"] - placed["cm"].clip(0) * MILLION).abs() <= _PRINTED).all()
    return CENTIMORGANS if repeats and placed["pos"].min() <= 1 else genotypes.map_unit


def placed_snps(text: Text, roles: list[str], rows: list[Row]) -> tuple[pd.DataFrame, str]:
    """Return the SNPs of rows whose columns have the `roles` of HEADINGS, and the unit of their positions."""

    def column(role: str) -> list[str] | None:
        return [cells[roles.index(role)] for _, cells in rows] if role in roles else None

    positions = None
    unit = next((unit for unit in _UNITS if unit in roles), None)
    if unit:
        positions = [position(text, line, cells[roles.index(unit)], unit) for line, cells in rows]
    snps = snps_as_written(column("name") or [], column("chr"), positions, column("allele") or "")
    snps = with_centimorgans(snps, centimorgans(column("cm") or ()))
    return snps, CENTIMORGANS if unit == "cm" else MEGABASES


def require_bases(text: Text, roles: list[str], positions: pd.Series) -> None:
    """Refuse positions that are too small for bases.

    R/qtl2 heads centimorgans `pos`. As bases, they would make each chromosome one locus.
    """
    heading = text.first.cells[roles.index("pos")] if "pos" in roles else "bp"
    if column_name(heading) != "bp" and positions.nunique() > 2 and positions.max() < _LONGEST_MAP:
        raise InputError(f"{text.path}: no {heading} is over {positions.max()}. {_CURE} If they are bases, head it bp.")


def _read_headed_map(path: Path) -> tuple[pd.DataFrame, str]:
    text = read_text(path, header_words=HEADINGS)
    roles = [HEADINGS.get(column_name(cell), "") for cell in text.header()]
    if not {"name", "chr"} <= set(roles) or set(roles).isdisjoint(_UNITS):
        raise text.fault(
            text.first.line,
            "a map's header names the columns SNP, Chromosome, and Position, Mb or cM. PLINK's map, which has no "
            "header, must be named .map or .bim.",
        )
    snps, unit = placed_snps(text, roles, list(text.even_rows(len(roles))))
    require_bases(text, roles, snps["pos"])
    return snps, unit


def with_map(genotypes: GenotypeFile, path: Path) -> GenotypeFile:
    """Give a table's SNPs their places from a map. They are matched by name, never by order."""
    snps = genotypes.snps
    if (chromosome_names(snps["chr"]) != UNPLACED).any() and genotypes.map_unit != CENTIMORGANS:
        raise InputError(f"{genotypes.files[0]} places its SNPs itself. --map is for a table that does not.")
    is_plink = path.suffix in _PLINK_MAPS
    remarks = []
    places, unit = (_PLINK_MAPS[path.suffix](path), MEGABASES) if is_plink else _read_headed_map(path)
    places = places[places["snp"].isin(snps["snp"])].drop_duplicates(["snp", "chr", "pos"]).set_index("snp")
    if places.index.has_duplicates:
        raise InputError(f"{path} gives two places for {some_of(places.index[places.index.duplicated()])}.")
    absent = snps["snp"][~snps["snp"].isin(places.index)]
    if len(absent):
        remarks.append(f"{path} has no row for {len(absent):,} of {len(snps):,} SNPs: {some_of(absent, 3)}.")
    if 2 * len(absent) > len(snps):
        raise InputError(f"{remarks[-1]} The names must be those of the genotype table.")
    snps = snps.assign(
        chr=snps["snp"].map(places["chr"]).fillna(UNPLACED), pos=snps["snp"].map(places["pos"]).fillna(0).astype(int)
    )
    return dataclasses.replace(
        genotypes,
        snps=snps.assign(cm=snps["snp"].map(places["cm"])) if "cm" in places else snps,
        map_unit=unit,
        files=[*genotypes.files, path],
        autosomes=None if is_plink else highest_number(snps["chr"]),
        remarks=[*genotypes.remarks, *remarks],
    )
