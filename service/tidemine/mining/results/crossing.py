"""Tells which itemsets crossed the threshold, by counting them on a flush's Delta."""

import numpy as np

from tidemine.baskets import Baskets, Delta, Ints, Longs, Words
from tidemine.jit import in_place_kernel
from tidemine.mining.counting import count
from tidemine.mining.primitives.bits import bit, popcount
from tidemine.mining.results.patterns import Patterns
from tidemine.mining.store import Store

_MOST_PASSES = 64
"""A side of a Delta that needs more passes over the itemsets than this is worth indexing."""


def crossers(here: Patterns, rows: Longs, there: Patterns, delta: Delta, sign: int) -> Longs:
    """Those of these rows that are not frequent there, where the Delta leads by `sign`."""
    if there.is_blank or not len(rows):
        return rows
    offsets, labels = here.table.itemsets.take(rows)
    itemsets, counts = Baskets(offsets, here.table.item_ids[labels]), here.table.counts[rows]
    marks = np.zeros(int(itemsets.items.max()) + 1, np.uint64)
    for side, weight in ((delta.added, sign), (delta.removed, -sign)):
        if side.size <= 64 * _MOST_PASSES:
            _add_counts(*side, *itemsets, weight, marks, counts)
        else:
            store = Store.of(side, max(len(marks), int(side.items.max(initial=0)) + 1))
            counts += weight * count(store.index, itemsets)
    return rows[counts < there.min_count]


@in_place_kernel
def _add_counts(
    starts: Longs, held: Ints, offsets: Longs, items: Ints, weight: int, marks: Words, counts: Ints
) -> None:
    """Takes 64 transactions at a time, with a word for each item that tells which hold it."""
    for first in range(0, len(starts) - 1, 64):
        last = min(first + 64, len(starts) - 1)
        for transaction in range(first, last):
            for item in held[starts[transaction] : starts[transaction + 1]]:
                if item < len(marks):
                    marks[item] |= bit(transaction)
        for row in range(len(counts)):
            at = offsets[row]
            common = marks[items[at]]
            while common and at + 1 < offsets[row + 1]:
                at += 1
                common &= marks[items[at]]
            counts[row] += weight * popcount(common)
        for item in held[starts[first] : starts[last]]:
            if item < len(marks):
                marks[item] = 0
