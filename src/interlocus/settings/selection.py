"""This module declares the options of the command that chooses a panel of SNPs."""

import dataclasses
from collections.abc import Sequence

from interlocus.errors import InputError
from interlocus.settings.option import File, input_file, option
from interlocus.settings.shared import Published, Threaded
from interlocus.settings.study import Filters, Reading

CLUSTERINGS = ("k-migs", "k-means", "weighted-k-means", "fuzzy-c-means")
METHODS = (*CLUSTERINGS, "relieff", "mcmr", "greedy", "random")
CLUSTERS = 8  # the best count in the paper


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelectSettings(Published, Reading, Filters, Threaded):
    """These are the options of `select`."""

    count: int | None = option("How many SNPs to select.", kind=int, metavar="K", low=1)
    r2: float | None = option(
        "In place of --count, select as few tags as cover every SNP at this r2.",
        kind=float,
        metavar="R",
        low=0.1,
        high=1,
    )
    include: File | Sequence[str] | None = input_file("SNPs that must be in the panel. They are part of --count.")
    method: str = option("How to choose them.", "k-migs", choices=METHODS)
    clusters: int | None = option("In each window of up to 1,200 SNPs.", kind=int, if_absent=str(CLUSTERS))
    evaluate: bool = option("Also score classifiers of status, selecting inside their folds.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.count is None) == (self.r2 is None):
            raise InputError("Give either --count, for a panel of that size, or --r2, for one that covers every SNP.")
        self.refuse_unused(self.r2 is not None, "--r2", "method", "clusters", "as_published", "evaluate")
        self.refuse_unused(self.method not in CLUSTERINGS, f"--method {self.method}", "clusters", "as_published")
        if self.clusters is not None and self.count is not None and not 1 <= self.clusters <= self.count:
            raise InputError(
                f"--clusters must be from 1 to --count, {self.count:,}, as each gives a SNP; it is {self.clusters}."
            )
        of_the_trait = "pheno", "pheno_name", "all_pheno", "trait", "missing_phenotype", "case"
        self.refuse_unused(not self.needs_status and not self.hwe, "no --evaluate", *of_the_trait)

    @property
    def needs_status(self) -> bool:
        """Say whether the method, or its evaluation, looks at the trait."""
        return self.evaluate or self.method == "relieff"
