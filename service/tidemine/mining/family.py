"""Recovers, from the closed itemsets alone, the other frequent itemsets that a job needs.

An itemset is *free* if each of its subsets has a higher count. The free itemsets with a given
closure are its minimal generators. A productive rule has a free antecedent, so its items are a free
itemset plus one: those are *nearly free*. The free, the nearly free and all frequent itemsets each
form a family that holds the subsets of its members, and each member is linked to those subsets.

Closed itemsets are taken by falling count. So when one's turn comes, a subset of it that belongs in
the family and is not there yet can only have this closure, and this count.
"""

from typing import NamedTuple

import numpy as np

from tidemine.baskets import Baskets, Ints
from tidemine.jit import in_place_kernel, routine, step, view
from tidemine.mining.arrays import Records, record, resized
from tidemine.mining.lookup import ABSENT, Lookup, enter, find, item_hash, list_hash, lookup_of
from tidemine.mining.results import Itemsets

FREE, NEARLY_FREE, FREQUENT = range(3)
"""Which family to build. Also a member's `standing`: the narrowest family that it is in."""
_OUTSIDE = 3

_ITEMSET = record("count closure standing seen", np.int32)
_PROGRESS = record("itemsets members queued effort")
_EFFORT_AN_ENTRY = 16


class Family(NamedTuple):
    lookup: Lookup
    """The closed itemsets in their order, members or not; the empty itemset; then the others."""
    itemsets: Records
    subsets: Ints
    """Beside each item of a member, the itemset that is left without it."""
    members: Ints
    """Each after its subsets, those with one closure together, and without the empty itemset."""
    progress: Records
    queue: Ints
    candidate: Ints


def build(closed: Itemsets, kind: int, most_entries: int) -> tuple[Family, int]:
    """The family, and 0; or if it is too large, a count above which it is still complete."""
    known = len(closed.items.items)
    spare = known // 2 + 1024
    while True:
        spare = min(spare, most_entries)
        family = _empty_family(closed, spare)
        done = _fill(family, len(closed), kind)
        if done == len(closed) or spare == most_entries:
            family = family._replace(members=family.members[: family.progress[0]["members"]])
            return family, 0 if done == len(closed) else int(closed.counts[done])
        spare *= 6


def _empty_family(closed: Itemsets, spare: int) -> Family:
    (offsets, items), first = closed.items, len(closed) + 1
    rows, entries = first + spare // 2, len(items) + spare
    offsets = np.append(offsets, offsets[-1])
    lookup = lookup_of(Baskets(offsets, items), rows)._replace(
        offsets=resized(offsets, first + 1, rows + 1), items=resized(items, len(items), entries)
    )
    itemsets = np.empty(rows, _ITEMSET)
    itemsets["count"][:first] = np.append(closed.counts, closed.size)
    itemsets["closure"][:first] = np.arange(first)
    itemsets["standing"][:first], itemsets["seen"][:first] = _OUTSIDE, ABSENT
    itemsets["standing"][first - 1] = FREE
    if first > 1 and closed.counts[0] == closed.size:
        itemsets["closure"][first - 1] = 0
    progress = np.array([(first, 0, 0, _EFFORT_AN_ENTRY * entries)], _PROGRESS)
    subsets, members, queue = (np.empty(n, np.int32) for n in (entries, rows, rows))
    candidate = np.empty(np.diff(offsets).max() + 1, np.int32)
    return Family(lookup, itemsets, subsets, members, progress, queue, candidate)


@view
def items_of(family: Family, itemset: int) -> Ints:
    return family.lookup.items[family.lookup.offsets[itemset] : family.lookup.offsets[itemset + 1]]


@in_place_kernel
def _fill(family: Family, closed_count: int, kind: int) -> int:
    """Returns how many closed itemsets were finished before room ran out."""
    progress = family.progress[0]
    for closed in range(closed_count):
        items, start = items_of(family, closed), family.lookup.offsets[closed]
        hashed, count, essential = list_hash(items), family.itemsets[closed].count, 0
        # An item without which the count rises is in every generator.
        for k, item in enumerate(items):
            subset = find(family.lookup, items, hashed - item_hash(item), k)
            family.subsets[start + k], family.candidate[essential] = subset, item
            essential += subset != ABSENT and family.itemsets[subset].count > count
        if essential == len(items):
            _admit(family, closed, FREE)
            continue
        progress.queued = searched = 0
        fits = _try(family, closed, essential, kind)
        while fits and searched < progress.queued:
            fits = _try_supersets(family, closed, family.queue[searched], kind)
            searched += 1
        if not fits:
            return closed
    return closed_count


@step
def _try_supersets(family: Family, closed: int, itemset: int, kind: int) -> bool:
    """Try an itemset with each item that brings it nearer to a generator, or to the closure."""
    items, found = items_of(family, itemset), family.itemsets[itemset]
    is_inside = found.count == family.itemsets[closed].count
    implied = items if is_inside else items_of(family, found.closure)
    i = k = 0
    for item in items_of(family, closed):
        if i < len(implied) and implied[i] == item:
            i += 1
            continue
        while k < len(items) and items[k] < item:
            k += 1
        for at in range(len(items)):
            family.candidate[at + (at >= k)] = items[at]
        family.candidate[k] = item
        if not _try(family, closed, len(items) + 1, kind):
            return False
    return True


@routine
def _try(family: Family, closed: int, length: int, kind: int) -> bool:
    """Admit the candidate if it is a new member, and queue it if its supersets may be members."""
    lookup, progress = family.lookup, family.progress[0]
    items, count = family.candidate[:length], family.itemsets[closed].count
    hashed, end = list_hash(items), lookup.offsets[progress.itemsets]
    progress.effort -= 1
    if progress.effort < 0 or progress.itemsets == len(family.itemsets):
        return False
    itemset = find(lookup, items, hashed, length)
    if itemset != ABSENT and family.itemsets[itemset].standing != _OUTSIDE:
        if family.itemsets[itemset].standing == FREE and family.itemsets[itemset].seen != closed:
            _enqueue(family, closed, itemset)
        return True
    if end + length > len(lookup.items):
        return False

    start = end if itemset == ABSENT else lookup.offsets[itemset]
    free_subsets = free_and_commoner = 0
    for k, item in enumerate(items):
        subset = family.subsets[start + k] = find(lookup, items, hashed - item_hash(item), k)
        if subset == ABSENT or family.itemsets[subset].standing == _OUTSIDE:
            return True
        # Where those that are not free were left out, the candidate may have another closure.
        if kind == FREE and _holds(items_of(family, family.itemsets[subset].closure), item):
            return True
        is_free = family.itemsets[subset].standing == FREE
        free_subsets += is_free
        free_and_commoner += is_free and family.itemsets[subset].count > count
    standing = FREE if free_and_commoner == length else NEARLY_FREE if free_subsets else FREQUENT
    if standing > kind:
        return True

    if itemset == ABSENT:
        itemset = progress.itemsets
        progress.itemsets += 1
        lookup.offsets[itemset + 1] = end + length
        for k, item in enumerate(items):
            lookup.items[end + k] = item
        enter(lookup, itemset, hashed)
        family.itemsets[itemset].count, family.itemsets[itemset].closure = count, closed
    _admit(family, itemset, standing)
    family.itemsets[itemset].seen = closed
    if kind == FREQUENT or (kind == NEARLY_FREE and free_and_commoner):
        _enqueue(family, closed, itemset)
    return True


@step
def _holds(items: Ints, wanted: int) -> bool:
    is_there = False
    for item in items:
        is_there |= item == wanted
    return is_there


@step
def _admit(family: Family, itemset: int, standing: int) -> None:
    family.itemsets[itemset].standing = standing
    family.members[family.progress[0].members] = itemset
    family.progress[0].members += 1


@step
def _enqueue(family: Family, closed: int, itemset: int) -> None:
    family.itemsets[itemset].seen = closed
    family.queue[family.progress[0].queued] = itemset
    family.progress[0].queued += 1
