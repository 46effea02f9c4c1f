"""The summary says in plain words what a command did. That of one trait's findings is in `findings`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from interlocus.errors import some_of
from interlocus.networks.joining import Agreement
from interlocus.networks.variables import DESIGN
from interlocus.report.exposures import exposure_paragraphs
from interlocus.report.findings import at_usual_fdr, findings_summary, hub_paragraphs, next_step, scan_summary, set_line
from interlocus.report.meta import meta_summary
from interlocus.report.methods import allowances, convergence, error_rate, trait_scale
from interlocus.report.text import (
    Item,
    Paragraph,
    and_more,
    as_text,
    counted,
    in_brief,
    rule_sentence,
    set_words,
    snp_words,
)
from interlocus.results.folder import NO_FOLDER
from interlocus.results.record import AgreementFacts, Contents, FactorFacts, Record, recorded
from interlocus.verdicts.judge import USUAL_FDR

_SHOWN = 10  # items of a list
_MOST_FINDINGS = 100  # that are named. A study of thousands of traits may have more.
DIRECTED_SHARE = 0.75  # of a pair's probability; a direction that has it is three times as likely as the other
_AGREEMENTS = {
    "well": "The data and the prior agree well.",
    "in part": "The data and the prior agree in part.",
    "not": "The data and the prior do not agree: the data's links are no likelier in the prior than other pairs.",
    "unclear": "The data are too weak to tell whether they agree with the prior.",
}


def summary_paragraphs(result: Contents) -> list[Paragraph]:
    """Summarise a result of any kind."""
    paragraphs = list(_SUMMARIES[result.kind](result))
    if cause := result.record.card_failure:
        paragraphs.append(Paragraph(f"The processor took over the scan, as {cause}. The results are the same."))
    return paragraphs


def summary_text(result: Contents) -> str:
    """Set the summary for the terminal. A study's counts and methods are left to its report."""
    paragraphs = summary_paragraphs(result)
    if result.kind == "run":
        paragraphs = [*in_brief(paragraphs), Paragraph(next_step(result))]
    return as_text(paragraphs)


# The overview of several traits.


def _overview(result: Contents) -> Iterator[Paragraph]:
    record = result.record
    sets = result.tables["sets"]
    traits = result.tables["traits"]
    size = f"{counted(recorded(record.qc).snps, 'SNP')} and {counted(len(traits), 'trait')}"
    if failed := record.several_traits.failed_traits:
        causes = [Item(f"{name}: {cause}") for name, cause in list(failed.items())[:_SHOWN]]
        causes += and_more(len(failed) - _SHOWN, "run.json")
        yield Paragraph(f"{counted(len(failed), 'trait')} could not be analysed.", causes)
    if "verdict" not in sets:
        yield Paragraph(f"Scanned {size}. sets.tsv has the best sets of each trait, and so has the trait's own folder.")
        return
    is_across = "verdict_in_trait" in sets  # results of formats 1 and 2 have each trait's own verdicts here
    scope = ", and across the traits" if is_across else " within a trait"
    yield Paragraph(
        f"{size}{_folder_words(traits)}. P values are corrected for the search{scope}, at {error_rate(record)}."
    )
    yield from _interactions_of_traits(sets, record.map_unit, is_across=is_across)
    yield from at_usual_fdr(sets, record)
    if "locus_pairs" in result.tables:
        yield from _recurring_pairs(sets, result.tables["locus_pairs"], record.map_unit)
    if "hubs" in result.tables:
        yield from hub_paragraphs(result.tables["hubs"], record.map_unit)
    yield from exposure_paragraphs(result)
    yield from _recurring_loci(result.tables["loci"], record.map_unit)


def _folder_words(traits: pd.DataFrame) -> str:
    folders = int((traits["folder"] != NO_FOLDER).sum())
    if folders == len(traits):
        return ", each with a folder of its own"
    if folders:
        return f", with a folder for the {counted(folders, 'trait')} with an interaction"
    return ""


def _interactions_of_traits(sets: pd.DataFrame, unit: str, *, is_across: bool) -> Iterator[Paragraph]:
    nouns = {"interaction": "interaction", "scale-dependent": "scale-dependent interaction"}
    if is_across:
        sets = sets.assign(log_p_adjusted=sets["log_p_across_traits"])
    for verdict, noun in nouns.items():
        found = sets[sets["verdict"] == verdict].sort_values("log_p_adjusted", kind="stable")
        if len(found):
            items = [
                Item(f"{row['trait']}: {set_line(row, unit)}", list(filter(None, [rule_sentence(row)])))
                for row in found[:_MOST_FINDINGS].to_dict("records")
            ]
            items += and_more(len(found) - _MOST_FINDINGS, "sets.tsv")
            yield Paragraph(
                f"{counted(len(found), noun)} in {counted(found['trait'].nunique(), 'trait')}.", items, is_finding=True
            )
    if not sets["verdict"].isin(list(nouns)).any():
        yield Paragraph("No interaction was found.", is_finding=True)
    if is_across:
        lost = sets[(sets["verdict_in_trait"] == "interaction") & (sets["verdict"] == "none")]
        items = [Item(f"{row['trait']}: {set_words(row, unit)}") for row in lost[:_SHOWN].to_dict("records")]
        if items:
            yield Paragraph(
                f"{counted(len(lost), 'more set')} would be significant in a study of one trait, but not across them.",
                items + and_more(len(lost) - _SHOWN, "sets.tsv", "see verdict_in_trait"),
            )


def _recurring_pairs(sets: pd.DataFrame, pairs: pd.DataFrame, unit: str) -> Iterator[Paragraph]:
    found = sets[sets["log_q_interaction"] <= math.log(USUAL_FDR)]
    if found.empty:
        return
    items = []
    for row in pairs.query("traits > 1")[:_SHOWN].to_dict("records"):
        traits = f"{row['traits']} traits: {some_of(row['names'].split(', '))}"
        items.append(Item(f"{snp_words(row, 1, unit)} x {snp_words(row, 2, unit)}", [traits]))
    text = (
        f"At a false discovery rate of {USUAL_FDR:.0%} across traits, the findings are "
        f"{counted(len(found), 'interaction')} in {counted(found['trait'].nunique(), 'trait')}."
    )
    if items:
        text += " These pairs of loci act on several:"
    yield Paragraph(text, items, is_detail=not items)


def _recurring_loci(loci: pd.DataFrame, unit: str) -> Iterator[Paragraph]:
    recurring = loci.query("traits > 1")
    if recurring.empty:
        return
    items = [
        Item(f"{snp_words(row, '', unit)}: {row['interactions']} interactions in {row['traits']} traits")
        for row in recurring[:_SHOWN].to_dict("records")
    ]
    yield Paragraph(f"Loci that interact in several traits: {len(recurring):,}.", items)


# A learnt network.


def _network(result: Contents) -> Iterator[Paragraph]:
    record = result.record
    edges = result.tables["edges"]
    if record.mcmc is None:
        score = f"{record.settings['score']} score"
        if record.prior:
            score += " with the log prior"
        yield Paragraph(
            f"{_table_size(record)} The best graph found has {counted(len(edges), 'edge')}, and a {score} of "
            f"{record.network.score:,.1f}. Graphs that differ only in some directions can score the same."
        )
        return
    has_known_links = bool(record.prior and record.prior.known_links)
    if _is_confounded(record) and not (record.prior and record.prior.regulons and record.prior.regulons.used):
        yield Paragraph(_confounding(record), is_finding=True)
    yield _likely_links(edges)
    yield Paragraph(f"{_table_size(record)} {convergence(record.mcmc)}")
    if record.network.factors:
        yield Paragraph(_hidden_factors(record, record.network.factors))
    if has_known_links:
        yield Paragraph(_known_links(record))
    elif record.prior and record.prior.agreement and not _rests_on_prior(record):
        yield Paragraph(f"{_AGREEMENTS[_grade(record.prior.agreement)]} {_prior_weight(record)}")


def _likely_links(edges: pd.DataFrame) -> Paragraph:
    links = ranked_links(edges)
    text = f"{counted(len(links), 'link')} {'is' if len(links) == 1 else 'are'} more likely than not."
    if links["is_known"].any():
        text += f" The prior already had {links['is_known'].sum():,} of them, and any new ones come first."
    items = [Item(_edge_words(edge) + (" (known)" if edge.is_known else "")) for edge in links[:_SHOWN].itertuples()]
    return Paragraph(text, items, is_finding=True)


def ranked_links(edges: pd.DataFrame) -> pd.DataFrame:
    """Return the likely pairs, the likeliest first. Those that the prior had are no news, and so come last."""
    links = _likely_pairs(edges)
    links = links.assign(is_known=links.get("prior_probability", 0) > 0.5)
    return links.sort_values(["is_known", "adjacency"], ascending=[True, False], kind="stable")


def _likely_pairs(edges: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs that are more likely joined than not, each in its likelier direction."""
    likely = edges[edges["adjacency"] > 0.5].sort_values("probability", ascending=False, kind="stable")
    pairs = pd.Series(map(frozenset, zip(likely["source"], likely["target"], strict=True)), likely.index)
    return likely[~pairs.duplicated()]


def _table_size(record: Record) -> str:
    variables = recorded(record.variables)
    is_lagged = record.settings.get("time") is not None
    sentences = [f"{counted(len(variables.names), 'variable')} in {counted(variables.samples, 'sample')}."]
    if design := variables.dropped.get(DESIGN):
        sentences.append(f"Left out, as {DESIGN}: {some_of(design)}.")
        if not is_lagged:
            sentences.append("For a time series, name them with --time and --series.")
    rows = record.network.rows
    if rows and rows.effective < rows.all:
        unit = "steps in time" if is_lagged else "samples"
        sentences.append(f"The {rows.all:,} {unit} count as {rows.effective:,} independent ones.")
    return " ".join(sentences)


def _is_confounded(record: Record) -> bool:
    return bool(record.network.rows and record.network.rows.confounded)


def _grade(agreement: AgreementFacts) -> str:
    return Agreement(agreement.weight, agreement.log_bayes_factor, agreement.reliability).grade


def _rests_on_prior(record: Record) -> bool:
    """Tell whether the data were too confounded to judge the prior, which so kept its whole weight."""
    if not record.prior or not record.prior.agreement or record.settings["prior_weight"] is not None:
        return False
    return _is_confounded(record) and not record.prior.known_links and _grade(record.prior.agreement) != "well"


def _confounding(record: Record) -> str:
    """Warn of a table that shared factors dominate."""
    cause = "Many variables move together, as under growth or stress"
    factors = record.network.factors
    if factors and factors.cleared:
        cause += ", and hardly a link is sure beside that"
    elif factors and factors.count:
        cause += ", and allowing for hidden factors is not shown to clear that"
    if not _rests_on_prior(record):
        return f"Many links in these data will not be regulation. {cause}."
    if weight := recorded(record.prior).data_weight:
        verdict = f"The result is mostly the prior's: these data are only a hint, with the weight {weight:.2f}."
    else:
        verdict = "The result is the prior's alone: these data add nothing to it."
    return f"{verdict} {cause}. Such data cannot judge a prior, so it keeps its whole weight, right or wrong."


def _hidden_factors(record: Record, factors: FactorFacts) -> str:
    if factors.count:
        found = "found and allowed for" if factors.sought else "allowed for, as was asked"
        return (
            f"{counted(factors.count, 'hidden factor')}, with {factors.variance_share:.0%} of the variance, "
            f"{'was' if factors.count == 1 else 'were'} {found}. --factors 0 allows for none."
        )
    if factors.sought:
        return f"No hidden factor {'could be told from the network' if _is_confounded(record) else 'was found'}."
    if record.settings["factors"] == 0:
        return "No hidden factor was allowed for, as was asked."
    return "The table is too small to seek hidden factors."


def _known_links(record: Record) -> str:
    """Say what the held-out known links have decided."""
    prior = recorded(record.prior)
    if prior.regulons and prior.regulons.used:
        return (
            f"The activities of {counted(prior.regulons.regulators, 'regulator')}, estimated from "
            f"{prior.regulons.links:,} known links, predict held-out links better than their own expression, and stand "
            "in for it. activities.tsv has them."
        )
    if record.settings["known"] is None:
        return (
            "The prior is ignored: its regulators' targets move neither together nor with them, though other genes do."
        )
    return (
        f"By {prior.known_links:,} known links, the prior gets the weight {prior.weight:.2f} and the data get "
        f"{prior.data_weight:.2f}, where 1 takes them at their word."
    )


def _prior_weight(record: Record) -> str:
    prior = recorded(record.prior)
    if record.settings["prior_weight"] is not None:
        return f"The prior has the weight {prior.weight:g}, as was asked."
    text = f"The prior gets the weight {prior.weight:.2f}, where 1 takes it at its word and 0 ignores it."
    if recorded(prior.data_weight) < 1:
        text += f" The data get {prior.data_weight:.2f}, as some links in a time series are artefacts."
    return text


def _edge_words(edge: Any) -> str:
    forth = f"{edge.probability:.2f}"
    either = f"{edge.adjacency:.2f}"
    if edge.probability <= DIRECTED_SHARE * edge.adjacency:
        return f"{edge.source} - {edge.target}: {either}, in an unknown direction"
    words = f"{edge.source} -> {edge.target}: {forth}"
    return words if either == forth else f"{words}, and {either} in either direction"


# The other commands.


def _share(result: Contents) -> Iterator[Paragraph]:
    share, count = recorded(result.record.several_traits.share_of_traits)
    yield Paragraph(
        f"Analysed share {share} of {count} of the traits. Finish with `run --shards`, and the same options."
    )


def _fit(result: Contents) -> Iterator[Paragraph]:
    yield Paragraph(
        f"The null model allows for {allowances(result.record)}. {trait_scale(result.record)} Give this folder to "
        "`scan` and `run` as --null. It holds a value for each sample, so keep it as private as the trait."
    )


def _select(result: Contents) -> Iterator[Paragraph]:
    count, snps = len(result.tables["selected"]), recorded(result.record.qc).snps
    if (selection := result.record.selection) is None:
        yield Paragraph(
            f"Selected {count:,} of {counted(snps, 'SNP')}. Each of the others has a tag among them at an r2 of "
            f"{result.record.settings['r2']:g} or more, which tags.tsv names."
        )
        return
    text = f"Selected {count:,} of {counted(snps, 'SNP')}, in {counted(selection.windows, 'window')}."
    if count < snps:
        text += (
            f" On {selection.held_out:,} held-out samples, the other SNPs' genotypes are predicted with an accuracy of "
            f"{selection.accuracy:.3f}. Always guessing the commonest genotype gives {selection.baseline:.3f}."
        )
    yield Paragraph(text)
    if "classifiers" in result.tables:
        scores = result.tables["classifiers"].round(3)
        yield Paragraph("Predicting status, by cross-validation.", table=scores.to_string(index=False))


def _simulate(result: Contents) -> Iterator[Paragraph]:
    settings = result.record.settings
    planted = recorded(result.record.planted)
    if settings.get("samples"):
        samples = f"{settings['samples']:,} samples, with a quantitative trait"
        if settings["polygenic"]:
            samples += f" that is {settings['polygenic']:.0%} polygenic"
    else:
        samples = f"{settings['cases']:,} cases and {settings['controls']:,} controls"
    if planted.snps:
        what = f"Planted: {' x '.join(planted.snps)} ({planted.model}, heritability {planted.heritability:.3g})."
    else:
        what = "Nothing was planted."
    yield Paragraph(f"Simulated {settings['snps']:,} SNPs in {samples}. {what}")


def _power(result: Contents) -> Iterator[Paragraph]:
    table = result.tables["power"]
    varied = [name for name in table.loc[:, "method":"replicates"].columns[1:] if table[name].nunique() > 1]
    shown = table[[*varied, "method", "power", "power_lax", "false_findings", "seconds"]].dropna(axis=1, how="all")
    yield Paragraph(
        f"Power and false findings, as shares of {result.record.settings['replicates']:,} studies of each setting. "
        "power.tsv has their intervals.",
        table=shown.to_string(index=False, float_format="{:.3g}".format),
    )
    for cause in result.record.skipped or ():
        yield Paragraph(f"Skipped: {cause}")


def _prior(result: Contents) -> Iterator[Paragraph]:
    learnt = recorded(result.record.learnt_prior)
    probabilities = result.tables["prior"]["probability"]
    yield Paragraph(
        f"Learnt from {learnt.linked:,} linked and {learnt.unlinked:,} unlinked pairs, with a base rate of "
        f"{learnt.base_rate:.3g}. Listed the likeliest {len(probabilities):,} of the "
        f"{math.comb(learnt.genes, 2):,} pairs of {learnt.genes:,} genes, with probabilities from "
        f"{probabilities.min():.3g} to {probabilities.max():.3g}."
    )


_SUMMARIES: dict[str, Callable[[Contents], Iterator[Paragraph]]] = {
    "run": findings_summary,
    "detect": findings_summary,
    "test": findings_summary,
    "meta": meta_summary,
    "scan": scan_summary,
    "merge": scan_summary,
    "overview": _overview,
    "network": _network,
    "share": _share,
    "fit": _fit,
    "select": _select,
    "simulate": _simulate,
    "power": _power,
    "prior": _prior,
}
