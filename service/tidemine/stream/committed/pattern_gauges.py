"""The few patterns that become metrics, picked from all of a replica's segments.

This runs when metrics are scraped, on committed views, so a flush pays nothing for it. Only the
winners are named.
"""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest

import numpy as np

from tidemine.baskets import Bools, Floats, Ints, Longs
from tidemine.metrics import Sample
from tidemine.mining.results.patterns import Patterns
from tidemine.settings.labels import label
from tidemine.stream.committed.view import SegmentView, View

Segments = Mapping[str | None, SegmentView]


def pattern_gauges(
    views: Sequence[View], watched: Sequence[tuple[str, ...]], most: int
) -> Iterator[Sample]:
    segments = {name: segment for view in views for name, segment in view.segments.items()}
    yield from _itemsets(segments, most)
    yield from _trends(segments, most)
    sizes = {name: segment.snapshot.size for name, segment in segments.items()}
    for itemset in watched:
        counts = {name: segment.watched.get(itemset, 0) for name, segment in segments.items()}
        text = label(itemset)
        yield from _counted("watched", (text,), sum(counts.values()), sum(sizes.values()))
        for name in nlargest(most, counts, key=counts.__getitem__):
            if name is not None:
                yield from _counted(
                    "watched_segment", (_place(name), text), counts[name], sizes[name]
                )


def _itemsets(segments: Segments, most: int) -> Iterator[Sample]:
    """Single items would take every place, so itemsets of several have a ranking of their own."""
    names = list(segments)
    patterns = [segment.snapshot.patterns for segment in segments.values()]
    counts = [each.counts * each.is_frequent for each in patterns]
    together = [column * _is_long(each) for column, each in zip(counts, patterns, strict=True)]
    chosen = _highest(counts, most)
    for place, rows in _highest(together, most).items():
        chosen[place] = np.union1d(chosen.get(place, rows), rows)
    for place, rows in chosen.items():
        for items, count in patterns[place].itemsets(rows):
            labels = _place(names[place]), label(items), str(len(items))
            yield from _counted("itemset", labels, count, patterns[place].size)


def _trends(segments: Segments, most: int) -> Iterator[Sample]:
    """Rises and falls are ranked apart, so that neither can hide the other from an alert."""
    found = [(name, segment.trends) for name, segment in segments.items() if segment.trends]
    scores = [trends.z for _, trends in found]
    for sign in (1, -1):
        for place, rows in _highest([sign * z for z in scores], most).items():
            name, trends = found[place]
            for trend in trends.take(rows):
                labels = _place(name), label(trend.items)
                yield "trend_z_score", labels, trend.z
                yield from _counted("trend", (*labels, "current"), trend.count, trends.size)
                yield from _counted("trend", (*labels, "earlier"), trend.before, trends.before_size)


def _counted(stem: str, labels: tuple[str, ...], count: int, size: int) -> Iterator[Sample]:
    yield f"{stem}_transactions", labels, count
    yield f"{stem}_support_ratio", labels, count / max(size, 1)


def _place(segment: str | None) -> str:
    return "" if segment is None else label([segment])


def _is_long(patterns: Patterns) -> Bools:
    offsets = patterns.table.itemsets.offsets
    is_long: Bools = offsets[1:] - offsets[:-1] > 1
    return is_long


def _highest(columns: Sequence[Ints | Floats], most: int) -> dict[int, Longs]:
    """The rows of the highest positive values of all, by column. Ties go to the earlier."""
    if not (columns and most):
        return {}
    values: Floats = np.concatenate(columns, dtype=np.float64)
    places = np.flatnonzero(values > 0)
    if len(places) > most:
        places = places[values[places] >= np.partition(values[places], -most)[-most]]
        places = places[np.argsort(-values[places], kind="stable")[:most]]
    starts = np.cumsum([0, *map(len, columns)])
    owners = np.searchsorted(starts, places, "right") - 1
    return {owner: places[owners == owner] - starts[owner] for owner in set(owners.tolist())}
