"""What an engine gives after each update: its closed itemsets, as arrays that never change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tidemine.baskets import NO_BASKETS, Baskets, Bools, Ints, Item


@dataclass(frozen=True, eq=False)
class Table:
    """Every closed itemset from some count up, among rows with lower counts that mean nothing.

    For a job that wants only the maximal itemsets, those are enough.
    """

    itemsets: Baskets
    counts: Ints
    extension_counts: Ints
    """The count of the commonest proper superset, or any lower one if that is not frequent."""
    names: Sequence[Item]
    """It may grow, but a name never changes its place."""
    item_ids: Ints
    """For each name, the window's id for that item."""
    scaled: Bools | None = None
    """Which counts are estimates."""

    def rows_from(self, count: int) -> int:
        """How many rows have at least this count."""
        return int(np.count_nonzero(self.counts >= count))


_NONE = np.zeros(0, np.int32)
NO_TABLE = Table(NO_BASKETS, _NONE, _NONE, (), _NONE)
