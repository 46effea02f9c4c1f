"""This module declares every statistic of a set of SNPs, once.

The scan, `--stat`, the columns of `sets.tsv` and their documentation all read this list. A statistic's screen is the
kernel of the same name. The command line imports this module, so it must not import NumPy.
"""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from interlocus.stats.factors import Factors
    from interlocus.stats.tables import Outcome, Tables

LARGEST_SET = 5  # SNPs
LARGEST_SCANNED = 4
_DECLARED: dict[str, Test] = {}  # every test, by its name


@dataclasses.dataclass(frozen=True, kw_only=True)
class Test:
    """A refit asks what a test's `terms` add to the null model and to the terms that it is `given`.

    Both are functions from a set's `Factors` to an array [term, sample]. `df` takes `Factors.levels`, the number of
    genotypes that each SNP shows, and gives 0 if the set has no such test.
    """

    name: str
    meaning: str
    given: Callable[[Factors], np.ndarray]
    terms: Callable[[Factors], np.ndarray]
    df: Callable[[tuple[int, ...]], int]
    orders: tuple[int, ...] = (2, 3, LARGEST_SCANNED)  # the numbers of SNPs in the sets that have this test
    is_product: bool = False  # whether its one term is the factors' `product`, whose coefficient is a set's effect

    __test__ = False  # or pytest collects it

    def __post_init__(self) -> None:
        _DECLARED.setdefault(self.name, self)

    def __reduce__(self) -> tuple[Callable[[str], Test], tuple[str]]:
        """Tests are told apart by identity, so another process must get its own, and no copy."""
        return declared_test, (self.name,)


def declared_test(name: str) -> Test:
    """Return the test of this name."""
    return _DECLARED[name]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TableTest(Test):
    """This tests SNPs alone, so the scan can screen by its `exact` form in the set's own table."""

    exact: Callable[[Tables], Outcome]
    columns: tuple[str, ...] = ("statistic", "df", "p")  # the parts that `sets.tsv` shows

    def score(self, tables: Tables) -> np.ndarray:
        """Return -ln P for each set, or NaN where a set has no test."""
        return -self.exact(tables).log_p


@dataclasses.dataclass(frozen=True)
class Ranking:
    """This statistic ranks sets, the highest first, and has no P value."""

    name: str
    meaning: str
    exact: Callable[[Tables], np.ndarray]
    scale: float = 1  # brings it to the size of a chi-square, which the screens' margin of safety assumes
    offered: bool = True  # by --stat
    orders: tuple[int, ...] = (2, 3, LARGEST_SCANNED)

    def score(self, tables: Tables) -> np.ndarray:
        """Return the statistic of each set, times its `scale`."""
        return self.scale * self.exact(tables)


Statistic = TableTest | Ranking
# Neighbouring tests whose `given` is the same object share the fit without their terms, so this one has a name.
_lower_order = operator.methodcaller("lower_order")

JOINT_TEST = TableTest(
    name="joint",
    meaning="association of the set as a whole",
    given=operator.methodcaller("no_terms"),
    terms=lambda factors: factors.all_terms(),
    exact=lambda tables: tables.joint_test(),
    df=lambda genotypes: math.prod(genotypes) - 1,
    orders=tuple(range(1, LARGEST_SET + 1)),
)
INTERACTION_TEST = TableTest(
    name="interaction",
    meaning="what the set adds to all its lower-order terms",
    given=_lower_order,
    terms=lambda factors: factors.highest_order(),
    exact=lambda tables: tables.interaction_test(),
    df=lambda genotypes: math.prod(count - 1 for count in genotypes),
)
# Its exact form is given only the two allele counts. Its refit is given each SNP's full genotype terms.
PRODUCT_TEST = TableTest(
    name="product",
    meaning="what the product of a pair's allele counts adds to the two counts",
    given=_lower_order,
    terms=lambda factors: factors.product(),
    exact=lambda tables: tables.product_test(),
    df=lambda genotypes: int(min(genotypes) > 1),
    orders=(2,),
    is_product=True,
    columns=("p",),
)
GAIN = Ranking("gain", "the joint statistic less that of the best subset", lambda tables: tables.gain(), offered=False)
K2 = Ranking("k2", "the K2 log Bayes factor of status given the set", lambda tables: tables.k2(), orders=(2, 3))
MDR = Ranking("mdr", "MDR's balanced accuracy", lambda tables: tables.balanced_accuracy(), scale=1000, orders=(2, 3))

STATISTICS: dict[str, Statistic] = {
    each.name: each for each in (JOINT_TEST, INTERACTION_TEST, PRODUCT_TEST, GAIN, K2, MDR)
}
TESTS = [each for each in STATISTICS.values() if isinstance(each, TableTest)]
INTERACTION_TESTS = (INTERACTION_TEST, PRODUCT_TEST)  # any of them can show one, so they share alpha
OFFERED = tuple(name for name, each in STATISTICS.items() if isinstance(each, TableTest) or each.offered)


def corrected_test(name: str) -> TableTest:
    """Return the test whose P is corrected when sets are ranked by the statistic of this name."""
    statistic = STATISTICS[name]
    return statistic if isinstance(statistic, TableTest) else JOINT_TEST
