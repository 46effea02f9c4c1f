"""This module joins the data's link probabilities with a prior's, by weights learnt from how well the two agree.

    log odds = base + prior weight * (the prior's log odds - base) + data weight * the data's log Bayes factor

With both weights at 1 this is Bayes's rule.
"""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize, special

from interlocus.networks.effective_rows import EffectiveRows
from interlocus.networks.prior import LEAST_DOUBT
from interlocus.networks.regression import EdgeEvidence

# A link of which the regression is sure may still be indirect. With this doubt left, knowledge can lower it.
_MODEL_DOUBT = 0.01
# Probabilities below this are not told apart.
_TINY = 1e-12
# These weights of the prior are tried.
_WEIGHTS = np.linspace(0, 1, 41)
# Beforehand, a prior is as likely to be useless, to be right, or to be something between.
_BELIEF = (np.isin(_WEIGHTS, (0, 1)) + 1 / len(_WEIGHTS)) / 3
# Samples are far apart in time and measured with error, so up to half of the links in a time series may be artefacts.
_RELIABILITIES_IN_TIME = np.linspace(0.5, 1, 6)
# A confounded table has at most this weight. A sure link then has its odds raised about tenfold, as befits a hint.
_MOST_CONFOUNDED_WEIGHT = 0.25
# From this weight on, a prior is said to agree well.
_MOSTLY_RIGHT = 0.7
# These are the usual grades of a Bayes factor.
_STRONG_EVIDENCE = np.log(20)
_SOME_EVIDENCE = np.log(3)


class Weights(NamedTuple):
    """These weights, each from 0 to 1, say how far the prior and the data are trusted."""

    prior: float
    data: float


class Agreement(NamedTuple):
    """This says how well a prior predicts the links that the data show."""

    weight: float  # the posterior mean of the weight at which the prior best predicts the data's links
    log_bayes_factor: float  # for a weight above 0
    reliability: float = 1.0  # the posterior mean of the share of the data's links that a right prior could predict

    @property
    def grade(self) -> Literal["well", "in part", "not", "unclear"]:
        """Put the agreement into the words of the summary."""
        if self.log_bayes_factor >= _STRONG_EVIDENCE:
            return "well" if self.weight >= _MOSTLY_RIGHT else "in part"
        return "not" if self.log_bayes_factor <= -_SOME_EVIDENCE else "unclear"


@dataclasses.dataclass(frozen=True)
class EdgeProbabilities:
    """These are the probabilities that are reported. Each array is [source, variable]."""

    probability: np.ndarray  # of the edge, in that direction
    adjacency: np.ndarray  # of a link in either direction
    error: np.ndarray  # the Monte Carlo standard error of `probability`


def clipped_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return a prior's log odds. Its 0 is not taken at its word, but never rises above its other probabilities."""
    least = max(probabilities[probabilities > 0].min(initial=LEAST_DOUBT), _TINY)
    return special.logit(probabilities.clip(least, 1 - LEAST_DOUBT))


def log_odds_of_links(evidence: EdgeEvidence, prior: np.ndarray) -> np.ndarray:
    """Return the prior's log odds. Where the data show no direction, a pair has those of its likelier direction."""
    prior = prior * evidence.allowed
    if not evidence.lagged:
        prior = np.maximum(prior, evidence.reversed(prior))
    return clipped_log_odds(prior)


def log_bayes_factors(links: np.ndarray, base_rate: float) -> np.ndarray:
    """Return how far the data have moved each link's log odds from the base rate."""
    return special.logit((1 - _MODEL_DOUBT) * links.clip(_TINY, 1)) - special.logit(base_rate)


def measure_agreement(evidence: EdgeEvidence, prior: np.ndarray) -> Agreement:
    """Judge a prior, [source, variable], by the marginal likelihood of each weight that it could have.

    A link of prior probability q and Bayes factor B has the marginal likelihood 1 + q (B - 1). The prior is first
    shifted to expect as many links as the data have, so only its order and spread are judged.

    In a time series a share of the data's links may be artefacts, which fall anywhere. The prior is not blamed for
    missing those.
    """
    links = evidence.links[evidence.distinct]
    excess = np.expm1(log_bayes_factors(links, evidence.base_rate))
    rate = float(np.clip(links.mean(), LEAST_DOUBT, 1 - LEAST_DOUBT))
    log_odds = log_odds_of_links(evidence, prior)[evidence.distinct].round(2)  # so that there are few to work out
    levels, level_of, counts = np.unique(log_odds, return_inverse=True, return_counts=True)

    reliabilities = _RELIABILITIES_IN_TIME if evidence.lagged else np.ones(1)

    def log_likelihoods(weight: float) -> list[float]:
        def surplus(shift: float) -> float:
            return np.average(special.expit(shift + weight * levels), weights=counts) - rate

        reach = -2 * np.log(_TINY)  # beyond any log odds
        expected = special.expit(optimize.brentq(surplus, -reach, reach) + weight * levels)
        with_artefacts = [share * expected + (1 - share) * rate for share in reliabilities]
        return [np.log1p(by_level[level_of] * excess).sum() for by_level in with_artefacts]

    logs = np.array([log_likelihoods(weight) for weight in _WEIGHTS])  # [weight, reliability]
    posterior = special.softmax(logs + np.log(_BELIEF)[:, None])
    by_weight = special.logsumexp(logs, axis=1)
    above_zero = special.logsumexp(by_weight[1:], b=_BELIEF[1:] / _BELIEF[1:].sum())
    return Agreement(
        weight=float(posterior.sum(1) @ _WEIGHTS),
        log_bayes_factor=float(above_zero - by_weight[0]),
        reliability=float(np.average(reliabilities, weights=posterior.sum(0))),
    )


def learn_weights(agreement: Agreement, rows: EffectiveRows, base_rate: float) -> Weights:
    """Decide how far to trust the prior and the data.

    Disagreement alone cannot say which of the two is wrong, so the data judge the prior only if they are fit to.

    Where shared factors dominate a table, its strongest links are those of the factors. Unless the two agree well, the
    prior then keeps its whole weight, and the data count only as the rows that their plain correlations are worth.
    If even a sure link would then be no evidence worth a mention, they do not count at all.
    """
    if rows.confounded and agreement.grade != "well":
        hint = min(rows.marginal_share, _MOST_CONFOUNDED_WEIGHT)
        evidence_of_a_sure_link = hint * log_bayes_factors(np.ones(1), base_rate)[0]
        return Weights(prior=1.0, data=hint if evidence_of_a_sure_link >= _SOME_EVIDENCE else 0.0)
    if agreement.grade == "not":  # the least weight would let a wrong prior order the links of which the data are sure
        return Weights(prior=0.0, data=1.0)
    if agreement.grade == "unclear":
        return Weights(prior=agreement.weight, data=1.0)
    return Weights(prior=agreement.weight, data=agreement.reliability)


def directed_edges(evidence: EdgeEvidence, edges: np.ndarray, errors: np.ndarray) -> EdgeProbabilities:
    """Report edges that each have their own probability.

    A pair's two directions rest on the same rows, so they are no two chances: the pair gets the likelier one's.
    """
    edges = edges * evidence.allowed
    return EdgeProbabilities(edges, np.maximum(edges, evidence.reversed(edges)), errors)


def _as_edges(evidence: EdgeEvidence, links: np.ndarray, errors: np.ndarray, leaning: np.ndarray) -> EdgeProbabilities:
    """Give the links directions. Outside a time series, a pair's two share its probability by their `leaning`."""
    if evidence.lagged:
        return directed_edges(evidence, links, errors)
    links = links * evidence.allowed
    leaning = leaning * evidence.allowed
    share = np.divide(leaning, leaning + evidence.reversed(leaning), out=np.zeros(links.shape), where=leaning > 0)
    return EdgeProbabilities(links * share, links, errors * share)


def data_alone(evidence: EdgeEvidence) -> EdgeProbabilities:
    """Return the edges' probabilities with no prior knowledge."""
    return _as_edges(evidence, evidence.links, evidence.errors, np.ones(1))


def joined(evidence: EdgeEvidence, prior: np.ndarray, weights: Weights) -> EdgeProbabilities:
    """Return the edges' probabilities given both the data and the `prior`, which is [source, variable]."""
    base = special.logit(evidence.base_rate)
    before = base + weights.prior * (log_odds_of_links(evidence, prior) - base)

    def after(links: np.ndarray) -> np.ndarray:
        return special.expit(before + weights.data * log_bayes_factors(links, evidence.base_rate))

    errors = (after(evidence.links + evidence.errors) - after(evidence.links - evidence.errors)) / 2
    log_odds = clipped_log_odds(prior)
    leaning = special.expit(weights.prior * (log_odds - evidence.reversed(log_odds))).clip(_TINY)
    return _as_edges(evidence, after(evidence.links), errors, leaning)
