"""These tables set the findings of several traits side by side: their P across traits, and the loci that recur."""

import math

import numpy as np
import pandas as pd

from interlocus.data.linkage import clump
from interlocus.data.sets import known_snp_columns, with_p
from interlocus.data.study import Study
from interlocus.stats.catalogue import JOINT_TEST
from interlocus.verdicts.findings import NONE, SCALE_DEPENDENT, SUSPECT
from interlocus.verdicts.judge import USUAL_FDR

_ROUNDING = 1e-12  # in ln P, so that a P of exactly alpha passes


def sets_of_all_traits(table: pd.DataFrame, traits: int, alpha: float, fdr: float | None) -> pd.DataFrame:
    """Correct each set's P, q and verdict across the traits. `table` has each trait's `sets` in turn."""
    table = _with_p_across_traits(table, traits)
    if "verdict" not in table:
        return table
    is_sound = ~table["verdict"].isin([SUSPECT, SCALE_DEPENDENT])
    is_association = table["test"] == JOINT_TEST.name
    is_main_effect = is_association & (table["order"] == 1)
    is_joint_effect = is_association & (table["order"] > 1)
    log_q = table["log_q"].copy()
    for kind in (is_main_effect, is_joint_effect, ~is_association):  # each kind of finding has a rate of its own
        log_q[kind] = log_q_across_traits(table, table["log_q"], kind & is_sound, traits)[kind]
    log_q_interaction = log_q_across_traits(table, table["log_q_interaction"], is_sound, traits)
    table = table.assign(
        log_q=log_q, q=np.exp(log_q), log_q_interaction=log_q_interaction, q_interaction=np.exp(log_q_interaction)
    )
    if fdr:
        return _with_verdicts(table, log_q <= math.log(fdr))
    return _with_verdicts(table, table["log_p_across_traits"] <= math.log(alpha) + _ROUNDING)


def hubs_of_all_traits(table: pd.DataFrame, traits: int, alpha: float) -> pd.DataFrame:
    """Correct each hub's P and verdict across the traits. `table` has each trait's `hubs`, or `exposures`, in turn."""
    table = _with_p_across_traits(table, traits)
    return _with_verdicts(table, table["log_p_across_traits"] <= math.log(alpha))


def _with_p_across_traits(table: pd.DataFrame, traits: int) -> pd.DataFrame:
    """Multiply each P by the number of traits. They count as independent, which errs on the safe side."""
    # A resampled P cannot be below 1 / (N + 1), and Bonferroni's is sound where it is less.
    own = table.filter(["log_p_adjusted", "log_p_bonferroni"]).min(axis=1)
    return with_p(table.assign(log_p_across_traits=np.minimum(own + math.log(traits), 0)))


def log_q_across_traits(table: pd.DataFrame, log_q: pd.Series, can_count: pd.Series, traits: int) -> pd.Series:
    """Divide each row's q by the share of the traits that have a finding (Benjamini and Bogomolov 2014).

    With T traits, of which R(r) have a finding at the rate r within their own trait,

        q across traits = the least, over r >= q, of r T / R(r), and at most 1

    Only the rows that `can_count` marks can be a trait's finding.
    """
    own = log_q.to_numpy()
    best_of_each_trait = np.sort(log_q[can_count].groupby(table["trait"]).min().dropna().to_numpy())
    as_good = np.searchsorted(best_of_each_trait, own, side="right")  # R at each row's own rate
    at_own_rate = own + np.log(traits / np.maximum(as_good, 1))
    # R rises only at a trait's best q, so the least at a looser rate is at one of those.
    at_each_best = best_of_each_trait + np.log(traits / np.arange(1, len(best_of_each_trait) + 1))
    least_from_there_on = np.minimum.accumulate(np.append(at_each_best, 0)[::-1])[::-1]
    return pd.Series(np.minimum(at_own_rate, least_from_there_on[as_good]), log_q.index)


def _with_verdicts(table: pd.DataFrame, is_significant: pd.Series) -> pd.DataFrame:
    """Keep each trait's own verdict as `verdict_in_trait`. It stays the `verdict` only where it `is_significant`."""
    table.insert(table.columns.get_loc("verdict") + 1, "verdict_in_trait", table["verdict"])
    return table.assign(verdict=table["verdict"].where(is_significant, NONE))


def discoveries(sets: pd.DataFrame) -> pd.DataFrame:
    """Return the interactions across traits, and those that the usual false discovery rate adds."""
    return sets[(sets["verdict"] == "interaction") | (sets["log_q_interaction"] <= math.log(USUAL_FDR))]


def recurring_loci(study: Study, sets: pd.DataFrame) -> pd.DataFrame:
    """Return the loci of the interactions, those of most traits first. Each is named by its SNP in the strongest."""
    interactions = sets[sets["verdict"] == "interaction"].sort_values("log_p_adjusted", kind="stable")
    sides = interactions.filter(regex=r"^snp\d$").stack().dropna()  # a name for each SNP of each interaction
    snps = pd.Index(study.snps["snp"]).get_indexer(sides)
    leads = np.array(clump(study, [(snp,) for snp in snps.tolist()]), np.int64).reshape(-1)
    traits = sets["trait"].loc[sides.index.get_level_values(0)].groupby(leads, sort=False)
    table = known_snp_columns(study).drop(columns="allele").loc[list(traits.groups)]
    table = table.assign(traits=traits.nunique(), interactions=traits.size(), names=traits.unique().map(", ".join))
    table = table.astype({"traits": int, "interactions": int, "names": str})
    return table.sort_values(["traits", "interactions"], ascending=False, kind="stable", ignore_index=True)


def recurring_pairs(study: Study, sets: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs of loci among the `discoveries`, those of most traits first. Each is named by its strongest."""
    found = discoveries(sets).query("order == 2").sort_values("log_p_adjusted", kind="stable")
    snps = pd.Index(study.snps["snp"])
    firsts = snps.get_indexer(found["snp1"]).tolist()
    seconds = snps.get_indexer(found["snp2"]).tolist()
    leads = clump(study, list(zip(firsts, seconds, strict=True)))
    groups = found.groupby(pd.Series(leads, found.index, object), sort=False)
    table = groups.head(1).filter(regex=r"^(snp|chr|pos|cm|gene|gene_distance)[12]$|^(log_)?q_interaction$")
    traits = groups["trait"].unique()
    table = table.assign(
        traits=np.array([len(names) for names in traits], int),
        names=pd.array([", ".join(names) for names in traits], str),
    )
    return table.sort_values("traits", ascending=False, kind="stable", ignore_index=True)
