"""This module reads the user's lists of samples and SNPs, and runs quality control with them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.data.qc.filters import Listed, clean
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.samples.identities import counts_rows, sample_index, shape, shapes_of
from interlocus.io.samples.matching import Index, count_named, family_column, only_reading, pair_name, require_ids
from interlocus.io.snp_lists import listed_snps
from interlocus.io.text.files import file_identity
from interlocus.io.text.rows import EmptyFileError, column_name, read_text, usual_width
from interlocus.progress import Remark, in_full
from interlocus.settings.option import paths_in
from interlocus.settings.study import Filters


def _under_header(path: Path, header: list[str], rows: list[list[str]], index: Index) -> list[list[str]]:
    """Each row's ID, after its FID if it has one."""
    columns = list(zip(*rows, strict=True))
    header = [""] * (len(rows[0]) - len(header)) + header
    pairs = [pair_name(row[:2], index) in index for row in rows if row[1] in index]
    if pairs and all(pairs):
        return [row[:2] for row in rows]
    family = family_column(header)
    called = [k for k, name in enumerate(header) if column_name(name) == "id" and not counts_rows(columns[k])]
    fitting = called or [k for k, cells in enumerate(columns) if count_named(cells, index) and k != family]
    ids = only_reading(path, header, columns, fitting or [len(header) - 1], "Head the column of IDs IID.")
    return [[row[ids]] if family is None else [row[family], row[ids]] for row in rows]


def _names(rows: list[list[str]], samples: pd.DataFrame, index: Index) -> list[str]:
    """Two IDs on a line are FID and IID. If no such pair matches, the IID is enough, unless its FID is another's."""
    pairs = [pair_name(row[:2], index) for row in rows]
    has_pairs = any(name in index for name, row in zip(pairs, rows, strict=True) if row[1:])
    shapes = shapes_of(samples["iid"])
    known = {*samples["fid"], *samples["iid"]}
    is_one_column = 2 * sum(not any(row[1:]) for row in rows) > len(rows)  # so `Batch 2` is a title

    def name(row: list[str], pair: str) -> str:
        whole = " ".join(row)
        if whole in index:
            return whole
        if not row[1:] or pair in index or has_pairs:
            return pair
        if shape(row[1]) not in shapes or (row[0] in index and not row[1].isdecimal() and row[1] not in index):
            return row[0]  # an ID, and a remark on it
        is_free = row[0] == row[1] or not (row[0] in known or is_one_column)
        return row[1] if is_free and len(index.get(row[1], ())) == 1 else pair

    return list(map(name, rows, pairs))


def read_sample_list(path: str | Path, samples: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Mark the samples that a file of --keep or --remove lists, and return its entries that are none of them."""
    listed = np.zeros(len(samples), bool)
    index = sample_index(samples)
    try:
        numbered = list(read_text(path, titled=False).rows)
    except EmptyFileError:
        return listed, []
    rows = [row.cells for row in numbered]
    width = usual_width(numbered)
    shapes = shapes_of(samples["iid"]) - {"a"}
    are_entries = [bool(row[0]) and any(cell in index or shape(cell) in shapes for cell in row) for row in rows]
    start = int(np.argmax(are_entries))
    header = rows[start - 1] if start else []
    if len(rows) == 1 and width > 2 and set(rows[0]) <= index.keys() and " ".join(rows[0][:2]) not in index:
        rows = [[cell] for cell in rows[0]]  # IDs along one line; two would be FID and IID
    elif header and width > 1 and len(header) in (width, width - 1) and (header[1:] or rows[start][0].isdecimal()):
        rows = _under_header(Path(path), header, [(row + [""] * width)[:width] for row in rows[start:]], index)
    else:
        rows = rows[start:] if shapes else rows
    names = _names(rows, samples, index)
    listed[[sample for name in names for sample in index.get(name, ())]] = True
    return listed, [name for name in dict.fromkeys(names) if name and name not in index]


def _with_examples(opening: str, examples: str, unit: str) -> str:
    """Only the terminal names samples."""
    return Remark(opening, private=examples, ending=".") if unit == "samples" else f"{opening}{examples}."


def _without_partial_samples(study: Study, listed: Sequence[Listed]) -> Study:
    """Count as dropped the samples that some genotype file lacks. The user's lists must leave out each of them."""
    partial = study.origin.partial_samples
    if partial is None:
        return study
    origin = dataclasses.replace(study.origin, partial_samples=None)
    stays = np.ones(len(partial), bool)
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


def _read_lists(
    study: Study, everyone: pd.DataFrame, option: str, paths: Sequence[Path], unit: str
) -> tuple[np.ndarray, list[str]]:
    """Mark the samples of `everyone`, or the SNPs, that any of one option's files lists.

    Entries that match nothing get a remark: they may be for other samples, or spell them otherwise.
    """
    masks, remarks = [], []
    for path in paths:
        mask, absent = read_sample_list(path, everyone) if unit == "samples" else listed_snps(path, study.snps)
        if not mask.any():
            ours = study.samples["fid"] + " " + study.samples["iid"] if unit == "samples" else study.snps["snp"]
            opening = f"{option} {path} lists none of the {unit}"
            remarks.append(_with_examples(opening, f", which are {some_of(ours, 3)}", unit))
        elif absent:
            opening = f"{option} {path}: {len(absent):,} of its entries match no {unit}"
            remarks.append(_with_examples(opening, f": {some_of(absent, 3)}", unit))
        masks.append(mask)
    return np.any(masks, 0), remarks


def _with_lost_snps_told(study: Study, whole: Study, lists: Sequence[Listed]) -> Study:
    """Remark on any SNPs of the `whole` study that --extract asked for, and that another filter dropped."""
    for listed in lists:
        if listed.reason == "not in --extract":
            wanted = whole.snps["snp"][~listed.left_out]
            lost = wanted[~wanted.isin(study.snps["snp"])].tolist()
            if lost:
                study = study.with_remarks(f"Listed in --extract, but dropped: {study.why_absent(lost)}.")
    return study


def filtered(study: Study, filters: Filters, *, needs_status: bool = True, seeks_duplicates: bool = False) -> Study:
    """Return the study after --keep, --remove, --extract, --exclude and the rest of quality control."""
    require_ids(study, paths_in(filters.keep) + paths_in(filters.remove))
    remarks = list(study.origin.remarks)
    inputs = list(study.origin.inputs)
    # The lists may name samples that were left out because a genotype file lacks them. Those come last.
    everyone = pd.concat([study.samples, study.origin.partial_samples], ignore_index=True)[["fid", "iid"]]
    lists, of_partial_samples = [], []
    for option, paths, unit, keeps in (
        ("--keep", paths_in(filters.keep), "samples", True),
        ("--remove", paths_in(filters.remove), "samples", False),
        ("--extract", paths_in(filters.extract), "SNPs", True),
        ("--exclude", paths_in(filters.exclude), "SNPs", False),
    ):
        if not paths:
            continue
        is_listed, on_entries = _read_lists(study, everyone, option, paths, unit)
        remarks += on_entries
        inputs += map(file_identity, paths)
        if keeps and not is_listed.any():
            raise InputError(in_full(remarks[-1]))
        reason = f"not in {option}" if keeps else f"in {option}"
        left_out = ~is_listed if keeps else is_listed
        if unit == "samples":
            left_out, of_partial = np.split(left_out, [study.n_samples])
            of_partial_samples.append(Listed(unit, reason, of_partial))
        lists.append(Listed(unit, reason, left_out))
    origin = dataclasses.replace(study.origin, remarks=tuple(remarks), inputs=tuple(inputs))
    whole = _without_partial_samples(dataclasses.replace(study, origin=origin), of_partial_samples)
    study = clean(whole, filters, lists, needs_status=needs_status, seeks_duplicates=seeks_duplicates)
    return _with_lost_snps_told(study, whole, lists)
