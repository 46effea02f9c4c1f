"""The record of an earlier format, with the facts that later code expects. Tables need no change."""

import re
from typing import Any

_JUDGED_AS_FORMAT_1 = (
    "The scan is of format 1, from version 0.1.0. So the verdicts use what it holds: every sample, duplicates too, the "
    "4-df test alone, and Bonferroni's rule. Scan again for the product test and the effective tests."
)

# Up to format 3, these remarks had examples of samples, or cells that could be samples, between the two groups.
_NAMING_SAMPLES = (
    r"(Samples that are the same genome count once) \(.*\)(\. The best called .*)",
    r"(Samples whose sex disagrees with their [^:]*: [\d,]+) \(.*\)(\. Check them.*)",
    r"(--\w+ .* lists none of the samples), which are .*(\.)",
    r"(--\w+ .* of its entries match no samples): .*(\.)",
    r"(Skipped the column .*?|No status was read)\. .*(\.)",
)


def without_sample_names(record: dict[str, Any]) -> dict[str, Any]:
    """For a new result that takes over an earlier one's facts. A result that is only opened keeps all that it says."""
    if record["format_version"] > 3:
        return record
    remarks = []
    for remark in record["qc"].get("remarks", ()):
        for pattern in _NAMING_SAMPLES:
            if found := re.fullmatch(pattern, remark):
                remark = found[1] + found[2]
        remarks.append(remark)
    return record | {"qc": record["qc"] | {"remarks": remarks}}


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    """`format_version` stays, since the tables are still those of that format."""
    if record.get("scan_format") == 1:
        record = record | {"scan_caveat": _JUDGED_AS_FORMAT_1}
    if record["format_version"] > 1 or "refit" not in record:
        return record
    refit = {"qualities_used": [], "strata_used": 0, "transform": None, "heritability": None, "polygenic": False}
    return record | {
        "settings": {"close": 1.0} | record["settings"],
        "refit": refit | {"snp_inflation": 1.0} | record["refit"],
        "pair_tests": ["interaction"],
    }
