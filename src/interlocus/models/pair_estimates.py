"""Very many pairs get their estimates here, with no fit of their own.

Let T be what a pair's main effects leave of the terms of its interaction, r the null model's residuals, W their
variances, and X the model's terms. The interaction then has the scores and the information

    U = T'r,    V = T'WT - T'WX (X'WX)^-1 X'WT.

For a measured trait, that is least squares. The pair's table then supplies what is not linear: the variance of each
cell for a measured trait, and the likelihood ratio for a disease. A mixed model takes the same share of every pair's
information, which is measured on a few of them.

Among families, ancestry predicts much of each SNP. To take all that off is safe but costs power, so such pairs are
marked, and can be `refitted`.
"""

import abc
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from interlocus.execution.threads import in_threads, threads_within
from interlocus.models.linear import Linear
from interlocus.models.logistic import SEPARATED_ERROR
from interlocus.models.markers import spread
from interlocus.models.modifiers import CHEAP_SHARE
from interlocus.models.null import NullModel
from interlocus.models.pair_sums import INTERACTION, LOWER_ORDER, PairSummer, PairSums
from interlocus.models.refit import InteractionRefit
from interlocus.stats.catalogue import INTERACTION_TEST
from interlocus.stats.factors import Expected
from interlocus.stats.pair_cells import CODINGS, BinomialCells, Scores, cell_variances, linear_scores, plain_and_robust
from interlocus.stats.tails import log_chi2_tail, log_f_tail

_CALLS_OF_A_TILE = 1 << 23  # on each side
_LEAST_SIDE, _MOST_SIDE = 32, 128  # SNPs. A smaller product is slow, and a larger one is no quicker.
_SCATTERED_AT_ONCE = 8  # pairs that share few SNPs
_MEASURED_PAIRS = 16  # They give a mixed model's share to a few parts in 1,000.
_ROUNDING = 1e-5  # of the weights' sum. Single floats leave less of a term that others hold.


class PairEstimates(NamedTuple):
    """Each field has a row for each pair. The units are those of the model, and a pair with no test has NaN."""

    n: np.ndarray
    beta: np.ndarray  # of the product of the allele counts, beside the two SNPs' genotypes
    se: np.ndarray
    log_p: np.ndarray
    scores: np.ndarray  # [pair, 4]: of `pair_cells.INTERACTION_TERMS`, scaled so that they give the next P
    information: np.ndarray  # [pair, 4, 4]
    log_p_interaction: np.ndarray
    log_p_in_table: np.ndarray  # the better of the two tests, with no allowance for effects that differ by ancestry
    adjusted_r2: np.ndarray  # the SNPs' LD, beyond covariates and ancestry
    is_cautious: np.ndarray  # 1 if a refit would keep more of the evidence, as among families or with unequal records

    @property
    def least_log_p(self) -> np.ndarray:
        """This is the best that a refit is likely to make of each pair."""
        return np.fmin.reduce([self.log_p, self.log_p_interaction, self.log_p_in_table])

    @classmethod
    def empty(cls, count: int) -> "PairEstimates":
        """Return the room for so many pairs."""
        shapes = {"scores": (count, 4), "information": (count, 4, 4)}
        return cls(*(np.zeros(shapes.get(name, count)) for name in cls._fields))


class Refitted(NamedTuple):
    """These fields of `PairEstimates` are those of one pair, from a refit of its own."""

    beta: float
    se: float
    log_p: float
    scores: np.ndarray
    information: np.ndarray
    log_p_interaction: float


class _Tests(NamedTuple):
    """These are a kind of trait's tests of some pairs, for residuals and weights of unit scale."""

    z: np.ndarray  # of the product
    se: np.ndarray
    scores: Scores
    chi_square: np.ndarray  # of all four terms
    df: np.ndarray
    residual_df: np.ndarray | None  # of a measured trait
    in_table: tuple[np.ndarray, np.ndarray]  # the chi-squares of the product and of all four terms


def tiles(pairs: np.ndarray, samples: int) -> list[np.ndarray]:
    """Divide the rows of pairs[pair, 2] into groups that have few different SNPs on each side."""
    snps, places = np.unique(pairs, return_inverse=True)
    if len(pairs) * 2 * _SCATTERED_AT_ONCE < len(snps) ** 2:
        return np.array_split(np.lexsort(pairs.T[::-1]), math.ceil(len(pairs) / _SCATTERED_AT_ONCE))
    side = min(max(_CALLS_OF_A_TILE // samples, _LEAST_SIDE), _MOST_SIDE)
    numbers = places.reshape(-1, 2) // side @ [len(snps), 1]
    rows = np.argsort(numbers, kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1) if len(rows) else []


class PairEstimator(abc.ABC):
    """This estimates the interactions of any pairs beside one null model."""

    def __init__(self, null: NullModel, unit: float) -> None:
        """A coefficient of the scaled residuals, times `unit`, is one of the model."""
        regression = null.regression
        self._null = null
        self._unit = unit
        self._residuals, self._weights = regression.scores * unit, regression.weights * unit**2
        self._mixes = (regression.mixes / unit).astype(np.float32)
        self._summer = PairSummer(null, self._residuals, self._weights, self._summed_by_cell())
        regions = range(null.ancestry.regions.max() + 1)
        firsts = [int(np.argmax(null.ancestry.regions == region)) for region in regions]
        self._inflations = np.array([[null.inflation([one, other]) for other in firsts] for one in firsts])

    @abc.abstractmethod
    def _summed_by_cell(self) -> np.ndarray:
        """Return the values [column, sample] whose sums in each cell `_tests` needs."""

    @abc.abstractmethod
    def _tests(self, sums: PairSums, linear: Scores, of_main_effects: np.ndarray) -> _Tests:
        """Improve on the `linear` scores. The main effects explain a sum of squares `of_main_effects`."""

    def _linear_scores(self, sums: PairSums) -> tuple[Scores, np.ndarray]:
        """Return U and V, and the sum of squares that the pair's main effects explain."""
        least = _ROUNDING * sums.products[:, :1, :1] + 1e-9
        lower = sums.products[:, LOWER_ORDER]
        right_sides = np.concatenate([lower[..., INTERACTION], sums.scores[:, LOWER_ORDER, None]], axis=2)
        solved = np.linalg.solve(lower[..., LOWER_ORDER] + least * np.eye(len(LOWER_ORDER)), right_sides)
        left = np.zeros((len(solved), len(INTERACTION), 9))  # These mixes of the nine terms are T.
        left[..., INTERACTION], left[..., LOWER_ORDER] = np.eye(len(INTERACTION)), -solved[..., :-1].transpose(0, 2, 1)

        with_model = (left.astype(np.float32) @ sums.with_model).reshape(-1, self._mixes.shape[1])
        in_model = (with_model @ self._mixes.T).reshape(len(left), len(INTERACTION), -1)
        information = left @ sums.products @ left.transpose(0, 2, 1) - in_model @ in_model.transpose(0, 2, 1)
        sizes, directions = np.linalg.eigh(information)
        is_real = sizes > 10 * least[:, 0]
        coded = sums.to_codings @ (directions * is_real[:, None])
        along = np.einsum("ptd,ptu,pu->pd", directions, left, sums.scores, optimize=["einsum_path", (1, 2), (0, 1)])
        scores = Scores(np.einsum("ptd,pd->pt", coded, along), (coded * sizes[:, None]) @ coded.transpose(0, 2, 1))
        return scores, (solved[..., -1] * right_sides[..., -1]).sum(1)

    def of(self, pairs: np.ndarray) -> PairEstimates:
        """Return the estimates of one of the `tiles`."""
        sums = self._summer.of(pairs)
        linear, of_main_effects = self._linear_scores(sums)
        tests = self._tests(sums, linear, of_main_effects)
        inflations = self._inflations[*self._null.ancestry.regions[pairs].T]
        has_product = linear.information[:, 0, 0] > 0
        z, se = np.where(has_product, tests.z, np.nan), np.where(has_product, tests.se, np.nan) * self._unit

        def log_p(chi_square: np.ndarray, df: np.ndarray | int) -> np.ndarray:
            if tests.residual_df is None:
                return log_chi2_tail(chi_square / inflations, df)
            return log_f_tail(chi_square / inflations / np.maximum(df, 1), df, tests.residual_df)

        covariances = sums.products[:, 0, INTERACTION[0]] / np.maximum(sums.products[:, 0, 0], 1e-9)
        by_ancestry = (sums.predicted_share > CHEAP_SHARE) & (len(self._null.ancestry.scores) > 0)
        return PairEstimates(
            n=sums.sizes,
            beta=z * se,
            se=se * np.sqrt(inflations),
            log_p=log_p(z**2, 1),
            scores=tests.scores.values / (inflations * self._unit)[:, None],
            information=tests.scores.information / (inflations * self._unit**2)[:, None, None],
            log_p_interaction=log_p(tests.chi_square, tests.df),
            log_p_in_table=np.fmin(log_p(tests.in_table[0], 1), log_p(tests.in_table[1], tests.df)),
            adjusted_r2=covariances**2,
            is_cautious=by_ancestry | (self._null.lines is not None),
        )

    def each_of(self, pairs: np.ndarray, groups: list[np.ndarray], threads: int) -> Iterator[PairEstimates]:
        """Yield the estimates of each group of rows in turn."""
        bytes_of_a_thread = 64 * min(_CALLS_OF_A_TILE, _MOST_SIDE * self._null.study.n_samples)
        threads = threads_within(threads, self._null.study.genotypes.spare_bytes, bytes_of_a_thread)
        return in_threads(lambda rows: self.of(pairs[rows]), groups, threads, ahead=2)


class _OfDisease(PairEstimator):
    """A disease's tests move from the linear ones as far as its table's likelihood ratios do from the table's own."""

    def __init__(self, null: NullModel) -> None:
        super().__init__(null, 1)

    def _summed_by_cell(self) -> np.ndarray:
        return np.array([self._residuals, self._weights, self._weights * (1 - 2 * self._null.regression.fitted)])

    def _tests(self, sums: PairSums, linear: Scores, of_main_effects: np.ndarray) -> _Tests:
        residuals, variances, skews = sums.by_cell
        in_table = linear_scores(residuals, variances)
        fitted = BinomialCells(residuals, variances, skews).likelihood_ratios()
        z = linear.product_z + fitted.product_z - in_table.product_z
        widening = fitted.product_error * np.sqrt(in_table.product_information)
        se = np.minimum(widening / np.sqrt(linear.product_information), 10 * SEPARATED_ERROR)

        scores = Scores(linear.values + fitted.scores.values - in_table.values, linear.information)
        chi_square, df = scores.chi_squares()
        of_table, _ = Scores(fitted.scores.values, in_table.information).chi_squares()
        share = (fitted.interaction + 0.1) / (of_table + 0.1)  # The 0.1 steadies a ratio of small values.
        scores = scores._replace(values=scores.values * np.sqrt(share)[:, None])
        return _Tests(z, se, scores, chi_square * share, df, None, (fitted.product_z**2, fitted.interaction))


class _OfMeasuredTrait(PairEstimator):
    """A measured trait's errors are widened where its table shows unequal variances, as a refit's are."""

    def __init__(self, null: NullModel, regression: Linear, pairs: np.ndarray) -> None:
        super().__init__(null, math.sqrt(regression.variance))
        self._free_share = regression.residual_df / null.study.n_samples
        self._mixed_share = self._kept_by_the_mixed_model(pairs)

    def _kept_by_the_mixed_model(self, pairs: np.ndarray) -> float:
        """Return the information of a product under the mixed model, over that in what the model leaves."""
        mixed, design = self._null.polygenic.covariance, self._null.regression.design
        regions = self._null.ancestry.regions[pairs]
        unlinked = np.flatnonzero(regions[:, 0] != regions[:, 1])
        if mixed is None or not len(unlinked):
            return 1.0
        terms_of = self._summer.terms_of
        chosen = pairs[spread(unlinked, _MEASURED_PAIRS)].tolist()
        products = design.residualised(np.array([terms_of(a).values[1] * terms_of(b).values[1] for a, b in chosen]))
        if not products.any():
            return 1.0
        return (products * mixed.projected(design, products)).sum() / (products**2).sum() / mixed.estimate.shrinkage

    def _summed_by_cell(self) -> np.ndarray:
        return np.array([self._weights, self._residuals, self._residuals**2, np.abs(self._residuals)])

    def _tests(self, sums: PairSums, linear: Scores, of_main_effects: np.ndarray) -> _Tests:
        sizes, totals, squares, spreads = sums.by_cell
        sizes = sizes.round()
        linear = linear._replace(information=linear.information * self._mixed_share)
        of_all, df = linear.chi_squares()
        free = np.maximum(sums.sizes * self._free_share - len(LOWER_ORDER) + 1, 0)
        left = sums.sizes * squares.sum(1) / np.maximum(sizes.sum(1), 1) - of_main_effects

        def noise(explained: np.ndarray, terms: np.ndarray | int) -> np.ndarray:
            return np.maximum(left - explained, 1e-9 * sums.sizes + 1e-9) / np.maximum(free - terms, 1)

        plain, robust = plain_and_robust(sizes, totals, cell_variances(sizes, totals, squares, spreads))
        widening = np.maximum(robust.product_information / plain.product_information, 1)
        variance = noise(linear.product_z**2, 1) * widening
        of_table, of_robust = plain.chi_squares()[0], robust.chi_squares()[0]
        share = np.minimum((of_robust + 0.1) / (of_table + 0.1), 1)
        residual = noise(of_all, df)
        scores = Scores(
            linear.values * (np.sqrt(share) / residual)[:, None], linear.information / residual[:, None, None]
        )
        z, se = linear.product_z / np.sqrt(variance), np.sqrt(variance / linear.product_information)
        in_table = robust.product_z**2, of_robust
        return _Tests(z, se, scores, of_all * share / residual, df, np.maximum(free - df, 0), in_table)


def refitted(null: NullModel, pair: tuple[int, ...]) -> Refitted:
    """Refit one pair. Among families this keeps more than an estimate can, since it has random slopes."""
    refit = InteractionRefit(null, pair, null.study.factors(pair))
    first, second = (
        CODINGS @ snp.probabilities if isinstance(snp, Expected) else CODINGS[:, snp.classes]
        for snp in refit.factors.each
    )
    terms = (first[:, None] * second).reshape(len(INTERACTION), -1)
    product, whole = refit.regression.plus(refit.factors.lower_order()).adding(terms[:1], terms)
    df, inflation = INTERACTION_TEST.df(refit.factors.levels), null.inflation(pair)
    of_product, of_all = product.robust(1, refit.factors) / inflation, whole.robust(df, refit.factors) / inflation
    beta, se = product.effect(refit.factors)

    values, information = whole.scores()
    (of_scores,), _ = Scores(values[None], information[None]).chi_squares()
    values = values * math.sqrt(of_all / inflation / max(of_scores, 1e-9))
    log_p, log_p_interaction = log_chi2_tail([of_product, of_all], [1, df])
    return Refitted(beta, se * math.sqrt(inflation), log_p, values, information / inflation, log_p_interaction)


def open_estimator(null: NullModel, pairs: np.ndarray) -> PairEstimator:
    """Return the estimator for the null model's kind of trait, and for pairs such as these."""
    regression = null.regression
    return _OfMeasuredTrait(null, regression, pairs) if isinstance(regression, Linear) else _OfDisease(null)
