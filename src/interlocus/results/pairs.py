"""These tables hold every listed pair's estimate, and all else that `meta` needs of a cohort."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.data.sets import with_p
from interlocus.models.null import NullModel
from interlocus.models.pair_estimates import PairEstimates
from interlocus.models.snp_effects import snp_effects
from interlocus.results.schemas import INFORMATION_COLUMNS, SCORE_COLUMNS
from interlocus.stats.pair_cells import Scores
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks import DISQUALIFYING, FLAGS
from interlocus.verdicts.checks.linkage import CLOSE, LD, close_and_linked
from interlocus.verdicts.findings import SCALE_DEPENDENT, SUSPECT, Finding
from interlocus.verdicts.matching import described_snps

DOUBTS = [flag for flag in FLAGS if flag in DISQUALIFYING]
_UPPER = np.triu_indices(len(SCORE_COLUMNS))


def score_columns(scores: Scores) -> dict[str, np.ndarray]:
    """Return the columns that hold the scores and their information."""
    values = [*scores.values.T, *scores.information[:, *_UPPER].T]
    return dict(zip([*SCORE_COLUMNS, *INFORMATION_COLUMNS], values, strict=True))


def scores_in(table: pd.DataFrame) -> Scores:
    """Return what `score_columns` put into a table. A pair that lacks them has zeros."""
    information = np.empty((len(table), len(SCORE_COLUMNS), len(SCORE_COLUMNS)))
    information[:, *_UPPER] = information[:, *_UPPER[::-1]] = table[INFORMATION_COLUMNS].fillna(0).to_numpy()
    return Scores(table[SCORE_COLUMNS].fillna(0).to_numpy(), information)


def snp_columns_of_pairs(snps: pd.DataFrame, pairs: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Return these columns of `snps` for both members of pairs[pair, 2], as `snp1`, `snp2` and so on."""
    sides = {f"{name}{k + 1}": snps[name].take(pairs[:, k]).reset_index(drop=True) for name in names for k in (0, 1)}
    return pd.DataFrame(sides)


def flag_words(are_raised: np.ndarray) -> pd.Series:
    """Return the column `flags`, from a mask [pair, doubt]."""
    codes = are_raised @ (1 << np.arange(len(DOUBTS)))
    words = [",".join(flag for k, flag in enumerate(DOUBTS) if code >> k & 1) for code in range(1 << len(DOUBTS))]
    return pd.Series(words, dtype=str).take(codes).reset_index(drop=True)


def _doubts(
    analysis: Analysis, pairs: np.ndarray, r2: np.ndarray, estimates: PairEstimates, findings: Sequence[Finding]
) -> np.ndarray:
    """Mark [pair, doubt]. The map and the LD speak for every pair, and the checks for those of a finding."""
    are_raised = np.zeros((len(pairs), len(DOUBTS)), bool)
    columns = [DOUBTS.index(CLOSE.flag), DOUBTS.index(LD.flag)]
    are_raised[:, columns] = np.transpose(close_and_linked(analysis, pairs, np.minimum(r2, estimates.adjusted_r2)))
    rows = pd.Index(pairs @ [analysis.study.n_snps, 1])
    for finding in findings:
        is_demoted = finding.verdict.name in (SUSPECT, SCALE_DEPENDENT)
        raised = [flag in finding.verdict.flags and (is_demoted or k in columns) for k, flag in enumerate(DOUBTS)]
        if len(finding.members) == 2:
            own, *others = rows.get_indexer(np.array([finding.members, *finding.clump]) @ [analysis.study.n_snps, 1])
            are_raised[others] |= raised
            if own >= 0:
                are_raised[own] = raised
    return are_raised


def pairs_table(
    analysis: Analysis, pairs: np.ndarray, estimates: PairEstimates, findings: Sequence[Finding]
) -> pd.DataFrame:
    """Return `pairs`, with a row for each of pairs[pair, 2]."""
    unit = analysis.null.unit_of_effects
    r2 = analysis.study.genotypes.pair_correlations(pairs) ** 2
    table = snp_columns_of_pairs(described_snps(analysis.study), pairs, ["snp", "allele", "other_allele"]).assign(
        n=estimates.n.round().astype(int),
        beta=estimates.beta * unit,
        se=estimates.se * unit,
        log_p=estimates.log_p,
        log_p_interaction=estimates.log_p_interaction,
        r2=r2,
        flags=flag_words(_doubts(analysis, pairs, r2, estimates, findings)),
        **score_columns(Scores(estimates.scores / unit, estimates.information / unit**2)),
    )
    return with_p(table)


def listed_table(null: NullModel, snps: np.ndarray, threads: int) -> pd.DataFrame:
    """Return `listed`, which describes each of the pairs' SNPs and gives its main effect."""
    beta, se = snp_effects(null, threads, snps)
    table = described_snps(null.study).take(snps).reset_index(drop=True).assign(beta=beta, se=se)
    return null.in_trait_units(table)
