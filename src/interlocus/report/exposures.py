"""This part of a summary tells which effects differ by an exposure, or by environment."""

import math
from collections.abc import Iterator

import pandas as pd

from interlocus.report.text import Item, Paragraph, and_more, set_words, snp_words
from interlocus.results.record import Contents
from interlocus.results.tsv import format_p
from interlocus.verdicts.findings import NONE

_SHOWN = 5
_WIDEST = 4  # times the median error. A level of a few samples has more, and is left to the table.
_LEVELS_SHOWN = 4  # Of more, only the two ends are.
_DOUBTS = {"scale-dependent": ", but another scale of the trait would explain it", "suspect": ", but it is a suspect"}


def level_words(levels: pd.DataFrame, *, is_disease: bool) -> str:
    """Give an effect in each level, or in the two where it is least and greatest."""
    levels = levels.dropna(subset="beta")
    levels = levels[levels["se"] <= _WIDEST * levels["se"].median()]
    is_long = len(levels) > _LEVELS_SHOWN
    shown = levels.loc[[levels["beta"].idxmin(), levels["beta"].idxmax()]] if is_long else levels
    sizes = [f"{math.exp(row.beta) if is_disease else row.beta:.3g} in {row.level}" for row in shown.itertuples()]
    noun = "odds ratio" if is_disease else "effect"
    return f"{noun} from {' to '.join(sizes)}" if is_long else f"{noun} {', '.join(sizes)}"


def _loci(result: Contents, name: str) -> Paragraph:
    loci, effects = result.tables["exposures"], result.tables.get("exposure_effects")
    if any(each.name == name and not each.tests for each in result.record.exposures or ()):
        return Paragraph(
            f"No locus could be tested by {name}. If each line has only one, give --repeated --covar-name {name} "
            f"--exposure {name} in its place."
        )
    loci = loci[(loci["exposure"] == name) & (loci["verdict"] != NONE)]
    if loci.empty:
        return Paragraph(f"No locus has an effect that differs by {name}.")
    items = []
    for index, row in loci[:_SHOWN].to_dict("index").items():
        p = format_p(row.get("log_p_across_traits", row["log_p_adjusted"]), 2)
        line = f"{snp_words(row, '', result.record.map_unit)}, adjusted P {p}{_DOUBTS.get(row['verdict'], '')}"
        details = []
        if effects is not None and (own := effects[effects["row"] == index + 1])["beta"].notna().any():
            details.append(level_words(own, is_disease="odds_ratio" in result.tables["sets"]))
        items.append(Item(f"{row['trait']}: {line}" if "trait" in row else line, details))
    subject = "1 locus has an effect" if len(loci) == 1 else f"{len(loci):,} loci have an effect"
    return Paragraph(
        f"{subject} that differs by {name}.", items + and_more(len(loci) - _SHOWN, "exposures.tsv"), is_finding=True
    )


def _interactions(result: Contents, name: str) -> Iterator[Paragraph]:
    strata, sets = result.tables["strata"], result.tables["sets"]
    by_row = list(strata[(strata["exposure"] == name) & strata["log_p_heterogeneity"].notna()].groupby("row"))
    items = [
        Item(
            f"{set_words(sets.iloc[int(row) - 1], result.record.map_unit)}: "
            f"P {format_p(levels['log_p_heterogeneity'].iloc[0], 2)}",
            [level_words(levels, is_disease="odds_ratio" in sets)] if levels["beta"].notna().any() else [],
        )
        for row, levels in sorted(by_row, key=lambda entry: entry[1]["log_p_heterogeneity"].iloc[0])[:_SHOWN]
    ]
    if items:
        text = f"The P that an interaction differs by {name}, with no correction:"
        yield Paragraph(text, items + and_more(len(by_row) - _SHOWN, "strata.tsv"), is_finding=True)


def exposure_paragraphs(result: Contents) -> Iterator[Paragraph]:
    """List the loci and the interactions by each exposure. An overview of several traits has only the loci."""
    if "exposures" not in result.tables:
        return
    names = [each.name for each in result.record.exposures or ()] or result.tables["exposures"]["exposure"].unique()
    for name in names:
        yield _loci(result, name)
        if "strata" in result.tables:
            yield from _interactions(result, name)
