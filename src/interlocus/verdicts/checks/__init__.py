"""What else could have caused a set's evidence. The judge runs `CHECKS` in turn."""

from interlocus.verdicts.checks import batches, scale
from interlocus.verdicts.checks import data_quality as calls
from interlocus.verdicts.checks import data_quality as tables
from interlocus.verdicts.checks import linkage as places
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.findings import EXPLAINED

CHECKS: tuple[Check, ...] = (
    places.CLOSE,
    places.LD,
    batches.BATCH,
    scale.SCALE,
    places.UNPLACED_SNP,
    tables.SYNERGY,
    tables.SEPARATION,
    tables.SPARSE,
    calls.MISSINGNESS,
    calls.HWE,
)
_MEANINGS = [(check.flag, check.meaning) for check in CHECKS]
_MEANINGS.insert(2, (EXPLAINED, "the refit takes much of the evidence away"))
FLAGS = dict(_MEANINGS)  # in the order in which they are listed
DISQUALIFYING = (EXPLAINED, *(check.flag for check in CHECKS if check.demotes))
