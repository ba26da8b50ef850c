"""The fixed order of items and rows, which makes a window's results independent of its history."""

from collections.abc import Sequence

import numpy as np

from tidemine.baskets import Baskets, Ints, Item, Longs
from tidemine.jit import in_place_kernel

_SHORT = 24
"""Up to this length, a list is sorted by insertion."""


def alphabetize(lists: Baskets, names: Sequence[Item]) -> tuple[Baskets, list[Item], Longs]:
    """Renumber the names in use in sorted order, numbers before text, and sort each list.

    Also gives those names, and their former numbers.
    """
    used = np.flatnonzero(np.bincount(lists.items)).tolist()
    try:
        used.sort(key=names.__getitem__)
    except TypeError:
        used.sort(key=lambda code: (isinstance(names[code], str), names[code]))
    former = np.array(used, np.int64)
    codes = np.empty(len(names), np.int32)
    codes[former] = np.arange(len(former))
    items = codes[lists.items]
    _sort_short_lists(lists.offsets, items)
    for row in np.flatnonzero(np.diff(lists.offsets) > _SHORT).tolist():
        items[lists.offsets[row] : lists.offsets[row + 1]].sort()
    return Baskets(lists.offsets, items), [names[code] for code in used], former


def row_order(counts: Ints, lists: Baskets) -> Longs:
    """Rows by falling count, and then by their lists, which are distinct and have no item below -1.

    Each round sorts the rows that are still tied by as many further items as fit in one integer.
    """
    order, places = np.arange(len(counts)), np.arange(len(counts))
    groups = (counts.max(initial=0) - counts).astype(np.int64)
    item_bits, done = (int(lists.items.max(initial=0)) + 2).bit_length(), 0
    while len(places) > 1:
        fitting = (63 - int(groups.max()).bit_length()) // item_bits
        rows = order[places]
        _append_items(groups, *lists, rows, done, fitting, item_bits)
        by_key = np.argsort(groups)
        order[places], keys = rows[by_key], groups[by_key]
        starts = np.concatenate(([True], keys[1:] != keys[:-1], [True]))
        tied = ~(starts[1:] & starts[:-1])
        places, groups, done = places[tied], np.cumsum(starts[:-1][tied]), done + fitting
    return order


def joined(left: Baskets, right: Baskets) -> Baskets:
    """Each left list, then -1, then the right list."""
    offsets = left.offsets + right.offsets + np.arange(left.size + 1)
    items = np.full(offsets[-1], -1, np.int32)
    _place(*left, offsets, items)
    _place(*right, offsets[1:] - np.diff(right.offsets), items)
    return Baskets(offsets, items)


@in_place_kernel
def _place(offsets: Longs, items: Ints, starts: Longs, target: Ints) -> None:
    for row in range(len(offsets) - 1):
        k, shift = offsets[row], starts[row] - offsets[row]
        while k < offsets[row + 1]:
            target[k + shift] = items[k]
            k += 1


@in_place_kernel
def _sort_short_lists(offsets: Longs, items: Ints) -> None:
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        if stop - start <= _SHORT:
            for k in range(start + 1, stop):
                item, at = items[k], k
                while at > start and items[at - 1] > item:
                    items[at] = items[at - 1]
                    at -= 1
                items[at] = item


@in_place_kernel
def _append_items(
    keys: Longs, offsets: Longs, items: Ints, rows: Longs, skip: int, take: int, bits: int
) -> None:
    for k, row in enumerate(rows):
        start = offsets[row] + skip
        present = max(0, min(take, offsets[row + 1] - start))
        key = keys[k]
        for at in range(start, start + present):
            key = (key << bits) | (items[at] + 2)
        keys[k] = key << (bits * (take - present))
