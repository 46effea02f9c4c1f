"""A rule asks for certain genotypes at each SNP of a set, as in "carries A, B and C, and lacks D".

A whole table of four SNPs has 80 degrees of freedom, and one of five has 242. A rule has one. Its test asks what the
samples that meet it add to its SNPs' main effects. A rule's condition on one SNP is numbered by its row of CONDITIONS.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from interlocus.caching import cached_property
from interlocus.stats.catalogue import LARGEST_SET, TableTest
from interlocus.stats.factors import Expected, Factor, Factors, products
from interlocus.stats.tables import Tables
from interlocus.stats.tails import log_chi2_tail

# Whether 0, 1 and 2 copies of the counted allele meet each condition. Counting the other allele gives the same four.
CONDITIONS = np.array([[0, 1, 1], [1, 0, 0], [0, 0, 1], [1, 1, 0]])
CARRIES, LACKS, HAS_TWO, HAS_FEWER = range(len(CONDITIONS))
COPIES_WORDS = ("1 or 2", "0", "2", "0 or 1")  # each condition as the tables write it
FOR_THE_OTHER_ALLELE = (HAS_FEWER, HAS_TWO, LACKS, CARRIES)  # each condition, if the other allele is counted
LEAST_IN_A_RULE = 10  # samples. With fewer, no approximate test can be trusted so far into its tail.
SMALLEST_RULE = 3  # SNPs. The scan has tested every pair already.

_COLLINEAR = 1e-9  # of the largest sum of squares
_SETS_AT_ONCE = 64  # Each set of five takes 100 kB.


class BestRules(NamedTuple):
    """This holds the best rule of each set, and its test in the set's own table. A set with no rule has df 0."""

    conditions: np.ndarray  # [set, member]
    statistic: np.ndarray
    df: np.ndarray

    @property
    def log_p(self) -> np.ndarray:
        """Return ln P, with no allowance for the choice of the rule."""
        return log_chi2_tail(self.statistic, self.df)


@functools.cache
def _copies(order: int) -> np.ndarray:
    """Return the allele counts [member, cell] in each cell of a table."""
    return np.indices((3,) * order).reshape(order, -1)


@functools.cache
def _every_rule(order: int) -> np.ndarray:
    """Return [rule, cell]: whether the cell meets the rule. The last SNP varies fastest in both."""
    return functools.reduce(np.kron, [CONDITIONS.astype(float)] * order)


def _main_effects(order: int) -> np.ndarray:
    """Return the constant and each SNP's genotype terms, as [term, cell]."""
    return np.vstack([np.ones(3**order), _copies(order) == 1, _copies(order) == 2])


def _added_squares(tables: Tables, given: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Return the chi-square [set, term] that each `tested` term adds by itself to the `given` ones, by least squares.

    Both are [term, cell], or [set, term, cell] if they differ between the sets.
    """
    sizes, sums, squares = tables.moments()
    weighted = given * sizes[:, None]
    values, vectors = np.linalg.eigh(weighted @ np.swapaxes(given, -1, -2))
    lengths = np.sqrt(np.where(values > _COLLINEAR * values[:, -1:], values, np.inf))
    basis = np.swapaxes(vectors / lengths[:, None], 1, 2) @ given  # [set, direction, cell], orthonormal in the samples
    fitted = np.einsum("sdc,sc->sd", basis, sums)
    left = np.maximum(squares - (fitted**2).sum(1), 1e-300)[:, None]
    residual_sums = sums - sizes * np.einsum("sd,sdc->sc", fitted, basis)

    by_cell = np.concatenate([sizes[:, None], residual_sums[:, None], basis * sizes[:, None]], axis=1)
    if tested.ndim == 2:  # One product for all the sets is far quicker.
        by_term = (by_cell.reshape(-1, tested.shape[1]) @ tested.T).reshape(*by_cell.shape[:2], len(tested))
    else:
        by_term = by_cell @ np.swapaxes(tested, 1, 2)
    meeting, scores, in_given = by_term[:, 0], by_term[:, 1], by_term[:, 2:]
    variances = meeting - np.einsum("sdt,sdt->st", in_given, in_given)
    is_testable = (meeting >= LEAST_IN_A_RULE) & (variances > 1e-6 * meeting)
    shares = scores**2 / np.where(is_testable, variances, np.inf) / left
    return -sizes.sum(1)[:, None] * np.log1p(-np.minimum(shares, 1 - 1e-12))


def best_rules(tables: Tables) -> BestRules:
    """Return the rule of each set that adds most to its SNPs' main effects. Rounding lets equal rules tie."""
    count, cells = tables.sizes.shape
    order = round(np.log(cells) / np.log(3))
    best, statistics = np.zeros(count, np.int64), np.zeros(count)
    for start in range(0, count, _SETS_AT_ONCE):
        rows = np.arange(start, min(start + _SETS_AT_ONCE, count))
        of_every_rule = _added_squares(tables[rows], _main_effects(order), _every_rule(order))
        best[rows] = of_every_rule.round(6).argmax(1)
        statistics[rows] = of_every_rule.max(1)
    conditions = np.column_stack(np.unravel_index(best, (len(CONDITIONS),) * order))
    return BestRules(conditions, statistics, (statistics > 0).astype(np.int64))


def member_statistics(tables: Tables, conditions: np.ndarray) -> np.ndarray:
    """Return the chi-square [set, member] that each rule adds to the main effects and to itself less a member."""
    count, order = conditions.shape
    meets = CONDITIONS[conditions[:, :, None], _copies(order)].astype(float)  # [set, member, cell]
    main_effects = np.broadcast_to(_main_effects(order), (count, 1 + 2 * order, 3**order))
    statistics = []
    for position in range(order):
        without_member = np.delete(meets, position, axis=1).prod(1, keepdims=True)
        given = np.concatenate([main_effects, without_member], axis=1)
        statistics.append(_added_squares(tables, given, meets.prod(1, keepdims=True)))
    return np.hstack(statistics)


def _meeting(factor: Factor, condition: int) -> np.ndarray:
    """Return each sample's chance of meeting a condition, which is 0 if it has no genotype."""
    if isinstance(factor, Expected):
        return np.nan_to_num(CONDITIONS[condition] @ factor.probabilities)
    return np.append(CONDITIONS[condition], 0.0)[factor.classes]


class RuleFactors(Factors):
    """These SNPs act through one rule. It is their only term of interaction, beside their main effects."""

    def __init__(self, factors: Iterable[Factor], conditions: Sequence[int]) -> None:
        super().__init__(factors)
        self.conditions = tuple(conditions)

    def on(self, samples: np.ndarray) -> Factors:
        return self if samples.all() else RuleFactors((factor.on(samples) for factor in self.each), self.conditions)

    @cached_property
    def meets(self) -> np.ndarray:
        """This is the chance [member, sample] that a sample meets each member's condition."""
        return np.array(list(map(_meeting, self.each, self.conditions)))

    @property
    def multiplied_terms(self) -> list[np.ndarray]:
        return list(self.meets[:, None])

    @cached_property
    def noise_cells(self) -> np.ndarray:
        """Samples that meet the same conditions share a mean. Most cells of genotypes are too small for one."""
        return 2 ** np.arange(len(self.each)) @ (self.meets > 0.5)

    def lower_order(self) -> np.ndarray:
        return np.vstack([factor.terms for factor in self.each])

    def highest_order(self) -> np.ndarray:
        return self.meets.prod(0)[None]

    def product(self) -> np.ndarray:
        return self.highest_order()

    def all_terms(self) -> np.ndarray:
        return np.vstack([self.lower_order(), self.highest_order()])

    def rule_without(self, position: int) -> np.ndarray:
        """Return the rule without one member, as one term."""
        return np.delete(self.meets, position, axis=0).prod(0)[None]

    def smaller_rules(self) -> np.ndarray:
        """Return a term for each rule that two or more of the members make, but not all."""
        order = len(self.each)
        subsets = (subset for size in range(2, order) for subset in itertools.combinations(range(order), size))
        return products(self.multiplied_terms, subsets)

    def whole_pairs(self) -> np.ndarray:
        """Return every term of the interaction of each two members, whatever their conditions."""
        return products([factor.terms for factor in self.each], itertools.combinations(range(len(self.each)), 2))


RULE_TEST = TableTest(
    name="rule",
    is_product=True,
    meaning="what the samples that meet a set's rule add to its SNPs' main effects",
    given=operator.methodcaller("lower_order"),
    terms=operator.methodcaller("product"),
    exact=best_rules,
    df=lambda genotypes: int(min(genotypes) > 1),
    orders=tuple(range(SMALLEST_RULE, LARGEST_SET + 1)),
)
