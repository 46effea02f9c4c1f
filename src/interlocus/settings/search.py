"""This module declares the options of the commands that look for sets of SNPs, or test them."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from interlocus.errors import InputError
from interlocus.settings.networks import GeneNaming
from interlocus.settings.option import File, Settings, input_file, listed, option, required
from interlocus.settings.shared import MOST_ROWS, ErrorRate, Published, Resumable, Scanning, Seeded, Threaded
from interlocus.settings.study import StudySettings
from interlocus.stats.catalogue import LARGEST_SCANNED, LARGEST_SET, OFFERED, STATISTICS

if TYPE_CHECKING:
    import pandas as pd

COMPARATORS = ("beam", "antepiseeker", "snpruler")  # those of Epi-GTBN's paper that report sets of any size
METHODS = ("epi-gtbn", "fepi-mb", "mcmc", "inter-iambnpc", "hill-climb", "mdr", *COMPARATORS)
CORRECTED_METHODS = METHODS[:4]  # those that have a published form beside ours
Names = File | Sequence[str]  # a file of them or, in Python, the names themselves
_SCREENS = ("auto", "all")
_OPTIONS_OF_A_SEARCH = (
    "with_", "order", "max_order", "weights", "prior", "permutations", "select", "screen", "scan", "shard", "shards",
    "device", "scheduler",
)  # fmt: skip
_MOST_SHARDS = 10_000  # about the largest job array that clusters allow


@dataclasses.dataclass(frozen=True, kw_only=True)
class Modelling(ErrorRate, Seeded):
    """These options shape the null model."""

    adjust: str = option(
        "What sets must add to: the whole null model, or the user's covariates alone.",
        "full",
        choices=("full", "covariates"),
    )
    transform: str = option(
        "The scale of a quantitative trait. auto makes it near normal, and says how.",
        "auto",
        choices=("auto", "none", "log", "rank"),
    )
    keep_duplicates: bool = option("Count each sample, even if it is the same genome as another.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(self.adjust == "covariates", "--adjust covariates, which keeps them", "keep_duplicates")

    @property
    def counts_duplicates_once(self) -> bool:
        """Say whether samples that are one genome count once."""
        return self.adjust == "full" and not self.keep_duplicates


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verdicts(Modelling):
    """These options say how much evidence a finding needs, and what makes it a suspect."""

    close: float | None = option(
        "SNPs nearer than this, in Mb or on a genetic map in cM, are `close`, and their pair is a suspect.",
        kind=float,
        metavar="MB",
        low=0,
        if_absent="10, and further where the study's own LD reaches",
    )
    fdr: float | None = option(
        "Give verdicts at this false discovery rate, in place of --alpha.", kind=float, metavar="Q"
    )
    prevalence: float | None = option(
        "A disease's share of the population. The scales of liability and of risk are then tried at it alone.",
        kind=float,
        metavar="P",
        if_absent="any from 0.0001 to the study's own share of cases",
    )
    permutations: int = option("Correct by N resampled studies, in place of any rule.", 0, metavar="N")
    min_cell: int | None = option(
        "Show no count under N, and nothing that is computed from so few samples.", kind=int, metavar="N", low=2
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("fdr", "prevalence"):
            share = getattr(self, name)
            if share is not None and not 0 < share < 1:
                raise InputError(f"--{name} must be above 0 and below 1, not {share}.")
        least = math.ceil(1 / self.level - 1 - 1e-9)
        if self.permutations < 0 or 0 < self.permutations < least:
            raise InputError(
                f"--permutations must be at least {least}, or no P could reach "
                f"{'--alpha' if self.fdr is None else '--fdr'} {self.level:g}; it is {self.permutations}."
            )

    @property
    def level(self) -> float:
        """Return the error rate. A set that is significant by itself at this level is a finding, by either rate."""
        return self.fdr or self.alpha


@dataclasses.dataclass(frozen=True, kw_only=True)
class Focusing(Settings):
    """These options say what is known of the genome beforehand."""

    genes: File | None = input_file("Where genes lie: GTF, GFF3, BED, a range list, or BioMart's or MAGMA's table.")
    gene_border: float | None = option("Widen each gene on both sides.", kind=float, metavar="KB", low=0, if_absent="0")
    condition: Names | None = input_file("SNPs to put in the null model.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(self.genes is None, "no --genes", "gene_border")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Listing(Settings):
    """These options narrow a search to some SNPs."""

    with_: Names | None = input_file(
        "Search, and correct for, only the sets that hold one of these SNPs or genes, or a locus of this GWAS result."
    )
    max_p: float = option("Of a GWAS result, take the independent loci under this P.", 5e-8, metavar="P")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.max_p <= 1:
            raise InputError(f"--max-p must be above 0 and at most 1, not {self.max_p}.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Exposing(Settings):
    """These options ask whether effects differ among the samples."""

    exposure: str | Sequence[str] | None = option(
        "A covariate by which effects may differ, such as sex, smoking or a site. Repeat it for several.",
        metavar="NAME",
        is_list=True,
    )

    @property
    def exposures(self) -> list[str]:
        """List the names of the exposures, each once."""
        return list(dict.fromkeys(listed(self.exposure)))


def exposures_of(settings: Settings) -> list[str]:
    """Return the exposures that any command's settings name."""
    return settings.exposures if isinstance(settings, Exposing) else []


@dataclasses.dataclass(frozen=True, kw_only=True)
class Knowledge(GeneNaming):
    """These options give prior knowledge of which genes or SNPs are linked."""

    prior: File | pd.DataFrame | None = input_file(
        "Link probabilities of the --genes, or else of SNPs. Linked pairs need less evidence."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(self.prior is None, "no --prior", "gene_info", "species")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchSettings(StudySettings, Verdicts, Focusing, Knowledge, Scanning):
    """`run` and `detect` share these options."""

    correction: str = option(
        "Correct for the effective number of tests under LD, or for all.",
        "effective",
        choices=("effective", "bonferroni"),
    )
    weights: str = option(
        "Give the pairs of loci with main effects their own share of the error rate, or treat all pairs alike.",
        "main-effects",
        choices=("main-effects", "equal"),
    )
    max_order: int = option(
        "The largest set that the searches may grow beyond --order. 2 grows none.",
        LARGEST_SET,
        choices=tuple(range(2, LARGEST_SET + 1)),
    )

    @property
    def grows(self) -> bool:
        """Say whether sets are grown. Resampled studies repeat only the scan, so they could not correct for those."""
        return self.max_order > self.order and not self.permutations

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(self.permutations > 0 and self.max_order > self.order, "--permutations", "max_order")
        self.refuse_unused(self.permutations > 0, "--permutations, which takes its place", "correction")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sharing(Settings):
    """These options share a command's work among the jobs of an array."""

    shard: str | tuple[int, int] | None = option(
        "Take the K-th of N equal shares: in `scan` of the sets, for `merge`; in `run` of the traits, for --shards.",
        metavar="K/N",
    )
    null: File | None = input_file("The null model from `fit`, in place of fitting it again.", metavar="DIR")

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.share

    @property
    def share(self) -> tuple[int, int] | None:
        """Return the K and N of `shard`."""
        shard = self.shard
        if shard is None:
            return None
        found = re.fullmatch(r"(\d+)/(\d+)", shard if isinstance(shard, str) else "/".join(map(str, shard)))
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARDS:
            raise InputError(f"--shard must be K/N, with K from 1 to N and N up to {_MOST_SHARDS:,}, not {shard}.")
        return int(found[1]), int(found[2])


@dataclasses.dataclass(frozen=True, kw_only=True)
class FitSettings(StudySettings, Modelling, Threaded):
    """These are the options of `fit`."""

    condition: Names | None = input_file("SNPs to put in the null model.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(SearchSettings, Listing, Exposing, Sharing):
    """These are the options of `run`."""

    shards: File | Sequence[File] | None = input_file(
        "Go on from the results of `run --shard`, or from the folder that holds them.", metavar="DIR", repeats=True
    )
    scan: File | None = input_file("Go on from merged shards, in place of scanning.", metavar="DIR")
    select: int | None = option("First thin the SNPs to a panel of K, as `select` does.", kind=int, metavar="K", low=2)
    among: Names | None = input_file(
        "Test every pair of these SNPs or genes, or of the loci of this GWAS result, and no other. For `meta`."
    )
    screen: str = option(
        "auto screens the pairs of a large study on its informative samples. all counts every sample.",
        "auto",
        choices=_SCREENS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(self.with_ is not None, "--with", "scan", "select")
        self.refuse_unused(self.among is not None, "--among", *_OPTIONS_OF_A_SEARCH)
        self.refuse_unused(self.among is None and self.with_ is None, "no --among or --with", "max_p")
        self.refuse_unused(self.shards is not None, "--shards", "shard")
        idle = self.scan is not None and self.order == 2 and not self.permutations
        reason = "--scan and no --permutations"
        self.refuse_unused(idle, reason, "scheduler")
        self.refuse_unused(idle and self.device == "gpu", reason, "device")
        if self.with_ is not None and self.prior is not None:  # its weights average 1 only over all pairs
            raise InputError("--prior does not apply with --with.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DetectSettings(Published, SearchSettings):
    """These are the options of `detect`."""

    method: str = required("The method that proposes sets.", choices=METHODS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.as_published and self.method not in CORRECTED_METHODS:
            raise InputError(
                f"{self.method} has only one form, so leave out --as-published. It is for "
                f"{', '.join(CORRECTED_METHODS)}."
            )
        self.refuse_unused(self.method == "mdr" and self.order == LARGEST_SCANNED, "--method mdr, above 3", "order")
        self.refuse_unused(self.max_order > self.order and not self.grows, "a method that grows no sets", "max_order")
        idle = not self.scans and not self.permutations
        reason = f"--method {self.method} and no --permutations"
        self.refuse_unused(idle, reason, "scheduler")
        self.refuse_unused(idle and self.device == "gpu", reason, "device")

    @property
    def grows(self) -> bool:
        """Say whether the method reports sets beyond --order, which are judged by their rules."""
        return super().grows and self.method in ("epi-gtbn", "fepi-mb", *COMPARATORS) and not self.as_published

    @property
    def scans(self) -> bool:
        """Say whether the method starts from the best sets of the exhaustive scan."""
        return self.method == "mcmc" or (self.method in ("epi-gtbn", "fepi-mb") and not self.as_published)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScanSettings(StudySettings, Modelling, Focusing, Listing, Scanning, Sharing):
    """These are the options of `scan`."""

    stat: str = option("What to rank by.", "interaction", choices=OFFERED)
    top: int = option("How many sets to keep.", 1000, low=1, high=MOST_ROWS)
    screen: str = option(
        "auto lets a shard for `run --scan` screen its pairs as `run` does. all counts every sample.",
        "all",
        choices=_SCREENS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        serves_run = self.share and self.order == 2 and self.with_ is None and self.stat == "interaction"
        self.refuse_unused(not serves_run, "any scan but a --shard of all pairs by --stat interaction", "screen")
        self.refuse_unused(self.with_ is None, "no --with", "gene_border", "max_p")
        if self.order not in STATISTICS[self.stat].orders:
            sizes = "pairs" if STATISTICS[self.stat].orders == (2,) else "pairs and triples"
            raise InputError(
                f"--stat {self.stat} is for {sizes} only. For --order {self.order}, use --stat interaction."
            )
        self.refuse_unused(self.order == LARGEST_SCANNED and self.device == "gpu", f"--order {self.order}", "device")

    @property
    def is_plain(self) -> bool:
        """Say whether a quantitative trait is tested as PLINK tests it."""
        return self.adjust == "covariates" and self.transform == "none"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplicationSettings(StudySettings, Verdicts, Focusing, Exposing, Resumable):
    """These are the options of `test`."""

    sets: File | Iterable[Sequence[str]] = input_file(
        "A sets.tsv, hubs.tsv or exposures.tsv, PLINK's .epi.cc, or SNP names with a set on each line.",
        dataclasses.MISSING,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(not self.permutations, "no --permutations", "scheduler")


@dataclasses.dataclass(frozen=True, kw_only=True)
class MetaSettings(ErrorRate):
    """These are the options of `meta`."""

    fdr: float | None = option(
        "Give verdicts at this false discovery rate, in place of --alpha.", kind=float, metavar="Q"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fdr is not None and not 0 < self.fdr < 1:
            raise InputError(f"--fdr must be above 0 and below 1, not {self.fdr}.")
