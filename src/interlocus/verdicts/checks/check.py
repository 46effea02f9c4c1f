"""One doubt about a set."""

import dataclasses
from collections.abc import Callable, Mapping

from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import SCALE_DEPENDENT, SUSPECT, Verdict

OF_AN_INTERACTION = {INTERACTION: SUSPECT, SCALE_DEPENDENT: SUSPECT}


@dataclasses.dataclass(frozen=True)
class Check:
    """`finds` gives the cause in words, or True where `meaning` says it all. `demotes` maps a verdict to its next."""

    flag: str
    meaning: str
    finds: Callable[[Evidence, Verdict], str | bool]
    demotes: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def applied(self, evidence: Evidence, verdict: Verdict) -> Verdict:
        if not (cause := self.finds(evidence, verdict)):
            return verdict
        flags = {self.flag: cause if isinstance(cause, str) else "", **verdict.flags}
        return Verdict(self.demotes.get(verdict.name, verdict.name), verdict.claim, flags)
