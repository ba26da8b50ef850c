"""A window's exact pair counts, kept from its Deltas alone.

Past the limit the rarest items lose their rows. Once there is room those rows start again, and each
is used when the transactions that it missed have left. A count that is used is always exact.
"""

from collections.abc import Sequence

import numpy as np

from tidemine.baskets import NO_CHANGE, Baskets, Delta, Ints, Item, Longs
from tidemine.mining.lazy import lazy
from tidemine.mining.primitives.arrays import Records, resized
from tidemine.mining.recommend import rows
from tidemine.mining.recommend.labels import Labels
from tidemine.mining.recommend.long_baskets import LongBaskets
from tidemine.mining.recommend.rows import HEADER, INCOMPLETE, ITEM, LABEL, LONG_BASKET, NO_ROW
from tidemine.mining.store import Store

_NEVER = 2**62
"""`since`, for a row that is not being kept."""


class Pairs:
    """The counts at one flush. Its arrays are shared, but nothing that it reads ever changes."""

    def __init__(
        self, labels: Labels, cells: Ints, base: Ints, later: Ints, long: LongBaskets
    ) -> None:
        self.labels, self.cells, self.long = labels, cells, long
        self._base, self._later = base, later

    @lazy
    def cards(self) -> Ints:
        """By label."""
        cards = self._base.copy()
        # Where a label is repeated, NumPy assigns the last.
        cards[self._later[:, LABEL]] = self._later
        return cards

    @lazy
    def limited(self) -> bool:
        """Whether some item is without its row."""
        return bool((self.cards[:, rows.HEAD] == INCOMPLETE).any())


class PairCounter:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._labels = Labels()
        self._items: Records = np.zeros(0, ITEM)
        self._sums = rows.new_sums(0)
        self._place_of = np.zeros(0, np.int32)
        self._cells = np.zeros((0, 2), np.int32)
        self._used = self._held = self._serial = self._carded = 0
        self._has_dropped = False
        self._long = LongBaskets({})
        self._deal_cards()

    @classmethod
    def of(cls, store: Store, names: Sequence[Item], limit: int) -> "PairCounter":
        """One that has caught up with a window, and takes its next Delta."""
        counter, index = cls(limit), store.index
        slots = np.flatnonzero(index.alive[: index.totals["slots"].item()])
        held = Baskets(index.starts, index.items.view(np.int32)).take(slots)
        counter._serial = index.totals["serial"].item()
        counter._count(NO_CHANGE._replace(added=held), index.serials[slots], names)
        return counter

    def update(self, delta: Delta, names: Sequence[Item]) -> Pairs:
        first, self._serial = self._serial, self._serial + delta.added.size
        return self._count(delta, np.arange(first, self._serial), names)

    def _count(self, delta: Delta, new_serials: Longs, names: Sequence[Item]) -> Pairs:
        if self._labels.is_crowded:
            self._labels = self._labels.successor(self._items["count"])
        changes = self._read(delta, new_serials, names)
        self._hold_long_baskets(changes)
        cards, cells, items = np.empty((len(changes.labels), 3), np.int32), self._cells, self._items
        if len(self._labels.names) > len(items):
            self._make_room_for_labels()
        self._apply(changes, cards)
        if self._has_dropped and self._held < self.limit // 2:
            self._has_dropped = False
            self._items["since"][self._items["since"] == _NEVER] = self._serial
        end = self._carded + len(cards)
        if end > len(self._later) or self._cells is not cells or self._items is not items:
            self._deal_cards()
        else:
            self._later[self._carded : end], self._carded = cards, end
        later = self._later[: self._carded]
        return Pairs(self._labels, self._cells, self._base, later, self._long)

    def _read(self, delta: Delta, new_serials: Longs, names: Sequence[Item]) -> rows.Changes:
        added, removed = delta.added, delta.removed
        offsets = np.concatenate((added.offsets, removed.offsets[1:] + len(added.items)))
        places = np.concatenate((added.items, removed.items))
        serials = np.concatenate((new_serials, delta.removed_serials))
        baskets, earlier, latest, ids = np.empty((4, len(places)), np.int32)
        changes = rows.Changes(offsets, places, serials, added.size, baskets, earlier, latest, ids)
        if len(names) > len(self._place_of):
            self._place_of = np.zeros(2 * len(names), np.int32)
        distinct = ids[: rows.link(changes, ids, self._place_of)].tolist()
        return changes._replace(labels=self._labels.of([names[item] for item in distinct]))

    def _hold_long_baskets(self, changes: rows.Changes) -> None:
        if len(changes.places) <= LONG_BASKET:
            return
        long = np.flatnonzero(np.diff(changes.offsets) > LONG_BASKET).tolist()
        if long:
            self._long = LongBaskets(self._long.held.copy())
        for basket in long:
            serial, (start, stop) = changes.serials.item(basket), changes.offsets[basket:][:2]
            if basket < changes.added:
                self._long.held[serial] = np.sort(changes.labels[changes.places[start:stop]])
            else:
                del self._long.held[serial]

    def _make_room_for_labels(self) -> None:
        known, length = len(self._items), len(self._labels.names) * 9 // 8 + 16
        self._items = resized(self._items, known, length)
        self._items[known:] = (NO_ROW, 0, 0, 0, 0, 0)
        self._sums = rows.new_sums(length)

    def _apply(self, changes: rows.Changes, cards: Ints) -> None:
        done = 0
        while True:
            done, self._used, growth = rows.apply(
                changes, done, self._items, self._cells, self._used, self._sums, cards
            )
            self._held += growth
            if done < len(cards) or self._held > self.limit:
                self._renew_cells(changes, done)
            if done == len(cards):
                return

    def _renew_cells(self, changes: rows.Changes, done: int) -> None:
        """Move the rows to new cells, leaving the old ones to the snapshots that read them."""
        if self._held > self.limit:
            self._drop_rarest(np.bincount(changes.labels[changes.places[changes.places >= done]]))
        room = min(4 * self._held, 2 * self.limit) + 2 * (len(self._items) + HEADER)
        cells = np.empty((room, 2), np.int32)
        self._held = self._used = rows.move(self._items, self._cells, cells, self._sums)
        self._cells = cells

    def _drop_rarest(self, coming: Longs) -> None:
        """Leave a quarter of the limit free. `coming` counts the changes not yet applied."""
        items = self._items
        counts = items["count"].copy()
        counts[: len(coming)] += coming
        order = np.argsort(-counts, kind="stable")
        dropped = order[np.cumsum(items["cells"][order]) > self.limit * 3 // 4]
        dropped = dropped[counts[dropped] > 0]
        items["missing"][dropped] = items["count"][dropped]
        for field, value in (("head", NO_ROW), ("cells", 0), ("base_cells", 0), ("since", _NEVER)):
            items[field][dropped] = value
        self._has_dropped = True

    def _deal_cards(self) -> None:
        """Card every item afresh. Until the next time, only those that change are, in `_later`."""
        items = self._items
        heads = np.where(items["missing"] > 0, INCOMPLETE, items["head"])
        columns = np.arange(len(items)), heads, items["count"]
        self._base: Ints = np.column_stack(columns).astype(np.int32)
        self._later: Ints = np.empty((len(items), 3), np.int32)
        self._carded = 0
