"""`report.html` is one file that needs no network. It holds counts only, never a sample's ID or genotypes."""

import importlib.resources
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from interlocus.report.comparisons import panel_charts, power_charts
from interlocus.report.finding_figures import meta_charts, pair_charts, study_charts
from interlocus.report.genome_figures import overview_charts
from interlocus.report.methods import CITATIONS, methods_paragraph
from interlocus.report.network_figures import network_charts, prior_charts
from interlocus.report.style import BESIDE, FIRST, LATER, NEXT, Chart
from interlocus.report.summary import summary_paragraphs
from interlocus.report.text import gene_words, sign_between
from interlocus.results.folder import NO_FOLDER
from interlocus.results.record import Contents, Record
from interlocus.results.tsv import format_p

CHARTS: dict[str, Callable[[Contents], Iterator[Chart]]] = {
    "run": study_charts,
    "scan": pair_charts,
    "merge": pair_charts,
    "detect": pair_charts,
    "test": pair_charts,
    "overview": overview_charts,
    "meta": meta_charts,
    "network": network_charts,
    "select": panel_charts,
    "power": power_charts,
    "prior": prior_charts,
}
_TITLES = {
    "overview": "Epistasis in several traits",
    "run": "Epistasis study",
    "meta": "Meta-analysis",
    "network": "Network",
    "select": "Informative SNPs",
    "power": "Power",
}
_MAIN_TABLES = {
    "overview": "traits",
    "run": "sets",
    "meta": "sets",
    "network": "edges",
    "select": "selected",
    "power": "power",
}
_PLACES = {"first": FIRST, "beside": BESIDE, "next": NEXT, "later": LATER}
_MOST_ROWS = 1000
_SET_HEADINGS = {
    "verdict": "Verdict",
    "flags": "Flags",
    "p_adjusted": "Adjusted P",
    "test": "By the test",
    "q": "q",
    "p_interaction": "Interaction P in the table",
    "p_conditional": "After refit",
    "lod": "LOD",
    "p_joint": "Joint P",
    "odds_ratio": "Odds ratio",
    "beta": "Product term",
    "variance_explained": "Variance explained",
    "directions": "Signs",
    "p_heterogeneity": "Heterogeneity P",
    "clump_size": "Stands for",
}


class _PageCell(NamedTuple):
    """A cell of the page's table shows its text, and is sorted by its number if it has one."""

    text: str
    number: float | None = None


def report_files(result: Contents) -> dict[str, str]:
    """Return the page and its figures, by file name."""
    record = result.record
    charts = list(CHARTS[result.kind](result))
    svgs = {chart.name: chart.svg() for chart in charts}
    methods = methods_paragraph(result.kind, record)
    paragraphs = summary_paragraphs(result)
    lead = [paragraph for paragraph in paragraphs if paragraph.is_finding] or paragraphs[:1]
    rest = [paragraph for paragraph in paragraphs if paragraph not in lead]
    source = importlib.resources.files("interlocus.report").joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    page = template.render(
        title=_title(result),
        inputs=_input_names(record),
        lead=lead,
        blocks=[paragraph for paragraph in rest if not paragraph.is_detail],
        details=[paragraph for paragraph in rest if paragraph.is_detail],
        charts={name: [chart for chart in charts if chart.place == place] for name, place in _PLACES.items()},
        svgs=svgs,
        table=_main_table(result),
        folders=_trait_folders(result),
        filtered=_filtered(record),
        dropped_variables=record.variables.dropped if record.variables else {},
        methods=methods,
        citations={name: where for name, where in CITATIONS.items() if name in methods},
    )
    return {"report.html": page, **{f"figures/{name}.svg": svg for name, svg in svgs.items()}}


def _input_names(record: Record) -> list[str]:
    if record.meta:
        return [cohort.name for cohort in record.meta.cohorts]
    return [PurePath(entry["path"]).name for entry in record.inputs]


def _title(result: Contents) -> str:
    qc = result.record.qc
    if result.kind == "run" and qc and qc.trait:
        return f"{_TITLES['run']}: {qc.trait_label}"
    return _TITLES[result.kind]


def _trait_folders(result: Contents) -> dict[str, str]:
    """Return the folder of each trait that has a report of its own."""
    if result.kind != "overview" or result.record.command != "run":
        return {}
    traits = result.tables["traits"][["trait", "folder"]]
    return {trait: folder for trait, folder in traits.to_numpy() if folder != NO_FOLDER}


def _filtered(record: Record) -> list[tuple[str, int, dict[str, int], int]]:
    """Return for the samples and the SNPs how many were read, dropped for each reason, and kept."""
    qc = record.qc
    if qc is None:
        return []
    return [
        ("Samples", qc.samples_read, qc.dropped_samples, qc.samples),
        ("SNPs", qc.snps_read, qc.dropped_snps, qc.snps),
    ]


def _main_table(result: Contents) -> dict[str, Any]:
    name = _MAIN_TABLES[result.kind]
    table = result.tables[name]
    if name == "traits":
        table = table.sort_values("folder", key=lambda names: names == NO_FOLDER, kind="stable")
    rows = table[:_MOST_ROWS].to_dict("records")
    if name == "sets":
        rows = [row | _joined_members(row) for row in rows]
        headings = _set_headings(table, result.record.map_unit)
    else:
        headings = {column: column for column in _shown_columns(name, table)}
    cells = [[_cell(row, column) for column in headings] for row in rows]
    return {"name": name, "header": list(headings.values()), "rows": cells, "size": len(table)}


def _shown_columns(name: str, table: pd.DataFrame) -> list[str]:
    columns = [column for column in table if not column.endswith(("_low", "_high")) and column != "folder"]
    if name != "power":
        return columns
    settings = table.loc[:, "method":"replicates"].columns[1:]
    return [column for column in columns if column not in settings or table[column].nunique() > 1]


def _set_headings(sets: pd.DataFrame, unit: str) -> dict[str, str]:
    headings = {"snps": "SNPs", "places": f"Chr:{unit}"}
    if "gene1" in sets:
        headings["genes"] = "Nearest genes"
    headings |= {column: text for column, text in _SET_HEADINGS.items() if column in sets}
    if "odds_ratio" in sets:
        headings.pop("beta", None)
    if "cohorts" in sets:
        headings["p_interaction"] = "P of all four terms"
    return headings


def _joined_members(row: dict[str, Any]) -> dict[str, str]:
    """Return one cell each for the names, the places and the genes of a set's SNPs."""
    members = range(1, row["order"] + 1)
    places = [f"{row[f'chr{k}']}:{row[f'pos{k}'] / 1e6:.2f}" for k in members if pd.notna(row[f"pos{k}"])]
    genes = [gene_words(row, k) for k in members]
    return {
        "snps": f"\N{NO-BREAK SPACE}{sign_between(row).lstrip()}".join(row[f"snp{k}"] for k in members),
        "places": ", ".join(places),
        "genes": ", ".join(gene.replace(" ", "\N{NO-BREAK SPACE}") for gene in genes if gene),
    }


def _cell(row: dict[str, Any], column: str) -> _PageCell:
    value = row[column]
    if pd.isna(value):
        return _PageCell("")
    if f"log_{column}" in row:
        return _PageCell(format_p(row[f"log_{column}"], 2), row[f"log_{column}"])
    if isinstance(value, str):
        return _PageCell(value.replace(",", ", ") if column == "flags" else value)
    if column == "variance_explained":
        return _PageCell(f"{value:.2%}", value)
    if column == "odds_ratio":
        return _PageCell(f"{_number(value)} ({_number(row['ci_low'])} to {_number(row['ci_high'])})", value)
    return _PageCell(_number(value), value)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e10 else f"{value:.3g}"
