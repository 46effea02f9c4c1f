"""A network from continuous values: Bayesian averaging over each variable's parents in a linear regression.

Each target is sampled on its own, so the network may have feedback loops, as gene networks do.
"""

import dataclasses
from functools import cached_property

import numpy as np
from scipy import special

from interlocus.execution.threads import in_threads
from interlocus.kernels.networks.regression import EMPTY, TargetCorrelations, sweep
from interlocus.networks.correlations import Regressions
from interlocus.networks.effective_rows import EXPECTED_PARENTS
from interlocus.networks.gao_wang_mcmc import CHAINS, standard_error
from interlocus.networks.prior import Prior
from interlocus.progress import tracking

MOST_VARIABLES, MOST_REGULATORS = 30_000, 2_000  # a human transcriptome, and its transcription factors
MAX_PARENTS = 5  # more found no more true edges in simulations, and cost time
STEPS = 100_000  # where a chain gives up; a step draws one parent
# A target stops at these standard errors, at which two seeds agree within about 0.05 on every edge. Near 0 and 1 the
# bound is tighter, since a prior can move such a probability to the middle, and so magnify its error.
_PRECISION_AT_ENDS, _PRECISION_AT_HALF = 0.002, 0.008
_FIRST_SWEEPS = 32  # after as many of burn-in; a sweep can replace every parent, so a few forget the start
_LEAST_WORK = 1600  # sweeps times candidates; a small table gets more precision for next to nothing
_SURE, _LEAST_SURE_LINKS = 0.99, 3  # chance seldom gives a table even one such link
_UNCORRELATED = 0.1  # the most that a pair with no plain correlation gets; two paths between them may yet cancel


@dataclasses.dataclass(frozen=True)
class EdgeEvidence:
    """What the data say. Arrays are [source, variable], and `sources` has each row's variable.

    In a time series `links` has the probability of each edge. Otherwise data show no direction, and it has that of
    each pair, in both of the pair's places.
    """

    sources: np.ndarray
    allowed: np.ndarray
    links: np.ndarray
    errors: np.ndarray
    lagged: bool
    base_rate: float  # a link's probability before the data are seen
    steps: int  # of the longest chain

    def reversed(self, values: np.ndarray) -> np.ndarray:
        return _reversed(values, self.sources)

    @property
    def shows_links(self) -> bool:
        """Whether a few are sure, beside those of the busiest variable, which may only stand in for a factor."""
        rows, targets = np.nonzero((self.links > _SURE) & self.distinct)
        busiest = np.bincount(np.append(self.sources[rows], targets), minlength=1).max()
        return bool(len(rows) - busiest >= _LEAST_SURE_LINKS)

    @cached_property
    def distinct(self) -> np.ndarray:
        """The places that count each link once."""
        if self.lagged:
            return self.allowed
        later = self.sources[:, None] > np.arange(self.allowed.shape[1])
        return self.allowed & ~(later & self.reversed(self.allowed))


def _reversed(values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The value of each edge's reverse; 0 where the target is no source."""
    turned = np.zeros_like(values)
    turned[:, sources] = values[:, sources].T
    return turned


def parent_probabilities(
    regression: TargetCorrelations, max_parents: int, seed: int, chains: int, steps: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each candidate's probability, its standard error, and the steps that each chain took.

    Chains start from random parents, and grow by half until they agree.
    """
    rng, possible = np.random.default_rng(seed), np.flatnonzero(regression.odds)
    slots = np.full((chains, max_parents), EMPTY)
    for start in slots:
        start[: len(possible)] = rng.choice(possible, min(max_parents, len(possible)), replace=False)
    random = rng.integers(1 << 62, size=1, dtype=np.uint64)
    sweep(regression, slots, random, _FIRST_SWEEPS, np.zeros(len(regression.odds)))
    exits = np.zeros(len(regression.odds))
    sums, sweeps, most_sweeps = np.zeros(1), 0, steps // max_parents
    while True:
        more = min(max(sweeps // 2, _FIRST_SWEEPS, _LEAST_WORK // len(regression.odds)), most_sweeps - sweeps)
        sums, sweeps = sums + sweep(regression, slots, random, more, exits), sweeps + more
        # Noise can lift a sum past 1, where it would tie with the surest parents. Each exit is a step of absence.
        most = 1 - exits / (chains * sweeps * max_parents)
        probabilities, errors = np.minimum(sums.mean(0) / sweeps, most).clip(0, 1), standard_error(sums / sweeps)
        doubt = 2 * np.sqrt(probabilities * (1 - probabilities))
        precise = errors <= np.interp(doubt, (0, 1), (_PRECISION_AT_ENDS, _PRECISION_AT_HALF))
        if precise.all() or sweeps == most_sweeps:
            return probabilities, errors, sweeps * max_parents


def correlation_ceiling(regression: TargetCorrelations, base_rate: float) -> np.ndarray:
    """The most that each candidate may get: its probability of being correlated with the target at all.

    Two parents of one child predict each other given that child, though they are neither linked nor correlated.
    """
    rows = regression.rows
    misfit = (1 + rows * (1 - regression.with_target**2)) / (1 + rows)
    log_bayes_factor = -0.5 * np.log(1 + rows) - 0.5 * (rows - 1) * np.log(misfit)
    return special.expit(special.logit(base_rate) + log_bayes_factor).clip(_UNCORRELATED)


def base_rate(sources: int) -> float:
    """Never better than even odds."""
    return EXPECTED_PARENTS / max(sources - 1, 2 * EXPECTED_PARENTS)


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
    """`rows` is how many rows to count. Of the prior, only the allowed edges and the limit on parents are used."""
    owners, sources = regressions.owners, np.flatnonzero(prior.may_be_source)
    rate, seeds = base_rate(len(sources)), rng.integers(1 << 62, size=len(owners)).tolist()
    first_columns = np.searchsorted(owners[regressions.candidates], sources)

    def regress(column: int) -> tuple[np.ndarray, np.ndarray, int]:
        regression = regressions.of(column, rate / (1 - rate))
        # The variance of a correlation is 1 / rows, and the target's gaps add to it.
        tempered = regression._replace(rows=round(1 / (1 / rows + 1 / regression.rows - 1 / regressions.free_rows)))
        found, errors, taken = parent_probabilities(tempered, prior.max_parents, seeds[column], chains, steps)
        if prior.may_be_source[owners[column]] and not regressions.lagged:  # its children are among its candidates
            ceiling = correlation_ceiling(regression, rate)
            found, errors = np.minimum(found, ceiling), np.where(found > ceiling, 0, errors)
        found = np.where(regression.odds > 0, found, rate)  # the data are silent on a pair never measured together
        # A variable of words is as likely a parent as the likeliest of its words.
        return np.maximum.reduceat(found, first_columns), np.maximum.reduceat(errors, first_columns), taken

    allowed = prior.may_be_target & (sources[:, None] != np.arange(prior.nodes))
    links, errors, longest = np.zeros(allowed.shape), np.zeros(allowed.shape), 0
    columns = np.flatnonzero(prior.may_be_target[owners]).tolist()
    with tracking("Averaging regressions", len(columns)) as advance:
        for target, (found, error, taken) in zip(owners[columns], in_threads(regress, columns, threads), strict=True):
            likelier = found > links[:, target]
            links[likelier, target], errors[likelier, target] = found[likelier], error[likelier]
            longest = max(longest, taken)
            advance(1)
    if not regressions.lagged:
        # A pair is linked if either needs the other. A hub's own regression has no room for all of its children.
        likelier = _reversed(links, sources) > links
        links, errors = (np.where(likelier, _reversed(values, sources), values) * allowed for values in (links, errors))
    return EdgeEvidence(sources, allowed, links, errors, regressions.lagged, rate, longest)
