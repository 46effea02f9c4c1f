"""These sentences of the methods paragraph say how a network was learnt."""

from collections.abc import Iterator

from interlocus.report.text import counted
from interlocus.results.record import Record, recorded


def network_methods(record: Record) -> Iterator[str]:
    """Describe the learner, the prior and the chains."""
    network = record.network
    if record.settings["method"] == "regression":
        yield from _regression_network(record)
    else:
        yield from _discrete_network(record)
    if rows := network.rows:
        yield (
            f"By the spread of the partial correlations, the {rows.all:,} rows were counted as {rows.effective:,} "
            "(after Efron 2009)."
        )
    if network.regulators:
        yield f"Only {network.regulators.variables:,} listed regulators could be sources."
    if network.roots:
        yield f"{network.roots.variables:,} listed variables could have no parents."
    if prior := record.prior:
        yield f"The prior had {prior.links:,} links."
        if prior.data_weight is not None:
            yield f"Its log odds were weighted by {prior.weight:.2f}, and the data's by {prior.data_weight:.2f}."
        if prior.regulons and prior.regulons.used:
            yield (
                f"The activities of {prior.regulons.regulators:,} regulators were estimated from their known targets "
                "(Liao et al. 2003), and the evidence for their edges was weighed by 10-fold cross-validation."
            )
    if chains := record.mcmc:
        outcome = "agreed" if chains.converged else "did not agree"
        yield f"{chains.chains} chains took up to {chains.steps:,} steps each, and {outcome}."


def _regression_network(record: Record) -> Iterator[str]:
    variables = recorded(record.variables)
    network = record.network
    lag = "" if record.settings["time"] is None else " at the time before, given its own past,"
    yield (
        f"Each of {len(variables.names):,} variables in {variables.samples:,} samples was regressed on the others{lag} "
        f"by Bayesian averaging over sets of at most {record.settings['max_parents']} parents, under Zellner's g prior "
        "(Liang et al. 2008)."
    )
    if network.factors and network.factors.count:
        yield (
            f"{counted(network.factors.count, 'hidden factor')} entered every regression. Factors were fitted together "
            "with a sparse network, by the EM algorithm."
        )
    if network.logged:
        yield f"{len(network.logged):,} skewed variables were replaced by their logarithms."
    if network.missing_values:
        yield (
            "Each variable was regressed on the samples where it was known, and its predictors' missing values were "
            "filled in by the EM algorithm for a multivariate normal."
        )


_SCORES = {"qnml": "qNML", "bdeu": "BDeu", "bic": "BIC", "k2": "K2"}


def _discrete_network(record: Record) -> Iterator[str]:
    settings = record.settings
    variables = recorded(record.variables)
    searches = {"genetic-tabu": "a genetic tabu search (Guo et al. 2019)", "hill-climb": "hill climbing"}
    search = searches.get(settings["method"], "MCMC with a reservoir of candidate edges (Gao and Wang 2011)")
    if settings["as_published"]:
        search += ", as published"
    yield (
        f"A Bayesian network over {len(variables.names):,} variables in {variables.samples:,} samples was learnt by "
        f"{search}, with the {_SCORES[settings['score']]} score and at most {settings['max_parents']} parents."
    )
    if record.network.discretised:
        yield "Continuous variables were cut at their mean plus and less one standard deviation."
