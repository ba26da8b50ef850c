"""A job as one commit left it. Nothing here changes afterwards, so any thread may read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from tidemine.mining.report import Report
from tidemine.mining.results import Itemsets
from tidemine.mining.snapshot import Snapshot
from tidemine.mining.trends.results import Trends
from tidemine.settings.job import JobSettings
from tidemine.stream.messages import Header


@dataclass(frozen=True, slots=True, eq=False)
class SegmentView:
    """A quiet segment keeps the same one from flush to flush."""

    header: Header
    """That of its last message."""
    report: Report
    trends: Trends | None
    """Strongest first; None unless the job compares."""
    watched: Mapping[tuple[str, ...], int]
    """The exact count of each of `settings.watched`."""

    @property
    def snapshot(self) -> Snapshot:
        return self.report.snapshot

    def top(self, most: int) -> Itemsets:
        """The first itemsets in the published order, without sorting the others."""
        patterns = self.snapshot.patterns
        counts, least = patterns.counts, patterns.min_count
        if 0 < most < len(counts):
            least = max(least, int(np.partition(counts, -most)[-most]))
        return patterns.itemsets(np.flatnonzero(counts >= least))[:most]


@dataclass(frozen=True, slots=True, eq=False)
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
