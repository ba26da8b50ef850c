"""Recovers, from the closed itemsets alone, the other frequent itemsets that a job needs.

An itemset is *free* if each of its subsets has a higher count. The free itemsets with a given
closure are its minimal generators. A productive rule has a free antecedent, so its items are a free
itemset plus one: *nearly free* if that one lowers the count, and otherwise *implied*. No larger
itemset makes a productive rule once a subset is only implied.

A family holds the subsets of its members, and each itemset is linked to those. Itemsets and links
are kept for as long as the table's rows are, and each flush settles counts and membership anew.

A closed itemset is free if all its subsets are closed. The others are taken by falling count. So
when one's turn comes, a subset of it that belongs in the family and is not there yet can only have
this closure, and this count.
"""

from typing import NamedTuple

import numpy as np

from tidemine.baskets import Baskets, Ints, Longs
from tidemine.jit import in_place_kernel, routine, step, view
from tidemine.mining.arrays import Records, grown, record, resized
from tidemine.mining.lookup import ABSENT, Lookup, enter, find, item_hash, list_hash, lookup_of
from tidemine.mining.ordering import sort
from tidemine.mining.table import Table
from tidemine.settings.constraints import ANY_LENGTH

FREE, NEARLY_FREE, IMPLIED, FREQUENT, OUTSIDE = range(5)
"""An itemset's `standing`. A family's kind is the widest that its members' subsets may have."""
EMPTY = 0
"""The empty itemset, which is a member of every family."""

_ITEMSET = record("count closure standing seen", np.int32)
_PROGRESS = record("itemsets members queued effort kind longest")
_EFFORT_AN_ENTRY = 16
_NO_ROOM = -1


class Family(NamedTuple):
    lookup: Lookup
    """Each itemset's labels, sorted. They never move."""
    itemsets: Records
    """The count is 0 unless the itemset is a member, or closed and frequent."""
    subsets: Ints
    """Beside each item of a member, the itemset that is left without it."""
    progress: Records
    queue: Ints
    candidate: Ints

    @property
    def lists(self) -> Baskets:
        offsets = self.lookup.offsets[: self.progress.item(0)[0] + 1]
        return Baskets(offsets, self.lookup.items[: offsets[-1]])

    def members(self) -> Longs:
        """By falling count, with those of one closure together."""
        found = self.itemsets[: self.lists.size]
        members = np.flatnonzero(found["standing"] != OUTSIDE)
        return members[np.lexsort((found["closure"][members], -found["count"][members]))]


class FamilyKeeper:
    """Keeps a family in step with the successive tables of one engine, for one thread."""

    def __init__(self, kind: int, most_entries: int, longest: int = ANY_LENGTH) -> None:
        self.shape = kind, most_entries, longest
        self._names: object = None
        """Those of the table whose rows are known, if the family is worth keeping."""

    def follow(self, table: Table, size: int, min_count: int) -> int:
        """Returns 0; or if the family is too large, a count above which it is still complete."""
        most_entries = self.shape[1]
        is_new = table.names is not self._names
        if is_new:
            self._start(table)
        while unfinished := self._settle(table, size, min_count):
            if self._spare < most_entries and self.family.progress[0]["effort"] >= 0:
                self._spare = min(4 * self._spare, most_entries)
                self._make_room(table)
            elif is_new:
                break
            else:
                is_new = True
                self._start(table)
        itemsets, members, *_ = self.family.progress.item(0)
        is_cluttered = itemsets > 2 * (members + len(table.counts)) + 256
        self._names = None if unfinished or is_cluttered else table.names
        return unfinished

    def _start(self, table: Table) -> None:
        kind, most_entries, longest = self.shape
        ints = np.zeros(0, np.int32)
        lookup = Lookup(np.zeros(2, np.int64), ints, np.zeros(0, np.int64))
        progress = np.array([(1, 0, 0, 0, kind, longest)], _PROGRESS)
        self.family = Family(lookup, np.zeros(1, _ITEMSET), ints, progress, ints, ints)
        self.itemset_of = ints
        """For each frequent row of the table, its itemset."""
        self.era = object()
        """Stays the same for as long as itemsets keep their numbers."""
        self._spare = min(len(table.itemsets.items) // 2 + 256, most_entries)
        self._make_room(table)

    def _make_room(self, table: Table) -> None:
        family, (offsets, items) = self.family, self.family.lists
        rows = len(table.counts) + self._spare // 3 + 2
        entries = len(table.itemsets.items) + self._spare
        lists = resized(offsets, len(offsets), rows + 1), resized(items, len(items), entries)
        self.family = family._replace(
            lookup=lookup_of(*lists, len(offsets) - 1),
            itemsets=np.empty(rows, _ITEMSET),
            subsets=resized(family.subsets, len(items), entries),
            queue=np.empty(rows, np.int32),
        )

    def _settle(self, table: Table, size: int, min_count: int) -> int:
        if len(self.family.candidate) <= len(table.names):
            self.family = self.family._replace(candidate=np.empty(2 * len(table.names) + 1, "i4"))
        self.itemset_of = grown(self.itemset_of, len(table.counts), ABSENT)
        family, unfree = self.family, np.empty(len(table.counts), np.int64)
        effort = _EFFORT_AN_ENTRY * (len(table.itemsets.items) + self.shape[1])
        counted = table.counts, size, min_count
        total = _enrol(family, *table.itemsets, *counted, self.itemset_of, effort, unfree)
        if total <= 0:
            return size if total == _NO_ROOM else 0
        unfree[:total].sort()
        return _fill(family, unfree[:total])


@view
def items_of(family: Family, itemset: int) -> Ints:
    return family.lookup.items[family.lookup.offsets[itemset] : family.lookup.offsets[itemset + 1]]


@in_place_kernel
def _enrol(
    family: Family,
    offsets: Longs,
    labels: Ints,
    counts: Ints,
    size: int,
    min_count: int,
    itemset_of: Ints,
    effort: int,
    unfree: Longs,
) -> int:
    """Count the closed itemsets, admit the free ones, and list the rest, each under its -count."""
    lookup, progress = family.lookup, family.progress[0]
    for itemset in range(progress.itemsets):
        _describe(family, itemset, 0, itemset)
    progress.members, progress.effort = 0, effort
    _describe(family, EMPTY, size, EMPTY)
    _admit(family, EMPTY, FREE)
    for row, count in enumerate(counts):
        if count >= min_count:
            if itemset_of[row] == ABSENT:
                itemset_of[row] = _insert(family, labels[offsets[row] : offsets[row + 1]])
                if itemset_of[row] == ABSENT:
                    return _NO_ROOM
            _describe(family, itemset_of[row], count, itemset_of[row])
            if count == size:
                family.itemsets[EMPTY].closure = itemset_of[row]
    total = 0
    for closed in range(EMPTY + 1, progress.itemsets):
        count, is_free = family.itemsets[closed].count, True
        if count:
            for at in range(lookup.offsets[closed], lookup.offsets[closed + 1]):
                if family.subsets[at] == ABSENT:
                    _link(family, closed)
                    break
            for at in range(lookup.offsets[closed], lookup.offsets[closed + 1]):
                is_free &= _is_commoner(family, family.subsets[at], count)
            if is_free:
                _admit(family, closed, FREE)
            else:
                unfree[total] = (-count << 32) | closed
                total += 1
    return total


@step
def _insert(family: Family, labels: Ints) -> int:
    """The itemset with these labels, or ABSENT if it is new and there is no room."""
    items = family.candidate[: len(labels)]
    for k, label in enumerate(labels):
        items[k] = label
    sort(items)
    hashed = list_hash(items)
    itemset = find(family.lookup, items, hashed, len(items))
    if itemset == ABSENT and _has_room(family, len(items)):
        itemset = _append(family, items, hashed)
        for at in range(family.lookup.offsets[itemset], family.lookup.offsets[itemset + 1]):
            family.subsets[at] = ABSENT
    return itemset


@step
def _link(family: Family, itemset: int) -> None:
    items, start = items_of(family, itemset), family.lookup.offsets[itemset]
    hashed = list_hash(items)
    for k, item in enumerate(items):
        if family.subsets[start + k] == ABSENT:
            family.subsets[start + k] = find(family.lookup, items, hashed - item_hash(item), k)


@in_place_kernel
def _fill(family: Family, unfree: Longs) -> int:
    """Returns 0, or the count of the closed itemset at which room ran out."""
    progress = family.progress[0]
    for key in unfree:
        closed, count, essential = key & 0xFFFFFFFF, -(key >> 32), 0
        # An item without which the count rises is in every generator.
        for at in range(family.lookup.offsets[closed], family.lookup.offsets[closed + 1]):
            family.candidate[essential] = family.lookup.items[at]
            essential += _is_commoner(family, family.subsets[at], count)
        progress.queued = searched = 0
        fits = _try(family, closed, essential, list_hash(family.candidate[:essential]))
        while fits and searched < progress.queued:
            fits = _try_supersets(family, closed, family.queue[searched])
            searched += 1
        if not fits:
            return int(count)
    return 0


@step
def _try_supersets(family: Family, closed: int, itemset: int) -> bool:
    """Try an itemset with each item that brings it nearer to a generator, or to the closure."""
    items, found = items_of(family, itemset), family.itemsets[itemset]
    is_inside = found.count == family.itemsets[closed].count
    implied = items if is_inside else items_of(family, found.closure)
    hashed, i, k = list_hash(items), 0, 0
    for at, item in enumerate(items):
        family.candidate[at + 1] = item
    for item in items_of(family, closed):
        if i < len(implied) and implied[i] == item:
            i += 1
            continue
        while k < len(items) and items[k] < item:
            family.candidate[k] = items[k]
            k += 1
        family.candidate[k] = item
        if not _try(family, closed, len(items) + 1, hashed + item_hash(item)):
            return False
    return True


@routine
def _try(family: Family, closed: int, length: int, hashed: int) -> bool:
    """Admit the candidate if it is a new member, and queue it if its supersets may be members."""
    lookup, progress = family.lookup, family.progress[0]
    items, count, kind = family.candidate[:length], family.itemsets[closed].count, progress.kind
    progress.effort -= 1
    if progress.effort < 0 or not _has_room(family, length):
        return False
    if length > progress.longest:
        return True
    itemset = find(lookup, items, hashed, length)
    if itemset != ABSENT and family.itemsets[itemset].standing != OUTSIDE:
        if family.itemsets[itemset].standing == FREE and family.itemsets[itemset].seen != closed:
            _enqueue(family, closed, itemset)
        return True

    start = lookup.offsets[progress.itemsets if itemset == ABSENT else itemset]
    free = free_and_commoner = 0
    for k, item in enumerate(items):
        subset = family.subsets[start + k]
        if itemset == ABSENT or subset == ABSENT:
            subset = family.subsets[start + k] = find(lookup, items, hashed - item_hash(item), k)
        if subset == ABSENT or family.itemsets[subset].standing > kind:
            return True
        # Where those that are not free were left out, the candidate may have another closure.
        if kind == FREE and _holds(items_of(family, family.itemsets[subset].closure), item):
            return True
        is_free = family.itemsets[subset].standing == FREE
        free += is_free
        free_and_commoner += is_free & (family.itemsets[subset].count > count)
    standing = NEARLY_FREE if free_and_commoner else IMPLIED if free else FREQUENT
    standing = FREE if free_and_commoner == length else standing
    if standing > (IMPLIED if kind == NEARLY_FREE else kind):
        return True

    if itemset == ABSENT:
        itemset = _append(family, items, hashed)
    _describe(family, itemset, count, closed)
    _admit(family, itemset, standing)
    if kind != FREE and standing <= kind:
        _enqueue(family, closed, itemset)
    return True


@step
def _has_room(family: Family, length: int) -> bool:
    used = family.progress[0].itemsets
    end = family.lookup.offsets[used] + length
    return bool(used < len(family.itemsets) and end <= len(family.lookup.items))


@step
def _append(family: Family, items: Ints, hashed: int) -> int:
    lookup, itemset = family.lookup, family.progress[0].itemsets
    for k, item in enumerate(items):
        lookup.items[lookup.offsets[itemset] + k] = item
    lookup.offsets[itemset + 1] = lookup.offsets[itemset] + len(items)
    enter(lookup, itemset, hashed)
    family.progress[0].itemsets += 1
    return int(itemset)


@step
def _is_commoner(family: Family, itemset: int, count: int) -> bool:
    return itemset != ABSENT and family.itemsets[itemset].count > count


@step
def _holds(items: Ints, wanted: int) -> bool:
    is_there = False
    for item in items:
        is_there |= item == wanted
    return is_there


@step
def _describe(family: Family, itemset: int, count: int, closure: int) -> None:
    found = family.itemsets[itemset]
    found.count, found.closure, found.standing, found.seen = count, closure, OUTSIDE, ABSENT


@step
def _admit(family: Family, itemset: int, standing: int) -> None:
    family.itemsets[itemset].standing = standing
    family.progress[0].members += 1


@step
def _enqueue(family: Family, closed: int, itemset: int) -> None:
    family.itemsets[itemset].seen = closed
    family.queue[family.progress[0].queued] = itemset
    family.progress[0].queued += 1
