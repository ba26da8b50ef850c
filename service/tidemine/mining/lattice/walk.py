"""Brings a family in step with a change, by intersection.

Only the closed itemsets within a transaction that came or went can change. Each is the intersection
of that transaction with some others, so they are found depth first, from rare items to common ones,
among the window's transactions and those just removed. Each is met once, however large the batch.
"""

from typing import NamedTuple

import numpy as np

from tidemine.baskets import Ints
from tidemine.jit import in_place_kernel, routine, step
from tidemine.mining.arrays import NO_CODES, Codes, Records, grown, record
from tidemine.mining.counting import occurrences
from tidemine.mining.lattice.family import Family, has_room, row_of, settle
from tidemine.mining.lattice.narrow import WIDTH, Narrow, descend, empty_narrow, rank, spread
from tidemine.mining.lookup import ABSENT
from tidemine.mining.store import Index, transaction

_TASK = record("item length start stop")
"""Add an item to the first `length` of the path. The changed transactions that hold the result are
the pile's from `start` to `stop`."""
_TALLY = record("changed net count end", np.int32)
"""For an item, with the itemset at hand: the changed transactions, the added less the removed ones,
those of the window, and where the next goes on the pile. All are 0 between tasks."""
_STATE = record("stage tasks added wanted_pile wanted_entries")
_STARTING, _WALKING = range(2)


class Walk(NamedTuple):
    state: Records
    tasks: Records
    pile: Codes
    path: Ints
    tallies: Records
    listed: Codes
    narrow: Narrow

    def with_room(self, items: int) -> "Walk":
        _, tasks, _, pile, entries = self.state.item(0)
        tallies = np.zeros(2 * items, _TALLY) if len(self.tallies) < items else self.tallies
        return self._replace(
            tasks=grown(self.tasks, tasks + items),
            pile=grown(self.pile, pile),
            path=grown(self.path, items + 1),
            tallies=tallies,
            listed=grown(self.listed, items + 1),
            narrow=self.narrow.with_room(items, entries),
        )


def empty_walk() -> Walk:
    stacks = np.zeros(0, _TASK), NO_CODES, np.zeros(0, np.int32)
    return Walk(np.zeros(1, _STATE), *stacks, np.zeros(0, _TALLY), NO_CODES, empty_narrow())


@in_place_kernel
def follow(index: Index, family: Family, walk: Walk, changed: Codes, removed: int) -> bool:
    """`changed` has the slots of so many removed transactions, and then of the added ones.

    False if room ran out. With more, the same call goes on from there.
    """
    state, added = walk.state[0], changed[removed:]
    if state.stage == _STARTING:
        family.totals[0].touched = state.added = 0
        if not (_drop_loners(index, family, changed[:removed]) and _start(index, walk, changed)):
            return False
        state.stage = _WALKING
    first_added = int(np.int64(added[0])) if len(added) else len(index.alive)
    while state.tasks:
        state.tasks -= 1
        if not _visit(index, family, walk, first_added):
            state.tasks += 1
            return False
    # The walk passes over what only one transaction holds, which is that transaction itself.
    for slot in added[state.added :]:
        items = transaction(index, slot).view(np.int32)
        row = row_of(family, items)
        if len(items) and (row == ABSENT or family.rows[row].count == 0):
            if not has_room(family, len(items)):
                return False
            settle(family, items, row, 1, 0)
        state.added += 1
    state.stage = _STARTING
    return True


@step
def _drop_loners(index: Index, family: Family, slots: Codes) -> bool:
    """Drop the removed transactions that no other held. Doing it twice does no harm."""
    for slot in slots:
        items = transaction(index, slot).view(np.int32)
        row = row_of(family, items)
        if row != ABSENT and family.rows[row].count <= 1:
            if not has_room(family, 0):
                return False
            settle(family, items, row, 0, 0)
    return True


@step
def _start(index: Index, walk: Walk, changed: Codes) -> bool:
    listed = _tally_changed(index, walk, changed, 0)
    fits = _fits(walk, listed, 0)
    if fits:
        _branch(index, walk, changed, listed, 0, 0, -1)
    _clear(walk, listed)
    return fits


@step
def _visit(index: Index, family: Family, walk: Walk, first_added: int) -> bool:
    """Do the task that was just taken off. False if room ran out, and it has to be done again."""
    task = walk.tasks[walk.state[0].tasks]
    walk.path[task.length] = task.item
    itemset, changed = walk.path[: task.length + 1], walk.pile[task.start : task.stop]
    row = row_of(family, itemset)
    if row != ABSENT and family.rows[row].count > WIDTH:
        return _visit_wide(index, family, walk, row, 0)
    size = live = len(occurrences(index, itemset.view(np.uint32)))
    for slot in changed:
        if size <= WIDTH and not index.alive[slot]:
            index.found[size] = slot
            size += 1
    if size > WIDTH:
        return _visit_wide(index, family, walk, ABSENT, live)
    if size < 2:
        return True
    slots = index.found[:size]
    walk.state[0].wanted_entries = spread(index, walk.narrow, itemset, slots)
    return walk.state[0].wanted_entries <= len(walk.narrow.items) and descend(
        index, family, walk.narrow, walk.path, slots, first_added
    )


@routine
def _visit_wide(index: Index, family: Family, walk: Walk, row: int, live: int) -> bool:
    """Without a `row`, the index has just found the itemset's `live` holders."""
    task = walk.tasks[walk.state[0].tasks]
    length, stop, last = task.length + 1, task.stop, rank(index, task.item)
    changed = walk.pile[task.start : stop]
    listed = _tally_changed(index, walk, changed, length)
    fits = _fits(walk, listed, stop) and has_room(family, length + listed)
    if fits:
        if row == ABSENT or not _adjust(family, walk, row, length, listed):
            if row != ABSENT:
                live = len(occurrences(index, walk.path[:length].view(np.uint32)))
            length = _recount(index, family, walk, index.found[:live], length, listed)
        if length:
            _branch(index, walk, changed, listed, stop, length, last)
    _clear(walk, listed)
    return fits


@routine
def _tally_changed(index: Index, walk: Walk, changed: Codes, length: int) -> int:
    """List the items of these transactions. The path's are marked as not to be added."""
    listed = np.uint64(0)
    for slot in changed:
        sign = 2 * np.int32(index.alive[slot]) - 1
        for item in transaction(index, slot):
            tally = walk.tallies[item]
            walk.listed[listed] = item
            listed += np.uint64(tally.changed == 0)
            tally.changed += 1
            tally.net += sign
    for item in walk.path[:length]:
        walk.tallies[item].changed = 0
    return int(np.int64(listed))


@step
def _adjust(family: Family, walk: Walk, row: int, length: int, listed: int) -> bool:
    """Correct a row from the change alone, unless another extension may have become commonest."""
    found, gain = family.rows[row], 0
    count, extension = found.count + walk.tallies[walk.path[0]].net, found.extension
    for item in walk.listed[:listed]:
        tally = walk.tallies[item]
        if item == found.witness:
            extension += tally.net
        elif tally.changed:
            gain = max(gain, tally.net)
    if extension < found.rival + gain:
        return False
    found.rival += gain
    settle(family, walk.path[:length], row, count, extension)
    return True


@step
def _recount(
    index: Index, family: Family, walk: Walk, slots: Codes, length: int, listed: int
) -> int:
    """Close the path and settle it. Returns its length, or 0 if an earlier item leads there."""
    task, tallies, seen = walk.tasks[walk.state[0].tasks], walk.tallies, walk.narrow.seen
    found = np.uint64(0)
    for slot in slots:
        for item in transaction(index, slot):
            seen[found] = item
            found += np.uint64(tallies[item].count == 0)
            tallies[item].count += 1
    is_first = True
    for item in walk.listed[:listed]:
        if tallies[item].changed == task.stop - task.start and tallies[item].count == len(slots):
            is_first &= rank(index, item) > rank(index, task.item)
            walk.path[length] = item
            length += 1
    for item in walk.path[:length]:
        tallies[item].changed = tallies[item].count = 0
    extension, witness, rival = 0, ABSENT, 0
    for item in seen[:found]:
        count, tallies[item].count = tallies[item].count, 0
        rival = max(rival, min(count, extension))
        if count > extension:
            extension, witness = count, int(np.int64(item))
    if not is_first:
        return 0
    items = walk.path[:length]
    row = settle(family, items, row_of(family, items), len(slots), extension)
    if row != ABSENT:
        family.rows[row].witness, family.rows[row].rival = witness, rival
    return length


@step
def _fits(walk: Walk, listed: int, top: int) -> bool:
    state = walk.state[0]
    state.wanted_pile = top + 2
    for item in walk.listed[:listed]:
        state.wanted_pile += walk.tallies[item].changed
    return bool(state.wanted_pile <= len(walk.pile) and state.tasks + listed <= len(walk.tasks))


@routine
def _branch(
    index: Index, walk: Walk, changed: Codes, listed: int, top: int, length: int, last: int
) -> None:
    """Make a task of each later item. The pile's first place takes what the others are dealt."""
    state, first = walk.state[0], walk.state[0].tasks
    top = max(top, 1)
    for item in walk.listed[:listed]:
        tally = walk.tallies[item]
        if tally.changed and rank(index, item) > last:
            task = walk.tasks[state.tasks]
            task.item, task.length, task.start, task.stop = item, length, top, top + tally.changed
            tally.end, top = top, task.stop
            state.tasks += 1
    for slot in changed[: len(changed) * (state.tasks > first)]:
        for item in transaction(index, slot):
            tally = walk.tallies[item]
            walk.pile[np.uint32(tally.end)] = slot
            tally.end += tally.end > 0


@step
def _clear(walk: Walk, listed: int) -> None:
    for item in walk.listed[:listed]:
        tally = walk.tallies[item]
        tally.changed = tally.net = tally.end = 0
