"""Find epistasis: SNPs that affect a disease only together."""

import importlib
from typing import TYPE_CHECKING, Any

from interlocus.version import __version__ as __version__

if TYPE_CHECKING:
    from interlocus.errors import InputError
    from interlocus.results import Result, load
    from interlocus.study import Study
    from interlocus.workflows.detect import detect
    from interlocus.workflows.inputs import read
    from interlocus.workflows.merge import merge
    from interlocus.workflows.network import network
    from interlocus.workflows.power import power
    from interlocus.workflows.prior import prior
    from interlocus.workflows.replicate import test_sets
    from interlocus.workflows.run import run
    from interlocus.workflows.scan import scan
    from interlocus.workflows.select import select
    from interlocus.workflows.simulate import simulate

__all__ = [
    "InputError",
    "Result",
    "Study",
    "detect",
    "load",
    "merge",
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
    "Result": "results",
    "load": "results",
    "Study": "study",
    "read": "workflows.inputs",
    "test_sets": "workflows.replicate",
}


def __getattr__(name: str) -> Any:
    """Import on first use: Numba and pandas take a second, which `--help` should not."""
    if name not in __all__:
        raise AttributeError(f"module 'interlocus' has no attribute {name!r}")
    return getattr(importlib.import_module(f"interlocus.{_HOMES.get(name, f'workflows.{name}')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
