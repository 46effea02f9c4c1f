"""The stages that `run`, `detect` and `test` share. Each takes values and returns one, and notes what it did."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from interlocus.data.sets import Members, Proposal
from interlocus.data.study import Study
from interlocus.execution.workers import Workers
from interlocus.models.ancestry import Ancestry, find_ancestry, no_ancestry
from interlocus.models.fitting import locus_weights, significant_snps
from interlocus.models.kinds import kind_of
from interlocus.models.null import NullModel
from interlocus.pipeline.focus import Focus
from interlocus.pipeline.knowledge import pair_weights
from interlocus.pipeline.resuming import saved_minima
from interlocus.pipeline.saved_null import SavedNull
from interlocus.pipeline.shortlisting import search_rules, weighted_pairs
from interlocus.progress import notes
from interlocus.results.provenance import Provenance
from interlocus.results.record import MethodFacts, NullModelFacts, from_json, to_json
from interlocus.search.methods import METHODS, MOST_SINGLES, Answer, Question, associated_snps
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.ranges import check_size, count_sets
from interlocus.search.scan.saved import SavedScan
from interlocus.search.scan.shortlist import MOST_SIGNIFICANT, Shortlist, make_shortlist
from interlocus.settings.search import Modelling, SearchSettings, Sharing, Verdicts
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import Correction
from interlocus.verdicts.findings import Finding
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.leads import UNPROVEN, judge_search
from interlocus.verdicts.resampling import Choice, null_minima

_RESAMPLED_ROOM = 200  # a resampled study's least corrected P is all but never so far above alpha


def plan_correction(study: Study, focus: Focus, settings: SearchSettings, provenance: Provenance) -> Correction:
    check_size(study.n_snps, 2, focus.focal_count)
    check_size(min(study.n_snps, 3), settings.order)
    facts = provenance.record.correction
    facts.tests = sum(count_sets(study.n_snps, size, focus.focal_count) for size in range(2, settings.order + 1))
    correction = Correction.of_search(settings.level, study.n_snps, settings.order, focus.focal_count)
    if settings.correction == "effective" and not settings.permutations:
        with provenance.stage("effective_tests"):
            correction = correction.allowing_for_ld(study, focus.focal)
        facts.effective_tests = round(correction.plain_factor())
    facts.pair_tests = correction.pair_tests
    return dataclasses.replace(correction, weights=pair_weights(settings, study, focus.genes, provenance))


def _saved_null(study: Study, settings: Modelling) -> SavedNull | None:
    return (
        SavedNull(Path(settings.null), study) if isinstance(settings, Sharing) and settings.null is not None else None
    )


def estimate_ancestry(study: Study, settings: Modelling, workers: Workers, provenance: Provenance) -> Ancestry:
    if saved := _saved_null(study, settings):
        return saved.ancestry
    if settings.adjust == "covariates":
        return no_ancestry(study)
    with provenance.stage("ancestry"):
        return find_ancestry(study, np.random.default_rng(settings.seed), workers.threads)


def fit_null(
    study: Study, ancestry: Ancestry, focus: Focus, settings: Modelling, workers: Workers, provenance: Provenance
) -> NullModel:
    with provenance.stage("null_model"):
        if saved := _saved_null(study, settings):
            null = saved.restored(study, settings, focus.conditions, workers.threads)
        else:
            null = kind_of(study.trait).fit_null(study, ancestry, settings, workers.threads, focus.conditions)
        components, terms = len(ancestry.components), [*null.ancestry_terms]
        provenance.record.null_model = NullModelFacts(
            ancestry_snps=len(ancestry.markers),
            ancestry_components=components,
            components_from_one_locus=ancestry.set_aside,
            components_used=[index + 1 for index in terms if index < components],
            qualities_used=[name for index, name in enumerate(ancestry.qualities, components) if index in terms],
            strata_used=sum(index >= len(ancestry.scores) for index in terms),
            transform=null.scale,
            heritability=null.heritability,
            polygenic=bool(null.mixed or null.prediction is not None),
            main_effect_snps=study.names(null.conditioning_snps),
            main_effect_loci=len(null.main_effect_loci),
            inflation=null.inflation(),
        )
    if null.scale not in (None, "none"):
        notes.info(f"{study.trait.name} is analysed on the {null.scale} scale.")
    return null


def scan_for_shortlist(
    null: NullModel,
    whole: Study,
    focus: Focus,
    correction: Correction,
    settings: SearchSettings,
    workers: Workers,
    provenance: Provenance,
    earlier: SavedScan | None = None,
) -> Shortlist:
    """A case-control scan is a plain count of the `whole` study, duplicates too, so that any shard serves it."""
    study = whole.for_trait(null.study.trait.name) if kind_of(null.study.trait).scans_plain_counts else null.scanned
    rules = search_rules(study, correction, settings.order, settings.alpha)
    checkpoint = None if settings.checkpoint is None else Path(settings.checkpoint)
    with provenance.stage("scan"):
        shortlist = make_shortlist(study, rules, workers, checkpoint, earlier, focus.focal)
    capped = {size: MOST_SIGNIFICANT for size, name in sorted(shortlist.cut) if name != "gain"}
    provenance.record.search.triple_snps = shortlist.triple_snps
    provenance.record.search.capped = list(capped.items())
    return shortlist


def ask(method: str, question: Question, provenance: Provenance) -> Answer:
    with provenance.stage(method.replace("-", "_")):
        answer = METHODS[method](question)
    provenance.record.methods = from_json(MethodFacts, to_json(provenance.record.methods) | answer.facts)
    return answer


def _weighted(correction: Correction, null: NullModel, focus: Focus, settings: SearchSettings) -> Correction:
    loci = locus_weights(null) if settings.weights == "main-effects" else {}
    return correction.weighing(null.study, loci, focus.focal)


def _in_focus(sets: Iterable[Members], focus: Focus) -> list[Members]:
    """The methods look everywhere, but with --with the correction counts only the sets that hold a listed SNP."""
    listed = None if focus.focal is None else set(focus.focal.tolist())
    return [members for members in sets if listed is None or not listed.isdisjoint(members)]


def _associated(order: int, focus: Focus, workers: Workers, study: Study) -> list[Members]:
    """The search of one permuted study."""
    keep = {size: {"joint": KeepRule(1)} for size in range(2, order + 1)}
    return make_shortlist(study, keep, workers, focal=focus.focal).best()


def _interacting(
    correction: Correction, focus: Focus, settings: SearchSettings, workers: Workers, null: NullModel
) -> tuple[list[Members], Correction]:
    """The search of one study that was drawn from the null model. It has main effects, and so weights, of its own."""
    study, weighted = null.scanned, _weighted(correction, null, focus, settings)
    keep = {
        size: {test.name: rules[test.name] for test in correction.interaction_tests(size)}
        for size, rules in search_rules(study, correction, settings.order, settings.alpha, room=1).items()
    }
    sets = make_shortlist(study, keep, workers, focal=focus.focal).best()
    return _in_focus({*sets, *weighted_pairs(study, weighted, workers, _RESAMPLED_ROOM)}, focus), weighted


def resampled(
    correction: Correction,
    null: NullModel,
    choice: Choice,
    settings: Verdicts,
    workers: Workers,
    provenance: Provenance,
    listed: Sequence[Members] = (),
) -> Correction:
    if not settings.permutations:
        return correction
    with provenance.stage("resampling"):
        saved = saved_minima(null, correction, listed, settings)
        minima = null_minima(null, correction, choice, settings, workers, saved)
    return dataclasses.replace(correction, null_minima=minima)


def significant_singles(null: NullModel, settings: SearchSettings) -> list[Members]:
    """By their tests in the null model, or at first sight."""
    room = 1 if settings.fdr is None else 2 * len(null.main_effect_loci) + 10
    snps = significant_snps(null, math.log(settings.level * room / null.study.n_snps))
    at_first_sight = associated_snps(null.associated, settings.alpha)
    return [*at_first_sight, *((snp,) for snp in (*null.conditioning_snps, *snps[:MOST_SINGLES]))]


def judge_proposals(
    proposals: Sequence[Proposal],
    null: NullModel,
    focus: Focus,
    correction: Correction,
    settings: SearchSettings,
    workers: Workers,
    provenance: Provenance,
    *,
    shortlist: Sequence[Members] | None,
    unproven: int = UNPROVEN,
) -> tuple[Analysis, list[Finding]]:
    """The scan's `shortlist` is judged beside the methods' proposals. With none, those are judged as they are."""
    singles = _in_focus([(snp,) for snp in range(null.study.n_snps)], focus)
    choice = Choice(
        singles,
        functools.partial(_associated, settings.order, focus, workers.for_one_task()),
        functools.partial(_interacting, correction, focus, settings, workers.for_one_task()),
    )
    listed = singles if focus.focal_count else []
    correction = resampled(correction, null, choice, settings, workers, provenance, listed)
    with provenance.stage("weights"):
        correction, scanned = _weighted(correction, null, focus, settings), listed
        if shortlist is not None:
            scanned = [*shortlist, *weighted_pairs(null.scanned, correction, Workers(workers.threads)), *listed]
    proposals = [dataclasses.replace(each, sets=_in_focus(each.sets, focus)) for each in proposals]
    proposals.append(Proposal("scan", _in_focus(scanned, focus)))
    analysis = Analysis(null, correction, settings)
    with provenance.stage("verdicts"):
        search = judge_search(
            Judge(analysis, workers.threads), proposals, as_reported=shortlist is None, unproven=unproven
        )
    provenance.record.search.explained_unlisted = search.explained_unlisted
    provenance.record.search.joint_unlisted = search.joint_unlisted
    weighted = correction.main_effect_pairs
    provenance.record.correction.weighted_loci = len(weighted.loci) if weighted else 0
    return analysis, search.findings
