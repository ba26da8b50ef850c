"""A job as one commit left it. Nothing here changes afterwards, so any thread may read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from tidemine.baskets import NO_CHANGE
from tidemine.mining.lazy import lazy
from tidemine.mining.results.report import Report
from tidemine.mining.results.sequences import Itemsets, Rules
from tidemine.mining.results.snapshot import Snapshot
from tidemine.mining.trends.results import Trends
from tidemine.settings.job import JobSettings
from tidemine.stream.messages import EarlierFacts, Header, Results, WindowFacts
from tidemine.stream.segment import Segment
from tidemine.window.segments import Change


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class SegmentView:
    """A quiet segment keeps the same one from flush to flush."""

    header: Header
    """That of its last message."""
    report: Report
    has_moved: bool
    """Whether that message told what emerged and declined, which can be too much to hold on to."""
    trends: Trends | None
    """Strongest first; None unless the job compares."""
    watched: Mapping[tuple[str, ...], int]
    """The exact count of each of `settings.watched`. One that is left out has none."""

    @classmethod
    def of(cls, sent: Results, report: Report, watched: Mapping[tuple[str, ...], int]) -> Self:
        return cls(sent.header, report, sent.emerged is not None, sent.trends, watched)

    @property
    def snapshot(self) -> Snapshot:
        return self.report.snapshot

    @property
    def itemsets(self) -> Itemsets:
        return self.report.itemsets

    @property
    def rules(self) -> Rules:
        return self.report.rules

    @property
    def emerged(self) -> Itemsets | None:
        return self.snapshot.emerged() if self.has_moved else None

    @property
    def declined(self) -> Itemsets | None:
        return self.snapshot.declined() if self.has_moved else None

    def results(self) -> Results:
        """What a reader of the messages would rebuild."""
        news = self.emerged, self.declined, self.trends
        return Results(self.header, self.itemsets, self.rules, None, None, *news)


@dataclass(frozen=True, eq=False)
class View:
    flush: int
    settings: JobSettings
    """Those in force."""
    tuned: tuple[str, ...]
    """Which of them were changed while the job ran."""
    start: datetime | None
    end: datetime | None
    """The bounds of a time window, which all segments share."""
    segments: Mapping[str | None, SegmentView]
    """Under None if the job has no segments. One that has emptied is left out."""

    @lazy
    def blank(self) -> SegmentView:
        """The window of a job that has yet to read a transaction."""
        settings = self.settings.model_copy(update={"shards": 1})
        segment = Segment(settings, Change(None, NO_CHANGE, [], 0, gone=False), self.flush, None)
        least = segment.snapshot.min_count
        earlier = EarlierFacts(size=0, filled=False, min_count=least, limited=False)
        header = Header(
            type="snapshot",
            kind=segment.snapshot.kind,
            approximate=segment.snapshot.approximate,
            segment=None,
            flush=self.flush,
            previous=None,
            offsets={},
            window=WindowFacts(size=0, added=0, removed=0),
            earlier=earlier if settings.compare else None,
            min_count=least,
            rules_min_count=least,
            limited=False,
        )
        return SegmentView.of(segment.results(header), segment.report, {})
