"""The schema of the output topic, and the same content as columns. See docs/messages.md.

Readers ignore fields that they do not know, so adding one does not change the schema's number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NotRequired

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

# pydantic needs this TypedDict before Python 3.12. Rows are not models, which parse slower.
from typing_extensions import TypedDict

from tidemine.baskets import Baskets, Item
from tidemine.mining.results import Itemsets, Rules
from tidemine.mining.trends.results import Trends
from tidemine.settings.mining import ItemsetKind


class ItemsetKey(TypedDict):
    items: tuple[str, ...]


class ItemsetRow(ItemsetKey):
    count: int
    support: float
    maximal: bool
    approximate: NotRequired[bool]


class RuleKey(TypedDict):
    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]


class RuleRow(RuleKey):
    count: int
    antecedent_count: int
    consequent_count: NotRequired[int]
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None
    jaccard: float
    p_value: NotRequired[float]
    approximate: NotRequired[bool]


class TrendRow(ItemsetKey):
    count: int
    before: int
    z: float


class EarlierFacts(BaseModel):
    size: int
    filled: bool
    min_count: int
    limited: bool
    more_trends: bool = False
    """Whether --max-trends left weaker trends out."""


class WindowFacts(BaseModel):
    size: int
    added: int
    removed: int
    start: datetime | None = None
    end: datetime | None = None


class Header(BaseModel):
    """What every part of a message repeats."""

    model_config = ConfigDict(frozen=True)

    version: Literal[1] = Field(default=1, alias="schema")
    type: Literal["snapshot", "diff"]
    full: bool = False
    """Every segment has a snapshot in this flush, so a reader may start here."""
    segment: str | None
    partition: int | None = None
    partitions: int | None = None
    """Only on roles, where `full` and `flush` are those of the segment's partition."""
    flush: int
    previous: int | None
    part: int = 0
    parts: int = 1
    offsets: dict[int, int]
    lag: int = 0
    lost: int = 0
    window: WindowFacts
    earlier: EarlierFacts | None = None
    """Only a job that compares has it, and `trends`."""
    min_count: int
    rules_min_count: int
    limited: bool
    kind: ItemsetKind = "closed"
    """Which itemsets are listed."""
    approximate: bool = False
    """Whether the job has a relaxation. Then each row says if its own counts are approximate."""


class Part(Header):
    """One record of the output topic: a whole message, unless it had to be cut."""

    itemsets: list[ItemsetRow]
    rules: list[RuleRow]
    dropped_itemsets: list[ItemsetKey]
    dropped_rules: list[RuleKey]
    emerged: list[tuple[str, ...]]
    declined: list[tuple[str, ...]]
    trends: list[TrendRow] = []


@dataclass(frozen=True, slots=True)
class Uncounted:
    """Itemsets as a reader knows the emerged and declined ones: by their items alone."""

    names: Sequence[Item]
    items: Baskets

    @property
    def sides(self) -> list[Baskets]:
        return [self.items]

    def __len__(self) -> int:
        return self.items.size

    def __getitem__(self, rows: slice) -> "Uncounted":
        return Uncounted(self.names, self.items.take(np.arange(len(self))[rows]))


@dataclass(frozen=True, slots=True)
class Results:
    """One message as columns. A list that is None is empty."""

    header: Header
    itemsets: Itemsets | None = None
    rules: Rules | None = None
    dropped_itemsets: Itemsets | None = None
    dropped_rules: Rules | None = None
    emerged: Itemsets | Uncounted | None = None
    declined: Itemsets | Uncounted | None = None
    trends: Trends | None = None
