"""Most samples of a biobank say little, so `run` screens its pairs on the informative ones.

Those are the cases with some of the controls, or the largest residuals of either sign. A pair that passes a loose cut
there gets its table from everyone, and is kept by that.
"""

import math
from typing import NamedTuple

import numpy as np

from interlocus.data.study import Study
from interlocus.stats.catalogue import STATISTICS

_CONTROLS_FOR_A_CASE = 4  # They keep four fifths of the information.
# A few carriers who are all cases keep only this share of their evidence, if the cases' share of the screened samples
# is this power of their share of the study. So a rare disease needs more controls for each case.
_KEPT_BY_CARRIERS = 0.55
_LEAST_SHARE = 0.1  # of the samples. With fewer, the counting is no longer what takes the time.
_SHARE_OF_RESIDUALS = 0.35  # They keep four fifths of it too.
_STRETCHED_UP_TO = 3  # standard deviations. Outliers beyond must not swamp the variance.
_LEVELS_IN_A_DEVIATION = 4  # Rounding then loses 1% of the information.
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # Its multiples fall evenly, and follow no period of the file.

# A smaller scan, or one that keeps more of its samples, gains too little to risk any pair.
_LEAST_WORK = 5 * 10**12  # pairs x samples
_LEAST_SAMPLES = 10_000
_MOST_SHARE = 0.5

# A significant pair keeps at least these shares of its -ln P, by each test. Those with a rare genotype keep least.
_KEPT_BY_TEST = {"interaction": 0.4, "product": 0.5}
_KEPT_BY_ANY = 0.25  # This lets the cut rise where ancestry fills a list with far better pairs.
_KEPT_OF_ASSOCIATION = 0.7  # This is a little under what is usual.


class Screen(NamedTuple):
    """A screen counts so many samples, and passes on the pairs that come near enough to a threshold of -ln P."""

    samples: int
    threshold: float

    def floor(self, statistic: str, floor: float) -> float:
        """Return the least score among the screened samples with which a pair could enter a list of this floor."""
        if statistic not in _KEPT_BY_TEST:
            return _KEPT_OF_ASSOCIATION * floor
        return max(_KEPT_BY_TEST[statistic] * self.threshold, _KEPT_BY_ANY * floor)

    def scores(self, statistic: str, study: Study, pairs: np.ndarray, screened: np.ndarray) -> np.ndarray:
        """Return the scores by which the pairs are kept, given their `screened` ones. They are NaN for one that fails.

        Whether a pair passes depends on nothing but itself, so threads and shards agree. The lists of association only
        propose sets, and are ranked on the screened samples.
        """
        if statistic not in _KEPT_BY_TEST:
            return screened / _KEPT_OF_ASSOCIATION
        scores, passes = np.full(len(pairs), np.nan), screened >= self.floor(statistic, 0)
        scores[passes] = STATISTICS[statistic].score(study.trait_tables(pairs[passes]))
        scores[screened < _KEPT_BY_ANY * scores] = np.nan
        return scores

    def of(self, study: Study, threads: int = 1) -> Study:
        """Return the study of the informative samples."""
        if study.trait.is_binary:
            is_of_the_rarer = study.status == int(study.n_cases <= study.n_controls)
            dullness = np.where(is_of_the_rarer, -1, np.arange(study.n_samples) * _GOLDEN_RATIO % 1)
        else:
            dullness = -np.abs(study.trait.values - study.trait.values.mean())
        chosen = np.sort(np.argsort(dullness, kind="stable")[: self.samples])
        values = study.trait.values[chosen]
        if not study.trait.is_binary:
            values = _stretched_levels((values - study.trait.values.mean()) / study.trait.values.std())
        genotypes = study.genotypes.of_samples(np.isin(np.arange(study.n_samples), chosen), threads)
        return Study(genotypes, study.snps, study.samples.iloc[chosen], study.trait.with_values(values))


def _stretched_levels(deviations: np.ndarray) -> np.ndarray:
    """Return the largest residuals, given in standard deviations, as a few whole numbers whose sum is 0.

    The kernels sum those quickly and with no error. The tails are stretched, since a few carriers of a large effect
    would else count for too little among samples that are all extreme.
    """
    stretched = deviations * np.sqrt(np.minimum(np.abs(deviations), _STRETCHED_UP_TO))
    scaled = (stretched - stretched.mean()) * _LEVELS_IN_A_DEVIATION / stretched.std()
    return np.diff(np.rint(np.cumsum(scaled)), prepend=0)  # Each error of rounding is handed on to the next sample.


def choose_screen(study: Study, pairs: int, alpha: float, adjust: str = "full") -> Screen | None:
    """Return the screen for a scan of so many pairs at the family-wise level `alpha`, or None if none repays."""
    if study.trait.is_binary:
        rarer = max(min(study.n_cases, study.n_controls) / study.n_samples, 1 / study.n_samples)
        share = max((1 + _CONTROLS_FOR_A_CASE) * rarer, rarer ** (1 - _KEPT_BY_CARRIERS), _LEAST_SHARE)
    elif adjust == "full":
        share = _SHARE_OF_RESIDUALS
    else:  # Main effects are left in the trait, and a large one would choose the samples.
        return None
    is_large = pairs * study.n_samples >= _LEAST_WORK and study.n_samples >= _LEAST_SAMPLES
    if not is_large or share > _MOST_SHARE:
        return None
    return Screen(round(share * study.n_samples), round(math.log(pairs / alpha), 4))
