"""`interlocus test` has the stages of `run`, with a list of sets in place of the searches."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from interlocus.api.command import command, open_workers
from interlocus.errors import InputError
from interlocus.io.snp_lists import ListedSet
from interlocus.models.kinship import Relatedness
from interlocus.models.null import NullModel
from interlocus.models.pair_estimates import PairEstimates
from interlocus.pipeline.exposures import against_exposures, exposure_tables, judged_hubs
from interlocus.pipeline.focus import open_focus
from interlocus.pipeline.inputs import Data, apply_qc, read_study, without_duplicates
from interlocus.pipeline.judging import judge_listed_sets
from interlocus.pipeline.null_model import estimate_ancestry, fit_null
from interlocus.pipeline.pairs import estimate_pairs, tables_for_meta
from interlocus.pipeline.plan import OneTrait, Plan
from interlocus.pipeline.replication import MatchedSets, listed_sets, open_discovery
from interlocus.pipeline.tables import Tables, finding_tables, verdict_table
from interlocus.pipeline.traits import TraitOutput, for_each_trait
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.settings.search import ReplicationSettings
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import INTERACTION, JOINT
from interlocus.verdicts.exposures import Exposure
from interlocus.verdicts.findings import Finding
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.matching import with_other_alleles


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _ReplicationPlan(Plan[ReplicationSettings]):
    listed: list[ListedSet]


@command(ReplicationSettings)
def test_sets(data: Data, settings: ReplicationSettings) -> Result:
    """Judge sets that were chosen beforehand, as for replication. Each kind of finding is corrected for its own kind.

    `sets` may also be the names themselves. The findings of a `sets.tsv` are matched by name, by place or through a
    proxy, and its alleles are counted here too.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `sets` has a verdict for each set, its `direction` beside the first cohort's, and a listed interaction's
        `outcome`. `pairs` has the estimates that `meta` joins. For a list of hubs, the verdicts are in `hubs`.

    Examples
    --------
    >>> import interlocus
    >>> made = interlocus.simulate(model="pure")
    >>> interlocus.test_sets(made.study, sets=[made.truth["snps"]]).sets["verdict"][0]
    'interaction'
    """
    provenance = Provenance("test", settings)
    workers = open_workers(settings)
    listed = listed_sets(settings.sets, provenance)
    if listed[0].exposure and not (settings.exposures or settings.environment):
        raise InputError(f"--sets lists loci whose effects differ by {listed[0].exposure}. Name that with --exposure.")
    study = read_study(data, settings, provenance, several_traits=True)
    with_duplicates = apply_qc(study, settings, provenance, seeks_duplicates=settings.counts_duplicates_once)
    study = without_duplicates(with_duplicates, provenance)
    plan = _ReplicationPlan(
        settings=settings,
        study=study,
        with_duplicates=with_duplicates,
        focus=open_focus(study, settings, provenance),
        ancestry=estimate_ancestry(study, settings, workers, provenance),
        workers=workers,
        listed=listed,
    )
    return for_each_trait(plan, _analyse_trait, provenance)


test_sets.__test__ = False  # type: ignore[attr-defined]  # Or pytest collects it wherever it is imported.


def _analyse_trait(plan: _ReplicationPlan, trait: OneTrait) -> TraitOutput:
    """Match the first cohort's sets for one trait, and judge them."""
    settings = plan.settings
    record = trait.provenance.record
    path = settings.sets if isinstance(settings.sets, str | Path) else None
    with trait.provenance.stage("matching"):
        discovery = open_discovery(plan.listed, path, trait.study.trait.name)
        matched = MatchedSets(trait.study, discovery)
    if discovery.sets and not matched.sets and not plan.study.other_traits:
        raise InputError(f"{path or '`sets`'}: {matched.why_none_is_testable()}")
    if matched.flips:  # From here on, the first cohort's alleles are counted.
        study = with_other_alleles(trait.study, matched.flips)
        trait = dataclasses.replace(trait, study=study, relatedness=Relatedness(study, plan.workers.threads))

    record.replication = matched.facts
    record.correction.tests = len(discovery.sets)

    null = fit_null(plan, trait)
    if plan.listed[0].is_hub:
        return TraitOutput(_tables_of_hubs(plan, trait, null, matched, len(discovery.sets)))
    return TraitOutput(_tables_of_sets(plan, trait, null, matched))


def _tables_of_sets(plan: _ReplicationPlan, trait: OneTrait, null: NullModel, matched: MatchedSets) -> Tables:
    correction = matched.correction(plan.settings.level)
    trait.provenance.record.correction.pair_tests = correction.pair_tests
    pairs = np.array([members for members in matched.sets if len(members) == 2], np.int64).reshape(-1, 2)
    estimates = estimate_pairs(plan, trait, null, pairs)
    analysis, findings = judge_listed_sets(plan, trait, null, matched.sets, matched.rules, correction, pairs, estimates)

    tables = finding_tables(plan, trait, analysis, findings, clumped=False)
    snps = np.array(sorted({snp for members in matched.sets for snp in members}), np.int64)
    tables |= exposure_tables(trait, null, findings, against_exposures(plan, trait, analysis, findings, snps))
    log_level = analysis.correction.threshold(INTERACTION) - math.log(2 * correction.counts[INTERACTION])
    tables["sets"] = matched.with_outcomes(matched.with_origins(tables["sets"], findings), findings, log_level)
    # A meta-analysis corrects for all the pairs that it is given, so it gets none that is listed as another kind.
    may_interact = np.array([correction.kinds.get(tuple(pair)) != JOINT for pair in pairs.tolist()], bool)
    if may_interact.any():
        estimates = PairEstimates(*(values[may_interact] for values in estimates))
        tables |= tables_for_meta(plan, trait, analysis, pairs[may_interact], estimates, findings)
    return tables


def _tables_of_hubs(
    plan: _ReplicationPlan, trait: OneTrait, null: NullModel, matched: MatchedSets, count: int
) -> Tables:
    settings = plan.settings
    settings.refuse_unused(True, "a list of hubs", "permutations", "fdr", "exposure")
    settings.refuse_unused(settings.adjust != "full", "a list of hubs, which need the polygenic score", "adjust")

    def judge_each(_: Exposure, judge: Judge) -> list[Finding]:
        hubs = judge.settle(judge.judge_interactions(matched.sets), INTERACTION, merging=False)
        return sorted(hubs, key=lambda hub: hub.rank)

    analysis = Analysis(null, matched.correction(settings.alpha), settings)
    tables, hubs = judged_hubs(plan, trait, analysis, [], count, judge_each)
    log_level = math.log(settings.alpha / max(count, 1))
    tables["hubs"] = matched.with_outcomes(matched.with_origins(tables["hubs"], hubs), hubs, log_level)
    return {"sets": verdict_table(analysis, [], plan.focus.genes), **tables}
