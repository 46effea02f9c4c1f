"""Each SNP's additive effect is estimated here, beside the same terms as its own test of association.

Let x be what the model's terms leave of a SNP's allele count, u the model's scores and w their variances. One step of
Newton's method from an effect of 0 gives

    beta = x'u / sum(w x^2),    se = 1 / sqrt(sum(w x^2)).

For a measured trait that is the least-squares fit. For a disease the step is corrected for how the information
changes along it, and a large effect takes further steps.
"""

import math
from functools import cached_property

import numpy as np

from interlocus.data.dosages import dosages_from
from interlocus.data.study import Study
from interlocus.execution.threads import in_threads
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.linear import Linear
from interlocus.models.logistic import SEPARATED_ERROR, Logistic
from interlocus.models.main_effects import groups_with_one_model
from interlocus.models.markers import call_values, in_blocks
from interlocus.models.null import NullModel
from interlocus.stats.design_matrix import Design
from interlocus.stats.logistic import error_of_last, fit_logistic
from interlocus.stats.quality import allele_frequencies

_LEAST_LEFT = 1e-4  # of a SNP's variance. With less, the model's terms hold the SNP, and it has no effect of its own.
_SETTLED = 0.02  # of its standard error. An estimate is left when a step could move it no further.
_SMALLER_BLOCKS = 8  # than usual, since several copies of each should stay in the processor's cache


def _centred_doses(study: Study, snps: np.ndarray) -> np.ndarray:
    """Return allele counts or dosages [snp, sample] less their means. One that is not known is 0."""
    if study.uncertain:
        doses = np.array([dosages_from(each) for each in study.probabilities(snps.tolist())])
        return np.nan_to_num(doses - np.nanmean(doses, axis=1, keepdims=True))
    worth = np.arange(4) - 2 * allele_frequencies(study.genotypes.counts[snps])[:, None]
    worth[:, MISSING] = 0
    return call_values(study.genotypes, snps, worth)


def _log_odds_ratio(beside: Logistic, doses: np.ndarray, guess: float) -> tuple[float, float]:
    """Fit the doses [sample] beside a regression. Return the slope and its error."""
    design = beside.design.plus(doses)
    fit = fit_logistic(design, beside.response, np.append(beside.fit.coefficients, guess), beside.fit.curvature)
    error = error_of_last(design, fit)
    if math.isnan(fit.deviance) or error > SEPARATED_ERROR:
        return math.nan, math.nan
    return fit.coefficients[-1], error


class _Effects:
    """This estimates the effects of SNPs that share one model."""

    def __init__(self, null: NullModel, snp: int) -> None:
        self._study = null.study
        tested = null.association_regression([snp])
        self._fixed = null.regression_on(tested.design)
        weights = self._fixed.weights
        self._scale = weights.mean()  # Single floats need values of about unit size.
        # Where there is a mixed model, its residuals take the place of the fixed terms' own.
        self._residuals = tested.response - tested.fitted
        self._noise = float(self._residuals.std() / max((self._fixed.response - self._fixed.fitted).std(), 1e-300))
        self._weights = (weights / self._scale).astype(np.float32)

    def of_snps(self, snps: np.ndarray) -> np.ndarray:
        """Return the effects and their standard errors, as [2, snp]."""
        doses = _centred_doses(self._study, snps)
        fixed, weighted = self._fixed, doses * self._weights
        in_model = fixed.design.inner(weighted) @ fixed.mixes.T * np.sqrt(self._scale)
        weighted *= doses
        whole = weighted.sum(1, dtype=float)
        squares = whole - np.square(in_model).sum(1)
        squares[squares <= _LEAST_LEFT * whole] = np.nan
        spread = max(self._residuals.std(), 1e-300)
        sums = (doses @ (self._residuals / spread).astype(np.float32)) * spread
        if isinstance(fixed, Linear):
            left = np.maximum(self._residuals @ self._residuals - sums**2 / squares, 0)
            return np.array([sums / squares, np.sqrt(left / max(fixed.residual_df - 1, 1) / squares)])

        assert isinstance(fixed, Logistic)
        steps, errors = sums / (squares * self._scale), (squares * self._scale) ** -0.5
        weighted *= doses
        # Over the first step, the information changes by this share.
        change = steps * (weighted @ (1 - 2 * fixed.fitted).astype(np.float32)) / whole
        effects = np.array([steps * (1 - change / 2), errors * (1 - change / 2)])
        # That leaves an error of the order of the cube, and one of the square so far as the model predicts the SNP.
        left_over = np.abs(steps) ** 3 / 2 + steps**2 * np.sqrt(1 - squares / whole)
        is_large = left_over > _SETTLED * errors
        beyond_model = doses[is_large] - fixed.design.combined(in_model[is_large] @ fixed.mixes * np.sqrt(self._scale))
        for snp, own in zip(np.flatnonzero(is_large), beyond_model, strict=True):
            effects[:, snp] = _log_odds_ratio(self._on_log_odds, own, np.clip(effects[0, snp], -1, 1))
        return effects * [[1], [self._noise]]

    @cached_property
    def _on_log_odds(self) -> Logistic:
        """A large effect moves the model's constant, and stretches its other effects. So those two are fitted anew."""
        log_odds = self._fixed.linear_predictor
        design = Design.of(np.array([np.ones(len(log_odds)), log_odds - log_odds.mean()]))
        return Logistic(design, self._fixed.fitted + self._residuals, np.array([log_odds.mean(), 1]))


def snp_effects(null: NullModel, threads: int = 1, chosen: np.ndarray | None = None) -> np.ndarray:
    """Return the effect of a copy of each SNP's counted allele, or each chosen one's, and its error, as [2, snp]."""
    study, alone = null.study, null.conditioned_on(())
    chosen = np.arange(study.n_snps) if chosen is None else chosen
    effects = np.empty((2, study.n_snps))
    for group in groups_with_one_model(alone, chosen):
        model = _Effects(alone, int(group[0]))
        blocks = [group[block] for block in in_blocks(len(group), study.n_samples * _SMALLER_BLOCKS)]
        for snps, found in zip(blocks, in_threads(model.of_snps, blocks, threads), strict=True):
            effects[:, snps] = found
    return effects[:, chosen]
