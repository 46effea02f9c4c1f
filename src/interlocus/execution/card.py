"""This module opens an NVIDIA card, and compiles the CUDA kernels for it, through CuPy."""

import functools
import importlib.resources
import re
from typing import Any

from interlocus.errors import InputError, import_extra


def kernel_file(name: str) -> str:
    """Return a CUDA file with the files that it includes written in. CuPy's cache would not see a change in those."""
    code = importlib.resources.files("interlocus.kernels.cuda").joinpath(f"{name}.cu").read_text(encoding="utf-8")
    return re.sub(r'#include "(\w+)\.cu"', lambda included: kernel_file(included[1]), code)


def kernel_source(file: str, **defined: int) -> str:
    """Return the whole source of one CUDA module, after a #define for each of these constants."""
    definitions = (f"#define {name} {int(value)}\n" for name, value in defined.items())
    return "".join([*definitions, *map(kernel_file, ("instructions", "shared", file))])


@functools.cache
def compiled(cupy: Any, file: str, **defined: int) -> Any:
    """Compile a module, which CuPy keeps on disk. Fast maths touches only float32, for which the cuts leave room."""
    module = cupy.RawModule(code=kernel_source(file, **defined), options=("--std=c++17", "--use_fast_math"))
    module.compile()
    return module


def open_card() -> Any:
    """Return CuPy, if it has a card that can run the kernels. One is compiled, to fail before any data are read."""
    cupy = import_extra("cupy", "interlocus[gpu]", "--device gpu")
    try:
        capability = int(cupy.cuda.Device().compute_capability)
    except RuntimeError as error:
        raise InputError(f"--device gpu: CuPy, of the [gpu] extra, finds no usable card ({error}).") from None
    if capability < 80:
        raise InputError(f"--device gpu needs compute capability 8.0 or later, and this card has {capability / 10}.")
    try:
        compiled(cupy, "lay_out", ORDER=2, MEASURED=False, WANTED=0)
    except Exception as error:  # CuPy's errors for a missing compiler, a failed one and an old driver share no base
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f'--device gpu: the kernel could not be compiled ({cause}). pip install "interlocus[gpu]" brings the '
            "compiler, and the driver must be for CUDA 12 or later."
        ) from None
    return cupy
