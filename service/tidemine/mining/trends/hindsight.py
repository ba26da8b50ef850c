"""Adds to a tracker's snapshots what a job asked to know of the past.

Each part is imported only if it is wanted, so that no other job loads or compiles its kernels.
"""

from collections.abc import Sequence
from datetime import datetime

from tidemine.baskets import Delta, Item
from tidemine.mining.results.snapshot import Snapshot
from tidemine.mining.tracker import Tracker
from tidemine.settings.mining import MiningSettings


class Hindsight:
    """`history` is the number of flushes to keep for stability."""

    def __init__(
        self, tracker: Tracker, settings: MiningSettings, compare: bool, history: int
    ) -> None:
        self._comparer, self._history = None, None
        if compare:
            from tidemine.mining.trends.comparison import Comparer

            tracker.keep_exact("compare")
            self._comparer = Comparer(tracker, settings)
        if history:
            from tidemine.mining.trends.stability import History

            tracker.keep_exact("history")
            self._history = History(history)

    def compare(
        self, snapshot: Snapshot, delta: Delta, earlier: Delta, names: Sequence[Item], filled: bool
    ) -> None:
        if self._comparer:
            self._comparer.follow(snapshot, delta, earlier, names, filled)

    def remember(self, snapshot: Snapshot, delta: Delta, flush: int, end: datetime | None) -> None:
        if self._history:
            self._history.follow(snapshot, delta, flush, end)

    def retune(self, snapshot: Snapshot) -> None:
        if self._comparer:
            self._comparer.retune(snapshot)
        if self._history:
            self._history.retune(snapshot)
