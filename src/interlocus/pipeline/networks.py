"""What `network` reads: the table, the lists of regulators and roots, and the prior.

`edges.tsv`, and what is said of a sampler's chains.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_names import NameIndex
from interlocus.io.network_files import IGNORED, VariableTable, read_names, read_variables, require_at_most
from interlocus.io.text.columns import find_column
from interlocus.kernels.networks.chains import MOST_NODES
from interlocus.networks.gao_wang_mcmc import Posterior, standard_error
from interlocus.networks.prior import LinkProbabilities
from interlocus.networks.regression import MOST_VARIABLES, EdgeEvidence
from interlocus.networks.variables import Transitions, Variables, make_variables, transitions
from interlocus.pipeline.knowledge import matched_links
from interlocus.progress import notes
from interlocus.results.provenance import Provenance
from interlocus.results.record import ChainFacts, ListedVariableFacts, VariableFacts
from interlocus.settings.networks import NetworkSettings
from interlocus.settings.option import File, listed


@dataclasses.dataclass(frozen=True)
class NetworkInputs:
    variables: Variables
    transitions: Transitions | None
    sources: np.ndarray  # bool [variable]: whether it may be a parent
    targets: np.ndarray  # bool [variable]: whether it may have parents
    links: LinkProbabilities | None


def _open_table(table: File | pd.DataFrame, settings: NetworkSettings, provenance: Provenance) -> VariableTable:
    ignore = listed(settings.ignore)
    wide = settings.regulators is not None and settings.implied_method in (None, "regression")
    most = MOST_VARIABLES if wide else MOST_NODES
    if not isinstance(table, pd.DataFrame):
        provenance.read(table)
        design = [name for name in (settings.time, settings.series) if name]
        return read_variables(table, settings.variables, ignore, most, design=design)
    if absent := [name for name in ignore if name not in table]:
        raise InputError(f"--ignore: the table has no column {some_of(absent)}.")
    frame, along = table.drop(columns=ignore), settings.variables or "columns"
    frame = frame.T.infer_objects() if along == "rows" else frame
    require_at_most(most, frame.shape[1], "The table", along)
    return VariableTable("The table", frame, along, {IGNORED: ignore})


def _take_times(table: VariableTable, settings: NetworkSettings) -> tuple[pd.DataFrame, Transitions | None]:
    """The table without the columns of --time and --series, and which sample follows which."""
    frame, names = table.values, [str(name) for name in table.values]
    if settings.time is None:
        return frame, None
    time = frame.iloc[:, find_column(Path(table.name), names, settings.time, "--time")]
    if settings.series is None:
        return frame.drop(columns=time.name), transitions(time, None, table.name)
    series = frame.iloc[:, find_column(Path(table.name), names, settings.series, "--series")]
    return frame.drop(columns=[time.name, series.name]), transitions(time, series, table.name)


def _note_variables(table: VariableTable, variables: Variables, provenance: Provenance) -> None:
    dropped = {}
    for reason in table.dropped | variables.dropped:
        if names := table.dropped.get(reason, []) + variables.dropped.get(reason, []):
            dropped[reason] = names
    provenance.settle(table=table.name, variables=table.along, ignore=table.dropped[IGNORED])
    provenance.record.variables = VariableFacts(samples=variables.samples, names=variables.names, dropped=dropped)
    notes.info(f"The variables are the {table.along}: {some_of(variables.names)}.")
    for reason, names in dropped.items():
        notes.info(f"Dropped {len(names):,} {reason}: {some_of(names)}.")


def _listed_variables(role: str, given: File | Sequence[str], names: list[str], provenance: Provenance) -> np.ndarray:
    """bool [variable]. `role` is `regulators` or `roots`."""
    if isinstance(given, str | Path):
        provenance.read(given)
        wanted = read_names(given, names)
    else:
        wanted = [str(name) for name in given]
    index = NameIndex([name] for name in names)
    places = {name: place for name in wanted if (place := index.only_named([name])) is not None}
    if not places:
        raise InputError(
            f"--{role} names none of the variables. It has {some_of(wanted, 3) or 'no names'}, and the variables are "
            f"{some_of(names, 3)}."
        )
    if unmatched := [name for name in wanted if name not in places]:
        notes.info(f"{len(unmatched):,} of the {role} match none of the variables: {some_of(unmatched)}.")
    chosen = np.isin(np.arange(len(names)), list(places.values()))
    facts = ListedVariableFacts(variables=int(chosen.sum()), unmatched_names=len(unmatched))
    if role == "regulators":
        provenance.record.network.regulators = facts
    else:
        provenance.record.network.roots = facts
    return chosen


def open_network_inputs(table: File | pd.DataFrame, settings: NetworkSettings, provenance: Provenance) -> NetworkInputs:
    opened = _open_table(table, settings, provenance)
    frame, steps = _take_times(opened, settings)
    variables = make_variables(frame, opened.name)
    _note_variables(opened, variables, provenance)

    names = variables.names
    sources = targets = np.ones(len(names), bool)
    if settings.regulators is not None:
        sources = _listed_variables("regulators", settings.regulators, names, provenance)
    if settings.roots is not None:
        targets = ~_listed_variables("roots", settings.roots, names, provenance)
    if sources.sum() * targets.sum() == (sources & targets).sum():
        raise InputError("No edge is possible: --roots leaves no variable that another could act on.")

    links = None
    if settings.prior is not None:
        known = matched_links(settings.prior, settings.directed, settings, names, "variables", provenance)
        ends = known.table[["source", "target"]].to_numpy()
        links = LinkProbabilities(len(names), ends, known.table["probability"].to_numpy(), known.directed)
    return NetworkInputs(variables, steps, sources, targets, links)


MOST_EDGES = 1_000_000  # every edge among 1,000 variables, and as many rows as a spreadsheet opens


def graph_edges(edges: Iterable[Sequence[str]]) -> pd.DataFrame:
    return pd.DataFrame(list(edges), columns=["source", "target"], dtype=str).assign(probability=1.0, adjacency=1.0)


def sampled_edges(names: Sequence[str], posterior: Posterior) -> pd.DataFrame:
    """Every edge that was sampled, the likeliest first."""
    mean, labels = posterior.edges.mean(0), np.array(names, object)
    sources, targets = np.nonzero(mean)
    columns = {"probability": mean, "adjacency": (mean + mean.T).clip(0, 1), "error": standard_error(posterior.edges)}
    table = pd.DataFrame({"source": labels[sources], "target": labels[targets]}, dtype=str)
    table = table.assign(**{name: values[sources, targets] for name, values in columns.items()})
    return table.sort_values(["probability", "adjacency"], ascending=False, kind="stable", ignore_index=True)


def regression_edges(names: Sequence[str], evidence: EdgeEvidence, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """The likeliest of the possible edges, first. `columns` are [source, variable]."""
    places = np.flatnonzero(evidence.allowed)
    if len(places) > MOST_EDGES:
        likeliest = np.argpartition(-columns["adjacency"].ravel()[places], MOST_EDGES)[:MOST_EDGES]
        places = np.sort(places[likeliest])
    (rows, targets), labels = np.divmod(places, len(names)), np.array(names, object)
    table = pd.DataFrame({"source": labels[evidence.sources[rows]], "target": labels[targets]}, dtype=str)
    table = table.assign(**{name: values[rows, targets] for name, values in columns.items()})
    return table.sort_values(["probability", "adjacency"], ascending=False, kind="stable", ignore_index=True)


def chain_facts(posterior: Posterior) -> ChainFacts:
    return ChainFacts(
        chains=len(posterior.edges),
        steps=posterior.steps,
        largest_error=posterior.largest_error,
        converged=posterior.converged,
    )
