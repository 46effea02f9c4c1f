"""These columns of `test` set each listed interaction beside what the first cohort found."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from interlocus.io.snp_lists import ListedSet
from interlocus.stats.tails import Z_95
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.findings import EXPLAINED, NONE, Finding
from interlocus.verdicts.listed import outcome_of, replication_power

Row = Mapping[str, Any]


def _information_ratio(listed: ListedSet, row: Row, samples: int, first_samples: int | None) -> float:
    """Return this cohort's information on a listed interaction, over the first cohort's.

    Log odds have one unit, so their errors compare. A measured trait may have another, so its samples are counted.
    """
    sides = [""] if listed.is_hub else [str(k + 1) for k in range(len(listed.snps))]
    tagged = math.prod(r2 for side in sides if (r2 := row.get(f"proxy_r2_{side}", 0)) > 0)
    by_samples = row.get("n", samples) / (listed.evidence.samples or first_samples or math.nan)
    if listed.is_hub:  # A smaller cohort also learns a poorer polygenic score.
        return by_samples * min(by_samples, 1) * tagged
    if "odds_ratio" in row and listed.evidence.se and row["se"] > 0:
        return (listed.evidence.se / row["se"]) ** 2 * tagged
    ours, theirs = [row[f"frequency{side}"] for side in sides], [snp.frequency for snp in listed.snps]
    if all(theirs):
        by_samples *= math.prod(f * (1 - f) for f in ours) / math.prod(f * (1 - f) for f in theirs if f)
    return by_samples * tagged


def outcome_and_power(
    listed: ListedSet, finding: Finding, row: Row, log_level: float, samples: int, first_samples: int | None
) -> tuple[str | None, float]:
    """Return the `outcome` and the `power` of a row. Only a set that is listed as an interaction has them."""
    first = listed.evidence
    if listed.kind != INTERACTION or first.log_p is None:
        return None, math.nan
    ratio = _information_ratio(listed, row, samples, first_samples)
    power = math.nan if pd.isna(ratio) else replication_power(first.log_p, first.df, ratio, log_level)
    verdict = finding.verdict
    interacts = verdict.name != NONE and verdict.significance.kind == INTERACTION and EXPLAINED not in verdict.flags
    was_clear = bool(listed.effect and first.se and abs(listed.effect) > Z_95 * first.se)
    is_reversed = was_clear and row["direction"] == "opposite" and abs(row["beta"]) > Z_95 * row["se"]
    return outcome_of(interacts=interacts, is_reversed=is_reversed, power=power), power
