"""A summary is a list of paragraphs, which the terminal and the page each set in their own way.

This module also has the words for counts, SNPs, genes and intervals, which the summary and the figures share.
"""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from interlocus.data.snps import MEGABASES
from interlocus.errors import some_of

_WIDTH = 100  # characters in a line of the terminal


class Item(NamedTuple):
    """An item is a line of a list, with any details under it. The page folds the details away."""

    text: str
    reasons: Sequence[str] = ()


class Paragraph(NamedTuple):
    """A paragraph is some text, which a list or a table may follow.

    `table` is set out in columns of text. The page leaves it out, since it has its own tables. The page opens with
    each paragraph that `is_finding`, and folds one away if it `is_aside`. Where there is a page, a paragraph that
    `is_detail` stands only there.
    """

    text: str
    items: Sequence[Item] = ()
    table: str = ""
    is_aside: bool = False
    is_finding: bool = False
    is_detail: bool = False


def in_brief(paragraphs: Iterable[Paragraph]) -> list[Paragraph]:
    """Leave the details, the lists of asides and the reasons of all but the findings to the page."""
    brief = []
    for paragraph in paragraphs:
        if paragraph.is_finding:
            brief.append(paragraph)
        elif not paragraph.is_detail:
            items = [] if paragraph.is_aside else [Item(item.text) for item in paragraph.items]
            brief.append(paragraph._replace(items=items))
    return brief


def as_text(paragraphs: Iterable[Paragraph]) -> str:
    """Set a summary for the terminal."""
    return "\n\n".join("\n".join(_lines(paragraph)) for paragraph in paragraphs)


def _filled(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False, break_long_words=False
    )


def _lines(paragraph: Paragraph) -> Iterable[str]:
    yield _filled(paragraph.text)
    for item in paragraph.items:
        yield f"  {item.text}"
        for reason in item.reasons:
            is_sentence = reason.endswith(".")
            yield _filled(reason, " " * 4, " " * 6) if is_sentence else f"    {reason}"
    if paragraph.table:
        yield paragraph.table


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 SNP` or `2,000 SNPs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def and_more(count: int, file: str, why: str = "") -> list[Item]:
    """Return the item that ends a shortened list, or none if nothing was left out."""
    if count <= 0:
        return []
    text = f"and {count:,} more in {file}"
    return [Item(f"{text} ({why})" if why else text)]


def distance_words(bases: float) -> str:
    """Return a distance in the unit that suits it, to three digits."""
    if bases >= 999_500:  # which would round to 1,000 kb
        return f"{bases / 1e6:.3g} Mb"
    if bases >= 1e3:
        return f"{bases / 1e3:.3g} kb"
    return f"{bases:.3g} bp"


def gene_words(row: Mapping[str, Any], k: int | str = "") -> str:
    """Say which gene is nearest to a row's SNP, or to its k-th: `in GPA1`, `1.06 kb from GPA1`, or nothing."""
    gene = row.get(f"gene{k}")
    if pd.isna(gene):
        return ""
    distance = row[f"gene_distance{k}"]
    return f"{distance_words(distance)} from {gene}" if distance else f"in {gene}"


def snp_words(row: Mapping[str, Any], k: int | str, unit: str) -> str:
    """Name a row's SNP, or its k-th, with whatever is known of its place and its gene."""
    details = []
    if pd.notna(row[f"chr{k}"]):
        details.append(_place_words(row, k, unit))
    if gene := gene_words(row, k):
        details.append(gene)
    if row.get(f"proxy_r2_{k}", 0) > 0:
        details.append(f"a proxy for {row[f'listed{k}']}")
    return f"{row[f'snp{k}']} ({', '.join(details)})" if details else row[f"snp{k}"]


def _place_words(row: Mapping[str, Any], k: int | str, unit: str) -> str:
    place = f"chr {row[f'chr{k}']}"
    if unit == MEGABASES and pd.notna(row[f"pos{k}"]):
        place += f":{row[f'pos{k}']}"
    if pd.notna(row.get(f"cm{k}")):
        place += f", {row[f'cm{k}']:.1f} cM"
    return place


def set_words(row: Mapping[str, Any], unit: str) -> str:
    """Name the SNPs of a row of `sets`, with their places."""
    return sign_between(row).join(snp_words(row, k + 1, unit) for k in range(row["order"]))


def set_name(row: Mapping[str, Any]) -> str:
    """Name the SNPs of a row of `sets`, and no more."""
    return sign_between(row).join(row[f"snp{k + 1}"] for k in range(row["order"]))


def sign_between(row: Mapping[str, Any]) -> str:
    """Return what stands between the SNPs of a set. An `x` would make a joint effect read as an interaction."""
    return " + " if row.get("verdict") == "joint" else " x "


def rule_sentence(row: Mapping[str, Any]) -> str:
    """Say who meets the rule of a row of `sets`, and how their trait differs. It is empty if the row has no rule."""
    if pd.isna(row.get("rule")):
        return ""
    if pd.isna(row["n_rule"]):  # --min-cell hides them.
        return row["rule"]
    inside, outside, size = row["in_rule"], row["outside_rule"], int(row["n_rule"])
    if "odds_ratio" in row:
        return f"{row['rule']}: {percentage(inside)} of these {size:,} are cases, against {percentage(outside)}"
    decimals = decimals_for(abs(inside - outside))
    return f"{row['rule']}: these {size:,} have a mean of {inside:z,.{decimals}f}, against {outside:z,.{decimals}f}"


def decimals_for(difference: float) -> int:
    """Return the decimals that show two digits of a difference between means, however large the means are."""
    return max(1 - math.floor(math.log10(difference)), 0) if difference > 0 else 2


def percentage(share: float) -> str:
    """Return a share in percent, with two digits."""
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def interval_words(intervals: pd.DataFrame | None, row: int, most_genes: int, unit: str) -> list[str]:
    """Return a line for each side of a finding that has an interval. `row` counts the rows of `sets` from 1."""
    if intervals is None:
        return []
    lines = []
    for side in intervals[intervals["row"] == row].dropna(subset="start").itertuples():
        if unit == MEGABASES:
            line = f"chr {side.chr}:{side.start}-{side.end}, {distance_words(side.end - side.start + 1)}"
        else:
            line = f"chr {side.chr}, {side.start / 1e6:.1f} to {side.end / 1e6:.1f} {unit}"
        if hasattr(side, "genes"):
            genes = side.genes.split(",") if side.genes else []
            line += f", {counted(len(genes), 'gene')}"
            if genes:
                line += f": {some_of(genes, most_genes)}"
        lines.append(line)
    return lines
