"""The recommendations topic: each item's ranked list, sent only when a mirror would be wrong.

What mirrors hold is not kept in the job's state. A new owner reads it from the topic itself, so
whatever changed in between, its first flush puts every key right.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from tidemine.baskets import Baskets, Floats, Ints, Item
from tidemine.mining.recommend.best import NO_ITEM
from tidemine.mining.recommend.recommender import Recommender
from tidemine.mining.recommend.rows import COUNT

NOTICEABLE = 0.05
"""By this share of what was last sent, a confidence or a lift must move to be sent again."""
_UNKNOWN = -2
_PICKS_AT_ONCE = 1 << 14

Record: TypeAlias = tuple[bytes, bytes | None]


class Entry(msgspec.Struct, gc=False):
    item: Item
    confidence: float
    lift: float


class ItemList(msgspec.Struct, gc=False):
    schema: int
    job: str
    segment: str | None
    item: Item
    flush: int
    recommendations: list[Entry]


_DECODER = msgspec.json.Decoder(ItemList)


def key_of(segment: str | None, item: Item) -> bytes:
    return msgspec.json.encode([segment, item])


def lists_of(job: str, records: Mapping[bytes, bytes]) -> dict[bytes, ItemList]:
    """Those of a topic's live records that this job wrote."""
    found = {}
    for key, value in records.items():
        try:
            listed = _DECODER.decode(value)
        except (ValueError, RecursionError):
            continue
        if listed.job == job and key == key_of(listed.segment, listed.item):
            found[key] = listed
    return found


class _Lists(NamedTuple):
    """A row for each label."""

    members: Ints
    scores: Floats
    """Each member's confidence and lift."""

    @classmethod
    def empty(cls, labels: int, length: int) -> "_Lists":
        return cls(np.full((labels, length), NO_ITEM, np.int32), np.zeros((labels, length, 2)))


class Mirror:
    """What a reader of the topic holds. It must be shown every snapshot after a segment's first,
    since a label passes to another item once a snapshot has been without it.
    """

    def __init__(self, job: str, length: int, held: Collection[ItemList]) -> None:
        self._job, self._length = job, length
        self._sent: dict[str | None, _Lists] = {}
        self._inherited: dict[str | None, list[ItemList]] = defaultdict(list)
        for listed in held:
            self._inherited[listed.segment].append(listed)

    def has_seen(self, segment: str | None) -> bool:
        return segment in self._sent

    def follow(self, segment: str | None, recommender: Recommender, flush: int) -> list[Record]:
        """The records that bring a segment's lists up to date."""
        now, names = _ranked(recommender, self._length), recommender.pairs.labels.names
        sent = self._sent.get(segment, _Lists.empty(0, self._length))
        if more := len(now.members) - len(sent.members):
            blank = _Lists.empty(more, self._length)
            sent = _Lists(
                np.vstack((sent.members, blank.members)), np.vstack((sent.scores, blank.scores))
            )
        self._sent[segment] = sent
        records = list(self._inherit(segment, recommender, sent))
        moved = np.abs(now.scores - sent.scores) > NOTICEABLE * sent.scores
        rows = np.flatnonzero((now.members != sent.members).any(1) | moved.any((1, 2)))
        members, scores = now.members[rows], now.scores[rows]
        sent.members[rows], sent.scores[rows] = members, scores
        used = members != NO_ITEM
        named = [names[label] for label in members[used].tolist()]
        entries, start = list(map(Entry, named, *scores[used].T.tolist())), 0
        for label, stop in zip(rows.tolist(), used.sum(1).cumsum().tolist(), strict=True):
            listed = ItemList(1, self._job, segment, names[label], flush, entries[start:stop])
            value = msgspec.json.encode(listed) if stop > start else None
            records.append((key_of(segment, listed.item), value))
            start = stop
        return records

    def forget(self, segment: str | None) -> None:
        """For a segment that has gone, once its empty snapshot has been followed."""
        del self._sent[segment]

    def orphans(self, segments: Collection[str | None]) -> list[Record]:
        """Tombstones for what earlier owners left of any other segments."""
        gone = [name for name in self._inherited if name not in segments]
        return [
            (key_of(name, old.item), None) for name in gone for old in self._inherited.pop(name)
        ]

    def _inherit(
        self, segment: str | None, recommender: Recommender, sent: _Lists
    ) -> Iterator[Record]:
        """Note an earlier owner's lists as sent, and tombstone those of unknown items."""
        labels = recommender.pairs.labels.by_name
        for listed in self._inherited.pop(segment, ()):
            label, entries = labels.get(listed.item), listed.recommendations
            if label is None:
                yield key_of(segment, listed.item), None
            elif 0 < len(entries) <= self._length:
                sent.members[label, : len(entries)] = [
                    labels.get(e.item, _UNKNOWN) for e in entries
                ]
                sent.scores[label, : len(entries)] = [(e.confidence, e.lift) for e in entries]
            else:
                sent.members[label, 0] = _UNKNOWN


def _ranked(recommender: Recommender, length: int) -> _Lists:
    """What `recommend` gives for each item alone. A rank depends on other items' counts too, so
    nearly any change may reach any list."""
    query, counts = recommender.query(), recommender.pairs.cards[:, COUNT]
    lists = _Lists.empty(len(counts), length)
    wanted = np.flatnonzero(counts >= query.min_pair_count).astype(np.int32)
    for start in range(0, len(wanted), step := _PICKS_AT_ONCE // length):
        labels = wanted[start : start + step]
        picks = recommender.picks(Baskets(np.arange(len(labels) + 1), labels), length, query)
        rows, places = np.nonzero(picks["item"] != NO_ITEM)
        both, right = picks["count"][rows, places], picks["item_count"][rows, places]
        left, at = counts[labels[rows]], (labels[rows], places)
        lists.members[at] = picks["item"][rows, places]
        lists.scores[at] = np.column_stack((both / left, both * recommender.size / (left * right)))
    return lists
