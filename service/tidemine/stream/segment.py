"""One window's miner, and what its readers hold."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from tidemine.baskets import Ints, Item
from tidemine.mining.results.report import Report
from tidemine.mining.store import Store
from tidemine.mining.tracker import Tracker
from tidemine.mining.trends.hindsight import Hindsight
from tidemine.mining.trends.results import Trends
from tidemine.settings.job import JobSettings
from tidemine.stream.messages import Header, Results
from tidemine.stream.ports import Totals
from tidemine.window.segments import Change


class Census(NamedTuple):
    """By item id. The name of an item with no count means nothing."""

    names: Sequence[Item]
    counts: Ints


class Segment:
    """Rules are found only when `report` is asked for."""

    def __init__(
        self, settings: JobSettings, first: Change, flush: int, end: datetime | None
    ) -> None:
        self._settings, self._tracker = settings, Tracker(settings)
        self._hindsight = Hindsight(
            self._tracker, settings, settings.compare, settings.flushes_kept
        )
        self._sent: Report | None = None
        self.update(first, flush, end)

    def update(self, change: Change, flush: int, end: datetime | None) -> None:
        delta, names = change.delta, change.names
        self.snapshot = self._tracker.update(delta, names)
        self._hindsight.compare(self.snapshot, delta, change.earlier, names, change.filled)
        self.snapshot.require_mined()
        self._hindsight.remember(self.snapshot, delta, flush, end)
        self.gone, self._names = change.gone, names
        self._move(flush, delta.added.size, delta.removed.size)

    def retune(self, settings: JobSettings, flush: int) -> None:
        self._settings, self.snapshot = settings, self._tracker.retune(settings)
        self._hindsight.retune(self.snapshot)
        self._move(flush, 0, 0)

    def count(self, item_ids: Sequence[int]) -> int:
        return self._tracker.count(item_ids)

    @property
    def store(self) -> Store:
        return self._tracker.store

    def census(self) -> Census:
        return Census(list(self._names), self._tracker.store.counts)

    def _move(self, flush: int, added: int, removed: int) -> None:
        self._slide, self._moved_at = (added, removed), flush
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
        news = emerged, declined, self._trends(header)
        if sent is None or header.type == "snapshot":
            return Results(header, report.itemsets, report.rules, None, None, *news)
        itemsets, dropped_itemsets, rules, dropped_rules = report.since(sent)
        return Results(header, itemsets, rules, dropped_itemsets, dropped_rules, *news)

    def _trends(self, header: Header) -> Trends | None:
        comparison, settings = self.snapshot.comparison, self._settings
        if comparison is None or header.earlier is None:
            return None
        trends = comparison.striking(settings.significance, settings.max_trends)
        header.earlier.more_trends = trends.is_cut
        return replace(trends, filled=header.earlier.filled)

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
