"""A check is one doubt about a set."""

import dataclasses
from collections.abc import Callable, Mapping

from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import SCALE_DEPENDENT, SUSPECT, Verdict

INTERACTION_TO_SUSPECT = {INTERACTION: SUSPECT, SCALE_DEPENDENT: SUSPECT}


@dataclasses.dataclass(frozen=True)
class Check:
    """A check looks for positive evidence of its cause. If it finds some it raises its flag, and may demote the set."""

    flag: str
    meaning: str
    # It returns the cause in words, or True if `meaning` says it all. An empty text or False is no cause.
    find_cause: Callable[[Evidence, Verdict], str | bool]
    demotes: Mapping[str, str] = dataclasses.field(default_factory=dict)  # from a verdict to the one that it becomes

    def applied(self, evidence: Evidence, verdict: Verdict) -> Verdict:
        """Return the verdict as this check leaves it. A flag that was raised before keeps its first cause."""
        cause = self.find_cause(evidence, verdict)
        if not cause:
            return verdict
        flags = {self.flag: cause if isinstance(cause, str) else "", **verdict.flags}
        return Verdict(self.demotes.get(verdict.name, verdict.name), verdict.significance, flags)
