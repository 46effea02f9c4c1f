"""The sets that a command found, in plain words."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from interlocus.report.methods import allowances, correction_rule, error_rate, samples_of, trait_scale
from interlocus.report.remarks import remarks
from interlocus.report.text import Item, Paragraph, counted, interval_words, snp_words, unit_in
from interlocus.results.contents import Contents
from interlocus.results.findings import CAUSE_SEPARATOR
from interlocus.results.tsv import format_p
from interlocus.search.scan.ranges import SET_NAMES
from interlocus.stats.catalogue import corrected_test
from interlocus.stats.tails import Z_95
from interlocus.verdicts.checks import DISQUALIFYING, FLAGS
from interlocus.verdicts.findings import INTERACTING
from interlocus.verdicts.judge import USUAL_FDR

_SHOWN = 5
_HEADINGS = {
    "interaction": ("interaction", "the SNPs matter together beyond their own effects, also after the refit"),
    "scale-dependent": (
        "scale-dependent interaction",
        "significant and with no other doubt, but a usual scale makes the set additive, so report the scale with it",
    ),
    "joint": ("joint effect", "each SNP adds to the others, but no interaction is shown"),
    "main-effect": ("main effect", "one SNP, associated given the other loci"),
    "suspect": ("suspect", "significant at first sight, but not to be published"),
}


def _size(record: dict[str, Any]) -> str:
    return f"{counted(record['qc']['snps'], 'SNP')} in {samples_of(record['qc'])}"


def set_line(row: dict[str, Any], unit: str) -> str:
    snps = " x ".join(snp_words(row, k + 1, unit) for k in range(row["order"]))
    parts = [snps, f"adjusted P {format_p(row['log_p_adjusted'], 2)}"]
    if row.get("verdict") in INTERACTING and pd.notna(row.get("lod")) and pd.notna(row.get("cm1")):
        parts.append(f"LOD {row['lod']:.1f}")
    if row["order"] > 1 and row.get("variance_explained", 0) > 0 and row.get("verdict") in INTERACTING:
        parts.append(f"{row['variance_explained']:.1%} of the variance")
    if row.get("clump_size", 1) > 1:
        parts.append(f"stands for {row['clump_size']:,} sets")
    if (direction := row.get("direction")) == "unknown":
        parts.append("unknown direction")
    elif pd.notna(direction):
        unsure = abs(row["beta"]) < Z_95 * row["se"] if "beta" in row else row["ci_low"] < 1 < row["ci_high"]
        parts.append(f"{direction} direction" + " (though its interval holds no effect)" * unsure)
    return ", ".join(parts)


def scan_summary(result: Contents) -> Iterator[Paragraph]:
    record, sets = result.record, result.tables["sets"]
    settings, scanned = record["settings"], f"{record['tests']:,} {SET_NAMES[record['settings']['order']]}"
    if shard := settings.get("shard"):
        yield Paragraph(f"Scanned share {shard[0]} of {shard[1]} of {scanned}. Join the shares with `merge`.")
        return
    significant = int((sets["log_p_adjusted"] <= math.log(settings["alpha"])).sum())
    yield Paragraph(
        f"Scanned {scanned} of {_size(record)}. Of the best {len(sets):,}, the {corrected_test(settings['stat']).name} "
        f"test is significant for {significant:,} at a family-wise {settings['alpha']:g}.",
        [Item(set_line(row, unit_in(record))) for row in sets[:_SHOWN].to_dict("records")],
    )
    if "refit" in record:
        yield Paragraph(f"The scan allows for {allowances(record)}. {trait_scale(record)}")
    if significant and "refit" in record and "robust_errors" not in record["seconds"] and record["command"] == "scan":
        yield Paragraph("These are plain F tests, which skew, outliers and unequal variances mislead.")
    if significant:
        yield Paragraph("These are not clumped, nor checked for LD and ancestry: `interlocus run` does that.")


def flag_words(row: dict[str, Any]) -> list[str]:
    """Each flag with the cause that was found, or else with what it means."""
    causes = dict(cause.partition(": ")[::2] for cause in row.get("causes", "").split(CAUSE_SEPARATOR))
    return [f"{flag}: {causes.get(flag) or FLAGS[flag]}" for flag in row["flags"].split(",") if flag]


def _more(count: int, table: str, why: str = "") -> list[Item]:
    return [Item(f"and {count:,} more in {table}.tsv" + f" ({why})" * bool(why))] * (count > 0)


def _section(verdict: str, sets: pd.DataFrame, intervals: pd.DataFrame | None, unit: str) -> Paragraph:
    noun, meaning = _HEADINGS[verdict]
    shown = 3 if verdict == "suspect" else _SHOWN
    items = []
    for index, row in sets[:shown].to_dict("index").items():
        places = [f"interval: {words}" for words in interval_words(intervals, index + 1, _SHOWN, unit)]
        items.append(Item(set_line(row, unit), places + flag_words(row)))
    tally = sets["flags"][shown:].str.split(",").explode().value_counts()
    why = [
        f"{tally[flag]:,} {flag}" for flag in FLAGS if flag in tally and flag in DISQUALIFYING and verdict == "suspect"
    ]
    items += _more(len(sets) - shown, "sets", ", ".join(why))
    return Paragraph(f"{counted(len(sets), noun)}: {meaning}.", items, is_aside=verdict == "suspect")


def at_usual_fdr(sets: pd.DataFrame, record: dict[str, Any]) -> Iterator[Paragraph]:
    """The sets that only the false discovery rate would add to the interactions."""
    if "q_interaction" not in sets or record["settings"]["fdr"] is not None:
        return
    more = sets[(sets["log_q_interaction"] <= math.log(USUAL_FDR)) & (sets["verdict"] != "interaction")]
    has_any = (sets["verdict"] == "interaction").any()
    if more.empty:
        if has_any:
            yield Paragraph(f"No more would pass at a false discovery rate of {USUAL_FDR:.0%}.")
        return
    items = []
    for row in more.sort_values("log_q_interaction", kind="stable")[:_SHOWN].to_dict("records"):
        snps = " x ".join(snp_words(row, k + 1, unit_in(record)) for k in range(row["order"]))
        items.append(Item(f"{row['trait'] + ': ' if 'trait' in row else ''}{snps}, q {row['q_interaction']:.2g}"))
    yield Paragraph(
        f"{counted(len(more), 'more set' if has_any else 'set')} would pass as interacting at a false discovery rate "
        f"of {USUAL_FDR:.0%} (--fdr {USUAL_FDR}). Treat such sets as leads to replicate.",
        items + _more(len(more) - _SHOWN, "sets", "see q_interaction"),
        is_aside=True,
    )


def hub_blocks(hubs: pd.DataFrame, unit: str) -> Iterator[Paragraph]:
    meanings = {
        "interaction": (
            "hub",
            "the SNP's effect changes with the polygenic score, as many weak partners would make it",
        ),
        "scale-dependent": ("scale-dependent hub", "significant, but a change of scale could explain it"),
    }
    for verdict, (noun, meaning) in meanings.items():
        if len(chosen := hubs[hubs["verdict"] == verdict]):
            items = [
                Item(
                    f"{row['trait'] + ': ' if 'trait' in row else ''}{snp_words(row, '', unit)}, adjusted P "
                    f"{format_p(row.get('log_p_across_traits', row['log_p_adjusted']), 2)}",
                    flag_words(row),
                )
                for row in chosen.sort_values("log_p", kind="stable")[:_SHOWN].to_dict("records")
            ]
            items += _more(len(chosen) - _SHOWN, "hubs")
            yield Paragraph(f"{counted(len(chosen), noun)}: {meaning}.", items, is_aside=verdict != "interaction")


def _of_hubs(result: Contents) -> Iterator[Paragraph]:
    if (tests := result.record.get("hub_tests")) == 0:
        yield Paragraph("Hubs were not sought, as the study has no polygenic score to speak of.")
    elif tests:
        yield from list(hub_blocks(result.tables["hubs"], unit_in(result.record))) or [
            Paragraph("No SNP interacts with the polygenic score.")
        ]


def _opening(record: dict[str, Any]) -> Paragraph:
    return Paragraph(
        f"{_size(record)}. P values are corrected for {correction_rule(record)}, at {error_rate(record)}. "
        f"Refits allow for {allowances(record)}. {trait_scale(record)}".strip()
    )


def findings_summary(result: Contents) -> Iterator[Paragraph]:
    sets, intervals = result.tables["sets"], result.tables.get("intervals")
    by_verdict = {verdict: sets[sets["verdict"] == verdict] for verdict in _HEADINGS}
    sections = {
        verdict: _section(verdict, rows, intervals, unit_in(result.record))
        for verdict, rows in by_verdict.items()
        if len(rows)
    }
    yield _opening(result.record)
    yield from [sections.pop(verdict) for verdict in INTERACTING if verdict in sections] or [
        Paragraph("No interaction was found.")
    ]
    yield from at_usual_fdr(sets, result.record)
    yield from _of_hubs(result)
    yield from sections.values()
    if len(model := result.tables.get("model", pd.DataFrame())):
        loci, interactions = ((model["term"] == kind).sum() for kind in ("locus", "interaction"))
        terms = f"{loci:,} {'loci' if loci > 1 else 'locus'}"
        terms += f" and {counted(interactions, 'interaction')}" if interactions else ""
        yield Paragraph(
            f"A joint model of {terms} has a LOD of {model['lod'][0]:.1f}, and explains "
            f"{model['variance_explained'][0]:.1%} of the variance. model.tsv has each one's share."
        )
    if explained := int(((sets["verdict"] == "none") & sets["flags"].str.contains("explained")).sum()):
        yield Paragraph(
            f"{counted(explained, 'other set')} seemed associated, but the refit explains it. sets.tsv has the cause."
        )
    yield from map(Paragraph, remarks(result.record, len(sets)))
