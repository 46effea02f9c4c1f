"""This module finds the hidden factors of a table: how many there are, and their values in each sample.

A sparse acyclic network and a few factors are fitted together, by structural EM:

    variable = its parents' effects + its loadings x the factors + noise

The factors are independent and standard normal. Principal components alone would not do, since a hub and its targets
make one too. This network serves only to tell the factors from regulation, and its edges are never reported.

`find_factors` starts from more principal components than can be needed. It drops each factor that the network can
replace, and gives the benefit of the doubt to a measured variable that could be the factor.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special, stats

from interlocus.kernels.networks.regression import EMPTY
from interlocus.kernels.networks.selection import improve_order, select_parents
from interlocus.networks.correlations import HiddenFactors, Regressions, complete
from interlocus.networks.effective_rows import LEAST_VARIABLES, distinct_rows, rows_by_covariance

# A column may have more parents than a gene has, since what the network cannot hold would be left to the factors.
_SLOTS = 8
# This is added to each variance, so that copies of a variable have a finite likelihood.
_RIDGE = 0.002
# So many steps of EM follow each choice of the network. It settles first, or a factor would drift into a hub.
_EM_STEPS = (0, 0, 5, 5, 5)
# The order of the columns is improved in at most this many sweeps.
_SWEEPS = 3

# A table that needs more factors than this is seldom cleared by any number.
_MOST_SOUGHT = 15
# With fewer rows than this, chance pays for a factor.
_LEAST_ROWS_TO_SEEK = 20
# With fewer rows than this, chance hides the correlations that are left.
_LEAST_ROWS_TO_CLEAR = 30
# More targets than this, beside the sources, would tell little more of the factors.
_MOST_OTHER_TARGETS = 300
# The residuals' correlations may spread this far beyond chance, which is as much as chance gives 600 rows.
_CLEAR_SPREAD = 0.04

# A variable stands out if its ratio of signal to noise is this many times that which the others reach.
_STANDS_OUT = 3
# A hub's own direction is sought from this many guesses, each of which is reweighted so many times.
_STARTS = 100
_REWEIGHTINGS = 8
# A hub that is large enough to pass for a factor has about this share of all columns as its targets.
_TARGET_SHARE = 0.4
# A loading that should be 0 has this many times the variance of chance, since the network is not known exactly.
_EXCESS_VARIANCE = 1.5


class OrderedNetwork(NamedTuple):
    """This network is acyclic, since each column's parents rank before it."""

    ranks: np.ndarray  # [column]
    parents: np.ndarray  # [column, slot], padded with EMPTY

    @property
    def children(self) -> np.ndarray:
        """Count each column's children, [column]."""
        return np.bincount(self.parents[self.parents != EMPTY], minlength=len(self.ranks))


class FactorFit(NamedTuple):
    """This is one fit of the network and the factors."""

    network: OrderedNetwork
    covariances: np.ndarray  # [column, factor]: of the columns with the factors, by all paths
    signals: np.ndarray  # [column, factor]: the direct loadings, in standard deviations of the column's noise
    weights: np.ndarray  # [column, factor]: these turn a sample into the posterior mean of its factors
    doubt: np.ndarray  # [factor, factor]: their posterior covariance
    less_parents: sparse.csr_array  # [column, column]: takes out the parents, and divides by the noise's deviation
    misfit: float  # -2 log likelihood of a row, less a constant

    @property
    def number(self) -> int:
        """Count the factors."""
        return self.covariances.shape[1]


class FactorModel:
    """This fits a network and factors to a table's correlations, [column, column].

    `allowed` is bool [child, parent]. A column that is not `modelled` is taken as given, and only predicts.
    """

    def __init__(self, correlations: np.ndarray, allowed: np.ndarray, modelled: np.ndarray) -> None:
        self.covariance = correlations + _RIDGE * np.eye(len(correlations))
        self.allowed = allowed
        self.modelled = modelled
        self._targets = int(modelled.sum())
        # A source has d children with a probability that falls as 1 / (d + 1)^2, so hubs come cheap.
        children = np.arange(self._targets + 2)
        log_ways = -special.betaln(1 + children, (1 + self._targets - children).clip(1))
        self._log_prior_by_children = -log_ways - 2 * np.log1p(children)

    def given(self, covariances: np.ndarray) -> np.ndarray:
        """Return the columns' covariance, given factors that have these `covariances` with them."""
        return self.covariance - covariances @ covariances.T

    def price_of_factor(self, rows: float) -> float:
        """Return what one factor's loadings add to the cost."""
        return self._targets * np.log(rows) / 2

    def cost(self, fit: FactorFit, rows: float) -> float:
        """Return half the BIC, less the log prior of the edges. A smaller cost is better."""
        children = fit.network.children
        price_of_edges = children.sum() * np.log(rows) / 2 - self._log_prior_by_children[children].sum()
        return rows * fit.misfit / 2 + price_of_edges + fit.number * self.price_of_factor(rows)

    def residual_correlations(self, fit: FactorFit) -> np.ndarray:
        """Return the correlation of each pair of modelled columns, once their parents and the factors are taken out."""
        residual = fit.less_parents @ (fit.less_parents @ self.given(fit.covariances)).T
        residual = residual[self.modelled][:, self.modelled]
        scales = residual.diagonal() ** -0.5
        return (residual * np.outer(scales, scales))[np.triu_indices(len(residual), 1)]

    def fit(self, covariances: np.ndarray, rows: float, network: OrderedNetwork | None = None) -> FactorFit:
        """Fit by turns the network and the factors, from a first guess at their `covariances`, [column, factor]."""
        has_factors = covariances.size > 0
        for steps in _EM_STEPS:
            network = self._choose_network(self.given(covariances), rows, network)
            for _ in range(steps if has_factors else 1):
                fit = self.step(covariances, network)
                covariances = fit.covariances
        return fit

    def _choose_network(self, covariance: np.ndarray, rows: float, last: OrderedNetwork | None) -> OrderedNetwork:
        """Improve the order of the columns, and then give each the best parents among those before it."""
        columns = len(covariance)
        children = np.ones(columns, int) if last is None else last.children
        log_odds_against = -np.diff(self._log_prior_by_children)[children]
        prices = (np.log(rows) + 2 * log_odds_against).clip(0) / rows  # of each column as a parent

        # A column's neighbours are its best predictors among all, and those that it predicts.
        parents = np.empty((columns, _SLOTS), int)
        select_parents(covariance, prices / 2, self.allowed, np.zeros(columns, int), parents)
        is_near = _adjacency(parents)
        if last is not None:
            is_near |= _adjacency(last.parents)
        starts = np.append(0, is_near.sum(1).cumsum())
        neighbours = np.flatnonzero(is_near) % columns

        first_guess = -is_near.sum(1) if last is None else last.ranks
        ranks = np.argsort(np.lexsort((first_guess, self.modelled)))
        for _ in range(_SWEEPS):
            if not improve_order(covariance, prices, self.allowed, starts, neighbours, ranks, parents[0]):
                break
        ranks = np.argsort(np.lexsort((ranks, self.modelled)))
        select_parents(covariance, prices, self.allowed, ranks, parents)
        return OrderedNetwork(ranks, parents)

    def step(self, covariances: np.ndarray, network: OrderedNetwork) -> FactorFit:
        """Take one step of EM. The factors are then standardised anew, which speeds it up."""
        less_parents, noise = self._regress_on_parents(self.given(covariances), network)
        signals = less_parents @ covariances
        precision = np.eye(signals.shape[1]) + signals.T @ signals
        doubt = np.linalg.inv(precision)
        weights = less_parents.T @ (signals @ doubt)
        covariances = self.covariance @ weights
        spread_of_means = weights.T @ covariances
        misfit = np.log(noise) @ self.modelled + np.linalg.slogdet(precision)[1]
        misfit += (signals**2).sum() - (precision * spread_of_means).sum()

        root = np.linalg.cholesky(spread_of_means + doubt)
        scale = np.linalg.inv(root).T
        return FactorFit(
            network=network,
            covariances=covariances @ scale,
            signals=signals @ root,
            weights=weights @ scale,
            doubt=scale.T @ doubt @ scale,
            less_parents=less_parents,
            misfit=misfit,
        )

    def _regress_on_parents(
        self, covariance: np.ndarray, network: OrderedNetwork
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the matrix that gives each column's standardised residual, and the variance of its noise."""
        columns = np.arange(len(covariance))
        is_used = network.parents != EMPTY
        parents = np.where(is_used, network.parents, 0)
        among_parents = covariance[parents[:, :, None], parents[:, None]]
        among_parents = np.where(is_used[:, :, None] & is_used[:, None], among_parents, np.eye(_SLOTS))
        with_child = np.where(is_used, covariance[columns[:, None], parents], 0)
        effects = np.linalg.solve(among_parents, with_child[..., None])[..., 0]
        noise = covariance.diagonal() - (effects * with_child).sum(1)

        entries = np.column_stack([np.ones(len(columns)), -effects]) * (self.modelled / np.sqrt(noise))[:, None]
        indices = np.column_stack([columns, parents])
        row_starts = np.arange(len(columns) + 1) * (_SLOTS + 1)
        return sparse.csr_array((entries.ravel(), indices.ravel(), row_starts), shape=covariance.shape), noise


def _adjacency(parents: np.ndarray) -> np.ndarray:
    """Mark the pairs, [column, column], of which either is among the other's `parents`, [column, slot]."""
    children, slots = np.nonzero(parents != EMPTY)
    is_parent = np.zeros((len(parents), len(parents)), bool)
    is_parent[children, parents[children, slots]] = True
    return is_parent | is_parent.T


@dataclasses.dataclass(frozen=True)
class FactorChoice:
    """These are the factors that were found."""

    factors: HiddenFactors
    cleared: bool  # whether the factors and a sparse network are shown to explain the correlations


def can_be_sought(regressions: Regressions) -> bool:
    """Say whether the table has enough variables and rows to show how many factors it has."""
    variables = regressions.owners[-1] + 1
    return variables >= LEAST_VARIABLES and regressions.rows >= _LEAST_ROWS_TO_SEEK


def most_factors(regressions: Regressions) -> int:
    """Return the most factors that leave enough variables and rows to tell them from the network."""
    return min(regressions.outcomes.shape) // 3


def find_factors(regressions: Regressions, count: int | None = None) -> FactorChoice:
    """Find as many factors as the table shows, or exactly `count`."""
    model, values = _model_of(regressions)
    distinct = distinct_rows(values[model.modelled])
    least = count or 0
    most = max(least, min(_MOST_SOUGHT, most_factors(regressions)))

    def rows_given(covariances: np.ndarray) -> float:
        # Strong factors make unlike samples look like replicates, and hubs widen the spread. Both counts run low.
        return max(distinct, rows_by_covariance(model.given(covariances), model.allowed, regressions.rows))

    start = _principal_components(model, regressions.rows, least, most)
    fit = model.fit(start, rows_given(start))
    while fit.number > least:
        rows = rows_given(fit.covariances)
        fewer, is_preferred = _one_fewer(model, fit, rows)
        if count is None and not is_preferred:
            fit = _unless_needless(model, fit, rows)
            break
        fit = fewer
    factors = HiddenFactors(fit.weights.T @ values, fit.doubt)
    return FactorChoice(factors, _is_cleared(model, fit, regressions.rows))


def _model_of(regressions: Regressions) -> tuple[FactorModel, np.ndarray]:
    """Return the model of the sources and some other targets, and its standardised values, [column, row]."""
    others = np.setdiff1d(np.arange(len(regressions.outcomes)), regressions.candidates)
    columns = np.concatenate([regressions.candidates, others[:: 1 + len(others) // _MOST_OTHER_TARGETS]])
    values = regressions.outcomes[columns]
    is_source = np.isin(columns, regressions.candidates)
    itself = np.eye(len(columns), dtype=bool)
    allowed = is_source & ~itself
    modelled = np.ones(len(columns), bool)
    if regressions.lagged:
        # The values before follow as columns that only predict. Parents may still be of the same time, since a hub
        # can act within a step.
        values = np.vstack([values, regressions.before[columns]])
        none = np.zeros_like(allowed)
        allowed = np.block([[allowed, is_source | itself], [none, none]])
        modelled = np.append(modelled, ~modelled)

    values, variances = complete(values)
    values -= values.mean(1, keepdims=True)
    values /= np.sqrt(values.var(1) + variances.mean(1)).clip(1e-6)[:, None]
    correlations = values @ values.T / regressions.rows
    np.fill_diagonal(correlations, 1)
    return FactorModel(correlations, allowed, modelled), values


def _principal_components(model: FactorModel, rows: int, least: int, most: int) -> np.ndarray:
    """Return the columns' covariances with the leading components, down to the last that chance would not give."""
    among = model.covariance[model.modelled][:, model.modelled]
    columns = len(among)
    eigenvalues, axes = linalg.eigh(among, subset_by_index=(columns - most, columns - 1))
    eigenvalues = eigenvalues[::-1]
    axes = axes[:, ::-1]
    mean_of_the_rest = (among.trace() - eigenvalues.cumsum()) / (columns - 1 - np.arange(most))
    largest_by_chance = mean_of_the_rest * (1 + np.sqrt(columns / rows)) ** 2  # the edge of Marchenko and Pastur's law
    count = max(least, np.flatnonzero(eigenvalues > largest_by_chance).max(initial=-1) + 1)

    signals = (eigenvalues[:count] - mean_of_the_rest[count - 1]).clip(1e-3)
    return model.covariance[:, model.modelled] @ axes[:, :count] * np.sqrt(signals) / eigenvalues[:count]


def _one_fewer(model: FactorModel, fit: FactorFit, rows: float) -> tuple[FactorFit, bool]:
    """Return the best fit with one factor fewer, and whether it is to be preferred."""

    def without(direction: np.ndarray) -> FactorFit:
        return model.fit(fit.covariances @ linalg.null_space(direction[None]), rows, fit.network)

    cost = functools.partial(model.cost, rows=rows)
    price = model.price_of_factor(rows)
    _, directions = np.linalg.eigh(fit.doubt)
    without_the_weakest = without(directions[:, -1])
    if cost(without_the_weakest) < cost(fit) - price / 2:  # it is so plainly idle that no hub need be tried
        return without_the_weakest, True

    looks_like_a_factor = _suspected_hubs(model, fit, rows)
    without_a_hub = {hub: without(_own_direction(fit, hub, rows)) for hub in looks_like_a_factor}
    best = min([without_the_weakest, *without_a_hub.values()], key=cost)
    if cost(best) < cost(fit):
        return best, True
    for hub, fewer in without_a_hub.items():
        if looks_like_a_factor[hub] and cost(fewer) < cost(fit) + price:  # such a factor must pay for itself twice
            return fewer, True
    return best, False


def _suspected_hubs(model: FactorModel, fit: FactorFit, rows: float) -> dict[int, bool]:
    """Return the one or two sources that are likeliest to be a factor, and whether each does look like one."""
    is_source = model.modelled & model.allowed.any(0)

    # The source that tells most of a factor looks like it if its own noise is not shown to be above 0.
    shares = np.where(is_source, ((fit.signals @ fit.doubt) * fit.signals).sum(1), 0)
    most_telling = int(shares.argmax())
    share = max(shares.max(), 1e-9)
    log_likelihood_ratio = rows / 2 * (1 / share - 1 + np.log(share))  # against a share of 1
    looks_like_a_factor = {most_telling: bool(log_likelihood_ratio < np.log(20 * is_source.sum()))}

    # The source that the factors explain best looks like one if it stands out, as a hub measured with error does.
    explained = np.where(model.modelled, (fit.covariances**2).sum(1), 0)
    signal_to_noise = explained / (1 - explained).clip(1e-3)
    best_explained = int(np.where(is_source, signal_to_noise, 0).argmax())
    of_the_others = np.sort(signal_to_noise)[-1 - fit.number]  # each factor could be a variable
    stands_out = bool(signal_to_noise[best_explained] > _STANDS_OUT * of_the_others)
    looks_like_a_factor[best_explained] = looks_like_a_factor.get(best_explained, False) or stands_out
    return looks_like_a_factor


def _own_direction(fit: FactorFit, hub: int, rows: float) -> np.ndarray:
    """Return the direction among the factors, [factor], that is the hub's own variation.

    True factors move the hub too. What is its own reaches its targets alone, so it has the sparsest loadings. They are
    fitted as a mixture of zeros and effects, from many guesses at which are the zeros.
    """
    own = fit.signals[hub]
    others = np.delete(fit.signals, hub, 0)
    others = others[others.any(1)]
    if fit.number == 1 or not own.any() or not len(others):
        return np.eye(fit.number)[0]
    own = own / np.linalg.norm(own)
    outer_products = (others[:, :, None] * others[:, None]).reshape(len(others), -1)

    # The guesses are fixed, so that the factors do not depend on the seed. The first weights all columns alike.
    is_guessed_zero = np.random.default_rng(0).random((_STARTS, len(others))) < (fit.number + 1) / len(others)
    weights = 1e-3 + is_guessed_zero.astype(float)
    weights[0] = 1
    for _ in range(_REWEIGHTINGS):
        normal_equations = (weights @ outer_products).reshape(-1, fit.number, fit.number)
        directions = np.linalg.inv(normal_equations + 1e-9 * np.eye(fit.number)) @ own
        directions /= (directions @ own)[:, None]
        loadings = directions @ others.T

        variance_if_zero = _EXCESS_VARIANCE * (directions**2).sum(1, keepdims=True) / rows
        variance_if_real = variance_if_zero + 2 * (loadings**2).mean(1, keepdims=True)
        log_if_zero = np.log1p(-_TARGET_SHARE) + stats.norm.logpdf(loadings, scale=np.sqrt(variance_if_zero))
        log_if_real = np.log(_TARGET_SHARE) + stats.norm.logpdf(loadings, scale=np.sqrt(variance_if_real))
        log_likelihoods = np.logaddexp(log_if_zero, log_if_real)
        chance_of_zero = np.exp(log_if_zero - log_likelihoods)
        weights = 1 / variance_if_real + chance_of_zero * (1 / variance_if_zero - 1 / variance_if_real)
    return directions[log_likelihoods.sum(1).argmax()]


def _unless_needless(model: FactorModel, fit: FactorFit, rows: float) -> FactorFit:
    """Return the fit, or else the network alone if the factors gain too little.

    Hubs that regulate one another can pass for a factor that none of them is. So the closer a variable comes to the
    factors, the more these must gain.
    """
    no_factors = fit.covariances[:, :0]
    network_alone = model.fit(no_factors, rows, fit.network)
    margin = (fit.covariances**2).sum(1).max() * model.price_of_factor(rows) / 2
    return fit if model.cost(fit, rows) + margin < model.cost(network_alone, rows) else network_alone


def _is_cleared(model: FactorModel, fit: FactorFit, rows: int) -> bool:
    """Say whether even an upper bound on the spread of the residuals' correlations is small."""
    free_rows = rows - fit.number
    if free_rows < _LEAST_ROWS_TO_CLEAR:
        return False
    squares = model.residual_correlations(fit) ** 2
    standard_error = np.sqrt(2 / len(squares)) / free_rows
    return bool(squares.mean() - 1 / free_rows + 2 * standard_error < _CLEAR_SPREAD**2)
