"""A batch of decoded events, in the order in which they apply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tidemine.baskets import Baskets, Bools, Ints, Item, Longs

EVERY_SEGMENT = -1
"""The segment code of a tombstone, which removes its id wherever it is."""


class Labels(NamedTuple):
    """One label an event: event `i` has `names[codes[i]]`."""

    codes: Ints
    names: Sequence[Item]


@dataclass(frozen=True, slots=True)
class Events:
    """Columns of equal length. A column that the job does not use is None.

    Codes mean something only within their batch. A name is trimmed and never blank, but it may be
    unused or listed twice, and a basket may repeat an item.
    """

    baskets: Baskets
    names: Sequence[Item]
    times: Longs | None = None
    """Microseconds since the epoch, UTC."""
    keys: Labels | None = None
    """The id or the session."""
    segments: Labels | None = None
    removals: Bools | None = None
    """True where the event removes its id."""

    def __len__(self) -> int:
        return self.baskets.size
