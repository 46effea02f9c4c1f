"""This module learns a network from continuous values, by Bayesian averaging over each variable's possible parents.

Each target has a linear regression on its parents, and Markov chains sample which of the candidates those are. Each
target is sampled on its own, so the network may have feedback loops, as gene networks do.
"""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from interlocus.execution.threads import in_threads
from interlocus.kernels.networks.regression import EMPTY, TargetCorrelations, sweep
from interlocus.networks.correlations import Regressions
from interlocus.networks.effective_rows import EXPECTED_PARENTS
from interlocus.networks.gao_wang_mcmc import CHAINS, standard_error
from interlocus.networks.prior import Prior
from interlocus.progress import tracking

# These limits hold a human transcriptome, and its transcription factors.
MOST_VARIABLES = 30_000
MOST_REGULATORS = 2_000
# More parents than this found no more true edges in simulations, and cost time.
MAX_PARENTS = 5
# A chain gives up after this many steps, each of which draws one parent.
STEPS = 100_000
# A target stops at these standard errors, at which two seeds agree within about 0.05 on every edge. Near 0 and 1 the
# bound is tighter, since a prior can move such a probability to the middle, and so magnify its error.
_PRECISION_AT_ENDS = 0.002
_PRECISION_AT_HALF = 0.008
# This many sweeps follow as many of burn-in. A sweep can replace every parent, so a few forget the start.
_FIRST_SWEEPS = 32
# Sweeps times candidates are at least this, since a small table gets more precision for next to nothing.
_LEAST_WORK = 1600
# A table shows links if it has this many above this probability. Chance seldom gives it even one.
_LEAST_SURE_LINKS = 3
_SURE = 0.99
# Noise keeps up to half of the links that were expected, in probability. A network keeps them all.
_LEFT_BY_NOISE = 0.65
# A pair with no plain correlation gets at most this probability. It is not 0, since two paths between them may cancel.
_UNCORRELATED = 0.1


@dataclasses.dataclass(frozen=True)
class EdgeEvidence:
    """This is what the data say of each link.

    In a time series, `links` has the probability of each edge. Otherwise the data show no direction, and it has that
    of each pair, in both of the pair's places.
    """

    sources: np.ndarray  # [source]: the variable of each row below
    allowed: np.ndarray  # bool [source, variable]
    links: np.ndarray  # [source, variable]
    errors: np.ndarray  # [source, variable]: the Monte Carlo standard errors of `links`
    lagged: bool  # whether the data are a time series
    base_rate: float  # a link's probability before the data are seen
    steps: int  # of the longest chain

    def reversed(self, values: np.ndarray) -> np.ndarray:
        """Give each edge the value of its reverse, [source, variable], or 0 where its target is no source."""
        return _reversed(values, self.sources)

    @property
    def shows_links(self) -> bool:
        """Say whether a few links are sure, beside those of the busiest variable, which may stand in for a factor."""
        rows, targets = np.nonzero((self.links > _SURE) & self.distinct)
        of_the_busiest = np.bincount(np.append(self.sources[rows], targets), minlength=1).max()
        return bool(len(rows) - of_the_busiest >= _LEAST_SURE_LINKS)

    @property
    def is_like_noise(self) -> bool:
        """Say whether the data show no sure links, and far fewer in all than were expected."""
        return not self.shows_links and bool(self.links[self.distinct].mean() < _LEFT_BY_NOISE * self.base_rate)

    @cached_property
    def distinct(self) -> np.ndarray:
        """Mark the places, bool [source, variable], that count each link once."""
        if self.lagged:
            return self.allowed
        source_is_later = self.sources[:, None] > np.arange(self.allowed.shape[1])
        return self.allowed & ~(source_is_later & self.reversed(self.allowed))


def _reversed(values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    turned = np.zeros_like(values)
    turned[:, sources] = values[:, sources].T
    return turned


class ParentProbabilities(NamedTuple):
    """These are the probabilities that each candidate is a parent of one target."""

    probabilities: np.ndarray
    errors: np.ndarray  # their Monte Carlo standard errors
    steps: int  # that each chain took


def average_regressions(
    regressions: Regressions,
    prior: Prior,
    rng: np.random.Generator,
    *,
    rows: int,
    chains: int = CHAINS,
    steps: int = STEPS,
    threads: int = 1,
) -> EdgeEvidence:
    """Return the probability of every link, with the table counted as so many independent `rows`.

    Of the prior, only the allowed edges and the limit on parents are used.
    """
    owners = regressions.owners
    sources = np.flatnonzero(prior.may_be_source)
    rate = base_rate(len(sources))
    seeds = rng.integers(1 << 62, size=len(owners)).tolist()

    def regress(column: int) -> ParentProbabilities:
        return _parents_of_column(regressions, column, prior, rows, rate, seeds[column], chains, steps)

    allowed = prior.may_be_target & (sources[:, None] != np.arange(prior.nodes))
    links = np.zeros(allowed.shape)
    errors = np.zeros(allowed.shape)
    longest = 0
    # Some genes take far longer than others. In a random order, the time that is left can be told.
    columns = rng.permutation(np.flatnonzero(prior.may_be_target[owners])).tolist()
    first_columns = np.searchsorted(owners[regressions.candidates], sources)
    with tracking("Averaging regressions", len(columns)) as advance:
        for target, found in zip(owners[columns], in_threads(regress, columns, threads), strict=True):
            # A variable of words, as a parent or as a target, is as likely linked as the likeliest of its words.
            by_source = np.maximum.reduceat(found.probabilities, first_columns)
            is_likelier = by_source > links[:, target]
            links[is_likelier, target] = by_source[is_likelier]
            errors[is_likelier, target] = np.maximum.reduceat(found.errors, first_columns)[is_likelier]
            longest = max(longest, found.steps)
            advance(1)

    if not regressions.lagged:
        # A pair is linked if either needs the other. A hub's own regression has no room for all of its children.
        reverse_is_likelier = _reversed(links, sources) > links
        links = np.where(reverse_is_likelier, _reversed(links, sources), links) * allowed
        errors = np.where(reverse_is_likelier, _reversed(errors, sources), errors) * allowed
    return EdgeEvidence(sources, allowed, links, errors, regressions.lagged, rate, longest)


def base_rate(sources: int) -> float:
    """Return the probability that a source is a target's parent before the data are seen. It is never above a half."""
    return EXPECTED_PARENTS / max(sources - 1, 2 * EXPECTED_PARENTS)


def _parents_of_column(
    regressions: Regressions, column: int, prior: Prior, rows: int, rate: float, seed: int, chains: int, steps: int
) -> ParentProbabilities:
    """Sample the parents of one target column, where each candidate has the prior probability `rate`."""
    regression = regressions.of(column, rate / (1 - rate))
    # The variance of a correlation is 1 / rows, and the target's gaps add to it.
    variance = 1 / rows + 1 / regression.rows - 1 / regressions.free_rows
    tempered = regression._replace(rows=round(1 / variance))
    probabilities, errors, steps_taken = parent_probabilities(tempered, prior.max_parents, seed, chains, steps)

    children_are_candidates = prior.may_be_source[regressions.owners[column]] and not regressions.lagged
    if children_are_candidates:
        ceiling = _chance_of_any_correlation(regression, rate)
        errors = np.where(probabilities > ceiling, 0, errors)
        probabilities = np.minimum(probabilities, ceiling)
    # The data are silent on a pair that was never measured together.
    probabilities = np.where(regression.odds > 0, probabilities, rate)
    return ParentProbabilities(probabilities, errors, steps_taken)


def parent_probabilities(
    regression: TargetCorrelations, max_parents: int, seed: int, chains: int, steps: int
) -> ParentProbabilities:
    """Sample one target's parents. The chains start from random parents, and grow by half until they agree."""
    rng = np.random.default_rng(seed)
    n_candidates = len(regression.odds)
    possible = np.flatnonzero(regression.odds)
    parents = np.full((chains, max_parents), EMPTY)
    for start in parents:
        start[: len(possible)] = rng.choice(possible, min(max_parents, len(possible)), replace=False)
    random_state = rng.integers(1 << 62, size=1, dtype=np.uint64)
    sweep(regression, parents, random_state, _FIRST_SWEEPS, np.zeros(n_candidates))  # burn-in

    most_sweeps = steps // max_parents
    sweeps = 0
    sums = np.zeros((chains, n_candidates))
    exits = np.zeros(n_candidates)
    while True:
        more = min(max(sweeps // 2, _FIRST_SWEEPS, _LEAST_WORK // n_candidates), most_sweeps - sweeps)
        sums += sweep(regression, parents, random_state, more, exits)
        sweeps += more

        # Noise can lift a sum past 1, where it would tie with the surest parents. Each exit is a step of absence.
        ceiling = 1 - exits / (chains * sweeps * max_parents)
        probabilities = np.minimum(sums.mean(0) / sweeps, ceiling).clip(0, 1)
        errors = standard_error(sums / sweeps)
        nearness_to_half = 2 * np.sqrt(probabilities * (1 - probabilities))
        allowed_errors = np.interp(nearness_to_half, (0, 1), (_PRECISION_AT_ENDS, _PRECISION_AT_HALF))
        if (errors <= allowed_errors).all() or sweeps == most_sweeps:
            return ParentProbabilities(probabilities, errors, sweeps * max_parents)


def _chance_of_any_correlation(regression: TargetCorrelations, rate: float) -> np.ndarray:
    """Return each candidate's probability of being correlated with the target at all, which is the most it may get.

    Two parents of one child predict each other given that child, though they are neither linked nor correlated.
    """
    rows = regression.rows
    misfit = (1 + rows * (1 - regression.with_target**2)) / (1 + rows)
    log_bayes_factor = -0.5 * np.log(1 + rows) - 0.5 * (rows - 1) * np.log(misfit)
    return special.expit(special.logit(rate) + log_bayes_factor).clip(_UNCORRELATED)
