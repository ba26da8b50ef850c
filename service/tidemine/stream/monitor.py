"""What a replica shows of itself: its status and what it has committed."""

import logging
import time
from enum import StrEnum, auto

from tidemine.metrics import OUTCOMES, Metrics
from tidemine.stream.holdings import Holdings
from tidemine.stream.ports import Flush, Totals

log = logging.getLogger(__name__)


class Status(StrEnum):
    """A replica's life, as logs, /readyz and the status gauge name it."""

    STARTING = auto()
    STANDBY = auto()
    """Another replica owns the job."""
    RESTORING = auto()
    RUNNING = auto()
    DISCONNECTED = auto()
    """The broker is down or stalled; the replica is backing off."""
    STOPPING = auto()


class Monitor:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self.metrics = Metrics()
        self.jobs = Holdings()
        self.state = (Status.STARTING, "")
        """The status and the reason for it, replaced as one."""
        self._show_status(Status.STARTING)
        # A counter that first appears above zero hides that rise from Prometheus.
        for outcome in OUTCOMES:
            self.metrics.events.labels(outcome)

    def enter(self, status: Status, reason: str = "") -> None:
        before, self.state = self.state, (status, reason)
        if self.state == before:
            return
        level = logging.WARNING if status is Status.DISCONNECTED else logging.INFO
        log.log(level, "%s", f"{status}: {reason}" if reason else status)
        self._show_status(status)
        if status is Status.RESTORING and before[0] is not status:
            self.metrics.restores.inc()
        if status is Status.STANDBY:
            # The windows are another replica's now, and a sum over replicas must not count twice.
            self._show_totals(Totals())
            self.metrics.lag.set(0)
            self.metrics.lag_seconds.set(0)

    def committed(self, flush: Flush) -> None:
        metrics, summary = self.metrics, flush.summary
        for outcome, count in summary.outcomes.items():
            metrics.events.labels(outcome).inc(count)
        for stage, seconds in summary.seconds.items():
            metrics.stage_seconds.labels(stage).observe(seconds)
        metrics.lost.inc(summary.lost)
        metrics.lag.set(summary.lag)
        metrics.lag_seconds.set(summary.lag_seconds)
        metrics.emerged.inc(summary.emerged)
        metrics.declined.inc(summary.declined)
        metrics.flushes.inc()
        metrics.output.inc(sum(len(sent.opening) + sent.body_size for sent in flush.messages))
        metrics.last_commit.set(time.time())
        self._show_totals(summary.totals)

    def _show_status(self, status: Status) -> None:
        for other in Status:
            self.metrics.status.labels(other).set(other is status)

    def _show_totals(self, totals: Totals) -> None:
        metrics = self.metrics
        metrics.segments.set(totals.segments)
        metrics.window_size.set(totals.transactions)
        metrics.patterns.labels("closed").set(totals.closed)
        metrics.patterns.labels("maximal").set(totals.maximal)
        metrics.patterns.labels("rule").set(totals.rules)
        metrics.limited.set(totals.limited)
        metrics.threshold.set(totals.min_count)
