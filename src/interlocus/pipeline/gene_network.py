"""This module learns a network by regression, and joins it with what is known."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.errors import InputError, require_range
from interlocus.networks import activities, hidden_factors, joining, known_links, regression
from interlocus.networks import gao_wang_mcmc as mcmc
from interlocus.networks.correlations import LEAST_ROWS, Regressions
from interlocus.networks.effective_rows import EffectiveRows, effective_rows
from interlocus.networks.prior import LinkProbabilities, Prior
from interlocus.pipeline.network_inputs import NetworkInputs, link_matrix
from interlocus.pipeline.tables import ranked_edges
from interlocus.progress import notes
from interlocus.results.provenance import Provenance
from interlocus.results.record import (
    AgreementFacts,
    ChainFacts,
    FactorFacts,
    RegulonFacts,
    RowFacts,
    recorded,
)
from interlocus.settings.networks import NetworkSettings

MOST_EDGES = 1_000_000  # This is every edge among 1,000 variables, and as many rows as a spreadsheet opens.


_TRUSTED = 0.5  # Data with this weight are fit to judge a prior.


class _Joiner:
    """This joins the data's evidence with a prior. Each of its arrays is [source, variable]."""

    def __init__(
        self,
        inputs: NetworkInputs,
        evidence: regression.EdgeEvidence,
        settings: NetworkSettings,
        provenance: Provenance,
    ) -> None:
        self._inputs, self._evidence, self._settings = inputs, evidence, settings
        self._prior = link_matrix(recorded(inputs.links), inputs.sources, evidence.base_rate, settings, provenance)
        self._facts = recorded(provenance.record.prior)
        self._likely = self._likely_links(recorded(inputs.links))
        # A link with no direction still has one if only one of its ends is a regulator.
        self._known = self._likely & (self._facts.directed | ~evidence.reversed(evidence.allowed))
        self._has_regulon = self._known.any(1)
        self._model: known_links.RegulonModel | None = None

    def _likely_links(self, links: LinkProbabilities) -> np.ndarray:
        return (links.matrix(0, self._inputs.sources) > known_links.KNOWN_FROM) & self._evidence.allowed

    def try_activities(self, regressions: Regressions, rows: int, threads: int) -> pd.DataFrame | None:
        """Return the table of the regulators' activities, if those predict the prior's held-out links better."""
        known, allowed = self._known[self._has_regulon], self._evidence.allowed[self._has_regulon]
        has_enough = known.sum() >= known_links.LEAST_LINKS and known.any(0).sum() >= known_links.LEAST_TARGETS
        if not has_enough or self._settings.prior_weight is not None:
            return None
        expression = activities.unit_rows(regressions.in_every_sample)
        rng = np.random.default_rng([self._settings.seed, 1])
        regulons = activities.held_out_evidence(expression, known, allowed, rng, rows=rows, threads=threads)
        self._model = known_links.RegulonModel(regulons, self._evidence.links[self._has_regulon], known, allowed)
        self._facts.regulons = RegulonFacts(
            regulators=len(known),
            links=int(known.sum()),
            gain=self._model.gain_of_activities,
            used=self._model.activities_are_better,
        )
        if not self._model.activities_are_better:
            return None
        found = activities.estimate_activities(expression, known) * math.sqrt(expression.shape[1])
        names = np.array(self._inputs.variables.names, object)[self._evidence.sources[self._has_regulon]]
        places = pd.MultiIndex.from_product([names, range(1, found.shape[1] + 1)], names=["regulator", "sample"])
        return pd.DataFrame({"activity": found.ravel()}, places).reset_index()

    def _weights(self, rows: EffectiveRows) -> joining.Weights:
        """Decide how far to trust the prior and the data. Known links decide it best, where there are some."""
        evidence, model = self._evidence, self._model
        agreement = joining.measure_agreement(evidence, self._prior)
        if agreement.grade == "not" and evidence.is_like_noise:  # Noise is no witness against a prior.
            agreement = joining.Agreement(weight=1.0, log_bayes_factor=0.0)
        self._facts.agreement = AgreementFacts(**agreement._asdict())
        by_agreement = joining.learn_weights(agreement, rows, evidence.base_rate)
        if self._settings.prior_weight is not None:
            return joining.Weights(prior=self._settings.prior_weight, data=1.0)
        if self._inputs.known is not None:
            return self._weights_by(self._likely_links(self._inputs.known), by_agreement)
        if model and model.activities_are_better:
            self._facts.known_links = int(self._known.sum())
            return joining.Weights(prior=1.0, data=known_links.learn_weights(evidence, self._known).data)
        is_contradicted = self._facts.directed and evidence.shows_links and agreement.grade != "well"
        if model and is_contradicted and not model.data_predict_links:
            self._facts.known_links = int(self._known.sum())
            return joining.Weights(prior=0.0, data=1.0)
        return by_agreement

    def _weights_by(self, known: np.ndarray, by_agreement: joining.Weights) -> joining.Weights:
        """Return the weights that the links of `--known` give.

        If those were taken out of the prior, they can judge only the data. Data that pass then judge the prior.
        """
        self._facts.known_links = int((known & self._evidence.distinct).sum())
        require_range("The number of links of --known among the variables", known.sum(), known_links.LEAST_LINKS)
        if (self._likely & known).any() or not self._likely.any():
            return known_links.learn_weights(self._evidence, known, self._prior)
        data = known_links.learn_weights(self._evidence, known).data
        return joining.Weights(prior=by_agreement.prior if data >= _TRUSTED else 1.0, data=data)

    @property
    def error_of_activities(self) -> float | None:
        """Return the largest standard error between the chains of the regressions on activities, if those are used."""
        return self._model.largest_error if self._model and self._model.activities_are_better else None

    def columns(self, rows: EffectiveRows) -> dict[str, np.ndarray]:
        """Return the columns of `edges`, with the data and the prior each given its weight."""
        evidence, weights = self._evidence, self._weights(rows)
        self._facts.weight, self._facts.data_weight = weights
        edges = joining.joined(evidence, self._prior, weights)
        if self._model and self._model.activities_are_better:
            probability, error, with_regulon = edges.probability, edges.error, self._has_regulon
            probability[with_regulon], error[with_regulon] = self._model.probabilities(
                self._prior[with_regulon], recorded(self._facts.unlisted), weights.prior
            )
            edges = joining.directed_edges(evidence, probability, error)
        apart = {"data_probability": joining.data_alone(evidence).probability, "prior_probability": self._prior}
        return vars(edges) | apart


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


def by_regression(
    inputs: NetworkInputs, settings: NetworkSettings, threads: int, provenance: Provenance
) -> dict[str, pd.DataFrame]:
    """Learn the edges by averaging over each variable's regressions on its possible parents, and return the tables."""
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
    tables, of_activities = {}, None
    if inputs.links is None:
        columns = vars(joining.data_alone(evidence))
    else:
        joiner = _Joiner(inputs, evidence, settings, provenance)
        if (found := joiner.try_activities(regressions, effective, threads)) is not None:
            tables["activities"] = found
        columns, of_activities = joiner.columns(rows), joiner.error_of_activities

    # A steep model of the known links magnifies a few errors, which is no fault of the chains.
    error = float(columns["error"].max() if of_activities is None else max(evidence.errors.max(), of_activities))
    provenance.record.mcmc = ChainFacts(
        chains=budget["chains"], steps=evidence.steps, largest_error=error, converged=error <= mcmc.AGREEMENT
    )
    facts = provenance.record.network
    facts.discretised = []
    facts.logged = regressions.logged
    facts.missing_values = inputs.variables.missing
    facts.rows = RowFacts(all=rows.rows, effective=effective, confounded=rows.confounded)
    return {"edges": regression_edges(names, evidence, columns), **tables}
