"""A set with its verdict."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from interlocus.data.sets import Members
from interlocus.stats.catalogue import Test
from interlocus.verdicts.correction import INTERACTION, JOINT, MAIN_EFFECT

SCALE_DEPENDENT, SUSPECT, NONE = "scale-dependent", "suspect", "none"
VERDICTS = (INTERACTION, SCALE_DEPENDENT, SUSPECT, JOINT, MAIN_EFFECT, NONE)  # in the order of the rows
INTERACTING = (INTERACTION, SCALE_DEPENDENT)  # the verdicts that get an interaction's figures
EXPLAINED = "explained"


class Claim(NamedTuple):
    """One test of a set. `kind` is the kind of finding that it would be, within which its P was corrected."""

    kind: str
    test: Test
    statistic: float  # a chi-square
    df: int
    log_p: float
    log_corrected: float
    log_bonferroni: float


class OnScale(NamedTuple):
    """An interaction's P on one usual scale, and whether that scale makes it additive."""

    scale: str
    parameter: float
    log_p: float
    is_additive: bool


@dataclasses.dataclass(frozen=True)
class Verdict:
    name: str
    claim: Claim
    flags: Mapping[str, str] = dataclasses.field(default_factory=dict)  # each with the cause that was found, if any

    def renamed(self, name: str) -> "Verdict":
        return dataclasses.replace(self, name=name)


@dataclasses.dataclass
class Finding:
    members: Members
    verdict: Verdict
    columns: dict[str, float] = dataclasses.field(default_factory=dict)  # of `sets.tsv`, from its refit
    scales: list[OnScale] = dataclasses.field(default_factory=list)
    log_q: float = 0.0
    log_q_interaction: float = math.nan  # none, if it has no such test or a flag would bar that verdict
    found_by: set[str] = dataclasses.field(default_factory=set)
    clump: list[Members] = dataclasses.field(default_factory=list)  # the other sets that it stands for

    @property
    def claim(self) -> Claim:
        return self.verdict.claim

    @property
    def clump_size(self) -> int:
        return 1 + len(self.clump)

    @property
    def is_explained(self) -> bool:
        return EXPLAINED in self.verdict.flags

    @property
    def strength(self) -> tuple[float, Members]:
        """The least is the best. Rounding lets copies of a SNP tie."""
        return round(self.claim.log_corrected, 3), self.members

    @property
    def rank(self) -> tuple[int, float, Members]:
        return VERDICTS.index(self.verdict.name), *self.strength

    def absorb(self, found_by: set[str], sets: Iterable[Members]) -> None:
        self.found_by |= found_by
        self.clump += sets
