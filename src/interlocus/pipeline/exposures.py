"""This stage asks whether effects differ: by the polygenic score, by each `--exposure`, and by environment."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.exposures import CodedExposure, coded_exposure
from interlocus.data.linkage import are_linked
from interlocus.data.sets import Members
from interlocus.execution.checkpoints import done_once
from interlocus.models.fitting import background_parts, find_background
from interlocus.models.null import NullModel
from interlocus.models.refit import InteractionRefit
from interlocus.models.strata import LevelEffects, effects_by_level
from interlocus.pipeline.plan import OneTrait, Plan
from interlocus.pipeline.tables import Tables
from interlocus.progress import notes
from interlocus.results.findings import hub_effects_table, hubs_table, interacting_rows
from interlocus.results.record import ExposureFacts
from interlocus.results.strata import strata_table
from interlocus.settings.search import Modelling, exposures_of
from interlocus.stats.factors import Factors, Levels
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks.batches import BATCH
from interlocus.verdicts.correction import Correction
from interlocus.verdicts.environments import Environments
from interlocus.verdicts.exposures import EXPOSURE_TEST, Exposure, exposure_judge, judge_against
from interlocus.verdicts.findings import SUSPECT, Finding
from interlocus.verdicts.hubs import as_exposure
from interlocus.verdicts.judge import Judge

_BY_ANCESTRY = math.log(0.01)  # Below this ln P, the null model lets an exposure's effect differ by ancestry.
_MOST_BY_ANCESTRY = 100  # such terms. With more, only the refits allow for it.
_MOST_SHOWN = 50  # findings of each table, whose effects are estimated in each stratum


def _table_of_snps(plan: Plan[Modelling], analysis: Analysis, findings: Sequence[Finding]) -> pd.DataFrame:
    table, genes = analysis.null.in_trait_units(hubs_table(analysis, findings)), plan.focus.genes
    if not genes:
        return table
    nearest = genes.nearest(table["chr"], table["pos"])
    return table.assign(gene=nearest["gene"], gene_distance=nearest["distance"])


# Hubs


def _polygenic_score(plan: Plan[Modelling], trait: OneTrait, null: NullModel) -> Exposure | None:
    if plan.settings.adjust != "full":
        return None
    saved = done_once(trait.checkpoint("background"), lambda: {"parts": background_parts(null)})
    background = find_background(null, saved["parts"])
    return as_exposure(background) if background else None


def hub_tables(
    plan: Plan[Modelling], trait: OneTrait, analysis: Analysis, findings: Sequence[Finding], snps: np.ndarray
) -> Tables:
    """Test these SNPs against the polygenic score. The tables have no rows if the study has no score to speak of."""
    tables, _ = judged_hubs(plan, trait, analysis, findings, len(snps), functools.partial(judge_against, snps=snps))
    return tables


def judged_hubs(
    plan: Plan[Modelling],
    trait: OneTrait,
    analysis: Analysis,
    findings: Sequence[Finding],
    count: int,
    judge: Callable[[Exposure, Judge], list[Finding]],
) -> tuple[Tables, list[Finding]]:
    """Let a function `judge` some of so many SNPs as hubs, beside the `findings` of sets. Return tables and hubs."""
    hubs: list[Finding] = []
    with trait.saved_stage("hubs") as journal:
        score = _polygenic_score(plan, trait, analysis.null)
        if score:
            of_hubs = exposure_judge(score, count, findings, analysis.settings, plan.workers.threads, journal)
            analysis, hubs = of_hubs.analysis, judge(score, of_hubs)
        effects = analysis.null.in_trait_units(hub_effects_table(analysis, hubs))
    trait.provenance.record.correction.hub_tests = count if score else 0
    return {"hubs": _table_of_snps(plan, analysis, hubs), "hub_effects": effects}, hubs


# Exposures and environments


class Tested(NamedTuple):
    """The SNPs have been tested against one exposure, or the environment. `effects` estimates any set in its strata."""

    name: str
    labels: Sequence[str]
    loci: list[Finding]
    table: pd.DataFrame
    effects: Callable[[Members, Factors], LevelEffects]


def _beside_the_exposure(null: NullModel, coded: CodedExposure) -> NullModel:
    """Give the null model the exposure's curve, and its products with ancestry if those predict the trait."""
    terms = coded.curve
    by_ancestry = (null.ancestry.terms()[:, None] * coded.factor.terms).reshape(-1, null.study.n_samples)
    if 0 < len(by_ancestry) <= _MOST_BY_ANCESTRY and null.regression.log_p(by_ancestry) < _BY_ANCESTRY:
        terms = np.vstack([terms, by_ancestry])
    return null.for_exposure(coded.name, terms)


def _effects_in_strata(null: NullModel, coded: CodedExposure, members: Members, factors: Factors) -> LevelEffects:
    refit = InteractionRefit(null, members, factors)
    strata = coded.strata[refit.used]
    in_stratum = strata == np.arange(len(coded.labels))[:, None]
    cells = Factors([*refit.factors.each[:2], Levels(strata)])
    effects = effects_by_level(
        refit.regression, refit.factors.lower_order(), refit.factors.product()[0], in_stratum, cells
    )
    return effects.inflated(null.inflation(members))


def _against_an_exposure(
    plan: Plan[Modelling],
    trait: OneTrait,
    analysis: Analysis,
    findings: Sequence[Finding],
    snps: np.ndarray,
    number: int,
) -> Tested:
    coded = coded_exposure(trait.study, exposures_of(plan.settings)[number])
    if coded.looks_like_codes:
        notes.info(f"{coded.name} is tested as a trend. If its numbers only name categories, write them as words.")
    with trait.saved_stage("exposures", part=number) as journal:
        exposure = Exposure(_beside_the_exposure(analysis.null, coded), lambda _: coded.factor)
        judge = exposure_judge(exposure, len(snps), findings, analysis.settings, plan.workers.threads, journal)
        loci = [each for each in judge_against(exposure, judge, snps) if each.significance.df]
    table = _table_of_snps(plan, judge.analysis, loci)
    table[["beta", "se"]] /= coded.unit
    return Tested(coded.name, coded.labels, loci, table, functools.partial(_effects_in_strata, exposure.null, coded))


def _against_the_environment(
    plan: Plan[Modelling], trait: OneTrait, analysis: Analysis, snps: np.ndarray
) -> Iterator[Tested]:
    records = trait.study.trait.records
    if records is None or records.environment is None:
        return
    with trait.provenance.stage("environments"):
        environments = Environments(analysis.null)
        correction = Correction(analysis.settings.alpha, {1: len(snps)}, (EXPOSURE_TEST,))
        loci = environments.loci(snps, correction) if environments.can_be_compared else []
    table = _table_of_snps(plan, dataclasses.replace(analysis, correction=correction), loci)
    yield Tested(records.environment, list(records.environments.categories), loci, table, environments.effects)


def against_exposures(
    plan: Plan[Modelling], trait: OneTrait, analysis: Analysis, findings: Sequence[Finding], snps: np.ndarray
) -> list[Tested]:
    """Test these SNPs against each exposure, and against the environment. Each is a family of its own."""
    count = len(exposures_of(plan.settings)) if len(snps) else 0
    tested = [_against_an_exposure(plan, trait, analysis, findings, snps, number) for number in range(count)]
    tested += _against_the_environment(plan, trait, analysis, snps) if len(snps) else ()
    if tested:
        facts = [
            ExposureFacts(
                name=each.name,
                levels=list(each.labels),
                tests=len(snps) if each.loci else 0,
                is_environment=number == count,
            )
            for number, each in enumerate(tested)
        ]
        trait.provenance.record.exposures = facts
    return tested


def without_echoes(analysis: Analysis, findings: Sequence[Finding], tested: Sequence[Tested]) -> list[Finding]:
    """Leave out the suspects that only echo a locus whose effect differs by an exposure. It is now a finding itself."""
    loci = [locus.members[0] for each in tested for _, locus in interacting_rows(each.loci)]

    def is_echo(finding: Finding) -> bool:
        is_explained = finding.verdict.name == SUSPECT and (finding.is_explained or BATCH.flag in finding.verdict.flags)
        return is_explained and any(are_linked(analysis.study, snp, loci).any() for snp in finding.members)

    return [finding for finding in findings if not (loci and is_echo(finding))]


def exposures_table(tested: Sequence[Tested]) -> pd.DataFrame:
    """Return `exposures`, with the rows of each in turn."""
    tables = [each.table.assign(exposure=each.name)[["exposure", *each.table]] for each in tested]
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True).astype({"exposure": str})


def exposure_tables(trait: OneTrait, null: NullModel, findings: Sequence[Finding], tested: Sequence[Tested]) -> Tables:
    """Return `exposures`, each of its loci's effect in each stratum, and the `strata` of each interaction."""
    if not tested:
        return {}

    def named(finding: Finding) -> str:
        return " x ".join(null.study.names(finding.members))

    of_loci, of_sets, rows_before = [], [], 0
    with trait.provenance.stage("strata"):
        for each in tested:
            for row, locus in interacting_rows(each.loci)[:_MOST_SHOWN]:
                effects = each.effects(locus.members, null.study.factors(locus.members))
                of_loci.append((rows_before + row, named(locus), each.name, each.labels, effects))
            rows_before += len(each.loci)
            for row, finding in interacting_rows(findings)[:_MOST_SHOWN]:
                if len(finding.members) == 2 or finding.conditions is not None:  # No other has one effect to show.
                    of_sets.append(
                        (
                            row,
                            named(finding),
                            each.name,
                            each.labels,
                            each.effects(finding.members, finding.factors_in(null.study)),
                        )
                    )
    return {
        "exposures": exposures_table(tested),
        "exposure_effects": null.in_trait_units(strata_table(of_loci)),
        "strata": null.in_trait_units(strata_table(of_sets)),
    }
