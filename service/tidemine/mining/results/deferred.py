"""Results whose length is free, and that are named and sorted only if they are read."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

from tidemine.mining.lazy import lazy
from tidemine.mining.results.sequences import Itemsets, Rules


class _Deferred:
    """Rows whose number is known, and whose columns are made when they are first read."""

    def __init__(self, length: int, make: Callable[[], Any]) -> None:
        vars(self).update(_length=length, _make=make)

    def __len__(self) -> int:
        return int(vars(self)["_length"])

    @lazy
    def _made(self) -> Any:
        """Two threads must get the same, since a later one may number the names differently."""
        return vars(self)["_make"]()

    def __reduce__(self) -> tuple[Any, ...]:
        made = self._made
        kind: Any = type(made)
        return partial(kind, **{f.name: getattr(made, f.name) for f in fields(made)}), ()

    def __getattr__(self, column: str) -> Any:
        if column not in getattr(type(self), "__dataclass_fields__", ()):
            raise AttributeError(column)
        vars(self).update(vars(self._made))
        return vars(self)[column]


class DeferredItemsets(_Deferred, Itemsets):
    pass


class DeferredRules(_Deferred, Rules):
    pass
