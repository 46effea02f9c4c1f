"""The commands that simulate."""

from collections.abc import Callable
from typing import Any

import click

from interlocus.cli import options
from interlocus.cli.console import carry_out

_SETTINGS = (
    ("--snps", "snps", int, "[default: 100, or all of --background]"),
    ("--cases", "cases", int, "[default: 1000]"),
    ("--controls", "controls", int, "[default: 1000]"),
    ("--order", "order", int, "The loci of a pure model, 2 or 3.  [default: 2]"),
    ("--maf", "maf", float, "The disease loci's minor allele frequency.  [default: 0.2]"),
    ("--heritability", "heritability", float, "Of a pure model.  [default: 0.1]"),
    ("--lambda", "lambda_", float, "A locus's marginal odds ratio, less 1.  [default: 0.3; threshold: 0.6]"),
    ("--prevalence", "prevalence", float, "[default: 0.1; pure: any]"),
    ("--r2", "r2", float, "Between each locus and the marker typed in its place.  [default: 1]"),
    ("--missing", "missing", float, "The share of calls that are missing.  [default: 0]"),
    ("--min-maf", "min_maf", float, "Other SNPs have frequencies from this to 0.5.  [default: 0.05]"),
)

model = click.option(
    "--model",
    required=True,
    metavar="M",
    help="multiplicative, synergistic, threshold, three-locus, pure, null, or a GAMETES model file.",
)
background = click.option(
    "--background", type=click.Path(), metavar="DATA", help="Real genotypes that lend their SNPs and LD."
)


def _list_of(kind: type) -> Callable[[str], list[Any]]:
    return lambda text: [kind(part) for part in text.split(",")]


@click.command(
    epilog="\b\nExample:\n  interlocus simulate --model pure --heritability 0.05 --snps 5000 --out simulated"
)
@options.together(
    model, *(click.option(flag, name, type=kind, help=text) for flag, name, kind, text in _SETTINGS), background
)
@click.option("--format", type=click.Choice(["bed", "txt"]), default="bed", help="PLINK's files, or a GAMETES table.")
@options.output
def simulate(**settings: Any) -> None:
    """Simulate a case-control study with a known answer."""
    carry_out("simulate", ["study.bed", "study.bim", "study.fam", "study.txt", "truth.json"], **settings)


@click.command(
    epilog="\b\nExample:\n  interlocus power --model pure --heritability 0.01,0.025 --method run,mdr --out power"
)
@model
@click.option(
    "--method",
    default="run",
    metavar="A,B",
    help="run, scan, scan:STAT, or methods of detect, which may end in :as-published.",
)
@click.option("--replicates", default=100, help="Studies for each combination of settings.")
@options.together(
    *(click.option(flag, name, type=_list_of(kind), metavar="X,Y", help=text) for flag, name, kind, text in _SETTINGS)
)
@options.together(background, options.alpha, options.workers, options.output)
def power(**settings: Any) -> None:
    """Estimate power and false findings over a grid of settings."""
    carry_out("power", ["power.tsv", "report.html"], **settings)
