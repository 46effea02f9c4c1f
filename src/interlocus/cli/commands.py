"""Each command is declared here, with its settings, an example, and the files that it may write."""

import functools
from collections.abc import Sequence

import click

from interlocus import __version__
from interlocus.cli.console import run_command
from interlocus.cli.options import DATA, OUTPUT, Command, parameters
from interlocus.settings.networks import NetworkSettings, PriorSettings
from interlocus.settings.option import Settings
from interlocus.settings.search import (
    DetectSettings,
    FitSettings,
    MetaSettings,
    ReplicationSettings,
    RunSettings,
    ScanSettings,
)
from interlocus.settings.selection import SelectSettings
from interlocus.settings.simulation import PowerSettings, SimulateSettings

_OF_FINDINGS = ["samples.tsv", "rules.tsv", "scales.tsv", "intervals.tsv", "profiles.tsv", "interval_genes.tsv"]
_OF_EXPOSURES = ["exposures.tsv", "exposure_effects.tsv", "strata.tsv"]
_FOR_META = ["pairs.tsv.gz", "listed.tsv"]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110})
@click.version_option(__version__, prog_name="interlocus")
def main() -> None:
    """Find epistasis: SNPs that affect a disease or a trait only together.

    Start with `interlocus run`. DATA is a genotype file or a PLINK prefix, or several with the same samples.
    """


def _report(*figures: str) -> list[str]:
    """Return the names of a report's files."""
    return ["report.html", *(f"figures/{name}.svg" for name in figures)]


def _add(
    name: str,
    job: str,
    settings: type[Settings],
    *,
    example: str,
    writes: Sequence[str],
    argument: click.Argument | None = DATA,
    function: str | None = None,
) -> None:
    """Add a command to `main`. `function` is the library's name for it, where that differs."""
    command = Command(
        name,
        callback=functools.partial(run_command, function or name, settings, writes),
        params=[*([argument] if argument else []), *parameters(settings), *OUTPUT],
        help=job,
        epilog=f"\b\nExample:\n  interlocus {name} {example}",
    )
    main.add_command(command)


_add(
    "run",
    "The whole study, from QC to a verdict for each set.",
    RunSettings,
    example="mice.bed --pheno coat.pheno --pheno-name chocolate --out results",
    writes=[
        "sets.tsv",
        "clumps.tsv",
        *_OF_FINDINGS,
        *_FOR_META,
        *_OF_EXPOSURES,
        "fingerprint.tsv",
        "hubs.tsv",
        "hub_effects.tsv",
        "snps.tsv",
        "edges.tsv",
        "risks.tsv",
        "means.tsv",
        "model.tsv",
        "pair_map.tsv",
        "qq.tsv",
        "ancestry.tsv",
        *_report(
            "risk_[0-9]*",
            "odds_[0-9]*",
            "mean_[0-9]*",
            "locus_[0-9]*",
            "hub_[0-9]*",
            "hubs",
            "exposure_[0-9]*",
            "strata_[0-9]*",
            "manhattan",
            "pairs",
            "qq",
            "ancestry",
            "network",
        ),
    ],
)
_add(
    "scan",
    "Test every set of two to four SNPs, and list the best, unclumped.",
    ScanSettings,
    example="study.bed --top 5000 --out pairs",
    writes=["sets.tsv", "samples.tsv", "fingerprint.tsv", "scan.npz"],
)
_add(
    "fit",
    "Fit a quantitative trait's null model once, for a job array.",
    FitSettings,
    example="biobank.bed --pheno height.tsv --out null",
    writes=["null.npz", "samples.tsv"],
)
_add(
    "merge",
    "Join the result folders of `scan --shard`.",
    Settings,
    example="shards/* --out pairs",
    writes=["sets.tsv", "samples.tsv", "fingerprint.tsv", "scan.npz"],
    argument=click.Argument(["shards"], type=click.Path(), nargs=-1, required=True),
)
_add(
    "detect",
    "Run one published method, and judge its sets.",
    DetectSettings,
    example="study.txt --method epi-gtbn --out gtbn",
    writes=["sets.tsv", "clumps.tsv", *_OF_FINDINGS, "fingerprint.tsv", "edges.tsv"],
)
_add(
    "test",
    "Test listed sets, as for replication in a second cohort.",
    ReplicationSettings,
    example="cohort2.bed --sets results/sets.tsv --out replication",
    writes=["sets.tsv", *_OF_FINDINGS, *_FOR_META, *_OF_EXPOSURES, "fingerprint.tsv", "hubs.tsv", "hub_effects.tsv"],
    function="test_sets",
)
_add(
    "meta",
    "Join cohorts' results of `run --among` or of `test`.",
    MetaSettings,
    example="cohort1 cohort2 cohort3 --out joined",
    writes=["sets.tsv", "pairs.tsv.gz", "cohort_effects.tsv", "qq.tsv", *_report("forest_[0-9]*", "qq")],
    argument=click.Argument(["cohorts"], type=click.Path(), nargs=-1, required=True),
)
_add(
    "select",
    "Choose a panel of SNPs that stands for the rest.",
    SelectSettings,
    example="study.bed --count 5000 --out panel",
    writes=[
        "selected.tsv",
        "samples.tsv",
        "selected.txt",
        "tags.tsv",
        "accuracy.tsv",
        "classifiers.tsv",
        *_report("accuracy", "coverage", "classifiers"),
    ],
)
_add(
    "network",
    "Learn a network over genes or any variables.",
    NetworkSettings,
    example="expression.tsv --prior prior/prior.tsv --out network",
    writes=["edges.tsv", "activities.tsv", "graphs.tsv", "network.graphml", *_report("network", "edges")],
    argument=click.Argument(["table"], type=click.Path()),
)
_add(
    "prior",
    "Link probabilities of gene pairs, from GO and co-citation.",
    PriorSettings,
    example="--obo go-basic.obo --gaf sgd.gaf.gz --known ppi.tsv --out prior",
    writes=["prior.tsv"],
    argument=None,
)
_add(
    "simulate",
    "Simulate a study with a known answer.",
    SimulateSettings,
    example="--model pure --heritability 0.05 --snps 5000 --out simulated",
    writes=["study.bed", "study.bim", "study.fam", "study.txt", "truth.json", "samples.tsv"],
    argument=None,
)
_add(
    "power",
    "Estimate power and false findings over a grid of settings.",
    PowerSettings,
    example="--model pure --heritability 0.01,0.025 --method run,mdr --out power",
    writes=["power.tsv", "samples.tsv", *_report("power")],
    argument=None,
)
