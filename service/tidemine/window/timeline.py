"""A job's one *now*: the latest event time seen, never past the clock and never going back."""

from datetime import timedelta

import numpy as np

from tidemine.baskets import Longs
from tidemine.settings.window import MICROSECOND, WindowSettings
from tidemine.window.layout import FOREVER, NEVER


class Timeline:
    """Times are microseconds since the epoch."""

    def __init__(self, settings: WindowSettings) -> None:
        window = settings.window
        self.span = window // MICROSECOND if isinstance(window, timedelta) else None
        self.now = NEVER
        self.latest = NEVER
        """Ahead of `now` while the clock has yet to reach it."""

    @property
    def horizon(self) -> int:
        """Transactions of this time or earlier have expired."""
        return NEVER if self.span is None else max(NEVER, self.now - self.span)

    def observe(self, times: Longs, clock: int | None) -> Longs | None:
        """Move on by some events. In a time window, gives the horizon that each of them meets."""
        ceiling = FOREVER if clock is None else clock
        horizons = None
        if self.span is not None:
            floor = max(self.now, min(self.latest, ceiling))
            horizons = np.maximum.accumulate(times)
            np.minimum(horizons, ceiling, out=horizons)
            np.maximum(horizons, floor, out=horizons)
            horizons -= self.span
        self.latest = int(times.max(initial=self.latest))
        self.now = max(self.now, min(self.latest, ceiling))
        return horizons

    def pass_time(self, microseconds: int, clock: int) -> None:
        if self.now != NEVER:
            self.now = max(self.now, min(max(self.now + microseconds, self.latest), clock))
