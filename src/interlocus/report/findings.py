"""The summary of a search tells what was found in one trait, and then remarks on how it was found."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from interlocus.errors import some_of
from interlocus.report.exposures import exposure_paragraphs
from interlocus.report.genotypes import pair_sentence
from interlocus.report.methods import (
    allowances,
    convergence,
    correction_rule,
    error_rate,
    samples_of,
    trait_scale,
    weighting,
)
from interlocus.report.replication import outcome_paragraphs
from interlocus.report.text import (
    Item,
    Paragraph,
    and_more,
    counted,
    interval_words,
    rule_sentence,
    set_words,
    snp_words,
)
from interlocus.results.findings import CAUSE_SEPARATOR
from interlocus.results.record import Contents, FollowUpFacts, Record, ReplicationFacts, recorded
from interlocus.results.tsv import format_p
from interlocus.search.scan.ranges import SET_NAMES
from interlocus.stats.catalogue import corrected_test
from interlocus.stats.tails import Z_95
from interlocus.verdicts.checks import FLAGS
from interlocus.verdicts.findings import INTERACTING
from interlocus.verdicts.judge import USUAL_FDR

_SHOWN = 5  # items of a list
_SHOWN_SUSPECTS = 3
_SHOWN_INTERACTIONS = 10
_HIGHEST_NAMED_FDR = 0.25  # Up to a quarter of the studies of pure noise then name a set.

# Each verdict has a noun, and what it means.
_HEADINGS = {
    "interaction": ("interaction", "the SNPs matter together beyond their own effects"),
    "scale-dependent": (
        "scale-dependent interaction",
        "significant and with no other doubt, but another scale makes the set additive, so report the scale with it",
    ),
    "joint": ("joint effect", "each SNP adds to the others, but no interaction is shown"),
    "main-effect": ("main effect", "one SNP, associated given the other loci"),
    "suspect": ("suspect", "significant at first sight, but not to be published. sets.tsv has the causes"),
}
_HUB_HEADINGS = {
    "interaction": ("hub", "the SNP's effect changes with the polygenic score, as many weak partners would make it"),
    "scale-dependent": ("scale-dependent hub", "significant, but a change of scale could explain it"),
}


def findings_summary(result: Contents) -> Iterator[Paragraph]:
    """Summarise a result of `run`, `detect` or `test`, with the interactions first."""
    record = result.record
    sets = result.tables["sets"]
    of_rules = "A rule's P is family-wise, for every rule that could have been chosen. " if "rule" in sets else ""
    yield Paragraph(
        f"{_study_size(record)}. P values are corrected for the search, at {error_rate(record)}. "
        f"{trait_scale(record)}".strip()
    )
    yield Paragraph(
        f"The correction is for {correction_rule(record)}. {of_rules}Refits allow for {allowances(record)}.",
        is_detail=not (record.follow_up or record.settings.get("condition")),  # Those show how the options were read.
    )
    rows = len(sets) + len(result.tables.get("hubs", ()))
    outcomes = list(outcome_paragraphs(result))
    yield from outcomes
    if outcomes:  # Those rows need no second mention.
        tables = {name: table[table["outcome"].isna()] for name, table in result.tables.items() if "outcome" in table}
        result = dataclasses.replace(result, tables={**result.tables, **tables})
    sets = result.tables["sets"]
    verdicts = [verdict for verdict in _HEADINGS if (sets["verdict"] == verdict).any()]
    interacting = [verdict for verdict in verdicts if verdict in INTERACTING]
    for verdict in interacting:
        yield _sets_with_verdict(result, verdict)
    if not interacting and not outcomes:
        yield Paragraph("No interaction was found.", _nearest_miss(sets, record.map_unit), is_finding=True)
    yield from exposure_paragraphs(result)
    yield from at_usual_fdr(sets, record)
    if not outcomes:
        yield from _hubs(result)
    for verdict in verdicts:
        if verdict not in INTERACTING:
            yield _sets_with_verdict(result, verdict)
    yield from _joint_model(result.tables.get("model"))
    explained = int(((sets["verdict"] == "none") & sets["flags"].str.contains("explained")).sum())
    if explained:
        yield Paragraph(
            f"{counted(explained, 'other set')} seemed associated, but the refit explains it. sets.tsv has the cause.",
            is_detail=True,
        )
    yield from (Paragraph(remark) for remark in _remarks(record, rows))
    yield from (Paragraph(remark, is_detail=True) for remark in _bookkeeping(record))


def _nearest_miss(sets: pd.DataFrame, unit: str) -> list[Item]:
    """Name the set that came closest to being an interaction, unless it is far from that."""
    if "q_interaction" not in sets:
        return []
    # One that passes at the usual rate has a paragraph of its own.
    nearest = sets.nsmallest(1, "q_interaction")
    misses = nearest[nearest["q_interaction"].between(USUAL_FDR, _HIGHEST_NAMED_FDR, inclusive="neither")]
    return [
        Item(f"The nearest was {set_words(row, unit)}, at a false discovery rate of {row['q_interaction']:.0%}")
        for row in misses.to_dict("records")
    ]


def next_step(result: Contents) -> str:
    """Say what to do after a `run` of one trait."""
    if result.record.settings.get("among") is not None:
        return (
            "Next, join this folder with other cohorts' by `interlocus meta`. pairs.tsv.gz has every pair's estimate."
        )
    if result.tables["sets"]["verdict"].isin(INTERACTING).any():
        return "Next, look at report.html, and replicate in other samples with `interlocus test --sets sets.tsv`."
    return "Next, look at report.html. `interlocus power` says what a study of this size could have found."


def scan_summary(result: Contents) -> Iterator[Paragraph]:
    """Summarise a result of `scan` or `merge`, which has P values but no verdicts."""
    record = result.record
    settings = record.settings
    sets = result.tables["sets"]
    scanned = f"{record.correction.tests:,} {SET_NAMES[settings['order']]}"
    if shard := settings.get("shard"):
        yield Paragraph(f"Scanned share {shard[0]} of {shard[1]} of {scanned}. Join the shares with `merge`.")
        return
    significant = int((sets["log_p_adjusted"] <= math.log(settings["alpha"])).sum())
    yield Paragraph(
        f"Scanned {scanned} of {_study_size(record)}. Of the best {len(sets):,}, the "
        f"{corrected_test(settings['stat']).name} test is significant for {significant:,} at a family-wise "
        f"{settings['alpha']:g}.",
        [Item(set_line(row, record.map_unit)) for row in sets[:_SHOWN].to_dict("records")],
    )
    if record.null_model:
        yield Paragraph(f"The scan allows for {allowances(record)}. {trait_scale(record)}")
        if significant and record.command == "scan" and "robust_errors" not in record.seconds:
            yield Paragraph("These are plain F tests, which skew, outliers and unequal variances mislead.")
    if significant:
        yield Paragraph("These are not clumped, nor checked for LD and ancestry: `interlocus run` does that.")


def _study_size(record: Record) -> str:
    qc = recorded(record.qc)
    return f"{counted(qc.snps, 'SNP')} in {samples_of(qc)}"


def set_line(row: dict[str, Any], unit: str) -> str:
    """Describe a row of `sets` in one line."""
    parts = [set_words(row, unit), f"adjusted P {format_p(row['log_p_adjusted'], 2)}"]
    if row.get("verdict") in INTERACTING:
        if pd.notna(row.get("lod")) and pd.notna(row.get("cm1")):
            parts.append(f"LOD {row['lod']:.1f}")
        if row["order"] > 1 and row.get("variance_explained", 0) > 0:
            parts.append(f"{row['variance_explained']:.1%} of the variance")
    if row.get("verdict") == "joint" and "separation" in row["flags"]:
        parts.append("but the logit test cannot tell if they interact")
    if pd.notna(row.get("direction")):
        parts.append(_direction_words(row))
    return ", ".join(parts)


def _direction_words(row: dict[str, Any]) -> str:
    words = f"{row['direction']} direction"
    if row["direction"] == "unknown":
        return words
    is_unsure = abs(row["beta"]) < Z_95 * row["se"] if "beta" in row else row["ci_low"] < 1 < row["ci_high"]
    return f"{words} (though its interval holds no effect)" if is_unsure else words


def flag_words(row: dict[str, Any]) -> list[str]:
    """Return each flag with the cause that was found, or else with what it means."""
    causes = {}
    for entry in row.get("causes", "").split(CAUSE_SEPARATOR):
        flag, _, cause = entry.partition(": ")
        causes[flag] = cause
    return [f"{flag}: {causes.get(flag) or FLAGS[flag]}" for flag in row["flags"].split(",") if flag]


def _trait_prefix(row: dict[str, Any]) -> str:
    return f"{row['trait']}: " if "trait" in row else ""


def _sets_with_verdict(result: Contents, verdict: str) -> Paragraph:
    unit = result.record.map_unit
    sets = result.tables["sets"]
    sets = sets[sets["verdict"] == verdict]
    is_suspect = verdict == "suspect"
    shown = {"suspect": _SHOWN_SUSPECTS, "interaction": _SHOWN_INTERACTIONS}.get(verdict, _SHOWN)
    cells = result.tables.get("means", result.tables.get("risks"))
    items = []
    for index, row in sets[:shown].to_dict("index").items():
        intervals = interval_words(result.tables.get("intervals"), index + 1, _SHOWN, unit)
        sentence = rule_sentence(row)
        if verdict in INTERACTING and cells is not None and not sentence:
            sentence = pair_sentence(row, cells[cells["row"] == index + 1])
        details = [*filter(None, [sentence]), *(f"interval: {words}" for words in intervals)]
        items.append(Item(set_line(row, unit), details + flag_words(row)))
    items += and_more(len(sets) - shown, "sets.tsv")
    noun, meaning = _HEADINGS[verdict]
    return Paragraph(
        f"{counted(len(sets), noun)}: {meaning}.", items, is_aside=is_suspect, is_finding=verdict in INTERACTING
    )


def at_usual_fdr(sets: pd.DataFrame, record: Record) -> Iterator[Paragraph]:
    """List the sets that only the false discovery rate would add to the interactions."""
    if "q_interaction" not in sets or record.settings["fdr"] is not None:
        return
    more = sets[(sets["log_q_interaction"] <= math.log(USUAL_FDR)) & (sets["verdict"] != "interaction")]
    has_any = (sets["verdict"] == "interaction").any()
    if more.empty:
        if has_any:
            yield Paragraph(f"No more would pass at a false discovery rate of {USUAL_FDR:.0%}.", is_detail=True)
        return
    items = [
        Item(f"{_trait_prefix(row)}{set_words(row, record.map_unit)}, q {row['q_interaction']:.2g}")
        for row in more.sort_values("log_q_interaction", kind="stable")[:_SHOWN].to_dict("records")
    ]
    yield Paragraph(
        f"{counted(len(more), 'more set' if has_any else 'set')} would pass as interacting at a false discovery rate "
        f"of {USUAL_FDR:.0%} (--fdr {USUAL_FDR}). Treat such sets as leads to replicate.",
        items + and_more(len(more) - _SHOWN, "sets.tsv", "see q_interaction"),
    )


def _hubs(result: Contents) -> list[Paragraph]:
    tests = result.record.correction.hub_tests
    if tests is None:
        return []
    if tests == 0:
        return [Paragraph("Hubs were not sought, as the study has no polygenic score to speak of.", is_detail=True)]
    found = list(hub_paragraphs(result.tables["hubs"], result.record.map_unit))
    return found or [Paragraph("No SNP interacts with the polygenic score.", is_detail=True)]


def hub_paragraphs(hubs: pd.DataFrame, unit: str) -> Iterator[Paragraph]:
    """List the SNPs that interact with the polygenic score."""
    for verdict, (noun, meaning) in _HUB_HEADINGS.items():
        chosen = hubs[hubs["verdict"] == verdict]
        if chosen.empty:
            continue
        items = []
        for row in chosen.sort_values("log_p", kind="stable")[:_SHOWN].to_dict("records"):
            p = format_p(row.get("log_p_across_traits", row["log_p_adjusted"]), 2)
            items.append(Item(f"{_trait_prefix(row)}{snp_words(row, '', unit)}, adjusted P {p}", flag_words(row)))
        items += and_more(len(chosen) - _SHOWN, "hubs.tsv")
        yield Paragraph(
            f"{counted(len(chosen), noun)}: {meaning}.",
            items,
            is_aside=verdict != "interaction",
            is_finding=verdict == "interaction",
        )


def _joint_model(model: pd.DataFrame | None) -> Iterator[Paragraph]:
    if model is None or model.empty:
        return
    loci = (model["term"] == "locus").sum()
    interactions = (model["term"] == "interaction").sum()
    terms = f"{loci:,} {'loci' if loci > 1 else 'locus'}"
    if interactions:
        terms += f" and {counted(interactions, 'interaction')}"
    yield Paragraph(
        f"A joint model of {terms} has a LOD of {model['lod'][0]:.1f}, and explains "
        f"{model['variance_explained'][0]:.1%} of the variance. model.tsv has each one's share.",
        is_detail=True,
    )


def _remarks(record: Record, rows: int) -> Iterator[str]:
    """Say what a reader should know of how the `rows` of `sets` were found."""
    yield from _remarks_on_the_question(record)
    yield from _remarks_on_the_search(record)
    if record.command == "detect":
        yield from _remarks_on_the_method(record)
    if record.replication:
        yield from _remarks_on_the_list(record.replication)
        yield from _remarks_on_the_matching(record.replication, untested=recorded(record.correction.tests) - rows)


def _absent_snps(facts: FollowUpFacts | ReplicationFacts) -> str:
    return facts.absent_words or some_of(facts.absent_snps, 20)


def _remarks_on_the_question(record: Record) -> Iterator[str]:
    if record.search.scan_caveat:
        yield record.search.scan_caveat
    if record.genes and record.genes.few_inside:
        yield (
            f"Only {record.genes.snps_inside:,} of the SNPs lie in the {counted(record.genes.genes, 'gene')} of the "
            "gene file. Unless these are candidates, check the genome build."
        )
    if record.follow_up and record.follow_up.absent_snps:
        yield f"Listed for the follow-up, but with no SNP in the study: {_absent_snps(record.follow_up)}."
    if least := record.settings.get("min_cell"):
        yield f"Counts under {least} are hidden, with all that rests on them. Give no --min-cell to get samples.tsv."
    if prior := record.prior:
        yield (
            f"The prior supports {prior.supported_pairs:,} pairs, whose interaction P is divided by up to "
            f"{prior.largest_weight:,.3g}; the others' is doubled."
        )


def _remarks_on_the_search(record: Record) -> Iterator[str]:
    search = record.search
    snps = recorded(record.qc).snps
    for order, scanned in ((3, search.triple_snps), (4, search.quadruple_snps)):
        if scanned and scanned < snps:
            yield (
                f"All {math.comb(snps, order):,} {SET_NAMES[order]} are out of reach, so those of a shortlist of "
                f"{scanned:,} SNPs were searched, and corrected as if all had been. One with no effect of any smaller "
                "set may be missed. More --threads or a --scheduler reach further. To cover them all, run `scan "
                f"--order {order} --shard K/N`, `merge` the shards, and give `run` the result as --scan."
            )
    if traits := record.several_traits.one_of_traits:
        yield f"These are this trait's own verdicts. The sets.tsv of all {traits:,} traits corrects them across traits."


def _bookkeeping(record: Record) -> Iterator[str]:
    """Say how the error rate was shared, and what is not listed."""
    search = record.search
    if loci := record.correction.weighted_loci:
        yield f"{weighting(loci)} --weights equal treats all pairs alike."
    for order, count in search.capped or ():
        yield (
            f"Over {count:,} {SET_NAMES[order]} were significant or nearly so. The best {count:,} were judged, along "
            "with the best at other loci."
        )
    if unlisted := search.explained_unlisted:
        yield f"{unlisted:,} more sets seemed to interact, but are plainly explained or close, and are not listed."
    if unlisted := search.joint_unlisted:
        yield f"Not listed: {counted(unlisted, 'more joint set')} of loci that each have a main effect of their own."


def _remarks_on_the_method(record: Record) -> Iterator[str]:
    found = record.methods
    if found.blanket is not None:
        yield f"The Markov blanket of the trait is {some_of(found.blanket, 10) or 'empty'}."
        if found.blanket_is_full:
            yield f"The search stops at {len(found.blanket)} SNPs, so the true blanket may be larger."
    if found.network_snps is not None and found.network_snps < recorded(record.qc).snps:
        yield f"The network holds only the {found.network_snps:,} SNPs that are most associated on their own."
    if mdr := found.mdr:
        best = mdr.models[0]
        yield (
            f"MDR's best model is {' x '.join(best.snps)}: chosen in {best.consistency} of {mdr.folds} folds, with a "
            f"test balanced accuracy of {best.accuracy:.3f}, and P {best.p:.2g} by {mdr.permutations:,} permutations. "
            "That P is of association, not of interaction."
        )
    if record.mcmc:
        yield convergence(record.mcmc)


def _remarks_on_the_list(facts: ReplicationFacts) -> Iterator[str]:
    if facts.same_samples:
        shared = f"about {facts.shared_samples:,} of these" if facts.shared_samples else "these same"
        yield (
            f"This is no replication: {shared} samples had a part in choosing the sets, and the P values do not allow "
            "for that search. Trust the verdicts of the search, and test the sets on other samples."
        )
    if facts.rows_left_out:
        yield f"Left out: {counted(facts.rows_left_out, 'listed row')} with the verdict `none`."
    if facts.suspects_left_out:
        yield f"Left out: {counted(facts.suspects_left_out, 'listed suspect')}. To test suspects, list them alone."
    if facts.lists_no_finding:
        yield "The list holds no finding, so its rows with the verdict `none` were tested."


def _remarks_on_the_matching(facts: ReplicationFacts, untested: int) -> Iterator[str]:
    if facts.other_build:
        yield "The cohorts seem to be on different genome builds, so SNPs were matched by name alone."
    if facts.renamed_snps:
        yield f"Matched by place, as the names differ: {some_of(facts.renamed_snps)}."
    if misplaced := facts.misplaced_snps:
        yield f"These names lie elsewhere in this cohort, and so were not taken as the same SNPs: {some_of(misplaced)}."
    if facts.proxies:
        named = [f"{proxy} for {lead} (r2 {r2:.2f})" for lead, proxy, r2 in facts.proxies[:_SHOWN]]
        if len(facts.proxies) > _SHOWN:
            named.append(f"and {len(facts.proxies) - _SHOWN:,} more")
        yield f"Where a SNP is absent, a proxy from its clump was tested: {', '.join(named)}."
    if untested:
        absent = f" These SNPs are absent or were dropped: {_absent_snps(facts)}." if facts.absent_snps else ""
        yield f"Not tested: {counted(untested, 'set')}.{absent}"
    if facts.unaligned_snps:
        yield (
            f"The direction is unknown for {some_of(facts.unaligned_snps)}: the alleles differ from the listed ones, "
            "or are A/T or C/G on a strand that neither frequency nor the other SNPs can tell."
        )
