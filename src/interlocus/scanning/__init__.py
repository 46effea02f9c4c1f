"""The exhaustive scan: ranges of the search space, each screened, fitted exactly and merged into the best sets."""
