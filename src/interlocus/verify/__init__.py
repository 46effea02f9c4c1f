"""One judge for the sets of every method: clumping, refits and verdicts."""
