"""Baskets with too many pairs to count, such as a crawler's sessions.

The longest get a bit beside each of their items, so a pair's count among them is a popcount, and a
query can take the likeliest partners first and stop. Any others are read whole by a query.
"""

import numpy as np

from tidemine.baskets import NO_BASKETS, Ints, Longs, Words

WITH_BITS = 256
_NONE = *NO_BASKETS, np.zeros((0, 0), np.uint64), NO_BASKETS.items, NO_BASKETS.offsets


class LongBaskets:
    """Each has its labels sorted, under its serial. A change makes a new object."""

    def __init__(self, held: dict[int, Ints]) -> None:
        self.held = held

    def arrays(
        self, counts: Ints, lots: Longs, discount: bool
    ) -> tuple[Longs, Ints, Words, Ints, Longs]:
        """The last fields of `Counts`. With `discount`, rare items have the best prospects."""
        if not self.held:
            return _NONE
        longest_first = sorted(self.held.values(), key=len, reverse=True)
        marked, rest = longest_first[:WITH_BITS], longest_first[WITH_BITS:]
        bits = np.zeros((len(counts), (len(marked) + 63) // 64), np.uint64)
        for number, labels in enumerate(marked):
            bits[labels, number // 64] |= np.uint64(1 << number % 64)
        levels = np.bincount(np.concatenate(marked))
        used = np.flatnonzero(levels).astype(np.int32)
        prospects = counts[used] if discount else -counts[used]
        order = used[np.lexsort((lots[used], prospects, levels[used]))]
        starts = np.cumsum([0, *np.bincount(levels[used])])
        offsets = np.cumsum([0, *map(len, rest)])
        return offsets, np.concatenate([NO_BASKETS.items, *rest]), bits, order, starts
