"""`report.html`: one file that needs no network. It holds counts only, never a sample's ID or genotypes."""

import importlib.resources
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

import jinja2
import pandas as pd

from interlocus.report.comparisons import panel_charts, power_charts, prior_charts
from interlocus.report.finding_figures import pair_charts, study_charts
from interlocus.report.methods import CITATIONS, methods_paragraph
from interlocus.report.networks import network_charts
from interlocus.report.style import FIRST, LATER, NEXT, Chart, Tables
from interlocus.report.summary import summary_blocks
from interlocus.report.text import gene_words, unit_in
from interlocus.report.traits import overview_charts
from interlocus.results.contents import Contents
from interlocus.results.folder import NO_FOLDER
from interlocus.results.tsv import format_p

CHARTS: dict[str, Callable[[Tables, dict[str, Any]], Iterator[Chart]]] = {
    "run": study_charts,
    "overview": overview_charts,
    "network": network_charts,
    "select": panel_charts,
    "power": power_charts,
    "prior": prior_charts,
    **dict.fromkeys(("scan", "merge", "detect", "test"), pair_charts),
}
_TITLES = {
    "overview": "Epistasis in several traits",
    "run": "Epistasis study",
    "network": "Network",
    "select": "Informative SNPs",
    "power": "Power",
}
_MAIN_TABLES = {"overview": "traits", "run": "sets", "network": "edges", "select": "selected", "power": "power"}
_PLACES = {"first": FIRST, "next": NEXT, "later": LATER}
_MOST_ROWS = 1000
_SET_COLUMNS = {
    "verdict": "Verdict", "flags": "Flags", "p_adjusted": "Adjusted P", "q": "q",
    "p_interaction": "Interaction P",
    "p_conditional": "After refit", "lod": "LOD", "p_joint": "Joint P", "odds_ratio": "Odds ratio",
    "beta": "Product term", "variance_explained": "Variance explained", "clump_size": "Stands for",
}  # fmt: skip


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e10 else f"{value:.3g}"


def _cell(row: dict[str, Any], name: str) -> tuple[str, float | None]:
    """The text, and a number to sort by."""
    value = row[name]
    if pd.isna(value):
        return "", None
    if f"log_{name}" in row:
        return format_p(row[f"log_{name}"], 2), row[f"log_{name}"]
    if isinstance(value, str):
        return value.replace(",", ", ") if name == "flags" else value, None
    if name == "variance_explained":
        return f"{value:.2%}", value
    interval = f" ({_number(row['ci_low'])} to {_number(row['ci_high'])})" if name == "odds_ratio" else ""
    return _number(value) + interval, value


def _table(table: pd.DataFrame, command: str, unit: str) -> tuple[list[str], list[list[tuple[str, float | None]]]]:
    rows = table[:_MOST_ROWS].to_dict("records")
    columns = {name: name for name in table if not name.endswith(("_low", "_high")) and name != "folder"}
    if command == "power":
        settings = table.loc[:, "method":"replicates"].columns[1:]
        columns = {name: name for name in columns if name not in settings or table[name].nunique() > 1}
    if command == "run":
        for row in rows:
            places = ((row[f"chr{k + 1}"], row[f"pos{k + 1}"]) for k in range(row["order"]))
            row["snps"] = "\N{NO-BREAK SPACE}x ".join(row[f"snp{k + 1}"] for k in range(row["order"]))
            row["places"] = ", ".join(f"{name}:{base / 1e6:.2f}" for name, base in places if pd.notna(base))
            genes = (gene_words(row, k + 1) for k in range(row["order"]))
            row["genes"] = ", ".join(gene.replace(" ", "\N{NO-BREAK SPACE}") for gene in genes if gene)
        columns = {"snps": "SNPs", "places": f"Chr:{unit}"} | ({"genes": "Nearest genes"} if "gene1" in table else {})
        columns |= {name: text for name, text in _SET_COLUMNS.items() if name in table}
        if "odds_ratio" in table:
            columns.pop("beta", None)
    return list(columns.values()), [[_cell(row, name) for name in columns] for row in rows]


def report_files(result: Contents) -> dict[str, str]:
    """The page and its figures, by file name."""
    tables, record = result.tables, result.record
    charts = list(CHARTS[command := result.kind or ""](tables, record))
    svgs, main, methods = (
        {chart.name: chart.svg() for chart in charts},
        _MAIN_TABLES[command],
        methods_paragraph(command, record),
    )
    source = importlib.resources.files("interlocus.report").joinpath("page.html").read_text(encoding="utf-8")
    shown = (
        tables[main].sort_values("folder", key=lambda names: names == NO_FOLDER, kind="stable")
        if main == "traits"
        else tables[main]
    )
    header, rows = _table(shown, command, unit_in(record))
    blocks, trait = summary_blocks(result), command == "run" and record["qc"].get("trait")
    page = (
        jinja2.Environment(autoescape=True, trim_blocks=True)
        .from_string(source)
        .render(
            title=_TITLES[command] + (f": {trait}" if trait else ""),
            inputs=[PurePath(entry["path"]).name for entry in record["inputs"]],
            blocks=blocks[1:] + blocks[:1] if command in ("run", "overview") else blocks,
            charts={name: [chart for chart in charts if chart.place == place] for name, place in _PLACES.items()},
            svgs=svgs,
            table={"name": main, "header": header, "rows": rows, "size": len(tables[main])},
            folders={
                trait: folder
                for trait, folder in tables["traits"][["trait", "folder"]].to_numpy()
                if folder != NO_FOLDER
            }
            if command == "overview" and record["command"] == "run"
            else {},
            record=record,
            methods=methods,
            citations={name: where for name, where in CITATIONS.items() if name in methods},
        )
    )
    return {"report.html": page, **{f"figures/{name}.svg": svg for name, svg in svgs.items()}}
