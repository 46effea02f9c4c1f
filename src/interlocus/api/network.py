"""`interlocus network` reads a table of variables and any prior, learns a network over them, and lists its edges."""

import dataclasses
import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.api.command import command, open_workers
from interlocus.errors import require_range, some_of
from interlocus.io.network_files import (
    write_graphml,
)
from interlocus.kernels.networks.chains import MOST_NODES, MOST_PARENTS
from interlocus.networks import gao_wang_mcmc as mcmc
from interlocus.networks.correlations import Regressions
from interlocus.networks.effective_rows import effective_rows
from interlocus.networks.graphs import edges
from interlocus.networks.learners import LEARNERS, MAX_PARENTS, PUBLISHED_LEARNERS
from interlocus.networks.prior import Prior, edge_odds, unlisted_probability
from interlocus.networks.scores import DiscreteScore
from interlocus.networks.variables import later_copies
from interlocus.pipeline.gene_network import by_regression
from interlocus.pipeline.network_inputs import NetworkInputs, link_matrix, open_network_inputs
from interlocus.pipeline.tables import chain_facts, graph_edges, sampled_edges, weighted_graphs
from interlocus.progress import notes
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.results.record import (
    RowFacts,
    to_json,
)
from interlocus.settings.networks import NetworkSettings

# With fewer samples than this, qNML lets many parents together fit noise.
_LEAST_FOR_QNML = 1000


def _score_name(settings: NetworkSettings, samples: int) -> str:
    takes_bdeu = settings.ess or settings.as_published or samples < _LEAST_FOR_QNML
    return settings.score or ("bdeu" if takes_bdeu else "qnml")


def _discrete_score(
    inputs: NetworkInputs, method: str, settings: NetworkSettings, provenance: Provenance
) -> DiscreteScore:
    """Return the score of a graph over the variables, with any continuous ones cut into states."""
    variables = inputs.variables
    kind = _score_name(settings, variables.samples)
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
    copies = later_copies(inputs.variables.states(), inputs.sources) & inputs.targets & (inputs.links is None)
    if copies.any():
        names = some_of(itertools.compress(inputs.variables.names, copies))
        notes.info(f"These only repeat an earlier variable, which gets their links: {names}.")
    prior = Prior(nodes, settings.max_parents or MAX_PARENTS, inputs.sources & ~copies, inputs.targets)
    provenance.settle(max_parents=prior.max_parents, prior_weight=weight)
    if inputs.links is None and _score_name(settings, inputs.variables.samples) == "qnml":
        # qNML asks little of an edge, so a variable is expected to have few neighbours.
        sparse = np.full((nodes, nodes), unlisted_probability(nodes, directed=False))
        return dataclasses.replace(prior, edge_odds=edge_odds(sparse, 1, directed=False))
    if inputs.links is None:
        return prior
    unlisted = unlisted_probability(nodes, directed=inputs.links.directed)
    links = link_matrix(inputs.links, np.ones(nodes, bool), unlisted, settings, provenance)
    return dataclasses.replace(prior, links=links, edge_odds=edge_odds(links, weight, directed=inputs.links.directed))


def _by_discrete_learner(
    inputs: NetworkInputs, method: str, settings: NetworkSettings, threads: int, provenance: Provenance
) -> dict[str, pd.DataFrame]:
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
        tables = {"edges": sampled_edges(names, learnt)}
        return tables | {"graphs": weighted_graphs(names, learnt)} if learnt.graphs else tables
    provenance.record.network.score = learnt.score
    return {"edges": graph_edges([names[end] for end in edge] for edge in edges(learnt.graph))}


@command(NetworkSettings)
def network(table: str | Path | pd.DataFrame, settings: NetworkSettings) -> Result:
    """Learn a network over genes or any variables.

    `prior` and `known` may also be tables of `source`, `target` and `probability`. `regulators` and `roots` may also
    be lists of names.

    Parameters
    ----------
    table : path or pandas.DataFrame
        The variables' values in each sample.

    Returns
    -------
    Result
        `edges` has each edge's probability. A curated prior may add `activities`, and `as_published` adds `graphs`.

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
            tables = by_regression(inputs, settings, threads, provenance)
        else:
            tables = _by_discrete_learner(inputs, method, settings, threads, provenance)
    facts = to_json(provenance.record.mcmc) if provenance.record.mcmc else {}
    graphml = functools.partial(write_graphml, inputs.variables.names, tables["edges"], {"method": method, **facts})
    return Result.of(tables, provenance, files={"network.graphml": graphml})
