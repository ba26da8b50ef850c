"""Drives the kernels through one update, and decides when a new tree would be cheaper."""

from collections.abc import Callable, Sequence

import numpy as np

from tidemine.baskets import Baskets, Ints, Item
from tidemine.mining.arrays import NO_CODES, Codes
from tidemine.mining.closed.pairs import deal_changes, find_partners, rank_items
from tidemine.mining.closed.search import search
from tidemine.mining.closed.tree import DONE, NO_ROOM, make_room, plant
from tidemine.mining.store import Store
from tidemine.mining.table import Table

_CELLS_A_RESULT = 48
_SPARE_CELLS = 1 << 24
"""With the former, the most memory that the tree may take, in four-byte cells."""
_MOST_COUNTERS = 1 << 25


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
                    self._built_weight = self._weight()
                return True
            # Unless the rows prove otherwise, it may be only leftovers that are in the way.
            if len(changed) == 0 and np.count_nonzero(self.counts >= min_count) > limit:
                self._plant()
                return False
        self._plant()
        if not self._advance(NO_CODES, NO_CODES, min_count, limit):
            self._plant()
            return False
        self._built_weight = self._weight()
        return True

    @property
    def counts(self) -> Ints:
        """The counts of the table's rows, valid until the next update."""
        return self._results.counts[: self._tree.used.item(0)[3]]

    def table(self, names: Sequence[Item]) -> Table:
        results = self._results
        _, _, _, rows, entries, labels, *_ = self._tree.used.item(0)
        if labels > len(self._names):
            self._names += [names[i] for i in results.labelled[len(self._names) : labels].tolist()]
        itemsets = Baskets(results.starts[: rows + 1], results.entries[:entries])
        counts, extension_counts = results.counts[:rows], results.extension_counts[:rows]
        item_ids = results.labelled[:labels]
        return Table(itemsets, counts.copy(), extension_counts.copy(), self._names, item_ids)

    def _plant(self) -> None:
        self._tree, self._results, self._scratch = plant()
        self._state = self._tree.state[0]
        self._sketch = np.zeros(1, np.int32)
        self._names: list[Item] = []
        self.min_count = self._reach = self._built_weight = 0

    def _advance(self, changed: Codes, added: Codes, min_count: int, limit: int) -> bool:
        index, state = self._store.index, self._state
        if len(index.counts) > len(self._tree.rank_of):
            self._make_room()
        state["min_count"], state["forced"] = min_count, min_count < self.min_count
        state["most_results"], state["most_cells"] = limit, self._most_cells(limit)
        state["surveyed"] = self._tree.used.item(0)[9]
        if not 0 < self._reach <= min_count or state["mass"] * 3 > len(self._sketch) * self._reach:
            added = self._start_survey(min_count)
        elif min_count > 2 * self._reach:
            state["reach"] = self._reach = min_count * 3 // 4
        self.min_count = min_count
        self._run(lambda: rank_items(index, self._tree, added))
        self._run(lambda: deal_changes(index, self._tree, self._results, self._scratch, changed))
        last_rank = state["cursor"] = self._tree.used.item(0)[9] - 1
        if not self._run(lambda: find_partners(index, self._tree, self._scratch, self._sketch)):
            return False
        state["cursor"] = last_rank
        return self._run(lambda: search(index, self._tree, self._results, self._scratch))

    def _start_survey(self, min_count: int) -> Codes:
        """Prepare to count all pairs afresh. Returns the items that need ranks, commonest first."""
        counts, state = self._store.index.counts, self._state
        # A threshold that has fallen once is likely to fall again.
        fell = min_count < self._reach
        self._reach = max(min_count * 4 // 5, min(min_count, 2)) if fell else min_count
        items = np.flatnonzero(counts >= self._reach)
        items = items[np.argsort(-counts[items], kind="stable")]
        entries = int(counts[items].sum())
        pairs = max(entries * entries // max(self._store.size, 1), 2 * int(state["mass"]))
        counters = min(8 * pairs // self._reach + 64, _MOST_COUNTERS)
        self._sketch = np.zeros(1 << counters.bit_length() - 1, np.int32)
        state["reach"], state["surveyed"], state["mass"] = self._reach, 0, 0
        return items.astype(np.uint32)

    def _run(self, call: Callable[[], int]) -> bool:
        while (outcome := call()) == NO_ROOM:
            self._make_room()
        return outcome == DONE

    def _make_room(self) -> None:
        self._tree, self._results, self._scratch = make_room(
            self._tree, self._results, self._scratch, len(self._store.index.counts)
        )

    def _weight(self) -> int:
        nodes, cells, columns, _, entries, *_ = self._tree.used.item(0)
        return int(16 * nodes + cells + 3 * columns + entries)

    def _is_worn(self, changes: int) -> bool:
        """Whether the change is most of the window, or the tree mostly not what was built."""
        is_cluttered = changes > 0 and self._weight() > 4 * self._built_weight + (1 << 16)
        return is_cluttered or changes > self._store.size

    @staticmethod
    def _most_cells(limit: int) -> int:
        return min(_SPARE_CELLS + _CELLS_A_RESULT * limit, 1 << 30)
