"""A cached property for objects of which each thread has its own."""

import functools
from typing import TYPE_CHECKING, Any


class _Unlocked(functools.cached_property):
    """Before Python 3.12, a cached property has one lock for all its objects, so threads would fit models in turn."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(str(self.attrname), self.func(instance))


if TYPE_CHECKING:
    from functools import cached_property
else:
    cached_property = _Unlocked

__all__ = ["cached_property"]
