"""The summary of `test` opens with the outcome of each listed interaction."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from interlocus.report.text import Item, Paragraph, and_more, counted, set_words, snp_words
from interlocus.results.record import Contents, recorded
from interlocus.results.tsv import format_p
from interlocus.verdicts.checks import DISQUALIFYING
from interlocus.verdicts.listed import NOT_REPLICATED, REPLICATED, UNDERPOWERED

_SHOWN = 20  # of each outcome
_HEADINGS = {
    REPLICATED: "replicated",
    NOT_REPLICATED: "did not replicate, though this cohort should have shown the effect",
    UNDERPOWERED: "did not replicate, but this cohort has too little power to say",
}


def _line(row: dict[str, Any], unit: str) -> str:
    parts = [set_words(row, unit) if "order" in row else snp_words(row, "", unit)]
    if row.get("test") == "joint":  # The row's own P is then of association.
        parts.append(f"P of interaction {format_p(row['log_p_conditional'], 2)}")
    else:
        parts.append(f"P {format_p(row['log_p'], 2)}, adjusted P {format_p(row['log_p_adjusted'], 2)}")
    if pd.notna(row["direction"]):
        parts.append(f"{row['direction']} direction")
    if row["direction"] == "opposite" and row["verdict"] == "interaction":
        parts.append("though significant: check that the trait is coded as before")
    elif row["outcome"] != REPLICATED and not math.isnan(row["power"]):
        parts.append(f"power {min(row['power'], 0.99):.0%}")
    doubts = [flag for flag in row["flags"].split(",") if flag in DISQUALIFYING]
    if row["outcome"] == REPLICATED and doubts:
        parts.append(f"but it is {row['verdict']} here ({', '.join(doubts)})")
    return ", ".join(parts)


def outcome_paragraphs(result: Contents) -> Iterator[Paragraph]:
    """List the interactions, or the hubs, that have each outcome."""
    name, noun = ("hubs", "listed hub") if "hubs" in result.tables else ("sets", "listed interaction")
    table = result.tables[name]
    if "outcome" not in table:
        return
    tested, kinds = int(table["outcome"].notna().sum()), recorded(result.record.replication).kinds
    listed = kinds["interaction"] if kinds else recorded(result.record.correction.tests)
    total = counted(max(listed, tested), noun)
    for outcome, heading in _HEADINGS.items():
        rows = table[table["outcome"] == outcome].to_dict("records")
        if rows:
            items = [Item(_line(row, result.record.map_unit)) for row in rows[:_SHOWN]]
            yield Paragraph(f"{len(rows):,} of {total} {heading}.", items + and_more(len(rows) - _SHOWN, f"{name}.tsv"))
    if listed > tested > 0:
        yield Paragraph(f"{listed - tested:,} of {total} could not be tested.")
