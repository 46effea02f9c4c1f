"""A saved scan of an earlier format, as one of today's."""

from typing import Any

import numpy as np

Facts = dict[str, Any]
Arrays = dict[str, np.ndarray]

_OF_FORMAT_1 = (
    "The scan is of format 1, from version 0.1.0, which kept only the best pairs by the 4-df test and those that pass "
    "Bonferroni's rule. Scan again, or a pair that needs the product test or the effective tests may be missed."
)
_OF_FORMAT_2 = (
    "The scan is of format 2, from version 0.2.0, whose null model left other residuals of a measured trait. The sets "
    "that it kept are judged as usual. Scan again, or a pair beside a major locus may be missed."
)


def migrated(facts: Facts, arrays: Arrays) -> tuple[Facts, Arrays]:
    if facts["format"] <= 3:  # its map is not known, so it serves with any
        facts = facts | {"map": ""}
    if facts["format"] == 2 and "gain" not in facts["keep"]:  # only a disease has that list, and its counts still hold
        return facts | {"caveat": _OF_FORMAT_2}, arrays
    if facts["format"] > 1:
        return facts, arrays
    keep = facts["keep"]
    if facts["order"] == 2 and "product" not in keep:
        keep = keep | {"product": [1]}
        arrays = arrays | {"product_sets": np.empty((0, 2), np.int64), "product_scores": np.empty(0)}
    # Its ranges came in another order, so an unfinished scan has done none of today's.
    return facts | {"keep": keep, "done": 0, "caveat": _OF_FORMAT_1}, arrays
