"""The slow, obvious twins of the earlier window and of trends."""

import math
from datetime import timedelta
from fractions import Fraction

from tests import naive
from tests.window.model import Model


class TwoWindows(Model):
    """The plain model of windows, which also keeps what expires."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.earlier = {}

    def expire(self):
        held = {segment: list(window) for segment, window in self.segments.items()}
        super().expire()
        for segment, window in held.items():
            gone = [one for one in window if one not in self.segments.get(segment, [])]
            self.earlier.setdefault(segment, []).extend(gone)
        length = self.settings.window
        for window in self.earlier.values():
            if not self.settings.compare:
                window.clear()
            elif isinstance(length, int):
                del window[:-length]
            else:
                ages = [timedelta(microseconds=self.now - one.time) for one in window]
                window[:] = [one for one, age in zip(window, ages, strict=True) if age < 2 * length]

    def baskets(self, segment):
        both = self.segments.get(segment, []), self.earlier.get(segment, [])
        return [[frozenset(one.items) for one in window] for window in both]


def count(baskets, items):
    return sum(items <= set(basket) for basket in baskets)


def both_counts(now, earlier, min_count):
    itemsets = naive.closed(now, min_count) | naive.closed(earlier, min_count)
    return {items: (count(now, items), count(earlier, items)) for items in itemsets}


def counts_of(trends):
    counts = {frozenset(trend.items): (trend.count, trend.before) for trend in trends}
    assert len(counts) == len(trends)
    return counts


def z_score(count, size, before, before_size):
    pooled = (count + before) / (size + before_size)
    error = math.sqrt(pooled * (1 - pooled) * (1 / size + 1 / before_size))
    return (count / size - before / before_size) / error if error else 0


def p_value(count, size, before, before_size, rose):
    """Fisher's tail in the given direction, doubled."""
    both = count + before
    splits = range(count, both + 1) if rose else range(count + 1)
    ways = sum(math.comb(size, k) * math.comb(before_size, both - k) for k in splits)
    return 2 * Fraction(ways, math.comb(size + before_size, both))


def striking(every, size, before_size, level):
    """Those of the trends, which come strongest first, that docs/trends.md says are listed."""
    stronger, listed = [], []
    for trend in every:
        items, count, before = set(trend.items), trend.count, trend.before
        tables = [(count, size, before, before_size)]
        if p_value(*tables[0], trend.z > 0) > level:
            continue
        for other in stronger:
            if items > set(other.items):
                tables.append((count, other.count, before, other.before))
            elif items < set(other.items):
                rest, former_rest = size - other.count, before_size - other.before
                tables.append((count - other.count, rest, before - other.before, former_rest))
        stronger.append(trend)
        if all(p_value(*table, trend.z > 0) <= level for table in tables):
            listed.append(trend)
    return listed
