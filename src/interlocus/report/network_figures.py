"""These figures show a learnt network, and the prior knowledge behind it."""

from collections.abc import Iterator
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from interlocus.report.style import BLUE, FIRST, GREY, ORANGE, SMALL, SQUARE, WIDE, Chart, label, nothing
from interlocus.report.summary import DIRECTED_SHARE, ranked_links
from interlocus.results.record import Contents

_MOST_EDGES = 30  # With more, lines run through the labels.
_MOST_RANKED = 400  # whose marks can still be told apart
_MOST_COMPARED = 10_000  # more points only darken the cloud
_LEAST_SHOWN = 1e-5  # smaller probabilities are drawn at the edge of a logarithmic axis
_LABEL_ROOM = np.array([0.28, 0.17])  # a label's width and height, where the drawing runs from -1 to 1


def network_charts(result: Contents) -> Iterator[Chart]:
    """Yield the figures of `network`."""
    edges = result.tables["edges"]
    links = ranked_links(edges)
    drawn = links[:_MOST_EDGES]
    caption = "The links that are more likely than not."
    if len(links) > _MOST_EDGES:
        caption = f"The first {_MOST_EDGES} of the {len(links):,} links that are more likely than not."
    if links["is_known"].any():
        caption += " New ones are blue, and any that the prior had are grey."
    caption += " A line has an arrow if one direction has three fourths of its probability."
    size = (9, 5.5 if len(drawn) > 15 else 4)
    yield Chart("network", "Network", caption, size, partial(_draw_graph, edges=drawn), FIRST)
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


def status_graph(edges: pd.DataFrame) -> Chart:
    """Return the figure of the trait's parents and children, and of their other parents, in a network of SNPs."""
    hub = "(status)" if (edges[["source", "target"]] == "(status)").any(axis=None) else "status"
    edges = ranked_links(edges)
    children = [hub, *edges["target"][edges["source"] == hub]]
    caption = (
        "The trait, here called status, with its neighbours in the Bayesian network. A weak set can be significant "
        "and yet stay out of it. Arrows are not causes."
    )
    draw = partial(_draw_graph, edges=edges[edges["target"].isin(children)][:_MOST_EDGES], hub=hub)
    return Chart("network", "Network", caption, (4.4, 3.4), draw)


def _draw_graph(figure: Figure, edges: pd.DataFrame, hub: str | None = None) -> None:
    if edges.empty:
        return nothing(figure, f"No edge joins {hub}." if hub else "No edge is more likely than not.")
    axes = figure.subplots()
    places = _places(nx.from_pandas_edgelist(edges, create_using=nx.DiGraph))
    boxes = {}
    for node, place in places.items():
        box = {"boxstyle": "round", "facecolor": "#FBE5B6" if node == hub else "white", "edgecolor": GREY}
        boxes[node] = axes.text(
            place[0], place[1], label(node, 18), ha="center", va="center", fontsize=SMALL, bbox=box
        ).get_bbox_patch()
    for edge in edges.itertuples():
        is_directed = edge.probability > DIRECTED_SHARE * edge.adjacency
        arrow = {"arrowstyle": "-|>" if is_directed else "-", "color": GREY if edge.is_known else BLUE}
        ends = {"patchA": boxes[edge.source], "patchB": boxes[edge.target], "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tuple(places[edge.target]), tuple(places[edge.source]), arrowprops=arrow | ends, zorder=4)
    axes.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
    axes.set_axis_off()


def _places(graph: nx.DiGraph) -> dict[str, np.ndarray]:
    """Place nodes evenly by path length, with unconnected parts a little further apart than connected nodes."""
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


def _draw_probabilities(figure: Figure, edges: pd.DataFrame) -> None:
    axes = figure.subplots()
    ranks = np.arange(1, len(edges) + 1)
    if "error" in edges:
        spread = ((edges["probability"] + side * 2 * edges["error"]).clip(0, 1) for side in (-1, 1))
        axes.vlines(ranks, *spread, color=ORANGE, linewidth=1, label="Two standard errors between chains")
    axes.plot(ranks, edges["probability"], ".", color=BLUE, markersize=4, label="Probability")
    axes.set(xlabel="Edges, likeliest first", ylabel="Probability", ylim=(-0.03, 1.03))
    figure.legend(loc="outside upper right", ncols=2)


def _draw_data_and_prior(figure: Figure, edges: pd.DataFrame) -> None:
    edges = edges[edges["probability"] >= edges["adjacency"] / 2]  # each pair's likelier direction
    axes = figure.subplots()
    likely = edges["adjacency"] > 0.5
    for rows, colour, size, name in ((~likely, GREY, 3, "Others"), (likely, BLUE, 12, "More likely joined than not")):
        shown = edges[rows][:: 1 + rows.sum() // _MOST_COMPARED]
        prior, data = (shown[column].clip(_LEAST_SHOWN) for column in ("prior_probability", "data_probability"))
        axes.scatter(prior, data, s=size, color=colour, linewidths=0, alpha=0.7, label=name, rasterized=True)
    axes.set(xscale="log", yscale="log", xlabel="Probability in the prior", ylabel="Probability by the data alone")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")  # the default is a formula, and formulas are turned off
        axis.set_minor_formatter("")
    figure.legend(loc="outside upper right", ncols=2)


def prior_charts(result: Contents) -> Iterator[Chart]:
    """Yield the figure of `prior`."""
    draw = partial(_draw_link_probabilities, links=result.tables["prior"])
    yield Chart("prior", "Link probabilities", "Of the listed pairs.", WIDE, draw)


def _draw_link_probabilities(figure: Figure, links: pd.DataFrame) -> None:
    axes = figure.subplots()
    axes.hist(links["probability"], 40, color=BLUE)
    axes.set(xlabel="Link probability", ylabel="Pairs")
