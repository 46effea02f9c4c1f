"""The record of an earlier format is given the facts that later code expects. Tables need no change."""

import copy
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

# Format 1 had only case-control studies, one test of a pair, a fixed --close, and none of these terms in its refits.
_SETTINGS_OF_FORMAT_1 = {"close": 1.0}
_REFIT_OF_FORMAT_1 = {
    "qualities_used": [],
    "strata_used": 0,
    "transform": None,
    "heritability": None,
    "polygenic": False,
    "snp_inflation": 1.0,
}


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of any `run.json` in the form that `Record` reads.

    `format_version` stays, since the tables are still those of that format.
    """
    if record.get("scan_format") == 1:
        record = record | {"scan_caveat": _JUDGED_AS_FORMAT_1}
    if record["format_version"] > 1 or "refit" not in record:
        return record
    return record | {
        "settings": _SETTINGS_OF_FORMAT_1 | record["settings"],
        "refit": copy.deepcopy(_REFIT_OF_FORMAT_1) | record["refit"],
        "pair_tests": ["interaction"],
    }


def without_sample_names(record: dict[str, Any]) -> dict[str, Any]:
    """Take the samples' names out of an earlier record's remarks, for a new result that takes over its facts.

    A result that is only opened keeps all that it says.
    """
    if record["format_version"] > 3:
        return record
    remarks = [_without_examples(remark) for remark in record["qc"].get("remarks", ())]
    return record | {"qc": record["qc"] | {"remarks": remarks}}


def _without_examples(remark: str) -> str:
    for pattern in _NAMING_SAMPLES:
        if found := re.fullmatch(pattern, remark):
            remark = found[1] + found[2]
    return remark
