"""Find epistasis: SNPs that affect a disease or a trait only together."""

import importlib
from typing import TYPE_CHECKING, Any

from interlocus.version import __version__ as __version__

if TYPE_CHECKING:
    from interlocus.api.detect import detect
    from interlocus.api.fit import fit
    from interlocus.api.merge import merge
    from interlocus.api.meta import meta
    from interlocus.api.network import network
    from interlocus.api.power import power
    from interlocus.api.prior import prior
    from interlocus.api.read import load, read
    from interlocus.api.replicate import test_sets
    from interlocus.api.run import run
    from interlocus.api.scan import scan
    from interlocus.api.select import select
    from interlocus.api.simulate import simulate
    from interlocus.data.study import Study
    from interlocus.errors import InputError
    from interlocus.result import Result

__all__ = [
    "InputError",
    "Result",
    "Study",
    "detect",
    "fit",
    "load",
    "merge",
    "meta",
    "network",
    "power",
    "prior",
    "read",
    "run",
    "scan",
    "select",
    "simulate",
    "test_sets",
]

_HOMES = {
    "InputError": "errors",
    "Result": "result",
    "Study": "data.study",
    "load": "api.read",
    "test_sets": "api.replicate",
}


def __getattr__(name: str) -> Any:
    """Import on first use: Numba and pandas take a second, which `--help` should not."""
    if name not in __all__:
        raise AttributeError(f"module 'interlocus' has no attribute {name!r}")
    return getattr(importlib.import_module(f"interlocus.{_HOMES.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
