"""The top tables of several traits."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from interlocus.data.study import Study
from interlocus.pipeline.finished_traits import OVERVIEW_TABLES
from interlocus.results.across_traits import hubs_of_all_traits, recurring_loci, recurring_pairs, sets_of_all_traits
from interlocus.results.record import Contents, recorded
from interlocus.settings.search import Modelling, Verdicts


def _row(folder: str, result: Contents) -> dict[str, Any]:
    qc = recorded(result.record.qc)
    row: dict[str, Any] = {"trait": qc.trait, "folder": folder, "kind": qc.trait_kind, "n": qc.samples}
    row |= {"transform": None, "heritability": None, "inflation": None}
    if null := result.record.null_model:
        row |= {"transform": null.transform, "heritability": null.heritability, "inflation": null.inflation}
    if (verdicts := result.tables["sets"].get("verdict")) is not None:
        row |= {f"{name}s": int((verdicts == name).sum()) for name in ("interaction", "suspect")}
        row["scale_dependent"] = int((verdicts == "scale-dependent").sum())
    return row


def _stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """An empty table would lend its types to the others."""
    listed = list(tables)
    return pd.concat([table for table in listed if len(table)] or listed[:1], ignore_index=True)


@dataclasses.dataclass(frozen=True)
class Stack:
    """The rows of some traits, each with its own verdicts; and the causes of those that failed."""

    tables: dict[str, pd.DataFrame]
    failed: dict[str, str]

    @classmethod
    def of_results(cls, results: Iterable[tuple[str, Contents]], failed: Mapping[str, str]) -> "Stack":
        """Each comes with the name of its folder, if it has one."""
        rows, tables = [], {name: list[pd.DataFrame]() for name in sorted(OVERVIEW_TABLES, reverse=True)}
        for folder, result in results:
            rows.append(_row(folder, result))
            for name in OVERVIEW_TABLES & result.tables.keys():
                tables[name].append(table := result.tables[name].copy(deep=False))
                table.insert(0, "trait", pd.Series(rows[-1]["trait"], table.index, str))
        traits = {"traits": pd.DataFrame(rows).astype({"heritability": float, "inflation": float})} if rows else {}
        return cls({name: _stacked(own) for name, own in tables.items() if own} | traits, dict(failed))

    @classmethod
    def joined(cls, stacks: Iterable["Stack"], order: list[str]) -> "Stack":
        """A trait's rows are those of the last stack that has it. Traits come in this `order`."""
        listed, tables, failed, later = list(stacks), dict[str, list[pd.DataFrame]](), dict[str, str](), set[str]()
        for stack in reversed(listed):
            for name, table in stack.tables.items():
                tables.setdefault(name, []).append(table[~table["trait"].isin(later)])
            later |= {*stack.tables.get("traits", {}).get("trait", ()), *stack.failed}
            failed = stack.failed | failed
        places = {name: place for place, name in enumerate(order)}
        return cls(
            {
                name: _stacked(own).sort_values(
                    "trait", key=lambda traits: traits.map(places), kind="stable", ignore_index=True
                )
                for name, own in tables.items()
            },
            failed,
        )

    def corrected(self, settings: Modelling) -> dict[str, pd.DataFrame]:
        """`sets`, `traits` and any `hubs`, across the traits."""
        count, fdr = len(self.tables["traits"]), settings.fdr if isinstance(settings, Verdicts) else None
        tables = {
            "sets": sets_of_all_traits(self.tables["sets"], count, settings.alpha, fdr),
            "traits": self.tables["traits"],
        }
        return tables | (
            {"hubs": hubs_of_all_traits(self.tables["hubs"], count, settings.alpha)} if "hubs" in self.tables else {}
        )


def _loci(study: Study, sets: pd.DataFrame) -> pd.DataFrame:
    loci = recurring_loci(study, sets)
    if "gene1" not in sets:
        return loci
    names = ["snp", "gene", "gene_distance"]
    sides = (sets[[f"{name}{k}" for name in names]].set_axis(names, axis=1) for k in (1, 2, 3) if f"snp{k}" in sets)
    return loci.merge(pd.concat(sides).drop_duplicates("snp"), how="left")


def overview_tables(study: Study, stack: Stack, settings: Modelling) -> dict[str, pd.DataFrame]:
    tables = stack.corrected(settings)
    if "verdict" not in (sets := tables["sets"]):
        return tables
    return tables | {"loci": _loci(study, sets), "locus_pairs": recurring_pairs(study, sets)}
