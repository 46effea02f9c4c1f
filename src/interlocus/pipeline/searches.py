"""This stage proposes sets of SNPs, by the exhaustive scan and by the published methods. It gives no verdicts."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from interlocus.data.sets import Members, Proposal
from interlocus.data.study import Study
from interlocus.execution.workers import Workers
from interlocus.models.kinds import kind_of
from interlocus.models.main_effects import significant_snps
from interlocus.models.null import NullModel
from interlocus.pipeline.plan import OneTrait, SearchPlan
from interlocus.results.record import MethodFacts, from_json, to_json
from interlocus.search.growing import Grower
from interlocus.search.methods import METHODS, MOST_SINGLES, Answer, Question, associated_snps
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.exhaustive import scan_sets
from interlocus.search.scan.informative import Screen, choose_screen
from interlocus.search.scan.ranges import count_sets
from interlocus.search.scan.shortlist import MOST_SIGNIFICANT, make_shortlist, shortlist_rules
from interlocus.settings.search import RunSettings, SearchSettings
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.weights import SCANNED_WEIGHT

Rules = dict[int, dict[str, KeepRule]]  # what a scan keeps, by the size of the set and by the statistic

# The scan keeps sets whose P is up to this many times too large to be significant. A refit can gain that much, through
# covariates, a mixed model or dropped duplicates, and the false discovery rate reaches past alpha too. By chance, about
# 50 more sets are kept.
ROOM = 1000
# A first pass keeps this many sets of each list though they are not significant. A full one keeps more, as seeds for
# the published methods.
_BEST_IN_A_FIRST_PASS = 100
_ROOM_BELOW_ALPHA = 100  # for the findings of a false discovery rate, and for the weight of a prior link
_NO_LOCUS = -1  # stands for a SNP with no main effect


def scan_for_shortlist(plan: SearchPlan[SearchSettings], trait: OneTrait, null: NullModel) -> list[Members]:
    """Scan every set, and return the best by each statistic. `--scan` gives a scan that is done already."""
    if plan.is_first_pass:
        return _shortlist_of_distinct_snps(plan, null.study_for_interaction)
    only_counts = kind_of(trait.study.trait).scans_plain_counts
    study = plan.study_to_count(trait) if only_counts else null.study_for_interaction
    rules = search_rules(study, plan.correction, plan.settings)
    record = trait.provenance.record
    with trait.provenance.stage("scan"):
        earlier = plan.earlier_scan.matched_to(study, record) if plan.earlier_scan else None
        shortlist = make_shortlist(
            study, rules, plan.workers, trait.checkpoints, earlier, plan.focus.focal, _screen_of(plan, study)
        )
    record.search.screened_samples = shortlist.screen and shortlist.screen.samples
    if earlier and earlier.caveat:
        record.search.scan_caveat = earlier.caveat
    capped_sizes = sorted({size for size, statistic in shortlist.cut if statistic != "gain"})
    record.search.capped = [(size, MOST_SIGNIFICANT) for size in capped_sizes]
    record.search.triple_snps = shortlist.scanned_snps.get(3, 0)
    record.search.quadruple_snps = shortlist.scanned_snps.get(4)
    return shortlist.best()


def _screen_of(plan: SearchPlan[SearchSettings], study: Study) -> Screen | None:
    """Return the screen of a `run`, if it has one. Where findings may lie further from alpha, its cut is looser."""
    settings = plan.settings
    if not isinstance(settings, RunSettings) or settings.screen == "all":
        return None
    room = _ROOM_BELOW_ALPHA if settings.fdr or plan.correction.weights else 1
    return choose_screen(
        study, count_sets(study.n_snps, 2, plan.focus.focal_count), settings.level * room, settings.adjust
    )


def _shortlist_of_distinct_snps(plan: SearchPlan[SearchSettings], study: Study) -> list[Members]:
    """Scan one of many traits. SNPs that repeat another are left out, and the lists are short."""
    snps = plan.distinct_snps
    rules = search_rules(study, plan.correction, plan.settings)
    for own in rules.values():
        for name, rule in own.items():
            own[name] = dataclasses.replace(rule, top=min(rule.top, _BEST_IN_A_FIRST_PASS))
    focal = None if plan.focus.focal is None else np.searchsorted(snps, plan.focus.focal)
    best = make_shortlist(
        study.take(snps=snps), rules, plan.workers, focal=focal, screen=_screen_of(plan, study)
    ).best()
    return [tuple(snps[list(members)].tolist()) for members in best]


def search_rules(study: Study, correction: Correction, settings: SearchSettings, room: float = ROOM) -> Rules:
    """Return what a scan must keep for the judge, with one threshold of P for all the sets of a size.

    A set is kept if its P is at most alpha over a factor. For pairs, that is the least multiplier of a corrected P,
    divided by `room`. But `scan --shard` keeps pairs by a fixed factor, and its lists must serve `run --scan`. So the
    room shrinks as far as that needs, though never below 1.
    """
    weight = min(correction.weights.largest, SCANNED_WEIGHT) if correction.weights else None
    factor_of_a_finding = correction.factor_without_main_effects(weight)
    factor_of_a_shard = correction.sets[2] / SCANNED_WEIGHT
    factors: dict[int, float] = {2: max(factor_of_a_finding / room, min(factor_of_a_finding, factor_of_a_shard))}
    for size in range(3, settings.order + 1):
        factors[size] = correction.count(INTERACTION, size)
    return {size: shortlist_rules(study, size, settings.alpha, factor) for size, factor in factors.items()}


def open_grower(plan: SearchPlan[SearchSettings], trait: OneTrait, null: NullModel) -> Grower | None:
    """Lay the study out for the searches that grow sets, if they are to."""
    if not plan.grows:
        return None
    with trait.provenance.stage("growing"):
        return Grower(
            null.study_of_residuals,
            null.study_for_association,
            null.snp_tests.statistic,
            plan.settings.max_order,
            plan.focus.focal,
            plan.workers.threads,
        )


def run_method(method: str, question: Question, trait: OneTrait) -> Answer:
    """Run a published method, such as "fepi-mb" or "epi-gtbn", and record what it reports beside its sets."""
    with trait.saved_stage(method.replace("-", "_")) as journal:
        saved = journal.recall(hash(tuple(question.shortlist)), lambda: METHODS[method](question).as_facts())
    answer = Answer.from_facts(saved)
    record = trait.provenance.record
    record.methods = from_json(MethodFacts, to_json(record.methods) | answer.facts)
    return answer


def single_snps(null: NullModel, settings: SearchSettings) -> Proposal:
    """Propose the SNPs that may have a main effect, by their tests in the null model or with nothing allowed for."""
    # The threshold of the false discovery rate grows in step with the findings. This allows generously for their count.
    room = 1 if settings.fdr is None else 2 * len(null.main_effect_loci) + 10
    significant = significant_snps(null, math.log(settings.level * room / null.study.n_snps))
    in_the_model = [(snp,) for snp in (*null.conditioning_snps, *significant[:MOST_SINGLES])]
    return Proposal("scan", [*associated_snps(null.study_for_association, settings.alpha), *in_the_model])


def weighted_pairs(study: Study, correction: Correction, workers: Workers, room: float = ROOM) -> list[Members]:
    """Return the pairs that prior links or main effects could make significant, at a P that the scan passes over."""
    pairs: list[Members] = []
    if correction.weights:
        # The allowance for LD adds to a pair's prior weight, but at most doubles one so heavy. Hence the 2.
        log_level = math.log(correction.alpha * room / (correction.count(INTERACTION, 2) / 2))
        pairs += correction.weights.heavy_pairs(study, log_level)
    if correction.main_effect_pairs:
        pairs += _pairs_of_loci(study, correction.main_effect_pairs.loci, correction, workers, room)
    return list(dict.fromkeys(pairs))


def _pairs_of_loci(
    study: Study, weights: Mapping[int, float], correction: Correction, workers: Workers, room: float
) -> list[Members]:
    """Scan the pairs that hold one locus with a main effect, and those that hold two, each at its lowest threshold."""

    def scan(among: Study, factor: float, focal: np.ndarray | None) -> list[list[int]]:
        # The lists of all the usual statistics are made, since the scan has its kernel for those compiled.
        rules = shortlist_rules(study, 2, correction.alpha, float(factor) / room, top=1)
        best = scan_sets(among, 2, rules, workers, focal=focal).best
        return [pair for test in correction.pair_tests for pair in best[test].ranked()[0].tolist()]

    loci = np.sort(list(weights))
    two_heaviest = sorted(weights, key=weights.__getitem__)[-2:]
    heaviest = two_heaviest[-1]
    factor_with_one, factor_with_two = correction.pair_factors([(heaviest, _NO_LOCUS), (heaviest, two_heaviest[0])])
    pairs = [tuple(pair) for pair in scan(study, factor_with_one, loci)]
    if len(loci) > 1:
        pairs += [tuple(loci[pair].tolist()) for pair in scan(study.take(snps=loci), factor_with_two, None)]
    return pairs
