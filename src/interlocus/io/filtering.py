"""Quality control with the lists of samples and SNPs that the user names."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.data.qc.filters import Listed, clean
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.samples.lists import read_sample_list
from interlocus.io.samples.matching import require_ids
from interlocus.io.snp_lists import listed_snps
from interlocus.io.text.files import file_identity
from interlocus.progress import Remark, in_full
from interlocus.settings.option import paths_in
from interlocus.settings.study import Filters


def _with_examples(opening: str, examples: str, unit: str) -> str:
    """Only the terminal names samples."""
    return Remark(opening, private=examples, ending=".") if unit == "samples" else f"{opening}{examples}."


def _without_partial_samples(study: Study, listed: Sequence[Listed]) -> Study:
    """Count as dropped the samples that some genotype file lacks. The user's lists must leave out each of them."""
    partial = study.origin.partial_samples
    if partial is None:
        return study
    origin, stays = dataclasses.replace(study.origin, partial_samples=None), np.ones(len(partial), bool)
    for each in listed:
        ids = partial.loc[stays & each.left_out, ["fid", "iid"]]
        origin = origin.with_dropped(ids.assign(reason=each.reason))
        stays &= ~each.left_out
    if stays.any():
        file = partial["file"][stays].iloc[0]
        lacking = partial["iid"][stays & (partial["file"] == file)]
        raise InputError(
            f"The genotype files must hold the same samples, but {stays.sum():,} are not in all of them: {file} lacks "
            f"{some_of(lacking)}. List those samples in --remove, or give --keep with samples that every file has."
        )
    return dataclasses.replace(study, origin=origin)


def filtered(study: Study, filters: Filters, *, needs_status: bool = True, seeks_duplicates: bool = False) -> Study:
    """Entries that match nothing get a remark: they may be for other samples, or spell them otherwise."""
    require_ids(study, paths_in(filters.keep) + paths_in(filters.remove))
    lists, remarks, inputs = [], [*study.origin.remarks], [*study.origin.inputs]
    # The lists may name samples that were left out because a genotype file lacks them. Those come last.
    everyone = pd.concat([study.samples, study.origin.partial_samples], ignore_index=True)[["fid", "iid"]]
    of_partial_samples = []
    for option, paths, unit, keeps in (
        ("--keep", filters.keep, "samples", True),
        ("--remove", filters.remove, "samples", False),
        ("--extract", filters.extract, "SNPs", True),
        ("--exclude", filters.exclude, "SNPs", False),
    ):
        ours, masks = study.samples["fid"] + " " + study.samples["iid"] if unit == "samples" else study.snps["snp"], []
        for path in paths_in(paths):
            mask, absent = read_sample_list(path, everyone) if unit == "samples" else listed_snps(path, study.snps)
            if not mask.any():
                opening = f"{option} {path} lists none of the {unit}"
                remarks.append(_with_examples(opening, f", which are {some_of(ours, 3)}", unit))
            elif absent:
                opening = f"{option} {path}: {len(absent):,} of its entries match no {unit}"
                remarks.append(_with_examples(opening, f": {some_of(absent, 3)}", unit))
            masks.append(mask)
            inputs.append(file_identity(path))
        if masks:
            if keeps and not np.any(masks):
                raise InputError(in_full(remarks[-1]))
            reason, left_out = f"not in {option}" if keeps else f"in {option}", np.any(masks, 0) != keeps
            if unit == "samples":
                left_out, of_partial = np.split(left_out, [study.n_samples])
                of_partial_samples.append(Listed(unit, reason, of_partial))
            lists.append(Listed(unit, reason, left_out))
    origin = dataclasses.replace(study.origin, remarks=tuple(remarks), inputs=tuple(inputs))
    whole = _without_partial_samples(dataclasses.replace(study, origin=origin), of_partial_samples)
    study = clean(whole, filters, lists, needs_status=needs_status, seeks_duplicates=seeks_duplicates)
    wanted = (whole.snps["snp"][~each.left_out] for each in lists if each.reason == "not in --extract")
    lost = [names for listed in wanted if len(names := listed[~listed.isin(study.snps["snp"])].tolist())]
    return study.with_remarks(*(f"Listed in --extract, but dropped: {study.why_absent(names)}." for names in lost))
