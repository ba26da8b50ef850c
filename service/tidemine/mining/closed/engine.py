"""Drives the kernels through one update, and decides when a new tree would be cheaper."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from tidemine.baskets import Baskets, Ints, Item
from tidemine.mining.arrays import NO_CODES, Codes
from tidemine.mining.closed.changes import deal
from tidemine.mining.closed.pairs import find_partners
from tidemine.mining.closed.search import search
from tidemine.mining.closed.tree import DONE, NO_ROOM, make_room, plant
from tidemine.mining.store import Store
from tidemine.mining.table import Table

_CELLS_A_RESULT = 64
_SPARE_CELLS = 1 << 24
"""With the former, the most memory that the tree may take, in four-byte cells."""
_MOST_COUNTERS = 1 << 25
_SMALL_CHANGE = 256
_LARGEST_CHANGE = 1 << 19
"""Masks grow with the change, so past this many transactions a new tree takes less memory."""
_DEAL, _PAIR, _SEARCH = range(3)


class ClosedEngine:
    """Keeps every closed itemset of a store whose count is at least `min_count`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.min_count = 0
        """0 while there is no valid tree."""
        self._plant()

    def update(self, changed: Codes, added: Codes, min_count: int, limit: int) -> bool:
        """Follow the store's change: the slots that it names, and the added transactions' items.

        If there are more than `limit` results, this stops early, drops the tree and returns False.
        """
        if len(changed) == 0 and min_count == self.min_count:
            return True
        if self.min_count and not self._is_worn(len(changed)):
            if self._advance(changed, added, min_count, limit):
                if len(changed) == 0:
                    self._built_cells = self._used["cells"]
                return True
            # Unless the rows prove otherwise, it may be only leftovers that are in the way.
            if len(changed) == 0 and np.count_nonzero(self.counts >= min_count) > limit:
                self._plant()
                return False
        self._plant()
        if not self._advance(NO_CODES, NO_CODES, min_count, limit):
            self._plant()
            return False
        self._built_cells = self._used["cells"]
        return True

    @property
    def counts(self) -> Ints:
        """The counts of the table's rows, valid until the next update."""
        return self._parts.results.counts[: self._used["results"]]

    def table(self, names: Sequence[Item]) -> Table:
        tree, results, _, _ = self._parts
        _, rows, entries, labels, *_ = tree.used.item(0)
        item_ids = results.labelled[:labels]
        if labels > len(self._names):
            self._names += [names[i] for i in item_ids[len(self._names) :].tolist()]
        itemsets = Baskets(results.starts[: rows + 1], results.entries[:entries])
        counts, extension_counts = results.counts[:rows], results.extension_counts[:rows]
        return Table(itemsets, counts.copy(), extension_counts.copy(), self._names, item_ids)

    def _plant(self) -> None:
        self._parts = plant()
        self._used, self._state = self._parts.tree.used[0], self._parts.tree.state[0]
        self._sketch = np.zeros(1, np.int32)
        self._names: list[Item] = []
        # Memory that is never touched costs nothing, and guessing high spares copies.
        self._first_room = min(int(self._store.index.totals[0]["entries"]) // 4, 1 << 17) + 32
        self.min_count = self._reach = self._built_cells = self._limit = self._roomy_ranks = 0

    def _advance(self, changed: Codes, added: Codes, min_count: int, limit: int) -> bool:
        index, state = self._store.index, self._state
        if not self.min_count or len(index.by_item) > len(self._parts.tree.rank_of):
            self._make_room()
        state["forced"], state["surveyed"] = min_count < self.min_count, self._used["ranks"]
        if min_count != self.min_count or limit != self._limit:
            state["min_count"], state["keep"] = min_count, min_count - isqrt(min_count) // 2
            state["most_results"] = limit
            state["most_cells"] = min(_SPARE_CELLS + _CELLS_A_RESULT * limit, 1 << 29)
            self.min_count, self._limit = min_count, limit
        if not 0 < self._reach <= min_count or self._is_crowded():
            added = self._start_survey(min_count)
        elif min_count > 2 * self._reach:
            state["reach"] = self._reach = min_count * 3 // 4
        for stage in (_DEAL, _PAIR, _SEARCH):
            while (outcome := self._run(stage, added, changed)) == NO_ROOM:
                self._make_room()
            if outcome != DONE:
                return False
        return True

    def _run(self, stage: int, added: Codes, changed: Codes) -> int:
        index, (tree, results, scratch, changes) = self._store.index, self._parts
        if stage == _DEAL:
            return deal(index, tree, results, changes, added, changed)
        if stage == _PAIR:
            return find_partners(index, tree, scratch, changes, self._sketch)
        return search(index, tree, results, scratch, changes)

    def _is_crowded(self) -> bool:
        """Whether the sketch's counters are so high that they raise many false alarms."""
        counters = len(self._sketch)
        if self._used["ranks"] <= self._roomy_ranks:
            return False
        return counters < _MOST_COUNTERS and 4 * int(self._state["mass"]) > counters * self._reach

    def _start_survey(self, min_count: int) -> Codes:
        """Prepare to count all pairs afresh. Returns the items that need ranks, commonest first."""
        counts, state = self._store.counts, self._state
        # A threshold that slips a little is likely to slip again.
        slipped = self._reach * 7 // 8 <= min_count < self._reach
        self._reach = max(min_count * 4 // 5, min(min_count, 2)) if slipped else min_count
        items = np.flatnonzero(counts >= self._reach)
        items = items[np.argsort(-counts[items], kind="stable")]
        entries = int(counts[items].sum())
        pairs = max(entries * entries // max(self._store.size, 1), 2 * int(state["mass"]))
        counters, every_pair = 8 * pairs // self._reach + 64, len(items) ** 2 // 2
        # Where it costs little more, each pair gets a counter of its own.
        is_shared = every_pair > min(max(2 * counters, 1 << 17), _MOST_COUNTERS)
        bits = min(counters, _MOST_COUNTERS).bit_length() - 1
        self._sketch = np.zeros(1 << (bits if is_shared else every_pair.bit_length()), np.int32)
        state["reach"], state["surveyed"], state["mass"] = self._reach, 0, 0
        state["counters"], state["spacing"] = 0, is_shared and (256 << bits) // entries + 1
        self._roomy_ranks = 0 if is_shared else len(items) * 5 // 4
        return items.astype(np.uint32)

    def _make_room(self) -> None:
        self._parts = make_room(self._parts, len(self._store.index.by_item), self._first_room)

    def _is_worn(self, changes: int) -> bool:
        """Whether the slide is over a fifth of the window, or the tree mostly not as built."""
        is_cluttered = changes > 0 and self._used["cells"] > 4 * self._built_cells + (1 << 16)
        size = self._store.size
        most = min(size, _LARGEST_CHANGE, max(size * 2 // 5, _SMALL_CHANGE))
        return bool(is_cluttered or changes > most)
