"""Checks an output topic against its input, sharing no code with the product."""

import json
from bisect import bisect_left
from collections import OrderedDict, defaultdict
from itertools import groupby

from tests import oracle
from tests.kafka.harness import UNREADABLE


def merged(records):
    """In the order of the running maximum of time in each partition, then partition and offset."""
    marks, keyed = defaultdict(int), []
    for record in sorted(records, key=lambda record: (record.partition, record.offset)):
        marks[record.partition] = max(marks[record.partition], record.timestamp)
        keyed.append((marks[record.partition], record.partition, record.offset, record))
    return [record for *_, record in sorted(keyed)]


def replay(messages, by_segment=False):
    """Each whole message, with its segment's {itemset: (count, maximal)} after it.

    Several writers may mix the parts of their messages, so those are read `by_segment`.
    """
    held, last = {}, {}
    messages = sorted(messages, key=lambda m: str(m["segment"])) if by_segment else messages
    for (flush, segment), group in groupby(messages, lambda m: (m["flush"], m["segment"])):
        parts = list(group)
        first = parts[0]
        assert [part["part"] for part in parts] == list(range(first["parts"])), f"flush {flush}"
        assert first["previous"] == last.get(segment), f"a gap before flush {flush}"
        if first["type"] == "snapshot":
            held[segment] = {}
        for part in parts:
            for row in part["dropped_itemsets"]:
                del held[segment][frozenset(row["items"])]
            for row in part["itemsets"]:
                held[segment][frozenset(row["items"])] = row["count"], row["maximal"]
        gone = segment is not None and not first["window"]["size"]
        last[segment] = None if gone else flush
        yield first, held[segment]


def truth(baskets, min_count, miner=oracle):
    maximal = miner.maximal(baskets, min_count)
    closed = miner.closed(baskets, min_count)
    return {items: (count, items in maximal) for items, count in closed.items()}


def check_every_flush(inputs, messages, window, miner=oracle):
    """For a count window with no segments, whose events may have ids. Returns the last message."""
    order, baskets, done = merged(inputs), OrderedDict(), 0
    written = defaultdict(list)
    for record in order:
        written[record.partition].append(record.offset)
    for number, (message, itemsets) in enumerate(replay(messages), 1):
        assert message["flush"] == number, f"flush {number} is missing or repeated"
        offsets = {int(partition): offset for partition, offset in message["offsets"].items()}
        reached = sum(bisect_left(own, offsets.get(p, 0)) for p, own in written.items())
        assert reached >= done, f"flush {number} went back"
        for record in order[done:reached]:
            assert record.offset < offsets[record.partition], f"flush {number} is out of order"
            _apply(baskets, record, window)
        done = reached
        assert message["window"]["size"] == len(baskets), f"flush {number} has the wrong size"
        expected = truth(list(baskets.values()), message["min_count"], miner)
        assert itemsets == expected, f"flush {number} has the wrong itemsets"
    for record in order[done:]:
        assert not _apply(baskets, record, window), "the last flush stops short of the input"
    return message


def check_dead_letters(inputs, letters):
    """Each unreadable record is there once. Returns their number."""
    origins = [
        (int(letter.headers["tidemine.partition"]), int(letter.headers["tidemine.offset"]))
        for letter in letters
    ]
    assert sorted(origins) == sorted(record[:2] for record in inputs if record.value == UNREADABLE)
    return len(origins)


def _apply(baskets, record, window):
    """Whether the record changes the window."""
    if record.value == UNREADABLE:
        return False
    event = json.loads(record.value)
    name = event.get("id", (record.partition, record.offset))
    if event["items"] is None:
        return baskets.pop(name, None) is not None
    if baskets.get(name) == (items := frozenset(map(str, event["items"]))):
        return False
    baskets[name] = items
    baskets.move_to_end(name)
    if len(baskets) > window:
        baskets.popitem(last=False)
    return True
