"""The summary of a meta-analysis gives its findings, and then what each cohort lost on the way."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from interlocus.errors import some_of
from interlocus.report.findings import flag_words
from interlocus.report.methods import error_rate
from interlocus.report.text import Item, Paragraph, and_more, counted, set_words
from interlocus.results.record import CohortFacts, Contents, MetaFacts, recorded
from interlocus.results.tsv import format_p
from interlocus.verdicts.findings import INTERACTING

_SHOWN = 10
_HETEROGENEOUS = math.log(0.01)
_HEADINGS = {
    "interaction": ("interaction", "the SNPs matter together beyond their own effects"),
    "scale-dependent": ("scale-dependent interaction", "another scale of the trait would make the pair additive"),
    "suspect": ("suspect", "significant, but a cohort raised a doubt, so not to be published"),
}


def effect_words(row: Any, *, is_disease: bool) -> str:
    """Give a row's effect with its 95% interval."""
    return f"{row['odds_ratio' if is_disease else 'beta']:.3g} ({row['ci_low']:.3g} to {row['ci_high']:.3g})"


def _item(row: dict[str, Any], unit: str) -> Item:
    details = []
    if pd.notna(row["beta"]):
        is_disease = "odds_ratio" in row
        effect = f"{'odds ratio' if is_disease else 'effect'} {effect_words(row, is_disease=is_disease)}"
        details.append(f"{effect} in {counted(row['cohorts'], 'cohort')}, with the signs {row['directions']}")
    if row["test"] == "interaction":
        details.append("its P is of the whole table of genotypes, of which that effect is only a part")
    if row["log_p_heterogeneity"] < _HETEROGENEOUS:
        details.append(f"the cohorts differ, at P {format_p(row['log_p_heterogeneity'], 2)} (I2 {row['i2']:.0%})")
    return Item(f"{set_words(row, unit)}, adjusted P {format_p(row['log_p_adjusted'], 2)}", details + flag_words(row))


def _cohort_item(cohort: CohortFacts) -> Item:
    size = counted(cohort.samples, "sample") + ("" if cohort.cases is None else f", {counted(cohort.cases, 'case')}")
    details = []
    if cohort.flipped_snps:
        details.append(f"counts the other allele of {counted(len(cohort.flipped_snps), 'SNP')}")
    if cohort.renamed_snps:
        details.append(f"has other names for {counted(len(cohort.renamed_snps), 'SNP')}, matched by place")
    if cohort.other_build:
        details.append("seems to be on another genome build, so its SNPs were matched by name alone")
    if cohort.absent_snps:
        details.append(f"lacks {some_of(cohort.absent_snps)}")
    if cohort.unaligned_snps:
        details.append(f"dropped, as their alleles or strands cannot be aligned: {some_of(cohort.unaligned_snps)}")
    if cohort.larger_sets:
        details.append(f"not joined: {counted(cohort.larger_sets, 'set')} of more than two SNPs")
    return Item(f"{cohort.name}: {size}, {counted(cohort.pairs, 'pair')}", details)


def _remarks(facts: MetaFacts) -> Iterator[str]:
    if facts.standardised:
        scales = [
            f"{each.name} has an SD of {each.trait_sd:.3g} with --transform {each.transform}" for each in facts.cohorts
        ]
        yield (
            f"The traits are on different scales: {some_of(scales, _SHOWN, width=100)}. So effects were joined in each "
            "cohort's standard deviations. It is better to give all the same units and the same --transform."
        )
    for overlap in facts.overlaps:
        yield (
            f"{' and '.join(overlap.cohorts)} share samples: their results have a correlation of about "
            f"{overlap.correlation:.2f}. The errors allow for that, but it is better to --remove those from one."
        )
    if facts.pairs_of_one_cohort:
        yield f"Only one cohort has an estimate for {counted(facts.pairs_of_one_cohort, 'pair')}."


def meta_summary(result: Contents) -> Iterator[Paragraph]:
    """Summarise a result of `meta`."""
    record, sets = result.record, result.tables["sets"]
    facts = recorded(record.meta)
    if not sets["verdict"].isin(INTERACTING).any():
        yield Paragraph("No interaction was found.")
    for verdict, (noun, meaning) in _HEADINGS.items():
        rows = sets[sets["verdict"] == verdict]
        if len(rows):
            items = [_item(row, record.map_unit) for row in rows[:_SHOWN].to_dict("records")]
            items += and_more(len(rows) - _SHOWN, "sets.tsv")
            yield Paragraph(f"{counted(len(rows), noun)}: {meaning}.", items, is_aside=verdict == "suspect")
    yield from map(Paragraph, _remarks(facts))
    samples, pairs = sum(each.samples for each in facts.cohorts), counted(recorded(record.correction.tests), "pair")
    yield Paragraph(
        f"Joined {len(facts.cohorts):,} cohorts, with {samples:,} samples in all. P values are corrected for two "
        f"tests of each of {pairs}, at {error_rate(record)}.",
        list(map(_cohort_item, facts.cohorts)),
    )
