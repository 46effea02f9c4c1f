"""A finding is a set of SNPs with its verdict."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.stats.catalogue import Test, declared_test
from interlocus.stats.factors import Factors
from interlocus.stats.rules import RuleFactors
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT

SCALE_DEPENDENT = "scale-dependent"
SUSPECT = "suspect"
NONE = "none"
VERDICTS = (INTERACTION, SCALE_DEPENDENT, SUSPECT, JOINT, MAIN_EFFECT, NONE)  # in the order of the rows
INTERACTING = (INTERACTION, SCALE_DEPENDENT)  # These verdicts get an interaction's intervals and figures.
EXPLAINED = "explained"  # This flag marks a set whose evidence the null model took away.


class Significance(NamedTuple):
    """This is the outcome of one test of a set, before and after the correction for multiple testing."""

    kind: str  # the kind of finding that the set would be, within which its P was corrected
    test: Test
    statistic: float  # a chi-square
    df: int
    log_p: float
    log_corrected: float  # for the effective number of tests. It is not capped at 0, so that it still ranks.
    log_bonferroni: float  # for the plain number

    def as_facts(self) -> list[Any]:
        """Return the outcome as plain values, for a journal."""
        return [self.kind, self.test.name, *self[2:]]

    @classmethod
    def from_facts(cls, facts: Sequence[Any]) -> "Significance":
        """Return the outcome that `as_facts` described."""
        kind, test, *numbers = facts
        return cls(kind, declared_test(test), *numbers)


class OnScale(NamedTuple):
    """This is an interaction's P on one usual scale, and whether that scale makes the set additive."""

    scale: str
    parameter: float
    log_p: float
    is_additive: bool


class Scales(NamedTuple):
    """This is all that the check of scales found of one set."""

    rows: Sequence[OnScale] = ()  # those of `scales.tsv`
    beside_curve: Significance | None = None  # the set's test beside a curve that the other loci show


@dataclasses.dataclass(frozen=True)
class Verdict:
    """A verdict has one of the names in `VERDICTS`, the test that it rests on, and the flags that checks raised."""

    name: str
    significance: Significance
    flags: Mapping[str, str] = dataclasses.field(default_factory=dict)  # each with the cause that was found, if any

    def renamed(self, name: str) -> "Verdict":
        """Return the same test and flags under another verdict."""
        return dataclasses.replace(self, name=name)

    def without(self, flag: str, name: str) -> "Verdict":
        """Return the verdict `name` in place of this one, with a flag taken back."""
        return Verdict(name, self.significance, {each: cause for each, cause in self.flags.items() if each != flag})


@dataclasses.dataclass
class Finding:
    """A finding becomes one row of `sets.tsv`. The judge fills it in as it goes."""

    members: Members
    verdict: Verdict
    columns: dict[str, float] = dataclasses.field(default_factory=dict)  # those that come from its refit
    scales: Sequence[OnScale] = ()
    beside_curve: Significance | None = None  # If the other loci show a curve, its q rests on this test too.
    log_q: float = 0.0
    log_q_interaction: float = math.nan  # It has none if it has no such test, or if a flag would bar that verdict.
    found_by: set[str] = dataclasses.field(default_factory=set)
    clump: list[Members] = dataclasses.field(default_factory=list)  # the other sets that it stands for
    conditions: Sequence[int] | None = None  # those of its rule, if it was judged by one

    def as_facts(self) -> list[Any]:
        """Return what the refits and the checks have found, as plain values for a journal."""
        verdict = [self.verdict.name, self.significance.as_facts(), self.verdict.flags]
        return [verdict, self.columns, self.scales, self.beside_curve and self.beside_curve.as_facts()]

    def take_facts(self, facts: Sequence[Any]) -> None:
        """Take over all that `as_facts` described."""
        (name, significance, flags), self.columns, scales, beside_curve = facts
        self.verdict = Verdict(name, Significance.from_facts(significance), flags)
        self.scales = [OnScale(*row) for row in scales]
        self.beside_curve = beside_curve and Significance.from_facts(beside_curve)

    def factors_in(self, study: Study) -> Factors:
        """Return its SNPs as a regression takes them, with any rule as their one interaction."""
        snps = study.factors(self.members)
        return snps if self.conditions is None else RuleFactors(snps.each, self.conditions)

    @property
    def significance(self) -> Significance:
        """This is the test that the verdict rests on."""
        return self.verdict.significance

    @property
    def clump_size(self) -> int:
        """The finding stands for so many sets, its own among them."""
        return 1 + len(self.clump)

    @property
    def is_explained(self) -> bool:
        """This says whether the set was significant only until the null model was allowed for."""
        return EXPLAINED in self.verdict.flags

    @property
    def strength(self) -> tuple[float, Members]:
        """This key sorts the strongest finding first. Rounding lets copies of a SNP tie."""
        return round(self.significance.log_corrected, 3), self.members

    @property
    def rank(self) -> tuple[int, float, Members]:
        """This key sorts findings as the rows of `sets.tsv` stand: by verdict, and then by strength."""
        return VERDICTS.index(self.verdict.name), *self.strength

    def absorb(self, found_by: set[str], sets: Iterable[Members]) -> None:
        """Let the finding stand for these sets too, and credit the methods that proposed them."""
        self.found_by |= found_by
        self.clump += sets
