"""The commands for networks and prior knowledge."""

from typing import Any

import click

from interlocus.cli import options
from interlocus.cli.console import carry_out
from interlocus.cli.options import file_option


@click.command(epilog="\b\nExample:\n  interlocus network expression.tsv --prior prior/prior.tsv --out network")
@click.argument("table", type=click.Path())
@click.option("--method", type=click.Choice(["mcmc", "genetic-tabu", "hill-climb"]), default="mcmc")
@click.option("--score", type=click.Choice(["bdeu", "bic", "k2"]), default="bdeu")
@click.option("--ess", type=float, help="BDeu's equivalent sample size.  [default: 1]")
@click.option("--max-parents", default=3, help="Of any one variable.")
@click.option(
    "--variables",
    type=click.Choice(["rows", "columns"]),
    help="[default: columns, unless the first is headed gene, symbol or the like]",
)
@options.list_option("--ignore", metavar="A,B", help="Columns to leave out.")
@file_option("--prior", help="Link probabilities, as an edge list or a matrix with sources in rows.")
@click.option("--directed/--undirected", default=None, help="How to read --prior.  [default: as the file shows]")
@click.option("--prior-weight", type=float, help="Multiplies the prior's log odds.  [default: 1]")
@click.option("--unlisted", type=float, metavar="P", help="For pairs not in --prior.  [default: 2 links a variable]")
@click.option("--chains", type=int, help="[default: 8]")
@click.option("--steps", type=int, help="Stop a chain here if the chains do not yet agree.  [default: 48000000]")
@options.together(options.as_published, options.threads, options.output)
def network(**settings: Any) -> None:
    """Learn a Bayesian network over genes or any variables."""
    carry_out("network", ["edges.tsv", "network.graphml", "report.html"], **settings)


@click.command(
    epilog="\b\nExample:\n  interlocus prior --obo go-basic.obo --gaf sgd.gaf.gz --known ppi.tsv --out prior"
)
@file_option("--known", required=True, help="Linked pairs to learn from, two names on each line.")
@file_option("--unlinked", help="Unlinked pairs.  [default: the other pairs of the genes in --known]")
@file_option("--genes", help="The genes to pair, with any other names beside them.  [default: all in --gaf]")
@click.option("--name-column", metavar="NAME", help="The column of --genes whose names to write.")
@file_option("--gaf", help="GO annotations: a GAF, gene2go, or a table of genes and GO IDs.")
@file_option("--obo", help="The ontology, go-basic.obo. Without it, only identical terms are alike.")
@file_option("--gene2pubmed", help="NCBI's file of that name.")
@file_option("--gene-info", help="NCBI's gene_info of the species, which gives symbols their GeneIDs.")
@click.option("--base-rate", type=float, metavar="P", help="The share of pairs that are linked.  [default: as learnt]")
@click.option("--top", default=1_000_000, help="How many pairs to list.")
@options.output
def prior(**settings: Any) -> None:
    """Link probabilities of gene pairs, from GO and co-citation."""
    carry_out("prior", ["prior.tsv"], **settings)
