"""Where on each side of an interaction the signal lies.

One SNP of the set is moved along its locus while the others stay. The SNPs whose evidence is near the peak's make a
support interval, as in QTL mapping. The cause may be untyped, so that is widened by how far a tag can lie from it.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.linkage import clump, same_locus
from interlocus.data.sets import known_snp_columns, with_p
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.null import NullModel
from interlocus.stats.catalogue import TableTest
from interlocus.verdicts.findings import INTERACTING, Finding

DROP = 2  # in -log10 P, which far in the tail falls as the LOD score does
MOST_PROFILED = 12  # findings, as many as a report draws
_MOST_LOCATED = 200
_BOUNDS = ["start", "end", "core_start", "core_end", "snps"]
_MARGIN, _MOST_UNLINKED = 10, 300  # SNPs that a profile shows past its locus, and of those within it that are not in LD
_TAGGED_SNPS, _TAGGED_SHARE = 500, 0.97  # both sides together then miss an untyped variant in about 1 finding of 20
_TAG_R2, _FURTHEST_TAG = 0.3, 50  # through a weaker tag, an interaction is all but never found


class Reach(NamedTuple):
    snps: int
    bases: int  # at most, where the map has a gap


@dataclasses.dataclass(frozen=True)
class _Side:
    """`snps` are in order of place, and there are none for a lead with no place."""

    row: int
    side: int
    lead: int
    snps: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0, np.int64))
    log_p: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))
    bounds: tuple[int | None, ...] = (None,) * len(_BOUNDS)


def profile(study: Study, test: TableTest, lead: int, partners: Sequence[int], snps: np.ndarray) -> np.ndarray:
    """The ln P of the test with each of the SNPs in the lead's place.

    A SNP with missing calls would seem weaker than it is, so each is set against the lead on the samples of both.
    """
    sets = np.column_stack([snps, np.tile([lead, *partners], (len(snps), 1))])
    if not study.genotypes.counts[[lead, *snps], MISSING].any():
        return test.exact(study.trait_tables(np.delete(sets, 1, axis=1))).log_p
    tables = study.trait_tables(sets)
    gain = test.exact(tables.summed_over(1)).log_p - np.nan_to_num(test.exact(tables.summed_over(0)).log_p)
    return np.minimum(gain + test.exact(study.trait_tables(sets[:1, 1:])).log_p, 0)


def tagging_reach(study: Study, ordered: np.ndarray) -> Reach:
    """How far a SNP's best tag lies from it. An untyped variant is taken to be like the typed ones."""
    steps = np.arange(1, _FURTHEST_TAG + 1).repeat(2) * np.tile([-1, 1], _FURTHEST_TAG)  # so the nearest wins a tie
    chromosomes, positions = (study.snps[name].to_numpy()[ordered] for name in ("chr", "pos"))
    snps, bases = [1], []
    for place in range(0, len(ordered), 1 + len(ordered) // _TAGGED_SNPS):
        near = np.array(
            [k for k in place + steps if 0 <= k < len(ordered) and chromosomes[k] == chromosomes[place]], int
        )
        r2 = (study.correlations(ordered[place], ordered[near]) ** 2).round(9)
        if r2.max(initial=0) >= _TAG_R2:
            snps.append(abs((best := near[r2.argmax()]) - place))
            bases.append(abs(positions[best] - positions[place]))
    return Reach(
        int(np.quantile(snps, _TAGGED_SHARE, method="higher")), 2 * max(bases, default=positions.max(initial=0))
    )


def _located(null: NullModel, finding: Finding, side: _Side, along: np.ndarray, reach: Reach) -> _Side:
    """`along` has the SNPs of the lead's chromosome, in order of place."""
    study, lead, positions = null.scanned, side.lead, null.study.snps["pos"].to_numpy()[along]
    partners = [snp for snp in finding.members if snp != lead]
    linked = same_locus(study, lead, along)
    for partner in partners:
        linked[linked] = ~same_locus(study, partner, along[linked])
    linked |= along == lead
    first, last = np.flatnonzero(linked)[[0, -1]]
    around = np.arange(max(first - reach.snps - _MARGIN, 0), min(last + reach.snps + _MARGIN + 1, len(along)))
    unlinked = around[~linked[around] & ~np.isin(along[around], partners)]
    shown = np.union1d(np.flatnonzero(linked), unlinked[:: 1 + len(unlinked) // _MOST_UNLINKED])

    test = finding.claim.test
    assert isinstance(test, TableTest)
    log_p = profile(study, test, lead, partners, along[shown])
    drop = DROP * math.log(10) * null.inflation(finding.members)
    supported = linked[shown] & (log_p <= np.nanmin(log_p[linked[shown]]) + drop) | (along[shown] == lead)
    core = positions[ends := shown[supported][[0, -1]]]
    widened = positions[(ends + np.array([-reach.snps, reach.snps])).clip(0, len(along) - 1)]
    bounds = *widened.clip(core - reach.bases, core + reach.bases), *core, supported.sum()
    return dataclasses.replace(side, snps=along[shown], log_p=log_p, bounds=bounds)


def _sides(null: NullModel, findings: Sequence[Finding]) -> Iterator[_Side]:
    interactions = [(row, each) for row, each in enumerate(findings, 1) if each.verdict.name in INTERACTING]
    if not interactions:
        return
    snps = null.study.snps
    placed = snps[(snps["pos"] > 0) & (snps["chr"] != UNPLACED)].sort_values(["chr", "pos"], kind="stable")
    chromosomes, reach = placed.groupby("chr").groups, tagging_reach(null.study, placed.index.to_numpy())
    for row, finding in interactions[:_MOST_LOCATED]:
        for number, lead in enumerate(finding.members, 1):
            side = _Side(row, number, lead)
            if lead in placed.index:
                side = _located(null, finding, side, chromosomes[snps["chr"].iat[lead]].to_numpy(), reach)
            yield side


def interval_tables(null: NullModel, findings: Sequence[Finding]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`intervals`, with a row for each side of each interaction; and `profiles`, of the first few."""
    study, sides = null.study, list(_sides(null, findings))
    places, leads = known_snp_columns(study).drop(columns="allele"), [side.lead for side in sides]

    def keyed(snps: Sequence[int] | np.ndarray, of: Sequence[_Side]) -> pd.DataFrame:
        keys = pd.DataFrame([(side.row, side.side) for side in of], columns=["row", "side"], dtype=int)
        return keys.join(places.iloc[list(snps)].reset_index(drop=True))

    intervals = keyed(leads, sides).join(pd.DataFrame([side.bounds for side in sides], columns=_BOUNDS, dtype="Int64"))
    intervals["locus"] = study.names(first for (first,) in clump(study, [(lead,) for lead in leads]))
    rows = list(dict.fromkeys(side.row for side in sides))[:MOST_PROFILED]
    drawn = [side for side in sides if side.row in rows]
    profiles = keyed([snp for side in drawn for snp in side.snps], [side for side in drawn for _ in side.snps]).assign(
        r2=np.concatenate([[], *(study.correlations(side.lead, side.snps) ** 2 for side in drawn)]),
        log_p=np.concatenate([[], *(side.log_p for side in drawn)]),
    )
    return intervals, with_p(profiles)
