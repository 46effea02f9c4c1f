"""The findings of several traits side by side: their P across traits, and the loci that recur."""

import math

import numpy as np
import pandas as pd

from interlocus.data.linkage import clump
from interlocus.data.sets import known_snp_columns, with_p
from interlocus.data.study import Study
from interlocus.stats.catalogue import JOINT_TEST
from interlocus.verdicts.findings import NONE, SCALE_DEPENDENT, SUSPECT
from interlocus.verdicts.judge import USUAL_FDR


def _with_p_across(table: pd.DataFrame, traits: int) -> pd.DataFrame:
    """Traits count as independent, which for correlated ones errs on the safe side."""
    # A resampled P cannot be below 1 / (N + 1), and Bonferroni's is sound where it is less.
    own = table.filter(["log_p_adjusted", "log_p_bonferroni"]).min(axis=1)
    return with_p(table.assign(log_p_across_traits=np.minimum(own + math.log(traits), 0)))


def _across(table: pd.DataFrame, log_q: pd.Series, counts: pd.Series, traits: int) -> pd.Series:
    """Each trait's rate is divided by the share of the traits that have a finding (Benjamini and Bogomolov 2014).

    Only the rows that `counts` marks can be that finding.
    """
    best = np.sort(log_q[counts].groupby(table["trait"]).min().dropna().to_numpy())
    log_factors, own = np.log(traits / np.arange(1, len(best) + 1)), log_q.to_numpy()
    as_good = np.searchsorted(best, own, side="right")  # the traits that have a finding at a row's own rate
    at_a_looser_rate = np.minimum.accumulate(np.append(best + log_factors, 0)[::-1])[::-1][as_good]
    return pd.Series(np.minimum(own + np.log(traits / np.maximum(as_good, 1)), at_a_looser_rate), log_q.index)


def _with_verdicts(table: pd.DataFrame, stands: pd.Series) -> pd.DataFrame:
    table.insert(table.columns.get_loc("verdict") + 1, "verdict_in_trait", table["verdict"])
    return table.assign(verdict=table["verdict"].where(stands, NONE))


def sets_of_all_traits(table: pd.DataFrame, traits: int, alpha: float, fdr: float | None) -> pd.DataFrame:
    """Each trait's `sets` in turn, with its P, its q and its verdict corrected across the traits."""
    table = _with_p_across(table, traits)
    if "verdict" not in table:
        return table
    is_sound, log_q = ~table["verdict"].isin([SUSPECT, SCALE_DEPENDENT]), table["log_q"].copy()
    is_association = table["test"] == JOINT_TEST.name
    for kind in (is_association & (table["order"] == 1), is_association & (table["order"] > 1), ~is_association):
        log_q[kind] = _across(table, table["log_q"], kind & is_sound, traits)[kind]
    of_interaction = _across(table, table["log_q_interaction"], is_sound, traits)
    table = table.assign(
        log_q=log_q, q=np.exp(log_q), log_q_interaction=of_interaction, q_interaction=np.exp(of_interaction)
    )
    return _with_verdicts(
        table, log_q <= math.log(fdr) if fdr else table["log_p_across_traits"] <= math.log(alpha) + 1e-12
    )


def hubs_of_all_traits(table: pd.DataFrame, traits: int, alpha: float) -> pd.DataFrame:
    table = _with_p_across(table, traits)
    return _with_verdicts(table, table["log_p_across_traits"] <= math.log(alpha))


def recurring_loci(study: Study, sets: pd.DataFrame) -> pd.DataFrame:
    """The loci of the interactions, those of most traits first. Each is named by its SNP in the strongest."""
    interactions = sets[sets["verdict"] == "interaction"].sort_values("log_p_adjusted", kind="stable")
    sides = interactions.filter(regex=r"^snp\d$").stack().dropna()
    snps = pd.Index(study.snps["snp"]).get_indexer(sides)
    leads = np.array(clump(study, [(snp,) for snp in snps.tolist()]), np.int64).reshape(-1)
    traits = sets["trait"].loc[sides.index.get_level_values(0)].groupby(leads, sort=False)
    table = known_snp_columns(study).drop(columns="allele").loc[list(traits.groups)]
    table = table.assign(traits=traits.nunique(), interactions=traits.size(), names=traits.unique().map(", ".join))
    table = table.astype({"traits": int, "interactions": int, "names": str})
    return table.sort_values(["traits", "interactions"], ascending=False, kind="stable", ignore_index=True)


def discoveries(sets: pd.DataFrame) -> pd.DataFrame:
    """The interactions across traits, and those that the usual false discovery rate adds."""
    return sets[(sets["verdict"] == "interaction") | (sets["log_q_interaction"] <= math.log(USUAL_FDR))]


def recurring_pairs(study: Study, sets: pd.DataFrame) -> pd.DataFrame:
    """The pairs of loci among the `discoveries`, those of most traits first. Each is named by its strongest."""
    found = discoveries(sets).query("order == 2").sort_values("log_p_adjusted", kind="stable")
    snps = pd.Index(study.snps["snp"])
    leads = clump(study, list(zip(*(snps.get_indexer(found[f"snp{k}"]).tolist() for k in (1, 2)), strict=True)))
    groups = found.groupby(pd.Series(leads, found.index, object), sort=False)
    table = groups.head(1).filter(regex=r"^(snp|chr|pos|cm|gene|gene_distance)[12]$|^(log_)?q_interaction$")
    names = groups["trait"].unique()
    table = table.assign(traits=np.array(list(map(len, names)), int), names=pd.array(list(map(", ".join, names)), str))
    return table.sort_values("traits", ascending=False, kind="stable", ignore_index=True)
