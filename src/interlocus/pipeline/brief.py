"""One of many traits: its verdicts, without the published methods and the tables behind figures."""

import dataclasses
import hashlib

import numpy as np
import pandas as pd

from interlocus.data.sets import Members, Proposal
from interlocus.data.study import Study
from interlocus.execution.workers import Workers
from interlocus.models.ancestry import Ancestry
from interlocus.models.null import NullModel
from interlocus.pipeline.findings import described_sets, hub_tables
from interlocus.pipeline.focus import Focus
from interlocus.pipeline.search import fit_null, judge_proposals, significant_singles
from interlocus.pipeline.shortlisting import search_rules
from interlocus.results.provenance import Provenance
from interlocus.search.scan.shortlist import make_shortlist
from interlocus.settings.search import SearchSettings
from interlocus.verdicts.correction import Correction

_BEST = 100  # sets of each list that are kept though not significant. A full run keeps more, to seed its methods


def distinct_snps(study: Study, focal: np.ndarray | None) -> np.ndarray:
    """The first of each group on a chromosome that has equal calls. In a small cross, most markers repeat another."""
    firsts: dict[tuple[int, bytes], int] = {}
    for run, block in study.genotypes.blocks():
        for snp, planes in enumerate(block.planes, run.start):
            firsts.setdefault((study.chromosomes[snp], hashlib.blake2b(planes.tobytes(), digest_size=16).digest()), snp)
    return np.union1d(list(firsts.values()), [] if focal is None else focal).astype(np.int64)


def _shortlist(
    null: NullModel, snps: np.ndarray, focus: Focus, correction: Correction, settings: SearchSettings, workers: Workers
) -> list[Members]:
    rules = {
        size: {name: dataclasses.replace(rule, top=min(rule.top, _BEST)) for name, rule in own.items()}
        for size, own in search_rules(null.scanned, correction, settings.order, settings.alpha).items()
    }
    focal = None if focus.focal is None else np.searchsorted(snps, focus.focal)
    best = make_shortlist(null.scanned.take(snps=snps), rules, workers, focal=focal).best()
    return [tuple(snps[list(members)].tolist()) for members in best]


def brief_tables(
    study: Study,
    ancestry: Ancestry,
    settings: SearchSettings,
    provenance: Provenance,
    workers: Workers,
    *,
    distinct: np.ndarray,
    focus: Focus,
    correction: Correction,
) -> dict[str, pd.DataFrame]:
    """`sets` has the findings and the best other set, and `hubs` the findings alone."""
    null = fit_null(study, ancestry, focus, settings, workers, provenance)
    shortlist = _shortlist(null, distinct, focus, correction, settings, workers)
    singles = Proposal("scan", significant_singles(null, settings))
    analysis, findings = judge_proposals(
        [singles], null, focus, correction, settings, workers, provenance, shortlist=shortlist, unproven=1
    )
    hubs = hub_tables(analysis, findings, focus, workers, provenance)["hubs"]
    return {"sets": described_sets(analysis, findings, focus.genes), "hubs": hubs[hubs["verdict"] != "none"]}
