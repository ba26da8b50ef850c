"""A window's patterns at one flush. It never changes, so any thread may read it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from tidemine.baskets import Baskets, Bools, Delta, Ints, Longs
from tidemine.errors import TooManyPatterns
from tidemine.mining import frequent
from tidemine.mining.counting import count
from tidemine.mining.ordering import alphabetize
from tidemine.mining.recommend.recommender import Recommending
from tidemine.mining.results import DeferredItemsets, Itemset, Itemsets, Rules
from tidemine.mining.rules import derive
from tidemine.mining.store import Store
from tidemine.mining.table import Table
from tidemine.settings.mining import MiningSettings, RuleKind
from tidemine.settings.validation import validated


class Patterns:
    """The frequent rows of an engine's table, sorted on demand."""

    def __init__(self, table: Table, size: int, min_count: int) -> None:
        self.table, self.size, self.min_count = table, size, min_count

    @cached_property
    def is_frequent(self) -> Bools:
        return self.table.counts >= self.min_count

    @cached_property
    def is_maximal(self) -> Bools:
        return self.is_frequent & (self.table.extension_counts < self.min_count)

    @cached_property
    def closed(self) -> Itemsets:
        return self._named[0].sorted()

    def with_ids(self, itemsets: Itemsets) -> Baskets:
        """Some of the closed itemsets, in the window's item ids."""
        return Baskets(itemsets.items.offsets, self._named[1][itemsets.items.items])

    @cached_property
    def _named(self) -> tuple[Itemsets, Ints]:
        table, rows = self.table, np.flatnonzero(self.is_frequent)
        items, names, labels = alphabetize(table.itemsets.take(rows), table.names)
        counts, maximal = table.counts[rows], self.is_maximal[rows]
        itemsets = Itemsets(
            names=names, size=self.size, items=items, counts=counts, maximal=maximal
        )
        return itemsets, table.item_ids[labels]


class Snapshot(Recommending):
    """The exact patterns of a window. Sequences are by falling count, and then by items."""

    def __init__(
        self, now: Patterns, before: Patterns, delta: Delta, limited: bool, settings: MiningSettings
    ) -> None:
        self._now, self._before, self._delta = now, before, delta
        self._limited, self._settings = limited, settings

    @property
    def size(self) -> int:
        """The number of transactions in the window."""
        return self._now.size

    @property
    def min_count(self) -> int:
        """The least count that is frequent."""
        return self._now.min_count

    @property
    def limited(self) -> bool:
        """Whether `min_count` was raised to keep within `max_itemsets`."""
        return self._limited

    @property
    def settings(self) -> MiningSettings:
        return self._settings

    def require_complete(self) -> None:
        if self.limited:
            limit = f"{self._settings.max_itemsets:,} closed itemsets"
            raise _too_many(limit, "max_itemsets", self.min_count)

    def closed(self) -> Itemsets:
        """The frequent itemsets that have no superset with the same count."""
        now = self._now
        return DeferredItemsets(int(np.count_nonzero(now.is_frequent)), lambda: now.closed)

    def maximal(self) -> Itemsets:
        """The frequent itemsets that have no frequent superset."""
        now = self._now
        length = int(np.count_nonzero(now.is_maximal))
        return DeferredItemsets(length, lambda: now.closed.take(np.flatnonzero(now.closed.maximal)))

    def frequent(self) -> Iterator[Itemset]:
        """Every frequent itemset, by falling count. There can be billions."""
        for batch in self.frequent_batches():
            yield from batch

    def frequent_batches(self) -> Iterator[Itemsets]:
        """The same, some thousands at a time."""
        return frequent.batches(self._now.closed)

    def rules(
        self,
        min_confidence: float | str | Fraction | None = None,
        kind: RuleKind | None = None,
        min_lift: float | str | Fraction | None = None,
    ) -> Rules:
        """Association rules. An argument that is left out is as the miner's settings say."""
        given = {"min_confidence": min_confidence, "rules": kind, "min_lift": min_lift}
        values = {name: getattr(self._settings, name) for name in (*given, "max_rules")}
        values |= {name: value for name, value in given.items() if value is not None}
        settings = validated(MiningSettings, values, lambda name: name.replace("rules", "kind"))
        rules, min_count = derive(self._now.closed, self.min_count, settings)
        if min_count > self.min_count:
            raise _too_many(f"{settings.max_rules:,} rules", "max_rules", min_count)
        return rules

    def emerged(self) -> Itemsets:
        """Closed now, and not frequent at the last flush."""
        return self._crossers(self._now, self._before, self._places[0], -1)

    def declined(self) -> Itemsets:
        """Closed and frequent at the last flush, and not frequent now; with their former counts."""
        return self._crossers(self._before, self._now, self._places[1], 1)

    def places_in(self, other: "Snapshot") -> Longs:
        """For each closed itemset, its row among the other's closed itemsets, or -1."""
        if other._now is self._before:
            return self._places[0]
        return self._now.closed.places_in(other._now.closed)

    def __repr__(self) -> str:
        return (
            f"Snapshot(size={self.size}, min_count={self.min_count}, closed={len(self.closed())})"
        )

    @cached_property
    def _places(self) -> tuple[Longs, Longs]:
        """Where each closed itemset was, and where each former one is."""
        were = self._now.closed.places_in(self._before.closed)
        are = np.full(len(self._before.closed) + 1, -1)
        are[were] = np.arange(len(were))
        return were, are[:-1]

    def _crossers(self, here: Patterns, there: Patterns, places: Longs, sign: int) -> Itemsets:
        """The closed itemsets here that are not frequent there, where the Delta leads by `sign`."""
        unmatched = here.closed.take(np.flatnonzero(places < 0))
        if not (unmatched and there.closed):
            return unmatched
        itemsets = here.with_ids(unmatched)
        added, removed = (count(store.index, itemsets) for store in self._delta_stores)
        counts_there = unmatched.counts + sign * (added - removed)
        return unmatched.take(np.flatnonzero(counts_there < there.min_count))

    @cached_property
    def _delta_stores(self) -> Sequence[Store]:
        sides = self._delta.added, self._delta.removed
        known = self._now.table.item_ids, self._before.table.item_ids
        highest = max(ids.max(initial=0) for ids in (*known, *(side.items for side in sides)))
        return [Store.of(side, int(highest) + 1) for side in sides]


def _too_many(limit: str, setting: str, min_count: int) -> TooManyPatterns:
    flag = "--" + setting.replace("_", "-")
    return TooManyPatterns(
        f"the window's patterns pass the limit of {limit}: a threshold of min_count={min_count} "
        f"(--min-count {min_count}) fits, or raise {setting} ({flag})",
        min_count,
    )
