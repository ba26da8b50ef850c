"""A cached property that takes no lock.

Before Python 3.12, `functools.cached_property` has one lock for all instances of a class, so a
thread that sorts an old snapshot would hold up the one that makes the next.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """Two threads may both work the value out, and then both get the same one."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._make.__name__, self._make(instance))
        return value
