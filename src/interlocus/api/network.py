"""`interlocus network` reads a table of variables and any prior, learns a network over them, and lists its edges."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interlocus.api.command import command, open_workers
from interlocus.errors import InputError, require_range, some_of
from interlocus.io.annotation.gene_names import NameIndex
from interlocus.io.network_files import (
    IGNORED,
    VariableTable,
    read_names,
    read_variables,
    require_at_most,
    write_graphml,
)
from interlocus.io.text.columns import find_column
from interlocus.kernels.networks.chains import MOST_NODES, MOST_PARENTS
from interlocus.networks import gao_wang_mcmc as mcmc
from interlocus.networks import hidden_factors, joining, regression
from interlocus.networks.correlations import LEAST_ROWS, Regressions
from interlocus.networks.effective_rows import EffectiveRows, effective_rows
from interlocus.networks.graphs import edges
from interlocus.networks.learners import LEARNERS, MAX_PARENTS, PUBLISHED_LEARNERS
from interlocus.networks.prior import LinkProbabilities, Prior, edge_odds, unlisted_probability
from interlocus.networks.regression import MOST_VARIABLES
from interlocus.networks.scores import DiscreteScore
from interlocus.networks.variables import Transitions, Variables, make_variables, transitions
from interlocus.pipeline.focus import matched_links
from interlocus.pipeline.tables import chain_facts, graph_edges, ranked_edges, sampled_edges
from interlocus.progress import notes
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.results.record import (
    AgreementFacts,
    ChainFacts,
    FactorFacts,
    ListedVariableFacts,
    RowFacts,
    VariableFacts,
    recorded,
    to_json,
)
from interlocus.settings.networks import NetworkSettings
from interlocus.settings.option import File, listed

Learnt = tuple[pd.DataFrame, dict[str, Any]]  # the edges, and the facts that the GraphML also holds

MOST_EDGES = 1_000_000  # This is every edge among 1,000 variables, and as many rows as a spreadsheet opens.


@dataclasses.dataclass(frozen=True)
class NetworkInputs:
    """This is what the command's files hold, matched to the table's variables."""

    variables: Variables
    transitions: Transitions | None
    sources: np.ndarray  # bool [variable]: whether it may be a parent
    targets: np.ndarray  # bool [variable]: whether it may have parents
    links: LinkProbabilities | None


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

    links = None
    if settings.prior is not None:
        known = matched_links(settings.prior, settings.directed, settings, names, "variables", provenance)
        ends = known.table[["source", "target"]].to_numpy()
        links = LinkProbabilities(len(names), ends, known.table["probability"].to_numpy(), known.directed)
    return NetworkInputs(variables, steps, sources, targets, links)


def _link_matrix(
    links: LinkProbabilities, sources: np.ndarray, unlisted: float, settings: NetworkSettings, provenance: Provenance
) -> np.ndarray:
    """Return the prior probability of each link [source, variable]. `--unlisted` replaces the `unlisted` one."""
    unlisted = unlisted if settings.unlisted is None else settings.unlisted
    recorded(provenance.record.prior).unlisted = unlisted
    return links.matrix(unlisted, sources)


def _join_prior(
    evidence: regression.EdgeEvidence,
    links: np.ndarray,
    rows: EffectiveRows,
    settings: NetworkSettings,
    provenance: Provenance,
) -> dict[str, np.ndarray]:
    """Return the columns of `edges`, each [source, variable], with the data and the prior each given its weight."""
    agreement = joining.measure_agreement(evidence, links)
    weights = joining.learn_weights(agreement, rows, evidence.base_rate)
    if settings.prior_weight is not None:
        weights = joining.Weights(prior=settings.prior_weight, data=1.0)
    facts = recorded(provenance.record.prior)
    facts.agreement = AgreementFacts(
        weight=agreement.weight, log_bayes_factor=agreement.log_bayes_factor, reliability=agreement.reliability
    )
    facts.weight = weights.prior
    facts.data_weight = weights.data
    apart = {"data_probability": joining.data_alone(evidence).probability, "prior_probability": links}
    return vars(joining.joined(evidence, links, weights)) | apart


def _allow_for_factors(regressions: Regressions, count: int | None, provenance: Provenance) -> tuple[Regressions, bool]:
    """Return the regressions given the hidden factors, and whether those are shown to clear the table."""
    if count:
        require_range("--factors, in a table of this size,", count, 0, hidden_factors.most_factors(regressions))
    elif count == 0 or not hidden_factors.can_be_sought(regressions):
        provenance.record.network.factors = FactorFacts(sought=False, count=0)
        return regressions, False
    search = hidden_factors.find_factors(regressions, count)
    given = regressions.given(search.factors)
    provenance.record.network.factors = FactorFacts(
        sought=count is None,
        count=search.factors.number,
        variance_share=given.share_of_factors(),
        cleared=search.cleared,
    )
    return given, search.cleared


def regression_edges(
    names: Sequence[str], evidence: regression.EdgeEvidence, columns: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Return the likeliest of the possible edges, best first. Each of the `columns` is [source, variable]."""
    places = np.flatnonzero(evidence.allowed)
    if len(places) > MOST_EDGES:
        likeliest = np.argpartition(-columns["adjacency"].ravel()[places], MOST_EDGES)[:MOST_EDGES]
        places = np.sort(places[likeliest])
    rows, targets = np.divmod(places, len(names))
    of_each_edge = {name: values[rows, targets] for name, values in columns.items()}
    return ranked_edges(names, evidence.sources[rows], targets, of_each_edge)


def _by_regression(inputs: NetworkInputs, settings: NetworkSettings, threads: int, provenance: Provenance) -> Learnt:
    """Learn the edges by averaging over each variable's regressions on its possible parents."""
    names = inputs.variables.names
    require_range("The number of --regulators", inputs.sources.sum(), 1, regression.MOST_REGULATORS)
    samples = len(inputs.transitions.after) if inputs.transitions else inputs.variables.samples
    if samples < LEAST_ROWS:
        unit = "samples that follow another in time" if inputs.transitions else "samples"
        raise InputError(f"A regression needs {LEAST_ROWS} {unit}, and the table has {samples}.")
    prior = Prior(len(names), settings.max_parents or regression.MAX_PARENTS, inputs.sources, inputs.targets)
    budget = {"chains": settings.chains or mcmc.CHAINS, "steps": settings.steps or regression.STEPS}
    provenance.settle(max_parents=prior.max_parents, chains=budget["chains"], steps=budget["steps"])

    regressions = Regressions(inputs.variables, inputs.sources, inputs.transitions)
    if regressions.logged:
        notes.info(f"{len(regressions.logged):,} skewed variables were replaced by their logarithms.")
    given, cleared = _allow_for_factors(regressions, settings.factors, provenance)
    rows = effective_rows(regressions, inputs.targets)
    effective = effective_rows(given, inputs.targets).effective if given.factors.number else rows.effective
    evidence = regression.average_regressions(
        given, prior, np.random.default_rng(settings.seed), rows=effective, threads=threads, **budget
    )
    # Factors that do not clear a table, or leave nothing of it, only hide how far it is dominated.
    rows = dataclasses.replace(rows, cleared=cleared and evidence.shows_links)
    if inputs.links is None:
        columns = vars(joining.data_alone(evidence))
    else:
        links = _link_matrix(inputs.links, inputs.sources, evidence.base_rate, settings, provenance)
        columns = _join_prior(evidence, links, rows, settings, provenance)

    error = float(columns["error"].max())
    provenance.record.mcmc = ChainFacts(
        chains=budget["chains"], steps=evidence.steps, largest_error=error, converged=error <= mcmc.AGREEMENT
    )
    facts = provenance.record.network
    facts.discretised = []
    facts.logged = regressions.logged
    facts.missing_values = inputs.variables.missing
    facts.rows = RowFacts(all=rows.rows, effective=effective, confounded=rows.confounded)
    return regression_edges(names, evidence, columns), to_json(provenance.record.mcmc)


def _discrete_score(
    inputs: NetworkInputs, method: str, settings: NetworkSettings, provenance: Provenance
) -> DiscreteScore:
    """Return the score of a graph over the variables, with any continuous ones cut into states."""
    variables = inputs.variables
    kind = settings.score or "bdeu"
    ess = settings.ess or 1.0
    weight = 1.0
    provenance.settle(score=kind, ess=ess)
    provenance.record.network.discretised = variables.continuous
    if variables.continuous:
        notes.info(f"{len(variables.continuous):,} continuous variables were cut at their mean +- 1 SD.")
    if variables.continuous and method == "mcmc" and not settings.as_published:
        rows = effective_rows(Regressions(variables, inputs.sources), inputs.targets)
        provenance.record.network.rows = RowFacts(all=rows.rows, effective=rows.effective)
        weight = rows.effective / rows.rows
    return DiscreteScore(variables.states(), kind, ess=ess, weight=weight)


def _structure_prior(inputs: NetworkInputs, settings: NetworkSettings, provenance: Provenance) -> Prior:
    """Return the prior over graphs: which edges may exist, and the odds of each."""
    nodes = len(inputs.sources)
    weight = 1.0 if settings.prior_weight is None else settings.prior_weight
    prior = Prior(nodes, settings.max_parents or MAX_PARENTS, inputs.sources, inputs.targets)
    provenance.settle(max_parents=prior.max_parents, prior_weight=weight)
    if inputs.links is None:
        return prior
    unlisted = unlisted_probability(nodes, directed=inputs.links.directed)
    links = _link_matrix(inputs.links, np.ones(nodes, bool), unlisted, settings, provenance)
    return dataclasses.replace(prior, links=links, edge_odds=edge_odds(links, weight, directed=inputs.links.directed))


def _by_discrete_learner(
    inputs: NetworkInputs, method: str, settings: NetworkSettings, threads: int, provenance: Provenance
) -> Learnt:
    """Learn a Bayesian network of discrete states, by sampling graphs or by searching for the best."""
    names = inputs.variables.names
    budget = {}
    require_range(f"The number of variables for --method {method}", len(names), 2, MOST_NODES)
    prior = _structure_prior(inputs, settings, provenance)
    if method == "mcmc":
        require_range("--max-parents", prior.max_parents, 1, MOST_PARENTS)
        budget = {"chains": settings.chains or (mcmc.PUBLISHED_RUNS if settings.as_published else mcmc.CHAINS)}
        provenance.settle(chains=budget["chains"])
        if not settings.as_published:
            budget["steps"] = settings.steps or mcmc.STEPS
            provenance.settle(steps=budget["steps"])
    learner = (PUBLISHED_LEARNERS if settings.as_published else LEARNERS)[method]
    score = _discrete_score(inputs, method, settings, provenance)
    learnt = learner(score, prior, np.random.default_rng(settings.seed), threads=threads, **budget)
    if isinstance(learnt, mcmc.Posterior):
        provenance.record.mcmc = chain_facts(learnt)
        return sampled_edges(names, learnt), to_json(provenance.record.mcmc)
    provenance.record.network.score = learnt.score
    return graph_edges([names[end] for end in edge] for edge in edges(learnt.graph)), {}


@command(NetworkSettings)
def network(table: str | Path | pd.DataFrame, settings: NetworkSettings) -> Result:
    """Learn a network over genes or any variables.

    `prior` may also be a table of `source`, `target` and `probability`. `regulators` and `roots` may also be lists
    of names.

    Parameters
    ----------
    table : path or pandas.DataFrame
        The variables' values in each sample.

    Returns
    -------
    Result
        `edges` has each edge's probability.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "c"]).eval("c = c + 2 * a + 2 * b")
    >>> edges = network(table, roots=["a", "b"]).edges
    >>> sorted(edges.query("probability > 0.9")[["source", "target"]].to_numpy().tolist())
    [['a', 'c'], ['b', 'c']]

    References
    ----------
    Gao and Wang (2011), BMC Bioinformatics 12:359.
    Liang et al. (2008), Journal of the American Statistical Association 103:410.
    """
    provenance = Provenance("network", settings)
    threads = open_workers(settings).threads
    with provenance.stage("read"):
        inputs = open_network_inputs(table, settings, provenance)
    method = settings.implied_method or ("regression" if inputs.variables.continuous else "mcmc")
    provenance.settle(method=method)
    with provenance.stage("search"):
        if method == "regression":
            found, facts = _by_regression(inputs, settings, threads, provenance)
        else:
            found, facts = _by_discrete_learner(inputs, method, settings, threads, provenance)
    graphml = functools.partial(write_graphml, inputs.variables.names, found, {"method": method, **facts})
    return Result.of({"edges": found}, provenance, files={"network.graphml": graphml})
