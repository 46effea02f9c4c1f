"""The findings as the rows of `sets.tsv`, `scales.tsv` and `hubs.tsv`.

The sets that each finding stands for.
"""

import itertools
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from interlocus.data.sets import known_snp_columns, snp_columns, with_p
from interlocus.models.null import NullModel
from interlocus.models.refit import InteractionRefit
from interlocus.stats.catalogue import JOINT_TEST, TableTest
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import FLAGS
from interlocus.verdicts.findings import INTERACTING, Finding, OnScale

CAUSE_SEPARATOR = "; "
_MOST_DRAWN, _SCORE_GROUPS = 12, 5  # hubs, as many as a report draws; and the quintiles that it shows


def _from_refits(findings: Sequence[Finding], names: Sequence[str]) -> dict[str, np.ndarray]:
    return {name: np.array([each.columns.get(name, np.nan) for each in findings], float) for name in names}


def _adjusted(analysis: Analysis, findings: Sequence[Finding]) -> np.ndarray:
    return np.array([analysis.correction.adjusted(each.claim.kind, each.claim.log_corrected) for each in findings])


def _verdicts(findings: Sequence[Finding]) -> dict[str, pd.Series]:
    flags = [{flag: each.verdict.flags[flag] for flag in FLAGS if flag in each.verdict.flags} for each in findings]
    columns = {
        "verdict": [each.verdict.name for each in findings],
        "flags": list(map(",".join, flags)),
        "causes": [CAUSE_SEPARATOR.join(f"{flag}: {cause}" for flag, cause in own.items() if cause) for own in flags],
    }
    return {name: pd.Series(values, dtype=str) for name, values in columns.items()}


def sets_table(analysis: Analysis, findings: Sequence[Finding], main_effects: Collection[int]) -> pd.DataFrame:
    """`main_effects` are the SNPs at loci that have one."""
    sets, weights = [finding.members for finding in findings], analysis.correction.weights
    screened = analysis.null.statistics(sets).drop(columns=["log_p_adds", "beta", "se"], errors="ignore")
    table = snp_columns(analysis.study, sets).join(screened)
    table = table.assign(
        **_from_refits(findings, analysis.trait_kind.refit_columns),
        test=pd.Series([each.claim.test.name for each in findings], dtype=str),
        log_p_adjusted=_adjusted(analysis, findings),
        log_p_bonferroni=np.minimum([each.claim.log_bonferroni for each in findings], 0.0),
        log_q=np.array([each.log_q for each in findings], float),
        log_q_interaction=np.array([each.log_q_interaction for each in findings], float),
        **_verdicts(findings),
        main_effects=np.array([sum(snp in main_effects for snp in members) for members in sets], int),
        found_by=pd.Series([",".join(sorted(each.found_by)) for each in findings], dtype=str),
        clump_size=np.array([each.clump_size for each in findings], int),
    )
    return with_p(table.assign(prior_weight=np.array(list(map(weights, sets)), float)) if weights else table)


def scales_table(analysis: Analysis, findings: Sequence[Finding]) -> pd.DataFrame:
    """`row` counts the rows of `sets` from 1."""
    shown = [(row, each) for row, each in enumerate(findings, 1) if each.verdict.name in INTERACTING]
    rows = [(row, *scale) for row, each in shown for scale in each.scales]
    table = pd.DataFrame(rows, columns=["row", *OnScale._fields]).astype({"row": int, "scale": str})
    names = snp_columns(analysis.study, [findings[row - 1].members for row in table["row"]]).filter(regex=r"^snp\d")
    additive = table.pop("is_additive").map({True: "yes", False: "no"}).astype(str)
    table = pd.concat([table.pop("row"), names, table.astype({"parameter": float, "log_p": float})], axis=1)
    return with_p(table.assign(additive=additive))


def hubs_table(analysis: Analysis, hubs: Sequence[Finding]) -> pd.DataFrame:
    table = known_snp_columns(analysis.study).iloc[[each.members[0] for each in hubs]].reset_index(drop=True)
    log_p = np.array([each.claim.log_p for each in hubs], float)
    effects = _from_refits(hubs, ["beta", "se"])
    return with_p(table.assign(**effects, log_p=log_p, log_p_adjusted=_adjusted(analysis, hubs), **_verdicts(hubs)))


def _effects_by_score(analysis: Analysis, hub: Finding) -> list[tuple[float, ...]]:
    refit = InteractionRefit(analysis.null, hub.members, analysis.factors(hub.members), with_modifiers=False)
    count, score = refit.factors.doses()
    groups = np.searchsorted(np.quantile(score, np.arange(1, _SCORE_GROUPS) / _SCORE_GROUPS), score)
    members = np.unique(groups)[:, None] == groups
    regression, rows = refit.regression.plus(score, members[1:]), list[tuple[float, ...]]()
    for k, own in enumerate(members):
        (added,) = regression.plus(np.delete(members, k, axis=0) * count).adding((own * count)[None])
        rows.append((score[own].mean(), own.sum(), *added.effect(refit.factors)))
    return rows


def hub_effects_table(analysis: Analysis, hubs: Sequence[Finding]) -> pd.DataFrame:
    """The effect of each hub's allele in each quintile of the score. `row` counts the rows of `hubs` from 1."""
    drawn = [(row, each) for row, each in enumerate(hubs, 1) if each.verdict.name in INTERACTING][:_MOST_DRAWN]
    rows = [(row, *group) for row, each in drawn for group in _effects_by_score(analysis, each)]
    return pd.DataFrame(rows, columns=["row", "score", "n", "beta", "se"], dtype=float).astype({"row": int, "n": int})


_CHUNK = 50_000  # sets whose tables are held at once


def _paired_off(null: NullModel, lead: Sequence[int], sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sets, each SNP in the place of the lead's that it is most like; and its correlation with that one."""
    snps, size = np.unique(sets), sets.shape[1]
    r = np.array([null.study.correlations(snp, snps) for snp in lead])[:, np.searchsorted(snps, sets)]
    r = np.vstack([r, np.full((max(size - len(lead), 0), *sets.shape), np.nan)])  # [lead's SNP, set, member]
    orders, places = np.array(list(itertools.permutations(range(size)))), np.arange(size)
    best = orders[np.argmax([np.nansum(r[places, :, order] ** 2, axis=0).round(9) for order in orders], axis=0)]
    rows = np.arange(len(sets))[:, None]
    return sets[rows, best], r[places, rows, best]


def _log_p(null: NullModel, finding: Finding, sets: np.ndarray) -> np.ndarray:
    test = finding.claim.test
    if not isinstance(test, TableTest) or sets.shape[1] not in test.orders:
        return np.full(len(sets), np.nan)
    study = null.associated if test is JOINT_TEST else null.scanned
    parts = np.array_split(sets, -(-len(sets) // _CHUNK))
    return np.concatenate([test.exact(study.trait_tables(part)).log_p for part in parts])


def clump_table(null: NullModel, findings: Sequence[Finding]) -> pd.DataFrame:
    """Each lead, and then its members by P. `row` counts the rows of `sets` from 1."""
    width = max([2, *(len(members) for finding in findings for members in (finding.members, *finding.clump))])
    blocks = [np.empty((0, 2 + 2 * width))]  # the row, ln P, the SNPs and their correlations
    for row, finding in enumerate(findings, 1):
        own = []
        for size, same in itertools.groupby([finding.members, *sorted(finding.clump, key=len)], len):
            sets = np.array(list(same))
            block = np.full((len(sets), 2 + 2 * width), np.nan)
            block[:, 0], block[:, 1] = row, _log_p(null, finding, sets)
            block[:, 2 : 2 + size], block[:, 2 + width :][:, :size] = _paired_off(null, finding.members, sets)
            own.append(block)
        lead, members = np.split(np.vstack(own), [1])
        blocks += [lead, members[np.argsort(members[:, 1].round(6), kind="stable")]]
    rows, log_p, snps, r = np.split(np.vstack(blocks), [1, 2, 2 + width], axis=1)
    table = snp_columns(null.study, np.nan_to_num(snps, nan=-1).astype(np.int64).tolist())
    table.insert(0, "row", rows[:, 0].astype(int))
    return with_p(table.assign(**{f"correlation{k + 1}": r[:, k] for k in range(width)}, log_p=log_p[:, 0]))
