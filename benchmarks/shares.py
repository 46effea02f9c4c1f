"""A count of studies, in words."""

from interlocus.stats.tails import wilson_interval


def share(count: int, studies: int) -> str:
    low, high = wilson_interval(count, studies)
    return f"{count} of {studies} ({low:.1%} to {high:.1%})"
