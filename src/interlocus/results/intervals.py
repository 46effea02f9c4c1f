"""These tables say where on each side of an interaction the signal lies.

One SNP of the set is moved along its locus while the others stay. The SNPs whose evidence is near the peak's make a
support interval, as in QTL mapping: the core. The cause may be untyped, so the core is widened by how far a tag can
lie from it.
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
from interlocus.results.findings import interacting_rows
from interlocus.stats.catalogue import TableTest
from interlocus.verdicts.findings import Finding

DROP = 2  # in -log10 P, which far in the tail falls as the LOD score does. So the core is a 2-LOD support interval
_TAGGED_SHARE = 0.97  # of the SNPs. Both sides together then miss an untyped variant in about 1 finding of 20
_LEAST_TAG_R2 = 0.3  # through a weaker tag, an interaction is all but never found

# These limit the work and the size of the tables.
_MOST_LOCATED = 200  # findings that get intervals
_MOST_PROFILED = 12  # findings that get profiles, as many as a report draws
_MARGIN = 10  # SNPs that a profile shows past its locus
_MOST_UNLINKED = 300  # SNPs that a profile shows of those that are not in LD with the finding's
_TAGGED_SNPS = 500  # SNPs, spread over the genome, whose best tags are sought
_FURTHEST_TAG = 50  # SNPs on each side, among which a tag is sought


class Reach(NamedTuple):
    """A SNP's best tag seldom lies further from it than this."""

    snps: int
    bases: int  # this limits the reach where the map has a gap


class _Interval(NamedTuple):
    """An interval and its core have these ends, in bases. `snps` counts those whose evidence is near the peak's."""

    start: int | None = None
    end: int | None = None
    core_start: int | None = None
    core_end: int | None = None
    snps: int | None = None


@dataclasses.dataclass(frozen=True)
class _Side:
    """A side is one SNP of an interaction, with the evidence along its locus. A SNP with no place has none."""

    row: int  # of `sets`, from 1
    number: int  # of the SNP in its set, from 1
    lead: int
    snps: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0, np.int64))  # in order of place
    log_p: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))  # of each of those
    interval: _Interval = dataclasses.field(default_factory=_Interval)


def interval_tables(null: NullModel, findings: Sequence[Finding]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `intervals`, with a row for each side of each interaction, and the `profiles` of the first few."""
    study = null.study
    sides = list(_sides(null, findings))
    leads = [side.lead for side in sides]
    ends = pd.DataFrame([tuple(side.interval) for side in sides], columns=list(_Interval._fields), dtype="Int64")
    intervals = _places(study, leads, sides).join(ends)
    intervals["locus"] = study.names(first for (first,) in clump(study, [(lead,) for lead in leads]))

    rows = list(dict.fromkeys(side.row for side in sides))[:_MOST_PROFILED]
    drawn = [side for side in sides if side.row in rows]
    snps = [snp for side in drawn for snp in side.snps]
    profiles = _places(study, snps, [side for side in drawn for _ in side.snps]).assign(
        r2=np.concatenate([[], *(study.correlations(side.lead, side.snps) ** 2 for side in drawn)]),
        log_p=np.concatenate([[], *(side.log_p for side in drawn)]),
    )
    return intervals, with_p(profiles)


def _places(study: Study, snps: list[int], sides: Sequence[_Side]) -> pd.DataFrame:
    """Return a row for each SNP, with the side that it belongs to, its name and its place."""
    keys = pd.DataFrame([(side.row, side.number) for side in sides], columns=["row", "side"], dtype=int)
    return keys.join(known_snp_columns(study).drop(columns="allele").iloc[snps].reset_index(drop=True))


def _sides(null: NullModel, findings: Sequence[Finding]) -> Iterator[_Side]:
    interactions = interacting_rows(findings)[:_MOST_LOCATED]
    if not interactions:
        return
    snps = null.study.snps
    placed = snps[(snps["pos"] > 0) & (snps["chr"] != UNPLACED)].sort_values(["chr", "pos"], kind="stable")
    chromosomes = placed.groupby("chr").groups
    reach = tagging_reach(null.study, placed.index.to_numpy())
    for row, finding in interactions:
        for number, lead in enumerate(finding.members, 1):
            side = _Side(row, number, lead)
            if lead in placed.index:
                side = _located(null, finding, side, chromosomes[snps["chr"].iat[lead]].to_numpy(), reach)
            yield side


def _located(null: NullModel, finding: Finding, side: _Side, along: np.ndarray, reach: Reach) -> _Side:
    """Return the side with its profile and its interval. `along` has the SNPs of its chromosome, in order of place."""
    study = null.study_for_interaction
    partners = [snp for snp in finding.members if snp != side.lead]
    linked = _at_own_locus(study, side.lead, partners, along)
    shown = _profiled(linked, np.isin(along, partners), reach)

    test = finding.significance.test
    assert isinstance(test, TableTest)
    log_p = profile(study, test, side.lead, partners, along[shown])
    drop = DROP * math.log(10) * null.inflation(finding.members)
    is_near_peak = linked[shown] & (log_p <= np.nanmin(log_p[linked[shown]]) + drop)
    supported = shown[is_near_peak | (along[shown] == side.lead)]

    positions = null.study.snps["pos"].to_numpy()[along]
    ends = supported[[0, -1]]
    core = positions[ends]
    widened = positions[(ends + np.array([-reach.snps, reach.snps])).clip(0, len(along) - 1)]
    start, end = widened.clip(core - reach.bases, core + reach.bases)
    interval = _Interval(start, end, core[0], core[1], len(supported))
    return dataclasses.replace(side, snps=along[shown], log_p=log_p, interval=interval)


def _at_own_locus(study: Study, lead: int, partners: Sequence[int], along: np.ndarray) -> np.ndarray:
    """Return a mask of `along`: the lead, and the SNPs at its locus that are in more LD with it than with a partner."""
    linked = same_locus(study, lead, along)
    for partner in partners:
        with_lead, with_partner = (study.correlations(snp, along[linked]) ** 2 for snp in (lead, partner))
        linked[linked] = with_lead > with_partner
    return linked | (along == lead)


def _profiled(linked: np.ndarray, is_partner: np.ndarray, reach: Reach) -> np.ndarray:
    """Return the places along the chromosome that a profile shows: all that are linked, and some around them."""
    first, last = np.flatnonzero(linked)[[0, -1]]
    around = np.arange(max(first - reach.snps - _MARGIN, 0), min(last + reach.snps + _MARGIN + 1, len(linked)))
    unlinked = around[~linked[around] & ~is_partner[around]]
    step = 1 + len(unlinked) // _MOST_UNLINKED
    return np.union1d(np.flatnonzero(linked), unlinked[::step])


def profile(study: Study, test: TableTest, lead: int, partners: Sequence[int], snps: np.ndarray) -> np.ndarray:
    """Return the ln P of the test with each of the SNPs in the lead's place.

    A SNP with missing calls would seem weaker than it is, so each is set against the lead on the samples of both:

        ln P(SNP) = ln P(lead) + ln P(SNP, in the samples of both) - ln P(lead, in the samples of both)
    """
    sets = np.column_stack([snps, np.tile([lead, *partners], (len(snps), 1))])  # each is the SNP, the lead, the rest
    if not study.genotypes.counts[[lead, *snps], MISSING].any():
        return test.exact(study.trait_tables(np.delete(sets, 1, axis=1))).log_p
    tables = study.trait_tables(sets)
    gain = test.exact(tables.summed_over(1)).log_p - np.nan_to_num(test.exact(tables.summed_over(0)).log_p)
    return np.minimum(gain + test.exact(study.trait_tables(sets[:1, 1:])).log_p, 0)


def tagging_reach(study: Study, ordered: np.ndarray) -> Reach:
    """Measure how far a SNP's best tag lies from it. `ordered` has the SNPs in order of place.

    An untyped variant is taken to be like the typed ones.
    """
    steps = np.arange(1, _FURTHEST_TAG + 1).repeat(2) * np.tile([-1, 1], _FURTHEST_TAG)  # so the nearest wins a tie
    chromosomes = study.snps["chr"].to_numpy()[ordered]
    positions = study.snps["pos"].to_numpy()[ordered]
    snps_away = [1]
    bases_away = []
    for place in range(0, len(ordered), 1 + len(ordered) // _TAGGED_SNPS):
        near = place + steps
        near = near[(near >= 0) & (near < len(ordered))]
        near = near[chromosomes[near] == chromosomes[place]]
        r2 = (study.correlations(ordered[place], ordered[near]) ** 2).round(9)
        if r2.max(initial=0) >= _LEAST_TAG_R2:
            tag = near[r2.argmax()]
            snps_away.append(abs(tag - place))
            bases_away.append(abs(positions[tag] - positions[place]))
    return Reach(
        snps=int(np.quantile(snps_away, _TAGGED_SHARE, method="higher")),
        bases=2 * max(bases_away, default=positions.max(initial=0)),
    )
