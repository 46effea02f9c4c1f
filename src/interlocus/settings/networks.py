"""This module declares the options of `prior`, which gives genes' links their probabilities, and of `network`."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from interlocus.errors import InputError
from interlocus.settings.option import File, Settings, input_file, option
from interlocus.settings.shared import MOST_ROWS, Published, Seeded, Threaded

if TYPE_CHECKING:
    import pandas as pd

_DISCRETE_ONLY = ("score", "ess", "as_published")
_REGRESSION_ONLY = ("time", "factors", "known")


@dataclasses.dataclass(frozen=True, kw_only=True)
class GeneNaming(Settings):
    """These options say which species the files about genes are read for, and what else its genes are called."""

    gene_info: File | Sequence[File] | None = input_file(
        "Genes' other names: NCBI's gene_info, or STRING's protein.info. Repeat it for both.", repeats=True
    )
    species: int | str | None = option(
        "The taxonomy ID to read from files of several species, such as 9606.", metavar="ID", if_absent="as they show"
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PriorSettings(GeneNaming, Seeded):
    """These are the options of `prior`."""

    known: File = input_file("Linked pairs to learn from: BioGRID, STRING, or two names a line.", dataclasses.MISSING)
    min_score: float | None = option("The least score of a link in --known.", kind=float, metavar="S", if_absent="0.7")
    unlinked: File | None = input_file("Unlinked pairs.", if_absent="the other pairs of the genes in --known")
    genes: File | None = input_file("The genes to pair, with any other names beside them.", if_absent="all in --gaf")
    name_column: str | None = option("The column of --genes whose names to write.", metavar="NAME")
    gaf: File | None = input_file("GO annotations: a GAF, gene2go, or a table of genes and GO IDs.")
    obo: File | None = input_file("The ontology, go-basic.obo. Without it, only identical terms are alike.")
    gene2pubmed: File | None = input_file("NCBI's file of that name.")
    base_rate: float | None = option(
        "The share of pairs that are linked.", kind=float, metavar="P", low=1e-9, high=0.99, if_absent="as learnt"
    )
    top: int = option("How many pairs to list.", 1_000_000, low=1, high=MOST_ROWS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gaf is None and self.gene2pubmed is None:
            raise InputError("There is no evidence to use. Give --gaf, --gene2pubmed or both.")
        self.refuse_unused(self.gaf is None, "no --gaf", "obo")
        self.refuse_unused(self.genes is None, "no --genes", "name_column")


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkSettings(GeneNaming, Published, Threaded):
    """These are the options of `network`."""

    method: str | None = option(
        "How to learn the network.",
        choices=("regression", "mcmc", "genetic-tabu", "hill-climb"),
        if_absent="regression if a variable is continuous, and otherwise mcmc",
    )
    variables: str | None = option(
        "Which way the variables lie.",
        choices=("rows", "columns"),
        if_absent="columns, unless the first is headed gene, symbol or the like",
    )
    ignore: str | Sequence[str] | None = option("Columns to leave out.", metavar="A,B", is_list=True)
    time: str | None = option("The samples' times. Each is then predicted from the one before.", metavar="COLUMN")
    series: str | None = option("What tells the time courses apart, such as a replicate.", metavar="COLUMN")
    regulators: File | Sequence[str] | None = input_file("Only the variables listed here may be sources.")
    roots: File | Sequence[str] | None = input_file("The variables listed here have no parents, as genotypes do not.")
    prior: File | pd.DataFrame | None = input_file(
        "Link probabilities, as from BioGRID or STRING: an edge list, or a matrix with sources in rows."
    )
    known: File | pd.DataFrame | None = input_file(
        "True links that --prior was not made from. They show how far to trust it, and the data."
    )
    directed: bool | None = option(
        "How to read --prior.", kind=bool, negation="--undirected", if_absent="as the file shows"
    )
    prior_weight: float | None = option(
        "Multiplies the prior's log odds.",
        kind=float,
        low=0,
        high=1000,
        if_absent="learnt by regression, and otherwise 1",
    )
    unlisted: float | None = option(
        "For pairs not in --prior.", kind=float, metavar="P", low=0, high=1, if_absent="2 links a variable"
    )
    max_parents: int | None = option(
        "Of any one variable.", kind=int, low=1, high=20, if_absent="5 for regression, and otherwise 4"
    )
    factors: int | None = option(
        "Hidden factors, such as batches, that regression allows for. 0 allows for none.",
        kind=int,
        low=0,
        high=100,
        if_absent="as many as the table shows",
    )
    score: str | None = option(
        "The score of a discrete network.",
        choices=("qnml", "bdeu", "bic", "k2"),
        if_absent="qnml from 1,000 samples on, and otherwise bdeu",
    )
    ess: float | None = option("BDeu's equivalent sample size.", kind=float, low=1e-6, high=1e9, if_absent="1")
    chains: int | None = option("How many chains to run.", kind=int, low=2, high=1000, if_absent="8")
    steps: int | None = option(
        "Stop a chain here if the chains do not yet agree.",
        kind=int,
        low=10_000,
        if_absent="100000 for regression, and 12000000 for mcmc",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        method = self.implied_method
        needing = [] if self.method else self._needing_regression
        reason = f"--{needing[0]}" if needing else f"--method {method}"
        self.refuse_unused(self.score not in (None, "bdeu"), f"--score {self.score}", "ess")
        self.refuse_unused(method == "regression", reason, *_DISCRETE_ONLY)
        self.refuse_unused(method != "regression", reason, *_REGRESSION_ONLY)
        self.refuse_unused(self.time is None, "no --time", "series")
        self.refuse_unused(method in ("genetic-tabu", "hill-climb"), reason, "chains", "steps")
        self.refuse_unused(method == "hill-climb", reason, "as_published")
        self.refuse_unused(self.as_published and method == "mcmc", "--as-published", "steps", "prior_weight")
        self.refuse_unused(self.prior is None, "no --prior", "directed", "prior_weight", "unlisted")
        self.refuse_unused(self.prior is None, "no --prior", "gene_info", "species", "known")
        self.refuse_unused(self.prior_weight is not None, "--prior-weight", "known")

    @property
    def _needing_regression(self) -> list[str]:
        return [name for name in _REGRESSION_ONLY if getattr(self, name) is not None]

    @property
    def implied_method(self) -> str | None:
        """Return the method that is named, or that another option needs. None leaves the choice to the table."""
        if self.method or self._needing_regression:
            return self.method or "regression"
        return "mcmc" if any(getattr(self, name) for name in _DISCRETE_ONLY) else None
