"""This module reads the files of `network`, and matches them to the table's variables."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_names import NameIndex
from interlocus.io.network_files import (
    IGNORED,
    VariableTable,
    read_names,
    read_variables,
    require_at_most,
)
from interlocus.io.text.columns import find_column
from interlocus.kernels.networks.chains import MOST_NODES
from interlocus.networks.prior import LinkProbabilities
from interlocus.networks.regression import MOST_VARIABLES
from interlocus.networks.variables import Transitions, Variables, make_variables, transitions
from interlocus.pipeline.focus import matched_links
from interlocus.progress import notes
from interlocus.results.provenance import Provenance
from interlocus.results.record import (
    ListedVariableFacts,
    VariableFacts,
    recorded,
)
from interlocus.settings.networks import NetworkSettings
from interlocus.settings.option import File, listed


@dataclasses.dataclass(frozen=True)
class NetworkInputs:
    """This is what the command's files hold, matched to the table's variables."""

    variables: Variables
    transitions: Transitions | None
    sources: np.ndarray  # bool [variable]: whether it may be a parent
    targets: np.ndarray  # bool [variable]: whether it may have parents
    links: LinkProbabilities | None
    known: LinkProbabilities | None  # those of `--known`


def _open_table(table: File | pd.DataFrame, settings: NetworkSettings, provenance: Provenance) -> VariableTable:
    """Read the table or take the DataFrame, without the variables of `--ignore`."""
    ignore = listed(settings.ignore)
    wide = settings.regulators is not None and settings.implied_method in (None, "regression")
    most = MOST_VARIABLES if wide else MOST_NODES
    if not isinstance(table, pd.DataFrame):
        provenance.read(table)
        design = [name for name in (settings.time, settings.series) if name]
        return read_variables(table, settings.variables, ignore, most, design=design)
    absent = [name for name in ignore if name not in table]
    if absent:
        raise InputError(f"--ignore: the table has no column {some_of(absent)}.")
    along = settings.variables or "columns"
    frame = table.drop(columns=ignore)
    frame = frame.T.infer_objects() if along == "rows" else frame
    require_at_most(most, frame.shape[1], "The table", along)
    return VariableTable("The table", frame, along, {IGNORED: ignore})


def _take_times(table: VariableTable, settings: NetworkSettings) -> tuple[pd.DataFrame, Transitions | None]:
    """Return the table without the columns of `--time` and `--series`, and which sample follows which."""
    frame = table.values
    names = [str(name) for name in frame]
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
        names = table.dropped.get(reason, []) + variables.dropped.get(reason, [])
        if names:
            dropped[reason] = names
    provenance.settle(table=table.name, variables=table.along, ignore=table.dropped[IGNORED])
    provenance.record.variables = VariableFacts(samples=variables.samples, names=variables.names, dropped=dropped)
    notes.info(f"The variables are the {table.along}: {some_of(variables.names)}.")
    for reason, names in dropped.items():
        notes.info(f"Dropped {len(names):,} {reason}: {some_of(names)}.")


def _listed_variables(role: str, given: File | Sequence[str], names: list[str], provenance: Provenance) -> np.ndarray:
    """Return which variables [variable] an option lists. Its `role` is `regulators` or `roots`."""
    if isinstance(given, str | Path):
        provenance.read(given)
        wanted = read_names(given, names)
    else:
        wanted = [str(name) for name in given]
    index = NameIndex([name] for name in names)
    matches = {name: index.only_named([name]) for name in wanted}
    places = {name: place for name, place in matches.items() if place is not None}
    if not places:
        raise InputError(
            f"--{role} names none of the variables. It has {some_of(wanted, 3) or 'no names'}, and the variables are "
            f"{some_of(names, 3)}."
        )
    unmatched = [name for name in wanted if name not in places]
    if unmatched:
        notes.info(f"{len(unmatched):,} of the {role} match none of the variables: {some_of(unmatched)}.")
    chosen = np.isin(np.arange(len(names)), list(places.values()))
    facts = ListedVariableFacts(variables=int(chosen.sum()), unmatched_names=len(unmatched))
    if role == "regulators":
        provenance.record.network.regulators = facts
    else:
        provenance.record.network.roots = facts
    return chosen


def open_network_inputs(table: File | pd.DataFrame, settings: NetworkSettings, provenance: Provenance) -> NetworkInputs:
    """Read the table, the lists of regulators and roots, and the prior."""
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

    def read(given: File | pd.DataFrame | None, directed: bool | None, subject: str) -> LinkProbabilities | None:
        if given is None:
            return None
        matched = matched_links(given, directed, settings, names, "variables", provenance, subject)
        ends = matched.table[["source", "target"]].to_numpy()
        return LinkProbabilities(len(names), ends, matched.table["probability"].to_numpy(), matched.directed)

    known = read(settings.known, None, "The list of --known")
    links = read(settings.prior, settings.directed, "The prior")  # The record describes the last that is read.
    return NetworkInputs(variables, steps, sources, targets, links, known)


def link_matrix(
    links: LinkProbabilities, sources: np.ndarray, unlisted: float, settings: NetworkSettings, provenance: Provenance
) -> np.ndarray:
    """Return the prior probability of each link [source, variable]. `--unlisted` replaces the `unlisted` one."""
    unlisted = unlisted if settings.unlisted is None else settings.unlisted
    recorded(provenance.record.prior).unlisted = unlisted
    return links.matrix(unlisted, sources)
