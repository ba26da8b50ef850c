"""A job's one *now*: the latest event time seen, never past the clock and never going back."""

from datetime import UTC, datetime, timedelta

import numpy as np

from tidemine.baskets import Longs
from tidemine.settings.window import MICROSECOND, WindowSettings
from tidemine.window.layout import FOREVER, NEVER

_EPOCH = datetime.fromtimestamp(0, UTC)


def moment(micros: int) -> datetime:
    """A long enough window would start before the calendar does."""
    return _EPOCH + max(micros * MICROSECOND, datetime.min.replace(tzinfo=UTC) - _EPOCH)


class Timeline:
    """Times are microseconds since the epoch."""

    def __init__(self, settings: WindowSettings) -> None:
        window = settings.window
        self.span = window // MICROSECOND if isinstance(window, timedelta) else None
        self.now = NEVER
        self.latest = NEVER
        """Ahead of `now` while the clock has yet to reach it."""
        self.since = FOREVER
        """In a time window, the first *now*; after a restart, how far back the state reached."""
        self._window, self._windows = window, 1 + settings.compare

    @property
    def horizon(self) -> int:
        """Transactions of this time or earlier have expired."""
        return NEVER if self.span is None else max(NEVER, self.now - self.span)

    @property
    def end(self) -> datetime | None:
        """That of a time window."""
        return None if self.horizon == NEVER else moment(self.now)

    @property
    def kept_since(self) -> int | None:
        """How far back a time window reaches, with the earlier one if that is kept."""
        if self.span is None or self.since == FOREVER:
            return None
        return max(self.since, self.now - self._windows * self.span)

    def has_filled(self, earlier_size: int) -> bool:
        """Whether an earlier window of this size has its full length."""
        if self.span is None:
            return earlier_size == self._window
        return self.since <= self.now - 2 * self.span

    def observe(self, times: Longs, clock: int | None) -> Longs | None:
        """Move on by some events. In a time window, gives the horizon that each of them meets."""
        ceiling = FOREVER if clock is None else clock
        horizons = None
        if self.span is not None:
            floor = max(self.now, min(self.latest, ceiling))
            horizons = np.maximum.accumulate(times)
            np.minimum(horizons, ceiling, out=horizons)
            np.maximum(horizons, floor, out=horizons)
            if self.since == FOREVER:
                self.since = int(horizons[horizons > NEVER].min(initial=FOREVER))
            horizons -= self.span
        self.latest = int(times.max(initial=self.latest))
        self.now = max(self.now, min(self.latest, ceiling))
        return horizons

    def pass_time(self, microseconds: int, clock: int) -> None:
        if self.now != NEVER:
            self.now = max(self.now, min(max(self.now + microseconds, self.latest), clock))
