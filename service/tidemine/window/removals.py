"""The ids that were removed, and when, so that an earlier event cannot bring one back.

Removals are numbered as they come, and forgotten in that order.
"""

from collections import deque
from collections.abc import Sequence
from itertools import islice, repeat
from typing import TypeAlias

import numpy as np

from tidemine.baskets import Bools, Ints, Item, Longs
from tidemine.events.batch import EVERY_SEGMENT, UNTIMED, Events
from tidemine.events.codes import pick
from tidemine.settings.window import WindowSettings
from tidemine.window.layout import FOREVER, NEVER

REMEMBERED = 100_000
"""The fewest that a job remembers, where no time window tells when one has ceased to matter."""

Whose: TypeAlias = tuple[str | None, Item]
"""A segment, or None for all of them, and an id."""


class Removals:
    def __init__(self, settings: WindowSettings) -> None:
        window = settings.window
        self._most = max(window or 0, REMEMBERED) if isinstance(window, int | None) else FOREVER
        self._order: deque[tuple[Whose, int]] = deque()
        self._times: dict[Whose, int] = {}
        self._latest = NEVER
        self.first = 0
        """The number of the oldest that is remembered."""

    @property
    def end(self) -> int:
        return self.first + len(self._order)

    def since(self, number: int) -> list[tuple[Whose, int]]:
        return list(islice(reversed(self._order), self.end - number))[::-1]

    def add(self, whose: Whose, time: int) -> None:
        if time > self._times.get(whose, NEVER):
            self._times[whose] = time
            self._order.append((whose, time))
            if time > self._latest:
                self._latest = time
            if len(self._order) > self._most:
                self._forget_oldest()

    def expire(self, horizon: int) -> None:
        """An event that is earlier than the horizon is left out in any case."""
        while self._order and self._order[0][1] <= horizon:
            self._forget_oldest()

    def screen(self, events: Events, horizons: Longs | None) -> Bools | None:
        """Remember the events' removals. Marks the other events that are earlier than one."""
        times, keys, segments = events.times, events.keys, events.segments
        removes = np.zeros(len(events), np.bool_) if events.removals is None else events.removals
        if times is None or keys is None or not (self._order or removes.any()):
            return None
        # Events in time order, as most are, need no lookup.
        latest = np.maximum.accumulate(np.where(removes, times, self._latest))
        matters = np.where(removes, times != UNTIMED, times < np.maximum(latest, self._latest))
        rows = np.flatnonzero(matters if horizons is None else matters & (times > horizons))
        owners = repeat(None) if segments is None else _named(*segments, rows)
        whom = zip(owners, pick(keys.names, keys.codes[rows]), strict=False)
        stale, known = np.zeros(len(events), np.bool_), self._times.get
        columns = rows.tolist(), whom, times[rows].tolist(), removes[rows].tolist()
        for row, whose, time, is_removal in zip(*columns, strict=True):
            if is_removal:
                self.add(whose, time)
            elif time < known(whose, NEVER) or time < known((None, whose[1]), NEVER):
                stale[row] = True
        return stale if stale.any() else None

    def _forget_oldest(self) -> None:
        whose, time = self._order.popleft()
        self.first += 1
        if self._times[whose] == time:
            del self._times[whose]


def _named(codes: Ints, names: Sequence[Item], rows: Longs) -> list[str | None]:
    return [None if code == EVERY_SEGMENT else str(names[code]) for code in codes[rows].tolist()]
