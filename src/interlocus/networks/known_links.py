"""Known links that were held out show what each kind of evidence is worth. The model is

    P(a pair is a known link) = coverage x expit(offset + the sum of weight x evidence),

where the coverage allows for the true links that nobody knows yet. No weight is negative.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from interlocus.networks import joining
from interlocus.networks.activities import RegulonEvidence
from interlocus.networks.prior import LEAST_DOUBT
from interlocus.networks.regression import EdgeEvidence

# A prior's link is taken as known if it is likelier than not.
KNOWN_FROM = 0.5
# Fewer links, or fewer targets, cannot say what the evidence is worth.
LEAST_LINKS = 30
LEAST_TARGETS = 20
# Of the pairs that are not known links, a sample of this many stands for all.
_MOST_UNKNOWN = 300_000
# Evidence counts as better if it gains this much log likelihood. Chance gives a few weights about 1.
_BETTER = 12
_LEAST_COVERAGE = 1e-3
# Probabilities and votes are kept this far from 0 and 1, where their log odds would be mostly noise.
_DOUBT = 0.005


class Fit(NamedTuple):
    """This is the model as fitted to the known links."""

    weights: np.ndarray
    offset: float
    coverage: float
    log_likelihood: float

    def log_odds(self, evidence: Sequence[np.ndarray]) -> np.ndarray:
        """Return the log odds that pairs with this evidence are known links."""
        total = self.offset + sum(weight * each for weight, each in zip(self.weights, evidence, strict=True))
        return special.logit(self.coverage * special.expit(np.clip(total, -30, 10)))


def fit_weights(evidence: Sequence[np.ndarray], known: np.ndarray, pairs: np.ndarray, base: float | None = None) -> Fit:
    """Fit the model to the `pairs`. All arrays have one shape, and those two are bool.

    If the `base` log odds are given, they are the offset, and no weight is above 1.
    """
    linked, unknown = np.flatnonzero(known & pairs), np.flatnonzero(~known & pairs)
    sample = np.random.default_rng(0).choice(unknown, min(len(unknown), _MOST_UNKNOWN), replace=False)
    places = np.concatenate([linked, sample])
    terms = np.array([np.ones(len(places)), *(each.ravel()[places] for each in evidence)])
    is_linked = np.arange(len(places)) < len(linked)
    counts = np.where(is_linked, 1, len(unknown) / max(len(sample), 1))

    def misfit(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log likelihood and its gradient. The first parameter is the ln of the coverage."""
        chance = special.expit(parameters[1:] @ terms)
        expected = (np.exp(parameters[0]) * chance).clip(1e-300, 1 - 1e-12)
        by_log = counts * np.where(is_linked, 1, -expected / (1 - expected))
        gradient = np.append(by_log.sum(), terms @ (by_log * (1 - chance)))
        return -counts @ np.log(np.where(is_linked, expected, 1 - expected)), -gradient

    offset = np.log(len(linked) / max(len(unknown), 1)) if base is None else base
    bounds: list[tuple[float | None, float | None]] = [
        (np.log(_LEAST_COVERAGE), 0),
        (None, None) if base is None else (base, base),
    ]
    bounds += [(0, None if base is None else 1)] * len(evidence)
    best = optimize.minimize(misfit, [-0.1, offset, *[0.2] * len(evidence)], jac=True, bounds=bounds)
    return Fit(best.x[2:], best.x[1], np.exp(best.x[0]), -best.fun)


def learn_weights(evidence: EdgeEvidence, known: np.ndarray, prior: np.ndarray | None = None) -> joining.Weights:
    """Return the weights of the data and of any prior, at which they together best predict the known links."""
    base = special.logit(evidence.base_rate)
    of_prior = np.zeros(known.shape) if prior is None else joining.log_odds_of_links(evidence, prior) - base
    of_data = joining.log_bayes_factors(evidence.links, evidence.base_rate)
    either_way = known if evidence.lagged else known | evidence.reversed(known)
    return joining.Weights(*fit_weights([of_prior, of_data], either_way, evidence.distinct, base).weights.tolist())


def _softened_log_odds(shares: np.ndarray) -> np.ndarray:
    return special.logit(_DOUBT + (1 - 2 * _DOUBT) * shares.clip(0, 1))


class RegulonModel:
    """This model predicts a regulator's targets from its activity, its own expression and the size of its regulon.

    `own` and `known` have only the rows of the regulators with known targets. `own` is the data's link probabilities.
    """

    def __init__(self, regulons: RegulonEvidence, own: np.ndarray, known: np.ndarray, allowed: np.ndarray) -> None:
        self._regulons = regulons
        self.largest_error = float(regulons.errors.max())
        self._size = np.log(regulons.sizes.clip(0.5))
        self._own = _softened_log_odds(own)
        pairs = allowed & known.any(0)
        self._by_size = fit_weights([self._size], known, pairs)
        self._by_expression = fit_weights([self._size, self._own], known, pairs)
        self._by_all = fit_weights(self._evidence(regulons.probabilities), known, pairs)

    def _evidence(self, probabilities: np.ndarray) -> list[np.ndarray]:
        return [self._size, self._own, _softened_log_odds(probabilities), _softened_log_odds(self._regulons.votes)]

    @property
    def gain_of_activities(self) -> float:
        """This is the log likelihood of the held-out links that the activities add to the regulators' expression."""
        return max(self._by_all.log_likelihood - self._by_expression.log_likelihood, 0.0)

    @property
    def activities_are_better(self) -> bool:
        """Say whether the activities predict held-out links better than the regulators' own expression."""
        return self.gain_of_activities >= _BETTER

    @property
    def data_predict_links(self) -> bool:
        """Say whether the data show anything at all of the held-out links."""
        return self._by_all.log_likelihood - self._by_size.log_likelihood >= _BETTER

    def probabilities(self, prior: np.ndarray, unlisted: float, weight: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each edge's probability and its error. `prior` has the same rows, and counts with this weight.

        Before the data, an unlisted pair has the odds that the size of the regulon gives, and a listed one the prior's.
        """
        by_size = self._by_size.log_odds([self._size])
        stated = joining.clipped_log_odds(prior)
        shift = weight * np.where(
            prior > KNOWN_FROM, stated - by_size, stated - special.logit(max(unlisted, LEAST_DOUBT))
        )
        shift[prior == unlisted] = 0

        def given(probabilities: np.ndarray) -> np.ndarray:
            return special.expit(self._by_all.log_odds(self._evidence(probabilities)) + shift)

        found, errors = self._regulons.probabilities, self._regulons.errors
        return given(found), (given(found + errors) - given(found - errors)) / 2
