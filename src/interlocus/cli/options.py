"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def file_option(*names: str, help: str, required: bool = False) -> Decorator:
    return click.option(*names, type=click.Path(), metavar="FILE", help=help, required=required)


def _joined(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> str | None:
    return ",".join(values) or None


def list_option(name: str, *, metavar: str, help: str) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, callback=_joined, help=help)


data = click.argument(
    "data", type=click.Path(), nargs=-1, required=True, callback=lambda _, __, paths: paths if paths[1:] else paths[0]
)
order = click.option("--order", type=int, default=2, metavar="2|3", help="The largest number of SNPs in a set.")
alpha = click.option("--alpha", default=0.05, help="The family-wise error rate.")
as_published = click.option("--as-published", is_flag=True, help="Follow the paper where we correct it.")

knowledge = together(
    file_option("--prior", help="Link probabilities of genes, or of SNPs. Linked pairs need less evidence."),
    file_option("--genes", help="Where the genes of --prior lie: a BED file or PLINK's range list."),
    click.option("--gene-border", type=float, metavar="KB", help="Widen each gene on both sides.  [default: 0]"),
)
phenotype = together(
    file_option("--pheno", help="Status by sample: FID, IID and one or more columns, or one ID and columns."),
    click.option("--pheno-name", metavar="NAME", help="The status column, of --pheno or of a genotype table."),
    click.option("--case", metavar="VALUE", help="The value that marks a case, if it is not plain."),
)
covar_name = list_option("--covar-name", metavar="A,B", help="The covariates to use, or a range: PC1-PC4.")
verdicts = together(
    file_option("--covar", help="Covariates by sample, laid out like --pheno."),
    covar_name,
    alpha,
    click.option(
        "--permutations", default=0, metavar="N", help="Correct by N resampled studies, not by Bonferroni's rule."
    ),
)
filters = together(
    file_option("--keep", help="Use only these samples."),
    file_option("--remove", help="Leave out these samples."),
    file_option("--extract", help="Use only these SNPs."),
    file_option("--exclude", help="Leave out these SNPs."),
    list_option("--chr", metavar="1-3,7", help="Use only these chromosomes."),
    click.option(
        "--chr-set", type=int, metavar="N", help="The species has N autosomes; N+1 to N+4 are X, Y, XY and MT."
    ),
    click.option("--maf", default=0.01, help="Drop SNPs with a lower minor allele frequency."),
    click.option("--geno", default=0.1, help="Drop SNPs with a higher share of missing calls."),
    click.option("--mind", default=0.1, help="Drop samples with a higher share of missing calls."),
    click.option("--hwe", type=float, metavar="P", help="Drop SNPs with a lower Hardy-Weinberg P in controls."),
)
threads = click.option("--threads", type=int, help="[default: the cores that this process may use]")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Share the work among the workers of this Dask scheduler."
)
device = click.option(
    "--device", type=click.Choice(["auto", "cpu", "gpu"]), default="auto", help="For the scan. auto takes the CPU."
)
workers = together(threads, scheduler)
folder = together(
    click.option("--out", type=click.Path(path_type=Path), default="results", metavar="DIR", help="The result folder."),
    click.option("--force", is_flag=True, help="Replace finished results in --out."),
    click.option("--quiet", is_flag=True, help="Show no notes and no progress."),
)
output = together(click.option("--seed", default=1, help="The same input and seed give the same tables."), folder)
