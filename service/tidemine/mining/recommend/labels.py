"""Numbers for items that, unlike a window's ids, keep their meaning for every snapshot."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from tidemine.baskets import Ints, Item, Longs
from tidemine.mining.primitives.arrays import grown

_FEW = 64


class Labels:
    """A name never loses its label. Labels are freed by making a `successor`, and a snapshot keeps
    the one that it was made with: any name that comes later has a count of 0 there.
    """

    def __init__(self) -> None:
        self.by_name: dict[Item, int] = {}
        self.names: list[Item] = []
        self.lots: Longs = np.zeros(0, np.int64)
        """Numbers drawn from the names alone, which settle ties whatever a window's history."""
        self._free: list[int] = []
        self._crowded_at = _FEW

    @property
    def is_crowded(self) -> bool:
        """Whether enough names have come to pay for a successor."""
        return len(self.by_name) > self._crowded_at

    def of(self, names: Sequence[Item]) -> Ints:
        labels = list(map(self.by_name.get, names))
        if None in labels:
            labels = list(map(self._label, names))
        return np.array(labels, np.int32)

    def successor(self, counts: Longs) -> "Labels":
        """The same labels, but for those with no count."""
        fresh = Labels()
        fresh.names, fresh.lots = self.names.copy(), self.lots.copy()
        is_held = counts[: len(self.names)] > 0
        fresh.by_name = {self.names[label]: label for label in np.flatnonzero(is_held).tolist()}
        fresh._free = np.flatnonzero(~is_held)[::-1].tolist()
        fresh._crowded_at = len(fresh.by_name) + len(self.names) // 4 + _FEW
        return fresh

    def _label(self, name: Item) -> int:
        label = self.by_name.get(name)
        if label is None:
            if not self._free:
                self._free.append(len(self.names))
                self.names.append(name)
                self.lots = grown(self.lots, len(self.names))
            label = self._free.pop()
            self.names[label], self.lots[label] = name, crc32(ascii(name).encode())
            self.by_name[name] = label
        return label
