"""A job in this process, as the live view takes a reader's segments.

Reading the job's own messages back would take several times as long as mining them.
"""

from dataclasses import dataclass

from tidemine.mining.results import Itemsets, Rules
from tidemine.stream.messages import Header, Results, TrendRow
from tidemine.stream.view import SegmentView, View


@dataclass(frozen=True, slots=True)
class Seen:
    _shown: SegmentView

    @property
    def header(self) -> Header:
        return self._shown.header

    @property
    def itemsets(self) -> Itemsets:
        return self._shown.report.itemsets

    @property
    def rules(self) -> Rules:
        return self._shown.report.rules

    @property
    def emerged(self) -> Itemsets:
        return self._news(self._shown.snapshot.emerged())

    @property
    def declined(self) -> Itemsets:
        return self._news(self._shown.snapshot.declined())

    @property
    def trends(self) -> list[TrendRow]:
        return [
            TrendRow(items=tuple(map(str, row.items)), count=row.count, before=row.before, z=row.z)
            for row in self._shown.trends or ()
        ]

    def results(self) -> Results:
        news = self.emerged, self.declined, self._shown.trends
        return Results(self.header, self.itemsets, self.rules, None, None, *news)

    def _news(self, crossed: Itemsets) -> Itemsets:
        """A quiet segment's snapshot still knows what crossed when it last moved."""
        window = self.header.window
        return crossed if window.added or window.removed else crossed[:0]


class Onlooker:
    def __init__(self, view: View) -> None:
        self.segments = {name: Seen(shown) for name, shown in view.segments.items()}
