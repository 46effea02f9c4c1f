"""Duplicates count once."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.data.trait import Trait
from interlocus.errors import some_of
from interlocus.progress import Remark

DUPLICATES = "as duplicates (see --keep-duplicates)"
_MANY_COPIES, _AGREEING_Z = 50, 3  # so many true copies would agree in the trait by 7 standard errors


def _pooled(trait: Trait, groups: Sequence[np.ndarray]) -> Trait:
    """The first of each group gets the mean of its measurements. A status is only filled in, where it is unknown."""
    members = np.concatenate(groups)
    firsts = np.repeat([group[0] for group in groups], list(map(len, groups)))
    by_group = pd.Series(trait.values[members]).groupby(firsts)
    pooled, values = by_group.first() if trait.is_binary else by_group.mean(), trait.values.copy()
    values[pooled.index] = pooled
    return trait.with_values(values)


def _with_copies_pooled(study: Study, groups: Sequence[np.ndarray]) -> Study:
    """Values are pooled only between copies with the same covariates, as those of the one that stays must fit them."""
    alike = list(groups)
    if study.covariates is not None:
        covariates = study.covariates.to_numpy(object)
        alike = [group for group in groups if (covariates[group] == covariates[group[0]]).all()]
    ids = study.samples["iid"].to_numpy()
    examples = some_of((f"{ids[group[0]]} = {ids[group[1]]}" for group in groups), 3)
    sentences = ["The best called of each group stays."]
    if alike and not all(trait.is_binary for trait in study.traits):
        sentences.append("It gets the mean of the group's measurements.")
        if unlike := len(groups) - len(alike):
            sentences.append(f"Groups that differ in a covariate, of which there are {unlike:,}, are not averaged.")
    statuses = np.array([trait.values for trait in study.traits if trait.is_binary]).reshape(-1, study.n_samples)
    if mixed := sum(((statuses[:, group] == 0).any(1) & (statuses[:, group] == 1).any(1)).any() for group in groups):
        sentences.append(f"Check the IDs, as {mixed:,} of the groups hold both a case and a control.")
    traits = [_pooled(trait, alike) for trait in study.traits] if alike else study.traits
    opening = "Samples that are the same genome count once"
    remark = Remark(opening, private=f" ({examples})", ending=". " + " ".join(sentences))
    return study.with_traits(traits).with_remarks(remark)


def _are_alike_by_chance(study: Study) -> bool:
    """Many equal genotypes whose traits do not agree at all are common haplotypes. They inflate no test either."""
    firsts, copies = np.array([(group[0], copy) for group in study.origin.duplicates for copy in group[1:]]).T
    if len(copies) < _MANY_COPIES:
        return False
    for trait in study.traits:
        both = trait.known[firsts] & trait.known[copies]
        first, copy = (trait.values[rows[both]] for rows in (firsts, copies))
        if both.sum() < _MANY_COPIES or min(np.ptp(first), np.ptp(copy)) == 0:
            return False
        if np.corrcoef(first, copy)[0, 1] * math.sqrt(both.sum()) > _AGREEING_Z:
            return False
    return True


def counted_once(study: Study) -> Study:
    """The study with one sample for each group of duplicates that QC found, and the same SNPs."""
    if not (groups := study.origin.duplicates) or _are_alike_by_chance(study):
        return study
    copies = np.concatenate([group[1:] for group in groups])
    once = _with_copies_pooled(study, groups).take(samples=~np.isin(np.arange(study.n_samples), copies))
    twins = study.samples.iloc[[group[0] for group in groups for _ in group[1:]]]
    dropped = study.ids_with_reason(copies, DUPLICATES)
    dropped = dropped.assign(twin_fid=twins["fid"].to_numpy(), twin_iid=twins["iid"].to_numpy())
    origin = dataclasses.replace(once.origin.with_dropped(dropped), duplicates=())
    return dataclasses.replace(once, origin=origin)
