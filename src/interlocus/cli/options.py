"""Click's parameters, from the declared settings."""

import collections
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from interlocus.settings.option import Option, Settings, flag
from interlocus.settings.simulation import PowerSettings, ScenarioNumbers

DATA = click.Argument(
    ["data"], type=click.Path(), nargs=-1, required=True, callback=lambda _, __, paths: paths if paths[1:] else paths[0]
)
OUTPUT = [
    click.Option(
        ["--out"], type=click.Path(path_type=Path), default="results", metavar="DIR", help="The result folder."
    ),
    click.Option(["--force"], is_flag=True, help="Replace finished results in --out."),
    click.Option(["--quiet"], is_flag=True, help="Show no notes and no progress."),
]


class Command(click.Command):
    """Click would let the last of two values replace the first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for each, count in collections.Counter(in_order).items():
            is_plain_flag = isinstance(each, click.Option) and each.is_flag and not each.secondary_opts
            if count > 1 and not (each.multiple or is_plain_flag or ctx.resilient_parsing):
                raise click.UsageError(f"{'/'.join(each.opts + each.secondary_opts)} may be given only once.", ctx)
        return super().parse_args(ctx, args)


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """Those that stand on the command line."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source(name) is not ParameterSource.DEFAULT}


def _list_of(kind: type) -> Callable[[str], list[Any]]:
    return lambda text: [kind(part) for part in text.split(",")]


def _parameter(name: str, option: Option, *, on_a_grid: bool) -> click.Option:
    details: dict[str, Any] = {"metavar": option.metavar, "required": option.required}
    details["help"] = option.meaning + (f"  [default: {option.if_absent}]" if option.if_absent else "")
    if option.is_list:
        details |= {"multiple": True, "callback": lambda _, __, values: ",".join(values) or None}
    elif option.repeats:
        details |= {"multiple": True, "callback": lambda _, __, paths: paths if paths[1:] else next(iter(paths), None)}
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
    grid = ScenarioNumbers.declared() if settings is PowerSettings else {}
    options = {name: option for name, option in settings.declared().items() if not option.python_only}
    return [_parameter(name, option, on_a_grid=name in grid) for name, option in options.items()]
