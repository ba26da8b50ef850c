"""Streams all frequent itemsets, in memory that follows the closed ones and their generators.

The itemsets with a given closure are those subsets of it that hold one of its minimal generators.
They are walked with a binary counter whose bits are the items to leave out.
"""

from collections.abc import Iterator

import numpy as np

from tidemine.baskets import Baskets, Ints, Longs
from tidemine.jit import in_place_kernel, step
from tidemine.mining.arrays import Records, record
from tidemine.mining.family import FREE, Family, build, items_of
from tidemine.mining.results import Itemsets

_BATCH = 1 << 15
_COUNTER_BITS = 62
"""Only so many of an itemset's items are ever left out: no one reads to the end of a longer one."""
_CURSOR = record("closed member omitted")


def batches(closed: Itemsets) -> Iterator[Itemsets]:
    """By falling count."""
    family, _ = build(closed, FREE, 2**31 - 1)
    cursor, generators = np.zeros(1, _CURSOR), np.empty(len(family.members) + 1, np.int64)
    while cursor[0]["closed"] < len(closed):
        offsets, closures = np.zeros(_BATCH + 1, np.int64), np.empty(_BATCH, np.int32)
        items = np.empty(8 * _BATCH + len(family.candidate), np.int32)
        rows = _walk(family, len(closed), cursor, generators, offsets, items, closures)
        offsets, closures = offsets[: rows + 1], closures[:rows]
        is_closed = np.diff(offsets) == np.diff(closed.items.offsets)[closures]
        yield Itemsets(
            names=closed.names,
            size=closed.size,
            items=Baskets(offsets, items[: offsets[-1]]),
            counts=closed.counts[closures],
            maximal=closed.maximal[closures] & is_closed,
        )


@in_place_kernel
def _walk(
    family: Family,
    closed_count: int,
    cursors: Records,
    generators: Longs,
    offsets: Longs,
    output: Ints,
    closures: Ints,
) -> int:
    cursor, rows = cursors[0], 0
    while cursor.closed < closed_count:
        items = items_of(family, cursor.closed)
        found = _generator_bits(family, cursor.closed, cursor.member, generators)
        while cursor.omitted < 1 << min(len(items), _COUNTER_BITS):
            # With no generator listed, the generator is the empty itemset.
            is_kept = found == 0
            for generator in generators[:found]:
                is_kept |= (generator & cursor.omitted) == 0
            if not is_kept:
                cursor.omitted += cursor.omitted & -cursor.omitted
                continue
            end = offsets[rows]
            if rows == len(closures) or end + len(items) > len(output):
                return rows
            for k, item in enumerate(items):
                output[end] = item
                end += k >= _COUNTER_BITS or not (cursor.omitted >> k) & 1
            offsets[rows + 1], closures[rows] = end, cursor.closed
            rows += end > offsets[rows]
            cursor.omitted += 1
        cursor.closed, cursor.member, cursor.omitted = cursor.closed + 1, cursor.member + found, 0
    return rows


@step
def _generator_bits(family: Family, closed: int, first: int, generators: Longs) -> int:
    """Write each generator of a closed itemset as bits over its items, and count them."""
    items, found = items_of(family, closed), 0
    for member in family.members[first:]:
        if family.itemsets[member].closure != closed:
            break
        k = generators[found] = 0
        for item in items_of(family, member):
            while items[k] != item:
                k += 1
            generators[found] |= 1 << k if k < _COUNTER_BITS else 0
        found += 1
    return found
