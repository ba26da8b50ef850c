"""Itemsets and rules as sequences, held in columns. A row becomes a Python object on demand."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, overload

import numpy as np

from tidemine.baskets import Baskets, Bools, Floats, Ints, Item, Longs
from tidemine.mining.lookup import match
from tidemine.mining.ordering import joined, row_order

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row")
_ROWS_AT_ONCE = 4096


class Itemset(NamedTuple):
    items: tuple[Item, ...]
    count: int  # type: ignore[assignment]  # The field's own word wins over tuple.count.


class Rule(NamedTuple):
    antecedent: tuple[Item, ...]
    consequent: tuple[Item, ...]
    count: int  # type: ignore[assignment]
    antecedent_count: int
    support: float
    confidence: float
    lift: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rows(Sequence[Row]):
    names: Sequence[Item]
    """Sorted. Item lists hold places in it, in rising order."""
    counts: Ints
    size: int
    """The window's size."""

    @property
    @abstractmethod
    def identities(self) -> Baskets:
        """For each row, a list of items that tells it from the others."""

    @abstractmethod
    def take(self, rows: Longs) -> Self: ...

    @abstractmethod
    def _objects(self) -> Iterator[Row]: ...

    @abstractmethod
    def _columns(self) -> dict[str, Any]: ...

    def sorted(self) -> Self:
        """By falling count, and then by items."""
        return self.take(row_order(self.counts, self.identities))

    def places_in(self, other: Self) -> Longs:
        """For each row, where the other has the same items, or -1."""
        offsets, items = self.identities
        if self.names != other.names:
            theirs = {name: code for code, name in enumerate(other.names)}
            items = np.array([*(theirs.get(name, -2) for name in self.names), -1], np.int32)[items]
        return match(Baskets(offsets, items), other.identities)

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self._columns())

    def __len__(self) -> int:
        return len(self.counts)

    @overload
    def __getitem__(self, at: int) -> Row: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: int | slice) -> Row | Self:
        rows = range(len(self))[at]
        if isinstance(rows, range):
            return self.take(np.arange(rows.start, rows.stop, rows.step))
        return next(self.take(np.array([rows]))._objects())

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[start : start + _ROWS_AT_ONCE]._objects()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)

    def __repr__(self) -> str:
        rest = [f"... {len(self) - 10:,} more"] if len(self) > 10 else []
        return "[" + ",\n ".join([*map(repr, self[:10]), *rest]) + "]"

    def _named(self, lists: Baskets) -> list[tuple[Item, ...]]:
        items = tuple(map(self.names.__getitem__, lists.items.tolist()))
        return [items[start:stop] for start, stop in pairwise(lists.offsets.tolist())]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Itemsets(Rows[Itemset]):
    items: Baskets
    maximal: Bools

    @property
    def identities(self) -> Baskets:
        return self.items

    def take(self, rows: Longs) -> "Itemsets":
        return Itemsets(
            names=self.names,
            size=self.size,
            items=self.items.take(rows),
            counts=self.counts[rows],
            maximal=self.maximal[rows],
        )

    def _objects(self) -> Iterator[Itemset]:
        return map(Itemset, self._named(self.items), self.counts.tolist())

    def _columns(self) -> dict[str, Any]:
        return {
            "items": self._named(self.items),
            "count": self.counts.astype(np.int64),
            "support": self.counts / max(self.size, 1),
            "maximal": self.maximal,
        }


class DeferredItemsets(Itemsets):
    """Itemsets whose length is known, and whose columns are made when they are first read."""

    def __init__(self, length: int, make: Callable[[], Itemsets]) -> None:
        vars(self).update(_length=length, _make=make)

    def __len__(self) -> int:
        return int(vars(self)["_length"])

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Itemsets, **vars(vars(self)["_make"]())), ()

    def __getattr__(self, column: str) -> Any:
        if column not in self.__dataclass_fields__:
            raise AttributeError(column)
        vars(self).update(vars(vars(self)["_make"]()))
        return vars(self)[column]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rules(Rows[Rule]):
    antecedents: Baskets
    consequents: Baskets
    antecedent_counts: Ints
    consequent_counts: Ints

    @cached_property
    def identities(self) -> Baskets:
        return joined(self.antecedents, self.consequents)

    def take(self, rows: Longs) -> Self:
        return replace(
            self,
            antecedents=self.antecedents.take(rows),
            consequents=self.consequents.take(rows),
            counts=self.counts[rows],
            antecedent_counts=self.antecedent_counts[rows],
            consequent_counts=self.consequent_counts[rows],
        )

    def ratio(self, measure: str) -> tuple[Longs, Longs]:
        """A measure in exact arithmetic, as numerators and denominators."""
        both, left = self.counts.astype(np.int64), self.antecedent_counts.astype(np.int64)
        match measure:
            case "support":
                return both, np.full_like(both, self.size)
            case "confidence":
                return both, left
            case "lift":
                return both * self.size, left * self.consequent_counts
        raise KeyError(measure)

    def measure(self, name: str) -> Floats:
        numerators, denominators = self.ratio(name)
        return numerators / denominators

    def _objects(self) -> Iterator[Rule]:
        antecedents, consequents, *numbers = self._columns().values()
        return map(Rule, antecedents, consequents, *(column.tolist() for column in numbers))

    def _columns(self) -> dict[str, Any]:
        return {
            "antecedent": self._named(self.antecedents),
            "consequent": self._named(self.consequents),
            "count": self.counts.astype(np.int64),
            "antecedent_count": self.antecedent_counts.astype(np.int64),
            **{name: self.measure(name) for name in ("support", "confidence", "lift")},
        }
