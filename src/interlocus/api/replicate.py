"""`interlocus test`."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.api.command import command, open_workers
from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.execution.workers import Workers
from interlocus.io.snp_lists import ListedSet
from interlocus.models.ancestry import Ancestry
from interlocus.pipeline.discovery import Discovery, listed_sets, open_discovery
from interlocus.pipeline.findings import finding_tables
from interlocus.pipeline.focus import Focus, open_focus
from interlocus.pipeline.inputs import Data, open_study, without_duplicates
from interlocus.pipeline.search import estimate_ancestry, fit_null, resampled
from interlocus.pipeline.traits import for_each_trait
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.results.record import ReplicationFacts
from interlocus.results.schemas import LARGEST_SET
from interlocus.settings.search import ReplicationSettings
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.correction import Correction
from interlocus.verdicts.findings import NONE
from interlocus.verdicts.judge import Judge
from interlocus.verdicts.replication import ABSENT, Counterpart, Matching, with_other_alleles
from interlocus.verdicts.resampling import Choice
from interlocus.verdicts.shared_samples import shared_samples


class _Testable(NamedTuple):
    listed: ListedSet
    counterparts: list[Counterpart]


def _testable(discovery: Discovery, matching: Matching) -> dict[Members, _Testable]:
    """If a proxy makes two listed sets one, the set that needs none stays."""
    found = [_Testable(entry, snps) for entry in discovery.sets if (snps := matching.counterparts(entry.names))]
    testable: dict[Members, _Testable] = {}
    for each in sorted(found, key=lambda each: any(snp.proxy_r2 > 0 for snp in each.counterparts)):
        testable.setdefault(tuple(snp.snp for snp in each.counterparts), each)
    return testable


def _facts(
    study: Study, discovery: Discovery, matching: Matching, testable: Sequence[_Testable], flips: list[int]
) -> ReplicationFacts:
    snps = matching.snps.loc[list(dict.fromkeys(name for entry in discovery.sets for name in entry.names))]
    used = list({snp.listed: snp for each in testable for snp in each.counterparts}.values())
    with_effects = {name for each in testable if each.listed.effect for name in each.listed.names}
    unmatched, shared = snps[(snps["match"] == ABSENT) & ~snps.index.isin([snp.listed for snp in used])], 0
    if discovery.fingerprint is not None:
        shared = shared_samples(study, discovery.fingerprint.join(matching.snps[["match", "sign"]], on="snp"))
    absent = unmatched.index[~unmatched["is_elsewhere"]].tolist()
    return ReplicationFacts(
        rows_left_out=discovery.left_out,
        lists_no_finding=all(entry.verdict == NONE for entry in discovery.sets) and not discovery.left_out,
        absent_snps=absent,
        absent_words=study.why_absent(absent, 20),
        misplaced_snps=snps.index[snps["is_elsewhere"]].tolist(),
        renamed_snps=snps.index[snps["is_renamed"]].tolist(),
        proxies=[[snp.listed, *study.names([snp.snp]), snp.proxy_r2] for snp in used if snp.proxy_r2 > 0],
        unaligned_snps=[snp.listed for snp in used if not snp.sign and snp.listed in with_effects],
        other_build=matching.is_other_build,
        shared_samples=shared,
        same_samples=shared > 0,
        flipped_snps=study.names(flips),
    )


def _none_testable(path: str | Path | None, facts: ReplicationFacts) -> InputError:
    causes = [f"{path or '`sets`'}: no set can be tested."]
    if facts.absent_snps:
        causes.append(f"These SNPs are absent or were dropped: {facts.absent_words}.")
        causes += ["The cohorts seem to be on different genome builds."] * facts.other_build
    if misplaced := facts.misplaced_snps:
        causes.append(
            f"These lie elsewhere in this cohort: {some_of(misplaced)}. If they are the same SNPs, list them without "
            "their places."
        )
    return InputError(" ".join(causes))


def _direction(tested: _Testable, effect: float, flips: set[int]) -> str | None:
    """Of the product term: its log odds ratio, or its coefficient."""
    if not tested.listed.effect or math.isnan(effect):
        return None
    sign = math.prod(-snp.sign if snp.snp in flips else snp.sign for snp in tested.counterparts)
    return "unknown" if not sign else "same" if (tested.listed.effect > 0) == (sign * effect > 0) else "opposite"


def _with_origins(sets: pd.DataFrame, tested: Sequence[_Testable], flips: set[int]) -> pd.DataFrame:
    sides = [k for k in range(1, LARGEST_SET + 1) if f"snp{k}" in sets]
    for column, field, kind in (("listed", "listed", object), ("proxy_r2_", "proxy_r2", float)):
        for k in sides:
            values = [
                getattr(each.counterparts[k - 1], field) if each.counterparts[k - 1 :] else None for each in tested
            ]
            sets[f"{column}{k}"] = np.array(values, kind)
    return sets.assign(direction=[_direction(*each, flips) for each in zip(tested, sets["beta"], strict=True)])


def _analyse(
    study: Study,
    ancestry: Ancestry,
    settings: ReplicationSettings,
    provenance: Provenance,
    *,
    listed: list[ListedSet],
    focus: Focus,
    workers: Workers,
    is_only_trait: bool,
) -> Result:
    path = settings.sets if isinstance(settings.sets, str | Path) else None
    with provenance.stage("matching"):
        discovery = open_discovery(listed, path, study.trait.name)
        testable = _testable(discovery, matching := Matching(study, discovery.known, discovery.proxies))
        flips = sorted({snp.snp for each in testable.values() for snp in each.counterparts if snp.sign < 0})
        facts = _facts(study, discovery, matching, list(testable.values()), flips)
    if discovery.sets and not testable and is_only_trait:
        raise _none_testable(path, facts)
    study = with_other_alleles(study, flips)
    provenance.record.replication = facts
    provenance.record.correction.tests = len(discovery.sets)

    null = fit_null(study, ancestry, focus, settings, workers, provenance)
    correction = Correction(settings.level, dict.fromkeys(range(1, LARGEST_SET + 1), max(len(discovery.sets), 1)))
    provenance.record.correction.pair_tests = correction.pair_tests
    sets = list(testable)
    singles, larger = ([members for members in sets if (len(members) > 1) == several] for several in (False, True))
    choice = Choice(singles, lambda _: larger, lambda _: (larger, correction))
    analysis = Analysis(null, resampled(correction, null, choice, settings, workers, provenance, sets), settings)
    with provenance.stage("verdicts"):
        findings = Judge(analysis, workers.threads).listed(sets)
    for finding in findings:
        finding.found_by = {"listed"}
    tables = finding_tables(analysis, findings, focus.genes, provenance, clumped=False)
    tables["sets"] = _with_origins(tables["sets"], [testable[finding.members] for finding in findings], set(flips))
    return Result.of(tables, provenance)


@command(ReplicationSettings)
def test_sets(data: Data, settings: ReplicationSettings) -> Result:
    """Judge sets that were chosen beforehand, as for replication. The correction counts the listed sets only.

    `sets` may also be the names themselves. The findings of a `sets.tsv` are matched by name, by place or through a
    proxy, and its alleles are counted here too.

    Parameters
    ----------
    data : path, list of paths or Study
        The genotypes.

    Returns
    -------
    Result
        `sets` has a verdict for each set, and its `direction` beside the first cohort's.

    Examples
    --------
    >>> import interlocus
    >>> made = interlocus.simulate(model="pure")
    >>> interlocus.test_sets(made.study, sets=[made.truth["snps"]]).sets["verdict"][0]
    'interaction'
    """
    provenance, workers = Provenance("test", settings), open_workers(settings)
    listed = listed_sets(settings.sets, provenance)
    whole = open_study(
        data,
        settings,
        settings,
        provenance,
        several_traits=True,
        seeks_duplicates=lambda _: settings.counts_duplicates_once,
    )
    study = without_duplicates(whole, provenance)
    focus, is_only = open_focus(study, settings, provenance), not study.other_traits
    analyse = functools.partial(_analyse, listed=listed, focus=focus, workers=workers, is_only_trait=is_only)
    return for_each_trait(study, estimate_ancestry(study, settings, workers, provenance), settings, provenance, analyse)


test_sets.__test__ = False  # type: ignore[attr-defined]  # or pytest collects it wherever it is imported
