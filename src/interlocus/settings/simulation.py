"""This module declares the options of the commands that simulate."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from interlocus.errors import require_choice
from interlocus.settings.option import File, Settings, input_file, listed, option, required
from interlocus.settings.search import CORRECTED_METHODS, METHODS
from interlocus.settings.shared import Distributed, ErrorRate, Seeded
from interlocus.settings.study import BINARY, TRAIT_KINDS
from interlocus.stats.catalogue import OFFERED

Counts = int | Sequence[int] | None
Numbers = float | Sequence[float] | None
AS_PUBLISHED = ":as-published"
_COMPARED = (
    "run",
    "scan",
    *(f"scan:{stat}" for stat in OFFERED),
    *METHODS,
    *(method + AS_PUBLISHED for method in CORRECTED_METHODS),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScenarioNumbers(Settings):
    """These numbers make a scenario. `power` takes a list for each."""

    order: Counts = option("The loci of a pure model, 2 or 3.", kind=int, if_absent="2")
    heritability: Numbers = option("Of a pure model, or of any with a quantitative trait.", kind=float, if_absent="0.1")
    lambda_: Numbers = option("A locus's marginal odds ratio, less 1.", kind=float, if_absent="0.3; threshold: 0.6")
    r2: Numbers = option("Between each locus and the marker typed in its place.", kind=float, if_absent="1")
    maf: Numbers = option("The causal loci's minor allele frequency.", kind=float, if_absent="0.2")
    prevalence: Numbers = option("Of the disease in the population.", kind=float, if_absent="0.1; pure: any")
    snps: Counts = option("How many SNPs.", kind=int, if_absent="100, or all of --background")
    cases: Counts = option("How many cases.", kind=int, if_absent="1000")
    controls: Counts = option("How many controls.", kind=int, if_absent="1000")
    samples: Counts = option("How many samples, with a quantitative trait.", kind=int, if_absent="2000")
    polygenic: Numbers = option(
        "The share of a quantitative trait's variance that the other SNPs add.", kind=float, metavar="H2", if_absent="0"
    )
    missing: Numbers = option("The share of calls that are missing.", kind=float, if_absent="0")
    min_maf: Numbers = option("Other SNPs have frequencies from this to 0.5.", kind=float, if_absent="0.05")

    @property
    def axes(self) -> dict[str, Any]:
        """Map each number of the scenario to its value, or to its list of values."""
        return {name.rstrip("_"): getattr(self, name) for name in ScenarioNumbers.declared()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScenarioSettings(ScenarioNumbers):
    """`simulate` and `power` share these options."""

    model: File = required(
        "multiplicative, synergistic, threshold, three-locus, pure, null, or a GAMETES model file.",
        metavar="M",
        is_input=True,
    )
    trait: str = option("Cases and controls, or a measurement.", BINARY, choices=TRAIT_KINDS)
    background: Any = input_file("Real genotypes that lend their SNPs and LD.", metavar="DATA")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SimulateSettings(ScenarioSettings, Seeded):
    """These are the options of `simulate`."""

    format: str = option("PLINK's files, or a GAMETES table.", "bed", choices=("bed", "txt"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class PowerSettings(ScenarioSettings, ErrorRate, Distributed):
    """These are the options of `power`."""

    method: str | Sequence[str] = option(
        "run, scan, scan:STAT, or methods of `detect`, which may end in :as-published.", "run", metavar="A,B"
    )
    replicates: int = option("Studies for each combination of settings.", 100, low=1, high=1_000_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.methods:
            require_choice("--method", name, _COMPARED)

    @property
    def methods(self) -> list[str]:
        """List the methods to compare, each once."""
        return list(dict.fromkeys(listed(self.method))) or [""]
