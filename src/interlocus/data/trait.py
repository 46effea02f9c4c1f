"""What a study sets out to explain."""

from __future__ import annotations

import dataclasses
import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from interlocus.settings.study import BINARY as BINARY
from interlocus.settings.study import QUANTITATIVE as QUANTITATIVE

NO_STATUS = -1
LEAST_MEASURED_VALUES = 10  # distinct ones. Fewer could be a status with a slip in it, so the user must say
# Beyond 2 to this power, or below its inverse, the scan's sums of squares may not fit in single precision.
_LARGEST_EXPONENT = 40


@dataclasses.dataclass(frozen=True, eq=False)
class Trait:
    """`values` is float64 [sample], and NaN where unknown. A binary trait has 1 for a case and 0 for a control.

    Values that were computed, such as residuals, may differ in their last bits between processors. Their `source`
    names what they were computed from, and stands for them when checkpoints and shards are matched.

    The values count in `unit`s of those that the user gave. It is 1 unless they were enormous or tiny.
    """

    name: str
    kind: str
    values: np.ndarray
    source: str = ""
    unit: float = 1.0

    @classmethod
    def of_status(cls, status: ArrayLike, name: str = "status") -> Trait:
        """From 1 for a case, 0 for a control and NO_STATUS."""
        codes = np.asarray(status, float)
        return cls(name, BINARY, np.where(codes == NO_STATUS, np.nan, codes))

    @property
    def is_binary(self) -> bool:
        return self.kind == BINARY

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def varies(self) -> bool:
        values = self.values[self.known]
        return bool((values != values[:1]).any())

    @cached_property
    def status(self) -> np.ndarray:
        """int8 [sample]: 1, 0 or NO_STATUS. Only a binary trait has one."""
        if not self.is_binary:
            raise TypeError(f"{self.name} is quantitative, so it has no cases and controls.")
        return np.nan_to_num(self.values, nan=NO_STATUS).astype(np.int8)

    def with_values(self, values: ArrayLike) -> Trait:
        return dataclasses.replace(self, values=np.asarray(values, float))

    def of_moderate_size(self) -> Trait:
        """Enormous or tiny values are brought near 1. The new `unit` is a power of 2, so no digit is lost."""
        largest = np.abs(self.values[self.known]).max(initial=0)
        exponent = math.frexp(largest)[1] - 1
        if abs(exponent) <= _LARGEST_EXPONENT:
            return self
        unit = math.ldexp(1, exponent)
        return dataclasses.replace(self, values=self.values / unit, unit=self.unit * unit)
