"""The overview of several traits stacks their tables, corrects across the traits, and lists the loci that recur."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from interlocus.data.study import Study
from interlocus.execution.checkpoints import Arrays, Facts, tables_as_facts, tables_from_facts
from interlocus.results.across_traits import hubs_of_all_traits, recurring_loci, recurring_pairs, sets_of_all_traits
from interlocus.results.record import Contents, recorded
from interlocus.settings.search import Modelling, Verdicts
from interlocus.stats.catalogue import LARGEST_SET

OVERVIEW_TABLES = ("sets", "hubs", "exposures")  # The overview is made from these tables of each trait.


@dataclasses.dataclass(frozen=True)
class TraitRows:
    """These are the rows of some traits, each with the verdicts that it has alone, and the causes of any that failed.

    `tables` has a row for each trait in `traits`, and the `OVERVIEW_TABLES` with a first column `trait`.
    """

    tables: dict[str, pd.DataFrame]
    failed: dict[str, str]

    @classmethod
    def of_results(cls, results: Iterable[tuple[str, Contents]], failed: Mapping[str, str]) -> "TraitRows":
        """Stack the results of some traits. Each comes with the name of its folder."""
        rows = []
        parts: dict[str, list[pd.DataFrame]] = {name: [] for name in OVERVIEW_TABLES}
        for folder, result in results:
            row = _row_of_trait(folder, result)
            rows.append(row)
            for name in OVERVIEW_TABLES:
                if name in result.tables:
                    parts[name].append(_with_trait_column(result.tables[name], row["trait"]))
        tables = {name: _stacked(own) for name, own in parts.items() if own}
        if rows:
            tables["traits"] = pd.DataFrame(rows).astype({"heritability": float, "inflation": float})
        return cls(tables, dict(failed))

    @classmethod
    def joined(cls, groups: Sequence["TraitRows"], traits: Sequence[str]) -> "TraitRows":
        """Join groups, in the order of `traits`. A trait's rows are those of the last group that has it."""
        parts: dict[str, list[pd.DataFrame]] = {}
        failed: dict[str, str] = {}
        taken: set[str] = set()
        for group in reversed(groups):
            for name, table in group.tables.items():
                parts.setdefault(name, []).append(table[~table["trait"].isin(taken)])
            if "traits" in group.tables:
                taken.update(group.tables["traits"]["trait"])
            taken.update(group.failed)
            failed = group.failed | failed
        places = {name: place for place, name in enumerate(traits)}
        tables = {
            name: _stacked(own).sort_values(
                "trait", key=lambda names: names.map(places), kind="stable", ignore_index=True
            )
            for name, own in parts.items()
        }
        return cls(tables, failed)

    def as_facts(self) -> Facts:
        """Return the rows with every digit, for a checkpoint or a shard."""
        return {"tables": tables_as_facts(self.tables), "failed": self.failed}

    @classmethod
    def from_facts(cls, facts: Facts, _: Arrays) -> "TraitRows":
        """Return the rows that a checkpoint or a shard holds."""
        return cls(tables_from_facts(facts["tables"]), facts["failed"])

    def corrected(self, settings: Modelling) -> dict[str, pd.DataFrame]:
        """Return `sets`, `traits` and any `hubs` and `exposures`, with verdicts that allow for the number of traits."""
        count = len(self.tables["traits"])
        fdr = settings.fdr if isinstance(settings, Verdicts) else None
        tables = {
            "sets": sets_of_all_traits(self.tables["sets"], count, settings.alpha, fdr),
            "traits": self.tables["traits"],
        }
        for name in ("hubs", "exposures"):
            if name in self.tables:
                tables[name] = hubs_of_all_traits(self.tables[name], count, settings.alpha)
        return tables


def _row_of_trait(folder: str, result: Contents) -> dict[str, Any]:
    """Return a trait's row of `traits.tsv`."""
    qc = recorded(result.record.qc)
    row: dict[str, Any] = {"trait": qc.trait, "folder": folder, "kind": qc.trait_kind, "n": qc.samples}
    null = result.record.null_model
    if null is None:
        row |= {"transform": None, "heritability": None, "inflation": None}
    else:
        row |= {"transform": null.transform, "heritability": null.heritability, "inflation": null.inflation}
    if "verdict" in result.tables["sets"]:
        verdicts = result.tables["sets"]["verdict"]
        row["interactions"] = int((verdicts == "interaction").sum())
        row["suspects"] = int((verdicts == "suspect").sum())
        row["scale_dependent"] = int((verdicts == "scale-dependent").sum())
    return row


def _with_trait_column(table: pd.DataFrame, trait: str) -> pd.DataFrame:
    table = table.copy(deep=False)
    table.insert(0, "trait", pd.Series(trait, table.index, str))
    return table


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables. An empty one is left out, as it would lend its types to the others."""
    filled = [table for table in tables if len(table)]
    return pd.concat(filled or tables[:1], ignore_index=True)


def overview_tables(study: Study, rows: TraitRows, settings: Modelling) -> dict[str, pd.DataFrame]:
    """Return the tables at the top of a result of several traits."""
    tables = rows.corrected(settings)
    sets = tables["sets"]
    if "verdict" in sets:
        tables["loci"] = _loci_with_genes(study, sets)
        tables["locus_pairs"] = recurring_pairs(study, sets)
    return tables


def _loci_with_genes(study: Study, sets: pd.DataFrame) -> pd.DataFrame:
    loci = recurring_loci(study, sets)
    if "gene1" not in sets:
        return loci
    names = ["snp", "gene", "gene_distance"]
    sides = [k for k in range(1, LARGEST_SET + 1) if f"snp{k}" in sets]
    genes = pd.concat(sets[[f"{name}{k}" for name in names]].set_axis(names, axis=1) for k in sides)
    return loci.merge(genes.drop_duplicates("snp"), how="left")
