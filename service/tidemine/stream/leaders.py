"""The few patterns that become metrics, picked from all of a replica's segments.

This runs when metrics are scraped, on committed views, so a flush pays nothing for it. Only the
winners are named.
"""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from tidemine.baskets import Floats, Item, Longs
from tidemine.mining.patterns import Patterns
from tidemine.stream.view import SegmentView

Segments = Mapping[str | None, SegmentView]


class Counted(NamedTuple):
    segment: str | None
    items: Sequence[Item]
    transactions: int
    size: int

    @property
    def support(self) -> float:
        return self.transactions / max(self.size, 1)


class Moved(NamedTuple):
    now: Counted
    before: Counted
    z: float


def top_itemsets(segments: Segments, most: int) -> Iterator[Counted]:
    """The commonest closed itemsets, and the commonest of two items or more.

    Single items would otherwise take every place, and they say nothing of what goes together.
    """
    names = list(segments)
    patterns = [view.snapshot.patterns for view in segments.values()]
    counts = [each.counts * each.is_frequent for each in patterns]
    together = [c * _is_long(each) for c, each in zip(counts, patterns, strict=True)]
    chosen = _highest(counts, most)
    for place, rows in _highest(together, most).items():
        chosen[place] = np.union1d(chosen.get(place, rows), rows)
    for place, rows in chosen.items():
        for items, count in patterns[place].itemsets(rows):
            yield Counted(names[place], items, count, patterns[place].size)


def top_trends(segments: Segments, most: int) -> Iterator[Moved]:
    """The strongest rises and the strongest falls, so that neither can hide the other."""
    found = [(name, view.trends) for name, view in segments.items() if view.trends]
    scores = [trends.z for _, trends in found]
    for sign in (1, -1):
        for place, rows in _highest([sign * z for z in scores], most).items():
            name, trends = found[place]
            for items, count, before, z, _ in trends.take(rows):
                now = Counted(name, items, count, trends.size)
                yield Moved(now, Counted(name, items, before, trends.before_size), z)


def watched_in_all(segments: Segments, itemset: tuple[str, ...], size: int) -> Counted:
    return Counted(None, itemset, sum(view.watched[itemset] for view in segments.values()), size)


def watched_by_segment(segments: Segments, itemset: tuple[str, ...], most: int) -> list[Counted]:
    """In the segments that have the most of it."""
    counts = {name: view.watched[itemset] for name, view in segments.items() if name is not None}
    return [
        Counted(name, itemset, counts[name], segments[name].snapshot.size)
        for name in nlargest(most, counts, key=counts.__getitem__)
    ]


def _is_long(patterns: Patterns) -> Longs:
    offsets = patterns.table.itemsets.offsets
    is_long: Longs = offsets[1:] - offsets[:-1] > 1
    return is_long


def _highest(columns: Sequence[Longs | Floats], most: int) -> dict[int, Longs]:
    """The rows of the highest positive values of all, by column. Ties go to the earlier."""
    if not (columns and most):
        return {}
    values = np.concatenate(columns)
    places = np.flatnonzero(values > 0)
    if len(places) > most:
        places = places[values[places] >= np.partition(values[places], -most)[-most]]
        places = places[np.argsort(-values[places], kind="stable")[:most]]
    starts = np.cumsum([0, *map(len, columns)])
    owners = np.searchsorted(starts, places, "right") - 1
    return {owner: places[owners == owner] - starts[owner] for owner in set(owners.tolist())}
