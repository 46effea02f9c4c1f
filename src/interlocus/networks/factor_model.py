"""A sparse acyclic network and a few hidden factors, fitted together by structural EM.

    variable = its parents' effects + its loadings x the factors + noise

The factors are independent and standard normal. Principal components alone would not do: a hub and its targets make
one too. This network serves only to tell the factors from regulation, and its edges are never reported.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from interlocus.kernels.networks.regression import EMPTY
from interlocus.kernels.networks.selection import improve_order, select_parents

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
