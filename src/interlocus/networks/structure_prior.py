"""Link probabilities as a prior over graphs."""

import numpy as np
from scipy import special

_CLIP = 1e-4  # so that data can overrule any knowledge


def unlisted_probability(nodes: int, *, directed: bool) -> float:
    """For the pairs that knowledge is silent on: about two neighbours a node, and never better than even odds."""
    return min(0.5, 2 / nodes) if directed else min(2 / 3, 2 / (nodes - 1))


def edge_odds(links: np.ndarray, weight: float, *, directed: bool) -> np.ndarray:
    """What each edge adds to the log prior. Knowledge with no direction shares a pair's odds between its two edges."""
    return weight * (special.logit(links.clip(_CLIP, 1 - _CLIP)) - (0 if directed else np.log(2)))
