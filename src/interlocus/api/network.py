"""`interlocus network`."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interlocus.api.command import command, open_workers
from interlocus.errors import InputError, require_range
from interlocus.io.network_files import write_graphml
from interlocus.kernels.networks.chains import MOST_NODES, MOST_PARENTS
from interlocus.networks import gao_wang_mcmc as mcmc
from interlocus.networks import hidden_factors, joining, regression
from interlocus.networks.correlations import LEAST_ROWS, Regressions
from interlocus.networks.effective_rows import EffectiveRows, effective_rows
from interlocus.networks.graphs import edges
from interlocus.networks.learners import LEARNERS, MAX_PARENTS, PUBLISHED_LEARNERS
from interlocus.networks.prior import LinkProbabilities, Prior, edge_odds, unlisted_probability
from interlocus.networks.scores import DiscreteScore
from interlocus.pipeline.networks import NetworkInputs, chain_facts, graph_edges, open_network_inputs, regression_edges, sampled_edges
from interlocus.progress import notes
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.results.record import AgreementFacts, ChainFacts, FactorFacts, RowFacts, recorded, to_json
from interlocus.settings.networks import NetworkSettings

Learnt = tuple[pd.DataFrame, dict[str, Any]]  # the edges, and the facts that the GraphML also holds


def _link_matrix(
    links: LinkProbabilities, sources: np.ndarray, unlisted: float, settings: NetworkSettings, provenance: Provenance
) -> np.ndarray:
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
    """The regressions given the hidden factors, and whether these are shown to clear the table."""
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


def _by_regression(inputs: NetworkInputs, settings: NetworkSettings, threads: int, provenance: Provenance) -> Learnt:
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
    variables, kind, ess, weight = inputs.variables, settings.score or "bdeu", settings.ess or 1.0, 1.0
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
    nodes, weight = len(inputs.sources), 1.0 if settings.prior_weight is None else settings.prior_weight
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
    names, budget = inputs.variables.names, {}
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
    provenance, threads = Provenance("network", settings), open_workers(settings).threads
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
