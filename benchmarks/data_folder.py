"""The tests and the benchmarks find the public data here. docs/data.md says how to make them."""

import os
from pathlib import Path

DATA = Path(os.environ.get("INTERLOCUS_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
