"""Merges partitions by time: its running maximum in each, then partition, then offset.

A record is released only once nothing that is still to be read could come before it. What has been
released is a prefix of each partition, so a set of offsets names it exactly.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from tidemine.baskets import Longs
from tidemine.events.batch import UNTIMED

_OFFSET, _MARK, _TICKET = range(3)


@dataclass(slots=True)
class Lane:
    """One partition's records that have been read and not yet released."""

    position: int
    """The next offset to read."""
    mark: int = UNTIMED
    """The running maximum of time over what has been released."""
    held: Longs = field(default_factory=lambda: np.empty((3, 0), np.int64))
    """A column for each record: its offset, its mark and the caller's ticket for it."""
    size: int = 0
    """About how many bytes the held records take."""
    passed: int | None = None
    """The offset after the last record that was released."""

    def __len__(self) -> int:
        return int(self.held.shape[1])

    @property
    def offset(self) -> int:
        """The next offset to release."""
        return int(self.held[_OFFSET, 0]) if len(self) else self.position

    @property
    def top(self) -> int:
        """No record that is still to be read has a lower mark."""
        return int(self.held[_MARK, -1]) if len(self) else self.mark

    @property
    def first_time(self) -> int:
        """The lowest mark held, of those that are times."""
        marks = self.held[_MARK]
        first = marks.searchsorted(UNTIMED, "right")
        return int(marks[first]) if first < len(marks) else UNTIMED

    def marks_for(self, times: Longs) -> Longs:
        """Those of the records that come next."""
        return np.maximum(np.maximum.accumulate(times), self.top)

    def hold(self, offsets: Longs, times: Longs, tickets: Longs, size: int) -> None:
        marks = self.marks_for(times)
        self.held = np.concatenate([self.held, [offsets, marks, tickets]], axis=1)
        self.size += size

    def drop(self, count: int) -> None:
        if count:
            self.mark = int(self.held[_MARK, count - 1])
            self.passed = int(self.held[_OFFSET, count - 1]) + 1
            self.size -= self.size * count // len(self)
            self.held = self.held[:, count:]


def release(
    lanes: Mapping[int, Lane],
    backlogged: Collection[int],
    limit: int,
    ends: Mapping[int, int] | None = None,
) -> Longs:
    """The tickets of the next records, in order. `backlogged` partitions may have more to read.

    With `ends`, records from those offsets on are taken not to have come yet.
    """
    horizon = min(((lanes[partition].top, partition) for partition in backlogged), default=None)
    ready = {}
    for partition, lane in sorted(lanes.items()):
        count = len(lane)
        if count and horizon:
            mark, first = horizon
            count = int(
                lane.held[_MARK].searchsorted(mark, "left" if partition > first else "right")
            )
        if count and ends is not None:
            count = min(count, int(lane.held[_OFFSET].searchsorted(ends.get(partition, 0))))
        if count:
            ready[partition] = lane.held[:, : min(count, limit)]
    if not ready:
        return np.empty(0, np.int64)
    marks = np.concatenate([held[_MARK] for held in ready.values()])
    order = np.argsort(marks, kind="stable")[:limit]
    owners = np.repeat(np.arange(len(ready)), [held.shape[1] for held in ready.values()])
    for partition, count in zip(ready, np.bincount(owners[order]).tolist(), strict=False):
        lanes[partition].drop(count)
    return np.concatenate([held[_TICKET] for held in ready.values()])[order]
