"""A summary as paragraphs and lists, which the terminal and the page each set in their own way.

Places and genes, in words.
"""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from interlocus.data.snps import MEGABASES
from interlocus.errors import some_of

_WIDTH = 100


class Item(NamedTuple):
    text: str
    reasons: Sequence[str] = ()


class Paragraph(NamedTuple):
    """`table` is set out in columns of text. The page leaves it out, since it has its own tables.

    The page folds a block away if it `is_aside`, and always the reasons of an item.
    """

    text: str
    items: Sequence[Item] = ()
    table: str = ""
    is_aside: bool = False


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _lines(block: Paragraph) -> Iterable[str]:
    yield textwrap.fill(block.text, _WIDTH, break_on_hyphens=False, break_long_words=False)
    for item in block.items:
        yield f"  {item.text}"
        yield from (f"    {reason}" for reason in item.reasons)
    if block.table:
        yield block.table


def as_text(blocks: Iterable[Paragraph]) -> str:
    return "\n\n".join("\n".join(_lines(block)) for block in blocks)


def unit_in(record: Mapping[str, Any]) -> str:
    """That of a million positions."""
    return record.get("qc", {}).get("map_unit", MEGABASES)


def distance_words(bases: float) -> str:
    unit, size = ("Mb", 1e6) if bases >= 999_500 else ("kb", 1e3) if bases >= 1e3 else ("bp", 1)
    return f"{bases / size:.3g} {unit}"


def gene_words(row: Mapping[str, Any], k: int | str = "") -> str:
    """Of a row's SNP, or of its k-th: `in GPA1`, `1.06 kb from GPA1`, or nothing."""
    if pd.isna(gene := row.get(f"gene{k}")):
        return ""
    distance = row[f"gene_distance{k}"]
    return f"{distance_words(distance)} from {gene}" if distance else f"in {gene}"


def snp_words(row: Mapping[str, Any], k: int | str, unit: str) -> str:
    place = ":".join(
        str(part) for part in (row[f"chr{k}"], row[f"pos{k}"] if unit == MEGABASES else None) if pd.notna(part)
    )
    place += f", {centimorgans:.1f} cM" if pd.notna(centimorgans := row.get(f"cm{k}")) else ""
    parts = [f"chr {place}" * pd.notna(row[f"chr{k}"]), gene_words(row, k)]
    if row.get(f"proxy_r2_{k}", 0) > 0:
        parts.append(f"a proxy for {row[f'listed{k}']}")
    return f"{row[f'snp{k}']} ({', '.join(filter(None, parts))})" if any(parts) else row[f"snp{k}"]


def interval_words(intervals: pd.DataFrame | None, row: int, most_genes: int, unit: str) -> list[str]:
    """A line for each side of the finding that has an interval."""
    lines = []
    for side in [] if intervals is None else intervals[intervals["row"] == row].dropna(subset="start").itertuples():
        line = f"chr {side.chr}:{side.start}-{side.end}, {distance_words(side.end - side.start + 1)}"
        if unit != MEGABASES:
            line = f"chr {side.chr}, {side.start / 1e6:.1f} to {side.end / 1e6:.1f} {unit}"
        if hasattr(side, "genes"):
            genes = side.genes.split(",") if side.genes else []
            line += f", {counted(len(genes), 'gene')}" + f": {some_of(genes, most_genes)}" * bool(genes)
        lines.append(line)
    return lines
