"""A learnt network, in plain words.

Figures of networks.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from interlocus.errors import some_of
from interlocus.networks.gao_wang_mcmc import AGREEMENT
from interlocus.networks.joining import Agreement
from interlocus.networks.variables import DESIGN
from interlocus.report.style import BLUE, GREY, ORANGE, SQUARE, WIDE, Chart, Tables, label, nothing
from interlocus.report.text import Item, Paragraph, counted
from interlocus.results.contents import Contents

_SHOWN = 10
DIRECTED_SHARE = 0.75  # of a pair's probability; a direction that has it is three times as likely as the other
_AGREEMENTS = {
    "well": "The data and the prior agree well.",
    "in part": "The data and the prior agree in part.",
    "not": "The data and the prior do not agree: the data's links are no likelier in the prior than other pairs.",
    "unclear": "The data are too weak to tell whether they agree with the prior.",
}


def likely_pairs(edges: pd.DataFrame) -> pd.DataFrame:
    """The pairs that are more likely joined than not, each in its likelier direction."""
    likely = edges[edges["adjacency"] > 0.5].sort_values("probability", ascending=False, kind="stable")
    pairs = pd.Series(map(frozenset, zip(likely["source"], likely["target"], strict=True)), likely.index)
    return likely[~pairs.duplicated()]


def agreement(chains: dict[str, Any]) -> str:
    run = f"{chains['chains']} chains of {chains['steps']:,} steps"
    if chains["converged"]:
        return f"The {run} agree: no probability has a standard error above {AGREEMENT}."
    return (
        f"The {run} did not converge: they disagree, with standard errors of up to {chains['largest_error']:.2f}. Read "
        "a probability with a large error as the share of chains that found it, not as a posterior."
    )


def _size(record: dict[str, Any]) -> str:
    sentences = [f"{counted(len(record['variables']), 'variable')} in {counted(record['samples'], 'sample')}."]
    lagged = record["settings"].get("time") is not None
    if design := record["dropped_variables"].get(DESIGN):
        advice = "" if lagged else " For a time series, name them with --time and --series."
        sentences.append(f"Left out, as {DESIGN}: {some_of(design)}.{advice}")
    if rows := record.get("rows"):
        unit = "steps in time" if lagged else "samples"
        if rows["effective"] < rows["all"]:
            sentences.append(f"The {rows['all']:,} {unit} count as {rows['effective']:,} independent ones.")
    return " ".join(sentences)


def _rests_on_prior(record: dict[str, Any]) -> bool:
    prior = record.get("prior", {})
    if "agreement" not in prior or record["settings"]["prior_weight"] is not None:
        return False
    return record["rows"]["confounded"] and Agreement(**prior["agreement"]).grade != "well"


def _warning(record: dict[str, Any]) -> str:
    """For a table that shared factors dominate."""
    cause = "Many variables move together, as under growth or stress"
    factors = record.get("factors", {})
    if factors.get("cleared"):
        cause += ", and hardly a link is sure beside that"
    elif factors.get("count"):
        cause += ", and allowing for hidden factors is not shown to clear that"
    if not _rests_on_prior(record):
        return f"Many links in these data will not be regulation. {cause}."
    weight = record["prior"]["data_weight"]
    verdict = "The result is the prior's alone: these data add nothing to it."
    if weight:
        verdict = f"The result is mostly the prior's: these data are only a hint, with the weight {weight:.2f}."
    return f"{verdict} {cause}. Such data cannot judge a prior, so it keeps its whole weight, right or wrong."


def _factors(record: dict[str, Any]) -> str:
    factors = record["factors"]
    if factors["count"]:
        found = "found and allowed for" if factors["sought"] else "allowed for, as was asked"
        return (
            f"{counted(factors['count'], 'hidden factor')}, with {factors['variance_share']:.0%} of the variance, "
            f"{'was' if factors['count'] == 1 else 'were'} {found}. --factors 0 allows for none."
        )
    if factors["sought"]:
        return f"No hidden factor {'could be told from the network' if record['rows']['confounded'] else 'was found'}."
    asked = record["settings"]["factors"] == 0
    return (
        "No hidden factor was allowed for, as was asked." if asked else "The table is too small to seek hidden factors."
    )


def _weighing(record: dict[str, Any]) -> str:
    prior = record["prior"]
    if record["settings"]["prior_weight"] is not None:
        weights = f"The prior has the weight {prior['weight']:g}, as was asked."
    else:
        weights = f"The prior gets the weight {prior['weight']:.2f}, where 1 takes it at its word and 0 ignores it."
        if prior["data_weight"] < 1:
            weights += f" The data get {prior['data_weight']:.2f}, as some links in a time series are artefacts."
    return f"{_AGREEMENTS[Agreement(**prior['agreement']).grade]} {weights}"


def _item(edge: Any) -> Item:
    if edge.probability <= DIRECTED_SHARE * edge.adjacency:
        return Item(f"{edge.source} - {edge.target}: {edge.adjacency:.2f}, in an unknown direction")
    forth, either = f"{edge.probability:.2f}", f"{edge.adjacency:.2f}"
    return Item(f"{edge.source} -> {edge.target}: {forth}" + f", and {either} in either direction" * (either != forth))


def network_summary(result: Contents) -> Iterator[Paragraph]:
    record, table = result.record, result.tables["edges"]
    if "mcmc" not in record:
        score = f"{record['settings']['score']} score{' with the log prior' * ('prior' in record)}"
        yield Paragraph(
            f"{_size(record)} The best graph found has {counted(len(table), 'edge')}, and a {score} of "
            f"{record['score']:,.1f}. Graphs that differ only in some directions can score the same."
        )
        return
    if record.get("rows", {}).get("confounded"):
        yield Paragraph(_warning(record))
    yield Paragraph(f"{_size(record)} {agreement(record['mcmc'])}")
    if "factors" in record:
        yield Paragraph(_factors(record))
    if "agreement" in record.get("prior", {}) and not _rests_on_prior(record):
        yield Paragraph(_weighing(record))
    likely = likely_pairs(table).sort_values("adjacency", ascending=False, kind="stable")
    items = [_item(edge) for edge in likely[:_SHOWN].itertuples()]
    yield Paragraph(f"Pairs that are more likely joined than not: {len(likely):,}.", items)


_MOST_EDGES = 50  # whose labels still fit a page
_MOST_RANKED = 400  # whose marks can still be told apart
_MOST_COMPARED = 10_000  # more points only darken the cloud
_LEAST_SHOWN = 1e-5  # smaller probabilities are drawn at the edge of a logarithmic axis
_LABEL_ROOM = np.array([0.28, 0.17])  # a label's width and height, where the drawing runs from -1 to 1


def _places(graph: nx.DiGraph) -> dict[str, np.ndarray]:
    """Evenly by path length, with unconnected parts as if a little further apart than any connected nodes."""
    lengths = dict(nx.all_pairs_shortest_path_length(graph.to_undirected()))
    far = 1 + max(max(row.values()) for row in lengths.values()) * 0.6
    layout = nx.kamada_kawai_layout(graph, {node: dict.fromkeys(graph, far) | lengths[node] for node in graph})
    places = np.array(list(layout.values()))
    places = (places - (places.max(0) + places.min(0)) / 2) / np.maximum(np.ptp(places, axis=0) / 2, 0.5)
    for _ in range(100):  # push apart the labels that would overlap
        gaps = (places[:, None] - places) / _LABEL_ROOM
        distances = np.linalg.norm(gaps, axis=2, keepdims=True).clip(1e-9)
        places = (places + 0.2 * _LABEL_ROOM * (gaps / distances * (1 - distances).clip(0)).sum(1)).clip(-1.05, 1.05)
    return dict(zip(layout, places, strict=True))


def draw_graph(figure: Figure, edges: pd.DataFrame, hub: str | None = None) -> None:
    if edges.empty:
        return nothing(figure, f"No edge joins {hub}." if hub else "No edge is more likely than not.")
    axes, places = figure.subplots(), _places(nx.from_pandas_edgelist(edges, create_using=nx.DiGraph))
    boxes = {}
    for node, place in places.items():
        box = {"boxstyle": "round", "facecolor": "#FBE5B6" if node == hub else "white", "edgecolor": GREY}
        boxes[node] = axes.text(
            place[0], place[1], label(node, 18), ha="center", va="center", fontsize=7.5, bbox=box
        ).get_bbox_patch()
    for edge in edges.itertuples():
        arrow = {"arrowstyle": "-|>" if edge.probability > DIRECTED_SHARE * edge.adjacency else "-", "color": BLUE}
        ends = {"patchA": boxes[edge.source], "patchB": boxes[edge.target], "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tuple(places[edge.target]), tuple(places[edge.source]), arrowprops=arrow | ends, zorder=4)
    axes.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
    axes.set_axis_off()


def status_graph(edges: pd.DataFrame) -> Chart:
    hub = "(status)" if (edges[["source", "target"]] == "(status)").any(axis=None) else "status"
    edges = likely_pairs(edges)
    children = [hub, *edges["target"][edges["source"] == hub]]
    caption = (
        "The families that hold status in the Bayesian network. A weak set can be significant and yet stay out of it. "
        "Arrows are not causes."
    )
    draw = partial(draw_graph, edges=edges[edges["target"].isin(children)][:_MOST_EDGES], hub=hub)
    return Chart("network", "Network", caption, (4.4, 3.4), draw)


def _draw_probabilities(figure: Figure, edges: pd.DataFrame) -> None:
    axes, ranks = figure.subplots(), np.arange(1, len(edges) + 1)
    if "error" in edges:
        spread = ((edges["probability"] + side * 2 * edges["error"]).clip(0, 1) for side in (-1, 1))
        axes.vlines(ranks, *spread, color=ORANGE, linewidth=1, label="Two standard errors between chains")
    axes.plot(ranks, edges["probability"], ".", color=BLUE, markersize=4, label="Probability")
    axes.set(xlabel="Edges, likeliest first", ylabel="Probability", ylim=(-0.03, 1.03))
    figure.legend(loc="outside upper right", ncols=2)


def _draw_data_and_prior(figure: Figure, edges: pd.DataFrame) -> None:
    edges = edges[edges["probability"] >= edges["adjacency"] / 2]  # each pair's likelier direction
    axes, likely = figure.subplots(), edges["adjacency"] > 0.5
    for rows, colour, size, name in ((~likely, GREY, 3, "Others"), (likely, BLUE, 12, "More likely joined than not")):
        shown = edges[rows][:: 1 + rows.sum() // _MOST_COMPARED]
        prior, data = (shown[column].clip(_LEAST_SHOWN) for column in ("prior_probability", "data_probability"))
        axes.scatter(prior, data, s=size, color=colour, linewidths=0, alpha=0.7, label=name, rasterized=True)
    axes.set(xscale="log", yscale="log", xlabel="Probability in the prior", ylabel="Probability by the data alone")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")  # the default is a formula, and formulas are turned off
        axis.set_minor_formatter("")
    figure.legend(loc="outside upper right", ncols=2)


def network_charts(tables: Tables, _record: dict[str, Any]) -> Iterator[Chart]:
    edges = tables["edges"]
    likely = likely_pairs(edges).sort_values("adjacency", ascending=False, kind="stable")
    shown = f"The likeliest {_MOST_EDGES} of the {len(likely):,}" if len(likely) > _MOST_EDGES else "The"
    caption = (
        f"{shown} pairs that are more likely joined than not. A line has an arrow if one direction has three fourths "
        "of its probability."
    )
    size = (9, 7 if len(likely) > 15 else 4)
    yield Chart("network", "Network", caption, size, partial(draw_graph, edges=likely[:_MOST_EDGES]))
    caption = "A search returns one graph."
    if "error" in edges:
        caption = (
            "Long bars mark edges on which the chains disagree. A sure link of unknown direction is two edges of 0.5."
        )
    draw = partial(_draw_probabilities, edges=edges[:_MOST_RANKED])
    yield Chart("edges", "Edges by probability", caption, WIDE, draw)
    if "data_probability" in edges:
        caption = "Each point is a pair. Where the data and the prior agree, those at the top lie to the right."
        yield Chart("prior", "The data against the prior", caption, SQUARE, partial(_draw_data_and_prior, edges=edges))
