"""This module gives every search of `detect` one form: a function from a `Question` to an `Answer`.

To add a search, write it in a module of its own, and wrap it here in such a function. Then enter it in `METHODS`, and
its name in `settings/search.py`. The sets that it proposes get the same refits, checks and verdicts as any others.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from interlocus.data.sets import Members, Proposal, set_statistics
from interlocus.data.study import Study
from interlocus.networks.genetic_tabu import PUBLISHED_SEEDS
from interlocus.search.comparators.antepiseeker import antepiseeker
from interlocus.search.comparators.beam import beam
from interlocus.search.comparators.snpruler import snpruler
from interlocus.search.epi_gtbn import HILL_CLIMB_SNPS, breed_rules, epi_gtbn, epi_gtbn_as_published, hill_climb
from interlocus.search.fepi_mb import LARGEST_BLANKET, PUBLISHED_LEVEL, fepi_mb, grow_blankets, inter_iambnpc
from interlocus.search.growing import Grower
from interlocus.search.mdr import FOLDS, mdr
from interlocus.search.snp_networks import STATUS, SnpNetwork
from interlocus.stats.rules import SMALLEST_RULE

# At most this many significant SNPs are proposed. The rest are taken to be proxies of these.
MOST_SINGLES = 10_000
# Epi-GTBN and FEPI-MB start from as many of the shortlist's sets as the program of Epi-GTBN's authors does.
_SEED_SETS = PUBLISHED_SEEDS
# This many of the best single SNPs also become nodes of Epi-GTBN, so that its network can hold main effects.
_SEED_SINGLES = 10
# A SNP is listed with others if it adds to them at this P. It is not corrected, since the verdicts come later.
_NOMINAL_LOG_P = math.log(0.01)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Question:
    """A question holds all that a search may use."""

    study: Study
    order: int  # the size of the largest set to propose
    alpha: float  # the significance level of the whole study
    shortlist: Sequence[Members] = ()  # the scan's best sets, best first
    largest: int = 2  # the size of the largest set, for a comparator that finds a set's size by itself
    grower: Grower | None = None  # if sets may be grown beyond `order`
    as_published: bool = False
    seed: int = 1
    threads: int = 1

    @property
    def snp_level(self) -> float:
        """Return the significance level of one SNP's test, in the search for a Markov blanket."""
        return PUBLISHED_LEVEL if self.as_published else self.alpha / self.study.n_snps


@dataclasses.dataclass(frozen=True)
class Answer:
    """An answer holds the sets that a search proposes, and whatever else it has to report."""

    proposals: list[Proposal]
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)  # by the fields of `results.record.MethodFacts`
    edges: list[list[str]] | None = None  # if it learnt a network: the names of each parent and child
    columns: dict[str, dict[Members, float]] = dataclasses.field(default_factory=dict)  # for `sets.tsv`, by set
    grown: Sequence[Proposal] = ()  # sets of three or more, which are judged by their rules

    def as_facts(self) -> list[Any]:
        """Return the answer as plain values, for a journal."""
        proposals, grown = ([list(vars(each).values()) for each in own] for own in (self.proposals, self.grown))
        columns = {name: list(values.items()) for name, values in self.columns.items()}
        return [proposals, self.facts, self.edges, columns, grown]

    @classmethod
    def from_facts(cls, saved: Sequence[Any]) -> "Answer":
        """Return the answer that `as_facts` described."""
        proposals, facts, edges, columns, grown = saved
        proposals, grown = (
            [Proposal(method, list(map(tuple, sets)), reports) for method, sets, reports in own]
            for own in (proposals, grown)
        )
        columns = {name: {tuple(members): value for members, value in values} for name, values in columns.items()}
        return cls(proposals, facts, edges, columns, grown)


def _answer_by_epi_gtbn(question: Question) -> Answer:
    study = question.study
    rng = np.random.default_rng(question.seed)
    if question.as_published:
        network, joined_sets = epi_gtbn_as_published(study, question.order, rng)
        answer = _answer_from_network(question, "epi-gtbn", network)
        joined = Proposal("epi-gtbn", joined_sets, reports=True)
        return dataclasses.replace(answer, proposals=[joined, *answer.proposals])
    seeds = [*question.shortlist[:_SEED_SETS], *associated_snps(study, question.alpha)[:_SEED_SINGLES]]
    answer = _answer_from_network(question, "epi-gtbn", epi_gtbn(study, seeds, rng))
    if question.grower is None:
        return answer
    grown = breed_rules(question.grower, question.shortlist[:_SEED_SETS])
    return dataclasses.replace(answer, grown=[Proposal("epi-gtbn", grown)])


def _answer_by_fepi_mb(question: Question) -> Answer:
    blanket = fepi_mb(question.study, level=question.snp_level, shortlist=question.shortlist[:_SEED_SETS])
    answer = _answer_from_blanket(question, "fepi-mb", blanket)
    if question.grower is None:
        return answer
    return dataclasses.replace(answer, grown=[Proposal("fepi-mb", grow_blankets(question.grower))])


def _answer_by_mcmc(question: Question) -> Answer:
    """Propose only the associated SNPs. The sampler itself runs on the leads of the clumps, after the verdicts."""
    return Answer([Proposal("scan", associated_snps(question.study, question.alpha))])


def _answer_by_inter_iambnpc(question: Question) -> Answer:
    blanket = inter_iambnpc(question.study, level=question.snp_level)
    return _answer_from_blanket(question, "inter-iambnpc", blanket)


def _answer_by_hill_climbing(question: Question) -> Answer:
    network_snps = min(question.study.n_snps, HILL_CLIMB_SNPS)
    return _answer_from_network(question, "hill-climb", hill_climb(question.study), network_snps=network_snps)


def _answer_by_mdr(question: Question) -> Answer:
    study = question.study
    rng = np.random.default_rng(question.seed)
    found = mdr(study, question.order, rng, alpha=question.alpha, threads=question.threads)

    sets = [model.snps for model in found.models]
    described_models = [
        {"snps": study.names(model.snps), "consistency": model.consistency, "accuracy": model.accuracy, "p": p}
        for model, p in zip(found.models, found.p_values, strict=True)
    ]
    facts = {"mdr": {"folds": FOLDS, "permutations": found.permutations, "models": described_models}}
    columns: dict[str, dict[Members, float]] = {
        "mdr_consistency": {model.snps: model.consistency for model in found.models},
        "mdr_accuracy": {model.snps: model.accuracy for model in found.models},
        "mdr_p": dict(zip(sets, found.p_values, strict=True)),
    }
    return Answer([Proposal("mdr", sets, reports=True)], facts, columns=columns)


def _answer_by_beam(question: Question) -> Answer:
    sets = beam(question.study, question.largest, np.random.default_rng(question.seed))
    return _answer_from_sets(question, "beam", sets)


def _answer_by_antepiseeker(question: Question) -> Answer:
    sets = antepiseeker(question.study, question.largest, np.random.default_rng(question.seed))
    return _answer_from_sets(question, "antepiseeker", sets)


def _answer_by_snpruler(question: Question) -> Answer:
    return _answer_from_sets(question, "snpruler", snpruler(question.study, question.largest))


METHODS: dict[str, Callable[[Question], Answer]] = {
    "epi-gtbn": _answer_by_epi_gtbn,
    "fepi-mb": _answer_by_fepi_mb,
    "mcmc": _answer_by_mcmc,
    "inter-iambnpc": _answer_by_inter_iambnpc,
    "hill-climb": _answer_by_hill_climbing,
    "mdr": _answer_by_mdr,
    "beam": _answer_by_beam,
    "antepiseeker": _answer_by_antepiseeker,
    "snpruler": _answer_by_snpruler,
}


def _answer_from_sets(question: Question, method: str, sets: Sequence[Members]) -> Answer:
    """Report a comparator's sets. Those beyond the order are judged by their rules alone, as grown sets are."""
    within_order = Proposal(method, [members for members in sets if len(members) <= question.order], reports=True)
    if question.largest == question.order:
        return Answer([within_order])
    return Answer([within_order], grown=[Proposal(method, [each for each in sets if len(each) >= SMALLEST_RULE])])


def _answer_from_network(question: Question, method: str, network: SnpNetwork, **facts: Any) -> Answer:
    """Propose the sets within the families that hold the trait, and report the network's edges and BIC."""
    sets = _interdependent_sets(question, network.families)
    names = node_names(question.study, list(itertools.chain(*network.edges)))
    edges = [[parent, child] for parent, child in zip(names[::2], names[1::2], strict=True)]
    return Answer([Proposal(method, sets, reports=True)], {"network_bic": network.score, **facts}, edges)


def _answer_from_blanket(question: Question, method: str, blanket: list[int]) -> Answer:
    """Propose the sets within a Markov blanket. A member that is in none of them is proposed alone."""
    sets = _interdependent_sets(question, [blanket])
    in_no_set = set(blanket) - set(itertools.chain(*sets))
    sets += [(snp,) for snp in sorted(in_no_set)]
    facts = {"blanket": question.study.names(blanket), "blanket_is_full": len(blanket) == LARGEST_BLANKET}
    return Answer([Proposal(method, sets, reports=True)], facts)


def _interdependent_sets(question: Question, groups: Sequence[Sequence[int]]) -> list[Members]:
    """Split groups of SNPs into the sets whose members each add to the others, and the SNPs associated alone."""
    subsets: set[Members] = set()
    for group in groups:
        for size in range(1, question.order + 1):
            subsets.update(itertools.combinations(sorted(group), size))
    candidates = sorted(subsets)
    statistics = set_statistics(question.study, candidates)
    log_p = statistics["log_p_adds"].fillna(statistics["log_p_joint"])  # a single SNP has no others to add to
    return list(itertools.compress(candidates, log_p < _NOMINAL_LOG_P))


def associated_snps(study: Study, alpha: float) -> list[Members]:
    """Return the SNPs that pass Bonferroni's level on their own, best first, each as a set of one."""
    ranked = study.snps_by_association[:MOST_SINGLES]
    is_significant = study.snp_tests.log_p[ranked] < math.log(alpha / study.n_snps)
    return [(snp,) for snp in ranked[is_significant].tolist()]


def node_names(study: Study, nodes: Sequence[int]) -> list[str]:
    """Name the nodes of a network. The trait's is `status`, or `(status)` if a SNP already has that name."""
    snp_names = study.snps["snp"]
    trait_name = "(status)" if (snp_names == "status").any() else "status"
    return [trait_name if node == STATUS else snp_names.iat[node] for node in nodes]
