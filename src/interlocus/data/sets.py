"""This module holds sets of SNPs as methods propose them, and the columns of `sets.tsv` that need no model."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.study import Study
from interlocus.stats.catalogue import JOINT_TEST, TESTS
from interlocus.stats.tables import Tables

Members = tuple[int, ...]  # SNP indices, rising
_CHUNK = 50_000  # sets whose tables are held at once


@dataclasses.dataclass(frozen=True)
class Proposal:
    """A method puts these sets forward. Those that it `reports` as its answer get a row even if not significant."""

    method: str
    sets: Sequence[Members]
    reports: bool = False


def proposers(proposals: Iterable[Proposal]) -> dict[Members, set[str]]:
    """Map each set to the methods that proposed it."""
    methods: dict[Members, set[str]] = {}
    for proposal in proposals:
        for members in proposal.sets:
            methods.setdefault(members, set()).add(proposal.method)
    return methods


def _columns(tables: Tables, of_association: Tables, order: int) -> dict[str, np.ndarray]:
    """Work out the statistics of sets of one size. A test that sets of this size do not have is NaN."""
    sizes = tables.sizes.sum(1)
    columns = {"order": np.full(len(sizes), order), "n": sizes, **tables.descriptions()}
    absent = np.full(len(sizes), np.nan)
    for test in TESTS:
        statistic = df = log_p = absent
        if order in test.orders:
            outcome = test.exact(of_association if test is JOINT_TEST else tables)
            statistic = outcome.statistic
            df = outcome.df
            log_p = outcome.log_p
        if "statistic" in test.columns:
            columns[f"{tables.statistic_name}_{test.name}"] = statistic
        if "df" in test.columns:
            columns[f"df_{test.name}"] = df
        if "p" in test.columns:
            columns[f"log_p_{test.name}"] = log_p
    columns["log_p_adds"] = absent
    if order > 1:
        additions = [of_association.addition_test(position).log_p for position in range(order)]
        columns["log_p_adds"] = np.max(additions, axis=0)
    return columns


def set_statistics(study: Study, sets: Sequence[Sequence[int]], associated: Study | None = None) -> pd.DataFrame:
    """Return a row of statistics for each set, of any sizes.

    `log_p_adds` is the largest P of what one member adds to the others.

    The tests of association are those of the `associated` study, if one is given.
    """

    def of_order(members: ArrayLike, order: int) -> dict[str, np.ndarray]:
        tables = study.trait_tables(members)
        return _columns(tables, tables if associated is None else associated.trait_tables(members), order)

    columns: dict[str, np.ndarray] = {}
    orders = np.array([len(members) for members in sets])
    for order in np.unique(orders).tolist():
        alike = np.flatnonzero(orders == order)
        for rows in np.array_split(alike, -(-len(alike) // _CHUNK)):
            for name, values in of_order([sets[row] for row in rows], order).items():
                columns.setdefault(name, np.empty(len(sets)))[rows] = values
    if not columns:  # With no sets, the table still has its columns.
        columns = of_order(np.empty((0, 1), np.int64), 1)
    whole = {name: "Int64" for name in columns if name.startswith("df_")}  # these may have no value
    whole |= dict.fromkeys(("order", "n", "df_joint"), "int64")
    return pd.DataFrame({name: pd.Series(values).astype(whole.get(name, float)) for name, values in columns.items()})


def known_snp_columns(study: Study) -> pd.DataFrame:
    """Tabulate each SNP's name, place and counted allele, with no value where the input gave none."""
    known = {
        "snp": study.snps["snp"],
        "chr": study.snps["chr"].where(study.snps["chr"] != UNPLACED),
        "pos": study.snps["pos"].astype("Int64").where(study.snps["pos"] != 0),
        "allele": study.snps["allele"].where(study.snps["allele"] != ""),
    }
    if "cm" in study.snps:
        known["cm"] = study.snps["cm"]
    return pd.DataFrame(known)


def snp_columns(study: Study, sets: Sequence[Sequence[int]]) -> pd.DataFrame:
    """Describe each set's SNPs in the columns `snp1`, `snp2`, ..., then `chr1`, ..., `pos1`, ... and `allele1`, ..."""
    width = max(2, max(map(len, sets), default=0))
    indices = np.array([[*members, *[-1] * (width - len(members))] for members in sets], np.int64).reshape(-1, width)
    columns = {
        f"{name}{k + 1}": values.reindex(indices[:, k]).reset_index(drop=True)
        for name, values in known_snp_columns(study).items()
        for k in range(width)
    }
    return pd.DataFrame(columns)


def with_p(table: pd.DataFrame) -> pd.DataFrame:
    """Put each P before the logarithm that it is held as."""
    for name in [name for name in table if name.startswith(("log_p", "log_q")) and name[4:] not in table]:
        table.insert(table.columns.get_loc(name), name[4:], np.exp(table[name].to_numpy(float)))
    return table
