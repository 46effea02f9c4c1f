"""This module declares the options of the command that chooses a panel of SNPs."""

import dataclasses

from interlocus.errors import InputError
from interlocus.settings.option import option, required
from interlocus.settings.shared import Published, Threaded
from interlocus.settings.study import Filters, Reading

CLUSTERINGS = ("k-migs", "k-means", "weighted-k-means", "fuzzy-c-means")
METHODS = (*CLUSTERINGS, "relieff", "mcmr", "greedy", "random")
CLUSTERS = 8  # the best count in the paper


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelectSettings(Published, Reading, Filters, Threaded):
    """These are the options of `select`."""

    count: int = required("How many SNPs to select.", kind=int, metavar="K", low=1)
    method: str = option("How to choose them.", "k-migs", choices=METHODS)
    clusters: int | None = option("In each window of up to 1,200 SNPs.", kind=int, if_absent=str(CLUSTERS))
    evaluate: bool = option("Also score classifiers of status, selecting inside their folds.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(self.method not in CLUSTERINGS, f"--method {self.method}", "clusters", "as_published")
        if self.clusters is not None and not 1 <= self.clusters <= self.count:
            raise InputError(
                f"--clusters must be from 1 to --count, {self.count:,}, as each gives a SNP; it is {self.clusters}."
            )
        of_the_trait = "pheno", "pheno_name", "all_pheno", "trait", "missing_phenotype", "case"
        self.refuse_unused(not self.needs_status and not self.hwe, "no --evaluate", *of_the_trait)

    @property
    def needs_status(self) -> bool:
        """Say whether the method, or its evaluation, looks at the trait."""
        return self.evaluate or self.method == "relieff"
