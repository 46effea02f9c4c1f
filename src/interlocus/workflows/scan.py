"""`interlocus scan`."""

import math
from pathlib import Path
from typing import Unpack

import numpy as np

from interlocus.errors import InputError, require_choice, some_of
from interlocus.io.files import fingerprint
from interlocus.io.snp_lists import read_snp_list
from interlocus.progress import notes
from interlocus.results import Result
from interlocus.scanning.best import Keep
from interlocus.scanning.exhaustive import best_sets
from interlocus.scanning.ranges import count_sets
from interlocus.stats.association import balanced_accuracy, k2_log_bayes_factor
from interlocus.study import Study
from interlocus.verify.set_table import count_statistics, snp_columns, with_p
from interlocus.workflows.inputs import Data, StudyOptions, open_study
from interlocus.workflows.record import DEFAULT_SEED, Record
from interlocus.workflows.summary import scan_summary

_SCORES = {"k2": k2_log_bayes_factor, "mdr": balanced_accuracy}
STATS = ("interaction", "joint", *_SCORES)


def _listed(study: Study, path: str | Path, record: Record) -> np.ndarray:
    names = read_snp_list(path)
    absent = sorted(set(names) - set(study.snps["snp"]))
    if not names:
        raise InputError(f"{path} lists no SNPs.")
    if len(absent) == len(names):
        raise InputError(f"{path}: none of its SNPs ({some_of(names)}) is in the genotypes that passed the filters.")
    if absent:
        notes.info(f"{len(absent):,} SNPs of --with are absent or were dropped: {some_of(absent)}.")
    record.inputs.append(fingerprint(path))
    record.facts["absent_snps"] = absent
    return np.flatnonzero(study.snps["snp"].isin(names))


def scan(
    data: Data,
    *,
    order: int = 2,
    stat: str = "interaction",
    top: int = 1000,
    with_: str | Path | None = None,
    alpha: float = 0.05,
    threads: int | None = None,
    seed: int = DEFAULT_SEED,
    **options: Unpack[StudyOptions],
) -> Result:
    """Test every pair or triple, and keep the best `top` by `stat` in the table `sets`. Nothing is clumped or refitted.

    `with_` names a file of SNPs: only the sets that hold one of them are scanned.
    """
    require_choice("--order", order, (2, 3))
    require_choice("--stat", stat, STATS)
    record = Record("scan", order=order, stat=stat, top=top, alpha=alpha, seed=seed, threads=threads, **{"with": with_})
    study = open_study(data, options, record, refits=False)
    holding = None if with_ is None else _listed(study, with_, record)
    record.facts["tests"] = tests = count_sets(study.n_snps, order, None if holding is None else len(holding))
    with record.stage("scan"):
        sets = best_sets(study, order, {stat: Keep(top)}, holding=holding, threads=record.threads)[stat]
    table = snp_columns(study, sets.tolist()).join(count_statistics(study, sets.tolist()).drop(columns="log_p_adds"))
    test = "interaction" if stat == "interaction" else "joint"
    table["log_p_adjusted"] = np.minimum(table[f"log_p_{test}"] + math.log(tests), 0)
    if stat in _SCORES:
        table[stat] = _SCORES[stat](study.tables(sets))
    return Result({"sets": with_p(table)}, record.finished(), scan_summary(study, table, order, test, tests, alpha))
