"""The commands."""

from typing import Any

import click

from interlocus import __version__
from interlocus.cli import options
from interlocus.cli.console import carry_out


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110})
@click.version_option(__version__, prog_name="interlocus")
def main() -> None:
    """Find epistasis: SNPs that affect a disease only together.

    Start with `interlocus run`. DATA is a genotype file or a PLINK prefix, or several with the same samples.
    """


@main.command(epilog="\b\nExample:\n  interlocus run mice.bed --pheno coat.pheno --pheno-name chocolate --out results")
@options.together(options.data, options.phenotype, options.order, options.verdicts, options.knowledge)
@click.option("--scan", type=click.Path(), metavar="DIR", help="Go on from merged shards, in place of scanning.")
@click.option("--select", type=int, metavar="K", help="First thin the SNPs to a panel of K, as `select` does.")
@options.together(options.filters, options.device, options.workers, options.output)
def run(**settings: Any) -> None:
    """The whole study, from QC to a verdict for each set."""
    carry_out(
        "run",
        ["sets.tsv", "snps.tsv", "edges.tsv", "risks.tsv", "qq.tsv", "ancestry.tsv", "report.html"],
        resumes=True,
        **settings,
    )


@main.command(epilog="\b\nExample:\n  interlocus scan study.bed --top 5000 --out pairs")
@options.together(options.data, options.phenotype, options.order)
@click.option(
    "--stat", type=click.Choice(["interaction", "joint", "k2", "mdr"]), default="interaction", help="What to rank by."
)
@click.option("--top", default=1000, help="How many sets to keep.")
@options.file_option("--with", "with_", help="Scan only the sets that hold one of these SNPs.")
@click.option("--shard", metavar="K/N", help="Scan only the K-th of N equal shares, for `merge`.")
@options.file_option("--covar", help="With --shard: leave out samples with a missing covariate, as `run` will.")
@options.together(options.covar_name, options.alpha, options.filters, options.device, options.workers, options.output)
def scan(**settings: Any) -> None:
    """Test every pair or triple, and list the best, unclumped."""
    carry_out("scan", ["sets.tsv"], resumes=True, **settings)


@main.command(epilog="\b\nExample:\n  interlocus detect study.txt --method epi-gtbn --out gtbn")
@options.together(options.data, options.phenotype)
@click.option(
    "--method", type=click.Choice(["epi-gtbn", "fepi-mb", "mcmc", "inter-iambnpc", "hill-climb", "mdr"]), required=True
)
@options.together(options.as_published, options.order, options.verdicts, options.knowledge)
@options.together(options.filters, options.device, options.workers, options.output)
def detect(**settings: Any) -> None:
    """Run one published method, and judge its sets."""
    carry_out("detect", ["sets.tsv", "edges.tsv"], resumes=True, **settings)


@main.command(epilog="\b\nExample:\n  interlocus test cohort2.bed --sets results/sets.tsv --out replication")
@options.data
@options.file_option("--sets", required=True, help="A sets.tsv, PLINK's .epi.cc, or SNP names with a set on each line.")
@options.together(options.phenotype, options.verdicts, options.filters, options.workers, options.output)
def test(**settings: Any) -> None:
    """Test listed sets, as for replication in a second cohort."""
    carry_out("test_sets", ["sets.tsv"], **settings)


@main.command(epilog="\b\nExample:\n  interlocus select study.bed --count 5000 --out panel")
@options.data
@click.option("--count", type=int, required=True, metavar="K", help="How many SNPs to select.")
@click.option(
    "--method",
    type=click.Choice(
        ["k-migs", "k-means", "weighted-k-means", "fuzzy-c-means", "relieff", "mcmr", "greedy", "random"]
    ),
    default="k-migs",
)
@click.option("--clusters", type=int, help="In each window of up to 1,200 SNPs.  [default: 8]")
@click.option("--evaluate", is_flag=True, help="Also score classifiers of status, selecting inside their folds.")
@options.together(options.as_published, options.phenotype, options.filters, options.threads, options.output)
def select(**settings: Any) -> None:
    """Choose a panel of SNPs that stands for the rest."""
    carry_out("select", ["selected.tsv", "selected.txt", "accuracy.tsv", "report.html"], **settings)


@main.command(epilog="\b\nExample:\n  interlocus merge shards/* --out pairs")
@click.argument("shards", type=click.Path(), nargs=-1, required=True)
@options.folder
def merge(**settings: Any) -> None:
    """Join the result folders of `scan --shard`."""
    carry_out("merge", ["sets.tsv", "scan.npz"], **settings)
