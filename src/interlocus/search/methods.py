"""The methods of `detect`, each as a function from a question to the sets that it proposes."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from interlocus.data.sets import Members, Proposal, set_statistics
from interlocus.data.study import Study
from interlocus.search.epi_gtbn import SEED_SETS, epi_gtbn, epi_gtbn_as_published
from interlocus.search.fepi_mb import LARGEST_BLANKET, PUBLISHED_LEVEL, fepi_mb, inter_iambnpc
from interlocus.search.mdr import FOLDS, mdr
from interlocus.search.snp_networks import MOST_SNPS, STATUS, SnpNetwork, hill_climb

_NOMINAL = math.log(0.01)  # what a SNP must add to the others of a family to be listed with them
MOST_SINGLES = 10_000  # significant SNPs that are proposed; the rest are proxies of these
_SEED_SINGLES = 10  # single SNPs among the nodes of Epi-GTBN


@dataclasses.dataclass(frozen=True)
class Answer:
    proposals: list[Proposal]
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)  # for `run.json`
    edges: list[list[str]] | None = None  # of a network: the names of each parent and child
    columns: dict[str, dict[Members, float]] = dataclasses.field(default_factory=dict)  # for `sets.tsv`


@dataclasses.dataclass(frozen=True, kw_only=True)
class Question:
    """`shortlist` holds the scan's best sets, best first."""

    study: Study
    order: int
    alpha: float
    shortlist: Sequence[Members] = ()
    as_published: bool = False
    seed: int = 1
    threads: int = 1

    @property
    def snp_level(self) -> float:
        """Of one SNP's test, in the search for a Markov blanket."""
        return PUBLISHED_LEVEL if self.as_published else self.alpha / self.study.n_snps


def associated_snps(study: Study, alpha: float) -> list[Members]:
    """Best first."""
    ranked = study.snps_by_association[:MOST_SINGLES]
    return [(snp,) for snp in ranked[study.snp_tests.log_p[ranked] < math.log(alpha / study.n_snps)].tolist()]


def node_names(study: Study, nodes: Sequence[int]) -> list[str]:
    """The trait's node is `status`, unless a SNP has that name."""
    names = study.snps["snp"]
    status = "(status)" if (names == "status").any() else "status"
    return [status if node == STATUS else names.iat[node] for node in nodes]


def _interdependent_sets(question: Question, families: Sequence[Sequence[int]]) -> list[Members]:
    """Split groups of SNPs into the sets whose members each add to the others."""
    sizes = range(1, question.order + 1)
    subsets = sorted(
        {part for family in families for size in sizes for part in itertools.combinations(sorted(family), size)}
    )
    table = set_statistics(question.study, subsets)
    return list(itertools.compress(subsets, table["log_p_adds"].fillna(table["log_p_joint"]) < _NOMINAL))


def _of_network(question: Question, method: str, network: SnpNetwork, *earlier: Proposal, **facts: Any) -> Answer:
    families = Proposal(method, _interdependent_sets(question, network.families), reports=True)
    names = node_names(question.study, list(itertools.chain(*network.edges)))
    edges = [names[start : start + 2] for start in range(0, len(names), 2)]
    return Answer([*earlier, families], {"network_bic": network.score, **facts}, edges)


def _of_blanket(question: Question, method: str, blanket: list[int]) -> Answer:
    sets = _interdependent_sets(question, [blanket])
    sets += [(snp,) for snp in sorted(set(blanket) - set(itertools.chain(*sets)))]
    facts = {"blanket": question.study.names(blanket), "blanket_is_full": len(blanket) == LARGEST_BLANKET}
    return Answer([Proposal(method, sets, reports=True)], facts)


def _epi_gtbn(question: Question) -> Answer:
    study, rng = question.study, np.random.default_rng(question.seed)
    if question.as_published:
        network, joined = epi_gtbn_as_published(study, question.order, rng)
        return _of_network(question, "epi-gtbn", network, Proposal("epi-gtbn", joined, reports=True))
    seeds = [*question.shortlist[:SEED_SETS], *associated_snps(study, question.alpha)[:_SEED_SINGLES]]
    return _of_network(question, "epi-gtbn", epi_gtbn(study, seeds, rng))


def _hill_climb(question: Question) -> Answer:
    study = question.study
    return _of_network(question, "hill-climb", hill_climb(study), network_snps=min(study.n_snps, MOST_SNPS))


def _fepi_mb(question: Question) -> Answer:
    blanket = fepi_mb(question.study, level=question.snp_level, shortlist=question.shortlist[:SEED_SETS])
    return _of_blanket(question, "fepi-mb", blanket)


def _inter_iambnpc(question: Question) -> Answer:
    return _of_blanket(question, "inter-iambnpc", inter_iambnpc(question.study, level=question.snp_level))


def _mdr(question: Question) -> Answer:
    study, rng = question.study, np.random.default_rng(question.seed)
    found = mdr(study, question.order, rng, alpha=question.alpha, threads=question.threads)
    models = {
        model.snps: {**model._asdict(), "snps": study.names(model.snps), "p": p}
        for model, p in zip(found.models, found.p_values, strict=True)
    }
    return Answer(
        [Proposal("mdr", list(models), reports=True)],
        {"mdr": {"folds": FOLDS, "permutations": found.permutations, "models": list(models.values())}},
        columns={
            f"mdr_{figure}": {snps: model[figure] for snps, model in models.items()}
            for figure in ("consistency", "accuracy", "p")
        },
    )


def _mcmc(question: Question) -> Answer:
    """The sampler itself runs on the leads of the clumps, and so only after the verdicts."""
    return Answer([Proposal("scan", associated_snps(question.study, question.alpha))])


METHODS: dict[str, Callable[[Question], Answer]] = {
    "epi-gtbn": _epi_gtbn,
    "fepi-mb": _fepi_mb,
    "mcmc": _mcmc,
    "inter-iambnpc": _inter_iambnpc,
    "hill-climb": _hill_climb,
    "mdr": _mdr,
}
