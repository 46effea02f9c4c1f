"""The stages that `run` and `detect` share: the shortlist, the methods' proposals, and their verdicts."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from interlocus.errors import require_choice
from interlocus.networks.snp_network import STATUS, SnpNetwork
from interlocus.progress import notes
from interlocus.results import Result
from interlocus.scanning.best import Keep
from interlocus.scanning.ranges import SET_NAMES, check_size, count_sets
from interlocus.scanning.shortlist import Shortlist, make_shortlist, snps_within_reach
from interlocus.stats.association import joint_test
from interlocus.stats.tails import chi2_cut
from interlocus.study import Study
from interlocus.verify.correction import Correction
from interlocus.verify.evidence import Finding
from interlocus.verify.judge import Judge
from interlocus.verify.linkage import Members
from interlocus.verify.resampling import check_replicates
from interlocus.verify.set_table import count_statistics
from interlocus.verify.weights import SCANNED_WEIGHT
from interlocus.workflows.edges import graph_edges
from interlocus.workflows.inputs import Data, StudyOptions, open_study
from interlocus.workflows.judging import make_judge
from interlocus.workflows.knowledge import KnowledgeOptions, pair_weights
from interlocus.workflows.record import Record
from interlocus.workflows.select import thinned
from interlocus.workflows.summary import findings_summary

_SHORTLIST, _MOST_SIGNIFICANT = 1000, 200_000
_UNPROVEN = 20  # locus sets that are reported though they are not significant
_NOMINAL = math.log(0.01)


class Search:
    """One study on its way to verdicts. The record's settings hold `order`, `alpha` and `permutations`."""

    def __init__(self, data: Data, options: StudyOptions, knowledge: KnowledgeOptions, record: Record) -> None:
        self.record, self.order, self.alpha = record, record.settings["order"], record.settings["alpha"]
        require_choice("--order", self.order, (2, 3))
        check_replicates(record.settings["permutations"], self.alpha)
        self.study = study = thinned(open_study(data, options, record), record)
        check_size(study.n_snps, 2)
        check_size(min(study.n_snps, 3), self.order)
        record.facts["tests"] = sum(count_sets(study.n_snps, size) for size in range(2, self.order + 1))
        self.weights = pair_weights(knowledge, study, record)
        self.correction = Correction.of_search(self.alpha, study.n_snps, self.order, self.weights)
        self.rng = np.random.default_rng(record.seed)
        self.proposals: dict[Members, set[str]] = {}
        self.reported: list[Members] = []  # what a method put forward, which gets a row even if it is not significant
        self.tables: dict[str, pd.DataFrame] = {}
        self.remarks: list[str] = []
        self.columns: dict[str, dict[Members, float]] = {}  # what a method says of its sets, for `sets.tsv`
        if self.weights:
            self.remarks.append(
                f"The prior supports {self.weights.supported:,} pairs, whose interaction P is divided by up to "
                f"{self.weights.largest:,.3g}; the others' is doubled."
            )

    def _keep(self, order: int) -> dict[str, Keep]:
        top = _SHORTLIST if self.correction.factors[order] > 10**6 else _SHORTLIST // 5
        interacts = math.log(self.correction.factors[order] / self.alpha)
        if self.weights and order == 2:
            interacts -= math.log(min(self.weights.largest, SCANNED_WEIGHT))
        each_adds = float(chi2_cut(math.log(self.alpha / self.study.n_snps), 2 * 3 ** (order - 1)))
        # A strong SNP fills the list by joint association with its partners; gain and interaction pass them over.
        return {
            "interaction": Keep(top, interacts, _MOST_SIGNIFICANT),
            "joint": Keep(100),
            "gain": Keep(top, each_adds, 2 * _SHORTLIST),
        }

    def _with_heavy_pairs(self, study: Study, shortlist: Shortlist, log_corrected: float) -> Shortlist:
        """Pairs with much prior support can be significant at a P that the scan passes over."""
        if self.weights:
            level = log_corrected - math.log(self.correction.factors[2])
            shortlist.ranked[2, "prior"] = self.weights.heavy_pairs(study, level)
        return shortlist

    @cached_property
    def shortlist(self) -> Shortlist:
        study = self.study
        if self.order == 3 and (reach := snps_within_reach(study)) < study.n_snps:
            self.remarks.append(
                f"All {count_sets(study.n_snps, 3):,} triples are out of reach, so those of a shortlist of "
                f"{reach:,} SNPs were searched, and corrected as if all had been. A triple with no effect of any SNP "
                "or pair may be missed."
            )
            notes.info(f"All triples are out of reach: searching those of a shortlist of {reach:,} SNPs.")
        with self.record.stage("scan"):
            shortlist = make_shortlist(
                study, {order: self._keep(order) for order in range(2, self.order + 1)}, self.record.threads
            )
            shortlist = self._with_heavy_pairs(study, shortlist, self.correction.log_alpha)
        self.record.facts["triple_snps"] = shortlist.triple_snps
        for order in range(2, self.order + 1):
            if len(shortlist.ranked[order, "interaction"]) == _MOST_SIGNIFICANT:
                self.remarks.append(
                    f"Over {_MOST_SIGNIFICANT:,} {SET_NAMES[order]} were significant; only that many were judged."
                )
        return shortlist

    @cached_property
    def single_log_p(self) -> np.ndarray:
        return np.nan_to_num(joint_test(self.study.counts[..., :3]).log_p)

    def significant_snps(self) -> list[Members]:
        """Best first."""
        ranked = np.argsort(self.single_log_p.round(8), kind="stable")[: _SHORTLIST * 10]
        return [(snp,) for snp in ranked[self.single_log_p[ranked] < math.log(self.alpha / self.study.n_snps)].tolist()]

    def propose(self, method: str, sets: Iterable[Members], *, reported: bool = False) -> None:
        for members in sets:
            self.proposals.setdefault(members, set()).add(method)
            if reported:
                self.reported.append(members)

    def propose_families(self, method: str, families: Sequence[Sequence[int]], *, whole: bool = False) -> None:
        """Split groups of SNPs into the sets whose members each add to the others. If `whole`, no SNP is left out."""
        sizes = range(1, self.order + 1)
        subsets = sorted(
            {part for family in families for size in sizes for part in itertools.combinations(sorted(family), size)}
        )
        table = count_statistics(self.study, subsets)
        kept = list(itertools.compress(subsets, table["log_p_adds"].fillna(table["log_p_joint"]) < _NOMINAL))
        left_out = set(itertools.chain(*families)) - set(itertools.chain(*kept)) if whole else ()
        self.propose(method, kept + [(snp,) for snp in sorted(left_out)], reported=True)

    def names(self, snps: Iterable[int]) -> list[str]:
        taken = "status" in set(self.study.snps["snp"])
        return [
            "(status)" if snp == STATUS and taken else "status" if snp == STATUS else self.study.snps["snp"].iat[snp]
            for snp in snps
        ]

    def add_network(self, method: str, network: SnpNetwork) -> None:
        self.propose_families(method, network.families)
        self.tables["edges"] = graph_edges(map(self.names, network.edges))
        self.record.facts["network_bic"] = network.score

    @cached_property
    def judge(self) -> Judge:
        def rankings(study: Study, criterion: str) -> list[list[Members]]:
            interacting = criterion == "interaction"
            keep = {
                order: {criterion: self._keep(order)[criterion] if interacting else Keep(1)}
                for order in range(2, self.order + 1)
            }
            shortlist = make_shortlist(study, keep, 1)
            return list((self._with_heavy_pairs(study, shortlist, 3) if interacting else shortlist).ranked.values())

        return make_judge(
            self.study, self.correction, self.record, rankings, [(snp,) for snp in range(self.study.n_snps)]
        )

    @cached_property
    def findings(self) -> list[Finding]:
        """Of the proposals so far, which must be all."""
        judge = self.judge
        with self.record.stage("verdicts"):
            findings, unlisted = judge.clumped(self.proposals, unproven=_UNPROVEN, always=self.reported)
        self.record.facts["explained_unlisted"] = unlisted
        if unlisted:
            self.remarks.append(
                f"{unlisted:,} more sets seemed to interact, but are plainly explained, and are not listed."
            )
        return findings

    def result(self) -> Result:
        sets = self.judge.table(self.findings)
        for name, values in self.columns.items():
            sets[name] = np.array([values.get(finding.members, np.nan) for finding in self.findings], float)
        summary = findings_summary(self.study, sets, self.record, self.remarks)
        return Result({"sets": sets, **self.tables}, self.record.finished(), summary)
