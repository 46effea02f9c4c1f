"""Each check asks what else could have caused a set's evidence. The judge runs `CHECKS` in turn."""

from interlocus.verdicts.checks import batches, linkage, scale, table_flags
from interlocus.verdicts.checks.check import Check
from interlocus.verdicts.findings import EXPLAINED

CHECKS: tuple[Check, ...] = (
    linkage.CLOSE,
    linkage.LD,
    batches.BATCH,
    scale.SCALE,
    linkage.UNPLACED_SNP,
    table_flags.SYNERGY,
    table_flags.SEPARATION,
    table_flags.SPARSE,
    table_flags.MISSINGNESS,
    table_flags.HWE,
)

# Each flag has its meaning here, in the order in which a row lists them. The judge raises `explained` itself.
FLAGS = {
    linkage.CLOSE.flag: linkage.CLOSE.meaning,
    linkage.LD.flag: linkage.LD.meaning,
    EXPLAINED: "the refit takes much of the evidence away",
} | {check.flag: check.meaning for check in CHECKS}

DISQUALIFYING = (EXPLAINED, *(check.flag for check in CHECKS if check.demotes))  # These flags change a verdict.
