"""How many hidden factors a table has, and their values in each sample.

The search starts from more principal components than can be needed. It drops each factor that the network can replace,
and gives the benefit of the doubt to a measured variable that could be the factor.

Which measured variable a factor might be, and what would be left of the factors without it.

A sparse acyclic network and a few hidden factors, fitted together by structural EM.

    variable = its parents' effects + its loadings x the factors + noise

The factors are independent and standard normal. Principal components alone would not do: a hub and its targets make
one too. This network serves only to tell the factors from regulation, and its edges are never reported.
"""

from typing import NamedTuple
import numpy as np
from scipy import sparse, special
from interlocus.kernels.networks.regression import EMPTY
from interlocus.kernels.networks.selection import improve_order, select_parents
import dataclasses
import functools
from scipy import linalg, stats
from interlocus.networks.correlations import HiddenFactors, Regressions, complete
from interlocus.networks.effective_rows import LEAST_VARIABLES, distinct_rows, rows_by_covariance


_SLOTS = 8  # above a gene's parents, since what the network cannot hold would be left to the factors
_RIDGE = 0.002  # on each variance, so that copies of a variable have a finite likelihood
_EM_STEPS = (0, 0, 5, 5, 5)  # after each choice of the network; it settles first, or a factor would drift into a hub
_SWEEPS = 3  # through the order, at most


class Network(NamedTuple):
    ranks: np.ndarray  # [column]: parents come before their children
    parents: np.ndarray  # [column, slot], padded with EMPTY

    @property
    def children(self) -> np.ndarray:
        """How many each column has."""
        return np.bincount(self.parents[self.parents != EMPTY], minlength=len(self.ranks))


class FactorFit(NamedTuple):
    """Arrays are [column, factor], unless said."""

    network: Network
    covariances: np.ndarray  # of the columns with the factors, by all paths
    signals: np.ndarray  # the direct loadings, in standard deviations of the column's noise
    weights: np.ndarray  # these turn a sample into the posterior mean of its factors
    doubt: np.ndarray  # [factor, factor]: their posterior covariance
    less_parents: sparse.csr_array  # [column, column]: takes out the parents, and divides by the noise's deviation
    misfit: float  # -2 log likelihood of a row, less a constant

    @property
    def number(self) -> int:
        return self.covariances.shape[1]


class FactorModel:
    """`allowed` is bool [child, parent]. A column that is not `modelled` is taken as given, and only predicts."""

    def __init__(self, correlations: np.ndarray, allowed: np.ndarray, modelled: np.ndarray) -> None:
        self.covariance = correlations + _RIDGE * np.eye(len(correlations))
        self.allowed, self.modelled = allowed, modelled
        self._targets = int(modelled.sum())
        # A source has d children with a probability that falls as 1 / (d + 1)^2, so hubs come cheap.
        children = np.arange(self._targets + 2)
        log_ways = -special.betaln(1 + children, (1 + self._targets - children).clip(1))
        self._log_prior = -log_ways - 2 * np.log1p(children)

    def given(self, covariances: np.ndarray) -> np.ndarray:
        """The columns' covariance, given factors that have these covariances with them."""
        return self.covariance - covariances @ covariances.T

    def price_of_factor(self, rows: float) -> float:
        return self._targets * np.log(rows) / 2

    def cost(self, fit: FactorFit, rows: float) -> float:
        """Half the BIC, less the log prior of the edges."""
        children = fit.network.children
        edges = children.sum() * np.log(rows) / 2 - self._log_prior[children].sum()
        return rows * fit.misfit / 2 + edges + fit.number * self.price_of_factor(rows)

    def residual_correlations(self, fit: FactorFit) -> np.ndarray:
        """Of each pair of modelled columns, once their parents and the factors are taken out."""
        left = (fit.less_parents @ (fit.less_parents @ self.given(fit.covariances)).T)[self.modelled][:, self.modelled]
        scales = left.diagonal() ** -0.5
        return (left * np.outer(scales, scales))[np.triu_indices(len(left), 1)]

    def fit(self, covariances: np.ndarray, rows: float, network: Network | None = None) -> FactorFit:
        """From a first guess at the factors, and perhaps at the network."""
        for steps in _EM_STEPS:
            network = self._choose_network(self.given(covariances), rows, network)
            for _ in range(steps if covariances.size else 1):
                fit = self.step(covariances, network)
                covariances = fit.covariances
        return fit

    def _choose_network(self, covariance: np.ndarray, rows: float, last: Network | None) -> Network:
        columns = len(covariance)
        children = np.ones(columns, int) if last is None else last.children
        log_odds = -np.diff(self._log_prior)[children]
        prices, parents = (np.log(rows) + 2 * log_odds).clip(0) / rows, np.empty((columns, _SLOTS), int)

        # A column's neighbours are its best predictors among all, and those that it predicts.
        select_parents(covariance, prices / 2, self.allowed, np.zeros(columns, int), parents)
        near = np.zeros((columns, columns), bool)
        for held in (parents,) if last is None else (parents, last.parents):
            near[np.nonzero(held != EMPTY)[0], held[held != EMPTY]] = True
        near |= near.T
        starts, neighbours = np.append(0, near.sum(1).cumsum()), np.flatnonzero(near) % columns

        keys = (-near.sum(1) if last is None else last.ranks, self.modelled)
        ranks = np.argsort(np.lexsort(keys))
        for _ in range(_SWEEPS):
            if not improve_order(covariance, prices, self.allowed, starts, neighbours, ranks, parents[0]):
                break
        ranks = np.argsort(np.lexsort((ranks, self.modelled)))
        select_parents(covariance, prices, self.allowed, ranks, parents)
        return Network(ranks, parents)

    def step(self, covariances: np.ndarray, network: Network) -> FactorFit:
        """One step of EM. The factors are standardised anew, which speeds it up."""
        covariance, held = self.given(covariances), network.parents != EMPTY
        own, parents = np.arange(len(covariance)), network.parents * held
        among = covariance[parents[:, :, None], parents[:, None]]
        among = np.where(held[:, :, None] & held[:, None], among, np.eye(_SLOTS))
        with_child = covariance[own[:, None], parents] * held
        effects = np.linalg.solve(among, with_child[..., None])[..., 0]
        noise = covariance.diagonal() - (effects * with_child).sum(1)
        entries = np.column_stack([np.ones(len(own)), -effects]) * (self.modelled / np.sqrt(noise))[:, None]
        layout = (entries.ravel(), np.column_stack([own, parents]).ravel(), np.arange(len(own) + 1) * (_SLOTS + 1))
        less_parents = sparse.csr_array(layout, shape=covariance.shape)

        signals = less_parents @ covariances
        precision = np.eye(signals.shape[1]) + signals.T @ signals
        doubt = np.linalg.inv(precision)
        weights = less_parents.T @ (signals @ doubt)
        covariances = self.covariance @ weights
        spread = weights.T @ covariances
        misfit = np.log(noise) @ self.modelled + np.linalg.slogdet(precision)[1]
        misfit += (signals**2).sum() - (precision * spread).sum()

        root = np.linalg.cholesky(spread + doubt)
        scale = np.linalg.inv(root).T
        return FactorFit(
            network, covariances @ scale, signals @ root, weights @ scale, scale.T @ doubt @ scale, less_parents, misfit
        )


_STANDS_OUT = 3  # times the ratio of signal to noise that other variables reach
_STARTS, _REWEIGHTINGS = 100, 8
_TARGET_SHARE = 0.4  # of all columns, for a hub large enough to pass for a factor
_EXCESS_VARIANCE = 1.5  # of a loading that should be 0, since the network is not known exactly


def suspects(model: FactorModel, fit: FactorFit, rows: float) -> dict[int, bool]:
    """The two sources that are likeliest to be a factor, and whether each does look like one.

    One tells most of a factor, and looks like it if its own noise is not shown to be above 0. The other is best
    explained by the factors, and looks like one if it stands out, as a hub that is measured with some error does.
    """
    sources = model.modelled & model.allowed.any(0)
    shares = ((fit.signals @ fit.doubt) * fit.signals).sum(1) * sources
    share = max(shares.max(), 1e-9)
    log_likelihood_ratio = rows / 2 * (1 / share - 1 + np.log(share))  # against a share of 1
    explained = (fit.covariances**2).sum(1) * model.modelled
    ratios = explained / (1 - explained).clip(1e-3)
    telling, closest = int(shares.argmax()), int((ratios * sources).argmax())
    likely = {telling: bool(log_likelihood_ratio < np.log(20 * sources.sum()))}
    others = np.sort(ratios)[-1 - fit.number]  # each factor could be a variable
    return likely | {closest: likely.get(closest, False) or bool(ratios[closest] > _STANDS_OUT * others)}


def own_direction(fit: FactorFit, hub: int, rows: float) -> np.ndarray:
    """The direction among the factors that is the hub's own variation.

    True factors move the hub too. What is its own reaches its targets alone, so it has the sparsest loadings. They are
    fitted as a mixture of zeros and effects, from many guesses at which are the zeros.
    """
    own, others = fit.signals[hub], np.delete(fit.signals, hub, 0)
    others = others[others.any(1)]
    if fit.number == 1 or not own.any() or not len(others):
        return np.eye(fit.number)[0]
    own, squares = own / np.linalg.norm(own), (others[:, :, None] * others[:, None]).reshape(len(others), -1)
    # The guesses are fixed, so that the factors do not depend on the seed.
    weights = 1e-3 + (np.random.default_rng(0).random((_STARTS, len(others))) < (fit.number + 1) / len(others))
    weights[0] = 1
    for _ in range(_REWEIGHTINGS):
        normal = (weights @ squares).reshape(-1, fit.number, fit.number)
        directions = np.linalg.inv(normal + 1e-9 * np.eye(fit.number)) @ own
        directions /= (directions @ own)[:, None]
        loadings = directions @ others.T
        by_chance = _EXCESS_VARIANCE * (directions**2).sum(1, keepdims=True) / rows
        if_real = by_chance + 2 * (loadings**2).mean(1, keepdims=True)
        zero = np.log1p(-_TARGET_SHARE) + stats.norm.logpdf(loadings, scale=np.sqrt(by_chance))
        either = np.logaddexp(zero, np.log(_TARGET_SHARE) + stats.norm.logpdf(loadings, scale=np.sqrt(if_real)))
        weights = 1 / if_real + np.exp(zero - either) * (1 / by_chance - 1 / if_real)
    return directions[either.sum(1).argmax()]


_MOST_SOUGHT = 15  # a table that needs more is seldom cleared by any number
_LEAST_ROWS_TO_SEEK = 20  # with fewer, chance pays for a factor
_LEAST_ROWS_TO_CLEAR = 30  # with fewer, chance hides what is left
_MOST_OTHER_TARGETS = 300  # beside the sources; more would tell little more of the factors
_CLEAR_SPREAD = 0.04  # of the residuals' correlations beyond chance: as much as chance gives 600 rows


@dataclasses.dataclass(frozen=True)
class FactorChoice:
    factors: HiddenFactors
    cleared: bool  # whether the factors and a sparse network are shown to explain the correlations


def most_factors(regressions: Regressions) -> int:
    """With more, too few variables or rows would be left to tell the factors from the network."""
    return min(regressions.outcomes.shape) // 3


def can_be_sought(regressions: Regressions) -> bool:
    return regressions.owners[-1] + 1 >= LEAST_VARIABLES and regressions.rows >= _LEAST_ROWS_TO_SEEK


def _open_model(regressions: Regressions) -> tuple[FactorModel, np.ndarray]:
    """The model, and its standardised values [column, row]."""
    others = np.setdiff1d(np.arange(len(regressions.outcomes)), regressions.candidates)
    columns = np.concatenate([regressions.candidates, others[:: 1 + len(others) // _MOST_OTHER_TARGETS]])
    values, itself = regressions.outcomes[columns], np.eye(len(columns), dtype=bool)
    sources = np.isin(columns, regressions.candidates)
    allowed, modelled = sources & ~itself, np.ones(len(columns), bool)
    if regressions.lagged:
        # Parents may also be of the same time, as a hub can act within a step.
        values, none = np.vstack([values, regressions.before[columns]]), np.zeros_like(allowed)
        allowed, modelled = np.block([[allowed, sources | itself], [none, none]]), np.append(modelled, ~modelled)
    values, variances = complete(values)
    values -= values.mean(1, keepdims=True)
    values /= np.sqrt(values.var(1) + variances.mean(1)).clip(1e-6)[:, None]
    correlations = values @ values.T / regressions.rows
    np.fill_diagonal(correlations, 1)
    return FactorModel(correlations, allowed, modelled), values


def _components(model: FactorModel, rows: int, least: int, most: int) -> np.ndarray:
    """The columns' covariances with the leading principal components, down to the last that chance would not give."""
    among = model.covariance[model.modelled][:, model.modelled]
    sizes, axes = linalg.eigh(among, subset_by_index=(len(among) - most, len(among) - 1))
    sizes, axes = sizes[::-1], axes[:, ::-1]
    rest = (among.trace() - sizes.cumsum()) / (len(among) - 1 - np.arange(most))
    beyond_chance = sizes > rest * (1 + np.sqrt(len(among) / rows)) ** 2  # the edge of Marchenko and Pastur's law
    count = max(least, np.flatnonzero(beyond_chance).max(initial=-1) + 1)
    sizes, axes = sizes[:count], axes[:, :count]
    return model.covariance[:, model.modelled] @ axes * np.sqrt((sizes - rest[count - 1]).clip(1e-3)) / sizes


def _one_fewer(model: FactorModel, fit: FactorFit, rows: float) -> tuple[FactorFit, bool]:
    """The best fit with one factor fewer, and whether it is to be preferred."""

    def without(direction: np.ndarray) -> FactorFit:
        return model.fit(fit.covariances @ linalg.null_space(direction[None]), rows, fit.network)

    cost, price = functools.partial(model.cost, rows=rows), model.price_of_factor(rows)
    weakest = without(np.linalg.eigh(fit.doubt)[1][:, -1])
    if cost(weakest) < cost(fit) - price / 2:  # so plainly idle that no hub need be tried
        return weakest, True
    likely = suspects(model, fit, rows)
    by_hub = {hub: without(own_direction(fit, hub, rows)) for hub in likely}
    best = min([weakest, *by_hub.values()], key=cost)
    if cost(best) < cost(fit):
        return best, True
    for hub, fewer in by_hub.items():
        if likely[hub] and cost(fewer) < cost(fit) + price:  # such a factor must pay for itself twice
            return fewer, True
    return best, False


def _unless_needless(model: FactorModel, fit: FactorFit, rows: float) -> FactorFit:
    """The fit, or else the network alone. Hubs that regulate one another can pass for a factor that none of them is.

    So the closer a variable comes to the factors, the more these must gain.
    """
    alone = model.fit(fit.covariances[:, :0], rows, fit.network)
    margin = (fit.covariances**2).sum(1).max() * model.price_of_factor(rows) / 2
    return fit if model.cost(fit, rows) + margin < model.cost(alone, rows) else alone


def _is_cleared(model: FactorModel, fit: FactorFit, rows: int) -> bool:
    """By the upper bound of the spread of the residuals' correlations."""
    squares, free = model.residual_correlations(fit) ** 2, rows - fit.number
    if free < _LEAST_ROWS_TO_CLEAR:
        return False
    error = np.sqrt(2 / len(squares)) / free
    return bool(squares.mean() - 1 / free + 2 * error < _CLEAR_SPREAD**2)


def find_factors(regressions: Regressions, count: int | None = None) -> FactorChoice:
    """As many as the table shows, or `count`."""
    model, values = _open_model(regressions)
    distinct, least = distinct_rows(values[model.modelled]), count or 0

    def rows_given(covariances: np.ndarray) -> float:
        # Strong factors make unlike samples look like replicates, and hubs widen the spread. Both counts run low.
        return max(distinct, rows_by_covariance(model.given(covariances), model.allowed, regressions.rows))

    start = _components(model, regressions.rows, least, max(least, min(_MOST_SOUGHT, most_factors(regressions))))
    fit = model.fit(start, rows_given(start))
    while fit.number > least:
        rows = rows_given(fit.covariances)
        fewer, preferred = _one_fewer(model, fit, rows)
        if count is None and not preferred:
            fit = _unless_needless(model, fit, rows)
            break
        fit = fewer
    return FactorChoice(HiddenFactors(fit.weights.T @ values, fit.doubt), _is_cleared(model, fit, regressions.rows))
