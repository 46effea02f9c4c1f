"""The tables `strata` and `exposure_effects` give an effect in each level of an exposure, or in each environment."""

from collections.abc import Sequence

import pandas as pd

from interlocus.data.sets import with_p
from interlocus.models.strata import LevelEffects

_TYPES = {
    "row": int,
    "finding": str,
    "exposure": str,
    "level": str,
    "n": int,
    "beta": float,
    "se": float,
    "log_p_heterogeneity": float,
}


def strata_table(estimates: Sequence[tuple[int, str, str, Sequence[str], LevelEffects]]) -> pd.DataFrame:
    """Return a row for each level of each entry: a finding's row and name, the exposure, its levels and effects."""
    rows = [
        (row, name, exposure, *level, effects.log_p)
        for row, name, exposure, labels, effects in sorted(estimates, key=lambda entry: entry[0])
        for level in zip(labels, effects.n, effects.beta, effects.se, strict=True)
    ]
    return with_p(pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES))
