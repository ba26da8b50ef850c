"""One window's miner, and what its readers hold."""

from tidemine.mining.report import Report
from tidemine.mining.tracker import Tracker
from tidemine.settings.mining import MiningSettings
from tidemine.stream.messages import Header, Results
from tidemine.stream.ports import Totals
from tidemine.window.segments import Change


class Segment:
    """Rules are found only when `report` is asked for."""

    def __init__(self, settings: MiningSettings, first: Change, flush: int) -> None:
        self._tracker = Tracker(settings)
        self._sent: Report | None = None
        self.update(first, flush)

    def update(self, change: Change, flush: int) -> None:
        self.snapshot = self._tracker.update(change.delta, change.names)
        self.gone = change.gone
        self._slide = change.delta.added.size, change.delta.removed.size
        self._moved_at = flush
        self._report: Report | None = None

    def slide(self, flush: int) -> tuple[int, int]:
        """How many transactions that flush added and removed."""
        return self._slide if flush == self._moved_at else (0, 0)

    @property
    def report(self) -> Report:
        if self._report is None:
            self._report = Report(self.snapshot, self._sent)
        return self._report

    @property
    def limited(self) -> bool:
        return self.snapshot.limited or self.report.rules_limited

    @property
    def has_base(self) -> bool:
        """Whether there is a message for a diff to follow."""
        return self._sent is not None

    def results(self, header: Header) -> Results:
        """The message that `header` announces. The next diff will be against it."""
        report, sent = self.report, self._sent
        self._sent = report
        moved = header.flush == self._moved_at
        emerged = self.snapshot.emerged() if moved else None
        declined = self.snapshot.declined() if moved else None
        if sent is None or header.type == "snapshot":
            return Results(header, report.itemsets, report.rules, None, None, emerged, declined)
        changes = report.since(sent)
        dropped = changes.dropped_itemsets, changes.dropped_rules
        return Results(header, changes.itemsets, changes.rules, *dropped, emerged, declined)

    def totals(self) -> Totals:
        report = self.report
        return Totals(
            segments=1,
            transactions=self.snapshot.size,
            closed=len(report.itemsets),
            maximal=len(self.snapshot.maximal()),
            rules=len(report.rules),
            limited=self.limited,
            min_count=self.snapshot.min_count,
        )
