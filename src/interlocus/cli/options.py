"""This module makes Click's parameters from the declared settings, and says which files their values name.

The files that a command will read and may write are known before any work, so that a clash is told at once.
"""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from interlocus.results.folder import trait_folders
from interlocus.settings.option import Option, Settings, flag, listed, paths_in
from interlocus.settings.simulation import PowerSettings, ScenarioNumbers

_GENOTYPES = ("data", "background")  # each may be a pattern, or a PLINK prefix
_RESULT_FOLDERS = ("shards", "scan", "null", "cohorts")
_OF_AN_OVERVIEW = (
    "sets.tsv",
    "samples.tsv",
    "traits.tsv",
    "loci.tsv",
    "locus_pairs.tsv",
    "hubs.tsv",
    "traits.npz",
    "report.html",
    "figures/loci.svg",
    "figures/pairs.svg",
)


def _one_or_several(context: click.Context, parameter: click.Parameter, values: Sequence[str]) -> Any:
    """Give the library one value as itself, several as a sequence, and none as None."""
    if len(values) > 1:
        return values
    return values[0] if values else None


def _joined_by_commas(context: click.Context, parameter: click.Parameter, values: Sequence[str]) -> str | None:
    return ",".join(values) or None


DATA = click.Argument(["data"], type=click.Path(), nargs=-1, required=True, callback=_one_or_several)
OUTPUT = [
    click.Option(
        ["--out"], type=click.Path(path_type=Path), default="results", metavar="DIR", help="The result folder."
    ),
    click.Option(["--force"], is_flag=True, help="Replace finished results in --out."),
    click.Option(["--quiet"], is_flag=True, help="Show no notes and no progress."),
]


class Command(click.Command):
    """This command refuses an option that is given twice. Click would let the last value replace the first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Count the options, and then parse them as Click does."""
        _, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for each, count in collections.Counter(in_order).items():
            is_plain_flag = isinstance(each, click.Option) and each.is_flag and not each.secondary_opts
            if count > 1 and not (each.multiple or is_plain_flag or ctx.resilient_parsing):
                raise click.UsageError(f"{'/'.join(each.opts + each.secondary_opts)} may be given only once.", ctx)
        return super().parse_args(ctx, args)


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """Return only the values that stand on the command line."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source(name) is not ParameterSource.DEFAULT}


def _list_of(kind: type) -> Callable[[str], list[Any]]:
    return lambda text: [kind(part) for part in text.split(",")]


def _parameter(name: str, option: Option, *, on_a_grid: bool) -> click.Option:
    """Return Click's form of an option. One that is `on_a_grid` takes a list of values, as in `power`."""
    details: dict[str, Any] = {"metavar": option.metavar, "required": option.required}
    details["help"] = option.meaning + (f"  [default: {option.if_absent}]" if option.if_absent else "")
    if option.is_list:
        details |= {"multiple": True, "callback": _joined_by_commas}
    elif option.repeats:
        details |= {"multiple": True, "callback": _one_or_several}
    elif not option.required:
        details["default"] = option.default
    if on_a_grid:
        details |= {"type": _list_of(option.kind), "metavar": "X,Y"}
    elif option.kind is bool:
        details["is_flag"] = True
    elif option.choices:
        details["type"] = click.Choice(option.choices)
    else:
        details["type"] = click.Path() if option.kind is Path else option.kind
    return click.Option([flag(name) + (f"/{option.negation}" if option.negation else ""), name], **details)


def parameters(settings: type[Settings]) -> list[click.Parameter]:
    """Return a parameter for each option of a command, but for those that only Python takes."""
    grid = ScenarioNumbers.declared() if settings is PowerSettings else {}
    options = {name: option for name, option in settings.declared().items() if not option.python_only}
    return [_parameter(name, option, on_a_grid=name in grid) for name, option in options.items()]


def input_paths(settings: type[Settings], given: Mapping[str, Any]) -> Iterator[Path]:
    """Yield the files and the result folders that a command line will read."""
    from interlocus.io.genotypes.formats import genotype_files

    options = settings.declared()
    for name, value in given.items():
        if name in options and not options[name].is_input:  # what is no option is an argument, and so an input
            continue
        for path in paths_in(value):
            if name in _GENOTYPES:
                yield from genotype_files(path)
            elif name in _RESULT_FOLDERS or not path.is_dir():  # `--model pure` does not read a folder of that name
                yield path


def output_names(writes: Sequence[str], given: Mapping[str, Any]) -> list[str]:
    """Return, of all that the command can write, the names that these options leave possible."""
    absent = {
        "scan.npz": "shard" in given and given["shard"] is None,
        "samples.tsv": "background" in given and not given["background"],
        **dict.fromkeys(("pairs.tsv.gz", "listed.tsv"), "among" in given and given["among"] is None),
        "interval_genes.tsv": given.get("genes") is None,
        "classifiers.tsv": not given.get("evaluate"),
        "figures/classifiers.svg": not given.get("evaluate"),
        "study.txt": given.get("format") == "bed",
        **dict.fromkeys(("study.bed", "study.bim", "study.fam"), given.get("format") == "txt"),
    }
    names = [name for name in writes if not absent.get(name)]
    traits = listed(given.get("pheno_name"))
    if "sets.tsv" not in names or not (given.get("all_pheno") or len(traits) > 1):
        return names
    folders = ["*"] if given.get("all_pheno") else trait_folders(traits)
    return [*_OF_AN_OVERVIEW, *(f"{folder}/{name}" for folder in folders for name in (*names, "run.json"))]
